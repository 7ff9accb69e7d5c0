"""A simulated clock for Nav2's programs, which moves on only when all of them are idle.

So a drive takes as long as its computing does, and a busy machine changes little. It needs Linux
and a C++ compiler. lockstep.cpp says why `use_sim_time` is not enough.
"""

import ctypes
import mmap
import os
import subprocess
import time
from pathlib import Path

_SOURCE = Path(__file__).with_suffix(".cpp")
_EPOCH_MS = 1_000_000
_PATIENCE_S = 30


class LockstepClock:
    """The clock of the programs that are started with `environment`. Its files go in a folder."""

    def __init__(self, folder):
        library = folder / "lockstep.so"
        subprocess.run(["c++", "-O1", "-shared", "-fPIC", _SOURCE, "-o", library], check=True)
        self._library = ctypes.CDLL(str(library))
        self._library.wait_for_threads.restype = ctypes.c_bool

        file = folder / "clock"
        file.write_bytes(bytes(ctypes.sizeof(ctypes.c_uint32)))
        with file.open("r+b") as opened:
            self._milliseconds = ctypes.c_uint32.from_buffer(mmap.mmap(opened.fileno(), 0))
        self._milliseconds.value = _EPOCH_MS
        self.environment = {"LD_PRELOAD": str(library), "ASTAR_PLANNER_CLOCK": str(file)}

    @property
    def now(self):
        """The simulated time in seconds."""
        return self._milliseconds.value / 1000

    def advance(self, seconds):
        """Move the time on, and wake the loops that are due."""
        milliseconds = self._milliseconds.value + round(1000 * seconds)
        self._library.set_clock(ctypes.byref(self._milliseconds), milliseconds)

    def wait_until_idle(self, process_ids):
        """Return once no thread of some processes, but for the caller, has anything left to do.

        A message on its way always has a thread busy with it, so all have then been delivered.
        """
        os.sched_yield()
        give_up = time.monotonic() + _PATIENCE_S
        while sum(map(self._library.wait_for_threads, process_ids)):
            assert time.monotonic() < give_up, "a program never comes to rest"
