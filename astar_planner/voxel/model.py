"""What the settings mean on a map of a given voxel size."""

import math
from dataclasses import fields

import numpy as np

from astar_planner.errors import InputError
from astar_planner.maps.costs import MAX_FREE_COST, NO_INFORMATION
from astar_planner.maps.frame import Floats
from astar_planner.maps.voxel_frame import Box, VoxelFrame
from astar_planner.paths.flight_checker import flight_margin
from astar_planner.settings import Settings
from astar_planner.voxel.settings import FlightSettings

UNKNOWN_COST, BLOCKED_COST = 253, 255
MAX_REACH_VOXELS = 100

# A radius of a whole number of half voxels must come out whole, however its metres were rounded.
_ROUNDING = 1e-7
_ONLY_IN_2D = {
    "algorithm": "in 3-D use astar, which searches from both ends, or dijkstra",
    "heuristic": "in 3-D use auto, which is the distance over 26 neighbours, or zero",
    "connectivity": "in 3-D the search steps to 26 neighbours",
    "map_is_costmap": "a 3-D map holds occupancy",
    "terrain_mask": "a drone does not touch the ground",
}
_ALSO_IN_3D = {("algorithm", "bidirectional"), ("algorithm", "dijkstra"), ("heuristic", "zero")}


class FlightModel:
    """Lengths are in voxels. Raises InputError for settings that cannot be honoured in 3-D.

    A voxel is blocked if the body, centred in it, would touch a solid cube. No point between the
    centres of a block of voxels is nearer to a cube than one of those centres, so every legal
    step is safe with no margin.
    """

    def __init__(self, settings: Settings, flight: FlightSettings, frame: VoxelFrame) -> None:
        require_flyable(settings)
        self.clearance = (settings.body_radius + flight_margin(settings)) / frame.resolution
        # As in 2-D, inflation_radius is between centres, which is half a voxel more than the gap.
        inflated = settings.inflation_radius / frame.resolution - 0.5
        widest = max(self.clearance, inflated) + _ROUNDING
        if widest > MAX_REACH_VOXELS:
            raise InputError(
                f"the robot's radius or inflation_radius spans {widest:.0f} voxels of "
                f"{frame.resolution:g} m, and the limit is {MAX_REACH_VOXELS}; both are in metres"
            )
        self.reach = int(widest + 0.5)
        """How far one obstacle changes the costs."""

        gaps = np.sqrt(np.arange(int((2 * widest) ** 2) + 1)) / 2
        beyond = np.maximum(gaps - self.clearance, 0) * frame.resolution
        costs = MAX_FREE_COST * np.exp(-settings.cost_scaling_factor * beyond)
        cost_weight = settings.cost_factor
        # Costs that weigh nothing would only hide level ground from the search.
        self.profile = np.where(
            gaps <= self.clearance + _ROUNDING, BLOCKED_COST, costs * (cost_weight > 0)
        ).astype(np.uint8)
        """The cost by the squared distance to the nearest solid cube, in half voxels."""
        self.unknown_cost = UNKNOWN_COST if settings.crosses_unknown else BLOCKED_COST
        self.unknown_is_solid = settings.avoids_unknown
        self.weights = 1 + cost_weight * np.arange(256) / MAX_FREE_COST
        """By cost, the price of a unit of travel."""
        self.weights[UNKNOWN_COST] = self.weights[NO_INFORMATION]
        self.climb_cost = flight.climb_cost

        self.floor, self.ceiling = (
            far if height is None else (height - frame.origin[2]) / frame.resolution
            for height, far in ((flight.floor, -math.inf), (flight.ceiling, math.inf))
        )
        headroom = self.clearance - _ROUNDING / 100
        lowest = np.array((-math.inf, -math.inf, self.floor + headroom))
        highest = np.array((math.inf, math.inf, self.ceiling - headroom))
        (*_, bottom), (*_, top) = _centred_between(lowest, highest, frame)
        if bottom >= top:
            raise InputError(
                f"floor and ceiling leave no room for a body of radius "
                f"{self.clearance * frame.resolution:.3g} m on the map ({frame.describe_extent()})"
            )
        if settings.avoids_unknown:
            lowest, highest = lowest.clip(headroom), highest.clip(max=np.add(frame.size, -headroom))
        self.bounds = lowest.tolist(), highest.tolist()
        """The corners of the box in which the centre stays."""
        self.flyable = _centred_between(lowest, highest, frame)
        """The voxels that the floor, the ceiling and the map's edge leave."""


def _centred_between(lowest: Floats, highest: Floats, frame: VoxelFrame) -> Box:
    ends = np.clip((np.ceil(lowest - 0.5), np.floor(highest + 0.5)), 0, frame.size)
    low, high = ends.astype(int).tolist()
    return tuple(low), tuple(high)


def require_flyable(settings: Settings) -> None:
    """Raise InputError for a setting that only has a meaning in 2-D."""
    for item in fields(settings):
        name, value = item.name, getattr(settings, item.name)
        if name in _ONLY_IN_2D and value != item.default and (name, value) not in _ALSO_IN_3D:
            raise InputError(f"{name} {value} is for 2-D maps; {_ONLY_IN_2D[name]}")
