"""Publishes each robot's path and state, and the fleet's diagnostics, and writes the log."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from nav_msgs.msg import Path
from rclpy.node import Node
from std_msgs.msg import Header, String

from astar_planner.errors import InputError
from astar_planner.fleet.robots import State, Status
from astar_planner.maps.frame import Floats
from astar_planner.ros.messages import serialized_path
from astar_planner.ros.outputs import LATCHED

_LEVELS = {State.BLOCKED: DiagnosticStatus.ERROR, State.WAITING: DiagnosticStatus.WARN}


def serialized_track(header: Header, track: Floats) -> bytes:
    """A `nav_msgs/Path` as CDR bytes, in which each pose is stamped with its own time."""
    data = np.frombuffer(serialized_path(header, track[:, :3]), dtype=np.uint8).copy()
    if len(track):
        # Each pose's stamp opens it. All but the first are equally long, since they are aligned.
        empty, one, two = (len(serialized_path(header, np.zeros((n, 3)))) for n in range(3))
        begins = np.append(empty, one + (two - one) * np.arange(len(track) - 1))
        stamps = np.column_stack((track[:, 3] // 1, track[:, 3] % 1 * 1e9))
        data[begins[:, None] + np.arange(8)] = stamps.astype("<i4").view(np.uint8)
    return data.tobytes()


class FleetOutputs:
    """Its methods may be called from any thread."""

    def __init__(self, node: Node, names: Sequence[str], map_frame: str) -> None:
        self._node = node
        self._map_frame = map_frame
        self._plans = {name: node.create_publisher(Path, f"{name}/plan", LATCHED) for name in names}
        self._states = {
            name: node.create_publisher(String, f"{name}/fleet_state", LATCHED) for name in names
        }
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = threading.RLock()
        self._statuses: dict[str, Status] = {}
        self._refused: dict[str, str] = {}

    def header(self) -> Header:
        """Now, in the map's frame."""
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._map_frame)

    def send(self, name: str, track: Floats) -> None:
        """Publish a robot's path."""
        self._plans[name].publish(serialized_track(self.header(), track))

    def report(self, name: str, status: Status) -> None:
        """Pass on what the dispatcher says of a robot."""
        with self._lock:
            self._statuses[name] = status
        self._states[name].publish(String(data=status.state.value))
        if status.state in _LEVELS:
            self._node.get_logger().warning(f"{name} is {status.state}: {status.message}")
        else:
            self._node.get_logger().info(f"{name}: {status.message}")

    def note_input(self, name: str, error: InputError | None) -> None:
        """An input's last error stands on `/diagnostics` until that input delivers again."""
        with self._lock:
            is_news = name not in self._refused or name.endswith("goal_pose")
            if error is None:
                self._refused.pop(name, None)
                return
            message = self._refused[name] = f"{name} refused: {error}"
        if is_news:
            self._node.get_logger().error(message)

    def guard(self, name: str, take: Callable[..., None], *words: Any) -> bool:
        """Takes an input, reports it if it is bad, and returns whether it was good."""
        try:
            take(*words)
        except InputError as error:
            self.note_input(name, error)
            return False
        self.note_input(name, None)
        return True

    def diagnose(self) -> None:
        """Publish a status for each robot, and one for the inputs."""
        with self._lock:
            statuses, problems = self._statuses.copy(), "; ".join(self._refused.values())
        level = DiagnosticStatus.ERROR if problems else DiagnosticStatus.OK
        parts = [self._part("inputs", level, problems or "no input has been refused")]
        for name, (state, message, reason) in statuses.items():
            parts.append(self._part(name, _LEVELS.get(state, DiagnosticStatus.OK), message))
            parts[-1].values = [
                KeyValue(key="state", value=state.value),
                KeyValue(key="reason", value=str(reason)),
            ]
        self._diagnostics.publish(DiagnosticArray(header=self.header(), status=parts))

    def _part(self, name: str, level: bytes, message: str) -> DiagnosticStatus:
        name = f"{self._node.get_fully_qualified_name()}: {name}"
        return DiagnosticStatus(
            level=level, name=name, message=message, hardware_id="astar_planner"
        )
