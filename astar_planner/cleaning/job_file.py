"""Keeps a cleaning job in a file, so that it outlives its program.

The file is JSON: a `version`, a `job`, and the CRC-32 of that job's JSON with its keys sorted. A
mask is its bits, row by row, compressed with zlib and in base64.
"""

import base64
import json
import os
import zlib
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from astar_planner.budget import MAX_CELLS
from astar_planner.errors import InputError, shown
from astar_planner.files import reading
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import GridFrame, Pose, parse_pose
from astar_planner.maps.occupancy import FREE, OccupancyMap
from astar_planner.maps.overlay import regridded

VERSION = 1

_MAX_BYTES = 100_000_000
# A map is of the same place if this share of it agrees, since people move furniture.
_LEAST_AGREEMENT = 0.9
# SLAM may move a wall by this much.
_SHIFT_M = 0.1


class Record(NamedTuple):
    """What a job has done, and on which map."""

    frame: GridFrame
    walls: Mask
    free: Mask
    floor: Mask
    swept: Mask

    def fits(self, grid: OccupancyMap, lethal: int) -> bool:
        """Return whether a map shows the place that the record was made in."""
        unknown = 0
        free = 1
        wall = 2
        kinds = np.select((grid.cells >= lethal, grid.cells >= FREE), (wall, free), unknown)
        kinds = regridded(kinds.astype(np.int8), grid.frame, self.frame)
        size = 2 * max(round(_SHIFT_M / self.frame.resolution), 1) + 1
        near_walls = ndimage.maximum_filter(kinds == wall, size)
        near_old_walls = ndimage.maximum_filter(self.walls, size)
        lost = np.count_nonzero(self.walls & ~near_walls)
        new = np.count_nonzero((kinds == wall) & self.free & ~near_old_walls)
        known_floor = np.count_nonzero(self.floor & (kinds != unknown))
        floor_agrees = known_floor >= _LEAST_AGREEMENT * self.floor.sum()
        walls_agree = lost + new <= (1 - _LEAST_AGREEMENT) * self.walls.sum()
        return bool(floor_agrees and walls_agree)


class Saved(NamedTuple):
    """The state of a job that a restart needs."""

    phase: str
    dock: Pose | None
    began_at: Pose | None = None
    passes: int = 0
    finished: bool = False
    recharging: bool = False
    record: Record | None = None


def write(file: Path, saved: Saved) -> None:
    """Save a job, or raise InputError. The file always holds either the old job or the new one."""
    job = saved._asdict()
    if record := saved.record:
        frame, *masks = record
        job["record"] = {"frame": [frame.rows, frame.columns, frame.resolution, *frame.origin]}
        job["record"] |= dict(zip(Record._fields[1:], map(_packed, masks), strict=True))
    scratch = file.with_name(f"{file.name}.new")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("w", encoding="ascii") as stream:
            json.dump({"version": VERSION, "crc32": _checksum(job), "job": job}, stream)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(file)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error


def read(file: Path) -> Saved | None:
    """Return the job in a file, or None if there is no file. Raise InputError for a bad one."""
    with reading(file):
        if not file.exists():
            return None
        if file.stat().st_size > _MAX_BYTES:
            raise InputError(f"a saved job may hold {_MAX_BYTES:,} bytes at most")
        try:
            return _parsed(json.loads(file.read_bytes()))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError, zlib.error) as error:
            raise InputError(f"it is damaged, or is not a saved job: {error}") from error


def set_aside(file: Path) -> Path:
    """Give a file that was refused a name that no other has. Raises InputError."""
    names = (file.with_name(f"{file.name}.refused{number or ''}") for number in count())
    with reading(file):
        name = next(name for name in names if not name.exists())
        return file.rename(name) if file.exists() else file


def _parsed(document: dict[str, Any]) -> Saved:
    if document["version"] != VERSION:
        raise InputError(
            f"its version is {shown(document['version'])}, and this release reads {VERSION}"
        )
    job = document["job"]
    if _checksum(job) != document["crc32"]:
        raise InputError("it is damaged: its checksum is wrong")
    for name in ("dock", "began_at"):
        job[name] = job[name] and parse_pose(name, job[name])
    if record := job["record"]:
        rows, columns, resolution, *origin = record.pop("frame")
        if not 0 < rows * columns <= MAX_CELLS:
            raise ValueError("no map has that size")
        masks = {name: _unpacked(text, rows, columns) for name, text in record.items()}
        job["record"] = Record(GridFrame(rows, columns, resolution, tuple(origin)), **masks)
    return Saved(**job)


def _checksum(job: Any) -> int:
    return zlib.crc32(json.dumps(job, sort_keys=True).encode())


def _packed(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def _unpacked(text: str, rows: int, columns: int) -> Mask:
    data = zlib.decompressobj().decompress(base64.b64decode(text), rows * columns // 8 + 1)
    bits = np.unpackbits(np.frombuffer(data, dtype=np.uint8))[: rows * columns]
    return bits.reshape(rows, columns).view(np.bool_)
