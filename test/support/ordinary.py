"""Long drives by ordinary robots on public maps, with Shapely as the judge of every contact."""

import math
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from astar_planner import Planner, PlanningError, Settings, load_map
from astar_planner.cleaning.job import read_cleaning_params
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.cleaning import CleaningScenario
from astar_planner.sim.hardware import USUAL
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation
from astar_planner.sim.world import PERSON_RADIUS_M
from support import ROOT, cleaning, data, oracles
from support.cars import bodies

BODIES = {
    "disc": {},
    "footprint": {"footprint": [[0.4, 0.25], [-0.4, 0.25], [-0.4, -0.25], [0.4, -0.25]]},
    "car": {
        "footprint": [[0.45, 0.16], [-0.1, 0.16], [-0.1, -0.16], [0.45, -0.16]],
        "wheelbase": 0.33,
        "max_steering_angle": 0.5,
        "steering_time": 1.0,
    },
}
TUNING_MAPS = (
    "turtlebot4_maze/maze.yaml",
    "aws_small_warehouse/map.yaml",
    "user_playground/playground.yaml",
    "user_rmuc/RMUC.yaml",
    "smoothers_world/smoothers_world.yaml",
)
REPORTED_MAPS = (
    "aws_small_house/map.yaml",
    "aws_bookstore/map.yaml",
    "depot/depot.yaml",
    "warehouse/warehouse.yaml",
    "willow/willow-2010-02-18-0.10.yaml",
    "user_nobleo_basement/basement.yaml",
)
PEOPLE = 3
SHORTEST_M, LONGEST_M = 10, 40


class Judge:
    """Measures a body's true poses against a map's occupied cells."""

    def __init__(self, grid, settings):
        solid = grid.cells >= 65
        rim = solid & ~ndimage.binary_erosion(solid)
        self._walls = shapely.STRtree(shapely.get_parts(oracles.squares(grid, rim)))
        self._footprint = settings.footprint
        self._radius = 0 if settings.footprint else settings.robot_radius

    def shapes(self, poses):
        poses = np.array(poses)
        return (
            bodies(poses, self._footprint, 1) if self._footprint else shapely.points(poses[:, :2])
        )

    def clearance(self, trail):
        """The least gap to a wall, up to 0.1 m. Two poses are put between each two of the trail."""
        trail = np.array(trail)
        places = np.arange(3 * len(trail) - 2) / 3
        columns = *trail[:, :2].T, np.unwrap(trail[:, 2])
        poses = np.column_stack([np.interp(places, np.arange(len(trail)), it) for it in columns])
        reach = self._radius + 0.1
        found = self._walls.query_nearest(self.shapes(poses), reach, True, all_matches=False)[1]
        return found.min(initial=reach) - self._radius

    def gap_to_people(self, trail, crowds):
        """The least gap to anyone. `crowds` holds the people's centres at each pose."""
        steps = [step for step, crowd in enumerate(crowds) for _ in crowd]
        if not steps:
            return math.inf
        centres = np.concatenate(crowds)
        shapes = self.shapes(trail)[steps]
        gaps = shapely.distance(shapes, shapely.points(centres.real, centres.imag))
        return gaps.min() - self._radius - PERSON_RADIUS_M


class Site:
    """A map, with one body's planner and judge."""

    def __init__(self, grid, body):
        self.grid = grid
        self.settings = Settings(**BODIES[body])
        self.planner = Planner(grid, self.settings)
        self.judge = Judge(grid, self.settings)
        room = ndimage.distance_transform_edt(np.pad(grid.cells == 0, 1))[1:-1, 1:-1]
        self._cells = np.argwhere(room * grid.resolution > self.settings.robot.radius + 0.1)

    def pose(self, rng):
        row, column = self._cells[rng.integers(len(self._cells))] + rng.random(2)
        return (*oracles.to_world(self.grid, column, row), rng.uniform(-math.pi, math.pi))

    def trip(self, rng):
        """A random path of 10 to 40 m, between places where the body has room at any heading."""
        while True:
            start, goal = self.pose(rng), self.pose(rng)
            if not SHORTEST_M / 2 < math.dist(start[:2], goal[:2]) < LONGEST_M:
                continue
            try:
                path = self.planner.plan(start, goal, goal_tolerance=0, time_limit=1)
            except PlanningError:
                continue
            if SHORTEST_M <= path.length <= LONGEST_M:
                return start, goal, path


