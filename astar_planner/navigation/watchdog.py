"""Notices when the robot would be driving blind."""

import math
from typing import NamedTuple

from astar_planner.navigation.settings import NavigationSettings


class Hold(NamedTuple):
    """Why the robot must stand still: a word for programs, and a sentence for people."""

    reason: str
    message: str


class Watchdog:
    """Keeps the times at which the pose, the scan and the path were last known to be good."""

    def __init__(self) -> None:
        self.pose_stamp: float | None = None
        """None for a pose that never goes stale."""
        self.scan_stamp: float | None = None
        """None until a scan has been heard."""
        self._checked_version = -1
        self._behind_since = math.inf

    def stale_pose(self, now: float, settings: NavigationSettings) -> Hold | None:
        """A clock that has jumped back makes a reading stale too."""
        if self.pose_stamp is not None and 0 < settings.pose_timeout < abs(now - self.pose_stamp):
            return Hold(
                "stale_pose",
                f"the robot's pose is stale: it is {abs(now - self.pose_stamp):.3g} s old, and "
                f"pose_timeout is {settings.pose_timeout:g} s; check the localisation, and that "
                "every node has the same use_sim_time",
            )
        return None

    def stale_scan(self, now: float, settings: NavigationSettings) -> Hold | None:
        """A robot without a lidar is never held for it."""
        if self.scan_stamp is not None and 0 < settings.scan_timeout < abs(now - self.scan_stamp):
            return Hold(
                "stale_scan",
                f"there has been no usable scan for {abs(now - self.scan_stamp):.3g} s, and "
                f"scan_timeout is {settings.scan_timeout:g} s; check the lidar and its transform, "
                "or turn use_scan off",
            )
        return None

    def checked(self, version: int) -> None:
        """The path has been held against this version of the world."""
        self._checked_version, self._behind_since = version, math.inf

    def lag(self, now: float, version: int, settings: NavigationSettings) -> Hold | None:
        """Whether a change in the world has gone unanswered for too long."""
        if version != self._checked_version:
            self._behind_since = min(self._behind_since, now)
        if 0 < settings.reaction_timeout < now - self._behind_since:
            return Hold(
                "replanning",
                "the map changed, and replanning is taking longer than reaction_timeout "
                f"{settings.reaction_timeout:g} s",
            )
        return None
