"""What every search over states takes, gives and raises."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np

from astar_planner.budget import Budget
from astar_planner.errors import InputError, PlanningError, Reason, shown

State = TypeVar("State", bound=Hashable)

Successors = Callable[[State], Iterable[tuple[State, float]]]
"""A function that gives (next state, cost) pairs. A cost is 0 or more; math.inf bars the step."""

GoalTest = Callable[[State], bool]

Heuristic = Callable[[State], float]
"""A function that estimates the remaining cost. math.inf is a dead end; below 0 counts as 0."""

_ROUNDING = 1e-13
_PLAIN = (int, float)


@dataclass(frozen=True)
class SearchResult(Generic[State]):
    """The path that a search found, with its cost and the work that it took."""

    states: tuple[State, ...]
    """The states from the start to a goal, both included."""
    cost: float
    """The sum of the costs of the path's steps."""
    expanded: int
    """How many times a state was expanded."""
    bound: float
    """With an admissible heuristic, the cost is at most this many times the optimum."""


class StateLimitError(PlanningError):
    """Raised when a search needs to hold more states than `max_states` allows.

    Its `reason` is `timeout` because, as when time runs out, a path may still exist.
    """


def out_of_states(max_states: int) -> StateLimitError:
    """Return the error for a search that needs to hold more than `max_states` states."""
    error = Budget().used_up(
        f"the search ran out of memory at {max_states:,} states", "raise max_states"
    )
    return StateLimitError(error.reason, error.message)


def unreachable() -> PlanningError:
    """Return the error for a search that has tried every state and found no goal."""
    return PlanningError(Reason.UNREACHABLE, "no goal can be reached from the start")


def as_number(value: Any) -> Any:
    """Return a value in a type that is safe to add up, or NaN if it is no number.

    NumPy's narrow types would wrap round, and a Decimal cannot be added to a float.
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.item() if value.size == 1 else None
    if isinstance(value, Decimal):
        return Fraction(value) if value.is_finite() else float(value)
    return value if hasattr(value, "__float__") else math.nan


def checked_cost(state: object, successor: object, cost: Any) -> Any:
    """Return a step's cost as a number. Raise InputError unless it is 0 or more."""
    number = as_number(cost)
    if number >= 0:
        return number
    raise InputError(
        f"the step from {shown(state)} to {shown(successor)} costs {shown(cost)}; "
        "a cost must be 0 or more"
    )


def checked_estimate(state: object, h: Any) -> Any:
    """Return a heuristic's value as a number from 0 up. Raise InputError if it is no number."""
    number = as_number(h)
    if number >= 0:
        return number
    if number < 0:
        return 0
    raise InputError(f"the heuristic gives {shown(h)} for {shown(state)}; it must give a number")


def bad_steps(state: object, given: object) -> InputError:
    """Return the error for a successor function that gave something other than pairs."""
    return InputError(
        f"the successors of {shown(state)} must be (next state, cost) pairs, not {shown(given)}"
    )


def as_pair(state: object, step: Any) -> tuple[Any, Any]:
    """Return a step as (next state, cost). Raise InputError if it is no pair."""
    try:
        successor, cost = step
    except (TypeError, ValueError):
        raise bad_steps(state, step) from None
    return successor, cost


def usable_steps(
    successors: Successors[State], state: State, poll: Callable[[], None]
) -> Iterable[tuple[State, float]]:
    """Yield a state's checked steps, without the barred ones, and call `poll` before each."""
    steps = successors(state)
    if steps is None:
        raise bad_steps(state, steps)
    for step in steps:
        poll()
        successor, cost = step if type(step) is tuple and len(step) == 2 else as_pair(state, step)
        if type(cost) not in _PLAIN or not cost >= 0:
            cost = checked_cost(state, successor, cost)
        if cost != math.inf:
            yield successor, cost


def estimate(heuristic: Heuristic[State] | None, state: State) -> float:
    """Return the heuristic's checked value for a state, or 0 if there is no heuristic."""
    h = 0 if heuristic is None else heuristic(state)
    return h if type(h) in _PLAIN and h >= 0 else checked_estimate(state, h)


def is_cheaper(cost: float, other: float) -> bool:
    """Return whether `cost` is below `other` by more than the rounding of floats.

    The same steps, added in another order, must not count as a better path. Types other than float
    are compared exactly.
    """
    return cost < other and (not isinstance(cost, float) or other - cost > _ROUNDING * cost)


def proven_bound(cost: float, lower_bound: float) -> float:
    """Return how many times the optimum a cost may be, given a lower bound on the optimum."""
    if not is_cheaper(lower_bound, cost):
        return 1.0
    if not lower_bound:
        return math.inf
    # The division may round down to 1, which would claim that the cost is optimal.
    return max(float(cost / lower_bound), math.nextafter(1, 2))


def require_state(name: str, state: object) -> None:
    """Raise InputError unless the state is hashable."""
    try:
        hash(state)
    except TypeError:
        raise InputError(f"{name} must be hashable, as a tuple is, not {shown(state)}") from None


def require_function(name: str, function: object, optional: bool = False) -> None:
    """Raise InputError unless the argument can be called, or is None and `optional`."""
    if not (callable(function) or (optional and function is None)):
        raise InputError(f"{name} must be a function, not {shown(function)}")


def require_problem(start: object, successors: object, is_goal: object, heuristic: object) -> None:
    """Raise InputError for an argument of the wrong type."""
    require_state("start", start)
    require_function("successors", successors)
    require_function("is_goal", is_goal)
    require_function("heuristic", heuristic, optional=True)


def require_count(name: str, value: int, least: int) -> None:
    """Raise InputError unless the value is a whole number from `least` up."""
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {shown(value)}")


def checked_weight(weight: float) -> float:
    """Return a heuristic's weight as a number. Raise InputError unless it is finite, from 0 up."""
    number = as_number(weight)
    if not 0 <= number < math.inf:
        raise InputError(f"weight must be a finite number from 0 up, not {shown(weight)}")
    return number
