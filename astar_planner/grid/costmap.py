"""One map under one set of settings: occupancy, costs, legal moves and regions, kept in step."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Protocol
from weakref import WeakSet

import numpy as np

from astar_planner import polygons
from astar_planner.budget import Budget, require_room
from astar_planner.grid.graph import UNITS_PER_CELL, graph_of
from astar_planner.grid.moves import legal_moves
from astar_planner.grid.regions import Mask, Regions
from astar_planner.grid.strides import StridingAStar
from astar_planner.maps.costs import CostModel, Costs, least_costs
from astar_planner.maps.frame import (
    ROUNDING_CELLS,
    Floats,
    Point,
    Pose,
    Window,
    changed_windows,
    gaps,
    offsets,
    placed,
    within,
)
from astar_planner.maps.layers import Change, Layers
from astar_planner.maps.occupancy import FREE, UNKNOWN, Cells, OccupancyMap
from astar_planner.maps.rays import never_rising
from astar_planner.paths.checker import Checker
from astar_planner.paths.one_way_checker import OneWayChecker
from astar_planner.paths.polyline import weighted_length
from astar_planner.registry import Cell
from astar_planner.robot import placed_outline
from astar_planner.settings import Settings
from astar_planner.zones import Zone

# How far round a closed gap a way is looked for, in sides of the map.
_WAY_ROUND = 2
_ZONE_BYTES = 9
# In cells. A cell that the body only touches still counts as under it.
_REACH_ROUNDING = 1e-6
_MOVES_BETWEEN_POLLS = 1 << 16


class Watcher(Protocol):
    """Something worked out from the costs, which must hear when they change."""

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Hear of a change within a window, whose costs were `before`.

        No cost, move or clearance has changed outside the window. `before` is None if an earlier
        call may have been missed, or cut short.
        """


