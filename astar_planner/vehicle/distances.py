"""The grid's costs to one cell, worked out only in a band around the cheapest routes."""

from astar_planner.deadline import Deadline
from astar_planner.grid.astar import AStar, Field
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.graph import UNITS_PER_CELL
from astar_planner.grid.searches import Searches
from astar_planner.maps.frame import Cell


class Distances:
    """One resumable A* from the target (Silver 2005). It is kept while that stays the same."""

    def __init__(self, grid: CostGrid, searches: Searches) -> None:
        self._grid = grid
        self._searches = searches
        self._search: AStar | None = None
        self._target: Cell | None = None

    @property
    def ready(self) -> bool:
        """Whether there are costs to reuse."""
        return self._target is not None

    def forget(self) -> None:
        """Begin again at the next call. Until then, old costs still serve as a guide."""
        self._target = None

    def to(self, target: Cell, source: Cell, slack: float, deadline: Deadline) -> Field:
        """Covers every route from the source that is at most `slack` cells dearer than the best."""
        columns = self._grid.frame.columns
        near, far = (row * columns + column for row, column in (target, source))
        search = self._search = self._search or AStar(self._grid.graph)
        if target != self._target or not search.has_reached(far):
            search.aim_from(near, far, self._searches.guides.landmarks)
            self._target = target
        return search.widen(int(slack * UNITS_PER_CELL), deadline)
