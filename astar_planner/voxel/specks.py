"""Kernel: finds the specks of unknown that a mapper leaves inside free space.

Rays have passed all round a speck, so whatever it hid would have to hang in the air.
"""

# mypy: disable-error-code="valid-type, attr-defined, index"

import cython
import numpy as np

from astar_planner.maps.voxels import VoxelMap

_WIDEST_M = 0.2
_WIDEST_VOXELS = 4


@cython.final
@cython.cclass
class Specks:
    """The specks of a live map. After a change, call `find` on all within `side` of it.

    A speck is a group of unknown voxels that fits in a cube of `side`, and touches only free ones.
    """

    side = cython.declare(cython.int, visibility="readonly")
    plane = cython.declare(object, visibility="readonly")
    """One bit for each voxel of a speck. It is seldom written, and so takes little memory."""

    _bits: cython.uchar[:, :, :, ::1]
    _plane: cython.uchar[:, :, ::1]
    _size: cython.int[3]
    _group: cython.int[192]
    """The x, y and z of each of up to 4 x 4 x 4 voxels."""

    def __init__(self, voxels: VoxelMap, wanted: bool) -> None:
        self.side = min(int(1.001 * _WIDEST_M / voxels.resolution), _WIDEST_VOXELS) if wanted else 0
        self._bits = voxels.bits
        self._size = voxels.frame.size
        self._plane = self.plane = np.zeros(voxels.bits.shape[1:], np.uint8)
        self.find(((0, 0, 0), voxels.frame.size))

    def find(self, box: object) -> None:
        """Bring a box of the map up to date."""
        low = cython.declare(cython.int[3], box[0])
        high = cython.declare(cython.int[3], box[1])
        y: cython.int
        z: cython.int
        if not self.side:
            return
        with cython.nogil:
            for z in range(low[2], high[2]):
                for y in range(low[1], high[1]):
                    self._find_in_row(low[0] >> 3, (high[0] + 7) >> 3, y, z)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_in_row(
        self, first: cython.int, stop: cython.int, y: cython.int, z: cython.int
    ) -> cython.void:
        byte: cython.int
        bit: cython.int
        for byte in range(first, stop):
            unknown: cython.int = self._bits[1, z, y, byte]
            found: cython.int = 0
            # Eight unknown voxels in a row are too many for a speck.
            if 0 < unknown < 255:
                for bit in range(8):
                    if unknown >> bit & 1:
                        found |= self._is_speck(8 * byte + bit, y, z) << bit
            if self._plane[z, y, byte] != found:
                self._plane[z, y, byte] = found

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_speck(self, x: cython.int, y: cython.int, z: cython.int) -> cython.bint:
        at = cython.declare(cython.int[3])
        at[0], at[1], at[2] = x, y, z
        count: cython.int = self._add(at, 0)
        index: cython.int = 0
        near: cython.int
        while index < count:
            for near in range(27):
                at[0] = self._group[3 * index] + near % 3 - 1
                at[1] = self._group[3 * index + 1] + near // 3 % 3 - 1
                at[2] = self._group[3 * index + 2] + near // 9 - 1
                count = self._add(at, count)
                if count < 0:
                    return False
            index += 1
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add(self, at: cython.p_int, count: cython.int) -> cython.int:
        """Add a voxel to the group if it is unknown. Return the group's size, or -1 if no speck."""
        axis: cython.int
        member: cython.int
        for axis in range(3):
            if not 0 <= at[axis] < self._size[axis]:
                return -1
        if self._bits[0, at[2], at[1], at[0] >> 3] >> (at[0] & 7) & 1:
            return -1
        if not self._bits[1, at[2], at[1], at[0] >> 3] >> (at[0] & 7) & 1:
            return count
        for member in range(count):
            apart: cython.int = 0
            for axis in range(3):
                offset: cython.int = at[axis] - self._group[3 * member + axis]
                apart = max(apart, offset, -offset)
            if apart == 0 or apart >= self.side:
                return -1 if apart else count
        for axis in range(3):
            self._group[3 * count + axis] = at[axis]
        return count + 1
