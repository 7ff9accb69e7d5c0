"""The floor of one job: what there is to clean, where the robot may be, and what is still to do."""

import numpy as np
from scipy import ndimage

from astar_planner import polygons
from astar_planner.budget import Budget
from astar_planner.coverage.body import outline_of
from astar_planner.coverage.raster import Tool
from astar_planner.coverage.rooms import rooms_of, within_reach
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.errors import InputError, shown
from astar_planner.grid.backend import GridBackend
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.regions import Mask, label
from astar_planner.maps.frame import Floats, GridFrame, Pose, describe_point
from astar_planner.maps.occupancy import FREE, UNKNOWN
from astar_planner.paths.polyline import subdivide
from astar_planner.registry import Cell
from astar_planner.robot import Polygon

RIM_CELLS = 0.125
"""Laps and the ends of lanes do not count on this much of the tool, for no robot drives exactly."""


class Floor:
    """The state of one job's floor. Masks are (rows, columns), and lengths are in cells."""

    def __init__(
        self,
        backend: GridBackend,
        start: Cell,
        job: CoverageSettings,
        cleaned: Mask,
        budget: Budget,
    ) -> None:
        grid = backend.costmap
        self.workspace = backend.workspace
        frame = grid.frame
        lethal = grid.settings.lethal_threshold
        width = job.width(grid.settings)
        self.grid = grid
        self.budget = budget
        self.radius = width / 2 / frame.resolution
        self.spacing = (width - job.lane_overlap) / frame.resolution
        self.tool = Tool(grid.cells, lethal, self.radius)

        self.reachable = grid.regions.holding(start)
        """The cells that the robot's centre can reach."""
        mapped = grid.layers.unmarked
        pieces, _ = label(((mapped != UNKNOWN) & (mapped < lethal)) | self.reachable)
        connected = pieces == pieces[start]
        rooms = rooms_of(connected, mapped >= lethal, frame.resolution, job.door_width, budget)
        self.rooms = within_reach(rooms, self.reachable, budget) if rooms.max() > 1 else rooms
        self.order = list(dict.fromkeys(self._number(*each) for each in job.places()))
        """The numbers of the rooms that the job has chosen, in order, or empty for all."""
        self.free = free = connected & (grid.cells >= FREE) & (grid.cells < lethal)
        """The cells that the job asks for, within reach or not."""
        if job.zone:
            free &= inside(job.zone, frame)
        if self.order:
            free &= np.isin(self.rooms, self.order)
        self._cleaned = cleaned
        self.workable = self.reachable & free
        """The reachable cells that are part of the job."""
        beyond = free & ~self.reachable
        edge = centres(np.argwhere(self.reachable & ~ndimage.binary_erosion(self.reachable)))
        # One cell is left for the difference between cells and the lines that a robot drives.
        Tool(grid.cells, lethal, max(self.radius - 1, 0.0)).sweep(beyond, edge, edge, budget)
        exact = outline_of(grid)
        if exact and exact is not grid:
            self._add_wall_strips(beyond, exact)
        self.cells = free & ~beyond
        """The cells to clean: those of `free` that the tool can reach."""
        self.dirty = self.cells & ~cleaned
        """The cells to clean that no stroke has swept so far."""
        self.unlaned = self.workable & ~cleaned
        """The cells that lanes have yet to cover, with their overlap."""

    def _add_wall_strips(self, beyond: Mask, exact: Costmap) -> None:
        """Take off `beyond` the strips along walls that a footprint reaches but not its circle."""
        gain = self.grid.model.body_cells - exact.model.body_cells + 1
        near = ndimage.distance_transform_edt(~self.reachable) <= gain
        near &= exact.model.passable(exact.costs)
        edge = centres(np.argwhere(near & ~ndimage.binary_erosion(near)))
        tool = Tool(self.grid.cells, exact.settings.lethal_threshold, max(self.radius - 1, 0.0))
        tool.sweep(beyond, edge, edge, self.budget)
        beyond &= ~near

    def is_begun(self, room: int) -> bool:
        """Return whether some of a room was clean before this route."""
        return bool((self._cleaned & (self.rooms == room)).any())

    def _number(self, name: str, place: Pose | None) -> int:
        """Return the number of the room at `place`, or with None, the number that `name` is."""
        count = self.rooms.max()
        if place is None:
            if not 1 <= int(name) <= count:
                raise InputError(f"there is no room {name}; the floor has rooms 1 to {count}")
            return int(name)
        cell = self.grid.frame.cell_at(*place)
        if not (cell and self.rooms[cell]):
            raise InputError(
                f"room {shown(name)} is at {describe_point(place)}, which is not on free floor "
                "that is joined to the robot's"
            )
        return int(self.rooms[cell])

    def sweep(self, points: Floats, rim: float = 0.0) -> None:
        """Count a polyline of short steps as driven. What only the `rim` gets is left to lanes."""
        strip = Tool(self.grid.cells, self.grid.settings.lethal_threshold, self.spacing / 2 - rim)
        strip.sweep(self.unlaned, points[:-1], points[1:], self.budget)
        self.tool.sweep(self.dirty, points[:-1], points[1:], self.budget)


def centres(cells: np.ndarray) -> Floats:
    """Return the centres of cells, given as (N, 2) rows and columns, as (N, 2) grid points."""
    return np.ascontiguousarray(cells[:, ::-1] + 0.5)


def steps_along(line: Floats) -> Floats:
    """Return a polyline as two or more points that are at most a cell apart."""
    points = subdivide(line, 1.0)
    return points if len(points) > 1 else points.repeat(2, axis=0)


def inside(zones: tuple[Polygon, ...], frame: GridFrame) -> Mask:
    """Return the mask of the cells whose centres lie in any of some polygons of world points."""
    cells = np.zeros((frame.rows, frame.columns), dtype=np.bool_)
    for polygon in zones:
        cells |= polygons.filled(frame.points_to_grid(np.array(polygon)), cells.shape)
    return cells
