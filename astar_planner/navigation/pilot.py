"""Moves a position setpoint along a 3-D path, for an autopilot to track."""

import math

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.paths.flight_path import spans
from astar_planner.planner import Pose

# A corner is taken no faster than lets the velocity change in this time.
_CORNER_S = 0.25


class Pilot:
    """The setpoint never leaves the path, and waits for a drone that is `lookahead` behind it.

    With no path it stays put, unless the drone is taken farther away than that.
    """

    def __init__(self, settings: FollowerSettings) -> None:
        self.settings = settings
        self.speed = 0.0
        self._setpoint: Floats | None = None
        self._poses: Floats | None = None
        self._metres = self._limits = np.empty(0)
        self._flown = 0.0

    def follow(self, poses: Floats | None) -> None:
        """Begin on (N, 4) poses. With None, stop."""
        former, self._poses = self._direction(), poses
        if poses is None:
            self.speed = 0.0
            return
        lengths = spans(poses[:, :3])
        self._metres, self._flown = np.concatenate(([0], lengths.cumsum())), 0.0
        directions = np.diff(poses[:, :3], axis=0) / np.maximum(lengths, 1e-12)[:, None]
        turns = np.maximum(spans(directions), 1e-9)
        self._limits = np.append(self.settings.max_acceleration * _CORNER_S / turns, 0)
        self.speed *= max(float(former @ directions[0]), 0.0)

    def setpoint(self, drone: Pose, period: float) -> tuple[float, ...]:
        """Where to be, as (x, y, z, yaw), after so many more seconds."""
        if self._setpoint is None:
            self._setpoint = np.array((*drone, 0.0)[:4])
        point = self._setpoint
        if self._poses is not None:
            self._advance(self._poses, drone, period)
            point[:3] = self._place(self._poses)
            yaw = self._poses[self._metres.searchsorted(self._flown, "right") - 1, 3]
            turn = math.remainder(yaw - point[3], math.tau)
            most = self.settings.max_turn_rate * period
            point[3] = math.remainder(point[3] + max(-most, min(turn, most)), math.tau)
        elif math.dist(point[:3], drone[:3]) > self.settings.lookahead:
            point[: len(drone)] = drone
        return tuple(point.tolist())

    def _advance(self, poses: Floats, drone: Pose, period: float) -> None:
        settings, ahead = self.settings, self._metres[1:] - self._flown
        squares = self._limits**2 + settings.max_acceleration * ahead
        allowed = math.sqrt(squares.min(where=ahead > 0, initial=math.inf))
        lag = math.dist(self._place(poses), drone[:3])
        room = 0.0 if lag > settings.lookahead else ahead[-1]
        quicker = self.speed + settings.max_acceleration * period
        self.speed = float(min(settings.max_speed, quicker, allowed, room / period))
        self._flown = min(self._flown + self.speed * period, self._metres[-1])

    def _place(self, poses: Floats) -> list[float]:
        return [float(np.interp(self._flown, self._metres, axis)) for axis in poses.T[:3]]

    def _direction(self) -> Floats:
        if self._poses is None:
            return np.zeros(3)
        index = min(int(self._metres.searchsorted(self._flown, "right")), len(self._poses) - 1)
        step = self._poses[index, :3] - self._poses[index - 1, :3]
        return step / max(math.hypot(*step), 1e-12)
