"""The world as it really is, which the robot knows only through its map and its lidar."""

import cmath
import math

import numpy as np
from scipy import ndimage

from astar_planner.maps.frame import (
    Floats,
    Point,
    Pose,
    Window,
    changed_windows,
    gaps,
    placed,
    spanning,
    within,
)
from astar_planner.maps.occupancy import FREE, UNKNOWN, OccupancyMap
from astar_planner.maps.rays import crossed, first_hits
from astar_planner.motion.poses import Points, as_rows
from astar_planner.navigation.world import World
from astar_planner.sensing.scans import Scan, sensor_matrix
from astar_planner.settings import Settings
from astar_planner.sim.robot import Scenario

PERSON_RADIUS_M = 0.2
_BEAMS = 720
_LIDAR_RANGE_M = 10.0
# A return from the very tip of a corner could not be told from one in the free cell behind it.
_GRAZE_CELLS = 0.01
_TILE_M = 3.0
_GROWTH_CELLS = 20


class SimWorld:
    """The true world. The map's occupied cells, boxes and people are solid. The rest is floor."""

    def __init__(self, grid: OccupancyMap, settings: Settings) -> None:
        self._settings = settings
        self.frame = grid.frame
        self.solid = grid.cells >= settings.lethal_threshold
        self.boxes: list[list[Point]] = []
        """The corners of each box."""
        self.people: Points = np.empty(0, dtype=complex)
        """The centre of each person."""
        self._angles = np.linspace(-math.pi, math.pi, _BEAMS, endpoint=False)

    def drop_box(self, centre: Point, side: float) -> None:
        """Fill every cell that a square touches."""
        rows, columns = self._window_of_box(centre, side)
        self.solid[rows, columns] = True
        us, vs = (columns.start, columns.stop), (rows.start, rows.stop)
        corners = ((0, 0), (1, 0), (1, 1), (0, 1))
        self.boxes.append([self.frame.to_world(us[right], vs[top]) for right, top in corners])

    def would_part(self, centre: Point, side: float, start: Point, goal: Point) -> bool:
        """Tell whether a box would shut the last easy way between two places."""
        with_box = self.solid.copy()
        with_box[self._window_of_box(centre, side)] = True
        return self._joins(self.solid, start, goal) and not self._joins(with_box, start, goal)

    def _window_of_box(self, centre: Point, side: float) -> Window:
        return self.frame.around(self.frame.to_grid(*centre), side / 2 / self.frame.resolution)

    def _joins(self, solid: np.ndarray, start: Point, goal: Point) -> bool:
        settings = self._settings
        half_width = (settings.robot.inscribed_radius + settings.margin) / self.frame.resolution
        regions, _ = ndimage.label(ndimage.distance_transform_edt(~solid) > half_width + 1)
        ends = (regions[self.frame.around(self.frame.to_grid(*it), 2)] for it in (start, goal))
        return bool(np.intersect1d(*ends).any())

    def overlap(self, pose: Pose) -> float:
        """Return how many metres the body reaches into something solid, or 0 if it is clear.

        A polygon is held against the corners and the centres of the solid cells.
        """
        depths = self._settings.robot.depth(pose, as_rows(self.people)) if len(self.people) else ()
        return max(self._overlap_with_cells(pose), max(depths, default=-math.inf) + PERSON_RADIUS_M)

    def _overlap_with_cells(self, pose: Pose) -> float:
        frame = self.frame
        settings = self._settings
        point = frame.to_grid(pose[0], pose[1])
        window = frame.around(point, settings.robot.radius / frame.resolution)
        if not self.solid[window].any():
            return 0.0
        if settings.footprint is None:
            gap = gaps(window, point).min(where=self.solid[window], initial=math.inf)
            return max(0.0, max(settings.robot_radius, 1e-6) - float(gap) * frame.resolution)
        rows, columns = np.nonzero(self.solid[window])
        u = (columns[:, None] + window[1].start + np.array([0, 1, 0, 1, 0.5])).ravel()
        v = (rows[:, None] + window[0].start + np.array([0, 0, 1, 1, 0.5])).ravel()
        points = np.column_stack(frame.to_world(u, v))
        return float(settings.robot.depth(pose, points).max(initial=0))

    def scan(self, pose: Pose, now: float) -> Scan:
        """Return a scan of a full circle from the robot's centre, without noise."""
        x, y, yaw = pose
        reach = max(_LIDAR_RANGE_M, 20 * self.frame.resolution)
        ranges = self.wall_ranges(complex(x, y), np.exp(1j * (yaw + self._angles)), reach)
        return Scan(now, tuple(pose), sensor_matrix(pose), self._angles, ranges, 0.0, reach)

    def wall_ranges(self, origin: complex, directions: Points, reach: float) -> Floats:
        """Return the metres in some unit directions to a solid cell; infinity beyond `reach`."""
        frame = self.frame
        u, v = frame.to_grid(origin.real, origin.imag)
        rays = as_rows(directions * cmath.rect(reach / frame.resolution, -frame.origin[2]))
        graze = _GRAZE_CELLS * frame.resolution / reach
        return reach * first_hits(self.solid.view(np.uint8), u, v, rays, graze)

    def ranges(self, origin: complex, directions: Points, reach: float) -> Floats:
        """Return the metres in some unit directions to a solid cell or a person."""
        ranges = self.wall_ranges(origin, directions, reach)
        if len(self.people) == 0:
            return ranges
        centres = (self.people[:, None] - origin) / directions
        squared_half_chords = PERSON_RADIUS_M**2 - centres.imag**2
        to_people = centres.real - np.sqrt(squared_half_chords.clip(min=0))
        to_people[(squared_half_chords < 0) | (to_people < 0)] = math.inf
        return np.minimum(ranges, to_people.min(axis=0))


