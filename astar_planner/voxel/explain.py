"""Puts into words why a place is blocked or cannot be reached, and what to change."""

from collections.abc import Iterator
from dataclasses import replace

from astar_planner.deadline import Deadline
from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN
from astar_planner.maps.voxel_frame import Voxel
from astar_planner.settings import Settings
from astar_planner.voxel.airspace import Airspace
from astar_planner.voxel.bricks import Bricks
from astar_planner.voxel.ends import Place
from astar_planner.voxel.model import FlightModel
from astar_planner.voxel.searches import Reachability
from astar_planner.voxel.settings import FlightSettings

# Of a voxel. Less is an error of rounding.
_DECIMALS = 6


def occupancy_at(space: Airspace, stop: Place) -> int:
    """100, 0 or -1."""
    x, y, z = stop.voxel
    return int(space.voxels.window((stop.voxel, (x + 1, y + 1, z + 1))).item())


def why_blocked(space: Airspace, stop: Place) -> str:
    """Completes "the goal is ...", for a place at which the robot may not be."""
    settings, model = space.settings, space.model
    if (occupancy := occupancy_at(space, stop)) == OCCUPIED:
        return f"inside {_obstacle(space)}"
    if occupancy == UNKNOWN and not settings.crosses_unknown:
        return f"in unknown space ({_unknown_advice(settings)})"
    reach, height = model.clearance + 3, stop.point[2]
    gaps = {
        _obstacle(space): space.checker.gap(stop.point, reach, False),
        "the floor": height - model.floor,
        "the ceiling": model.ceiling - height,
    }
    nearest = min(gaps, key=gaps.__getitem__)
    to_unknown = space.checker.gap(stop.point, reach, True)
    is_clear = gaps[nearest] >= model.clearance and not settings.crosses_unknown
    if to_unknown < gaps[nearest] and (settings.inflate_unknown or is_clear):
        return f"{_length(space, to_unknown)} from unknown space ({_unknown_advice(settings)})"
    if round(gaps[nearest], _DECIMALS) < 0:
        return f"{_length(space, gaps[nearest])} past {nearest}"
    return f"{_length(space, gaps[nearest])} from {nearest}, too near for {_body(settings)}"


def why_apart(space: Airspace, start: Voxel, goal: Voxel, deadline: Deadline) -> str:
    """Completes "the goal cannot be reached: ...", by trying with one rule less at a time."""
    try:
        for cause, settings, flight in _relaxations(space):
            bricks = Bricks(space.voxels, FlightModel(settings, flight, space.frame))
            if Reachability(space, bricks).joins(start, goal, deadline):
                return cause
    except PlanningError as error:
        if error.reason != Reason.TIMEOUT:
            raise
        return f"there is no way to it for {_body(space.settings)}"
    walls = "obstacles or keep-out zones" if space.settings.keepout_mask else "obstacles"
    return f"{walls} close every way to it"


def _relaxations(space: Airspace) -> Iterator[tuple[str, Settings, FlightSettings]]:
    settings, flight = replace(space.settings, inflation_radius=0), space.flight
    if not settings.crosses_unknown and space.voxels.bits[1].any():
        cause = f"the only way is through unknown space ({_unknown_advice(settings)})"
        yield cause, replace(settings, allow_unknown=True, inflate_unknown=False), flight
    if space.model.flyable != ((0, 0, 0), space.frame.size):
        yield "every way passes the floor or the ceiling", settings, FlightSettings()
    if space.model.clearance >= 0.5:
        point = replace(settings, robot_radius=0, footprint=None, safety_margin=0)
        yield f"every way is too narrow for {_body(settings)}", point, flight


def _length(space: Airspace, voxels: float) -> str:
    return f"{abs(round(voxels, _DECIMALS)) * space.frame.resolution:.3g} m"


def _obstacle(space: Airspace) -> str:
    return "an obstacle or a keep-out zone" if space.settings.keepout_mask else "an obstacle"


def _unknown_advice(settings: Settings) -> str:
    first = "turn inflate_unknown off and " * settings.inflate_unknown
    return f"to go there, {first}set allow_unknown"


def _body(settings: Settings) -> str:
    name = "robot_radius" if settings.footprint is None else "the footprint's sphere of radius"
    margin = f" plus safety_margin {settings.safety_margin:.3g} m" if settings.safety_margin else ""
    return f"{name} {settings.body_radius:.3g} m{margin}"
