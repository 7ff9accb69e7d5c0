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
# After the crate: into the corner behind the partition, and there about, for which a car reverses.
GOALS = [sdf.GOAL, (4.6, -1.6, -math.pi / 2), (4.6, -1.6, math.pi / 2)]


def drive(ros, odometry, goal):
    """The simulated seconds until the robot stands still at the goal, and its poses till then."""

    def elapsed():
        return seconds(odometry[-1]["header"]["stamp"]) - seconds(odometry[0]["header"]["stamp"])

    def has_stopped():
        first, last = planar(odometry[-50:][0]["pose"]), planar(odometry[-1]["pose"])
        return ros.states[-1].data == "arrived" and elapsed() > 2 and math.dist(first, last) < 1e-3

    del odometry[:-1]
    ros.send("goal_pose", stamped(*goal))
    while not has_stopped():
        assert elapsed() < 40, f"it is at {planar(odometry[-1]['pose'])}; the log:\n{ros.log}"
        ros.until(lambda since=odometry[-1]: odometry[-1] is not since)
    return elapsed() - 1, [planar(each["pose"]) for each in odometry]


@pytest.mark.parametrize("robot", sdf.ROBOTS)
def test_the_robot_reaches_goals_past_the_unmapped_crate(ros, workspace, gazebo, robot):
    gazebo.start(robot, sdf.START)
    odometry, scans = gazebo.listen("/odom"), gazebo.listen("/scan")
    gazebo.until(lambda: odometry and scans)
    relay(gazebo, ros.node)
    workspace.launch(f"robot:={robot}", "rviz:=false")
    _, parent, _, child, *_ = workspace.arguments("static_transform_publisher")
    fixed = TransformStamped(header=Header(frame_id=parent), child_frame_id=child)
    ros.send("tf_static", TFMessage(transforms=[fixed]), LATCHED, listeners=2)

    room, body = sdf.read("room"), sdf.outline(sdf.read(robot), robot)
    solid = sdf.outline(room, "walls") | sdf.outline(room, "crate")
    for goal in GOALS:
        took, poses = drive(ros, odometry, goal)
        gap = min(sdf.placed(body, *pose).distance(solid) for pose in poses)
        miss = math.dist(poses[-1][:2], goal[:2])
        turned = abs(math.remainder(poses[-1][2] - goal[2], math.tau))
        print(f"{robot}: {took:.1f} s, gap {gap:.3f} m, off by {miss:.3f} m and {turned:.3f} rad")
        assert gap > 0.05
        assert miss < 0.1
        assert turned < 0.15
    assert "Err" not in gazebo.log
