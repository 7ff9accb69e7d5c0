"""`astar-planner info`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from astar_planner.cli import flight, options
from astar_planner.maps.frame import describe_point
from astar_planner.maps.loading import load_grid
from astar_planner.maps.occupancy import FREE, UNKNOWN
from astar_planner.maps.voxels import VoxelMap
from astar_planner.memory import BYTES_PER_CELL
from astar_planner.planner import Planner
from astar_planner.settings import Settings


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers."""
    parser = commands.add_parser("info", help="describe a map, and where the robot fits on it")
    parser.add_argument("map", type=Path, metavar="MAP", help=options.MAP_HELP)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    options.add_settings(parser, Settings)
    flight.add_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """Always 0."""
    if flight.is_wanted(arguments):
        _describe_voxels(flight.load(arguments)[0], arguments.json)
        return 0
    settings = options.settings_from(arguments, Settings)
    grid = load_grid(arguments.map, settings.max_memory)
    frame, cells = grid.frame, grid.cells
    counts = {
        "free": int(np.count_nonzero(cells == FREE)),
        "occupied": int(np.count_nonzero(cells >= settings.occupied_threshold)),
        "unknown": int(np.count_nonzero(cells == UNKNOWN)),
    }
    counts["costly"] = cells.size - sum(counts.values())
    room = _room(Planner(grid, **asdict(settings)))
    if arguments.json:
        print(json.dumps(asdict(frame) | counts | room))
        return 0

    print(f"files:   {', '.join(map(str, grid.files))}")
    print(f"size:    {frame.columns} x {frame.rows} cells of {frame.resolution:g} m")
    print(f"origin:  {describe_point(frame.origin)}, yaw {frame.origin[2]:g} rad")
    print(f"extent:  {frame.describe_extent()}")
    print(f"cells:   {_shares(counts)}")
    print(f"memory:  up to {cells.size * BYTES_PER_CELL / 1e6:.1f} MB for a planner")
    print(f"regions: {room['regions']} in which a robot of radius {settings.body_radius:g} m fits")
    if room["regions"]:
        where = describe_point(room["largest_region_point"])
        print(f"largest: {room['largest_region_area']:.2f} square metres, which include {where}")
    return 0


def _describe_voxels(voxels: VoxelMap, in_json: bool) -> None:
    frame, counts = voxels.frame, voxels.counts()
    if in_json:
        print(json.dumps(asdict(frame) | counts))
        return
    print(f"files:   {', '.join(map(str, voxels.files))}")
    print(f"size:    {frame.describe_size()}")
    print(f"extent:  {frame.describe_extent()}")
    print(f"voxels:  {_shares(counts)}")
    print(f"memory:  {frame.planner_bytes / 1e6:.1f} MB for a planner, and what its searches visit")


def _shares(counts: dict[str, int]) -> str:
    total = sum(counts.values())
    return ", ".join(f"{count} {kind} ({count / total:.1%})" for kind, count in counts.items())


def _room(planner: Planner) -> dict[str, Any]:
    regions = planner.regions().ravel()
    sizes = np.bincount(regions, minlength=2)[1:]
    if not sizes.any():
        return {"regions": 0, "largest_region_area": 0.0, "largest_region_point": None}
    members = np.flatnonzero(regions == sizes.argmax() + 1)
    costs = planner.costmap.ravel()[members]
    cheapest = members[costs == costs.min()]
    row, column = divmod(int(cheapest[len(cheapest) // 2]), planner.frame.columns)
    return {
        "regions": int(np.count_nonzero(sizes)),
        "largest_region_area": float(sizes.max() * planner.frame.resolution**2),
        "largest_region_point": planner.frame.centre(row, column),
    }
