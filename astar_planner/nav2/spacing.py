"""Kernel: spaces the points of a line, or the poses of a drive, evenly."""

import cython
import numpy as np
from cython.cimports.libc.math import M_PI, ceil, remainder, sqrt

from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import STILL_M

_STILL_M = cython.declare(cython.double, STILL_M)


def evenly_spaced(line: cython.double[:, ::1], spacing: cython.double) -> Floats:
    """Return as few rows along a line as are at most `spacing` apart, with the same ends.

    The rows are (N, 2) points or (N, 3) poses, and the line must have some length.
    """
    last: cython.Py_ssize_t = line.shape[0] - 1
    total: cython.double = 0
    index: cython.Py_ssize_t
    for index in range(last):
        total += _step_length(line, index)
    steps: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, ceil(total / spacing))
    result = np.empty((steps + 1, line.shape[1]))
    rows: cython.double[:, ::1] = result

    row: cython.Py_ssize_t = 0
    passed: cython.double = 0
    for index in range(last):
        length: cython.double = _step_length(line, index)
        while row < steps and row * total / steps < passed + length:
            share: cython.double = (row * total / steps - passed) / length
            rows[row, 0] = line[index, 0] + share * (line[index + 1, 0] - line[index, 0])
            rows[row, 1] = line[index, 1] + share * (line[index + 1, 1] - line[index, 1])
            if line.shape[1] > 2:
                turn: cython.double = remainder(line[index + 1, 2] - line[index, 2], 2 * M_PI)
                rows[row, 2] = remainder(line[index, 2] + share * turn, 2 * M_PI)
            row += 1
        passed += length
    rows[steps, :] = line[last, :]
    return result


def moving_parts(poses: cython.double[:, ::1], gears: cython.schar[:]) -> list[slice]:
    """Return the slices of a drive's poses in which it neither changes gear nor stands still.

    Args:
        poses: (N, 3) poses in metres.
        gears: The gear in which each pose is reached.
    """
    parts = []
    last: cython.Py_ssize_t = poses.shape[0] - 1
    first: cython.Py_ssize_t = 0
    index: cython.Py_ssize_t
    for index in range(last + 1):
        stops: cython.bint = index == last or _step_length(poses, index) <= _STILL_M
        if not stops and gears[index + 1] == gears[index]:
            continue
        if index > first:
            parts.append(slice(first, index + 1))
        first = index + 1 if stops else index
    return parts


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _step_length(line: cython.double[:, ::1], index: cython.Py_ssize_t) -> cython.double:
    dx: cython.double = line[index + 1, 0] - line[index, 0]
    dy: cython.double = line[index + 1, 1] - line[index, 1]
    return sqrt(dx * dx + dy * dy)
