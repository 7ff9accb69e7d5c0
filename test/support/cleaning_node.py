"""A harness for cleaning_node, and a base for its follower to drive."""

import math

import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import OccupancyGrid
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool, Float32, Header, String
from std_srvs.srv import Trigger

from astar_planner.control.command import Command
from astar_planner.sim.base import drive
from support.ros import LATCHED, Harness
from support.workspace import node_command

_PERIOD = 0.05


class CleaningHarness(Harness):
    def __init__(self, folder):
        super().__init__(folder)
        self.phases = self.listen(String, "cleaning_state", LATCHED)
        self.tools = self.listen(Bool, "tool", LATCHED)
        self.shares = self.listen(Float32, "covered", LATCHED)
        self.grids = self.listen(OccupancyGrid, "cleaned", LATCHED)

    def start(self, **parameters):
        command = node_command("cleaning_node", self.namespace)
        for name, value in (
            {"pose_source": "initialpose", "reaction_timeout": 0} | parameters
        ).items():
            command += ["-p", f"{name}:={value}"]
        return self.run(command)

    def status(self, part="planning"):
        statuses = (each for heard in reversed(self.diagnostics) for each in heard.status)
        name = f"{self.namespace}/cleaning_node: {part}"
        return next((each for each in statuses if each.name == name), None)

    def command(self, name):
        return self.call(Trigger, name)

    @property
    def phase(self):
        return self.phases[-1].data if self.phases else None

    @property
    def tool_on(self):
        return bool(self.tools) and self.tools[-1].data

    @property
    def cleaned(self):
        info = self.grids[-1].info
        return np.array(self.grids[-1].data).reshape(info.height, info.width)


class Base:
    """Obeys `cmd_vel`, on a clock that goes only as fast as the commands come."""

    def __init__(self, ros, arena, pose):
        self.ros, self.arena, self.trail, self.tool = ros, arena, [pose], []
        self._commands = ros.listen(Twist, "cmd_vel", 1)

    def step(self):
        ros, heard = self.ros, len(self._commands)
        twist = self._commands[-1] if heard else Twist()
        pose = drive(
            self.trail[-1], Command(twist.linear.x, twist.linear.y, twist.angular.z), _PERIOD
        )
        self.trail.append(pose)
        self.tool.append(ros.tool_on)
        odometry = ros.odometry(*pose)
        stamp = odometry.header.stamp = Time(seconds=100 + _PERIOD * len(self.trail)).to_msg()
        ros.send("odom", odometry, listeners=2)
        if len(self.trail) % 4 == 0:
            scan = LaserScan(header=Header(stamp=stamp, frame_id="base_link"), range_max=10.0)
            scan.ranges = self.arena.scan(pose, 0).ranges[::2].tolist()
            scan.angle_min, scan.angle_increment = -math.pi, math.tau / len(scan.ranges)
            ros.send("scan", scan, listeners=2)
        ros.send("clock", Clock(clock=stamp), listeners=2)
        ros.pause(0.004)
        if len(self._commands) == heard:
            ros.pause(0.03)
