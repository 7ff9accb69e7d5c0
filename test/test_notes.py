"""The wording of a path's notes."""

import pytest

from astar_planner import Planner
from support.maps import hall


@pytest.mark.parametrize("yaw", [0.3, 1.57, -1.57, 2.9])
def test_a_moved_goal_is_said_to_be_turned_only_if_it_was(yaw):
    path = Planner(hall((3, 1, 4, 3)), min_turning_radius=0.5).plan((1, 2, 0), (2.9, 2, yaw))
    assert "it was moved" in path.notes[0]
    assert ("turned" in path.notes[0]) == (abs(path.poses[-1, 2] - yaw) > 1e-6)
