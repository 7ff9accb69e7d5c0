"""The steps of a request on a grid of cells."""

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

from astar_planner.backend import (
    Approach,
    Assembly,
    PlannerBackend,
    Poses,
    RawRoute,
    Request,
    Role,
    Segment,
    Waypoint,
)
from astar_planner.budget import Budget, spare_bytes
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.grid.astar import AStar
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.docking import Docking, after_leaving
from astar_planner.grid.ends import Ends
from astar_planner.grid.explain import UnreachableDiagnosis, why_blocked
from astar_planner.grid.graph import UNITS_PER_CELL
from astar_planner.grid.landmark_cache import LandmarkCache
from astar_planner.grid.landmarks import build_landmarks
from astar_planner.grid.outline import circle_or_outline
from astar_planner.grid.repair import RepairingSearch
from astar_planner.grid.way_out import way_out
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.maps.frame import Floats, GridFrame, Point, centre_of
from astar_planner.motion.trajectory import Motion, MotionLimits, Trajectory
from astar_planner.paths import polyline
from astar_planner.paths.blending import blended
from astar_planner.paths.line_costs import LineCosts
from astar_planner.paths.path import Path, forward, joined, turning_evenly
from astar_planner.paths.smoothing import Smoother
from astar_planner.paths.timing import Timing
from astar_planner.pipeline import improve, locate, no_way, rejoined, snap_start, through
from astar_planner.registry import Cell

# An any-angle route is cut into steps of at most this many cells before it is smoothed.
_LONGEST_STEP = 2.0
# How far to each side of a waypoint a path may curve to pass it smoothly, widest first.
_BLENDS_M = (1.5, 0.75, 0.35, 0.15)
# Each metre of that may add this much to the cost.
_BLEND_COST = 0.3
# The largest workspace, which is that of the bidirectional search.
_BYTES_PER_CELL_AND_THREAD = 16


