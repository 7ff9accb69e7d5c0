"""`gazebo.launch.py robot:=drone`, with real Gazebo and ros_gz, judged by Gazebo's true poses."""

import math

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

import numpy as np
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import String

from support import sdf
from support.gazebo import needs_gazebo
from support.gazebo_launch import needs
from support.ros import LATCHED

pytestmark = [needs_gazebo, needs()]
RADIUS_M = 0.3
MARGIN_M = 0.1
# Each is x, y, yaw and z. The first is straight through the crate, and the second through the
# window. The third is under the beam. A goal with z = 0 is a landing.
GOALS = [(0, 5, 0, 0), (5.1, 1, 1.57, 1.2), (10.5, 6, 0, 1), (5.5, 0.5, 3.14, 2.8), (0, 0, 0, 0)]


def distance_to_line(point, line):
    steps = np.diff(line, axis=0)
    shares = ((point - line[:-1]) * steps).sum(axis=1) / (steps**2).sum(axis=1).clip(1e-12)
    nearest = line[:-1] + shares.clip(0, 1)[:, None] * steps
    return np.linalg.norm(nearest - point, axis=1).min()


def least_gap(points, boxes):
    """The least metres from a sphere round the drone to some boxes. 0 or less is contact."""
    nearest = points[:, None].clip(boxes[:, 0], boxes[:, 1])
    return np.linalg.norm(nearest - points[:, None], axis=2).min() - RADIUS_M


def test_the_drone_flies_five_trips_within_its_margin_and_lands(ros, simulation):
    setpoints = ros.listen(PoseStamped, "/setpoint", 100)
    phases = ros.listen(String, "/flight_phase", LATCHED)
    simulation.launch("robot:=drone")
    simulation.until(lambda: phases and phases[-1].data == "on_ground", 30)
    walls = sdf.corners(simulation.world, "walls")
    is_ground = walls[:, 1, 2] < 1e-6
    solid = np.concatenate([walls[~is_ground], sdf.corners(simulation.world, "crate")])

    strays, gaps, misses = [], [], []
    for x, y, yaw, z in GOALS:
        del setpoints[:-1]
        poses = simulation.go(x, y, yaw, z, simulated_s=90)
        flown = np.array([pose.position for pose in poses])
        places = [each.pose.position for each in setpoints]
        track = np.array([(place.x, place.y, place.z) for place in places])
        strays.append(max(distance_to_line(point, track) for point in flown))
        gaps.append(least_gap(flown, solid))
        misses.append(math.dist(flown[-1], (x, y, z)))
        print(
            f"{poses[-1].time - poses[0].time:.1f} s, {strays[-1]:.3f} m off its track, "
            f"gap {gaps[-1]:.3f} m, {misses[-1]:.3f} m from the goal"
        )
        if z == 0:
            # The node takes a second without sinking for a touch-down, and may arrive before that.
            simulation.until(lambda: phases[-1].data == "on_ground", simulated_s=1)
            assert abs(flown[-1, 2]) < 0.005
    assert max(strays) < MARGIN_M
    assert min(gaps) > 0
    assert max(misses) < MARGIN_M
