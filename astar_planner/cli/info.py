"""`astar-planner info`."""

import argparse
import json
from dataclasses import asdict
from typing import Any

import numpy as np

from astar_planner.budget import BYTES_PER_CELL
from astar_planner.cli import options, outputs
from astar_planner.maps.frame import describe_point
from astar_planner.maps.occupancy import FREE, UNKNOWN
from astar_planner.maps.voxels import VoxelMap
from astar_planner.planner import Planner


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers."""
    about = "describe a map, and where the robot fits on it"
    parser = options.add_command(commands, "info", about, run, plot="draw the map with its site")
    options.add_map(parser)
    options.add_flight(parser)
    options.add_settings(parser, *options.FLYING)


def run(arguments: argparse.Namespace) -> int:
    """Print a description of the map, and return the exit code 0."""
    grid, settings = options.load(arguments)
    if isinstance(grid, VoxelMap):
        options.refuse_flags(arguments, ["plot"], "draws a 2-D map; in 3-D, use `plan --plot`")
        _describe_voxels(grid, arguments.json)
        return 0
    frame = grid.frame
    cells = grid.cells
    counts = {
        "free": int(np.count_nonzero(cells == FREE)),
        "occupied": int(np.count_nonzero(cells >= settings.occupied_threshold)),
        "unknown": int(np.count_nonzero(cells == UNKNOWN)),
    }
    counts["costly"] = cells.size - sum(counts.values())
    planner = Planner(grid, settings)
    room = _room(planner)
    if arguments.plot:
        outputs.protect_inputs(arguments, *planner.files)
        outputs.plot(arguments.plot, outputs.viz("site").draw_site(planner, arguments.map.name))
    if arguments.json:
        print(json.dumps(asdict(frame) | counts | room))
        return 0

    print(f"files:   {', '.join(map(str, grid.files))}")
    print(f"size:    {frame.columns} x {frame.rows} cells of {frame.resolution:g} m")
    print(f"origin:  {describe_point(frame.origin[:2])}, yaw {frame.origin[2]:g} rad")
    print(f"extent:  {frame.describe_extent()}")
    print(f"cells:   {_shares(counts)}")
    print(f"memory:  up to {cells.size * BYTES_PER_CELL / 1e6:.1f} MB for a planner")
    print(f"regions: {room['regions']} in which a robot of radius {settings.robot.radius:g} m fits")
    if room["regions"]:
        where = describe_point(room["largest_region_point"])
        print(f"largest: {room['largest_region_area']:.2f} square metres, which include {where}")
    return 0


def _describe_voxels(voxels: VoxelMap, in_json: bool) -> None:
    frame = voxels.frame
    counts = voxels.counts()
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
    """Return the number of regions in which the robot fits, and the largest's area and a point."""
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
