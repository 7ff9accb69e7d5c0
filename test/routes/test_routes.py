"""Planning on route graphs, from Python and from the command line."""

import json
import math
import random
from itertools import pairwise, product
from threading import Event

import networkx as nx
import pytest

from astar_planner import InputError, PlanningError
from astar_planner.cli.main import main
from astar_planner.routes import load_route_graph, plan_route
from astar_planner.viz.routes import draw_route
from support.data import DATA, needs_data
from support.graphs import SEEDS
from support.route_graphs import YARD, write_graph

OPTIMAL = ("astar", "dijkstra", "bidirectional", "ara_star", "ida_star", "sma_star")
FIJI = {"west": (179.99, -16.8), "east": (-179.99, -16.8), "$far_$": (179.9, -16.9)}


def hold_to_oracle(graph, oracle, pairs, algorithms):
    costs = dict(nx.all_pairs_dijkstra_path_length(oracle))
    for (start, goal), algorithm in product(pairs, algorithms):
        if goal not in costs[start]:
            with pytest.raises(PlanningError, match=f"from node {start} to node {goal}"):
                plan_route(graph, start, goal, algorithm=algorithm, max_states=500)
            continue
        route = plan_route(graph, start, goal, algorithm=algorithm, max_states=500)
        assert (route.cost, route.bound) == (pytest.approx(costs[start][goal]), 1)
        assert nx.path_weight(oracle, route.nodes, "weight") == pytest.approx(route.cost)


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:4326"])
def test_routes_are_optimal_where_edges_cost_less_than_their_length(tmp_path, crs):
    for seed in SEEDS[::10]:
        chance, oracle = random.Random(seed), nx.MultiDiGraph()
        nodes = {node: (chance.uniform(-180, 180), chance.uniform(-90, 90)) for node in range(15)}
        oracle.add_nodes_from(nodes)
        for _ in range(40):
            oracle.add_edge(*chance.choices(range(15), k=2), weight=chance.uniform(5, 60))
        edges = [(a, b, {"cost": cost}) for a, b, cost in oracle.edges(data="weight")]
        graph = load_route_graph(write_graph(tmp_path, nodes, edges, crs))
        hold_to_oracle(graph, oracle, pairwise(range(4)), OPTIMAL)


@needs_data
@pytest.mark.parametrize("name", ["depot", "sample", "turtlebot3", "warehouse"])
def test_nav2_s_graphs(name):
    file = DATA / "graphs" / "nav2_route" / f"{name}_graph.geojson"
    features = [
        (item["properties"], item["geometry"]) for item in json.loads(file.read_text())["features"]
    ]
    at = {
        about["id"]: shape["coordinates"] for about, shape in features if shape["type"] == "Point"
    }
    oracle = nx.MultiDiGraph()
    for about in (about for about, _ in features if "startid" in about):
        start, end = about["startid"], about["endid"]
        oracle.add_edge(start, end, weight=about.get("cost", math.dist(at[start], at[end])))
    graph, pairs = load_route_graph(file), list(product(at, repeat=2))
    assert (graph.coordinates, len(graph.edges)) == ("metres", len(oracle.edges))
    hold_to_oracle(graph, oracle, pairs[::3], ["astar"])
    hold_to_oracle(graph, oracle, random.Random(0).sample(pairs, 20), OPTIMAL)


def test_a_dearer_route_states_its_bound(tmp_path):
    nodes = {1: (0, 0), 2: (10, 0), 3: (0, 40)}
    edges = [(1, 2), (1, 3, {"cost": 2}), (3, 2, {"cost": 3})]
    graph = load_route_graph(write_graph(tmp_path, nodes, edges))
    assert plan_route(graph, 1, 2).nodes == (1, 3, 2)
    for settings, words in (
        ({"heuristic": "euclidean"}, "may overestimate"),
        ({"algorithm": "sma_star", "max_states": 2}, "max_states"),
    ):
        route = plan_route(graph, 1, 2, **settings)
        assert route.cost == 10 <= route.bound * 5
        assert words in route.notes[0]
    assert plan_route(graph, 1, 2, heuristic_weight=1.5).bound == 1.5


def test_no_route_says_why(tmp_path):
    graph = load_route_graph(write_graph(tmp_path, {1: (0, 0), 2: (5, 0), 3: (9, 9)}, [(1, 2)]))
    with pytest.raises(PlanningError, match="against the one-way edge from 1 to 2"):
        plan_route(graph, 2, 1)
    with pytest.raises(PlanningError, match=r"no open edges join them; the goal \(9, 8\) was snap"):
        plan_route(graph, 1, (9, 8))


