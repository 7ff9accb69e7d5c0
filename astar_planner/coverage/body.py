"""What a cleaning route must know of a body that is not round, or that cannot turn on the spot."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.budget import Budget
from astar_planner.coverage.route import runs
from astar_planner.grid.costmap import Costmap
from astar_planner.maps.frame import Floats, Pose
from astar_planner.paths.drive_checker import DriveChecker
from astar_planner.paths.outline_checker import OutlineChecker

# The poses of a wall pass are at most this many cells apart.
_SPACING = 0.9
# The room beside the wall is measured at one pose in so many, by a bisection of so many steps.
_STATION = 3
_HALVINGS = 7
# A pass keeps this many more cells off the wall than the body needs. Each is tried in turn.
_PLAY = (0.05, 0.4, 1.0)
# This many cells allow for the difference between an arc and its chords.
_CHORDS = 0.15


def outline_of(grid: Costmap) -> Costmap | None:
    """Return the costmap for the body's exact outline, or None if it has none or is holonomic."""
    robot = grid.settings.robot
    if robot.holonomic:
        return None
    return grid if grid.settings.plans_headings else grid.outline


@contextmanager
def body_cleared(grid: Costmap, pose: Pose) -> Iterator[None]:
    """Treat the unknown cells under the robot as free, for both its circle and its outline."""
    for_outline = grid.outline.body_cleared(pose) if grid.outline else nullcontext()
    with grid.body_cleared(pose), for_outline:
        yield


def first_fault(grid: Costmap, poses: Floats, gears: NDArray[np.int8], budget: Budget) -> int:
    """Return the index of the first unsafe step between some grid poses, or -1.

    Where a footprint's circle has no room, its outline must, along each step and in each turn.
    """
    settings = grid.settings
    exact = grid.outline
    escape = settings.start_tolerance / grid.frame.resolution
    if settings.plans_headings:
        poses = np.column_stack((poses[:, :2], np.unwrap(poses[:, 2])))
        return drive_checker(grid).first_fault(poses, gears, escape, budget)
    points = poses[:, :2].copy()
    fault = grid.checker.first_fault(points, escape, budget)
    if fault < 0 or exact is None:
        return fault
    fault = exact.checker.first_fault(points, escape, budget)
    if fault >= 0:
        return fault
    needed = grid.model.clearance_cells
    # Between two points that are a cell apart, the circle is less than half of one nearer.
    is_tight = grid.checker.clearances(points.clip(0, grid.frame.size), needed + 1) < needed + 0.5
    for step in np.flatnonzero(is_tight[:-1] | is_tight[1:]).tolist():
        is_tight[step] = not grid.checker.passes(points[step], points[step + 1], budget)
    checker = _checker(grid, exact.model.margin_cells)
    if settings.robot.holonomic:
        # It turns as it moves, so each step begins and ends at the poses themselves.
        swept = poses.repeat(2, axis=0)[:-1]
    else:
        swept = _turning_at_each(poses, gears)
    for first, stop in runs(is_tight[:-1]):
        if first == 0:
            at = checker.first_fault(swept[: 2 * stop + 1], escape, budget)
        else:
            # Only the start may be too near an obstacle.
            at = checker.first_fault(swept[2 * first + 1 : 2 * stop + 1], 0.0, budget)
        if at >= 0:
            return first + at // 2
    return -1


def _turning_at_each(poses: Floats, gears: NDArray[np.int8]) -> Floats:
    """Return the first pose, and then the body's pose at both ends of each step.

    On a step that is not an arc, the body faces along the step.
    """
    steps = np.diff(poses[:, :2] @ (1, 1j)) * gears[1:]
    yaws = np.unwrap(np.column_stack((poses[:-1, 2], poses[1:, 2])))
    is_straight = np.abs((steps * np.exp(-1j * yaws.mean(axis=1))).imag) > 1e-4
    yaws[is_straight] = np.angle(steps[is_straight])[:, None]
    points = poses[:, :2].repeat(2, axis=0)[:-1]
    return np.column_stack((points, np.unwrap([poses[0, 2], *yaws.flat])))


