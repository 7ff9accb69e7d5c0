"""The flight node's contract, over real DDS."""

import array
import math

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from ament_index_python import get_packages_with_prefixes
from geometry_msgs.msg import PoseStamped, TransformStamped
from nav_msgs.srv import GetPlan
from rcl_interfaces.msg import ParameterType
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from astar_planner import InputError, samples
from astar_planner.ros.messages import points_from
from support.flight_node import cloud, goal_at, places
from support.maps import room
from support.ros import LATCHED, pose_message
from support.voxels import centres, clearance, hall, octree, save_octomap

HERE, THERE = (1, 2.5, 1), (4, 2.5, 1)
SMALL = {"size": (25, 25, 15), "resolution": 0.2}
PANEL = hall((2.4, 1, 0, 2.6, 4, 2), **SMALL)
SEEN = centres(PANEL.cells == 100, 0.2)


def length(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


@pytest.mark.parametrize("kind", ["<f4", ">f4", "<f8"])
def test_a_cloud_with_nans_and_padded_rows_gives_its_finite_points(kind):
    points = [(1, 2, 3), (math.nan, 0, 0), (4, 5, 6), (0, 0, -math.inf), (7, 8, 9), (0.5, 0, 0)]
    message = cloud(points, rows=3, kind=kind, padding=21)
    assert points_from(message).tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 9], [0.5, 0, 0]]
    assert points_from(PointCloud2()).shape == (0, 3)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda message: message.data.pop(), "cut off"),
        (lambda message: message.fields.pop(), "no field 'y'; its fields are ring, z, x"),
        (lambda message: setattr(message, "row_step", 7), "row_step is 7"),
        (lambda message: setattr(message.fields[1], "offset", 12), "past its point_step"),
        (lambda message: setattr(message.fields[1], "datatype", 0), "datatype 0"),
    ],
)
def test_a_malformed_cloud_is_refused_with_the_cause(spoil, words):
    message = cloud(SEEN, rows=2)
    spoil(message)
    with pytest.raises(InputError, match=words):
        points_from(message)


def test_it_outlives_bad_input_and_flies_by_clouds_and_maps(drone, tmp_path):
    """One node does it all, since starting one takes longer than any of the parts."""
    (tmp_path / "cut.bt").write_bytes(samples.HANGAR.read_bytes()[:3000])
    planning = {"allow_unknown": True, "heuristic_weight": 3, "voxel_size": 0.2, "map_reach": 3.4}
    flying = {"max_speed": 3, "max_acceleration": 20, "lookahead": 0.4, "goal_height": 1.5}
    drone.start(map_file="cut.bt", pose_source="odom", pose_timeout=0, **planning, **flying)
    drone.reported("cut.bt: cut off", "inputs")
    (tmp_path / "vast.3dmap").write_text("voxel 100000 100000 100000\n")
    refusal = drone.set("map_file", "vast.3dmap", "flight_node").reason
    assert "100000 x 100000 x 100000 voxels of 1 m is too large" in refusal
    assert "for 2-D maps" in drone.set("algorithm", "dstar_lite", "flight_node").reason

    setpoints = drone.listen(PoseStamped, "setpoint", 10)
    shown = drone.listen(PointCloud2, "obstacles", LATCHED)
    track_the_setpoints_with_clouds_alone(drone, setpoints, shown)
    for name, value in (("pose_source", "initialpose"), ("heuristic_weight", 1.0)):
        assert drone.set(name, value, "flight_node").successful
    replan_on_a_raised_map_as_clouds_come(drone, setpoints, shown)
    answer_a_request_on_a_file(drone, save_octomap(tmp_path / "panel.bt", PANEL.cells, 0.2))
    assert drone.stop() == 0


def track_the_setpoints_with_clouds_alone(drone, setpoints, shown):
    def odometry():
        message = drone.odometry(0, 0)
        message.pose.pose = setpoints[-1].pose if setpoints else goal_at(*HERE).pose
        return message

    timer = drone.every(0.2, "odom", odometry)
    all_round = cloud([*SEEN, *(200 * np.random.default_rng(0).normal(size=(500, 3)))])
    lidar = drone.every(0.3, "cloud", lambda: all_round)
    drone.until(lambda: shown)
    assert drone.fly(4, 2.5, 0)[-1].tolist() == [4, 2.5, 1.5]
    drone.until(lambda: drone.states[-1].data == "arrived")
    timer.cancel()
    lidar.cancel()
    flown = np.array([(p.x, p.y, p.z) for p in (each.pose.position for each in setpoints)])
    assert clearance(flown, PANEL) >= 0.22
    assert drone.call(Trigger, "cancel").success
    drone.next_plan(empty=True)
    assert drone.call(Trigger, "clear_obstacles").success