class Costmap:
    """The occupancy, costs, legal moves and regions of one map under one set of settings.

    Its arrays change in place and are never replaced, so kernels may hold on to them.
    """

    def __init__(
        self, occupancy: OccupancyMap, settings: Settings, layers: Layers | None = None
    ) -> None:
        self.frame = occupancy.frame
        extra = settings.traits.bytes_per_cell + 2 * len(settings.layers)
        if settings.zones or settings.site or settings.speed_mask:
            extra += _ZONE_BYTES
        require_room(self.frame.rows, self.frame.columns, settings.max_memory, extra)
        self.settings = settings
        self.layers = layers or Layers(occupancy, settings)
        delays = self.layers.delays
        self.model = CostModel(settings, self.frame, delays.longest if delays else 0.0)
        self.cells = layers.merged.copy() if layers else self.layers.merged
        self.files = self.layers.files
        self.outline: Costmap | None = None
        """The costmap for a footprint's exact outline, if this one is for its circle."""
        self.costs = self.costs_of(self.cells)
        self.graph = graph_of(
            self.costs,
            self.model,
            settings.connectivity,
            settings.grid_heuristic,
            self.layers.one_ways,
        )
        self.regions = Regions(self.model.passable(self.costs))
        self.checker = Checker(self.cells, settings, self.model)
        self.one_way_checker = OneWayChecker(self.layers.zones, self.frame)
        self.watchers: WeakSet[Watcher] = WeakSet()
        self.body_reach = settings.robot.radius / self.frame.resolution + _REACH_ROUNDING
        self.is_round = settings.robot.is_round(self.frame.resolution)
        """Whether the body is a circle, as far as the cells can tell."""
        self.version = 0
        """The number of lasting changes so far."""

    def costs_of(self, cells: Cells, window: Window | None = None, halo: bool = True) -> Costs:
        """Return the costs of a window of some occupancy, by default with the marks' halo."""
        window = window or self.frame.whole
        costs = self.model.costs(cells, window)
        for layer in self.layers.costs.values():
            np.maximum(costs, layer[window], out=costs)
        if halo and self.layers.halo is not None:
            np.maximum(costs, self.layers.halo[window], out=costs)
        delays = self.layers.delays
        return self.model.delayed(costs, delays.steps[window]) if delays else costs

    def without(self, zones: Collection[Zone]) -> "Costmap":
        """Return a new costmap of the current map and live obstacles, without some zones."""
        kept: Any = [zone for zone in self.layers.zones if zone not in zones]
        settings = replace(self.settings, site="", zones=kept, approach_distance=0.0, speed_mask="")
        return Costmap(self.layers.as_map(marked=True), settings)

    def first_fault(self, points: Floats, escape: float, budget: Budget) -> int:
        """Return the index of the first segment that is unsafe or against a one-way zone, or -1.

        `escape` is the cells of travel for which a start that is too near an obstacle is excused.
        """
        fault = self.checker.first_fault(points, escape, budget)
        return self.one_way_checker.first_fault(points)[0] if fault < 0 else fault

    def cost_along(self, points: Floats) -> float:
        """Return the weighted length of a polyline, in cells."""
        return weighted_length(points, self.costs, self.model.weights)

    def is_occupied(self, cell: Cell) -> bool:
        """Tell whether a cell is an obstacle."""
        return self.cells.item(cell) >= self.settings.lethal_threshold

    def keeps_out(self, pose: Pose) -> bool:
        """Tell whether the body at a world pose covers part of a keep-out zone or mask."""
        window = self.frame.around(self.frame.to_grid(pose[0], pose[1]), self.body_reach)
        lethal = self.settings.lethal_threshold
        layers = (cells[window] for cells in self.layers.keepouts.values())
        return any((cells[self._under_body(pose, window)] >= lethal).any() for cells in layers)

    def set_terrain(self, window: Window, values: Cells) -> bool:
        """Give a window new terrain, from 0 to 100. Returns whether it differed."""
        costs = least_costs(values)
        terrain = self.layers.costs.get("terrain_mask")
        if not (costs if terrain is None else costs != terrain[window]).any():
            return False
        edit = partial(self.layers.set_costs, "terrain_mask", window, costs)
        return self.update(edit, compare=False)

    def update(self, edit: Callable[[], Change], compare: bool = True, lasts: bool = True) -> bool:
        """Make an edit of the layers, and follow it. Returns whether any cell differed.

        Without `compare` it redoes the whole window, whose cost layers may then have changed too.
        If it is interrupted, as by Ctrl-C, it finishes before it passes that on.
        """
        try:
            window, cells = edit()
            parts = [within(window, window)]
            if compare:
                parts = changed_windows(cells != self.cells[window], 2 * self.model.reach_cells)
            regions_hold = True
            for part in parts:
                affected = self._write(placed(part, window), cells[part])
                regions_hold = regions_hold and self.regions.repair(
                    affected, self.costs, self.model.barred_weights, self._are_joined
                )
            if not regions_hold:
                self.regions = Regions(self.model.passable(self.costs))
            if parts:
                self.version += 1
            if self.outline and lasts and parts:
                self.outline.update(lambda: (window, cells), compare)
        except BaseException:
            self._redo(edit)
            if self.outline and lasts:
                self.outline._redo(edit)
            raise
        return bool(parts)

    def solid(self) -> Mask:
        """Return a mask of what the body must keep off.

        It has a border of one cell, for what lies beyond the map.
        """
        solid = self.cells >= self.settings.lethal_threshold
        fenced = self.settings.avoids_unknown
        if fenced:
            solid |= self.cells == UNKNOWN
        return np.pad(solid, 1, constant_values=fenced)

    def nearest_cells(
        self, point: Point, reach: float, region: int, budget: Budget, for_goal: bool = False
    ) -> Iterator[tuple[Cell, float]]:
        """Yield each cell of a region within `reach` of a point, and its distance, nearest first.

        Region 0 stands for any. With `for_goal`, only the cells that `leads_out` accepts count.
        It looks in widening rings, so that a generous tolerance costs nothing unless it is needed.
        """
        reach = min(reach + 1e-9, math.hypot(*self.cells.shape))
        inner = -1.0
        outer = min(reach, 16.0)
        while inner < reach:
            budget.check()
            window = self.frame.around(point, outer)
            regions = self.regions.at(window)
            rows, columns = np.nonzero(regions == region if region else regions)
            du, dv = offsets(window, point)
            distances = np.hypot(du[0, columns], dv[rows, 0])
            ring = np.flatnonzero((distances > inner) & (distances <= outer))
            if for_goal:
                is_allowed = np.empty(len(ring), dtype=np.bool_)
                for first in range(0, len(ring), _MOVES_BETWEEN_POLLS):
                    budget.check()
                    batch = slice(first, first + _MOVES_BETWEEN_POLLS)
                    some = ring[batch]
                    moves = np.column_stack((du[0, columns[some]], dv[rows[some], 0]))
                    is_allowed[batch] = self.leads_out(point, moves)
                ring = ring[is_allowed]
            for index in ring[np.argsort(distances[ring], kind="stable")]:
                budget.check()
                cell = int(rows[index]) + window[0].start, int(columns[index]) + window[1].start
                yield cell, float(distances[index])
            inner = outer
            outer = min(reach, 2 * outer)

    def leads_out(self, goal: Point, moves: Floats) -> Mask:
        """Tell which (du, dv) moves take a goal out of any obstacle it is in, and through none."""
        window = self.frame.around(goal, np.abs(moves).max(initial=0) + 1)
        rows, columns = window
        cells = self.cells[window]
        # An obstacle is more solid than barred unknown space, and that more so than free floor.
        solidity = np.zeros(cells.shape, dtype=np.uint8)
        solidity[cells >= self.settings.lethal_threshold] = 2
        if not self.settings.crosses_unknown:
            solidity[cells == UNKNOWN] = 1
        u, v = goal[0] - columns.start + ROUNDING_CELLS, goal[1] - rows.start + ROUNDING_CELLS
        return never_rising(solidity, u, v, moves)

    @contextmanager
    def body_cleared(self, pose: Pose) -> Iterator[None]:
        """Free the unknown cells under a robot at a world pose, for the length of a `with`."""
        point = self.frame.to_grid(pose[0], pose[1])
        if not self.checker.has_unknown(point[0], point[1], self.body_reach):
            yield
            return
        window = self.frame.around(point, self.body_reach)
        version = self.version
        original = self.cells[window].copy()
        cleared = (original < FREE) & self._under_body(pose, window)
        # Putting the regions back is quicker than finding out that they have come apart again.
        affected = self.frame.grown(window, self.model.reach_cells + 1)
        regions = self.regions
        labels = regions.labels[affected].copy()
        region_of = regions.region_of
        try:
            freed = np.where(cleared, np.int8(FREE), original)
            self.update(lambda: (window, freed), lasts=False)
            yield
        finally:
            try:
                if cleared.any():
                    self._write(window, original)
                regions.labels[affected] = labels
                regions.region_of = region_of
                self.regions = regions
                self.version = version
            except BaseException:
                self._redo(lambda: (window, original))
                raise

    def _under_body(self, pose: Pose, window: Window) -> Mask:
        """Return a mask of a window's cells that a robot at a world pose surely covers part of.

        Of a footprint whose yaw is not given, only the circle inside it is sure.
        """
        robot = self.settings.robot
        if robot.footprint and len(pose) > 2:
            rows, columns = window
            corners = self.frame.points_to_grid(placed_outline(robot.footprint, pose))
            corners -= columns.start, rows.start
            return polygons.overlapped(corners, self.cells[window].shape)
        radius = robot.inscribed_radius / self.frame.resolution + _REACH_ROUNDING
        return gaps(window, self.frame.to_grid(pose[0], pose[1])) < radius

    def _redo(self, edit: Callable[[], Change]) -> None:
        """Make an interrupted edit again, trusting nothing that it may have begun to change."""
        while True:
            with suppress(KeyboardInterrupt):
                self._write(*edit(), afresh=True)
                self.regions = Regions(self.model.passable(self.costs))
                self.version += 1
                return

    def _are_joined(self, cell: int, other: int) -> bool:
        """Tell whether a short search finds a way between two cells, given by number.

        A gap that closes seldom cuts a region in two, and this is the quickest way to show that.
        """
        if cell == other:
            return True
        limit = _WAY_ROUND * math.isqrt(self.cells.size) * UNITS_PER_CELL
        return StridingAStar(self.graph).least_cost(cell, other, limit, None, Budget()) < limit

    def _write(self, window: Window, cells: Cells, afresh: bool = False) -> Window:
        """Set a window's occupancy and redo what depends on it. Returns how far that reached."""
        self.cells[window] = cells
        inflated = self.frame.grown(window, self.model.reach_cells)
        stepped = self.frame.grown(inflated, 1)
        beside = self.frame.grown(inflated, 2)
        before = None if afresh else self.costs[stepped].copy()
        self.costs[inflated] = self.costs_of(self.cells, inflated)
        moves = legal_moves(self.costs[beside], self.model.crosses_unknown, self.graph.connectivity)
        self.graph.set_moves(stepped, moves[within(stepped, beside)])
        for watcher in self.watchers:
            watcher.costs_changed(stepped, before)
        return stepped
