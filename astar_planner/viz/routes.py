"""A picture of a route graph, with a route or the reason that there is none."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from astar_planner.errors import PlanningError
from astar_planner.routes.graph import NodeId, Point, RouteGraph
from astar_planner.routes.planning import GraphRoute
from astar_planner.viz.canvas import GOAL, PATH, START

_EDGE = "#b3b7bb"
_ONE_WAY = "#555b62"
_MAX_LABELS = 150
_ARROW: dict[str, Any] = {
    "units": "inches",
    "scale": 8,
    "width": 0.014,
    "headwidth": 6,
    "pivot": "middle",
}

_Placing = Callable[[Sequence[Point]], NDArray[np.float64]]


def draw_route(
    graph: RouteGraph, start: NodeId, goal: NodeId, outcome: GraphRoute | PlanningError, title: str
) -> Figure:
    """Draw a graph with a route on it. One-way edges get an arrow, and nodes their ids if few."""
    figure = Figure(figsize=(10, 8), dpi=130, layout="constrained")
    axes = figure.subplots()
    placed = _set_up(axes, graph)
    _draw_edges(axes, graph, placed)
    spots = placed([*graph.nodes.values()])
    if len(spots) <= _MAX_LABELS:
        axes.plot(*spots.T, ".", color=_ONE_WAY, markersize=5)
        for node, spot in zip(graph.nodes, spots, strict=True):
            axes.annotate(
                str(node), spot, (4, 4), textcoords="offset points", fontsize=7, parse_math=False
            )
    if isinstance(outcome, GraphRoute):
        axes.plot(*placed(outcome.points).T, color=PATH, linewidth=2.5, label="route")
        lines = [f"{outcome.length:.2f} m, cost {outcome.cost:.2f}", *outcome.notes]
    else:
        lines = [f"No route: {outcome.message}"]
    for node, colour, label in ((start, START, "start"), (goal, GOAL, "goal")):
        axes.plot(*placed([graph.nodes[node]]).T, "o", color=colour, markersize=9, label=label)
    heading = "\n".join(textwrap.fill(line, 110) for line in (title, *lines))
    axes.set_title(heading, fontsize=10, parse_math=False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=3, frameon=False)
    return figure


def _set_up(axes: Axes, graph: RouteGraph) -> _Placing:
    """Label and scale the axes, and return a function that places points on them as (N, 2)."""
    axes.ticklabel_format(useOffset=False)
    if graph.coordinates == "metres":
        axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal", adjustable="datalim")
        return np.array
    longitudes, latitudes = np.array([*graph.nodes.values()]).T
    stretch = 1 / max(math.cos(math.radians(latitudes.mean())), 0.05)
    axes.set(xlabel="longitude (°)", ylabel="latitude (°)", aspect=stretch, adjustable="datalim")
    # The picture is cut opposite the graph's middle, so the antimeridian does not tear it.
    west = np.angle(np.exp(1j * np.radians(longitudes)).sum(), deg=True) - 180

    def placed(points: Sequence[Point]) -> NDArray[np.float64]:
        east, north = np.array(points).T
        return np.column_stack([(east - west) % 360 + west, north])

    return placed


def _draw_edges(axes: Axes, graph: RouteGraph, placed: _Placing) -> None:
    edges = [edge for edge in graph.edges if edge.cost < math.inf]
    lines = [placed(edge.points) for edge in edges]
    axes.add_collection(LineCollection(lines, color=_EDGE, linewidth=1, zorder=1))
    joined = {(edge.start, edge.end) for edge in edges}
    pieces = [
        line[len(line) // 2 - 1 :][:2]
        for edge, line in zip(edges, lines, strict=True)
        if (edge.end, edge.start) not in joined
    ]
    pieces = [piece for piece in pieces if (piece[0] != piece[1]).any()]
    if pieces:
        tails, heads = np.array(pieces).transpose(1, 0, 2)
        along = (heads - tails) / np.linalg.norm(heads - tails, axis=1, keepdims=True)
        axes.quiver(*((tails + heads) / 2).T, *along.T, angles="xy", color=_ONE_WAY, **_ARROW)
