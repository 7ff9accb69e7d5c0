"""Kernel: sweeps the robot's body along a motion, to find its cost or where it is stopped.

The method is conservative advancement. The body advances by as much as the room around it proves
safe, and is then checked again. So nothing between two checks is missed, and the body needs only a
twelfth of a cell to spare. It is enough to check a polygon's edges: it starts clear, so nothing
gets inside without crossing one. Lengths are in cells.
"""

import math
from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.astar_planner.floats import greater, lesser
from cython.cimports.astar_planner.grid.open_floor import across, is_open, words_of
from cython.cimports.astar_planner.hybrid_astar.swept_footprint import Place
from cython.cimports.astar_planner.maps.lanes import agreement, lanes_of
from cython.cimports.astar_planner.paths.motion import Motion, Pose, advance
from cython.cimports.libc.math import INFINITY, cos, fabs, sin, sqrt

from astar_planner.grid.costmap import Costmap
from astar_planner.hybrid_astar.clearance import ClearanceField
from astar_planner.maps.occupancy import UNKNOWN
from astar_planner.maps.specks import SPECK

# All in cells. The body is stopped with less room than _STOP, and never has less than _PAD, which
# covers the difference between an arc and the straight lines between its poses.
_STOP = cython.declare(cython.double, 0.08)
_PAD = cython.declare(cython.double, 0.03)
# Room is measured exactly up to here. Less than this costs extra, so that paths do not graze.
_CLOSE = cython.declare(cython.double, 1.5)
_GRAZING_WEIGHT = cython.declare(cython.double, 1.0)
_PIECE_CELLS = 4.0


