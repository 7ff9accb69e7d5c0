"""An incident, which is what a navigator saw when its goal was blocked, and the file of one.

The file is a `SavedFormat`, whose body has the fields of `Incident`. A grid is a byte for each cell
and a mask is a bit, row by row, compressed with zlib and in base64. A list of points is their x and
y as little-endian doubles, in base64.
"""

import base64
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from astar_planner.budget import MAX_CELLS, spare_bytes
from astar_planner.errors import InputError, shown
from astar_planner.files import SavedFormat, pack_bytes, pack_mask, unpack_bytes, unpack_mask
from astar_planner.grid.regions import Mask
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Floats, Pose, parse_pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.navigator import MOST_WAYPOINTS
from astar_planner.planner import Planner
from astar_planner.settings import Settings
from astar_planner.zones import Zone, parse_zones

FORMAT = SavedFormat("incident", version=1, max_bytes=30_000_000)

FARTHEST_M = 1e15
"""No path, obstacle or picture reaches farther than this from the origin."""

_MOST_SENSORS = 100


class Stop(NamedTuple):
    """When and why a robot was blocked, and what it had been asked. Poses are in the map frame."""

    time: datetime
    """The time by the computer's clock, with its time zone."""
    ros_time: float
    """The seconds on the node's clock, which may be a simulator's."""
    reason: str
    message: str
    pose: Pose | None
    """The robot's pose, or None if it was not known."""
    goal: Pose | None
    """The goal. For a cleaning job it is the end of the last piece of the route, if any."""
    via: tuple[Pose, ...]
    """The waypoints that were still to be passed."""
    path: Floats
    """The (N, 2) points of the last path to this goal, in metres. It is empty if there was none."""


@dataclass(frozen=True, eq=False)
class Incident:
    """A stop, with all that the planner knew then. It refers to no other file."""

    stop: Stop
    grid: OccupancyMap
    """The planner's map, without masks, zones or live obstacles."""
    costs: Costs
    """The planner's costmap, with masks, zones, live obstacles and inflation."""
    kept_out: Mask
    """The cells that a mask, a zone or a layer forbids, and that are no obstacle on the map."""
    reachable: Mask
    """The cells that are connected to the robot's own."""
    obstacles: dict[str, Floats]
    """The (N, 2) points of the live obstacles in metres, by the name of the sensor."""
    zones: tuple[Zone, ...]
    settings: dict[str, Any]
    """The planner's settings by name, as ROS parameters.

    They stay plain values, since they may name an algorithm or a layer that the reader lacks.
    """

    @property
    def body(self) -> Settings:
        """Settings that have the robot's radius and footprint, and defaults for all else."""
        settings = self.settings
        return Settings(robot_radius=settings["robot_radius"], footprint=settings["footprint"])


def reachable_from(planner: Planner, pose: Pose | None) -> Mask:
    """Return the cells that are connected to a pose's. It is empty if the robot does not fit."""
    regions = planner.regions()
    cell = None if pose is None else planner.frame.cell_at(pose[0], pose[1])
    if cell is None or regions[cell] == 0:
        return np.zeros(regions.shape, dtype=np.bool_)
    return regions == regions[cell]


def printable(text: str) -> str:
    """Return a file's text with a space for each character that a terminal would not just print."""
    return "".join(character if character.isprintable() else " " for character in text)


def encode_incident(incident: Incident) -> bytes:
    """Return the content of an incident's file."""
    stop = incident.stop
    frame = incident.grid.frame
    body = {
        "stop": stop._asdict() | {"time": stop.time.isoformat(), "path": _pack_points(stop.path)},
        "frame": [frame.rows, frame.columns, frame.resolution, *frame.origin],
        "cells": pack_bytes(incident.grid.cells.tobytes()),
        "costs": pack_bytes(incident.costs.tobytes()),
        "kept_out": pack_mask(incident.kept_out),
        "reachable": pack_mask(incident.reachable),
        "obstacles": {name: _pack_points(points) for name, points in incident.obstacles.items()},
        "zones": [zone.as_dict() for zone in incident.zones],
        "settings": incident.settings,
    }
    return FORMAT.encode(body)


def read_incident(file: Path) -> Incident:
    """Return the incident in a file.

    Raises:
        InputError: The file is unreadable, damaged, too large or of another version.
    """
    return FORMAT.read(file, _parse_incident)


def _parse_incident(body: dict[str, Any]) -> Incident:
    rows, columns, resolution, *origin = body["frame"]
    _require_size(rows, columns)
    if len(body["obstacles"]) > _MOST_SENSORS:
        raise ValueError(f"it has over {_MOST_SENSORS} sensors")
    cells = np.frombuffer(unpack_bytes(body["cells"], rows * columns), dtype=np.int8)
    costs = np.frombuffer(unpack_bytes(body["costs"], rows * columns), dtype=np.uint8)
    incident = Incident(
        stop=_parse_stop(body["stop"]),
        grid=OccupancyMap.of_percentages(cells.reshape(rows, columns), resolution, origin),
        costs=costs.reshape(rows, columns),
        kept_out=unpack_mask(body["kept_out"], rows, columns),
        reachable=unpack_mask(body["reachable"], rows, columns),
        obstacles={name: _unpack_points(text) for name, text in body["obstacles"].items()},
        zones=parse_zones(body["zones"]),
        settings=dict(body["settings"]),
    )
    # A file whose robot has no valid body is refused here, where the error can name the file.
    _ = incident.body
    return incident


def _require_size(rows: Any, columns: Any) -> None:
    """Refuse a map's size, before any of its cells are unpacked, unless a planner could have it."""
    if not all(isinstance(side, int) and side > 0 for side in (rows, columns)):
        raise ValueError(f"no map has {shown(rows)} rows and {shown(columns)} columns")
    if rows * columns > MAX_CELLS or spare_bytes(rows * columns, None) < 0:
        raise InputError(f"its map of {columns} x {rows} cells is too large for this machine")


def _parse_stop(stop: dict[str, Any]) -> Stop:
    if len(stop["via"]) > MOST_WAYPOINTS:
        raise ValueError(f"it has over {MOST_WAYPOINTS} waypoints")
    return Stop(
        time=datetime.fromisoformat(stop["time"]),
        ros_time=float(stop["ros_time"]),
        reason=str(stop["reason"]),
        message=str(stop["message"]),
        pose=None if stop["pose"] is None else parse_pose("the robot's pose", stop["pose"]),
        goal=None if stop["goal"] is None else parse_pose("the goal", stop["goal"]),
        via=tuple(parse_pose("a waypoint", pose) for pose in stop["via"]),
        path=_unpack_points(stop["path"]),
    )


def _pack_points(points: Floats) -> str:
    return base64.b64encode(points.astype("<f8").tobytes()).decode()


def _unpack_points(text: str) -> Floats:
    points = np.frombuffer(base64.b64decode(text), dtype="<f8").reshape(-1, 2)
    if not (np.abs(points) < FARTHEST_M).all():
        raise ValueError("a point is not a finite number of metres")
    return points
