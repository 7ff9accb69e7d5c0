"""Kernel: a bit for each heading at which a polygon fits in each cell.

This is the robot's configuration space (Lozano-Perez 1983), worked out for a cell only when a
search first asks for it. The body is tried at a few places in the cell, at most half a cell apart.
So the middle of any straight gap between two walls is among them. Lengths are in cells.
"""

import math
from functools import lru_cache

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import lowest_bit
from cython.cimports.astar_planner.containers import Buffer
from cython.cimports.astar_planner.hybrid_astar.clearance import (
    BLOCK,
    block_at,
    clamped,
    distance_bound,
)
from cython.cimports.astar_planner.hybrid_astar.headings import (
    EVERY_HEADING,
    HEADINGS,
    Seed,
    around,
    fitting_at,
    heading_of,
    range_holding,
)
from cython.cimports.astar_planner.hybrid_astar.room import Room
from cython.cimports.libc.math import M_PI, ceil, sqrt

from astar_planner import polygons
from astar_planner.grid.costmap import Costmap
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Window
from astar_planner.robot import Polygon

# A body that reaches fewer cells than this from its centre is tried at 4 x 4 places in each cell,
# and a larger one at 2 x 2.
_SMALL_REACH = 10
# A body with less room than this does not fit, since `SweptFootprint` would stop it.
_LEAST_ROOM = 0.08
# A pose counts as being in the states of the cells whose centres are this near, since it may fit
# where no place that is tried does. Each cell of the way there has this cost.
_SNAP = cython.declare(cython.double, 1.5)
_SNAP_COST = cython.declare(cython.double, 4.0)


@cython.final
@cython.cclass
class States(Buffer):
    """Some cells, each with a range of headings, at which a search may begin or end."""

    def __len__(self) -> int:
        return self.size

    def add(self, seed: Seed) -> cython.int:
        """Append one. Raises MemoryError."""
        self.grow(self.size + 1, cython.sizeof(Seed))
        self.check()
        self.seeds = cython.cast(cython.pointer(Seed), self.memory)
        self.seeds[self.size] = seed
        self.size += 1
        return 0


