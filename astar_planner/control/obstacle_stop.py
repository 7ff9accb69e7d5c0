"""Tells whether the body is about to touch something that the lidar sees."""

import cmath
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from astar_planner.control.pose_filter import PoseFilter
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.lines import spans
from astar_planner.motion.poses import Points, as_points, as_rows, position, seen_from
from astar_planner.motion.tracker import PathTracker
from astar_planner.robot import Robot
from astar_planner.sensing.scans import BODY_SLACK_M, GroundScan, Scan
from astar_planner.sensing.strays import StrayFilter

# The body keeps this far from every return. That is well inside the planner's margin, so that a
# door which the planner takes stops nobody.
_CLEARANCE_M = 0.005
# It needs this much more after a stop, so that noise cannot let it creep on a scan at a time. So do
# the corners of a footprint that turns on the spot, which few beams guard.
_EXTRA_CLEARANCE_M = 0.007
# A robot that is nearer than that already may go on, if it gets no nearer by more than this.
_NO_NEARER_M = 0.003
# By how much a scan and the pose that comes with it may differ in time.
_SKEW_S = 0.15
# A scan's pose is looked for on this much of the robot's trail, and within this pose error.
_TRAIL_S = 0.6
_SAME_POSE_M = 0.07
_TRAIL_SUBDIVISIONS = 4
# Each range is averaged with those of up to this many beams to each side, if their returns lie
# within so many standard deviations of its own. A thin post has none such, and stays as it is.
_AVERAGED_BEAMS = 3
_AVERAGED_DEVIATIONS = 4.0
# The nearest of a wall's averaged returns still falls short by this share of a raw one's noise.
_SHORTFALL_SHARE = 0.5
_MOST_NOISE_M = 0.03
# The noise of the ranges is measured on near surfaces, whose returns lie close together.
_NEAR_SURFACE_M = 1.5
_SAME_SURFACE_M = 0.08
_LEAST_SURFACE_RETURNS = 20
# The median size of a second difference of white noise, in standard deviations.
_MEDIAN_SECOND_DIFFERENCE = 1.65


class Obstruction(NamedTuple):
    """A return that is in the way."""

    point: complex
    sensor: str
    is_certain: bool
    """If not, the robot's own motion may have misplaced it, and braking is enough for now."""


class NearReturns(NamedTuple):
    """The believable returns of one scan near the robot, in the frame of the filtered pose."""

    points: Points
    shortfall: float
    """The metres by which the nearest of them may fall short of the surface, through noise."""
    clearance: float
    """How near the body may come to the surface, in metres."""
    uncertainties: Floats
    """How far from its place each may truly be, in metres, since the robot was moving."""


class Gaps(NamedTuple):
    """Pairs of a pose of the body and a return that is near it."""

    poses: np.ndarray
    """The index of each pair's pose."""
    returns: np.ndarray
    """The index of each pair's return."""
    offsets: Points
    """The return in the body's frame."""
    metres: Floats
    """How far outside the body the return is; negative inside."""


