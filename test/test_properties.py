"""Seeded random maps and settings, held against SciPy and Shapely."""

import math
import os
import re

import numpy as np
import pytest
import shapely

from astar_planner import Planner, PlanningError
from support import oracles
from support.maps import random_map
from support.safety import assert_moved_through_nothing, assert_safe, random_keepout

SEEDS = int(os.environ.get("ASTAR_PLANNER_SEEDS", 150))


def random_settings(rng, resolution):
    return {
        "robot_radius": rng.choice([0, rng.integers(4), rng.uniform(0, 4)]) * resolution,
        "inflation_radius": rng.choice([0, rng.uniform(0, 10)]) * resolution,
        "cost_scaling_factor": rng.uniform(0, 0.5) / resolution,
        "cost_weight": rng.choice([0, 2, rng.uniform(0, 50)]),
        "connectivity": rng.choice([4, 8, 8]),
        "allow_unknown": rng.random() < 0.3,
        "occupied_threshold": rng.choice([65, rng.integers(1, 101)]),
    }


def random_point(rng, grid):
    rows, columns = grid.cells.shape
    u, v = rng.uniform(0.01, columns - 0.01), rng.uniform(0.01, rows - 0.01)
    if rng.random() < 0.3:
        u, v = max(1, math.floor(u)), max(1, math.floor(v))
    return oracles.to_world(grid, u, v)


@pytest.mark.parametrize("seed", range(60))
def test_costs_are_optimal_or_within_the_bound(seed):
    rng = np.random.default_rng([1, seed])
    grid = random_map(rng)
    settings = random_settings(rng, grid.resolution)
    weight = rng.choice([1, 1, 0, 0.6, 1.3, 4])
    planner = Planner(grid, smooth=False, goal_tolerance=0, heuristic_weight=weight, **settings)
    shared = {name: settings[name] for name in ("cost_weight", "connectivity", "allow_unknown")}
    edges = oracles.graph(planner.costmap, grid.resolution, **shared)
    free = np.argwhere(planner.costmap < 253)
    # Unknown cells under the start would be freed, which the oracle does not know.
    reach = math.ceil(settings["robot_radius"] / grid.resolution) + 1
    starts = [
        (r, c)
        for r, c in free
        if grid.cells[max(r - reach, 0) : r + reach + 1, max(c - reach, 0) : c + reach + 1].min()
        >= 0
    ]
    for query in range(20 if starts else 0):
        if query == 10:
            planner.prepare()
        start, goal = starts[rng.integers(len(starts))], rng.choice(free)
        best = oracles.cheapest(edges, grid.cells.shape[1], start, goal)
        ends = oracles.centre(grid, start), oracles.centre(grid, goal)
        if math.isinf(best):
            with pytest.raises(PlanningError) as caught:
                planner.plan(*ends)
            assert caught.value.reason == "unreachable"
        else:
            cost = planner.plan(*ends).cost
            assert best * (1 - 1e-6) <= cost <= best * max(weight, 1) * (1 + 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(SEEDS // 25))
def test_the_body_keeps_off_obstacles_masks_and_unknown_space(batch, tmp_path):
    seeds = [*range(25 * batch, 25 * batch + 25), *[2032][batch:]]
    paths = [path for seed in seeds for path in checked_paths(seed, tmp_path)]
    assert len(paths) >= 0.25 * 12 * len(seeds)
    assert sum(path.start_moved > 0 for path in paths) >= 2


def checked_paths(seed, folder):
    rng = np.random.default_rng([2, seed])
    grid = random_map(rng)
    size = grid.resolution
    grid.cells[rng.random(grid.cells.shape) < rng.choice([0, 0, 0.005])] = -1
    zone, mask = random_keepout(rng, grid, folder) if seed % 3 == 0 else (False, "")
    settings = random_settings(rng, size) | {
        "smooth": rng.random() < 0.8,
        "inflate_unknown": rng.choice([None, None, None, True, False]),
        "keepout_mask": mask,
        "heuristic_weight": rng.choice([1, 2]),
        "safety_margin": None if rng.random() < 0.8 else rng.uniform(0, 2) * size,
        "start_tolerance": rng.choice([0, 5, 5]) * size,
        "goal_tolerance": rng.choice([0, 5, 50]) * size,
    }
    planner = Planner(grid, **settings)
    if seed % 2:
        planner.prepare()
    margin = settings["safety_margin"]
    if margin is None:
        margin = oracles.default_margin(settings["robot_radius"])
    for _ in range(12):
        start, goal = random_point(rng, grid), (*random_point(rng, grid), rng.uniform(-3, 3))
        via = [random_point(rng, grid)] if rng.random() < 0.2 else []
        try:
            path = planner.plan(start, goal, via)
        except PlanningError as error:
            refusal = error
        else:
            assert_well_formed(grid, path, start, goal, settings)
            assert_centre_is_on_open_floor(grid, path, planner.settings, zone)
            assert_safe(path, grid, planner.settings, zone, margin)
            assert_moved_through_nothing(path, grid, planner.settings, goal, zone)
            yield path
            continue
        assert refusal.reason in ("start_blocked", "goal_blocked", "unreachable")
        assert not re.search("safety check|inf m|nan m", refusal.message)


def assert_well_formed(grid, path, start, goal, settings):
    steps = np.diff(path.poses[:, 0] + 1j * path.poses[:, 1])
    assert tuple(path.poses[0, :2]) == start
    assert path.poses[-1, 2] == goal[2]
    assert math.dist(path.poses[-1, :2], goal[:2]) == pytest.approx(path.goal_moved)
    assert path.goal_moved <= settings["goal_tolerance"] + 1e-9
    assert path.start_moved <= settings["start_tolerance"] + 1e-9 or path.turning_radius is not None
    assert np.abs(steps).max() <= grid.resolution * (1 + 1e-6)
    assert np.abs(steps).sum() == pytest.approx(path.length)
    if path.length:
        assert steps / np.abs(steps) == pytest.approx(np.exp(1j * path.poses[:-1, 2]), abs=1e-6)


def assert_centre_is_on_open_floor(grid, path, settings, zone):
    """Whatever the body may overlap, and between the poses too."""
    radius, size = settings.robot_radius, grid.resolution
    rows, columns = grid.cells.shape
    corners = oracles.to_world(
        grid, np.array([0, columns, columns, 0]), np.array([0, 0, rows, rows])
    )
    outline = shapely.Polygon(np.transpose(corners)).buffer(1e-7)
    assert outline.contains(shapely.MultiPoint(path.poses[:, :2]))

    unknown = grid.cells < 0
    if unknown.any():
        cells = shapely.get_parts(oracles.squares(grid, unknown))
        unknown[unknown.copy()] = shapely.distance(cells, shapely.Point(path.poses[0, :2])) > (
            radius + 1e-5 * size
        )
    solid = (grid.cells >= settings.occupied_threshold) | zone
    barred = solid | (unknown & bool(settings.inflate_unknown or not settings.allow_unknown))
    assert oracles.clearance(path.poses, oracles.squares(grid, barred, shrink=1e-6)) > 0
    clear = oracles.clearance(path.poses, oracles.squares(grid, solid)) >= radius - 1e-7
    assert clear or path.start_moved > 0
