import math

import numpy as np
import pytest

from astar_planner import InputError, OccupancyMap, Planner, PlanningError, Settings
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.outcome import GoalWatch
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.world import GridWorld
from support import zones as rules
from support.maps import hall, room
from support.sites import driven, scattered, simulation
from support.zones import box

FIGURE_OF_EIGHT = [(5, 3), (5, 1), (1, 3), (5, 3), (3, 3.5)]


def passes(trail, waypoints, within):
    """Whether they are passed in turn."""
    points = np.array(trail)[:, :2]
    for waypoint in waypoints:
        near = np.hypot(*(points - waypoint[:2]).T) < within
        if not near.any():
            return False
        points = points[near.argmax() :]
    return True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("via", "settings"),
    [
        (FIGURE_OF_EIGHT, {}),
        (FIGURE_OF_EIGHT, {"boxes": 2, "box_size": 0.2, "seed": 3}),
        (FIGURE_OF_EIGHT, {"min_turning_radius": 0.4}),
        ([(5, 1)], {}),
        ([(5, 1), (1, 1), (5, 1)], {}),
    ],
    ids=str,
)
def test_a_round_trip_passes_each_waypoint_in_turn_and_drops_it(via, settings):
    drive, left = simulation(hall(), (1, 1), (1, 1), via, **settings), []
    while drive.step():
        left.append(len(drive.navigator.mission.via))
    assert (drive.outcome.reached, drive.outcome.collisions) == (True, 0), drive.outcome
    assert passes(drive.trail, [*via, (1, 1)], 0.26)
    assert list(dict.fromkeys(left)) == list(range(len(via), -1, -1))


def test_a_blocked_waypoint_stops_the_robot_or_is_skipped():
    grid, via = hall((2.4, 2.4, 3.6, 3.6)), [(2, 1), (3, 3), (9, 9), (5, 3)]
    stopped = driven(grid, (1, 1), (5, 1), via[:2]).outcome
    assert (stopped.reason, stopped.distance) == ("goal_blocked", 0)
    assert "waypoint 2 (3, 3) m is inside an obstacle" in stopped.message
    drive = driven(grid, (1, 1), (5, 1), via, skip_blocked_waypoints=True)
    assert drive.outcome.reached
    assert passes(drive.trail, [via[0], via[3]], 0.26)
    assert "skipped: waypoint 2 (3, 3)" in drive.outcome.message
    assert "skipped: waypoint 3 (9, 9) m is outside" in drive.outcome.message


def test_a_waypoint_that_clears_before_its_turn_is_not_skipped():
    drive = simulation(hall(), (1, 1), (1, 3), [(5, 1), (3, 3)], skip_blocked_waypoints=True)
    drive.robot.belief.set_map(hall((2.4, 2.4, 3.6, 3.6)))
    drive.step()
    assert "skipped: waypoint 2" in drive.outcome.message
    drive.robot.belief.set_map(hall())
    while drive.step():
        pass
    assert passes(drive.trail, [(5, 1), (3, 3), (1, 3)], 0.26)


def test_a_robot_drives_by_the_zones_and_stays_at_a_goal_in_a_one_way_aisle():
    zones = [
        box("one_way", 1.5, 0, 4.5, 1.6, direction=math.pi),
        box("speed", 2, 2, 4, 4, max_speed=0.3),
    ]
    drive = simulation(hall((1.5, 1.6, 4.5, 2.4)), (0.8, 0.8), (3, 0.8), zones=zones)
    while drive.step():
        drive.robot.belief.update_map([[50 * (len(drive.trail) % 2)]], 0, 0)
    trail = np.array(drive.trail)
    assert drive.outcome.reached
    assert drive.outcome.distance < 10.5
    assert rules.worst_against(trail, zones) < 0.005
    speeds = np.hypot(*np.diff(trail[:, :2], axis=0).T) / 0.1
    assert 0.29 < speeds[rules.steps_in(trail, zones[1])].max() < 0.33
    assert speeds.max() > 0.8


def test_a_map_that_grows_leads_to_a_goal_beyond_it():
    grid = room((8, 0, 8.3, 9), (14, 3, 14.3, 12), (3, 8.7, 8, 9), size=(240, 440))
    drive = simulation(grid, (2.5, 2.5), (20, 10), first_map=4)
    assert max(drive.planner.frame.size) <= 81
    while drive.step():
        pass
    assert (drive.outcome.reached, drive.outcome.collisions) == (True, 0), drive.outcome
    assert math.dist(drive.robot.pose[:2], (20, 10)) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("via", [(), [(20, 10), (45, 20)]])
