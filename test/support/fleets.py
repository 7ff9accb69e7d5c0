"""Oracles and random instances for fleets. The oracles share no code with the planner."""

import heapq
import itertools
import math
import os

import numpy as np
import shapely

from astar_planner import OccupancyMap, Planner, load_map
from support import oracles
from support.cars import rectangle
from support.safety import beyond

AUTOMATIC_GAP = 0.04
ROUNDS = int(os.environ.get("ASTAR_PLANNER_FLEETS", "1"))
"""Multiplies the number of random instances."""


def cell_map(*rows):
    """`#` is an obstacle. The first row is y = 0."""
    return OccupancyMap([[cell == "#" for cell in row] for row in rows], resolution=1)


def cell_graph(grid):
    """For each free (x, y), where a robot can be a step later."""
    free = {(x, y) for y, x in np.argwhere(grid.cells == 0).tolist()}
    steps = ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1))
    return {
        (x, y): [(x + dx, y + dy) for dx, dy in steps if (x + dx, y + dy) in free]
        for x, y in sorted(free)
    }


def share_or_swap(here, there, other_here, other_there):
    return there == other_there or (here, there) == (other_there, other_here)


def nearest_approach(here, there, other_here, other_there):
    """The least distance between two points that move at steady speeds for the same time."""
    begin, end = (complex(*a) - complex(*b) for a, b in ((here, other_here), (there, other_there)))
    if begin == end:
        return abs(begin)
    foot = -begin / (end - begin)
    return abs(foot.imag * (end - begin)) if 0 < foot.real < 1 else min(abs(begin), abs(end))


def steps_to(graph, goal):
    steps, front = {goal: 0}, [goal]
    for place in front:
        for near in graph[place]:
            if near not in steps:
                steps[near] = steps[place] + 1
                front.append(near)
    return steps


def least_sum_of_costs(graph, trips, collide=share_or_swap):
    """By A* over all robots' places and which of them have stopped for good. None if impossible."""
    starts, goals = zip(*trips, strict=True)
    tables = [steps_to(graph, goal) for goal in goals]
    if any(start not in table for start, table in zip(starts, tables, strict=True)):
        return None
    queue, best = [(0, 0, starts, ())], {}
    while queue:
        _, gain, places, stopped = heapq.heappop(queue)
        if places == goals:
            return -gain
        successors = [
            (places, tuple(sorted((*stopped, robot))), -gain)
            for robot, goal in enumerate(goals)
            if places[robot] == goal and robot not in stopped
        ]
        moves = [()]
        for robot, here in enumerate(places):
            moves = [
                (*earlier, there)
                for earlier in moves
                for there in ([here] if robot in stopped else graph[here])
                if not any(collide(here, there, *other) for other in zip(places, earlier))  # noqa: B905
            ]
        successors += [(move, stopped, len(goals) - len(stopped) - gain) for move in moves]
        for *state, cost in successors:
            if cost < best.get(tuple(state), math.inf):
                best[tuple(state)] = cost
                left = sum(table[place] for table, place in zip(tables, state[0], strict=True))
                heapq.heappush(queue, (cost + left, -cost, *state))
    return None


def checked_cost(graph, trips, paths, collide=share_or_swap):
    """The sum of costs of some paths, which must be a valid schedule."""
    paths = [[tuple(place) for place in np.asarray(path).tolist()] for path in paths]
    assert [(path[0], path[-1]) for path in paths] == [tuple(trip) for trip in trips]
    length = max(map(len, paths))
    padded = [path + path[-1:] * (length - len(path)) for path in paths]
    for before, after in itertools.pairwise(zip(*padded, strict=True)):
        moves = list(zip(before, after, strict=True))
        assert all(there in graph[here] for here, there in moves)
        assert not any(collide(*one, *other) for one, other in itertools.combinations(moves, 2))
    return sum(
        max((time + 1 for time, place in enumerate(path) if place != path[-1]), default=0)
        for path in paths
    )


