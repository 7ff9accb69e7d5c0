"""Converts between metres and cells, and works with windows: rectangles of cells, as slices."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError, shown
from astar_planner.registry import Cell as Cell

Point = tuple[float, float]
Pose = Sequence[float]
"""A position in metres, and perhaps a yaw."""
Window = tuple[slice, slice]
Floats = NDArray[np.float64]

# 2.05 / 0.05 is 40.99999999999999, yet whoever typed 2.05 meant the edge of column 41.
ROUNDING_CELLS = 1e-9
_TEXT = (str, bytes)

# Past this many parts, one window around them all is quicker than a call for each.
_MAX_PARTS = 32


@dataclass(frozen=True)
class GridFrame:
    """Where a grid lies in the world.

    World points are (x, y) in metres. Grid points are (u, v) in cells, from the outer corner of
    cell [0, 0]: u grows with the column and v with the row.
    """

    axes: ClassVar[int] = 2
    rows: int
    """The number of cells along v."""
    columns: int
    """The number of cells along u."""
    resolution: float
    """The side of a cell, in metres."""
    origin: tuple[float, float, float]
    """The (x, y, yaw) of the outer corner of cell [0, 0], in metres and radians."""

    @cached_property
    def placement(self) -> tuple[float, float, float, float]:
        """The world's (x, y) at the grid's origin, and what a cell along u adds to each."""
        x, y, yaw = self.origin
        return x, y, math.cos(yaw) * self.resolution, math.sin(yaw) * self.resolution

    @property
    def size(self) -> tuple[int, ...]:
        """The numbers of cells along u and v, that is (columns, rows)."""
        return self.columns, self.rows

    @property
    def whole(self) -> Window:
        """The window that is all of the map."""
        return slice(0, self.rows), slice(0, self.columns)

    def to_grid(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Convert a world (x, y) in metres to a grid (u, v) in cells, for numbers or arrays."""
        left, bottom, yaw = self.origin
        east, north = x - left, y - bottom
        if yaw:
            cos, sin = math.cos(yaw), math.sin(yaw)
            east, north = cos * east + sin * north, cos * north - sin * east
        return east / self.resolution, north / self.resolution

    def to_world(self, u: Any, v: Any) -> tuple[Any, Any]:
        """Convert a grid (u, v) in cells to a world (x, y) in metres, for numbers or arrays."""
        x, y, cos, sin = self.placement
        if sin == 0:
            return x + cos * u, y + cos * v
        return x + cos * u - sin * v, y + sin * u + cos * v

    def points_to_grid(self, poses: Floats) -> Floats:
        """Return the (N, 2) grid points of some world poses."""
        return np.column_stack(self.to_grid(poses[:, 0], poses[:, 1]))

    def position_of(self, point: Any) -> tuple[float, ...]:
        """Return the world position of one grid point or pose."""
        return self.to_world(point[0], point[1])

    def pose_to_grid(self, pose: tuple[Any, ...]) -> tuple[Any, ...]:
        """Convert a world (x, y) or (x, y, yaw) to the grid's frame, for numbers or arrays."""
        point = self.to_grid(pose[0], pose[1])
        if len(pose) == 2:
            return point
        return *point, pose[2] - self.origin[2]

    def poses_to_world(self, poses: Floats) -> Floats:
        """Convert (N, 3) grid poses to world poses, with yaws from -pi to pi."""
        yaw = (poses[:, 2] + self.origin[2] + math.pi) % math.tau - math.pi
        return np.column_stack((*self.to_world(poses[:, 0], poses[:, 1]), yaw))

    def cell_at(self, x: float, y: float) -> Cell | None:
        """Return the (row, column) that holds a world point, or None if that is off the map."""
        return self.locate((x, y))[1]

    def locate(self, pose: Pose) -> tuple[Point, Cell | None]:
        """Return a world pose's grid point (u, v), and its cell, which is None off the map."""
        point = self.to_grid(pose[0], pose[1])
        u, v = point[0] + ROUNDING_CELLS, point[1] + ROUNDING_CELLS
        if 0 <= u < self.columns and 0 <= v < self.rows:
            return point, (int(v), int(u))
        return point, None

    def number_of(self, cell: Cell) -> int:
        """Return the number of a (row, column) cell. Cells are numbered row by row."""
        return cell[0] * self.columns + cell[1]

    def centre(self, row: Any, column: Any) -> Point:
        """Return the world (x, y) of a cell's centre, in metres."""
        return self.to_world(column + 0.5, row + 0.5)

    def centres(self) -> tuple[Floats, Floats]:
        """Return the x and y in metres of every cell's centre, as two (rows, columns) arrays."""
        rows, columns = np.indices((self.rows, self.columns))
        return self.to_world(columns + 0.5, rows + 0.5)

    def corners(self) -> list[Point]:
        """Return the map's four corners in the world, anticlockwise from the origin."""
        corners = ((0, 0), (self.columns, 0), (self.columns, self.rows), (0, self.rows))
        return [self.to_world(u, v) for u, v in corners]

    def describe_extent(self) -> str:
        """Describe the area that the map covers, for a message."""
        corners = self.corners()
        if self.origin[2] != 0:
            return "corners at " + ", ".join(describe_point(corner) for corner in corners)
        (left, bottom), _, (right, top), _ = corners
        return (
            f"x from {describe_metres(left)} to {describe_metres(right)} m and "
            f"y from {describe_metres(bottom)} to {describe_metres(top)} m"
        )

    def around(self, point: Point, radius_cells: float) -> Window:
        """Return the window of the cells that a square around a grid point touches."""
        u, v = point
        return _spanning(v, radius_cells, self.rows), _spanning(u, radius_cells, self.columns)

    def grown(self, window: Window, cells: int) -> Window:
        """Return a window widened by `cells` on every side, as far as the map goes."""
        rows, columns = window
        return (
            slice(max(0, rows.start - cells), min(self.rows, rows.stop + cells)),
            slice(max(0, columns.start - cells), min(self.columns, columns.stop + cells)),
        )


