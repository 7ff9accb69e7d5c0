"""What a 3-D plan returns, and the geometry of polylines in space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.paths.path import Path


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
