"""Live obstacles: the cells in which a lidar has seen something, until it sees through them."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, GridFrame, Pose, Window
from astar_planner.maps.occupancy import Cells
from astar_planner.maps.rays import crossed
from astar_planner.navigation.range_image import RangeImage
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.settings import Settings

# A return this near the body is taken for the body, since ranges are noisy.
BODY_SLACK_M = 0.01
# A return lies on an obstacle's very edge. This puts it in the obstacle's cell, not the one before.
_PAST_SURFACE_CELLS = 1e-3
_YAW_NOISE_RAD = 0.03
_AROUND = np.outer((1 / 3, 2 / 3, 1), np.exp(1j * np.arange(8) * math.pi / 4)).ravel()
_WIDEST_WEDGE_RAD = math.radians(3)
# However small the cells are. Marks that lie between these rays are cleared by a later scan.
_MOST_RAYS_PER_WEDGE = 32

_Marks = dict[int, tuple[float, list[float]]]
"""By cell number, when and at what point one sensor last marked it. The oldest come first."""


@dataclass(frozen=True)
class Scan:
    """One sweep of a planar lidar, as in `sensor_msgs/LaserScan`, and where it was taken.

    Ranges follow REP 117: infinity saw nothing, minus infinity saw something nearer than
    `range_min`, and NaN or any number outside the limits is not to be trusted. Nor is 0, which
    many drivers write for a beam that had no return.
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
    frame: str = ""
    """The name of the sensor's frame, which tells it from other sensors."""
    reach: float | None = None
    """In place of `scan_range`."""
    in_band: NDArray[np.bool_] | bool = True
    """By beam, whether what it hit is at a height that matters."""

    def __post_init__(self) -> None:
        if not (np.isfinite(self.angles).all() and np.isfinite(self.sensor).all()):
            raise InputError("a scan's angles and its sensor's pose must be finite")
        if not 0 <= self.range_min < self.range_max:
            raise InputError(
                f"a scan needs 0 <= range_min < range_max, not {self.range_min:g} and "
                f"{self.range_max:g}"
            )
        if len(self.ranges) == 0:
            raise InputError("a scan needs at least one range")

    @property
    def origin(self) -> Floats:
        """The sensor's (x, y)."""
        return self.sensor[:, 2]

    @cached_property
    def readings(self) -> Floats:
        """By beam: metres to what it hit, infinity for nothing, and NaN if it is of no use."""
        ranges = np.where(self.ranges == -math.inf, self.range_min, self.ranges)
        ranges = np.where(ranges == self.range_max, math.inf, ranges)
        usable = (ranges >= self.range_min) & ((ranges < self.range_max) | (ranges == math.inf))
        return np.where(usable & (self.ranges != 0), ranges, math.nan)

    @property
    def points(self) -> Floats:
        """The (x, y) of every return, at any range and height."""
        hit = np.isfinite(self.readings)
        return self._points(self.angles[hit], self.readings[hit])

    def hits(self, reach: float, depth: float) -> Floats:
        """The (x, y) that lie `depth` metres behind whatever was hit within `reach`."""
        hit = (self.readings < reach) & self.in_band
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
        parts = min(parts, _MOST_RAYS_PER_WEDGE)
        between = [self.angles[:-1] + steps * part / parts for part in range(1, parts)]
        angles = np.concatenate([self.angles, *between])
        lengths = np.concatenate([lengths, *[wedges] * len(between)])
        usable = ~np.isnan(lengths)
        return self._points(angles[usable], lengths[usable])

    def _points(self, angles: Floats, lengths: Floats) -> Floats:
        local = np.array([lengths * np.cos(angles), lengths * np.sin(angles), np.ones(len(angles))])
        return (self.sensor @ local).T


class Cloud(NamedTuple):
    """(N, 3) points, and the (x, y, z) of the sensor and of the robot, in the map's frame."""

    stamp: float
    points: Floats
    sensor: Pose
    robot: Pose
    frame: str = ""
    reach: float | None = None


class GroundCloud:
    """What a cloud means to a robot on wheels, which minds only a band of heights."""

    def __init__(self, cloud: Cloud, yaw: float, band: tuple[float, float], reach: float) -> None:
        x, y, z = cloud.robot
        self.cloud = cloud
        self.stamp, self.frame, self.robot = cloud.stamp, cloud.frame, (x, y, yaw)
        self.origin, self.reach = np.array(cloud.sensor[:2]), cloud.reach or reach
        self.image = RangeImage(cloud.points, cloud.sensor, np.add(band, z), self.reach)

    def hits(self, reach: float, depth: float) -> Floats:
        """As a scan's, to within a few millimetres."""
        points = self.image.nearest_hits()[:, :2]
        return points[np.hypot(*(points - self.origin).T) < reach]


GroundScan = Scan | GroundCloud


