"""Kernel: finds the narrowest place on the widest way between two regions."""

import math

import cython
import numpy as np
from cython.cimports.astar_planner.search.queues import Heap

from astar_planner.deadline import Deadline
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.regions import Mask
from astar_planner.maps.costs import INSCRIBED, LETHAL, MAX_FREE_COST
from astar_planner.maps.frame import Cell, Point
from astar_planner.maps.inflation import inflate

_SHUT = cython.declare(cython.uchar, 255)
_POPS_BETWEEN_POLLS = cython.declare(cython.int, 1 << 16)
# A map that is a costmap does not say how far it was inflated.
_LEAST_REACH_CELLS = 16


def widest_gap(
    grid: CostGrid, one: Cell, other: Cell, deadline: Deadline
) -> tuple[Point, float] | None:
    """The grid point in the middle of that gap and its width in cells, if there is any way."""
    solid = grid.solid()
    reach = max(math.ceil(grid.model.blocked_cells) + 1, _LEAST_REACH_CELLS)
    rows, columns = (np.arange(min(reach, size)) for size in solid.shape)
    profile = np.ceil(MAX_FREE_COST * (1 - np.hypot(rows[:, None], columns) / reach)).clip(0)
    itself = np.array((0, 1), dtype=np.uint8)
    nearness = inflate(solid.view(np.uint8), itself, itself, profile.astype(np.uint8), 0)
    inner = nearness[1:-1, 1:-1]
    np.maximum(inner, 1, out=inner)
    inner *= grid.costs == INSCRIBED
    inner[(grid.costs == LETHAL) | (grid.cells < 0) & (not grid.model.crosses_unknown)] = _SHUT
    nearness[[0, -1]] = nearness[:, [0, -1]] = _SHUT
    deadline.check()

    sizes = [np.count_nonzero(grid.regions.holding(cell)) for cell in (one, other)]
    (row, column), far = (one, other) if sizes[0] < sizes[1] else (other, one)
    target = np.pad(grid.regions.holding(far), 1).view(np.uint8)
    neck = _flood(nearness, (row + 1) * solid.shape[1] + column + 1, target, deadline)
    return None if neck < 0 else _measured(solid, divmod(neck, solid.shape[1]), 2 * reach)


def _flood(
    nearness: cython.uchar[:, ::1],
    source: cython.int,
    target: cython.uchar[:, ::1],
    deadline: Deadline,
) -> int:
    """Always spreads to the roomiest cell. The last of the tightest ones on the way is the neck."""
    levels: cython.p_uchar = cython.address(nearness[0, 0])
    arrived: cython.p_uchar = cython.address(target[0, 0])
    columns: cython.int = nearness.shape[1]
    frontier: Heap = Heap()
    frontier.push(0, source)
    worst: cython.longlong = 0
    neck: cython.int = source
    side: cython.int
    _pop: cython.int
    while frontier.size:
        deadline.check()
        for _pop in range(_POPS_BETWEEN_POLLS):
            if frontier.size == 0:
                break
            level: cython.longlong = frontier.entries[0].key
            cell: cython.int = frontier.pop_below(_SHUT)
            if arrived[cell]:
                return neck
            if level >= worst:
                worst, neck = level, cell
            for side in range(4):
                near: cython.int = cell + (1 - (side & 2)) * (columns if side & 1 else 1)
                if levels[near] != _SHUT:
                    frontier.push(levels[near], near)
                    levels[near] = _SHUT
    return -1


def _measured(solid: Mask, neck: Cell, reach: int) -> tuple[Point, float]:
    """From the nearest solid square to the nearest on the neck's other side."""
    low = np.maximum(np.subtract(neck, reach), 0)
    window = solid[low[0] : neck[0] + reach + 1, low[1] : neck[1] + reach + 1]
    offsets = np.argwhere(window) + low - neck
    offsets = offsets[np.argsort(np.hypot(*offsets.T), kind="stable")]
    opposite = offsets[offsets @ offsets[0] < 0] if len(offsets) else offsets
    if len(opposite) == 0:
        return (neck[1] - 0.5, neck[0] - 0.5), math.nan
    v, u = ((offsets[0] + opposite[0]) / 2 + neck - 0.5).tolist()
    return (u, v), float(np.hypot(*np.maximum(np.abs(offsets[0] - opposite[0]) - 1, 0)))
