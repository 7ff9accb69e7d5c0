"""Kernel: builds pattern databases, and looks states up in them (Edelkamp 2001).

A pattern is a few of a task's variables. Its abstract states are numbered as the cells of an array
with one axis for each.
"""

# mypy: disable-error-code="valid-type, attr-defined"

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import (
    NEVER,
    Lists,
    ints,
    lists,
    longs,
    lowest_bit,
    words,
)
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.astar_planner.tasks.space import Heuristic
from cython.cimports.libc.string import memcpy

from astar_planner.budget import Budget

UNREACHED = NEVER
_STATES_BETWEEN_POLLS = cython.declare(cython.int, 1 << 10)


@cython.final
@cython.cclass
class Regression:
    """Searches an abstract space backwards, and holds none of its transitions.

    A rule leads to each state that has the values in its row of `after`, where -1 is any, from the
    state whose number is greater by its `shift`. Only the `possible` states count.
    """

    work = cython.declare(cython.longlong, visibility="readonly")
    """The approximate number of steps that the searches have taken so far."""

    _kept: list[np.ndarray]
    _states: cython.int
    _rules: cython.int
    _axes: cython.int
    _width: cython.int
    _sizes: cython.p_int
    _shifts: cython.p_int
    _possible: cython.p_int
    _fitting: cython.p_ulonglong
    _matches: cython.p_ulonglong
    _found: cython.p_int

    def __init__(self, possible: np.ndarray, after: np.ndarray, shifts: np.ndarray) -> None:
        kept = self._kept = []
        self._states = possible.size
        self._axes = possible.ndim
        self._rules = len(after)
        self._width = len(after) // 64 + 1
        self._sizes = ints(kept, possible.shape)
        self._shifts = ints(kept, shifts)
        self._possible = ints(kept, possible)
        # For each value of each axis, the last axis first, a bit for each rule that allows it.
        fitting = np.zeros((sum(possible.shape), 8 * self._width), dtype=np.uint8)
        row = 0
        for axis in reversed(range(possible.ndim)):
            for value in range(possible.shape[axis]):
                fits = (after[:, axis] == value) | (after[:, axis] < 0)
                fitting[row, : (len(after) + 7) // 8] = np.packbits(fits, bitorder="little")
                row += 1
        self._fitting = words(kept, fitting.view("<u8"))
        self._matches = words(kept, [0] * self._width)
        self._found = ints(kept, [0] * self._rules)

    def distances(
        self, goals: np.ndarray, costs: np.ndarray, budget: Budget
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each state's cost to a goal, or UNREACHED, and the first rule on its way there."""
        kept: list[np.ndarray] = []
        distances: cython.p_longlong = longs(kept, np.full(self._states, NEVER, np.longlong))
        first_rules: cython.p_int = ints(kept, np.full(self._states, -1, np.intc))
        is_done: cython.p_int = ints(kept, np.zeros(self._states, np.intc))
        rule_costs: cython.p_longlong = longs(kept, costs)
        kept[0][goals] = 0
        queue: Heap = Heap()
        state: cython.int
        for state in goals.tolist():
            queue.push(0, state)
        index: cython.int
        _pop: cython.int
        while queue.size:
            budget.check()
            with cython.nogil:
                for _pop in range(_STATES_BETWEEN_POLLS):
                    state = queue.pop_below(NEVER)
                    if state < 0 or is_done[state]:
                        continue
                    is_done[state] = True
                    for index in range(self._find_rules(state)):
                        rule: cython.int = self._found[index]
                        before: cython.int = state + self._shifts[rule]
                        if distances[state] + rule_costs[rule] < distances[before]:
                            distances[before] = distances[state] + rule_costs[rule]
                            first_rules[before] = rule
                            queue.push(distances[before], before)
        queue.check()
        return kept[0], kept[1]

    def saturated(self, table: np.ndarray, budget: Budget) -> np.ndarray:
        """Return the saturated costs: the least rule costs that keep the distances in `table`."""
        kept: list[np.ndarray] = []
        needed: cython.p_longlong = longs(kept, np.zeros(self._rules, np.longlong))
        distances: cython.p_longlong = longs(kept, table)
        first: cython.int
        state: cython.int
        index: cython.int
        for first in range(0, self._states, _STATES_BETWEEN_POLLS):
            budget.check()
            with cython.nogil:
                for state in range(first, min(first + _STATES_BETWEEN_POLLS, self._states)):
                    if distances[state] >= NEVER:
                        continue
                    for index in range(self._find_rules(state)):
                        rule: cython.int = self._found[index]
                        before: cython.int = state + self._shifts[rule]
                        needed[rule] = max(needed[rule], distances[before] - distances[state])
        return kept[0]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_rules(self, state: cython.int) -> cython.int:
        """List in `_found` the rules that lead to a state from a possible one, and count them."""
        fitting: cython.p_ulonglong = self._fitting
        digits: cython.int = state
        count: cython.int = 0
        axis: cython.int
        word: cython.int
        for word in range(self._width):
            self._matches[word] = ~cython.cast(cython.ulonglong, 0)
        for axis in range(self._axes - 1, -1, -1):
            row: cython.p_ulonglong = fitting + digits % self._sizes[axis] * self._width
            for word in range(self._width):
                self._matches[word] &= row[word]
            fitting += self._sizes[axis] * self._width
            digits //= self._sizes[axis]
        for word in range(self._width):
            bits: cython.ulonglong = self._matches[word]
            while bits:
                rule: cython.int = 64 * word + lowest_bit(bits)
                if self._possible[state + self._shifts[rule]]:
                    self._found[count] = rule
                    count += 1
                bits &= bits - 1
        self.work += 16 + count + self._axes * self._width // 4
        return count


@cython.final
@cython.cclass
class Databases(Heuristic):
    """The pattern database heuristic: the greatest sum over several cost partitionings.

    `table` has a column for each partitioning, and the patterns' rows begin at `firsts`. Each true
    fact moves the row of each of its `patterns` on by one of its `offsets`.
    """

    _table: cython.p_longlong
    _partitionings: cython.int
    _count: cython.int
    _firsts: cython.p_int
    _patterns: Lists
    _offsets: Lists
    _rows: cython.p_int
    _sums: cython.p_longlong

    def __init__(
        self,
        table: np.ndarray,
        firsts: list[int],
        patterns: list[list[int]],
        offsets: list[list[int]],
    ) -> None:
        kept = self._kept
        self._table = longs(kept, table)
        self._partitionings = table.shape[1]
        self._count = len(firsts)
        self._firsts = ints(kept, firsts)
        self._rows = ints(kept, firsts)
        self._patterns = lists(kept, patterns)
        self._offsets = lists(kept, offsets)
        self._sums = longs(kept, [0] * self._partitionings)
        self.effort = self._count * self._partitionings

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def estimate(self, facts: cython.p_int, count: cython.int) -> cython.longlong:
        index: cython.int
        at: cython.int
        column: cython.int
        memcpy(self._rows, self._firsts, self._count * cython.sizeof(cython.int))
        for index in range(count - 1):
            fact: cython.int = facts[index]
            for at in range(self._patterns.starts[fact], self._patterns.starts[fact + 1]):
                self._rows[self._patterns.items[at]] += self._offsets.items[at]
        for column in range(self._partitionings):
            self._sums[column] = 0
        for index in range(self._count):
            row: cython.Py_ssize_t = self._rows[index]
            if self._table[row * self._partitionings] == NEVER:
                return NEVER
            for column in range(self._partitionings):
                self._sums[column] += self._table[row * self._partitionings + column]
        best: cython.longlong = 0
        for column in range(self._partitionings):
            best = max(best, self._sums[column])
        return best
