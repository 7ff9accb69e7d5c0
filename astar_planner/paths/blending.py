"""Takes the kink out where two smooth lines meet. Lines are grid points, about a cell apart."""

import math

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along, spans

# A sharper corner is quicker to take by turning on the spot.
_SHARPEST = math.radians(100)
_SPACING = 0.97


def bent_to(line: Floats, point: Floats, reach: float) -> Floats:
    """The line, moved so that it begins at a point. The move fades out over `reach`."""
    count = min(math.ceil(reach) + 1, len(line))
    head, along = line[:count].copy(), distances_along(line[:count])
    head += np.outer((1 - along / along[-1]) ** 3, point - line[0])
    return np.concatenate((_evenly(head), line[count:]))


def blended(
    before: Floats, after: Floats, reach: float, keep_after: bool
) -> tuple[Floats, Floats] | None:
    """Two lines with one heading and one curvature where they meet. None if they cannot have.

    That point stays, and so does all that is farther from it than `reach`.
    """
    if min(len(before), len(after)) < (2 if keep_after else 3) or len(before) < 3:
        return None
    sides = [before[::-1], after]
    (back, bend_back), (ahead, bend_ahead) = map(_derivatives, sides)
    if -back @ ahead < math.cos(_SHARPEST):
        return None
    counts = [min(math.ceil(reach), len(side) - 1) + 1 for side in sides]
    heading, bend = ahead, bend_ahead
    if not keep_after:
        heading = (ahead - back) / math.hypot(*(ahead - back))
        bend = 3 * (ahead + back) / (min(counts) - 1) + (bend_back + bend_ahead) / 2
    changes = [(-heading - back, bend - bend_back), (heading - ahead, bend - bend_ahead)]
    for index, (turn, curve) in enumerate(changes[: 2 - keep_after]):
        side, count = sides[index], counts[index]
        head, along = side[:count].copy(), distances_along(side[:count])
        share = along / along[-1]
        # The quintic that has these derivatives at one end, and none at the other.
        fading = along * (1 - share) ** 3
        head += np.outer(fading * (1 + 3 * share), turn) + np.outer(fading * along / 2, curve)
        sides[index] = np.concatenate((_evenly(head), side[count:]))
    return sides[0][::-1].copy(), sides[1]


def _derivatives(line: Floats) -> tuple[Floats, Floats]:
    """The first two by length, at its beginning."""
    lengths = spans(line[:3])
    first, second = (np.diff(line[:3], axis=0) / lengths[:, None])[[0, -1]]
    bend = 2 * (second - first) / lengths.sum()
    heading = first - bend * lengths[0] / 2
    return heading / math.hypot(*heading), bend


def _evenly(line: Floats) -> Floats:
    """Even points on a spline through a line."""
    line = line[np.append(True, spans(line) > 1e-9)]
    if len(line) < 3:
        return line
    along = distances_along(line)
    places = np.linspace(0, along[-1], math.ceil(along[-1] / _SPACING) + 1)
    index = np.minimum(along.searchsorted(places, "right"), len(line) - 1) - 1
    slopes, lengths = np.gradient(line, along, axis=0, edge_order=2), np.diff(along)[index, None]
    share, step = (places - along[index])[:, None] / lengths, line[index + 1] - line[index]
    early, late = slopes[index] * lengths - step, step - slopes[index + 1] * lengths
    points = line[index] + share * (step + (1 - share) * ((1 - share) * early + share * late))
    points[-1] = line[-1]
    return points
