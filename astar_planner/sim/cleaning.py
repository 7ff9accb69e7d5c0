"""A simulated cleaning job, run by the same `Cleaner` as the node's."""

from dataclasses import dataclass

import numpy as np

from astar_planner.cleaning.cleaner import Cleaner, Phase
from astar_planner.cleaning.job import CleaningSettings, Progress
from astar_planner.control.settings import DriverSettings, FollowerSettings
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.maps.frame import Floats, Pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.paths.path import Path
from astar_planner.settings import Settings, setting
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import NODE_DEFAULTS, Outcome, Simulation


@dataclass(frozen=True)
class CleaningScenario(Scenario):
    """The conditions of a simulated cleaning job, which gets more time than a drive."""

    time_limit: float = setting(
        86400.0, "Simulated time after which the job is given up.", unit="s", limits=(0.0, 1e9)
    )


@dataclass
class CleaningOutcome(Outcome):
    """How a cleaning job went. `reached` means done, and `replans` counts detours and passes."""

    covered: float = 0.0
    """The share of the floor that the robot has cleaned, by its own record."""
    covered_of_free: float = 0.0
    """The share of all the free floor that the robot has cleaned, within its reach or not."""


class CleaningSimulation(Simulation):
    """One cleaning job, with the dock at the start. Between steps, `cleaner` takes commands."""

    def __init__(
        self,
        grid: OccupancyMap,
        start: Pose,
        planning: Settings,
        navigation: NavigationSettings,
        limits: FollowerSettings,
        scenario: Scenario,
        coverage: CoverageSettings,
        cleaning: CleaningSettings,
        driving: DriverSettings = NODE_DEFAULTS,
    ) -> None:
        self._job_settings = coverage, cleaning, limits
        self._route_followed: Progress | None = None
        self._metres_by_the_end = 0.0
        super().__init__(grid, start, start, planning, navigation, limits, scenario, driving)
        self.outcome: CleaningOutcome = CleaningOutcome()

    @property
    def metres_left(self) -> float:
        """The metres left along the present route, as of its latest piece."""
        return max(self._metres_by_the_end - self.outcome.distance, 0.0)

    def step(self) -> bool:
        """Advance by one scan's period, and return whether the job goes on."""
        going = super().step()
        job = self.cleaner.job
        if not going and job and job.track:
            self.outcome.covered = job.track.share
            self.outcome.covered_of_free = job.track.share_of_free
        return going

    def _set_off(self, settings: NavigationSettings) -> Navigator:
        self.cleaner = Cleaner(self.robot.belief, settings, self._hear)
        self.cleaner.configure_job(*self._job_settings)
        self.cleaner.start()
        return self.cleaner.navigator

    def _is_done(self) -> bool:
        return self.cleaner.phase == Phase.DONE

    def _poses_ahead(self, path: Path) -> Floats:
        progress = self.cleaner.job and self.cleaner.job.progress
        return progress.rest.poses if progress else np.empty((0, 3))

    def _count_route(self, route: Path) -> None:
        """Count a new route as a replan, but not a further piece of the same route."""
        if progress := self.cleaner.job and self.cleaner.job.progress:
            self._metres_by_the_end = self.outcome.distance + progress.rest.length
            if progress is not self._route_followed:
                self._route_followed = progress
                super()._count_route(progress.route)
