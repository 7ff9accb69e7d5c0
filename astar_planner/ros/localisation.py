"""Finds where the robot is, from TF, odometry or RViz's pose estimate."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time as Stamp
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats
from astar_planner.motion.poses import TimedPose
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.pose_sources import SourceChoice, odometry_topics
from astar_planner.ros.base_node import BaseNode
from astar_planner.ros.diagnostics import NotYetError
from astar_planner.ros.estimation import Estimation
from astar_planner.ros.frames import NoTransformError, TooEarlyError
from astar_planner.ros.messages import between, frame_of, matrix_of, planar, pose_of, seconds
from astar_planner.ros.sensors import TfMessageFilter
from astar_planner.settings import AUTO

NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)

# A scan this much newer than the last odometry does not wait for the next.
_ODOMETRY_SLACK_S = 0.02
# A scan that is older than the first pose by more than this is on another clock.
_EARLY_S = 5.0


class Locator:
    """Looks up a robot's pose on the map, as a 4 x 4 matrix with its time in seconds.

    A lookup raises InputError, with the cause, if it has no answer.
    """

    def __init__(self, node: BaseNode) -> None:
        self._frames = node.frames
        self._now = node.now
        self._resets = 0
        self._stamp = 0.0
        self._time = 0.0
        self._tf_moves = False

    def notice_reset(self) -> bool:
        """Tell whether the clock has jumped back since the last call. Call this often."""
        before = self._resets
        self._resets = self._frames.count_resets()
        if self._resets != before:
            self._stamp = 0.0
            self._tf_moves = False
        return self._resets != before

    def has_tf(self, robot_frame: str) -> bool:
        """Tell whether TF has a pose for the robot, however old."""
        try:
            return bool(self._frames.lookup(self._frames.map_frame, robot_frame))
        except NoTransformError:
            return False

    def by_tf(self, robot_frame: str) -> tuple[Floats, float]:
        """Return the latest pose in TF, and its time.

        A static transform is always fresh, unless it replaces one that moved.
        """
        pose, stamp = self._frames.lookup(self._frames.map_frame, robot_frame)
        if stamp != 0:
            self._tf_moves = True
        elif self._tf_moves:
            return pose, self._time
        return pose, self._time_of(stamp)

    @property
    def is_tf_fixed(self) -> bool:
        """Whether the last pose from `by_tf` was a static transform."""
        return self._stamp == 0

    def odometry_by_tf(self, robot_frame: str) -> TimedPose | None:
        """Return the robot's latest pose in the frame that the localiser moves, if there is one."""
        odom_frame = self._frames.child_of_map_above(robot_frame)
        try:
            pose, stamp = self._frames.lookup(odom_frame or robot_frame, robot_frame)
        except InputError:
            return None
        if stamp == 0:
            return None
        return TimedPose(
            self._time if stamp == self._stamp else min(stamp, self._now()), planar(pose)
        )

    def odometry_in(self, message: Any, time: float) -> TimedPose | None:
        """Return the pose in an Odometry that `by_message` took, unless it is on the map itself."""
        if frame_of(message.header) in ("", self._frames.map_frame):
            return None
        pose = message.pose.pose
        matrix = matrix_of("the odometry", pose.position, pose.orientation)
        return TimedPose(seconds(message.header.stamp) or time, planar(matrix))

    def by_message(self, name: str, message: Any) -> tuple[Floats, float]:
        """Return the pose in an Odometry or a PoseWithCovarianceStamped, and its time.

        Errors refer to the message as `name`.
        """
        pose, localised = self._frames.on_map(name, message.header, message.pose.pose)
        # Odometry goes on after the localisation has died, but is then no better than that.
        return pose, min(self._time_of(seconds(message.header.stamp)), localised or math.inf)

    def _time_of(self, stamp: float) -> float:
        """Return a stamp's time: now for 0, and when it was first seen for one in the future."""
        if stamp != self._stamp or stamp == 0:
            self._stamp = stamp
            self._time = min(stamp or math.inf, self._now())
        return self._time


