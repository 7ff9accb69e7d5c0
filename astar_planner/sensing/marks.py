"""Live obstacles: the cells in which a sensor has seen something, and the evidence for each.

A return marks its cell if no wall of the map explains it, and it is no stray. Each such return adds
1 to the mark's evidence, up to `_MOST_EVIDENCE`. Each scan that sees past the mark takes away 1, or
less if it might have missed the obstacle. The mark goes when no evidence is left.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.maps.frame import Floats, GridFrame, Point, Window
from astar_planner.motion.poses import Points, as_points, as_rows
from astar_planner.robot import Robot
from astar_planner.sensing.range_image import COLUMN_WIDTH
from astar_planner.sensing.scans import BODY_SLACK_M, GroundScan, Scan
from astar_planner.sensing.settings import SensingSettings
from astar_planner.sensing.strays import StrayFilter
from astar_planner.sensing.walls import Walls

_MOST_EVIDENCE = 3.0
# A return lies on an obstacle's very edge. This puts it in the obstacle's cell, not the one before.
_PAST_SURFACE_CELLS = 1e-3
# However unsure its place is, a return that is farther than this from every wall is an obstacle.
_FARTHEST_FROM_WALL_M = 0.6
# A mark that was seen for less than this is of something that passed. Once it has been out of sight
# for the second figure it is dropped, unless it is within `NEAR_M`.
_GLIMPSE_S = 1.0
_GLIMPSE_KEPT_S = 5.0
NEAR_M = 2.0
"""An obstacle this near may be in a sensor's blind spot, and too near to see again in time."""
# Marks in adjoining squares of this size are taken for one obstacle, as far as the second figure.
_SAME_OBSTACLE_M = 0.1
_LARGEST_OBSTACLE_M = 2.0
_THINNEST_BODY_M = 0.15
_AROUND = np.exp(1j * np.arange(8) * np.pi / 4)

_MARK = np.dtype(
    [
        ("cell", np.intp),  # Its row-major number.
        # Its latest return, as a row of `RangeImage.hit_columns`. A planar lidar's has x and y.
        ("point", float, COLUMN_WIDTH),
        ("evidence", float),
        ("first_seen", float),
        ("last_seen", float),
    ]
)
_Marks = NDArray[np.void]
"""One sensor's marks, in the order of their cells."""


class LiveObstacle(NamedTuple):
    """Something that a sensor has seen, and the map does not have."""

    sensor: str
    point: Point
    first_seen: float
    """The stamp of the scan that first showed any part of it."""
    width: float
    """The metres across what has been seen of it, counted as far as 2 m from `point`."""
    is_flat_on_wall: bool
    """Whether it lies all along a wall of the map, too near for a person to stand there."""


