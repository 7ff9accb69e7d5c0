"""Kernel: the safety check that every path must pass.

It reads the occupancy itself and works with exact distances between segments and squares. It
knows nothing of costmaps, searches or smoothing, so a fault in those cannot fool it.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, ceil, fabs, fmax, fmin, sqrt
from cython.cimports.libc.string import memcpy

from astar_planner.budget import Budget
from astar_planner.maps.costs import CostModel
from astar_planner.maps.occupancy import UNKNOWN
from astar_planner.settings import Settings

# All in cells. A body may touch a square, but a body of no size may not, or it could slip
# between two squares. Its two ends alone are let off, by being drawn in a little.
_TOUCH = cython.declare(cython.double, 1e-8)
# A line through a corner touches it, however the line was cut up and rounded.
_GRAZE = cython.declare(cython.double, 1e-9)
_DRAWN_IN = cython.declare(cython.double, 1e-5)
_ESCAPE_STEP = cython.declare(cython.double, 0.0625)
_UNKNOWN = cython.declare(cython.schar, UNKNOWN)
_CELLS_BETWEEN_POLLS = 1 << 22

Segment = cython.struct(u0=cython.double, v0=cython.double, u1=cython.double, v1=cython.double)
# What is left of a start's excuse: the cells of travel, and the distance to keep from obstacles.
Excuse = cython.struct(travel=cython.double, distance=cython.double)
Box = cython.struct(left=cython.int, right=cython.int, bottom=cython.int, top=cython.int)


@cython.final
@cython.cclass
class Checker:
    """Checks polylines of grid points against a live array of occupancy.

    A disc whose radius is `clearance`, by default the model's, must overlap no obstacle. Where
    the settings avoid unknown space, that is an obstacle, and so is all beyond the map's edge.
    Otherwise it bars just the centre, unless it is allowed. So do specks of it, and the inscribed
    cells of a map that is a costmap. The centre always stays on the map.
    """

    _cells: cython.schar[:, ::1]
    _lethal: cython.schar
    _barred: cython.schar
    _clearance: cython.double
    _escape_clearance: cython.double
    _body: cython.double
    _gap_kept: cython.double
    """The share of its widest gap that a start which is too near must keep while it gets clear."""
    _unknown_is_solid: cython.bint
    _unknown_is_open: cython.bint
    _end: cython.p_schar
    _slice: cython.Py_ssize_t

    def __init__(
        self, cells: np.ndarray, settings: Settings, model: CostModel, clearance: Any = None
    ) -> None:
        self._cells = cells
        self._lethal = settings.lethal_threshold
        self._barred = settings.barred_threshold
        self._clearance = model.clearance_cells if clearance is None else clearance
        self._escape_clearance = self._clearance
        if settings.map_is_costmap:
            # A costmap may ask for no clearance, but a start still gets no nearer to an obstacle.
            self._escape_clearance = max(self._clearance, model.body_cells)
        self._body = min(model.body_cells, self._escape_clearance)
        # A car that points a little toward a wall cannot turn away without nearing it.
        self._gap_kept = 0.5 if settings.robot.turning_radius else 1.0
        self._unknown_is_solid = settings.avoids_unknown
        self._unknown_is_open = settings.crosses_unknown
        self._end = cython.address(self._cells[0, 0]) + cython.cast(cython.Py_ssize_t, cells.size)
        self._slice = max(1, int(_CELLS_BETWEEN_POLLS / (2 * self._clearance + 3) ** 2))

    def first_fault(self, points: np.ndarray, escape: float, budget: Budget) -> int:
        """Return the index of the first unsafe segment of an (N, 2) polyline, or -1 if it is safe.

        A start that is too near an obstacle is excused for `escape` cells of travel, as long as
        its clearance never falls, and the body goes no farther into any cell than it already
        is. A car's clearance may fall by half. The polyline must end clear.
        """
        line: cython.double[:, ::1] = points
        last: cython.Py_ssize_t = line.shape[0] - 1
        index: cython.Py_ssize_t = self._first_off_map(line)
        if index >= 0:
            return max(index - 1, 0)
        index = 0
        excuse: Excuse = Excuse(escape + _DRAWN_IN, 0)
        while not self._is_clear(self._point(line, index)):
            budget.check()
            if index == last:
                return max(index - 1, 0)
            if not self._escapes(self._segment(line, index), cython.address(excuse)):
                return index
            index += 1
        while index < last:
            budget.check()
            with cython.nogil:
                index = self._advance(line, index)
            if index < 0:
                return -1 - index
        return -1

    def passes(self, begin: Any, end: Any, budget: Budget) -> bool:
        """Tell whether one segment is safe, with no excuse for a start that is too near.

        This is quicker than `first_fault`, since most segments have nothing near them at all.
        """
        segment: Segment = Segment(begin[0], begin[1], end[0], end[1])
        on_map = self._holds(segment.u0, segment.v0) and self._holds(segment.u1, segment.v1)
        if on_map and self._is_open(segment):
            return True
        return self.first_fault(np.array((begin, end)), 0, budget) < 0

    def clearances(self, line: cython.double[:, ::1], reach: cython.double) -> np.ndarray:
        """Return the cells from each point to the nearest obstacle, or `reach` if that is less."""
        result: cython.double[::1] = np.empty(line.shape[0])
        index: cython.Py_ssize_t
        with cython.nogil:
            for index in range(line.shape[0]):
                result[index] = self._nearest(self._point(line, index), reach)
        return np.asarray(result)

    def has_unknown(self, u: cython.double, v: cython.double, reach: cython.double) -> bool:
        """Tell whether the square around a point on the map touches an unknown cell."""
        if not self._holds(u, v):
            return False
        box: Box = self._box(Segment(u, v, u, v), reach)
        lowest: cython.schar = 0
        row: cython.int
        column: cython.int
        for row in range(box.bottom, box.top):
            for column in range(box.left, box.right):
                lowest = min(lowest, self._cells[row, column])
        return lowest < 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _first_off_map(self, line: cython.double[:, ::1]) -> cython.Py_ssize_t:
        index: cython.Py_ssize_t
        for index in range(line.shape[0]):
            if not self._holds(line[index, 0], line[index, 1]):
                return index
        return -1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _advance(self, line: cython.double[:, ::1], index: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Check one slice of a line.

        Return the next segment, or -1 - i for a fault in segment i.
        """
        last: cython.Py_ssize_t = min(line.shape[0] - 1, index + self._slice)
        while index < last:
            stop: cython.Py_ssize_t = min(index + 16, last)
            fault: cython.Py_ssize_t = self._fault_among(line, index, stop)
            if fault >= 0:
                return -1 - fault
            index = stop
        return index

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _fault_among(
        self, line: cython.double[:, ::1], first: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        """Return the first unsafe segment from `first` up to `stop`, or -1 if there is none.

        Most stretches have nothing near them at all. The others are halved.
        """
        span: Segment = self._point(line, first)
        index: cython.Py_ssize_t
        for index in range(first + 1, stop + 1):
            span.u0 = fmin(span.u0, line[index, 0])
            span.u1 = fmax(span.u1, line[index, 0])
            span.v0 = fmin(span.v0, line[index, 1])
            span.v1 = fmax(span.v1, line[index, 1])
        if self._is_open(span):
            return -1
        if stop - first == 1:
            return -1 if self._is_safe(self._segment(line, first)) else first
        middle: cython.Py_ssize_t = (first + stop) // 2
        index = self._fault_among(line, first, middle)
        return index if index >= 0 else self._fault_among(line, middle, stop)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _escapes(self, segment: Segment, excuse: cython.pointer(Excuse)) -> cython.bint:
        """Tell whether a segment keeps within an excuse, and take from that what it uses."""
        length: cython.double = _length(segment)
        steps: cython.int = cython.cast(cython.int, ceil(length / _ESCAPE_STEP))
        step: cython.int
        for step in range(steps):
            piece: Segment = _part(segment, step / (1.0 * steps), (step + 1.0) / steps)
            here: Segment = _part(piece, 0, 0)
            if self._is_clear(here):
                if not self._is_safe(piece):
                    return False
                continue
            distance: cython.double = self._nearest(here, self._escape_clearance)
            spare: cython.double = (1 - self._gap_kept) * fmax(distance - self._body, 0)
            excuse.distance = fmax(excuse.distance, distance - spare)
            excuse.travel -= length / steps
            if excuse.travel < 0 or not self._keeps(piece, excuse.distance):
                return False
            if self._enters(piece, self._lethal):
                return False
            if distance < self._body and self._presses_in(piece):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _presses_in(self, segment: Segment) -> cython.bint:
        """Tell whether the body goes farther into any one cell, or over any one edge of the map."""
        box: Box = self._box(segment, self._body)
        row: cython.int
        column: cython.int
        for row in range(box.bottom, box.top):
            for column in range(box.left, box.right):
                if self._is_solid(self._cells[row, column]) and self._deepens(
                    _point_to_square(segment.u0 - column - 0.5, segment.v0 - row - 0.5),
                    _distance(segment, column + 0.5, row + 0.5),
                ):
                    return True
        rows: cython.double = self._cells.shape[0]
        columns: cython.double = self._cells.shape[1]
        return self._unknown_is_solid and (
            self._deepens(segment.u0, segment.u1)
            or self._deepens(segment.v0, segment.v1)
            or self._deepens(columns - segment.u0, columns - segment.u1)
            or self._deepens(rows - segment.v0, rows - segment.v1)
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _deepens(self, before: cython.double, after: cython.double) -> cython.bint:
        return after < fmin(before, self._body) - _TOUCH

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_clear(self, point: Segment) -> cython.bint:
        """Tell whether a robot at one point is not too near an obstacle."""
        if self._barred < self._lethal and self._enters(point, self._barred):
            return False
        return self._keeps(point, self._clearance)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_safe(self, segment: Segment) -> cython.bint:
        return self._keeps(segment, self._clearance) and not self._enters(segment, self._barred)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _holds(self, u: cython.double, v: cython.double) -> cython.bint:
        """Tell whether a point is on the map."""
        rows: cython.double = self._cells.shape[0]
        return -_TOUCH <= u <= self._cells.shape[1] + _TOUCH and -_TOUCH <= v <= rows + _TOUCH

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _keeps(self, segment: Segment, distance: cython.double) -> cython.bint:
        """Tell whether a segment stays at least `distance` from every obstacle."""
        return distance == 0 or self._nearest(segment, distance) >= distance - _TOUCH

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _enters(self, segment: Segment, threshold: cython.schar) -> cython.bint:
        """Tell whether the centre touches a cell from `threshold` up, or one barred as unknown."""
        box: Box = self._box(segment, 0)
        row: cython.int
        column: cython.int
        for row in range(box.bottom, box.top):
            for column in range(box.left, box.right):
                barred: cython.bint = self._bars(self._cells[row, column], threshold)
                if barred and _meets(segment, column + 0.5, row + 0.5):
                    return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _nearest(self, segment: Segment, reach: cython.double) -> cython.double:
        """Return the distance from a segment to the nearest obstacle, or at most `reach`."""
        box: Box = self._box(segment, reach)
        nearest: cython.double = fmin(reach, self._to_edge(segment))
        half_length: cython.double = _length(segment) / 2
        row: cython.int
        column: cython.int
        for row in range(box.bottom, box.top):
            for column in range(box.left, box.right):
                if self._is_solid(self._cells[row, column]):
                    du: cython.double = (segment.u0 + segment.u1) / 2 - (column + 0.5)
                    dv: cython.double = (segment.v0 + segment.v1) / 2 - (row + 0.5)
                    if _point_to_square(du, dv) - half_length < nearest:
                        nearest = fmin(nearest, _distance(segment, column + 0.5, row + 0.5))
        return nearest

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _to_edge(self, segment: Segment) -> cython.double:
        """Return the distance to the map's edge, if that is an obstacle."""
        if not self._unknown_is_solid:
            return INFINITY
        low: cython.double = fmin(fmin(segment.u0, segment.u1), fmin(segment.v0, segment.v1))
        right: cython.double = self._cells.shape[1] - fmax(segment.u0, segment.u1)
        return fmin(fmin(low, right), self._cells.shape[0] - fmax(segment.v0, segment.v1))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_solid(self, value: cython.schar) -> cython.bint:
        return value >= self._lethal or (value == _UNKNOWN and self._unknown_is_solid)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_open(self, span: Segment) -> cython.bint:
        """Tell whether nothing that could matter is near the box that a segment spans."""
        if self._to_edge(span) < self._clearance:
            return False
        box: Box = self._box(span, self._clearance)
        row: cython.int
        column: cython.int
        for row in range(box.bottom, box.top):
            values: cython.p_schar = cython.address(self._cells[row, 0])
            if values + box.right + 8 <= self._end and _all_zero(values, box.left, box.right):
                continue
            for column in range(box.left, box.right):
                if self._bars(values[column], self._barred):
                    return False
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _bars(self, value: cython.schar, threshold: cython.schar) -> cython.bint:
        return value >= threshold or (value < 0 and not self._unknown_is_open)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _box(self, segment: Segment, reach: cython.double) -> Box:
        """Return the cells of the map that may come within `reach` of a segment."""
        reach += 2 * _TOUCH
        rows: cython.double = self._cells.shape[0]
        columns: cython.double = self._cells.shape[1]
        return Box(
            cython.cast(cython.int, fmax(fmin(segment.u0, segment.u1) - reach, 0)),
            cython.cast(cython.int, fmin(fmax(segment.u0, segment.u1) + reach + 1, columns)),
            cython.cast(cython.int, fmax(fmin(segment.v0, segment.v1) - reach, 0)),
            cython.cast(cython.int, fmin(fmax(segment.v0, segment.v1) + reach + 1, rows)),
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _point(self, line: cython.double[:, ::1], index: cython.Py_ssize_t) -> Segment:
        return Segment(line[index, 0], line[index, 1], line[index, 0], line[index, 1])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _segment(self, line: cython.double[:, ::1], index: cython.Py_ssize_t) -> Segment:
        """Return one segment of a line. The line's own two ends are drawn in a little."""
        whole: Segment = Segment(
            line[index, 0], line[index, 1], line[index + 1, 0], line[index + 1, 1]
        )
        drawn_in: cython.double = _DRAWN_IN / fmax(_length(whole), 2 * _DRAWN_IN)
        return _part(
            whole, drawn_in if index == 0 else 0, 1 - drawn_in if index == line.shape[0] - 2 else 1
        )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _all_zero(values: cython.p_schar, first: cython.int, stop: cython.int) -> cython.bint:
    """Tell whether the values from `first` up to `stop` are all 0.

    It reads eight at a time, and so up to eight past `stop`.
    """
    word: cython.ulonglong = 0
    union: cython.ulonglong = 0
    while first < stop:
        union |= word
        memcpy(cython.address(word), values + first, 8)
        first += 8
    # The last word may reach past `stop`, so those bytes are shifted out of it.
    surplus_bits: cython.int = 8 * ((first - stop) & 7)
    return (union | (word << surplus_bits)) == 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _length(segment: Segment) -> cython.double:
    return _norm(segment.u1 - segment.u0, segment.v1 - segment.v0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _norm(du: cython.double, dv: cython.double) -> cython.double:
    return sqrt(du * du + dv * dv)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _part(segment: Segment, begin: cython.double, end: cython.double) -> Segment:
    """Return the part of a segment between two fractions of its length."""
    du: cython.double = segment.u1 - segment.u0
    dv: cython.double = segment.v1 - segment.v0
    return Segment(
        segment.u0 + begin * du,
        segment.v0 + begin * dv,
        segment.u0 + end * du,
        segment.v0 + end * dv,
    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _point_to_square(du: cython.double, dv: cython.double) -> cython.double:
    """Return the distance to a cell from a point at (du, dv) from its centre."""
    return _norm(fmax(fabs(du) - 0.5, 0), fmax(fabs(dv) - 0.5, 0))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _point_to_segment(segment: Segment, u: cython.double, v: cython.double) -> cython.double:
    du: cython.double = segment.u1 - segment.u0
    dv: cython.double = segment.v1 - segment.v0
    along: cython.double = (u - segment.u0) * du + (v - segment.v0) * dv
    fraction: cython.double = fmin(along / (du * du + dv * dv), 1) if along > 0 else 0
    return _norm(segment.u0 + fraction * du - u, segment.v0 + fraction * dv - v)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _meets(segment: Segment, u: cython.double, v: cython.double) -> cython.bint:
    """Tell whether a segment touches the cell centred on (u, v), by the separating axis test."""
    half_u: cython.double = (segment.u1 - segment.u0) / 2
    half_v: cython.double = (segment.v1 - segment.v0) / 2
    du: cython.double = segment.u0 + half_u - u
    dv: cython.double = segment.v0 + half_v - v
    return (
        fabs(du) <= 0.5 + fabs(half_u)
        and fabs(dv) <= 0.5 + fabs(half_v)
        and fabs(du * half_v - dv * half_u) <= (0.5 + _GRAZE) * (fabs(half_u) + fabs(half_v))
    )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _distance(segment: Segment, u: cython.double, v: cython.double) -> cython.double:
    """Return the distance from a segment to the cell centred on (u, v).

    If they do not meet, they are nearest at an end of the segment or a corner of the cell.
    """
    if _meets(segment, u, v):
        return 0
    nearest: cython.double = fmin(
        _point_to_square(segment.u0 - u, segment.v0 - v),
        _point_to_square(segment.u1 - u, segment.v1 - v),
    )
    corner: cython.int
    for corner in range(4):
        corner_u: cython.double = u - 0.5 + (corner & 1)
        corner_v: cython.double = v - 0.5 + (corner >> 1)
        nearest = fmin(nearest, _point_to_segment(segment, corner_u, corner_v))
    return nearest
