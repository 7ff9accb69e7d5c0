"""Time limits and Ctrl-C, for the grid searches."""

import math
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, repeat
from threading import Event

import numpy as np
import pytest

from astar_planner import InputError, Planner, PlanningError
from astar_planner.budget import Budget
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.landmark_cache import LandmarkCache
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.settings import Settings
from support.maps import room
from support.safety import CancelAfter

START, GOAL = (1.025, 1.025), (4.025, 1.525)


@pytest.mark.parametrize(
    ("algorithm", "heuristic", "helps"),
    [
        *((name, "auto", True) for name in ("astar", "bidirectional", "jps", "theta_star")),
        *((name, "auto", False) for name in ("dijkstra", "greedy", "ara_star")),
        ("astar", "zero", False),
    ],
)
def test_a_timeout_suggests_a_weight_only_where_that_helps(algorithm, heuristic, helps):
    grid = Costmap(room(), Settings(algorithm=algorithm, heuristic=heuristic))
    workspace = SearchWorkspace(grid, LandmarkCache(grid))
    with pytest.raises(PlanningError, match="raise max_planning_time") as failure:
        workspace.find(2020, 8080, None, Budget(-1))
    assert failure.value.reason == "timeout"
    assert ("heuristic_weight" in failure.value.message) == helps


@pytest.mark.parametrize("limit", [{"time_limit": math.nan}, {"cancel": True}])
def test_a_limit_that_could_never_stop_a_plan_is_refused(limit):
    with pytest.raises(InputError, match="must be a"):
        Planner(room()).plan(START, GOAL, **limit)


def test_a_signal_is_heard_in_a_loop_that_runs_no_bytecode():
    budget = Budget(5)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            any(iter(budget.check, True))
    finally:
        signal.signal(signal.SIGVTALRM, before)
    budget.check()


def test_ctrl_c_ends_the_searches_of_a_whole_batch(monkeypatch):
    begun, started, stopped = Event(), [], []

    def plan(backend, poses, tolerance, budget):
        if threading.current_thread() is threading.main_thread():
            begun.wait(5)
            raise KeyboardInterrupt
        started.append(poses)
        begun.set()
        with pytest.raises(PlanningError):
            any(budget.check() or budget.elapsed > 5 for _ in count())
        stopped.append(poses)

    monkeypatch.setattr("astar_planner.batch.plan", plan)
    with pytest.raises(KeyboardInterrupt):
        Planner(room(), max_planning_time=1000).plan_many([(START, GOAL)] * 9, threads=2)
    assert len(started) == len(stopped) == 1


def test_the_rows_for_jps_are_packed_before_any_plan(monkeypatch):
    planner = Planner(room(), algorithm="jps")
    monkeypatch.delattr("astar_planner.grid.jump_rows.JumpRows._pack")
    paths = planner.plan_many([(START, GOAL)] * 4, threads=2)
    assert [path.bound for path in paths] == [1] * 4


def test_a_timeout_names_the_limit_that_ran_out():
    planner = Planner(room())
    for plan in (partial(planner.plan, START, GOAL), partial(planner.route_to(GOAL).plan, START)):
        with pytest.raises(PlanningError, match="raise time_limit"):
            plan(time_limit=1e-9)
        assert plan(time_limit=None).length > 3
    with pytest.raises(PlanningError, match="raise max_planning_time"):
        Planner(room(), max_planning_time=1e-9).plan(START, GOAL, time_limit=1)


@pytest.mark.parametrize("algorithm", ["astar", "hybrid_astar"])
def test_endless_via_points_run_out_of_time(algorithm):
    with pytest.raises(PlanningError, match="ran out of time"):
        Planner(room(), algorithm=algorithm).plan(START, GOAL, repeat(GOAL), time_limit=0.02)


def test_joining_many_legs_copies_each_point_a_few_times(monkeypatch):
    copied, concatenate = [], np.concatenate
    monkeypatch.setattr(
        np, "concatenate", lambda parts: copied.append(sum(map(len, parts))) or concatenate(parts)
    )
    path = Planner(room()).plan(START, GOAL, [GOAL, START] * 200)
    assert len(path.poses) <= sum(copied) <= 3 * len(path.poses)


CALLS = {
    "plan": lambda planner, **stop: planner.plan(START, GOAL, **stop),
    "improve": lambda planner, **stop: list(planner.improve(START, GOAL, **stop)),
    "costs_to": lambda planner, **stop: planner.costs_to(START, [GOAL], **stop),
    "cover": lambda planner, **stop: planner.cover(START, 0.5, **stop),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_waiting_for_another_thread_counts(call):
    planner, inside, leave = Planner(room(), max_planning_time=0.05), *(Event() for _ in range(2))

    class Lingering(Event):
        def is_set(self):
            inside.set()
            return leave.wait(20)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(planner.cover, START, 0.5, cancel=Lingering())
        inside.wait()
        try:
            with pytest.raises(PlanningError, match="waiting for another thread") as caught:
                call(planner)
            assert caught.value.reason == "timeout"
            with pytest.raises(PlanningError, match="cancelled"):
                call(planner, cancel=CancelAfter(2))
            assert planner.plan_many([(START, GOAL)])[0].reason == "timeout"
            assert planner.record(START, GOAL).outcome.reason == "timeout"
        finally:
            leave.set()


@pytest.mark.parametrize(
    "call",
    [
        lambda planner: planner.plan(START, GOAL, via=5),
        lambda planner: planner.plan(START, GOAL, time_limit="soon"),
        lambda planner: planner.plan_many(5),
        lambda planner: planner.costs_to(START, None),
        lambda planner: planner.resume(np.zeros((3, 3)), START),
        lambda planner: planner.route_to(GOAL).mend(None, START),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused(call):
    with pytest.raises(InputError, match="must be"):
        call(Planner(room()))


def interrupted(call, line):
    """Ctrl-C as the product reaches its so-manieth line. Returns whether it got that far.

    The planner's own lines are left out. A trace can raise between the body of its `with` and the
    release of the lock, where Python never looks for a signal.
    """
    lines = count()

    def trace(frame, event, _):
        if not frame.f_globals["__name__"].startswith(("astar_planner.grid", "astar_planner.maps")):
            return None
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize("method", ["update", "mark", "set_terrain"])
def test_ctrl_c_leaves_an_update_whole_or_not_at_all(method):
    grid, values = room((1, 0.6, 1.2, 2), size=40), np.full((12, 4), 100)
    values[:, 1:] = 0
    ends = (0.3, 1.5), (1.7, 1.5)

    def ready():
        planner = Planner(grid, robot_radius=0.05, inflation_radius=0.2, smooth=False)
        planner.prepare()
        route = planner.route_to(ends[1])
        route.plan(ends[0])
        return planner, route, partial(getattr(planner, method), values, 12, 20)

    planner, _, change = ready()
    before = planner.costmap
    change()
    after, cost = planner.costmap, planner.plan(*ends).cost
    for line in count():
        planner, route, change = ready()
        if not interrupted(change, line):
            break
        assert any(np.array_equal(planner.costmap, whole) for whole in (before, after))
        change()
        assert np.array_equal(planner.costmap, after)
        assert (planner.plan(*ends).cost, route.plan(ends[0]).cost) == pytest.approx((cost, cost))
    assert line > 30
