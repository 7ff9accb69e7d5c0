"""Keeps a copy of Nav2's costmap, on a grid that stands still while a rolling window moves."""

import math
from typing import NamedTuple

import numpy as np

from astar_planner.maps.costs import INSCRIBED, MAX_FREE_COST, NO_INFORMATION, Costs
from astar_planner.maps.frame import GridFrame, Point, Window, placed, spanning, within
from astar_planner.nav2.changes import copy_changes
from astar_planner.robot import Polygon
from astar_planner.settings import Settings

# A rolling window may move by this share of its size before it needs a new canvas.
_SLACK = 1 / 8
# Obstacles that enter or leave bring their inflation with them. So this share of the window, along
# an edge that has moved, counts as changed.
_EDGE_SHARE = 1 / 32
# In cells. A window rolls by whole cells, but its origin is a sum of floats.
_ROUNDING = 1e-3


class Layout(NamedTuple):
    """All about a costmap but its costs."""

    rows: int
    columns: int
    resolution: float
    origin: Point
    footprint: Polygon
    """The robot's outline with Nav2's padding. For `robot_radius`, Nav2 gives 16 corners."""
    by_outline: bool
    """Whether Nav2 checks a path by drawing the footprint on the cells, or only by its centre."""

    @property
    def frame(self) -> GridFrame:
        """Where the costmap's cells lie."""
        return GridFrame(self.rows, self.columns, self.resolution, (*self.origin, 0))

    def is_shift_of(self, other: "Layout") -> bool:
        """Tell whether two layouts differ in their origin, and in nothing else."""
        return self.origin != other.origin and self._replace(origin=other.origin) == other


class Canvas:
    """Nav2's costs, with room round them if the costmap rolls.

    What lies outside the costmap is closed to the robot, just as what lies off a map is. So when
    the window moves, only the strips along its edges change.
    """

    def __init__(self, costs: Costs, layout: Layout, settings: Settings, rolls: bool) -> None:
        rows, columns = (math.ceil(_SLACK * size) if rolls else 0 for size in costs.shape)
        x, y = layout.origin
        origin = x - columns * layout.resolution, y - rows * layout.resolution, 0
        shape = layout.rows + 2 * rows, layout.columns + 2 * columns
        self.frame = GridFrame(*shape, layout.resolution, origin)
        self.layout = layout
        self.rolls = rolls
        self._view = slice(rows, rows + layout.rows), slice(columns, columns + layout.columns)
        """The part that the costmap covers."""
        self._outside = NO_INFORMATION if settings.avoids_unknown else INSCRIBED
        self.costs: Costs = np.full(shape, self._outside, dtype=np.uint8)
        self.costs[self._view] = costs
        reach = settings.robot.radius / layout.resolution
        self._rim = math.ceil(reach) if layout.by_outline else 0

    def take(self, costs: Costs, layout: Layout) -> list[Window] | None:
        """Copy the costmap, and return windows that cover what changed.

        Returns None, and copies nothing, if the costmap no longer suits this canvas.
        """
        strips = []
        if layout != self.layout:
            view = self._view_of(layout) if layout.is_shift_of(self.layout) else None
            if view is None:
                return None
            strips = self._move(costs, view)
            self.layout = layout
        changed = copy_changes(costs, self.costs[self._view])
        return strips + [placed(window, self._view) for window in changed]

    def raise_rim(self, terrain: Costs, window: Window) -> None:
        """Make it dear for a footprint to overhang the costmap's edge, in one window's terrain.

        Nav2 takes a corner that is off its costmap for a collision. But the robot may be there
        already, as it is on a young SLAM map, so the rim is not closed.
        """
        if not self._rim:
            return
        for lines, part, view in zip((terrain, terrain.T), window, self._view, strict=True):
            lines[: max(view.start + self._rim - part.start, 0)] = MAX_FREE_COST
            lines[max(view.stop - self._rim - part.start, 0) :] = MAX_FREE_COST

    def _view_of(self, layout: Layout) -> Window | None:
        """Return the part that a shifted costmap covers; None if it is off the cells or edges."""
        corner = self.frame.to_grid(*layout.origin)
        column, row = (round(each) for each in corner)
        is_aligned = math.dist(corner, (column, row)) < _ROUNDING
        fits_across = 0 <= column <= self.frame.columns - layout.columns
        fits_up = 0 <= row <= self.frame.rows - layout.rows
        if not (is_aligned and fits_across and fits_up):
            return None
        return slice(row, row + layout.rows), slice(column, column + layout.columns)

    def _move(self, costs: Costs, view: Window) -> list[Window]:
        """Move the view, and copy and return the strips along the edges that have moved."""
        old = self._view
        self._view = view
        rows, columns = spanning(old, view)
        strips = [(band, columns) for band in self._bands(old[0], view[0])]
        strips += [(rows, band) for band in self._bands(old[1], view[1])]
        for strip in strips:
            self.costs[strip] = self._outside
            shared = _overlap(strip, view)
            self.costs[shared] = costs[within(shared, view)]
        return strips

    def _bands(self, old: slice, new: slice) -> list[slice]:
        """Return the lines round each of two opposite edges, if they have moved."""
        if old == new:
            return []
        first = min(old.start, new.start)
        last = max(old.stop, new.stop)
        depth = abs(new.start - old.start) + max(self._rim, int(_EDGE_SHARE * (last - first)))
        return [slice(first, min(first + depth, last)), slice(max(last - depth, first), last)]


def _overlap(one: Window, other: Window) -> Window:
    """Return the cells that two windows share, or else an empty part of `other`."""
    rows, columns = (
        slice(min(max(a.start, b.start), b.stop), max(min(a.stop, b.stop), b.start))
        for a, b in zip(one, other, strict=True)
    )
    return rows, columns
