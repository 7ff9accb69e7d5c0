"""The plugin on other people's robots: `python -m benchmarks.nav2_users FOLDER`, with Nav2 sourced.

Each folder in FOLDER has a Nav2 parameter file, `params.yaml`, and a map, `map.yaml`. A real
planner_server runs with that file, and then another with only the first planner's `plugin` changed.
Both get the same random requests. It returns 1 if a target was missed.

A request's ends lie on the largest connected piece of mapped floor, at random yaws, where the
unpadded body is 1 cm clear. The robot stands still, so a rolling window stays where it is. No
sensor runs. Clearance is that of the unpadded body from the costmap's lethal cells, all the way
from the start. Paths of NavFn, Theta* and Smac 2D have no headings, so `headed_along` gives them
some. Times are the medians of `planning_time` over the requests that both planners solve.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rclpy
import yaml
from numpy.typing import NDArray
from rclpy.signals import SignalHandlerOptions
from scipy import ndimage

from astar_planner import OccupancyMap, load_map
from astar_planner.maps.costs import INSCRIBED, LETHAL
from astar_planner.maps.occupancy import FREE
from astar_planner.nav2.swap import PLUGIN
from benchmarks.nav2_clearance import Body, Gauge, headed_along
from benchmarks.nav2_server import (
    Answer,
    Costmap,
    Parameters,
    Pose,
    Server,
    ServerError,
    medians_where_both_solve,
    serving,
)
from benchmarks.table import Table

sys.path.insert(0, "test")
from support.data import map_server_reading

CLEAR_M = 0.01
LARGE_CELLS = 500_000
WITH_HEADINGS = ("SmacPlannerHybrid", "SmacPlannerLattice")
SETTLE_S = 3.0
"""From activation to our first request. The landmarks are built meanwhile."""
BETWEEN_S = 0.05
SHORT_CELLS = 2
"""A path that ends farther than this from its goal has used the planner's `tolerance`."""
MAX_DRAWS = 10_000


class Request(NamedTuple):
    """The two ends of a wanted path."""

    start: Pose
    goal: Pose


class User:
    """One user's parameter file and map."""

    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.parameters = Parameters.read(folder / "params.yaml")
        self.planner = self.parameters.server["planner_plugins"][0]
        self.section = self.parameters.server[self.planner]
        self.body = Body.of_costmap(self.parameters.costmap)
        # Unlike `load_map`, Nav2's map_server takes unmapped space for floor in many saved maps.
        mapped = load_map(folder / "map.yaml")
        cells = map_server_reading(folder / "map.yaml").cells
        self.grid = OccupancyMap(cells, mapped.resolution, mapped.origin[:2])
        self.floor = mapped.cells == FREE
        room = ndimage.distance_transform_edt(np.pad(self.floor, 1))[1:-1, 1:-1]
        roomiest = np.unravel_index(room.argmax(), room.shape)
        x, y = self.grid.frame.centre(*roomiest)
        self.robot = float(x), float(y), 0.0

    def with_plugin(self, plugin: str) -> Parameters:
        """Return the user's parameters with one line changed."""
        section = self.section | {"plugin": plugin}
        return self.parameters._replace(server=self.parameters.server | {self.planner: section})

    def floor_on(self, costmap: Costmap) -> NDArray[np.bool_]:
        """Return which of a costmap's cells are mapped floor. A rolling one has its own frame."""
        x, y = costmap.frame.centre(*np.indices(costmap.costs.shape))
        u, v = self.grid.frame.to_grid(x, y)
        cells = np.floor([v, u])
        return ndimage.map_coordinates(self.floor, cells, order=0)


class Run(NamedTuple):
    """One planner's answers, and the clearance of each path in metres. A failure's is NaN."""

    answers: list[Answer]
    clearances: NDArray[np.float64]

    @property
    def solved(self) -> NDArray[np.bool_]:
        return np.array([answer.solved for answer in self.answers])


class Comparison(NamedTuple):
    """What both planners did with one user's requests."""

    costmap: Costmap
    requests: list[Request]
    ours: Run
    theirs: Run


def draw_requests(
    user: User, costmap: Costmap, gauge: Gauge, count: int, seed: int
) -> list[Request]:
    """Draw requests whose ends are on one piece of floor, where the real body fits."""
    pieces, _ = ndimage.label(user.floor_on(costmap) & (costmap.costs < INSCRIBED))
    sizes = np.bincount(pieces.ravel())
    largest = 1 + sizes[1:].argmax()
    cells = np.argwhere(pieces == largest)
    rng = np.random.default_rng(seed)
    ends: list[Pose] = []
    for _ in range(MAX_DRAWS):
        v, u = rng.choice(cells) + rng.random(2)
        x, y = costmap.frame.to_world(u, v)
        pose = float(x), float(y), rng.uniform(-math.pi, math.pi)
        if gauge.clearance(np.array([pose])) >= CLEAR_M:
            ends.append(pose)
        if len(ends) == 2 * count:
            return list(map(Request, ends[::2], ends[1::2]))
    raise SystemExit(f"{user.name}: the robot fits nearly nowhere on its map")


def ask(server: Server, planner: str, requests: list[Request]) -> list[Answer]:
    """Send the requests one after another."""
    answers = []
    for request in requests:
        server.pause(BETWEEN_S)
        answers.append(server.plan(planner, *request))
    return answers


