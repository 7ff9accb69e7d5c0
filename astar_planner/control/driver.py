"""Drives a real base along a path: within its limits, and only while that is safe."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from astar_planner.control.follower import FULL_LOCK, Command, Follower, FollowerSettings
from astar_planner.control.obstacle_stop import Lookout
from astar_planner.control.pose_filter import PoseFilter
from astar_planner.control.sliding import SlidingFollower
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.navigation.settings import NODE_GROUPS, FollowerNodeSettings
from astar_planner.paths.path import spans
from astar_planner.robot import TRACKING_ERROR_M
from astar_planner.settings import DISTANCE, SettingGroup, Settings, setting

# The robot stands for this long before it sets off, and at the end, to average its pose.
_SETTLING_S = 0.35
_LONGEST_M = 10_000.0
# While its wheels turn to a new angle, a car rolls on by no more than this. A Twist cannot ask for
# an angle at a standstill.
_CREEP_M = 0.004
# No step of a trajectory is so slow that the robot would never get over it.
_LEAST_SPEED = 0.02


@dataclass(frozen=True)
class DriverSettings(SettingGroup):
    """How closely to follow, and when to stop."""

    precision: float = setting(
        TRACKING_ERROR_M,
        "How far the robot may stray from the path or miss its end. It cuts a corner by a quarter "
        "of this. If you raise it, raise the planner's safety_margin too.",
        unit="m",
        limits=(0.001, 10.0),
    )
    stop_distance: float = setting(
        0.2,
        "The robot stops this far before something that the lidar sees on its path.",
        **DISTANCE,
    )
    control_rate: float = setting(20.0, "How often to command.", unit="Hz", limits=(1.0, 200.0))


FOLLOWER_GROUPS = (*NODE_GROUPS, FollowerSettings, DriverSettings, FollowerNodeSettings)
"""Together, the parameters of the follower's node."""