def test_with_no_map_a_window_of_one_size_rolls_with_the_robot(via):
    drive = simulation(scattered(60), (1, 15), (59, 15), via, rolling_window=16, max_speed=1.5)
    sizes = set()
    while drive.step():
        sizes.add(drive.planner.frame.size)
    assert (drive.outcome.reached, drive.outcome.collisions) == (True, 0), drive.outcome
    assert passes(drive.trail, [*via, (59, 15)], 0.4)
    assert sizes == {(320, 320)}
    assert drive.outcome.distance < 75


def test_a_window_needs_a_lidar_and_room_for_it():
    for values, words in (
        ({"use_scan": False}, "needs use_scan"),
        ({"scan_range": 9}, "least 27 m"),
    ):
        with pytest.raises(InputError, match=words):
            NavigationSettings(rolling_window=20, **values)


def navigator_on(grid, planning=None, **settings):
    world = GridWorld(planning or Settings())
    world.set_map(grid)
    navigator = Navigator(world, NavigationSettings(pose_timeout=0, **settings), lambda _: None)
    navigator.set_pose((1, 2, 0), 0.0)
    return navigator


@pytest.mark.parametrize("goal", [(36, 2), (-3, 9), (1e9, -1e9)])
def test_only_allow_unknown_heads_for_a_goal_off_the_map(goal):
    for settings in (Settings(), Settings(allow_unknown=True, max_memory=1e6)):
        navigator = navigator_on(hall(), settings)
        navigator.set_goal(goal)
        navigator.work(0.0)
        assert navigator.report.reason == "goal_outside_map"
    navigator = navigator_on(hall((5, 0, 5.2, 4)), Settings(allow_unknown=True))
    navigator.set_goal(goal)
    navigator.work(0.0)
    end = navigator.report.path.poses[-1, :2]
    assert math.dist(end, goal) <= max(math.dist((1, 2), goal) - 40, 0)
    navigator.world.update_map([[100]], 70, 10)
    navigator.work(0.1)
    planner = navigator.world.planner
    assert planner.costmap[planner.frame.cell_at(0.52, 3.52)] == 254


def test_set_map_carries_routes_marks_terrain_and_zones_to_another_frame():
    planner = Planner(hall(), zones=[box("keepout", 4, 0, 4.2, 2)])
    planner.mark(np.ones((50, 4), dtype=bool), 30, 40)
    planner.set_terrain(np.full((10, 10), 40), 5, 5)
    route = planner.route_to((7, 1))
    with pytest.raises(PlanningError, match="outside the map"):
        route.plan((1, 3))
    assert planner.set_map(OccupancyMap(np.zeros((40, 100)), 0.1, (-1, 0, 0)))
    at = [planner.costmap[planner.frame.cell_at(*xy)] for xy in ((2.1, 3), (4.1, 1), (0.5, 0.5))]
    assert at == [254, 254, 101]
    assert route.plan((1, 3)).cost == pytest.approx(planner.plan((1, 3), (7, 1)).cost, rel=0.01)
    assert route.plan((1, 3)).length > 7.3
    planner.mark(np.zeros((40, 100), dtype=bool))
    assert not planner.set_map(OccupancyMap(np.zeros((40, 100)), 0.1, (-1, 0, 0)))
    assert route.plan((1, 3)).length < 6.6


def watched(navigator, goal, seconds):
    navigator.set_goal(goal)
    watch = GoalWatch(navigator, 0.0)
    for now in np.arange(0, seconds, 0.5).tolist():
        navigator.watch(now)
        navigator.work(now)
        if outcome := watch.outcome(now):
            return outcome.reason, now
    return None


def test_a_goal_fails_without_progress_or_once_it_has_been_blocked_for_long():
    assert watched(navigator_on(hall()), (5, 2), 60) == ("no_progress", 11)
    assert watched(navigator_on(hall()), (9, 2), 60) == ("goal_outside_map", 0)
    assert watched(navigator := navigator_on(hall((3, 0, 3.2, 4))), (5, 2), 60) == (
        "unreachable",
        30.5,
    )
    assert navigator.goal is None
    assert watched(navigator_on(hall((3, 0, 3.2, 4)), goal_patience=0), (5, 2), 60) is None
    assert watched(navigator := navigator_on(hall()), (1, 2), 60) == ("", 0)
    assert watched(navigator, (5, 2), 5) is None
