"""Where the robot is, from poses that are noisy and late, and the commands that it was sent."""

import cmath
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from astar_planner.maps.frame import Floats

# The state is x, y, yaw, the delay in seconds, and the base's gains for speed and for turning.
_YAW, _DELAY, _SPEED_GAIN, _TURN_GAIN = range(2, 6)

_NOISE = 0.01
"""The noise of a reading, in metres and in radians, until the readings show otherwise."""
_JITTER_S = 0.01
_INITIAL_VARIANCES = np.array([1.0, 1.0, 1.0, 0.1**2, 0.04**2, 0.04**2])
# The process noise: what is added to the state's variances as time passes and the robot moves.
_DRIFT = np.array(
    [
        [4e-6, 4e-6, 4e-6, 1e-5, 1e-5, 1e-5],  # per second
        [2e-5, 2e-5, 1e-4, 0.0, 0.0, 0.0],  # per metre
        [2e-6, 2e-6, 1e-4, 0.0, 0.0, 0.0],  # per radian
    ]
)
_JUMP = 40.0
"""A squared Mahalanobis distance that noise all but never reaches."""
# Up to this, a jump may still be one freak reading, and counts only if the next bears it out.
_SURE_JUMP = 4 * _JUMP
_REPEAT_S = 0.3
_MOST_DELAY_S = 1.0
_HISTORY = 500


class _Tick(NamedTuple):
    """The end of a command, and where the commands alone would have put the robot by then."""

    time: float
    point: complex
    yaw: float
    speed: complex
    turn_rate: float


