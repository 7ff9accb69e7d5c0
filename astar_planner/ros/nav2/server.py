"""The lifecycle node that stands in for Nav2's planner server and its global costmap."""

import time
from dataclasses import asdict
from typing import Any

from nav2_msgs.action import ComputePathThroughPoses, ComputePathToPose
from rclpy.exceptions import InvalidTopicNameException
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.node import Node

from astar_planner.errors import InputError
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.ros.context import Context
from astar_planner.ros.inputs import Inputs
from astar_planner.ros.nav2.actions import PathAction
from astar_planner.ros.nav2.costmap_params import CostmapParams, read_costmap_params
from astar_planner.ros.nav2.global_costmap import GlobalCostmap
from astar_planner.ros.nav2.heartbeat import Heartbeat
from astar_planner.ros.nav2.planners import Planners
from astar_planner.ros.nav2.settings import (
    ServerSettings,
    planner_ids,
    planner_settings,
    plugin_parameters,
    unused_parameters,
)
from astar_planner.ros.parameters import Parameters, Values, given_to
from astar_planner.ros.running import TICK_S, every
from astar_planner.settings import Settings

_ACTIONS = {
    "compute_path_to_pose": ComputePathToPose,
    "compute_path_through_poses": ComputePathThroughPoses,
}
_LAST_WORDS_S = 1.0


class PlannerServer(LifecycleNode):
    """Listens from the start, but takes goals and holds the bond only while it is active.

    The navigator keeps the map, the pose and the scans, and never has a goal: bt_navigator does.
    """

    def __init__(self, **details: Any) -> None:
        super().__init__("planner_server", **details)
        given, costmap = given_to(self), read_costmap_params(self._costmap_section())
        self._planner_ids = planner_ids(given)
        parameters = Parameters(
            self,
            (*NODE_GROUPS, ServerSettings),
            costmap.values | {"planner_plugins": self._planner_ids},
            plugin_parameters(given),
        )
        self.shared = shared = Context(self, _for_navigator(parameters.values), in_nav2=True)
        self._planners = Planners(shared.navigator)
        self._actions = [
            PathAction(shared, self._planners, action, name) for name, action in _ACTIONS.items()
        ]
        self._costmap = GlobalCostmap(shared)
        self._heartbeat = Heartbeat(self)
        try:
            self._inputs = Inputs(shared, costmap.map_topic, costmap.scan_topics)
            self._apply(parameters.values, set(parameters.values))
        except InvalidTopicNameException as error:
            raise InputError(f"global_costmap: {error}") from error
        self._describe(given, costmap, parameters.values)
        self._refuse_bad_transitions()
        every(self, TICK_S, self._tick)
        parameters.on_change(self._check, self._apply)
        shared.worker.spare_time = self._planners.warm_up
        shared.worker.start()
        if self._settings.autostart_node:
            self.trigger_configure()
            self.trigger_activate()

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        """Take goals, and offer the bond."""
        self._set_active(True)
        return super().on_activate(state)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        """Abort the goals in hand, and break the bond."""
        self._set_active(False)
        return super().on_deactivate(state)

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        """Forget the routes and the live obstacles."""
        self._planners.forget()
        self.shared.navigator.world.expire_marks()
        return super().on_cleanup(state)

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        """It may come straight from the active state."""
        self._set_active(False)
        return super().on_shutdown(state)

    def destroy_node(self) -> None:
        """Abort the goals in hand, so that no client waits for ever, and stop the threads."""
        self._set_active(False)
        if self.executor and any(action.busy for action in self._actions):
            give_up = time.monotonic() + _LAST_WORDS_S
            while time.monotonic() < give_up:
                self.executor.spin_once(timeout_sec=TICK_S)
        self.shared.worker.stop()
        super().destroy_node()

    def _set_active(self, active: bool) -> None:
        for action in self._actions:
            action.set_active(active)
        self._costmap.active = active
        self._heartbeat.stop()
        if active:
            self._heartbeat.start(self._settings.bond_heartbeat_period)

    def _costmap_section(self) -> Values:
        """ROS gives parameters only to the node that they name, so for a moment there is one."""
        namespace = f"{self.get_namespace().rstrip('/')}/global_costmap"
        node = Node(
            "global_costmap",
            context=self.context,
            cli_args=["--ros-args", "-r", f"__ns:={namespace}", "-r", "__node:=global_costmap"],
            enable_rosout=False,
            start_parameter_services=False,
        )
        try:
            return given_to(node)
        finally:
            node.destroy_node()

    def _refuse_bad_transitions(self) -> None:
        """rclpy raises out of the executor for a transition that the state does not have."""
        service = self._service_change_state
        change = service.callback

        def callback(request: Any, response: Any) -> Any:
            try:
                return change(request, response)
            except RuntimeError as error:
                self.get_logger().error(f"transition refused: {error}")
                return response

        service.callback = callback

    def _describe(self, given: Values, costmap: CostmapParams, values: Values) -> None:
        log = self.get_logger()
        for warning in costmap.warnings:
            log.warning(f"global_costmap: {warning}")
        if not any(name.endswith(("robot_radius", "footprint")) for name in given | costmap.values):
            log.warning("global_costmap has no robot_radius or footprint, so the default is used")
        if unused := unused_parameters(given):
            log.warning(f"these parameters are not used: {', '.join(unused)}")
        for name, settings in planner_settings(values).items():
            body = settings.footprint or f"of radius {settings.robot_radius:g} m"
            log.info(f"planner {name}: {settings.algorithm}, for a body {body}")

    def _check(self, values: Values) -> None:
        if planner_ids(values) != self._planner_ids:
            raise InputError("planner_plugins cannot change while the server runs")
        for settings in planner_settings(values).values():
            self._inputs.check(values | asdict(settings))

    def _apply(self, values: Values, names: set[str]) -> None:
        self._settings = ServerSettings.picked_from(values)
        self._inputs.apply(_for_navigator(values), names)
        self._planners.configure(planner_settings(values))
        for action in self._actions:
            action.patience = self._settings.costmap_update_timeout

    def _tick(self) -> None:
        self._inputs.poll()
        for action in self._actions:
            action.poll()
        self.shared.worker.submit(self._costmap.refresh)


def _for_navigator(values: Values) -> Values:
    """The first planner is the navigator's, so its costs are the global costmap."""
    first: Settings = next(iter(planner_settings(values).values()))
    return values | asdict(first)