class Trial:
    """One simulated trip with any hardware, which a test steps through and interferes with."""

    def __init__(self, grid, start, goal, body="disc", kit=USUAL, seed=0, people=0, **settings):
        class Given(Scenario):
            pass

        Given.kit = kit
        values = BODIES.get(body, {}) | settings
        groups = Settings, NavigationSettings, FollowerSettings
        planning, *others = (group.picked_from(values) for group in groups)
        self.simulation = Simulation(
            grid, start, goal, planning, *others, Given(seed=seed, people=people)
        )
        self.robot, self.world = self.simulation.robot, self.simulation.robot.world
        self.outcome, self.trail = self.simulation.outcome, self.simulation.trail
        self.judge, self._grid = Judge(grid, planning), grid
        self.reasons = []
        """After each step, why the planner or the follower held the robot, or ""."""
        self.messages = []

    def run(self, seconds=120, until=lambda: False):
        """Returns whether the robot has arrived and stands."""
        for _ in range(round(seconds * 10)):
            if self.outcome.reached or until():
                break
            self.simulation.step()
            stop = self.robot.wheels.hindrance or self.simulation.navigator.report
            self.reasons.append(str(stop.reason))
            self.messages.append(stop.message)
        return self.outcome.reached

    def spoil_scans(self, spoil):
        """`spoil` gets each scan's ranges, angles and number, and changes the ranges in place."""
        healthy, numbers = self.robot.lidar.scan, count()

        def scan(poses, now):
            made = healthy(poses, now)
            spoil(made.ranges, made.angles, next(numbers))
            return replace(made)

        self.robot.lidar.scan = scan

    @property
    def planned_seconds(self):
        planner = Planner(self._grid, self.simulation.planner.settings)
        return planner.trajectory(planner.plan(self.trail[0], self.simulation.goal)).duration

    @property
    def clearance(self):
        return self.judge.clearance(self.trail)

    @property
    def marks(self):
        return sum(map(len, self.robot.belief.live_obstacles().values()))


@cache
def site_on(name, body):
    return Site(load_map(data.DATA / "ros_maps" / name), body)


class Drive(NamedTuple):
    seed: int
    map: str
    body: str
    hardware: str
    people: int
    arrived: bool
    """By its own account, and truly within 0.25 m and 0.3 rad."""
    clearance: float
    gap_to_people: float
    time_ratio: float
    """Its time over that of the trajectory from the true start."""
    missed_by: float
    moved_after_arriving: float
    replans: int
    message: str

    @property
    def touched(self):
        return self.clearance <= 0 or self.gap_to_people <= 0


def simulation_for(seed, maps, kinds=("usual", "harsh")):
    """Successive seeds go through every kind of hardware, crowd, body and map in turn."""
    number, kind = divmod(seed, len(kinds))
    number, crowded = divmod(number, 2)
    number, body = divmod(number, len(BODIES))
    name, body = maps[number % len(maps)], list(BODIES)[body]
    site = site_on(name, body)
    start, goal, path = site.trip(np.random.default_rng([24, seed]))
    planned_seconds = site.planner.trajectory(path).duration
    scenario = Scenario(
        hardware=kinds[kind],
        people=PEOPLE * crowded,
        seed=seed,
        time_limit=4 * planned_seconds + 120,
    )
    settings = site.settings, NavigationSettings(), FollowerSettings(), scenario
    return Simulation(site.grid, start, goal, *settings), scenario, name, body, planned_seconds


def drive(seed, maps, kinds=("usual", "harsh")):
    """One drive with default settings."""
    simulation, scenario, name, body, planned_seconds = simulation_for(seed, maps, kinds)
    crowds, arrived_at, is_going = [np.empty(0, complex)], None, True
    while is_going:
        is_going = simulation.step()
        crowds.append(simulation.robot.world.people)
        if arrived_at is None and simulation.navigator.report.state == "arrived":
            arrived_at = len(simulation.trail) - 1
    outcome, trail, goal = simulation.outcome, simulation.trail, simulation.goal
    judge = site_on(name, body).judge
    missed_by = math.dist(trail[-1][:2], goal[:2])
    turned_by = abs(math.remainder(trail[-1][2] - goal[2], math.tau))
    last = np.array(trail[arrived_at or -1 :])
    moved = np.hypot(*np.diff(last[:, :2].T)).sum() + np.abs(np.diff(np.unwrap(last[:, 2]))).sum()
    return Drive(
        seed=seed,
        map=name.partition("/")[0],
        body=body,
        hardware=scenario.hardware,
        people=scenario.people,
        arrived=bool(outcome.reached and missed_by <= 0.25 and turned_by <= 0.3),
        clearance=float(judge.clearance(trail)),
        gap_to_people=float(judge.gap_to_people(trail, crowds)),
        time_ratio=outcome.seconds / planned_seconds,
        missed_by=missed_by,
        moved_after_arriving=float(moved),
        replans=outcome.replans,
        message=outcome.message,
    )


class Job(NamedTuple):
    docked: bool
    """Whether the job ended by itself, truly within 0.1 m of where it began."""
    swept: float
    """The share of the reachable floor, by the true poses."""
    clearance: float
    minutes: float
    message: str


def vacuum_job(grid, start, **conditions):
    """The `vacuum` preset cleans a whole map, under the conditions of a `CleaningScenario`."""
    values = read_cleaning_params(ROOT / "config" / "cleaning" / "vacuum.yaml")
    planning = Settings.picked_from(values)
    scenario = CleaningScenario(**conditions)
    outcome, _, trail, tool = cleaning.simulated(grid, start, planning, scenario, values)
    width = float(values["tool_width"])
    floor = cleaning.floor(grid, start, planning.robot_radius, width)
    return Job(
        docked=outcome.reached and math.dist(trail[-1][:2], start[:2]) < 0.1,
        swept=float(cleaning.share(cleaning.swept(grid, trail, width, tool), floor)),
        clearance=float(Judge(grid, planning).clearance(trail)),
        minutes=outcome.seconds / 60,
        message=outcome.message,
    )
