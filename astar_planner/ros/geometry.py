"""Rigid transforms as 4 x 4 matrices, to and from ROS messages."""

import math
from typing import Any

import numpy as np

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats

_FARTHEST_M = 1e11


def matrix_of(name: str, position: Any, orientation: Any) -> Floats:
    """From a Point or Vector3 and a Quaternion. Raises InputError, which calls the pose `name`."""
    place = position.x, position.y, position.z
    turn = orientation.x, orientation.y, orientation.z, orientation.w
    if not all(map(math.isfinite, place + turn)):
        raise InputError(f"{name} has a NaN or infinity: position {place}, orientation {turn}")
    if max(map(abs, place)) > _FARTHEST_M:
        raise InputError(f"{name} is at {place}, more than {_FARTHEST_M:g} m from the origin")
    norm = math.hypot(*turn)
    if norm < 1e-6:
        raise InputError(f"{name} has a zero quaternion; for no rotation, set orientation.w to 1")
    x, y, z, w = (part / norm for part in turn)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), place[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), place[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), place[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def planar(matrix: Floats) -> tuple[float, float, float]:
    """(x, y, yaw), as seen from above."""
    return float(matrix[0, 3]), float(matrix[1, 3]), math.atan2(matrix[1, 0], matrix[0, 0])


def between(first: Floats, second: Floats, share: float) -> Floats:
    """The pose a share of the way from one pose to another, tilted as the first is."""
    turn = share * math.remainder(planar(second)[2] - planar(first)[2], math.tau)
    matrix = np.eye(4)
    matrix[:2, :2] = (math.cos(turn), -math.sin(turn)), (math.sin(turn), math.cos(turn))
    matrix = matrix @ first
    matrix[:, 3] = first[:, 3] + share * (second[:, 3] - first[:, 3])
    return matrix
