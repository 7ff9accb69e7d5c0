"""Puts into words why a place is blocked or cannot be reached, and what to change."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from astar_planner.backend import Waypoint
from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.grid.bottleneck import Gap
from astar_planner.grid.explain import too_coarse, unknown_advice
from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN
from astar_planner.maps.voxel_frame import Voxel
from astar_planner.voxel.costmap import VoxelCostmap
from astar_planner.voxel.search import Reachability, VoxelSearch
from astar_planner.voxel.settings import FlightSettings

# Lengths in voxels are rounded to this many decimals, since less is an error of rounding.
_DECIMALS = 6
# The bisection for the widest gap takes this many steps at most.
_HALVINGS = 6
# It stops sooner once it has the radius to within this share of a voxel.
_FINEST = 0.2
# Any route through the widest gap will do, so its search may be greedy.
_HEURISTIC_WEIGHT = 3
_AROUND = np.array(sorted(product((-1.0, 0.0, 1.0), repeat=3), key=np.count_nonzero))


def why_blocked(space: VoxelCostmap, stop: Waypoint) -> str:
    """Return the words that complete "the goal is ...", for a place where the body cannot be."""
    settings = space.settings
    model = space.model
    occupancy = space.occupancy_at(stop.cell)
    if occupancy == OCCUPIED:
        return f"inside {_obstacle(space)}"
    if occupancy == UNKNOWN and not settings.crosses_unknown:
        return f"in unknown space ({unknown_advice(settings)})"
    reach = model.clearance + 3
    height = stop.point[2]
    gaps = {
        _obstacle(space): space.checker.gap(stop.point, reach, False),
        "the floor": height - model.floor,
        "the ceiling": model.ceiling - height,
    }
    if settings.avoids_unknown:
        gaps["the edge of the map"] = min(*stop.point, *(space.frame.size - stop.point))
    nearest = min(gaps, key=gaps.__getitem__)
    to_unknown = space.checker.room(stop.point, reach)
    if to_unknown >= model.clearance and not settings.crosses_unknown:
        to_unknown = space.checker.gap(stop.point, reach, True)
    if to_unknown < gaps[nearest]:
        return f"{_length(space, to_unknown)} from unknown space ({unknown_advice(settings)})"
    if round(gaps[nearest], _DECIMALS) < 0:
        return f"{_length(space, gaps[nearest])} past {nearest}"
    return f"{_length(space, gaps[nearest])} from {nearest}, too near for {_body(settings)}"


def why_apart(space: VoxelCostmap, start: Voxel, goal: Voxel, budget: Budget) -> str:
    """Return the words after "the goal cannot be reached: ", by relaxing one rule at a time."""
    why = f"there is no way to it for {_body(space.settings)}"
    try:
        for cause, settings in _relaxations(space):
            if Reachability(space.under(settings)).joins(start, goal, budget):
                why = cause
                gap = _widest_gap(space, start, goal, budget)
                if gap is None:
                    return why
                if not gap.fits:
                    return f"{why}; the widest gap is {gap}"
                metres = space.frame.resolution
                needed = 2 * space.model.clearance * metres
                return too_coarse("voxels", metres, gap, needed, _body(space.settings))
    except PlanningError as error:
        if error.reason != Reason.TIMEOUT:
            raise
        return why
    walls = "obstacles or keep-out zones" if space.settings.keepout_mask else "obstacles"
    return f"{walls} close every way to it"


def _relaxations(space: VoxelCostmap) -> Iterator[tuple[str, FlightSettings]]:
    """Yield each cause that may cut a goal off, with the settings that would remove it."""
    settings = replace(space.settings, inflation_radius=0)
    if not settings.crosses_unknown and space.voxels.bits[1].any():
        cause = f"the only way is through unknown space ({unknown_advice(settings)})"
        yield cause, replace(settings, allow_unknown=True, inflate_unknown=None)
    if (settings.floor, settings.ceiling) != (None, None):
        yield (
            "every way passes the floor or the ceiling",
            replace(settings, floor=None, ceiling=None),
        )
    if space.model.clearance >= 0.5:
        yield f"every way is too narrow for {_body(settings)}", _sphere(space, 0)


def _widest_gap(space: VoxelCostmap, start: Voxel, goal: Voxel, budget: Budget) -> Gap | None:
    """Return the tightest place for the largest sphere that gets through, or None if none does."""
    fits = 0.0
    jams = space.model.clearance
    radius = 0.0
    found = False
    for _ in range(_HALVINGS + 1):
        smaller = space.under(_sphere(space, radius))
        if Reachability(smaller).joins(start, goal, budget):
            fits = radius
            found = True
        else:
            jams = radius
        if jams - fits < _FINEST:
            break
        radius = (fits + jams) / 2
    if not found:
        return None
    smaller = space.under(_sphere(space, fits))
    route = VoxelSearch(smaller, _HEURISTIC_WEIGHT).find(
        start, goal, Reachability(smaller), budget, math.inf
    )
    assert route is not None
    reach = space.model.clearance + 2

    def roomiest(centre: Floats, stride: float) -> tuple[float, Floats]:
        budget.check()
        rooms = ((space.checker.room(point, reach), point) for point in centre + stride * _AROUND)
        return max(rooms, key=lambda pair: round(pair[0], _DECIMALS))

    # Beside a wall that the route only follows, the next voxel has more room. In a gap it has not.
    tight = route.states[~space.passable(route.states)] + 0.5
    if not len(tight):
        return None
    room, middle = roomiest(min(tight, key=lambda centre: roomiest(centre, 1)[0]), 0.5)
    width = round(2 * room, _DECIMALS) * space.frame.resolution
    is_wide_enough = round(room - space.model.clearance, _DECIMALS) >= 0
    return Gap(space.frame.position_of(middle), width, is_wide_enough)


def _sphere(space: VoxelCostmap, voxels: float) -> FlightSettings:
    """Return the settings for a bare sphere with a radius of some voxels."""
    radius = voxels * space.frame.resolution
    bare = replace(space.settings, footprint=None, safety_margin=0, inflation_radius=0)
    return replace(bare, robot_radius=radius)


def _length(space: VoxelCostmap, voxels: float) -> str:
    return f"{abs(round(voxels, _DECIMALS)) * space.frame.resolution:.3g} m"


def _obstacle(space: VoxelCostmap) -> str:
    return "an obstacle or a keep-out zone" if space.settings.keepout_mask else "an obstacle"


def _body(settings: FlightSettings) -> str:
    name = "robot_radius" if settings.footprint is None else "the footprint's sphere of radius"
    margin = settings.margin
    plus = f" plus safety_margin {margin:.3g} m" if margin else ""
    return f"{name} {settings.robot.radius:.3g} m{plus}"
