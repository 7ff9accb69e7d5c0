"""The steps of a request for a robot that steers, or is not round."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from astar_planner.backend import (
    Assembly,
    PlannerBackend,
    Poses,
    RawRoute,
    Role,
    Segment,
    Waypoint,
)
from astar_planner.budget import Budget
from astar_planner.errors import InputError
from astar_planner.grid.backend import PlanarBackend
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.explain import describe_body
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.hybrid_astar.corridors import LONGEST_REACH_CELLS, OutlineDistances
from astar_planner.hybrid_astar.distances import DiscDistances, Distances, GridPose, cell_of
from astar_planner.hybrid_astar.easing import Easing
from astar_planner.hybrid_astar.ends import Ends
from astar_planner.hybrid_astar.escapes import Escapes
from astar_planner.hybrid_astar.goals import (
    HURRIED_EFFORT,
    GoalSearch,
    Outcome,
    Substitution,
    length_of,
)
from astar_planner.hybrid_astar.restarts import End, RestartingSearch, Result
from astar_planner.hybrid_astar.room import Room
from astar_planner.hybrid_astar.shortcuts import Shortcuts
from astar_planner.hybrid_astar.sliding import rounded_slides
from astar_planner.hybrid_astar.steering import Steering
from astar_planner.hybrid_astar.swept_footprint import SweptFootprint
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along, spans
from astar_planner.paths.curves import poses_along, split
from astar_planner.paths.drive_checker import DriveChecker
from astar_planner.paths.path import STOP_JUMP, Path, runs, step_curvatures
from astar_planner.registry import Cell

# Shortcuts join poses that are this many turning radii apart. One figure is for each pass. The
# first passes may drop a cusp, and the later ones keep them all.
_GEAR_PASSES = (0.25, 0.25)
_SMOOTHING_PASSES = (1.0, 0.25)
# Along a long straight, those poses lie farther apart, by this share of the way to its nearer end.
_THINNING = 0.5
# A car cannot step sideways onto its path, so it has left it sooner than other robots.
_ON_PATH_M = 0.25
_ON_PATH_RAD = 0.35
# A detour may begin this many turning radii before the place where the path is blocked.
_DETOUR_RADII = 4
# A ramp in curvature is as long as a car drives while it steers: at this speed in m/s, or at this
# many turning radii a second if that is more.
_STEERING_SPEED = 0.5
_STEERING_RADII = 0.4
_SHORTEST_RAMP_M = 0.2
# A margin that is only preferred is given up in these steps, and then wholly.
_KEPT_SHARES = 1.0, 0.6, 0.3


class HybridBackend(PlanarBackend):
    """Plans with Hybrid A*. A snapped waypoint's `point` has a yaw; a route is a `Manoeuvre`."""

    def __init__(self, costmap: Costmap, workspace: SearchWorkspace | None = None) -> None:
        super().__init__(costmap, workspace)
        settings = self.settings
        room = Room(costmap)
        self._steering = Steering(costmap, SweptFootprint(costmap, room), settings.reverse_penalty)
        shares = _KEPT_SHARES if settings.preferred_margin > settings.margin else ()
        self._roomy_steerings = [
            Steering(costmap, SweptFootprint(costmap, room, share), settings.reverse_penalty)
            for share in shares
        ]
        speed = max(_STEERING_SPEED, _STEERING_RADII * settings.robot.turning_radius)
        self.ramp = max(speed * settings.steering_time, _SHORTEST_RAMP_M) / self.frame.resolution
        """The cells over which the curvature goes from 0 to its greatest."""
        self._checker = DriveChecker(
            costmap.cells, settings, costmap.model, self.frame, costmap.one_way_checker
        )
        self._ends = Ends(costmap, self._steering, self._checker)
        self._escapes = Escapes(costmap, self._steering, self._ends, self._checker)
        self._distances = self._new_distances()
        self._keeps_distances = False
        self._most_effort = math.inf
        self._last_result = Result()
        """What the last search came to, for `why_apart` and `explored`."""

    @contextmanager
    def hurried(self, hurry: bool) -> Iterator[None]:
        """Make the searches give up early within this context, if `hurry` is set."""
        try:
            self._most_effort = HURRIED_EFFORT if hurry else math.inf
            yield
        finally:
            self._most_effort = math.inf

    def begin(self, start: Waypoint, toward: Waypoint, weight: float | None) -> Waypoint:
        super().begin(start, toward, weight)
        if not self._keeps_distances:
            self._distances.forget()
        if start.yaw:
            return start
        east, north = np.subtract(toward.world, start.world)
        return replace(start, yaw=(math.atan2(north, east),))

    def leave(
        self, start: Waypoint, toward: Waypoint, tolerance: float, budget: Budget
    ) -> Waypoint | None:
        pose = self.frame.pose_to_grid(start.world + start.yaw)
        if (escape := self._escapes.to_room(pose, budget)) is None:
            return None
        moved = length_of(escape) * self.frame.resolution
        problem = f"is {self.why_blocked(start)}" if moved else ""
        return replace(start, point=pose, escape=escape, moved=moved, problem=problem)

    def search(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> tuple[Waypoint, RawRoute] | None:
        start = _clear_pose(here)
        stop, goal = self._as_pose(stop)
        self._last_result = Result()
        if self._is_barred(cell_of(start), stop.cell, budget):
            return None
        attempts = RestartingSearch(
            self.costmap, self._steering, self._distances, self.workspace.log, self._roomy_steerings
        )
        search = GoalSearch(
            self.costmap, self._steering, self._ends, self._distances, attempts, self._most_effort
        )
        reach = tolerance / self.frame.resolution
        outcome = search.drive_to(start, goal, reach, budget)
        if outcome.result.manoeuvre is None:
            outcome = self._after_easing_away(search, start, goal, reach, budget) or outcome
        self._last_result = outcome.result
        self.expanded += search.expanded
        budget.advice = ""
        manoeuvre = outcome.result.manoeuvre
        if manoeuvre is None:
            return None
        if outcome.substitution:
            stop = self._substituted(stop, manoeuvre.goal, outcome.substitution)
        return stop, RawRoute(manoeuvre)

    def smooth(
        self, route: RawRoute, begin: Waypoint, end: Waypoint, budget: Budget
    ) -> Iterator[Segment]:
        start = _clear_pose(begin)
        steering = route.states.steering
        motions = route.states.motions
        any_heading = not end.yaw
        reverses = (motions[:, 0] < 0).any()
        if reverses or not self.smooths:
            motions = _shortened(steering, start, motions, _GEAR_PASSES, False, any_heading, budget)
        if self.smooths:
            any_heading = any_heading and end.role is Role.GOAL
            smoothed = _shortened(
                steering, start, motions, _SMOOTHING_PASSES, True, any_heading, budget
            )
            segment = _segment(begin, smoothed, smoothed=True)
            if not self._steering.slides:
                eased = self._eased(steering, [segment], begin, False, budget)
                yield eased._replace(motions=smoothed, end_pose=segment.end_pose)
            yield segment
        yield _segment(begin, motions, smoothed=False)

    def check(self, segment: Segment, begin: Waypoint, budget: Budget, escape: bool = True) -> int:
        poses, gears = _in_a_row([segment])
        excused = length_of(begin.escape) if escape and len(begin.escape) else 0.0
        return self._checker.first_fault(poses, gears, excused, budget)

    def straight(self, begin: Waypoint, end: Waypoint, gear: int) -> Segment:
        cells = math.dist(begin.world, end.world) / self.frame.resolution
        motions = np.array([(gear * cells, 0, 0)])
        poses, gears = poses_along(begin.point, motions)
        return Segment(poses, 0.0, True, gears, motions)

    def is_clear(
        self, poses: Floats, gears: NDArray[np.int8], budget: Budget, escape: float = 0.0
    ) -> bool:
        return self._checker.first_fault(self._on_grid(poses), gears, escape, budget) < 0

    def cost_of(self, poses: Floats, gears: NDArray[np.int8]) -> float:
        return self._cost(self._on_grid(poses), gears)

    def assemble(self, segments: list[Segment], stops: list[Waypoint], budget: Budget) -> Assembly:
        start = stops[0]
        end = stops[-1]
        # An escape at the start and an approach at the end stay as they are.
        has_approach = stops[-2].role is Role.APPROACH
        backs_in = has_approach and segments[-1].gears[-1] < 0
        if self.smooths and self._steering.slides:
            reaches = self._blend_reaches()
            has_escape = start.moved > 0
            kept = segments[-1:] if backs_in else []
            slides = segments[:-1] if backs_in else segments
            ends_straight = has_approach and not backs_in
            slides = rounded_slides(
                slides, has_escape, ends_straight, reaches, self._checker, budget
            )
            segments = slides + kept
        elif self.smooths:
            # Each segment was eased alone, so the curvature may still jump where two of them meet.
            if len(segments) > 1:
                approach = segments[-1:] if has_approach else []
                legs = segments[:-1] if has_approach else segments
                whole = self._eased(self._steering, legs, start, has_approach, budget)
                if self.check(whole, start, budget) < 0:
                    segments = [whole, *approach]
            segments = [self._with_stops(segments)]
        points, gears = _in_a_row(segments)
        poses = self.frame.poses_to_world(points)
        # The ends are exactly those that were asked for, whatever was rounded on the way.
        poses[0] = start.world + start.yaw
        poses[-1, : 2 + len(end.yaw)] = end.world + end.yaw
        length = float(spans(points[:, :2]).sum()) * self.frame.resolution
        return Assembly(poses, gears, length, self._cost(points, gears), start)

    def escape_of(self, start: Waypoint) -> tuple[Floats, NDArray[np.int8]]:
        return poses_along(start.point, start.escape)

    def eased_between_straights(self, start: GridPose, motions: Floats, budget: Budget) -> Floats:
        """Return some motions with continuous curvature, which begins and ends at 0 if it can."""
        return Easing(self._steering, self.ramp).between_straights(start, motions, budget)

    def why_blocked(self, waypoint: Waypoint) -> str:
        if self.settings.footprint is None or self.costmap.regions.of(waypoint.cell) == 0:
            return super().why_blocked(waypoint)
        body = describe_body(self.costmap)
        return f"too near an obstacle, or the edge of the known map, for {body}"

    def why_apart(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> str | None:
        regions = self.costmap.regions
        start = cell_of(_clear_pose(here))
        beside = stop.cell if regions.of(stop.cell) else self._cell_beside(stop, tolerance, budget)
        if beside and (
            regions.of(beside) != regions.of(start) or self._is_barred(start, beside, budget)
        ):
            return self._diagnosis.why_apart(start, beside, budget)
        if not len(self._ends.exact_goals(self._as_pose(stop)[1])):
            return None
        why = f"no manoeuvre fits a turning radius of {self.settings.robot.turning_radius:.3g} m"
        if self._steering.pivots:
            why = f"no manoeuvre has room for {describe_body(self.costmap)}"
        if trapped := self._last_result.trapped:
            why = f"the {here.name if trapped is End.START else stop.name} is trapped: {why}"
        if self.costmap.one_way_checker:
            why += " and keeps to the one-way zones"
        if not self.settings.allow_reverse:
            why += ", going forward only; set allow_reverse"
        if beside and not trapped and self._most_effort == math.inf:
            why += self._diagnosis.narrowest_place(start, beside, budget)
        return why

    def safe_open_part(
        self, path: Path, start: Waypoint, budget: Budget
    ) -> tuple[Path | None, bool]:
        frame = self.frame
        first, distance = path.nearest(start.world + start.yaw)
        yaw_error = (
            math.remainder(start.yaw[0] - path.poses[first, 2], math.tau) if start.yaw else 0
        )
        if distance > max(_ON_PATH_M, frame.resolution) or abs(yaw_error) > _ON_PATH_RAD:
            return None, False
        first = min(first, len(path.poses) - 2)
        world = path.poses[first:]
        gears = path.directions[first:].copy()
        gears[0] = gears[1]
        poses = self._on_grid(world)
        along = distances_along(poses[:, :2])
        with self.costmap.body_cleared((*start.world, world[0, 2])):
            excused = max(self._escape_cells, path.start_moved / frame.resolution)
            fault = self._checker.first_fault(poses, gears, excused, budget)
            detour = _DETOUR_RADII * self._steering.radius
            count = len(poses) if fault < 0 else int(np.searchsorted(along, along[fault] - detour))
            if count < 2:
                return None, False
            cost = self._cost(poses[:count], gears[:count])
        length = float(along[count - 1]) * frame.resolution
        part = replace(path, poses=world[:count], directions=gears[:count], length=length)
        return replace(part, cost=cost), fault < 0

    def costs_to(self, start: tuple[float, ...], goals: Poses, budget: Budget) -> Floats:
        raise InputError("costs_to gives a grid search's costs; use an algorithm such as astar")

    def replanner(self) -> PlannerBackend:
        """Return a backend that keeps the grid's costs to the goal. It shares the swept body."""
        other = copy.copy(self)
        if isinstance(self._distances, DiscDistances):
            other._distances = self._new_distances()
        other._keeps_distances = True
        return other

    @property
    def ready(self) -> bool:
        return self._distances.ready

    def explored(self) -> NDArray[np.bool_]:
        reached = np.zeros(self.costmap.cells.size, dtype=np.bool_)
        if manoeuvre := self._last_result.manoeuvre:
            reached[manoeuvre.explored] = True
        return reached

    def _on_grid(self, world: Floats) -> Floats:
        """Return some poses on the map as grid poses, whose yaw does not jump."""
        poses = np.column_stack(self.frame.pose_to_grid(tuple(world.T)))
        poses[:, 2] = np.unwrap(poses[:, 2])
        return poses

    def _new_distances(self) -> Distances:
        """Return the searches of the grid that suit the body."""
        if self.costmap.is_round or self.costmap.body_reach > LONGEST_REACH_CELLS:
            return DiscDistances(self.costmap, self.workspace, self._smoother)
        room = self._steering.body.gauge
        return OutlineDistances(self.costmap, room, self.workspace)

    def _after_easing_away(
        self, search: GoalSearch, start: GridPose, goal: GridPose, reach: float, budget: Budget
    ) -> Outcome | None:
        """Return a drive that begins with a gentle arc, if the start is hemmed in and that helps.

        The search turns only at full lock, which a robot that stands along a wall cannot do.
        """
        away = self._escapes.to_freedom(start, budget)
        if away is None:
            return None
        outcome = search.drive_to(_end_of(start, away), goal, reach, budget)
        drive = outcome.result.manoeuvre
        if drive is None:
            return None
        outcome.result.manoeuvre = drive._replace(motions=np.concatenate((away, drive.motions)))
        return outcome

    def _is_barred(self, start: Cell, goal: Cell, budget: Budget) -> bool:
        """Tell whether two cells are in one region, but one-way zones leave no way between them."""
        regions = self.costmap.regions
        if not self.costmap.one_way_checker or regions.of(start) != regions.of(goal):
            return False
        ends = self.frame.number_of(start), self.frame.number_of(goal)
        return self.workspace.cheapest(*ends, budget).states is None

    def _substituted(self, stop: Waypoint, goal: GridPose, why: Substitution) -> Waypoint:
        """Return a waypoint, moved to the nearby goal that a drive ends at."""
        x, y, yaw = self.frame.poses_to_world(np.array([goal]))[0].tolist()
        moved = math.dist((x, y), stop.world)
        turned = abs(math.remainder(yaw - stop.yaw[0], math.tau)) if stop.yaw else 0.0
        if max(moved, turned) <= 1e-9:
            return stop
        if why is Substitution.LOOP:
            problem = "would cost a loop"
        elif why is Substitution.NO_WAY:
            problem = "cannot be reached"
        else:
            problem = f"is {self.why_blocked(stop)}"
        new_yaw = (yaw,) if stop.yaw else ()
        return replace(stop, world=(x, y), yaw=new_yaw, moved=moved, turned=turned, problem=problem)

    def _eased(
        self,
        steering: Steering,
        segments: list[Segment],
        start: Waypoint,
        has_approach: bool,
        budget: Budget,
    ) -> Segment:
        """Return the segments as one with continuous curvature. It has yet to be checked.

        With `has_approach`, a straight line comes next.
        """
        legs = [segment.motions for segment in segments]
        eased = Easing(steering, self.ramp).eased(_clear_pose(start), legs, has_approach, budget)
        return _segment(start, eased, smoothed=True)

    def _with_stops(self, segments: list[Segment]) -> Segment:
        """Join some segments, and repeat each pose at which the robot must stop to steer."""
        poses, gears = _in_a_row(segments)
        jumps = np.abs(np.diff(step_curvatures(poses, gears))) * self._steering.radius > STOP_JUMP
        keeps_gear = gears[1:-1] == gears[2:]
        copies = np.ones(len(poses), dtype=np.intp)
        copies[1:-1] += jumps & keeps_gear
        return Segment(poses.repeat(copies, axis=0), 0.0, True, gears.repeat(copies))

    def _as_pose(self, stop: Waypoint) -> tuple[Waypoint, GridPose]:
        """Return a waypoint without a yaw that is to be ignored, and its pose on the grid."""
        if self.settings.use_final_approach_orientation:
            stop = replace(stop, yaw=())
        return stop, self.frame.pose_to_grid(stop.world + stop.yaw)

    def _cost(self, poses: Floats, gears: NDArray[np.int8]) -> float:
        """Weighted metres, with the penalties, of grid poses whose yaw does not jump."""
        cost = self._steering.penalties(poses, gears)
        for gear, run in runs(gears):
            factor = self.settings.reverse_penalty if gear < 0 else 1
            cost += factor * self.costmap.cost_along(poses[run, :2].copy())
        return cost * self.frame.resolution


def _clear_pose(waypoint: Waypoint) -> GridPose:
    """Where the robot is once it has made its escape, if it needs one."""
    return _end_of(waypoint.point, waypoint.escape) if len(waypoint.escape) else waypoint.point


def _end_of(start: GridPose, motions: Floats) -> GridPose:
    return tuple(poses_along(start, motions)[0][-1].tolist())


def _in_a_row(segments: list[Segment]) -> tuple[Floats, NDArray[np.int8]]:
    """Return the poses of some segments in a row, two at least, and the gear that reaches each."""
    first, *others = segments
    if not others and len(first.points) > 1:
        return first.points, first.gears
    poses = np.concatenate([first.points, *(each.points[1:] for each in others)])
    gears = np.concatenate([first.gears, *(each.gears[1:] for each in others)])
    if len(poses) == 1:
        return poses.repeat(2, axis=0), gears.repeat(2)
    gears[0] = gears[1]
    return poses, gears


def _segment(begin: Waypoint, motions: Floats, smoothed: bool) -> Segment:
    """Return the poses of a waypoint's escape, if it has one, and then of some motions."""
    whole = np.concatenate((begin.escape, motions)) if len(begin.escape) else motions
    poses, gears = poses_along(begin.point, whole)
    return Segment(poses, 0.0, smoothed, gears, motions, end_pose=tuple(poses[-1].tolist()))


def _shortened(
    steering: Steering,
    start: GridPose,
    motions: Floats,
    spacings: Sequence[float],
    keep_cusps: bool,
    any_heading: bool,
    budget: Budget,
) -> Floats:
    """Return the motions after a pass of shortcuts for each spacing, in alternate directions."""
    for index, spacing in enumerate(spacings):
        pieces = split(motions, max(spacing * steering.radius, 2.0), spacing, _THINNING)
        shortcuts = Shortcuts(steering, start, pieces, keep_cusps, any_heading, index % 2 == 1)
        motions = shortcuts.take(budget)
    return motions
