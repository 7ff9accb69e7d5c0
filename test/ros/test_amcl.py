"""Our two nodes drive the usual robot with default settings, localised by Nav2's real AMCL."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("nav2_msgs", reason="needs Nav2's nav2_msgs")

from ament_index_python import get_packages_with_prefixes

from astar_planner import samples
from support.amcl import LocalisedHarness
from support.pursuit import OFFICE
from support.trips import Trip

pytestmark = pytest.mark.skipif(
    not {"nav2_amcl", "nav2_bringup"} <= get_packages_with_prefixes().keys(),
    reason="needs Nav2's nav2_amcl and nav2_bringup",
)

TRIP = Trip(start=samples.OFFICE_START, goal=(-2.0, 1.8, 0.0), seed=0)


@pytest.fixture
def harness(ros_context, tmp_path):
    harness = LocalisedHarness(tmp_path, OFFICE, TRIP)
    yield harness
    harness.close()
    assert "Traceback" not in harness.log


def test_the_robot_arrives_and_touches_nothing(harness):
    harness.start_amcl()
    harness.start_our_nodes()
    drive = harness.drive()
    assert drive.arrived, harness.log
    assert drive.clearance(OFFICE) > 0
