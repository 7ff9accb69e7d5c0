"""The `pdb` heuristic: pattern databases that add up, by saturated cost partitioning.

The patterns are each goal alone, each goal with one of its causes, and larger ones found by trial.
A pattern grows by a variable on which its abstract plan fails in the real task (Rovner, Sievers
and Helmert 2019). The budgets count steps and not seconds, so the choice is always the same.

Each pattern in turn takes as much of each operator's cost as its table needs, and leaves the rest
to the next (Seipp, Keller and Helmert 2020). No cost is counted twice, so the sum is admissible.
The order matters, so there are several, each made to suit one state, and the greatest sum counts.
"""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import combinations, product, zip_longest

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.tasks.databases import UNREACHED, Databases, Regression
from astar_planner.tasks.space import Heuristic, Space
from astar_planner.tasks.variables import Moves, Variables

Pattern = tuple[int, ...]
Units = NDArray[np.longlong]

_ANY: Moves = ((-1, -1),)
_WORK_IN_PYTHON = 30
"""How many of a kernel's steps take as long as one of Python's."""

_WORK_PER_STATE = 120
"""Each stage's budget, for each state that a pattern may have."""
_TRIALS = 20
STATES_IN_ALL = 10
"""All the patterns together have at most this many times the states that one may have."""

_ORDERS = 8
_LONGEST_WALK = 60


class Projection:
    """A task projected onto one pattern, with the table of its goal distances.

    Operators that act alike on the pattern share a label, and each label has its rules. States in
    which two facts are mutex are left out (Haslum, Bonet and Geffner 2005).
    """

    def __init__(self, variables: Variables, pattern: Pattern, budget: Budget) -> None:
        self.pattern = pattern
        self._budget = budget
        shape = [variables.sizes[variable] for variable in pattern]
        self.size = math.prod(shape)
        self.strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        labels: dict[tuple[Moves, ...], list[int]] = {}
        moves = [variables.moves[variable] for variable in pattern]
        for number in sorted({n for variable in pattern for n in variables.changers[variable]}):
            labels.setdefault(tuple([each.get(number, _ANY) for each in moves]), []).append(number)
        self._labels = list(labels.values())
        self.operators = np.array([n for label in self._labels for n in label], dtype=np.intp)
        """The numbers of the operators that can change the abstract state."""
        self._counts = np.array([len(label) for label in self._labels], dtype=np.intp)

        rules: list[Moves] = []
        owners: list[int] = []
        for label, alternatives in enumerate(labels):
            budget.check()
            rules += product(*alternatives)
            owners += [label] * (len(rules) - len(owners))
        before, after = np.array(rules, dtype=np.intc).reshape(-1, len(pattern), 2).T
        self._owners = np.array(owners, dtype=np.intp)
        self._shifts = np.dot(self.strides, before - after)
        possible = _possible(variables, pattern)
        self._regression = Regression(possible, after.T, self._shifts)
        is_goal = np.zeros_like(possible)
        is_goal[tuple(variables.goal.get(variable, slice(None)) for variable in pattern)] = True
        self._goals = np.flatnonzero(is_goal & possible)

        self.costs = np.array([variables.task.operators[n].units for n in self.operators.tolist()])
        self.table, self._first_rules = self._solved(self.costs)
        """Each abstract state's cost to the goal, at the operators' full `costs`."""
        steps = len(pattern) * (len(rules) + len(self.operators)) + 1000
        self.work = self.size + _WORK_IN_PYTHON * steps + self._regression.work
        """The approximate number of steps that building the projection took."""

    def _solved(self, costs: Units) -> tuple[Units, NDArray[np.intc]]:
        cheapest = np.minimum.reduceat(costs, np.cumsum(self._counts) - self._counts)
        return self._regression.distances(self._goals, cheapest[self._owners], self._budget)

    def table_for(self, costs: Units) -> Units:
        """Return each abstract state's cost to the goal, under other costs of `operators`."""
        return self._solved(costs)[0]

    def saturated(self, table: Units) -> Units:
        """Return the least costs of `operators` that would still give a table."""
        needed = np.zeros(len(self._labels), dtype=np.longlong)
        np.maximum.at(needed, self._owners, self._regression.saturated(table, self._budget))
        return np.repeat(needed, self._counts)

    def state_of(self, values: Sequence[int]) -> int:
        """Return the abstract state in which the task's variables have these values."""
        return sum(values[v] * stride for v, stride in zip(self.pattern, self.strides, strict=True))

    def plan(self, values: Sequence[int]) -> Iterator[list[int]]:
        """Yield, for each step of a cheapest abstract plan, the operators that could make it."""
        state = self.state_of(values)
        while self._first_rules[state] >= 0:
            rule = self._first_rules[state]
            yield self._labels[self._owners[rule]]
            state -= self._shifts[rule]

    def is_dead_end(self, values: Sequence[int]) -> bool:
        """Return whether there is no abstract plan from these values, and so no real one."""
        return bool(self.table[self.state_of(values)] == UNREACHED)


