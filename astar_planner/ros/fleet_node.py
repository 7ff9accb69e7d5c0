"""`fleet_node`: a map and each robot's pose and goal in, one timed `nav_msgs/Path` each out."""

import math
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from std_srvs.srv import Trigger

from astar_planner.errors import InputError
from astar_planner.fleet.dispatcher import Dispatcher
from astar_planner.fleet.requests import require_round
from astar_planner.fleet.settings import (
    FLEET_GROUPS,
    DispatchSettings,
    FleetNodeSettings,
    FleetSettings,
)
from astar_planner.maps.layers import MASKS, load_mask
from astar_planner.ros.diagnostics import NotYetError
from astar_planner.ros.fleet_map import listen_for_maps
from astar_planner.ros.fleet_outputs import FleetOutputs
from astar_planner.ros.frames import Frames, NoTransformError
from astar_planner.ros.geometry import planar
from astar_planner.ros.locator import NEWEST, Locator
from astar_planner.ros.messages import seconds
from astar_planner.ros.parameters import Parameters, Values
from astar_planner.ros.running import TICK_S, every, run
from astar_planner.settings import Settings


class FleetNode(Node):
    """Only translates. The dispatcher makes every decision, and plans on a thread of its own."""

    def __init__(self, **details: Any) -> None:
        super().__init__("fleet_node", **details)
        parameters = Parameters(self, FLEET_GROUPS)
        self._fixed = FleetNodeSettings.picked_from(parameters.values)
        self._check(parameters.values)
        self._frames = Frames(self, self._fixed.map_frame)
        self._outputs = outputs = FleetOutputs(self, self._fixed.names, self._frames.map_frame)
        self._dispatcher = Dispatcher(self._fixed.names, self._now, outputs.send, outputs.report)
        self._apply(parameters.values, set(parameters.values))
        parameters.on_change(self._check, self._apply)
        listen_for_maps(self, self._fixed.map_file, self._dispatcher, outputs)
        self._locators = {name: Locator(self._frames, self._now) for name in self._fixed.names}
        for name, robot in self._dispatcher.robots.items():
            self._listen_to(name)
            outputs.report(name, robot.status)
        every(self, TICK_S, self._tick)
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="planning", daemon=True)
        self._thread.start()

    def destroy_node(self) -> None:
        """Stop the robots, since nothing will be watching them, and then the thread."""
        self._stopping = True
        self._cancel_all("the fleet's planner is shutting down")
        self._thread.join()
        super().destroy_node()

    def _now(self) -> float:
        return 1e-9 * self.get_clock().now().nanoseconds

    def _check(self, values: Values) -> None:
        if FleetNodeSettings.picked_from(values) != self._fixed:
            fixed = ", ".join(item.name for item in fields(FleetNodeSettings))
            raise InputError(f"these are only read when the node starts: {fixed}")
        settings = Settings.picked_from(values)
        require_round(settings)
        DispatchSettings.picked_from(values).widened(FleetSettings.picked_from(values))
        for name in MASKS:
            load_mask(name, settings)

    def _apply(self, values: Values, names: set[str]) -> None:
        self._dispatcher.configure(
            Settings.picked_from(values),
            FleetSettings.picked_from(values),
            DispatchSettings.picked_from(values),
        )

    def _work(self) -> None:
        while not self._stopping:
            self._dispatcher.due.wait()
            try:
                self._dispatcher.work()
                self._outputs.note_input("the map", self._dispatcher.map_error)
            except Exception as error:
                # A dead thread would leave the robots on a schedule that nothing renews.
                self.get_logger().error(traceback.format_exc())
                self._cancel_all(f"planning failed: {error!r}")

    def _cancel_all(self, why: str) -> None:
        for name in self._dispatcher.robots:
            self._dispatcher.cancel(name, why)

    def _tick(self) -> None:
        for name, locator in self._locators.items():
            locator.notice_reset()
            if self._fixed.pose_source == "tf":
                self._hear_pose(f"the pose of {name}", self._look_up, name)
        self._dispatcher.watch()
        self._outputs.poll(self._dispatcher.unreadiness(self._now()))

    def _listen_to(self, name: str) -> None:
        source = self._fixed.pose_source
        if source != "tf":
            kind, qos = (Odometry, NEWEST) if source == "odom" else (PoseWithCovarianceStamped, 5)
            topic = f"{name}/{source}"
            take = partial(self._hear_pose, topic, self._take_pose, name)
            self.create_subscription(kind, topic, lambda message: take(message), qos)
        self.create_subscription(
            PoseStamped, f"{name}/goal_pose", lambda message: self._hear_goal(name, message), 5
        )
        self.create_service(Trigger, f"{name}/cancel", partial(self._cancel, name))

    def _hear_pose(self, source: str, take: Callable[..., None], *words: Any) -> None:
        """A robot's localisation may well start after this node."""

        def patiently() -> None:
            try:
                take(*words)
            except NoTransformError as error:
                raise NotYetError(str(error)) from error

        self._outputs.guard(source, patiently)

    def _look_up(self, name: str) -> None:
        frame = f"{name}/{self._fixed.robot_frame.lstrip('/')}"
        pose, time = self._locators[name].by_tf(frame)
        self._dispatcher.set_pose(name, planar(pose), time)

    def _take_pose(self, name: str, message: Any) -> None:
        pose, localised = self._frames.on_map("the pose", message.header, message.pose.pose)
        is_tracked = isinstance(message, Odometry)
        time = self._time_of(seconds(message.header.stamp)) if is_tracked else None
        self._dispatcher.set_pose(name, planar(pose), time, localised or math.inf)

    def _time_of(self, stamp: float) -> float:
        """A stamp of 0 says nothing, and none can be in the future."""
        return min(self._now(), stamp or math.inf)

    def _hear_goal(self, name: str, message: PoseStamped) -> None:
        if not self._outputs.guard(f"{name}/goal_pose", self._take_goal, name, message):
            # Whoever sent it no longer wants the old goal.
            self._dispatcher.cancel(name, "its goal was refused")

    def _take_goal(self, name: str, message: PoseStamped) -> None:
        goal = self._frames.on_map("the goal", message.header, message.pose)[0]
        self._dispatcher.set_goal(name, planar(goal))

    def _cancel(self, name: str, _: Trigger.Request, response: Trigger.Response) -> Any:
        self._dispatcher.cancel(name)
        response.success, response.message = True, "the goal was cancelled"
        return response


def main(args: Sequence[str] | None = None) -> int:
    """Run until SIGINT or SIGTERM. Exit 2 if the parameters are bad."""
    return run("fleet_node", FleetNode, args)


if __name__ == "__main__":
    sys.exit(main())
