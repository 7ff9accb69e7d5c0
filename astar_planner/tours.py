"""A path through some stops, in the order that costs least."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import numpy as np

from astar_planner import pipeline
from astar_planner.backend import PlannerBackend, Poses, Request
from astar_planner.budget import Budget
from astar_planner.docks import Dock
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.grid.backend import PlanarBackend
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along
from astar_planner.paths.path import Path, joined
from astar_planner.search.ordering import best_order
from astar_planner.sites import Site

MOST_STOPS = 1000

Place = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Tour(Path):
    """A path through some stops, as `Planner.tour` returns it.

    It has all the members of a `Path`, whose `via_poses` are where its trajectory stops. Its notes
    number the stops from 1, as they were given.
    """

    order: tuple[int, ...]
    """The stops in the order of their visits, as indices from 0 into the stops that were given."""


def tour(
    backend: PlannerBackend, start: Place, stops: Poses, end: Place | None, budget: Budget
) -> Tour:
    """Plan a path from `start` through all the stops, and on to `end` if there is one.

    The order goes by the grid's costs, whatever the algorithm.

    Raises:
        InputError: There are too many stops, or neither a stop nor an end.
        PlanningError: A stop cannot be reached, or the budget has run out.
    """
    if len(stops) > MOST_STOPS or not (len(stops) or end):
        raise InputError(f"a tour needs 1 to {MOST_STOPS} stops, not {len(stops)}")
    cells = backend.on_cells() if isinstance(backend, PlanarBackend) else backend
    tolerance = backend.settings.goal_tolerance
    places = [start, *stops, *([end] if end else [])]
    site = backend.costmap.layers.site if isinstance(backend, PlanarBackend) else Site()
    entries = [_entry_of(place, site) for place in places]
    names = ["the start", *(f"stop {n}" for n in range(1, len(stops) + 1)), "the end"]

    def between(first: int, second: int) -> Path:
        try:
            ends = entries[first], entries[second]
            return cells.plan(Request(ends, tolerance, budget, uses_docks=False))
        except PlanningError as error:
            if error.reason in (Reason.TIMEOUT, Reason.CANCELLED):
                raise
            message = f"from {names[first]} to {names[second]}: {error}"
            raise PlanningError(error.reason, message, error.position) from error

    costs = _costs(cells, entries, len(stops), between, budget)
    order = _order(costs, between, budget)
    poses = [start, *(places[each] for each in order), *places[len(stops) + 1 :]]
    path = _through(backend, poses, order, site, budget)
    values = {item.name: getattr(path, item.name) for item in fields(path)}
    rows = path.rows_of(poses[1:-1])
    values["via_poses"] = tuple(tuple(pose) for pose in path.poses[rows].tolist())
    return Tour(**values, order=tuple(each - 1 for each in order))


def _entry_of(place: Place, site: Site) -> Place:
    """Return where the searches to and from a place end: for a dock, the beginning of its line."""
    distance = site.approach_to(place)
    return Dock(place, distance).entry if distance else place


def _order(costs: Floats, between: Callable[[int, int], Path], budget: Budget) -> list[int]:
    """Return the stops in a cheap order, or raise PlanningError if one of its legs has no path."""
    # This finite cost of a missing leg is more than that of any order without one.
    prohibitive = 2 * len(costs) * costs.max(where=np.isfinite(costs), initial=1.0)
    order = best_order(np.minimum(costs, prohibitive), budget)
    for leg in pairwise([0, *order, len(costs) - 1]):
        if costs[leg] == np.inf:
            # Planning the leg raises the error that says why it is missing.
            between(*leg)
    return order


def _through(
    backend: PlannerBackend, poses: Poses, order: list[int], site: Site, budget: Budget
) -> Path:
    """Plan through a start, the stops numbered in `order`, and any end.

    A via point is only passed. So a stop that is a dock ends one leg, and begins the next.
    """
    docked = [at for at in range(1, len(poses) - 1) if site.approach_to(poses[at])]
    whole = None
    for first, last in pairwise([0, *docked, len(poses) - 1]):
        numbers = order[first:last]
        ends_at_stop = last <= len(order)
        try:
            leg = pipeline.plan(
                backend, poses[first : last + 1], backend.settings.goal_tolerance, budget
            )
        except PlanningError as error:
            message = _naming_stops(error.message, numbers, ends_at_stop)
            raise PlanningError(error.reason, message, error.position) from error
        leg = replace(
            leg, notes=tuple(_naming_stops(it, numbers, ends_at_stop) for it in leg.notes)
        )
        if whole:
            notes = whole.notes + leg.notes
            leg = replace(joined(whole, leg), notes=notes, start_moved=whole.start_moved)
        whole = leg
    assert whole is not None
    return whole


def _naming_stops(text: str, numbers: list[int], ends_at_stop: bool) -> str:
    """Rewrite a note or an error of a leg, so that it gives the `numbers` of the leg's stops."""
    text = re.sub(r"(?:the )?via point (\d+)", lambda via: f"stop {numbers[int(via[1]) - 1]}", text)
    return re.sub(r"^(?:the )?goal\b", f"stop {numbers[-1]}", text) if ends_at_stop else text


def _costs(
    cells: PlannerBackend,
    places: list[Place],
    stops: int,
    between: Callable[[int, int], Path],
    budget: Budget,
) -> Floats:
    """Return the costs between the places, by [from, to]. A missing end costs 0 to reach."""
    costs = np.zeros((stops + 2, stops + 2))
    is_two_way = isinstance(cells, PlanarBackend) and not cells.costmap.one_way_checker
    for number in range(stops + 1):
        # Where each way costs what the way back does, half of them are known already.
        first = number + 1 if is_two_way else 1
        costs[number, 1:first] = costs[1:first, number]
        if not places[first:]:
            continue
        try:
            found = cells.costs_to(places[number], places[first:], budget)
        except PlanningError as error:
            if error.reason in (Reason.TIMEOUT, Reason.CANCELLED):
                raise
            # A stop is moved as a goal is, and a start may first have a keep-out zone to leave.
            is_start = number == 0
            there = _clear_of(between(0, 1)) if is_start else tuple(between(0, number).poses[-1])
            found = cells.costs_to(there, places[first:], budget)
        costs[number, first : len(places)] = found
        unreached = np.flatnonzero(np.isinf(found))
        if number == 0 and len(unreached):
            # Planning to a place that the start cannot reach raises the error that says why.
            between(0, first + int(unreached[0]))
    return costs


def _clear_of(path: Path) -> Place:
    """Return the first pose of a path at which the robot has got clear of its blocked start."""
    along = distances_along(path.poses[:, :-1])
    index = int(along.searchsorted(path.start_moved - 1e-9))
    return tuple(path.poses[min(index, len(along) - 1)])
