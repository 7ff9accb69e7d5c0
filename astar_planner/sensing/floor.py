"""Kernel: finds the floor in a point cloud, so that a ramp is not taken for an obstacle.

The points are binned on a polar grid round the sensor, and the floor is followed outwards along
each sector for as long as its slope is gentle, much as in Himmelsbach et al., "Fast segmentation of
3D point clouds for ground vehicles" (2010). Heights are in metres above the plane on which the
robot stands.
"""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs

FLOOR, OBSTACLE, OVERHEAD = 0, 1, 2

_SECTORS = cython.declare(cython.int, 128)
_BINS_PER_M = cython.declare(cython.double, 10.0)
# Farther off, a sector is too wide to have one height of floor.
_FARTHEST_M = cython.declare(cython.double, 30.0)
# A wheelchair ramp's 1:12, and a degree for errors in the sensor's pitch.
_STEEPEST_SLOPE = cython.declare(cython.double, 0.1)
_ROUGHNESS_M = cython.declare(cython.double, 0.03)
# The floor's returns in one cell differ in height by less than this.
_THICKNESS_M = cython.declare(cython.double, 0.05)
# A gap between returns that is more than this share of the range is more than that between rings.
_WIDEST_GAP = cython.declare(cython.double, 0.5)
_SLOPE_BASELINE_M = cython.declare(cython.double, 0.5)
# A platform's slope, over this many metres, explains less than this share of its height.
_PLATFORM_M = cython.declare(cython.double, 1.0)
_PLATFORM_SHARE = cython.declare(cython.double, 0.4)
# One ring meets the floor within this many bins in neighbouring sectors.
_NEAR_BINS = cython.declare(cython.int, 3)


def classify(
    bearings: np.ndarray,
    ranges: np.ndarray,
    heights: np.ndarray,
    bearing_bins: int,
    band: Sequence[float],
    reach: float,
) -> np.ndarray:
    """Return FLOOR, OBSTACLE or OVERHEAD for each point of a cloud.

    Args:
        bearings: Each point's bin of bearing, out of `bearing_bins` in a whole turn.
        ranges: Each point's horizontal distance from the sensor, in metres.
        heights: Each point's height above the plane on which the robot stands, in metres.
        band: The least and the greatest height of an obstacle above the floor, in metres. If the
            least is under 5 cm, the floor is too rough to measure from, and the plane stands in.
        reach: The metres within which obstacles are wanted.
    """
    # What lies beyond the reach tells whether a rise within it goes on as a ramp.
    grid: _PolarGrid = _PolarGrid(bearing_bins, min(2 * reach, _FARTHEST_M), band[0], band[1])
    if band[0] >= _THICKNESS_M:
        grid.add(bearings, ranges, heights)
        grid.find_floor()
    return grid.classify(bearings, ranges, heights)


