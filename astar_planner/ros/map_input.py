"""Gets the map from a file or from `map`, and its patches from `map_updates`."""

from typing import Any

from nav_msgs.msg import OccupancyGrid

from astar_planner.maps.loading import load_grid
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.ros.context import Context
from astar_planner.ros.map_listener import MapListener, patch_from
from astar_planner.ros.messages import frame_of, grid_message, map_from
from astar_planner.ros.outputs import LATCHED


class MapInput:
    """Keeps the navigator's world on the newest map."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._publisher: Any = None
        self._listener = MapListener(
            context.node, context.outputs, OccupancyGrid, "map", self._take_map, self._take_patch
        )

    def configure(self) -> None:
        """Load `map_file` afresh. If there is none, or it cannot be read, listen on `map`."""
        context = self._context
        if self._publisher is not None:
            context.node.destroy_publisher(self._publisher)
            self._publisher = None
        context.outputs.guard("map_file", self._take_file, context.settings.map_file)
        if self._publisher is None:
            self._listener.start()
        else:
            self._listener.stop()

    def _take_file(self, file: str) -> None:
        if not file:
            return
        context = self._context
        grid = load_grid(file, context.navigator.world.settings.max_memory)
        self._accept(grid, context.settings.map_frame)
        self._publisher = context.node.create_publisher(OccupancyGrid, "map", LATCHED)
        self._publisher.publish(grid_message(context.outputs.header(), grid.frame, grid.cells))

    def _take_map(self, message: OccupancyGrid) -> None:
        settings = self._context.navigator.world.settings
        grid = map_from(message, settings.max_memory, settings.map_is_costmap)
        self._accept(grid, frame_of(message.header) or self._context.settings.map_frame)

    def _accept(self, grid: OccupancyMap, frame: str) -> None:
        context, frame = self._context, frame.lstrip("/")
        navigator, former = context.navigator, context.frames.map_frame
        is_new = grid.frame != navigator.world.frame
        navigator.world.set_map(grid)
        if is_new:
            context.node.get_logger().info(f"map in frame '{frame}': {grid}")
        if frame != former:
            context.frames.map_frame = frame
            navigator.world.expire_marks()
            navigator.lose_pose(f"no pose has been received in frame '{frame}' yet")
            if navigator.goal:
                navigator.cancel(
                    "frame_changed", f"the goal was for frame '{former}', not '{frame}'"
                )
        context.worker.wake()

    def _take_patch(self, message: Any) -> None:
        context = self._context
        context.navigator.world.update_map(*patch_from(message, context.frames.map_frame))
        context.worker.wake()
