"""Converts between metres and voxels, and limits how many voxels a map may have."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from astar_planner.budget import require_bytes, spare_bytes
from astar_planner.errors import InputError
from astar_planner.maps.frame import ROUNDING_CELLS, Floats, Pose, describe_metres

Voxel = tuple[int, ...]
"""A voxel's indices, or a size in voxels, along x, y and z."""
Box = tuple[Voxel, Voxel]
"""A box of voxels: its first voxel, and the indices one past its last."""

BRICK = 16
"""The voxels along the side of a brick, the unit in which costs and searches take memory."""
MAX_BRICKS = 1 << 19
"""The most bricks in a map. It keeps a voxel's number within 31 bits."""

_BYTES_PER_BRICK = 64


@dataclass(frozen=True)
class VoxelFrame:
    """Where a box of voxels lies in the world. Its sides run along the axes.

    World points are (x, y, z) in metres. Grid points are in voxels, from the outer corner of the
    first, which is at `origin`.
    """

    axes: ClassVar[int] = 3
    size: Voxel
    """The numbers of voxels along x, y and z."""
    resolution: float
    """The side of a voxel, in metres."""
    origin: tuple[float, ...]
    """The (x, y, z) of the outer corner of the first voxel, in metres."""

    @classmethod
    def covering(cls, low: ArrayLike, high: ArrayLike, resolution: float) -> "VoxelFrame":
        """Return the smallest frame that holds a box, with faces at multiples of `resolution`."""
        first = np.floor(np.divide(low, resolution) + 1e-6)
        size = np.maximum(np.ceil(np.divide(high, resolution) - 1e-6) - first, 1)
        return cls(tuple(map(int, size)), resolution, tuple((first * resolution).tolist()))

    @property
    def bricks(self) -> Voxel:
        """The numbers of bricks along x, y and z."""
        return tuple(-(-side // BRICK) for side in self.size)

    @property
    def far_corner(self) -> tuple[float, ...]:
        """The world point opposite the origin."""
        return self.position_of(self.size)

    def to_grid(self, points: ArrayLike) -> Floats:
        """Convert a point, or an (N, 3) array of them, from metres to voxels."""
        return (np.asarray(points, dtype=float) - self.origin) / self.resolution

    def to_world(self, points: ArrayLike) -> Floats:
        """Convert a point, or an (N, 3) array of them, from voxels to metres."""
        return np.asarray(points, dtype=float) * self.resolution + self.origin

    def points_to_grid(self, poses: Floats) -> Floats:
        """Return the (N, 3) grid points of some world poses."""
        return self.to_grid(poses[:, :3])

    def position_of(self, point: Any) -> tuple[float, ...]:
        """Return the world position of one grid point."""
        return tuple(self.to_world(point).tolist())

    def locate(self, pose: Pose) -> tuple[Any, Voxel | None]:
        """Return a world pose's grid point and its voxel. Both are None if it is off the map."""
        voxel = self.voxel_at(pose)
        if voxel is None:
            return None, None
        return self.to_grid(pose[:3]), voxel

    def voxel_at(self, point: Pose) -> Voxel | None:
        """Return the voxel that holds a world point, or None if that is off the map."""
        grid = [
            (value - origin) / self.resolution + ROUNDING_CELLS
            for value, origin in zip(point[:3], self.origin, strict=True)
        ]
        inside = all(0 <= value < side for value, side in zip(grid, self.size, strict=True))
        return tuple(map(int, grid)) if inside else None

    def around(self, point: Floats, radius: float | Floats) -> Box:
        """Return the voxels of the map that reach into a box around a grid point."""
        ends = (
            np.floor(point - radius + ROUNDING_CELLS),
            np.ceil(point + radius - ROUNDING_CELLS),
        )
        low, high = np.minimum(np.maximum(ends, 0), self.size).astype(int).tolist()
        return tuple(low), tuple(high)

    def describe_size(self) -> str:
        """Describe the number and the size of the voxels, for a message."""
        return f"{' x '.join(map(str, self.size))} voxels of {self.resolution:g} m"

    def describe_extent(self) -> str:
        """Describe the space that the map covers, for a message."""
        spans = zip("xyz", self.origin, self.far_corner, strict=True)
        return ", ".join(
            f"{axis} from {describe_metres(a)} to {describe_metres(b)} m" for axis, a, b in spans
        )

    @property
    def planner_bytes(self) -> int:
        """The bytes that the map and a planner's copy of it take, before any search."""
        plane = 2 * self.bricks[0] * self.size[1] * self.size[2]
        return 4 * plane + _BYTES_PER_BRICK * math.prod(self.bricks)

    def require_room(self, max_memory: float | None, times: int = 1) -> None:
        """Raise InputError unless `times` the `planner_bytes` fit in `max_memory`.

        A `max_memory` of None stands for half of the machine's memory.
        """
        what = f"a map of {self.describe_size()}"
        remedy = "crop the map, use larger voxels"
        require_bytes(what, times * self.planner_bytes, spare_bytes(0, max_memory), remedy)
        if math.prod(self.bricks) > MAX_BRICKS:
            raise InputError(
                f"{what} is too large: the limit is {MAX_BRICKS * BRICK**3:,} voxels, with each "
                f"side rounded up to a multiple of {BRICK}; {remedy}"
            )
