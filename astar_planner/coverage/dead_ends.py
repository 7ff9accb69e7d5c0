"""Keeps a car that cannot reverse out of places that it could not leave."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from astar_planner.coverage.machine import Body
from astar_planner.hybrid_astar.room import Room
from astar_planner.hybrid_astar.swept_footprint import SweptFootprint
from astar_planner.maps.frame import Floats
from astar_planner.paths.curves import poses_along

# The search drives arcs of this many turning radii, at these shares of full lock.
_STEP_RADII = 0.5
_STEERING = 0.0, 1.0, -1.0, 0.5, -0.5, 0.1, -0.1
_MOST_POSES = 400
# Poses are told apart by this share of a step, and this angle.
_BIN_STEPS = 0.4
_BIN_RAD = 0.08

_Pose = tuple[float, float, float]


class Passable(NamedTuple):
    """The part of a stroke that a car can get onto and off again, as (N, 3) grid poses."""

    run_in: Floats
    """A way to its first pose, from where the car has room for a full circle."""
    stroke: Floats
    run_out: Floats
    """A way from its last pose to such a place."""


class DeadEnds:
    """A pose is no dead end if the car can drive on from it to where it has room for a circle."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._swept = SweptFootprint(body.grid, Room(body.grid))
        self._radius = body.turning_radius

    def passable(self, stroke: Floats) -> Passable | None:
        """Return as much of a stroke as lies between no dead ends, or None if nothing does."""
        step = math.ceil(_STEP_RADII * self._radius)
        for last in range(len(stroke) - 1, 0, -step):
            if (run_out := self._to_circle(stroke[last], 1)) is not None:
                break
        else:
            return None
        for first in range(0, last, step):
            if (run_in := self._to_circle(stroke[first], -1)) is not None:
                return Passable(run_in[::-1], stroke[first : last + 1], run_out)
        return None

    def _to_circle(self, start: Floats, gear: int) -> Floats | None:
        """Return the poses of a short way to room for a circle. A gear of -1 goes back in time."""
        u, v, yaw = start.tolist()
        length = gear * _STEP_RADII * self._radius
        frontier: deque[tuple[_Pose, list[float]]] = deque([((u, v, yaw), [])])
        seen: set[tuple[int, int, int]] = set()
        while frontier and len(seen) < _MOST_POSES:
            self._body.budget.check()
            pose, turns = frontier.popleft()
            if self._has_room_for_a_circle(pose):
                motions = np.array([(length, turn, 0.0) for turn in turns]).reshape(-1, 3)
                poses, _ = poses_along((u, v, yaw), motions)
                if not turns or self._body.first_fault(poses[::gear]) < 0:
                    return poses
            for share in _STEERING:
                turn = share * _STEP_RADII
                end = _after(pose, length, turn)
                key = _bin_of(end, _BIN_STEPS * abs(length))
                if key not in seen and self._swept.can_drive(pose, length, turn):
                    seen.add(key)
                    frontier.append((end, [*turns, turn]))
        return None

    def _has_room_for_a_circle(self, pose: _Pose) -> bool:
        circle = math.tau * self._radius
        return any(self._swept.can_drive(pose, circle, side * math.tau) for side in (1, -1))


def _after(pose: _Pose, length: float, turn: float) -> _Pose:
    u, v, yaw = pose
    chord = length * math.sin(turn / 2) / (turn / 2) if turn else length
    return u + chord * math.cos(yaw + turn / 2), v + chord * math.sin(yaw + turn / 2), yaw + turn


def _bin_of(pose: _Pose, side: float) -> tuple[int, int, int]:
    u, v, yaw = pose
    return round(u / side), round(v / side), round(yaw % math.tau / _BIN_RAD)
