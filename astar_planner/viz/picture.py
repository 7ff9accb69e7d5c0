"""A picture of one plan: the path, or the reason that there is none."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from astar_planner.errors import PlanningError
from astar_planner.paths.path import Path, cusps
from astar_planner.planner import Planner, Pose
from astar_planner.settings import Settings
from astar_planner.viz.canvas import (
    FAULT,
    GOAL,
    REACHABLE,
    REVERSING,
    START,
    VIA,
    body_patch,
    draw_costmap,
    draw_path,
    fit_view,
    thinned,
)

MAX_PIXELS = 1600
_MAX_OUTLINES = 3000
_SWEPT = "#fbeeb0"
_WIDTH_INCHES = 10.0


def draw_plan(
    planner: Planner, stops: Sequence[Pose], outcome: Path | PlanningError, title: str = ""
) -> Figure:
    """`stops` are the start, any via points and the goal, as they were asked for."""
    figure = Figure(dpi=130, layout="constrained")
    axes = figure.subplots()
    shades = planner.costmap if isinstance(outcome, Path) else with_reach(planner, stops[0])
    legend = draw_costmap(axes, planner.frame, thinned(shades, MAX_PIXELS))
    if isinstance(outcome, Path):
        draw_path(axes, outcome)
        if planner.settings.steers:
            _draw_sweep(axes, planner.settings, outcome)
        lines = [f"{outcome.length:.2f} m, cost {outcome.cost:.2f}", *outcome.notes]
    else:
        if outcome.position is not None:
            axes.plot(*outcome.position, "x", color=FAULT, ms=15, mew=2.5, label=outcome.reason)
        lines = [f"No path: {outcome.message}"]

    draw_stop(axes, stops[0], planner.settings, START, "start")
    for number, stop in enumerate(stops[1:-1]):
        draw_stop(axes, stop, planner.settings, VIA, "" if number else "via")
    draw_stop(axes, stops[-1], planner.settings, GOAL, "goal")

    shown = np.array([*planner.frame.corners(), *(stop[:2] for stop in stops)])
    return finish(figure, legend, [title, *lines], shown)


def finish(figure: Figure, legend: list[Any], lines: list[str], shown: NDArray[Any]) -> Figure:
    """Add the title and the legend, and fit the figure to some (N, 2) points."""
    axes = figure.axes[0]
    lines = [part for line in lines for part in textwrap.wrap(line, 110)]
    axes.set_title("\n".join(lines), fontsize=10, parse_math=False)
    aspect = min(max(fit_view(axes, np.clip(shown, -1e15, 1e15)), 0.2), 1.2)
    figure.set_size_inches(_WIDTH_INCHES, _WIDTH_INCHES * aspect + 0.6 + 0.2 * len(lines))
    legend += axes.get_legend_handles_labels()[0]
    figure.legend(handles=legend, loc="lower center", ncols=len(legend), frameon=False, fontsize=9)
    figure.set_layout_engine("constrained", rect=(0, 0.35 / figure.get_figheight(), 1, 0.95))
    return figure


def with_reach(planner: Planner, start: Pose) -> NDArray[np.uint16]:
    shades, regions = planner.costmap.astype(np.uint16), planner.regions()
    cell = planner.frame.cell_at(start[0], start[1])
    if cell is not None and regions[cell]:
        shades[regions == regions[cell]] = REACHABLE
    return shades


def _draw_sweep(axes: Axes, settings: Settings, path: Path) -> None:
    """The floor that the body passes over, and its outline at each cusp."""
    poses = path.poses[:: math.ceil(len(path.poses) / _MAX_OUTLINES)]
    bodies = [body_patch(settings, pose) for pose in poses]
    axes.add_collection(PatchCollection(bodies, color=_SWEPT, linewidth=0, zorder=0.5))
    for pose in path.poses[cusps(path.directions)]:
        axes.add_patch(body_patch(settings, pose, fill=False, edgecolor=REVERSING, linewidth=0.6))


def draw_stop(axes: Axes, pose: Pose, settings: Settings, colour: str, label: str) -> None:
    x, y = pose[:2]
    axes.add_patch(body_patch(settings, pose, fill=False, edgecolor=colour, linewidth=1.2))
    axes.plot(x, y, "o", color=colour, markersize=5, label=label)
    if len(pose) == 3:
        east, north = math.cos(pose[2]), math.sin(pose[2])
        axes.quiver(x, y, east, north, color=colour, units="inches", scale=3, width=0.025, zorder=3)
