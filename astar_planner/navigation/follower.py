"""Pure pursuit (Coulter 1992) for a robot that can turn on the spot."""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.planner import Pose
from astar_planner.settings import SettingGroup, setting

_BEHIND_RAD = 0.75 * math.pi


@dataclass(frozen=True)
class FollowerSettings(SettingGroup):
    """How to drive."""

    max_speed: float = setting(0.5, "Top speed.", unit="m/s", limits=(0.01, 100.0))
    max_turn_rate: float = setting(1.5, "Top rate of turn.", unit="rad/s", limits=(0.01, 100.0))
    max_acceleration: float = setting(
        1.0, "How fast the speed may change.", unit="m/s^2", limits=(0.01, 100.0)
    )
    max_turn_acceleration: float = setting(
        4.0, "How fast the rate of turn may change.", unit="rad/s^2", limits=(0.01, 1000.0)
    )
    lookahead: float = setting(
        0.5, "How far along the path to steer for, where it is straight.", unit="m", limits=(0, 100)
    )

    def speed_for(self, distance: float, period: float) -> float:
        """The speed from which to stop within a distance, at half of the braking."""
        return min(self.max_speed, math.sqrt(self.max_acceleration * distance), distance / period)

    def turn_rate_for(self, angle: float, period: float) -> float:
        """The same for a turn through an angle, with its sign."""
        size = abs(angle)
        rate = min(self.max_turn_rate, math.sqrt(self.max_turn_acceleration * size), size / period)
        return math.copysign(rate, angle)


class Command(NamedTuple):
    """Metres and radians a second."""

    speed: float = 0.0
    turn_rate: float = 0.0


class Follower:
    """Steers for the farthest pose that it can reach without cutting a corner.

    A path is safe only where it runs, so neither a shortcut nor an arc may leave it by more than
    `precision` metres. That is also how near it comes to the end.
    """

    def __init__(self, settings: FollowerSettings, precision: float) -> None:
        self._settings = settings
        self._precision = precision
        self.follow(None)

    def follow(self, poses: Floats | None) -> None:
        """Take a new path of (x, y, yaw) poses. None stops the robot."""
        self._poses = np.empty((0, 3)) if poses is None else poses
        self._points = self._poses[:, 0] + 1j * self._poses[:, 1]
        self._progress, self._at_end, self._turning = 0, False, 0.0
        spacing = np.abs(np.diff(self._points)).max(initial=self._precision)
        self._horizon = math.ceil(self._settings.lookahead / spacing) + 2

    def upcoming(self) -> Floats:
        """The poses that are still to be driven."""
        return self._poses[self._progress :]

    def command(self, pose: Pose, period: float) -> Command:
        """What to do for the next `period` seconds. All zeros once the goal pose is reached."""
        if len(self._points) == 0:
            return Command()
        settings = self._settings
        target = self._target(complex(pose[0], pose[1])) * cmath.rect(1, -pose[2])
        distance, bearing = cmath.polar(target)
        # Noise in the pose must not set it off again.
        self._at_end |= distance <= self._precision
        if self._at_end:
            error = math.remainder(self._poses[-1, 2] - pose[2], math.tau)
            if abs(error) <= 2 * self._precision:
                self.follow(None)
                return Command()
            return self._turn(error, period)
        bulge = distance / 2 * math.tan(abs(bearing) / 2)
        if bulge > self._precision or abs(bearing) > math.pi / 4:
            return self._turn(bearing, period)
        self._turning = 0.0
        curvature = 2 * math.sin(bearing) / distance
        turn_limited = settings.max_turn_rate / max(abs(curvature), 1e-9)
        speed = min(settings.speed_for(distance, period), turn_limited)
        return Command(speed, speed * curvature)

    def _turn(self, angle: float, period: float) -> Command:
        """Toward what is nearly behind, it keeps to one way round, or a late pose would rock it."""
        if abs(angle) > _BEHIND_RAD and angle * self._turning < 0:
            angle -= math.copysign(math.tau, angle)
        self._turning = angle
        return Command(0.0, self._settings.turn_rate_for(angle, period))

    def _target(self, here: complex) -> complex:
        """The point to steer for, relative to the robot."""
        ahead = self._points[self._progress : self._progress + self._horizon] - here
        self._progress += int(np.abs(ahead).argmin())
        ahead = self._points[self._progress : self._progress + self._horizon] - here
        allowed = self._precision
        if len(ahead) > 1:
            nearest = ahead[0] * cmath.rect(1, -cmath.phase(ahead[1] - ahead[0]))
            if self._progress:
                # Short of a corner, the robot is beside the next step without being off the path.
                step = self._points[self._progress] - self._points[self._progress - 1]
                coming = ahead[0] * cmath.rect(1, -cmath.phase(step))
                if coming.real > 0 and abs(coming.imag) < abs(nearest.imag):
                    nearest = coming
            # A robot that is off the path already may come back to it gently.
            allowed = max(allowed, abs(nearest.imag) + 1e-9)
            while len(ahead) > 1 and (nearest.real <= 0 or abs(ahead[0]) <= self._precision):
                ahead, nearest = ahead[1:], 1
        # Row i holds how far each pose lies beside the straight line to pose i.
        beside = (ahead[None, :] * np.exp(-1j * np.angle(ahead))[:, None]).imag
        cuts = np.abs(np.tril(beside)).max(axis=1) > allowed
        cuts |= np.abs(ahead) < np.maximum.accumulate(np.abs(ahead))
        return complex(ahead[cuts.argmax() - 1 if cuts.any() else -1])
