"""Kernel: the delete-relaxation heuristics, which assume that no fact is ever deleted.

h^max is the cost of the goal's costliest chain of preconditions (Bonet and Geffner 2001). LM-cut
finds sets of operators of which every plan has one, and shares the costs out among them (Helmert
and Domshlak 2009). Both are admissible, and LM-cut is never below h^max.
"""

# mypy: disable-error-code="valid-type, attr-defined"

import cython
from cython.cimports.astar_planner.arrays import NEVER, Lists, ints, lists, longs
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.astar_planner.tasks.space import Heuristic
from cython.cimports.libc.string import memcpy, memset

from astar_planner.tasks.model import Facts, Task

_NONE = cython.declare(cython.int, -1)
_MOST_STEPS = 50_000_000
"""The most steps in one estimate, which no deadline interrupts. A cut may visit the whole task."""


def _by_fact(facts_of_operators: list[Facts], count: int) -> list[list[int]]:
    operators: list[list[int]] = [[] for _ in range(count)]
    for operator, facts in enumerate(facts_of_operators):
        for fact in facts:
            operators[fact].append(operator)
    return operators


@cython.final
@cython.cclass
class Relaxation(Heuristic):
    """The LM-cut heuristic if `cuts` is true, and otherwise h^max, which is LM-cut's first step.

    A fact's level is its h^max. An operator's supporter is its precondition of the highest level.
    An extra, free operator needs the task's goal and adds one extra fact, `_goal`.
    """

    _cuts: cython.bint
    _most_cuts: cython.int
    _goal: cython.int
    _operators: cython.int
    _preconditions: Lists
    _adds: Lists
    _users: Lists
    _adders: Lists
    _full_costs: cython.p_longlong
    _precondition_counts: cython.p_int

    _queue: Heap
    _costs: cython.p_longlong
    _unmet: cython.p_int
    _supporter: cython.p_int
    _levels: cython.p_longlong
    _is_open: cython.p_int
    _is_free: cython.p_int
    _in_zone: cython.p_int
    _zone: cython.p_int
    _in_cut: cython.p_int
    _cut: cython.p_int

    def __init__(self, task: Task, cuts: bool) -> None:
        kept = self._kept
        always = len(task.facts)
        goal = always + 1
        preconditions = [operator.preconditions or (always,) for operator in task.operators]
        preconditions.append(task.goal or (always,))
        adds = [operator.adds for operator in task.operators]
        adds.append((goal,))
        costs = [operator.units for operator in task.operators]
        costs.append(0)
        facts = goal + 1
        operators = len(preconditions)
        size = sum(map(len, preconditions + adds))

        self._cuts = cuts
        self._goal = goal
        self._operators = operators
        self._most_cuts = _MOST_STEPS // size
        passes = min(max(16, len(task.goal)), self._most_cuts + 1) if cuts else 1
        self.effort = size * passes
        self._preconditions = lists(kept, preconditions)
        self._users = lists(kept, _by_fact(preconditions, facts))
        self._adds = lists(kept, adds)
        self._adders = lists(kept, _by_fact(adds, facts))
        self._full_costs = longs(kept, costs)
        self._precondition_counts = ints(kept, list(map(len, preconditions)))

        # The rest is the workspace of one estimate.
        self._costs = longs(kept, [0] * operators)
        self._unmet = ints(kept, [0] * operators)
        self._supporter = ints(kept, [0] * operators)
        self._in_cut = ints(kept, [0] * operators)
        self._cut = ints(kept, [0] * operators)
        self._levels = longs(kept, [0] * facts)
        self._in_zone = ints(kept, [0] * facts)
        self._zone = ints(kept, [0] * facts)
        self._is_open = ints(kept, [0] * facts)
        self._is_free = ints(kept, [0] * facts)
        self._queue = Heap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def estimate(self, facts: cython.p_int, count: cython.int) -> cython.longlong:
        self._explore(facts, count)
        if self._queue.out_of_memory:
            return 0
        if not self._cuts or self._levels[self._goal] == NEVER:
            return self._levels[self._goal]
        total: cython.longlong = 0
        cuts: cython.int = 0
        while self._levels[self._goal] > 0 and not self._queue.out_of_memory:
            if cuts == self._most_cuts:
                return total + self._levels[self._goal]  # h^max of the costs that are left.
            cuts += 1
            total += self._spend(self._find_cut())
        return total

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _lower(self, fact: cython.int, level: cython.longlong) -> cython.void:
        if level < self._levels[fact]:
            self._levels[fact] = level
            self._is_open[fact] = True
            self._queue.push(level, fact)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _fire(self, operator: cython.int) -> cython.void:
        """Lower the levels of the facts that an operator adds to what they cost by way of it."""
        level: cython.longlong = self._levels[self._supporter[operator]] + self._costs[operator]
        at: cython.int
        for at in range(self._adds.starts[operator], self._adds.starts[operator + 1]):
            self._lower(self._adds.items[at], level)
            self._is_free[self._adds.items[at]] |= self._costs[operator] == 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _next_fact(self) -> cython.int:
        """Close and return the open fact of the lowest level, or _NONE if none is open."""
        fact: cython.int = self._queue.pop_below(NEVER)
        while fact != _NONE and not self._is_open[fact]:
            fact = self._queue.pop_below(NEVER)
        if fact != _NONE:
            self._is_open[fact] = False
        return fact

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _explore(self, facts: cython.p_int, count: cython.int) -> cython.void:
        """Find the level of each fact, and the supporter of each operator that can be reached."""
        at: cython.int
        memcpy(self._costs, self._full_costs, self._operators * cython.sizeof(cython.longlong))
        memcpy(self._unmet, self._precondition_counts, self._operators * cython.sizeof(cython.int))
        memset(self._supporter, _NONE, self._operators * cython.sizeof(cython.int))
        for at in range(self._goal + 1):
            self._levels[at] = NEVER
            self._is_free[at] = False
        self._queue.reset(0)
        for at in range(count):
            self._lower(facts[at], 0)
        fact: cython.int = self._next_fact()
        while fact != _NONE and (self._cuts or self._levels[self._goal] == NEVER):
            for at in range(self._users.starts[fact], self._users.starts[fact + 1]):
                operator: cython.int = self._users.items[at]
                self._unmet[operator] -= 1
                if self._unmet[operator] == 0:
                    self._supporter[operator] = fact
                    self._fire(operator)
            fact = self._next_fact()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_cut(self) -> cython.int:
        """List in `_cut` the operators that lead into the goal zone, and return their count.

        The goal zone holds the facts from which the goal is free. The paper keeps only the
        operators that can be reached without passing through it. Finding them takes a walk over the
        whole task, and any plan has one of ours all the same.
        """
        zone_size: cython.int = 1
        size: cython.int = 0
        index: cython.int = 0
        at: cython.int
        operator: cython.int
        self._zone[0] = self._goal
        self._in_zone[self._goal] = True
        while index < zone_size:
            fact: cython.int = self._zone[index]
            index += 1
            for at in range(self._adders.starts[fact], self._adders.starts[fact + 1]):
                operator = self._adders.items[at]
                precondition: cython.int = self._supporter[operator]
                if precondition == _NONE or self._in_zone[precondition] or self._in_cut[operator]:
                    continue
                if self._costs[operator] == 0:
                    precondition = self._narrowest(operator)
                    self._supporter[operator] = precondition
                    if not self._in_zone[precondition]:
                        self._in_zone[precondition] = True
                        self._zone[zone_size] = precondition
                        zone_size += 1
                else:
                    self._cut[size] = operator
                    self._in_cut[operator] = True
                    size += 1
        # The zone has grown since, so keep only the operators that still begin outside it.
        outside: cython.int = 0
        for index in range(size):
            operator = self._cut[index]
            self._in_cut[operator] = False
            if not self._in_zone[self._supporter[operator]]:
                self._cut[outside] = operator
                outside += 1
        for index in range(zone_size):
            self._in_zone[self._zone[index]] = False
        return outside

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _spend(self, size: cython.int) -> cython.longlong:
        """Take the cut's least cost off each of its operators, update the levels, and return it."""
        least: cython.longlong = NEVER
        at: cython.int
        for at in range(size):
            least = min(least, self._costs[self._cut[at]])
        for at in range(size):
            self._costs[self._cut[at]] -= least
            self._choose_supporter(self._cut[at])
            self._fire(self._cut[at])
        fact: cython.int = self._next_fact()
        while fact != _NONE:
            for at in range(self._users.starts[fact], self._users.starts[fact + 1]):
                if self._supporter[self._users.items[at]] == fact:
                    self._choose_supporter(self._users.items[at])
                    self._fire(self._users.items[at])
            fact = self._next_fact()
        return least

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _choose_supporter(self, operator: cython.int) -> cython.void:
        costliest: cython.int = self._supporter[operator]
        at: cython.int
        for at in range(
            self._preconditions.starts[operator], self._preconditions.starts[operator + 1]
        ):
            if self._levels[self._preconditions.items[at]] > self._levels[costliest]:
                costliest = self._preconditions.items[at]
        self._supporter[operator] = costliest

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _narrowest(self, operator: cython.int) -> cython.int:
        """Return the supporter for a free operator that should widen the goal zone least.

        Among its costliest preconditions, that is one in the zone already, or else one that no free
        operator adds.
        """
        best: cython.int = self._supporter[operator]
        at: cython.int
        for at in range(
            self._preconditions.starts[operator], self._preconditions.starts[operator + 1]
        ):
            precondition: cython.int = self._preconditions.items[at]
            if self._levels[precondition] == self._levels[best]:
                if self._in_zone[precondition]:
                    return precondition
                if self._is_free[best] and not self._is_free[precondition]:
                    best = precondition
        return best
