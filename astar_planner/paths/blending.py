"""Takes the kink out where two smooth lines meet. Lines are grid points, about a cell apart."""

import math

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along, spans

# A sharper corner is quicker to take by turning on the spot.
_SHARPEST = math.radians(100)
_SPACING = 0.97


def bent_to(line: Floats, point: Floats, reach: float) -> Floats:
    """Return a line moved so that it begins at a point. The move fades out over `reach`."""
    count = min(math.ceil(reach) + 1, len(line))
    head = line[:count].copy()
    along = distances_along(line[:count])
    head += np.outer((1 - along / along[-1]) ** 3, point - line[0])
    return np.concatenate((_evenly(head), line[count:]))


def blended(
    before: Floats, after: Floats, reach: float, keep_after: bool
) -> tuple[Floats, Floats] | None:
    """Return two lines changed to have one heading and one curvature where they meet.

    The point where they meet stays, and so does all that is farther from it than `reach`. With
    `keep_after`, only the first line changes. Returns None if a line is too short, or if the corner
    is too sharp to be worth rounding.
    """
    if len(before) < 3 or len(after) < (2 if keep_after else 3):
        return None
    # Both lines are taken as leaving the joint, so the first is reversed.
    backward = before[::-1]
    back, back_curvature = _derivatives(backward)
    ahead, ahead_curvature = _derivatives(after)
    if -back @ ahead < math.cos(_SHARPEST):
        return None
    back_count = min(math.ceil(reach) + 1, len(before))
    ahead_count = min(math.ceil(reach) + 1, len(after))
    if keep_after:
        heading = ahead
        curvature = ahead_curvature
    else:
        heading = (ahead - back) / math.hypot(*(ahead - back))
        of_corner = 3 * (ahead + back) / (min(back_count, ahead_count) - 1)
        curvature = of_corner + (back_curvature + ahead_curvature) / 2
        after = _redirected(after, ahead_count, heading - ahead, curvature - ahead_curvature)
    backward = _redirected(backward, back_count, -heading - back, curvature - back_curvature)
    return backward[::-1].copy(), after


def _redirected(
    line: Floats, count: int, heading_change: Floats, curvature_change: Floats
) -> Floats:
    """Return a line whose two derivatives are changed at its start. Only `count` points move."""
    head = line[:count].copy()
    along = distances_along(line[:count])
    share = along / along[-1]
    # The quintic that has these derivatives at one end, and none at the other.
    fading = along * (1 - share) ** 3
    for_heading = np.outer(fading * (1 + 3 * share), heading_change)
    for_curvature = np.outer(fading * along / 2, curvature_change)
    head += for_heading + for_curvature
    return np.concatenate((_evenly(head), line[count:]))


def _derivatives(line: Floats) -> tuple[Floats, Floats]:
    """Return the unit tangent and the curvature vector of a line, at its start."""
    lengths = spans(line[:3])
    first, second = (np.diff(line[:3], axis=0) / lengths[:, None])[[0, -1]]
    curvature = 2 * (second - first) / lengths.sum()
    heading = first - curvature * lengths[0] / 2
    return heading / math.hypot(*heading), curvature


def _evenly(line: Floats) -> Floats:
    """Return evenly spaced points on a cubic spline through a line."""
    line = line[np.append(True, spans(line) > 1e-9)]
    if len(line) < 3:
        return line
    along = distances_along(line)
    places = np.linspace(0, along[-1], math.ceil(along[-1] / _SPACING) + 1)
    index = np.minimum(along.searchsorted(places, "right"), len(line) - 1) - 1
    slopes = np.gradient(line, along, axis=0, edge_order=2)
    lengths = np.diff(along)[index, None]
    share = (places - along[index])[:, None] / lengths
    step = line[index + 1] - line[index]
    early = slopes[index] * lengths - step
    late = step - slopes[index + 1] * lengths
    points = line[index] + share * (step + (1 - share) * ((1 - share) * early + share * late))
    points[-1] = line[-1]
    return points
