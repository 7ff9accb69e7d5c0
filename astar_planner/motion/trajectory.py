"""A path with speeds and times, and the limits that it keeps to."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import norms
from astar_planner.settings import SettingGroup, setting, top_speed_setting

_DELAY_S = 0.3
_USUAL_REVERSE_SPEED = 0.5
_USUAL_APPROACH_SPEED = 0.2
_RANGE: dict[str, Any] = {"limits": (0.01, 100.0)}


@dataclass(frozen=True)
class MotionLimits(SettingGroup):
    """How fast the robot may move. Each field is a setting, which `docs/settings.md` describes.

    Raises:
        InputError: A value is outside its range.
    """

    max_speed: float = top_speed_setting()
    max_turn_rate: float = setting(1.5, "The robot's top rate of turn.", unit="rad/s", **_RANGE)
    max_acceleration: float = setting(
        1.0,
        "How fast the speed may change. For a drone, it limits the change of the whole velocity.",
        unit="m/s^2",
        **_RANGE,
    )
    max_lateral_acceleration: float | None = setting(
        None,
        "The most sideways (centripetal) acceleration in a curve. auto sets no limit of its own.",
        float,
        automatic=True,
        unit="m/s^2",
        **_RANGE,
    )
    max_jerk: float | None = setting(
        None,
        "How fast a drone's acceleration may change. auto is 4 times max_acceleration.",
        float,
        automatic=True,
        unit="m/s^3",
        limits=(0.1, 10_000.0),
    )
    slow_distance: float = setting(
        0.0,
        "Slow down where the body is nearer than this to an obstacle. 0 turns that off.",
        unit="m",
        limits=(0.0, 10.0),
    )
    slow_speed: float = setting(
        0.1,
        "Within slow_distance, the speed falls evenly with the gap, and is this at no gap.",
        unit="m/s",
        **_RANGE,
    )

    max_reverse_speed: float | None = setting(
        None,
        "A ground robot's top speed in reverse. auto is 0.5 m/s. max_speed holds as well.",
        float,
        automatic=True,
        unit="m/s",
        **_RANGE,
    )
    approach_speed: float | None = setting(
        None,
        "A ground robot's top speed on the straight line into a dock, and out of it. auto is "
        "0.2 m/s.",
        float,
        automatic=True,
        unit="m/s",
        **_RANGE,
    )

    @property
    def reverse_speed(self) -> float:
        """The top speed in reverse in m/s, which is `max_reverse_speed` with auto resolved."""
        return min(self.max_reverse_speed or _USUAL_REVERSE_SPEED, self.max_speed)

    @property
    def docking_speed(self) -> float:
        """The top speed on a dock's line in m/s, which is `approach_speed` with auto resolved."""
        return min(self.approach_speed or _USUAL_APPROACH_SPEED, self.max_speed)

    @property
    def jerk(self) -> float:
        """The limit on a drone's jerk in m/s³, which is `max_jerk` with auto resolved."""
        return self.max_jerk or 4 * self.max_acceleration

    @property
    def reaction_time(self) -> float:
        """The seconds that a drone takes to see, to plan and to reach its full braking."""
        return _DELAY_S + 2 * self.max_acceleration / self.jerk

    def require_for_flight(self) -> None:
        """Refuse the limits that only a ground robot has.

        Raises:
            InputError: `max_reverse_speed` or `approach_speed` is set.
        """
        if self.max_reverse_speed or self.approach_speed:
            raise InputError("max_reverse_speed and approach_speed are for robots on the ground")

    def speeds_near(self, clearances: Floats) -> Floats:
        """Return the top speeds, in m/s, for a body that is so many metres from obstacles."""
        ends = min(self.slow_speed, self.max_speed), self.max_speed
        return np.interp(clearances, (0, self.slow_distance), ends)


class Motion(NamedTuple):
    """A pose with its velocity and its acceleration, in metres, radians and seconds."""

    pose: Floats
    velocity: Floats
    acceleration: Floats


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Where the robot should be at each time, on the map. `Planner.trajectory` makes one."""

    times: Floats
    """The `(N,)` seconds at which the poses are reached, rising from 0."""
    poses: Floats
    """The `(N, 3)` poses (x, y, yaw), or in 3-D the `(N, 4)` poses (x, y, z, yaw).

    A robot that waits or turns on the spot has several at one place.
    """
    velocities: Floats
    """The derivative of each pose: metres a second along each axis, and radians a second."""

    @property
    def duration(self) -> float:
        """The seconds from the first pose to the last."""
        return float(self.times[-1])

    @cached_property
    def speeds(self) -> Floats:
        """The `(N,)` speeds at the poses, in m/s. They are positive in reverse too."""
        return norms(self.velocities[:, :-1])

    @cached_property
    def accelerations(self) -> Floats:
        """The derivative of each velocity as the robot leaves its pose, in m/s² and rad/s²."""
        return self.motion_at(self.times).acceleration

    def at(self, seconds: Any) -> Floats:
        """Return the pose at a time, or a row for each of several times.

        Args:
            seconds: The time since the start. A time outside the trajectory gives its nearer end.

        Raises:
            InputError: A time is not a number.
        """
        return self.motion_at(seconds).pose

    def motion_at(self, seconds: Any) -> Motion:
        """Return the pose, the velocity and the acceleration at a time, or at each of several.

        Between two poses, the position is a cubic Hermite curve in time, and the yaw turns evenly.

        Args:
            seconds: The time since the start. A time outside the trajectory gives its nearer end.

        Raises:
            InputError: A time is not a number.
        """
        try:
            seconds = np.asarray(seconds, dtype=float)
        except (TypeError, ValueError):
            seconds = np.array(math.nan)
        if np.isnan(seconds).any():
            raise InputError(f"a time must be a number of seconds, not {shown(seconds)}")
        last = len(self.times) - 1
        first = np.maximum(np.minimum(self.times.searchsorted(seconds, "right"), last) - 1, 0)
        second = np.minimum(first + 1, last)
        period = np.maximum(self.times[second] - self.times[first], 1e-12)[..., None]
        share = ((seconds - self.times[first])[..., None] / period).clip(0, 1)
        step = self.poses[second] - self.poses[first]
        step[..., -1] = (step[..., -1] + math.pi) % math.tau - math.pi
        # The tangents at the two poses, per step. For the yaw, both are the step itself.
        leaving = self.velocities[first] * period
        arriving = self.velocities[second] * period
        leaving[..., -1] = arriving[..., -1] = step[..., -1]
        quadratic = 3 * step - 2 * leaving - arriving
        cubic = leaving + arriving - 2 * step
        pose = self.poses[first] + share * (leaving + share * (quadratic + share * cubic))
        pose[..., -1] = (pose[..., -1] + math.pi) % math.tau - math.pi
        velocity = (leaving + share * (2 * quadratic + 3 * share * cubic)) / period
        acceleration = (2 * quadratic + 6 * share * cubic) / period**2
        is_moving = (seconds < self.duration)[..., None]
        return Motion(
            pose, np.where(is_moving, velocity, 0.0), np.where(is_moving, acceleration, 0.0)
        )
