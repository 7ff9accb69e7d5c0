import math

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from nav_msgs.msg import OccupancyGrid, Path
from rclpy.serialization import deserialize_message, serialize_message
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from astar_planner import InputError
from astar_planner.motion.trajectory import Motion
from astar_planner.ros.messages import (
    between,
    grid_message,
    ground_trajectory_from,
    map_from,
    matrix_of,
    planar,
    serialized_path,
    serialized_trajectory,
)
from support.maps import room
from support.ros import pose_message


@pytest.mark.parametrize("count", [0, 1, 2, 7])
@pytest.mark.parametrize("frame", ["", *("robot1/mäp"[:size] for size in range(1, 11))])
def test_path_bytes_decode_to_the_message_that_rclpy_would_build(frame, count):
    header = Header(stamp=Time(sec=12, nanosec=345), frame_id=frame)
    poses = np.random.default_rng(count).integers(-9, 9, (count, 3)) * [0.1, 0.1, 0]
    stamped = [PoseStamped(header=header, pose=pose_message(*pose)) for pose in poses]
    decoded = deserialize_message(serialized_path(header, poses), Path)
    assert decoded == Path(header=header, poses=stamped)


def test_a_map_survives_the_wire():
    grid = room((1, 2, 3, 2.5), value=-1, origin=(-21.2, -14.9, 1.56))
    wire = serialize_message(grid_message(Header(), grid.frame, grid.cells))
    back = map_from(deserialize_message(wire, OccupancyGrid), None)
    assert np.array_equal(back.cells, grid.cells)
    assert (back.resolution, back.origin) == (0.05, pytest.approx(grid.origin))


def test_quaternions_turn_as_in_scipy():
    for x, y, z, w in np.random.default_rng(13).normal(size=(20, 4)).tolist():
        matrix = matrix_of("it", Point(), Quaternion(x=x, y=y, z=z, w=w))
        assert matrix[:3, :3] == pytest.approx(Rotation.from_quat([x, y, z, w]).as_matrix())


def test_poses_are_interpolated_the_short_way_round():
    poses = pose_message(0, 0, 3), pose_message(2, 4, -3)
    ends = (matrix_of("it", pose.position, pose.orientation) for pose in poses)
    assert planar(between(*ends, 0.25)) == pytest.approx((0.5, 1, 3 + (math.tau - 6) / 4))


def test_a_grid_of_0_and_1_is_taken_only_as_a_costmap():
    grid = room((1, 2, 3, 2.5))
    message = grid_message(Header(), grid.frame, grid.cells // 100)
    with pytest.raises(InputError, match="give walls as 100"):
        map_from(message, None)
    assert map_from(message, None, is_costmap=True).cells.max() == 1


@pytest.mark.parametrize("frame", ["", "m", "map", "a_map", "the_map", "world/map"])
@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_trajectory_is_what_rclpy_reads_and_writes(frame, count):
    kind = pytest.importorskip("trajectory_msgs.msg", reason="needs rclpy's trajectory_msgs")
    times, motion = np.arange(count) / 4, Motion(*np.random.default_rng(0).random((3, count, 3)))
    header = Header(frame_id=frame, stamp=Time(sec=7, nanosec=5))
    data = serialized_trajectory(header, frame[::-1] + "link", times, motion)
    message = deserialize_message(data, kind.MultiDOFJointTrajectory)
    assert (message.header, message.joint_names) == (header, [frame[::-1] + "link"])
    read = [
        (
            point.time_from_start.sec + 1e-9 * point.time_from_start.nanosec,
            point.transforms[0].translation.y,
            point.velocities[0].angular.z,
            point.accelerations[0].linear.x,
        )
        for point in message.points
    ]
    sent = times, motion.pose[:, 1], motion.velocity[:, 2], motion.acceleration[:, 0]
    assert np.reshape(read, (-1, 4)) == pytest.approx(np.column_stack(sent))
    name, trajectory = ground_trajectory_from(serialize_message(message))
    assert name == "7.000000005"
    if len(times):
        assert trajectory.times == pytest.approx(times)
        assert trajectory.poses[:, :2].tolist() == motion.pose[:, :2].tolist()
        assert np.exp(1j * trajectory.poses[:, 2]) == pytest.approx(np.exp(1j * motion.pose[:, 2]))
        assert trajectory.velocities == pytest.approx(motion.velocity)
    else:
        assert trajectory is None
    with pytest.raises(InputError, match="one joint"):
        ground_trajectory_from(data[:-9])
