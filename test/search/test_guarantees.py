"""What each search promises of its own."""

import math
import random
import weakref
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import eq
from threading import Event

import networkx as nx
import pytest

from astar_planner import InputError, PlanningError, search
from astar_planner.search import Deadline, StateLimitError
from support.graphs import SEEDS, Problem, grid_steps, listed


def solvable(**details):
    problems = (Problem(seed, **details) for seed in SEEDS)
    return (problem for problem in problems if problem.optimum < math.inf)


def expansions(run, *arguments):
    steps = []
    run(*arguments, trace=steps.append)
    return [step.visit.state for step in steps if step.action != "goal"]


def test_astar_reopens_a_state_under_an_inconsistent_heuristic():
    steps = listed([("s", "a", 1), ("s", "b", 3), ("a", "b", 1), ("b", "g", 3)])
    problem = ("s", steps, partial(eq, "g"), {"s": 0, "a": 4, "b": 0, "g": 0}.get)
    assert expansions(search.astar, *problem) == ["s", "b", "a", "b"]
    assert search.astar(*problem).cost == 5


def test_greedy_and_consistent_astar_expand_no_state_twice():
    for run, consistent in ((search.astar, True), (search.greedy, False)):
        for problem in solvable(consistent=consistent):
            states = expansions(run, *problem.arguments)
            assert len(states) == len(set(states))


def test_rounding_reopens_nothing():
    def octile(cell):
        return max(cell) + (math.sqrt(2) - 1) * min(cell)

    steps = grid_steps(40, {(5, y) for y in range(38)}, math.sqrt(2))
    states = expansions(search.astar, (39, 11), steps, partial(eq, (0, 0)), octile)
    assert len(states) == len(set(states))


@pytest.mark.parametrize("weight", [0, 0.5, 1.2, 10])
def test_weighted_astar_keeps_its_bound(weight):
    for problem in solvable():
        found = search.weighted_astar(*problem.arguments, weight)
        assert found.bound == max(weight, 1)
        problem.check(found)


@pytest.mark.parametrize("weight", [-1, math.inf, math.nan])
def test_a_bad_weight_is_refused(weight):
    with pytest.raises(InputError, match="weight"):
        search.weighted_astar(*Problem(0).arguments, weight)


@pytest.mark.parametrize("informed", [False, True])
def test_bidirectional_is_optimal_and_meets_in_the_middle(informed):
    for problem in map(Problem, SEEDS):
        graph, goal, steps = problem.graph, problem.goals[0], []
        behind = nx.single_source_dijkstra_path_length(graph, 0)
        ahead = nx.single_source_dijkstra_path_length(graph.reverse(), goal)
        heuristics = [problem.lower_bounds(costs).get for costs in (ahead, behind) if informed]
        sides = 0, problem.successors, goal, problem.predecessors
        run = partial(search.bidirectional, *sides, *heuristics, trace=steps.append)
        if goal not in behind:
            with pytest.raises(PlanningError, match="no goal"):
                run()
            continue
        problem.optimum = behind[goal]
        problem.check(run())
        assert all(2 * step.visit.g <= problem.optimum + 1e-9 for step in steps[:-1])


def test_bidirectional_counts_the_states_of_both_sides():
    steps = grid_steps(50)
    with pytest.raises(StateLimitError, match="100 states"):
        search.bidirectional((0, 0), steps, (6, 6), steps, max_states=100)


@pytest.mark.parametrize("consistent", [False, True])
def test_ara_star_hands_out_ever_better_bounds(consistent):
    improved = 0
    for problem in solvable(most_nodes=60, consistent=consistent):
        results = list(search.ara_star(*problem.arguments, 4))
        assert results[0].bound <= 4
        assert results[-1].bound == 1
        for found in results:
            problem.check(found)
        for found, later in pairwise(results):
            assert later.bound < found.bound
            assert later.cost <= found.cost
        improved += results[-1].cost < results[0].cost
    assert improved


def test_ara_star_keeps_its_best_path_when_it_runs_out():
    def steps(state):
        return [("goal", 100), (1, 1)] if state == 0 else [(state + 1, 1)]

    problem = 0, steps, partial(eq, "goal"), lambda state: 0 if state == "goal" else 49
    (found,) = search.ara_star(*problem, max_states=10)
    assert (found.cost, found.bound) == (100, 2)

    cancel = Event()
    results = search.ara_star(*problem, deadline=Deadline(cancel=cancel))
    next(results)
    cancel.set()
    with pytest.raises(PlanningError, match="cancelled"):
        next(results)


def test_ara_star_hands_out_a_path_whose_weight_it_had_no_room_to_prove():
    edges = [(0, 1, 1), (0, 2, 3), (1, 2, 0), (0, 3, 13), (2, 4, 11), (4, 5, 0)]
    problem = 0, listed(edges), partial(eq, 3), lambda state: int(state == 1)
    (found,) = search.ara_star(*problem, 4, max_states=5)
    assert (found.cost, found.bound) == (13, 13)


@pytest.mark.parametrize("max_states", [0, 3])
def test_ida_star_is_optimal_with_a_full_table(max_states):
    for problem in solvable(most_nodes=12):
        problem.check(search.ida_star(*problem.arguments, max_states=max_states))


