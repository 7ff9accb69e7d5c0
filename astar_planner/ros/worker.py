"""The threads that plan and build landmarks, so that the executor never has to."""

import math
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from astar_planner.errors import PlanningError
from astar_planner.navigation.navigator import Navigator
from astar_planner.planner import Planner


class Worker:
    """However often it is woken while busy, it goes round just once more."""

    def __init__(self, navigator: Navigator, now: Callable[[], float], logger: Any) -> None:
        self.landmark_period = 0.0
        self.stopping = threading.Event()
        self._navigator = navigator
        self._now = now
        self._logger = logger
        self._woken = threading.Event()
        self._jobs: deque[Callable[[], None]] = deque()
        self._thread = threading.Thread(target=self._run, name="planning", daemon=True)
        self._build: tuple[threading.Thread, Planner, threading.Event] | None = None
        self._built_at = -math.inf

    def start(self) -> None:
        """Begin."""
        self._thread.start()

    def wake(self) -> None:
        """Something has happened."""
        self._woken.set()

    def submit(self, job: Callable[[], None]) -> None:
        """Run a job once the planner has caught up. One that is already waiting is not added."""
        if job not in tuple(self._jobs):
            self._jobs.append(job)
        self.wake()

    def stop(self) -> None:
        """Wait for the threads. Cancel the navigator's goal first, or its search runs on."""
        self.stopping.set()
        self.wake()
        self._thread.join()
        if self._build:
            thread, _, cancel = self._build
            cancel.set()
            thread.join()

    def _run(self) -> None:
        while self._woken.wait() and not self.stopping.is_set():
            self._woken.clear()
            try:
                self._go_round()
            except Exception as error:
                # A dead thread would leave the robot on a path that nothing watches.
                self._logger.error(traceback.format_exc())
                self._navigator.cancel("internal_error", f"planning failed: {error!r}")

    def _go_round(self) -> None:
        job = self._jobs.popleft() if self._jobs else None
        try:
            self._navigator.work(self._now())
        finally:
            if job:
                job()
        if self._jobs:
            self.wake()
        self._tend_landmarks(self._navigator.world.planner)
        self._navigator.warm_up(self._woken)

    def _tend_landmarks(self, planner: Planner | None) -> None:
        """SLAM frees cells at every update, which voids the landmarks; hence the period."""
        if self._build:
            thread, built_for, cancel = self._build
            if built_for is not planner:
                cancel.set()
            if thread.is_alive():
                return
            self._build = None
        due = time.monotonic() - self._built_at >= self.landmark_period
        if planner and not planner.prepared and due:
            cancel = threading.Event()
            thread = threading.Thread(target=_prepare, args=(planner, cancel), daemon=True)
            self._build, self._built_at = (thread, planner, cancel), time.monotonic()
            thread.start()


def _prepare(planner: Planner, cancel: threading.Event) -> None:
    with suppress(PlanningError, MemoryError):
        planner.prepare(cancel)
