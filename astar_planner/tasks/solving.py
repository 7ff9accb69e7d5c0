"""The front door: read, ground, simplify, and search as the settings say."""

import os
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from threading import Event
from typing import Any, NamedTuple

from astar_planner import search
from astar_planner.budget import Budget, require_bytes, spare_bytes
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.files import parse_file
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.settings import Settings
from astar_planner.tasks import merging, patterns
from astar_planner.tasks.best_first import BestFirst, bytes_per_state
from astar_planner.tasks.grounding import BYTES_PER_OPERATOR, ground
from astar_planner.tasks.model import Task, written
from astar_planner.tasks.places import Places, TravelCosts
from astar_planner.tasks.reading import read_task
from astar_planner.tasks.relaxation import Relaxation
from astar_planner.tasks.settings import TaskSettings
from astar_planner.tasks.space import Heuristic, Space
from astar_planner.tasks.variables import Variables, mutexes, simplified

_BYTES_PER_PYTHON_STATE = 2000
"""The extra bytes that a state takes in IDA* or SMA*, with what SMA* keeps of its successors."""

_NOTES_IN_A_MESSAGE = 3


class Solution(NamedTuple):
    """A plan, as the numbers of its operators."""

    operators: list[int]
    expanded: int
    bound: float


class Searcher:
    """Builds a task's heuristic and runs its search, both together within `spare_bytes`."""

    def __init__(
        self, task: Task, settings: TaskSettings, spare_bytes: float, budget: Budget
    ) -> None:
        self._task = task
        self._settings = settings
        self._budget = budget
        self._spare_bytes = spare_bytes
        self.space = Space(task)
        self.heuristic = self._heuristic()

    def _heuristic(self) -> Heuristic:
        task = self._task
        name = self._settings.heuristic
        budget = self._budget
        if name == "blind":
            return Heuristic()
        if name in ("hmax", "lmcut"):
            return Relaxation(task, cuts=name == "lmcut")
        variables = Variables(task, mutexes(task, self._spare_bytes, budget), budget)
        limit = self._settings.max_abstract_states
        if name == "pdb":
            self._reserve(patterns.bytes_needed(limit))
            return patterns.pattern_databases(variables, self.space, limit, budget)
        self._reserve(merging.bytes_needed(variables, limit))
        return merging.merge_and_shrink(variables, limit, budget)

    def _reserve(self, needed: int) -> None:
        what = f"the heuristic {self._settings.heuristic}"
        require_bytes(what, needed, self._spare_bytes, "lower max_abstract_states")
        self._spare_bytes -= needed

    def run(self) -> Solution:
        """Search for a plan. Raise PlanningError if there is none, or time or memory runs out."""
        in_python = self._settings.algorithm in ("ida_star", "sma_star")
        size = bytes_per_state(self.space)
        if in_python:
            size += _BYTES_PER_PYTHON_STATE
        fitting = max(1, int(self._spare_bytes / size))
        states = min(fitting, self._settings.max_states or fitting)
        try:
            return self._within_memory(states) if in_python else self._best_first(states)
        except search.StateLimitError as error:
            limit = "max_memory" if states == fitting else "max_states"
            late = self._budget.used_up(
                f"the search ran out of memory at {states:,} states", f"raise {limit}"
            )
            raise search.StateLimitError(late.reason, late.message) from error

    def _best_first(self, max_states: int) -> Solution:
        weight = self._settings.weight
        kernel = BestFirst(self.space, self.heuristic, weight)
        operators = kernel.search(max_states, self._budget)
        return Solution(operators, kernel.expanded, max(1.0, weight))

    def _within_memory(self, max_states: int) -> Solution:
        """Run IDA* or SMA*, which are the general searches of `astar_planner.search`."""
        space = self.space
        algorithm = search.ida_star if self._settings.algorithm == "ida_star" else search.sma_star
        result = algorithm(
            space.start,
            space.successors,
            space.is_goal,
            partial(space.estimate, self.heuristic),
            max_states=max_states,
            deadline=self._budget,
        )
        operators = [self._cheapest_step(*pair) for pair in pairwise(result.states)]
        return Solution(operators, result.expanded, result.bound)

    def _cheapest_step(self, before: bytes, after: bytes) -> int:
        """Return the number of the cheapest operator that leads from one state to the next."""
        numbers = [number for number, state in self.space.steps(before) if state == after]
        return min(numbers, key=lambda number: self._task.operators[number].units)


