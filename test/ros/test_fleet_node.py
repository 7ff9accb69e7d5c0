"""fleet_node in a process of its own, over real DDS."""

import math
import subprocess
import time
from itertools import chain

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped, Twist
from nav_msgs.msg import Path
from rclpy.action import ActionServer
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from astar_planner.control.command import Command
from astar_planner.sim.base import drive
from support.freezing import freeze, thaw
from support.maps import room, save, walled
from support.ros import LATCHED, points, pose_message, stamped
from support.shifts import least_distance
from support.workspace import node_command

NAMES = ("ada", "ben", "cai")
STARTS = {"ada": (0.5, 2.5), "ben": (4.5, 2.5), "cai": (2.5, 2.5)}


class Client:
    def __init__(self, ros, command):
        self.ros = ros
        self.plans = {name: ros.listen(Path, f"{name}/plan", LATCHED) for name in NAMES}
        self.states = {name: ros.listen(String, f"{name}/fleet_state", LATCHED) for name in NAMES}
        # The harness waits for these two.
        ros.states, ros.status = self.states["ada"], self.status
        ros.run(command)

    def status(self, part="inputs"):
        name = f"{self.ros.namespace}/fleet_node: {part}"
        ours = [it for heard in self.ros.diagnostics for it in heard.status if it.name == name]
        return ours[-1] if ours else None

    def place(self):
        for name, start in STARTS.items():
            message = PoseWithCovarianceStamped(header=Header(frame_id="map"))
            message.pose.pose = pose_message(*start)
            self.ros.send(f"{name}/initialpose", message)

    def until_state(self, name, state):
        self.ros.until(lambda: self.states[name] and self.states[name][-1].data == state)

    def swap(self):
        """ada queues for her goal until ben has one. They must both go round cai."""
        self.ros.send("ada/goal_pose", stamped(*STARTS["ben"]))
        self.ros.reported("behind robot ben", "ada")
        self.ros.send("ben/goal_pose", stamped(*STARTS["ada"]))
        self.until_state("ben", "moving")
        self.ros.until(lambda: any(plans[-1].poses for plans in self.plans.values()))


def start(ros, **parameters):
    command = node_command("fleet_node", ros.namespace)
    for name, value in ({"robots": "[ada,ben,cai]"} | parameters).items():
        command += ["-p", f"{name}:={value}"]
    return Client(ros, command)


def test_robots_get_stretches_are_stopped_and_join_and_leave(ros):
    client = start(ros, pose_source="odom", pose_timeout=0, progress_timeout=1000)
    places = dict(STARTS)
    ros.until(lambda: all(client.plans.values()))
    assert not any(plans[-1].poses for plans in client.plans.values())
    assert client.status("the fleet").message == "there is no map"
    ros.send_map(room())
    for name in NAMES:
        ros.every(0.2, f"{name}/odom", lambda name=name: odometry(ros, *places[name]))
    ros.send("ada/goal_pose", stamped(0.5, 4.5))
    ros.until(lambda: client.plans["ada"][-1].poses)
    assert points(client.plans["ada"][-1])[[0, -1]].tolist() == [[0.5, 2.5], [0.5, 4.5]]
    assert client.plans["ada"][-1].header.frame_id == "map"

    places["ada"] = 1.0, 2.5
    ros.until(lambda: client.plans["ada"][-1].poses and points(client.plans["ada"][-1])[0, 0] == 1)
    assert "it is 0.50 m off its path" in ros.log
    ros.send("ada/goal_pose", stamped(float("nan"), 1))
    ros.reported("ada/goal_pose refused: the goal has a NaN", "inputs")
    client.until_state("ada", "idle")
    assert not ros.set("map_frame", "site", "fleet_node").successful
    assert not ros.set("robot_gap", 10_000.0, "fleet_node").successful

    ros.send("ben/goal_pose", stamped(*STARTS["cai"]))
    ros.reported("behind robot cai", "ben")
    assert ros.set("robots", "ada,ben", "fleet_node").successful
    client.until_state("ben", "moving")
    assert ros.set("robots", "ada,ben,cai", "fleet_node").successful
    client.until_state("ben", "waiting")
    assert ros.call(Trigger, "ben/cancel").success
    client.until_state("ben", "idle")
    ros.send("cai/goal_pose", stamped(2.5, 0.5))
    ros.until(lambda: client.plans["cai"][-1].poses)
    assert ros.stop() == 0
    ros.until(lambda: not client.plans["cai"][-1].poses)


