"""Gives a fleet its map, from a file or from `map`, and the patches from `map_updates`."""

from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node

from astar_planner.fleet.dispatcher import Dispatcher
from astar_planner.maps.loading import load_grid
from astar_planner.ros.fleet_outputs import FleetOutputs
from astar_planner.ros.map_listener import MapListener, patch_from, require_frame
from astar_planner.ros.messages import grid_message, map_from
from astar_planner.ros.outputs import LATCHED


def listen_for_maps(node: Node, file: str, dispatcher: Dispatcher, outputs: FleetOutputs) -> None:
    """Raises InputError for a bad file."""
    frame = outputs.header().frame_id

    def take_map(message: OccupancyGrid) -> None:
        require_frame(message, frame)
        settings = dispatcher.settings
        dispatcher.set_map(map_from(message, settings.max_memory, settings.map_is_costmap))

    def take_patch(message: Any) -> None:
        dispatcher.update_map(*patch_from(message, frame))

    listener = MapListener(node, outputs, OccupancyGrid, "map", take_map, take_patch)
    if file:
        grid = load_grid(file, dispatcher.settings.max_memory)
        dispatcher.set_map(grid)
        message = grid_message(outputs.header(), grid.frame, grid.cells)
        node.create_publisher(OccupancyGrid, "map", LATCHED).publish(message)
    else:
        listener.start()
