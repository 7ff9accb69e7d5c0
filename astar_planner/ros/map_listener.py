"""Hears the maps on a topic, and the patches to them."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node

from astar_planner.errors import InputError
from astar_planner.maps.occupancy import Cells
from astar_planner.navigation.map_order import MapOrder
from astar_planner.ros.diagnostics import Diagnostics
from astar_planner.ros.messages import Info, cells_from, frame_of
from astar_planner.ros.outputs import LATCHED

try:
    from map_msgs.msg import OccupancyGridUpdate
except ImportError:
    OccupancyGridUpdate = None

# Patches are not repeated, so none may be dropped in a burst.
_PATCH_DEPTH = 1000


class MapListener:
    """It subscribes twice, since no one QoS both gets a latched map and hears a volatile one.

    `take_map` and `take_patch` get the messages in the order in which DDS says they were sent, and
    may raise InputError.
    """

    def __init__(
        self,
        node: Node,
        diagnostics: Diagnostics,
        kind: type,
        topic: str,
        take_map: Callable[[Any], None],
        take_patch: Callable[[Any], None] | None = None,
    ) -> None:
        self._node, self._diagnostics = node, diagnostics
        self._kind, self._topic = kind, topic
        self._take_map, self._take_patch = take_map, take_patch
        self._order = MapOrder()
        self._subscriptions: list[Any] = []
        if take_patch and OccupancyGridUpdate is None:
            node.get_logger().info("map_msgs is not installed, so map_updates is not read")
        elif take_patch:
            node.create_subscription(
                OccupancyGridUpdate, f"{topic}_updates", self._hear_patch, _PATCH_DEPTH
            )

    def start(self) -> None:
        """Listen for whole maps. After `stop`, that gets a latched one again."""
        if not self._subscriptions:
            self._subscriptions = [self._subscribe(latched) for latched in (True, False)]

    def stop(self) -> None:
        """The map comes from elsewhere. Patches still apply to it."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())
        self._order = MapOrder()
        for name in (self._topic, "map_updates"):
            self._diagnostics.note_input(name, None)

    def _subscribe(self, latched: bool) -> Any:
        # The latched subscriber would otherwise warn about every volatile publisher.
        return self._node.create_subscription(
            self._kind,
            self._topic,
            lambda message, info: self._hear_map(message, info["source_timestamp"], latched),
            LATCHED if latched else 1,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=not latched),
        )

    def _hear_map(self, message: Any, sent: int, latched: bool) -> None:
        order, diagnostics = self._order, self._diagnostics
        if order.is_new_map(sent, latched) and diagnostics.guard(
            self._topic, self._take_map, message
        ):
            diagnostics.note_input("map_updates", None)
            for patch in order.patches_after(sent, time.monotonic()):
                self._apply(patch)

    def _hear_patch(self, patch: Any, info: Info) -> None:
        if self._order.is_new_patch(patch, info["source_timestamp"], time.monotonic()):
            self._apply(patch)

    def _apply(self, patch: Any) -> None:
        assert self._take_patch is not None
        self._diagnostics.guard("map_updates", self._take_patch, patch)


def require_frame(message: Any, frame: str) -> None:
    """Raise InputError for a message that names another frame."""
    if frame_of(message.header) not in ("", frame):
        raise InputError(f"its frame is '{message.header.frame_id}', not '{frame}'")


def patch_from(message: Any, frame: str) -> tuple[Cells, int, int]:
    """An update's cells, row and column. Raises InputError."""
    require_frame(message, frame)
    cells = cells_from("the update", message.data, message.width, message.height)
    return cells, message.y, message.x
