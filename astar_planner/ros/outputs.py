"""Publishes the path, the state, the costmap and the diagnostics, and writes the log."""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from nav_msgs.msg import Path as PathMessage
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header, String

from astar_planner.control.watchdog import StopReason
from astar_planner.maps.costs import PUBLISHED_VALUE, Costs
from astar_planner.maps.frame import Floats
from astar_planner.motion.trajectory import Motion, Trajectory
from astar_planner.navigation.states import Report, State
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.ros.base_node import LATCHED, BaseNode
from astar_planner.ros.diagnostics import ERROR, OK, WARN
from astar_planner.ros.messages import grid_message, name_of, serialized_path, serialized_trajectory

try:
    from trajectory_msgs.msg import MultiDOFJointTrajectory as TrajectoryMessage
except ImportError:
    TrajectoryMessage = None

__all__ = [
    "LATCHED",
    "WATCHED_PATH",
    "Outputs",
    "PathTopic",
    "TrajectoryMessage",
    "TrajectoryTopic",
]

WATCHED_PATH = "path_stamp"
"""The key under which a planner's heartbeat names the path that it is watching."""
WATCHED_SENSORS = "sensors"
"""The key under which a planner's heartbeat names the sensors that it watches, one to a line."""

_COSTMAP_PERIOD_S = 0.5


class PathTopic:
    """Publishes paths, and begins with an empty one.

    A controller may still have a path from a planner that died. So until there is a real path, the
    empty one is repeated for each new subscriber, which may not be latched.
    """

    def __init__(self, publisher: Any, header: Callable[[], Header]) -> None:
        self.name = ""
        """The newest path's name, made from its stamp. It is empty if the robot is to stand."""
        self._publisher = publisher
        self._header = header
        self._lock = threading.RLock()
        self._has_sent_path = False
        # No count is this low, so the first poll sends the empty path.
        self._listeners = -1
        self.header = header()
        """The header of the newest path."""
        self.poll()

    def send(self, poses: Floats | None) -> None:
        """Publish a path through some poses, or the empty path for None."""
        poses = np.empty((0, 3)) if poses is None else poses
        with self._lock:
            header = self.header = self._header()
            self._publisher.publish(serialized_path(header, poses))
            self.name = name_of(header) if len(poses) else ""
            if len(poses):
                self._has_sent_path = True

    def poll(self) -> None:
        """Repeat the first, empty path if there is a new subscriber. Call this often."""
        with self._lock:
            if not self._has_sent_path:
                before = self._listeners
                self._listeners = self._publisher.get_subscription_count()
                if self._listeners > before:
                    self.send(None)


class TrajectoryTopic:
    """Publishes trajectories, or nothing if trajectory_msgs is not installed."""

    def __init__(self, node: BaseNode, topic: str, qos: QoSProfile | int) -> None:
        self._node = node
        self._publisher = TrajectoryMessage and node.create_publisher(TrajectoryMessage, topic, qos)
        if not self._publisher:
            node.get_logger().info(f"trajectory_msgs is not installed, so {topic} is not sent")

    def send(
        self, header: Header, trajectory: Trajectory | Motion | None, delay: float = 0.0
    ) -> None:
        """Publish a trajectory. A motion is sent as one point, `delay` seconds on; None as none."""
        if isinstance(trajectory, Trajectory):
            times = trajectory.times
            motion = Motion(trajectory.poses, trajectory.velocities, trajectory.accelerations)
        else:
            times = np.empty(0) if trajectory is None else np.array([delay])
            motion = Motion(*np.reshape(trajectory or (), (3, len(times), 4)))
        if self._publisher:
            joint = self._node.settings.robot_frame
            self._publisher.publish(serialized_trajectory(header, joint, times, motion))


