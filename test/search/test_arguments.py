"""Every search refuses an argument of the wrong type, and stops wherever it is cancelled."""

import itertools
import math
import threading

import pytest

from astar_planner import InputError, PlanningError, search


def last(results):
    return list(results)[-1]


SEARCHES = {
    "astar": search.astar,
    "weighted_astar": search.weighted_astar,
    "greedy": search.greedy,
    "ara_star": lambda *problem, **limits: last(search.ara_star(*problem, **limits)),
    "ida_star": search.ida_star,
    "sma_star": lambda *problem, **limits: search.sma_star(*problem, max_states=99, **limits),
    "lpa_star": lambda *problem, **limits: search.LPAStar(*problem).plan(**limits),
    "check_heuristic": search.check_heuristic,
    "bidirectional": lambda start, steps, is_goal, h, **limits: search.bidirectional(
        start, steps, 3, steps, h, is_goal, **limits
    ),
}
PROBLEM = 0, lambda state: [(min(state + 1, 3), 1)], lambda state: state == 3, lambda state: 0


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize(("place", "value"), [(0, [0]), (1, {0: []}), (2, 3), (3, {0: 1})])
def test_a_wrong_type_is_refused(name, place, value):
    problem = [*PROBLEM[:place], value, *PROBLEM[place + 1 :]]
    with pytest.raises(InputError, match=r"must be (hashable|a function)"):
        SEARCHES[name](*problem)


@pytest.mark.parametrize("wrong", [{"heuristic": 5}, {"weight": ["length"]}, {"cutoff": "9"}])
def test_astar_path_refuses_a_wrong_type(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        search.astar_path({1: {2: {"length": 1}}}, 1, 2, **wrong)


@pytest.mark.parametrize("states", [None, 7, [[0]], ([0],)])
def test_update_refuses_what_is_no_list_of_states(states):
    with pytest.raises(InputError):
        search.LPAStar(*PROBLEM).update(states)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("step", [(0, 1), (1, math.inf)], ids=["known", "barred"])
def test_a_cancel_is_heard_among_steps_that_lead_nowhere_new(name, step):
    cancel, given = threading.Event(), []

    def successors(state):
        for _ in range(1000):
            given.append(step)
            cancel.set()
            yield step

    with pytest.raises(PlanningError, match="cancelled"):
        SEARCHES[name](0, successors, *PROBLEM[2:], deadline=search.Deadline(60, cancel))
    assert len(given) <= 16


class CancelAt:
    def __init__(self, poll):
        self._polls, self._poll = itertools.count(), poll

    def is_set(self):
        return next(self._polls) >= self._poll


@pytest.mark.parametrize("poll", range(12))
def test_lpa_star_is_right_after_a_cancel_at_any_point_of_a_repair(poll):
    roads = {0: {1: 1, 2: 5}, 1: {2: 1, 3: 9}, 2: {3: 1, 1: 1}, 3: {}}
    repaired = search.LPAStar(0, lambda town: roads[town].items(), PROBLEM[2])
    assert repaired.plan().cost == 3
    roads[0][1] = 20
    repaired.update([0])
    with pytest.raises(PlanningError, match="cancelled"):
        repaired.plan(deadline=search.Deadline(60, CancelAt(poll)))
    assert repaired.plan().states == (0, 2, 3)
