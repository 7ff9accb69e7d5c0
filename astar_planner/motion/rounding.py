"""Rounds the corners of a line, without moving any point by more than it is allowed to."""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import maximum_filter1d

from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import norms

_PINNED = 1e6
# When a point has moved too far, it and this many round it are held harder.
_HELD_TOGETHER = 5
# They are held a little harder than seems enough, so that few rounds are needed.
_OVERCORRECTION = 1.2
_LEAST_ALLOWED_M = 1e-5


def rounded(points: Floats, allowed: Floats | float, spread: float) -> Floats:
    """Return a smooth line with the same ends, by Whittaker's smoother.

    The smoother minimises the squared second differences plus each point's squared move times its
    weight. Wherever a point moves too far, the weights are raised and the line is fitted again.

    Args:
        points: The (N, 2) points of the line, evenly spaced, in metres.
        allowed: How far each point may move, or all of them, in metres.
        spread: Where there is room, a kink is spread over about this many points to each side.
    """
    count = len(points)
    if count < 4:
        return points
    # These are the upper bands of D^T D, where D takes second differences.
    inner = np.ones(count - 2)
    bands = np.zeros((3, count))
    bands[0, 2:] = inner
    bands[1, 1:] = np.convolve(inner, (-2, -2))
    stiffness = np.convolve(inner, (1, 4, 1))
    forces = np.column_stack([np.convolve(np.diff(axis, 2), (1, -2, 1)) for axis in points.T])
    allowed = np.maximum(allowed, _LEAST_ALLOWED_M)
    weights = np.full(count, spread**-4.0)
    weights[[0, -1]] = _PINNED
    while True:
        bands[2] = stiffness + weights
        moves = solveh_banded(bands, -forces, check_finite=False)
        excess = maximum_filter1d(norms(moves) / allowed, _HELD_TOGETHER)
        if excess.max() <= 1:
            moves[[0, -1]] = 0
            return points + moves
        weights *= np.maximum(_OVERCORRECTION * excess, 1) ** 2
