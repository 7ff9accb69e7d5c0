"""A path through some stops, in the order that costs least."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from astar_planner import pipeline
from astar_planner.budget import Budget
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.maps.frame import Floats
from astar_planner.paths.path import Path, distances_along
from astar_planner.pipeline import Backend, Poses
from astar_planner.search.ordering import best_order

MOST_STOPS = 1000

Place = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Tour(Path):
    """A path through some stops. Its notes number them from 1, as they were given."""

    order: tuple[int, ...]
    """Indices into the stops as they were given."""


def tour(backend: Backend, start: Place, stops: Poses, end: Place | None, budget: Budget) -> Tour:
    """The order goes by the grid's costs, whatever the algorithm. Raises PlanningError."""
    if not 0 < len(stops) + bool(end) <= MOST_STOPS + bool(end):
        raise InputError(f"a tour needs 1 to {MOST_STOPS} stops, not {len(stops)}")
    cells, tolerance = backend.on_cells(), backend.settings.goal_tolerance
    places = [start, *stops, *([end] if end else [])]
    names = ["the start", *(f"stop {n}" for n in range(1, len(stops) + 1)), "the end"]

    def between(first: int, second: int) -> Path:
        try:
            return pipeline.plan(cells, (places[first], places[second]), tolerance, budget)
        except PlanningError as error:
            if error.reason in (Reason.TIMEOUT, Reason.CANCELLED):
                raise
            message = f"from {names[first]} to {names[second]}: {error}"
            raise PlanningError(error.reason, message, error.position) from error

    costs = _costs(cells, places, len(stops), between, budget)
    never = 2 * len(costs) * costs.max(where=np.isfinite(costs), initial=1.0)
    order = best_order(np.minimum(costs, never), budget)
    for leg in pairwise([0, *order, len(stops) + 1]):
        if costs[leg] == np.inf:
            between(*leg)
    poses = [start, *(places[each] for each in order), *places[len(stops) + 1 :]]
    try:
        path = pipeline.plan(backend, poses, tolerance, budget)
    except PlanningError as error:
        message = _naming_stops(error.message, order, end)
        raise PlanningError(error.reason, message, error.position) from error
    values = {item.name: getattr(path, item.name) for item in fields(path)}
    values["notes"] = tuple(_naming_stops(note, order, end) for note in path.notes)
    return Tour(**values, order=tuple(each - 1 for each in order))


def _naming_stops(text: str, order: list[int], end: Place | None) -> str:
    """A note or an error of the whole path, in which each stop has the number that it was given."""
    text = re.sub(r"(?:the )?via point (\d+)", lambda via: f"stop {order[int(via[1]) - 1]}", text)
    if end:
        return text
    return re.sub(r"^(?:the )?goal\b", f"stop {order[-1]}", text)


def _costs(
    cells: Backend,
    places: list[Place],
    stops: int,
    between: Callable[[int, int], Path],
    budget: Budget,
) -> Floats:
    """By [from, to]. With no end, the last place is free to get to."""
    costs = np.zeros((stops + 2, stops + 2))
    for number in range(stops + 1):
        # Where each way costs what the way back does, half of them are known already.
        first = number + 1 if cells.is_two_way else 1
        costs[number, 1:first] = costs[1:first, number]
        if not places[first:]:
            continue
        try:
            found = cells.costs_to(places[number], places[first:], budget)
        except PlanningError as error:
            if error.reason in (Reason.TIMEOUT, Reason.CANCELLED):
                raise
            # A stop is moved as a goal is, and a start may first have a keep-out zone to leave.
            there = tuple(between(0, number).poses[-1]) if number else _clear_of(between(0, 1))
            found = cells.costs_to(there, places[first:], budget)
        costs[number, first : len(places)] = found
        for lost in np.flatnonzero(np.isinf(found))[: number == 0].tolist():
            between(0, first + lost)
    return costs


def _clear_of(path: Path) -> Place:
    """Where a path has got once its start is clear."""
    along = distances_along(path.poses[:, :-1])
    return tuple(path.poses[min(int(along.searchsorted(path.start_moved - 1e-9)), len(along) - 1)])
