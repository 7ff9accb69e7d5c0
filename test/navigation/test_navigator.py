import math

import numpy as np
import pytest

from astar_planner import (
    InputError,
    OccupancyMap,
    Planner,
    PlanningError,
    Reason,
    Settings,
    pipeline,
)
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.world import GridWorld
from astar_planner.sensing.scans import Scan
from support.maps import room, zigzag

BOX = np.full((10, 10), 100, dtype=np.int8)


class Robot:
    """A navigator with a hand-wound clock."""

    def __init__(self, grid=None, planning=None, **settings):
        self.reports, self.now = [], 100.0
        self.navigator = Navigator(
            GridWorld(Settings(**planning or {})),
            NavigationSettings(**settings),
            self.reports.append,
        )
        self.world = self.navigator.world
        if grid:
            self.world.set_map(grid)

    def tick(self, pose=None, goal=None, after=0.1):
        """Returns the paths that this sent: None for an empty one."""
        self.now += after
        heard = len(self.reports)
        if pose:
            self.navigator.set_pose(pose, self.now)
        if goal:
            self.navigator.set_goal(goal)
        self.navigator.watch(self.now)
        self.navigator.work(self.now)
        return [report.path for report in self.reports[heard:] if report.send_path]

    def see(self, distance, lidar=""):
        """A wall half a metre wide, straight ahead of (0.5, 2.5)."""
        angles = np.linspace(-0.12, 0.12, 60)
        sensor = np.array([[1.0, 0, 0.5], [0, 1, 2.5]])
        ranges = np.full(60, distance)
        self.navigator.add_scan(
            Scan(self.now, (0.5, 2.5, 0), sensor, angles, ranges, 0.1, 10, lidar)
        )

    @property
    def status(self):
        return self.navigator.report.state, self.navigator.report.reason


def under_way(grid=None, planning=None, **settings):
    robot = Robot(grid or room(), planning, **settings)
    (robot.path,) = robot.tick((0.5, 2.5), (4.5, 2.5))
    return robot


def test_the_states_of_a_trip():
    robot = Robot(room())
    assert (robot.tick((0.5, 2.5)), robot.status) == ([], ("idle", ""))
    assert robot.tick(goal=(4.5, 2.5))[0].length == pytest.approx(4)
    assert (robot.tick((2.5, 2.6)), robot.status) == ([], ("following", ""))
    assert (robot.tick((4.49, 2.5)), robot.status) == ([], ("arrived", ""))
    robot.world.set_map(room(size=120))
    assert (robot.tick((4.5, 2.5)), robot.status) == ([], ("arrived", ""))
    assert (robot.tick((1, 2.5)), robot.status) == ([None], ("idle", ""))
    assert len(robot.tick(goal=(4.5, 2.5))) == 1


def test_every_goal_gets_an_answer_though_the_state_stays_the_same():
    robot = Robot(room((2, 2, 3, 3)))
    for goal in [(2.5, 2.5), (2.4, 2.5), (2.4, 2.5), (4, 1), (4, 1), (4, 4)]:
        robot.reports.clear()
        robot.tick((1, 1), goal)
        robot.tick((1, 1))
        assert [report.answers for report in robot.reports] == [True]


def test_a_robot_that_still_moves_or_turns_has_not_arrived():
    robot = Robot(room())
    robot.tick((4, 2.5, 0), (4.5, 2.5, 1.0))
    poses = [(x, 2.5, 0) for x in np.arange(4, 4.5, 0.002)]
    for pose in poses + [(4.5, 2.5, yaw) for yaw in np.arange(0, 0.945, 0.005)]:
        robot.tick(pose)
        assert robot.status == ("following", "")
    robot.tick((4.5, 2.5, 0.99))
    assert robot.status == ("arrived", "")


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("stop", "state"),
    [((4.27, 2.5, 0.76), "arrived"), ((4.1, 2.5, 1), "blocked"), ((4.5, 2.5, 0), "blocked")],
)
def test_a_controller_that_stops_has_arrived_only_within_the_tolerances(stop, state, noise):
    robot, rng = Robot(room()), np.random.default_rng(3)
    robot.tick((4, 2.5, 0), (4.5, 2.5, 1.0))
    for _ in range(110):
        robot.tick(tuple(stop + noise * rng.normal(size=3)))
    assert robot.status[0] == state


