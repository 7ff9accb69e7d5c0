"""Runs several algorithms and heuristics on one query."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from astar_planner.budget import require_room
from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.frame import Pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.registry import ALGORITHMS
from astar_planner.settings import AUTO, Settings

# A first plan also pays for its workspace, so a quick one is timed again.
_TIMINGS = 3
_QUICK_S = 0.2


class Trial(NamedTuple):
    """The result of one algorithm with one heuristic."""

    algorithm: str
    heuristic: str
    outcome: Path | PlanningError | InputError
    """The path, or why there is none.

    An InputError says the algorithm cannot obey the settings.
    """
    planner: Planner | None

    @property
    def remark(self) -> str:
        """A note on why there is no path, or why its cost is not comparable with the others."""
        if not isinstance(self.outcome, Path):
            return str(self.outcome)
        has_default_weight = self.planner and self.planner.settings.cost_weight is None
        if has_default_weight and not ALGORITHMS[self.algorithm].uses_costs:
            return "without the cells' costs"
        return ""


def trials(
    grid: OccupancyMap,
    settings: Settings,
    stops: tuple[Pose, Pose],
    algorithms: Sequence[str],
    heuristics: Sequence[str],
) -> Iterator[Trial]:
    """Run each algorithm with each heuristic that it can use, on a planner of its own."""
    pairs = [
        (algorithm, AUTO if ALGORITHMS[algorithm].fixed_heuristic else heuristic)
        for algorithm in algorithms
        for heuristic in heuristics
    ]
    for algorithm, heuristic in dict.fromkeys(pairs):
        try:
            chosen = replace(settings, algorithm=algorithm, heuristic=heuristic)
            extra = chosen.traits.bytes_per_cell
            require_room(grid.frame.rows, grid.frame.columns, chosen.max_memory, extra)
        except InputError as error:
            yield Trial(algorithm, heuristic, error, None)
            continue
        planner = Planner(grid, chosen)
        yield Trial(algorithm, heuristic, _quickest(planner, *stops), planner)
        del planner  # max_memory may not have room for two.


def _quickest(planner: Planner, start: Pose, goal: Pose) -> Path | PlanningError:
    def plan() -> Path:
        # Asked again, D* Lite would only repair its search.
        if planner.settings.traits.incremental:
            return planner.route_to(goal).plan(start)
        return planner.plan(start, goal)

    try:
        paths = [plan()]
        while len(paths) < _TIMINGS and paths[-1].planning_time < _QUICK_S:
            paths.append(plan())
    except PlanningError as error:
        return error.with_traceback(None)
    return min(paths, key=lambda path: path.planning_time)
