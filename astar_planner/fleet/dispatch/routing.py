"""Finds one robot's route among those of the others, which stay as they are."""

import math
from collections.abc import Sequence
from itertools import compress, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from astar_planner import pipeline
from astar_planner.budget import Budget
from astar_planner.errors import PlanningError
from astar_planner.fleet.dispatch.robots import NEAR_END_M, Place, Robot
from astar_planner.fleet.dispatch.traffic import Traffic
from astar_planner.fleet.mapf.lattice import Lattice
from astar_planner.fleet.mapf.placing import Placed, journey_of, place
from astar_planner.fleet.mapf.planner import Fleet
from astar_planner.fleet.queries import Trip
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import norms, spans
from astar_planner.motion.rounding import rounded
from astar_planner.paths.path import Path
from astar_planner.paths.polyline import subdivide

# A robot keeps to its own best path unless another is quicker by this long.
_PATIENCE_S = 3.0
# The lattice has this many vertices in the length of one separation.
_PLACES = 3
# The lattice's edges pass nearer to a robot than its vertices, by this share of a separation.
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
    """Plans one robot's route at a time, around the routes of the others.

    A route begins where the robot's cleared stretch ends, and has a point every `spacing` metres.
    """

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
        """Return a route to a goal, or None if other robots are in the way.

        Raises PlanningError if the map itself has no path there.
        """
        path = self.own_path(robot, goal, budget)
        best = self._timed(robot, path.poses[:, :2])
        unhindered_s = path.length / robot.speed
        if best is None or best.times[-1] - best.times[0] > unhindered_s + _PATIENCE_S:
            detour = self._detour(robot, tuple(path.poses[-1, :2].tolist()), budget)
            if detour and (best is None or detour.times[-1] + _PATIENCE_S <= best.times[-1]):
                best = detour
        if best is None:
            return None
        return best._replace(notes=path.notes)

    def to_queue(
        self, robot: Robot, goal: Place, goals: Sequence[Place], budget: Budget
    ) -> Timed | None:
        """Return a route to a waiting place near a goal that is taken, clear of all `goals`.

        Return None if there is no such place, or the robot is at one. Raises PlanningError.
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

    def aside(
        self, robot: Robot, way: Path, goals: Sequence[Place], budget: Budget
    ) -> Timed | None:
        """Return a route to the nearest place that is clear of another robot's way and of `goals`.

        Return None if the robot cannot get to one. Raises PlanningError.
        """
        line = way.poses[:, :2]
        placed = self._placed(robot, tuple(line[-1].tolist()), budget)
        parked_points, _ = self.traffic.parked(robot)
        taken = np.vstack((line, parked_points, *(each[:2] for each in goals)))
        # It must be clear even if it stops short.
        needed = self.traffic.separation + NEAR_END_M
        is_free = KDTree(taken).query(placed.world, distance_upper_bound=needed)[0] >= needed
        if not is_free.any():
            return None
        to_places = KDTree(placed.world[is_free]).query(placed.world)[0]
        return self._on_lattice(robot, placed, to_places, budget)

    def in_the_way(self, robot: Robot, way: Path) -> list[Robot]:
        """Return the other robots that are parked on a robot's way."""
        points, owners = self.traffic.parked(robot)
        is_near = KDTree(way.poses[:, :2]).query(points)[0] < self.traffic.separation
        blockers = compress(owners, is_near)
        return list(dict.fromkeys(blockers))

    def own_path(self, robot: Robot, goal: Place, budget: Budget) -> Path:
        """Plan a robot's best path as if it were alone. Raises PlanningError."""
        start = tuple(robot.points[robot.cleared].tolist())
        tolerance = self.fleet.settings.goal_tolerance
        return pipeline.plan(self.fleet.backend, (start, goal[:2]), tolerance, budget)

    def _detour(self, robot: Robot, goal: Place, budget: Budget) -> Timed | None:
        """Return the quickest route over the lattice to a goal, or None if none is found."""
        try:
            placed = self._placed(robot, goal, budget)
            _, target = placed.ends[0]
            to_goal = norms(placed.world - placed.world[target])
            return self._on_lattice(robot, placed, to_goal, budget)
        except PlanningError:
            return None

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
        """Return a line with the earliest times that the traffic allows, or None if it has none."""
        points = subdivide(line.copy(), self.spacing)
        # The graph is a chain: each point but the last has one move, to the next point.
        first_moves = np.arange(len(points) + 1, dtype=np.intc).clip(max=len(points) - 1)
        graph = first_moves, first_moves[1:], spans(points) / robot.speed
        estimates = np.ones(len(points))
        estimates[-1] = 0
        free = self.traffic.free_times(robot, points)
        found = free.earliest(graph, estimates, 0, robot.times[robot.cleared])
        if found is None:
            return None
        _, arrivals = found
        return Timed(points, arrivals)

    def _on_lattice(
        self, robot: Robot, placed: Placed, distances: Floats, budget: Budget
    ) -> Timed | None:
        """Search the lattice by SIPP, and return a timed route or None.

        `distances` is each vertex's straight distance in metres to the nearest goal vertex.
        """
        roadmap = placed.roadmap
        grid = self._grid
        columns, rows = (
            np.minimum(roadmap.points, np.subtract(self._frame.size, 1)).astype(np.intp).T
        )
        weights = 1 + _COST_SHARE * (grid.model.weights[grid.costs[rows, columns]] - 1)
        seconds = roadmap.lengths * weights[roadmap.targets] * self._frame.resolution / robot.speed
        graph = (roadmap.first, roadmap.targets.copy(), seconds)
        source, _ = placed.ends[0]
        for spare in (_SPARE * self.traffic.separation, 0.0):
            free = self.traffic.free_times(robot, placed.world, spare)
            found = free.earliest(
                graph, distances / robot.speed, source, robot.times[robot.cleared]
            )
            if not found:
                continue
            vertices, _ = found
            line = placed.world[vertices]
            for form in (self._rounded(robot, line), line):
                timed = self._timed(robot, form) if self.fleet.is_safe(form) else None
                if timed:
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
