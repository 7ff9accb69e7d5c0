"""Arithmetic on (x, y, yaw) poses, and on positions that are held as complex numbers."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats, Pose

Points = NDArray[np.complex128]
"""Positions or directions in metres, as x + iy."""

PlanarPose = tuple[float, float, float]


class TimedPose(NamedTuple):
    """An (x, y, yaw), and the time in seconds at which the robot was there."""

    time: float
    pose: PlanarPose


def as_points(rows: Floats) -> Points:
    """Return the first two columns of an array as complex numbers."""
    return rows[:, 0] + 1j * rows[:, 1]


def as_rows(points: Points) -> Floats:
    """Return complex numbers as an (N, 2) array, which may share their memory."""
    return np.ascontiguousarray(points, dtype=np.complex128).view(np.float64).reshape(-1, 2)


def position(pose: Pose) -> complex:
    """Return a pose's position as x + iy."""
    return complex(pose[0], pose[1])


def compose(frame: Pose, pose: Pose) -> PlanarPose:
    """Return a pose that is given in a frame, as it is in that frame's parent."""
    point = position(frame) + position(pose) * cmath.rect(1, frame[2])
    return point.real, point.imag, math.remainder(frame[2] + pose[2], math.tau)


def relative(frame: Pose, pose: Pose) -> PlanarPose:
    """Return a pose as it is seen from another. It is the inverse of `compose`."""
    point = (position(pose) - position(frame)) * cmath.rect(1, -frame[2])
    return point.real, point.imag, math.remainder(pose[2] - frame[2], math.tau)


def seen_from(pose: Pose, points: Points) -> Points:
    """Return some points in the frame of a pose: ahead + i left."""
    return (points - position(pose)) * cmath.rect(1, -pose[2])
