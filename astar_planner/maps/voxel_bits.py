"""Kernel: writes octrees and rays into packed voxels, and casts rays at them.

The bits are (2, layers, rows, bytes): a plane of occupied voxels and one of unknown voxels, with
voxel x in bit x % 8 of byte x // 8. No voxel is in both.
"""

# mypy: disable-error-code="valid-type, attr-defined"

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, floor, fmax, fmin, sqrt
from cython.cimports.libc.string import memcpy

from astar_planner.errors import InputError

_DEPTH = cython.declare(cython.int, 16)
_FREE = cython.declare(cython.int, 1)
_OCCUPIED = cython.declare(cython.int, 2)
_INNER = cython.declare(cython.int, 3)
# A surface often lies exactly between two voxels. It belongs to the one behind it.
_BEHIND = cython.declare(cython.double, 1e-4)

Ray = cython.struct(
    voxel=cython.int[3],
    step=cython.int[3],
    crossing=cython.double[3],
    pace=cython.double[3],
    at=cython.double,
    until=cython.double,
)


@cython.final
@cython.cclass
class Canvas:
    """A view of a map's bits that changes them in place.

    Points are in voxels, and whatever is off the map is left out.
    """

    _bits: cython.uchar[:, :, :, ::1]
    _size: cython.int[3]

    def __init__(self, bits: np.ndarray, size: object) -> None:
        self._bits = bits
        self._size = size

    def add_cloud(
        self, sensor: cython.double[::1], points: cython.double[:, ::1], reach: cython.double
    ) -> None:
        """Free the voxels along each ray, then occupy those in which one ends within reach."""
        ray = cython.declare(Ray)
        index: cython.Py_ssize_t
        with cython.nogil:
            for index in range(points.shape[0]):
                self._aim(cython.address(ray), sensor, points, index, reach)
                while ray.at < ray.until and self._holds(ray.voxel):
                    self._set(ray.voxel[0], ray.voxel[1], ray.voxel[2], False)
                    _advance(cython.address(ray))
            for index in range(points.shape[0]):
                self._hit(sensor, points, index, reach)

    def reveal(
        self, sensor: cython.double[::1], tips: cython.double[:, ::1], walls: "Canvas"
    ) -> None:
        """Free the unknown voxels toward each tip, up to one occupied here or in `walls`."""
        ray = cython.declare(Ray)
        index: cython.Py_ssize_t
        with cython.nogil:
            for index in range(tips.shape[0]):
                self._aim(cython.address(ray), sensor, tips, index, INFINITY)
                while ray.at < ray.until and self._holds(ray.voxel):
                    if self._is_solid(ray.voxel) or walls._is_solid(ray.voxel):
                        break
                    self._set(ray.voxel[0], ray.voxel[1], ray.voxel[2], False)
                    _advance(cython.address(ray))

    def first_hits(self, sensor: cython.double[::1], tips: cython.double[:, ::1]) -> np.ndarray:
        """Return the distance toward each tip to an occupied voxel, or inf if there is none."""
        result = np.full(tips.shape[0], np.inf)
        ranges: cython.double[::1] = result
        ray = cython.declare(Ray)
        index: cython.Py_ssize_t
        with cython.nogil:
            for index in range(tips.shape[0]):
                self._aim(cython.address(ray), sensor, tips, index, INFINITY)
                while ray.at < ray.until and self._holds(ray.voxel):
                    is_solid: cython.bint = self._is_solid(ray.voxel)
                    entered: cython.double = ray.at
                    _advance(cython.address(ray))
                    # A return from the very tip of a corner would land in the free voxel behind.
                    if is_solid and ray.at - entered > 100 * _BEHIND:
                        ranges[index] = entered + 10 * _BEHIND
                        break
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _aim(
        self,
        ray: cython.pointer(Ray),
        sensor: cython.double[::1],
        tips: cython.double[:, ::1],
        index: cython.Py_ssize_t,
        reach: cython.double,
    ) -> cython.void:
        """Set a ray at the first voxel of the map that it meets (Amanatides and Woo 1987)."""
        length: cython.double = _range(sensor, tips, index)
        heading = cython.declare(cython.double[3])
        ray.at = 0
        ray.until = fmin(length, reach)
        axis: cython.int
        for axis in range(3):
            heading[axis] = (tips[index, axis] - sensor[axis]) / length
            if heading[axis] != 0:
                near: cython.double = 0 if heading[axis] > 0 else self._size[axis]
                ray.at = fmax(ray.at, (near - sensor[axis]) / heading[axis] + _BEHIND)
        for axis in range(3):
            ray.voxel[axis] = self._index(sensor[axis] + ray.at * heading[axis], axis)
            ray.step[axis] = 1 if heading[axis] > 0 else -1
            ray.pace[axis] = ray.crossing[axis] = INFINITY
            if heading[axis] != 0:
                ray.pace[axis] = 1 / fabs(heading[axis])
                face: cython.int = ray.voxel[axis] + (1 if heading[axis] > 0 else 0)
                ray.crossing[axis] = (face - sensor[axis]) / heading[axis]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _hit(
        self,
        sensor: cython.double[::1],
        points: cython.double[:, ::1],
        index: cython.Py_ssize_t,
        reach: cython.double,
    ) -> cython.void:
        """Occupy the voxel in which one ray ends, if that is within reach and on the map."""
        length: cython.double = _range(sensor, points, index)
        voxel = cython.declare(cython.int[3])
        axis: cython.int
        for axis in range(3):
            onward: cython.double = (points[index, axis] - sensor[axis]) * _BEHIND / length
            voxel[axis] = self._index(points[index, axis] + onward, axis)
        if length <= reach and self._holds(voxel):
            self._set(voxel[0], voxel[1], voxel[2], True)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _index(self, position: cython.double, axis: cython.int) -> cython.int:
        return cython.cast(cython.int, fmin(fmax(floor(position), -1), self._size[axis]))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_solid(self, voxel: cython.p_int) -> cython.bint:
        return self._bits[0, voxel[2], voxel[1], voxel[0] >> 3] >> (voxel[0] & 7) & 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _holds(self, voxel: cython.p_int) -> cython.bint:
        return (
            0 <= voxel[0] < self._size[0]
            and 0 <= voxel[1] < self._size[1]
            and 0 <= voxel[2] < self._size[2]
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _set(
        self, x: cython.int, y: cython.int, z: cython.int, occupied: cython.bint
    ) -> cython.void:
        self._write(x >> 3, y, z, 1 << (x & 7), occupied)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _write(
        self, byte: cython.int, y: cython.int, z: cython.int, mask: cython.int, solid: cython.bint
    ) -> cython.void:
        self._bits[0, z, y, byte] = self._bits[0, z, y, byte] & ~mask | (mask if solid else 0)
        self._bits[1, z, y, byte] &= ~mask

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _cube(
        self, x: cython.int, y: cython.int, z: cython.int, side: cython.int, solid: cython.bint
    ) -> cython.void:
        """Make a cube of voxels occupied or free. The cube must lie on the map."""
        layer: cython.int
        row: cython.int
        byte: cython.int
        for byte in range(x >> 3, (x + side + 7) >> 3):
            mask: cython.int = (1 << min(x + side - 8 * byte, 8)) - (1 << max(x - 8 * byte, 0))
            for layer in range(z, z + side):
                for row in range(y, y + side):
                    self._write(byte, row, layer, mask, solid)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _range(
    sensor: cython.double[::1], points: cython.double[:, ::1], index: cython.Py_ssize_t
) -> cython.double:
    dx: cython.double = points[index, 0] - sensor[0]
    dy: cython.double = points[index, 1] - sensor[1]
    dz: cython.double = points[index, 2] - sensor[2]
    return fmax(sqrt(dx * dx + dy * dy + dz * dz), _BEHIND)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _advance(ray: cython.pointer(Ray)) -> cython.void:
    axis: cython.int = 1 if ray.crossing[1] < ray.crossing[0] else 0
    if ray.crossing[2] < ray.crossing[axis]:
        axis = 2
    ray.at = ray.crossing[axis]
    ray.crossing[axis] += ray.pace[axis]
    ray.voxel[axis] += ray.step[axis]


@cython.final
@cython.cclass
class Octree:
    """OctoMap's depth-first stream (Hornung et al. 2013). Raises InputError if it is damaged.

    `payload` is 0 for the binary form. Otherwise it is the bytes of each node's own data, which
    begin with its log-odds. Positions are in voxels from the middle of the tree.
    """

    nodes = cython.declare(cython.longlong, visibility="readonly")
    low = cython.declare(cython.int[3], visibility="readonly")
    """The first voxel of the box around the leaves."""
    high = cython.declare(cython.int[3], visibility="readonly")
    """One past the last voxel of the box around the leaves.

    With no leaves, it is below `low`.
    """

    _stream: bytes
    _next: cython.p_uchar
    _end: cython.p_uchar
    _payload: cython.int
    _canvas: Canvas
    _corner: cython.int[3]
    _cut_off: cython.bint
    _too_deep: cython.bint

    def __init__(self, stream: bytes, payload: cython.int) -> None:
        self._stream = stream
        self._payload = payload
        self.low = [1 << _DEPTH] * 3
        self.high = [-(1 << _DEPTH)] * 3
        if stream:
            self._walk()
        if self._cut_off:
            raise InputError(f"cut off: the octree's data ends after {self.nodes:,} nodes")
        if self._too_deep:
            raise InputError(f"damaged: the octree is more than {_DEPTH} levels deep")

    @property
    def bytes_left(self) -> int:
        """The number of bytes of the stream that follow the tree."""
        return self._end - self._next

    def paint(self, canvas: Canvas, corner: object) -> None:
        """Write the leaves on a canvas that holds them all, and whose first voxel is `corner`."""
        self._canvas = canvas
        self._corner = corner
        self._walk()

    def _walk(self) -> None:
        self._next = self._stream
        self._end = self._next + len(self._stream)
        self.nodes = 1
        half: cython.int = 1 << (_DEPTH - 1)
        with cython.nogil:
            self._node(-half, -half, -half, 2 * half)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _node(self, x: cython.int, y: cython.int, z: cython.int, side: cython.int) -> cython.void:
        children: cython.int = self._read(x, y, z, side)
        self._too_deep |= side == 1 and children != 0
        half: cython.int = side >> 1
        child: cython.int
        for child in range(8):
            kind: cython.int = children >> (2 * child) & 3
            if kind and not (self._cut_off or self._too_deep):
                self.nodes += 1
                u: cython.int = x + half * (child & 1)
                v: cython.int = y + half * (child >> 1 & 1)
                w: cython.int = z + half * (child >> 2)
                if kind == _INNER:
                    self._node(u, v, w, half)
                else:
                    self._leaf(u, v, w, half, kind)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _read(self, x: cython.int, y: cython.int, z: cython.int, side: cython.int) -> cython.int:
        """Take a node from the stream. Returns two bits for each child, as in the binary form."""
        record: cython.p_uchar = self._next
        length: cython.int = self._payload + 1 if self._payload else 2
        if self._end - record < length:
            self._cut_off = True
            return 0
        self._next += length
        if not self._payload:
            return record[0] | record[1] << 8
        children: cython.int = 0
        child: cython.int
        for child in range(8):
            if record[self._payload] >> child & 1:
                children |= _INNER << (2 * child)
        if not children:
            log_odds: cython.float = 0
            memcpy(cython.address(log_odds), record, 4)
            self._leaf(x, y, z, side, _FREE if log_odds < 0 else _OCCUPIED)
        return children

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _leaf(
        self, x: cython.int, y: cython.int, z: cython.int, side: cython.int, kind: cython.int
    ) -> cython.void:
        if self._canvas is not None:
            corner: cython.p_int = self._corner
            self._canvas._cube(x - corner[0], y - corner[1], z - corner[2], side, kind == _OCCUPIED)
            return
        self.low[0] = min(self.low[0], x)
        self.high[0] = max(self.high[0], x + side)
        self.low[1] = min(self.low[1], y)
        self.high[1] = max(self.high[1], y + side)
        self.low[2] = min(self.low[2], z)
        self.high[2] = max(self.high[2], z + side)
