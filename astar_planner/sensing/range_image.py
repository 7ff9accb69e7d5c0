"""Kernel: a point cloud as an image of ranges, which tells what a sensor hit and saw past."""

from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Table
from cython.cimports.libc.math import INFINITY, NAN, fabs, fabsf, floor, fmax, fmin, sqrtf

from astar_planner.sensing.floor import FLOOR, OBSTACLE, classify
from astar_planner.sensing.flying_points import SAME_SURFACE_M, FlyingPointFilter

# Bins of bearing, and of elevation: 0.5 to 0.9 degrees wide, and 0.2 high at the horizon.
_BINS = cython.declare(cython.int, 512)
# Beams that are more than about 3 degrees from a point say nothing of it.
_FARTHEST_BINS = cython.declare(cython.int, 14)
# A lidar with a beam every 2 degrees leaves this many bins of bearing empty on each side of one.
_SIDE_BINS = cython.declare(cython.int, 2)
# A lost or noisy pixel leaves a hole in an obstacle that is up to this many bins high.
_HOLE_BINS = cython.declare(cython.int, 3)
_SLACK_M = cython.declare(cython.double, 0.08)
# A beam that passes this near a point is the one that hit it before.
_SAME_BEAM_M = cython.declare(cython.double, 0.002)
# A beam that passes less than this far inside an obstacle's top or foot may really have missed it.
_MARGIN_M = cython.declare(cython.double, 0.05)
# A pixel holds the front of an obstacle, which may be this much nearer than a hit on its side.
_BODY_DEPTH_M = cython.declare(cython.double, 0.3)
# Nearer than this, an obstacle may give no return because it is within the sensor's least range.
_BLIND_RANGE_M = cython.declare(cython.double, 1.0)
_FARTHEST_M = cython.declare(cython.double, 1e9)

