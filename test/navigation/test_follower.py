"""What the driver makes of a path: which ones it takes, and when it calls one driven."""

import math

import numpy as np
import pytest

from astar_planner import InputError, Planner, Settings
from astar_planner.sim.world import SimWorld
from support.drives import OUTLINE, PERIOD, ROBOTS, Base, driver_for, errors, run
from support.maps import room

CAR = Settings(**ROBOTS["preset car"])
WALL = room((0, 2.4, 3, 2.6))
TRIP = (1.5, 1.8, math.pi / 2), (1.5, 3.2, math.pi / 2)


def line(length, yaw=0.0):
    steps = np.linspace(0, length, round(length * 20) + 1)
    return np.column_stack((steps * math.cos(yaw), steps * math.sin(yaw), np.full_like(steps, yaw)))


def base_at(pose, **flaws):
    return Base(pose, np.random.default_rng(3), **flaws)


def following(poses, settings=None):
    driver = driver_for(settings or Settings())
    driver.follow(poses)
    return driver


@pytest.mark.parametrize(("yaw", "late"), [(0.0, 0), (0.007, 2), (0.012, 4)])
def test_it_turns_round_for_a_path_that_lies_straight_behind_it(yaw, late):
    base = base_at((0, 0, yaw), late_pose=late)
    assert run(following(line(1.5, math.pi)), base, 10)
    assert base.trail[-1][:2] == pytest.approx((-1.5, 0), abs=0.02)


@pytest.mark.parametrize("degrees", [10, 45, 90, 120, 180])
def test_it_does_not_cut_a_sharp_corner(degrees):
    poses = np.concatenate(
        (line(0.5)[:-1], line(0.5, math.radians(degrees)) + np.array([0.5, 0, 0]))
    )
    base = base_at((0, 0, 0), noise=0)
    assert run(following(poses), base, 10)
    assert errors(base.trail, poses, Settings()).max() < 0.007
    assert max(x for x, _, _ in base.trail) > 0.49
    assert base.trail[-1] == pytest.approx(poses[-1], abs=0.005)


@pytest.mark.parametrize("footprint", [OUTLINE, None])
@pytest.mark.parametrize("radius", [0.6, 0])
def test_it_drives_a_steered_path_whatever_its_own_algorithm(footprint, radius):
    planner = Planner(
        WALL, algorithm="hybrid_astar", footprint=footprint, min_turning_radius=radius
    )
    path = planner.plan(*TRIP)
    assert radius == 0 or -1 in path.directions
    base = base_at(TRIP[0], radius=radius, late_commands=2)
    assert run(following(path.poses, Settings(footprint=footprint)), base, 60)
    assert errors(base.trail, path.poses, planner.settings)[:, 0].max() < 0.02
    assert math.dist(base.trail[-1][:2], TRIP[1][:2]) < 0.02


def test_a_robot_that_can_turn_on_the_spot_drives_a_grid_path_whatever_its_own_algorithm():
    poses = Planner(WALL, footprint=OUTLINE, smooth=False).plan(*TRIP).poses
    base = base_at(TRIP[0], late_pose=2)
    assert run(following(poses, Settings(**ROBOTS["polygon"])), base, 60)
    assert errors(base.trail, poses, Settings()).max() < 0.02


@pytest.mark.parametrize(
    ("planning", "body", "words"),
    [
        ({}, {}, "is a grid path that (bends|turns)"),
        ({"smooth": False}, {}, "is a grid path that (bends|turns)"),
        (ROBOTS["polygon"], {}, "turns on the spot|bends"),
        (ROBOTS["default car"], {}, "more tightly than the car's radius of 0.604 m"),
        (ROBOTS["preset car"], {"allow_reverse": False}, "reverses at .* allow_reverse is false"),
    ],
)
def test_a_car_refuses_a_path_that_it_cannot_drive_and_drops_the_old_one(planning, body, words):
    driver = following(line(1), Settings(**ROBOTS["preset car"] | body))
    with pytest.raises(InputError, match=words):
        driver.follow(Planner(WALL, **planning).plan(*TRIP).poses)
    assert not driver.has_path
    assert not any(any(driver.command((0, 0, 0), PERIOD)) for _ in range(20))


@pytest.mark.parametrize(("x", "words"), [(math.nan, "finite"), (1e12, "longer than")])
def test_a_senseless_path_is_refused(x, words):
    with pytest.raises(InputError, match=words):
        following(np.array([(0, 0, 0), (x, 0, 0)]))


