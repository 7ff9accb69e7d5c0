"""The map as rows of bits, once for each of the four straight directions, for Jump Point Search."""

import numpy as np

from astar_planner.grid.costmap import Costmap
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Window

# A scan reads eight bytes at a time, and may begin at a row's last bit.
_SPARE_BYTES = 8
_ROWS_AT_ONCE = 64


class JumpRows:
    """The tables in which Jump Point Search scans for the ends of its straight jumps.

    `tables[bit]` is for travel by the straight step with that bit in a cell's moves.
    In it, the map is turned so that this travel runs along the rows and up through the bits. It
    is [row, 0] for the cells that stop a jump, and [row, 1] for those of them that are passable:
    the ones where a wall at the side has just ended. The bit after a row's last is a stop.

    `leads` has that bit set for each cell from which such a jump ends at a passable stop. Most end
    at a wall, and need not be made.
    """

    def __init__(self, grid: Costmap) -> None:
        self._grid = grid
        self.tables = [
            np.zeros((len(costs), 2, costs.shape[1] // 8 + 1 + _SPARE_BYTES), dtype=np.uint8)
            for costs in _turned(grid.costs)
        ]
        self.leads = np.zeros(grid.costs.shape, dtype=np.uint8)
        self._pack(grid.frame.whole)
        grid.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Pack the rows and columns that cross the window again."""
        self._pack(window)

    def _pack(self, window: Window) -> None:
        for way, rows in enumerate(window * 2):
            for first in range(rows.start, rows.stop, _ROWS_AT_ONCE):
                self._pack_rows(way, slice(first, min(first + _ROWS_AT_ONCE, rows.stop)))

    def _pack_rows(self, way: int, rows: slice) -> None:
        costs = _turned(self._grid.costs)[way]
        leads = _turned(self.leads)[way]
        first = max(rows.start - 1, 0)
        last = min(rows.stop + 1, len(costs))
        # It has a border of blocked cells where the map ends.
        free = np.zeros((rows.stop - rows.start + 2, costs.shape[1] + 2), dtype=np.bool_)
        top = first - rows.start + 1
        free[top : top + last - first, 1:-1] = self._grid.model.passable(costs[first:last])
        opens = free[:, 1:] & ~free[:, :-1]
        here = free[1:-1, 1:]
        turns = here & (opens[:-2] | opens[2:])
        stops = turns | ~here
        bits = np.packbits(np.stack((stops, turns), axis=1), axis=2, bitorder="little")
        self.tables[way][rows, :, : bits.shape[2]] = bits
        # Going back along a row, each stop outranks those after it. Its lowest bit is its kind.
        ranks = stops[:, :0:-1] * np.arange(2, 2 * stops.shape[1], 2, dtype=np.intc)
        ahead = np.maximum.accumulate(ranks + turns[:, :0:-1], axis=1)[:, ::-1].astype(np.uint8)
        leads[rows] = leads[rows] & np.uint8(15 ^ 1 << way) | (ahead & 1) << way


def _turned(cells: Costs) -> list[Costs]:
    return [cells, cells.T, cells[:, ::-1], cells.T[:, ::-1]]
