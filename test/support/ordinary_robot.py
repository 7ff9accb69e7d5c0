"""The simulator's usual robot as a ROS driver: `cmd_vel` in, and odometry, TF and scans out."""

import array
import time
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import TransformStamped, Twist
from nav_msgs.msg import Odometry
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from astar_planner import Settings
from astar_planner.control.command import Command
from astar_planner.control.settings import FollowerSettings
from astar_planner.sim.base import Base
from astar_planner.sim.hardware import USUAL
from astar_planner.sim.lidar import Lidar
from astar_planner.sim.localiser import DriftingOdometry
from astar_planner.sim.world import SimWorld
from support.ros import pose_message

BODY = Settings()
LIMITS = FollowerSettings()
BASE_FRAME = "base_footprint"
LIDAR_FRAME = "lidar"
# The default rate of ros2_control's diff_drive_controller is 50 Hz.
STEP_S = 0.02
# That controller also stops the base when its commands have ceased for this long.
_COMMAND_TIMEOUT_S = 0.5
_SIMULATED_EPOCH_S = 1000.0
# A controller at 20 Hz is late after this much simulated time. The clock then waits for it, but
# only for so many seconds of the wall clock, since it may have finished.
_CONTROL_GAP_S = 0.05
_LONGEST_WAIT_S = 0.5


class Sample(NamedTuple):
    """The robot's true pose and its pose in the odom frame, at a time on the ROS clock."""

    time: float
    true_pose: tuple
    odometry: tuple


class SensorTopics:
    """A robot's `odom`, `tf` and `scan`. Times are in seconds since `epoch` on the ROS clock."""

    def __init__(self, node, epoch=0.0):
        self._epoch = epoch
        self._tf_topic = node.create_publisher(TFMessage, "tf", 100)
        self._odometry_topic = node.create_publisher(Odometry, "odom", 10)
        self._scan_topic = node.create_publisher(LaserScan, "scan", 10)

    def stamp(self, seconds):
        """Return the message for a time since the epoch."""
        return Time(nanoseconds=1000 * round(1e6 * (self._epoch + seconds))).to_msg()

    def send_odometry(self, seconds, pose, velocity):
        """Publish an (x, y, yaw) pose in the odom frame, and a velocity as a `Command`."""
        header = Header(stamp=self.stamp(seconds), frame_id="odom")
        message = Odometry(header=header, child_frame_id=BASE_FRAME)
        message.pose.pose = pose_message(*pose)
        message.twist.twist.linear.x = float(velocity.forward)
        message.twist.twist.angular.z = float(velocity.turn_rate)
        transform = TransformStamped(header=header, child_frame_id=BASE_FRAME)
        transform.transform.translation.x = message.pose.pose.position.x
        transform.transform.translation.y = message.pose.pose.position.y
        transform.transform.rotation = message.pose.pose.orientation
        self._tf_topic.publish(TFMessage(transforms=[transform]))
        self._odometry_topic.publish(message)

    def send_scan(self, scan, period):
        """Publish a `Scan` of a lidar that makes one every `period` seconds."""
        message = LaserScan(header=Header(stamp=self.stamp(scan.stamp), frame_id=LIDAR_FRAME))
        gaps = len(scan.angles) - 1
        message.angle_min = float(scan.angles[0])
        message.angle_max = float(scan.angles[-1])
        message.angle_increment = (message.angle_max - message.angle_min) / gaps
        message.scan_time = period
        message.time_increment = scan.sweep_time / gaps
        message.range_min = scan.range_min
        message.range_max = scan.range_max
        message.ranges = array.array("f", scan.ranges)
        self._scan_topic.publish(message)


class OrdinaryRobot:
    """A round robot with the default body and limits, which lives on a node's timer.

    With `simulates_time` it publishes `clock`. That keeps the pace of the wall clock, on which
    Nav2's loops run, but does not make up for steps that a busy machine has missed.
    """

    def __init__(self, node, grid, start, seed, simulates_time=True):
        rng = np.random.default_rng(seed)
        self.samples = []
        self._base = Base(start, BODY.robot, LIMITS, USUAL)
        self._odometry = DriftingOdometry(start, USUAL, rng)
        # SLAM starts its map at the odom frame, which so coincides with the true map's frame.
        self._odometry.pose = tuple(start)
        self._lidar = Lidar(USUAL.lidar, SimWorld(grid, BODY), rng)
        self._scans = 0
        self._node = node
        self._commanded_at = 0.0
        self._controlled_at = 0.0
        self._waits_until = 0.0
        self._simulates_time = simulates_time
        self._epoch = _SIMULATED_EPOCH_S if simulates_time else time.time()
        self._clock_topic = node.create_publisher(Clock, "clock", 1)
        self._sensors = SensorTopics(node, self._epoch)
        node.create_subscription(Twist, "cmd_vel", self._obey, 1)
        node.create_timer(STEP_S, self._step)

    @property
    def now(self):
        """The seconds on the ROS clock."""
        return self._epoch + self._base.time

    @property
    def is_at_rest(self):
        """Whether the wheels stand still."""
        return self._base.velocity == Command()

    def keep_in_step_with(self, topic):
        """Hold the simulated clock whenever a controller's next Twist on a topic is late."""
        self._node.create_subscription(Twist, topic, self._hear_controller, 1, raw=True)

    def _hear_controller(self, _):
        self._controlled_at = self._base.time
        self._waits_until = time.monotonic() + _LONGEST_WAIT_S

    def _obey(self, twist):
        self._commanded_at = self._base.time
        self._base.send(Command(twist.linear.x, 0.0, twist.angular.z))

    def _step(self):
        base = self._base
        if base.time - self._commanded_at > _COMMAND_TIMEOUT_S:
            base.send(Command())
        if self._simulates_time:
            is_late = base.time - self._controlled_at > _CONTROL_GAP_S
            if is_late and time.monotonic() < self._waits_until:
                return
            base.roll_until(round(base.time + STEP_S, 6))
            self._clock_topic.publish(Clock(clock=self._sensors.stamp(base.time)))
        else:
            base.roll_until(time.time() - self._epoch)
        odometry = self._odometry.follow(base.pose)
        self.samples.append(Sample(self.now, base.pose, odometry))
        self._sensors.send_odometry(base.time, odometry, base.velocity)
        scans_due = int(base.time / USUAL.lidar.period + 1e-6)
        if scans_due > self._scans:
            self._scans = scans_due
            self._sensors.send_scan(self._lidar.scan(base.history, base.time), USUAL.lidar.period)
