"""Our two nodes beside stock Nav2, with real AMCL: `python -m benchmarks.amcl DATA`.

It needs ROS 2 and Nav2 sourced. Both stacks drive the simulator's usual robot on the same trips,
with the same body and limits, and every program is started afresh for each trip. The trips run in
real time, so each stack takes about twenty minutes. It returns 1 if a target was missed.
"""

import argparse
import math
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
from support.amcl import OUR_NODES, Drive, LocalisedHarness
from support.ordinary_robot import BODY
from support.trips import MAPS, Trip, TripRules, random_trips

OURS = "astar_planner"
NAV2 = "nav2"
# These trips are all over 15 m long.
TRIPS = TripRules(
    shortest=16.5, longest=25.0, radius=BODY.robot_radius, end_room=0.5, way_room=0.35
)
# The localiser's first estimate is exact, so its error is not counted over this first distance.
WARM_UP_M = 2.0
ERROR_SPACING_M = 0.05


class Result(NamedTuple):
    """A drive, and the least metres between the body and the map's occupied cells."""

    drive: Drive
    clearance: float


class PoseErrors(NamedTuple):
    """A localiser's errors on one drive. Positions are complex numbers, in metres."""

    position: np.ndarray
    """The error in position, at every ERROR_SPACING_M of the drive."""
    yaw: np.ndarray
    """The error in yaw at the same places, in radians."""
    position_steps: np.ndarray
    """The metres by which each correction moved the robot's pose."""
    yaw_steps: np.ndarray
    """The radians by which each correction turned it."""
    step_spacings: np.ndarray
    """The metres that the robot drove from each correction to the next."""


def run_trip(
    stack: str, grid: OccupancyMap, trip: Trip, folder: Path, options: argparse.Namespace
) -> Drive:
    """Drive a trip, and keep its log and record in a folder. A record that is there is reused."""
    record = folder / "drive.pickle"
    if record.exists():
        return pickle.loads(record.read_bytes())
    folder.mkdir(parents=True, exist_ok=True)
    harness = LocalisedHarness(folder, grid, trip, simulates_time=not options.wall_clock)
    try:
        if options.slam:
            harness.start_slam_toolbox()
        else:
            harness.start_amcl()
        if stack == NAV2:
            harness.start_nav2()
        else:
            harness.start_our_nodes("slam" if options.slam else None)
        drive = harness.drive()
    finally:
        harness.close()
    record.write_bytes(pickle.dumps(drive))
    return drive


def run_trips(stack: str, records: Path, options: argparse.Namespace) -> list[Result]:
    """Drive the trips on every map with one stack, and tell of each on stderr."""
    results = []
    for name in options.maps:
        grid = load_map(options.data / "ros_maps" / name / MAPS[name])
        trips = random_trips(grid, TRIPS, options.seed)
        for number in range(options.trips):
            folder = records / stack / f"{name}_{number}"
            drive = run_trip(stack, grid, next(trips), folder, options)
            clearance = drive.clearance(grid)
            results.append(Result(drive, clearance))
            print(
                f"{stack}, {name} {number}: {'arrived' if drive.arrived else 'FAILED'} after "
                f"{distances(drive)[-1]:.1f} m in {drive.seconds:.1f} s, "
                f"{drive.goal_miss:.2f} m from the goal, with a clearance of {clearance:.3f} m",
                file=sys.stderr,
            )
    return results


def positions(poses: np.ndarray) -> np.ndarray:
    """Return the positions of some (x, y, yaw) rows as complex numbers."""
    return poses[:, 0] + 1j * poses[:, 1]


def distances(drive: Drive) -> np.ndarray:
    """Return the true metres that the robot had driven at each of a drive's times."""
    points = positions(drive.true_poses)
    return np.abs(np.diff(points, prepend=points[0])).cumsum()


def pose_errors(drive: Drive) -> PoseErrors:
    """Return the errors of the pose that TF gives for each moment of a drive."""
    stamps = drive.corrections[:, 0]
    shifts = positions(drive.corrections[:, 1:])
    turns = np.unwrap(drive.corrections[:, 3])
    odometry = positions(drive.odometry)
    driven = distances(drive)

    # TF interpolates between the localiser's transforms.
    shift = np.interp(drive.times, stamps, shifts)
    turn = np.interp(drive.times, stamps, turns)
    position_errors = shift + odometry * np.exp(1j * turn) - positions(drive.true_poses)
    yaw_errors = np.angle(np.exp(1j * (turn + drive.odometry[:, 2] - drive.true_poses[:, 2])))
    counted = np.searchsorted(driven, np.arange(WARM_UP_M, driven[-1], ERROR_SPACING_M))

    # Between corrections, the localiser repeats its transform with new stamps.
    is_new = (np.diff(shifts) != 0) & (drive.times[0] < stamps[1:]) & (stamps[1:] < drive.times[-1])
    before = np.flatnonzero(is_new)
    after = before + 1
    places = np.interp(stamps[after], drive.times, odometry)
    old_positions = shifts[before] + places * np.exp(1j * turns[before])
    new_positions = shifts[after] + places * np.exp(1j * turns[after])
    return PoseErrors(
        position=position_errors[counted],
        yaw=yaw_errors[counted],
        position_steps=np.abs(new_positions - old_positions),
        yaw_steps=np.abs(turns[after] - turns[before]),
        step_spacings=np.diff(np.interp(stamps[after], drive.times, driven)),
    )


