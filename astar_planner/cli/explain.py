"""`astar-planner explain`."""

import argparse
import json
import logging
from dataclasses import asdict, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from astar_planner.cli import options, outputs
from astar_planner.errors import InputError, shown
from astar_planner.files import parse_file, reading, saving_folder
from astar_planner.maps.frame import Floats, Pose, describe_point
from astar_planner.navigation.incident import Incident, printable, read_incident
from astar_planner.navigation.incident_folder import newest_in
from astar_planner.settings import Settings, Spec, as_parameter

_AROUND = Spec(float, "", unit="m", limits=(0.1, 10_000.0))


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers."""
    about = "tell and draw what a node saw when its goal was blocked"
    plot = "where to draw it (default: the incident's name with .png, in this folder)"
    parser = options.add_command(commands, "explain", about, run, plot=plot)
    about = "a saved incident, or a folder of them (default: the newest in ROS_HOME)"
    parser.add_argument("file", nargs="?", metavar="FILE", help=about)
    about = "draw only this many metres on each side of the robot"
    parser.add_argument("--around", metavar="M", help=about)
    parser.set_defaults(params=None)


def run(arguments: argparse.Namespace) -> int:
    """Print and draw a saved incident, and return the exit code 0."""
    file = _chosen_file(arguments.file)
    incident = read_incident(file)
    around_m = None
    if arguments.around is not None:
        around_m = _AROUND.parse("--around", arguments.around)
        if incident.stop.pose is None:
            raise InputError("--around needs the robot's pose, which the node did not have")
    if find_spec("matplotlib"):
        arguments.plot = arguments.plot or Path(f"{file.stem}.png")
        outputs.protect_inputs(arguments, file)
        outputs.plot(arguments.plot, outputs.viz("incident").draw_incident(incident, around_m))
    else:
        logging.warning("pictures need Matplotlib: pip install matplotlib")
    if arguments.json:
        print(json.dumps(_as_json(file, incident)))
    else:
        for label, text in _facts(file, incident):
            print(f"{label + ':':10}{printable(text)}")
    return 0


def _chosen_file(name: str | None) -> Path:
    """Return the file that was named, or the newest in a folder. The default folder is ROS's."""
    if name is None:
        return newest_in(saving_folder())
    path = parse_file("FILE", name)
    with reading(path):
        is_folder = path.is_dir()
    return newest_in(path) if is_folder else path


def _facts(file: Path, incident: Incident) -> list[tuple[str, str]]:
    """Return a label and a text for each line to print."""
    stop = incident.stop
    frame = incident.grid.frame
    facts = [
        ("file", str(file)),
        ("time", f"{stop.time:%Y-%m-%d %H:%M:%S %Z}, or {stop.ros_time:.3f} s on the node's clock"),
        ("reason", stop.reason),
        ("message", stop.message),
        ("robot", _describe_pose(stop.pose) if stop.pose else "its pose was not known"),
    ]
    facts += [("waypoint", _describe_pose(waypoint)) for waypoint in stop.via]
    facts += [
        ("goal", _describe_pose(stop.goal) if stop.goal else "none"),
        ("path", _describe_path(stop.path)),
        ("map", f"{frame.columns} x {frame.rows} cells of {frame.resolution:g} m"),
    ]
    for sensor, points in incident.obstacles.items():
        facts.append(("sensor", f"{shown(sensor)} {_describe_obstacles(points, stop.pose)}"))
    if not incident.obstacles:
        facts.append(("sensor", "there were no live obstacles"))
    facts += [("zone", str(zone)) for zone in incident.zones]
    facts.append(("settings", _describe_settings(incident.settings)))
    return facts


def _describe_pose(pose: Pose) -> str:
    position = describe_point(pose[:2])
    return f"{position}, yaw {pose[2]:.2f} rad" if len(pose) > 2 else position


def _describe_path(points: Floats) -> str:
    if len(points) == 0:
        return "there had been none to this goal"
    length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    return f"the last was {length:.2f} m long, from {describe_point(points[0].tolist())}"


def _describe_obstacles(points: Floats, pose: Pose | None) -> str:
    """Say how many cells a sensor had marked, and which was nearest to the robot's centre."""
    count = "had marked 1 cell" if len(points) == 1 else f"had marked {len(points)} cells"
    if pose is None or len(points) == 0:
        return count
    distances = np.linalg.norm(points - pose[:2], axis=1)
    nearest = describe_point(points[distances.argmin()])
    return f"{count}; the nearest is at {nearest}, {distances.min():.2f} m from the robot's centre"


def _describe_settings(settings: dict[str, Any]) -> str:
    """List the settings that are not at their defaults. The site and zones are left out."""
    defaults = {item.name: as_parameter(item, item.default) for item in fields(Settings)}
    changed = [
        f"{name} {shown(value)}"
        for name, value in settings.items()
        if name not in ("site", "zones") and value != defaults.get(name)
    ]
    return ", ".join(changed) or "the defaults"


def _as_json(file: Path, incident: Incident) -> dict[str, Any]:
    stop = incident.stop
    return stop._asdict() | {
        "time": stop.time.isoformat(),
        "path": stop.path.tolist(),
        "file": str(file),
        "map": asdict(incident.grid.frame),
        "obstacles": {sensor: points.tolist() for sensor, points in incident.obstacles.items()},
        "zones": [zone.as_dict() for zone in incident.zones],
        "settings": incident.settings,
    }
