"""Puts each scan where it really was taken, and notices when no scan fits the map."""

import cmath
import math
from dataclasses import dataclass, field, replace

import numpy as np

from astar_planner.control.pose_estimator import PoseEstimator
from astar_planner.control.scan_matching import Fit, Sweep, deviations_of
from astar_planner.control.watchdog import StopReason
from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import Floats, describe_point
from astar_planner.motion.poses import as_points, as_rows, position, seen_from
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
# A lidar that is tilted farther than this from the level sees no walls as the map has them.
_MOST_TILT_RAD = 0.2

# People and furniture can only cut a beam short. One that ends far behind a wall of the map speaks
# against the pose. A scan does so if few of its returns lie on walls, and many behind them.
_BEHIND_WALL_M = 0.3
_MOST_SHARE_ON_WALLS = 0.45
_LEAST_SHARE_BEHIND_WALLS = 0.12
# The robot is lost once its scans have spoken against its pose for this long.
_LOST_AFTER_S = 0.6


@dataclass
class _Lidar:
    """What has been learnt of one planar lidar."""

    timing_entry: int
    view: FieldOfView = field(default_factory=FieldOfView)
    doubted_since: float | None = None
    """The stamp since which all its scans have spoken against the pose."""
    complaint: StopReason | None = None


class ScanPlacer:
    """Corrects scans for the robot's motion and its localiser's error, and the estimate by them."""

    def __init__(self, estimator: PoseEstimator) -> None:
        self._estimator = estimator
        self._lidars: dict[str, _Lidar] = {}

    @property
    def lost(self) -> StopReason | None:
        """Why the pose is plainly wrong, if every lidar's scans say so."""
        complaints = [lidar.complaint for lidar in self._lidars.values()]
        return complaints[0] if complaints and all(complaints) else None

    def forget_doubts(self) -> None:
        """Take the pose on trust again, as when scans are no longer read."""
        for lidar in self._lidars.values():
            lidar.doubted_since = lidar.complaint = None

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
        has_return = np.isfinite(scan.readings)
        is_on_body = has_return & (body.depth((0, 0, 0), as_rows(sweep.ends)) >= -BODY_SLACK_M)
        returns = np.flatnonzero(has_return & ~is_on_body)
        is_level = abs(np.linalg.det(scan.sensor[:, :2])) >= math.cos(_MOST_TILT_RAD)
        walls = walls if is_level else None
        fit = self._estimator.fit(sweep.only(returns), walls) if walls else None

        belief = fit.belief if fit and fit.is_used else self._estimator.prior()
        placement = sweep.placed(belief.state)
        points, yaws = sweep.robot_poses(belief.state, np.zeros(1))
        robot = float(points[0].real), float(points[0].imag), float(yaws[0])
        slack = np.zeros(len(has_return))
        if fit and fit.is_used:
            slack[returns] = _SLACK_DEVIATIONS * fit.deviations
        else:
            slack = _SLACK_DEVIATIONS * deviations_of(placement.jacobian, belief.covariance)
        slack += _MAP_BENDING * np.abs(sweep.ends)
        # What is on the robot moves with it, and a tilted lidar's ranges are not those on the map.
        ends = np.where(is_on_body | (not is_level), sweep.ends, seen_from(robot, placement.ends))
        placed = _seen_at_once(scan, robot, ends if is_level else None)

        if self._speaks_against_pose(placed, returns, fit, walls):
            self._doubt(lidar, placed, fit)
            slack[:] = math.inf
        else:
            lidar.doubted_since = lidar.complaint = None
        return replace(placed, slack=slack, working=lidar.view.working_beams(placed, walls))

    def _lidar_of(self, scan: Scan) -> _Lidar:
        if scan.frame not in self._lidars:
            if len(self._lidars) >= MOST_SENSORS:
                raise InputError(f"scans have come in more than {MOST_SENSORS} frames")
            self._lidars[scan.frame] = _Lidar(
                self._estimator.add_lidar(scan.stamp, scan.sweep_time)
            )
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
        if fit is None or walls is None or fit.share > _MOST_SHARE_ON_WALLS:
            return False
        expected = walls.ranges(complex(*scan.origin), scan.ends[returns])
        allowed = _BEHIND_WALL_M + _SLACK_DEVIATIONS * (self._estimator.given_error or 0.0)
        is_behind = (scan.readings[returns] > expected + allowed) & ~fit.is_on_wall
        return bool(is_behind.mean() >= _LEAST_SHARE_BEHIND_WALLS)

    def _doubt(self, lidar: _Lidar, scan: Scan, fit: Fit | None) -> None:
        assert fit is not None
        if lidar.doubted_since is None:
            lidar.doubted_since = scan.stamp
        if lidar.complaint is None and abs(scan.stamp - lidar.doubted_since) >= _LOST_AFTER_S:
            lidar.complaint = StopReason(
                "lost",
                f"the robot is lost: at {describe_point(scan.robot[:2])}, only {fit.share:.0%} of "
                f"what the sensor {shown(scan.frame)} sees lies on the map's walls, and it sees "
                "through many of them; give the localiser the robot's true pose, or if the map is "
                "out of date, set localisation_error to 0",
            )


def _seen_at_once(scan: Scan, robot: tuple[float, float, float], ends: np.ndarray | None) -> Scan:
    """Return a scan from another pose, whose beams end at some points of the robot's own frame.

    Without `ends`, the beams stay as they are.
    """
    turn = cmath.rect(1, robot[2] - scan.robot[2])
    forward, left, origin = as_points(scan.sensor.T)
    forward *= turn
    left *= turn
    origin = position(robot) + (origin - position(scan.robot)) * turn
    sensor: Floats = as_rows(np.array((forward, left, origin))).T
    if ends is None:
        return replace(scan, robot=robot, sensor=sensor)
    offsets = position(robot) + ends * cmath.rect(1, robot[2]) - origin
    along_forward, along_left = np.linalg.solve(sensor[:, :2], as_rows(offsets).T)
    turns = np.angle((along_forward + 1j * along_left) * np.exp(-1j * scan.angles))
    # A return stays a return, however near the limits of the range it is moved.
    lengths = np.hypot(along_forward, along_left)
    lengths = lengths.clip(max(scan.range_min, 1e-9), np.nextafter(scan.range_max, 0))
    ranges = np.where(np.isfinite(scan.readings), lengths, scan.ranges)
    return replace(scan, robot=robot, sensor=sensor, angles=scan.angles + turns, ranges=ranges)
