"""Closed-loop dockings, judged by Shapely.

    PYTHONPATH=test python -m support.dockings COUNT [FIRST_SEED [HARDWARE]]

docks each body COUNT times, and prints the worst errors.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
import shapely
from shapely import affinity

from astar_planner import OccupancyMap, Settings
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation

BODIES = {
    "disc": {"robot_radius": 0.25},
    "rectangle": {"footprint": [[0.5, 0.35], [-0.5, 0.35], [-0.5, -0.35], [0.5, -0.35]]},
    "forklift": {
        "footprint": [[1.3, 0.45], [-0.5, 0.45], [-0.5, -0.45], [1.3, -0.45]],
        "wheelbase": 1.0,
        "max_steering_angle": 0.8,
    },
}
APPROACH_M = {"disc": 0.8, "rectangle": 1.0, "forklift": 1.5}
RESOLUTION = 0.05
SIDE_M = 12.0
# The charger stands against the east wall. Its face is at x = 11.5.
CHARGER = shapely.box(11.5, 5.75, 11.9, 6.25)
PILLARS = [shapely.box(5.0, 3.0, 5.5, 3.5), shapely.box(5.0, 8.5, 5.5, 9.0)]
WALLS = shapely.box(0, 0, SIDE_M, SIDE_M) - shapely.box(0.1, 0.1, SIDE_M - 0.1, SIDE_M - 0.1)
OTHERS = shapely.union_all([WALLS, *PILLARS])


def hall(with_charger=True):
    x, y = np.meshgrid(*[(np.arange(round(SIDE_M / RESOLUTION)) + 0.5) * RESOLUTION] * 2)
    solid = shapely.union(OTHERS, CHARGER) if with_charger else OTHERS
    return OccupancyMap(np.where(shapely.contains_xy(solid, x, y), 100, 0), RESOLUTION)


def outline(body, pose=(0, 0, 0)):
    settings = BODIES[body]
    if "footprint" in settings:
        shape = shapely.Polygon(settings["footprint"])
    else:
        shape = shapely.Point(0, 0).buffer(settings["robot_radius"], 64)
    return affinity.translate(affinity.rotate(shape, pose[2], (0, 0), True), *pose[:2])


def charger_place(body, backs_in, gap=0.0):
    """The place at which the body's nose or tail is `gap` metres from the charger."""
    tail, _, nose, _ = outline(body).bounds
    x = 11.5 - gap - (-tail if backs_in else nose)
    distance = -APPROACH_M[body] if backs_in else APPROACH_M[body]
    return {"pose": [x, 6.0, math.pi if backs_in else 0.0], "approach_distance": distance}


def site(body, backs_in, gap=0.0):
    places = {"charger": charger_place(body, backs_in, gap), "desk": {"pose": [2.5, 9.5, 2.0]}}
    return {"version": 1, "places": places}


def simulation(body, backs_in, start, goal, scenario, **limits):
    settings = Settings(**BODIES[body], site=site(body, backs_in))
    groups = settings, NavigationSettings(), FollowerSettings(**limits), scenario
    return Simulation(hall(), start, goal, *groups)


def finished(run):
    while run.step():
        pass
    return run


class Docking(NamedTuple):
    reached: bool
    distance: float
    angle: float
    pressed: float
    """How far the body went past the charger's face, in metres."""
    gap_to_others: float

    @property
    def is_good(self):
        is_exact = self.distance <= 0.02 and self.angle <= 0.03
        return self.reached and is_exact and self.pressed <= 0.02 and self.gap_to_others > 0


def docking(body, seed, hardware="ideal"):
    """Dock from a random pose. With an odd seed, the robot backs in."""
    rng = np.random.default_rng(seed)
    backs_in = seed % 2 == 1
    while True:
        start = (*rng.uniform((3, 2), (9, 10)), rng.uniform(-math.pi, math.pi))
        if outline(body, start).distance(OTHERS) > 0.3:
            break
    goal = charger_place(body, backs_in)["pose"]
    noise = 0.01 if hardware == "ideal" else 0.0
    scenario = Scenario(seed=seed, boxes=0, hardware=hardware, pose_noise=noise)
    run = finished(simulation(body, backs_in, start, goal, scenario))
    shapes = np.array([outline(body, pose) for pose in run.trail])
    bitten = shapely.intersection(shapes, CHARGER)
    x, y, yaw = run.robot.pose
    return Docking(
        reached=run.outcome.reached,
        distance=math.dist((x, y), goal[:2]),
        angle=abs(math.remainder(yaw - goal[2], math.tau)),
        pressed=np.nanmax([11.5, *shapely.bounds(bitten)[:, 2]]) - 11.5,
        gap_to_others=shapely.distance(shapes, OTHERS).min(),
    )


def main(count, first="0", hardware="ideal"):
    for body in BODIES:
        seeds = range(int(first), int(first) + int(count))
        results = {seed: docking(body, seed, hardware) for seed in seeds}
        bad = {seed: result for seed, result in results.items() if not result.is_good}
        _, distance, angle, pressed, _ = np.max(list(results.values()), axis=0)
        gap = min(result.gap_to_others for result in results.values())
        print(
            f"{body}: {len(results) - len(bad)} of {len(results)}; at worst {distance:.4f} m and "
            f"{angle:.4f} rad off, {pressed:.4f} m into the dock, {gap:.3f} m from all else"
        )
        for seed, result in bad.items():
            print(f"  seed {seed}: {result}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
