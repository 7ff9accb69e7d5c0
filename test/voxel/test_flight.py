"""What a 3-D planner promises, case by case."""

import itertools
import linecache
import math
import subprocess
import sys
import threading

import numpy as np
import pytest

from astar_planner import InputError, Planner, PlanningError, VoxelMap, load_map, raise_walls
from support import ROOT
from support.maps import room, save
from support.voxels import along, cheapest, clearance, hall

WALL = (2.0, 0, 0, 2.1, 5, 3)
HURDLE = hall((2, 0, 0, 2.4, 5, 1.5))
HERE, THERE = (1, 2.5, 1), (4, 2.5, 1)


def failure(planner, *stops, **details):
    with pytest.raises(PlanningError) as caught:
        planner.plan(*stops, **details)
    return caught.value.reason, caught.value.message


def test_an_open_trip_is_straight_from_the_exact_start_to_the_exact_goal():
    start, goal = (0.253, 0.52, 0.49), (4.71, 2.03, 2.759, 1.5)
    path = Planner(hall()).plan(start, goal)
    assert (path.poses[0, :3].tolist(), path.poses[-1].tolist()) == ([*start], [*goal])
    assert path.length == pytest.approx(math.dist(start, goal[:3])) == pytest.approx(path.cost)
    assert path.poses[:-1, 3] == pytest.approx(math.atan2(1.51, 4.457))
    assert (path.bound, path.notes, path.smoothed) == (1, (), True)
    approaching = Planner(hall(), use_final_approach_orientation=True).plan(start, goal)
    assert approaching.poses[-1, 3] == pytest.approx(path.poses[0, 3])


@pytest.mark.parametrize("smooth", [True, False])
def test_a_vertical_or_empty_trip_keeps_the_heading(smooth):
    planner = Planner(hall(), smooth=smooth)
    assert set(planner.plan((1.05, 1.05, 1, 0.7), (1.05, 1.05, 2)).poses[:, 3]) == {0.7}
    assert planner.plan((*HERE, 0.7), (*HERE, 2)).poses.tolist() == [[*HERE, 0.7], [*HERE, 2]]


def test_it_flies_over_a_hurdle_nearly_as_directly_as_a_string_would_lie():
    path = Planner(HURDLE, cost_weight=0).plan((1, 0.5, 1), (4, 4.5, 1))
    assert clearance(path.poses, HURDLE) >= 0.22
    unfolded = math.hypot(1, 0.5 + 0.22) + 0.4 + math.hypot(1.6, 0.5 + 0.22)
    assert math.hypot(unfolded, 4) < path.length < 1.02 * math.hypot(unfolded, 4)


def test_via_points_are_passed_exactly():
    poses = Planner(HURDLE).plan(HERE, THERE, via=[(0.77, 4.01, 2.5), (0.77, 4.01, 2.5)]).poses
    assert np.linalg.norm(poses[:, :3] - (0.77, 4.01, 2.5), axis=1).min() < 1e-9
    assert np.linalg.norm(np.diff(poses[:, :3], axis=0), axis=1).min() > 0


@pytest.mark.parametrize(("value", "radius"), [(100, 0), (-1, 0)])
def test_a_via_point_on_the_face_of_a_barred_voxel_is_moved_off_it(value, radius):
    voxels = hall((2, 0, 0, 2.4, 5, 1.5), value=value)
    planner = Planner(voxels, robot_radius=radius)
    path = planner.plan(HERE, THERE, via=[(2.2, 2.5, 1.5)])
    assert clearance(path.poses, voxels, value) > 0.01
    assert path.notes[0].startswith("the via point 1 is 0 m from")
    assert planner.resume(path, HERE).length == pytest.approx(path.length)


def test_a_message_does_not_show_errors_of_rounding():
    planner = Planner(hall((0, 0, 0, 5, 5, 0.6), resolution=0.3), floor=0.9, goal_tolerance=0)
    assert "is 0 m from the floor" in failure(planner, (1, 1, 2), (1, 1, 0.9 - 1e-12))[1]


