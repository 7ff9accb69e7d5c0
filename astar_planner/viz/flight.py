"""A picture of a 3-D plan: two cuts through the map that both hold the whole path."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.spatial import cKDTree

from astar_planner.errors import PlanningError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN
from astar_planner.maps.voxels import VoxelMap
from astar_planner.motion.lines import distances_along
from astar_planner.paths.path import Path
from astar_planner.paths.polyline import subdivided
from astar_planner.planner import Planner
from astar_planner.viz.canvas import FAULT, GOAL, PATH, START, VIA, fit_view

_SHADES = {
    "free": "#ffffff",
    "obstacle above or below": "#e3ebf5",
    "unknown": "#b3b7bb",
    "obstacle": "#22262b",
}
# These are indices into _SHADES.
_FREE_SHADE = 0
_UNKNOWN_SHADE = 2
_OBSTACLE_SHADE = 3
_STYLE: dict[str, Any] = {"cmap": ListedColormap(list(_SHADES.values())), "vmin": 0, "vmax": 3}
_MAX_PIXELS = 1400
_GUIDE_POINTS = 300


class Cuts:
    """A figure with two cuts through a 3-D map, which both hold the whole of a line.

    The upper one shows the map from above, at the height of the nearest part of the line. The lower
    one shows the vertical section along the line.
    """

    def __init__(self, voxels: VoxelMap, line: Floats, inches: float, text_lines: int) -> None:
        frame = voxels.frame
        corners = np.array([frame.origin, frame.far_corner])
        self.line = np.clip(line, *corners)
        self.flown = distances_along(self.line)
        """The distance along the line to each of its points, in metres."""
        tall = inches * min(max(frame.size[1] / frame.size[0], 0.25), 0.8)
        size = inches, tall + 0.25 * inches + 1.2 + 0.2 * text_lines
        self.figure = Figure(size, dpi=130, layout="constrained")
        ratios = {"height_ratios": (tall, 0.25 * inches)}
        self.above, self.beside = self.figure.subplots(2, gridspec_kw=ratios)
        self._draw_from_above(voxels, corners)
        self._draw_along(voxels, corners)

    def mark(self, index: int, point: Pose, *form: str, **style: Any) -> None:
        """Show a point in both cuts. It belongs with the line's point of that index."""
        self.above.plot(*point[:2], *form, **style)
        self.beside.plot(self.flown[index], point[2], *form, **style | {"label": ""})

    def trace(self, part: slice, **style: Any) -> None:
        """Show a part of the line in both cuts."""
        self.above.plot(*self.line[part, :2].T, **style)
        self.beside.plot(self.flown[part], self.line[part, 2], **style | {"label": ""})

    def _draw_from_above(self, voxels: VoxelMap, corners: Floats) -> None:
        frame = voxels.frame
        step = math.ceil(max(frame.size[:2]) / _MAX_PIXELS)
        x, y = np.meshgrid(*(np.arange(0, side, step) for side in frame.size[:2]))
        guide = subdivided(frame.to_grid(self.line))
        guide = guide[:: math.ceil(len(guide) / _GUIDE_POINTS)]
        # Heights change slowly from pixel to pixel, so every fourth is enough.
        coarse = cKDTree(guide[:, :2]).query(np.dstack((x, y))[::4, ::4] + 2)[1]
        nearest = coarse.repeat(4, axis=0).repeat(4, axis=1)[: len(x), : x.shape[1]]
        z = np.minimum(guide[nearest, 2], frame.size[2] - 1).astype(np.int64)
        columns = np.unpackbits(np.bitwise_or.reduce(voxels.bits[0]), axis=1, bitorder="little")
        shades = np.maximum(_shades(voxels, np.dstack((x, y, z))), columns[y, x])
        _show(self.above, shades, corners[:, :2])
        self.above.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
        fit_view(self.above, corners[:, :2])

    def _draw_along(self, voxels: VoxelMap, corners: Floats) -> None:
        frame = voxels.frame
        length = max(self.flown[-1], frame.resolution)
        along = np.linspace(0, length, _MAX_PIXELS)
        points = np.column_stack([np.interp(along, self.flown, axis) for axis in self.line.T])
        columns = np.minimum(frame.to_grid(points), np.subtract(frame.size, 1)).astype(np.int64)
        layers = np.arange(0, frame.size[2], math.ceil(frame.size[2] / _MAX_PIXELS))
        cut = np.repeat(columns[None], len(layers), axis=0)
        cut[..., 2] = layers[:, None]
        _show(self.beside, _shades(voxels, cut), np.column_stack(((0, length), corners[:, 2])))
        self.beside.set(xlabel="along the line (m)", ylabel="z (m)", aspect="auto")
        self.beside.set_xlim(-0.02 * length, 1.02 * length)


