"""A*, and the searches that differ from it only in the order of the open list.

Each takes a start, `successors(state)` and `is_goal(state)`. States need only be hashable. The
heuristic is called once for each state. Each raises PlanningError if no goal can be reached, if
the `deadline` passes or is cancelled, or if it would hold more than `max_states` states.
"""

import math
from collections.abc import Iterator
from math import inf
from operator import add

from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.search.frontier import Frontier, Node, Priority
from astar_planner.search.limits import SearchBudget, Trace, Visit
from astar_planner.search.problem import (
    GoalTest,
    Heuristic,
    SearchResult,
    State,
    Successors,
    checked_weight,
    proven_bound,
    require_function,
    require_problem,
    require_state,
    unreachable,
)

_LEAST_WEIGHT = 1.05
"""ARA* goes straight to weight 1 from below this, since a round would be hardly quicker."""


def astar(
    start: State,
    successors: Successors[State],
    is_goal: GoalTest[State],
    heuristic: Heuristic[State] | None = None,
    *,
    deadline: Budget | None = None,
    max_states: int | None = None,
    trace: Trace | None = None,
) -> SearchResult[State]:
    """Find the cheapest path to a goal with A* (Hart, Nilsson and Raphael 1968).

    The path is the cheapest if the heuristic is admissible, which means that it never
    overestimates. With a consistent heuristic no state is expanded twice. With an inconsistent one,
    states are reopened as needed.

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        is_goal: A function that tells whether a state is a goal.
        heuristic: A function that estimates the cost from a state to a goal. Infinity marks a dead
            end. If it is left out, every estimate is 0.
        deadline: A `Deadline` with the time limit and the cancel event. The default is no limit.
        max_states: The most states to hold. The default is no limit.
        trace: A function that is called with each `Step`, such as `print`.

    Returns:
        The path and its cost, with a `bound` of 1.

    Raises:
        PlanningError: No goal can be reached, the deadline passed, or the search was cancelled.
        StateLimitError: The search needs to hold more than `max_states` states.
        InputError: An argument is wrong, a cost is negative, or a cost or estimate is no number.

    Example:
        >>> astar(1, lambda n: [(n + 1, 1), (n * 2, 1)], lambda n: n == 6).states
        (1, 2, 3, 6)
    """
    require_problem(start, successors, is_goal, heuristic)
    budget = SearchBudget(deadline, max_states, trace)
    return _first_goal(Frontier(start, successors, heuristic, add, budget), is_goal, budget, 1.0)


def dijkstra(
    start: State,
    successors: Successors[State],
    is_goal: GoalTest[State],
    heuristic: Heuristic[State] | None = None,
    *,
    deadline: Budget | None = None,
    max_states: int | None = None,
    trace: Trace | None = None,
) -> SearchResult[State]:
    """Find the cheapest path to a goal by expanding states in order of cost (Dijkstra 1959).

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        is_goal: A function that tells whether a state is a goal.
        heuristic: Ignored. It is accepted so that this search can stand in for the others.
        deadline: A `Deadline` with the time limit and the cancel event. The default is no limit.
        max_states: The most states to hold. The default is no limit.
        trace: A function that is called with each `Step`, such as `print`.

    Returns:
        The path and its cost, with a `bound` of 1.

    Raises:
        PlanningError: No goal can be reached, the deadline passed, or the search was cancelled.
        StateLimitError: The search needs to hold more than `max_states` states.
        InputError: An argument is wrong, a cost is negative, or a cost or estimate is no number.
    """
    return astar(start, successors, is_goal, deadline=deadline, max_states=max_states, trace=trace)


def weighted_astar(
    start: State,
    successors: Successors[State],
    is_goal: GoalTest[State],
    heuristic: Heuristic[State] | None = None,
    weight: float = 2.0,
    *,
    deadline: Budget | None = None,
    max_states: int | None = None,
    trace: Trace | None = None,
) -> SearchResult[State]:
    """Find a path that costs at most `weight` times the optimum, with weighted A* (Pohl 1970).

    The bound holds if the heuristic is admissible. States are expanded in order of g + weight x h,
    and reopened as needed, so the heuristic need not be consistent.

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        is_goal: A function that tells whether a state is a goal.
        heuristic: A function that estimates the cost from a state to a goal. Infinity marks a dead
            end. If it is left out, every estimate is 0.
        weight: The factor on the heuristic, from 0 up. A higher one is usually quicker.
        deadline: A `Deadline` with the time limit and the cancel event. The default is no limit.
        max_states: The most states to hold. The default is no limit.
        trace: A function that is called with each `Step`, such as `print`.

    Returns:
        The path and its cost. Its `bound` is `weight`, or 1 if that is more.

    Raises:
        PlanningError: No goal can be reached, the deadline passed, or the search was cancelled.
        StateLimitError: The search needs to hold more than `max_states` states.
        InputError: An argument is wrong, a cost is negative, or a cost or estimate is no number.
    """
    weight = checked_weight(weight)
    require_problem(start, successors, is_goal, heuristic)
    budget = SearchBudget(deadline, max_states, trace)
    frontier = Frontier(start, successors, heuristic, weighted(weight), budget)
    return _first_goal(frontier, is_goal, budget, float(max(1, weight)))


