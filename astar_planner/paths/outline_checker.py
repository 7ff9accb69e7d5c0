"""Kernel: the safety check for a body that is a polygon.

Like the checker for discs, it reads the occupancy itself and shares no code with the searches.
Between two poses the body moves evenly in x, y and yaw. A stretch is clear if, at its middle, the
body is farther from every obstacle than any of its points moves; otherwise it is halved.
"""

from dataclasses import dataclass
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, M_PI, cos, fabs, remainder, rint, sin, sqrt

from astar_planner.budget import Budget
from astar_planner.maps.occupancy import UNKNOWN
from astar_planner.settings import Settings

# All in cells.
_TOUCH = cython.declare(cython.double, 1e-3)
_HALF_DIAGONAL = cython.declare(cython.double, 0.7072)
_ROUNDING = cython.declare(cython.double, 1e-9)
_UNKNOWN = cython.declare(cython.schar, UNKNOWN)
# The most room that is measured in order to pass several moves at once.
_LOOK_AHEAD = cython.declare(cython.double, 2.0)
_MOVES_BETWEEN_POLLS = cython.declare(cython.Py_ssize_t, 128)
_ESCAPE_STEPS = cython.declare(cython.int, 8)
# How much farther over the map's edge a tail may swing, if it is over that edge already.
_EDGE_SLACK = 0.5


@dataclass
class _Retreat:
    """What a body that is too near an obstacle may not pass while it backs off.

    No robot can turn away from a wall without swinging its tail toward it. So it may use up half of
    the widest gap that it has had. It may near unknown space, but covers no more of it.
    """

    least_gap: float
    """The cells that it must keep from every obstacle."""
    most_depths: dict[Any, float]
    """How deep inside the body each thing may get that is there already: see `_overlaps`."""


