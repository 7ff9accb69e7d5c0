"""The newest map, live obstacles and settings, and the planner that catches up with them."""

import logging
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from astar_planner.budget import require_room
from astar_planner.errors import InputError
from astar_planner.grid.backend import PlanarBackend
from astar_planner.maps.costs import CostModel
from astar_planner.maps.frame import (
    Floats,
    GridFrame,
    Point,
    Pose,
    Window,
    placed,
    spanning,
    window_at,
)
from astar_planner.maps.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyMap, parse_cells
from astar_planner.maps.off_map import OffMapWarner
from astar_planner.maps.voxels import VoxelMap
from astar_planner.motion.poses import as_points, as_rows
from astar_planner.navigation.horizon import rolled, widened
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.planner import Planner
from astar_planner.sensing.blindness import Surroundings
from astar_planner.sensing.marks import NEAR_M, LiveObstacle, ScanMarker
from astar_planner.sensing.scans import GroundScan
from astar_planner.sensing.walls import Walls, walls_of
from astar_planner.settings import Settings

_NO_MAP_YET = "no map has been received yet"


class Snapshot(NamedTuple):
    """The result of `World.catch_up`."""

    planner: Planner | None
    problem: str
    """Why there is no planner, if there is none."""
    version: int
    changed: bool
    """Whether the planner differs from the last snapshot's in anything that could matter."""


class World(ABC):
    """The newest map, live obstacles and settings, and a planner that is kept up with them.

    Changes are quick to make, from any thread. They accumulate until `catch_up` applies them to the
    planner. A change that is refused raises InputError and leaves everything as it was.
    """

    axes: int

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.version = 0
        """The number of changes so far."""
        self.source: Any = None
        """The newest map as it was given, without live obstacles. It is for reading only."""
        self.planner: Planner | None = None
        """The planner as of the last `catch_up`, or None if none could be built."""
        self._problem = _NO_MAP_YET
        self._off_map = OffMapWarner(logging.getLogger(__name__).warning)
        self._lock = threading.Lock()

    @property
    def frame(self) -> Any:
        """The geometry of the newest map, or None if there is no map."""
        return self.source and self.source.frame

    def require_planner(self) -> Planner:
        """Return the last `catch_up`'s planner. Raises InputError, with the cause, if none."""
        if self.planner is None:
            raise InputError(self._problem)
        return self.planner

    @abstractmethod
    def check(self, settings: Any, source: Any) -> object:
        """Raise InputError, quickly, if no planner could be built for a map, which may be None."""

    @abstractmethod
    def configure(self, settings: Any) -> None:
        """Plan with other settings from now on."""

    @abstractmethod
    def set_map(self, source: Any) -> None:
        """Take over a whole map. With the same geometry as the last, only differences count."""

    @abstractmethod
    def update_map(self, cells: ArrayLike, row: int, column: int) -> None:
        """Replace a window of a 2-D map."""

    @abstractmethod
    def add_scan(self, scan: Any, settings: NavigationSettings) -> None:
        """Mark and clear live obstacles."""

    @abstractmethod
    def surroundings(self, sensor: Floats, beam_ends: Floats) -> Surroundings:
        """Tell what the map has between a sensor's (x, y, z) and the (N, 3) ends of its beams."""

    @abstractmethod
    def expire_marks(self, before: float = math.inf, but_near: Pose | None = None) -> None:
        """Forget the live obstacles last seen before a time; by default, all of them.

        Those close to the pose `but_near` are kept.
        """

    @abstractmethod
    def catch_up(self) -> Snapshot:
        """Bring the planner up to date. Only one thread may call this."""

    def live_obstacles(self) -> dict[str, Floats]:
        """Return the (N, 2) points that each sensor has marked on a 2-D map, by its name."""
        return {}

    def obstacle_near(self, place: Point, reach: float) -> LiveObstacle | None:
        """Return the live obstacle of a 2-D map that is nearest a place, within `reach` metres."""
        return None

    @property
    def has_marks(self) -> bool:
        """Whether the planner may have live obstacles that `marks_lifted` would take away."""
        return False

    @contextmanager
    def marks_lifted(self) -> Iterator[None]:
        """Take a 2-D map's live obstacles from the planner, for the length of a `with`.

        Only the thread that calls `catch_up` may do this.
        """
        yield

    @property
    def walls(self) -> Walls | None:
        """What a planar lidar should see of the map, if it is a 2-D one that tells that."""
        return None

    def make_room(  # noqa: B027
        self, pose: Pose, goals: Sequence[Pose], settings: NavigationSettings
    ) -> None:
        """Have the next planner reach beyond the map, if a trip does and the settings allow it."""

    @property
    def is_open(self) -> bool:
        """Whether a goal may lie beyond the planner's map."""
        return False

    def _build(self, source: OccupancyMap | VoxelMap, settings: Settings) -> None:
        """Build a new planner. The old one is dropped first, so two never have to fit in memory."""
        self.planner = None
        try:
            frame = self.frame
            if frame:
                self._off_map.check(frame, settings)
            self.planner = Planner(source, settings, map_may_grow=True)
        except InputError as error:
            self._problem = str(error)


