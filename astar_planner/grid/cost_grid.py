"""One map under one set of settings: occupancy, costs, legal moves and regions, kept in step."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from astar_planner.errors import InputError
from astar_planner.grid.graph import Graph, half_step_table
from astar_planner.grid.moves import legal_moves
from astar_planner.grid.regions import Regions
from astar_planner.maps.costs import CostModel
from astar_planner.maps.frame import Point, Window, gaps, within
from astar_planner.maps.loading import load_map
from astar_planner.maps.occupancy import FREE, UNKNOWN, Cells, OccupancyMap, parse_cells
from astar_planner.maps.overlay import resample_highest
from astar_planner.memory import require_room
from astar_planner.paths.checker import Checker
from astar_planner.settings import Settings


class CostGrid:
    """Its arrays change in place and are never replaced, so kernels may hold on to them."""

    def __init__(self, occupancy: OccupancyMap, settings: Settings) -> None:
        self.frame = occupancy.frame
        require_room(self.frame.rows, self.frame.columns, settings.max_memory)
        self.settings = settings
        self.model = CostModel(settings, self.frame)
        self.files = occupancy.files
        self.keepout = self._load_keepout()
        self.cells = parse_cells(occupancy.cells)
        """The map's occupancy, raised to the keep-out mask's."""
        if self.keepout is not None:
            self.cells = self._masked(self.cells, self.keepout)
        self.costs = self.model.costs(self.cells)
        moves = legal_moves(self.costs, settings.crosses_unknown, settings.connectivity)
        self.graph = Graph(
            self.costs, moves, half_step_table(self.model.weights), settings.connectivity
        )
        self.regions = Regions(self.model.passable(self.costs))
        self.checker = Checker(
            self.cells,
            settings.occupied_threshold,
            self.model.clearance_cells,
            settings.inflate_unknown,
            settings.crosses_unknown,
        )

    @contextmanager
    def body_cleared(self, point: Point) -> Iterator[bool]:
        """For a while, unknown cells under a robot at a grid point are free. Yields if any were."""
        window = self.frame.around(point, self.model.body_cells + 1e-6)
        original = self.cells[window]
        cleared = original == UNKNOWN
        if cleared.any():
            cleared &= gaps(window, point) < self.model.body_cells + 1e-6
        if not cleared.any():
            yield False
            return
        original = original.copy()
        changed = self.frame.grown(window, self.model.reach_cells + 1)
        regions = self.regions
        labels, region_of = regions.labels[changed].copy(), regions.region_of
        try:
            self._write(window, np.where(cleared, np.int8(FREE), original))
            if not regions.repair(changed, self.model.passable(self.costs[changed])):
                self.regions = Regions(self.model.passable(self.costs))
            yield True
        finally:
            self._write(window, original)
            regions.labels[changed], regions.region_of = labels, region_of
            self.regions = regions

    def _write(self, window: Window, cells: Cells) -> None:
        """Set a window's occupancy, and redo the costs and moves that depend on it."""
        self.cells[window] = cells
        inflated = self.frame.grown(window, self.model.reach_cells)
        sources = self.frame.grown(inflated, self.model.reach_cells)
        self.costs[inflated] = self.model.costs(self.cells[sources])[within(inflated, sources)]
        stepped, beside = self.frame.grown(inflated, 1), self.frame.grown(inflated, 2)
        moves = legal_moves(
            self.costs[beside], self.settings.crosses_unknown, self.settings.connectivity
        )
        self.graph.moves[stepped] = moves[within(stepped, beside)]

    def _load_keepout(self) -> Cells | None:
        if not self.settings.keepout_mask:
            return None
        try:
            mask = load_map(self.settings.keepout_mask, self.settings.max_memory)
        except InputError as error:
            raise InputError(f"keepout_mask: {error}") from error
        self.files += mask.files
        return resample_highest(mask, self.frame)

    def _masked(self, cells: Cells, keepout: Cells) -> Cells:
        """A mask can forbid an unknown cell, but cannot make it known."""
        stays_unknown = (cells == UNKNOWN) & (keepout < self.settings.occupied_threshold)
        return np.where(stays_unknown, cells, np.maximum(cells, keepout))
