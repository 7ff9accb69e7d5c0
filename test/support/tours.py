"""Stops that lie in rows, and the cost of their best order by integer programming."""

from itertools import pairwise

import numpy as np
from scipy import optimize, sparse
from scipy.sparse import csgraph


def cost_of(order, costs):
    """From place 0, through the places of `order`, to the last place."""
    return sum(costs[leg] for leg in pairwise([0, *order, len(costs) - 1]))


def least_cost(costs):
    """The optimum. Each place gets one link in and one out; loops are forbidden as they appear."""
    count = len(costs)
    closed = costs.copy()
    closed[-1, 0] = 0
    allowed = ~np.eye(count, dtype=bool)
    allowed[-1] = allowed[:, 0] = False
    allowed[-1, 0] = True
    tails, heads = np.nonzero(allowed)
    places = np.arange(count)[:, None]
    degrees = sparse.csr_array(np.vstack((tails == places, heads == places)).astype(float))
    rules = [optimize.LinearConstraint(degrees, 1, 1)]
    while True:
        found = optimize.milp(closed[allowed], constraints=rules, integrality=1, bounds=(0, 1))
        used = found.x > 0.5
        links = sparse.csr_matrix((found.x[used], (tails[used], heads[used])), (count, count))
        loops, labels = csgraph.connected_components(links)
        if loops == 1:
            return found.fun
        for loop in range(loops):
            leaving = (labels[tails] == loop) & (labels[heads] != loop)
            rules.append(optimize.LinearConstraint(leaving.astype(float), 1, np.inf))


def costs_in_rows(rng, directions, stops_a_row, returns):
    """Costs between a start, stops along aisles of 20 m, and an end; the stops are shuffled.

    An aisle's direction is 1 or -1, or 0 for both. Two-way corridors join the aisles' ends.
    """
    width = stops_a_row + 2
    lengths = np.zeros((len(directions) * width,) * 2)
    stops = []
    for aisle, direction in enumerate(directions):
        nodes = aisle * width + np.arange(width)
        along = np.linspace(0, 20, width) + np.pad(rng.uniform(-5, 5, stops_a_row) / width, 1)
        if direction >= 0:
            lengths[nodes[:-1], nodes[1:]] = np.diff(along)
        if direction <= 0:
            lengths[nodes[1:], nodes[:-1]] = np.diff(along)
        if aisle:
            ends = nodes[[0, -1]]
            lengths[ends, ends - width] = lengths[ends - width, ends] = rng.uniform(2, 6)
        stops += nodes[1:-1].tolist()
    start = width * rng.integers(len(directions))
    places = [start, *rng.permutation(stops), start]
    costs = np.ascontiguousarray(csgraph.dijkstra(lengths)[np.ix_(places, places)])
    # Stops lie a little off the middle of their aisles.
    costs += rng.uniform(0, 1.5) * rng.random(costs.shape) * (costs > 0)
    if not returns:
        costs[:, -1] = 0
    return costs
