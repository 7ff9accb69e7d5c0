"""Kernel: the cost of each voxel, worked out a brick at a time when it is first asked for.

A voxel's number is 4096 x its brick's + 256 z + 16 y + x within the brick. Bricks in which all
costs are the same share one block. The C types of the fields and methods are in bricks.pxd.
"""

# mypy: disable-error-code="valid-type, attr-defined, name-defined, has-type"
# ruff: noqa: F821

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, floor, fmax, fmin, sqrt
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.libc.string import memcmp

from astar_planner.maps.voxels import VoxelMap
from astar_planner.voxel.model import FlightModel

_FAR = cython.declare(cython.int, 1 << 28)
_SLIVER = cython.declare(cython.double, 1e-9)


@cython.final
@cython.cclass
class Bricks:
    """The costs of a live map's voxels. Whoever changes the map must call `forget`."""

    def __init__(self, voxels: VoxelMap, specks: np.ndarray, model: FlightModel) -> None:
        self.held_bytes = 0
        self._bits = voxels.bits
        self._size = voxels.frame.size
        self.counts = voxels.frame.bricks
        self.low, self.high = model.flyable[0], model.flyable[1]
        self._specks = specks
        self._lowest = model.bounds[0]
        self._highest = model.bounds[1]
        self._reach = model.reach
        self._profile = model.profile
        self._weights = model.weights
        self._vertical = model.climb_cost / 2
        self._unknown_cost = model.unknown_cost
        self._unknown_is_solid = model.unknown_is_solid
        count = self.counts[0] * self.counts[1] * self.counts[2]
        self._contents = np.zeros(count, dtype=np.uint8)
        self._blocks = np.zeros(count, dtype=np.uintp)
        self._uniform = np.full((3, BLOCK), [[0], [model.unknown_cost], [BLOCKED]], np.uint8)

    def __del__(self) -> None:
        brick: cython.Py_ssize_t
        for brick in range(self._blocks.shape[0]):
            self._drop(brick)

    def forget(self, bricks: cython.Py_ssize_t[::1]) -> None:
        """Drop the costs of some bricks, which are given by number."""
        index: cython.Py_ssize_t
        for index in range(bricks.shape[0]):
            self._drop(bricks[index])
        self.out_of_memory = False

    def _drop(self, brick: cython.Py_ssize_t) -> cython.void:
        shared: cython.size_t = cython.cast(cython.size_t, cython.address(self._uniform[0, 0]))
        block: cython.size_t = self._blocks[brick]
        if block and not shared <= block < shared + 3 * BLOCK:
            free(cython.cast(cython.p_void, block))
            self.held_bytes -= BLOCK
        self._blocks[brick] = self._contents[brick] = 0

    def cost_at(self, x: cython.int, y: cython.int, z: cython.int) -> int:
        """Return the cost of one voxel, which must be on the map."""
        return self.at(x, y, z)[0]

    def costs_at(self, voxels: cython.Py_ssize_t[:, ::1]) -> np.ndarray:
        """Return the costs of some (N, 3) voxels, which must be on the map."""
        result = np.empty(voxels.shape[0], dtype=np.uint8)
        costs: cython.uchar[::1] = result
        index: cython.Py_ssize_t
        with cython.nogil:
            for index in range(voxels.shape[0]):
                costs[index] = self.at(voxels[index, 0], voxels[index, 1], voxels[index, 2])[0]
        return result

    def costs_along(self, line: cython.double[:, ::1]) -> np.ndarray:
        """Return the cost up to each point of a polyline. Climb and descent each pay half."""
        result = np.zeros(line.shape[0])
        sums: cython.double[::1] = result
        index: cython.Py_ssize_t
        with cython.nogil:
            for index in range(1, line.shape[0]):
                end: cython.p_double = cython.address(line[index, 0])
                sums[index] = sums[index - 1] + self._line_cost(end - 3, end, False)
        return result

    def shortcut(self, line: cython.double[:, ::1], first: cython.int, last: cython.int) -> float:
        """Return the cost straight between two points of a polyline, or inf if it may be unsafe."""
        axis: cython.int
        for axis in range(3):
            lower: cython.double = fmin(line[first, axis], line[last, axis])
            upper: cython.double = fmax(line[first, axis], line[last, axis])
            if lower < self._lowest[axis] or upper > self._highest[axis]:
                return INFINITY
        return self._line_cost(cython.address(line[first, 0]), cython.address(line[last, 0]), True)

    def costs(self, brick: cython.int) -> cython.p_uchar:
        """Return a brick's block of costs, which includes a rim of one voxel."""
        if not self._blocks[brick]:
            self._blocks[brick] = cython.cast(cython.size_t, self._build(brick))
        return cython.cast(cython.p_uchar, self._blocks[brick])

    def place(self, brick: cython.int, corner: cython.p_int) -> cython.void:
        """Write the x, y and z of a brick's first voxel into `corner`."""
        rest: cython.int = brick // self.counts[0]
        corner[0] = 16 * (brick - rest * self.counts[0])
        corner[1], corner[2] = 16 * (rest % self.counts[1]), 16 * (rest // self.counts[1])

    def number(self, x: cython.int, y: cython.int, z: cython.int) -> cython.int:
        brick: cython.int = ((z >> 4) * self.counts[1] + (y >> 4)) * self.counts[0] + (x >> 4)
        return brick << 12 | (z & 15) << 8 | (y & 15) << 4 | x & 15

    def at(self, x: cython.int, y: cython.int, z: cython.int) -> cython.p_uchar:
        """Return the address of a voxel's cost, from which its neighbours' can be reached too."""
        block: cython.p_uchar = self.costs(self.number(x, y, z) >> 12)
        return block + ((z & 15) + 1) * LAYER + ((y & 15) + 1) * ROW + (x & 15) + 1

    def plain_cost(self, brick: cython.int) -> cython.int:
        """Return the uniform cost of a brick that is far from everything, or else MIXED.

        The floor, the ceiling and the map's edge are not taken into account.
        """
        corner = cython.declare(cython.int[3])
        self.place(brick, corner)
        reach: cython.int = self._reach + 1
        found: cython.int = 0
        x: cython.int
        y: cython.int
        z: cython.int
        for z in range(max(corner[2] - reach, 0) >> 4, (corner[2] + 31 + reach) >> 4):
            for y in range(max(corner[1] - reach, 0) >> 4, (corner[1] + 31 + reach) >> 4):
                if y < self.counts[1] and z < self.counts[2]:
                    row: cython.int = (z * self.counts[1] + y) * self.counts[0]
                    stop: cython.int = min((corner[0] + 31 + reach) >> 4, self.counts[0])
                    for x in range(max(corner[0] - reach, 0) >> 4, stop):
                        if not self._contents[row + x]:
                            self._survey(y, z)
                        found |= self._contents[row + x]
        if found == SOME_UNKNOWN:
            return self._unknown_cost
        return 0 if found == SOME_FREE else MIXED

    def _survey(self, y: cython.int, z: cython.int) -> cython.void:
        """Note what each brick of a row holds. One brick alone would miss the cache as often."""
        count: cython.int = self.counts[0]
        contents: cython.p_uchar = cython.address(self._contents[(z * self.counts[1] + y) * count])
        last_width: cython.int = self._size[0] - 16 * (count - 1)
        past_edge: cython.int = (1 << 16) - (1 << last_width)
        layer: cython.int
        row: cython.int
        x: cython.int
        for layer in range(16 * z, min(16 * z + 16, self._size[2])):
            for row in range(16 * y, min(16 * y + 16, self._size[1])):
                solid: cython.p_uchar = cython.address(self._bits[0, layer, row, 0])
                unseen: cython.p_uchar = cython.address(self._bits[1, layer, row, 0])
                for x in range(count - 1):
                    contents[x] |= _contents_of(solid + 2 * x, unseen + 2 * x, 0)
                x = count - 1
                contents[x] |= _contents_of(solid + 2 * x, unseen + 2 * x, past_edge)
        self.work += 4 * count

    def _build(self, brick: cython.int) -> cython.p_uchar:
        """Work out a brick's block of costs. A uniform block is shared, and not allocated."""
        corner = cython.declare(cython.int[3])
        self.place(brick, corner)
        plain: cython.int = self.plain_cost(brick)
        inside: cython.bint = True
        index: cython.int
        for index in range(3):
            corner[index] -= 1
            inside &= self.low[index] <= corner[index] <= self.high[index] - ROW
        if plain != MIXED and inside:
            return cython.address(self._uniform[1 if plain else 0, 0])
        block: cython.p_uchar = cython.cast(cython.p_uchar, malloc(BLOCK))
        if block == cython.NULL:
            self.out_of_memory = True
            return cython.address(self._uniform[2, 0])
        self._measure(corner)
        x: cython.int
        y: cython.int
        z: cython.int
        index = 0
        for z in range(corner[2], corner[2] + ROW):
            for y in range(corner[1], corner[1] + ROW):
                for x in range(corner[0], corner[0] + ROW):
                    block[index] = self._cost(x, y, z, self._squares[index])
                    index += 1
        for index in range(3):
            if memcmp(block, cython.address(self._uniform[index, 0]), BLOCK) == 0:
                free(block)
                return cython.address(self._uniform[index, 0])
        self.held_bytes += BLOCK
        return block

    def _cost(self, x: cython.int, y: cython.int, z: cython.int, square: cython.int) -> cython.int:
        if not (
            self.low[0] <= x < self.high[0]
            and self.low[1] <= y < self.high[1]
            and self.low[2] <= z < self.high[2]
        ):
            return BLOCKED
        cost: cython.int = self._profile[square] if square < self._profile.shape[0] else 0
        if self._bits[1, z, y, x >> 3] >> (x & 7) & 1:
            return max(cost, self._unknown_cost)
        return cost

    def _measure(self, corner: cython.p_int) -> cython.void:
        """Fill `_squares` with each centre's squared distance to a solid cube, in half voxels.

        That is a sum over the axes, so it is found for one axis after another.
        """
        reach: cython.int = self._reach
        index: cython.int
        y: cython.int
        z: cython.int
        self.work += (ROW + 2 * reach) * (ROW + 2 * reach)
        for index in range(BLOCK):
            self._squares[index] = _FAR
        for z in range(max(corner[2] - reach, 0), min(corner[2] + ROW + reach, self._size[2])):
            for index in range(LAYER):
                self._plane[index] = _FAR
            found: cython.bint = False
            for y in range(max(corner[1] - reach, 0), min(corner[1] + ROW + reach, self._size[1])):
                found |= self._measure_row(corner, y, z)
            if found:
                _spread(self._plane, self._squares, LAYER, z - corner[2], reach)

    def _measure_row(self, corner: cython.p_int, y: cython.int, z: cython.int) -> cython.bint:
        """Lower `_plane` by the solid voxels of one row. Return whether there are any."""
        first: cython.int = max(corner[0] - self._reach, 0)
        stop: cython.int = min(corner[0] + ROW + self._reach, self._size[0])
        occupied: cython.p_uchar = cython.address(self._bits[0, z, y, 0])
        also: cython.p_uchar = cython.address(self._bits[self._unknown_is_solid, z, y, 0])
        specks: cython.p_uchar = cython.address(self._specks[z, y, 0])
        # A block and the greatest reach on both sides of it, from the start of a byte.
        solid = cython.declare(cython.uchar[32])
        skipped: cython.int = first >> 3
        found: cython.int = 0
        x: cython.int
        for x in range(skipped, (stop + 7) >> 3):
            solid[x - skipped] = occupied[x] | also[x] & ~specks[x]
            found |= solid[x - skipped]
        if not found:
            return False
        row = cython.declare(cython.int[18])
        behind: cython.int = -4096
        for x in range(min(first, corner[0]), corner[0] + ROW):
            if first <= x < stop and solid[(x >> 3) - skipped] >> (x & 7) & 1:
                behind = x - first
            if x >= corner[0]:
                row[x - corner[0]] = _gap_squared(x - first - behind)
        ahead: cython.int = stop + 4096
        for x in range(stop - 1, max(corner[0], 0) - 1, -1):
            if solid[(x >> 3) - skipped] >> (x & 7) & 1:
                ahead = x
            if x < corner[0] + ROW:
                row[x - corner[0]] = min(row[x - corner[0]], _gap_squared(ahead - x))
        _spread(row, self._plane, ROW, y - corner[1], self._reach)
        return True

    def _line_cost(
        self, a: cython.p_double, b: cython.p_double, strict: cython.bint
    ) -> cython.double:
        """Return a segment's cost: its length in each voxel times that voxel's weight.

        The segment is cut at every half voxel. With `strict`, one that may be unsafe costs inf.
        """
        change = cython.declare(cython.double[3])
        crossing = cython.declare(cython.double[3])
        middle = cython.declare(cython.double[3])
        axis: cython.int
        for axis in range(3):
            change[axis] = b[axis] - a[axis]
            crossing[axis] = INFINITY
            if change[axis] != 0:
                ahead: cython.double = 2 * a[axis] if change[axis] > 0 else -2 * a[axis]
                crossing[axis] = (floor(ahead) + 1 - ahead) / fabs(2 * change[axis])
        length: cython.double = sqrt(change[0] ** 2 + change[1] ** 2 + change[2] ** 2)
        total: cython.double = self._vertical * fabs(change[2])
        done: cython.double = 0
        while done < 1 and total < INFINITY:
            until: cython.double = min(crossing[0], crossing[1], crossing[2], 1.0)
            for axis in range(3):
                middle[axis] = a[axis] + change[axis] * (done + until) / 2
                if crossing[axis] <= until:
                    crossing[axis] += 0.5 / fabs(change[axis])
            if (until - done) * length > _SLIVER:
                total += (until - done) * length * self._weight(middle, strict)
            done = until
        return total

    def _weight(self, point: cython.p_double, strict: cython.bint) -> cython.double:
        """Return the cost per unit of length at a point. With `strict`, it is inf if unsafe.

        A point is safe if the centres around it are, since one of them is as near to any cube.
        """
        voxel = cython.declare(cython.int[3])
        side = cython.declare(cython.int[3])
        axis: cython.int
        for axis in range(3):
            inside: cython.double = fmin(fmax(point[axis], 0.5), self._size[axis] - 0.5)
            voxel[axis] = cython.cast(cython.int, inside)
            offset: cython.double = inside - voxel[axis] - 0.5
            # This is the offset's sign, or 0 within a sliver of the centre, without a branch.
            side[axis] = (offset > _SLIVER) - (offset < -_SLIVER)
        own: cython.p_uchar = self.at(voxel[0], voxel[1], voxel[2])
        if strict:
            around: cython.int
            for around in range(8):
                x: cython.int = side[0] * (around & 1)
                y: cython.int = side[1] * (around >> 1 & 1)
                if own[x + y * ROW + side[2] * (around >> 2) * LAYER] == BLOCKED:
                    return INFINITY
        return self._weights[own[0]]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _contents_of(solid: cython.p_uchar, unseen: cython.p_uchar, ignored: cython.int) -> cython.int:
    """Return the SOME_ flags for a row of 16 voxels. Those in the bits `ignored` are not free."""
    occupied: cython.int = solid[0] | solid[1] << 8
    unknown: cython.int = unseen[0] | unseen[1] << 8
    clear: cython.bint = (occupied | unknown | ignored) != 0xFFFF
    flags: cython.int = SOME_FREE if clear else 0
    flags |= SOME_OCCUPIED if occupied else 0
    flags |= SOME_UNKNOWN if unknown else 0
    return flags


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _gap_squared(voxels: cython.int) -> cython.int:
    """Return the squared gap in half voxels, along one axis, from a centre to a cube's face."""
    halves: cython.int = max(2 * max(voxels, -voxels) - 1, 0)
    return halves * halves


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _spread(
    source: cython.p_int, target: cython.p_int, width: cython.int, at: cython.int, reach: cython.int
) -> cython.void:
    """Lower each of the target's slices by a source that lies at slice `at`."""
    cut: cython.int
    index: cython.int
    for cut in range(max(at - reach, 0), min(at + reach + 1, ROW)):
        gap: cython.int = _gap_squared(cut - at)
        lowered: cython.p_int = target + cut * width
        for index in range(width):
            lowered[index] = min(lowered[index], source[index] + gap)
