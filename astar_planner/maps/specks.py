"""Kernel: finds the specks of unknown that a mapper leaves inside free floor.

Beams have passed all round a speck and hit nothing, so it cannot hide an obstacle.
"""

import cython
import numpy as np

from astar_planner.maps.occupancy import UNKNOWN, Cells

SPECK = -2
"""The value that replaces UNKNOWN in a speck.

The body may cover one, though not with its centre.
"""

_LARGEST_M2 = 0.01
_MOST_CELLS = 64
_UNKNOWN = cython.declare(cython.schar, UNKNOWN)
_SPECK = cython.declare(cython.schar, SPECK)


def speck_cells(resolution: float) -> int:
    """Return the most cells that a speck may have, on a map of this resolution."""
    return min(int(1.05 * _LARGEST_M2 / resolution**2), _MOST_CELLS)


def with_specks(cells: Cells, largest: cython.int, lethal: cython.schar) -> np.ndarray:
    """Return a copy in which SPECK marks each small group of unknown cells among free ones.

    A group is small if it has at most `largest` cells.
    """
    result = np.maximum(cells, np.int8(UNKNOWN), order="C")
    values: cython.schar[:, ::1] = result
    group: cython.int[::1] = np.empty(largest + 9, dtype=np.intc)
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    with cython.nogil:
        for row in range(1, values.shape[0]):
            line: cython.p_schar = cython.address(values[row, 0])
            for column in range(1, values.shape[1]):
                # Only a group's first cell has known ones before and below it.
                if line[column] == _UNKNOWN and min(line[column - 1], values[row - 1, column]) >= 0:
                    group[0] = row * values.shape[1] + column
                    _try_group(values, cython.address(group[0]), largest, lethal)
    return result


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _try_group(
    values: cython.schar[:, ::1],
    group: cython.p_int,
    largest: cython.int,
    lethal: cython.schar,
) -> cython.void:
    """Mark the unknown cells joined to `group[0]`, and undo that if they are not a speck."""
    flat: cython.p_schar = cython.address(values[0, 0])
    columns: cython.Py_ssize_t = values.shape[1]
    size: cython.int = 1
    index: cython.int = 0
    side: cython.int
    is_speck: cython.bint = True
    flat[group[0]] = _SPECK
    while is_speck and index < size:
        cell: cython.Py_ssize_t = group[index]
        is_speck = 0 < cell // columns < values.shape[0] - 1 and 0 < cell % columns < columns - 1
        if not is_speck:
            break
        for side in range(9):
            near: cython.Py_ssize_t = cell + (side // 3 - 1) * columns + side % 3 - 1
            is_speck &= flat[near] < lethal
            if flat[near] == _UNKNOWN:
                flat[near] = _SPECK
                group[size] = near
                size += 1
        is_speck &= size <= largest
        index += 1
    if not is_speck:
        for index in range(size):
            flat[group[index]] = _UNKNOWN
