"""Round robots on maps in metres, held to Shapely and to a continuous-time oracle."""

import math
import threading

import numpy as np
import pytest

from astar_planner import InputError, OccupancyMap, Planner, PlanningError, load_map, samples
from astar_planner.fleet import Fleet, read_trips
from support import oracles
from support.data import needs_data, reference_map
from support.fleets import AUTOMATIC_GAP, ROUNDS, crowd, least_distance, random_trips
from support.maps import random_map, room

# A corridor that is too narrow for two, from x = 0 to 5 along y = 2.5.
CORRIDOR = [(0, 0, 5, 2.15), (0, 2.85, 5, 5)]
HEAD_ON = {"ada": ((0.5, 2.5), (4.5, 2.5)), "ben": ((4.5, 2.5), (0.5, 2.5))}


def check(grid, fleet, trips, schedule):
    radius, walls = fleet.settings.robot.radius, oracles.squares(grid, grid.cells >= 65)
    if len(trips) > 1:
        given = fleet.fleet_settings.robot_gap
        gap = AUTOMATIC_GAP if given is None and radius else given or 0
        assert least_distance(schedule.tracks) >= 2 * radius + gap - 1e-9
    for (start, goal), path, track in zip(trips, schedule.paths, schedule.tracks, strict=True):
        assert track[0, :2].tolist() == path[0].tolist() == list(start[:2])
        assert track[-1, :2].tolist() == path[-1].tolist() == list((goal or start)[:2])
        assert goal is None or oracles.clearance(track, walls) >= radius - 1e-7
        lengths, durations = np.hypot(*np.diff(track[:, :2], axis=0).T), np.diff(track[:, 3])
        assert (durations > 0).all()
        assert (lengths <= grid.resolution + 1e-9).all()
        assert (lengths <= fleet.fleet_settings.fleet_speed * durations + 1e-9).all()
        for axis in (0, 1):
            on_track = np.interp(schedule.times[: len(path)], track[:, 3], track[:, axis])
            assert on_track == pytest.approx(path[:, axis])
    assert schedule.lower_bound <= schedule.sum_of_costs


def planned(grid, trips, **settings):
    fleet = Fleet(grid, **settings)
    schedule = fleet.plan(trips)
    check(grid, fleet, list(trips.values()) if isinstance(trips, dict) else trips, schedule)
    return schedule


def refusal(grid, trips, **settings):
    with pytest.raises(PlanningError) as caught:
        Fleet(grid, **settings).plan(trips)
    return caught.value


def test_the_sample_is_planned_with_the_least_sum_of_costs():
    trips = read_trips(samples.OFFICE.with_name("office_fleet.yaml"))
    schedule = planned(load_map(samples.OFFICE), trips, suboptimality=1)
    assert schedule.bound == 1
    assert schedule.tracks[0][-1, 2] == 1.57
    assert schedule.paths[-1].tolist() == [[0.5, 0.3]]


@pytest.mark.parametrize("spacing", [None, 0.15, 1.3])
def test_robots_that_cross_a_circle_never_touch(spacing):
    rim = [2.5 + 2.5j + 1.513 * np.exp(1j * turn) for turn in np.arange(8) * math.tau / 8]
    places = [(float(point.real), float(point.imag)) for point in rim]
    trips = list(zip(places, places[4:] + places[:4], strict=True))
    planned(room(), trips, lattice_spacing=spacing, robot_gap=0.1, suboptimality=2)


@pytest.mark.parametrize(
    ("settings", "gap"),
    [
        ({}, 0.04),
        ({"safety_margin": 0}, 0.04),
        ({"safety_margin": 0.1}, 0.2),
        ({"robot_gap": 0}, 0),
    ],
)
def test_a_crowd_leaves_room_for_its_followers_errors(settings, gap):
    places = [(0.8 + 0.85 * column, 0.8 + 0.85 * row) for row in range(5) for column in (0, 2, 4)]
    goals = np.random.default_rng(3).permutation(places).tolist()
    schedule = Fleet(room(), **settings).plan(list(zip(places, goals, strict=True)))
    assert gap - 1e-9 <= least_distance(schedule.tracks) - 0.44 < gap + 0.04


