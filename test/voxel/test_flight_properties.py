"""Random maps and settings against oracles. ASTAR_PLANNER_FLIGHTS sets how many."""

import os

import numpy as np
import pytest
from scipy import ndimage

from astar_planner import OccupancyMap, Planner, PlanningError, Settings, VoxelMap
from astar_planner.budget import Budget
from astar_planner.voxel.costmap import VoxelCostmap, voxels_in
from astar_planner.voxel.search import Reachability
from astar_planner.voxel.settings import FlightSettings
from astar_planner.voxel.specks import Specks
from support import voxels as oracle
from support.maps import save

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
        "inflate_unknown": [None, None, True, False][seed % 4],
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
    solved = 0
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
            solved += 1
    assert solved


def test_paths_between_any_points_are_safe(tmp_path):
    found = sum(safe_paths(seed, tmp_path) for seed in SEEDS)
    assert found >= 0.7 * 14 * len(SEEDS)


def safe_paths(seed, folder):
    rng, cells, settings, _ = scene(seed)
    metres, origin = 0.07, np.array([-1.3, 20.1, 0.4])
    radius = settings["robot_radius"] * metres
    settings |= {"robot_radius": radius, "inflation_radius": settings["inflation_radius"] * metres}
    far = origin + metres * np.array(cells.shape[::-1])
    floor, ceiling = (origin[2] + 0.03, far[2] - 0.1) if seed % 3 else (-9, 9)
    cells[(rng.random(cells.shape) < 0.003) & (cells == 0)] = -1
    zone = np.zeros(cells.shape[1:], dtype=bool)
    zone[rng.integers(9) :, rng.integers(9) :][:3, :4] = True
    mask = save(folder, OccupancyMap(zone, metres, (*origin[:2], 0)), "mask")
    voxels = VoxelMap(cells, metres, origin)
    planner = Planner(voxels, floor=floor, ceiling=ceiling, keepout_mask=mask, **settings)
    inflate, allow = settings["inflate_unknown"], settings["allow_unknown"]
    avoids = not allow if inflate is None else inflate
    margin = min(0.02, radius / 4) * (inflate is not False)
    merged = np.where(zone, 100, cells)
    solid, kept_out, unknown, hidden = (
        oracle.centres(chosen, metres, origin)
        for chosen in (
            (cells == 100) & ~zone,
            np.broadcast_to(zone, cells.shape),
            merged == -1,
            oracle.hidden(merged, 0 if inflate else 2),
        )
    )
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
        assert path.goal_moved <= 0.25
        assert path.start_moved <= 0.25001 + avoids * 3**0.5 * (radius + margin)
        steps = np.linalg.norm(np.diff(path.poses[:, :3], axis=0), axis=1)
        assert steps.max() <= metres * (1 + 1e-6)
        assert steps.sum() == pytest.approx(path.length)

        def not_under_body(cubes, start=start):
            return cubes[np.linalg.norm((abs(cubes - start) - metres / 2).clip(0), axis=1) > radius]

        points, reach = oracle.along(path.poses, 8), radius + margin + 0.01
        assert ((origin <= points) & (points <= far)).all()
        rooms = [oracle.gaps(points, cubes, metres, reach) for cubes in (solid, kept_out)]
        assert np.min(rooms) > 0
        if not allow or inflate:
            assert oracle.gaps(points, not_under_body(unknown), metres, reach).min() > 0
        rooms += [points[:, 2] - floor, ceiling - points[:, 2]]
        excused = np.cumsum([0, *steps.repeat(8) / 8]) <= path.start_moved
        if avoids:
            rooms += [*(points - origin).T, *(far - points).T]
            # It leaves the unknown voxels that it is in as free ones, or backs out as from a wall.
            ways = (oracle.gaps(points, c, metres, reach) for c in (not_under_body(hidden), hidden))
            assert any(keeps_off(way, radius + margin, excused) for way in ways)
        assert all(keeps_off(each, radius + margin, excused) for each in rooms)

        line = np.linspace(goal, path.poses[-1, :3], 200)
        x, y, z = ((line - origin) / metres).astype(int).T
        solidity = 2 * (merged[z, y, x] == 100) + (merged[z, y, x] == -1) * (avoids or not allow)
        assert (np.diff(solidity) <= 0).all()
    return found


