"""Kernel: spacing, headings, length and cost of polylines, which are (N, 2) or (N, 3) arrays.

Lengths are in cells.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.paths.polyline import Point, between, distance, to_edge
from cython.cimports.libc.math import INFINITY, atan2, ceil, fabs, floor, fmax, fmin, sqrt

from astar_planner.maps.frame import Floats, GridFrame

_empty = cython.declare(object, np.empty)
# Up to this, three terms of the series give an arc tangent to 1e-15.
_SLIGHT = cython.declare(cython.double, 0.01)
_NEGLIGIBLE = cython.declare(cython.double, 1e-9)


def cell_centres(route: cython.int[:], columns: cython.int, spare: cython.Py_ssize_t = 0) -> Floats:
    """Return the polyline through the centres of some cells, which are numbered row by row.

    It has `spare` unset points at each end.
    """
    result = _empty((route.shape[0] + 2 * spare, 2))
    points: cython.double[:, ::1] = result
    index: cython.Py_ssize_t
    per_column: cython.double = 1.0 / columns
    for index in range(route.shape[0]):
        row: cython.double = floor((route[index] + 0.5) * per_column)
        points[index + spare, 0] = route[index] - row * columns + 0.5
        points[index + spare, 1] = row + 0.5
    return result


def length(line: cython.double[:, ::1]) -> cython.double:
    """Return the length of a polyline."""
    total: cython.double = 0
    index: cython.Py_ssize_t
    for index in range(line.shape[0] - 1):
        total += _span(line, index)
    return total


def subdivide(line: cython.double[:, ::1], spacing: cython.double) -> Floats:
    """Return a copy of a line with no repeated point, and no segment longer than `spacing`."""
    most: cython.Py_ssize_t = line.shape[0] + _pieces(length(line), spacing) + 1
    result = _empty((most, 2))
    points: cython.double[:, ::1] = result
    count: cython.Py_ssize_t = 0
    index: cython.Py_ssize_t
    piece: cython.Py_ssize_t
    # Most segments are as long as the one before.
    span: cython.double = 0
    pieces: cython.Py_ssize_t = 0
    share: cython.double = 0
    for index in range(line.shape[0] - 1):
        if _span(line, index) != span:
            span = _span(line, index)
            pieces = _pieces(span, spacing)
            share = 1.0 / max(pieces, 1)
        points[count, 0], points[count, 1] = line[index, 0], line[index, 1]
        for piece in range(1, pieces):
            point: Point = between(_point(line, index), _point(line, index + 1), piece * share)
            points[count + piece, 0], points[count + piece, 1] = point.u, point.v
        count += pieces
    points[count, 0], points[count, 1] = line[line.shape[0] - 1, 0], line[line.shape[0] - 1, 1]
    return result[: count + 1]


def poses_of(line: cython.double[:, ::1], frame: GridFrame) -> Floats:
    """Return a line as (N, 3) world poses that each head for the next.

    The last keeps the heading before it.
    """
    result = _empty((line.shape[0], 3))
    poses: cython.double[:, ::1] = result
    x: cython.double
    y: cython.double
    cos: cython.double
    sin: cython.double
    x, y, cos, sin = frame.placement
    yaw: cython.double = 0
    du: cython.double = 0
    dv: cython.double = 0
    index: cython.Py_ssize_t
    for index in range(line.shape[0]):
        u: cython.double = line[index, 0]
        v: cython.double = line[index, 1]
        if index + 1 < line.shape[0]:
            next_du: cython.double = line[index + 1, 0] - u
            next_dv: cython.double = line[index + 1, 1] - v
            # Most poses carry nearly straight on, and atan2 would be the slowest part of a plan.
            cross: cython.double = next_dv * du - next_du * dv
            dot: cython.double = next_du * du + next_dv * dv
            if fabs(cross) >= _NEGLIGIBLE * dot:
                du, dv = next_du, next_dv
                if fabs(cross) < _SLIGHT * dot and fabs(yaw) < 3.1:
                    turn: cython.double = cross / dot
                    yaw += turn - turn * turn * turn * (1 / 3.0 - turn * turn / 5)
                else:
                    yaw = atan2(sin * du + cos * dv, cos * du - sin * dv)
        poses[index, 0], poses[index, 1] = x + cos * u - sin * v, y + sin * u + cos * v
        poses[index, 2] = yaw
    return result


def weighted_length(
    line: cython.double[:, ::1],
    costs: cython.uchar[:, ::1],
    weights: cython.double[::1],
    so_far: cython.double[::1] = None,
) -> cython.double:
    """Return the sum of a line's length within each cell, times the weight of that cell's cost.

    If `so_far` is given, it gets the weighted length up to each point but the first.
    """
    total: cython.double = 0
    index: cython.Py_ssize_t
    for index in range(line.shape[0] - 1):
        total += _span(line, index) * mean_weight(
            line[index, 0], line[index, 1], line[index + 1, 0], line[index + 1, 1], costs, weights
        )
        if so_far is not None:
            so_far[index + 1] = total
    return total


def mean_weight(
    u: cython.double,
    v: cython.double,
    end_u: cython.double,
    end_v: cython.double,
    costs: cython.uchar[:, ::1],
    weights: cython.double[::1],
) -> cython.double:
    """Return the mean weight of the cells under one step, by the step's length in each."""
    du: cython.double = end_u - u
    dv: cython.double = end_v - v
    if fabs(du) <= 1 and fabs(dv) <= 1:
        # It lies within four cells, which mostly cost the same.
        lower: cython.p_uchar = cython.address(costs[_cell(v, costs.shape[0]), 0])
        upper: cython.p_uchar = cython.address(costs[_cell(end_v, costs.shape[0]), 0])
        left: cython.Py_ssize_t = _cell(u, costs.shape[1])
        right: cython.Py_ssize_t = _cell(end_u, costs.shape[1])
        if lower[left] == lower[right] == upper[left] == upper[right]:
            return weights[lower[left]]
    per_u: cython.double = 1 / fabs(du) if du != 0 else INFINITY
    per_v: cython.double = 1 / fabs(dv) if dv != 0 else INFINITY
    next_u: cython.double = to_edge(u, du) * per_u
    next_v: cython.double = to_edge(v, dv) * per_v
    total: cython.double = 0
    done: cython.double = 0
    while done < 1:
        until: cython.double = min(next_u, next_v, 1.0)
        row: cython.Py_ssize_t = _cell(v + dv * (done + until) / 2, costs.shape[0])
        column: cython.Py_ssize_t = _cell(u + du * (done + until) / 2, costs.shape[1])
        total += (until - done) * weights[costs[row, column]]
        if next_u <= until:
            next_u += per_u
        if next_v <= until:
            next_v += per_v
        done = until
    return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _cell(position: cython.double, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    return max(0, min(cython.cast(cython.Py_ssize_t, position), size - 1))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _span(line: cython.double[:, ::1], index: cython.Py_ssize_t) -> cython.double:
    return distance(_point(line, index), _point(line, index + 1))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _point(line: cython.double[:, ::1], index: cython.Py_ssize_t) -> Point:
    return Point(line[index, 0], line[index, 1])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pieces(span: cython.double, spacing: cython.double) -> cython.Py_ssize_t:
    return cython.cast(cython.Py_ssize_t, ceil((span - _NEGLIGIBLE) / spacing))


def subdivided(line: cython.double[:, :]) -> np.ndarray:
    """Return a copy of a 3-D line with no segment longer than 1.

    A line of no length keeps two points.
    """
    count: cython.Py_ssize_t = 1
    index: cython.Py_ssize_t
    for index in range(line.shape[0] - 1):
        count += _unit_steps(line, index)
    result = np.empty((max(count, 2), 3))
    points: cython.double[:, ::1] = result
    axis: cython.int
    piece: cython.Py_ssize_t
    count = 0
    for index in range(line.shape[0] - 1):
        pieces: cython.Py_ssize_t = _unit_steps(line, index)
        if pieces == 0:
            continue
        for axis in range(3):
            stride: cython.double = (line[index + 1, axis] - line[index, axis]) / pieces
            for piece in range(pieces):
                points[count + piece, axis] = line[index, axis] + stride * piece
        count += pieces
    for index in range(count, points.shape[0]):
        for axis in range(3):
            points[index, axis] = line[line.shape[0] - 1, axis]
    return result


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _unit_steps(line: cython.double[:, :], index: cython.Py_ssize_t) -> cython.Py_ssize_t:
    square: cython.double = 0
    axis: cython.int
    for axis in range(3):
        square += (line[index + 1, axis] - line[index, axis]) ** 2
    return cython.cast(cython.Py_ssize_t, fmin(fmax(ceil(sqrt(square) - _NEGLIGIBLE), 0), 1e12))
