"""Kernel: every point of a fleet's routes with the time for which it is held, sorted by place.

Routes that share a floor have far more pairs of near points than they have points. So no pairs are
listed: each question looks only at the squares round a point, and at the times that matter to it.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Vector
from cython.cimports.libc.math import INFINITY, floor, fmax, fmin, sqrt

from astar_planner.fleet.dispatch.sipp import GAP_S

ROUNDING_M = 1e-6
"""Two distances that differ by less than this are the same."""

_ROUNDING_M = cython.declare(cython.double, ROUNDING_M)
_GAP_S = cython.declare(cython.double, GAP_S)
# The squares repeat after this many along each axis, so a stray pose costs no memory.
_SIDE = cython.declare(cython.int, 128)


@cython.final
@cython.cclass
class _Squares:
    """Sorts points into squares. Those within `reach` of a place are in the nine squares round it.

    The points of a square are `members[first[square]:first[square + 1]]`, in the given `order`.
    """

    first: cython.int[::1]
    members: cython.int[::1]
    square_of: cython.int[::1]
    _width: cython.double

    def __init__(
        self, points: cython.double[:, ::1], order: cython.Py_ssize_t[::1], reach: cython.double
    ) -> None:
        self._width = reach + _ROUNDING_M
        self.square_of = np.empty(points.shape[0], dtype=np.intc)
        counts: cython.int[::1] = np.zeros(_SIDE * _SIDE + 1, dtype=np.intc)
        point: cython.Py_ssize_t
        for point in range(points.shape[0]):
            self.square_of[point] = self.at(points[point, 0], points[point, 1])
            counts[self.square_of[point] + 1] += 1
        self.first = np.cumsum(counts, dtype=np.intc)
        self.members = np.empty(points.shape[0], dtype=np.intc)
        vacant: cython.int[::1] = np.array(self.first)
        rank: cython.Py_ssize_t
        for rank in range(order.shape[0]):
            square: cython.int = self.square_of[order[rank]]
            self.members[vacant[square]] = order[rank]
            vacant[square] += 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def at(self, x: cython.double, y: cython.double) -> cython.int:
        """Return the square of a place."""
        return _wrapped(y / self._width) * _SIDE + _wrapped(x / self._width)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _wrapped(widths: cython.double) -> cython.int:
    """Return the row or the column of a coordinate that is given in squares."""
    return cython.cast(cython.longlong, floor(fmax(fmin(widths, 1e15), -1e15))) & (_SIDE - 1)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _beside(square: cython.int, which: cython.int) -> cython.int:
    """Return one of the nine squares round a square, for `which` from 0 to 8."""
    row: cython.int = (square // _SIDE + which // 3 - 1) & (_SIDE - 1)
    column: cython.int = (square + which % 3 - 1) & (_SIDE - 1)
    return row * _SIDE + column


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _squared(dx: cython.double, dy: cython.double) -> cython.double:
    return dx * dx + dy * dy


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _append(vector: Vector, value: cython.int) -> cython.int:
    vector.reserve(1)
    vector.push(value)
    return 0


@cython.final
@cython.cclass
class Timetable:
    """Answers questions about the points of all routes. Robots and points are numbered from 0.

    Two points of different robots conflict if they are within the separation. The exception is a
    robot that already stands too near another: it may leave, so long as it gets no nearer.

    Args:
        points: The (N, 2) points in metres, one whole route after another.
        owners: The robot of each point.
        begins: The time in seconds from which each point is held. It is minus infinity for one that
            is cleared, and does not fall along a route.
        ends: The time until which each point is held.
        separation: The metres that two robots' centres keep between them.
        too_near: A row (robot, neighbour, x, y, metres), sorted by robot, for each robot that is
            only so many metres from a neighbour which stands at (x, y).
    """

    _points: cython.double[:, ::1]
    _owners: cython.int[::1]
    _begins: cython.double[::1]
    _ends: cython.double[::1]
    _separation: cython.double
    _too_near: cython.double[:, ::1]
    _first_too_near: cython.Py_ssize_t[::1]
    _order: cython.Py_ssize_t[::1]
    _squares: _Squares

    def __init__(
        self, points: Any, owners: Any, begins: Any, ends: Any, separation: float, too_near: Any
    ) -> None:
        self._points = points
        self._owners = owners
        self._begins = begins
        self._ends = ends
        self._separation = separation
        self._too_near = too_near
        self._first_too_near = np.searchsorted(too_near[:, 0], np.arange(owners.max() + 2))
        self._order = np.argsort(begins, kind="stable")
        self._squares = _Squares(points, self._order, separation)

    def early_robots(self) -> list[int]:
        """Return the robots that are due at an uncleared point while a conflicting one is held."""
        squares: _Squares = self._squares
        is_early: cython.uchar[::1] = np.zeros(self._first_too_near.shape[0], dtype=np.uint8)
        # For each square, this is its first member that comes after the point in hand.
        upcoming: cython.int[::1] = np.array(squares.first)
        rank: cython.Py_ssize_t
        which: cython.int
        member: cython.int
        for rank in range(self._order.shape[0]):
            held: cython.Py_ssize_t = self._order[rank]
            upcoming[squares.square_of[held]] += 1
            for which in range(9):
                square: cython.int = _beside(squares.square_of[held], which)
                for member in range(upcoming[square], squares.first[square + 1]):
                    later: cython.int = squares.members[member]
                    if self._begins[later] > self._ends[held]:
                        break
                    if self._begins[later] > -INFINITY and self._conflict(later, held):
                        is_early[self._owners[later]] = True
        return np.flatnonzero(is_early).tolist()

    def earliest_times(self, seconds: cython.double[::1], now: cython.double) -> np.ndarray:
        """Return the earliest time at which each point can be reached, in the same order.

        There must be no `early_robots`. `seconds` is the travel time from the point before; a
        negative number begins a route, at `now`.
        """
        count: cython.Py_ssize_t = seconds.shape[0]
        times: cython.double[::1] = np.zeros(count)
        # Each square has a stack of the points that have been left. With each point goes the last
        # time at which it or one below it was left, so a search can stop once that is long past.
        top: cython.int[::1] = np.full(_SIDE * _SIDE, -1, dtype=np.intc)
        below: cython.int[::1] = np.empty(count, dtype=np.intc)
        all_left_at: cython.double[::1] = np.empty(count)
        rank: cython.Py_ssize_t
        which: cython.int
        for rank in range(count):
            point: cython.Py_ssize_t = self._order[rank]
            if seconds[point] < 0:
                times[point] = now
                continue
            time: cython.double = times[point - 1] + seconds[point] + 1e-6
            if self._begins[point] > -INFINITY:
                for which in range(9):
                    left: cython.int = top[_beside(self._squares.square_of[point], which)]
                    while left >= 0 and all_left_at[left] + _GAP_S > time:
                        if self._conflict(point, left):
                            time = max(time, times[left + 1] + _GAP_S)
                        left = below[left]
            times[point] = time

            # A robot has left a point once it has reached the next one.
            left = point - 1
            square: cython.int = self._squares.square_of[left]
            below[left] = top[square]
            top[square] = left
            all_left_at[left] = time if below[left] < 0 else max(time, all_left_at[below[left]])
        return np.asarray(times)

    def first_wait(
        self, first: cython.int, stop: cython.int, reached: cython.int[::1]
    ) -> tuple[int, int]:
        """Find the first point in `range(first, stop)` at which another robot has yet to pass.

        Return that point and the robot that passes next, or `stop` and -1. `reached` is the point
        that each robot is at now.
        """
        squares: _Squares = self._squares
        point: cython.int
        which: cython.int
        member: cython.int
        for point in range(first, stop):
            soonest: cython.int = point
            for which in range(9):
                square: cython.int = _beside(squares.square_of[point], which)
                for member in range(squares.first[square], squares.first[square + 1]):
                    other: cython.int = squares.members[member]
                    if self._begins[other] >= self._begins[soonest]:
                        break
                    if other >= reached[self._owners[other]] and self._conflict(point, other):
                        soonest = other
            if soonest != point:
                return point, self._owners[soonest]
        return stop, -1

    def holds(
        self, robot: cython.int, places: cython.double[:, ::1], reaches: cython.double[::1]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Find when the other robots come within `reaches[i]` metres of each `places[i]`.

        Return three arrays, with an entry for each such stay in the order of their beginnings: the
        index of the place, and the times at which the stay begins and ends.
        """
        squares: _Squares = _Squares(places, np.arange(places.shape[0]), np.max(reaches))
        # The inner loop reads the places in the order of their squares.
        first: cython.int[::1] = squares.first
        members: cython.int[::1] = squares.members
        xs: cython.double[::1] = np.asarray(places)[members, 0]
        ys: cython.double[::1] = np.asarray(places)[members, 1]
        squared_reaches: cython.double[::1] = np.square(reaches)[members]
        # A stay is a place, the route point with which it begins, and the one with which it ends.
        taken: Vector = Vector()
        openers: Vector = Vector()
        closers: Vector = Vector()
        newest_stay: cython.int[::1] = np.full(places.shape[0], -1, dtype=np.intc)
        held_until: cython.double[::1] = np.full(places.shape[0], -INFINITY)
        rank: cython.Py_ssize_t
        which: cython.int
        at: cython.int
        for rank in range(self._order.shape[0]):
            point: cython.int = self._order[rank]
            owner: cython.int = self._owners[point]
            if owner == robot:
                continue
            x: cython.double = self._points[point, 0]
            y: cython.double = self._points[point, 1]
            begin: cython.double = self._begins[point]
            end: cython.double = self._ends[point]
            may_be_excused: cython.bint = self._is_too_near(robot) or self._is_too_near(owner)
            middle: cython.int = squares.at(x, y)
            for which in range(9):
                square: cython.int = _beside(middle, which)
                for at in range(first[square], first[square + 1]):
                    squared: cython.double = _squared(xs[at] - x, ys[at] - y)
                    if squared > squared_reaches[at] or end <= held_until[at]:
                        continue
                    if may_be_excused and self._is_excused(robot, xs[at], ys[at], point, squared):
                        continue
                    if newest_stay[at] < 0 or begin > held_until[at]:
                        newest_stay[at] = taken.size
                        _append(taken, members[at])
                        _append(openers, point)
                        _append(closers, point)
                    closers.data[newest_stay[at]] = point
                    held_until[at] = end
        begins = np.asarray(self._begins)[np.asarray(openers.exported())]
        ends = np.asarray(self._ends)[np.asarray(closers.exported())]
        return np.asarray(taken.exported()), begins, ends

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _conflict(self, one: cython.Py_ssize_t, other: cython.Py_ssize_t) -> cython.bint:
        """Tell whether two points may not be held at once."""
        robot: cython.int = self._owners[one]
        if robot == self._owners[other]:
            return False
        x: cython.double = self._points[one, 0]
        y: cython.double = self._points[one, 1]
        squared: cython.double = _squared(x - self._points[other, 0], y - self._points[other, 1])
        if squared > self._separation * self._separation:
            return False
        return not self._is_excused(robot, x, y, other, squared)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _is_too_near(self, robot: cython.int) -> cython.bint:
        """Tell whether a robot has a row in `too_near`."""
        return self._first_too_near[robot] < self._first_too_near[robot + 1]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _is_excused(
        self,
        robot: cython.int,
        x: cython.double,
        y: cython.double,
        point: cython.Py_ssize_t,
        squared: cython.double,
    ) -> cython.bint:
        """Tell whether a robot at (x, y) may be near another's point, as one of them is leaving.

        `squared` is the square of the metres between the two.
        """
        other: cython.int = self._owners[point]
        other_x: cython.double = self._points[point, 0]
        other_y: cython.double = self._points[point, 1]
        if self._is_leaving(robot, other, other_x, other_y, squared):
            return True
        return self._is_leaving(other, robot, x, y, squared)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _is_leaving(
        self,
        robot: cython.int,
        neighbour: cython.int,
        x: cython.double,
        y: cython.double,
        squared: cython.double,
    ) -> cython.bint:
        """Tell whether a robot stood too near a neighbour at (x, y), and is now no nearer.

        `squared` is the square of the metres from the robot to that place.
        """
        row: cython.Py_ssize_t
        for row in range(self._first_too_near[robot], self._first_too_near[robot + 1]):
            is_there: cython.bint = self._too_near[row, 2] == x and self._too_near[row, 3] == y
            if is_there and self._too_near[row, 1] == neighbour:
                return sqrt(squared) >= self._too_near[row, 4] - _ROUNDING_M
        return False
