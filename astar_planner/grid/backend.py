"""The steps of a request on a grid of cells."""

import cmath
import math
import threading
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget, spare_bytes
from astar_planner.errors import InputError, Reason
from astar_planner.grid.astar import AStar
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.ends import Ends
from astar_planner.grid.explain import UnreachableDiagnosis, why_blocked
from astar_planner.grid.graph import UNITS_PER_CELL
from astar_planner.grid.landmark_cache import LandmarkCache
from astar_planner.grid.landmarks import build_landmarks
from astar_planner.grid.outline import circle_or_outline
from astar_planner.grid.repair import RepairingSearch
from astar_planner.grid.way_out import way_out
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.maps.frame import Floats, GridFrame, Point, Pose
from astar_planner.paths import polyline
from astar_planner.paths.blending import blended
from astar_planner.paths.line_costs import LineCosts
from astar_planner.paths.path import Path, forward, turning_evenly
from astar_planner.paths.smoothing import Smoother
from astar_planner.paths.timing import Timing
from astar_planner.paths.trajectory import Motion, MotionLimits, Trajectory
from astar_planner.pipeline import (
    Attempt,
    Backend,
    Poses,
    RawRoute,
    Segment,
    Waypoint,
    locate,
    no_way,
    rejoined,
    snap_start,
)
from astar_planner.registry import Cell
from astar_planner.zones import Zone

_LONGEST_STEP = 2.0
# A robot that is this near the line of the goal's approach, and heads along it, is on it.
_ON_APPROACH_M, _ON_APPROACH_RAD = 0.03, 0.1
# How far to each side of a waypoint a path may bend to pass it smoothly, and what that may cost
# for each metre.
_BLENDS_M, _BLEND_PRICE = (1.5, 0.75, 0.35, 0.15), 0.3
# The largest workspace, which is that of the bidirectional search.
_BYTES_PER_CELL_AND_THREAD = 16