def test_on_random_maps_every_schedule_is_safe():
    rng, solved = np.random.default_rng(8), 0
    for _ in range(50 * ROUNDS):
        grid = random_map(rng)
        settings = {"robot_radius": rng.uniform(0.3, 3) * grid.resolution, "goal_tolerance": 0}
        trips = random_trips(rng, grid, rng.integers(2, 6), settings["robot_radius"])
        if trips:
            try:
                planned(grid, trips, suboptimality=3, max_planning_time=0.2, **settings)
                solved += 1
            except PlanningError as error:
                assert error.robots or error.reason == "timeout"  # noqa: PT017
    assert solved > 30 * ROUNDS


def test_no_edge_runs_through_the_very_corner_of_an_unknown_cell():
    cells = np.zeros((9, 9))
    cells[4, 5] = -1
    grid = OccupancyMap(cells, 0.03, (-27.3, 41.7, 0))
    trip = oracles.centre(grid, (1, 1)), oracles.centre(grid, (7, 7))
    track = planned(
        grid, [trip], robot_radius=0.03, lattice_spacing=0.09, inflate_unknown=False
    ).tracks[0]
    assert oracles.clearance(track, oracles.squares(grid, grid.cells < 0)) > 1e-9


def test_the_lattice_loses_no_way_that_one_robot_could_take():
    rng, tried = np.random.default_rng(9), 0
    for _ in range(30 * ROUNDS):
        grid = random_map(rng)
        radius, spacing = rng.uniform((0, 1), (2.5, 25)) * grid.resolution
        for trip in random_trips(rng, grid, 3, radius):
            planned(grid, [trip], robot_radius=radius, lattice_spacing=spacing)
            tried += 1
    assert tried > 50 * ROUNDS


@pytest.mark.parametrize("shift", [0, 0.1, 0.2, 0.35])
def test_two_robots_take_turns_in_the_narrowest_door(shift):
    grid = room((2.5, 0, 2.55, 2 + shift), (2.5, 2.55 + shift, 2.55, 5))
    assert np.count_nonzero(Planner(grid).regions()[:, 50]) == 1
    planned(grid, [((1, 1), (4, 4)), ((4, 4), (1, 1))])


def test_a_finer_lattice_is_tried_where_the_first_has_no_room_to_pass():
    grid = room((0, 0, 5, 2.0), (0, 3.05, 5, 5))
    assert refusal(grid, HEAD_ON, lattice_spacing=0.44).reason == "unreachable"
    planned(grid, HEAD_ON)


def test_one_waits_in_a_niche_and_without_it_the_swap_is_refused():
    grid = room(*CORRIDOR)
    error = refusal(grid, HEAD_ON)
    assert (error.reason, error.robots) == ("unreachable", ("ada", "ben"))
    grid.cells[57:70, 20:34] = 0
    planned(grid, HEAD_ON)


def test_a_pair_that_cannot_pass_is_found_among_many_that_can():
    grid = room(*CORRIDOR, size=160)
    grid.cells[:100, 100] = 100
    others = {f"r{n}": ((0.5 + n, 6), (7.5 - n, 7)) for n in range(7)}
    error = refusal(grid, others | HEAD_ON)
    assert (error.reason, error.robots) == ("unreachable", ("ada", "ben"))


def test_a_standing_robot_is_driven_round_or_named():
    trips = {"ada": HEAD_ON["ada"], "ben": ((2.5, 2.5), None)}
    assert len(planned(room(), trips).paths[1]) == 1
    error = refusal(room(*CORRIDOR), trips)
    assert (error.reason, error.robots) == ("unreachable", ("ada",))
    assert "robot ben" in error.message
    assert planned(room(), {"ben": trips["ben"]}).makespan == 0