def _possible(variables: Variables, pattern: Pattern) -> NDArray[np.bool_]:
    possible = np.ones([variables.sizes[variable] for variable in pattern], dtype=np.bool_)
    for axes in combinations(range(len(pattern)), 2):
        agree = variables.agreement(*(pattern[axis] for axis in axes))
        np.moveaxis(possible, axes, (-2, -1))[...] &= agree
    return possible


def choose_patterns(variables: Variables, max_states: int, budget: Budget) -> list[Projection]:
    """Choose the patterns, each of at most `max_states` states, and return their projections."""
    chooser = _Chooser(variables, max_states, budget)
    goals = sorted(variables.goal)
    chooser.run(chooser.each([(goal,) for goal in goals]))
    pairs = zip_longest(*([(g, c) for c in sorted(variables.causes[g])] for g in goals))
    chooser.run(chooser.each([pair for batch in pairs for pair in batch if pair]))
    for limit in (max_states // 100, max_states // 10, max_states):
        chooser.run(chooser.grown(goals, limit))
    return list(chooser.chosen.values())


class _Chooser:
    def __init__(self, variables: Variables, max_states: int, budget: Budget) -> None:
        self._variables = variables
        self._max_states = max_states
        self._budget = budget
        self._random = random.Random(0)
        self._room = STATES_IN_ALL * max_states
        self._is_settled = False
        self.chosen: dict[Pattern, Projection] = {}

    def run(self, stage: Iterator[Projection]) -> None:
        """Keep the patterns that a stage proposes, until its work or the room is used up."""
        work_left = _WORK_PER_STATE * max(self._max_states, 10_000)
        while work_left > 0 and not self._is_settled:
            projection = next(stage, None)
            if projection is None:
                return
            self._budget.check()
            if projection.pattern not in self.chosen:
                if projection.size > self._room:
                    return
                self.chosen[projection.pattern] = projection
                self._room -= projection.size
                work_left -= projection.work
                self._is_settled = projection.is_dead_end(self._variables.initial)

    def _projection(self, variables: Pattern) -> Projection:
        pattern = tuple(sorted(variables))
        return self.chosen.get(pattern) or Projection(self._variables, pattern, self._budget)

    def each(self, patterns: list[Pattern]) -> Iterator[Projection]:
        """Yield the projection of each pattern that is small enough."""
        sizes = self._variables.sizes
        for pattern in patterns:
            if math.prod(sizes[variable] for variable in pattern) <= self._max_states:
                yield self._projection(pattern)

    def grown(self, goals: list[int], limit: int) -> Iterator[Projection]:
        """Yield ever larger patterns, grown from the goals by their flaws up to `limit` states."""
        sizes = self._variables.sizes
        seeds = self._random.sample(goals, len(goals))
        repeats = math.ceil(_TRIALS / max(1, len(seeds)))
        for seed in seeds * repeats:
            pattern: Pattern = (seed,)
            while sizes[seed] <= limit:
                projection = self._projection(pattern)
                yield projection
                flaws = list(self._flaws(projection))
                if not any(flaws):
                    # The abstract plan is a real one, so no larger pattern could say more.
                    self._is_settled = True
                    return
                fitting = (
                    [v for v in flaw if v not in pattern and projection.size * sizes[v] <= limit]
                    for flaw in flaws
                )
                choices = next(filter(None, fitting), None)
                if not choices:
                    break
                pattern = (*pattern, self._random.choice(choices))

    def _flaws(self, projection: Projection) -> Iterator[list[int]]:
        """Yield the variables with wrong values at each step of the abstract plan, and after it."""
        task = self._variables.task
        variable_of = self._variables.variable_of
        true = set(task.initial)
        for numbers in projection.plan(self._variables.initial):
            operator = min(
                (task.operators[number] for number in numbers),
                key=lambda operator: (operator.units, len(set(operator.preconditions) - true)),
            )
            yield [variable_of[fact] for fact in operator.preconditions if fact not in true]
            true = (
                true.union(operator.preconditions).difference(operator.deletes).union(operator.adds)
            )
        yield [variable_of[fact] for fact in task.goal if fact not in true]


def bytes_needed(max_states: int) -> int:
    """Return the peak bytes: for each state, a cost in each order, and room to find them."""
    return STATES_IN_ALL * max_states * 8 * (_ORDERS + 8)


def pattern_databases(
    variables: Variables, space: Space, max_states: int, budget: Budget
) -> Heuristic:
    """Build the heuristic, with at most `max_states` states in any pattern."""
    projections = choose_patterns(variables, max_states, budget)
    costs = np.array([operator.units for operator in variables.task.operators], dtype=np.longlong)
    contested = _contested_costs(projections, costs)
    orders: dict[tuple[int, ...], None] = {}
    for values in _samples(variables, space, budget):
        gains = [projection.table[projection.state_of(values)] for projection in projections]
        orders[tuple(np.argsort(-(np.array(gains) / contested), kind="stable").tolist())] = None
    firsts = np.cumsum([0, *(projection.size for projection in projections)])
    table = np.empty((firsts[-1], len(orders)), dtype=np.longlong)
    for column, order in enumerate(orders):
        left = costs.copy()
        for index in order:
            projection = projections[index]
            part = projection.table_for(left[projection.operators])
            table[firsts[index] : firsts[index + 1], column] = part
            if part[part < UNREACHED].any():
                left[projection.operators] -= projection.saturated(part)
    useful = {
        int(first): projection
        for first, projection in zip(firsts[:-1], projections, strict=True)
        if table[first : first + projection.size].any()
    }
    return _lookup(variables, table, useful)


def _contested_costs(projections: list[Projection], costs: Units) -> np.ndarray:
    """Return how much cost each pattern would take that the other patterns want too."""
    wishes = [(each.operators, each.saturated(each.table)) for each in projections]
    surplus = costs.astype(float)
    for operators, wish in wishes:
        surplus[operators] -= wish
    contested = [np.clip(-surplus[operators], 0, wish).sum() for operators, wish in wishes]
    return np.maximum(contested, 0.5)


def _samples(variables: Variables, space: Space, budget: Budget) -> Iterator[list[int]]:
    """Yield the variables' values in the initial state, and after random walks from it."""
    chance = random.Random(0)
    for walk in range(_ORDERS):
        state = space.start
        for _ in range(_LONGEST_WALK * walk // _ORDERS):
            budget.check()
            successors = space.successors(state)
            if successors:
                state, _ = chance.choice(successors)
        yield variables.values(space.facts(state))


def _lookup(variables: Variables, table: Units, projections: dict[int, Projection]) -> Heuristic:
    patterns: list[list[int]] = [[] for _ in variables.task.facts]
    offsets: list[list[int]] = [[] for _ in variables.task.facts]
    for number, projection in enumerate(projections.values()):
        for variable, stride in zip(projection.pattern, projection.strides, strict=True):
            for value, fact in enumerate(variables.facts[variable]):
                if value and fact is not None:
                    patterns[fact].append(number)
                    offsets[fact].append(value * stride)
    return Databases(table, list(projections), patterns, offsets)
