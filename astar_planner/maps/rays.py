"""Kernel: follows straight rays from cell to cell (Amanatides and Woo 1987)."""

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, floor

Walk = cython.struct(
    row=cython.longlong,
    column=cython.longlong,
    row_step=cython.int,
    column_step=cython.int,
    entered=cython.double,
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
    """Which cells of a grid some (du, dv) rays from (u, v) pass right through."""
    result = np.zeros(shape, dtype=np.uint8)
    canvas: cython.uchar[:, ::1] = result
    ray: cython.Py_ssize_t
    with cython.nogil:
        for ray in range(rays.shape[0]):
            walk: Walk = _begin(u, v, rays[ray, 0], rays[ray, 1])
            while min(walk.next_row, walk.next_column) < 1:
                if 0 <= walk.row < canvas.shape[0] and 0 <= walk.column < canvas.shape[1]:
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
    """How far along each (du, dv) ray a solid cell begins, from 0 to 1; infinity if none does.

    A ray goes on past a corner that holds no more than the share `graze` of it.
    """
    result = np.full(rays.shape[0], INFINITY)
    shares: cython.double[::1] = result
    ray: cython.Py_ssize_t
    with cython.nogil:
        for ray in range(rays.shape[0]):
            walk: Walk = _begin(u, v, rays[ray, 0], rays[ray, 1])
            while walk.entered < 1:
                inside: cython.bint = 0 <= walk.row < solid.shape[0]
                inside &= 0 <= walk.column < solid.shape[1]
                held: cython.double = min(walk.next_row, walk.next_column) - walk.entered
                if inside and held > graze and solid[walk.row, walk.column]:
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
    """Which (du, dv) rays from (u, v) never pass from a cell to one of a higher level."""
    result = np.ones(rays.shape[0], dtype=np.uint8)
    falls: cython.uchar[::1] = result
    ray: cython.Py_ssize_t
    with cython.nogil:
        for ray in range(rays.shape[0]):
            walk: Walk = _begin(u, v, rays[ray, 0], rays[ray, 1])
            level: cython.uchar = 255
            while falls[ray] and walk.entered < 1:
                if 0 <= walk.row < levels.shape[0] and 0 <= walk.column < levels.shape[1]:
                    falls[ray] = levels[walk.row, walk.column] <= level
                    level = levels[walk.row, walk.column]
                _step(cython.address(walk))
    return result.view(np.bool_)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _begin(u: cython.double, v: cython.double, du: cython.double, dv: cython.double) -> Walk:
    return Walk(
        cython.cast(cython.longlong, floor(v)),
        cython.cast(cython.longlong, floor(u)),
        1 if dv > 0 else -1,
        1 if du > 0 else -1,
        0,
        _first_edge(v, dv),
        _first_edge(u, du),
        1 / fabs(dv),
        1 / fabs(du),
    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _first_edge(position: cython.double, change: cython.double) -> cython.double:
    return (floor(position) + (change > 0) - position) / change if change != 0 else INFINITY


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
