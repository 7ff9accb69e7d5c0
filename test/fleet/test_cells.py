"""The classic problem, through `plan_on_cells`."""

import csv
import subprocess
import sys
import threading

import numpy as np
import pytest

from astar_planner import InputError, OccupancyMap, PlanningError, load_map
from astar_planner.budget import Budget
from astar_planner.fleet import Schedule, plan_on_cells, read_scen
from astar_planner.fleet.mapf import roadmap
from astar_planner.fleet.mapf.schedule import check_apart
from support.data import DATA, needs_data
from support.fleets import (
    LAYOUTS,
    ROUNDS,
    cell_graph,
    cell_map,
    checked_cost,
    least_sum_of_costs,
    random_instance,
)

TWO_ROOMS = cell_map("...#..", "...#..", "...#..")


def crowd(side=8, robots=40):
    """Far too many for the optimum to be found."""
    rng, grid = np.random.default_rng(0), cell_map(*["." * side] * side)
    cells = list(cell_graph(grid))
    ends = [[cells[at] for at in rng.permutation(len(cells))[:robots]] for _ in range(2)]
    return grid, list(zip(*ends, strict=True))


def refusal(grid, trips, **settings):
    with pytest.raises(PlanningError) as caught:
        plan_on_cells(grid, trips, **settings)
    return caught.value


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("factor", [None, 1.25])
def test_the_cost_is_within_its_factor_of_the_optimum_or_there_is_none(layout, factor):
    rng = np.random.default_rng(7)
    for _ in range(20 * ROUNDS):
        grid, graph, trips = random_instance(rng, layout, 4, rng.integers(1, 4))
        optimum = least_sum_of_costs(graph, trips)
        if optimum is None:
            assert refusal(grid, trips, suboptimality=factor).reason == "unreachable"
            continue
        schedule = plan_on_cells(grid, trips, suboptimality=factor)
        assert checked_cost(graph, trips, schedule.paths) == schedule.sum_of_costs
        assert schedule.lower_bound <= optimum
        assert schedule.sum_of_costs <= (factor or 1) * schedule.lower_bound


def test_a_robot_at_its_goal_makes_way_but_one_without_a_goal_does_not():
    grid, passing = cell_map(".....", "##.##"), ((0, 0), (4, 0))
    schedule = plan_on_cells(grid, {"ada": passing, "ben": ((2, 0), (2, 0))})
    assert schedule.names == ("ada", "ben")
    assert (schedule.sum_of_costs, schedule.makespan, schedule.bound) == (7, 4, 1)
    assert schedule.paths[1][2].tolist() == [2, 1]
    error = refusal(grid, {"ada": passing, "ben": ((2, 0), None)})
    assert (error.reason, error.robots) == ("unreachable", ("ada",))
    assert "standing robots" in error.message
    assert plan_on_cells(grid, [passing, ((2, 1), None)]).paths[1].tolist() == [[2, 1]]


def test_robots_in_separate_regions_are_all_planned():
    trips = [((0, 0), (2, 0)), ((4, 0), (4, 2)), ((2, 0), (0, 0)), ((4, 2), (4, 0))]
    schedule = plan_on_cells(TWO_ROOMS, trips)
    assert checked_cost(cell_graph(TWO_ROOMS), trips, schedule.paths) == schedule.lower_bound == 12


def test_unknown_cells_are_crossed_only_if_that_is_allowed():
    grid, trips = OccupancyMap([[0, -1, 0]], resolution=1), [((0, 0), (2, 0))]
    assert refusal(grid, trips).reason == "unreachable"
    assert plan_on_cells(grid, trips, allow_unknown=True).sum_of_costs == 2


@pytest.mark.parametrize(
    ("trip", "reason", "robots", "words"),
    [
        (((0, 0), (1, 1)), "start_blocked", ("0", "1"), "robots 0 and 1 share the start (0, 0)"),
        (((1, 1), (2, 2)), "goal_blocked", ("0", "1"), "robots 0 and 1 share the goal (2, 2)"),
        (((2, 2), None), "goal_blocked", ("0", "1"), "share the goal (2, 2)"),
        (((3, 1), (1, 1)), "start_blocked", ("1",), "robot 1: its start (3, 1) is not a free"),
        (((1, 1), (3, 1)), "goal_blocked", ("1",), "its goal (3, 1)"),
        (((-1, 1), (1, 1)), "start_outside_map", ("1",), "6 x 3 cells"),
        (((1, 1), (1, 3)), "goal_outside_map", ("1",), "(1, 3)"),
        (((1, 1), (5, 1)), "unreachable", ("1",), "from (1, 1) to its goal (5, 1)"),
    ],
)
def test_a_failure_names_its_robots(trip, reason, robots, words):
    error = refusal(TWO_ROOMS, [((0, 0), (2, 2)), trip])
    assert (error.reason, error.robots) == (reason, robots)
    assert words in error.message


def swapped(cells):
    """Everybody stays but the first two."""
    return list(zip(cells, [cells[1], cells[0], *cells[2:]], strict=True))


