"""Cells with a cost of their own."""

import numpy as np
import pytest

from astar_planner import InputError, Planner
from support import oracles
from support.maps import random_map, room, save

MUD = (2, 0, 3, 3)


@pytest.mark.parametrize("algorithm", ["astar", "theta_star", "dstar_lite", "hybrid_astar"])
def test_a_terrain_mask_costs_but_does_not_block(algorithm, tmp_path):
    mud, file = room(MUD), save(tmp_path, room(MUD))
    planner = Planner(room(), algorithm=algorithm, terrain_mask=file, cost_weight=10)
    plain = Planner(room(), algorithm=algorithm).costmap
    assert np.array_equal(planner.costmap, np.maximum(plain, 252 * (mud.cells > 0)))
    assert planner.plan((1, 1), (4, 1)).poses[:, 1].max() > 2.9
    assert planner.plan((1, 1), (2.5, 1)).goal_moved == 0


@pytest.mark.parametrize("seed", range(10))
def test_terrain_and_updates_keep_plans_optimal(seed):
    rng = np.random.default_rng(seed)
    grid, radius = random_map(rng), 0.8
    grid.cells[grid.cells < 0] = 0
    planner = Planner(grid, robot_radius=0, safety_margin=radius * grid.resolution, smooth=False)
    terrain = np.zeros(grid.cells.shape, dtype=int)
    for _ in range(4):
        planner.prepare()
        row, column = (rng.integers(size - 6) for size in terrain.shape)
        patch = terrain[row : row + 6, column : column + 6] = rng.integers(0, 101, (6, 6))
        assert planner.set_terrain(patch, row, column)
        assert not planner.set_terrain(patch, row, column)
        grid.cells[row + 2, column + 2] = rng.choice([0, 100])
        planner.update(grid.cells)
        own = oracles.default_costmap(
            grid.cells, grid.resolution, 0, margin=radius * grid.resolution
        )
        expected = np.maximum(own, np.ceil(2.52 * terrain - 1e-9))
        assert np.abs(planner.costmap - expected).max() <= 1
        edges = oracles.graph(planner.costmap, grid.resolution)
        ends = rng.choice(np.argwhere(planner.costmap < 253), 2)
        if (best := oracles.cheapest(edges, terrain.shape[1], *ends)) < np.inf:
            path = planner.plan(*(oracles.centre(grid, end) for end in ends))
            assert path.cost == pytest.approx(best, rel=1e-6)


def test_bad_terrain_is_refused():
    with pytest.raises(InputError, match=r"terrain_mask: .*mud\.yaml"):
        Planner(room(), terrain_mask="mud.yaml")
    with pytest.raises(InputError, match="past the edge"):
        Planner(room()).set_terrain(np.ones((5, 5)), row=98)
    with pytest.raises(InputError, match="jps cannot follow terrain"):
        Planner(room(), algorithm="jps").set_terrain([[1]])
