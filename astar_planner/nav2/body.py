"""Chooses the searches for a robot's body, and among their paths."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Event

from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.footprint import inscribed_radius, tracking_margin
from astar_planner.nav2.costmap import CostmapPlanner, Layout
from astar_planner.nav2.parameters import Section
from astar_planner.paths.path import Path
from astar_planner.planner import Pose
from astar_planner.settings import Settings

# Nav2 draws an outline between the cells of its corners, which can stray by half a cell.
_DRAWING_ERROR_CELLS = 0.501
# The circle's path stands unless it costs this many times as much as the outline's could.
_DETOUR = 1.1
_SHORT_CUT_S = 1.0
_NO_ROOM = (Reason.START_BLOCKED, Reason.GOAL_BLOCKED, Reason.UNREACHABLE)

Choice = tuple[Path, bool]
"""A path, and whether it is just the rest of the last one."""


def settings_for(section: Section, layout: Layout) -> list[Settings]:
    """One planner's for a round robot or a car. For any other, its circle's and its outline's."""
    body = section.settings
    if not section.has_body and len(layout.footprint) > 2:
        body = replace(body, footprint=layout.footprint)
    elif not section.has_body:
        body = replace(body, robot_radius=max(math.hypot(*xy) for xy in layout.footprint))
    least = layout.by_outline * _DRAWING_ERROR_CELLS * layout.resolution

    circle = replace(body, footprint=None, robot_radius=body.body_radius)
    if circle.safety_margin is None:
        kept = 0 if circle.inflate_unknown is False else tracking_margin(circle)
        circle = replace(circle, robot_radius=circle.robot_radius + max(least - kept, 0))
    if body.body_radius - inscribed_radius(body) < layout.resolution / 2:
        return [circle]

    outline = body
    if not body.steers:
        outline = replace(body, algorithm="hybrid_astar", min_turning_radius=0.0)
        outline = replace(outline, cost_weight=body.cost_factor)
    if outline.safety_margin is None and least > tracking_margin(outline):
        outline = replace(outline, safety_margin=least)
    return [outline] if body.steers else [circle, outline]


def describe(settings: Sequence[Settings]) -> str:
    """For the log."""
    return ", or else ".join(map(_describe, settings))


def circle_or_outline(
    circle: CostmapPlanner,
    outline: CostmapPlanner,
    choose: Callable[[CostmapPlanner], Choice],
    stops: Sequence[Pose],
    margin: float,
    cancel: Event,
) -> Choice:
    """The circle's path, unless the outline alone has room, gets nearer, or saves a detour."""
    start, *via, goal = stops
    if not circle.has_room(start):
        return choose(outline)
    try:
        path, kept = choose(circle)
    except PlanningError as error:
        if error.reason not in _NO_ROOM:
            raise
        return choose(outline)
    if kept:
        return path, kept

    misses_via = not all(map(circle.has_room, via))
    exact = not (misses_via or path.goal_moved)
    try:
        if exact and path.cost <= _DETOUR * outline.least_cost(stops, cancel) + margin:
            return path, False
        time_limit = _SHORT_CUT_S if exact else math.inf
        other = outline.plan(start, goal, via, time_limit=time_limit, cancel=cancel)
    except PlanningError as error:
        if error.reason == Reason.CANCELLED:
            raise
        return path, False
    if other.goal_moved != path.goal_moved:
        return min(path, other, key=lambda each: each.goal_moved), False
    return other if misses_via or other.cost < path.cost - margin else path, False


def _describe(settings: Settings) -> str:
    words = f"{settings.algorithm} for a circle of radius {settings.body_radius:.3g} m"
    if settings.footprint:
        words = f"{settings.algorithm} for a footprint of {len(settings.footprint)} corners"
    if not settings.steers:
        return words
    radius = settings.turning_radius
    turns = f"turning radius {radius:.3g} m" if radius else "turning on the spot"
    return f"{words} ({turns}, {'may reverse' if settings.allow_reverse else 'forward only'})"
