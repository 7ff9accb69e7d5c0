"""Puts each scan where it really was taken, and notices when no scan fits the map."""

import cmath
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from astar_planner.control.pose_estimator import PoseEstimator
from astar_planner.control.scan_matching import MOST_RETURNS, Belief, Fit, Sweep, deviations_of
from astar_planner.control.watchdog import StopReason
from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import Floats, describe_point
from astar_planner.motion.poses import PlanarPose, Points, as_points, as_rows, position, seen_from
from astar_planner.robot import Robot
from astar_planner.sensing.field_of_view import FieldOfView
from astar_planner.sensing.scans import BODY_SLACK_M, GroundCloud, GroundScan, Scan
from astar_planner.sensing.sensors import MOST_SENSORS
from astar_planner.sensing.walls import Walls

# A return's slack is this many standard deviations of its place.
_SLACK_DEVIATIONS = 2.0
# It also gets this share of its range, since a map that fits nearby may be bent farther off.
_MAP_BENDING = 0.025
# A beam with no return is treated as this long, in metres, for the correction of its bearing.
_EMPTY_BEAM_M = 5.0
# A cloud's slack is that of a point this many metres off.
_USUAL_CLOUD_RANGE_M = 2.0
# A lidar that is tilted farther than this from the level does not see the map's walls as they lie.
_MOST_TILT_RAD = 0.2

# People and furniture can only cut a beam short. One that ends far behind a wall of the map speaks
# against the pose. A scan does so if few of its returns lie on walls, and many behind them.
_BEHIND_WALL_M = 0.3
_MOST_SHARE_ON_WALLS = 0.45
_LEAST_SHARE_BEHIND_WALLS = 0.12
# The robot is lost once its scans have spoken against its pose for this long.
_LOST_AFTER_S = 0.6


class _Lidar(NamedTuple):
    """What is being learnt of one planar lidar."""

    timing_entry: int
    view: FieldOfView


class _Doubt(NamedTuple):
    """The first of the scans that have spoken against the pose, with none for it in between."""

    sensor: str
    stamp: float


