"""Ordinary robots in closed loop, and a real lidar's log: `python -m benchmarks.ordinary DATA`."""

import argparse
import sys
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from astar_planner import load_map
from benchmarks.table import Table

sys.path.insert(0, "test")
from support import data, laser_logs, ordinary

FIRST_SEED = 10_008
"""The follower was tuned with lower seeds, on `ordinary.TUNING_MAPS`."""
TARGETS = {"usual": (99, 1.2), "harsh": (95, 1.5), "amcl": (95, 1.5)}
"""The percentage that must arrive, and the most time at the median where nobody is in the way."""
FLOORS = {
    "tb3_sandbox/tb3_sandbox.yaml": (-2.0, -0.5, 0.0),
    "user_sentry_scans/scans.yaml": (1.65, 0.25, 0.0),
    "user_columbia/columbia.yaml": (0.0, 0.0, 0.0),
    "aws_small_house/map.yaml": (4.0, -2.0, 0.0),
    "aws_bookstore/map.yaml": (1.0, 2.0, 0.0),
}


def measure_drives(arguments: argparse.Namespace, table: Table) -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.drives)
    drive = partial(ordinary.drive, maps=ordinary.REPORTED_MAPS, kinds=arguments.hardware)
    drives = []
    with Pool(arguments.processes) as pool:
        for each in pool.imap_unordered(drive, seeds):
            drives.append(each)
            print(each, file=sys.stderr, flush=True)
    for hardware in arguments.hardware:
        arrivals, slowest = TARGETS[hardware]
        own = [each for each in drives if each.hardware == hardware]
        report_drives(table, hardware, own, {"at_least": arrivals}, {"at_most": slowest})
        for body in ordinary.BODIES:
            report_drives(
                table, f"{hardware} {body}", [it for it in own if it.body == body], {}, {}
            )


def report_drives(table: Table, name: str, drives: list, arrivals: dict, time: dict) -> None:
    arrived = [each for each in drives if each.arrived]
    alone = [each.time_ratio for each in arrived if not each.people]
    crowded = [each.time_ratio for each in arrived if each.people]
    share = 100 * len(arrived) / len(drives)
    table.add(name, "% that arrive", share, f"{len(arrived)} of {len(drives)}", **arrivals)
    gaps = (
        f"least gap {min(each.clearance for each in drives):.3f} m to a wall, "
        f"{min(each.gap_to_people for each in drives):.3f} m to a person"
    )
    table.add(name, "drives that touch", sum(each.touched for each in drives), gaps, at_most=0)
    tail = f"90th percentile {np.percentile(alone, 90):.2f}"
    table.add(name, "time over the trajectory's, alone", np.median(alone), tail, **time)
    table.add(name, "the same among people", np.median(crowded))
    table.add(name, "m from the goal, median", np.median([each.missed_by for each in arrived]))


def measure_cleaning(arguments: argparse.Namespace, table: Table) -> None:
    for file, start in FLOORS.items():
        grid = load_map(data.DATA / "ros_maps" / file)
        job = ordinary.vacuum_job(grid, start, hardware="usual", seed=FIRST_SEED)
        name = file.partition("/")[0]
        table.add(name, "finishes and docks", job.docked, f"{job.minutes:.0f} minutes", at_least=1)
        table.add(name, "% of the reachable floor swept", 100 * job.swept, at_least=97)
        table.add(name, "least gap to a wall, m", job.clearance, at_least=1e-6)


def measure_replay(arguments: argparse.Namespace, table: Table) -> None:
    log = laser_logs.read_log("freiburg-079")
    grid = laser_logs.map_of(log)
    stops, marks = laser_logs.replay(log, grid)
    table.add("freiburg-079", "stops", len(stops), at_most=3)
    refusals = laser_logs.refusals(grid, marks)
    detail = f"each has an end within {max(refusals, default=0):.2f} m of a mark"
    table.add("freiburg-079", "of 200 trips refused", len(refusals), detail, at_most=0)


PARTS = {"drives": measure_drives, "cleaning": measure_cleaning, "replay": measure_replay}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--drives", type=int, default=1008)
    parser.add_argument("--hardware", nargs="+", choices=TARGETS, default=["usual", "harsh"])
    parser.add_argument("--processes", type=int, default=1)
    arguments = parser.parse_args()
    data.DATA = arguments.data
    table = Table()
    for part in arguments.parts:
        PARTS[part](arguments, table)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
