"""The launch file's planner and follower, in a closed loop with real Gazebo."""

import math

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")
pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")

from geometry_msgs.msg import TransformStamped
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from support import sdf
from support.gazebo import needs_gazebo, planar, seconds
from support.gz_relay import relay
from support.ros import LATCHED, stamped

pytestmark = needs_gazebo


@pytest.mark.parametrize("robot", sdf.ROBOTS)
def test_the_robot_reaches_a_goal_past_the_unmapped_crate(ros, workspace, gazebo, robot):
    gazebo.start(robot, sdf.START)
    odometry, scans = gazebo.listen("/odom"), gazebo.listen("/scan")
    gazebo.until(lambda: odometry and scans)
    relay(gazebo, ros.node)
    workspace.launch(f"robot:={robot}", "rviz:=false")
    _, parent, _, child, *_ = workspace.arguments("static_transform_publisher")
    fixed = TransformStamped(header=Header(frame_id=parent), child_frame_id=child)
    ros.send("tf_static", TFMessage(transforms=[fixed]), LATCHED, listeners=2)

    def now():
        return seconds(odometry[-1]["header"]["stamp"])

    def has_stopped():
        poses = [planar(each["pose"]) for each in odometry[-25:]]
        return ros.states[-1].data == "arrived" and math.dist(poses[0], poses[-1]) < 1e-3

    ros.send("goal_pose", stamped(*sdf.GOAL))
    began = now()
    while not has_stopped():
        assert now() < began + 40, f"it is at {planar(odometry[-1]['pose'])}; the log:\n{ros.log}"
        heard = len(odometry)
        ros.until(lambda heard=heard: len(odometry) > heard)

    room, body = sdf.read("room"), sdf.outline(sdf.read(robot), robot)
    solid = sdf.outline(room, "walls") | sdf.outline(room, "crate")
    poses = [planar(each["pose"]) for each in odometry]
    gap = min(sdf.placed(body, *pose).distance(solid) for pose in poses)
    miss, turned = math.dist(poses[-1][:2], sdf.GOAL[:2]), abs(poses[-1][2] - sdf.GOAL[2])
    print(f"{now() - began:.1f} s, gap {gap:.3f} m, off by {miss:.3f} m and {turned:.3f} rad")
    assert gap > 0.05
    assert miss < 0.1
    assert turned < 0.15
    assert "Err" not in gazebo.log
