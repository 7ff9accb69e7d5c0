"""Chooses the reader for a map file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from astar_planner.errors import InputError
from astar_planner.maps.map_server import read_map_server
from astar_planner.maps.movingai import read_movingai
from astar_planner.maps.movingai_voxels import read_3dmap
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.octomap import read_octomap
from astar_planner.maps.voxels import VoxelMap
from astar_planner.settings import Settings

_GRID_READERS = {".yaml": read_map_server, ".yml": read_map_server, ".map": read_movingai}
_VOXEL_READERS = {".bt": read_octomap, ".ot": read_octomap, ".3dmap": read_3dmap}
_GRID_ADVICE = "give a map_server .yaml, which names the image and its scale, or a MovingAI .map"

File = str | os.PathLike[str]
Map = TypeVar("Map", OccupancyMap, VoxelMap)


def load_map(path: File, max_memory: float | None = None) -> OccupancyMap | VoxelMap:
    """Read a map_server `.yaml` or a MovingAI `.map`; in 3-D, an OctoMap or a MovingAI `.3dmap`.

    A map whose planner would need more than `max_memory` bytes (by default, half of the
    machine's) is refused before it is decoded. Raises InputError.
    """
    if is_voxel_file(path):
        return _read(_VOXEL_READERS[Path(path).suffix.lower()], path, max_memory)
    return load_grid(path, max_memory)


def load_grid(path: File, max_memory: float | None = None) -> OccupancyMap:
    """As `load_map`, for callers that need a 2-D map."""
    if is_voxel_file(path):
        raise InputError(f"{Path(path)} is a 3-D map, but a 2-D one is needed: {_GRID_ADVICE}")
    reader = _GRID_READERS.get(Path(path).suffix.lower())
    if reader is None:
        raise InputError(
            f"{Path(path)} is not a map file: {_GRID_ADVICE}; for flight, an OctoMap .bt or .ot, "
            "or a MovingAI .3dmap"
        )
    return _read(reader, path, max_memory)


def is_voxel_file(path: File) -> bool:
    """Whether its name is that of a 3-D map."""
    return Path(path).suffix.lower() in _VOXEL_READERS


def _read(reader: Callable[[Path, float | None], Map], path: File, max_memory: float | None) -> Map:
    file = Path(os.path.expanduser(path))
    loaded: Map = reader(file, Settings(max_memory=max_memory).max_memory)
    loaded.files = (file, *loaded.files)
    return loaded