def test_a_pose_that_is_merely_late_is_not_a_robot_that_stands():
    robot = under_way()
    robot.tick((4.3, 2.5))
    assert (robot.tick(after=1.5), robot.status) == ([], ("following", ""))


@pytest.mark.parametrize(("x", "state"), [(4.0, "arrived"), (3.0, "following")])
def test_a_controller_that_says_it_is_done_is_believed_near_the_goal(x, state):
    robot = under_way()
    robot.navigator.finish(robot.path)
    robot.tick((x, 2.5))
    assert robot.status[0] == state


@pytest.mark.parametrize(("turn", "seconds"), [(0, 10), (0.1, 16.4)])
def test_no_progress_is_reported_and_brings_a_new_path(turn, seconds):
    robot, ticks = under_way(), 0
    while robot.status == ("following", "") and ticks < 300:
        ticks += 1
        sent = robot.tick((0.5, 2.5, turn * ticks))
        assert len(sent) == (robot.status[0] == "blocked")
    assert sent[0].length == pytest.approx(4)
    assert (robot.status, ticks / 10) == (
        ("blocked", "no_progress"),
        pytest.approx(seconds, abs=0.3),
    )
    robot.world.update_map(BOX, 45, 45)
    assert robot.tick((0.5, 2.5))[0].length > 4.1
    assert robot.status == ("blocked", "no_progress")
    assert (robot.tick((0.6, 2.5)), robot.status) == ([], ("following", ""))


def test_a_slow_robot_makes_progress_and_one_placed_by_hand_need_not():
    robot = under_way()
    for tick in range(300):
        robot.tick((0.5 + tick / 1000, 2.5))
    robot.navigator.set_pose((1, 2.5), None)
    robot.tick()
    robot.tick(after=100)
    assert {report.state for report in robot.reports} == {"following"}


@pytest.mark.parametrize(("reason", "name"), [("stale_pose", "pose"), ("stale_scan", "scan")])
def test_only_turning_its_check_off_lifts_a_stop(reason, name):
    robot, pose = under_way(), (0.5, 2.5) if name == "scan" else None
    robot.see(math.inf)
    if name == "pose":
        robot.navigator.configure(Settings(), NavigationSettings(use_scan=False))
    assert robot.tick(pose, after=3) == [None]
    for timeout, costmap, state in [(99, False, reason), (99, True, reason), (0, False, "")]:
        changed = NavigationSettings(**{f"{name}_timeout": timeout})
        robot.navigator.configure(Settings(map_is_costmap=costmap), changed)
        robot.tick(pose)
        assert robot.status[1] == state


def test_a_planner_that_was_frozen_withdraws_its_path_until_it_has_looked_again():
    robot = under_way()
    robot.navigator.note_gap(1.5)
    assert robot.tick((0.5, 2.5)) == [None]
    robot.world.update_map(BOX, 45, 45)
    robot.navigator.note_gap(0.05)
    assert robot.tick((0.5, 2.5))[0].length > 4.1


def test_a_robot_that_is_carried_off_with_a_stale_pose_is_not_sent_back():
    robot = under_way()
    robot.tick((4.5, 2.5))
    assert robot.tick(after=5) == [None]
    assert (robot.tick((1, 1)), robot.status) == ([None], ("idle", ""))


def test_a_timeout_is_tried_again_after_a_pause(monkeypatch):
    def time_out():
        raise PlanningError(Reason.TIMEOUT, "too slow")

    robot = Robot(room())
    during_the_next_plan(monkeypatch, time_out)
    assert robot.tick((1, 1), (4, 1)) == [None]
    assert robot.tick((1, 1), after=5) == []
    assert robot.tick((1, 1), after=7)[0].length == pytest.approx(3)