def replan_on_a_raised_map_as_clouds_come(drone, setpoints, shown):
    drone.send_map(room())
    drone.hover(*HERE)
    drone.until(lambda: shown[-1].width == 25 * 25 and setpoints[-1].pose.position.x == HERE[0])
    straight = drone.fly(4, 2.5, 2)
    assert straight[[0, -1]].tolist() == [[*HERE], [4, 2.5, 2]]
    assert length(straight) == pytest.approx(math.hypot(3, 1))
    drone.until(lambda: setpoints[-1].pose.position.x > 1.3)
    ahead = setpoints[-1].pose.position
    assert (ahead.y, ahead.z) == pytest.approx((2.5, 1 + (ahead.x - 1) / 3))

    broken = cloud(SEEN)
    broken.data.pop()
    drone.stream(broken, lambda: "cloud refused: it is cut off" in drone.log)
    blind = np.full((50, 3), math.nan)
    drone.stream(cloud([*blind, *SEEN], rows=10, padding=40), lambda: drone.plans)
    assert clearance(places(drone.next_plan()), PANEL) >= 0.22
    drone.until(lambda: shown[-1].width > 25 * 25)
    above_ground = points_from(shown[-1])[25 * 25 :]
    np.testing.assert_allclose(above_ground, SEEN, atol=1e-6)

    def goes_straight_again():
        return any(plan.poses and length(places(plan)) < 3.3 for plan in drone.plans)

    drone.plans.clear()
    drone.stream(cloud(3 * (SEEN - HERE), "base_link"), goes_straight_again)


def answer_a_request_on_a_file(drone, file):
    assert drone.set("map_file", str(file), "flight_node").successful
    answer = drone.call(GetPlan, "make_plan", GetPlan.Request(goal=goal_at(*THERE, 1)))
    assert clearance(places(answer.plan), PANEL) >= 0.22
    assert answer.plan.poses[-1].pose == goal_at(*THERE, 1).pose


def test_octrees_come_before_a_2d_map_and_a_damaged_one_changes_nothing(drone):
    messages = pytest.importorskip("octomap_msgs.msg", reason="needs octomap_msgs")

    def send(voxels, binary=True, end=None, flag=False):
        data = array.array("b", octree(voxels.cells, binary=binary)[0][:end])
        header = Header(frame_id="map")
        tree = messages.Octomap(
            header=header, binary=binary or flag, id="OcTree", resolution=0.2, data=data
        )
        drone.send("octomap_binary", tree, LATCHED, listeners=0)

    send(hall(**SMALL))
    drone.start().hover(*HERE)
    assert length(drone.fly(*THERE)) == pytest.approx(3)
    drone.send_map(room((2, 0, 3, 5)))
    send(PANEL, end=50)
    drone.reported("octomap_binary refused: cut off", "inputs")
    send(PANEL, binary=False, flag=True)
    drone.until(lambda: "bytes follow the octree" in drone.status("inputs").message)
    assert all(plan.poses for plan in drone.plans)
    drone.plans.clear()
    send(PANEL, binary=False)
    assert clearance(places(drone.next_plan()), PANEL) >= 0.22

    # The latched octree counts again once a file is given up.
    for file, extent in ((str(samples.HANGAR), "132 x 92 x 40"), ("", "25 x 25 x 15")):
        before = drone.log.count(extent)
        assert drone.set("map_file", file, "flight_node").successful
        drone.until(lambda: drone.log.count(extent) > before)  # noqa: B023


