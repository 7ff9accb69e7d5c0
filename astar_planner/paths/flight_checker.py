"""Kernel: the safety check that every 3-D path must pass.

It reads the map's bits itself and works with exact distances between segments and cubes. It knows
nothing of costs, searches or smoothing, so a fault in those cannot fool it.
"""

# mypy: disable-error-code="valid-type, attr-defined"

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, ceil, fabs, floor, fmax, fmin, sqrt

from astar_planner.budget import Budget
from astar_planner.maps.voxels import VoxelMap
from astar_planner.settings import Settings

# All in voxels. A body may touch a cube, but its centre may not, or a body of no size could slip
# between two. The two ends of a line alone are let off, by being drawn in a little.
_TOUCH = cython.declare(cython.double, 1e-8)
_DRAWN_IN = cython.declare(cython.double, 1e-5)
_NEGLIGIBLE = cython.declare(cython.double, 1e-9)
_WORK_BETWEEN_POLLS = cython.declare(cython.longlong, 1 << 18)
# Kinds of voxel, as bits. Those that are hidden are the unknown ones that are not specks.
_OCCUPIED = cython.declare(cython.int, 1)
_UNKNOWN = cython.declare(cython.int, 2)
_HIDDEN = cython.declare(cython.int, 4)

Segment = cython.struct(begin=cython.double[3], change=cython.double[3], length=cython.double)


