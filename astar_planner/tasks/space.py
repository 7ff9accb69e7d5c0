"""Kernel: a task's states, as rows of bits, and the steps between them.

The C types of the fields and methods are in space.pxd, so that other kernels can call them.
"""

# mypy: disable-error-code="valid-type, attr-defined, var-annotated"

import math
from collections import Counter
from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import (
    NEVER,
    clear_bit,
    has_bit,
    ints,
    lists,
    longs,
    lowest_bit,
    set_bit,
    words,
)
from cython.cimports.libc.string import memcpy

from astar_planner.budget import Budget
from astar_planner.tasks.model import Facts, Task

_WORDS_BETWEEN_POLLS = cython.declare(cython.int, 1 << 20)


def _packed(facts: Facts, width: int) -> np.ndarray:
    """Return a set of facts as `width` words, with a bit for each fact."""
    bits = np.zeros(64 * width, dtype=np.bool_)
    bits[list(facts)] = True
    return np.packbits(bits, bitorder="little").view("<u8").astype(np.ulonglong)


@cython.cclass
class Heuristic:
    """The base class of a task's heuristics. By itself it is the blind heuristic, always 0.

    `effort` is about how many steps an estimate takes. An estimate uses the object's own workspace,
    so it serves one search at a time.
    """

    def __cinit__(self) -> None:
        self._kept = []

    def estimate(self, facts: cython.p_int, count: cython.int) -> cython.longlong:
        """Return a lower bound on the cost to the goal, or NEVER if it cannot be reached.

        `facts` are the `count` facts that are true. The last is an extra one, numbered after the
        task's own, which is always true.
        """
        return 0


@cython.final
@cython.cclass
class Space:
    """A task's state space. A state is `bytes` to Python, and `width` words to a kernel."""

    def __init__(self, task: Task) -> None:
        kept = self._kept = []
        operators = task.operators
        self.fact_count = len(task.facts)
        self.operator_count = len(operators)
        self.width = self.fact_count // 64 + 1
        self.start = _packed(task.initial, self.width).tobytes()
        self.preconditions = lists(kept, [operator.preconditions for operator in operators])
        self.adds = lists(kept, [operator.adds for operator in operators])
        self.deletes = lists(kept, [operator.deletes for operator in operators])
        self.costs = longs(kept, [operator.units for operator in operators])
        self._watchers = lists(kept, _watchers(task))
        self._goal = words(kept, _packed(task.goal, self.width))
        self._state = words(kept, [0] * self.width)
        self._next = words(kept, [0] * self.width)
        self._facts = ints(kept, [0] * (self.fact_count + 1))
        self.found = ints(kept, [0] * self.operator_count)

    def steps(self, state: bytes) -> list[tuple[int, bytes]]:
        """Return each operator that can be applied in a state, with the state that follows."""
        steps = []
        index: cython.int
        for index in range(self.find_operators(self._load(state))):
            memcpy(self._next, self._state, 8 * self.width)
            self.apply(self._next, self.found[index])
            steps.append((self.found[index], cython.cast(cython.p_char, self._next)[: len(state)]))
        return steps

    def successors(self, state: bytes) -> list[tuple[bytes, int]]:
        """Return a state's (next state, cost) pairs, as `astar_planner.search` takes them."""
        return [(after, self.costs[operator]) for operator, after in self.steps(state)]

    def facts(self, state: bytes) -> list[int]:
        """Return the facts that are true in a state."""
        return [self._facts[index] for index in range(self.list_facts(self._load(state)) - 1)]

    def is_goal(self, state: bytes) -> bool:
        """Return whether a state meets the task's goal."""
        return self.meets_goal(self._load(state))

    def estimate(self, heuristic: Heuristic, state: bytes) -> Any:
        """Return a heuristic's value for a state in cost units, or math.inf at a dead end."""
        bits: cython.p_ulonglong = self._load(state)
        with cython.nogil:
            units: cython.longlong = self.evaluate(heuristic, bits)
        if units >= NEVER:
            return math.inf
        return units

    def _load(self, state: bytes) -> cython.p_ulonglong:
        if len(state) != 8 * self.width:
            raise ValueError("that is not a state of this task")
        memcpy(self._state, cython.cast(cython.p_char, state), 8 * self.width)
        return self._state

    def list_facts(self, state: cython.p_ulonglong) -> cython.int:
        """Put a state's true facts in `_facts`, then the always-true one, and return the count."""
        count: cython.int = 0
        word: cython.int
        for word in range(self.width):
            bits: cython.ulonglong = state[word]
            while bits:
                self._facts[count] = 64 * word + lowest_bit(bits)
                count += 1
                bits &= bits - 1
        self._facts[count] = self.fact_count
        return count + 1

    def allows(self, state: cython.p_ulonglong, operator: cython.int) -> cython.bint:
        """Return whether all of an operator's preconditions are true in a state."""
        at: cython.int = self.preconditions.starts[operator]
        while at < self.preconditions.starts[operator + 1] and has_bit(
            state, self.preconditions.items[at]
        ):
            at += 1
        return at == self.preconditions.starts[operator + 1]

    def find_operators(self, state: cython.p_ulonglong) -> cython.int:
        """Put the operators that can be applied in a state in `found`, and return their count."""
        count: cython.int = 0
        index: cython.int
        at: cython.int
        for index in range(self.list_facts(state)):
            fact: cython.int = self._facts[index]
            for at in range(self._watchers.starts[fact], self._watchers.starts[fact + 1]):
                if self.allows(state, self._watchers.items[at]):
                    self.found[count] = self._watchers.items[at]
                    count += 1
        return count

    def apply(self, state: cython.p_ulonglong, operator: cython.int) -> cython.void:
        at: cython.int
        for at in range(self.deletes.starts[operator], self.deletes.starts[operator + 1]):
            clear_bit(state, self.deletes.items[at])
        for at in range(self.adds.starts[operator], self.adds.starts[operator + 1]):
            set_bit(state, self.adds.items[at])

    def meets_goal(self, state: cython.p_ulonglong) -> cython.bint:
        missing: cython.ulonglong = 0
        word: cython.int
        for word in range(self.width):
            missing |= self._goal[word] & ~state[word]
        return missing == 0

    def evaluate(self, heuristic: Heuristic, state: cython.p_ulonglong) -> cython.longlong:
        return heuristic.estimate(self._facts, self.list_facts(state))


