"""The robots, trips and bases on which the advice for Regulated Pure Pursuit is tried."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
import yaml

from astar_planner import Planner, PlanningError, load_map, samples
from support import ROOT, oracles
from support.sdf import placed

STEP_S = 0.05
"""One cycle of a controller at Nav2's stock 20 Hz."""
PATH_COUNT = 10
OFFICE = load_map(samples.OFFICE)
WALLS = shapely.union_all(oracles.squares(OFFICE, OFFICE.cells == 100))

# The limits of Nav2's stock velocity smoother, in m/s^2 and rad/s^2.
_ACCELERATION = 2.5
_TURN_ACCELERATION = 3.2
# A car steers a little further than the planner is told, as config/car.yaml advises.
_FULL_LOCK_RAD = 0.6
_STEERING_RATE_RAD_S = 0.6

_LONG = {"footprint": [[0.5, 0.25], [-0.5, 0.25], [-0.5, -0.25], [0.5, -0.25]]}
_CAR = {
    "footprint": [[0.45, 0.16], [-0.1, 0.16], [-0.1, -0.16], [0.45, -0.16]],
    "wheelbase": 0.33,
    "max_steering_angle": 0.5,
}
ROBOTS = {
    "Round, differential": {"robot_radius": 0.22},
    "Long, differential": _LONG,
    "A car that reverses": _CAR,
    "A car that does not": _CAR,
}
"""The planner's description of a robot for each row of the table in docs/robot.md."""


class Advice(NamedTuple):
    planner: dict
    controller: dict
    goal_checker: dict
    paths_driven: int


def advice_for(kind):
    """That row of the table in docs/robot.md."""
    page = (ROOT / "docs" / "robot.md").read_text()
    (row,) = re.findall(rf"^\| {kind} \|(.*)\| (\d+) of {PATH_COUNT} \|$", page, re.M)
    cells, paths_driven = row
    planner, controller, goal_checker = map(_settings_in, cells.split("|"))
    return Advice(planner, controller, goal_checker, int(paths_driven))


def _settings_in(cell):
    lines = re.findall(r"`(\w+: [^`]+)`", cell)
    return yaml.safe_load("\n".join(lines)) or {}


def body_of(robot):
    if "footprint" in robot:
        return shapely.Polygon(robot["footprint"])
    return shapely.Point(0, 0).buffer(robot["robot_radius"])


def gap_along(robot, poses):
    """The least distance in metres between the body and the office's walls."""
    body = body_of(robot)
    return min(placed(body, *pose).distance(WALLS) for pose in poses)


def office_paths(robot, settings, seed):
    """Paths between random poses that are 3 to 6 m apart, with 0.3 m of room round the body."""
    rng = np.random.default_rng(seed)
    planner = Planner(OFFICE, **robot | settings)
    free_cells = np.argwhere(OFFICE.cells == 0)

    def random_pose():
        while True:
            pose = (*oracles.centre(OFFICE, rng.choice(free_cells)), rng.uniform(-math.pi, math.pi))
            if gap_along(robot, [pose]) > 0.3:
                return pose

    paths = []
    while len(paths) < PATH_COUNT:
        start = random_pose()
        goal = random_pose()
        if 3 < math.dist(start[:2], goal[:2]) < 6:
            try:
                paths.append(planner.plan(start, goal))
            except PlanningError:
                continue
    return paths


def _toward(value, target, rate):
    return value + float(np.clip(target - value, -rate * STEP_S, rate * STEP_S))


@dataclass
class Base:
    """A differential drive, or a car if it has a wheelbase. Its motion changes gradually."""

    pose: tuple
    wheelbase: float = 0.0
    speed: float = 0.0
    turn_rate: float = 0.0
    steering: float = 0.0
    reversed_m: float = 0.0

    def step(self, speed, turn_rate):
        """Obey a command for `STEP_S`."""
        self.speed = _toward(self.speed, speed, _ACCELERATION)
        if not self.wheelbase:
            self.turn_rate = _toward(self.turn_rate, turn_rate, _TURN_ACCELERATION)
        else:
            if speed:
                wanted = math.atan(self.wheelbase * turn_rate / speed)
                wanted = np.clip(wanted, -_FULL_LOCK_RAD, _FULL_LOCK_RAD)
                self.steering = _toward(self.steering, wanted, _STEERING_RATE_RAD_S)
            self.turn_rate = self.speed * math.tan(self.steering) / self.wheelbase

        x, y, yaw = self.pose
        distance = self.speed * STEP_S
        turn = self.turn_rate * STEP_S
        heading = yaw + turn / 2
        self.pose = x + distance * math.cos(heading), y + distance * math.sin(heading), yaw + turn
        self.reversed_m += max(-distance, 0.0)
