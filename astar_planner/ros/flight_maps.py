"""Gets the flight node's map from a file, from `octomap_binary` or from `map`."""

from typing import Any

import numpy as np

from astar_planner.errors import InputError
from astar_planner.maps.loading import is_voxel_file, load_map
from astar_planner.maps.octomap import parse_octree, voxels_of
from astar_planner.maps.voxels import VoxelMap
from astar_planner.navigation.flight_world import FlightWorld
from astar_planner.planner import Pose
from astar_planner.ros.context import Context
from astar_planner.ros.map_input import MapInput
from astar_planner.ros.map_listener import MapListener
from astar_planner.ros.messages import frame_of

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
        self._trees = MapListener(context.node, context.outputs, Octomap, _TOPIC, self._take_tree)
        self._first_centre: Pose | None = None
        if Octomap is None:
            context.node.get_logger().info(
                f"octomap_msgs is not installed, so {_TOPIC} is not read"
            )

    def configure(self) -> None:
        """When a file is given up, it subscribes afresh, and so gets the latched maps again."""
        if self._has_file:
            self._listener.stop()
            self._trees.stop()
            self._has_tree = False
        super().configure()
        if Octomap is not None:
            self._trees.start()

    def _take_file(self, file: str) -> None:
        self._has_file = False
        if is_voxel_file(file):
            voxels: Any = load_map(file, self._world.settings.max_memory)
            self._accept(voxels, self._context.settings.map_frame)
        else:
            super()._take_file(file)
        self._has_file = bool(file)

    def _take_map(self, message: Any) -> None:
        if not (self._has_file or self._has_tree):
            super()._take_map(message)

    def _take_patch(self, message: Any) -> None:
        if not isinstance(self._world.source, VoxelMap):
            super()._take_patch(message)

    def _take_tree(self, message: Any) -> None:
        if self._has_file:
            return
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
