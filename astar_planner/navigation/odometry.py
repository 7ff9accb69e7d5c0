"""Combines a localiser's poses with odometry, for a caller that has no TF to do so."""

import cmath
import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from astar_planner.maps.frame import Pose

# Odometry drifts. Farther than this from the localiser's last pose, it gives no pose on the map.
_LONGEST_RECKONING_M = 1.0
# A scan or a localiser's pose may be this late, and still find the pose for its own time.
_HISTORY_S = 2.0


class TimedPose(NamedTuple):
    """An (x, y, yaw), and the time in seconds at which the robot was there."""

    time: float
    pose: Pose


class PoseHistory:
    """The robot's recent poses on the map."""

    def __init__(self) -> None:
        self._on_map: deque[TimedPose] = deque()
        self._odometry: deque[TimedPose] = deque()
        self._odom_frame: Pose | None = None
        """Where the odom frame lies on the map, by the localiser's last pose."""
        self._reckoned_m = 0.0

    @property
    def newest(self) -> TimedPose | None:
        """The latest pose on the map, or None before the first."""
        return self._on_map[-1] if self._on_map else None

    def add_map_pose(self, time: float, pose: Pose) -> None:
        """Take the localiser's pose for a time, which may be earlier than the newest odometry."""
        self._reckoned_m = 0.0
        later = [each for each in self._odometry if each.time > time]
        if self._odometry and abs(self._odometry[-1].time - time) > _HISTORY_S:
            # The odometry has stopped, or is from before the clock was set back.
            self._odometry.clear()
            later = []
        odometry = _interpolated(self._odometry, time)
        self._odom_frame = None if odometry is None else compose(pose, _inverse(odometry))
        _append(self._on_map, TimedPose(time, pose))
        for each in later:
            self._reckon(each)

    def add_odometry(self, time: float, pose: Pose) -> None:
        """Take the robot's pose in the odom frame."""
        if self._odometry:
            self._reckoned_m += math.dist(pose[:2], self._odometry[-1].pose[:2])
        _append(self._odometry, TimedPose(time, pose))
        newest = self.newest
        if newest and newest.time == time:
            # The localiser's pose for this time came first, and is the better of the two.
            self.add_map_pose(time, newest.pose)
        elif self._reckoned_m <= _LONGEST_RECKONING_M:
            self._reckon(self._odometry[-1])

    def at(self, time: float) -> Pose | None:
        """Return the pose on the map at a time, or at the nearest time that there is one for."""
        return _interpolated(self._on_map, time)

    def _reckon(self, odometry: TimedPose) -> None:
        if self._odom_frame is not None:
            pose = compose(self._odom_frame, odometry.pose)
            _append(self._on_map, TimedPose(odometry.time, pose))


def compose(frame: Pose, pose: Pose) -> tuple[float, float, float]:
    """Return a pose that is given in a frame, as it is in that frame's parent."""
    point = complex(frame[0], frame[1]) + complex(pose[0], pose[1]) * cmath.rect(1, frame[2])
    return point.real, point.imag, math.remainder(frame[2] + pose[2], math.tau)


def _inverse(pose: Pose) -> Pose:
    point = -complex(pose[0], pose[1]) * cmath.rect(1, -pose[2])
    return point.real, point.imag, -pose[2]


def _append(history: deque[TimedPose], new: TimedPose) -> None:
    """Add a pose in place of any that are not earlier, and drop those that are too old."""
    while history and history[-1].time >= new.time:
        history.pop()
    history.append(new)
    while new.time - history[0].time > _HISTORY_S:
        history.popleft()


def _interpolated(history: deque[TimedPose], time: float) -> Pose | None:
    if not history:
        return None
    if time >= history[-1].time:
        return history[-1].pose
    for after, before in pairwise(reversed(history)):
        if before.time <= time:
            share = (time - before.time) / (after.time - before.time)
            x, y, yaw = before.pose
            next_x, next_y, next_yaw = after.pose
            turn = math.remainder(next_yaw - yaw, math.tau)
            return x + share * (next_x - x), y + share * (next_y - y), yaw + share * turn
    return history[0].pose
