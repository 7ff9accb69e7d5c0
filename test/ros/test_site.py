"""Zones, clouds, waypoints and actions, over real DDS."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rclpy")

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Quaternion
from nav_msgs.msg import Path
from rclpy.action import ActionClient
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header, String
from visualization_msgs.msg import InteractiveMarkerFeedback, InteractiveMarkerUpdate, MarkerArray
from visualization_msgs.srv import GetInteractiveMarkers

from astar_planner.ros.messages import cloud_message
from support import lidar
from support import zones as rules
from support.maps import hall, save
from support.ros import LATCHED, points, stamped
from support.zones import box

PALLET = (2.6, 1.6, 0), (3.8, 2.4, 0.15)


@pytest.fixture
def robot(ros, tmp_path):
    def start(**parameters):
        ros.start(map_file=save(tmp_path, hall()), **parameters)
        ros.place(1, 2)
        return ros

    return start


def test_zones_come_by_topic_and_a_bad_list_changes_nothing(robot):
    ros, zones = robot(), [box("keepout", 2.5, 1, 3.5, 3, name="spill")]
    shown = ros.listen(MarkerArray, "plan_markers", LATCHED)
    assert np.ptp(points(ros.go(5, 2))[:, 1]) < 0.01
    ros.send("zones", String(data=json.dumps(zones)), LATCHED, listeners=2)
    assert rules.clearance(points(ros.next_plan()), zones) >= 0.22
    ros.until(lambda: shown and "spill" in [each.text for each in shown[-1].markers])
    for text, words in (("[{kind: lava}]", "kind must be one of"), ("map.yaml", "a YAML list")):
        ros.send("zones", String(data=text))
        ros.until(lambda words=words: words in ros.status("inputs").message)
    assert rules.clearance(points(ros.go(5, 2.1)), zones) >= 0.22
    assert ros.set("zones", "[]").successful
    assert np.ptp(points(ros.next_plan())[:, 1]) < 0.11


def test_a_pallet_that_only_the_cloud_sees_is_avoided(robot):
    sensors = "[{topic: points, type: cloud, max_height: 1.5}]"
    ros, rays, origin = (
        robot(sensors=repr(sensors), scan_timeout=20),
        lidar.beams(32, 512),
        (1, 2, 0.7),
    )
    seen = {"boxes": []}

    def cloud():
        return cloud_message(ros.header("map"), origin + lidar.returns(origin, rays, seen["boxes"]))

    ros.send("goal_pose", stamped(5, 2))
    ros.reported("no usable scan")
    timer = ros.every(0.2, "points", cloud)
    assert np.ptp(points(ros.next_plan())[:, 1]) < 0.01
    seen["boxes"] = [PALLET]
    assert rules.clearance(points(ros.next_plan()), [box("keepout", 2.6, 1.6, 3.3, 2.4)]) >= 0.17
    timer.cancel()
    ros.send("points", PointCloud2(header=ros.header("map"), width=9, height=1, point_step=12))
    ros.reported("it is cut off", "inputs")


def test_waypoints_are_dropped_as_they_are_passed(robot):
    ros = robot(skip_blocked_waypoints=True)
    poses = [stamped(*each) for each in ((2, 3), (9, 9), (3, 1), (5, 2))]
    poses[0].pose.orientation = Quaternion(w=0.0)
    ros.send("waypoints", Path(poses=poses))
    first = points(ros.next_plan())
    assert max(np.hypot(*(first - each).T).min() for each in ((2, 3), (3, 1), (5, 2))) < 1e-6
    ros.reported("skipped: waypoint 2")
    ros.place(2, 2.9)
    ros.reported("from waypoint 3 of 3 on")
    ros.place(3, 1)
    ros.until(lambda: ros.plans and points(ros.plans[-1])[:, 0].min() > 2.9)
    ros.place(5, 2)
    ros.reported("arrived; skipped: waypoint 2")
    ros.send("waypoints", Path())
    ros.reported("the list of waypoints is empty", "inputs")


def test_it_heads_beyond_the_map_or_rolls_without_one(ros):
    ros.start(rolling_window=20, allow_unknown=True, scan_timeout=0)
    ros.place(1, 2)
    assert 8 < points(ros.go(500, 2))[-1, 0] < 11
    ros.send_map(hall())
    assert points(ros.next_plan())[-1, 0] > 40
    assert points(ros.go(30, -5))[-1].tolist() == [30, -5]


class Client:
    def __init__(self, ros, name):
        actions = pytest.importorskip("nav2_msgs.action")
        self.kind = getattr(actions, name.title().replace("_", ""))
        self.ros, self.client, self.feedback = ros, ActionClient(ros.node, self.kind, name), []
        ros.until(self.client.server_is_ready)

    def send(self, **fields):
        self.feedback.clear()
        heard = lambda message: self.feedback.append(message.feedback)  # noqa: E731
        return self.wait(self.client.send_goal_async(self.kind.Goal(**fields), heard))

    def wait(self, future):
        self.ros.until(future.done)
        return future.result()

    def end(self, handle):
        end = self.wait(handle.get_result_async())
        return {4: "succeeded", 5: "cancelled", 6: "aborted"}[end.status], end.result.error_code


def test_an_action_has_feedback_and_a_result(robot):
    ros = robot(goal_patience=1.0)
    one, many = Client(ros, "navigate_to_pose"), Client(ros, "navigate_through_poses")
    goal = one.send(pose=stamped(5, 2))
    ros.until(lambda: len(one.feedback) > 2)
    left = one.feedback[-1].estimated_time_remaining
    assert one.feedback[-1].distance_remaining == pytest.approx(4)
    assert left.sec + 1e-9 * left.nanosec == pytest.approx(8.5, abs=0.05)
    ros.place(5, 2)
    assert one.end(goal) == ("succeeded", 0)

    goal = many.send(poses=[stamped(3, 3), stamped(1, 2)])
    ros.until(lambda: many.feedback and many.feedback[-1].number_of_poses_remaining == 2)
    assert many.feedback[-1].distance_remaining == pytest.approx(2 * math.sqrt(5), abs=0.1)
    ros.place(3, 3)
    ros.until(lambda: many.feedback[-1].number_of_poses_remaining == 1)
    newer = one.send(pose=stamped(5, 1))
    assert many.end(goal) == ("aborted", 200)
    one.wait(newer.cancel_goal_async())
    assert one.end(newer) == ("cancelled", 0)
    ros.until(lambda: ros.states[-1].data == "idle")

    assert one.end(one.send(pose=stamped(50, 2))) == ("aborted", 204)
    assert one.end(one.send(pose=stamped(5, 2, frame="nowhere"))) == ("aborted", 202)
    assert ros.set("zones", json.dumps([box("keepout", 4, 0, 4.2, 4)])).successful
    assert one.end(one.send(pose=stamped(5, 2))) == ("aborted", 208)
    result = one.send(pose=stamped(1, 2)).get_result_async()
    ros.pause(0.3)
    assert ros.stop() == 0
    assert one.wait(result).status == 6


def test_the_header_of_a_list_of_goals_is_the_default_for_its_poses():
    pytest.importorskip("nav2_msgs.action", reason="needs nav2_msgs")
    from astar_planner.ros.goal_actions import requested_poses

    own_stamp = stamped(3, 0, frame="")
    own_stamp.header.stamp = Time(sec=9)
    # The two fields of nav_msgs/Goals, which Jazzy's action does not take.
    goals = SimpleNamespace(
        header=Header(frame_id="odom", stamp=Time(sec=5)),
        goals=[stamped(1, 0, frame=""), stamped(2, 0, frame="dock"), own_stamp],
    )
    headers = [pose.header for pose in requested_poses(SimpleNamespace(poses=goals))]
    assert [header.frame_id for header in headers] == ["odom", "dock", "odom"]
    assert [header.stamp.sec for header in headers] == [5, 5, 9]


def test_the_simple_commanders_goal_fails_if_the_robot_makes_no_progress(ros, tmp_path):
    commander = pytest.importorskip("nav2_simple_commander.robot_navigator")
    ros.start(map_file=save(tmp_path, hall()), pose_source="odom", progress_timeout=2)
    place = [1.0, 2.0]
    ros.every(0.1, "odom", lambda: ros.odometry(*place))
    navigator = commander.BasicNavigator(namespace=ros.namespace)
    try:
        for wanted, moves in (
            (commander.TaskResult.FAILED, False),
            (commander.TaskResult.SUCCEEDED, True),
        ):
            assert navigator.goToPose(stamped(2, 2))
            while not navigator.isTaskComplete():
                place[0] = min(place[0] + 0.1 * moves, 2.0)
                ros.pause(0.1)
            assert navigator.getResult() == wanted
    finally:
        navigator.destroy_node()
    assert "no progress for 2 s" in ros.log


def test_follow_waypoints_stops_at_each_and_lists_those_that_it_missed(robot):
    ros = robot(waypoint_wait=0.5)
    client = Client(ros, "follow_waypoints")
    goal = client.send(poses=[stamped(2, 3), stamped(9, 9), stamped(5, 2)])
    ros.until(lambda: client.feedback)
    assert points(ros.next_plan())[-1].tolist() == [2, 3]
    assert client.feedback[-1].current_waypoint == 0
    ros.place(2, 3)
    ros.until(lambda: client.feedback[-1].current_waypoint == 2)
    ros.place(5, 2)
    end = client.wait(goal.get_result_async())
    assert (end.status, end.result.error_code) == (4, 0)
    (missed,) = end.result.missed_waypoints
    assert (missed.index, missed.goal.pose.position.x, missed.error_code) == (1, 9, 204)

    assert client.end(client.send(poses=[])) == ("aborted", 600)
    goal = client.send(poses=[stamped(1, 1), stamped(2, 1)], goal_index=1)
    ros.until(lambda: client.feedback)
    assert client.feedback[-1].current_waypoint == 1
    client.wait(goal.cancel_goal_async())
    assert client.end(goal) == ("cancelled", 0)
    ros.until(lambda: ros.states[-1].data == "idle")


def test_a_click_on_the_button_beside_the_goal_cancels_it(robot):
    pytest.importorskip("interactive_markers", reason="needs interactive_markers")
    ros = robot()
    updates = ros.listen(InteractiveMarkerUpdate, "cancel_button/update", 10)
    ros.until(lambda: ros.node.count_publishers("cancel_button/update"))
    ros.go(5, 2)
    shown = ros.call(GetInteractiveMarkers, "cancel_button/get_interactive_markers").markers
    while not shown:
        shown = ros.call(GetInteractiveMarkers, "cancel_button/get_interactive_markers").markers
    click = InteractiveMarkerFeedback(marker_name=shown[0].name, pose=shown[0].pose)
    click.event_type = click.BUTTON_CLICK
    ros.send("cancel_button/feedback", click)
    ros.next_plan(empty=True)
    ros.until(lambda: ros.states[-1].data == "idle" and updates and updates[-1].erases)
