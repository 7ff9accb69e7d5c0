"""Puts objects in the place of parameters, for the actions that can ever be taken.

An atom is reached if it is true at first, or added by an action all of whose preconditions are
reached. Each new atom is joined with the earlier ones alone (Helmert 2009).
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from astar_planner.budget import Budget, spare_bytes
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.tasks.joins import Database, Join, Row, picker, variables_of
from astar_planner.tasks.model import (
    Atom,
    Facts,
    LiftedTask,
    Operator,
    Schema,
    Task,
    Values,
    written,
)

BYTES_PER_OPERATOR = 2000
"""The most bytes that a typical operator takes, with its copies in the later stages."""

MOST_UNITS = 1 << 40
"""The highest cost of an operator as a whole number. Millions of those add up within 63 bits."""

_ONE = Fraction(1)


class _Action(NamedTuple):
    name: Atom
    true: list[Atom]
    false: list[Atom]
    adds: list[Atom]
    deletes: list[Atom]
    cost: Fraction


class _Template:
    """Makes one schema's actions. It waits until the preconditions without parameters are met."""

    def __init__(self, schema: Schema, fluents: set[str]) -> None:
        self.schema = schema
        self.missing = {atom for atom in schema.precondition.true if not variables_of(atom)}
        self.made: set[Row] = set()
        self.undefined: Atom | None = None
        """The first of its cost functions that had no value."""
        self.joins: dict[Atom, Join] = {}
        needed = schema.precondition.true
        banned = schema.precondition.false
        groups: list[Iterable[Atom]] = [
            [atom for atom in banned if atom[0] not in fluents],
            [cost for cost in schema.costs if isinstance(cost, tuple)],
            [atom for atom in needed if atom[0] in fluents],
            [atom for atom in banned if atom[0] in fluents],
            schema.effect.true,
            schema.effect.false,
        ]
        words = (word for group in groups for atom in group for word in atom)
        layout = list(dict.fromkeys([*schema.parameters, *words]))
        self._constants = tuple(layout[len(schema.parameters) :])
        self._groups = [[picker([*map(layout.index, atom)]) for atom in group] for group in groups]
        self._fixed_cost = Fraction(
            sum(cost for cost in schema.costs if isinstance(cost, Fraction))
        )

    def action(self, arguments: Row, reached: set[Atom], values: Values) -> _Action | None:
        """Return the action for some objects, or None if it is forbidden or has no cost value."""
        row = arguments + self._constants
        bans, functions, *lists = ([atom(row) for atom in group] for group in self._groups)
        if not reached.isdisjoint(bans):
            return None
        cost = self._fixed_cost
        for function in functions:
            value = values(function)
            if value is None:
                self.undefined = self.undefined or function
                return None
            if value < 0:
                raise InputError(f"a cost cannot be negative, as {written(function)} is")
            cost += value
        true, false, adds, deletes = lists
        if not set(true).isdisjoint(false):
            return None
        return _Action((self.schema.name, *arguments), true, false, adds, deletes, cost)


class _Exploration:
    """Finds the actions that can ever be taken, by reaching one new atom after another."""

    def __init__(self, task: LiftedTask, values: Values, budget: Budget) -> None:
        self._values = values
        self._budget = budget
        self.reached = set(task.initial)
        effects = (schema.effect.true + schema.effect.false for schema in task.schemas)
        fluents = {atom[0] for atoms in effects for atom in atoms}
        self._queue = deque(task.initial)
        self._database = Database()
        self.templates = [_Template(schema, fluents) for schema in task.schemas]
        self._waiting: dict[Atom, list[_Template]] = defaultdict(list)
        self._listening: dict[str, list[tuple[_Template, Atom]]] = defaultdict(list)

    def actions(self) -> Iterator[_Action]:
        while self._queue:
            self._database.add(self._queue.popleft())
        for template in self.templates:
            template.missing -= self.reached
            for atom in template.missing:
                self._waiting[atom].append(template)
        for template in self.templates:
            yield from self._start(template)
        while self._queue:
            atom = self._queue.popleft()
            self._database.add(atom)
            for template, first in self._listening[atom[0]]:
                if first not in template.joins:
                    template.joins[first] = Join(template.schema, first, self._database)
                yield from self._match(template, template.joins[first], atom)
            for template in self._waiting.pop(atom, ()):
                template.missing.remove(atom)
                yield from self._start(template)

    def _start(self, template: _Template) -> Iterator[_Action]:
        if not template.missing:
            for atom in filter(variables_of, template.schema.precondition.true):
                self._listening[atom[0]].append((template, atom))
            yield from self._match(template, Join(template.schema, None, self._database), None)

    def _match(self, template: _Template, join: Join, new: Atom | None) -> Iterator[_Action]:
        for arguments in join.bindings(new, self._budget):
            if arguments in template.made:
                continue
            action = template.action(arguments, self.reached, self._values)
            if action:
                template.made.add(arguments)
                self._queue.extend(dict.fromkeys(a for a in action.adds if a not in self.reached))
                self.reached.update(action.adds)
                yield action


