"""Kernel: the cells that a tool sweeps, the lines that are open, and which site or peak is whose.

Points are (u, v) in cells, and masks are contiguous arrays of bool.
"""

# mypy: disable-error-code="valid-type, attr-defined"

import cython
import numpy as np
from cython.cimports.astar_planner.coverage.lines import (
    Area,
    Line,
    area_of,
    is_open,
    length_of,
    line_between,
    to_point,
)
from cython.cimports.libc.math import fabs, floor, fmax, fmin

from astar_planner.budget import Budget
from astar_planner.grid.moves import STEPS, legal_moves
from astar_planner.maps.costs import LETHAL

_WORK_BETWEEN_POLLS = cython.declare(cython.longlong, 1 << 21)
_ROUNDING = cython.declare(cython.double, 1e-9)


@cython.final
@cython.cclass
class Tool:
    """A disc of `radius` cells, which reaches no cell behind one of occupancy `lethal` or more."""

    _cells: cython.schar[:, ::1]
    _lethal: cython.schar
    _radius: cython.double
    _work: cython.longlong

    def __init__(self, cells: np.ndarray, lethal: cython.schar, radius: cython.double) -> None:
        self._cells = cells
        self._lethal = lethal
        self._radius = radius + _ROUNDING

    def sweep(
        self,
        dirty: np.ndarray,
        begins: cython.double[:, ::1],
        ends: cython.double[:, ::1],
        budget: Budget,
    ) -> np.ndarray:
        """Take out of a mask the cells whose centres the tool passes over on some short steps.

        Returns how many each step took out.
        """
        area: Area = area_of(dirty)
        result = np.zeros(begins.shape[0], dtype=np.intp)
        counts: cython.Py_ssize_t[::1] = result
        index: cython.Py_ssize_t = 0
        while index < begins.shape[0]:
            budget.check()
            self._work = 0
            with cython.nogil:
                while index < begins.shape[0] and self._work < _WORK_BETWEEN_POLLS:
                    step: Line = line_between(
                        cython.address(begins[index, 0]), cython.address(ends[index, 0])
                    )
                    counts[index] = self._sweep_step(cython.address(area), step)
                    index += 1
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _sweep_step(self, dirty: cython.pointer(Area), step: Line) -> cython.Py_ssize_t:
        left: cython.Py_ssize_t = _cut(fmin(step.u0, step.u1) - self._radius, dirty.columns)
        right: cython.Py_ssize_t = _cut(fmax(step.u0, step.u1) + self._radius, dirty.columns)
        bottom: cython.Py_ssize_t = _cut(fmin(step.v0, step.v1) - self._radius, dirty.rows)
        top: cython.Py_ssize_t = _cut(fmax(step.v0, step.v1) + self._radius, dirty.rows)
        count: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t
        column: cython.Py_ssize_t
        for row in range(bottom, top):
            cells: cython.p_uchar = dirty.cells + row * dirty.columns
            for column in range(left, right):
                if cells[column] and self._reaches(to_point(step, column + 0.5, row + 0.5)):
                    cells[column] = False
                    count += 1
        self._work += 1 + (top - bottom) * (right - left)
        return count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _reaches(self, arm: Line) -> cython.bint:
        """Return whether the tool reaches a cell along `arm`, a line from the tool's middle.

        It walks back from the cell's centre through each cell on the way, looking for an obstacle.
        """
        if length_of(arm) > self._radius:
            return False
        du: cython.double = fabs(arm.u0 - arm.u1)
        dv: cython.double = fabs(arm.v0 - arm.v1)
        row: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, arm.v1)
        column: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, arm.u1)
        next_u: cython.double = 0.5
        next_v: cython.double = 0.5
        while next_u < du or next_v < dv:
            if next_u * dv < next_v * du:
                column += 1 if arm.u0 > arm.u1 else -1
                next_u += 1
            else:
                row += 1 if arm.v0 > arm.v1 else -1
                next_v += 1
            self._work += 1
            if not (0 <= row < self._cells.shape[0] and 0 <= column < self._cells.shape[1]):
                break
            if self._cells[row, column] >= self._lethal:
                return False
        return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _cut(position: cython.double, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return how many cells of a row or column of `size` have their centres before a position."""
    return cython.cast(cython.Py_ssize_t, fmin(fmax(floor(position + 0.5), 0), size))


def open_lines(
    mask: np.ndarray, begins: cython.double[:, ::1], ends: cython.double[:, ::1]
) -> np.ndarray:
    """Return for each straight line whether every cell centre around it is in the mask."""
    area: Area = area_of(mask)
    result = np.zeros(begins.shape[0], dtype=np.bool_)
    flags: cython.uchar[::1] = result.view(np.uint8)
    index: cython.Py_ssize_t
    with cython.nogil:
        for index in range(begins.shape[0]):
            flags[index] = is_open(
                cython.address(area),
                line_between(cython.address(begins[index, 0]), cython.address(ends[index, 0])),
            )
    return result


def territories(
    mask: np.ndarray, sites: np.ndarray, budget: Budget
) -> tuple[np.ndarray, np.ndarray]:
    """Return for each cell the index of its nearest site within a mask, and the steps to that.

    `sites` holds cell numbers. The index is -1 for a cell that no site can reach.
    """
    moves = legal_moves(~mask * np.uint8(LETHAL), False, 4)
    legal: cython.uchar[::1] = moves.reshape(-1)
    owner = np.full(moves.size, -1, np.intc)
    distance = np.zeros(moves.size, np.intc)
    owner[sites] = np.arange(len(sites))
    owners: cython.int[::1] = owner
    steps: cython.int[::1] = distance
    queue: cython.int[::1] = np.concatenate((sites, distance), dtype=np.intc)
    offsets: cython.int[::1] = np.array([1, moves.shape[1], -1, -moves.shape[1]], dtype=np.intc)
    head: cython.Py_ssize_t = 0
    tail: cython.Py_ssize_t = len(sites)
    bit: cython.int
    while head < tail:
        budget.check()
        stop: cython.Py_ssize_t = head + _WORK_BETWEEN_POLLS // 4
        with cython.nogil:
            while head < tail and head < stop:
                cell: cython.int = queue[head]
                head += 1
                for bit in range(4):
                    near: cython.int = cell + offsets[bit]
                    if legal[cell] & (1 << bit) and owners[near] < 0:
                        owners[near] = owners[cell]
                        steps[near] = steps[cell] + 1
                        queue[tail] = near
                        tail += 1
    return owner.reshape(moves.shape), distance.reshape(moves.shape)


def steepest_tops(heights: cython.double[:, ::1], mask: cython.uchar[:, ::1]) -> np.ndarray:
    """Return for each cell the number of the peak that the steepest ascent leads to from there.

    It is -1 outside the mask, which must not touch the array's edge.
    """
    columns: cython.int = heights.shape[1]
    offsets: cython.int[::1] = np.array([row * columns + col for row, col in STEPS], dtype=np.intc)
    lengths: cython.double[::1] = np.hypot(*np.transpose(STEPS))
    result = np.full((heights.shape[0], columns), -1, dtype=np.intc)
    above: cython.int[::1] = result.reshape(-1)
    height: cython.p_double = cython.address(heights[0, 0])
    is_inside: cython.p_uchar = cython.address(mask[0, 0])
    cell: cython.int
    bit: cython.int
    with cython.nogil:
        for cell in range(above.shape[0]):
            if not is_inside[cell]:
                continue
            above[cell] = cell
            steepest: cython.double = 0
            for bit in range(8):
                near: cython.int = cell + offsets[bit]
                # Level ridges drain one way.
                rise: cython.double = height[near] - height[cell] + 1e-9 * offsets[bit]
                if is_inside[near] and rise > steepest * lengths[bit]:
                    steepest = rise / lengths[bit]
                    above[cell] = near
        for cell in range(above.shape[0]):
            if is_inside[cell]:
                _point_at_top(cython.address(above[0]), cell)
    return result


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _point_at_top(above: cython.p_int, cell: cython.int) -> cython.void:
    """Make each cell on the way up from one point straight at the peak."""
    top: cython.int = cell
    while above[top] != top:
        top = above[top]
    while above[cell] != top:
        higher: cython.int = above[cell]
        above[cell] = top
        cell = higher
