"""Kernel: A*, weighted A* and greedy search over a task's packed states.

They are the searches of `astar_planner.search`, without a Python object or call for each state.
"""

# mypy: disable-error-code="valid-type, attr-defined"

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import NEVER, ints, pinned, scrambled, words
from cython.cimports.astar_planner.tasks.space import Heuristic, Space
from cython.cimports.libc.string import memcmp, memcpy

from astar_planner.budget import Budget
from astar_planner.search.problem import out_of_states, unreachable

Node = cython.struct(
    g=cython.longlong, h=cython.longlong, parent=cython.int, operator=cython.int, place=cython.int
)
Entry = cython.struct(f=cython.longlong, h=cython.longlong, node=cython.int)

_NONE = cython.declare(cython.int, -1)
_EFFORT_BETWEEN_POLLS = 1 << 22
_MOST_STATES = 1 << 30
_SEARCHING = cython.declare(cython.int, 0)
_FOUND = cython.declare(cython.int, 1)
_EXHAUSTED = cython.declare(cython.int, 2)
_FULL = cython.declare(cython.int, 3)


def bytes_per_state(space: Space) -> int:
    """Return the peak bytes for a state: while the arrays double, the old ones are there too."""
    state_bytes = 8 * space.width
    table_bytes = 4 * cython.sizeof(cython.int)
    return 2 * (state_bytes + cython.sizeof(Node) + cython.sizeof(Entry) + table_bytes)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _precedes(first: Entry, second: Entry) -> cython.bint:
    """Return whether `first` is expanded sooner: by f, then by h, then the newer node."""
    if first.f != second.f:
        return first.f < second.f
    return first.h < second.h if first.h != second.h else first.node > second.node


@cython.cfunc
def _copy(
    target: cython.p_void,
    source: cython.p_void,
    item_bytes: cython.Py_ssize_t,
    count: cython.Py_ssize_t,
    budget: Budget,
) -> cython.int:
    """Copy `count` items in slices, checking the budget between, since gigabytes take seconds."""
    done: cython.Py_ssize_t = 0
    while done < item_bytes * count:
        budget.check()
        size: cython.Py_ssize_t = min(item_bytes * count - done, 1 << 24)
        memcpy(
            cython.cast(cython.p_char, target) + done,
            cython.cast(cython.p_char, source) + done,
            size,
        )
        done += size
    return 0


