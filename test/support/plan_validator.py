"""Checks plans against PDDL's text, and solves tiny tasks by brute force. Standard library only."""

import heapq
import re
from fractions import Fraction
from functools import cached_property
from itertools import count, product
from pathlib import Path


class InvalidPlanError(AssertionError):
    pass


def nested(text):
    stack = [[]]
    for word in re.findall(r"[()]|\??[^\s()?]+", re.sub(r";.*", "", text.lower())):
        if word == "(":
            stack.append([])
        elif word == ")":
            stack[-2].append(tuple(stack.pop()))
        else:
            stack[-1].append(word)
    return stack[0][0]


def typed(words):
    """(name, its types) for each name of a typed list."""
    if "-" not in words:
        return [(name, {"object"}) for name in words]
    dash = words.index("-")
    kind = words[dash + 1]
    kinds = {kind} if isinstance(kind, str) else set(kind[1:])
    return [(name, kinds) for name in words[:dash]] + typed(words[dash + 2 :])


def filled(formula, binding):
    if isinstance(formula, str):
        return binding.get(formula, formula)
    return tuple(filled(part, binding) for part in formula)


def holds(formula, state):
    match formula:
        case ():
            return True
        case ("and", *parts):
            return all(holds(part, state) for part in parts)
        case ("not", part):
            return not holds(part, state)
        case ("=", left, right):
            return left == right
    return formula in state


def flat(effect):
    if effect[:1] == ("and",):
        return [simple for part in effect[1:] for simple in flat(part)]
    return [effect] if effect else []


class World:
    def __init__(self, domain, problem):
        texts = [Path(file).read_text("utf-8-sig", "replace") for file in (domain, problem)]
        sections = [section for text in texts for section in nested(text)[1:]]

        def section(name):
            return tuple(part for each in sections if each[0] == name for part in each[1:])

        self.supertypes = typed(section(":types"))
        self.objects = typed(section(":constants")) + typed(section(":objects"))
        self.actions = {
            each[1]: dict(zip(each[2::2], each[3::2], strict=True))
            for each in sections
            if each[0] == ":action"
        }
        self.start = frozenset(fact for fact in section(":init") if fact[0] != "=")
        self.values = {fact[1]: Fraction(fact[2]) for fact in section(":init") if fact[0] == "="}
        self.goal, self.has_metric = section(":goal")[0], bool(section(":metric"))

    def members(self, kinds):
        below = {name for name, parents in self.supertypes if parents & kinds}
        if not below <= kinds:
            return self.members(kinds | below)
        return sorted({name for name, own in self.objects if own & kinds or "object" in kinds})

    def parameters(self, name):
        listed = typed(self.actions[name].get(":parameters", ()))
        return {parameter: self.members(kinds) for parameter, kinds in listed}

    def ground(self, name, arguments):
        """The precondition, the deletes, the adds, and the cost or None."""
        binding = dict(zip(self.parameters(name), arguments, strict=True))
        effects = flat(filled(self.actions[name].get(":effect", ()), binding))
        terms = [effect[2] for effect in effects if effect[0] == "increase"]
        costs = [
            Fraction(term) if isinstance(term, str) else self.values.get(term) for term in terms
        ]
        return (
            filled(self.actions[name].get(":precondition", ()), binding),
            {effect[1] for effect in effects if effect[0] == "not"},
            {effect for effect in effects if effect[0] not in ("not", "increase")},
            None if None in costs else sum(costs) if self.has_metric else 1,
        )

    def cost_of(self, plan):
        """Raises InvalidPlanError unless every step is legal and the last reaches the goal."""
        state, total = self.start, 0
        for step in plan:
            name, *arguments = nested(step)
            choices = list(self.parameters(name).values()) if name in self.actions else None
            if choices is None or len(choices) != len(arguments):
                raise InvalidPlanError(f"{step} is no action")
            if not all(word in each for word, each in zip(arguments, choices, strict=True)):
                raise InvalidPlanError(f"{step} has an object of the wrong type")
            precondition, deletes, adds, cost = self.ground(name, arguments)
            if cost is None or not holds(precondition, state):
                raise InvalidPlanError(f"{step} cannot be applied")
            state, total = state - deletes | adds, total + cost
        if not holds(self.goal, state):
            raise InvalidPlanError("the goal does not hold at the end")
        return float(total)

    @cached_property
    def steps(self):
        """Each action with every combination of objects."""
        return [
            self.ground(name, arguments)
            for name in self.actions
            for arguments in product(*self.parameters(name).values())
        ]

    def successors(self, state):
        return [
            (state - deletes | adds, cost)
            for precondition, deletes, adds, cost in self.steps
            if cost is not None and holds(precondition, state)
        ]

    def least_cost(self):
        """By Dijkstra's search. None if there is no plan."""
        order, done = count(), set()
        heap = [(0, next(order), self.start)]
        while heap:
            total, _, state = heapq.heappop(heap)
            if holds(self.goal, state):
                return float(total)
            if state not in done:
                done.add(state)
                for after, cost in self.successors(state):
                    heapq.heappush(heap, (total + cost, next(order), after))
        return None