@cython.final
@cython.cclass
class OutlineChecker:
    """Holds the filled `outline`, grown by `margin`, off the obstacles of a live grid."""

    _cells: cython.schar[:, ::1]
    _lethal: cython.schar
    _unknown_is_solid: cython.bint
    _outline: cython.double[:, ::1]
    _placed: cython.double[:, ::1]
    _reach: cython.double
    _margin: cython.double
    _low: cython.double[::1]
    _high: cython.double[::1]
    """The corners of the box round the outline, in the robot's frame."""
    _u: cython.double
    _v: cython.double
    _cosine: cython.double
    _sine: cython.double
    """The pose at which the outline is placed."""

    def __init__(
        self, cells: np.ndarray, settings: Settings, outline: np.ndarray, margin: float
    ) -> None:
        self._cells = cells
        self._lethal = settings.lethal_threshold
        self._unknown_is_solid = settings.avoids_unknown
        self._outline = np.concatenate((outline, outline[:1]))
        self._placed = np.empty_like(self._outline)
        self._reach = np.hypot(*outline.T).max()
        self._margin = margin
        self._low = outline.min(axis=0)
        self._high = outline.max(axis=0)

    def fits(self, u: float, v: float, yaw: float) -> bool:
        """Tell whether the body is clear at one pose."""
        self._place(u, v, yaw)
        return self._room(1, self._unknown_is_solid) > _TOUCH

    def touches(self, u: float, v: float, yaw: float) -> bool:
        """Tell whether the bare body meets an obstacle at one pose. Unknown space is none."""
        self._place(u, v, yaw)
        return self._gap() <= _TOUCH

    def first_fault(self, poses: cython.double[:, ::1], escape: float, budget: Budget) -> int:
        """Return the index of the first unsafe move between (N, 3) poses, or -1 if all are safe.

        A start that is too near an obstacle is excused for `escape` cells of travel, as long as
        it backs off (see `_Retreat`). The last pose must be clear.
        """
        last: cython.Py_ssize_t = poses.shape[0] - 1
        index: cython.Py_ssize_t = 0
        retreat = None
        while not self.fits(poses[index, 0], poses[index, 1], poses[index, 2]):
            budget.check()
            retreat = retreat or self._retreat()
            if index == last or not self._backs_off(cython.address(poses[index, 0]), retreat):
                return min(index, last - 1)
            escape -= _norm(
                poses[index + 1, 0] - poses[index, 0], poses[index + 1, 1] - poses[index, 1]
            )
            if escape < -_TOUCH:
                return index
            index += 1
        safe: cython.bint = True
        while safe and index < last:
            budget.check()
            with cython.nogil:
                stop: cython.Py_ssize_t = min(index + _MOVES_BETWEEN_POLLS, last)
                while safe and index < stop:
                    move: cython.p_double = cython.address(poses[index, 0])
                    covered: cython.Py_ssize_t = self._moves_with_room(move, stop - index)
                    safe = covered > 0 or self._is_clear(move, 0, 1)
                    index += max(covered, 1)
        return -1 if safe else index - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _moves_with_room(self, move: cython.p_double, most: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Count the moves in a row, up to `most`, that the room at their first pose covers."""
        self._place(move[0], move[1], move[2])
        room: cython.double = self._room(_LOOK_AHEAD, self._unknown_is_solid) - _TOUCH
        count: cython.Py_ssize_t
        for count in range(most):
            room -= self._sweep(move + 3 * count)
            if room <= 0:
                return count
        return most

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _sweep(self, move: cython.p_double) -> cython.double:
        """Return the farthest that any point of the body goes between two poses in a row."""
        turn: cython.double = move[5] - move[2]
        turn -= 2 * M_PI * rint(turn / (2 * M_PI))
        return _norm(move[3] - move[0], move[4] - move[1]) + self._reach * fabs(turn)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_clear(
        self, move: cython.p_double, begin: cython.double, end: cython.double
    ) -> cython.bint:
        """Tell whether the body is clear from the share `begin` of a move to the share `end`.

        `move` points at two poses in a row.
        """
        needed: cython.double = self._sweep(move) * (end - begin) / 2 + _TOUCH / 2
        middle: cython.double = (begin + end) / 2
        self._place_during(move, middle)
        room: cython.double = self._room(needed + _TOUCH, self._unknown_is_solid)
        if room >= needed or room <= _TOUCH:
            return room > _TOUCH
        return self._is_clear(move, begin, middle) and self._is_clear(move, middle, end)

    @cython.cfunc
    def _gap(self) -> cython.double:
        """Return the placed outline's distance from obstacles, up to a cell beyond the margin."""
        return self._room(1, False) + self._margin

    def _retreat(self) -> _Retreat:
        """Return the limits on a retreat that begins with the outline as it is placed."""
        depths = self._overlaps()
        for edge in depths.keys() & range(4):
            depths[edge] += _EDGE_SLACK
        return _Retreat(0.0, depths)

    @cython.cfunc
    def _backs_off(self, move: cython.p_double, retreat: "_Retreat") -> cython.bint:
        """Tell whether a move keeps to a retreat's limits, and tighten those as it goes."""
        step: cython.int
        for step in range(_ESCAPE_STEPS + 1):
            self._place_during(move, step / (1.0 * _ESCAPE_STEPS))
            gap: cython.double = self._gap()
            if gap < retreat.least_gap:
                return False
            retreat.least_gap = max(retreat.least_gap, min(gap / 2, self._margin))
            depths = self._overlaps()
            for thing, depth in depths.items():
                most = retreat.most_depths.get(thing, -INFINITY)
                if depth > most + _ROUNDING:
                    return False
                if thing in range(4):
                    depths[thing] = min(most, depth + _EDGE_SLACK)
            retreat.most_depths = depths
        return True

    @cython.cfunc
    def _overlaps(self) -> dict[Any, float]:
        """Return how far inside the placed outline each solid cell's centre and map edge is.

        A cell's key is its (row, column), and an edge's its number from 0 to 3.
        """
        depths: dict[Any, float] = {}
        row: cython.int
        column: cython.int
        for row in range(self._bound(1, -1, 0), self._bound(1, 1, 0)):
            for column in range(self._bound(0, -1, 0), self._bound(0, 1, 0)):
                if _is_solid(self._cells[row, column], self._lethal, self._unknown_is_solid):
                    depth: cython.double = -self._signed_distance(column + 0.5, row + 0.5)
                    if depth >= 0 or self._to_cell(column, row) == 0:
                        depths[row, column] = depth
        edge: cython.int
        if self._unknown_is_solid:
            for edge in range(4):
                if self._to_edge(edge) <= 0:
                    depths[edge] = -self._to_edge(edge)
        return depths

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _place_during(self, move: cython.p_double, share: cython.double) -> cython.void:
        u: cython.double = move[0] + share * (move[3] - move[0])
        v: cython.double = move[1] + share * (move[4] - move[1])
        self._place(u, v, move[2] + share * remainder(move[5] - move[2], 2 * M_PI))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _room(self, enough: cython.double, with_unknown: cython.bint) -> cython.double:
        """Return the placed outline's distance from obstacles, less the margin, up to `enough`."""
        nearest: cython.double = enough + self._margin
        edge: cython.int
        if with_unknown:
            for edge in range(4):
                nearest = min(nearest, max(self._to_edge(edge), 0))
        row: cython.int
        column: cython.int
        left: cython.int = self._bound(0, -1, nearest)
        right: cython.int = self._bound(0, 1, nearest)
        for row in range(self._bound(1, -1, nearest), self._bound(1, 1, nearest)):
            line: cython.p_schar = cython.address(self._cells[row, 0])
            if not _may_have_solid(line, left, right, self._lethal):
                continue
            for column in range(left, right):
                if not _is_solid(line[column], self._lethal, with_unknown):
                    continue
                if self._to_box(column + 0.5, row + 0.5) >= nearest:
                    continue
                centre: cython.double = self._signed_distance(column + 0.5, row + 0.5)
                if centre - _HALF_DIAGONAL < nearest:
                    nearest = min(nearest, self._to_cell(column, row) if centre > 0 else 0)
        return nearest - self._margin

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _place(self, u: cython.double, v: cython.double, yaw: cython.double) -> cython.void:
        cosine: cython.double = cos(yaw)
        sine: cython.double = sin(yaw)
        self._u, self._v = u, v
        self._cosine, self._sine = cosine, sine
        at: cython.Py_ssize_t
        for at in range(self._outline.shape[0]):
            self._placed[at, 0] = u + cosine * self._outline[at, 0] - sine * self._outline[at, 1]
            self._placed[at, 1] = v + sine * self._outline[at, 0] + cosine * self._outline[at, 1]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _bound(self, axis: cython.int, sign: cython.int, border: cython.double) -> cython.int:
        """Return the first cell, or the one past the last, that the placed outline comes near."""
        farthest: cython.double = self._extent(axis, sign) + sign * border
        size: cython.double = self._cells.shape[1 - axis]
        if sign > 0:
            farthest += 1
        return cython.cast(cython.int, min(max(farthest, 0), size))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _to_edge(self, edge: cython.int) -> cython.double:
        """Return the placed outline's distance from one edge of the map; negative if over it."""
        axis: cython.int = edge & 1
        if edge & 2:
            return self._cells.shape[1 - axis] - self._extent(axis, 1)
        return self._extent(axis, -1)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _extent(self, axis: cython.int, sign: cython.int) -> cython.double:
        farthest: cython.double = -INFINITY
        at: cython.Py_ssize_t
        for at in range(self._placed.shape[0]):
            farthest = max(farthest, sign * self._placed[at, axis])
        return sign * farthest

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _to_box(self, u: cython.double, v: cython.double) -> cython.double:
        """Return a quick lower bound on the outline's distance from the cell with this centre."""
        ahead: cython.double = (u - self._u) * self._cosine + (v - self._v) * self._sine
        aside: cython.double = (v - self._v) * self._cosine - (u - self._u) * self._sine
        ahead = max(self._low[0] - ahead, ahead - self._high[0])
        aside = max(self._low[1] - aside, aside - self._high[1])
        return max(ahead, aside) - (fabs(self._cosine) + fabs(self._sine)) / 2

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _signed_distance(self, u: cython.double, v: cython.double) -> cython.double:
        """Return the distance from a point to the placed outline; negative inside it.

        This does not use `polygons`, so that the checker shares no code with what it checks.
        """
        nearest: cython.double = INFINITY
        inside: cython.bint = False
        at: cython.Py_ssize_t
        for at in range(self._placed.shape[0] - 1):
            u0: cython.double = self._placed[at, 0] - u
            v0: cython.double = self._placed[at, 1] - v
            du: cython.double = self._placed[at + 1, 0] - self._placed[at, 0]
            dv: cython.double = self._placed[at + 1, 1] - self._placed[at, 1]
            along: cython.double = -(u0 * du + v0 * dv)
            along = min(along / (du * du + dv * dv), 1) if along > 0 else 0
            nearest = min(nearest, (u0 + along * du) ** 2 + (v0 + along * dv) ** 2)
            if (v0 > 0) != (self._placed[at + 1, 1] - v > 0) and u0 - v0 * du / dv > 0:
                inside = not inside
        return -sqrt(nearest) if inside else sqrt(nearest)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _to_cell(self, column: cython.int, row: cython.int) -> cython.double:
        """Return the distance from the placed outline to a cell.

        If they do not meet, they are nearest at a corner of one of them.
        """
        nearest: cython.double = INFINITY
        at: cython.Py_ssize_t
        for at in range(4):
            corner: cython.double = self._signed_distance(column + (at & 1), row + (at >> 1))
            nearest = min(nearest, max(corner, 0))
        for at in range(self._placed.shape[0] - 1):
            u0: cython.double = self._placed[at, 0] - column - 0.5
            v0: cython.double = self._placed[at, 1] - row - 0.5
            u1: cython.double = self._placed[at + 1, 0] - column - 0.5
            v1: cython.double = self._placed[at + 1, 1] - row - 0.5
            overlap: cython.bint = max(min(u0, u1), min(v0, v1), -max(u0, u1), -max(v0, v1)) <= 0.5
            if overlap and fabs(u0 * v1 - u1 * v0) <= (fabs(u1 - u0) + fabs(v1 - v0)) / 2:
                return 0
            nearest = min(nearest, _norm(max(fabs(u0) - 0.5, 0), max(fabs(v0) - 0.5, 0)))
        return nearest


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _norm(du: cython.double, dv: cython.double) -> cython.double:
    return sqrt(du * du + dv * dv)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_solid(value: cython.schar, lethal: cython.schar, with_unknown: cython.bint) -> cython.bint:
    return value >= lethal or (value == _UNKNOWN and with_unknown)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _may_have_solid(
    line: cython.p_schar, left: cython.int, right: cython.int, lethal: cython.schar
) -> cython.bint:
    """Tell whether part of a row may have a solid cell. The compiler can vectorise this loop."""
    # Read as unsigned, unknown cells are the greatest of all.
    values: cython.p_uchar = cython.cast(cython.p_uchar, line)
    greatest: cython.uchar = 0
    column: cython.int
    for column in range(left, right):
        greatest = max(greatest, values[column])
    return greatest >= lethal
