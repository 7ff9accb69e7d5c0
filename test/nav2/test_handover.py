"""The poses that Nav2's controllers are given."""

import math

import numpy as np
import pytest

from astar_planner import OccupancyMap, PlanningError, load_map
from support.costmaps import Costmap, rectangle
from support.data import DATA, needs_data
from support.maps import random_cells, room

CAR = {"minimum_turning_radius": 0.4, "motion_model_for_search": "REEDS_SHEPP"}
PIVOTING = {"algorithm": "hybrid_astar", "min_turning_radius": 0.0}


def plan(costmap, *stops, **parameters):
    return costmap.plugin(**parameters).plan(stops, lambda: False)


def steps(poses):
    return np.hypot(*np.diff(poses[:, :2], axis=0).T)


def between(poses):
    """Eight poses to a step, as a controller would fill them in."""
    turned = np.column_stack((poses[:, :2], np.unwrap(poses[:, 2])))
    return np.linspace(turned[:-1], turned[1:], 8, axis=1).reshape(-1, 3)


@pytest.mark.parametrize("parameters", [CAR, PIVOTING])
def test_a_steered_paths_poses_are_about_a_cell_apart(parameters):
    costmap = Costmap(room((2.3, 1.5, 2.7, 3.5)), footprint=rectangle(0.6, 0.4))
    poses = plan(costmap, (1, 2.5, 0), (4, 2.5, 0), **parameters)
    assert poses[[0, -1]] == pytest.approx(np.array([(1, 2.5, 0), (4, 2.5, 0)]))
    assert 0.045 < np.median(steps(poses)) <= steps(poses).max() <= 0.05 + 1e-9


def test_a_turn_on_the_spot_has_few_poses_which_show_its_way_round():
    costmap = Costmap(room(), footprint=rectangle(0.6, 0.4))
    poses = plan(costmap, (2, 2, 0), (2, 2, 3), **PIVOTING)
    assert 3 <= len(poses) <= 4
    assert (np.diff(poses[:, 2]) > 0).all()


@pytest.mark.parametrize(
    ("body", "parameters"),
    [
        ({"radius": 0.12}, {}),
        ({"footprint": rectangle(0.5, 0.2)}, PIVOTING),
        ({"footprint": rectangle(0.3, 0.2)}, CAR),
    ],
)
def test_the_body_is_clear_between_the_poses_too(body, parameters):
    rng, solved = np.random.default_rng(4), 0
    for _ in range(40):
        cells = np.kron(random_cells(rng, 24), np.ones((4, 4), dtype=np.int8))
        costmap = Costmap(OccupancyMap(cells, 0.05), inflation_radius=0.4, **body)
        points = 0.05 * rng.uniform(0.15, 0.85, (2, 2)) * cells.shape[::-1]
        start, goal = ((*point, rng.uniform(-3, 3)) for point in points)
        if costmap.clearance([start]) < 0.02:
            continue
        try:
            poses = plan(costmap, start, goal, max_planning_time=0.5, **parameters)
        except PlanningError:
            continue
        solved += 1
        assert costmap.clearance(between(poses)) > 0
    assert solved >= 10


@needs_data
def test_an_s_bend_between_pillars_leaves_room_for_a_controller_that_cuts_corners():
    """Pure pursuit aims at the path 0.6 m ahead, so it drives near the middles of such chords."""
    grid = load_map(DATA / "ros_maps" / "tb3_sandbox" / "tb3_sandbox.yaml")
    costmap = Costmap(OccupancyMap(np.where(grid.cells > 50, 100, 0), grid.resolution, grid.origin))
    poses = plan(costmap, (1.725, 1.325, -1.13), (-0.475, -0.975, 1.88))
    ahead = math.ceil(0.6 / np.median(steps(poses)))
    assert costmap.clearance((poses[:-ahead] + poses[ahead:]) / 2) > 0.05
