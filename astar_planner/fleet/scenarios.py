"""Reads a fleet's starts and goals: a MovingAI `.scen` in cells, or YAML in metres."""

import os
from typing import Any

from astar_planner.errors import InputError, shown
from astar_planner.file_names import parse_file
from astar_planner.maps.frame import Cell, parse_pose
from astar_planner.memory import MAX_CELLS
from astar_planner.yaml_file import read_mapping

_COLUMNS = "bucket, map, width, height, start x, start y, goal x, goal y, length"
_NULLS = ("", "~", "null", "Null", "NULL")


def read_scen(
    path: str | os.PathLike[str], shape: tuple[int, ...] | None = None
) -> list[tuple[Cell, Cell]]:
    """Each row's start and goal as (x, y): the column, and the row from the top.

    Raises InputError, also if the file is for a map whose (rows, columns) are not `shape`.
    """
    file = parse_file("a scenario", path)
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            rows = [(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()]
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    if any("\0" in "".join(words) for _, words in rows):
        raise InputError(f"{file}: not UTF-8 text")
    if rows and rows[0][1][0].lower() == "version" and len(rows[0][1]) == 2:
        del rows[0]
    if not rows:
        raise InputError(f"{file}: it has no robots")
    return [_read_row(f"{file}, line {number}", words, shape) for number, words in rows]


def _read_row(where: str, words: list[str], shape: tuple[int, ...] | None) -> tuple[Cell, Cell]:
    # Counted from the end, since a map's name may have spaces in it.
    try:
        width, height, x, y, goal_x, goal_y = map(int, words[2:][-7:-1])
        float(words[-1])
    except ValueError:
        line = shown(" ".join(words)[:80])
        raise InputError(f"{where}: expected {_COLUMNS}, with whole cells, not {line}") from None
    if min(width, height) < 1 or max(map(abs, (width * height, x, y, goal_x, goal_y))) > MAX_CELLS:
        raise InputError(f"{where}: no map has such a size or cell: {shown(' '.join(words))}")
    if shape and shape != (height, width):
        raise InputError(
            f"{where}: it is for a map of {width} x {height} cells, not {shape[1]} x {shape[0]}"
        )
    return (x, y), (goal_x, goal_y)


def read_trips(path: str | os.PathLike[str]) -> dict[str, tuple[Any, Any]]:
    """By name, each robot's start, and its goal or None. Raises InputError."""
    file, trips = parse_file("a scenario", path), {}
    for name, entry in read_mapping(file).items():
        ends = {key.lower(): pose for key, pose in entry.items()} if isinstance(entry, dict) else {}
        if set(ends) - {"goal"} != {"start"} or len(ends) != len(entry):
            raise InputError(
                f"{file}: robot {name} must have `start: [x, y]` and, unless it stands, "
                "`goal: [x, y]`, and nothing else"
            )
        poses = {
            end: parse_pose(f"{file}: the {end} of robot {name}", pose)
            for end, pose in ends.items()
            if end == "start" or pose not in _NULLS
        }
        trips[name] = poses["start"], poses.get("goal")
    return trips
