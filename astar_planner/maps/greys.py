"""Tells map_saver's three greys from a drawing's, mostly by how common each level is.

map_saver writes 0 for a wall, 254 for free floor and 205 for what nobody has seen. An editor adds
a few other greys to those, and resizing or JPEG smears them.
"""

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.intp]
"""The number of pixels of each grey level, where level 0 is occupied."""

UNMAPPED = 205
FLOOR = 254
NEARER_FLOOR = 230
"""The darkest grey that is more like floor than like unmapped space."""

_NEAR_UNMAPPED = np.arange(200, 211)
_BESIDE_UNMAPPED = np.r_[170:191, 220:241]
_NEAR_SAVED = np.r_[0:11, _NEAR_UNMAPPED, 245:256]
_EDITED_DRIFT = 2
"""The most levels by which a colour profile, or saving as a JPEG, moves a flat grey."""
_ZONE_SHARE = 0.01


def unmapped_grey(counts: Counts, is_lossy: bool) -> int | None:
    """Return the level that grey 205 has become in a saved map, or None for any other image.

    Most of a saved map is near the three greys, and 205 is a peak. In a gradient, or along the
    soft edges of a drawing, it is one grey among its neighbours.
    """
    near = counts[_NEAR_UNMAPPED]
    is_sharp = counts[UNMAPPED] > near.sum() / 2
    is_smeared = near.mean() > 2 * counts[_BESIDE_UNMAPPED].mean()
    peak = int(_NEAR_UNMAPPED[near.argmax()])
    is_near = is_lossy or abs(peak - UNMAPPED) <= _EDITED_DRIFT
    return peak if is_near and (is_sharp or is_smeared) and saved_share(counts) > 0.5 else None


def saved_share(counts: Counts) -> float:
    """Return the share of an image's pixels that are near map_saver's three greys."""
    return float(counts[_NEAR_SAVED].sum() / counts.sum())


def zones(grey: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Return a mask, by level, of the other greys that fill whole areas, as in a mask of speeds.

    A blurred edge has other greys too, but is not level on both sides of a pixel.
    """
    inner = grey[1:-1, 1:-1]
    is_level = (inner == grey[:-2, 1:-1]) & (inner == grey[2:, 1:-1])
    is_level &= (inner == grey[1:-1, :-2]) & (inner == grey[1:-1, 2:])
    is_level &= ~np.isin(np.arange(256), _NEAR_SAVED)[inner]
    return np.bincount(inner[is_level], minlength=256) > _ZONE_SHARE * grey.size
