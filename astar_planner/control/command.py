"""Velocity commands, and the limits that a base puts on them."""

from typing import NamedTuple, TypeVar

from astar_planner.control.settings import FollowerSettings
from astar_planner.robot import Robot

FULL_LOCK = 1.25
"""A car that has steering to spare may correct with this much of its tightest planned curvature."""
# While its wheels turn to a new angle, a car rolls on by no more than this. A Twist cannot ask for
# an angle at a standstill.
_CREEP_M = 0.004

_Number = TypeVar("_Number", float, complex)


class Command(NamedTuple):
    """A velocity in the robot's own frame, as in a `geometry_msgs/Twist`."""

    forward: float = 0.0
    """Metres a second; negative in reverse."""
    sideways: float = 0.0
    """Metres a second to the left. Only an omnidirectional base is given any."""
    turn_rate: float = 0.0
    """Radians a second, anticlockwise."""

    @property
    def velocity(self) -> complex:
        """`forward` and `sideways` as one complex number."""
        return complex(self.forward, self.sideways)

    def scaled(self, share: float) -> "Command":
        """Return the command that follows the same arc at a share of the speed."""
        return Command(share * self.forward, share * self.sideways, share * self.turn_rate)


STOP = Command()


class BaseModel:
    """Knows what the base was last told, and so what it can do in the next `period` seconds."""

    def __init__(self, robot: Robot, limits: FollowerSettings, period: float) -> None:
        self.last = STOP
        """The command that was sent last."""
        self.period = period
        self._robot = robot
        self._limits = limits
        # A car's wheels are at some curvature between these two. Once it stands, that is not known
        # exactly, since some cars hold their wheels at rest and some centre them.
        self._least_curvature = 0.0
        self._most_curvature = 0.0

    def steerable(self, wanted: Command) -> Command:
        """Return the same arc, driven slowly enough for a car's wheels to get to its angle."""
        if not wanted.forward:
            return wanted
        curvature = wanted.turn_rate / wanted.forward
        if radius := self._robot.turning_radius:
            # The wheels go no farther than this, so there is no use in waiting for them to.
            curvature = _toward(0.0, curvature, FULL_LOCK / radius)
        change = max(abs(curvature - self._least_curvature), abs(curvature - self._most_curvature))
        seconds_late = change / self._robot.steering_rate - 2 * self.period
        if seconds_late <= 0:
            return wanted
        return wanted.scaled(min(_CREEP_M / (seconds_late * abs(wanted.forward)), 1))

    def braking(self, wanted: Command) -> Command:
        """Return the command that brakes as hard as is allowed, along the arc of `wanted`."""
        is_same_way = (wanted.velocity * self.last.velocity.conjugate()).real > 0
        if not is_same_way:
            return STOP
        speed = max(abs(self.last.velocity) - self._limits.max_acceleration * self.period, 0)
        return wanted.scaled(speed / abs(wanted.velocity))

    def limited(self, wanted: Command) -> Command:
        """Return the command that is nearest to `wanted` within the base's limits."""
        limits = self._limits
        most_speed_change = limits.max_acceleration * self.period
        velocity = _toward(self.last.velocity, wanted.velocity, most_speed_change)
        turn_rate = wanted.turn_rate
        if wanted.forward and not self._robot.holonomic:
            # It keeps to the same arc, however much slower or faster it goes.
            turn_rate *= velocity.real / wanted.forward
        turn_rate = _toward(0.0, turn_rate, limits.max_turn_rate)
        most_turn_change = limits.max_turn_acceleration * self.period
        turn_rate = _toward(self.last.turn_rate, turn_rate, most_turn_change)
        if radius := self._robot.turning_radius:
            turn_rate = _toward(0.0, turn_rate, abs(velocity.real) / radius * FULL_LOCK)
        return Command(velocity.real, velocity.imag, turn_rate)

    def note_sent(self, command: Command) -> None:
        """Record a command that is being sent, and turn the wheels for one period."""
        self.last = command
        most = self._robot.steering_rate * self.period
        least_now = self._least_curvature
        most_now = self._most_curvature
        if command.forward:
            curvature = command.turn_rate / command.forward
            self._least_curvature = _toward(least_now, curvature, most)
            self._most_curvature = _toward(most_now, curvature, most)
        else:
            self._least_curvature = min(least_now, _toward(least_now, 0.0, most))
            self._most_curvature = max(most_now, _toward(most_now, 0.0, most))


def _toward(value: _Number, wanted: _Number, most: float) -> _Number:
    """Move a value toward another, by at most `most`."""
    gap = wanted - value
    return wanted if abs(gap) <= most else value + gap / abs(gap) * most
