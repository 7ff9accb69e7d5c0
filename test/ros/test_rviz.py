"""The RViz config and the demo, held to what the nodes really publish and hear."""

import math

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from geometry_msgs.msg import Point, PointStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from astar_planner import VoxelMap, samples
from support import ROOT
from support.maps import room, save
from support.ros import LATCHED, points, stamped
from support.workspace import node_command

CONFIG = yaml.safe_load((ROOT / "rviz" / "planner.rviz").read_text())["Visualization Manager"]
TYPES = {
    "Map": "nav_msgs/msg/OccupancyGrid",
    "Path": "nav_msgs/msg/Path",
    "MarkerArray": "visualization_msgs/msg/MarkerArray",
    "LaserScan": "sensor_msgs/msg/LaserScan",
    "PointCloud2": "sensor_msgs/msg/PointCloud2",
    "SetInitialPose": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "SetGoal": "geometry_msgs/msg/PoseStamped",
}


def topics_that_match(ros, config, node):
    """Check a config's topics against a running node's types and QoS, and return their names."""
    entries = {entry["Name"]: entry for entry in config["Displays"]}
    entries |= {entry["Class"]: entry for entry in config["Tools"]}
    checked = set()
    for entry in entries.values():
        kind = entry["Class"].removeprefix("rviz_default_plugins/")
        if kind not in TYPES:
            continue
        topic = entry["Topic"]
        hears = topic["Value"] in ("scan", "cloud", "initialpose", "goal_pose")
        ask = (
            ros.node.get_subscriptions_info_by_topic
            if hears
            else ros.node.get_publishers_info_by_topic
        )

        def ends(ask=ask, name=f"{ros.namespace}/{topic['Value']}"):
            return [end for end in ask(name) if end.node_name == node]

        ros.until(ends)
        (end,) = ends()
        assert end.topic_type == TYPES[kind]
        for policy, kinds in [("Durability", DurabilityPolicy), ("Reliability", ReliabilityPolicy)]:
            configured = kinds[topic[f"{policy} Policy"].upper().replace(" ", "_")]
            assert getattr(end.qos_profile, policy.lower()) == configured
        checked.add(topic["Value"])
    return checked


def test_the_config_matches_the_nodes_topics_types_qos_and_frame(ros, tmp_path):
    ros.start(map_file=save(tmp_path, room())).place(1, 1)
    assert ros.go(4, 1).header.frame_id == CONFIG["Global Options"]["Fixed Frame"]
    assert topics_that_match(ros, CONFIG, "planner_node") >= {
        "map",
        "costmap",
        "explored",
        "plan",
        "plan_markers",
        "goal_pose",
        "initialpose",
    }


@pytest.mark.parametrize(
    ("name", "topics"),
    [("cleaning", {"cleaned", "cleaning_route"}), ("flight", {"obstacles", "cloud", "goal_pose"})],
)
def test_the_other_nodes_configs_match_their_topics_types_and_qos(ros, tmp_path, name, topics):
    config = yaml.safe_load((ROOT / "rviz" / f"{name}.rviz").read_text())["Visualization Manager"]
    ros.expect_no_planner()
    words = ["-p", "pose_source:=initialpose", "-p", f"map_file:={save(tmp_path, room())}"]
    ros.run(node_command(f"{name}_node", ros.namespace, words=words))
    assert topics_that_match(ros, config, f"{name}_node") >= topics


def test_a_late_listener_sees_the_search_the_footprints_and_a_failure(ros):
    ros.start("--params-file", str(ROOT / "config" / "car.yaml")).send_map(room((2, 2, 3, 3)))
    ros.place(0.5, 2.5)
    path = points(ros.go(4.2, 2.5))
    grids, markers = (
        ros.listen(OccupancyGrid, "explored", LATCHED),
        ros.listen(MarkerArray, "plan_markers", LATCHED),
    )
    ros.until(lambda: grids and markers)
    explored = np.reshape(grids[-1].data, (100, 100)) > 0
    # The search begins at whichever end is more confined.
    assert explored[50, 10] or explored[50, 84]
    assert not explored[40:60, 40:60].any()
    wipe, start, goal, footprints = markers[-1].markers
    for end, name, place in ((start, "start", (0.5, 2.5)), (goal, "goal", (4.2, 2.5))):
        assert end.ns == name
        assert min(math.dist((point.x, point.y), place) for point in end.points) < 1e-9
    assert (wipe.action, footprints.type) == (Marker.DELETEALL, Marker.LINE_LIST)
    last = np.array([(point.x, point.y) for point in footprints.points[-8:]]) - path[-1]
    assert (*last.min(axis=0), *last.max(axis=0)) == pytest.approx((-0.1, -0.16, 0.45, 0.16))

    ros.send("goal_pose", stamped(2.5, 2.5))
    ros.until(lambda: markers[-1].markers[-1].text)
    *_, plate, text = markers[-1].markers
    assert "inside an obstacle" in text.text.replace("\n", " ")
    assert 0 < text.scale.x < text.scale.z
    assert min(text.color.r, text.color.g, text.color.b) > max(plate.color.r, plate.color.g) + 0.5
    for axis in "xy":
        middle, half = getattr(plate.pose.position, axis), getattr(plate.scale, axis) / 2
        assert middle == getattr(text.pose.position, axis)
        assert 0 <= middle - half < middle + half <= 5


def test_the_view_is_fitted_to_a_map_far_from_the_origin():
    pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")
    from astar_planner.ros.launching import fit_view

    config = yaml.safe_load((ROOT / "rviz" / "planner.rviz").read_text())
    fit_view(config, room(size=(300, 600), origin=(100, -50, 0)).frame)
    view, window = config["Visualization Manager"]["Views"]["Current"], config["Window Geometry"]
    assert (view["X"], view["Y"]) == (115, -42.5)
    assert 0.5 < 30 * view["Scale"] / window["Width"] < 0.8


def test_the_drones_view_orbits_the_middle_of_a_3d_map():
    pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")
    from astar_planner.ros.launching import fit_view

    config = yaml.safe_load((ROOT / "rviz" / "flight.rviz").read_text())
    fit_view(config, VoxelMap.empty((80, 60, 20), 0.1, (100, -50, 0)).frame)
    view = config["Visualization Manager"]["Views"]["Current"]
    assert (view["Focal Point"]["X"], view["Focal Point"]["Y"]) == (104, -47)
    assert 10 < view["Distance"] < 15


def test_the_demo_plans_from_its_start_and_a_click_drops_or_lifts_a_box(ros):
    pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")
    from ament_index_python import get_packages_with_prefixes

    if "astar_planner" not in get_packages_with_prefixes():
        pytest.skip("needs a sourced colcon workspace")
    words = ["rviz_demo.launch.py", "rviz:=false", f"namespace:={ros.namespace}"]
    ros.run(["ros2", "launch", "astar_planner", *words])
    first = points(ros.go(-3.6, -4.0))
    assert tuple(first[0]) == samples.OFFICE_START[:2]

    x, y = first[len(first) // 2].tolist()
    (tool,) = [tool for tool in CONFIG["Tools"] if tool["Class"].endswith("PublishPoint")]
    click = PointStamped(header=Header(frame_id="map"), point=Point(x=x, y=y))
    for boxed in (True, False):
        ros.send(tool["Topic"]["Value"], click)
        assert (min(math.dist(point, (x, y)) for point in points(ros.next_plan())) > 0.47) == boxed
    assert ros.stop() == 0
