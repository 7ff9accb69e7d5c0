"""Gets the flight node's map from a file, from `octomap_binary` or from `map`."""

from typing import Any

import numpy as np
from rclpy.event_handler import SubscriptionEventCallbacks

from astar_planner.errors import InputError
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
        self._has_file = self._has_tree = False
        self._tree_subscriptions: list[Any] = []
        self._tree_sent = {True: 0, False: 0}
        self._first_centre: Pose | None = None
        if Octomap is None:
            context.node.get_logger().info(
                f"octomap_msgs is not installed, so {_TOPIC} is not read"
            )

    def configure(self) -> None:
        """When a file is given up, it subscribes afresh, and so gets the latched maps again."""
        if self._has_file:
            for subscriptions in (self._subscriptions, self._tree_subscriptions):
                while subscriptions:
                    self._context.node.destroy_subscription(subscriptions.pop())
            self._has_tree, self._tree_sent = False, {True: 0, False: 0}
        super().configure()
        if Octomap is not None and not self._tree_subscriptions:
            self._tree_subscriptions = [self._subscribe_to_trees(kind) for kind in (True, False)]

    def _subscribe_to_trees(self, latched: bool) -> Any:
        return self._context.node.create_subscription(
            Octomap,
            _TOPIC,
            lambda message, info: self._hear_tree(message, info["source_timestamp"], latched),
            LATCHED if latched else 1,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=not latched),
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
        if not (self._has_file or self._has_tree):
            super()._hear_map(message, info, latched)

    def _hear_patch(self, message: Any, info: Info) -> None:
        if not isinstance(self._world.source, VoxelMap):
            super()._hear_patch(message, info)

    def _hear_tree(self, message: Any, sent: int, latched: bool) -> None:
        """As for a 2-D map, a copy is passed over, but not a tree from a clock that went back."""
        is_copy = self._tree_sent[latched] < sent <= self._tree_sent[not latched]
        self._tree_sent[latched] = sent
        if not (is_copy or self._has_file):
            self._context.guarded(_TOPIC, self._take_tree)(message)

    def _take_tree(self, message: Any) -> None:
        rules, corners = self._world.rules, tuple[Pose, ...]()
        tree = parse_octree(message.data.tobytes(), message.binary, message.id)
        if tree.bytes_left:
            raise InputError(
                f"damaged: {tree.bytes_left:,} bytes follow the octree; check the field `binary`"
            )
        centre = self._first_centre or np.add(tree.low, tree.high) / 2 * message.resolution
        if rules.planning.crosses_unknown:
            corners = rules.space_around(tuple(centre))
        voxels: Any = voxels_of(tree, message.resolution, rules.planning.max_memory, corners)
        self._accept(voxels, frame_of(message.header) or self._context.settings.map_frame)
        self._has_tree, self._first_centre = True, tuple(centre)
