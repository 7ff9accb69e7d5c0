"""Kernel: the drivable line that keeps nearest to an edge.

The edge is a row of stations. The robot advances by arcs of one length, and each arc takes it to a
later station. Of all the ways to a station, only the cheapest is kept for each offset from the edge
and each heading. So this is dynamic programming, and it sees a corner coming from as far off as the
body must begin to turn.

A cost is an area in cells. It counts the floor that is left between the tool and the edge, and what
the time and the steering are worth. The line may also break off, and begin again at a later
station.
"""

# mypy: disable-error-code="valid-type, attr-defined"

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Buffer
from cython.cimports.astar_planner.coverage.lines import Area, area_of, holds
from cython.cimports.astar_planner.hybrid_astar.room import Place, Room
from cython.cimports.libc.math import INFINITY, fabs, floor, sqrt

from astar_planner.budget import Budget
from astar_planner.maps.frame import Floats

# The body keeps this much more room than it must, in cells, since only a few poses are measured.
_LEAST_ROOM = cython.declare(cython.double, 0.12)
# No corner of the body swings aside by more than this between two of those poses.
_MOST_SWING = 0.3
# The edge runs through cells' centres, so the robot may get up to this much nearer than it is.
_BEYOND_EDGE = cython.declare(cython.double, 1.0)
# A line may begin at so many offsets from a station.
_SEEDS = cython.declare(cython.int, 6)
# An arc may pass over this many stations.
_MOST_PASSED = cython.declare(cython.int, 15)
_STATIONS_BETWEEN_POLLS = 256

# The cheapest way so far into one bin. `step` is its last step, as in a `Trace`.
Way = cython.struct(place=Place, cost=cython.double, parent=cython.int, step=cython.int)
# A step of a finished way: the number of one of the turns or, below 0, of the seed that begins it.
Trace = cython.struct(parent=cython.int, step=cython.int)


class Edge(NamedTuple):
    """A line to keep near."""

    stations: Floats
    """Rows of (u, v, yaw), evenly spaced."""
    gains: Floats
    """For each station, the cells that a tool on the edge would newly clean there."""
    side: int
    """1 if the floor lies to the left of the line, or -1 if it lies to the right."""


class Gait(NamedTuple):
    """How the robot may follow an edge, and at what costs."""

    stride: float
    """The length of each arc. It is a little more than the spacing of the stations."""
    turns: Floats
    """The angles through which an arc may turn."""
    step_costs: Floats
    """The cost of each turn, by [the turn before, the turn]. It is infinite if that may not be."""
    break_cost: float
    """What it costs to begin a new line."""
    farthest: float
    """The greatest offset from the edge."""
    offset_bins: int
    heading_bins: int
    """The ways to a station are sorted into so many bins, which are finest near 0."""
    room_to_join: float
    room_to_leave: float
    """The room that the body needs where a line begins or ends, to turn onto it or off it."""


