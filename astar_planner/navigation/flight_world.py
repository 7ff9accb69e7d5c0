"""The newest 3-D map, the clouds and the settings, and the planner that catches up with them."""

import threading
from collections import deque
from dataclasses import asdict
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.maps.occupancy import OccupancyMap, parse_cells
from astar_planner.maps.voxel_frame import VoxelFrame
from astar_planner.maps.voxels import VoxelMap
from astar_planner.maps.walls import carry_obstacles
from astar_planner.maps.windows import window_at
from astar_planner.navigation.flight_settings import MappingSettings
from astar_planner.navigation.world import Snapshot
from astar_planner.planner import Pose
from astar_planner.settings import Settings
from astar_planner.voxel.model import FlightModel, require_flyable
from astar_planner.voxel.planner import FlightPlanner
from astar_planner.voxel.settings import FlightSettings

# If the planner falls further behind than this, the oldest clouds are dropped.
_CLOUDS_KEPT = 16
# The map, what the clouds have shown, the two merged, and the planner's copy.
_TIMES_PLANNER_BYTES = 2

Source = OccupancyMap | VoxelMap


class Cloud(NamedTuple):
    """(N, 3) points and the place that they were seen from, in the map's frame."""

    points: Floats
    sensor: Pose
    max_range: float


class Rules(NamedTuple):
    """All the settings that a planner and its map depend on."""

    planning: Settings
    flight: FlightSettings = FlightSettings()
    mapping: MappingSettings = MappingSettings()

    def space_around(self, centre: Pose) -> tuple[Pose, Pose]:
        """The corners of the box in which a drone with no map may fly, and of the ground."""
        (x, y), reach = centre[:2], self.mapping.map_reach
        ground = (self.flight.floor or 0.0) - self.mapping.side()
        return (x - reach, y - reach, ground), (x + reach, y + reach, self.mapping.top(self.flight))


class FlightWorld:
    """As `World`, in 3-D. Clouds clear only what clouds have marked, never the map's obstacles.

    A change that is refused raises InputError and leaves everything as it was.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.version = 0
        """Counts the changes."""
        self.planner: FlightPlanner | None = None
        """As of the last `catch_up`."""
        self.source: Source | None = None
        """The map as it was given."""
        self._lock = threading.Lock()
        self._problem = "no map or cloud has been received yet"
        self._base: VoxelMap | None = None
        self._seen: VoxelMap | None = None
        self._first_sensor: Pose | None = None
        self._clouds: deque[Cloud] = deque(maxlen=_CLOUDS_KEPT)
        self._forget = False
        self.caught_up = 0
        """The version that the planner has."""
        self._planned_under = rules

    @property
    def settings(self) -> Settings:
        """Those that a 2-D planner has too."""
        return self.rules.planning

    @property
    def frame(self) -> GridFrame | VoxelFrame | None:
        """The geometry of the newest map, as it was given."""
        return self.source.frame if self.source else None

    def require_planner(self) -> FlightPlanner:
        """The planner as of the last `catch_up`. Raises InputError, with the cause, if none."""
        if self.planner is None:
            raise InputError(self._problem)
        return self.planner

    def base_for(self, source: Source | None, rules: Rules) -> VoxelMap | None:
        """The map before any cloud is in it. Raises InputError if no planner could use it."""
        require_flyable(rules.planning)
        if source is not None:
            return _checked(rules.mapping.raised(source, rules.planning, rules.flight), rules)
        return _blank(self._first_sensor, rules) if self._first_sensor else None

    def configure(self, rules: Rules) -> None:
        """Plan with other settings from now on."""
        self._take(self.source, rules)

    def set_map(self, source: Source) -> None:
        """Take over a whole map. With the same geometry as the last, only differences count."""
        self._take(source, self.rules)

    def update_map(self, cells: ArrayLike, row: int, column: int) -> None:
        """Replace a window of a 2-D map."""
        values = parse_cells(cells)
        if not isinstance(self.source, OccupancyMap):
            raise InputError("a map update came, but there is no 2-D map")
        self.source.cells[window_at(self.source.frame, values.shape, row, column)] = values
        self.set_map(self.source)

    def add_cloud(self, cloud: Cloud) -> None:
        """With no map, the first cloud makes an unknown one around itself."""
        if self._base is None:
            self._base = _blank(cloud.sensor, self.rules)
            self._first_sensor = cloud.sensor
        with self._lock:
            self._clouds.append(cloud)
            self.version += 1

    def expire_marks(self) -> None:
        """Forget all that clouds have shown."""
        with self._lock:
            self._clouds.clear()
            self._forget = True
            self.version += 1

    def catch_up(self) -> Snapshot:
        """Bring the planner up to date. Only one thread may call this."""
        with self._lock:
            version, rules, base = self.version, self.rules, self._base
            clouds = [self._clouds.popleft() for _ in range(len(self._clouds))]
            self._seen, self._forget = None if self._forget else self._seen, False
        changed = False
        if base is not None and version != self.caught_up:
            changed = self._replan_on(self._merged(base, clouds, rules), rules)
        self.caught_up = version
        planner: Any = self.planner
        return Snapshot(planner, self._problem, version, changed)

    def _take(self, source: Source | None, rules: Rules) -> None:
        base = self.base_for(source, rules)
        with self._lock:
            self.source, self._base, self.rules = source, base, rules
            self.version += 1

    def _merged(self, base: VoxelMap, clouds: list[Cloud], rules: Rules) -> VoxelMap:
        former = self._seen
        if former is None and not clouds:
            return base
        seen = former if former and former.frame == base.frame else _unseen(base.frame, rules)
        if former and former is not seen:
            carry_obstacles(former, seen)
        for cloud in clouds:
            seen.add_cloud(*cloud)
        self._seen, merged = seen, base.copy()
        merged.bits[0] |= seen.bits[0]
        merged.bits[1] &= seen.bits[1]
        return merged

    def _replan_on(self, voxels: VoxelMap, rules: Rules) -> bool:
        if self.planner and (self.planner.frame, self._planned_under) == (voxels.frame, rules):
            return self.planner.set_map(voxels)
        self.planner, self._planned_under = None, rules
        try:
            self.planner = FlightPlanner(voxels, **asdict(rules.planning), **asdict(rules.flight))
        except InputError as error:
            self._problem = str(error)
        return True


def _checked(base: VoxelMap, rules: Rules) -> VoxelMap:
    base.frame.require_room(rules.planning.max_memory, _TIMES_PLANNER_BYTES)
    FlightModel(rules.planning, rules.flight, base.frame)
    return base


def _blank(centre: Pose, rules: Rules) -> VoxelMap:
    frame = VoxelFrame.covering(*rules.space_around(centre), rules.mapping.side())
    return _checked(_unseen(frame, rules), rules)


def _unseen(frame: VoxelFrame, rules: Rules) -> VoxelMap:
    memory = rules.planning.max_memory
    return VoxelMap.empty(frame.size, frame.resolution, frame.origin, True, memory)
