"""Hybrid A*. The first tests are faults that users of other planners have reported."""

import math
import tracemalloc

import numpy as np
import pytest
import shapely

from astar_planner import InputError, Planner, PlanningError, load_map, samples
from astar_planner.hybrid_astar import backend
from support import oracles
from support.cars import assert_drivable, bodies, car, cusps, rectangle, room_left
from support.maps import room

CORNER = room((0, 0, 8, 0.5), (0, 1.7, 5.3, 8), (6.5, 0, 8, 8), size=160)


def planned(grid, start, goal, via=(), **settings):
    planner = car(grid, **settings)
    path = planner.plan(start, goal, via)
    assert_drivable(path, planner.settings.robot.turning_radius, grid.resolution)
    assert tuple(path.poses[0, : len(start)]) == start
    assert path.notes or tuple(path.poses[-1, : len(goal)]) == goal
    assert path.start_moved or room_left(path, grid, planner.settings) > 0
    return path


def failure(planner, *ends):
    with pytest.raises(PlanningError) as caught:
        planner.plan(*ends)
    return caught.value


def test_a_free_straight_line_is_taken():
    path = planned(room(), (0.5, 2.5, 0), (4.5, 2.5, 0))
    assert (path.length, path.cost) == pytest.approx((4, 4))
    assert np.abs(path.poses[:, 1:] - (2.5, 0)).max() < 1e-6


def test_a_start_and_goal_in_one_cell():
    start, settings = (2.51, 2.51, 0), {"min_turning_radius": 0.5}
    assert 0 < planned(room(), start, (2.53, 2.52, 0), **settings).length < 0.5
    turn = planned(room(), start, (2.53, 2.52, math.pi), **settings)
    assert abs(np.diff(np.unwrap(turn.poses[:, 2])).sum()) == pytest.approx(math.pi)
    assert planned(room(), start, start, **settings).poses.tolist() == [list(start)] * 2


@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize("radius", [0.5, 1.5])
def test_the_body_and_the_curvature_hold_round_a_tight_corner(radius, smooth):
    settings = {"footprint": rectangle(1, 0.5), "min_turning_radius": radius, "smooth": smooth}
    assert planned(CORNER, (1, 1.1, 0), (5.9, 7, math.pi / 2), **settings).smoothed == smooth


def test_the_raw_path_is_used_if_smoothing_fails_the_checker(monkeypatch):
    shorten = backend._shortened

    def reckless(*words):
        keeps_cusps = words[4]
        return np.array([[60.0, 0, 0]]) if keeps_cusps else shorten(*words)

    monkeypatch.setattr(backend, "_shortened", reckless)
    assert not planned(room((2, 2, 3, 3)), (1, 2.5, 0), (4, 2.5, 0)).smoothed


def test_smoothing_keeps_the_cusps_and_yaw_is_the_bodys_heading():
    ends = (2.5, 2.0, 0), (2.5, 2.5, 0)
    raw, smooth = (planned(room(), *ends, min_turning_radius=1, smooth=on) for on in (False, True))
    assert len(cusps(raw)) > 0
    assert smooth.poses[cusps(smooth)] == pytest.approx(raw.poses[cusps(raw)], abs=0.1)
    assert np.abs(smooth.poses[:, 2]).max() < math.pi / 2


def test_a_goal_just_ahead_is_not_worth_a_loop_unless_the_tolerance_is_0():
    ends = room(size=200), (5, 5, 0), (5.3, 5.05, 0)
    settings = {"allow_reverse": False, "min_turning_radius": 1}
    near = planned(*ends, goal_tolerance=0.1, **settings)
    assert near.length == pytest.approx(0.3, abs=0.1)
    assert 0 < near.goal_moved <= 0.1
    assert abs(near.poses[-1, 2]) <= 0.1
    assert "would cost a loop" in near.notes[0]
    exact = planned(*ends, goal_tolerance=0, **settings)
    assert (exact.length > 6, exact.notes, exact.directions.min()) == (True, (), 1)


@pytest.mark.parametrize("penalty", [1, 5, 100, 1e6])
def test_the_finish_pays_the_reverse_penalty(penalty):
    settings = {"min_turning_radius": 1, "reverse_penalty": penalty}
    path = planned(room(size=200), (2, 5, 0), (8, 5, math.pi), **settings)
    assert (path.directions.min() < 0) == (penalty == 1)


def test_the_finish_pays_for_costly_cells():
    """Straight through the patch would cost 4.2."""
    path = planned(room((2, 2.2, 3, 2.8), value=60), (1, 2.5, 0), (4, 2.5, 0))
    assert np.abs(path.poses[:, 1] - 2.5).max() > 0.3
    assert path.cost < 3.4


@pytest.mark.parametrize("inflation", [0, 0.1])
def test_the_filled_body_is_checked_whatever_the_inflation(inflation):
    settings = {"footprint": rectangle(1.2, 0.8), "inflation_radius": inflation}
    assert planned(room((2.5, 2.8, 2.55, 2.85)), (1, 2.5, 0), (4, 2.5, 0), **settings).length > 3


