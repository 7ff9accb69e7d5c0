"""Kernel: where the obstacles' outlines are, and how near each cell is to one."""

import math

import cython
import numpy as np
from cython.cimports.astar_planner.hybrid_astar.clearance import BLOCK, distance_bound, is_solid

from astar_planner.grid.costmap import Costmap
from astar_planner.maps.costs import MAX_FREE_COST, Costs
from astar_planner.maps.frame import Window
from astar_planner.maps.inflation import inflate
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN

# How far beyond the body distances are still told apart.
_LOOKOUT_CELLS = 8
_NO_COSTS = np.zeros(256, dtype=np.uint8)


@cython.final
@cython.cclass
class ClearanceField:
    """The solid cells of a costmap, which the body must keep off. It follows the costmap.

    Three things are kept, for the functions of clearance.pxd and the kernels that use them:

    - A lower bound on each cell's distance from a solid one, whatever the inflation settings.
    - `edges`, a bit for each solid cell that has a side in the open.
    - `corners`, a bit for each cell whose lower left corner is a convex corner of an obstacle.

    If `is_fenced`, all that lies off the map is solid too.
    """

    def __init__(self, grid: Costmap) -> None:
        self._grid = grid
        frame = grid.frame
        settings = grid.settings
        self.rows, self.columns = grid.cells.shape
        self.is_fenced = settings.avoids_unknown
        self._cells = grid.cells.view(np.uint8)
        solid = np.zeros(256, dtype=np.uint8)
        solid[settings.lethal_threshold : OCCUPIED + 1] = True
        solid[UNKNOWN] = settings.avoids_unknown
        self._solid = solid

        body = (settings.robot.radius + settings.preferred_margin) / frame.resolution
        reach = self._reach = math.ceil(body) + _LOOKOUT_CELLS
        self._distances = np.linspace(reach, 0, MAX_FREE_COST + 1)
        # Between two cells that are n apart along an axis, there is a gap of n - 1.
        rows, columns = [np.arange(-1, min(reach + 1, n - 1)).clip(0) for n in grid.cells.shape]
        gaps = np.hypot(rows[:, None], columns[None, :])
        self._profile = np.ceil(MAX_FREE_COST * (1 - gaps / reach)).clip(0).astype(np.uint8)
        self._levels = np.empty(grid.cells.shape, dtype=np.uint8)
        blocks = (self.rows + 1) // BLOCK + 1, (self.columns + 1) // BLOCK + 1
        self.edges, self.corners = np.zeros((2, *blocks), dtype=np.ulonglong)
        self.costs_changed(frame.whole, None)
        grid.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Measure again wherever the change could matter."""
        affected = self._grid.frame.grown(window, self._reach + 1)
        cells = self._grid.cells.view(np.uint8)
        levels = inflate(cells, _NO_COSTS, np.asarray(self._solid), self._profile, 0, affected)
        np.asarray(self._levels)[affected] = levels
        bottom: cython.int = window[0].start // BLOCK
        top: cython.int = (window[0].stop + 1) // BLOCK
        left: cython.int = window[1].start // BLOCK
        right: cython.int = (window[1].stop + 1) // BLOCK
        row: cython.int
        column: cython.int
        with cython.nogil:
            for row in range(bottom, top + 1):
                for column in range(left, right + 1):
                    self._trace_block(row, column)

    def _trace_block(self, block_row: cython.int, block_column: cython.int) -> cython.void:
        """Work out one word of `edges` and one of `corners`."""
        bottom: cython.int = BLOCK * block_row - 1
        left: cython.int = BLOCK * block_column - 1
        edges: cython.ulonglong = 0
        corners: cython.ulonglong = 0
        # The solid cells of the block and of a ring round it. Bit 1 is the block's first column.
        lines = cython.declare(cython.ulonglong[10])
        row: cython.int
        column: cython.int
        if distance_bound(self, left + BLOCK // 2, bottom + BLOCK // 2) < BLOCK - 1:
            for row in range(BLOCK + 2):
                lines[row] = 0
                for column in range(BLOCK + 2):
                    lines[row] |= is_solid(self, bottom + row - 1, left + column - 1) << column
            for row in range(BLOCK):
                edges |= _edges_in(lines[row], lines[row + 1], lines[row + 2]) << BLOCK * row
                corners |= _corners_between(lines[row], lines[row + 1]) << BLOCK * row
        self.edges[block_row, block_column] = edges
        self.corners[block_row, block_column] = corners


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _edges_in(
    below: cython.ulonglong, line: cython.ulonglong, above: cython.ulonglong
) -> cython.ulonglong:
    """Return the eight bits of a line's solid cells that have a free cell beside them."""
    enclosed: cython.ulonglong = below & above & line << 1 & line >> 1
    return (line & ~enclosed) >> 1 & 255


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _corners_between(below: cython.ulonglong, line: cython.ulonglong) -> cython.ulonglong:
    """Return the eight bits of the convex corners between two lines of cells.

    Four cells meet at a corner. It is convex if one diagonal has a solid cell and the other none.
    """
    rising: cython.ulonglong = below | line >> 1
    falling: cython.ulonglong = line | below >> 1
    return (rising ^ falling) & 255
