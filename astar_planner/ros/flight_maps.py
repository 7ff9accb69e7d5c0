"""Gets the flight node's map from a file, from `octomap_binary` or from `map`."""

from typing import Any

import numpy as np
from rclpy.event_handler import SubscriptionEventCallbacks

from astar_planner.maps.loading import is_voxel_file, load_map
from astar_planner.maps.octomap import parse_octree, voxels_of
from astar_planner.maps.voxels import VoxelMap
from astar_planner.navigation.flight_world import FlightWorld
from astar_planner.planner import Pose
from astar_planner.ros.context import Context
from astar_planner.ros.map_input import Info, MapInput
from astar_planner.ros.messages import frame_of
from astar_planner.ros.outputs import LATCHED

try:
    from octomap_msgs.msg import Octomap
except ImportError:
    Octomap = None

_TOPIC = "octomap_binary"


class FlightMaps(MapInput):
    """A file comes before an octree, and an octree before a 2-D map."""

    def __init__(self, context: Context, world: FlightWorld) -> None:
        super().__init__(context)
        self._world = world
        self._has_file = False
        self._tree_sent = 0
        self._first_centre: Pose | None = None
        if Octomap is None:
            context.node.get_logger().info(
                f"octomap_msgs is not installed, so {_TOPIC} is not read"
            )
            return
        for qos in (LATCHED, 1):
            events = SubscriptionEventCallbacks(use_default_callbacks=qos is not LATCHED)
            context.node.create_subscription(
                Octomap, _TOPIC, self._hear_tree, qos, event_callbacks=events
            )

    def _take_file(self, file: str) -> None:
        self._has_file = False
        if is_voxel_file(file):
            voxels: Any = load_map(file, self._world.settings.max_memory)
            self._accept(voxels, self._context.settings.map_frame)
        else:
            super()._take_file(file)
        self._has_file = bool(file)

    def _hear_map(self, message: Any, info: Info, latched: bool) -> None:
        if not isinstance(self._world.source, VoxelMap):
            super()._hear_map(message, info, latched)

    def _hear_patch(self, message: Any, info: Info) -> None:
        if not isinstance(self._world.source, VoxelMap):
            super()._hear_patch(message, info)

    def _hear_tree(self, message: Any, info: Info) -> None:
        """A latched publisher reaches both subscribers, and the slower must not undo anything."""
        if info["source_timestamp"] > self._tree_sent and not self._has_file:
            self._tree_sent = info["source_timestamp"]
            self._context.guarded(_TOPIC, self._take_tree)(message)

    def _take_tree(self, message: Any) -> None:
        rules, corners = self._world.rules, tuple[Pose, ...]()
        tree = parse_octree(message.data.tobytes(), message.binary, message.id)
        centre = self._first_centre or np.add(tree.low, tree.high) / 2 * message.resolution
        if rules.planning.crosses_unknown:
            corners = rules.space_around(tuple(centre))
        voxels: Any = voxels_of(tree, message.resolution, rules.planning.max_memory, corners)
        self._accept(voxels, frame_of(message.header) or self._context.settings.map_frame)
        self._first_centre = tuple(centre)
