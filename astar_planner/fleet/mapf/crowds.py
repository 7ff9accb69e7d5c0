"""A first schedule for a crowded floor, by PIBT, with the goals filled from the far ends."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from astar_planner.fleet.budget import FleetBudget
from astar_planner.fleet.mapf.constraints import Constraints
from astar_planner.fleet.mapf.pibt import Pibt
from astar_planner.fleet.mapf.reservations import clashing
from astar_planner.fleet.mapf.roadmap import Ints, Roadmap, Steps, until_arrival
from astar_planner.maps.frame import Floats

# An attempt ends after so many crossings of the floor in which no further goal was filled.
_CROSSINGS = 4
# What it costs to pass a goal that is filled sooner, in longest moves.
_TOLL = 8
_SHUT = 1e9
_SECOND_THOUGHTS = 3


def bytes_needed(roadmap: Roadmap, robots: int) -> int:
    """Return the bytes that the tables of one attempt take."""
    return 4 * (robots + 1) * (roadmap.size + robots) + 40 * len(roadmap.targets)


def attempts(
    roadmap: Roadmap, robots: Sequence[Constraints], budget: FleetBudget
) -> Iterator[list[Steps] | None]:
    """Yield each robot's steps whenever an attempt succeeds, and None often in between."""
    starts, goals = np.array([(it.start, it.goal) for it in robots], dtype=np.intc).T
    reach = 3 * (roadmap.separation + roadmap.longest)
    room = KDTree(roadmap.points).query_ball_point(roadmap.points[goals], reach, return_length=True)
    random = np.random.default_rng(0)
    toll = _TOLL * roadmap.longest
    count = len(robots)
    patience = _CROSSINGS * (max(robot.distance for robot in robots) + 10)
    barred: list[Ints] = []
    for goal in goals:
        barred.append(np.array(clashing(roadmap, roadmap.moves, np.array([[goal, goal]]))))
        budget.spend(len(roadmap.moves) // 10)
        yield None
    while True:
        open_place = goals[np.argmax(room * random.uniform(0.7, 1, count))]
        costs = np.empty((count + 1, roadmap.size), dtype=np.float32)
        costs[-1] = _costs_to(roadmap, open_place, roadmap.lengths)
        order: list[int] = []
        filled_by = np.full(len(roadmap.moves), count, dtype=np.intc)
        for rank in range(count):
            lengths = roadmap.lengths + np.where(filled_by < rank, toll, 0.0)
            robot = _next_to_fill(roadmap, open_place, goals, barred, lengths, order)
            order.append(robot)
            costs[rank] = _costs_to(roadmap, goals[robot], lengths)
            filled_by[barred[robot]] = np.minimum(filled_by[barred[robot]], rank)
            budget.spend(len(lengths) + 2000)
            yield None
        pibt = Pibt(roadmap, starts[order], goals[order], costs, filled_by, toll)
        places = [starts[order]]
        most = -1
        deadline = 1
        while len(places) <= deadline and most < count:
            places.append(pibt.step(random.random(roadmap.size)))
            # Only the goals that are filled in order, from the first, count as progress.
            unfilled = np.flatnonzero(places[-1] != goals[order])
            filled = int(unfilled[0]) if len(unfilled) else count
            if filled > most:
                most = filled
                deadline = len(places) + patience
            budget.spend(count * (10 + count // 40) + roadmap.size // 50)
            yield None
        if most == count:
            yield [until_arrival(path) for path in np.array(places).T[np.argsort(order)].tolist()]


def _next_to_fill(
    roadmap: Roadmap,
    open_place: int,
    goals: Ints,
    barred: list[Ints],
    lengths: Floats,
    filled: list[int],
) -> int:
    """Return the robot with the farthest goal, or one whose goal that goal would shut off."""
    costs = _costs_to(roadmap, open_place, lengths)[goals]
    costs[filled] = -1
    robot = int(costs.argmax())
    for _ in range(_SECOND_THOUGHTS):
        shut = lengths.copy()
        shut[barred[robot]] = _SHUT
        costs = _costs_to(roadmap, open_place, shut)[goals]
        costs[[robot, *filled]] = -1
        if costs.max() < _SHUT:
            break
        robot = int(costs.argmax())
    return robot


def _costs_to(roadmap: Roadmap, goal: int, lengths: Floats) -> Floats:
    graph = csr_matrix((lengths, roadmap.targets, roadmap.first), shape=(roadmap.size,) * 2)
    return np.asarray(dijkstra(graph.T, indices=goal))
