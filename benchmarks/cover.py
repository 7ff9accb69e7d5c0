"""Cleaning routes on public floors, and a simulated job with obstacles dropped in."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

from astar_planner import OccupancyMap, Planner, Settings, load_map
from astar_planner.sim.cleaning import CleaningScenario
from benchmarks.table import Table

# The tests' oracles share no code with the planner.
sys.path.append(str(Path(__file__).parents[1] / "test"))
from support import cleaning

RADIUS, WIDTH = 0.17, 0.34
MARGIN = 0.02
EFFORT = {"depot": {"at_most": 1.25}, "willow": {}}
SIMULATED, BOXES = "aws_small_house", 12


def measure_route(name: str, grid: OccupancyMap, start: tuple[float, float], table: Table) -> None:
    """Times are medians of five, in CPU seconds."""
    planner, ours, theirs = Planner(grid, robot_radius=RADIUS), [], []
    for _ in range(5):
        began = time.process_time()
        route = planner.cover(start, tool_width=WIDTH)
        ours.append(time.process_time() - began)
        began = time.process_time()
        ndimage.distance_transform_edt(grid.cells < 65)
        theirs.append(time.process_time() - began)
    swept = cleaning.swept(grid, route.poses, WIDTH)
    share = cleaning.share(swept, cleaning.floor(grid, start, RADIUS + MARGIN, WIDTH, exact=True))
    table.add(name, "floor swept, %", 100 * share, at_least=99)
    share = cleaning.share(swept, cleaning.floor(grid, start, RADIUS, WIDTH, exact=True))
    table.add(name, "of what is within reach with no margin, %", 100 * share)
    clearance = cleaning.clearance(grid, route.poses)
    table.add(name, "clearance, m", clearance, at_least=RADIUS + MARGIN - 1e-9)
    effort = cleaning.effort(grid, route.poses, WIDTH, swept)
    target = EFFORT.get(name, {"at_most": 1.5})
    table.add(name, "length x width / swept area", effort, f"{route.length:.0f} m", **target)
    plan, transform = np.median(ours), np.median(theirs)
    detail = f"{1e3 * plan:.0f} ms, {1e3 * transform:.1f} ms"
    table.add(name, "time in distance transforms", plan / transform, detail, at_most=100)


def measure_job(name: str, grid: OccupancyMap, start: tuple[float, float], table: Table) -> None:
    """On the robot's trail while its tool is on, against the map with the boxes in it."""
    settings, scenario = Settings(robot_radius=RADIUS), CleaningScenario(boxes=BOXES)
    outcome, truth, trail, tool = cleaning.simulated(grid, start, settings, scenario)
    wanted = cleaning.floor(truth, trail[-1], RADIUS, WIDTH)
    share = cleaning.share(cleaning.swept(truth, trail, WIDTH, tool), wanted)
    detail = f"{outcome.boxes} boxes, {outcome.distance:.0f} m; {outcome.message}"
    table.add(name, "simulated: floor swept, %", 100 * share, detail, at_least=98)
    table.add(name, "simulated: collisions", outcome.collisions, at_most=0)


def main() -> int:
    """1 if a target was missed."""
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder with ros_maps")
    data, table = parser.parse_args().data, Table()
    for name, (stem, start) in cleaning.MAPS.items():
        grid = load_map(data / "ros_maps" / name / f"{stem}.yaml")
        measure_route(name, grid, start, table)
        if name == SIMULATED:
            measure_job(name, grid, start, table)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
