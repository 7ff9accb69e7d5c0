"""A picture of a cleaning route, on the floor that it sweeps and leaves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astar_planner.coverage.route import CoveragePath
from astar_planner.errors import PlanningError
from astar_planner.maps.costs import LETHAL, NO_INFORMATION
from astar_planner.planner import Planner, Pose
from astar_planner.settings import Polygon
from astar_planner.viz.canvas import FAULT, GOAL, PATH, REACHABLE, START, VIA, draw_costmap, thinned
from astar_planner.viz.picture import MAX_PIXELS, draw_stop, finish, with_reach

_BORDER_M = 0.6


def draw_cover(
    planner: Planner,
    stops: Sequence[Pose],
    zone: Polygon | None,
    outcome: CoveragePath | PlanningError,
    title: str,
) -> Figure:
    """`stops` are the start and, if there is one, the dock."""
    figure = Figure(dpi=130, layout="constrained")
    axes, costs = figure.subplots(), planner.costmap
    shown = [*(stop[:2] for stop in stops), *(zone or ())]
    if isinstance(outcome, PlanningError):
        shades, lines = with_reach(planner, stops[0]), [f"No route: {outcome.message}"]
        shown += planner.frame.corners()
    else:
        shades = costs.astype(np.uint16) * np.isin(costs, (LETHAL, NO_INFORMATION))
        shades[outcome.floor] = REACHABLE
        _draw_route(axes, planner, outcome)
        lines = [f"{outcome.length:.1f} m, covering {outcome.covered:.1%}", *outcome.notes]
        points = outcome.poses[:, :2]
        shown += [points.min(axis=0) - _BORDER_M, points.max(axis=0) + _BORDER_M]
    legend = draw_costmap(axes, planner.frame, thinned(shades, MAX_PIXELS))
    if isinstance(outcome, CoveragePath):
        legend = [entry for entry in legend if entry.get_label() not in ("costly", "too near")]
        for entry in legend:
            entry.set_label(entry.get_label().replace("reachable", "floor"))
    if zone:
        axes.fill(*np.transpose(zone), fill=False, edgecolor=VIA, linestyle="--", label="zone")
    for stop, colour, label in zip(stops, (START, GOAL), ("start", "dock"), strict=False):
        draw_stop(axes, stop, planner.settings, colour, label)
    return finish(figure, legend, [title, *lines], np.array(shown))


def _draw_route(axes: Axes, planner: Planner, route: CoveragePath) -> None:
    for steps, colour, label in (
        (route.cleaning, PATH, "cleaning"),
        (~route.cleaning, GOAL, "transit"),
    ):
        # Matplotlib lifts the pen at a NaN.
        points = np.insert(route.poses[:, :2], np.flatnonzero(~steps[:-1]) + 1, np.nan, axis=0)
        axes.plot(*points.T, color=colour, linewidth=0.9, label=label)
    if route.patches:
        cells = np.concatenate([patch.cells for patch in route.patches])
        axes.plot(*planner.frame.centre(*cells.T), "s", color=FAULT, markersize=2, label="left")
