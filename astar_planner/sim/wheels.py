"""A simulated base, commanded by the same `Supervisor` as `follower_node`'s."""

import math
from collections import deque
from collections.abc import Collection
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from astar_planner.control.command import STOP, Command
from astar_planner.control.settings import DrivingRules, WatchdogSettings
from astar_planner.control.supervisor import DRIVEN, NO_PATH, Supervisor
from astar_planner.control.watchdog import StopReason
from astar_planner.motion.trajectory import Trajectory
from astar_planner.paths.path import Path
from astar_planner.sim.robot import Scenario
from astar_planner.sim.world import drive

# A follower that has refused to go on for this long ends the drive.
_PATIENCE_S = 5.0


class _Pending(NamedTuple):
    """A command, and the time from which the wheels obey it."""

    time: float
    command: Command


class Wheels:
    """A base whose pose is read with noise, and whose commands and steering take time.

    Args:
        pose: Where it starts, as (x, y, yaw).
        rules: Its body and its limits.
        checks: When its supervisor stops it.
        scenario: Its noise and its delay.
        cell: The size of the map's cells, in metres. No single move is longer than half of that.
    """

    def __init__(
        self,
        pose: tuple[float, ...],
        rules: DrivingRules,
        checks: WatchdogSettings,
        scenario: Scenario,
        cell: float = 1.0,
    ) -> None:
        self.pose = pose
        self.distance = 0.0
        self.is_held = False
        """Whether it stands, as after an emergency stop."""
        groups = (*rules, checks)
        self.supervisor = Supervisor({k: v for group in groups for k, v in asdict(group).items()})
        self.checked_by_planner: Collection[str] = ()
        """The sensors that the planner's heartbeat names."""
        self._robot = rules.planning.robot
        self._scenario = scenario
        self._cell = cell
        self._noise = np.random.default_rng([scenario.seed, 1])
        self._period = 1 / rules.driver.control_rate
        self._time = 0.0
        self._commands_given = 0
        self._commands = deque([_Pending(0.0, STOP)])
        self._curvature = 0.0
        self._paths_taken = 0
        self._stop_reason: StopReason | None = NO_PATH
        self._unhindered_at = 0.0

    def take(self, path: Path | None, trajectory: Trajectory | None) -> None:
        """Follow a path and its trajectory, or with None, stop."""
        self._paths_taken += 1
        self.supervisor.set_trajectory(trajectory, self._path_name)
        self.supervisor.follow(
            path.poses if path else np.empty((0, 3)), self._path_name, self._time
        )

    def move_until(self, time: float) -> bool:
        """Drive until a time in seconds. Returns whether it is at rest at the end of its path."""
        while self._next_command_time < time:
            self._roll_until(self._next_command_time)
            self._control()
        self._roll_until(time)
        return not self.supervisor.has_path and self._stop_reason in (NO_PATH, DRIVEN)

    @property
    def stall(self) -> str:
        """The reason why the base has been kept stopped for too long, or an empty string."""
        if self._stop_reason and self._time - self._unhindered_at >= _PATIENCE_S:
            return self._stop_reason.message
        return ""

    def reading(self) -> tuple[float, float, float]:
        """Return its pose, with noise."""
        x, y, yaw = (self.pose + self._scenario.pose_noise * self._noise.normal(size=3)).tolist()
        return x, y, yaw

    @property
    def _next_command_time(self) -> float:
        return round(self._commands_given * self._period, 6)

    @property
    def _path_name(self) -> str:
        return str(self._paths_taken)

    def _control(self) -> None:
        supervisor = self.supervisor
        supervisor.set_pose(self.reading(), self._time)
        supervisor.hear_planner(self._path_name, self._time, self.checked_by_planner)
        if self.is_held:
            command = supervisor.halt()
        else:
            command, self._stop_reason = supervisor.command(self._time, self._time)
        self._commands.append(_Pending(round(self._time + self._scenario.delay, 6), command))
        self._commands_given += 1
        if self.is_held or self._stop_reason in (None, NO_PATH, DRIVEN):
            self._unhindered_at = self._time

    def _roll_until(self, time: float) -> None:
        commands = self._commands
        while self._time < time:
            while len(commands) > 1 and commands[1].time <= self._time:
                commands.popleft()
            command = commands[0].command
            until = min(time, commands[1].time) if len(commands) > 1 else time
            # Collisions are looked for after each move, so none may be longer than half a cell.
            corner_speed = abs(command.velocity) + abs(command.turn_rate) * self._robot.radius
            moves = math.ceil(2 * corner_speed * (until - self._time) / self._cell)
            for _ in range(moves):
                self._move(command, (until - self._time) / moves)
            self._time = until

    def _move(self, command: Command, seconds: float) -> None:
        if self._robot.turning_radius:
            self._steer(command, seconds)
            command = command._replace(turn_rate=command.forward * self._curvature)
        self.pose = drive(self.pose, command, seconds)
        self.distance += abs(command.velocity) * seconds
        self._moved()

    def _steer(self, command: Command, seconds: float) -> None:
        """Turn a car's wheels toward a command's curvature, as far and as fast as they go."""
        full_lock = 1 / self._robot.turning_radius
        wanted = command.turn_rate / command.forward if command.forward else 0.0
        wanted = max(-full_lock, min(wanted, full_lock))
        most = self._robot.steering_rate * seconds
        self._curvature += max(-most, min(wanted - self._curvature, most))

    def _moved(self) -> None:
        """Do nothing. This is called after each move, for a subclass to override."""
