"""The cost of a finished drive."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.legs import leg_cost
from astar_planner.maps.frame import Floats
from astar_planner.vehicle.steering import Steering


def drive_cost(grid: CostGrid, steering: Steering, poses: Floats, gears: NDArray[np.int8]) -> float:
    """Weighted metres, with the penalties, of grid poses whose yaw does not jump."""
    cusps = np.flatnonzero(np.diff(gears)).tolist()
    cost = steering.penalties(poses, gears)
    for begin, end in pairwise([0, *cusps, len(poses) - 1]):
        factor = grid.settings.reverse_penalty if gears[end] < 0 else 1
        cost += factor * leg_cost(grid, poses[begin : end + 1, :2].copy())
    return cost * grid.frame.resolution
