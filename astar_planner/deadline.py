"""Kernel: the time limit and the cancel flag that every stage of a plan polls."""

import math
from threading import Event
from time import monotonic

import cython

from astar_planner.errors import PlanningError, Reason


@cython.cclass
class Deadline:
    """Starts running when it is made. Kernels work in short slices and call `check` between."""

    _seconds: cython.double
    _began: cython.double
    _cancel: Event | None

    def __init__(self, seconds: float = math.inf, cancel: Event | None = None) -> None:
        self._seconds = seconds
        self._cancel = cancel
        self._began = monotonic()

    @property
    def elapsed(self) -> float:
        """Seconds since the work began."""
        return monotonic() - self._began

    def check(self) -> None:
        """Raise PlanningError if the work was cancelled or has run out of time."""
        if self._cancel is not None and self._cancel.is_set():
            raise PlanningError(Reason.CANCELLED, "planning was cancelled")
        if monotonic() - self._began > self._seconds:
            raise PlanningError(
                Reason.TIMEOUT,
                f"planning ran out of time after {self._seconds:g} s, though a path may exist; "
                "raise max_planning_time, or heuristic_weight for a quicker search",
            )
