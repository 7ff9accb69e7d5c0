"""A coarse graph over a fine map that keeps every way which a single robot could take.

The map is cut into square blocks. Each connected patch of a block's passable cells gets one vertex,
as near to the block's middle as it can be. So the lattice is regular in the open, and winds
through doorways. Every edge is a straight line that the checker passes.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np
from scipy.sparse import csr_matrix, triu
from scipy.spatial import KDTree

from astar_planner.budget import Budget
from astar_planner.fleet.mapf.roadmap import Ints
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.regions import Mask, label
from astar_planner.maps.frame import Floats, Point, centre_of
from astar_planner.registry import Cell

Line = tuple[Point, Point]

_SIDEWAYS = 1e-6


class Lattice:
    """The vertices and edges on which discs move, with points in the grid's (u, v).

    `pitch` is the side of a block, in cells.
    """

    def __init__(self, grid: Costmap, pitch: int, budget: Budget) -> None:
        self._grid = grid
        self._pitch = pitch
        self._reach = math.sqrt(2) * pitch + 1e-6
        passable = grid.model.passable(grid.costs)
        self._patches, whole = _patches(passable, pitch)
        self.points = _middles(self._patches, pitch, budget)
        self._tree = KDTree(self.points)
        self.edges = self._straight_edges(whole, budget)
        """(edges, 2): pairs of indices into `points`, each one way only."""
        self.detours = list(self._detours(budget))
        """Further edges, through further points, between patches with no straight line."""

    def approaches(self, point: Point, cell: Cell, budget: Budget) -> list[Line]:
        """Return edges that tie a point to the lattice, given its clear line to `cell`'s centre."""
        near = [
            self._point(each) for each in sorted(self._tree.query_ball_point(point, self._reach))
        ]
        lines = [(point, each) for each in near if self.joins(point, each, budget)]
        patch = int(self._patches[cell])
        if (point, self._point(patch)) not in lines:
            lines += self._pulled([point, *self._walk(cell, patch, budget)], budget)
        return lines

    def joins(self, begin: Point, end: Point, budget: Budget) -> bool:
        """Return whether a line is short and clear enough to be an edge.

        It is checked on both sides, or one through a cell's very corner would pass or fail by how
        its ends were rounded.
        """
        length = math.dist(begin, end)
        if not 0 < length <= self._reach:
            return False
        (u, v), (end_u, end_v) = begin, end
        du, dv = (v - end_v) / length * _SIDEWAYS, (end_u - u) / length * _SIDEWAYS
        left = (u + du, v + dv), (end_u + du, end_v + dv)
        right = (end_u - du, end_v - dv), (u - du, v - dv)
        return self._grid.checker.first_fault(np.array(left + right), 0, budget) < 0

    def _point(self, index: int) -> Point:
        return tuple(self.points[index].tolist())

    def _straight_edges(self, whole: Mask, budget: Budget) -> Ints:
        pairs = self._tree.query_pairs(self._reach, output_type="ndarray").astype(np.intc)
        budget.check()
        pairs = pairs[np.lexsort(pairs.T)]
        columns, rows = (self.points // self._pitch).astype(np.intc).T
        clear = np.ones(len(pairs), dtype=np.bool_)
        for one, other in product(pairs.T, repeat=2):
            clear &= whole[rows[one], columns[other]]
        for index in np.flatnonzero(~clear):
            budget.check()
            begin, end = self.points[pairs[index]].tolist()
            clear[index] = self.joins(begin, end, budget)
        return pairs[clear]

    def _detours(self, budget: Budget) -> Iterator[Line]:
        """Yield edges that join touching patches which have no edge and no common neighbour."""
        pitch = self._pitch
        count = len(self.points)
        joined = _matrix(self.edges, count)
        touching = []
        for patches in (self._patches, self._patches.T):
            after = patches[pitch::pitch]
            before = patches[pitch - 1 :: pitch][: len(after)]
            both = (before >= 0) & (after >= 0)
            touching.append(np.column_stack((before[both], after[both])))
        missing = triu(_matrix(np.concatenate(touching), count) > joined)
        for one, other in sorted(zip(*missing.nonzero(), strict=True)):
            ones, others = (
                joined.indices[joined.indptr[each] : joined.indptr[each + 1]].tolist()
                for each in (one, other)
            )
            if set(ones).isdisjoint(others):
                u, v = self._point(one)
                yield from self._pulled(self._walk((int(v), int(u)), other, budget), budget)

    def _walk(self, begin: Cell, patch: int, budget: Budget) -> list[Point]:
        """Return the cell centres from a cell to a patch's vertex, within the two patches."""
        u, v = self._point(patch)
        origin = int(v), int(u)
        rows, columns = self._patches.shape
        allowed = patch, self._patches[begin]
        onward = {origin: origin}
        queue = deque([origin])
        while begin not in onward:
            budget.check()
            row, column = cell = queue.popleft()
            for near in (
                (row, column + 1),
                (row + 1, column),
                (row, column - 1),
                (row - 1, column),
            ):
                inside = 0 <= near[0] < rows and 0 <= near[1] < columns
                if inside and near not in onward and self._patches[near] in allowed:
                    onward[near] = cell
                    queue.append(near)
        cells = [begin]
        while cells[-1] != origin:
            cells.append(onward[cells[-1]])
        return [centre_of(cell) for cell in cells]

    def _pulled(self, points: list[Point], budget: Budget) -> list[Line]:
        """Return a few straight edges that follow the points, skipping those that they can."""
        kept = [0]
        while kept[-1] < len(points) - 1:
            here = kept[-1]
            ahead = (
                there
                for there in range(len(points) - 1, here + 1, -1)
                if self.joins(points[here], points[there], budget)
            )
            kept.append(next(ahead, here + 1))
        return list(pairwise(points[index] for index in kept))


def _patches(passable: Mask, pitch: int) -> tuple[Ints, Mask]:
    """Return each cell's patch or -1, and for each block whether all of it is passable."""
    rows, columns = (np.arange(size) for size in passable.shape)
    spread = np.ix_(rows + rows // pitch, columns + columns // pitch)
    # A blocked row and column after each block keep its patches apart from the next one's.
    blocks = [math.ceil(size / pitch) for size in passable.shape]
    apart = np.zeros([count * (pitch + 1) for count in blocks], dtype=np.bool_)
    apart[spread] = passable
    whole = apart.reshape(blocks[0], pitch + 1, blocks[1], pitch + 1)[:, :-1, :, :-1].all((1, 3))
    return label(apart)[0][spread].astype(np.intc) - 1, np.asarray(whole)


def _middles(patches: Ints, pitch: int, budget: Budget) -> Floats:
    """Return, for each patch, the centre of its cell that is nearest to the block's middle."""
    points = np.empty((patches.max() + 1, 2))
    down, across = np.indices((min(pitch, patches.shape[0]), min(pitch, patches.shape[1])))
    order = np.argsort(-np.hypot(down - pitch // 2, across - pitch // 2), axis=None, kind="stable")
    for row, column in zip(down.ravel()[order], across.ravel()[order], strict=True):
        budget.check()
        found = patches[row::pitch, column::pitch]
        rows, columns = np.nonzero(found >= 0)
        centres = centre_of((rows * pitch + row, columns * pitch + column))
        points[found[rows, columns]] = np.column_stack(centres)
    return points


def _matrix(pairs: Ints, count: int) -> csr_matrix:
    """Return the symmetric adjacency matrix of some pairs of vertices."""
    rows, columns = np.concatenate((pairs, pairs[:, ::-1])).T
    return csr_matrix((np.ones(len(rows), dtype=np.bool_), (rows, columns)), shape=(count, count))
