"""The weighted graph of cells that the grid searches share."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.grid.moves import STEPS, legal_moves
from astar_planner.grid.open_floor import OpenFloor
from astar_planner.maps.costs import CostModel, Costs
from astar_planner.maps.frame import Window
from astar_planner.maps.zoning import OneWays

UNITS_PER_CELL = 1 << 23
"""The whole-number cost of one straight step on free floor.

Searches add whole numbers, so that equal routes tie exactly. A step is right to 1.2e-7.
"""

BUCKET_SHIFT = (UNITS_PER_CELL // 16).bit_length() - 1
"""The shift for a bucket queue whose order is right to a sixteenth of a cell."""
FLOOD_SHIFT = (UNITS_PER_CELL * 4).bit_length() - 1
"""The shift for buckets four cells wide.

They expand a few cells twice, but keep a large flood in the cache.
"""

CellRoute = NDArray[np.intc]
"""Cells in order, by their numbers. Each is beside the last or, for Theta*, in sight of it."""


class Landmarks(NamedTuple):
    """Lower bounds on costs. They hold for as long as no cell costs less than it did."""

    table: NDArray[np.intc]
    """The cost between each cell and each landmark, shifted right by `shift` to fit 31 bits."""
    shift: int


class Metric(NamedTuple):
    """A consistent estimate of the cost between two cells, from how far apart they are."""

    per_longer: int = 0
    """The cost for each cell of the greater of the differences in row and in column."""
    per_shorter: int = 0
    """The cost for each cell of the lesser of those two differences."""
    per_distance: float = 0.0
    """The cost for each cell of the straight line.

    If it is not 0, it replaces the other two.
    """


@dataclass(frozen=True)
class Graph:
    """A graph whose nodes are cells, numbered row by row.

    A step costs the same in both directions.
    """

    costs: Costs
    moves: NDArray[np.uint8]
    """Each cell's steps that the body has room for, as `legal_moves` packs them."""
    exits: NDArray[np.uint8]
    """Each cell's moves that no one-way zone bars.

    Without such zones, this is `moves` itself.
    """
    entries: NDArray[np.uint8]
    """Each cell's moves whose reverse, toward the cell, no one-way zone bars."""
    one_ways: OneWays | None
    half_steps: NDArray[np.int64]
    """A cell's share of a step's cost, indexed by [is diagonal, the cell's cost]."""
    connectivity: int
    heuristic: str

    @cached_property
    def open_floor(self) -> OpenFloor:
        """The bits of the open floor. They are made on first use, since a flood needs none."""
        return OpenFloor(self.costs, self.moves, self.one_ways)

    def set_moves(self, window: Window, moves: NDArray[np.uint8]) -> None:
        """Replace the legal moves of a window, and update what depends on them."""
        self.moves[window] = moves
        self.open_floor.refresh(*window)
        if self.one_ways:
            for mine, allowed in zip((self.exits, self.entries), self._allowed, strict=True):
                mine[window] = moves & allowed[window]

    @cached_property
    def _allowed(self) -> NDArray[np.uint8]:
        """The exits and the entries that the one-way zones at both ends of a step allow."""
        assert self.one_ways
        rows, columns = self.costs.shape
        allowed = np.full((2, rows, columns), 255, dtype=np.uint8)
        for sign, bits in zip((1, -1), allowed, strict=True):
            barred = self.one_ways.barred((sign * row, sign * column) for row, column in STEPS)
            barred = np.pad(barred[self.one_ways.labels], 1)
            bits &= ~barred[1:-1, 1:-1]
            for bit, (row, column) in enumerate(STEPS):
                bits &= ~(barred[1 + row :, 1 + column :][:rows, :columns] & np.uint8(1 << bit))
        return allowed

    @cached_property
    def metric(self) -> Metric:
        """The heuristic, divided by its `excess` so that it never overestimates."""
        straight, diagonal = (2 * self.half_steps[:, 0]).tolist()
        taxicab = straight if self.connectivity == 4 else diagonal // 2
        metrics = {
            "zero": Metric(),
            "manhattan": Metric(taxicab, taxicab),
            "chebyshev": Metric(straight),
            "octile": Metric(straight, diagonal - straight),
            # Shrunk by more than rounding could add.
            "euclidean": Metric(per_distance=straight - 4),
        }
        best = "manhattan" if self.connectivity == 4 else "octile"
        return metrics.get(self.heuristic, metrics[best])

    @property
    def excess(self) -> float:
        """The factor by which the heuristic may overestimate."""
        return math.sqrt(2) if (self.heuristic, self.connectivity) == ("manhattan", 8) else 1.0

    @property
    def max_step_cost(self) -> int:
        """The greatest cost that one step can have."""
        return 2 * int(self.half_steps.max())

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """The change in a cell's number for each step, indexed by the step's bit."""
        return tuple(row * self.costs.shape[1] + column for row, column in STEPS)


def graph_of(
    costs: Costs,
    model: CostModel,
    connectivity: int,
    heuristic: str = "auto",
    one_ways: OneWays | None = None,
) -> Graph:
    """Return the graph of a costmap, which it shares rather than copies."""
    lengths = np.array([[1.0], [math.sqrt(2)]])
    half_steps = np.rint(lengths * model.weights * (UNITS_PER_CELL / 2)).astype(np.int64)
    moves = legal_moves(costs, model.crosses_unknown, connectivity)
    exits = moves.copy() if one_ways else moves
    entries = moves.copy() if one_ways else moves
    graph = Graph(costs, moves, exits, entries, one_ways, half_steps, connectivity, heuristic)
    if one_ways:
        graph.set_moves(np.s_[0 : len(costs), 0 : costs.shape[1]], moves)
    return graph