class PoseFilter:
    """An extended Kalman filter, used as a Smith predictor.

    `pose` is where the robot will be once it has carried out the commands sent so far. A late pose
    and a late base look the same from here, so one delay stands for both. The filter learns it, and
    the shares of a commanded speed and turn that the base makes.
    """

    def __init__(self) -> None:
        self._state = np.array([0.0, 0.0, 0.0, 0.05, 1.0, 1.0])
        self._covariance = np.diag(_INITIAL_VARIANCES)
        self._ticks = deque([_Tick(0.0, 0j, 0.0, 0.0, 0.0)], maxlen=_HISTORY)
        self._variance = _NOISE**2
        self._last_innovation = np.zeros(3)
        self._was_surprised = False
        """Whether the last reading was too far from the expected one for noise."""
        self._reading: tuple[float, ...] = ()
        self._changed_at = 0.0
        self._moved_until = 0.0
        self._read_for = 0.0
        """The time, on the commands' clock, that the latest reading describes."""
        self._watched_from = math.inf

    @property
    def pose(self) -> tuple[float, float, float]:
        """The robot's (x, y, yaw) once it has carried out the commands sent so far."""
        x, y, yaw = self._state[:3].tolist()
        return x, y, yaw

    @property
    def steering_gain(self) -> float:
        """The share of a commanded curvature that the base makes."""
        return float(self._state[_TURN_GAIN] / self._state[_SPEED_GAIN])

    @property
    def watched(self) -> float:
        """The seconds for which there have been readings, or minus infinity before the first."""
        return self._ticks[-1].time - self._watched_from

    @property
    def rested(self) -> float:
        """The seconds for which the robot had stood still at the latest reading."""
        return self._read_for - self._moved_until

    def lose_sight(self) -> None:
        """Start afresh at the next reading, since something else may move the robot until then."""
        self._watched_from = math.inf

    def move(self, speed: complex, turn_rate: float, seconds: float) -> None:
        """Note a command that is being sent. The imaginary part of its speed is to the left."""
        last = self._ticks[-1]
        state = self._state
        travel = speed * seconds
        turn = turn_rate * seconds
        point = last.point + travel * cmath.rect(1, last.yaw + turn / 2)
        self._ticks.append(_Tick(last.time + seconds, point, last.yaw + turn, speed, turn_rate))
        if travel or turn:
            self._moved_until = last.time + seconds
            step = travel * cmath.rect(1, state[_YAW] + state[_TURN_GAIN] * turn / 2)
            made = state[_SPEED_GAIN] * step
            state[:3] += made.real, made.imag, state[_TURN_GAIN] * turn
            jacobian = np.eye(6)
            jacobian[:2, _YAW] = -made.imag, made.real
            jacobian[:2, _SPEED_GAIN] = step.real, step.imag
            jacobian[_YAW, _TURN_GAIN] = turn
            self._covariance = jacobian @ self._covariance @ jacobian.T
        self._covariance += np.diag(np.dot((seconds, abs(travel), abs(turn)), _DRIFT))

    def read(self, pose: Sequence[float], age: float) -> None:
        """Take a pose that is said to be `age` seconds old."""
        now = self._ticks[-1].time
        state = self._state
        reading = tuple(pose)
        is_first = self.watched < 0
        if is_first:
            self._watched_from = now
            state[:3] = reading
            self._covariance[:3] = self._covariance[:, :3] = 0
            self._covariance[:3, :3] = np.diag(_INITIAL_VARIANCES[:3])
        elif reading == self._reading and now - self._changed_at < _REPEAT_S:
            # Poses may come more slowly than commands go. One that stays is a robot that stands.
            return
        if reading != self._reading:
            self._reading = reading
            self._changed_at = now
        self._read_for = now - max(age + state[_DELAY], 0.0)
        expected, jacobian = self._expected(self._read_for)
        innovation = reading - expected
        innovation[_YAW] = math.remainder(innovation[_YAW], math.tau)
        self._correct(innovation, jacobian)

    def trail(self, seconds: float = math.inf) -> Floats:
        """Return the (N, 3) poses that led up to `pose` in the last `seconds`, newest first."""
        since = self._ticks[-1].time - seconds
        ticks = []
        for tick in reversed(self._ticks):
            ticks.append((tick.point, tick.yaw))
            if tick.time < since:
                break
        points, yaws = np.array(ticks).T
        x, y, yaw, _, speed_gain, turn_gain = self._state.tolist()
        points = (points - points[0]) * cmath.rect(speed_gain, yaw - yaws[0].real) + complex(x, y)
        return np.column_stack((points.real, points.imag, yaw + turn_gain * (yaws - yaws[0]).real))

    def _expected(self, time: float) -> tuple[Floats, Floats]:
        """Return the pose that the commands up to a time led to, and its Jacobian by the state."""
        now = self._ticks[-1]
        then = now
        for tick in reversed(self._ticks):
            if tick.time < time:
                break
            then = tick
        early = then.time - time
        then_yaw = then.yaw - early * then.turn_rate
        velocity = then.speed * cmath.rect(1, then_yaw)
        x, y, yaw, _, speed_gain, turn_gain = self._state.tolist()
        to_map = cmath.rect(speed_gain, yaw - now.yaw)
        back = (then.point - early * velocity - now.point) * to_map
        turn = then_yaw - now.yaw
        velocity *= to_map
        jacobian = [
            [1, 0, -back.imag, -velocity.real, back.real / speed_gain, 0],
            [0, 1, back.real, -velocity.imag, back.imag / speed_gain, 0],
            [0, 0, 1, -turn_gain * then.turn_rate, 0, turn],
        ]
        return np.array([x + back.real, y + back.imag, yaw + turn_gain * turn]), np.array(jacobian)

    def _correct(self, innovation: Floats, jacobian: Floats) -> None:
        """Do the Kalman update for a reading that differs from the expected by `innovation`."""
        # Noise differs from one reading to the next, where an error of the filter's own does not.
        change = innovation - self._last_innovation
        self._last_innovation = innovation
        sample = min(float(change @ change) / 6, 5 * self._variance)
        self._variance = max(0.95 * self._variance + 0.05 * sample, (_NOISE / 3) ** 2)
        by_delay = jacobian[:, _DELAY]
        noise = np.outer(_JITTER_S**2 * by_delay, by_delay) + self._variance * np.eye(3)

        covariance = self._covariance
        information = np.linalg.inv(jacobian @ covariance @ jacobian.T + noise)
        surprise = float(innovation @ information @ innovation)
        may_be_freak = surprise < _SURE_JUMP and not self._was_surprised
        self._was_surprised = surprise > _JUMP
        if self._was_surprised:
            if may_be_freak:
                return
            # The localiser has corrected itself, or the base did not do as it was told.
            covariance = np.diag(
                [*(innovation**2 + self._variance), *_INITIAL_VARIANCES[_DELAY:] / 4]
            )
            information = np.linalg.inv(jacobian @ covariance @ jacobian.T + noise)
        gain = covariance @ jacobian.T @ information
        self._state += gain @ innovation
        self._state[_DELAY:] = self._state[_DELAY:].clip(
            (-_MOST_DELAY_S, 0.6, 0.6), (_MOST_DELAY_S, 1.4, 1.4)
        )
        covariance = covariance - gain @ jacobian @ covariance
        self._covariance = (covariance + covariance.T) / 2
