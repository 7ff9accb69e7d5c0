"""Makes the backend for a 2-D map, afresh or in place of another."""

from functools import partial
from pkgutil import resolve_name

import numpy as np

from astar_planner.budget import BYTES_PER_CELL, require_room
from astar_planner.grid.backend import PlanarBackend
from astar_planner.grid.costmap import Costmap
from astar_planner.maps.costs import terrain_of
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.overlay import regridded
from astar_planner.settings import Settings


def backend_for(grid: OccupancyMap, settings: Settings) -> PlanarBackend:
    """Make the backend of the settings' algorithm for a map.

    There is a second backend for the body's outline, if that could fit where the circle does not.
    """
    frame = grid.frame
    exact = settings.outline
    if exact and settings.robot.is_round(frame.resolution) and exact.margin >= settings.margin:
        exact = None
    extra_bytes = BYTES_PER_CELL if exact else 0
    require_room(frame.rows, frame.columns, settings.max_memory, extra_bytes)
    costmap = Costmap(grid, settings)
    backend = resolve_name(settings.traits.backend)(costmap)
    if exact:
        costmap.outline = Costmap(grid, exact, costmap.layers)
        backend.outline = resolve_name(exact.traits.backend)(costmap.outline)
    return backend


def rebuilt(old: PlanarBackend, grid: OccupancyMap, settings: Settings) -> PlanarBackend:
    """Make a backend for another frame or other zones, to take the place of an old one.

    It keeps the old one's live obstacles, terrain and landmarks.
    """
    new = backend_for(grid, settings)
    costmap = new.costmap
    frame = grid.frame
    layers = old.costmap.layers
    if layers.marks is not None:
        marks = regridded(layers.marks.view(np.int8), old.frame, frame) > 0
        costmap.update(partial(costmap.layers.set_marks, frame.whole, marks))
    costs = layers.costs.get("terrain_mask")
    if costs is not None:
        # One is added, so that 0 is what the old map did not cover.
        terrain = regridded(terrain_of(costs) + np.int8(1), old.frame, frame) - np.int8(1)
        own = costmap.layers.costs.get("terrain_mask")
        beyond = np.int8(0) if own is None else terrain_of(own)
        costmap.set_terrain(frame.whole, np.where(terrain < 0, beyond, terrain))
    for heir, former in ((new, old), (new.outline, old.outline)):
        if heir and former:
            heir.workspace.landmark_cache.inherit(former.workspace.landmark_cache)
    return new
