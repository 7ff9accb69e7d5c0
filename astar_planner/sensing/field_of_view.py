"""Tells a lidar's beams that are masked or broken from those that have nothing to see."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from astar_planner.sensing.scans import AHEAD_RAD, Scan
from astar_planner.sensing.walls import Walls

_BINS = 360
# A beam is only counted on to return within this share of its range, and this many metres.
_SURE_SHARE_OF_RANGE = 0.7
_SURE_RANGE_M = 5.0


class FieldOfView:
    """Learns which of one lidar's beams look at anything.

    Drivers write 0 or NaN both for a beam that met nothing and for one that is masked. A beam that
    has ever given a range, or infinity, works. One that has given only NaN is masked, unless it
    looks ahead. Any other is presumed to work until it misses a wall of the map.
    """

    def __init__(self) -> None:
        self._has_worked = np.zeros(_BINS, dtype=np.bool_)
        self._has_missed = np.zeros(_BINS, dtype=np.bool_)

    def working_beams(self, scan: Scan, walls: Walls | None) -> NDArray[np.bool_]:
        """Take a scan that is placed on the map, and tell which of its beams work."""
        bins = np.rint(scan.angles * (_BINS / math.tau)).astype(np.intp) % _BINS
        self._has_worked[bins[~np.isnan(scan.readings)]] = True
        has_worked = self._has_worked[bins]
        is_ahead = np.abs(np.angle(scan.directions * cmath.rect(1, -scan.robot[2]))) < AHEAD_RAD
        is_presumed = is_ahead | ~np.isnan(scan.ranges)
        untried = np.flatnonzero(~has_worked & is_presumed & ~self._has_missed[bins])
        if walls and len(untried):
            origin = complex(*scan.origin)
            reach = min(_SURE_SHARE_OF_RANGE * scan.range_max, _SURE_RANGE_M)
            expected = walls.ranges(origin, origin + reach * scan.directions[untried])
            self._has_missed[bins[untried]] = np.isfinite(expected)
        return has_worked | (is_presumed & ~self._has_missed[bins])
