"""`gazebo.launch.py` with real Gazebo and real ros_gz, which finds `gz` on the PATH."""

import math
import os
import signal

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

from ament_index_python import get_packages_with_prefixes
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan

from support import sdf
from support.gazebo import PATIENCE_S, needs_gazebo, planar
from support.ros import stamped
from support.workspace import RootWorkspace, processes_in_session

pytestmark = [
    needs_gazebo,
    pytest.mark.skipif(
        not {"ros_gz_sim", "ros_gz_bridge"} <= get_packages_with_prefixes().keys(),
        reason="needs ros_gz_sim and ros_gz_bridge",
    ),
]


@pytest.mark.parametrize("name", ["parameter_bridge", "follower_node"])
def test_the_robot_does_not_drive_on_when_a_program_is_killed(
    ros, gazebo, tmp_path, monkeypatch, name
):
    monkeypatch.setenv("GZ_PARTITION", gazebo.partition)
    monkeypatch.setenv("GZ_IP", "127.0.0.1")
    ros.expect_no_planner()
    workspace = RootWorkspace(tmp_path / "install", ros)
    odometry = ros.listen(Odometry, "/odom", 1)
    scans = ros.listen(LaserScan, "/scan", 1)
    workspace.launch("headless:=true", "rviz:=false")
    ros.until(lambda: odometry, PATIENCE_S)
    # Gazebo's own topic goes on without the bridge.
    truth = gazebo.listen("/odom")
    ros.until(lambda: scans, PATIENCE_S)
    ros.until(lambda: truth, PATIENCE_S)
    ros.send("/goal_pose", stamped(*sdf.GOAL))
    ros.until(lambda: odometry[-1].twist.twist.linear.x > 0.25, PATIENCE_S)

    killed_at = planar(truth[-1]["pose"])
    os.kill(workspace.process_ids(name)[0], signal.SIGKILL)
    ros.until(lambda: not processes_in_session(ros.process))
    driven = math.dist(killed_at[:2], planar(truth[-1]["pose"])[:2])
    print(f"It drove {driven:.3f} m after {name} was killed.")
    assert driven < 0.3
