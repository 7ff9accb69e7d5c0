import math

import numpy as np
import pytest

from astar_planner import OccupancyMap, Settings
from astar_planner.budget import Budget
from astar_planner.maps.costs import CostModel
from astar_planner.paths.checker import Checker
from support import oracles


def passes(cells, clearance, points, escape=0.0, solid=False, crossable=False):
    grid = OccupancyMap(cells, 1.0)
    settings = Settings(
        robot_radius=clearance,
        safety_margin=0,
        inflate_unknown=solid,
        allow_unknown=crossable,
    )
    checker = Checker(grid.cells, settings, CostModel(settings, grid.frame))
    return checker.first_fault(np.array(points, dtype=float), escape, Budget()) < 0


def test_it_agrees_with_shapely():
    rng = np.random.default_rng(5)
    verdicts = []
    for _ in range(600):
        cells = np.int8(100) * (rng.random((30, 30)) < 0.006)
        steps = rng.normal(size=(rng.integers(2, 40), 2)) * rng.choice([0.5, 3])
        points = np.clip(15 + steps.cumsum(axis=0), 0, 30)
        radius = rng.choice([0, rng.uniform(0, 3)])
        gap = oracles.clearance(points, oracles.squares(OccupancyMap(cells, 1.0), cells > 0))
        verdicts.append(passes(cells, radius, points))
        assert verdicts[-1] == (gap > radius)
    assert 150 < sum(verdicts) < 450


def test_a_point_cannot_slip_between_cells_that_touch():
    assert not passes([[100, 0], [0, 100]], 0, [(1.5, 0.5), (0.5, 1.5)])
    assert not passes([[0, 100, 0], [0, 100, 0]], 0, [(0.5, 1), (2.5, 1)])
    assert passes([[100, 0]], 0, [(1, 0.5), (1.5, 0.5)])


@pytest.mark.parametrize("point", [(-0.1, 1), (1, 2.1), (math.nan, 1)])
def test_the_centre_must_stay_on_the_map(point):
    assert not passes(np.zeros((2, 2)), 0, [(1, 1), point, (1, 1)])


def test_unknown_cells_bar_the_centre_or_the_body_or_nothing():
    cells = np.zeros((5, 5))
    cells[2, 2] = -1
    through, beside = [(0, 2.5), (5, 2.5)], [(0, 1.5), (5, 1.5)]
    assert [passes(cells, 1, line) for line in (through, beside)] == [False, True]
    assert passes(cells, 1, through, crossable=True)
    assert not passes(cells, 1, [(1.5, 1.5), (3.5, 1.5)], solid=True)


@pytest.mark.parametrize("end", [(0.9, 4), (7.1, 4), (4, 0.9), (4, 7.1)])
def test_the_edge_of_the_map_is_as_solid_as_unknown_cells(end):
    cells, line = np.zeros((8, 8)), [(4, 4), end]
    assert [passes(cells, 1, line, solid=solid) for solid in (False, True)] == [True, False]
    assert passes(cells, 0.89, line, solid=True)
    assert passes(cells, 1, line[::-1], 0.2, solid=True)


@pytest.mark.parametrize(
    ("points", "escape", "safe"),
    [
        ([(2, 5), (6, 5)], 2, True),
        ([(2, 5), (6, 5)], 1.8, False),
        ([(2, 5), (2, 7), (6, 7)], 4.1, False),
        ([(2, 5), (1.9, 6), (6, 6)], 9, False),
        ([(2, 5), (3, 5), (2.8, 6), (6, 6)], 9, False),
        ([(2, 5), (6, 5), (3, 6), (6, 6)], 9, False),
        ([(2, 5), (3, 5)], 9, False),
        ([(0.5, 5), (6, 5)], 9, False),
    ],
)
def test_a_start_too_near_is_excused_only_while_it_moves_clear(points, escape, safe):
    cells = np.zeros((10, 10))
    cells[:, 0] = 100
    assert passes(cells, 3, points, escape) == safe


def test_an_escape_from_one_thing_may_not_press_into_another():
    cells = np.zeros((20, 20))
    cells[:, 0] = cells[12, 5] = 100
    assert not passes(cells, 3, [(1.5, 10), (5, 9), (10, 5)], 20)
    assert passes(cells, 3, [(1.5, 6), (5, 6), (10, 5)], 20)
