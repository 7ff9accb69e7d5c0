"""Plans many requests on one map at once."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

from astar_planner.backend import Backend, Poses
from astar_planner.budget import Budget
from astar_planner.errors import PlanningError
from astar_planner.grid.backend import PlanarBackend
from astar_planner.paths.path import Path
from astar_planner.pipeline import plan


def plan_many(
    backend: Backend, requests: Sequence[Poses], threads: int | None, cancel: Event | None
) -> list[Path | PlanningError]:
    """Return the path or the error of each request, as if they had been made one by one."""
    settings = backend.settings
    abandoned = Event()
    running: dict[int, Budget] = {}
    outcomes: dict[int, Path | PlanningError] = {}

    def work(worker: Backend, numbers: Iterator[int]) -> None:
        for number in numbers:
            budget = Budget(settings.plan_time_limit, cancel)
            running[id(worker)] = budget
            if abandoned.is_set():
                return
            try:
                budget.check()
                outcomes[number] = plan(worker, requests[number], settings.goal_tolerance, budget)
            except PlanningError as error:
                outcomes[number] = error.with_traceback(None)

    alone = [_must_run_alone(backend, poses[0]) for poses in requests]
    shared = iter([number for number, flag in enumerate(alone) if not flag])
    workers: Sequence[Backend] = [backend]
    if isinstance(backend, PlanarBackend):
        workers = backend.workers(min(threads or _cores(), alone.count(False)))
    first, *others = workers
    with ThreadPoolExecutor(max(len(others), 1), "plan_many") as pool:
        try:
            jobs = [pool.submit(work, worker, shared) for worker in others]
            work(first, shared)
            wait(jobs)
        except BaseException:
            # After Ctrl-C, the pool waits for its threads, so their searches must end too.
            abandoned.set()
            for budget in list(running.values()):
                budget.expire()
            raise
    for job in jobs:
        job.result()
    work(first, (number for number, flag in enumerate(alone) if flag))
    return [outcomes[number] for number in range(len(requests))]


def _must_run_alone(backend: Backend, start: tuple[float, ...]) -> bool:
    """Tell whether a request changes the map while it runs, so that no other may run beside it.

    In 3-D every search does. In 2-D, one does if it frees unknown cells under the robot.
    """
    if not isinstance(backend, PlanarBackend):
        return True
    point, cell = backend.frame.locate(start)
    return cell is not None and backend.covers_unknown(point)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
