"""`astar_path` against NetworkX's."""

import inspect
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

from astar_planner import InputError, PlanningError
from astar_planner.search import astar_path, astar_path_length
from support.graphs import SEEDS, Problem

HAS_CUTOFF = "cutoff" in inspect.signature(nx.astar_path).parameters


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except nx.NetworkXException as error:
        return type(error)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("weight", ["weight", "missing", None, lambda a, b, data: a * b % 5])
def test_costs_agree_with_networkx(kind, weight):
    for seed in SEEDS[::5]:
        graph = kind(Problem(seed).graph)
        query = graph, 0, len(graph) // 2
        expected = outcome(nx.astar_path_length, *query, weight=weight)
        assert outcome(astar_path_length, *query, weight=weight) == pytest.approx(expected)
        if expected is not nx.NetworkXNoPath:
            path = astar_path(*query, weight=weight)
            assert nx.is_path(graph, path)
            assert [path[0], path[-1]] == [0, len(graph) // 2]


@pytest.mark.parametrize("cutoff", [None, *([0, 2, 5] if HAS_CUTOFF else [])])
def test_inconsistent_heuristics_and_cutoffs_agree_with_networkx(cutoff):
    keywords = {} if cutoff is None else {"cutoff": cutoff}
    for problem in map(Problem, SEEDS):
        table = problem.estimates
        query = problem.graph, 0, problem.goals[0], lambda node, _, table=table: table[node]
        expected = outcome(nx.astar_path_length, *query, **keywords)
        assert outcome(astar_path_length, *query, **keywords) == pytest.approx(expected)


def test_a_cutoff_admits_a_path_of_just_that_cost():
    assert astar_path(nx.path_graph(4), 0, 3, cutoff=3) == [0, 1, 2, 3]
    with pytest.raises(nx.NetworkXNoPath):
        astar_path(nx.path_graph(4), 0, 3, cutoff=2.99)


def test_hidden_edges_and_views():
    ring = nx.cycle_graph(5)
    assert astar_path(ring, 0, 2, weight=lambda a, b, data: None if b == 1 else 1) == [0, 4, 3, 2]
    assert astar_path(nx.restricted_view(ring, [1], []), 0, 2) == [0, 4, 3, 2]
    assert astar_path(nx.cycle_graph(4, nx.DiGraph).reverse(copy=False), 0, 1) == [0, 3, 2, 1]


def test_the_heuristic_gets_the_target_and_is_not_asked_about_the_source():
    table = {(1, 2): 1, (2, 2): 0}
    found = astar_path(G=nx.path_graph(3), source=0, target=2, heuristic=lambda *ends: table[ends])
    assert found == [0, 1, 2]


@pytest.mark.parametrize("ends", [(9, 0), (0, 9), (0, [])])
def test_a_missing_node_is_networkx_s_error(ends):
    with pytest.raises(nx.NodeNotFound):
        astar_path(nx.path_graph(2), *ends)


def test_a_negative_weight_is_refused():
    with pytest.raises(InputError, match="costs -1"):
        astar_path(nx.Graph([(0, 1, {"weight": -1})]), 0, 1)


def test_a_mapping_is_a_graph():
    graph = {1: {2: 1, 3: 4}, 2: {3: {"weight": 2}, 4: 5}, 3: {4: {}, 1: None}}
    assert (astar_path(graph, 1, 4), astar_path_length(graph, 1, 4)) == ([1, 2, 3, 4], 4)
    assert astar_path_length(graph, 1, 4, weight=lambda a, b, data: 1) == 2
    with pytest.raises(PlanningError, match="not reachable"):
        astar_path(graph, 3, 1)
    with pytest.raises(InputError, match="Target 5"):
        astar_path(graph, 1, 5)
    with pytest.raises(InputError, match="not list"):
        astar_path([], 1, 5)


def test_networkx_is_not_needed():
    code = (
        "import sys; sys.modules['networkx'] = None; import astar_planner.cli.main; "
        "from astar_planner.search import astar_path; print(astar_path({1: {2: 1}}, 1, 2))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[1, 2]\n"


def test_narrow_weights_do_not_wrap():
    graph = nx.Graph()
    graph.add_weighted_edges_from((*ends, np.uint8(200)) for ends in [(0, 1), (1, 2), (0, 2)])
    assert astar_path(graph, 0, 2) == [0, 2]


def test_a_view_of_a_graph_hides_its_edges():
    assert astar_path(nx.restricted_view(nx.cycle_graph(4), [], [(0, 1)]), 0, 1) == [0, 3, 2, 1]


def test_rows_without_costs_and_unhashable_ends_are_refused():
    with pytest.raises(InputError, match="must map neighbours to costs"):
        astar_path({1: [2]}, 1, 2)
    with pytest.raises(InputError, match="is not in G"):
        astar_path({1: {2: 1}}, [1], 2)
    with pytest.raises(nx.NodeNotFound):
        astar_path(nx.path_graph(2), 0, [1])