class ScanPlacer:
    """Corrects scans for the robot's motion and its localiser's error, and the estimate by them."""

    def __init__(self, estimator: PoseEstimator) -> None:
        self.lost: StopReason | None = None
        """Why the pose is plainly wrong, if it is."""
        self._estimator = estimator
        self._lidars: dict[str, _Lidar] = {}
        self._doubt: _Doubt | None = None

    def forget_doubts(self) -> None:
        """Take the pose on trust again."""
        self.lost = None
        self._doubt = None

    def place(self, scan: GroundScan, walls: Walls | None, body: Robot) -> GroundScan:
        """Return a scan as if all its beams were measured at once, from the robot's true pose.

        The estimator must have an estimate. A cloud must have been placed by it already, and only
        gets its slack. `walls` are the map's, if it has any that can be relied on.

        Raises:
            InputError: If scans have come from too many sensors.
        """
        if isinstance(scan, GroundCloud):
            error = self._estimator.error
            scan.slack = _SLACK_DEVIATIONS * (error.position + _USUAL_CLOUD_RANGE_M * error.yaw)
            return scan
        lidar = self._lidar_of(scan)
        sweep = self._sweep_of(scan, lidar)
        if abs(np.linalg.det(scan.sensor[:, :2])) < math.cos(_MOST_TILT_RAD):
            return _moved_with_robot(scan, _middle_pose(sweep, self._estimator.prior()))
        has_return = np.isfinite(scan.readings)
        is_on_body = has_return & (body.depth((0, 0, 0), as_rows(sweep.ends)) >= -BODY_SLACK_M)
        returns = np.flatnonzero(has_return & ~is_on_body)
        fitted = returns[:: len(returns) // MOST_RETURNS + 1]
        fit = self._estimator.fit(sweep.only(fitted), walls) if walls else None

        belief = fit.belief if fit and fit.is_used else self._estimator.prior()
        placed, slack = _deskewed(scan, sweep, belief, is_on_body)
        if fit and fit.is_used:
            slack[returns] = _SLACK_DEVIATIONS * np.interp(returns, fitted, fit.deviations)
        slack += _MAP_BENDING * np.abs(sweep.ends)
        if self._speaks_against_pose(placed, fitted, fit, walls):
            slack[:] = math.inf
        works = lidar.view.working_beams(placed, walls) & ~is_on_body
        return replace(placed, slack=slack, working=works)

    def _lidar_of(self, scan: Scan) -> _Lidar:
        if scan.frame not in self._lidars:
            if len(self._lidars) >= MOST_SENSORS:
                raise InputError(f"scans have come in more than {MOST_SENSORS} frames")
            timing_entry = self._estimator.add_lidar(scan.stamp, scan.sweep_time)
            self._lidars[scan.frame] = _Lidar(timing_entry, FieldOfView())
        return self._lidars[scan.frame]

    def _sweep_of(self, scan: Scan, lidar: _Lidar) -> Sweep:
        origin = complex(*scan.origin)
        ranges = np.where(np.isfinite(scan.readings), scan.readings, _EMPTY_BEAM_M)
        count = len(ranges)
        return Sweep(
            ends=seen_from(scan.robot, origin + ranges * scan.directions),
            phases=(np.arange(count) - (count - 1) / 2) / max(count - 1, 1),
            mount=complex(seen_from(scan.robot, np.array([origin]))[0]),
            middle=scan.stamp + scan.sweep_time / 2,
            seconds=scan.sweep_time,
            timing_entry=lidar.timing_entry,
            anchor=self._estimator.anchor,
            odometry=self._estimator.odometry,
        )

    def _speaks_against_pose(
        self, scan: Scan, returns: np.ndarray, fit: Fit | None, walls: Walls | None
    ) -> bool:
        """Tell whether a scan does so, and keep the doubt up to date.

        A doubt ends with a scan that fits well, or when its own sensor no longer objects.
        """
        fits_well = fit is not None and fit.share > _MOST_SHARE_ON_WALLS
        if fit and walls and not fits_well:
            expected = walls.ranges(complex(*scan.origin), scan.ends[returns])
            allowed = _BEHIND_WALL_M + _SLACK_DEVIATIONS * (self._estimator.given_error or 0.0)
            is_behind = (scan.readings[returns] > expected + allowed) & ~fit.is_on_wall
            if is_behind.mean() >= _LEAST_SHARE_BEHIND_WALLS:
                self._add_doubt(scan, fit)
                return True
        if fits_well or (self._doubt and self._doubt.sensor == scan.frame):
            self.forget_doubts()
        return False

    def _add_doubt(self, scan: Scan, fit: Fit) -> None:
        self._doubt = self._doubt or _Doubt(scan.frame, scan.stamp)
        if self.lost is None and abs(scan.stamp - self._doubt.stamp) >= _LOST_AFTER_S:
            self.lost = StopReason(
                "lost",
                f"the robot is lost: at {describe_point(scan.robot[:2])}, only {fit.share:.0%} of "
                f"what the sensor {shown(scan.frame)} sees lies on the map's walls, and it sees "
                "through many of them; give the localiser the robot's true pose, or if the map is "
                "out of date, set localisation_error to 0",
            )


def _deskewed(
    scan: Scan, sweep: Sweep, belief: Belief, is_on_body: np.ndarray
) -> tuple[Scan, Floats]:
    """Return a scan as if taken at once, and the slack that the belief's errors give each beam."""
    placement = sweep.placed(belief.state)
    robot = _middle_pose(sweep, belief)
    # What is on the robot moves with it.
    ends = np.where(is_on_body, sweep.ends, seen_from(robot, placement.ends))
    slack = _SLACK_DEVIATIONS * deviations_of(placement.jacobian, belief.covariance)
    return _ending_at(_moved_with_robot(scan, robot), ends), slack


def _middle_pose(sweep: Sweep, belief: Belief) -> PlanarPose:
    """Return where the robot was halfway through a sweep."""
    points, yaws = sweep.robot_poses(belief.state, np.zeros(1))
    return float(points[0].real), float(points[0].imag), float(yaws[0])


def _moved_with_robot(scan: Scan, robot: PlanarPose) -> Scan:
    """Return the same ranges, as measured by a robot at another pose."""
    turn = cmath.rect(1, robot[2] - scan.robot[2])
    forward, left, origin = as_points(scan.sensor.T)
    origin = position(robot) + (origin - position(scan.robot)) * turn
    sensor = as_rows(np.array((forward * turn, left * turn, origin))).T
    return replace(scan, robot=robot, sensor=sensor)


def _ending_at(scan: Scan, ends: Points) -> Scan:
    """Return a scan whose beams are bent to end at some points of the robot's own frame."""
    offsets = position(scan.robot) + ends * cmath.rect(1, scan.robot[2]) - complex(*scan.origin)
    in_sensor_frame = as_points(as_rows(offsets) @ np.linalg.inv(scan.sensor[:, :2]).T)
    turns = np.angle(in_sensor_frame * np.exp(-1j * scan.angles))
    # A return stays a return, however near the limits of the range it is moved.
    lengths = np.abs(in_sensor_frame).clip(
        max(scan.range_min, 1e-9), np.nextafter(scan.range_max, 0)
    )
    ranges = np.where(np.isfinite(scan.readings), lengths, scan.ranges)
    return replace(scan, angles=scan.angles + turns, ranges=ranges)
