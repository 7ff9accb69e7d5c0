"""Takes a robot out of a keep-out zone that it stands in, or too near.

That happens when a zone is put where the robot is, and when its pose is a little off. Neither may
open a way across the zone. So the robot leaves by the nearest side, wherever its goal lies, and
only the strip of the zone that it needs for that is opened to it.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner import pipeline, polygons
from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.graph import UNITS_PER_CELL
from astar_planner.grid.landmark_cache import LandmarkCache
from astar_planner.grid.regions import Mask
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.maps.frame import Floats, Point, Pose, Window, gaps, spanning
from astar_planner.maps.occupancy import OCCUPIED
from astar_planner.maps.zoning import corners_of, depth_in
from astar_planner.paths.path import Path
from astar_planner.registry import Cell
from astar_planner.zones import Zone, of_kind

_NEIGHBOURS = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]
_EIGHT_CONNECTED = np.ones((3, 3), dtype=np.bool_)
# The centre of a cell that borders on a zone's cells is at most this many cells from its polygon.
_BORDER_CELLS = 1.5 * math.sqrt(2)


def way_out(costmap: Costmap, start: Pose, budget: Budget) -> tuple[Path, Zone] | None:
    """Return a path to where the body is clear of the keep-out zones, and the zone it leaves.

    Returns None if no zone holds the robot, or if it cannot leave by the nearest side.
    """
    frame = costmap.frame
    point = frame.to_grid(start[0], start[1])
    room = costmap.body_reach + costmap.model.margin_cells + 1
    depths = {it: depth_in(it, point, frame) for it in of_kind(costmap.layers.zones, "keepout")}
    holding = [zone for zone, depth in depths.items() if depth > -room - 1]
    if not holding:
        return None
    route = _Surroundings(costmap, point, holding, room).route_out(start, budget)
    if not route:
        return None
    path = _drive_along(costmap, start, route, room, budget)
    return (path, max(holding, key=depths.__getitem__)) if path else None


class _Surroundings:
    """The floor in and round the zones that hold a robot, as it would be without any zones.

    Live obstacles are left out, so that someone who stands behind the robot cannot send it out on
    the other side. Lengths are in cells, and `room` is how far from a zone the body is clear.
    """

    def __init__(self, costmap: Costmap, point: Point, holding: list[Zone], room: float) -> None:
        self._costmap = costmap
        self._point = point
        self._holding = holding
        self._room = room
        by_length = replace(costmap.settings, site="", zones="", cost_weight=0.0, connectivity=8)
        self._floor = Costmap(costmap.layers.as_map(), by_length)
        self._workspace = SearchWorkspace(self._floor, LandmarkCache(self._floor))
        in_zones = _in_zones(costmap)
        self._window = self._window_round(in_zones)
        self._corner = np.array([part.start for part in self._window])
        self._inside = in_zones[self._window]
        self._distances = ndimage.distance_transform_edt(~self._inside)

    def route_out(self, start: Pose, budget: Budget) -> list[Cell] | None:
        """Return the cells from the start, over the nearest side, to where the body is clear."""
        frame = self._floor.frame
        with self._floor.body_cleared(start):
            reach = self._floor.settings.start_tolerance / frame.resolution + _BORDER_CELLS
            nearby = self._floor.nearest_cells(self._point, reach, 0, budget, for_goal=True)
            source = next((cell for cell, _ in nearby), None)
            if source is None:
                return None
            for crossing in self._crossings(source, budget):
                if onward := self._away_from_zones(crossing):
                    ends = frame.number_of(source), frame.number_of(crossing)
                    numbers = self._workspace.cheapest(*ends, budget).states.tolist()
                    return [divmod(number, frame.columns) for number in numbers] + onward
        return None

    def _window_round(self, in_zones: Mask) -> Window:
        """Return a window round each group of touching zones that is near the robot."""
        frame = self._costmap.frame
        groups, _ = ndimage.label(in_zones, _EIGHT_CONNECTED)
        extents = ndimage.find_objects(groups)
        window = frame.around(self._point, self._room + _BORDER_CELLS)
        for group in np.unique(groups[window]).tolist():
            if group:
                window = spanning(window, extents[group - 1])
        return frame.grown(window, 2 * math.ceil(self._room) + 2)

    def _crossings(self, source: Cell, budget: Budget) -> Iterator[Cell]:
        """Yield the cells at which the robot's centre may come out of the zones, nearest first.

        A robot whose body is still partly outside came in from that side, and gets no other.
        """
        regions = self._floor.regions
        is_candidate = ndimage.binary_dilation(self._inside, _EIGHT_CONNECTED)
        source_here = self._in_window(source)
        if source_here is not None:
            is_candidate[source_here] = True
        is_candidate &= ~self._inside & (regions.at(self._window) == regions.of(source))
        cells = np.argwhere(is_candidate) + self._corner
        if not len(cells):
            return
        to_edge = self._travel_to(cells, source, budget) - self._outside_polygons(cells)
        nearest_first = np.argsort(to_edge, kind="stable")
        if to_edge[nearest_first[0]] < self._room:
            nearest_first = nearest_first[:1]
        for row, column in cells[nearest_first].tolist():
            budget.check()
            yield row, column

    def _travel_to(self, cells: NDArray[np.intp], source: Cell, budget: Budget) -> Floats:
        """Return the straight distance to each cell, plus any detour round obstacles."""
        frame = self._floor.frame
        numbers = cells @ (frame.columns, 1)
        on_grid = self._workspace.costs_to(frame.number_of(source), numbers, budget)
        shorter, longer = np.sort(np.abs(cells - source), axis=1).T
        unobstructed = longer + (math.sqrt(2) - 1) * shorter
        detour = on_grid / UNITS_PER_CELL - unobstructed
        return np.hypot(*(_centres(cells) - self._point).T) + detour

    def _outside_polygons(self, cells: NDArray[np.intp]) -> Floats:
        """Return how far each cell's centre lies outside the zones as they were drawn.

        A zone takes every cell that it touches, which can shift its middle by half a cell.
        """
        frame = self._floor.frame
        depths = [polygons.depths(corners_of(it, frame), _centres(cells)) for it in self._holding]
        return np.minimum(-np.max(depths, axis=0), _BORDER_CELLS)

    def _away_from_zones(self, cell: Cell) -> list[Cell] | None:
        """Return the steepest way from a cell to where the body is clear; None at a dead end."""
        cells = [cell]
        while not self._is_clear(cells[-1]):
            row, column = cells[-1]
            here = self._distance(cells[-1])
            slopes = {}
            for down, across in _NEIGHBOURS:
                neighbour = row + down, column + across
                slopes[neighbour] = (self._distance(neighbour) - here) / math.hypot(down, across)
            steepest = max(slopes, key=slopes.__getitem__)
            if slopes[steepest] <= 0:
                return None
            cells.append(steepest)
        return cells

    def _is_clear(self, cell: Cell) -> bool:
        """Tell whether the robot may stand in a cell.

        A robot that steers must have room at any heading.
        """
        if self._costmap.settings.plans_headings or not self._costmap.regions.of(cell):
            return self._distance(cell) > self._room + 1
        return True

    def _distance(self, cell: Cell) -> float:
        """Return a cell's distance from the zones; 0 where the robot's centre cannot be."""
        here = self._in_window(cell)
        if here is None or not self._floor.regions.of(cell):
            return 0.0
        return float(self._distances[here])

    def _in_window(self, cell: Cell) -> Cell | None:
        row, column = (cell - self._corner).tolist()
        rows, columns = self._inside.shape
        return (row, column) if 0 <= row < rows and 0 <= column < columns else None


def _drive_along(
    costmap: Costmap, start: Pose, route: list[Cell], room: float, budget: Budget
) -> Path | None:
    """Plan a path that the robot can drive to a route's end, or return None.

    In a zone, it keeps near the route.
    """
    frame = costmap.frame
    opened = _with_strip_opened(costmap, [frame.locate(start)[1], *route], room)
    backend = resolve_name(opened.settings.traits.backend)(opened)
    try:
        path = pipeline.plan(backend, (tuple(start), frame.centre(*route[-1])), 0.0, budget)
    except PlanningError as error:
        if error.reason in (Reason.TIMEOUT, Reason.CANCELLED):
            raise
        return None
    # The strip may reach right through a thin zone, and a car might turn round on the far side.
    columns, rows = frame.points_to_grid(path.poses).astype(np.intp).T
    visited = costmap.regions.at(
        (rows.clip(max=frame.rows - 1), columns.clip(max=frame.columns - 1))
    )
    return path if np.isin(visited, (0, visited[-1])).all() else None


def _with_strip_opened(costmap: Costmap, route: list[Any], room: float) -> Costmap:
    """Return a costmap whose keep-out zones are obstacles, except for their cells near a route."""
    frame = costmap.frame
    closed = _in_zones(costmap)
    for row, column in route:
        centre = column + 0.5, row + 0.5
        window = frame.around(centre, room + 1)
        closed[window] &= gaps(window, centre) > room
    grid = costmap.layers.as_map(marked=True)
    grid.cells[closed] = OCCUPIED
    other_zones: Any = [zone for zone in costmap.layers.zones if zone.kind != "keepout"]
    settings = replace(
        costmap.settings,
        site="",
        zones=other_zones,
        approach_distance=0.0,
        safety_margin=costmap.settings.margin,
    )
    return Costmap(grid, settings)


def _in_zones(costmap: Costmap) -> Mask:
    return costmap.layers.keepouts["zones"] == OCCUPIED


def _centres(cells: NDArray[np.intp]) -> Floats:
    """Return the grid points at the centres of some (row, column) cells."""
    return np.ascontiguousarray(cells[:, ::-1] + 0.5)