@cython.final
@cython.cclass
class _PolarGrid:
    """The floor's height by [sector, bin of range]. Empty cells have infinite heights."""

    _bins: cython.int
    _sectors: cython.int[::1]
    """The sector of each bin of bearing."""
    _min_height: cython.double
    _max_height: cython.double
    _lowest: cython.float[:, ::1]
    _heights: cython.float[:, ::1]
    """The second lowest height in each cell, which one stray point under the floor cannot move."""
    _ranges: cython.float[:, ::1]
    """The range of each cell's lowest point."""
    _ramp_starts: cython.int[::1]
    """The bin in which each sector first sees a ramp that began out of sight, or -1."""
    _bottoms: cython.float[:, ::1]
    """The least height of an obstacle in each cell. A last bin stands for all that is farther."""
    _tops: cython.float[:, ::1]

    def __init__(
        self, bearing_bins: int, radius: float, min_height: float, max_height: float
    ) -> None:
        self._bins = int(radius * _BINS_PER_M) + 1
        self._sectors = np.arange(bearing_bins, dtype=np.intc) * _SECTORS // bearing_bins
        self._min_height = min_height
        self._max_height = max_height
        shape = _SECTORS, self._bins + 1
        self._lowest = np.full(shape, np.inf, dtype=np.float32)
        self._heights = np.full(shape, np.inf, dtype=np.float32)
        self._ranges = np.zeros(shape, dtype=np.float32)
        self._ramp_starts = np.full(_SECTORS, -1, dtype=np.intc)
        self._bottoms = np.full(shape, min_height, dtype=np.float32)
        self._tops = np.full(shape, max_height, dtype=np.float32)

    def add(
        self, bearings: cython.short[::1], ranges: cython.float[::1], heights: cython.float[::1]
    ) -> None:
        """Note the two lowest points of each cell."""
        at: cython.Py_ssize_t
        with cython.nogil:
            for at in range(ranges.shape[0]):
                sector: cython.int = self._sectors[bearings[at]]
                bin_: cython.int = self._bin(ranges[at])
                if heights[at] < self._lowest[sector, bin_]:
                    self._heights[sector, bin_] = self._lowest[sector, bin_]
                    self._lowest[sector, bin_] = heights[at]
                    self._ranges[sector, bin_] = ranges[at]
                elif heights[at] < self._heights[sector, bin_]:
                    self._heights[sector, bin_] = heights[at]

    def find_floor(self) -> None:
        """Work out the heights between which a point is an obstacle, in every cell."""
        sector: cython.int
        for sector in range(_SECTORS):
            self._ramp_starts[sector] = self._ramp_start(sector)
        # A sector that soon meets a wall sees too little of a ramp, and learns of it from the next.
        for sector in range(2 * _SECTORS):
            self._spread_ramp(sector % _SECTORS, (sector + 1) % _SECTORS)
        for sector in range(2 * _SECTORS, 0, -1):
            self._spread_ramp(sector % _SECTORS, (sector - 1) % _SECTORS)
        for sector in range(_SECTORS):
            self._follow_floor(sector)

    def classify(
        self, bearings: cython.short[::1], ranges: cython.float[::1], heights: cython.float[::1]
    ) -> np.ndarray:
        """Return FLOOR, OBSTACLE or OVERHEAD for each point."""
        kinds: cython.uchar[::1] = np.full(ranges.shape[0], FLOOR, dtype=np.uint8)
        obstacle: cython.uchar = OBSTACLE
        overhead: cython.uchar = OVERHEAD
        at: cython.Py_ssize_t
        with cython.nogil:
            for at in range(ranges.shape[0]):
                sector: cython.int = self._sectors[bearings[at]]
                bin_: cython.int = self._bin(ranges[at])
                if heights[at] > self._tops[sector, bin_]:
                    kinds[at] = overhead
                elif heights[at] >= self._bottoms[sector, bin_]:
                    kinds[at] = obstacle
        return np.asarray(kinds)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _follow_floor(self, sector: cython.int) -> cython.void:
        """Follow the floor outwards from the robot, and set the band in each cell of a sector."""
        floor_range: cython.double = 0
        floor_height: cython.double = 0
        # The last return that passed for floor may be on a kerb's face, so heights are measured
        # from the lower of the last two.
        base: cython.double = 0
        # The floor stays under the steepest slope from each return on it. The lowest of those
        # lines has this height at the sensor.
        intercept: cython.double = 0
        bin_: cython.int
        for bin_ in range(self._bins):
            if self._lowest[sector, bin_] == INFINITY:
                continue
            distance: cython.double = self._ranges[sector, bin_]
            gap: cython.double = distance - floor_range
            least: cython.double = floor_height - _STEEPEST_SLOPE * gap - _ROUGHNESS_M
            most: cython.double = intercept + _STEEPEST_SLOPE * distance + _ROUGHNESS_M
            was_unseen: cython.bint = floor_range == 0 or gap > _WIDEST_GAP * distance
            starts_ramp: cython.bint = was_unseen and self._is_at_ramp_start(sector, bin_)
            if was_unseen and not starts_ramp:
                # A rise that nobody saw may as well be a step.
                most = min(most, floor_height + _ROUGHNESS_M)

            height: cython.double = self._heights[sector, bin_]
            if least <= height <= most:
                base = height if starts_ramp else min(floor_height, height)
                floor_range = distance
                floor_height = height
                intercept = min(intercept, height - _STEEPEST_SLOPE * distance)
                self._set_band(sector, bin_, base, height)
            elif least <= self._lowest[sector, bin_] <= most:
                # A lone point may be floor, but is too little to steer the floor by.
                self._set_band(sector, bin_, base, self._lowest[sector, bin_])
            else:
                self._set_band(sector, bin_, base, base)
        self._set_band(sector, self._bins, base, base)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _set_band(
        self, sector: cython.int, bin_: cython.int, base: cython.double, surface: cython.double
    ) -> cython.void:
        """Measure a cell's obstacles from the height `base`, and spare the floor at `surface`."""
        self._bottoms[sector, bin_] = max(base + self._min_height, surface + _THICKNESS_M)
        self._tops[sector, bin_] = max(surface, 0) + self._max_height

    @cython.cfunc
    @cython.exceptval(check=False)
    def _ramp_start(self, sector: cython.int) -> cython.int:
        """Return a sector's first bin, if the floor is seen to climb there, or else -1.

        The slope must lead back down to the robot's plane, which the top of a pallet does not.
        """
        first: cython.int = self._next_bin(sector, 0)
        if first < 0 or self._heights[sector, first] <= _ROUGHNESS_M:
            return -1
        # The first return may be on a kerb's face, so the slope is that of the ones behind it.
        near: cython.int = self._next_bin(sector, self._ranges[sector, first] + 1 / _BINS_PER_M)
        if near < 0:
            return -1
        far: cython.int = self._next_bin(sector, self._ranges[sector, near] + _SLOPE_BASELINE_M)
        if far < 0:
            return -1
        slope: cython.double = self._slope(sector, near, far)
        intercept: cython.double = self._heights[sector, near] - slope * self._ranges[sector, near]
        expected: cython.double = intercept + slope * self._ranges[sector, first]
        is_straight: cython.bint = fabs(self._heights[sector, first] - expected) <= _ROUGHNESS_M
        is_ramp: cython.bint = is_straight and slope <= _STEEPEST_SLOPE
        if is_ramp and intercept <= _ROUGHNESS_M and not self._is_platform(sector, first):
            return first
        return -1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_platform(self, sector: cython.int, bin_: cython.int) -> cython.bint:
        """Tell whether a cell is about as high as an obstacle, and level ground lies behind it."""
        if self._lowest[sector, bin_] < self._min_height - _ROUGHNESS_M:
            return False
        near: cython.int = self._next_bin(sector, self._ranges[sector, bin_])
        if near < 0:
            return False
        far: cython.int = self._next_bin(sector, self._ranges[sector, near] + _PLATFORM_M)
        if far < 0 or self._heights[sector, far] > self._heights[sector, near] + _ROUGHNESS_M:
            return False
        climbed: cython.double = self._slope(sector, near, far) * self._ranges[sector, near]
        return climbed < _PLATFORM_SHARE * self._heights[sector, near]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _slope(self, sector: cython.int, near: cython.int, far: cython.int) -> cython.double:
        """Return the least-squares slope of a sector's heights, from one bin to another."""
        count: cython.int = 0
        sum_r: cython.double = 0
        sum_z: cython.double = 0
        sum_rr: cython.double = 0
        sum_rz: cython.double = 0
        bin_: cython.int
        for bin_ in range(near, far + 1):
            r: cython.double = self._ranges[sector, bin_]
            z: cython.double = self._heights[sector, bin_]
            if z < INFINITY:
                count += 1
                sum_r += r
                sum_z += z
                sum_rr += r * r
                sum_rz += r * z
        return (count * sum_rz - sum_r * sum_z) / (count * sum_rr - sum_r * sum_r)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _spread_ramp(self, source: cython.int, sector: cython.int) -> cython.void:
        """Let a ramp start in `sector` too, if it has a return level with the start in `source`."""
        start: cython.int = self._ramp_starts[source]
        if start < 0 or self._ramp_starts[sector] >= 0:
            return
        bin_: cython.int
        for bin_ in range(max(start - _NEAR_BINS, 0), min(start + _NEAR_BINS + 1, self._bins)):
            if fabs(self._lowest[sector, bin_] - self._lowest[source, start]) <= _ROUGHNESS_M:
                if not self._is_platform(sector, bin_):
                    self._ramp_starts[sector] = bin_
                return

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_at_ramp_start(self, sector: cython.int, bin_: cython.int) -> cython.bint:
        start: cython.int = self._ramp_starts[sector]
        return start >= 0 and start - _NEAR_BINS <= bin_ <= start + _NEAR_BINS

    @cython.cfunc
    @cython.exceptval(check=False)
    def _next_bin(self, sector: cython.int, distance: cython.double) -> cython.int:
        """Return the first bin with two points or more, from `distance` metres on, or -1."""
        bin_: cython.int
        for bin_ in range(self._bin(distance), self._bins):
            if self._heights[sector, bin_] < INFINITY:
                return bin_
        return -1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _bin(self, distance: cython.double) -> cython.int:
        """Return the bin of a range in metres."""
        bins: cython.double = distance * _BINS_PER_M
        return cython.cast(cython.int, bins) if bins < self._bins else self._bins