def test_a_body_of_no_size_cannot_slip_between_voxels_that_meet_at_an_edge():
    cells = np.broadcast_to(100 * np.eye(40), (5, 40, 40))
    planner = Planner(VoxelMap(cells), robot_radius=0)
    assert failure(planner, (1, 3, 0.2), (3, 1, 0.2)) == (
        "unreachable",
        "goal (3, 1, 0.2) m cannot be reached: obstacles close every way to it",
    )


def test_the_body_is_a_sphere_that_fits_a_window_only_if_it_can():
    voxels = hall(WALL)
    voxels.fill((2, 2.2, 0.8), (2.1, 2.7, 1.3), 0)
    assert clearance(Planner(voxels).plan(HERE, THERE).poses, voxels) >= 0.24
    assert Planner(voxels, robot_radius=0.249, safety_margin=0).plan(HERE, THERE).length < 3.1
    for body in ({"robot_radius": 0.24}, {"safety_margin": 0.04}):
        assert "every way is too narrow" in failure(Planner(voxels, **body), HERE, THERE)[1]
    square = Planner(voxels, footprint=[[0.2, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.2, -0.2]])
    assert "sphere of radius 0.283 m" in failure(square, HERE, THERE)[1]


def test_the_whole_body_stays_between_the_floor_and_the_ceiling():
    heights = Planner(HURDLE, floor=0.7, ceiling=2.0).plan(HERE, THERE).poses[:, 2]
    assert 0.92 <= heights.min() < heights.max() <= 1.78
    low = Planner(HURDLE, ceiling=1.9)
    assert "every way passes the floor or the ceiling" in failure(low, HERE, THERE)[1]
    reason, message = failure(low, HERE, (1, 1, 2.5))
    assert (reason, "0.6 m past the ceiling" in message) == ("goal_blocked", True)


def test_a_drone_takes_off_from_the_floor():
    path = Planner(hall(), floor=0).plan((1, 1, 0), THERE)
    assert 0.22 <= path.start_moved <= 0.25
    assert path.notes[0].startswith("the start is 0 m from the floor, too near for robot_radius")
    assert (np.diff(path.poses[:, 2]) > 0).all()


def test_a_price_on_climbing_makes_it_go_round_and_descents_are_free():
    voxels = hall((2, 1, 0, 2.4, 4, 1.3))
    assert Planner(voxels).plan(HERE, THERE).poses[:, 2].max() > 1.5
    assert Planner(voxels, climb_cost=5).plan(HERE, THERE).poses[:, 2].max() < 1.1
    planner = Planner(hall(), climb_cost=5)
    assert planner.plan(HERE, (1, 2.5, 2)).cost == pytest.approx(6)
    assert planner.plan((1, 2.5, 2), HERE).cost == pytest.approx(1)


def test_a_start_too_near_a_wall_moves_clear_without_getting_nearer():
    start, goal = (1.9, 2.5, 1), (1.5, 0.5, 1)
    path = Planner(hall(WALL)).plan(start, goal)
    assert 0.12 <= path.start_moved <= 0.25
    assert along(path.poses)[:, 0].max() == 1.9
    assert failure(Planner(hall(WALL), start_tolerance=0), start, goal)[0] == "start_blocked"
    assert "check the robot's loc" in failure(Planner(hall(WALL)), (2.05, 1, 1), goal)[1]


def test_a_goal_moves_within_the_tolerance_only_if_it_must():
    planner = Planner(hall((2, 2, 0, 4, 4, 3)), goal_tolerance=0.3)
    assert failure(planner, HERE, (3, 3, 1))[0] == "goal_blocked"
    path = planner.plan(HERE, (2.02, 3.05, 1.05))
    assert path.poses[-1, :3] == pytest.approx((1.75, 3.05, 1.05))
    assert path.goal_moved == pytest.approx(0.27)
    assert "inside an obstacle; it was moved 0.27 m" in path.notes[0]
    assert planner.plan(HERE, (1.759, 3, 1)).goal_moved == 0


