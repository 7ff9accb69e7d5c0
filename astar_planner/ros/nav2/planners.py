"""The planners that `planner_id` chooses among, each of which remembers its last route."""

from collections.abc import Sequence
from threading import Event

from astar_planner.errors import InputError
from astar_planner.navigation.course import Course
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.world import View
from astar_planner.paths.path import Path
from astar_planner.planner import Pose
from astar_planner.settings import Settings


class UnknownPlannerError(InputError):
    """A request's `planner_id` is not in `planner_plugins`."""


class NamedPlanner:
    """Only the worker may call its methods. Without a `view`, it is the world's main planner."""

    def __init__(self, navigator: Navigator, settings: Settings, view: View | None) -> None:
        self.settings = settings
        self._navigator = navigator
        self._view = view
        self._course: Course | None = None
        self._held: Path | None = None
        self._repeated_from: Pose | None = None

    def plan(self, start: Pose, stops: Sequence[Pose], cancel: Event) -> tuple[Path, bool]:
        """A path through the stops, and whether it is just the rest of the last one."""
        world, settings = self._navigator.world.catch_up(self._view), self._navigator.settings
        if world.planner is None:
            raise InputError(world.problem)
        *via, goal = stops
        if via:
            # Such a path may cross itself, and taking it up at the nearest pose could skip a stop.
            self._course = self._held = None
            return world.planner.plan(start, goal, via, cancel=cancel), False
        course, held = self._course, self._held
        if course is None or course.goal != goal:
            held = None
        if held and held.nearest(start)[1] > settings.stray_distance:
            held = None
        wanted = world.planner, goal, settings
        if course is None or (course.planner, course.goal, course.settings) != wanted:
            course = Course(*wanted)
        self._course, self._held, self._repeated_from = course, held, None
        self._held, kept = course.choose(held, start, cancel)
        self._repeated_from = start if held else None
        return self._held, kept

    def warm_up(self, interrupt: Event) -> None:
        """Get ready for repairs, but only for a goal that has been asked for more than once."""
        if self._course and self._repeated_from:
            self._course.warm_up(self._repeated_from, interrupt)
            if not interrupt.is_set():
                self._repeated_from = None


class Planners:
    """The first is the navigator's own. The others are built when they are first asked for."""

    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator
        self._named: dict[str, NamedPlanner] = {}

    def configure(self, settings: dict[str, Settings]) -> None:
        """If any planner's settings have changed, the routes are forgotten."""
        if settings != {name: planner.settings for name, planner in self._named.items()}:
            self._make(settings)

    def forget(self) -> None:
        """Drop the routes, and the memory of all planners but the first."""
        self._make({name: planner.settings for name, planner in self._named.items()})

    def named(self, name: str) -> NamedPlanner:
        """As in Nav2, the name may be empty if there is only one."""
        if not name and len(self._named) == 1:
            (name,) = self._named
        if name not in self._named:
            raise UnknownPlannerError(
                f"planner_id '{name}' is not one of planner_plugins: {', '.join(self._named)}"
            )
        return self._named[name]

    def warm_up(self, interrupt: Event) -> None:
        """The worker's use for its spare time."""
        for planner in self._named.values():
            planner.warm_up(interrupt)

    def _make(self, settings: dict[str, Settings]) -> None:
        navigator, world = self._navigator, self._navigator.world
        self._named = {
            name: NamedPlanner(navigator, own, None if own == world.settings else world.view(own))
            for name, own in settings.items()
        }
