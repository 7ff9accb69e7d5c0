"""A footprint's and a car's times against a disc's: `python -m benchmarks.footprints DATA`.

The ends are random poses at which the body fits, whether or not there is a way between them.
Refusals count like paths. Times are CPU times, after `prepare()`.
"""

import math
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from astar_planner import OccupancyMap, Planner, PlanningError, load_map
from benchmarks.harness import Table, data_folder

MAPS = ("aws_bookstore", "willow", "aws_small_house", "user_nobleo_basement", "user_sentry_scans")
BODY = [[0.5, 0.35], [-0.5, 0.35], [-0.5, -0.35], [0.5, -0.35]]
DIFFERENTIAL = {"footprint": BODY}
CAR = {"footprint": BODY, "min_turning_radius": 0.8}
DISC = {"robot_radius": 0.35}
TRIPS = 100
ROOM_M = 0.06

Pose = tuple[float, float, float]


class Answer(NamedTuple):
    """What one request came to."""

    seconds: float
    outcome: str
    """"path", or the reason for the refusal."""
    cost: float = math.nan


def fitting_trips(grid: OccupancyMap, count: int, seed: int) -> list[tuple[Pose, Pose]]:
    """Return pairs of random poses at which the body is on free floor, with room to spare."""
    rng = np.random.default_rng(seed)
    free = np.pad(grid.cells == 0, 1)
    blocked_x, blocked_y = grid.frame.centre(*(np.argwhere(~free) - 1).T)
    blocked = shapely.STRtree(shapely.points(blocked_x, blocked_y))
    cells = np.argwhere(free) - 1
    poses = []
    while len(poses) < 2 * count:
        x, y = grid.frame.centre(*(cells[rng.integers(len(cells))] + rng.uniform(-0.5, 0.5, 2)))
        yaw = rng.uniform(-math.pi, math.pi)
        corners = np.dot(BODY, (1, 1j)) * np.exp(1j * yaw) + complex(x, y)
        body = shapely.Polygon(np.column_stack((corners.real, corners.imag)))
        if not len(blocked.query(body, "dwithin", ROOM_M + grid.resolution / math.sqrt(2))):
            poses.append((float(x), float(y), yaw))
    return list(zip(poses[::2], poses[1::2], strict=True))


def answers(grid: OccupancyMap, robot: dict[str, Any], trips: list[Any]) -> list[Answer]:
    """Plan each trip once, with a new planner."""
    planner = Planner(grid, **robot)
    planner.prepare()
    found = []
    for trip in trips:
        began = time.process_time()
        try:
            outcome, cost = "path", planner.plan(*trip).cost
        except PlanningError as error:
            outcome, cost = error.reason, math.nan
        found.append(Answer(time.process_time() - began, outcome, cost))
    return found


def measure(name: str, grid: OccupancyMap, table: Table) -> None:
    trips = fitting_trips(grid, TRIPS, seed=25)
    disc = np.median([it.seconds for it in answers(grid, DISC, trips) if it.outcome == "path"])
    table.add(name, "a disc's median, ms", 1e3 * disc)
    for robot, title, targets in (
        (DIFFERENTIAL, "differential", ({"at_most": 10}, {"at_most": 100})),
        (CAR, "car", ({}, {})),
    ):
        found = answers(grid, robot, trips)
        for percentile, target in zip((50, 95), targets, strict=True):
            seconds = np.percentile([it.seconds for it in found], percentile)
            figure = f"{title}: percentile {percentile} over a disc's median"
            table.add(name, figure, seconds / disc, f"{1e3 * seconds:.3g} ms", **target)
        outcomes = [it.outcome for it in found]
        detail = f"{outcomes.count('timeout')} timed out"
        table.add(name, f"{title}: paths of {TRIPS}", outcomes.count("path"), detail)


def map_named(data: Path, name: str) -> OccupancyMap:
    return load_map(min((data / "ros_maps" / name).glob("*.yaml")))


def main() -> int:
    data, table = data_folder(), Table()
    for name in MAPS:
        measure(name, map_named(data, name), table)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
