"""Plans one route on a graph: find the two nodes, search, and report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import eq
from threading import Event
from typing import Any

import numpy as np

from astar_planner import search
from astar_planner.budget import Budget
from astar_planner.errors import InputError, PlanningError, Reason, shown
from astar_planner.routes.graph import NodeId, Point, RouteGraph, is_on_earth, node_id
from astar_planner.routes.settings import RouteSettings
from astar_planner.search.limits import Trace
from astar_planner.search.problem import Heuristic, proven_bound
from astar_planner.settings import Settings

Place = NodeId | Sequence[float]
"""A node's id, or a point in the graph's coordinates."""

_FAR_M = 1000
_PLAIN_SEARCHES: dict[str, Any] = {
    "dijkstra": search.dijkstra,
    "greedy": search.greedy,
    "ida_star": search.ida_star,
    "sma_star": search.sma_star,
}


@dataclass(frozen=True)
class GraphRoute:
    """A route from one node of a graph to another, as `plan_route` returns it."""

    nodes: tuple[NodeId, ...]
    """The ids of the nodes from the start to the goal, both included."""
    edges: tuple[NodeId | None, ...]
    """The edges' ids, which a file may leave out or repeat."""
    points: tuple[Point, ...]
    """The positions of the nodes, and of the edges' vertices between them."""
    coordinates: str
    """The unit of `points`: `metres`, or `degrees` of longitude and latitude."""
    length: float
    """The length along `points`, in metres."""
    cost: float
    """The sum of the edges' costs."""
    bound: float
    """The cost is at most this many times the optimum."""
    expanded: int
    """How many times the search expanded a node."""
    planning_time: float
    """The seconds that snapping and searching took."""
    notes: tuple[str, ...]
    """Remarks for the user, such as the node to which a point was snapped."""


def plan_route(
    graph: RouteGraph,
    start: Place,
    goal: Place,
    *,
    cancel: Event | None = None,
    trace: Trace | None = None,
    **settings: Any,
) -> GraphRoute:
    """Find a route on a graph. With the default settings it is the cheapest.

    Args:
        graph: The graph, from `load_route_graph`.
        start: A node's id, or a point that is snapped to the nearest node. A point is (x, y) in
            metres or (longitude, latitude) in degrees, as the graph's are.
        goal: A node's id or a point, as for `start`.
        cancel: An event that stops the call when another thread sets it.
        trace: A function that is called with each `Step` of the search, such as `print`.
        **settings: Any of `algorithm`, `heuristic`, `heuristic_weight`, `max_states` and
            `max_planning_time` (seconds).

    Returns:
        The route, with its length, its cost and a bound on how far that is from the optimum.

    Raises:
        PlanningError: There is no route, time or `max_states` ran out, or the call was cancelled.
        InputError: A setting is wrong, or the start or the goal is neither a node nor a valid
            point.
    """
    if not isinstance(graph, RouteGraph):
        raise InputError(
            f"plan_route needs a RouteGraph, not {type(graph).__name__}; make one with "
            "load_route_graph(path)"
        )
    chosen = RouteSettings.from_mapping(settings)
    budget = Budget(Settings(max_planning_time=chosen.max_planning_time).plan_time_limit, cancel)
    first, start_note = locate(graph, start, "start", budget)
    last, goal_note = locate(graph, goal, "goal", budget)
    snap_notes = [note for note in (start_note, goal_note) if note]
    if chosen.algorithm in ("ida_star", "sma_star"):
        budget.advice = (
            f", or use the algorithm astar: {chosen.algorithm} can take exponential time"
        )
    try:
        found = _search(graph, first, last, chosen, deadline=budget, trace=trace)
    except PlanningError as error:
        if error.reason != Reason.UNREACHABLE:
            raise
        message = "; ".join([_why_not(graph, first, last, budget), *snap_notes])
        raise PlanningError(error.reason, message, graph.nodes[last]) from None

    bound, bound_notes = _bound_with_notes(graph, chosen, found.bound)
    edges = [graph.edge(*pair) for pair in pairwise(found.states)]
    return GraphRoute(
        nodes=found.states,
        edges=tuple(edge.id for edge in edges),
        points=(graph.nodes[first], *(point for edge in edges for point in edge.points[1:])),
        coordinates=graph.coordinates,
        length=math.fsum(edge.length for edge in edges),
        cost=float(found.cost),
        bound=bound,
        expanded=found.expanded,
        planning_time=budget.elapsed,
        notes=(*graph.notes, *snap_notes, *bound_notes),
    )


