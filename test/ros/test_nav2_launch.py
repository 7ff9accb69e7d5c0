"""nav2.launch.py, with Nav2's own launch file and stock parameters."""

from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")
pytest.importorskip("nav2_msgs", reason="needs Nav2's nav2_msgs")

from ament_index_python import get_package_share_directory, get_packages_with_prefixes

from support.maps import room
from support.nav2 import Nav2Harness, to_pose

pytestmark = pytest.mark.skipif(
    not {"astar_planner", "nav2_bringup"} <= set(get_packages_with_prefixes()),
    reason="needs nav2_bringup, and a sourced colcon workspace",
)


def test_it_starts_nav2_with_our_server_and_the_users_robot(ros_context, tmp_path):
    stock = Path(get_package_share_directory("nav2_bringup")) / "params" / "nav2_params.yaml"
    mine = stock.read_text().replace("robot_radius: 0.22", "robot_radius: 0.35")
    (tmp_path / "mine.yaml").write_text(mine)
    words = ["params_file:=mine.yaml", "autostart:=false", "use_composition:=True"]
    nav2 = Nav2Harness(tmp_path)
    try:
        words.append(f"namespace:={nav2.namespace[1:]}")
        nav2.run(["ros2", "launch", "astar_planner", "nav2.launch.py", *words])
        assert nav2.transition("configure")
        assert nav2.transition("activate")
        nav2.send_map(room((2, 2, 3, 3)))
        assert nav2.ask(to_pose((4, 4), (1, 1), "GridBased")).path.poses
        nav2.until(lambda: "planner GridBased: astar, for a body of radius 0.35 m" in nav2.log)
    finally:
        nav2.close()
    started = [line for line in nav2.log.splitlines() if "process started" in line]
    for server in ("planner_server", "controller_server", "bt_navigator", "lifecycle_manager"):
        assert sum(server in line for line in started) == 1
