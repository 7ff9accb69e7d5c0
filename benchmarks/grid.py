"""A* against pyastar2d, and set-up against SciPy: `python -m benchmarks.grid DATA`."""

import sys

import numpy as np
from scipy import ndimage

from astar_planner import OccupancyMap, Planner, PlanningError
from benchmarks.harness import Peer, Reference, Table, run, timed


def measure(reference: Reference, table: Table) -> None:
    name, grid, queries = reference.name, reference.grid, reference.queries
    raw, default = Planner(grid, smooth=False), Planner(grid)
    peer = Peer(raw)
    theirs = [peer.seconds(*query) for query in queries]

    def plan_all(planner: Planner) -> tuple[list[float], np.ndarray]:
        results = [timed(planner.plan, *query) for query in queries]
        return [seconds for seconds, _ in results], np.array([path.cost for _, path in results])

    seconds, costs = plan_all(raw)
    table.speed(name, "`smooth=False`, x faster than pyastar2d", seconds, theirs, at_least=4)
    table.add(name, "`prepare()`, seconds", timed(raw.prepare)[0])
    seconds, prepared_costs = plan_all(raw)
    table.speed(name, "the same after `prepare()`", seconds, theirs, at_least=15)
    np.testing.assert_allclose(prepared_costs, costs, rtol=1e-6)
    median_plan = np.median(seconds)

    default.prepare()
    seconds, _ = plan_all(default)
    table.speed(name, "default settings after `prepare()`", seconds, theirs, at_least=8)
    table.add(name, "their slowest plan, x faster than pyastar2d's", max(theirs) / max(seconds))

    set_up = [timed(Planner, grid)[0] for _ in range(5)]
    transform = [timed(ndimage.distance_transform_edt, grid.cells < 65)[0] for _ in range(3)]
    table.speed(name, "`Planner(...)`, x faster than SciPy's EDT", set_up, transform, at_least=4)
    figure = "an unreachable goal asked again, x faster than a median plan"
    table.speed(name, figure, unreachable_seconds(reference), median_plan, at_least=1)

    # The published optimum is for Nav2's costmap, which is within 1 of ours.
    _, costs = plan_all(Planner(grid, safety_margin=0, smooth=False))
    np.testing.assert_allclose(costs, reference.results("scipy_dijkstra", "cost"), rtol=1e-4)
    _, costs = plan_all(Planner(grid, safety_margin=0))
    ratio = costs.mean() / reference.results("theta_star", "cost").mean()
    table.add(name, "mean smoothed cost over Theta*'s", ratio, at_most=1.01)


def unreachable_seconds(reference: Reference) -> list[float]:
    """The first query, with a wall around its goal."""
    grid, (start, goal) = reference.grid, reference.queries[0]
    rows, columns = np.indices(grid.cells.shape)
    row, column = grid.frame.cell_at(*goal[:2])
    wall = np.abs(np.hypot(rows - row, columns - column) - 1 / grid.resolution) < 1
    planner = Planner(OccupancyMap(np.where(wall, 100, grid.cells), grid.resolution, grid.origin))

    def ask() -> None:
        try:
            planner.plan(start, goal)
        except PlanningError as error:
            if error.reason == "unreachable":
                return
        raise AssertionError("the goal should have been unreachable")

    return [timed(ask)[0] for _ in range(51)][1:]


if __name__ == "__main__":
    sys.exit(run(measure))
