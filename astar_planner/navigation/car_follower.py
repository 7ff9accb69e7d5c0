"""Follows a steered path, one stretch at a time, stopping at each cusp to change gear."""

import cmath
import math
from collections import deque
from itertools import pairwise

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.navigation.follower import Command, FollowerSettings
from astar_planner.planner import Pose

# Paths should be planned with some steering to spare, which the follower may then use.
FULL_LOCK = 1.25
_HEADING_LAG_RAD = 0.05


class _Stretch:
    """Poses that are driven in one gear, or 0 for a turn on the spot."""

    def __init__(self, poses: Floats, gear: int) -> None:
        self.poses, self.gear = poses, gear
        self.points, self.yaws = poses[:, 0] + 1j * poses[:, 1], np.unwrap(poses[:, 2])
        self.along = np.concatenate(([0], np.abs(np.diff(self.points)).cumsum()))
        self.bends = np.abs(np.diff(self.yaws)) / np.maximum(np.diff(self.along), 1e-9)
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

    def __init__(self, settings: FollowerSettings, precision: float, radius: float) -> None:
        self._settings = settings
        self._precision = precision
        self._radius = radius
        self._stretches: deque[_Stretch] = deque()

    def follow(self, poses: Floats | None) -> None:
        """Take a new path, whose headings show where it reverses. None stops the robot."""
        self._stretches.clear()
        if poses is None or len(poses) < 2:
            return
        ahead = (np.diff(poses[:, 0] + 1j * poses[:, 1]) * np.exp(-1j * poses[:-1, 2])).real
        gears = np.sign(ahead) * (np.abs(ahead) > 1e-9)
        changes = np.flatnonzero(np.diff(gears)) + 1
        for begin, end in pairwise([0, *changes.tolist(), len(gears)]):
            self._stretches.append(_Stretch(poses[begin : end + 1], int(gears[begin])))

    def upcoming(self) -> Floats:
        """The poses that are still to be driven."""
        if not self._stretches:
            return np.empty((0, 3))
        now, *later = self._stretches
        passed = np.searchsorted(now.along, now.progress, "right") if now.gear else now.progress
        left = now.poses[max(int(passed) - 1, 0) :]
        return np.concatenate([left, *(stretch.poses[1:] for stretch in later)])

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
        stretch.progress = max(stretch.progress, 1)
        while self._radius == 0 and stretch.progress < len(stretch.yaws):
            yaw = stretch.yaws[int(stretch.progress)]
            error = math.remainder(yaw - pose[2], math.tau)
            is_last = stretch.progress == len(stretch.yaws) - 1
            if abs(error) > (self._precision / 2 if is_last else 1):
                left = error + stretch.yaws[-1] - yaw
                return Command(0.0, self._settings.turn_rate_for(left, period))
            stretch.progress += 1
        return None

    def _cornering_speed(self, stretch: _Stretch) -> float:
        """A path's curvature jumps, and a base takes time to change its rate of turn."""
        settings = self._settings
        turn_rate = math.sqrt(2 * settings.max_turn_acceleration * _HEADING_LAG_RAD)
        first = max(int(np.searchsorted(stretch.along, stretch.progress)) - 1, 0)
        in_bend = turn_rate / np.maximum(stretch.bends[first:], 1e-9)
        before_bend = np.maximum(stretch.along[first:-1] - stretch.progress, 0)
        return math.sqrt((in_bend**2 + settings.max_acceleration * before_bend).min())

    def _drive(self, stretch: _Stretch, pose: Pose, period: float) -> Command | None:
        beside = stretch.offset(complex(pose[0], pose[1]))
        left = stretch.along[-1] - stretch.progress
        if left <= self._precision / 4:
            return None
        settings = self._settings
        travel = min(settings.speed_for(left, period), self._cornering_speed(stretch)) * period
        settling = max(settings.lookahead, 4 * travel)
        yaw = stretch.at(stretch.progress)[1]
        bend = (stretch.at(stretch.progress + travel)[1] - yaw) / travel
        # Critically damped, over about `settling` metres.
        bend -= 2 * math.remainder(pose[2] - yaw, math.tau) / settling
        bend -= stretch.gear * beside / settling**2
        if self._radius:
            bend = max(-FULL_LOCK / self._radius, min(FULL_LOCK / self._radius, bend))
        speed = min(travel / period, settings.max_turn_rate / max(abs(bend), 1e-9))
        return Command(stretch.gear * speed, speed * bend)
