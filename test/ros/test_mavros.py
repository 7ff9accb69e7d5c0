"""The flight node flies mock autopilots through real MAVROS.

ASTAR_PLANNER_MAVROS_FLIGHTS is the number of whole flights by each autopilot. `-s` prints figures.
"""

import math
import os
import subprocess
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from ament_index_python import get_packages_with_prefixes

if "mavros" not in get_packages_with_prefixes():
    pytest.skip("needs MAVROS", allow_module_level=True)

from mavros_msgs.srv import CommandBool, SetMode
from scipy.spatial import KDTree
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import MultiDOFJointTrajectory

from astar_planner import load_map, samples
from support import ROOT
from support.autopilot import composed, numbers, transform_message
from support.mavlink import MavlinkAutopilot, MavlinkCopter
from support.ros import LATCHED
from support.voxels import along, clearance, hall, save_octomap

ODOM_ON_MAP = (1, 1, 0, 0.6)
START_NED = (0.5, 1, -1)
PLUGINS = ["imu", "local_position", "setpoint_position", "setpoint_trajectory"]


@pytest.fixture
def autopilot(request):
    """One that always obeys or, by its name, one of `support.copters`."""
    if name := getattr(request, "param", None):
        pytest.importorskip("rotorpy")
        mock = MavlinkCopter(getattr(import_module("support.copters"), name)())
    else:
        mock = MavlinkAutopilot(START_NED, yaw=0.0)
    yield mock
    mock.close()


@pytest.fixture
def mavros(drone, autopilot, tmp_path):
    """Its process. It reports in the frame `odom`."""
    plugins = PLUGINS + ["sys_status", "command"] * isinstance(autopilot, MavlinkCopter)
    common = {"fcu_url": autopilot.url, "plugin_denylist": ["*"], "plugin_allowlist": plugins}
    parameters = {"/**": common, "/**/local_position": {"frame_id": "odom"}}
    file = tmp_path / "mavros.yaml"
    file.write_text(yaml.dump({node: {"ros__parameters": it} for node, it in parameters.items()}))
    program = Path(get_packages_with_prefixes()["mavros"], "lib", "mavros", "mavros_node")
    words = ["--ros-args", "-r", f"__ns:={drone.namespace}/mavros", "--params-file", file]
    with (tmp_path / "mavros.log").open("w") as log:
        process = subprocess.Popen(
            [program, *words], stdout=log, stderr=log, start_new_session=True
        )
    yield process
    process.kill()
    process.wait()


def on_map(autopilot):
    north, east, down = autopilot.position
    return composed(ODOM_ON_MAP, (east, north, -down, math.pi / 2 - autopilot.yaw))


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks = fields[11:13]
    return (int(user_ticks) + int(system_ticks)) / 100


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("setpoint_trajectory", "setpoint_trajectory/local"), ("setpoint", "setpoint_position/local")],
)
def test_it_hovers_flies_and_brakes_through_mavros(drone, autopilot, mavros, ours, theirs):
    save_octomap(drone.folder / "hall.bt", hall(size=(40, 20, 10), resolution=0.25).cells, 0.25)
    flying = {"max_speed": 1, "safety_margin": 0.1, "pose_timeout": 2}
    drone.start("-r", f"{ours}:=mavros/{theirs}", map_file="hall.bt", pose_source=None, **flying)
    link = transform_message(drone.header("map"), "odom", ODOM_ON_MAP)
    drone.send("tf_static", TFMessage(transforms=[link]), LATCHED)
    drone.until(lambda: len(autopilot.targets) > 20)
    before = cpu_seconds(mavros)
    drone.pause(2)
    assert autopilot.position == pytest.approx(START_NED, abs=1e-3)
    # A timer that spins would take the whole two seconds.
    assert cpu_seconds(mavros) - before < 1

    goal = (3, 3, 1.5, -2)
    drone.fly(*goal)
    drone.until(lambda: on_map(autopilot) == pytest.approx(goal, abs=0.02))
    if ours == "setpoint_trajectory":
        turns = np.diff(np.unwrap([target.yaw for target in autopilot.targets]))
        rates = np.array([target.yaw_rate for target in autopilot.targets[1:]])
        assert rates @ turns > 0.9 * np.abs(rates) @ np.abs(turns) > 0
        assert np.abs(autopilot.yaw_errors).max() < 0.3

    drone.fly(9, 3, 1.5)
    drone.until(lambda: on_map(autopilot)[0] > 4)
    assert drone.stop() == 0
    drone.pause(0.3)
    last = autopilot.targets[-1]
    assert not np.any([*last.velocity, *last.acceleration, last.yaw_rate])
    assert last.position == pytest.approx(autopilot.position, abs=0.2)
    assert on_map(autopilot)[0] < 6