class Driver:
    """Its caller decides whether the pose and the path can be trusted.

    Once a period it calls `command` if so, or else `halt`, and sends the result to the base.
    """

    def __init__(self, body: Settings, limits: FollowerSettings, settings: DriverSettings) -> None:
        self._body = body
        self._limits = limits
        self._settings = settings
        self._filter = PoseFilter()
        self._lookout = Lookout(body)
        self._follower: Follower | SlidingFollower | None = None
        self._steering: Follower | SlidingFollower | None = None
        """Whose path the robot is on. It stays on an old one while it brakes for the new."""
        self.obstructed = False
        """Whether the last command was a stop for an obstacle."""
        self._last, self._period = Command(), 1 / settings.control_rate
        self._wheels: tuple[float, ...] = 0.0, 0.0
        """The range of a car's curvature. Some hold their wheels at rest, and some centre them."""

    @property
    def problem(self) -> str:
        """Why the robot cannot go on with its path from where it is; empty if it can."""
        return self._follower.problem if self._follower else ""

    def follow(self, poses: Floats | None) -> None:
        """Take a new path of (x, y, yaw) poses. None stops the robot.

        Raises InputError if this body cannot drive the path. It then has none.
        """
        self._follower = None
        if poses is None or not len(poses):
            return
        if not np.isfinite(poses).all():
            raise InputError("a path's poses must be finite")
        if spans(poses[:, :2]).sum() > _LONGEST_M:
            raise InputError(f"the path is longer than {_LONGEST_M:g} m")
        kind = SlidingFollower if self._body.robot.holonomic else Follower
        self._follower = kind(poses, self._body, self._limits, self._settings.precision)

    def keep_to(self, points: Floats, speeds: Floats) -> None:
        """Go no faster than a trajectory for the same path, which has speeds at (N, 2) points.

        The robot speeds up from its own speed, so the trajectory's first rise is passed over.
        """
        if self._follower and len(points) > 1:
            left = np.append(spans(points)[::-1].cumsum()[::-1], 0)
            own = np.append(spans(self._follower.poses[:, :2])[::-1].cumsum()[::-1], 0)
            peak = int(np.append((np.diff(speeds) <= 0) & (speeds[:-1] > 0), True).argmax())
            speeds = np.concatenate((np.full(peak, speeds[peak]), speeds[peak:]))
            middles = np.append((own[:-1] + own[1:]) / 2, 0)
            squares = np.interp(-middles, -left, speeds**2)
            self._follower.limit(np.sqrt(squares).clip(_LEAST_SPEED))

    def upcoming(self) -> Floats:
        """The poses that are still to be driven; none once the robot is at the end."""
        return self._follower.upcoming() if self._follower else np.empty((0, 3))

    def see(self, points: Floats, pose: Pose, sensor: str = "") -> None:
        """Take the (N, 2) world points of a scan, in order, and the pose that placed them.

        They replace what the same sensor saw before.
        """
        self._lookout.see(points, pose, sensor)

    def halt(self) -> Command:
        """A stop for safety does not wait for the limit on acceleration."""
        self._filter.lose_sight()
        self._steering = None
        return self._send(Command())

    def command(self, pose: Pose, period: float, age: float = 0.0) -> Command:
        """What to do for the next `period` seconds. The pose is at least `age` seconds old."""
        self._period, self.obstructed = period, False
        self._filter.read(pose, age)
        self._hand_over()
        follower, pose, limits = self._steering, self._filter.pose, self._limits
        if follower is None:
            return self._send(self._limited(self._braking(self._last)))
        wanted = follower.command(pose, self._last, period)
        if wanted.speed:
            wanted = self._steerable(
                wanted._replace(turn_rate=wanted.turn_rate / self._filter.steering_gain)
            )
        braking = limits.max_speed**2 / (2 * limits.max_acceleration)
        sweep = follower.sweep(pose, self._settings.stop_distance + braking)
        in_the_way, for_certain = self._lookout.judge(sweep, self._filter)
        if for_certain:
            self.obstructed = True
            return self._send(Command())
        if in_the_way or follower is not self._follower:
            self.obstructed = in_the_way
            wanted = self._braking(wanted)
        elif follower.is_through and self._filter.rested >= _SETTLING_S and follower.finish(pose):
            self._follower = self._steering = None
        return self._send(self._limited(wanted))

    def _hand_over(self) -> None:
        """Put the robot on its newest path, as soon as that is safe."""
        new, pose = self._follower, self._filter.pose
        if new is self._steering:
            return
        # A disc may go straight from one turn on the spot into another.
        if _velocity(self._last) or (self._last.turn_rate and (new is None or new.keeps_heading)):
            if new and new.merge(pose, self._last, self._period):
                self._steering = new
        elif new and self._filter.watched >= _SETTLING_S:
            new.join(pose, self._filter.trail())
            self._steering = new
        else:
            self._steering = None

    def _steerable(self, wanted: Command) -> Command:
        """The same arc, slowly enough for the wheels to get to its angle."""
        gap = max(abs(wanted.turn_rate / wanted.speed - end) for end in self._wheels)
        wait = gap / self._body.robot.steering_rate - 2 * self._period
        share = min(_CREEP_M / (wait * abs(wanted.speed)), 1) if wait > 0 else 1
        return Command(share * wanted.speed, share * wanted.turn_rate, wanted.sideways)

    def _braking(self, wanted: Command) -> Command:
        """Along the same arc."""
        last, most = self._last, self._limits.max_acceleration * self._period
        velocity = _velocity(wanted)
        if (velocity * _velocity(last).conjugate()).real <= 0:
            return Command()
        share = max(abs(_velocity(last)) - most, 0) / abs(velocity)
        return Command(*(share * part for part in wanted))

    def _limited(self, wanted: Command) -> Command:
        limits, last, period = self._limits, self._last, self._period
        velocity = _toward(_velocity(last), _velocity(wanted), limits.max_acceleration * period)
        speed, turn_rate = velocity.real, wanted.turn_rate
        # Keep to the same arc, however much slower or faster.
        if wanted.speed and not self._body.robot.holonomic:
            turn_rate *= speed / wanted.speed
        turn_rate = _toward(0.0, turn_rate, limits.max_turn_rate)
        turn_rate = _toward(last.turn_rate, turn_rate, limits.max_turn_acceleration * period)
        if radius := self._body.robot.turning_radius:
            turn_rate = _toward(0.0, turn_rate, abs(speed) / radius * FULL_LOCK)
        return Command(speed, turn_rate, velocity.imag)

    def _send(self, command: Command) -> Command:
        self._last, (low, high) = command, self._wheels
        most = self._body.robot.steering_rate * self._period
        if command.speed:
            self._wheels = tuple(
                _toward(end, command.turn_rate / command.speed, most) for end in (low, high)
            )
        else:
            self._wheels = min(low, _toward(low, 0.0, most)), max(high, _toward(high, 0.0, most))
        self._filter.move(_velocity(command), command.turn_rate, self._period)
        return command


def _velocity(command: Command) -> complex:
    return complex(command.speed, command.sideways)


def _toward(value: Any, wanted: Any, most: float) -> Any:
    gap = wanted - value
    return wanted if abs(gap) <= most else value + gap / abs(gap) * most
