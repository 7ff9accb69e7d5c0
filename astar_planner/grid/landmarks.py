"""Kernel: picks landmarks and tabulates every cell's cost to each (Goldberg and Harrelson 2005).

Each connected region has its own landmarks, in the same columns of one table. The first is the
region's first cell, and each further one has the greatest product of costs to those before it.
That spreads them around the rim, where they bound best; the farthest cell is often mid-map.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.grid.steps import LANDMARKS

from astar_planner.budget import Budget
from astar_planner.grid.astar import AStar
from astar_planner.grid.graph import Landmarks
from astar_planner.grid.regions import Regions

_CELLS_PER_SLICE = 1 << 14
_LARGEST = np.iinfo(np.intc).max


def build_landmarks(search: AStar, regions: Regions, budget: Budget) -> Landmarks | None:
    """Return landmarks for the graph of `search`, or None if no cell is passable.

    `regions` only guides the choice, so the bounds hold even if it changes meanwhile.
    """
    labels = regions.labels.reshape(-1)
    region_of = regions.region_of
    slices = [(at, at + _CELLS_PER_SLICE) for at in range(0, labels.size, _CELLS_PER_SLICE)]
    table = _aligned_table(labels.size)
    shift = 0
    for landmark in range(LANDMARKS):
        farthest = np.full((len(region_of), 2), -1.0)
        for first, last in slices:
            budget.check()
            owners = region_of.take(labels[first:last], mode="clip")
            _track_farthest(table, landmark, owners, first, farthest)
        sources = farthest[1:, 1][farthest[1:, 1] >= 0].astype(np.intc)
        if len(sources) == 0:
            return None
        search.flood(sources, budget)
        if landmark == 0:
            # No two cells of a region are more than twice this apart.
            radius = max(int(search.read_costs(first, last).max()) for first, last in slices)
            shift = max(0, (2 * radius).bit_length() - 31)
        for first, last in slices:
            budget.check()
            costs = search.read_costs(first, last) >> shift
            table[first:last, landmark] = np.minimum(costs, _LARGEST)
    return Landmarks(table, shift)


def _aligned_table(cells: int) -> np.ndarray:
    """Return a table in which no cell's row straddles two cache lines."""
    spare = np.zeros((cells + 1) * LANDMARKS, dtype=np.intc)
    skip = -spare.ctypes.data % (LANDMARKS * spare.itemsize) // spare.itemsize
    return spare[skip : skip + cells * LANDMARKS].reshape(cells, LANDMARKS)


@cython.cfunc
def _track_farthest(
    table: cython.int[:, ::1],
    landmarks: cython.int,
    owners: cython.int[::1],
    first: cython.int,
    farthest: cython.double[:, ::1],
) -> cython.void:
    """Keep each region's cell with the greatest product of costs to the landmarks so far.

    A region's row of `farthest` holds that product and the cell's number.
    """
    index: cython.int
    landmark: cython.int
    with cython.nogil:
        for index in range(owners.shape[0]):
            product: cython.double = 1
            for landmark in range(landmarks):
                product *= table[first + index, landmark]
            if product > farthest[owners[index], 0]:
                farthest[owners[index], 0] = product
                farthest[owners[index], 1] = first + index


def count_cheaper(
    costs: cython.uchar[:, :], built_on: cython.uchar[:, :], weights: cython.double[::1]
) -> int:
    """Count the cells that weigh less than when the landmarks were built."""
    count: cython.Py_ssize_t = 0
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    with cython.nogil:
        for row in range(costs.shape[0]):
            for column in range(costs.shape[1]):
                cost: cython.uchar = costs[row, column]
                former: cython.uchar = built_on[row, column]
                if cost != former and weights[cost] < weights[former]:
                    count += 1
    return count
