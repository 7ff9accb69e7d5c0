"""Holds messages until their transforms arrive, and hears the robot's sensors."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan, PointCloud2

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats
from astar_planner.navigation.navigator import Navigator
from astar_planner.ros.base_node import BaseNode
from astar_planner.ros.frames import NoTransformError
from astar_planner.ros.messages import frame_of, planar, points_from, scan_from
from astar_planner.sensing.scans import Cloud, GroundCloud, GroundScan
from astar_planner.sensing.sensors import MOST_SENSORS, Sensor, listed
from astar_planner.sensing.settings import SensingSettings

# DDS can know of a publisher before it knows whose it is.
_UNNAMED = "_NODE_NAME_UNKNOWN_"
# How many messages of one sensor may wait for a transform.
_WAITING = {"scan": 100, "cloud": 10}

Placing = Callable[[str], Floats]
"""Takes the name of a frame on the robot, and returns its pose on the map as a 4 x 4 matrix."""


class TfMessageFilter:
    """Hands each message to `take` until that stops raising NoTransformError, or time is up.

    Beyond `room` messages, newer ones push out older ones.
    """

    def __init__(
        self,
        node: BaseNode,
        topic: str,
        take: Callable[[Any], None],
        refuse: Callable[[InputError], None] | None = None,
        room: int = 1,
        sensor: str = "",
    ) -> None:
        self._node = node
        self._topic = topic
        self._sensor = sensor
        self._take = take
        self._refuse = refuse
        self._messages: deque[tuple[float, Any]] = deque(maxlen=room)

    def add(self, message: Any) -> None:
        """Queue a message and try it at once. This is the subscription's callback."""
        self._messages.append((time.monotonic(), message))
        self.retry()

    def clear(self) -> None:
        """Drop the messages that are waiting for a transform."""
        self._messages.clear()

    def retry(self) -> None:
        """Hand each waiting message to `take` again. Call this often."""
        waiting = list(self._messages)
        self._messages.clear()
        for arrived, message in waiting:
            try:
                self._take(message)
            except InputError as error:
                patient = time.monotonic() - arrived < self._node.settings.transform_timeout
                if patient and isinstance(error, NoTransformError):
                    self._messages.append((arrived, message))
                    continue
                self._node.diagnostics.note_input(self._topic, error, self._sensor)
                if self._refuse:
                    self._refuse(error)
            else:
                # What came before it is out of date, and may be waiting for what will never come.
                self._messages.clear()
                self._node.diagnostics.note_input(self._topic, None, self._sensor)


def count_sensors(node: Node, subscription: Any) -> int:
    """Return how many nodes publish on a subscription's topic. A restarted one counts once."""
    count = node.count_publishers(subscription.topic_name)
    if count < 2:
        return count
    ends = node.get_publishers_info_by_topic(subscription.topic_name)
    names = {(end.node_namespace, end.node_name) for end in ends if end.node_name != _UNNAMED}
    return max(len(names), 1)


