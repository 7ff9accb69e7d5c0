"""Nav2's whole stack drives a robot with an exact pose, on a clock that waits for the stack."""

import json
import math
import os
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
import yaml
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import Twist
from nav2_msgs.action import NavigateToPose
from nav2_msgs.srv import ClearEntireCostmap
from rclpy.executors import TimeoutException

from astar_planner import Settings
from astar_planner.control.command import Command
from astar_planner.control.odometry import Odometry
from astar_planner.motion.lines import spans
from astar_planner.sim.hardware import LidarModel
from astar_planner.sim.lidar import Lidar
from astar_planner.sim.world import SimWorld
from support import oracles
from support.costmaps import rectangle
from support.lockstep import LockstepClock
from support.nav2 import PLUGIN, shared
from support.nav2_stack import NAV2_SERVERS, StackHarness, stack_parameters
from support.ordinary_robot import SensorTopics
from support.pursuit import STEP_S, Base, body_of
from support.ros import PATIENCE_S, map_message, stamped
from support.sdf import placed
from support.trips import Trip

PLANNERS = {"astar_planner": PLUGIN, "navfn": "nav2_navfn_planner::NavfnPlanner"}
CONTROLLERS = {
    "rpp": "nav2_regulated_pure_pursuit_controller",
    "mppi": "nav2_mppi_controller",
    "dwb": "dwb_core",
}
"""The package of each controller."""
BODIES = {"round": {"robot_radius": 0.22}, "rectangle": {"footprint": rectangle(0.8, 0.5)}}
SERVERS = "controller_server", "planner_server", "behavior_server", "bt_navigator"
LONGEST_DRIVE_S = 120.0

_LIDAR = LidarModel(beams=360, period=0.2)
# A return from the very side of a cell would mark the free cell before it, half of the time.
_DEPTH_M = 2e-4
# The goal checker allows 0.25 m, and the robot may drift as it turns to the goal's yaw.
_GOAL_MISS_M = 0.35
# Each costmap is updated at least once in this time.
_SETTLING_S = 1.2


class Setup(NamedTuple):
    """One key each of BODIES, CONTROLLERS and PLANNERS."""

    body: str
    controller: str
    planner: str


class Drive(NamedTuple):
    """The record of one trip, from the request to the action's result."""

    trip: Trip
    succeeded: bool
    """Whether the action reported success."""
    recoveries: int
    """How often the tree cleared a costmap, spun, waited or backed up."""
    poses: np.ndarray
    """The true (x, y, yaw) at every STEP_S."""
    gap: float
    """The least metres between the body and the map's occupied cells. 0 is a touch."""

    def __str__(self):
        return (
            f"{'arrived' if self.arrived else 'FAILED'} after {self.length:.1f} m in "
            f"{self.seconds:.1f} s, with {self.recoveries} recoveries and a gap of {self.gap:.3f} m"
        )

    @property
    def arrived(self):
        """Whether the action reported success, and the robot is really there."""
        return self.succeeded and math.dist(self.poses[-1, :2], self.trip.goal[:2]) <= _GOAL_MISS_M

    @property
    def seconds(self):
        """The simulated time that the trip took."""
        return STEP_S * (len(self.poses) - 1)

    @property
    def length(self):
        """The metres that the robot drove."""
        return float(spans(self.poses[:, :2]).sum())


def controller_parameters(setup):
    """Return a controller's stock section, with the checks that Nav2 advises for a footprint."""
    has_footprint = "footprint" in BODIES[setup.body]
    if setup.controller == "rpp":
        return {"plugin": f"{CONTROLLERS['rpp']}::RegulatedPurePursuitController"}
    if setup.controller == "mppi":
        section = stack_parameters()["controller_server"]["ros__parameters"]["FollowPath"]
        section["CostCritic"]["consider_footprint"] = has_footprint
        return section | {"visualize": False}
    # Nav2's bringup has DWB only in its files for several robots.
    file = shared("nav2_bringup", "params/nav2_multirobot_params_1.yaml")
    tree = yaml.safe_load(file.read_text())
    section = tree["controller_server"]["ros__parameters"]["FollowPath"]
    if has_footprint:
        section["critics"][section["critics"].index("BaseObstacle")] = "ObstacleFootprint"
        section["ObstacleFootprint.scale"] = section.pop("BaseObstacle.scale")
    return section | {"debug_trajectory_details": False}


def parameters_for(setup):
    """Return Nav2's stock parameters, but for the planner's line, the controller and the body."""
    tree = stack_parameters(PLANNERS[setup.planner])
    tree["controller_server"]["ros__parameters"]["FollowPath"] = controller_parameters(setup)
    if footprint := BODIES[setup.body].get("footprint"):
        for name in ("local_costmap", "global_costmap"):
            tree[name][name]["ros__parameters"]["footprint"] = json.dumps(footprint)
    return tree


