"""planner_node and follower_node, each in its own process, drive the kinematic simulator."""

import json
import math
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import shapely

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Path
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header, String

from astar_planner import Settings
from astar_planner.control.command import Command
from astar_planner.sim.base import drive
from astar_planner.sim.world import SimWorld
from support import oracles
from support.cars import bodies, rectangle
from support.maps import room
from support.ros import LATCHED, stamped
from support.workspace import node_command

PERIOD = 0.05
DIFF = {"robot_radius": 0.2, "safety_margin": 0.08}
CAR = {"algorithm": "hybrid_astar", "min_turning_radius": 0.6, "safety_margin": 0.05}
BODY = rectangle(0.5, 0.3)


class Base:
    """The simulator, which steps the clock only as fast as the follower answers."""

    def __init__(self, ros, kind=Twist, **parameters):
        self.ros, self.pose, self.time, self.trail = ros, (0.6, 2.5, 0.4), 100.0, []
        self.arena = SimWorld(room(), Settings())
        self.sends_odometry = self.sends_scans = True
        self.heard = ros.listen(kind, "cmd_vel", 10)
        self.log = ros.folder / "follower.log"
        command = node_command("follower_node", ros.namespace)
        for name, value in ({"pose_source": "odom", "use_sim_time": True} | parameters).items():
            command += ["-p", f"{name}:={value}"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=ros.folder, stdout=log, stderr=log)
        ros.until(lambda: ros.node.count_publishers("cmd_vel"))

    @property
    def command(self):
        twist = getattr(self.heard[-1], "twist", self.heard[-1]) if self.heard else Twist()
        return Command(twist.linear.x, twist.linear.y, twist.angular.z)

    def step(self):
        ros, count = self.ros, len(self.heard)
        self.pose, self.time = drive(self.pose, self.command, PERIOD), self.time + PERIOD
        self.trail.append(self.pose)
        stamp = Time(nanoseconds=round(self.time * 1e9)).to_msg()
        if self.sends_odometry:
            odometry = ros.odometry(*self.pose)
            odometry.header.stamp = stamp
            ros.send("odom", odometry)
        if self.sends_scans and len(self.trail) % 4 == 0:
            ranges = self.arena.scan(self.pose, 0).ranges[::3].tolist()
            sweep = {"angle_min": -math.pi, "angle_increment": math.tau / len(ranges)}
            header = Header(stamp=stamp, frame_id="base_link")
            ros.send("scan", LaserScan(header=header, ranges=ranges, range_max=10.0, **sweep))
        ros.send("clock", Clock(clock=stamp))
        for _ in range(10):
            if len(self.heard) == count:
                ros.pause(0.01)

    def until(self, condition):
        for _ in range(1500):
            if condition():
                return
            self.step()
        pytest.fail(f"at {self.pose}\n{self.log.read_text()}\n{self.ros.log}")

    def stops_because(self, text):
        self.until(
            lambda: self.command == Command() and text in self.log.read_text().splitlines()[-1]
        )

    def stays_after(self, name, value):
        pose = self.pose
        assert self.ros.set(name, value, node="follower_node").successful
        for _ in range(8):
            self.step()
        assert self.pose == pytest.approx(pose)

    def close(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(90) == 0
        assert "Traceback" not in self.log.read_text()


@pytest.fixture
def base(ros):
    made = []
    yield lambda *words, **details: made.append(Base(ros, *words, **details)) or made[0]
    made[0].close()


@pytest.mark.parametrize("robot", ["diff", "ackermann"])
def test_a_robot_reaches_its_goal_past_an_unmapped_obstacle(ros, base, robot):
    body = DIFF if robot == "diff" else CAR | {"footprint": f"'{BODY}'"}
    ros.start(pose_source="odom", use_sim_time=True, **body).send_map(room())
    robot = base(planner_timeout=60, **body)
    goal = (4.4, 2.5, 1.57)
    robot.until(lambda: len(robot.trail) > 10)
    ros.send("goal_pose", stamped(*goal))
    robot.until(lambda: robot.pose[0] > 0.9)
    robot.arena.drop_box((2.7, 2.5), 0.4)
    robot.stops_because("the path has been driven")

    assert math.dist(robot.pose[:2], goal[:2]) < 0.08
    assert robot.pose[2] == pytest.approx(goal[2], abs=0.15)
    trail, box = np.array(robot.trail), oracles.squares(room(), robot.arena.solid)
    if body is DIFF:
        assert oracles.clearance(trail, box) > 0.2
    else:
        assert not shapely.intersects(bodies(trail, BODY, 1), box).any()
    speeds = np.array([twist.linear.x for twist in robot.heard])
    assert 0.4 < np.abs(speeds).max() <= 0.5 + 1e-9
    assert np.abs(np.diff(speeds))[speeds[1:] != 0].max() <= 1.0 * PERIOD + 1e-9


def test_a_robot_backs_onto_a_dock_that_is_drawn_while_it_runs_and_leaves_straight(ros, base):
    with_charger = room((4.0, 2.2, 4.4, 2.8))
    ros.start(pose_source="odom", use_sim_time=True).send_map(with_charger)
    robot = base(planner_timeout=60)
    robot.arena = SimWorld(with_charger, Settings())
    charger = {"pose": [3.78, 2.5, math.pi], "approach_distance": -0.8}
    site = String(data=json.dumps({"version": 1, "places": {"charger": charger}}))
    ros.send("site", site, LATCHED, listeners=4)
    robot.until(lambda: len(robot.trail) > 30)
    ros.send("goal_place", String(data="Charger"))
    robot.until(lambda: robot.pose[0] > 0.9)
    robot.stops_because("the path has been driven")
    assert math.dist(robot.pose[:2], (3.78, 2.5)) < 0.02
    assert min(twist.linear.x for twist in robot.heard) == pytest.approx(-0.2, abs=0.01)

    docked_at = len(robot.trail)
    ros.send("goal_pose", stamped(3.5, 4))
    robot.until(lambda: robot.pose[0] < 3.05)
    assert np.abs(np.array(robot.trail[docked_at:])[:, 1] - 2.5).max() < 0.02


def test_a_lidar_that_writes_0_drives_in_the_open_and_stops_once_the_map_has_walls(ros, base):
    ros.start(pose_source="odom", use_sim_time=True).send_map(room())
    robot = base(planner_timeout=60)
    healthy = robot.arena.scan
    robot.arena.scan = lambda *words: replace(healthy(*words), ranges=np.zeros(720))
    robot.until(lambda: len(robot.trail) > 10)
    ros.send("goal_pose", stamped(4.4, 2.5))
    robot.until(lambda: robot.pose[0] > 0.9)
    ros.send_map(room((0, 0, 5, 0.1), (0, 4.9, 5, 5)))
    robot.until(lambda: "seems blind" in ros.status().message and robot.command == Command())
    assert robot.pose[0] < 4


def test_the_follower_stops_for_each_of_its_reasons(ros, base):
    robot = base(TwistStamped, planner_timeout=0, max_speed=0.2)
    robot.pose = (0.6, 2.5, 0)
    line = Path(header=Header(frame_id="map"), poses=[stamped(x / 20, 2.5) for x in range(12, 95)])

    def sets_off():
        robot.until(lambda: robot.command.forward > 0)

    ros.send("plan", line, LATCHED, listeners=2)
    sets_off()
    ros.send("plan", Path())
    robot.stops_because("there is no path")
    ros.send("plan", line)
    for source, reason in [("sends_odometry", "pose is stale"), ("sends_scans", "scan is stale")]:
        sets_off()
        setattr(robot, source, False)
        robot.stops_because(reason)
        robot.stays_after("max_turn_rate", 1 + len(robot.trail) / 1000)
        setattr(robot, source, True)

    sets_off()
    wall = robot.pose[0] + 0.9
    robot.arena.drop_box((wall + 0.2, 2.5), 0.4)
    robot.stops_because("obstacle just ahead")
    assert 0.3 < wall - robot.pose[0] < 0.55
    robot.until(lambda: robot.trail[-30] == robot.pose)
    robot.stays_after("stop_distance", 0.0)
    robot.arena.solid[:] = False
    sets_off()
    assert ros.set("planner_timeout", 0.5, node="follower_node").successful
    robot.stops_because("planner has not confirmed")