@cython.final
@cython.cclass
class FlightChecker:
    """Checks (N, 3) polylines of grid points, in steps of about a voxel, against a live map.

    A sphere of the body's radius plus the margin must overlap no obstacle, nor the floor or the
    ceiling. With `avoids_unknown` it must also stay on the map, and off unknown voxels other than
    `specks`. Its centre always stays on the map, and off unknown voxels unless they are allowed.
    `keepout` is a layer of bits: the columns that are occupied only because they are forbidden.
    """

    excused = cython.declare(cython.double, visibility="public")
    """The voxels that the last line checked travelled before its start was clear."""
    longest_escape = cython.declare(cython.double, visibility="readonly")
    """The most voxels that a start may travel to get clear."""

    _bits: cython.uchar[:, :, :, ::1]
    _specks: cython.uchar[:, :, ::1]
    _keepout: cython.uchar[:, ::1]
    _size: cython.int[3]
    _radius: cython.double
    _tolerance: cython.double
    _floor: cython.double
    _ceiling: cython.double
    _solid: cython.int
    _barred: cython.int
    _work: cython.longlong

    def __init__(
        self,
        voxels: VoxelMap,
        specks: np.ndarray,
        keepout: np.ndarray,
        settings: Settings,
        margin: float,
        heights: Sequence[float],
    ) -> None:
        self._bits = voxels.bits
        self._size = voxels.frame.size
        self._specks = specks
        self._keepout = keepout
        self._radius = (settings.robot.radius + margin) / voxels.resolution
        self._floor, self._ceiling = heights
        self._solid = _OCCUPIED | _HIDDEN if settings.avoids_unknown else _OCCUPIED
        self._barred = _OCCUPIED if settings.crosses_unknown else _OCCUPIED | _UNKNOWN
        self._tolerance = self.longest_escape = settings.start_tolerance / voxels.resolution
        # A drone may well be put down where the map ends, so it can always leave a corner of that.
        if settings.avoids_unknown:
            self.longest_escape += sqrt(3) * self._radius

    def first_fault(self, points: np.ndarray, escape: cython.bint, budget: Budget) -> int:
        """Return the index of the first unsafe segment of a polyline, or -1 if all are safe.

        With `escape`, a start that is too near is excused while it gets no nearer to each thing:
        for `start_tolerance`, or `longest_escape` if that is only unknown space. It must end clear.
        """
        line: cython.double[:, ::1] = points
        last: cython.Py_ssize_t = line.shape[0] - 1
        index: cython.Py_ssize_t = 0
        safe: cython.bint = True
        self.excused = 0
        escaping: cython.bint = escape and not self.is_clear(line[0])
        while safe and index < last:
            budget.check()
            self._work = 0
            with cython.nogil:
                while safe and index < last and self._work < _WORK_BETWEEN_POLLS:
                    step: Segment = _segment(line, index)
                    safe = self._is_on_map(step) and not self._touches(line, index)
                    if escaping:
                        safe = safe and self._gets_no_nearer(step) and self._is_excused(step)
                        escaping = not self._is_clear(_part(step, 1, 1), self._solid)
                    else:
                        safe = safe and self._is_clear(step, self._solid)
                    index += 1
        return -1 if safe and not escaping else index - 1

    def is_clear(self, point: cython.double[::1]) -> bool:
        """Tell whether the body and its margin fit at a point."""
        here: Segment = _between(cython.address(point[0]), cython.address(point[0]))
        return self._is_clear(here, self._solid)

    def backs_away(self, line: cython.double[:, ::1], gone: cython.double) -> bool:
        """Tell whether two points make a safe next step of an escape `gone` voxels long."""
        step: Segment = _segment(line, 0)
        self.excused = gone
        return (
            self._is_on_map(step)
            and self._gets_no_nearer(step)
            and not self._touches(line, 0)
            and self._is_excused(step)
        )

    def leads_out(self, point: cython.double[::1], first: object, last: object) -> bool:
        """Tell whether a line from a point to a voxel's centre never enters a more solid voxel.

        The point is in voxel `first`, and the line ends in voxel `last`. An occupied voxel is more
        solid than a barred unknown one, which is more solid than a free one. Where the line meets
        an edge it goes through a voxel beside it, and so cannot slip between two.
        """
        at = cython.declare(cython.int[3], first)
        end = cython.declare(cython.int[3], last)
        solidity: cython.int = 2
        axis: cython.int
        while True:
            before: cython.int = solidity
            solidity = 2 if self._holds(_OCCUPIED, at) else self._holds(self._barred, at)
            if solidity > before:
                return False
            soonest: cython.double = INFINITY
            turn: cython.int = -1
            for axis in range(3):
                if at[axis] != end[axis]:
                    face: cython.int = at[axis] + 1 if end[axis] > at[axis] else at[axis]
                    share: cython.double = (face - point[axis]) / (end[axis] + 0.5 - point[axis])
                    if share < soonest:
                        soonest = share
                        turn = axis
            if turn < 0:
                return True
            at[turn] += 1 if end[turn] > at[turn] else -1

    def gap(self, point: cython.double[::1], reach: cython.double, unknown: cython.bint) -> float:
        """Return the distance from a point to the nearest occupied voxel, or at most `reach`.

        With `unknown`, it is the distance to the nearest unknown voxel instead.
        """
        here: Segment = _between(cython.address(point[0]), cython.address(point[0]))
        return self._nearest(here, reach, _UNKNOWN if unknown else _OCCUPIED)

    def room(self, point: cython.double[::1], reach: cython.double) -> float:
        """Return a point's distance from all that the body must keep off, up to `reach`."""
        here: Segment = _between(cython.address(point[0]), cython.address(point[0]))
        return self._room(here, reach, self._solid)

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
        """Tell whether the centre meets a voxel that it may not be in."""
        step: Segment = _segment(line, index)
        trim: cython.double = fmin(_DRAWN_IN / step.length, 0.5)
        since: cython.double = trim if index == 0 else 0
        until: cython.double = 1 - trim if index == line.shape[0] - 2 else 1
        step = _part(step, since, until)
        return self._nearest(step, 2 * _TOUCH, self._barred) < _TOUCH

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_excused(self, step: Segment) -> cython.bint:
        """Count a step that gets no nearer, and say whether the escape is still short enough."""
        before: cython.double = self.excused
        too_near: cython.double = self._length_too_near(step, _OCCUPIED)
        self.excused += self._length_too_near(step, self._solid)
        in_time: cython.bint = too_near == 0 or before + too_near <= self._tolerance + _DRAWN_IN
        return in_time and self.excused <= self.longest_escape + _DRAWN_IN

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _length_too_near(self, step: Segment, kinds: cython.int) -> cython.double:
        """Return how far a step goes before the body is clear of the voxels of some kinds."""
        if self._is_clear(_part(step, 0, 0), kinds):
            return 0
        if not self._is_clear(_part(step, 1, 1), kinds):
            return step.length
        since: cython.double = 0
        until: cython.double = 1
        _halving: cython.int
        for _halving in range(20):
            share: cython.double = (since + until) / 2
            if self._is_clear(_part(step, share, share), kinds):
                until = share
            else:
                since = share
        return until * step.length

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _gets_no_nearer(self, step: Segment) -> cython.bint:
        """Tell whether a step gets no nearer to each thing that is within the radius.

        The step is cut wherever it changes voxel.
        """
        if self._nears_plane(step, 2, self._floor, self._ceiling):
            return False
        axis: cython.int
        if self._solid & _HIDDEN:
            for axis in range(3):
                if self._nears_plane(step, axis, 0, self._size[axis]):
                    return False
        since: cython.double = 0
        while since < 1:
            until: cython.double = 1
            for axis in range(3):
                if fabs(step.change[axis]) > _NEGLIGIBLE:
                    at: cython.double = step.begin[axis] + since * step.change[axis]
                    face: cython.double = floor(at + _TOUCH) + 1
                    if step.change[axis] < 0:
                        face = ceil(at - _TOUCH) - 1
                    until = fmin(until, since + (face - at) / step.change[axis])
            piece: Segment = _part(step, since, until)
            if self._nears(piece, _OCCUPIED) or self._nears(piece, self._solid & _HIDDEN):
                return False
            since = until
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _nears_plane(
        self, step: Segment, axis: cython.int, below: cython.double, above: cython.double
    ) -> cython.bint:
        end: cython.double = step.begin[axis] + step.change[axis]
        left: cython.double = end - below if step.change[axis] < 0 else above - end
        return fabs(step.change[axis]) > _TOUCH and left < self._radius - _TOUCH

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _nears(self, piece: Segment, kind: cython.int) -> cython.bint:
        """Tell whether a piece that lies in one voxel gets nearer to a thing, within the radius.

        A voxel stands for a thing if it has no neighbour of its own kind on the way to the piece.
        So a flat wall is one thing, and the ground and a box on it are two.
        """
        low = cython.declare(cython.int[3])
        high = cython.declare(cython.int[3])
        own = cython.declare(cython.int[3])
        at = cython.declare(cython.int[3])
        x: cython.int
        y: cython.int
        z: cython.int
        self._box_around(piece, self._radius, low, high)
        if not kind:
            return False
        axis: cython.int
        for axis in range(3):
            middle: cython.double = piece.begin[axis] + piece.change[axis] / 2
            own[axis] = cython.cast(cython.int, fmin(fmax(middle, 0), self._size[axis] - 1))
        for z in range(low[2], high[2]):
            for y in range(low[1], high[1]):
                for x in range(low[0], high[0]):
                    at[0], at[1], at[2] = x, y, z
                    if self._holds(kind, at) and not self._is_behind_another(kind, at, own):
                        least: cython.double = fmin(_gap_at(piece, 0, x, y, z), self._radius)
                        if _distance(piece, x, y, z) < least - _TOUCH:
                            return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_behind_another(
        self, kind: cython.int, at: cython.p_int, own: cython.p_int
    ) -> cython.bint:
        near = cython.declare(cython.int[3])
        axis: cython.int
        for axis in range(3):
            if at[axis] != own[axis]:
                near[0], near[1], near[2] = at[0], at[1], at[2]
                near[axis] += 1 if own[axis] > at[axis] else -1
                if self._holds(kind, near) and self._is_kept_out(near) == self._is_kept_out(at):
                    return True
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_kept_out(self, at: cython.p_int) -> cython.bint:
        return self._keepout[at[1], at[0] >> 3] >> (at[0] & 7) & 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_clear(self, step: Segment, kinds: cython.int) -> cython.bint:
        return self._room(step, self._radius, kinds) >= self._radius - _TOUCH

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _room(self, step: Segment, reach: cython.double, kinds: cython.int) -> cython.double:
        """Return the distance to anything solid, up to `reach`; negative under the floor."""
        room: cython.double = self._nearest(step, reach, kinds)
        axis: cython.int
        for axis in range(3):
            lowest: cython.double = step.begin[axis] + fmin(step.change[axis], 0)
            highest: cython.double = step.begin[axis] + fmax(step.change[axis], 0)
            if kinds & _HIDDEN:
                room = min(room, lowest, self._size[axis] - highest)
            if axis == 2:
                room = min(room, lowest - self._floor, self._ceiling - highest)
        return room

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _nearest(self, step: Segment, reach: cython.double, kinds: cython.int) -> cython.double:
        """Return the distance from a segment to the nearest voxel of some kinds, up to `reach`."""
        low = cython.declare(cython.int[3])
        high = cython.declare(cython.int[3])
        y: cython.int
        z: cython.int
        self._box_around(step, reach, low, high)
        for z in range(low[2], high[2]):
            for y in range(low[1], high[1]):
                x: cython.int = low[0]
                while x < high[0]:
                    bits: cython.int = self._byte(kinds, x >> 3, y, z) >> (x & 7)
                    if bits & 1 and _gap_at(step, 0.5, x, y, z) - step.length / 2 < reach:
                        reach = fmin(reach, _distance(step, x, y, z))
                    x = x + 1 if bits else (x | 7) + 1
        return reach

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _box_around(
        self, step: Segment, reach: cython.double, low: cython.p_int, high: cython.p_int
    ) -> cython.void:
        axis: cython.int
        for axis in range(3):
            least: cython.double = floor(step.begin[axis] + fmin(step.change[axis], 0) - reach)
            most: cython.double = ceil(step.begin[axis] + fmax(step.change[axis], 0) + reach)
            low[axis] = cython.cast(cython.int, fmin(fmax(least, 0), self._size[axis]))
            high[axis] = cython.cast(cython.int, fmin(fmax(most, 0), self._size[axis]))
        self._work += 1 + (high[2] - low[2]) * (high[1] - low[1]) * (high[0] - low[0])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _holds(self, kinds: cython.int, at: cython.p_int) -> cython.int:
        return self._byte(kinds, at[0] >> 3, at[1], at[2]) >> (at[0] & 7) & 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _byte(
        self, kinds: cython.int, byte: cython.int, y: cython.int, z: cython.int
    ) -> cython.int:
        """Return a bit for each of eight voxels, which is set if it is of one of some kinds."""
        unknown: cython.int = self._bits[1, z, y, byte] if kinds & (_UNKNOWN | _HIDDEN) else 0
        if unknown and not kinds & _UNKNOWN:
            unknown &= ~self._specks[z, y, byte]
        occupied: cython.int = self._bits[0, z, y, byte] if kinds & _OCCUPIED else 0
        return occupied | unknown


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
        step.begin[axis] = begin[axis]
        step.change[axis] = end[axis] - begin[axis]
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
    """Return the signed distance along one axis by which a point of a segment is outside a cube."""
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
    """Return the distance from a segment to a voxel's cube, by bisection.

    The squared distance is convex along a segment, so its slope has one zero.
    """
    if step.length == 0:
        return _gap_at(step, 0, x, y, z)
    since: cython.double = 0
    until: cython.double = 1
    _halving: cython.int
    for _halving in range(36):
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
