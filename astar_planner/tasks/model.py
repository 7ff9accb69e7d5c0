"""A task as its files state it, with schemas over typed objects, and as STRIPS once grounded."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from astar_planner.budget import Budget

Atom = tuple[str, ...]
"""A predicate or function, then its arguments. Those that begin with `?` are variables."""

EQUALS = "="

Values = Callable[[Atom], Fraction | None]
"""A function that gives a PDDL function's value for some objects, or None if it has none."""

Facts = tuple[int, ...]


@dataclass(frozen=True)
class Condition:
    """Atoms that must be true, and atoms that must be false."""

    true: tuple[Atom, ...]
    false: tuple[Atom, ...]


@dataclass(frozen=True)
class Schema:
    """An action with parameters. Its cost is the sum of `costs`."""

    name: str
    parameters: Mapping[str, tuple[str, ...]]
    """The objects that each parameter may stand for."""
    precondition: Condition
    effect: Condition
    costs: tuple[Fraction | Atom, ...]


@dataclass(frozen=True)
class LiftedTask:
    """A domain together with one of its problems. Every name is declared, and in lower case."""

    schemas: tuple[Schema, ...]
    initial: tuple[Atom, ...]
    """The atoms that are true at first. They include that each object equals itself."""
    goal: Condition
    values: Mapping[Atom, Fraction]
    has_metric: bool
    """Whether to minimise the total cost. Otherwise the number of actions is minimised."""


def written(atom: Atom) -> str:
    """Return an atom or an action as PDDL text, such as "(move a b)"."""
    return f"({' '.join(atom)})"


class Operator(NamedTuple):
    """One action on particular objects. It neither needs nor deletes a fact that it adds."""

    action: Atom
    preconditions: Facts
    adds: Facts
    deletes: Facts
    cost: Fraction
    units: int
    """The cost as a whole number, which is what the searches add up."""


@dataclass(frozen=True)
class Task:
    """A grounded STRIPS task. A fact's number is its index in `facts`, which holds its text."""

    facts: tuple[str, ...]
    operators: tuple[Operator, ...]
    initial: Facts
    goal: Facts


def relevant_part(task: Task, operators: Iterable[Operator], budget: Budget) -> Task:
    """Return the task with only the operators and facts that can help toward its goal."""
    operators = list(operators)
    adders: list[list[Operator]] = [[] for _ in task.facts]
    for operator in operators:
        for fact in operator.adds:
            adders[fact].append(operator)
    lasting = set(task.initial).difference(*(operator.deletes for operator in operators))
    wanted = set(task.goal) - lasting
    waiting = list(wanted)
    while waiting:
        budget.check()
        needed = waiting.pop()
        preconditions = {fact for operator in adders[needed] for fact in operator.preconditions}
        waiting += preconditions - wanted - lasting
        wanted |= preconditions - lasting
    numbers = {fact: number for number, fact in enumerate(sorted(wanted))}

    def kept(facts: Facts) -> Facts:
        budget.check()
        return tuple([numbers[fact] for fact in facts if fact in numbers])

    return Task(
        tuple(task.facts[fact] for fact in numbers),
        tuple(
            Operator(action, kept(preconditions), kept(adds), kept(deletes), cost, units)
            for action, preconditions, adds, deletes, cost, units in operators
            if not wanted.isdisjoint(adds)
        ),
        kept(task.initial),
        kept(task.goal),
    )
