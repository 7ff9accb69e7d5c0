"""What the settings mean on a map of a given cell size: Nav2's costs, and the weight of each."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, GridFrame, Window
from astar_planner.maps.inflation import inflate
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN, Cells
from astar_planner.maps.specks import SPECK
from astar_planner.settings import Settings

MAX_FREE_COST = 252
INSCRIBED = 253
LETHAL = 254
NO_INFORMATION = 255
MAX_REACH_CELLS = 10_000

Costs = NDArray[np.uint8]

# A radius of a whole number of cells must come out whole, however its metres were rounded.
_ROUNDING = 1e-7
_TOUCH_CELLS = 1e-9


class CostModel:
    """Turns occupancy into costs, and costs into the weight of a metre of travel.

    A cell is blocked if the robot cannot stand in it and keep its margin from every obstacle's
    square. A grid search stands at the cell's centre. A steered robot may stand anywhere in it.

    Where a speed limit makes a metre take 1 + d times as long, it weighs d more. `longest_delay` is
    the greatest d on the map. The costs from 0 to 252 then span those weights too.
    """

    def __init__(self, settings: Settings, frame: GridFrame, longest_delay: float = 0.0) -> None:
        self._frame = frame
        robot = settings.robot
        self._steers = settings.plans_headings
        radius = robot.inscribed_radius if settings.plans_headings else robot.radius
        self.margin_cells = settings.margin / frame.resolution
        self.body_cells = max(radius, 0.0) / frame.resolution
        """The radius of the disc for the body: around it for a grid search, else inside it."""
        self.clearance_cells = max(radius / frame.resolution + self.margin_cells, 0.0)
        """The distance from the robot's centre to an obstacle's square that every path keeps."""
        inflation_radius = settings.inflation_for(self.clearance_cells * frame.resolution)
        if settings.map_is_costmap:
            inflation_radius = 0.0
            if settings.safety_margin is None and not settings.plans_headings:
                # The costmap's own inflation is all that is known of the body.
                self.clearance_cells = 0.0
        self._inflated_cells = math.ceil(inflation_radius / frame.resolution * (1 - _ROUNDING))
        # A square's side is half a cell nearer than its centre.
        self.reach_cells = max(self._inflated_cells, int(self.clearance_cells + 0.5))
        """The distance in cells up to which one obstacle changes the costmap."""
        widest = max(self.reach_cells, int(settings.robot.radius / frame.resolution))
        if widest > MAX_REACH_CELLS:
            raise InputError(
                f"the robot's radius or inflation_radius spans {widest} cells of "
                f"{frame.resolution:g} m, and the limit is {MAX_REACH_CELLS}; both are in metres"
            )
        self._decay_per_cell = settings.cost_scaling_factor * frame.resolution
        offsets = np.arange(self.reach_cells + 1)
        rows = offsets[: frame.rows].tolist()
        columns = offsets[: frame.columns]
        self._profile = np.array([self._spread(row, columns) for row in rows])
        self._profile[0, 0] = LETHAL
        self.costly_cells = int(np.count_nonzero(self._spread(0, offsets[1:])))
        """The reach of an obstacle's cost, in cells from centre to centre."""
        blocked_rim = np.count_nonzero(self._spread(0, offsets[1:]) == INSCRIBED)
        self._rim_cells = int(blocked_rim) if settings.avoids_unknown else 0
        """The cells in from the map's edge within which the body would overhang unknown space."""
        self._own_cost = _own_costs(settings)
        self._is_source = (self._own_cost == LETHAL).astype(np.uint8)
        self._is_source[UNKNOWN] = settings.avoids_unknown
        self._overrides_unknown = NO_INFORMATION if settings.avoids_unknown else INSCRIBED

        factors = np.full(256, settings.cost_factor)
        factors[:INSCRIBED] += longest_delay
        self.weights: Floats = 1 + factors * np.arange(256) / MAX_FREE_COST
        """The weight of a unit of travel, indexed by the cell's cost."""
        self._delayed = (
            _delayed_costs(settings.cost_factor, longest_delay) if longest_delay else None
        )
        self.crosses_unknown = settings.crosses_unknown
        self.barred_weights: Floats = np.where(
            self.passable(np.arange(256, dtype=np.uint8)), self.weights, np.inf
        )
        """The weights by cost, with infinity wherever the robot's centre may not be."""

    def passable(self, costs: Costs) -> NDArray[np.bool_]:
        """Return a mask of the costs at which the robot's centre may be."""
        if self.crosses_unknown:
            return (costs < INSCRIBED) | (costs == NO_INFORMATION)
        return costs < INSCRIBED

    def costs(self, cells: Cells, window: Window | None = None) -> Costs:
        """Return the costs of a window of the map's occupancy, by default all of it."""
        window = window or self._frame.whole
        values = np.ascontiguousarray(cells).view(np.uint8)
        costs = inflate(
            values, self._own_cost, self._is_source, self._profile, self._overrides_unknown, window
        )
        # Block the rim of the map: along its first and last rows, and then its columns.
        for lines, part, size in zip((costs, costs.T), window, cells.shape, strict=True):
            if min(part.start, size - part.stop) >= self._rim_cells:
                continue
            for inward, skipped in ((lines, part.start), (lines[::-1], size - part.stop)):
                if skipped < self._rim_cells:
                    rim = inward[: self._rim_cells - skipped]
                    np.maximum(rim, INSCRIBED, out=rim)
        return costs

    def delayed(self, costs: Costs, steps: NDArray[np.uint8]) -> Costs:
        """Return some costs with their cells' delays, which are from 0 to 255 for the longest."""
        return costs if self._delayed is None else self._delayed[steps, costs]

    def _spread(self, row: int, columns: NDArray[np.intp]) -> Costs:
        """Return the costs at some offsets from an obstacle."""
        between_centres = np.sqrt(row * row + columns * columns)
        beyond = np.maximum(between_centres - self.clearance_cells, 0)
        costs = (MAX_FREE_COST * np.exp(-self._decay_per_cell * beyond)).astype(np.uint8)
        costs[between_centres > self._inflated_cells] = 0
        if self._steers:
            # No point of the cell is farther from the obstacle's square than this.
            is_blocked = between_centres <= self.clearance_cells * (1 + _ROUNDING)
        else:
            centre_to_square = np.hypot(max(row - 0.5, 0), np.maximum(columns - 0.5, 0))
            is_blocked = centre_to_square < self.clearance_cells - _TOUCH_CELLS
        costs[is_blocked] = INSCRIBED
        return costs


