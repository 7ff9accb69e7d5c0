"""Takes a robot to some stops in turn, with a wait at each, as Nav2's waypoint follower does."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from astar_planner.control.watchdog import StopReason
from astar_planner.errors import InputError
from astar_planner.maps.frame import Pose
from astar_planner.navigation.navigator import MOST_WAYPOINTS, Navigator
from astar_planner.navigation.outcome import GoalWatch


class MissedStop(NamedTuple):
    """A stop that could not be reached."""

    place_in_list: int
    """Counted from 0."""
    why: StopReason


class StopsWatch:
    """Makes each stop the navigator's goal in turn. One that fails is noted, and the next begun.

    Args:
        navigator: It gets the first stop at once.
        stops: The poses to stop at.
        now: The time in seconds.
        first: The index of the stop to begin with.
        repeats: How many more times to go through the whole list afterwards.

    Raises:
        InputError: There are no stops or too many, or `first` is none of them.
    """

    def __init__(
        self,
        navigator: Navigator,
        stops: Sequence[Pose],
        now: float,
        first: int = 0,
        repeats: int = 0,
    ) -> None:
        if not 0 < len(stops) <= MOST_WAYPOINTS:
            raise InputError(f"there must be 1 to {MOST_WAYPOINTS} stops, not {len(stops)}")
        if not 0 <= first < len(stops):
            raise InputError(f"the first stop's index must be below {len(stops)}, not {first}")
        self.index = first
        """Which stop the robot is heading for, or waiting at."""
        self.missed: list[MissedStop] = []
        self._navigator = navigator
        self._stops = stops
        self._repeats_left = repeats
        self._arrived_at = math.inf
        """When the robot got to the present stop, or infinity while it is on its way."""
        self._set_off(now)

    @property
    def is_current(self) -> bool:
        """Whether the navigator is still working for this list."""
        return self._goal.is_current

    def outcome(self, now: float) -> StopReason | None:
        """Move on if that is due. Return how the list ended, or None while it has not.

        The result's `reason` is empty if the list was gone through, with or without misses.
        """
        with self._navigator.lock:
            if not self.is_current:
                return self._goal.outcome(now)
            if self._arrived_at == math.inf:
                ended = self._goal.outcome(now)
                if ended is None:
                    return None
                if ended.reason:
                    self.missed.append(MissedStop(self.index, ended))
                    return self._move_on(now)
                self._arrived_at = now
            if abs(now - self._arrived_at) < self._navigator.settings.waypoint_wait:
                return None
            return self._move_on(now)

    def _move_on(self, now: float) -> StopReason | None:
        if self.index + 1 < len(self._stops):
            self.index += 1
        elif self._repeats_left:
            self._repeats_left -= 1
            self.index = 0
        else:
            return StopReason("", f"{len(self.missed)} of the stops were missed")
        self._set_off(now)
        return None

    def _set_off(self, now: float) -> None:
        self._navigator.set_goal(self._stops[self.index])
        self._goal = GoalWatch(self._navigator, now)
        self._arrived_at = math.inf
