"""Keeps the route to each recent goal."""

from collections.abc import Sequence
from threading import Event

from astar_planner.maps.frame import Pose
from astar_planner.navigation.replanning import ReplanPolicy
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.paths.path import Path
from astar_planner.planner import Planner

# Nav2 asks for a path through poses one leg at a time.
_GOALS = 32


class Routes:
    """The last path to each recent goal. Paths are in the world frame, and outlive a planner."""

    def __init__(self, settings: NavigationSettings) -> None:
        self._settings = settings
        self._held: dict[Pose, Path] = {}
        self._policy: ReplanPolicy | None = None
        """The latest goal's policy. No other is kept, as its search may be as large as the map."""

    def plan(self, planner: Planner, stops: Sequence[Pose], cancel: Event) -> tuple[Path, bool]:
        """Return a path through some stops, and whether it is just the rest of the last one."""
        start, *via, goal = stops
        # A path through via points may cross itself, and taking it up again could skip one.
        if via:
            self._held.pop(goal, None)
            return planner.plan(start, goal, via, cancel=cancel), False
        held = self._held.get(goal)
        policy = self._policy
        if held and held.nearest(start).distance > self._settings.stray_distance:
            held = None
        if not policy or (policy.planner, policy.goal) != (planner, goal):
            policy = self._policy = ReplanPolicy(planner, goal, self._settings)
        path, kept = policy.choose(held, start, cancel)
        self._held.pop(goal, None)
        self._held[goal] = path
        if len(self._held) > _GOALS:
            del self._held[next(iter(self._held))]
        return path, kept

    def release(self) -> None:
        """Let go of the planner."""
        self._policy = None
