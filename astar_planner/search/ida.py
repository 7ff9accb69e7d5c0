"""IDA*: depth-first searches under a rising limit on f."""

from math import inf
from operator import attrgetter
from typing import Generic

from astar_planner.budget import Budget
from astar_planner.search.limits import SearchBudget, Step, Trace, Visit
from astar_planner.search.problem import (
    GoalTest,
    Heuristic,
    SearchResult,
    State,
    Successors,
    estimate,
    is_cheaper,
    require_count,
    require_problem,
    unreachable,
    usable_steps,
)

_TABLE_STATES = 100_000
_F_THEN_H = attrgetter("f", "h")


def ida_star(
    start: State,
    successors: Successors[State],
    is_goal: GoalTest[State],
    heuristic: Heuristic[State] | None = None,
    *,
    deadline: Budget | None = None,
    max_states: int | None = None,
    trace: Trace | None = None,
) -> SearchResult[State]:
    """Find the cheapest path in bounded memory with iterative-deepening A* (Korf 1985).

    The path is the cheapest if the heuristic is admissible. The search holds the current path with
    its branches, and a table of the first states that it meets. The table saves searching a state
    again, and calling the heuristic again (Reinefeld and Marsland 1994).

    Unlike the paper's, the limit rises fast enough to double the work of each round, or else
    real-valued costs would take a round for each state. A round that may have overshot goes on
    until its best path is proven.

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        is_goal: A function that tells whether a state is a goal.
        heuristic: A function that estimates the cost from a state to a goal. Infinity marks a dead
            end. If it is left out, every estimate is 0.
        deadline: A `Deadline` with the time limit and the cancel event. The default is no limit.
        max_states: The size of the table, from 0 up. The default is 100,000. A full table only
            slows the search down.
        trace: A function that is called with each `Step`, such as `print`.

    Returns:
        The path and its cost, with a `bound` of 1.

    Raises:
        PlanningError: No goal can be reached, the deadline passed, or the search was cancelled.
        InputError: An argument is wrong, a cost is negative, or a cost or estimate is no number.
    """
    max_states = _TABLE_STATES if max_states is None else max_states
    require_count("max_states", max_states, 0)
    require_problem(start, successors, is_goal, heuristic)
    budget = SearchBudget(deadline, trace=trace)
    rounds = _Rounds(successors, is_goal, heuristic, max_states, budget)
    h = estimate(heuristic, start)
    lower_bound = limit = h
    rise: float = 0
    last_work = 0
    while lower_bound < inf:
        before = budget.expanded
        lower_bound = rounds.search(Visit(start, 0, h, h), lower_bound, limit)
        if rounds.path:
            return SearchResult(rounds.path, rounds.cost, budget.expanded, 1.0)
        work = budget.expanded - before
        # The limit rises faster until a round takes twice the work of the round before it.
        rise = 2 * rise if work < 2 * last_work else rise / 2
        rise = max(lower_bound - limit, rise)
        limit = max(lower_bound, limit + rise)
        last_work = work
    raise unreachable()


class _Rounds(Generic[State]):
    """The depth-first search, and what it keeps from one round to the next."""

    def __init__(
        self,
        successors: Successors[State],
        is_goal: GoalTest[State],
        heuristic: Heuristic[State] | None,
        max_states: int,
        budget: SearchBudget,
    ) -> None:
        self._successors = successors
        self._is_goal = is_goal
        self._heuristic = heuristic
        self._max_states = max_states
        self._budget = budget
        self._round = 0
        self._table: dict[State, tuple[float, float, int]] = {}
        """The lowest g of a state, its h, and the last round in which it was reached at that g."""
        self.path: tuple[State, ...] = ()
        self.cost = inf

    def search(self, root: Visit, lower_bound: float, limit: float) -> float:
        """Run one round, and keep the best path whose f stays within `limit`.

        No path is cheaper than `lower_bound`, so one of that cost ends the round. Return the lowest
        f that was pruned, which is the next round's lower bound.
        """
        self._round += 1
        lowest_pruned = inf
        path: dict[State, None] = {}
        branches = [[root]]
        while branches:
            if not branches[-1]:
                branches.pop()
                if path:
                    path.popitem()
                continue
            self._budget.poll()
            visit = branches[-1].pop()
            state, g, _, f = visit
            if state in self._table:
                lowest_g, _, _ = self._table[state]
                if is_cheaper(lowest_g, g):
                    continue
            if f > limit or not is_cheaper(f, self.cost):
                lowest_pruned = min(lowest_pruned, f)
                branches[-1].clear()
            elif self._is_goal(state):
                self._budget.arrive(visit)
                self.path = (*path, state)
                self.cost = g
                if not is_cheaper(lower_bound, g):
                    break
            else:
                path[state] = None
                branches.append(self._expand(visit, path))
        return lowest_pruned

    def _expand(self, visit: Visit, path: dict[State, None]) -> list[Visit]:
        """Return the successors that are worth a visit, with the best last."""
        table = self._table
        budget = self._budget
        opened = []
        for state, cost in usable_steps(self._successors, visit.state, budget.poll):
            if state in path:
                continue
            g = visit.g + cost
            known = table.get(state)
            if known is None:
                h = estimate(self._heuristic, state)
            else:
                lowest_g, h, last_round = known
                is_no_better = not is_cheaper(g, lowest_g)
                if is_no_better and (last_round == self._round or is_cheaper(lowest_g, g)):
                    continue
            if known is not None or len(table) < self._max_states:
                table[state] = g, h, self._round
            if h < inf:
                opened.append(Visit(state, g, h, g + h))
        budget.expanded += 1
        if budget.trace is not None:
            budget.trace(Step(budget.expanded, visit, tuple(opened)))
        opened.sort(key=_F_THEN_H)
        opened.reverse()
        return opened