class Localisation:
    """Gives a navigator the robot's pose from `pose_source`, which may change at run time."""

    def __init__(self, node: BaseNode, navigator: Navigator, wake: Callable[[], None]) -> None:
        self._node = node
        self._navigator = navigator
        self._wake = wake
        self._source = ""
        self._subscriptions: list[Any] = []
        self.is_by_tf = False
        """Whether the pose comes from TF."""
        self._odometry = SourceChoice()
        self._estimates = TfMessageFilter(node, "initialpose", self._take_estimate)
        self._history: deque[tuple[float, Floats]] = deque(maxlen=200)
        self._odometry_child = ""
        self._first_time: float | None = None
        """The time of the first pose since the robot last had none."""
        self.locator = Locator(node)
        self.estimation = Estimation(node)
        """It refines the pose of a robot on wheels."""

    @property
    def odometry_topic(self) -> str | None:
        """The topic from which the pose comes, if it comes from odometry."""
        return None if self.is_by_tf else self._odometry.chosen

    def configure(self) -> None:
        """Listen to the source that the settings name."""
        node = self._node
        source = self._node.settings.pose_source
        if source == self._source:
            return
        while self._subscriptions:
            node.destroy_subscription(self._subscriptions.pop())
        self._source = source
        self.is_by_tf = source == "tf"
        self._estimates.clear()
        self.forget()
        listen = node.create_subscription
        for topic in self._topics:
            hear = partial(self._hear_odometry, topic)
            self._subscriptions.append(listen(Odometry, topic, hear, NEWEST))
        if source == "initialpose":
            kind = PoseWithCovarianceStamped
            self._subscriptions.append(listen(kind, "initialpose", self._estimates.add, 5))

    def forget(self) -> None:
        """Drop all that is known of the robot's pose."""
        self._history.clear()
        self.estimation.reset()
        self._odometry = SourceChoice(self._topics)
        self._odometry_child = ""
        self._lose_pose(self._nothing_yet)

    def notice_reset(self) -> bool:
        """Tell whether the clock has jumped back, and if so drop the poses. Call this often."""
        was_reset = self.locator.notice_reset()
        if was_reset and self._source != "initialpose":
            self.forget()
        return was_reset

    def poll(self) -> None:
        """Retry a waiting pose estimate, and read TF if it is the source. Call this often."""
        self._estimates.retry()
        if self._source == AUTO and not self.is_by_tf and self.locator.has_tf(self._robot_frame):
            self.is_by_tf = True
            self._odometry_child = ""
        if not self.is_by_tf:
            return
        try:
            pose, time = self.locator.by_tf(self._robot_frame)
        except InputError as error:
            self._lose_pose(f"the robot has no pose: {error}")
            return
        moved_at = None if self.locator.is_tf_fixed else time
        self._set_pose(pose, time, moved_at, self.locator.odometry_by_tf(self._robot_frame))

    def robot_at(self, stamp: Stamp) -> Floats:
        """Return the robot's pose at a stamp. Raises NoTransformError if it is not known yet."""
        try:
            robot = self._robot_at(stamp)
        except InputError as error:
            first = self._first_time
            if first is None or 0 <= first - seconds(stamp) <= _EARLY_S:
                raise TooEarlyError(f"it came before the robot's pose: {error}") from error
            raise
        # TF may have moved on since the last tick, and the estimate must reach as far as the stamp.
        self.poll()
        return self.estimation.corrected(robot, seconds(stamp) or self._node.now())

    def sensor_at(self, frame: str, stamp: Stamp, robot: Floats) -> Floats:
        """Return the pose on the map of a frame on the robot, given `robot_at` the same stamp."""
        body = self._odometry_child or self._robot_frame
        return robot @ self._node.frames.lookup(body, frame or body, stamp)[0]

    @property
    def _topics(self) -> tuple[str, ...]:
        return odometry_topics(self._source, flies=self._navigator.world.axes == 3)

    @property
    def _nothing_yet(self) -> str:
        sources = ", ".join(("TF", *self._topics)) if self._source == AUTO else self._source
        return f"no pose has been received from {sources} yet"

    @property
    def _robot_frame(self) -> str:
        return self._node.settings.robot_frame.lstrip("/")

    def _robot_at(self, stamp: Stamp) -> Floats:
        frames = self._node.frames
        if self.is_by_tf:
            return frames.lookup(frames.map_frame, self._robot_frame, stamp)[0]
        if not self._history:
            raise NoTransformError(self._nothing_yet)
        wanted = seconds(stamp)
        later_time, later = self._history[-1]
        if self._source == "initialpose" or wanted == 0 or later_time == 0:
            return later
        if wanted > later_time + _ODOMETRY_SLACK_S:
            raise NoTransformError(f"the newest odometry is {wanted - later_time:.3g} s older")
        for time, pose in reversed(self._history):
            if time <= wanted:
                share = (wanted - time) / (later_time - time) if later_time > time else 0.0
                return between(pose, later, share)
            later_time = time
            later = pose
        if later_time - wanted > _ODOMETRY_SLACK_S:
            raise InputError(f"it is {later_time - wanted:.3g} s older than any odometry kept")
        return later

    def _hear_odometry(self, topic: str, message: Odometry) -> None:
        if not self.is_by_tf and self._odometry.is_wanted(topic):
            self._node.diagnostics.guard(topic, self._take_odometry, topic, message)

    def _take_odometry(self, topic: str, message: Odometry) -> None:
        try:
            pose, time = self.locator.by_message(topic, message)
        except NoTransformError as error:
            if not self._odometry.is_in_charge(topic):
                return
            self._lose_pose(f"the robot has no pose: {error}")
            raise NotYetError(str(error)) from error
        if topic != self._odometry.chosen:
            self._odometry.chosen = topic
            self._history.clear()
            self._node.get_logger().info(f"the robot's pose comes from {topic}")
        self._odometry_child = message.child_frame_id.lstrip("/")
        self._history.append((seconds(message.header.stamp), pose))
        moved_at = self._node.time_of(message.header)
        self._set_pose(pose, time, moved_at, self.locator.odometry_in(message, moved_at))

    def _take_estimate(self, message: PoseWithCovarianceStamped) -> None:
        try:
            pose, time = self.locator.by_message("initialpose", message)
        except NoTransformError as error:
            self._lose_pose(f"the robot has no pose: {error}")
            raise
        self._history.append((seconds(message.header.stamp), pose))
        self._first_time = self._first_time or time
        self._set_pose(pose, None, None, None)
        self._wake()

    def _set_pose(
        self, pose: Floats, time: float | None, moved_at: float | None, odometry: TimedPose | None
    ) -> None:
        """Pass on a pose that is fresh as of `time`. Without one, it never goes stale.

        `moved_at` is when the robot was there, or None if the pose does not move by itself.
        """
        self._first_time = self._first_time or time
        if self._navigator.world.axes == 3:
            self._navigator.set_pose(pose_of(pose, 3), time)
        else:
            estimate = self.estimation.track(pose, moved_at, odometry)
            self._navigator.set_pose(estimate, time, self.estimation.lost)

    def _lose_pose(self, why: str) -> None:
        self._first_time = None
        self._navigator.lose_pose(why)
