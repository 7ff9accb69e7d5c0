"""The steps of a request in the air."""

import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise

import numpy as np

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
from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Floats, describe_point
from astar_planner.maps.voxel_frame import BRICK, Voxel, VoxelFrame
from astar_planner.motion.lines import spans
from astar_planner.motion.trajectory import Motion, MotionLimits, Trajectory
from astar_planner.paths.path import Path, forward, joined, turning_evenly
from astar_planner.paths.polyline import subdivided
from astar_planner.pipeline import locate, plan, rejoined, through
from astar_planner.voxel.costmap import VoxelCostmap, voxels_in
from astar_planner.voxel.ends import escapes, in_place, substitutes
from astar_planner.voxel.explain import why_apart, why_blocked
from astar_planner.voxel.search import Reachability, VoxelSearch
from astar_planner.voxel.settings import FlightSettings
from astar_planner.voxel.smoothing import straightened, trimmed
from astar_planner.voxel.trajectory import legs_of, timed_flight

# For each second of the time limit, the exact search may expand so many voxels: a share of what it
# could. Counting them, not seconds, gives the same path on any machine.
_EXPANSIONS_PER_SECOND = 400_000
_BRICKS_BETWEEN_POLLS = 64
# How far below the ground a barometer may put a drone that stands on it.
_DRIFT_M = 0.5
# A drone that is this near the line on which it lands goes on down.
_ON_DESCENT_M = 0.2
# On a step that is steeper than this, a drone keeps its heading.
_STEEP = math.sin(math.radians(60))
_SHUT_IN = Reason.START_BLOCKED, Reason.UNREACHABLE
_GOALS_FAULTS = Reason.GOAL_OUTSIDE_MAP, Reason.GOAL_BLOCKED, Reason.UNREACHABLE