@cython.final
@cython.cclass
class EdgeFollower:
    """Follows edges with one body, whose centre stays in the cells of the mask `allowed`."""

    _room: Room
    _mask: np.ndarray
    _allowed: Area
    _stride: cython.double
    _spacing: cython.double
    _turns: cython.double[::1]
    _arcs: cython.double[:, ::1]
    """For each turn: the arc's end in the robot's frame, and its turn's cosine and sine. Then the
    same four for one of the pieces in which it is checked, the number of those, and how far the
    body may swing aside."""
    _step_costs: cython.double[:, ::1]
    _break_cost: cython.double
    _farthest: cython.double
    _offset_bins: cython.int
    _heading_bins: cython.int
    _bins: cython.int
    _room_to_join: cython.double
    _room_to_leave: cython.double
    _straight: cython.int

    _stations: cython.double[:, ::1]
    """Rows of (u, v, cosine, sine)."""
    _gains: cython.double[::1]
    _side: cython.int
    _ring: cython.uchar[::1]
    _ways: cython.pointer(Way)
    """The bins of the next few stations, in a ring."""
    _least_costs: cython.double[::1]
    """The least cost at each station of the ring."""
    _memory: Buffer
    _traces: cython.pointer(Trace)
    _size: cython.int
    _idle_cost: cython.double
    """The least cost of being at the present station with no line in progress."""
    _idle_trace: cython.int
    """The end of the last line before that, or -1."""

    def __init__(self, room: Room, allowed: np.ndarray, gait: Gait) -> None:
        self._room = room
        self._mask = allowed
        self._allowed = area_of(allowed)
        self._stride = gait.stride
        self._turns = gait.turns
        swings = room.reach * abs(gait.turns)
        pieces = 2 + np.floor(swings / _MOST_SWING)
        whole = _arc_ends(gait.stride, gait.turns)
        piece = _arc_ends(gait.stride / pieces, gait.turns / pieces)
        self._arcs = np.column_stack((whole, piece, pieces, swings))
        self._step_costs = gait.step_costs
        self._break_cost = gait.break_cost
        self._farthest = gait.farthest
        self._offset_bins = gait.offset_bins
        self._heading_bins = gait.heading_bins
        self._bins = gait.offset_bins * gait.heading_bins
        self._room_to_join = gait.room_to_join
        self._room_to_leave = gait.room_to_leave
        self._straight = np.abs(gait.turns).argmin()
        count = (_MOST_PASSED + 1) * self._bins
        self._ring = np.empty(count * cython.sizeof(Way), dtype=np.uint8)
        self._ways = cython.cast(cython.pointer(Way), cython.address(self._ring[0]))
        self._least_costs = np.empty(_MOST_PASSED + 1)
        self._memory = Buffer()

    def lines_along(self, edge: Edge, budget: Budget) -> list[tuple[tuple[float, ...], Floats]]:
        """Return the cheapest lines along an edge, in its order: each one's start and turns."""
        u, v, yaw = edge.stations.T
        self._stations = np.column_stack((u, v, np.cos(yaw), np.sin(yaw)))
        self._spacing = np.hypot(np.diff(u), np.diff(v)).mean()
        self._gains = edge.gains
        self._side = edge.side
        self._size = 0
        self._idle_cost = 0
        self._idle_trace = -1
        station: cython.int
        for station in range(_MOST_PASSED + 1):
            self._empty(station)
        first: cython.int
        for first in range(0, len(u), _STATIONS_BETWEEN_POLLS):
            budget.check()
            most = self._size + _STATIONS_BETWEEN_POLLS * self._bins
            self._memory.grow(most, cython.sizeof(Trace))
            self._memory.check()
            self._traces = cython.cast(cython.pointer(Trace), self._memory.memory)
            stop: cython.int = min(first + _STATIONS_BETWEEN_POLLS, len(u))
            with cython.nogil:
                for station in range(first, stop):
                    self._visit(station)
        return self._lines()

    @cython.cfunc
    def _lines(self) -> list:  # type: ignore[type-arg]
        """Trace the lines back from the last station."""
        lines = []
        turns = []
        at: cython.int = self._idle_trace
        while at >= 0:
            step: cython.int = self._traces[at].step
            if step >= 0:
                turns.append(self._turns[step])
            else:
                seed: Place = self._seed((-1 - step) // _SEEDS, (-1 - step) % _SEEDS)
                start = seed.u, seed.v, float(np.arctan2(seed.sine, seed.cosine))
                lines.append((start, np.array(turns[::-1])))
                turns = []
            at = self._traces[at].parent
        return lines[::-1]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _visit(self, station: cython.int) -> cython.void:
        """Begin lines at a station, and take each way that has got there one arc farther."""
        self._idle_cost += self._gains[station]
        number: cython.int
        if self._gains[station] > 0:
            for number in range(_SEEDS):
                seed: Place = self._seed(station, number)
                if self._has_room(seed, self._room_to_join):
                    cost: cython.double = self._idle_cost + self._break_cost
                    step: cython.int = -1 - (station * _SEEDS + number)
                    self._offer(station, Way(seed, cost, self._idle_trace, step), seed)
        ways: cython.pointer(Way) = self._bins_of(station)
        slot: cython.int = station % (_MOST_PASSED + 1)
        # From a way that costs more than this, it is cheaper to break off and begin again.
        most_cost: cython.double = min(self._least_costs[slot], self._idle_cost) + self._break_cost
        for number in range(self._bins):
            if ways[number].cost > most_cost:
                continue
            self._traces[self._size] = Trace(ways[number].parent, ways[number].step)
            is_cheaper: cython.bint = ways[number].cost < self._idle_cost
            if is_cheaper and self._has_room(ways[number].place, self._room_to_leave):
                self._idle_cost = ways[number].cost
                self._idle_trace = self._size
            if station < self._stations.shape[0] - 1:
                self._extend(ways[number], station, self._size)
            self._size += 1
        self._empty(station)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _extend(self, way: Way, station: cython.int, trace: cython.int) -> cython.void:
        """Offer each arc from a way's end to the station that it is level with."""
        ahead: Place = _after(way.place, cython.address(self._arcs[self._straight, 0]))
        level: cython.int = self._level_with(ahead, station + 1)
        cost: cython.double = way.cost
        passed: cython.int
        for passed in range(station + 1, level):
            cost += self._left_at(passed, ahead)
        before: cython.int = way.step if way.step >= 0 else self._straight
        step: cython.int
        for step in range(self._turns.shape[0]):
            step_cost: cython.double = self._step_costs[before, step]
            if step_cost == INFINITY:
                continue
            end: Place = _after(way.place, cython.address(self._arcs[step, 0]))
            total: cython.double = cost + step_cost + self._left_at(level, end)
            self._offer(level, Way(end, total, trace, step), way.place)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _offer(self, station: cython.int, way: Way, before: Place) -> cython.void:
        """Keep a way if it is the cheapest in its bin, and its last arc from `before` is clear."""
        slot: cython.int = station % (_MOST_PASSED + 1)
        if way.cost > self._least_costs[slot] + self._break_cost:
            return
        row: cython.p_double = cython.address(self._stations[station, 0])
        offset: cython.double = self._offset(row, way.place)
        if offset > self._farthest:
            return
        # Half the chord between the two headings: 0 if they agree, and 0.7 if they are square.
        along: cython.double = row[2] * way.place.cosine + row[3] * way.place.sine
        askew: cython.double = sqrt(max(1 - along, 0) / 2)
        half: cython.int = self._heading_bins // 2
        turned: cython.int = min(cython.cast(cython.int, (half + 1) * sqrt(askew)), half)
        if row[2] * way.place.sine < row[3] * way.place.cosine:
            turned = -turned
        share: cython.double = sqrt(max(offset, 0) / self._farthest)
        aside: cython.int = cython.cast(cython.int, share * (self._offset_bins - 1))
        best: cython.pointer(Way) = (
            self._bins_of(station) + aside * self._heading_bins + half + turned
        )
        if way.cost < best.cost and self._is_clear(before, way.step, way.place):
            best[0] = way
            self._least_costs[slot] = min(self._least_costs[slot], way.cost)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _has_room(self, place: Place, room: cython.double) -> cython.bint:
        return room == 0 or self._room.at(place, 2 * room) >= room

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_clear(self, begin: Place, step: cython.int, end: Place) -> cython.bint:
        """Tell whether the body has room all along one step, from a place where it has some."""
        if not self._is_allowed(end):
            return False
        arc: cython.p_double = cython.address(self._arcs[max(step, 0), 0])
        ample: cython.double = _LEAST_ROOM + self._stride / 4 + arc[9]
        room: cython.double = self._room.at(end, ample + _LEAST_ROOM)
        if step < 0 or room < _LEAST_ROOM:
            return room >= _LEAST_ROOM
        _piece: cython.int
        for _piece in range(cython.cast(cython.int, arc[8]) - 1):
            begin = _after(begin, arc + 4)
            if not (
                self._is_allowed(begin) and (room >= ample or self._has_room(begin, _LEAST_ROOM))
            ):
                return False
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_allowed(self, place: Place) -> cython.bint:
        row: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, floor(place.v))
        column: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, floor(place.u))
        return holds(cython.address(self._allowed), row, column)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _level_with(self, place: Place, first: cython.int) -> cython.int:
        """Return the nearest of the next few stations, of those that do not lead back."""
        best: cython.int = first
        least: cython.double = INFINITY
        station: cython.int
        for station in range(first, min(first + _MOST_PASSED, self._stations.shape[0])):
            row: cython.p_double = cython.address(self._stations[station, 0])
            square: cython.double = (row[0] - place.u) ** 2 + (row[1] - place.v) ** 2
            if square < least and row[2] * place.cosine + row[3] * place.sine > -0.3:
                least = square
                best = station
        return best

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _offset(self, row: cython.p_double, place: Place) -> cython.double:
        """Return how far a place is from the nearest that a robot could get to a station."""
        du: cython.double = place.u - row[0]
        dv: cython.double = place.v - row[1]
        aside: cython.double = self._side * (row[2] * dv - row[3] * du) + _BEYOND_EDGE
        apart: cython.double = fabs(row[2] * du + row[3] * dv) - self._stride
        return sqrt(aside * aside + apart * apart) if apart > 0 else fabs(aside)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _left_at(self, station: cython.int, place: Place) -> cython.double:
        """Return the floor that is left at a station, if the robot passes it at some place."""
        offset: cython.double = self._offset(cython.address(self._stations[station, 0]), place)
        return min(offset * self._spacing, self._gains[station])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _seed(self, station: cython.int, number: cython.int) -> Place:
        """Return one of the poses beside a station at which a line may begin."""
        row: cython.p_double = cython.address(self._stations[station, 0])
        aside: cython.double = self._side * self._farthest * (number / (1.0 * _SEEDS)) ** 2 / 2
        return Place(row[0] - aside * row[3], row[1] + aside * row[2], row[2], row[3])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _bins_of(self, station: cython.int) -> cython.pointer(Way):
        return self._ways + station % (_MOST_PASSED + 1) * self._bins

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _empty(self, station: cython.int) -> cython.void:
        ways: cython.pointer(Way) = self._bins_of(station)
        number: cython.int
        for number in range(self._bins):
            ways[number].cost = INFINITY
        self._least_costs[station % (_MOST_PASSED + 1)] = INFINITY


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _after(place: Place, arc: cython.p_double) -> Place:
    """Return the end of an arc, given as its (ahead, left, cosine, sine) in the robot's frame."""
    return Place(
        place.u + place.cosine * arc[0] - place.sine * arc[1],
        place.v + place.sine * arc[0] + place.cosine * arc[1],
        place.cosine * arc[2] - place.sine * arc[3],
        place.sine * arc[2] + place.cosine * arc[3],
    )


def _arc_ends(length: Floats | float, turns: Floats) -> Floats:
    """Return the (ahead, left, cosine, sine) of the end of an arc for each of some turns."""
    chords = length * np.sinc(turns / (2 * np.pi))
    halves = turns / 2
    return np.column_stack(
        (chords * np.cos(halves), chords * np.sin(halves), np.cos(turns), np.sin(turns))
    )