@pytest.mark.parametrize(
    ("trip", "reason", "words"),
    [
        (
            ((1.4, 1), (3, 1)),
            "start_blocked",
            "robots 0 and 1: the starts, at (1, 1) m and (1.4, 1)",
        ),
        (((1, 3), (4, 4.3)), "goal_blocked", "are 0.3 m apart and need 0.48 m, of which 0.04 m is"),
        (((4, 4.3), None), "goal_blocked", "a goal and a standing robot"),
        (
            ((2.5, 2.5), (3, 1)),
            "start_blocked",
            "robot 1: start (2.5, 2.5) m is inside an obstacle",
        ),
        (((1, 3), (2.5, 2.5)), "goal_blocked", "robot 1: goal (2.5, 2.5) m"),
        (((-1, 3), (3, 1)), "start_outside_map", "robot 1: start"),
        (((1e308, 3), None), "start_outside_map", "robot 1: start"),
        (((1, 3), (7, 1)), "goal_outside_map", "robot 1: goal"),
    ],
)
def test_a_failure_names_its_robots(trip, reason, words):
    error = refusal(room((2, 2, 3, 3)), [((1, 1), (4, 4)), trip])
    assert error.reason == reason
    assert words in error.message


def test_robots_that_start_within_the_gap_part_without_getting_nearer():
    trips = [((2, 2), (4, 2)), ((2.45, 2), (1, 2))]
    schedule = Fleet(room(), robot_gap=0.3).plan(trips)
    assert least_distance(schedule.tracks) == pytest.approx(0.45)


def test_a_start_by_a_wall_gets_clear_and_a_goal_by_one_is_moved():
    grid = room((2, 0, 2.05, 4))
    schedule = Fleet(grid).plan({"ada": ((1.9, 2.5), (0.5, 2.5)), "ben": ((0.5, 1), (1.9, 1))})
    assert [note[:20] for note in schedule.notes] == [
        "robot ada: the start",
        "robot ben: the goal ",
    ]
    assert schedule.tracks[0][:, 0].max() == 1.9
    assert schedule.tracks[1][:, 0].max() <= 2 - 0.22


def test_unknown_cells_under_a_robot_are_free_for_that_plan_only():
    grid = room((0.9, 0.9, 1.1, 1.1), value=-1)
    fleet = Fleet(grid, goal_tolerance=0)
    assert fleet.plan([((1, 1), (4, 4))]).paths[0][-1].tolist() == [4, 4]
    track = fleet.plan([((0.3, 1), (2, 1))]).tracks[0]
    assert oracles.clearance(track, oracles.squares(grid, grid.cells < 0)) > 0


def test_a_footprint_counts_as_its_circle_and_points_still_avoid_each_other():
    body = [[0.4, 0.3], [-0.4, 0.3], [-0.4, -0.3], [0.4, -0.3]]
    planned(room(), HEAD_ON, footprint=body, allow_unknown=True)
    grid = OccupancyMap(np.zeros((3, 10)), 0.5, (0, 1.75, 0))
    assert least_distance(planned(grid, HEAD_ON, robot_radius=0).tracks) > 0


def test_cancel_and_the_limits_hold():
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(PlanningError, match="cancelled"):
        Fleet(room()).plan(HEAD_ON, cancel=cancel)
    late = refusal(room(), HEAD_ON, max_planning_time=1e-9)
    assert (late.reason, late.robots) == ("timeout", ())
    assert late.message.endswith("a schedule may exist; raise max_planning_time")
    with pytest.raises(InputError, match=r"a lattice of 0\.05 m on this map is too large"):
        Fleet(room(), lattice_spacing=0.05, max_memory=2e6).plan(HEAD_ON)


@needs_data
def test_thirty_robots_cross_the_depot():
    grid = load_map(reference_map("depot"))
    assert planned(grid, random_trips(np.random.default_rng(10), grid, 30, 0.22)).bound < 1.1


@pytest.mark.slow
@needs_data
def test_fifty_large_robots_fill_the_depots_aisles():
    settings, trips = crowd(0, reference_map("depot"))
    assert planned(load_map(reference_map("depot")), trips, **settings).bound < 6