@pytest.mark.parametrize("value", [100, -1])
@pytest.mark.parametrize("x", [2.12, 2.45])
def test_a_goal_is_never_moved_through_a_wall(value, x):
    planner = Planner(hall(WALL, value=value), goal_tolerance=1.5)
    assert failure(planner, HERE, (x, 2.55, 1.05))[0] == "unreachable"
    assert failure(planner, HERE, HERE, [(x, 2.55, 1.05)])[0] == "unreachable"
    assert planner.costs_to(HERE, [(x, 2.55, 1.05)]) == [math.inf]
    assert planner.plan(HERE, (2.08, 2.55, 1.05)).poses[-1, 0] == pytest.approx(1.75)


def test_a_goal_in_unknown_space_is_not_moved_through_the_wall_that_hides_it():
    voxels = hall(WALL)
    voxels.fill((2.1, 0, 0), (5, 5, 3), -1)
    assert failure(Planner(voxels, goal_tolerance=1), HERE, (2.2, 2, 1))[0] == "goal_blocked"
    assert Planner(voxels, goal_tolerance=1).plan(HERE, (2.05, 2, 1)).poses[-1, 0] < 1.8


@pytest.mark.parametrize(("thickness", "width"), [(0.1, 0.3), (0.1, 0.4), (0.6, 0.3), (0.6, 0.4)])
def test_a_gap_that_is_too_narrow_is_named_with_its_place_and_width(thickness, width):
    voxels = hall((2, 0, 0, 2 + thickness, 5, 3))
    voxels.fill((2, 2.5, 0), (3, 2.6, 3), 0)
    voxels.fill((2, 4, 0.5), (3, 4 + width, 2), 0)
    message = failure(Planner(voxels), HERE, THERE)[1]
    assert f"plus safety_margin 0.02 m; the widest gap is {width} m wide, at (" in message
    x, y, z = map(float, message.rpartition("(")[2].removesuffix(") m").split(","))
    assert (2 <= x <= 2 + thickness, y, 0.5 < z < 2) == (True, pytest.approx(4 + width / 2), True)


def test_a_gap_that_the_body_fits_is_put_down_to_the_voxels():
    voxels = hall((2, 0, 0, 2.3, 5, 3))
    voxels.fill((2, 1, 0.5), (3, 1.6, 2), 0)
    message = failure(Planner(voxels, robot_radius=0.25), HERE, THERE)[1]
    assert "voxels of 0.1 m are too coarse for a gap that is 0.6 m wide" in message
    assert "0.54 m is enough" in message
    assert "too narrow" not in message


@pytest.mark.parametrize("place", [(7, 1, 1), (1, -0.01, 1), (1, 1, 3.0), (1e300, 1, 1)])
def test_a_place_off_the_map_has_its_own_reason(place):
    assert failure(Planner(hall()), place, HERE)[0] == "start_outside_map"
    reason, message = failure(Planner(hall()), HERE, place)
    assert (reason, "z from 0 to 3 m" in message) == ("goal_outside_map", True)


def test_unknown_space_follows_the_rules_of_2d():
    beyond, across = hall((2.5, 0, 0, 5, 5, 3), value=-1), hall(WALL, value=-1)
    reason, message = failure(Planner(beyond), HERE, THERE)
    assert (reason, "set allow_unknown" in message) == ("goal_blocked", True)
    assert "the only way is through unknown space" in failure(Planner(across), HERE, THERE)[1]
    assert Planner(beyond, allow_unknown=True).plan(HERE, THERE).cost > 6
    patch = hall((2, 2, 0.5, 3, 3, 1.5), value=-1)
    assert clearance(Planner(patch).plan(HERE, THERE).poses, patch, -1) >= 0.24
    grazing = Planner(patch, inflate_unknown=False).plan(HERE, THERE)
    assert 0 < clearance(grazing.poses, patch, -1) < 0.2
    allowed = Planner(patch, allow_unknown=True).plan(HERE, THERE)
    assert allowed.cost < Planner(patch, allow_unknown=True, smooth=False).plan(HERE, THERE).cost
    assert allowed.length > 3.1
    assert (
        clearance(Planner(patch, inflate_unknown=True).plan(HERE, THERE).poses, patch, -1) >= 0.22
    )


