"""Gets the map from a file or from a topic, and the patches to it."""

import time
from collections.abc import Callable
from typing import Any

from nav_msgs.msg import OccupancyGrid

from astar_planner.errors import InputError
from astar_planner.maps.loading import load_grid
from astar_planner.maps.occupancy import Cells
from astar_planner.navigation.map_order import MapOrder
from astar_planner.ros.base_node import LATCHED, BaseNode
from astar_planner.ros.messages import Info, cells_from, frame_of, grid_message, map_from

try:
    from map_msgs.msg import OccupancyGridUpdate
except ImportError:
    OccupancyGridUpdate = None

# Patches are not repeated, so none may be dropped in a burst.
_PATCH_DEPTH = 1000


class MapListener:
    """Subscribes to a map topic, whether it is latched or volatile, and to its patches.

    `take_map` and `take_patch` get the messages in the order in which DDS says they were sent, and
    may raise InputError.
    """

    def __init__(
        self,
        node: BaseNode,
        kind: type,
        topic: str,
        take_map: Callable[[Any], None],
        take_patch: Callable[[Any], None] | None = None,
    ) -> None:
        self._node = node
        self._diagnostics = node.diagnostics
        self._kind = kind
        self._topic = topic
        self._take_map = take_map
        self._take_patch = take_patch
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
            self._subscriptions = [
                self._node.subscribe_to_state(self._kind, self._topic, self._hear_map, latched)
                for latched in (True, False)
            ]

    def stop(self) -> None:
        """Stop listening for whole maps. Patches still apply, to a map that came from elsewhere."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())
        self._order = MapOrder()
        for name in (self._topic, "map_updates"):
            self._diagnostics.note_input(name, None)

    def _hear_map(self, message: Any, info: Info, latched: bool) -> None:
        order = self._order
        diagnostics = self._diagnostics
        sent = info["source_timestamp"]
        if not order.is_new_map(sent, latched):
            return
        if diagnostics.guard(self._topic, self._take_map, message):
            diagnostics.note_input("map_updates", None)
            for patch in order.patches_after(sent, time.monotonic()):
                self._apply(patch)

    def _hear_patch(self, patch: Any, info: Info) -> None:
        if self._order.is_new_patch(patch, info["source_timestamp"], time.monotonic()):
            self._apply(patch)

    def _apply(self, patch: Any) -> None:
        assert self._take_patch is not None
        self._diagnostics.guard("map_updates", self._take_patch, patch)


class MapInput:
    """A node's source of maps: `map_file` if it is set, or else the topic `map`.

    `take_map` gets each map with the name of its frame, and `update_map` gets each patch.
    """

    def __init__(
        self,
        node: BaseNode,
        take_map: Callable[[Any, str], None],
        update_map: Callable[[Cells, int, int], None],
    ) -> None:
        self._node = node
        self._accept = take_map
        self._update_map = update_map
        self._publisher: Any = None
        self.listener = MapListener(node, OccupancyGrid, "map", self._take_map, self._take_patch)

    def configure(self) -> None:
        """Load `map_file` afresh. If there is none, or it cannot be read, listen on `map`."""
        if self._publisher is not None:
            self._node.destroy_publisher(self._publisher)
            self._publisher = None
        self._node.diagnostics.guard("map_file", self.load, self._node.settings.map_file)
        if self._publisher is None:
            self.listener.start()
        else:
            self.listener.stop()

    def load(self, file: str) -> None:
        """Take a file, if one is named, and publish it on `map`. Raises InputError."""
        if file:
            node = self._node
            grid = load_grid(file, node.planning.max_memory)
            self._accept(grid, node.settings.map_frame.lstrip("/"))
            self._publisher = node.create_publisher(OccupancyGrid, "map", LATCHED)
            self._publisher.publish(grid_message(node.header(), grid.frame, grid.cells))

    def _frame_of(self, message: Any) -> str:
        return frame_of(message.header) or self._node.settings.map_frame.lstrip("/")

    def _take_map(self, message: OccupancyGrid) -> None:
        planning = self._node.planning
        grid = map_from(message, planning.max_memory, planning.map_is_costmap)
        self._accept(grid, self._frame_of(message))

    def _take_patch(self, message: Any) -> None:
        require_frame(frame_of(message.header), self._node.frames.map_frame)
        cells = cells_from("the update", message.data, message.width, message.height)
        self._update_map(cells, message.y, message.x)


def require_frame(frame: str, expected: str) -> None:
    """Raise InputError for a message that names another frame."""
    if frame not in ("", expected):
        raise InputError(f"its frame is '{frame}', not '{expected}'")
