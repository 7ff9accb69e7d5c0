"""Connected regions of passable cells, which answer "unreachable" without a search.

A diagonal step needs both cells beside it, so 8- and 4-connected searches reach the same cells.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.grid.pieces import succession
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Floats, Window
from astar_planner.registry import Cell

Mask = NDArray[np.bool_]


def label(passable: Mask) -> tuple[NDArray[Any], int]:
    """Number the 4-connected regions from 1, in 16 bits if they fit, and count them."""
    try:
        return ndimage.label(passable, output=np.uint16)
    except RuntimeError:
        return ndimage.label(passable, output=np.int32)


class Regions:
    """The region of each cell, which is 0 for a blocked one. Regions merge through `region_of`."""

    def __init__(self, passable: Mask) -> None:
        self.labels, count = label(passable)
        self.region_of = np.arange(count + 1, dtype=np.intc)
        """The region of each label. The array is replaced, never changed in place."""

    def at(self, where: Cell | Window) -> Any:
        """Return the region of one cell, or an array of them for a window."""
        return self.region_of[self.labels[where]]

    def of(self, cell: Cell) -> int:
        """Return the region of one cell, more quickly than `at` does."""
        return self.region_of.item(self.labels.item(cell))

    def holding(self, cell: Cell) -> Mask:
        """Return a mask of the region that a passable cell is in."""
        return (self.region_of == self.of(cell))[self.labels]

    def repair(
        self, window: Window, costs: Costs, weights: Floats, are_joined: Callable[[int, int], bool]
    ) -> bool:
        """Follow a change that lies inside a window's outermost cells. Blocked ones weigh infinity.

        Returns False, and changes nothing, if a region may have been cut in two: that is, if
        `are_joined` finds no way between two of its cells, which are given by number.
        """
        found = succession(self.labels, window, costs, weights, are_joined)
        if found is None or found is True:
            return bool(found)
        pieces, count, heirs = found
        region_of, piece_labels = self._merged(heirs, count)
        label_bits = min(8 * self.labels.itemsize, 31)
        if len(region_of) >= 1 << label_bits:
            return False
        self.region_of = region_of
        self.labels[window] = piece_labels.take(pieces)
        return True

    def _merged(
        self, heirs: list[tuple[int, int]], count: int
    ) -> tuple[NDArray[np.intc], NDArray[np.intc]]:
        """Return a new `region_of` in which each region joins its piece, and each piece's label."""
        region_of = self.region_of
        piece_labels = np.zeros(count + 1, dtype=np.intc)
        for heir, piece in heirs:
            if piece_labels[piece] == 0:
                piece_labels[piece] = heir
            kept = region_of[piece_labels[piece]]
            absorbed = region_of[heir]
            if kept != absorbed:
                region_of = np.where(region_of == absorbed, kept, region_of)
        islands = np.flatnonzero(piece_labels == 0)[1:]
        if len(islands):
            piece_labels[islands] = len(region_of) + np.arange(len(islands))
            region_of = np.concatenate([region_of, piece_labels[islands]])
        return region_of, piece_labels
