"""Chooses the reader for a map file."""

import os
from pathlib import Path

from astar_planner.errors import InputError
from astar_planner.maps.map_server import read_map_server
from astar_planner.maps.movingai import read_movingai
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.settings import Settings

_READERS = {".yaml": read_map_server, ".yml": read_map_server, ".map": read_movingai}


def load_map(path: str | os.PathLike[str], max_memory: float | None = None) -> OccupancyMap:
    """Read a map_server `.yaml` with its image, or a MovingAI `.map`.

    A map whose planner would need more than `max_memory` bytes (by default, half of the
    machine's) is refused before it is decoded. Raises InputError.
    """
    return load_grid(path, max_memory)


def load_grid(path: str | os.PathLike[str], max_memory: float | None = None) -> OccupancyMap:
    """As `load_map`, for callers that need a 2-D map."""
    file = Path(os.path.expanduser(path))
    reader = _READERS.get(file.suffix.lower())
    if reader is None:
        raise InputError(
            f"{file} is not a map file: give a map_server .yaml, which names the image and its "
            "scale, or a MovingAI .map"
        )
    grid = reader(file, Settings(max_memory=max_memory).max_memory)
    grid.files = (file, *grid.files)
    return grid
