"""Tells whether the body is about to touch something that the lidar sees."""

import cmath
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from astar_planner.control.pose_filter import PoseFilter
from astar_planner.control.stretches import Points
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.lines import spans
from astar_planner.motion.tracker import PathTracker
from astar_planner.robot import Robot
from astar_planner.sensing.scans import BODY_SLACK_M

# The body keeps this far from every return. That is well inside the planner's margin, so that a
# door which the planner takes stops nobody.
_CLEARANCE_M = 0.005
# By how much a scan and the pose that comes with it may differ in time.
_SKEW_S = 0.15
# A scan's pose is looked for on this much of the robot's trail, and within this pose error.
_TRAIL_S = 0.6
_SAME_POSE_M = 0.07
_TRAIL_SUBDIVISIONS = 4
# Of the many returns from a wall, the nearest falls short by this many standard deviations.
_SHORTFALL_DEVIATIONS = 2.5
_MOST_SHORTFALL_M = 0.025
# The noise of the ranges is measured on near surfaces, whose returns lie close together.
_NEAR_SURFACE_M = 1.5
_SAME_SURFACE_M = 0.08
_LEAST_SURFACE_RETURNS = 20
# The median size of a second difference of white noise, in standard deviations.
_MEDIAN_SECOND_DIFFERENCE = 1.65


class Verdict(Enum):
    """What the scans say of the way ahead."""

    CLEAR = auto()
    DOUBTFUL = auto()
    """A return is in the way, but the robot's own motion may have misplaced it. It should brake."""
    BLOCKED = auto()
    """A return is in the way for certain. The robot should stop at once."""


class _PlacedScan(NamedTuple):
    """The returns of one scan, in the frame of the filtered pose."""

    points: Points
    clearance: float
    """How near the body may come to them, in metres. Noisy ranges make it negative."""
    uncertainties: Floats
    """How far from its place each may truly be, in metres, since the robot was moving."""


class ObstacleStop:
    """Holds the latest scan of each sensor against the poses that the robot is about to take."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._unplaced: dict[str, tuple[Floats, Pose]] = {}
        self._placed: dict[str, _PlacedScan] = {}

    def see(self, points: Floats, pose: Pose, sensor: str) -> None:
        """Take the (N, 2) world points that a sensor hit while the robot was at a pose."""
        self._unplaced[sensor] = points, pose

    def judge(self, sweep: Floats, pose_filter: PoseFilter) -> Verdict:
        """Tell whether anything is in the way of the body at some (x, y, yaw) poses."""
        while self._unplaced:
            sensor, (points, pose) = self._unplaced.popitem()
            self._placed[sensor] = self._place(points, pose, pose_filter.trail(_TRAIL_S))
        if len(sweep) == 0:
            return Verdict.CLEAR
        centres = sweep[:, 0] + 1j * sweep[:, 1]
        body_reach = self._robot.radius + _CLEARANCE_M
        sweep_reach = body_reach + np.abs(centres - centres[0]).max()
        verdict = Verdict.CLEAR
        for scan in self._placed.values():
            is_near = np.abs(scan.points - centres[0]) < sweep_reach
            offsets = scan.points[is_near] - centres[:, None]
            which_pose, which_point = np.nonzero(np.abs(offsets) < body_reach)
            if len(which_pose) == 0:
                continue
            local = offsets[which_pose, which_point] * np.exp(-1j * sweep[:, 2])[which_pose]
            depths = self._depths(local) + scan.clearance
            if (depths > scan.uncertainties[is_near][which_point]).any():
                return Verdict.BLOCKED
            if depths.max() > 0:
                verdict = Verdict.DOUBTFUL
        return verdict

    def _place(self, points: Floats, pose: Pose, trail: Floats) -> _PlacedScan:
        """Ranges are true to the robot, so the noise of the pose is taken out of the points."""
        local = (points @ (1, 1j) - complex(pose[0], pose[1])) * cmath.rect(1, -pose[2])
        close = np.flatnonzero(np.abs(local) < self._robot.radius + BODY_SLACK_M)
        on_the_body = close[self._depths(local[close]) > -BODY_SLACK_M]
        # A robot that is too near already may go on, so long as it touches nothing.
        clearance = 0.0 if len(on_the_body) else _CLEARANCE_M
        clearance -= min(_SHORTFALL_DEVIATIONS * _range_noise(local), _MOST_SHORTFALL_M)
        local = np.delete(local, on_the_body)

        x, y, yaw = _filtered(pose, trail)
        speed = spans(trail[:, :2]).sum() / _TRAIL_S
        turn_rate = np.abs(np.diff(trail[:, 2])).sum() / _TRAIL_S
        uncertainties = (speed + turn_rate * np.abs(local)) * _SKEW_S
        return _PlacedScan(local * cmath.rect(1, yaw) + complex(x, y), clearance, uncertainties)

    def _depths(self, local: Points) -> Floats:
        """Return how far inside the body some points of its own frame are; negative outside."""
        return self._robot.depth((0.0, 0.0, 0.0), np.column_stack((local.real, local.imag)))


def _filtered(pose: Pose, trail: Floats) -> Pose:
    """Return the filtered pose that goes with a raw one, or the raw pose if there is none."""
    indices = np.arange(len(trail))
    finer = np.linspace(0, indices[-1], _TRAIL_SUBDIVISIONS * indices[-1] + 1)
    poses = np.column_stack([np.interp(finer, indices, column) for column in trail.T])
    errors = PathTracker(poses[:, :2], poses[:, 2], lever_arm=1.0).pose_errors(pose)
    return tuple(poses[errors.argmin()]) if errors.min() < _SAME_POSE_M else pose


def _range_noise(local: Points) -> float:
    """Estimate the ranges' standard deviation, in metres, from how rough near surfaces look."""
    ranges = np.abs(local)
    is_joined = np.abs(np.diff(local)) < _SAME_SURFACE_M
    on_a_surface = is_joined[:-1] & is_joined[1:] & (ranges[1:-1] < _NEAR_SURFACE_M)
    if on_a_surface.sum() < _LEAST_SURFACE_RETURNS:
        return 0.0
    roughness = np.median(np.abs(np.diff(ranges, 2))[on_a_surface])
    return float(roughness) / _MEDIAN_SECOND_DIFFERENCE
