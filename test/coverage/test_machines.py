"""Scrubbers and field machines: near walls, through doors, in little time, and with any tool."""

import math
import os

import numpy as np
import pytest
import shapely

from astar_planner import OccupancyMap, Planner, PlanningError, Settings, load_map
from astar_planner.sim.cleaning import CleaningScenario
from support import cleaning
from support.cars import assert_drivable, random_outline
from support.cleaning import FORWARD_SCRUBBER, HALLS, SCRUBBER, SCRUBBING
from support.data import DATA, needs_data
from support.maps import random_map, walled
from support.safety import assert_safe

LAWN = walled(8, 6, (3.8, 2.8, 4.2, 3.2))
MOWER = {"robot_radius": 0.2}


def public(name):
    return load_map(min((DATA / "ros_maps" / name).glob("*.yaml")))


def swept_share(grid, route, width):
    return cleaning.share(cleaning.swept(grid, route.poses, width, route.cleaning), route.free)


def stops_in(trajectory):
    stands = np.hypot(*trajectory.velocities[:, :2].T) < 1e-6
    return np.count_nonzero(stands[1:] & ~stands[:-1])


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize(
    ("name", "robot", "least"),
    [
        ("depot", SCRUBBER, 0.88),
        ("user_nobleo_basement", SCRUBBER, 0.65),
        ("depot", FORWARD_SCRUBBER, 0.75),
        ("user_nobleo_basement", FORWARD_SCRUBBER, 0.3),
    ],
    ids=["depot", "basement", "depot, forward only", "basement, forward only"],
)
def test_a_scrubber_cleans_most_of_a_hall_within_its_margin(name, robot, least):
    grid = public(name)
    planner = Planner(grid, **robot)
    route = planner.cover(HALLS[name], **SCRUBBING)
    assert swept_share(grid, route, 0.6) >= least
    assert cleaning.outline_gap(grid, route.poses, robot["footprint"]) > 0.02 + 0.035 * 0.77
    assert route.duration <= 35 * 60
    limits = {name: value for name, value in SCRUBBING.items() if name != "tool_width"}
    trajectory = planner.trajectory(route, **limits)
    assert route.duration == trajectory.duration
    assert stops_in(trajectory) < 300
    assert robot is SCRUBBER or route.directions.min() == 1


@needs_data
def test_a_vacuum_cleans_the_small_house_in_35_minutes():
    grid, start = public("aws_small_house"), cleaning.MAPS["aws_small_house"][1]
    planner = Planner(grid, robot_radius=0.17, inflation_radius=0.35)
    route = planner.cover(start, 0.34, max_speed=0.3)
    assert route.duration < 35 * 60
    assert swept_share(grid, route, 0.34) > 0.919


def test_lane_ends_are_curves_with_no_stop():
    planner = Planner(walled(6, 4), robot_radius=0.17)
    route = planner.cover((0.3, 0.3, 0))
    assert stops_in(planner.trajectory(route)) <= 4
    assert route.covered > 0.995


def test_a_car_skips_lanes_so_that_it_can_turn_without_a_loop():
    planner = Planner(walled(20, 10), robot_radius=0.3, min_turning_radius=0.9, allow_reverse=False)
    route = planner.cover((2, 2, 0), 0.6, laps="first")
    x, y, _ = route.poses.T
    crossings = y[1:][np.diff(x > 10)]
    inner = crossings[(crossings > 0.7) & (crossings < 9.3)]
    assert np.mean(np.abs(np.diff(inner)) > 1.5) > 0.8
    assert route.covered_of_free > 0.93


def test_a_scrubber_takes_a_door_that_its_circle_cannot():
    grid = walled(9, 4, (4.4, 0, 4.6, 1.5), (4.4, 2.5, 4.6, 4))
    route = Planner(grid, **SCRUBBER).cover((2, 2, 0), **SCRUBBING)
    swept = cleaning.swept(grid, route.poses, 0.6, route.cleaning)
    assert min(swept[:, :88].mean(), swept[:, 92:].mean()) > 0.7
    assert route.unreached == ()


