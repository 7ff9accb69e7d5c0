"""The straight lines by which a 2-D path leaves one dock and enters another.

The body may touch what it docks to. So the last few centimetres of a line are not held to the
margin, and no search ever runs there: the searches begin and end at the docks' entries.
"""

import cmath
import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from astar_planner.backend import Role, Waypoint
from astar_planner.budget import Budget
from astar_planner.docks import Dock
from astar_planner.errors import InputError, Reason
from astar_planner.maps.frame import Floats, Pose
from astar_planner.paths.path import Path, forward, joined, path_through
from astar_planner.pipeline import locate
from astar_planner.robot import TRACKING_ERROR_M

if TYPE_CHECKING:
    from astar_planner.grid.backend import PlanarBackend

# A robot that is this near a dock's line, and heads along it, drives on in.
_LINED_UP_M = 0.03
_LINED_UP_RAD = 0.1
# Easing onto the line makes the way at most this many times as long.
_BEND_FACTOR = 1.02
# With no place to go by, a robot is at a dock if it has less than this to go to an obstacle.
_AGAINST_M = 0.1
# A robot that is this near a dock's entry has left the dock.
_OUT_M = 0.05
# A lidar's noise can put a mark this far in front of a dock that the map lacks.
_MARK_ERROR_M = 0.04


