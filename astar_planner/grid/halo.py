"""Extra costs round live obstacles, so that paths keep a polite distance from people."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.grid.costmap import Costmap
from astar_planner.maps.costs import MAX_FREE_COST
from astar_planner.maps.frame import Window, changed_windows, placed, within


def mark_politely(
    costmap: Costmap, window: Window, marks: NDArray[np.bool_], distance: float
) -> bool:
    """Replace a window's live obstacles and the costs round them. Returns whether any changed.

    The cost falls evenly with the gap between the body and a mark, and ends at `distance` metres.
    """
    layers = costmap.layers
    has_changed = marks if layers.marks is None else marks != layers.marks[window]
    differed = costmap.update(partial(layers.set_marks, window, marks))
    if distance == 0 or not costmap.settings.traits.uses_costs:
        return differed
    assert layers.marks is not None
    frame = costmap.frame
    half_width = max(costmap.settings.robot.inscribed_radius, 0.0)
    reach = math.ceil((half_width + distance) / frame.resolution)
    for part in changed_windows(has_changed, reach):
        affected = frame.grown(placed(part, window), reach)
        sources = frame.grown(affected, reach)
        is_clear = ~layers.marks[sources]
        cells_away = np.full(is_clear.shape, np.inf)
        if not is_clear.all():
            cells_away = ndimage.distance_transform_edt(is_clear)
        gaps = cells_away[within(affected, sources)] * frame.resolution - half_width
        costs = (MAX_FREE_COST * (1 - gaps / distance).clip(0, 1)).astype(np.uint8)
        differed |= costmap.update(partial(layers.set_halo, affected, costs), compare=False)
    return differed
