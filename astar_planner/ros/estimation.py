"""Refines a wheeled robot's pose from TF or odometry, and places its scans by the result."""

import numpy as np

from astar_planner.control.pose_estimator import PoseEstimator
from astar_planner.control.scan_placer import ScanPlacer
from astar_planner.control.watchdog import StopReason
from astar_planner.maps.frame import Floats
from astar_planner.motion.poses import PlanarPose, TimedPose, compose, relative
from astar_planner.ros.base_node import BaseNode
from astar_planner.ros.messages import planar
from astar_planner.sensing.scans import GroundScan, sensor_matrix
from astar_planner.sensing.walls import Walls

_ORIGIN = 0.0, 0.0, 0.0


class Estimation:
    """A node's pose estimator. Poses that are fixed or placed by hand are taken as they are."""

    def __init__(self, node: BaseNode) -> None:
        self._node = node
        self.reset()

    def reset(self) -> None:
        """Forget the robot's poses, and all that was learnt from them."""
        self.estimator = PoseEstimator()
        self._placer = ScanPlacer(self.estimator)

    @property
    def error(self) -> float:
        """The standard deviation of the estimate's position, in metres."""
        return self.estimator.error.position if self.estimator.newest else 0.0

    @property
    def lost(self) -> StopReason | None:
        """Why the pose is plainly wrong, if it is."""
        if not self._node.values["use_scan"]:
            self._placer.forget_doubts()
        return self._placer.lost

    def track(self, pose: Floats, time: float | None, odometry: TimedPose | None) -> PlanarPose:
        """Take the localiser's 4 x 4 pose at a time, and any odometry, and return the estimate.

        A pose with no time does not move by itself.
        """
        if time is None:
            if self.estimator.newest:
                self.reset()
            return planar(pose)
        self.estimator.given_error = self._node.planning.localisation_error
        if odometry:
            self.estimator.add_odometry(*odometry)
        self.estimator.add_fix(time, planar(pose))
        return self.estimator.pose_at(time) or planar(pose)

    def corrected(self, robot: Floats, time: float) -> Floats:
        """Move a 4 x 4 pose of the localiser's over the floor, to the estimate for a time."""
        estimate = self.estimator.pose_at(time)
        if estimate is None:
            return robot
        correction = np.eye(4)
        correction[:2, [0, 1, 3]] = sensor_matrix(
            compose(estimate, relative(planar(robot), _ORIGIN))
        )
        return correction @ robot

    def place(self, scan: GroundScan, walls: Walls | None) -> GroundScan:
        """Return a scan as `ScanPlacer` corrects it. Raises InputError for too many sensors."""
        if self.estimator.newest is None:
            return scan
        return self._placer.place(scan, walls, self._node.planning.robot)
