"""The ways from one stroke to the next."""

import numpy as np

from astar_planner.coverage.floor import steps_along
from astar_planner.coverage.raster import open_lines
from astar_planner.deadline import Deadline
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.endpoints import Anchor, anchor_goal, locate
from astar_planner.grid.explain import Separations
from astar_planner.grid.legs import Finisher
from astar_planner.grid.regions import Mask
from astar_planner.grid.searches import Searches
from astar_planner.maps.frame import Floats


def anchor_dock(
    grid: CostGrid, dock: tuple[float, ...], start: Anchor, deadline: Deadline
) -> Anchor:
    """Like any goal, a dock that cannot be reached may be moved by `goal_tolerance`."""
    stop = locate(grid.frame, "dock", dock)
    return anchor_goal(grid, stop, grid.settings.goal_tolerance, start, Separations(grid), deadline)


class Links:
    """The cheapest routes on the grid, whatever the planner's algorithm and heuristic weight."""

    def __init__(self, grid: CostGrid, searches: Searches, deadline: Deadline) -> None:
        self.expanded = 0
        self.smoothed = grid.settings.smooth
        self._grid = grid
        self._searches = searches
        self._deadline = deadline
        self._finisher = Finisher(grid)

    def anchor(self, point: Floats) -> Anchor:
        """For a grid point that lies between passable centres."""
        u, v = point.tolist()
        return Anchor(self._grid.frame.to_world(u, v), (u, v), (int(v), int(u)))

    def between(self, begin: Anchor, end: Anchor) -> Floats:
        """Checked points, at most a cell apart, between two anchors in one region."""
        source, target = (self._grid.frame.number_of(each.cell) for each in (begin, end))
        found = self._searches.cheapest(source, target, self._deadline)
        leg = self._finisher.finish(found.route, begin, end, self._deadline)
        self.expanded += found.expanded
        self.smoothed &= leg.smoothed
        return leg.points

    def through(
        self, strokes: list[Floats], workable: Mask, longest_turn: float
    ) -> list[tuple[Floats, bool]]:
        """The strokes with a link between each two, and for each part whether it cleans.

        A short link that is open is a turn between lanes: it runs straight, with the tool on.
        """
        exits, entries = (np.array([each[end] for each in strokes]) for end in (-1, 0))
        exits, entries = exits[:-1], entries[1:]
        turns = np.hypot(*(entries - exits).T) <= longest_turn
        turns &= open_lines(workable, exits, entries)
        parts = [(strokes[0], True)]
        for begin, end, turn, stroke in zip(exits, entries, turns, strokes[1:], strict=True):
            if turn:
                parts.append((steps_along(np.array((begin, end))), True))
            else:
                parts.append((self.between(self.anchor(begin), self.anchor(end)), False))
            parts.append((stroke, True))
        return parts
