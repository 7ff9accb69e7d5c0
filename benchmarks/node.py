"""The nodes' delays over DDS: `python -m benchmarks.node`, with ROS 2 sourced.

Each node runs in a process of its own. It returns 1 if a target was missed.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid
from nav_msgs.msg import Path as PathMessage
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from astar_planner import OccupancyMap, Planner, Settings, load_map
from astar_planner.ros.base_node import LATCHED
from astar_planner.ros.messages import cloud_message, grid_message, pose_message, serialized_path
from astar_planner.sim.world import SimWorld
from benchmarks.table import Table

sys.path.insert(0, "test")
from support import lidar

HEADER = Header(frame_id="map")
NODE = "astar_planner.ros.planner_node"
START, GOALS = (1.0, 1.0, 0.0), [(38.0, 33.0, 0.0), (38.0, 33.2, 0.0)]
SEARCH_S = 5.0
LONG_CAR = {
    "algorithm": "hybrid_astar",
    "footprint": "'[[1.5, 0.2], [-0.3, 0.2], [-0.3, -0.2], [1.5, -0.2]]'",
    "max_planning_time": SEARCH_S,
}
CAR_START, CAR_GOAL = (10.0, 30.0, 0.0), (50.0, 30.0, 0.0)
_NAMESPACES = (f"/benchmark_{os.getpid()}_{number}" for number in itertools.count())


def warehouse() -> OccupancyMap:
    """40 m square, with rows of shelves."""
    cells = np.zeros((800, 800), dtype=np.int8)
    for row, column in itertools.product(range(80, 720, 80), range(80, 720, 120)):
        cells[row : row + 20, column : column + 70] = 100
    return OccupancyMap(cells, 0.05)


def bent_passage() -> OccupancyMap:
    """Two halls, joined by a passage that a disc gets through and the long car does not."""
    cells = np.zeros((1200, 1200), dtype=np.int8)
    cells[:, 600:660] = 100
    cells[580:592, 600:632] = cells[580:672, 620:632] = cells[660:672, 620:660] = 0
    return OccupancyMap(cells, 0.05)


def stamped(pose: tuple[float, float, float]) -> PoseStamped:
    return PoseStamped(header=HEADER, pose=pose_message(*pose))


def ready_path() -> PathMessage:
    poses = Planner(warehouse()).plan(START, GOALS[0]).poses
    return deserialize_message(serialized_path(HEADER, poses), PathMessage)


def republish() -> None:
    """The yardstick: a node that answers each goal with a path message that it already has."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, path = rclpy.create_node("republisher"), ready_path()
    publisher = node.create_publisher(PathMessage, "plan", LATCHED)
    node.create_subscription(PoseStamped, "goal_pose", lambda _: publisher.publish(path), 5)
    rclpy.spin(node)


class Client:
    """A node in the namespace of the one that is measured."""

    def __init__(self, namespace: str, pid: int) -> None:
        self._pid = pid
        self.node = rclpy.create_node("client", namespace=namespace)
        self._executor = rclpy.executors.SingleThreadedExecutor()
        self._executor.add_node(self.node)

    def cpu_seconds(self) -> float:
        """Those of the node that is measured, on all its threads."""
        ticks = Path(f"/proc/{self._pid}/stat").read_text().split()[13:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def until(self, condition: Callable[[], Any]) -> None:
        give_up = time.monotonic() + 60
        while not condition():
            if time.monotonic() > give_up:
                raise SystemExit("the node under test did not answer")
            self._executor.spin_once(timeout_sec=0.01)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def wait(self, future: Any) -> Any:
        self.until(future.done)
        return future.result()

    def publisher(self, kind: Any, topic: str) -> Any:
        publisher = self.node.create_publisher(kind, topic, LATCHED)
        self.until(publisher.get_subscription_count)
        self.pause(0.5)
        return publisher

    def set_up(self, grid: OccupancyMap, start: tuple[float, float, float]) -> None:
        self.publisher(OccupancyGrid, "map").publish(grid_message(HEADER, grid.frame, grid.cells))
        estimate = PoseWithCovarianceStamped(header=HEADER)
        estimate.pose.pose = pose_message(*start)
        self.publisher(PoseWithCovarianceStamped, "initialpose").publish(estimate)
        self.pause(3)

    def caller(self, kind: Any, name: str, **fields: Any) -> Callable[[], Any]:
        client, request = self.node.create_client(kind, name), kind.Request(**fields)
        self.until(client.service_is_ready)
        return lambda: self.wait(client.call_async(request))


@contextmanager
def running(*words: str, **parameters: Any) -> Iterator[Client]:
    namespace = next(_NAMESPACES)
    command = [sys.executable, "-m", *words, "--ros-args", "-r", f"__ns:={namespace}"]
    for name, value in (parameters | {"pose_source": "initialpose"}).items():
        command += ["-p", f"{name}:={value}"]
    with tempfile.TemporaryFile() as log, tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"ROS_HOME": home}
        root = Path(__file__).parents[1]
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=root, env=environment)
        client = Client(namespace, process.pid)
        try:
            yield client
        finally:
            process.terminate()
            process.wait()
            client.node.destroy_node()


