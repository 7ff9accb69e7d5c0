"""Drives a real base along a path: within its limits, and only while that is safe."""

import math
from dataclasses import dataclass

import numpy as np

from astar_planner.maps.footprint import depth_in_body
from astar_planner.maps.frame import Floats
from astar_planner.navigation.car_follower import FULL_LOCK, CarFollower
from astar_planner.navigation.follower import Command, Follower, FollowerSettings
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.planner import Pose
from astar_planner.settings import DISTANCE, SettingGroup, Settings, setting


@dataclass(frozen=True)
class DriverSettings(SettingGroup):
    """How closely to follow, and when to stop."""

    precision: float = setting(
        0.02,
        "How far the robot may cut a corner or miss the end. Keep it above the pose's noise, and "
        "below the planner's safety_margin.",
        unit="m",
        limits=(0.001, 10.0),
    )
    stop_distance: float = setting(
        0.2,
        "The robot stops this far before something that the lidar sees on its path.",
        **DISTANCE,
    )
    planner_timeout: float = setting(
        3.0,
        "This long without a word from the planner stops the robot. 0 turns the check off.",
        unit="s",
        limits=(0.0, 1e9),
    )
    control_rate: float = setting(20.0, "How often to command.", unit="Hz", limits=(1.0, 200.0))
    stamped_cmd_vel: bool = setting(False, "Publish TwistStamped, not Twist.")


FOLLOWER_GROUPS = (*NODE_GROUPS, FollowerSettings, DriverSettings)
"""Together, the parameters of the follower's node."""


def follower_for(
    body: Settings, limits: FollowerSettings, precision: float
) -> Follower | CarFollower:
    """The follower that suits the planner's paths."""
    if body.steers:
        return CarFollower(limits, precision, body.turning_radius)
    return Follower(limits, precision)


class Driver:
    """Its caller decides whether the pose and the path can be trusted, and calls `halt` if not."""

    def __init__(self, body: Settings, limits: FollowerSettings, settings: DriverSettings) -> None:
        self._body = body
        self._limits = limits
        self._settings = settings
        self._follower = follower_for(body, limits, settings.precision)
        self.obstructed = False
        """Whether the last command was a stop for an obstacle."""
        self._obstacles = np.empty((0, 2))
        self._last = Command()

    def follow(self, poses: Floats | None) -> None:
        """Take a new path of (x, y, yaw) poses. None stops the robot.

        Raises InputError if this body cannot drive the path. It then has none.
        """
        self._follower.follow(poses)

    def upcoming(self) -> Floats:
        """The poses that are still to be driven; none once the robot is at the end."""
        return self._follower.upcoming()

    def see(self, points: Floats, pose: Pose) -> None:
        """Take the (N, 2) world points that the lidar hit while the robot was at a pose."""
        outside = depth_in_body(self._body, tuple(pose), points) < -self._settings.precision / 2
        self._obstacles = points[outside]

    def halt(self) -> Command:
        """A stop for safety does not wait for the limit on acceleration."""
        self._last = Command()
        return self._last

    def command(self, pose: Pose, period: float, age: float = 0.0) -> Command:
        """What to do for the next `period` seconds. The pose held `age` seconds ago, or earlier."""
        wanted = self._follower.command(pose, period)
        self.obstructed = self._is_obstructed(pose)
        if self.obstructed:
            return self.halt()
        limits, last = self._limits, self._last
        speed = _toward(last.speed, wanted.speed, limits.max_acceleration * period)
        # Keep to the same arc, however much slower or faster.
        turn_rate = wanted.turn_rate * speed / wanted.speed if wanted.speed else wanted.turn_rate
        turn_rate = _toward(0.0, turn_rate, limits.max_turn_rate)
        turn_rate = _toward(last.turn_rate, turn_rate, limits.max_turn_acceleration * period)
        if self._body.steers and self._body.turning_radius:
            turn_rate = _toward(0.0, turn_rate, abs(speed) / self._body.turning_radius * FULL_LOCK)
        self._last = Command(speed, turn_rate)
        return self._last

    def _is_obstructed(self, pose: Pose) -> bool:
        """Whether the body would cover something before it could stop, going along the path."""
        braking = self._limits.max_speed**2 / (2 * self._limits.max_acceleration)
        reach = self._settings.stop_distance + braking
        distances = np.hypot(*(self._obstacles - pose[:2]).T)
        near = self._obstacles[distances < reach + self._body.body_radius]
        poses = self._follower.upcoming()
        if len(near) == 0 or len(poses) == 0:
            return False
        along = np.hypot(*np.diff(poses[:, :2], axis=0, prepend=poses[:1, :2]).T).cumsum()
        # Ranges are noisy, and a path may pass as close as it likes.
        return any(
            depth_in_body(self._body, tuple(ahead), near).max() > self._settings.precision
            for ahead in poses[along <= reach]
        )


def _toward(value: float, wanted: float, most: float) -> float:
    return value + math.copysign(min(abs(wanted - value), most), wanted - value)
