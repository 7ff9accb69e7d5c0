"""The map that every reader produces and every planner takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import GridFrame, parse_pose

UNKNOWN = -1
FREE = 0
OCCUPIED = 100
RESOLUTION_LIMITS = (1e-6, 1e6)

Cells = NDArray[np.int8]


class OccupancyMap:
    """A 2-D map, as a grid of occupancy like that of `nav_msgs/OccupancyGrid`.

    Args:
        cells: A (rows, columns) array, which is copied. Its values are -1 for unknown, or whole
            numbers from 0 (free) to 100 (occupied). In an array of booleans, True is occupied. Row
            0 is at the origin, so an image must be flipped.
        resolution: The side of a cell, in metres.
        origin: The (x, y) or (x, y, yaw) of the outer corner of cell [0, 0], in metres and radians.

    Raises:
        InputError: An argument is malformed or out of range. Numbers of which the highest is 1 are
            refused too, since 1 may have been meant as a wall.

    Example:
        >>> cells = np.zeros((40, 60), dtype=bool)
        >>> cells[:30, 20] = True
        >>> OccupancyMap(cells, resolution=0.1)
        <OccupancyMap 60 x 40 cells of 0.1 m, origin (0.0, 0.0, 0.0)>
    """

    cells: Cells
    """The (rows, columns) array of occupancy: -1 for unknown, or 0 (free) to 100 (occupied)."""
    frame: GridFrame
    """Where the map lies in the world. It converts between metres and cells."""
    files: tuple[Path, ...]
    """The files that the map was read from, if any."""

    def __init__(
        self, cells: ArrayLike, resolution: float = 0.05, origin: Sequence[float] = (0, 0, 0)
    ) -> None:
        self._fill(cells, resolution, origin)
        require_unambiguous(self.cells)

    @classmethod
    def of_percentages(cls, cells: ArrayLike, resolution: float, origin: Sequence[float]) -> Self:
        """Make a map of cells that are known to run from 0 to 100, such as another map's.

        Unlike the constructor, this accepts a highest value of 1, and reads it as a low cost.

        Args:
            cells: A (rows, columns) array of -1 for unknown, or 0 to 100. It is copied.
            resolution: The side of a cell, in metres.
            origin: The (x, y) or (x, y, yaw) of the outer corner of cell [0, 0].

        Returns:
            The new map.

        Raises:
            InputError: An argument is malformed or out of range.
        """
        grid = cls.__new__(cls)
        grid._fill(cells, resolution, origin)
        return grid

    def _fill(self, cells: ArrayLike, resolution: float, origin: Sequence[float]) -> None:
        self.cells = parse_cells(cells)
        rows, columns = self.cells.shape
        pose = parse_pose("origin", origin)
        x, y = pose[:2]
        yaw = pose[2] if len(pose) > 2 else 0.0
        self.frame = GridFrame(rows, columns, parse_resolution(resolution), (x, y, yaw))
        self.files = ()

    @property
    def resolution(self) -> float:
        """The side of a cell, in metres."""
        return self.frame.resolution

    @property
    def origin(self) -> tuple[float, float, float]:
        """The (x, y, yaw) of the outer corner of cell [0, 0], in metres and radians."""
        return self.frame.origin

    def __repr__(self) -> str:
        size = f"{self.frame.columns} x {self.frame.rows} cells of {self.resolution:g} m"
        return f"<OccupancyMap {size}, origin {self.origin}>"


def parse_cells(cells: ArrayLike) -> Cells:
    """Return a checked int8 copy of occupancy values. In a boolean array, True is occupied."""
    try:
        values = np.asarray(cells)
    except ValueError as error:
        raise InputError("the rows of cells must all have the same length") from error
    if values.ndim != 2 or values.size == 0:
        raise InputError(f"cells must be a (rows, columns) array, not empty; got {values.shape}")
    if values.dtype.kind == "b":
        values = np.where(values, np.int8(OCCUPIED), np.int8(FREE))
    if values.dtype.kind not in "iuf":
        raise InputError(f"cells must be numbers, not {values.dtype}")
    for extreme in extremes(values):
        if not UNKNOWN <= float(extreme) <= OCCUPIED:
            raise InputError(f"occupancy must be -1 (unknown) or 0 to 100, not {extreme}")
    parsed = np.array(values, dtype=np.int8, order="C")
    if values.dtype.kind == "f" and (parsed != values).any():
        raise InputError("occupancy must be whole numbers; scale probabilities to 0 to 100")
    return parsed


def extremes(values: NDArray[Any]) -> tuple[float, float]:
    """Return an array's least and greatest values.

    On a few values, `min` and `max` take several times as long.
    """
    flat = values.ravel("K")
    return flat.item(flat.argmin()), flat.item(flat.argmax())


def require_unambiguous(cells: NDArray[Any]) -> None:
    """Raise InputError if a whole map's highest value is 1, which may be a wall or nearly free."""
    if cells.dtype.kind in "iuf" and cells.max() == 1:
        raise InputError(
            "the map's highest value is 1, which may mean a wall, but occupancy runs from 0 to "
            "100; give walls as 100, or as true in an array of booleans"
        )


def parse_resolution(resolution: Any) -> float:
    """Return a checked cell size in metres.

    One that came through a float32 gets its decimal value back.
    """
    low, high = RESOLUTION_LIMITS
    try:
        metres = float(resolution)
    except (TypeError, ValueError, OverflowError):
        metres = 0.0
    if not low <= metres <= high:
        raise InputError(
            f"resolution must be a positive number of metres ({low:g} to {high:g}), "
            f"not {shown(resolution)}"
        )
    narrowed = np.float32(metres)
    return float(str(narrowed)) if float(narrowed) == metres else metres
