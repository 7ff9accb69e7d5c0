"""The ground that a job may work: its zones, or the areas of a map of polygons."""

import numpy as np

from astar_planner import polygons
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.regions import Mask
from astar_planner.maps.geojson import WorkArea
from astar_planner.maps.occupancy import OCCUPIED, OccupancyMap
from astar_planner.robot import Polygon


def work_areas(job: CoverageSettings, of_map: tuple[WorkArea, ...]) -> tuple[WorkArea, ...]:
    """Return the areas that a job asks for: its zones, or else the map's own."""
    return _as_areas(job.zone) if job.zone else of_map


def field_of(
    grid: Costmap, zones: tuple[Polygon, ...] | None, of_map: tuple[WorkArea, ...]
) -> Mask | None:
    """Return the cells that may be worked, or None if neither the job nor the map limits that."""
    field = None
    if of_map:
        field = _union(grid, of_map) & (grid.cells < OCCUPIED)
    if zones:
        in_zones = _union(grid, _as_areas(zones))
        field = in_zones if field is None else field & in_zones
    return field


def fenced(grid: Costmap, zones: tuple[Polygon, ...]) -> Costmap:
    """Return a costmap on which all that lies outside some zones is a wall."""
    frame = grid.frame
    plan = grid.layers.as_map(marked=True)
    inside = np.zeros(plan.cells.shape, dtype=np.bool_)
    for polygon in zones:
        inside |= polygons.covered(frame.points_to_grid(np.array(polygon)), inside.shape)
    cells = np.where(inside, plan.cells, np.int8(OCCUPIED))
    return Costmap(
        OccupancyMap.of_percentages(cells, frame.resolution, frame.origin), grid.settings
    )


def _as_areas(zones: tuple[Polygon, ...]) -> tuple[WorkArea, ...]:
    return tuple(WorkArea(f"zone {number}", np.array(it)) for number, it in enumerate(zones, 1))


def _union(grid: Costmap, areas: tuple[WorkArea, ...]) -> Mask:
    cells = np.zeros(grid.cells.shape, dtype=np.bool_)
    for area in areas:
        window, inside = area.cells(grid.frame)
        cells[window] |= inside
    return cells
