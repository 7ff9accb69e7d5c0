"""The whole body stays on floor that has been seen, and a goal stays on its side of a wall."""

import math
import re

import numpy as np
import pytest
import shapely

from astar_planner import OccupancyMap, Planner, PlanningError
from astar_planner.fleet import Fleet
from support import oracles
from support.maps import hall, save
from support.safety import assert_safe, beyond

START, GOAL = (1, 2, 0), (5, 2, 0)
NOSE = [[0.45, 0.16], [-0.1, 0.16], [-0.1, -0.16], [0.45, -0.16]]
ROBOTS = {
    **{name: {"algorithm": name} for name in ("astar", "jps", "theta_star", "dstar_lite")},
    "steered disc": {"algorithm": "hybrid_astar"},
    "car": {"algorithm": "hybrid_astar", "footprint": NOSE},
}
every_robot = pytest.mark.parametrize("robot", ROBOTS.values(), ids=ROBOTS)


def failure(planner, *stops):
    with pytest.raises(PlanningError) as caught:
        planner.plan(*stops)
    return caught.value


def unknown_but_for(width):
    return hall((2.5, 0, 3.5, 2), (2.5, 2 + width, 3.5, 4), value=-1)


@every_robot
def test_a_row_of_seen_cells_is_no_way_through_unknown_space(robot):
    grid = unknown_but_for(0.05)
    error = failure(Planner(grid, **robot), START, GOAL)
    assert error.reason == "unreachable"
    assert "allow_unknown" in error.message
    for leave in ({"allow_unknown": True}, {"inflate_unknown": False}):
        assert Planner(grid, **robot, **leave).plan((1, 2.025, 0), (5, 2.025, 0)).length < 4.2


@every_robot
def test_a_seen_corridor_is_taken_with_the_whole_body_in_it(robot):
    grid = unknown_but_for(0.7)
    planner = Planner(grid, **robot)
    assert_safe(planner.plan(START, GOAL), grid, planner.settings, margin=0.02 - 1e-9)


@every_robot
def test_beyond_the_edge_is_unknown_space(robot):
    short = Planner(hall((3, 0, 3.05, 3.65)), max_memory=2e7, max_planning_time=100, **robot)
    assert "0.35 m wide, at (3.025, 3.825) m" in failure(short, START, GOAL).message
    grid = hall((3, 0, 3.05, 3.3))
    planner = Planner(grid, **robot)
    assert_safe(planner.plan(START, GOAL), grid, planner.settings, margin=0.02 - 1e-9)


@pytest.mark.parametrize("leave", [{"allow_unknown": True}, {"inflate_unknown": False}])
def test_the_body_may_be_let_over_the_edge(leave):
    path = Planner(hall((3, 0, 3.05, 3.65)), **leave).plan(START, GOAL)
    assert path.poses[:, 1].max() > 3.87


def test_fleets_and_cleaning_routes_keep_to_known_floor_too():
    grid = unknown_but_for(0.05)
    with pytest.raises(PlanningError, match="unknown space"):
        Fleet(grid).plan([(START, GOAL)])
    route = Planner(grid).cover(START, 0.5)
    outside = shapely.geometrycollections([*beyond(grid), oracles.squares(grid, grid.cells < 0)])
    assert route.length > 10
    assert oracles.clearance(route.poses, outside) >= 0.22


@every_robot
def test_specks_inside_free_floor_do_not_close_it(robot):
    grid = hall()
    grid.cells[3::6, 3::6] = grid.cells[3::12, 4::12] = grid.cells[4::12, 4::12] = -1
    path = Planner(grid, **robot).plan(START, GOAL)
    assert path.length < 4.3
    beyond_the_start = path.poses[path.poses[:, 0] > 1.55]
    assert oracles.clearance(beyond_the_start, oracles.squares(grid, grid.cells < 0)) > 0
    strict = Planner(grid, inflate_unknown=True, **robot)
    assert failure(strict, START, GOAL).reason in ("start_blocked", "goal_blocked")


def test_a_speck_that_grows_or_meets_a_wall_is_unknown_space_again():
    grid = hall((3, 2, 3.1, 2.1), value=-1)
    planner = Planner(grid)
    assert planner.costmap[38, 60] == 0
    for value in (-1, 100):
        planner.update([[value]], 42, 62)
        assert planner.costmap[38, 58] == 253
        planner.update([[0]], 42, 62)
        assert np.array_equal(planner.costmap, Planner(grid).costmap)


@pytest.mark.parametrize("robot", [ROBOTS["astar"], ROBOTS["car"]], ids=["disc", "car"])
@pytest.mark.parametrize("unseen", ["behind", "blind sector", "underneath"])
def test_a_robot_that_starts_beside_unknown_space_can_leave(robot, unseen):
    rng = np.random.default_rng(12)
    y, x = (np.indices((100, 100)) + 0.5) * 0.05
    for _ in range(8):
        yaw, start = rng.uniform(-3, 3), complex(*rng.uniform(2.5, 2.55, 2))
        local, goal = (x + 1j * y - start) * np.exp(-1j * yaw), start + 1.7 * np.exp(1j * yaw)
        unknown = {
            "behind": local.real < -rng.uniform(0, 0.2),
            "blind sector": np.abs(np.angle(local)) > rng.uniform(1.8, 2.5),
            "underneath": np.abs(local) < 0.2,
        }[unseen]
        grid = OccupancyMap(-unknown.astype(np.int8))
        planner = Planner(grid, **robot)
        path = planner.plan((start.real, start.imag, yaw), (goal.real, goal.imag, yaw))
        assert path.length < 1.8
        assert_safe(path, grid, planner.settings)


