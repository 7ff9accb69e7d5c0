"""Kernel: what a straight line costs on a live costmap, for smoothing.

Cost is read between cell centres by bilinear interpolation. So a straight line is open only if
every centre around it is passable, and those are the very places where the costmap assures the
body's clearance.
"""

from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.grid.open_floor import across, is_open, words_of
from cython.cimports.astar_planner.maps.lanes import agreement, lanes_of
from cython.cimports.astar_planner.paths.polyline import (
    Point,
    between,
    distance,
    mean_weight,
    to_edge,
)
from cython.cimports.libc.math import INFINITY, fabs

_ROUNDING = cython.declare(cython.double, 1e-9)
_ALMOST = cython.declare(cython.double, 1 - 2e-9)
_SQUARES_BETWEEN_STRIDES = cython.declare(cython.int, 4)


@cython.final
@cython.cclass
class LineCosts:
    """The costs of straight lines between grid points.

    `weights` gives the weight of travel by a cell's cost, with infinity for a blocked cell. `fits`
    tells whether the body has room along a step that passes close by a blocked cell.
    """

    def __init__(
        self,
        costs: np.ndarray,
        weights: np.ndarray,
        fits: Callable[[Any, Any], bool],
        one_ways: Any,
        open_floor: Any,
    ) -> None:
        self._open_floor = open_floor
        self._rows = words_of(open_floor.rows)
        self._columns = words_of(open_floor.columns)
        self._one_ways = one_ways
        self._lanes = lanes_of(one_ways)
        self._costs = costs
        self._weights = weights
        self._fits = fits

    def is_plainly_blocked(self, begin: Point, end: Point) -> cython.bint:
        """Tell whether any of a few samples along a line is in a blocked cell.

        Most long shortcuts run into something, which samples show sooner than a walk.
        """
        sum_of_weights: cython.double = 0
        index: cython.int
        for index in range(1, 8):
            at: Point = between(begin, end, index * index / 64.0)
            row: cython.int = min(cython.cast(cython.int, at.v), self._rows.lines - 1)
            column: cython.int = min(cython.cast(cython.int, at.u), self._columns.lines - 1)
            sum_of_weights += self._weights[self._costs[row, column]]
        return sum_of_weights == INFINITY

    def weight_between(self, begin: Point, end: Point) -> cython.double:
        """Return the greatest weight on a short step, or infinity if the step is not allowed.

        Beside a blocked cell, it is the mean weight of the cells under the step instead.
        """
        if self._is_short_and_open(begin, end, 3):
            return 1
        if self.agreement(begin, end) < -_ROUNDING:
            return INFINITY
        left: cython.double = min(begin.u, end.u) - 0.5
        bottom: cython.double = min(begin.v, end.v) - 0.5
        right: cython.double = max(begin.u, end.u) + 0.5
        top: cython.double = max(begin.v, end.v) + 0.5
        if min(left, bottom, self._costs.shape[1] - right, self._costs.shape[0] - top) < -_ROUNDING:
            return self._weight_if_it_fits(begin, end)
        union: cython.uchar = 0
        row: cython.Py_ssize_t
        column: cython.Py_ssize_t
        for row in range(cython.cast(cython.int, bottom), cython.cast(cython.int, top + _ALMOST)):
            for column in range(
                cython.cast(cython.int, left), cython.cast(cython.int, right + _ALMOST)
            ):
                union |= self._costs[row, column]
        if union and self.cost(begin, end, INFINITY) == INFINITY:
            return self._weight_if_it_fits(begin, end)
        return 1 + self.peak if union else 1

    def _weight_if_it_fits(self, begin: Point, end: Point) -> cython.double:
        weight: cython.double = mean_weight(
            begin.u, begin.v, end.u, end.v, self._costs, self._weights
        )
        self.is_tight = True
        if weight < INFINITY:
            with cython.gil:
                return weight if self._fits((begin.u, begin.v), (end.u, end.v)) else INFINITY
        return INFINITY

    def cost(self, begin: Point, end: Point, budget: cython.double) -> cython.double:
        """Return a straight line's cost; infinity if it is blocked, or once it exceeds `budget`.

        Off the open floor, it walks the squares whose corners are cell centres.
        """
        length: cython.double = distance(begin, end)
        self.peak = 0
        if self._is_short_and_open(begin, end, 1):
            return length
        du: cython.double = end.u - begin.u
        dv: cython.double = end.v - begin.v
        per_u: cython.double = 1 / fabs(du) if du != 0 else INFINITY
        per_v: cython.double = 1 / fabs(dv) if dv != 0 else INFINITY
        cost: cython.double = length
        done: cython.double = 0
        while done < 1:
            if length:
                done = across(self._rows, self._columns, begin.u, begin.v, du, dv, done)
            next_u: cython.double = done + to_edge(begin.u + done * du + 0.5, du) * per_u
            next_v: cython.double = done + to_edge(begin.v + done * dv + 0.5, dv) * per_v
            free: cython.int = 0
            while done < 1 and free < _SQUARES_BETWEEN_STRIDES:
                until: cython.double = min(next_u, next_v, 1.0)
                extra: cython.double = self._extra_weight(between(begin, end, (done + until) / 2))
                if extra == 0:
                    free += 1
                elif (until - done) * length > _ROUNDING:
                    cost += self.cost_factor * extra * (until - done) * length
                    self.peak = max(self.peak, extra)
                    if cost > budget or cost == INFINITY:
                        return INFINITY
                if next_u < next_v:
                    next_u += per_u
                else:
                    next_v += per_v
                done = until
                self.work += 1
        return cost if self.agreement(begin, end) >= -_ROUNDING else INFINITY

    def _is_short_and_open(self, begin: Point, end: Point, cells: cython.int) -> cython.bint:
        """Tell whether a step spans at most so many cells, and has only open floor under it."""
        if max(fabs(end.u - begin.u), fabs(end.v - begin.v)) > cells:
            return False
        index: cython.int
        for index in range(cells):
            at: Point = between(begin, end, (index + 0.5) / cells)
            if not (0 <= at.u < self._columns.lines and 0 <= at.v < self._rows.lines):
                return False
            if not is_open(
                self._rows, cython.cast(cython.int, at.v), cython.cast(cython.int, at.u)
            ):
                return False
        return True

    def agreement(self, begin: Point, end: Point) -> cython.double:
        """Return the least cosine between a line and the one-way zones that it is in.

        It is below 0 for a line that goes against a zone, and 1 outside them all.
        """
        if self._lanes.labels == cython.NULL:
            return 1
        du, dv = end.u - begin.u, end.v - begin.v
        return agreement(
            cython.address(self._lanes), begin.u, begin.v, du, dv, self.way * du, self.way * dv
        )

    def _extra_weight(self, point: Point) -> cython.double:
        """Return the weight above 1 at a point, from the four centres around it."""
        column: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, point.u - 0.5)
        row: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, point.v - 0.5)
        # The offsets to the next column and the next row, which are 0 at the map's edge.
        right: cython.Py_ssize_t = 1 if column + 1 < self._costs.shape[1] else 0
        up: cython.Py_ssize_t = self._costs.shape[1] if row + 1 < self._costs.shape[0] else 0
        lower: cython.p_uchar = cython.address(self._costs[row, column])
        upper: cython.p_uchar = lower + up
        if lower[0] | lower[right] | upper[0] | upper[right] == 0:
            return 0
        across: cython.double = point.u - 0.5 - column
        return -1 + _blend(
            _blend(self._weights[lower[0]], self._weights[lower[right]], across),
            _blend(self._weights[upper[0]], self._weights[upper[right]], across),
            point.v - 0.5 - row,
        )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _blend(first: cython.double, second: cython.double, part: cython.double) -> cython.double:
    """Interpolate, where an infinite value with no share in the result does not count."""
    if part < _ROUNDING:
        return first
    if part > 1 - _ROUNDING:
        return second
    return first * (1 - part) + second * part