def _delayed_costs(cost_factor: float, longest_delay: float) -> Costs:
    """Return a table of a cell's cost, by its delay from 0 to 255 and its cost without that."""
    delays = np.linspace(0, longest_delay, 256)[:, None]
    costs = np.arange(256)
    scaled = (cost_factor * costs + MAX_FREE_COST * delays) / (cost_factor + longest_delay)
    return np.where(costs < INSCRIBED, np.rint(scaled), costs).astype(np.uint8)


def least_costs(values: NDArray[Any]) -> Costs:
    """Return the costs for occupancy values from 0 to 100: 252 v / 100, rounded up.

    Unknown values cost nothing.
    """
    rounded_up = (MAX_FREE_COST * np.arange(OCCUPIED + 1) + OCCUPIED - 1) // OCCUPIED
    return rounded_up.astype(np.uint8).take(values, mode="clip")


def terrain_of(costs: Costs) -> Cells:
    """Return the values from 0 to 100 for some costs. This is the inverse of `least_costs`."""
    return (np.arange(256) * OCCUPIED // MAX_FREE_COST).astype(np.int8)[costs]


def _own_costs(settings: Settings) -> Costs:
    """Return a table of a cell's cost before inflation, by its map value as an unsigned byte."""
    values = np.arange(256)
    if settings.map_is_costmap:
        costs = np.searchsorted(PUBLISHED_VALUE[:NO_INFORMATION], values.clip(max=OCCUPIED))
    else:
        costs = least_costs(values).astype(np.intp)
        costs[settings.barred_threshold :] = INSCRIBED
        costs[settings.lethal_threshold :] = LETHAL
    costs[[UNKNOWN, SPECK]] = NO_INFORMATION
    return costs.astype(np.uint8)


def _published_values() -> Cells:
    costs = np.arange(256)
    values = 1 + 97 * (costs - 1) // (MAX_FREE_COST - 1)
    values[[0, INSCRIBED, LETHAL, NO_INFORMATION]] = 0, 99, 100, -1
    return values.astype(np.int8)


PUBLISHED_VALUE = _published_values()
"""The value in the `OccupancyGrid` that Nav2 publishes for a costmap, indexed by cost."""
