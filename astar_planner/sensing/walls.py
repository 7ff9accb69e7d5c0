"""A map's obstacles, as a lidar would see them."""

import cmath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.rays import first_hits
from astar_planner.motion.poses import Points, as_points, as_rows
from astar_planner.sensing.faces import nearest_faces
from astar_planner.settings import Settings

# However small the cells are, a face is looked for only this many cells from a return.
_FARTHEST_CELLS = 50


class Faces(NamedTuple):
    """For each of some returns, the nearest side of a wall that its beam could have struck."""

    distances: Floats
    """Metres in front of the face. Negative behind it, and infinite if there is none near."""
    normals: Points
    """The unit direction in which each distance grows, or 0 if there is no face."""


class Walls(NamedTuple):
    """The cells of a map whose occupancy is at least `lethal`. It reads the map, without a copy."""

    grid: OccupancyMap
    lethal: int

    def nearest(self, points: Points, beams: Points, reach: float) -> Faces:
        """Find the faces within `reach` metres of some returns, seen in the directions `beams`."""
        frame = self.grid.frame
        turn = cmath.rect(1, frame.origin[2])
        reach_cells = min(reach / frame.resolution, _FARTHEST_CELLS)
        places = as_rows(self._on_grid(points))
        found = nearest_faces(
            self.grid.cells, self.lethal, places, as_rows(beams / turn), reach_cells
        )
        return Faces(found[:, 0] * frame.resolution, as_points(found[:, 1:]) * turn)

    def contain(self, points: Points) -> NDArray[np.bool_]:
        """Tell which points lie inside a wall."""
        rows, columns = self.grid.cells.shape
        places = self._on_grid(points)
        u = places.real
        v = places.imag
        is_inside = (u >= 0) & (u < columns) & (v >= 0) & (v < rows)
        values = self.grid.cells[v[is_inside].astype(np.intp), u[is_inside].astype(np.intp)]
        is_inside[is_inside] = values >= self.lethal
        return is_inside

    def ranges(self, origin: complex, ends: Points) -> Floats:
        """Return the metres from `origin` toward each end to a wall; infinity if there is none."""
        start = complex(self._on_grid(np.array([origin]))[0])
        rays = self._on_grid(ends) - start
        rows, columns = self.grid.frame.around(
            (start.real, start.imag), np.abs(rays).max(initial=0)
        )
        solid = self.grid.cells[rows, columns] >= self.lethal
        if solid.size == 0:
            return np.full(len(ends), np.inf)
        start -= complex(columns.start, rows.start)
        shares = first_hits(solid.view(np.uint8), start.real, start.imag, as_rows(rays), 0.0)
        return shares * np.abs(ends - origin).clip(min=1e-9)

    def _on_grid(self, points: Points) -> Points:
        frame = self.grid.frame
        x, y, yaw = frame.origin
        return (points - complex(x, y)) * cmath.rect(1 / frame.resolution, -yaw)


def walls_of(grid: OccupancyMap | None, settings: Settings) -> Walls | None:
    """Return the walls by which to place scans. A costmap has none: it holds what scans showed."""
    if grid is None or settings.map_is_costmap:
        return None
    return Walls(grid, settings.lethal_threshold)
