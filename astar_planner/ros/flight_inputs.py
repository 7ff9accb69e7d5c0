"""What the flight node takes in: maps, clouds, the drone's pose and settings."""

from typing import Any

import numpy as np
from builtin_interfaces.msg import Time as Stamp
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats
from astar_planner.maps.layers import load_mask
from astar_planner.maps.loading import load_map
from astar_planner.navigation.flight_navigator import FlightNavigator
from astar_planner.navigation.flight_settings import DroneSettings, MappingSettings
from astar_planner.navigation.flight_world import Rules
from astar_planner.navigation.settings import NavigationSettings, NodeSettings
from astar_planner.ros.clouds import points_from
from astar_planner.ros.context import Context
from astar_planner.ros.flight_maps import FlightMaps
from astar_planner.ros.geometry import planar
from astar_planner.ros.localisation import Localisation
from astar_planner.ros.messages import frame_of, seconds
from astar_planner.ros.parameters import Values
from astar_planner.ros.sensors import Sensors
from astar_planner.settings import Settings
from astar_planner.voxel.settings import FlightSettings

_WAITING_CLOUDS = 10


class FlightContext(Context):
    """Its poses are (x, y, z, yaw)."""

    navigator: FlightNavigator

    def __init__(self, node: Node, values: Values) -> None:
        super().__init__(node, values, navigator_type=FlightNavigator)
        self.drone = DroneSettings.picked_from(values)

    def pose_of(self, matrix: Floats) -> tuple[float, ...]:
        """A transform as the navigator wants it."""
        return *matrix[:3, 3].tolist(), planar(matrix)[2]


class FlightInputs:
    """Keeps the navigator told. No map is heard until the first `apply`."""

    def __init__(self, context: FlightContext) -> None:
        self._context = context
        self.localisation = Localisation(context)
        self._maps = FlightMaps(context, context.navigator.air)
        self._clouds = Sensors(context, PointCloud2, "cloud", self._take_cloud, _WAITING_CLOUDS)

    def check(self, values: Values) -> None:
        """Raise InputError if the parameters would not do for the map, or name a bad file."""
        world, rules = self._context.navigator.air, _rules_in(values)
        node = NodeSettings.picked_from(values)
        if node.follow_path or NavigationSettings.picked_from(values).mark_lifetime:
            raise InputError("follow_path and mark_lifetime are for planner_node, not for flight")
        if rules.planning.keepout_mask != world.settings.keepout_mask:
            load_mask("keepout_mask", rules.planning)
        source = world.source
        if node.map_file and node.map_file != self._context.settings.map_file:
            source = load_map(node.map_file, rules.planning.max_memory)
        world.base_for(source, rules)

    def apply(self, values: Values, names: set[str]) -> None:
        """Take on the parameters, of which `names` have just been set."""
        context = self._context
        context.settings = NodeSettings.picked_from(values)
        context.drone = DroneSettings.picked_from(values)
        context.navigator.configure_flight(
            _rules_in(values), NavigationSettings.picked_from(values)
        )
        self.localisation.configure()
        if not names.isdisjoint(("map_file", "map_frame")):
            self._maps.configure()
        context.worker.wake()

    def poll(self) -> None:
        """Call this often."""
        if self.localisation.notice_reset():
            self._context.navigator.clock_went_back()
            self._clouds.clear()
        self.localisation.poll()
        self._clouds.poll()
        self._context.watch()

    def _take_cloud(self, message: Any) -> None:
        context, stamp, frame = self._context, message.header.stamp, frame_of(message.header)
        robot = self.localisation.robot_at(stamp)
        placed = self._place(frame, stamp, robot)
        if context.drone.sensor_frame:
            sensor = self._place(context.drone.sensor_frame.lstrip("/"), stamp, robot)
        else:
            is_fixed = frame == context.frames.map_frame or frame.rpartition("/")[2] == "odom"
            sensor = robot if is_fixed else placed
        points = points_from(message)
        # Many drivers write a beam that had no return as the origin.
        points = points[points.any(axis=1)]
        with np.errstate(over="ignore", invalid="ignore"):
            points = np.einsum("ij,nj->ni", placed[:3, :3], points) + placed[:3, 3]
        time = context.time_of(seconds(stamp))
        context.navigator.add_cloud(points, tuple(sensor[:3, 3]), tuple(robot[:3, 3]), time, frame)
        context.worker.wake()

    def _place(self, frame: str, stamp: Stamp, robot: Floats) -> Floats:
        if frame == self._context.frames.map_frame:
            return np.eye(4)
        return self.localisation.sensor_at(frame, stamp, robot)


def _rules_in(values: Values) -> Rules:
    planning, flight = Settings.picked_from(values), FlightSettings.picked_from(values)
    return Rules(planning, flight, MappingSettings.picked_from(values))
