"""The steps of a request for a robot that steers, or is not round."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.grid.backend import PlanarBackend
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.explain import describe_body
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.hybrid_astar.easing import Easing
from astar_planner.hybrid_astar.ends import Ends
from astar_planner.hybrid_astar.restarts import (
    DistanceField,
    GridPose,
    Manoeuvre,
    RestartingSearch,
    cell_of,
)
from astar_planner.hybrid_astar.shortcuts import Shortcuts
from astar_planner.hybrid_astar.steering import Steering
from astar_planner.hybrid_astar.swept_footprint import SweptFootprint
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along, spans
from astar_planner.paths.blending import blended
from astar_planner.paths.curves import poses_along, split
from astar_planner.paths.drive_checker import DriveChecker
from astar_planner.paths.path import STOP_JUMP, Path, forward, runs, step_curvatures
from astar_planner.paths.polyline import subdivide
from astar_planner.pipeline import Backend, Poses, RawRoute, Segment, Waypoint
from astar_planner.registry import Cell

# How far apart, in turning radii, the poses are that each pass may join.
_GEAR_PASSES = (0.25, 0.25)
_SMOOTHING_PASSES = (1.0, 0.25)
# They lie farther apart, by this share of it, the longer the way to a joint.
_THINNING = 0.5
# A car cannot step sideways onto its path, so it has left it sooner than other robots.
_ON_PATH_M, _ON_PATH_RAD = 0.25, 0.35
# A detour may begin this many turning radii before the place where the path is blocked.
_DETOUR_RADII = 4
# To reverse farther than so many turning radii, and metres, is no manoeuvre. A second search then
# looks for a way forward, with this penalty, which may have so many more cusps.
_MANOEUVRE_RADII, _MANOEUVRE_M, _SHUNNING_PENALTY, _MORE_CUSPS = 2, 4.0, 10.0, 4
# The effort of a search that need not succeed.
_HURRIED_EFFORT = 4
# A ramp in curvature is as long as a car drives while it steers: at this speed, or at so many
# turning radii a second.
_STEERING_SPEED, _STEERING_RADII = 0.5, 0.4
_SHORTEST_RAMP_M = 0.2


class HybridBackend(PlanarBackend):
    """A snapped waypoint's `point` has a yaw, and a route is a `Manoeuvre`."""

    def __init__(self, costmap: Costmap, workspace: SearchWorkspace | None = None) -> None:
        super().__init__(costmap, workspace)
        settings, body = self.settings, SweptFootprint(costmap)
        self._steering = Steering(costmap, body, settings.reverse_penalty)
        self._forward = Steering(costmap, body, max(settings.reverse_penalty, _SHUNNING_PENALTY))
        speed = max(_STEERING_SPEED, _STEERING_RADII * settings.robot.turning_radius)
        ramp = max(speed * settings.steering_time, _SHORTEST_RAMP_M) / self.frame.resolution
        self._easing, self._most_effort = Easing(self._steering, ramp), math.inf
        self._checker = DriveChecker(
            costmap.cells, self.settings, costmap.model, self.frame, costmap.one_way_checker
        )
        self._ends = Ends(costmap, self._steering, self._checker)
        self._distances, self._keeps_distances = (
            DistanceField(costmap, self.workspace, self._smoother),
            False,
        )

    def begin(self, start: Waypoint, toward: Waypoint, weight: float | None) -> None:
        super().begin(start, toward, weight)
        east, north = np.subtract(toward.world, start.world)
        start.yaw = start.yaw or (math.atan2(north, east),)
        if not self._keeps_distances:
            self._distances.forget()
        log = self.workspace.log
        self._restarts = RestartingSearch(self.costmap, self._steering, self._distances, log)
        self._restarts.most_effort = self._most_effort

    @contextmanager
    def hurried(self, hurry: bool) -> Iterator[None]:
        """For a while, its searches may give up early."""
        try:
            self._most_effort = _HURRIED_EFFORT if hurry else math.inf
            yield
        finally:
            self._most_effort = math.inf

    def leave(
        self, start: Waypoint, toward: Waypoint, tolerance: float, budget: Budget
    ) -> Waypoint | None:
        pose = self.frame.pose_to_grid(start.world + start.yaw)
        if (escape := self._ends.escape(pose, budget)) is None:
            return None
        moved = _length(escape) * self.frame.resolution
        problem = f"is {self.why_blocked(start)}" if moved else ""
        return replace(start, point=pose, escape=escape, moved=moved, problem=problem)

    def search(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> tuple[Waypoint, RawRoute] | None:
        """The tolerances are used only if the goal cannot be reached, or would cost a loop."""
        regions, restarts = self.costmap.regions, self._restarts
        start, stop, goal = _clear_pose(here), *self._as_pose(stop)
        region, goals = regions.of(cell_of(start)), self._ends.exact_goals(goal)
        connected = len(goals) > 0 and regions.of(stop.cell) == region
        if connected and self._is_barred(cell_of(start), stop.cell, budget):
            return None
        exact = restarts.find(start, goals, goal, budget) if connected else None
        near, problem = None, ""
        trapped = restarts.trapped * connected
        if (
            self._ends_in_a_loop(exact.motions)
            if exact
            else not (connected and restarts.falls_short)
        ):
            reach = tolerance / self.frame.resolution
            nearby = self._ends.nearby_goals(goal, reach, region, budget)
            if len(nearby) and exact:
                near, problem = restarts.quick_search(start, nearby, budget), "would cost a loop"
                half_circle = math.pi * self._steering.radius
                saves = near and _length(exact.motions) - _length(near.motions) > half_circle
                near = near if saves else None
            elif len(nearby):
                near = restarts.find(start, nearby, None, budget)
                near = near and self._mostly_forward(near, start, nearby, None, budget)
                restarts.trapped = restarts.trapped or trapped
                problem = "cannot be reached" if len(goals) else f"is {self.why_blocked(stop)}"
        if exact and not near:
            exact = self._mostly_forward(exact, start, goals, goal, budget)
        self.expanded, budget.advice = restarts.expanded, ""
        if not near:
            return exact and (stop, RawRoute(exact))
        x, y, yaw = self.frame.poses_to_world(np.array([near.goal]))[0].tolist()
        end = replace(stop, world=(x, y), moved=math.dist((x, y), stop.world), problem=problem)
        if stop.yaw:
            end.yaw, end.turned = (yaw,), abs(math.remainder(yaw - stop.yaw[0], math.tau))
        return end if max(end.moved, end.turned) > 1e-9 else stop, RawRoute(near)

    def smooth(
        self, route: RawRoute, begin: Waypoint, end: Waypoint, budget: Budget
    ) -> Iterator[Segment]:
        start, is_free, (motions, _, steering) = _clear_pose(begin), not end.yaw, route.states
        if not self.smooths or (motions[:, 0] < 0).any():
            motions = _shortened(steering, start, motions, _GEAR_PASSES, False, is_free, budget)
        forms = [motions]
        if self.smooths:
            is_free &= end.name == "goal"
            forms.append(
                _shortened(steering, start, forms[0], _SMOOTHING_PASSES, True, is_free, budget)
            )
        for smoothed, motions in reversed(list(enumerate(forms))):
            poses, gears = poses_along(begin.point, np.reshape([*begin.escape, *motions], (-1, 3)))
            end.point = tuple(poses[-1].tolist())
            yield Segment(poses, 0.0, bool(smoothed), gears, motions)

    def check(self, segment: Segment, begin: Waypoint, budget: Budget, escape: bool = True) -> int:
        return self._checker.first_fault(*_in_a_row([segment]), self._escape_cells * escape, budget)

    def straight(self, begin: Waypoint, end: Waypoint) -> Segment:
        pose = begin.point if len(begin.point) == 3 else self._as_pose(begin)[1]
        motions = np.array([(math.dist(begin.world, end.world) / self.frame.resolution, 0, 0)])
        poses, gears = poses_along(pose, motions)
        return Segment(poses, 0.0, True, gears, motions)

    def blend(
        self, segments: list[Segment], stops: list[Waypoint], budget: Budget
    ) -> list[Segment]:
        """An escape and an approach stay as they are."""
        if self._steering.slides:
            return self._rounded(segments, stops, budget)
        start, legs = stops[0], [each.motions for each in segments]
        approach = [legs.pop()] if len(stops) > 2 and stops[-2].is_goal else []
        eased = self._easing.eased(_clear_pose(start), legs, bool(approach), budget)
        poses, gears = poses_along(start.point, np.concatenate([start.escape, eased, *approach]))
        whole = Segment(poses, 0.0, True, gears)
        if self.check(whole, start, budget) < 0:
            segments = [whole]
        poses, gears = _in_a_row(segments)
        bends = step_curvatures(poses, gears)
        jumps = np.abs(np.diff(bends)) * self._steering.radius > STOP_JUMP
        counts = 1 + np.pad(jumps & (gears[1:-1] == gears[2:]), 1)
        return [Segment(poses.repeat(counts, axis=0), 0.0, True, gears.repeat(counts))]

    def place(
        self, segments: list[Segment], start: Waypoint, end: Waypoint
    ) -> tuple[Floats, NDArray[np.int8], float, float]:
        points, gears = _in_a_row(segments)
        poses = self.frame.poses_to_world(points)
        poses[0], poses[-1, : 2 + len(end.yaw)] = start.world + start.yaw, end.world + end.yaw
        length = float(spans(points[:, :2]).sum()) * self.frame.resolution
        return poses, gears, length, self._cost(points, gears)

    def why_blocked(self, waypoint: Waypoint) -> str:
        if self.settings.footprint is None or self.costmap.regions.of(waypoint.cell) == 0:
            return super().why_blocked(waypoint)
        body = describe_body(self.costmap)
        return f"too near an obstacle, or the edge of the known map, for {body}"

    def why_apart(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> str | None:
        regions, start = self.costmap.regions, cell_of(_clear_pose(here))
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
        if trapped := self._restarts.trapped:
            why = f"the {here.name if trapped == 'start' else stop.name} is trapped: {why}"
        if self.costmap.one_way_checker:
            why += " and keeps to the one-way zones"
        if not self.settings.allow_reverse:
            why += ", going forward only; set allow_reverse"
        return why + self._restarts.gap

    def safe_part(self, path: Path, start: Waypoint, budget: Budget) -> tuple[Path | None, bool]:
        frame, (first, distance) = self.frame, path.nearest(start.world + start.yaw)
        turned = [abs(math.remainder(yaw - path.poses[first, 2], math.tau)) for yaw in start.yaw]
        if distance > max(_ON_PATH_M, frame.resolution) or sum(turned) > _ON_PATH_RAD:
            return None, False
        first = min(first, len(path.poses) - 2)
        world, gears = path.poses[first:], path.directions[first:].copy()
        gears[0] = gears[1]
        poses = np.column_stack(frame.pose_to_grid(tuple(world.T)))
        poses[:, 2] = np.unwrap(poses[:, 2])
        along = distances_along(poses[:, :2])
        with self.costmap.body_cleared((*start.world, world[0, 2])):
            fault = self._checker.first_fault(poses, gears, self._escape_cells, budget)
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

    def replanner(self) -> Backend:
        """It keeps the grid's costs to the goal."""
        other = copy.copy(self)
        other._distances, other._keeps_distances = (
            DistanceField(self.costmap, self.workspace, self._smoother),
            True,
        )
        return other

    @property
    def ready(self) -> bool:
        return self._distances.ready

    def explored(self) -> NDArray[np.bool_]:
        reached = np.zeros(self.costmap.cells.size, dtype=np.bool_)
        reached[self._restarts.cells] = True
        return reached

    def _is_barred(self, start: Cell, goal: Cell, budget: Budget) -> bool:
        """Whether one-way zones leave no way between two cells of one region."""
        ends = self.frame.number_of(start), self.frame.number_of(goal)
        return (
            bool(self.costmap.one_way_checker)
            and self.workspace.cheapest(*ends, budget).states is None
        )

    def _mostly_forward(
        self,
        found: Manoeuvre,
        start: GridPose,
        goals: Floats,
        goal: GridPose | None,
        budget: Budget,
    ) -> Manoeuvre:
        """In place of a drive that reverses far, one that reverses less, if that is soon found."""
        most = max(_MANOEUVRE_RADII * self._steering.radius, _MANOEUVRE_M / self.frame.resolution)
        longest = -min(_runs(found.motions), default=0)
        if longest <= most or not 1 < self.settings.reverse_penalty < _SHUNNING_PENALTY:
            return found
        second = RestartingSearch(self.costmap, self._forward, self._distances, None)
        second.most_effort, other = _HURRIED_EFFORT, None
        try:
            # It must leave the time to smooth and check what has been found.
            other = second.find(start, goals, goal, Budget(budget.seconds_left / 4, budget.cancel))
        except PlanningError as error:
            if error.reason != Reason.TIMEOUT:
                raise
        self._restarts.expanded += second.expanded
        if not other or len(_runs(other.motions)) > len(_runs(found.motions)) + _MORE_CUSPS:
            return found
        return other if -min(_runs(other.motions), default=0) < longest - most / 4 else found

    def _rounded(
        self, segments: list[Segment], stops: list[Waypoint], budget: Budget
    ) -> list[Segment]:
        """For a base that slides: its corners, as far as the body has room at its heading."""
        lines: list[Floats] = []
        for segment in segments:
            turns = np.abs(np.diff(np.unwrap(np.angle(np.diff(segment.points[:, :2] @ (1, 1j))))))
            spins = np.diff(segment.points[:, 2]) != 0
            cuts = np.flatnonzero((turns > 1e-6) | (spins[1:] != spins[:-1])) + 1
            ends = pairwise([0, *cuts.tolist(), len(segment.points) - 1])
            lines += [segment.points[first : last + 1] for first, last in ends]
        for index in range(1 + bool(stops[0].moved), len(lines)):
            before, after = lines[index - 1 : index + 1]
            is_kept = index == len(lines) - 1 and len(stops) > 2 and stops[-2].is_goal
            for reach in self._blend_reaches() if before[0, 2] == after[-1, 2] else ():
                if not (pair := blended(before[:, :2], after[:, :2], reach, is_kept)):
                    break
                both = [
                    np.insert(subdivide(it.copy(), 1.0), 2, before[0, 2], axis=1) for it in pair
                ]
                if all(
                    self._checker.first_fault(it, forward(len(it)), 0, budget) < 0 for it in both
                ):
                    lines[index - 1 : index + 1] = both
                    break
        return [Segment(line, 0.0, True, forward(len(line))) for line in lines]

    def _as_pose(self, stop: Waypoint) -> tuple[Waypoint, GridPose]:
        stop = replace(stop, yaw=() if self.settings.use_final_approach_orientation else stop.yaw)
        return stop, self.frame.pose_to_grid(stop.world + stop.yaw)

    def _ends_in_a_loop(self, motions: Floats) -> bool:
        """Whether it turns most of a circle within the length of two."""
        before_end = np.abs(motions[::-1, 0]).cumsum() - np.abs(motions[::-1, 0])
        is_late = before_end < 4 * math.pi * self._steering.radius
        return np.abs(motions[::-1, 1][is_late]).sum() > 1.75 * math.pi

    def _cost(self, poses: Floats, gears: NDArray[np.int8]) -> float:
        """Weighted metres, with the penalties, of grid poses whose yaw does not jump."""
        cost = self._steering.penalties(poses, gears)
        for gear, run in runs(gears):
            factor = self.settings.reverse_penalty if gear < 0 else 1
            cost += factor * self.costmap.cost_along(poses[run, :2].copy())
        return cost * self.frame.resolution


def _clear_pose(waypoint: Waypoint) -> GridPose:
    """Where the robot is once it has made its escape, if it needs one."""
    if not len(waypoint.escape):
        return waypoint.point
    return tuple(poses_along(waypoint.point, waypoint.escape)[0][-1].tolist())


def _in_a_row(segments: list[Segment]) -> tuple[Floats, NDArray[np.int8]]:
    """Two or more poses, and their gears."""
    first, *others = segments
    poses = np.concatenate([first.points, *(each.points[1:] for each in others)])
    gears = np.concatenate([first.gears, *(each.gears[1:] for each in others)])
    if len(poses) == 1:
        return poses.repeat(2, axis=0), gears.repeat(2)
    gears[0] = gears[1]
    return poses, gears


def _length(motions: Floats) -> float:
    return float(np.abs(motions[:, 0]).sum())


def _shortened(
    steering: Steering,
    start: GridPose,
    motions: Floats,
    spacings: Sequence[float],
    keep_cusps: bool,
    any_heading: bool,
    budget: Budget,
) -> Floats:
    for index, spacing in enumerate(spacings):
        pieces = split(motions, max(spacing * steering.radius, 2.0), spacing, _THINNING)
        shortcuts = Shortcuts(steering, start, pieces, keep_cusps, any_heading, index % 2 == 1)
        motions = shortcuts.take(budget)
    return motions


def _runs(motions: Floats) -> list[float]:
    """The length of each stretch in one gear; negative in reverse."""
    lengths = motions[np.abs(motions[:, 0]) > 1e-4, 0].tolist()
    return [sum(run) for _, run in groupby(lengths, lambda each: each < 0)]
