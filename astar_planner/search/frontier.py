"""Kernel: the open list and the expansion step that all the best-first searches share.

Costs keep their Python type, so whole numbers and fractions stay exact. Each also has a copy as a
C double, which settles every comparison but a near tie.
"""

import math
from collections.abc import Callable
from operator import add
from typing import Any

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.long import PyLong_AsDouble

from astar_planner.search.limits import SearchBudget, Step, Visit
from astar_planner.search.problem import (
    GoalTest,
    Heuristic,
    Successors,
    as_pair,
    bad_steps,
    checked_cost,
    checked_estimate,
    is_cheaper,
)

Priority = Callable[[float, float], float]
"""A function that gives a node's priority f from its cost g and its estimate h."""

_INFINITY = cython.declare(cython.double, math.inf)
_ADD = cython.declare(object, add)
_STEPS_BETWEEN_POLLS = cython.declare(cython.Py_ssize_t, 16)
_NEAR = cython.declare(cython.double, 1 + 1e-12)


@cython.final
@cython.trashcan(True)  # Without this, freeing a long path would overflow the stack.
@cython.cclass
class Node:
    """A state and one path to it. It never changes, so that path always costs its g."""

    state = cython.declare(object, visibility="readonly")
    g = cython.declare(object, visibility="readonly")
    h = cython.declare(object, visibility="readonly")
    f = cython.declare(object, visibility="readonly")
    _parent: "Node"
    _g: cython.double
    _h: cython.double
    _f: cython.double
    _serial: cython.longlong
    _outdated: cython.bint

    def states(self) -> tuple[Any, ...]:
        """Return the states of the path from the root to this node."""
        states = []
        node: Node = self
        while node is not None:
            states.append(node.state)
            node = node._parent
        states.reverse()
        return tuple(states)

    def visit(self) -> Visit:
        """Return the node's state, g, h and f, for a trace."""
        return Visit(self.state, self.g, self.h, self.f)


@cython.cfunc
@cython.inline
def _double(number: Any) -> cython.double:
    """Convert a number to a C double, without making a Python float of an int on the way."""
    return PyLong_AsDouble(number) if type(number) is int else cython.cast(cython.double, number)


@cython.cfunc
@cython.inline
def _is_plain(number: Any) -> cython.bint:
    """Return whether a number is a float or an int from 0 up, which needs no further check."""
    return (type(number) is float or type(number) is int) and _double(number) >= 0


@cython.cfunc
@cython.inline
def _precedes(node: Node, other: Node) -> cython.bint:
    """Return whether `node` is expanded before `other`: by f, then by h, then by age."""
    if node._f != other._f:
        return node._f < other._f
    if type(node.f) is not float and node.f is not other.f and node.f != other.f:
        return node.f < other.f
    return node._h < other._h if node._h != other._h else node._serial < other._serial


