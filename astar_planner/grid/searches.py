"""Runs the grid search that the settings ask for, and keeps its workspace between calls."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.deadline import Deadline
from astar_planner.grid.astar import AStar
from astar_planner.grid.bidirectional import Bidirectional
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.graph import CellRoute, Landmarks
from astar_planner.grid.guides import Guides
from astar_planner.grid.inflated import Inflated
from astar_planner.grid.jps import JumpSearch
from astar_planner.grid.log import Log
from astar_planner.grid.theta import ThetaStar
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Window

_KERNELS = {"bidirectional": Bidirectional, "jps": JumpSearch, "theta_star": ThetaStar}


class Found(NamedTuple):
    """The outcome of one search."""

    route: CellRoute
    expanded: int
    bound: float


class Searches:
    """For one thread at a time. Several may share one grid and its guides."""

    def __init__(self, grid: CostGrid, guides: Guides) -> None:
        self._grid = grid
        self.guides = guides
        self.log: Log | None = None
        """Where every search made for this thread should write what it does."""
        settings = grid.settings
        fixed = {"dijkstra": 0.0, "greedy": math.inf}
        self.weight = fixed.get(settings.algorithm, settings.heuristic_weight * grid.graph.excess)
        """On the graph's own heuristic, which is consistent."""
        self._kernel: Any = None
        self._resumable: tuple[int, int, Landmarks | None, float] | None = None
        grid.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs) -> None:
        """The last search can no longer be taken further."""
        self._resumable = None

    def find(self, start: int, goal: int, deadline: Deadline, weight: float | None = None) -> Found:
        """A route between two cells of one region.

        An inflated search that follows one with a higher `weight` goes on from it, as in ARA*.
        """
        weight = self.weight if weight is None else weight
        usual = Inflated if weight > 1 else AStar
        kernel = self._workspace(_KERNELS.get(self._grid.settings.algorithm, usual))
        landmarks, last, self._resumable = self.guides.landmarks, self._resumable, None
        if last and last[:2] == (start, goal) and last[2] is landmarks and weight < last[3]:
            route = kernel.tighten(weight, deadline)
        else:
            route = kernel.search(start, goal, weight, landmarks, deadline)
        assert route is not None
        if isinstance(kernel, Inflated):
            self._resumable = start, goal, landmarks, weight
        return Found(route, kernel.expanded, max(weight, 1.0))

    def cheapest(self, start: int, goal: int, deadline: Deadline) -> Found:
        """As `find`, but by plain A* whatever the settings say."""
        kernel = self._workspace(AStar)
        route = kernel.search(start, goal, 1.0, self.guides.landmarks, deadline)
        assert route is not None
        return Found(route, kernel.expanded, 1.0)

    def costs_to(self, start: int, goals: NDArray[np.intp], deadline: Deadline) -> Any:
        """In the graph's units, the least cost to each of some cells in the start's region."""
        return self._workspace(AStar).costs_to(start, goals, deadline)

    def reached(self) -> NDArray[np.bool_] | None:
        """By cell number, where the last search got to, if its workspace is still there."""
        return self._kernel.reached() if self._kernel else None

    def release(self) -> None:
        """Give up the workspace's memory."""
        self._kernel = self._resumable = None

    def _workspace(self, kind: type) -> Any:
        if type(self._kernel) is not kind:
            self.release()
            extras = [self.guides.jump_rows.tables] if kind is JumpSearch else []
            self._kernel = kind(self._grid.graph, *extras)
        self._kernel.log = self.log
        return self._kernel
