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
from astar_planner.maps.specks import speck_cells, with_specks
from astar_planner.maps.windows import within
from astar_planner.settings import Settings

MASKS = ("keepout_mask", "terrain_mask")

Change = tuple[Window, Cells]
"""What a window of the merged layers must become."""


class Layers:
    """A layer that is not in use takes no memory.

    The setters leave the writing of `merged` to the owner, who has costs to redo. One that was
    interrupted may be called again.
    """

    def __init__(self, occupancy: OccupancyMap, settings: Settings) -> None:
        self.files = occupancy.files
        self._frame = frame = occupancy.frame
        self._threshold = settings.barred_threshold
        overlooks_specks = settings.avoids_unknown and settings.inflate_unknown is None
        self._speck_cells = speck_cells(frame.resolution) if overlooks_specks else 0
        self.keepout: Cells | None = None
        if mask := load_mask("keepout_mask", settings):
            self.files += mask.files
            self.keepout = resample_highest(mask, frame)
            if settings.map_is_costmap:
                raw = replace(settings, map_is_costmap=False, allow_unknown=True)
                self.keepout = PUBLISHED_VALUE[CostModel(raw, frame).costs(self.keepout)]
        self.terrain: Costs | None = None
        """By cell, the least that it costs."""
        if mask := load_mask("terrain_mask", settings):
            self.files += mask.files
            self.terrain = least_costs(resample_highest(mask, frame))
        self.merged = self._masked(parse_cells(occupancy.cells), frame.whole)
        """Occupancy, in which some unknown cells may be `SPECK`."""
        if self._speck_cells:
            self.merged = with_specks(self.merged, self._speck_cells, self._threshold)
        self.unmarked = self.merged
        """The same, without live obstacles."""
        self._marks: NDArray[np.bool_] | None = None

    def set_map(self, window: Window, cells: Cells) -> Change:
        """Take new values of the map itself."""
        cells = self._masked(cells, window)
        if self._speck_cells:
            window, cells = self._with_specks(window, cells)
        if self._marks is None:
            return window, cells
        self.unmarked[window] = cells
        return window, np.where(self._marks[window], np.int8(OCCUPIED), cells)

    def set_marks(self, window: Window, marks: NDArray[np.bool_]) -> Change:
        """Take the live obstacles of a window. The other cells go back to the map's values."""
        if self._marks is None:
            self.unmarked = self.merged.copy()
            self._marks = np.zeros(self.merged.shape, dtype=np.bool_)
        self._marks[window] = marks
        return window, np.where(marks, np.int8(OCCUPIED), self.unmarked[window])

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

    def _with_specks(self, window: Window, cells: Cells) -> Change:
        """A change can make or unmake a speck as far off as a speck is long."""
        affected = self._frame.grown(window, self._speck_cells)
        sources = self._frame.grown(affected, self._speck_cells + 1)
        values = self.unmarked[sources].copy()
        values[within(window, sources)] = cells
        values = with_specks(values, self._speck_cells, self._threshold)
        return affected, values[within(affected, sources)]


def load_mask(name: str, settings: Settings) -> OccupancyMap | None:
    """The file that one of `MASKS` names, if it names one."""
    file = getattr(settings, name)
    try:
        return load_grid(file, settings.max_memory, is_mask=True) if file else None
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
