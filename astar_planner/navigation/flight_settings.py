"""The settings of a drone that makes its own map, and all the flight node's parameters."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from astar_planner.control.settings import FollowerSettings
from astar_planner.maps.frame import Pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.voxels import VoxelMap
from astar_planner.maps.walls import raise_walls
from astar_planner.navigation.params import read_params
from astar_planner.navigation.settings import NODE_GROUPS, NavigationSettings
from astar_planner.settings import AUTO, SettingGroup, setting
from astar_planner.voxel.settings import FlightSettings

_USUAL_VOXEL_M = 0.1
_LEAST_SPEED = 0.05
_SIZE: dict[str, Any] = {"unit": "m", "limits": (0.001, 10_000.0)}


@dataclass(frozen=True)
class MappingSettings(FlightSettings):
    """How a 3-D map is made from a 2-D one, or from clouds alone."""

    voxel_size: float | None = setting(
        None,
        "The length of a voxel's side, in a 3-D map that is made from a 2-D map or from point "
        "clouds. With auto it is 0.1 m, or the 2-D map's cell size if that is larger.",
        float,
        automatic=True,
        **_SIZE,
    )
    map_height: float = setting(
        3.0,
        "The height above z = 0 of a 3-D map that is made from a 2-D map or from point clouds. "
        "If ceiling is set, the map goes up to that instead.",
        **_SIZE,
    )
    map_reach: float = setting(
        25.0,
        "A map that is made from point clouds alone extends this far to each side of where the "
        "first cloud was taken. With allow_unknown, a received octree is widened as far.",
        **_SIZE,
    )

    def side(self, finest: float = 0.0) -> float:
        """Return the side of a voxel in metres. If automatic, it is at least `finest`."""
        return self.voxel_size or max(_USUAL_VOXEL_M, finest)

    @property
    def top(self) -> float:
        """The z, in metres, up to which a map is made."""
        return self.map_height if self.ceiling is None else self.ceiling

    def raised(self, source: OccupancyMap | VoxelMap) -> VoxelMap:
        """Return a 3-D map: a 2-D map's obstacles raised into walls, or a 3-D map unchanged."""
        if isinstance(source, VoxelMap):
            return source
        side = self.side(source.resolution)
        return raise_walls(source, self.top, side, self.occupied_threshold, self.max_memory)

    def space_around(self, centre: Pose) -> tuple[Pose, Pose]:
        """Return the low and high corners of the box that a drone with no map may fly in.

        The box includes one layer of voxels for the ground.
        """
        x, y = centre[:2]
        reach = self.map_reach
        ground = (self.floor or 0.0) - self.side()
        return (x - reach, y - reach, ground), (x + reach, y + reach, self.top)


@dataclass(frozen=True)
class DroneSettings(SettingGroup):
    """How the flight node reads clouds and goals, and sends setpoints."""

    sensor_frame: str = setting(
        "",
        "The TF frame from whose origin a point cloud's rays start. If empty, the cloud's own "
        "frame is used, or the robot's frame for a cloud that comes in the map's frame or in odom.",
    )
    goal_height: float = setting(
        0.0,
        "Fly to this height when a goal's z is exactly 0, as it is for RViz's 2D Goal Pose. With "
        "0, the drone lands on such a goal.",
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
    """Return the limits, slowed so that a drone in unknown space can stop within `scan_range`."""
    if not (planning.crosses_unknown and navigation.use_scan):
        return limits
    sight = max(navigation.scan_range - planning.robot.radius - planning.margin, 0)
    braking = limits.max_acceleration
    # Solve speed * reaction_time + speed**2 / (2 * braking) = sight for the speed.
    reaction_term = braking * limits.reaction_time
    speed = max(math.sqrt(reaction_term**2 + 2 * braking * sight) - reaction_term, _LEAST_SPEED)
    return replace(limits, max_speed=min(limits.max_speed, speed))


def read_flight_params(path: Path, namespace: str | None = None) -> dict[str, Any]:
    """Return the flight node's settings from a ROS 2 parameter file. See `read_params`."""
    return read_params(path, namespace, "flight_node", FLIGHT_GROUPS)
