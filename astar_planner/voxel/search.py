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
    """Which passable voxels are joined to which. It holds only while the map stays as it is."""

    def __init__(self, space: VoxelCostmap) -> None:
        self._space = space
        self._regions: list[Flood] = []

    def known_apart(self, a: Voxel, b: Voxel) -> bool:
        """Whether an earlier flood has shown that there is no way between two voxels."""
        return any(flood.has_reached(a) != flood.has_reached(b) for flood in self._regions)

    def joins(self, a: Voxel, b: Voxel, budget: Budget, held_bytes: int = 0) -> bool:
        """It floods from both, so an answer of no takes as long as the smaller region does."""
        if self.known_apart(a, b):
            return False
        bricks = self._space.bricks
        floods = (Flood(bricks, b, a), a), (Flood(bricks, a, b), b)
        while True:
            for flood, target in floods:
                flood.advance()
                others = (*self._regions, floods[0][0], floods[1][0])
                self._space.poll(budget, held_bytes + sum(each.held_bytes for each in others))
                if flood.has_reached(target):
                    return True
                if flood.complete:
                    self._regions.append(flood)
                    return False


class VoxelSearch:
    """For one caller at a time."""

    def __init__(self, space: VoxelCostmap, heuristic_weight: float) -> None:
        self._space, self._weight = space, heuristic_weight
        self._astar = VoxelAStar(space.bricks, Moves(space.model, heuristic_weight))
        self.expanded = 0
        """Over all searches, until it is reset."""

    def find(
        self, start: Voxel, goal: Voxel, reach: Reachability, budget: Budget, patience: float
    ) -> RawRoute | None:
        """A cheapest route, or None if there is none.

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
        """Short exact searches between points of the route through voxels twice the size."""
        space = self._space
        coarse = space.coarser(self._astar.held_bytes)
        if coarse is None:
            return None
        ends = [
            next(nearest(coarse, np.divide(end, 2), _COARSE_REACH, budget), None)
            for end in (start, goal)
        ]
        if ends[0] is None or ends[1] is None:
            return None
        rough, fine = VoxelSearch(coarse, self._weight), VoxelSearch(space, self._weight)
        guide = rough.find(ends[0][0], ends[1][0], Reachability(coarse), budget, patience / 2)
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
        bound = (space.bricks.prices(voxels + 0.5)[-1] + rise) / max(
            least + rise, math.dist(start, goal)
        )
        bound = max(float(bound), 1.0)
        note = (
            "an exact search would be long, so the route follows a coarser map's and costs at "
            f"most {bound:.3f} times the best; for the best, raise max_planning_time or turn "
            "smooth off"
        )
        return RawRoute(voxels, bound, note)
