"""Runs the node in a process of its own, and talks to it over real DDS."""

import array
import itertools
import math
import os
import signal
import subprocess
import time

import numpy as np
import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Pose, PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header, String

from support.workspace import node_command

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Generous, since a passing test never waits this long, and an emulated node is slow to start.
PATIENCE_S = 90
_NUMBERS = itertools.count()


def pose_message(x, y, yaw=0.0):
    pose = Pose()
    pose.position.x, pose.position.y = float(x), float(y)
    pose.orientation.z, pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return pose


def stamped(x, y, yaw=0.0, frame="map"):
    return PoseStamped(header=Header(frame_id=frame), pose=pose_message(x, y, yaw))


def map_message(grid, frame="map"):
    message = OccupancyGrid(header=Header(frame_id=frame))
    message.info.height, message.info.width = grid.cells.shape
    message.info.resolution, message.info.origin = grid.resolution, pose_message(*grid.origin)
    message.data = array.array("b", grid.cells.tobytes())
    return message


def points(path):
    return np.array([(each.pose.position.x, each.pose.position.y) for each in path.poses])


class Harness:
    """A namespace of its own, with a client in it. `start` adds the planner."""

    def __init__(self, folder):
        self.namespace = f"/test_{os.getpid()}_{next(_NUMBERS)}"
        self.folder, self.process = folder, None
        self.ros_home = folder / "ros_home"
        """The ROS_HOME of all that the harness runs, so that nothing is saved in the user's own."""
        (folder / "log").touch()
        self.node = rclpy.create_node("client", namespace=self.namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self._publishers = {}
        self._awaits_planner = True
        self.plans = self.listen(Path, "plan", QoSProfile(depth=100))
        self.states = self.listen(String, "planner_state", LATCHED)
        self.diagnostics = self.listen(DiagnosticArray, "/diagnostics", 100)

    def start(self, *words, **parameters):
        parameters = {"pose_source": "initialpose", "reaction_timeout": 0} | parameters
        command = node_command("planner_node", self.namespace, words=words)
        for name, value in parameters.items():
            command += ["-p", f"{name}:={value}"]
        return self.run(command)

    def expect_no_planner(self):
        """Have `run` return at once, where it would wait for a planner_node in our namespace."""
        self._awaits_planner = False

    def run(self, command):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | {"ROS_HOME": str(self.ros_home)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if self._awaits_planner:
            self.until(lambda: (self.states and self.status()) or self.process.poll() is not None)
        return self

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def stop(self, number=signal.SIGINT):
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()

    def close(self):
        try:
            if self.process:
                self.stop()
        finally:
            self.node.destroy_node()

    def listen(self, kind, topic, qos):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def send(self, topic, message, qos=10, listeners=1):
        """Publish once the node is known to be listening."""
        if topic not in self._publishers:
            publisher = self._publishers[topic] = self.node.create_publisher(
                type(message), topic, qos
            )
            self.until(lambda: publisher.get_subscription_count() >= listeners)
        self._publishers[topic].publish(message)

    def every(self, period, topic, make):
        self.send(topic, make())
        return self.node.create_timer(period, lambda: self.send(topic, make()))

    def set_clock(self, seconds):
        """It is repeated until it shows, since /clock is read best-effort."""
        timer = self.every(0.1, "clock", lambda: Clock(clock=Time(sec=seconds)))
        self.until(lambda: self.diagnostics[-1].header.stamp.sec == seconds)
        timer.cancel()

    def send_map(self, grid):
        self.send("map", map_message(grid), LATCHED, listeners=2)

    def place(self, x, y):
        message = PoseWithCovarianceStamped(header=Header(frame_id="map"))
        message.pose.pose = pose_message(x, y)
        self.send("initialpose", message)

    def odometry(self, x, y, yaw=0.0, frame="map"):
        message = Odometry(header=self.header(frame), child_frame_id="base_link")
        message.pose.pose = pose_message(x, y, yaw)
        return message

    def header(self, frame):
        return Header(stamp=self.node.get_clock().now().to_msg(), frame_id=frame)

    def go(self, *goal, **details):
        """Send a goal, and wait for a path that is not empty."""
        self.plans.clear()
        self.send("goal_pose", stamped(*goal, **details))
        return self.next_plan()

    def next_plan(self, empty=False):
        """Wait for a path of that kind, and forget those up to it."""
        while True:
            self.until(lambda: self.plans)
            plan = self.plans.pop(0)
            if bool(plan.poses) != empty:
                return plan

    def call(self, kind, name, request=None):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        future = client.call_async(request or kind.Request())
        self.until(future.done)
        return future.result()

    def set(self, name, value, node="planner_node"):
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        return self.call(SetParameters, f"{node}/set_parameters", request).results[0]

    def status(self, part="planning"):
        name = f"{self.namespace}/planner_node: {part}"
        ours = [each for heard in self.diagnostics for each in heard.status if each.name == name]
        return ours[-1] if ours else None

    def reported(self, text, part="planning"):
        """Wait until the text is both on /diagnostics and in the log."""
        self.until(lambda: text in self.status(part).message and text in self.log)
        return self.status(part)

    def until(self, condition, patience_s=PATIENCE_S):
        give_up = time.monotonic() + patience_s
        while not condition():
            if self.process and self.process.poll() is not None:
                give_up = min(give_up, time.monotonic() + 5)
            assert time.monotonic() < give_up, f"gave up waiting; the node's log:\n{self.log}"
            self.executor.spin_once(timeout_sec=0.02)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)
