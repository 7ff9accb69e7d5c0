"""Where the robot is, from poses that are noisy and late, and the commands that it was sent."""

import cmath
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from astar_planner.maps.frame import Floats

_NOISE = 0.01
"""Of a reading, in metres and in radians, until the readings show otherwise."""
_JITTER_S = 0.01
# The variances of x, y, yaw, the delay and the two gains: at first, and what is added to them.
_UNKNOWN = np.array([1.0, 1.0, 1.0, 0.1**2, 0.04**2, 0.04**2])
_DRIFT = np.array(
    [
        [4e-6, 4e-6, 4e-6, 1e-5, 1e-5, 1e-5],  # a second
        [2e-5, 2e-5, 1e-4, 0.0, 0.0, 0.0],  # a metre
        [2e-6, 2e-6, 1e-4, 0.0, 0.0, 0.0],  # a radian
    ]
)
_JUMP = 40.0
"""A squared Mahalanobis distance that noise all but never reaches."""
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
        self._covariance = np.diag(_UNKNOWN)
        self._ticks = deque([_Tick(0.0, 0j, 0.0, 0.0, 0.0)], maxlen=_HISTORY)
        self._variance = _NOISE**2
        self._surprise = np.zeros(3)
        self._reading: tuple[float, ...] = ()
        self._changed_at = self._moved_until = self._read_for = 0.0
        self._watched_from = math.inf

    @property
    def pose(self) -> tuple[float, float, float]:
        """(x, y, yaw)."""
        x, y, yaw = self._state[:3].tolist()
        return x, y, yaw

    @property
    def steering_gain(self) -> float:
        """The share of a commanded curvature that the base makes."""
        return float(self._state[5] / self._state[4])

    @property
    def watched(self) -> float:
        """For how many seconds there have been readings."""
        return self._ticks[-1].time - self._watched_from

    @property
    def rested(self) -> float:
        """For how many seconds the robot had stood still at the latest reading."""
        return self._read_for - self._moved_until

    def lose_sight(self) -> None:
        """Something else may move the robot before the next reading."""
        self._watched_from = math.inf

    def move(self, speed: complex, turn_rate: float, seconds: float) -> None:
        """Note a command that is being sent. The imaginary part of its speed is to the left."""
        last, state = self._ticks[-1], self._state
        travel, turn = speed * seconds, turn_rate * seconds
        point = last.point + travel * cmath.rect(1, last.yaw + turn / 2)
        self._ticks.append(_Tick(last.time + seconds, point, last.yaw + turn, speed, turn_rate))
        if travel or turn:
            self._moved_until = last.time + seconds
            step = travel * cmath.rect(1, state[2] + state[5] * turn / 2)
            made = state[4] * step
            state[:3] += made.real, made.imag, state[5] * turn
            slopes = np.eye(6)
            slopes[:2, 2], slopes[:2, 4] = (-made.imag, made.real), (step.real, step.imag)
            slopes[2, 5] = turn
            self._covariance = slopes @ self._covariance @ slopes.T
        self._covariance.flat[::7] += np.dot((seconds, abs(travel), abs(turn)), _DRIFT)

    def read(self, pose: Sequence[float], age: float) -> None:
        """Take a pose that is said to be `age` seconds old."""
        now, state, reading = self._ticks[-1].time, self._state, tuple(pose)
        if self.watched < 0:
            self._watched_from, state[:3] = now, reading
            self._covariance[:3] = self._covariance[:, :3] = 0
            self._covariance[:3, :3] = np.diag(_UNKNOWN[:3])
        elif reading == self._reading and now - self._changed_at < _REPEAT_S:
            # Poses may come more slowly than commands go. One that stays is a robot that stands.
            return
        if reading != self._reading:
            self._reading, self._changed_at = reading, now
        self._read_for = now - max(age + state[3], 0.0)
        expected, slopes = self._expected(self._read_for)
        surprise = reading - expected
        surprise[2] = math.remainder(surprise[2], math.tau)
        self._correct(surprise, slopes)

    def trail(self, seconds: float = math.inf) -> Floats:
        """(N, 3): the poses that led up to `pose`, newest first."""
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
        """The pose that the commands up to a time led to, and its slopes by the state."""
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
        back, turn = (then.point - early * velocity - now.point) * to_map, then_yaw - now.yaw
        velocity *= to_map
        slopes = [
            [1, 0, -back.imag, -velocity.real, back.real / speed_gain, 0],
            [0, 1, back.real, -velocity.imag, back.imag / speed_gain, 0],
            [0, 0, 1, -turn_gain * then.turn_rate, 0, turn],
        ]
        return np.array([x + back.real, y + back.imag, yaw + turn_gain * turn]), np.array(slopes)

    def _correct(self, surprise: Floats, slopes: Floats) -> None:
        # Noise differs from one reading to the next, where an error of the filter's own does not.
        change, self._surprise = surprise - self._surprise, surprise
        sample = min(float(change @ change) / 6, 5 * self._variance)
        self._variance = max(0.95 * self._variance + 0.05 * sample, (_NOISE / 3) ** 2)
        noise = _JITTER_S**2 * slopes[:, 3:4] * slopes[:, 3]
        noise.flat[::4] += self._variance

        covariance = self._covariance
        weights = np.linalg.inv(slopes @ covariance @ slopes.T + noise)
        if surprise @ weights @ surprise > _JUMP:
            # The localiser has corrected itself, or the base did not do as it was told.
            covariance = np.diag([*(surprise**2 + self._variance), *_UNKNOWN[3:] / 4])
            weights = np.linalg.inv(slopes @ covariance @ slopes.T + noise)
        gain = covariance @ slopes.T @ weights
        self._state += gain @ surprise
        self._state[3:] = self._state[3:].clip(
            (-_MOST_DELAY_S, 0.6, 0.6), (_MOST_DELAY_S, 1.4, 1.4)
        )
        covariance = covariance - gain @ slopes @ covariance
        self._covariance = (covariance + covariance.T) / 2
