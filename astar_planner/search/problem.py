"""What every search over states takes, gives and raises."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Generic, TypeVar

from astar_planner.errors import InputError, PlanningError, Reason

State = TypeVar("State", bound=Hashable)

Successors = Callable[[State], Iterable[tuple[State, float]]]
"""Gives (next state, cost) pairs. A cost is 0 or more, and math.inf bars the step."""

GoalTest = Callable[[State], bool]

Heuristic = Callable[[State], float]
"""Estimates the cost that remains. math.inf marks a dead end, and below 0 counts as 0."""

_ROUNDING = 1e-13


@dataclass(frozen=True)
class SearchResult(Generic[State]):
    """A path, and what it took to find."""

    states: tuple[State, ...]
    """From the start to a goal, both included."""
    cost: float
    expanded: int
    """How many times a state was expanded."""
    bound: float
    """With an admissible heuristic, the cost is at most this many times the optimum."""


class StateLimitError(PlanningError):
    """`max_states` was too few. As when time runs out, a path may exist: the reason is timeout."""


def out_of_states(max_states: int) -> StateLimitError:
    """The error of a search that needs to hold more states."""
    return StateLimitError(
        Reason.TIMEOUT,
        f"the search ran out of memory at {max_states:,} states, though a path may exist; "
        "raise max_states",
    )


def unreachable() -> PlanningError:
    """The error of a search that has tried everything."""
    return PlanningError(Reason.UNREACHABLE, "no goal can be reached from the start")


def bad_cost(state: object, successor: object, cost: float) -> InputError:
    """The error for a cost that is negative or NaN."""
    return InputError(
        f"the step from {state!r} to {successor!r} costs {cost!r}; a cost must be 0 or more"
    )


def usable_steps(successors: Successors[State], state: State) -> Iterable[tuple[State, float]]:
    """The steps from a state, checked, and without those that are barred."""
    for successor, cost in successors(state):
        if not cost >= 0:
            raise bad_cost(state, successor, cost)
        if cost != math.inf:
            yield successor, cost


def estimate(heuristic: Heuristic[State] | None, state: State) -> float:
    """The heuristic's value, checked. No heuristic gives 0."""
    h = 0 if heuristic is None else heuristic(state)
    return h if h >= 0 else mended_estimate(state, h)


def mended_estimate(state: object, h: float) -> float:
    """What stands in for an estimate that is not 0 or more."""
    if h < 0:
        return 0
    raise InputError(f"the heuristic gives {h!r} for {state!r}; it must give a number")


def is_cheaper(cost: float, other: float) -> bool:
    """Whether a cost is lower by more than the rounding of floats. Other types are exact.

    The same steps, added in another order, must not count as a better path.
    """
    return cost < other and (not isinstance(cost, float) or other - cost > _ROUNDING * cost)


def proven_bound(cost: float, floor: float) -> float:
    """How many times the optimum a cost may be, when the optimum is at least `floor`."""
    if not is_cheaper(floor, cost):
        return 1.0
    return max(float(cost / floor), math.nextafter(1, 2)) if floor else math.inf


def require_count(name: str, value: int, least: int) -> None:
    """Raise InputError unless the value is a whole number from `least` up."""
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")


def require_weight(weight: float) -> None:
    """Raise InputError unless this can multiply a heuristic."""
    if not 0 <= weight < math.inf:
        raise InputError(f"weight must be a finite number from 0 up, not {weight!r}")
