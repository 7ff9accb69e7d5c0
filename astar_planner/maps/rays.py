"""Kernel: follows straight rays from cell to cell (Amanatides and Woo 1987).

Only the part of a ray that is on the grid is walked, however long the rest is.
"""

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, floor, fmax, fmin

Walk = cython.struct(
    row=cython.longlong,
    column=cython.longlong,
    row_step=cython.int,
    column_step=cython.int,
    entered=cython.double,
    rows=cython.longlong,
    columns=cython.longlong,
    next_row=cython.double,
    next_column=cython.double,
    per_row=cython.double,
    per_column=cython.double,
)


def crossed(
    shape: tuple[int, ...],
    u: cython.double,
    v: cython.double,
    rays: cython.double[:, ::1],
) -> np.ndarray:
    """Return a mask of the cells that some (du, dv) rays from (u, v) pass right through."""
    result = np.zeros(shape, dtype=np.uint8)
    canvas: cython.uchar[:, ::1] = result
    ray: cython.Py_ssize_t
    with cython.nogil:
        for ray in range(rays.shape[0]):
            walk: Walk = _begin(u, v, rays[ray, 0], rays[ray, 1], canvas.shape[0], canvas.shape[1])
            while _is_inside(cython.address(walk)) and min(walk.next_row, walk.next_column) < 1:
                canvas[walk.row, walk.column] = 1
                _step(cython.address(walk))
    return result.view(np.bool_)


def first_hits(
    solid: cython.uchar[:, ::1],
    u: cython.double,
    v: cython.double,
    rays: cython.double[:, ::1],
    graze: cython.double,
) -> np.ndarray:
    """Return the share of each (du, dv) ray before its first solid cell; infinity if it has none.

    A ray goes on past a corner that holds no more than the share `graze` of it.
    """
    result = np.full(rays.shape[0], INFINITY)
    shares: cython.double[::1] = result
    ray: cython.Py_ssize_t
    with cython.nogil:
        for ray in range(rays.shape[0]):
            walk: Walk = _begin(u, v, rays[ray, 0], rays[ray, 1], solid.shape[0], solid.shape[1])
            while _is_inside(cython.address(walk)):
                held: cython.double = min(walk.next_row, walk.next_column) - walk.entered
                if held > graze and solid[walk.row, walk.column]:
                    shares[ray] = walk.entered
                    break
                _step(cython.address(walk))
    return result


def never_rising(
    levels: cython.uchar[:, ::1],
    u: cython.double,
    v: cython.double,
    rays: cython.double[:, ::1],
) -> np.ndarray:
    """Tell which (du, dv) rays from (u, v) never pass from a cell to one of a higher level."""
    result = np.ones(rays.shape[0], dtype=np.uint8)
    falls: cython.uchar[::1] = result
    ray: cython.Py_ssize_t
    with cython.nogil:
        for ray in range(rays.shape[0]):
            walk: Walk = _begin(u, v, rays[ray, 0], rays[ray, 1], levels.shape[0], levels.shape[1])
            level: cython.uchar = 255
            while falls[ray] and _is_inside(cython.address(walk)):
                falls[ray] = levels[walk.row, walk.column] <= level
                level = levels[walk.row, walk.column]
                _step(cython.address(walk))
    return result.view(np.bool_)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _begin(
    u: cython.double,
    v: cython.double,
    du: cython.double,
    dv: cython.double,
    rows: cython.longlong,
    columns: cython.longlong,
) -> Walk:
    """Start a walk at the first cell that a ray meets. `entered` is infinite if it meets none."""
    entered: cython.double = fmax(0, fmax(_entry(u, du, columns), _entry(v, dv, rows)))
    # A ray leaves where it would enter if it ran the other way.
    if entered > -fmax(_entry(u, -du, columns), _entry(v, -dv, rows)):
        entered = INFINITY
    row: cython.double = fmax(0, fmin(floor(v + entered * dv), rows - 1))
    column: cython.double = fmax(0, fmin(floor(u + entered * du), columns - 1))
    next_row_edge: cython.double = row + 1 if dv > 0 else row
    next_column_edge: cython.double = column + 1 if du > 0 else column
    return Walk(
        cython.cast(cython.longlong, row),
        cython.cast(cython.longlong, column),
        1 if dv > 0 else -1,
        1 if du > 0 else -1,
        entered,
        rows,
        columns,
        (next_row_edge - v) / dv if dv != 0 else INFINITY,
        (next_column_edge - u) / du if du != 0 else INFINITY,
        1 / fabs(dv),
        1 / fabs(du),
    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _entry(position: cython.double, change: cython.double, size: cython.double) -> cython.double:
    """Return the share of a ray at which it comes between 0 and `size` along one axis."""
    if change == 0:
        return -INFINITY if 0 <= position < size else INFINITY
    near_side: cython.double = size if change < 0 else 0
    return (near_side - position) / change


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_inside(walk: cython.pointer(Walk)) -> cython.bint:
    return walk.entered < 1 and 0 <= walk.row < walk.rows and 0 <= walk.column < walk.columns


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _step(walk: cython.pointer(Walk)) -> cython.void:
    if walk.next_row < walk.next_column:
        walk.entered = walk.next_row
        walk.row += walk.row_step
        walk.next_row += walk.per_row
    else:
        walk.entered = walk.next_column
        walk.column += walk.column_step
        walk.next_column += walk.per_column
