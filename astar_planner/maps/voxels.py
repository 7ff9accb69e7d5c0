"""The 3-D map that every reader produces and the flight planner takes."""

import math
import operator
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import Floats, parse_pose
from astar_planner.maps.occupancy import (
    FREE,
    OCCUPIED,
    UNKNOWN,
    Cells,
    parse_cells,
    parse_resolution,
    require_unambiguous,
)
from astar_planner.maps.voxel_bits import Canvas
from astar_planner.maps.voxel_frame import Box, Voxel, VoxelFrame
from astar_planner.settings import Settings

Bits = NDArray[np.uint8]

_CHUNK_BYTES = 1 << 17
_ONES_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], dtype=np.uint8)
_ANY_OF_PAIRS = np.packbits(
    np.arange(1 << 16, dtype=np.uint16)[:, None] & (3 << np.arange(0, 16, 2, dtype=np.uint16)) > 0,
    bitorder="little",
)
"""For each 16-bit word, a byte that says which of its eight pairs of bits are not 0."""


class VoxelMap:
    """A 3-D map: a box of voxels that are each free, occupied or unknown.

    It takes two bits for each voxel. Use `VoxelMap.empty` to make a large one without an array.
    Some methods take a box of voxels, which is the (x, y, z) indices of its first voxel and those
    one past its last.

    Args:
        cells: A (layers, rows, columns) array, indexed as [z, y, x]. Its values are -1 for unknown,
            or 0 to 100, of which 65 and more is occupied. In an array of booleans, True is
            occupied.
        resolution: The side of a voxel, in metres.
        origin: The (x, y, z) of the outer corner of voxel [0, 0, 0], in metres.

    Raises:
        InputError: An argument is malformed, or the map is too large. Numbers of which the highest
            is 1 are refused too, since 1 may have been meant as a wall.

    Example:
        >>> room = VoxelMap.empty((40, 40, 20), resolution=0.1)
        >>> room.fill((1.0, 1.0, 0.0), (1.5, 1.5, 2.0))
        >>> room.counts()["occupied"]
        500
    """

    frame: VoxelFrame
    """Where the map lies in the world. It converts between metres and voxels."""
    bits: Bits
    """A (2, layers, rows, bytes) array of the occupied and the unknown voxels, packed along x."""
    files: tuple[Path, ...] = ()
    """The files that the map was read from, if any."""

    def __init__(
        self, cells: ArrayLike, resolution: float = 0.1, origin: Sequence[float] = (0, 0, 0)
    ) -> None:
        values = parse_layers(cells)
        self._allocate(_parse_frame(values.shape[::-1], resolution, origin), None)
        self.update(values)

    @classmethod
    def empty(
        cls,
        size: Sequence[int],
        resolution: float = 0.1,
        origin: Sequence[float] = (0, 0, 0),
        unknown: bool = False,
        max_memory: float | None = None,
    ) -> Self:
        """Make a map that is all free or all unknown, without an unpacked array of its size.

        Args:
            size: The number of voxels along x, y and z.
            resolution: The side of a voxel, in metres.
            origin: The (x, y, z) of the outer corner of voxel [0, 0, 0], in metres.
            unknown: Whether the voxels are unknown, instead of free.
            max_memory: The most bytes that a planner on the map may need. By default it is half of
                the machine's memory.

        Returns:
            The new map.

        Raises:
            InputError: An argument is malformed, or the map is too large.
        """
        voxels = cls.__new__(cls)
        frame = _parse_frame(size, resolution, origin)
        voxels._allocate(frame, Settings(max_memory=max_memory).max_memory)
        if unknown:
            voxels.fill_box(((0, 0, 0), frame.size), UNKNOWN)
        return voxels

    def _allocate(self, frame: VoxelFrame, max_memory: float | None) -> None:
        frame.require_room(max_memory)
        self.frame = frame
        self.bits = np.zeros((2, frame.size[2], frame.size[1], 2 * frame.bricks[0]), np.uint8)

    def copy(self) -> Self:
        """Return an independent copy of the map.

        Parts that are all free are not written, so the system need not find memory for them.
        """
        twin = type(self).__new__(type(self))
        twin.frame = self.frame
        twin.files = self.files
        twin.bits = np.zeros(self.bits.shape, np.uint8)
        for ours, theirs in zip(_chunks(self.bits), _chunks(twin.bits), strict=True):
            if ours.max():
                theirs[:] = ours
        return twin

    def coarsened(self) -> Self:
        """Return a copy of the map whose voxels are twice as wide.

        Each is occupied if any of its parts is. Otherwise it is unknown if any of its parts is.
        """
        size = [(side + 1) // 2 for side in self.frame.size]
        twin = type(self).empty(size, 2 * self.resolution, self.origin)
        for layer in range(size[2]):
            merged = np.bitwise_or.reduce(self.bits[:, 2 * layer : 2 * layer + 2], axis=1)
            if merged.any():
                merged[:, :-1:2] |= merged[:, 1::2]
                occupied, unknown = _ANY_OF_PAIRS[merged[:, ::2].view("<u2")]
                twin.bits[:, layer, :, : occupied.shape[1]] = occupied, unknown & ~occupied
        return twin

    @property
    def resolution(self) -> float:
        """The side of a voxel, in metres."""
        return self.frame.resolution

    @property
    def origin(self) -> tuple[float, ...]:
        """The (x, y, z) of the outer corner of voxel [0, 0, 0], in metres."""
        return self.frame.origin

    @property
    def cells(self) -> Cells:
        """A read-only copy of the whole map, as a (layers, rows, columns) array of -1, 0 or 100."""
        cells = self.window(((0, 0, 0), self.frame.size))
        cells.flags.writeable = False
        return cells

    def window(self, box: Box) -> Cells:
        """Unpack a part of the map.

        Args:
            box: The (x, y, z) indices of the first voxel, and those one past the last.

        Returns:
            A (layers, rows, columns) array of -1 (unknown), 0 (free) or 100 (occupied).
        """
        (x, y, z), (end_x, end_y, end_z) = box
        packed = self.bits[:, z:end_z, y:end_y, x // 8 : (end_x + 7) // 8]
        planes = np.unpackbits(packed, axis=3, bitorder="little").view(np.int8)
        occupied, unknown = planes[..., x % 8 : x % 8 + end_x - x]
        return occupied * np.int8(OCCUPIED) - unknown

    def values_at(self, voxels: NDArray[np.int64]) -> Cells:
        """Look up the occupancy of some voxels.

        Args:
            voxels: An integer array whose last axis holds (x, y, z) indices.

        Returns:
            For each voxel, -1 (unknown or off the map), 0 (free) or 100 (occupied).
        """
        inside = np.clip(voxels, 0, np.subtract(self.frame.size, 1))
        x, y, z = np.moveaxis(inside, -1, 0)
        occupied, unknown = (self.bits[:, z, y, x >> 3] >> (x & 7) & 1).astype(np.int8)
        return np.where((inside == voxels).all(axis=-1), occupied * OCCUPIED - unknown, UNKNOWN)

    def counts(self) -> dict[str, int]:
        """Return the numbers of voxels that are "free", "occupied" and "unknown", by those keys."""
        occupied, unknown = (
            sum(int(_ONES_IN_BYTE[part].sum()) for part in _chunks(plane) if part.max())
            for plane in self.bits
        )
        free = math.prod(self.frame.size) - occupied - unknown
        return {"free": free, "occupied": occupied, "unknown": unknown}

    def occupied_points(self) -> Floats:
        """Return the centres of the occupied voxels, as an (N, 3) array in metres."""
        z, y, byte = np.nonzero(self.bits[0])
        ones = np.unpackbits(self.bits[0, z, y, byte][:, None], axis=1, bitorder="little")
        which, bit = np.nonzero(ones)
        voxels = np.column_stack((8 * byte[which] + bit, y[which], z[which]))
        return self.frame.to_world(voxels + 0.5)

    def update(self, cells: ArrayLike, row: int = 0, column: int = 0, layer: int = 0) -> None:
        """Replace a window of the map. A `Planner` has its own copy, which this does not change.

        Args:
            cells: The new (layers, rows, columns) values, as for the constructor.
            row: The y index of the window's first voxel.
            column: The x index of the window's first voxel.
            layer: The z index of the window's first voxel.

        Raises:
            InputError: The values are malformed, or the window reaches off the map. Nothing has
                changed then.
        """
        box, rows = self.updated_rows(cells, row, column, layer)
        self.rows(box)[:] = rows

    def rows(self, box: Box) -> Bits:
        """Return a view of the whole rows of `bits` that pass through a box of voxels."""
        (_, y, z), (_, end_y, end_z) = box
        return self.bits[:, z:end_z, y:end_y]

    def updated_rows(self, cells: ArrayLike, row: int, column: int, layer: int) -> tuple[Box, Bits]:
        """Work out an `update` without making it. It takes the same arguments.

        Returns:
            The window's box of voxels, and what `rows` of that box would become.

        Raises:
            InputError: The values are malformed, or the window reaches off the map.
        """
        values = parse_layers(cells)
        box = self.box_at(values.shape, row, column, layer)
        (x, y, _), (end_x, end_y, _) = box
        rows = self.rows(box) & ~self._row_mask(x, end_x)
        highest = UNKNOWN
        planes = np.zeros((2, end_y - y, 8 * self.bits.shape[3]), dtype=np.bool_)
        for height, cut in enumerate(map(parse_cells, values)):
            planes[:, :, x:end_x] = cut >= Settings.occupied_threshold, cut == UNKNOWN
            rows[:, height] |= np.packbits(planes, axis=2, bitorder="little")
            highest = max(highest, cut.max())
        require_unambiguous(np.array(highest))
        return box, rows

    def box_at(self, shape: Voxel, row: int, column: int, layer: int) -> Box:
        """Return the box of voxels that a window would cover.

        Args:
            shape: The window's (layers, rows, columns).
            row: The y index of its first voxel.
            column: The x index of its first voxel.
            layer: The z index of its first voxel.

        Raises:
            InputError: An index is not a whole number, or the window reaches off the map.
        """
        low = _whole_numbers("column, row and layer", (column, row, layer))
        high = tuple(map(operator.add, low, shape[::-1]))
        if min(low) < 0 or any(map(operator.gt, high, self.frame.size)):
            raise InputError(
                f"a window of shape {shape} at layer {layer}, row {row}, column {column} reaches "
                f"past the edge of the map, whose shape is {self.frame.size[::-1]}"
            )
        return low, high

    def fill(self, low: Sequence[float], high: Sequence[float], value: int = OCCUPIED) -> None:
        """Set every voxel that reaches into a box. Any part of the box off the map is ignored.

        Args:
            low: The (x, y, z) of one corner of the box, in metres.
            high: The (x, y, z) of the opposite corner, in metres.
            value: 100 for occupied, 0 for free, or -1 for unknown.

        Raises:
            InputError: A corner is malformed, or the value is none of the three.
        """
        if value not in (UNKNOWN, FREE, OCCUPIED):
            raise InputError(
                f"a voxel is 100 (occupied), 0 (free) or -1 (unknown), not {shown(value)}"
            )
        corners = [parse_pose("a corner", end, 3)[:3] for end in (low, high)]
        # Half way to a very far corner, the near one would be lost in rounding.
        margin = self.frame.to_world(-1), self.frame.to_world(np.add(self.frame.size, 1))
        a, b = self.frame.to_grid(np.clip(corners, *margin))
        self.fill_box(self.frame.around((a + b) / 2, np.maximum(np.abs(b - a) / 2, 1e-6)), value)

    def fill_box(self, box: Box, value: int) -> None:
        """Set every voxel of a box that is given by indices. Unlike `fill`, it checks nothing.

        Args:
            box: The (x, y, z) indices of the first voxel, and those one past the last.
            value: 100 for occupied, 0 for free, or -1 for unknown.
        """
        (x, y, z), (end_x, end_y, end_z) = box
        mask = self._row_mask(x, end_x)
        span = slice(x // 8, (end_x + 7) // 8)
        for plane, meaning in zip(self.bits, (OCCUPIED, UNKNOWN), strict=True):
            rows = plane[z:end_z, y:end_y, span]
            if value == meaning:
                rows |= mask[span]
            elif rows.any():
                rows &= ~mask[span]

    def occupy(self, voxels: NDArray[np.int64]) -> None:
        """Make some voxels occupied.

        Args:
            voxels: An (N, 3) integer array of (x, y, z) indices. Any off the map are ignored.
        """
        x, y, z = voxels[((voxels >= 0) & (voxels < self.frame.size)).all(axis=1)].T
        where = (z, y, x >> 3)
        masks = (1 << (x & 7)).astype(np.uint8)
        np.bitwise_or.at(self.bits[0], where, masks)
        np.bitwise_and.at(self.bits[1], where, ~masks)

    def add_cloud(
        self, points: ArrayLike, sensor: Sequence[float], max_range: float = math.inf
    ) -> None:
        """Occupy the voxels of a point cloud, and free those between it and the sensor.

        A voxel that one ray ends in and another crosses is occupied.

        Args:
            points: An (N, 3) array in metres, in the map's frame. Points that are not finite are
                dropped.
            sensor: The (x, y, z) from which the points were seen, in metres.
            max_range: The metres beyond which a point occupies nothing, and only frees the voxels
                up to that range.

        Raises:
            InputError: `points` or `sensor` is malformed, or `max_range` is not above 0.
        """
        try:
            cloud = np.asarray(points, dtype=float)
        except (TypeError, ValueError):
            cloud = np.empty(1)
        if cloud.shape[1:] != (3,) and cloud.shape != (0,):
            raise InputError("a cloud must be an (N, 3) array of x, y and z")
        if not (isinstance(max_range, Real) and max_range > 0):
            raise InputError(f"max_range must be more than 0, not {shown(max_range)}")
        origin = self.frame.to_grid(parse_pose("the sensor", sensor, 3)[:3])
        cloud = cloud.reshape(-1, 3)
        cloud = self.frame.to_grid(cloud[(np.abs(cloud) < 1e100).all(axis=1)])
        canvas = Canvas(self.bits, self.frame.size)
        canvas.add_cloud(origin, np.ascontiguousarray(cloud), max_range / self.resolution)

    def _row_mask(self, first: int, stop: int) -> Bits:
        chosen = np.zeros(8 * self.bits.shape[3], dtype=np.bool_)
        chosen[first:stop] = True
        return np.packbits(chosen, bitorder="little")

    def __repr__(self) -> str:
        return f"<VoxelMap {self.frame.describe_size()}, {self.frame.describe_extent()}>"


def parse_layers(cells: ArrayLike) -> NDArray[Any]:
    """Return cells as a 3-D array, without copying.

    The caller checks the values a layer at a time, to spare memory.
    """
    try:
        values = np.asarray(cells)
    except ValueError as error:
        raise InputError("the layers and rows of cells must all have the same length") from error
    if values.ndim != 3 or values.size == 0:
        raise InputError(
            f"cells must be a (layers, rows, columns) array, not empty; got {values.shape}"
        )
    return values


def _chunks(bits: Bits) -> list[Bits]:
    flat = bits.reshape(-1)
    return [flat[first : first + _CHUNK_BYTES] for first in range(0, len(flat), _CHUNK_BYTES)]


def _parse_frame(size: Sequence[int], resolution: float, origin: Sequence[float]) -> VoxelFrame:
    sides = _whole_numbers("a map's size", size)
    if min(sides) < 1:
        raise InputError(f"a map's size must be at least 1 along x, y and z, not {sides}")
    corner = parse_pose("origin", origin, 3)
    if any(corner[3:]):
        raise InputError("a 3-D map cannot be turned: its origin is (x, y, z), with no yaw")
    return VoxelFrame(sides, parse_resolution(resolution), corner[:3])


def _whole_numbers(name: str, values: Sequence[int]) -> Voxel:
    try:
        x, y, z = map(operator.index, values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be three whole numbers, not {shown(values)}") from error
    return x, y, z
