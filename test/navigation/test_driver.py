"""The node's driver with its defaults, on a base that answers late and a pose that is noisy."""

import math
import os
from dataclasses import replace

import numpy as np
import pytest

from astar_planner import OccupancyMap, Settings
from astar_planner.robot import HEADING_ERROR_RAD, TRACKING_ERROR_M
from support import drives
from support.data import DATA, needs_data
from support.drives import (
    MORE_ROBOTS,
    PERIOD,
    ROBOTS,
    Base,
    Site,
    driver_for,
    errors,
    radius_of,
    run,
    trip,
)
from support.maps import room
from support.zones import box

DRIVES = int(os.environ.get("ASTAR_PLANNER_CLOSED_LOOPS", 72))
FLAWS = {
    "none": {"noise": 0},
    "late pose": {"late_pose": 2},
    "late commands": {"late_commands": 2},
    "sluggish": {"lag": 0.07},
}
WALLS = room((0, 2.4, 3, 2.6), (3.9, 2.4, 5, 2.6))
START, GOAL = (1.5, 1.8, math.pi / 2), (1.5, 3.2, -1.0)


def set_off(site, start, goal, **flaws):
    path = site.planner.plan(start, goal)
    driver = driver_for(site.settings)
    site.hand_over(driver, path, with_trajectory=True)
    base = Base(start, np.random.default_rng(18), radius_of(site.settings), **flaws)
    return path.poses, driver, base


@pytest.mark.slow
def test_seeded_drives_arrive_and_touch_nothing():
    maps = drives.MAPS if DATA.is_dir() else ()
    names, results = zip(*(drives.trip(seed, maps) for seed in range(DRIVES)), strict=True)
    assert min(result.clearance for result in results) > 0
    assert sum(result.arrived for result in results) >= 0.99 * DRIVES
    assert max(result.strayed for result in results) <= TRACKING_ERROR_M
    for name, result in zip(names, results, strict=True):
        settings = Settings.picked_from(ROBOTS[name])
        assert result.turned <= settings.robot.heading_error
        assert result.swung <= settings.tracking_margin
    metres, seconds = np.transpose([(result.metres, result.seconds) for result in results])
    assert metres.sum() > 2 * DRIVES
    # These cars take a second to steer to full lock, and slow down for that.
    is_car = np.array([name.endswith("car") for name in names])
    assert metres[~is_car].sum() / seconds[~is_car].sum() > 0.25
    assert metres[is_car].sum() / seconds[is_car].sum() > 0.2


@needs_data
def test_a_car_that_comes_off_full_lock_at_top_speed_stays_within_its_margin():
    name, result = drives.trip(2439, robots=tuple(ROBOTS | MORE_ROBOTS))
    assert (name, result.arrived) == ("default car", True)
    assert 0 < result.swung <= Settings.picked_from(ROBOTS[name]).tracking_margin


@pytest.mark.slow
@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("flaw", FLAWS)
def test_it_keeps_to_the_planners_margin_and_to_its_own_limits(robot, flaw):
    site = Site(WALLS, robot)
    poses, driver, base = set_off(site, START, GOAL, **FLAWS[flaw])
    assert run(driver, base, 40)
    strayed, turned, swung = errors(base.trail, poses, site.settings).max(axis=0)
    assert strayed <= TRACKING_ERROR_M
    assert turned <= HEADING_ERROR_RAD
    assert swung <= site.settings.tracking_margin
    assert math.dist(base.trail[-1][:2], GOAL[:2]) < 0.02
    assert abs(math.remainder(base.trail[-1][2] - GOAL[2], math.tau)) < 0.03
    assert (np.abs(base.commands).max(axis=0) <= (0.5 + 1e-9, 0, 1.5 + 1e-9)).all()
    assert np.abs(np.diff(base.commands, axis=0))[:, 0].max() <= 1.0 * PERIOD + 1e-9