def test_a_car_keeps_the_safe_part_of_a_blocked_path():
    robot = Robot(room(size=300), {"algorithm": "hybrid_astar"})
    (first,) = robot.tick((1, 2.5, 0), (14, 2.5, 0))
    robot.world.update_map(BOX, 45, 200)
    (mended,) = robot.tick((2, 2.5, 0))
    assert mended.poses[:120] == pytest.approx(first.poses[20:140], abs=0.051)
    assert np.abs(mended.poses[:, 1] - 2.5).max() > 0.47


def test_a_car_that_is_to_turn_round_has_not_arrived_yet():
    robot = Robot(room(), {"algorithm": "hybrid_astar"})
    robot.tick((2.5, 2.5, 0), (2.5, 2.5, math.pi))
    assert robot.status == ("following", "")


def test_a_goal_waits_for_the_map_and_the_pose():
    robot = Robot()
    assert (robot.tick(goal=(4, 4)), robot.status) == ([None], ("blocked", "no_map"))
    robot.world.set_map(room())
    assert (robot.tick(), robot.status) == ([], ("blocked", "no_pose"))
    assert robot.tick((1, 4))[0].length == pytest.approx(3)


@pytest.mark.parametrize("starts", [(2.47, 2.53), (2.35, 2.65)])
def test_successive_plans_do_not_swap_sides(starts):
    robot, sides = Robot(room((2, 2, 3, 3)), {"robot_radius": 0.2}), set()
    fresh = Planner(room((2, 2, 3, 3)), robot_radius=0.2)
    assert len({fresh.plan((0.5, y), (4.5, 2.5)).poses[40, 1] > 2.5 for y in (2.35, 2.65)}) == 2
    for y in starts * 3:
        (path,) = robot.tick((0.5, y), (4.5, 2.5))
        assert tuple(path.poses[0, :2]) == (0.5, y)
        sides.add(path.poses[40, 1] > 2.5)
    assert len(sides) == 1


def test_a_harmless_update_sends_nothing_and_a_blocking_one_a_new_path():
    robot = under_way()
    robot.world.update_map(BOX, 5, 45)
    assert robot.tick((0.6, 2.5)) == []
    robot.world.update_map(BOX, 45, 45)
    (path,) = robot.tick((0.7, 2.5))
    assert tuple(path.poses[0, :2]) == (0.7, 2.5)
    assert np.abs(path.poses[:, 1] - 2.5).max() > 0.47


def test_an_obstacle_behind_the_robot_is_harmless():
    robot = under_way()
    robot.world.update_map(BOX, 45, 15)
    assert robot.tick((3, 2.5)) == []


@pytest.mark.parametrize(("margin", "switches"), [(0.5, True), (5, False)])
def test_a_way_that_opens_is_taken_only_if_it_wins_by_the_margin(margin, switches):
    robot = under_way(room((2.5, 0, 2.55, 4)), replan_margin=margin)
    robot.world.set_map(room())
    assert len(robot.tick((0.5, 2.5), after=1.1)) == switches


def test_a_robot_that_strays_gets_a_new_path():
    robot = under_way()
    assert robot.tick((1, 2.9)) == []
    assert tuple(robot.tick((1, 3.1))[0].poses[0, :2]) == (1, 3.1)


def test_a_goal_that_is_cut_off_stops_the_robot_once_and_resumes():
    robot = under_way()
    robot.world.set_map(room((2.5, 0, 2.55, 5)))
    assert (robot.tick((0.5, 2.5)), robot.status) == ([None], ("blocked", "unreachable"))
    assert robot.tick((0.6, 2.5)) == []
    robot.world.set_map(room())
    assert robot.tick((0.6, 2.5))[0].length == pytest.approx(3.9)


def test_a_moved_goal_goes_back_when_its_place_clears():
    robot = under_way(room((4.6, 0, 4.65, 5)))
    assert robot.path.goal_moved > 0.1
    robot.tick(tuple(robot.path.poses[-1]))
    assert robot.status == ("arrived", "")
    robot.world.set_map(room())
    assert tuple(robot.tick(after=1.1)[0].poses[-1, :2]) == (4.5, 2.5)


