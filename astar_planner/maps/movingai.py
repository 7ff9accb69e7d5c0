"""Reads the `.map` grids of the Moving AI Lab's benchmarks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from astar_planner.errors import InputError, shown
from astar_planner.maps.occupancy import FREE, OCCUPIED, Cells, OccupancyMap
from astar_planner.maps.reading import reading
from astar_planner.memory import require_room

# Water cannot be entered from land, so to a robot it is an obstacle.
_TERRAIN = dict.fromkeys(".GS", FREE) | dict.fromkeys("@OTW", OCCUPIED)
_TO_OCCUPANCY = str.maketrans(_TERRAIN)

_Lines = Iterator[tuple[int, str]]


def read_movingai(path: Path, max_memory: float | None) -> OccupancyMap:
    """The map at resolution 1, with the file's line y as row y."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        numbered = ((number, line.strip().upper()) for number, line in enumerate(file, 1))
        lines = ((number, line) for number, line in numbered if line)
        rows, columns = _read_header(lines)
        require_room(rows, columns, max_memory)
        return OccupancyMap(_read_rows(lines, rows, columns), resolution=1.0)


def _read_header(lines: _Lines) -> tuple[int, int]:
    size: dict[str, int] = {}
    for number, line in lines:
        match line.split():
            case ["TYPE", *_]:
                pass
            case ["HEIGHT" | "WIDTH" as key, value] if value.isdecimal() and len(value) < 20:
                if size.setdefault(key, int(value)) != int(value):
                    raise InputError(f"line {number}: the {key.lower()} is given twice")
                if not size[key]:
                    raise InputError(f"line {number}: the {key.lower()} must be 1 or more")
            case ["MAP"] if len(size) == 2:
                return size["HEIGHT"], size["WIDTH"]
            case _:
                raise InputError(
                    f"line {number}: expected the header lines `type octile`, `height N`, "
                    f"`width N` and `map`, not {shown(line[:40].lower())}"
                )
    raise InputError("the file ends before its header's `map` line")


def _read_rows(lines: _Lines, rows: int, columns: int) -> Cells:
    cells = np.empty((rows, columns), dtype=np.int8)
    row = 0
    for number, line in lines:
        if row == rows:
            raise InputError(f"line {number}: more rows than the height of {rows}")
        if len(line) != columns:
            raise InputError(f"line {number}: {len(line)} cells, but the width is {columns}")
        if strangers := set(line) - _TERRAIN.keys():
            raise InputError(
                f"line {number}: {shown(min(strangers))} is not one of the terrains "
                + "".join(_TERRAIN)
            )
        cells[row] = np.frombuffer(line.translate(_TO_OCCUPANCY).encode(), dtype=np.int8)
        row += 1
    if row < rows:
        raise InputError(f"cut off: {row} rows, but the height is {rows}")
    return cells
