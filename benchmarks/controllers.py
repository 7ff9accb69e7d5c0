"""Our plugin beside NavFn in Nav2's whole stack: `python -m benchmarks.controllers DATA`.

It needs Nav2 and the plugin sourced, and a C++ compiler. A round and a rectangular robot drive the
same trips under Regulated Pure Pursuit, MPPI and DWB, with each planner. No trip is tried twice.
It takes about twenty minutes of one core, and returns 1 if a target was missed.
"""

import argparse
import itertools
import pickle
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions

from astar_planner import OccupancyMap, load_map
from benchmarks.table import Table

sys.path.insert(0, "test")
from support.nav2_drives import BODIES, CONTROLLERS, PLANNERS, Drive, DrivingStack, Setup
from support.trips import MAPS, Trip, TripRules, random_trips

OURS, THEIRS = PLANNERS
# These trips are all over 10 m long, and the rectangle can turn on the spot at both ends.
TRIPS = TripRules(shortest=11.0, longest=13.0, radius=0.22, end_room=0.55, way_room=0.4)


class Course(NamedTuple):
    """A map and the trips on it."""

    name: str
    grid: OccupancyMap
    trips: list[Trip]


def draw_courses(options: argparse.Namespace) -> list[Course]:
    """Return the seeded trips on each map."""
    courses = []
    for name in options.maps:
        grid = load_map(options.data / "ros_maps" / name / MAPS[name])
        trips = itertools.islice(random_trips(grid, TRIPS, options.seed), options.trips)
        courses.append(Course(name, grid, list(trips)))
    return courses


def run_setup(setup: Setup, courses: list[Course], records: Path) -> list[Drive]:
    """Drive every trip with one stack, and tell of each on stderr. A record is reused."""
    folder = records / "_".join(setup)
    record = folder / "drives.pickle"
    if record.exists():
        return pickle.loads(record.read_bytes())
    folder.mkdir(parents=True, exist_ok=True)
    drives = []
    stack = DrivingStack(folder, setup)
    try:
        stack.start()
        for course in courses:
            stack.show(course.grid)
            for number, trip in enumerate(course.trips):
                drive = stack.drive(trip)
                drives.append(drive)
                print(f"{folder.name}, {course.name} {number}: {drive}", file=sys.stderr)
    finally:
        stack.close()
    record.write_bytes(pickle.dumps(drives))
    return drives


def report(table: Table, name: str, planner: str, drives: list[Drive]) -> None:
    """Add one planner's arrivals, lengths and gaps."""
    arrivals = [drive for drive in drives if drive.arrived]
    recovered = sum(drive.recoveries > 0 for drive in arrivals)
    detail = f"of {len(drives)}; {recovered} after a recovery"
    table.add(name, f"{planner}: goals reached", len(arrivals), detail)
    if arrivals:
        lengths = [drive.length for drive in arrivals]
        detail = f"{min(lengths):.1f} to {max(lengths):.1f}"
        table.add(name, f"{planner}: median m driven", np.median(lengths), detail)
        table.add(name, f"{planner}: median s", np.median([drive.seconds for drive in arrivals]))
    gaps = np.array([drive.gap for drive in drives])
    detail = f"least gap {gaps.min():.3f} m, median {np.median(gaps):.3f} m"
    target = {"at_most": 0} if planner == OURS else {}
    table.add(name, f"{planner}: trips with a touch", np.sum(gaps <= 0), detail, **target)


def compare(table: Table, name: str, ours: list[Drive], theirs: list[Drive]) -> None:
    """Add how our arrivals and times compare with NavFn's on the same trips."""
    lead = sum(drive.arrived for drive in ours) - sum(drive.arrived for drive in theirs)
    table.add(name, "goals reached beyond NavFn's", lead, at_least=0)
    pairs = zip(ours, theirs, strict=True)
    times = [(our.seconds, their.seconds) for our, their in pairs if our.arrived and their.arrived]
    if times:
        our_total, their_total = np.sum(times, axis=0)
        detail = f"on {len(times)} trips that both finished"
        table.add(name, "total time, x NavFn's", our_total / their_total, detail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with ros_maps")
    parser.add_argument("--bodies", nargs="+", choices=BODIES, default=list(BODIES))
    parser.add_argument("--controllers", nargs="+", choices=CONTROLLERS, default=list(CONTROLLERS))
    parser.add_argument("--planners", nargs="+", choices=PLANNERS, default=list(PLANNERS))
    parser.add_argument("--maps", nargs="+", choices=MAPS, default=list(MAPS))
    parser.add_argument("--trips", type=int, default=2, help="on each map")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--records",
        type=Path,
        help="keep the logs and drives in this folder, and reuse the drives that it has",
    )
    options = parser.parse_args()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    courses = draw_courses(options)
    table = Table()
    with tempfile.TemporaryDirectory() as scratch:
        records = (options.records or Path(scratch)).resolve()
        for body, controller in itertools.product(options.bodies, options.controllers):
            name = f"all: {body}, {controller}"
            drives = {}
            for planner in options.planners:
                drives[planner] = run_setup(Setup(body, controller, planner), courses, records)
                report(table, name, planner, drives[planner])
            if len(drives) == len(PLANNERS):
                compare(table, name, drives[OURS], drives[THEIRS])
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
