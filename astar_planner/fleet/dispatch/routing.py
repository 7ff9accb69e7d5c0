"""Finds one robot's route among those of the others, which stay as they are."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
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
from astar_planner.motion.lines import norms, spans
from astar_planner.motion.rounding import rounded
from astar_planner.paths.polyline import subdivide

# A robot keeps to its own best path unless another is quicker by this long.
_PATIENCE_S = 3.0
# The lattice has this many places to a separation.
_PLACES = 3
# Its edges pass nearer to a robot than its vertices do, by up to this share of a separation.
_SPARE = 0.06
# This share of a cell's extra cost counts as time.
_COST_SHARE = 0.3
# A corner is spread over about this distance, and cut by at most a share of the room beside it.
_ROUNDING_M = 0.35
_ROOM_USED = 0.7
# A robot waits this many separations from a station, and from any other robot that stands.
_QUEUE_GAP = 2.2
# It chooses among this many places, which are the nearest to its goal.
_QUEUE_PLACES = 20


class Timed(NamedTuple):
    """A route, and the earliest time at each of its points."""

    points: Floats
    times: Floats
    notes: tuple[str, ...] = ()


class Router:
    """Routes begin where a robot's cleared stretch ends, and have a point every `spacing`."""

    def __init__(self, fleet: Fleet, traffic: Traffic, spacing: float) -> None:
        self.fleet = fleet
        self.traffic = traffic
        self.spacing = spacing
        self._grid = fleet.backend.costmap
        self._frame = fleet.frame
        self._lattice: Lattice | None = None

    def map_changed(self) -> None:
        """Drop the lattice, which is built again when a detour or a queue next needs it."""
        self._lattice = None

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
        roadmap = placed.roadmap.backward
        source, target = placed.ends[0]
        graph = sparse.csr_matrix(
            (roadmap.lengths, roadmap.targets, roadmap.first), shape=(roadmap.size,) * 2
        )
        to_goal = csgraph.dijkstra(graph, indices=target)
        parked_points, _ = self.traffic.parked(robot)
        taken = np.vstack((parked_points, [each[:2] for each in goals]))
        is_free = KDTree(taken).query(placed.world)[0] >= _QUEUE_GAP * self.traffic.separation
        candidates = np.flatnonzero(is_free & np.isfinite(to_goal))
        nearest_first = candidates[np.argsort(to_goal[candidates], kind="stable")].tolist()
        roomy = (vertex for vertex in nearest_first if self._can_be_passed(roadmap.points[vertex]))
        places = list(islice(roomy, _QUEUE_PLACES))
        if not places:
            return None
        is_near_enough = is_free[source] and to_goal[source] <= to_goal[places[-1]]
        if is_near_enough and self._can_be_passed(roadmap.points[source]):
            return None
        to_places = KDTree(placed.world[places]).query(placed.world)[0]
        return self._on_lattice(robot, placed, to_places, budget)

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

    def _can_be_passed(self, point: Floats) -> bool:
        """Tell whether another robot has room to pass on any side of one at a grid point."""
        needed = self._grid.model.clearance_cells + self.traffic.separation / self._frame.resolution
        # The way past runs through cell centres, of which half a cell may be lost.
        needed -= 0.5
        return self._grid.checker.clearances(np.array([point]), needed)[0] >= needed

    def _placed(self, robot: Robot, goal: Place, budget: Budget) -> Placed:
        """Tie a robot's trip to the lattice."""
        if self._lattice is None:
            pitch = math.ceil(self.traffic.separation / _PLACES / self._frame.resolution)
            self._lattice = Lattice(self._grid, min(pitch, max(self._frame.size)), Budget())
        trip = Trip(robot.name, tuple(robot.points[robot.cleared].tolist()), goal)
        journey = journey_of(self.fleet.backend, trip, budget)
        return place(self._grid, self._lattice, [journey], [], 0.0, budget)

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
        weights = 1 + _COST_SHARE * (grid.model.weights[grid.costs[rows, columns]] - 1)
        seconds = roadmap.lengths * weights[roadmap.targets] * self._frame.resolution / robot.speed
        graph, tree = (roadmap.first, roadmap.targets.copy(), seconds), KDTree(placed.world)
        for spare in (_SPARE * self.traffic.separation, 0.0):
            free = self.traffic.free_times(robot, tree, spare)
            found = free.earliest(
                graph, distances / robot.speed, placed.ends[0][0], robot.times[robot.cleared]
            )
            if not found:
                continue
            line = placed.world[found[0]]
            for form in (self._rounded(robot, line), line):
                if self.fleet.is_safe(form) and (timed := self._timed(robot, form)):
                    return timed
        return None

    def _rounded(self, robot: Robot, line: Floats) -> Floats:
        """Round a line's corners, as far as the walls and the robots that stand leave room."""
        points = subdivide(line, self.spacing)
        metres = self._frame.resolution
        clearance = self._grid.model.clearance_cells
        cells = self._frame.points_to_grid(points).clip(0, self._frame.size)
        to_walls = self._grid.checker.clearances(cells, clearance + _ROUNDING_M / metres)
        parked_points, _ = self.traffic.parked(robot)
        to_parked = KDTree(parked_points).query(points)[0]
        room = np.minimum((to_walls - clearance) * metres, to_parked - self.traffic.separation)
        return rounded(points, _ROOM_USED * room, _ROUNDING_M / self.spacing)
