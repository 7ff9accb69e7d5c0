"""Live obstacles: the cells in which a lidar has seen something, until it sees through them."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError
from astar_planner.maps.footprint import depth_in_body
from astar_planner.maps.frame import Floats, GridFrame, Window
from astar_planner.maps.occupancy import Cells
from astar_planner.maps.rays import crossed
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.settings import Settings

# A return this near the body is taken for the body, since ranges are noisy.
_BODY_SLACK_M = 0.01
# A return lies on an obstacle's very edge. This puts it in the obstacle's cell, not the one before.
_PAST_SURFACE_CELLS = 1e-3
_WIDEST_WEDGE_RAD = math.radians(3)


@dataclass(frozen=True)
class Scan:
    """One sweep of a planar lidar, as in `sensor_msgs/LaserScan`, and where it was taken.

    Ranges follow REP 117: infinity saw nothing, minus infinity saw something nearer than
    `range_min`, and NaN or any number outside the limits is not to be trusted.
    """

    stamp: float
    robot: tuple[float, ...]
    """The robot's (x, y, yaw) at the stamp."""
    sensor: Floats
    """The 2 x 3 matrix that takes the sensor's (x, y, 1) to the map's (x, y)."""
    angles: Floats
    ranges: Floats
    range_min: float
    range_max: float

    def __post_init__(self) -> None:
        if not (np.isfinite(self.angles).all() and np.isfinite(self.sensor).all()):
            raise InputError("a scan's angles and its sensor's pose must be finite")
        if not 0 <= self.range_min < self.range_max:
            raise InputError(
                f"a scan needs 0 <= range_min < range_max, not {self.range_min:g} and "
                f"{self.range_max:g}"
            )
        if np.isnan(self.readings).all():
            raise InputError(
                "none of the scan's ranges is usable: all are NaN or out of its limits"
            )

    @cached_property
    def readings(self) -> Floats:
        """By beam: metres to what it hit, infinity for nothing, and NaN if it is of no use."""
        ranges = np.where(self.ranges == -math.inf, self.range_min, self.ranges)
        ranges = np.where(ranges == self.range_max, math.inf, ranges)
        usable = (ranges >= self.range_min) & ((ranges < self.range_max) | (ranges == math.inf))
        return np.where(usable, ranges, math.nan)

    def hits(self, reach: float, depth: float) -> Floats:
        """The (x, y) that lie `depth` metres behind whatever was hit within `reach`."""
        hit = self.readings < reach
        return self._points(self.angles[hit], self.readings[hit] + depth)

    def rays(self, reach: float, spacing: float) -> Floats:
        """The (x, y) ends of rays that cover all that the scan saw through, `spacing` apart.

        Far off, beams are more than a cell apart, and a mark between two would never be cleared.
        So the wedge between neighbours counts as seen, as far as the shorter of them.
        """
        reach = min(reach, self.range_max)
        lengths, steps = np.minimum(self.readings, reach), np.diff(self.angles)
        wedges = np.minimum(lengths[:-1], lengths[1:])
        wedges[np.abs(steps) > _WIDEST_WEDGE_RAD] = math.nan
        parts = math.ceil(reach * min(np.abs(steps).max(initial=0), _WIDEST_WEDGE_RAD) / spacing)
        between = [self.angles[:-1] + steps * part / parts for part in range(1, parts)]
        angles = np.concatenate([self.angles, *between])
        lengths = np.concatenate([lengths, *[wedges] * len(between)])
        usable = ~np.isnan(lengths)
        return self._points(angles[usable], lengths[usable])

    def _points(self, angles: Floats, lengths: Floats) -> Floats:
        local = np.array([lengths * np.cos(angles), lengths * np.sin(angles), np.ones(len(angles))])
        return (self.sensor @ local).T


