"""Tells from a robot's poses whether it is getting on, and whether it has got there.

A pose here is a place, in two or three dimensions, and then a yaw.
"""

import cmath
import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

YAW_TOLERANCE_RAD = 0.3
"""A little more than Nav2's stock goal checker allows."""

# A robot that is this near its goal has arrived, even while it still moves.
_EXACT_M = 0.03
_EXACT_RAD = 0.05
# A robot stands if, for this long, it has stayed within the noise and ended up where it was. Both
# figures are in metres and in radians.
_STANDING_S = 1.0
_STANDING_NOISE = 0.06
_STANDING_DRIFT = 0.008
# A car stands for up to this long while it steers from one lock to the other.
_LONGEST_PAUSE_S = 4.0
# A move or a turn of this many metres or radians is progress.
_HEADWAY = 0.08
_SPEED_SAMPLES = 7
_HIGHEST_SPEED = 100.0


class Offset(NamedTuple):
    """How far apart two poses are."""

    distance: float
    """In metres."""
    angle: float
    """In radians, from 0 to pi."""


class _Sample(NamedTuple):
    time: float
    pose: Sequence[float]


def offset(pose: Sequence[float], other: Sequence[float]) -> Offset:
    """Return the distance and the angle between two poses."""
    angle = abs(math.remainder(pose[-1] - other[-1], math.tau))
    return Offset(math.dist(pose[:-1], other[:-1]), angle)


class Arrival:
    """Tells when a robot has arrived, whatever its controller takes for near enough.

    A robot that still moves must be right at its goal, so arrival is not reported early. One that
    stands need only be within tolerance.
    """

    def __init__(self) -> None:
        self.stands = False
        """Whether the robot has stood still for long enough."""
        self._samples: deque[_Sample] = deque(maxlen=1000)

    def note(self, pose: Sequence[float], time: float | None, may_pause: bool = False) -> None:
        """Take the robot's pose at a time. One with no time was placed by hand, and stands.

        `may_pause` is whether its path has a stop still to come, such as a change of gear.
        """
        samples = self._samples
        seconds = _LONGEST_PAUSE_S if may_pause else _STANDING_S
        if time is None or (samples and time < samples[-1].time):
            samples.clear()
            self.stands = time is None
        elif not samples or time > samples[-1].time:
            samples.append(_Sample(time, pose))
            while len(samples) > 1 and time - samples[1].time >= seconds:
                samples.popleft()
            self.stands = (
                time - samples[0].time >= seconds
                and max(offset(pose, samples[0].pose)) <= _STANDING_DRIFT
                and all(max(offset(pose, each.pose)) <= _STANDING_NOISE for each in samples)
            )

    def is_there(
        self, distance: float, angle: float, tolerance: float, yaw_tolerance: float
    ) -> bool:
        """Tell whether a robot has arrived, from how many metres and radians it is off its goal."""
        if distance > tolerance or angle > yaw_tolerance:
            return False
        any_yaw_will_do = yaw_tolerance >= math.pi
        is_exact = distance <= _EXACT_M and (angle <= _EXACT_RAD or any_yaw_will_do)
        return is_exact or self.stands


class Headway:
    """Times how long a robot has made no progress. Up to one turn on the spot is progress."""

    def __init__(self) -> None:
        self._pose: Sequence[float] | None = None
        self._progressed_at = 0.0
        self._turned = 0.0
        self._reminded_at = -math.inf

    def idle_time(self, pose: Sequence[float], now: float) -> float:
        """Take the newest pose, and return the seconds since the robot last made progress."""
        distance, angle = offset(pose, self._pose) if self._pose else Offset(math.inf, 0.0)
        if distance > _HEADWAY or now < self._progressed_at:
            self._pose = pose
            self._progressed_at = now
            self._turned = 0.0
        elif self._pose and angle > _HEADWAY and self._turned < math.tau:
            self._pose = (*self._pose[:-1], pose[-1])
            self._progressed_at = now
            self._turned += angle
        return now - self._progressed_at

    def is_time_to_remind(self, now: float, period: float) -> bool:
        """Return True at most once every `period` seconds."""
        if abs(now - self._reminded_at) <= period:
            return False
        self._reminded_at = now
        return True


class Speedometer:
    """Tells a robot's velocity from its recent poses."""

    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque(maxlen=_SPEED_SAMPLES)

    def note(self, pose: Sequence[float] | None, now: float) -> None:
        """Take the robot's pose, or None if that is unknown. Call this about 20 times a second."""
        if pose is None:
            self._samples.clear()
        else:
            self._samples.append(_Sample(now, pose))

    def along(self, direction: Any) -> float:
        """Return the speed in m/s toward an (x, y) direction; 0 if the robot is not nearing it."""
        samples = tuple(self._samples)
        if not samples or samples[-1].time <= samples[0].time:
            return 0.0
        first = samples[0]
        last = samples[-1]
        step = complex(last.pose[0] - first.pose[0], last.pose[1] - first.pose[1])
        moved = (step * cmath.rect(1, -math.atan2(direction[1], direction[0]))).real
        if moved <= _EXACT_M:
            return 0.0
        return min(moved / (last.time - first.time), _HIGHEST_SPEED)