class PlanarBackend(Backend):
    """What the backends for a 2-D map share: its landmarks, its regions and its diagnosis."""

    costmap: Costmap
    frame: GridFrame
    outline: Any = None
    """The backend for a footprint's exact outline, if this one is for its circle."""

    def __init__(self, costmap: Costmap, workspace: SearchWorkspace | None = None) -> None:
        super().__init__(costmap)
        self.workspace = workspace or SearchWorkspace(costmap, LandmarkCache(costmap))
        self._diagnosis = UnreachableDiagnosis(costmap)
        self._escape_cells = self.settings.start_tolerance / self.frame.resolution
        self._others: list[Backend] = []
        fits = partial(costmap.checker.passes, budget=Budget())
        graph, weights = costmap.graph, costmap.model.barred_weights
        lines = LineCosts(costmap.costs, weights, fits, graph.one_ways, graph.open_floor)
        self._smoother = Smoother(lines, self.frame.resolution)

    def begin(self, start: Waypoint, toward: Waypoint, weight: float | None) -> None:
        self.expanded, self._weight, self.workspace.last_user = 0, weight, ref(self)

    def covers_unknown(self, point: Point) -> bool:
        return self.costmap.checker.has_unknown(point[0], point[1], self.costmap.body_reach)

    def why_blocked(self, waypoint: Waypoint) -> str:
        return why_blocked(self.costmap, waypoint.point, waypoint.cell)

    def explored(self) -> NDArray[np.bool_] | None:
        """By cell number, where the last search got to, if that is still known."""
        return self.workspace.reached()

    @property
    def prepared(self) -> bool:
        return self.workspace.landmark_cache.prepared

    def prepare(self, lock: threading.Lock, budget: Budget) -> None:
        cache = self.workspace.landmark_cache
        with budget.holding(lock):
            if cache.prepared:
                return
            self.workspace.release()
            graph, regions = cache.begin_build(), self.costmap.regions
        landmarks = build_landmarks(AStar(graph), regions, budget)
        with budget.holding(lock):
            cache.end_build(landmarks, graph.costs)

    def workers(self, wanted: int) -> list[Backend]:
        """They are kept for the next batch."""
        costmap, cells = self.costmap, self.costmap.cells.size
        spare = spare_bytes(cells, self.settings.max_memory)
        more = max(min(wanted - 1, int(spare / (cells * _BYTES_PER_CELL_AND_THREAD))), 0)
        while len(self._others) < more:
            workspace = SearchWorkspace(costmap, self.workspace.landmark_cache)
            self._others.append(type(self)(costmap, workspace))
        return [self, *self._others[:more]]

    def on_cells(self) -> "GridBackend":
        return GridBackend(self.costmap, self.workspace)

    @property
    def is_two_way(self) -> bool:
        return not self.costmap.one_way_checker

    def trajectory(
        self, path: Path, limits: MotionLimits, start: float | Motion, budget: Budget
    ) -> Trajectory:
        if limits.max_jerk or isinstance(start, Motion):
            raise InputError("max_jerk and start_motion are for 3-D; in 2-D, give start_speed")
        caps, robot, metres = (
            np.full(len(path.poses), limits.max_speed),
            self.settings.robot,
            self.frame.resolution,
        )
        if limits.slow_distance:
            points = self.frame.points_to_grid(path.poses).clip(0, self.frame.size)
            reach = (limits.slow_distance + robot.radius) / metres
            caps = limits.speeds_near(
                self.costmap.checker.clearances(points, reach) * metres - robot.radius
            )
        if speeds := self.costmap.layers.speeds:
            steps = speeds.along(self.frame.points_to_grid(path.poses), limits.max_speed)
            for ends in (caps[:-1], caps[1:]):
                np.minimum(ends, steps, out=ends)
        rows = Timing(limits, robot.steering_rate).rows(path, caps, start)
        return Trajectory(rows[:, 0].copy(), rows[:, 1:4].copy(), rows[:, 4:].copy())

    def way_out(self, start: Pose, budget: Budget) -> tuple[Path, Zone] | None:
        return way_out(self.costmap, start, budget)

    def approach(self, start: Waypoint, goal: Waypoint, budget: Budget) -> Waypoint | None:
        if not (distance := self.settings.approach_distance):
            return None
        if not goal.yaw:
            raise InputError("approach_distance needs a goal with a yaw, to approach it along")
        end, heading = complex(*goal.world), cmath.rect(1, goal.yaw[0])
        left = (end - complex(*start.world)) / heading
        turned = [abs(math.remainder(yaw - goal.yaw[0], math.tau)) for yaw in start.yaw]
        steers = self.settings.robot.steers
        is_on_it = 0 <= left.real <= distance and abs(left.imag) <= _ON_APPROACH_M
        if is_on_it and steers and sum(turned) <= _ON_APPROACH_RAD:
            return None
        if (
            is_on_it
            and not steers
            and self.check(self.straight(start, goal), start, budget, False) < 0
        ):
            return start
        begin = end - distance * heading
        approach = locate(self.frame, "goal's approach", (begin.real, begin.imag, *goal.yaw))
        if self.check(self.straight(replace(approach), goal), approach, budget, False) >= 0:
            why = f"has no room for a straight approach of approach_distance {distance:g} m"
            if self.check(self.straight(replace(goal), goal), goal, budget, False) >= 0:
                why = f"is {self.why_blocked(goal)}, and approach_distance keeps it from moving"
            raise goal.failure(Reason.GOAL_BLOCKED, why)
        return approach

    @abstractmethod
    def check(self, segment: Segment, begin: Waypoint, budget: Budget, escape: bool = True) -> int:
        """Without `escape`, a beginning that is too near is not excused."""

    def _blend_reaches(self) -> list[float]:
        return [max(metres / self.frame.resolution, 3) for metres in _BLENDS_M]

    def _cell_beside(self, stop: Waypoint, tolerance: float, budget: Budget) -> Cell | None:
        """The nearest passable cell, of any region, to which a goal could be moved."""
        reach = tolerance / self.frame.resolution
        cells = self.costmap.nearest_cells(stop.point, reach, 0, budget, for_goal=True)
        return next(cells, (None,))[0]


