"""A picture of what the planner saw when a goal was blocked."""

import textwrap
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.navigation.incident import FARTHEST_M, Incident, printable
from astar_planner.viz.canvas import (
    GOAL,
    PATH,
    REACHABLE,
    START,
    VIA,
    draw_costmap,
    draw_image,
    draw_zones,
    pooled,
    thinned,
)
from astar_planner.viz.picture import MAX_PIXELS, draw_stop, finish

_KEPT_OUT = "#8c4a52"
# Sensors differ in both colour and shape. Later markers let earlier ones show through.
_SENSOR_COLOURS = "#e6001a", "#00a3e0", "#e619d4", "#c9a400", "#00b386"
_SENSOR_MARKERS = "o", "x", "+", "1"
_BORDER_M = 3.0
_LEGEND_COLUMNS = 5
_MOST_MESSAGE_CHARACTERS = 600
_MOST_NAME_CHARACTERS = 24


def draw_incident(incident: Incident, around_m: float | None = None) -> Figure:
    """Draw an incident's costmap, live obstacles, robot, goal and last path.

    Args:
        incident: What the planner saw.
        around_m: How many metres to show on each side of the robot, whose pose must be known. By
            default, the picture shows the whole trip and all the floor that the robot can reach.

    Returns:
        A Matplotlib figure, which `savefig` writes to a file.
    """
    stop = incident.stop
    body = incident.body
    figure = Figure(dpi=130, layout="constrained")
    axes = figure.subplots()
    view = _view_of(incident, around_m).clip(-FARTHEST_M, FARTHEST_M)
    legend = _draw_map(axes, incident, view)
    draw_zones(axes, incident.zones)
    if len(stop.path):
        axes.plot(*stop.path.T, color=PATH, linewidth=1.5, linestyle="--", label="last path")
    for number, waypoint in enumerate(stop.via):
        draw_stop(axes, waypoint, body, VIA, "waypoint" if number == 0 else "")
    if stop.goal:
        draw_stop(axes, stop.goal, body, GOAL, "goal")
    if stop.pose:
        draw_stop(axes, stop.pose, body, START, "robot")
    _draw_obstacles(axes, incident.obstacles)
    heading = f"Blocked at {stop.time:%Y-%m-%d %H:%M:%S %Z} ({stop.reason})"
    lines = [
        textwrap.shorten(printable(line), _MOST_MESSAGE_CHARACTERS)
        for line in (heading, stop.message)
    ]
    return finish(figure, legend, lines, view, _LEGEND_COLUMNS)


def _view_of(incident: Incident, around_m: float | None) -> Floats:
    """Return the lower left and the upper right corner of what to show, in metres."""
    stop = incident.stop
    if around_m and stop.pose:
        centre = np.array(stop.pose[:2])
        return np.array([centre - around_m, centre + around_m])
    corners = np.array(incident.grid.frame.corners())
    places = [pose[:2] for pose in (stop.pose, *stop.via, stop.goal) if pose]
    points = np.vstack([*places, stop.path]) if stop.pose else np.vstack([*places, corners])
    # What cuts the robot off lies at the edge of the floor that it can reach.
    points = np.vstack([points, _extent_of_reach(incident)])
    # The border ends at the map's edge, unless one of the points lies beyond that.
    everything = np.vstack([points, corners])
    low = np.maximum(points.min(axis=0) - _BORDER_M, everything.min(axis=0))
    high = np.minimum(points.max(axis=0) + _BORDER_M, everything.max(axis=0))
    return np.array([low, high])


def _extent_of_reach(incident: Incident) -> Floats:
    """Return the (N, 2) corners of the rectangle of cells that the robot can reach, if any."""
    rows = np.flatnonzero(incident.reachable.any(axis=1))
    columns = np.flatnonzero(incident.reachable.any(axis=0))
    if len(rows) == 0:
        return np.empty((0, 2))
    frame = incident.grid.frame
    return np.array(
        [frame.centre(row, column) for row in rows[[0, -1]] for column in columns[[0, -1]]]
    )


def _draw_map(axes: Axes, incident: Incident, view: Floats) -> list[Any]:
    """Draw the costmap round a view, and return the legend's entries.

    Only that part is thinned to fit the picture, so a close view of a large map shows every cell.
    """
    frame = incident.grid.frame
    radius_cells = np.linalg.norm(view[1] - view[0]) / 2 / frame.resolution
    window = frame.around(frame.to_grid(*view.mean(axis=0)), float(radius_cells))
    if incident.costs[window].size == 0:
        window = frame.whole
    rows, columns = window
    shades = incident.costs[window].astype(np.uint16)
    shades[incident.reachable[window]] = REACHABLE
    origin = (*frame.to_world(columns.start, rows.start), frame.origin[2])
    part = GridFrame(shades.shape[0], shades.shape[1], frame.resolution, origin)
    legend = draw_costmap(axes, part, thinned(shades, MAX_PIXELS))
    kept_out = pooled(incident.kept_out[window], MAX_PIXELS)
    if kept_out.any():
        colours = np.array([(0, 0, 0, 0), to_rgba(_KEPT_OUT)], dtype=np.float32)
        draw_image(axes, part, colours[kept_out.astype(np.uint8)])
        legend.append(Patch(color=_KEPT_OUT, label="forbidden floor"))
    return legend


def _draw_obstacles(axes: Axes, obstacles: dict[str, Floats]) -> None:
    """Draw each sensor's live obstacles in a style of its own."""
    styles = zip(cycle(_SENSOR_COLOURS), cycle(_SENSOR_MARKERS))
    for (sensor, points), (colour, marker) in zip(obstacles.items(), styles, strict=False):
        name = printable(sensor) or "a sensor"
        if len(name) > _MOST_NAME_CHARACTERS:
            name = f"...{name[-_MOST_NAME_CHARACTERS:]}"
        axes.plot(*points.T, marker, color=colour, markersize=4, label=f"seen by {name}")