def test_a_map_that_grows_and_shifts_keeps_the_goal_and_the_live_obstacles():
    robot = under_way()
    robot.see(2.0)
    (before,) = robot.tick()
    robot.world.set_map(OccupancyMap(np.zeros((300, 200), dtype=np.int8), 0.04, (-1.3, -2, 0)))
    (after,) = robot.tick()
    assert tuple(after.poses[-1, :2]) == (4.5, 2.5)
    assert after.length == pytest.approx(before.length, rel=0.05)
    assert robot.world.planner.costmap[robot.world.planner.frame.cell_at(2.525, 2.525)] == 254


def test_a_burst_of_updates_is_one_piece_of_work(monkeypatch):
    robot, calls = under_way(), []
    update = Planner.update
    monkeypatch.setattr(Planner, "update", lambda *words: calls.append(1) or update(*words))
    for column in range(10, 80):
        robot.world.update_map(BOX[:1, :1], 50, column % 20 + 40)
    assert (len(robot.tick()), len(calls)) == (1, 1)


def test_bad_input_leaves_the_last_good_map():
    robot = under_way(planning={"max_memory": 1e6})
    with pytest.raises(InputError, match="past the edge"):
        robot.world.update_map(BOX, 95, 45)
    with pytest.raises(InputError, match="max_memory"):
        robot.world.set_map(room(size=200))
    with pytest.raises(InputError, match="max_memory"):
        robot.navigator.configure(Settings(max_memory=10), NavigationSettings())
    assert robot.tick(goal=(4.5, 1))[0].length == pytest.approx(math.hypot(4, 1.5))


def test_a_keepout_mask_that_cannot_be_read_stops_all_planning():
    robot = Robot(room(), {"keepout_mask": "none.yaml"})
    assert robot.tick((1, 1), (2, 2)) == [None]
    assert "none.yaml" in robot.navigator.report.message


def test_new_settings_bring_a_new_path():
    robot = under_way(room((2.5, 0, 2.55, 2.2), (2.5, 2.8, 2.55, 5)))
    robot.navigator.configure(Settings(robot_radius=0.3), NavigationSettings())
    assert (robot.tick(), robot.status) == ([None], ("blocked", "unreachable"))


def test_cancel_stops_the_robot_and_drops_the_goal():
    robot = under_way()
    robot.navigator.cancel()
    assert (robot.reports[-1].path, robot.reports[-1].send_path) == (None, True)
    robot.world.update_map(BOX, 45, 45)
    assert (robot.tick((1, 1)), robot.status) == ([], ("idle", "cancelled"))


@pytest.mark.parametrize("jump", [3, -50])
def test_a_stale_pose_stops_the_robot_until_a_fresh_one_comes(jump):
    robot = under_way()
    assert (robot.tick(after=jump), robot.status) == ([None], ("blocked", "stale_pose"))
    assert robot.tick() == []
    assert robot.tick((1, 2.5))[0].length == pytest.approx(3.5)


def test_a_pose_placed_by_hand_never_goes_stale_and_gets_an_answer():
    robot = under_way()
    robot.navigator.set_pose((2, 2.5), None)
    assert robot.tick(after=1000)[0].length == pytest.approx(2.5)


def paths_round_boxes(**planning):
    """The first path through a maze, and the new one after each of twelve boxes lands on it."""
    grid = zigzag()
    robot = Robot(grid, planning)
    paths = robot.tick((1, 1), (39, 36))
    for index in range(100, 1300, 100):
        row, column = grid.frame.cell_at(*paths[-1].poses[index, :2])
        robot.world.update_map(BOX, row - 5, column - 5)
        (path,) = robot.tick()
        paths.append(path)
    return paths


def test_the_first_answer_is_a_stars_and_repairs_in_a_maze_are_dstar_lites():
    first, *_, last = paths_round_boxes()
    assert first.algorithm == "astar"
    assert first.expanded == Planner(zigzag()).plan((1, 1), (39, 36)).expanded
    assert last.algorithm == "dstar_lite"
    assert 0 < last.expanded < first.expanded / 4