def test_unknown_space_follows_the_same_settings_as_on_the_grid():
    grid = room((2.5, 0, 5, 5), value=-1)
    assert "allow_unknown" in str(failure(car(grid), (1, 1, 0), (4, 1, 0)))
    assert planned(grid, (1, 1, 0), (4, 1, 0), allow_unknown=True).length == pytest.approx(3)
    patch = room((0.5, 2.25, 1.5, 2.75), value=-1)
    settings = {"footprint": rectangle(1, 0.5), "inflate_unknown": True, "start_tolerance": 0}
    assert planned(patch, (1, 2.5, 0), (4, 2.5, 0), **settings).length == pytest.approx(3)


def test_a_long_robot_takes_a_door_that_its_circle_cannot():
    door = room((2.5, 0, 2.55, 2.25), (2.5, 2.75, 2.55, 5))
    ends, body = ((1, 1, 0), (4, 4, 0)), rectangle(1, 0.44)
    assert "hybrid_astar" in str(failure(car(door, algorithm="astar", footprint=body), *ends))
    assert planned(door, *ends, footprint=body, safety_margin=0).length < 7
    assert failure(car(door, footprint=body, safety_margin=0.1), *ends).reason == "unreachable"


def test_a_forklift_puts_its_forks_either_side_of_a_post():
    forks = [[0.8, 0.3], [-0.3, 0.3], [-0.3, -0.3], [0.8, -0.3], [0.8, -0.2], [0.2, -0.2]]
    forks += [[0.2, 0.2], [0.8, 0.2]]
    grid = room((3.9, 2.4, 4.1, 2.6))
    assert planned(grid, (1, 1, 2), (3.5, 2.5, 0), footprint=forks, goal_tolerance=0).length < 6


def test_with_no_turning_radius_it_turns_on_the_spot():
    settings = {"footprint": rectangle(0.8, 0.4), "min_turning_radius": 0, "allow_reverse": False}
    assert planned(room(), (2.5, 2.5, 0), (2.5, 2.5, 2), **settings).length < 1e-6
    assert planned(CORNER, (1, 1.1, 3), (5.9, 7, -1.5), **settings).directions.min() == 1


def test_the_radius_may_come_from_the_wheelbase():
    settings = car(room(), wheelbase=2.8, max_steering_angle=0.75).settings
    assert settings.robot.turning_radius == pytest.approx(3.006, abs=1e-3)
    with pytest.raises(InputError, match="given together"):
        car(room(), wheelbase=2.8)


def test_a_goal_with_no_yaw_takes_the_heading_that_comes():
    path = planned(room(), (1, 1, 0), (4, 4), min_turning_radius=1)
    tangent = math.sqrt(3**2 + 2**2 - 1)
    assert path.length == pytest.approx(
        tangent + math.atan2(2, 3) + math.atan2(1, tangent), abs=0.01
    )


def test_via_points_are_passed_with_their_yaw():
    via = [(4, 1, math.pi / 2), (4, 4)]
    path = planned(room(), (1, 1, 0), (1, 4, math.pi), via)
    assert all(np.abs(path.poses[:, : len(pose)] - pose).max(axis=1).min() < 1e-6 for pose in via)


@pytest.mark.parametrize("body", [{}, {"footprint": rectangle(0.4, 0.3)}])
def test_a_start_against_a_wall_backs_off(body):
    grid, ends = room((2, 0, 2.05, 5)), ((1.9, 2.5, 0), (0.5, 1, math.pi))
    path = planned(grid, *ends, **body)
    assert 0.1 <= path.start_moved <= 0.25
    assert (np.diff(path.poses[:4, 0]) < 0).all()
    assert failure(car(grid, start_tolerance=0, **body), *ends).reason == "start_blocked"
    assert failure(car(grid, allow_reverse=False, **body), *ends).reason == "start_blocked"


def test_a_blocked_goal_moves_within_its_tolerance_or_is_refused():
    grid = room((2, 2, 4, 4))
    path = planned(grid, (0.5, 0.5, 0), (2.02, 3, math.pi / 2), goal_tolerance=0.3)
    assert 0.22 <= path.goal_moved <= 0.3
    assert failure(car(grid), (0.5, 0.5, 0), (3, 3, 0)).reason == "goal_blocked"
    long = car(grid, footprint=rectangle(2, 0.2), goal_tolerance=0)
    assert "for the footprint" in str(failure(long, (1, 0.5, 0), (1.5, 3, 0)))


def test_a_dead_end_that_needs_reversing_says_so():
    slot = room((3, 0, 5, 2.2), (3, 2.8, 5, 5), (4.5, 0, 5, 5))
    ends = (1, 2.5, 0), (4, 2.5, math.pi)
    error = failure(car(slot, allow_reverse=False, min_turning_radius=0.6, goal_tolerance=0), *ends)
    assert (error.reason, "set allow_reverse" in str(error)) == ("unreachable", True)
    assert planned(slot, *ends, min_turning_radius=0.6).directions[-1] == -1


