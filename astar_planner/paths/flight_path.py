"""What a 3-D plan returns, and the geometry of polylines in space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.paths.path import Path

_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class FlightPath(Path):
    """Its `poses` are (N, 4): x, y, z and yaw. There are at least two, at most one voxel apart."""

    def nearest(self, pose: Sequence[float]) -> tuple[int, float]:
        """The index of the pose nearest to an (x, y, z), and its distance."""
        distances = np.linalg.norm(self.poses[:, :3] - pose[:3], axis=1)
        index = int(distances.argmin())
        return index, float(distances[index])

    def length_from(self, point: Sequence[float]) -> float:
        """Metres along the path from the pose nearest to an (x, y, z) to the end."""
        return float(spans(self.poses[self.nearest(point)[0] :, :3]).sum())


def spans(line: Floats) -> Floats:
    """The length of each segment of an (N, 3) polyline."""
    steps = line[1:] - line[:-1]
    return np.sqrt(np.einsum("ij,ij->i", steps, steps))


def subdivided(line: Floats) -> Floats:
    """The same line with no segment longer than 1. Only a line of no length repeats a point."""
    pieces = np.ceil(spans(line) - _NEGLIGIBLE)
    numbers = np.zeros(len(line))
    pieces.cumsum(out=numbers[1:])
    wanted = np.arange(max(numbers[-1], 1) + 1)
    points = np.empty((len(wanted), 3))
    for axis in range(3):
        points[:, axis] = np.interp(wanted, numbers, line[:, axis])
    return points


def headings(points: Floats, standing: float) -> Floats:
    """The yaw of travel at each point. It is kept where the line is vertical, and at the end."""
    east, north = (points[1:, :2] - points[:-1, :2]).T
    moving = np.hypot(east, north) > _NEGLIGIBLE
    if not moving.any():
        return np.full(len(points), standing)
    yaws = np.arctan2(north, east)[moving]
    latest = np.maximum(moving.cumsum() - 1, 0)
    return yaws[np.concatenate((latest, latest[-1:]))]