class PlanarBackend(PlannerBackend):
    """The base of the backends for a 2-D map, with its landmarks, regions and diagnosis."""

    costmap: Costmap
    frame: GridFrame
    outline: Any = None
    """The backend for a footprint's exact outline, if this one is for its circle."""

    def __init__(self, costmap: Costmap, workspace: SearchWorkspace | None = None) -> None:
        super().__init__(costmap)
        self.workspace = workspace or SearchWorkspace(costmap, LandmarkCache(costmap))
        self._diagnosis = UnreachableDiagnosis(costmap)
        self._escape_cells = self.settings.start_tolerance / self.frame.resolution
        self._others: list[PlanarBackend] = []
        fits = partial(costmap.checker.passes, budget=Budget())
        graph = costmap.graph
        weights = costmap.model.barred_weights
        lines = LineCosts(costmap.costs, weights, fits, graph.one_ways, graph.open_floor)
        self._smoother = Smoother(lines, self.frame.resolution)

    def plan(self, request: Request) -> Path:
        return self.plan_alone(request)

    def plan_alone(self, request: Request) -> Path:
        """Answer a request with this backend's own search, without falling back on `outline`."""
        if request.weight is None and self.settings.traits.anytime:
            *_, best = improve(self, request, self._plan_round)
            return replace(best, planning_time=request.budget.elapsed)
        return self._plan_round(request)

    @property
    def has_docks(self) -> bool:
        """Whether the settings or the site give any goal a straight approach."""
        return bool(self.settings.approach_distance or self.costmap.layers.site.docks)

    @property
    def docking(self) -> Docking:
        """What plans and checks the straight lines of docks."""
        return Docking(self)

    def _plan_round(self, request: Request) -> Path:
        """Plan once. A start that is at a dock first gets a straight way out of it."""
        if not (self.has_docks and request.uses_docks):
            return self._plan_in_the_open(request)
        start, *via, goal = request.poses
        budget = request.budget
        # An end that is off the map is refused as such, before any dock's line is checked.
        locate(self.frame, Role.START, start)
        locate(self.frame, Role.GOAL, goal)
        docking = self.docking
        dock = docking.dock_at(goal)
        if dock and not via and (line := docking.way_in(start, dock, budget)):
            return replace(line, planning_time=budget.elapsed)
        head = docking.way_out(start, budget)
        if head:
            request = request._replace(poses=(tuple(head.poses[-1].tolist()), *via, goal))
        path = replace(self._plan_in_the_open(request), docks=(dock,) if dock else ())
        return after_leaving(head, path) if head else path

    def _plan_in_the_open(self, request: Request) -> Path:
        """Take the pipeline's steps. A start in a keep-out zone first gets a way out of it."""
        start, *others = request.poses
        try:
            return through(self, request)
        except PlanningError as error:
            if error.reason != Reason.START_BLOCKED:
                raise
            out = way_out(self.costmap, start, request.budget)
            if out is None:
                raise
        head, zone = out
        tail = through(self, request._replace(poses=(tuple(head.poses[-1]), *others)))
        note = f"the start is in {zone}; the path first moves {head.length:.3g} m to leave it"
        return replace(joined(head, tail), start_moved=head.length, notes=(note, *tail.notes))

    def begin(self, start: Waypoint, toward: Waypoint, weight: float | None) -> Waypoint:
        self.expanded = 0
        self._weight = weight
        self.workspace.last_user = ref(self)
        return start

    def covers_unknown(self, point: Point) -> bool:
        """Tell whether a robot at a grid point may have unknown cells under it."""
        return self.costmap.checker.has_unknown(point[0], point[1], self.costmap.body_reach)

    def maker_of(self, path: Path) -> "PlanarBackend":
        """Return the backend that a path is from: this one, or that for the outline."""
        return self.outline if self.outline and path.turning_radius is not None else self

    def why_blocked(self, waypoint: Waypoint) -> str:
        return why_blocked(self.costmap, waypoint.point, waypoint.cell)

    def explored(self) -> NDArray[np.bool_] | None:
        """Return a mask, by cell number, of where the last search got to; None if that is lost."""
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
            graph = cache.begin_build()
            regions = self.costmap.regions
        landmarks = build_landmarks(AStar(graph), regions, budget)
        with budget.holding(lock):
            cache.end_build(landmarks, graph.costs)

    def workers(self, wanted: int) -> list["PlanarBackend"]:
        """Return this backend, and as many more as may search beside it, up to `wanted` in all.

        The others are kept for the next batch.
        """
        costmap = self.costmap
        cells = costmap.cells.size
        spare = spare_bytes(cells, self.settings.max_memory)
        more = max(min(wanted - 1, int(spare / (cells * _BYTES_PER_CELL_AND_THREAD))), 0)
        while len(self._others) < more:
            workspace = SearchWorkspace(costmap, self.workspace.landmark_cache)
            self._others.append(type(self)(costmap, workspace))
        return [self, *self._others[:more]]

    def on_cells(self) -> "GridBackend":
        """Return a backend that plans from cell to cell on this map, whatever the algorithm."""
        return GridBackend(self.costmap, self.workspace)

    def trajectory(
        self, path: Path, limits: MotionLimits, start: float | Motion, budget: Budget
    ) -> Trajectory:
        if limits.max_jerk or isinstance(start, Motion):
            raise InputError("max_jerk and start_motion are for 3-D; in 2-D, give start_speed")
        caps = np.full(len(path.poses), limits.max_speed)
        robot = self.settings.robot
        metres = self.frame.resolution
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
        for dock in path.docks:
            np.minimum(caps, limits.docking_speed, out=caps, where=dock.holds(path.poses))
        if path.via_poses:
            caps[path.rows_of(path.via_poses, within=metres)] = 0.0
        return Timing(limits, robot.steering_rate).trajectory(path, caps, start)

    def approach(self, before: Waypoint, goal: Waypoint, budget: Budget) -> Approach | None:
        dock = self.docking.dock_at(goal.world + goal.yaw) if self.has_docks else None
        if dock is None:
            return None
        self.docking.require_room(dock, budget)
        line_from = partial(self.straight, end=goal, gear=dock.gear)
        steers = self.settings.plans_headings
        # A body that need not keep its heading can turn onto the line anywhere that it fits.
        pose = dock.with_yaw(before.world + before.yaw if steers else before.world)
        if self.docking.way_in(pose, dock, budget):
            if not steers and self.docking.fits(pose, budget):
                return Approach(None, line_from)
            if steers and self.docking.fits(dock.pose, budget):
                # The search's own analytic expansion drives it on along the line.
                return None
        return Approach(locate(self.frame, Role.APPROACH, dock.entry), line_from)

    def safe_part(self, path: Path, start: Waypoint, budget: Budget) -> tuple[Path | None, bool]:
        maker = self.maker_of(path)
        if path.docks:
            return maker.docking.safe_part(path, start, budget)
        return maker.safe_open_part(path, start, budget)

    @abstractmethod
    def safe_open_part(
        self, path: Path, start: Waypoint, budget: Budget
    ) -> tuple[Path | None, bool]:
        """Do as `safe_part` does, for a path of this backend's that touches no dock."""

    @abstractmethod
    def is_clear(
        self, poses: Floats, gears: NDArray[np.int8], budget: Budget, escape: float = 0.0
    ) -> bool:
        """Tell whether the checker passes some poses on the map, with the gear that reaches each.

        A start that is too near an obstacle has `escape` cells of travel in which to get clear.
        """

    @abstractmethod
    def cost_of(self, poses: Floats, gears: NDArray[np.int8]) -> float:
        """Return the weighted metres of some poses on the map, with the gear that reaches each."""

    @abstractmethod
    def escape_of(self, start: Waypoint) -> tuple[Floats, NDArray[np.int8]]:
        """Return the grid poses on which a snapped start gets clear, and the gear of each."""

    @abstractmethod
    def straight(self, begin: Waypoint, end: Waypoint, gear: int) -> Segment:
        """Return the straight segment from `begin` to a dock, forward (+1) or in reverse (-1)."""

    @abstractmethod
    def check(self, segment: Segment, begin: Waypoint, budget: Budget, escape: bool = True) -> int:
        """Return the index of a segment's first unsafe step, or -1 if it is safe.

        Without `escape`, a beginning that is too near an obstacle is not excused.
        """

    def _blend_reaches(self) -> list[float]:
        """Return the cells to each side of a corner over which to try rounding it, widest first."""
        return [max(metres / self.frame.resolution, 3) for metres in _BLENDS_M]

    def _cell_beside(self, stop: Waypoint, tolerance: float, budget: Budget) -> Cell | None:
        """Return the nearest passable cell, of any region, to which a goal could be moved."""
        reach = tolerance / self.frame.resolution
        cells = self.costmap.nearest_cells(stop.point, reach, 0, budget, for_goal=True)
        return next((cell for cell, _ in cells), None)