def test_the_body_does_not_follow_one_free_row_through_unknown_space():
    voxels = hall((2, 0, 0, 3, 5, 3), value=-1)
    voxels.fill((2, 2.5, 1), (3, 2.6, 1.1), 0)
    reason, message = failure(Planner(voxels), HERE, THERE)
    assert (reason, "set allow_unknown); the widest gap is 0.1 m" in message) == (
        "unreachable",
        True,
    )
    assert Planner(voxels, inflate_unknown=False).plan(HERE, THERE).length < 3.1


def test_beyond_the_edge_is_unknown():
    voxels = hall((2, 0, 0, 2.1, 4.6, 3))
    assert "the widest gap is 0.4 m wide, at (2" in failure(Planner(voxels), HERE, THERE)[1]
    for bold in ({"allow_unknown": True}, {"inflate_unknown": False}):
        assert Planner(voxels, **bold).plan(HERE, THERE).poses[:, 1].max() > 4.82
    note = Planner(hall()).plan(HERE, (4, 2.55, 2.9)).notes[0]
    assert note.startswith("the goal is 0.1 m from the edge of the map, too near")
    assert failure(Planner(hall(size=(50, 50, 4))), (1, 1, 0.2), (2, 2, 0.2))[0] == "start_blocked"


def test_specks_inside_free_space_do_not_close_it():
    cells = np.where(np.random.default_rng(0).random((30, 50, 50)) < 0.02, -1, 0)
    voxels = VoxelMap(cells)
    path = Planner(voxels, goal_tolerance=0.5).plan(HERE, THERE)
    assert (path.length < 5, 0 < clearance(path.poses, voxels, -1) < 0.22) == (True, True)
    failure(Planner(voxels, inflate_unknown=True), HERE, THERE)


@pytest.mark.parametrize("radius", [0.22, 0.5])
@pytest.mark.parametrize("start", [(1, 1, 0), (0, 0, 0), (1.95, 2.5, 1), (1.9, 2.5, 0.01)])
def test_a_drone_on_the_edge_of_the_map_or_beside_unknown_space_can_leave(start, radius):
    planner = Planner(hall((2, 0, 0, 5, 5, 3), value=-1), robot_radius=radius)
    path = planner.plan(start, (1, 4, 2))
    points = along(path.poses)
    assert points[:, 0].max() <= max(start[0], 2 - radius)
    assert (points.min(axis=0) >= np.minimum(start, radius) - 1e-9).all()
    assert all(planner.resume(path, pose) for pose in points[:200:7])


def test_unknown_voxels_under_the_body_are_free_for_that_plan_only():
    planner = Planner(hall((0.9, 2.4, 0.9, 1.1, 2.6, 1.1), value=-1), inflate_unknown=True)
    assert planner.plan(HERE, THERE).length == pytest.approx(3)
    assert failure(planner, THERE, HERE)[0] == "goal_blocked"


def test_a_keepout_mask_holds_at_every_height_and_through_updates(tmp_path):
    planner = Planner(hall(), keepout_mask=save(tmp_path, room((2, 0, 2.2, 5)), "mask"))
    assert not planner.update(np.zeros((30, 50, 50)))
    assert not planner.set_map(hall())
    assert "keep-out zones close every way" in failure(planner, HERE, THERE)[1]


def test_it_replans_when_the_map_changes():
    voxels = hall()
    planner = Planner(voxels)
    route = planner.route_to(THERE)
    straight = route.plan(HERE)
    assert planner.resume(straight, (2, 2.5, 1.1)).length == pytest.approx(2, abs=0.03)
    assert planner.update(np.full((15, 50, 4), 100), column=20)
    assert planner.resume(straight, HERE) is None
    assert route.plan(HERE).poses.tolist() == Planner(HURDLE).plan(HERE, THERE).poses.tolist()
    assert voxels.counts()["occupied"] == 0
    assert [planner.set_map(each) for each in (voxels, HURDLE, HURDLE)] == [True, True, False]
    with pytest.raises(InputError, match="past the edge"):
        planner.update(np.zeros((15, 50, 4)), layer=16)
    with pytest.raises(InputError, match="needs a VoxelMap"):
        planner.set_map(None)
    assert planner.set_map(small := VoxelMap.empty((5, 5, 5), 1.0))
    assert planner.frame == small.frame
    assert planner.plan((1, 1, 1), (4, 1, 1)).length == pytest.approx(3)


