"""A simulated base, driven by the same `Driver` as the node's."""

import math
from collections import deque

import numpy as np

from astar_planner.control.driver import Driver, DriverSettings
from astar_planner.control.follower import Command, FollowerSettings
from astar_planner.errors import InputError
from astar_planner.motion.trajectory import Trajectory
from astar_planner.paths.path import Path
from astar_planner.settings import Settings
from astar_planner.sim.robot import Scenario
from astar_planner.sim.world import drive

# A driver that has refused to go on for this long ends the drive.
_PATIENCE_S = 5.0


class Wheels:
    """Its pose is read with noise, and its commands and its steering take time."""

    def __init__(
        self,
        pose: tuple[float, ...],
        planning: Settings,
        driving: tuple[FollowerSettings, DriverSettings],
        scenario: Scenario,
        cell: float = 1.0,
    ) -> None:
        self.pose, self.distance = pose, 0.0
        self.is_held = False
        """Whether it stands, as after an emergency stop."""
        self._scenario, self._cell = scenario, cell
        self._radius, self._turning_radius = planning.robot.radius, planning.robot.turning_radius
        self._driver, self._limits = Driver(planning, *driving), driving[0]
        self._curvature, self._steering_rate = 0.0, planning.robot.steering_rate
        self._period, self._commands_given = 1 / driving[1].control_rate, 0
        self._commands = deque([(0.0, Command())])
        """What the wheels do, and from when."""
        self._time = self._free_at = 0.0
        self._has_path, self._refusal = False, ""
        self._noise = np.random.default_rng([scenario.seed, 1])

    def take(self, path: Path | None, trajectory: Trajectory | None) -> None:
        """Follow a path, and go no faster than its trajectory."""
        self._has_path, self._refusal = path is not None, ""
        try:
            self._driver.follow(path.poses if path else None)
            if trajectory:
                self._driver.keep_to(trajectory.poses[:, :2], trajectory.speeds)
        except InputError as error:
            self._refusal = str(error)

    def move_until(self, time: float) -> bool:
        """Returns whether it has come to rest at the end of its path."""
        while (due := round(self._commands_given * self._period, 6)) < time:
            self._roll_until(due)
            self._control()
        self._roll_until(time)
        return len(self._driver.upcoming()) == 0 and not self._refusal

    @property
    def stall(self) -> str:
        """Why its controller has given up, if it has."""
        return self._why_stalled() if self._time - self._free_at >= _PATIENCE_S else ""

    def reading(self) -> tuple[float, float, float]:
        """Its pose, with noise."""
        x, y, yaw = (self.pose + self._scenario.pose_noise * self._noise.normal(size=3)).tolist()
        return x, y, yaw

    def _control(self) -> None:
        driver = self._driver
        has_path = self._has_path and not self.is_held
        command = driver.command(self.reading(), self._period) if has_path else driver.halt()
        self._commands.append((round(self._time + self._scenario.delay, 6), command))
        self._commands_given += 1
        if not (has_path and self._why_stalled()):
            self._free_at = self._time

    def _roll_until(self, time: float) -> None:
        commands = self._commands
        while self._time < time:
            while len(commands) > 1 and commands[1][0] <= self._time:
                commands.popleft()
            command = commands[0][1]
            until = min(time, commands[1][0]) if len(commands) > 1 else time
            # Collisions are looked for after each move, so none may be longer than half a cell.
            pace = (
                math.hypot(command.speed, command.sideways) + abs(command.turn_rate) * self._radius
            )
            moves = math.ceil(2 * pace * (until - self._time) / self._cell)
            for _ in range(moves):
                self._move(command, (until - self._time) / moves)
            self._time = until

    def _move(self, command: Command, period: float) -> None:
        if self._turning_radius:
            lock, most = 1 / self._turning_radius, self._steering_rate * period
            wanted = max(-lock, min(lock, command.turn_rate / (command.speed or math.inf)))
            self._curvature += max(-most, min(most, wanted - self._curvature))
            command = command._replace(turn_rate=command.speed * self._curvature)
        self.pose = drive(self.pose, command, period)
        self.distance += math.hypot(command.speed, command.sideways) * period
        self._moved()

    def _moved(self) -> None:
        """Is called after each move."""

    def _why_stalled(self) -> str:
        obstacle = "there is an obstacle just ahead" if self._driver.obstructed else ""
        return self._refusal or self._driver.problem or obstacle
