"""Gets the map from a file or from `map`, and its patches from `map_updates`."""

from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.event_handler import SubscriptionEventCallbacks

from astar_planner.errors import InputError
from astar_planner.maps.loading import load_map
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.ros.context import Context
from astar_planner.ros.messages import cells_from, frame_of, grid_message, map_from
from astar_planner.ros.outputs import LATCHED

try:
    from map_msgs.msg import OccupancyGridUpdate
except ImportError:
    OccupancyGridUpdate = None

# Patches are not repeated, so none may be dropped in a burst.
_PATCH_DEPTH = 1000


class MapInput:
    """It subscribes twice, since no one QoS both gets a latched map and hears a volatile one."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._file = ""
        self._publisher: Any = None
        self._last_sent = {True: 0, False: 0}
        """By whether the subscriber is the latched one, when its last map was sent."""
        self._guarded_map = context.guarded("map", self._take_map)
        node = context.node
        # The latched subscriber would otherwise warn about every volatile publisher.
        silent = SubscriptionEventCallbacks(use_default_callbacks=False)
        node.create_subscription(
            OccupancyGrid,
            "map",
            lambda grid, info: self._hear(grid, info, True),
            LATCHED,
            event_callbacks=silent,
        )
        node.create_subscription(
            OccupancyGrid, "map", lambda grid, info: self._hear(grid, info, False), 1
        )
        if OccupancyGridUpdate is None:
            node.get_logger().info("map_msgs is not installed, so map_updates is not read")
        else:
            callback = context.guarded("map_updates", self._take_patch)
            node.create_subscription(OccupancyGridUpdate, "map_updates", callback, _PATCH_DEPTH)

    def configure(self) -> None:
        """Load `map_file` if it has changed. One that cannot be read leaves `map` in charge."""
        context = self._context
        file = context.settings.map_file
        if file == self._file:
            return
        self._file = file
        if self._publisher is not None:
            context.node.destroy_publisher(self._publisher)
            self._publisher = None
        if file:
            context.guarded("map_file", self._take_file)(file)
        else:
            context.outputs.note_input("map_file", None)

    def _take_file(self, file: str) -> None:
        context = self._context
        grid = load_map(file, context.navigator.world.settings.max_memory)
        self._accept(grid, context.settings.map_frame)
        self._publisher = context.node.create_publisher(OccupancyGrid, "map", LATCHED)
        self._publisher.publish(grid_message(context.outputs.header(), grid.frame, grid.cells))

    def _hear(self, message: OccupancyGrid, info: dict[str, Any], latched: bool) -> None:
        """A latched publisher reaches both subscribers, and the slower must not undo anything."""
        sent = info["source_timestamp"]
        catching_up = self._last_sent[latched] < sent <= self._last_sent[not latched]
        self._last_sent[latched] = sent
        if self._publisher is None and not catching_up:
            self._guarded_map(message)

    def _take_map(self, message: OccupancyGrid) -> None:
        grid = map_from(message, self._context.navigator.world.settings.max_memory)
        self._accept(grid, frame_of(message.header) or self._context.settings.map_frame)

    def _accept(self, grid: OccupancyMap, frame: str) -> None:
        context = self._context
        navigator, former = context.navigator, context.frames.map_frame
        is_new = grid.frame != navigator.world.frame
        navigator.world.set_map(grid)
        if is_new:
            context.node.get_logger().info(f"map in frame '{frame}': {grid}")
        if frame != former:
            context.frames.map_frame = frame
            navigator.world.expire_marks()
            navigator.lose_pose(f"no pose has been received in frame '{frame}' yet")
            if navigator.has_goal:
                navigator.cancel(
                    "frame_changed", f"the goal was for frame '{former}', not '{frame}'"
                )
        context.worker.wake()

    def _take_patch(self, message: Any) -> None:
        context = self._context
        if frame_of(message.header) not in ("", context.frames.map_frame):
            raise InputError(
                f"its frame is '{message.header.frame_id}', not '{context.frames.map_frame}'"
            )
        cells = cells_from("the update", message.data, message.width, message.height)
        context.navigator.world.update_map(cells, message.y, message.x)
        context.worker.wake()
