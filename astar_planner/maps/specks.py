"""Kernel: finds the specks of unknown that a mapper leaves inside free floor.

Beams have passed all round a speck and hit nothing, so it cannot hide an obstacle.
"""

import cython
import numpy as np

from astar_planner.maps.occupancy import UNKNOWN, Cells

SPECK = -2
"""Stands for UNKNOWN in such a cell. The body may cover it, though not with its centre."""

_LARGEST_M2 = 0.01
_MOST_CELLS = 64
_UNKNOWN = cython.declare(cython.schar, UNKNOWN)
_SPECK = cython.declare(cython.schar, SPECK)


def speck_cells(resolution: float) -> int:
    """The most cells that a speck has."""
    return min(int(1.05 * _LARGEST_M2 / resolution**2), _MOST_CELLS)


def with_specks(cells: Cells, largest: cython.int, lethal: cython.schar) -> np.ndarray:
    """A copy in which SPECK marks each group of up to `largest` unknown cells among free ones."""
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
    """Marks the cells that touch `group[0]`, and takes the marks back if they are no speck."""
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
        for side in range(9 * is_speck):
            near: cython.Py_ssize_t = cell + (side // 3 - 1) * columns + side % 3 - 1
            is_speck &= flat[near] < lethal
            if flat[near] == _UNKNOWN:
                flat[near], group[size] = _SPECK, near
                size += 1
        is_speck &= size <= largest
        index += 1
    for index in range(0 if is_speck else size):
        flat[group[index]] = _UNKNOWN
