"""Keeps the body off what the lidar sees beside its path, and slows it down in narrow places.

The lidar is right about a gap even when the pose or the map is not. If the path would take the body
too near one side, the follower drives a copy of the path that is shifted toward the other.
"""

import cmath
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from astar_planner.control.obstacle_stop import NearReturns, gaps_along
from astar_planner.maps.frame import Floats
from astar_planner.motion.poses import as_rows
from astar_planner.robot import Robot

LOOKOUT_M = 0.6
"""How far along the path the gaps beside it are measured."""
# A gap that is wider than this is as good as any.
_AMPLE_M = 0.2
# The path is shifted by at most this, plus so many standard deviations of the pose.
_MOST_SHIFT_M = 0.06
_SHIFT_DEVIATIONS = 3.0
# The share of the way to the wanted shift that is made for each scan.
_SHIFT_GAIN = 0.3
# A return is beside the body if a step sideways changes its gap by at least this share of the step.
_LEAST_SIDEWAYS_SHARE = 0.7
_STEP_M = 0.005
# Between two sides, the robot takes this long to drive as far as the mean gap, but goes no more
# slowly than the second figure in m/s.
_SECONDS_PER_GAP = 0.3
_LEAST_SPEED = 0.15


class _Sides(NamedTuple):
    """The least gaps between the body and what is beside it, in metres."""

    left: float
    right: float
    least: float
    """In any direction."""


class SideRoom:
    """Works out, from each new scan, how far to shift the path and how fast to drive."""

    def __init__(self, robot: Robot) -> None:
        self.shift = 0j
        """The metres by which the path is moved on the map, as x + iy."""
        self.speed_limit = math.inf
        self.room = 0.0
        """The least gap along the shifted path, in metres. It is 0 until there has been a scan."""
        self._robot = robot

    def measure(
        self, poses: Floats, scans: Iterable[NearReturns], wanted_gap: float, pose_error: float
    ) -> None:
        """Take the shifted path's next (x, y, yaw) poses, and the newest returns of each sensor.

        `pose_error` is the standard deviation of the robot's position, in metres.
        """
        most_shift = _MOST_SHIFT_M + _SHIFT_DEVIATIONS * pose_error
        sides = [self._sides(poses, scan, most_shift) for scan in scans]
        left, right, least = (min(gaps) for gaps in zip(*sides, strict=True))
        self.room = max(least, 0.0)
        self.speed_limit = math.inf
        if max(left, right) < _AMPLE_M:
            self.speed_limit = max((left + right) / 2 / _SECONDS_PER_GAP, _LEAST_SPEED)

        leftward = 1j * cmath.rect(1, poses[0, 2])
        present = (self.shift / leftward).real
        wanted_gap = min(wanted_gap, _AMPLE_M)
        least_shift = present + wanted_gap - right if right < _AMPLE_M else -math.inf
        greatest_shift = present + left - wanted_gap if left < _AMPLE_M else math.inf
        if least_shift > greatest_shift:
            wanted = (least_shift + greatest_shift) / 2
        else:
            wanted = min(max(0.0, least_shift), greatest_shift)
        wanted = min(max(wanted, -most_shift), most_shift)
        self.shift += _SHIFT_GAIN * (wanted * leftward - self.shift)

    def _sides(self, poses: Floats, scan: NearReturns, most_shift: float) -> _Sides:
        gaps = gaps_along(poses, scan.points, self._robot, _AMPLE_M)
        stepped = -self._robot.depth((0.0, _STEP_M, 0.0), as_rows(gaps.offsets))
        widening = (stepped - gaps.metres) / _STEP_M
        metres = gaps.metres + scan.shortfall
        # No shift gets round something that is well inside the body's way.
        deepest = np.full(len(scan.points), np.inf)
        np.minimum.at(deepest, gaps.returns, metres)
        is_passable = (deepest[gaps.returns] > -most_shift) & (metres == deepest[gaps.returns])
        return _Sides(
            left=metres[is_passable & (widening < -_LEAST_SIDEWAYS_SHARE)].min(initial=_AMPLE_M),
            right=metres[is_passable & (widening > _LEAST_SIDEWAYS_SHARE)].min(initial=_AMPLE_M),
            least=metres.min(initial=_AMPLE_M),
        )
