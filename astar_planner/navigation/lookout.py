"""Tells whether the body is about to touch something that the lidar sees."""

import cmath

import numpy as np

from astar_planner.maps.footprint import depth_in_body
from astar_planner.maps.frame import Floats
from astar_planner.navigation.pose_filter import PoseFilter
from astar_planner.planner import Pose
from astar_planner.settings import Settings

# A return this near the body is taken for the body, since ranges are noisy.
_BODY_SLACK_M = 0.01
# Well inside the planner's margin, so that a door that it takes stops no one.
_BERTH_M = 0.005
# By how much a scan and the pose that comes with it may differ in time.
_SKEW_S = 0.15
_OLDEST_POSE_S = 0.6
_SAME_POSE_M = 0.06
_MOST_SHORTFALL_M = 0.025
_ORIGIN = (0.0, 0.0, 0.0)


class Lookout:
    """It holds the latest scan."""

    def __init__(self, body: Settings) -> None:
        self._body = body
        self._unplaced: tuple[Floats, Pose] | None = None
        self._points = np.empty(0, dtype=complex)
        self._blurs = np.empty(0)
        """How far from its place each point may truly be, since the robot was moving."""
        self._berth = _BERTH_M

    def see(self, points: Floats, pose: Pose) -> None:
        """Take the (N, 2) world points that the lidar hit while the robot was at a pose."""
        self._unplaced = points, pose

    def judge(self, sweep: Floats, located: PoseFilter) -> tuple[bool, bool]:
        """Whether something may be in the way of the body at some poses, and whether it must be."""
        if len(sweep) == 0:
            return False, False
        if self._unplaced:
            self._place(*self._unplaced, located.trail(_OLDEST_POSE_S))
            self._unplaced = None
        centres, reach = sweep[:, 0] + 1j * sweep[:, 1], self._body.body_radius + _BERTH_M
        near = np.flatnonzero(
            np.abs(self._points - centres[0]) < reach + np.abs(centres - centres[0]).max()
        )
        offsets = self._points[near] - centres[:, None]
        pose, point = np.nonzero(np.abs(offsets) < reach)
        if len(pose) == 0:
            return False, False
        depths = self._depths(offsets[pose, point] * np.exp(-1j * sweep[:, 2])[pose]) + self._berth
        return bool(depths.max() > 0), bool((depths > self._blurs[near][point]).any())

    def _place(self, points: Floats, pose: Pose, trail: Floats) -> None:
        """Ranges are true to the robot, so the noise of the pose is taken out of the points."""
        local = (points @ (1, 1j) - complex(pose[0], pose[1])) * cmath.rect(1, -pose[2])
        close = np.flatnonzero(np.abs(local) < self._body.body_radius + _BODY_SLACK_M)
        depths = self._depths(local[close])
        # A robot that is nearer than its berth already may go on, so long as it touches nothing.
        self._berth = 0.0 if (depths > -_BODY_SLACK_M).any() else _BERTH_M
        # Of the many returns from a wall, the nearest falls short by this much.
        self._berth -= min(2.5 * _range_noise(local), _MOST_SHORTFALL_M)
        local = np.delete(local, close[depths > -_BODY_SLACK_M])

        places = np.linspace(0, len(trail) - 1, 4 * len(trail) - 3)
        trail = np.column_stack([np.interp(places, np.arange(len(trail)), row) for row in trail.T])
        gaps = trail - pose
        gaps[:, 2] = 2 * np.sin(gaps[:, 2] / 2)
        misfits = np.linalg.norm(gaps, axis=1)
        x, y, yaw = trail[misfits.argmin()] if misfits.min() < _SAME_POSE_M else pose
        self._points = local * cmath.rect(1, yaw) + complex(x, y)
        travel = np.hypot(*np.diff(trail[:, :2], axis=0).T).sum()
        turn = np.abs(np.diff(trail[:, 2])).sum()
        self._blurs = (travel + turn * np.abs(local)) * _SKEW_S / _OLDEST_POSE_S

    def _depths(self, local: np.ndarray) -> Floats:
        return depth_in_body(self._body, _ORIGIN, np.column_stack((local.real, local.imag)))


def _range_noise(local: np.ndarray) -> float:
    """The standard deviation of the ranges, from how rough the near surfaces look."""
    ranges, joined = np.abs(local), np.abs(np.diff(local)) < 0.08
    on_a_surface = joined[:-1] & joined[1:] & (ranges[1:-1] < 1.5)
    if on_a_surface.sum() < 20:
        return 0.0
    # The median of the size of a second difference is 1.65 standard deviations.
    return float(np.median(np.abs(np.diff(ranges, 2))[on_a_surface])) / 1.65
