"""Draws a costmap on Matplotlib axes that are in metres."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray

from astar_planner.maps.costs import INSCRIBED, LETHAL, MAX_FREE_COST, NO_INFORMATION, Costs
from astar_planner.maps.frame import GridFrame

_MAX_PIXELS = 1600
_COLOURS = {
    "costly": "#bcd3ee",
    "too near": "#f2c4b8",
    "obstacle": "#22262b",
    "unknown": "#b3b7bb",
    "reachable": "#c9ebc4",
}
_REACHABLE = 256


def draw_costmap(
    axes: Axes, frame: GridFrame, costs: Costs, reachable: NDArray[np.bool_] | None = None
) -> list[Any]:
    """Draw the map, with the `reachable` cells tinted. Returns the legend's entries."""
    shades = costs.astype(np.uint16)
    if reachable is not None:
        shades[reachable] = _REACHABLE
    step = math.ceil(max(costs.shape) / _MAX_PIXELS)
    shades = shades[::step, ::step]
    # Sampling alone would lose thin walls, and show a way where there is none.
    walls = np.logical_or.reduceat(costs == LETHAL, np.arange(0, frame.rows, step), axis=0)
    shades[np.logical_or.reduceat(walls, np.arange(0, frame.columns, step), axis=1)] = LETHAL

    x, y, yaw = frame.origin
    placed = Affine2D().scale(frame.resolution).rotate(yaw).translate(x, y) + axes.transData
    extent = (0, shades.shape[1] * step, 0, shades.shape[0] * step)
    axes.imshow(_palette()[shades], origin="lower", extent=extent, transform=placed)
    corners = np.array(frame.corners())
    axes.fill(*corners.T, fill=False, edgecolor="#777777", linewidth=0.6)
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    names = [name for name in _COLOURS if name != "reachable" or reachable is not None]
    return [Patch(color=_COLOURS[name], label=name) for name in names]


def fit_view(axes: Axes, points: NDArray[np.float64]) -> float:
    """Show all of some (N, 2) points. Returns the view's height over its width."""
    low, high = points.min(axis=0), points.max(axis=0)
    border = 0.02 * (high - low).max()
    axes.set_xlim(low[0] - border, high[0] + border)
    axes.set_ylim(low[1] - border, high[1] + border)
    width, height = high - low + 2 * border
    return float(height / width)


def _palette() -> NDArray[np.uint8]:
    share = np.minimum(np.arange(_REACHABLE + 1) / MAX_FREE_COST, 1)[:, None]
    colours = 1 - share * (1 - np.array(to_rgb(_COLOURS["costly"])))
    named = {INSCRIBED: "too near", LETHAL: "obstacle", NO_INFORMATION: "unknown"}
    for shade, name in (named | {_REACHABLE: "reachable"}).items():
        colours[shade] = to_rgb(_COLOURS[name])
    return np.rint(255 * colours).astype(np.uint8)
