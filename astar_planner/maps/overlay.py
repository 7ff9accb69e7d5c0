"""Kernel: lays one grid over another whose cells may differ in size, place and angle."""

import cython
import numpy as np
from cython.cimports.libc.math import ceil, fabs, floor, fmax, fmin

from astar_planner.maps.frame import GridFrame
from astar_planner.maps.occupancy import Cells, OccupancyMap

# Cells that merely share an edge, give or take rounding, do not overlap.
_SLIVER = cython.declare(cython.double, 1e-4)


def resample_highest(mask: OccupancyMap, frame: GridFrame) -> Cells:
    """Return, for each cell of `frame`, the highest occupancy of the mask's cells under it, or 0.

    Where the two are at an angle, a cell reads all that its bounding box covers.
    """
    return regridded(mask.cells, mask.frame, frame)


def regridded(values: Cells, source: GridFrame, frame: GridFrame) -> Cells:
    """Return, for each cell of `frame`, the highest of the `values` under it, or 0.

    The values are the cells of the frame `source`.
    """
    result = np.zeros((frame.rows, frame.columns), dtype=np.int8)
    corner, across, up = (
        np.array(source.to_grid(*frame.to_world(u, v))) for u, v in ((0, 0), (1, 0), (0, 1))
    )
    _resample(values.copy(), result, corner, across - corner, up - corner)
    return result


@cython.cfunc
def _resample(
    source: cython.schar[:, ::1],
    target: cython.schar[:, ::1],
    corner: cython.double[::1],
    across: cython.double[::1],
    up: cython.double[::1],
) -> cython.void:
    half_u: cython.double = (fabs(across[0]) + fabs(up[0])) * (0.5 - _SLIVER)
    half_v: cython.double = (fabs(across[1]) + fabs(up[1])) * (0.5 - _SLIVER)
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    with cython.nogil:
        for row in range(target.shape[0]):
            for column in range(target.shape[1]):
                u: cython.double = corner[0] + (column + 0.5) * across[0] + (row + 0.5) * up[0]
                v: cython.double = corner[1] + (column + 0.5) * across[1] + (row + 0.5) * up[1]
                target[row, column] = _highest(source, u, v, half_u, half_v)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _highest(
    source: cython.schar[:, ::1],
    u: cython.double,
    v: cython.double,
    half_u: cython.double,
    half_v: cython.double,
) -> cython.schar:
    highest: cython.schar = 0
    rows: cython.Py_ssize_t = source.shape[0]
    columns: cython.Py_ssize_t = source.shape[1]
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    for row in range(_clamp(floor(v - half_v), rows), _clamp(ceil(v + half_v), rows)):
        for column in range(_clamp(floor(u - half_u), columns), _clamp(ceil(u + half_u), columns)):
            highest = max(highest, source[row, column])
    return highest


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _clamp(position: cython.double, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    return cython.cast(cython.Py_ssize_t, fmin(fmax(position, 0), size))