def round_trips(client: Client) -> Callable[[], tuple[float, float, int]]:
    """Each call sends a new goal: seconds until the bytes, until the message, and its poses."""
    heard: list[bytes] = []
    client.node.create_subscription(PathMessage, "plan", heard.append, 10, raw=True)
    publisher, goals = client.publisher(PoseStamped, "goal_pose"), itertools.cycle(GOALS)

    def trip() -> tuple[float, float, int]:
        client.pause(0.1)
        heard.clear()
        goal, began = stamped(next(goals)), time.perf_counter()
        publisher.publish(goal)
        client.until(lambda: heard)
        arrived = time.perf_counter() - began
        path = deserialize_message(heard[0], PathMessage)
        return arrived, time.perf_counter() - began, len(path.poses)

    return trip


def measure_paths(table: Table, rounds: int) -> None:
    with running(NODE) as ours, running("benchmarks.node", "--republish") as theirs:
        ours.set_up(warehouse(), START)
        trips = round_trips(ours), round_trips(theirs)
        # In turns, so that other load on the machine falls on both alike.
        planned, ready = np.median([[trip() for trip in trips] for _ in range(rounds)], axis=0)
    if min(planned[2], ready[2]) < 1000:
        raise SystemExit(f"the path has only {planned[2]:.0f} poses")
    for column, form in ((1, "a Python message"), (0, "bytes")):
        detail = f"{1e3 * planned[column]:.3g} ms, {1e3 * ready[column]:.3g} ms"
        figure = f"goal to {planned[2]:.0f} poses received as {form}, x a republisher"
        table.add("warehouse", figure, planned[column] / ready[column], detail, at_most=3)


def probe(
    table: Table, client: Client, calls: dict[str, Callable[[], Any]], ended: Callable[[], Any]
) -> None:
    """Make each call in turn, for as long as the search lasts."""
    delays: dict[str, list[float]] = {name: [] for name in calls}
    began = time.monotonic()
    for name, call in itertools.cycle(calls.items()):
        if ended():
            break
        sent = time.perf_counter()
        call()
        delays[name].append(1e3 * (time.perf_counter() - sent))
        client.pause(0.02)
    if time.monotonic() - began < 0.9 * SEARCH_S:
        raise SystemExit("the search ended early, so nothing was measured")
    for name, times in delays.items():
        detail = f"median {np.median(times):.2g}, of {len(times)}"
        table.add("bent passage", f"slowest {name}, ms", max(times), detail, at_most=20)


def measure_node(table: Table) -> None:
    with running(NODE, **LONG_CAR) as client:
        client.set_up(bent_passage(), CAR_START)
        states: list[String] = []
        client.node.create_subscription(String, "planner_state", states.append, LATCHED)
        calls = {"planner_node clear_obstacles": client.caller(Trigger, "clear_obstacles")}
        client.publisher(PoseStamped, "goal_pose").publish(stamped(CAR_GOAL))
        probe(table, client, calls, lambda: states and states[-1].data != "idle")


def measure_clouds(table: Table, data: Path) -> None:
    """A robot drives at 1 m/s toward a far goal, past a pallet that the map lacks."""
    grid = load_map(data / "ros_maps" / "warehouse" / "warehouse.yaml")
    trips = np.loadtxt(data / "nav2_reference" / "queries_warehouse.csv", delimiter=",", skiprows=1)
    poses = max(
        (Planner(grid).plan(it[1:4], it[4:7]) for it in trips[:10]), key=lambda it: it.length
    ).poses
    places, (x, y, _) = poses[:: round(0.1 / grid.resolution)][:150], poses[-1 + len(poses) // 6]
    rays, world = lidar.beams(), SimWorld(grid, Settings())
    clouds = []
    for place in places:
        walls = np.tile(
            np.repeat(world.scan((*place[:2], 0), 0).ranges, 3)[
                np.linspace(0, 2159, 2048).astype(int)
            ],
            64,
        )
        pallet = (x + 0.7, y + 0.7, 0), (x + 1.5, y + 1.9, 0.15)
        points = lidar.returns((*place[:2], 0.7), rays, [pallet], np.minimum(walls, 30)) + np.array(
            (*place[:2], 0.7)
        )
        clouds.append(cloud_message(HEADER, points))
    with running(NODE) as client:
        client.set_up(grid, tuple(poses[0]))
        send, place = (
            client.publisher(*it)
            for it in ((PointCloud2, "cloud"), (PoseWithCovarianceStamped, "initialpose"))
        )
        client.publisher(PoseStamped, "goal_pose").publish(stamped(tuple(poses[-1])))
        began, used = time.monotonic(), client.cpu_seconds()
        for number, (pose, cloud) in enumerate(zip(places, clouds, strict=True), 1):
            estimate = PoseWithCovarianceStamped(header=HEADER)
            estimate.pose.pose = pose_message(*pose)
            place.publish(estimate)
            send.publish(cloud)
            client.pause(began + number / 10 - time.monotonic())
        share = (client.cpu_seconds() - used) / (time.monotonic() - began)
    table.add(
        "warehouse", f"share of a core, for {len(rays):,} points at 10 Hz", share, at_most=0.25
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of public data, for clouds")
    parser.add_argument("--rounds", type=int, default=50, help="goals sent to each node")
    parser.add_argument("--republish", action="store_true", help="be the yardstick node")
    options = parser.parse_args(rclpy.utilities.remove_ros_args()[1:])
    if options.republish:
        republish()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    table = Table()
    measure_paths(table, options.rounds)
    measure_node(table)
    if options.data:
        measure_clouds(table, options.data)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
