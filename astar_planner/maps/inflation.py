"""Kernel: spreads cost around obstacles, by exact Euclidean distance.

Of all the obstacles in a column, only the one nearest to a row matters to that row. So one pass
finds that height for every cell, and a second stamps each column's cost profile along the row.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import data_of
from cython.cimports.libc.string import memset

from astar_planner.maps.frame import Window

_BYTE = np.dtype(np.uint8)
_SHORT = np.dtype(np.uint16)


def inflate(
    cells: cython.uchar[:, ::1],
    own_cost: np.ndarray,
    is_source: np.ndarray,
    profile: cython.uchar[:, ::1],
    overrides_unknown: cython.int,
    window: Window | None = None,
) -> np.ndarray:
    """Return the costmap of some occupancy values, read as unsigned bytes, or a window of it.

    `own_cost` and `is_source` are tables by that byte. `profile[dv, du]` is the cost at that
    offset from a source, and must not rise with distance. A cell whose own cost is 255 keeps
    it, unless the spread cost is at least `overrides_unknown`.
    """
    bottom: cython.Py_ssize_t = window[0].start if window else 0
    top: cython.Py_ssize_t = min(window[0].stop, cells.shape[0]) if window else cells.shape[0]
    left: cython.Py_ssize_t = window[1].start if window else 0
    right: cython.Py_ssize_t = min(window[1].stop, cells.shape[1]) if window else cells.shape[1]
    far: cython.Py_ssize_t = profile.shape[0]
    width: cython.Py_ssize_t = profile.shape[1]
    below: cython.Py_ssize_t = min(far - 1, bottom)
    before: cython.Py_ssize_t = min(width - 1, left)
    near: cython.uchar[:, :] = cells[
        bottom - below : top + far - 1, left - before : right + width - 1
    ]
    span: cython.Py_ssize_t = near.shape[1]
    result = np.empty((top - bottom, right - left), _BYTE)
    memory = np.empty((near.shape[0] + 1) * span + far * width, _SHORT)
    costs: cython.p_uchar = cython.cast(cython.p_uchar, data_of(result, 1))
    heights: cython.p_ushort = cython.cast(cython.p_ushort, data_of(memory, 2))
    line: cython.p_uchar = cython.cast(cython.p_uchar, heights + near.shape[0] * span)
    mirrored: cython.p_uchar = line + span
    own: cython.p_uchar = cython.cast(cython.p_uchar, data_of(own_cost, 1))
    sources: cython.p_uchar = cython.cast(cython.p_uchar, data_of(is_source, 1))
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    with cython.nogil:
        for row in range(far):
            for column in range(width):
                mirrored[row * width + column] = profile[row, width - 1 - column]
        _column_heights(near, sources, far, heights)
        for row in range(top - bottom):
            memset(line, 0, span)
            _stamp_row(heights + (below + row) * span, span, profile, mirrored, line)
            values: cython.p_uchar = cython.address(cells[bottom + row, left])
            _merge_row(values, right - left, own, overrides_unknown, line + before, costs)
            costs += right - left
    return result


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _column_heights(
    cells: cython.uchar[:, :],
    is_source: cython.p_uchar,
    far: cython.ushort,
    heights: cython.p_ushort,
) -> cython.void:
    """Write the rows from each cell to the nearest source in its column, capped at `far`."""
    rows: cython.Py_ssize_t = cells.shape[0]
    columns: cython.Py_ssize_t = cells.shape[1]
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    for row in range(rows):
        values: cython.p_uchar = cython.address(cells[row, 0])
        line: cython.p_ushort = heights + row * columns
        for column in range(columns):
            line[column] = far * (1 - is_source[values[column]])
        if row > 0:
            _inherit(line, line - columns, columns)
    for row in range(rows - 2, -1, -1):
        _inherit(heights + row * columns, heights + (row + 1) * columns, columns)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _inherit(
    line: cython.p_ushort, beside: cython.p_ushort, columns: cython.Py_ssize_t
) -> cython.void:
    """Lower each height in a row to one more than that in the row beside it."""
    column: cython.Py_ssize_t
    for column in range(columns):
        line[column] = min(line[column], cython.cast(cython.ushort, beside[column] + 1))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _stamp_row(
    heights: cython.p_ushort,
    columns: cython.Py_ssize_t,
    profile: cython.uchar[:, ::1],
    mirrored: cython.p_uchar,
    costs: cython.p_uchar,
) -> cython.void:
    """Spread the cost profile of each column's nearest source along one row.

    A column stamps a side only if its neighbour there is farther from its own source.
    """
    reach: cython.Py_ssize_t = profile.shape[1] - 1
    column: cython.Py_ssize_t
    span: cython.Py_ssize_t
    for column in range(columns):
        height: cython.Py_ssize_t = heights[column]
        if height == profile.shape[0]:
            continue
        costs[column] = max(costs[column], profile[height, 0])
        if column + 1 < columns and heights[column + 1] > height:
            span = min(reach, columns - 1 - column)
            _raise_to(costs + column + 1, cython.address(profile[height, 0]) + 1, span)
        if column > 0 and heights[column - 1] > height:
            span = min(reach, column)
            _raise_to(costs + column - span, mirrored + (height + 1) * (reach + 1) - 1 - span, span)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _raise_to(
    costs: cython.p_uchar, floor: cython.p_uchar, count: cython.Py_ssize_t
) -> cython.void:
    index: cython.Py_ssize_t
    for index in range(count):
        costs[index] = max(costs[index], floor[index])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _merge_row(
    values: cython.p_uchar,
    columns: cython.Py_ssize_t,
    own_cost: cython.p_uchar,
    overrides_unknown: cython.int,
    spread: cython.p_uchar,
    costs: cython.p_uchar,
) -> cython.void:
    """Write a row's costs: the higher of each cell's own cost and that spread to it."""
    column: cython.Py_ssize_t
    for column in range(columns):
        own: cython.uchar = own_cost[values[column]]
        is_overridden: cython.bint = own == 255 and spread[column] >= overrides_unknown
        costs[column] = spread[column] if is_overridden else max(spread[column], own)
