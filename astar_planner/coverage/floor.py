"""The floor of one job: what there is to clean, where the robot may be, and what is still to do."""

import numpy as np
from scipy import ndimage

from astar_planner.coverage.contours import outlines
from astar_planner.coverage.machine import Body, Pace
from astar_planner.coverage.naming import chosen_rooms, corrected
from astar_planner.coverage.raster import Tool
from astar_planner.coverage.rooms import rooms_of, within_reach
from astar_planner.coverage.route import runs
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.grid.backend import PlanarBackend
from astar_planner.grid.regions import Mask, label
from astar_planner.maps.frame import Floats, Window
from astar_planner.maps.occupancy import FREE, UNKNOWN
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.paths.polyline import subdivide
from astar_planner.registry import Cell

RIM_CELLS = 0.125
"""Laps and the ends of lanes do not count on this much of the tool, for no robot drives exactly."""


class Floor:
    """The state of one job's floor. Masks are (rows, columns), and lengths are in cells.

    Args:
        backend: Plans for the robot as it gets about.
        body: The robot as it works, which may be fenced in more tightly than that.
        start: The cell at which it begins.
        job: What to clean, and with what tool.
        limits: How fast it may go.
        field: The cells that may be worked, or None for all.
        cleaned: The cells to leave out.
    """

    def __init__(
        self,
        backend: PlanarBackend,
        body: Body,
        start: Cell,
        job: CoverageSettings,
        limits: MotionLimits,
        field: Mask | None,
        cleaned: Mask,
    ) -> None:
        grid = backend.costmap
        self.workspace = backend.workspace
        frame = grid.frame
        settings = grid.settings
        lethal = settings.lethal_threshold
        width = job.width(settings)
        self.grid = grid
        self.body = body
        self.budget = budget = body.budget
        self.radius = width / 2 / frame.resolution
        self.spacing = job.lane_spacing(settings, frame.resolution) / frame.resolution
        self.pace = Pace(limits, frame.resolution, 2 * self.radius, job.min_work_rate)
        self.tool = Tool(grid.cells, lethal, self.radius)
        self.tool_offset = complex(job.tool_ahead, job.tool_left) / frame.resolution

        self.reachable = grid.regions.holding(start)
        """The cells that the robot's centre can reach."""
        mapped = grid.layers.unmarked
        pieces, _ = label(((mapped != UNKNOWN) & (mapped < lethal)) | self.reachable)
        connected = pieces == pieces[start]
        rooms = rooms_of(connected, mapped >= lethal, frame.resolution, job.door_width, budget)
        rooms = corrected(rooms, job, frame, budget)
        self.rooms = within_reach(rooms, self.reachable, budget) if rooms.max() > 1 else rooms
        self.order = chosen_rooms(self.rooms, job, frame)
        """The numbers of the rooms that the job has chosen, in order, or empty for all."""
        self.windows = ndimage.find_objects(self.rooms)
        """The window round each room, by its number less one."""

        self.is_open = (grid.cells >= FREE) & (grid.cells < lethal)
        self.free = free = connected & self.is_open
        """The cells that the job asks for, within reach or not."""
        if field is not None:
            free &= field
        if self.order:
            free &= np.isin(self.rooms, self.order)
        self.cleaned = cleaned
        self.in_job = self.reachable & free
        """The cells in which the robot's centre may be while the tool works."""
        self.holds_tool = None
        """The cells over which the tool's middle may work, if it is wider than the body."""
        if field is not None and job.overhangs(settings):
            room = ndimage.distance_transform_edt(np.pad(field, 1))[1:-1, 1:-1]
            self.holds_tool = room - 0.5 >= self.radius
            self.in_job &= room - 0.5 >= self.radius + abs(self.tool_offset.imag)
        if body.grid is not grid:
            self.in_job &= body.grid.model.passable(body.grid.costs)
        self.cells = self._within_tools_reach()
        """The cells to clean: those of `free` that the tool can reach."""
        self.left = free & ~cleaned
        """The cells that the route has not swept so far."""

        self.window = frame.whole
        """The window round the room that is being planned. The next masks are empty outside it."""
        self.workable = np.zeros_like(free)
        """The cells of `in_job` in that room."""
        self.allowed = np.zeros_like(free)
        """Those, and the cells beside them in parts of which a circle has room."""
        self.dirty = np.zeros_like(free)
        """Its cells to clean that no stroke has been planned for."""
        self.unlaned = np.zeros_like(free)
        """Its cells that lanes have yet to cover, with their overlap."""

    def _within_tools_reach(self) -> Mask:
        places = self.reachable if self.holds_tool is None else self.in_job
        beyond = self.free & ~places
        edge = centres(np.argwhere(places & ~ndimage.binary_erosion(places)))
        # One cell is left for the difference between cells and the lines that a robot drives.
        reach = max(self.radius + abs(self.tool_offset.imag) - 1, 0.0)
        tool = Tool(self.grid.cells, self.grid.settings.lethal_threshold, reach)
        tool.sweep(beyond, edge, edge, self.budget)
        return self.free & ~beyond

    def enter(self, room: int | None) -> None:
        """Begin to plan for what is left of one room, or with None, of all the floor."""
        for mask in (self.workable, self.allowed, self.dirty, self.unlaned):
            mask[self.window] = False
        window = self.window = self.grid.frame.whole if room is None else self.windows[room - 1]
        is_own = True if room is None else self.rooms[window] == room
        self.workable[window] = self.in_job[window] & is_own
        self.allowed[window] = self.workable[window]
        if not self.body.steers and self.holds_tool is None:
            beside = ndimage.binary_dilation(self.workable[window]) & ~self.reachable[window]
            self.allowed[window] |= beside & self.free[window] & is_own
        self.dirty[window] = self.cells[window] & self.left[window] & is_own
        self.unlaned[window] = self.workable[window] & self.left[window]

    def edges(self) -> list[Floats]:
        """Return the outlines of where the robot may work in the present room, as grid points.

        They keep half a lane from the next room, whose own lap cleans the other half.
        """
        window = self.grid.frame.grown(self.window, 1)
        own = self.workable[window].copy()
        others = self.in_job[window] & ~own
        if others.any():
            own &= ndimage.distance_transform_edt(~others) > self.spacing / 2
        rows, columns = window
        return [line + np.array((columns.start, rows.start)) for line in outlines(own, self.budget)]

    def is_begun(self, room: int) -> bool:
        """Return whether some of a room was clean before this route."""
        return bool((self.cleaned & (self.rooms == room)).any())

    def tool_line(self, poses: Floats) -> Floats:
        """Return the (N, 2) points of the tool's middle, for a robot at some poses."""
        if not self.tool_offset:
            return poses[:, :2].copy()
        offsets = self.tool_offset * np.exp(1j * poses[:, 2])
        return poses[:, :2] + np.column_stack((offsets.real, offsets.imag))

    def may_work(self, poses: Floats) -> Mask:
        """Tell at which of some poses the tool may be on, in the room that is being planned."""
        allowed = values_at(self.allowed, poses)
        if self.holds_tool is not None:
            allowed &= values_at(self.holds_tool, self.tool_line(poses))
        return allowed

    def safe_parts(self, poses: Floats) -> list[Floats]:
        """Return the stretches of some poses that are safe to drive, with the tool on."""
        parts = (poses[first:stop] for first, stop in runs(self.may_work(poses)))
        return [safe for part in parts for safe in self.body.safe_parts(part)]

    def gains(self, poses: Floats, mask: Mask) -> np.ndarray:
        """Return how many cells of a mask each step between some poses would be first to sweep."""
        points = self.tool_line(poses)
        window = self._around(points)
        before = mask[window].copy()
        counts = self.tool.sweep(mask, points[:-1], points[1:], self.budget)
        mask[window] = before
        return counts

    def plan(self, poses: Floats, rim: float = 0.0) -> None:
        """Count on a stroke of short steps. What only the tool's `rim` gets is left to lanes."""
        self.plan_line(self.tool_line(poses), rim)

    def plan_line(self, points: Floats, rim: float = 0.0) -> int:
        """Count on the tool's middle passing through some points. Return the cells gained."""
        strip = Tool(self.grid.cells, self.grid.settings.lethal_threshold, self.spacing / 2 - rim)
        strip.sweep(self.unlaned, points[:-1], points[1:], self.budget)
        return int(self.tool.sweep(self.dirty, points[:-1], points[1:], self.budget).sum())

    def sweep(self, poses: Floats) -> None:
        """Count some poses as driven, with the tool on."""
        points = self.tool_line(poses)
        self.tool.sweep(self.left, points[:-1], points[1:], self.budget)

    def _around(self, points: Floats) -> Window:
        left, bottom = (points.min(axis=0) - self.radius - 1).clip(0).astype(int).tolist()
        right, top = (points.max(axis=0) + self.radius + 2).clip(0).astype(int).tolist()
        return slice(bottom, top), slice(left, right)


def values_at(mask: Mask, points: Floats) -> Mask:
    """Return a mask's value in the cell of each grid point, which is False off the map."""
    columns, rows = np.floor(points[:, :2]).astype(np.intp).T
    is_on_map = (rows >= 0) & (rows < mask.shape[0]) & (columns >= 0) & (columns < mask.shape[1])
    return is_on_map & mask.take(rows * mask.shape[1] + columns, mode="clip")


def centres(cells: np.ndarray) -> Floats:
    """Return the centres of cells, given as (N, 2) rows and columns, as (N, 2) grid points."""
    return np.ascontiguousarray(cells[:, ::-1] + 0.5)


def steps_along(line: Floats) -> Floats:
    """Return a polyline as two or more points that are at most a cell apart."""
    points = subdivide(line, 1.0)
    return points if len(points) > 1 else points.repeat(2, axis=0)