def correlation_length(series: list[np.ndarray]) -> float:
    """Return the metres over which errors about their common mean decorrelate to 1/e."""
    mean = np.concatenate(series).mean()
    centred = [errors - mean for errors in series]
    variance = np.concatenate(centred).var()
    for lag in range(1, max(map(len, series))):
        products = np.concatenate([errors[lag:] * errors[:-lag].conj() for errors in centred])
        if products.real.mean() < variance / math.e:
            return lag * ERROR_SPACING_M
    return math.inf


def report_localiser(table: Table, stack: str, results: list[Result]) -> None:
    """Add the localiser's errors over all of a stack's drives."""
    drives = [result.drive for result in results]
    by_drive = [pose_errors(drive) for drive in drives if distances(drive)[-1] > WARM_UP_M]
    if not by_drive:
        return
    errors = PoseErrors(*map(np.concatenate, zip(*by_drive, strict=True)))
    for figure, values in (
        ("error in position, m", errors.position),
        ("error in yaw, rad", errors.yaw),
        ("step in position, m", errors.position_steps),
        ("step in yaw, rad", errors.yaw_steps),
    ):
        sizes = np.abs(values)
        detail = f"95% within {np.percentile(sizes, 95):.3f}, worst {sizes.max():.3f}"
        table.add("all", f"{stack}: localiser's RMS {figure}", np.sqrt(np.mean(sizes**2)), detail)
    bias = errors.position.mean()
    detail = f"x {bias.real:.3f}, y {bias.imag:.3f}"
    table.add("all", f"{stack}: localiser's mean offset, m", abs(bias), detail)
    table.add("all", f"{stack}: median m between steps", np.median(errors.step_spacings))
    length = correlation_length([each.position for each in by_drive])
    detail = f"{correlation_length([each.yaw for each in by_drive]):.2f} for the yaw"
    table.add("all", f"{stack}: m over which the error stays correlated", length, detail)


def report_stack(table: Table, stack: str, results: list[Result]) -> None:
    """Add a stack's arrivals, times, clearance and use of the processor."""
    drives = [result.drive for result in results]
    arrivals = [drive for drive in drives if drive.arrived]
    table.add("all", f"{stack}: goals reached", len(arrivals), f"of {len(drives)}")
    if arrivals:
        miss = np.median([drive.goal_miss for drive in arrivals])
        table.add("all", f"{stack}: median s", np.median([drive.seconds for drive in arrivals]))
        table.add("all", f"{stack}: median m from the goal", miss)
    clearances = np.array([result.clearance for result in results])
    contacts = np.count_nonzero(clearances <= 0)
    detail = f"least clearance {clearances.min():.3f} m"
    target = {"at_most": 0} if stack == OURS else {}
    table.add("all", f"{stack}: trips with contact", contacts, detail, **target)

    seconds = sum(drive.seconds for drive in drives)
    shares = {
        name: sum(drive.cpu_seconds[name] for drive in drives) / seconds
        for name in drives[0].cpu_seconds
    }
    detail = ", ".join(f"{name} {share:.3f}" for name, share in shares.items())
    if stack == OURS:
        share = sum(shares[name] for name in OUR_NODES)
        table.add("all", f"{stack}: share of a core, both nodes", share, detail, at_most=0.2)
    else:
        table.add("all", f"{stack}: share of a core, all programs", sum(shares.values()), detail)
    pace = seconds / sum(drive.wall_seconds for drive in drives)
    table.add("all", f"{stack}: pace of the clock, x real time", pace)


def compare(table: Table, ours: list[Result], theirs: list[Result]) -> None:
    """Add how our arrivals and times compare with Nav2's on the same trips."""
    pairs = [(our.drive, their.drive) for our, their in zip(ours, theirs, strict=True)]
    lead = sum(our.arrived for our, _ in pairs) - sum(their.arrived for _, their in pairs)
    table.add("all", "goals reached beyond Nav2's", lead, at_least=0)
    times = [(our.seconds, their.seconds) for our, their in pairs if our.arrived and their.arrived]
    if not times:
        return
    our_times, their_times = np.transpose(times)
    ratios = our_times / their_times
    detail = f"{ratios.min():.2f} to {ratios.max():.2f}, on {len(ratios)} trips that both finished"
    table.add("all", "median time, x Nav2's", np.median(ratios), detail, at_most=1)
    table.add("all", "total time, x Nav2's", our_times.sum() / their_times.sum(), at_most=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with ros_maps")
    parser.add_argument("--stacks", nargs="+", choices=[NAV2, OURS], default=[NAV2, OURS])
    parser.add_argument("--maps", nargs="+", choices=MAPS, default=list(MAPS))
    parser.add_argument("--trips", type=int, default=5, help="on each map")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--wall-clock", action="store_true", help="run without simulated time")
    parser.add_argument("--slam", action="store_true", help="use SLAM Toolbox, and give no map")
    parser.add_argument(
        "--records",
        type=Path,
        help="keep the logs and drives in this folder, and reuse the drives that it has",
    )
    options = parser.parse_args()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with tempfile.TemporaryDirectory() as scratch:
        records = (options.records or Path(scratch)).resolve()
        results = {stack: run_trips(stack, records, options) for stack in options.stacks}
    table = Table()
    for stack, found in results.items():
        report_stack(table, stack, found)
        report_localiser(table, stack, found)
    if len(results) == 2:
        compare(table, results[OURS], results[NAV2])
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
