"""`follower_node`: drives a base along `plan`, for those who run no Nav2 controller."""

import sys
import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage

from astar_planner.control.command import Command
from astar_planner.control.lookout import OBSTRUCTED
from astar_planner.control.settings import DriverSettings, DrivingRules, FollowerNodeSettings
from astar_planner.control.supervisor import DRIVEN, NO_PATH, Supervisor
from astar_planner.control.watchdog import StopReason
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, window_at
from astar_planner.maps.occupancy import Cells, OccupancyMap
from astar_planner.navigation.follower import FOLLOWER_GROUPS
from astar_planner.ros.base_node import LATCHED, BaseNode, Values
from astar_planner.ros.base_output import BaseOutput
from astar_planner.ros.diagnostics import ERROR, OK, WARN, NotYetError
from astar_planner.ros.estimation import Estimation
from astar_planner.ros.frames import NoTransformError
from astar_planner.ros.localisation import NEWEST, Locator
from astar_planner.ros.map_input import MapInput
from astar_planner.ros.messages import (
    Info,
    frame_of,
    ground_trajectory_from,
    matrix_of,
    name_of,
    planar,
    seconds,
)
from astar_planner.ros.outputs import WATCHED_PATH, WATCHED_SENSORS, TrajectoryMessage
from astar_planner.ros.sensors import SensorTopics
from astar_planner.sensing.sensors import USUAL_SENSORS, Sensor
from astar_planner.sensing.walls import Walls, walls_of
from astar_planner.settings import AUTO

_LEVELS = {"": OK, NO_PATH.reason: OK, DRIVEN.reason: OK, OBSTRUCTED: WARN}