def _watchers(task: Task) -> list[list[int]]:
    """Return, for each fact, the operators to try when that fact is true.

    Each operator is listed once, under the precondition that the fewest other operators share.
    """
    shared = Counter([fact for operator in task.operators for fact in operator.preconditions])
    watchers: list[list[int]] = [[] for _ in range(len(task.facts) + 1)]
    for number, operator in enumerate(task.operators):
        rarest = min(operator.preconditions, key=shared.__getitem__, default=len(task.facts))
        watchers[rarest].append(number)
    return watchers


@cython.final
@cython.cclass
class Pairs:
    """The pairs of facts that may be true together, found by h^2 (Haslum and Geffner 2000)."""

    together = cython.declare(object, visibility="readonly")
    """A row of bits for each fact. A fact is paired with itself if it can be true at all."""
    usable = cython.declare(object, visibility="readonly")
    """Whether each operator's preconditions may all be true at once."""

    _kept: list[np.ndarray]
    _space: Space
    _rows: cython.p_ulonglong
    _reached: cython.p_ulonglong
    _after: cython.p_ulonglong
    _usable: cython.p_int
    _grew: cython.bint

    def __init__(self, task: Task, budget: Budget) -> None:
        self._kept = []
        self._space = Space(task)
        initial = _packed(task.initial, self._space.width)
        self.together = np.zeros((len(task.facts), self._space.width), dtype=np.ulonglong)
        self.together[list(task.initial)] = initial
        self.usable = np.zeros(len(task.operators), dtype=np.intc)
        self._rows = words(self._kept, self.together)
        self._usable = ints(self._kept, self.usable)
        self._reached = words(self._kept, initial)
        self._after = words(self._kept, initial.copy())
        step: cython.int = _WORDS_BETWEEN_POLLS // self._space.width + 1
        first: cython.int
        operator: cython.int
        self._grew = True
        while self._grew:
            self._grew = False
            for first in range(0, self._space.operator_count, step):
                budget.check()
                with cython.nogil:
                    for operator in range(first, min(first + step, self._space.operator_count)):
                        self._try(operator)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _row(self, fact: cython.Py_ssize_t) -> cython.p_ulonglong:
        return self._rows + fact * self._space.width

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _try(self, operator: cython.int) -> cython.void:
        """Pair an operator's added facts with all that may be true after it, if it is usable."""
        at: cython.int
        word: cython.int
        memcpy(self._after, self._reached, 8 * self._space.width)
        for at in range(
            self._space.preconditions.starts[operator],
            self._space.preconditions.starts[operator + 1],
        ):
            row: cython.p_ulonglong = self._row(self._space.preconditions.items[at])
            for word in range(self._space.width):
                self._after[word] &= row[word]
        if not self._space.allows(self._after, operator):
            return
        self._usable[operator] = True
        self._space.apply(self._after, operator)
        for at in range(self._space.adds.starts[operator], self._space.adds.starts[operator + 1]):
            self._pair_with_after(self._space.adds.items[at])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _pair_with_after(self, fact: cython.int) -> cython.void:
        set_bit(self._reached, fact)
        word: cython.int
        for word in range(self._space.width):
            new: cython.ulonglong = self._after[word] & ~self._row(fact)[word]
            self._row(fact)[word] |= new
            while new:
                set_bit(self._row(64 * word + lowest_bit(new)), fact)
                new &= new - 1
                self._grew = True
