"""Kernel: the outlines of a mask, through its outermost cells' centres, and pulled straight."""

# mypy: disable-error-code="valid-type, attr-defined"

import cython
import numpy as np
from cython.cimports.astar_planner.coverage.lines import (
    Area,
    Line,
    area_of,
    holds,
    is_open,
    length_of,
    line_between,
    to_point,
)

from astar_planner.budget import Budget

# A staircase hides some points of a slanted wall from each other, but not those just beyond.
_PATIENCE = cython.declare(cython.int, 24)
_LONGEST = cython.declare(cython.int, 400)


def outlines(mask: np.ndarray, budget: Budget) -> list[np.ndarray]:
    """Return a mask's outlines: closed polylines of cell centres, with the outside on the right."""
    area: Area = area_of(mask)
    # Each outline has cells whose southern side is on it. They are struck off as it is traced.
    untraced = mask.copy()
    untraced[1:] &= ~mask[: len(mask) - 1]
    pending: Area = area_of(untraced)
    turns = np.count_nonzero(untraced) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
    # An outline steps once for each side of a cell along it, and twice round an inner corner.
    buffer = np.empty((4 * (turns + mask.shape[0]) + 2, 2))
    points: cython.double[:, ::1] = buffer
    result = []
    cell: cython.Py_ssize_t
    for cell in np.flatnonzero(untraced).tolist():
        if pending.cells[cell]:
            budget.check()
            with cython.nogil:
                count: cython.Py_ssize_t = _trace(
                    cython.address(area), pending.cells, cell, cython.address(points[0, 0])
                )
            result.append(buffer[:count].copy())
    return result


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _trace(
    area: cython.pointer(Area),
    pending: cython.p_uchar,
    first: cython.Py_ssize_t,
    points: cython.p_double,
) -> cython.Py_ssize_t:
    """Follow an edge on the right from a cell's southern side. Return the number of points."""
    row: cython.Py_ssize_t = first // area.columns
    column: cython.Py_ssize_t = first % area.columns
    north: cython.Py_ssize_t = 0
    east: cython.Py_ssize_t = 1
    count: cython.Py_ssize_t = _append(points, 0, row, column)
    while east != 1 or pending[row * area.columns + column]:
        if east == 1:
            pending[row * area.columns + column] = False
        if not holds(area, row + north, column + east):
            north, east = east, -north
            continue
        row, column = row + north, column + east
        count = _append(points, count, row, column)
        if holds(area, row - east, column + north):
            north, east = -east, north
            row, column = row + north, column + east
            count = _append(points, count, row, column)
    return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _append(
    points: cython.p_double,
    count: cython.Py_ssize_t,
    row: cython.Py_ssize_t,
    column: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    points[2 * count], points[2 * count + 1] = column + 0.5, row + 0.5
    return count + 1


def straightened(
    mask: np.ndarray,
    line: cython.double[:, ::1],
    slack: cython.double[::1],
    stretch: cython.int,
    budget: Budget,
) -> np.ndarray:
    """Return the indices of the corners of an outline, pulled straight.

    The chords between them are open, and pass each point within its `slack`. At most `stretch`
    points in a row are passed at more than a third of their slack.
    """
    area: Area = area_of(mask)
    kept: cython.Py_ssize_t[::1] = np.zeros(line.shape[0], dtype=np.intp)
    size: cython.Py_ssize_t = 1
    while kept[size - 1] < line.shape[0] - 1:
        budget.check()
        with cython.nogil:
            kept[size] = _farthest(cython.address(area), line, slack, stretch, kept[size - 1])
        size += 1
    return np.asarray(kept[:size])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _farthest(
    area: cython.pointer(Area),
    line: cython.double[:, ::1],
    slack: cython.double[::1],
    stretch: cython.int,
    first: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    """Return the farthest point of a line to which an open chord from `first` stays near it."""
    best: cython.Py_ssize_t = first + 1
    last: cython.Py_ssize_t = first + 2
    while last < line.shape[0] and last - best <= _PATIENCE and last - first <= _LONGEST:
        chord: Line = line_between(cython.address(line[first, 0]), cython.address(line[last, 0]))
        if _stays_near(chord, line, slack, stretch, first, last) and is_open(area, chord):
            best = last
        last += 1
    return best


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _stays_near(
    chord: Line,
    line: cython.double[:, ::1],
    slack: cython.double[::1],
    stretch: cython.int,
    first: cython.Py_ssize_t,
    last: cython.Py_ssize_t,
) -> cython.bint:
    index: cython.Py_ssize_t
    astray: cython.int = 0
    for index in range(last - 1, first, -1):
        distance: cython.double = length_of(to_point(chord, line[index, 0], line[index, 1]))
        astray = astray + 1 if 3 * distance > slack[index] else 0
        if distance > slack[index] or astray > stretch:
            return False
    return True
