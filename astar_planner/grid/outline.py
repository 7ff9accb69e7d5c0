"""Chooses between the path of a footprint's circle, which is quick, and that of its outline."""

from contextlib import suppress
from itertools import pairwise
from typing import Any

from astar_planner.backend import Request
from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.grid.graph import UNITS_PER_CELL
from astar_planner.paths.path import Path

# The circle's path stands unless it costs this many times what the outline's could, and this much
# more.
_DETOUR_FACTOR = 1.1
_DETOUR_M = 0.5
_NO_ROOM = Reason.START_BLOCKED, Reason.GOAL_BLOCKED, Reason.UNREACHABLE


def circle_or_outline(circle: Any, outline: Any, request: Request) -> Path:
    """Return the circle's path, unless the outline alone has room, gets nearer or saves a detour.

    `circle` is a `GridBackend`, and `outline` the Hybrid A* backend for the same map.
    """
    budget = request.budget
    stops = circle.reachable(request.poses, request.tolerance, budget)
    if not stops:
        return outline.plan(request)
    try:
        path = circle.plan_alone(request)
    except PlanningError as error:
        if error.reason not in _NO_ROOM:
            raise
        return outline.plan(request)
    is_exact = not any(stop.moved for stop in stops)
    cells = [stop.cell for stop in stops]
    if is_exact and (outline.costmap.is_round or not _may_be_cheaper(outline, path, cells, budget)):
        return path
    with suppress(PlanningError), outline.hurried(is_exact):
        other = outline.plan(request)
        if other.goal_moved != path.goal_moved:
            # A round body gives up its margin to reach the goal, but not merely to end nearer.
            is_worth_it = not (outline.costmap.is_round and other.goal_moved)
            return other if other.goal_moved < path.goal_moved and is_worth_it else path
        if not is_exact or _cost(outline, other) < _cost(outline, path) - _DETOUR_M:
            return other
    if budget.cancel and budget.cancel.is_set():
        budget.check()
    return path


def _cost(outline: Any, path: Path) -> float:
    """Return a path's weighted metres on the outline's costmap, with no penalties."""
    points = outline.frame.points_to_grid(path.poses)
    return outline.costmap.cost_along(points) * outline.frame.resolution


def _may_be_cheaper(outline: Any, path: Path, cells: list[Any], budget: Budget) -> bool:
    """Tell whether the disc inside the body has a much cheaper route through some cells."""
    frame = outline.frame
    worth_it = (_cost(outline, path) - _DETOUR_M) / _DETOUR_FACTOR
    left = int(worth_it / frame.resolution * UNITS_PER_CELL)
    for begin, end in pairwise(map(frame.number_of, cells)):
        if left <= 0:
            break
        left -= outline.workspace.least_cost(begin, end, left, budget)
    return left > 0
