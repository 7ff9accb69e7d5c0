"""Robots whose poses are as far off as AMCL's, and whose lidars take time to sweep."""

import math
from dataclasses import replace

import numpy as np
import pytest

from astar_planner import NavigationStack, Planner, Settings, load_map, samples
from astar_planner.control.pose_estimator import PoseEstimator
from astar_planner.sim.hardware import HARSH, USUAL
from astar_planner.sim.world import SimWorld
from support.data import needs_data
from support.maps import hall, walled
from support.ordinary import BODIES, TUNING_MAPS, Trial, drive

OFFICE_TRIP = (-6.6, -3.9, 0.0), (0.0, 0.0, 1.57)
RACKS = walled(12, 5, (2, 0, 10, 1.8), (2, 3.2, 10, 5))
AISLE_TRIP = (1.0, 2.5, 0.0), (11.0, 2.5, 0.0)


def office_trial(body="disc", kit=USUAL, **details):
    return Trial(load_map(samples.OFFICE), *OFFICE_TRIP, body, kit, **details)


def move_localiser(trial, offset):
    """From now on the localiser is off by another (x, y, yaw)."""
    localiser = trial.robot.wheels.localiser
    healthy = type(localiser).follow
    localiser.follow = lambda *poses: tuple(np.add(healthy(localiser, *poses), offset).tolist())


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("seed", range(12))
def test_each_body_arrives_about_on_time_with_each_hardware_and_among_people(seed):
    result = drive(12 + seed, TUNING_MAPS)
    assert (result.arrived, result.touched) == (True, False), result
    assert result.people or result.time_ratio < 1.25


@pytest.mark.parametrize("has_odometry", [True, False])
@pytest.mark.parametrize("kit", [USUAL, HARSH], ids=["usual", "harsh"])
def test_it_takes_about_its_trajectorys_time_and_then_stands(kit, has_odometry):
    trial = office_trial(kit=replace(kit, has_odometry=has_odometry), seed=3)
    assert trial.run()
    assert trial.outcome.seconds < 1.2 * trial.planned_seconds
    assert trial.clearance > 0.02
    assert trial.outcome.replans == trial.marks == 0
    assert math.dist(trial.trail[-1][:2], OFFICE_TRIP[1][:2]) < 0.04
    move_localiser(trial, (0.1, -0.1, 0.05))
    for _ in range(50):
        trial.simulation.step()
    assert trial.trail[-1] == pytest.approx(trial.trail[-50], abs=1e-3)
    assert trial.simulation.navigator.report.state == "arrived"


@pytest.mark.parametrize("use_scan", [True, False])
@pytest.mark.parametrize("body", BODIES)
def test_a_pose_jump_beside_a_rack_is_steered_out(body, use_scan):
    exact = replace(USUAL, position_error=0, yaw_error=0)
    trial = Trial(RACKS, *AISLE_TRIP, body, exact, use_scan=use_scan)
    trial.run(6)
    move_localiser(trial, (0, 0.12, 0))
    assert trial.run()
    assert trial.outcome.seconds < 1.1 * trial.planned_seconds
    assert np.abs(np.array(trial.trail)[:, 2]).max() < 0.25
    assert trial.clearance > 0


@pytest.mark.parametrize("error", [0.03, 0.1])
@pytest.mark.parametrize("seed", range(5))
def test_a_disc_passes_a_door_that_leaves_it_8_cm_each_side(error, seed):
    grid = walled(6, 4, (2.9, 0, 3.1, 1.7), (2.9, 2.3, 3.1, 4))
    kit = replace(USUAL, position_error=error)
    trial = Trial(grid, (1.5, 1, 0), (4.5, 3, 0), kit=kit, seed=seed)
    assert trial.run(20)
    assert set(trial.reasons) == {""}
    assert trial.clearance > 0.02


@pytest.mark.parametrize("offset", [-0.1, 0.1])
def test_a_follower_that_has_only_its_lidar_centres_itself_in_a_door_and_slows_down(offset):
    grid = walled(6, 4, (2.9, 0, 3.3, 1.7), (2.9, 2.3, 3.3, 4))
    exact = replace(USUAL, position_error=0, yaw_error=0)
    trial = Trial(grid, (1, 2, 0), (5, 2, 0), kit=exact, localisation_error=0, scan_noise=0.2)
    move_localiser(trial, (0, offset, 0))
    assert trial.run(20)
    assert trial.clearance > 0
    xs = np.array(trial.trail)[:, 0]
    speeds = np.diff(xs) / 0.1
    assert speeds[np.abs(xs[1:] - 3.1) < 0.2].max() < 0.35 < speeds.max()


@pytest.mark.parametrize("is_stamped_at_end", [False, True])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_slow_sweep_makes_no_obstacles_however_its_driver_stamps_it(
    is_stamped_at_end, is_reversed
):
    lidar = replace(HARSH.lidar, is_stamped_at_end=is_stamped_at_end, is_reversed=is_reversed)
    trial = office_trial(kit=replace(HARSH, lidar=lidar), seed=1)
    most_marks = 0
    while not trial.run(0.1) and trial.outcome.seconds < 60:
        most_marks = max(most_marks, trial.marks)
    assert trial.outcome.reached
    assert (trial.outcome.replans, most_marks, set(trial.reasons)) == (0, 0, {""})