class ScanMarker:
    """The marked cells of one grid. Methods return the window in which any changed, or None.

    A sensor clears only its own marks, since another may see what it looks over.
    """

    def __init__(self, frame: GridFrame) -> None:
        self.frame = frame
        self.cells = np.zeros((frame.rows, frame.columns), dtype=np.bool_)
        self._marks: dict[str, _Marks] = {}
        self._strays: dict[str, StrayFilter] = defaultdict(StrayFilter)

    def add(
        self, scan: GroundScan, walls: Walls, body: Robot, settings: SensingSettings
    ) -> Window | None:
        """Weigh a scan for and against its sensor's marks, and mark what is new in it."""
        reach = scan.reach or settings.scan_range
        marks = self._marks.get(scan.frame, np.empty(0, _MARK))
        points, is_believed = self._unmapped_returns(scan, reach, walls, body, settings.scan_noise)
        if len(points) == 0 and len(marks) == 0:
            return None
        cells = self._cells_at(points)
        # A lone return does not make a mark, but it does bear one out.
        counts = (cells >= 0) & (is_believed | _holds(marks["cell"], cells))
        marks = self._weakened(marks, scan, reach, points[counts], settings.scan_noise)
        if not isinstance(scan, Scan):
            again = _holds(marks["cell"], cells)
            former = marks["point"][marks["cell"].searchsorted(cells[again])]
            points[again] = scan.image.merged(former, points[again])
        marks = _strengthened(marks, cells[counts], points[counts], scan.stamp)
        return self._replace({scan.frame: marks})

    def expire(self, before: float, spared: Window | None = None) -> Window | None:
        """Drop the marks that were last seen before a time, except those in the window `spared`."""
        kept = {}
        for sensor, marks in self._marks.items():
            stays = marks["last_seen"] >= before
            if spared is not None:
                stays |= self._are_within(marks["cell"], spared)
            if not stays.all():
                kept[sensor] = marks[stays]
        return self._replace(kept)

    def moved_to(self, frame: GridFrame) -> "ScanMarker":
        """Return a marker that has the same obstacles on another grid."""
        moved = ScanMarker(frame)
        for sensor, marks in self._marks.items():
            centres = self.frame.centre(*np.divmod(marks["cell"], self.frame.columns))
            cells, firsts = np.unique(moved._cells_at(np.column_stack(centres)), return_index=True)
            kept = marks[firsts]
            kept["cell"] = cells
            moved._replace({sensor: kept[cells >= 0]})
        return moved

    def everything(self) -> Window | None:
        """Return the window that holds every mark, or None if there are none."""
        return self._window_of([marks["cell"] for marks in self._marks.values()])

    def by_sensor(self) -> dict[str, Floats]:
        """Return the (N, 2) points that each sensor has marked."""
        return {name: marks["point"][:, :2] for name, marks in self._marks.items() if len(marks)}

    def nearest(self, place: Point, reach: float, walls: Walls) -> LiveObstacle | None:
        """Return the obstacle that is nearest to a place, if one is within `reach` metres."""
        found = None
        for sensor, marks in self._marks.items():
            points = as_points(marks["point"])
            distances = np.abs(points - complex(*place))
            if distances.min(initial=np.inf) < reach:
                reach = distances.min()
                point = complex(points[distances.argmin()])
                parts = marks[_joined_to(point, points)]
                found = _obstacle(sensor, point, parts, walls)
        return found

    def _unmapped_returns(
        self, scan: GroundScan, reach: float, walls: Walls, body: Robot, noise: float
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the returns that are on no wall nor the body, and which are no strays."""
        if not isinstance(scan, Scan):
            points = scan.image.hit_columns(self.frame.placement)
            points = points[_is_unmapped(scan, points, scan.slack, walls, body, noise)]
            return points, np.ones(len(points), dtype=np.bool_)
        beams = scan.beams_that_hit(reach)
        ends = (
            scan.ends[beams] + scan.directions[beams] * _PAST_SURFACE_CELLS * self.frame.resolution
        )
        points = np.column_stack((ends.real, ends.imag, np.zeros((len(ends), COLUMN_WIDTH - 2))))
        is_unmapped = _is_unmapped(scan, points, scan.slacks[beams], walls, body, noise)
        return points[is_unmapped], self._strays[scan.frame].believes(scan, beams[is_unmapped])

    def _weakened(
        self, marks: _Marks, scan: GroundScan, reach: float, returns: Floats, noise: float
    ) -> _Marks:
        """Return the marks that are left once a scan has counted against those it saw past."""
        distances = np.abs(as_points(marks["point"]) - complex(*scan.origin))
        has_passed = (
            (marks["last_seen"] - marks["first_seen"] < _GLIMPSE_S)
            & (scan.stamp - marks["last_seen"] > _GLIMPSE_KEPT_S)
            & (distances > NEAR_M)
        )
        marks = marks[~has_passed]
        near = np.flatnonzero(distances[~has_passed] < reach)
        if len(near) == 0:
            return marks
        # Were the marks at an obstacle's edge to come and go, so would a gap beside it.
        edges = as_points(returns)[:, None] + noise * np.append(_AROUND, 0)
        spared = np.sort(self._cells_at(as_rows(edges.ravel())))
        near = near[~_holds(spared, marks["cell"][near])]
        marks["evidence"][near] -= scan.sees_past(marks["point"][near], noise)
        return marks[marks["evidence"] > 0]

    def _replace(self, marks_by_sensor: dict[str, _Marks]) -> Window | None:
        """Give some sensors new marks, and bring `cells` up to date."""
        changes = []
        for sensor, marks in marks_by_sensor.items():
            former = self._marks.get(sensor, marks[:0])["cell"]
            self._marks[sensor] = marks
            gone = former
            for others in self._marks.values():
                gone = gone[~_holds(others["cell"], gone)]
            new = marks["cell"][~self.cells.flat[marks["cell"]]]
            self.cells.flat[gone] = False
            self.cells.flat[new] = True
            changes += [gone, new]
        return self._window_of(changes)

    def _cells_at(self, points: Floats) -> NDArray[np.intp]:
        """Return the row-major number of the cell at each world point, or -1 off the map."""
        frame = self.frame
        u, v = frame.to_grid(points[:, 0], points[:, 1])
        is_inside = (u >= 0) & (u < frame.columns) & (v >= 0) & (v < frame.rows)
        numbers = np.where(is_inside, np.floor(v) * frame.columns + np.floor(u), -1)
        return numbers.astype(np.intp)

    def _are_within(self, cells: NDArray[np.intp], window: Window) -> NDArray[np.bool_]:
        row, column = np.divmod(cells, self.frame.columns)
        rows, columns = window
        is_in_rows = (rows.start <= row) & (row < rows.stop)
        return is_in_rows & (columns.start <= column) & (column < columns.stop)

    def _window_of(self, groups: list[NDArray[np.intp]]) -> Window | None:
        if not any(len(cells) for cells in groups):
            return None
        rows, columns = np.divmod(np.concatenate(groups), self.frame.columns)
        return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)


def _is_unmapped(
    scan: GroundScan, points: Floats, slack: Floats | float, walls: Walls, body: Robot, noise: float
) -> NDArray[np.bool_]:
    """Tell which returns lie neither on the body, nor within their noise and slack of a wall."""
    is_unmapped = (body.depth(scan.robot, points) < -BODY_SLACK_M) & np.isfinite(slack)
    if noise == 0 or not is_unmapped.any():
        return is_unmapped
    places = as_points(points)
    tolerances = noise + np.minimum(slack, _FARTHEST_FROM_WALL_M)
    faces = walls.nearest(places, places - complex(*scan.origin), float(np.max(tolerances)))
    return is_unmapped & (np.abs(faces.distances) > tolerances) & ~walls.contain(places)


def _joined_to(point: complex, points: Points) -> NDArray[np.intp]:
    """Return the indices of the points that are parts of the same obstacle as one of them."""
    near = np.flatnonzero(np.abs(points - point) <= _LARGEST_OBSTACLE_M)
    squares = np.rint(as_rows(points[near] - point) / _SAME_OBSTACLE_M).astype(np.intp)
    places = tuple((squares - squares.min(axis=0)).T)
    is_taken = np.zeros(np.ptp(squares, axis=0) + 1, dtype=np.bool_)
    is_taken[places] = True
    labels = ndimage.label(is_taken, np.ones((3, 3)))[0][places]
    return near[labels == labels[np.abs(points[near] - point).argmin()]]


def _obstacle(sensor: str, point: complex, parts: _Marks, walls: Walls) -> LiveObstacle:
    points = as_points(parts["point"])
    is_by_wall = walls.contain((points[:, None] + _THINNEST_BODY_M * _AROUND).ravel())
    return LiveObstacle(
        sensor,
        (point.real, point.imag),
        first_seen=float(parts["first_seen"].min()),
        width=float(np.hypot(np.ptp(points.real), np.ptp(points.imag))),
        is_flat_on_wall=bool(is_by_wall.reshape(len(points), -1).any(axis=1).all()),
    )


def _strengthened(marks: _Marks, cells: NDArray[np.intp], points: Floats, stamp: float) -> _Marks:
    """Return the marks with one more piece of evidence for each of some cells."""
    if len(cells) == 0:
        return marks
    cells, firsts = np.unique(cells, return_index=True)
    new_cells = cells[~_holds(marks["cell"], cells)]
    added = np.zeros(len(new_cells), _MARK)
    added["cell"] = new_cells
    added["first_seen"] = stamp
    marks = np.insert(marks, marks["cell"].searchsorted(new_cells), added)
    struck = marks["cell"].searchsorted(cells)
    marks["point"][struck] = points[firsts]
    marks["evidence"][struck] = np.minimum(marks["evidence"][struck] + 1, _MOST_EVIDENCE)
    marks["last_seen"][struck] = stamp
    return marks


def _holds(ordered: NDArray[np.intp], cells: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Tell which cells are among some that are in order. It is a quicker `numpy.isin`."""
    return ordered.searchsorted(cells, "right") > ordered.searchsorted(cells, "left")
