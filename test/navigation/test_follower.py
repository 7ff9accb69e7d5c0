"""The follower, on a base whose pose reaches it late."""

import math

import numpy as np
import pytest
import shapely

from astar_planner import Settings
from astar_planner.navigation.driver import Driver, DriverSettings
from astar_planner.navigation.follower import Follower, FollowerSettings
from astar_planner.sim.arena import drive


@pytest.mark.parametrize(("yaw", "delay"), [(0.0, 0), (0.007, 2), (0.012, 4)])
def test_it_turns_round_for_a_path_that_lies_straight_behind_it(yaw, delay):
    driver = Driver(Settings(), FollowerSettings(), DriverSettings())
    driver.follow(np.array([(-x / 20, 0, math.pi) for x in range(30)]))
    trail = [(0.0, 0.0, yaw + 0.005 * step) for step in range(-4, 1)]
    for _ in range(120):
        trail.append(drive(trail[-1], driver.command(trail[-1 - delay], 0.05), 0.05))
    assert trail[-1][0] < -0.5


@pytest.mark.parametrize("degrees", [45, 90, 120])
def test_it_does_not_cut_a_sharp_corner(degrees):
    yaw, steps = math.radians(degrees), np.arange(1, 11) / 20
    onward = [(0.5 + step * math.cos(yaw), step * math.sin(yaw), yaw) for step in steps]
    poses = np.array([*((step, 0, 0) for step in steps), *onward])
    follower, trail = Follower(FollowerSettings(), 0.005), [(0.061, 0.0, 0.0)]
    follower.follow(poses)
    for _ in range(200):
        trail.append(drive(trail[-1], follower.command(trail[-1], 0.05), 0.05))
    points = shapely.points(np.array(trail)[:, :2])
    assert shapely.distance(points, shapely.LineString(poses[:, :2])).max() < 0.007
    assert math.dist(trail[-1][:2], poses[-1, :2]) < 0.007
