"""Kernel: the loops that visit every point of a point cloud."""

from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Table
from cython.cimports.libc.math import INFINITY, fabs, floor, sqrt

# Bins of bearing, and of elevation: 0.5 to 0.9 degrees wide, and 0.2 high at the horizon.
_BINS = cython.declare(cython.int, 512)
# Beams that are more than about 3 degrees from a point say nothing of it.
_FARTHEST_BINS = cython.declare(cython.int, 14)
_SLACK_M = cython.declare(cython.double, 0.08)


def placed(points: cython.double[:, ::1], matrix: cython.double[:, ::1]) -> np.ndarray:
    """Return (N, 3) points after a transform, leaving out any that is NaN, infinite or zero."""
    result = np.empty((points.shape[0], 3))
    rows: cython.double[:, ::1] = result
    count: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t
    axis: cython.int
    with cython.nogil:
        for at in range(points.shape[0]):
            x, y, z = points[at, 0], points[at, 1], points[at, 2]
            for axis in range(3):
                turned = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z
                rows[count, axis] = turned + matrix[axis, 3]
            if 0 < fabs(x) + fabs(y) + fabs(z) < INFINITY:
                count += 1
    return result[:count]


@cython.final
@cython.cclass
class RangeImage:
    """The horizontal range, in metres, to which a sensor saw in each direction.

    Only points with a z within `band`, a pair of heights, are obstacles. A beam that ends below the
    band has hit the floor, and counts as having gone on for ever.
    """

    _points: cython.double[:, ::1]
    _x: cython.double
    _y: cython.double
    _z: cython.double
    _ranges: cython.float[:, ::1]
    """The ranges by [bearing, elevation], with 0 where no beam came back."""
    _obstacles: cython.int[::1]

    def __init__(self, points: np.ndarray, sensor: Any, band: Any, reach: cython.double) -> None:
        self._points = points
        self._ranges = np.zeros((_BINS, _BINS), dtype=np.float32)
        self._x, self._y, self._z = sensor
        low: cython.double = band[0]
        high: cython.double = band[1]
        found: cython.int[::1] = np.empty(len(points), dtype=np.intc)
        count: cython.Py_ssize_t = 0
        at: cython.Py_ssize_t
        with cython.nogil:
            for at in range(self._points.shape[0]):
                point: cython.p_double = cython.address(self._points[at, 0])
                distance: cython.double = self._range(point)
                if not 0 < distance < 1e9:
                    continue
                seen: cython.float = INFINITY if point[2] < low else distance
                pixel: cython.p_float = cython.address(
                    self._ranges[self._bearing(point), self._elevation(point, distance)]
                )
                pixel[0] = min(pixel[0], seen) if pixel[0] else seen
                found[count] = at
                if distance < reach and low <= point[2] <= high:
                    count += 1
        self._obstacles = found[:count]

    def nearest_hits(self) -> np.ndarray:
        """Return the nearest obstacle point at each bearing, in order, as a planar lidar would."""
        best: cython.int[::1] = np.full(_BINS, -1, dtype=np.intc)
        at: cython.Py_ssize_t
        for at in range(self._obstacles.shape[0]):
            point: cython.p_double = cython.address(self._points[self._obstacles[at], 0])
            rival: cython.p_int = cython.address(best[self._bearing(point)])
            if rival[0] < 0 or self._range(point) < self._range(
                cython.address(self._points[rival[0], 0])
            ):
                rival[0] = self._obstacles[at]
        chosen = np.asarray(best)
        return np.asarray(self._points)[chosen[chosen >= 0]]

    def lowest_hits(self, placement: Any) -> np.ndarray:
        """Return the lowest obstacle point in each cell of a grid that has this `placement`."""
        left: cython.double
        bottom: cython.double
        cos: cython.double
        sin: cython.double
        left, bottom, cos, sin = placement
        area: cython.double = cos * cos + sin * sin
        best: cython.int[::1] = np.empty(self._obstacles.shape[0], dtype=np.intc)
        cells: Table = Table()
        at: cython.Py_ssize_t
        for at in range(self._obstacles.shape[0]):
            if at % 256 == 0:
                cells.reserve(256)
            point: cython.p_double = cython.address(self._points[self._obstacles[at], 0])
            x, y = (point[0] - left) / area, (point[1] - bottom) / area
            row: cython.longlong = cython.cast(cython.longlong, floor(cos * y - sin * x))
            column: cython.longlong = cython.cast(cython.longlong, floor(cos * x + sin * y))
            slot: cython.p_int = cells.at((row << 32) + column)
            if slot[0] < 0:
                slot[0] = cells.size - 1
            elif self._points[best[slot[0]], 2] <= point[2]:
                continue
            best[slot[0]] = self._obstacles[at]
        return np.asarray(self._points)[np.asarray(best)[: cells.size]]

    def sees_past(self, points: cython.double[:, ::1]) -> np.ndarray:
        """Tell, for each point, whether the beams at, above and below it all went farther.

        An obstacle that has slipped under the lowest beam, as a pallet does when the robot nears
        it, is therefore not taken to be gone.
        """
        result: cython.uchar[::1] = np.zeros(points.shape[0], dtype=np.uint8)
        at: cython.Py_ssize_t
        for at in range(points.shape[0]):
            point: cython.p_double = cython.address(points[at, 0])
            distance: cython.double = self._range(point)
            if distance > 0:
                bearing: cython.int = self._bearing(point)
                elevation: cython.int = self._elevation(point, distance)
                own: cython.double = self._ranges[bearing, elevation] or INFINITY
                around = min(
                    self._nearest_beam(bearing, elevation, 1),
                    self._nearest_beam(bearing, elevation, -1),
                )
                result[at] = min(own, around) > distance + _SLACK_M
        return np.asarray(result).view(np.bool_)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _nearest_beam(
        self, bearing: cython.int, elevation: cython.int, direction: cython.int
    ) -> cython.double:
        """Return the range of the nearest beam above (+1) or below (-1), or 0 if there is none."""
        step: cython.int
        side: cython.int
        for step in range(1, _FARTHEST_BINS + 1):
            height: cython.int = elevation + direction * step
            if not 0 <= height < _BINS:
                break
            # Look at the same bearing first, and then one bin to each side of it.
            for side in range(3):
                beside: cython.int = (bearing + (side if side < 2 else _BINS - 1)) % _BINS
                if self._ranges[beside, height]:
                    return self._ranges[beside, height]
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _range(self, point: cython.p_double) -> cython.double:
        """Return the horizontal distance from the sensor to a point."""
        east, north = point[0] - self._x, point[1] - self._y
        return sqrt(east * east + north * north)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _bearing(self, point: cython.p_double) -> cython.int:
        """Return a point's bin of bearing, by a pseudo-angle that is quicker than atan2."""
        east, north = point[0] - self._x, point[1] - self._y
        share: cython.double = east / (fabs(east) + fabs(north))
        quarters: cython.double = 1 - share if north >= 0 else 3 + share
        return min(cython.cast(cython.int, quarters * _BINS / 4), _BINS - 1)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _elevation(self, point: cython.p_double, distance: cython.double) -> cython.int:
        """Return the bin of elevation of a point at a horizontal `distance`."""
        up: cython.double = max(-1e9, min(point[2] - self._z, 1e9))
        return min(cython.cast(cython.int, (1 + up / (distance + fabs(up))) * _BINS / 2), _BINS - 1)