class Outputs:
    """The topics on which a navigator node reports. Any thread may call its methods."""

    def __init__(self, node: BaseNode) -> None:
        self.on_path: list[Callable[[Path | None], None]] = []
        """The callbacks that are given each path as it is published."""
        self._node = node
        self._lock = threading.RLock()
        self._plan = node.create_publisher(PathMessage, "plan", LATCHED)
        self._state = node.create_publisher(String, "planner_state", LATCHED)
        self._costmap = node.create_publisher(OccupancyGrid, "costmap", LATCHED)
        self._paths = PathTopic(self._plan, node.header)
        self._trajectories = TrajectoryTopic(node, "trajectory", LATCHED)
        self._report = Report(State.IDLE)
        self._unreadiness: StopReason | None = None
        self._sensors: list[str] = []
        self._costmap_at = -np.inf
        self._shown_costs: Costs | None = None
        self._state.publish(String(data=State.IDLE.value))
        self._set_status()

    def path_bytes(self, path: Path | None) -> bytes:
        """Return a path as a serialised, stamped `nav_msgs/Path`, which is empty for None."""
        return serialized_path(self._node.header(), path.poses if path else np.empty((0, 3)))

    def path_message(self, path: Path | None) -> PathMessage:
        """Return a path as a `nav_msgs/Path`, for services and actions, which cannot send bytes."""
        return deserialize_message(self.path_bytes(path), PathMessage)

    def send_trajectory(self, trajectory: Trajectory | None) -> None:
        """Publish the trajectory of the newest path, with that path's stamp."""
        self._trajectories.send(self._paths.header, trajectory)

    def report(self, report: Report) -> None:
        """Publish and log a navigator's report: its path, its state and its message."""
        if report.send_path:
            self._paths.send(report.path.poses if report.path else None)
            for listener in self.on_path:
                listener(report.path)
        with self._lock:
            if report.answers or report.state != self._report.state:
                self._state.publish(String(data=report.state.value))
            self._report = report
            self._set_status()
            self._node.diagnostics.diagnose()
        if report.state == State.BLOCKED:
            what = "blocked" if report.path else "no path"
            self._node.get_logger().warning(f"{what} ({report.reason}): {report.message}")
        else:
            self._node.get_logger().info(report.message)

    def poll(self, unreadiness: StopReason | None, sensors: list[str]) -> None:
        """Renew the heartbeat, with what would hold a goal back and the sensors being watched.

        Call this often.
        """
        if (unreadiness, sensors) != (self._unreadiness, self._sensors):
            self._unreadiness = unreadiness
            self._sensors = sensors
            self._set_status()
        self._paths.poll()
        self._node.diagnostics.heartbeat()

    def show_costmap(self, planner: Planner) -> None:
        """Publish the costmap if it has changed and someone listens, at most twice a second."""
        if time.monotonic() - self._costmap_at < _COSTMAP_PERIOD_S:
            return
        if self._costmap.get_subscription_count() and planner.costmap is not self._shown_costs:
            self._shown_costs = planner.costmap
            self._costmap_at = time.monotonic()
            cells = PUBLISHED_VALUE[self._shown_costs]
            self._costmap.publish(grid_message(self._node.header(), planner.frame, cells))

    def _set_status(self) -> None:
        with self._lock:
            report = self._report
            hold = self._unreadiness
            level = ERROR if report.state == State.BLOCKED else OK
            message = report.message
            values = {"state": report.state.value, "reason": str(report.reason)}
            path = report.path
            if path:
                values |= {
                    "length": f"{path.length:.3f}",
                    "cost": f"{path.cost:.3f}",
                    "bound": f"{path.bound:g}",
                    "expanded": str(path.expanded),
                    "planning_time": f"{path.planning_time:.6f}",
                    "algorithm": path.algorithm,
                    WATCHED_PATH: self._paths.name,
                    WATCHED_SENSORS: "".join(f"{name}\n" for name in self._sensors),
                }
                level = max(level, WARN if path.notes else OK)
            elif hold and report.state == State.IDLE:
                # Without a pose or a scan, `make_plan` still works.
                level = ERROR if hold.reason == "no_map" else WARN
                message = f"{message}; not ready: {hold.message}"
                values["reason"] = report.reason or hold.reason
            self._node.diagnostics.set_status("planning", level, message, values)
