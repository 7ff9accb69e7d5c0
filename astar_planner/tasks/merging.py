"""The `merge_and_shrink` heuristic (Helmert, Haslum, Hoffmann and Nissim 2014).

One abstraction takes in the variables in turn. Before each, labels that cost the same and that the
variables still to come cannot tell apart become one, and the abstraction shrinks to a bisimulation
(Nissim, Hoffmann and Helmert 2011). Neither loses anything, so the heuristic is perfect unless a
limit forces more states together. It is always admissible.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.search.problem import unreachable
from astar_planner.tasks.databases import UNREACHED
from astar_planner.tasks.space import Heuristic
from astar_planner.tasks.transitions import STATE_BITS, Cascade, distances, mapped, signatures
from astar_planner.tasks.variables import Moves, Variables

Numbers = NDArray[np.int64]
Recipe = list[tuple[int, Moves]]
"""A product's group: the union, over pairs, of an old group combined with a variable's moves."""

_GROUP_SHIFT = 2 * STATE_BITS

_TRANSITIONS_PER_STATE = 40
"""The most transitions in one product, for each state that it may have."""
_FULL_MERGES = 20
"""The number of variables that each get the full size limit. More than this share the total."""

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Factor:
    """An abstract transition system.

    Labels with the same transitions form one group, which costs what its cheapest label does.
    """

    transitions: Numbers
    costs: Numbers
    """The cost of each group."""
    is_goal: NDArray[np.bool_]
    initial: int

    @property
    def size(self) -> int:
        """The number of abstract states."""
        return len(self.is_goal)

    @cached_property
    def groups(self) -> list[Numbers]:
        """The transitions of each group, without the group's number."""
        starts = np.searchsorted(self.transitions, np.arange(len(self.costs) + 1) << _GROUP_SHIFT)
        ends = self.transitions & (1 << _GROUP_SHIFT) - 1
        return [ends[first:last] for first, last in pairwise(starts.tolist())]

    @cached_property
    def to_goal(self) -> Numbers:
        """The cost from each state to the goal."""
        return distances(self.transitions, self.costs, self.is_goal, True)

    def product_size(self, recipes: Iterable[Recipe]) -> int:
        """Return how many transitions a product by these recipes would have."""
        return sum(
            len(self.groups[group]) * len(moves) for each in recipes for group, moves in each
        )

    def product(
        self, recipes: Sequence[Recipe], costs: Numbers, is_goal: NDArray[np.bool_], initial: int
    ) -> "Factor":
        """Return the product with a variable. Its transitions are not sorted.

        `is_goal` tells which of the variable's values are goals, and `initial` is its first value.
        """
        values = len(is_goal)
        parts = [np.empty(0, dtype=np.int64)]
        for number, recipe in enumerate(recipes):
            for group, moves in recipe:
                own = [number << _GROUP_SHIFT | a << STATE_BITS | b for a, b in moves]
                parts.append(np.add.outer(np.array(own, np.int64), self.groups[group] * values))
        goals = np.logical_and.outer(self.is_goal, is_goal).ravel()
        return Factor(
            np.concatenate(parts, axis=None), costs, goals, self.initial * values + initial
        )

    def live_states(self) -> Numbers:
        """Return new numbers for the states between the initial one and a goal; -1 for others."""
        is_initial = np.arange(self.size) == self.initial
        reached = distances(self.transitions, np.zeros_like(self.costs), is_initial, False)
        is_live = (reached < UNREACHED) & (self.to_goal < UNREACHED)
        return np.where(is_live, np.cumsum(is_live) - 1, -1)

    def abstracted(self, classes: Numbers) -> "Factor":
        """Return the factor in which each class of states has become one state."""
        is_goal = np.zeros(classes.max() + 1, dtype=np.bool_)
        is_goal[classes[self.is_goal & (classes >= 0)]] = True
        transitions = mapped(self.transitions, classes)
        return replace(
            self, transitions=transitions, is_goal=is_goal, initial=int(classes[self.initial])
        )

    def bisimulation(self, limit: int, budget: Budget) -> Numbers:
        """Return each state's class, such that no sequence of labels tells a class apart.

        Merging such states loses nothing. If there would be more than `limit` classes, those
        nearest to the goal are the ones that get split.
        """
        classes = _ranks(~self.is_goal, self.to_goal)
        if classes.max() >= limit:
            return classes * limit // (classes.max() + 1)
        while True:
            budget.check()
            count = classes.max() + 1
            finer = _ranks(signatures(self.transitions, classes), classes)
            parents = np.zeros(finer.max() + 1, dtype=np.int64)
            parents[finer] = classes
            splits = _affordable(np.bincount(parents) - 1, limit - count)
            if not splits.any():
                return classes
            is_new = np.diff(parents, prepend=-1).astype(np.bool_) | splits[parents]
            classes = (np.cumsum(is_new) - 1)[finer]


def _affordable(extras: Numbers, room: int) -> NDArray[np.bool_]:
    """Return a mask of the first classes whose splitting adds at most `room` classes in all."""
    wanted = (extras > 0) & (extras <= room)
    return wanted & (np.cumsum(extras * wanted) <= room)


def _ranks(minor: np.ndarray, major: np.ndarray) -> Numbers:
    """Return numbers from 0 that order the (major, minor) pairs, and are equal for equal pairs."""
    order = np.lexsort((minor, major))
    minor = minor[order]
    major = major[order]
    ranks = np.zeros(len(order), dtype=np.int64)
    ranks[order[1:]] = np.cumsum((minor[1:] != minor[:-1]) | (major[1:] != major[:-1]))
    return ranks