def test_the_antimeridian_is_no_barrier(tmp_path):
    graph = load_route_graph(write_graph(tmp_path, FIJI, [("west", "east")], "EPSG:4326"))
    route = plan_route(graph, (179.98, -16.8), (180.02, -16.8))
    assert (route.nodes, route.length) == (("west", "east"), pytest.approx(2129, abs=1))
    figure = draw_route(graph, "west", "east", route, "$a_$")
    figure.savefig(tmp_path / "fiji.png", dpi=20)
    west, east = figure.axes[0].get_xlim()
    assert east - west < 1


def test_a_point_with_the_latitude_first_is_refused(tmp_path):
    nodes = {1: (13.4, 52.5), 2: (13.401, 52.5)}
    graph = load_route_graph(write_graph(tmp_path, nodes, [(1, 2)], None))
    for point, words in (((52.5, 13.4), "give longitude first"), ((35, 139), "in that order")):
        with pytest.raises(InputError, match=words):
            plan_route(graph, point, 2)


def route(capsys, words, file=YARD):
    status = main(["route", str(file), *words.split()])
    return status, *capsys.readouterr()


def test_json_and_a_trace_keep_apart(capsys):
    status, out, err = route(capsys, "--start 27 -1 --goal 9 --json --trace")
    result = json.loads(out)
    assert (status, result["nodes"], result["edges"]) == (0, [4, 9], [117])
    assert result["points"] == [[28, 0], [32, 4], [32, 12], [28, 16]]
    assert result["length"] == result["cost"] == pytest.approx(8 + 8 * math.sqrt(2))
    assert result["notes"] == [
        "the start (27, -1) was snapped to the nearest node, 4, which is 1.41 m away"
    ]
    assert err.startswith("1. expand 4  g=0 h=8 f=8\n")


def test_the_summary(capsys):
    assert route(capsys, "--start 3 --goal 2")[1].splitlines()[1] == "3 -> 6 -> 5 -> 2"
    assert route(capsys, "--start 3 --goal 3")[1].startswith("route of 0.00 m, cost 0.00;")
    assert "no bound" in route(capsys, "--start 3 --goal 2 --algorithm greedy")[1]
    assert (
        json.loads(route(capsys, "--start 3 --goal 2 --algorithm greedy --json")[1])["bound"]
        is None
    )


def test_no_route_exits_1_and_is_drawn(capsys, tmp_path):
    file, picture = write_graph(tmp_path, {1: (0, 0), 2: (5, 0)}, [(1, 2)]), tmp_path / "no.svg"
    status, out, _ = route(capsys, f"--start 2 --goal 1 --json --plot {picture}", file)
    assert (status, json.loads(out)["reason"]) == (1, "unreachable")
    assert "one-way" in picture.read_text()
    status, _, err = route(capsys, "--start 1 --goal 9 --max-planning-time 1e-9")
    assert (status, err[:18]) == (1, "no route (timeout)")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--goal 99", "the goal is node 99, and the graph has no such node"),
        ("--goal 1 2 3", "a node's id or two finite numbers"),
        ("--goal 1 nan", "a node's id or two finite numbers"),
        ("--goal 2 --algorithm jps", "algorithm must be"),
        ("--goal 2 --algorithm sma_star", "needs max_states"),
        ("--goal 2 --algorithm greedy --heuristic-weight 2", "not greedy"),
        ("--goal 2 --plot route.txt", "must end in"),
    ],
)
def test_bad_input_exits_2(capsys, words, message):
    status, _, err = route(capsys, f"--start 1 {words}")
    assert status == 2
    assert message in err


def test_snapping_can_be_cancelled_or_time_out():
    graph, cancel, measured = load_route_graph(YARD), Event(), []

    def distance(*points):
        measured.append(points)
        cancel.set()
        return math.dist(*points)

    graph.distance = distance
    with pytest.raises(PlanningError, match="cancelled"):
        plan_route(graph, (0, 0), (0, 0), cancel=cancel)
    with pytest.raises(PlanningError, match=r"may exist; raise max_planning_time$"):
        plan_route(graph, (0, 0), (0, 0), max_planning_time=1e-9)
    assert len(measured) == 1


def test_a_file_name_is_not_a_graph():
    with pytest.raises(InputError, match="load_route_graph"):
        plan_route(YARD, 1, 9)


def test_a_slow_algorithm_that_runs_out_of_time_is_named():
    with pytest.raises(PlanningError, match="raise max_planning_time, or use the algorithm astar"):
        plan_route(load_route_graph(YARD), 4, 10, algorithm="ida_star", max_planning_time=1e-9)


@pytest.mark.parametrize(
    "wrong", [{"time_limit": None}, {"cancel": 5}, {"trace": 5}, {"goal": (10**400, 0)}]
)
def test_an_argument_of_the_wrong_type_is_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        plan_route(load_route_graph(YARD), **{"start": 4, "goal": 10, **wrong})
