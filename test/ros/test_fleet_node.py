"""fleet_node in a process of its own, over real DDS."""

import sys

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Path
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from astar_planner.ros.messages import serialized_path
from support.fleets import least_distance
from support.maps import room, save
from support.ros import LATCHED, pose_message, stamped

NAMES = ("ada", "ben", "cai")
STARTS = {"ada": (0.5, 2.5), "ben": (4.5, 2.5), "cai": (2.5, 2.5)}


def track_of(path):
    return np.array(
        [
            (it.pose.position.x, it.pose.position.y, 0, stamp.sec + 1e-9 * stamp.nanosec)
            for it in path.poses
            for stamp in [it.header.stamp]
        ]
    )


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

    def track_to(self, name, goal):
        def ends_there(plans):
            return plans and plans[-1].poses and tuple(track_of(plans[-1])[-1, :2]) == goal

        self.ros.until(lambda: ends_there(self.plans[name]))
        return track_of(self.plans[name][-1])

    def swap(self):
        """ada's goal is refused until ben has one. They must both go round cai."""
        self.ros.send("ada/goal_pose", stamped(*STARTS["ben"]))
        self.until_state("ada", "blocked")
        self.ros.reported("robots ada and ben", "ada")
        self.ros.send("ben/goal_pose", stamped(*STARTS["ada"]))
        tracks = [self.track_to("ada", STARTS["ben"]), self.track_to("ben", STARTS["ada"])]
        assert least_distance([*tracks, np.array([(*STARTS["cai"], 0, 0)])]) >= 0.74 - 1e-6
        return tracks


def start(ros, **parameters):
    command = [sys.executable, "-m", "astar_planner.ros.fleet_node", "--ros-args"]
    command += ["-r", f"__ns:={ros.namespace}"]
    for topic in ("tf", "tf_static", "clock"):
        command += ["-r", f"/{topic}:={ros.namespace}/{topic}"]
    for name, value in ({"robots": "[ada,ben,cai]"} | parameters).items():
        command += ["-p", f"{name}:={value}"]
    return Client(ros, command)


@pytest.mark.parametrize("frame", ["map", "a", "site/floor_2"])
@pytest.mark.parametrize("count", [0, 1, 4])
def test_each_pose_is_stamped_with_its_own_time(frame, count):
    track = np.array([(n, -n, 0, 1.7e9 + 0.25 * n) for n in range(count)]).reshape(-1, 4)
    data = serialized_path(Header(frame_id=frame), track[:, :3], track[:, 3])
    path = deserialize_message(data, Path)
    assert track_of(path).tolist() == track.tolist()
    assert {it.header.frame_id for it in (path, *path.poses)} == {frame}


def test_a_fleet_is_scheduled_rescheduled_and_stopped(ros):
    """The clock stands still unless the test sets it, so the node's speed does not matter."""
    client = start(ros, pose_source="odom", use_sim_time=True, fleet_pose_timeout=0)
    places = dict(STARTS)
    ros.until(lambda: all(client.plans.values()))
    assert not any(plans[-1].poses for plans in client.plans.values())
    assert client.status("the fleet").message == "there is no map"
    ros.set_clock(100)
    ros.send_map(room())
    for name in NAMES:
        ros.every(0.2, f"{name}/odom", lambda name=name: odometry(ros, *places[name]))
    tracks = client.swap()
    assert [track[:2, 3].tolist() for track in tracks] == [[100, 101]] * 2
    assert client.plans["ada"][-1].header.frame_id == "map"

    ros.send("cai/goal_pose", stamped(2.5, 4.5))
    assert client.track_to("cai", (2.5, 4.5))[0].tolist() == [2.5, 2.5, 0, 100]
    assert all(plan.poses for plan in client.plans["ada"][-2:])

    places["ben"] = 4.5, 1.0
    ros.reported("robot ben is 1.50 m from its scheduled place", "ada")
    ros.until(lambda: not any(plans[-1].poses for plans in client.plans.values()))
    ros.set_clock(102)
    assert client.track_to("ben", STARTS["ada"])[0].tolist() == [4.5, 1.0, 0, 102]

    ros.send("cai/goal_pose", stamped(float("nan"), 1))
    ros.reported("cai/goal_pose refused: the goal has a NaN", "inputs")
    client.until_state("cai", "idle")
    assert ros.call(Trigger, "ben/cancel").success
    client.until_state("ben", "idle")
    assert not ros.set("robots", "ada", "fleet_node").successful
    assert not ros.set("robot_gap", 10_000.0, "fleet_node").successful
    assert ros.set("fleet_speed", 1.0, "fleet_node").successful
    ros.set_clock(104)
    assert client.track_to("ada", (4.5, 2.5))[-1, 3] < 112
    assert ros.stop() == 0
    ros.until(lambda: not client.plans["ada"][-1].poses)


def odometry(ros, x, y):
    message = ros.odometry(x, y)
    message.header = Header(frame_id="map")
    return message


def test_poses_come_from_tf(ros, tmp_path):
    messages = pytest.importorskip("tf2_msgs.msg", reason="needs ROS 2's tf2_msgs")
    pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")
    client = start(ros, map_file=save(tmp_path, room()), schedule_lead=60)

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
    client.until_state("ada", "waiting")


def test_a_patch_across_a_path_stops_the_fleet(ros):
    messages = pytest.importorskip("map_msgs.msg", reason="needs ROS 2's map_msgs")
    client = start(ros, pose_source="initialpose", schedule_lead=60)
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
    assert np.ptp(client.swap()[0][:, 3]) > 400
    assert ros.stop() == 0
