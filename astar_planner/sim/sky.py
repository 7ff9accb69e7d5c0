"""The 3-D world as it really is, which the drone knows only through its map and its lidar."""

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN
from astar_planner.maps.voxel_bits import Canvas
from astar_planner.maps.voxel_frame import BRICK
from astar_planner.maps.voxels import VoxelMap
from astar_planner.planner import Pose
from astar_planner.voxel.airspace import voxels_in

_BEAMS = 6000


class Sky:
    """The map's occupied voxels are solid, and so are boxes. The rest is open air."""

    def __init__(self, voxels: VoxelMap, radius: float, rng: np.random.Generator) -> None:
        self.voxels = voxels.copy()
        self.frame = voxels.frame
        self.boxes: list[Floats] = []
        """Two opposite corners of each box."""
        self._radius = max(radius, 1e-6)
        self._rng = rng

    def partly_known(self, share: float) -> VoxelMap:
        """The map, with all but a share of its bricks unknown."""
        known = self.voxels.copy()
        corners = BRICK * voxels_in(((0, 0, 0), self.frame.bricks))
        for corner in corners[self._rng.random(len(corners)) >= share]:
            known.fill_box((corner, np.minimum(corner + BRICK, self.frame.size)), UNKNOWN)
        return known

    def drop_box(self, centre: Pose, side: float) -> None:
        """Fill every voxel that a cube touches."""
        box = self.frame.around(self.frame.to_grid(centre), side / 2 / self.frame.resolution + 1e-6)
        self.voxels.fill_box(box, OCCUPIED)
        self.boxes.append(self.frame.to_world(box))

    def overlap(self, pose: Pose) -> float:
        """How many metres the body reaches into something solid; 0 if it is clear."""
        frame, point = self.frame, self.frame.to_grid(pose[:3])
        near = voxels_in(frame.around(point, self._radius / frame.resolution))
        solid = near[self.voxels.values_at(near) == OCCUPIED]
        gaps = np.linalg.norm(np.maximum(np.abs(solid + 0.5 - point) - 0.5, 0), axis=1)
        return max(0.0, self._radius - float(gaps.min(initial=np.inf)) * frame.resolution)

    def scan(self, pose: Pose, reach: float) -> Floats:
        """Beams in random directions from the drone's centre. A miss is a point beyond reach."""
        beams = self._rng.normal(size=(_BEAMS, 3))
        beams /= np.linalg.norm(beams, axis=1, keepdims=True)
        sensor, voxels = self.frame.to_grid(pose[:3]), reach / self.frame.resolution
        ranges = Canvas(self.voxels.bits, self.frame.size).first_hits(
            sensor, sensor + voxels * beams
        )
        return self.frame.to_world(sensor + np.minimum(ranges, 2 * voxels + 1)[:, None] * beams)