class Mapper:
    """A stand-in for SLAM. At first it knows the share `known` of the map, in random tiles.

    With `first_map` it knows only a square round the robot, and its map spans what it knows.
    """

    def __init__(
        self, truth: OccupancyMap, pose: Pose, scenario: Scenario, rng: np.random.Generator
    ) -> None:
        self._frame = frame = truth.frame
        self._truth = np.maximum(truth.cells, FREE)
        side = math.ceil(_TILE_M / frame.resolution)
        tiles = rng.random((frame.rows // side + 1, frame.columns // side + 1)) < scenario.known
        shown = tiles[np.ix_(np.arange(frame.rows) // side, np.arange(frame.columns) // side)]
        self._window = frame.whole
        self._cells = np.full_like(truth.cells, UNKNOWN)
        if scenario.first_map:
            self._window = frame.around(
                frame.to_grid(*pose[:2]), scenario.first_map / 2 / frame.resolution
            )
        np.copyto(self._cells[self._window], truth.cells[self._window], where=shown[self._window])

    def as_map(self) -> OccupancyMap:
        """Return what is known so far, as a map."""
        frame = self._frame
        rows, columns = self._window
        origin = *frame.to_world(columns.start, rows.start), frame.origin[2]
        return OccupancyMap.of_percentages(self._cells[rows, columns], frame.resolution, origin)

    def reveal(self, scan: Scan, world: World) -> None:
        """Fill in the cells that the beams crossed or hit, and pass that on."""
        frame = self._frame
        seen_through = scan.rays(math.inf, frame.resolution)
        ends = np.concatenate((seen_through, scan.hits(math.inf, 1.5 * frame.resolution)))
        u, v = frame.to_grid(*scan.sensor[:, 2])
        rays = np.column_stack(frame.to_grid(*ends.T)) - (u, v)
        rows, columns = window = frame.around((u, v), np.abs(rays).max())
        cells = self._cells[window]
        seen = crossed(cells.shape, u - columns.start, v - rows.start, rays) & (cells == UNKNOWN)
        if not seen.any():
            return
        cells[seen] = self._truth[window][seen]
        found = placed(changed_windows(seen, max(seen.shape))[0], window)
        if spanning(self._window, found) == self._window:
            rows, columns = within(found, self._window)
            world.update_map(self._cells[found], rows.start, columns.start)
        else:
            self._window = spanning(self._window, frame.grown(found, _GROWTH_CELLS))
            world.set_map(self.as_map())
