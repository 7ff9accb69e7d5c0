"""Gets the map from a file or from `map`, and its patches from `map_updates`."""

from collections import deque
from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.event_handler import SubscriptionEventCallbacks

from astar_planner.errors import InputError
from astar_planner.maps.loading import load_grid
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
_PATCHES_KEPT = 32

Info = dict[str, Any]


class MapInput:
    """It subscribes twice, since no one QoS both gets a latched map and hears a volatile one.

    The executor may hand over maps and patches in another order than they were sent in, so they
    are put in order by the time at which DDS says they were.
    """

    def __init__(self, context: Context, topic: str = "map") -> None:
        self._context = context
        self._topic = topic
        self._publisher: Any = None
        self._subscriptions: list[Any] = []
        self._last_sent = {True: 0, False: 0}
        """By whether the subscriber is the latched one, when its last map was sent."""
        self._map_sent = 0
        self._patches: deque[tuple[int, Any]] = deque(maxlen=_PATCHES_KEPT)
        self._guarded_patch = context.guarded("map_updates", self._take_patch)
        node = context.node
        if OccupancyGridUpdate is None:
            node.get_logger().info("map_msgs is not installed, so map_updates is not read")
        else:
            node.create_subscription(
                OccupancyGridUpdate, f"{topic}_updates", self._hear_patch, _PATCH_DEPTH
            )

    def configure(self) -> None:
        """Load `map_file` afresh. If there is none, or it cannot be read, listen on `map`."""
        context, node = self._context, self._context.node
        if self._publisher is not None:
            node.destroy_publisher(self._publisher)
            self._publisher = None
        context.guarded("map_file", self._take_file)(context.settings.map_file)
        if self._publisher is not None:
            while self._subscriptions:
                node.destroy_subscription(self._subscriptions.pop())
        elif not self._subscriptions:
            self._last_sent = {True: 0, False: 0}
            self._subscriptions = [self._subscribe(latched) for latched in (True, False)]

    def _subscribe(self, latched: bool) -> Any:
        # The latched subscriber would otherwise warn about every volatile publisher.
        return self._context.node.create_subscription(
            OccupancyGrid,
            self._topic,
            lambda message, info: self._hear_map(message, info, latched),
            LATCHED if latched else 1,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=not latched),
        )

    def _take_file(self, file: str) -> None:
        if not file:
            return
        context = self._context
        grid = load_grid(file, context.navigator.world.settings.max_memory)
        self._accept(grid, context.settings.map_frame)
        self._map_sent = 0
        self._publisher = context.node.create_publisher(OccupancyGrid, self._topic, LATCHED)
        self._publisher.publish(grid_message(context.outputs.header(), grid.frame, grid.cells))

    def _hear_map(self, message: OccupancyGrid, info: Info, latched: bool) -> None:
        """A latched publisher reaches both subscribers, and the slower must not undo anything."""
        sent = info["source_timestamp"]
        catching_up = self._last_sent[latched] < sent <= self._last_sent[not latched]
        self._last_sent[latched] = sent
        if not catching_up:
            self._context.guarded("map", lambda message: self._take_map(message, sent))(message)

    def _hear_patch(self, message: Any, info: Info) -> None:
        sent = info["source_timestamp"]
        if sent >= self._map_sent:
            self._patches.append((sent, message))
            self._guarded_patch(message)

    def _take_map(self, message: OccupancyGrid, sent: int) -> None:
        settings = self._context.navigator.world.settings
        grid = map_from(message, settings.max_memory, settings.map_is_costmap)
        self._accept(grid, frame_of(message.header) or self._context.settings.map_frame)
        self._map_sent = sent
        for patch_sent, patch in self._patches:
            if patch_sent > sent:
                self._guarded_patch(patch)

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
        if frame_of(message.header) not in ("", context.frames.map_frame):
            raise InputError(
                f"its frame is '{message.header.frame_id}', not '{context.frames.map_frame}'"
            )
        cells = cells_from("the update", message.data, message.width, message.height)
        context.navigator.world.update_map(cells, message.y, message.x)
        context.worker.wake()
