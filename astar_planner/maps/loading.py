"""Chooses the reader for a map file."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from astar_planner.errors import InputError
from astar_planner.files import parse_file
from astar_planner.maps.geojson import read_geojson
from astar_planner.maps.map_server import Role, read_map_server
from astar_planner.maps.movingai import read_3dmap, read_movingai
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.octomap import read_octomap
from astar_planner.maps.voxels import VoxelMap
from astar_planner.settings import Settings

_VOXEL_READERS = {".bt": read_octomap, ".ot": read_octomap, ".3dmap": read_3dmap}
_GRID_ADVICE = (
    "give a map_server .yaml, which names the image and its scale, a MovingAI .map, or polygons "
    "in a .geojson"
)

File = str | os.PathLike[str]
Map = TypeVar("Map", OccupancyMap, VoxelMap)


def load_map(path: File, max_memory: float | None = None) -> OccupancyMap | VoxelMap:
    """Read a 2-D or 3-D map from a file, whose suffix gives its format.

    Args:
        path: A map_server `.yaml`, a MovingAI `.map` or a `.geojson`, for a 2-D map. An OctoMap
            `.bt` or `.ot`, or a MovingAI `.3dmap`, for a 3-D one.
        max_memory: The most bytes that a planner on the map may need. A larger map is refused
            before its cells are allocated. By default it is half of the machine's memory.

    Returns:
        An `OccupancyMap` for a 2-D file, or a `VoxelMap` for a 3-D one.

    Raises:
        InputError: The file is missing, damaged, too large or of an unknown format.

    Example:
        >>> from astar_planner import samples
        >>> isinstance(load_map(samples.OFFICE), OccupancyMap)
        True
    """
    file = parse_file("a map", path)
    if is_voxel_file(file):
        return _read(_VOXEL_READERS[file.suffix.lower()], file, max_memory)
    return load_grid(file, max_memory)


def load_grid(path: File, max_memory: float | None = None, role: Role = "map") -> OccupancyMap:
    """Read a 2-D map or mask from a file. Unlike `load_map`, it refuses a 3-D one.

    Args:
        path: A map_server `.yaml`, a MovingAI `.map` or a `.geojson`.
        max_memory: The most bytes that a planner on the map may need. By default it is half of the
            machine's memory.
        role: How to read a map_server image: "map" for a map, "keepout" for a keep-out mask, on
            which any paint is occupied, or "values" for a mask of costs or speeds.

    Returns:
        The map.

    Raises:
        InputError: The file is missing, damaged, too large, 3-D or of an unknown format.
    """
    file = parse_file("a map", path)
    if is_voxel_file(file):
        raise InputError(f"{file} is a 3-D map, but a 2-D one is needed: {_GRID_ADVICE}")
    if file.suffix.lower() in (".yaml", ".yml"):
        return _read(partial(read_map_server, role=role), file, max_memory)
    if file.suffix.lower() in (".geojson", ".json"):
        return _read(read_geojson, file, max_memory)
    if file.suffix.lower() == ".map":
        return _read(read_movingai, file, max_memory)
    raise InputError(
        f"{file} is not a map file: {_GRID_ADVICE}; for flight, an OctoMap .bt or .ot, "
        "or a MovingAI .3dmap"
    )


def is_voxel_file(path: File) -> bool:
    """Tell whether a file's suffix is that of a 3-D map."""
    return Path(path).suffix.lower() in _VOXEL_READERS


def _read(reader: Callable[[Path, float | None], Map], file: Path, max_memory: float | None) -> Map:
    loaded: Map = reader(file, Settings(max_memory=max_memory).max_memory)
    loaded.files = (file, *loaded.files)
    return loaded