@needs_data
def test_a_long_robot_leaves_a_corner_of_the_sandbox_without_touching_it():
    site = drives.site_on(drives.MAPS[0], "polygon")
    _, driver, base = set_off(site, (-0.97, 2.18, -1.43), (0.73, 1.12, 0.71), late_pose=2)
    assert run(driver, base, 40, site.arena)
    assert site.clearance(base.trail) > 0


class NoisyLidar:
    def __init__(self, arena, noise):
        self._arena, self._noise, self._rng = arena, noise, np.random.default_rng(5)

    def scan(self, pose, now):
        scan = self._arena.scan(pose, now)
        return replace(
            scan, ranges=scan.ranges + self._rng.normal(0, self._noise, len(scan.ranges))
        )


@pytest.mark.slow
@pytest.mark.parametrize("range_noise", [0, 0.01])
@pytest.mark.parametrize(
    ("robot", "width"), [("disc", 0.525), ("polygon", 0.4), ("preset car", 0.425)]
)
def test_the_lidar_does_not_stall_it_in_the_narrowest_door_that_is_planned(
    robot, width, range_noise
):
    def door(width):
        cells = np.zeros((200, 200), dtype=np.int8)
        cells[:92, 92:108] = cells[92 + round(width / 0.025) :, 92:108] = 100
        return Site(OccupancyMap(cells, 0.025), robot)

    start, goal = (1, 2.5, 0), (4, 2.5, 0)
    assert door(width - 0.025).path(start, goal) is None
    site = door(width)
    _, driver, base = set_off(site, start, goal, late_pose=2)
    assert run(driver, base, 15, NoisyLidar(site.arena, range_noise), fresh_scans=True)
    assert site.clearance(base.trail) > 0


def past_a_post(robot, overlap, has_wall_opposite=False):
    """A straight path on which the body would overlap a post by so many metres."""
    half_width = 0.22 if robot == "disc" else 0.16
    y = 2.5 + overlap - half_width
    cells = np.zeros((300, 400), dtype=np.int8)
    cells[250:255, 250:255] = 100
    if has_wall_opposite:
        top_row = math.floor((y - half_width) * 100)
        cells[top_row - 5 : top_row, 240:265] = 100
    site = Site(OccupancyMap(cells, 0.01), robot)
    driver, base = driver_for(site.settings), Base((1, y, 0), np.random.default_rng(1), late_pose=2)
    driver.follow(np.array([(x / 20, y, 0) for x in range(20, 70)]))
    return site, driver, base


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("overlap", [0.002, 0.015])
def test_it_steers_round_a_post_that_it_would_only_graze(robot, overlap):
    site, driver, base = past_a_post(robot, overlap)
    assert run(driver, base, 9, site.arena)
    assert site.clearance(base.trail) > 0


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("overlap", [0.002, 0.015, 0.2])
def test_it_stops_for_a_post_that_leaves_no_room_and_goes_on_once_that_is_gone(robot, overlap):
    site, driver, base = past_a_post(robot, overlap, has_wall_opposite=True)
    assert not run(driver, base, 7, site.arena)
    assert driver.hindrance.reason == "obstructed"
    assert site.clearance(base.trail) > 0
    site.arena.solid[:] = False
    assert run(driver, base, 6, site.arena)


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("planning_time", [0, 0.8])
@pytest.mark.parametrize("goal", [(4.5, 1, 0), (2.5, 2, 2), (0.7, 1.2, 3)])
def test_it_keeps_to_one_path_or_the_other_when_it_is_sent_elsewhere(robot, planning_time, goal):
    site = Site(room(), robot)
    old, driver, base = set_off(site, (1, 1, 0), (4, 1, 0), late_pose=2)
    run(driver, base, 2.5)
    new = site.planner.plan(base.late_pose, goal).poses
    run(driver, base, planning_time)
    handed_over = len(base.commands)
    driver.follow(new)
    assert run(driver, base, 30)
    off = np.minimum(*(errors(base.trail, poses, site.settings)[:, 2] for poses in (old, new)))
    # A disc may cross the sliver between the two, in which no obstacle can be.
    assert off.max() <= (0.06 if robot == "disc" else site.settings.tracking_margin)
    speeds = [command.forward for command in base.commands]
    assert np.abs(np.diff(speeds)).max() <= 1.0 * PERIOD + 1e-9
    assert goal[0] < 4 or min(speeds[handed_over : handed_over + 10]) > 0.3


