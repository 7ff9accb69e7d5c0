"""The world of a drone: a 3-D map, and what its clouds have shown."""

import math
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose, window_at
from astar_planner.maps.occupancy import UNKNOWN, OccupancyMap, parse_cells
from astar_planner.maps.voxel_bits import Canvas
from astar_planner.maps.voxel_frame import VoxelFrame
from astar_planner.maps.voxels import VoxelMap
from astar_planner.maps.walls import carry_obstacles
from astar_planner.navigation.flight_settings import MappingSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.world import Snapshot, World
from astar_planner.sensing.blindness import Surroundings
from astar_planner.sensing.frustum import Frustum
from astar_planner.sensing.scans import Cloud
from astar_planner.settings import Settings
from astar_planner.voxel.model import FlightModel

# If the planner falls further behind than this, the oldest clouds are dropped.
_CLOUDS_KEPT = 16
# Room is needed for the map, what the clouds have shown, the two merged, and the planner's copy.
_TIMES_PLANNER_BYTES = 2
# Where a sensor has had no return, its view counts as free for up to this many voxels.
_SIGHT_VOXELS = 35
# A return that is at most this far above the ground is from the ground.
_GROUND_M = 0.1

Source = OccupancyMap | VoxelMap


class VoxelWorld(World):
    """A 3-D map, and what point clouds have shown. Clouds never clear the map's own obstacles."""

    axes = 3
    settings: MappingSettings

    def __init__(self, settings: MappingSettings) -> None:
        super().__init__(settings)
        self.caught_up = 0
        """The version of the world that the planner has."""
        self._problem = "no map or cloud has been received yet"
        self._base: VoxelMap | None = None
        """The 3-D map without anything from clouds."""
        self._seen: VoxelMap | None = None
        """What the clouds alone have shown."""
        self._first_sensor: Pose | None = None
        self._clouds: deque[Cloud] = deque(maxlen=_CLOUDS_KEPT)
        self._views: dict[str, Frustum] = {}
        self.sight_m = 0.0
        """How far the newest cloud has shown free space in every direction of its view."""
        self._forget = False

    @property
    def views(self) -> list[Frustum]:
        """The field of view of each sensor that has had a return."""
        return [view for view in self._views.values() if view.is_known]

    def check(self, settings: MappingSettings, source: Source | None) -> VoxelMap | None:
        """Return the 3-D map without clouds, if any. Raises InputError if it is unusable."""
        if source is not None:
            return _checked(settings.raised(source), settings)
        return _blank(self._first_sensor, settings) if self._first_sensor else None

    def configure(self, settings: MappingSettings) -> None:
        self._take(self.source, settings)

    def set_map(self, source: Source) -> None:
        self._take(source, self.settings)

    def update_map(self, cells: ArrayLike, row: int, column: int) -> None:
        values = parse_cells(cells)
        if not isinstance(self.source, OccupancyMap):
            raise InputError("a map update came, but there is no 2-D map")
        self.source.cells[window_at(self.source.frame, values.shape, row, column)] = values
        self.set_map(self.source)

    def add_scan(self, scan: Cloud, settings: NavigationSettings) -> None:
        """Queue a cloud, less the points on the drone's body. With no map, start a blank one."""
        if self._base is None:
            self._base = _blank(scan.sensor, self.settings)
            self._first_sensor = scan.sensor
        with np.errstate(over="ignore", invalid="ignore"):
            distances = np.linalg.norm(scan.points - scan.robot, axis=1)
        beyond = (distances > self.settings.robot.radius) & np.isfinite(distances)
        reach = scan.reach or settings.scan_range or 1e-9
        with self._lock:
            self._clouds.append(scan._replace(points=scan.points[beyond], reach=reach))
            self.version += 1

    def surroundings(self, sensor: Floats, beam_ends: Floats) -> Surroundings:
        base = self._base
        if base is None:
            return Surroundings.UNKNOWN
        frame = base.frame
        canvas = Canvas(base.bits, frame.size)
        ranges = canvas.first_hits(frame.to_grid(sensor), frame.to_grid(beam_ends))
        voxel = frame.voxel_at(tuple(sensor))
        is_known = voxel is not None and base.values_at(np.array([voxel]))[0] != UNKNOWN
        hit = np.isfinite(ranges)
        beams = beam_ends[hit] - sensor
        directions = beams / np.linalg.norm(beams, axis=1, keepdims=True)
        hits = directions * ranges[hit, None] * frame.resolution
        return Surroundings.from_hits(hits, len(beam_ends), is_known)

    def expire_marks(self, before: float = math.inf, but_near: Pose | None = None) -> None:
        """Forget all clouds if `before` is infinite. Otherwise a mark stays until seen through."""
        if before == math.inf:
            with self._lock:
                self._clouds.clear()
                self._forget = True
                self.version += 1

    def catch_up(self) -> Snapshot:
        with self._lock:
            version = self.version
            settings = self.settings
            base = self._base
            clouds = list(self._clouds)
            self._clouds.clear()
            if self._forget:
                self._seen = None
                self._forget = False
        changed = False
        if base is not None and version != self.caught_up:
            voxels = self._merged(base, clouds, settings)
            if (
                self.planner
                and self.planner.frame == base.frame
                and self.planner.settings == settings
            ):
                changed = self.planner.set_map(voxels)
            else:
                self._build(voxels, settings)
                changed = True
        self.caught_up = version
        return Snapshot(self.planner, self._problem, version, changed)

    def _take(self, source: Source | None, settings: MappingSettings) -> None:
        base = self.check(settings, source)
        with self._lock:
            self.source = source
            self._base = base
            self.settings = settings
            self.version += 1

    def _merged(self, base: VoxelMap, clouds: list[Cloud], settings: MappingSettings) -> VoxelMap:
        """Add new clouds to what has been seen, and return that merged with the map `base`."""
        former = self._seen
        if former is None and not clouds:
            return base
        if former and former.frame == base.frame:
            seen = former
        else:
            seen = _unseen(base.frame, settings)
            if former:
                carry_obstacles(former, seen)
        for cloud in clouds:
            seen.add_cloud(_grounded(cloud.points, settings), cloud.sensor, cloud.reach or 0.0)
            if settings.crosses_unknown:
                self._reveal(cloud, seen, base)
        self._seen = seen
        merged = base.copy()
        # A voxel is occupied if either map says so, and unknown only if both do.
        merged.bits[0] |= seen.bits[0]
        merged.bits[1] &= seen.bits[1]
        return merged

    def _reveal(self, cloud: Cloud, seen: VoxelMap, base: VoxelMap) -> None:
        """Free the unknown voxels in a sensor's view that nothing hides, returns or not."""
        attitude = np.eye(3) if cloud.attitude is None else cloud.attitude
        view = self._views.setdefault(cloud.frame, Frustum())
        view.widen((cloud.points - cloud.sensor) @ attitude)
        frame = seen.frame
        voxels = min((cloud.reach or 0.0) / frame.resolution, _SIGHT_VOXELS)
        self.sight_m = voxels * frame.resolution
        if view.is_known and voxels >= 1:
            sensor = frame.to_grid(cloud.sensor)
            tips = sensor + voxels * view.fan(1 / voxels) @ attitude.T
            Canvas(seen.bits, frame.size).reveal(sensor, tips, Canvas(base.bits, frame.size))


def _grounded(points: Floats, settings: MappingSettings) -> Floats:
    """Return some points with those from the ground just under it, where they bar no landing."""
    if settings.floor is None or not settings.lands:
        return points
    lowered = points.copy()
    lowered[abs(points[:, 2] - settings.floor) <= _GROUND_M, 2] = settings.floor - 0.001
    return lowered


def _checked(base: VoxelMap, settings: MappingSettings) -> VoxelMap:
    base.frame.require_room(settings.max_memory, _TIMES_PLANNER_BYTES)
    FlightModel(settings, base.frame)
    return base


def _blank(centre: Pose, settings: MappingSettings) -> VoxelMap:
    frame = VoxelFrame.covering(*settings.space_around(centre), settings.side())
    return _checked(_unseen(frame, settings), settings)


def _unseen(frame: VoxelFrame, settings: Settings) -> VoxelMap:
    return VoxelMap.empty(frame.size, frame.resolution, frame.origin, True, settings.max_memory)
