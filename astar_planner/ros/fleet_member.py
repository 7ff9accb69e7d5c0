"""The topics of one robot of a fleet, all in its own namespace."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from std_msgs.msg import String

from astar_planner.fleet.dispatch.dispatcher import Dispatcher
from astar_planner.fleet.dispatch.robots import State, Status
from astar_planner.motion.trajectory import Trajectory
from astar_planner.paths.path import Path
from astar_planner.ros.base_node import LATCHED, BaseNode
from astar_planner.ros.diagnostics import ERROR, OK, WARN, NotYetError
from astar_planner.ros.follow_path import Controller
from astar_planner.ros.frames import NoTransformError
from astar_planner.ros.localisation import NEWEST, Locator
from astar_planner.ros.messages import planar
from astar_planner.ros.outputs import WATCHED_PATH, PathTopic, TrajectoryTopic

_LEVELS = {State.BLOCKED: ERROR, State.WAITING: WARN}


class Member:
    """One robot's topics, which pass its pose and goals to the dispatcher and its paths back."""

    def __init__(self, node: BaseNode, name: str, dispatcher: Dispatcher) -> None:
        self._node = node
        self._name = name
        self._dispatcher = dispatcher
        self._plan = node.create_publisher(PathMessage, f"{name}/plan", LATCHED)
        self._state = node.create_publisher(String, f"{name}/fleet_state", LATCHED)
        self._paths = PathTopic(self._plan, node.header)
        self._locator = Locator(node)
        self._trajectories: TrajectoryTopic | None = None
        again = partial(dispatcher.send_again, name)
        self.controller = Controller(node, f"{name}/follow_path", again, lambda _: None)
        self.controller.configure()
        self._subscriptions: list[Any] = []

    def join(self) -> None:
        """Subscribe to the robot's pose and goals, and offer its `cancel` service."""
        node = self._node
        name = self._name
        source = node.settings.pose_source
        if source != "tf":
            kind, qos = (Odometry, NEWEST) if source == "odom" else (PoseWithCovarianceStamped, 5)
            take = partial(self._hear_pose, f"{name}/{source}", self._take_pose)
            self._subscriptions.append(
                node.create_subscription(
                    kind, f"{name}/{source}", lambda message: take(message), qos
                )
            )
        self._subscriptions += [
            node.create_subscription(PoseStamped, f"{name}/goal_pose", self._hear_goal_pose, 5),
            node.create_subscription(String, f"{name}/goal_place", self._hear_goal_place, 5),
        ]
        self._service = node.offer(f"{name}/cancel", self._cancel)

    def leave(self) -> None:
        """Stop listening. The empty path stays latched."""
        self._node.destroy_service(self._service)
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())
        self._node.diagnostics.forget(self._name)

    def poll(self) -> None:
        """Read TF and renew the heartbeat that the robot's follower looks for. Call this often."""
        self._locator.notice_reset()
        self._paths.poll()
        self.controller.poll()
        if not self._subscriptions:
            return
        if self._node.settings.pose_source == "tf":
            self._hear_pose(f"the pose of {self._name}", self._look_up)
        watched = {WATCHED_PATH: self._paths.name}
        self._node.diagnostics.set_status(
            "path", OK, "its path is being watched", watched, self._name
        )

    def send(self, path: Path | None, trajectory: Trajectory | None) -> None:
        """Publish the robot's path and trajectory. A path of None stops the robot."""
        self._paths.send(path.poses if path else None)
        self.controller.hear(path)
        if trajectory:
            self._trajectories = self._trajectories or TrajectoryTopic(
                self._node, f"{self._name}/trajectory", LATCHED
            )
            self._trajectories.send(self._paths.header, trajectory)

    def report(self, status: Status) -> None:
        """Report the robot's status on `fleet_state`, in the diagnostics and in the log."""
        node = self._node
        values = {"state": status.state.value, "reason": str(status.reason)}
        node.diagnostics.set_status(
            self._name, _LEVELS.get(status.state, OK), status.message, values
        )
        self._state.publish(String(data=status.state.value))
        if status.state in _LEVELS:
            node.get_logger().warning(f"{self._name} is {status.state}: {status.message}")
        else:
            node.get_logger().info(f"{self._name}: {status.message}")

    def _hear_pose(self, source: str, take: Callable[..., None], *arguments: Any) -> None:
        """Call `take`. A missing transform is only a warning, as localisation may start later."""

        def take_or_wait() -> None:
            try:
                take(*arguments)
            except NoTransformError as error:
                raise NotYetError(str(error)) from error

        self._node.diagnostics.guard(source, take_or_wait)

    def _look_up(self) -> None:
        robot_frame = self._node.settings.robot_frame.lstrip("/")
        pose, time = self._locator.by_tf(f"{self._name}/{robot_frame}")
        self._dispatcher.set_pose(self._name, planar(pose), time)

    def _take_pose(self, message: Any) -> None:
        """Pass on a pose. Odometry counts as no newer than the transform that placed it."""
        pose, localised = self._node.frames.on_map("the pose", message.header, message.pose.pose)
        time = min(self._node.time_of(message.header), localised or math.inf)
        self._dispatcher.set_pose(
            self._name, planar(pose), time if isinstance(message, Odometry) else None
        )

    def _hear_goal_pose(self, message: PoseStamped) -> None:
        self._hear_goal("goal_pose", self._take_goal, message)

    def _hear_goal_place(self, message: String) -> None:
        self._hear_goal("goal_place", self._dispatcher.set_goal, self._name, message.data)

    def _hear_goal(self, topic: str, take: Callable[..., None], *arguments: Any) -> None:
        if not self._node.diagnostics.guard(f"{self._name}/{topic}", take, *arguments):
            # Whoever sent it no longer wants the old goal.
            self._dispatcher.cancel(self._name, "its goal was refused")

    def _take_goal(self, message: PoseStamped) -> None:
        goal = self._node.frames.on_map("the goal", message.header, message.pose)[0]
        self._dispatcher.set_goal(self._name, planar(goal))

    def _cancel(self) -> str:
        self._dispatcher.cancel(self._name)
        return "the goal was cancelled"