COLUMN_WIDTH = 6
"""How many numbers a row of `RangeImage.hit_columns` has."""
_Z = cython.declare(cython.int, 2)
_FOOT = cython.declare(cython.int, 3)
_TOP = cython.declare(cython.int, 4)
_TOP_SLOPE = cython.declare(cython.int, 5)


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

    A beam's slope is its rise for each metre of horizontal range.

    Args:
        points: The (N, 3) returns, in the map's frame.
        sensor: The sensor's (x, y, z).
        ground: The plane on which the robot stands: its z under the sensor, dz/dx and dz/dy.
        band: The least and the greatest height of an obstacle above the floor, in metres.
        reach: The metres within which returns are obstacles. Stray points never are.
    """

    _points: cython.double[:, ::1]
    _x: cython.double
    _y: cython.double
    _z: cython.double
    _point_ranges: cython.float[::1]
    _point_bearings: cython.short[::1]
    _point_elevations: cython.short[::1]
    _ranges: cython.float[:, ::1]
    """The ranges by [bearing, elevation]: 0 where no beam came back, and negated for the floor."""
    _lowest_slopes: cython.double[::1]
    """The slope of the lowest beam that came back at each bearing, or infinity if none did."""
    _highest_slopes: cython.double[::1]
    _obstacles: cython.int[::1]

    def __init__(
        self, points: np.ndarray, sensor: Any, ground: Any, band: Any, reach: float
    ) -> None:
        self._points = points
        self._x, self._y, self._z = sensor
        heights = self._project(*ground)
        ranges = np.asarray(self._point_ranges)
        bearings = np.asarray(self._point_bearings)
        kinds = classify(bearings, ranges, heights, _BINS, band, reach)
        is_confirmed = self._draw(kinds)
        candidates = np.flatnonzero((kinds == OBSTACLE) & (ranges < reach))
        strays = FlyingPointFilter(np.asarray(self._ranges), is_confirmed)
        self._obstacles = strays.real_ones(candidates, bearings, self._point_elevations, ranges)

    def nearest_hits(self) -> np.ndarray:
        """Return the nearest obstacle point at each bearing, in order, as a planar lidar would."""
        best: cython.int[::1] = np.full(_BINS, -1, dtype=np.intc)
        at: cython.Py_ssize_t
        for at in range(self._obstacles.shape[0]):
            hit: cython.int = self._obstacles[at]
            rival: cython.p_int = cython.address(best[self._point_bearings[hit]])
            if rival[0] < 0 or self._point_ranges[hit] < self._point_ranges[rival[0]]:
                rival[0] = hit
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

    def hit_columns(self, placement: Any) -> np.ndarray:
        """Return the `lowest_hits`, each with the upright column of returns that it is part of.

        A row has the hit's (x, y, z), the z of the column's foot and of its top, and the slope of
        the beam to that top.
        """
        hits = self.lowest_hits(placement)
        result = np.empty((len(hits), COLUMN_WIDTH))
        result[:, :3] = hits
        columns: cython.double[:, ::1] = result
        at: cython.Py_ssize_t
        for at in range(columns.shape[0]):
            column: cython.p_double = cython.address(columns[at, 0])
            distance: cython.double = self._range(column)
            slope: cython.double = (column[_Z] - self._z) / distance
            foot_slope: cython.double = min(slope, _least_slope(self._column_end(column, -1) + 1))
            top_slope: cython.double = max(slope, _least_slope(self._column_end(column, 1)))
            column[_FOOT] = self._z + foot_slope * distance
            column[_TOP] = self._z + top_slope * distance
            column[_TOP_SLOPE] = top_slope
        return result

    def merged(self, old: cython.double[:, ::1], new: cython.double[:, ::1]) -> np.ndarray:
        """Return `new` rows of `hit_columns`, with what the `old` rows of the same cells add.

        That is whatever now lies under the lowest beam. So someone who steps over a pallet that is
        out of sight does not take its mark away with them.
        """
        if not old.shape[0] == new.shape[0] or not old.shape[1] == new.shape[1] == COLUMN_WIDTH:
            raise ValueError("old and new must be as many rows of hit_columns")
        columns: cython.double[:, ::1] = np.array(new)
        at: cython.Py_ssize_t
        for at in range(old.shape[0]):
            column: cython.p_double = cython.address(old[at, 0])
            if self._looked_bearing(column) < 0:
                continue
            hidden_below: cython.double = self._lowest_beam_z(column) - _SAME_BEAM_M
            if column[_TOP] < hidden_below:
                columns[at, :] = old[at, :]
            elif column[_Z] < hidden_below:
                columns[at, _Z] = column[_Z]
        return np.asarray(columns)

    def looks_toward(self, points: Any) -> np.ndarray:
        """Tell whether there is any return, floor included, at about the bearing of each (x, y)."""
        places: cython.double[:, ::1] = np.ascontiguousarray(points, dtype=float)
        if places.shape[1] < 2:
            raise ValueError("each point needs an x and a y")
        result: cython.uchar[::1] = np.zeros(places.shape[0], dtype=np.uint8)
        at: cython.Py_ssize_t
        for at in range(places.shape[0]):
            result[at] = self._looked_bearing(cython.address(places[at, 0])) >= 0
        return np.asarray(result).view(np.bool_)

    def sees_past(self, points: cython.double[:, ::1]) -> np.ndarray:
        """Tell, for each (x, y, z) or row of `hit_columns`, whether the beams there went farther.

        An obstacle that has slipped out of view, as a pallet does under the lowest beam when the
        robot nears it, is not taken to be gone. One that is only partly out of view, such as a
        person, is gone once the beams pass through the rest of its column.
        """
        is_column: cython.bint = points.shape[1] == COLUMN_WIDTH
        if not is_column and points.shape[1] != 3:
            raise ValueError("points must be (x, y, z), or rows of hit_columns")
        result: cython.uchar[::1] = np.zeros(points.shape[0], dtype=np.uint8)
        at: cython.Py_ssize_t
        for at in range(points.shape[0]):
            point: cython.p_double = cython.address(points[at, 0])
            bearing: cython.int = self._looked_bearing(point)
            if bearing < 0:
                continue
            top_slope: cython.double = self._highest_slopes[bearing]
            if is_column:
                top_slope = point[_TOP_SLOPE]
            if self._is_in_view(point, bearing, top_slope):
                result[at] = self._sees_past_point(point, bearing)
            elif is_column and point[_Z] < self._lowest_beam_z(point):
                result[at] = self._sees_through_top(point, bearing)
            elif is_column:
                result[at] = self._sees_past_foot(point, bearing)
        return np.asarray(result).view(np.bool_)

    def _project(
        self, ground_z: cython.double, slope_x: cython.double, slope_y: cython.double
    ) -> np.ndarray:
        """Find each point's range and pixel, and return its height above the ground's plane.

        A point that has no bearing, or is absurdly far, gets a range of 0 and an infinite height.
        """
        count: cython.Py_ssize_t = self._points.shape[0]
        ranges: cython.float[::1] = np.empty(count, dtype=np.float32)
        bearings: cython.short[::1] = np.empty(count, dtype=np.short)
        elevations: cython.short[::1] = np.empty(count, dtype=np.short)
        heights: cython.float[::1] = np.empty(count, dtype=np.float32)
        slopes: cython.float[::1] = np.empty(count, dtype=np.float32)
        at: cython.Py_ssize_t
        # Short loops let the processor overlap the square roots and divisions of many points.
        with cython.nogil:
            for at in range(count):
                point: cython.p_double = cython.address(self._points[at, 0])
                distance: cython.float = self._range(point)
                if 0 < distance < _FARTHEST_M and fabs(point[2]) < _FARTHEST_M:
                    east: cython.double = point[0] - self._x
                    north: cython.double = point[1] - self._y
                    ranges[at] = distance
                    bearings[at] = self._bearing(point)
                    heights[at] = point[2] - (ground_z + slope_x * east + slope_y * north)
                    slopes[at] = cython.cast(cython.float, point[2] - self._z) / distance
                else:
                    ranges[at] = 0
                    bearings[at] = 0
                    heights[at] = INFINITY
                    slopes[at] = NAN
            for at in range(count):
                elevations[at] = _elevation(slopes[at])
        self._point_ranges = ranges
        self._point_bearings = bearings
        self._point_elevations = elevations
        self._find_outermost_beams(slopes)
        return np.asarray(heights)

    def _find_outermost_beams(self, slopes: cython.float[::1]) -> None:
        """Note the least and the greatest of the points' `slopes` at each bearing, except NaN."""
        lowest: cython.double[::1] = np.full(_BINS, np.inf)
        highest: cython.double[::1] = np.full(_BINS, -np.inf)
        at: cython.Py_ssize_t
        with cython.nogil:
            for at in range(slopes.shape[0]):
                bearing: cython.int = self._point_bearings[at]
                lowest[bearing] = fmin(lowest[bearing], slopes[at])
                highest[bearing] = fmax(highest[bearing], slopes[at])
        self._lowest_slopes = lowest
        self._highest_slopes = highest

    def _draw(self, kinds: cython.uchar[::1]) -> np.ndarray:
        """Fill in the image, and return whether two returns agree on each pixel's range."""
        self._ranges = np.zeros((_BINS, _BINS), dtype=np.float32)
        is_confirmed: cython.uchar[:, ::1] = np.zeros((_BINS, _BINS), dtype=np.uint8)
        floor_kind: cython.uchar = FLOOR
        tolerance: cython.float = SAME_SURFACE_M
        at: cython.Py_ssize_t
        with cython.nogil:
            for at in range(kinds.shape[0]):
                distance: cython.float = self._point_ranges[at]
                bearing: cython.int = self._point_bearings[at]
                elevation: cython.int = self._point_elevations[at]
                pixel: cython.p_float = cython.address(self._ranges[bearing, elevation])
                # A lidar that reports two echoes gives a lone one twice, which confirms nothing.
                if distance == 0 or distance == pixel[0]:
                    continue
                if pixel[0] <= 0:
                    pixel[0] = -distance if kinds[at] == floor_kind else distance
                elif kinds[at] != floor_kind and distance < pixel[0] + tolerance:
                    is_confirmed[bearing, elevation] = distance > pixel[0] - tolerance
                    pixel[0] = min(pixel[0], distance)
        return np.asarray(is_confirmed)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _column_end(self, hit: cython.p_double, direction: cython.int) -> cython.int:
        """Return the last bin of elevation above (+1) or below (-1) a hit that is on its object."""
        distance: cython.double = self._range(hit)
        bearing: cython.int = self._bearing(hit)
        end: cython.int = _elevation((hit[_Z] - self._z) / distance)
        elevation: cython.int = end + direction
        while 0 <= elevation < _BINS and (elevation - end) * direction <= _FARTHEST_BINS:
            seen: cython.double = self._ranges[bearing, elevation]
            # At an obstacle's side, a pixel may have missed it where the next one did not.
            left: cython.double = self._ranges[(bearing + 1) % _BINS, elevation]
            right: cython.double = self._ranges[(bearing + _BINS - 1) % _BINS, elevation]
            is_beside: cython.bint = _is_on_body(left, distance) or _is_on_body(right, distance)
            goes_past: cython.bint = seen != 0 and not _is_stopped(seen, distance)
            if _is_on_body(seen, distance) or is_beside:
                end = elevation
            elif goes_past and (elevation - end) * direction > _HOLE_BINS:
                break
            elevation += direction
        return end

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_in_view(
        self, point: cython.p_double, bearing: cython.int, top_slope: cython.double
    ) -> cython.bint:
        """Tell whether a point lies between the sensor's lowest and highest beams.

        The sensor is known to have beams up to `top_slope`, even if they do not come back.
        """
        if not point[_Z] >= self._lowest_beam_z(point) - _SAME_BEAM_M:
            return False
        distance: cython.double = self._range(point)
        slope: cython.double = (point[_Z] - self._z) / distance
        has_return_above: cython.bint = (
            _elevation(self._highest_slopes[bearing]) > _elevation(slope) + 1
        )
        return has_return_above or slope <= top_slope + _SAME_BEAM_M / distance

    @cython.cfunc
    @cython.exceptval(check=False)
    def _sees_through_top(self, column: cython.p_double, bearing: cython.int) -> cython.bint:
        """Tell whether beams pass through a column whose hit is under them, and all go farther."""
        if not self._lowest_beam_z(column) < column[_TOP] - _MARGIN_M:
            return False
        distance: cython.double = self._range(column)
        lowest: cython.int = _elevation(self._lowest_slopes[bearing])
        top: cython.int = _elevation((column[_TOP] - self._z) / distance)
        elevation: cython.int
        for elevation in range(lowest, top + 1):
            # The column may lean, so that part of it lies a slack behind its hit.
            if _is_stopped(self._ranges[bearing, elevation], distance + _SLACK_M):
                return False
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _sees_past_foot(self, column: cython.p_double, bearing: cython.int) -> cython.bint:
        """Tell whether the beams go past the foot of a column whose hit is above them all."""
        foot = cython.declare(cython.double[3])
        foot[0] = column[0]
        foot[1] = column[1]
        foot[_Z] = max(column[_FOOT] + _MARGIN_M, self._lowest_beam_z(column))
        if not self._is_in_view(foot, bearing, column[_TOP_SLOPE]):
            return False
        return self._sees_past_point(foot, bearing)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _sees_past_point(self, point: cython.p_double, bearing: cython.int) -> cython.bint:
        """Tell whether the beams at, above and below a point that is in view all went farther."""
        distance: cython.double = self._range(point)
        elevation: cython.int = _elevation((point[_Z] - self._z) / distance)
        own: cython.double = self._ranges[bearing, elevation]
        above: cython.double = self._nearest_beam(bearing, elevation, 1, _FARTHEST_BINS)
        below: cython.double = self._nearest_beam(bearing, elevation, -1, _FARTHEST_BINS)
        if _is_stopped(own, distance) or _is_stopped(above, distance):
            return False
        if _is_stopped(below, distance):
            return False
        if own or (above and below):
            return True
        # No beam came back from here. That is open space if the sensor sees on underneath, since
        # a dark obstacle would hide the floor behind it.
        underneath: cython.double = fabs(self._nearest_beam(bearing, elevation, -1, _BINS))
        return distance > _BLIND_RANGE_M and underneath > distance + _SLACK_M

    @cython.cfunc
    @cython.exceptval(check=False)
    def _nearest_beam(
        self, bearing: cython.int, elevation: cython.int, direction: cython.int, most: cython.int
    ) -> cython.double:
        """Return the first pixel with a return in `most` bins above (+1) or below (-1), or 0."""
        step: cython.int
        side: cython.int
        for step in range(1, most + 1):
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
    @cython.exceptval(check=False)
    def _looked_bearing(self, point: cython.p_double) -> cython.int:
        """Return the bin of bearing nearest to a point's that has a return, or -1 if none does."""
        if not 0 < self._range(point) < _FARTHEST_M:
            return -1
        bearing: cython.int = self._bearing(point)
        step: cython.int
        for step in range(_SIDE_BINS + 1):
            left: cython.int = (bearing + step) % _BINS
            if self._lowest_slopes[left] < INFINITY:
                return left
            right: cython.int = (bearing + _BINS - step) % _BINS
            if self._lowest_slopes[right] < INFINITY:
                return right
        return -1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _lowest_beam_z(self, point: cython.p_double) -> cython.double:
        """Return the z at which the lowest beam passes a point that the sensor looks toward."""
        return self._z + self._lowest_slopes[self._looked_bearing(point)] * self._range(point)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _range(self, point: cython.p_double) -> cython.float:
        """Return the horizontal distance from the sensor to a point."""
        east: cython.float = point[0] - self._x
        north: cython.float = point[1] - self._y
        return sqrtf(east * east + north * north)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _bearing(self, point: cython.p_double) -> cython.int:
        """Return a point's bin of bearing, by a pseudo-angle that is quicker than atan2."""
        east: cython.float = point[0] - self._x
        north: cython.float = point[1] - self._y
        share: cython.float = east / (fabsf(east) + fabsf(north))
        quarters: cython.float = 1 - share if north >= 0 else 3 + share
        return min(cython.cast(cython.int, quarters * _BINS) // 4, _BINS - 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _elevation(slope: cython.float) -> cython.int:
    """Return the bin of elevation of a beam that has this slope."""
    if not fabsf(slope) < _FARTHEST_M:
        return _BINS - 1 if slope > 0 else 0
    share: cython.float = slope / (1 + fabsf(slope))
    return min(cython.cast(cython.int, (1 + share) * _BINS) // 2, _BINS - 1)


@cython.cfunc
@cython.exceptval(check=False)
def _least_slope(elevation: cython.int) -> cython.double:
    """Return the slope at the lower edge of a bin of elevation."""
    share: cython.double = 2.0 * elevation / _BINS - 1
    return share / max(1 - fabs(share), 1 / _FARTHEST_M)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_stopped(pixel: cython.double, distance: cython.double) -> cython.bint:
    """Tell whether a pixel's beam met something other than the floor by about this `distance`."""
    return 0 < pixel <= distance + _SLACK_M


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_on_body(pixel: cython.double, distance: cython.double) -> cython.bint:
    """Tell whether a pixel's beam ended on the obstacle that has a hit at this `distance`."""
    return _is_stopped(pixel, distance) and pixel > distance - _BODY_DEPTH_M
