"""Nav2's real Regulated Pure Pursuit drives our paths, with the settings in docs/robot.md.

The controller runs in real time, so each robot takes some minutes. `-s` prints the figures.
"""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("nav2_msgs", reason="needs Nav2's nav2_msgs")

from ament_index_python import get_packages_with_prefixes

from support.nav2_controller import PACKAGE, ControllerHarness
from support.pursuit import ROBOTS, advice_for, gap_along, office_paths

pytestmark = pytest.mark.skipif(
    not {"nav2_controller", PACKAGE} <= get_packages_with_prefixes().keys(),
    reason=f"needs Nav2's nav2_controller and {PACKAGE}",
)


@pytest.fixture
def controller(ros_context, tmp_path):
    harness = ControllerHarness(tmp_path)
    yield harness
    harness.close()


def planned_in_reverse(path):
    """The metres of the path that go against the body's heading."""
    steps = np.diff(path.poses[:, :2], axis=0)
    yaws = path.poses[1:, 2]
    ahead = steps[:, 0] * np.cos(yaws) + steps[:, 1] * np.sin(yaws)
    return -ahead[ahead < 0].sum()


@pytest.mark.parametrize("kind", ROBOTS)
def test_the_advised_settings_drive_as_many_paths_as_the_docs_say(controller, kind):
    robot = ROBOTS[kind]
    advice = advice_for(kind)
    controller.serve_controller(robot, advice)
    driven = 0
    for number, path in enumerate(office_paths(robot, advice.planner, seed=3)):
        drive = controller.drive(path.poses)
        gap = gap_along(robot, drive.poses)
        miss = math.dist(drive.poses[-1][:2], path.poses[-1][:2])
        print(
            f"{kind}, path {number} of {path.length:.1f} m: error code {drive.error_code}, "
            f"gap {gap:.3f} m, off by {miss:.2f} m, {drive.reversed_m:.2f} m in reverse"
        )
        assert gap > 0
        assert drive.reversed_m < planned_in_reverse(path) + 1.0
        if drive.error_code == 0:
            # The goal checker allows 0.25 m, and the robot may drift as it turns to the goal's yaw.
            assert miss < 0.3
            driven += 1
    assert driven >= advice.paths_driven
