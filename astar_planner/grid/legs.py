"""Turns the cells that a search found between two anchors into checked, evenly spaced points."""

from typing import NamedTuple

import numpy as np

from astar_planner.deadline import Deadline
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.endpoints import Anchor, links
from astar_planner.grid.explain import failed_check
from astar_planner.grid.graph import CellRoute
from astar_planner.maps.frame import Floats
from astar_planner.paths import polyline
from astar_planner.paths.smoothing import Smoother

_CURVE_REACH_M = 1.0
# A start that must get clear aims up to this many cells along the route, so as not to turn back.
_ESCAPE_SKIP = 3
_LONGEST_STEP = 2.0


class Leg(NamedTuple):
    """The part of a path between two stops, in cells."""

    points: Floats
    cost: float
    smoothed: bool


def finish_leg(
    grid: CostGrid, route: CellRoute, begin: Anchor, end: Anchor, deadline: Deadline
) -> Leg:
    """The smoothest form of a route that the checker passes."""
    escape = grid.settings.start_tolerance / grid.frame.resolution
    centres = polyline.cell_centres(route, grid.frame.columns)
    if grid.settings.algorithm == "theta_star":
        centres = polyline.subdivide(centres, _LONGEST_STEP)
    raw = _with_exact_ends(grid, centres, begin, end, deadline)
    if grid.settings.smooth:
        curve_reach = max(_CURVE_REACH_M / grid.frame.resolution, 2.0)
        line = Smoother(grid.costs, grid.model.barred_weights, curve_reach).smooth(raw, deadline)
        # Even spacing clips corners, for which the tightest places have no room.
        for spaced in (polyline.space_evenly, polyline.subdivide):
            points = spaced(line, 1.0)
            if grid.checker.first_fault(points, escape, deadline) < 0:
                return Leg(points, leg_cost(grid, points), smoothed=True)

    points = polyline.subdivide(raw, 1.0)
    fault = grid.checker.first_fault(points, escape, deadline)
    if fault >= 0:
        raise failed_check(grid.frame.to_world(*points[fault]))
    return Leg(points, leg_cost(grid, centres), smoothed=False)


def leg_cost(grid: CostGrid, points: Floats) -> float:
    """The weighted length of a polyline, in cells."""
    return polyline.weighted_length(points, grid.costs, grid.model.weights)


def _with_exact_ends(
    grid: CostGrid, centres: Floats, begin: Anchor, end: Anchor, deadline: Deadline
) -> Floats:
    """Leaves out the first and last centres where it can: a detour to one may double back."""
    line = np.concatenate(((begin.point,), centres, (end.point,)))
    escape = grid.settings.start_tolerance / grid.frame.resolution if begin.moved else 0
    for skipped in range(min(_ESCAPE_SKIP if escape else 1, len(line) - 2), 0, -1):
        if links(grid, begin.point, tuple(line[skipped + 1]), escape, deadline):
            line[skipped] = line[0]
            line = line[skipped:]
            break
    if len(line) > 2 and links(grid, tuple(line[-3]), end.point, 0, deadline):
        line[-2] = line[-1]
        line = line[:-1]
    return line
