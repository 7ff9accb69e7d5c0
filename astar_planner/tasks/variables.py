"""A task as variables with finite domains: groups of facts of which at most one is true."""

import heapq
from collections.abc import Iterable
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.tasks.model import Operator, Task, relevant_part
from astar_planner.tasks.space import Pairs

_MOST_WORK = 2e9
"""The largest product of facts and operators for which h^2 is run. More takes many seconds."""

Moves = tuple[tuple[int, int], ...]
"""The (before, after) values of one variable with which an operator can be applied."""


def _pairs(task: Task, spare_bytes: float, budget: Budget) -> Pairs | None:
    facts = len(task.facts)
    affordable = facts * len(task.operators) <= _MOST_WORK and facts**2 <= spare_bytes
    return Pairs(task, budget) if affordable else None


def _mutexes_of(pairs: Pairs, fact: int) -> int:
    together = int.from_bytes(pairs.together[fact].astype("<u8").tobytes(), "little")
    every_fact = (1 << len(pairs.together)) - 1
    return together ^ every_fact


def mutexes(task: Task, spare_bytes: float, budget: Budget) -> list[int]:
    """Return, for each fact, a bit mask of the facts that are known never to be true with it."""
    pairs = _pairs(task, spare_bytes, budget)
    return [_mutexes_of(pairs, fact) if pairs else 0 for fact in range(len(task.facts))]


def simplified(task: Task, spare_bytes: float, budget: Budget) -> Task:
    """Return the task without what cannot happen or cannot help toward the goal.

    Raise PlanningError if a goal can never be true, or two can never be true together.
    """
    task = relevant_part(task, task.operators, budget)
    pairs = _pairs(task, spare_bytes, budget)
    if pairs is None:
        return task
    excluded = {fact: _mutexes_of(pairs, fact) for fact in task.goal}
    for fact in task.goal:
        if excluded[fact] >> fact & 1:
            raise PlanningError(
                Reason.UNREACHABLE, f"the goal {task.facts[fact]} can never be true"
            )
    goals = sum(1 << fact for fact in task.goal)
    for fact in task.goal:
        clashes = excluded[fact] & goals
        if clashes:
            raise PlanningError(
                Reason.UNREACHABLE,
                f"the goals {task.facts[fact]} and {task.facts[clashes.bit_length() - 1]} can "
                "never be true together",
            )
    if pairs.usable.all():
        return task
    return relevant_part(task, compress(task.operators, pairs.usable), budget)


