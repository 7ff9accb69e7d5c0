"""Kernel: sweeps the robot's body along a motion, to find its cost or where it is stopped.

The method is conservative advancement. The body advances by as much as the room around it proves
safe, and is then checked again. So nothing between two checks is missed, and the body needs only a
twelfth of a cell to spare. Lengths are in cells.
"""

import math
from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.astar_planner.floats import greater, lesser
from cython.cimports.astar_planner.grid.open_floor import across, is_open, words_of
from cython.cimports.astar_planner.hybrid_astar.clearance import clamped, distance_bound
from cython.cimports.astar_planner.hybrid_astar.room import Place, Room
from cython.cimports.astar_planner.maps.lanes import agreement, lanes_of
from cython.cimports.astar_planner.paths.motion import Motion, Pose, advance
from cython.cimports.libc.math import INFINITY, cos, fabs, sin, sqrt

from astar_planner.grid.costmap import Costmap
from astar_planner.maps.occupancy import UNKNOWN
from astar_planner.maps.specks import SPECK

# All in cells. The body is stopped with less room than _STOP, and never has less than _PAD, which
# covers the difference between an arc and the straight lines between its poses.
_STOP = cython.declare(cython.double, 0.08)
_PAD = cython.declare(cython.double, 0.03)
# Less room than this costs extra, so that paths do not graze.
_CLOSE = cython.declare(cython.double, 1.5)
_GRAZING_WEIGHT = cython.declare(cython.double, 1.0)
# Giving up any of a margin that is only preferred costs this much more, and all of it thrice that.
_SQUEEZING_WEIGHT = cython.declare(cython.double, 4.0)
# The body advances by at most this much between two measurements of its room; and by this much
# while it may be about to give up a preferred margin.
_LONGEST_STRIDE = cython.declare(cython.double, 2.0)
_WARY_STRIDE = cython.declare(cython.double, 0.5)


@cython.final
@cython.cclass
class SweptFootprint:
    """A disc or a polygon on a live grid. Its C types are in swept_footprint.pxd.

    `kept_share` is how much it never gives up of a margin that is only preferred, from 0 to 1.
    """

    def __init__(self, grid: Costmap, gauge: Room, kept_share: float = 0.0) -> None:
        settings = grid.settings
        self.gauge = gauge
        self.spare = (settings.preferred_margin - settings.margin) / grid.frame.resolution
        self.ample = self.spare + _CLOSE
        self._kept = kept_share * self.spare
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
        self._barred = barred.view(np.uint8)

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
        swing: cython.double = distance + self.gauge.reach * fabs(motion.turn)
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
                enough: cython.double = self.spare + _LONGEST_STRIDE
                self.room = self.gauge.at(Place(u, v, cosine, sine), enough)
                if self.room < self._kept + _STOP and not trusted:
                    break
                proven = done + self._stride() / swing
                grazing = self._grazing()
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
                    pivot_u + open_until * along_u, pivot_v + open_until * along_v
                )
                inside = lesser(lesser(inside, self._open_distance), self._to_edge(u, v))
                if inside - self.gauge.thickness - self.gauge.reach >= self.ample:
                    proven = greater(proven, open_until)
            until = greater(until, lesser(proven, open_until))
            if (
                self._lanes.labels
                and not trusted
                and self._is_wrong_way(start, motion, done, until)
            ):
                break
            cell_cost: cython.uchar = self._costs[
                clamped(v, self._costs.shape[0]), clamped(u, self._costs.shape[1])
            ]
            cost += (until - done) * (distance * self._weights[cell_cost] + swing * grazing)
            done = until
        return INFINITY

    def _is_in_the_open(self, pose: Pose, swing: cython.double) -> cython.bint:
        """Tell whether the centre is on open floor, and the body has room to move by `swing`."""
        row: cython.int = clamped(pose.v, self._costs.shape[0])
        if not is_open(self._rows, row, clamped(pose.u, self._costs.shape[1])):
            return False
        nearest: cython.double = distance_bound(self.gauge.field, pose.u, pose.v)
        self.room = nearest - self.gauge.thickness - self.gauge.reach - swing
        return self.room >= self.ample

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

    def _stride(self) -> cython.double:
        """Return how far any point of the body may move before its room is measured again."""
        safe: cython.double = greater(self.room - self._kept, _STOP) - _PAD
        return lesser(safe, greater(self.room - self.spare, _WARY_STRIDE))

    def _grazing(self) -> cython.double:
        """Return what moving by a cell costs on top, with as little room as the body has."""
        lacking: cython.double = greater(self.ample - self.room, 0)
        weight: cython.double = _GRAZING_WEIGHT * lacking / _CLOSE
        if self.spare > 0 and self.room < self.spare:
            weight += _SQUEEZING_WEIGHT * (3 - 2 * greater(self.room, 0) / self.spare)
        return weight

    def _centre_room(self, u: cython.double, v: cython.double) -> cython.double:
        """Return the distance, up to one cell, from the centre to a barred cell or the edge."""
        rows: cython.Py_ssize_t = self._cells.shape[0]
        columns: cython.Py_ssize_t = self._cells.shape[1]
        room: cython.double = lesser(lesser(lesser(u, v), 1), lesser(columns - u, rows - v))
        if room <= 0 or self._moves[clamped(v, rows), clamped(u, columns)] == 255:
            return room
        row: cython.Py_ssize_t
        column: cython.Py_ssize_t
        for row in range(clamped(v - 1, rows), clamped(v + 1, rows) + 1):
            for column in range(clamped(u - 1, columns), clamped(u + 1, columns) + 1):
                if self._barred[self._cells[row, column]]:
                    room = lesser(room, _outside(column + 0.5 - u, row + 0.5 - v, 0.5, 0.5))
        return room

    def _to_edge(self, u: cython.double, v: cython.double) -> cython.double:
        """Return a point's distance from the map's edge, or infinity if the body may cross that."""
        if not self.gauge.field.is_fenced:
            return INFINITY
        return lesser(lesser(u, self._cells.shape[1] - u), lesser(v, self._cells.shape[0] - v))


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
