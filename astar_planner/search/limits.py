"""The limits, the count and the trace of a search's work."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from threading import Event
from typing import Any, NamedTuple, TypeVar

from astar_planner.budget import Budget
from astar_planner.errors import InputError, shown
from astar_planner.search.problem import out_of_states, require_count

Item = TypeVar("Item")


class Visit(NamedTuple):
    """A state with its g, h and f, as a trace shows it."""

    state: Any
    """The state itself."""
    g: float
    """The cost from the start."""
    h: float
    """The estimate of the cost that remains."""
    f: float
    """The priority that the search orders by, which is g + h for A*."""

    def __str__(self) -> str:
        g, h, f = (f"{float(value):.8g}" for value in (self.g, self.h, self.f))
        return f"{self.state}  g={g} h={h} f={f}"


@dataclass(frozen=True)
class Step:
    """One step of a trace: an expansion, or the arrival at a goal. It prints a line a state."""

    number: int
    """The step's position in the trace, counted from 1."""
    visit: Visit
    """The state that was expanded, or the goal that was reached."""
    opened: tuple[Visit, ...] = ()
    """The successors that were new, or were reached more cheaply than before."""
    action: str = "expand"
    """`expand`, `expand backward`, `goal`, or `withdraw` when LPA* drops a cost that has risen."""

    def __str__(self) -> str:
        lines = (f"{self.number}. {self.action} {self.visit}", *map(str, self.opened))
        return "\n     ".join(lines)


Trace = Callable[[Step], object]
"""A function that is called with each step of a search, such as `print` or a list's `append`."""


class Deadline(Budget):
    """A time limit for a search, which runs from the moment that it is made.

    Args:
        seconds: The time allowed, in seconds. The default is no limit.
        cancel: An event that stops the search when another thread sets it.

    Raises:
        InputError: `seconds` is not a valid time, or `cancel` is not an event.
    """

    def __init__(self, seconds: float = math.inf, cancel: Event | None = None) -> None:
        super().__init__(seconds, cancel)
        self.remedy = "give the search a longer deadline"


class SearchBudget:
    """Counts, limits and traces the work of one search, which may have two frontiers."""

    def __init__(
        self,
        deadline: Budget | None = None,
        max_states: int | None = None,
        trace: Trace | None = None,
    ) -> None:
        if max_states is not None:
            require_count("max_states", max_states, 1)
        if deadline is not None and not isinstance(deadline, Budget):
            raise InputError(f"deadline must be a Deadline(seconds), not {shown(deadline)}")
        if trace is not None and not callable(trace):
            raise InputError(f"trace must be a function such as print, not {shown(trace)}")
        self.deadline = deadline
        self.trace = trace
        self.limited = deadline is not None or max_states is not None
        self.expanded = 0
        self._max_states = max_states
        self._stored = 0

    def poll(self) -> None:
        """Raise PlanningError if the search was cancelled or has run out of time."""
        if self.deadline is not None:
            self.deadline.check()

    def polling(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the items, and check the deadline before each one."""
        for item in items:
            self.poll()
            yield item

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
