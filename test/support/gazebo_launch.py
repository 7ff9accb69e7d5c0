"""Runs `gazebo.launch.py` with the real Gazebo and ros_gz, and records Gazebo's true poses."""

import math
from typing import NamedTuple
from xml.etree import ElementTree

import pytest
import shapely
from ament_index_python import get_packages_with_prefixes
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import String

from support import sdf
from support.gazebo import PATIENCE_S
from support.ros import LATCHED, stamped
from support.workspace import RootWorkspace

_STILL_S = 1.0
_STILL_M = 0.005


def needs(*packages):
    """A mark that skips a test unless ros_gz and some other ROS packages are installed."""
    missing = {"ros_gz_sim", "ros_gz_bridge", *packages} - get_packages_with_prefixes().keys()
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(sorted(missing))}")


class Sample(NamedTuple):
    """A pose in metres and radians, at a simulated time in seconds."""

    time: float
    x: float
    y: float
    z: float
    yaw: float

    @classmethod
    def of(cls, odometry):
        stamp = odometry.header.stamp
        position = odometry.pose.pose.position
        turn = odometry.pose.pose.orientation
        yaw = math.remainder(2 * math.atan2(turn.z, turn.w), math.tau)
        return cls(stamp.sec + 1e-9 * stamp.nanosec, position.x, position.y, position.z, yaw)

    @property
    def position(self):
        return self.x, self.y, self.z


class Simulation:
    def __init__(self, ros, folder):
        ros.expect_no_planner()
        self.workspace = RootWorkspace(folder / "install", ros)
        self.trail = []
        """Every true pose so far."""
        self.states = ros.listen(String, "/planner_state", LATCHED)
        # Made early, since a message is lost if its subscriber has yet to discover its publisher.
        self._goals = ros.node.create_publisher(PoseStamped, "/goal_pose", 10)
        self._ros = ros
        self._folder = folder

    def launch(self, *words):
        """Return once the robot is in Gazebo."""
        topic = "/true_odom" if "sensing:=real" in words else "/odom"
        self._ros.node.create_subscription(
            Odometry, topic, lambda message: self.trail.append(Sample.of(message)), 1000
        )
        self.workspace.launch(*words, "headless:=true", "rviz:=false")
        self._ros.until(lambda: self.trail, PATIENCE_S)

    @property
    def pose(self):
        return self.trail[-1]

    @property
    def world(self):
        """The SDF that Gazebo is running."""
        (file,) = self._folder.glob("astar_planner_*/world.sdf")
        return ElementTree.parse(file).getroot()

    @property
    def is_still(self):
        """Whether the robot has stood still for a second."""
        now = self.pose
        for earlier in reversed(self.trail):
            turned = abs(math.remainder(earlier.yaw - now.yaw, math.tau))
            if max(math.dist(earlier.position, now.position), turned) > _STILL_M:
                return False
            if now.time - earlier.time >= _STILL_S:
                return True
        return False

    def until(self, condition, simulated_s):
        """Wait for a condition, for at most some seconds of Gazebo's clock."""
        end = self.pose.time + simulated_s
        while not condition():
            assert self.pose.time < end, f"it is at {self.pose}; the log:\n{self._ros.log}"
            self._ros.until(lambda last=self.pose: self.pose is not last, PATIENCE_S)

    def let_pass(self, simulated_s):
        end = self.pose.time + simulated_s
        self.until(lambda: self.pose.time >= end, 2 * simulated_s)

    def send_goal(self, x, y, yaw, z=0.0):
        """Publish a goal as RViz does."""
        goal = stamped(x, y, yaw)
        goal.pose.position.z = float(z)
        self._ros.until(self._goals.get_subscription_count)
        self._goals.publish(goal)

    def go(self, *goal, simulated_s=60):
        """Send a goal to our nodes. Return the true poses until the robot is at rest there."""
        first = len(self.trail)
        self.send_goal(*goal)
        self.until(lambda: self.states and self.states[-1].data != "arrived", simulated_s)
        self.until(lambda: self.states[-1].data == "arrived" and self.is_still, simulated_s)
        return self.trail[first:]

    def least_gap(self, robot, poses):
        """The least metres between a wheeled robot's body and anything solid. 0 is contact."""
        world = self.world
        names = {model.get("name") for model in world.iter("model")} - {"floor", robot}
        solid = shapely.union_all([sdf.outline(world, name) for name in names])
        body = sdf.outline(sdf.read(robot), robot)
        return min(sdf.placed(body, pose.x, pose.y, pose.yaw).distance(solid) for pose in poses)
