"""Reads a map YAML and its image as Nav2's map_server does (Jazzy 1.3.7 and later)."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from astar_planner.errors import InputError
from astar_planner.maps.frame import parse_pose
from astar_planner.maps.images import read_image
from astar_planner.maps.occupancy import (
    FREE,
    OCCUPIED,
    UNKNOWN,
    Cells,
    OccupancyMap,
    parse_resolution,
)
from astar_planner.settings import Spec
from astar_planner.yaml_file import read_mapping

_REQUIRED = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
_MODE = Spec(str, "How grey becomes occupancy.", choices=("trinary", "scale", "raw"))
_NEGATE = Spec(bool, "Whether white is occupied.")
_THRESHOLD = Spec(float, "A probability of being occupied.", limits=(0.0, 1.0))
_SAVED_UNKNOWN_GREY = 205

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Metadata:
    image: str
    resolution: float
    origin: tuple[float, ...]
    mode: str
    negate: bool
    occupied_thresh: float
    free_thresh: float


def read_map_server(path: Path, max_memory: float | None) -> OccupancyMap:
    """The map that a YAML file describes."""
    document = read_mapping(path)
    try:
        metadata = _parse(document)
        image = _find_image(path, metadata.image)
        grey, transparent = read_image(image, max_memory)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error

    cells = _occupancy_by_grey(metadata)[grey]
    if transparent is not None and metadata.mode != "raw":
        cells[transparent] = UNKNOWN
    if metadata.mode == "trinary" and not metadata.negate:
        freed = np.count_nonzero(cells[grey == _SAVED_UNKNOWN_GREY] == FREE)
        if freed:
            _log.warning(
                f"{path}: {freed} cells of grey 205, which map_saver writes for unknown space, "
                f"load as free because free_thresh is {metadata.free_thresh:g}; set "
                "free_thresh: 0.196 to keep them unknown"
            )
    grid = OccupancyMap(cells[::-1], metadata.resolution, metadata.origin)
    grid.files = (image,)
    return grid


def _parse(document: dict[str, Any]) -> _Metadata:
    keys: dict[str, Any] = {}
    for key, value in document.items():
        if keys.setdefault(key.lower(), value) != value:
            raise InputError(f"'{key.lower()}' is given twice, with different values")
    missing = [key for key in _REQUIRED if key not in keys]
    if missing:
        raise InputError(f"missing key: {', '.join(missing)}")
    if not isinstance(keys["image"], str) or not keys["image"]:
        raise InputError(f"image must be a file name, not {keys['image']!r}")
    if not isinstance(keys["origin"], list) or len(keys["origin"]) != 3:
        raise InputError(f"origin must be [x, y, yaw], not {keys['origin']!r}")
    return _Metadata(
        image=keys["image"],
        resolution=parse_resolution(keys["resolution"]),
        origin=parse_pose("origin", keys["origin"]),
        mode=_MODE.parse("mode", keys.get("mode", "trinary")),
        negate=_NEGATE.parse("negate", keys["negate"]),
        occupied_thresh=_THRESHOLD.parse("occupied_thresh", keys["occupied_thresh"]),
        free_thresh=_THRESHOLD.parse("free_thresh", keys["free_thresh"]),
    )


def _find_image(yaml_path: Path, name: str) -> Path:
    """The named image or, for an absolute path from another machine, its namesake nearby."""
    named = yaml_path.parent / name
    foreign = PureWindowsPath(name)  # Splits on both kinds of slash.
    beside = yaml_path.parent / foreign.name
    if foreign.root and not os.path.exists(named) and os.path.exists(beside):
        _log.warning(f"{yaml_path}: image {name} is not on this machine; using {beside}")
        return beside
    return named


def _occupancy_by_grey(metadata: _Metadata) -> Cells:
    """The occupancy of each grey level. map_server works in float32, so thresholds do here."""
    grey = np.arange(256)
    if metadata.mode == "raw":
        return np.where(grey <= OCCUPIED, grey, UNKNOWN).astype(np.int8)
    brightness = grey.astype(np.float32) / np.float32(255)
    probability = brightness if metadata.negate else np.float32(1) - brightness
    free, occupied = np.float32(metadata.free_thresh), np.float32(metadata.occupied_thresh)

    table = np.full(256, UNKNOWN, dtype=np.int8)
    table[probability >= occupied] = OCCUPIED
    table[probability <= free] = FREE
    if metadata.mode == "scale":
        between = table == UNKNOWN
        span = np.float32(metadata.occupied_thresh - metadata.free_thresh)
        percent = (probability[between] - free) / span * np.float32(100)
        table[between] = np.floor(percent.astype(float) + 0.5)
    return table