class VoxelBackend(PlannerBackend):
    """Plans a drone's path through voxels. Searches write the costs, so one runs at a time.

    With `exact`, each path is the grid's cheapest, unsmoothed, whatever the settings say, and
    no time goes on finding out why there is none.
    """

    costmap: VoxelCostmap
    frame: VoxelFrame
    settings: FlightSettings

    def __init__(self, costmap: VoxelCostmap, exact: bool = False) -> None:
        super().__init__(costmap)
        settings = self.settings
        self._exact = exact
        self._escape_voxels = 0.0
        """How many voxels the start travels to get clear, by the last check that passed."""
        self.smooths = settings.smooth and not exact
        weight = 0 if settings.grid_heuristic == "zero" else settings.heuristic_weight
        self._search = VoxelSearch(costmap, 1 if exact else weight)
        patience = _EXPANSIONS_PER_SECOND * settings.plan_time_limit
        self._patience = patience if self.smooths else math.inf

    def plan(self, request: Request) -> Path:
        """Plan from the ground, for a start that reads as a little below it."""
        start, *others = request.poses
        on_ground = self._lifted(start)
        path = self._plan_from_unknown(request._replace(poses=(on_ground, *others)))
        return path if on_ground is start else self._with_climb_from(start, path)

    def _plan_from_unknown(self, request: Request) -> Path:
        """Take the pipeline's steps, and try another way out for a start in unknown space.

        Freeing the unknown voxels in the body may leave the drone in a closed pocket. It may then
        still back out of unknown space, as it would from an obstacle.
        """
        try:
            return through(self, request)
        except PlanningError as error:
            if error.reason not in _SHUT_IN or not self._may_back_out(request.poses[0]):
                raise
            try:
                return through(self, request._replace(frees_start=False))
            except PlanningError as second:
                raise error if second.reason == Reason.START_BLOCKED else second from None

    def _may_back_out(self, pose: tuple[float, ...]) -> bool:
        point = self.frame.to_grid(pose[:3])
        return self.settings.avoids_unknown and self.costmap.is_over_unknown(point)

    def _with_climb_from(self, start: tuple[float, ...], path: Path) -> Path:
        """Return a path after a climb from `start` straight up to its first pose."""
        rise = path.poses[0, 2] - start[2]
        climb = np.tile(path.poses[0], (math.ceil(rise / self.frame.resolution) + 1, 1))
        climb[:, 2] = np.linspace(start[2], path.poses[0, 2], len(climb))
        head = replace(path, poses=climb, directions=forward(len(climb)), length=rise, cost=rise)
        note = f"the start is {rise:.3g} m below the ground, and is taken to be on it"
        whole = joined(head, path)
        return replace(whole, start_moved=path.start_moved + rise, notes=(note, *path.notes))

    def begin(self, start: Waypoint, toward: Waypoint, weight: float | None) -> Waypoint:
        self.costmap.settle()
        self.costmap.make_room()
        self._search.expanded = 0
        self._escape_voxels = 0.0
        return start

    def leave(
        self, start: Waypoint, toward: Waypoint, tolerance: float, budget: Budget
    ) -> Waypoint | None:
        """Join the start to the grid, in the next waypoint's region if there is a choice."""
        costmap = self.costmap
        end = None
        self._reach = reach = Reachability(costmap)

        def may_join(voxel: Voxel) -> bool:
            return end is None or not reach.known_apart(voxel, end.cell)

        ways = in_place(costmap, start, budget)
        first = next(ways, None)
        if first is None and not costmap.is_occupied(start.cell):
            ways = escapes(costmap, start, may_join, budget)
            first = next(ways, None)
        if first is None or first is start:
            return first
        end = next(self._candidates(toward, tolerance, budget), None)
        if end is not None:
            for way in chain([first], ways):
                if reach.joins(way.cell, end.cell, budget):
                    return way
        return first

    def search(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> tuple[Waypoint, RawRoute] | None:
        for tried, end in enumerate(self._candidates(stop, tolerance, budget)):
            if tried and not self._reach.joins(here.cell, end.cell, budget):
                continue
            if route := self._search.find(here.cell, end.cell, self._reach, budget, self._patience):
                self.expanded = self._search.expanded
                if end.moved:
                    fits = next(in_place(self.costmap, stop, budget), None)
                    end.problem = "cannot be reached" if fits else f"is {self.why_blocked(stop)}"
                return end, route
        return None

    def smooth(
        self, route: RawRoute, begin: Waypoint, end: Waypoint, budget: Budget
    ) -> Iterator[Segment]:
        costmap = self.costmap
        centres = route.states.astype(float) + 0.5
        raw = np.concatenate(((begin.point, *begin.escape), centres, end.point[None]))
        if self.smooths:
            yield self._along(trimmed(costmap, straightened(costmap.bricks, raw, budget), budget))
        yield Segment(subdivided(trimmed(costmap, raw, budget)), self._cost(centres), False)

    def check(self, segment: Segment, begin: Waypoint, budget: Budget) -> int:
        fault = self._first_fault(segment.points, budget)
        if fault < 0 and begin.role is Role.START:
            # Only the checker can tell how far a start travels before it is clear.
            self._escape_voxels = self.costmap.checker.excused
        return fault

    def assemble(self, segments: list[Segment], stops: list[Waypoint], budget: Budget) -> Assembly:
        """Join the segments into poses. A leg that ends at a via point ends at that point's yaw."""
        metres = self.frame.resolution
        start = stops[0]
        if start.role is Role.START and self._escape_voxels:
            problem = f"is {self.why_blocked(start)}"
            start = replace(start, moved=self._escape_voxels * metres, problem=problem)
        else:
            start = replace(start, moved=0.0)
        turns = [index for index in range(1, len(segments)) if stops[index].yaw]
        legs = []
        for first, last in pairwise([0, *turns, len(segments)]):
            # Only the start has a way to get clear, on which it keeps its heading.
            begin = replace(stops[first], moved=0.0) if first else start
            poses = self._poses(segments[first:last], begin, stops[last])
            if last in turns:
                poses[-1, 3] = stops[last].yaw[0]
            legs.append(poses[1:] if first else poses)
        poses = np.concatenate(legs)
        via_poses = tuple(tuple(leg[-1].tolist()) for leg in legs[:-1])
        length = sum(float(spans(segment.points).sum()) for segment in segments) * metres
        cost = sum(segment.cost for segment in segments) * metres
        return Assembly(poses, forward(len(poses)), length, cost, start, via_poses)

    def _poses(self, segments: list[Segment], begin: Waypoint, end: Waypoint) -> Floats:
        """Return the (x, y, z, yaw) poses of some segments in a row."""
        points = segments[0].points
        if len(segments) > 1:
            points = subdivided(np.concatenate([each.points for each in segments]))
        end_yaw = () if self.settings.use_final_approach_orientation else end.yaw
        poses = np.empty((len(points), 4))
        poses[:, :3] = self.frame.to_world(points)
        poses[:, 3] = self._yaws(points, begin, end_yaw)
        poses[0, :3] = begin.world
        poses[-1, :3] = end.world
        if end_yaw:
            poses[-1, 3] = end_yaw[0]
        return poses

    def _lifted(self, start: tuple[float, ...]) -> tuple[float, ...]:
        """Return a start that reads as a little below the ground as on it, and any other as it is.

        The ground is `floor`, or any obstacle that lies on that and under the start.
        """
        if self.settings.floor is None or not self.settings.lands:
            return start
        frame = self.frame
        x, y, z, *yaw = start
        height = max(z, self.settings.floor, frame.origin[2])
        while height < self.settings.floor + frame.resolution:
            point, voxel = frame.locate((x, y, height))
            if voxel is None or not self.costmap.is_occupied(voxel):
                break
            height += (voxel[2] + 1 - point[2]) * frame.resolution
        return (x, y, height, *yaw) if 0 < height - z <= _DRIFT_M else start

    def approach(self, before: Waypoint, goal: Waypoint, budget: Budget) -> Approach | None:
        """Return the descent to a goal on the ground. It is a take-off backwards."""
        if not self._is_landed(goal.point) or self.costmap.is_occupied(goal.cell):
            return None
        if (top := self._above(goal.point)) is None:
            return None
        line_from = partial(self._straight, end=goal)
        is_over_goal = math.dist(before.world[:2], goal.world[:2]) <= _ON_DESCENT_M
        is_descending = is_over_goal and before.point[2] <= top[2] + 1
        if is_descending and self._first_fault(line_from(before).points, budget) < 0:
            return Approach(None, line_from)
        above = locate(self.frame, Role.APPROACH, self.frame.position_of(top))
        if self._first_fault(line_from(above).points, budget) < 0:
            return Approach(above, line_from)
        return None

    def _straight(self, begin: Waypoint, end: Waypoint) -> Segment:
        return self._along(np.array((begin.point, end.point)))

    def trajectory(
        self, path: Path, limits: MotionLimits, start: float | Motion, budget: Budget
    ) -> Trajectory:
        limits.require_for_flight()
        costmap = self.costmap
        frame = self.frame
        costmap.settle()
        if not isinstance(start, Motion):
            course = path.poses[1, :3] - path.poses[0, :3]
            velocity = start * course / max(math.hypot(*course), 1e-12)
            start = Motion(path.poses[0], velocity, np.zeros(3))
        ground = self._lifted(tuple(start.pose))

        def check(places: Floats) -> int:
            """Return the first unsafe step, or -1. Any climb from below the ground is let off."""
            first = 0
            if ground[2] > start.pose[2]:
                first = int((places[:, 2] >= ground[2]).argmax())
            points = frame.to_grid(places[first:])
            steps = subdivided(points.clip(-1, np.add(frame.size, 1)))
            fault = self._first_fault(steps, budget)
            if fault < 0:
                return fault
            gone = spans(steps[: fault + 2]).sum() - 1e-9
            return first + int(spans(points).cumsum().searchsorted(gone))

        caps = np.full(len(path.poses), limits.max_speed)
        if limits.slow_distance:
            radius = self.settings.robot.radius
            reach = (limits.slow_distance + radius) / frame.resolution
            points = frame.points_to_grid(path.poses).clip(0, frame.size)
            gaps = np.array([costmap.checker.gap(point, reach, False) for point in points])
            caps = limits.speeds_near(gaps * frame.resolution - radius)
        found = None
        if frame.locate(ground)[1] is not None:
            with costmap.body_cleared(ground):
                found = timed_flight(path, caps, limits, check, start, budget)
            if found is None and self.settings.avoids_unknown:
                found = timed_flight(path, caps, limits, check, start, budget)
        if found is None:
            where = tuple(start.pose[:3].tolist())
            message = (
                f"from {describe_point(where)} at {math.hypot(*start.velocity[:3]):.2g} m/s there "
                "is no safe flight along this path; brake, and plan again"
            )
            raise PlanningError(Reason.START_BLOCKED, message, where)
        return found

    def why_blocked(self, waypoint: Waypoint) -> str:
        return why_blocked(self.costmap, waypoint)

    def why_apart(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> str | None:
        if (end := next(self._candidates(stop, tolerance, budget), None)) is None:
            return None
        return "" if self._exact else why_apart(self.costmap, here.cell, end.cell, budget)

    def safe_part(self, path: Path, start: Waypoint, budget: Budget) -> tuple[Path | None, bool]:
        self.costmap.settle()
        with self.costmap.body_cleared(start.world):
            rest = self._rejoined(path, start, budget)
        if rest is None and self._may_back_out(start.world):
            rest = self._rejoined(path, start, budget)
        return rest, True

    def costs_to(self, start: tuple[float, ...], goals: Poses, budget: Budget) -> Floats:
        """Return the least cost to each goal, by a search for each."""
        exact = VoxelBackend(self.costmap, exact=True)
        costs = np.full(len(goals) + 1, np.inf)
        # The first is to the start itself, so that a fault of its own is never hidden.
        for index, goal in enumerate((start, *goals)):
            try:
                costs[index] = plan(exact, (start, goal), self.settings.goal_tolerance, budget).cost
            except PlanningError as error:
                if error.reason not in _GOALS_FAULTS:
                    raise
        return costs[1:]

    def prepare(self, lock: threading.Lock, budget: Budget) -> None:
        """Work out the voxels' costs ahead of any plan, in up to half of the spare memory."""
        costmap = self.costmap
        corners = BRICK * voxels_in(((0, 0, 0), self.frame.bricks))
        for some in np.array_split(corners, math.ceil(len(corners) / _BRICKS_BETWEEN_POLLS)):
            budget.check()
            with budget.holding(lock):
                costmap.settle()
                if costmap.bricks.held_bytes > costmap.spare_bytes / 2:
                    return
                costmap.passable(some)

    def _rejoined(self, path: Path, start: Waypoint, budget: Budget) -> Path | None:
        """Return the safe rest of a path, or None. Going leg by leg keeps each via pose ahead."""
        nearest = path.nearest(start.world).at
        rest = None
        via_poses = []
        for leg in legs_of(path):
            if leg.stop <= nearest:
                continue
            part = replace(path, poses=path.poses[leg], directions=path.directions[leg])
            if rest is not None:
                via_poses.append(tuple(rest.poses[-1].tolist()))
                start = locate(self.frame, Role.VIA, via_poses[-1])
            checked = rejoined(self, part, start, self._along, budget)
            if checked is None:
                return None
            if rest is not None:
                checked = replace(joined(rest, checked), start_moved=rest.start_moved)
            rest = checked
        return rest and replace(rest, via_poses=tuple(via_poses))

    def _is_landed(self, point: Floats) -> bool:
        model = self.costmap.model
        return self.costmap.settings.lands and 0 <= point[2] - model.floor + 1e-9 < model.clearance

    def _above(self, point: Floats) -> Floats | None:
        """Return the lowest point above `point`, level with a voxel's centre, that is clear."""
        checker = self.costmap.checker
        highest = min(point[2] + checker.longest_escape + 1, self.frame.size[2])
        tops = (np.array((*point[:2], z)) for z in np.arange(int(point[2]) + 1.5, highest))
        return next((top for top in tops if checker.is_clear(top)), None)

    def _first_fault(self, points: Floats, budget: Budget) -> int:
        """Return the first unsafe step, or -1. A landing is checked backwards, as a take-off."""
        checker = self.costmap.checker
        if not self._is_landed(points[-1]):
            return checker.first_fault(points, True, budget)
        clear = (index for index in reversed(range(len(points))) if checker.is_clear(points[index]))
        last = next(clear, 0)
        if last > 0:
            fault = checker.first_fault(points[: last + 1], True, budget)
            if fault >= 0:
                return fault
        climb = points[last:][::-1]
        top = None if checker.is_clear(climb[-1]) else self._above(climb[-1])
        if top is not None:
            climb = np.vstack((climb, top))
        # Checking the landing must not change how far the start is known to travel to get clear.
        excused = checker.excused if last > 0 else 0.0
        fault = checker.first_fault(subdivided(climb), True, budget)
        checker.excused = excused
        return -1 if fault < 0 else max(len(points) - 2 - fault, last)

    def _yaws(self, points: Floats, start: Waypoint, last: tuple[float, ...]) -> Floats:
        """Return yaws that face the way, except while the drone gets clear or climbs steeply."""
        given = start.yaw + last
        if self.settings.robot.holonomic and given:
            return turning_evenly(points, given[0], given[-1])
        lengths = spans(points)
        steps = np.diff(points, axis=0)
        is_level = np.abs(steps[:, 2]) < _STEEP * lengths - 1e-9
        if start.yaw and start.moved:
            is_level &= lengths.cumsum() > start.moved / self.frame.resolution + 1
        level = np.flatnonzero(is_level)
        courses = np.arctan2(steps[level, 1], steps[level, 0])
        if start.yaw:
            first = start.yaw[0]
        elif len(courses):
            first = courses[0]
        else:
            first = last[0] if last else 0.0
        return np.append(first, courses)[level.searchsorted(np.arange(len(points)), "right")]

    def _candidates(self, stop: Waypoint, tolerance: float, budget: Budget) -> Iterator[Waypoint]:
        """Yield the ways to end at a stop: at its own place first, and then within `tolerance`."""
        yield from in_place(self.costmap, stop, budget)
        yield from substitutes(self.costmap, stop, tolerance, budget)

    def _along(self, line: Floats) -> Segment:
        points = subdivided(line)
        return Segment(points, self._cost(points), True)

    def _cost(self, points: Floats) -> float:
        """Return the weighted length of a polyline, plus the cost of what it climbs."""
        unpaid = self.costmap.model.climb_cost / 2 * (points.item(-1, 2) - points.item(0, 2))
        return self.costmap.bricks.costs_along(points).item(-1) + unpaid
