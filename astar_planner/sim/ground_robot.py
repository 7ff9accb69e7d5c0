"""A simulated wheeled robot with a lidar."""

from dataclasses import replace

import numpy as np

from astar_planner.control.settings import DrivingRules
from astar_planner.docks import Dock
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.timer import PathTimer
from astar_planner.navigation.world import GridWorld
from astar_planner.paths.path import Path
from astar_planner.robot import TRACKING_ERROR_M
from astar_planner.sim.lidar import Lidar
from astar_planner.sim.people import Crowd
from astar_planner.sim.robot import Scenario, SimRobot
from astar_planner.sim.wheels import Wheels
from astar_planner.sim.world import Mapper, SimWorld


class GroundRobot(SimRobot):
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
        super().__init__(pose)
        # Collisions are looked for after each move, so none may be longer than half a cell.
        self.wheels = Wheels(pose, rules, navigation, scenario, grid.resolution / 2, self._moved)
        self._limits = rules.limits
        self._timer = PathTimer()
        planning = replace(rules.planning, max_speed=rules.limits.max_speed)
        self.world = SimWorld(grid, planning)
        lidar_rng, people_rng = (np.random.default_rng([scenario.seed, each]) for each in (2, 3))
        self.lidar = Lidar(scenario.kit.lidar, self.world, lidar_rng)
        self._scans_taken = 0
        self._crowd = (
            Crowd(scenario.people, self.world, planning.robot, people_rng)
            if scenario.people
            else None
        )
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
        self._docks: tuple[Dock, ...] = ()

    def follow(self, path: Path | None) -> None:
        self._docks = path.docks if path else self._docks
        self.wheels.take(path, self._timer.trajectory(self.belief.planner, path, self._limits))

    def sense(self, navigator: Navigator, now: float) -> None:
        onboard = self.wheels.onboard
        if self._mapper:
            self._mapper.reveal(self.world.scan(self.pose, now), self.belief)
        if now >= round(self._scans_taken * self.lidar.model.period, 6):
            self._scans_taken += 1
            onboard.add_scan(self.lidar.scan(self.wheels.base.history, now), navigator)
        onboard.tell_pose(navigator)
        self._timer.note_pose(navigator.pose, now)
        self.wheels.checked_by_planner = navigator.watched_sensors

    def move_until(self, time: float) -> bool:
        return self.wheels.move_until(time)

    def stall(self, patience: float) -> str:
        hindrance = self.wheels.hindrance
        return hindrance.message if hindrance and self.wheels.hindered_for >= patience else ""

    def move_people(self, seconds: float, poses_ahead: Floats) -> None:
        if self._crowd:
            self._crowd.step(seconds, self.pose, poses_ahead)

    def _moved(self) -> None:
        self.pose = self.wheels.pose
        self.distance = self.wheels.distance
        before = self._overlap
        self._overlap = self.world.overlap(self.pose)
        is_docked = any(dock.is_reached_at(self.pose) for dock in self._docks)
        harmless = TRACKING_ERROR_M if is_docked else 0.0
        self._count(self._overlap > max(before + 1e-9, harmless), self._overlap > 0)
