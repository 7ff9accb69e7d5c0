"""Kernel: the time limit and the cancel flag that every stage of a plan polls."""

import math
from threading import Event
from time import monotonic
from typing import Any

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals

from astar_planner.errors import InputError, PlanningError, Reason


@cython.cclass
class Deadline:
    """Starts running when it is made. Kernels work in short slices and call `check` between."""

    _seconds: cython.double
    _began: cython.double
    _cancel: Any

    def __init__(self, seconds: Any = math.inf, cancel: Event | None = None) -> None:
        try:
            self._seconds = seconds
        except TypeError:
            self._seconds = math.nan
        if self._seconds != self._seconds:
            raise InputError(f"a time limit must be a number of seconds, not {seconds!r}")
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise InputError(f"cancel must be a threading.Event, not {cancel!r}")
        self._cancel = cancel
        self._began = monotonic()

    @property
    def elapsed(self) -> float:
        """Seconds since the work began."""
        return monotonic() - self._began

    @property
    def remedy(self) -> str:
        """What to do about a timeout."""
        return "raise max_planning_time"

    def expire(self) -> None:
        """Take away the time that is left. Any thread may."""
        self._seconds = -math.inf

    def check(self) -> None:
        """Raise PlanningError if the work was cancelled or has run out of time."""
        # Python hears Ctrl-C only between bytecodes, and a kernel runs none.
        PyErr_CheckSignals()
        if self._cancel is not None and self._cancel.is_set():
            raise PlanningError(Reason.CANCELLED, "planning was cancelled")
        if monotonic() - self._began > self._seconds:
            raise PlanningError(
                Reason.TIMEOUT,
                f"planning ran out of time after {self._seconds:g} s, though a path may exist; "
                + self.remedy,
            )
