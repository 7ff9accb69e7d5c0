"""Reads a domain and a problem: STRIPS with types, equality, negation and action costs."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator
from fractions import Fraction
from itertools import zip_longest
from pathlib import Path

from astar_planner.budget import Budget
from astar_planner.tasks.model import EQUALS, Atom, Condition, LiftedTask, Schema, written
from astar_planner.tasks.syntax import ACTION_KEYS, Node, is_number, parse
from astar_planner.tasks.vocabulary import TOTAL_COST, Vocabulary, checked_name, typed_names

_LOG = logging.getLogger(__name__)
_MOST_COST = 10**100

Literal = tuple[bool, Atom]


def read_task(
    domain_file: Path, problem_file: Path, max_memory: float | None, budget: Budget
) -> LiftedTask:
    """Read a domain and a problem into one lifted task.

    Raise InputError for a malformed file, or one that uses a feature of PDDL that is not supported.
    """
    domain = parse(domain_file, "domain", max_memory, budget)
    problem = parse(problem_file, "problem", max_memory, budget)
    names = Vocabulary(domain, problem, budget)
    schemas: dict[str, Schema] = {}
    for node in domain.sections(":action"):
        schema = _schema(node, names)
        if schemas.setdefault(schema.name, schema) is not schema:
            raise node.error(f"the action `{schema.name}` is defined twice")
    initial, values = _initial(_only(problem, ":init"), names)
    goal = _condition(_literals(_only(problem, ":goal").operands(1)[0], names, ()))
    task = LiftedTask(tuple(schemas.values()), initial, goal, values, _has_metric(problem))
    for warning in _warnings(task, names, domain, problem):
        _LOG.warning("%s: %s", problem_file, warning)
    return task


def _only(problem: Node, section: str) -> Node:
    found = problem.sections(section)
    if len(found) != 1:
        raise problem.error(f"a problem needs one ({section} ...), and this has {len(found)}")
    return found[0]


def _warnings(task: LiftedTask, names: Vocabulary, domain: Node, problem: Node) -> Iterator[str]:
    """Yield a message for each thing that is likely a mistake, though its meaning is clear."""
    ours = domain.parts[1].parts[1]
    for node in problem.sections(":domain"):
        if node.parts[1:] != [ours]:
            yield f"it is for the domain `{node.parts[-1]}`, not `{ours}`"
    facts = (*task.initial, *task.goal.true, *task.goal.false)
    type_mismatch = next(filter(None, map(names.type_mismatch, facts)), None)
    if type_mismatch:
        yield type_mismatch
    if not task.has_metric and any(schema.costs for schema in task.schemas):
        yield f"it has no (:metric minimize ({TOTAL_COST})), so each action costs 1"


def _schema(action: Node, names: Vocabulary) -> Schema:
    name, *rest = action.parts[1:] or [")"]
    name = checked_name(action, name)
    given: dict[str, Node] = {}
    for key, value in zip_longest(rest[::2], rest[1::2], fillvalue=")"):
        action.require_known(
            action.expect(key, str), [each for each in ACTION_KEYS if each not in given]
        )
        given[key] = action.expect(value, Node)
    declared, needs, does = (given.get(key, Node([], action.file, 0)) for key in ACTION_KEYS)
    parameters: dict[str, tuple[str, ...]] = {}
    for variable, types in typed_names(declared, 0, "?"):
        if variable in parameters:
            raise declared.error(f"the parameter `{variable}` is declared twice")
        parameters[variable] = names.members(declared, types)
    precondition = _condition(_literals(needs, names, parameters))
    effects: list[Literal] = []
    costs: list[Fraction | Atom] = []
    for node in _conjuncts(does):
        if node.head == "increase":
            costs.append(_cost(node, names, parameters))
        else:
            effects += _literals(node, names, parameters)
            _, atom = effects[-1]
            if atom[0] == EQUALS:
                raise node.error(f"{written(atom)} cannot be an effect")
    return Schema(name, parameters, precondition, _condition(effects), tuple(costs))


def _condition(literals: Iterable[Literal]) -> Condition:
    distinct = dict.fromkeys(literals)
    return Condition(
        tuple(atom for true, atom in distinct if true),
        tuple(atom for true, atom in distinct if not true),
    )


def _conjuncts(node: Node) -> Iterator[Node]:
    if node.head == "and":
        for part in node.operands():
            yield from _conjuncts(part)
    elif node.parts:
        yield node


def _literals(node: Node, names: Vocabulary, variables: Collection[str]) -> Iterator[Literal]:
    for part in _conjuncts(node):
        if part.head != "not":
            yield True, names.atom(part, "predicate", variables)
            continue
        (operand,) = part.operands(1)
        negated = list(_literals(operand, names, variables))
        if len(negated) != 1:
            raise part.refusal("not")
        is_true, atom = negated[0]
        yield not is_true, atom


def _cost(effect: Node, names: Vocabulary, variables: Collection[str]) -> Fraction | Atom:
    if len(effect.parts) != 3:
        raise effect.error(f"an action's cost is written (increase ({TOTAL_COST}) AMOUNT)")
    _, target, amount = effect.parts
    if names.atom(effect.bracketed(target), "function", variables) != (TOTAL_COST,):
        raise effect.refusal("increase")
    if not is_number(amount):
        term = effect.bracketed(amount)
        if term.head in ("+", "-", "*", "/", TOTAL_COST):
            raise effect.refusal("increase")
        return names.atom(term, "function", variables)
    cost = _number(effect, amount)
    if cost < 0:
        raise effect.error(f"an action's cost cannot be negative, as {amount} is")
    return cost


def _number(node: Node, text: str) -> Fraction:
    if len(text) > 100 or abs(Fraction(text)) > _MOST_COST:
        raise node.error(f"the number {text[:40]} is too long or too large")
    return Fraction(text)


def _initial(section: Node, names: Vocabulary) -> tuple[tuple[Atom, ...], dict[Atom, Fraction]]:
    facts: dict[Atom, bool] = {(EQUALS, name, name): True for name in names.objects}
    values: dict[Atom, Fraction] = {}
    for node in section.operands():
        if node.head == EQUALS and len(node.parts) == 3 and is_number(node.parts[2]):
            atom = names.atom(node.bracketed(node.parts[1]), "function")
            value = _number(node, node.parts[2])
            agrees = values.setdefault(atom, value) == value
        else:
            true = node.head != "not"
            atom = names.atom(node if true else node.operands(1)[0], "predicate")
            agrees = facts.setdefault(atom, true) == true
        if not agrees:
            raise node.error(f"{written(atom)} is given twice, with different values")
    return tuple(atom for atom, true in facts.items() if true), values


def _has_metric(problem: Node) -> bool:
    for metric in problem.sections(":metric"):
        words = re.sub("[()]", "", str(metric)).split()[1:]
        if words != ["minimize", TOTAL_COST]:
            raise metric.error(
                f"the :metric `{' '.join(words)[:80]}` is not supported; use "
                f"(:metric minimize ({TOTAL_COST}))"
            )
    return bool(problem.sections(":metric"))
