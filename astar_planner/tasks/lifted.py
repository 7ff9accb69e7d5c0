"""A task as its files state it: action schemas over typed objects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

Atom = tuple[str, ...]
"""A predicate or function, then its arguments. Those that begin with `?` are variables."""

EQUALS = "="

Values = Callable[[Atom], Fraction | None]
"""The value of a function for some objects, or None if it has none."""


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
    """The objects that each may stand for."""
    precondition: Condition
    effect: Condition
    costs: tuple[Fraction | Atom, ...]


@dataclass(frozen=True)
class LiftedTask:
    """A domain together with one of its problems. Every name is declared, and in lower case."""

    schemas: tuple[Schema, ...]
    initial: tuple[Atom, ...]
    """Among them, that each object equals itself."""
    goal: Condition
    values: Mapping[Atom, Fraction]
    has_metric: bool
    """Whether the total cost is to be least. If not, the number of actions is."""


def written(atom: Atom) -> str:
    """An atom or an action as PDDL has it."""
    return f"({' '.join(atom)})"