@pytest.mark.parametrize(
    ("rows", "cells"),
    [
        pytest.param(["." * 5000], [(0, 0), (4999, 0)], id="corridor"),
        pytest.param(
            ["." * 40, "." + "#" * 38 + ".", "." * 40], [(0, 0), (9, 0), (5, 2)], id="ring"
        ),
        pytest.param(["." * 60, "#." + "#" * 58], [(x, 0) for x in range(59, 29, -1)], id="tree"),
        pytest.param(
            ["." * 40, *["...." + "#" * 36] * 3], [(x, 0) for x in range(39, 19, -1)], id="dead end"
        ),
        pytest.param(["..", ".."], [(0, 0), (1, 0), (1, 1), (0, 1)], id="full"),
    ],
)
def test_an_impossible_swap_is_proved_so(rows, cells):
    error = refusal(cell_map(*rows), swapped(cells))
    assert error.reason == "unreachable"
    assert {"0", "1"} <= set(error.robots)


def test_a_puzzle_with_one_hole_is_solved():
    grid = cell_map("...", "...")
    trips = swapped(list(cell_graph(grid))[:5])
    cost = checked_cost(cell_graph(grid), trips, plan_on_cells(grid, trips).paths)
    assert cost == least_sum_of_costs(cell_graph(grid), trips)


def test_a_crowd_gets_a_bounded_schedule_and_the_same_one_each_time():
    grid, trips = crowd(robots=34)
    first, second = (plan_on_cells(grid, trips, suboptimality=1.4) for _ in range(2))
    assert checked_cost(cell_graph(grid), trips, first.paths) <= 1.4 * first.lower_bound
    assert all(map(np.array_equal, first.paths, second.paths))


def test_the_deadline_memory_and_cancel_each_stop_the_search():
    error = refusal(*crowd(), max_planning_time=0.05)
    assert error.reason == "timeout"
    assert "raise max_planning_time" in error.message
    error = refusal(*crowd(robots=34), max_memory=3e6)
    assert error.reason == "timeout"
    assert "filled max_memory" in error.message
    assert "or suboptimality to 1." in error.message
    cancel = threading.Event()
    threading.Timer(0.05, cancel.set).start()
    assert refusal(*crowd(), cancel=cancel).reason == "cancelled"


def test_a_fleet_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="a fleet of 400 on this map is too large"):
        plan_on_cells(*crowd(40, 400), max_memory=2e6)


@pytest.mark.parametrize(
    ("trips", "settings", "words"),
    [
        ([], {}, "at least one robot"),
        (None, {}, "a list or a dict"),
        ([((0, 0),)], {}, r"robot 0 must be a \(start, goal\)"),
        ([((0, 0), (1.5, 0))], {}, "whole cell"),
        ([((0, float("nan")), (1, 0))], {}, "the start of robot 0"),
        ([((0, 0), (1, 0))], {"suboptimality": 0.9}, "suboptimality must be"),
        ([((0, 0), (1, 0))], {"suboptimal": 2}, "did you mean suboptimality"),
        ([((0, 0), (1, 0))], {"algorithm": "hybrid_astar"}, "turn on the spot"),
    ],
)
def test_bad_input_is_named(trips, settings, words):
    with pytest.raises(InputError, match=words):
        plan_on_cells(TWO_ROOMS, trips, **settings)


@pytest.mark.parametrize("other", [[(1, 0), (0, 0)], [(1, 0)], [(2, 0), (1, 0)]])
def test_the_last_check_catches_a_meeting(other):
    paths = np.array([(0, 0), (1, 0)]), np.array(other)
    with pytest.raises(PlanningError, match="safety check"):
        check_apart(Schedule(("a", "b"), paths, np.arange(2.0), 0, 0), 0.5, Budget())


def test_a_single_robots_planner_does_not_import_fleets():
    code = "import sys, astar_planner.navigation.navigator; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "astar_planner.planner" in modules
    assert "fleet" not in modules


@needs_data
def test_the_published_optima_are_found():
    with (DATA / "mapf" / "optimal_sum_of_costs.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) > 100
    for row in rows:
        grid = load_map(DATA / "mapf" / row["map"])
        trips = read_scen(DATA / "mapf" / row["scen"])[: int(row["agents"])]
        cost = checked_cost(cell_graph(grid), trips, plan_on_cells(grid, trips).paths)
        assert cost == int(row["optimal_sum_of_costs"]), row


@needs_data
@pytest.mark.parametrize("name", ["random-32-32-10", "den312d"])
def test_a_hundred_robots_are_planned_within_a_fifth_of_the_optimum(name):
    grid = load_map(DATA / "mapf" / f"{name}.map")
    trips = read_scen(DATA / "mapf" / f"{name}-even-2.scen")[:100]
    schedule = plan_on_cells(grid, trips, suboptimality=1.2)
    assert checked_cost(cell_graph(grid), trips, schedule.paths) <= 1.2 * schedule.lower_bound


def test_a_roadmap_that_is_built_in_bands_has_every_move(monkeypatch):
    monkeypatch.setattr(roadmap, "_CELLS_BETWEEN_POLLS", 10)
    grid = cell_map("..@....", "@@@@@@@", ".@...@.", ".......", "...@...")
    built = roadmap.cell_roadmap(grid.cells == 0, Budget())[0]
    moves = {tuple(map(tuple, ends)) for ends in built.points[built.moves].tolist()}
    assert moves == {(here, there) for here, near in cell_graph(grid).items() for there in near}
