"""Tells whether the body is about to touch something that the lidar sees."""

import cmath
from typing import NamedTuple

import numpy as np

from astar_planner.control.pose_filter import PoseFilter
from astar_planner.control.stretches import Points
from astar_planner.maps.frame import Floats, Pose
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


class _Sight(NamedTuple):
    """One scan, in the frame of the filtered pose."""

    points: Points
    berth: float
    """How near the body may come to them."""
    blurs: Floats
    """How far from its place each may truly be, since the robot was moving."""


class Lookout:
    """It holds the latest scan of each sensor."""

    def __init__(self, body: Settings) -> None:
        self._body = body
        self._unplaced: dict[str, tuple[Floats, Pose]] = {}
        self._sights: dict[str, _Sight] = {}

    def see(self, points: Floats, pose: Pose, sensor: str) -> None:
        """Take the (N, 2) world points that a lidar hit while the robot was at a pose."""
        self._unplaced[sensor] = points, pose

    def judge(self, sweep: Floats, located: PoseFilter) -> tuple[bool, bool]:
        """Whether something may be in the way of the body at some poses, and whether it must be."""
        while self._unplaced:
            sensor, scan = self._unplaced.popitem()
            self._sights[sensor] = self._placed(*scan, located.trail(_OLDEST_POSE_S))
        may_be = must_be = False
        centres, reach = sweep[:, 0] + 1j * sweep[:, 1], self._body.robot.radius + _BERTH_M
        for points, berth, blurs in self._sights.values() if len(sweep) else ():
            near = np.abs(points - centres[0]) < reach + np.abs(centres - centres[0]).max()
            offsets = points[near] - centres[:, None]
            pose, point = np.nonzero(np.abs(offsets) < reach)
            if len(pose):
                local = offsets[pose, point] * np.exp(-1j * sweep[:, 2])[pose]
                depths = self._depths(local) + berth
                may_be |= bool(depths.max() > 0)
                must_be |= bool((depths > blurs[near][point]).any())
        return may_be, must_be

    def _placed(self, points: Floats, pose: Pose, trail: Floats) -> _Sight:
        """Ranges are true to the robot, so the noise of the pose is taken out of the points."""
        local = (points @ (1, 1j) - complex(pose[0], pose[1])) * cmath.rect(1, -pose[2])
        close = np.flatnonzero(np.abs(local) < self._body.robot.radius + _BODY_SLACK_M)
        own = close[self._depths(local[close]) > -_BODY_SLACK_M]
        # A robot that is nearer than its berth already may go on, so long as it touches nothing.
        berth = 0.0 if len(own) else _BERTH_M
        # Of the many returns from a wall, the nearest falls short by this much.
        berth -= min(2.5 * _range_noise(local), _MOST_SHORTFALL_M)
        local = np.delete(local, own)

        x, y, yaw = _nearest_on(trail, pose)
        travel = np.hypot(*np.diff(trail[:, :2], axis=0).T).sum()
        turn = np.abs(np.diff(trail[:, 2])).sum()
        blurs = (travel + turn * np.abs(local)) * _SKEW_S / _OLDEST_POSE_S
        return _Sight(local * cmath.rect(1, yaw) + complex(x, y), berth, blurs)

    def _depths(self, local: Points) -> Floats:
        return self._body.robot.depth(_ORIGIN, np.column_stack((local.real, local.imag)))


def _nearest_on(trail: Floats, pose: Pose) -> Pose:
    """Where on its trail the robot was when it read a pose; that pose, if nowhere."""
    places = np.linspace(0, len(trail) - 1, 4 * len(trail) - 3)
    trail = np.column_stack([np.interp(places, np.arange(len(trail)), row) for row in trail.T])
    gaps = trail - pose
    gaps[:, 2] = 2 * np.sin(gaps[:, 2] / 2)
    misfits = np.linalg.norm(gaps, axis=1)
    return tuple(trail[misfits.argmin()]) if misfits.min() < _SAME_POSE_M else pose


def _range_noise(local: Points) -> float:
    """The standard deviation of the ranges, from how rough the near surfaces look."""
    ranges, joined = np.abs(local), np.abs(np.diff(local)) < 0.08
    on_a_surface = joined[:-1] & joined[1:] & (ranges[1:-1] < 1.5)
    if on_a_surface.sum() < 20:
        return 0.0
    # The median of the size of a second difference is 1.65 standard deviations.
    return float(np.median(np.abs(np.diff(ranges, 2))[on_a_surface])) / 1.65
