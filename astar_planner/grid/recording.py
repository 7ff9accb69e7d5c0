"""Keeps a search step by step, for playing back."""

from collections.abc import Iterator
from functools import cached_property
from operator import index
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.containers import Log
from astar_planner.errors import PlanningError
from astar_planner.maps.frame import GridFrame
from astar_planner.paths.path import Path
from astar_planner.settings import Spec

UNSEEN = 0
OPEN = 1
CLOSED = 2
BYTES_PER_EVENT = 100
"""The memory for one event: in the log, which grows by doubling, and in a `Recording`'s copy."""
_EVENT = np.dtype([("g", "f8"), ("h", "f8"), ("f", "f8"), ("cell", "i4"), ("closed", "i4")])
_STEPS = Spec(int, "", limits=(0, 1e18))


class Visit(NamedTuple):
    """A cell that a search reached, with its costs at that moment in weighted metres."""

    x: float
    """The x of the cell's centre, in metres."""
    y: float
    """The y of the cell's centre, in metres."""
    g: float
    """The cost from where the search began to this cell."""
    h: float
    """The heuristic's estimate of the cost that remains, before any weight."""
    f: float
    """The key by which the search orders its queue."""


class Step(NamedTuple):
    """One expansion of a search."""

    expanded: Visit
    """The cell that was taken from the queue."""
    opened: list[Visit]
    """The cells to which this expansion found a cheaper way."""


class Recording:
    """The steps of the searches of one plan. Make one with `Planner.record`.

    It supports `len`, iteration and indexing by a number, and holds a `Step` for each expansion.
    """

    def __init__(self, frame: GridFrame, log: Log, outcome: Path | PlanningError) -> None:
        self.outcome = outcome
        """The `Path` that the plan found, or the `PlanningError` that it ended in."""
        self.complete = not log.full
        """Whether every step was kept. It is False if `max_memory` had room only for the first."""
        self._frame = frame
        self._events = np.frombuffer(log.events(), _EVENT)

    def __len__(self) -> int:
        return len(self._expansions)

    def __iter__(self) -> Iterator[Step]:
        return map(self._step, range(len(self)))

    def __getitem__(self, number: int) -> Step:
        return self._step(range(len(self))[index(number)])

    def sets(self, steps: int) -> NDArray[np.uint8]:
        """Return the open and closed sets as they were part of the way through the search.

        Args:
            steps: The number of expansions to play. More than were recorded plays them all.

        Returns:
            A (rows, columns) array, with 0 for an unseen cell, 1 for an open one and 2 for a closed
                one.

        Raises:
            InputError: `steps` is negative, or is not a whole number.
        """
        events = self._events[: self._end_of(_STEPS.parse("steps", steps))]
        sets = np.zeros(self._frame.rows * self._frame.columns, dtype=np.uint8)
        sets[events["cell"]] = np.where(events["closed"], CLOSED, OPEN)
        return sets.reshape(self._frame.rows, self._frame.columns)

    @cached_property
    def _expansions(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._events["closed"])

    def _step(self, number: int) -> Step:
        expanded, *opened = self._events[self._end_of(number) : self._end_of(number + 1)].tolist()
        return Step(self._visit(*expanded[:4]), [self._visit(*event[:4]) for event in opened])

    def _end_of(self, steps: int) -> int:
        return int(self._expansions[steps]) if steps < len(self) else len(self._events)

    def _visit(self, g: float, h: float, f: float, cell: int) -> Visit:
        scale = self._frame.resolution
        x, y = self._frame.centre(*divmod(cell, self._frame.columns))
        return Visit(x, y, g * scale, h * scale, f * scale)
