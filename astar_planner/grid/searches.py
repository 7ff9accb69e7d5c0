"""What fresh searches on one grid share: A*'s workspace, and landmarks for as long as they hold."""

import numpy as np
from numpy.typing import NDArray

from astar_planner.deadline import Deadline
from astar_planner.grid.astar import AStar
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.graph import CellRoute, Graph, Landmarks, graph_of
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Window


class Searches:
    """Counts the cells that cost less than when the landmarks were built.

    The landmarks are used while there are none, so they survive obstacles that come and go.
    """

    def __init__(self, grid: CostGrid) -> None:
        self._grid = grid
        self._astar: AStar | None = None
        self._built: tuple[Landmarks | None, Costs] | None = None
        self._cheaper_cells = 0
        grid.watchers.add(self)

    @property
    def prepared(self) -> bool:
        """Whether building the landmarks again would be of no use."""
        return self._built is not None and self._cheaper_cells == 0

    @property
    def landmarks(self) -> Landmarks | None:
        """Landmarks that hold for the costs as they are."""
        return self._built[0] if self._built and self._cheaper_cells == 0 else None

    def find(self, start: int, goal: int, deadline: Deadline) -> tuple[CellRoute, int]:
        """A* between two cells of one region: the route, and how many cells it expanded."""
        if self._astar is None:
            self._astar = AStar(self._grid.graph)
        weight = self._grid.settings.heuristic_weight
        route = self._astar.search(start, goal, weight, self.landmarks, deadline)
        assert route is not None
        return route, self._astar.expanded

    def reached(self) -> NDArray[np.bool_] | None:
        """By cell number, where the last search got to, if its workspace is still there."""
        return self._astar.reached() if self._astar else None

    def begin_build(self) -> Graph:
        """Make room for new landmarks. Returns a graph of its own, without live obstacles."""
        self._astar = self._built = None
        grid = self._grid
        return graph_of(grid.model.costs(grid.layers.unmarked), grid.model, grid.graph.connectivity)

    def end_build(self, landmarks: Landmarks | None, costs: Costs) -> None:
        """Take landmarks that were built on `costs`, which may be out of date by now."""
        self._built = landmarks, costs
        self._cheaper_cells = self._count_cheaper(self._grid.costs, costs)

    def costs_changed(self, window: Window, before: Costs) -> None:
        """Keep the count."""
        if self._built:
            built_on = self._built[1][window]
            self._cheaper_cells += self._count_cheaper(self._grid.costs[window], built_on)
            self._cheaper_cells -= self._count_cheaper(before, built_on)

    def _count_cheaper(self, costs: Costs, built_on: Costs) -> int:
        differ = costs != built_on
        weights = self._grid.model.barred_weights
        return int(np.count_nonzero(weights[costs[differ]] < weights[built_on[differ]]))
