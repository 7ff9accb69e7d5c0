"""Tells when a robot must head for its charger, from what each metre has cost it so far."""

import math
import statistics
from collections import deque
from typing import NamedTuple

from astar_planner.errors import InputError
from astar_planner.maps.frame import Pose

# A gauge that goes by the voltage reads over full: TurtleBot3's gives 117% for a fresh pack.
_HIGHEST_LEVEL = 1.5
# The level is the median of the readings of this long, within these limits on their number.
_SMOOTHING_S = 5.0
_FEWEST_READINGS = 3
_MOST_READINGS = 500
# Until the level has fallen by this share, over this many metres, a full charge is taken to last
# for the cautious range. Over fewer metres, a voltage that sags under load would pass for use.
_LEAST_DROP = 0.03
_LEAST_DRIVEN_M = 10.0
_CAUTIOUS_RANGE_M = 300.0
# Many drivers count in whole percent.
_STEP = 0.01
# The way home may turn out longer, and is only worked out now and then.
_DETOUR = 1.3
_SLACK_M = 3.0
_LEAST_MOVE_M = 0.2
_JUMP_M = 2.0


class _Sample(NamedTuple):
    value: float
    """The charge as the driver gave it: a share or a percentage."""
    time: float | None


class Battery:
    """Estimates the charge from noisy readings. Any thread may give it readings."""

    def __init__(self) -> None:
        self.charge: float | None = None
        """The charge from 0 to 1, or None before the first reading."""
        self._samples: deque[_Sample] = deque(maxlen=_MOST_READINGS)
        self._in_percent = False
        self._highest = 0.0
        """The highest level since the battery was last charged."""
        self._lowest = 0.0
        """The lowest level since the battery was last charged."""
        self._metres = 0.0
        """The distance driven since the battery was last charged."""
        self._per_metre = 1 / _CAUTIOUS_RANGE_M
        self._pose: Pose | None = None

    def read(self, charge: float, time: float | None = None) -> None:
        """Take a reading of the charge, as a share or a percentage, at a time in seconds.

        A driver whose readings have been above 1.5 counts in percent. Without times, only the last
        three readings are compared. Raises InputError for a charge that is neither.
        """
        if not 0 <= charge <= 100 * _HIGHEST_LEVEL:
            raise InputError(
                f"the battery's charge must be from 0 to 1, not {charge:g}; percent will do too"
            )
        samples = self._samples
        samples.append(_Sample(charge, time))
        while len(samples) > _FEWEST_READINGS and not _is_recent(samples[0], time):
            samples.popleft()
        self._estimate()

    def start_afresh(self) -> None:
        """Go by the newest reading alone, for a pack that has just been charged or swapped."""
        while len(self._samples) > 1:
            self._samples.popleft()
        self._estimate()

    def follow(self, pose: Pose) -> None:
        """Add the way to a new pose to the distance driven. Call this often while driving."""
        moved = math.dist(pose[:2], self._pose[:2]) if self._pose else math.inf
        if moved >= _LEAST_MOVE_M:
            self._pose = pose
            if moved < _JUMP_M:
                self._metres += moved

    def is_low(self, metres_home: float, reserve: float) -> bool:
        """Return whether the charge only just covers `metres_home` and the share `reserve`."""
        needed = reserve + self._per_metre * (_DETOUR * metres_home + _SLACK_M)
        return self.charge is not None and self.charge <= needed

    def _estimate(self) -> None:
        """Update the charge and the charge used per metre from the recent readings.

        Levels over full count toward the use per metre, or those metres would seem free.
        """
        value = statistics.median_high(sample.value for sample in self._samples)
        in_percent = self._in_percent or value > _HIGHEST_LEVEL
        if len(self._samples) >= _FEWEST_READINGS:
            self._in_percent = in_percent
        level = value / 100 if in_percent else value
        if self.charge is None or level > self._lowest + _LEAST_DROP or self._metres == 0:
            self._highest = self._lowest = level
            self._metres = 0.0
        elif self._highest - level >= _LEAST_DROP and self._metres >= _LEAST_DRIVEN_M:
            self._per_metre = (self._highest - level + _STEP) / self._metres
        self._lowest = min(self._lowest, level)
        self.charge = min(level, 1.0)


def _is_recent(sample: _Sample, now: float | None) -> bool:
    return now is not None and sample.time is not None and abs(now - sample.time) <= _SMOOTHING_S
