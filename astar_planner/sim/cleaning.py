"""A simulated cleaning job, run by the same `Cleaner` as the node's."""

from dataclasses import dataclass, replace

import numpy as np

from astar_planner.coverage.settings import CoverageSettings
from astar_planner.maps.costs import CostModel
from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.cleaner import Cleaner, Phase
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.navigation.job import CleaningSettings
from astar_planner.navigation.navigator import Report
from astar_planner.navigation.pieces import Progress
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.planner import Pose
from astar_planner.settings import Settings, setting
from astar_planner.sim.simulation import PRECISION_M, Outcome, Scenario, Simulation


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
        driving: FollowerSettings,
        scenario: Scenario,
        coverage: CoverageSettings,
        cleaning: CleaningSettings,
    ) -> None:
        if planning.safety_margin is None:
            planning = replace(planning, safety_margin=_margin(planning, grid))
        self._job_settings = coverage, cleaning
        self._route_followed: Progress | None = None
        self._metres_by_the_end = 0.0
        super().__init__(grid, start, start, planning, navigation, driving, scenario)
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
            self._follower.follow(report.path.poses if report.path else None)
        progress = self.navigator.job and self.navigator.job.progress
        if report.path and progress:
            self._metres_by_the_end = self.outcome.distance + progress.rest.length
            if self._route_followed is None:
                self._schedule_boxes(progress.route.length)
            elif progress is not self._route_followed:
                self.outcome.replans += 1
            self._route_followed = progress


def _margin(planning: Settings, grid: OccupancyMap) -> float:
    """Laps use all the room that they get. This keeps back just enough for the follower's error."""
    model = CostModel(planning, grid.frame)
    needed = model.body_cells + PRECISION_M / grid.resolution
    # By row from an obstacle, the farthest column whose centre is too near its square.
    rows = np.arange(np.ceil(needed + 0.5))
    columns = np.ceil(np.sqrt(needed**2 - np.maximum(rows - 0.5, 0) ** 2) - 0.5)
    farthest = float(np.hypot(rows, columns).max())
    return max(farthest - model.body_cells, model.margin_cells) * grid.resolution
