"""Pure pursuit (Coulter 1992) for a robot that can turn on the spot."""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from astar_planner.paths.path import Path
from astar_planner.planner import Pose
from astar_planner.settings import SettingGroup, setting

# A path is safe only where it runs, so neither a shortcut nor an arc may leave it by more.
_DEVIATION_M = 0.005
_AT_END_M = 0.005
_AT_YAW_RAD = 0.01


@dataclass(frozen=True)
class FollowerSettings(SettingGroup):
    """How to drive."""

    max_speed: float = setting(0.5, "Top speed.", unit="m/s", limits=(0.01, 100.0))
    max_turn_rate: float = setting(1.5, "Top rate of turn.", unit="rad/s", limits=(0.01, 100.0))
    lookahead: float = setting(
        0.5, "How far along the path to steer for, where it is straight.", unit="m", limits=(0, 100)
    )


class Command(NamedTuple):
    """Metres and radians a second."""

    speed: float = 0.0
    turn_rate: float = 0.0


class Follower:
    """Steers for the farthest pose that it can reach without cutting a corner."""

    def __init__(self, settings: FollowerSettings) -> None:
        self._settings = settings
        self._points = np.empty(0, dtype=complex)
        self._final_yaw = 0.0
        self._progress = 0
        self._horizon = 1

    def follow(self, path: Path | None) -> None:
        """Take a new path. None stops the robot."""
        self._points, self._progress = np.empty(0, dtype=complex), 0
        if path is not None:
            poses = path.poses
            self._points, self._final_yaw = poses[:, 0] + 1j * poses[:, 1], poses[-1, 2]
            spacing = np.abs(np.diff(self._points)).max(initial=_AT_END_M)
            self._horizon = math.ceil(self._settings.lookahead / spacing) + 2

    def command(self, pose: Pose, period: float) -> Command:
        """What to do for the next `period` seconds. All zeros once the goal pose is reached."""
        if len(self._points) == 0:
            return Command()
        target = self._target(complex(pose[0], pose[1])) * cmath.rect(1, -pose[2])
        distance, bearing = cmath.polar(target)
        if distance <= _AT_END_M:
            error = math.remainder(self._final_yaw - pose[2], math.tau)
            return self._turn(error, period) if abs(error) > _AT_YAW_RAD else Command()
        bulge = distance / 2 * math.tan(abs(bearing) / 2)
        if bulge > _DEVIATION_M or abs(bearing) > math.pi / 4:
            return self._turn(bearing, period)
        curvature = 2 * math.sin(bearing) / distance
        turn_limited = self._settings.max_turn_rate / max(abs(curvature), 1e-9)
        speed = min(self._settings.max_speed, turn_limited, distance / period)
        return Command(speed, speed * curvature)

    def _turn(self, angle: float, period: float) -> Command:
        limit = self._settings.max_turn_rate
        return Command(0.0, max(-limit, min(limit, angle / period)))

    def _target(self, here: complex) -> complex:
        """The point to steer for, relative to the robot."""
        ahead = self._points[self._progress : self._progress + self._horizon] - here
        self._progress += int(np.abs(ahead).argmin())
        ahead = self._points[self._progress : self._progress + self._horizon] - here
        passed = len(ahead) > 1 and (ahead[0] * (ahead[1] - ahead[0]).conjugate()).real <= 0
        if len(ahead) > 1 and (passed or abs(ahead[0]) <= _AT_END_M):
            ahead = ahead[1:]
        # Row i holds how far each pose lies beside the straight line to pose i.
        beside = (ahead[None, :] * np.exp(-1j * np.angle(ahead))[:, None]).imag
        cuts = np.abs(np.tril(beside)).max(axis=1) > _DEVIATION_M
        cuts |= np.abs(ahead) < np.maximum.accumulate(np.abs(ahead))
        return complex(ahead[cuts.argmax() - 1 if cuts.any() else -1])
