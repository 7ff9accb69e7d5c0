"""The steps of a request in the air."""

import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Floats, describe_point
from astar_planner.maps.voxel_frame import BRICK, Voxel, VoxelFrame
from astar_planner.paths.path import Path, forward, joined, spans, turning_evenly
from astar_planner.paths.polyline import subdivided
from astar_planner.paths.trajectory import Motion, MotionLimits, Trajectory
from astar_planner.pipeline import (
    Backend,
    Poses,
    RawRoute,
    Segment,
    Waypoint,
    locate,
    plan,
    rejoined,
)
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
_GOALS_FAULTS = Reason.GOAL_OUTSIDE_MAP, Reason.GOAL_BLOCKED, Reason.UNREACHABLE


class VoxelBackend(Backend):
    """Searches write the costs, so only one may run at a time.

    With `exact`, each path is the grid's cheapest, unsmoothed, whatever the settings say, and
    no time goes on finding out why there is none.
    """

    costmap: VoxelCostmap
    frame: VoxelFrame
    settings: FlightSettings

    def __init__(self, costmap: VoxelCostmap, exact: bool = False) -> None:
        super().__init__(costmap)
        settings, self._exact = self.settings, exact
        self.smooths = settings.smooth and not exact
        self.backs_out_of_unknown = settings.avoids_unknown
        weight = 0 if settings.grid_heuristic == "zero" else settings.heuristic_weight
        self._search = VoxelSearch(costmap, 1 if exact else weight)
        patience = _EXPANSIONS_PER_SECOND * settings.plan_time_limit
        self._patience = patience if self.smooths else math.inf

    def begin(self, start: Waypoint, toward: Waypoint, weight: float | None) -> None:
        self.costmap.settle()
        self.costmap.make_room()
        self._search.expanded = 0

    def covers_unknown(self, point: Floats) -> bool:
        return self.costmap.is_over_unknown(point)

    def leave(
        self, start: Waypoint, toward: Waypoint, tolerance: float, budget: Budget
    ) -> Waypoint | None:
        """Between two regions, it leaves toward the next waypoint's if that can be done."""
        costmap, end = self.costmap, None
        self._reach = reach = Reachability(costmap)

        def may_join(voxel: Voxel) -> bool:
            return end is None or not reach.known_apart(voxel, end.cell)

        ways = in_place(costmap, start, budget)
        if (first := next(ways, None)) is None and not costmap.is_occupied(start.cell):
            ways = escapes(costmap, start, may_join, budget)
            first = next(ways, None)
        if first is None or first is start:
            return first
        if end := next(self._candidates(toward, tolerance, budget), None):
            leading_there = (
                way for way in chain([first], ways) if reach.joins(way.cell, end.cell, budget)
            )
            return next(leading_there, first)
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
        costmap, centres = self.costmap, route.states.astype(float) + 0.5
        raw = np.concatenate(((begin.point, *begin.escape), centres, end.point[None]))
        if self.smooths:
            yield self._along(trimmed(costmap, straightened(costmap.bricks, raw, budget), budget))
        yield Segment(subdivided(trimmed(costmap, raw, budget)), self._cost(centres), False)

    def check(self, segment: Segment, begin: Waypoint, budget: Budget) -> int:
        """Only the checker can tell how far a start travels before it is clear."""
        checker = self.costmap.checker
        fault = self._first_fault(segment.points, budget)
        if fault < 0 and begin.name == "start":
            begin.moved = checker.excused * self.frame.resolution
            begin.problem = f"is {self.why_blocked(begin)}" if begin.moved else ""
        return fault

    def place(
        self, segments: list[Segment], start: Waypoint, end: Waypoint
    ) -> tuple[Floats, NDArray[np.int8], float, float]:
        points, metres = segments[0].points, self.frame.resolution
        if len(segments) > 1:
            points = subdivided(np.concatenate([each.points for each in segments]))
        poses = np.empty((len(points), 4))
        poses[:, :3] = self.frame.to_world(points)
        last = () if self.settings.use_final_approach_orientation else end.yaw
        poses[:, 3] = self._yaws(points, start, last)
        poses[0, :3], poses[-1, :3] = start.world, end.world
        poses[-1, 3] = (*last, poses[-1, 3])[0]
        length, cost = float(spans(points).sum()), sum(each.cost for each in segments)
        return poses, forward(len(poses)), length * metres, cost * metres

    def with_via_yaws(self, path: Path, segments: list[Segment], stops: list[Waypoint]) -> Path:
        """Each leg ends at a via point's yaw, as a path ends at its goal's."""
        turns = [index for index in range(1, len(segments)) if stops[index].yaw]
        if not turns:
            return path
        pieces = []
        for first, last in pairwise([0, *turns, len(segments)]):
            # Only the start has a way to get clear, on which it keeps its heading.
            begin = replace(stops[first], moved=0.0) if first else stops[0]
            poses = self.place(segments[first:last], begin, stops[last])[0]
            if last in turns:
                poses[-1, 3] = stops[last].yaw[0]
            pieces.append(poses[1:] if first else poses)
        poses = np.concatenate(pieces)
        via_poses = tuple(tuple(piece[-1].tolist()) for piece in pieces[:-1])
        return replace(path, poses=poses, directions=forward(len(poses)), via_poses=via_poses)

    def lifted(self, start: tuple[float, ...]) -> tuple[float, ...]:
        """The ground is `floor`, or any obstacle that lies on it and under the start."""
        if self.settings.floor is None or not self.settings.lands:
            return start
        frame, (x, y, z, *yaw) = self.frame, start
        height = max(z, self.settings.floor, frame.origin[2])
        while height < self.settings.floor + frame.resolution:
            point, voxel = frame.locate((x, y, height))
            if voxel is None or not self.costmap.is_occupied(voxel):
                break
            height += (voxel[2] + 1 - point[2]) * frame.resolution
        return (x, y, height, *yaw) if 0 < height - z <= _DRIFT_M else start

    def approach(self, start: Waypoint, goal: Waypoint, budget: Budget) -> Waypoint | None:
        """A landing begins straight above the goal, and is a take-off backwards."""
        if not self._is_landed(goal.point) or self.costmap.is_occupied(goal.cell):
            return None
        if (top := self._above(goal.point)) is None:
            return None
        is_on_it = start.point[2] <= top[2] + 1
        is_on_it &= math.dist(start.world[:2], goal.world[:2]) <= _ON_DESCENT_M
        above = locate(self.frame, "goal's approach", self.frame.position_of(top))
        for begin in (start, above)[not is_on_it :]:
            if self._first_fault(self.straight(begin, goal).points, budget) < 0:
                return begin
        return None

    def straight(self, begin: Waypoint, end: Waypoint) -> Segment:
        return self._along(np.array((begin.point, end.point)))

    def trajectory(
        self, path: Path, limits: MotionLimits, start: float | Motion, budget: Budget
    ) -> Trajectory:
        costmap, frame = self.costmap, self.frame
        costmap.settle()
        if not isinstance(start, Motion):
            course = path.poses[1, :3] - path.poses[0, :3]
            velocity = start * course / max(math.hypot(*course), 1e-12)
            start = Motion(path.poses[0], velocity, np.zeros(3))
        ground = self.lifted(tuple(start.pose))

        def check(places: Floats) -> int:
            first = int((places[:, 2] >= ground[2]).argmax()) if ground[2] > start.pose[2] else 0
            points = frame.to_grid(places[first:])
            steps = subdivided(points.clip(-1, np.add(frame.size, 1)))
            if (fault := self._first_fault(steps, budget)) < 0:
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
            if found is None and self.backs_out_of_unknown:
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
        if rest is None and self.backs_out_of_unknown and self.covers_unknown(start.point):
            rest = self._rejoined(path, start, budget)
        return rest, True

    def costs_to(self, start: tuple[float, ...], goals: Poses, budget: Budget) -> Floats:
        """It runs a search for each."""
        exact, costs = VoxelBackend(self.costmap, exact=True), np.full(len(goals) + 1, np.inf)
        # The first is to the start itself, so that a fault of its own is never hidden.
        for index, goal in enumerate((start, *goals)):
            try:
                costs[index] = plan(exact, (start, goal), self.settings.goal_tolerance, budget).cost
            except PlanningError as error:
                if error.reason not in _GOALS_FAULTS:
                    raise
        return costs[1:]

    def prepare(self, lock: threading.Lock, budget: Budget) -> None:
        """Works out the costs that plans would as they go, in up to half of the spare memory."""
        costmap, corners = self.costmap, BRICK * voxels_in(((0, 0, 0), self.frame.bricks))
        for some in np.array_split(corners, math.ceil(len(corners) / _BRICKS_BETWEEN_POLLS)):
            budget.check()
            with budget.holding(lock):
                costmap.settle()
                if costmap.bricks.held_bytes > costmap.spare_bytes / 2:
                    return
                costmap.passable(some)

    def _rejoined(self, path: Path, start: Waypoint, budget: Budget) -> Path | None:
        """The rest of a path, leg by leg, so that no via pose that lies ahead is cut off."""
        nearest = path.nearest(start.world)[0]
        rest = None
        via_poses = []
        for leg in legs_of(path):
            if leg.stop <= nearest:
                continue
            part = replace(path, poses=path.poses[leg], directions=path.directions[leg])
            if rest is not None:
                via_poses.append(tuple(rest.poses[-1].tolist()))
                start = locate(self.frame, "via point", via_poses[-1])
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
        """The lowest voxel's centre, in height, at which the body is clear over a point."""
        checker = self.costmap.checker
        highest = min(point[2] + checker.longest_escape + 1, self.frame.size[2])
        tops = (np.array((*point[:2], z)) for z in np.arange(int(point[2]) + 1.5, highest))
        return next((top for top in tops if checker.is_clear(top)), None)

    def _first_fault(self, points: Floats, budget: Budget) -> int:
        """The checker's verdict. It is given a landing backwards, as the take-off that it is."""
        checker = self.costmap.checker
        if not self._is_landed(points[-1]):
            return checker.first_fault(points, True, budget)
        clear = (index for index in reversed(range(len(points))) if checker.is_clear(points[index]))
        if (last := next(clear, 0)) and (
            fault := checker.first_fault(points[: last + 1], True, budget)
        ) >= 0:
            return fault
        climb = points[last:][::-1]
        if not checker.is_clear(climb[-1]) and (top := self._above(climb[-1])) is not None:
            climb = np.vstack((climb, top))
        excused, fault = (
            checker.excused * bool(last),
            checker.first_fault(subdivided(climb), True, budget),
        )
        checker.excused = excused
        return -1 if fault < 0 else max(len(points) - 2 - fault, last)

    def _yaws(self, points: Floats, start: Waypoint, last: tuple[float, ...]) -> Floats:
        """It faces its way, but not while it gets clear or while it climbs or descends steeply."""
        first, lengths = (*start.yaw, *last, math.nan)[0], spans(points)
        if self.settings.robot.holonomic and not math.isnan(first):
            return turning_evenly(points, first, (*last, first)[0])
        steps = np.diff(points, axis=0)
        is_level = np.abs(steps[:, 2]) < _STEEP * lengths - 1e-9
        if start.yaw and start.moved:
            is_level &= lengths.cumsum() > start.moved / self.frame.resolution + 1
        level = np.flatnonzero(is_level)
        courses = np.arctan2(steps[level, 1], steps[level, 0])
        first = (*start.yaw, *courses[:1], *last, 0.0)[0]
        return np.append(first, courses)[level.searchsorted(np.arange(len(points)), "right")]

    def _candidates(self, stop: Waypoint, tolerance: float, budget: Budget) -> Iterator[Waypoint]:
        yield from in_place(self.costmap, stop, budget)
        yield from substitutes(self.costmap, stop, tolerance, budget)

    def _along(self, line: Floats) -> Segment:
        points = subdivided(line)
        return Segment(points, self._cost(points), True)

    def _cost(self, points: Floats) -> float:
        """The weighted length of a polyline, and the price of what it climbs."""
        unpaid = self.costmap.model.climb_cost / 2 * (points.item(-1, 2) - points.item(0, 2))
        return self.costmap.bricks.prices(points).item(-1) + unpaid