class Variables:
    """A task's facts, grouped into variables of which each has one value at a time.

    `facts[variable][value]` is the fact that is true, or None for the value "none of them". That
    value is 0 where a variable has it.
    """

    def __init__(self, task: Task, mutexes: list[int], budget: Budget) -> None:
        self.task = task
        self.mutexes = mutexes
        self._agreements: dict[tuple[int, int], NDArray[np.bool_]] = {}
        groups = _cover(task, _Groups(task, mutexes, budget).candidates())
        self.variable_of = [0] * len(task.facts)
        for variable, group in enumerate(groups):
            for fact in group:
                self.variable_of[fact] = variable
        emptied = set(range(len(groups))) - self._touched(task.initial)
        for operator in task.operators:
            emptied |= self._touched(operator.deletes) - self._touched(operator.adds)
        self.facts: list[list[int | None]] = [
            [None, *group] if variable in emptied else [*group]
            for variable, group in enumerate(groups)
        ]
        self.sizes = [len(facts) for facts in self.facts]
        values = {fact: value for facts in self.facts for value, fact in enumerate(facts)}
        self.value_of = [values[fact] for fact in range(len(task.facts))]
        self.initial = self.values(task.initial)
        self.goal = {self.variable_of[fact]: self.value_of[fact] for fact in task.goal}

        self.moves: list[dict[int, Moves]] = [{} for _ in groups]
        """Each variable's moves, by the number of each operator that mentions the variable."""
        self.changers: list[list[int]] = [[] for _ in groups]
        """The operators that can change each variable."""
        self.causes: list[set[int]] = [set() for _ in groups]
        """The causal graph: for each variable, the others in its changers' preconditions."""
        for number, operator in enumerate(task.operators):
            budget.check()
            self._enter(number, operator)

    def values(self, true: Iterable[int]) -> list[int]:
        """Return each variable's value in the state where the given facts are true."""
        values = [0] * len(self.facts)
        for fact in true:
            values[self.variable_of[fact]] = self.value_of[fact]
        return values

    def agreement(self, first: int, second: int) -> NDArray[np.bool_]:
        """Return a table of whether each value of one variable may occur with each of another."""
        if (first, second) not in self._agreements:
            rows = [0 if fact is None else self.mutexes[fact] for fact in self.facts[first]]
            columns = [0 if fact is None else 1 << fact for fact in self.facts[second]]
            agree = np.array([[not row & column for column in columns] for row in rows])
            self._agreements[first, second] = agree
        return self._agreements[first, second]

    def _touched(self, facts: Iterable[int]) -> set[int]:
        return {self.variable_of[fact] for fact in facts}

    def _enter(self, number: int, operator: Operator) -> None:
        needed = {self.variable_of[fact]: self.value_of[fact] for fact in operator.preconditions}
        added = {self.variable_of[fact]: self.value_of[fact] for fact in operator.adds}
        for variable in needed.keys() | added.keys() | self._touched(operator.deletes):
            facts = self.facts[variable]
            possible = [needed[variable]] if variable in needed else range(len(facts))
            moves = tuple(
                (value, added.get(variable, 0 if facts[value] in operator.deletes else value))
                for value in possible
                if self._fits(facts[value], operator)
            )
            self.moves[variable][number] = moves
            if any(before != after for before, after in moves):
                self.changers[variable].append(number)
                self.causes[variable] |= needed.keys() - {variable}

    def _fits(self, fact: int | None, operator: Operator) -> bool:
        return fact is None or not any(
            self.mutexes[fact] >> need & 1 for need in operator.preconditions
        )


class _Groups:
    """Grows mutex groups along the operators that trade one fact for another."""

    def __init__(self, task: Task, mutexes: list[int], budget: Budget) -> None:
        self._mutexes = mutexes
        self._budget = budget
        self._goal = task.goal
        self._trades: list[dict[tuple[int, ...], None]] = [{} for _ in task.facts]
        """For each fact, the sets of facts that an operator gives for it, or takes for it."""
        for operator in task.operators:
            budget.check()
            taken = tuple(fact for fact in operator.preconditions if fact in operator.deletes)
            for facts, others in ((taken, operator.adds), (operator.adds, taken)):
                for fact in facts:
                    self._trades[fact][others] = None

    def candidates(self) -> list[list[int]]:
        groups: list[list[int]] = []
        found: set[int] = set()
        for fact in dict.fromkeys([*self._goal, *range(len(self._trades))]):
            if fact not in found or fact in self._goal:
                partners = next(filter(None, self._trades[fact]), ())
                mutexes = [other for other in partners if self._mutexes[fact] >> other & 1]
                grown = [self._grown([fact, other]) for other in mutexes] or [self._grown([fact])]
                groups += grown
                found.update(*grown)
        return groups

    def _grown(self, group: list[int]) -> list[int]:
        members = set(group)
        allowed = self._mutexes[group[0]] & self._mutexes[group[-1]]
        for member in group:
            self._budget.check()
            for others in filter(members.isdisjoint, self._trades[member]):
                fact = next((other for other in others if allowed >> other & 1), None)
                if fact is not None:
                    group.append(fact)
                    members.add(fact)
                    allowed &= self._mutexes[fact]
        return group


def _cover(task: Task, groups: list[list[int]]) -> list[list[int]]:
    """Give each fact to one group. Those with a goal choose first, and then the largest."""
    goal = set(task.goal)
    taken: set[int] = set()
    cover = []

    def entry(group: list[int]) -> tuple[bool, int, list[int]]:
        return goal.isdisjoint(group), -len(group), sorted(group)

    heap = sorted(map(entry, groups))
    while heap:
        _, _, group = heapq.heappop(heap)
        rest = [fact for fact in group if fact not in taken]
        if rest == group:
            cover.append(group)
            taken.update(group)
        elif rest:
            heapq.heappush(heap, entry(rest))
    return cover