each_copter = pytest.mark.parametrize("autopilot", ["Px4", "ArduCopter"], indirect=True)


class Hangar:
    """The node with its preset. The autopilot's frame is shifted and turned against the map's."""

    def __init__(self, drone, copter):
        self.drone, self.copter, self.voxels = drone, copter, load_map(samples.HANGAR)
        self.phases = drone.listen(String, "flight_phase", LATCHED)
        self.trajectories = drone.listen(MultiDOFJointTrajectory, "trajectory", 100)
        drone.start(
            *("--params-file", str(ROOT / "config/flight/drone.yaml")),
            *("-r", "setpoint_trajectory:=mavros/setpoint_trajectory/local"),
            map_file=samples.HANGAR,
            allow_unknown=False,
            pose_source=None,
            pose_timeout=2,
        )
        link = transform_message(drone.header("map"), "odom", ODOM_ON_MAP)
        drone.send("tf_static", TFMessage(transforms=[link]), LATCHED)

    @property
    def place(self):
        return composed(ODOM_ON_MAP, (*self.copter.position, 0))[:3]

    def hand_over(self):
        """The two service calls of the manual."""
        drone, copter = self.drone, self.copter
        drone.until(lambda: drone.status("inputs") and "OFFBOARD (PX4)" in self.complaints())
        if copter.mode != copter.OUR_MODE:
            request = SetMode.Request(custom_mode=copter.OUR_MODE)
            assert drone.call(SetMode, "mavros/set_mode", request).mode_sent
        assert drone.call(CommandBool, "mavros/cmd/arming", CommandBool.Request(value=True)).success

    def complaints(self):
        return self.drone.status("inputs").message

    def landing_spot(self, rng):
        """One that is 3 to 9 m away, with room above it."""
        while True:
            spot = np.append(rng.uniform((0, 0), (11, 7)), 0)
            above = np.linspace(spot + np.array((0, 0, 0.7)), spot + np.array((0, 0, 1)), 3)
            if 3 < math.dist(spot, self.place) < 9 and clearance(above, self.voxels) > 0.6:
                return spot

    def fly_to(self, goal, yaw):
        """Return how far it strayed from its trajectories, and its least gap while in the air."""
        start, first = self.place, len(self.copter.trail)
        self.trajectories.clear()
        self.drone.fly(*goal, yaw)
        self.hand_over()
        self.drone.until(lambda: not self.copter.is_armed, patience_s=120)
        lines = [np.linspace(end, (*end[:2], 0.5), 100) for end in (start, goal)]
        for message in self.trajectories:
            if len(message.points) > 1:
                points = [numbers(each.transforms[0].translation) for each in message.points]
                lines.append(along(np.array(points)))
        trail = np.array([composed(ODOM_ON_MAP, (*it, 0)) for it in self.copter.trail[first::4]])
        strayed = KDTree(np.concatenate(lines)).query(trail[:, :3])[0].max()
        return strayed, clearance(trail[trail[:, 2] > 0.45, :3], self.voxels) - 0.3


@each_copter
def test_whole_flights_stay_within_their_margin(drone, autopilot, mavros):
    hangar, rng = Hangar(drone, autopilot.copter), np.random.default_rng(27)
    drone.until(lambda: autopilot.targets)
    results = []
    for _ in range(int(os.environ.get("ASTAR_PLANNER_MAVROS_FLIGHTS", 1))):
        goal = hangar.landing_spot(rng)
        strayed, gap = hangar.fly_to(goal, rng.uniform(-3, 3))
        missed = math.dist(hangar.place, goal)
        print(f"strayed {strayed:.3f} m, least gap {gap:.3f} m, landed {missed:.3f} m off")
        results.append((max(strayed, missed) < 0.1, gap > 0))
        drone.until(lambda: hangar.phases[-1].data == "waiting")
    assert np.all(results)
    phases = [each.data for each in hangar.phases]
    assert phases[-5:] == ["taking_off", "flying", "landing", "on_ground", "waiting"]


@each_copter
def test_the_pilot_takes_over_and_then_the_node_is_killed(drone, autopilot, mavros):
    hangar, copter = Hangar(drone, autopilot.copter), autopilot.copter
    drone.until(lambda: autopilot.targets)
    drone.fly(1, 7, 1.2)
    drone.pause(2)
    assert copter.commands == []
    hangar.hand_over()
    drone.until(lambda: hangar.place[1] > 2)
    copter.set_mode(copter.PILOTS_MODE)
    drone.until(lambda: copter.PILOTS_MODE in drone.status().message)
    drone.until(lambda: hangar.phases[-1].data == "waiting")

    assert copter.set_mode(copter.OUR_MODE)
    drone.pause(4)
    assert hangar.place[1] < 4.5
    drone.process.kill()
    place = hangar.place
    drone.pause(4)
    assert math.dist(hangar.place, place) < 0.1
