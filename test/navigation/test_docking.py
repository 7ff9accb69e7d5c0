"""Docking and leaving in closed loop."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from astar_planner import Settings
from astar_planner.cleaning.job import CleaningSettings
from astar_planner.control.settings import FollowerSettings
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim import base
from astar_planner.sim.cleaning import CleaningScenario, CleaningSimulation
from astar_planner.sim.hardware import HARDWARE, USUAL
from astar_planner.sim.robot import Scenario
from support import dockings
from support.dockings import BODIES, CHARGER, charger_place, finished, hall, outline, simulation

pytestmark = pytest.mark.slow
each_body = pytest.mark.parametrize("body", BODIES)
each_way = pytest.mark.parametrize("backs_in", [False, True])
ORDINARY = Scenario(boxes=0, hardware="usual", seed=5)


def near(body, backs_in):
    x, y, yaw = charger_place(body, backs_in)["pose"]
    return x - 3, y + 0.5, yaw


def assert_is_docked(run, place):
    assert (run.outcome.reached, run.outcome.collisions) == (True, 0), run.outcome
    assert math.dist(run.robot.pose[:2], place["pose"][:2]) < 0.02
    assert abs(math.remainder(run.robot.pose[2] - place["pose"][2], math.tau)) < 0.03


def assert_left_straight(trail, place):
    trail = np.array(trail)
    out = np.argmax(place["pose"][0] - trail[:, 0] > abs(place["approach_distance"]) - 0.1)
    assert out > 10
    assert np.abs(trail[:out, 1] - place["pose"][1]).max() < 0.04
    assert np.abs(np.angle(np.exp(1j * (trail[:out, 2] - place["pose"][2])))).max() < 0.08


@each_body
@pytest.mark.parametrize("hardware", ["ideal", "usual"])
@pytest.mark.parametrize("seed", [0, 1])
def test_it_ends_within_2_cm_and_touches_only_the_dock(body, hardware, seed):
    result = dockings.docking(body, seed, hardware)
    assert result.is_good, result


@pytest.mark.parametrize(("body", "seed"), [("disc", 1168), ("disc", 2046), ("rectangle", 3178)])
def test_a_freak_pose_just_before_the_dock_does_not_leave_the_robot_askew(body, seed):
    assert dockings.docking(body, seed).angle < 0.01


@each_body
@each_way
@pytest.mark.parametrize(
    "scenario", [ORDINARY, Scenario(boxes=0, pose_noise=0.01)], ids=["usual", "noisy"]
)
def test_it_leaves_along_the_line_before_it_turns(body, backs_in, scenario):
    place = charger_place(body, backs_in)
    run = finished(simulation(body, backs_in, place["pose"], (8, 7.5), scenario))
    assert (run.outcome.reached, run.outcome.collisions) == (True, 0), run.outcome
    assert_left_straight(run.trail, place)


@each_body
def test_it_docks_to_a_charger_that_is_not_on_the_map(body):
    place = charger_place(body, True)
    run = simulation(body, True, near(body, True), place["pose"], ORDINARY)
    run.robot.belief.set_map(hall(with_charger=False))
    assert_is_docked(finished(run), place)


@each_body
def test_it_stops_for_a_foot_in_front_of_the_dock(body):
    run = simulation(body, False, near(body, False), charger_place(body, False)["pose"], ORDINARY)
    run.robot.world.drop_box((11.42, 6.0), 0.14)
    for _ in range(250):
        run.step()
    assert not run.outcome.reached
    assert outline(body, run.robot.pose).bounds[2] < 11.33


def test_a_robot_that_stands_short_of_its_dock_has_not_arrived():
    place = charger_place("disc", False)
    run = simulation("disc", False, near("disc", False), place["pose"], Scenario(boxes=0))
    while run.robot.pose[0] < place["pose"][0] - 0.15:
        run.step()
    run.robot.wheels.is_held = True
    for _ in range(60):
        run.step()
    assert run.navigator.report.state == "following"
    run.robot.wheels.is_held = False
    assert_is_docked(finished(run), place)


@each_body
@pytest.mark.parametrize("seed", [0, 1])
def test_it_docks_among_people(body, seed):
    place = charger_place(body, seed)
    scenario = replace(ORDINARY, people=3, seed=seed)
    assert_is_docked(finished(simulation(body, seed, (3, 6, 1), place["pose"], scenario)), place)


def test_it_does_not_push_for_ever_at_a_dock_that_is_nearer_than_its_place(monkeypatch):
    place = charger_place("disc", False)
    drive = base.drive

    def stalling(pose, command, seconds):
        moved = drive(pose, command, seconds)
        return pose if moved[0] > place["pose"][0] - 0.025 else moved

    monkeypatch.setattr(base, "drive", stalling)
    run = finished(simulation("disc", False, near("disc", False), place["pose"], Scenario(boxes=0)))
    assert run.outcome.reached, run.outcome
    assert run.outcome.seconds < 12


def test_a_robot_that_sees_only_ahead_backs_all_the_way_out(monkeypatch):
    half_blind = replace(USUAL, lidar=replace(USUAL.lidar, field_of_view=math.pi))
    monkeypatch.setitem(HARDWARE, "usual", half_blind)
    place = charger_place("rectangle", False)
    run = finished(simulation("rectangle", False, place["pose"], (8, 7.5), ORDINARY))
    assert (run.outcome.reached, run.outcome.collisions) == (True, 0), run.outcome
    assert_left_straight(run.trail, place)


@pytest.mark.parametrize("body", ["disc", "rectangle"])
@pytest.mark.parametrize("begins_docked", [False, True])
def test_the_cleaning_robots_dock_is_a_place(body, begins_docked):
    place = charger_place(body, True)
    run = CleaningSimulation(
        hall(),
        place["pose"] if begins_docked else (8, 4, 0),
        Settings(**BODIES[body], site=dockings.site(body, True)),
        NavigationSettings(),
        FollowerSettings(),
        CleaningScenario(boxes=0, hardware="usual"),
        CoverageSettings(zone=[(7, 3), (9.5, 3), (9.5, 5), (7, 5)]),
        CleaningSettings(dock_place="" if begins_docked else "Charger"),
    )
    for _ in range(200):
        run.step()
    run.cleaner.go_to_dock()
    while run.cleaner.phase != "docked":
        assert run.step()
    for _ in range(20):
        run.step()
    resumed_at = len(run.trail)
    run.cleaner.resume()
    assert_is_docked(finished(run), place)
    assert run.outcome.covered > 0.9
    assert_left_straight(run.trail[resumed_at:], place)
    if begins_docked:
        assert_left_straight(run.trail, place)
    bitten = shapely.intersection([outline(body, pose) for pose in run.trail], CHARGER)
    assert np.nanmax([0, *shapely.bounds(bitten)[:, 2]]) < 11.52
