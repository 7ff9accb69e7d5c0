"""Kernel: finds the voxels that can be reached from one, 16 at a time.

A diagonal step needs its whole block free, so steps through faces reach all that any steps do.
"""

# mypy: disable-error-code="valid-type, attr-defined, index"

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.astar_planner.voxel.bricks import BLOCKED, LAYER, MIXED, ROW, Bricks
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.libc.string import memcmp, memcpy, memset

_WORK_BETWEEN_POLLS = cython.declare(cython.longlong, 1 << 13)
_BYTES = cython.declare(cython.int, 512)


@cython.final
@cython.cclass
class Flood:
    """A flood fill from a passable voxel, which takes the bricks nearest to a target first.

    A brick is 256 rows of 16 bits, by 16 z + y. Open bricks share one set of rows.
    """

    held_bytes = cython.declare(cython.longlong, visibility="readonly")

    _bricks: Bricks
    _reached: cython.size_t[::1]
    _queued: cython.uchar[::1]
    _open: Heap
    _source: cython.int
    _target: cython.int[3]
    _none: cython.ushort[256]
    _all: cython.ushort[256]
    _passable: cython.ushort[256]
    _rows: cython.ushort[256]

    def __init__(self, bricks: Bricks, source: object, target: object) -> None:
        count: cython.int = bricks.counts[0] * bricks.counts[1] * bricks.counts[2]
        self._bricks = bricks
        self._open = Heap()
        self._target = target
        self._reached = np.zeros(count, dtype=np.uintp)
        self._queued = np.zeros(count, dtype=np.uint8)
        memset(self._all, 255, _BYTES)
        self._source = bricks.number(source[0], source[1], source[2])
        self._open.push(0, self._source >> 12)

    def __del__(self) -> None:
        brick: cython.Py_ssize_t
        for brick in range(self._reached.shape[0]):
            if self._reached[brick] != cython.cast(cython.size_t, self._all):
                free(cython.cast(cython.p_void, self._reached[brick]))

    @property
    def complete(self) -> bool:
        """Whether the flood has reached every voxel that it can."""
        return self._open.size == 0

    def has_reached(self, voxel: object) -> bool:
        """Return whether the flood has reached a passable voxel yet."""
        number: cython.int = self._bricks.number(voxel[0], voxel[1], voxel[2])
        return bool(self._rows_of(number >> 12)[number >> 4 & 255] >> (number & 15) & 1)

    def advance(self) -> None:
        """Spread the flood for a short while."""
        self._bricks.work = 0
        with cython.nogil:
            while self._open.size and self._bricks.work < _WORK_BETWEEN_POLLS:
                self._visit(self._open.pop_below(1 << 62))
                self._bricks.work = self._bricks.work + 64
        self._open.check()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _visit(self, brick: cython.int) -> cython.void:
        """Flood one brick, and queue its neighbours if that reached any new voxel."""
        corner = cython.declare(cython.int[3])
        self._bricks.place(brick, corner)
        self._queued[brick] = False
        plain: cython.int = self._bricks.plain_cost(brick)
        self._read_passable(brick, corner, plain)
        self._seed(brick, corner)
        if memcmp(self._rows, self._rows_of(brick), _BYTES) == 0:
            return
        if plain == MIXED:
            while self._sweep(0, 1) | self._sweep(255, -1):
                self._bricks.work = self._bricks.work + 16
            self._store(brick)
        else:
            self._reached[brick] = cython.cast(cython.size_t, self._all)
        face: cython.int
        for face in range(6):
            near: cython.int = self._beyond(corner, face)
            if near >= 0 and not self._queued[near] and self._rows_of(near) != self._all:
                self._queued[near] = True
                self._open.push(self._distance_squared(near), near)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _read_passable(
        self, brick: cython.int, corner: cython.p_int, plain: cython.int
    ) -> cython.void:
        """Fill `_passable` with the bits of a brick's passable voxels."""
        row: cython.int
        x: cython.int
        if plain == MIXED:
            block: cython.p_uchar = self._bricks.costs(brick) + LAYER + ROW + 1
            for row in range(256):
                costs: cython.p_uchar = block + (row >> 4) * LAYER + (row & 15) * ROW
                bits: cython.int = 0
                for x in range(16):
                    bits |= (costs[x] != BLOCKED) << x
                self._passable[row] = bits
            return
        low: cython.p_int = self._bricks.low
        high: cython.p_int = self._bricks.high
        across: cython.int = 0
        if plain != BLOCKED:
            for x in range(16):
                across |= (low[0] <= corner[0] + x < high[0]) << x
        for row in range(256):
            level: cython.bint = low[2] <= corner[2] + (row >> 4) < high[2]
            inside: cython.bint = level and low[1] <= corner[1] + (row & 15) < high[1]
            self._passable[row] = across if inside else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _seed(self, brick: cython.int, corner: cython.p_int) -> cython.void:
        """Fill `_rows` with what has been reached in a brick, or just beyond one of its faces."""
        near = cython.declare(cython.p_ushort[6])
        index: cython.int
        for index in range(6):
            near[index] = self._rows_of(self._beyond(corner, index))
        rows: cython.p_ushort = self._rows
        memcpy(rows, self._rows_of(brick), _BYTES)
        if brick == self._source >> 12:
            rows[self._source >> 4 & 255] |= 1 << (self._source & 15)
        for index in range(16):
            rows[16 * index] |= near[2][16 * index + 15]
            rows[16 * index + 15] |= near[3][16 * index]
            rows[index] |= near[4][240 + index]
            rows[240 + index] |= near[5][index]
        for index in range(256):
            rows[index] |= near[0][index] >> 15 | near[1][index] << 15
            rows[index] &= self._passable[index]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _sweep(self, first: cython.int, step: cython.int) -> cython.bint:
        """Spread each row from the rows before it and along itself. Return whether any changed."""
        changed: cython.bint = False
        count: cython.int
        for count in range(256):
            row: cython.int = first + step * count
            bits: cython.int = self._rows[row]
            if count & 15:
                bits |= self._rows[row - step]
            if count >> 4:
                bits |= self._rows[row - 16 * step]
            wider: cython.int = bits & self._passable[row]
            bits = 0
            while wider != bits:
                bits = wider
                wider = (wider | wider << 1 | wider >> 1) & self._passable[row]
            changed |= bits != self._rows[row]
            self._rows[row] = bits
        return changed

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _store(self, brick: cython.int) -> cython.void:
        if not self._reached[brick]:
            self._reached[brick] = cython.cast(cython.size_t, malloc(_BYTES))
            self.held_bytes += _BYTES
        if self._reached[brick]:
            memcpy(self._rows_of(brick), self._rows, _BYTES)
        else:
            self._open.out_of_memory = True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _rows_of(self, brick: cython.int) -> cython.p_ushort:
        if brick < 0 or not self._reached[brick]:
            return self._none
        return cython.cast(cython.p_ushort, self._reached[brick])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _beyond(self, corner: cython.p_int, face: cython.int) -> cython.int:
        """Return the brick past a face (-x, +x, -y, +y, -z, +z), or -1 at the map's edge."""
        at = cython.declare(cython.int[3])
        at[0], at[1], at[2] = corner[0], corner[1], corner[2]
        at[face >> 1] += 16 if face & 1 else -16
        if not 0 <= at[face >> 1] < 16 * self._bricks.counts[face >> 1]:
            return -1
        return self._bricks.number(at[0], at[1], at[2]) >> 12

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _distance_squared(self, brick: cython.int) -> cython.longlong:
        """Return the squared distance from a brick to the target's, in bricks."""
        corner = cython.declare(cython.int[3])
        self._bricks.place(brick, corner)
        total: cython.longlong = 0
        axis: cython.int
        for axis in range(3):
            offset: cython.longlong = (corner[axis] >> 4) - (self._target[axis] >> 4)
            total += offset * offset
        return total
