"""Runs four searches in turns, until a schedule is proved good enough or impossible.

The neighbourhood search brings the cost down, and the search over conflicts raises the lower bound
or finds the optimum itself. The joint search settles few robots in little room, where those two
are slow, and proves that there is no schedule. PIBT gives a crowd its first schedule.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from astar_planner.errors import PlanningError, Reason
from astar_planner.fleet.budget import FleetBudget, FleetError, failure, listed
from astar_planner.fleet.mapf import crowds
from astar_planner.fleet.mapf.cbs import ConflictSearch
from astar_planner.fleet.mapf.constraint_table import FOREVER
from astar_planner.fleet.mapf.constraints import Constraints, sum_of_costs
from astar_planner.fleet.mapf.joint import MAX_ROBOTS, JointSearch
from astar_planner.fleet.mapf.lns import LargeNeighbourhoodSearch
from astar_planner.fleet.mapf.reservations import steps_from
from astar_planner.fleet.mapf.roadmap import Roadmap, Steps, until_arrival
from astar_planner.fleet.mapf.spacetime import MAX_STEPS
from astar_planner.fleet.mapf.workspace import MapfWorkspace

_MOST_BRANCHING = 1 << 19
_MOST_PLACEMENTS = 10**9
_MOST_JOINT_BYTES = 1 << 29
_REPAIRS_TO_SUSPECT = 4
_REPAIR_FACTOR = 5
_MORE_ATTEMPTS = 4_000_000
# The share of the work that a search gets while another is likelier to end it.
_MINOR_SHARE = 0.12


class Solution(NamedTuple):
    """A path for each robot. No schedule on the roadmap costs less than `lower_bound`."""

    paths: list[Steps]
    lower_bound: int


def constraints_for(
    roadmap: Roadmap, names: Sequence[str], trips: Sequence[Sequence[int]], budget: FleetBudget
) -> list[Constraints]:
    """Return each robot's first constraints. The caller checks that its goal can be reached."""
    budget.require(8 * roadmap.size * len(trips), f"a fleet of {len(trips)} on this map")
    robots = []
    for name, (start, goal) in zip(names, trips, strict=True):
        budget.spend()
        robots.append(Constraints(start, goal, steps_from(roadmap.backward, goal)))
        if MAX_STEPS // 2 < robots[-1].distance < FOREVER:
            raise failure(Reason.TIMEOUT, [name], f" needs more than {MAX_STEPS // 2:,} steps")
    return robots


@dataclass
class _Search:
    """One of the searches that take turns. The one that has been charged the least goes next."""

    turns: Iterator[None]
    charged: float
    """The work that it has done, divided by its share. It is infinite once the search has ended."""
    share: float
    """Its share of the work while any good schedule will do."""
    share_for_optimum: float
    """Its share of the work while the optimum is wanted."""


