"""Kernel: tells the returns of real obstacles from stray points, such as dust and flying pixels.

A return is real if a neighbouring beam ended at about the same range. Neighbours are found by
looking for them, so that the test suits a depth camera, a lidar with few rings and a thinned cloud.
"""

import cython
import numpy as np
from cython.cimports.libc.math import fabs

SAME_SURFACE_M = 0.1
"""Neighbouring returns whose ranges differ by less than this are on one surface."""

# A neighbour is at most about 5 degrees off, or this far if that is more.
_WIDEST_GAP_M = cython.declare(cython.double, 0.15)
_WIDEST_GAP_RAD = cython.declare(cython.double, 0.09)
# The angle stops growing at this range, which bounds the search.
_NEAREST_M = cython.declare(cython.double, 0.5)
# Looking two beams each way bridges one that had no return.
_BEAMS_EACH_WAY = cython.declare(cython.int, 2)


@cython.final
@cython.cclass
class FlyingPointFilter:
    """Looks up the neighbours of returns in a range image.

    Args:
        image: The ranges in metres by [bearing, elevation]: 0 for no return, and negative for the
            floor, which vouches for nothing. Its bins span a whole turn and half a turn.
        is_confirmed: Whether two returns in each pixel agree on its range.
    """

    _image: cython.float[:, ::1]
    _is_confirmed: cython.uchar[:, ::1]
    _bearings: cython.int
    _elevations: cython.int
    _tolerance: cython.float

    def __init__(self, image: np.ndarray, is_confirmed: np.ndarray) -> None:
        self._image = image
        self._is_confirmed = is_confirmed
        self._bearings, self._elevations = image.shape
        self._tolerance = SAME_SURFACE_M

    def real_ones(
        self,
        candidates: cython.Py_ssize_t[::1],
        bearings: cython.short[::1],
        elevations: cython.short[::1],
        ranges: cython.float[::1],
    ) -> np.ndarray:
        """Return those of the `candidates`, which index the other arrays, that are not stray."""
        real: cython.int[::1] = np.empty(candidates.shape[0], dtype=np.intc)
        count: cython.Py_ssize_t = 0
        number: cython.Py_ssize_t
        with cython.nogil:
            for number in range(candidates.shape[0]):
                at: cython.Py_ssize_t = candidates[number]
                if self._has_neighbour(bearings[at], elevations[at], ranges[at]):
                    real[count] = at
                    count += 1
        return np.asarray(real)[:count]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _has_neighbour(
        self, bearing: cython.int, elevation: cython.int, distance: cython.float
    ) -> cython.bint:
        """Tell whether a beam next to the one in this pixel ended at about this `distance`."""
        if self._is_confirmed[bearing, elevation] and self._agrees(bearing, elevation, distance):
            return True
        if self._agrees(bearing + 1, elevation, distance):
            return True
        if self._agrees(bearing - 1, elevation, distance):
            return True

        angle: cython.double = max(_WIDEST_GAP_RAD, _WIDEST_GAP_M / max(distance, _NEAREST_M))
        # Near the axes, a radian spans a quarter of the bearings and half of the elevations.
        columns: cython.int = cython.cast(cython.int, angle * self._bearings / 4)
        rows: cython.int = cython.cast(cython.int, angle * self._elevations / 2)
        lowest: cython.int = self._row_of_neighbours(bearing, elevation, -1, rows)
        highest: cython.int = self._row_of_neighbours(bearing, elevation, 1, rows)
        row: cython.int
        for row in range(lowest, highest + 1):
            if row != elevation and self._agrees(bearing, row, distance):
                return True
        if self._agrees_beside(bearing, 1, columns, lowest, highest, distance):
            return True
        return self._agrees_beside(bearing, -1, columns, lowest, highest, distance)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _row_of_neighbours(
        self, bearing: cython.int, elevation: cython.int, direction: cython.int, most: cython.int
    ) -> cython.int:
        """Return the row of the second return above (+1) or below (-1), at `most` rows away."""
        returns: cython.int = 0
        step: cython.int
        for step in range(1, most):
            if self._pixel(bearing, elevation + direction * step):
                returns += 1
                if returns == _BEAMS_EACH_WAY:
                    return elevation + direction * step
        return elevation + direction * most

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _agrees_beside(
        self,
        bearing: cython.int,
        direction: cython.int,
        most: cython.int,
        lowest: cython.int,
        highest: cython.int,
        distance: cython.float,
    ) -> cython.bint:
        """Tell whether a return to the left (+1) or right (-1) is at about this `distance`.

        The search covers the rows from `lowest` to `highest`. It ends after two columns that have
        returns, or `most` in all.
        """
        columns_with_returns: cython.int = 0
        step: cython.int
        row: cython.int
        for step in range(1, most + 1):
            column: cython.int = bearing + direction * step
            has_return: cython.bint = False
            for row in range(lowest, highest + 1):
                if self._agrees(column, row, distance):
                    return True
                if self._pixel(column, row):
                    has_return = True
            if has_return:
                columns_with_returns += 1
            if columns_with_returns == _BEAMS_EACH_WAY:
                break
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _agrees(
        self, bearing: cython.int, elevation: cython.int, distance: cython.float
    ) -> cython.bint:
        seen: cython.float = self._pixel(bearing, elevation)
        return seen > 0 and fabs(seen - distance) < self._tolerance

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _pixel(self, bearing: cython.int, elevation: cython.int) -> cython.float:
        """Return a pixel's range. Bearings wrap round, and beyond the poles there is no return."""
        if not 0 <= elevation < self._elevations:
            return 0
        if bearing < 0:
            bearing += self._bearings
        elif bearing >= self._bearings:
            bearing -= self._bearings
        return self._image[bearing, elevation]
