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

_SPACING, _STATION, _HALVINGS = 0.9, 3, 7
# In cells. A pass keeps this much more off the wall than the body needs, and more if that fails.
_PLAY = (0.05, 0.4, 1.0)
# In cells, for the difference between an arc and its chords.
_CHORDS = 0.15


def outline_of(grid: Costmap) -> Costmap | None:
    """The costmap for a body's own outline, if it heads where it goes and that is worth having."""
    robot = grid.settings.robot
    return None if robot.holonomic else grid if robot.steers else grid.outline


@contextmanager
def body_cleared(grid: Costmap, pose: Pose) -> Iterator[None]:
    """For a while, the unknown cells under the robot are free, for its circle and its outline."""
    for_outline = grid.outline.body_cleared(pose) if grid.outline else nullcontext()
    with grid.body_cleared(pose), for_outline:
        yield


def first_fault(grid: Costmap, poses: Floats, gears: NDArray[np.int8], budget: Budget) -> int:
    """The first unsafe step between some grid poses, or -1.

    Where a footprint's circle has no room, its outline must, along each step and in each turn.
    """
    settings, exact = grid.settings, grid.outline
    escape = settings.start_tolerance / grid.frame.resolution
    if settings.robot.steers:
        poses = np.column_stack((poses[:, :2], np.unwrap(poses[:, 2])))
        return drive_checker(grid).first_fault(poses, gears, escape, budget)
    points = poses[:, :2].copy()
    fault = grid.checker.first_fault(points, escape, budget)
    if fault < 0 or exact is None:
        return fault
    if (fault := exact.checker.first_fault(points, escape, budget)) >= 0:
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
        at = checker.first_fault(
            swept[2 * first + bool(first) : 2 * stop + 1], escape * (not first), budget
        )
        if at >= 0:
            return first + at // 2
    return -1


def _turning_at_each(poses: Floats, gears: NDArray[np.int8]) -> Floats:
    """The first pose, and the body at both ends of each step. Off an arc, it faces its way."""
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
        self._budget, robot, metres = budget, exact.settings.robot, grid.frame.resolution
        self._checker = _checker(grid, exact.model.margin_cells + _CHORDS)
        # The outline may hang over the map's edge, or over a speck, where the centre may not go.
        self._centre_checker = exact.checker
        self._overhang = 1.1 * np.abs(np.array(robot.footprint)[:, 0]).max() / metres
        self._most = (robot.radius - robot.inscribed_radius) / metres + 3
        self._radius = robot.turning_radius / metres

    def along(self, begin: complex, end: complex) -> Floats | None:
        """(N, 3) poses, joined by arcs. None if they would gain less than a cell."""
        count = math.ceil(abs(end - begin) / _SPACING)
        step, heading = abs(end - begin) / count, np.angle(end - begin)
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
        self._budget.check()
        low, high = 0.0, self._most
        for _ in range(_HALVINGS):
            point = place - 1j * np.exp(1j * heading) * (low + high) / 2
            centre = point.real, point.imag
            fits = self._centre_checker.passes(centre, centre, self._budget) and all(
                self._checker.fits(*centre, yaw) for yaw in (heading, heading + math.pi)
            )
            low, high = ((low + high) / 2, high) if fits else (low, (low + high) / 2)
        return low

    def _offsets(self, room: Floats, step: float) -> Floats:
        offsets, share = room.tolist(), min(step / self._overhang, 1)
        for _ in range(2):
            offsets[0], reach = 0.0, 0.0
            for index, most in enumerate(room.tolist()[1:], 1):
                reach = offsets[index] = min(offsets[index], reach + share * max(most - reach, 0))
            offsets, room = offsets[::-1], room[::-1]
        width = 2 + math.ceil(self._radius / 8)
        ends = np.pad(offsets, 4 * width, mode="reflect", reflect_type="odd")
        return ndimage.gaussian_filter1d(ends, width)[4 * width : -4 * width]

    def _is_safe(self, poses: Floats) -> bool:
        if self._centre_checker.first_fault(poses[:, :2].copy(), 0, self._budget) >= 0:
            return False
        return self._checker.first_fault(poses, 0, self._budget) < 0


def drive_checker(grid: Costmap) -> DriveChecker:
    """For a body that steers."""
    return DriveChecker(grid.cells, grid.settings, grid.model, grid.frame, grid.one_way_checker)


def turned_round(poses: Floats) -> Floats:
    """The same line, driven forward the other way."""
    return poses[::-1] + np.array((0, 0, math.pi))


def _checker(grid: Costmap, margin: float) -> OutlineChecker:
    outline = np.array(grid.settings.footprint) / grid.frame.resolution
    return OutlineChecker(grid.cells, grid.settings, outline, margin)
