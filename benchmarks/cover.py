"""Cleaning routes of a vacuum and a scrubber on public floors, and simulated jobs."""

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
VACUUMING = {"tool_width": WIDTH, "max_speed": 0.3}
MACHINES = {
    "disc as wide": {"robot_radius": 0.33},
    "scrubber": cleaning.SCRUBBER,
    "forward only": cleaning.FORWARD_SCRUBBER,
}
OTHER_HALLS = "warehouse", "aws_small_warehouse", "turtlebot4_maze"
LARGE = "100by100_20"


def measure_route(name: str, grid: OccupancyMap, start: tuple[float, float], table: Table) -> None:
    """Times are medians of five, in CPU seconds."""
    planner, ours, theirs = Planner(grid, robot_radius=RADIUS), [], []
    for _ in range(5):
        began = time.process_time()
        route = planner.cover(start, **VACUUMING)
        ours.append(time.process_time() - began)
        began = time.process_time()
        ndimage.distance_transform_edt(grid.cells < 65)
        theirs.append(time.process_time() - began)
    swept = cleaning.swept(grid, route.poses, WIDTH, route.cleaning)
    share = cleaning.share(swept, cleaning.floor(grid, start, RADIUS + MARGIN, WIDTH, exact=True))
    table.add(name, "floor swept, %", 100 * share, at_least=99)
    share = cleaning.share(swept, cleaning.floor(grid, start, RADIUS, WIDTH, exact=True))
    table.add(name, "of what is within reach with no margin, %", 100 * share)
    clearance = cleaning.clearance(grid, route.poses)
    table.add(name, "clearance, m", clearance, at_least=RADIUS + MARGIN - 1e-9)
    effort = cleaning.effort(grid, route.poses, WIDTH, swept)
    target = EFFORT.get(name, {"at_most": 1.5})
    table.add(name, "length x width / swept area", effort, f"{route.length:.0f} m", **target)
    table.add(name, "minutes of driving", route.duration / 60)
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


def roomiest_pose(grid: OccupancyMap) -> tuple[float, float, float]:
    room = ndimage.distance_transform_edt(np.pad(grid.cells == 0, 1))[1:-1, 1:-1]
    return *grid.frame.centre(*np.unravel_index(room.argmax(), room.shape)), 0.0


def measure_machines(name: str, grid: OccupancyMap, table: Table) -> None:
    """Each machine has the same tool and the same limits."""
    start = cleaning.HALLS.get(name) or roomiest_pose(grid)
    for machine, robot in MACHINES.items():
        route = Planner(grid, **robot).cover(start, **cleaning.SCRUBBING)
        swept = cleaning.swept(grid, route.poses, cleaning.SCRUBBING["tool_width"], route.cleaning)
        detail = f"{route.duration / 60:.1f} min, planned in {route.planning_time:.1f} s"
        if "footprint" in robot:
            gap = cleaning.outline_gap(grid, route.poses, robot["footprint"])
            detail += f", least gap {gap:.3f} m"
        share = cleaning.share(swept, route.free)
        table.add(name, f"{machine}: free floor swept, %", 100 * share, detail)


def measure_scrubbing(name: str, grid: OccupancyMap, table: Table) -> None:
    """The scrubber with the usual hardware, on its true poses."""
    start, width = cleaning.HALLS[name], cleaning.SCRUBBING["tool_width"]
    settings, scenario = Settings(**cleaning.SCRUBBER), CleaningScenario(hardware="usual")
    route = Planner(grid, settings).cover(start, **cleaning.SCRUBBING)
    promised = cleaning.swept(grid, route.poses, width, route.cleaning)
    outcome, _, trail, tool = cleaning.simulated(
        grid, start, settings, scenario, cleaning.SCRUBBING
    )
    share = cleaning.share(cleaning.swept(grid, trail, width, tool), promised)
    detail = f"{outcome.seconds / 60:.1f} min; {outcome.message}"
    table.add(name, "simulated: promised floor swept, %", 100 * share, detail, at_least=95)
    table.add(name, "simulated: collisions", outcome.collisions, at_most=0)


def measure_large(grid: OccupancyMap, table: Table) -> None:
    start = roomiest_pose(grid)
    for machine, robot, job in (
        ("vacuum", {"robot_radius": RADIUS}, VACUUMING),
        ("scrubber", cleaning.SCRUBBER, cleaning.SCRUBBING),
    ):
        began = time.process_time()
        ndimage.distance_transform_edt(grid.cells < 65)
        transform = time.process_time() - began
        seconds = Planner(grid, **robot).cover(start, **job).planning_time
        detail = f"{seconds:.1f} s"
        table.add(LARGE, f"{machine}: time in distance transforms", seconds / transform, detail)


def main() -> int:
    """1 if a target was missed."""
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder with ros_maps")
    parser.add_argument("--drive", action="store_true", help="simulate the jobs, and time nothing")
    args, table = parser.parse_args(), Table()

    def public(name: str) -> OccupancyMap:
        return load_map(min((args.data / "ros_maps" / name).glob("*.yaml")))

    if args.drive:
        measure_job(SIMULATED, public(SIMULATED), cleaning.MAPS[SIMULATED][1], table)
        for name in cleaning.HALLS:
            measure_scrubbing(name, public(name), table)
    else:
        for name, (_, start) in cleaning.MAPS.items():
            measure_route(name, public(name), start, table)
        for name in (*cleaning.HALLS, *OTHER_HALLS):
            measure_machines(name, public(name), table)
        measure_large(public(LARGE), table)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
