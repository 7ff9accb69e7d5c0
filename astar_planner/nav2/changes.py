"""Kernel: keeps a copy of a costmap in step, and says where it differed."""

import cython
from cython.cimports.libc.string import memcmp, memcpy

from astar_planner.maps.frame import Window

# Changes that are more rows apart than this get windows of their own.
_GAP_ROWS = cython.declare(cython.Py_ssize_t, 16)
_STRIDE = cython.declare(cython.Py_ssize_t, 64)


def copy_changes(new: cython.uchar[:, ::1], copy: cython.uchar[:, :]) -> list[Window]:
    """Make `copy` equal to `new`, of the same shape. Returns windows that cover what changed.

    `copy` may be a window of a larger array.
    """
    if copy.shape[1] > 1 and copy.strides[1] != 1:
        raise ValueError("the copy's rows are not contiguous")
    if (new.shape[0], new.shape[1]) != (copy.shape[0], copy.shape[1]):
        raise ValueError("the two costmaps differ in shape")
    windows: list[Window] = []
    columns: cython.Py_ssize_t = new.shape[1]
    row: cython.Py_ssize_t
    for row in range(new.shape[0]):
        line: cython.p_uchar = cython.address(new[row, 0])
        old: cython.p_uchar = cython.address(copy[row, 0])
        if memcmp(line, old, columns) == 0:
            continue
        left: cython.Py_ssize_t = 0
        right: cython.Py_ssize_t = columns
        while left + _STRIDE < right and memcmp(line + left, old + left, _STRIDE) == 0:
            left += _STRIDE
        while line[left] == old[left]:
            left += 1
        while right - _STRIDE > left and not memcmp(
            line + right - _STRIDE, old + right - _STRIDE, _STRIDE
        ):
            right -= _STRIDE
        while line[right - 1] == old[right - 1]:
            right -= 1
        memcpy(old + left, line + left, right - left)
        first: cython.Py_ssize_t = row
        if windows and row - windows[len(windows) - 1][0].stop <= _GAP_ROWS:
            band, span = windows.pop()
            first = band.start
            left = min(left, span.start)
            right = max(right, span.stop)
        windows.append((slice(first, row + 1), slice(left, right)))
    return windows
