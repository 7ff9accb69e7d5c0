"""Whole tasks: their costs, their limits and their failures."""

import csv
import threading

import pytest

from astar_planner import InputError, PlanningError
from astar_planner.tasks import plan_task, samples
from support.data import DATA, needs_data
from support.errands import ALGORITHMS, HEURISTICS, balls, write
from support.plan_validator import World

ARM = samples.ARM_DOMAIN, samples.ARM_PROBLEM
SMALL = 20_000
"""States of a blind search. `benchmarks.tasks` gives every heuristic the larger tasks too."""


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("heuristic", HEURISTICS)
def test_competition_tasks_get_their_known_costs(heuristic):
    with (DATA / "pddl" / "optimal_costs.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        if heuristic == "lmcut" or int(row["dijkstra_expansions"]) < SMALL:
            folder = DATA / "pddl" / row["domain"]
            files = folder / "domain.pddl", folder / row["problem_file"]
            result = plan_task(*files, heuristic=heuristic)
            assert result.cost == World(*files).cost_of(result.plan) == int(row["optimal_cost"])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("heuristic", HEURISTICS)
def test_each_search_with_each_heuristic(algorithm, heuristic, tmp_path):
    files = balls(tmp_path, 2)
    result = plan_task(*files, algorithm=algorithm, heuristic=heuristic)
    assert 5 <= World(*files).cost_of(result.plan) == result.cost <= 5 * result.bound


@pytest.mark.parametrize("heuristic", ["lmcut", "pdb", "merge_and_shrink"])
def test_the_informed_heuristics_save_most_of_the_search(heuristic):
    informed, blind = (plan_task(*ARM, heuristic=name) for name in (heuristic, "blind"))
    assert informed.cost == blind.cost == 27.7
    assert informed.expanded < blind.expanded / 3


def test_label_reduction_keeps_the_bisimulation_of_many_like_objects_small(tmp_path):
    """There are 10^8 states, and the search goes straight to the goal."""
    result = plan_task(*balls(tmp_path, 20), heuristic="merge_and_shrink")
    assert result.cost == result.expanded == 59


def test_a_weight_saves_search(tmp_path):
    files = balls(tmp_path, 8)
    exact, weighted = plan_task(*files), plan_task(*files, heuristic_weight=3)
    assert (exact.cost, exact.bound, weighted.bound) == (23, 1, 3)
    assert weighted.expanded < exact.expanded / 10


@pytest.mark.parametrize("heuristic", HEURISTICS)
def test_the_same_call_gives_the_same_plan(heuristic, tmp_path):
    first, second = (plan_task(*balls(tmp_path, 4), heuristic=heuristic) for _ in range(2))
    assert (first.plan, first.expanded) == (second.plan, second.expanded)


@pytest.mark.parametrize("heuristic", HEURISTICS)
@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ("(has left left)", r"achieves the goal \(has left left\)"),
        ("(at b0 here)", "can never be true together"),
        ("(not (in here)) (not (in there))", "can never be true together"),
    ],
)
def test_impossible_goals_are_named_without_a_search(goal, words, heuristic, tmp_path):
    domain, problem = balls(tmp_path, 30)
    problem.write_text(problem.read_text().replace("(:goal (and", f"(:goal (and {goal}"))
    with pytest.raises(PlanningError, match=words) as failure:
        plan_task(domain, problem, heuristic=heuristic)
    assert failure.value.reason == "unreachable"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("heuristic", HEURISTICS)
def test_two_coins_do_not_buy_three_things(algorithm, heuristic, tmp_path):
    files = write(
        tmp_path,
        """(:predicates (coin ?c) (own ?t)) (:action buy :parameters (?c ?t)
        :precondition (coin ?c) :effect (and (not (coin ?c)) (own ?t)))""",
        "(:objects c d x y z) (:init (coin c) (coin d)) (:goal (and (own x) (own y) (own z)))",
    )
    with pytest.raises(PlanningError) as failure:
        plan_task(*files, algorithm=algorithm, heuristic=heuristic)
    assert failure.value.reason == "unreachable"


def test_a_cost_function_without_values_is_named():
    with pytest.raises(PlanningError, match=r"\(distance dock \S+\) has no value"):
        plan_task(samples.COURIER_DOMAIN, samples.COURIER_PROBLEM)


@pytest.mark.parametrize("algorithm", ["astar", "ida_star", "sma_star"])
def test_time_runs_out(algorithm, tmp_path):
    with pytest.raises(PlanningError, match="max_planning_time") as failure:
        plan_task(*balls(tmp_path, 30), algorithm=algorithm, max_planning_time=0.2)
    assert failure.value.reason == "timeout"


def endless(tmp_path):
    return write(
        tmp_path,
        "(:predicates (p ?a ?b ?c ?d ?e ?f)) (:action a :parameters (?a ?b ?c ?d ?e ?f) "
        ":effect (p ?a ?b ?c ?d ?e ?f))",
        f"(:objects {' '.join(f'o{n}' for n in range(50))}) (:init) (:goal (p o1 o1 o1 o1 o1 o1))",
    )


def test_the_deadline_and_cancel_cover_grounding(tmp_path):
    with pytest.raises(PlanningError, match=r"ran out of time.*a plan may exist"):
        plan_task(*endless(tmp_path), max_planning_time=0.2)
    cancel = threading.Event()
    threading.Timer(0.1, cancel.set).start()
    with pytest.raises(PlanningError) as failure:
        plan_task(*endless(tmp_path), cancel=cancel)
    assert failure.value.reason == "cancelled"


def test_what_would_not_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"arm\.pddl is too large"):
        plan_task(*ARM, max_memory=1e4)
    with pytest.raises(InputError, match="actions that max_memory has room for"):
        plan_task(*endless(tmp_path), max_memory=1e6)
    with pytest.raises(InputError, match="lower max_abstract_states"):
        plan_task(*ARM, heuristic="pdb", max_memory=1e6)


@pytest.mark.parametrize("limit", [{"max_memory": 1e6}, {"max_states": 500}], ids=min)
def test_a_search_that_outgrows_its_room_stops(limit, tmp_path):
    with pytest.raises(PlanningError, match=f"ran out of memory.*raise {min(limit)}"):
        plan_task(*balls(tmp_path, 12), heuristic="blind", **limit)


@pytest.mark.parametrize("algorithm", ["ida_star", "sma_star"])
def test_the_frugal_searches_succeed_where_astar_has_no_room(algorithm):
    with pytest.raises(PlanningError, match="ran out of memory"):
        plan_task(*ARM, max_states=40)
    assert plan_task(*ARM, max_states=40, algorithm=algorithm).cost == 27.7


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"heuristic": "ff"}, "blind, hmax"),
        ({"heuristics": "pdb"}, "did you mean heuristic"),
        ({"algorithm": "greedy", "heuristic_weight": 3}, "heuristic_weight is for"),
        ({"max_planning_time": -1}, "max_planning_time must be"),
        ({"places": {}}, "given together"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(InputError, match=words):
        plan_task(*ARM, **settings)
