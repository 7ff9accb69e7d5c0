"""Finds what somebody painted on a mask, where the mask's thresholds would overlook it.

A mask is often a copy of the map, so white and map_saver's grey 205 mean nothing on it. Any colour,
and any darker grey, is paint.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.errors import InputError
from astar_planner.maps.images import Pixels
from astar_planner.maps.occupancy import FREE, OCCUPIED, Cells
from astar_planner.maps.specks import speck_cells

_LIGHTEST_PAINT = 199
# A soft brush, resizing or JPEG leaves other greys this many pixels round what is black.
_BLUR_PIXELS = 2
_FEWEST_PIXELS = 8


def painted_pixels(pixels: Pixels, negate: bool) -> NDArray[np.bool_]:
    """Return a mask of the visible pixels that are coloured, or darker than unmapped space.

    With `negate`, white stands for occupied, so paint is lighter instead.
    """
    grey = 255 - pixels.grey if negate else pixels.grey
    painted = grey <= _LIGHTEST_PAINT
    if pixels.coloured is not None:
        painted |= pixels.coloured
    if pixels.invisible is not None:
        painted &= ~pixels.invisible
    return painted


def keep_out_of(
    cells: Cells, painted: NDArray[np.bool_], pixels: Pixels, resolution: float
) -> None:
    """Occupy the paint on a keep-out mask, whose cells are `resolution` metres wide.

    Greys that the mask's mode reads as costs stay costs. A grey speck is a mapper's noise, which
    came with a copy of the map, and is overlooked as it is there.
    """
    cells[_strokes(painted & (cells <= FREE), speck_cells(resolution) + 1)] = OCCUPIED
    if pixels.coloured is not None:
        cells[painted & pixels.coloured] = OCCUPIED


def require_values(cells: Cells, painted: NDArray[np.bool_]) -> None:
    """Raise InputError for paint on a mask of costs or speeds that reads as no value."""
    lost = painted & (cells <= FREE)
    if not lost.any():
        return
    lost &= ~ndimage.maximum_filter(cells > FREE, 2 * _BLUR_PIXELS + 1)
    lost = _strokes(lost, _FEWEST_PIXELS)
    if lost.any():
        row, column = np.unravel_index(lost.argmax(), lost.shape)
        raise InputError(
            f"the paint at pixel ({column}, {row}) from the top left reads as free or unknown, so "
            "it would have no effect; paint in opaque greys, and set `mode: scale` with a "
            "free_thresh of at most 0.196"
        )


def _strokes(chosen: NDArray[np.bool_], fewest: int) -> NDArray[np.bool_]:
    """Return a mask of the chosen pixels that are in a connected group of at least `fewest`."""
    if not chosen.any():
        return chosen
    groups, _ = ndimage.label(chosen, np.ones((3, 3)))
    sizes = np.bincount(groups[chosen])
    return (sizes >= fewest)[groups]