def keeps_off(room, clearance, excused):
    never_nearer = np.diff(room.clip(max=clearance)).min() >= -1e-8
    return never_nearer and room[~excused].min(initial=1) >= clearance - 1e-8


@pytest.mark.parametrize("seed", SEEDS)
def test_specks_are_those_of_scipys_labels(seed):
    rng = np.random.default_rng(seed)
    cells = oracle.random_cells(rng, (14, 20, 37))
    cells[rng.random(cells.shape) < 0.03] = -1
    metres, side = [(0.2, 1), (0.1, 2), (0.06, 3), (0.01, 4)][seed % 4]
    specks = np.unpackbits(Specks(VoxelMap(cells, metres), True).plane, 2, 37, "little")
    assert specks.any()
    assert (specks == (cells == -1) & ~oracle.hidden(cells, side)).all()


def test_after_updates_a_planner_agrees_with_a_new_one():
    assert sum(map(agreeing_paths, SEEDS)) >= 0.7 * 9 * len(SEEDS)


def agreeing_paths(seed):
    rng, cells, settings, _ = scene(seed)
    cells[rng.random(cells.shape) < 0.01] = -1
    settings |= {name: settings[name] / 10 for name in ("robot_radius", "inflation_radius")}
    planner, solved = Planner(VoxelMap(cells), **settings), 0
    for whole in (False, True, False):
        planner.prepare()
        low = rng.integers(0, np.subtract(cells.shape, 6))
        patch = rng.choice([0, 100, -1]) * (rng.random((6, 6, 6)) < rng.choice([0.05, 0.8]))
        cells[tuple(map(slice, low, low + 6))] = patch
        if whole:
            planner.set_map(VoxelMap(cells))
        else:
            planner.update(patch, layer=low[0], row=low[1], column=low[2])
        fresh, everywhere = (
            Planner(VoxelMap(cells), **settings),
            voxels_in(((0, 0, 0), planner.frame.size)),
        )
        ours, theirs = (
            each._backend.costmap.bricks.costs_at(everywhere) for each in (planner, fresh)
        )
        assert (ours == theirs).all()
        for ends in (rng.permutation(everywhere[theirs < 255])[:6].reshape(3, 2, 3) + 0.5) / 10:
            result = outcome(planner, *ends)
            assert result == outcome(fresh, *ends)
            solved += not isinstance(result, str)
        assert (planner.voxels.cells == cells).all()
    return solved


def outcome(planner, start, goal):
    try:
        path = planner.plan(start, goal)
    except PlanningError as error:
        return error.message
    return path.cost, path.poses.tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_floods_agree_with_scipys_labels(seed):
    rng = np.random.default_rng(seed)
    cells = np.zeros((70, 40, 100), dtype=np.int8)
    cells[:, :, 60:] = np.where(rng.random((70, 40, 40)) < rng.uniform(0.55, 0.72), 100, 0)
    cells[rng.integers(70)], cells[:, :, rng.integers(60)] = rng.choice([0, -1, 100], 2)
    space = VoxelCostmap(VoxelMap(cells, 1), FlightSettings(floor=3))
    cells[:3] = 100
    labels, reach = ndimage.label(cells == 0)[0], Reachability(space)
    free = np.argwhere(cells == 0)
    for a, b in free[rng.integers(len(free), size=(25, 2))]:
        joined = reach.joins(tuple(a[::-1]), tuple(b[::-1]), Budget())
        assert joined == (labels[tuple(a)] == labels[tuple(b)])


def test_the_checker_agrees_with_sampling():
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((9, 9, 19)) < 0.02, 100, 0)
    verdicts = []
    for radius in rng.uniform(0.05, 1.6, 300):
        settings = Settings(robot_radius=radius, inflate_unknown=False, safety_margin=0)
        checker = VoxelCostmap(
            VoxelMap(cells, 1), FlightSettings.from_mapping({}, settings)
        ).checker
        line = rng.uniform(1, (18, 8, 8)) + rng.uniform(-1, 1, (2, 3))
        gap = oracle.gaps(oracle.along(line, 200), oracle.centres(cells), 1, 2).min()
        if abs(gap - radius) > 0.005:
            verdicts.append(checker.first_fault(line, False, Budget()) < 0)
            assert verdicts[-1] == (gap > radius)
    assert 50 < sum(verdicts) < 250
