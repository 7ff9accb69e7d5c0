"""How near each cell is to an obstacle, whatever the inflation settings."""

import math

import numpy as np

from astar_planner.grid.costmap import Costmap
from astar_planner.maps.costs import MAX_FREE_COST, Costs
from astar_planner.maps.frame import Window
from astar_planner.maps.inflation import inflate
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN

# How far beyond the body distances are still told apart.
_LOOKOUT_CELLS = 8


class ClearanceField:
    """A lower bound on each cell's distance to an obstacle, kept up to date with a costmap.

    No point of a cell is nearer to an obstacle than `distances[levels[cell]]` cells.
    """

    def __init__(self, grid: Costmap) -> None:
        self._grid = grid
        frame = grid.frame
        settings = grid.settings
        body = settings.robot.radius / frame.resolution + grid.model.margin_cells
        self._reach = math.ceil(body) + _LOOKOUT_CELLS
        self.distances = np.linspace(self._reach, 0, MAX_FREE_COST + 1)
        # Between two cells that are n apart along an axis, there is a gap of n - 1.
        rows, columns = (
            np.arange(-1, min(self._reach + 1, size - 1)).clip(0) for size in grid.cells.shape
        )
        gaps = np.hypot(rows[:, None], columns[None, :])
        self._profile = np.ceil(MAX_FREE_COST * (1 - gaps / self._reach)).clip(0).astype(np.uint8)
        self.solid = np.zeros(256, dtype=np.uint8)
        """Whether the body must keep off a cell, indexed by its occupancy as an unsigned byte."""
        self.solid[settings.lethal_threshold : OCCUPIED + 1] = True
        self.solid[UNKNOWN] = settings.avoids_unknown
        self.levels = self._measure(frame.whole)
        grid.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Measure again wherever the change could matter."""
        affected = self._grid.frame.grown(window, self._reach + 1)
        self.levels[affected] = self._measure(affected)

    def _measure(self, window: Window) -> Costs:
        cells = self._grid.cells.view(np.uint8)
        return inflate(cells, np.zeros(256, dtype=np.uint8), self.solid, self._profile, 0, window)
