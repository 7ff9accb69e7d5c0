"""The frame of the flight node's setpoints, its last setpoints, and its choice of odometry."""

import signal

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("trajectory_msgs", reason="needs rclpy's trajectory_msgs")

from nav_msgs.msg import Path
from rosgraph_msgs.msg import Clock
from trajectory_msgs.msg import MultiDOFJointTrajectory

from support.autopilot import (
    MAVROS_ODOMETRY,
    ObedientAutopilot,
    composed,
    numbers,
    pose_from,
    transform_message,
)
from support.flight_node import goal_at
from support.maps import room, save
from support.ros import LATCHED, points
from support.voxels import hall, save_octomap

ODOM_ON_MAP = (1, 1, 0.2, 0.8)
LOCAL_START = (1, 0, 0.8, 0)


def start(drone, *words, **parameters):
    """Returns the messages on `setpoint_trajectory`, as they come."""
    save_octomap(drone.folder / "hall.bt", hall(size=(40, 20, 10), resolution=0.25).cells, 0.25)
    sent = drone.listen(MultiDOFJointTrajectory, "setpoint_trajectory", 100)
    usual = {"map_file": "hall.bt", "pose_source": None, "pose_timeout": 0, "max_speed": 1}
    drone.start(*words, **usual | parameters)
    return sent


def velocity(message):
    return numbers(message.points[0].velocities[0].linear)


def tf_messages():
    pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")
    return pytest.importorskip("tf2_msgs.msg").TFMessage


def wait_until_at(drone, where, goal):
    drone.until(
        lambda: drone.states[-1].data == "arrived" and where() == pytest.approx(goal, abs=0.01)
    )


@pytest.mark.parametrize(
    ("topic", "has_tf_pose", "parameters"),
    [
        (MAVROS_ODOMETRY, False, {}),
        (MAVROS_ODOMETRY, True, {}),
        ("odom", False, {"pose_source": "odom"}),
        (None, True, {"setpoint_frame": "odom"}),
    ],
)
def test_setpoints_are_in_the_autopilots_frame_as_that_moves(drone, topic, has_tf_pose, parameters):
    kind, frame = tf_messages(), np.array(ODOM_ON_MAP, float)
    sent = start(drone, **parameters)
    autopilot = ObedientAutopilot(drone, LOCAL_START, "odom", topic=None)

    def transforms():
        """As MAVROS does, it sends the same reading as odometry and on TF."""
        links = [transform_message(drone.header("map"), "odom", frame)]
        odometry = autopilot.odometry()
        if has_tf_pose:
            links.append(transform_message(odometry.header, "base_link", autopilot.pose))
        if topic:
            drone.send(topic, odometry)
        return kind(transforms=links)

    drone.every(0.05, "tf", transforms)
    autopilot.wait_for(10)
    assert autopilot.pose == pytest.approx(LOCAL_START, abs=1e-6)

    x, y, z, _ = composed(frame, LOCAL_START)
    drone.fly(x + 3, y, z, 1)
    drone.until(lambda: np.linalg.norm(velocity(sent[-1])) > 0.3)
    along_the_maps_x = np.array((np.cos(frame[3]), -np.sin(frame[3]), 0))
    for message in sent:
        point = message.points[0]
        assert message.header.frame_id == "odom"
        for vector in (velocity(message), numbers(point.accelerations[0].linear)):
            assert np.cross(vector, along_the_maps_x) == pytest.approx(0, abs=0.01)
    frame += (0.1, -0.2, 0.1, 0.03)
    wait_until_at(drone, lambda: composed(frame, autopilot.pose), (x + 3, y, z, 1))
    last = sent[-1].points[0].transforms[0]
    assert pose_from(last.translation, last.rotation) == pytest.approx(autopilot.pose, abs=0.02)


def test_a_pose_by_tf_alone_does_not_say_where_the_autopilot_flies(drone):
    kind = tf_messages()
    sent = start(drone)
    links = [
        transform_message(drone.header("map"), "odom", ODOM_ON_MAP),
        transform_message(drone.header("odom"), "base_link", LOCAL_START),
    ]
    drone.send("tf_static", kind(transforms=links), LATCHED)
    drone.until(lambda: sent or "may fly in frame 'map' or in 'odom'" in drone.log)
    assert not sent


def test_the_autopilot_is_sent_nothing_until_its_frame_is_known(drone):
    """The pose comes from `odom`, which is in the map's frame."""
    start(drone, pose_source="odom")
    reported = drone.odometry(0, 0, frame="autopilot")
    drone.send(MAVROS_ODOMETRY, reported)
    located = ObedientAutopilot(drone, (2, 2, 0, 0), topic="odom")

    def report():
        reported.header.stamp = drone.header("").stamp
        return reported

    timer = drone.every(0.05, MAVROS_ODOMETRY, report)
    drone.until(lambda: "no TF transform from frame 'autopilot'" in drone.status("inputs").message)
    reported.header.frame_id = "map"
    drone.reported("the autopilot's pose is 2.83 m and 0.00 rad from the drone's", "inputs")
    assert not located.setpoints

    reported.pose.pose = goal_at(2.1, 2, 0).pose
    drone.until(lambda: located.setpoints)
    assert located.setpoints[0].pose.position.x == pytest.approx(2.1)

    timer.cancel()
    assert drone.set("pose_timeout", "auto", "flight_node").successful
    drone.until(lambda: f"given no pose on {MAVROS_ODOMETRY} for" in drone.status("inputs").message)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_on_a_signal_it_brakes_and_its_last_setpoint_holds_a_position(drone, number):
    """With so wide a margin, odometry that comes late is not taken for a drone that lags."""
    sent = start(drone, lookahead=9, safety_margin=0.8)
    ObedientAutopilot(drone, (1.5, 2.5, 1.25, 0))
    drone.fly(8.5, 2.5, 1.25)
    drone.until(lambda: sent and velocity(sent[-1])[0] > 0.9)
    drone.process.send_signal(number)
    drone.until(lambda: drone.process.poll() is not None)
    drone.pause(0.3)
    assert drone.process.returncode == 0
    assert not drone.plans[-1].poses
    last = sent[-1].points[0]
    assert not velocity(sent[-1]).any()
    assert not numbers(last.accelerations[0].linear).any()
    assert last.transforms[0].translation.x < 6
    assert any(0.2 < velocity(message)[0] < 0.7 for message in sent[-20:]), "it did not brake"