def test_without_the_memory_for_dstar_lite_a_star_does_the_repairs():
    paths = paths_round_boxes(max_memory=55 * zigzag().cells.size)
    assert {path.algorithm for path in paths} == {"astar"}


def during_the_next_plan(monkeypatch, event):
    """Returns a list that gets the reason why that plan fails, if it does."""
    plan = pipeline.plan
    reasons = []

    def interrupted(*words, **details):
        monkeypatch.undo()
        event()
        try:
            return plan(*words, **details)
        except PlanningError as error:
            reasons.append(error.reason)
            raise

    monkeypatch.setattr(pipeline, "plan", interrupted)
    return reasons


def test_a_newer_goal_cancels_the_search_for_an_older_one(monkeypatch):
    robot = Robot(room())
    reasons = during_the_next_plan(monkeypatch, lambda: robot.navigator.set_goal((1, 4)))
    assert robot.tick((1, 1), (4, 4)) == []
    assert reasons == [Reason.CANCELLED]
    assert tuple(robot.tick()[0].poses[-1, :2]) == (1, 4)


def test_a_slow_replan_stops_the_robot_meanwhile(monkeypatch):
    robot = under_way(repair=False)
    robot.world.update_map(BOX, 45, 45)
    during_the_next_plan(monkeypatch, lambda: robot.navigator.watch(robot.now + 1.5))
    stop, path = robot.tick()
    assert stop is None
    assert path.length > 4.1


class TestScans:
    def test_an_obstacle_is_avoided_until_the_lidar_sees_through_it(self):
        robot = under_way(replan_margin=0.1)
        robot.see(2.0)
        assert robot.tick()[0].length > 4.1
        robot.now += 1
        for _ in range(4):
            robot.see(math.inf)
        assert robot.tick((0.5, 2.5))[0].length == pytest.approx(4)

    def test_the_maps_own_walls_are_never_cleared(self):
        robot = under_way(room((2.5, 2, 2.55, 3)))
        before = robot.world.planner.costmap
        for distance in (2.0, math.inf):
            robot.see(distance)
            robot.tick()
        assert np.array_equal(robot.world.planner.costmap, before)

    @pytest.mark.parametrize(("lifetime", "left"), [(0, True), (5, False)])
    def test_marks_can_expire(self, lifetime, left):
        robot = under_way(mark_lifetime=lifetime, scan_timeout=0)
        robot.see(2.0)
        robot.tick((0.5, 2.5), after=4)
        assert (robot.world.planner.costmap == 254).any()
        robot.tick((0.5, 2.5), after=2)
        assert (robot.world.planner.costmap == 254).any() == left

    @pytest.mark.parametrize(("distance", "forgotten"), [(3.0, True), (1.5, False)])
    def test_a_blocked_robot_forgets_far_marks_that_it_no_longer_sees(self, distance, forgotten):
        robot = under_way(room((1, 0, 4, 2.1), (1, 2.9, 4, 5)), scan_timeout=0, max_wait=0)
        robot.see(distance)
        assert robot.tick((0.5, 2.5)) == [None]
        assert "live obstacles are in the way" in robot.navigator.report.message
        assert robot.tick((0.5, 2.5), after=9) == []
        assert len(robot.tick((0.5, 2.5), after=2)) == forgotten

    def test_a_scan_that_goes_silent_stops_the_robot(self):
        robot = under_way()
        assert robot.tick((0.5, 2.5), after=5) == []
        robot.see(math.inf)
        assert (robot.tick((0.5, 2.5), after=3), robot.status) == (
            [None],
            ("blocked", "stale_scan"),
        )
        robot.see(math.inf)
        assert robot.tick((0.5, 2.5))[0].length == pytest.approx(4)

    def test_a_lidar_that_is_there_is_waited_for_even_if_it_goes_away(self):
        robot = Robot(room())
        robot.navigator.expect_sensors(1)
        assert robot.tick((0.5, 2.5), (4.5, 2.5)) == [None]
        robot.navigator.expect_sensors(0)
        assert (robot.tick((0.5, 2.5)), robot.status) == ([], ("blocked", "stale_scan"))
        robot.see(0.0)
        assert robot.tick((0.5, 2.5))[0].length == pytest.approx(4)

    def test_one_of_two_lidars_going_silent_stops_the_robot(self):
        robot = under_way()
        robot.see(math.inf, "low")
        for paths in ([], [None]):
            robot.see(math.inf, "top")
            assert robot.tick((0.5, 2.5), after=1.5) == paths

    def test_turning_scans_off_clears_their_marks_and_their_timeout(self):
        robot = under_way()
        robot.see(2.0)
        robot.tick()
        robot.navigator.configure(Settings(), NavigationSettings(use_scan=False))
        robot.tick((0.5, 2.5), after=5)
        assert robot.status == ("following", "")
        assert not (robot.world.planner.costmap == 254).any()


