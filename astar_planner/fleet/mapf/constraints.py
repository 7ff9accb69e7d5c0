"""What one robot must do, and what the search over conflicts has forbidden it."""

from array import array
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from astar_planner.fleet.mapf.constraint_table import ANYWHERE, FOREVER
from astar_planner.fleet.mapf.roadmap import Steps

Constraint = tuple[int, int, int, int]
"""A move's source and target, and the first and last time at which it may not end."""


class ConstraintSet(NamedTuple):
    """Further limits for one robot. `earliest` and `latest` bound its cost."""

    bans: tuple[Constraint, ...] = ()
    earliest: int = 0
    latest: int = FOREVER


def flattened(bans: tuple[Constraint, ...]) -> Steps:
    """Return bans as one flat array, which is how the kernels take them."""
    return array("i", chain.from_iterable(bans))


@dataclass(eq=False, slots=True)
class Constraints:
    """One robot's start and goal, and all that it has been forbidden.

    Adding the same rule to the same object always gives the same object, so results can be cached.
    """

    start: int
    goal: int
    distances: Steps
    """The fewest moves from each vertex to the goal."""
    rows: Steps = field(default_factory=lambda: array("i"))
    earliest: int = 0
    latest: int = FOREVER
    _tightened: dict[ConstraintSet, "Constraints"] = field(default_factory=dict)

    @property
    def distance(self) -> int:
        """The robot's cost if it were alone and free."""
        return self.distances[self.start]

    def tightened(self, rule: ConstraintSet) -> "Constraints":
        """Return these constraints with one more rule."""
        if rule not in self._tightened:
            earliest = max(self.earliest, rule.earliest)
            # The robot stays at its goal, so it cannot arrive for good before a ban there is over.
            for source, target, _, last in rule.bans:
                if target == self.goal and source in (ANYWHERE, target):
                    first_free = last + 1 if source == ANYWHERE else last
                    earliest = max(earliest, first_free)
            rows = self.rows + flattened(rule.bans)
            latest = min(self.latest, rule.latest)
            tighter = Constraints(self.start, self.goal, self.distances, rows, earliest, latest)
            self._tightened[rule] = tighter
        return self._tightened[rule]


def is_broken(rule: ConstraintSet, path: Steps) -> bool:
    """Return whether a path breaks a rule."""
    cost = len(path) - 1
    if not rule.earliest <= cost <= rule.latest:
        return True
    for source, target, first, last in rule.bans:
        for time in range(first, min(last, max(first, cost + 1)) + 1):
            if at(path, time) == target and source in (ANYWHERE, at(path, time - 1)):
                return True
    return False


def at(path: Steps, time: int) -> int:
    """Return a robot's vertex at a time. After its path ends, it stays at its goal."""
    return path[time] if time < len(path) else path[-1]


def sum_of_costs(paths: "list[Steps] | tuple[Steps, ...]") -> int:
    """Return the total of the steps that each robot takes up to its last arrival."""
    return sum(map(len, paths)) - len(paths)
