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
from astar_planner.motion.lines import distances_along
from astar_planner.motion.poses import as_rows
from astar_planner.robot import Robot

LOOKOUT_M = 0.9
"""How far along the path the gaps beside it decide the shift."""
# A gap that is wider than this is as good as any.
_AMPLE_M = 0.2
# The path is shifted by at most this, plus so many standard deviations of the pose.
_MOST_SHIFT_M = 0.1
_SHIFT_DEVIATIONS = 3.0
# A path that had to be shifted is not to be trusted, so the gap grows by this share of the shift.
_GAP_PER_SHIFT = 0.5
# The share of the way to the wanted shift that is made for each scan.
_SHIFT_GAIN = 0.3
# A return is beside the body if a step sideways changes its gap by at least this share of the step.
_LEAST_SIDEWAYS_SHARE = 0.7
_STEP_M = 0.005
# Between two sides, the robot takes this long to drive as far as the mean gap, but goes no more
# slowly than the second figure in m/s.
_SECONDS_PER_GAP = 0.3
_LEAST_SPEED = 0.2


class _Gaps(NamedTuple):
    """The least gaps between the body and what it sees, in metres."""

    left: Floats
    """To the left of each pose."""
    right: Floats
    least: float
    """In any direction, at any pose."""


class SideRoom:
    """Works out, from each new scan, how far to shift the path and how fast to drive.

    The robot slows down `slowing_distance` metres before a narrow place.
    """

    def __init__(self, robot: Robot, slowing_distance: float) -> None:
        self.shift = 0j
        """The metres by which the path is moved on the map, as x + iy."""
        self.speed_limit = math.inf
        self.room = 0.0
        """The least gap along the shifted path, in metres. It is 0 until there has been a scan."""
        self._robot = robot
        self._slowing_distance = slowing_distance

    def measure(
        self, poses: Floats, scans: Iterable[NearReturns], wanted_gap: float, pose_error: float
    ) -> None:
        """Take the shifted path's next (x, y, yaw) poses, and the newest returns of each sensor.

        `pose_error` is the standard deviation of the robot's position, in metres.
        """
        most_shift = _MOST_SHIFT_M + _SHIFT_DEVIATIONS * pose_error
        gaps = [self._gaps(poses, scan, most_shift) for scan in scans]
        left = np.min([each.left for each in gaps], axis=0)
        right = np.min([each.right for each in gaps], axis=0)
        self.room = max(min(each.least for each in gaps), 0.0)
        along = distances_along(poses[:, :2])
        is_close = along <= self._slowing_distance
        self.speed_limit = _speed_between(left[is_close].min(), right[is_close].min())
        is_next = along <= LOOKOUT_M
        self._steer(poses[0, 2], left[is_next].min(), right[is_next].min(), wanted_gap, most_shift)

    def _steer(
        self, yaw: float, left: float, right: float, wanted_gap: float, most_shift: float
    ) -> None:
        """Move the shift toward the least that leaves `wanted_gap`, or else toward the middle."""
        leftward = 1j * cmath.rect(1, yaw)
        present = (self.shift / leftward).real
        wanted_gap = min(wanted_gap + _GAP_PER_SHIFT * abs(present), _AMPLE_M)
        least_shift = present + wanted_gap - right if right < _AMPLE_M else -math.inf
        greatest_shift = present + left - wanted_gap if left < _AMPLE_M else math.inf
        if least_shift > greatest_shift:
            wanted = (least_shift + greatest_shift) / 2
        else:
            wanted = min(max(0.0, least_shift), greatest_shift)
        wanted = min(max(wanted, -most_shift), most_shift)
        self.shift += _SHIFT_GAIN * (wanted * leftward - self.shift)

    def measure_round(self, centre: complex, scans: Iterable[NearReturns]) -> None:
        """Take the newest returns for a robot that stands or turns on the spot. The shift stays."""
        nearest = min(np.abs(scan.points - centre).min(initial=math.inf) for scan in scans)
        self.room = min(max(nearest - self._robot.radius, 0.0), _AMPLE_M)

    def _gaps(self, poses: Floats, scan: NearReturns, most_shift: float) -> _Gaps:
        pairs = gaps_along(poses, scan.points, self._robot, _AMPLE_M)
        stepped = -self._robot.depth((0.0, _STEP_M, 0.0), as_rows(pairs.offsets))
        widening = (stepped - pairs.metres) / _STEP_M
        metres = pairs.metres + scan.shortfall
        # Each return counts where the body comes nearest to it. No shift gets round one that is
        # well inside the body's way.
        nearest = np.full(len(scan.points), np.inf)
        np.minimum.at(nearest, pairs.returns, metres)
        nearest = nearest[pairs.returns]
        counts = (nearest > -most_shift) & (metres <= nearest + _STEP_M)
        left, right = np.full((2, len(poses)), _AMPLE_M)
        for gaps, sense in ((left, -1), (right, 1)):
            is_beside = counts & (sense * widening > _LEAST_SIDEWAYS_SHARE)
            np.minimum.at(gaps, pairs.poses[is_beside], metres[is_beside])
        return _Gaps(left, right, metres.min(initial=_AMPLE_M))


def _speed_between(left: float, right: float) -> float:
    """Return the top speed in m/s with so many metres to each side. One near side is no limit."""
    if max(left, right) >= _AMPLE_M:
        return math.inf
    return max((left + right) / 2 / _SECONDS_PER_GAP, _LEAST_SPEED)