def test_a_cloud_is_placed_by_tf_from_a_tilted_sensor(drone):
    pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")
    from tf2_msgs.msg import TFMessage

    body = TransformStamped(header=Header(frame_id="map"), child_frame_id="base_link")
    shift = body.transform.translation
    shift.x, shift.y, shift.z = map(float, HERE)
    body.transform.rotation = pose_message(0, 0, math.pi / 2).orientation
    camera = TransformStamped(header=Header(frame_id="base_link"), child_frame_id="camera")
    camera.transform.translation.z = 0.1
    camera.transform.rotation.x = camera.transform.rotation.w = math.sqrt(0.5)
    drone.start(pose_source="tf", voxel_size=0.2)
    drone.send("tf_static", TFMessage(transforms=[body, camera]), LATCHED)
    drone.send_map(room())
    assert length(drone.fly(*THERE)) == pytest.approx(3)
    drone.stream(cloud((SEEN - (1, 2.5, 1.1))[:, [1, 2, 0]], "camera"), lambda: drone.plans)
    shown = drone.listen(PointCloud2, "obstacles", LATCHED)
    drone.until(lambda: shown)
    np.testing.assert_allclose(points_from(shown[-1])[25 * 25 :], SEEN, atol=1e-6)


def test_the_rays_of_a_cloud_on_the_map_start_at_sensor_frame(drone):
    pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")
    from tf2_msgs.msg import TFMessage

    body = TransformStamped(header=Header(frame_id="map"), child_frame_id="base_link")
    shift = body.transform.translation
    shift.x, shift.y, shift.z = map(float, HERE)
    boom = TransformStamped(header=Header(frame_id="base_link"), child_frame_id="boom")
    boom.transform.translation.x = 1.0
    # The wall is 1.5 m from the drone, so only a sensor on the boom has any of it in range.
    drone.start(pose_source="tf", voxel_size=0.2, sensor_frame="boom", scan_range=1.0)
    drone.send("tf_static", TFMessage(transforms=[body, boom]), LATCHED)
    drone.send_map(room())
    shown = drone.listen(PointCloud2, "obstacles", LATCHED)
    drone.stream(cloud(SEEN, "map"), lambda: shown and len(points_from(shown[-1])) > 25 * 25)
    ranges = np.linalg.norm(points_from(shown[-1])[25 * 25 :] - np.add(HERE, (1, 0, 0)), axis=1)
    assert ranges.max() < 1.01


def test_the_launch_file_starts_it_with_the_preset(drone):
    pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")
    if "astar_planner" not in get_packages_with_prefixes():
        pytest.skip("needs a sourced colcon workspace")
    words = [f"map:={samples.HANGAR}", f"namespace:={drone.namespace}", "pose_source:=initialpose"]
    drone.run(["ros2", "launch", "astar_planner", "flight.launch.py", *words, "setpoint:=target"])
    drone.hover(1, 1, 0)
    flown = drone.fly(11, 6, 0)
    assert flown[-1].tolist() == [11, 6, 0]
    assert flown[:, 2].max() >= 0.4
    asked = GetParameters.Request(names=["allow_unknown"])
    (answer,) = drone.call(GetParameters, "flight_node/get_parameters", asked).values
    assert (answer.type, answer.bool_value) == (ParameterType.PARAMETER_BOOL, False)
    targets = drone.listen(PoseStamped, "target", 10)
    # This drone never rises, so the setpoint stays at the height that should lift it off.
    drone.until(lambda: targets and targets[-1].pose.position.z == pytest.approx(0.3))
    assert drone.stop() == 0


def test_as_it_comes_it_takes_mavros_pose_and_gives_a_setpoint_with_its_derivatives(
    drone, tmp_path
):
    kind = pytest.importorskip("trajectory_msgs.msg", reason="needs rclpy's trajectory_msgs")
    sent = drone.listen(kind.MultiDOFJointTrajectory, "setpoint_trajectory", 10)
    save_octomap(tmp_path / "hall.bt", PANEL.cells, 0.2)
    drone.start(map_file="hall.bt", pose_source=None, pose_timeout=0, lookahead=9)
    odometry = drone.odometry(*HERE[:2])
    odometry.pose.pose.position.z = 1.0
    drone.every(0.1, "mavros/local_position/odom", lambda: odometry)
    assert drone.fly(*THERE)[0] == pytest.approx(HERE)

    def speeds():
        parts = (each.points[0].velocities[0].linear for each in sent)
        return [math.hypot(part.x, part.y, part.z) for part in parts]

    drone.until(lambda: max(speeds(), default=0) > 0.1)
    assert max(speeds()) <= 0.501
    assert any(each.points[0].accelerations[0].linear.x > 0 for each in sent)
