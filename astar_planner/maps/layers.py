"""Merges the map, the keep-out mask and live obstacles into one grid, and holds the terrain."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError
from astar_planner.maps.costs import PUBLISHED_VALUE, CostModel, Costs, least_costs
from astar_planner.maps.frame import Window
from astar_planner.maps.loading import load_grid
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN, Cells, OccupancyMap, parse_cells
from astar_planner.maps.overlay import resample_highest
from astar_planner.settings import Settings

MASKS = ("keepout_mask", "terrain_mask")


class Layers:
    """A layer that is not in use takes no memory.

    The setters return what their window of `merged` must become, and leave the writing to the
    owner, who has costs to redo.
    """

    def __init__(self, occupancy: OccupancyMap, settings: Settings) -> None:
        self.files = occupancy.files
        self._threshold = settings.barred_threshold
        self.keepout: Cells | None = None
        if mask := load_mask("keepout_mask", settings):
            self.files += mask.files
            self.keepout = resample_highest(mask, occupancy.frame)
            if settings.map_is_costmap:
                model = CostModel(replace(settings, map_is_costmap=False), occupancy.frame)
                self.keepout = PUBLISHED_VALUE[model.costs(self.keepout)]
        self.terrain: Costs | None = None
        """By cell, the least that it costs."""
        if mask := load_mask("terrain_mask", settings):
            self.files += mask.files
            self.terrain = least_costs(resample_highest(mask, occupancy.frame))
        self.merged = self._masked(parse_cells(occupancy.cells), (slice(None), slice(None)))
        self.unmarked = self.merged
        """The same, without live obstacles."""
        self._marks: NDArray[np.bool_] | None = None

    def set_map(self, window: Window, cells: Cells) -> Cells:
        """Take new values of the map itself."""
        cells = self._masked(cells, window)
        if self._marks is None:
            return cells
        self.unmarked[window] = cells
        return np.where(self._marks[window], np.int8(OCCUPIED), cells)

    def set_marks(self, window: Window, marks: NDArray[np.bool_]) -> Cells:
        """Take the live obstacles of a window. The other cells go back to the map's values."""
        if self._marks is None:
            self.unmarked = self.merged.copy()
            self._marks = np.zeros(self.merged.shape, dtype=np.bool_)
        self._marks[window] = marks
        return np.where(marks, np.int8(OCCUPIED), self.unmarked[window])

    def set_terrain(self, window: Window, values: Cells) -> bool:
        """Take new terrain, from 0 to 100. Returns whether it differs."""
        if self.terrain is None:
            self.terrain = np.zeros(self.merged.shape, dtype=np.uint8)
        costs = least_costs(values)
        differs = not np.array_equal(costs, self.terrain[window])
        self.terrain[window] = costs
        return differs

    def _masked(self, cells: Cells, window: Window) -> Cells:
        """A mask can forbid an unknown cell, but cannot make it known."""
        if self.keepout is None:
            return cells
        keepout = self.keepout[window]
        stays_unknown = (cells == UNKNOWN) & (keepout < self._threshold)
        return np.where(stays_unknown, cells, np.maximum(cells, keepout))


def load_mask(name: str, settings: Settings) -> OccupancyMap | None:
    """The file that one of `MASKS` names, if it names one."""
    file = getattr(settings, name)
    try:
        return load_grid(file, settings.max_memory) if file else None
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
