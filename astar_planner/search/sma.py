"""SMA*: A* that forgets its worst leaves when its memory is full."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from itertools import count, islice
from math import inf
from typing import Any, Generic, NamedTuple

from astar_planner.budget import Budget
from astar_planner.errors import InputError, shown
from astar_planner.search.limits import SearchBudget, Step, Trace, Visit
from astar_planner.search.problem import (
    GoalTest,
    Heuristic,
    SearchResult,
    State,
    Successors,
    estimate,
    out_of_states,
    proven_bound,
    require_count,
    require_problem,
    unreachable,
    usable_steps,
)


def sma_star(
    start: State,
    successors: Successors[State],
    is_goal: GoalTest[State],
    heuristic: Heuristic[State] | None = None,
    *,
    max_states: int,
    deadline: Budget | None = None,
    trace: Trace | None = None,
) -> SearchResult[State]:
    """Find the cheapest path that fits in `max_states` nodes, with SMA* (Russell 1992).

    Given an admissible heuristic, that is the optimum whenever an optimal path has at most
    `max_states` states. With little memory to spare the search can take exponential time, so give
    it a `deadline`.

    A node keeps a few numbers for each successor that is not in memory, but not its state. So
    `successors` is called again to fetch it, and must give the same order each time.

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        is_goal: A function that tells whether a state is a goal.
        heuristic: A function that estimates the cost from a state to a goal. Infinity marks a dead
            end. If it is left out, every estimate is 0.
        max_states: The most nodes to hold, and so the most states that the path can have.
        deadline: A `Deadline` with the time limit and the cancel event. The default is no limit.
        trace: A function that is called with each `Step`, such as `print`.

    Returns:
        The path and its cost. Its `bound` is above 1 if a cheaper path may have been too long.

    Raises:
        PlanningError: No goal can be reached, the deadline passed, or the search was cancelled.
        StateLimitError: No path fits in `max_states` states.
        InputError: An argument, a cost or an estimate is wrong, or `successors` gave another order
            on a later call.
    """
    require_count("max_states", max_states, 1)
    require_problem(start, successors, is_goal, heuristic)
    budget = SearchBudget(deadline, trace=trace)
    tree = _Tree(successors, heuristic, max_states, budget, depth_matters=False)
    h = estimate(heuristic, start)
    node = _Node(start, 0, h)
    f = h
    # This is the lowest f of a path that was cut off because it did not fit.
    too_long = inf
    while f < inf:
        budget.poll()
        if not tree.has_better(node):
            if is_goal(node.state):
                budget.arrive(Visit(node.state, node.g, node.h, f))
                bound = proven_bound(node.g, too_long)
                return SearchResult(node.states(), node.g, budget.expanded, bound)
            if node.depth < max_states:
                tree.expand(node, f)
            elif tree.depth_matters:
                too_long = min(too_long, node.g + node.h)
            else:
                # Depth matters after all, so begin again and keep the shorter paths too.
                tree = _Tree(successors, heuristic, max_states, budget, depth_matters=True)
                node = _Node(start, 0, h)
                f = h
                continue
        best = tree.take_best()
        if best is None:
            break
        node, f = best
    raise out_of_states(max_states) if too_long < inf else unreachable()


class _Absent(NamedTuple):
    """A successor that has not been fetched, or has been forgotten."""

    f: float
    h: float
    place: int
    fingerprint: int


@dataclass(slots=True, eq=False)
class _Node:
    state: Any
    g: float
    h: float
    parent: "_Node | None" = None
    place: int = 0
    """The node's index among its parent's successors."""
    depth: int = 1
    """The number of states on its path."""
    children: list["_Node"] = field(default_factory=list)
    absent: list[_Absent] = field(default_factory=list)
    serial: int = 0

    def child(self, place: int, state: Any, cost: float, h: float) -> "_Node":
        return _Node(state, self.g + cost, h, self, place, self.depth + 1)

    def entry(self) -> "_Entry":
        """Return the node's queue entry. The best sorts last: lowest f, deepest, then newest."""
        lowest_f = min(self.absent).f if self.absent else inf
        return -lowest_f, self.depth, self.serial, self

    def dominates(self, twin: "_Node", depth_matters: bool) -> bool:
        """Return whether this node makes another node of the same state needless.

        It must be cheaper and, if `depth_matters`, no deeper. Ties go by the order of successors
        and not by age. Then one optimal path is never dropped, whatever happens to be in memory.
        """
        if (self.g, self.depth) != (twin.g, twin.depth):
            cheaper = (self.g, self.depth) < (twin.g, twin.depth)
            return cheaper and (self.depth <= twin.depth or not depth_matters)
        node = self
        while node.parent and twin.parent and node.parent is not twin.parent:
            node, twin = node.parent, twin.parent
        return node.place < twin.place

    def states(self) -> tuple[Any, ...]:
        path = [self]
        while path[-1].parent:
            path.append(path[-1].parent)
        return tuple(node.state for node in reversed(path))


