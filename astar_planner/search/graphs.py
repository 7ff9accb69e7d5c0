"""NetworkX's `astar_path`, on our search. NetworkX itself is never imported."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain
from operator import add, eq
from typing import Any

from astar_planner.errors import InputError, PlanningError, Reason, shown
from astar_planner.search.adjacency import Steps, toward
from astar_planner.search.frontier import Frontier, Node
from astar_planner.search.limits import SearchBudget
from astar_planner.search.problem import Successors, as_number, require_function, require_state

Weight = str | Callable[[Any, Any, Any], float | None] | None


def astar_path(
    G: Any,
    source: Any,
    target: Any,
    heuristic: Callable[[Any, Any], float] | None = None,
    weight: Weight = "weight",
    *,
    cutoff: float | None = None,
) -> list[Any]:
    """Return the nodes of a cheapest path in a graph, as NetworkX's `astar_path` does.

    Unlike NetworkX, it refuses a negative or NaN weight, takes an infinite weight or estimate for a
    dead end, and may choose another of several paths of equal cost.

    Args:
        G: Any NetworkX graph, or a mapping `{node: {neighbour: cost or attributes}}`.
        source: The node to begin from.
        target: The node to reach.
        heuristic: A function of `(node, target)` that estimates the cost between them. The path is
            a cheapest one if this never overestimates.
        weight: The name of the edge attribute that holds the cost, which is 1 where it is missing.
            It may also be a function of `(node, neighbour, attributes)`. A cost of None hides the
            edge.
        cutoff: No node whose g + h is above this is expanded. As in NetworkX, 0 means no cutoff.

    Returns:
        The nodes from `source` to `target`, both included.

    Raises:
        networkx.NodeNotFound: `source` or `target` is not in a NetworkX graph.
        networkx.NetworkXNoPath: There is no path in a NetworkX graph.
        PlanningError: There is no path in a mapping.
        InputError: An argument is wrong, a weight is negative or NaN, or `source` or `target` is
            not in a mapping.

    Example:
        >>> astar_path({1: {2: 1, 3: 4}, 2: {3: 2}}, 1, 3)
        [1, 2, 3]
    """
    return list(_search(G, source, target, heuristic, weight, cutoff).states())


def astar_path_length(
    G: Any,
    source: Any,
    target: Any,
    heuristic: Callable[[Any, Any], float] | None = None,
    weight: Weight = "weight",
    *,
    cutoff: float | None = None,
) -> float:
    """Return the cost of a cheapest path in a graph, as NetworkX's `astar_path_length` does.

    Args:
        G: Any NetworkX graph, or a mapping `{node: {neighbour: cost or attributes}}`.
        source: The node to begin from.
        target: The node to reach.
        heuristic: A function of `(node, target)` that estimates the cost between them. The path is
            a cheapest one if this never overestimates.
        weight: The name of the edge attribute that holds the cost, which is 1 where it is missing.
            It may also be a function of `(node, neighbour, attributes)`. A cost of None hides the
            edge.
        cutoff: No node whose g + h is above this is expanded. As in NetworkX, 0 means no cutoff.

    Returns:
        The sum of the weights along the path that `astar_path` gives.

    Raises:
        networkx.NodeNotFound: `source` or `target` is not in a NetworkX graph.
        networkx.NetworkXNoPath: There is no path in a NetworkX graph.
        PlanningError: There is no path in a mapping.
        InputError: An argument is wrong, a weight is negative or NaN, or `source` or `target` is
            not in a mapping.
    """
    return _search(G, source, target, heuristic, weight, cutoff).g


def _search(
    graph: Any,
    source: Any,
    target: Any,
    heuristic: Callable[[Any, Any], float] | None,
    weight: Weight,
    cutoff: float | None,
) -> Node:
    """Check the arguments, run A*, and return the target's node."""
    require_function("heuristic", heuristic, optional=True)
    if not callable(weight):
        require_state("weight", weight)
    if cutoff is not None and math.isnan(as_number(cutoff)):
        raise InputError(f"cutoff must be a number, not {shown(cutoff)}")
    # Whoever has a NetworkX graph has imported NetworkX.
    networkx: Any = sys.modules.get("networkx")
    is_networkx = networkx is not None and isinstance(graph, networkx.Graph)
    successors: Successors[Any]
    if is_networkx:
        # NetworkX's own searches read `_adj` too: the public view is far slower.
        rows = graph._adj
        successors = Steps(rows, weight, graph.is_multigraph()).of
    elif isinstance(graph, Mapping):
        rows = graph
        successors = _mapping_steps(graph, weight)
    else:
        raise InputError(f"G must be a NetworkX graph or a mapping, not {type(graph).__name__}")
    try:
        has_rows = source in rows and target in rows
    except TypeError:
        has_rows = False
    if not has_rows:
        if is_networkx:
            _require_ends(graph, source, target, networkx.NodeNotFound)
        else:
            _require_ends(_mapping_nodes(graph), source, target, InputError)

    estimate = None if heuristic is None else toward(target, heuristic, source)
    frontier = Frontier(source, successors, estimate, add, SearchBudget())
    beyond = math.nextafter(cutoff, math.inf) if cutoff else None
    node = frontier.first_goal(partial(eq, target), beyond)
    if node is not None:
        return node
    message = f"Node {target} not reachable from {source}"
    if is_networkx:
        raise networkx.NetworkXNoPath(message)
    raise PlanningError(Reason.UNREACHABLE, message)


def _require_ends(nodes: Any, source: Any, target: Any, error: type[Exception]) -> None:
    """Raise `error` unless the source and the target are both among the nodes."""
    for role, end in (("Source", source), ("Target", target)):
        if end not in nodes:
            raise error(f"{role} {end} is not in G")


def _mapping_nodes(graph: Mapping[Any, Any]) -> list[Any]:
    """Return a mapping's nodes, including those that appear only as neighbours."""
    rows = (row for row in graph.values() if isinstance(row, Iterable))
    return [*graph, *chain.from_iterable(rows)]


def _mapping_steps(graph: Mapping[Any, Any], weight: Weight) -> Successors[Any]:
    """Return the successor function of a graph that is a plain mapping."""

    def cost_of(node: Any, other: Any, data: Any) -> float | None:
        if callable(weight):
            return weight(node, other, data)
        return data.get(weight, 1) if isinstance(data, Mapping) else data

    def steps(node: Any) -> list[tuple[Any, float]]:
        row = graph.get(node, {})
        if not isinstance(row, Mapping):
            raise InputError(f"G[{shown(node)}] must map neighbours to costs, not {shown(row)}")
        costs = ((other, cost_of(node, other, data)) for other, data in row.items())
        return [(other, cost) for other, cost in costs if cost is not None]

    return steps
