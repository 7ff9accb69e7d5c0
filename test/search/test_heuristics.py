import math
from functools import partial
from itertools import pairwise
from operator import eq

import networkx as nx
import pytest

from astar_planner.search import astar, check_heuristic
from support.graphs import SEEDS, Problem, listed


def test_the_straight_line_is_not_admissible_where_an_edge_is_cheaper_than_it():
    edges = [
        ((0, 0), (2, 0), 3),
        ((0, 0), (0, 2), 2),
        ((2, 0), (2, 2), 5),
        ((2, 0), (4, 0), 2),
        ((0, 2), (2, 2), 4),
        ((2, 2), (4, 2), 3),
        ((4, 0), (4, 2), 1),
        ((4, 2), (4, 4), 2),
    ]
    problem = (0, 0), listed(edges, both_ways=True), partial(eq, (4, 4))
    straight = partial(math.dist, (4, 4))
    assert astar(*problem).cost == astar(*problem, straight).cost == 8
    report = check_heuristic(*problem, straight)
    assert report.overestimate.path == ((4, 0), (4, 2), (4, 4))
    assert str(report).splitlines() == [
        "not admissible: h((4, 0)) = 4, but a goal is reached from there for 3",
        "not consistent: h((4, 0)) = 4, but a step of 1 leads to h((4, 2)) = 2",
    ]


def test_a_counter_example_is_found_exactly_when_there_is_one():
    kinds = set()
    for seed in SEEDS:
        problem = Problem(seed, most_nodes=12, consistent=seed % 3 > 0)
        graph, h = problem.graph, problem.estimates
        h[problem.chance.choice(list(graph))] += problem.chance.choice([0, 2, math.inf])
        reached = {0, *nx.descendants(graph, 0)}
        report = check_heuristic(*problem.arguments)
        assert (report.complete, report.states) == (True, len(reached))

        high = [node for node in reached if h[node] > problem.remaining.get(node, math.inf) + 1e-9]
        assert bool(report.overestimate) == bool(high)
        if fault := report.overestimate:
            assert fault.state == fault.path[0] in high
            assert fault.cost == pytest.approx(problem.remaining[fault.state])
            assert all(graph.has_edge(*pair) for pair in pairwise(fault.path))
        edges = graph.edges(reached, data="weight")
        steep = [(a, b, cost) for a, b, cost in edges if h[a] > cost + h[b] + 1e-9]
        assert bool(report.inconsistency) == bool(steep)
        if fault := report.inconsistency:
            assert (fault.state, fault.successor, fault.cost) in steep
        kinds.add((bool(high), bool(steep)))
    assert len(kinds) == 4


def test_an_endless_space_is_checked_in_part():
    problem = 0, lambda state: [(state + 1, 0.1)], partial(eq, 30)
    report = check_heuristic(*problem, lambda state: (30 - state) / 10, max_states=50)
    assert not report.complete
    assert str(report) == "admissible on the first 50 states\nconsistent on the first 50 states"