def test_an_impossible_goal_ends_by_the_deadline_or_the_memory_limit():
    """The body could turn in the bend, so only a search shows that it cannot steer round it."""
    walls = (0, 19.5, 10, 20), (10.7, 19.5, 40, 20), (9, 20.7, 14, 20.8), (9.9, 20, 10, 20.8)
    grid, ends = room(*walls, size=800), ((5, 5, 0), (30, 30, 0))
    long = {"footprint": rectangle(0.4, 0.3), "min_turning_radius": 2, "allow_reverse": False}
    assert failure(car(grid, max_planning_time=0.3, **long), *ends).reason == "timeout"
    assert "max_memory" in str(failure(car(grid, max_memory=37.2e6, **long), *ends))


def test_memory_follows_the_states_visited():
    planner = car(room((100, 99, 101, 101), size=4000))
    planner.plan((10, 10, 0), (11, 10, 0))
    tracemalloc.start()
    path = planner.plan((98, 100, 0), (103, 100, 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert path.length > 5
    assert peak < 4e6


def test_the_same_call_gives_the_same_path_on_a_turned_map_too():
    ends = np.array([(0.51, 2.23, 1), (4.47, 2.61, -2)])
    planner, turned = car(room((2, 1, 3, 4))), room((2, 1, 3, 4), origin=(-21.2, -14.9, 1.56))
    first = planner.plan(*ends)
    planner.plan((1, 1, 0), (4, 4, 0))
    assert np.array_equal(planner.plan(*ends).poses, first.poses)
    moved = np.column_stack((*oracles.to_world(turned, *ends[:, :2].T / 0.05), ends[:, 2] + 1.56))
    assert planned(turned, *map(tuple, moved)).length == pytest.approx(first.length, rel=0.02)


def test_a_route_keeps_the_safe_part_of_its_path_and_its_costs_to_the_goal(monkeypatch):
    grid, body = load_map(samples.OFFICE), rectangle(0.5, 0.3)
    planner = car(grid, footprint=body)
    route = planner.route_to(samples.OFFICE_GOAL)
    first = route.plan(samples.OFFICE_START)
    assert np.array_equal(planner.resume(first, first.poses[30]).poses, first.poses[30:])
    assert planner.resume(first, first.poses[30] + (0, 0, 1)) is None

    row, column = grid.frame.cell_at(*first.poses[np.argmin(np.abs(first.poses[:, 0])), :2])
    grid.cells[row - 3 : row + 3, column - 3 : column + 3] = 100
    planner.update(grid.cells)
    assert planner.resume(first, first.poses[30]) is None
    monkeypatch.setattr(route._backend._distances, "forget", None)
    mended = route.mend(first, first.poses[30])
    assert np.array_equal(mended.poses[:100], first.poses[30:130])
    assert_drivable(mended, 0.4, 0.05)
    obstacles = shapely.STRtree(shapely.get_parts(oracles.squares(grid, grid.cells > 0)))
    assert obstacles.query(bodies(mended.poses, body, 1), "intersects").size == 0


class TestPenaltiesAndTolerances:
    FLOOR = room(size=240)

    def plan(self, start, goal, **settings):
        return Planner(self.FLOOR, min_turning_radius=1.0, **settings).plan(start, goal)

    def test_gear_change_penalty_trades_a_three_point_turn_for_a_loop(self):
        ends = (6, 6, 0), (6, 6.2, math.pi)
        free, costly = (
            self.plan(*ends, gear_change_penalty=penalty, reverse_penalty=1) for penalty in (0, 50)
        )
        assert np.diff(free.directions).any()
        assert not np.diff(costly.directions).any()
        assert costly.length > free.length + 2

    def test_steering_penalty_is_charged_for_each_metre_at_full_lock(self):
        quarter_circle = (5, 5, 0), (6, 6, math.pi / 2)
        free, costly = (
            self.plan(*quarter_circle, steering_penalty=penalty, smooth=False, goal_tolerance=0)
            for penalty in (0, 0.5)
        )
        assert free.cost == pytest.approx(math.pi / 2, rel=0.01)
        assert costly.cost == pytest.approx(1.5 * math.pi / 2, rel=0.01)

    def test_yaw_tolerance_saves_a_loop(self):
        ends = (5, 6, 0), (5.5, 6, 0.8)
        strict, lax = (
            self.plan(*ends, yaw_tolerance=tolerance, allow_reverse=False) for tolerance in (0, 0.9)
        )
        assert (strict.poses[-1, 2], strict.length > 5) == (pytest.approx(0.8), True)
        assert lax.length < 1
        assert abs(lax.poses[-1, 2] - 0.8) <= 0.9
