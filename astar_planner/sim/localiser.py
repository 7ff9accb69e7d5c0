"""Simulated odometry, and a localiser that behaves like AMCL."""

import math

import numpy as np

from astar_planner.maps.frame import Pose
from astar_planner.motion.poses import PlanarPose, compose, relative
from astar_planner.sim.hardware import Hardware

# The localiser corrects itself whenever the odometry has moved or turned this far. They are the
# defaults of AMCL's update_min_d and update_min_a.
_UPDATE_M = 0.25
_UPDATE_RAD = 0.2
# At each correction its error keeps this share of itself, unless it is drawn afresh.
_ERROR_MEMORY = 0.9
_AFRESH_CHANCE = 0.05


class DriftingOdometry:
    """Odometry that is smooth, but measures each distance and each turn a little wrong."""

    def __init__(self, true_pose: Pose, hardware: Hardware, rng: np.random.Generator) -> None:
        self.pose: PlanarPose = (0.0, 0.0, 0.0)
        """The robot's pose in the odom frame."""
        self._true_pose = true_pose
        self._distance_gain = 1 + rng.choice((-1, 1)) * rng.uniform(*hardware.distance_drift)
        self._turn_gain = 1 + rng.choice((-1, 1)) * rng.uniform(*hardware.turn_drift)

    def follow(self, true_pose: Pose) -> PlanarPose:
        """Take the robot's next true pose, and return its pose in the odom frame."""
        ahead, left, turn = relative(self._true_pose, true_pose)
        self._true_pose = true_pose
        step = self._distance_gain * ahead, self._distance_gain * left, self._turn_gain * turn
        self.pose = compose(self.pose, step)
        return self.pose


class Localiser:
    """A pose on the map that follows the odometry, and is corrected in steps.

    A correction leaves an error, which wanders from one to the next, and now and then jumps.
    """

    def __init__(self, hardware: Hardware, rng: np.random.Generator) -> None:
        along_axis = hardware.position_error / math.sqrt(2)
        self._deviations = np.array((along_axis, along_axis, hardware.yaw_error))
        self._rng = rng
        self._error = self._deviations * rng.normal(size=3)
        self._corrected: PlanarPose | None = None
        self._odometry_then: PlanarPose = (0.0, 0.0, 0.0)

    def follow(self, true_pose: Pose, odometry: PlanarPose) -> PlanarPose:
        """Take the robot's next true pose and odometry, and return where it seems to be."""
        since = relative(self._odometry_then, odometry)
        is_due = math.hypot(since[0], since[1]) >= _UPDATE_M or abs(since[2]) >= _UPDATE_RAD
        if self._corrected is not None and not is_due:
            return compose(self._corrected, since)
        memory = 0.0 if self._rng.random() < _AFRESH_CHANCE else _ERROR_MEMORY
        news = math.sqrt(1 - memory**2) * self._deviations * self._rng.normal(size=3)
        self._error = memory * self._error + news
        x, y, yaw = (true_pose + self._error).tolist()
        self._corrected = x, y, math.remainder(yaw, math.tau)
        self._odometry_then = odometry
        return self._corrected