@cython.cfunc
def _rise(heap: list[Node], node: Node, index: cython.Py_ssize_t) -> cython.int:
    """Put a node in the binary heap, at a free index or above it."""
    while index and _precedes(node, heap[(index - 1) // 2]):
        heap[index] = heap[(index - 1) // 2]
        index = (index - 1) // 2
    heap[index] = node
    return 0


@cython.cfunc
def _pop(heap: list[Node]) -> Node:
    """Remove the first node from the binary heap, and return it."""
    first = heap[0]
    last = heap.pop()
    size: cython.Py_ssize_t = len(heap)
    index: cython.Py_ssize_t = 0
    child: cython.Py_ssize_t = 1
    while child < size:
        if child + 1 < size and _precedes(heap[child + 1], heap[child]):
            child += 1
        heap[index] = heap[child]
        index = child
        child = 2 * child + 1
    if size:
        _rise(heap, last, index)
    return first


@cython.final
@cython.cclass
class Frontier:
    """The cheapest known node of each state, and a heap of those still to expand.

    An expanded state that is reached more cheaply is opened again: at once with `reopens`, and
    otherwise at the next `reorder`.
    """

    nodes = cython.declare(dict, visibility="readonly")
    reopens = cython.declare(cython.bint, visibility="readonly")
    _heap: list[Node]
    _deferred: list[Node]
    _closed: set[Any]
    _serial: cython.longlong
    _successors: Any
    _heuristic: Any
    _priority: Any
    _budget: Any
    _action: str
    _limited: cython.bint

    def __init__(
        self,
        start: Any,
        successors: Successors[Any],
        heuristic: Heuristic[Any] | None,
        priority: Priority,
        budget: SearchBudget,
        reopens: bool = True,
        action: str = "expand",
    ) -> None:
        self._successors = successors
        self._heuristic = heuristic
        self._priority = priority
        self._budget = budget
        self._limited = budget.limited
        self._action = action
        self.reopens = reopens
        self._serial = 0
        self.nodes = {}
        self._heap = []
        self._deferred = []
        self._closed = set()
        self._open(start, 0, self._admit(start), None)

    def best(self) -> Node | None:
        """Return the open node with the lowest f, or None if no node is open."""
        return self._heap[0] if self._has_open() else None

    @cython.ccall
    def expand(self) -> list[Node]:
        """Expand the node that `best` has just given, and return the nodes that this opened."""
        budget = self._budget
        if self._limited:
            budget.poll()
        PyErr_CheckSignals()
        node: Node = _pop(self._heap)
        if not self.reopens:
            self._closed.add(node.state)
        opened = []
        steps = self._successors(node.state)
        if steps is None:
            raise bad_steps(node.state, steps)
        taken: cython.Py_ssize_t
        for taken, step in enumerate(steps, 1):
            # Steps that are barred, or lead to known states, store nothing and so would not poll.
            if self._limited and taken % _STEPS_BETWEEN_POLLS == 0:
                budget.poll()
            if type(step) is not tuple or len(cython.cast(tuple, step)) != 2:
                step = as_pair(node.state, step)
            successor, cost = cython.cast(tuple, step)
            child = self._relax(node, successor, cost)
            if child is not None:
                opened.append(child)
        budget.expanded += 1
        if budget.trace is not None:
            visits = tuple(map(Node.visit, opened))
            budget.trace(Step(budget.expanded, node.visit(), visits, self._action))
        return opened

    def first_goal(self, is_goal: GoalTest[Any], below: Any = None) -> Node | None:
        """Expand nodes until the best one is a goal, and return that node.

        Return None if no node is left, or if no open node has an f under `below`.
        """
        while self._has_open():
            node: Node = self._heap[0]
            if below is not None and node.f >= below:
                break
            if is_goal(node.state):
                if self._budget.trace is not None:
                    self._budget.arrive(node.visit())
                return node
            self.expand()
        return None

    def waiting(self) -> list[Node]:
        """Return the nodes that are open, or will be at the next `reorder`."""
        nodes = self._heap + self._deferred
        return [node for node in nodes if not cython.cast(Node, node)._outdated]

    def reorder(self, priority: Priority, *, reopens: bool) -> None:
        """Begin a new round, in another order, in which every state may be expanded again."""
        node: Node
        waiting = self.waiting()
        self._priority = priority
        self.reopens = reopens
        self._heap = []
        self._deferred = []
        self._closed = set()
        for node in waiting:
            if self._limited:
                self._budget.poll()
            self._open(node.state, node.g, node.h, node._parent)

    @cython.cfunc
    def _has_open(self) -> cython.bint:
        """Drop outdated nodes from the top of the heap, and return whether any node is open."""
        while self._heap and cython.cast(Node, self._heap[0])._outdated:
            _pop(self._heap)
        return len(self._heap) > 0

    @cython.cfunc
    def _relax(self, node: Node, successor: Any, cost: Any) -> object:
        """Take one step from a node, and return the node that this opened, or None."""
        if not _is_plain(cost):
            cost = checked_cost(node.state, successor, cost)
        step: cython.double = _double(cost)
        if step == _INFINITY:
            return None
        known: Node = self.nodes.get(successor)
        if known is None:
            return self._open(successor, node.g + cost, self._admit(successor), node)
        if node._g + step > known._g * _NEAR:
            return None
        g = node.g + cost
        # The doubles cannot settle a near tie, so the exact costs do.
        is_near_tie: cython.bint = (node._g + step) * _NEAR >= known._g
        if is_near_tie and not (g < known.g and is_cheaper(g, known.g)):
            return None
        known._outdated = True
        return self._open(successor, g, known.h, node)

    @cython.cfunc
    def _admit(self, state: Any) -> object:
        """Count a new state against the limits, and return its heuristic estimate."""
        if self._limited:
            self._budget.store()
        if self._heuristic is None:
            return 0
        h = self._heuristic(state)
        return h if _is_plain(h) else checked_estimate(state, h)

    @cython.cfunc
    def _open(self, state: Any, g: Any, h: Any, parent: Any) -> object:
        """Record a state's cheapest node. Return it if it went on the heap, and otherwise None."""
        node: Node = Node.__new__(Node)
        node.state = state
        node.g = g
        node.h = h
        node._parent = parent
        node.f = g + h if self._priority is _ADD else self._priority(g, h)
        node._g = _double(g)
        node._h = _double(h)
        node._f = _double(node.f)
        node._serial = self._serial
        node._outdated = False
        self._serial += 1
        self.nodes[state] = node
        if node._h == _INFINITY:
            return None
        if not self.reopens and state in self._closed:
            self._deferred.append(node)
            return None
        self._heap.append(node)
        _rise(self._heap, node, len(self._heap) - 1)
        return node