def judge(answers: list[Answer], requests: list[Request], gauge: Gauge, has_headings: bool) -> Run:
    """Measure the clearance of each path."""
    clearances = np.full(len(answers), np.nan)
    for number, (answer, (start, goal)) in enumerate(zip(answers, requests, strict=True)):
        if not answer.solved:
            continue
        poses = np.vstack((start, answer.poses))
        if not has_headings:
            poses = headed_along(poses[:, :2], start[2], goal[2], gauge.resolution)
        clearances[number] = gauge.clearance(poses)
    return Run(answers, clearances)


def compare(user: User, count: int, seed: int) -> Comparison:
    """Run each planner in a server of its own, since NavFn writes on the costmap."""
    with serving(user.parameters, user.grid, user.robot) as server:
        costmap = server.costmap()
        gauge = Gauge(user.body, costmap.frame, costmap.costs == LETHAL)
        requests = draw_requests(user, costmap, gauge, count, seed)
        their_answers = ask(server, user.planner, requests)
    with serving(user.with_plugin(PLUGIN), user.grid, user.robot) as server:
        server.pause(SETTLE_S)
        if not np.array_equal(server.costmap().costs == LETHAL, costmap.costs == LETHAL):
            raise SystemExit(f"{user.name}: the two servers have different obstacles")
        our_answers = ask(server, user.planner, requests)
    has_headings = user.section["plugin"].endswith(WITH_HEADINGS)
    ours = judge(our_answers, requests, gauge, has_headings=True)
    theirs = judge(their_answers, requests, gauge, has_headings)
    return Comparison(costmap, requests, ours, theirs)


def count_short(run: Run, comparison: Comparison) -> int:
    """Count the paths that end short of their goals."""
    limit_m = SHORT_CELLS * comparison.costmap.frame.resolution
    return sum(
        math.dist(answer.poses[-1, :2], request.goal[:2]) > limit_m
        for answer, request in zip(run.answers, comparison.requests, strict=True)
        if answer.solved
    )


def report(table: Table, user: User, comparison: Comparison) -> None:
    """Add one user's rows to the table."""
    ours, theirs = comparison.ours, comparison.theirs
    peer = user.section["plugin"].split("::")[-1]
    body = "footprint" if user.body.corners.size else "round"
    name = f"{user.name} ({peer}, {body}, {user.grid.cells.size:,} cells)"

    owed = theirs.clearances >= CLEAR_M
    failed = np.count_nonzero(owed & ~ours.solved)
    detail = f"of {owed.sum()}; we solve {ours.solved.sum()}, they {theirs.solved.sum()}"
    table.add(name, "failed where their path is 1 cm clear", failed, detail, at_most=0)

    detail = f"theirs {count_short(theirs, comparison)}"
    table.add("", "paths that end short of the goal", count_short(ours, comparison), detail)

    detail = f"theirs {np.count_nonzero(theirs.clearances <= 0)}"
    table.add("", "paths that touch", np.count_nonzero(ours.clearances <= 0), detail, at_most=0)

    our_median, their_median = medians_where_both_solve(ours.answers, theirs.answers)
    slowest = max(answer.seconds for answer in ours.answers)
    detail = f"{1e3 * our_median:.3g} and {1e3 * their_median:.3g}; our slowest {1e3 * slowest:.0f}"
    table.add("", "ms over their median", 1e3 * (our_median - their_median), detail, at_most=1)


def save(file: Path, user: User, comparison: Comparison) -> None:
    """Save what it takes to repeat the requests without ROS, and how each planner did."""
    frame = comparison.costmap.frame
    arrays = {
        "costs": comparison.costmap.costs,
        "resolution": frame.resolution,
        "origin": frame.origin[:2],
        "section": yaml.safe_dump(user.section),
        "costmap_parameters": yaml.safe_dump(user.parameters.costmap),
        "requests": comparison.requests,
    }
    for whose, run in (("our", comparison.ours), ("their", comparison.theirs)):
        arrays[f"{whose}_seconds"] = [answer.seconds for answer in run.answers]
        arrays[f"{whose}_error_codes"] = [answer.error_code for answer in run.answers]
        arrays[f"{whose}_clearances"] = run.clearances
        for number, answer in enumerate(run.answers):
            arrays[f"{whose}_path_{number}"] = answer.poses
    file.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(file, **arrays)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each user")
    parser.add_argument("--users", nargs="+", help="the names of some of those folders")
    parser.add_argument("--requests", type=int, default=20, help="for each user")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a folder for each user's results, as .npz")
    options = parser.parse_args()
    found = sorted(file.parent.name for file in options.folder.glob("*/params.yaml"))
    names = options.users or found
    if not names:
        parser.error(f"no folder in {options.folder} has a params.yaml")

    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    table = Table()
    configured = 0
    ours_on_large: list[Answer] = []
    theirs_on_large: list[Answer] = []
    for name in names:
        user = User(options.folder / name)
        try:
            comparison = compare(user, options.requests, options.seed)
        except ServerError as error:
            print(f"{name}: {error}", file=sys.stderr)
            continue
        configured += 1
        report(table, user, comparison)
        if options.save:
            save(options.save / f"{name}.npz", user, comparison)
        if user.grid.cells.size >= LARGE_CELLS:
            ours_on_large += comparison.ours.answers
            theirs_on_large += comparison.theirs.answers

    table.add("all", "files that configure and run", configured, at_least=len(names))
    if ours_on_large:
        ours, theirs = medians_where_both_solve(ours_on_large, theirs_on_large)
        large = f"those of {LARGE_CELLS:,} cells or more"
        table.speed(large, "x their planners, at the median", ours, theirs, at_least=5)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
