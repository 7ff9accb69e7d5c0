"""Reads the Moving AI Lab's benchmarks: `.map` grids and `.3dmap` voxels."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from astar_planner.budget import require_room
from astar_planner.errors import InputError, shown
from astar_planner.files import reading
from astar_planner.maps.occupancy import FREE, OCCUPIED, Cells, OccupancyMap
from astar_planner.maps.voxel_frame import Voxel
from astar_planner.maps.voxels import VoxelMap

# Water cannot be entered from land, so to a robot it is an obstacle.
_TERRAIN = dict.fromkeys(".GS", FREE) | dict.fromkeys("@OTW", OCCUPIED)
_TO_OCCUPANCY = str.maketrans(_TERRAIN)

_Lines = Iterator[tuple[int, str]]

_BATCH = 1 << 16


def read_movingai(path: Path, max_memory: float | None) -> OccupancyMap:
    """Read a `.map` file as a map of resolution 1, with the file's line y as row y."""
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
        if unexpected := set(line) - _TERRAIN.keys():
            raise InputError(
                f"line {number}: {shown(min(unexpected))} is not one of the terrains "
                + "".join(_TERRAIN)
            )
        cells[row] = np.frombuffer(line.translate(_TO_OCCUPANCY).encode(), dtype=np.int8)
        row += 1
    if row < rows:
        raise InputError(f"cut off: {row} rows, but the height is {rows}")
    return cells


def read_3dmap(path: Path, max_memory: float | None) -> VoxelMap:
    """Read a `.3dmap` file as a map of resolution 1, with its origin at 0.

    Voxels that are not listed are free.
    """
    with reading(path), path.open(encoding="utf-8-sig") as file:
        split = ((number, line.split()) for number, line in enumerate(file, 1))
        lines = ((number, words) for number, words in split if words)
        size = _read_size(*next(lines, (1, [])))
        voxels = VoxelMap.empty(size, 1.0, max_memory=max_memory)
        listed = _read_voxels(lines, size)
        while batch := list(islice(listed, _BATCH)):
            voxels.occupy(np.array(batch))
        return voxels


def _read_size(number: int, words: list[str]) -> Voxel:
    if len(words) != 4 or words[0].lower() != "voxel":
        found = shown(" ".join(words)[:40])
        raise InputError(f"line {number}: expected `voxel X Y Z`, not {found}")
    return _three_numbers(number, words[1:])


def _read_voxels(lines: Iterator[tuple[int, list[str]]], size: Voxel) -> Iterator[Voxel]:
    for number, words in lines:
        x, y, z = voxel = _three_numbers(number, words)
        if not (0 <= x < size[0] and 0 <= y < size[1] and 0 <= z < size[2]):
            raise InputError(f"line {number}: voxel {voxel} is outside the map's size, {size}")
        yield voxel


def _three_numbers(number: int, words: list[str]) -> Voxel:
    try:
        x, y, z = map(int, words)
    except ValueError as error:
        found = shown(" ".join(words)[:40])
        raise InputError(f"line {number}: expected three whole numbers, not {found}") from error
    return x, y, z
