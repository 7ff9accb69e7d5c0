import math

import numpy as np
import pytest
import shapely

from astar_planner import InputError, OccupancyMap, Planner
from astar_planner.maps.costs import PUBLISHED_VALUE
from astar_planner.maps.overlay import resample_highest
from support import oracles
from support.maps import random_map, room


@pytest.mark.parametrize("seed", range(60))
def test_inflation_equals_a_distance_transform(seed):
    rng = np.random.default_rng([3, seed])
    grid = random_map(rng)
    size = grid.resolution
    radius, reach = rng.uniform(0, 6) * size, rng.choice([0, 3, 12, 300]) * rng.random() * size
    scaling, threshold = rng.uniform(0, 0.5) / size, rng.integers(1, 101)
    grid.cells[rng.random(grid.cells.shape) < rng.choice([0, 0.01, 0.1])] = -1
    settings = {
        "robot_radius": radius,
        "inflation_radius": reach,
        "cost_scaling_factor": scaling,
        "occupied_threshold": threshold,
    }
    for margin in (None, 0, rng.uniform(0, 3) * size):
        expected = oracles.default_costmap(
            grid.cells, size, radius, reach, scaling, threshold, margin=margin
        )
        assert np.array_equal(Planner(grid, safety_margin=margin, **settings).costmap, expected)


@pytest.mark.parametrize("resolution", [0.05, 0.1, 0.025, 0.03, 0.0504])
def test_a_float32_resolution_gives_the_same_cells(resolution):
    cells = room((2, 2, 2.05, 2.05)).cells
    settings = {"robot_radius": 4 * resolution, "inflation_radius": 11 * resolution}
    exact, narrowed = (
        Planner(OccupancyMap(cells, size), safety_margin=0, **settings)
        for size in (resolution, float(np.float32(resolution)))
    )
    assert narrowed.frame == exact.frame
    assert np.array_equal(narrowed.costmap, exact.costmap)
    assert (exact.costmap[40, 40:54] > 252).sum() == 5
    assert (exact.costmap[40, 40:54] > 0).sum() == 12


def test_inflate_unknown_spreads_cost_from_unknown_cells():
    unknown, solid = room((2, 2, 3, 3), value=-1), room((2, 2, 3, 3))
    costs = Planner(unknown, inflate_unknown=True).costmap
    assert np.array_equal(costs, np.where(unknown.cells < 0, 255, Planner(solid).costmap))


def test_costs_are_published_on_nav2s_scale():
    assert PUBLISHED_VALUE[[0, 1, 127, 252, 253, 254, 255]].tolist() == [0, 1, 49, 98, 99, 100, -1]


@pytest.mark.parametrize("seed", range(10))
def test_a_mask_covers_every_cell_that_it_overlaps(seed):
    rng = np.random.default_rng([4, seed])
    cells = np.int8(100) * (rng.random((12, 12)) < 0.1)
    origin = (*rng.uniform(-0.5, 0.5, 2), seed % 2 * rng.uniform(-1, 1))
    mask, grid = OccupancyMap(cells, rng.uniform(0.01, 0.3), origin), room(size=30)
    covered = resample_highest(mask, grid.frame).ravel() == 100
    squares = shapely.get_parts(oracles.squares(grid, grid.cells == 0, shrink=1e-3))
    gaps = shapely.distance(squares, oracles.squares(mask, cells > 0))
    assert covered[gaps == 0].all()
    assert (gaps[covered] < (0.05 if seed % 2 else 1e-4)).all()


def test_a_mask_on_the_same_grid_is_taken_as_it_is():
    grid = room((1, 1, 2, 3), origin=(-15.1, -25, 0.7))
    assert np.array_equal(resample_highest(grid, grid.frame), grid.cells)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([1, 2], "rows, columns"),
        (np.zeros((0, 4)), "not empty"),
        ([[0], [0, 0]], "same length"),
        ([[255]], "not 255"),
        ([[-2]], "not -2"),
        ([[math.nan]], "not nan"),
        ([[0.7]], "whole numbers"),
        ([["a"]], "numbers"),
    ],
)
def test_bad_cells_are_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        OccupancyMap(cells)


def test_true_is_occupied():
    assert OccupancyMap([[True, False]]).cells.tolist() == [[100, 0]]