def greedy(
    start: State,
    successors: Successors[State],
    is_goal: GoalTest[State],
    heuristic: Heuristic[State] | None = None,
    *,
    deadline: Budget | None = None,
    max_states: int | None = None,
    trace: Trace | None = None,
) -> SearchResult[State]:
    """Find some path to a goal with greedy best-first search (Doran and Michie 1966).

    States are expanded in order of the heuristic alone, and none twice. In a finite space it finds
    a path if there is one.

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        is_goal: A function that tells whether a state is a goal.
        heuristic: A function that estimates the cost from a state to a goal. Infinity marks a dead
            end. If it is left out, every estimate is 0.
        deadline: A `Deadline` with the time limit and the cancel event. The default is no limit.
        max_states: The most states to hold. The default is no limit.
        trace: A function that is called with each `Step`, such as `print`.

    Returns:
        The path and its cost. The cost has no guarantee, so `bound` is infinite.

    Raises:
        PlanningError: No goal can be reached, the deadline passed, or the search was cancelled.
        StateLimitError: The search needs to hold more than `max_states` states.
        InputError: An argument is wrong, a cost is negative, or a cost or estimate is no number.
    """
    require_problem(start, successors, is_goal, heuristic)
    budget = SearchBudget(deadline, max_states, trace)
    frontier = Frontier(start, successors, heuristic, lambda g, h: h, budget, reopens=False)
    return _first_goal(frontier, is_goal, budget, math.inf)


def weighted(weight: float) -> Priority:
    """Return the priority function of weighted A*, which is g + weight x h."""
    return lambda g, h: g + weight * h


def _first_goal(
    frontier: Frontier, is_goal: GoalTest[State], budget: SearchBudget, bound: float
) -> SearchResult[State]:
    node = frontier.first_goal(is_goal)
    if node is None:
        raise unreachable()
    return SearchResult(node.states(), node.g, budget.expanded, bound)


def ara_star(
    start: State,
    successors: Successors[State],
    is_goal: GoalTest[State],
    heuristic: Heuristic[State] | None = None,
    weight: float = 3.0,
    *,
    deadline: Budget | None = None,
    max_states: int | None = None,
    trace: Trace | None = None,
) -> Iterator[SearchResult[State]]:
    """Yield ever better paths with Anytime Repairing A* (Likhachev, Gordon and Thrun 2003).

    Given an admissible heuristic, the first bound is at most `weight`, each is lower than the one
    before, no cost is higher, and the last bound is 1. Each round halves the weight's excess over
    1, and reuses the work of those before it.

    Running out of time or of states ends the results with the best path so far, under whatever
    bound is proven.

    The paper needs a consistent heuristic. Here a bound comes from the lowest g + h of the open
    states, and a round that does not prove its weight in that way goes on, now reopening states.

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        is_goal: A function that tells whether a state is a goal.
        heuristic: A function that estimates the cost from a state to a goal. Infinity marks a dead
            end. If it is left out, every estimate is 0.
        weight: The factor on the heuristic in the first round. Below 1, it counts as 1.
        deadline: A `Deadline` with the time limit and the cancel event. The default is no limit.
        max_states: The most states to hold. The default is no limit.
        trace: A function that is called with each `Step`, such as `print`.

    Returns:
        An iterator over the results. The search runs while it is read.

    Raises:
        PlanningError: No goal can be reached, the search was cancelled, or the deadline passed
            before the first path was found.
        StateLimitError: The search needs more than `max_states` states for its first path.
        InputError: An argument is wrong, a cost is negative, or a cost or estimate is no number.
    """
    weight = max(checked_weight(weight), 1)
    require_problem(start, successors, is_goal, heuristic)
    budget = SearchBudget(deadline, max_states, trace)
    frontier = Frontier(start, successors, heuristic, weighted(weight), budget, reopens=False)
    return _rounds(frontier, is_goal, weight, budget)


