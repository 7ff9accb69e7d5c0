"""The battery's estimate, with a gauge like TurtleBot3's: a voltage, unfiltered, in percent."""

import math
from pathlib import Path

import numpy as np
import pytest

from astar_planner import InputError
from astar_planner.navigation.battery import Battery
from astar_planner.navigation.job import read_cleaning_params

PRESET = Path(__file__).parents[2] / "config" / "cleaning" / "turtlebot3.yaml"
MOTORS_CUT_V = 11.0


def percent(volts):
    return 100 * (volts - 10.5) / (12.3 - 10.5)


def ever_low(readings, step=0.05, metres_home=20):
    """Drive `step` metres for each reading."""
    battery, low = Battery(), False
    for number, reading in enumerate(readings):
        battery.follow((step * number, 0))
        battery.read(reading)
        low |= battery.is_low(metres_home, 0.15)
    return low


@pytest.mark.parametrize("reading", [percent(12.6), 101.5, 1.17])
def test_a_pack_that_reads_over_full_is_full(reading):
    battery = Battery()
    battery.read(reading)
    assert battery.charge == 1


@pytest.mark.parametrize("reading", [math.nan, math.inf, -1, 255])
def test_what_is_no_charge_is_refused_and_changes_nothing(reading):
    battery = Battery()
    battery.read(80)
    with pytest.raises(InputError, match="must be from 0 to 1"):
        battery.read(reading)
    assert battery.charge == 0.8


@pytest.mark.parametrize("scale", [1, 0.01])
@pytest.mark.parametrize("dip", [94, 60, 0])
@pytest.mark.parametrize("before", [1, 10, 300])
def test_one_dip_does_not_send_the_robot_home_but_a_low_charge_does(scale, dip, before):
    readings = [98] * before + [dip] + [98] * 20
    assert not ever_low(scale * np.array(readings))
    assert ever_low(scale * np.array([*readings, 10, 10]))


def test_one_spike_does_not_turn_shares_into_percentages():
    assert not ever_low([0.9, 0.9, 0.9, 2.0, 0.9, 0.9, 0.9])


def test_a_voltage_that_sags_as_the_motors_start_is_not_taken_for_use():
    assert not ever_low([98] * 10 + [90] * 400)


def test_a_dip_of_two_seconds_is_passed_over_and_a_lasting_fall_is_not():
    battery, charges = Battery(), []
    for tick, reading in enumerate([98] * 100 + [20] * 40 + [98] * 100 + [20] * 60):
        battery.read(reading, tick / 20)
        charges.append(battery.charge)
    assert set(charges[:240]) == {0.98}
    assert charges[-1] == 0.2


@pytest.mark.parametrize("metres_per_volt", [100, 400])
def test_a_turtlebot_gets_home_before_its_motors_are_cut(metres_per_volt):
    """It drives straight away from its dock, so the way home is as long as it can be."""
    reserve = float(read_cleaning_params(PRESET)["battery_reserve"])
    battery, rng, metres = Battery(), np.random.default_rng(1), 0.0
    while not battery.is_low(metres, reserve):
        metres += 0.04
        volts = 12.6 - metres / metres_per_volt + rng.normal(0, 0.03) - (rng.random() < 0.02)
        battery.follow((metres, 0))
        battery.read(max(percent(volts), 0), metres / 0.2)
    at_the_dock = 12.6 - 2 * metres / metres_per_volt
    assert MOTORS_CUT_V + 0.2 < at_the_dock < MOTORS_CUT_V + 0.9
