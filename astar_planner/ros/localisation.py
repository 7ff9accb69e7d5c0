"""Tells the navigator where the robot is, from TF, odometry or RViz's pose estimate."""

from collections import deque
from typing import Any

from builtin_interfaces.msg import Time as Stamp
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats
from astar_planner.ros.context import Context
from astar_planner.ros.frames import NoTransformError
from astar_planner.ros.geometry import between
from astar_planner.ros.locator import Locator
from astar_planner.ros.messages import seconds
from astar_planner.ros.waiting import Waiting

# A scan this much newer than the last odometry does not wait for the next.
_ODOMETRY_SLACK_S = 0.02


class Localisation:
    """Follows `pose_source`, which may change while the node runs."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._source = ""
        self._subscription: Any = None
        self._estimates = Waiting(context, "initialpose", self._take_estimate)
        self._history: deque[tuple[float, Floats]] = deque(maxlen=200)
        self._odometry_child = ""
        self.locator = Locator(context.frames, context.now)

    def configure(self) -> None:
        """Listen to the source that the settings name."""
        node, source = self._context.node, self._context.settings.pose_source
        if source == self._source:
            return
        if self._subscription is not None:
            node.destroy_subscription(self._subscription)
        self._source, self._subscription = source, None
        self._estimates.clear()
        self.forget()
        if source == "odom":
            newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
            callback = self._context.guarded("odom", self._take_odometry)
            self._subscription = node.create_subscription(Odometry, "odom", callback, newest)
        elif source == "initialpose":
            self._subscription = node.create_subscription(
                PoseWithCovarianceStamped, "initialpose", self._estimates.add, 5
            )

    def forget(self) -> None:
        """What is known of the pose no longer holds."""
        self._history.clear()
        self._odometry_child = ""
        self._context.navigator.lose_pose(f"no pose has been received from {self._source} yet")

    def poll(self) -> None:
        """Call this often."""
        self._estimates.retry()
        if self._source != "tf":
            return
        context = self._context
        try:
            pose, time = self.locator.by_tf(self._robot_frame)
        except InputError as error:
            context.navigator.lose_pose(f"the robot has no pose: {error}")
            return
        context.navigator.set_pose(context.pose_of(pose), time)

    def robot_at(self, stamp: Stamp) -> Floats:
        """Where the robot was. Raises NoTransformError if that is not known yet."""
        frames = self._context.frames
        if self._source == "tf":
            return frames.lookup(frames.map_frame, self._robot_frame, stamp)[0]
        if not self._history:
            raise NoTransformError(f"no pose has been received from {self._source} yet")
        wanted, (later_time, later) = seconds(stamp), self._history[-1]
        if self._source == "initialpose" or wanted == 0 or later_time == 0:
            return later
        if wanted > later_time + _ODOMETRY_SLACK_S:
            raise NoTransformError(f"the newest odometry is {wanted - later_time:.3g} s older")
        for time, pose in reversed(self._history):
            if time <= wanted:
                share = (wanted - time) / (later_time - time) if later_time > time else 0.0
                return between(pose, later, share)
            later_time, later = time, pose
        if later_time - wanted > _ODOMETRY_SLACK_S:
            raise InputError(f"it is {later_time - wanted:.3g} s older than any odometry kept")
        return later

    def sensor_at(self, frame: str, stamp: Stamp, robot: Floats) -> Floats:
        """Where a frame on the robot was, given `robot_at` the same stamp."""
        body = self._odometry_child or self._robot_frame
        return robot @ self._context.frames.lookup(body, frame or body, stamp)[0]

    @property
    def _robot_frame(self) -> str:
        return self._context.settings.robot_frame.lstrip("/")

    def _take_odometry(self, message: Odometry) -> None:
        self._odometry_child = message.child_frame_id.lstrip("/")
        self._take("odom", message, goes_stale=True)

    def _take_estimate(self, message: PoseWithCovarianceStamped) -> None:
        self._take("initialpose", message, goes_stale=False)
        self._context.worker.wake()

    def _take(self, name: str, message: Any, goes_stale: bool) -> None:
        try:
            pose, time = self.locator.by_message(name, message)
        except NoTransformError as error:
            self._context.navigator.lose_pose(f"the robot has no pose: {error}")
            raise
        self._history.append((seconds(message.header.stamp), pose))
        self._context.navigator.set_pose(self._context.pose_of(pose), time if goes_stale else None)
