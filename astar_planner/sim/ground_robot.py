"""A simulated wheeled robot with a lidar."""

import math
from dataclasses import replace

import numpy as np

from astar_planner.errors import InputError
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.driver import DriverSettings
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.world import GridWorld
from astar_planner.paths.path import Path
from astar_planner.settings import Settings
from astar_planner.sim.robot import Scenario, SimRobot
from astar_planner.sim.wheels import Wheels
from astar_planner.sim.world import Mapper, SimWorld, mounted_at


class GroundRobot(Wheels, SimRobot):
    """It maps as it goes, if the scenario says so."""

    world: SimWorld

    def __init__(
        self,
        grid: OccupancyMap,
        pose: tuple[float, ...],
        planning: Settings,
        driving: tuple[FollowerSettings, DriverSettings],
        scenario: Scenario,
        rng: np.random.Generator,
        has_map: bool = True,
    ) -> None:
        SimRobot.__init__(self, pose)
        Wheels.__init__(self, pose, planning, driving, scenario, grid.resolution)
        self.world = SimWorld(grid, planning)
        self._mapper = Mapper(grid, pose, scenario, rng) if scenario.explores else None
        if self._mapper:
            planning = replace(planning, allow_unknown=True)
        self.belief = GridWorld(planning)
        if has_map:
            whole = OccupancyMap.of_percentages(grid.cells, grid.resolution, grid.origin)
            self.belief.set_map(self._mapper.as_map() if self._mapper else whole)
        elif self._mapper:
            raise InputError(
                "with rolling_window there is no map, so leave known and first_map out"
            )
        self._overlap = self.world.overlap(pose)

    def follow(self, path: Path | None) -> None:
        self.take(
            path, self.belief.require_planner().trajectory(path, self._limits) if path else None
        )

    def sense(self, navigator: Navigator, now: float) -> None:
        scan = self.world.scan(self.pose, now)
        if self._mapper:
            self._mapper.reveal(scan, self.belief)
        pose = self.reading()
        scan = replace(scan, robot=pose, sensor=mounted_at(pose))
        if navigator.settings.use_scan:
            self._driver.see(scan.hits(math.inf, 0.0), pose)
        navigator.set_pose(pose, now)
        navigator.add_scan(scan)

    def _moved(self) -> None:
        before, self._overlap = self._overlap, self.world.overlap(self.pose)
        self._count(self._overlap > before + 1e-9, self._overlap > 0)
