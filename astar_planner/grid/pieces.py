"""Kernel: the 4-connected pieces of a window before and after a change, and which became which.

It works on runs of cells, with a union-find over them (He, Chao and Suzuki 2008). On a small
window, SciPy's labelling would take longer than all the rest of an update.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import data_of, ints_of
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memset

_INT = np.dtype(np.intc)

# A map's labels, which have 16 bits each or, if they are wide, 32.
Labels = cython.struct(data=cython.p_void, is_wide=cython.bint)
# A window in a map: the number of its first cell, the map's width, and its own size.
Place = cython.struct(
    corner=cython.Py_ssize_t,
    width=cython.Py_ssize_t,
    rows=cython.Py_ssize_t,
    columns=cython.Py_ssize_t,
)


def succession(
    labels: np.ndarray,
    window: Any,
    costs: np.ndarray,
    weights: np.ndarray,
    are_joined: Any,
) -> Any:
    """Find how a window's `labels` must change. A cell is passable if its cost's weight is finite.

    Returns:
        None if the ways out of one piece have come apart, and `are_joined`, given a cell of each,
        finds no way round.

        True if nothing is left to do: cells have at most been lost, and now have the label 0.

        Otherwise the new pieces by cell, numbered from 1, their count, and a (label, new piece) for
        what is left of each old piece. A pocket that was cut off is in no such pair.
    """
    bottom: cython.Py_ssize_t = window[0].start
    left: cython.Py_ssize_t = window[1].start
    rows: cython.Py_ssize_t = min(window[0].stop, len(labels)) - bottom
    width: cython.Py_ssize_t = labels.shape[1]
    columns: cython.Py_ssize_t = min(window[1].stop, width) - left
    corner: cython.Py_ssize_t = bottom * width + left
    before: Labels = Labels(data_of(labels, labels.itemsize), labels.itemsize == 4)
    cost: cython.p_uchar = cython.cast(cython.p_uchar, data_of(costs, 1)) + corner
    weight: cython.p_double = cython.cast(cython.p_double, data_of(weights, 8))
    memory = np.empty((3, rows + 1, columns), _INT)
    new: cython.p_int = ints_of(memory)
    old: cython.p_int = new + (rows + 1) * columns
    parents: cython.p_int = old + (rows + 1) * columns
    gained: cython.int = 0
    lost: cython.int = 0
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    at: cython.Py_ssize_t
    for row in range(rows):
        for column in range(columns):
            at = row * columns + column
            old[at] = _label(before, corner + row * width + column) != 0
            new[at] = weight[cost[row * width + column]] < INFINITY
            gained |= new[at] > old[at]
            lost |= new[at] < old[at]
    if not (gained or lost):
        return True
    old_count = _number(old, rows, columns, parents)
    count = _number(new, rows, columns, parents)

    place: Place = Place(corner, width, rows, columns)
    # The union-find is done with `parents`, so its memory is used again.
    pairs = _pair_pieces(before, place, old, new, old_count, parents, are_joined)
    if pairs is None:
        return None
    if gained or count != len(pairs):
        return memory[0, :rows], count, pairs
    for row in range(rows):
        for column in range(columns):
            if not new[row * columns + column]:
                _erase(before, corner + row * width + column)
    return True


@cython.cfunc
def _pair_pieces(
    labels: Labels,
    place: Place,
    old: cython.p_int,
    new: cython.p_int,
    old_count: cython.int,
    heirs: cython.p_int,
    are_joined: Any,
) -> object:
    """Return a (label, new piece) for what is left of each old piece; None if one has come apart.

    `old` and `new` hold each cell's piece. `heirs` is scratch memory, for each old piece's new one.
    """
    memset(heirs, 0, (old_count + 1) * cython.sizeof(cython.int))
    pairs = []
    known = set()
    first_cells: dict[int, int] = {}
    row: cython.Py_ssize_t
    at: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    # What leads out of the window does so through its outermost cells, which have not changed.
    for row in range(place.rows):
        stride: cython.Py_ssize_t = max(place.columns - 1, 1) if 0 < row < place.rows - 1 else 1
        column: cython.Py_ssize_t = 0
        while column < place.columns:
            at = row * place.columns + column
            if old[at] and new[at] and heirs[old[at]] != new[at]:
                heirs[old[at]] = new[at]
                cell = place.corner + row * place.width + column
                if (old[at], new[at]) not in known:
                    if not are_joined(first_cells.setdefault(old[at], cell), cell):
                        return None
                    known.add((old[at], new[at]))
                    pairs.append((_label(labels, cell), new[at]))
            column += stride
    if len(first_cells) < old_count:
        # Some old pieces lie wholly inside the window.
        for at in range(place.rows * place.columns):
            if old[at] and new[at] and not heirs[old[at]]:
                heirs[old[at]] = new[at]
                cell = place.corner + at // place.columns * place.width + at % place.columns
                pairs.append((_label(labels, cell), new[at]))
    return pairs


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _label(labels: Labels, cell: cython.Py_ssize_t) -> cython.int:
    if labels.is_wide:
        return cython.cast(cython.p_int, labels.data)[cell]
    return cython.cast(cython.p_ushort, labels.data)[cell]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _erase(labels: Labels, cell: cython.Py_ssize_t) -> cython.void:
    if labels.is_wide:
        cython.cast(cython.p_int, labels.data)[cell] = 0
    else:
        cython.cast(cython.p_ushort, labels.data)[cell] = 0


@cython.cfunc
@cython.exceptval(check=False)
def _number(
    cells: cython.p_int, rows: cython.Py_ssize_t, columns: cython.Py_ssize_t, parents: cython.p_int
) -> cython.int:
    """Give each cell that is not 0 the number of its piece, and count the pieces."""
    runs: cython.int = 0
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    parents[0] = 0
    for row in range(rows):
        line: cython.p_int = cells + row * columns
        run: cython.int = 0
        joined: cython.int = 0
        for column in range(columns):
            if line[column] == 0:
                run = 0
                continue
            if not run:
                runs += 1
                run = runs
                parents[run] = run
                joined = 0
            line[column] = run
            if row and line[column - columns] != 0 and line[column - columns] != joined:
                joined = line[column - columns]
                _join(parents, joined, run)
    count: cython.int = 0
    for run in range(1, runs + 1):
        # A parent comes before its children, so it has its number by now.
        if parents[run] == run:
            count += 1
            parents[run] = count
        else:
            parents[run] = parents[parents[run]]
    for column in range(rows * columns):
        cells[column] = parents[cells[column]]
    return count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _join(parents: cython.p_int, one: cython.int, other: cython.int) -> cython.void:
    one = _root(parents, one)
    other = _root(parents, other)
    parents[max(one, other)] = min(one, other)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _root(parents: cython.p_int, run: cython.int) -> cython.int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run
