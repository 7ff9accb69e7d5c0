"""The types, objects, predicates and functions that a domain and its problem declare."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

from astar_planner.budget import Budget
from astar_planner.tasks.model import EQUALS, Atom, written
from astar_planner.tasks.syntax import Node

TOTAL_COST = "total-cost"
_ROOT = "object"

Types = tuple[str, ...]
"""Alternatives, as `either` lists them."""


def typed_names(node: Node, skip: int = 1, prefix: str = "") -> Iterator[tuple[str, Types]]:
    """Yield each name in a list such as `a b - t c` with its types. Each must have `prefix`."""
    waiting: list[str] = []
    parts = iter(node.parts[skip:])
    for part in parts:
        if part != "-":
            waiting.append(checked_name(node, part, prefix))
            continue
        given: Any = next(parts, None)
        if not waiting or given is None:
            raise node.error("a `-` must stand between some names and their type")
        is_choice = isinstance(given, Node) and given.head == "either" and len(given.parts) > 1
        alternatives = given.parts[1:] if is_choice else [given]
        types = tuple(checked_name(node, name) for name in alternatives)
        yield from ((name, types) for name in waiting)
        waiting = []
    yield from ((name, (_ROOT,)) for name in waiting)


def checked_name(node: Node, part: Any, prefix: str = "") -> str:
    """Return a node's part. Raise InputError unless it is `prefix` followed by a valid name."""
    if re.fullmatch(re.escape(prefix) + "[a-z][a-z0-9_-]*", node.expect(part, str)):
        return part
    raise node.error(
        f"{part[:40]!r} is not expected here: a name begins with {prefix or 'a letter'}"
    )


def _require(node: Node, kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        near = difflib.get_close_matches(name, known, n=1)
        advice = f"; did you mean `{near[0]}`?" if near else ""
        raise node.error(f"the {kind} `{name}` is not declared{advice}")


class Vocabulary:
    """The names that a domain and its problem declare.

    Its methods raise InputError, with the file and the line, for a name that is not declared.
    """

    def __init__(self, domain: Node, problem: Node, budget: Budget) -> None:
        self._budget = budget
        self._parents: dict[str, set[str]] = {_ROOT: set()}
        for name, parents, _ in self._listed(domain.sections(":types")):
            for known in (name, *parents):
                self._parents.setdefault(known, {_ROOT})
            self._parents[name].update(parents)

        self.objects: dict[str, set[str]] = {}
        """Every type that each object belongs to."""
        sections = domain.sections(":constants") + problem.sections(":objects")
        for name, types, node in self._listed(sections):
            self.objects.setdefault(name, set()).update(self._above(self._checked(node, types)))

        self._signatures: dict[str, dict[str, list[Types]]] = {
            "predicate": {EQUALS: [(_ROOT,), (_ROOT,)]},
            "function": {TOTAL_COST: []},
        }
        for section in domain.sections(":predicates"):
            for node in section.operands():
                self._declare("predicate", node)
        for section in domain.sections(":functions"):
            for before, part in pairwise(section.parts):
                if before == "-" and part != "number":
                    raise section.refusal(":object-fluents")
                if "-" not in (before, part):
                    self._declare("function", section.expect(part, Node))

    @staticmethod
    def _listed(sections: Iterable[Node]) -> Iterator[tuple[str, Types, Node]]:
        return ((*pair, section) for section in sections for pair in typed_names(section))

    def _declare(self, kind: str, node: Node) -> None:
        name = checked_name(node, node.head)
        signature = [self._checked(node, types) for _, types in typed_names(node, 1, "?")]
        if len(self._signatures[kind].setdefault(name, signature)) != len(signature):
            raise node.error(f"the {kind} `{name}` is declared twice")

    def _checked(self, node: Node, types: Types) -> Types:
        self._budget.check()
        for name in types:
            _require(node, "type", name, self._parents)
        return types

    def _above(self, types: Types) -> set[str]:
        """Return some types together with all of their ancestors."""
        found = set(types)
        waiting = list(types)
        while waiting:
            parents = self._parents[waiting.pop()] - found
            found |= parents
            waiting += parents
        return found

    def members(self, node: Node, types: Types) -> tuple[str, ...]:
        """Return the objects of any of some types, in the order of their declaration."""
        self._checked(node, types)
        return tuple(name for name, own in self.objects.items() if not own.isdisjoint(types))

    def atom(self, node: Node, kind: str, variables: Collection[str] = ()) -> Atom:
        """Return a node as a checked atom, whose `kind` is "predicate" or "function"."""
        self._budget.check()
        if node.head and any(isinstance(part, Node) for part in node.parts):
            raise node.refusal(node.head)
        atom = tuple(node.expect(part, str) for part in node.parts or ["()"])
        name, *arguments = atom
        _require(node, kind, name, self._signatures[kind])
        arity = len(self._signatures[kind][name])
        if len(arguments) != arity:
            raise node.error(
                f"`{name}` takes {arity} argument{'' if arity == 1 else 's'}, but "
                f"{written(atom)} has {len(arguments)}"
            )
        for argument in arguments:
            if argument.startswith("?"):
                _require(node, "parameter", argument, variables)
            else:
                _require(node, "object", argument, self.objects)
        return atom

    def type_mismatch(self, atom: Atom) -> str | None:
        """Return a message about the first of a fact's objects of the wrong type, or None."""
        for name, types in zip(atom[1:], self._signatures["predicate"][atom[0]], strict=True):
            if self.objects[name].isdisjoint(types):
                return f"in {written(atom)}, `{name}` is not of the type {' or '.join(types)}"
        return None
