"""A simulated base, which obeys its commands late, and only as fast as it can."""

import cmath
import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from astar_planner.control.command import STOP, Command
from astar_planner.control.odometry import Odometry
from astar_planner.control.settings import FollowerSettings
from astar_planner.maps.frame import Pose
from astar_planner.robot import Robot
from astar_planner.sim.hardware import Hardware

# A base that lags is moved in steps of at most this.
_LAG_STEP_S = 0.025
# Slower than this, in m/s and rad/s, friction stops a base that is told to stand.
_STANDING_SPEED = 1e-3


class _Pending(NamedTuple):
    """A command, and the time from which the wheels obey it."""

    time: float
    command: Command


class Base:
    """The wheels of a robot, and where they have really taken it.

    Args:
        pose: Where it starts, as (x, y, yaw), at the time 0.
        robot: Its body and its steering.
        limits: How hard it can accelerate, if its hardware limits that.
        hardware: Its delay and its lag.
        longest_move: No part of the body moves by more metres than this at once.
        on_move: Is called after each such move.
    """

    def __init__(
        self,
        pose: Pose,
        robot: Robot,
        limits: FollowerSettings,
        hardware: Hardware,
        longest_move: float = 0.5,
        on_move: Callable[[], None] = lambda: None,
    ) -> None:
        self.pose = tuple(pose)
        self.time = 0.0
        self.distance = 0.0
        """The metres that it has driven."""
        self.velocity = STOP
        """How it really moves."""
        self.history = Odometry()
        """Its true poses of the last two seconds."""
        self.history.add(self.time, self.pose)
        self._robot = robot
        self._limits = limits
        self._hardware = hardware
        self._longest_move = longest_move
        self._on_move = on_move
        self._commands = deque([_Pending(0.0, STOP)])
        self._curvature = 0.0

    def send(self, command: Command) -> None:
        """Give it a command now, which it obeys after its delay."""
        self._commands.append(_Pending(round(self.time + self._hardware.delay, 6), command))

    def roll_until(self, time: float) -> None:
        """Move until a time in seconds."""
        commands = self._commands
        while self.time < time:
            while len(commands) > 1 and commands[1].time <= self.time:
                commands.popleft()
            until = min(time, commands[1].time) if len(commands) > 1 else time
            if self._hardware.lag:
                until = min(until, round(self.time + _LAG_STEP_S, 6))
            self._roll(commands[0].command, until - self.time)
            self.time = until
            self.history.add(until, self.pose)

    def _roll(self, command: Command, seconds: float) -> None:
        velocity = self.velocity = self._response(command, seconds)
        corner_speed = abs(velocity.velocity) + abs(velocity.turn_rate) * self._robot.radius
        moves = math.ceil(corner_speed * seconds / self._longest_move)
        for _ in range(moves):
            if self._robot.turning_radius:
                self._steer(command, seconds / moves)
                self.velocity = velocity._replace(turn_rate=velocity.forward * self._curvature)
            self.pose = drive(self.pose, self.velocity, seconds / moves)
            self.distance += abs(velocity.velocity) * seconds / moves
            self._on_move()

    def _response(self, command: Command, seconds: float) -> Command:
        """Return the velocity that the base gets to in some seconds of a command."""
        hardware = self._hardware
        now = self.velocity
        share = -math.expm1(-seconds / hardware.lag) if hardware.lag else 1.0
        change = share * (command.velocity - now.velocity)
        turn_change = share * (command.turn_rate - now.turn_rate)
        if hardware.limits_acceleration:
            change = _clipped(change, self._limits.max_acceleration * seconds)
            turn_change = _clipped(turn_change, self._limits.max_turn_acceleration * seconds).real
        velocity = now.velocity + change
        turn_rate = now.turn_rate + turn_change
        if command == STOP and max(abs(velocity), abs(turn_rate)) < _STANDING_SPEED:
            return STOP
        return Command(velocity.real, velocity.imag, turn_rate)

    def _steer(self, command: Command, seconds: float) -> None:
        """Turn a car's wheels toward a command's curvature, as far and as fast as they go."""
        if not command.forward:
            return
        full_lock = 1 / self._robot.turning_radius
        wanted = _clipped(command.turn_rate / command.forward, full_lock).real
        self._curvature += _clipped(
            wanted - self._curvature, self._robot.steering_rate * seconds
        ).real


def drive(pose: Pose, command: Command, seconds: float) -> tuple[float, ...]:
    """Return the pose that a robot reaches by obeying a command, along an exact arc."""
    turn = command.turn_rate * seconds
    chord = command.velocity * seconds * (math.sin(turn / 2) / (turn / 2) if turn else 1.0)
    step = chord * cmath.rect(1, pose[2] + turn / 2)
    return pose[0] + step.real, pose[1] + step.imag, math.remainder(pose[2] + turn, math.tau)


def _clipped(value: complex, most: float) -> complex:
    return value if abs(value) <= most else value * (most / abs(value))
