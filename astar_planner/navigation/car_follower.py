"""Follows a steered path, one stretch at a time, stopping at each cusp to change gear."""

import cmath
import math
from collections import deque
from itertools import pairwise

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.navigation.follower import Command, FollowerSettings
from astar_planner.paths.path import Path
from astar_planner.planner import Pose

_AT_END_M = 1e-4
_AT_YAW_RAD = 1e-4


class _Stretch:
    """Poses that are driven in one gear, or 0 for a turn on the spot."""

    def __init__(self, poses: Floats, gear: int) -> None:
        self.gear = gear
        self.points, self.yaws = poses[:, 0] + 1j * poses[:, 1], np.unwrap(poses[:, 2])
        self.along = np.concatenate(([0], np.abs(np.diff(self.points)).cumsum()))
        self.progress = 0.0

    def at(self, along: float) -> tuple[complex, float]:
        point = np.interp(along, self.along, self.points)
        return complex(point), float(np.interp(along, self.along, self.yaws))

    def offset(self, here: complex) -> float:
        """Moves `progress` level with the robot, and returns how far to the left of it that is."""
        error = 0j
        for _ in range(3):
            point, yaw = self.at(self.progress)
            error = (here - point) * cmath.rect(1, -yaw)
            self.progress = min(max(self.progress + self.gear * error.real, 0), self.along[-1])
        return error.imag


class CarFollower:
    """Steers as the path does, and corrects for being beside it or turned from it.

    Pure pursuit would cut the corners, for which a car in a tight place has no room.
    """

    def __init__(self, settings: FollowerSettings) -> None:
        self._settings = settings
        self._stretches: deque[_Stretch] = deque()
        self._radius = 0.0

    def follow(self, path: Path | None) -> None:
        """Take a new path. None stops the robot."""
        self._stretches.clear()
        if path is None:
            return
        self._radius = path.turning_radius or 0.0
        moves = np.hypot(*np.diff(path.poses[:, :2], axis=0).T) > 1e-9
        gears = path.directions[1:] * moves
        changes = np.flatnonzero(np.diff(gears)) + 1
        for begin, end in pairwise([0, *changes.tolist(), len(gears)]):
            self._stretches.append(_Stretch(path.poses[begin : end + 1], int(gears[begin])))

    def command(self, pose: Pose, period: float) -> Command:
        """What to do for the next `period` seconds. All zeros once the goal pose is reached."""
        while self._stretches:
            stretch = self._stretches[0]
            step = self._drive if stretch.gear else self._pivot
            if command := step(stretch, pose, period):
                return command
            self._stretches.popleft()
        return Command()

    def _pivot(self, stretch: _Stretch, pose: Pose, period: float) -> Command | None:
        """`progress` counts the headings passed, so that it turns the way the path does."""
        most = self._settings.max_turn_rate * period
        stretch.progress = max(stretch.progress, 1)
        while self._radius == 0 and stretch.progress < len(stretch.yaws):
            error = math.remainder(stretch.yaws[int(stretch.progress)] - pose[2], math.tau)
            is_last = stretch.progress == len(stretch.yaws) - 1
            if abs(error) > (_AT_YAW_RAD if is_last else most):
                return Command(0.0, max(-most, min(most, error)) / period)
            stretch.progress += 1
        return None

    def _drive(self, stretch: _Stretch, pose: Pose, period: float) -> Command | None:
        beside = stretch.offset(complex(pose[0], pose[1]))
        left = stretch.along[-1] - stretch.progress
        if left <= _AT_END_M:
            return None
        settings = self._settings
        travel = min(settings.max_speed * period, left)
        settling = max(settings.lookahead, 4 * travel)
        yaw = stretch.at(stretch.progress)[1]
        bend = (stretch.at(stretch.progress + travel)[1] - yaw) / travel
        # Critically damped, over about `settling` metres.
        bend -= 2 * math.remainder(pose[2] - yaw, math.tau) / settling
        bend -= stretch.gear * beside / settling**2
        if self._radius:
            bend = max(-1 / self._radius, min(1 / self._radius, bend))
        speed = min(travel / period, settings.max_turn_rate / max(abs(bend), 1e-9))
        return Command(stretch.gear * speed, speed * bend)
