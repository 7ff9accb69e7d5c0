"""Ties the exact start, via points and goal to voxels from which a search can run."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from astar_planner.deadline import Deadline
from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Floats
from astar_planner.maps.voxel_frame import Voxel, VoxelFrame, describe_place
from astar_planner.voxel.airspace import Airspace, voxels_in
from astar_planner.voxel.model import BLOCKED_COST

# A clear point that cannot go straight to its own voxel's centre tries the voxels around it.
_NEIGHBOURHOOD = 1.9
_VOXELS_BETWEEN_POLLS = 1 << 15


class Place(NamedTuple):
    """A stop, and the voxel from whose centre a straight line leads to it."""

    name: str
    world: tuple[float, ...]
    point: Floats
    voxel: Voxel
    moved: float = 0.0
    """Metres from where it was asked to be."""
    passing: bool = False
    """Whether it is a via point, from which the path goes on."""

    def failure(self, reason: Reason, problem: str) -> PlanningError:
        """An error whose message begins with this stop."""
        message = f"{self.name} {describe_place(self.world)} {problem}"
        return PlanningError(reason, message, self.world)


def locate(frame: VoxelFrame, name: str, pose: Sequence[float], passing: bool = False) -> Place:
    """Raises PlanningError for a stop that is off the map."""
    world = tuple(pose[:3])
    voxel = frame.voxel_at(world)
    if voxel is None:
        reason = Reason.START_OUTSIDE_MAP if name == "start" else Reason.GOAL_OUTSIDE_MAP
        message = f"{name} {describe_place(world)} is outside the map ({frame.describe_extent()})"
        raise PlanningError(reason, message, world)
    return Place(name, world, frame.to_grid(world), voxel, passing=passing)


def in_place(space: Airspace, stop: Place, deadline: Deadline) -> Iterator[Place]:
    """Each way of joining a stop to the grid, nearest first. None, if the body does not fit."""
    if stop.passing and space.grazes(stop.point):
        return
    own, centre = space.bricks.cost_at(*stop.voxel), [index + 0.5 for index in stop.voxel]
    if own != BLOCKED_COST and space.links(stop.point, centre, 0, deadline):
        yield stop
    for voxel, _ in nearest(space, stop.point, _NEIGHBOURHOOD, deadline):
        if voxel != stop.voxel and space.links(stop.point, np.add(voxel, 0.5), 0, deadline):
            yield stop._replace(voxel=voxel)


def escapes(space: Airspace, start: Place, deadline: Deadline) -> Iterator[Place]:
    """The same for a start that is too near an obstacle, by lines that never get nearer."""
    for voxel, _ in nearest(space, start.point, space.escape + _NEIGHBOURHOOD, deadline):
        if space.links(start.point, np.add(voxel, 0.5), space.escape, deadline):
            yield start._replace(voxel=voxel)


def substitutes(
    space: Airspace, stop: Place, tolerance: float, deadline: Deadline
) -> Iterator[Place]:
    """The centres to which a stop may be moved, nearest first."""
    frame = space.frame
    for voxel, distance in nearest(space, stop.point, tolerance / frame.resolution, deadline):
        centre = np.add(voxel, 0.5)
        world = tuple(frame.to_world(centre).tolist())
        yield Place(stop.name, world, centre, voxel, distance * frame.resolution)


def nearest(
    space: Airspace, point: Floats, reach: float, deadline: Deadline
) -> Iterator[tuple[Voxel, float]]:
    """The passable voxels within `reach` of a point, nearest first.

    It looks in widening shells, so that a generous tolerance costs nothing unless it is needed.
    """
    reach = min(reach + 1e-9, math.hypot(*space.frame.size))
    inner, outer = -1.0, min(reach, 4.0)
    while inner < reach:
        shell = np.concatenate(list(_shell(space, point, inner, outer, deadline)))
        distances = np.linalg.norm(shell + 0.5 - point, axis=1)
        for index in np.argsort(distances, kind="stable"):
            deadline.check()
            yield tuple(shell[index].tolist()), float(distances[index])
        inner, outer = outer, min(reach, outer + 4)


def _shell(
    space: Airspace, point: Floats, inner: float, outer: float, deadline: Deadline
) -> Iterator[np.ndarray]:
    (x, y, bottom), (end_x, end_y, top) = space.frame.around(point, outer + 0.5)
    layers = max(_VOXELS_BETWEEN_POLLS // ((end_x - x) * (end_y - y)), 1)
    for z in range(bottom, top, layers):
        space.poll(deadline, 0)
        voxels = voxels_in(((x, y, z), (end_x, end_y, min(z + layers, top))))
        distances = np.linalg.norm(voxels + 0.5 - point, axis=1)
        voxels = voxels[(distances > inner) & (distances <= outer)]
        yield voxels[space.passable(voxels)]
