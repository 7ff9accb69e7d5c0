"""Kernel: the safety check that every 3-D path must pass, and the short steps that it takes.

It reads the map's bits itself and works with exact distances between segments and cubes. It knows
nothing of costs, searches or smoothing, so a fault in those cannot fool it.
"""

# mypy: disable-error-code="valid-type, attr-defined"

import cython
import numpy as np
from cython.cimports.libc.math import atan2, ceil, fabs, floor, fmax, fmin, sqrt

from astar_planner.deadline import Deadline
from astar_planner.maps.voxels import VoxelMap
from astar_planner.settings import Settings

# All in voxels. A body may touch a cube, but its centre may not, or a body of no size could slip
# between two. The two ends of a line alone are let off, by being drawn in a little.
_TOUCH = cython.declare(cython.double, 1e-8)
_DRAWN_IN = cython.declare(cython.double, 1e-5)
_NEGLIGIBLE = cython.declare(cython.double, 1e-9)
_ESCAPE_STEP = cython.declare(cython.double, 0.0625)
_WORK_BETWEEN_POLLS = cython.declare(cython.longlong, 1 << 18)
# Which of the map's planes of bits count.
_OCCUPIED = cython.declare(cython.int, 1)
_UNKNOWN = cython.declare(cython.int, 2)

Segment = cython.struct(begin=cython.double[3], change=cython.double[3], length=cython.double)


