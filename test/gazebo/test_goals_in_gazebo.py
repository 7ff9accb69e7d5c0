"""The wheeled robots under `gazebo.launch.py`, with real Gazebo, ros_gz, AMCL and Nav2."""

import math

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

from action_msgs.msg import GoalStatus, GoalStatusArray
from ament_index_python import get_resources
from nav_msgs.msg import Odometry

from support import sdf
from support.gazebo import PATIENCE_S, needs_gazebo
from support.gazebo_launch import Sample, needs
from support.ros import LATCHED

pytestmark = [needs_gazebo, needs()]
# Past the crate, behind the partition, behind the pillar, beside the shelf, and home.
GOALS = [sdf.GOAL, (4.6, -1.6, -1.57), (5.3, 1.8, 1.57), (1.2, 1.3, 3.14), sdf.START]
# The default arrival_tolerance, and Nav2's xy_goal_tolerance.
TOLERANCE_M = 0.25


def miss(pose, goal):
    return math.dist((pose.x, pose.y), goal[:2])


@needs("nav2_amcl", "nav2_lifecycle_manager")
def test_the_round_robot_reaches_five_goals_on_amcl(ros, simulation):
    odometry = ros.listen(Odometry, "/odom", 1)
    simulation.launch("robot:=diff", "sensing:=real")
    misses = []
    for goal in GOALS:
        poses = simulation.go(*goal)
        misses.append(miss(poses[-1], goal))
        print(f"{poses[-1].time - poses[0].time:.1f} s, off by {misses[-1]:.3f} m")
    gap = simulation.least_gap("diff", simulation.trail)
    drift = math.dist(Sample.of(odometry[-1]).position, simulation.pose.position)
    print(f"Least gap {gap:.3f} m. The wheels' odometry has drifted by {drift:.3f} m.")
    assert max(misses) < TOLERANCE_M
    assert gap > 0
    assert drift > 0.05


@needs("nav2_amcl", "nav2_lifecycle_manager")
def test_the_car_passes_the_crate_on_amcl(simulation):
    simulation.launch("robot:=ackermann", "sensing:=real")
    poses = simulation.go(*sdf.GOAL)
    gap = simulation.least_gap("ackermann", poses)
    print(f"off by {miss(poses[-1], sdf.GOAL):.3f} m, least gap {gap:.3f} m")
    assert miss(poses[-1], sdf.GOAL) < TOLERANCE_M
    assert gap > 0


@needs("nav2_bringup", "nav2_amcl", "nav2_map_server", "nav2_lifecycle_manager")
@pytest.mark.parametrize(("robot", "sensing"), [("diff", "real"), ("ackermann", "ideal")])
def test_nav2_drives_past_the_crate_with_our_plugin(ros, simulation, robot, sensing):
    if "astar_planner" not in get_resources("nav2_core__pluginlib__plugin"):
        pytest.skip("needs a workspace in which colcon has built the Nav2 plugin")
    statuses = ros.listen(GoalStatusArray, "/navigate_to_pose/_action/status", LATCHED)
    simulation.launch(f"robot:={robot}", f"sensing:={sensing}", "nav2:=true")
    ros.until(lambda: ros.log.count("Managed nodes are active") == 2, PATIENCE_S)
    assert "of type astar_planner::Planner" in ros.log
    assert not simulation.workspace.process_ids("planner_node")

    simulation.send_goal(*sdf.GOAL)
    ended = (GoalStatus.STATUS_SUCCEEDED, GoalStatus.STATUS_ABORTED)
    simulation.until(lambda: statuses and statuses[-1].status_list[-1].status in ended, 60)
    simulation.until(lambda: simulation.is_still, 10)
    gap = simulation.least_gap(robot, simulation.trail)
    print(f"{robot}: off by {miss(simulation.pose, sdf.GOAL):.3f} m, least gap {gap:.3f} m")
    assert statuses[-1].status_list[-1].status == GoalStatus.STATUS_SUCCEEDED, ros.log
    # Nav2 stops as soon as its own pose is within the tolerance, and that pose has an error too.
    assert miss(simulation.pose, sdf.GOAL) < 2 * TOLERANCE_M
    assert gap > 0


@pytest.mark.parametrize("robot", ["diff", "drone"])
def test_a_reset_puts_the_robot_back_at_its_start_and_it_takes_goals_again(
    ros, gazebo, simulation, robot
):
    start, goal = (0.2, 0.8, 0.0), (1.2, 0.8, 0.0)
    simulation.launch(f"robot:={robot}", f"x:={start[0]}", f"y:={start[1]}")
    simulation.go(*goal)
    before = simulation.pose.time
    gazebo.reset()
    ros.until(lambda: simulation.pose.time < before, PATIENCE_S)
    simulation.let_pass(3)
    assert miss(simulation.pose, start) < 0.01
    assert miss(simulation.go(*goal)[-1], goal) < 0.05
