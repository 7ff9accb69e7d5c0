"""The steps of a search, to print or to keep."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Visit(NamedTuple):
    """A state as the search sees it."""

    state: Any
    g: float
    """The cost from the start."""
    h: float
    """The estimate of the cost that remains."""
    f: float
    """What the search orders by: g + h for A*."""

    def __str__(self) -> str:
        g, h, f = (f"{float(value):.8g}" for value in self[1:])
        return f"{self.state}  g={g} h={h} f={f}"


@dataclass(frozen=True)
class Step:
    """One expansion, or the arrival at a goal. Its text has a line for each state."""

    number: int
    """Counts from 1."""
    visit: Visit
    opened: tuple[Visit, ...] = ()
    """The successors that were new, or were reached more cheaply than before."""
    action: str = "expand"
    """`expand`, `expand backward`, `goal`, or `withdraw` when LPA* drops a cost that has risen."""

    def __str__(self) -> str:
        lines = (f"{self.number}. {self.action} {self.visit}", *map(str, self.opened))
        return "\n     ".join(lines)


Trace = Callable[[Step], object]
"""Is called with each step: `print`, or a list's `append`."""
