"""The threads that plan and build landmarks, so that the executor never has to."""

import math
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from rclpy.task import Future

from astar_planner.errors import InputError, PlanningError
from astar_planner.planner import Planner
from astar_planner.ros.base_node import BaseNode

T = TypeVar("T")


class Worker:
    """The planning thread, which does one round of work each time that it is woken.

    However often it is woken while busy, it does just one more round. A round calls `work`, one
    job, and `rest`. If any of them raises, it calls `give_up`.
    """

    def __init__(
        self,
        node: BaseNode,
        work: Callable[[], None],
        give_up: Callable[[str], None],
        rest: Callable[[], None] = lambda: None,
        woken: threading.Event | None = None,
    ) -> None:
        self.stopping = threading.Event()
        self.woken = woken or threading.Event()
        self._logger = node.get_logger()
        self._work = work
        self._give_up = give_up
        self._rest = rest
        self._job_done = node.create_guard_condition(lambda: None)
        self._jobs: deque[Callable[[], None]] = deque()
        self._thread = threading.Thread(target=self._run, name="planning", daemon=True)
        self.start = self._thread.start
        self.wake = self.woken.set

    def submit(self, job: Callable[[], None]) -> None:
        """Run a job once the planner has caught up. One that is already waiting is not added."""
        if job not in tuple(self._jobs):
            self._jobs.append(job)
        self.wake()

    async def result_of(self, work: Callable[[], T]) -> T:
        """Run `work` as a job, and return or raise what it does. The executor carries on."""
        future = Future()

        def job() -> None:
            outcome: T | Exception = InputError("planning failed; see the log")
            try:
                outcome = work()
            except (InputError, PlanningError) as error:
                outcome = error
            finally:
                future.set_result(outcome)
                self._job_done.trigger()

        self.submit(job)
        outcome = await future
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def stop(self) -> None:
        """Stop the thread and wait for it. Cancel its search first, or that runs to its end."""
        self.stopping.set()
        while self._thread.is_alive():
            self.wake()
            self._thread.join(0.1)

    def _run(self) -> None:
        while self.woken.wait() and not self.stopping.is_set():
            self.woken.clear()
            try:
                self._go_round()
            except Exception as error:
                # A dead thread would leave the robot on a path that nothing watches.
                self._logger.error(traceback.format_exc())
                self._give_up(f"planning failed: {error!r}")

    def _go_round(self) -> None:
        job = self._jobs.popleft() if self._jobs else None
        try:
            self._work()
        finally:
            if job:
                job()
        if self._jobs:
            self.wake()
        self._rest()


class _Build(NamedTuple):
    """A thread that builds a planner's landmarks, and the event that cancels it."""

    thread: threading.Thread
    planner: Planner
    cancel: threading.Event


class LandmarkBuilder:
    """Builds a planner's landmarks on a thread of their own, at most once in a period.

    The period is needed because SLAM frees cells at every update, which voids the landmarks.
    """

    def __init__(self) -> None:
        self._build: _Build | None = None
        self._built_at = -math.inf

    def tend(self, planner: Planner | None, period: float) -> None:
        """Begin a build if one is due, or give up one for a planner that is gone."""
        if self._build:
            if self._build.planner is not planner:
                self._build.cancel.set()
            if self._build.thread.is_alive():
                return
            self._build = None
        if planner and not planner.prepared and time.monotonic() - self._built_at >= period:
            cancel = threading.Event()
            thread = threading.Thread(target=_prepare, args=(planner, cancel), daemon=True)
            self._build = _Build(thread, planner, cancel)
            self._built_at = time.monotonic()
            thread.start()

    def stop(self) -> None:
        """Cancel any build, and wait for its thread."""
        if self._build:
            self._build.cancel.set()
            self._build.thread.join()


def _prepare(planner: Planner, cancel: threading.Event) -> None:
    with suppress(PlanningError, MemoryError):
        planner.prepare(cancel)
