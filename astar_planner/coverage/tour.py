"""Kernel: the order and the direction in which to drive some strokes, so that the links are short.

It takes the nearest stroke each time, and then exchanges up to five links at once for as long as
that shortens the tour (Lin and Kernighan 1973). The tour is good, but has no bound.

`search/ordering.py` solves another problem: stops with no direction, under a full matrix of costs
that may be asymmetric. A room may have hundreds of strokes, so this kernel has no matrix. It
measures a distance only when it needs one, and relies on that being the same in both directions.
"""

# mypy: disable-error-code="valid-type, attr-defined"

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.astar_planner.coverage.lines import (
    Area,
    Line,
    area_of,
    is_open,
    length_of,
    line_between,
)
from cython.cimports.libc.math import INFINITY, M_PI, acos

from astar_planner.budget import Budget

_NEIGHBOURS = cython.declare(cython.int, 8)
_MOST_LINKS = cython.declare(cython.int, 5)
_LEAST_GAIN = cython.declare(cython.double, 0.01)
_KEYS_PER_CELL = cython.declare(cython.double, 1024.0)
# Turning round costs this many cells more for each that a car lacks of its turning circle.
_CRAMPED_COST = cython.declare(cython.double, 5.0)
_NO_LIMIT = cython.declare(cython.longlong, 1 << 62)


class TurnCosts(NamedTuple):
    """What turning adds to a link, in cells."""

    outward: np.ndarray
    """For each point, the unit vector along which its stroke ends there, or (0, 0) for any."""
    per_radian: float
    turning_radius: float
    """A car that turns round within less than twice this must swing out, or change gear."""


