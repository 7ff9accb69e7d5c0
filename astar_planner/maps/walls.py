"""Raises a 2-D map, or the layers of a 3-D one, into walls."""

from numbers import Real

import numpy as np

from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import GridFrame
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN, OccupancyMap, parse_resolution
from astar_planner.maps.overlay import resample_highest
from astar_planner.maps.voxel_frame import BRICK, VoxelFrame
from astar_planner.maps.voxels import Bits, VoxelMap
from astar_planner.settings import Settings


def raise_walls(
    grid: OccupancyMap,
    height: float,
    resolution: float | None = None,
    occupied_threshold: int = Settings.occupied_threshold,
    max_memory: float | None = None,
) -> VoxelMap:
    """Make a 3-D map from a 2-D one, by raising each cell into a column.

    The columns stand on one layer of solid ground, just below z = 0. A voxel is occupied if any
    cell under it is. Otherwise it is unknown if any cell under it is, or if it is off the 2-D map.

    Args:
        grid: The 2-D map.
        height: The height of the walls, and so of the new map, in metres above z = 0.
        resolution: The side of a voxel, in metres. By default it is that of the map's cells.
        occupied_threshold: The least occupancy, up to 100, at which a cell becomes a wall.
        max_memory: The most bytes that a planner on the new map may need. By default it is half of
            the machine's memory.

    Returns:
        The 3-D map.

    Raises:
        InputError: `height` or `resolution` is not a positive number, or the map would be too
            large.
    """
    if not (isinstance(height, Real) and 0 < height < 1e9):
        raise InputError(
            f"the height of walls must be a positive number of metres, not {shown(height)}"
        )
    metres = parse_resolution(grid.resolution if resolution is None else resolution)
    corners = np.array(grid.frame.corners())
    low, high = corners.min(axis=0), corners.max(axis=0)
    size = VoxelFrame.covering((0, 0, -metres), (*(high - low), height), metres).size
    voxels = VoxelMap.empty(size, metres, (*low, -metres), max_memory=max_memory)
    occupied = columns_over(grid, grid.cells >= occupied_threshold, voxels.frame)
    unknown = columns_over(grid, grid.cells == UNKNOWN, voxels.frame)
    if grid.origin[2]:
        x, y = np.arange(size[0]) + 0.5, np.arange(size[1])[:, None] + 0.5
        u, v = grid.frame.to_grid(low[0] + metres * x, low[1] + metres * y)
        off_map = (u < 0) | (u > grid.frame.columns) | (v < 0) | (v > grid.frame.rows)
        unknown |= _packed(off_map, voxels.frame)
    voxels.bits[0] = occupied
    voxels.bits[1] = unknown & ~occupied
    voxels.files = grid.files
    voxels.fill_box(((0, 0, 0), (*size[:2], 1)), OCCUPIED)
    return voxels


def carry_obstacles(old: VoxelMap, new: VoxelMap) -> None:
    """Occupy every voxel of `new` that an occupied one of `old` reaches into."""
    columns, rows, _ = old.frame.size
    ground = OccupancyMap(np.zeros((rows, columns), np.int8), old.resolution, (*old.origin[:2], 0))
    half = old.resolution / new.resolution / 2
    for layer in np.flatnonzero(old.bits[0].max(axis=(1, 2))):
        middle = new.frame.to_grid(old.frame.to_world((0, 0, layer + 0.5)))
        (*_, bottom), (*_, top) = new.frame.around(middle, half)
        if bottom < top:
            chosen = np.unpackbits(old.bits[0, layer], axis=1, count=columns, bitorder="little")
            occupied = columns_over(ground, chosen > 0, new.frame)
            new.bits[0, bottom:top] |= occupied
            new.bits[1, bottom:top] &= ~occupied


def columns_over(grid: OccupancyMap, chosen: np.ndarray, frame: VoxelFrame) -> Bits:
    """Return a layer of bits: the voxels that stand over any of the chosen cells of a 2-D map."""
    columns, rows, _ = frame.size
    x, y, _ = frame.origin
    ground = GridFrame(rows, columns, frame.resolution, (x, y, 0.0))
    mask = OccupancyMap(chosen, grid.resolution, grid.origin)
    return _packed(resample_highest(mask, ground) > 0, frame)


def _packed(layer: np.ndarray, frame: VoxelFrame) -> Bits:
    padded = np.pad(layer, ((0, 0), (0, -frame.size[0] % BRICK)))
    return np.packbits(padded, axis=1, bitorder="little")
