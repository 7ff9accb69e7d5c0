"""A simulated wheeled robot with a lidar."""

from dataclasses import replace

import numpy as np

from astar_planner.control.settings import DrivingRules
from astar_planner.errors import InputError
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.timer import PathTimer
from astar_planner.navigation.world import GridWorld
from astar_planner.paths.path import Path
from astar_planner.sensing.scans import sensor_matrix
from astar_planner.sim.robot import Scenario, SimRobot
from astar_planner.sim.wheels import Wheels
from astar_planner.sim.world import Mapper, SimWorld


class GroundRobot(Wheels, SimRobot):
    """A base with a lidar at its centre. It maps as it goes, if the scenario says so."""

    world: SimWorld

    def __init__(
        self,
        grid: OccupancyMap,
        pose: tuple[float, ...],
        rules: DrivingRules,
        navigation: NavigationSettings,
        scenario: Scenario,
        rng: np.random.Generator,
    ) -> None:
        SimRobot.__init__(self, pose)
        Wheels.__init__(self, pose, rules, navigation, scenario, grid.resolution)
        self._limits = rules.limits
        self._timer = PathTimer()
        planning = rules.planning
        self.world = SimWorld(grid, planning)
        self._mapper = Mapper(grid, pose, scenario, rng) if scenario.explores else None
        if self._mapper:
            planning = replace(planning, allow_unknown=True)
        self.belief = GridWorld(planning)
        if not navigation.rolling_window:
            whole = OccupancyMap.of_percentages(grid.cells, grid.resolution, grid.origin)
            self.belief.set_map(self._mapper.as_map() if self._mapper else whole)
        elif self._mapper:
            raise InputError(
                "with rolling_window there is no map, so leave known and first_map out"
            )
        self._overlap = self.world.overlap(pose)

    def follow(self, path: Path | None) -> None:
        planner = self.belief.planner
        trajectory = None
        if path and planner:
            trajectory = self._timer.trajectory(planner, path, self._limits)
        self.take(path, trajectory)

    def sense(self, navigator: Navigator, now: float) -> None:
        scan = self.world.scan(self.pose, now)
        if self._mapper:
            self._mapper.reveal(scan, self.belief)
        pose = self.reading()
        scan = replace(scan, robot=pose, sensor=sensor_matrix(pose))
        self._timer.note_pose(pose, now)
        navigator.set_pose(pose, now)
        navigator.add_scan(scan)
        self.supervisor.add_scan(scan)
        self.checked_by_planner = navigator.watched_sensors

    def _moved(self) -> None:
        before = self._overlap
        self._overlap = self.world.overlap(self.pose)
        self._count(self._overlap > before + 1e-9, self._overlap > 0)