@cython.final
@cython.cclass
class _Distances:
    """The distances between points, in cells: straight where that is open, or else by roads."""

    _mask: np.ndarray
    _area: Area
    _points: cython.double[:, ::1]
    _first_road: cython.int[::1]
    _road_ends: cython.int[::1]
    _road_lengths: cython.double[::1]
    _heap: Heap
    _spent: cython.double[::1]
    _visits: cython.longlong[::1]
    """`_search` for a point that this search has reached, and one more once it is settled."""
    _search: cython.longlong
    """`_search` for each point that this search has reached, plus 1 once the point is settled."""
    _target: cython.int

    def __init__(self, mask: np.ndarray, points: np.ndarray, roads: tuple[np.ndarray, ...]) -> None:
        self._mask = mask
        self._area = area_of(mask)
        self._points = points
        self._first_road, self._road_ends, self._road_lengths = roads
        self._heap = Heap()
        self._spent = np.zeros(len(points))
        self._visits = np.zeros(len(points), dtype=np.longlong)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def line(self, one: cython.int, other: cython.int) -> Line:
        return line_between(
            cython.address(self._points[one, 0]), cython.address(self._points[other, 0])
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def between(self, one: cython.int, other: cython.int, limit: cython.double) -> cython.double:
        """Return the symmetric distance between two points. Above `limit`, it may be infinity."""
        one, other = min(one, other), max(one, other)
        if is_open(cython.address(self._area), self.line(one, other)):
            return length_of(self.line(one, other))
        self.spread_from(one, other)
        point: cython.int = self.next_nearest()
        while point >= 0 and self._spent[point] + length_of(self.line(point, other)) <= limit:
            if point == other:
                return self._spent[point]
            point = self.next_nearest()
        return INFINITY

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def spread_from(self, source: cython.int, target: cython.int) -> cython.void:
        """Begin A* toward a target or, with -1, Dijkstra's search."""
        self._search += 2
        self._target = target
        self._heap.reset(0)
        self._relax(source, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def next_nearest(self) -> cython.int:
        """Settle the next point and return it, the source first. Return -1 if none is left."""
        point: cython.int = self._heap.pop_below(_NO_LIMIT)
        while point >= 0 and self._visits[point] > self._search:
            point = self._heap.pop_below(_NO_LIMIT)
        road: cython.int
        if point >= 0:
            self._visits[point] += 1
            for road in range(self._first_road[point], self._first_road[point + 1]):
                self._relax(self._road_ends[road], self._spent[point] + self._road_lengths[road])
        return point

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax(self, point: cython.int, spent: cython.double) -> cython.void:
        visit: cython.longlong = self._visits[point]
        if visit < self._search or (visit == self._search and spent < self._spent[point]):
            self._visits[point] = self._search
            self._spent[point] = spent
            if self._target >= 0:
                spent += length_of(self.line(point, self._target))
            self._heap.push(cython.cast(cython.longlong, spent * _KEYS_PER_CELL), point)


@cython.final
@cython.cclass
class StrokeTour:
    """A search for the order and the direction of some strokes.

    Points 0 and 1 are the start and the finish, and 2k and 2k + 1 are the two ends of a stroke.
    `roads` joins neighbouring points, as the index pointers, indices and data of a CSR matrix.
    Unless `must_finish` is set, the tour may end anywhere. In `_order`, link k joins places 2k and
    2k + 1.
    """

    _distances: _Distances
    _outward: cython.double[:, ::1]
    _per_radian: cython.double
    _turning_radius: cython.double
    _anywhere: cython.int
    """The point that costs nothing to reach: the finish if the tour may end anywhere, or -1."""
    _order: cython.int[::1]
    _scratch: cython.int[::1]
    _place: cython.int[::1]
    """The index of each point in `_order`, or -1 until it has one."""
    _link_length: cython.double[::1]
    _near: cython.int[:, ::1]
    _near_length: cython.double[:, ::1]
    _awake: cython.uchar[::1]
    """For each point, whether an exchange that begins there is still to be tried."""
    _chain: cython.int[::1]
    """The points of an exchange. It drops links (0, 1), (2, 3)... and adds (1, 2)... (last, 0)."""
    _added_length: cython.double[::1]

    def __init__(
        self,
        mask: np.ndarray,
        points: np.ndarray,
        roads: tuple[np.ndarray, ...],
        turns: TurnCosts,
        must_finish: bool,
    ) -> None:
        count = len(points)
        self._outward, self._per_radian, self._turning_radius = turns
        self._distances = _Distances(mask, points, roads)
        self._anywhere = -1 if must_finish else 1
        self._order, self._scratch = np.zeros((2, count), dtype=np.intc)
        self._place = np.full(count, -1, dtype=np.intc)
        self._link_length = np.zeros(count)
        self._near = np.full((count, _NEIGHBOURS), -1, dtype=np.intc)
        self._near_length = np.zeros((count, _NEIGHBOURS))
        self._awake = np.ones(count, dtype=np.uint8)
        self._chain = np.zeros(2 * _MOST_LINKS, dtype=np.intc)
        self._added_length = np.zeros(_MOST_LINKS)

    def solve(self, budget: Budget) -> np.ndarray:
        """Return the points in the order of the tour, from point 0 to point 1."""
        count: cython.int = self._order.shape[0]
        point: cython.int
        self._place[0] = 0
        self._place[1] = count - 1
        self._order[count - 1] = 1
        for point in range(count):
            budget.check()
            with cython.nogil:
                self._find_neighbours(point)
                if point & 1:
                    self._extend(point)
        while np.any(self._awake):
            for point in range(count):
                if self._awake[point]:
                    budget.check()
                    with cython.nogil:
                        self._awake[point] = self._improve(point)
        return np.asarray(self._order)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _between(self, one: cython.int, other: cython.int, limit: cython.double) -> cython.double:
        if one == self._anywhere or other == self._anywhere:
            return 0
        return self._distances.between(one, other, limit) + self._turning(one, other)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _turning(self, one: cython.int, other: cython.int) -> cython.double:
        """Return what the turns onto and off the straight line between two points add to it."""
        line: Line = self._distances.line(min(one, other), max(one, other))
        length: cython.double = length_of(line)
        if length == 0:
            return 0
        du: cython.double = (line.u1 - line.u0) / length
        dv: cython.double = (line.v1 - line.v0) / length
        leaving: cython.p_double = cython.address(self._outward[min(one, other), 0])
        joining: cython.p_double = cython.address(self._outward[max(one, other), 0])
        angle: cython.double = _angle(leaving[0] * du + leaving[1] * dv)
        angle += _angle(-joining[0] * du - joining[1] * dv)
        lacking: cython.double = max(2 * self._turning_radius - length, 0)
        return angle * self._per_radian + angle * lacking * _CRAMPED_COST / M_PI

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_neighbours(self, point: cython.int) -> cython.void:
        """Record the points of other strokes that are nearest to a point, and their distances."""
        if point == self._anywhere:
            return
        found: cython.int = 0
        if self._anywhere >= 0:
            self._near[point, 0] = self._anywhere
            found = 1
        self._distances.spread_from(point, -1)
        other: cython.int = self._distances.next_nearest()
        while other >= 0 and found < _NEIGHBOURS:
            if other >> 1 != point >> 1 and other != self._anywhere:
                self._near[point, found] = other
                found += 1
            other = self._distances.next_nearest()
        rank: cython.int
        for rank in range(found):
            self._near_length[point, rank] = self._between(point, self._near[point, rank], INFINITY)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _extend(self, place: cython.int) -> cython.void:
        """Put the nearest stroke that is left at an odd place, unless the finish is there."""
        last: cython.int = self._order[place - 1]
        point: cython.int = 1
        if place < self._order.shape[0] - 1:
            self._distances.spread_from(last, -1)
            while self._place[point] >= 0:
                point = self._distances.next_nearest()
            self._order[place] = point
            self._order[place + 1] = point ^ 1
            self._place[point] = place
            self._place[point ^ 1] = place + 1
        self._link_length[last] = self._link_length[point] = self._between(last, point, INFINITY)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _improve(self, point: cython.int) -> cython.bint:
        """Make an exchange that gains and begins by dropping a point's link, or return False."""
        self._chain[0] = self._order[self._place[point] ^ 1]
        self._chain[1] = point
        return self._deepen(1, self._link_length[point])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _deepen(self, links: cython.int, gain: cython.double) -> cython.bint:
        """Try each way to add one more link and drop the next. Return whether an exchange was made.

        So far the chain has dropped `links` links, and has saved `gain` cells.
        """
        loose: cython.int = self._chain[2 * links - 1]
        rank: cython.int
        for rank in range(_NEIGHBOURS):
            other: cython.int = self._near[loose, rank]
            left: cython.double = gain - self._near_length[loose, rank]
            if other < 0 or left <= _LEAST_GAIN or self._in_chain(other, links) >= 0:
                continue
            self._chain[2 * links] = other
            self._chain[2 * links + 1] = self._order[self._place[other] ^ 1]
            self._added_length[links - 1] = self._near_length[loose, rank]
            left += self._link_length[other]
            if self._close(links + 1, left):
                return True
            if links + 1 < _MOST_LINKS and self._deepen(links + 1, left):
                return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _close(self, links: cython.int, gain: cython.double) -> cython.bint:
        """Join the chain's two ends if that gives a single, shorter tour. Return whether it did."""
        first: cython.int = self._chain[0]
        last: cython.int = self._chain[2 * links - 1]
        free: cython.bint = first == self._anywhere or last == self._anywhere
        if not free and length_of(self._distances.line(first, last)) >= gain - _LEAST_GAIN:
            return False
        if not self._rejoin(links, False):
            return False
        self._added_length[links - 1] = self._between(first, last, gain)
        if self._added_length[links - 1] >= gain - _LEAST_GAIN:
            return False
        self._rejoin(links, True)
        index: cython.int
        for index in range(2 * links):
            point: cython.int = self._chain[(index + 1) % (2 * links)]
            self._link_length[point] = self._added_length[index >> 1]
            self._awake[point] = True
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _rejoin(self, links: cython.int, commit: cython.bint) -> cython.bint:
        """Return whether the exchange leaves a single tour. With `commit`, also make it."""
        lowest: cython.int = self._cut_beyond(-1, 1, links)
        highest: cython.int = self._cut_beyond(self._order.shape[0], -1, links)
        filled: cython.int = lowest + 1
        place: cython.int = self._across(lowest, links)
        while place != highest:
            step: cython.int = 1 if place & 1 else -1
            end: cython.int = self._cut_beyond(place, step, links)
            size: cython.int = (end - place) * step + 1
            index: cython.int
            if commit:
                for index in range(size):
                    self._scratch[filled + index] = self._order[place + index * step]
            filled += size
            place = self._across(end, links)
        if commit:
            for place in range(lowest + 1, highest):
                self._order[place] = self._scratch[place]
                self._place[self._order[place]] = place
        return filled == highest

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _across(self, place: cython.int, links: cython.int) -> cython.int:
        """Return the place at the other end of the link that the exchange adds at `place`."""
        index: cython.int = self._in_chain(self._order[place], links)
        index += 1 if index & 1 else 2 * links - 1
        return self._place[self._chain[index % (2 * links)]]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _cut_beyond(self, place: cython.int, step: cython.int, links: cython.int) -> cython.int:
        """Return the next place that holds a point of the chain, going forward (1) or back (-1)."""
        nearest: cython.int = self._order.shape[0]
        index: cython.int
        for index in range(2 * links):
            ahead: cython.int = (self._place[self._chain[index]] - place) * step
            if 0 < ahead < nearest:
                nearest = ahead
        return place + nearest * step

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _in_chain(self, point: cython.int, links: cython.int) -> cython.int:
        """Return a point's index in the chain, or -1 if it is not among the first `links` links."""
        index: cython.int
        for index in range(2 * links):
            if self._chain[index] == point:
                return index
        return -1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _angle(cosine: cython.double) -> cython.double:
    return acos(max(min(cosine, 1), -1))