def draw_flight(
    planner: Planner, stops: Sequence[Pose], outcome: Path | PlanningError, title: str = ""
) -> Figure:
    """Draw a 3-D plan, whose `stops` are the start, any via points and the goal.

    With no path, the cuts run straight from stop to stop.
    """
    places = np.clip([stop[:3] for stop in stops], -1e15, 1e15)
    if isinstance(outcome, Path):
        line = outcome.poses[:, :3]
        texts = [f"{outcome.length:.2f} m, cost {outcome.cost:.2f}", *outcome.notes]
    else:
        line = places
        texts = [f"No path: {outcome.message}"]
    texts = [part for text in (title, *texts) for part in textwrap.wrap(text, 110)]
    cuts = Cuts(planner.voxels, line, 10.0, len(texts))
    if isinstance(outcome, Path):
        cuts.trace(slice(None), color=PATH, linewidth=1.8, label="path")
    else:
        cuts.trace(slice(None), color=FAULT, linewidth=0.8, linestyle=":", label="line of the cuts")
    for number, place in enumerate(places):
        if number == len(places) - 1:
            colour, label = GOAL, "goal"
        elif number == 0:
            colour, label = START, "start"
        else:
            colour, label = VIA, ""
        index = int(np.linalg.norm(line - place, axis=1).argmin())
        cuts.mark(index, place, "o", color=colour, markersize=6, label=label)
        if isinstance(outcome, PlanningError) and outcome.position == tuple(place):
            cuts.mark(index, place, "x", color=FAULT, ms=15, mew=2.5, label=outcome.reason)
    for height in (getattr(planner.settings, name) for name in ("floor", "ceiling")):
        if height is not None:
            cuts.beside.axhline(height, color=FAULT, linewidth=0.8, linestyle="--")
    fit_view(cuts.above, np.vstack((planner.frame.origin, planner.frame.far_corner, places))[:, :2])
    cuts.figure.suptitle("\n".join(texts), fontsize=10, parse_math=False)
    cuts.above.set_title("from above, at the height of the nearest part of the line", fontsize=9)
    legend = [Patch(color=colour, label=name) for name, colour in _SHADES.items() if name != "free"]
    handles = [*legend, *cuts.above.get_legend_handles_labels()[0]]
    cuts.figure.legend(handles=handles, loc="lower center", ncols=8, frameon=False, fontsize=9)
    foot = 0.35 / cuts.figure.get_figheight()
    cuts.figure.set_layout_engine("constrained", rect=(0, foot, 1, 1 - foot))
    return cuts.figure


def _shades(voxels: VoxelMap, where: np.ndarray) -> np.ndarray:
    values = voxels.values_at(where)
    return np.select(
        [values == OCCUPIED, values == UNKNOWN], [_OBSTACLE_SHADE, _UNKNOWN_SHADE], _FREE_SHADE
    )


def _show(axes: Axes, shades: np.ndarray, corners: Floats) -> None:
    (left, bottom), (right, top) = corners
    extent = left, right, bottom, top
    axes.imshow(shades, origin="lower", extent=extent, interpolation="nearest", **_STYLE)
