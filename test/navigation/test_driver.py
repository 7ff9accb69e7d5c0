"""The driver, on a base that answers late and a pose that is noisy."""

import math

import numpy as np
import pytest
import shapely

from astar_planner import Planner, load_map, samples
from astar_planner.navigation.driver import Driver, DriverSettings
from astar_planner.navigation.follower import Command, FollowerSettings
from astar_planner.sim.arena import drive

PERIOD = 0.05
GOAL = (-2.0, 4.2, -1.57)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"algorithm": "hybrid_astar", "min_turning_radius": 0.6},
        {"algorithm": "hybrid_astar", "min_turning_radius": 0},
    ],
    ids=["grid", "car", "pivoting"],
)
@pytest.mark.parametrize("noise", [0, 0.005])
def test_it_keeps_to_the_path_and_to_its_limits(settings, noise):
    planner = Planner(load_map(samples.OFFICE), **settings)
    path = planner.plan((-6.6, -3.9, -1.0), GOAL)
    driver = Driver(planner.settings, FollowerSettings(), DriverSettings())
    driver.follow(path.poses)
    rng, trail, commands = np.random.default_rng(18), [tuple(path.poses[0])], [Command()]
    while len(driver.upcoming()) or commands[-1] != Command():
        commands.append(driver.command(trail[-1] + noise * rng.normal(size=3), PERIOD))
        trail.append(drive(trail[-1], commands[-2], PERIOD))
        assert len(trail) * PERIOD < 4 * path.length

    off = shapely.distance(
        shapely.points(np.array(trail)[:, :2]), shapely.LineString(path.poses[:, :2])
    )
    assert off.max() < 0.06
    assert math.dist(trail[-1][:2], GOAL[:2]) < 0.06
    assert abs(math.remainder(trail[-1][2] - GOAL[2], math.tau)) < 0.15
    assert (np.abs(commands).max(axis=0) <= (0.5 + 1e-9, 1.5 + 1e-9)).all()
    assert np.abs(np.diff(commands, axis=0))[:, 0].max() <= 1.0 * PERIOD + 1e-9