@cython.final
@cython.cclass
class BestFirst:
    """One search, by g + `weight` x h, or by h alone if the weight is infinite.

    A node's `place` is where it is in the heap, if it is open. `_slots` is a hash table of nodes.
    """

    expanded = cython.declare(cython.longlong, visibility="readonly")

    _space: Space
    _heuristic: Heuristic
    _weight: cython.double
    _is_greedy: cython.bint
    _kept: list[np.ndarray]
    _capacity: cython.int
    _count: cython.int
    _states: cython.p_ulonglong
    _nodes: cython.pointer(Node)
    _heap: cython.pointer(Entry)
    _open: cython.int
    _slots: cython.p_int
    _mask: cython.size_t
    _current: cython.int
    _pending: cython.int

    def __init__(self, space: Space, heuristic: Heuristic, weight: float) -> None:
        self._space = space
        self._heuristic = heuristic
        self._weight = weight
        self._is_greedy = weight == np.inf

    def search(self, max_states: int, budget: Budget) -> list[int]:
        """Return the operators of a plan.

        Raise PlanningError if there is none, or if time or `max_states` runs out.
        """
        self._grow(max_states, budget)
        memcpy(self._states, cython.cast(cython.p_char, self._space.start), 8 * self._space.width)
        self._reach(0, _NONE, _NONE)
        effort = self._heuristic.effort + 8 * self._space.width + 64
        steps: cython.int = _EFFORT_BETWEEN_POLLS // effort + 1
        status: cython.int = _SEARCHING
        while status != _FOUND:
            budget.check()
            with cython.nogil:
                status = self._advance(steps)
            if status == _EXHAUSTED:
                raise unreachable()
            if status == _FULL:
                self._grow(max_states, budget)
        plan = []
        node: cython.int = self._current
        while self._nodes[node].parent != _NONE:
            plan.append(self._nodes[node].operator)
            node = self._nodes[node].parent
        return plan[::-1]

    def _grow(self, max_states: int, budget: Budget) -> None:
        """Double the arrays, up to `max_states`, and rebuild the hash table."""
        capacity = min(max(1024, 2 * self._capacity), max_states, _MOST_STATES)
        if capacity <= self._capacity:
            raise out_of_states(capacity)
        kept: list[np.ndarray] = []
        states: cython.p_ulonglong = words(kept, np.empty(capacity * self._space.width, np.uint64))
        nodes: cython.p_void = pinned(kept, np.empty(capacity * cython.sizeof(Node), "B"), "B")
        heap: cython.p_void = pinned(kept, np.empty(capacity * cython.sizeof(Entry), "B"), "B")
        _copy(states, self._states, 8 * self._space.width, self._count, budget)
        _copy(nodes, self._nodes, cython.sizeof(Node), self._count, budget)
        _copy(heap, self._heap, cython.sizeof(Entry), self._open, budget)
        self._kept = kept
        self._capacity = capacity
        self._states = states
        self._nodes = cython.cast(cython.pointer(Node), nodes)
        self._heap = cython.cast(cython.pointer(Entry), heap)
        slots = 1 << (2 * capacity - 1).bit_length()
        self._slots = ints(kept, np.full(slots, _NONE, np.intc))
        self._mask = slots - 1
        first: cython.int
        node: cython.int
        for first in range(0, self._count, 1 << 16):
            budget.check()
            with cython.nogil:
                for node in range(first, min(first + (1 << 16), self._count)):
                    self._slot_of(self._state(node))[0] = node

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _advance(self, steps: cython.int) -> cython.int:
        """Take some steps and return a status. A step makes one successor or pops one node."""
        _step: cython.int
        for _step in range(steps):
            if self._pending:
                if self._count == self._capacity:
                    return _FULL
                self._pending -= 1
                self._follow(self._space.found[self._pending])
            elif self._open == 0:
                return _EXHAUSTED
            else:
                self._current = self._pop()
                if self._space.meets_goal(self._state(self._current)):
                    return _FOUND
                self.expanded += 1
                self._pending = self._space.find_operators(self._state(self._current))
        return _SEARCHING

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _state(self, node: cython.Py_ssize_t) -> cython.p_ulonglong:
        return self._states + node * self._space.width

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _follow(self, operator: cython.int) -> cython.void:
        """Apply an operator to the current state, in the first free row, and record the result."""
        memcpy(self._state(self._count), self._state(self._current), 8 * self._space.width)
        self._space.apply(self._state(self._count), operator)
        g: cython.longlong = self._nodes[self._current].g + self._space.costs[operator]
        self._reach(g, self._current, operator)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _reach(self, g: cython.longlong, parent: cython.int, operator: cython.int) -> cython.void:
        """Record a path to the state in the first free row, if it is the cheapest so far.

        This may reopen a node, since LM-cut is not consistent.
        """
        slot: cython.p_int = self._slot_of(self._state(self._count))
        if slot[0] == _NONE:
            slot[0] = self._count
            self._count += 1
            h: cython.longlong = self._space.evaluate(self._heuristic, self._state(slot[0]))
            self._nodes[slot[0]] = Node(NEVER, h, _NONE, _NONE, _NONE)
        elif self._is_greedy:
            return
        node: cython.pointer(Node) = self._nodes + slot[0]
        if g >= node.g or node.h >= NEVER:
            return
        node.g = g
        node.parent = parent
        node.operator = operator
        if node.place == _NONE:
            node.place = self._open
            self._open += 1
        self._rise(node.place, Entry(self._priority(g, node.h), node.h, slot[0]))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _priority(self, g: cython.longlong, h: cython.longlong) -> cython.longlong:
        if self._is_greedy:
            return h
        if self._weight == 1:
            return g + h
        return g + cython.cast(cython.longlong, min(self._weight * h, NEVER))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _slot_of(self, state: cython.p_ulonglong) -> cython.p_int:
        """Return the hash slot that holds a state's node, or else the free one where it belongs."""
        code: cython.ulonglong = 0
        word: cython.int
        for word in range(self._space.width):
            code = scrambled(code + state[word] + 1)
        slot: cython.size_t = code & self._mask
        while self._slots[slot] != _NONE and memcmp(
            self._state(self._slots[slot]), state, 8 * self._space.width
        ):
            slot = (slot + 1) & self._mask
        return self._slots + slot

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _put(self, place: cython.Py_ssize_t, entry: Entry) -> cython.void:
        self._heap[place] = entry
        self._nodes[entry.node].place = place

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _rise(self, place: cython.Py_ssize_t, entry: Entry) -> cython.void:
        while place > 0 and _precedes(entry, self._heap[(place - 1) >> 1]):
            self._put(place, self._heap[(place - 1) >> 1])
            place = (place - 1) >> 1
        self._put(place, entry)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _pop(self) -> cython.int:
        """Remove and return the best open node.

        The hole at the top of the heap sinks to a leaf, from which the last entry rises.
        """
        node: cython.int = self._heap[0].node
        self._open -= 1
        hole: cython.Py_ssize_t = 0
        while 2 * hole + 1 < self._open:
            child: cython.Py_ssize_t = 2 * hole + 1
            if child + 1 < self._open and _precedes(self._heap[child + 1], self._heap[child]):
                child += 1
            self._put(hole, self._heap[child])
            hole = child
        self._rise(hole, self._heap[self._open])
        self._nodes[node].place = _NONE
        return node
