"""The grid's costs to a target, which are Hybrid A*'s heuristic among obstacles."""

import numpy as np

from astar_planner.budget import Budget
from astar_planner.grid.astar import AStar, Field
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.graph import UNITS_PER_CELL
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.maps.frame import Floats
from astar_planner.paths import polyline
from astar_planner.paths.smoothing import Smoother
from astar_planner.registry import Cell


class DistanceField:
    """One resumable A* from the target (Silver 2005). It is kept until the target changes."""

    def __init__(self, grid: Costmap, workspace: SearchWorkspace, smoother: Smoother) -> None:
        self._grid = grid
        self._workspace = workspace
        self._smoother = smoother
        self._search: AStar | None = None
        self._target: tuple[Cell, bool] | None = None

    @property
    def ready(self) -> bool:
        """Whether there are costs to reuse."""
        return self._target is not None

    def forget(self) -> None:
        """Begin again at the next call. Until then, the old costs still serve."""
        self._target = None

    def to(self, target: Cell, source: Cell, is_goal: bool, slack: float, budget: Budget) -> Field:
        """Return the costs to `target`, over a band of routes from `source`.

        The band holds every route that costs at most `slack` cells more than the best. `is_goal`
        says that the robot drives toward the target, which matters in one-way zones.
        """
        frame = self._grid.frame
        if self._search is None:
            self._search = AStar(self._grid.graph)
        search = self._search
        if (target, is_goal) != self._target or not search.has_reached(frame.number_of(source)):
            landmarks = self._workspace.landmark_cache.landmarks
            search.aim_from(frame.number_of(target), frame.number_of(source), landmarks, is_goal)
            self._target = target, is_goal
        return search.widen(int(slack * UNITS_PER_CELL), budget)

    def guide(self, start: Cell, goal: Cell, to_start: bool, budget: Budget) -> Floats | None:
        """Return one cheapest route, pulled taut, which is far quicker to find than the costs.

        Its rows are (u, v, cost to go), toward the goal or, with `to_start`, back from it. Returns
        None if one-way zones leave no route.
        """
        grid = self._grid
        frame = grid.frame
        route = self._workspace.cheapest(frame.number_of(start), frame.number_of(goal), budget)
        if route.states is None:
            return None
        line = self._smoother.taut(polyline.cell_centres(route.states, frame.columns), budget)
        if to_start:
            line = line[::-1].copy()
        line = polyline.subdivide(line, 1.0)
        cost_so_far = np.zeros(len(line))
        total = polyline.weighted_length(line, grid.costs, grid.model.weights, cost_so_far)
        return np.column_stack((line, total - cost_so_far))
