"""The topics and services of Nav2's global costmap, and `is_path_valid`."""

import array
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import Point32, PolygonStamped
from nav2_msgs import srv
from nav2_msgs.msg import Costmap as CostmapMessage

from astar_planner.errors import InputError
from astar_planner.maps.costs import LETHAL
from astar_planner.maps.footprint import placed_outline
from astar_planner.maps.frame import Floats
from astar_planner.planner import Pose
from astar_planner.ros.context import Context
from astar_planner.ros.messages import frame_of, pose_message
from astar_planner.ros.nav2.path_requests import serve_paths
from astar_planner.ros.nav2.validity import Costmap, collisions, outline_of, stretch_ahead
from astar_planner.ros.outputs import LATCHED
from astar_planner.settings import Settings

_PUBLISH_PERIOD_S = 0.5
_WIDEST_SQUARE_M = 1e9


class GlobalCostmap:
    """Services answer from a snapshot, since the planner is locked for the whole of a search.

    Fields that only later releases of Nav2 have are used where they are there.
    """

    def __init__(self, context: Context) -> None:
        self.active = False
        """Whether to publish."""
        self._context = context
        self._snapshot: Costmap | None = None
        self._shown: Costmap | None = None
        self._shown_at = -math.inf
        node = context.node
        self._raw = node.create_publisher(CostmapMessage, "global_costmap/costmap_raw", LATCHED)
        self._footprint = node.create_publisher(
            PolygonStamped, "global_costmap/published_footprint", LATCHED
        )
        serve_paths(
            node, srv.IsPathValid, "is_path_valid", self._guarded("is_path_valid", self._check_path)
        )
        self._serve(srv.GetCostmap, "global_costmap/get_costmap", self._get)
        for kind, word, clear in (
            ("ClearEntireCostmap", "entirely", self._clear_entirely),
            ("ClearCostmapAroundRobot", "around", self._clear_around_robot),
            ("ClearCostmapExceptRegion", "except", self._clear_except),
            ("ClearCostmapAroundPose", "around_pose", self._clear_around_pose),
        ):
            if hasattr(srv, kind):
                name = f"global_costmap/clear_{word}_global_costmap"
                self._serve(getattr(srv, kind), name, clear)

    def refresh(self) -> None:
        """A job for the worker: take a snapshot, and publish it if that is due."""
        planner = self._context.navigator.world.planner
        if planner is None:
            self._snapshot = None
            return
        if self._snapshot is None or self._snapshot.costs is not planner.costmap:
            self._snapshot = Costmap(planner.costmap, planner.frame, planner.settings)
        if self.active:
            self._context.outputs.show_costmap(planner)
            if time.monotonic() - self._shown_at >= _PUBLISH_PERIOD_S:
                self._shown_at = time.monotonic()
                self._show(self._snapshot)

    def _show(self, snapshot: Costmap) -> None:
        if self._raw.get_subscription_count() and snapshot is not self._shown:
            self._shown = snapshot
            self._raw.publish(self._message(snapshot))
        pose = self._context.navigator.pose
        if pose and self._footprint.get_subscription_count():
            message = PolygonStamped(header=self._context.outputs.header())
            corners = placed_outline(outline_of(snapshot.settings), pose).tolist()
            message.polygon.points = [Point32(x=x, y=y) for x, y in corners]
            self._footprint.publish(message)

    def _message(self, snapshot: Costmap) -> CostmapMessage:
        message, frame = CostmapMessage(header=self._context.outputs.header()), snapshot.frame
        about = message.metadata
        about.map_load_time = about.update_time = message.header.stamp
        about.layer, about.resolution = "master", frame.resolution
        about.size_x, about.size_y = frame.columns, frame.rows
        about.origin = pose_message(*frame.origin)
        message.data = array.array("B", snapshot.costs.tobytes())
        return message

    def _serve(self, kind: Any, name: str, answer: Callable[[Any, Any], None]) -> None:
        self._context.node.create_service(kind, name, self._guarded(name, answer))

    def _guarded(self, name: str, answer: Callable[..., None]) -> Callable[..., Any]:
        """`answer` fills in the response, which is its last argument, or raises InputError."""

        def callback(*arguments: Any) -> Any:
            problem, response = None, arguments[-1]
            try:
                answer(*arguments)
            except InputError as error:
                problem = error
            self._context.outputs.note_input(name, problem)
            if hasattr(response, "success"):
                response.success = problem is None
            return response

        return callback

    def _require_snapshot(self) -> Costmap:
        if (snapshot := self._snapshot) is None:
            raise InputError("there is no costmap yet")
        return snapshot

    def _get(self, _: Any, response: Any) -> None:
        response.map = self._message(self._require_snapshot())

    def _check_path(self, request: Any, numbers: Floats, response: Any) -> None:
        """Whatever cannot be checked is not valid. Without a robot pose, all of a path is read."""
        if len(numbers) == 0:
            return
        if getattr(request, "layer_name", ""):
            raise InputError("the costmap has no separate layers, so layer_name must be empty")
        snapshot, poses = self._require_snapshot(), self._on_map(request.path.header, numbers)
        reach = getattr(request, "max_lookahead_distance", 0.0)
        ahead = stretch_ahead(poses, self._context.navigator.pose, reach)
        invalid = ahead.start + collisions(
            snapshot,
            poses[ahead],
            Settings(footprint=getattr(request, "footprint", None)).footprint,
            getattr(request, "max_cost", LETHAL),
            getattr(request, "consider_unknown_as_obstacle", False),
        )
        if getattr(request, "stop_at_first_collision", False):
            invalid = invalid[:1]
        response.is_valid, response.invalid_pose_indices = len(invalid) == 0, invalid.tolist()

    def _on_map(self, header: Any, numbers: Floats) -> Floats:
        frames = self._context.frames
        matrix, _ = frames.lookup(frames.map_frame, frame_of(header) or frames.map_frame)
        if not np.isfinite(numbers).all():
            raise InputError("the path has a NaN or infinity")
        yaw = 2 * np.arctan2(numbers[:, 5], numbers[:, 6]) + math.atan2(matrix[1, 0], matrix[0, 0])
        return np.column_stack((numbers[:, :2] @ matrix[:2, :2].T + matrix[:2, 3], yaw))

    def _clear_entirely(self, *_: Any) -> None:
        self._context.navigator.world.expire_marks()
        self._context.worker.submit(self.refresh)

    def _clear_around_robot(self, request: Any, _: Any) -> None:
        self._clear(self._context.navigator.current_pose(self._context.now()), request)

    def _clear_except(self, request: Any, _: Any) -> None:
        robot = self._context.navigator.current_pose(self._context.now())
        self._clear(robot, request, outside=True)

    def _clear_around_pose(self, request: Any, _: Any) -> None:
        self._clear(self._context.pose_on_map("the pose", request.pose), request)

    def _clear(self, centre: Pose, request: Any, outside: bool = False) -> None:
        side = request.reset_distance
        if not side >= 0:
            raise InputError(f"reset_distance must be 0 or more, not {side}")
        self._context.navigator.world.clear_square(centre, min(side, _WIDEST_SQUARE_M), outside)
        self._context.worker.submit(self.refresh)