def ground(task: LiftedTask, values: Values, max_memory: float | None, budget: Budget) -> Task:
    """Return the STRIPS task that has an operator for each action that can ever be taken.

    Raise PlanningError if a goal is never reached, and InputError if the actions do not fit in
    `max_memory` bytes.
    """
    exploration = _Exploration(task, values, budget)
    actions = []
    most = int(spare_bytes(0, max_memory) / BYTES_PER_OPERATOR)
    for action in exploration.actions():
        actions.append(action if task.has_metric else action._replace(cost=_ONE))
        if len(actions) > most:
            raise InputError(
                f"the task is too large: it has more than the {most:,} actions that max_memory "
                f"has room for, among them {written(action.name)}; use fewer objects, or raise it"
            )
    for atom in task.goal.true:
        if atom not in exploration.reached:
            causes = [
                f"{written(template.undefined)} has no value, which rules out an action"
                for template in exploration.templates
                if template.undefined
            ]
            message = f"no action that can be taken achieves the goal {written(atom)}"
            raise PlanningError(Reason.UNREACHABLE, "; ".join([message, *causes[:1]]))
    return _numbered(task, actions, budget)


def _numbered(task: LiftedTask, actions: list[_Action], budget: Budget) -> Task:
    """Return the task with numbered facts in place of atoms.

    An atom that must ever be false gets a second fact, which is true when the atom is not.
    """
    needed = [*task.goal.true, *(atom for action in actions for atom in action.true)]
    banned = [*task.goal.false, *(atom for action in actions for atom in action.false)]
    true = {atom: fact for fact, atom in enumerate(dict.fromkeys(needed))}
    false = {atom: fact for fact, atom in enumerate(dict.fromkeys(banned), len(true))}

    def facts(are: Iterable[Atom], are_not: Iterable[Atom]) -> set[int]:
        return {true[a] for a in are if a in true} | {false[a] for a in are_not if a in false}

    units = _whole_numbers({action.cost for action in actions})
    operators = []
    for action in actions:
        budget.check()
        # An atom that is both added and deleted ends up true.
        lost = set(action.deletes).difference(action.adds)
        preconditions = facts(action.true, action.false)
        adds = facts(action.adds, lost) - preconditions
        deletes = facts(lost, action.adds)
        lists = _ordered(preconditions), _ordered(adds), _ordered(deletes)
        operators.append(Operator(action.name, *lists, action.cost, units[action.cost]))
    return Task(
        (*map(written, true), *(f"(not {written(atom)})" for atom in false)),
        tuple(operators),
        _ordered(facts(task.initial, false.keys() - task.initial)),
        _ordered(facts(task.goal.true, task.goal.false)),
    )


def _ordered(facts: set[int]) -> Facts:
    return tuple(sorted(facts))


def _whole_numbers(costs: set[Fraction]) -> dict[Fraction, int]:
    """Return whole numbers in proportion to the costs: exact if they fit, or else rounded."""
    scale = Fraction(math.lcm(*(cost.denominator for cost in costs)))
    if max(costs, default=0) * scale > MOST_UNITS:
        scale = MOST_UNITS / max(costs)
    return {cost: round(cost * scale) for cost in costs}
