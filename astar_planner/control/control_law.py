"""The feedback law that keeps a robot on one stretch of its path.

A base that cannot slide is steered by curvature feedforward, plus feedback on the cross-track error
e and the heading error h::

    curvature = path's curvature - (4 / L) * (h + gear * atan(e / L))

For small errors this is the law of Kanayama, Kimura, Miyazaki and Noguchi, "A stable tracking
control method for an autonomous mobile robot" (ICRA 1990). Its gains are K_theta = 4 / L and
K_y = 4 / L^2, where L is called the settling distance here. They are critically damped: over a
distance s, an error fades as (1 + 2 s / L) exp(-2 s / L). The arctangent keeps a robot that is far
off from approaching at more than a right angle. Unlike pure pursuit, the law cuts no corners.

An omnidirectional base mends each error by itself, with a time constant T::

    velocity  = speed along the path - e / T across it
    turn rate = speed * path's curvature - h / T
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from astar_planner.control.command import FULL_LOCK, Command
from astar_planner.control.reference import Handling
from astar_planner.control.settings import DrivingRules
from astar_planner.control.stretches import Gear, Stretch
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.speed_profile import speed_profile

# The share of the limits on turning that the path itself may use. The rest is for corrections.
_TURNING_SHARE = 0.8
# Below this speed in m/s, a car's path may use all of its steering rate: it is too slow to stray.
_SLOW_STEERING_SPEED = 0.2
# The same share of the acceleration, for an omnidirectional base that changes its direction.
_SLIDING_SHARE = 0.5
# The share of each acceleration with which the robot plans to stop.
_BRAKING_SHARE = 0.5
_SLIDING_TIME_CONSTANT_S = 0.4
# The settling distance is at least this share of `lookahead`. If it is no more, as for a slow disc,
# an error has faded to about 4% after `lookahead`.
_SETTLING_SHARE = 0.4
_LEAST_SETTLING_M = 0.05
# The feedback stays stable if the settling distance spans at least this many commands.
_LEAST_COMMANDS_TO_SETTLE = 8
_PROJECTION_ROUNDS = 2
_TINY = 1e-9


class TrackingError(NamedTuple):
    """How a robot's pose differs from the place on its stretch that it is level with."""

    along: float
    """The distance of that place along the stretch."""
    cross_track: float
    """Metres by which the robot is to the left of it."""
    heading: float
    """Radians by which the robot is turned to the left."""


