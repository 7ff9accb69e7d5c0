"""Drives the usual robot to a goal with a real localiser, by our two nodes or by stock Nav2."""

import math
import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
import yaml
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav2_msgs.action import NavigateToPose
from nav2_msgs.srv import SetInitialPose
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from astar_planner.navigation.params import read_params
from support import ROOT, oracles
from support.nav2 import shared, stock_parameters
from support.nav2_stack import NAV2_SERVERS, StackHarness, stack_parameters
from support.ordinary_robot import BODY, LIMITS, OrdinaryRobot
from support.ros import map_message, pose_message, stamped
from support.trips import Trip
from support.workspace import node_command

OUR_NODES = "planner_node", "follower_node"
LONGEST_DRIVE_S = 180.0
# Both stacks allow themselves 0.25 m from the goal, and as much again is left for the localiser.
_GOAL_MISS_M = 0.5
_SETTLING_S = 3.0
# The standard deviation of AMCL's first estimate, in metres and radians.
_FIRST_SPREAD = 0.1


class Drive(NamedTuple):
    """The record of one trip, from the request to the robot's rest."""

    trip: Trip
    succeeded: bool
    """Whether the action reported success."""
    seconds: float
    """From the request to the action's result, on the ROS clock."""
    wall_seconds: float
    """The same interval on the wall clock."""
    cpu_seconds: dict
    """The processor time that each program used in that interval."""
    times: np.ndarray
    true_poses: np.ndarray
    odometry: np.ndarray
    corrections: np.ndarray
    """Rows of (stamp, x, y, yaw): the localiser's transforms from map to odom."""

    @property
    def goal_miss(self):
        """The true distance in metres from the robot at rest to its goal."""
        return math.dist(self.true_poses[-1, :2], self.trip.goal[:2])

    @property
    def arrived(self):
        """Whether the action reported success, and the robot is really there."""
        return self.succeeded and self.goal_miss <= _GOAL_MISS_M

    def clearance(self, grid):
        """Return the least metres from the true body to an occupied cell. 0 or less is contact."""
        walls = oracles.squares(grid, grid.cells >= BODY.lethal_threshold)
        trail = shapely.LineString(self.true_poses[:, :2]).simplify(1e-4)
        return oracles.clearance(shapely.get_coordinates(trail), walls) - BODY.robot_radius


def nav2_parameters():
    """Return Nav2's stock parameters, with the robot's limits.

    The limits on acceleration go to the velocity smoother alone. MPPI is sluggish if it has them.
    """
    tree = stack_parameters()
    tree["controller_server"]["ros__parameters"]["FollowPath"] |= {
        "vx_max": LIMITS.max_speed,
        "wz_max": LIMITS.max_turn_rate,
        "visualize": False,
    }
    tree["velocity_smoother"]["ros__parameters"] |= {
        "max_velocity": [LIMITS.max_speed, 0.0, LIMITS.max_turn_rate],
        "min_velocity": [-LIMITS.max_speed, 0.0, -LIMITS.max_turn_rate],
        "max_accel": [LIMITS.max_acceleration, 0.0, LIMITS.max_turn_acceleration],
        "max_decel": [-LIMITS.max_acceleration, 0.0, -LIMITS.max_turn_acceleration],
    }
    return tree