def test_a_car_that_cannot_reverse_keeps_out_of_a_dead_end_and_gets_back_to_its_dock():
    grid = walled(12, 6, (8, 0, 12, 2.3), (8, 3.7, 12, 6))
    route = Planner(grid, **FORWARD_SCRUBBER).cover((3, 3, 0), dock=(3, 3, 0), **SCRUBBING)
    assert route.poses[:, 0].max() < 8
    assert route.poses[-1].tolist() == pytest.approx([3, 3, 0])
    assert cleaning.swept(grid, route.poses, 0.6, route.cleaning)[:, :160].mean() > 0.75


def test_a_zone_that_cannot_be_reached_is_named_and_counts_as_not_covered():
    grid = walled(9, 3, (3, 0, 6, 1.4), (3, 1.6, 6, 3))
    zones = [[(x, 0.5), (x + 2, 0.5), (x + 2, 2.5), (x, 2.5)] for x in (0.5, 6.5)]
    route = Planner(grid).cover((1, 1), zone=zones)
    assert route.unreached == ("zone 2",)
    assert route.covered == pytest.approx(0.5, abs=0.01)
    assert "zone 2, with 4 m^2 round (7.4" in route.notes[0]


@pytest.mark.parametrize("robot", [{}, {"min_turning_radius": 5}], ids=["pivoting", "car"])
def test_a_tool_that_is_wider_than_the_body_stays_inside_the_field(robot):
    field = shapely.box(0, 0, 47, 63)
    grid = OccupancyMap(np.zeros((400, 350)), 0.2, (-10, -10))
    planner = Planner(grid, robot_radius=1.5, **robot)
    route = planner.cover((5.5, 5.5, 0), 11, field.exterior.coords[:4])
    working = shapely.points(route.poses[route.cleaning, :2])
    assert 5.5 - 0.2 <= shapely.distance(working, field.exterior).min() < 5.9
    assert route.length < 400
    assert route.covered_of_free > 0.95


def along_walls(route):
    """The mask of the cleaning poses by the lawn's edge, and how far each faces the wall's left."""
    x, y, yaw = route.poses.T
    gaps = np.array([y, 8 - x, 6 - y, x])
    keeps_wall_right = np.cos(yaw - gaps.argmin(axis=0) * math.pi / 2)
    return route.cleaning & (gaps.min(axis=0) < 0.3), keeps_wall_right


@pytest.mark.parametrize("when", ["first", "last"])
@pytest.mark.parametrize(("side", "sign"), [("right", 1), ("left", -1)])
def test_laps_come_first_or_last_and_go_one_way_round(when, side, sign):
    route = Planner(LAWN, **MOWER).cover((1, 1), laps=when, wall_side=side)
    on_lap, facing = along_walls(route)
    assert on_lap.sum() > 400
    assert np.mean(sign * facing[on_lap] > 0.9) > 0.95
    to_tree = 4 + 3j - route.poses[:, :2] @ (1, 1j)
    by_tree = route.cleaning & (abs(to_tree) < 0.5)
    assert np.mean(sign * np.sin(np.angle(to_tree) - route.poses[:, 2])[by_tree] < 0) > 0.8
    middle = np.median(np.flatnonzero(on_lap)) / len(route.poses)
    assert middle < 0.2 if when == "first" else middle > 0.8


