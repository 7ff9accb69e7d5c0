"""The settings of a drone that makes its own map, and all the flight node's parameters."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from astar_planner.maps.frame import Pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.voxels import VoxelMap
from astar_planner.maps.walls import raise_walls
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.navigation.params import read_params
from astar_planner.navigation.settings import NODE_GROUPS, NavigationSettings
from astar_planner.settings import AUTO, SettingGroup, setting
from astar_planner.voxel.settings import FlightSettings

_USUAL_VOXEL_M = 0.1
_SLOWEST = 0.05
_SIZE: dict[str, Any] = {"unit": "m", "limits": (0.001, 10_000.0)}


@dataclass(frozen=True)
class MappingSettings(FlightSettings):
    """How a 3-D map is made from a 2-D one, or from clouds alone."""

    voxel_size: float | None = setting(
        None,
        "The side of a voxel. auto is 0.1 m, or a 2-D map's cell if that is larger.",
        float,
        automatic=True,
        **_SIZE,
    )
    map_height: float = setting(
        3.0, "How high above z = 0 such a map goes, unless there is a ceiling.", **_SIZE
    )
    map_reach: float = setting(
        25.0,
        "With clouds alone, how far the map goes to each side of where the first was taken. With "
        "allow_unknown, a received octree is widened as far.",
        **_SIZE,
    )

    def side(self, finest: float = 0.0) -> float:
        """Of a voxel, for a map that cannot be finer than some size."""
        return self.voxel_size or max(_USUAL_VOXEL_M, finest)

    @property
    def top(self) -> float:
        """The z up to which a map is made."""
        return self.map_height if self.ceiling is None else self.ceiling

    def raised(self, source: OccupancyMap | VoxelMap) -> VoxelMap:
        """A 2-D map as walls, or a 3-D map as it is."""
        if isinstance(source, VoxelMap):
            return source
        side = self.side(source.resolution)
        return raise_walls(source, self.top, side, self.occupied_threshold, self.max_memory)

    def space_around(self, centre: Pose) -> tuple[Pose, Pose]:
        """The corners of the box in which a drone with no map may fly, and of the ground."""
        (x, y), reach, ground = centre[:2], self.map_reach, (self.floor or 0.0) - self.side()
        return (x - reach, y - reach, ground), (x + reach, y + reach, self.top)


@dataclass(frozen=True)
class DroneSettings(SettingGroup):
    """How the flight node reads clouds and goals, and sends setpoints."""

    sensor_frame: str = setting(
        "",
        "The frame from whose origin a cloud's rays start. If empty, the cloud's own; but the "
        "robot's for a cloud in the map's frame or in odom.",
    )
    goal_height: float = setting(
        0.0,
        "The z for a goal whose own is exactly 0, as those of RViz's 2D Goal Pose are.",
        unit="m",
        limits=(-1e9, 1e9),
    )
    setpoint_frame: str = setting(
        "",
        "The TF frame in which the autopilot takes its setpoints. If empty, it is the frame of the "
        "autopilot's odometry.",
    )


FLIGHT_DEFAULTS = {"pose_source": AUTO}
"""MAVROS sends its pose as odometry, and none on TF unless it is told to."""
FLIGHT_GROUPS = (*NODE_GROUPS, FollowerSettings, FlightSettings, MappingSettings, DroneSettings)


def within_sight(
    limits: FollowerSettings, planning: FlightSettings, navigation: NavigationSettings
) -> FollowerSettings:
    """Through unknown space a drone flies no faster than lets it stop within `scan_range`."""
    if not (planning.crosses_unknown and navigation.use_scan):
        return limits
    sight = max(navigation.scan_range - planning.robot.radius - planning.margin, 0)
    most, late = limits.max_acceleration, limits.max_acceleration * limits.reaction_time
    speed = max(math.sqrt(late**2 + 2 * most * sight) - late, _SLOWEST)
    return replace(limits, max_speed=min(limits.max_speed, speed))


def read_flight_params(path: Path, namespace: str | None = None) -> dict[str, Any]:
    """As `read_params`, for the flight node."""
    return read_params(path, namespace, "flight_node", FLIGHT_GROUPS)