_Entry = tuple[float, int, int, _Node]


class _Tree(Generic[State]):
    """The nodes in memory. It leaves room for the one that `take_best` hands out."""

    def __init__(
        self,
        successors: Successors[State],
        heuristic: Heuristic[State] | None,
        max_states: int,
        budget: SearchBudget,
        depth_matters: bool,
    ) -> None:
        self.depth_matters = depth_matters
        """Whether a path has been too long. Only then is a costlier, shorter one worth keeping."""
        self._successors = successors
        self._heuristic = heuristic
        self._max_states = max_states
        self._budget = budget
        self._serials = count()
        self._size = 0
        self._twins: dict[State, list[_Node]] = {}
        self._open: list[_Entry] = []
        self._leaves: list[_Entry] = []

    def has_better(self, node: _Node) -> bool:
        """Return whether the node's state is in memory by a better path, as after a cycle."""
        return any(
            twin.dominates(node, self.depth_matters) for twin in self._twins.get(node.state, ())
        )

    def expand(self, node: _Node, f: float) -> None:
        """Store a node and note its successors, giving none of them an f below `f`."""
        for twin in list(self._twins.get(node.state, ())):
            if node.dominates(twin, self.depth_matters):
                self._remove(twin)
        self._twins.setdefault(node.state, []).append(node)
        self._size += 1
        node.serial = next(self._serials)
        if node.parent:
            self._dequeue(node.parent)
            node.parent.children.append(node)
            self._enqueue(node.parent)

        budget = self._budget
        opened = []
        steps = usable_steps(self._successors, node.state, budget.poll)
        for place, (state, cost) in enumerate(steps):
            child = node.child(place, state, cost, 0)
            twins = self._twins.get(state)
            if self.has_better(child):
                continue
            h = twins[0].h if twins else estimate(self._heuristic, state)
            if h < inf:
                node.absent.append(_Absent(max(f, child.g + h), h, place, hash(state)))
                if budget.trace is not None:
                    opened.append(Visit(state, child.g, h, node.absent[-1].f))
        self._enqueue(node)
        budget.expanded += 1
        if budget.trace is not None:
            budget.trace(Step(budget.expanded, Visit(node.state, node.g, node.h, f), tuple(opened)))

    def take_best(self) -> tuple[_Node, float] | None:
        """Return the most promising successor that is not in memory with its f, or None."""
        if not self._open:
            return None
        _, _, _, parent = self._open[-1]
        best = min(parent.absent)
        self._dequeue(parent)
        parent.absent.remove(best)
        self._enqueue(parent)
        if self._size == self._max_states:
            worst_leaf = next(leaf for _, _, _, leaf in self._leaves if leaf is not parent)
            self._forget(worst_leaf)
        steps = usable_steps(self._successors, parent.state, self._budget.poll)
        step = next(islice(steps, best.place, None), None)
        if step is not None:
            state, cost = step
            if hash(state) == best.fingerprint:
                return parent.child(best.place, state, cost, best.h), best.f
        raise InputError(
            f"the successors of {shown(parent.state)} changed between two calls; "
            "sma_star needs the same ones, in the same order"
        )

    def _forget(self, leaf: _Node) -> None:
        """Drop a leaf. Its parent remembers the best f below it."""
        self._remove(leaf)
        if leaf.parent and leaf.absent:
            self._dequeue(leaf.parent)
            f = min(leaf.absent).f
            leaf.parent.absent.append(_Absent(f, leaf.h, leaf.place, hash(leaf.state)))
            self._enqueue(leaf.parent)

    def _remove(self, top: _Node) -> None:
        """Drop a node and all below it."""
        if top.parent:
            self._dequeue(top.parent)
            top.parent.children.remove(top)
            self._enqueue(top.parent)
        to_remove = [top]
        while to_remove:
            node = to_remove.pop()
            self._dequeue(node)
            to_remove += node.children
            node.children.clear()
            self._twins[node.state].remove(node)
            if not self._twins[node.state]:
                del self._twins[node.state]
            self._size -= 1

    def _enqueue(self, node: _Node) -> None:
        entry = node.entry()
        for queue in self._queues_of(node):
            insort(queue, entry)

    def _dequeue(self, node: _Node) -> None:
        """Take a node off its queues. Call this before changing its `absent` or `children`."""
        key = node.entry()[:-1]
        for queue in self._queues_of(node):
            del queue[bisect_left(queue, key)]

    def _queues_of(self, node: _Node) -> list[list[_Entry]]:
        queues = []
        if node.absent:
            queues.append(self._open)
        if not node.children:
            queues.append(self._leaves)
        return queues
