"""Reads a map YAML and its image as Nav2's map_server does (Jazzy 1.3.7 and later).

It departs from that only where map_server would make a wall, or unmapped space, free.
"""

import logging
import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from astar_planner.errors import InputError, shown
from astar_planner.files import parse_file, read_mapping
from astar_planner.maps import greys, paint
from astar_planner.maps.frame import parse_pose
from astar_planner.maps.images import Pixels, read_image
from astar_planner.maps.occupancy import (
    FREE,
    OCCUPIED,
    UNKNOWN,
    Cells,
    OccupancyMap,
    parse_resolution,
)
from astar_planner.settings import Settings, Spec

_REQUIRED = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
_MODE = Spec(str, "How grey becomes occupancy.", choices=("trinary", "scale", "raw"))
_NEGATE = Spec(bool, "Whether white is occupied.")
_THRESHOLD = Spec(float, "A probability of being occupied.", limits=(0.0, 1.0))
_SHADED_BELOW = 0.75
"""A scale image is one of costs if less than this share of it is in map_saver's three greys."""
_DARKEST_USUAL_FLOOR = 192
"""The darkest grey that is free under a free_thresh of 0.25, map_saver's highest default."""

Role = Literal["map", "keepout", "values"]
"""What a file is read as: a map, a keep-out mask, or a mask of costs or speeds."""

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


def read_map_server(path: Path, max_memory: float | None, role: Role = "map") -> OccupancyMap:
    """Read the map that a YAML file describes. In a mask, grey 205 is a shade like any other."""
    document = read_mapping(path)
    try:
        metadata = _parse(document)
        image = _find_image(path, metadata.image)
        is_mask = role != "map"
        pixels = read_image(image, max_memory, is_mask)
        cells = _cells(pixels, metadata, is_mask)
        if role == "keepout":
            paint.keep_out_of(cells, _painted(pixels, metadata), pixels, metadata.resolution)
        elif role == "values":
            paint.require_values(cells, _painted(pixels, metadata))
        grid = OccupancyMap(cells[::-1], metadata.resolution, metadata.origin)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    grid.files = (image,)
    return grid


def _painted(pixels: Pixels, metadata: _Metadata) -> NDArray[np.bool_]:
    if metadata.mode != "raw":
        return paint.painted_pixels(pixels, metadata.negate)
    # A raw image's black is the value 0.
    return paint.painted_pixels(pixels, negate=False) & (pixels.grey > FREE)


def _cells(pixels: Pixels, metadata: _Metadata, is_mask: bool) -> Cells:
    table = _occupancy_by_grey(metadata)
    counts = np.array(Image.fromarray(pixels.grey).histogram())
    if metadata.mode == "raw":
        _require_raw(counts)
        return table[pixels.grey]
    if pixels.transparent is not None:
        counts -= np.bincount(pixels.grey[pixels.transparent], minlength=256)

    # Both are views in which black is occupied.
    upright = slice(None, None, -1 if metadata.negate else 1)
    occupancy = table[upright]
    counts = counts[upright]
    _require_walls(occupancy, counts, metadata)
    if not is_mask:
        occupancy[_unmapped_levels(pixels, metadata.negate, occupancy, counts)] = UNKNOWN
    cells = table[pixels.grey]
    if pixels.transparent is not None:
        cells[pixels.transparent] = UNKNOWN
    return cells


def _unmapped_levels(
    pixels: Pixels, negate: bool, occupancy: Cells, counts: greys.Counts
) -> list[int]:
    """Return the greys of a saved map's unmapped space, if its thresholds would let a robot in."""
    unmapped = greys.unmapped_grey(counts, pixels.is_lossy)
    if unmapped is None or occupancy[unmapped] == OCCUPIED:
        return []
    # JPEG scatters the grey to both sides of a threshold that is just beside it.
    if occupancy[unmapped] == UNKNOWN and not pixels.is_lossy:
        return []
    is_wall = occupancy >= Settings.occupied_threshold
    zones = greys.zones(~pixels.grey if negate else pixels.grey)
    is_shaded = zones.any() or greys.saved_share(counts) < _SHADED_BELOW
    if occupancy[unmapped] > FREE and (is_shaded or not counts[is_wall].any()):
        return []
    return [grey for grey in range(greys.NEARER_FLOOR) if not (is_wall[grey] or zones[grey])]


