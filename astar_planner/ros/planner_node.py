"""`planner_node`: maps, scans, poses and goals in, `nav_msgs/Path` out."""

import logging
import signal
import sys
from collections.abc import Sequence
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import LaserScan
from std_srvs.srv import Trigger

from astar_planner.errors import InputError
from astar_planner.maps.layers import load_keepout
from astar_planner.maps.loading import load_map
from astar_planner.navigation.settings import NODE_GROUPS, NavigationSettings, NodeSettings
from astar_planner.navigation.world import require_fit
from astar_planner.ros.context import Context
from astar_planner.ros.geometry import planar
from astar_planner.ros.localisation import Localisation
from astar_planner.ros.map_input import MapInput
from astar_planner.ros.messages import frame_of, scan_from, seconds
from astar_planner.ros.parameters import Parameters, Values
from astar_planner.ros.plan_service import PlanService
from astar_planner.ros.waiting import Waiting
from astar_planner.settings import Settings

_TICK_S = 0.05
_WAITING_SCANS = 100


class PlannerNode(Node):
    """Only translates. The navigator makes every decision, on a thread of its own."""

    def __init__(self, **details: Any) -> None:
        super().__init__("planner_node", **details)
        parameters = Parameters(self, NODE_GROUPS)
        self.shared = shared = Context(self, parameters.values)
        self._localisation = Localisation(shared)
        self._maps = MapInput(shared)
        self._goals = Waiting(shared, "goal_pose", self._take_goal, self._refuse_goal)
        self._scans = Waiting(shared, "scan", self._take_scan, room=_WAITING_SCANS)
        self._last_tick = 0.0
        PlanService(shared)
        self.create_subscription(PoseStamped, "goal_pose", self._goals.add, 5)
        self.create_subscription(LaserScan, "scan", self._hear_scan, qos_profile_sensor_data)
        self.create_service(Trigger, "cancel", self._cancel)
        self.create_service(Trigger, "clear_obstacles", self._clear_obstacles)
        # A steady clock keeps the node alive while a simulator is paused or has yet to start.
        self.create_timer(_TICK_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._apply(parameters.values, set(parameters.values))
        parameters.on_change(self._check, self._apply)
        shared.worker.start()

    def destroy_node(self) -> None:
        """Stop the robot, since nothing will be watching its path, and then the threads."""
        if self.shared.navigator.has_goal:
            self.shared.navigator.cancel("shutdown", "the planner is shutting down")
        self.shared.worker.stop()
        super().destroy_node()

    def _check(self, values: Values) -> None:
        world, planning = self.shared.navigator.world, Settings.picked_from(values)
        map_file = NodeSettings.picked_from(values).map_file
        if planning.keepout_mask != world.settings.keepout_mask:
            load_keepout(planning)
        if map_file and map_file != self.shared.settings.map_file:
            require_fit(load_map(map_file, planning.max_memory).frame, planning)
        world.check(planning)

    def _apply(self, values: Values, names: set[str]) -> None:
        shared = self.shared
        shared.settings = NodeSettings.picked_from(values)
        shared.worker.landmark_period = shared.settings.landmark_period
        shared.navigator.configure(
            Settings.picked_from(values), NavigationSettings.picked_from(values)
        )
        self._localisation.configure()
        if names & {"map_file", "map_frame"}:
            self._maps.configure()
        shared.worker.wake()

    def _tick(self) -> None:
        shared, now = self.shared, self.shared.now()
        if now < self._last_tick:
            shared.frames.forget()
            shared.navigator.world.expire_marks()
            self._scans.clear()
        self._last_tick = now
        self._localisation.poll()
        self._goals.retry()
        self._scans.retry()
        shared.navigator.watch(now)
        shared.outputs.heartbeat()
        shared.worker.submit(self._show_costmap)

    def _show_costmap(self) -> None:
        if planner := self.shared.navigator.world.planner:
            self.shared.outputs.show_costmap(planner)

    def _take_goal(self, message: PoseStamped) -> None:
        goal = planar(self.shared.frames.on_map("the goal", message.header, message.pose)[0])
        self._localisation.poll()
        self.shared.navigator.set_goal(goal)
        self.shared.worker.wake()

    def _refuse_goal(self, error: InputError) -> None:
        """Whoever sent it no longer wants the old goal."""
        self.shared.navigator.cancel("bad_goal", f"stopped, since a goal was refused: {error}")

    def _hear_scan(self, message: LaserScan) -> None:
        if self.shared.navigator.reads_scans:
            self.shared.navigator.hear_scan(self.shared.now())
            self._scans.add(message)

    def _take_scan(self, message: LaserScan) -> None:
        stamp = message.header.stamp
        robot = self._localisation.robot_at(stamp)
        sensor = self._localisation.sensor_at(frame_of(message.header), stamp, robot)
        time = self.shared.time_of(seconds(stamp))
        self.shared.navigator.add_scan(scan_from(message, time, sensor, robot))
        self.shared.worker.wake()

    def _cancel(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._goals.clear()
        self.shared.navigator.cancel()
        response.success, response.message = True, "the goal was cancelled"
        return response

    def _clear_obstacles(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.shared.navigator.world.expire_marks()
        self.shared.worker.wake()
        response.success, response.message = True, "the live obstacles were cleared"
        return response


class _ToRosLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        rclpy.logging.get_logger("astar_planner").warning(record.getMessage())


def main(args: Sequence[str] | None = None) -> int:
    """Run until SIGINT or SIGTERM. Exit 2 if the parameters are bad."""
    # rclpy's own handlers would shut DDS down before the empty path could be sent.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    logging.getLogger("astar_planner").addHandler(_ToRosLog())
    try:
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
        node = PlannerNode()
    except (InputError, RuntimeError) as error:
        print(f"planner_node cannot start: {error}", file=sys.stderr)
        rclpy.try_shutdown()
        return 2
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not signals:
            executor.spin_once()
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
    return 0


if __name__ == "__main__":
    sys.exit(main())
