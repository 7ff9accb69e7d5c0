"""Keeps a cleaning job in a file, so that it outlives its program.

The file is JSON: a `version`, a `job`, and the CRC-32 of that job's JSON with its keys sorted. A
mask is its bits, row by row, compressed with zlib and in base64.
"""

from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from astar_planner.budget import MAX_CELLS
from astar_planner.files import SavedFormat, pack_mask, reading, unpack_mask, write_atomically
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import GridFrame, Pose, parse_pose
from astar_planner.maps.occupancy import FREE, OccupancyMap
from astar_planner.maps.overlay import regridded

VERSION = 1

_FORMAT = SavedFormat("job", VERSION, max_bytes=100_000_000)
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
        job["record"] |= dict(zip(Record._fields[1:], map(pack_mask, masks), strict=True))
    write_atomically(file, _FORMAT.encode(job))


def read(file: Path) -> Saved | None:
    """Return the job in a file, or None if there is no file. Raise InputError for a bad one."""
    with reading(file):
        if not file.exists():
            return None
    return _FORMAT.read(file, _parsed)


def set_aside(file: Path) -> Path:
    """Give a file that was refused a name that no other has. Raises InputError."""
    names = (file.with_name(f"{file.name}.refused{number or ''}") for number in count())
    with reading(file):
        name = next(name for name in names if not name.exists())
        return file.rename(name) if file.exists() else file


def _parsed(job: dict[str, Any]) -> Saved:
    for name in ("dock", "began_at"):
        job[name] = job[name] and parse_pose(name, job[name])
    if record := job["record"]:
        rows, columns, resolution, *origin = record.pop("frame")
        if not 0 < rows * columns <= MAX_CELLS:
            raise ValueError("no map has that size")
        masks = {name: unpack_mask(text, rows, columns) for name, text in record.items()}
        job["record"] = Record(GridFrame(rows, columns, resolution, tuple(origin)), **masks)
    return Saved(**job)
