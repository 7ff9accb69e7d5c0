"""What the planner says of itself, and what it waits for, over real DDS."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.srv import GetPlan
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String

from astar_planner import OccupancyMap
from support.freezing import freeze, thaw
from support.maps import room
from support.ros import points, stamped


def test_it_tells_todays_state_and_waits_for_each_lidar(ros):
    """One node does it all, since starting one takes longer than any of the parts."""
    ros.start(pose_source="odom", pose_timeout=30, scan_timeout=30, transform_timeout=0.2)
    assert ros.next_plan(empty=True).header.frame_id == "map"
    ros.until(lambda: "no map" in ros.status().message)
    assert ros.status().level == DiagnosticStatus.ERROR
    ros.send_map(room((2, 0, 3, 1)))
    ros.until(lambda: "no pose" in ros.status().message)
    assert ros.status().level == DiagnosticStatus.WARN
    odometry = ros.every(0.2, "odom", lambda: ros.odometry(0.5, 2.5))
    ros.until(lambda: ros.status().level == DiagnosticStatus.OK)

    assert ros.call(GetPlan, "make_plan", GetPlan.Request(goal=stamped(9, 9))).plan.poses == []
    assert ros.reported("make_plan refused", "inputs").level == DiagnosticStatus.ERROR
    answer_each_blocked_goal(ros)
    wait_for_a_lidar_that_sees_nothing(ros)
    ros.until(lambda: ros.status("inputs").level == DiagnosticStatus.OK)

    assert ros.set("progress_timeout", 0.5).successful
    assert ros.reported("no progress").level == DiagnosticStatus.ERROR
    ros.until(lambda: ros.states[-1].data == "blocked")
    odometry.cancel()
    ros.every(0.2, "odom", lambda: ros.odometry(4.5, 2.5))
    ros.until(lambda: ros.states[-1].data == "arrived")

    ros.send_map(OccupancyMap(np.zeros((9, 9), dtype=np.int8), 0.0001, (4.5, 2.5, 0)))
    ros.until(lambda: "9 x 9" in ros.log)
    ros.pause(1)
    assert ros.stop() == 0


def answer_each_blocked_goal(ros):
    states = ros.listen(String, "planner_state", 10)
    ros.until(lambda: ros.node.count_subscribers("planner_state") == 2)
    ros.go(1, 4)
    for goal in [(2.5, 0.5), (2.4, 0.5), (2.4, 0.5)]:
        ros.send("goal_pose", stamped(*goal))
        ros.until(lambda: states and states[-1].data == "blocked")
        states.clear()


def wait_for_a_lidar_that_sees_nothing(ros):
    """The box on the map is out of its range, so it is right to see nothing."""

    def scan():
        sweep = {"angle_increment": math.tau / 360, "range_min": 0.1, "range_max": 2.0}
        return LaserScan(header=ros.header("base_link"), ranges=readings, **sweep)

    readings = [0.0] * 360
    ros.go(4.5, 2.5)
    lidar = ros.node.create_publisher(LaserScan, "scan", 1)
    ros.next_plan(empty=True)
    ros.reported("no usable scan yet")
    ros.node.create_timer(0.3, lambda: lidar.publish(scan()))
    assert points(ros.next_plan())[-1].tolist() == [4.5, 2.5]
    readings = [math.inf] * 360


def test_a_lidar_that_sees_no_walls_where_the_map_has_them_is_reported_as_blind(ros):
    def scan():
        sweep = {"angle_increment": math.tau / 36, "range_min": 0.1, "range_max": 9.0}
        return LaserScan(header=ros.header("base_link"), ranges=readings, **sweep)

    readings = [math.nan] * 36
    ros.start().send_map(room((0, 0, 5, 0.1), (0, 4.9, 5, 5)))
    ros.place(0.5, 2.5)
    ros.every(0.2, "scan", scan)
    ros.reported("it sees nothing, though the map has walls", "inputs")
    ros.send("goal_pose", stamped(4.5, 2.5))
    ros.reported("seems blind")
    ros.until(lambda: ros.states[-1].data == "blocked")
    assert not any(plan.poses for plan in ros.plans)

    readings[9] = 2.4
    ros.next_plan()
    ros.until(lambda: ("sensors", "base_link\n") in [(v.key, v.value) for v in ros.status().values])
    readings = []
    ros.next_plan(empty=True)
    ros.reported("at least one range", "inputs")


def test_a_lidar_that_starts_before_the_pose_is_no_error_and_a_frozen_planner_thinks_again(ros):
    def scan():
        return LaserScan(header=ros.header("base_link"), ranges=[math.inf], range_max=9.0)

    ros.start(pose_source="odom", pose_timeout=30, scan_timeout=30, transform_timeout=0.2)
    ros.send_map(room())
    ros.every(0.3, "scan", scan)
    ros.until(lambda: "before the robot's pose" in ros.status("inputs").message)
    ros.every(0.2, "odom", lambda: ros.odometry(0.5, 2.5))
    ros.go(4.5, 2.5)
    assert "ERROR" not in ros.log

    assert ros.set("reaction_timeout", 1.0).successful
    freeze(ros.process)
    ros.pause(2)
    thaw(ros.process)
    ros.next_plan(empty=True)
    assert points(ros.next_plan())[-1].tolist() == [4.5, 2.5]
    assert "held up" in ros.log
