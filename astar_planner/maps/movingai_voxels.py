"""Reads the `.3dmap` files of the Moving AI Lab's voxel benchmarks."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from astar_planner.errors import InputError, shown
from astar_planner.maps.reading import reading
from astar_planner.maps.voxel_frame import Voxel
from astar_planner.maps.voxels import VoxelMap

_BATCH = 1 << 16


def read_3dmap(path: Path, max_memory: float | None) -> VoxelMap:
    """The map at resolution 1, with its origin at 0. Voxels that are not listed are free."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        split = ((number, line.split()) for number, line in enumerate(file, 1))
        lines = ((number, words) for number, words in split if words)
        size = _read_header(*next(lines, (1, [])))
        voxels = VoxelMap.empty(size, 1.0, max_memory=max_memory)
        listed = _read_voxels(lines, size)
        while batch := list(islice(listed, _BATCH)):
            voxels.occupy(np.array(batch))
        return voxels


def _read_header(number: int, words: list[str]) -> Voxel:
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