@pytest.mark.parametrize(
    ("pose", "length"), [((0, 0, math.pi / 2), 2), ((0, 1, 0), 2), ((0, 0.3, 0), 0.1)]
)
def test_a_car_that_cannot_get_onto_its_path_says_so_and_does_not_call_it_driven(pose, length):
    driver, base = following(line(length), CAR), base_at(pose, radius=0.6)
    assert not run(driver, base, 10)
    assert "needs a new one" in driver.problem
    assert not any(base.commands[-1])


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_robot_whose_wheels_do_not_turn_has_not_driven_its_path(noise):
    assert not run(following(line(0.15)), base_at((0, 0, 0), noise=noise, gains=(0, 0)), 20)


def test_a_path_that_ends_where_it_began_is_driven_all_the_way():
    poses = Planner(room()).plan((1, 1, 0), (1, 1, 0), via=[(2, 1), (2, 2)]).poses
    base = base_at((1, 1, 0))
    assert run(following(poses), base, 40)
    assert min(math.dist(pose[:2], (2, 2)) for pose in base.trail) < 0.02


def test_a_path_without_headings_is_driven_forward():
    poses = Planner(WALL).plan(*TRIP).poses * (1, 1, 0)
    base = base_at(TRIP[0])
    assert run(following(poses), base, 60)
    assert min(command.forward for command in base.commands) == 0


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("knows_progress", [True, False])
def test_another_driver_takes_over_halfway(robot, knows_progress):
    planner = Planner(WALL, **ROBOTS[robot])
    poses = planner.plan(*TRIP).poses
    first, base = following(poses, planner.settings), base_at(TRIP[0])
    assert not run(first, base, 6)
    second = driver_for(planner.settings)
    second.follow(poses, progress=first.progress if knows_progress else 0.0)
    assert run(second, base, 60)
    assert errors(base.trail, poses, planner.settings)[:, 0].max() < 0.02


def test_it_tracks_the_planners_trajectory_and_rounds_only_a_path_without_one():
    planner = Planner(WALL, smooth=False)
    path = planner.plan((1, 1, 0), (2, 1.5, math.pi / 4))
    turns_on_the_spot = []
    for trajectory in (planner.trajectory(path), None):
        driver, base = driver_for(planner.settings), base_at(path.poses[0], noise=0)
        driver.follow(path.poses, trajectory)
        assert run(driver, base, 30)
        halfway = np.array(base.commands)[np.abs(np.array(base.trail)[1:, 0] - 1.5) < 0.4]
        turns_on_the_spot.append(bool((halfway[:, 0] == 0).any()))
    assert turns_on_the_spot == [True, False]


def test_a_trajectory_of_another_path_is_refused():
    planner = Planner(room())
    one, other = (planner.plan((1, 1), goal) for goal in ((2, 1), (1, 2)))
    with pytest.raises(InputError, match="does not end where its path does"):
        driver_for(planner.settings).follow(one.poses, planner.trajectory(other))


def test_it_does_not_cross_unplanned_floor_to_a_path_that_is_far_off():
    driver, base = following(line(2)), base_at((1, 0.7, 0))
    assert not run(driver, base, 2)
    assert "off its path" in driver.problem
    assert not np.any(base.commands)


@pytest.mark.parametrize("robot", ROBOTS)
def test_after_each_halt_it_goes_on_from_where_it_was(robot):
    planner = Planner(WALL, **ROBOTS[robot])
    path = planner.plan(TRIP[0], (1.5, 1.8, -1.5), via=[(2.5, 1)])
    driver, base = following(path.poses, planner.settings), base_at(TRIP[0], late_commands=2)
    for _ in range(40):
        run(driver, base, 1.5)
        base.move(driver.halt())
    assert not driver.has_path
    assert errors(base.trail, path.poses, planner.settings)[:, 0].max() < 0.02
    travelled = np.hypot(*np.diff(base.trail, axis=0)[:, :2].T).sum()
    assert travelled == pytest.approx(path.length, abs=0.15)


def test_a_short_path_that_was_joined_from_beside_it_is_still_driven_to_its_end():
    arena = SimWorld(room(), Settings())
    driver, base = following(line(0.1) + np.array([2, 2, 0])), base_at((2, 2.07, 0), noise=0)
    assert run(driver, base, 15, arena)
    assert base.trail[-1] == pytest.approx((2.1, 2, 0), abs=0.02)
