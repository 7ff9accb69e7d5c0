"""Seeded random maps, bodies and settings, judged by Shapely."""

import math
import os

import numpy as np
import pytest

from astar_planner import PlanningError
from support import oracles
from support.cars import assert_drivable, car, random_outline
from support.maps import random_map
from support.safety import CancelAfter, assert_moved_through_nothing, assert_safe, random_keepout

SEEDS = int(os.environ.get("ASTAR_PLANNER_SEEDS", 150))
_POLLS = 400


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(SEEDS // 50))
def test_every_path_is_safe_and_can_be_driven(batch, tmp_path):
    seeds = [*range(20 * batch, 20 * batch + 20), *[144, 184, 574][batch : batch + 1]]
    paths = [path for seed in seeds for path in checked_paths(seed, tmp_path)]
    assert len(paths) >= 0.2 * 6 * len(seeds)


def checked_paths(seed, folder):
    rng = np.random.default_rng([17, seed])
    grid = random_map(rng, largest=90)
    size = grid.resolution
    margin = rng.choice([0, None, None, 0.6 * size])
    zone, mask = random_keepout(rng, grid, folder) if seed % 2 else (False, "")
    planner = car(
        grid,
        footprint=random_outline(rng, size) if seed % 3 else None,
        robot_radius=rng.uniform(0, 3) * size,
        safety_margin=margin,
        inflation_radius=rng.choice([0, 6]) * size,
        min_turning_radius=rng.choice([0, 1.5, 5, 12]) * size,
        allow_reverse=rng.random() < 0.7,
        allow_unknown=rng.random() < 0.5,
        smooth=rng.random() < 0.8,
        goal_tolerance=rng.choice([0, 3]) * size,
        start_tolerance=3 * size,
        keepout_mask=mask,
        max_planning_time=100,
    )
    settings = planner.settings
    for _ in range(6):
        points = (rng.uniform(0, grid.cells.shape[::-1]) for _ in range(2))
        start, goal = ((*oracles.to_world(grid, *point), rng.uniform(-7, 7)) for point in points)
        goal = goal[: rng.choice([2, 3, 3])]
        try:
            path = planner.plan(start, goal, cancel=CancelAfter(_POLLS))
        except PlanningError as error:
            refusal = error
        else:
            assert_drivable(path, settings.robot.turning_radius, size)
            assert tuple(path.poses[0]) == start
            assert path.goal_moved <= settings.goal_tolerance
            assert all(
                abs(math.remainder(path.poses[-1, 2] - yaw, math.tau)) <= 0.1 for yaw in goal[2:]
            )
            assert path.smoothed == settings.smooth
            assert settings.allow_reverse or path.directions.min() == 1
            usual = oracles.default_margin(settings.robot.radius)
            assert_safe(path, grid, settings, zone, usual if margin is None else margin)
            assert_moved_through_nothing(path, grid, settings, goal, zone)
            yield path
            continue
        assert "safety check" not in refusal.message
        assert "inf m" not in refusal.message
