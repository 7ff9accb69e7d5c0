"""Looks for a counter-example to a heuristic's admissibility and to its consistency."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from operator import add
from typing import Any, Generic

from astar_planner.budget import Budget
from astar_planner.search.frontier import Frontier
from astar_planner.search.limits import SearchBudget
from astar_planner.search.problem import (
    GoalTest,
    Heuristic,
    State,
    Successors,
    estimate,
    require_count,
    require_problem,
    usable_steps,
)


@dataclass(frozen=True)
class Overestimate(Generic[State]):
    """A state whose estimate is above the cost of a real path to a goal."""

    state: State
    """The state at which the heuristic overestimates."""
    estimate: float
    """The heuristic's value for `state`."""
    cost: float
    """The cost of `path`, which is below the estimate."""
    path: tuple[State, ...]
    """The states from `state` to a goal, both included."""

    def __str__(self) -> str:
        return (
            f"not admissible: h({self.state!r}) = {float(self.estimate):.10g}, but a goal is "
            f"reached from there for {float(self.cost):.10g}"
        )


@dataclass(frozen=True)
class Inconsistency(Generic[State]):
    """A step over which the estimate falls by more than the step costs."""

    state: State
    """The state at which the step begins."""
    estimate: float
    """The heuristic's value for `state`."""
    cost: float
    """The cost of the step."""
    successor: State
    """The state at which the step ends."""
    successor_estimate: float
    """The heuristic's value for `successor`."""

    def __str__(self) -> str:
        return (
            f"not consistent: h({self.state!r}) = {float(self.estimate):.10g}, but a step of "
            f"{float(self.cost):.10g} leads to h({self.successor!r}) = "
            f"{float(self.successor_estimate):.10g}"
        )


@dataclass(frozen=True)
class HeuristicReport(Generic[State]):
    """The result of `check_heuristic`: the worst counter-example of each kind."""

    overestimate: Overestimate[State] | None
    """The worst counter-example to admissibility, or None if none was found."""
    inconsistency: Inconsistency[State] | None
    """The worst counter-example to consistency, or None if none was found."""
    states: int
    """The number of states that were checked."""
    complete: bool
    """Whether every reachable state was checked. Only then does finding no fault prove anything."""

    def __str__(self) -> str:
        scope = f"all {self.states:,}" if self.complete else f"the first {self.states:,}"
        faults = {"admissible": self.overestimate, "consistent": self.inconsistency}
        return "\n".join(
            str(fault or f"{quality} on {scope} states") for quality, fault in faults.items()
        )


def check_heuristic(
    start: State,
    successors: Successors[State],
    is_goal: GoalTest[State],
    heuristic: Heuristic[State],
    *,
    deadline: Budget | None = None,
    max_states: int = 100_000,
) -> HeuristicReport[State]:
    """Check whether a heuristic is admissible and consistent on the states nearest to the start.

    A counter-example is always real: it is beyond one part in 1e9, so not due to rounding. In a
    space too large to check in full, start near a goal, since an overestimate needs a path to one.

    Args:
        start: The state to begin from. States may be any hashable values.
        successors: A function that gives a state's (next state, cost) pairs. A cost is 0 or more,
            and infinity bars the step.
        is_goal: A function that tells whether a state is a goal.
        heuristic: The function to check, which estimates the cost from a state to a goal.
        deadline: A `Deadline` with the time limit and the cancel event. The default is no limit.
        max_states: How many states to check. Those the fewest steps from the start are taken.

    Returns:
        The worst overestimate and the worst inconsistency that were found.

    Raises:
        PlanningError: The deadline passed, or the check was cancelled.
        InputError: An argument is wrong, a cost is negative, or a cost or estimate is no number.
    """
    require_count("max_states", max_states, 1)
    require_problem(start, successors, is_goal, heuristic)
    budget = SearchBudget(deadline)
    estimates = {start: estimate(heuristic, start)}
    sources: dict[Any, list[tuple[Any, float]]] = defaultdict(list)
    waiting = deque([start])
    complete = True
    while waiting:
        state = waiting.popleft()
        budget.poll()
        for successor, cost in usable_steps(successors, state, budget.poll):
            if successor not in estimates:
                if len(estimates) == max_states:
                    complete = False
                    continue
                estimates[successor] = estimate(heuristic, successor)
                waiting.append(successor)
            sources[successor].append((state, cost))

    inconsistency = max(
        (
            Inconsistency(state, estimates[state], cost, successor, estimates[successor])
            for successor, steps in budget.polling(sources.items())
            for state, cost in steps
            if _exceeds(estimates[state], cost + estimates[successor])
        ),
        key=lambda fault: fault.estimate - fault.cost - fault.successor_estimate,
        default=None,
    )
    goals = [state for state in budget.polling(estimates) if is_goal(state)]
    overestimate = _worst_overestimate(estimates, sources, goals, budget)
    return HeuristicReport(overestimate, inconsistency, len(estimates), complete)


def _worst_overestimate(
    estimates: dict[State, float],
    sources: dict[Any, list[tuple[Any, float]]],
    goals: list[State],
    budget: SearchBudget,
) -> Overestimate[State] | None:
    """Return the state whose estimate is farthest above its true cost, or None if none is above.

    The true costs come from one backward search, from an extra state that follows every goal.
    """
    end = object()
    sources[end] = [(goal, 0) for goal in goals]
    frontier = Frontier(end, sources.__getitem__, None, add, budget)
    while frontier.best():
        frontier.expand()
    nodes = frontier.nodes
    excess = {
        state: h - nodes[state].g
        for state, h in budget.polling(estimates.items())
        if state in nodes and _exceeds(h, nodes[state].g)
    }
    if not excess:
        return None
    worst = max(excess, key=excess.__getitem__)
    # The backward search's path begins at `end`, which is no real state.
    path = tuple(reversed(nodes[worst].states()[1:]))
    return Overestimate(worst, estimates[worst], nodes[worst].g, path)


def _exceeds(h: float, cost: float) -> bool:
    """Return whether an estimate is above a cost by more than rounding."""
    return h > cost and not math.isclose(h, cost, rel_tol=1e-9, abs_tol=1e-12)
