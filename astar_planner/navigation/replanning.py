"""Decides whether a robot keeps its path or gets a new one."""

import math
from threading import Event
from typing import NamedTuple

from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Pose
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.paths.path import Path
from astar_planner.planner import Planner, Route

REPLAN_BUDGET_S = 0.3
"""With a safe path in hand, looking for a better one may keep the next change waiting this long."""


class Choice(NamedTuple):
    """The path to be on."""

    path: Path
    kept: bool
    """Whether it is just the rest of the path that the robot had."""


class ReplanPolicy:
    """Keeps a path to one goal while it is safe and about as good as any, and else repairs it.

    A steered path that is blocked is kept as far as it is safe, unless a new one is clearly better.
    `budget_s` is how long it may look for a better path than one that is safe.
    """

    def __init__(
        self,
        planner: Planner,
        goal: Pose,
        settings: NavigationSettings,
        budget_s: float = REPLAN_BUDGET_S,
    ) -> None:
        self.planner = planner
        self.goal = goal
        self.settings = settings
        self._budget_s = budget_s
        self._route: Route | None = None
        self._in_3d = planner.frame.axes == 3

    def choose(
        self,
        held: Path | None,
        pose: Pose,
        cancel: Event,
        may_improve: bool = True,
        is_hurried: bool = False,
    ) -> Choice:
        """Return the path to be on from `pose`.

        Args:
            held: The path that the robot has, if any.
            pose: Where the robot is.
            cancel: Setting it stops the search.
            may_improve: Whether to look for a better path, if `held` is still safe.
            is_hurried: Whether to keep to `budget_s` even if it is not.

        Raises:
            PlanningError: If `held` cannot be kept, and there is no other path.
        """
        fallback = None
        if held and (rest := self.planner.resume(held, pose)):
            fallback = Choice(rest, kept=True)
            is_at_dock = len(pose) == 3 and any(dock.holds(pose) for dock in rest.docks)
            if is_at_dock or not may_improve:
                return fallback
        elif held:
            if self._has_overshot(held, pose) and (
                end := self.planner.resume(held, held.poses[-1])
            ):
                return Choice(end, kept=True)
            is_steered = held.turning_radius is not None
            limit = self._budget_s if is_hurried else math.inf
            route = self._own_route() if is_steered else None
            if route and (mended := route.mend(held, pose, time_limit=limit, cancel=cancel)):
                fallback = Choice(mended, kept=False)
        try:
            new = self.search(pose, cancel, is_hurried or fallback is not None)
        except PlanningError as error:
            if fallback is None or not self._outlives(fallback.path, error):
                raise
            return fallback
        if fallback is None or self._is_better(new, fallback.path):
            return Choice(new, kept=False)
        return fallback

    def search(self, pose: Pose, cancel: Event, is_hurried: bool) -> Path:
        """Return a new path from `pose`, in a hurry within `budget_s`. Raises PlanningError."""
        return self._plan(pose, cancel, self._budget_s if is_hurried else math.inf)

    def _has_overshot(self, path: Path, pose: Pose) -> bool:
        """Tell whether the robot is just past its end, to which a one-way zone may force a loop."""
        is_near = math.dist(pose[:2], path.poses[-1, :2]) <= self.settings.arrival_tolerance
        has_one_way_zones = any(zone.kind == "one_way" for zone in self.planner.zones)
        return is_near and has_one_way_zones and path.length_from(pose) == 0

    def _own_route(self) -> Route:
        if self._route is None:
            self._route = self.planner.route_to(self.goal)
        return self._route

    def _plan(self, pose: Pose, cancel: Event, time_limit: float) -> Path:
        planning = self.planner.settings
        # A route is always the cheapest, so it would not save the time that a weight can.
        can_repair = planning.traits.repairable and planning.heuristic_weight <= 1
        if (self.settings.repair and can_repair) or self._in_3d or planning.plans_headings:
            return self._own_route().plan(pose, time_limit=time_limit, cancel=cancel)
        return self.planner.plan(pose, self.goal, cancel=cancel)

    def _outlives(self, path: Path, error: PlanningError) -> bool:
        """Tell whether a safe path stands, although the search for a better one has failed."""
        if self._in_3d:
            return error.reason != Reason.CANCELLED
        # Hybrid A* can miss a path that exists.
        may_have_missed = path.turning_radius is not None and error.reason == Reason.UNREACHABLE
        return may_have_missed or error.reason in (Reason.TIMEOUT, Reason.START_BLOCKED)

    def _is_better(self, new: Path, old: Path) -> bool:
        ends_nearer = old.goal_moved - new.goal_moved > self.planner.frame.resolution
        only_it_is_exact = new.goal_moved == 0 and old.goal_moved > 0
        if ends_nearer or only_it_is_exact:
            return True
        shortfall = math.dist(new.poses[-1, :-1], old.poses[-1, :-1])
        return new.cost + shortfall < old.cost - self.settings.replan_margin
