"""Kernel: a bit for each cell that is open floor, which searches and smoothing cross in strides.

Such a cell and its eight neighbours cost nothing and lie in no one-way zone, and all eight steps
from it are legal.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.maps.lanes import lanes_of

_GATHER = cython.declare(cython.ulonglong, 0x0102040810204080)


@cython.final
@cython.cclass
class OpenFloor:
    """The bits of the open floor.

    Each is held twice, so that one word covers 64 cells along a row or along a column.
    """

    rows = cython.declare(object, visibility="readonly")
    """The words that run along the rows, indexed by [column // 64, row]."""
    columns = cython.declare(object, visibility="readonly")
    """The words that run along the columns, indexed by [row // 64, column]."""
    _costs: cython.uchar[:, ::1]
    _moves: cython.uchar[:, ::1]
    _one_ways: object
    _labels: cython.p_ushort
    _rows: cython.ulonglong[:, ::1]
    _columns: cython.ulonglong[:, ::1]
    _line: cython.uchar[::1]
    _unions: cython.uchar[::1]

    def __init__(self, costs: np.ndarray, moves: np.ndarray, one_ways: Any) -> None:
        height, width = costs.shape
        self._costs = costs
        self._moves = moves
        self._one_ways = one_ways
        self._labels = lanes_of(one_ways).labels
        self._rows = self.rows = np.zeros((width // 64 + 1, height), dtype=np.ulonglong)
        self._columns = self.columns = np.zeros((height // 64 + 1, width), dtype=np.ulonglong)
        self._line, self._unions = np.zeros((2, width // 8 * 8 + 72), dtype=np.uint8)
        self.refresh(slice(0, height), slice(0, width))

    def refresh(self, rows: slice, columns: slice) -> None:
        """Follow a change of the costs or the moves within a window."""
        left: cython.Py_ssize_t = columns.start // 64 * 64
        right: cython.Py_ssize_t = min(-(-columns.stop // 64) * 64, self._costs.shape[1])
        bottom: cython.Py_ssize_t = max(rows.start, 1)
        top: cython.Py_ssize_t = min(rows.stop, self._costs.shape[0] - 1)
        row: cython.Py_ssize_t
        with cython.nogil:
            for row in range(bottom, top):
                self._mark(row, max(left, 1), min(right, self._costs.shape[1] - 1))
                self._pack(row, left, right)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _mark(
        self, row: cython.Py_ssize_t, left: cython.Py_ssize_t, right: cython.Py_ssize_t
    ) -> cython.void:
        """Set `_line` to 1 for each open cell in part of a row, and to 0 for the others."""
        width: cython.Py_ssize_t = self._costs.shape[1]
        line: cython.p_uchar = cython.address(self._line[0])
        moves: cython.p_uchar = cython.address(self._moves[row, 0])
        costs: cython.p_uchar = cython.address(self._costs[row, 0])
        unions: cython.p_uchar = cython.address(self._unions[0])
        at: cython.Py_ssize_t
        # Two simple loops, which the compiler can vectorise.
        for at in range(left - 1, right + 1):
            unions[at] = costs[at - width] | costs[at] | costs[at + width]
        for at in range(left, right):
            line[at] = ((moves[at] ^ 255) | unions[at - 1] | unions[at] | unions[at + 1]) == 0
        if self._labels == cython.NULL:
            return
        near: cython.Py_ssize_t
        for near in range(9):
            labels: cython.p_ushort = self._labels + (row - 1 + near // 3) * width + near % 3 - 1
            for at in range(left, right):
                line[at] &= labels[at] == 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _pack(
        self, row: cython.Py_ssize_t, left: cython.Py_ssize_t, right: cython.Py_ssize_t
    ) -> cython.void:
        """Copy part of `_line` into the bits of one row, in both tables."""
        line: cython.p_uchar = cython.address(self._line[0])
        words: cython.p_ulonglong = cython.address(self._columns[row >> 6, 0])
        bit: cython.ulonglong = cython.cast(cython.ulonglong, 1) << (row & 63)
        at: cython.Py_ssize_t
        for at in range(left, right):
            words[at] = words[at] & ~bit | bit & -cython.cast(cython.ulonglong, line[at])
        part: cython.Py_ssize_t
        for at in range(left, right, 64):
            word: cython.ulonglong = 0
            for part in range(8):
                # The product gathers the lowest bits of eight bytes in its highest byte.
                eight: cython.ulonglong = cython.cast(cython.p_ulonglong, line + at)[part]
                word |= eight * _GATHER >> 56 << 8 * part
            self._rows[at >> 6, row] = word
