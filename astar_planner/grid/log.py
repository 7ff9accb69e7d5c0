"""Kernel: what a search did, in order, for traces and animations. Its C types are in log.pxd."""

import cython
import numpy as np
from cython.cimports.libc.stdlib import free, realloc

EVENT = np.dtype([("g", "f8"), ("h", "f8"), ("f", "f8"), ("cell", "i4"), ("closed", "i4")])
"""A cell that was queued or, if `closed`, expanded. Costs are in cells."""


@cython.final
@cython.cclass
class Log:
    """Keeps the first `most` events. If it has had to drop any, it is `full`."""

    def __init__(self, most: int) -> None:
        self._most, self._size, self._capacity, self.full = most, 0, 0, False
        self._events = cython.NULL

    def __dealloc__(self) -> None:
        free(self._events)

    def note(self, event: "Event") -> cython.void:  # type: ignore[name-defined]  # noqa: F821
        """Add an event."""
        if self._size == self._capacity:
            capacity: cython.Py_ssize_t = min(2 * self._capacity + 1024, self._most)
            grown: cython.p_void = cython.NULL
            if capacity > self._capacity and not self.full:
                grown = realloc(self._events, capacity * cython.sizeof(event))
            if grown == cython.NULL:
                self.full = True
                return
            self._events, self._capacity = cython.cast("Event*", grown), capacity
        self._events[self._size] = event
        self._size += 1

    def events(self) -> np.ndarray:
        """An array of EVENT."""
        memory: cython.p_char = cython.cast(cython.p_char, self._events)
        return np.frombuffer(memory[: self._size * EVENT.itemsize] if self._size else b"", EVENT)
