"""What the nodes of robots on wheels share: trajectories, and a Nav2 controller."""

from typing import Any

from astar_planner.errors import InputError
from astar_planner.motion.trajectory import MotionLimits, Trajectory
from astar_planner.navigation.settings import NodeSettings
from astar_planner.navigation.timer import PathTimer
from astar_planner.paths.path import Path
from astar_planner.ros.base_node import Values
from astar_planner.ros.follow_path import Controller, require_controller_fits
from astar_planner.ros.navigator_node import NavigatorNode
from astar_planner.settings import Settings


class GroundNode(NavigatorNode):
    """A navigator node that also publishes trajectories, and can feed a Nav2 controller."""

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        self._controller = Controller(self, "follow_path", self._send_again, self.navigator.finish)
        self.outputs.on_path.append(self._controller.hear)
        self._timer = PathTimer()
        self.trajectory: Trajectory | None = None
        """The trajectory of the newest path."""
        self.outputs.on_path.append(self._time)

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

    def shut_down(self) -> None:
        super().shut_down()
        self._controller.close()

    def _send_again(self) -> None:
        self.navigator.send_again()
        self.worker.wake()

    def _time(self, path: Path | None) -> None:
        self.trajectory = self._timer.trajectory(self.navigator.world.planner, path, self.limits)
        self.outputs.send_trajectory(self.trajectory)