def test_ida_star_ends_where_there_is_no_path():
    for side, max_states in ((3, 0), (15, None)):
        with pytest.raises(PlanningError, match="no goal"):
            search.ida_star((0, 0), grid_steps(side), partial(eq, None), max_states=max_states)


def test_ida_star_needs_few_rounds_when_every_cost_differs():
    def steps(number):
        return [(2 * number + bit, 1 + random.Random(2 * number + bit).random()) for bit in (0, 1)]

    problem = 1, steps, partial(eq, 700)
    found, reference = search.ida_star(*problem, max_states=0), search.astar(*problem)
    assert found.states == reference.states
    assert found.expanded < 8 * reference.expanded


def cheapest_of_at_most(problem, states):
    """Bellman and Ford's rounds."""
    costs = {0: 0}
    for _ in range(states - 1):
        for node, cost in list(costs.items()):
            for other, step in problem.successors(node):
                costs[other] = min(costs.get(other, math.inf), cost + step)
    return min(costs.get(goal, math.inf) for goal in problem.goals)


def test_sma_star_gives_the_best_path_that_fits_and_says_when_memory_mattered():
    outcomes = set()
    for problem in solvable(most_nodes=24):
        for limit in (1, 2, 3, 4, 6, 9):
            best = cheapest_of_at_most(problem, limit)
            if best == math.inf:
                with pytest.raises(StateLimitError, match="memory"):
                    search.sma_star(*problem.arguments, max_states=limit)
                outcomes.add("none")
                continue
            found = search.sma_star(*problem.arguments, max_states=limit)
            problem.check(found)
            assert found.cost == pytest.approx(best)
            assert len(found.states) <= limit
            outcomes.add("dearer" if best > problem.optimum + 1e-9 else "optimal")
    assert outcomes == {"none", "dearer", "optimal"}


@pytest.mark.parametrize("limit", [17, 20, 25])
def test_sma_star_holds_no_more_states_than_its_limit(limit):
    @dataclass(frozen=True)
    class Cell:
        at: tuple[int, int]

    alive, counts = weakref.WeakValueDictionary(), []
    steps = grid_steps(8, {(3, y) for y in range(6)})

    def cell(at):
        made = Cell(at)
        alive[id(made)] = made
        return made

    def successors(state):
        counts.append(len(alive))
        return ((cell(at), cost) for at, cost in steps(state.at))

    def estimate(state):
        return sum(state.at)

    found = search.sma_star(
        cell((4, 0)), successors, lambda state: state.at == (0, 0), estimate, max_states=limit
    )
    assert found.cost == 16
    assert max(counts) == limit


def test_sma_star_expands_each_state_once_if_all_fit():
    graph, chance = nx.gnm_random_graph(200, 1000, seed=1, directed=True), random.Random(1)
    steps = {node: [(other, chance.uniform(1, 9)) for other in graph[node]] for node in graph}
    trace = []
    with pytest.raises(PlanningError, match="no goal"):
        search.sma_star(0, steps.get, partial(eq, None), max_states=201, trace=trace.append)
    assert len(trace) == 1 + len(nx.descendants(graph, 0))


def test_sma_star_refuses_successors_that_change():
    orders = iter([[(1, 1), (2, 2)], [(2, 2), (1, 1)]])
    with pytest.raises(InputError, match="same order"):
        search.sma_star(0, lambda state: next(orders), partial(eq, 2), max_states=5)


def test_lpa_star_agrees_with_networkx_after_each_change():
    for seed in SEEDS[::3]:
        problem = Problem(seed)
        graph, chance = problem.graph, problem.chance
        floors = {edge: graph.edges[edge]["weight"] for edge in graph.edges}
        planner = search.LPAStar(*problem.arguments)
        for _ in range(12):
            changed = chance.sample(list(floors), min(len(floors), chance.randint(1, 5)))
            for edge in changed:
                extra = chance.choice([0, 0, math.inf, problem.random_cost()])
                graph.edges[edge]["weight"] = floors[edge] + extra
            planner.update(node for node, _, _ in changed)
            costs = nx.single_source_dijkstra_path_length(graph, 0)
            problem.optimum = min(costs.get(goal, math.inf) for goal in problem.goals)
            if problem.optimum < math.inf:
                problem.check(planner.plan())
            else:
                with pytest.raises(PlanningError, match="no goal"):
                    planner.plan()


def test_lpa_star_repairs_only_what_changed():
    blocked = set()
    steps = grid_steps(30, blocked)
    planner = search.LPAStar((0, 0), steps, partial(eq, (29, 29)))
    first = planner.plan()
    assert planner.plan().expanded == 0
    wall = first.states[-3]
    blocked.add(wall)
    planner.update(cell for cell, _ in steps(wall))
    repaired = planner.plan()
    assert wall not in repaired.states
    assert repaired.cost == 58
    assert repaired.expanded < 5 < 800 < first.expanded


def test_lpa_star_resumes_after_it_was_cancelled():
    cancel = Event()
    planner = search.LPAStar((0, 0), grid_steps(10), partial(eq, (9, 9)))
    with pytest.raises(PlanningError, match="cancelled"):
        planner.plan(
            deadline=Deadline(cancel=cancel), trace=lambda step: step.number == 60 and cancel.set()
        )
    found = planner.plan()
    assert (found.cost, found.expanded) == (18, 99 - 60)