class ScanMarker:
    """The marked cells of one grid. Methods return the window in which any changed, or None.

    A sensor clears only its own marks, since another may see what it looks over.
    """

    def __init__(self, frame: GridFrame) -> None:
        self.frame = frame
        self.cells = np.zeros((frame.rows, frame.columns), dtype=np.bool_)
        self._seen: dict[str, _Marks] = {}

    def add(
        self, scan: GroundScan, cells: Cells, planning: Settings, settings: NavigationSettings
    ) -> Window | None:
        """Clear what the beams passed through, and mark the hits that the map's `cells` lack."""
        size, reach = self.frame.resolution, scan.reach or settings.scan_range
        if isinstance(scan, Scan):
            points = scan.hits(reach, _PAST_SURFACE_CELLS * size)
        else:
            points = scan.image.lowest_hits(self.frame.placement)
        numbers = self._numbers(ends := points[:, :2])
        counts = (numbers >= 0) & (planning.robot.depth(scan.robot, ends) < -BODY_SLACK_M)
        beside: set[int] = set()
        if settings.scan_noise:
            counts &= cells.flat[numbers] < planning.lethal_threshold
            near = self._numbers(_doubts(scan, ends[counts], settings.scan_noise))
            near = near.reshape(-1, len(_AROUND))
            new = ~((near >= 0) & (cells.flat[near] >= planning.lethal_threshold)).any(axis=1)
            # Were the marks at an obstacle's edge to come and go, so would a gap beside it.
            counts[counts], beside = new, set(near[new].ravel().tolist())
        hits = zip(numbers[counts].tolist(), points[counts].tolist(), strict=True)
        struck = {number: (scan.stamp, point) for number, point in hits}
        own = self._seen.setdefault(scan.frame, {})
        passed = self._seen_past(scan, own, reach) if own else set()
        cleared = self._unmark(own, passed - struck.keys() - beside)
        return self._window_of(cleared + self._mark(own, struck))

    def expire(self, before: float, spared: Window | None = None) -> Window | None:
        """Drop the marks that were last seen before a time, but for those in a window."""
        rows, columns = (range(part.start, part.stop) for part in spared or (slice(0, 0),) * 2)
        width, cleared = self.frame.columns, []
        for own in self._seen.values():
            old = [number for number, _ in takewhile(lambda mark: mark[1][0] < before, own.items())]
            old = [each for each in old if each // width not in rows or each % width not in columns]
            cleared += self._unmark(own, old)
        return self._window_of(cleared)

    def moved_to(self, frame: GridFrame) -> "ScanMarker":
        """The same obstacles on another grid."""
        moved = ScanMarker(frame)
        for sensor, own in self._seen.items():
            rows, columns = np.divmod(np.fromiter(own, dtype=np.intp), self.frame.columns)
            numbers = moved._numbers(np.column_stack(self.frame.centre(rows, columns))).tolist()
            kept = {new: mark for new, mark in zip(numbers, own.values(), strict=True) if new >= 0}
            moved._mark(moved._seen.setdefault(sensor, {}), kept)
        return moved

    def everything(self) -> Window | None:
        """The window that holds every mark."""
        return self._window_of([number for own in self._seen.values() for number in own])

    def _seen_past(self, scan: GroundScan, own: _Marks, reach: float) -> set[int]:
        if isinstance(scan, Scan):
            return (
                own.keys()
                & self._marks_crossed(scan, scan.rays(reach, self.frame.resolution)).tolist()
            )
        window = self.frame.around(self.frame.to_grid(*scan.origin), reach / self.frame.resolution)
        rows, columns = np.nonzero(self.cells[window])
        near = (rows + window[0].start) * self.frame.columns + columns + window[1].start
        numbers = [number for number in near.tolist() if number in own]
        points = np.reshape([own[number][1] for number in numbers], (-1, 3))
        return set(compress(numbers, scan.image.sees_past(points)))

    def _marks_crossed(self, scan: Scan, points: Floats) -> NDArray[np.intp]:
        u, v = self.frame.to_grid(*scan.origin)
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

    def _mark(self, own: _Marks, marks: _Marks) -> list[int]:
        """Returns the cells that had no mark."""
        new = list(compress(marks, ~self.cells.flat[list(marks)]))
        self.cells.flat[new] = True
        for number, mark in marks.items():
            own.pop(number, None)
            own[number] = mark
        return new

    def _unmark(self, own: _Marks, numbers: Collection[int]) -> list[int]:
        """Returns the cells that have no mark left."""
        for number in numbers:
            del own[number]
        sensors = self._seen.values()
        free = [number for number in numbers if not any(number in seen for seen in sensors)]
        self.cells.flat[free] = False
        return free

    def _window_of(self, numbers: list[int]) -> Window | None:
        if not numbers:
            return None
        rows, columns = np.divmod(numbers, self.frame.columns)
        return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)


def _doubts(scan: GroundScan, hits: Floats, noise: float) -> Floats:
    """Points round each hit where it may really lie. Errors in the yaw move it across its beam."""
    beams = (hits - scan.origin) @ (1, 1j)
    across = noise + _YAW_NOISE_RAD * np.abs(beams)[:, None]
    offsets = (noise * _AROUND.real + 1j * across * _AROUND.imag).T * np.exp(1j * np.angle(beams))
    points = (offsets + hits @ (1, 1j)).T.ravel()
    return np.column_stack((points.real, points.imag))
