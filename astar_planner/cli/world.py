"""`astar-planner world`."""

import argparse
from pathlib import Path
from typing import Any

from astar_planner.cli import options
from astar_planner.cli.outputs import STANDARD_OUTPUT, protect_inputs, write_text
from astar_planner.errors import InputError
from astar_planner.maps.loading import load_map
from astar_planner.maps.voxels import VoxelMap
from astar_planner.settings import Settings, Spec
from astar_planner.sim.gazebo_world import voxel_world_sdf, world_sdf

_FOR_GRIDS = ("occupied_threshold", "map_is_costmap")
_USED = (*_FOR_GRIDS, "max_memory")
_WALL_HEIGHT = Spec(float, "how tall a 2-D map's walls are", unit="m", limits=(0.01, 100.0))


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers."""
    parser = commands.add_parser("world", help="turn a map into a world for Gazebo")
    options.add_map(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the SDF file (default: standard output)"
    )
    parser.add_argument(
        "--wall-height", metavar="M", help=f"{_WALL_HEIGHT.description} (default: 1)"
    )
    options.add_settings(parser, Settings)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """Write the map as a world for Gazebo, and return the exit code 0."""
    unused = options.names_of(Settings, but=_USED)
    options.refuse_flags(arguments, unused, "is for planning, and would not change the world")
    settings = options.settings_from(arguments, Settings)
    has_height = arguments.wall_height is not None
    height = _WALL_HEIGHT.parse("--wall-height", arguments.wall_height) if has_height else 1.0
    source = load_map(arguments.map, settings.max_memory)
    protect_inputs(arguments, *source.files)
    if isinstance(source, VoxelMap):
        if has_height:
            raise InputError("--wall-height is for a 2-D map; a 3-D map has its own heights")
        options.refuse_flags(arguments, _FOR_GRIDS, "is for a 2-D map")
        text = voxel_world_sdf(source)
    else:
        text = world_sdf(source.frame, source.cells >= settings.lethal_threshold, height)
    write_text(arguments.output or STANDARD_OUTPUT, text)
    return 0
