"""Gives a fleet its map, from a file or from `map`, and the patches from `map_updates`."""

from collections import deque
from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node

from astar_planner.errors import InputError
from astar_planner.fleet.dispatcher import Dispatcher
from astar_planner.fleet.settings import FleetNodeSettings
from astar_planner.maps.loading import load_grid
from astar_planner.ros.fleet_outputs import FleetOutputs
from astar_planner.ros.map_input import Info
from astar_planner.ros.messages import cells_from, frame_of, grid_message, map_from
from astar_planner.ros.outputs import LATCHED

try:
    from map_msgs.msg import OccupancyGridUpdate
except ImportError:
    OccupancyGridUpdate = None

_PATCH_DEPTH = 1000
_PATCHES_KEPT = 32


class FleetMap:
    """Maps and patches take effect in the order in which they were sent, not heard.

    Raises InputError for a bad `map_file`.
    """

    def __init__(
        self, node: Node, fixed: FleetNodeSettings, dispatcher: Dispatcher, outputs: FleetOutputs
    ) -> None:
        self._dispatcher, self._outputs = dispatcher, outputs
        self._frame = outputs.header().frame_id
        self._map_sent = 0
        self._patches: deque[tuple[int, Any]] = deque(maxlen=_PATCHES_KEPT)
        if OccupancyGridUpdate is None:
            node.get_logger().info("map_updates is not read, since map_msgs is not installed")
        else:
            node.create_subscription(
                OccupancyGridUpdate, "map_updates", self._hear_patch, _PATCH_DEPTH
            )
        if fixed.map_file:
            grid = load_grid(fixed.map_file, dispatcher.settings.max_memory)
            dispatcher.set_map(grid)
            message = grid_message(outputs.header(), grid.frame, grid.cells)
            node.create_publisher(OccupancyGrid, "map", LATCHED).publish(message)
            return
        # No one QoS both gets a latched map and hears a volatile one.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        node.create_subscription(
            OccupancyGrid, "map", self._hear_map, LATCHED, event_callbacks=quiet
        )
        node.create_subscription(OccupancyGrid, "map", self._hear_map, 1)

    def _hear_map(self, message: OccupancyGrid, info: Info) -> None:
        sent = info["source_timestamp"]
        if 0 < sent <= self._map_sent or not self._outputs.guard("map", self._take_map, message):
            return
        self._map_sent = sent
        for patch in [patch for patch_sent, patch in self._patches if patch_sent > sent]:
            self._outputs.guard("map_updates", self._take_patch, patch)

    def _hear_patch(self, patch: Any, info: Info) -> None:
        if info["source_timestamp"] >= self._map_sent:
            self._patches.append((info["source_timestamp"], patch))
            self._outputs.guard("map_updates", self._take_patch, patch)

    def _take_map(self, message: OccupancyGrid) -> None:
        self._require_frame(message.header)
        settings = self._dispatcher.settings
        self._dispatcher.set_map(map_from(message, settings.max_memory, settings.map_is_costmap))

    def _take_patch(self, patch: Any) -> None:
        self._require_frame(patch.header)
        cells = cells_from("the update", patch.data, patch.width, patch.height)
        self._dispatcher.update_map(cells, patch.y, patch.x)

    def _require_frame(self, header: Any) -> None:
        if frame_of(header) not in ("", self._frame):
            raise InputError(f"its frame is '{header.frame_id}', and map_frame is '{self._frame}'")
