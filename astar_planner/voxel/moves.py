"""The 26 steps between voxels and their prices, as tables for the search."""

from itertools import product

import numpy as np

from astar_planner.voxel.model import FlightModel

UNITS_PER_VOXEL = 1 << 23
"""Costs are whole numbers, so that equal routes tie exactly."""

# The most diagonal come last, so that of equally good steps they are the first to be followed.
_STEPS = np.array(sorted(product((-1, 0, 1), repeat=3), key=np.count_nonzero)[1:])
_BITS = 1 << np.arange(len(_STEPS))
_ARRIVALS = np.vstack((_STEPS, (0, 0, 0)))


def _in_box(point: np.ndarray, *corners: np.ndarray) -> np.ndarray:
    """Whether an offset lies in the box around a voxel and some offsets from it. They broadcast."""
    reached = point == 0
    for corner in corners:
        reached = reached | (point == corner)
    return reached.all(axis=-1)


class Moves:
    """Sets of moves are bits. A last, 27th move stands for how the source was reached."""

    steps = _ARRIVALS.tolist()
    bars = (_in_box(_ARRIVALS[:, None], _STEPS) @ _BITS).tolist()
    """For each neighbour, the moves that would cut its corner or end in it."""
    onward = (*(_in_box(_STEPS, _STEPS[:, None]) @ _BITS).tolist(), int(_BITS.sum()))
    """After each move, those that are worth trying where costs are level."""
    forces = (_in_box(_STEPS[:, None], _STEPS, -_ARRIVALS[:, None, None]) @ _BITS).astype(np.intc)
    """After each move and for each neighbour, those that also are if its cost differs."""

    def __init__(self, model: FlightModel, heuristic_weight: float) -> None:
        lengths = np.sqrt(np.arange(4))[:, None] * UNITS_PER_VOXEL
        self.halves = np.rint(lengths * model.weights / 2).astype(np.longlong)
        """By the axes that a step moves on and a voxel's cost, the price of its half in that."""
        self.vertical = round(model.climb_cost * UNITS_PER_VOXEL / 2)
        """What a route climbs less what it descends is fixed, so each may pay half of the price."""
        slopes = (*np.diff(2 * self.halves[:, 0]).tolist(), self.vertical)
        self.slopes = [int(slope * heuristic_weight) for slope in slopes]
        """The heuristic, per voxel of the longest, middle and shortest offset, and of height."""
        self.greedy = heuristic_weight > 1
