"""The tour, against trying every order."""

import itertools

import numpy as np
import pytest
from scipy import sparse

from astar_planner.budget import Budget
from astar_planner.coverage.tour import StrokeTour, TurnCosts


@pytest.mark.parametrize("must_finish", [True, False])
def test_small_tours_are_whole_and_near_the_best(must_finish):
    rng, excess = np.random.default_rng(0), []
    flips = np.array(list(itertools.product((0, 1), repeat=5)))
    strokes = np.array(list(itertools.permutations(range(1, 6))))
    entries = (2 * strokes[:, None] + flips).reshape(-1, 5)
    for _ in range(30):
        points = rng.uniform(1, 49, (12, 2))
        gaps = np.linalg.norm(points[:, None] - points, axis=2)
        graph = sparse.csr_matrix(gaps)
        roads = graph.indptr, graph.indices, graph.data.copy()
        floor, no_turns = np.ones((50, 50), dtype=bool), TurnCosts(np.zeros((12, 2)), 0, 0)
        order = StrokeTour(floor, points, roads, no_turns, must_finish).solve(Budget())
        assert sorted(order) == list(range(12))
        assert (order[0], order[-1]) == (0, 1)
        assert (order[1:-1:2] ^ 1 == order[2:-1:2]).all()

        gaps[:, 1] *= must_finish
        lengths = gaps[entries[:, :-1] ^ 1, entries[:, 1:]].sum(axis=1)
        best = (gaps[0, entries[:, 0]] + lengths + gaps[entries[:, -1] ^ 1, 1]).min()
        excess.append(gaps[order[::2], order[1::2]].sum() / best - 1)
    assert np.mean(excess) < 0.03
