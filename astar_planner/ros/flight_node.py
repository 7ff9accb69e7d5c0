"""`flight_node`: 3-D maps, clouds, poses and goals in; `nav_msgs/Path` and setpoints out."""

import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from astar_planner.control.settings import FollowerSettings
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.maps.loading import is_voxel_file, load_map
from astar_planner.maps.octomap import parse_octree, voxels_of
from astar_planner.maps.voxels import VoxelMap
from astar_planner.navigation.autopilot import Fix, SetpointStream
from astar_planner.navigation.flight import Flight, Phase
from astar_planner.navigation.flight_settings import (
    FLIGHT_DEFAULTS,
    FLIGHT_GROUPS,
    DroneSettings,
    MappingSettings,
    within_sight,
)
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings, NodeSettings
from astar_planner.navigation.voxel_world import VoxelWorld
from astar_planner.paths.path import Path
from astar_planner.ros.autopilot import AutopilotFrame, SetpointTopics
from astar_planner.ros.base_node import LATCHED, Values
from astar_planner.ros.diagnostics import NotYetError
from astar_planner.ros.frames import NoTransformError
from astar_planner.ros.map_input import MapInput, MapListener
from astar_planner.ros.mavros import MavrosLink
from astar_planner.ros.messages import cloud_message
from astar_planner.ros.navigator_node import NavigatorNode
from astar_planner.ros.sensors import Placing
from astar_planner.sensing.scans import Cloud
from astar_planner.sensing.sensors import USUAL_SENSORS, Sensor, listed

try:
    from octomap_msgs.msg import Octomap
except ImportError:
    Octomap = None

_TOPIC = "octomap_binary"

_OBSTACLES_PERIOD_S = 1.0
# After a stall, the setpoint does not leap ahead.
_LONGEST_STEP_S = 0.2
# A simulator's clock that stands for so many ticks has stopped, and no drone can brake by it.
_STOPPED_CLOCK_TICKS = 20


class FlightMaps(MapInput):
    """A drone's map input. It prefers a file to an octree, and an octree to a 2-D map."""

    def __init__(self, node: NavigatorNode, *takers: Any) -> None:
        super().__init__(node, *takers)
        self._world: Any = node.navigator.world
        self._has_file = self._has_tree = False
        self._trees = MapListener(node, Octomap, _TOPIC, self._take_tree)
        self._first_centre: Pose | None = None
        if Octomap is None:
            node.get_logger().info(f"octomap_msgs is not installed, so {_TOPIC} is not read")

    def configure(self) -> None:
        """Load `map_file` afresh. If a file is given up, subscribe anew to get the latched maps."""
        if self._has_file:
            self.listener.stop()
            self._trees.stop()
            self._has_tree = False
        super().configure()
        if Octomap is not None:
            self._trees.start()

    def load(self, file: str) -> None:
        self._has_file = False
        if is_voxel_file(file):
            voxels = load_map(file, self._world.settings.max_memory)
            self._accept(voxels, self._node.settings.map_frame.lstrip("/"))
        else:
            super().load(file)
        self._has_file = bool(file)

    def _take_map(self, message: Any) -> None:
        if not (self._has_file or self._has_tree):
            super()._take_map(message)

    def _take_patch(self, message: Any) -> None:
        if not isinstance(self._world.source, VoxelMap):
            super()._take_patch(message)

    def _take_tree(self, message: Any) -> None:
        if self._has_file:
            return
        settings = self._world.settings
        tree = parse_octree(message.data.tobytes(), message.binary, message.id)
        if tree.bytes_left:
            raise InputError(
                f"damaged: {tree.bytes_left:,} bytes follow the octree; check the field `binary`"
            )
        centre = self._first_centre or np.add(tree.low, tree.high) / 2 * message.resolution
        corners: tuple[Pose, ...] = ()
        if settings.crosses_unknown:
            corners = settings.space_around(tuple(centre))
        voxels = voxels_of(tree, message.resolution, settings.max_memory, corners)
        self._accept(voxels, self._frame_of(message))
        self._has_tree = True
        self._first_centre = tuple(centre)