@pytest.mark.parametrize("tells_age", [True, False])
def test_a_pose_that_comes_five_times_a_second_is_enough(tells_age):
    site = Site(WALLS, "disc")
    poses, driver, base = set_off(site, START, GOAL, late_pose=1)
    for tick in range(800):
        if tick % 4 == 0:
            pose = base.reading()
        base.move(driver.command(pose, PERIOD, tells_age * (1 + tick % 4) * PERIOD))
    assert not driver.has_path
    assert errors(base.trail, poses, site.settings).max() <= TRACKING_ERROR_M


def test_it_comes_back_to_its_path_after_the_localiser_has_jumped():
    poses, driver, base = set_off(Site(room(), "disc"), (1, 1, 0), (4, 1, 0), late_pose=2)
    run(driver, base, 2)
    base.trail = [(x, y + 0.3, yaw + 0.2) for x, y, yaw in base.trail]
    assert run(driver, base, 20)
    later = [pose for pose in base.trail if pose[0] > 2.3]
    assert errors(later, poses, Settings()).max() <= TRACKING_ERROR_M


@pytest.mark.parametrize("seed", range(12))
def test_a_footprint_drives_with_no_algorithm_named_and_a_base_slides(seed):
    _, result = trip(seed, maps=(), robots=tuple(MORE_ROBOTS))
    assert (result.arrived, result.clearance > 0, result.strayed < TRACKING_ERROR_M) == (True,) * 3


@pytest.mark.parametrize("robot", ["disc", "sliding"])
def test_it_keeps_to_a_trajectorys_speeds(robot):
    site = Site(room(size=160), robot)
    site.planner.set_zones([box("speed", 3, 0, 5, 8, max_speed=0.2)])
    driver, base = driver_for(site.settings), Base((1, 4, 0), np.random.default_rng(0))
    site.hand_over(driver, site.planner.plan((1, 4, 0), (7, 4, 0)), with_trajectory=True)
    assert run(driver, base, 40)
    is_slow = np.abs(np.array(base.trail)[1:, 0] - 4) < 0.9
    commands = np.array(base.commands)[:, 0]
    assert (commands[is_slow].max(), commands.max()) == pytest.approx((0.2, 0.5), abs=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("overlap", [0.006, 0.01])
def test_a_turn_on_the_spot_stops_for_a_corner_that_it_would_only_graze(overlap, seed):
    site = Site(room((2.5, 2.5, 3, 3)), "auto")
    x = y = 2.5 - (site.settings.robot.radius - overlap) / math.sqrt(2)
    driver = driver_for(site.settings)
    driver.follow(np.array([(x, y, -0.7), (x, y, 1.5 + 0.05 * seed)]))
    base = Base((x, y, -0.7), np.random.default_rng(seed), noise=0, late_commands=2, lag=0.1)
    assert not run(driver, base, 8, NoisyLidar(site.arena, 0.01), fresh_scans=True)
    assert site.clearance(base.trail) > 0


def test_a_car_at_full_lock_that_cannot_get_back_onto_its_arc_stops_in_time():
    radius, turns = 0.604, np.linspace(0, 3, 200)
    arc = np.column_stack((2 + radius * np.sin(turns), 2 + radius * (1 - np.cos(turns)), turns))
    site = Site(room((3.05, 2.75, 3.45, 3.15)), "preset car")
    driver = driver_for(site.settings)
    driver.follow(arc)
    base = Base((2, 2, -0.3), np.random.default_rng(0), radius, noise=0, late_commands=2, lag=0.1)
    run(driver, base, 12, site.arena, fresh_scans=True)
    assert base.trail[-1][2] > 0.3
    assert site.clearance(base.trail) > 0.02
