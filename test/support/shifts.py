"""Simulated shifts of a fleet in a warehouse.

`python -m support.shifts COUNT [FIRST_SEED]`, with `test` on the path, prints the figures.
"""

import sys

import numpy as np

from astar_planner import Settings
from astar_planner.control.settings import DriverSettings, FollowerSettings
from astar_planner.fleet.settings import DispatchSettings, FleetSettings
from astar_planner.sim.fleet import FleetScenario, FleetSimulation
from astar_planner.sim.robot import Scenario
from support import cleaning
from support.maps import walled

# Aisles of 2.2 m, in which two can pass, and one of 1.1 m, in which they cannot.
WAREHOUSE = walled(
    20, 14, *((x, y, x + 5, y + 1) for x in (3.5, 11.5) for y in (2.5, 5.7, 8.9, 11))
)
USUAL = {"robots": 20, "min_speed": 0.3, "max_speed": 1, "stalls": 0.5, "duration": 45}
NOISY = {"pose_noise": 0.005, "delay": 0.1, "control_rate": 10}
GROUPS = (
    Settings,
    FleetScenario,
    FollowerSettings,
    Scenario,
    DriverSettings,
    FleetSettings,
    DispatchSettings,
)


def shift(seed, grid=WAREHOUSE, **values):
    values = USUAL | NOISY | {"seed": seed} | values
    return FleetSimulation(grid, *(group.picked_from(values) for group in GROUPS))


def run(simulation, longest=300):
    """To the end of the shift, and on until each robot has done one more job.

    Returns the seconds that took, which are infinite after a deadlock, and each robot's trail.
    """
    robots, trails, owing, ended = simulation.dispatcher.robots, [], None, None
    while owing is None or (owing and simulation.outcome.seconds < ended + longest):
        going = simulation.step()
        trails.append([wheels.pose[:2] for wheels in simulation.robots.values()])
        if not going and owing is None:
            owing, ended = (
                {name: it.goal_number for name, it in robots.items()},
                simulation.outcome.seconds,
            )
        owing = owing and {name: it for name, it in owing.items() if robots[name].goal_number == it}
    return np.inf if owing else simulation.outcome.seconds - ended, np.array(trails)


def least_distance(trails):
    """Between two robots, each going straight from one sample to the next."""
    places = trails @ (1, 1j)
    one, other = np.triu_indices(places.shape[1], 1)
    gaps = places[:, one] - places[:, other]
    change = np.diff(gaps, axis=0)
    shares = (-(gaps[:-1] * change.conj()).real / np.maximum(np.abs(change) ** 2, 1e-18)).clip(0, 1)
    return np.abs(gaps[:-1] + shares * change).min()


if __name__ == "__main__":
    count, first, *_ = (*map(int, sys.argv[1:]), 0)
    for seed in range(first, first + count):
        overtime, trails = run(simulation := shift(seed, duration=30))
        wall = min(cleaning.clearance(WAREHOUSE, trail) for trail in trails[::3].swapaxes(0, 1))
        gap, outcome = least_distance(trails) - 0.44, simulation.outcome
        print(
            f"seed {seed} gap {gap:.3f} wall {wall - 0.22:.3f} overtime {overtime:.0f}",
            outcome,
            flush=True,
        )
