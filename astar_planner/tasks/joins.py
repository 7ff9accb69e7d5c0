"""The atoms that are known so far, and the ways in which a schema's precondition matches them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter

from astar_planner.budget import Budget
from astar_planner.tasks.model import Atom, Schema

Row = tuple[str, ...]
Index = dict[Row, list[Atom]]


def picker(positions: Sequence[int]) -> Callable[[Row], Row]:
    """Return a function like `itemgetter` that gives a tuple even for one position or none."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def variables_of(atom: Atom) -> set[str]:
    """Return the parameters that an atom mentions."""
    return {word for word in atom if word.startswith("?")}


class Database:
    """Atoms, indexed by each set of positions that a join has asked for."""

    def __init__(self) -> None:
        self.atoms: dict[str, list[Atom]] = defaultdict(list)
        self._indexes: dict[str, dict[tuple[int, ...], Index]] = defaultdict(dict)

    def add(self, atom: Atom) -> None:
        """Add an atom that is not in the database yet."""
        self.atoms[atom[0]].append(atom)
        for positions, index in self._indexes[atom[0]].items():
            index.setdefault(picker(positions)(atom), []).append(atom)

    def index(self, predicate: str, positions: tuple[int, ...]) -> Index:
        """Return a predicate's atoms by their words at some positions. The index stays current."""
        if positions not in self._indexes[predicate]:
            index = self._indexes[predicate][positions] = {}
            for atom in self.atoms[predicate]:
                index.setdefault(picker(positions)(atom), []).append(atom)
        return self._indexes[predicate][positions]


class _Step:
    """Matches one atom against a row, whose words stand for those of `layout`, and extends it."""

    def __init__(self, atom: Atom, layout: list[str], schema: Schema) -> None:
        self.known = tuple(at for at, word in enumerate(atom) if word in layout)
        self.key = picker([layout.index(atom[at]) for at in self.known])
        fresh = [word for word in dict.fromkeys(atom) if word not in layout]
        self._extension = picker([atom.index(word) for word in fresh])
        self._allowed = [frozenset(schema.parameters[word]) for word in fresh]
        self._alike = picker([atom.index(word) for word in atom])
        layout += fresh

    def extended(self, row: Row, candidates: Sequence[Atom]) -> Iterator[Row]:
        for atom in candidates:
            words = self._extension(atom)
            if all(map(frozenset.__contains__, self._allowed, words)) and self._alike(atom) == atom:
                yield row + words


class Join:
    """Binds a schema's parameters so that each true atom of its precondition is in a database.

    Given `first`, one of those atoms, it finds the bindings in which that stands for a new atom.
    """

    def __init__(self, schema: Schema, first: Atom | None, database: Database) -> None:
        waiting = [atom for atom in schema.precondition.true if variables_of(atom)]
        constants = (word for atom in waiting for word in atom if word not in schema.parameters)
        layout = list(dict.fromkeys(constants))
        self._constants = tuple(layout)
        if first:
            waiting.remove(first)
            self._first = _Step(first, layout, schema)
        self._steps: list[tuple[_Step, Index]] = []
        while waiting:
            atom = min(waiting, key=lambda atom: _breadth(atom, layout, database))
            waiting.remove(atom)
            step = _Step(atom, layout, schema)
            self._steps.append((step, database.index(atom[0], step.known)))
        for name, objects in schema.parameters.items():
            if name not in layout:
                choices: Index = {(): [(choice,) for choice in objects]}
                self._steps.append((_Step((name,), layout, schema), choices))
        self._arguments = picker([layout.index(name) for name in schema.parameters])

    def bindings(self, new: Atom | None, budget: Budget) -> Iterator[Row]:
        """Yield the objects for the parameters, in order. `new` is the atom to match `first`."""
        rows = iter([self._constants])
        if new:
            matches = picker(self._first.known)(new) == self._first.key(self._constants)
            rows = self._first.extended(self._constants, [new] if matches else [])
        stack = [rows]
        while stack:
            row = next(stack[-1], None)
            if row is None:
                stack.pop()
                budget.check()
            elif len(stack) > len(self._steps):
                yield self._arguments(row)
            else:
                step, index = self._steps[len(stack) - 1]
                stack.append(step.extended(row, index.get(step.key(row), ())))


def _breadth(atom: Atom, layout: list[str], database: Database) -> float:
    """Estimate how many matches a row has: few for a mere test, most for an unrelated atom."""
    variables = variables_of(atom)
    unbound = len(variables.difference(layout))
    return (len(database.atoms[atom[0]]) + 2) ** (unbound / len(variables))
