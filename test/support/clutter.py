"""Flights through unknown clutter, by a drone that has only a forward depth camera.

`python -m support.clutter COUNT [FIRST_SEED]`, with `test` on the path, prints the figures.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from astar_planner import Planner, PlanningError, VoxelMap
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.flight_settings import MappingSettings, read_flight_params
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation
from support import ROOT

PRESET = read_flight_params(ROOT / "config/flight/drone.yaml")
SIZE = np.array((14.0, 10.0, 4.0))
CAMERA = Scenario(known=0, camera_width=87, time_limit=240)


class Result(NamedTuple):
    arrived: bool
    gap: float
    """The least distance in metres between the body and anything but the ground."""
    seconds: float
    shortest: float
    """The length of the path that the whole map would give."""


def world_of(boxes):
    """A closed hall, with boxes that are given as (N, 2, 3) corners on whole decimetres."""
    voxels = VoxelMap(np.full((42, 102, 142), 100), 0.1, (-0.1, -0.1, -0.1))
    voxels.fill((0.01, 0.01, 0.01), SIZE - 0.01, 0)
    for low, high in boxes:
        voxels.fill(np.add(low, 0.01), np.subtract(high, 0.01))
    return voxels


def random_boxes(rng):
    """Pillars, walls, crates, canopies, and things that hang."""
    kinds = (
        (12, (0.2, 0.2, 4), (0.7, 0.7, 4), 0),
        (2, (0.2, 2, 1), (0.2, 4, 4), 0),
        (2, (2, 0.2, 1), (4, 0.2, 4), 0),
        (6, (0.5, 0.5, 0.5), (1.5, 1.5, 1.8), 0),
        (4, (1.5, 1.5, 0.1), (3, 3, 0.3), 3),
        (6, (0.2, 0.2, 0.2), (2, 0.8, 0.8), 3),
    )
    boxes = []
    for count, least, most, highest in kinds:
        for _ in range(count):
            size = rng.uniform(least, most)
            low = rng.uniform((0, 0, highest / 3), (*(SIZE - size)[:2], highest))
            boxes.append((low.round(1), low.round(1) + size.round(1)))
    return np.array(boxes)


def gaps(points, boxes):
    """The distance from each of some points to the nearest box, wall or roof."""
    points = np.asarray(points)[:, None, :3]
    to_walls = np.minimum(points[:, 0, :2].min(axis=1), (SIZE - points[:, 0]).min(axis=1))
    outside = np.maximum(boxes[:, 0] - points, points - boxes[:, 1]).clip(0)
    return np.minimum(np.linalg.norm(outside, axis=2).min(axis=1), to_walls)


def flown(boxes, start, goal, scenario=CAMERA):
    """The simulation, when it has ended."""
    settings, limits = MappingSettings.picked_from(PRESET), FollowerSettings.picked_from(PRESET)
    flight = Simulation(
        world_of(boxes), start, goal, settings, NavigationSettings(), limits, scenario
    )
    while flight.step():
        pass
    return flight


def trip(seed):
    """One flight of at least 6 m. Half begin on the ground, and a third land."""
    rng = np.random.default_rng([27, seed])
    boxes = random_boxes(rng)
    truth = Planner(world_of(boxes), MappingSettings.picked_from(PRESET | {"safety_margin": 0.2}))
    while True:
        ends = rng.uniform((1, 1, 0.8), SIZE - (1, 1, 0.8), (2, 3))
        ends[rng.random(2) < (1 / 2, 1 / 3), 2] = 0
        overhead = ends + np.array((0, 0, 0.5)) * (ends[:, 2:] == 0)
        if math.dist(*ends) < 6 or gaps([*ends, *overhead], boxes).min() < 0.6:
            continue
        try:
            shortest = truth.plan(*ends, goal_tolerance=0).length
            break
        except PlanningError:
            continue
    flight = flown(boxes, (*ends[0], rng.uniform(-3, 3)), ends[1])
    arrived = flight.outcome.reached and math.dist(flight.trail[-1][:3], ends[1]) < 0.1
    gap = gaps(flight.trail, boxes).min() - float(PRESET["robot_radius"])
    return Result(arrived, gap, flight.outcome.seconds, shortest), flight


if __name__ == "__main__":
    count, first, *_ = (*map(int, sys.argv[1:]), 0)
    results = []
    for seed in range(first, first + count):
        result, flight = trip(seed)
        results.append(result)
        if not result.arrived or result.gap < 0.05:
            print(seed, result, flight.outcome.message, flush=True)
    all_ = Result(*np.array(results).T)
    pace = (all_.seconds / all_.shortest)[all_.arrived > 0]
    print(
        f"{count} flights, {all_.arrived.sum():.0f} arrived; least gap {all_.gap.min():.3f} m; "
        f"seconds for each metre of the shortest path: median {np.median(pace):.1f}, "
        f"90th percentile {np.percentile(pace, 90):.1f}"
    )