class ObstacleStop:
    """Holds the latest scan of each sensor against the poses that the robot is about to take.

    Args:
        robot: The body.
        reach: Returns that are farther than this from the body, in metres, are of no interest.
    """

    def __init__(self, robot: Robot, reach: float) -> None:
        self.returns: dict[str, NearReturns] = {}
        """By the name of each sensor, as of the last `place_new_scans`."""
        self._robot = robot
        self._reach = reach
        self._was_obstructed = False
        self._unplaced: dict[str, tuple[Points, Pose]] = {}
        self._strays: dict[str, StrayFilter] = defaultdict(StrayFilter)

    def see(self, scan: GroundScan) -> None:
        """Take a scan, in place of the same sensor's last."""
        reach = self._reach + 2 * self._robot.radius
        if isinstance(scan, Scan):
            beams = scan.beams_that_hit(reach)
            points = scan.ends[beams[self._strays[scan.frame].believes(scan, beams)]]
        else:
            points = as_points(scan.hits(reach, 0.0))
        self._unplaced[scan.frame] = seen_from(scan.robot, points), scan.robot

    def place_new_scans(self, pose_filter: PoseFilter) -> bool:
        """Put the scans that have come into the filter's frame. Returns whether there were any."""
        had_any = bool(self._unplaced)
        while self._unplaced:
            sensor, (local, pose) = self._unplaced.popitem()
            self.returns[sensor] = self._place(local, pose, pose_filter.trail(_TRAIL_S))
        return had_any

    def obstruction(self, sweep: Floats) -> Obstruction | None:
        """Return what is in the way of the body at some (x, y, yaw) poses, if anything is."""
        found = None
        turns_on_the_spot = bool((sweep[0, :2] == sweep[min(1, len(sweep) - 1), :2]).all())
        is_wary = self._was_obstructed or (turns_on_the_spot and self._robot.footprint is not None)
        for sensor, near in self.returns.items():
            pairs = gaps_along(sweep, near.points, self._robot, _CLEARANCE_M + _EXTRA_CLEARANCE_M)
            gaps = pairs.metres + near.shortfall
            clearance = near.clearance
            if is_wary:
                present_gap = gaps[pairs.poses == 0].min(initial=np.inf)
                wanted = min(clearance + _EXTRA_CLEARANCE_M, present_gap - _NO_NEARER_M)
                clearance = max(clearance, wanted)
            depths = clearance - gaps
            if (depths > 0).any():
                certain_depths = depths - near.uncertainties[pairs.returns]
                point = complex(near.points[pairs.returns[(depths > 0).argmax()]])
                found = Obstruction(point, sensor, is_certain=bool(certain_depths.max() > 0))
                if found.is_certain:
                    break
        self._was_obstructed = found is not None
        return found

    def _place(self, local: Points, pose: Pose, trail: Floats) -> NearReturns:
        """Ranges are true to the robot, so the noise of the pose is taken out of the points."""
        noise = min(_range_noise(local), _MOST_NOISE_M)
        local = _averaged(local, _AVERAGED_DEVIATIONS * noise)
        close = np.flatnonzero(np.abs(local) < self._robot.radius + BODY_SLACK_M)
        depths = self._robot.depth((0.0, 0.0, 0.0), as_rows(local[close]))
        on_the_body = close[depths > -BODY_SLACK_M]
        # A robot that is too near already may go on, so long as it touches nothing.
        clearance = 0.0 if len(on_the_body) else _CLEARANCE_M
        local = np.delete(local, on_the_body)

        filtered = _filtered(pose, trail)
        speed = spans(trail[:, :2]).sum() / _TRAIL_S
        turn_rate = np.abs(np.diff(trail[:, 2])).sum() / _TRAIL_S
        uncertainties = (speed + turn_rate * np.abs(local)) * _SKEW_S
        points = local * cmath.rect(1, filtered[2]) + position(filtered)
        return NearReturns(points, _SHORTFALL_SHARE * noise, clearance, uncertainties)


def gaps_along(poses: Floats, points: Points, robot: Robot, within: float) -> Gaps:
    """Measure from the body at some poses to some points. All pairs `within` metres are given."""
    centres = as_points(poses)
    reach = robot.radius + within
    spread = np.abs(centres - centres[0]).max()
    near = np.flatnonzero(np.abs(points - centres[0]) < reach + spread)
    offsets = points[near] - centres[:, None]
    which_pose, which_point = np.nonzero(np.abs(offsets) < reach)
    local = offsets[which_pose, which_point] * np.exp(-1j * poses[:, 2])[which_pose]
    return Gaps(which_pose, near[which_point], local, -robot.depth((0.0, 0.0, 0.0), as_rows(local)))


def _filtered(pose: Pose, trail: Floats) -> Pose:
    """Return the filtered pose that goes with a raw one, or the raw pose if there is none."""
    indices = np.arange(len(trail))
    finer = np.arange(_TRAIL_SUBDIVISIONS * indices[-1] + 1) / _TRAIL_SUBDIVISIONS
    poses = np.column_stack([np.interp(finer, indices, column) for column in trail.T])
    errors = PathTracker(poses[:, :2], poses[:, 2], lever_arm=1.0).pose_errors(pose)
    return tuple(poses[errors.argmin()]) if errors.min() < _SAME_POSE_M else pose


def _averaged(local: Points, radius: float) -> Points:
    """Move each return to the mean range of those beside it that are within `radius` metres."""
    ranges = np.abs(local)
    sums = ranges.copy()
    counts = np.ones(len(local))
    for step in range(1, _AVERAGED_BEAMS + 1):
        are_together = np.abs(local[step:] - local[:-step]) < radius
        sums[step:] += are_together * ranges[:-step]
        sums[:-step] += are_together * ranges[step:]
        counts[step:] += are_together
        counts[:-step] += are_together
    return local * (sums / counts / ranges.clip(min=1e-9))


def _range_noise(local: Points) -> float:
    """Estimate the ranges' standard deviation, in metres, from how rough near surfaces look."""
    ranges = np.abs(local)
    is_joined = np.abs(np.diff(local)) < _SAME_SURFACE_M
    on_a_surface = is_joined[:-1] & is_joined[1:] & (ranges[1:-1] < _NEAR_SURFACE_M)
    if on_a_surface.sum() < _LEAST_SURFACE_RETURNS:
        return 0.0
    roughness = np.median(np.abs(np.diff(ranges, 2))[on_a_surface])
    return float(roughness) / _MEDIAN_SECOND_DIFFERENCE
