"""A drone's navigator, its world and its pilot."""

import math
from dataclasses import replace

import numpy as np
import pytest

from astar_planner import InputError, Planner
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.flight_settings import MappingSettings
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.setpoints import SetpointGenerator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.voxel_world import VoxelWorld
from astar_planner.sensing.scans import Cloud
from support.maps import room
from support.voxels import along, centres, clearance, hall, peaks

HERE, THERE = (1.0, 2.5, 1.0), (4.0, 2.5, 1.0)
PANEL = hall((2.5, 1, 0, 2.6, 4, 2.2))
SEEN = centres(PANEL.cells == 100, 0.1)


def flying(source, **settings):
    reports = []
    navigator = Navigator(
        VoxelWorld(MappingSettings(**settings)), NavigationSettings(), reports.append
    )
    navigator.replan_budget_s = math.inf
    if source:
        navigator.world.set_map(source)
    navigator.set_pose(HERE, None)
    navigator.set_goal((*THERE, 1.0))
    navigator.work(0)
    return navigator, reports


def look(navigator, points, now):
    navigator.add_scan(Cloud(now, np.array(points), HERE, HERE))
    navigator.work(now)
    return navigator.report.path


def test_it_goes_round_what_a_cloud_shows_and_straight_again_once_rays_pass_through():
    navigator, reports = flying(hall())
    assert reports[0].message == "following a path of 3.00 m to (4, 2.5, 1) m"
    detour = look(navigator, SEEN, 0.1)
    assert clearance(detour.poses, PANEL) >= 0.22
    assert detour.poses[-1].tolist() == [*THERE, 1]
    assert look(navigator, [(0.2, 0.2, 0.2)], 0.2) is detour
    assert look(navigator, HERE + 100 * (SEEN - HERE), 0.3) is detour
    navigator.work(1.2)
    assert navigator.report.path.length == pytest.approx(3)
    assert len(reports) == 3


def test_clouds_never_clear_the_maps_own_obstacles_nor_mark_the_drone():
    navigator, _ = flying(PANEL)
    look(navigator, [*(HERE + 100 * (SEEN - HERE)), (1.1, 2.5, 1.1)], 0.1)
    assert (navigator.world.planner.voxels.cells == PANEL.cells).all()


def test_obstacles_from_clouds_outlive_a_map_of_another_size_until_they_are_cleared():
    navigator, _ = flying(hall())
    look(navigator, SEEN, 0.1)
    navigator.world.set_map(hall(size=(120, 100, 60), resolution=0.05))
    navigator.work(0.2)
    assert navigator.world.planner.voxels.counts()["occupied"] == 8 * len(SEEN)
    navigator.world.expire_marks()
    navigator.work(1.5)
    assert navigator.report.path.length == pytest.approx(3)


def test_clouds_alone_make_a_map_and_one_too_large_is_refused():
    navigator, _ = flying(None, allow_unknown=True, heuristic_weight=3)
    assert navigator.report.reason == "no_map"
    rules = navigator.world.settings
    navigator.configure(replace(rules, map_reach=9999), navigator.settings)
    with pytest.raises(InputError, match="too large"):
        look(navigator, SEEN, 0.1)
    navigator.configure(replace(rules, map_reach=5), navigator.settings)
    assert clearance(look(navigator, SEEN, 0.1).poses, PANEL) >= 0.22
    assert navigator.world.planner.frame.describe_extent().startswith("x from -4 to 6 m")


def test_a_2d_map_is_raised_patched_and_raised_again_for_new_settings():
    navigator, _ = flying(room())
    navigator.world.update_map(np.full((100, 2), 100), 0, 50)
    navigator.work(0.1)
    assert (navigator.report.reason, navigator.report.path) == ("unreachable", None)
    navigator.configure(MappingSettings(voxel_size=0.25, map_height=5), navigator.settings)
    navigator.work(0.2)
    assert navigator.world.planner.frame.size == (20, 20, 21)


def test_height_counts_for_straying_retrying_and_arriving():
    navigator, reports = flying(hall((0, 0, 0, 5, 5, 0.5)))
    for place, state in (
        ((4, 2.5, 2), "following"),
        ((2, 2.5, 0.2), "blocked"),
        ((2, 2.5, 1.5), "following"),
        ((*THERE, 1.0), "arrived"),
        ((4, 2.5, 2), "idle"),
    ):
        before = len(reports)
        navigator.set_pose(place, 0)
        navigator.work(0)
        assert (navigator.report.state, len(reports) > before) == (state, True)


def test_a_drone_whose_clouds_stop_is_stopped():
    navigator, _ = flying(hall())
    look(navigator, SEEN, 0.1)
    navigator.watch(3)
    assert (navigator.report.reason, navigator.report.path) == ("stale_scan", None)


def piloted(planner, goal, **limits):
    pilot = SetpointGenerator(FollowerSettings(**limits))
    pilot.follow(path := planner.plan(HERE, goal))
    pilot.join(planner)
    return pilot, path


def test_the_setpoint_stays_by_the_path_within_the_limits_and_ends_on_the_goal():
    (pilot, path), trail = piloted(Planner(PANEL), (*THERE, 3.0), max_speed=1), [(*HERE, 0)]
    for _ in range(200):
        trail.append(pilot.setpoint(trail[-1], 0.05).pose)
    trail = np.array(trail)
    assert trail[-1] == pytest.approx((*THERE, 3))
    assert peaks(trail, 0.05)[0] == pytest.approx(1, rel=0.02)
    assert (np.array(peaks(trail, 0.05)) <= np.multiply((1, 1, 4), 1.02)).all()
    assert np.linalg.norm(trail[:, None, :3] - along(path.poses), axis=2).min(axis=1).max() < 0.2


def test_the_setpoint_waits_for_the_drone_and_comes_back_to_it_without_a_path():
    pilot, _ = piloted(Planner(hall()), THERE)
    *_, waiting = (pilot.setpoint(HERE, 0.05).pose for _ in range(200))
    assert waiting == pytest.approx((1.75, 2.5, 1, 0), abs=0.05)
    pilot.follow(None)
    assert pilot.setpoint((1.2, 2.5, 1), 0.05).pose == pytest.approx((1.2, 2.5, 1, 0), abs=0.02)
    assert tuple(pilot.setpoint((3, 3, 2, 1), 0.05).pose) == (3, 3, 2, 1)
