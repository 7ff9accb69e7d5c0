"""Sends commands on `cmd_vel`, in the type that the base takes."""

from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node

from astar_planner.control.command import Command
from astar_planner.control.watchdog import StopReason

_KINDS = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
# `ros2 topic` and `ros2 bag` subscribe in whichever type they find.
_ONLOOKERS = ("_", "rosbag2")
# After this many stops in a row it goes quiet, so that a joystick can have the base.
_STOPS_SENT = 10


class BaseOutput:
    """The publisher on `cmd_vel`.

    It begins with stops, since a base may still be obeying a follower that was killed.
    """

    def __init__(self, node: Node) -> None:
        self.frame = ""
        self.stamped: bool | None = None
        """Whether to send TwistStamped. With None, the subscriber's type decides."""
        self._node = node
        self._topic = node.resolve_topic_name("cmd_vel")
        self._publisher: Any = None
        self._offered: set[type] = set()
        self._stops = 0
        self._listeners = 0

    @property
    def unheard(self) -> StopReason | None:
        """The reason why commands cannot reach the base, or None if they can."""
        if self._offered and self._publisher.msg_type not in self._offered:
            (kind,) = self._offered
            return StopReason(
                "no_base", f"the base takes {kind.__name__} on cmd_vel; set stamped_cmd_vel to auto"
            )
        if self._publisher.get_subscription_count() == 0:
            return StopReason("no_base", "nothing subscribes to cmd_vel")
        return None

    def poll(self) -> None:
        """Match the publisher to the base. Call this often, and after changing `stamped`."""
        node = self._node
        kind = self._publisher.msg_type if self._publisher else Twist
        self._offered = {
            _KINDS[end.topic_type]
            for end in node.get_subscriptions_info_by_topic(self._topic)
            if end.topic_type in _KINDS and not end.node_name.startswith(_ONLOOKERS)
        }
        if self.stamped is not None:
            kind = TwistStamped if self.stamped else Twist
        elif len(self._offered) == 1:
            (kind,) = self._offered
        if self._publisher is None or kind is not self._publisher.msg_type:
            if self._publisher is not None:
                self.send(Command())
                node.destroy_publisher(self._publisher)
            self._publisher = node.create_publisher(kind, "cmd_vel", 1)
            self._listeners = 0
        if self._publisher.get_subscription_count() and not self._listeners:
            self._stops = 0
        self._listeners = self._publisher.get_subscription_count()

    def send(self, command: Command) -> None:
        """Publish a command. A stop is repeated only a few times."""
        self._stops = self._stops + 1 if command == Command() else 0
        if self._stops <= _STOPS_SENT:
            twist = Twist()
            twist.linear.x = float(command.forward)
            twist.linear.y = float(command.sideways)
            twist.angular.z = float(command.turn_rate)
            message = twist
            if self._publisher.msg_type is TwistStamped:
                message = TwistStamped(twist=twist)
                message.header.stamp = self._node.get_clock().now().to_msg()
                message.header.frame_id = self.frame
            self._publisher.publish(message)
