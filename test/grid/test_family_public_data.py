"""The grid searches on MovingAI's maps. ASTAR_PLANNER_SCENARIOS is how many to take from each."""

import os

import numpy as np
import pytest
import shapely

from astar_planner import Planner, load_map
from support import oracles
from support.data import DATA, needs_data

pytestmark = needs_data

MOVINGAI = sorted(DATA.glob("movingai/*.map"))
SAMPLE = int(os.environ.get("ASTAR_PLANNER_SCENARIOS", 12))
each_map = pytest.mark.parametrize("file", MOVINGAI, ids=[file.stem for file in MOVINGAI])


def solve(file, count=SAMPLE, **settings):
    """The paths, and the published lengths."""
    planner = Planner(load_map(file), robot_radius=0, inflation_radius=0, smooth=False, **settings)
    rows = np.loadtxt(f"{file}.scen", skiprows=1, usecols=range(4, 9))
    rows = rows[:: -max(len(rows) // count, 1)]
    return [planner.plan(row[0:2] + 0.5, row[2:4] + 0.5) for row in rows], rows[:, 4]


@pytest.mark.slow
@each_map
def test_optimal_searches_give_the_published_lengths(file):
    for settings in (
        {"algorithm": "jps", "count": 100 * SAMPLE},
        {"algorithm": "jps", "heuristic": "landmarks"},
        {"algorithm": "dijkstra"},
        {"algorithm": "bidirectional"},
        {"algorithm": "bidirectional", "heuristic": "landmarks"},
        {"algorithm": "ara_star"},
        {"heuristic": "euclidean"},
        {"heuristic": "chebyshev"},
    ):
        paths, lengths = solve(file, **settings)
        assert [path.cost for path in paths] == pytest.approx(lengths, rel=1e-5), settings
        assert {path.bound for path in paths} == {1}


@each_map
def test_bounded_searches_keep_their_bounds(file):
    for settings, bound in (
        ({"heuristic_weight": 1.2}, 1.2),
        ({"heuristic": "manhattan"}, 2**0.5),
        ({"algorithm": "jps", "heuristic_weight": 1.2}, 1.2),
        ({"algorithm": "bidirectional", "heuristic_weight": 1.2}, 1.2),
    ):
        paths, lengths = solve(file, **settings)
        assert {path.bound for path in paths} == {bound}
        costs = np.array([path.cost for path in paths])
        assert (costs >= lengths * (1 - 1e-5)).all()
        assert (costs <= lengths * bound * (1 + 1e-5)).all()


@pytest.mark.slow
@each_map
def test_theta_star_costs_no_more_than_a_star_and_cuts_no_corner(file):
    grid = load_map(file)
    paths, lengths = solve(file, algorithm="theta_star")
    costs = np.array([path.cost for path in paths])
    assert (costs <= lengths * (1 + 1e-5)).all()
    assert costs.sum() < 0.99 * lengths.sum()
    assert [path.length for path in paths] == pytest.approx(costs)
    blocked = shapely.STRtree(shapely.get_parts(oracles.squares(grid, grid.cells != 0)))
    for path in paths:
        steps = shapely.linestrings(np.stack((path.poses[:-1, :2], path.poses[1:, :2]), axis=1))
        assert blocked.query(steps, predicate="intersects").size == 0
