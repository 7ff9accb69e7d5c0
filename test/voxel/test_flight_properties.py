"""Random maps and settings against oracles. ASTAR_PLANNER_FLIGHTS sets how many."""

import os

import numpy as np
import pytest
from scipy import ndimage

from astar_planner import Planner, PlanningError, Settings, VoxelMap
from astar_planner.deadline import Deadline
from astar_planner.paths.flight_checker import FlightChecker
from astar_planner.voxel.airspace import Airspace
from astar_planner.voxel.searches import Reachability
from astar_planner.voxel.settings import FlightSettings
from support import voxels as oracle

SEEDS = range(int(os.environ.get("ASTAR_PLANNER_FLIGHTS", 10)))


def scene(seed):
    rng = np.random.default_rng(seed)
    cells = oracle.random_cells(rng, rng.permutation([12, 20, 37]))
    settings = {
        "robot_radius": rng.choice([0, 0.3, 0.6, 1.2, 1.7]),
        "inflation_radius": rng.choice([0, 2.2, 3.7]),
        "cost_scaling_factor": rng.choice([0.3, 1.1]),
        "cost_weight": rng.choice([0, 2, 9]),
        "allow_unknown": bool(rng.integers(2)),
        "inflate_unknown": bool(rng.integers(4) == 0),
    }
    return rng, cells, settings, oracle.weights(cells, *settings.values())


def away_from_unknown(rng, cells, weight):
    """A voxel where the body fits, and where no unknown voxel is freed by lying under it."""
    places = rng.permutation(oracle.centres(np.isfinite(weight)))[:200]
    return places[oracle.gaps(places, oracle.centres(cells == -1), 1, 2) > 1.8][0]


