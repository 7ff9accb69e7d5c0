"""The bridge's config, held to what the running nodes subscribe to and publish."""

import subprocess
from importlib.util import find_spec

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from rcl_interfaces.srv import GetParameters
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from astar_planner.files import read_mapping
from support import sdf
from support.ros import PATIENCE_S
from support.workspace import node_command

USERS = {
    "/clock": {"planner_node", "follower_node"},
    "/tf": {"planner_node", "follower_node"} if find_spec("tf2_ros") else set(),
    "/odom": {"follower_node"},
    "/scan": {"planner_node", "follower_node"},
    "/cmd_vel": {"follower_node"},
}


@pytest.fixture(params=sdf.ROBOTS)
def params(request, ros):
    """A robot's parameter file, with both nodes running on it."""
    file = sdf.FOLDER / f"{request.param}.yaml"
    words = ["--params-file", str(file), "-p", "use_sim_time:=true"]
    # With its default source, TF, the follower would leave the odometry unread.
    either_source = ["-p", "pose_source:=auto"]
    follower = subprocess.Popen(
        [*node_command("follower_node", ros.namespace), *words, *either_source], cwd=ros.folder
    )
    try:
        ros.run([*node_command("planner_node", ros.namespace), *words])
        yield file
    finally:
        follower.terminate()
        follower.wait(PATIENCE_S)


def test_each_topic_has_the_type_direction_and_qos_that_the_nodes_use(ros, params):
    assert set(sdf.BRIDGE) == set(USERS)
    for topic, entry in sdf.BRIDGE.items():
        is_input, name = entry["direction"] == "GZ_TO_ROS", ros.namespace + topic
        node = ros.node
        ask = (
            node.get_subscriptions_info_by_topic if is_input else node.get_publishers_info_by_topic
        )
        ros.until(lambda a=ask, n=name, t=topic: {end.node_name for end in a(n)} == USERS[t])
        for end in ask(name):
            assert end.topic_type == entry["ros_type_name"]
            # The bridge is reliable and volatile at both ends.
            if is_input:
                assert end.qos_profile.durability == DurabilityPolicy.VOLATILE
            else:
                assert end.qos_profile.reliability == ReliabilityPolicy.RELIABLE

    assert ros.process.poll() is None
    own = read_mapping(params)["/**"]["ros__parameters"]
    own = {name: own[name] for name in ("max_speed", "max_turn_rate")}
    request = GetParameters.Request(names=list(own))
    values = ros.call(GetParameters, "follower_node/get_parameters", request).values
    assert [each.double_value for each in values] == [float(each) for each in own.values()]
