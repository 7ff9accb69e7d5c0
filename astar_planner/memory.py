"""Refuses a map that would not fit, before anything of its size is allocated."""

import os

from astar_planner.errors import InputError

BYTES_PER_CELL = 50
"""The most that one planner takes, landmarks included."""

_EXTRA_BYTES_PER_CELL = {"bidirectional": 8, "jps": 6, "theta_star": 4}

MAX_CELLS = 250_000_000
"""Keeps a cell's index within 28 bits and the cost of any path within 63."""


def require_room(rows: int, columns: int, max_memory: float | None, extra: int = 0) -> None:
    """Raise InputError unless a planner for such a map fits in `max_memory` bytes.

    None stands for half of the machine's memory. `extra` is further bytes for each cell.
    """
    max_memory = _or_default(max_memory)
    needed = rows * columns * (BYTES_PER_CELL + extra)
    if needed > max_memory:
        raise InputError(
            f"a map of {columns} x {rows} cells is too large: it needs {needed:,} bytes of "
            f"memory and max_memory is {max_memory:,.0f}; crop the map, use larger cells or "
            "raise max_memory"
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"a map of {columns} x {rows} cells is too large: the limit is {MAX_CELLS:,} cells; "
            "crop the map or use larger cells"
        )


def extra_bytes(algorithm: str) -> int:
    """What a search takes for each cell, beyond what A* does."""
    return _EXTRA_BYTES_PER_CELL.get(algorithm, 0)


def spare_bytes(cells: int, max_memory: float | None) -> float:
    """What is left for a search once a planner of so many cells has had its share."""
    return _or_default(max_memory) - cells * BYTES_PER_CELL


def _or_default(max_memory: float | None) -> float:
    return max_memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2
