"""A picture of one plan, errand or cleaning route, or of the reason that there is none."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.coverage.route import CoveragePath
from astar_planner.errors import PlanningError
from astar_planner.maps.costs import LETHAL, NO_INFORMATION
from astar_planner.maps.frame import Pose
from astar_planner.navigation.incident import reachable_from
from astar_planner.paths.path import Path, cusps, joined
from astar_planner.planner import Planner
from astar_planner.robot import Polygon
from astar_planner.settings import Settings
from astar_planner.tours import Tour
from astar_planner.viz.canvas import (
    FAULT,
    GOAL,
    PATH,
    REACHABLE,
    REVERSING,
    START,
    VIA,
    body_patch,
    draw_costmap,
    draw_image,
    draw_path,
    draw_zones,
    fit_view,
    thinned,
)
from astar_planner.viz.flight import draw_flight

MAX_PIXELS = 1600
_MAX_OUTLINES = 3000
_SWEPT = "#fbeeb0"
_WIDTH_INCHES = 10.0
_LEGEND_INCHES = 0.35
_LEGEND_ROW_INCHES = 0.19

_MOST_NOTES = 4
_BORDER_M = 0.6


def draw_plan(
    planner: Planner, stops: Sequence[Pose], outcome: Path | PlanningError, title: str = ""
) -> Figure:
    """Draw a path on its costmap, or the reason that there is none.

    A tour's stops get the numbers that they were given, from 1. On a 3-D map, the picture has a cut
    from above and a cut along the path.

    Args:
        planner: The planner that was asked, whose map, zones and robot are drawn.
        stops: The start, any via points and the goal, in the order of the path. Each is a pose in
            metres and radians in the map's frame.
        outcome: The path that the planner returned, or the error that it raised.
        title: A line of text to put above the picture.

    Returns:
        A Matplotlib figure, which `savefig` writes to a file.
    """
    if planner.frame.axes == 3:
        return draw_flight(planner, stops, outcome, title)
    figure = Figure(dpi=130, layout="constrained")
    axes = figure.subplots()
    shades = planner.costmap if isinstance(outcome, Path) else with_reach(planner, stops[0])
    legend = draw_costmap(axes, planner.frame, thinned(shades, MAX_PIXELS))
    draw_zones(axes, planner.zones)
    if isinstance(outcome, Path):
        draw_path(axes, outcome)
        if outcome.turning_radius is not None:
            _draw_sweep(axes, planner.settings, outcome)
        lines = [f"{outcome.length:.2f} m, cost {outcome.cost:.2f}", *outcome.notes]
    else:
        if outcome.position is not None:
            axes.plot(*outcome.position, "x", color=FAULT, ms=15, mew=2.5, label=outcome.reason)
        lines = [f"No path: {outcome.message}"]

    draw_stop(axes, stops[0], planner.settings, START, "start")
    for number, stop in enumerate(stops[1:-1]):
        draw_stop(axes, stop, planner.settings, VIA, "via" if number == 0 else "")
    if isinstance(outcome, Tour):
        for index, (x, y, *_) in zip(outcome.order, stops[1:], strict=False):
            axes.annotate(
                str(index + 1), (x, y), (11, 6), textcoords="offset points", color=VIA, fontsize=9
            )
    draw_stop(axes, stops[-1], planner.settings, GOAL, "goal")

    shown = np.array([*planner.frame.corners(), *(stop[:2] for stop in stops)])
    return finish(figure, legend, [title, *lines], shown)


def finish(
    figure: Figure,
    legend: list[Any],
    lines: list[str],
    shown: NDArray[Any],
    legend_columns: int | None = None,
) -> Figure:
    """Add the title and the legend, and fit the figure to some (N, 2) points.

    The legend is one row, unless it has more entries than `legend_columns`.
    """
    axes = figure.axes[0]
    lines = [part for line in lines for part in textwrap.wrap(line, 100)]
    axes.set_title("\n".join(lines), fontsize=10, parse_math=False)
    aspect = min(max(fit_view(axes, np.clip(shown, -1e15, 1e15)), 0.2), 1.2)
    figure.set_size_inches(_WIDTH_INCHES, _WIDTH_INCHES * aspect + 0.8 + 0.2 * len(lines))
    legend += axes.get_legend_handles_labels()[0]
    columns = min(len(legend), legend_columns or len(legend))
    drawn = figure.legend(
        handles=legend,
        loc="lower center",
        ncols=columns,
        frameon=False,
        fontsize=min(9, 100 / columns),
        columnspacing=1,
    )
    for text in drawn.get_texts():
        text.set_parse_math(False)
    further_rows = math.ceil(len(legend) / columns) - 1
    legend_share = (_LEGEND_INCHES + further_rows * _LEGEND_ROW_INCHES) / figure.get_figheight()
    figure.set_layout_engine("compressed", rect=(0, legend_share, 1, 1 - legend_share))
    return figure


def with_reach(planner: Planner, start: Pose) -> NDArray[np.uint16]:
    """Return the costmap with the cells that can be reached from `start` shaded as REACHABLE."""
    shades = planner.costmap.astype(np.uint16)
    shades[reachable_from(planner, start)] = REACHABLE
    return shades


def _draw_sweep(axes: Axes, settings: Settings, path: Path) -> None:
    """Draw the floor that the body passes over, and its outline at each cusp."""
    poses = path.poses[:: math.ceil(len(path.poses) / _MAX_OUTLINES)]
    bodies = [body_patch(settings, pose) for pose in poses]
    axes.add_collection(PatchCollection(bodies, color=_SWEPT, linewidth=0, zorder=0.5))
    for pose in path.poses[cusps(path.directions)]:
        axes.add_patch(body_patch(settings, pose, fill=False, edgecolor=REVERSING, linewidth=0.6))


def draw_stop(axes: Axes, pose: Pose, settings: Settings, colour: str, label: str) -> None:
    """Draw a pose as a dot inside the robot's outline, with an arrow if it has a yaw."""
    x, y = pose[:2]
    axes.add_patch(body_patch(settings, pose, fill=False, edgecolor=colour, linewidth=1.2))
    axes.plot(x, y, "o", color=colour, markersize=5, label=label)
    if len(pose) == 3:
        east, north = math.cos(pose[2]), math.sin(pose[2])
        axes.quiver(x, y, east, north, color=colour, units="inches", scale=3, width=0.025, zorder=3)


