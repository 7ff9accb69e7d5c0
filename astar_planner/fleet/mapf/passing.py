"""Proves without a search that robots on cells cannot get past each other.

The proofs are complete for lines, rings and trees. Elsewhere they find only what the bridges of
the graph rule out (after Auletta, Monti, Parente and Persiano 1999).
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations, pairwise

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from astar_planner.fleet.budget import FleetBudget
from astar_planner.fleet.mapf.roadmap import Ints, Roadmap

_MOST_STATES = 200_000


def stuck_robots(
    roadmap: Roadmap, region: Ints, trips: Sequence[Sequence[int]], budget: FleetBudget
) -> list[int]:
    """Return some robots that cannot all reach their goals, or none if that is not proved.

    `region` is a connected set of vertices, with the starts and goals of `trips` and no others.
    """
    if len(trips) < 2:
        return []
    edges = roadmap.degrees[region] - 1
    if edges.max() <= 2:
        return _out_of_order(roadmap, int(region[edges.argmin()]), trips, budget)
    holes = len(region) - len(trips)
    # With a hole for every cell of the corridors and a few more, any two can pass at a turning.
    if holes > np.count_nonzero(edges <= 2) + 3 or len(region) * (holes + 1) > _MOST_STATES:
        return []
    bridges = _Bridges(roadmap, int(region[0]), holes, budget)
    starts, goals = (bridges.classes(places) for places in zip(*trips, strict=True))
    return [robot for robot, start in enumerate(starts) if start != goals[robot]]


def _out_of_order(
    roadmap: Roadmap, vertex: int, trips: Sequence[Sequence[int]], budget: FleetBudget
) -> list[int]:
    """Return robots that would have to change order on a ring, or a line that ends at `vertex`."""
    is_ring = len(roadmap.neighbours(vertex)) == 2
    position = {vertex: 0}
    while True:
        ahead = [each for each in roadmap.neighbours(vertex) if each not in position]
        if not ahead:
            break
        budget.check()
        vertex = ahead[0]
        position[vertex] = len(position)
    order = sorted(range(len(trips)), key=lambda robot: position[trips[robot][0]])
    goals = [position[trips[robot][1]] for robot in order]
    if is_ring:
        goals = [(goal - goals[0]) % len(position) for goal in goals]
    for place, (goal, next_goal) in enumerate(pairwise(goals)):
        if goal > next_goal:
            stuck = order[place : place + 2]
            if is_ring:
                # On a ring, two robots are out of order only with respect to a third.
                stuck.append(order[0])
            return sorted(stuck)
    return []


class _Bridges:
    """Follows one robot, and of the others only how many holes they leave on each side of it.

    A bridge is named by its lower vertex in a depth-first tree. The state (bridge, n) is a crossing
    with n holes below when the robot is at the top. Among cycles it is taken to go where it likes.
    """

    def __init__(self, roadmap: Roadmap, root: int, holes: int, budget: FleetBudget) -> None:
        self._holes = holes
        self._parent, lowest = _depth_first_tree(roadmap, root)
        self._size = self._totals(dict.fromkeys(self._parent, 1))
        self._bridges: dict[int, list[int]] = defaultdict(list)
        self._same = DisjointSet(self._parent)
        for number, (vertex, parent) in enumerate(self._parent.items()):
            if vertex != root and lowest[vertex] < number:
                self._same.merge(vertex, parent)
            elif vertex != root:
                self._bridges[vertex].append(vertex)
                self._bridges[parent].append(vertex)
        self._on_cycle = {
            vertex for part in self._same.subsets() for vertex in part if len(part) > 1
        }
        for vertex in self._bridges:
            self._join_at(vertex, budget)

    def classes(self, places: Sequence[int]) -> list[Hashable]:
        """Return a value for each robot of an arrangement that no move of the fleet can change."""
        below = self._totals(dict.fromkeys(self._parent, 1) | dict.fromkeys(places, 0))
        classes = []
        for vertex in places:
            state: Hashable = vertex
            if vertex not in self._on_cycle:
                for bridge in self._bridges[vertex]:
                    beyond = self._holes - below[bridge] if bridge == vertex else below[bridge]
                    if beyond:
                        state = self._state(vertex, bridge, beyond)
            classes.append(self._same[state])
        return classes

    def _totals(self, values: dict[int, int]) -> dict[int, int]:
        """Replace each vertex's value by the sum over its subtree, and return the values."""
        for vertex in list(self._parent)[:0:-1]:
            values[self._parent[vertex]] += values[vertex]
        return values

    def _state(self, vertex: int, bridge: int, beyond: int) -> tuple[int, int]:
        """Return the state of a robot at one end of a bridge, with `beyond` holes past it."""
        state = bridge, self._holes + 1 - beyond if bridge == vertex else beyond
        self._same.add(state)
        return state

    def _join_at(self, vertex: int, budget: FleetBudget) -> None:
        """Merge the states between which a robot can pass at a vertex."""
        holes = self._holes
        others = len(self._size) - 1
        room = {
            bridge: others + 1 - self._size[bridge] if bridge == vertex else self._size[bridge]
            for bridge in self._bridges[vertex]
        }

        def possible(bridge: int) -> range:
            return range(max(1, holes - others + room[bridge]), min(holes, room[bridge]) + 1)

        if vertex in self._on_cycle:
            for bridge in room:
                for beyond in possible(bridge):
                    self._same.merge(vertex, self._state(vertex, bridge, beyond))
            return
        for one, other in combinations(room, 2):
            rest = others - room[one] - room[other]
            for beyond in possible(one):
                budget.check()
                state = self._state(vertex, one, beyond)
                most = min(holes - beyond, room[other])
                for other_beyond in range(max(1, holes - beyond - rest), most + 1):
                    self._same.merge(state, self._state(vertex, other, other_beyond))


def _depth_first_tree(roadmap: Roadmap, root: int) -> tuple[dict[int, int], dict[int, int]]:
    """Return each vertex's parent in a depth-first tree, in the order found, and its low point.

    The low point is the earliest place in that order to which the vertex's subtree has an edge,
    other than the vertex's own edge to its parent.
    """
    parents: dict[int, int] = {}
    stack = [(root, root)]
    while stack:
        vertex, parent = stack.pop()
        if vertex not in parents:
            parents[vertex] = parent
            stack += [(each, vertex) for each in roadmap.neighbours(vertex)]
    lowest = {vertex: number for number, vertex in enumerate(parents)}
    numbers = lowest.copy()
    for vertex, parent in reversed(parents.items()):
        reached = [numbers[each] for each in roadmap.neighbours(vertex) if each != parent]
        lowest[vertex] = min([lowest[vertex], *reached])
        lowest[parent] = min(lowest[parent], lowest[vertex])
    return parents, lowest
