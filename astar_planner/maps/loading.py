"""Chooses the reader for a map file."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from astar_planner.errors import InputError
from astar_planner.files import parse_file
from astar_planner.maps.map_server import Role, read_map_server
from astar_planner.maps.movingai import read_3dmap, read_movingai
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.octomap import read_octomap
from astar_planner.maps.voxels import VoxelMap
from astar_planner.settings import Settings

_VOXEL_READERS = {".bt": read_octomap, ".ot": read_octomap, ".3dmap": read_3dmap}
_GRID_ADVICE = "give a map_server .yaml, which names the image and its scale, or a MovingAI .map"

File = str | os.PathLike[str]
Map = TypeVar("Map", OccupancyMap, VoxelMap)


def load_map(path: File, max_memory: float | None = None) -> OccupancyMap | VoxelMap:
    """Read a map_server `.yaml` or a MovingAI `.map`; in 3-D, an OctoMap or a MovingAI `.3dmap`.

    A map whose planner would need more than `max_memory` bytes (by default, half of the
    machine's) is refused before it is decoded. Raises InputError.
    """
    file = parse_file("a map", path)
    if is_voxel_file(file):
        return _read(_VOXEL_READERS[file.suffix.lower()], file, max_memory)
    return load_grid(file, max_memory)


def load_grid(path: File, max_memory: float | None = None, role: Role = "map") -> OccupancyMap:
    """As `load_map`, for callers that need a 2-D map. Its `role` says if it is a mask."""
    file = parse_file("a map", path)
    if is_voxel_file(file):
        raise InputError(f"{file} is a 3-D map, but a 2-D one is needed: {_GRID_ADVICE}")
    if file.suffix.lower() in (".yaml", ".yml"):
        return _read(partial(read_map_server, role=role), file, max_memory)
    if file.suffix.lower() == ".map":
        return _read(read_movingai, file, max_memory)
    raise InputError(
        f"{file} is not a map file: {_GRID_ADVICE}; for flight, an OctoMap .bt or .ot, "
        "or a MovingAI .3dmap"
    )


def is_voxel_file(path: File) -> bool:
    """Whether its name is that of a 3-D map."""
    return Path(path).suffix.lower() in _VOXEL_READERS


def _read(reader: Callable[[Path, float | None], Map], file: Path, max_memory: float | None) -> Map:
    loaded: Map = reader(file, Settings(max_memory=max_memory).max_memory)
    loaded.files = (file, *loaded.files)
    return loaded