@cython.final
@cython.cclass
class SweptFootprint:
    """A disc or a polygon on a live grid. Its C types are in swept_footprint.pxd."""

    def __init__(self, grid: Costmap) -> None:
        settings = grid.settings
        resolution = grid.frame.resolution
        field = ClearanceField(grid)
        self._clearance_field = field
        self._levels = field.levels
        self._distances = field.distances
        self._solid = field.solid
        self._one_ways = grid.layers.one_ways
        self.time = 1
        self._lanes = lanes_of(self._one_ways)
        self._cells = grid.cells.view(np.uint8)
        self._costs = grid.costs
        self._moves = grid.graph.moves
        self._weights = grid.model.weights
        self._open_floor = floor = grid.graph.open_floor
        self._rows, self._columns = words_of(floor.rows), words_of(floor.columns)
        self._open_distance = grid.model.costly_cells - math.sqrt(2)
        barred = np.arange(256) >= settings.barred_threshold
        barred[[UNKNOWN, SPECK]] = not settings.crosses_unknown
        self._stays_on_map = settings.avoids_unknown
        self._barred = barred.view(np.uint8)

        corners = np.reshape(settings.footprint or (), (-1, 2)) @ (1, 1j) / resolution
        self._pieces = pieces = _pieces_of(corners)
        self._proven, self._rooms = np.empty((2, len(pieces)))
        self._reach = np.abs(corners).max(initial=0)
        self._thickness = grid.model.margin_cells + (0 if len(pieces) else grid.model.body_cells)

    def can_drive(self, pose: Sequence[float], length: float, turn: float) -> bool:
        """Tell whether a motion from a clear pose is clear. If not, `share` says how much is."""
        start: Pose = Pose(pose[0], pose[1], pose[2])
        return self.sweep(start, Motion(length, turn, 0), INFINITY, False) < INFINITY

    def sweep(
        self, start: Pose, motion: Motion, budget: cython.double, trusted: cython.bint
    ) -> cython.double:
        """Return a motion's length weighted by cell costs, or infinity if the body is stopped.

        It also returns infinity once that length passes `budget`. When it does, `share` is the
        share of the motion that was covered, and `spent` is the weighted length of that part. A
        `trusted` motion is known to be clear, and is only costed.
        """
        distance: cython.double = fabs(motion.length)
        swing: cython.double = distance + self._reach * fabs(motion.turn)
        if distance < 1 - _STOP and self._is_in_the_open(start, swing):
            self.share = 1
            return distance * self._weights[0]
        cosine: cython.double = cos(start.yaw)
        sine: cython.double = sin(start.yaw)
        curved: cython.bint = fabs(motion.turn) > 1e-6
        radius: cython.double = motion.length / motion.turn if curved else 0
        pivot_u: cython.double = start.u - radius * sine
        pivot_v: cython.double = start.v + radius * cosine
        along_u: cython.double = motion.length * (
            cos(start.yaw + motion.slip) if motion.slip else cosine
        )
        along_v: cython.double = motion.length * (
            sin(start.yaw + motion.slip) if motion.slip else sine
        )
        cost: cython.double = 0
        # `done`, `proven`, `until` and `open_until` are shares of the motion, from 0 to 1. The body
        # is known to be clear up to `proven`, and its centre is on open floor up to `open_until`.
        done: cython.double = 0
        proven: cython.double = 0
        grazing: cython.double = 0
        open_until: cython.double = 0
        self.share = self.spent = 0
        self._is_first_check = True
        while cost <= budget:
            if curved and done > 0:
                cosine, sine = (
                    cos(start.yaw + done * motion.turn),
                    sin(start.yaw + done * motion.turn),
                )
            u: cython.double = pivot_u + (radius * sine if curved else done * along_u)
            v: cython.double = pivot_v + (-radius * cosine if curved else done * along_v)
            centre: cython.double = self._centre_room(u, v)
            if done >= proven:
                proven = self._clear_until(Place(u, v, cosine, sine), motion, done)
                if self.room < _STOP and not trusted:
                    break
                grazing = _GRAZING_WEIGHT * greater(1 - self.room / _CLOSE, 0)
            if centre < _STOP and not trusted:
                break
            self.share = done
            self.spent = cost
            if done == 1:
                return cost
            until: cython.double = lesser(
                lesser(proven, 1), done + (greater(centre, _STOP) - _PAD) / distance
            )
            # A long straight can cross open floor in one step.
            if done >= open_until and not curved and distance > 2 and centre == 1:
                open_until = across(
                    self._rows, self._columns, pivot_u, pivot_v, along_u, along_v, done
                )
                inside: cython.double = self._to_edge(
                    pivot_u + open_until * along_u, pivot_v + open_until * along_v, 0, 0
                )
                inside = lesser(lesser(inside, self._open_distance), self._to_edge(u, v, 0, 0))
                if inside - self._thickness - self._reach >= _CLOSE:
                    proven = greater(proven, open_until)
            until = greater(until, lesser(proven, open_until))
            if (
                self._lanes.labels
                and not trusted
                and self._is_wrong_way(start, motion, done, until)
            ):
                break
            cell_cost: cython.uchar = self._costs[
                _index(v, self._costs.shape[0]), _index(u, self._costs.shape[1])
            ]
            cost += (until - done) * (distance * self._weights[cell_cost] + swing * grazing)
            done = until
        return INFINITY

    def _is_in_the_open(self, pose: Pose, swing: cython.double) -> cython.bint:
        """Tell whether the centre is on open floor, and the body has room to move by `swing`."""
        row: cython.int = _index(pose.v, self._costs.shape[0])
        if not is_open(self._rows, row, _index(pose.u, self._costs.shape[1])):
            return False
        self.room = self._room_bound(pose.u, pose.v) - self._reach - swing
        return self.room >= _CLOSE

    def _is_wrong_way(
        self, start: Pose, motion: Motion, done: cython.double, until: cython.double
    ) -> cython.bint:
        """Tell whether a part of a motion, or a chord of it, may go against a one-way zone."""
        if fabs(motion.length) < 1e-9:
            return False
        first: Pose = advance(start, Motion(done * motion.length, done * motion.turn, motion.slip))
        last: Pose = advance(start, Motion(until * motion.length, until * motion.turn, motion.slip))
        du, dv = last.u - first.u, last.v - first.v
        lanes = cython.address(self._lanes)
        least: cython.double = lesser(fabs(motion.turn / motion.length), 0.7) - 1e-8
        return agreement(lanes, first.u, first.v, du, dv, self.time * du, self.time * dv) < least

    def _clear_until(self, place: Place, motion: Motion, done: cython.double) -> cython.double:
        """Return the share of a motion up to which the body is sure to be clear. Set `room`."""
        swing: cython.double = fabs(motion.length) + self._reach * fabs(motion.turn)
        self.room = self._room_bound(place.u, place.v) - self._reach
        if self.room < _CLOSE and self._pieces.shape[0] == 0:
            self.room = self._segment_room(place.u, place.v, 0, 0)
        if self.room >= _CLOSE or self._pieces.shape[0] == 0:
            return done + (greater(self.room, _STOP) - _PAD) / swing
        proven: cython.double = INFINITY
        room: cython.double = INFINITY
        index: cython.Py_ssize_t
        for index in range(self._pieces.shape[0]):
            if self._is_first_check or self._proven[index] <= done:
                self._check_piece(index, place, motion, done)
            room = lesser(room, self._rooms[index])
            proven = lesser(proven, self._proven[index])
        self._is_first_check = False
        self.room = room
        return proven

    def _check_piece(
        self, index: cython.Py_ssize_t, place: Place, motion: Motion, done: cython.double
    ) -> cython.void:
        """Store the room of one piece of the outline, and the share up to which it is clear."""
        piece: cython.p_double = cython.address(self._pieces[index, 0])
        middle_x: cython.double = piece[0]
        middle_y: cython.double = piece[1]
        half_x: cython.double = piece[2]
        half_y: cython.double = piece[3]
        half_length: cython.double = piece[4]
        u: cython.double = place.u + place.cosine * middle_x - place.sine * middle_y
        v: cython.double = place.v + place.sine * middle_x + place.cosine * middle_y
        room: cython.double = self._room_bound(u, v) - half_length
        if room < _CLOSE:
            half_u: cython.double = place.cosine * half_x - place.sine * half_y
            half_v: cython.double = place.sine * half_x + place.cosine * half_y
            room = self._segment_room(u, v, half_u, half_v)
        # No point of the piece moves farther than `speed` in the whole motion.
        ahead: cython.double = motion.length - motion.turn * middle_y
        speed: cython.double = sqrt(ahead * ahead + (motion.turn * middle_x) ** 2)
        speed += fabs(motion.turn) * half_length
        self._rooms[index] = room
        self._proven[index] = done + (greater(room, _STOP) - _PAD) / speed

    def _segment_room(
        self, u: cython.double, v: cython.double, half_u: cython.double, half_v: cython.double
    ) -> cython.double:
        """Return the room, up to _CLOSE, around a segment with this middle and half extent."""
        gap: cython.double = _CLOSE + self._thickness
        half: cython.double = sqrt(half_u * half_u + half_v * half_v)
        normal_u: cython.double = -half_v / half if half > 0 else 0
        normal_v: cython.double = half_u / half if half > 0 else 0
        half_u, half_v = fabs(half_u), fabs(half_v)
        gap = lesser(gap, self._to_edge(u, v, half_u, half_v))
        left: cython.Py_ssize_t = _index(u - half_u - gap, self._cells.shape[1])
        right: cython.Py_ssize_t = _index(u + half_u + gap, self._cells.shape[1])
        bottom: cython.Py_ssize_t = _index(v - half_v - gap, self._cells.shape[0])
        solid: cython.p_uchar = cython.address(self._solid[0])
        slack: cython.double = (fabs(normal_u) + fabs(normal_v)) / 2
        square: cython.double = INFINITY
        row: cython.Py_ssize_t
        column: cython.Py_ssize_t
        for row in range(bottom, _index(v + half_v + gap, self._cells.shape[0]) + 1):
            line: cython.p_uchar = cython.address(self._cells[row, 0])
            dv: cython.double = row + 0.5 - v
            above: cython.double = greater(fabs(dv) - half_v - 0.5, 0)
            for column in range(left, right + 1):
                if solid[line[column]]:
                    du: cython.double = column + 0.5 - u
                    across: cython.double = greater(fabs(du * normal_u + dv * normal_v) - slack, 0)
                    beside: cython.double = greater(fabs(du) - half_u - 0.5, 0)
                    square = lesser(
                        square, greater(across * across, beside * beside + above * above)
                    )
        gap = lesser(gap, sqrt(square))
        return gap - self._thickness

    def _centre_room(self, u: cython.double, v: cython.double) -> cython.double:
        """Return the distance, up to one cell, from the centre to a barred cell or the edge."""
        rows: cython.Py_ssize_t = self._cells.shape[0]
        columns: cython.Py_ssize_t = self._cells.shape[1]
        room: cython.double = lesser(lesser(lesser(u, v), 1), lesser(columns - u, rows - v))
        if room <= 0 or self._moves[_index(v, rows), _index(u, columns)] == 255:
            return room
        row: cython.Py_ssize_t
        column: cython.Py_ssize_t
        for row in range(_index(v - 1, rows), _index(v + 1, rows) + 1):
            for column in range(_index(u - 1, columns), _index(u + 1, columns) + 1):
                if self._barred[self._cells[row, column]]:
                    room = lesser(room, _outside(column + 0.5 - u, row + 0.5 - v, 0.5, 0.5))
        return room

    def _room_bound(self, u: cython.double, v: cython.double) -> cython.double:
        """Return a lower bound on the room at a point. Off the map, the nearest cell is read."""
        row: cython.Py_ssize_t = _index(v, self._levels.shape[0])
        column: cython.Py_ssize_t = _index(u, self._levels.shape[1])
        nearest: cython.double = self._distances[self._levels[row, column]]
        return lesser(nearest, self._to_edge(u, v, 0, 0)) - self._thickness

    def _to_edge(
        self, u: cython.double, v: cython.double, half_u: cython.double, half_v: cython.double
    ) -> cython.double:
        """Return the distance from a box to the map's edge, or infinity if it may cross that."""
        if not self._stays_on_map:
            return INFINITY
        across: cython.double = lesser(u, self._cells.shape[1] - u) - half_u
        return lesser(across, lesser(v, self._cells.shape[0] - v) - half_v)


def _pieces_of(corners: np.ndarray) -> np.ndarray:
    """Cut an outline, whose corners are complex numbers, into short pieces.

    Each row is a piece's middle (x, y), half of its extent (x, y), and half of its length.
    """
    rows = []
    for begin, end in zip(corners, np.roll(corners, -1), strict=True):
        count = math.ceil(abs(end - begin) / _PIECE_CELLS)
        for index in range(count):
            half = (end - begin) / (2 * count)
            middle = begin + (2 * index + 1) * half
            rows.append((middle.real, middle.imag, half.real, half.imag, abs(half)))
    return np.reshape(rows, (-1, 5))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _index(position: cython.double, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return the index of the cell at a position along one axis, clamped to the map."""
    return min(max(cython.cast(cython.Py_ssize_t, position), 0), size - 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _outside(
    du: cython.double, dv: cython.double, half_u: cython.double, half_v: cython.double
) -> cython.double:
    """Return how far a point lies outside a box around the origin."""
    du, dv = greater(fabs(du) - half_u, 0), greater(fabs(dv) - half_v, 0)
    return sqrt(du * du + dv * dv)
