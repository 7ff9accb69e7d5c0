"""`follower_node`: drives a base along `plan`, for those who run no Nav2 controller."""

import math
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import LaserScan

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats
from astar_planner.navigation.driver import FOLLOWER_GROUPS, Driver, DriverSettings
from astar_planner.navigation.follower import Command, FollowerSettings
from astar_planner.navigation.settings import NavigationSettings, NodeSettings
from astar_planner.navigation.watchdog import Watchdog
from astar_planner.ros.frames import Frames
from astar_planner.ros.geometry import matrix_of, planar
from astar_planner.ros.locator import Locator
from astar_planner.ros.messages import frame_of, scan_from, seconds
from astar_planner.ros.outputs import LATCHED
from astar_planner.ros.parameters import Parameters, Values
from astar_planner.ros.running import run
from astar_planner.settings import Settings

_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_PLANNERS = ("planner_node", "cleaning_node")
# After this many stops in a row it goes quiet, so that a joystick can have the base.
_STOPS_SENT = 10


class FollowerNode(Node):
    """It takes the planner's parameters too, so that one file describes the robot to both."""

    def __init__(self, **details: Any) -> None:
        super().__init__("follower_node", **details)
        parameters = Parameters(self, FOLLOWER_GROUPS)
        self._frames = Frames(self, NodeSettings.picked_from(parameters.values).map_frame)
        self._watchdog = Watchdog()
        self._path: Floats | None = None
        self._odometry: Odometry | None = None
        self._locator = Locator(self._frames, self._now)
        self._planner_heard = time.monotonic()
        self._said, self._stops = "", _STOPS_SENT
        self._cmd_vel: Any = None
        self._control_timer: Any = None
        self._apply(parameters.values, set())
        parameters.on_change(lambda _: None, self._apply)
        self.create_subscription(PathMessage, "plan", self._take_path, LATCHED)
        self.create_subscription(Odometry, "odom", self._take_odometry, _NEWEST)
        self.create_subscription(LaserScan, "scan", self._take_scan, _NEWEST)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._take_diagnostics, 20)

    def destroy_node(self) -> None:
        """Leave the base standing still."""
        self._send(Command())
        super().destroy_node()

    def _apply(self, values: Values, _: set[str]) -> None:
        self._sources = NodeSettings.picked_from(values)
        self._timeouts = NavigationSettings.picked_from(values)
        self._settings = settings = DriverSettings.picked_from(values)
        if self._path is not None:
            self._path = self._driver.upcoming()
        self._driver: Driver = Driver(
            Settings.picked_from(values), FollowerSettings.picked_from(values), settings
        )
        self._driver.follow(self._path)
        self._watchdog.scan_stamp = None
        kind = TwistStamped if settings.stamped_cmd_vel else Twist
        if self._cmd_vel is None or self._cmd_vel.msg_type is not kind:
            if self._cmd_vel is not None:
                self.destroy_publisher(self._cmd_vel)
            self._cmd_vel = self.create_publisher(kind, "cmd_vel", 1)
        if self._control_timer is not None:
            self.destroy_timer(self._control_timer)
        self._control_timer = self.create_timer(1 / settings.control_rate, self._control)

    def _now(self) -> float:
        return 1e-9 * self.get_clock().now().nanoseconds

    def _take_path(self, message: PathMessage) -> None:
        self._planner_heard, self._path = time.monotonic(), None
        try:
            poses = [each.pose for each in message.poses]
            rows = [
                planar(matrix_of("the path", pose.position, pose.orientation)) for pose in poses
            ]
        except InputError as error:
            self.get_logger().error(f"plan refused: {error}")
        else:
            self._path = np.array(rows) if len(rows) > 1 else None
            self._frames.map_frame = frame_of(message.header) or self._frames.map_frame
        self._driver.follow(self._path)

    def _take_odometry(self, message: Odometry) -> None:
        self._odometry = message
        if not seconds(message.header.stamp):
            message.header.stamp = self.get_clock().now().to_msg()

    def _take_diagnostics(self, message: DiagnosticArray) -> None:
        planners = tuple(f"{self.get_namespace().rstrip('/')}/{name}:" for name in _PLANNERS)
        if any(status.name.startswith(planners) for status in message.status):
            self._planner_heard = time.monotonic()

    def _take_scan(self, message: LaserScan) -> None:
        if not self._timeouts.use_scan:
            return
        self._watchdog.scan_stamp = self._watchdog.scan_stamp or self._now()
        try:
            robot, body = self._locate()
            sensor = robot @ self._frames.lookup(body, frame_of(message.header) or body)[0]
            scan = scan_from(message, self._now(), sensor, robot)
        except InputError as error:
            self.get_logger().warning(f"scan refused: {error}", throttle_duration_sec=5)
            return
        self._driver.see(scan.hits(math.inf, 0.0), scan.robot)
        self._watchdog.scan_stamp = scan.stamp

    def _locate(self) -> tuple[Floats, str]:
        """The robot's newest pose and its frame's name. It tells the watchdog how new that is."""
        body, odometry = self._sources.robot_frame.lstrip("/"), self._odometry
        if self._sources.pose_source == "tf":
            pose, self._watchdog.pose_stamp = self._locator.by_tf(body)
        elif self._sources.pose_source == "odom" and odometry is not None:
            pose, self._watchdog.pose_stamp = self._locator.by_message("odom", odometry)
            body = odometry.child_frame_id.lstrip("/") or body
        else:
            raise InputError(f"no pose to drive by from pose_source {self._sources.pose_source}")
        return pose, body

    def _control(self) -> None:
        self._locator.notice_reset()
        command, why = self._decide()
        if why != self._said:
            self._said = why
            self.get_logger().info(f"stopped: {why}" if why else "driving")
        self._stops = self._stops + 1 if command == Command() else 0
        if self._stops <= _STOPS_SENT:
            self._send(command)

    def _decide(self) -> tuple[Command, str]:
        """The command, and the reason if that is to stand still."""
        driver, now, timeout = self._driver, self._now(), self._settings.planner_timeout
        if self._path is None:
            return driver.halt(), "there is no path"
        # The planner's heartbeat is on the wall clock, whatever the node's clock is.
        if 0 < timeout < time.monotonic() - self._planner_heard:
            return driver.halt(), f"the planner has been silent for {timeout:g} s"
        try:
            pose = planar(self._locate()[0])
        except InputError as error:
            return driver.halt(), str(error).split(": ")[0]
        if self._watchdog.stale_pose(now, self._timeouts):
            return driver.halt(), "the pose is stale"
        if self._watchdog.stale_scan(now, self._timeouts):
            return driver.halt(), "the scan is stale"
        command = driver.command(pose, 1 / self._settings.control_rate)
        if driver.obstructed:
            return command, "there is an obstacle just ahead"
        return command, "" if len(driver.upcoming()) else "the path has been driven"

    def _send(self, command: Command) -> None:
        twist = Twist()
        twist.linear.x, twist.angular.z = float(command.speed), float(command.turn_rate)
        stamped = TwistStamped(twist=twist)
        stamped.header.stamp = self.get_clock().now().to_msg()
        stamped.header.frame_id = self._sources.robot_frame
        self._cmd_vel.publish(stamped if self._settings.stamped_cmd_vel else twist)


def main(args: Sequence[str] | None = None) -> int:
    """Run until SIGINT or SIGTERM. Exit 2 if the parameters are bad."""
    return run("follower_node", FollowerNode, args)


if __name__ == "__main__":
    sys.exit(main())
