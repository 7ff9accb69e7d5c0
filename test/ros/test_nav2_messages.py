"""The shapes of Nav2's requests."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("nav2_msgs", reason="needs Nav2's nav2_msgs")

from nav2_msgs.srv import IsPathValid
from rclpy.serialization import deserialize_message, serialize_message

from astar_planner import Planner, PlanningError
from astar_planner.ros.nav2.actions import stops_of
from astar_planner.ros.nav2.path_requests import _numbers, _quick_type
from astar_planner.ros.nav2.validity import Costmap, collisions, stretch_ahead
from support.maps import random_map, room
from support.ros import stamped


@pytest.mark.parametrize("count", [0, 1, 500])
def test_a_requests_poses_are_read_as_rclpy_would_read_them(count):
    request = IsPathValid.Request()
    request.path.header.frame_id = "odom"
    poses = np.random.default_rng(0).normal(size=(count, 3))
    request.path.poses = [stamped(*pose, frame="x" * n) for n, pose in enumerate(poses)]
    rest, numbers = deserialize_message(
        serialize_message(request), _quick_type(IsPathValid.Request)
    )
    assert rest.path.header.frame_id == "odom"
    assert np.array_equal(numbers, _numbers(request.path))
    references = sys.getrefcount(numbers), sys.getrefcount(rest)
    assert max(references) <= 2


def test_the_goals_are_found_in_the_shapes_of_each_release():
    shape = SimpleNamespace
    assert stops_of(shape(goal="end")) == ["end"]
    assert stops_of(shape(goal="end", viapoints=["via"])) == ["via", "end"]
    assert stops_of(shape(goals=["via", "end"])) == ["via", "end"]
    assert stops_of(shape(goals=shape(goals=["via", "end"]))) == ["via", "end"]


def test_the_options_of_later_releases_of_is_path_valid():
    grid = room((2, 2, 3, 3))
    grid.cells[:10, :10] = -1
    planner = Planner(grid)
    costmap = Costmap(planner.costmap, planner.frame, planner.settings)
    poses = np.array([(0.2, 0.2, 0), (1, 2.5, 0), (1.6, 2.5, 0), (1.9, 2.5, 0)])
    assert collisions(costmap, poses).tolist() == [3]
    assert collisions(costmap, poses, max_cost=50).tolist() == [2, 3]
    assert collisions(costmap, poses, unknown_is_obstacle=True).tolist() == [0, 3]
    assert collisions(costmap, poses, ((0.5, 0), (0, 0.1), (0, -0.1))).tolist() == [2, 3]
    assert stretch_ahead(poses, (1.1, 2.5), 0.7) == slice(1, 3)


@pytest.mark.parametrize("algorithm", ["astar", "hybrid_astar"])
def test_a_path_from_a_clear_start_is_valid_on_its_own_costmap(algorithm):
    rng, checked = np.random.default_rng(1), 0
    while checked < 150:
        grid = random_map(rng)
        size = grid.resolution
        body = {"robot_radius": rng.uniform(0, 3) * size, "min_turning_radius": 2 * size}
        planner = Planner(grid, algorithm=algorithm, max_planning_time=0.2, **body)
        frame = planner.frame
        ends = [(*frame.to_world(*rng.random(2) * (frame.columns, frame.rows)), 0) for _ in "ab"]
        try:
            path = planner.plan(*ends)
        except PlanningError:
            continue
        costmap = Costmap(planner.costmap, frame, planner.settings)
        if not path.start_moved and grid.cells.min() >= 0:
            checked += 1
            assert len(collisions(costmap, path.poses)) == 0