@cython.final
@cython.cclass
class FittingHeadings:
    """The headings at which a footprint fits, for each cell of a live grid. See headings.pxd.

    A heading's bit is set if the body fits at exactly that heading, at one of the places. If
    `hopeful`, the bit is set unless the body is sure not to fit anywhere in the cell, at any yaw
    that rounds to that heading. Then no way is missed, but some that it shows do not exist.
    """

    def __init__(self, grid: Costmap, room: Room, hopeful: bool) -> None:
        self._frame = grid.frame
        self._room = room
        outline = tuple(map(tuple, np.array(grid.settings.footprint) / grid.frame.resolution))
        self._blocked = _blocked_by_one_cell(outline, room.thickness, hopeful)
        self._span = self._blocked.shape[0] // 2
        self._fitting = np.zeros(self._frame.size[::-1], dtype=np.ulonglong)
        self._is_known = np.zeros(grid.cells.shape, dtype=np.uint8)
        grid.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Forget the cells that the change could matter to."""
        np.asarray(self._is_known)[self._frame.grown(window, self._span)] = False

    def states_near(self, poses: cython.double[:, ::1], reach: float, turn: float) -> States:
        """Return the states within a distance and a turn of any row of (u, v, yaw, cost)."""
        states: States = States()
        radius: cython.double = min(reach, sum(self._frame.size)) + _SNAP
        steps: cython.int = 1 + cython.cast(cython.int, ceil(turn * HEADINGS / (2 * M_PI)))
        rows: cython.int = self._fitting.shape[0]
        columns: cython.int = self._fitting.shape[1]
        number: cython.Py_ssize_t
        row: cython.int
        column: cython.int
        for number in range(poses.shape[0]):
            u: cython.double = poses[number, 0]
            v: cython.double = poses[number, 1]
            near: cython.ulonglong = around(heading_of(poses[number, 2]), steps)
            for row in range(clamped(v - radius, rows), clamped(v + radius, rows) + 1):
                for column in range(clamped(u - radius, columns), clamped(u + radius, columns) + 1):
                    away: cython.double = sqrt((column + 0.5 - u) ** 2 + (row + 0.5 - v) ** 2)
                    if away <= radius:
                        cost: cython.double = poses[number, 3] + _SNAP_COST * away
                        self._add_states(states, row, column, near, cost)
        return states

    def _add_states(
        self,
        states: States,
        row: cython.int,
        column: cython.int,
        near: cython.ulonglong,
        cost: cython.double,
    ) -> cython.int:
        """Add each range of a cell that has one of the headings `near`."""
        fitting: cython.ulonglong = fitting_at(self, row, column)
        left: cython.ulonglong = fitting & near
        while left:
            headings: cython.ulonglong = range_holding(fitting, lowest_bit(left))
            left &= ~headings
            states.add(Seed(headings, cost, row * self._fitting.shape[1] + column))
        return 0

    def _work_out(self, row: cython.int, column: cython.int) -> cython.ulonglong:
        """Store and return the headings that fit in a cell."""
        span: cython.int = self._span
        self._is_known[row, column] = True
        self._fitting[row, column] = EVERY_HEADING
        nearest: cython.double = distance_bound(self._room.field, column + 0.5, row + 0.5)
        if nearest > self._room.reach + self._room.thickness:
            return EVERY_HEADING
        places: cython.int = self._blocked.shape[2]
        blocked = cython.declare(cython.ulonglong[16])
        place: cython.int
        for place in range(places):
            blocked[place] = 0
        rows: cython.int = self._room.field.edges.shape[0]
        columns: cython.int = self._room.field.edges.shape[1]
        left: cython.int = block_at(column - span, columns)
        right: cython.int = block_at(column + span, columns)
        block_row: cython.int
        block_column: cython.int
        for block_row in range(block_at(row - span, rows), block_at(row + span, rows) + 1):
            for block_column in range(left, right + 1):
                edges: cython.ulonglong = self._room.field.edges[block_row, block_column]
                while edges:
                    bit: cython.int = lowest_bit(edges)
                    edges &= edges - 1
                    up: cython.int = BLOCK * block_row - 1 + (bit >> 3) - row + span
                    over: cython.int = BLOCK * block_column - 1 + (bit & 7) - column + span
                    if 0 <= up <= 2 * span and 0 <= over <= 2 * span:
                        for place in range(places):
                            blocked[place] |= self._blocked[up, over, place]
        fitting: cython.ulonglong = 0
        for place in range(places):
            fitting |= ~blocked[place]
        self._fitting[row, column] = fitting
        return fitting


@lru_cache(maxsize=8)
def _blocked_by_one_cell(outline: Polygon, margin: float, hopeful: bool) -> np.ndarray:
    """Return the headings that one solid cell blocks, by [row, column, place].

    The robot is in the middle cell of the table. Each cell is cut into small squares, and the
    places are their lower left corners. The solid cell stands for the corners of all its squares,
    which lie on one lattice as seen from any place.

    If `hopeful`, a heading is blocked only if it is at all four corners of the place's square, and
    half a heading to either side. The poses in between are then blocked too.
    """
    corners = np.array(outline)
    reach = np.hypot(*corners.T).max()
    parts = 4 if reach < _SMALL_REACH else 2
    too_near = margin + _LEAST_ROOM
    span = math.ceil(reach + too_near)
    steps = np.arange(-parts * (span + 1), parts * (span + 1) + 1) / parts
    points = (steps[None, :] + 1j * steps[:, None]).ravel()
    if hopeful:
        points *= np.exp(1j * math.pi / HEADINGS)
    by_point = _blocked_by_points(corners, points, too_near).reshape(len(steps), len(steps))
    by_cell = np.bitwise_or.reduce(_windows(by_point, parts + 1), axis=(2, 3))
    if hopeful:
        by_cell = np.bitwise_and.reduce(_windows(by_cell, 2), axis=(2, 3))
        by_cell &= by_cell >> np.ulonglong(1) | by_cell << np.ulonglong(HEADINGS - 1)
    else:
        by_cell = by_cell[1:, 1:]
    places = np.ndindex(parts, parts)
    return np.dstack([by_cell[row::parts, column::parts] for row, column in places])


def _windows(table: np.ndarray, side: int) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(table, (side, side))


def _blocked_by_points(corners: np.ndarray, points: np.ndarray, too_near: float) -> np.ndarray:
    """Return the headings at which each of some complex points is too near a polygon."""
    inscribed = polygons.depths(corners, np.zeros((1, 2)))[0]
    is_always_near = np.abs(points) - inscribed < too_near
    is_ever_near = np.abs(points) - np.hypot(*corners.T).max() < too_near
    blocked = np.where(is_always_near, np.ulonglong(EVERY_HEADING), np.ulonglong(0))
    ring = np.flatnonzero(is_ever_near & ~is_always_near)
    for heading in range(HEADINGS):
        seen = points[ring] * np.exp(-1j * math.tau * heading / HEADINGS)
        is_near = -polygons.depths(corners, seen.view(np.float64).reshape(-1, 2)) < too_near
        blocked[ring[is_near]] |= np.ulonglong(1) << np.ulonglong(heading)
    return blocked
