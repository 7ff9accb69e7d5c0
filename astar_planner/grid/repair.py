"""Repairs the route to one goal with the cheaper search: A* back onto the old route, or D* Lite."""

import numpy as np
from numpy.typing import NDArray

from astar_planner.backend import RawRoute
from astar_planner.budget import Budget, require_room, spare_bytes
from astar_planner.grid import dstar_lite
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.graph import UNITS_PER_CELL, CellRoute
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Window

# A* that expands fewer cells than this is about as quick as a repair by D* Lite.
_LARGE_SEARCH = 30_000
# D* Lite is dropped once more cells have changed than this, and than it may expand.
_MANY_CHANGES = 20_000
# D* Lite's first search also settles the routes that cost this many inflation radii more, about
# what going round an obstacle adds. A repair would otherwise widen the search along its length.
_SPARE_RADII = 3


class RepairingSearch:
    """A search like `SearchWorkspace.find` that reuses its work while the goal stays the same.

    The rule: if A* last needed over 30,000 expansions, D* Lite goes first with three quarters as
    many, and A* answers only if D* Lite has not finished. D* Lite keeps its unfinished work, so
    its first search is spread over several calls, and none takes twice A*'s expansions.

    The algorithm `dstar_lite` does not wait for A*. It makes D* Lite's whole search at once, and
    allows a repair half as many expansions. Past that, A* answers once and D* Lite starts again.
    """

    def __init__(self, grid: Costmap, workspace: SearchWorkspace) -> None:
        settings = grid.settings
        extra_bytes = dstar_lite.BYTES_PER_CELL
        self._is_dstar_lite_chosen = settings.traits.incremental
        if self._is_dstar_lite_chosen:
            require_room(grid.frame.rows, grid.frame.columns, settings.max_memory, extra_bytes)
        spare = spare_bytes(grid.cells.size, settings.max_memory)
        self._has_room = spare >= extra_bytes * grid.cells.size
        self.expanded = 0
        """Cells that the last call of `find` expanded, in both searches."""
        self._grid = grid
        self._astar = workspace
        self._dstar_lite: _KeptSearch | None = None
        self._allowance = 0
        """The most cells that D* Lite may expand in the next call."""
        self._goal = -1
        self._route: CellRoute | None = None
        self._is_route_current = False
        """Whether no cost has changed since the route was found."""
        self._algorithm = "astar"
        """The name of the search that answered last."""
        grid.watchers.add(self)

    @property
    def ready(self) -> bool:
        """Whether there is a route to repair."""
        return self._route is not None

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Note a change in a window of the costmap. `before` is None if the old costs are lost."""
        self._is_route_current = False
        if self._dstar_lite is None:
            return
        if before is not None:
            self._dstar_lite.note_change(window, before)
        if before is None or self._dstar_lite.changed_count > max(self._allowance, _MANY_CHANGES):
            self._dstar_lite = None
            self._allowance = 0

    def find(self, start: int, goal: int, weight: float | None, budget: Budget) -> RawRoute:
        """Return a cheapest route between two cells of one region, whatever the weight."""
        if goal != self._goal:
            self._route = None
            self._dstar_lite = None
            self._set_allowance(astar_expanded=0)
            self._goal = goal
        self.expanded = 0
        if self._is_route_current and self._route is not None and start in self._route:
            rest = self._route[np.argmax(self._route == start) :]
            return RawRoute(rest, 1.0, algorithm=self._algorithm)
        if finished := self._run_dstar_lite(start, budget):
            self._algorithm = "dstar_lite"
            route = finished.route()
        else:
            self._algorithm = "astar"
            route = self._run_astar(start, budget)
        if route is not None:
            self._route = route
            self._is_route_current = True
        return RawRoute(route, 1.0, algorithm=self._algorithm)

    def reached(self) -> NDArray[np.bool_] | None:
        """Return a mask, by cell number, of where the search that answered last has got to."""
        if self._dstar_lite and self._algorithm == "dstar_lite":
            return self._dstar_lite.kernel.reached()
        return self._astar.reached()

    def _run_dstar_lite(self, start: int, budget: Budget) -> dstar_lite.DStarLite | None:
        """Return D* Lite's search if it finishes within its allowance."""
        if self._allowance == 0:
            return None
        if self._dstar_lite is None:
            self._dstar_lite = _KeptSearch(self._grid, self._astar, self._goal)
        search = self._dstar_lite
        is_first_search = not search.has_finished_once
        is_finished = search.advance(start, self._allowance, budget)
        self.expanded += search.kernel.expanded
        if self._is_dstar_lite_chosen:
            if not is_finished:
                self._dstar_lite = None
            elif is_first_search:
                self._allowance = max(search.kernel.expanded // 2, _LARGE_SEARCH)
        return search.kernel if is_finished else None

    def _run_astar(self, start: int, budget: Budget) -> CellRoute | None:
        try:
            return self._astar.cheapest(start, self._goal, budget, self._route).states
        finally:
            self.expanded += self._astar.expanded
            self._set_allowance(self._astar.expanded)

    def _set_allowance(self, astar_expanded: int) -> None:
        if self._is_dstar_lite_chosen:
            # Enough for a whole search: D* Lite expands no cell more than twice.
            self._allowance = 2 * self._grid.cells.size
        elif self._has_room and astar_expanded > _LARGE_SEARCH:
            self._allowance = astar_expanded * 3 // 4
        else:
            self._allowance = 0


class _KeptSearch:
    """D* Lite's search toward one goal, and the changes that it has not yet been told of."""

    def __init__(self, grid: Costmap, workspace: SearchWorkspace, goal: int) -> None:
        self.kernel = dstar_lite.DStarLite(grid.graph, goal)
        self.has_finished_once = False
        self.changed_count = 0
        self._changed: list[NDArray[np.intc]] = []
        self._grid = grid
        self._workspace = workspace

    def note_change(self, window: Window, before: Costs) -> None:
        """Note the cells whose steps have changed: those whose cost did, and their neighbours."""
        changed = self._grid.costs[window] != before
        for lines in (changed, changed.T):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
        rows, columns = np.divmod(np.flatnonzero(changed), changed.shape[1])
        if len(rows):
            cells = (rows + window[0].start) * self._grid.frame.columns + columns + window[1].start
            self._changed.append(cells.astype(np.intc))
            self.changed_count += len(cells)

    def advance(self, start: int, allowance: int, budget: Budget) -> bool:
        """Take in the changes, and expand about `allowance` cells at most. True if it finished."""
        self.kernel.log = self._workspace.log
        self.kernel.aim(start, self._workspace.landmark_cache.landmarks)
        while self._changed:
            self.kernel.revise(self._changed[-1])
            self._changed.pop()
        self.changed_count = 0
        spare_cost = 0
        if not self.has_finished_once:
            spare_cost = int(_SPARE_RADII * self._grid.model.reach_cells * UNITS_PER_CELL)
        is_finished = self.kernel.search(allowance, spare_cost, budget)
        if is_finished:
            self.has_finished_once = True
        return is_finished