def _rounds(
    frontier: Frontier, is_goal: GoalTest[State], weight: float, budget: SearchBudget
) -> Iterator[SearchResult[State]]:
    """Run the rounds of ARA*, and yield the result of each round that proves its weight."""
    goal: Node | None = None
    last_yielded: Node | None = None
    lower_bound: float = 0
    try:
        while True:
            cost_to_beat = None if goal is None else goal.g
            goal = frontier.first_goal(is_goal, below=cost_to_beat) or goal
            if goal is None:
                raise unreachable()
            lowest = min((node.g + node.h for node in frontier.waiting()), default=inf)
            lower_bound = max(lower_bound, lowest)
            bound = proven_bound(goal.g, lower_bound)
            # A round that reopens states always proves its weight, up to rounding.
            if frontier.reopens or bound <= weight:
                last_yielded = goal
                bound = float(min(bound, weight))
                yield SearchResult(goal.states(), goal.g, budget.expanded, bound)
                if bound == 1:
                    return
                weight = (1 + bound) / 2
                if weight < _LEAST_WEIGHT:
                    weight = 1
                frontier.reorder(weighted(weight), reopens=False)
            else:
                frontier.reorder(weighted(weight), reopens=True)
    except PlanningError as error:
        if goal is None or error.reason != Reason.TIMEOUT:
            raise
        if goal is not last_yielded:
            bound = proven_bound(goal.g, lower_bound)
            yield SearchResult(goal.states(), goal.g, budget.expanded, bound)


def bidirectional(
    start: State,
    successors: Successors[State],
    goal: State,
    predecessors: Successors[State],
    heuristic: Heuristic[State] | None = None,
    backward_heuristic: Heuristic[State] | None = None,
    *,
    deadline: Budget | None = None,
    max_states: int | None = None,
    trace: Trace | None = None,
) -> SearchResult[State]:
    """Find the cheapest path to one goal by searching from both ends: MM (Holte et al. 2016).

    The path is the cheapest if both heuristics are admissible. Both sides order by max(g + h, 2g),
    so neither expands a state more than half of the optimum from its own end. The search stops when
    neither side has a lower value than the best path's cost.

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        goal: The state to reach.
        predecessors: A function that gives a state's (previous state, cost) pairs. Where every step
            can be taken back at the same cost, pass `successors` again.
        heuristic: A function that estimates the cost from a state to the goal. The default is 0.
        backward_heuristic: A function that estimates the cost from the start to a state. The
            default is 0.
        deadline: A `Deadline` with the time limit and the cancel event. The default is no limit.
        max_states: The most states to hold, on both sides together. The default is no limit.
        trace: A function that is called with each `Step`, such as `print`.

    Returns:
        The path and its cost, with a `bound` of 1.

    Raises:
        PlanningError: No goal can be reached, the deadline passed, or the search was cancelled.
        StateLimitError: The search needs to hold more than `max_states` states.
        InputError: An argument is wrong, a cost is negative, or a cost or estimate is no number.
    """
    require_state("start", start)
    require_state("goal", goal)
    require_function("successors", successors)
    require_function("predecessors", predecessors)
    require_function("heuristic", heuristic, optional=True)
    require_function("backward_heuristic", backward_heuristic, optional=True)
    budget = SearchBudget(deadline, max_states, trace)
    forward = Frontier(start, successors, heuristic, _halfway, budget)
    backward = Frontier(
        goal, predecessors, backward_heuristic, _halfway, budget, action="expand backward"
    )
    cost: float = 0 if start in backward.nodes else inf
    meeting = forward.nodes[start], backward.nodes[goal]
    while True:
        best_forward = forward.best()
        best_backward = backward.best()
        if best_forward is None or best_backward is None:
            break
        if cost <= min(best_forward.f, best_backward.f):
            break
        if best_forward.f <= best_backward.f:
            side, other_side = forward, backward
        else:
            side, other_side = backward, forward
        for node in side.expand():
            met = other_side.nodes.get(node.state)
            if met is not None and node.g + met.g < cost:
                cost = node.g + met.g
                meeting = forward.nodes[node.state], backward.nodes[node.state]
    if cost == inf:
        raise unreachable()
    budget.arrive(Visit(goal, cost, 0, cost))
    from_start, from_goal = map(Node.states, meeting)
    # Both halves end on the state at which they meet.
    states = from_start + tuple(reversed(from_goal[:-1]))
    return SearchResult(states, cost, budget.expanded, 1.0)


def _halfway(g: float, h: float) -> float:
    """Return MM's priority, max(g + h, 2g)."""
    return g + (h if h > g else g)
