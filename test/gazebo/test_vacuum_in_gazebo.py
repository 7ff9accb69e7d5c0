"""`gazebo.launch.py robot:=vacuum`, with real Gazebo and ros_gz, judged by Gazebo's true poses."""

import itertools
import math

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

import shapely
from sensor_msgs.msg import BatteryState
from std_msgs.msg import Bool, String

from support import sdf
from support.gazebo import needs_gazebo
from support.gazebo_launch import needs
from support.ros import LATCHED

pytestmark = [needs_gazebo, needs()]
# The tool is as wide as the body, which keeps the default margin.
RADIUS_M = 0.17
MARGIN_M = 0.02
DOCK = shapely.Point(0, 0)
ROOMS = {"living room": shapely.box(-1, -2, 2.65, 2), "bedroom": shapely.box(2.65, -2, 6, 2)}


def part_at_dock(shape):
    (part,) = (each for each in shapely.get_parts(shape) if each.contains(DOCK))
    return part


def swept_floor(trail, switches):
    """The floor under the tool while it was on. A switch is (index in the trail, is on)."""
    strokes = []
    for (first, is_on), (last, _) in itertools.pairwise([*switches, (len(trail), False)]):
        points = [(pose.x, pose.y) for pose in trail[first : last + 1]]
        if is_on and len(points) > 1:
            strokes.append(shapely.LineString(points).simplify(1e-4).buffer(RADIUS_M))
    return shapely.union_all(strokes)


@pytest.mark.parametrize(
    "sensing", ["ideal", pytest.param("real", marks=needs("nav2_amcl", "nav2_lifecycle_manager"))]
)
def test_one_command_cleans_both_rooms_and_docks(ros, simulation, sensing):
    trail = simulation.trail
    switches = []
    ros.node.create_subscription(
        Bool, "/tool", lambda tool: switches.append((len(trail), tool.data)), LATCHED
    )
    phases = ros.listen(String, "/cleaning_state", LATCHED)
    batteries = ros.listen(BatteryState, "/battery_state", 1)
    simulation.launch("robot:=vacuum", f"sensing:={sensing}")
    simulation.until(lambda: phases and phases[-1].data == "done" and simulation.is_still, 600)
    seconds = simulation.pose.time
    simulation.let_pass(3)

    walls = sdf.outline(simulation.world, "walls")
    floor = part_at_dock(walls.envelope - walls)
    reachable = part_at_dock(floor.buffer(-RADIUS_M - MARGIN_M)).buffer(RADIUS_M)
    swept = swept_floor(trail, switches)
    shares = {
        name: (swept & reachable & room).area / (reachable & room).area
        for name, room in ROOMS.items()
    }
    gap = simulation.least_gap("vacuum", trail)
    miss = math.hypot(simulation.pose.x, simulation.pose.y)
    lowest = min(each.percentage for each in batteries)
    print(f"In {seconds:.0f} s it swept {shares} of the {reachable.area:.2f} m^2 in its reach,")
    print(f"and {(swept & floor).area / floor.area:.1%} of all {floor.area:.2f} m^2.")
    print(f"Least gap {gap:.3f} m; {miss:.3f} m from the dock; battery down to {lowest:.0f}%.")
    assert min(shares.values()) >= 0.95
    assert gap > 0
    assert miss < 0.05
    assert lowest < 90
    assert batteries[-1].power_supply_status == BatteryState.POWER_SUPPLY_STATUS_CHARGING
    assert batteries[-1].percentage > lowest
