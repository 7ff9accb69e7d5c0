"""Kernel: a line of poses along a route, which Hybrid A* follows.

A guide need not be drivable: it turns on the spot, and has corners. It tells the search which way
to face where, what is left to pay, and which poses to aim its curves at. Lengths are in cells.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.hybrid_astar.room import Place
from cython.cimports.astar_planner.hybrid_astar.swept_footprint import SweptFootprint
from cython.cimports.astar_planner.paths.motion import Pose
from cython.cimports.libc.math import M_PI, cos, rint, sin, sqrt

# A pose's cost to go is measured by way of the row that is this far ahead of its nearest.
_LOOK_AHEAD = cython.declare(cython.int, 8)
# A row is moved to more room in steps of the first length, which are halved down to the last.
_FIRST_NUDGE = cython.declare(cython.double, 0.5)
_LAST_NUDGE = cython.declare(cython.double, 0.06)
_MOST_NUDGES = cython.declare(cython.int, 8)


@cython.final
@cython.cclass
class Guide:
    """Rows of (u, v, yaw, cost to go), about a cell apart. Its C types are in guide.pxd.

    Turning by a radian counts as far as moving by `radius`.
    """

    def __init__(self, rows: np.ndarray, body: SweptFootprint, radius: float) -> None:
        self._rows = rows
        self.size = len(rows)
        self._is_settled = np.zeros(len(rows), dtype=np.uint8)
        self._body = body
        self._radius = radius

    def nearest(self, pose: Pose, index: cython.int) -> cython.int:
        """Return the row that a pose is level with, by walking along from a row near that."""
        distance: cython.double = self._distance(pose, index)
        step: cython.int
        for step in range(1, -2, -2):
            while 0 <= index + step < self.size:
                beyond: cython.double = self._distance(pose, index + step)
                if beyond > distance:
                    break
                distance = beyond
                index += step
        return index

    def cost_from(self, pose: Pose, index: cython.int) -> cython.double:
        """Estimate the cost to go from a pose that is level with a row."""
        ahead: cython.int = min(index + _LOOK_AHEAD, self.size - 1)
        detour: cython.double = self._distance(pose, ahead)
        return self.cost_at(index) + detour - self._distance(self.pose_at(index), ahead)

    def cost_at(self, index: cython.int) -> cython.double:
        """Return a row's cost to go."""
        return self._rows[index, 3]

    def pose_at(self, index: cython.int) -> Pose:
        """Return a row's pose."""
        return Pose(self._rows[index, 0], self._rows[index, 1], self._rows[index, 2])

    def has_room_at(self, index: cython.int) -> cython.bint:
        """Tell whether the body fits at a row, once that has been moved to more room nearby.

        It is moved sideways and turned. In a door, that puts it in the middle and in line.
        """
        if self._is_settled[index]:
            return self._is_settled[index] == 1
        best: Pose = self.pose_at(index)
        room: cython.double = self._room_at(best)
        sine: cython.double = sin(best.yaw)
        cosine: cython.double = cos(best.yaw)
        nudge: cython.double = _FIRST_NUDGE
        _round: cython.int
        way: cython.int
        for _round in range(_MOST_NUDGES):
            if room >= self._body.ample or nudge < _LAST_NUDGE:
                break
            before: Pose = best
            has_gained: cython.bint = False
            for way in range(4 if self._body.gauge.reach > 0 else 2):
                signed: cython.double = -nudge if way & 1 else nudge
                tried: Pose = Pose(before.u - signed * sine, before.v + signed * cosine, before.yaw)
                if way >= 2:
                    tried = Pose(before.u, before.v, before.yaw + signed / self._body.gauge.reach)
                its_room: cython.double = self._room_at(tried)
                if its_room > room:
                    best, room = tried, its_room
                    has_gained = True
            if not has_gained:
                nudge /= 2
        self._rows[index, 0], self._rows[index, 1], self._rows[index, 2] = best.u, best.v, best.yaw
        self._is_settled[index] = 1 if room > 0 else 2
        return room > 0

    def _distance(self, pose: Pose, index: cython.int) -> cython.double:
        turn: cython.double = pose.yaw - self._rows[index, 2]
        turn -= 2 * M_PI * rint(turn / (2 * M_PI))
        du: cython.double = pose.u - self._rows[index, 0]
        dv: cython.double = pose.v - self._rows[index, 1]
        return sqrt(du * du + dv * dv + (self._radius * turn) ** 2)

    def _room_at(self, pose: Pose) -> cython.double:
        place: Place = Place(pose.u, pose.v, cos(pose.yaw), sin(pose.yaw))
        return self._body.gauge.at(place, self._body.ample)
