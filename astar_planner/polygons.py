"""Kernel: finds what lies in a polygon. Corners, like any points, are an (N, 2) array."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, sqrt

_TOUCH = cython.declare(cython.double, 1e-7)


def depths(corners: cython.double[:, ::1], points: cython.double[:, ::1]) -> np.ndarray:
    """Return how far inside a polygon each point is, by the even-odd rule; negative outside."""
    result: cython.double[::1] = np.empty(points.shape[0])
    at: cython.Py_ssize_t
    with cython.nogil:
        for at in range(points.shape[0]):
            result[at] = _depth(corners, points[at, 0], points[at, 1])
    return np.asarray(result)


def entered(corners: cython.double[:, ::1], steps: cython.double[:, ::1]) -> np.ndarray:
    """Tell which short steps pass through the inside of a polygon.

    Each step is a row of both its ends. A step that only touches the outline does not count.
    """
    result: cython.uchar[::1] = np.zeros(steps.shape[0], dtype=np.uint8)
    low: cython.double[::1] = np.min(corners, axis=0)
    high: cython.double[::1] = np.max(corners, axis=0)
    at: cython.Py_ssize_t
    half: cython.int
    for at in range(steps.shape[0]):
        x, y, end_x, end_y = steps[at, 0], steps[at, 1], steps[at, 2], steps[at, 3]
        if max(x, end_x) <= low[0] or min(x, end_x) >= high[0]:
            continue
        if max(y, end_y) <= low[1] or min(y, end_y) >= high[1]:
            continue
        result[at] = _crosses(corners, cython.address(steps[at, 0]))
        for half in range(3):
            depth = _depth(corners, x + half * (end_x - x) / 2, y + half * (end_y - y) / 2)
            result[at] |= depth > _TOUCH
    return np.asarray(result).view(np.bool_)


def crosses_itself(corners: np.ndarray) -> bool:
    """Tell whether two of a polygon's edges cross."""
    edges: cython.double[:, ::1] = np.hstack((corners, np.roll(corners, -1, axis=0)))
    outline: cython.double[:, ::1] = corners
    at: cython.Py_ssize_t
    for at in range(edges.shape[0]):  # noqa: SIM110
        if _crosses(outline, cython.address(edges[at, 0])):
            return True
    return False


def filled(corners: np.ndarray, shape: Any) -> np.ndarray:
    """Return a mask of the cells of a grid whose centres lie in a polygon of grid points."""
    crossings = np.zeros((shape[0], shape[1] + 1), dtype=np.bool_)
    heights = np.arange(shape[0]) + 0.5
    for (u0, v0), (u1, v1) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        rows = np.flatnonzero((heights < v0) != (heights < v1))
        u = u0 + (heights[rows] - v0) * (u1 - u0) / (v1 - v0)
        crossings[rows, np.ceil(u - 0.5).clip(0, shape[1]).astype(np.intp)] ^= True
    return np.logical_xor.accumulate(crossings[:, : shape[1]], axis=1)


def overlapped(corners: np.ndarray, shape: Any) -> np.ndarray:
    """Return a mask of the cells of a grid that a polygon covers any part of."""
    return filled(corners, shape) | on_edges(corners, shape)


def covered(corners: np.ndarray, shape: Any) -> np.ndarray:
    """Return a mask of the cells of a grid that a polygon covers completely."""
    return filled(corners, shape) & ~on_edges(corners, shape)


def on_edges(corners: np.ndarray, shape: Any) -> np.ndarray:
    """Return a mask of the cells that a polygon's outline passes through."""
    cells = np.zeros(shape, dtype=np.bool_)
    size = np.array((shape[1], shape[0]))
    for begin, step in zip(corners, np.roll(corners, -1, axis=0) - corners, strict=True):
        cuts = [
            (np.arange(size[axis] + 1) - begin[axis]) / step[axis] for axis in step.nonzero()[0]
        ]
        shares = np.unique(np.concatenate([(0, 1), *cuts]).clip(0, 1))
        middles = begin + np.outer(shares[1:] - np.diff(shares) / 2, step)
        is_within = (np.abs(middles - middles.round()) > _TOUCH) & (middles > 0) & (middles < size)
        columns, rows = middles[is_within.all(axis=1)].astype(np.intp).T
        cells[rows, columns] = True
    return cells


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _depth(corners: cython.double[:, ::1], x: cython.double, y: cython.double) -> cython.double:
    nearest: cython.double = INFINITY
    is_inside: cython.bint = False
    before: cython.Py_ssize_t = corners.shape[0] - 1
    at: cython.Py_ssize_t
    for at in range(corners.shape[0]):
        east, north = corners[at, 0] - corners[before, 0], corners[at, 1] - corners[before, 1]
        dx, dy = x - corners[before, 0], y - corners[before, 1]
        if (y < corners[before, 1]) != (y < corners[at, 1]) and dx < dy * east / north:
            is_inside = not is_inside
        along: cython.double = dx * east + dy * north
        along = min(along / (east * east + north * north), 1) if along > 0 else 0
        nearest = min(nearest, (dx - along * east) ** 2 + (dy - along * north) ** 2)
        before = at
    return sqrt(nearest) if is_inside else -sqrt(nearest)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _crosses(corners: cython.double[:, ::1], step: cython.p_double) -> cython.bint:
    """Tell whether a step, given as the four coordinates of its ends, crosses a polygon's edge."""
    before: cython.p_double = cython.address(corners[corners.shape[0] - 1, 0])
    at: cython.Py_ssize_t
    for at in range(corners.shape[0]):
        corner: cython.p_double = cython.address(corners[at, 0])
        if _separates(before, corner, step, step + 2) and _separates(
            step, step + 2, before, corner
        ):
            return True
        before = corner
    return False


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _separates(
    begin: cython.p_double, end: cython.p_double, one: cython.p_double, other: cython.p_double
) -> cython.bint:
    """Tell whether the line through `begin` and `end` separates `one` from `other`."""
    east, north = end[0] - begin[0], end[1] - begin[1]
    first: cython.double = east * (one[1] - begin[1]) - north * (one[0] - begin[0])
    second: cython.double = east * (other[1] - begin[1]) - north * (other[0] - begin[0])
    least: cython.double = _TOUCH * sqrt(east * east + north * north)
    return min(first, second) < -least and max(first, second) > least