def draw_errand(
    planner: Planner, places: Mapping[str, Pose], moves: Sequence[Path], title: str = ""
) -> Figure:
    """Draw the moves of a task's plan, of which there must be at least one.

    Each place is labelled with its name, and the numbers of the moves that end there.
    """
    ends = [move.poses[-1].tolist() for move in moves]
    figure = draw_plan(planner, [moves[0].poses[0].tolist(), *ends], reduce(joined, moves), title)
    for name, (x, y, *_) in places.items():
        visits = [str(n) for n, end in enumerate(ends, 1) if math.dist(end[:2], (x, y)) < 1e-6]
        figure.axes[0].annotate(
            f"{', '.join(visits)}: {name}" if visits else name,
            (x, y),
            xytext=(12, 8),
            textcoords="offset points",
            fontsize=9,
            parse_math=False,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1.5},
        )
    return figure


def draw_cover(
    planner: Planner,
    stops: Sequence[Pose],
    zone: Sequence[Polygon] | None,
    outcome: CoveragePath | PlanningError,
    title: str = "",
) -> Figure:
    """Draw a cleaning route on its map, or the reason that there is none.

    Args:
        planner: The planner that was asked, whose map, zones and robot are drawn.
        stops: The start and, if there is one, the dock. Each is a pose in metres and radians in the
            map's frame.
        zone: The polygons that were to be cleaned, in metres, or None for the whole floor.
        outcome: The route that `Planner.cover` returned, or the error that it raised.
        title: A line of text to put above the picture.

    Returns:
        A Matplotlib figure, which `savefig` writes to a file.
    """
    figure = Figure(dpi=130, layout="constrained")
    axes = figure.subplots()
    costs = planner.costmap
    shown = [
        *(stop[:2] for stop in stops),
        *(corner for polygon in zone or () for corner in polygon),
    ]
    if isinstance(outcome, PlanningError):
        shades = with_reach(planner, stops[0])
        lines = [f"No route: {outcome.message}"]
        shown += planner.frame.corners()
    else:
        shades = np.where(np.isin(costs, (LETHAL, NO_INFORMATION)), costs, 0).astype(np.uint16)
        shades[outcome.floor] = REACHABLE
        _draw_route(axes, planner, outcome)
        shares = (
            f"{outcome.covered:.1%} of what the tool can reach and {outcome.covered_of_free:.1%}"
        )
        effort = f"{outcome.length:.1f} m in {outcome.duration / 60:.1f} minutes"
        lines = [f"{effort}, covering {shares} of the floor", *outcome.notes[:_MOST_NOTES]]
        points = outcome.poses[:, :2]
        shown += [points.min(axis=0) - _BORDER_M, points.max(axis=0) + _BORDER_M]
    legend = draw_costmap(axes, planner.frame, thinned(shades, MAX_PIXELS))
    draw_zones(axes, planner.zones)
    if isinstance(outcome, CoveragePath):
        legend = [entry for entry in legend if entry.get_label() not in ("costly", "too near")]
        for entry in legend:
            entry.set_label(entry.get_label().replace("reachable", "floor"))
    _draw_outlines(axes, zone or ())
    for stop, colour, label in zip(stops, (START, GOAL), ("start", "dock"), strict=False):
        draw_stop(axes, stop, planner.settings, colour, label)
    return finish(figure, legend, [title, *lines], np.array(shown))


