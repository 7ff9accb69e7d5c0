"""Decides, for one goal, whether the path that the robot is on should give way to another."""

import math
from contextlib import suppress
from threading import Event

from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.paths.path import Path
from astar_planner.planner import Planner, Pose, Route

# A path that is still safe outlives these failures, which say nothing against it.
_NO_VERDICT = (Reason.TIMEOUT, Reason.START_BLOCKED)


class Course:
    """A* answers first. D* Lite takes over once `warm_up` has had time to build its search."""

    def __init__(self, planner: Planner, goal: Pose, settings: NavigationSettings) -> None:
        self.planner = planner
        self.goal = goal
        self.settings = settings
        self._route: Route | None = None

    def choose(self, held: Path | None, pose: Pose, cancel: Event) -> tuple[Path, bool]:
        """The path to be on from `pose`, and whether it is just the rest of the one `held`."""
        rest = self.planner.resume(held, pose) if held else None
        try:
            new = self._plan(pose, cancel)
        except PlanningError as error:
            if rest is None or error.reason not in _NO_VERDICT:
                raise
            return rest, True
        if rest is None or self._is_better(new, rest):
            return new, False
        return rest, True

    def warm_up(self, pose: Pose, interrupt: Event) -> None:
        """Build D* Lite's search, or go on with it. Without the memory for it, A* carries on."""
        if not self.settings.repair or self.planner.settings.algorithm != "astar":
            return
        with suppress(InputError, PlanningError):
            self._route = self._route or self.planner.route_to(self.goal)
            if not self._route.ready:
                self._route.plan(pose, cancel=interrupt)

    def _plan(self, pose: Pose, cancel: Event) -> Path:
        if self._route and self._route.ready:
            return self._route.plan(pose, cancel=cancel)
        return self.planner.plan(pose, self.goal, cancel=cancel)

    def _is_better(self, new: Path, rest: Path) -> bool:
        nearer_goal = rest.goal_moved - new.goal_moved
        if nearer_goal > self.planner.frame.resolution or new.goal_moved == 0 < rest.goal_moved:
            return True
        shortfall = math.dist(new.poses[-1, :2], rest.poses[-1, :2])
        return new.cost + shortfall < rest.cost - self.settings.replan_margin
