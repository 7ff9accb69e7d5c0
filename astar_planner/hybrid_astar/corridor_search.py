"""Kernel: A* over the cells of the map and, in each, the ranges of headings at which a body fits.

A state is a cell and one unbroken range of its fitting headings, through which the body can turn on
the spot. On open floor that is one state for each cell; in an aisle, one for each way that the body
can face. A step leads to each range of a neighbouring cell that shares a heading with this one.

So the search knows which gaps the body can take, and where it can turn round, with hardly more
states than a search for a disc has. It does not know a turning radius. A step sideways is allowed,
since a robot can make it by shuffling, but it costs much more.

The cheapest route for the disc inside the body is quick to find, and is mostly the body's too. So
the search runs along that for as long as the body fits it, and searches only where it does not.
Lengths are in cells.
"""

import math
from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import lowest_bit
from cython.cimports.astar_planner.containers import Buffer, Heap
from cython.cimports.astar_planner.floats import lesser
from cython.cimports.astar_planner.grid.steps import (
    aim_at,
    estimate,
    row_of,
    step_cost,
    steps_of,
)
from cython.cimports.astar_planner.hybrid_astar.corridor_search import State
from cython.cimports.astar_planner.hybrid_astar.headings import (
    EVERY_HEADING,
    HEADINGS,
    FittingHeadings,
    Seed,
    States,
    around,
    count_of,
    fitting_at,
    heading_of,
    range_holding,
    steps_into,
)
from cython.cimports.libc.math import INFINITY

from astar_planner.budget import Budget
from astar_planner.grid.graph import UNITS_PER_CELL, Graph, Landmarks
from astar_planner.grid.moves import STEPS

_POPS_BETWEEN_POLLS = cython.declare(cython.int, 1024)
# A cell has at most this many ranges of headings.
_MOST_RANGES = cython.declare(cython.int, 32)
_KEYS_PER_CELL = cython.declare(cython.double, 1024)
_CELLS_PER_UNIT = cython.declare(cython.double, 1 / UNITS_PER_CELL)
# A route over cells zigzags, so a step may be this many headings off the body's own at no cost.
# Each heading beyond that adds this share to its cost.
_FREE_SLIP = cython.declare(cython.int, 4)
_SLIP_COST = cython.declare(cython.double, 0.5)
# A step costs up to this share more if the body fits there at fewer than this many headings.
_TIGHTNESS_COST = cython.declare(cython.double, 1.0)
_AMPLE_HEADINGS = cython.declare(cython.int, 8)
# The search stays on the disc's route while a step costs at most this many times the disc's.
_MOST_ONWARD_FACTOR = cython.declare(cython.double, 1.6)


class Gait(NamedTuple):
    """How a robot moves, as far as the search cares."""

    slides: bool
    reverse_penalty: float
    """What a step backward costs, as a multiple of one forward. It is infinite if it may not."""


