"""Publishes each robot's path and state, and the fleet's diagnostics, and writes the log."""

from collections.abc import Sequence

from nav_msgs.msg import Path
from rclpy.node import Node
from std_msgs.msg import Header, String

from astar_planner.fleet.robots import State, Status
from astar_planner.maps.frame import Floats
from astar_planner.ros.diagnostics import ERROR, OK, WARN, Diagnostics
from astar_planner.ros.outputs import LATCHED, PathTopic

_LEVELS = {State.BLOCKED: ERROR, State.WAITING: WARN}


class FleetOutputs(Diagnostics):
    """Its methods may be called from any thread."""

    def __init__(self, node: Node, names: Sequence[str], map_frame: str) -> None:
        super().__init__(node)
        self._map_frame = map_frame
        self._paths = {
            name: PathTopic(node.create_publisher(Path, f"{name}/plan", LATCHED), self.header)
            for name in names
        }
        self._states = {
            name: node.create_publisher(String, f"{name}/fleet_state", LATCHED) for name in names
        }

    def header(self) -> Header:
        """Now, in the map's frame."""
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._map_frame)

    def send(self, name: str, track: Floats) -> None:
        """Publish a robot's path, in which each pose is stamped with its own time."""
        self._paths[name].send(track[:, :3], track[:, 3])

    def report(self, name: str, status: Status) -> None:
        """Pass on what the dispatcher says of a robot."""
        values = {"state": status.state.value, "reason": str(status.reason)}
        self.set_status(name, _LEVELS.get(status.state, OK), status.message, values)
        self._states[name].publish(String(data=status.state.value))
        if status.state in _LEVELS:
            self._node.get_logger().warning(f"{name} is {status.state}: {status.message}")
        else:
            self._node.get_logger().info(f"{name}: {status.message}")

    def poll(self, unreadiness: Status | None) -> None:
        """Call this often, with what would keep a goal waiting."""
        for paths in self._paths.values():
            paths.poll()
        _, message, reason = unreadiness or (None, "ready for goals", "")
        level = ERROR if reason == "no_map" else WARN if unreadiness else OK
        self.set_status("the fleet", level, message, {"reason": reason})
        self.heartbeat()
