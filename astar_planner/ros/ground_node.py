"""What the nodes of robots on wheels share: trajectories, incidents, and a Nav2 controller."""

from typing import Any

from astar_planner.errors import InputError
from astar_planner.motion.trajectory import MotionLimits, Trajectory
from astar_planner.navigation.incident_keeper import IncidentKeeper
from astar_planner.navigation.settings import NodeSettings
from astar_planner.navigation.timer import PathTimer
from astar_planner.paths.path import Path
from astar_planner.ros.base_node import Values
from astar_planner.ros.follow_path import Controller, require_controller_fits
from astar_planner.ros.navigator_node import NavigatorNode
from astar_planner.settings import Settings


class GroundNode(NavigatorNode):
    """A navigator node that also publishes trajectories, saves incidents and feeds Nav2."""

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        self._controller = Controller(self, "follow_path", self._send_again, self.navigator.finish)
        self.outputs.on_path.append(self._controller.hear)
        self._timer = PathTimer()
        self.trajectory: Trajectory | None = None
        """The trajectory of the newest path."""
        self.outputs.on_path.append(self._time)
        self._incidents = IncidentKeeper(self.navigator, self.get_namespace(), self.get_logger())
        # An action may cancel a blocked goal before the next tick has seen it.
        self.outputs.on_path.append(lambda _: self._incidents.watch(self.now()))

    def check(self, values: Values) -> None:
        super().check(values)
        if MotionLimits.picked_from(values).max_jerk:
            raise InputError("max_jerk is for flight_node")
        if NodeSettings.picked_from(values).follow_path:
            require_controller_fits(Settings.picked_from(values))

    def apply(self, values: Values, names: set[str]) -> None:
        self.limits = MotionLimits.picked_from(values)
        self.navigator.max_speed = self.limits.max_speed
        super().apply(values, names)
        self._controller.configure()

    def tick(self) -> None:
        super().tick()
        self._timer.note_pose(self.navigator.pose, self.now())
        self._controller.poll()
        self._incidents.watch(self.now())

    def shut_down(self) -> None:
        super().shut_down()
        self._controller.close()

    def destroy_node(self) -> None:
        super().destroy_node()
        self._incidents.wait()

    def _rest(self) -> None:
        self._incidents.save(self.settings)
        super()._rest()

    def _send_again(self) -> None:
        self.navigator.send_again()
        self.worker.wake()

    def _time(self, path: Path | None) -> None:
        self.trajectory = self._timer.trajectory(self.navigator.world.planner, path, self.limits)
        self.outputs.send_trajectory(self.trajectory)
