"""The robot's outline."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats
from astar_planner.settings import Polygon, Settings

TRACKING_ERROR_M = 0.02
"""The farthest that the default follower strays from a path, given 1 cm of noise in its pose and
100 ms of delay."""
HEADING_ERROR_RAD = 0.035
"""What is allowed on top for its heading, along a steered path."""


def tracking_margin(settings: Settings) -> float:
    """Metres by which those errors can move any point of the body. A point has no body."""
    if settings.body_radius == 0:
        return 0.0
    swings = settings.steers and settings.footprint is not None
    return TRACKING_ERROR_M + swings * HEADING_ERROR_RAD * settings.body_radius


def depth_in_body(settings: Settings, pose: tuple[float, ...], points: Floats) -> Floats:
    """How many metres inside a robot at a pose some (N, 2) world points are; negative outside."""
    local = (points[:, 0] - pose[0] + 1j * (points[:, 1] - pose[1])) * np.exp(-1j * pose[2])
    if settings.footprint is None:
        return settings.robot_radius - np.abs(local)
    return _depth_in(settings.footprint, local)


def inscribed_radius(settings: Settings) -> float:
    """Metres around the robot's centre that its body covers; negative if it lies outside it."""
    if settings.footprint is None:
        return settings.robot_radius
    return float(_depth_in(settings.footprint, np.zeros(1, dtype=complex))[0])


def placed_outline(outline: Polygon, pose: Sequence[float]) -> Floats:
    """The (N, 2) corners of a footprint at an (x, y, yaw)."""
    corners = np.dot(outline, (1, 1j)) * np.exp(1j * pose[2]) + complex(pose[0], pose[1])
    return np.column_stack((corners.real, corners.imag))


def _depth_in(outline: Polygon, points: NDArray[np.complex128]) -> Floats:
    """The distance from each point to the outline, negative outside it."""
    corners = np.dot(outline, (1, 1j))
    begins = corners - points[:, None]
    edges = np.roll(corners, -1) - corners
    winding = np.angle((begins + edges) * begins.conj()).sum(axis=1)
    along = -(begins * edges.conj()).real / np.maximum(np.abs(edges) ** 2, 1e-18)
    distances = np.abs(begins + along.clip(0, 1) * edges).min(axis=1)
    return np.where(np.abs(winding) > math.pi, distances, -distances)
