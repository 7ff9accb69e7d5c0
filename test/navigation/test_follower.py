"""The follower, on a base whose pose reaches it late."""

import math

import numpy as np
import pytest

from astar_planner import Settings
from astar_planner.navigation.driver import Driver, DriverSettings
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.sim.arena import drive


@pytest.mark.parametrize(("yaw", "delay"), [(0.0, 0), (0.007, 2), (0.012, 4)])
def test_it_turns_round_for_a_path_that_lies_straight_behind_it(yaw, delay):
    driver = Driver(Settings(), FollowerSettings(), DriverSettings())
    driver.follower.follow(np.array([(-x / 20, 0, math.pi) for x in range(30)]))
    trail = [(0.0, 0.0, yaw + 0.005 * step) for step in range(-4, 1)]
    for _ in range(120):
        trail.append(drive(trail[-1], driver.command(trail[-1 - delay], 0.05), 0.05))
    assert trail[-1][0] < -0.5
