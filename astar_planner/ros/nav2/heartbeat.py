"""Our half of the bond, by which Nav2's lifecycle manager knows that the server is alive."""

import uuid
from typing import Any

from bond.msg import Status
from rclpy.node import Node

from astar_planner.ros.running import every

_TIMEOUT_S = 4.0


class Heartbeat:
    """It only speaks: like Nav2's own servers, this one carries on if the manager dies."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(Status, "bond", 5)
        self._status = Status(id=node.get_name(), heartbeat_timeout=_TIMEOUT_S)
        self._timer: Any = None

    def start(self, period: float) -> None:
        """Offer a new bond, unless the period is 0."""
        if period:
            self._status.instance_id, self._status.heartbeat_period = str(uuid.uuid4()), period
            self._timer = every(self._node, period, lambda: self._send(active=True))
            self._send(active=True)

    def stop(self) -> None:
        """Break the bond, if there is one."""
        if self._timer is not None:
            self._node.destroy_timer(self._timer)
            self._timer = None
            self._send(active=False)

    def _send(self, active: bool) -> None:
        self._status.header.stamp = self._node.get_clock().now().to_msg()
        self._status.active = active
        self._publisher.publish(self._status)
