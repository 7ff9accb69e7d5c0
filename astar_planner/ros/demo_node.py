"""`demo_node`: stands in for a robot and its world, so that the planner can be tried in RViz."""

import array
import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped, PoseWithCovarianceStamped, TransformStamped
from map_msgs.msg import OccupancyGridUpdate
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Header
from tf2_ros import StaticTransformBroadcaster

from astar_planner import samples
from astar_planner.errors import InputError
from astar_planner.maps.frame import Window
from astar_planner.maps.occupancy import OCCUPIED, OccupancyMap
from astar_planner.ros.base_node import LATCHED, BaseNode
from astar_planner.ros.messages import frame_of, map_from
from astar_planner.settings import DISTANCE, SettingGroup, setting


@dataclass(frozen=True)
class DemoSettings(SettingGroup):
    """The parameters of `demo_node`."""

    box_size: float = setting(
        0.5, "The side of the box that a clicked point puts on the map.", **DISTANCE
    )
    sample_start: bool = setting(False, "Put the robot at the sample map's start.")


class DemoNode(BaseNode):
    """A clicked point drops a box on the map, or takes away the one that is there."""

    NAME = "demo_node"
    GROUPS = (DemoSettings,)

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        self.begin()
        self._grid: OccupancyMap | None = None
        self._header = Header()
        self._boxes: list[Window] = []
        self._broadcaster = StaticTransformBroadcaster(self)
        self._patches = self.create_publisher(OccupancyGridUpdate, "map_updates", 10)
        self._start = self.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        self._start_timer = self.create_timer(0.5, self._place_robot)
        self.create_subscription(OccupancyGrid, "map", self._take_map, LATCHED)
        self.create_subscription(PointStamped, "clicked_point", self._take_click, 5)

    @property
    def _settings(self) -> DemoSettings:
        return DemoSettings.picked_from(self.values)

    def _take_map(self, message: OccupancyGrid) -> None:
        try:
            self._grid = map_from(message, None)
            self._boxes = []
        except InputError as error:
            self.get_logger().error(f"map refused: {error}")
            return
        self._header = Header(frame_id=frame_of(message.header) or "map")
        # RViz wants its fixed frame to be in TF.
        self._broadcaster.sendTransform(
            TransformStamped(header=self._header, child_frame_id="demo")
        )

    def _place_robot(self) -> None:
        if self._grid is None or self._start.get_subscription_count() == 0:
            return
        self._start_timer.cancel()
        if self._settings.sample_start:
            message = PoseWithCovarianceStamped(header=self._header)
            place = message.pose.pose.position
            turn = message.pose.pose.orientation
            place.x, place.y, yaw = samples.OFFICE_START
            turn.z, turn.w = math.sin(yaw / 2), math.cos(yaw / 2)
            self._start.publish(message)

    def _take_click(self, message: PointStamped) -> None:
        grid = self._grid
        x = message.point.x
        y = message.point.y
        cell = grid and grid.frame.cell_at(x, y)
        if not grid or not cell or frame_of(message.header) not in ("", self._header.frame_id):
            self.get_logger().warning("a clicked point must be on the map, and in its frame")
            return
        under = [box for box in self._boxes if _holds(box, cell)]
        if under:
            window = under[-1]
            self._boxes.remove(window)
        else:
            reach = self._settings.box_size / 2 / grid.resolution
            window = grid.frame.around(grid.frame.to_grid(x, y), reach)
            self._boxes.append(window)

        cells = grid.cells.copy()
        for box in self._boxes:
            cells[box] = OCCUPIED
        height, width = np.shape(cells[window])
        patch = OccupancyGridUpdate(header=self._header, width=width, height=height)
        patch.y, patch.x = window[0].start, window[1].start
        patch.data = array.array("b", cells[window].tobytes())
        self._patches.publish(patch)


def _holds(window: Window, cell: tuple[int, int]) -> bool:
    return all(part.start <= index < part.stop for part, index in zip(window, cell, strict=True))


if __name__ == "__main__":
    sys.exit(DemoNode.main())
