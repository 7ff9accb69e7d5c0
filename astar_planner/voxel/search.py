"""Runs the kernels in slices, and learns that there is no route without searching everywhere."""

import math
from itertools import count, pairwise

import numpy as np

from astar_planner.backend import RawRoute
from astar_planner.budget import Budget
from astar_planner.maps.voxel_frame import Voxel
from astar_planner.voxel.astar import VoxelAStar
from astar_planner.voxel.costmap import VoxelCostmap
from astar_planner.voxel.ends import nearest
from astar_planner.voxel.flood import Flood
from astar_planner.voxel.model import UNITS_PER_VOXEL, Moves

# Most searches are over within so many slices, and never pay for a flood.
_SLICES_BEFORE_FLOOD = 4
# Of the spare memory, what a search may leave allocated for the next.
_SHARE_KEPT = 0.125
# In coarse voxels: how far an end looks for one that is passable, and the spacing of the stops.
_COARSE_REACH = 6
_GUIDE_STRIDE = 16


class Reachability:
    """Finds which passable voxels are connected. It is valid only until the map changes."""

    def __init__(self, space: VoxelCostmap) -> None:
        self._space = space
        self._regions: list[Flood] = []

    def known_apart(self, a: Voxel, b: Voxel) -> bool:
        """Return whether an earlier flood has shown that there is no way between two voxels."""
        return any(flood.has_reached(a) != flood.has_reached(b) for flood in self._regions)

    def joins(self, a: Voxel, b: Voxel, budget: Budget, held_bytes: int = 0) -> bool:
        """Return whether there is a way between two voxels.

        It floods from both, so an answer of no takes only as long as the smaller region does.
        """
        if self.known_apart(a, b):
            return False
        bricks = self._space.bricks
        from_b = Flood(bricks, b, a)
        from_a = Flood(bricks, a, b)
        while True:
            for flood, target in ((from_b, a), (from_a, b)):
                flood.advance()
                others = (*self._regions, from_b, from_a)
                self._space.poll(budget, held_bytes + sum(each.held_bytes for each in others))
                if flood.has_reached(target):
                    return True
                if flood.complete:
                    self._regions.append(flood)
                    return False


class VoxelSearch:
    """Finds routes through one costmap, for one caller at a time."""

    def __init__(self, space: VoxelCostmap, heuristic_weight: float) -> None:
        self._space = space
        self._weight = heuristic_weight
        self._astar = VoxelAStar(space.bricks, Moves(space.model, heuristic_weight))
        self.expanded = 0
        """The number of voxels that all searches have expanded, since a caller last reset it."""

    def find(
        self, start: Voxel, goal: Voxel, reach: Reachability, budget: Budget, patience: float
    ) -> RawRoute | None:
        """Return a cheapest route, or None if there is none.

        After `patience` expansions it settles for a good route, if a coarser map has one.
        """
        astar = self._astar
        try:
            astar.begin(start, goal)
            for slices in count(1):
                over = astar.advance()
                self._space.poll(budget, astar.held_bytes)
                if over:
                    break
                is_long = slices == _SLICES_BEFORE_FLOOD
                if is_long and not reach.joins(start, goal, budget, astar.held_bytes):
                    return None
                if slices >= _SLICES_BEFORE_FLOOD and astar.expanded > patience:
                    if found := self._guided(start, goal, reach, budget, patience):
                        return found
                    patience = math.inf
            voxels = astar.route()
        finally:
            self.expanded += astar.expanded
            astar.clear(_SHARE_KEPT * self._space.spare_bytes)
        return None if voxels is None else RawRoute(voxels, max(self._weight, 1.0))

    def _guided(
        self, start: Voxel, goal: Voxel, reach: Reachability, budget: Budget, patience: float
    ) -> RawRoute | None:
        """Return a good route, by short searches along that of a coarser map, or else None."""
        space = self._space
        coarse = space.coarser(self._astar.held_bytes)
        if coarse is None:
            return None
        near_start = next(nearest(coarse, np.divide(start, 2), _COARSE_REACH, budget), None)
        near_goal = next(nearest(coarse, np.divide(goal, 2), _COARSE_REACH, budget), None)
        if near_start is None or near_goal is None:
            return None
        coarse_start, _ = near_start
        coarse_goal, _ = near_goal
        rough = VoxelSearch(coarse, self._weight)
        fine = VoxelSearch(space, self._weight)
        guide = rough.find(coarse_start, coarse_goal, Reachability(coarse), budget, patience / 2)
        self.expanded += rough.expanded
        if guide is None:
            return None
        stops = 2 * guide.states[_GUIDE_STRIDE : -_GUIDE_STRIDE // 2 : _GUIDE_STRIDE]
        pieces = [np.array([start])]
        for ends_of_piece in pairwise([start, *map(tuple, stops[space.passable(stops)]), goal]):
            piece = fine.find(*ends_of_piece, reach, budget, math.inf)
            if piece is None:
                return None
            pieces.append(piece.states[1:])
        self.expanded += fine.expanded
        voxels = np.concatenate(pieces)
        least = self._astar.least_cost / UNITS_PER_VOXEL / max(self._weight, 1)
        rise = space.model.climb_cost / 2 * (goal[2] - start[2])
        cost = space.bricks.costs_along(voxels + 0.5)[-1] + rise
        lower_bound = max(least + rise, math.dist(start, goal))
        bound = max(float(cost / lower_bound), 1.0)
        note = (
            "an exact search would be long, so the route follows a coarser map's and costs at "
            f"most {bound:.3f} times the best; for the best, raise max_planning_time or turn "
            "smooth off"
        )
        return RawRoute(voxels, bound, note)