@dataclass(frozen=True, eq=False)
class TaskPlan:
    """The actions that achieve a task's goal."""

    plan: tuple[str, ...]
    """The actions in order and in lower case, such as "(move a b)"."""
    cost: float
    """The sum of the actions' costs; an int if that is a whole number."""
    unit_cost: bool
    """Whether each action that could matter costs 1."""
    bound: float
    """The cost is at most this many times the optimum; inf if none is known."""
    paths: tuple[Path | None, ...]
    """The path of each action that is a move between places on a map, and None for the rest."""
    expanded: int
    """The number of states that the search expanded."""
    search_time: float
    """Seconds that the search took, with the building of its heuristic."""
    planning_time: float
    """Seconds that the whole call took."""
    notes: tuple[str, ...]
    """A sentence for each move that the map rules out."""


def plan_task(
    domain: str | os.PathLike[str],
    problem: str | os.PathLike[str],
    planner: Planner | None = None,
    places: Places | None = None,
    *,
    max_planning_time: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    **settings: Any,
) -> TaskPlan:
    """Find a plan for a PDDL task. With the default settings it is the cheapest.

    With a `planner` and `places`, a move between two places costs what the planner's path does. The
    limits and `cancel` cover every stage, from parsing on.

    Args:
        domain: The path of the PDDL domain file.
        problem: The path of the PDDL problem file.
        planner: The planner for the moves on a map. It must be given together with `places`.
        places: The pose of each place by its name in the problem: (x, y) or (x, y, yaw) in metres
            and radians, in the map's frame.
        max_planning_time: The time limit in seconds. The default is 60.
        max_memory: The memory limit in bytes. The default is half of the machine's memory.
        cancel: An event that stops the call when another thread sets it.
        **settings: Any field of `TaskSettings`, such as `heuristic="pdb"`.

    Returns:
        The actions, their cost and, on a map, the path of each move.

    Raises:
        PlanningError: There is no plan, the search ran out of time or memory, or the call was
            cancelled.
        InputError: A setting, a file or a place is wrong, the task uses a feature of PDDL that is
            not supported, or its actions do not fit in `max_memory`.

    Example:
        >>> from astar_planner.tasks import samples
        >>> plan_task(samples.ARM_DOMAIN, samples.ARM_PROBLEM).cost
        27.7
    """
    chosen = TaskSettings.from_mapping(settings)
    limits = Settings(max_planning_time=max_planning_time, max_memory=max_memory)
    if (planner is None) != (places is None):
        raise InputError("a planner and its places must be given together")
    domain = parse_file("the domain", domain)
    problem = parse_file("the problem", problem)
    budget = Budget(limits.job_time_limit, cancel, wanted="plan")
    travel = None
    try:
        lifted = read_task(domain, problem, limits.max_memory, budget)
        if planner is not None and places is not None:
            travel = TravelCosts(lifted, chosen.distance_function, planner, places, budget)
        values = travel.value if travel else lifted.values.get
        task = ground(lifted, values, limits.max_memory, budget)
        spare = spare_bytes(0, limits.max_memory) - BYTES_PER_OPERATOR * len(task.operators)
        task = simplified(task, spare, budget)
        search_began = budget.elapsed
        budget.advice = ", or try another heuristic"
        if chosen.algorithm != "greedy":
            budget.advice += ", or the algorithm weighted_astar or greedy"
        found = Searcher(task, chosen, spare, budget).run()
    except PlanningError as error:
        if travel is None or error.reason != Reason.UNREACHABLE:
            raise
        causes = [error.message, *travel.notes[:_NOTES_IN_A_MESSAGE]]
        raise PlanningError(error.reason, "; ".join(causes)) from error
    return _task_plan(task, found, travel, search_began, budget)


def _task_plan(
    task: Task, found: Solution, travel: TravelCosts | None, search_began: float, budget: Budget
) -> TaskPlan:
    """Return a solution in the user's terms: actions as text, their cost and their paths."""
    steps = [task.operators[number] for number in found.operators]
    cost = sum(step.cost for step in steps)
    return TaskPlan(
        plan=tuple(written(step.action) for step in steps),
        cost=int(cost) if cost.denominator == 1 else float(cost),
        unit_cost=all(operator.cost == 1 for operator in task.operators),
        bound=found.bound,
        paths=tuple(travel.path_of(step.action) if travel else None for step in steps),
        expanded=found.expanded,
        search_time=budget.elapsed - search_began,
        planning_time=budget.elapsed,
        notes=travel.notes if travel else (),
    )
