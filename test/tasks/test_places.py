"""Moves that are paths on a map."""

import threading
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest

from astar_planner import InputError, OccupancyMap, Planner, PlanningError, load_map
from astar_planner.samples import OFFICE
from astar_planner.tasks import load_places, plan_task, samples
from support.errands import HEURISTICS, write
from support.plan_validator import World

COURIER = samples.COURIER_DOMAIN, samples.COURIER_PROBLEM
PLACES = {"home": (0.5, 0.5, 0), "NEAR": (1.5, 0.5, 0), "far": (1.5, 4, 1.6), "cut-off": (4, 1, 0)}


def walled(**settings):
    cells = np.zeros((100, 100), dtype=np.int8)
    cells[:, 60] = 100
    return Planner(OccupancyMap(cells, resolution=0.05), **settings)


def tour(folder, goal, metric="(:metric minimize (total-cost))"):
    return write(
        folder,
        """(:predicates (at ?p) (seen ?p)) (:functions (distance ?a ?b) (total-cost))
        (:action go :parameters (?b ?a) :precondition (at ?a)
          :effect (and (not (at ?a)) (at ?b) (seen ?b)
                       (increase (total-cost) (distance ?a ?b))))""",
        f"""(:objects home near far cut-off) (:init (at home) (= (distance home cut-off) 1))
        (:goal (and {goal})) {metric}""",
    )


@pytest.fixture(scope="module")
def office():
    planner, places = Planner(load_map(OFFICE)), load_places(samples.OFFICE_PLACES)
    world = World(*COURIER)
    for start, goal in product(places, repeat=2):
        cost = planner.plan(places[start], places[goal]).cost
        world.values["distance", start, goal] = Fraction(cost)
    return planner, places, world, world.least_cost()


@pytest.mark.parametrize("heuristic", HEURISTICS)
def test_the_round_is_the_cheapest_by_the_planners_costs(office, heuristic):
    planner, places, world, least = office
    result = plan_task(*COURIER, planner, places, heuristic=heuristic)
    assert result.cost == world.cost_of(result.plan) == pytest.approx(least, abs=1e-9)
    for action, path in zip(result.plan, result.paths, strict=True):
        name, *words = action.strip("()").split()
        assert (path is not None) == (name == "move")
        if path:
            assert path.poses[0, :2] == pytest.approx(places[words[0]][:2])
            assert path.poses[-1] == pytest.approx(places[words[1]])


@pytest.mark.parametrize("algorithm", ["astar", "hybrid_astar"])
def test_each_path_begins_where_the_last_ended(algorithm, tmp_path):
    files = tour(tmp_path, "(seen far) (seen near)")
    result = plan_task(*files, walled(algorithm=algorithm), PLACES)
    assert result.plan == ("(go near home)", "(go far near)")
    assert result.cost == pytest.approx(sum(path.cost for path in result.paths))
    for first, second in pairwise(result.paths):
        assert first.poses[-1, :2] == pytest.approx(second.poses[0, :2])
    assert any("cut-off" in note for note in result.notes)


@pytest.mark.parametrize("pose", [(4, 1), (2.85, 1), (9, 1)], ids=["walled", "blocked", "outside"])
def test_a_place_without_a_path_has_no_move_whatever_the_problem_says(pose, tmp_path):
    with pytest.raises(PlanningError, match=r"\(seen cut-off\).*no path .*to cut-off") as failure:
        plan_task(*tour(tmp_path, "(seen cut-off)"), walled(), PLACES | {"cut-off": pose})
    assert failure.value.reason == "unreachable"


def test_a_path_that_times_out_is_not_taken_for_a_missing_one(tmp_path):
    with pytest.raises(PlanningError, match="from home to") as failure:
        plan_task(*tour(tmp_path, "(seen far)"), walled(max_planning_time=1e-9), PLACES)
    assert failure.value.reason == "timeout"


def test_cancel_reaches_into_a_paths_search(tmp_path):
    cancel = threading.Event()

    class Interrupted(Planner):
        def plan(self, *poses, **details):
            cancel.set()
            super().plan(*poses, **details)
            pytest.fail("the search went on")

    with pytest.raises(PlanningError) as failure:
        plan_task(
            *tour(tmp_path, "(seen far)"), Interrupted(load_map(OFFICE)), PLACES, cancel=cancel
        )
    assert failure.value.reason == "cancelled"


def test_a_task_that_does_not_fit_the_map_is_refused(tmp_path):
    files = tour(tmp_path, "(seen far)")
    with pytest.raises(InputError, match="`near` is not among the places"):
        plan_task(*files, walled(), {"home": (1, 1)})
    with pytest.raises(InputError, match="`far` needs a yaw"):
        plan_task(*files, walled(algorithm="hybrid_astar"), PLACES | {"far": (1, 4)})
    with pytest.raises(InputError, match="set distance_function"):
        plan_task(*files, walled(), PLACES, distance_function="length")
    with pytest.raises(InputError, match="needs a Planner"):
        plan_task(*files, load_map(OFFICE), PLACES)
    with pytest.raises(InputError, match=":metric"):
        plan_task(*tour(tmp_path, "(seen far)", metric=""), walled(), PLACES)


def test_places_are_read_as_they_are_saved(tmp_path):
    (tmp_path / "places").write_bytes(
        b"\xef\xbb\xbfDock: [1, 2e0]\r\n\r\nno:\r\n- 3\r\n- 4\r\n- 1\r\n"
    )
    assert load_places(tmp_path / "places") == {"dock": (1, 2), "no": (3, 4, 1)}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dock: [1]", "the place 'dock' must be"),
        ("dock: 1, 2", "the place 'dock' must be"),
        ("dock: {1: a, 2: b}", "the place 'dock' needs"),
        ("dock: [1, nan]", "finite"),
        ("dock: [1, 2]\nDock: [1, 3]", "given twice"),
        ("version: 1", "has no places"),
    ],
)
def test_bad_places(text, words, tmp_path):
    (tmp_path / "places").write_text(text)
    with pytest.raises(InputError, match=words):
        load_places(tmp_path / "places")
