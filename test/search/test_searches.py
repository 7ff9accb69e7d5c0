"""What all the searches over states have in common."""

import math
from decimal import Decimal
from fractions import Fraction
from functools import partial
from operator import eq
from threading import Event

import numpy as np
import pytest

from astar_planner import InputError, PlanningError, search
from astar_planner.search import Deadline, StateLimitError
from support.graphs import SEEDS, Problem, grid_steps, listed


def lpa_star(*problem, max_states=None, **options):
    return search.LPAStar(*problem, max_states=max_states).plan(**options)


def ara_star(*problem, **options):
    return list(search.ara_star(*problem, **options))[-1]


OPTIMAL = {
    "astar": search.astar,
    "dijkstra": search.dijkstra,
    "ara_star": ara_star,
    "ida_star": search.ida_star,
    "sma_star": partial(search.sma_star, max_states=100_000),
    "lpa_star": lpa_star,
}
ALL = OPTIMAL | {"greedy": search.greedy, "weighted_astar": search.weighted_astar}
optimal_searches = pytest.mark.parametrize("run", OPTIMAL.values(), ids=OPTIMAL)
all_searches = pytest.mark.parametrize("run", ALL.values(), ids=ALL)


def counting_up(number):
    return [(number + 1, 1)]


def never(state):
    return False


@pytest.mark.parametrize("name", ALL)
def test_random_graphs_agree_with_networkx(name):
    bound = {"greedy": math.inf, "weighted_astar": 2}.get(name, 1)
    for problem in map(Problem, SEEDS):
        if problem.optimum < math.inf:
            found = ALL[name](*problem.arguments)
            problem.check(found)
            assert found.bound == bound
        else:
            with pytest.raises(PlanningError) as failure:
                ALL[name](*problem.arguments)
            assert failure.value.reason == "unreachable"


@optimal_searches
def test_five_edges(run):
    steps = listed([(1, 2, 1), (1, 3, 4), (2, 3, 2), (2, 4, 5), (3, 4, 1)])
    found = run(1, steps, partial(eq, 4))
    assert (found.states, found.cost) == ((1, 2, 3, 4), 4)


@all_searches
def test_a_start_that_is_a_goal(run):
    found = run(0, counting_up, partial(eq, 0))
    assert (found.states, found.cost, found.expanded) == ((0,), 0, 0)


@all_searches
def test_states_need_only_be_hashable(run):
    middle = [None, "a", (), 2j, frozenset(), object(), False]
    edges = [("start", state, 1) for state in middle] + [(state, ..., 1) for state in middle]
    assert run("start", listed(edges), partial(eq, ...)).states[1] in middle
    assert run("start", listed(edges), partial(eq, None)).states == ("start", None)
    assert run(None, listed(edges), partial(eq, ...)).states == (None, ...)


@optimal_searches
@pytest.mark.parametrize("unit", [10**20, Fraction(10**20, 3)])
def test_whole_numbers_and_fractions_stay_exact(run, unit):
    edges = [(0, 2, 2 * unit + 1), (0, 1, unit), (1, 2, unit), (0, 3, 2 * unit + 2)]
    assert run(0, listed(edges), lambda state: state > 1).cost == 2 * unit


@all_searches
@pytest.mark.parametrize("kind", [np.uint8, np.int8, np.float16, np.array, Decimal])
def test_narrow_and_odd_numbers_add_up_rightly(run, kind):
    steps = listed([(state, state + 1, kind(101)) for state in range(30)])
    assert run(0, steps, partial(eq, 30), lambda state: kind(101 * (state < 30))).cost == 3030


@all_searches
@pytest.mark.parametrize("given", [None, [1, 2], [(1, 2, 3)], {"abc": 1}])
def test_steps_that_are_no_pairs_are_refused(run, given):
    with pytest.raises(InputError, match=r"successors of 0 must be \(next state, cost\) pairs"):
        run(0, lambda state: given, never)


@all_searches
def test_a_pair_may_be_a_list(run):
    assert run(0, lambda state: [[state + 1, 2]], partial(eq, 3)).cost == 6


@all_searches
@pytest.mark.parametrize("keyword", ["deadline", "trace"])
def test_a_bad_keyword_is_refused(run, keyword):
    with pytest.raises(InputError, match=f"{keyword} must be"):
        run(0, counting_up, never, **{keyword: 5})


