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
        alone = np.flatnonzero(~is_believed)
        if len(alone) and self._recent:
            gaps = np.abs(points[alone, None] - np.concatenate(self._recent))
            is_believed[alone] = gaps.min(axis=1, initial=np.inf) < near[alone]
        self._recent.append(points)
        return is_believed
