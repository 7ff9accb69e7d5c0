"""A simulated fleet with a stream of jobs, run by the nodes' own dispatcher and follower."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from astar_planner.budget import Budget
from astar_planner.control.settings import (
    DriverSettings,
    DrivingRules,
    FollowerSettings,
    WatchdogSettings,
)
from astar_planner.errors import InputError, PlanningError, shown
from astar_planner.fleet.dispatch.dispatcher import Dispatcher
from astar_planner.fleet.dispatch.robots import Place, Robot, State, Status
from astar_planner.fleet.mapf.placing import journey_of
from astar_planner.fleet.mapf.planner import Fleet
from astar_planner.fleet.queries import Trip
from astar_planner.fleet.settings import DispatchSettings, FleetSettings
from astar_planner.maps.frame import Floats, Point
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.off_map import refuse_off_map
from astar_planner.paths.path import Path
from astar_planner.settings import SettingGroup, Settings, setting
from astar_planner.sim.robot import Scenario
from astar_planner.sim.wheels import Wheels

_PERIOD_S = 0.1
# Stations are this many separations apart, so that a robot can pass between two that stand there.
_STATION_GAP = 2.2
# A stall lasts for a random time between these.
_STALL_S = 2.0, 12.0


@dataclass(frozen=True)
class FleetScenario(SettingGroup):
    """The conditions of a simulated fleet's shift."""

    robots: int = setting(
        1, "Simulate a fleet of this many robots, on random jobs.", limits=(1, 1000)
    )
    stations: int | None = setting(
        None,
        "How many random places the jobs lead to. auto takes the site's places if there are two "
        "with no approach_distance, or else three random ones for each robot, if they fit.",
        int,
        automatic=True,
        limits=(2, 10_000),
    )
    duration: float = setting(
        120.0, "How long the fleet is given new jobs.", unit="s", limits=(0.1, 1e6)
    )
    min_speed: float | None = setting(
        None,
        "Each robot's top speed is drawn at random between this and max_speed. auto gives every "
        "robot max_speed.",
        float,
        automatic=True,
        unit="m/s",
        limits=(0.01, 100.0),
    )
    stalls: float = setting(
        0.0, "How many times a minute each robot stalls, for 2 to 12 s.", limits=(0.0, 60.0)
    )
    dead_robots: int = setting(
        0, "How many robots break down for good, once they have driven 2 m.", limits=(0, 1000)
    )


@dataclass
class FleetOutcome:
    """How a shift went, or is going."""

    seconds: float = 0.0
    jobs: int = 0
    jobs_per_minute: float = 0.0
    collisions: int = 0
    """The number of times that two bodies came to overlap."""
    least_gap: float = math.inf
    """The smallest gap between two bodies, in metres."""
    longest_wait: float = 0.0
    """The longest time for which a robot with a job has stood, in seconds."""


