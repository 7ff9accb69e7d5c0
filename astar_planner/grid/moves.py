"""Kernel: a byte for each cell, with a bit for each of the eight steps that is legal from it."""

import cython
import numpy as np

STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1))
"""The (row, column) change of the step that each bit stands for. The straight ones come first."""


def legal_moves(costs: np.ndarray, crosses_unknown: bool, connectivity: int) -> np.ndarray:
    """Return a byte for each cell, with a bit set for each of `STEPS` that is legal from it.

    A step needs both of its ends passable, and a diagonal needs both cells beside it as well.
    """
    source: cython.uchar[:, ::1] = np.ascontiguousarray(costs)
    rows: cython.Py_ssize_t = source.shape[0]
    columns: cython.Py_ssize_t = source.shape[1]
    result = np.empty((rows, columns), dtype=np.uint8)
    moves: cython.uchar[:, ::1] = result
    # 255 where passable, inside a border of zeros that keeps every step on the map.
    free: cython.uchar[:, ::1] = np.zeros((rows + 2, columns + 2), dtype=np.uint8)
    unknown: cython.uchar = 255 if crosses_unknown else 0
    allowed: cython.uchar = (1 << connectivity) - 1
    row: cython.Py_ssize_t
    with cython.nogil:
        for row in range(rows):
            _mark_free(
                cython.address(source[row, 0]), columns, unknown, cython.address(free[row + 1, 1])
            )
        for row in range(rows):
            _pack_moves(
                cython.address(free[row + 1, 1]), columns, allowed, cython.address(moves[row, 0])
            )
    return result


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _mark_free(
    costs: cython.p_uchar, columns: cython.Py_ssize_t, unknown: cython.uchar, free: cython.p_uchar
) -> cython.void:
    column: cython.Py_ssize_t
    for column in range(columns):
        free[column] = 255 if costs[column] < 253 else unknown if costs[column] == 255 else 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pack_moves(
    free: cython.p_uchar, columns: cython.Py_ssize_t, allowed: cython.uchar, moves: cython.p_uchar
) -> cython.void:
    above: cython.p_uchar = free + columns + 2
    below: cython.p_uchar = free - columns - 2
    at: cython.Py_ssize_t
    for at in range(columns):
        east: cython.uchar = free[at + 1]
        west: cython.uchar = free[at - 1]
        bits: cython.uchar = (east & 1) | (above[at] & 2) | (west & 4) | (below[at] & 8)
        bits |= above[at] & ((east & above[at + 1] & 16) | (west & above[at - 1] & 32))
        bits |= below[at] & ((west & below[at - 1] & 64) | (east & below[at + 1] & 128))
        moves[at] = bits & free[at] & allowed