class GridWorld(World):
    """A 2-D map, and what lidars have seen on it."""

    axes = 2
    source: OccupancyMap | None

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._grid: OccupancyMap | None = None
        """The map that the planner gets: the source, perhaps widened, or a rolling window."""
        self._marks: ScanMarker | None = None
        self._rebuild = True
        self._is_cramped = False
        """Whether the last attempt to make room for a trip failed."""
        self._changed_cells: Window | None = None
        self._changed_marks: Window | None = None
        self._planners_marks: Window | None = None
        """A window that holds all the marks that the planner has."""
        self._polite_distance = 0.0

    def check(self, settings: Settings, source: OccupancyMap | None) -> None:
        if source is not None:
            require_fit(source.frame, settings)

    def configure(self, settings: Settings) -> None:
        self.check(settings, self.source)
        with self._lock:
            self.settings = settings
            self._rebuild = True
            if self.source and not self._may_widen:
                self._lay_out(self.source.frame)
            self.version += 1

    def set_map(self, source: OccupancyMap) -> None:
        frame = source.frame
        require_fit(frame, self.settings)
        with self._lock:
            is_same = self.source is not None and self.source.frame == frame
            self.source = source
            self._lay_out(self._grid.frame if self._grid and is_same else frame)

    def update_map(self, cells: ArrayLike, row: int, column: int) -> None:
        values = parse_cells(cells)
        with self._lock:
            if self.source is None or self._grid is None:
                raise InputError("a map update came before any map")
            window = window_at(self.source.frame, values.shape, row, column)
            self.source.cells[window] = values
            window = placed(window, _place_of(self.source.frame, self._grid.frame))
            self._grid.cells[window] = values
            self._note_cells(window)

    @property
    def is_open(self) -> bool:
        return not self._is_cramped and self._may_widen

    @property
    def _may_widen(self) -> bool:
        settings = self.settings
        return self.source is None or (settings.crosses_unknown and not settings.map_is_costmap)

    def make_room(self, pose: Pose, goals: Sequence[Pose], settings: NavigationSettings) -> None:
        with self._lock:
            present = self._grid.frame if self._grid else None
            if self.source is None:
                frame = rolled(present, pose, settings) if settings.rolling_window else None
            elif present and goals and self._may_widen:
                frame = widened(self.source.frame, present, pose, goals)
            else:
                return
            self._is_cramped = False
            if frame == present:
                return
            try:
                if frame is None:
                    raise InputError(_NO_MAP_YET)
                require_fit(frame, self.settings)
                self._lay_out(frame)
            except InputError as error:
                # With a map, it plans on what it has, and says that the trip is outside that.
                self._is_cramped = True
                if self.source is None:
                    self._grid = self._marks = self.planner = None
                    self._problem = str(error)

    def add_scan(self, scan: GroundScan, settings: NavigationSettings) -> None:
        """Mark and clear live obstacles. With no map and no rolling window, do nothing."""
        if self._grid is None:
            self.make_room(scan.robot, (), settings)
        with self._lock:
            if self._grid is None:
                return
            if settings.polite_distance != self._polite_distance:
                self._polite_distance = settings.polite_distance
                self._rebuild |= self._planners_marks is not None
            self._marks = self._marks or ScanMarker(self._grid.frame)
            walls = Walls(self._grid, self.settings.lethal_threshold)
            self._note_marks(self._marks.add(scan, walls, self.settings.robot, settings))

    @property
    def walls(self) -> Walls | None:
        return walls_of(self.source, self.settings)

    def obstacle_near(self, place: Point, reach: float) -> LiveObstacle | None:
        with self._lock:
            if self._marks is None or self._grid is None:
                return None
            return self._marks.nearest(
                place, reach, Walls(self._grid, self.settings.lethal_threshold)
            )

    @property
    def has_marks(self) -> bool:
        return self._planners_marks is not None

    @contextmanager
    def marks_lifted(self) -> Iterator[None]:
        planner = self.require_planner()
        layers = cast(PlanarBackend, planner.backend).costmap.layers
        marks = None if layers.marks is None else _copy_patch(layers.marks, self._planners_marks)
        if marks:
            planner.mark(np.zeros_like(marks.values), marks.row, marks.column)
        try:
            yield
        finally:
            if marks:
                planner.mark(*marks)

    def live_obstacles(self) -> dict[str, Floats]:
        with self._lock:
            return self._marks.by_sensor() if self._marks else {}

    def surroundings(self, sensor: Floats, beam_ends: Floats) -> Surroundings:
        source = self.source
        settings = self.settings
        if source is None:
            return Surroundings.UNKNOWN
        # A costmap's lower values are the inflation round its obstacles, which no lidar sees.
        lethal = OCCUPIED if settings.map_is_costmap else settings.lethal_threshold
        origin = complex(*sensor[:2])
        ends = as_points(beam_ends)
        ranges = Walls(source, lethal).ranges(origin, ends)
        hit = np.isfinite(ranges)
        hits = ranges[hit] * np.exp(1j * np.angle(ends[hit] - origin))
        cell = source.frame.cell_at(*sensor[:2])
        is_known = cell is not None and source.cells[cell] != UNKNOWN
        return Surroundings.from_hits(as_rows(hits), len(ends), is_known)

    def expire_marks(self, before: float = math.inf, but_near: Pose | None = None) -> None:
        with self._lock:
            if self._marks is not None:
                frame = self._marks.frame
                spared = None
                if but_near is not None:
                    reach = (NEAR_M + self.settings.robot.radius) / frame.resolution
                    spared = frame.around(frame.to_grid(but_near[0], but_near[1]), reach)
                self._note_marks(self._marks.expire(before, spared))

    def catch_up(self) -> Snapshot:
        # The changes are copied under the lock. The planner takes them after it is released.
        with self._lock:
            version = self.version
            settings = self.settings
            grid = self._grid
            marks = self._marks
            cells_window = self._changed_cells
            marks_window = self._changed_marks
            rebuild = self._rebuild or (self.planner is None and cells_window is not None)
            self._rebuild = False
            self._changed_cells = None
            self._changed_marks = None
            if grid is None:
                return Snapshot(None, self._problem, version, changed=False)
            if rebuild:
                grid = OccupancyMap.of_percentages(grid.cells, grid.resolution, grid.origin)
                cells_window = None
                marks_window = marks.everything() if marks else None
            new_cells = _copy_patch(grid.cells, cells_window)
            new_marks = _copy_patch(marks.cells, marks_window) if marks else None

        if rebuild:
            self._build(grid, settings)
            self._planners_marks = None
        changed = rebuild
        planner = self.planner
        if planner and new_cells:
            changed |= planner.update(new_cells.values, new_cells.row, new_cells.column)
        if planner and new_marks and marks_window and not settings.map_is_costmap:
            changed |= planner.mark(*new_marks, polite_distance=self._polite_distance)
            self._planners_marks = spanning(self._planners_marks, marks_window)
        return Snapshot(planner, self._problem, version, changed)

    def _lay_out(self, frame: GridFrame) -> None:
        """Make the planner's map cover `frame`, and carry the source and the marks over to it."""
        if self._grid is None or self._grid.frame != frame:
            self._rebuild = True
            if self._marks is not None:
                self._marks = self._marks.moved_to(frame)
        source = self.source
        self._grid = source
        if source is None or source.frame != frame:
            cells = np.full((frame.rows, frame.columns), UNKNOWN if source else FREE, dtype=np.int8)
            if source:
                cells[_place_of(source.frame, frame)] = source.cells
            self._grid = OccupancyMap.of_percentages(cells, frame.resolution, frame.origin)
        self._note_cells(frame.whole)

    def _note_cells(self, window: Window) -> None:
        self._changed_cells = spanning(self._changed_cells, window)
        self.version += 1

    def _note_marks(self, window: Window | None) -> None:
        if window is not None:
            self._changed_marks = spanning(self._changed_marks, window)
            self.version += 1


class _Patch(NamedTuple):
    """A copy of a window of a grid, with the row and the column of its first cell."""

    values: NDArray[Any]
    row: int
    column: int


def _copy_patch(cells: NDArray[Any], window: Window | None) -> _Patch | None:
    if window is None:
        return None
    rows, columns = window
    return _Patch(cells[window].copy(), rows.start, columns.start)


def _place_of(inner: GridFrame, outer: GridFrame) -> Window:
    """Return the window that one frame takes up within another that is aligned with it."""
    column, row = map(round, outer.to_grid(*inner.origin[:2]))
    return slice(row, row + inner.rows), slice(column, column + inner.columns)


def require_fit(frame: GridFrame, settings: Settings) -> None:
    """Raise InputError, quickly, if no planner could be built for a map with this frame."""
    require_room(frame.rows, frame.columns, settings.max_memory)
    CostModel(settings, frame)