def test_a_car_pulls_away_from_unknown_space_alongside():
    grid = hall((0, 2.2, 6, 4), value=-1)
    planner = Planner(grid, **ROBOTS["car"])
    path = planner.plan((1, 2.01, 0), (5, 1, 0))
    assert path.start_moved > 0
    assert_safe(path, grid, planner.settings)


@every_robot
@pytest.mark.parametrize("wall", [100, -1])
@pytest.mark.parametrize("x", [3.05, 3.2, 3.4])
def test_a_goal_is_never_moved_through_a_wall(robot, wall, x):
    planner = Planner(hall((3, 0, 3.05, 4), value=wall), goal_tolerance=1.2, **robot)
    assert failure(planner, START, (x, 2, 0)).reason == "unreachable"


def test_a_goal_is_moved_out_of_a_wall_to_the_robots_side():
    planner = Planner(hall((3, 0, 3.05, 4)), goal_tolerance=0.5)
    assert failure(planner, START, (3.2, 2)).reason == "unreachable"
    assert planner.plan(START, (3.04, 2)).poses[-1, 0] == pytest.approx(2.725)
    assert np.isinf(planner.costs_to(START, [(3.2, 2)])).all()
    with pytest.raises(PlanningError, match="cannot be reached"):
        planner.cover(START, 0.5, dock=(3.2, 2))


def test_a_goal_behind_a_short_wall_stays_behind_it():
    path = Planner(hall((3, 1, 3.05, 3)), goal_tolerance=0.5).plan(START, (3.06, 2))
    assert path.poses[-1, 0] > 3.27


@pytest.mark.parametrize("robot", [{}, {"algorithm": "hybrid_astar", "footprint": NOSE}])
def test_a_gap_too_narrow_is_found_and_measured(robot):
    doors = (3, 0, 3.1, 0.8), (3, 1, 3.1, 2.9), (3, 3.15, 3.1, 4)
    message = failure(
        Planner(hall(*doors), max_memory=2e7, max_planning_time=100, **robot), START, GOAL
    ).message
    width, x, y = map(float, re.search(r"is (\S+) m wide, at \((\S+), (\S+)\)", message).groups())
    assert width == pytest.approx(0.25)
    assert (x, y) == pytest.approx((3.05, 3.025), abs=0.03)


def test_of_two_gaps_in_a_row_the_narrower_is_named():
    walls = (2, 0, 2.05, 1), (2, 1.4, 2.05, 4), (4, 0, 4.05, 3), (4, 3.3, 4.05, 4)
    assert "0.3 m wide, at (4.025, 3.15) m" in failure(Planner(hall(*walls)), START, GOAL).message


@pytest.mark.slow
@pytest.mark.parametrize("robot", [{}, {"algorithm": "hybrid_astar"}, ROBOTS["car"]])
def test_an_escape_from_a_wall_does_not_enter_a_keepout_zone(robot, tmp_path):
    rng, escapes = np.random.default_rng(13), 0
    for _ in range(40):
        grid, zone = hall((0, 0, 1, 4)), np.zeros((80, 120), dtype=bool)
        zone[rng.integers(33, 47), rng.integers(25, 31)] = True
        mask = save(tmp_path, OccupancyMap(zone))
        planner = Planner(grid, keepout_mask=mask, **robot)
        start = rng.uniform(1.03, 1.2), rng.uniform(1.9, 2.1), rng.uniform(-0.5, 0.5)
        try:
            path = planner.plan(start, GOAL)
        except PlanningError:
            continue
        escapes += path.start_moved > 0
        assert_safe(path, grid, planner.settings, zone)
    assert escapes >= 4


@pytest.mark.parametrize("radius", [0.17, 0.175, 0.2, 0.25, 0.3])
def test_the_default_margin_leaves_room_for_the_follower_at_a_corner(radius):
    grid = hall((3, 0, 6, 2))
    planner = Planner(grid, robot_radius=radius, inflation_radius=0)
    for path in (planner.plan((2, 0.5), (5, 2.5)), planner.plan((2, 0.5), (3 - radius, 2.1))):
        gap = oracles.clearance(path.poses, oracles.squares(grid, grid.cells > 0)) - radius
        assert 0.02 - 1e-9 <= gap < 0.02 + 0.05 * math.sqrt(2)


@pytest.mark.parametrize("y", [1.02, 1.05, 1.08, 1.11, 1.14, 1.17, 1.2])
def test_a_car_whose_goal_was_moved_off_a_wall_can_leave_though_it_stops_a_little_off(y):
    planner = Planner(hall((0, 0, 6, 1)), goal_tolerance=0.3, **ROBOTS["car"])
    x, y, yaw = planner.plan(START, (3, y, 0)).poses[-1]
    assert planner.plan((x, y - 0.015, yaw), GOAL).length < 3
