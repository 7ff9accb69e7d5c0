"""Time limits and Ctrl-C, for the grid searches."""

import math
import signal
import threading
from functools import partial
from itertools import count

import pytest

from astar_planner import InputError, Planner, PlanningError
from astar_planner.deadline import Deadline
from astar_planner.grid.batch import Crew
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.guides import Guides
from astar_planner.grid.searches import Searches
from astar_planner.settings import Settings
from support.maps import room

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
    grid = CostGrid(room(), Settings(algorithm=algorithm, heuristic=heuristic))
    searches = Searches(grid, Guides(grid))
    with pytest.raises(PlanningError, match="raise max_planning_time") as failure:
        searches.find(2020, 8080, searches.weight, Deadline(-1))
    assert failure.value.reason == "timeout"
    assert ("heuristic_weight" in failure.value.message) == helps


@pytest.mark.parametrize("limit", [{"time_limit": math.nan}, {"cancel": True}])
def test_a_limit_that_could_never_stop_a_plan_is_refused(limit):
    with pytest.raises(InputError, match="must be a"):
        Planner(room()).plan(START, GOAL, **limit)


def test_a_signal_is_heard_in_a_loop_that_runs_no_bytecode():
    deadline = Deadline(5)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            any(iter(deadline.check, True))
    finally:
        signal.signal(signal.SIGVTALRM, before)
    deadline.check()


def test_ctrl_c_ends_the_searches_of_a_whole_batch():
    begun, stopped = threading.Event(), []

    class Engine:
        def __init__(self, is_callers):
            self.is_callers = is_callers

        def plan(self, poses, tolerance, kept, deadline):
            if self.is_callers:
                begun.wait(5)
                raise KeyboardInterrupt
            begun.set()
            with pytest.raises(PlanningError):
                any(deadline.check() or deadline.elapsed > 5 for _ in count())
            stopped.append(poses)

    grid = CostGrid(room(), Settings(max_planning_time=1000))
    with pytest.raises(KeyboardInterrupt):
        Crew(grid, Engine(True), partial(Engine, False)).plan([[START, GOAL]] * 9, 2, None)
    assert len(stopped) == 1


def test_the_rows_for_jps_are_packed_before_any_plan(monkeypatch):
    planner = Planner(room(), algorithm="jps")
    monkeypatch.delattr("astar_planner.grid.jump_rows.JumpRows._pack")
    paths = planner.plan_many([(START, GOAL)] * 4, threads=2)
    assert [path.bound for path in paths] == [1] * 4
