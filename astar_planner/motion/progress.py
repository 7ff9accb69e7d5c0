"""Tells from a robot's poses whether it is getting on, and whether it has got there.

A pose here is a place, in two or three dimensions, and then a yaw.
"""

import cmath
import math
from collections import deque
from collections.abc import Sequence
from typing import Any

YAW_TOLERANCE_RAD = 0.3
"""A little more than Nav2's stock goal checker allows."""

_THERE_M, _THERE_RAD = 0.03, 0.05
_STANDING_S = 1.0
# In metres and in radians. A robot that stands ends up where it was, with only noise between.
_DRIFT, _NOISE = 0.008, 0.06
_HEADWAY = 0.08
_SPEED_SAMPLES, _FASTEST = 7, 100.0


def offset(pose: Sequence[float], other: Sequence[float]) -> tuple[float, float]:
    """The distance and the angle between two poses."""
    return math.dist(pose[:-1], other[:-1]), abs(math.remainder(pose[-1] - other[-1], math.tau))


class Arrival:
    """A robot that still moves must be right at its goal. One that stands may be within tolerance.

    So it is not said early, and it is said whatever the controller takes for near enough.
    """

    def __init__(self) -> None:
        self.stands = False
        self._poses: deque[tuple[float, Sequence[float]]] = deque(maxlen=1000)

    def note(self, pose: Sequence[float], time: float | None) -> None:
        """The time is that at which the pose held. One with none was placed there, to stand."""
        poses = self._poses
        if time is None or (poses and time < poses[-1][0]):
            poses.clear()
            self.stands = time is None
        elif not poses or time > poses[-1][0]:
            poses.append((time, pose))
            while len(poses) > 1 and time - poses[1][0] >= _STANDING_S:
                poses.popleft()
            self.stands = (
                time - poses[0][0] >= _STANDING_S
                and max(offset(pose, poses[0][1])) <= _DRIFT
                and all(max(offset(pose, earlier)) <= _NOISE for _, earlier in poses)
            )

    def is_there(self, distance: float, angle: float, metres: float, radians: float) -> bool:
        """Whether a robot that is so far off has arrived, given two tolerances."""
        is_exact = distance <= _THERE_M and (angle <= _THERE_RAD or radians >= math.pi)
        return distance <= metres and angle <= radians and (is_exact or self.stands)


class Headway:
    """Turning on the spot counts, but only for one whole turn."""

    def __init__(self) -> None:
        self._pose: Sequence[float] | None = None
        self._time = self._turned = 0.0

    def idle_time(self, pose: Sequence[float], now: float) -> float:
        """Take the newest pose. Returns the seconds since the robot last got on."""
        distance, angle = offset(pose, self._pose) if self._pose else (math.inf, 0.0)
        if distance > _HEADWAY or now < self._time:
            self._pose, self._time, self._turned = pose, now, 0.0
        elif self._pose and angle > _HEADWAY and self._turned < math.tau:
            self._pose, self._time = (*self._pose[:-1], pose[-1]), now
            self._turned += angle
        return now - self._time


class Speedometer:
    """Tells a robot's velocity from its recent poses."""

    def __init__(self) -> None:
        self._places: deque[tuple[float, complex]] = deque(maxlen=_SPEED_SAMPLES)

    def note(self, pose: Sequence[float] | None, now: float) -> None:
        """Call this about twenty times a second."""
        if pose is None:
            self._places.clear()
        else:
            self._places.append((now, complex(pose[0], pose[1])))

    def along(self, direction: Any) -> float:
        """Metres a second toward an (x, y) direction; 0 for a robot that stands, or goes back."""
        places = tuple(self._places)
        if not places or places[-1][0] <= places[0][0]:
            return 0.0
        (began, first), (ended, last) = places[0], places[-1]
        moved = ((last - first) * cmath.rect(1, -math.atan2(direction[1], direction[0]))).real
        return min(moved / (ended - began), _FASTEST) if moved > _THERE_M else 0.0
