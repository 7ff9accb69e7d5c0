"""The one place that converts between metres and cells."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError, shown

Point = tuple[float, float]
Cell = tuple[int, int]
Window = tuple[slice, slice]
Floats = NDArray[np.float64]

# 2.05 / 0.05 is 40.99999999999999, yet whoever typed 2.05 meant the edge of column 41.
ROUNDING_CELLS = 1e-9
_TEXT = (str, bytes)


@dataclass(frozen=True)
class GridFrame:
    """Where a grid lies in the world.

    World points are (x, y) in metres. Grid points are (u, v) in cells, from the outer corner of
    cell [0, 0]: u grows with the column and v with the row.
    """

    rows: int
    columns: int
    resolution: float
    origin: tuple[float, float, float]

    @cached_property
    def placement(self) -> tuple[float, float, float, float]:
        """The world's (x, y) at the grid's origin, and what a cell along u adds to each."""
        x, y, yaw = self.origin
        return x, y, math.cos(yaw) * self.resolution, math.sin(yaw) * self.resolution

    @property
    def whole(self) -> Window:
        """The window that is all of the map."""
        return slice(0, self.rows), slice(0, self.columns)

    def to_grid(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Metres to (u, v), for numbers or arrays."""
        left, bottom, yaw = self.origin
        east, north = x - left, y - bottom
        if yaw:
            cos, sin = math.cos(yaw), math.sin(yaw)
            east, north = cos * east + sin * north, cos * north - sin * east
        return east / self.resolution, north / self.resolution

    def to_world(self, u: Any, v: Any) -> tuple[Any, Any]:
        """(u, v) to metres, for numbers or arrays."""
        x, y, cos, sin = self.placement
        if sin == 0:
            return x + cos * u, y + cos * v
        return x + cos * u - sin * v, y + sin * u + cos * v

    def pose_to_grid(self, pose: tuple[Any, ...]) -> tuple[Any, ...]:
        """(x, y) or (x, y, yaw) to the grid, for numbers or arrays."""
        return *self.to_grid(pose[0], pose[1]), *(yaw - self.origin[2] for yaw in pose[2:])

    def poses_to_world(self, poses: Floats) -> Floats:
        """(N, 3) grid poses to the world, with yaw from -pi to pi."""
        yaw = (poses[:, 2] + self.origin[2] + math.pi) % math.tau - math.pi
        return np.column_stack((*self.to_world(poses[:, 0], poses[:, 1]), yaw))

    def cell_at(self, x: float, y: float) -> Cell | None:
        """The [row, column] that holds a world point, or None if that is off the map."""
        return self.locate(x, y)[1]

    def locate(self, x: float, y: float) -> tuple[Point, Cell | None]:
        """A world point's (u, v), and its cell."""
        point = self.to_grid(x, y)
        u, v = point[0] + ROUNDING_CELLS, point[1] + ROUNDING_CELLS
        return point, (int(v), int(u)) if 0 <= u < self.columns and 0 <= v < self.rows else None

    def number_of(self, cell: Cell) -> int:
        """Cells are numbered row by row."""
        return cell[0] * self.columns + cell[1]

    def centre(self, row: Any, column: Any) -> Point:
        """The world point in the middle of a cell."""
        return self.to_world(column + 0.5, row + 0.5)

    def corners(self) -> list[Point]:
        """The map's four corners in the world, anticlockwise from the origin."""
        corners = ((0, 0), (self.columns, 0), (self.columns, self.rows), (0, self.rows))
        return [self.to_world(u, v) for u, v in corners]

    def describe_extent(self) -> str:
        """The area that the map covers, for messages."""
        corners = self.corners()
        if self.origin[2] != 0:
            return "corners at " + ", ".join(describe_point(corner) for corner in corners)
        (left, bottom), _, (right, top), _ = corners
        return f"x from {_metres(left)} to {_metres(right)} m and y from " + (
            f"{_metres(bottom)} to {_metres(top)} m"
        )

    def around(self, point: Point, radius_cells: float) -> Window:
        """The cells of the map that a square around a grid point touches."""
        u, v = point
        return (
            slice(max(0, int(v - radius_cells)), min(self.rows, int(v + radius_cells) + 1)),
            slice(max(0, int(u - radius_cells)), min(self.columns, int(u + radius_cells) + 1)),
        )

    def grown(self, window: Window, cells: int) -> Window:
        """The window with a border of `cells`, as far as the map goes."""
        rows, columns = window
        return (
            slice(max(0, rows.start - cells), min(self.rows, rows.stop + cells)),
            slice(max(0, columns.start - cells), min(self.columns, columns.stop + cells)),
        )


def offsets(window: Window, point: Point) -> tuple[Floats, Floats]:
    """(du, dv) from a grid point to the window's cell centres, shaped to broadcast."""
    rows, columns = window
    du = np.arange(columns.start, columns.stop, dtype=np.float64) + (0.5 - point[0])
    dv = np.arange(rows.start, rows.stop, dtype=np.float64) + (0.5 - point[1])
    return du[None, :], dv[:, None]


def gaps(window: Window, point: Point) -> Floats:
    """The distance, in cells, from a grid point to each of the window's cells as a square."""
    du, dv = offsets(window, point)
    return np.hypot(np.maximum(np.abs(du) - 0.5, 0), np.maximum(np.abs(dv) - 0.5, 0))


def parse_pose(name: str, pose: Any) -> tuple[float, ...]:
    """(x, y) or (x, y, yaw) as floats. Raises InputError, which calls the pose `name`."""
    try:
        values = () if isinstance(pose, _TEXT) else tuple(map(float, pose))
    except (TypeError, ValueError, OverflowError):
        values = ()
    if len(values) not in (2, 3):
        raise InputError(f"{name} must be the numbers (x, y) or (x, y, yaw), not {shown(pose)}")
    if not (math.isfinite(sum(values)) or all(map(math.isfinite, values))):
        raise InputError(f"{name} {values} must be finite, with no NaN or infinity")
    return values


def describe_point(point: tuple[float, ...]) -> str:
    """A world point, for messages."""
    return f"({_metres(point[0])}, {_metres(point[1])}) m"


def _metres(value: float) -> str:
    return f"{round(value, 3) + 0.0:.12g}"
