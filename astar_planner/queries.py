"""Checks the poses that callers give to a planner, in 2-D or in 3-D."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from astar_planner.errors import InputError, shown
from astar_planner.settings import Spec

Parse = Callable[[str, Any], tuple[float, ...]]
"""Checks one pose, given what to call it."""

THREADS = Spec(int, "", limits=(1, 1024), automatic=True)


def parse_stops(parse: Parse, start: Any, goal: Any, via: Any) -> list[tuple[float, ...]]:
    """The start, any via points and the goal."""
    poses = [parse("start", start)]
    for pose in () if via is None else via:
        poses.append(parse(f"via point {len(poses)}", pose))
    poses.append(parse("goal", goal))
    return poses


def parse_queries(parse: Parse, queries: Iterable[Sequence[Any]]) -> list[list[tuple[float, ...]]]:
    """The start and the goal of each."""
    requests = []
    for number, query in enumerate(queries, 1):
        try:
            start, goal = query
        except (TypeError, ValueError):
            raise InputError(f"query {number} must be (start, goal), not {shown(query)}") from None
        requests.append([parse(f"start {number}", start), parse(f"goal {number}", goal)])
    return requests
