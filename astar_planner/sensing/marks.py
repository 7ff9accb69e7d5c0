"""Live obstacles: the cells in which a sensor has seen something, until it sees through them."""

import math
from collections.abc import Collection
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats, GridFrame, Window
from astar_planner.maps.occupancy import Cells
from astar_planner.maps.rays import crossed
from astar_planner.sensing.scans import BODY_SLACK_M, GroundScan, Scan
from astar_planner.sensing.settings import SensingSettings
from astar_planner.settings import Settings

# A return lies on an obstacle's very edge. This puts it in the obstacle's cell, not the one before.
_PAST_SURFACE_CELLS = 1e-3
_YAW_NOISE_RAD = 0.03
# These points, as complex numbers, sample the unit disc: three rings of eight.
_AROUND = np.outer((1 / 3, 2 / 3, 1), np.exp(1j * np.arange(8) * math.pi / 4)).ravel()

_Marks = dict[int, tuple[float, list[float]]]
"""One sensor's marks: by cell number, the time and the point of the last hit, oldest first."""


class ScanMarker:
    """The marked cells of one grid. Methods return the window in which any changed, or None.

    A sensor clears only its own marks, since another may see what it looks over.
    """

    def __init__(self, frame: GridFrame) -> None:
        self.frame = frame
        self.cells = np.zeros((frame.rows, frame.columns), dtype=np.bool_)
        self._seen: dict[str, _Marks] = {}

    def add(
        self, scan: GroundScan, cells: Cells, planning: Settings, settings: SensingSettings
    ) -> Window | None:
        """Clear what the beams passed through, and mark the hits that the map's `cells` lack."""
        size = self.frame.resolution
        reach = scan.reach or settings.scan_range
        if isinstance(scan, Scan):
            points = scan.hits(reach, _PAST_SURFACE_CELLS * size)
        else:
            points = scan.image.lowest_hits(self.frame.placement)
        ends = points[:, :2]
        numbers = self._numbers(ends)
        is_obstacle = (numbers >= 0) & (planning.robot.depth(scan.robot, ends) < -BODY_SLACK_M)
        beside: set[int] = set()
        if settings.scan_noise:
            # A hit within the noise of one of the map's own obstacles is taken for that obstacle.
            is_obstacle &= cells.flat[numbers] < planning.lethal_threshold
            near = self._numbers(_noise_samples(scan, ends[is_obstacle], settings.scan_noise))
            near = near.reshape(-1, len(_AROUND))
            is_on_wall = (near >= 0) & (cells.flat[near] >= planning.lethal_threshold)
            is_new = ~is_on_wall.any(axis=1)
            is_obstacle[is_obstacle] = is_new
            # Were the marks at an obstacle's edge to come and go, so would a gap beside it.
            beside = set(near[is_new].ravel().tolist())
        hits = zip(numbers[is_obstacle].tolist(), points[is_obstacle].tolist(), strict=True)
        struck = {number: (scan.stamp, point) for number, point in hits}
        own = self._seen.setdefault(scan.frame, {})
        passed = self._seen_past(scan, own, reach) if own else set()
        cleared = self._unmark(own, passed - struck.keys() - beside)
        return self._window_of(cleared + self._mark(own, struck))

    def expire(self, before: float, spared: Window | None = None) -> Window | None:
        """Drop the marks that were last seen before a time, except those in the window `spared`."""
        cleared = []
        for own in self._seen.values():
            old = []
            for number, (stamp, _) in own.items():
                if not stamp < before:
                    break
                if spared is None or not self._is_within(number, spared):
                    old.append(number)
            cleared += self._unmark(own, old)
        return self._window_of(cleared)

    def moved_to(self, frame: GridFrame) -> "ScanMarker":
        """Return a marker that has the same obstacles on another grid."""
        moved = ScanMarker(frame)
        for sensor, own in self._seen.items():
            rows, columns = np.divmod(np.fromiter(own, dtype=np.intp), self.frame.columns)
            numbers = moved._numbers(np.column_stack(self.frame.centre(rows, columns))).tolist()
            kept = {new: mark for new, mark in zip(numbers, own.values(), strict=True) if new >= 0}
            moved._mark(moved._seen.setdefault(sensor, {}), kept)
        return moved

    def everything(self) -> Window | None:
        """Return the window that holds every mark, or None if there are none."""
        return self._window_of([number for own in self._seen.values() for number in own])

    def by_sensor(self) -> dict[str, Floats]:
        """Return the (N, 2) points that each sensor has marked."""
        return {
            sensor: np.array([point[:2] for _, point in own.values()])
            for sensor, own in self._seen.items()
            if own
        }

    def _is_within(self, number: int, window: Window) -> bool:
        row, column = divmod(number, self.frame.columns)
        rows, columns = window
        return rows.start <= row < rows.stop and columns.start <= column < columns.stop

    def _seen_past(self, scan: GroundScan, own: _Marks, reach: float) -> set[int]:
        """Return the numbers of a sensor's `own` marked cells that its scan has seen through."""
        if isinstance(scan, Scan):
            ray_ends = scan.rays(reach, self.frame.resolution)
            return own.keys() & self._marks_crossed(scan, ray_ends).tolist()
        window = self.frame.around(self.frame.to_grid(*scan.origin), reach / self.frame.resolution)
        rows, columns = np.nonzero(self.cells[window])
        near = (rows + window[0].start) * self.frame.columns + columns + window[1].start
        numbers = [number for number in near.tolist() if number in own]
        points = np.reshape([own[number][1] for number in numbers], (-1, 3))
        return set(compress(numbers, scan.image.sees_past(points)))

    def _marks_crossed(self, scan: Scan, points: Floats) -> NDArray[np.intp]:
        """Return the numbers of the marked cells that the rays to some points pass through."""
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
        """Return the row-major number of the cell at each world point, or -1 off the map."""
        points = np.column_stack(self.frame.to_grid(*points.T))
        size = self.frame.columns, self.frame.rows
        column, row = np.floor(points.clip(-1, size)).astype(np.intp).T
        inside = ((points >= 0) & (points < size)).all(axis=1)
        return np.where(inside, row * self.frame.columns + column, -1)

    def _mark(self, own: _Marks, marks: _Marks) -> list[int]:
        """Add marks to a sensor's `own`, and return the cells that had no mark before."""
        new = list(compress(marks, ~self.cells.flat[list(marks)]))
        self.cells.flat[new] = True
        for number, mark in marks.items():
            own.pop(number, None)
            own[number] = mark
        return new

    def _unmark(self, own: _Marks, numbers: Collection[int]) -> list[int]:
        """Remove marks from a sensor's `own`, and return the cells that have no mark left."""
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


def _noise_samples(scan: GroundScan, hits: Floats, noise: float) -> Floats:
    """Return points round each hit where it may really lie.

    They fill an ellipse, which is wider across the beam because of errors in the robot's yaw.
    """
    beams = (hits - scan.origin) @ (1, 1j)
    across = noise + _YAW_NOISE_RAD * np.abs(beams)[:, None]
    offsets = (noise * _AROUND.real + 1j * across * _AROUND.imag).T * np.exp(1j * np.angle(beams))
    points = (offsets + hits @ (1, 1j)).T.ravel()
    return np.column_stack((points.real, points.imag))