@pytest.mark.parametrize(("ahead", "left"), [(0.5, 0), (-0.2, 0), (0.2, 0.15), (0, -0.15)])
def test_the_tool_has_its_own_place(ahead, left):
    grid = walled(9, 6)
    route = Planner(grid, **SCRUBBER).cover((3, 3, 0), 0.4, tool_ahead=ahead, tool_left=left)
    tool = route.poses[:, :2] @ (1, 1j) + complex(ahead, left) * np.exp(1j * route.poses[:, 2])
    swept = cleaning.swept(grid, np.column_stack((tool.real, tool.imag)), 0.4, route.cleaning)
    assert route.covered_of_free == pytest.approx(cleaning.share(swept, route.free), abs=0.002)
    assert swept[25:-25, 25:-25].mean() > 0.99
    # A tool at one side is the one that faces the wall.
    assert swept[3, 60:120].mean() > 0.9 if left else not swept[2, 60:120].any()


@pytest.mark.parametrize(("error", "spacing"), [(None, 0.56), (0.03, 0.5), (0.5, 0.45)])
def test_lanes_overlap_by_enough_for_the_localisation(error, spacing):
    planner = Planner(walled(12, 7), robot_radius=0.3, localisation_error=error)
    route = planner.cover((1.5, 1.5), lane_angle=0)
    x, y = route.poses[route.cleaning, :2].T
    gaps = np.diff(sorted(set(y[(abs(x - 6) < 0.03) & (abs(y - 3.5) < 2)].round(6))))
    assert np.median(gaps) == pytest.approx(spacing, abs=1e-5)


def test_a_small_patch_is_visited_only_if_it_is_worth_the_time():
    planner, cleaned = Planner(walled(6, 4), robot_radius=0.17), np.ones((80, 120), dtype=bool)
    cleaned[40, 100] = False
    assert not planner.cover((1, 1), cleaned=cleaned).cleaning.any()
    assert planner.cover((1, 1), cleaned=cleaned, min_work_rate=0).covered == 1
    cleaned[40:46, 100:106] = False
    assert planner.cover((1, 1), cleaned=cleaned).cleaning.any()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("ASTAR_PLANNER_FLOORS", 60)) // 3))
def test_any_body_covers_random_floors_safely(seed):
    rng = np.random.default_rng([26, seed])
    grid = random_map(rng, largest=90)
    size = grid.resolution
    radius = rng.choice([0, 0, 3, 6]) * size
    planner = Planner(
        grid,
        footprint=random_outline(rng, size),
        algorithm="hybrid_astar",
        min_turning_radius=radius,
        allow_reverse=rng.random() < 0.6,
    )
    job = {"tool_left": rng.choice([0, 0, size]), "laps": rng.choice(["auto", "first", "last"])}
    for cell in rng.permutation(np.argwhere(grid.cells == 0))[:30]:
        start = (*grid.frame.centre(*cell), rng.uniform(-3, 3))
        try:
            route = planner.cover(start, rng.uniform(2, 8) * size, **job)
        except PlanningError as error:
            assert "safety check" not in error.message  # noqa: PT017
            continue
        assert_drivable(route, radius, size)
        assert_safe(route, grid, planner.settings, margin=min(0.02, size / 8))
        assert planner.settings.allow_reverse or route.directions.min() == 1
        assert planner.detour(route, start, len(route.poses)) is route
        return
    assert np.mean(planner.regions() > 0) < 0.5


@pytest.mark.slow
def test_the_usual_scrubber_sweeps_what_its_route_promises_and_touches_nothing():
    grid, start = walled(8, 5, (4, 2.3, 4.4, 2.7)), (2, 2, 0)
    route = Planner(grid, **SCRUBBER).cover(start, **SCRUBBING)
    promised = cleaning.swept(grid, route.poses, 0.6, route.cleaning)
    outcome, _, trail, tool = cleaning.simulated(
        grid,
        start,
        Settings(**SCRUBBER),
        CleaningScenario(hardware="usual", time_limit=900),
        SCRUBBING | {"mop_up_passes": 0},
    )
    assert (outcome.reached, outcome.collisions) == (True, 0), outcome
    assert cleaning.share(cleaning.swept(grid, trail, 0.6, tool), promised) >= 0.95
    assert outcome.seconds < 1.5 * route.duration
