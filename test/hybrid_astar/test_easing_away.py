"""A robot that stands along a wall, or over the map's edge, sets off without touching anything."""

import math

import numpy as np
import pytest
import shapely

from astar_planner import Planner, PlanningError
from support.cars import assert_drivable, bodies
from support.costmaps import rectangle
from support.maps import room
from support.safety import CancelAfter

BODY = rectangle(0.8, 0.5)
ROBOTS = {
    "differential": {"footprint": BODY},
    "differential, forward only": {"footprint": BODY, "allow_reverse": False},
    "car": {"footprint": BODY, "min_turning_radius": 1.0},
    "car, forward only": {"footprint": BODY, "min_turning_radius": 1.0, "allow_reverse": False},
    "sliding": {"footprint": BODY, "motion_model": "omnidirectional"},
}
WALL = room((0, 0, 10, 1), size=200)
GOAL = 7, 5, 0


@pytest.mark.parametrize("margin", [None, 0])
@pytest.mark.parametrize("robot", ROBOTS)
def test_a_body_along_a_wall_keeps_half_its_gap_and_gets_away(robot, margin):
    planner = Planner(WALL, safety_margin=margin, **ROBOTS[robot])
    for gap in (0.01, 0.025, 0.04, 0.05):
        for yaw in np.radians([-2, -0.5, 0, 2]):
            lowest_corner = 0.25 * math.cos(yaw) + 0.4 * abs(math.sin(yaw))
            path = planner.plan((3, 1 + gap + lowest_corner, yaw), GOAL)
            least = shapely.bounds(bodies(path.poses, BODY))[:, 1].min() - 1
            assert least > min(gap / 2, planner.settings.margin) - 1e-4
            assert path.goal_moved == 0
            if robot.startswith("car"):
                assert_drivable(path, 1.0, 0.05)


def test_a_round_car_that_points_a_little_toward_a_wall_gets_away():
    planner = Planner(WALL, robot_radius=0.25, min_turning_radius=1.5, allow_reverse=False)
    path = planner.plan((3, 1.26, -0.035), GOAL)
    assert path.poses[:, 1].min() >= 1.255


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("start", [(0.2, 3, 0), (3, 0.2, 0)])
def test_a_body_over_the_maps_edge_comes_in_and_swings_out_by_half_a_cell_at_most(robot, start):
    path = Planner(room(size=160), **ROBOTS[robot]).plan(start, GOAL)
    lowest = shapely.bounds(bodies(path.poses, BODY))[:, :2]
    assert (lowest >= np.minimum(lowest[0], 0) - 0.0251).all()


def test_with_no_start_tolerance_it_is_refused():
    with pytest.raises(PlanningError) as caught:
        Planner(WALL, footprint=BODY, start_tolerance=0).plan((3, 1.29, 0), GOAL)
    assert caught.value.reason == "start_blocked"


def test_a_door_that_is_a_little_too_tight_for_the_margin_is_refused_at_once():
    door = room((2.4, 0, 2.6, 2.25), (2.4, 2.8, 2.6, 5))
    planner = Planner(door, footprint=BODY)
    with pytest.raises(PlanningError, match=r"0\.55 m wide") as caught:
        planner.plan((1, 2.5, 0), (4, 2.5, 0), cancel=CancelAfter(500))
    assert caught.value.reason == "unreachable"


def test_a_door_with_just_the_margin_to_spare_is_passed():
    door = room((2.4, 0, 2.6, 2.2), (2.4, 2.8, 2.6, 5))
    path = Planner(door, footprint=BODY).plan((1, 2.5, 0), (4, 2.5, 0), cancel=CancelAfter(500))
    assert path.length == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(("radius", "margin"), [(0, 0), (0.02, 0.005), (0.08, 0.02), (1, 0.02)])
def test_the_automatic_margin_suits_the_robots_size(radius, margin):
    assert Planner(room(), robot_radius=radius).settings.margin == pytest.approx(margin)
