"""Kernel: the loops over an abstraction's transitions, and the lookup of merge-and-shrink.

A transition is one number: from the top, its group of labels, its source and its target, the last
two in STATE_BITS each. So sorted transitions are in order of group, and then of source.
"""

# mypy: disable-error-code="valid-type, attr-defined"

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import NEVER, ints, longs, scrambled, words
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.astar_planner.tasks.space import Heuristic
from cython.cimports.libc.string import memset

STATE_BITS = 20
_BITS = cython.declare(cython.int, STATE_BITS)
_MASK = cython.declare(cython.longlong, (1 << STATE_BITS) - 1)


def distances(
    transitions: np.ndarray, group_costs: np.ndarray, is_end: np.ndarray, backward: cython.bint
) -> np.ndarray:
    """Return each state's cost from the nearest end or, if `backward`, to it. NEVER means none."""
    kept: list[np.ndarray] = []
    found: cython.p_longlong = longs(kept, np.where(is_end, 0, NEVER))
    keys: cython.p_longlong = longs(kept, transitions)
    costs: cython.p_longlong = longs(kept, group_costs)
    # Each state's transitions, as a linked list, which is emptied when the state is settled.
    heads: cython.p_int = ints(kept, np.full(len(is_end), -1, np.intc))
    links: cython.p_int = ints(kept, np.empty(len(transitions), np.intc))
    # The search follows a transition from its near end to its far end. These are their shifts.
    near: cython.int = 0 if backward else _BITS
    far: cython.int = _BITS - near
    count: cython.int = len(transitions)
    queue: Heap = Heap()
    state: cython.int
    at: cython.int
    for state in np.flatnonzero(is_end).tolist():
        queue.push(0, state)
    with cython.nogil:
        for at in range(count):
            state = keys[at] >> near & _MASK
            if state != keys[at] >> far & _MASK:
                links[at] = heads[state]
                heads[state] = at
        while queue.size:
            state = queue.pop_below(NEVER)
            at = heads[state]
            heads[state] = -1
            while at >= 0:
                other: cython.int = keys[at] >> far & _MASK
                group: cython.longlong = keys[at] >> (2 * _BITS)
                if found[state] + costs[group] < found[other]:
                    found[other] = found[state] + costs[group]
                    queue.push(found[other], other)
                at = links[at]
    queue.check()
    return kept[0]


def signatures(transitions: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return, for each state, a hash of the set of (group, class of the target) that it leads to.

    If two sets had one hash, the abstraction would be coarser, and still admissible.
    """
    kept: list[np.ndarray] = []
    hashes: cython.p_ulonglong = words(kept, np.zeros(len(classes), np.ulonglong))
    keys: cython.p_longlong = longs(kept, transitions)
    class_of: cython.p_int = ints(kept, classes)
    last_from: cython.p_longlong = longs(kept, np.full(len(classes), -1, np.longlong))
    count: cython.int = len(transitions)
    at: cython.int
    with cython.nogil:
        for at in range(count):
            group_and_source: cython.longlong = keys[at] >> _BITS
            target: cython.int = class_of[keys[at] & _MASK]
            if last_from[target] != group_and_source:
                last_from[target] = group_and_source
                hashes[group_and_source & _MASK] += scrambled(
                    (group_and_source & ~_MASK | target) + 1
                )
    return kept[0]


def mapped(transitions: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the transitions between the states' classes, sorted and distinct, without class -1."""
    kept: list[np.ndarray] = []
    result: cython.p_longlong = longs(kept, np.empty(len(transitions), np.longlong))
    keys: cython.p_longlong = longs(kept, transitions)
    class_of: cython.p_longlong = longs(kept, classes)
    count: cython.int = len(transitions)
    size: cython.int = 0
    at: cython.int
    with cython.nogil:
        for at in range(count):
            source: cython.longlong = class_of[keys[at] >> _BITS & _MASK]
            target: cython.longlong = class_of[keys[at] & _MASK]
            if source >= 0 and target >= 0:
                group: cython.longlong = keys[at] >> (2 * _BITS)
                result[size] = (group << _BITS | source) << _BITS | target
                size += 1
    # They are in long sorted runs already, which this kind of sort makes use of.
    kept[0][:size].sort(kind="stable")
    count = size
    size = 0
    with cython.nogil:
        for at in range(count):
            if size == 0 or result[at] != result[size - 1]:
                result[size] = result[at]
                size += 1
    return kept[0][:size].copy()


@cython.final
@cython.cclass
class Cascade(Heuristic):
    """The merge-and-shrink heuristic, which is looked up through one table for each variable.

    The lookup begins at abstract state 0. A table's row is the abstract state so far, its column is
    the variable's value, and its entry is the next abstract state, or -1 for a dead end.
    """

    _count: cython.int
    _stage_of: cython.p_int
    _value_of: cython.p_int
    _values: cython.p_int
    _tables: cython.p_int
    _firsts: cython.p_longlong
    _columns: cython.p_int
    _distances: cython.p_longlong

    def __init__(
        self, tables: list[np.ndarray], last: np.ndarray, stage_of: list[int], value_of: list[int]
    ) -> None:
        """Store the tables, and in `last` the goal distance of each final abstract state.

        `stage_of` and `value_of` give each fact's table and column. A fact whose stage is past the
        tables is ignored.
        """
        kept = self._kept
        self._count = len(tables)
        self.effort = len(tables)
        self._stage_of = ints(kept, stage_of)
        self._value_of = ints(kept, value_of)
        self._values = ints(kept, [0] * (len(tables) + 1))
        self._tables = ints(kept, np.concatenate([*tables, np.empty(0, np.intc)], axis=None))
        self._firsts = longs(kept, np.cumsum([0] + [table.size for table in tables]))
        self._columns = ints(kept, [table.shape[1] for table in tables])
        self._distances = longs(kept, last)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def estimate(self, facts: cython.p_int, count: cython.int) -> cython.longlong:
        index: cython.int
        memset(self._values, 0, self._count * cython.sizeof(cython.int))
        for index in range(count - 1):
            self._values[self._stage_of[facts[index]]] = self._value_of[facts[index]]
        state: cython.int = 0
        for index in range(self._count):
            cell: cython.int = state * self._columns[index] + self._values[index]
            state = self._tables[self._firsts[index] + cell]
            if state < 0:
                return NEVER
        return self._distances[state]