def _bound_with_notes(
    graph: RouteGraph, settings: RouteSettings, bound: float
) -> tuple[float, list[str]]:
    """Return the search's bound, widened if the heuristic may overestimate, and notes on it."""
    notes = []
    if settings.algorithm == "sma_star" and bound > 1:
        notes.append("a cheaper route may have more nodes than max_states")
    if settings.heuristic == "euclidean" and settings.algorithm != "dijkstra":
        excess = proven_bound(1.0, graph.least_cost_per_metre * (1 + 1e-9))
        bound *= excess
        if excess > 1:
            notes.append("some edges cost less than their length, so euclidean may overestimate")
    return bound, notes


def locate(
    graph: RouteGraph, place: Place, role: str, budget: Budget | None = None
) -> tuple[NodeId, str]:
    """Return the node that a start or goal means, and a note if a point was snapped to it."""
    if not isinstance(place, tuple | list | np.ndarray):
        node = node_id(place)
        if node not in graph.nodes:
            raise InputError(f"the {role} is node {shown(node)}, and the graph has no such node")
        return node, ""
    try:
        x, y = map(float, place)
    except (TypeError, ValueError, OverflowError):
        x = y = math.nan
    if not math.isfinite(math.hypot(x, y)):
        raise InputError(
            f"the {role} must be a node's id or two finite numbers, not {shown(place)}"
        )
    named = f"the {role} ({x:.10g}, {y:.10g})"
    if graph.coordinates == "degrees" and not is_on_earth((x, y)):
        raise InputError(f"{named} is not a longitude and a latitude, in that order")
    node, metres = graph.nearest((x, y), budget)
    # Most maps show the latitude first, and snapping would hide that mistake.
    if graph.coordinates == "degrees" and metres > _FAR_M and is_on_earth((y, x)):
        _, metres_if_swapped = graph.nearest((y, x), budget)
        if metres > _FAR_M + 100 * metres_if_swapped:
            raise InputError(
                f"{named} is far from the graph, but not if swapped: give longitude first"
            )
    return node, f"{named} was snapped to the nearest node, {node}, which is {metres:.2f} m away"


def _search(
    graph: RouteGraph, first: NodeId, last: NodeId, settings: RouteSettings, **options: Any
) -> search.SearchResult[NodeId]:
    """Run the search that the settings name, from node `first` to node `last`."""
    scale = {"euclidean": 1.0, "zero": 0.0}.get(settings.heuristic, graph.least_cost_per_metre)

    def toward(end: NodeId) -> Heuristic[NodeId]:
        return lambda node: scale * graph.distance(graph.nodes[node], graph.nodes[end])

    options["max_states"] = settings.max_states
    if settings.algorithm == "bidirectional":
        sides = first, graph.successors, last, graph.predecessors
        return search.bidirectional(*sides, toward(last), toward(first), **options)
    problem = first, graph.successors, partial(eq, last), toward(last)
    if settings.algorithm in _PLAIN_SEARCHES:
        return _PLAIN_SEARCHES[settings.algorithm](*problem, **options)
    if settings.heuristic_weight is not None:
        options["weight"] = settings.heuristic_weight
    if settings.algorithm == "ara_star":
        return list(search.ara_star(*problem, **options))[-1]
    options.setdefault("weight", 1.0)
    return search.weighted_astar(*problem, **options)


def _why_not(graph: RouteGraph, first: NodeId, last: NodeId, budget: Budget) -> str:
    """Return a message that says why no route exists, naming a one-way edge if one is at fault."""

    def both_ways(node: NodeId) -> list[tuple[NodeId, float]]:
        """Return the steps along edges, which are free, and against them, which cost 1."""
        along = [(other, 0.0) for other, _ in graph.successors(node)]
        against = [(other, 1.0) for other, _ in graph.predecessors(node)]
        return along + against

    failure = f"no route leads from node {first} to node {last}"
    try:
        way = search.dijkstra(first, both_ways, partial(eq, last), deadline=budget).states
    except PlanningError as error:
        if error.reason == Reason.CANCELLED:
            raise
        if error.reason == Reason.UNREACHABLE:
            return f"{failure}: no open edges join them"
        return failure
    end, start = next(
        (here, there) for here, there in pairwise(way) if there not in dict(graph.successors(here))
    )
    return f"{failure}: it would have to go against the one-way edge from {start} to {end}"