def _require_raw(counts: greys.Counts) -> None:
    if counts[0] and counts[greys.FLOOR] > counts[OCCUPIED] + counts[255]:
        raise InputError(
            "mode raw would make the image's black walls free, and its floor unknown; "
            "use mode: trinary"
        )


def _require_walls(occupancy: Cells, counts: greys.Counts, metadata: _Metadata) -> None:
    levels = np.flatnonzero(counts).tolist()
    if len(levels) < 2 or occupancy[levels[0]] != FREE:
        return
    if metadata.negate and levels == [254, 255]:
        raise InputError("the image's greys are 0 and 1, so all of it is free; save 1 as 255")
    if levels[0] < _DARKEST_USUAL_FLOOR:
        grey = 255 - levels[0] if metadata.negate else levels[0]
        raise InputError(
            f"free_thresh {metadata.free_thresh:g} makes all of the image free, even its walls of "
            f"grey {grey}; lower it to about 0.196"
        )


def _parse(document: dict[str, Any]) -> _Metadata:
    keys: dict[str, Any] = {}
    for key, value in document.items():
        if keys.setdefault(key.lower(), value) != value:
            raise InputError(f"'{key.lower()}' is given twice, with different values")
    missing = [key for key in _REQUIRED if key not in keys]
    if missing:
        raise InputError(f"missing key: {', '.join(missing)}")
    if not isinstance(keys["image"], str) or not keys["image"]:
        raise InputError(f"image must be a file name, not {shown(keys['image'])}")
    if not isinstance(keys["origin"], list) or len(keys["origin"]) != 3:
        raise InputError(f"origin must be [x, y, yaw], not {shown(keys['origin'])}")
    metadata = _Metadata(
        image=keys["image"],
        resolution=parse_resolution(keys["resolution"]),
        origin=parse_pose("origin", keys["origin"]),
        mode=_MODE.parse("mode", keys.get("mode", "trinary")),
        negate=_NEGATE.parse("negate", keys["negate"]),
        occupied_thresh=_THRESHOLD.parse("occupied_thresh", keys["occupied_thresh"]),
        free_thresh=_THRESHOLD.parse("free_thresh", keys["free_thresh"]),
    )
    if metadata.mode != "raw" and metadata.free_thresh >= metadata.occupied_thresh:
        raise InputError(
            f"free_thresh ({metadata.free_thresh:g}) must be below occupied_thresh "
            f"({metadata.occupied_thresh:g}), or a wall could be free; map_saver writes 0.196 "
            "and 0.65"
        )
    return metadata


def _find_image(yaml_path: Path, name: str) -> Path:
    """Return the named image or, for an absolute path from another machine, its namesake nearby."""
    parse_file("image", name)
    named = yaml_path.parent / name
    foreign = PureWindowsPath(name)  # Splits on both kinds of slash.
    beside = yaml_path.parent / foreign.name
    if foreign.root and not os.path.exists(named) and os.path.exists(beside):
        for owner in (beside.with_suffix(".yaml"), beside.with_suffix(".yml")):
            if beside.stem != yaml_path.stem and os.path.exists(owner):
                raise InputError(
                    f"image {name} is not on this machine, and the {beside.name} nearby may be "
                    f"that of {owner.name}; if it is this map's, write `image: {beside.name}`"
                )
        _log.warning(f"{yaml_path}: image {name} is not on this machine; using {beside}")
        return beside
    return named


def _occupancy_by_grey(metadata: _Metadata) -> Cells:
    """Return the occupancy of each grey level. The thresholds are float32, as in map_server."""
    grey = np.arange(256)
    if metadata.mode == "raw":
        return np.where(grey <= OCCUPIED, grey, UNKNOWN).astype(np.int8)
    brightness = grey.astype(np.float32) / np.float32(255)
    probability = brightness if metadata.negate else np.float32(1) - brightness
    free = np.float32(metadata.free_thresh)
    occupied = np.float32(metadata.occupied_thresh)

    table = np.full(256, UNKNOWN, dtype=np.int8)
    table[probability >= occupied] = OCCUPIED
    table[probability <= free] = FREE
    if metadata.mode == "scale":
        between = table == UNKNOWN
        span = np.float32(metadata.occupied_thresh - metadata.free_thresh)
        percent = (probability[between] - free) / span * np.float32(100)
        table[between] = np.floor(percent.astype(float) + 0.5)
    return table
