"""Keeps a fleet moving: maps, poses and goals in, and each robot's cleared stretch out."""

import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from itertools import count

from numpy.typing import ArrayLike

from astar_planner.errors import InputError
from astar_planner.fleet.budget import listed
from astar_planner.fleet.dispatch.robots import Place, Request, Robot, State, Status
from astar_planner.fleet.dispatch.rounds import Rounds
from astar_planner.fleet.mapf.planner import Fleet
from astar_planner.fleet.queries import pose_on, require_no_approach, require_round
from astar_planner.fleet.settings import DispatchSettings, FleetSettings
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.world import GridWorld
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.settings import Settings
from astar_planner.sites import Site, load_site


class Dispatcher:
    """Runs a fleet whose robots get goals at any time.

    `work` makes every decision. Call it often, on one thread, and at once when `due` is set. The
    other methods are quick, and may be called from any thread. They leave requests for `work`.

    Args:
        clock: Returns the time, in seconds.
        send: Gets a robot's name and the path that it may drive, or None if it is to stand.
        report: Gets a robot's name and its new status.
    """

    def __init__(
        self,
        clock: Callable[[], float],
        send: Callable[[str, Path | None], None],
        report: Callable[[str, Status], None],
    ) -> None:
        self.due = threading.Event()
        self.robots: dict[str, Robot] = {}
        self.world = GridWorld(Settings())
        self.map_error: InputError | None = None
        """Why the map does not suit the settings. Nobody moves until one of them changes."""
        self._clock = clock
        self._send = send
        self._report = report
        self._lock = threading.RLock()
        self._timing = DispatchSettings()
        self._fleet_settings = self._timing.widened(FleetSettings(), self.world.settings)
        self._site = Site()
        self._goal_numbers = count(1)
        self._rounds: Rounds | None = None
        self._last_work = -math.inf

    @property
    def fleet(self) -> Fleet | None:
        """The planner for the newest map that `work` has taken, if there is one."""
        return self._rounds.fleet if self._rounds else None

    def configure(self, planning: Settings, fleet: FleetSettings, timing: DispatchSettings) -> None:
        """Take new settings, which stop every robot and bring new routes.

        Raises:
            InputError: If a fleet cannot have them, or they do not fit the map. Nothing changes.
        """
        require_round(planning)
        # With the search named, a footprint gets no second costmap for its outline.
        planning = replace(planning, algorithm=planning.chosen_algorithm)
        fleet = timing.widened(fleet, planning)
        site = load_site(planning.site)
        with self._lock:
            if (planning, fleet, timing) != (
                self.world.settings,
                self._fleet_settings,
                self._timing,
            ):
                self.world.configure(planning)
                self._fleet_settings = fleet
                self._timing = timing
                self._halt(self.robots.values())
            self._site = site
            for name, robot in self.robots.items():
                try:
                    require_no_approach(site, "its goal", robot.goal or ())
                except InputError as error:
                    self.cancel(name, str(error))

    def set_robots(self, names: Iterable[str]) -> None:
        """Name the robots. One left out is stopped and forgotten, so take it off the floor."""
        with self._lock:
            before = self.robots
            speed = self._fleet_settings.fleet_speed
            robots = {name: before.get(name) or Robot(name, self._clock(), speed) for name in names}
            self._halt(robot for name, robot in before.items() if name not in robots)
            self.robots = robots
            for name in robots.keys() - before.keys():
                self._report(name, robots[name].status)

    def set_map(self, grid: OccupancyMap) -> None:
        """Take a copy of a whole map. Routes that are safe on it are kept.

        Raises:
            InputError: If it does not fit the settings. The old map then stays.
        """
        self.world.set_map(OccupancyMap.of_percentages(grid.cells, grid.resolution, grid.origin))
        self.due.set()

    def update_map(self, cells: ArrayLike, row: int, column: int) -> None:
        """Replace a window of the map. Raises InputError for a bad one, or if there is no map."""
        self.world.update_map(cells, row, column)
        self.due.set()

    def set_pose(self, name: str, pose: Place, time: float | None) -> None:
        """Take a robot's pose. Without a time, it is taken to drive as it is told from here on."""
        self.robots[name].set_pose(pose, time)

    def set_goal(self, name: str, goal: Place | str) -> None:
        """Give a robot a goal, which is always answered. The one that it has changes nothing.

        Args:
            name: The robot's name.
            goal: (x, y) or (x, y, yaw) in metres and radians, or the name of a place of the site.

        Raises:
            InputError: For an unknown place, or one with an `approach_distance`. Nothing changes.
        """
        with self._lock:
            robot = self.robots[name]
            goal = pose_on(self._site, "the goal", goal)
            require_no_approach(self._site, "the goal", goal)
            if goal != robot.goal:
                robot.goal = goal
                robot.goal_number = next(self._goal_numbers)
                robot.status = Status(State.PLANNING, "its route is being planned")
                robot.requests.add(Request.PLAN_FOR_NEW_GOAL)
            self._report(name, robot.status)
            self.due.set()

    def cancel(self, name: str, why: str = "its goal was cancelled") -> None:
        """Drop a robot's goal, and stop it at once. The others go on."""
        with self._lock:
            robot = self.robots[name]
            robot.goal = None
            robot.status = Status(State.IDLE, why)
            self._halt([robot])
            self._report(name, robot.status)

    def send_again(self, name: str) -> None:
        """Have a robot's cleared stretch sent once more, for a controller that has lost it."""
        with self._lock:
            self.robots[name].requests.add(Request.SEND_PATH_AGAIN)

    def unreadiness(self, now: float) -> Status | None:
        """Return what keeps the fleet, or some of it, from taking goals."""
        if self.world.source is None:
            return Status(State.WAITING, "there is no map", "no_map")
        if self.map_error:
            return Status(State.WAITING, f"the map was refused: {self.map_error}", "no_map")
        if lost := [
            name for name, robot in self.robots.items() if robot.is_lost(now, self._timing)
        ]:
            return Status(State.WAITING, f"there is no recent pose of {listed(lost)}", "no_pose")
        return None

    def work(self, cancel: threading.Event | None = None) -> None:
        """Take in what has happened, and run one round. Setting `cancel` ends its searches."""
        self.due.clear()
        snapshot = self.world.catch_up()
        if snapshot.planner:
            self._use(snapshot.planner)
        elif self.world.source is not None:
            self._lose_map(InputError(snapshot.problem))
        with self._lock:
            now = self._clock()
            robots = list(self.robots.values())
            if now < self._last_work:
                self._forget_times(robots, now)
            self._last_work = now
            requests = {robot: set(robot.requests) for robot in robots}
            if self._rounds:
                for robot in robots:
                    robot.requests.clear()
        if self._rounds:
            self._rounds.run(requests, snapshot.changed, now, cancel or threading.Event())
        elif status := self.unreadiness(now):
            for robot in robots:
                self._tell(robot, robot.goal, status)

    def _use(self, planner: Planner) -> None:
        """A map of another size, or other settings, bring a new planner. A patch does not."""
        self.map_error = None
        if self.fleet is None or self.fleet.backend is not planner.backend:
            with self._lock:
                fleet = Fleet(planner, **asdict(self._fleet_settings))
                self._rounds = Rounds(fleet, self._timing, self._hand_over, self._tell)

    def _lose_map(self, error: InputError) -> None:
        if self.map_error is None:
            self._halt(list(self.robots.values()))
        self._rounds = None
        self.map_error = error

    def _forget_times(self, robots: list[Robot], now: float) -> None:
        for robot in robots:
            robot.forget_timed_pose()
            robot.joined_at = now
        self._halt(robots)

    def _halt(self, robots: Iterable[Robot]) -> None:
        """Stop some robots at once, without waiting for the worker."""
        with self._lock:
            for robot in robots:
                robot.requests.add(Request.HALT)
                self._send(robot.name, None)
            self.due.set()

    def _hand_over(self, robot: Robot, path: Path | None) -> None:
        """Pass on a path from the worker, unless the robot was stopped or dropped meanwhile."""
        with self._lock:
            if self.robots.get(robot.name) is robot and Request.HALT not in robot.requests:
                self._send(robot.name, path)

    def _tell(self, robot: Robot, goal: Place | None, status: Status) -> None:
        """Report a robot's new status, unless it has been given another goal meanwhile."""
        with self._lock:
            # A robot with no goal is idle, whatever else befalls it.
            is_current = goal == robot.goal and (goal is not None or status.state == State.IDLE)
            if is_current and status != robot.status and self.robots.get(robot.name) is robot:
                robot.status = status
                if status.state == State.ARRIVED:
                    robot.goal = None
                self._report(robot.name, status)