class FlightNode(NavigatorNode):
    """Plans for a drone, and streams setpoints to its autopilot. Poses are (x, y, z, yaw)."""

    NAME = "flight_node"
    GROUPS = FLIGHT_GROUPS
    PLANNING = MappingSettings
    MAPS = FlightMaps
    SENSORS = USUAL_SENSORS[1:]
    DEFAULTS = FLIGHT_DEFAULTS

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        self._flight = Flight(self.navigator, self._world, FollowerSettings())
        self._stream = SetpointStream(self._flight)
        self._mavros = MavrosLink(self)
        self._phases = self.create_publisher(String, "flight_phase", LATCHED)
        self._shown_phase: Phase | None = None
        self._autopilot = AutopilotFrame(self)
        self._setpoints = SetpointTopics(self)
        self._ticks_without_time = 0
        self._obstacles = self.create_publisher(PointCloud2, "obstacles", LATCHED)
        self._steered_at = self.now()
        self._shown_at = 0.0
        self._shown_version = -1
        self.outputs.on_path.append(self._follow)
        self.begin()
        self.serve_goals()

    def make_navigator(self, settings: NavigationSettings) -> Navigator:
        self._world = VoxelWorld(MappingSettings.picked_from(self.values))
        return Navigator(self._world, settings, self.outputs.report)

    def check(self, values: Values) -> None:
        settings = NavigationSettings.picked_from(values)
        if NodeSettings.picked_from(values).follow_path or settings.mark_lifetime:
            raise InputError("follow_path and mark_lifetime are for planner_node, not for flight")
        FollowerSettings.picked_from(values).require_for_flight()
        if settings.rolling_window:
            raise InputError("rolling_window is for 2-D; a drone makes its map from clouds")
        for sensor in listed(settings.sensors):
            if sensor.type != "cloud" or (sensor.min_height, sensor.max_height) != (None, None):
                raise InputError(f"sensor {sensor.topic}: a drone reads clouds, at every height")
        super().check(values)

    def apply(self, values: Values, names: set[str]) -> None:
        self._drone = DroneSettings.picked_from(values)
        self._autopilot.named_frame = self._drone.setpoint_frame.lstrip("/")
        self._flight.generator.via_wait_s = NavigationSettings.picked_from(values).waypoint_wait
        self._flight.generator.settings = within_sight(
            FollowerSettings.picked_from(values),
            MappingSettings.picked_from(values),
            NavigationSettings.picked_from(values),
        )
        super().apply(values, names)

    def tick(self) -> None:
        super().tick()
        now = self.now()
        period = min(now - self._steered_at, _LONGEST_STEP_S)
        self._steered_at = now
        if period > 0:
            self._ticks_without_time = 0
            self._steer(now, period)
        else:
            self._ticks_without_time += 1

    def wind_down(self) -> bool:
        """Give up the goal and brake. Return True once the drone has a position to hold."""
        if not self._stream.is_closed:
            self._stream.close()
            super().shut_down()
        return not self._stream.is_sending or self._ticks_without_time >= _STOPPED_CLOCK_TICKS

    def shut_down(self) -> None:
        """Stop navigating. If there has been no time to brake, send a last position to hold."""
        super().shut_down()
        self._setpoints.send(self._stream.cut_off())

    def take_waypoints(self, poses: Sequence[PoseStamped]) -> None:
        if self._stream.is_closed:
            raise InputError("the node is shutting down")
        super().take_waypoints(poses)

    def show(self) -> None:
        """Publish the obstacles if they have changed and someone listens, at most once a second."""
        world = self._world
        is_due = time.monotonic() - self._shown_at >= _OBSTACLES_PERIOD_S
        is_new = world.caught_up != self._shown_version
        if is_due and is_new and world.planner and self._obstacles.get_subscription_count():
            self._shown_at = time.monotonic()
            self._shown_version = world.caught_up
            points = world.planner.voxels.occupied_points()
            self._obstacles.publish(cloud_message(self.header(), points))

    def goal_from(self, name: str, message: PoseStamped) -> Pose:
        x, y, z, yaw = super().goal_from(name, message)
        if message.pose.position.z == 0 and self._drone.goal_height:
            z = self._drone.goal_height
        return x, y, z, yaw

    def scan_from(
        self, sensor: Sensor, name: str, message: Any, robot: Floats, place: Placing
    ) -> Cloud:
        sensor = replace(sensor, frame=sensor.frame or self._drone.sensor_frame)
        return self.sensors.topics.cloud(sensor, name, message, robot, place)

    def _steer(self, now: float, period: float) -> None:
        try:
            drone = self.navigator.current_pose(now)
        except InputError:
            drone = None
        fix = None if drone is None else self._fix(drone)
        flight = self._flight
        flight.autopilot = self._mavros.state
        self._setpoints.send(self._stream.next(fix, period))
        if fix and not self._stream.is_closed:
            self._mavros.serve(flight, fix.drone[2], now)
        if self._stream.needs_path:
            self.navigator.send_again()
            self.worker.wake()
        if flight.phase is not self._shown_phase:
            self._shown_phase = flight.phase
            self._phases.publish(String(data=flight.phase.value))

    def _fix(self, drone: Pose) -> Fix | None:
        """Return the drone's fix, or None with the cause on `/diagnostics` if there is none."""
        fix = None
        problem: InputError | None = None
        try:
            fix = self._autopilot.fix(drone)
        except NoTransformError as error:
            problem = NotYetError(str(error))
        except InputError as error:
            problem = error
        self.diagnostics.note_input("setpoint", problem)
        return fix

    def _follow(self, path: Path | None) -> None:
        self._flight.follow(path)
        if path is None:
            self.outputs.send_trajectory(None)

    def _work(self) -> None:
        super()._work()
        if trajectory := self._flight.work(self.now()):
            self.outputs.send_trajectory(trajectory)


if __name__ == "__main__":
    sys.exit(FlightNode.main())
