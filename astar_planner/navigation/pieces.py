"""Follows a robot along a cleaning route, and cuts the route into pieces for its controller."""

import math

import numpy as np

from astar_planner.coverage.route import CoveragePath, step_lengths
from astar_planner.planner import Pose

_MOST_STEPS = 1000
# A piece may hold a lane and the turn at its end, but not the way back.
_WIDEST_TURN_RAD = math.radians(100)
_AT_END_M = 0.05
# A controller that has stood this long near the end of a piece takes it for done.
_STANDING_S = 1.0
# Of two poses that are about as near, the robot is at the earlier.
_PRICE_OF_SKIPPING = 0.3


class Progress:
    """The robot is at pose `index` of `route`, and has been given the poses up to `end`.

    No piece turns back on itself, so a controller that looks for its nearest pose, or for the
    last, cannot take the next lane for this one.
    """

    def __init__(self, route: CoveragePath) -> None:
        self.route = route
        self.index = self.end = 0
        self._advanced_at = math.inf

    @property
    def piece(self) -> CoveragePath:
        """What the controller should have."""
        return self.route.part(self.index, self.end)

    @property
    def rest(self) -> CoveragePath:
        """All that is still to be driven."""
        return self.route.part(self.index, len(self.route.poses) - 1)

    def advance(self, pose: Pose, now: float) -> bool:
        """Move on to the pose that the robot has got to. Returns whether it cleaned on the way."""
        first, poses = self.index, self.route.poses[self.index : self.end]
        if len(poses) > 1:
            skipped = np.concatenate(([0.0], step_lengths(poses).cumsum()))
            distances = np.hypot(poses[:, 0] - pose[0], poses[:, 1] - pose[1])
            self.index += int((distances + _PRICE_OF_SKIPPING * skipped).argmin())
        self._advanced_at = now if self.index > first else min(self._advanced_at, now)
        return bool(self.route.cleaning[first : self.index + 1].any())

    def cleans_within(self, distance: float) -> bool:
        """Whether a cleaning step begins at the robot's pose, or at most that far along."""
        ahead = slice(self.index, self.index + _MOST_STEPS)
        steps = np.searchsorted(step_lengths(self.route.poses[ahead]).cumsum(), distance, "right")
        return bool(self.route.cleaning[ahead][: steps + 1].any())

    def is_astray(self, pose: Pose, distance: float) -> bool:
        """Whether the robot is farther than that from the step that it is on."""
        step = self.route.poses[self.index : self.index + 2, :2]
        return min(math.dist(pose[:2], end) for end in step) > distance

    def is_through(self, pose: Pose, now: float, tolerance: float) -> bool:
        """Whether the piece is done, for a controller that may stop `tolerance` short of it."""
        near = self._near(now, tolerance)
        left = self.route.poses[self.index : self.end + 1]
        return self._is_within(pose, near) and step_lengths(left[1:]).sum() <= 4 * near

    def extend(self, pose: Pose, now: float, tolerance: float) -> bool:
        """Add the next piece, and more while the controller would think itself there already.

        Returns whether there was one.
        """
        near, last = self._near(now, tolerance), len(self.route.poses) - 1
        self._advanced_at, before = now, self.end
        while self.end < last:
            yaws = np.unwrap(self.route.poses[self.end : min(self.end + _MOST_STEPS, last), 2])
            turned = np.maximum.accumulate(yaws) - np.minimum.accumulate(yaws)
            self.end += int(np.searchsorted(turned, _WIDEST_TURN_RAD))
            if not self._is_within(pose, near):
                break
        return self.end > before

    def _is_within(self, pose: Pose, near: float) -> bool:
        return math.dist(pose[:2], self.route.poses[self.end, :2]) <= near

    def _near(self, now: float, tolerance: float) -> float:
        return _AT_END_M + (tolerance if now - self._advanced_at >= _STANDING_S else 0.0)
