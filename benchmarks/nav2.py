"""The plugin beside Nav2's planners: `python -m benchmarks.nav2 DATA`, in a sourced workspace.

Nav2 and the plugin should be optimised builds. It returns 1 if a target was missed.

speed: All four planners are in one planner_server, with the stock costmap. Before each query a
person leaves one place and appears in another. Requests follow 0.2 s after the costmap shows that;
the stock costmap changes once a second. Then ours is asked again, each time at the very moment of a
change, before it can catch up.

rolling: A robot of 0.8 x 0.5 m drives at 0.5 m/s, in a rolling window of 50 m that is updated at
5 Hz. It asks for a path once a second, as the stock trees do, and for each goal twice. Ours and
NavFn each have a server of their own, so that their CPU can be told apart.

memory: The server's size over many requests.
"""

import argparse
import itertools
import math
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rclpy
from ament_index_python import get_package_share_directory
from map_msgs.msg import OccupancyGridUpdate
from nav2_msgs.srv import IsPathValid
from rclpy.signals import SignalHandlerOptions

from astar_planner import OccupancyMap, Planner, PlanningError, Settings, load_map
from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import FREE
from benchmarks.nav2_server import (
    Answer,
    Parameters,
    Pose,
    Server,
    medians_where_both_solve,
    serving,
)
from benchmarks.node import HEADER, stamped
from benchmarks.table import Table

OURS, AT_ONCE = "astar_planner", "astar_planner at the moment of a change"
PLANNERS = {
    OURS: "astar_planner::Planner",
    "NavFn": "nav2_navfn_planner::NavfnPlanner",
    "Smac2D": "nav2_smac_planner::SmacPlanner2D",
    "ThetaStar": "nav2_theta_star_planner::ThetaStarPlanner",
}
PARTS = ("speed", "rolling", "memory")
PERSON_M = 0.4
ROLLING = {
    "rolling_window": True,
    "width": 50,
    "height": 50,
    "update_frequency": 5.0,
    "footprint": "[[0.4, 0.25], [-0.4, 0.25], [-0.4, -0.25], [0.4, -0.25]]",
}
SWEPT_RADIUS_M = 0.5
"""The room in which that footprint can turn, with its padding."""
SPEED_M_S = 0.5
NEAREST_GOAL_M, FARTHEST_GOAL_M = 5.0, 23.0
POSE_PERIOD_S = 0.05
MAX_LAG_M = 1.0

Query = tuple[Pose, Pose]


def stock_parameters(planners: list[str], costmap_changes: dict[str, Any]) -> Parameters:
    """Return Nav2's stock costmap with some changes, and some planners at their defaults."""
    file = Path(get_package_share_directory("nav2_bringup"), "params", "nav2_params.yaml")
    costmap = Parameters.read(file).costmap | {"publish_frequency": 0.0} | costmap_changes
    costmap.pop("filters", None)
    server: dict[str, Any] = {name: {"plugin": PLANNERS[name]} for name in planners}
    server |= {"planner_plugins": planners, "expected_planner_frequency": 0.01}
    # It keeps each result for this many seconds, which would pass for a leak.
    server |= {"action_server_result_timeout": 1.0}
    return Parameters(server, costmap)


def with_person() -> Parameters:
    """Return the parameters of all four planners, on a costmap that soon shows a `Person`."""
    parameters = stock_parameters(list(PLANNERS), {"update_frequency": 20.0})
    parameters.costmap["static_layer"]["subscribe_to_updates"] = True
    return parameters


