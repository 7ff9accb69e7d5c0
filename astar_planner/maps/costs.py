"""What the settings mean on a map of a given cell size: Nav2's costs, and the weight of each."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError
from astar_planner.maps.footprint import inscribed_radius
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.maps.inflation import inflate
from astar_planner.maps.occupancy import OCCUPIED, Cells
from astar_planner.settings import Settings

MAX_FREE_COST, INSCRIBED, LETHAL, NO_INFORMATION = 252, 253, 254, 255
MAX_REACH_CELLS = 10_000

Costs = NDArray[np.uint8]

_HALF_DIAGONAL = math.sqrt(0.5)
# A radius of a whole number of cells must come out whole, however its metres were rounded.
_ROUNDING = 1e-7


class CostModel:
    """Turns occupancy into costs, and costs into the price of a metre of travel."""

    def __init__(self, settings: Settings, frame: GridFrame) -> None:
        margin = settings.safety_margin
        automatic = 0.0 if settings.steers else _HALF_DIAGONAL
        self.margin_cells = automatic if margin is None else margin / frame.resolution
        radius = inscribed_radius(settings) if settings.steers else settings.body_radius
        self.body_cells = max(radius, 0.0) / frame.resolution
        """The disc that stands for the body: around it for a grid search, else inside it."""
        padded = max(radius / frame.resolution + self.margin_cells, 0.0)
        self.blocked_cells = 0.0 if settings.map_is_costmap else padded
        """A cell whose centre is this near an obstacle's centre is blocked."""
        assured = max(0.0, self.blocked_cells - _HALF_DIAGONAL)
        self.clearance_cells = padded if settings.steers else assured
        """The distance from an obstacle's square that the search keeps, and the checker demands."""

        inflation_radius = 0.0 if settings.map_is_costmap else settings.inflation_radius
        inflated_cells = math.ceil(inflation_radius / frame.resolution * (1 - _ROUNDING))
        self.reach_cells = max(inflated_cells, int(self.blocked_cells * (1 + _ROUNDING)))
        """How far one obstacle changes the costmap."""
        widest = max(self.reach_cells, int(settings.body_radius / frame.resolution))
        if widest > MAX_REACH_CELLS:
            raise InputError(
                f"the robot's radius or inflation_radius spans {widest} cells of "
                f"{frame.resolution:g} m, and the limit is {MAX_REACH_CELLS}; both are in metres"
            )
        decay_per_cell = settings.cost_scaling_factor * frame.resolution
        self._profile = self._cost_profile(frame, inflated_cells, decay_per_cell)
        self._own_cost = _own_costs(settings)
        self._is_source = (self._own_cost == LETHAL).astype(np.uint8)
        self._is_source[-1] = settings.inflate_unknown
        self._overrides_unknown = NO_INFORMATION if settings.inflate_unknown else INSCRIBED

        self.weights: Floats = 1 + settings.cost_factor * np.arange(256) / MAX_FREE_COST
        """By cost, the price of a unit of travel."""
        self.crosses_unknown = settings.crosses_unknown
        self.barred_weights: Floats = np.where(
            self.passable(np.arange(256, dtype=np.uint8)), self.weights, np.inf
        )
        """The same, but infinite where the robot's centre may not be."""

    def passable(self, costs: Costs) -> NDArray[np.bool_]:
        """Where the robot's centre may be."""
        if self.crosses_unknown:
            return (costs < INSCRIBED) | (costs == NO_INFORMATION)
        return costs < INSCRIBED

    def costs(self, cells: Cells) -> Costs:
        """The costmap of some occupancy values, with nothing beyond their edges."""
        values = np.ascontiguousarray(cells).view(np.uint8)
        return inflate(
            values, self._own_cost, self._is_source, self._profile, self._overrides_unknown
        )

    def _cost_profile(self, frame: GridFrame, inflated_cells: int, decay_per_cell: float) -> Costs:
        """The cost at each [row, column] offset from an obstacle."""
        columns = np.arange(min(self.reach_cells + 1, frame.columns))
        profile = np.empty((min(self.reach_cells + 1, frame.rows), len(columns)), dtype=np.uint8)
        for row, costs in enumerate(profile):
            distance = np.sqrt(row * row + columns * columns)
            beyond = np.maximum(distance - self.blocked_cells, 0)
            costs[:] = MAX_FREE_COST * np.exp(-decay_per_cell * beyond)
            costs[distance > inflated_cells] = 0
            costs[distance <= self.blocked_cells * (1 + _ROUNDING)] = INSCRIBED
        profile[0, 0] = LETHAL
        return profile


def least_costs(values: NDArray[Any]) -> Costs:
    """252 v / 100, rounded up, for values v from 0 to 100. Unknown ones cost nothing."""
    return (
        (-(-MAX_FREE_COST * np.arange(OCCUPIED + 1) // OCCUPIED))
        .astype(np.uint8)
        .take(values, mode="clip")
    )


def _own_costs(settings: Settings) -> Costs:
    """A cell's cost before inflation, by its value in the map as an unsigned byte."""
    values = np.arange(256)
    if settings.map_is_costmap:
        costs = np.searchsorted(PUBLISHED_VALUE[:NO_INFORMATION], values.clip(max=OCCUPIED))
    else:
        costs = least_costs(values).astype(np.intp)
        costs[settings.occupied_threshold :] = LETHAL
    costs[-1] = NO_INFORMATION
    return costs.astype(np.uint8)


def _published_values() -> Cells:
    costs = np.arange(256)
    values = 1 + 97 * (costs - 1) // (MAX_FREE_COST - 1)
    values[[0, INSCRIBED, LETHAL, NO_INFORMATION]] = 0, 99, 100, -1
    return values.astype(np.int8)


PUBLISHED_VALUE = _published_values()
"""By cost, the value in the `OccupancyGrid` that Nav2 publishes for a costmap."""
