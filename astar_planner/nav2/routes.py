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
    """Paths are in the world's frame, so they outlive the planner when a window rolls."""

    def __init__(self, settings: NavigationSettings) -> None:
        self._settings = settings
        self._held: dict[Pose, Path] = {}
        self._policy: ReplanPolicy | None = None
        """Only the latest goal keeps a search, which may be as large as the map."""

    def plan(self, planner: Planner, stops: Sequence[Pose], cancel: Event) -> tuple[Path, bool]:
        """A path, and whether it is just the rest of the last one."""
        start, *via, goal = stops
        # A path through via points may cross itself, and taking it up again could skip one.
        if via:
            self._held.pop(goal, None)
            return planner.plan(start, goal, via, cancel=cancel), False
        held, policy = self._held.get(goal), self._policy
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
