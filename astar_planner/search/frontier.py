"""The open list and the expansion step that all the best-first searches share."""

from collections.abc import Callable, Iterator
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf
from typing import Any, Final, Generic

from astar_planner.deadline import Deadline
from astar_planner.search.problem import (
    Heuristic,
    State,
    Successors,
    bad_cost,
    estimate,
    is_cheaper,
    mended_estimate,
    out_of_states,
    require_count,
)
from astar_planner.search.trace import Step, Trace, Visit

Node = tuple[float, float, int, float, Any, Any]
"""(f, h, serial number, g, state, parent node), which is also its entry in the heap.

Ties go to the lower h and then to the older node, so states are never compared. A node never
changes, so the path along its parents always costs its g.
"""
F: Final = 0
H: Final = 1
G: Final = 3
STATE: Final = 4
PARENT: Final = 5

Priority = Callable[[float, float], float]
"""Gives f from g and h."""


class Effort:
    """Counts, limits and traces the work of one search, which may have two frontiers."""

    def __init__(
        self,
        deadline: Deadline | None = None,
        max_states: int | None = None,
        trace: Trace | None = None,
    ) -> None:
        if max_states is not None:
            require_count("max_states", max_states, 1)
        self.deadline, self.trace = deadline, trace
        self.limited = deadline is not None or max_states is not None
        self.expanded = 0
        self._max_states, self._stored = max_states, 0

    def poll(self) -> None:
        """Raise PlanningError if the search was cancelled or has run out of time."""
        if self.deadline is not None:
            self.deadline.check()

    def store(self) -> None:
        """Raise PlanningError unless there are time and room for one more state."""
        self.poll()
        if self._stored == self._max_states:
            raise out_of_states(self._stored)
        self._stored += 1

    def arrive(self, goal: Visit) -> None:
        """Trace the arrival at a goal."""
        if self.trace is not None:
            self.trace(Step(self.expanded + 1, goal, action="goal"))


class Frontier(Generic[State]):
    """The cheapest known node of each state, and a heap of those still to expand.

    An expanded state that is reached more cheaply is opened again: at once with `reopens`, and
    otherwise at the next `reorder`.
    """

    def __init__(
        self,
        start: State,
        successors: Successors[State],
        heuristic: Heuristic[State] | None,
        priority: Priority,
        effort: Effort,
        *,
        reopens: bool = True,
        action: str = "expand",
    ) -> None:
        self._successors, self._heuristic, self._priority = successors, heuristic, priority
        self._effort, self._action = effort, action
        self._serials = count()
        self._closed: set[State] | None = None if reopens else set()
        self._deferred: list[Node] = []
        effort.store()
        h = estimate(heuristic, start)
        root = (priority(0, h), h, next(self._serials), 0, start, None)
        self._heap: list[Node] = [root] if h < inf else []
        self.nodes: dict[State, Node] = {start: root}

    def best(self) -> Node | None:
        """The open node with the lowest f, if there is one."""
        heap, nodes = self._heap, self.nodes
        while heap:
            node = heap[0]
            if nodes[node[STATE]] is node:
                return node
            heappop(heap)
        return None

    def expand(self) -> list[Node]:
        """Expand the node that `best` has just given. Returns the nodes that this opened."""
        # The hot loop: it reads locals, and makes no call that it can avoid.
        heap, nodes, closed, effort = self._heap, self.nodes, self._closed, self._effort
        heuristic, priority, serials = self._heuristic, self._priority, self._serials
        limited = effort.limited
        if limited:
            effort.poll()
        node = heappop(heap)
        base, state = node[G], node[STATE]
        if closed is not None:
            closed.add(state)
        opened = []
        for successor, cost in self._successors(state):
            if not cost >= 0:
                raise bad_cost(state, successor, cost)
            g = base + cost
            known = nodes.get(successor)
            if known is not None:
                if g >= known[G] or not is_cheaper(g, known[G]):
                    continue
                h = known[H]
            elif g == inf:
                continue
            else:
                if limited:
                    effort.store()
                h = 0 if heuristic is None else heuristic(successor)
                if not h >= 0:
                    h = mended_estimate(successor, h)
            nodes[successor] = child = (priority(g, h), h, next(serials), g, successor, node)
            if h == inf:
                continue
            if closed is not None and successor in closed:
                self._deferred.append(child)
            else:
                heappush(heap, child)
                opened.append(child)
        effort.expanded += 1
        if effort.trace is not None:
            visits = tuple(map(visit_of, opened))
            effort.trace(Step(effort.expanded, visit_of(node), visits, self._action))
        return opened

    def waiting(self) -> Iterator[Node]:
        """The nodes that are open, or will be at the next `reorder`."""
        return (node for node in self._heap + self._deferred if self.nodes[node[STATE]] is node)

    def reorder(self, priority: Priority) -> None:
        """Begin a new round, in another order, in which every state may be expanded again."""
        self._heap = [(priority(node[G], node[H]), *node[1:]) for node in self.waiting()]
        heapify(self._heap)
        self.nodes.update((node[STATE], node) for node in self._heap)
        self._priority, self._closed, self._deferred = priority, set(), []


def visit_of(node: Node) -> Visit:
    """A node, for a trace."""
    return Visit(node[STATE], node[G], node[H], node[F])


def states_to(node: Node | None) -> tuple[Any, ...]:
    """The path from the root to a node."""
    states = []
    while node is not None:
        states.append(node[STATE])
        node = node[PARENT]
    return tuple(reversed(states))