def test_it_exits_with_a_position_to_hold_though_the_simulators_clock_has_stopped(drone):
    own_clock = "-r", f"/clock:={drone.namespace}/clock"
    sent = start(drone, *own_clock, lookahead=9, use_sim_time=True, pose_source="initialpose")
    clock = drone.every(0.05, "clock", lambda: Clock(clock=drone.header("").stamp))
    drone.hover(1, 2.5, 1.25)
    drone.fly(9, 2.5, 1.25)
    drone.until(lambda: sent and velocity(sent[-1])[0] > 0.5)
    clock.cancel()
    assert drone.stop() == 0
    drone.until(lambda: not velocity(sent[-1]).any())


def test_when_the_pose_is_lost_its_last_setpoint_holds_a_position(drone):
    sent = start(drone, lookahead=9)
    autopilot = ObedientAutopilot(drone, (1, 2.5, 1.25, 0))
    drone.fly(9, 2.5, 1.25)
    drone.until(lambda: sent and velocity(sent[-1])[0] > 0.9)
    autopilot.timer.cancel()
    drone.every(0.05, MAVROS_ODOMETRY, lambda: drone.odometry(0, 0, frame="nowhere"))
    drone.next_plan(empty=True)
    count = 0
    while count < len(sent):
        count = len(sent)
        drone.pause(1)
    assert not velocity(sent[-1]).any()


def test_it_sends_via_yaws_and_a_point_as_mavros_reads_it(drone):
    sent = start(drone)
    autopilot = ObedientAutopilot(drone, (1, 2.5, 1, 0))
    autopilot.wait_for(1)
    drone.send("waypoints", Path(poses=[goal_at(2, 2.5, 1, 1.5), goal_at(3, 2.5, 1)]))
    wait_until_at(drone, lambda: autopilot.pose, (3, 2.5, 1, 0))
    sent_points = [message.points[0] for message in sent]
    places = (point.transforms[0] for point in sent_points)
    poses = np.array([pose_from(place.translation, place.rotation) for place in places])
    at_via = np.linalg.norm(poses - (2, 2.5, 1, 1.5), axis=1).argmin()
    assert poses[at_via] == pytest.approx((2, 2.5, 1, 1.5), abs=0.01)
    # It has turned left, which in NED is a negative rate.
    rates = [point.velocities[0].angular.z for point in sent_points[:at_via]]
    assert (min(rates), max(rates)) == pytest.approx((-1.5, 0), abs=0.01)
    delays = {(point.time_from_start.sec, point.time_from_start.nanosec) for point in sent_points}
    assert delays == {(0, 10_000_000)}


def test_a_drone_goes_by_one_odometry_at_a_time(drone):
    """The other is first somewhere else, and then in a frame that TF does not know."""
    start(drone)
    other = {"frame": "map"}
    drone.every(0.05, "odom", lambda: drone.odometry(3, 1, **other))
    drone.until(lambda: "not ready" not in drone.status().message)
    autopilot = ObedientAutopilot(drone, (1, 2.5, 1, 0), topic=None)
    first = autopilot.odometry()
    timer = drone.every(0.05, MAVROS_ODOMETRY, lambda: first)
    drone.until(lambda: autopilot.setpoints and autopilot.pose[0] == 1)
    timer.cancel()
    drone.every(0.05, MAVROS_ODOMETRY, autopilot.odometry)
    for other["frame"], x in (("map", 2), ("odom", 3)):
        assert drone.fly(x, 2.5, 1)[0] == pytest.approx((x - 1, 2.5, 1), abs=0.02)
        drone.until(lambda: drone.plans or autopilot.pose[0] > x - 1e-6)  # noqa: B023
        assert not drone.plans


def test_a_ground_robot_goes_by_one_odometry_at_a_time(ros, tmp_path):
    ros.start(map_file=save(tmp_path, room()), pose_source="auto", pose_timeout=0)
    other = {"frame": "map"}
    ros.every(0.05, MAVROS_ODOMETRY, lambda: ros.odometry(3, 4, **other))
    ros.pause(0.3)
    ros.every(0.05, "odom", lambda: ros.odometry(1, 1))
    ros.pause(0.5)
    for other["frame"], x in (("map", 4), ("autopilot", 3)):
        assert points(ros.go(x, 1))[0] == pytest.approx((1, 1))
        ros.pause(1)
        assert not ros.plans
