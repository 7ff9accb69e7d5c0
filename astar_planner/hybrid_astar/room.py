"""Kernel: the exact distance from the robot's body to the nearest obstacle.

A polygon and some cells are nearest either at a convex corner of the cells, or where a corner of
the polygon faces a wall squarely. So only the few corners and four short rays need to be looked at.
A disc is a polygon of one corner, with a thickness. Lengths are in cells.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import lowest_bit
from cython.cimports.astar_planner.floats import greater, lesser
from cython.cimports.astar_planner.hybrid_astar.clearance import (
    BLOCK,
    ClearanceField,
    block_at,
    distance_bound,
    is_solid,
)
from cython.cimports.astar_planner.hybrid_astar.room import Box, Place
from cython.cimports.libc.math import INFINITY, fabs, floor, sqrt

from astar_planner.grid.costmap import Costmap

# From the middle of a block's corners to the outermost one, along an axis and along a diagonal.
_HALF_BLOCK = cython.declare(cython.double, 3.5)
_BLOCK_RADIUS = cython.declare(cython.double, 4.95)


@cython.final
@cython.cclass
class Room:
    """Measures the room round a body and its margin, on a live grid. See also room.pxd."""

    def __init__(self, grid: Costmap) -> None:
        self.field = ClearanceField(grid)
        footprint = grid.settings.footprint if grid.settings.plans_headings else None
        corners = np.array(footprint or [(0.0, 0.0)]) / grid.frame.resolution
        self.reach = np.hypot(*corners.T).max()
        self.thickness = grid.model.margin_cells + (0 if footprint else grid.model.body_cells)
        sides = np.roll(corners, -1, axis=0) - corners
        per_squared_length = 1 / np.maximum((sides**2).sum(axis=1), 1e-18)
        self._sides = np.column_stack((corners, sides, per_squared_length))
        middle = (corners.max(axis=0) + corners.min(axis=0)) / 2
        half = corners.max(axis=0) - middle
        self._box = Box(middle[0], middle[1], half[0], half[1])

    def at(self, place: Place, enough: cython.double) -> cython.double:
        """Return the room at a pose, or `enough` if there is at least that.

        It is negative if the body is too near. A wall that runs right through the body is missed,
        so the result proves something only for a body that has come from a clear pose.
        """
        nearest: cython.double = enough + self.thickness
        if distance_bound(self.field, place.u, place.v) - self.reach >= nearest:
            return enough
        index: cython.Py_ssize_t
        for index in range(self._sides.shape[0]):
            x: cython.double = self._sides[index, 0]
            y: cython.double = self._sides[index, 1]
            u: cython.double = place.u + place.cosine * x - place.sine * y
            v: cython.double = place.v + place.sine * x + place.cosine * y
            if distance_bound(self.field, u, v) < nearest:
                nearest = self._to_walls(u, v, nearest)
        return self._to_corners(place, nearest) - self.thickness

    def outside(self, x: cython.double, y: cython.double) -> cython.double:
        """Return the distance from the outline to a point of the robot's frame; negative inside."""
        square: cython.double = INFINITY
        is_inside: cython.bint = False
        index: cython.Py_ssize_t
        for index in range(self._sides.shape[0]):
            side: cython.p_double = cython.address(self._sides[index, 0])
            dx: cython.double = x - side[0]
            dy: cython.double = y - side[1]
            share: cython.double = lesser(greater((dx * side[2] + dy * side[3]) * side[4], 0), 1)
            square = lesser(square, (dx - share * side[2]) ** 2 + (dy - share * side[3]) ** 2)
            # By the even-odd rule, along a ray to the right.
            is_level: cython.bint = (dy < 0) != (dy < side[3])
            is_inside ^= is_level & ((dx * side[3] < dy * side[2]) == (side[3] > 0))
        return -sqrt(square) if is_inside else sqrt(square)

    def _to_corners(self, place: Place, nearest: cython.double) -> cython.double:
        """Return the outline's distance from the obstacles' convex corners, up to `nearest`."""
        box: Box = self._box
        cosine: cython.double = place.cosine
        sine: cython.double = place.sine
        middle_u: cython.double = place.u + cosine * box.middle_x - sine * box.middle_y
        middle_v: cython.double = place.v + sine * box.middle_x + cosine * box.middle_y
        half_u: cython.double = fabs(cosine) * box.half_x + fabs(sine) * box.half_y + nearest
        half_v: cython.double = fabs(sine) * box.half_x + fabs(cosine) * box.half_y + nearest
        rows: cython.int = self.field.corners.shape[0]
        columns: cython.int = self.field.corners.shape[1]
        left: cython.int = block_at(middle_u - half_u, columns)
        right: cython.int = block_at(middle_u + half_u, columns)
        row: cython.int
        column: cython.int
        for row in range(block_at(middle_v - half_v, rows), block_at(middle_v + half_v, rows) + 1):
            for column in range(left, right + 1):
                corners: cython.ulonglong = self.field.corners[row, column]
                if not corners:
                    continue
                # The middle of the block, in the robot's frame.
                du: cython.double = BLOCK * column - 1 + _HALF_BLOCK - place.u
                dv: cython.double = BLOCK * row - 1 + _HALF_BLOCK - place.v
                block_x: cython.double = cosine * du + sine * dv
                block_y: cython.double = cosine * dv - sine * du
                if self._is_beyond(block_x, block_y, greater(nearest, 0) + _BLOCK_RADIUS):
                    continue
                while corners:
                    bit: cython.int = lowest_bit(corners)
                    corners &= corners - 1
                    du = (bit & BLOCK - 1) - _HALF_BLOCK
                    dv = (bit >> 3) - _HALF_BLOCK
                    x: cython.double = block_x + cosine * du + sine * dv
                    y: cython.double = block_y + cosine * dv - sine * du
                    if not self._is_beyond(x, y, nearest):
                        nearest = lesser(nearest, self.outside(x, y))
        return nearest

    def _to_walls(
        self, u: cython.double, v: cython.double, nearest: cython.double
    ) -> cython.double:
        """Return a point's distance from a solid cell in its row or column, up to `nearest`."""
        row: cython.int = cython.cast(cython.int, floor(v))
        column: cython.int = cython.cast(cython.int, floor(u))
        if is_solid(self.field, row, column):
            return 0
        step: cython.int = 1
        while step - 1 < nearest:
            if is_solid(self.field, row, column + step):
                nearest = lesser(nearest, column + step - u)
            if is_solid(self.field, row, column - step):
                nearest = lesser(nearest, u - (column - step + 1))
            if is_solid(self.field, row + step, column):
                nearest = lesser(nearest, row + step - v)
            if is_solid(self.field, row - step, column):
                nearest = lesser(nearest, v - (row - step + 1))
            step += 1
        return nearest

    def _is_beyond(
        self, x: cython.double, y: cython.double, distance: cython.double
    ) -> cython.bint:
        """Tell whether a point of the robot's frame is over a distance from the outline's box."""
        dx: cython.double = greater(fabs(x - self._box.middle_x) - self._box.half_x, 0)
        dy: cython.double = greater(fabs(y - self._box.middle_y) - self._box.half_y, 0)
        return dx * dx + dy * dy > distance * distance
