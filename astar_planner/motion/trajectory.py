"""A path with speeds and times, and the limits that it keeps to."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import norms
from astar_planner.settings import SettingGroup, setting

_DELAY_S = 0.3
_RANGE: dict[str, Any] = {"limits": (0.01, 100.0)}


@dataclass(frozen=True)
class MotionLimits(SettingGroup):
    """How fast the robot may move."""

    max_speed: float = setting(0.5, "Top speed.", unit="m/s", **_RANGE)
    max_turn_rate: float = setting(1.5, "Top rate of turn.", unit="rad/s", **_RANGE)
    max_acceleration: float = setting(
        1.0,
        "How fast the speed may change; in 3-D, the velocity.",
        unit="m/s^2",
        **_RANGE,
    )
    max_lateral_acceleration: float | None = setting(
        None,
        "The same sideways, in a bend. auto sets no limit of its own.",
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
        "A body that is nearer than this to an obstacle slows down.",
        unit="m",
        limits=(0.0, 10.0),
    )
    slow_speed: float = setting(
        0.1, "Its speed falls evenly with that distance, to this at none.", unit="m/s", **_RANGE
    )

    @property
    def jerk(self) -> float:
        """`max_jerk`, with auto resolved."""
        return self.max_jerk or 4 * self.max_acceleration

    @property
    def reaction_time(self) -> float:
        """How long a drone flies on before it brakes fully: to see, to plan, and for its jerk."""
        return _DELAY_S + 2 * self.max_acceleration / self.jerk

    def speeds_near(self, clearances: Floats) -> Floats:
        """The top speeds for a body that is so many metres from obstacles."""
        ends = min(self.slow_speed, self.max_speed), self.max_speed
        return np.interp(clearances, (0, self.slow_distance), ends)


class Motion(NamedTuple):
    """A pose, and its first two derivatives."""

    pose: Floats
    velocity: Floats
    acceleration: Floats


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Where to be and when, in the map's frame. Make one with `Planner.trajectory`."""

    times: Floats
    """(N,): seconds, rising from 0."""
    poses: Floats
    """As a path's. A robot that waits or turns on the spot has several at one place."""
    velocities: Floats
    """The derivative of each pose: metres a second along each axis, and radians a second."""

    @property
    def duration(self) -> float:
        """Seconds."""
        return float(self.times[-1])

    @cached_property
    def speeds(self) -> Floats:
        """(N,): metres a second, in whichever direction."""
        return norms(self.velocities[:, :-1])

    @cached_property
    def accelerations(self) -> Floats:
        """The derivative of each velocity, as the robot leaves that pose."""
        return self.motion_at(self.times).acceleration

    def at(self, seconds: Any) -> Floats:
        """The pose at a time, or at each of several. Before and after, that of the nearer end."""
        return self.motion_at(seconds).pose

    def motion_at(self, seconds: Any) -> Motion:
        """The same with its derivatives. Between two poses the position is a cubic in time."""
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
        early, late = self.velocities[first] * period, self.velocities[second] * period
        early[..., -1] = late[..., -1] = step[..., -1]
        square, cube = 3 * step - 2 * early - late, early + late - 2 * step
        pose = self.poses[first] + share * (early + share * (square + share * cube))
        pose[..., -1] = (pose[..., -1] + math.pi) % math.tau - math.pi
        moving = (seconds < self.duration)[..., None]
        velocity = moving * (early + share * (2 * square + 3 * share * cube)) / period
        return Motion(pose, velocity, moving * (2 * square + 6 * share * cube) / period**2)
