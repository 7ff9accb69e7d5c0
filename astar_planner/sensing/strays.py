"""Tells a lidar's stray returns, as from dust or sunlight, from real things."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from astar_planner.motion.poses import Points
from astar_planner.sensing.scans import Scan

# Two returns are of one thing if they are this near, plus the spacing of the beams at their range.
_SAME_THING_M = 0.04
# A return may be borne out by a beam this far from its own, since the next one may have failed.
_NEIGHBOURS = 2
_SCANS_REMEMBERED = 2


class StrayFilter:
    """Believes a return that another bears out: one beside it, or one from just before.

    So anything that two beams meet is believed at once, and a thinner thing at its second sighting.
    A beam that is split by an edge gives a range between the edge's and the background's, scan
    after scan. So a lone return that lies between its neighbours is never believed.

    Use one filter for each sensor.
    """

    def __init__(self) -> None:
        self._recent: deque[Points] = deque(maxlen=_SCANS_REMEMBERED)

    def believes(self, scan: Scan, beams: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Tell which returns are real, of those of some beams that are given in order."""
        points = scan.ends[beams]
        is_believed = np.full(len(beams), scan.is_sparse)
        near = _SAME_THING_M + scan.readings[beams] * scan.beam_spacing
        for step in range(1, _NEIGHBOURS + 1):
            are_together = np.abs(points[step:] - points[:-step]) < step * near[step:]
            is_believed[step:] |= are_together
            is_believed[:-step] |= are_together
        is_mixed = ~is_believed & _lies_between_neighbours(scan, beams)
        alone = np.flatnonzero(~is_believed & ~is_mixed)
        if len(alone) and self._recent:
            gaps = np.abs(points[alone, None] - np.concatenate(self._recent))
            is_believed[alone] = gaps.min(axis=1, initial=np.inf) < near[alone]
        self._recent.append(points[~is_mixed])
        return is_believed


def _lies_between_neighbours(scan: Scan, beams: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Tell which returns are farther than that on one side, and nearer than that on the other."""
    ranges = scan.readings
    before = ranges[np.maximum(beams - 1, 0)]
    after = ranges[np.minimum(beams + 1, len(ranges) - 1)]
    return (np.minimum(before, after) < ranges[beams]) & (ranges[beams] < np.maximum(before, after))
