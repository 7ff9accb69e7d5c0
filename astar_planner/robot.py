"""The robot's shape and motion model."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from astar_planner import polygons

Polygon = tuple[tuple[float, float], ...]

TRACKING_ERROR_M = 0.02
"""The farthest that the default follower strays from a path, given 1 cm of noise in its pose and
100 ms of delay."""
HEADING_ERROR_RAD = 0.035
"""The most that the default follower's heading is off, along a path that prescribes headings."""
CAR_HEADING_ERROR_RAD = 0.05
"""The most that the default follower's heading is off for a car, which takes time to steer."""


class MotionModel(StrEnum):
    """How a base moves."""

    DIFFERENTIAL = "differential"
    """A base that drives along its heading, and can turn on the spot."""
    ACKERMANN = "ackermann"
    """A car, which drives along its heading and has a least turning radius."""
    OMNIDIRECTIONAL = "omnidirectional"
    """A base that can move sideways as well as along its heading."""


@dataclass(frozen=True)
class Robot:
    """The body and its motion model, whichever search plans for it. Lengths are in metres."""

    motion_model: MotionModel
    radius: float
    """The distance from the centre to the farthest point of the body."""
    footprint: Polygon | None
    """The outline in the robot's own frame, or None for a disc."""
    turning_radius: float
    """The tightest turn of the middle of a car's rear axle; 0 for any other robot."""
    steering_rate: float
    """How much a car's curvature can change in a second, in 1/m; infinite for any other robot."""

    @property
    def holonomic(self) -> bool:
        """Whether the robot can move sideways."""
        return self.motion_model is MotionModel.OMNIDIRECTIONAL

    @property
    def inscribed_radius(self) -> float:
        """The radius of the largest circle round the centre that the body covers.

        It is negative if the centre lies outside the body.
        """
        return float(self.depth((0.0, 0.0, 0.0), np.zeros((1, 2)))[0])

    @property
    def heading_error(self) -> float:
        """The radians by which the follower may swing the body, on top of its error in position."""
        is_car = self.motion_model is MotionModel.ACKERMANN
        return CAR_HEADING_ERROR_RAD if is_car else HEADING_ERROR_RAD

    def is_round(self, resolution: float) -> bool:
        """Tell whether the body is a circle to within half a cell of `resolution` metres."""
        return self.radius - self.inscribed_radius < resolution / 2

    def depth(self, pose: Sequence[float], points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the metres by which (N, 2) world points lie inside the body at a pose.

        The result is negative for a point outside.
        """
        local = (points[:, 0] - pose[0] + 1j * (points[:, 1] - pose[1])) * np.exp(-1j * pose[2])
        if self.footprint is None:
            return self.radius - np.abs(local)
        corners = np.array(self.footprint, dtype=np.float64)
        return polygons.depths(corners, np.column_stack((local.real, local.imag)))


def placed_outline(outline: Polygon, pose: Sequence[float]) -> NDArray[np.float64]:
    """Return the (N, 2) world corners of a footprint at an (x, y, yaw)."""
    corners = np.dot(outline, (1, 1j)) * np.exp(1j * pose[2]) + complex(pose[0], pose[1])
    return np.column_stack((corners.real, corners.imag))