class Marks:
    """The marked cells of one grid. Methods return the window in which any changed, or None."""

    def __init__(self, frame: GridFrame) -> None:
        self.frame = frame
        self.cells = np.zeros((frame.rows, frame.columns), dtype=np.bool_)
        self._seen: dict[int, float] = {}
        """By cell number, when it was last marked. The oldest come first."""

    def add(
        self, scan: Scan, cells: Cells, planning: Settings, settings: NavigationSettings
    ) -> Window | None:
        """Clear what the beams passed through, and mark the hits that the map's `cells` lack."""
        size, reach = self.frame.resolution, settings.scan_range
        ends = scan.hits(reach, _PAST_SURFACE_CELLS * size)
        numbers, behind = self._numbers(ends), self._numbers(scan.hits(reach, settings.scan_noise))
        counts = (numbers >= 0) & (depth_in_body(planning, scan.robot, ends) < -_BODY_SLACK_M)
        if settings.scan_noise:
            counts &= (behind < 0) | (cells.flat[behind] < planning.lethal_threshold)
        struck = set(numbers[counts].tolist())
        cleared = set(self._marks_crossed(scan, scan.rays(reach, size)).tolist()) - struck
        changed = [*cleared, *struck.difference(self._seen)]
        self._mark(list(struck), scan.stamp)
        self._unmark(list(cleared))
        return self._window_of(changed)

    def expire(self, before: float, spared: Window | None = None) -> Window | None:
        """Drop the marks that were last seen before a time, but for those in a window."""
        old = list(takewhile(lambda number: self._seen[number] < before, self._seen))
        if spared:
            rows, columns = (range(part.start, part.stop) for part in spared)
            width = self.frame.columns
            old = [each for each in old if each // width not in rows or each % width not in columns]
        self._unmark(old)
        return self._window_of(old)

    def clear(self, window: Window) -> Window | None:
        """Drop the marks in a window."""
        rows, columns = np.nonzero(self.cells[window])
        numbers = (rows + window[0].start) * self.frame.columns + columns + window[1].start
        self._unmark(numbers.tolist())
        return self._window_of(numbers.tolist())

    def moved_to(self, frame: GridFrame) -> "Marks":
        """The same obstacles on another grid."""
        moved = Marks(frame)
        rows, columns = np.divmod(np.fromiter(self._seen, dtype=np.intp), self.frame.columns)
        points = np.column_stack(self.frame.centre(rows, columns))
        for number, stamp in zip(moved._numbers(points).tolist(), self._seen.values(), strict=True):
            if number >= 0:
                moved._mark([number], stamp)
        return moved

    def everything(self) -> Window | None:
        """The window that holds every mark."""
        return self._window_of(list(self._seen))

    def _marks_crossed(self, scan: Scan, points: Floats) -> NDArray[np.intp]:
        u, v = self.frame.to_grid(*scan.sensor[:, 2])
        rays = np.column_stack(self.frame.to_grid(*points.T)) - (u, v)
        rows, columns = self.frame.around((u, v), np.abs(rays).max(initial=0))
        if rows.start >= rows.stop or columns.start >= columns.stop:
            return np.empty(0, dtype=np.intp)
        marked = self.cells[rows, columns]
        passed = crossed(marked.shape, u - columns.start, v - rows.start, rays)
        row, column = np.nonzero(marked & passed)
        return (row + rows.start) * self.frame.columns + column + columns.start

    def _numbers(self, points: Floats) -> NDArray[np.intp]:
        """The number of the cell at each world point; -1 off the map."""
        points = np.column_stack(self.frame.to_grid(*points.T))
        size = self.frame.columns, self.frame.rows
        column, row = np.floor(points.clip(-1, size)).astype(np.intp).T
        inside = ((points >= 0) & (points < size)).all(axis=1)
        return np.where(inside, row * self.frame.columns + column, -1)

    def _mark(self, numbers: list[int], stamp: float) -> None:
        self.cells.flat[numbers] = True
        for number in numbers:
            self._seen.pop(number, None)
            self._seen[number] = stamp

    def _unmark(self, numbers: list[int]) -> None:
        self.cells.flat[numbers] = False
        for number in numbers:
            del self._seen[number]

    def _window_of(self, numbers: list[int]) -> Window | None:
        if not numbers:
            return None
        rows, columns = np.divmod(numbers, self.frame.columns)
        return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)
