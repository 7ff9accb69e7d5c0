"""The robot's outline."""

import math

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats
from astar_planner.settings import Settings


def on_body(
    settings: Settings, pose: tuple[float, ...], points: Floats, slack: float
) -> NDArray[np.bool_]:
    """Which of some (N, 2) world points are within `slack` metres of a robot at a pose."""
    local = (points[:, 0] - pose[0] + 1j * (points[:, 1] - pose[1])) * np.exp(-1j * pose[2])
    if settings.footprint is None:
        return np.abs(local) <= settings.robot_radius + slack
    corners = np.array([complex(*corner) for corner in settings.footprint])
    begins = corners - local[:, None]
    edges = np.roll(corners, -1) - corners
    winding = np.angle((begins + edges) * begins.conj()).sum(axis=1)
    along = -(begins * edges.conj()).real / np.maximum(np.abs(edges) ** 2, 1e-18)
    to_outline = np.abs(begins + along.clip(0, 1) * edges).min(axis=1)
    return (np.abs(winding) > math.pi) | (to_outline <= slack)
