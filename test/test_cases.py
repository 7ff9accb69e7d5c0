"""Faults that users of other grid planners have reported, one test to a kind."""

import math

import numpy as np
import pytest

from astar_planner import OccupancyMap, Planner, PlanningError, load_map
from support import oracles
from support.maps import room, write_map
from support.safety import CancelAfter


def planner_for(grid, **settings):
    return Planner(grid, **{"robot_radius": 0.2} | settings)


def failure(planner, *stops, **details):
    with pytest.raises(PlanningError) as caught:
        planner.plan(*stops, **details)
    return caught.value


@pytest.mark.parametrize("smooth", [True, False])
def test_a_start_near_a_wall_leaves_without_getting_nearer(smooth):
    grid = room((2.0, 0, 2.05, 5))
    path = planner_for(grid, smooth=smooth).plan((1.9, 2.5), (0.5, 2.5))
    gaps = oracles.clearances(path.poses, oracles.squares(grid, grid.cells > 0), 0.005)
    assert gaps[0] == pytest.approx(0.1)
    assert (np.diff(gaps) >= -1e-9).all()
    assert 0.1 <= path.start_moved <= 0.25
    assert "to get clear" in path.notes[0]


def test_a_start_near_a_wall_is_blocked_without_tolerance():
    planner = planner_for(room((2.0, 0, 2.05, 5)), start_tolerance=0)
    error = failure(planner, (1.9, 2.5), (0.5, 2.5))
    assert error.reason == "start_blocked"
    assert "0.1 m from an obstacle" in str(error)


def test_a_start_never_escapes_through_the_wall():
    planner = planner_for(room((2.0, 0, 2.05, 5)), start_tolerance=2)
    assert failure(planner, (1.95, 2.5), (4, 2.5)).reason == "unreachable"
    assert failure(planner, (2.02, 2.5), (4, 2.5)).reason == "start_blocked"


def test_a_goal_deep_in_an_obstacle_is_refused_before_any_search():
    planner = planner_for(room((2, 2, 4, 4)), goal_tolerance=0.3)
    error = failure(planner, (0.5, 0.5), (3, 3))
    assert error.reason == "goal_blocked"
    assert "inside an obstacle" in str(error)
    assert not planner.explored().any()
    planner.plan((0.5, 0.5), (4.5, 4.5))
    assert planner.explored().any()


def test_a_goal_just_inside_an_obstacle_moves_and_says_how_far():
    path = planner_for(room((2, 2, 4, 4)), goal_tolerance=0.3).plan((0.5, 0.5), (2.02, 3))
    assert path.poses[-1, 0] == pytest.approx(1.775)
    assert path.goal_moved == pytest.approx(math.hypot(0.245, 0.025))
    assert math.dist(path.poses[-1, :2], (2.02, 3)) == pytest.approx(path.goal_moved)
    assert "moved 0.246 m" in path.notes[0]


@pytest.mark.parametrize("outside", [(7, 1), (-0.01, 1), (5.0, 1), (1, -0.01), (1, 1e300)])
def test_a_point_off_the_map_has_its_own_error(outside):
    planner = planner_for(room())
    assert failure(planner, (1, 1), outside).reason == "goal_outside_map"
    assert failure(planner, outside, (1, 1)).reason == "start_outside_map"
    assert "x from 0 to 5 m" in str(failure(planner, (1, 1), outside))


@pytest.mark.parametrize(
    ("goal", "travel"), [((4, 1, math.pi / 2), 0), ((1, 1.2, math.pi), math.pi / 2)]
)
def test_the_last_pose_has_the_goal_yaw_and_the_others_follow_the_path(goal, travel):
    path = planner_for(room()).plan((1, 1, 0), goal)
    assert tuple(path.poses[-1]) == goal
    assert path.poses[:-1, 2] == pytest.approx(travel)
    approach = planner_for(room(), use_final_approach_orientation=True).plan((1, 1, 0), goal)
    assert approach.poses[:, 2] == pytest.approx(travel)


@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize("goal", [(2.06, 1.0), (2.05, 1.0)])
def test_ends_are_exact_and_not_shifted_by_half_a_cell(goal, smooth):
    planner = planner_for(room((2.0, 0, 2.05, 5)), robot_radius=0, smooth=smooth)
    path = planner.plan((4.013, 1.037), goal)
    assert planner.frame.cell_at(*goal) == (20, 41)
    assert (tuple(path.poses[0, :2]), tuple(path.poses[-1, :2])) == ((4.013, 1.037), goal)
    assert path.goal_moved == 0


@pytest.mark.parametrize("origin", [(0, 0, 0), (-21.2, -14.9, 1.56), (4e5, 5.8e6, -3)])
def test_cell_to_world_to_cell_is_the_identity(origin):
    frame = room(origin=origin).frame
    assert all(frame.cell_at(*frame.centre(*cell)) == cell for cell in np.ndindex(100, 100))


