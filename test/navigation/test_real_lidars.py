"""Lidars with stray returns, failed readings and blind sides, and people who get in the way."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest

from astar_planner import OccupancyMap
from astar_planner.sim.hardware import HARSH, USUAL
from support.maps import walled
from support.ordinary import BODIES, Trial

DOOR = walled(9, 4, (5.9, 0, 6.1, 1.55), (5.9, 2.45, 6.1, 4))
THROUGH_THE_DOOR = (1.0, 2.0, 0.0), (8.0, 2.0, 0.0)
# The aisle along y = 1 is 0.8 m wide. The way round it is some 30 m longer.
AISLE = walled(13, 19, (2, 1.4, 11, 17), (2, 0, 11, 0.6))
ALONG_THE_AISLE = (1.0, 1.0, 0.0), (12.0, 1.0, 0.0)
OMNI = {"motion_model": "omnidirectional", **BODIES["footprint"]}


def with_lidar(kit=USUAL, **changes):
    return replace(kit, lidar=replace(kit.lidar, **changes))


def put_people(trial, *places):
    trial.world.people = np.array([complex(*place) for place in places], dtype=complex)


def show_thin_post(trial, place, radius, in_every=1):
    """The lidar sees a post that is not in the simulated world. With radius 0, one beam does."""

    def spoil(ranges, angles, number):
        x, y, yaw = trial.robot.pose
        offsets = (complex(*place) - complex(x, y)) * np.exp(-1j * (yaw + angles))
        misses = np.where(offsets.real > 0, np.abs(offsets.imag), np.inf)
        beams = np.flatnonzero(misses <= radius) if radius else [misses.argmin()]
        if number % in_every == 0:
            ranges[beams] = offsets.real[beams] - radius

    trial.spoil_scans(spoil)


def place_in(message):
    return tuple(map(float, re.search(r"at \((\S+), (\S+)\) m, seen by", message).groups()))


@pytest.mark.parametrize("in_every", [3, 4])
def test_a_false_return_in_a_door_blocks_nothing(in_every):
    trial = Trial(DOOR, *THROUGH_THE_DOOR)
    show_thin_post(trial, (6, 2), 0, in_every)
    assert trial.run(18)
    assert (trial.outcome.replans, set(trial.reasons)) == (0, {""})


@pytest.mark.parametrize("kit", [USUAL, HARSH], ids=["usual", "harsh"])
@pytest.mark.parametrize("radius", [0.004, 0.015])
def test_a_real_thin_post_in_a_door_stops_the_robot(radius, kit):
    trial = Trial(DOOR, *THROUGH_THE_DOOR, kit=kit)
    show_thin_post(trial, (6, 2), radius)
    assert not trial.run(40)
    assert 1.5 < max(x for x, _, _ in trial.trail) < 6 - 0.22 - radius
    assert trial.reasons[-1] == "unreachable"
    assert place_in(trial.messages[-1]) == pytest.approx((6, 2), abs=0.1)
    assert "'lidar'" in trial.messages[-1]


@pytest.mark.parametrize("kit", [USUAL, HARSH], ids=["usual", "harsh"])
def test_a_person_who_steps_in_close_by_stops_the_robot_at_once_and_it_says_where(kit):
    trial = Trial(DOOR, *THROUGH_THE_DOOR, kit=kit, scan_range=0.1)
    trial.run(4)
    place = trial.robot.pose[0] + 0.22 + 0.45 + 0.2, 2.0
    put_people(trial, place)
    trial.run(3)
    assert trial.outcome.collisions == 0
    assert trial.reasons[-1] == "obstructed"
    assert math.dist(place_in(trial.messages[-1]), place) < 0.25
    assert "the sensor 'lidar'" in trial.messages[-1]


@pytest.mark.parametrize("no_return", [0.0, math.nan, math.inf])
def test_marks_clear_with_a_short_lidar_whatever_it_writes_for_no_return(no_return):
    grid = walled(14, 12, (2.9, 0, 3.1, 5.5), (2.9, 6.5, 3.1, 12))
    kit = with_lidar(range_max=3.5, no_return=no_return)
    trial = Trial(grid, (2.2, 6, 0), (6, 6, 0), kit=kit)
    put_people(trial, (3.3, 6))
    assert not trial.run(5)
    assert trial.reasons[-1] == "unreachable"
    for y in np.arange(6, 8, 0.1):
        put_people(trial, (3.4, y))
        trial.run(0.1)
    put_people(trial)
    assert trial.run(12)


def test_one_scan_of_failed_readings_erases_nothing():
    trial = Trial(DOOR, (4, 2, 0), (8, 2, 0))
    put_people(trial, (5.9, 2))
    trial.run(4)
    marks = trial.marks

    def fail_ahead(ranges, angles, number):
        if number % 3 == 0:
            ranges[np.abs(angles) < 1] = math.inf

    trial.spoil_scans(fail_ahead)
    for _ in range(30):
        trial.run(0.1)
        assert trial.marks >= 0.8 * marks > 0
        assert trial.reasons[-1] == "unreachable"


def mask(trial, value, first, last):
    """Beams between two angles to either side of straight ahead give one value."""

    def spoil(ranges, angles, _):
        ranges[(first <= np.abs(angles)) & (np.abs(angles) <= last)] = value

    trial.spoil_scans(spoil)


@pytest.mark.parametrize(
    "behind", [None, math.nan, 0.0, 0.1], ids=["no beams", "NaN", "0", "its own body"]
)
@pytest.mark.parametrize("body", [BODIES["car"], OMNI], ids=["car", "omnidirectional"])
def test_a_robot_that_sees_only_ahead_does_not_back_into_a_box(body, behind):
    kit = with_lidar(field_of_view=math.pi, beams=181) if behind is None else USUAL
    # Only a wall that it misses can show that a beam which gives 0 is masked.
    x = 4.5 if behind == 0 else 9
    trial = Trial(walled(12, 6), (x, 3, 0), (x - 2, 3, 0), None, kit, **body)
    trial.world.drop_box((x - 0.95, 3), 0.4)
    if behind is not None:
        mask(trial, behind, 1.57, math.pi)
    assert trial.run(60)
    assert trial.outcome.collisions == 0
    trail = np.array(trial.trail)
    steps = np.diff(trail[:, 0] + 1j * trail[:, 1]) * np.exp(-1j * trail[:-1, 2])
    assert steps.real.min() > -0.016


def test_a_car_reverses_only_a_short_way_over_floor_that_it_has_not_seen():
    dead_end = walled(8, 4, (3, 0, 8, 1.75), (3, 2.25, 8, 4))
    kit = with_lidar(field_of_view=math.pi, beams=181)
    trial = Trial(dead_end, (6.5, 2, 0), (1.5, 2, 0), "car", kit)
    assert not trial.run(40)
    assert 0.3 < 6.5 - min(x for x, _, _ in trial.trail) < 0.6
    assert any("no sensor has seen the floor at" in message for message in trial.messages)


def test_a_car_that_sees_all_round_reverses_at_speed():
    trial = Trial(walled(8, 6), (5, 3, 0), (3, 3, 0), "car")
    assert trial.run(7)


@pytest.mark.parametrize("is_there_first", [False, True])
@pytest.mark.parametrize("body", BODIES)
def test_it_waits_for_someone_who_stands_in_an_aisle_for_a_while(body, is_there_first):
    trial = Trial(AISLE, *ALONG_THE_AISLE, body)
    trial.run(0 if is_there_first else 4)
    put_people(trial, (4.5, 1))
    trial.run(8)
    assert trial.reasons[-1] == "waiting"
    assert place_in(trial.messages[-1]) == pytest.approx((4.4, 1), abs=0.25)
    assert 0.5 < 4.3 - trial.robot.pose[0] - trial.simulation.planner.settings.robot.radius < 1.5
    put_people(trial)
    assert trial.run(25)
    assert trial.outcome.distance < 11.5


@pytest.mark.slow
def test_it_goes_round_someone_who_stays_and_does_not_wait_for_them_twice():
    trial = Trial(AISLE, *ALONG_THE_AISLE)
    put_people(trial, (4.5, 1))
    assert trial.run(130)
    assert 10 < 0.1 * trial.reasons.count("waiting") < 20
    trial.simulation.navigator.set_goal((1, 1, 0))
    trial.outcome.reached = False
    trial.run(1)
    assert trial.simulation.navigator.report.path.length > 35


def test_a_short_way_round_is_taken_at_once():
    trial = Trial(walled(13, 4, (4, 1.5, 6, 2), (4, 0, 6, 0.5)), *ALONG_THE_AISLE)
    put_people(trial, (5, 1))
    assert trial.run(30)
    assert "waiting" not in trial.reasons


def test_someone_who_crosses_a_door_far_ahead_does_not_stop_it():
    trial = Trial(DOOR, *THROUGH_THE_DOOR)
    trial.run(2)
    put_people(trial, (6, 2))
    trial.run(1.5)
    put_people(trial)
    assert trial.run(13)
    assert set(trial.reasons) == {""}


@pytest.mark.parametrize(("width", "least_gap"), [(5, 0.4), (1.5, 0.1)])
@pytest.mark.parametrize("body", BODIES)
def test_it_keeps_a_polite_distance_where_there_is_room(body, width, least_gap):
    trial = Trial(walled(9, width), (1, width / 2, 0), (8, width / 2, 0), body)
    trial.run(1)
    put_people(trial, (5, width / 2 - 0.4))
    assert trial.run(25)
    crowds = [trial.world.people] * len(trial.trail)
    assert trial.judge.gap_to_people(trial.trail, crowds) > least_gap


@pytest.mark.parametrize("change", ["map", "settings"])
def test_getting_to_where_it_waits_is_not_arriving_whatever_changes_meanwhile(change):
    trial = Trial(AISLE, *ALONG_THE_AISLE)
    navigator = trial.simulation.navigator
    put_people(trial, (5.5, 1))
    trial.run(2)
    assert navigator.report.path.poses[-1, 0] < 5
    if change == "map":
        navigator.world.set_map(OccupancyMap(np.pad(AISLE.cells, (0, 20)), 0.05))
    else:
        navigator.configure(navigator.world.settings, replace(navigator.settings, replan_margin=1))
    assert not trial.run(10)
    assert trial.reasons[-1] == "waiting"
    put_people(trial)
    assert trial.run(20)
    assert trial.robot.pose[0] == pytest.approx(12, abs=0.05)


def test_a_mast_straight_ahead_is_no_blind_side():
    trial = Trial(walled(9, 4), *THROUGH_THE_DOOR)
    mask(trial, math.nan, 0, math.radians(5))
    assert trial.run(17)


def test_it_does_not_wait_for_a_long_wall_that_the_map_lacks():
    trial = Trial(walled(10, 12), (2, 6, 0), (7, 6, 0))
    for y in np.arange(2.5, 9.6, 0.2):
        trial.world.drop_box((4, y), 0.2)
    assert trial.run(45)
    assert "waiting" not in trial.reasons


def test_a_fast_robot_slows_down_in_time_for_a_narrow_door():
    grid = walled(14, 4, (9.9, 0, 10.1, 1.7), (9.9, 2.3, 10.1, 4))
    trial = Trial(grid, (1, 2, 0), (13, 2, 0), max_speed=2)
    assert trial.run(25)
    xs = np.array(trial.trail)[:, 0]
    speeds = np.diff(xs) / 0.1
    assert speeds.max() > 1.9
    assert speeds[np.abs(xs[1:] - 10) < 0.1].max() < 0.4
