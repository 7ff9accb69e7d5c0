"""Ties the exact start, via points and goal to cells from which a grid search can run."""

import math
from dataclasses import replace

import numpy as np

from astar_planner.backend import Waypoint
from astar_planner.budget import Budget
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.explain import why_blocked
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, Point, centre_of
from astar_planner.paths import polyline
from astar_planner.registry import Cell

# A clear point that cannot go straight to its own cell's centre tries the cells around it.
_NEIGHBOURHOOD_CELLS = 1.6
# A start that must get clear aims up to this many cells along the route, so as not to turn back.
_ESCAPE_SKIP = 3


class Ends:
    """Joins each waypoint to the centre of a cell by a straight line."""

    def __init__(self, costmap: Costmap, escape_cells: float) -> None:
        self._costmap = costmap
        self._frame = costmap.frame
        self._escape_cells = escape_cells

    def leave(self, start: Waypoint, toward: Waypoint, budget: Budget) -> Waypoint | None:
        """Return the start tied to a cell, or None if it cannot be.

        A start that is too near an obstacle goes straight to a cell nearby.
        """
        costmap = self._costmap
        reach = self._escape_cells
        snapped = self.in_place(start, budget, leaving=True)
        if snapped or costmap.is_occupied(start.cell):
            return snapped
        # Between two regions, leave toward the goal's if that can be done.
        for region in (costmap.regions.of(toward.cell), 0):
            for cell, distance in costmap.nearest_cells(start.point, reach, region, budget):
                if self._links(start.point, centre_of(cell), reach, budget):
                    moved = distance * self._frame.resolution
                    problem = why_blocked(costmap, start.point, start.cell)
                    return replace(start, cell=cell, moved=moved, problem=f"is {problem}")
        return None

    def candidate(
        self,
        here: Waypoint,
        stop: Waypoint,
        tolerance: float,
        budget: Budget,
        reachable: Mask | None = None,
    ) -> Waypoint | None:
        """Return a goal tied to a cell that can be reached from `here`, or None.

        A goal that cannot be reached moves, through no obstacle, to the nearest centre within
        `tolerance` metres that can.
        """
        costmap = self._costmap
        metres = self._frame.resolution
        region = costmap.regions.of(here.cell)
        fits = self.in_place(stop, budget)
        if (
            fits
            and costmap.regions.of(stop.cell) == region
            and (reachable is None or reachable[fits.cell])
        ):
            return fits
        cells = costmap.nearest_cells(stop.point, tolerance / metres, region, budget, for_goal=True)
        for cell, distance in cells:
            if reachable is not None and not reachable[cell]:
                continue
            if fits:
                problem = "cannot be reached"
            else:
                problem = f"is {why_blocked(costmap, stop.point, stop.cell)}"
            moved = replace(stop, world=self._frame.centre(*cell), point=centre_of(cell), cell=cell)
            return replace(moved, moved=distance * metres, problem=problem)
        return None

    def in_place(self, stop: Waypoint, budget: Budget, leaving: bool = False) -> Waypoint | None:
        """Tie a waypoint to a cell without moving it. Return None if it is too near an obstacle."""
        costmap = self._costmap
        region = costmap.regions.of(stop.cell)
        if not region:
            return None
        if self._ties(stop.point, stop.cell, leaving, budget):
            return stop
        for cell, _ in costmap.nearest_cells(stop.point, _NEIGHBOURHOOD_CELLS, region, budget):
            if self._ties(stop.point, cell, leaving, budget):
                return replace(stop, cell=cell)
        return None

    def _ties(self, point: Point, cell: Cell, leaving: bool, budget: Budget) -> bool:
        if leaving:
            return self._links(point, centre_of(cell), 0, budget)
        return self._links(centre_of(cell), point, 0, budget)

    def _links(self, begin: Point, end: Point, escape: float, budget: Budget) -> bool:
        """Tell whether the checker passes a straight line between two grid points."""
        one_ways = self._costmap.one_way_checker
        if one_ways and one_ways.first_fault(np.array((begin, end)))[0] >= 0:
            return False
        if not escape:
            return self._costmap.checker.passes(begin, end, budget)
        # An escape is judged step by step, so it is cut into the steps that the path will have.
        points = polyline.subdivide(np.array((begin, end)), 1.0)
        return self._costmap.checker.first_fault(points, escape, budget) < 0

    def with_exact_ends(
        self, line: Floats, begin: Waypoint, end: Waypoint, budget: Budget
    ) -> Floats:
        """Put the exact ends into a line's two spare points, and return the part between them.

        It leaves out the first and last centres where it can: a detour to one may double back.
        """
        escape = self._escape_cells if begin.moved else 0
        last = len(line) - 1
        first = min(_ESCAPE_SKIP if escape else 1, last - 1)
        line[last] = end.point
        while first > 0 and not self._links(begin.point, line[first + 1].tolist(), escape, budget):
            first -= 1
        line[first] = begin.point
        if last - first > 1 and self._links(line[last - 2].tolist(), end.point, 0, budget):
            last -= 1
            line[last] = end.point
        return line[first : last + 1]

    def within_reach(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> Waypoint | None:
        """Return a stop that is so near that it needs no search, or else None.

        In a one-way zone, the way through the cells' centres would make a loop of such a stop.
        """
        cells = math.dist(here.point, stop.point)
        if cells > 2 * _NEIGHBOURHOOD_CELLS:
            return None
        end = self.in_place(stop, budget)
        if end is None:
            return None
        if (here.cell, end.cell) == (self._frame.cell_at(*here.world), stop.cell) and cells > 0.99:
            return None
        if self._links(here.point, stop.point, 0, budget):
            return end
        metres = cells * self._frame.resolution
        problem = "is just behind, in a one-way zone"
        if cells > 0.99 or metres > tolerance or here.moved:
            return None
        moved = replace(stop, world=here.world, point=here.point, cell=here.cell)
        return replace(moved, moved=metres, problem=problem)
