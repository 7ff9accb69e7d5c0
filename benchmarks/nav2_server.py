"""Runs Nav2's real planner_server for a benchmark, and plays the rest of the robot for it."""

import itertools
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from ament_index_python import get_package_prefix
from geometry_msgs.msg import Pose as PoseMessage
from geometry_msgs.msg import TransformStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav2_msgs.action import ComputePathToPose
from nav2_msgs.srv import GetCostmap
from nav_msgs.msg import OccupancyGrid
from numpy.typing import NDArray
from rclpy.action import ActionClient
from tf2_msgs.msg import TFMessage

from astar_planner import OccupancyMap
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.ros.base_node import LATCHED
from astar_planner.ros.messages import grid_message, pose_message
from benchmarks.node import HEADER, Client, stamped

Pose = tuple[float, float, float]
"""x and y in metres, and yaw in radians."""

# No lifecycle manager holds the bond, and no simulator gives a clock.
_STANDALONE = {"bond_heartbeat_period": 0.0, "use_sim_time": False, "costmap_update_timeout": 60.0}
_NAMESPACES = (f"/nav2_benchmark_{os.getpid()}_{number}" for number in itertools.count())


class ServerError(Exception):
    """The server did not start, or it died or stopped answering."""


class Parameters(NamedTuple):
    """The two sections of a Nav2 parameter file that planner_server reads."""

    server: dict[str, Any]
    costmap: dict[str, Any]

    @classmethod
    def read(cls, file: Path) -> "Parameters":
        """Read a parameter file that has no namespace."""
        tree = yaml.safe_load(file.read_bytes())
        server = tree["planner_server"]["ros__parameters"]
        costmap = tree["global_costmap"]["global_costmap"]["ros__parameters"]
        return cls(server, costmap)

    def standalone(self) -> dict[str, Any]:
        """Return a parameter file's contents, for a server that runs alone on the wall clock."""
        costmap = self.costmap | {"use_sim_time": False}
        return {
            "planner_server": {"ros__parameters": self.server | _STANDALONE},
            "global_costmap": {"global_costmap": {"ros__parameters": costmap}},
        }


class Answer(NamedTuple):
    """The server's answer to one request."""

    seconds: float
    """The `planning_time`. A failure reports none, so then it is the client's whole wait."""
    error_code: int
    poses: Floats
    """(N, 3), and empty after a failure."""

    @property
    def solved(self) -> bool:
        return not self.error_code


class Costmap(NamedTuple):
    """A copy of the server's costmap."""

    frame: GridFrame
    costs: NDArray[np.uint8]


class Server(Client):
    """A client of planner_server, which gives it a map and the robot's pose."""

    def __init__(
        self, namespace: str, process: subprocess.Popen[bytes], parameters: Parameters
    ) -> None:
        super().__init__(namespace, process.pid)
        self._process = process
        self._base_frame = parameters.costmap.get("robot_base_frame", "base_link")
        self._first_planner = parameters.server["planner_plugins"][0]
        self._transforms = self.node.create_publisher(TFMessage, "tf_static", LATCHED)
        self._action = ActionClient(self.node, ComputePathToPose, "compute_path_to_pose")

    def start(self, grid: OccupancyMap, robot: Pose) -> None:
        """Configure and activate the server."""
        maps = self.node.create_publisher(OccupancyGrid, "map", LATCHED)
        maps.publish(grid_message(HEADER, grid.frame, grid.cells))
        self.place_robot(robot)
        for step in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE):
            change = {"transition": Transition(id=step)}
            if not self.caller(ChangeState, "planner_server/change_state", **change)().success:
                raise ServerError("planner_server did not start")
        self.until(self._action.server_is_ready)
        # A request waits for the costmap.
        self.plan(self._first_planner, robot, robot)

    def until(self, condition: Callable[[], Any]) -> None:
        """Spin until a condition holds, for a minute at most."""
        try:
            super().until(lambda: self._process.poll() is not None or condition())
        except SystemExit:
            raise ServerError("planner_server did not answer") from None
        if self._process.returncode is not None:
            raise ServerError(f"planner_server ended with code {self._process.returncode}")

    def place_robot(self, pose: Pose) -> None:
        """Tell the server where the robot is."""
        message = TransformStamped(header=HEADER, child_frame_id=self._base_frame)
        message.transform.translation.x, message.transform.translation.y = pose[:2]
        message.transform.rotation = pose_message(*pose).orientation
        self._transforms.publish(TFMessage(transforms=[message]))

    def plan(self, planner: str, start: Pose, goal: Pose) -> Answer:
        """Ask one of the server's planners for a path."""
        request = ComputePathToPose.Goal(start=stamped(start), goal=stamped(goal), use_start=True)
        request.planner_id = planner
        began = time.monotonic()
        handle = self.wait(self._action.send_goal_async(request))
        result = self.wait(handle.get_result_async()).result
        if result.error_code:
            return Answer(time.monotonic() - began, result.error_code, np.empty((0, 3)))
        seconds = result.planning_time.sec + 1e-9 * result.planning_time.nanosec
        poses = np.array([_planar(each.pose) for each in result.path.poses])
        return Answer(seconds, 0, poses)

    def costmap(self) -> Costmap:
        """Return the costmap as it is now."""
        message = self.caller(GetCostmap, "global_costmap/get_costmap")().map
        about = message.metadata
        origin = about.origin.position.x, about.origin.position.y, 0.0
        frame = GridFrame(about.size_y, about.size_x, about.resolution, origin)
        costs = np.frombuffer(message.data, dtype=np.uint8).reshape(frame.rows, frame.columns)
        return Costmap(frame, costs)

    def megabytes(self) -> float:
        """Return the server's resident memory."""
        pages = int(Path(f"/proc/{self._pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def _planar(pose: PoseMessage) -> Pose:
    yaw = 2 * np.arctan2(pose.orientation.z, pose.orientation.w)
    return pose.position.x, pose.position.y, yaw


@contextmanager
def serving(parameters: Parameters, grid: OccupancyMap, robot: Pose) -> Iterator[Server]:
    """Run an active planner_server in a namespace of its own."""
    namespace = next(_NAMESPACES)
    command = [Path(get_package_prefix("nav2_planner"), "lib", "nav2_planner", "planner_server")]
    with tempfile.NamedTemporaryFile("w") as file, tempfile.NamedTemporaryFile() as log:
        yaml.safe_dump({namespace[1:]: parameters.standalone()}, file)
        command += ["--ros-args", "--params-file", file.name, "-r", f"__ns:={namespace}"]
        for topic in ("tf", "tf_static", "scan", "map", "map_updates"):
            command += ["-r", f"/{topic}:={namespace}/{topic}"]
        process = subprocess.Popen(command, stdout=log, stderr=log)
        server = Server(namespace, process, parameters)
        try:
            server.start(grid, robot)
            yield server
        except ServerError as error:
            process.kill()
            lines = Path(log.name).read_text(errors="replace").splitlines()
            raise ServerError("\n".join([f"{error}. Its log ends:", *lines[-10:]])) from None
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
            server.node.destroy_node()


def medians_where_both_solve(ours: list[Answer], theirs: list[Answer]) -> tuple[float, float]:
    """Return our median seconds and theirs, over the requests that both solved. NaN if none."""
    pairs = zip(ours, theirs, strict=True)
    seconds = [(our.seconds, their.seconds) for our, their in pairs if our.solved and their.solved]
    if not seconds:
        return np.nan, np.nan
    our_median, their_median = np.median(seconds, axis=0)
    return our_median, their_median
