"""The flight node's link to an autopilot: its odometry in, and setpoints out."""

from collections import deque
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist, Vector3
from nav_msgs.msg import Odometry

from astar_planner.control.freshness import PoseReading
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.navigation.autopilot import Fix, Setpoint, alignment
from astar_planner.navigation.pose_sources import MAVROS_ODOMETRY, ODOMETRY
from astar_planner.ros.frames import NoTransformError
from astar_planner.ros.localisation import NEWEST
from astar_planner.ros.messages import frame_of, matrix_of, pose_message, pose_of
from astar_planner.ros.navigator_node import NavigatorNode
from astar_planner.ros.outputs import TrajectoryTopic

# Enough to reach back to the newest pose of a localisation that lags by a second or two.
_REPORTS_KEPT = 200
# MAVROS makes a point's time_from_start the period of a timer, which sends the point, and which
# each new message restarts. With 0 that timer spins, and with a setpoint's period it never fires.
_MAVROS_DELAY_S = 0.01


class _Report(NamedTuple):
    """An odometry message, and its pose in its own frame."""

    message: Odometry
    pose: Floats


class AutopilotFrame:
    """Finds the frame in which the autopilot flies, and where that frame is on the map.

    It is the frame of the autopilot's odometry: MAVROS's if that is published, and else `odom`.
    """

    def __init__(self, node: NavigatorNode) -> None:
        self.named_frame = ""
        """The value of the setting `setpoint_frame`."""
        self._node = node
        self._reports: dict[str, deque[_Report]] = {}
        self._readings: dict[str, PoseReading] = {}
        self._full_names: dict[str, str] = {}
        for topic in (MAVROS_ODOMETRY, ODOMETRY):
            self._reports[topic] = deque(maxlen=_REPORTS_KEPT)
            listener = node.create_subscription(Odometry, topic, partial(self._hear, topic), NEWEST)
            self._full_names[topic] = listener.topic_name

    def fix(self, drone: Pose) -> Fix:
        """Return the fix for a drone whose pose on the map is fresh.

        Raises InputError, with the cause, if the autopilot's frame is not known.
        """
        topic = self._odometry_topic()
        return self._by_odometry(topic) if topic else self._by_name(drone)

    def _hear(self, topic: str, message: Odometry) -> None:
        # A pose that is no number is as good as none, and the reports then go stale.
        with suppress(InputError):
            pose = matrix_of(topic, message.pose.pose.position, message.pose.pose.orientation)
            self._reports[topic].append(_Report(message, pose))
            time = self._node.time_of(message.header)
            place = pose_of(pose, 3)
            self._readings.setdefault(topic, PoseReading(time, place)).move(time, place)

    def _frame_of(self, report: _Report) -> str:
        return frame_of(report.message.header) or self._node.frames.map_frame

    def _odometry_topic(self) -> str | None:
        """Return the autopilot's odometry topic, or None. Raises InputError if it is silent."""
        for topic, reports in self._reports.items():
            if topic == ODOMETRY and self._node.settings.pose_source == "initialpose":
                continue
            if reports and self.named_frame in ("", self._frame_of(reports[-1])):
                return topic
            if not self.named_frame and self._node.count_publishers(self._full_names[topic]):
                raise NoTransformError(f"the autopilot has given no pose on {topic} yet")
        return None

    def _by_odometry(self, topic: str) -> Fix:
        """Return the fix that the autopilot's odometry on a topic gives."""
        newest = self._reports[topic][-1]
        if topic == self._node.localisation.odometry_topic:
            from_map = newest.pose @ np.linalg.inv(self._on_map(newest))
        else:
            report, located = self._newest_located(topic)
            reported = self._on_map(report)
            correction = alignment(pose_of(located, 3), pose_of(reported, 3))
            from_map = report.pose @ np.linalg.inv(reported) @ correction
        drone = pose_of(np.linalg.inv(from_map) @ newest.pose, 3)
        return Fix(drone, self._frame_of(newest), from_map)

    def _on_map(self, report: _Report) -> Floats:
        header = report.message.header
        pose = report.message.pose.pose
        return self._node.frames.on_map("the autopilot's pose", header, pose)[0]

    def _newest_located(self, topic: str) -> tuple[_Report, Floats]:
        """Return the newest report for whose stamp the localisation has a pose, and that pose."""
        timeout = self._node.navigator.settings.pose_timeout
        missed = self._readings[topic].missed(self._node.now(), timeout)
        if missed:
            raise InputError(f"the autopilot has given no pose on {topic} for over {missed:.3g} s")
        problem = None
        for report in reversed(self._reports[topic]):
            try:
                return report, self._node.localisation.robot_at(report.message.header.stamp)
            except InputError as error:
                problem = problem or error
        raise NoTransformError(f"the drone has no pose at the stamps of {topic}: {problem}")

    def _by_name(self, drone: Pose) -> Fix:
        """Return the fix that TF gives, for an autopilot that publishes no odometry."""
        frames = self._node.frames
        frame = self.named_frame or self._only_frame()
        from_map = frames.lookup(frame, frames.map_frame)[0]
        if self._node.localisation.is_by_tf:
            # The pose on the map may be from before the newest correction.
            local = frames.lookup(frame, self._node.settings.robot_frame.lstrip("/"))[0]
            drone = pose_of(np.linalg.inv(from_map) @ local, 3)
        return Fix(drone, frame, from_map)

    def _only_frame(self) -> str:
        """Return the map's frame. Raises InputError if the autopilot may fly in another."""
        frames = self._node.frames
        parent = frames.parent_of(self._node.settings.robot_frame.lstrip("/"))
        if self._node.localisation.is_by_tf and parent:
            offset = frames.lookup(frames.map_frame, parent)[0]
            if not np.allclose(offset, np.eye(4)):
                raise InputError(
                    f"the autopilot may fly in frame '{frames.map_frame}' or in '{parent}'; remap "
                    f"{MAVROS_ODOMETRY} to its odometry, or set setpoint_frame"
                )
        return frames.map_frame


class SetpointTopics:
    """Publishes each setpoint as a pose, as a motion that MAVROS reads, and as a velocity."""

    def __init__(self, node: NavigatorNode) -> None:
        self._node = node
        self._poses = node.create_publisher(PoseStamped, "setpoint", 1)
        self._motions = TrajectoryTopic(node, "setpoint_trajectory", 1)
        self._twists = node.create_publisher(Twist, "setpoint_velocity", 1)

    def send(self, setpoint: Setpoint | None) -> None:
        """Publish a setpoint, or nothing for None."""
        if setpoint is None:
            return
        header = self._node.header()
        header.frame_id = setpoint.frame
        motion = setpoint.motion
        # MAVROS converts all else from ENU to NED, but passes the yaw rate on as it is.
        velocity = motion.velocity * (1, 1, 1, -1)
        self._motions.send(header, motion._replace(velocity=velocity), _MAVROS_DELAY_S)
        x, y, z, yaw = motion.pose.tolist()
        message = PoseStamped(header=header, pose=pose_message(x, y, yaw))
        message.pose.position.z = z
        self._poses.publish(message)
        forward, left, up, yaw_rate = setpoint.twist.tolist()
        linear = Vector3(x=forward, y=left, z=up)
        self._twists.publish(Twist(linear=linear, angular=Vector3(z=yaw_rate)))
