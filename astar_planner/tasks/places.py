"""Named places on a map, and what the planner says that it costs to go between them."""

import os
from collections.abc import Mapping, Sequence
from fractions import Fraction

from astar_planner.budget import Budget
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.files import parse_file
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.sites import load_site, parse_places
from astar_planner.tasks.model import Atom, LiftedTask

Places = Mapping[str, Sequence[float]]


def load_places(file: str | os.PathLike[str]) -> dict[str, tuple[float, ...]]:
    """Read the named places of a task from a YAML file.

    Args:
        file: A site file, or one with a line `name: [x, y]` or `name: [x, y, yaw]` for each place,
            in metres and radians in the map's frame.

    Returns:
        The pose of each place by its name in lower case, for `plan_task`.

    Raises:
        InputError: The file cannot be read, a pose is malformed, or one name has two poses.
    """
    site = load_site(str(parse_file("the places", file).absolute()))
    if not site.places:
        raise InputError(f"{file}: it has no places")
    return {place.name.lower(): place.pose for place in site.places}


def _parsed(places: Places) -> dict[str, tuple[float, ...]]:
    if not isinstance(places, Mapping):
        raise InputError("places must map names to poses; load_places reads them from a file")
    return {place.name.lower(): place.pose for place in parse_places(places)}


class TravelCosts:
    """The values of a task's functions, those of one being the costs of paths between places.

    Only the paths that some action could use are planned. Each ends exactly on its place, whatever
    `goal_tolerance` is, since the next one begins there.
    """

    def __init__(
        self, task: LiftedTask, function: str, planner: Planner, places: Places, budget: Budget
    ) -> None:
        if not isinstance(planner, Planner):
            raise InputError(f"a task on a map needs a Planner, not {type(planner).__name__}")
        self._task = task
        self._function = function.lower()
        self._planner = planner
        self._places = _parsed(places)
        self._budget = budget
        self._paths: dict[Atom, Path | None] = {}
        self._failures: dict[str, None] = {}
        self._legs: dict[str, tuple[list[str], Atom]] = {}
        """The parameters and the distance term of each action that is a move, by its name."""
        for schema in task.schemas:
            terms = [cost for cost in schema.costs if isinstance(cost, tuple)]
            legs = [term for term in terms if term[0] == self._function]
            if len(legs) > 1 or any(len(leg) != 3 for leg in legs):
                raise InputError(f"`{schema.name}` must cost one ({function} ?from ?to) at most")
            if legs:
                self._legs[schema.name] = list(schema.parameters), legs[0]
        if not self._legs:
            raise InputError(
                f"no action has (increase (total-cost) ({function} ?from ?to)), so the map would "
                "not count; add that to the move, or set distance_function to the domain's own"
            )
        if not task.has_metric:
            raise InputError("with a map, the problem needs (:metric minimize (total-cost))")

    @property
    def notes(self) -> tuple[str, ...]:
        """A sentence for each move that cannot be made, which says why."""
        return tuple(self._failures)

    def value(self, term: Atom) -> Fraction | None:
        """Return a function term's value. None, as for a move with no path, bars the action."""
        if term[0] != self._function:
            return self._task.values.get(term)
        if term not in self._paths:
            _, start, goal = term
            self._paths[term] = self._plan(start, goal)
        path = self._paths[term]
        return None if path is None else Fraction(path.cost)

    def path_of(self, action: Atom) -> Path | None:
        """Return the path of an action that is a move, or None for any other action."""
        name, *objects = action
        if name not in self._legs:
            return None
        parameters, leg = self._legs[name]
        arguments = dict(zip(parameters, objects, strict=True))
        return self._paths[tuple(arguments.get(word, word) for word in leg)]

    def _plan(self, start: str, goal: str) -> Path | None:
        """Return the path between two places, or note why there is none and return None."""
        poses = self._pose(start), self._pose(goal)
        budget = self._budget
        try:
            return self._planner.plan(
                *poses, goal_tolerance=0, time_limit=budget.seconds_left, cancel=budget.cancel
            )
        except PlanningError as error:
            budget.check()
            message = f"no path from {start} to {goal}: {error}"
            if error.reason == Reason.TIMEOUT:
                message += " (that is the Planner's setting, not the task's)"
                raise PlanningError(error.reason, message) from error
            if error.reason in (Reason.GOAL_BLOCKED, Reason.GOAL_OUTSIDE_MAP):
                message = f"no path to {goal}: {error}"
            self._failures[message] = None
            return None

    def _pose(self, name: str) -> tuple[float, ...]:
        if name not in self._places:
            raise InputError(
                f"`{name}` is not among the places, which are {', '.join(self._places)}"
            )
        if self._planner.settings.plans_headings and len(self._places[name]) < 3:
            raise InputError(
                f"the place `{name}` needs a yaw: a robot that steers must leave as it arrived"
            )
        return self._places[name]
