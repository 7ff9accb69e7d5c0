"""The kernels' workspaces for one roadmap, and what they have worked out."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.spatial import KDTree

from astar_planner.fleet.budget import FleetBudget
from astar_planner.fleet.mapf.constraint_table import FOREVER
from astar_planner.fleet.mapf.constraints import Constraints, ConstraintSet, flattened
from astar_planner.fleet.mapf.mdd import Mdd, MddBuilder
from astar_planner.fleet.mapf.reservations import ReservationTable, steps_from
from astar_planner.fleet.mapf.roadmap import Ints, Roadmap, Steps
from astar_planner.fleet.mapf.spacetime import SpaceTime

T = TypeVar("T")

_MOST_CACHED_BYTES = 1 << 28
_BYTES_PER_ENTRY = 300


class MapfWorkspace:
    """The kernels and the cache for one roadmap, which serve one search at a time.

    The cache is emptied whenever it is full.
    """

    def __init__(self, roadmap: Roadmap, budget: FleetBudget) -> None:
        self.roadmap = roadmap
        self.budget = budget
        self.search = SpaceTime(roadmap, budget)
        self.mdds = MddBuilder(roadmap, budget)
        self.pair_reservations = ReservationTable(roadmap, 2, 0)
        self._no_reservations = ReservationTable(roadmap, 0, 0)
        self._cache: dict[Hashable, Any] = {}
        self._cached_bytes = 0

    def cached(
        self, key: Hashable, make: Callable[[], T], size: Callable[[T], int] = lambda _: 0
    ) -> T:
        """Return the cached value for a key, or `make` it. `size` gives a value's bytes."""
        if key in self._cache:
            return self._cache[key]
        if self._cached_bytes > min(self.budget.room / 4, _MOST_CACHED_BYTES):
            self.budget.held -= self._cached_bytes
            self._cache = {}
            self._cached_bytes = 0
        value = self._cache[key] = make()
        added = _BYTES_PER_ENTRY + size(value)
        self._cached_bytes += added
        self.budget.held += added
        return value

    def mdd(self, constraints: Constraints, path: Steps) -> Mdd:
        """Return the diagram of all of a robot's paths that are as cheap as its best, `path`."""
        cost = len(path) - 1
        return self.cached(
            constraints, lambda: self.mdds.build(constraints, cost), lambda it: it.nbytes
        )

    def soonest(self, constraints: Constraints, vertex: int, rule: ConstraintSet) -> int:
        """Return the first time that a robot can be at a vertex under an extra rule, or FOREVER."""
        distances = self.cached(
            vertex, lambda: steps_from(self.roadmap.backward, vertex), lambda it: 4 * len(it)
        )
        rows = constraints.rows + flattened(rule.bans)
        errand = Constraints(constraints.start, vertex, distances, rows, latest=rule.latest)
        path = self.search.shortest(errand, self._no_reservations, -1)
        return FOREVER if path is None else len(path) - 1

    def moves_near(self, vertex: int) -> Ints:
        """Return every move of a disc that could meet one from a vertex, as (source, target)."""
        tree, reach = self._sources
        first = self.roadmap.first
        near = sorted(tree.query_ball_point(self.roadmap.points[vertex], reach))
        return np.concatenate([self.roadmap.moves[first[each] : first[each + 1]] for each in near])

    @cached_property
    def _sources(self) -> tuple[KDTree, float]:
        roadmap = self.roadmap
        return KDTree(roadmap.points), roadmap.separation + 2 * roadmap.longest
