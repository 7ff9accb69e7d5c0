"""Reads OctoMap's octrees: `.bt` and `.ot` files, and the data of its message."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from astar_planner.errors import InputError, shown
from astar_planner.files import reading
from astar_planner.maps.occupancy import parse_resolution
from astar_planner.maps.voxel_bits import Canvas, Octree
from astar_planner.maps.voxel_frame import VoxelFrame
from astar_planner.maps.voxels import VoxelMap

_BINARY = "# Octomap OcTree binary file"
_FULL = "# Octomap OcTree file"
# The bytes of a node's own data in the full form: its log-odds, and perhaps a colour.
_PAYLOADS = {"OcTree": 4, "OcTreeStamped": 4, "ColorOcTree": 7}
_LONGEST_LINE = 4096


def read_octomap(path: Path, max_memory: float | None) -> VoxelMap:
    """Read an OctoMap file as the box around all that it knows. The rest of the box is unknown."""
    with reading(path):
        with path.open("rb") as file:
            binary, header = _read_header(file)
            stream = file.read()
        nodes = int(header["size"])
        if nodes and not stream:
            raise InputError("cut off: the file ends with its header")
        tree = parse_octree(stream if nodes else b"", binary, header.get("id", "OcTree"))
        if tree.nodes != nodes:
            raise InputError(f"damaged: it holds {tree.nodes:,} nodes, but its size is {nodes:,}")
        return voxels_of(tree, header["res"], max_memory)


def parse_octree(stream: bytes, binary: bool, kind: str) -> Octree:
    """Parse an octree's stream of nodes.

    `kind` is OctoMap's id for the tree, which matters only if it is not `binary`.
    """
    if not binary and kind not in _PAYLOADS:
        raise InputError(
            f"cannot read a full {shown(kind)}; use the binary form, or {', '.join(_PAYLOADS)}"
        )
    return Octree(stream, 0 if binary else _PAYLOADS[kind])


def voxels_of(
    tree: Octree,
    resolution: float | str,
    max_memory: float | None,
    including: Sequence[Sequence[float]] = (),
) -> VoxelMap:
    """Return a map of the box around a tree's leaves, widened to take in some world points."""
    metres = parse_resolution(resolution)
    corners = list(including)
    if tree.low[0] < tree.high[0]:
        corners += (metres * np.array([tree.low, tree.high])).tolist()
    if not corners:
        raise InputError("the octree is empty")
    frame = VoxelFrame.covering(np.min(corners, axis=0), np.max(corners, axis=0), metres)
    voxels = VoxelMap.empty(frame.size, metres, frame.origin, True, max_memory)
    if tree.nodes:
        first = [round(origin / metres) for origin in frame.origin]
        tree.paint(Canvas(voxels.bits, frame.size), first)
    return voxels


def _read_header(file: BinaryIO) -> tuple[bool, dict[str, str]]:
    lines = (
        line.decode("utf-8-sig", "replace")
        for line in iter(lambda: file.readline(_LONGEST_LINE), b"")
    )
    first = next(lines, "")
    if not first.startswith((_BINARY, _FULL)):
        raise InputError(f"not an OctoMap file, or cut off: its first line must be `{_BINARY}`")
    header: dict[str, str] = {}
    for line in lines:
        match line.split():
            case ["id" | "size" | "res" as key, value]:
                if header.setdefault(key, value) != value:
                    raise InputError(f"its header gives `{key}` twice, with different values")
            case ["data"]:
                size = header.get("size", "")
                if not (size.isdecimal() and len(size) < 20 and "res" in header):
                    raise InputError("its header needs the lines `size N` and `res METRES`")
                return first.startswith(_BINARY), header
    raise InputError("cut off: the file ends before its header's `data` line")
