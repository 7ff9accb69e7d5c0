"""Conflict-Based Search (Sharon, Stern, Felner and Sturtevant 2015), for the least sum of costs.

It splits first on the conflicts that must raise a cost, takes over a child's path that costs no
more and meets fewer robots (Boyarski et al. 2015), and adds to each node's cost what its pairs of
robots would have to pay if they were alone (WDG; Li, Felner, Boyarski, Ma and Koenig 2019).
"""

import heapq
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from astar_planner.fleet.mapf.constraint_table import FOREVER
from astar_planner.fleet.mapf.constraints import Constraints, sum_of_costs
from astar_planner.fleet.mapf.reservations import ReservationTable
from astar_planner.fleet.mapf.roadmap import Steps
from astar_planner.fleet.mapf.splits import Agent, Branch, Split, best_split
from astar_planner.fleet.mapf.vertex_cover import least_cover
from astar_planner.fleet.mapf.workspace import MapfWorkspace

# A pair's own search stops after so many turns, with the bound that it has reached.
_TURNS_FOR_A_PAIR = 24
_WORK_PER_NODE = 1000


@dataclass(slots=True)
class _Conflict:
    """The times at which two paths meet. Nodes share it for as long as they share both paths."""

    times: list[int]
    split: Split | None = None


@dataclass(slots=True)
class _Node:
    constraints: list[Constraints]
    paths: list[Steps]
    conflicts: dict[tuple[int, int], _Conflict]
    bound: int
    is_estimated: bool = False

    def agent(self, robot: int) -> Agent:
        return Agent(robot, self.constraints[robot], self.paths[robot])


class ConflictSearch:
    """Conflict-Based Search, which advances as `turns` is iterated.

    No schedule costs less than `bound`, which is FOREVER if none exists. A search for a pair of
    robots is given their cheapest paths as `pair_paths`, and does not look ahead as far.
    """

    def __init__(
        self,
        workspace: MapfWorkspace,
        robots: Sequence[Constraints],
        pair_paths: list[Steps] | None = None,
    ) -> None:
        self.bound = sum(constraints.distance for constraints in robots)
        self.paths: list[Steps] | None = None
        """The optimum, once it is found."""
        self._workspace = workspace
        self._robots = list(robots)
        self._pair_paths = pair_paths
        self._reservations = (
            workspace.pair_reservations
            if pair_paths
            else ReservationTable(workspace.roadmap, len(robots), self.bound)
        )
        self._open: list[tuple[int, int, int, _Node]] = []
        self._numbers = count()

    def turns(self) -> Iterator[None]:
        """Search, yielding often, until the optimum is found or no schedule is proved to exist."""
        root = _Node(self._robots, self._pair_paths or [], {}, 0)
        for robot in range(len(root.paths), len(root.constraints)):
            root.paths.append(
                self._workspace.search.shortest(root.constraints[robot], self._reservations, robot)
            )
            self._reservations.place(robot, root.paths[robot])
            yield
        self._reservations.show(root.paths)
        for robot, path in enumerate(root.paths):
            root.conflicts |= self._conflicts_of(robot, path)
        root.bound = sum_of_costs(root.paths)
        self._push(root)
        while self._open:
            self.bound, _, _, node = self._open[0]
            if not node.conflicts:
                self.paths = node.paths
                return
            yield
            heapq.heappop(self._open)
            if node.is_estimated:
                split = yield from self._best_split(node)
                self._expand(node, split)
            else:
                yield from self._estimate(node)
        self.bound = FOREVER

    def _push(self, node: _Node) -> None:
        if node.bound < FOREVER:
            entry = node.bound, len(node.conflicts), -next(self._numbers), node
            heapq.heappush(self._open, entry)

    def _conflicts_of(self, robot: int, path: Steps) -> dict[tuple[int, int], _Conflict]:
        return {
            (robot, other) if robot < other else (other, robot): _Conflict(times)
            for other, times in self._reservations.conflicts(robot, path).items()
        }

    def _estimate(self, node: _Node) -> Iterator[None]:
        """Raise a node's bound by the WDG heuristic and queue it again, unless it is hopeless."""
        edges = []
        for one, other in node.conflicts:
            extra = self._extra_cost(node.agent(one), node.agent(other))
            if extra:
                edges.append((one, other, extra))
            if not self._pair_paths:
                yield
        if all(extra < FOREVER for *_, extra in edges):
            node.bound = max(node.bound, sum_of_costs(node.paths) + least_cover(edges))
            node.is_estimated = True
            self._push(node)

    def _extra_cost(self, one: Agent, other: Agent) -> int:
        """Return a lower bound on what avoiding each other costs two robots that are alone."""
        workspace = self._workspace
        constraints = one.constraints, other.constraints

        def must_meet() -> bool:
            one_mdd = workspace.mdd(one.constraints, one.path)
            other_mdd = workspace.mdd(other.constraints, other.path)
            return workspace.mdds.must_meet(one_mdd, other_mdd)

        def alone() -> int:
            search = ConflictSearch(workspace, constraints, [one.path, other.path])
            for _ in islice(search.turns(), _TURNS_FOR_A_PAIR):
                pass
            if search.bound == FOREVER:
                return FOREVER
            return max(1, search.bound - sum_of_costs((one.path, other.path)))

        if not workspace.cached((must_meet.__name__, *constraints), must_meet):
            return 0
        return 1 if self._pair_paths else workspace.cached(constraints, alone)

    def _best_split(self, node: _Node) -> Generator[None, None, Split]:
        splits = []
        for (one, other), conflict in node.conflicts.items():
            if conflict.split is None:
                agents = node.agent(one), node.agent(other)
                conflict.split = best_split(self._workspace, *agents, conflict.times)
                if not self._pair_paths:
                    yield
            splits.append(conflict.split)
        return max(splits, key=lambda split: split.rank)

    def _expand(self, node: _Node, split: Split) -> None:
        self._reservations.show(node.paths)
        children = []
        for branch in split.branches:
            child = self._child(node, branch)
            if child is None:
                continue
            robot, _ = branch[0]
            costs_the_same = len(child.paths[robot]) == len(node.paths[robot])
            if costs_the_same and len(child.conflicts) < len(node.conflicts):
                children = [_Node(node.constraints, child.paths, child.conflicts, node.bound, True)]
                break
            children.append(child)
        for child in children:
            self._push(child)

    def _child(self, node: _Node, branch: Branch) -> _Node | None:
        """Return the node with a branch's constraints and its first robot replanned, or None."""
        constraints = node.constraints.copy()
        paths = node.paths.copy()
        budget = self._workspace.budget
        for robot, rule in branch:
            constraints[robot] = constraints[robot].tightened(rule)
        robot, rule = branch[0]
        # The limits and their rules outlive a pair's search, since they are cached.
        budget.held += 1200 + 4 * len(constraints[robot].rows) + 200 * len(rule.bans)
        budget.spend(_WORK_PER_NODE)
        path = self._workspace.search.shortest(constraints[robot], self._reservations, robot)
        if path is None:
            return None
        paths[robot] = path
        conflicts = {pair: it for pair, it in node.conflicts.items() if robot not in pair}
        added = self._conflicts_of(robot, path)
        if not self._pair_paths:
            budget.held += 16 * len(paths) + 4 * len(path) + 60 * len(conflicts) + 900 * len(added)
        return _Node(constraints, paths, conflicts | added, max(node.bound, sum_of_costs(paths)))
