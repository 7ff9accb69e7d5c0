"""The robot's pose on the map, and the time at which it held, from TF or from a message."""

import math
from collections.abc import Callable
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy

from astar_planner.maps.frame import Floats
from astar_planner.ros.frames import Frames
from astar_planner.ros.messages import seconds

NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class Locator:
    """A lookup raises InputError, with the cause, if it has no answer."""

    def __init__(self, frames: Frames, now: Callable[[], float]) -> None:
        self._frames = frames
        self._now = now
        self._resets = 0
        self._stamp = self._time = 0.0
        self._tf_moves = False

    def notice_reset(self) -> bool:
        """Call this often. Whether the clock has jumped back since the last call."""
        before, self._resets = self._resets, self._frames.count_resets()
        if self._resets != before:
            self._stamp, self._tf_moves = 0.0, False
        return self._resets != before

    def by_tf(self, robot_frame: str) -> tuple[Floats, float]:
        """By the latest transform. A static one is fresh, unless it replaces one that moved."""
        pose, stamp = self._frames.lookup(self._frames.map_frame, robot_frame)
        self._tf_moves |= stamp != 0
        return pose, self._time if self._tf_moves and stamp == 0 else self._time_of(stamp)

    def by_message(self, name: str, message: Any) -> tuple[Floats, float]:
        """By an Odometry or a PoseWithCovarianceStamped, which errors call `name`."""
        pose, localised = self._frames.on_map(name, message.header, message.pose.pose)
        # Odometry goes on after the localisation has died, but is then no better than that.
        return pose, min(self._time_of(seconds(message.header.stamp)), localised or math.inf)

    def _time_of(self, stamp: float) -> float:
        """A stamp of 0 means now. One in the future counts from when it was first seen."""
        if stamp != self._stamp or stamp == 0:
            self._stamp, self._time = stamp, min(stamp or math.inf, self._now())
        return self._time
