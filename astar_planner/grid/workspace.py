"""Runs the grid search that the settings ask for, and keeps its memory between calls."""

import math
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner.backend import RawRoute
from astar_planner.budget import Budget
from astar_planner.containers import Log
from astar_planner.grid.astar import AStar, WeightedAStar
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.graph import CellRoute
from astar_planner.grid.landmark_cache import LandmarkCache
from astar_planner.grid.python_search import PythonSearch
from astar_planner.grid.strides import StridingAStar
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Window


class SearchWorkspace:
    """For one thread at a time. Several may share one costmap and its landmarks."""

    def __init__(self, costmap: Costmap, landmark_cache: LandmarkCache) -> None:
        settings, traits = costmap.settings, costmap.settings.traits
        self.landmark_cache = landmark_cache
        self.log: Log | None = None
        """Every search that is made for this thread writes into it."""
        self.last_user: Callable[[], Any] = lambda: None
        """A weak reference to the backend whose request was the latest."""
        self.expanded = 0
        """By the last search."""
        self._costmap = costmap
        self._weight = traits.weight
        if self._weight is None:
            self._weight = settings.heuristic_weight * costmap.graph.excess
        self._kinds = [resolve_name(name or traits.kernel) for name in ("", traits.weighted_kernel)]
        """For a weight of at most 1, and for a greater one."""
        self._extras = [landmark_cache.precomputed] if traits.precompute else []
        if traits.search:
            self._kinds, self._extras = [PythonSearch] * 2, [settings]
        self._strides = (
            traits.strides
            and settings.connectivity == 8
            and settings.grid_heuristic in ("auto", "landmarks")
        )
        self._is_bounded = traits.optimal or not traits.search
        has_own_weight = traits.weight is not None or traits.anytime or traits.incremental
        could_hurry = not has_own_weight and settings.heuristic != "zero"
        self._advice = ", or heuristic_weight for a quicker search" * could_hurry
        self._kernel: Any = None
        self._resumable: Any = None
        """The start, goal, landmarks and weight of a weighted search that can be taken further."""
        costmap.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """The last search can no longer be taken further."""
        self._resumable = None

    def find(self, start: int, goal: int, weight: float | None, budget: Budget) -> RawRoute:
        """A route between two cells of one region, by default with the settings' weight.

        Its `states` are None if one-way zones leave no way.
        A weighted search that follows one with a higher `weight` goes on from it, as in ARA*.
        """
        weight = self._weight if weight is None else weight
        assert weight is not None
        kind, landmarks = self._kinds[weight > 1], self.landmark_cache.landmarks
        if self._strides and weight >= 1 and self.log is None:
            kind = StridingAStar
        kernel = self._kernel_of(kind, self._extras)
        last, self._resumable = self._resumable, None
        budget.advice = self._advice
        if last and last[:2] == (start, goal) and last[2] is landmarks and weight < last[3]:
            cells = kernel.tighten(weight, budget)
        else:
            cells = kernel.search(start, goal, weight, landmarks, budget)
        budget.advice, self.expanded = "", kernel.expanded
        if kind is WeightedAStar and cells is not None:
            self._resumable = start, goal, landmarks, weight
        return RawRoute(cells, max(weight, 1.0) if self._is_bounded else math.inf)

    def cheapest(
        self, start: int, goal: int, budget: Budget, earlier: CellRoute | None = None
    ) -> RawRoute:
        """As `find`, but by A* whatever the settings say. It may rejoin an `earlier` route."""
        kernel, landmarks = self._kernel_of(StridingAStar, []), self.landmark_cache.landmarks
        try:
            if earlier is None:
                cells = kernel.search(start, goal, 1.0, landmarks, budget)
            else:
                cells = kernel.rejoin(start, earlier, landmarks, budget)
        finally:
            self.expanded = kernel.expanded
        return RawRoute(cells, 1.0)

    def least_cost(self, start: int, goal: int, limit: int, budget: Budget) -> int:
        """That route's, in the graph's units, or `limit` if that is less."""
        landmarks = self.landmark_cache.landmarks
        return self._kernel_of(StridingAStar, []).least_cost(start, goal, limit, landmarks, budget)

    def costs_to(self, start: int, goals: NDArray[np.intp], budget: Budget) -> Any:
        """In the graph's units, the least cost to each of some cells in the start's region."""
        return self._kernel_of(AStar, []).costs_to(start, goals, budget)

    def reachable_from(self, start: int, budget: Budget) -> NDArray[np.bool_]:
        """(rows, columns): the part of its region to which one-way zones let a route go."""
        kernel = self._kernel_of(AStar, [])
        kernel.flood(np.array([start], dtype=np.intc), budget)
        return kernel.reached().reshape(self._costmap.cells.shape)

    def reached(self) -> NDArray[np.bool_] | None:
        """By cell number, where the last search got to, if its memory is still there."""
        return self._kernel.reached() if self._kernel else None

    def release(self) -> None:
        """Give up that memory."""
        self._kernel = self._resumable = None

    def _kernel_of(self, kind: Any, extras: list[Any]) -> Any:
        if type(self._kernel) is not kind:
            last = self._kernel if {kind, type(self._kernel)} == {AStar, StridingAStar} else None
            self.release()
            self._kernel = kind(self._costmap.graph, *extras)
            if last:
                self._kernel.take_over(last)
        self._kernel.log = self.log
        return self._kernel