def test_a_path_from_another_map_is_not_resumed():
    far = Planner(VoxelMap.empty((9, 9, 9), 1, (1e10 - 1, 0, 0))).plan((1e10, 1, 1), (1e10, 5, 1))
    assert Planner(HURDLE).resume(far, HERE) is None
    with pytest.raises(InputError, match="from a 3-D planner"):
        Planner(HURDLE).resume(Planner(room()).plan((1, 1), (2, 2)), HERE)


def test_many_queries_get_what_each_would_alone():
    planner, inside = Planner(HURDLE, goal_tolerance=0), (2.2, 2.5, 1)
    path, error = planner.plan_many([(HERE, THERE), (HERE, inside)], threads=2)
    (improved,) = planner.improve(HERE, THERE)
    assert (
        path.poses.tolist() == improved.poses.tolist() == planner.plan(HERE, THERE).poses.tolist()
    )
    assert (error.reason, error.message) == failure(planner, HERE, inside)
    with pytest.raises(InputError, match="query 1 must be"):
        planner.plan_many([HERE])


def test_costs_to_and_dijkstra_give_the_grids_least_costs():
    voxels = hall((4, 0, 0, 5, 9, 3), size=(9, 9, 5), resolution=1)
    least = cheapest(np.where(voxels.cells > 0, np.inf, 1), (1, 1, 1), climb_cost=2)
    start, goal, inside = (1.5, 1.5, 1.5), (7.5, 5.5, 0.5), (4.5, 4.5, 0.5)
    planner = Planner(voxels, climb_cost=2, heuristic_weight=5)
    costs = planner.costs_to(start, [goal, inside, (99, 0, 0), start])
    assert costs == pytest.approx([least[0, 5, 7], math.inf, math.inf, 0])
    with pytest.raises(PlanningError, match="inside an obstacle"):
        planner.costs_to(inside, [(99, 0, 0)])
    choices = {"algorithm": "dijkstra"}, {"heuristic": "zero"}, {"algorithm": "bidirectional"}
    paths = [Planner(voxels, climb_cost=2, smooth=False, **c).plan(start, goal) for c in choices]
    assert [path.cost for path in paths] == pytest.approx([least[0, 5, 7]] * 3)
    assert paths[0].expanded == paths[1].expanded > paths[2].expanded


def test_every_method_of_a_2d_planner_works_or_says_why_not():
    planner = Planner(hall())
    assert {name for name in vars(Planner) if name[0] != "_"} <= set(dir(planner))
    with pytest.raises(InputError, match="cover is for 2-D maps"):
        planner.cover(HERE, tool_width=0.3)
    with pytest.raises(InputError, match="costmap is for 2-D maps"):
        planner.costmap.any()


def test_the_deadline_and_the_cancel_flag_stop_it():
    assert failure(Planner(HURDLE, max_planning_time=1e-9), HERE, THERE)[0] == "timeout"
    cancel = threading.Event()
    cancel.set()
    assert failure(Planner(HURDLE), HERE, THERE, cancel=cancel)[0] == "cancelled"


def test_a_timeout_names_the_limit_that_ran_out():
    planner = Planner(HURDLE)
    assert failure(planner, HERE, THERE, time_limit=1e-9)[1].endswith("raise time_limit")
    assert planner.plan(HERE, THERE, time_limit=None).length > 3
    assert planner.route_to(THERE).plan(HERE, time_limit=None).length > 3


def test_endless_via_points_and_goals_run_out_of_time():
    planner = Planner(hall(), max_planning_time=0.05)
    for via in (itertools.repeat(HERE), [HERE, THERE] * 2000):
        assert failure(planner, HERE, THERE, via)[0] == "timeout"
    with pytest.raises(PlanningError, match="ran out of time"):
        planner.costs_to(HERE, itertools.repeat(THERE))


def test_waiting_for_another_threads_call_counts_and_can_be_cancelled():
    planner, cancel = Planner(hall(), max_planning_time=0.02), threading.Event()
    with planner._lock:
        assert "waiting for another thread" in failure(planner, HERE, THERE)[1]
        assert planner.plan_many([(HERE, THERE)])[0].reason == "timeout"
        with pytest.raises(PlanningError, match="waiting for another thread"):
            planner.costs_to(HERE, [THERE])
        threading.Timer(0.02, cancel.set).start()
        with pytest.raises(PlanningError, match="cancelled"):
            planner.prepare(cancel)