def test_four_followers_finish_their_jobs_while_one_is_paused(ros, tmp_path):
    """The clock goes only as fast as the followers' commands come."""
    starts = {"ada": (0.6, 2.5), "ben": (4.4, 2.0), "cai": (2.0, 0.6), "dan": (3.0, 4.4)}
    goals = {"ada": (4.4, 3.2), "ben": (0.6, 1.3), "cai": (1.6, 4.4), "dan": (3.4, 0.6)}
    shared = {"use_sim_time": True, "pose_source": "odom"}
    start(
        ros,
        map_file=save(tmp_path, room()),
        robots="[ada,ben,cai,dan]",
        cleared_distance=1.5,
        **shared,
    )
    words = [
        f"-p {name}:={value}".split()
        for name, value in (shared | {"use_scan": False, "planner_timeout": 20}).items()
    ]
    followers = {
        name: subprocess.Popen(
            [
                *node_command("follower_node", f"{ros.namespace}/{name}", ros.namespace),
                *chain(*words),
            ],
            stdin=subprocess.PIPE,
        )
        for name in starts
    }
    commands = {name: ros.listen(Twist, f"{name}/cmd_vel", 1) for name in starts}
    states = {name: ros.listen(String, f"{name}/fleet_state", LATCHED) for name in starts}
    poses, trails = {name: (*at, 0.0) for name, at in starts.items()}, []

    def step(paused=""):
        stamp, heard = (
            Time(seconds=100 + len(trails) / 20).to_msg(),
            {it: len(commands[it]) for it in starts},
        )
        assert len(trails) < 4000, ros.log
        for name, pose in poses.items():
            twist = commands[name][-1] if heard[name] and name != paused else Twist()
            poses[name] = drive(
                pose, Command(twist.linear.x, twist.linear.y, twist.angular.z), 0.05
            )
            message = ros.odometry(*poses[name])
            message.header.stamp = stamp
            ros.send(f"{name}/odom", message, listeners=2)
        trails.append([pose[:2] for pose in poses.values()])
        ros.send("clock", Clock(clock=stamp), listeners=5)
        # A follower that stands falls silent, so only those that drive are waited for.
        driving = [
            it for it in starts if it != paused and heard[it] and commands[it][-1] != Twist()
        ]
        give_up = time.monotonic() + 0.3
        ros.pause(0.005 if driving else 0.05)
        ros.until(
            lambda: (
                time.monotonic() > give_up or all(len(commands[it]) > heard[it] for it in driving)
            )
        )

    def are_done(names):
        return all(states[name] and states[name][-1].data == "arrived" for name in names)

    try:
        step()
        for name, goal in goals.items():
            ros.send(f"{name}/goal_pose", stamped(*goal))
        while poses["ada"][0] < 1.0:
            step()
        freeze(followers["ada"])
        while not are_done(["ben", "cai", "dan"]):
            step("ada")
        assert states["ada"][-1].data == "waiting"
        # A base does not go back to a command from so long ago.
        commands["ada"].clear()
        thaw(followers["ada"])
        while not are_done(starts):
            step()
    finally:
        for follower in followers.values():
            follower.kill()
            follower.wait()
    assert max(math.dist(poses[name][:2], goal) for name, goal in goals.items()) < 0.05
    assert least_distance(np.array(trails)) > 0.6