class LocalisedHarness(StackHarness):
    """Plays the robot, the map server and the lifecycle manager for one trip.

    Start a localiser, then a stack, and then call `drive`.
    """

    def __init__(self, folder, grid, trip, simulates_time=True):
        super().__init__(folder, simulates_time)
        self._grid = grid
        self._trip = trip
        self._corrections = []
        self._robot = OrdinaryRobot(self.node, grid, trip.start, trip.seed, simulates_time)
        self.node.create_subscription(TFMessage, "tf", self._hear_tf, 100)

    def start_amcl(self):
        """Publish the map, start AMCL with its stock parameters, and give it a first estimate."""
        self.latch("map", map_message(self._grid))
        self._start_server("nav2_amcl", "amcl", stock_parameters())
        self._activate("amcl")
        estimate = PoseWithCovarianceStamped(header=Header(frame_id="map"))
        estimate.pose.pose = pose_message(*self._trip.start)
        estimate.pose.covariance[[0, 7, 35]] = _FIRST_SPREAD**2
        # AMCL ignores an estimate that comes before the map.
        self.until(lambda: "map @" in self.log)
        self.call(SetInitialPose, "set_initial_pose", SetInitialPose.Request(pose=estimate))
        self.until(lambda: self._corrections)

    def start_slam_toolbox(self):
        """Start SLAM Toolbox with its stock parameters for online mapping, and with no map."""
        file = shared("slam_toolbox", "config/mapper_params_online_async.yaml")
        tree = yaml.safe_load(file.read_text())
        self._start_server("slam_toolbox", "async_slam_toolbox_node", tree)
        self._activate("slam_toolbox")
        self.until(lambda: self._corrections)

    def start_our_nodes(self, preset=None):
        """Start planner_node and follower_node, with default settings or a preset of config/."""
        words = list(self._sim_time)
        if preset:
            for name, value in read_params(ROOT / "config" / f"{preset}.yaml").items():
                words += ["-p", f"{name}:={value}"]
        for name in OUR_NODES:
            self._start(name, node_command(name, self.namespace, words=words))
        self._robot.keep_in_step_with("cmd_vel")
        self.until(lambda: self.status() and self.node.count_publishers("cmd_vel"))

    def start_nav2(self):
        """Start the servers that Nav2's default tree needs, wired as its bringup wires them."""
        for name, package in NAV2_SERVERS.items():
            remapping = [] if name == "collision_monitor" else ["-r", "cmd_vel:=cmd_vel_nav"]
            self._start_server(package, name, nav2_parameters(), remapping)
        self._robot.keep_in_step_with("cmd_vel_nav")
        for name in NAV2_SERVERS:
            self._activate(name)

    def drive(self):
        """Send the trip's goal, and return the record. It gives up after LONGEST_DRIVE_S."""
        robot = self._robot
        self._let_pass(_SETTLING_S)
        request = NavigateToPose.Goal(pose=stamped(*self._trip.goal))
        handle = self.submit(NavigateToPose, "navigate_to_pose", request)
        robot.samples.clear()
        began = robot.now
        wall_began = time.monotonic()
        cpu_before = self._cpu_seconds()
        result = handle.get_result_async()
        self.until(
            lambda: result.done() or robot.now - began > LONGEST_DRIVE_S,
            patience_s=10 * LONGEST_DRIVE_S,
        )
        seconds = robot.now - began
        wall_seconds = time.monotonic() - wall_began
        cpu_seconds = {name: used - cpu_before[name] for name, used in self._cpu_seconds().items()}
        succeeded = result.done() and result.result().status == GoalStatus.STATUS_SUCCEEDED
        if not result.done():
            self.wait(handle.cancel_goal_async())
        self._let_pass(1.0)
        self.until(lambda: robot.is_at_rest)
        times, true_poses, odometry = map(np.array, zip(*robot.samples, strict=True))
        return Drive(
            trip=self._trip,
            succeeded=succeeded,
            seconds=seconds,
            wall_seconds=wall_seconds,
            cpu_seconds=cpu_seconds,
            times=times,
            true_poses=true_poses,
            odometry=odometry,
            corrections=np.array(self._corrections),
        )

    def _let_pass(self, seconds):
        end = self._robot.now + seconds
        self.until(lambda: self._robot.now >= end)

    def _hear_tf(self, message):
        for each in message.transforms:
            if each.header.frame_id == "map":
                stamp = each.header.stamp.sec + 1e-9 * each.header.stamp.nanosec
                shift = each.transform.translation
                yaw = 2 * math.atan2(each.transform.rotation.z, each.transform.rotation.w)
                self._corrections.append((stamp, shift.x, shift.y, yaw))

    def _cpu_seconds(self):
        """Return the processor time of each program so far, on all its threads."""
        used = {}
        for name, process in self._programs.items():
            fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
            user_ticks, system_ticks = map(int, fields[11:13])
            used[name] = (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")
        return used