@pytest.mark.parametrize("seed", SEEDS)
def test_costs_are_those_of_scipys_dijkstra(seed):
    rng, cells, settings, weight = scene(seed)
    settings |= {"climb_cost": rng.choice([0, 1.5]), "smooth": False, "goal_tolerance": 0}
    start = away_from_unknown(rng, cells, weight)
    best = oracle.cheapest(weight, start.astype(int), settings["climb_cost"])
    for heuristic_weight in (1, rng.choice([0, 0.6]), 1.7):
        planner = Planner(VoxelMap(cells, 1), heuristic_weight=heuristic_weight, **settings)
        for goal in rng.permutation(oracle.centres(np.isfinite(weight)))[:8]:
            optimum = best[tuple(goal.astype(int)[::-1])]
            if np.isinf(optimum):
                with pytest.raises(PlanningError, match="cannot be reached"):
                    planner.plan(start, goal)
                continue
            path = planner.plan(start, goal)
            assert path.bound == max(heuristic_weight, 1)
            assert optimum * (1 - 1e-9) <= path.cost <= optimum * path.bound * (1 + 1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_paths_between_any_points_are_safe(seed):
    rng, cells, settings, _ = scene(seed)
    metres, origin = 0.07, np.array([-1.3, 20.1, 0.4])
    radius = settings["robot_radius"] * metres
    settings |= {"robot_radius": radius, "inflation_radius": settings["inflation_radius"] * metres}
    far = origin + metres * np.array(cells.shape[::-1])
    floor, ceiling = origin[2] + 0.03, far[2] - 0.1
    planner = Planner(VoxelMap(cells, metres, origin), floor=floor, ceiling=ceiling, **settings)
    solid, unknown = (oracle.centres(cells == value, metres, origin) for value in (100, -1))
    found = 0
    for start, goal in rng.uniform(origin, far, (14, 2, 3)):
        try:
            path = planner.plan(start, goal)
        except PlanningError as error:
            assert "safety check" not in error.message  # noqa: PT017
            continue
        found += 1
        assert path.smoothed
        assert path.poses[0, :3].tolist() == start.tolist()
        assert np.linalg.norm(path.poses[-1, :3] - goal) == pytest.approx(path.goal_moved)
        assert path.goal_moved <= 0.25 >= path.start_moved
        steps = np.linalg.norm(np.diff(path.poses[:, :3], axis=0), axis=1)
        assert steps.max() <= metres * (1 + 1e-6)
        assert steps.sum() == pytest.approx(path.length)

        points = oracle.along(path.poses, 8)
        assert ((origin <= points) & (points <= far)).all()
        unseen = unknown[
            np.linalg.norm((np.abs(unknown - start) - metres / 2).clip(0), axis=1) > radius
        ]
        to_solid, to_unknown = (
            oracle.gaps(points, c, metres, radius + 0.01) for c in (solid, unseen)
        )
        assert to_solid.min() > 0
        assert planner.settings.crosses_unknown or to_unknown.min() > 0
        room = np.minimum.reduce([to_solid, points[:, 2] - floor, ceiling - points[:, 2]])
        room = np.minimum(room, to_unknown) if settings["inflate_unknown"] else room
        excused = np.cumsum([0, *steps.repeat(8) / 8]) <= path.start_moved
        assert room[~excused].min(initial=1) >= radius - 1e-9
        assert room[excused].min() >= min(room[0], radius) - 1e-9
    assert found or not np.isfinite(scene(seed)[3]).mean() > 0.5


@pytest.mark.parametrize("seed", SEEDS)
def test_after_updates_a_planner_agrees_with_a_new_one(seed):
    rng, cells, settings, _ = scene(seed)
    planner = Planner(VoxelMap(cells, 1), **settings)
    for whole in (False, True, False):
        planner.prepare()
        low = rng.integers(0, np.subtract(cells.shape, 6))
        patch = rng.choice([0, 100, -1]) * (rng.random((6, 6, 6)) < 0.8)
        cells[tuple(map(slice, low, low + 6))] = patch
        if whole:
            planner.set_map(VoxelMap(cells, 1))
        else:
            planner.update(patch, layer=low[0], row=low[1], column=low[2])
        start, goal = low[::-1] - 0.5, low[::-1] + 6.5
        ours, fresh = (
            outcome(each, start, goal)
            for each in (planner, Planner(VoxelMap(cells, 1), **settings))
        )
        assert ours == fresh
        assert (planner.voxels.cells == cells).all()


def outcome(planner, start, goal):
    try:
        path = planner.plan(start.clip(0.5), goal, goal_tolerance=3)
    except PlanningError as error:
        return error.message
    return path.cost, path.poses.tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_floods_agree_with_scipys_labels(seed):
    rng = np.random.default_rng(seed)
    cells = np.zeros((70, 40, 100), dtype=np.int8)
    cells[:, :, 60:] = np.where(rng.random((70, 40, 40)) < rng.uniform(0.55, 0.72), 100, 0)
    cells[rng.integers(70)], cells[:, :, rng.integers(60)] = rng.choice([0, -1, 100], 2)
    space = Airspace(VoxelMap(cells, 1), Settings(), FlightSettings(floor=3))
    cells[:3] = 100
    labels, reach = ndimage.label(cells == 0)[0], Reachability(space)
    free = np.argwhere(cells == 0)
    for a, b in free[rng.integers(len(free), size=(25, 2))]:
        joined = reach.joins(tuple(a[::-1]), tuple(b[::-1]), Deadline())
        assert joined == (labels[tuple(a)] == labels[tuple(b)])


def test_the_checker_agrees_with_sampling():
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((9, 9, 19)) < 0.02, 100, 0)
    verdicts = []
    for radius in rng.uniform(0.05, 1.6, 300):
        checker = FlightChecker(VoxelMap(cells, 1), Settings(robot_radius=radius), -np.inf, np.inf)
        line = rng.uniform(1, (18, 8, 8)) + rng.uniform(-1, 1, (2, 3))
        gap = oracle.gaps(oracle.along(line, 200), oracle.centres(cells), 1, 2).min()
        if abs(gap - radius) > 0.005:
            verdicts.append(checker.first_fault(line, 0, Deadline()) < 0)
            assert verdicts[-1] == (gap > radius)
    assert 50 < sum(verdicts) < 250
