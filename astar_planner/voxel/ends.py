"""Ties the exact start, via points and goal to voxels from which a search can run."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from astar_planner.backend import Role, Waypoint
from astar_planner.budget import Budget
from astar_planner.maps.frame import Floats
from astar_planner.maps.voxel_frame import Voxel
from astar_planner.paths.polyline import subdivided
from astar_planner.voxel.costmap import VoxelCostmap, voxels_in
from astar_planner.voxel.model import BLOCKED_COST

# A clear point that cannot go straight to its own voxel's centre tries the voxels around it.
_NEIGHBOURHOOD = 1.9
_VOXELS_BETWEEN_POLLS = 1 << 15
# An escape that is not straight goes by steps, this many to the body's radius.
_STEPS_PER_RADIUS = 5
# Its steps are made longer if the longest escape would otherwise take more than this many.
_MOST_STEPS = 16
_DIRECTIONS = [(step, math.hypot(*step)) for step in product((-1, 0, 1), repeat=3) if any(step)]


def in_place(space: VoxelCostmap, stop: Waypoint, budget: Budget) -> Iterator[Waypoint]:
    """Yield each way to join a stop to the grid, nearest first, if the body fits there."""
    if stop.role is Role.VIA and space.grazes(stop.point):
        return
    own = space.bricks.cost_at(*stop.cell)
    centre = [index + 0.5 for index in stop.cell]
    if own != BLOCKED_COST and space.links(stop.point, centre, False, budget):
        yield stop
    for voxel, _ in nearest(space, stop.point, _NEIGHBOURHOOD, budget):
        if voxel != stop.cell and space.links(stop.point, np.add(voxel, 0.5), False, budget):
            yield replace(stop, cell=voxel)


def escapes(
    space: VoxelCostmap, start: Waypoint, wanted: Callable[[Voxel], bool], budget: Budget
) -> Iterator[Waypoint]:
    """Yield the ways to join a start that is too near an obstacle, straight ones first.

    No way gets nearer to the obstacle. Each leads to a voxel that `wanted` accepts.
    """
    reach = space.checker.longest_escape + _NEIGHBOURHOOD
    unjoined = set()
    for voxel, _ in nearest(space, start.point, reach, budget):
        if wanted(voxel):
            if space.links(start.point, np.add(voxel, 0.5), True, budget):
                yield replace(start, cell=voxel)
            else:
                unjoined.add(voxel)
    if not any(map(wanted, unjoined)):
        return
    for line in _ways_clear(space, start.point, budget):
        for voxel, _ in nearest(space, line[-1], _NEIGHBOURHOOD, budget):
            if voxel in unjoined and wanted(voxel):
                points = subdivided(np.array((*line, np.add(voxel, 0.5))))
                if space.checker.first_fault(points, True, budget) < 0:
                    unjoined.remove(voxel)
                    yield replace(start, cell=voxel, escape=line[1:])


def _ways_clear(space: VoxelCostmap, point: Floats, budget: Budget) -> Iterator[tuple[Floats, ...]]:
    """Yield the lines from a point that end clear, shortest first, by Dijkstra on a lattice.

    So a drone can rise straight up a shaft, or slide from under a shelf before it climbs.
    """
    checker = space.checker
    stride = max(space.model.clearance / _STEPS_PER_RADIUS, checker.longest_escape / _MOST_STEPS)
    lengths: dict[tuple[int, ...], float] = {(0, 0, 0): 0.0}
    queue: list[tuple[float, tuple[int, ...], tuple[Floats, ...]]] = [(0.0, (0, 0, 0), (point,))]
    while queue and stride:
        budget.check()
        gone, (x, y, z), line = heapq.heappop(queue)
        if gone > lengths[x, y, z]:
            continue
        if checker.is_clear(line[-1]):
            yield line
            continue
        for (u, v, w), length in _DIRECTIONS:
            node = (x + u, y + v, z + w)
            farther = gone + stride * length
            if farther < lengths.get(node, math.inf) - 1e-9:
                step = np.array((line[-1], point + np.multiply(node, stride)))
                if checker.backs_away(step, gone):
                    lengths[node] = farther
                    heapq.heappush(queue, (farther, node, (*line, step[1])))


def substitutes(
    space: VoxelCostmap, stop: Waypoint, tolerance: float, budget: Budget
) -> Iterator[Waypoint]:
    """Yield the centres to which a stop may move, nearest first, but never through a thing."""
    frame = space.frame
    for voxel, distance in nearest(space, stop.point, tolerance / frame.resolution, budget):
        if space.checker.leads_out(stop.point, stop.cell, voxel):
            centre = np.add(voxel, 0.5)
            moved = replace(stop, world=frame.position_of(centre), point=centre, cell=voxel)
            yield replace(moved, moved=distance * frame.resolution)


def nearest(
    space: VoxelCostmap, point: Floats, reach: float, budget: Budget
) -> Iterator[tuple[Voxel, float]]:
    """Yield each passable voxel within `reach` of a point with its distance, nearest first.

    It looks in widening shells, so that a generous tolerance costs nothing unless it is needed.
    """
    reach = min(reach + 1e-9, math.hypot(*space.frame.size))
    inner, outer = -1.0, min(reach, 4.0)
    while inner < reach:
        shell = np.concatenate(list(_shell(space, point, inner, outer, budget)))
        distances = np.linalg.norm(shell + 0.5 - point, axis=1)
        for index in np.argsort(distances, kind="stable"):
            budget.check()
            yield tuple(shell[index].tolist()), float(distances[index])
        inner, outer = outer, min(reach, outer + 4)


def _shell(
    space: VoxelCostmap, point: Floats, inner: float, outer: float, budget: Budget
) -> Iterator[np.ndarray]:
    """Yield, in batches, the passable voxels between two distances from a point."""
    (x, y, bottom), (end_x, end_y, top) = space.frame.around(point, outer + 0.5)
    layers = max(_VOXELS_BETWEEN_POLLS // ((end_x - x) * (end_y - y)), 1)
    for z in range(bottom, top, layers):
        space.poll(budget, 0)
        voxels = voxels_in(((x, y, z), (end_x, end_y, min(z + layers, top))))
        distances = np.linalg.norm(voxels + 0.5 - point, axis=1)
        voxels = voxels[(distances > inner) & (distances <= outer)]
        yield voxels[space.passable(voxels)]