def least_distance(tracks):
    """Between any two robots at any instant, from their (x, y, yaw, time) rows."""
    times = sorted({time for track in tracks for time in track[:, 3].tolist()})
    places = np.array(
        [np.interp(times, track[:, 3], track[:, 0] + 1j * track[:, 1]) for track in tracks]
    )
    gaps = np.array([one - other for one, other in itertools.combinations(places, 2)])
    begin, change = gaps[:, :-1], np.diff(gaps)
    with np.errstate(all="ignore"):
        foot = -begin / change
        between = np.abs(foot.imag * change)[(foot.real > 0) & (foot.real < 1)]
    return min(np.abs(gaps).min(), between.min(initial=np.inf))


def _tree(rng, rows, columns):
    """Corridors and dead ends, grown cell by cell, with a loop now and then."""
    free = np.zeros((rows + 2, columns + 2), dtype=bool)
    free[rng.integers(1, rows + 1), rng.integers(1, columns + 1)] = True
    loops = rng.choice([0, 0.15])
    for _ in range(6 * rows * columns):
        row, column = rng.integers(1, rows + 1), rng.integers(1, columns + 1)
        beside = free[row - 1 : row + 2, column].sum() + free[row, column - 1 : column + 2].sum()
        free[row, column] |= beside == 1 or (beside == 2 and rng.random() < loops)
    return free[1:-1, 1:-1]


def _rooms(rng, rows, columns):
    """Two rooms, joined by one or two corridors."""
    free = np.ones((rows, columns + 2), dtype=bool)
    free[:, 2:-2] = False
    free[rng.integers(rows, size=rng.integers(1, 3))] = True
    return free


def _open(rng, rows, columns):
    return rng.random((rows, columns)) > rng.choice([0, 0.1, 0.25])


LAYOUTS = {"tree": _tree, "rooms": _rooms, "open": _open}


def random_instance(rng, layout, side, robots):
    """A map of up to `side` cells a side, its graph, and trips that each could be made alone."""
    while True:
        free = LAYOUTS[layout](rng, *rng.integers(2, side + 1, 2))
        grid = OccupancyMap(~free, resolution=1)
        graph = cell_graph(grid)
        cells = list(steps_to(graph, list(graph)[rng.integers(len(graph))])) if graph else []
        if len(cells) >= robots:
            ends = [[cells[at] for at in rng.permutation(len(cells))[:robots]] for _ in range(2)]
            return grid, graph, list(zip(*ends, strict=True))


def random_trips(rng, grid, robots, radius):
    """In metres, in the largest region, clear of walls and each other. Empty if none fit."""
    regions = Planner(grid, robot_radius=radius).regions()
    if not regions.any():
        return []
    cells = np.argwhere(regions == np.bincount(regions[regions > 0]).argmax())
    solid = oracles.squares(grid, (grid.cells >= 65) | (grid.cells < 0))
    walls, ends = shapely.geometrycollections([solid, *beyond(grid)]), ([], [])
    for places in ends:
        for row, column in cells[rng.integers(len(cells), size=10 * robots)]:
            u, v = np.array([column, row]) + rng.uniform(0.1, 0.9, 2)
            place = tuple(map(float, oracles.to_world(grid, u, v)))
            apart = all(math.dist(place, other) > 2 * radius + AUTOMATIC_GAP for other in places)
            if (
                len(places) < robots
                and apart
                and oracles.clearance(np.array([place] * 2), walls) > radius + 0.02
            ):
                places.append(place)
    return list(zip(*ends, strict=True)) if len(ends[0]) == len(ends[1]) == robots else []


def crowd(seed, depot, count=50):
    """Robots of 1.0 x 0.6 m, on the depot with its keep-out mask: settings and trips."""
    grid, rng = load_map(depot), np.random.default_rng(seed)
    mask, radius = depot.with_name("depot_keepout.yaml"), math.hypot(0.5, 0.3)
    regions = Planner(grid, robot_radius=radius, keepout_mask=mask).regions()
    cells, ends = np.argwhere(regions == np.bincount(regions[regions > 0]).argmax()), ([], [])
    for places in ends:
        while len(places) < count:
            row, column = cells[rng.integers(len(cells))]
            place = tuple(map(float, oracles.to_world(grid, column + 0.5, row + 0.5)))
            if all(math.dist(place, other) > 2 * radius + 0.3 for other in places):
                places.append(place)
    settings = {"footprint": rectangle(1.0, 0.6), "robot_gap": 0.3, "keepout_mask": mask}
    return settings, list(zip(*ends, strict=True))
