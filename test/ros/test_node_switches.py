"""Parameters that choose what a node offers to others."""

import subprocess

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped, Twist, TwistStamped

from astar_planner import samples
from support.maps import room
from support.ros import LATCHED, map_message
from support.workspace import node_command


def start(ros, node, parameter):
    with (ros.folder / "log").open("w") as log:
        command = [*node_command(node, ros.namespace), "-p", parameter]
        ros.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)


@pytest.mark.parametrize(("value", "kind"), [("true", TwistStamped), ("false", Twist)])
def test_stamped_cmd_vel_chooses_the_type_before_any_base_listens(ros, value, kind):
    start(ros, "follower_node", f"stamped_cmd_vel:={value}")

    def types():
        publishers = ros.node.get_publishers_info_by_topic(f"{ros.namespace}/cmd_vel")
        return [publisher.topic_type for publisher in publishers]

    ros.until(lambda: types() == [f"geometry_msgs/msg/{kind.__name__}"])
    commands = ros.listen(kind, "cmd_vel", 10)
    ros.until(lambda: commands)
    assert getattr(commands[0], "twist", commands[0]) == Twist()


@pytest.mark.parametrize("serves", [True, False])
def test_serve_actions_offers_or_withholds_navigate_to_pose(ros, serves):
    pytest.importorskip("nav2_msgs", reason="needs Nav2's nav2_msgs")
    ros.start(serve_actions=serves)

    def offers(word):
        services = ros.node.get_service_names_and_types_by_node("planner_node", ros.namespace)
        return any(word in name for name, _ in services)

    assert "only read when the node starts" in ros.set("serve_actions", not serves).reason
    ros.until(lambda: offers("set_parameters") and offers("navigate_to_pose") == serves)


def test_sample_start_puts_the_demos_robot_on_the_map(ros):
    pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")
    poses = ros.listen(PoseWithCovarianceStamped, "initialpose", 1)
    start(ros, "demo_node", "sample_start:=true")
    ros.send("map", map_message(room()), LATCHED)
    ros.until(lambda: poses)
    position = poses[0].pose.pose.position
    assert (position.x, position.y) == samples.OFFICE_START[:2]
