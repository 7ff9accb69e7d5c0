"""Pictures of the open and closed sets: a film of one search, or several side by side."""

import math
import os
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.comparison import Trial
from astar_planner.grid.recording import CLOSED, OPEN, Recording
from astar_planner.maps.costs import LETHAL
from astar_planner.maps.frame import GridFrame, Pose
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.viz import canvas
from astar_planner.viz.canvas import render, save_gif

_FRAMES = 40
_FILM_PIXELS = 720
_PANEL_PIXELS = 600
_PANEL_INCHES = 4.6
_LINE_INCHES = 0.18
_FOOT_INCHES = 0.85
_SPARSE_PIXELS = 150


class _Panel(NamedTuple):
    frame: GridFrame
    shades: NDArray[np.uint16]
    path: Path | None
    caption: str


def animate_search(
    planner: Planner, stops: Sequence[Pose], recording: Recording, file: os.PathLike[str]
) -> None:
    """Write a GIF that ends on the path, or on the reason that there is none."""
    outcome = recording.outcome
    total = len(recording)
    frames = []
    ending = f", cost {outcome.cost:.2f}" if isinstance(outcome, Path) else f". No path: {outcome}"
    algorithm = planner.settings.chosen_algorithm
    last_caption = textwrap.fill(f"{algorithm}: {total} expansions{ending}", 85)
    caption_inches = _LINE_INCHES * (last_caption.count("\n") + 2)
    for steps in np.linspace(0, total, min(total, _FRAMES) + 1).astype(int).tolist():
        path = None
        caption = f"{algorithm}: {steps} expansions"
        if steps == total:
            path = outcome if isinstance(outcome, Path) else None
            caption = last_caption
        shades = _shades(planner, recording.sets(steps), _FILM_PIXELS)
        figure = Figure(dpi=90)
        axes = figure.add_subplot()
        aspect = _draw(axes, _Panel(planner.frame, shades, path, caption), stops)
        width = _FILM_PIXELS / figure.dpi
        height = 0.9 * width * aspect + _FOOT_INCHES + caption_inches
        figure.set_size_inches(width, height)
        figure.subplots_adjust(0.08, _FOOT_INCHES / height, 0.98, 1 - caption_inches / height)
        _add_legend(figure)
        frames.append(render(figure))
    save_gif(frames, file)


class Sheet:
    """A sheet of searches side by side. It keeps a small picture of each, and not its planner."""

    def __init__(self, stops: Sequence[Pose]) -> None:
        self._stops = stops
        self._panels: list[_Panel] = []

    def add(self, trial: Trial) -> None:
        """Run a trial's search again to record it, and add a panel that shows that recording."""
        assert trial.planner is not None
        recording = trial.planner.record(self._stops[0], self._stops[1])
        path = recording.outcome if isinstance(recording.outcome, Path) else None
        lines = [f"{trial.algorithm}, {trial.heuristic}", *_figures(trial, recording)]
        lines += textwrap.wrap(trial.remark, 60)
        shades = _shades(trial.planner, recording.sets(len(recording)), _PANEL_PIXELS)
        self._panels.append(_Panel(trial.planner.frame, shades, path, "\n".join(lines)))

    def draw(self) -> Figure:
        """Return a figure with the panels in rows. At least one must have been added."""
        count = len(self._panels)
        aspect = 1.0
        columns = min(count, math.ceil(math.sqrt(1.5 * count)))
        rows = math.ceil(count / columns)
        figure = Figure(dpi=110, layout="compressed")
        for number, panel in enumerate(self._panels, 1):
            axes = figure.add_subplot(rows, columns, number)
            aspect = _draw(axes, panel, self._stops)
            axes.set_axis_off()
        lines = max(panel.caption.count("\n") + 1 for panel in self._panels)
        height = rows * (_PANEL_INCHES * aspect + _LINE_INCHES * lines + 0.3) + 0.4
        figure.set_size_inches(columns * _PANEL_INCHES, height)
        figure.set_layout_engine("compressed", rect=(0, 0.4 / height, 1, 1 - 0.4 / height))
        _add_legend(figure)
        return figure


def _figures(trial: Trial, recording: Recording) -> list[str]:
    """Return caption lines with the expansions that are drawn, and the timed plan's if different.

    They differ for A*, which takes no strides while it is recorded.
    """
    drawn = f"{len(recording)} expansions"
    if not recording.complete:
        drawn = f"the first {drawn}"
    if not isinstance(recording.outcome, Path) or not isinstance(trial.outcome, Path):
        return [drawn]
    figures = f"cost {recording.outcome.cost:.2f}, {drawn}"
    time = f"{1000 * trial.outcome.planning_time:.2f} ms"
    if trial.outcome.expanded == len(recording):
        return [f"{figures}, {time}"]
    return [figures, f"(unrecorded, it takes {trial.outcome.expanded} steps and {time})"]


def _shades(planner: Planner, sets: NDArray[np.uint8], pixels: int) -> NDArray[np.uint16]:
    """Return the costmap with the open and closed sets on it, and scattered cells enlarged."""
    shades = canvas.thinned(planner.costmap, pixels).astype(np.uint16)
    dot = max(shades.shape) // _SPARSE_PIXELS if planner.settings.traits.sparse else 1
    for kind, shade in ((CLOSED, canvas.CLOSED), (OPEN, canvas.OPEN)):
        cells: Any = ndimage.maximum_filter(canvas.pooled(sets == kind, pixels), max(dot, 1))
        shades[cells & (shades != LETHAL)] = shade
    return shades


def _draw(axes: Axes, panel: _Panel, stops: Sequence[Pose]) -> float:
    """Draw one panel, and return the ratio of height to width that suits it."""
    canvas.draw_costmap(axes, panel.frame, panel.shades)
    if panel.path:
        canvas.draw_path(axes, panel.path)
    for stop, colour in ((stops[0], canvas.START), (stops[-1], canvas.GOAL)):
        axes.plot(*stop[:2], "o", color=colour, markersize=7, markeredgecolor="white")
    axes.set_title(panel.caption, fontsize=10, parse_math=False)
    return min(max(canvas.fit_view(axes, np.array(panel.frame.corners())), 0.4), 1.2)


def _add_legend(figure: Figure) -> None:
    handles = canvas.swatches("open", "closed", "too near", "obstacle")
    figure.legend(handles=handles, loc="lower center", ncols=4, frameon=False, fontsize=9)