class Person:
    """A square obstacle that moves about a server's map."""

    def __init__(self, server: Server, grid: OccupancyMap) -> None:
        self._server = server
        self._grid = grid
        self._pose: Pose | None = None
        self._size = math.ceil(PERSON_M / grid.resolution)
        self._updates = server.node.create_publisher(OccupancyGridUpdate, "map_updates", 10)
        self._checks = server.node.create_client(IsPathValid, "is_path_valid")
        server.until(self._updates.get_subscription_count)
        server.until(self._checks.service_is_ready)

    def move(self, pose: Pose) -> None:
        """Go to a pose, and return when the costmap shows it."""
        if self._pose:
            self._show(self._pose, False)
        self._pose = pose
        self._show(pose, True)

    def _show(self, pose: Pose, present: bool) -> None:
        cell = self._grid.frame.cell_at(*pose[:2])
        row, column = np.subtract(cell, self._size // 2).clip(0).tolist()
        cells = self._grid.cells[row : row + self._size, column : column + self._size]
        update = OccupancyGridUpdate(header=HEADER, x=column, y=row)
        update.height, update.width = cells.shape
        update.data = (np.full_like(cells, 100) if present else cells).ravel().tolist()
        self._updates.publish(update)
        # The static layer keeps only the newest update.
        self._server.until(lambda: self.is_free(pose) != present)

    def is_free(self, pose: Pose) -> bool:
        """Return whether the server lets the robot stand at a pose."""
        probe = IsPathValid.Request()
        probe.path.poses = [stamped(pose)]
        return self._server.wait(self._checks.call_async(probe)).is_valid


def reference(data: Path, name: str) -> tuple[OccupancyMap, list[Query]]:
    """Return a map and its reference queries."""
    rows = np.loadtxt(data / "nav2_reference" / f"queries_{name}.csv", delimiter=",", skiprows=1)
    queries = [(tuple(row[1:4]), tuple(row[4:7])) for row in rows.tolist()]
    return load_map(data / "ros_maps" / name / f"{name}.yaml"), queries


def places(person: Person, queries: list[Query]) -> Iterator[tuple[Pose, Pose, Pose]]:
    """Each query, and for the person, an end of another that is well away from it."""
    rng, last = np.random.default_rng(0), queries[0][0]
    ends = [end for end in itertools.chain(*queries) if person.is_free(end)]
    for query in itertools.cycle(queries):
        taken = (*query, last, queries[0][0])
        free = [end for end in ends if all(math.dist(end[:2], at[:2]) > 1.5 for at in taken)]
        last = free[rng.integers(len(free))]
        yield *query, last


def measure_speed(table: Table, data: Path, name: str) -> None:
    """Compare our `planning_time` with that of Nav2's fastest planner, for a round robot."""
    grid, queries = reference(data, name)
    answers: dict[str, list[Answer]] = {key: [] for key in (*PLANNERS, AT_ONCE)}
    with serving(with_person(), grid, queries[0][0]) as server:
        person = Person(server, grid)
        # The landmarks are built meanwhile.
        server.pause(10)
        trips = places(person, queries)
        for start, goal, place in itertools.islice(trips, len(queries)):
            person.move(place)
            server.pause(0.2)
            for planner in PLANNERS:
                answers[planner].append(server.plan(planner, start, goal))
        for start, goal, place in itertools.islice(trips, len(queries)):
            person.move(place)
            answers[AT_ONCE].append(server.plan(OURS, start, goal))

    medians, tails = {}, {}
    for planner, found in answers.items():
        times = [answer.seconds for answer in found if answer.solved]
        medians[planner], tails[planner] = np.percentile(times, [50, 99])
        detail = f"99% within {1e3 * tails[planner]:.3g}; solved {len(times)}"
        table.add(name, f"{planner}, median ms", 1e3 * medians[planner], detail)
    peers = PLANNERS.keys() - {OURS}
    best_median = min(medians[peer] for peer in peers)
    best_tail = min(tails[peer] for peer in peers)
    load = f"load {os.getloadavg()[0]:.1f}"
    table.add(name, "x the fastest of Nav2's", best_median / medians[OURS], load, at_least=20)
    table.add(name, "the same, at the 99th percentile", best_tail / tails[OURS], at_least=15)
    table.add(name, "the median, at the moment of a change", best_median / medians[AT_ONCE])


class Errand(NamedTuple):
    """A request that is due some seconds into a drive."""

    due_s: float
    goal: Pose


class Drive:
    """A robot's motion along the longest reference query that it can take, and its requests."""

    def __init__(self, grid: OccupancyMap, queries: list[Query], seconds: int) -> None:
        self.seconds = seconds
        planner = Planner(grid, Settings(robot_radius=SWEPT_RADIUS_M))
        self._route = _longest_route(planner, queries)
        steps_m = np.hypot(*np.diff(self._route[:, :2], axis=0).T)
        self._times_s = np.r_[0, np.cumsum(steps_m)] / SPEED_M_S
        self.errands: list[Errand] = []
        rng = np.random.default_rng(0)
        for second in range(seconds):
            if second % 2 == 0:
                goal = _random_goal(planner, grid, self.pose_at(second), rng)
            # At a fixed moment of each second, all would meet the costmap's update, or none.
            jitter_s = rng.random() / ROLLING["update_frequency"]
            self.errands.append(Errand(second + jitter_s, goal))

    def pose_at(self, seconds: float) -> Pose:
        """Return the robot's pose at some time into the drive."""
        x, y, yaw = self._route.T
        rows = x, y, np.unwrap(yaw)
        return tuple(float(np.interp(seconds, self._times_s, row)) for row in rows)


def _route(planner: Planner, start: Pose, goal: Pose) -> Floats | None:
    try:
        return planner.plan(start, goal).poses
    except PlanningError:
        return None


def _longest_route(planner: Planner, queries: list[Query]) -> Floats:
    for start, goal in sorted(queries, key=lambda ends: -math.dist(ends[0][:2], ends[1][:2])):
        if (poses := _route(planner, start, goal)) is not None:
            return poses
    raise SystemExit("the robot can drive none of the reference queries")


def _random_goal(
    planner: Planner, grid: OccupancyMap, robot: Pose, rng: np.random.Generator
) -> Pose:
    """Draw a goal in the window, on known floor that the robot can reach."""
    while True:
        distance_m = rng.uniform(NEAREST_GOAL_M, FARTHEST_GOAL_M)
        bearing, yaw = rng.uniform(-math.pi, math.pi, 2).tolist()
        x = robot[0] + distance_m * math.cos(bearing)
        y = robot[1] + distance_m * math.sin(bearing)
        cell = grid.frame.cell_at(x, y)
        if cell and grid.cells[cell] == FREE and _route(planner, robot, (x, y, yaw)) is not None:
            return x, y, yaw


class Driven(NamedTuple):
    """What a server did during a drive."""

    answers: list[Answer]
    cores: float
    """The server's CPU time over the time that passed."""


def follow(drive: Drive, grid: OccupancyMap, planner: str) -> Driven:
    """Take a server with one planner through a drive."""
    with serving(stock_parameters([planner], ROLLING), grid, drive.pose_at(0)) as server:
        server.pause(2)
        began = time.monotonic()
        cpu_before_s = server.cpu_seconds()

        def elapsed_s() -> float:
            return time.monotonic() - began

        server.node.create_timer(
            POSE_PERIOD_S, lambda: server.place_robot(drive.pose_at(elapsed_s()))
        )
        answers = []
        for due_s, goal in drive.errands:
            server.pause(due_s - elapsed_s())
            answers.append(server.plan(planner, drive.pose_at(due_s), goal))
        server.pause(drive.seconds - elapsed_s())
        cores = (server.cpu_seconds() - cpu_before_s) / elapsed_s()
        frame = server.costmap().frame
        middle = frame.centre(frame.rows // 2, frame.columns // 2)
        if math.dist(middle, drive.pose_at(elapsed_s())[:2]) > MAX_LAG_M:
            raise SystemExit("the window did not follow the robot")
        return Driven(answers, cores)


def measure_rolling(table: Table, data: Path, name: str, seconds: int) -> None:
    """Compare our `planning_time` and our server's CPU with NavFn's, in a rolling window."""
    grid, queries = reference(data, name)
    drive = Drive(grid, queries, seconds)
    ours = follow(drive, grid, OURS)
    navfn = follow(drive, grid, "NavFn")
    name = f"{name}, rolling"
    for first, kind in enumerate(("a new goal", "the same goal again")):
        medians = medians_where_both_solve(ours.answers[first::2], navfn.answers[first::2])
        table.speed(name, f"x NavFn, for {kind}", *medians, at_least=1)
    solved = sum(answer.solved for answer in ours.answers)
    by_navfn = sum(answer.solved for answer in navfn.answers)
    table.add(name, f"solved, of {seconds}", solved, f"NavFn {by_navfn}")
    detail = f"{ours.cores:.2f} and {navfn.cores:.2f} cores; load {os.getloadavg()[0]:.1f}"
    table.add(name, "x the server's CPU with NavFn", ours.cores / navfn.cores, detail, at_most=1.5)


def measure_memory(table: Table, data: Path, requests: int) -> None:
    """Goals are asked for twice, some requests fail, and the person moves every 25th."""
    grid, queries = reference(data, "tb3_sandbox")
    sizes, solved = [], 0
    with serving(with_person(), grid, queries[0][0]) as server:
        person = Person(server, grid)
        trips = places(person, queries)
        for number in range(requests):
            if number % 2 == 0:
                start, goal, place = next(trips)
                goal = (*goal[:2], 1e-4 * number) if number % 50 else (99.0, 99.0, 0.0)
            if number % 25 == 0:
                person.move(place)
            solved += server.plan(OURS, start, goal).solved
            sizes.append(server.megabytes())
    _, early, *_, late = (np.median(part) for part in np.array_split(sizes, 10))
    detail = f"{early:.1f} to {late:.1f} MB; solved {solved}"
    figure = f"MB gained from the second tenth of {requests} requests to the last"
    table.add("tb3_sandbox", figure, late - early, detail, at_most=2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with ros_maps and nav2_reference")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--maps", nargs="*", default=["warehouse", "100by100_20"])
    parser.add_argument("--seconds", type=int, default=30, help="of each drive in a rolling window")
    parser.add_argument("--requests", type=int, default=10_000, help="for the test of memory")
    options = parser.parse_args()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    table = Table()
    for name in options.maps:
        if "speed" in options.parts:
            measure_speed(table, options.data, name)
        if "rolling" in options.parts:
            measure_rolling(table, options.data, name, options.seconds)
    if "memory" in options.parts and options.requests:
        measure_memory(table, options.data, options.requests)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