def test_goals_by_name_an_idle_robot_in_a_door_and_who_waits_for_whom(ros, tmp_path):
    site = tmp_path / "site.yaml"
    site.write_text(
        "version: 1\nplaces:\n  desk: [4.5, 4]\n"
        "  charger: {pose: [1, 1, 0], approach_distance: 0.5}\n"
    )
    two_rooms = walled(5, 5, (2.45, 0, 2.55, 2), (2.45, 3, 2.55, 5))
    client = start(
        ros,
        map_file=save(tmp_path, two_rooms),
        site=site,
        pose_source="odom",
        pose_timeout=0,
        progress_timeout=1000,
    )
    for name, place in (STARTS | {"ada": (1.6, 2.5), "ben": (4.5, 0.5)}).items():
        ros.every(0.2, f"{name}/odom", lambda place=place: odometry(ros, *place))
    ros.send("ada/goal_place", String(data="Desk"))
    ros.reported("sent aside for robot ada", "cai")
    ros.until(lambda: client.plans["cai"][-1].poses)
    assert math.dist(points(client.plans["cai"][-1])[-1], STARTS["cai"]) > 0.8
    status = ros.reported("it waits for robot cai to pass", "ada")
    assert {it.key: it.value for it in status.values}["reason"] == "right_of_way"
    client.until_state("ada", "waiting")

    ros.send("ada/goal_place", String(data="dsk"))
    ros.reported("the nearest names are 'desk'", "inputs")
    client.until_state("ada", "idle")
    ros.send("ada/goal_place", String(data="charger"))
    ros.reported("'charger', which has an approach_distance", "inputs")


def test_nav2_controllers_get_each_stretch_as_a_goal(ros, tmp_path):
    actions = pytest.importorskip("nav2_msgs.action", reason="needs nav2_msgs")
    heard = []

    def follow(handle):
        heard.append(handle.request.path)
        handle.succeed()
        return actions.FollowPath.Result()

    ActionServer(ros.node, actions.FollowPath, "ada/follow_path", follow)
    client = start(
        ros, map_file=save(tmp_path, room()), pose_source="initialpose", follow_path=True
    )
    client.place()
    ros.send("ada/goal_pose", stamped(0.5, 4.5))
    ros.until(lambda: heard)
    assert points(heard[0])[[0, -1]].tolist() == [[0.5, 2.5], [0.5, 4.5]]


def odometry(ros, x, y):
    message = ros.odometry(x, y)
    message.header = Header(frame_id="map")
    return message


def test_poses_come_from_tf(ros, tmp_path):
    messages = pytest.importorskip("tf2_msgs.msg", reason="needs ROS 2's tf2_msgs")
    pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")
    client = start(ros, map_file=save(tmp_path, room()))

    def transforms():
        message = messages.TFMessage()
        for name, (x, y) in STARTS.items():
            link = TransformStamped(header=ros.header("map"), child_frame_id=f"{name}/base_link")
            link.transform.translation.x, link.transform.translation.y = x, y
            message.transforms.append(link)
        return message

    timer = ros.every(0.1, "tf", transforms)
    client.swap()
    assert "ERROR" not in ros.log
    timer.cancel()
    ros.reported("no recent pose", "ada")


def test_a_patch_across_a_path_stops_the_robot(ros):
    messages = pytest.importorskip("map_msgs.msg", reason="needs ROS 2's map_msgs")
    client = start(ros, pose_source="initialpose")
    client.place()
    ros.send_map(room())
    ros.send("ada/goal_pose", stamped(0.5, 4.5))
    client.until_state("ada", "moving")
    wall = messages.OccupancyGridUpdate(y=70, width=100, height=1, data=[100] * 100)
    ros.send("map_updates", wall)
    ros.until(lambda: not client.plans["ada"][-1].poses)
    wall.x = 1
    ros.send("map_updates", wall)
    ros.reported("map_updates refused: a window", "inputs")


def test_the_launch_file_takes_robots_a_map_and_the_users_parameters(ros, tmp_path):
    pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")
    from ament_index_python import get_packages_with_prefixes

    if "astar_planner" not in get_packages_with_prefixes():
        pytest.skip("needs a sourced colcon workspace")
    (tmp_path / "mine.yaml").write_text(
        "fleet_node:\n  ros__parameters:\n    robots: [ada, ben, cai]\n    fleet_speed: 0.01\n"
    )
    command = ["ros2", "launch", "astar_planner", "fleet.launch.py", "params_file:=mine.yaml"]
    command += [f"map:={save(tmp_path, room())}", f"namespace:={ros.namespace}"]
    client = Client(ros, [*command, "pose_source:=initialpose"])
    client.place()
    client.swap()
    assert ros.stop() == 0
