"""`astar_path` against NetworkX's, on the same graphs: `python -m benchmarks.graphs DATA`."""

import argparse
import math
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from astar_planner import load_map
from astar_planner.routes import load_route_graph
from astar_planner.search import astar_path
from benchmarks.table import Table

Case = tuple[str, nx.Graph, dict[str, Any], int]
"""A name, a graph, the keywords of the call, and the number of queries."""

REPEATS = 3


def manhattan(cell: tuple[int, int], other: tuple[int, int]) -> int:
    return abs(cell[0] - other[0]) + abs(cell[1] - other[1])


def cases(data: Path) -> Iterator[Case]:
    chance = random.Random(0)
    routes = load_route_graph(data / "graphs" / "nav2_route" / "warehouse_graph.geojson")
    warehouse = nx.DiGraph()
    for edge in routes.edges:
        warehouse.add_edge(routes.nodes[edge.start], routes.nodes[edge.end], weight=edge.cost)
    yield "Nav2's warehouse graph, straight line", warehouse, {"heuristic": math.dist}, 500

    yield (
        "a ring of 5 nodes, no heuristic",
        nx.Graph((node, (node + 1) % 5, {"weight": 1}) for node in range(5)),
        {},
        500,
    )

    cells = load_map(next((data / "movingai").rglob("den520d.map"))).cells
    dungeon = nx.grid_2d_graph(*cells.shape)
    dungeon.remove_nodes_from(map(tuple, np.argwhere(cells != 0).tolist()))
    nx.set_edge_attributes(dungeon, 1, "weight")
    yield "den520d, 4-connected, Manhattan", dungeon, {"heuristic": manhattan}, 20

    roads = nx.random_geometric_graph(10_000, 0.016, seed=0)
    roads = nx.relabel_nodes(roads, {node: tuple(at) for node, at in roads.nodes(data="pos")})
    for node, other, edge in roads.edges(data=True):
        edge["weight"] = math.dist(node, other) * chance.uniform(1, 1.5)
    yield "10,000 random places, straight line", roads, {"heuristic": math.dist}, 30
    yield "the same, no heuristic", roads, {}, 15
    yield "the same, as a multigraph", nx.MultiGraph(roads), {}, 15
    yield "the same, weights from a function", roads, {"weight": lambda u, v, d: d["weight"]}, 15

    for name, nodes, edges in (("sparse", 10_000, 30_000), ("dense", 500, 50_000)):
        graph = nx.gnm_random_graph(nodes, edges, seed=0, directed=True)
        for *_, edge in graph.edges(data=True):
            edge["weight"] = chance.randint(1, 100)
        yield f"{name} random digraph, no heuristic", graph, {}, 20


def answer(search: Any, graph: nx.Graph, ends: list[Any], keywords: Any) -> tuple[float, float]:
    """CPU seconds, and the path's cost."""
    began = time.process_time()
    try:
        path = search(graph, *ends, **keywords)
    except nx.NetworkXNoPath:
        return time.process_time() - began, math.inf
    seconds = time.process_time() - began
    return seconds, nx.path_weight(graph, path, "weight")


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder with graphs and movingai")
    data, table = parser.parse_args().data, Table()
    for name, graph, keywords, queries in cases(data):
        chance, nodes, total = random.Random(1), list(graph), np.zeros(2)
        for _ in range(queries):
            ends = chance.sample(nodes, 2)
            runs = np.array(
                [
                    [
                        answer(search, graph, ends, keywords)
                        for search in (astar_path, nx.astar_path)
                    ]
                    for _ in range(REPEATS)
                ]
            )
            if not math.isclose(*runs[0, :, 1]):
                raise SystemExit(f"{name}: the costs from {ends[0]} to {ends[1]} differ")
            total += runs[:, :, 0].min(axis=0)
        table.speed(name, f"speed over NetworkX {nx.__version__}", *total / queries, at_least=1)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