class Solver:
    """Finds a schedule for robots that could each reach their goal if they were alone.

    Its methods raise FleetError if there is no schedule. `pushes` tells whether to run PIBT.
    """

    def __init__(
        self,
        workspace: MapfWorkspace,
        names: Sequence[str],
        robots: Sequence[Constraints],
        pushes: bool = True,
    ) -> None:
        self._workspace = workspace
        self._names = names
        self._robots = robots
        self._conflicts = ConflictSearch(workspace, robots)
        self._lns = LargeNeighbourhoodSearch(workspace, robots)
        self._optimum: list[Steps] | None = None
        self._is_solvable = False
        self._lns_search = _Search(self._lns.turns(), 0.0, 1.0, _MINOR_SHARE)
        # The others wait a little, since the first schedule is often good enough.
        self._searches = [
            self._lns_search,
            _Search(self._conflict_turns(), 1.0, 3 * _MINOR_SHARE, 1.0),
            _Search(self._joint_turns(), 1e6, 0.5, 0.5),
            _Search(self._crowd_turns(), 2e6 if pushes else math.inf, 3.0, _MINOR_SHARE),
        ]

    def find(self, patience: float) -> bool:
        """Look for any schedule, and return whether one was found.

        It gives up after `patience` more work than placing and repairing the first paths calls for.
        """
        budget = self._workspace.budget
        began = budget.work
        while self._best() is None:
            allowed = patience + _REPAIR_FACTOR * (self._lns.placed_at - began)
            if not self._is_solvable and budget.work - began > allowed:
                return False
            self._take_turn(conflicts_lead=False)
        return True

    def solve(self, factor: float) -> Solution:
        """Return a schedule whose sum of costs is within `factor` of the optimum."""
        while True:
            best = self._best()
            if best and sum_of_costs(best) <= factor * self._lower_bound():
                return Solution(best, self._lower_bound())
            self._take_turn(conflicts_lead=factor == 1)

    def settle(self, work: int) -> Solution:
        """Return the schedule from `find`, improved with `work` more moves or the time left."""
        budget = self._workspace.budget
        enough = budget.work + work
        try:
            while budget.work < enough and sum_of_costs(self._best() or []) > self._lower_bound():
                self._take_turn(conflicts_lead=False)
        except FleetError as error:
            if error.reason != Reason.TIMEOUT:
                raise
        return Solution(self._best() or [], self._lower_bound())

    def _best(self) -> list[Steps] | None:
        return self._optimum or self._lns.best

    def _lower_bound(self) -> int:
        return sum_of_costs(self._optimum) if self._optimum else self._conflicts.bound

    def _take_turn(self, conflicts_lead: bool) -> None:
        """Advance the search that has been charged the least, and charge it for the work."""
        budget = self._workspace.budget
        search = min(self._searches, key=lambda search: search.charged)
        before = budget.work
        try:
            budget.spend()
            next(search.turns)
        except StopIteration:
            search.charged = math.inf
        except PlanningError as error:
            if error.reason != Reason.TIMEOUT:
                raise
            raise self._gave_up(error) from error
        share = search.share_for_optimum if conflicts_lead else search.share
        search.charged += (budget.work - before) / share

    def _conflict_turns(self) -> Iterator[None]:
        yield from self._conflicts.turns()
        self._optimum = self._conflicts.paths
        if self._optimum is None:
            raise self._impossible(range(len(self._robots)))

    def _crowd_turns(self) -> Iterator[None]:
        """Run PIBT, and hand its best schedule to the neighbourhood search.

        PIBT's schedules are costly, so it goes on for a while after the first, for a cheaper one.
        """
        roadmap = self._workspace.roadmap
        budget = self._workspace.budget
        if crowds.bytes_needed(roadmap, len(self._robots)) > budget.spare / 2:
            return
        attempts = crowds.attempts(roadmap, self._robots, budget)
        enough = math.inf
        found: list[list[Steps]] = []
        while self._best() is None:
            if budget.work > enough:
                self._lns_search.turns = self._lns.turns_from(min(found, key=sum_of_costs))
                self._lns_search.charged = 0.0
                return
            paths = next(attempts)
            if paths:
                found.append(paths)
                self._is_solvable = True
                enough = min(enough, budget.work + _MORE_ATTEMPTS)
            yield

    def _joint_turns(self) -> Iterator[None]:
        """Search jointly for all robots if they are few, or else for pairs that keep meeting."""
        if self._optimum is None:
            self._optimum = yield from self._jointly(range(len(self._robots)))
        tried: set[tuple[int, int]] = set()
        while self._best() is None and len(self._robots) > 2:
            lasting = self._lns.lasting
            pair = max(lasting.keys() - tried, key=lasting.__getitem__, default=None)
            if pair and lasting[pair] >= _REPAIRS_TO_SUSPECT:
                tried.add(pair)
                yield from self._jointly(pair)
            self._workspace.budget.work += 10_000
            yield

    def _jointly(self, group: Sequence[int]) -> Generator[None, None, list[Steps] | None]:
        """Return the group's optimum if it were alone, or None if that is too much to find."""
        roadmap = self._workspace.roadmap
        budget = self._workspace.budget
        if len(group) > MAX_ROBOTS or (roadmap.size + 1) ** len(group) >= 1 << 63:
            return None
        robots = [self._robots[robot] for robot in group]
        usable = np.any(
            [np.asarray(constraints.distances) < FOREVER for constraints in robots], axis=0
        )
        widest = np.sort(roadmap.degrees[usable])[-len(group) :].tolist()
        branching = math.prod(moves + 1 for moves in widest)
        placements = math.perm(int(usable.sum()), len(group))
        if branching > _MOST_BRANCHING or (placements > _MOST_PLACEMENTS and len(group) > 3):
            return None
        search = JointSearch(roadmap, robots, branching)
        while not search.over:
            size = search.nbytes
            if size > min(budget.spare / 2, _MOST_JOINT_BYTES):
                return None
            budget.spend(search.advance())
            budget.held += size
            yield
            budget.held -= size
        steps = search.steps()
        if steps is None:
            raise self._impossible(group)
        return [until_arrival(path) for path in zip(*steps, strict=True)]

    def _impossible(self, group: Sequence[int]) -> FleetError:
        names = [self._names[robot] for robot in group]
        return failure(Reason.UNREACHABLE, names, " have no room to get past each other")

    def _gave_up(self, error: PlanningError) -> FleetError:
        """Return a timeout's error, with how far the searches had got and what might help."""
        remedy = ""
        lasting = self._lns.lasting.most_common()
        robots = {self._names[robot]: None for pair, _ in lasting for robot in pair}
        best = self._best()
        if best:
            cost = sum_of_costs(best)
            bound = self._lower_bound()
            state = f"the best schedule so far costs {cost}, and none costs less than {bound}"
            remedy = f", or suboptimality to {math.ceil(100 * cost / bound + 0.5) / 100:g}"
        elif robots:
            state = f"{listed(list(robots))} still met, and may have no room to pass"
        else:
            state = "not every robot had a path yet"
        gave_up = FleetError(Reason.TIMEOUT, f"{error}{remedy}; {state}")
        gave_up.robots = tuple(robots)
        return gave_up
