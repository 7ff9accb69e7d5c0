"""Publishes the path, the state, the costmap and the diagnostics, and writes the log."""

import threading
import time
from collections.abc import Callable

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from nav_msgs.msg import OccupancyGrid
from nav_msgs.msg import Path as PathMessage
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header, String

from astar_planner.errors import InputError
from astar_planner.maps.costs import PUBLISHED_VALUE, Costs
from astar_planner.navigation.navigator import Report, State
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.ros.frames import Frames
from astar_planner.ros.messages import grid_message, serialized_path

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_HEARTBEAT_S = 1.0
_COSTMAP_PERIOD_S = 0.5
_REPEAT_LOG_S = 5.0
_ONE_OFF_INPUTS = ("goal_pose", "initialpose", "map", "map_file", "make_plan")


class Outputs:
    """Its methods may be called from any thread.

    `in_nav2`, the topics are those of Nav2's planner server, and bt_navigator has the state.
    """

    def __init__(self, node: Node, frames: Frames, in_nav2: bool = False) -> None:
        self.on_path: Callable[[Path | None], None] | None = None
        """Also told of each path that is published."""
        self._node = node
        self._frames = frames
        self._plan = node.create_publisher(PathMessage, "plan", 1 if in_nav2 else LATCHED)
        self._state = None if in_nav2 else node.create_publisher(String, "planner_state", LATCHED)
        costmap = "global_costmap/costmap" if in_nav2 else "costmap"
        self._costmap = node.create_publisher(OccupancyGrid, costmap, LATCHED)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = threading.RLock()
        self._report = Report(State.IDLE)
        self._bad_inputs: dict[str, str] = {}
        self._logged_at: dict[str, float] = {}
        self._diagnosed_at = self._costmap_at = -np.inf
        self._shown_costs: Costs | None = None
        if self._state:
            self._state.publish(String(data=State.IDLE.value))

    def header(self) -> Header:
        """Now, in the map's frame."""
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._frames.map_frame)

    def path_bytes(self, path: Path | None) -> bytes:
        """A stamped `nav_msgs/Path`; an empty one for None."""
        return serialized_path(self.header(), path.poses if path else np.empty((0, 3)))

    def path_message(self, path: Path | None) -> PathMessage:
        """The same as a message, for services and actions, which cannot send bytes."""
        return deserialize_message(self.path_bytes(path), PathMessage)

    def report(self, report: Report, quietly: bool = False) -> None:
        """Pass on what the navigator says; `quietly`, not to the log."""
        if report.send_path:
            self._plan.publish(self.path_bytes(report.path))
            if self.on_path:
                self.on_path(report.path)
        with self._lock:
            if self._state and report.state != self._report.state:
                self._state.publish(String(data=report.state.value))
            self._report = report
            self._diagnose()
        if report.state == State.BLOCKED:
            self._node.get_logger().warning(f"no path ({report.reason}): {report.message}")
        elif not quietly:
            self._node.get_logger().info(report.message)

    def note_input(self, name: str, error: InputError | None) -> None:
        """An input's last error stands on `/diagnostics` until that input delivers again."""
        with self._lock:
            if error is None:
                if self._bad_inputs.pop(name, None):
                    self._diagnose()
                return
            message = self._bad_inputs[name] = f"{name} refused: {error}"
            # A stream can fail fifty times a second.
            quiet = time.monotonic() - self._logged_at.get(name, -np.inf) < _REPEAT_LOG_S
            if name in _ONE_OFF_INPUTS or not quiet:
                self._logged_at[name] = time.monotonic()
                self._node.get_logger().error(message)
                self._diagnose()

    def heartbeat(self) -> None:
        """Call this often."""
        with self._lock:
            if time.monotonic() - self._diagnosed_at >= _HEARTBEAT_S:
                self._diagnose()

    def show_costmap(self, planner: Planner) -> None:
        """Publish it if it has changed and someone is listening, though not too often."""
        if time.monotonic() - self._costmap_at < _COSTMAP_PERIOD_S:
            return
        if self._costmap.get_subscription_count() and planner.costmap is not self._shown_costs:
            self._shown_costs, self._costmap_at = planner.costmap, time.monotonic()
            cells = PUBLISHED_VALUE[self._shown_costs]
            self._costmap.publish(grid_message(self.header(), planner.frame, cells))

    def _diagnose(self) -> None:
        report, name = self._report, self._node.get_fully_qualified_name()
        values = {"state": report.state.value, "reason": str(report.reason)}
        level = DiagnosticStatus.ERROR if report.state == State.BLOCKED else DiagnosticStatus.OK
        if path := report.path:
            values |= {"length": f"{path.length:.3f}", "cost": f"{path.cost:.3f}"}
            values |= {"bound": f"{path.bound:g}"}
            values |= {"expanded": str(path.expanded), "planning_time": f"{path.planning_time:.6f}"}
            level = DiagnosticStatus.WARN if path.notes else level
        inputs_level = DiagnosticStatus.ERROR if self._bad_inputs else DiagnosticStatus.OK
        problems = "; ".join(self._bad_inputs.values()) or "no input has been refused"
        statuses = [
            _status(f"{name}: planning", level, report.message, values),
            _status(f"{name}: inputs", inputs_level, problems, self._bad_inputs),
        ]
        self._diagnostics.publish(DiagnosticArray(header=self.header(), status=statuses))
        self._diagnosed_at = time.monotonic()


def _status(name: str, level: bytes, message: str, values: dict[str, str]) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=value) for key, value in values.items()]
    return DiagnosticStatus(
        level=level, name=name, message=message, hardware_id="astar_planner", values=pairs
    )
