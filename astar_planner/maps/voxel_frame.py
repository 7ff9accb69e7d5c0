"""The one place that converts between metres and voxels, and that says how many may be held."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import Floats
from astar_planner.memory import spare_bytes

Voxel = tuple[int, ...]
"""Whole numbers along x, y and z."""
Box = tuple[Voxel, Voxel]
"""The first voxel, and one past the last."""

BRICK = 16
"""Voxels along the side of a brick, the unit in which costs and searches take memory."""
MAX_BRICKS = 1 << 19
"""Keeps a voxel's number within 31 bits."""

_BYTES_PER_BRICK = 64
# 2.05 / 0.05 is 40.99999999999999, yet whoever typed 2.05 meant the edge of voxel 41.
_ROUNDING_VOXELS = 1e-9


@dataclass(frozen=True)
class VoxelFrame:
    """Where a box of voxels lies in the world. Its sides run along the axes.

    World points are (x, y, z) in metres. Grid points are in voxels, from the outer corner of the
    first, which is at `origin`.
    """

    size: Voxel
    resolution: float
    origin: tuple[float, ...]

    @classmethod
    def covering(cls, low: ArrayLike, high: ArrayLike, resolution: float) -> "VoxelFrame":
        """The least frame that holds a box, with its faces at multiples of the resolution."""
        first = np.floor(np.divide(low, resolution) + 1e-6)
        size = np.maximum(np.ceil(np.divide(high, resolution) - 1e-6) - first, 1)
        return cls(tuple(map(int, size)), resolution, tuple((first * resolution).tolist()))

    @property
    def bricks(self) -> Voxel:
        """How many bricks there are along each axis."""
        return tuple(-(-side // BRICK) for side in self.size)

    @property
    def far_corner(self) -> tuple[float, ...]:
        """The world point opposite the origin."""
        return tuple(self.to_world(self.size).tolist())

    def to_grid(self, points: ArrayLike) -> Floats:
        """Metres to voxels, for a point or an (N, 3) array."""
        return (np.asarray(points, dtype=float) - self.origin) / self.resolution

    def to_world(self, points: ArrayLike) -> Floats:
        """Voxels to metres, for a point or an (N, 3) array."""
        return np.asarray(points, dtype=float) * self.resolution + self.origin

    def voxel_at(self, point: tuple[float, ...]) -> Voxel | None:
        """The voxel that holds a world point, or None if that is off the map."""
        grid = [
            (value - origin) / self.resolution + _ROUNDING_VOXELS
            for value, origin in zip(point[:3], self.origin, strict=True)
        ]
        inside = all(0 <= value < side for value, side in zip(grid, self.size, strict=True))
        return tuple(map(int, grid)) if inside else None

    def around(self, point: Floats, radius: float | Floats) -> Box:
        """The voxels of the map that reach into a box around a grid point."""
        ends = (
            np.floor(point - radius + _ROUNDING_VOXELS),
            np.ceil(point + radius - _ROUNDING_VOXELS),
        )
        low, high = np.minimum(np.maximum(ends, 0), self.size).astype(int).tolist()
        return tuple(low), tuple(high)

    def describe_size(self) -> str:
        """For messages."""
        return f"{' x '.join(map(str, self.size))} voxels of {self.resolution:g} m"

    def describe_extent(self) -> str:
        """The space that the map covers, for messages."""
        spans = zip("xyz", self.origin, self.far_corner, strict=True)
        return ", ".join(f"{axis} from {_short(a)} to {_short(b)} m" for axis, a, b in spans)

    @property
    def planner_bytes(self) -> int:
        """What the map and a planner's copy of it take, before any search."""
        plane = 2 * self.bricks[0] * self.size[1] * self.size[2]
        return 4 * plane + _BYTES_PER_BRICK * math.prod(self.bricks)

    def require_room(self, max_memory: float | None, times: int = 1) -> None:
        """Raise InputError unless so many `planner_bytes` fit. None is half of the machine's."""
        needed = times * self.planner_bytes
        too_large = f"a map of {self.describe_size()} is too large"
        if needed > (allowed := spare_bytes(0, max_memory)):
            raise InputError(
                f"{too_large}: it needs {needed:,} bytes of memory and max_memory is "
                f"{allowed:,.0f}; crop the map, use larger voxels or raise max_memory"
            )
        if math.prod(self.bricks) > MAX_BRICKS:
            raise InputError(
                f"{too_large}: the limit is {MAX_BRICKS * BRICK**3:,} voxels, with each side "
                f"rounded up to a multiple of {BRICK}; crop the map or use larger voxels"
            )


def parse_flight_pose(name: str, pose: Any) -> tuple[float, ...]:
    """(x, y, z) or (x, y, z, yaw) as floats. Raises InputError, which calls the pose `name`."""
    try:
        values = np.array(pose, dtype=float)
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if values.shape not in ((3,), (4,)):
        raise InputError(
            f"on a 3-D map, {name} must be the numbers (x, y, z) or (x, y, z, yaw), not "
            + shown(pose)
        )
    numbers = tuple(values.tolist())
    if not all(map(math.isfinite, numbers)):
        raise InputError(f"{name} {numbers} must be finite, with no NaN or infinity")
    return numbers


def describe_place(point: Any) -> str:
    """A world point, for messages."""
    return f"({', '.join(map(_short, point[:3]))}) m"


def _short(metres: float) -> str:
    return format(round(float(metres), 3) + 0.0, ".12g")
