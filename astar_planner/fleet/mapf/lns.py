"""Finds a good schedule quickly, but proves nothing, by replanning a few robots at a time.

It first removes the conflicts (MAPF-LNS2; Li, Chen, Harabor, Stuckey and Koenig 2022) and then
lowers the cost (MAPF-LNS; the same, 2021).
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from astar_planner.fleet.mapf.constraints import Constraints, at, sum_of_costs
from astar_planner.fleet.mapf.reservations import ReservationTable
from astar_planner.fleet.mapf.roadmap import Steps
from astar_planner.fleet.mapf.spacetime import MAX_STEPS
from astar_planner.fleet.mapf.workspace import MapfWorkspace

_LARGEST_GROUP = 8
_FIRST_SLACK = 12
_SWEEPS = 4


class LargeNeighbourhoodSearch:
    """MAPF-LNS, which advances as `turns` is iterated. Its random choices have a fixed seed."""

    def __init__(self, workspace: MapfWorkspace, robots: Sequence[Constraints]) -> None:
        self.best: list[Steps] | None = None
        """The cheapest schedule so far."""
        self.lasting: Counter[tuple[int, int]] = Counter()
        """The number of repairs that each pair of robots which still meet has outlasted."""
        self.placed_at = workspace.budget.work
        """The work that had been done when the last robot got its first path."""
        self._workspace = workspace
        self._robots = robots
        self._paths: dict[int, Steps] = {}
        self._slack = [_FIRST_SLACK] * len(robots)
        self._reservations = ReservationTable(
            workspace.roadmap, len(robots), sum(each.distance for each in robots)
        )
        self._random = Random(0)

    def turns(self) -> Iterator[None]:
        """Find a schedule and improve it, yielding often. End only if no robot is delayed."""
        everyone = range(len(self._robots))
        for robot in sorted(everyone, key=lambda robot: self._robots[robot].distance):
            self.lasting.update(self._place_clearest(robot))
            self.placed_at = self._workspace.budget.work
            yield
        while self.lasting:
            self._repair()
            yield
        yield from self._improving()

    def turns_from(self, paths: list[Steps]) -> Iterator[None]:
        """Improve a given schedule, yielding often. Use this in place of `turns`."""
        self.lasting.clear()
        self._restore(dict(enumerate(paths)))
        for _ in range(_SWEEPS):
            for robot in sorted(self._paths, key=lambda robot: len(self._paths[robot])):
                self._improve([robot])
                yield
        yield from self._improving()

    def _improving(self) -> Iterator[None]:
        everyone = range(len(self._robots))
        while True:
            self.best = [self._paths[robot] for robot in everyone]
            delays = [len(self._paths[it]) - 1 - self._robots[it].distance for it in everyone]
            if not any(delays):
                return
            yield
            self._improve(self._group_around(self._random.choices(everyone, delays)))

    def _place(self, robot: int, path: Steps) -> None:
        self._paths[robot] = path
        self._reservations.place(robot, path)

    def _lift(self, group: list[int]) -> dict[int, Steps]:
        for robot in group:
            self._reservations.place(robot, None)
        return {robot: self._paths[robot] for robot in group}

    def _place_clearest(self, robot: int) -> list[tuple[int, int]]:
        """Give a robot the path with the fewest conflicts, and return the pairs that still meet.

        A robot that still meets another is allowed a longer path at its next try.
        """
        constraints = self._robots[robot]
        slack = self._slack[robot]
        self._place(
            robot, self._workspace.search.clearest(constraints, self._reservations, robot, slack)
        )
        met = self._reservations.conflicts(robot, self._paths[robot])
        self._slack[robot] = min(slack + slack // 2, MAX_STEPS) if met else _FIRST_SLACK
        return [(min(robot, other), max(robot, other)) for other in met]

    def _repair(self) -> None:
        """Replan a group round one conflict, and keep the result unless more pairs then meet."""
        pair = self._random.choice(list(self.lasting))
        group = self._group_around([*pair, *self._bystanders(*pair)])
        before = [pair for pair in self.lasting if pair[0] in group or pair[1] in group]
        former = self._lift(group)
        after: list[tuple[int, int]] = []
        for robot in group:
            after += self._place_clearest(robot)
            if len(after) > len(before):
                self._restore(former)
                self.lasting.update(before)
                return
        for pair in set(before).difference(after):
            del self.lasting[pair]
        self.lasting.update(after)

    def _bystanders(self, one: int, other: int) -> list[int]:
        """Return some robots that pass where two others meet, mostly at about the same time."""
        path = self._paths[one]
        random = self._random
        time = random.choice(self._reservations.conflicts(one, path)[other])
        place = at(path, time)
        near = {place, *self._workspace.roadmap.neighbours(place)}
        reach = random.choice((2, 6, MAX_STEPS))
        passing = [
            robot
            for robot, steps in self._paths.items()
            if robot not in (one, other)
            and not near.isdisjoint(steps[min(max(time - reach, 0), len(steps) - 1) : time + reach])
        ]
        return random.sample(passing, min(len(passing), random.randrange(_LARGEST_GROUP - 1)))

    def _improve(self, group: list[int]) -> None:
        """Replan a group without conflicts, and keep the result unless it costs more."""
        former = self._lift(group)
        spare = sum_of_costs(list(former.values())) - sum(self._robots[it].distance for it in group)
        for robot in group:
            constraints = self._robots[robot]
            path = self._workspace.search.clear(
                constraints, self._reservations, robot, constraints.distance + spare, None
            )
            if path is None:
                self._restore(former)
                return
            spare -= len(path) - 1 - constraints.distance
            self._place(robot, path)

    def _restore(self, paths: dict[int, Steps]) -> None:
        for robot, path in paths.items():
            self._place(robot, path)

    def _group_around(self, group: list[int]) -> list[int]:
        """Add robots that are in the way of a member's shortest path, and shuffle the group."""
        random = self._random
        size = random.randint(2, _LARGEST_GROUP)
        for robot in group:
            if len(group) >= size:
                break
            direct = self._workspace.search.shortest(self._robots[robot], self._reservations, robot)
            met = [
                other for other in self._reservations.conflicts(robot, direct) if other not in group
            ]
            group += random.sample(met, min(len(met), size - len(group)))
        if len(group) < size:
            stranger = random.randrange(len(self._robots))
            if stranger not in group:
                group.append(stranger)
        random.shuffle(group)
        return group