def test_the_yaw_of_the_origin_counts():
    grid = room((1.0, 0, 1.05, 0.05), origin=(0, 0, math.pi / 2))
    assert grid.frame.centre(0, 20) == pytest.approx((-0.025, 1.025))
    planner = planner_for(grid, goal_tolerance=0)
    assert "inside an obstacle" in str(failure(planner, (-2, 2), (-0.025, 1.025)))


def test_turning_the_map_and_the_poses_turns_the_path():
    plain, turned = (room((2, 1, 3, 4), origin=o) for o in ((0, 0, 0), (-21.2, -14.9, 1.56)))
    ends = np.array([(0.51, 2.23), (4.47, 2.61)])
    expected = planner_for(plain).plan(*ends).poses
    poses = planner_for(turned).plan(*np.transpose(oracles.to_world(turned, *ends.T / 0.05))).poses
    moved = np.transpose(oracles.to_world(turned, *expected[:, :2].T / 0.05))
    assert poses[:, :2] == pytest.approx(moved, abs=1e-6)
    assert np.exp(1j * poses[:, 2]) == pytest.approx(np.exp(1j * (expected[:, 2] + 1.56)))


def test_grey_205_stays_unknown_under_an_old_free_thresh(tmp_path):
    grid = load_map(write_map(tmp_path, [[205, 205, 205], [0, 254, 254]], free_thresh=0.25))
    assert grid.cells.tolist() == [[100, 0, 0], [-1, -1, -1]]


def test_a_goal_in_unknown_space_needs_allow_unknown():
    grid = room((2.5, 0, 5, 5), value=-1)
    error = failure(planner_for(grid), (1, 1), (4, 1))
    assert error.reason == "goal_blocked"
    assert "unknown space" in str(error)
    assert "allow_unknown" in str(error)
    path = planner_for(grid, allow_unknown=True).plan((1, 1), (4, 1))
    assert tuple(path.poses[-1, :2]) == (4, 1)


def test_allowed_unknown_space_is_avoided_when_that_is_cheap():
    grid = room((2, 0, 3, 1.5), value=-1)
    path = planner_for(grid, allow_unknown=True).plan((1, 1), (4, 1))
    assert oracles.clearance(path.poses, oracles.squares(grid, grid.cells < 0)) > 0


@pytest.fixture(scope="module")
def ring():
    sides = [(88, 88, 92, 88.05), (88, 92, 92.05, 92.05), (88, 88, 88.05, 92), (92, 88, 92.05, 92)]
    return room(*sides, size=2000)


def test_an_enclosed_goal_is_answered_without_a_search(ring):
    planner = planner_for(ring)
    error = failure(planner, (1, 1), (90, 90))
    assert error.reason == "unreachable"
    assert "obstacles close every way" in str(error)
    assert not planner.explored().any()
    planner.plan((1, 1), (2, 2))
    assert planner.explored().any()


def test_running_out_of_time_is_its_own_error(ring):
    planner = planner_for(ring, heuristic_weight=0, max_planning_time=0.002)
    error = failure(planner, (1, 1), (99, 99))
    assert error.reason == "timeout"
    assert "max_planning_time" in str(error)


def test_a_cancel_stops_a_plan_at_every_stage_and_leaves_the_planner_sound():
    planner = planner_for(room((2, 0, 2.05, 18), size=400), heuristic_weight=0)
    counter = CancelAfter(10**6)
    expected = planner.plan((1.9, 2.5), (19, 1), cancel=counter)
    polls = 10**6 - counter.left
    assert polls > 10
    for allowed in range(polls):
        error = failure(planner, (1.9, 2.5), (19, 1), cancel=CancelAfter(allowed))
        assert error.reason == "cancelled"
    assert np.array_equal(planner.plan((1.9, 2.5), (19, 1)).poses, expected.poses)


def test_a_long_search_polls_for_a_cancel_as_it_goes(ring):
    counter = CancelAfter(10**6)
    path = planner_for(ring, heuristic_weight=0).plan((1, 1), (99, 99), cancel=counter)
    assert 10**6 - counter.left > path.expanded / 100_000 > 30


def test_a_cancel_stops_the_landmarks():
    planner = planner_for(room())
    with pytest.raises(PlanningError, match="cancelled"):
        planner.prepare(cancel=CancelAfter(5))
    assert planner.plan((1, 1), (4, 1)).length == pytest.approx(3)


def test_a_free_straight_line_is_taken():
    path = planner_for(room()).plan((0.5, 0.5), (4.5, 2.0))
    assert path.length == pytest.approx(math.hypot(4, 1.5))
    assert oracles.turns(path.poses).max() < 1e-9
    raw = planner_for(room(), smooth=False).plan((0.5, 0.5), (4.5, 2.0))
    assert raw.cost == pytest.approx(2.5 + 1.5 * math.sqrt(2))


@pytest.mark.parametrize("margin", [None, 0])
def test_nothing_slips_through_a_diagonal_wall(margin):
    grid = OccupancyMap(100 * np.eye(100, dtype=np.int8), 0.05)
    planner = planner_for(grid, robot_radius=0, safety_margin=margin)
    assert failure(planner, (1, 3), (3, 1)).reason == "unreachable"
