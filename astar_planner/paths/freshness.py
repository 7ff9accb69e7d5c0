"""Tells when a stream of poses or scans has stopped, from how often it usually delivers."""

import math
import statistics
from collections import deque
from typing import NamedTuple

from astar_planner.maps.frame import Pose

CAUTIOUS_TIMEOUT_S = 2.0
"""The automatic timeout of a stream whose period is not known yet, or which is very irregular."""

# Two messages in a row may be lost, and the third may be half a period late.
_SPARE_PERIODS = 2.5
_LONGEST_TIMEOUT_S = 5.0
# However fast a stream is, a network or a scheduler can hold it up for about this long. A pose
# gets longer, since it passes through more programs, and the lidar guards the robot meanwhile.
_SHORTEST_TIMEOUT_S = 0.3
_SHORTEST_POSE_TIMEOUT_S = 0.5
# A period is known after this many intervals, which together must last this long.
_LEAST_INTERVALS = 3
_LEAST_HISTORY_S = 1.0
# Intervals are remembered for this long, within these limits on their number.
_HISTORY_S = 10.0
_FEWEST_KEPT = 10
_MOST_KEPT = 2000
# In metres or radians a second.
_STANDING_SPEED = 0.1


class _Interval(NamedTuple):
    """The time from one message to the next."""

    seconds: float
    """Between their stamps."""
    peak_age: float
    """How old the first was when the second took its place. This includes the delay on the way."""


class _Rhythm:
    """The recent intervals of one stream, and the timeout that suits them."""

    def __init__(self) -> None:
        self._intervals: deque[_Interval] = deque()
        self._seconds = 0.0

    def add(self, interval: _Interval) -> None:
        intervals = self._intervals
        intervals.append(interval)
        self._seconds += interval.seconds
        while len(intervals) > (_FEWEST_KEPT if self._seconds > _HISTORY_S else _MOST_KEPT):
            self._seconds -= intervals.popleft().seconds

    def timeout(self, pause: float) -> float:
        """The age in seconds at which a message is overdue, if its reader paused for so long."""
        intervals = tuple(self._intervals)  # Another thread may be adding one.
        if len(intervals) < _LEAST_INTERVALS or self._seconds < _LEAST_HISTORY_S:
            return CAUTIOUS_TIMEOUT_S
        period = statistics.median_low(interval.seconds for interval in intervals)
        *_, second_highest, highest = sorted(interval.peak_age for interval in intervals)
        # Bursts recur. A long wait that has had time to recur, and has not, was an outage.
        usual_age = second_highest if self._seconds > 2 * _LEAST_HISTORY_S else highest
        spare = _SPARE_PERIODS * period
        ceiling = min(max(spare, CAUTIOUS_TIMEOUT_S), _LONGEST_TIMEOUT_S)
        return min(usual_age + spare + pause, ceiling)


class Reading:
    """The time of a stream's newest message. All times are seconds on one clock.

    Once a reading is stale, only a newer message makes it fresh. A longer timeout does not.
    """

    _shortest_timeout = _SHORTEST_TIMEOUT_S

    def __init__(self, time: float) -> None:
        self.time = time
        self._missed = 0.0
        self._rhythm = _Rhythm()
        self._checked_at = time
        self._longest_pause = 0.0
        """The longest time between two checks, of those that ended after `time`."""
        self._pause_ended_at = time

    def renew(self, time: float) -> None:
        """Take the stamp of a message. The same stamp again is no news."""
        if time == self.time:
            return
        seconds = time - self.time
        if 0 < seconds < math.inf:
            self._learn(_Interval(seconds, max(seconds, self._checked_at - self.time)))
        if seconds < 0:
            self._checked_at = self._pause_ended_at = time
        if time >= self._pause_ended_at:
            self._longest_pause = 0.0
        self.time = time
        self._missed = 0.0

    def missed(self, now: float, timeout: float | None) -> float:
        """The timeout that the reading has outlived, or 0 if it is fresh. Call this often.

        A `timeout` of 0 turns the check off, and None follows the stream's own period. A clock
        that jumps back makes a reading stale too.
        """
        self._note_check(now)
        if timeout == 0:
            return 0.0
        age = abs(now - self.time)
        if timeout is None and now < self.time:
            # The caller's thread may only have been held up since it read the clock.
            timeout = CAUTIOUS_TIMEOUT_S
        elif timeout is None:
            timeout = self._shortest_timeout
            if age > timeout:
                timeout = max(timeout, self._automatic_timeout())
        if age > timeout and not self._missed:
            self._missed = timeout
        return self._missed

    def _learn(self, interval: _Interval) -> None:
        self._rhythm.add(interval)

    def _automatic_timeout(self) -> float:
        return self._rhythm.timeout(self._longest_pause)

    def _note_check(self, now: float) -> None:
        """A program that was too busy to check was also too busy to read its messages."""
        pause = now - self._checked_at
        self._checked_at = max(self._checked_at, now)
        if pause > self._longest_pause:
            self._longest_pause = pause
            self._pause_ended_at = now


class PoseReading(Reading):
    """The time of the newest pose, from a source that may say less while the robot stands."""

    _shortest_timeout = _SHORTEST_POSE_TIMEOUT_S

    def __init__(self, time: float, pose: Pose) -> None:
        super().__init__(time)
        self._pose = pose
        self._is_standing = False
        self._rhythm_at_rest = _Rhythm()

    def move(self, time: float, pose: Pose) -> None:
        """Take a pose and its stamp."""
        if time == self.time:
            return
        step = math.hypot(*(new - old for new, old in zip(pose, self._pose, strict=False)))
        is_standing = step < _STANDING_SPEED * (time - self.time)
        self.renew(time)
        self._pose = pose
        self._is_standing = is_standing

    def _learn(self, interval: _Interval) -> None:
        super()._learn(interval)
        if self._is_standing:
            self._rhythm_at_rest.add(interval)

    def _automatic_timeout(self) -> float:
        timeout = super()._automatic_timeout()
        if self._is_standing:
            return max(timeout, self._rhythm_at_rest.timeout(self._longest_pause))
        return timeout
