"""The map as rows of bits, once for each of the four straight directions, for Jump Point Search."""

import numpy as np

from astar_planner.grid.cost_grid import CostGrid
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Window

# A scan reads eight bytes at a time, and may begin at a row's last bit.
_SPARE_BYTES = 8


class JumpRows:
    """`tables[bit]` is for travel by the straight step with that bit in a cell's moves.

    In it, the map is turned so that this travel runs along the rows and up through the bits. It
    is [row, 0] for the cells that stop a jump, and [row, 1] for those of them that are passable:
    the ones where a wall at the side has just ended. The bit after a row's last is a stop.
    """

    def __init__(self, grid: CostGrid) -> None:
        self._grid = grid
        self.tables = [
            np.zeros((len(costs), 2, costs.shape[1] // 8 + 1 + _SPARE_BYTES), dtype=np.uint8)
            for costs in self._turned()
        ]
        self._pack((slice(0, grid.frame.rows), slice(0, grid.frame.columns)))
        grid.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs) -> None:
        """Pack the rows and columns that cross the window again."""
        self._pack(window)

    def _turned(self) -> list[Costs]:
        costs = self._grid.costs
        return [costs, costs.T, costs[:, ::-1], costs.T[:, ::-1]]

    def _pack(self, window: Window) -> None:
        for table, costs, rows in zip(self.tables, self._turned(), window * 2, strict=True):
            first, last = max(rows.start - 1, 0), min(rows.stop + 1, len(costs))
            # It has a border of blocked cells where the map ends.
            free = np.zeros((rows.stop - rows.start + 2, costs.shape[1] + 2), dtype=np.bool_)
            top = first - rows.start + 1
            free[top : top + last - first, 1:-1] = self._grid.model.passable(costs[first:last])
            opens = free[:, 1:] & ~free[:, :-1]
            here = free[1:-1, 1:]
            turns = here & (opens[:-2] | opens[2:])
            bits = np.packbits(np.stack((turns | ~here, turns), axis=1), axis=2, bitorder="little")
            table[rows, :, : bits.shape[2]] = bits