@cython.final
@cython.cclass
class FlightChecker:
    """Checks (N, 3) polylines of grid points, in steps of about a voxel, against a live map.

    A sphere of the body's radius plus the margin must overlap no obstacle, nor the floor or the
    ceiling, and its centre must stay on the map. Unknown voxels are obstacles with
    `inflate_unknown`, and otherwise bar just the centre unless they are allowed.
    """

    excused = cython.declare(cython.double, visibility="readonly")
    """How far the last line that was checked went before its start was clear."""

    _bits: cython.uchar[:, :, :, ::1]
    _size: cython.int[3]
    _radius: cython.double
    _floor: cython.double
    _ceiling: cython.double
    _solid: cython.int
    _barred: cython.int
    _work: cython.longlong

    def __init__(
        self, voxels: VoxelMap, settings: Settings, floor_z: cython.double, ceiling_z: cython.double
    ) -> None:
        self._bits, self._size = voxels.bits, voxels.frame.size
        self._radius = (settings.body_radius + (settings.safety_margin or 0)) / voxels.resolution
        self._floor, self._ceiling = floor_z, ceiling_z
        self._solid = _OCCUPIED | _UNKNOWN if settings.inflate_unknown else _OCCUPIED
        self._barred = _OCCUPIED if settings.crosses_unknown else _OCCUPIED | _UNKNOWN

    def first_fault(self, points: np.ndarray, escape: cython.double, deadline: Deadline) -> int:
        """The index of the first unsafe segment of two or more points, or -1 if all are safe.

        A start that is too near an obstacle is excused for `escape` voxels of travel, as long as
        it never gets nearer. The polyline must end clear.
        """
        line: cython.double[:, ::1] = points
        last: cython.Py_ssize_t = line.shape[0] - 1
        index: cython.Py_ssize_t = 0
        safe: cython.bint = True
        self.excused = 0
        escaping: cython.bint = not self._is_clear(_part(_segment(line, 0), 0, 0))
        while safe and index < last:
            deadline.check()
            self._work = 0
            with cython.nogil:
                while safe and index < last and self._work < _WORK_BETWEEN_POLLS:
                    step: Segment = _segment(line, index)
                    safe = self._is_on_map(step) and not self._touches(line, index)
                    if escaping:
                        safe = safe and self._escapes(step, escape)
                        escaping = not self._is_clear(_part(step, 1, 1))
                    else:
                        safe = safe and self._is_clear(step)
                    index += 1
        return -1 if safe and not escaping else index - 1

    def gap(self, point: cython.double[::1], reach: cython.double, unknown: cython.bint) -> float:
        """From a point to the nearest occupied voxel, or unknown one; `reach` if that is less."""
        here: Segment = _between(cython.address(point[0]), cython.address(point[0]))
        return self._nearest(here, reach, _UNKNOWN if unknown else _OCCUPIED)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_on_map(self, step: Segment) -> cython.bint:
        axis: cython.int
        for axis in range(3):
            middle: cython.double = step.begin[axis] + step.change[axis] / 2
            extreme: cython.double = fabs(middle - self._size[axis] / 2.0)
            if not extreme + fabs(step.change[axis]) / 2 <= self._size[axis] / 2.0 + _TOUCH:
                return False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _touches(self, line: cython.double[:, ::1], index: cython.Py_ssize_t) -> cython.bint:
        """Whether the centre meets a voxel that it may not be in."""
        step: Segment = _segment(line, index)
        trim: cython.double = fmin(_DRAWN_IN / step.length, 0.5)
        step = _part(step, trim * (index == 0), 1 - trim * (index == line.shape[0] - 2))
        return self._nearest(step, 2 * _TOUCH, self._barred) < _TOUCH

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _escapes(self, step: Segment, escape: cython.double) -> cython.bint:
        """Whether a step never gets nearer while it is too near, and is excused for no longer."""
        pieces: cython.int = max(cython.cast(cython.int, ceil(step.length / _ESCAPE_STEP)), 1)
        index: cython.int
        for index in range(pieces):
            piece: Segment = _part(step, index / (1.0 * pieces), (index + 1.0) / pieces)
            room: cython.double = self._room(_part(piece, 0, 0))
            if self._room(piece) < room - _TOUCH:
                return False
            if room < self._radius - _TOUCH:
                self.excused += piece.length
        return self.excused <= escape + _DRAWN_IN

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_clear(self, step: Segment) -> cython.bint:
        return self._room(step) >= self._radius - _TOUCH

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _room(self, step: Segment) -> cython.double:
        """The least distance to anything solid, up to the radius. Under the floor, it is < 0."""
        lowest: cython.double = step.begin[2] + fmin(step.change[2], 0)
        highest: cython.double = step.begin[2] + fmax(step.change[2], 0)
        between: cython.double = fmin(lowest - self._floor, self._ceiling - highest)
        return fmin(between, self._nearest(step, self._radius, self._solid))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _nearest(self, step: Segment, reach: cython.double, planes: cython.int) -> cython.double:
        """The distance from a segment to the nearest voxel of some planes, up to `reach`."""
        low = cython.declare(cython.int[3])
        high = cython.declare(cython.int[3])
        x: cython.int
        y: cython.int
        z: cython.int
        for x in range(3):
            least: cython.double = floor(step.begin[x] + fmin(step.change[x], 0) - reach)
            most: cython.double = ceil(step.begin[x] + fmax(step.change[x], 0) + reach)
            low[x] = cython.cast(cython.int, fmin(fmax(least, 0), self._size[x]))
            high[x] = cython.cast(cython.int, fmin(fmax(most, 0), self._size[x]))
        self._work += 1 + (high[2] - low[2]) * (high[1] - low[1]) * (high[0] - low[0])
        for z in range(low[2], high[2]):
            for y in range(low[1], high[1]):
                x = low[0]
                while x < high[0]:
                    bits: cython.int = self._bits[0, z, y, x >> 3] * (planes & 1)
                    bits = (bits | self._bits[1, z, y, x >> 3] * (planes >> 1)) >> (x & 7)
                    if bits & 1 and _gap_at(step, 0.5, x, y, z) - step.length / 2 < reach:
                        reach = fmin(reach, _distance(step, x, y, z))
                    x = x + 1 if bits else (x | 7) + 1
        return reach