def centre_of(cell: Cell) -> Point:
    """Return the grid point in the middle of a cell."""
    return cell[1] + 0.5, cell[0] + 0.5


def offsets(window: Window, point: Point) -> tuple[Floats, Floats]:
    """Return the (du, dv) from a grid point to a window's cell centres, shaped to broadcast."""
    rows, columns = window
    du = np.arange(columns.start, columns.stop, dtype=np.float64) + (0.5 - point[0])
    dv = np.arange(rows.start, rows.stop, dtype=np.float64) + (0.5 - point[1])
    return du[None, :], dv[:, None]


def gaps(window: Window, point: Point) -> Floats:
    """Return the distance in cells from a grid point to the square of each cell of a window."""
    du, dv = offsets(window, point)
    return np.hypot(np.maximum(np.abs(du) - 0.5, 0), np.maximum(np.abs(dv) - 0.5, 0))


def parse_pose(name: str, pose: Any, axes: int = 2) -> tuple[float, ...]:
    """Return a position and any yaw as floats. Raises InputError, which calls the pose `name`."""
    try:
        values = () if isinstance(pose, _TEXT) else tuple(map(float, pose))
    except (TypeError, ValueError, OverflowError):
        values = ()
    if not axes <= len(values) <= axes + 1:
        where, place = ("", "x, y") if axes == 2 else ("on a 3-D map, ", "x, y, z")
        raise InputError(
            f"{where}{name} must be the numbers ({place}) or ({place}, yaw), not {shown(pose)}"
        )
    if not (math.isfinite(sum(values)) or all(map(math.isfinite, values))):
        raise InputError(f"{name} {values} must be finite, with no NaN or infinity")
    return values


def describe_point(point: Pose) -> str:
    """Format a world point for a message, such as "(1.5, 2) m"."""
    return f"({', '.join(map(describe_metres, point))}) m"


def describe_metres(value: float) -> str:
    """Format a length to the millimetre, without a unit."""
    return f"{round(float(value), 3) + 0.0:.12g}"


def window_at(frame: GridFrame, shape: tuple[int, ...], row: Any, column: Any) -> Window:
    """Return the window of a (rows, columns) shape whose first cell is at `row` and `column`.

    Raises InputError unless all of it is on the map.
    """
    try:
        row, column = operator.index(row), operator.index(column)
    except TypeError as error:
        raise InputError(
            f"row and column must be integers, not {shown(row)} and {shown(column)}"
        ) from error
    rows, columns = shape
    if not (0 <= row <= frame.rows - rows and 0 <= column <= frame.columns - columns):
        raise InputError(
            f"a window of {rows} rows and {columns} columns at row {row}, column {column} reaches "
            f"past the edge of the map, which has {frame.rows} rows and {frame.columns} columns"
        )
    return slice(row, row + rows), slice(column, column + columns)


def within(inner: Window, outer: Window) -> Window:
    """Return the slices at which `inner` lies in an array that holds only the window `outer`."""
    return _shifted(inner, -outer[0].start, -outer[1].start)


def placed(part: Window, outer: Window) -> Window:
    """Return the map's window for a `part` of an array that holds only the window `outer`."""
    return _shifted(part, outer[0].start, outer[1].start)


def spanning(first: Window | None, second: Window) -> Window:
    """Return the smallest window that holds two windows, of which the first may be None."""
    rows, columns = (
        slice(min(one.start, other.start), max(one.stop, other.stop))
        for one, other in zip(first or second, second, strict=True)
    )
    return rows, columns


def changed_windows(changed: NDArray[np.bool_], gap: int) -> list[Window]:
    """Return separate windows that cover a mask, split where more than `gap` lines are clear."""
    if max(changed.shape) <= 2 * gap:
        if not np.count_nonzero(changed):
            return []
        return [(slice(0, len(changed)), slice(0, changed.shape[1]))]
    parts = [
        (rows, columns)
        for rows in _runs(changed.any(axis=1), gap)
        for columns in _runs(changed[rows].any(axis=0), gap)
    ]
    if len(parts) > _MAX_PARTS:
        left, right = min(part[1].start for part in parts), max(part[1].stop for part in parts)
        return [(slice(parts[0][0].start, parts[-1][0].stop), slice(left, right))]
    return parts


def _spanning(middle: float, radius: float, size: int) -> slice:
    first = min(max(0, int(middle - radius)), size)
    return slice(first, min(max(first, math.floor(middle + radius) + 1), size))


def _runs(flags: Any, gap: int) -> list[slice]:
    runs: list[slice] = []
    for index in flags.nonzero()[0].tolist():
        if runs and index - runs[-1].stop <= gap:
            runs[-1] = slice(runs[-1].start, index + 1)
        else:
            runs.append(slice(index, index + 1))
    return runs


def _shifted(window: Window, row: int, column: int) -> Window:
    rows, columns = window
    return (
        slice(rows.start + row, rows.stop + row),
        slice(columns.start + column, columns.stop + column),
    )