@pytest.mark.parametrize(
    ("settings", "state"),
    [
        ({}, "blocked"),
        ({"arrival_tolerance": 0.5}, "blocked"),
        ({"arrival_yaw_tolerance": 0.8}, "blocked"),
        ({"arrival_tolerance": 0.5, "arrival_yaw_tolerance": 0.8}, "arrived"),
    ],
)
def test_wider_tolerances_accept_a_robot_that_stops_farther_off(settings, state):
    robot = Robot(room(), **settings)
    robot.tick((3, 2.5, 0), (4.5, 2.5, 0))
    for _ in range(120):
        robot.tick((4.1, 2.5, 0.7))
    assert robot.status[0] == state


@pytest.mark.parametrize(("stray_distance", "new_paths"), [(0.2, 1), (1.0, 0)])
def test_a_robot_gets_a_new_path_only_beyond_stray_distance(stray_distance, new_paths):
    robot = under_way(stray_distance=stray_distance)
    assert len(robot.tick((1.0, 3.1))) == new_paths


@pytest.mark.parametrize(("lifetime", "new_paths"), [(2, 1), (0, 0)])
def test_blocked_mark_lifetime_says_when_a_blocked_robot_tries_again(lifetime, new_paths):
    corridor = room((1, 0, 4, 2.1), (1, 2.9, 4, 5))
    robot = under_way(corridor, scan_timeout=0, max_wait=0, blocked_mark_lifetime=lifetime)
    robot.see(3.0)
    assert robot.tick((0.5, 2.5)) == [None]
    assert len(robot.tick((0.5, 2.5), after=3)) == new_paths


@pytest.mark.parametrize(("scan_noise", "is_marked"), [(0.03, True), (0.25, False)])
def test_a_hit_within_scan_noise_of_a_wall_is_that_wall(scan_noise, is_marked):
    robot = Robot(room((3, 0, 3.5, 5)), scan_noise=scan_noise)
    robot.tick((0.5, 2.5))
    robot.see(2.3)
    robot.tick((0.5, 2.5))
    assert (robot.world.planner.costmap[:, :60] == 254).any() == is_marked


def test_the_rolling_window_has_cells_of_rolling_resolution():
    robot = Robot(rolling_window=16, rolling_resolution=0.2, scan_timeout=0)
    (path,) = robot.tick((0.5, 2.5), (4.5, 2.5))
    assert path.length == pytest.approx(4, abs=0.05)
    assert robot.world.planner.frame.resolution == 0.2
    assert robot.world.planner.costmap.shape == pytest.approx((80, 80), abs=1)


def test_a_first_path_is_held_back_if_the_lidar_died_during_its_search(monkeypatch):
    robot = Robot(room(), scan_timeout=0.5, pose_timeout=0)
    robot.see(9.0)
    plan = pipeline.plan

    def plan_for_a_second(*arguments, **details):
        robot.now += 1
        robot.navigator.watch(robot.now)
        return plan(*arguments, **details)

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "plan", plan_for_a_second)
        assert robot.tick((0.5, 2.5), (4.5, 2.5)) == [None]
    assert robot.status == ("blocked", "stale_scan")
    robot.see(9.0)
    assert robot.tick((0.5, 2.5))[0].length == pytest.approx(4)