def subdivided(line: cython.double[:, :]) -> np.ndarray:
    """The same line with no segment longer than 1. Only a line of no length repeats a point."""
    count: cython.Py_ssize_t = 1
    index: cython.Py_ssize_t
    for index in range(line.shape[0] - 1):
        count += _pieces(line, index)
    result = np.empty((max(count, 2), 3))
    points: cython.double[:, ::1] = result
    axis: cython.int
    piece: cython.Py_ssize_t
    count = 0
    for index in range(line.shape[0] - 1):
        pieces: cython.Py_ssize_t = _pieces(line, index)
        for axis in range(3 if pieces else 0):
            stride: cython.double = (line[index + 1, axis] - line[index, axis]) / pieces
            for piece in range(pieces):
                points[count + piece, axis] = line[index, axis] + stride * piece
        count += pieces
    for index in range(count, points.shape[0]):
        for axis in range(3):
            points[index, axis] = line[line.shape[0] - 1, axis]
    return result


def headings(line: cython.double[:, ::1], standing: cython.double) -> np.ndarray:
    """The yaw of travel at each point. It is kept where the line is vertical, and at the end."""
    result = np.empty(line.shape[0])
    yaws: cython.double[::1] = result
    yaw: cython.double = standing
    moved: cython.bint = False
    index: cython.Py_ssize_t
    for index in range(line.shape[0] - 1):
        step: Segment = _segment(line, index)
        if fmax(fabs(step.change[0]), fabs(step.change[1])) > _NEGLIGIBLE:
            yaw = atan2(step.change[1], step.change[0])
            if not moved:
                yaws[:index] = yaw
            moved = True
        yaws[index] = yaw
    yaws[line.shape[0] - 1] = yaw
    return result


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _pieces(line: cython.double[:, :], index: cython.Py_ssize_t) -> cython.Py_ssize_t:
    square: cython.double = 0
    axis: cython.int
    for axis in range(3):
        square += (line[index + 1, axis] - line[index, axis]) ** 2
    return cython.cast(cython.Py_ssize_t, fmin(fmax(ceil(sqrt(square) - _NEGLIGIBLE), 0), 1e12))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _segment(line: cython.double[:, ::1], index: cython.Py_ssize_t) -> Segment:
    return _between(cython.address(line[index, 0]), cython.address(line[index + 1, 0]))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _between(begin: cython.p_double, end: cython.p_double) -> Segment:
    step = cython.declare(Segment)
    axis: cython.int
    for axis in range(3):
        step.begin[axis], step.change[axis] = begin[axis], end[axis] - begin[axis]
    step.length = sqrt(step.change[0] ** 2 + step.change[1] ** 2 + step.change[2] ** 2)
    return step


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _part(step: Segment, since: cython.double, until: cython.double) -> Segment:
    axis: cython.int
    for axis in range(3):
        step.begin[axis] += since * step.change[axis]
        step.change[axis] *= until - since
    step.length *= until - since
    return step


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _outside(
    step: Segment, share: cython.double, axis: cython.int, at: cython.int
) -> cython.double:
    """Along one axis, how far a point of a segment is past a cube's faces, with its sign."""
    offset: cython.double = step.begin[axis] + share * step.change[axis] - at
    return offset - fmin(fmax(offset, 0), 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _gap_at(
    step: Segment, share: cython.double, x: cython.int, y: cython.int, z: cython.int
) -> cython.double:
    return sqrt(
        _outside(step, share, 0, x) ** 2
        + _outside(step, share, 1, y) ** 2
        + _outside(step, share, 2, z) ** 2
    )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _distance(step: Segment, x: cython.int, y: cython.int, z: cython.int) -> cython.double:
    """The squared distance to a cube is convex along a segment, so its slope has one zero."""
    since: cython.double = 0
    until: cython.double = 1
    _halving: cython.int
    for _halving in range(36 if step.length else 0):
        share: cython.double = (since + until) / 2
        slope: cython.double = (
            _outside(step, share, 0, x) * step.change[0]
            + _outside(step, share, 1, y) * step.change[1]
            + _outside(step, share, 2, z) * step.change[2]
        )
        if slope < 0:
            since = share
        else:
            until = share
    return _gap_at(step, since, x, y, z)
