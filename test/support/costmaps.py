"""Costmaps as Nav2 makes them and its test of a path, for the plugin's Python half."""

import math

import numpy as np
import shapely

from astar_planner import OccupancyMap
from astar_planner.nav2.plugin import Plugin
from support import oracles

PADDING = 0.01


def padded(corners):
    corners = np.array(corners, dtype=float)
    return tuple(map(tuple, (corners + PADDING * np.sign(corners)).tolist()))


def rectangle(length, width):
    return [(x * length / 2, y * width / 2) for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))]


class Costmap:
    """Inflates a map for a robot. Its arrays are its own, as they would be in C++."""

    def __init__(self, grid, radius=0.22, footprint=None, inflation_radius=0.7):
        self.inflation_radius, self.current, self.log, self.reads = inflation_radius, True, [], 0
        self.set_body(radius, footprint)
        self.set_map(grid)

    def set_body(self, radius=0.22, footprint=None):
        angles = np.arange(16) * math.tau / 16
        self.by_outline = footprint is not None
        self.footprint = padded(footprint or radius * np.c_[np.cos(angles), np.sin(angles)])

    def set_map(self, grid):
        inscribed = shapely.Polygon(self.footprint).exterior.distance(shapely.Point(0, 0))
        self.costs = oracles.costmap(
            grid.cells, grid.resolution, inscribed, self.inflation_radius, threshold=100
        )
        self.grid = OccupancyMap(grid.cells, grid.resolution, grid.origin[:2])

    def read(self, reader):
        self.reads += 1
        layout = *self.costs.shape, self.grid.resolution, self.grid.origin[:2], self.footprint
        reader(
            memoryview(bytearray(self.costs.tobytes())), (*layout, self.by_outline), self.current
        )

    def plugin(self, **parameters):
        return Plugin(parameters, self.read, self.log.append)

    def accepts(self, poses):
        """As `is_path_valid`."""
        if not self.by_outline:
            return all(
                self._cost(oracles.cell_of(self.grid, pose)) not in (253, 254) for pose in poses
            )
        for pose in poses:
            cells = [oracles.cell_of(self.grid, xy) for xy in self._outline(pose)]
            for ends in zip(cells, np.roll(cells, 1, axis=0), strict=True):
                line = np.linspace(*ends, np.abs(np.subtract(*ends)).max() + 1)
                # Either way of rounding a tie.
                for cell in np.rint(np.r_[line - 1e-6, line + 1e-6]).astype(int).tolist():
                    if self._cost(cell) == 254:
                        return False
        return True

    def clearance(self, poses, costs=(254,)):
        """The least distance from the padded footprint to a cell that has one of the costs."""
        bodies = shapely.polygons([self._outline(pose) for pose in poses])
        cells = oracles.squares(self.grid, np.isin(self.costs, costs))
        return (
            math.inf if cells.is_empty else shapely.distance(bodies, shapely.union_all(cells)).min()
        )

    def _outline(self, pose):
        corners = np.dot(self.footprint, (1, 1j)) * np.exp(1j * pose[2]) + complex(*pose[:2])
        return np.c_[corners.real, corners.imag]

    def _cost(self, cell):
        inside = all(0 <= index < size for index, size in zip(cell, self.costs.shape, strict=True))
        return self.costs[tuple(cell)] if inside else 254