def _draw_outlines(axes: Axes, zone: Sequence[Polygon]) -> None:
    """Draw the polygons of the zone to be cleaned as dashed lines, with one legend entry."""
    for number, polygon in enumerate(zone):
        label = "zone" if number == 0 else ""
        axes.fill(*np.transpose(polygon), fill=False, edgecolor=VIA, linestyle="--", label=label)


def _draw_route(axes: Axes, planner: Planner, route: CoveragePath) -> None:
    for steps, colour, label in (
        (route.cleaning, PATH, "cleaning"),
        (~route.cleaning, GOAL, "transit"),
    ):
        # Matplotlib lifts the pen at a NaN.
        points = np.insert(route.poses[:, :2], np.flatnonzero(~steps[:-1]) + 1, np.nan, axis=0)
        axes.plot(*points.T, color=colour, linewidth=0.9, label=label)
    if route.rooms.max() > 1:
        _draw_rooms(axes, planner, route)
    if route.patches:
        cells = np.concatenate([patch.cells for patch in route.patches])
        axes.plot(*planner.frame.centre(*cells.T), "s", color=FAULT, markersize=2, label="left")


def _unlike_neighbours(rooms: np.ndarray) -> list[int]:
    """Return one of eight tints for each room's number, so that rooms which meet differ."""
    neighbours: list[set[int]] = [set() for _ in range(rooms.max() + 1)]
    for lines in (rooms, rooms.T):
        meet = (lines[:-1] != lines[1:]) & (lines[:-1] > 0) & (lines[1:] > 0)
        for one, other in zip(lines[:-1][meet].tolist(), lines[1:][meet].tolist(), strict=True):
            neighbours[max(one, other)].add(min(one, other))
    tints: list[int] = []
    for number, earlier in enumerate(neighbours):
        taken = {tints[other] for other in earlier}
        in_turn = ((number + step) % 8 for step in range(8))
        tints.append(next((tint for tint in in_turn if tint not in taken), 0))
    return tints


def _draw_rooms(axes: Axes, planner: Planner, route: CoveragePath) -> None:
    """Give each room a tint, and write its number in it."""
    tints = colormaps["Pastel1"](_unlike_neighbours(route.rooms), alpha=0.85)
    tints[0] = 0
    step = math.ceil(max(route.rooms.shape) / MAX_PIXELS)
    draw_image(axes, planner.frame, tints[(route.rooms * route.free)[::step, ::step]], zorder=0.5)
    for number, window in enumerate(ndimage.find_objects(route.rooms * route.floor), 1):
        if window:
            cells = np.argwhere(route.rooms[window] == number) + [part.start for part in window]
            middle = cells[np.hypot(*(cells - cells.mean(axis=0)).T).argmin()]
            plate = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
            x, y = planner.frame.centre(*middle)
            axes.text(x, y, str(number), fontsize=9, ha="center", bbox=plate)