class GridBackend(PlanarBackend):
    """The backend that searches over cells: for a disc, and for a footprint's circle."""

    def __init__(self, costmap: Costmap, workspace: SearchWorkspace | None = None) -> None:
        super().__init__(costmap, workspace)
        self._ends = Ends(costmap, self._escape_cells)

    @property
    def prepared(self) -> bool:
        return super().prepared and (not self._often_uses_outline or self.outline.prepared)

    @property
    def _often_uses_outline(self) -> bool:
        """Whether `outline` is worth its own landmarks. A round body seldom needs it."""
        return bool(self.outline) and not self.costmap.is_round

    def prepare(self, lock: threading.Lock, budget: Budget) -> None:
        super().prepare(lock, budget)
        if self._often_uses_outline:
            self.outline.prepare(lock, budget)

    def workers(self, wanted: int) -> list["PlanarBackend"]:
        if not self.outline:
            return super().workers(wanted)
        pairs: Any = list(zip(super().workers(wanted), self.outline.workers(wanted), strict=False))
        for circle, outline in pairs:
            circle.outline = outline
        return [circle for circle, _ in pairs]

    def plan(self, request: Request) -> Path:
        if self.outline:
            path = circle_or_outline(self, self.outline, request)
        else:
            path = self.plan_alone(request)
        if self.settings.heuristic == "landmarks" and not self.prepared:
            note = "cells have got cheaper, so the landmarks are unused until prepare()"
            return replace(path, notes=(*path.notes, note))
        return path

    def reachable(self, poses: Poses, tolerance: float, budget: Budget) -> list[Waypoint]:
        """Return each pose snapped, or none unless the first is clear and has a way to the rest."""
        if not all(self.frame.locate(pose)[1] for pose in poses):
            return []
        start, *others = (locate(self.frame, Role.GOAL, pose) for pose in poses)
        here = self._ends.in_place(start, budget, leaving=True)
        if here is None:
            return []
        stops = [self._ends.candidate(here, stop, tolerance, budget) for stop in others]
        return [here, *filter(None, stops)] if all(stops) else []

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
        source = self.frame.number_of(here.cell)
        # Only a search that fails shows which cells one-way zones leave within reach.
        reachable = None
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
            # Coarse knots are quickest. Fine ones get through tight places, and uneven spacing
            # keeps a corner that must stay sharp.
            for fine, even in ((False, True), (True, True), (True, False)):
                points = self._smoother.spline(taut, fine, even, budget)
                if points is not None:
                    yield self._along(points)
            yield self._along(taut)
        yield Segment(polyline.subdivide(line, 1.0), self.costmap.cost_along(centres), False)

    def check(self, segment: Segment, begin: Waypoint, budget: Budget, escape: bool = True) -> int:
        excused = self._escape_cells if escape else 0
        return self.costmap.first_fault(segment.points, excused, budget)

    def escape_of(self, start: Waypoint) -> tuple[Floats, NDArray[np.int8]]:
        ends = [start.point, centre_of(start.cell)] if start.moved else [start.point]
        points = polyline.subdivide(np.array(ends), 1.0)
        yaw = start.yaw[0] - self.frame.origin[2] if start.yaw else 0.0
        return np.column_stack((points, np.full(len(points), yaw))), forward(len(points))

    def straight(self, begin: Waypoint, end: Waypoint, gear: int) -> Segment:
        line = self._along(np.array((begin.point, end.point)))
        return line._replace(gears=gear * forward(len(line.points)))

    def is_clear(
        self, poses: Floats, gears: NDArray[np.int8], budget: Budget, escape: float = 0.0
    ) -> bool:
        return self.costmap.first_fault(self.frame.points_to_grid(poses), escape, budget) < 0

    def cost_of(self, poses: Floats, gears: NDArray[np.int8]) -> float:
        return self.costmap.cost_along(self.frame.points_to_grid(poses)) * self.frame.resolution

    def assemble(self, segments: list[Segment], stops: list[Waypoint], budget: Budget) -> Assembly:
        start = stops[0]
        end = stops[-1]
        points = segments[0].points
        cost = segments[0].cost
        # Only the line into a dock has gears.
        approach = None if segments[-1].gears is None else segments[-1]
        if len(segments) > 1:
            if self.smooths:
                segments = self._blended(segments, stops, budget)
            points = np.concatenate([points[:1], *(each.points[1:] for each in segments)])
            cost = sum(each.cost for each in segments)
        stands_still = len(points) == 1
        poses = polyline.poses_of(points.repeat(2, axis=0) if stands_still else points, self.frame)
        poses[0, 0], poses[0, 1] = start.world
        poses[-1, 0], poses[-1, 1] = end.world
        metres = self.frame.resolution
        straight_m = polyline.length(approach.points) * metres if approach else 0.0
        self._set_yaws(poses, start, end, stands_still, straight_m)
        gears = forward(len(poses))
        if approach and approach.gears[0] < 0:
            first = len(poses) - len(approach.points)
            poses[first:, 2] = end.yaw[0]
            # A gear is that of the step before its pose, and the first pose has the second's.
            gears[first + 1 :] = -1
            gears[0] = gears[1]
        return Assembly(poses, gears, polyline.length(points) * metres, cost * metres, start)

    def _set_yaws(
        self, poses: Floats, start: Waypoint, end: Waypoint, stands_still: bool, straight_m: float
    ) -> None:
        """Change the yaws, which face along the path so far, where the start or goal gives one.

        A body that slides has done its turning before the last `straight_m` metres.
        """
        if stands_still:
            given = start.yaw or end.yaw
            poses[:, 2] = given[0] if given else 0.0
        goal_yaw = () if self.settings.use_final_approach_orientation else end.yaw
        yaws = start.yaw + goal_yaw
        if self.settings.robot.holonomic and yaws:
            poses[:, 2] = turning_evenly(poses[:, :2], yaws[0], yaws[-1], straight_m)
        if goal_yaw:
            poses[-1, 2] = goal_yaw[0]

    def _blended(
        self, segments: list[Segment], stops: list[Waypoint], budget: Budget
    ) -> list[Segment]:
        """Return the segments without the kinks between them, wherever the checker passes that."""
        segments = list(segments)
        for index in range(1, len(segments)):
            before, after = segments[index - 1 : index + 1]
            is_approach = stops[index].role is Role.APPROACH
            backs_in = after.gears is not None and after.gears[0] < 0
            if before.smoothed and after.smoothed and not backs_in:
                lines = self._meet(before.points, after.points, is_approach, budget)
                if lines:
                    segments[index - 1 : index + 1] = map(self._along, lines)
        return segments

    def _meet(
        self, before: Floats, after: Floats, keep_after: bool, budget: Budget
    ) -> tuple[Floats, Floats] | None:
        """Return two lines with the kink between them blended, as widely as is safe and cheap."""
        for reach in self._blend_reaches():
            lines = blended(before, after, reach, keep_after)
            if lines is None:
                break
            # Only the points round the joint have changed, so only those are costed and checked.
            changed = int(reach) + 3
            same_before = max(len(before) - changed, 0)
            same_after = max(len(after) - changed, 0)
            old, new = (
                np.concatenate((head[same_before:], tail[1 : len(tail) - same_after]))
                for head, tail in ((before, after), lines)
            )
            extra_cost = self.costmap.cost_along(new) - self.costmap.cost_along(old)
            if extra_cost < _BLEND_COST * reach and self.costmap.first_fault(new, 0, budget) < 0:
                return lines
        return None

    def why_apart(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> str | None:
        fits = self._ends.in_place(stop, budget)
        beside = fits.cell if fits else self._cell_beside(stop, tolerance, budget)
        here = self._ends.in_place(here, budget, leaving=True) or here
        return self._diagnosis.why_apart(here.cell, beside, budget) if beside else None

    def safe_open_part(
        self, path: Path, start: Waypoint, budget: Budget
    ) -> tuple[Path | None, bool]:
        """Return all the rest of a grid path or none of it, since a `Route` does any repairing."""
        with self.costmap.body_cleared(start.world + start.yaw):
            return rejoined(self, path, start, self._along, budget), True

    def costs_to(self, start: tuple[float, ...], goals: Poses, budget: Budget) -> Floats:
        frame = self.frame
        tolerance = self.settings.goal_tolerance
        origin = locate(frame, Role.START, start)
        costs = np.full(len(goals), np.inf)
        # A start that must first get clear may leave by different cells for different goals.
        targets: defaultdict[int, dict[int, int]] = defaultdict(dict)
        with self.costmap.body_cleared(start):
            self.snap_start(origin, origin, budget)
            for index, goal in enumerate(goals):
                budget.check()
                if frame.locate(goal)[1]:
                    stop = locate(frame, Role.GOAL, goal)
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

    def replanner(self) -> PlannerBackend:
        other = RepairingBackend(self.costmap, self.workspace)
        other.outline = self.outline and self.outline.replanner()
        return other

    def snap_start(self, start: Waypoint, toward: Waypoint, budget: Budget) -> Waypoint:
        """Tie a start to a cell, for a caller with a search of its own. Raises PlanningError."""
        return snap_start(self, start, toward, self.settings.goal_tolerance, budget)

    def snap_goal(self, here: Waypoint, stop: Waypoint, budget: Budget) -> Waypoint:
        """Tie a goal to a cell that can be reached from `here`. Raises PlanningError."""
        tolerance = self.settings.goal_tolerance
        source = self.frame.number_of(here.cell)
        directed = self.costmap.one_way_checker
        reachable = self.workspace.reachable_from(source, budget) if directed else None
        if snapped := self._ends.candidate(here, stop, tolerance, budget, reachable):
            return snapped
        raise no_way(self, here, stop, tolerance, budget)

    def _costs_within_reach(
        self, start: Waypoint, source: int, goals: Poses, budget: Budget
    ) -> Floats:
        """Return the costs to goals of which one-way zones cut some off. Those may be moved."""
        frame = self.frame
        tolerance = self.settings.goal_tolerance
        here = replace(start, cell=divmod(source, frame.columns))
        reachable = self.workspace.reachable_from(source, budget)
        ends = [
            self._ends.candidate(here, locate(frame, Role.GOAL, it), tolerance, budget, reachable)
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
    """A grid backend that keeps its search for the way to the goal between requests."""

    def __init__(self, costmap: Costmap, workspace: SearchWorkspace) -> None:
        super().__init__(costmap, workspace)
        self._search = RepairingSearch(costmap, workspace)

    @property
    def ready(self) -> bool:
        return self._search.ready

    def explored(self) -> NDArray[np.bool_] | None:
        return self._search.reached()

    def _search_to(self, end: Waypoint) -> SearchWorkspace | RepairingSearch:
        return self._search if end.ends_last_search else self.workspace
