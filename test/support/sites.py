"""Simulated drives with noise and delay, and a field of scattered boxes."""

import numpy as np

from astar_planner import OccupancyMap, Settings
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation


def simulation(grid, start, goal, via=(), **values):
    values = {"pose_noise": 0.005, "delay": 0.05, "max_speed": 1.0, "time_limit": 900} | values
    groups = Settings, NavigationSettings, FollowerSettings, Scenario
    return Simulation(grid, start, goal, *(it.picked_from(values) for it in groups), via=via)


def driven(*words, **values):
    drive = simulation(*words, **values)
    while drive.step():
        pass
    return drive


def scattered(length, width=30, seed=0):
    """Boxes of up to 1.5 m, one to 12 square metres, but none within 3 m of either end."""
    rng, cells = np.random.default_rng(seed), np.zeros((width * 20, length * 20), dtype=np.int8)
    for _ in range(length * width // 12):
        row, column = rng.integers((0, 60), np.subtract(cells.shape, (0, 90)))
        cells[row : row + rng.integers(4, 30), column : column + rng.integers(4, 30)] = 100
    return OccupancyMap(cells, 0.05)