@cython.final
@cython.cclass
class CorridorSearch:
    """A workspace for one search at a time, which can be taken further. See corridor_search.pxd.

    With `backwards`, its searches run from the robot's goal toward its start.
    """

    def __init__(self, graph: Graph, fit: FittingHeadings, backwards: bool) -> None:
        self.backwards = backwards
        self._fit = fit
        self._graph = graph
        self._steps = steps_of(graph)
        self._moves = self._steps.behind if backwards else self._steps.ahead
        self._first_in = np.zeros(graph.costs.size, dtype=np.intc)
        self._memory = Buffer()
        self._open = Heap()
        for bit, (row, column) in enumerate(STEPS):
            self._row_steps[bit] = row
            self._column_steps[bit] = column
            self._courses[bit] = heading_of(math.atan2(row, column) + math.pi * backwards)

    def begin(
        self,
        sources: States,
        targets: States,
        gait: Gait,
        weight: float,
        landmarks: Landmarks | None,
    ) -> None:
        """Forget the last search, and set up one whose heuristic has this weight.

        It aims at the cheapest of the targets, of which there must be one, and may arrive at any.
        """
        self._slides = gait.slides
        self._reverse_penalty = gait.reverse_penalty
        self._weight = weight
        self._landmarks = landmarks
        self._size = 0
        self.expanded = 0
        self._arrival = -1
        self._open.reset(0)
        self._reserve(sources.size + targets.size)
        cheapest: Seed = targets.seeds[0]
        seed: Seed
        number: cython.Py_ssize_t
        for number in range(targets.size):
            seed = targets.seeds[number]
            self._states[self._state_of(seed.cell, seed.headings)].is_target = True
            if seed.cost < cheapest.cost:
                cheapest = seed
        self._aim = aim_at(cython.address(self._steps), cheapest.cell, landmarks)
        for number in range(sources.size):
            seed = sources.seeds[number]
            index: cython.int = self._state_of(seed.cell, seed.headings)
            self._relax(index, seed.cost, -1, False)

    def favour(self, route: cython.int[:]) -> None:
        """Have the search that has just begun run along some cells, from the start to the goal."""
        at: cython.Py_ssize_t
        for at in range(1, route.shape[0]):
            if self.backwards:
                self._mark_onward(route[at], route[at - 1])
            else:
                self._mark_onward(route[at - 1], route[at])

    def run(self, most_expansions: float, slack: float, budget: Budget) -> bool:
        """Search on, and return whether that ended within so many expansions in all.

        It ends when nothing is left, or once it has arrived and has looked at every route that
        costs at most `slack` more.
        """
        has_ended: cython.bint = False
        most: cython.double = most_expansions
        beyond: cython.double = slack
        while not has_ended and self.expanded < most:
            budget.check()
            self._reserve(_POPS_BETWEEN_POLLS * 8 * _MOST_RANGES)
            with cython.nogil:
                has_ended = self._advance(most, beyond)
            self._open.check()
        return has_ended

    @property
    def has_arrived(self) -> bool:
        """Whether the search has found a route."""
        return self._arrival >= 0

    def route(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the route's cells, by number, and their ranges of headings, from start to goal."""
        count: cython.Py_ssize_t = 0
        index: cython.int = self._arrival
        while index >= 0:
            count += 1
            index = self._states[index].parent
        cells: cython.int[::1] = np.empty(count, dtype=np.intc)
        ranges: cython.ulonglong[::1] = np.empty(count, dtype=np.ulonglong)
        index = self._arrival
        step: cython.Py_ssize_t
        for step in range(count):
            at: cython.Py_ssize_t = step if self.backwards else count - 1 - step
            cells[at] = self._states[index].cell
            ranges[at] = self._states[index].headings
            index = self._states[index].parent
        return np.asarray(cells), np.asarray(ranges)

    def count_of(self, states: States) -> int:
        """Count how many of some states the search has expanded."""
        count: cython.Py_ssize_t = 0
        number: cython.Py_ssize_t
        for number in range(states.size):
            index: cython.int = self._find(states.seeds[number].cell, states.seeds[number].headings)
            count += index >= 0 and self._states[index].is_closed
        return count

    def cost_at(self, u: cython.double, v: cython.double, yaw: cython.double) -> cython.double:
        """Return the cost of the route between the source and a pose; infinity if none is known."""
        cell: cython.int = cython.cast(cython.int, v) * self._steps.columns
        cell += cython.cast(cython.int, u)
        near: cython.ulonglong = around(heading_of(yaw), 1)
        least: cython.double = INFINITY
        index: cython.int = self._first_state_in(cell)
        while index >= 0:
            if self._states[index].headings & near:
                least = lesser(least, self._states[index].cost)
            index = self._states[index].next_in_cell
        return least

    def _reserve(self, more: cython.Py_ssize_t) -> cython.void:
        self._memory.grow(self._size + more, cython.sizeof(State))
        self._memory.check()
        self._states = cython.cast(cython.pointer(State), self._memory.memory)

    def _mark_onward(self, cell: cython.int, next_cell: cython.int) -> cython.void:
        """Note in each state of a cell which step leads to its neighbour."""
        onward: cython.int = -1
        bit: cython.int
        for bit in range(8):
            if self._steps.offsets[bit] == next_cell - cell:
                onward = bit
        row: cython.int = row_of(cython.address(self._steps), cell)
        fitting: cython.ulonglong = fitting_at(self._fit, row, cell - row * self._steps.columns)
        self._reserve(_MOST_RANGES)
        left: cython.ulonglong = fitting
        while left:
            headings: cython.ulonglong = range_holding(fitting, lowest_bit(left))
            left &= ~headings
            self._states[self._state_of(cell, headings)].onward = onward

    def _advance(self, most_expansions: cython.double, slack: cython.double) -> cython.bint:
        """Expand some states. Returns whether the search has ended."""
        _pop: cython.int
        for _pop in range(_POPS_BETWEEN_POLLS):
            if self._open.size == 0:
                return True
            key: cython.longlong = self._open.entries[0].key
            if self._arrival >= 0 and (
                slack == 0 or key > (self._states[self._arrival].cost + slack) * _KEYS_PER_CELL
            ):
                return True
            if self.expanded >= most_expansions:
                return False
            index: cython.int = self._open.pop_below(key + 1)
            if self._states[index].is_closed:
                continue
            self._states[index].is_closed = True
            self.expanded += 1
            if self._states[index].is_target and self._arrival < 0:
                self._arrival = index
            self._expand(index)
        return False

    def _expand(self, index: cython.int) -> cython.void:
        """Offer a route to each range of each neighbour that shares a heading with a state."""
        state: State = self._states[index]
        row: cython.int = row_of(cython.address(self._steps), state.cell)
        column: cython.int = state.cell - row * self._steps.columns
        moves: cython.uint = self._moves[state.cell]
        while moves:
            bit: cython.int = lowest_bit(moves)
            moves &= moves - 1
            near_row: cython.int = row + self._row_steps[bit]
            near_column: cython.int = column + self._column_steps[bit]
            fitting: cython.ulonglong = fitting_at(self._fit, near_row, near_column)
            left: cython.ulonglong = fitting & state.headings
            while left:
                headings: cython.ulonglong = range_holding(fitting, lowest_bit(left))
                left &= ~headings
                near: cython.int = self._state_of(state.cell + self._steps.offsets[bit], headings)
                if self._states[near].is_closed:
                    continue
                cost: cython.double = step_cost(cython.address(self._steps), state.cell, bit)
                factor: cython.double = self._factor(headings & state.headings, bit)
                is_urgent: cython.bint = bit == state.onward and factor <= _MOST_ONWARD_FACTOR
                self._relax(near, state.cost + cost * _CELLS_PER_UNIT * factor, index, is_urgent)

    def _factor(self, headings: cython.ulonglong, bit: cython.int) -> cython.double:
        """Return the factor on a step's cost, if the body must have one of some headings."""
        if headings == EVERY_HEADING:
            return 1
        lacking: cython.int = max(_AMPLE_HEADINGS - count_of(headings), 0)
        factor: cython.double = 1 + _TIGHTNESS_COST * lacking / _AMPLE_HEADINGS
        if self._slides:
            return factor
        forward: cython.double = _slip_factor(headings, self._courses[bit])
        backward: cython.double = _slip_factor(headings, self._courses[bit] + HEADINGS // 2)
        return factor * lesser(forward, backward * self._reverse_penalty)

    def _relax(
        self, index: cython.int, cost: cython.double, parent: cython.int, is_urgent: cython.bint
    ) -> cython.void:
        """Offer a route to a state. An urgent one is expanded next."""
        state: cython.pointer(State) = self._states + index
        if cost < state.cost:
            state.cost = cost
            state.parent = parent
        elif not is_urgent:
            return
        key: cython.double = 0
        if not is_urgent:
            ahead: cython.double = estimate(
                cython.address(self._steps), cython.address(self._aim), state.cell
            )
            key = cost + self._weight * ahead * _CELLS_PER_UNIT
        self._open.push(cython.cast(cython.longlong, lesser(key * _KEYS_PER_CELL, 1e18)), index)

    def _first_state_in(self, cell: cython.int) -> cython.int:
        """Return the index of a cell's first state, or -1.

        The table is never cleared, so an entry counts only if its state points back at the cell.
        """
        index: cython.int = self._first_in[cell]
        return index if index < self._size and self._states[index].cell == cell else -1

    def _find(self, cell: cython.int, headings: cython.ulonglong) -> cython.int:
        """Return the index of a state, or -1 if the search has not come across it."""
        index: cython.int = self._first_state_in(cell)
        while index >= 0 and self._states[index].headings != headings:
            index = self._states[index].next_in_cell
        return index

    def _state_of(self, cell: cython.int, headings: cython.ulonglong) -> cython.int:
        """Return the index of a state, which is made if it is new."""
        index: cython.int = self._find(cell, headings)
        if index >= 0:
            return index
        first: cython.int = self._first_state_in(cell)
        index = self._size
        self._size += 1
        self._states[index] = State(headings, INFINITY, cell, -1, first, False, False, -1)
        self._first_in[cell] = index
        return index


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _slip_factor(headings: cython.ulonglong, course: cython.int) -> cython.double:
    """Return what it costs, as a factor, to move along a course with one of some headings."""
    return 1 + _SLIP_COST * max(abs(steps_into(headings, course)) - _FREE_SLIP, 0)
