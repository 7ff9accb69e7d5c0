"""A simulated cleaning job, run by the same `Cleaner` as the node's."""

from dataclasses import dataclass

import numpy as np

from astar_planner.coverage.settings import CoverageSettings
from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.cleaner import Cleaner, Phase
from astar_planner.navigation.driver import DriverSettings
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.navigation.job import CleaningSettings
from astar_planner.navigation.navigator import Report
from astar_planner.navigation.pieces import Progress
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.planner import Pose
from astar_planner.settings import Settings, setting
from astar_planner.sim.simulation import NODE_DEFAULTS, Outcome, Scenario, Simulation


@dataclass(frozen=True)
class CleaningScenario(Scenario):
    """What the robot is up against."""

    time_limit: float = setting(
        86400.0, "Simulated time after which the job is given up.", unit="s", limits=(0.0, 1e9)
    )


@dataclass
class CleaningOutcome(Outcome):
    """`reached` says that the job is done, and `replans` counts detours and further passes."""

    covered: float = 0.0
    """The share of the floor that the robot has cleaned, by its own record."""


class CleaningSimulation(Simulation):
    """The dock is the start. Between two steps, `navigator` takes commands such as `pause`."""

    _navigator_type = Cleaner
    navigator: Cleaner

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
        self._job_settings = coverage, cleaning
        self._route_followed: Progress | None = None
        self._metres_by_the_end = 0.0
        super().__init__(grid, start, start, planning, navigation, limits, scenario, driving)
        self.outcome: CleaningOutcome = CleaningOutcome()

    @property
    def metres_left(self) -> float:
        """Along the present route, as of its latest piece."""
        return max(self._metres_by_the_end - self.outcome.distance, 0.0)

    def step(self) -> bool:
        """One scan's worth of time. Returns whether the job goes on."""
        going, job = super().step(), self.navigator.job
        if not going and job and job.track:
            self.outcome.covered = job.track.share
        return going

    def _set_off(self) -> None:
        self.navigator.configure_job(*self._job_settings)
        self.navigator.start()

    def _is_done(self) -> bool:
        return self.navigator.phase == Phase.DONE

    def _poses_ahead(self) -> Floats:
        progress = self.navigator.job and self.navigator.job.progress
        return progress.rest.poses if progress else np.empty((0, 3))

    def _hear(self, report: Report) -> None:
        if report.send_path:
            self._follow(report)
        progress = self.navigator.job and self.navigator.job.progress
        if report.path and progress:
            self._metres_by_the_end = self.outcome.distance + progress.rest.length
            if self._route_followed is None:
                self._schedule_boxes(progress.route.length)
            elif progress is not self._route_followed:
                self.outcome.replans += 1
            self._route_followed = progress
