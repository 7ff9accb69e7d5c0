"""The launch file, once colcon has installed it."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

from ament_index_python import get_packages_with_prefixes

from support.maps import room, save
from support.ros import points

pytestmark = pytest.mark.skipif(
    "astar_planner" not in get_packages_with_prefixes(), reason="needs a sourced colcon workspace"
)
LAUNCH = ["ros2", "launch", "astar_planner", "planner.launch.py"]


def test_it_starts_the_node_with_a_map_a_preset_and_the_users_parameters(ros, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "planner_node:\n  ros__parameters:\n    robot_radius: 0.4\n    pose_source: tf\n"
    )
    grid = room((2.5, 0, 5, 5), value=-1)
    grid.cells[20, 40] = 100
    words = [f"map:={save(tmp_path, grid, 'my map')}", f"namespace:={ros.namespace}"]
    ros.run([*LAUNCH, *words, "preset:=slam", "params_file:=mine.yaml", "pose_source:=initialpose"])
    ros.place(1, 1)
    path = points(ros.go(4, 1))
    assert path[-1].tolist() == [4, 1]
    assert abs(path[:, 1] - 1.025).max() > 0.425
    assert ros.stop() == 0
    assert "finished cleanly" in ros.log


def test_a_missing_params_file_is_refused(ros):
    assert ros.run([*LAUNCH, "params_file:=none.yaml"]).stop() != 0
    assert "cannot read none.yaml" in ros.log
