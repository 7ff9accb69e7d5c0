"""What is worked out from a costmap to guide its searches: landmarks, and an algorithm's own."""

from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from astar_planner.grid.costmap import Costmap
from astar_planner.grid.graph import Graph, Landmarks, graph_of
from astar_planner.grid.landmarks import count_cheaper
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Window

# If more of the cells than this have got costlier, it is the map itself that has changed.
_PASSING_SHARE = 0.05


class _Build(NamedTuple):
    """Some landmarks, and the costs that they were built on."""

    landmarks: Landmarks | None
    costs: Costs


class LandmarkCache:
    """A costmap's landmarks, and a count of the cells that cost less than when they were built.

    The landmarks are used while there are none, so they survive obstacles that come and go.
    """

    def __init__(self, grid: Costmap) -> None:
        self._grid = grid
        self._built: _Build | None = None
        self._cheaper_cells = 0
        self.landmarks: Landmarks | None = None
        """Landmarks that hold for the costs as they are."""
        name = grid.settings.traits.precompute
        self.precomputed = resolve_name(name)(grid) if name else None
        """The algorithm's own tables, made here so that no plan waits and no threads race."""
        grid.watchers.add(self)

    @property
    def prepared(self) -> bool:
        """Whether building the landmarks, or building them again, would be of no use."""
        hold = self._built is not None and self._cheaper_cells == 0
        return hold or not self._grid.settings.uses_landmarks

    def begin_build(self) -> Graph:
        """Make room for new landmarks. Returns a graph of its own, without live obstacles.

        A map may have those in it, as a costmap does. So the few cells that have got costlier
        since the last build keep their old costs, and the landmarks hold when they get them back.
        """
        grid = self._grid
        built_on = self._built.costs if self._built else None
        self._built = self.landmarks = None
        costs = grid.costs_of(grid.layers.unmarked, halo=False)
        if built_on is not None:
            cells = np.flatnonzero(costs != built_on)
            weights = grid.model.barred_weights
            costlier = cells[weights[costs.flat[cells]] > weights[built_on.flat[cells]]]
            if len(costlier) <= _PASSING_SHARE * costs.size:
                costs.flat[costlier] = built_on.flat[costlier]
        return graph_of(costs, grid.model, grid.graph.connectivity)

    def end_build(self, landmarks: Landmarks | None, costs: Costs) -> None:
        """Take landmarks that were built on `costs`, which may be out of date by now."""
        self._built = _Build(landmarks, costs)
        self._cheaper_cells = self._count_cheaper(self._grid.costs, costs)
        self.landmarks = None if self._cheaper_cells else landmarks

    def inherit(self, other: "LandmarkCache") -> None:
        """Take over the landmarks of another costmap, if that has the same frame."""
        if other._built and other._grid.frame == self._grid.frame:
            self.end_build(*other._built)

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Update the count of cheaper cells, after a change within a window."""
        if self._built is None:
            return
        if before is None:
            self.end_build(*self._built)
            return
        built_on = self._built.costs[window]
        if self._cheaper_cells:
            self._cheaper_cells -= self._count_cheaper(before, built_on)
        self._cheaper_cells += self._count_cheaper(self._grid.costs[window], built_on)
        self.landmarks = None if self._cheaper_cells else self._built.landmarks

    def _count_cheaper(self, costs: Costs, built_on: Costs) -> int:
        return count_cheaper(costs, built_on, self._grid.model.barred_weights)
