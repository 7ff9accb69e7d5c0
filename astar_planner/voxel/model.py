"""What the settings mean on a map of a given voxel size: its costs and its moves."""

import math
from itertools import product

import numpy as np

from astar_planner.errors import InputError
from astar_planner.maps.costs import MAX_FREE_COST, NO_INFORMATION
from astar_planner.maps.frame import Floats
from astar_planner.maps.voxel_frame import Box, VoxelFrame
from astar_planner.voxel.settings import FlightSettings

UNKNOWN_COST = 253
BLOCKED_COST = 255
MAX_REACH_VOXELS = 100

# A radius of a whole number of half voxels must come out whole, however its metres were rounded.
_ROUNDING = 1e-7

UNITS_PER_VOXEL = 1 << 23
"""Costs are whole numbers, so that equal routes tie exactly."""

# The most diagonal come last, so that of equally good steps they are the first to be followed.
_STEPS = np.array(sorted(product((-1, 0, 1), repeat=3), key=np.count_nonzero)[1:])
_BITS = 1 << np.arange(len(_STEPS))
_ARRIVALS = np.vstack((_STEPS, (0, 0, 0)))


class FlightModel:
    """The costs and bounds that some settings give on one map. Lengths are in voxels.

    A voxel is blocked if the body, centred in it, would touch a solid cube. No point between the
    centres of a block of voxels is nearer to a cube than one of those centres, so every legal step
    is safe with no margin.

    Raises:
        InputError: The settings do not fit the map.
    """

    def __init__(self, settings: FlightSettings, frame: VoxelFrame) -> None:
        self.clearance = (settings.robot.radius + settings.margin) / frame.resolution
        # As in 2-D, inflation_radius is between centres, which is half a voxel more than the gap.
        inflated = (
            settings.inflation_for(self.clearance * frame.resolution) / frame.resolution - 0.5
        )
        widest = max(self.clearance, inflated) + _ROUNDING
        if widest > MAX_REACH_VOXELS:
            raise InputError(
                f"the robot's radius or inflation_radius spans {widest:.0f} voxels of "
                f"{frame.resolution:g} m, and the limit is {MAX_REACH_VOXELS}; both are in metres"
            )
        self.reach = int(widest + 0.5)
        """The distance within which one obstacle changes the costs."""

        gaps = np.sqrt(np.arange(int((2 * widest) ** 2) + 1)) / 2
        beyond = np.maximum(gaps - self.clearance, 0) * frame.resolution
        costs = MAX_FREE_COST * np.exp(-settings.cost_scaling_factor * beyond)
        cost_weight = settings.cost_factor
        # Costs that weigh nothing would only hide level ground from the search.
        if not cost_weight > 0:
            costs[:] = 0
        is_blocked = gaps <= self.clearance + _ROUNDING
        self.profile = np.where(is_blocked, BLOCKED_COST, costs).astype(np.uint8)
        """The cost by the squared distance to the nearest solid cube, in half voxels."""
        self.unknown_cost = UNKNOWN_COST if settings.crosses_unknown else BLOCKED_COST
        self.unknown_is_solid = settings.avoids_unknown
        self.weights = 1 + cost_weight * np.arange(256) / MAX_FREE_COST
        """The cost of a unit of travel through a voxel, indexed by the voxel's own cost."""
        self.weights[UNKNOWN_COST] = self.weights[NO_INFORMATION]
        self.climb_cost = settings.climb_cost

        self.floor = -math.inf
        if settings.floor is not None:
            self.floor = (settings.floor - frame.origin[2]) / frame.resolution
        self.ceiling = math.inf
        if settings.ceiling is not None:
            self.ceiling = (settings.ceiling - frame.origin[2]) / frame.resolution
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
    """Return the box of the map's voxels whose centres lie between two corners."""
    ends = np.clip((np.ceil(lowest - 0.5), np.floor(highest + 0.5)), 0, frame.size)
    low, high = ends.astype(int).tolist()
    return tuple(low), tuple(high)


def _in_box(point: np.ndarray, *corners: np.ndarray) -> np.ndarray:
    """Return whether an offset lies in the box around a voxel and some corners, broadcasting."""
    reached = point == 0
    for corner in corners:
        reached = reached | (point == corner)
    return reached.all(axis=-1)


class Moves:
    """The 26 moves and their costs. A set of moves is a mask of bits.

    A last, 27th move stands for how the source was reached.
    """

    steps = _ARRIVALS.tolist()
    bars = (_in_box(_ARRIVALS[:, None], _STEPS) @ _BITS).tolist()
    """For each neighbour, the moves that would cut its corner or end in it."""
    onward = (*(_in_box(_STEPS, _STEPS[:, None]) @ _BITS).tolist(), int(_BITS.sum()))
    """For each move, the next moves that are worth trying where costs are level."""
    forces = (_in_box(_STEPS[:, None], _STEPS, -_ARRIVALS[:, None, None]) @ _BITS).astype(np.intc)
    """By [move, neighbour], the further moves to try if that neighbour's cost differs."""

    def __init__(self, model: FlightModel, heuristic_weight: float) -> None:
        lengths = np.sqrt(np.arange(4))[:, None] * UNITS_PER_VOXEL
        self.halves = np.rint(lengths * model.weights / 2).astype(np.longlong)
        """The cost of half a step, by [number of axes that it moves on, cost of the voxel]."""
        self.vertical = round(model.climb_cost * UNITS_PER_VOXEL / 2)
        """The cost of a voxel of climb or descent. The net climb is fixed, so each pays half."""
        slopes = (*np.diff(2 * self.halves[:, 0]).tolist(), self.vertical)
        self.slopes = [int(slope * heuristic_weight) for slope in slopes]
        """The heuristic, per voxel of the longest, middle and shortest offset, and of height."""
        self.greedy = heuristic_weight > 1