def bytes_needed(variables: Variables, max_states: int) -> int:
    """Return the peak bytes: the labels at each stage, and several copies of the transitions."""
    labels = len(variables.sizes) * len(variables.task.operators)
    return 4 * labels + 64 * _TRANSITIONS_PER_STATE * max_states


def merge_and_shrink(variables: Variables, max_states: int, budget: Budget) -> Heuristic:
    """Build the heuristic, with at most `max_states` states in any product.

    Raise PlanningError if the abstraction shows that there is no plan.
    """
    order = [variable for variable in _order(variables) if variables.sizes[variable] <= max_states]
    labels = _labels(variables, order[1:], budget)
    share = min(1.0, _FULL_MERGES / max(1, len(order)))
    abstraction = _Abstraction(variables, budget)
    for stage, variable in enumerate(order):
        abstraction.merge(variable, labels[stage], max_states, share)
    stages = {variable: stage for stage, variable in enumerate(order)}
    stage_of = [stages.get(variable, len(order)) for variable in variables.variable_of]
    return Cascade(abstraction.tables, abstraction.factor.to_goal, stage_of, variables.value_of)


def _order(variables: Variables) -> list[int]:
    """Return the merge order: a goal variable, then its causes and theirs, then the next goal."""
    order: dict[int, None] = {}
    for goal in sorted(variables.goal):
        waiting = [goal]
        for variable in waiting:
            if variable not in order:
                order[variable] = None
                waiting += sorted(variables.causes[variable] - order.keys())
    return list(order)


def _numbered(keys: Iterable[Key]) -> tuple[list[int], list[Key]]:
    """Return a number for each key, the same for equal keys, and the list of distinct keys."""
    numbers: dict[Key, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys], list(numbers)


def _labels(variables: Variables, order: list[int], budget: Budget) -> list[np.ndarray]:
    """Return each operator's label at each stage: with all of `order` to come, then one less."""
    labels, _ = _numbered(operator.units for operator in variables.task.operators)
    stages = [np.array(labels, dtype=np.intc)]
    for variable in reversed(order):
        budget.check()
        moves = variables.moves[variable]
        labels, _ = _numbered((label, moves.get(number)) for number, label in enumerate(labels))
        stages.append(np.array(labels, dtype=np.intc))
    return stages[::-1]


class _Abstraction:
    """The factor so far, each operator's group in it, and the tables that lead to its states."""

    def __init__(self, variables: Variables, budget: Budget) -> None:
        self._variables = variables
        self._budget = budget
        self._costs = np.array([operator.units for operator in variables.task.operators], np.int64)
        self._groups = np.zeros_like(self._costs)
        nothing = np.zeros(1, dtype=np.int64)
        self.factor = Factor(nothing, nothing, np.ones(1, dtype=np.bool_), 0)
        self.tables: list[np.ndarray] = []

    def merge(self, variable: int, labels: Numbers, max_states: int, share: float) -> None:
        """Shrink the factor until its product with a variable fits, and then form that product."""
        values = self._variables.sizes[variable]
        most_transitions = _TRANSITIONS_PER_STATE * share * max_states
        limit = max(1, int(max_states * share) // values)
        while True:
            self._shrink(limit)
            groups, recipes = self._recipes(variable, labels)
            excess = self.factor.product_size(recipes) / most_transitions
            if excess <= 1 or self.factor.size == 1:
                break
            limit = max(1, int(0.8 * self.factor.size / excess))
        self._groups = groups
        costs = np.full(len(recipes), self._costs.max(initial=0))
        np.minimum.at(costs, groups, self._costs)
        is_goal = np.full(values, variable not in self._variables.goal)
        is_goal[self._variables.goal.get(variable, 0)] = True
        self.factor = self.factor.product(
            recipes, costs, is_goal, self._variables.initial[variable]
        )
        self.tables.append(np.arange(self.factor.size, dtype=np.intc).reshape(-1, values))
        self._budget.check()
        live = self.factor.live_states()
        if live[self.factor.initial] < 0:
            raise unreachable()
        self._abstract(live)

    def _shrink(self, limit: int) -> None:
        classes = self.factor.bisimulation(limit, self._budget)
        if classes.max() + 1 < self.factor.size:
            self._abstract(classes)

    def _abstract(self, classes: Numbers) -> None:
        self._budget.check()
        self.factor = self.factor.abstracted(classes)
        self.tables[-1] = np.append(classes, -1).astype(np.intc)[self.tables[-1]]

    def _recipes(self, variable: int, labels: Numbers) -> tuple[Numbers, list[Recipe]]:
        """Return each operator's group in the product with a variable, and each group's recipe."""
        moves = self._variables.moves[variable]
        stays: Moves = tuple((value, value) for value in range(self._variables.sizes[variable]))
        firsts: dict[bytes, int] = {}
        alike = [firsts.setdefault(ends.tobytes(), n) for n, ends in enumerate(self.factor.groups)]
        kinds, distinct = _numbered(moves.values())
        kind_of = np.full(len(labels), len(distinct))
        kind_of[list(moves)] = kinds
        distinct.append(stays)
        parts: list[set[tuple[int, int]]] = [set() for _ in range(labels.max(initial=-1) + 1)]
        for label, group, kind in zip(
            labels.tolist(), self._groups.tolist(), kind_of.tolist(), strict=True
        ):
            parts[label].add((alike[group], kind))
        group_of, pairs = _numbered(map(frozenset, parts))
        recipes = [[(group, distinct[kind]) for group, kind in sorted(each)] for each in pairs]
        return np.array(group_of, dtype=np.int64)[labels], recipes