@pytest.mark.parametrize("kit", [USUAL, HARSH], ids=["usual", "harsh"])
def test_the_localisers_error_is_measured(kit):
    trial = office_trial(kit=kit)
    errors = []
    while not trial.run(0.1):
        errors.append(math.dist(trial.robot.wheels.reading[:2], trial.robot.pose[:2]))
    true_error = math.sqrt(np.mean(np.square(errors[-100:])))
    measured = trial.robot.wheels.onboard.estimator.localisation_error.position
    assert measured == pytest.approx(true_error, rel=0.3)


def test_a_localisation_error_that_is_given_widens_the_margin():
    grid = hall((2.9, 0, 3.1, 1.7), (2.9, 2.3, 3.1, 4))
    assert Planner(grid, localisation_error=0.03).plan((1, 2), (5, 2))
    assert Planner(grid, localisation_error=0.1).settings.margin == pytest.approx(0.12)
    assert Planner(grid, localisation_error=0.1, safety_margin=0.01).settings.margin == 0.01


@pytest.mark.parametrize("offset", [(1.5, 1, 0), (0, 0, 0.8), (-0.7, 0.9, 3.0), (3, 0.8, -1.57)])
def test_a_robot_that_is_lost_stops_and_says_so_until_it_is_found(offset):
    trial = office_trial()
    trial.run(8)
    lost_at = trial.robot.pose
    move_localiser(trial, offset)
    trial.run(4)
    assert trial.simulation.navigator.report.reason == "lost"
    assert "the robot is lost" in trial.outcome.message
    assert "'lidar'" in trial.outcome.message
    assert math.dist(trial.robot.pose[:2], lost_at[:2]) < 0.7
    assert trial.marks == 0
    move_localiser(trial, (0, 0, 0))
    assert trial.run()
    assert trial.clearance > 0


@pytest.mark.parametrize("seed", range(3))
def test_furniture_that_the_map_lacks_neither_moves_the_pose_nor_loses_it(seed):
    trial = Trial(walled(12, 5), *AISLE_TRIP, kit=HARSH, seed=seed)
    for x in np.arange(0.5, 12, 1.5):
        trial.world.drop_box((x, 0.45), 0.6)
        trial.world.drop_box((x + 0.5, 4.3), 0.9)
    errors = []
    while not trial.run(0.1) and trial.outcome.seconds < 40:
        estimate = trial.robot.wheels.onboard.estimator.newest.pose
        errors.append(abs(estimate[1] - trial.robot.pose[1]))
    assert set(trial.reasons) == {""}
    assert trial.outcome.reached
    assert max(errors[10:]) < 0.03


@pytest.mark.parametrize("seed", range(4))
def test_a_forklift_enters_a_slot_that_is_10_cm_wider_than_itself_each_side(seed):
    grid = walled(8, 6, (0, 3.5, 3.5, 6), (4.5, 3.5, 8, 6), (3.5, 5.5, 4.5, 6))
    body = {
        "footprint": [[1.0, 0.4], [-0.3, 0.4], [-0.3, -0.4], [1.0, -0.4]],
        "min_turning_radius": 0.8,
    }
    trial = Trial(grid, (1.2, 1.5, 0), (4, 4.3, math.pi / 2), None, seed=seed, **body)
    assert trial.run(40)
    assert set(trial.reasons) == {""}
    assert trial.clearance > 0


def test_along_a_bare_corridor_the_localiser_is_followed():
    exact = replace(HARSH, position_error=0, yaw_error=0)
    trial = Trial(walled(40, 2), (15, 1, 0), (22, 1, 0), kit=exact)
    move_localiser(trial, (0.6, 0, 0))
    trial.robot.wheels.onboard.estimator.add_fix(0.0, (15.6, 1, 0))
    trial.run(3)
    move_localiser(trial, (0, 0, 0))
    assert trial.run(20)
    assert trial.robot.pose[0] == pytest.approx(22, abs=0.03)


def test_a_second_lidar_that_sees_only_clutter_does_not_hide_that_the_robot_is_lost():
    grid = load_map(samples.OFFICE)
    stack, world = NavigationStack(grid), SimWorld(grid, Settings())
    stack.set_goal((0, 0))
    for step in range(15):
        now = step / 10
        ranges = world.scan((-6.6, -3.9, 0), now).ranges
        stack.set_pose(now, (-6.4, -2.0, 0.7))
        stack.add_scan(now, ranges, -math.pi, math.tau / len(ranges), 0.1, 10)
        stack.add_scan(now, np.full(60, 0.3), -0.3, 0.01, 0.1, 10, mount=(-0.2, 0, math.pi))
        stack.command(now)
    assert stack.reason == "lost"


def test_odometry_that_comes_out_of_order_moves_nothing():
    estimator = PoseEstimator()
    estimator.add_odometry(0.0, (0, 0, 0))
    estimator.add_fix(0.0, (1, 1, 0))
    for step in range(1, 9):
        estimator.add_odometry(step / 5, (step / 10, 0, 0))
    estimator.add_odometry(1.59, (0.79, 0, 0))
    assert estimator.newest.pose == pytest.approx((1.8, 1, 0))


def test_a_lidar_of_thousands_of_beams_holds_the_pose_too():
    kit = replace(HARSH, lidar=replace(HARSH.lidar, beams=3200))
    trial = office_trial(kit=kit)
    trial.run(6)
    estimate = trial.robot.wheels.onboard.estimator.newest.pose
    assert trial.outcome.distance > 1
    assert math.dist(estimate[:2], trial.robot.pose[:2]) < 0.015
    assert trial.marks == 0