@pytest.mark.parametrize("run", [search.weighted_astar, search.ara_star])
@pytest.mark.parametrize("weight", [-1, math.inf, "2", None])
def test_a_bad_weight_is_refused_by_the_call_itself(run, weight):
    with pytest.raises(InputError, match="weight must be"):
        run(0, counting_up, never, weight=weight)


@pytest.mark.parametrize("state", ["Arad", (0, 0), 7])
def test_lpa_star_refuses_one_state_in_place_of_a_list(state):
    with pytest.raises(InputError, match="takes a list of states"):
        search.LPAStar(state, counting_up, never).update(state)


@all_searches
def test_a_long_path_needs_no_recursion(run):
    assert run(0, counting_up, partial(eq, 3000), lambda state: 3000 - state).cost == 3000


def test_a_very_long_path_is_freed_without_overflowing_the_stack():
    assert search.astar(0, counting_up, partial(eq, 300_000)).cost == 300_000


@all_searches
@pytest.mark.parametrize("cost", [-1, math.nan, None])
@pytest.mark.parametrize("successor", ["a", "b"])
def test_a_bad_cost_is_refused(run, cost, successor):
    with pytest.raises(InputError, match=f"from 'a' to '{successor}' costs {cost}"):
        run("a", listed([("a", successor, cost)]), never)


@all_searches
def test_an_infinite_cost_bars_a_step(run):
    with pytest.raises(PlanningError, match="no goal"):
        run(0, listed([(0, 1, math.inf)]), partial(eq, 1))


@pytest.mark.parametrize("name", sorted(ALL.keys() - {"dijkstra"}))
def test_odd_estimates(name):
    run = partial(ALL[name], 0, listed([(0, 1, 1), (1, 2, 1), (0, 2, 5)]), partial(eq, 2))
    assert run({0: 0, 1: math.inf, 2: 0}.get).states == (0, 2)
    assert run({0: -1, 1: 0, 2: -9}.get).cost == 2
    with pytest.raises(PlanningError, match="no goal"):
        run(lambda state: math.inf)
    with pytest.raises(InputError, match="gives nan for 1"):
        run({0: 0, 1: math.nan, 2: 0}.get)
    with pytest.raises(InputError, match="gives None for 1"):
        run({0: 0, 2: 0}.get)


@pytest.mark.parametrize("name", sorted(ALL.keys() - {"sma_star"}))
def test_the_heuristic_is_called_once_for_a_state(name):
    calls = []
    ALL[name](
        (0, 0), grid_steps(8, diagonal=1.7), partial(eq, (7, 3)), lambda s: calls.append(s) or 0
    )
    assert len(calls) == len(set(calls))


@pytest.mark.parametrize("name", sorted(ALL.keys() - {"dijkstra"}))
def test_ties_go_to_the_lower_estimate(name):
    found = ALL[name]((9, 9), grid_steps(10), partial(eq, (0, 0)), sum)
    assert (found.cost, found.expanded) == (18, 18)


@all_searches
def test_an_endless_search_can_be_stopped(run):
    with pytest.raises(PlanningError) as failure:
        run(0, counting_up, never, deadline=Deadline(0.01))
    assert failure.value.reason == "timeout"
    assert failure.value.message.endswith("may exist; give the search a longer deadline")

    cancel = Event()
    with pytest.raises(PlanningError) as failure:
        run(0, counting_up, never, deadline=Deadline(cancel=cancel), trace=lambda _: cancel.set())
    assert failure.value.reason == "cancelled"


@pytest.mark.parametrize("name", sorted(ALL.keys() - {"ida_star"}))
def test_max_states_is_exact(name):
    run = partial(ALL[name], 0, counting_up, partial(eq, 9))
    assert run(max_states=10).cost == 9
    with pytest.raises(StateLimitError, match="memory at 9 states"):
        run(max_states=9)


@all_searches
@pytest.mark.parametrize("max_states", [-1, 2.5, "9"])
def test_a_bad_max_states_is_refused(run, max_states):
    with pytest.raises(InputError, match="max_states"):
        run(0, counting_up, never, max_states=max_states)


@all_searches
def test_a_trace_has_each_expansion_and_the_goal(run):
    steps = []
    run(
        "a", listed([("a", "b", 1.5)]), partial(eq, "b"), {"a": 1.5, "b": 0}.get, trace=steps.append
    )
    assert [(step.number, step.action, step.visit[:2]) for step in steps] == [
        (1, "expand", ("a", 0)),
        (2, "goal", ("b", 1.5)),
    ]
    assert [visit[:3] for visit in steps[0].opened] == [("b", 1.5, 0)]