class ControlLaw:
    """Works out errors and commands for one body on one path."""

    def __init__(self, rules: DrivingRules, handling: Handling) -> None:
        self._robot = rules.planning.robot
        self._limits = rules.limits
        self._precision = rules.driver.precision
        self._handling = handling
        lookahead = max(rules.limits.lookahead, handling.lever_arm)
        self.settling_distance = max(_SETTLING_SHARE * lookahead, _LEAST_SETTLING_M)
        """L, in metres."""
        if handling.keeps_heading:
            # Such a body is steered back more gently, since turning swings its corners out.
            self.settling_distance *= 2
        self._profiled: Stretch | None = None
        self._profile = np.empty(0)

    def project(self, pose: Pose, stretch: Stretch, along: float) -> TrackingError:
        """Find the place on a stretch that a pose is level with, beginning from a guess `along`.

        Each round is a step of least squares, in which heading errors count by the lever arm.
        """
        for _ in range(_PROJECTION_ROUNDS):
            offset, heading_error = _offset(pose, stretch, along)
            curvature = float(stretch.curvatures[stretch.step_at(along)])
            if stretch.gear is Gear.ON_THE_SPOT:
                along += heading_error / curvature
            else:
                weight = curvature * self._handling.lever_arm**2
                ahead = stretch.gear * offset.real
                along += (ahead + weight * heading_error) / (1 + weight * curvature)
            along = min(max(along, 0.0), stretch.length)
        offset, heading_error = _offset(pose, stretch, along)
        return TrackingError(along, offset.imag, heading_error)

    def turn(self, stretch: Stretch, error: TrackingError, period: float) -> Command:
        """Return the command for the next `period` seconds of a turn on the spot."""
        limits = self._limits
        angle_left = stretch.length - error.along
        stoppable = _stopping_speed(angle_left, limits.max_turn_acceleration, period)
        turn_rate = min(limits.max_turn_rate, stoppable)
        return Command(turn_rate=math.copysign(turn_rate, stretch.curvatures[0]))

    def track(
        self, stretch: Stretch, error: TrackingError, last: Command, period: float
    ) -> Command:
        """Return the command for the next `period` seconds of a drive, after the command `last`."""
        if self._handling.slides:
            last_speed = abs(last.velocity)
        else:
            last_speed = max(stretch.gear * last.forward, 0)
        speed = self._speed(stretch, error.along, last_speed, period)
        travel = speed * period
        turn_ahead = stretch.at(error.along + travel).yaw - stretch.at(error.along).yaw
        feedforward = turn_ahead / travel
        if self._handling.slides:
            return self._slide(stretch, error, speed, feedforward, period)
        curvature = feedforward - self._feedback(stretch.gear, error, speed, period)
        if radius := self._robot.turning_radius:
            curvature = max(-FULL_LOCK / radius, min(curvature, FULL_LOCK / radius))
        speed = min(speed, self._limits.max_turn_rate / max(abs(curvature), _TINY))
        return Command(forward=float(stretch.gear * speed), turn_rate=float(speed * curvature))

    def _feedback(self, gear: Gear, error: TrackingError, speed: float, period: float) -> float:
        """Return the curvature that mends the errors, no faster than the base can follow."""
        # Mending an error of `precision` over a shorter distance would take more turn acceleration.
        turn_acceleration = self._limits.max_turn_acceleration
        base_can_follow = math.cbrt(8 * speed**2 * self._precision / turn_acceleration)
        stays_stable = _LEAST_COMMANDS_TO_SETTLE * speed * period
        settling = max(self.settling_distance, base_can_follow, stays_stable)
        approach_angle = gear * math.atan(error.cross_track / settling)
        return 4 * (error.heading + approach_angle) / settling

    def _slide(
        self, stretch: Stretch, error: TrackingError, speed: float, curvature: float, period: float
    ) -> Command:
        time_constant = max(_SLIDING_TIME_CONSTANT_S, 2 * period)
        turn_rate = speed * curvature - error.heading / time_constant
        in_path_frame = complex(speed, -error.cross_track / time_constant)
        # The velocity is turned into the body's frame as that will be halfway through the period.
        halfway = stretch.at(error.along + speed * period / 2)
        body_yaw = stretch.at(error.along).yaw + error.heading + turn_rate * period / 2
        velocity = in_path_frame * cmath.rect(1, halfway.yaw + halfway.slip - body_yaw)
        command = Command(velocity.real, velocity.imag, float(turn_rate))
        return command.scaled(min(self._limits.max_speed / abs(velocity), 1))

    def _speed(self, stretch: Stretch, along: float, last_speed: float, period: float) -> float:
        """Return the speed in m/s for the next period."""
        limits = self._limits
        if stretch is not self._profiled:
            self._profiled = stretch
            self._profile = self._braking_profile(stretch)
        farthest = min(last_speed + limits.max_acceleration * period, limits.max_speed) * period
        first = stretch.step_at(along)
        coming = slice(first, first + 2 + int(farthest / stretch.spacing))
        curvatures = stretch.curvatures[coming]
        # To speed up in a bend is to turn faster too.
        sharpest = np.abs(curvatures).max(initial=_TINY)
        acceleration = min(limits.max_acceleration, limits.max_turn_acceleration / 2 / sharpest)
        # One command is one arc, which must stay near the path for the whole period.
        longest_arc = math.sqrt(self._precision / max(np.ptp(curvatures), _TINY))
        return min(
            last_speed + acceleration * period,
            float(self._profile[coming].min()),
            _stopping_speed(stretch.length - along, limits.max_acceleration, period),
            longest_arc / period,
        )

    def _braking_profile(self, stretch: Stretch) -> Floats:
        """Return the speed at each point from which the base can make every bend to come.

        The trajectory may use all of the turn rate and of a car's steering rate. This leaves some
        for corrections, and keeps to `max_turn_acceleration`, which the planner does not know.
        """
        limits = self._limits
        curvatures = _at_points(stretch.curvatures)
        padded = np.pad(stretch.curvatures, 1, "edge")
        curvature_rates = np.maximum(np.abs(np.diff(padded)) / stretch.spacing, _TINY)
        steerable_speeds = self._robot.steering_rate / curvature_rates
        slip_rates = _at_points(np.diff(stretch.slips) / stretch.spacing)
        course_curvatures = _at_points(np.diff(stretch.yaws + stretch.slips) / stretch.spacing)
        top_speeds = np.minimum.reduce(
            (
                stretch.speed_limits.clip(max=limits.max_speed),
                _TURNING_SHARE * limits.max_turn_rate / curvatures,
                np.sqrt(_TURNING_SHARE * limits.max_turn_acceleration / curvature_rates),
                np.maximum(_TURNING_SHARE * steerable_speeds, _SLOW_STEERING_SPEED),
                np.sqrt((limits.max_lateral_acceleration or math.inf) / course_curvatures),
                np.sqrt(_SLIDING_SHARE * limits.max_acceleration / slip_rates),
            )
        )
        # To slow down in a bend is to turn more slowly too.
        most_braking = np.minimum(
            limits.max_acceleration, limits.max_turn_acceleration / curvatures
        )
        gains = 2 * _BRAKING_SHARE * most_braking[1:] * stretch.spacing
        return speed_profile(top_speeds, gains, accelerate=False)


def _offset(pose: Pose, stretch: Stretch, along: float) -> tuple[complex, float]:
    """Return a pose's position as seen along the path from a place on it, and its heading error."""
    place = stretch.at(along)
    offset = (complex(pose[0], pose[1]) - place.point) * cmath.rect(1, -place.yaw - place.slip)
    return offset, math.remainder(pose[2] - place.yaw, math.tau)


def _stopping_speed(distance: float, acceleration: float, period: float) -> float:
    """Return the speed from which to stop within a distance or an angle, with no overshoot."""
    return min(math.sqrt(2 * _BRAKING_SHARE * acceleration * distance), distance / period)


def _at_points(step_values: Floats) -> Floats:
    """Return, for each point, the greater size of the values of the two steps beside it."""
    sizes = np.abs(np.pad(step_values, 1, "edge")).clip(min=_TINY)
    return np.maximum(sizes[:-1], sizes[1:])
