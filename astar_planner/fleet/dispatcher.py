"""Keeps a fleet moving: maps, poses and goals in, and each robot's cleared stretch out."""

import logging
import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import asdict
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from astar_planner.errors import InputError
from astar_planner.fleet.budget import listed
from astar_planner.fleet.control import Control
from astar_planner.fleet.planner import Fleet
from astar_planner.fleet.queries import require_round
from astar_planner.fleet.robots import Place, Robot, State, Status
from astar_planner.fleet.settings import DispatchSettings, FleetSettings
from astar_planner.maps.frame import window_at
from astar_planner.maps.occupancy import OccupancyMap, parse_cells
from astar_planner.maps.off_map import OffMapWarner
from astar_planner.paths.path import Path
from astar_planner.settings import Settings


class Dispatcher:
    """`work` makes every decision. Call it often, on one thread, and at once when `due` is set.

    The other methods are quick, and may be called from any. `send` gets a robot's name and the path
    that it may drive, or None if it is to stand. `report` gets its name and its new status.
    """

    def __init__(
        self,
        clock: Callable[[], float],
        send: Callable[[str, Path | None], None],
        report: Callable[[str, Status], None],
    ) -> None:
        self.due = threading.Event()
        self.robots: dict[str, Robot] = {}
        self.fleet: Fleet | None = None
        """For the newest map that `work` has taken."""
        self.map_error: InputError | None = None
        """Why the map does not suit the settings. Nobody moves until one of them changes."""
        self._clock, self._send, self._report = clock, send, report
        self._lock = threading.RLock()
        self._off_map = OffMapWarner(logging.getLogger(__name__).warning)
        self._settings = Settings(), FleetSettings(), DispatchSettings()
        self._grid: OccupancyMap | None = None
        self._is_stale = False
        self._goal_numbers = count(1)
        self._control = Control(self._hand_over, self._tell)
        self._last_work = -math.inf

    def configure(self, settings: Settings, fleet: FleetSettings, timing: DispatchSettings) -> None:
        """Raises InputError, and changes nothing, for settings that a fleet cannot have."""
        require_round(settings)
        wanted = settings, timing.widened(fleet, settings), timing
        with self._lock:
            if wanted != self._settings:
                self._settings, self._is_stale = wanted, True
                self._halt(self.robots.values())

    def set_robots(self, names: Iterable[str]) -> None:
        """One that is left out is stopped and forgotten, so it must be off the floor."""
        with self._lock:
            before, now, speed = self.robots, self._clock(), self._settings[1].fleet_speed
            robots = {name: before.get(name) or Robot(name, now, speed) for name in names}
            self._halt(robot for name, robot in before.items() if name not in robots)
            self.robots = robots
            for name in robots.keys() - before.keys():
                self._report(name, robots[name].status)

    def set_map(self, grid: OccupancyMap) -> None:
        """Routes that are safe on it are kept."""
        with self._lock:
            old = self._grid
            if not (old and old.frame == grid.frame and np.array_equal(old.cells, grid.cells)):
                self._grid, self._is_stale = grid, True
                self.due.set()

    def update_map(self, cells: ArrayLike, row: int, column: int) -> None:
        """Replace a window of the map. Raises InputError."""
        values = parse_cells(cells)
        with self._lock:
            if self._grid is None:
                raise InputError("there is no map to update")
            frame = self._grid.frame
            grid = OccupancyMap.of_percentages(self._grid.cells, frame.resolution, frame.origin)
            grid.cells[window_at(frame, values.shape, row, column)] = values
            self.set_map(grid)

    def set_pose(self, name: str, pose: Place, time: float | None) -> None:
        """Without a time, the robot is taken to drive as it is told from here on."""
        self.robots[name].set_pose(pose, time)

    def set_goal(self, name: str, goal: Place) -> None:
        """Each gets an answer. One that the robot is already heading for changes nothing."""
        with self._lock:
            robot = self.robots[name]
            if goal != robot.goal:
                robot.goal, robot.goal_number, robot.retry_at = (
                    goal,
                    next(self._goal_numbers),
                    -math.inf,
                )
                robot.status = Status(State.PLANNING, "its route is being planned")
            self._report(name, robot.status)
            self.due.set()

    def cancel(self, name: str, why: str = "its goal was cancelled") -> None:
        """The robot is stopped at once. The others go on."""
        with self._lock:
            robot = self.robots[name]
            robot.goal, robot.status = None, Status(State.IDLE, why)
            self._halt([robot])
            self._report(name, robot.status)

    def send_again(self, name: str) -> None:
        """For a controller that has lost its path."""
        self.robots[name].sent_at = -math.inf

    def unreadiness(self, now: float) -> Status | None:
        """What keeps the fleet, or some of it, from taking goals."""
        timeout = self._settings[2].fleet_pose_timeout
        if self._grid is None:
            return Status(State.WAITING, "there is no map", "no_map")
        if self.map_error:
            return Status(State.WAITING, f"the map was refused: {self.map_error}", "no_map")
        if lost := [name for name, robot in self.robots.items() if robot.is_lost(now, timeout)]:
            return Status(State.WAITING, f"there is no recent pose of {listed(lost)}", "no_pose")
        return None

    def work(self, cancel: threading.Event | None = None) -> None:
        """Catch up with what has happened."""
        with self._lock:
            self.due.clear()
            now, robots, grid = self._clock(), list(self.robots.values()), self._grid
            (settings, of_fleet, timing), is_stale, self._is_stale = (
                self._settings,
                self._is_stale,
                False,
            )
            if now < self._last_work:
                self._forget_times(robots, now)
            self._last_work = now
        if grid and is_stale:
            try:
                self._off_map.check(grid.frame, settings)
                self.fleet, self.map_error = (
                    Fleet(grid, map_may_grow=True, **asdict(settings), **asdict(of_fleet)),
                    None,
                )
            except InputError as error:
                self.fleet, self.map_error = None, error
                self._halt(robots)
        if self.fleet:
            self._control.run(self.fleet, timing, robots, now, cancel or threading.Event())
        elif status := self.unreadiness(now):
            for robot in robots:
                self._tell(robot, robot.goal, status)

    def _forget_times(self, robots: list[Robot], now: float) -> None:
        for robot in robots:
            robot.pose = robot.pose if robot.pose_time is None else None
            robot.joined_at = now
        self._halt(robots)

    def _halt(self, robots: Iterable[Robot]) -> None:
        with self._lock:
            for robot in robots:
                robot.must_halt = True
                self._send(robot.name, None)
            self.due.set()

    def _hand_over(self, robot: Robot, path: Path | None) -> None:
        with self._lock:
            if self.robots.get(robot.name) is robot and not robot.must_halt:
                self._send(robot.name, path)

    def _tell(self, robot: Robot, goal: Place | None, status: Status) -> None:
        """Unless it has been given another goal meanwhile."""
        with self._lock:
            if (
                goal
                and goal == robot.goal
                and status != robot.status
                and robot in self.robots.values()
            ):
                robot.status, robot.goal = status, None if status.state == State.ARRIVED else goal
                self._report(robot.name, status)
