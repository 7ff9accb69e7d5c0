"""LPA*: a search that is repaired when costs change."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf
from typing import Any, Generic, cast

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
    require_count,
    require_problem,
    require_state,
    unreachable,
    usable_steps,
)

_Label = tuple[float, int]
"""The cost of a path, and the number of free steps in which it ends.

Every step raises a label, so the states of a free cycle cannot support each other once cut off.
"""
_UNREACHED: _Label = (inf, 0)
_Entry = tuple[float, float, int, "_Vertex"]
"""An entry of the heap: f, h, a serial number that breaks ties, and the vertex."""


@dataclass(slots=True, eq=False)
class _Vertex:
    state: Any
    h: float
    is_goal: bool = False
    g: _Label = _UNREACHED
    rhs: _Label = _UNREACHED
    """The best label that a predecessor offers. The vertex is queued while this differs from g."""
    steps: dict["_Vertex", float] | None = None
    """The cost to each successor, or None until the vertex is first expanded."""
    sources: dict["_Vertex", float] = field(default_factory=dict)
    """The cost from each known predecessor."""
    entry: _Entry | None = None

    def offer(self, cost: float) -> _Label:
        """Return the label that a step of this cost from here gives to the next vertex."""
        g, free_steps = self.g
        if g + cost > g or g == inf:
            return g + cost, 0
        return g, free_steps + 1

    def parent(self) -> "_Vertex":
        return min(self.sources, key=lambda source: source.offer(self.sources[source]))

    def visit(self) -> Visit:
        cost, _ = self.rhs
        return Visit(self.state, cost, self.h, cost + self.h)


class LPAStar(Generic[State]):
    """Lifelong Planning A*: a search that is repaired when costs change.

    Each `plan` gives the cheapest path, if the heuristic stays admissible as the costs change. It
    expands only the states whose cost from the start has changed, or that it needs for the first
    time (Koenig, Likhachev and Furcy 2004). The start, the goals and the heuristic's values are
    fixed.

    Unlike the paper's, it notes predecessors as it goes, and withdraws every cost that has become
    too low before it lowers any. So steps may be free, and the heuristic inconsistent.

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        is_goal: A function that tells whether a state is a goal.
        heuristic: A function that estimates the cost from a state to a goal. Infinity marks a dead
            end. If it is left out, every estimate is 0.
        max_states: The most states to hold. The default is no limit.

    Raises:
        InputError: An argument is wrong.

    Example:
        >>> roads = {"a": {"b": 2, "c": 5}, "b": {"c": 2}, "c": {}}
        >>> search = LPAStar("a", lambda town: roads[town].items(), lambda town: town == "c")
        >>> search.plan().cost
        4
        >>> roads["b"]["c"] = 9
        >>> search.update(["b"])
        >>> search.plan().cost
        5
    """

    def __init__(
        self,
        start: State,
        successors: Successors[State],
        is_goal: GoalTest[State],
        heuristic: Heuristic[State] | None = None,
        *,
        max_states: int | None = None,
    ) -> None:
        require_problem(start, successors, is_goal, heuristic)
        if max_states is not None:
            require_count("max_states", max_states, 1)
        self._successors = successors
        self._is_goal = is_goal
        self._heuristic = heuristic
        self._max_states = max_states
        self._vertices: dict[State, _Vertex] = {}
        self._changed: dict[_Vertex, None] = {}
        self._stale: dict[_Vertex, None] = {}
        """The vertices whose rhs may be out of date. They outlast a call that is cut short."""
        self._heap: list[_Entry] = []
        self._serials = count()
        self._end = _Vertex(None, 0)
        """An extra vertex that follows every goal at no cost."""
        self._start = self._vertex(start)
        self._start.rhs = (0, 0)
        self._queue(self._start)

    def update(self, states: Iterable[State]) -> None:
        """Tell the search which states now have other steps or other costs.

        Args:
            states: The states for which `successors` gives something new. The next `plan` asks for
                their steps again.

        Raises:
            InputError: `states` is a single state in place of a collection, or is not a collection
                of hashable values.
        """
        # A name or a tuple would pass for a collection, and the change would go unnoticed.
        with suppress(TypeError):  # A list is no state.
            if cast(State, states) in self._vertices:
                raise InputError(
                    f"update takes a list of states; for this one, give [{shown(states)}]"
                )
        if not isinstance(states, Iterable):
            raise InputError(f"update takes a list of states, not {shown(states)}")
        for state in states:
            require_state("a state", state)
            vertex = self._vertices.get(state)
            if vertex is not None and vertex.steps is not None:
                self._changed[vertex] = None

    def plan(
        self, *, deadline: Budget | None = None, trace: Trace | None = None
    ) -> SearchResult[State]:
        """Find the cheapest path under the present costs, reusing the work of earlier calls.

        It may be called again after a `PlanningError`, and then goes on where it stopped.

        Args:
            deadline: A `Deadline` with the time limit and the cancel event, for this call.
            trace: A function that is called with each `Step`, such as `print`.

        Returns:
            The path and its cost. Its `expanded` counts this call alone.

        Raises:
            PlanningError: No goal can be reached, the deadline passed, or the call was cancelled.
            StateLimitError: The search needs to hold more than `max_states` states.
            InputError: An argument, a cost or an estimate is wrong.
        """
        budget = SearchBudget(deadline, trace=trace)
        end = self._end
        budget.poll()
        for vertex in budget.polling(list(self._changed)):
            self._read_steps(vertex, budget)
            del self._changed[vertex]
        self._refresh_stale(budget)
        while self._heap:
            entry = self._heap[0]
            f, _, _, vertex = entry
            best_cost, _ = end.rhs
            if f >= best_cost:
                break
            if _is_current(entry):
                self._expand(vertex, budget)
            else:
                heappop(self._heap)
        if len(self._heap) > 2 * len(self._vertices):
            self._heap = [entry for entry in self._heap if _is_current(entry)]
            heapify(self._heap)
        if end.rhs == _UNREACHED:
            raise unreachable()
        path = [end.parent()]
        budget.arrive(path[0].visit())
        while path[-1] is not self._start:
            path.append(path[-1].parent())
        states = tuple(vertex.state for vertex in reversed(path))
        cost, _ = end.rhs
        return SearchResult(states, cost, budget.expanded, 1.0)

    def _expand(self, vertex: _Vertex, budget: SearchBudget) -> None:
        budget.poll()
        steps = self._read_steps(vertex, budget) if vertex.steps is None else vertex.steps
        lowers = vertex.rhs < vertex.g
        vertex.g = vertex.rhs if lowers else _UNREACHED
        self._queue(vertex)
        self._stale = dict.fromkeys(steps)
        changed = self._refresh_stale(budget)
        if not vertex.is_goal:
            budget.expanded += 1
            if budget.trace is not None:
                visits = tuple(after.visit() for after in changed)
                action = "expand" if lowers else "withdraw"
                budget.trace(Step(budget.expanded, vertex.visit(), visits, action))

    def _read_steps(self, vertex: _Vertex, budget: SearchBudget) -> dict[_Vertex, float]:
        """Ask `successors` for a vertex's steps and record them. A failure changes no edge."""
        steps: dict[_Vertex, float] = {self._end: 0}
        if not vertex.is_goal:
            steps = {}
            for state, cost in usable_steps(self._successors, vertex.state, budget.poll):
                after = self._vertices.get(state) or self._vertex(state)
                steps[after] = min(cost, steps.get(after, inf))
        old = vertex.steps or {}
        vertex.steps = steps
        for after in old:
            del after.sources[vertex]
        for after, cost in steps.items():
            after.sources[vertex] = cost
        if vertex.g != _UNREACHED:
            self._stale |= dict.fromkeys(old | steps)
        return steps

    def _refresh_stale(self, budget: SearchBudget) -> list[_Vertex]:
        """Bring the rhs of every stale vertex up to date, and return those whose rhs changed."""
        changed = []
        for vertex in list(self._stale):
            budget.poll()
            if self._update_rhs(vertex):
                changed.append(vertex)
            del self._stale[vertex]
        return changed

    def _vertex(self, state: State) -> _Vertex:
        if len(self._vertices) == self._max_states:
            raise out_of_states(len(self._vertices))
        vertex = _Vertex(state, estimate(self._heuristic, state), self._is_goal(state))
        self._vertices[state] = vertex
        return vertex

    def _update_rhs(self, vertex: _Vertex) -> bool:
        """Bring a vertex's rhs up to date, and return whether it changed."""
        offers = (source.offer(cost) for source, cost in vertex.sources.items())
        rhs = min(offers, default=_UNREACHED)
        if vertex is self._start or rhs == vertex.rhs:
            return False
        vertex.rhs = rhs
        if vertex is not self._end:
            self._queue(vertex)
        return True

    def _queue(self, vertex: _Vertex) -> None:
        vertex.entry = None
        if vertex.g != vertex.rhs and vertex.h < inf:
            # A cost that has become too low is withdrawn before any other is lowered.
            cost, _ = vertex.rhs
            f = cost + vertex.h if vertex.rhs < vertex.g else -inf
            vertex.entry = (f, vertex.h, next(self._serials), vertex)
            heappush(self._heap, vertex.entry)


def _is_current(entry: _Entry) -> bool:
    """Return whether a heap entry is still its vertex's own, and has not been replaced."""
    _, _, _, vertex = entry
    return vertex.entry is entry