class FleetSimulation:
    """One shift of a fleet. The robots have no lidars, so only the dispatcher keeps them apart."""

    def __init__(
        self,
        grid: OccupancyMap,
        planning: Settings,
        shift: FleetScenario,
        limits: FollowerSettings,
        scenario: Scenario,
        driving: DriverSettings,
        fleet: FleetSettings,
        dispatch: DispatchSettings,
    ) -> None:
        slowest = shift.min_speed or limits.max_speed
        if slowest > limits.max_speed:
            raise InputError(f"min_speed must not be above max_speed {limits.max_speed:g} m/s")
        refuse_off_map(grid.frame, planning)
        self.outcome = FleetOutcome()
        self._shift = shift
        self._limits: dict[str, FollowerSettings] = {}
        self._rng = np.random.default_rng(scenario.seed)
        self._width = 2 * planning.robot.radius
        self.dispatcher = dispatcher = Dispatcher(
            lambda: self.outcome.seconds, self._send, self._count_job
        )
        dispatcher.configure(planning, fleet, dispatch)
        dispatcher.set_map(grid)
        dispatcher.work()
        if dispatcher.fleet is None:
            raise dispatcher.map_error or InputError("there is no map")
        self._fleet = dispatcher.fleet
        spots = _random_spots(self._fleet, shift, self._rng)
        places = [] if shift.stations else _places_of_site(self._fleet, spots[0])
        self.stations: list[Place] = places or [*spots]
        """The goals that the jobs lead to."""
        self.robots: dict[str, Wheels] = {}
        for number, (x, y) in enumerate(spots[: shift.robots]):
            own = replace(limits, max_speed=self._rng.uniform(slowest, limits.max_speed))
            noise = replace(scenario, seed=int(self._rng.integers(2**32)))
            name = f"r{number + 1}"
            rules = DrivingRules(planning, own, driving)
            self.robots[name] = Wheels((x, y, 0.0), rules, WatchdogSettings(use_scan=False), noise)
            self._limits[name] = own
        self._jobs = {
            name: np.random.default_rng([scenario.seed, n]) for n, name in enumerate(self.robots)
        }
        self._dead = list(self.robots)[: shift.dead_robots]
        self._stalled_until = dict.fromkeys(self.robots, 0.0)
        self._last_moved = dict.fromkeys(self.robots, (0.0, 0.0))
        self._touching = np.zeros(1, dtype=np.bool_)
        dispatcher.set_robots(self.robots)

    def step(self) -> bool:
        """Advance by a tenth of a second, and return whether the shift goes on."""
        outcome = self.outcome
        dispatcher = self.dispatcher
        now = outcome.seconds
        before = self._places()
        for name, wheels in self.robots.items():
            if name in self._dead and wheels.distance >= 2:
                self._stalled_until[name] = math.inf
                self._close_stations(dispatcher.robots[name])
                continue
            dispatcher.set_pose(name, wheels.reading, now)
            self._give_job(name, now)
            if self._rng.random() < self._shift.stalls * _PERIOD_S / 60:
                self._stalled_until[name] = max(
                    self._stalled_until[name], now + self._rng.uniform(*_STALL_S)
                )
        dispatcher.work()
        outcome.seconds = round(now + _PERIOD_S, 6)
        for name, wheels in self.robots.items():
            wheels.is_held = now < self._stalled_until[name]
            wheels.move_until(outcome.seconds)
        self._count_touches(before, self._places())
        outcome.jobs_per_minute = 60 * outcome.jobs / outcome.seconds
        return outcome.seconds < self._shift.duration

    def _give_job(self, name: str, now: float) -> None:
        """Note how long a robot has stood, and give it a new job if it has none that is open."""
        robot = self.dispatcher.robots[name]
        wheels = self.robots[name]
        since, distance = self._last_moved[name]
        if robot.goal is None or wheels.distance > distance + 0.1:
            self._last_moved[name] = now, wheels.distance
        self.outcome.longest_wait = max(self.outcome.longest_wait, now - since)
        if robot.goal not in self.stations:
            here = wheels.pose[:2]
            others = [each for each in self.stations if math.dist(each[:2], here) > self._width]
            if others:
                self.dispatcher.set_goal(name, others[self._jobs[name].choice(len(others))])

    def _count_job(self, _name: str, status: Status) -> None:
        if status.state == State.ARRIVED:
            self.outcome.jobs += 1

    def _close_stations(self, dead: Robot) -> None:
        """Close the stations near where a dead robot may be, so that no job leads there."""
        stretch = KDTree(dead.points[dead.at : dead.cleared + 1])
        distances, _ = stretch.query(np.reshape([each[:2] for each in self.stations], (-1, 2)))
        self.stations = list(compress(self.stations, distances >= self._fleet.separation))

    def _send(self, name: str, path: Path | None) -> None:
        trajectory = path and self._fleet.timing(path, self._limits[name])
        self.robots[name].take(path, trajectory or None)

    def _places(self) -> Floats:
        return np.array([wheels.pose[:2] for wheels in self.robots.values()])

    def _count_touches(self, before: Floats, after: Floats) -> None:
        """Count the new overlaps and the least gap, at four moments of the robots' last move."""
        if len(before) < 2:
            return
        distances = [pdist(before + (after - before) * share) for share in (0.25, 0.5, 0.75, 1)]
        gaps = np.min(distances, axis=0) - self._width
        touching = gaps < 0
        self.outcome.collisions += int((touching & ~self._touching).sum())
        self.outcome.least_gap = min(self.outcome.least_gap, float(gaps.min()))
        self._touching = touching


def _places_of_site(fleet: Fleet, start: Point) -> list[Place]:
    """Return the poses of the site's places that a fleet can serve, or none if it is not two.

    Raise InputError for a place that cannot be reached from `start`, as its jobs would never end.
    """
    places = [place for place in fleet.site.places if not fleet.site.approach_to(place.pose)]
    if len(places) < 2:
        return []
    for place in places:
        try:
            journey_of(fleet.backend, Trip("r1", start, place.pose), Budget())
        except PlanningError as error:
            message = f"no job can lead to the place {shown(place.name)}: {error.message}"
            raise InputError(message) from error
    return [place.pose for place in places]


def _random_spots(fleet: Fleet, shift: FleetScenario, rng: np.random.Generator) -> list[Point]:
    """Return random places in the largest region, at which a standing robot can be passed."""
    grid = fleet.backend.costmap
    gap = fleet.separation
    regions = grid.regions.at(grid.frame.whole)
    sizes = np.bincount(regions.ravel(), regions.ravel() > 0)
    largest = np.pad((regions == sizes.argmax()) & (regions > 0), 1)
    room = ndimage.distance_transform_edt(largest)[1:-1, 1:-1] * grid.frame.resolution
    cells = rng.permutation(np.argwhere(room >= gap / 2))
    places = np.dot((1, 1j), grid.frame.centre(*cells.T))
    wanted = max(shift.stations or 3 * shift.robots, shift.robots)
    chosen = list[Point]()
    while len(places) and len(chosen) < wanted:
        chosen.append((float(places[0].real), float(places[0].imag)))
        places = places[np.abs(places - places[0]) >= _STATION_GAP * gap]
    if len(chosen) < max(shift.stations or 2, shift.robots):
        raise InputError(f"the map has room for only {len(chosen)} robots or stations")
    return chosen
