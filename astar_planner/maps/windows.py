"""Rectangles of cells, as pairs of slices that index an array."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import GridFrame, Window

# Past this many parts, one window around them all is quicker than a call for each.
_MAX_PARTS = 32


def window_at(frame: GridFrame, shape: tuple[int, ...], row: Any, column: Any) -> Window:
    """The window of a (rows, columns) shape. Raises InputError unless all of it is on the map."""
    try:
        row, column = operator.index(row), operator.index(column)
    except TypeError as error:
        raise InputError(
            f"row and column must be integers, not {shown(row)} and {shown(column)}"
        ) from error
    rows, columns = shape
    if not (0 <= row <= frame.rows - rows and 0 <= column <= frame.columns - columns):
        raise InputError(
            f"a window of {rows} rows and {columns} columns at row {row}, column {column} reaches "
            f"past the edge of the map, which has {frame.rows} rows and {frame.columns} columns"
        )
    return slice(row, row + rows), slice(column, column + columns)


def within(inner: Window, outer: Window) -> Window:
    """Where `inner` lies in an array that holds only `outer`."""
    return _shifted(inner, -outer[0].start, -outer[1].start)


def placed(part: Window, outer: Window) -> Window:
    """The inverse of `within`."""
    return _shifted(part, outer[0].start, outer[1].start)


def spanning(first: Window | None, second: Window) -> Window:
    """The smallest window that holds both."""
    rows, columns = (
        slice(min(one.start, other.start), max(one.stop, other.stop))
        for one, other in zip(first or second, second, strict=True)
    )
    return rows, columns


def changed_windows(changed: NDArray[np.bool_], gap: int) -> list[Window]:
    """Separate windows that cover a mask, parted wherever more than `gap` lines are clear."""
    parts = [
        (rows, columns)
        for rows in _runs(changed.any(axis=1), gap)
        for columns in _runs(changed[rows].any(axis=0), gap)
    ]
    if len(parts) > _MAX_PARTS:
        left, right = min(part[1].start for part in parts), max(part[1].stop for part in parts)
        return [(slice(parts[0][0].start, parts[-1][0].stop), slice(left, right))]
    return parts


def _runs(flags: Any, gap: int) -> list[slice]:
    runs: list[slice] = []
    for index in flags.nonzero()[0].tolist():
        joined = runs and index - runs[-1].stop <= gap
        runs.append(slice(runs.pop().start if joined else index, index + 1))
    return runs


def _shifted(window: Window, row: int, column: int) -> Window:
    rows, columns = window
    return (
        slice(rows.start + row, rows.stop + row),
        slice(columns.start + column, columns.stop + column),
    )
