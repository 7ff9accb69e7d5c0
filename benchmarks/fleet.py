"""Fleets: the published optima, a hundred robots within a bound, discs, and running fleets."""

import argparse
import csv
import math
import sys
import time
from pathlib import Path

import numpy as np

from astar_planner import PlanningError, load_map
from astar_planner.fleet import Fleet, plan_on_cells, read_scen
from astar_planner.sim.fleet import FleetSimulation
from benchmarks.harness import timed
from benchmarks.table import Table

sys.path.insert(0, "test")
from support import oracles, shifts
from support.fleets import cell_graph, checked_cost, crowd, least_distance, random_trips

RADIUS = 0.22


def optima(folder: Path, table: Table) -> None:
    with (folder / "optimal_sum_of_costs.csv").open() as file:
        rows = list(csv.DictReader(file))
    times, wrong = [], 0
    for row in rows:
        grid = load_map(folder / row["map"])
        trips = read_scen(folder / row["scen"])[: int(row["agents"])]
        try:
            seconds, schedule = timed(plan_on_cells, grid, trips, max_planning_time=30)
        except PlanningError:
            continue
        times.append(seconds)
        cost = checked_cost(cell_graph(grid), trips, schedule.paths)
        wrong += not cost == schedule.sum_of_costs == int(row["optimal_sum_of_costs"])
    table.add("all", "rows solved in 30 s", len(times), at_least=math.ceil(0.9 * len(rows)))
    table.add("all", "wrong costs", wrong, at_most=0)
    table.add("all", "slowest row, s", max(times), f"median {np.median(times):.3g}")


def bounded(folder: Path, name: str, table: Table) -> None:
    grid = load_map(folder / f"{name}.map")
    for file in sorted(folder.glob(f"{name}-*.scen")):
        trips = read_scen(file)[:100]
        seconds, schedule = timed(plan_on_cells, grid, trips, suboptimality=1.2)
        bound = checked_cost(cell_graph(grid), trips, schedule.paths) / schedule.lower_bound
        table.add(file.stem, f"{len(trips)} robots, s", seconds, at_most=10)
        table.add(file.stem, "cost over its lower bound", bound, at_most=1.2)


def discs(file: Path, robots: int, table: Table) -> None:
    """The lattice is built anew for each of five random fleets."""
    grid, rng = load_map(file), np.random.default_rng(0)
    walls = oracles.squares(grid, grid.cells >= 65)
    times, bounds, room = [], [], math.inf
    for _ in range(5):
        seconds, schedule = timed(Fleet(grid).plan, random_trips(rng, grid, robots, RADIUS))
        times.append(seconds)
        bounds.append(schedule.bound)
        clearances = [oracles.clearance(path.repeat(2, axis=0), walls) for path in schedule.paths]
        room = min(room, least_distance(schedule.tracks) / 2, *clearances)
    detail = f"slowest {max(times):.2g}, worst bound {max(bounds):.3f}"
    table.add(file.stem, f"{robots} discs, median s", np.median(times), detail)
    table.add(file.stem, "least room round a centre, m", room, at_least=RADIUS - 1e-9)


def crowds(depot: Path, table: Table) -> None:
    """Twenty fleets that take up a third of the floor."""
    grid, times, bounds, gap = load_map(depot), [], [], math.inf
    for seed in range(100, 120):
        settings, trips = crowd(seed, depot)
        seconds, schedule = timed(Fleet(grid, **settings).plan, trips)
        times.append(seconds)
        bounds.append(schedule.bound)
        gap = min(gap, least_distance(schedule.tracks) - math.hypot(1.0, 0.6))
    detail = f"median {np.median(times):.2g}; bounds {min(bounds):.2g} to {max(bounds):.2g}"
    table.add("depot", "50 large robots, slowest s", max(times), detail, at_most=5)
    table.add("depot", "least gap, m", gap, at_least=0.3 - 1e-9)


def measure_dead_robot(table: Table) -> None:
    """The same shifts with the real follower, and with one robot that dies in an aisle."""
    jobs = np.zeros((2, 4))
    for dead, seed in np.ndindex(jobs.shape):
        simulation = shifts.shift(seed, duration=180, dead_robots=dead)
        while simulation.step():
            pass
        jobs[dead, seed] = simulation.outcome.jobs
    well, ill = jobs.sum(axis=1)
    worst = f"{well / 12:.0f} jobs a minute with none; worst shift {(jobs[1] / jobs[0]).min():.0%}"
    table.add(
        "20 robots", "% of the throughput with one dead", 100 * ill / well, worst, at_least=80
    )


def measure_growth(warehouse: Path, seconds: float, table: Table) -> None:
    """What `simulate --robots` does for 20 robots and for 200, once it has started up."""
    grid = load_map(warehouse)
    cpu = {}
    collisions = 0
    for robots in (20, 200):
        values = {"robots": robots, "duration": seconds}
        began = time.process_time()
        simulation = FleetSimulation(grid, *(it.picked_from(values) for it in shifts.GROUPS))
        while simulation.step():
            pass
        cpu[robots] = time.process_time() - began
        collisions += simulation.outcome.collisions
    figure = f"CPU of 200 robots over that of 20, for a shift of {seconds:g} s"
    detail = f"{cpu[200]:.1f} s, {cpu[20]:.1f} s"
    table.add("warehouse", figure, cpu[200] / cpu[20], detail, at_most=15)
    table.add("warehouse", "collisions", collisions, at_most=0)


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder with mapf and ros_maps")
    data, table = parser.parse_args().data, Table()
    optima(data / "mapf", table)
    for name in ("random-32-32-10", "den312d"):
        bounded(data / "mapf", name, table)
    for name, robots in (("depot", 10), ("depot", 50), ("tb3_sandbox", 10)):
        discs(data / "ros_maps" / name / f"{name}.yaml", robots, table)
    crowds(data / "ros_maps" / "depot" / "depot.yaml", table)
    measure_dead_robot(table)
    for seconds in (2, 120):
        measure_growth(data / "ros_maps" / "warehouse" / "warehouse.yaml", seconds, table)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
