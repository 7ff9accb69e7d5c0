"""The follower's side of a robot, joined to its planner by plain calls in place of topics."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from astar_planner.control.pose_estimator import PoseEstimator
from astar_planner.control.scan_placer import ScanPlacer
from astar_planner.control.supervisor import Decision, Supervisor
from astar_planner.motion.trajectory import Trajectory
from astar_planner.navigation.navigator import Navigator
from astar_planner.paths.path import Path
from astar_planner.sensing.scans import Scan
from astar_planner.settings import Settings


class Onboard:
    """A pose estimator and a supervisor, as `NavigationStack` and the simulator both run them.

    Args:
        values: The parameters of `follower_node`, by name. Those left out have their defaults.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.estimator = PoseEstimator(Settings.picked_from(values).localisation_error)
        self.supervisor = Supervisor(values)
        self._placer = ScanPlacer(self.estimator)
        self._paths_taken = 0

    def follow(self, path: Path | None, trajectory: Trajectory | None, now: float) -> None:
        """Take a path and its trajectory, or with None, stop."""
        self._paths_taken += 1
        self.supervisor.set_trajectory(trajectory, self._path_name)
        self.supervisor.follow(path.poses if path else np.empty((0, 3)), self._path_name, now)

    def add_scan(self, scan: Scan, navigator: Navigator) -> None:
        """Place a scan, whose own `robot` may be anywhere, for the navigator and the follower.

        Until the robot knows where it is, it stands, and has nowhere to put what it sees.
        """
        if navigator.settings.use_scan and self.estimator.newest:
            world = navigator.world
            placed = self._placer.place(scan, world.walls, world.settings.robot)
            navigator.add_scan(placed)
            self.supervisor.add_scan(placed)

    def tell_pose(self, navigator: Navigator) -> None:
        """Give a navigator the newest estimate of the robot's pose, if there is one."""
        if newest := self.estimator.newest:
            navigator.set_pose(newest.pose, newest.time, self._placer.lost)

    def command(
        self, now: float, sensors: Collection[str], period: float | None = None
    ) -> Decision:
        """Decide what the base does next. `sensors` are those that the planner watches."""
        if newest := self.estimator.newest:
            error = self.estimator.error.position
            self.supervisor.set_pose(newest.pose, newest.time, error, self._placer.lost)
        self.supervisor.hear_planner(self._path_name, now, sensors)
        return self.supervisor.command(now, now, period)

    @property
    def _path_name(self) -> str:
        return str(self._paths_taken)