class SensorTopics:
    """Listens to the topics that `sensors` lists, or else to the `usual` ones.

    `hear` gets each message with its entry, and the name of the sensor that sent it.
    """

    def __init__(
        self, node: BaseNode, usual: Sequence[Sensor], hear: Callable[[Sensor, str, Any], None]
    ) -> None:
        self._node = node
        self._usual = usual
        self._hear = hear
        self._subscriptions: dict[Sensor, Any] = {}
        self._settings = SensingSettings()

    def configure(self, settings: SensingSettings) -> None:
        """Subscribe to the sensors that the settings list, if they have changed."""
        self._settings = settings
        sensors = listed(settings.sensors) or self._usual
        if list(sensors) == list(self._subscriptions):
            return
        while self._subscriptions:
            sensor, subscription = self._subscriptions.popitem()
            self._node.destroy_subscription(subscription)
        for number, sensor in enumerate(sensors):
            # Sensors on different topics may share a frame, so later ones' names have the topic.
            suffix = f" on {sensor.topic}" if number > 0 else ""
            self._subscriptions[sensor] = self._subscribe(sensor, suffix)

    def count(self) -> int:
        """Return how many sensors must be heard. A listed one counts even if it is silent."""
        least = 1 if self._settings.sensors else 0
        counts = (count_sensors(self._node, each) for each in self._subscriptions.values())
        return sum(max(count, least) for count in counts)

    def cloud(
        self, sensor: Sensor, name: str, message: Any, robot: Floats, place: Placing
    ) -> Cloud:
        """Convert a PointCloud2 to a cloud in the map's frame. `robot` is the robot's pose."""
        node = self._node
        frame = frame_of(message.header)
        is_on_map = frame == node.frames.map_frame
        placement = np.eye(4) if is_on_map else place(frame)
        origin = placement
        if sensor.frame:
            origin = place(sensor.frame.lstrip("/"))
        elif is_on_map or frame.rpartition("/")[2] == "odom":
            origin = robot
        source, body = (tuple(each[:3, 3].tolist()) for each in (origin, robot))
        points = points_from(message, placement)
        stamp = node.time_of(message.header)
        return Cloud(stamp, points, source, body, name, sensor.range, robot[:3, :3])

    def on_ground(
        self, sensor: Sensor, name: str, message: Any, robot: Floats, place: Placing
    ) -> GroundScan:
        """Convert a LaserScan or a PointCloud2 to a scan for a robot on wheels."""
        if sensor.type == "cloud":
            cloud = self.cloud(sensor, name, message, robot, place)
            up = tuple(robot[:3, 2].tolist())
            return GroundCloud(cloud, planar(robot)[2], sensor.band, self._settings.scan_range, up)
        stamp = self._node.time_of(message.header)
        placement = place(frame_of(message.header))
        scan = scan_from(message, stamp, placement, robot, sensor.band)
        return replace(scan, frame=name, reach=sensor.range)

    def _subscribe(self, sensor: Sensor, suffix: str) -> Any:
        def hear(message: Any) -> None:
            if self._settings.use_scan:
                self._hear(sensor, frame_of(message.header) + suffix, message)

        kind = PointCloud2 if sensor.type == "cloud" else LaserScan
        return self._node.create_subscription(kind, sensor.topic, hear, qos_profile_sensor_data)


class Sensors:
    """Holds sensor messages until their transforms arrive, and then hands them to `take`.

    Each sensor has its own queue, so that none pushes out another's messages.
    """

    def __init__(
        self,
        node: BaseNode,
        navigator: Navigator,
        usual: Sequence[Sensor],
        take: Callable[[Sensor, str, Any], None],
    ) -> None:
        self._node = node
        self._navigator = navigator
        self._take = take
        self._waiting: dict[tuple[Sensor, str], TfMessageFilter] = {}
        self.topics = SensorTopics(node, usual, self._hear)

    def poll(self) -> None:
        """Count the sensors, and retry the messages that are waiting. Call this often."""
        self._navigator.expect_sensors(self.topics.count())
        for waiting in self._waiting.values():
            waiting.retry()

    def clear(self) -> None:
        """Drop the messages that are waiting for a transform."""
        self._waiting.clear()

    def _hear(self, sensor: Sensor, name: str, message: Any) -> None:
        try:
            self._navigator.hear_scan(name, self._node.now())
        except InputError as error:
            self._node.diagnostics.note_input(sensor.topic, error)
            return
        if (sensor, name) not in self._waiting:
            if len(self._waiting) >= MOST_SENSORS:
                self.clear()
            take = partial(self._take, sensor, name)
            room = _WAITING[sensor.type]
            self._waiting[sensor, name] = TfMessageFilter(
                self._node, sensor.topic, take, room=room, sensor=frame_of(message.header)
            )
        self._waiting[sensor, name].add(message)