class Docking:
    """Plans and checks the lines of docks for one backend. Poses are in the map's frame."""

    def __init__(self, backend: "PlanarBackend") -> None:
        self._backend = backend
        self._costmap = backend.costmap
        self._frame = backend.frame
        self._settings = backend.settings

    def dock_at(self, goal: Pose) -> Dock | None:
        """Return the dock that a goal is, if any. Raises InputError if the robot cannot use it."""
        settings = self._settings
        distance = self._costmap.layers.site.approach_to(tuple(goal)) or settings.approach_distance
        if not distance:
            return None
        if len(goal) < 3:
            raise InputError("approach_distance needs a goal with a yaw, to approach it along")
        if distance < 0 and not settings.allow_reverse:
            raise InputError(f"approach_distance {distance:g} m backs in; set allow_reverse")
        return Dock(tuple(goal), distance)

    def require_room(self, dock: Dock, budget: Budget) -> None:
        """Raise PlanningError unless the body can drive all of a dock's line, up to contact."""
        if self.lets_in(self._line_in(dock, dock.entry), dock, budget):
            return
        goal = locate(self._frame, Role.GOAL, dock.pose)
        why = f"has no room for a straight approach of approach_distance {dock.length:g} m"
        if not self._may_touch(dock, budget):
            why = f"is {self._backend.why_blocked(goal)}; a dock may only just touch an obstacle"
        raise goal.failure(Reason.GOAL_BLOCKED, why)

    def way_in(self, start: Pose, dock: Dock, budget: Budget) -> Path | None:
        """Return the rest of a dock's line for a robot that is lined up on it, or else None.

        A body that has too little of the line left to steer onto it gets the line itself.
        """
        pose = dock.with_yaw(start)
        to_go, aside, turned = dock.offset_of(pose)
        if not dock.holds(pose) or abs(aside) > _LINED_UP_M or abs(turned) > _LINED_UP_RAD:
            return None
        for first in (pose, dock.pose_before(max(to_go, 0.0))):
            line = self._line_in(dock, first)
            if self.lets_in(line, dock, budget):
                return line
        self.require_room(dock, budget)
        return None

    def way_out(self, start: Pose, budget: Budget) -> Path | None:
        """Return the line on which a robot leaves its dock, or None if it is at none.

        Raises PlanningError if that of one of the site's docks is blocked.
        """
        place = self._costmap.layers.site.dock_holding(tuple(start))
        dock = place or self._dock_against(start, budget)
        if dock is None or (dock.gear > 0 and not self._settings.allow_reverse):
            return None
        pose = dock.with_yaw(start)
        length = dock.length - dock.offset_of(pose).to_go
        if length < _OUT_M:
            return None
        # The robot keeps its own heading, since it must not swing while it touches the dock.
        distances = -dock.gear * self._distances_up_to(length)
        points = complex(*pose[:2]) + distances * cmath.rect(1, pose[2])
        poses = np.column_stack((points.real, points.imag, np.full(len(points), pose[2])))
        line = self._path_along(poses, -dock.gear, dock)
        if self._lets_out(line, budget):
            return line
        if place is None:
            return None
        why = f"is at a dock, and its straight way out of {length:.2g} m is blocked"
        raise locate(self._frame, Role.START, pose).failure(Reason.START_BLOCKED, why)

    def lets_in(self, line: Path, dock: Dock, budget: Budget) -> bool:
        """Tell whether some of the way into a dock keeps the margin until it is about to touch."""
        is_before = dock.offset_of(line.poses).to_go > self._contact_length(dock)
        if not (is_before.all() or self._may_touch(dock, budget)):
            return False
        poses = line.poses[is_before]
        return len(poses) < 2 or self._backend.is_clear(poses, line.directions[is_before], budget)

    def fits(self, pose: Pose, budget: Budget) -> bool:
        """Tell whether the body keeps its margin at an (x, y, yaw) pose."""
        poses = np.array((pose, pose))
        return self._backend.is_clear(poses, forward(2), budget)

    def safe_part(self, path: Path, start: Waypoint, budget: Budget) -> tuple[Path | None, bool]:
        """Return the safe part of a path with docks from the robot on, and whether that is all.

        The lines of the docks are kept as they are. The backend takes up what lies between them.
        """
        pose = start.world + start.yaw
        last = len(path.poses) - 1
        left, entered = path.docks[0], path.docks[-1]
        out_at = leaving_row(path, left)
        in_from = entering_row(path, entered)
        at = min(path.nearest(pose).at, last - 1)

        if at >= in_from and entered.holds(entered.with_yaw(pose)):
            tail = self._part(path, at, last)
            return (tail if self.lets_in(tail, entered, budget) else None), True
        rest = None
        if at < out_at and left.holds(left.with_yaw(pose)):
            rest = self._part(path, at, out_at)
            if not self._lets_out(rest, budget):
                return None, False
            start = locate(self._frame, Role.START, tuple(path.poses[out_at]))
        if out_at < in_from:
            in_the_open = self._part(path, out_at, in_from)
            between, is_whole = self._backend.safe_open_part(in_the_open, start, budget)
            if between is None:
                return None, False
            rest = after_leaving(rest, between) if rest else between
            if not is_whole:
                return rest, False
        if rest is None or in_from == last:
            return rest, True
        tail = self._part(path, in_from, last)
        return (joined(rest, tail) if self.lets_in(tail, entered, budget) else None), True

    def _dock_against(self, start: Pose, budget: Budget) -> Dock | None:
        """Return the dock that the setting `approach_distance` makes of a start at an obstacle."""
        if not self._settings.approach_distance or len(start) < 3:
            return None
        dock = Dock(tuple(start), self._settings.approach_distance)
        with self._costmap.body_cleared(start):
            return None if self.fits(dock.pose_before(-_AGAINST_M), budget) else dock

    def _may_touch(self, dock: Dock, budget: Budget) -> bool:
        """Tell whether the docked body at most touches an obstacle, and is in no keep-out area."""
        before_contact = dock.pose_before(self._contact_length(dock))
        return self.fits(before_contact, budget) and not self._costmap.keeps_out(dock.pose)

    def _contact_length(self, dock: Dock) -> float:
        """Return the metres at the end of a dock's line over which the margin is given up.

        A surface lies somewhere within its cell, so a body that touches it overlaps that cell.
        """
        frame = self._frame
        overlap = max(frame.resolution, TRACKING_ERROR_M) * (1 - 1e-3)
        marks = self._costmap.layers.marks
        round_body = frame.around(frame.to_grid(*dock.pose[:2]), self._costmap.body_reach + 2)
        if marks is not None and marks[round_body].any():
            overlap += _MARK_ERROR_M
        return self._settings.margin + overlap

    def _lets_out(self, line: Path, budget: Budget) -> bool:
        with self._costmap.body_cleared(tuple(line.poses[0])):
            escape = line.length / self._frame.resolution
            return self._backend.is_clear(line.poses, line.directions, budget, escape)

    def _line_in(self, dock: Dock, first: Pose) -> Path:
        """Return the way from a pose to a dock, as a cubic that eases onto the dock's line."""
        to_go, aside, turned = dock.offset_of(first)
        if to_go < 1e-6:
            poses = np.array((dock.pose, dock.pose))
            return self._path_along(poses, dock.gear, dock)
        # In the dock's frame, the robot drives from (first_x, aside) to (0, 0).
        first_x = -dock.gear * to_go
        longest = _BEND_FACTOR * to_go
        shares_left = 1 - self._distances_up_to(longest) / longest
        # The cubic gives y by the share that is left. It is level at the dock, and has the robot's
        # own y and slope at the other end.
        rise = math.tan(turned) * first_x
        quadratic = 3 * aside - rise
        cubic = rise - 2 * aside
        offsets = quadratic * shares_left**2 + cubic * shares_left**3
        slopes = (2 * quadratic * shares_left + 3 * cubic * shares_left**2) / first_x
        x, y, yaw = dock.pose
        points = complex(x, y) + (first_x * shares_left + 1j * offsets) * cmath.rect(1, yaw)
        poses = np.column_stack((points.real, points.imag, yaw + np.arctan(slopes)))
        poses[[0, -1]] = first, dock.pose
        return self._path_along(poses, dock.gear, dock)

    def _distances_up_to(self, metres: float) -> Floats:
        """Return distances from 0 to so many metres, at most a cell apart."""
        return np.linspace(0, metres, math.ceil(metres / self._frame.resolution) + 1)

    def _path_along(self, poses: Floats, gear: int, dock: Dock) -> Path:
        """Return the path through some poses on a dock's line, all driven in one gear."""
        gears = gear * forward(len(poses))
        settings = self._settings
        radius = settings.robot.turning_radius if settings.plans_headings else None
        path = path_through(poses, gears, radius, settings.robot.holonomic)
        cost = self._backend.cost_of(poses, gears)
        return replace(path, cost=cost, docks=(dock,), algorithm=settings.chosen_algorithm)

    def _part(self, path: Path, first: int, last: int) -> Path:
        """Return a path from one pose to a later one, costed on the map as it is now."""
        poses = path.poses[first : last + 1]
        gears = path.directions[first : last + 1].copy()
        gears[0] = gears[1]
        length = path_through(poses).length
        cost = self._backend.cost_of(poses, gears)
        return replace(path, poses=poses, directions=gears, length=length, cost=cost)


def after_leaving(way_out: Path, onward: Path) -> Path:
    """Join a dock's way out to the path from there on.

    Where they meet, a grid path's pose faces its next one, as all its others do.
    """
    path = joined(way_out, onward)
    path.poses[len(way_out.poses) - 1] = onward.poses[0]
    return path


def entering_row(path: Path, dock: Dock) -> int:
    """Return the index of the pose from which a path only drives in along a dock's line."""
    is_entering = dock.holds(path.poses[:-1]) & (path.directions[1:] == dock.gear)
    return len(is_entering) - _leading_count(is_entering[::-1])


def leaving_row(path: Path, dock: Dock) -> int:
    """Return the index of the pose up to which a path only drives out along a dock's line."""
    return _leading_count(dock.holds(path.poses[:-1]) & (path.directions[1:] == -dock.gear))


def _leading_count(flags: NDArray[np.bool_]) -> int:
    """Return how many flags in a row are true, from the first on."""
    return int(np.append(flags, False).argmin())
