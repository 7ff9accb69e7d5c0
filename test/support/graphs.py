"""Random search problems, with NetworkX's answers."""

import math
import os
import random
from itertools import pairwise

import networkx as nx
import pytest

SEEDS = range(int(os.environ.get("ASTAR_PLANNER_GRAPHS", "300")))


class Problem:
    """From node 0 to one or two goals, among self-loops, parallel edges and free cycles.

    The heuristic is admissible, and inconsistent unless asked.
    """

    def __init__(self, seed, most_nodes=30, consistent=False):
        self.chance = chance = random.Random(seed)
        self._whole = seed % 2
        size = chance.randint(2, most_nodes)
        self.graph = nx.MultiDiGraph()
        self.graph.add_nodes_from(range(size))
        for _ in range(int(size * chance.uniform(1.5, 4))):
            node = chance.randrange(size)
            other = (node + chance.randint(-3, 4)) % size
            self.graph.add_edge(node, other, weight=self.random_cost())
        self.goals = [size // 2, chance.randrange(size)][: chance.randint(1, 2)]
        self.remaining = nx.multi_source_dijkstra_path_length(self.graph.reverse(), self.goals)
        self.optimum = self.remaining.get(0, math.inf)
        self.estimates = self.lower_bounds(self.remaining, consistent)
        self.arguments = (0, self.successors, self.goals.__contains__, self.estimates.__getitem__)

    def random_cost(self):
        if self.chance.random() < 0.15:
            return 0
        return self.chance.randint(1, 5) if self._whole else self.chance.uniform(0, 10)

    def lower_bounds(self, costs, consistent=False):
        if consistent:
            return {node: 0.75 * costs.get(node, math.inf) for node in self.graph}
        chance = self.chance
        return {
            node: costs[node] * chance.choice([0, 1, chance.random()])
            if node in costs
            else chance.choice([0, 7, math.inf])
            for node in self.graph
        }

    def successors(self, node):
        return [(other, cost) for _, other, cost in self.graph.out_edges(node, data="weight")]

    def predecessors(self, node):
        return [(other, cost) for other, _, cost in self.graph.in_edges(node, data="weight")]

    def check(self, found):
        """The path is real, costs what it says, and keeps its bound."""
        assert found.states[0] == 0
        assert found.states[-1] in self.goals
        steps = (self.graph[node][other].values() for node, other in pairwise(found.states))
        cost = sum(min(edge["weight"] for edge in edges) for edges in steps)
        assert found.cost == pytest.approx(cost)
        if found.bound < math.inf:
            assert found.cost <= found.bound * self.optimum * (1 + 1e-9)


def listed(edges, both_ways=False):
    """The successor function of some (state, state, cost) triples."""
    edges = [*edges, *((b, a, cost) for a, b, cost in edges if both_ways)]
    return lambda state: [(b, cost) for a, b, cost in edges if a == state]


def grid_steps(side, blocked=(), diagonal=math.inf):
    """The successor function of a square grid."""
    moves = [(x, y, diagonal if x and y else 1) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]

    def steps(cell):
        after = (((cell[0] + x, cell[1] + y), cost) for x, y, cost in moves)
        return [
            (other, cost)
            for other, cost in after
            if min(other) >= 0 and max(other) < side and other not in blocked
        ]

    return steps
