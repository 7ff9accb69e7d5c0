"""Poses, goals and scans through real TF."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")

import rclpy.time
import tf2_ros
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.parameter import Parameter
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from astar_planner.ros.frames import Frames
from support.maps import room
from support.ros import LATCHED, points, pose_message, stamped


def link(parent, child, seconds, x, y=0, yaw=0):
    header = Header(stamp=Time(sec=seconds), frame_id=parent)
    message = TransformStamped(header=header, child_frame_id=child)
    message.transform.translation.x, message.transform.translation.y = float(x), float(y)
    message.transform.rotation = pose_message(0, 0, yaw).orientation
    return message


def advance(ros, seconds, odom_x=1, robot=(0, 1)):
    ros.set_clock(seconds)
    links = [link("map", "odom", seconds, odom_x), link("odom", "base_link", seconds, *robot)]
    ros.send("tf", TFMessage(transforms=links))


def test_a_goal_is_transformed_once_on_receipt(ros):
    ros.start(pose_source="tf", use_sim_time=True).send_map(room())
    ros.send("goal_pose", stamped(3, 3))
    ros.reported("no TF transform from frame 'base_link' to 'map'")
    advance(ros, 100)
    ros.next_plan()
    goal = stamped(1, 1, frame="odom")
    goal.header.stamp = Time(sec=100)
    ros.send("goal_pose", goal)
    assert points(ros.next_plan())[[0, -1]].tolist() == [[1, 1], [2, 1]]

    ros.set_clock(115)
    ros.next_plan(empty=True)
    advance(ros, 115, odom_x=3)
    assert points(ros.next_plan())[[0, -1]].tolist() == [[3, 1], [2, 1]]
    ros.send("goal_pose", stamped(1, 1, frame="moon"))
    ros.reported("no TF transform from frame 'moon'", "inputs")
    assert ros.next_plan(empty=True).header.stamp.sec == 115


def test_a_simulator_that_is_reset_is_followed(ros):
    ros.start(pose_source="tf", use_sim_time=True).send_map(room())
    advance(ros, 100)
    ros.go(4, 4)
    ros.set_clock(5)
    ros.next_plan(empty=True)
    advance(ros, 5, odom_x=2)
    assert points(ros.next_plan())[0].tolist() == [2, 1]


def test_a_scan_is_placed_where_its_sensor_was_at_its_stamp(ros):
    ros.start(pose_source="tf", use_sim_time=True, transform_timeout=30).send_map(room())
    mount = TFMessage(transforms=[link("base_link", "laser", 0, 0.125, 0.025, math.pi / 2)])
    ros.send("tf_static", mount, LATCHED)
    advance(ros, 100, robot=(0, 1))
    header = Header(stamp=Time(sec=101), frame_id="laser")
    scan = LaserScan(header=header, ranges=[2.0], range_min=0.1, range_max=9.0)
    ros.every(0.2, "scan", lambda: scan)
    ros.pause(0.5)
    advance(ros, 102, robot=(2, 1))
    costmaps = ros.listen(OccupancyGrid, "costmap", LATCHED)
    ros.until(lambda: costmaps and 100 in costmaps[-1].data)
    assert np.argwhere(np.reshape(costmaps[-1].data, (100, 100)) == 100).tolist() == [[60, 42]]


def test_odometry_is_stale_once_the_localisation_has_died(ros):
    def odometry():
        message = ros.odometry(0, 1, frame="odom")
        message.header.stamp = ros.diagnostics[-1].header.stamp
        return message

    ros.start(pose_source="odom", use_sim_time=True).send_map(room())
    advance(ros, 100)
    ros.every(0.1, "odom", odometry)
    assert points(ros.go(4, 4))[0].tolist() == [1, 1]
    ros.set_clock(110)
    ros.pause(1)
    ros.reported("pose is stale")


def test_static_transforms_outlive_a_reset_where_clearing_drops_them(ros, monkeypatch):
    """From Lyrical on, `clear` leaves a buffer as it was new."""
    frames = Frames(ros.node, "map")
    monkeypatch.setattr(
        tf2_ros.Buffer, "clear", lambda _: setattr(frames, "_buffer", tf2_ros.Buffer())
    )
    ros.send("/tf_static", TFMessage(transforms=[link("base_link", "laser", 0, 0.125)]), LATCHED)
    ros.until(lambda: frames._buffer.can_transform_core("base_link", "laser", rclpy.time.Time())[0])
    frames.count_resets()
    ros.node.set_parameters([Parameter("use_sim_time", value=True)])
    assert frames.count_resets() == 1
    assert frames.lookup("base_link", "laser")[0][0, 3] == 0.125


def test_a_scan_from_before_the_first_transform_is_no_error(ros):
    ros.start(pose_source="tf", use_sim_time=True, transform_timeout=0.1).send_map(room())
    advance(ros, 100)
    ros.go(4, 4)
    header = Header(stamp=Time(sec=99, nanosec=900_000_000), frame_id="base_link")
    ros.every(0.3, "scan", lambda: LaserScan(header=header, ranges=[2.0], range_max=9.0))
    ros.until(lambda: "extrapolation" in ros.status("inputs").message)
    assert "ERROR" not in ros.log
    header.stamp = Time(sec=50)
    ros.until(lambda: "ERROR" in ros.log)