class WallPasses:
    """Moves a straight line toward the wall on its right, until the body's side runs along that.

    The ends stay. From each, it closes in no faster than a corner of the body allows, in either
    direction: on a tractrix.
    """

    def __init__(self, grid: Costmap, exact: Costmap, budget: Budget) -> None:
        self._budget = budget
        robot = exact.settings.robot
        metres = grid.frame.resolution
        self._checker = _checker(grid, exact.model.margin_cells + _CHORDS)
        # The outline may hang over the map's edge, or over a speck, where the centre may not go.
        self._centre_checker = exact.checker
        self._overhang = 1.1 * np.abs(np.array(robot.footprint)[:, 0]).max() / metres
        self._most = (robot.radius - robot.inscribed_radius) / metres + 3
        self._radius = robot.turning_radius / metres

    def along(self, begin: complex, end: complex) -> Floats | None:
        """Return the (N, 3) grid poses of a pass, or None if no safe pass gains a whole cell."""
        count = math.ceil(abs(end - begin) / _SPACING)
        step = abs(end - begin) / count
        heading = np.angle(end - begin)
        stations = np.linspace(begin, end, count + 1)[::_STATION].tolist()
        room = np.repeat([self._room(each, heading) for each in stations], _STATION)[: count + 1]
        room = ndimage.minimum_filter1d(room, 2 * math.ceil(self._overhang / 2 / step) + 1)
        for play in _PLAY:
            offsets = self._offsets((room - play).clip(0), step)
            if offsets.max() < 1:
                return None
            yaws = heading - np.arcsin(np.gradient(offsets, step).clip(-1, 1))
            courses = (yaws[:-1] + yaws[1:]) / 2
            moves = step / np.cos(courses - heading) * np.exp(1j * courses)
            points = np.append(begin, begin + moves.cumsum())
            poses = np.column_stack((points.real, points.imag, yaws))
            is_gentle = self._radius * np.abs(np.diff(yaws)).max() < step
            if is_gentle and all(self._is_safe(it) for it in (poses, turned_round(poses))):
                return poses
        return None

    def _room(self, place: complex, heading: float) -> float:
        """Return how many cells the body can move to its right from a place, facing either way."""
        self._budget.check()
        low, high = 0.0, self._most
        for _ in range(_HALVINGS):
            point = place - 1j * np.exp(1j * heading) * (low + high) / 2
            centre = point.real, point.imag
            fits = self._centre_checker.passes(centre, centre, self._budget) and all(
                self._checker.fits(*centre, yaw) for yaw in (heading, heading + math.pi)
            )
            if fits:
                low = (low + high) / 2
            else:
                high = (low + high) / 2
        return low

    def _offsets(self, room: Floats, step: float) -> Floats:
        """Return a smooth offset toward the wall for each pose, which is 0 at both ends."""
        offsets = room.tolist()
        share = min(step / self._overhang, 1)
        for _ in range(2):
            offsets[0] = 0.0
            reach = 0.0
            for index, most in enumerate(room.tolist()[1:], 1):
                reach = min(offsets[index], reach + share * max(most - reach, 0))
                offsets[index] = reach
            offsets = offsets[::-1]
            room = room[::-1]
        width = 2 + math.ceil(self._radius / 8)
        ends = np.pad(offsets, 4 * width, mode="reflect", reflect_type="odd")
        return ndimage.gaussian_filter1d(ends, width)[4 * width : -4 * width]

    def _is_safe(self, poses: Floats) -> bool:
        if self._centre_checker.first_fault(poses[:, :2].copy(), 0, self._budget) >= 0:
            return False
        return self._checker.first_fault(poses, 0, self._budget) < 0


def drive_checker(grid: Costmap) -> DriveChecker:
    """Return the checker for the paths of a body that steers."""
    return DriveChecker(grid.cells, grid.settings, grid.model, grid.frame, grid.one_way_checker)


def turned_round(poses: Floats) -> Floats:
    """Return the poses of the same line, driven forward in the other direction."""
    return poses[::-1] + np.array((0, 0, math.pi))


def _checker(grid: Costmap, margin: float) -> OutlineChecker:
    outline = np.array(grid.settings.footprint) / grid.frame.resolution
    return OutlineChecker(grid.cells, grid.settings, outline, margin)