class FollowerNode(BaseNode):
    """Connects a base's topics to a `Supervisor`, which makes every decision.

    It takes the planner's parameters too, so that one file describes the robot to both.
    """

    NAME = "follower_node"
    GROUPS = FOLLOWER_GROUPS
    TICK_S = 0.25

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        self._supervisor = Supervisor(self.values)
        self._locator = Locator(self)
        self._estimation = Estimation(self)
        self._map: OccupancyMap | None = None
        self._map_frame = ""
        self._base = BaseOutput(self)
        self._odometry: Odometry | None = None
        self._odometry_subscription: Any = None
        self._reported: StopReason | None = StopReason("", "")
        self._control_timer: Any = None
        self._sensors = SensorTopics(self, USUAL_SENSORS, self._hear_scan)
        self.begin()
        self.hear_site()
        MapInput(self, self._take_map, self._take_patch).listener.start()
        self.create_subscription(PathMessage, "plan", self._take_path, LATCHED)
        if TrajectoryMessage:
            self.create_subscription(
                TrajectoryMessage, "trajectory", self._hear_trajectory, LATCHED, raw=True
            )
        self.create_subscription(DiagnosticArray, "/diagnostics", self._take_diagnostics, 20)

    def destroy_node(self) -> None:
        """Leave the base standing still."""
        self._base.send(Command())
        super().destroy_node()

    def check(self, values: Values) -> None:
        DrivingRules.picked_from(values)

    def apply(self, values: Values, names: set[str]) -> None:
        self._supervisor.configure(values)
        self._sensors.configure(self._supervisor.settings)
        self._base.frame = self.settings.robot_frame
        self._base.stamped = FollowerNodeSettings.picked_from(values).stamped_cmd_vel
        self._base.poll()
        self._subscribe_to_odometry()
        if "use_sim_time" in names:
            # The timer waits for the other clock, which may never tick.
            self._base.send(self._supervisor.halt())
        if "control_rate" in names:
            if self._control_timer is not None:
                self.destroy_timer(self._control_timer)
            period = 1 / DriverSettings.picked_from(values).control_rate
            self._control_timer = self.create_timer(period, self._control)

    def tick(self) -> None:
        self._base.poll()
        self.diagnostics.heartbeat()

    def _subscribe_to_odometry(self) -> None:
        """Listen on `odom` for as long as the pose may come from there."""
        is_wanted = self.settings.pose_source in ("odom", AUTO)
        if is_wanted and self._odometry_subscription is None:
            self._odometry_subscription = self.create_subscription(
                Odometry, "odom", self._take_odometry, NEWEST
            )
        elif not is_wanted and self._odometry_subscription is not None:
            self.destroy_subscription(self._odometry_subscription)
            self._odometry_subscription = None
            self._odometry = None

    def _take_path(self, message: PathMessage, info: Info) -> None:
        try:
            poses = [each.pose for each in message.poses]
            rows = [
                planar(matrix_of("the path", pose.position, pose.orientation)) for pose in poses
            ]
        except InputError as error:
            self._supervisor.refuse_path(error)
            return
        if frame_of(message.header) not in ("", self.frames.map_frame):
            self.frames.map_frame = frame_of(message.header)
            self._estimation.reset()
        name = name_of(message.header)
        self._supervisor.follow(np.array(rows), name, _sent(info))

    def _take_map(self, grid: OccupancyMap, frame: str) -> None:
        self._map = grid
        self._map_frame = frame

    def _take_patch(self, cells: Cells, row: int, column: int) -> None:
        if self._map:
            self._map.cells[window_at(self._map.frame, cells.shape, row, column)] = cells

    @property
    def _walls(self) -> Walls | None:
        """The map's walls, if there is a map in the frame of the paths."""
        is_usable = self._map_frame == self.frames.map_frame
        return walls_of(self._map, self.planning) if is_usable else None

    def _hear_trajectory(self, data: bytes) -> None:
        self.diagnostics.guard("trajectory", self._take_trajectory, data)

    def _take_trajectory(self, data: bytes) -> None:
        name, trajectory = ground_trajectory_from(data)
        self._supervisor.set_trajectory(trajectory, name)

    def _take_odometry(self, message: Odometry) -> None:
        self._odometry = message
        if not seconds(message.header.stamp):
            message.header.stamp = self.get_clock().now().to_msg()

    def _take_diagnostics(self, message: DiagnosticArray, info: Info) -> None:
        namespace = self.get_namespace().rstrip("/")
        for status in message.status:
            if status.name.rpartition("/")[0] == namespace:
                values = {pair.key: pair.value for pair in status.values}
                if WATCHED_PATH in values:
                    sensors = values.get(WATCHED_SENSORS, "").splitlines()
                    self._supervisor.hear_planner(values[WATCHED_PATH], _sent(info), sensors)

    def _hear_scan(self, sensor: Sensor, name: str, message: Any) -> None:
        problem: InputError | None = None
        try:
            self._supervisor.watchdog.hear_scan(name, self.now())
            robot, body = self._locate()
            robot = self._estimation.corrected(robot, self.time_of(message.header))

            def place(frame: str) -> Floats:
                return robot @ self.frames.lookup(body, frame or body)[0]

            scan = self._sensors.on_ground(sensor, name, message, robot, place)
            why_blind = self._supervisor.add_scan(self._estimation.place(scan, self._walls))
            if why_blind:
                problem = InputError(why_blind)
        except NoTransformError as error:
            problem = NotYetError(str(error))
        except InputError as error:
            problem = error
        self.diagnostics.note_input(sensor.topic, problem, frame_of(message.header))

    def _locate(self) -> tuple[Floats, str]:
        """Give the supervisor the robot's newest pose. Return that and the body's frame name."""
        if self._locator.notice_reset():
            self._odometry = None
            self._estimation.reset()
        body = self.settings.robot_frame.lstrip("/")
        odometry = self._odometry
        source = self.settings.pose_source
        if source == AUTO:
            source = "tf" if odometry is None or self._locator.has_tf(body) else "odom"
        if source == "tf":
            pose, taken_at = self._locator.by_tf(body)
            moved_at = None if self._locator.is_tf_fixed else taken_at
            wheels = self._locator.odometry_by_tf(body)
        elif source == "odom" and odometry is not None:
            pose, taken_at = self._locator.by_message("odom", odometry)
            moved_at = self.time_of(odometry.header)
            wheels = self._locator.odometry_in(odometry, moved_at)
            body = odometry.child_frame_id.lstrip("/") or body
        else:
            raise NotYetError(f"no pose to drive by from pose_source {self.settings.pose_source}")
        estimation = self._estimation
        estimate = estimation.track(pose, moved_at, wheels)
        self._supervisor.set_pose(estimate, taken_at, estimation.error, estimation.lost)
        return pose, body

    def _control(self) -> None:
        supervisor = self._supervisor
        try:
            self._locate()
        except InputError as error:
            supervisor.watchdog.lose_pose(str(error))
        if supervisor.settings.use_scan:
            supervisor.watchdog.expect_sensors(self._sensors.count())
        command, hold = supervisor.command(self.now(), time.monotonic())
        if hold is None:
            hold = self._base.unheard
            if hold:
                command = supervisor.halt()
        self._base.send(command)
        self._report(hold)

    def _report(self, hold: StopReason | None) -> None:
        if hold == self._reported:
            return
        before = self._reported
        self._reported = hold
        message = f"stopped: {hold.message}" if hold else "driving"
        reason = hold.reason if hold else ""
        values = {"state": "stopped" if hold else "driving", "reason": reason}
        self.diagnostics.set_status("driving", _LEVELS.get(reason, ERROR), message, values)
        if not (hold and before and hold.reason == before.reason):
            self.get_logger().info(message)


def _sent(info: Info) -> float:
    """Return when a message was sent, on the steady clock. It may have been latched or queued."""
    age = time.time() - 1e-9 * info["source_timestamp"] if info["source_timestamp"] else 0.0
    return time.monotonic() - max(age, 0.0)


if __name__ == "__main__":
    sys.exit(FollowerNode.main())
