"""Finds one robot's route among those of the others, which stay as they are."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from astar_planner import pipeline
from astar_planner.budget import Budget
from astar_planner.errors import PlanningError
from astar_planner.fleet.dispatch.robots import Place, Robot
from astar_planner.fleet.dispatch.traffic import Traffic
from astar_planner.fleet.mapf.lattice import Lattice
from astar_planner.fleet.mapf.placing import Placed, journey_of, place
from astar_planner.fleet.mapf.planner import Fleet
from astar_planner.fleet.queries import Trip
from astar_planner.maps.frame import Floats
from astar_planner.paths.path import norms, spans
from astar_planner.paths.polyline import subdivide

# A robot keeps to its own best path unless another is quicker by this long.
_PATIENCE_S = 3.0
# The lattice has so many places to a separation. Its edges pass a little nearer than its vertices.
_PLACES, _SPARE = 3, 0.06
# How much of a cell's cost counts as time.
_WARINESS = 0.3
_ROUNDING_M, _ROUNDINGS = 0.35, 8
# In separations: how far a robot waits from a station and from any other that stands.
_QUEUE_GAP, _QUEUE_PLACES = 2.2, 20


class Timed(NamedTuple):
    """A route, and the earliest time at each of its points."""

    points: Floats
    times: Floats
    notes: tuple[str, ...] = ()


class Router:
    """Routes begin where a robot's cleared stretch ends, and have a point every `spacing`."""

    def __init__(self, fleet: Fleet, traffic: Traffic, spacing: float) -> None:
        self.fleet, self.traffic, self.spacing = fleet, traffic, spacing
        self._grid, self._frame = fleet.backend.costmap, fleet.frame

    def to_goal(self, robot: Robot, goal: Place, budget: Budget) -> Timed | None:
        """None if others are in the way. Raises PlanningError if the map is."""
        start, settings = tuple(robot.points[robot.cleared].tolist()), self.fleet.settings
        path = pipeline.plan(self.fleet.backend, (start, goal[:2]), settings.goal_tolerance, budget)
        best = self._timed(robot, path.poses[:, :2])
        if not best or best.times[-1] - best.times[0] > path.length / robot.speed + _PATIENCE_S:
            with suppress(PlanningError):
                placed = self._placed(robot, tuple(path.poses[-1, :2].tolist()), budget)
                ends = placed.world[placed.ends[0][1]]
                other = self._on_lattice(robot, placed, norms(placed.world - ends), budget)
                if other and not (best and best.times[-1] < other.times[-1] + _PATIENCE_S):
                    best = other
        return best and best._replace(notes=path.notes)

    def to_queue(
        self, robot: Robot, goal: Place, goals: Sequence[Place], budget: Budget
    ) -> Timed | None:
        """To open floor near a goal that is taken, and away from the `goals` of all.

        None if there is no such place, or the robot is at one. Raises PlanningError.
        """
        placed = self._placed(robot, goal, budget)
        roadmap, (source, target), gap = (
            placed.roadmap.backward,
            placed.ends[0],
            self.traffic.separation,
        )
        graph = sparse.csr_matrix(
            (roadmap.lengths, roadmap.targets, roadmap.first), shape=(roadmap.size,) * 2
        )
        distances = csgraph.dijkstra(graph, indices=target)
        taken = np.vstack((self.traffic.parked(robot)[0], [each[:2] for each in goals]))
        columns, rows = (
            np.minimum(roadmap.points, np.subtract(self._frame.size, 1)).astype(np.intp).T
        )
        is_fit = (self._room[rows, columns] >= gap) & (
            KDTree(taken).query(placed.world)[0] >= _QUEUE_GAP * gap
        )
        places = np.flatnonzero(is_fit & np.isfinite(distances))
        places = places[np.argsort(distances[places], kind="stable")[:_QUEUE_PLACES]]
        if not len(places) or (is_fit[source] and distances[source] <= distances[places[-1]]):
            return None
        return self._on_lattice(
            robot, placed, KDTree(placed.world[places]).query(placed.world)[0], budget
        )

    def in_the_way(self, robot: Robot, goal: Place, budget: Budget) -> list[Robot]:
        """Those that stand for good on its own best path."""
        start, tolerance = (
            tuple(robot.points[robot.cleared].tolist()),
            self.fleet.settings.goal_tolerance,
        )
        path = pipeline.plan(self.fleet.backend, (start, goal[:2]), tolerance, budget)
        points, owners = self.traffic.parked(robot)
        is_near = KDTree(path.poses[:, :2]).query(points)[0] < self.traffic.separation
        return list(
            dict.fromkeys(owner for owner, near in zip(owners, is_near, strict=True) if near)
        )

    @cached_property
    def _lattice(self) -> Lattice:
        pitch = math.ceil(self.traffic.separation / _PLACES / self._frame.resolution)
        return Lattice(self._grid, min(pitch, max(self._frame.size)), Budget())

    @cached_property
    def _room(self) -> Floats:
        """By cell, the metres from there to where a robot's centre may not be."""
        passable = np.pad(self._grid.model.passable(self._grid.costs), 1)
        return ndimage.distance_transform_edt(passable)[1:-1, 1:-1] * self._frame.resolution

    def _placed(self, robot: Robot, goal: Place, budget: Budget) -> Placed:
        trip = Trip(robot.name, tuple(robot.points[robot.cleared].tolist()), goal)
        return place(
            self._grid,
            self._lattice,
            [journey_of(self.fleet.backend, trip, budget)],
            [],
            0.0,
            budget,
        )

    def _timed(self, robot: Robot, line: Floats) -> Timed | None:
        points = subdivide(line.copy(), self.spacing)
        moves = np.arange(len(points) + 1, dtype=np.intc).clip(max=len(points) - 1)
        graph, estimates = (moves, moves[1:], spans(points) / robot.speed), np.ones(len(points))
        estimates[-1] = 0
        free = self.traffic.free_times(robot, KDTree(points))
        found = free.earliest(graph, estimates, 0, robot.times[robot.cleared])
        return found and Timed(points, found[1])

    def _on_lattice(
        self, robot: Robot, placed: Placed, distances: Floats, budget: Budget
    ) -> Timed | None:
        roadmap, grid = placed.roadmap, self._grid
        columns, rows = (
            np.minimum(roadmap.points, np.subtract(self._frame.size, 1)).astype(np.intp).T
        )
        weights = 1 + _WARINESS * (grid.model.weights[grid.costs[rows, columns]] - 1)
        seconds = roadmap.lengths * weights[roadmap.targets] * self._frame.resolution / robot.speed
        graph, tree = (roadmap.first, roadmap.targets.copy(), seconds), KDTree(placed.world)
        for spare in (_SPARE * self.traffic.separation, 0.0):
            free = self.traffic.free_times(robot, tree, spare)
            found = free.earliest(
                graph, distances / robot.speed, placed.ends[0][0], robot.times[robot.cleared]
            )
            for line in self._rounded(robot, placed.world[found[0]], budget) if found else ():
                if self.fleet.is_safe(line) and (timed := self._timed(robot, line)):
                    return timed
        return None

    def _rounded(self, robot: Robot, line: Floats, budget: Budget) -> Iterator[Floats]:
        """The line with its corners rounded as far as there is room, and then the line itself."""
        points = subdivide(line, self.spacing)
        if len(points) > 2:
            width = _ROUNDING_M / self.spacing
            pad = math.ceil(4 * width)
            wide = np.pad(points, ((pad, pad), (0, 0)), mode="reflect", reflect_type="odd")
            moves = ndimage.gaussian_filter1d(wide, width, axis=0)[pad:-pad] - points
            moves[[0, -1]], shares = 0, np.ones(len(points))
            parked, needed = (
                KDTree(self.traffic.parked(robot)[0]),
                self._grid.model.clearance_cells + 0.1,
            )
            for _ in range(_ROUNDINGS):
                budget.check()
                rounded = points + shares[:, None] * moves
                cells = self._frame.points_to_grid(rounded).clip(0, self._frame.size)
                is_near = self._grid.checker.clearances(cells, needed + 1) < needed
                is_near |= parked.query(rounded)[0] < self.traffic.separation * (1 + _SPARE / 10)
                if not is_near[shares * norms(moves) > 1e-3].any():
                    break
                spread = ndimage.maximum_filter1d(is_near.astype(float), 2 * math.ceil(width) + 1)
                shares *= 1 - 0.6 * ndimage.gaussian_filter1d(spread, width / 2)
            yield rounded
        yield line
