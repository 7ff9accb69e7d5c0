"""The weighted graph of cells that the grid searches share."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.grid.moves import STEPS, legal_moves
from astar_planner.maps.costs import CostModel, Costs

UNITS_PER_CELL = 1 << 23
"""Searches add whole numbers, so that equal routes tie exactly. A step is right to 1.2e-7."""

CellRoute = NDArray[np.intc]
"""Neighbouring cells, in order, by their numbers."""


class Landmarks(NamedTuple):
    """Lower bounds on costs. They hold for as long as no cell costs less than it did."""

    table: NDArray[np.intc]
    """By [cell, landmark], the cost between them, shifted right to fit 31 bits."""
    shift: int


@dataclass(frozen=True)
class Graph:
    """Cells are nodes, numbered row by row. Every step costs the same in both directions."""

    costs: Costs
    moves: NDArray[np.uint8]
    """By cell, its legal steps, as `legal_moves` packs them."""
    half_steps: NDArray[np.int64]
    """By [is diagonal, cell cost], that cell's share of a step's cost."""
    connectivity: int

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """By bit of a cell's moves, what the step adds to the cell's number."""
        return tuple(row * self.costs.shape[1] + column for row, column in STEPS)


def graph_of(costs: Costs, model: CostModel, connectivity: int) -> Graph:
    """The graph of a costmap, which it shares rather than copies."""
    lengths = np.array([[1.0], [math.sqrt(2)]])
    half_steps = np.rint(lengths * model.weights * (UNITS_PER_CELL / 2)).astype(np.int64)
    moves = legal_moves(costs, model.crosses_unknown, connectivity)
    return Graph(costs, moves, half_steps, connectivity)
