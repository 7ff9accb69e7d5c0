"""Runs the grid search that the settings ask for, and keeps its memory between calls."""

import math
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.backend import RawRoute
from astar_planner.budget import Budget
from astar_planner.containers import Log
from astar_planner.grid.astar import AStar, WeightedAStar
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.graph import CellRoute, Landmarks
from astar_planner.grid.landmark_cache import LandmarkCache
from astar_planner.grid.python_search import PythonSearch
from astar_planner.grid.strides import StridingAStar
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Window


class _Resumable(NamedTuple):
    """The arguments of a weighted search that can be taken further."""

    start: int
    goal: int
    landmarks: Landmarks | None
    weight: float


class SearchWorkspace:
    """The search kernel and its memory, for one thread at a time.

    Several workspaces may share one costmap and its landmarks.
    """

    def __init__(self, costmap: Costmap, landmark_cache: LandmarkCache) -> None:
        settings = costmap.settings
        traits = costmap.settings.traits
        self.landmark_cache = landmark_cache
        self.log: Log | None = None
        """The log that every search of this workspace writes into, while a plan is recorded."""
        self.last_user: Callable[[], Any] = lambda: None
        """A weak reference to the backend whose request was the latest."""
        self.expanded = 0
        """The number of cells that the last search expanded."""
        self._costmap = costmap
        self._weight = traits.weight
        if self._weight is None:
            self._weight = settings.heuristic_weight * costmap.graph.excess
        self._exact_kind = resolve_name(traits.kernel)
        self._weighted_kind = resolve_name(traits.weighted_kernel or traits.kernel)
        self._extras = [landmark_cache.precomputed] if traits.precompute else []
        if traits.search:
            self._exact_kind = self._weighted_kind = PythonSearch
            self._extras = [settings]
        self._strides = (
            traits.strides
            and settings.connectivity == 8
            and settings.grid_heuristic in ("auto", "landmarks")
        )
        self._is_bounded = traits.optimal or not traits.search
        has_own_weight = traits.weight is not None or traits.anytime or traits.incremental
        could_hurry = not has_own_weight and settings.heuristic != "zero"
        self._advice = ", or heuristic_weight for a quicker search" if could_hurry else ""
        self._kernel: Any = None
        self._resumable: _Resumable | None = None
        costmap.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Forget the last search, which cannot be taken further once costs have changed."""
        self._resumable = None

    def find(self, start: int, goal: int, weight: float | None, budget: Budget) -> RawRoute:
        """Find a route between two cells of one region, by default with the settings' weight.

        Its `states` are None if one-way zones leave no way.
        A weighted search that follows one with a higher `weight` goes on from it, as in ARA*.
        """
        weight = self._weight if weight is None else weight
        assert weight is not None
        kind = self._weighted_kind if weight > 1 else self._exact_kind
        landmarks = self.landmark_cache.landmarks
        if self._strides and weight >= 1 and self.log is None:
            kind = StridingAStar
        kernel = self._kernel_of(kind, self._extras)
        last = self._resumable
        self._resumable = None
        budget.advice = self._advice
        is_same_query = last and (last.start, last.goal) == (start, goal)
        if last and is_same_query and last.landmarks is landmarks and weight < last.weight:
            cells = kernel.tighten(weight, budget)
        else:
            cells = kernel.search(start, goal, weight, landmarks, budget)
        budget.advice = ""
        self.expanded = kernel.expanded
        if kind is WeightedAStar and cells is not None:
            self._resumable = _Resumable(start, goal, landmarks, weight)
        return RawRoute(cells, max(weight, 1.0) if self._is_bounded else math.inf)

    def cheapest(
        self, start: int, goal: int, budget: Budget, earlier: CellRoute | None = None
    ) -> RawRoute:
        """Find a cheapest route by A*, whatever the settings say.

        It may rejoin an `earlier` one.
        """
        kernel = self._kernel_of(StridingAStar, [])
        landmarks = self.landmark_cache.landmarks
        try:
            if earlier is None:
                cells = kernel.search(start, goal, 1.0, landmarks, budget)
            else:
                cells = kernel.rejoin(start, earlier, landmarks, budget)
        finally:
            self.expanded = kernel.expanded
        return RawRoute(cells, 1.0)

    def least_cost(self, start: int, goal: int, limit: int, budget: Budget) -> int:
        """Return the least cost between two cells in the graph's units, or at most `limit`."""
        landmarks = self.landmark_cache.landmarks
        return self._kernel_of(StridingAStar, []).least_cost(start, goal, limit, landmarks, budget)

    def costs_to(self, start: int, goals: NDArray[np.intp], budget: Budget) -> Any:
        """Return the least cost from a start to each of some cells, in the graph's units."""
        return self._kernel_of(AStar, []).costs_to(start, goals, budget)

    def reachable_from(self, start: int, budget: Budget) -> NDArray[np.bool_]:
        """Return a (rows, columns) mask of the cells that one-way zones let a start reach."""
        kernel = self._kernel_of(AStar, [])
        kernel.flood(np.array([start], dtype=np.intc), budget)
        return kernel.reached().reshape(self._costmap.cells.shape)

    def reached(self) -> NDArray[np.bool_] | None:
        """Return a mask, by cell number, of where the last search got to; None once released."""
        return self._kernel.reached() if self._kernel else None

    def release(self) -> None:
        """Free the memory of the last search."""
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
