"""Flies RotorPy's quadrotor, with its own dynamics and controller, by our setpoints.

`python -m support.quadrotor COUNT [FIRST_SEED]`, with `test` on the path, prints the figures.
"""

import math
import sys
from functools import cache
from typing import NamedTuple

import numpy as np
from rotorpy.controllers.quadrotor_control import SE3Control
from rotorpy.vehicles.hummingbird_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy import ndimage
from scipy.spatial import cKDTree

from astar_planner import Planner, PlanningError, load_map, samples
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.flight_settings import MappingSettings, read_flight_params
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation
from support import ROOT
from support.data import DATA
from support.voxels import along

PRESET = read_flight_params(ROOT / "config/flight/drone.yaml") | {"allow_unknown": False}
LIMITS = FollowerSettings(max_speed=2, max_acceleration=2)
MAPS = samples.HANGAR, DATA / "voxel" / "geb079.bt"
PERIOD, STEPS = 0.05, 4


class Result(NamedTuple):
    arrived: bool
    error: float
    """The farthest that it was from its setpoint. Drag keeps it a little behind."""
    strayed: float
    """The farthest that it was from the line that its setpoints drew."""
    clearance: float
    speed: float
    boxes: int


def _at_rest(place, yaw):
    hover = math.sqrt(quad_params["mass"] * 9.81 / 4 / quad_params["k_eta"])
    return {name: np.zeros(3) for name in ("v", "w", "wind")} | {
        "x": np.array(place),
        "q": np.array([0.0, 0, math.sin(yaw / 2), math.cos(yaw / 2)]),
        "rotor_speeds": np.full(4, hover),
    }


class Quadrotor:
    """Its autopilot carries each setpoint on by its derivatives until the next comes."""

    def __init__(self, place, yaw=0.0):
        self.state = _at_rest(place, yaw)
        solver = {"method": "RK23", "first_step": PERIOD / STEPS / 2, "rtol": 1e-2, "atol": 1e-2}
        self._body = Multirotor(quad_params, self.state, integrator_kwargs=solver)
        self._autopilot = SE3Control(quad_params)
        self.trail, self.errors, self.speeds, self.wanted = [], [], [], [place]

    def stand(self, yaw):
        self.state = _at_rest((*self.state["x"][:2], 0.0), yaw)

    def accelerate(self, acceleration, yaw, yaw_rate, seconds):
        """Leave only the attitude and the thrust to RotorPy's controller."""
        here = {"x": self.state["x"], "x_dot": self.state["v"]}
        wanted = here | {"x_ddot": acceleration, "yaw": yaw, "yaw_dot": yaw_rate}
        control = self._autopilot.update(0, self.state, wanted)
        self.state = self._body.step(self.state, control, seconds)

    def fly(self, motion):
        (place, yaw), (velocity, _), (acceleration, _) = ((it[:3], it[3]) for it in motion)
        for time in PERIOD * (np.arange(STEPS) / STEPS - 1):
            wanted = {
                "x": place + time * (velocity + time * acceleration / 2),
                "x_dot": velocity + time * acceleration,
                "x_ddot": acceleration,
                "yaw": yaw,
                "yaw_dot": 0,
            }
            control = self._autopilot.update(0, self.state, wanted)
            self.state = self._body.step(self.state, control, PERIOD / STEPS)
            self.trail.append(self.state["x"])
        self.wanted.append(place)
        self.errors.append(math.dist(self.state["x"], place))
        self.speeds.append(math.hypot(*self.state["v"]))
        return (*self.state["x"].tolist(), float(yaw))


@cache
def site(file):
    voxels, settings = load_map(file), MappingSettings.picked_from(PRESET)
    roomy = np.argwhere(ndimage.distance_transform_edt(voxels.cells == 0) * voxels.resolution > 0.5)
    places = voxels.origin + (roomy[:, ::-1] + 0.5) * voxels.resolution
    return voxels, settings, Planner(voxels, settings), places[places[:, 2] > 0.6]


def trip(seed, maps=MAPS):
    """One flight of 4 to 20 m, on which two boxes may appear."""
    rng = np.random.default_rng([15, seed])
    voxels, settings, planner, places = site(maps[seed % len(maps)])
    while True:
        ends = rng.choice(places, 2)
        try:
            if 4 < math.dist(*ends) < 16:
                path = planner.plan(*ends, goal_tolerance=0, time_limit=0.5)
                if not path.notes and path.length < 20:
                    break
        except PlanningError:
            continue
    scenario = Scenario(boxes=2, box_size=0.3, seed=seed, time_limit=90)
    flight = Simulation(voxels, *ends, settings, NavigationSettings(), LIMITS, scenario)
    flight.robot.track = (drone := Quadrotor(ends[0])).fly
    while flight.step():
        pass
    for tenths in range(25):
        flight.robot.move_until(flight.outcome.seconds + tenths / 10)
    trail, solid = np.array(drone.trail), flight.robot.world.voxels.occupied_points()
    nearest = solid[cKDTree(solid).query(trail, 8)[1]]
    gaps = np.linalg.norm(
        (np.abs(nearest - trail[:, None]) - voxels.resolution / 2).clip(0), axis=2
    )
    clearance = gaps.min() - settings.robot_radius
    outcome = flight.outcome
    strayed = cKDTree(along(np.array(drone.wanted))).query(trail)[0].max()
    figures = max(drone.errors), strayed, clearance, max(drone.speeds), outcome.boxes
    return Result(outcome.reached, *figures), outcome.message


if __name__ == "__main__":
    count, first, *_ = (*map(int, sys.argv[1:]), 0)
    results = []
    for seed in range(first, first + count):
        result, message = trip(seed)
        results.append(result)
        if not result.arrived or result.strayed > 0.1 or result.clearance <= 0:
            print(seed, result, message, flush=True)
    all_ = Result(*np.array(results).T)
    print(
        f"{count} flights past {all_.boxes.sum():.0f} boxes, {all_.arrived.sum():.0f} arrived; "
        f"worst error {all_.error.max():.3f} m, {all_.strayed.max():.3f} m across; "
        f"least clearance {all_.clearance.min():.3f} m, "
        f"top speed {all_.speed.max():.2f} m/s"
    )
