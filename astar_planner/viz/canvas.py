"""Draws a costmap on Matplotlib axes that are in metres, and saves figures as an animated GIF."""

import math
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Polygon
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from PIL import Image

from astar_planner.maps.costs import INSCRIBED, LETHAL, MAX_FREE_COST, NO_INFORMATION, Costs
from astar_planner.maps.frame import GridFrame
from astar_planner.paths.path import Path, runs
from astar_planner.robot import placed_outline
from astar_planner.settings import Settings
from astar_planner.zones import Zone

START = "#12833b"
VIA = "#8a4fbf"
GOAL = "#d9730d"
PATH = "#1456c4"
FAULT = "#d1121f"
REVERSING = "#c2188f"

_COLOURS = {
    "costly": "#bcd3ee",
    "too near": "#f2c4b8",
    "obstacle": "#22262b",
    "unknown": "#b3b7bb",
    "reachable": "#c9ebc4",
    "open": "#1fa187",
    "closed": "#f3d060",
}
# These shades follow the costs 0 to 255 in the palette, so that they are drawn in the same way.
REACHABLE = 256
OPEN = 257
CLOSED = 258

ANIMATION_PIXELS = 720
_FRAME_MS = 100
_LAST_FRAME_MS = 2000


def thinned(costs: NDArray[Any], pixels: int) -> NDArray[Any]:
    """Return every nth row and column of some costs, so that no side has more than `pixels`."""
    step = math.ceil(max(costs.shape) / pixels)
    result = costs[::step, ::step].copy()
    # Sampling alone would lose thin walls, and show a way where there is none.
    result[pooled(costs == LETHAL, pixels)] = LETHAL
    return result


def pooled(mask: NDArray[np.bool_], pixels: int) -> NDArray[np.bool_]:
    """Return, for each cell that `thinned` keeps, whether any cell that it stands for is set."""
    step = math.ceil(max(mask.shape) / pixels)
    for axis, size in enumerate(mask.shape):
        mask = np.logical_or.reduceat(mask, np.arange(0, size, step), axis=axis)
    return mask


def draw_image(axes: Axes, frame: GridFrame, colours: NDArray[Any], **style: Any) -> None:
    """Stretch an image over the map."""
    x, y, yaw = frame.origin
    placed = Affine2D().scale(frame.resolution).rotate(yaw).translate(x, y) + axes.transData
    extent = (0, frame.columns, 0, frame.rows)
    axes.imshow(colours, origin="lower", extent=extent, transform=placed, **style)


def draw_costmap(axes: Axes, frame: GridFrame, shades: NDArray[Any]) -> list[Any]:
    """Draw costs, or further shades such as REACHABLE, and return the legend's entries."""
    draw_image(axes, frame, _palette()[shades])
    corners = np.array(frame.corners())
    axes.fill(*corners.T, fill=False, edgecolor="#777777", linewidth=0.6)
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    reachable = ["reachable"] if shades.max() == REACHABLE else []
    return swatches("costly", "too near", "obstacle", "unknown", *reachable)


def draw_label(axes: Axes, text: str, point: tuple[float, float], colour: str) -> None:
    """Write a user's text, as it is, just above a point."""
    style: dict[str, Any] = {"color": colour, "fontsize": 8, "ha": "center", "parse_math": False}
    white = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 1}
    axes.annotate(text, point, (0, 9), textcoords="offset points", bbox=white, **style)


def draw_zones(axes: Axes, zones: Iterable[Zone]) -> None:
    """Draw each zone with its label, and an arrow if one-way. The legend has each kind once."""
    kinds = set()
    for zone in zones:
        name = "keep out" if zone.kind == "keepout" else zone.kind.replace("_", " ")
        label = "" if zone.kind in kinds else name
        kinds.add(zone.kind)
        axes.add_patch(
            Polygon(
                zone.polygon,
                facecolor=(*to_rgb(zone.colour), 0.18),
                edgecolor=zone.colour,
                linewidth=0.8,
                label=label,
            )
        )
        draw_label(axes, zone.label, zone.middle, zone.colour)
        if zone.kind == "one_way":
            way = math.cos(zone.direction), math.sin(zone.direction)
            axes.quiver(
                *zone.middle,
                *way,
                color=zone.colour,
                units="inches",
                scale=3,
                width=0.03,
                pivot="middle",
            )


def swatches(*names: str) -> list[Any]:
    """Return legend entries for some of the costmap's colours."""
    return [Patch(color=_COLOURS[name], label=name) for name in names]


def draw_path(axes: Axes, path: Path) -> None:
    """Draw a path as a line, in another colour where it reverses."""
    labels = {1: "path", -1: "reversing"}
    for gear, run in runs(path.directions):
        colour = PATH if gear > 0 else REVERSING
        axes.plot(*path.poses[run, :2].T, color=colour, linewidth=1.8, label=labels.pop(gear, ""))


def body_patch(settings: Settings, pose: Sequence[float], **style: Any) -> Patch:
    """Return the robot's outline at a pose, or the circle that it sweeps if there is no yaw."""
    if settings.footprint is None or len(pose) < 3:
        return Circle((pose[0], pose[1]), settings.robot.radius, **style)
    return Polygon(placed_outline(settings.footprint, pose), **style)


def fit_view(axes: Axes, points: NDArray[np.float64]) -> float:
    """Set the axes to show some (N, 2) points, and return the view's height over its width."""
    low, high = points.min(axis=0), points.max(axis=0)
    border = 0.02 * (high - low).max()
    axes.set_xlim(low[0] - border, high[0] + border)
    axes.set_ylim(low[1] - border, high[1] + border)
    width, height = high - low + 2 * border
    return float(height / width)


def _palette() -> NDArray[np.uint8]:
    share = np.minimum(np.arange(CLOSED + 1) / MAX_FREE_COST, 1)[:, None]
    colours = 1 - share * (1 - np.array(to_rgb(_COLOURS["costly"])))
    named = {INSCRIBED: "too near", LETHAL: "obstacle", NO_INFORMATION: "unknown"}
    for shade, name in (named | {REACHABLE: "reachable", OPEN: "open", CLOSED: "closed"}).items():
        colours[shade] = to_rgb(_COLOURS[name])
    return np.rint(255 * colours).astype(np.uint8)


def render(figure: Figure) -> Image.Image:
    """Return an image of the figure as it is now."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def save_gif(frames: Iterable[Image.Image], file: os.PathLike[str]) -> None:
    """Write a GIF that loops, and lingers on the last frame. All frames share one palette."""
    frames = list(frames)
    sample = np.concatenate([np.asarray(frames[at]) for at in (0, len(frames) // 2, -1)])
    palette = Image.fromarray(sample).quantize(128, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    timing = [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS] if rest else _LAST_FRAME_MS
    first.save(file, "GIF", save_all=True, append_images=rest, duration=timing, loop=0)


def map_figure(frame: GridFrame, costs: Costs) -> tuple[Figure, Axes]:
    """Return the backdrop of an animation: the whole map, `ANIMATION_PIXELS` wide."""
    figure = Figure(dpi=90)
    axes = figure.add_axes((0.08, 0.11, 0.9, 0.81))
    draw_costmap(axes, frame, costs)
    aspect = min(max(fit_view(axes, np.array(frame.corners())), 0.5), 1.1)
    figure.set_size_inches(np.array([1, 1.1 * aspect]) * ANIMATION_PIXELS / figure.dpi)
    return figure, axes
