"""Which poses of a path are in collision on a costmap, by the rules of Nav2's `is_path_valid`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.costs import INSCRIBED, LETHAL, NO_INFORMATION, Costs
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.paths.polyline import subdivide
from astar_planner.settings import Polygon, Settings

_CIRCLE_CORNERS = 16
# Few enough to stay in the cache.
_POINTS_AT_ONCE = 16_000


class Costmap(NamedTuple):
    """The costs at one moment. They never change, so reading them takes no lock."""

    costs: Costs
    frame: GridFrame
    settings: Settings


def outline_of(settings: Settings) -> Polygon:
    """The footprint, or a polygon just inside a round robot."""
    angles = (math.tau * corner / _CIRCLE_CORNERS for corner in range(_CIRCLE_CORNERS))
    radius = settings.robot_radius
    return settings.footprint or tuple((radius * math.cos(a), radius * math.sin(a)) for a in angles)


def stretch_ahead(poses: Floats, robot: tuple[float, ...] | None, metres: float) -> slice:
    """The poses from the one nearest to the robot on; if `metres` is positive, only that far."""
    first = int(np.hypot(*(poses[:, :2] - robot[:2]).T).argmin()) if robot else 0
    if not metres > 0:
        return slice(first, len(poses))
    along = np.hypot(*np.diff(poses[first:, :2], axis=0).T).cumsum()
    return slice(first, first + 1 + int(np.searchsorted(along, metres, side="right")))


def collisions(
    costmap: Costmap,
    poses: Floats,
    footprint: Polygon | None = None,
    max_cost: int = LETHAL,
    unknown_is_obstacle: bool = False,
) -> NDArray[np.intp]:
    """The indices of the (x, y, yaw) at which the body meets `max_cost`, or is off the map.

    A round robot is judged by the cell at its centre, and any other by those under its outline.
    """
    settings, frame = costmap.settings, costmap.frame
    body = np.zeros(1, dtype=complex)
    # A steered path keeps its distance exactly, and so may pass the corner of an inscribed cell.
    if footprint or settings.footprint or settings.steers:
        corners = np.array(footprint or outline_of(settings)) / frame.resolution
        body = np.append(body, subdivide(np.vstack((corners, corners[:1])), 1.0) @ (1, 1j))
    else:
        max_cost = min(max_cost, INSCRIBED)
    barred = np.arange(256) >= min(max_cost, LETHAL)
    barred[NO_INFORMATION] = unknown_is_obstacle

    u, v, yaw = frame.pose_to_grid(tuple(poses.T))
    hit = ~((u >= 0) & (u < frame.columns) & (v >= 0) & (v < frame.rows) & np.isfinite(yaw))
    on_map = np.flatnonzero(~hit)
    cos, sin = np.cos(yaw[on_map]), np.sin(yaw[on_map])
    to_column = np.column_stack((cos, -sin, u[on_map]))
    to_row = np.column_stack((sin, cos, v[on_map]))
    points = np.array((body.real, body.imag, np.ones(len(body))))
    step = max(1, _POINTS_AT_ONCE // len(body))
    for first in range(0, len(on_map), step):
        part = slice(first, first + step)
        columns, rows = to_column[part] @ points, to_row[part] @ points
        cells = rows.astype(np.intp) * frame.columns + columns.astype(np.intp)
        met = barred.take(costmap.costs.take(cells, mode="clip"))
        if met.any():
            # The planner lets the body overhang the map's edge.
            met &= (columns >= 0) & (columns < frame.columns) & (rows >= 0) & (rows < frame.rows)
            hit[on_map[part]] = met.any(axis=1)
    return np.flatnonzero(hit)