class DrivingStack(StackHarness):
    """Plays a differential robot with a perfect lidar. Call `start`, `show` a map, and `drive`.

    The base has the stock velocity smoother's limits on acceleration. All that the harness waits
    for moves the clock on, since Nav2 answers nothing while its loops stand still.
    """

    def __init__(self, folder, setup):
        super().__init__(folder, use_sim_time=False)
        self._setup = setup
        self._clock = LockstepClock(folder)
        self._environment |= self._clock.environment
        self._sensors = SensorTopics(self.node)
        self._base = Base((0.0, 0.0, 0.0))
        self._command = Twist()
        self._lidar = None
        self._walls = None
        self._trail = []
        self._recoveries = 0
        self.node.create_subscription(Twist, "cmd_vel", self._obey, 1)
        self.fix("map", "odom")

    def start(self):
        """Start the servers that Nav2's default tree needs."""
        parameters = parameters_for(self._setup)
        for name in SERVERS:
            self._start_server(NAV2_SERVERS[name], name, parameters)
        for name in SERVERS:
            self._activate(name)

    def show(self, grid):
        """Make a map both Nav2's and the true world."""
        self.latch("map", map_message(grid))
        self._lidar = Lidar(_LIDAR, SimWorld(grid, Settings()), np.random.default_rng(0))
        squares = oracles.squares(grid, grid.cells >= Settings().lethal_threshold)
        self._walls = shapely.STRtree(shapely.get_parts(squares))

    def set_out(self, trip):
        """Put the robot at a trip's start with fresh costmaps, and return its goal's handle."""
        self._command = Twist()
        self._base = Base(trip.start)
        self.let_pass(_SETTLING_S)
        for name in ("local", "global"):
            self.call(ClearEntireCostmap, f"{name}_costmap/clear_entirely_{name}_costmap")
        self.let_pass(_SETTLING_S)
        self._trail = [trip.start]
        request = NavigateToPose.Goal(pose=stamped(*trip.goal))
        return self.submit(NavigateToPose, "navigate_to_pose", request, self._hear_feedback)

    def finish(self, trip, handle):
        """Wait for a goal's result, but no longer than LONGEST_DRIVE_S, and return the record."""
        result = handle.get_result_async()
        self.until(
            lambda: result.done() or STEP_S * len(self._trail) > LONGEST_DRIVE_S,
            patience_s=10 * LONGEST_DRIVE_S,
        )
        succeeded = result.done() and result.result().status == GoalStatus.STATUS_SUCCEEDED
        poses = np.array(self._trail)
        if not result.done():
            handle.cancel_goal_async()
            self.wait(result)
        return Drive(trip, succeeded, self._recoveries, poses, self._least_gap(poses))

    def drive(self, trip):
        """Try a trip once, and return the record."""
        return self.finish(trip, self.set_out(trip))

    def let_pass(self, seconds):
        """Run for some simulated seconds."""
        for _ in range(round(seconds / STEP_S)):
            self._step()

    def until(self, condition, patience_s=PATIENCE_S):
        """Run until a condition holds, but for no more than some seconds of the wall clock."""
        give_up = time.monotonic() + patience_s
        while not condition():
            assert time.monotonic() < give_up, f"gave up waiting; the log:\n{self.log}"
            self._step()

    def close(self):
        """Kill the servers, whose loops would wait for the clock for ever."""
        for process in self._programs.values():
            process.kill()
        super().close()

    def _step(self):
        """Move the robot by the last command, and let the stack work out the next."""
        base = self._base
        base.step(self._command.linear.x, self._command.angular.z)
        self._trail.append(base.pose)

        # The controller has the pose for a moment before its loops wake at that moment.
        coming = self._clock.now + STEP_S
        self._sensors.send_odometry(coming, base.pose, Command(base.speed, 0.0, base.turn_rate))
        if self._lidar and round(coming / STEP_S) % round(_LIDAR.period / STEP_S) == 0:
            self._send_scan(coming)
        self._clock.wait_until_idle([self._programs["controller_server"].pid])
        self._clock.advance(STEP_S)
        self._clock.wait_until_idle([os.getpid(), *(it.pid for it in self._programs.values())])
        self._hear_all()

    def _send_scan(self, seconds):
        history = Odometry()
        history.add(seconds, self._base.pose)
        scan = self._lidar.scan(history, seconds)
        self._sensors.send_scan(replace(scan, ranges=scan.ranges + _DEPTH_M), _LIDAR.period)

    def _hear_all(self):
        """Run the callback of every message that has come."""
        while True:
            try:
                handler, _, _ = self.executor.wait_for_ready_callbacks(timeout_sec=0)
            except TimeoutException:
                return
            handler()
            handler.result()

    def _obey(self, twist):
        self._command = twist

    def _hear_feedback(self, message):
        self._recoveries = message.feedback.number_of_recoveries

    def _least_gap(self, poses):
        body = body_of(BODIES[self._setup.body])
        bodies = [placed(body, *pose) for pose in poses]
        _, gaps = self._walls.query_nearest(bodies, return_distance=True)
        return float(gaps.min())
