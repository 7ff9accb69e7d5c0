"""Seeded random maps and settings, held against SciPy and Shapely."""

import math

import numpy as np
import pytest
import shapely

from astar_planner import Planner, PlanningError
from support import oracles
from support.maps import random_map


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


@pytest.mark.parametrize("seed", [*range(150), 2032])
def test_the_body_never_overlaps_an_occupied_cell(seed):
    rng = np.random.default_rng([2, seed])
    grid = random_map(rng)
    size = grid.resolution
    settings = random_settings(rng, size) | {
        "smooth": rng.random() < 0.8,
        "inflate_unknown": rng.random() < 0.2,
        "heuristic_weight": rng.choice([1, 2]),
        "safety_margin": None if rng.random() < 0.8 else rng.uniform(0.71, 2) * size,
        "start_tolerance": rng.choice([0, 5]) * size,
        "goal_tolerance": rng.choice([0, 5, 50]) * size,
    }
    planner = Planner(grid, **settings)
    if seed % 2:
        planner.prepare()
    for _ in range(12):
        start, goal = random_point(rng, grid), (*random_point(rng, grid), rng.uniform(-3, 3))
        via = [random_point(rng, grid)] if rng.random() < 0.2 else []
        try:
            path = planner.plan(start, goal, via)
        except PlanningError as error:
            refusal = error
        else:
            assert_well_formed(grid, path, start, goal, settings)
            assert_safe(grid, path, settings)
            continue
        assert refusal.reason in ("start_blocked", "goal_blocked", "unreachable")
        assert "safety check" not in refusal.message
        assert "inf m" not in refusal.message


def assert_well_formed(grid, path, start, goal, settings):
    steps = np.diff(path.poses[:, 0] + 1j * path.poses[:, 1])
    assert tuple(path.poses[0, :2]) == start
    assert path.poses[-1, 2] == goal[2]
    assert math.dist(path.poses[-1, :2], goal[:2]) == pytest.approx(path.goal_moved)
    assert path.goal_moved <= settings["goal_tolerance"] + 1e-9
    assert path.start_moved <= settings["start_tolerance"] + 1e-9
    assert np.abs(steps).max() <= grid.resolution * (1 + 1e-6)
    assert np.abs(steps).sum() == pytest.approx(path.length)
    if path.length:
        assert steps / np.abs(steps) == pytest.approx(np.exp(1j * path.poses[:-1, 2]), abs=1e-6)


def assert_safe(grid, path, settings):
    radius, size = settings["robot_radius"], grid.resolution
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
    solid = grid.cells >= settings["occupied_threshold"]
    solid |= unknown & settings["inflate_unknown"]
    barred = solid | (unknown & (not settings["allow_unknown"]))
    assert oracles.clearance(path.poses, oracles.squares(grid, barred, shrink=1e-6)) > 0

    obstacles = oracles.squares(grid, solid)
    if oracles.clearance(path.poses, obstacles) >= radius - 1e-7:
        return
    gaps = np.minimum(oracles.clearances(path.poses, obstacles, size / 4), radius)
    assert path.start_moved > 0
    assert (np.diff(gaps) >= -1e-7).all()
    assert (gaps < radius - 1e-7).sum() <= 1 + settings["start_tolerance"] / (size / 4)
