"""Splits the floor into areas, each with the direction in which its lanes turn least often.

A lane ends wherever it meets the edge of its area, so an edge costs its length across the lanes.
Blocks of cells take their directions by expansion moves, each of which is a minimum cut (Boykov,
Veksler and Zabih 2001).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from astar_planner.budget import Budget
from astar_planner.coverage.route import pieces_of
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats

Indices = NDArray[np.intp]

_MOST_WALL_DIRECTIONS = 3
_SAME_WALL_RAD = math.radians(3)
_OTHER_WALL_RAD = math.radians(9)
_SQUARE_RAD = math.radians(0.1)
# Walls in a further direction must amount to this share of those in the main one.
_LEAST_SHARE = 0.08
_LEAST_BLOCK_CELLS = 6
_MOST_BLOCKS = 10_000
# Besides its lane ends, a border between areas costs this much, for the lanes that overlap there.
_BORDER_COST = 0.5
# SciPy's maximum flow needs whole numbers, so costs are multiplied by this and rounded.
_CUT_UNITS = 8


class Area(NamedTuple):
    """Connected cells, as (N, 2) rows and columns, and the angle of their lanes on the grid."""

    cells: Indices
    angle: float


def wall_angles(sides: NDArray[np.complex128]) -> list[float]:
    """Return the main directions of some vectors in radians, each followed by its perpendicular."""
    sides = sides[sides != 0]
    angles = np.angle(sides)
    weights = np.abs(sides)
    found: list[float] = []
    least = 0.0
    while len(found) < _MOST_WALL_DIRECTIONS and len(angles):
        degrees = np.rint(np.degrees(angles)).astype(np.intp) % 90
        votes = ndimage.gaussian_filter1d(np.bincount(degrees, weights, 90), 1.5, mode="wrap")
        if votes.max() < least:
            break
        least = least or _LEAST_SHARE * votes.max()
        peak = math.radians(votes.argmax())
        off = (angles - peak + math.pi / 4) % (math.pi / 2) - math.pi / 4
        near = np.abs(off) <= max(_SAME_WALL_RAD, np.abs(off).min())
        angle = float(peak + np.average(off[near], weights=weights[near] ** 2))
        found.append(0.0 if abs(math.remainder(angle, math.pi / 2)) < _SQUARE_RAD else angle)
        others = np.abs(off) > _OTHER_WALL_RAD
        angles = angles[others]
        weights = weights[others]
    return [angle + turn for angle in (found or [0.0]) for turn in (0, math.pi / 2)]


def split(mask: Mask, angles: list[float], spacing: float, budget: Budget) -> list[Area]:
    """Split a mask into areas that each take one of `angles`, and return them largest first."""
    choices = np.zeros(mask.shape, dtype=np.int8)
    if len(angles) > 1 and mask.any():
        blocks = _Blocks(mask, np.array(angles), spacing, budget)
        labels = blocks.best_for_each_piece()
        for label in range(len(angles)):
            budget.check()
            labels[blocks.should_take(labels, label)] = label
        choices[mask] = labels[blocks.of_cell]
    areas = []
    for label, angle in enumerate(angles):
        budget.check()
        areas += [Area(cells, angle) for cells in pieces_of(mask & (choices == label))]
    return sorted(areas, key=lambda area: len(area.cells), reverse=True)


class _Blocks:
    """Squares of cells, and what each direction costs at the mask's edge and at their borders."""

    def __init__(self, mask: Mask, angles: Floats, spacing: float, budget: Budget) -> None:
        budget.check()
        rows, columns = np.nonzero(mask)
        side = math.ceil(max(spacing, _LEAST_BLOCK_CELLS, math.sqrt(len(rows) / _MOST_BLOCKS)))
        squares = rows // side * (mask.shape[1] // side + 1) + columns // side
        self.of_cell = (np.bincount(squares) > 0).cumsum()[squares] - 1
        self._count = int(self.of_cell.max()) + 1
        budget.check()
        self._own = self._edge_costs(mask, angles)
        budget.check()

        block = np.full(mask.shape, -1, dtype=np.intc)
        block[mask] = self.of_cell
        borders = [self._borders(lines, side) for lines in (block.T, block)]
        self._one = np.concatenate([border.row for border in borders])
        self._other = np.concatenate([border.col for border in borders])
        across = np.abs([np.cos(angles), np.sin(angles)]) + _BORDER_COST / 2
        self._border = np.concatenate(
            [border.data[:, None] * cost for border, cost in zip(borders, across, strict=True)]
        )
        """By [border, direction], the cost to one side if the other side's direction differs."""

    def _edge_costs(self, mask: Mask, angles: Floats) -> Floats:
        """Return the cost of the lanes' ends at the mask's edge, by [block, direction]."""
        blurred = ndimage.gaussian_filter(np.pad(mask, 1).astype(np.float32), 1.5, mode="constant")
        du = (blurred[1:-1, 2:] - blurred[1:-1, :-2])[mask]
        dv = (blurred[2:, 1:-1] - blurred[:-2, 1:-1])[mask]
        edge = np.flatnonzero((du != 0) | (dv != 0))
        du = du[edge]
        dv = dv[edge]
        blocks = self.of_cell[edge]
        slopes = (np.abs(du * math.cos(angle) + dv * math.sin(angle)) for angle in angles)
        return np.column_stack([np.bincount(blocks, slope, self._count) for slope in slopes])

    def _borders(self, block: NDArray[np.intc], side: int) -> sparse.coo_matrix:
        """Return how many cells of border each block shares with the block above it."""
        above = block[side::side]
        below = block[side - 1 :: side][: len(above)]
        both = (above >= 0) & (below >= 0)
        entries = np.ones(np.count_nonzero(both)), (below[both], above[both])
        return sparse.csr_matrix(entries, shape=(self._count, self._count)).tocoo()

    def best_for_each_piece(self) -> Indices:
        """Return for each block the one direction that is best for its whole connected piece."""
        entries = np.ones(len(self._one)), (self._one, self._other)
        graph = sparse.csr_matrix(entries, shape=(self._count, self._count))
        pieces = csgraph.connected_components(graph, directed=False)[1]
        return np.argmin([np.bincount(pieces, costs) for costs in self._own.T], axis=0)[pieces]

    def should_take(self, labels: Indices, label: int) -> Indices:
        """Return the blocks whose change to direction `label` lowers the cost the most."""
        count = self._count
        one = self._one
        other = self._other
        neither = self._border_costs(labels[one], labels[other])
        only_one = self._border_costs(label, labels[other])
        only_other = self._border_costs(labels[one], label)
        cost = self._own[:, label] - self._own[np.arange(count), labels]
        cost += np.bincount(one, only_one - neither, count) - np.bincount(other, only_one, count)

        # The minimum cut parts the blocks that keep their direction from those that change.
        source = count
        sink = count + 1
        blocks = np.arange(count)
        tails = np.concatenate((one, np.where(cost > 0, source, blocks))).astype(np.intc)
        heads = np.concatenate((other, np.where(cost > 0, blocks, sink))).astype(np.intc)
        sizes = np.concatenate((only_one + only_other - neither, np.abs(cost)))
        entries = np.rint(sizes * _CUT_UNITS).astype(np.intc), (tails, heads)
        graph = sparse.csr_matrix(entries, shape=(count + 2, count + 2))
        spare = (graph - csgraph.maximum_flow(graph, source, sink).flow) > 0
        return csgraph.breadth_first_order(spare.T, sink, return_predecessors=False)[1:]

    def _border_costs(self, one: Indices | int, other: Indices | int) -> Floats:
        borders = np.arange(len(self._border))
        both_sides = self._border[borders, one] + self._border[borders, other]
        return np.where(one != other, both_sides, 0.0)
