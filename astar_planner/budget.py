"""Kernel: the time, the cancel flag and the memory that every stage of a plan keeps within."""

import math
import os
from threading import Event
from time import monotonic
from typing import Any

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals

from astar_planner.errors import InputError, PlanningError, Reason, shown

BYTES_PER_CELL = 50
"""The most memory that one planner takes for each cell, landmarks included."""
MAX_CELLS = 250_000_000
"""The most cells in a map.

It keeps a cell's index within 28 bits, and any path's cost within 63.
"""

_LOCK_POLL_S = 0.002


@cython.cclass
class Budget:
    """The time limit and the cancel flag of one call. Its clock starts when it is made.

    Kernels work in short slices, and call `check` between them.

    Args:
        seconds: The time limit from the settings.
        cancel: An event that stops the work when it is set.
        time_limit: The caller's own limit in seconds, which counts if it is the lower one.
        wanted: The name of what is searched for, in "though a path may exist".
    """

    cancel = cython.declare(object, visibility="readonly")
    remedy = cython.declare(str, visibility="public")
    """The advice in a timeout's message, such as "raise max_planning_time"."""
    advice = cython.declare(str, visibility="public")
    """What the stage at work adds to the remedy, such as ", or heuristic_weight"."""

    _seconds: cython.double
    _began: cython.double
    _wanted: str

    def __init__(
        self,
        seconds: Any = math.inf,
        cancel: Event | None = None,
        time_limit: Any = None,
        wanted: str = "path",
    ) -> None:
        self._seconds = _parse_seconds(seconds)
        self.remedy = "raise max_planning_time"
        if _parse_seconds(time_limit) < self._seconds:
            self._seconds = time_limit
            self.remedy = "raise time_limit"
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise InputError(f"cancel must be a threading.Event, not {shown(cancel)}")
        self.cancel = cancel
        self._wanted = wanted
        self.advice = ""
        self._began = monotonic()

    @property
    def elapsed(self) -> float:
        """Seconds since the work began."""
        return monotonic() - self._began

    @property
    def seconds_left(self) -> float:
        """The seconds until the time limit; negative once it has passed."""
        return self._seconds - self.elapsed

    def expire(self) -> None:
        """Take away the time that is left. Any thread may call this."""
        self._seconds = -math.inf

    def check(self) -> None:
        """Raise PlanningError if the work was cancelled or has run out of time."""
        # Python hears Ctrl-C only between bytecodes, and a kernel runs none.
        PyErr_CheckSignals()
        if self.cancel is not None and self.cancel.is_set():
            raise PlanningError(Reason.CANCELLED, "planning was cancelled")
        if monotonic() - self._began > self._seconds:
            raise self.used_up(f"planning ran out of time after {self._seconds:g} s", self.remedy)

    def out_of_memory(self) -> PlanningError:
        """Return the error for a search that has filled what `max_memory` leaves it."""
        return self.used_up("the search filled max_memory", "raise max_memory")

    def used_up(self, problem: str, remedy: str) -> PlanningError:
        """Return the TIMEOUT error for any limit that was reached, with its remedy."""
        message = f"{problem}, though a {self._wanted} may exist; {remedy}{self.advice}"
        return PlanningError(Reason.TIMEOUT, message)

    def holding(self, lock: Any) -> "_Holding":
        """Return a context manager that holds a lock.

        The wait for the lock counts against the time limit, and can be cancelled.
        """
        holding: _Holding = _Holding.__new__(_Holding)
        holding.budget = self
        holding.lock = lock
        return holding


@cython.final
@cython.cclass
class _Holding:
    budget: Budget
    lock: Any

    def __enter__(self) -> None:
        while not self.lock.acquire(True, _LOCK_POLL_S):
            self.budget.advice = ", or use a planner for each: it was waiting for another thread"
            self.budget.check()
            self.budget.advice = ""

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self.lock.release()


@cython.cfunc
def _parse_seconds(value: Any) -> cython.double:
    seconds: cython.double
    try:
        seconds = math.inf if value is None else value
    except (TypeError, OverflowError):
        seconds = math.nan
    if seconds != seconds:  # Only NaN differs from itself.
        raise InputError(f"a time limit must be a number of seconds, not {shown(value)}")
    return seconds


def spare_bytes(cells: int, max_memory: float | None) -> Any:
    """Return the bytes that a planner of so many cells leaves for a search.

    A `max_memory` of None stands for half of the machine's memory.
    """
    allowed = max_memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2
    return allowed - cells * BYTES_PER_CELL


def require_bytes(what: str, needed: Any, allowed: Any, remedy: str = "") -> None:
    """Raise InputError, before anything is allocated, for something that would not fit."""
    if needed > allowed:
        advice = f"{remedy} or raise max_memory" if remedy else "raise max_memory"
        raise InputError(
            f"{what} is too large: it needs {int(needed):,} bytes of memory and max_memory leaves "
            f"{max(allowed, 0):,.0f}; {advice}"
        )


def require_room(rows: int, columns: int, max_memory: float | None, extra: int = 0) -> None:
    """Raise InputError if a planner for a map of this size would not fit in `max_memory`.

    `extra` is the further bytes that it needs for each cell.
    """
    what = f"a map of {columns} x {rows} cells"
    remedy = "crop the map, use larger cells"
    needed = rows * columns * (BYTES_PER_CELL + extra)
    require_bytes(what, needed, spare_bytes(0, max_memory), remedy)
    if rows * columns > MAX_CELLS:
        raise InputError(f"{what} is too large: the limit is {MAX_CELLS:,} cells; {remedy}")