class GridBackend(PlanarBackend):
    """For a disc, and for a footprint wherever its circle has room."""

    def __init__(self, costmap: Costmap, workspace: SearchWorkspace | None = None) -> None:
        super().__init__(costmap, workspace)
        self._ends = Ends(costmap, self._escape_cells)

    @property
    def prepared(self) -> bool:
        return super().prepared and (not self.outline or self.outline.prepared)

    def prepare(self, lock: threading.Lock, budget: Budget) -> None:
        super().prepare(lock, budget)
        if self.outline:
            self.outline.prepare(lock, budget)

    def workers(self, wanted: int) -> list[Backend]:
        if not self.outline:
            return super().workers(wanted)
        pairs: Any = list(zip(super().workers(wanted), self.outline.workers(wanted), strict=False))
        for circle, outline in pairs:
            circle.outline = outline
        return [circle for circle, _ in pairs]

    def choose(self, attempt: Attempt, poses: Poses, tolerance: float, budget: Budget) -> Path:
        if not self.outline:
            return attempt(self)
        return circle_or_outline(self, self.outline, attempt, poses, tolerance, budget)

    def maker_of(self, path: Path) -> Backend:
        return self.outline if self.outline and path.turning_radius is not None else self

    def reachable(self, poses: Poses, tolerance: float, budget: Budget) -> list[Waypoint]:
        """Each pose, snapped. None, unless the start is clear and all have a way from it."""
        if not all(self.frame.locate(pose)[1] for pose in poses):
            return []
        start, *others = (locate(self.frame, "goal", pose) for pose in poses)
        here = self._ends.in_place(start, budget, leaving=True)
        stops = [here and self._ends.candidate(here, stop, tolerance, budget) for stop in others]
        return [here, *filter(None, stops)] if here and all(stops) else []

    def leave(
        self, start: Waypoint, toward: Waypoint, tolerance: float, budget: Budget
    ) -> Waypoint | None:
        return self._ends.leave(start, toward, budget)

    def search(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> tuple[Waypoint, RawRoute] | None:
        if self.costmap.one_way_checker:
            here = self._ends.in_place(here, budget, leaving=True) or here
            if near := self._ends.within_reach(here, stop, tolerance, budget):
                return near, RawRoute(np.array([self.frame.number_of(here.cell)], np.intc), 1.0)
        source, reachable = self.frame.number_of(here.cell), None
        while end := self._ends.candidate(here, stop, tolerance, budget, reachable):
            search = self._search_to(end)
            route = search.find(source, self.frame.number_of(end.cell), self._weight, budget)
            self.expanded += search.expanded
            if route.states is not None:
                return end, route
            if reachable is not None:
                break
            reachable = self.workspace.reachable_from(source, budget)
        return None

    def smooth(
        self, route: RawRoute, begin: Waypoint, end: Waypoint, budget: Budget
    ) -> Iterator[Segment]:
        line = polyline.cell_centres(route.states, self.frame.columns, 1)
        if self.settings.traits.any_angle:
            line = np.pad(polyline.subdivide(line[1:-1], _LONGEST_STEP), ((1, 1), (0, 0)))
        centres = line[1:-1]
        line = self._ends.with_exact_ends(line.copy(), begin, end, budget)
        if self.smooths:
            taut = self._smoother.taut(line, budget)
            for fine, even in ((False, True), (True, True), (True, False)):
                if (points := self._smoother.spline(taut, fine, even, budget)) is not None:
                    yield self._along(points)
            yield self._along(taut)
        yield Segment(polyline.subdivide(line, 1.0), self.costmap.cost_along(centres), False)

    def check(self, segment: Segment, begin: Waypoint, budget: Budget, escape: bool = True) -> int:
        return self.costmap.first_fault(segment.points, self._escape_cells * escape, budget)

    def straight(self, begin: Waypoint, end: Waypoint) -> Segment:
        return self._along(np.array((begin.point, end.point)))

    def blend(
        self, segments: list[Segment], stops: list[Waypoint], budget: Budget
    ) -> list[Segment]:
        for index in range(1, len(segments)):
            before, after = segments[index - 1 : index + 1]
            lines = self._meet(before.points, after.points, stops[index].is_goal, budget)
            if lines and before.smoothed and after.smoothed:
                segments[index - 1 : index + 1] = map(self._along, lines)
        return segments

    def _meet(
        self, before: Floats, after: Floats, keep_after: bool, budget: Budget
    ) -> tuple[Floats, Floats] | None:
        """Two lines without the kink between them, as widely as the checker passes."""
        for reach in self._blend_reaches():
            if not (lines := blended(before, after, reach, keep_after)):
                break
            first, spare = (max(len(line) - int(reach) - 3, 0) for line in (before, after))
            old, new = (
                np.concatenate((head[first:], tail[1 : len(tail) - spare]))
                for head, tail in ((before, after), lines)
            )
            dearer = self.costmap.cost_along(new) - self.costmap.cost_along(old)
            if dearer < _BLEND_PRICE * reach and self.costmap.first_fault(new, 0, budget) < 0:
                return lines
        return None

    def place(
        self, segments: list[Segment], start: Waypoint, end: Waypoint
    ) -> tuple[Floats, NDArray[np.int8], float, float]:
        points, cost, *_ = segments[0]
        if len(segments) > 1:
            points = np.concatenate([points[:1], *(each.points[1:] for each in segments)])
            cost = sum(each.cost for each in segments)
        standing, metres = len(points) == 1, self.frame.resolution
        poses = polyline.poses_of(points.repeat(2, axis=0) if standing else points, self.frame)
        poses[0, 0], poses[0, 1] = start.world
        poses[-1, 0], poses[-1, 1] = end.world
        if standing:
            poses[:, 2] = (*start.yaw, *end.yaw, 0.0)[0]
        last = () if self.settings.use_final_approach_orientation else end.yaw
        if self.settings.robot.holonomic and (yaws := (*start.yaw, *last)):
            reserved = self.settings.approach_distance / metres
            poses[:, 2] = turning_evenly(points, yaws[0], yaws[-1], reserved)
        if last:
            poses[-1, 2] = last[0]
        return poses, forward(len(poses)), polyline.length(points) * metres, cost * metres

    def why_apart(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> str | None:
        fits = self._ends.in_place(stop, budget)
        beside = fits.cell if fits else self._cell_beside(stop, tolerance, budget)
        here = self._ends.in_place(here, budget, leaving=True) or here
        return self._diagnosis.why_apart(here.cell, beside, budget) if beside else None

    def safe_part(self, path: Path, start: Waypoint, budget: Budget) -> tuple[Path | None, bool]:
        """All the rest of a path or none of it, since a `Route` does any repairing."""
        with self.costmap.body_cleared(start.world + start.yaw):
            return rejoined(self, path, start, self._along, budget), True

    def costs_to(self, start: tuple[float, ...], goals: Poses, budget: Budget) -> Floats:
        frame, tolerance = self.frame, self.settings.goal_tolerance
        origin, costs = locate(frame, "start", start), np.full(len(goals), np.inf)
        # A start that must first get clear may leave by different cells for different goals.
        targets: defaultdict[int, dict[int, int]] = defaultdict(dict)
        with self.costmap.body_cleared(start):
            self.snap_start(origin, origin, budget)
            for index, goal in enumerate(goals):
                budget.check()
                if frame.locate(goal)[1]:
                    stop = locate(frame, "goal", goal)
                    first = self.snap_start(origin, stop, budget)
                    if last := self._ends.candidate(first, stop, tolerance, budget):
                        targets[frame.number_of(first.cell)][index] = frame.number_of(last.cell)
            for source, cells in targets.items():
                units = self.workspace.costs_to(source, np.array(list(cells.values())), budget)
                if np.isinf(units).any():
                    units = self._costs_within_reach(
                        origin, source, [goals[it] for it in cells], budget
                    )
                costs[list(cells)] = units * (frame.resolution / UNITS_PER_CELL)
        return costs

    def replanner(self) -> Backend:
        other = RepairingBackend(self.costmap, self.workspace)
        other.outline = self.outline and self.outline.replanner()
        return other

    def caveats(self) -> list[str]:
        if self.settings.heuristic == "landmarks" and not self.prepared:
            return ["cells have got cheaper, so the landmarks are unused until prepare()"]
        return []

    def snap_start(self, start: Waypoint, toward: Waypoint, budget: Budget) -> Waypoint:
        """As a plan would, for a caller with a search of its own. Raises PlanningError."""
        return snap_start(self, start, toward, self.settings.goal_tolerance, budget)

    def snap_goal(self, here: Waypoint, stop: Waypoint, budget: Budget) -> Waypoint:
        """The same for a goal."""
        tolerance = self.settings.goal_tolerance
        source, directed = self.frame.number_of(here.cell), self.costmap.one_way_checker
        reachable = self.workspace.reachable_from(source, budget) if directed else None
        if snapped := self._ends.candidate(here, stop, tolerance, budget, reachable):
            return snapped
        raise no_way(self, here, stop, tolerance, budget)

    def _costs_within_reach(
        self, start: Waypoint, source: int, goals: Poses, budget: Budget
    ) -> Floats:
        """A goal that one-way zones cut off may be moved, like any other."""
        frame, tolerance = self.frame, self.settings.goal_tolerance
        here = replace(start, cell=divmod(source, frame.columns))
        reachable = self.workspace.reachable_from(source, budget)
        ends = [
            self._ends.candidate(here, locate(frame, "goal", it), tolerance, budget, reachable)
            for it in goals
        ]
        units = np.full(len(goals), np.inf)
        cells = np.array([frame.number_of(end.cell) for end in ends if end], dtype=np.intp)
        units[[bool(end) for end in ends]] = self.workspace.costs_to(source, cells, budget)
        return units

    def _along(self, line: Floats) -> Segment:
        points = polyline.subdivide(line, 1.0)
        return Segment(points, self.costmap.cost_along(points), True)

    def _search_to(self, end: Waypoint) -> SearchWorkspace | RepairingSearch:
        return self.workspace


class RepairingBackend(GridBackend):
    """Keeps the search for the way to the goal between requests."""

    def __init__(self, costmap: Costmap, workspace: SearchWorkspace) -> None:
        super().__init__(costmap, workspace)
        self._search = RepairingSearch(costmap, workspace)

    @property
    def ready(self) -> bool:
        return self._search.ready

    def explored(self) -> NDArray[np.bool_] | None:
        return self._search.reached()

    def _search_to(self, end: Waypoint) -> SearchWorkspace | RepairingSearch:
        return self._search if end.is_goal else self.workspace
