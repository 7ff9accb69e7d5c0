"""Stands in for SLAM: a map that starts partly unknown, and fills in where the lidar looks."""

import math

import numpy as np

from astar_planner.maps.occupancy import FREE, UNKNOWN, OccupancyMap
from astar_planner.maps.rays import crossed
from astar_planner.navigation.scans import Scan
from astar_planner.navigation.world import World

_TILE_M = 3.0


class Mapper:
    """At first it knows the share `known` of the map, in square tiles picked at random."""

    def __init__(self, truth: OccupancyMap, known: float, rng: np.random.Generator) -> None:
        self._frame = frame = truth.frame
        self._truth = np.maximum(truth.cells, FREE)
        side = math.ceil(_TILE_M / frame.resolution)
        tiles = rng.random((frame.rows // side + 1, frame.columns // side + 1)) < known
        shown = tiles[np.ix_(np.arange(frame.rows) // side, np.arange(frame.columns) // side)]
        self.cells = np.where(shown, truth.cells, np.int8(UNKNOWN))

    def reveal(self, scan: Scan, world: World) -> None:
        """Fill in the cells that the beams crossed or hit, and pass that on."""
        frame = self._frame
        seen_through = scan.rays(math.inf, frame.resolution)
        ends = np.concatenate((seen_through, scan.hits(math.inf, 1.5 * frame.resolution)))
        u, v = frame.to_grid(*scan.sensor[:, 2])
        rays = np.column_stack(frame.to_grid(*ends.T)) - (u, v)
        rows, columns = window = frame.around((u, v), np.abs(rays).max())
        cells = self.cells[window]
        seen = crossed(cells.shape, u - columns.start, v - rows.start, rays) & (cells == UNKNOWN)
        if seen.any():
            cells[seen] = self._truth[window][seen]
            world.update_map(cells, rows.start, columns.start)