@pytest.mark.parametrize(
    "call",
    [
        lambda planner: planner.plan(HERE, THERE, via=5),
        lambda planner: planner.plan(HERE, THERE, time_limit="soon"),
        lambda planner: planner.plan_many(5),
        lambda planner: planner.costs_to(HERE, 5),
        lambda planner: planner.resume(np.ones((3, 4)), HERE),
        lambda planner: planner.update(np.ones((2, 2, 2), dtype=int)),
        lambda _: VoxelMap(HURDLE.cells // 100),
        lambda _: raise_walls(room(), "high"),
    ],
)
def test_a_wrong_argument_is_an_input_error(call):
    with pytest.raises(InputError):
        call(Planner(hall()))


def test_booleans_are_walls():
    assert (VoxelMap(HURDLE.cells > 0).cells == HURDLE.cells).all()


def interrupted(call, line):
    """Whether Ctrl-C came, before the call had run so many lines of the package."""
    lines = itertools.count()

    def trace(frame, event, _):
        if "/astar_planner/" not in frame.f_code.co_filename.replace(str(ROOT), ""):
            return None
        # A signal is not heard between the end of a block and the release of its lock.
        unlocks = linecache.getline(frame.f_code.co_filename, frame.f_lineno).endswith("lock:\n")
        if event == "line" and not unlocks and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    former = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(former)
    return next(lines) > line


@pytest.mark.parametrize("change", ["update", "set_map", "plan"])
def test_ctrl_c_at_any_line_leaves_a_change_whole_or_undone(change):
    size, ends = (20, 9, 18), ((0.3, 0.45, 1.45), (1.7, 0.45, 1.45))
    before = hall((0.2, 0.3, 1.3, 0.5, 0.6, 1.6), (1, 0.4, 1.2, 1.1, 0.5, 1.3), value=-1, size=size)
    after = before.copy()
    after.fill((1, 0, 1.3), (1.1, 0.9, 1.8))
    costs = {each.cells.tobytes(): Planner(each).plan(*ends).cost for each in (before, after)}
    planner = Planner(before)
    call = {
        "update": lambda: planner.update(after.cells[13:], layer=13),
        "set_map": lambda: planner.set_map(after),
        "plan": lambda: planner.resume(path, ends[0]),
    }[change]
    path = planner.plan(*ends)
    for line in itertools.count():
        if not interrupted(call, line):
            break
        assert planner.plan(*ends).cost == costs[planner.voxels.cells.tobytes()]
        planner.set_map(before)
        planner.prepare()
    assert line > 40


def test_a_search_that_would_outgrow_max_memory_stops():
    reason, message = failure(Planner(HURDLE, max_memory=300_000), HERE, THERE)
    assert (reason, "filled max_memory" in message) == ("timeout", True)


def test_a_search_that_filled_max_memory_leaves_room_for_the_next():
    planner = Planner(HURDLE, max_memory=3e5)
    assert failure(planner, HERE, THERE)[0] == "timeout"
    assert planner.plan(HERE, (1.2, 2.5, 1)).length == pytest.approx(0.2)


def test_a_long_search_settles_for_a_coarser_route_and_states_a_true_bound(monkeypatch):
    monkeypatch.setattr("astar_planner.voxel.backend._EXPANSIONS_PER_SECOND", 16_000)
    voxels = hall((7, 2, 1, 7.3, 10, 9), size=(150, 120, 100))
    start, goal = (1.05, 6.05, 5.05), (13.05, 6.05, 4.05)
    path = Planner(voxels, climb_cost=1).plan(start, goal)
    best = Planner(voxels, climb_cost=1, smooth=False).plan(start, goal)
    assert (best.bound, best.notes) == (1, ())
    assert "follows a coarser map's" in path.notes[0]
    assert path.expanded < best.expanded
    assert 1 < path.bound < 1.5
    assert path.cost <= 1.01 * best.cost
    assert clearance(path.poses, voxels) >= 0.22
    # The bound is about the route before smoothing, which `smooth=False` would make exact.
    planner = Planner(voxels, climb_cost=1)
    planner._backend.smooths = False
    raw = planner.plan(start, goal)
    assert best.cost < raw.cost <= raw.bound * best.cost


def test_a_coarser_map_without_a_way_leaves_the_exact_search_to_finish(monkeypatch):
    monkeypatch.setattr("astar_planner.voxel.backend._EXPANSIONS_PER_SECOND", 1)
    voxels = hall((4, 0, 0, 4.1, 8, 6), size=(80, 80, 60))
    voxels.fill((4, 7.1, 5.1), (4.1, 7.2, 5.2), 0)
    path = Planner(voxels, robot_radius=0).plan((3, 1, 1), (5, 1, 1))
    assert (path.bound, path.notes, path.expanded > 70_000) == (1, (), True)


def test_a_hundred_metre_cube_at_a_tenth_takes_memory_for_what_is_visited():
    program = """
from astar_planner import *
voxels = VoxelMap.empty((1000, 1000, 1000), 0.1)
voxels.fill((49, 49, 49), (51, 51, 51))
voxels.fill((90, 90, 90), (97, 97, 97))
voxels.fill((91, 91, 91), (96, 96, 96), 0)
planner = Planner(voxels, max_planning_time=60)
print(planner.plan((45, 50, 50), (55, 50, 50)).length, planner.plan((1, 1, 1), (99, 9, 70)).length)
try:
    planner.plan((1, 1, 1), (93, 93, 93))
except PlanningError as error:
    print(error.reason)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout
    around, across, reason, kilobytes = output.split()
    assert 10.3 < float(around) < 10.8
    assert float(across) == pytest.approx(math.hypot(98, 8, 69))
    assert reason == b"unreachable"
    assert int(kilobytes) < 400_000


def test_a_map_too_large_is_refused_with_its_size(tmp_path):
    (tmp_path / "vast.3dmap").write_text("voxel 100000 100000 100000\n1 1 1\n")
    with pytest.raises(InputError, match="100000 x 100000 x 100000 voxels of 1 m is too large"):
        load_map(tmp_path / "vast.3dmap")
    with pytest.raises(InputError, match=r"needs 520,\d{3},\d{3} bytes .* leaves 100,000,000"):
        VoxelMap.empty((1000, 1000, 1000), max_memory=1e8)
    with pytest.raises(InputError, match="the limit is 2,147,483,648 voxels"):
        VoxelMap.empty((2000, 2000, 2000), max_memory=1e12)
    with pytest.raises(InputError, match="too large"):
        VoxelMap(np.broadcast_to(np.int8(0), (10**4,) * 3))
    with pytest.raises(InputError, match="50 x 50 x 30 voxels"):
        Planner(hall(), max_memory=1000)


def test_a_raised_map_has_solid_ground_and_walls_too_high_to_cross():
    voxels = raise_walls(room((2, 0, 2.05, 4)), 2.0, resolution=0.1)
    path = Planner(voxels).plan((1, 1, 0), (4, 1, 1.7))
    assert path.poses[:, 1].max() > 4.22
    assert "0 m from an obstacle" in path.notes[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"algorithm": "hybrid_astar"}, "for 2-D maps"),
        ({"heuristic": "landmarks"}, "for 2-D maps"),
        ({"connectivity": 4}, "26 neighbours"),
        ({"map_is_costmap": True}, "for 2-D maps"),
        ({"celing": 2}, "did you mean ceiling"),
        ({"floor": 2, "ceiling": 1}, "must be below"),
        ({"floor": 1, "ceiling": 1.4}, "leave no room"),
        ({"floor": 9}, "leave no room"),
        ({"climb_cost": -1}, "climb_cost must be"),
        ({"robot_radius": 22}, "both are in metres"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Planner(hall(), **settings)


@pytest.mark.parametrize("pose", [(1, 1), (1, 1, 1, 1, 1), "111", None, (1, math.nan, 1)])
def test_a_malformed_pose_is_refused(pose):
    with pytest.raises(InputError, match="goal"):
        Planner(hall()).plan(HERE, pose)
