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
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.ros.base_node import BaseNode
from astar_planner.ros.frames import NoTransformError
from astar_planner.ros.messages import frame_of, planar, points_from, scan_from
from astar_planner.sensing.scans import Cloud, GroundCloud, GroundScan
from astar_planner.sensing.sensors import MOST_SENSORS, Sensor, listed

# DDS can know of a publisher before it knows whose it is.
_UNNAMED = "_NODE_NAME_UNKNOWN_"
# How many messages of one sensor may wait for a transform.
_WAITING = {"scan": 100, "cloud": 10}

Placing = Callable[[str], Floats]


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
        self._topic, self._sensor = topic, sensor
        self._take = take
        self._refuse = refuse
        self._messages: deque[tuple[float, Any]] = deque(maxlen=room)

    def add(self, message: Any) -> None:
        """The subscription's callback."""
        self._messages.append((time.monotonic(), message))
        self.retry()

    def clear(self) -> None:
        """Drop what is waiting."""
        self._messages.clear()

    def retry(self) -> None:
        """Call this often."""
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
    """How many nodes publish on a topic. One that was restarted counts once."""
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
        self._node, self._usual, self._hear = node, usual, hear
        self._subscriptions: dict[Sensor, Any] = {}
        self._settings = NavigationSettings()

    def configure(self, settings: NavigationSettings) -> None:
        """Follow the settings."""
        self._settings, sensors = settings, listed(settings.sensors) or self._usual
        if list(sensors) == list(self._subscriptions):
            return
        while self._subscriptions:
            sensor, subscription = self._subscriptions.popitem()
            self._node.destroy_subscription(subscription)
        for number, sensor in enumerate(sensors):
            self._subscriptions[sensor] = self._subscribe(
                sensor, f" on {sensor.topic}" * bool(number)
            )

    def count(self) -> int:
        """How many sensors must be heard. One that was listed is there, even if it is silent."""
        least = bool(self._settings.sensors)
        return sum(max(count_sensors(self._node, it), least) for it in self._subscriptions.values())

    def cloud(
        self, sensor: Sensor, name: str, message: Any, robot: Floats, place: Placing
    ) -> Cloud:
        """`place` tells where on the map a frame of the robot's was."""
        node, frame = self._node, frame_of(message.header)
        is_on_map = frame == node.frames.map_frame
        placement = origin = np.eye(4) if is_on_map else place(frame)
        if sensor.frame:
            origin = place(sensor.frame.lstrip("/"))
        elif is_on_map or frame.rpartition("/")[2] == "odom":
            origin = robot
        source, body = (tuple(each[:3, 3].tolist()) for each in (origin, robot))
        points = points_from(message, placement)
        return Cloud(node.time_of(message.header), points, source, body, name, sensor.range)

    def on_ground(
        self, sensor: Sensor, name: str, message: Any, robot: Floats, place: Placing
    ) -> GroundScan:
        """The same for a robot on wheels, and a message of either type."""
        if sensor.type == "cloud":
            cloud = self.cloud(sensor, name, message, robot, place)
            return GroundCloud(cloud, planar(robot)[2], sensor.band, self._settings.scan_range)
        stamp, placement = self._node.time_of(message.header), place(frame_of(message.header))
        scan = scan_from(message, stamp, placement, robot, sensor.band)
        return replace(scan, frame=name, reach=sensor.range)

    def _subscribe(self, sensor: Sensor, suffix: str) -> Any:
        def hear(message: Any) -> None:
            if self._settings.use_scan:
                self._hear(sensor, frame_of(message.header) + suffix, message)

        kind = PointCloud2 if sensor.type == "cloud" else LaserScan
        return self._node.create_subscription(kind, sensor.topic, hear, qos_profile_sensor_data)


class Sensors:
    """Each sensor's messages wait for their transforms apart, so that none pushes out another's."""

    def __init__(
        self,
        node: BaseNode,
        navigator: Navigator,
        usual: Sequence[Sensor],
        take: Callable[[Sensor, str, Any], None],
    ) -> None:
        self._node, self._navigator, self._take = node, navigator, take
        self._waiting: dict[tuple[Sensor, str], TfMessageFilter] = {}
        self.topics = SensorTopics(node, usual, self._hear)

    def poll(self) -> None:
        """Call this often."""
        self._navigator.expect_sensors(self.topics.count())
        for waiting in self._waiting.values():
            waiting.retry()

    def clear(self) -> None:
        """Drop what is waiting."""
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
            take, room = partial(self._take, sensor, name), _WAITING[sensor.type]
            self._waiting[sensor, name] = TfMessageFilter(
                self._node, sensor.topic, take, room=room, sensor=frame_of(message.header)
            )
        self._waiting[sensor, name].add(message)
