"""The flight node flies a mock autopilot through real MAVROS."""

import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from ament_index_python import get_packages_with_prefixes

if "mavros" not in get_packages_with_prefixes():
    pytest.skip("needs MAVROS", allow_module_level=True)

from tf2_msgs.msg import TFMessage

from support.autopilot import composed, transform_message
from support.mavlink import MavlinkAutopilot
from support.ros import LATCHED
from support.voxels import hall, save_octomap

ODOM_ON_MAP = (1, 1, 0, 0.6)
START_NED = (0.5, 1, -1)
PLUGINS = ["imu", "local_position", "setpoint_position", "setpoint_trajectory"]


@pytest.fixture
def autopilot():
    mock = MavlinkAutopilot(START_NED, yaw=0.0)
    yield mock
    mock.close()


@pytest.fixture
def mavros(drone, autopilot, tmp_path):
    """Its process. It reports in the frame `odom`."""
    common = {"fcu_url": autopilot.url, "plugin_denylist": ["*"], "plugin_allowlist": PLUGINS}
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
    assert cpu_seconds(mavros) - before < 0.5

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
