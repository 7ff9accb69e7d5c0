"""The weighted graph of cells that the grid searches share."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Floats

UNITS_PER_CELL = 1 << 23
"""Searches add whole numbers, so that equal routes tie exactly. A step is right to 1.2e-7."""


@dataclass(frozen=True)
class Graph:
    """Cells are nodes, numbered row by row. Every step costs the same in both directions."""

    costs: Costs
    moves: NDArray[np.uint8]
    """By cell, its legal steps, as `moves.legal_moves` packs them."""
    half_steps: NDArray[np.int64]
    """By [is diagonal, cell cost], that cell's share of a step's cost."""
    connectivity: int


def half_step_table(weights: Floats) -> NDArray[np.int64]:
    """`Graph.half_steps`, from the price of a unit of travel at each cost."""
    lengths = np.array([[1.0], [math.sqrt(2)]])
    return np.rint(lengths * weights * (UNITS_PER_CELL / 2)).astype(np.int64)
