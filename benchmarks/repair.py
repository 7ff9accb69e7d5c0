"""D* Lite against pyastar2d and A*: `python -m benchmarks.repair DATA`.

Each reference query is driven both ways. The robot replans every metre, until a box lands ahead
of it: once within its first five metres, and once anywhere along the route. Only that update and
the plan after it are timed. The peers plan from where the robot is, so the later the box, the
less they have to do, while the repair stays the same size.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from astar_planner import Planner
from benchmarks.harness import Peer, Reference, Table, run, timed

BOX_M, LEAD_M, STRIDE_M, EARLY_M = 0.5, 2.0, 1.0, 5.0


class Trip(NamedTuple):
    """Seconds, then expansions."""

    first_plan: float
    repair: float
    with_landmarks: float
    peer: float
    repair_expanded: int
    plain_expanded: int


def drive(
    reference: Reference, planners: list[Planner], query: tuple, share: float, latest: float
) -> Trip:
    """`planners` are one to repair, one with landmarks and one without. They end as they began."""
    grid, (start, goal) = reference.grid, query
    route = planners[0].route_to(goal)
    first_plan, path = timed(route.plan, start)
    for _ in range(math.ceil(share * min(path.length - 2 * LEAD_M, latest) / STRIDE_M)):
        path = route.plan(path.poses[round(STRIDE_M / grid.resolution)])
    pose = path.poses[1]
    side = round(BOX_M / grid.resolution)
    centre = np.array(grid.frame.cell_at(*path.poses[1 + round(LEAD_M / grid.resolution), :2]))
    row, column = np.clip(centre - side // 2, 0, np.array(grid.cells.shape) - side)
    box = np.full((side, side), 100, dtype=np.int8)

    updates = [timed(planners[0].update, box, row, column)[0]]
    repair, repaired = timed(route.plan, pose)
    updates += [timed(planner.update, box, row, column)[0] for planner in planners[1:]]
    with_landmarks, fresh = timed(planners[1].plan, pose, goal)
    plain = planners[2].plan(pose, goal)
    # Equal routes can smooth to slightly different costs.
    np.testing.assert_allclose([repaired.cost, fresh.cost], plain.cost, rtol=0.1)
    peer = Peer(planners[2]).seconds(pose, goal)
    for planner in planners:
        planner.update(grid.cells[row : row + side, column : column + side], row, column)
    times = first_plan, updates[0] + repair, updates[1] + with_landmarks, peer
    return Trip(*times, repaired.expanded, plain.expanded)


def measure(reference: Reference, table: Table) -> None:
    planners = [Planner(reference.grid) for _ in range(3)]
    for planner in planners[:2]:
        planner.prepare()
    queries = reference.queries + [query[::-1] for query in reference.queries]
    shares = np.random.default_rng(0).random(len(queries))
    for when, latest in (("early", EARLY_M), ("anywhere", math.inf)):
        trips = [
            drive(reference, planners, query, share, latest)
            for query, share in zip(queries, shares, strict=True)
        ]
        report(f"{reference.name}, {when}", Trip(*np.transpose(trips)), table, when == "early")


def report(name: str, trips: Trip, table: Table, has_targets: bool) -> None:
    speed, states = ({"at_least": 5}, {"at_least": 10}) if has_targets else ({}, {})
    figure = "`update` and `Route.plan`, x faster than pyastar2d"
    table.speed(name, figure, trips.repair, trips.peer, **speed)
    figure = "the same, x faster than `update` and A* with landmarks"
    table.speed(name, figure, trips.repair, trips.with_landmarks)
    slowest = (np.percentile(seconds, 99) for seconds in (trips.repair, trips.with_landmarks))
    table.speed(name, "the same at the 99th percentile", *slowest)
    fewer = np.median(trips.plain_expanded / np.maximum(trips.repair_expanded, 1))
    figure = "x fewer states than A* without landmarks, median trip"
    table.add(name, figure, fewer, **states)
    ours, plain = trips.repair_expanded.sum(), trips.plain_expanded.sum()
    table.add(name, "the same in total", plain / ours, f"{ours:,.0f}, {plain:,.0f}")
    table.add(name, "a route's first plan, median ms", 1e3 * np.median(trips.first_plan))


if __name__ == "__main__":
    sys.exit(run(measure))
