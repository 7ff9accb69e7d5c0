"""Drives the node's driver on a base of its own, and has Shapely judge the trail.

`python -m support.drives COUNT [FIRST_SEED]`, with `test` on the path, prints the figures.
"""

import cmath
import math
import sys
from collections import defaultdict, deque
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from astar_planner import OccupancyMap, Planner, PlanningError, load_map
from astar_planner.control.driver import Driver
from astar_planner.control.settings import DriverSettings, DrivingRules, FollowerSettings
from astar_planner.navigation.params import read_params
from astar_planner.sensing.scans import sensor_matrix
from astar_planner.sim.world import SimWorld
from support import ROOT, oracles
from support.cars import bodies
from support.data import DATA

PERIOD = 0.05
OUTLINE = [[0.45, 0.16], [-0.1, 0.16], [-0.1, -0.16], [0.45, -0.16]]
ROBOTS = {
    "disc": {},
    "polygon": {"algorithm": "hybrid_astar", "footprint": OUTLINE, "min_turning_radius": 0},
    "preset car": read_params(ROOT / "config" / "car.yaml"),
    "default car": {"algorithm": "hybrid_astar", "footprint": OUTLINE},
}
MORE_ROBOTS = {
    "auto": {"footprint": OUTLINE},
    "sliding": {"footprint": OUTLINE, "motion_model": "omnidirectional"},
}
MAPS = (
    "tb3_sandbox/tb3_sandbox.yaml",
    "aws_small_house/map.yaml",
    "aws_bookstore/map.yaml",
    "depot/depot.yaml",
    "turtlebot4_maze/maze.yaml",
)


class Base:
    """Its pose is noisy. Its pose and its commands may each be some periods late.

    A car cannot steer any tighter than `radius`, and takes `steering_time` to get there from
    straight. At rest it centres its wheels if it `centres`, and else holds them.
    With a `lag`, the speeds approach the commands
    with that time constant, and `gains` are the shares of them that it reaches.
    """

    def __init__(
        self,
        pose,
        rng,
        radius=0,
        noise=0.01,
        late_pose=0,
        late_commands=0,
        lag=0,
        gains=(1, 1),
        steering_time=0,
        centres=False,
    ):
        self.trail, self.commands = [tuple(pose)], []
        self._rng, self._radius, self._noise, self._late = rng, radius, noise, late_pose
        self._queue = deque([(0, 0, 0)] * late_commands)
        self._steering_time, self._centres, self._lock, self._left = steering_time, centres, 0, 0
        self._share = 1 - math.exp(-PERIOD / lag) if lag else 1
        self._gains, self._speed, self._rate = gains, 0, 0

    @property
    def late_pose(self):
        return self.trail[max(len(self.trail) - 1 - self._late, 0)]

    def reading(self):
        x, y, yaw = (self.late_pose + self._noise * self._rng.normal(size=3)).tolist()
        return x, y, math.remainder(yaw, math.tau)

    def move(self, command):
        self.commands.append(command)
        self._queue.append(command)
        speed, left, rate = self._queue.popleft()
        self._left += self._share * (self._gains[0] * left - self._left)
        self._speed += self._share * (self._gains[0] * speed - self._speed)
        self._rate += self._share * (self._gains[1] * rate - self._rate)
        most = abs(self._speed) / self._radius if self._radius else math.inf
        turn, (x, y, yaw) = max(-most, min(most, self._rate)) * PERIOD, self.trail[-1]
        if self._steering_time and self._radius:
            wanted = (
                turn / (most * PERIOD) * np.sign(self._speed)
                if most
                else self._lock * (not self._centres)
            )
            self._lock += np.clip(
                wanted - self._lock, *np.multiply((-1, 1), PERIOD / self._steering_time)
            )
            turn = self._lock * self._speed / self._radius * PERIOD
        chord = (
            complex(self._speed, self._left)
            * PERIOD
            * (math.sin(turn / 2) / (turn / 2) if turn else 1)
        )
        step = chord * cmath.rect(1, yaw + turn / 2)
        self.trail.append((x + step.real, y + step.imag, yaw + turn))


def driver_for(settings):
    return Driver(DrivingRules(settings, FollowerSettings(), DriverSettings()))


def radius_of(settings):
    return settings.robot.turning_radius if settings.plans_headings else 0


def run(driver, base, seconds, arena=None, fresh_scans=False):
    """Until the path has been driven, or for so long. Returns whether it has been."""
    for _ in range(round(seconds / PERIOD)):
        pose = base.reading()
        if arena and len(base.trail) % 2:
            seen_from = base.trail[-1] if fresh_scans else base.late_pose
            scan = arena.scan(seen_from, len(base.trail) * PERIOD)
            driver.see(replace(scan, robot=pose, sensor=sensor_matrix(pose)))
        base.move(driver.command(pose, PERIOD))
        if not driver.has_path:
            return True
    return False


def clutter(rng):
    """A room of 6 m with boxes and posts, and a wall across it with two doors."""
    cells = np.full((120, 120), 100, dtype=np.int8)
    cells[1:-1, 1:-1] = 0
    cells[:, 60] = 100
    for row in rng.integers((5, 65), (40, 100)):
        cells[row : row + rng.integers(9, 16), 60] = 0
    for row, column, *size in rng.integers((0, 0, 1, 1), (120, 120, 10, 10), (16, 4)):
        cells[row : row + size[0], column : column + size[1]] = 100
    return OccupancyMap(cells, 0.05)


class Site:
    """A map, with one robot's planner and lidar on it."""

    def __init__(self, grid, robot):
        self.grid, self.planner = grid, Planner(grid, **(ROBOTS | MORE_ROBOTS)[robot])
        self.settings = self.planner.settings
        self.arena = SimWorld(grid, self.settings)
        solid = grid.cells >= 65
        rim = solid & ~ndimage.binary_erosion(solid)
        self._walls = shapely.STRtree(shapely.get_parts(oracles.squares(grid, rim)))
        room = ndimage.distance_transform_edt(grid.cells == 0) * grid.resolution
        self._cells = np.argwhere(room > 0.15), np.argwhere((room > 0.15) & (room < 0.4))

    def clearance(self, trail):
        """The least distance from the body to an occupied cell, between the poses too."""
        trail, outline = np.array(trail), self.settings.footprint
        if outline:
            shapes, radius = bodies(trail, outline, 3), 0
        else:
            shapes, radius = shapely.points(densely(trail)[:, :2]), self.settings.robot_radius
        found = self._walls.query_nearest(shapes, radius + 0.1, True, all_matches=False)[1]
        return found.min(initial=radius + 0.1) - radius

    def pose(self, rng, near=None):
        """Anywhere that the body has its margin, half of the time beside a wall."""
        while True:
            cells = self._cells[rng.integers(2)]
            row, column = cells[rng.integers(len(cells))] + rng.random(2)
            pose = (*oracles.to_world(self.grid, column, row), rng.uniform(-math.pi, math.pi))
            is_near = near is None or 1 < math.dist(near[:2], pose[:2]) < 4
            if is_near and self.clearance([pose]) >= self.settings.tracking_margin:
                return pose

    def path(self, start, goal):
        try:
            path = self.planner.plan(start, goal, time_limit=1)
        except PlanningError:
            return None
        return path if path.length < 8 else None

    def hand_over(self, driver, path, with_trajectory):
        driver.follow(path.poses, self.planner.trajectory(path) if with_trajectory else None)


@cache
def site_on(name, robot):
    return Site(load_map(DATA / "ros_maps" / name), robot)


class Result(NamedTuple):
    arrived: bool
    clearance: float
    strayed: float
    """Metres from the paths, once a start that was planned from a noisy pose is behind it."""
    turned: float
    swung: float
    metres: float
    seconds: float


def densely(poses, between=4):
    places = np.linspace(0, len(poses) - 1, between * (len(poses) - 1) + 1)
    columns = (*poses[:, :2].T, np.unwrap(poses[:, 2]))
    return np.column_stack([np.interp(places, np.arange(len(poses)), row) for row in columns])


def errors(trail, poses, settings):
    """For each pose of a trail: metres and radians from the path, and the most that a corner is."""
    trail = np.array(trail)
    if settings.footprint is None or not (settings.plans_headings or settings.robot.holonomic):
        strayed = shapely.distance(shapely.points(trail[:, :2]), shapely.LineString(poses[:, :2]))
        return np.column_stack((strayed, 0 * strayed, strayed))
    path, rows = densely(poses, 25), []
    points, headings = path[:, :2] @ (1, 1j), np.exp(1j * path[:, 2])
    corners = np.dot(settings.footprint, (1, 1j))[:, None]
    for x, y, yaw in trail:
        near = np.abs(points - complex(x, y))
        near = near < near.min() + 0.05
        moves, turns = points[near] - complex(x, y), headings[near] - cmath.rect(1, yaw)
        swings = np.abs(moves + corners * turns).max(axis=0)
        best = (np.abs(moves) ** 2 + np.abs(settings.robot.radius * turns) ** 2).argmin()
        rows.append((abs(moves[best]), abs(turns[best]), swings.min()))
    return np.array(rows)


def trip(seed, maps=MAPS, robots=tuple(ROBOTS), **flaws):
    """One drive, with 1 cm of noise and 100 ms of delay. Every third gets a new goal on the way.

    The planner too starts from a noisy pose, but for every third drive. Every fifth path comes
    without its trajectory.
    """
    rng, robot = np.random.default_rng([12, seed]), robots[seed % len(robots)]
    number = rng.integers(len(maps) + 2)
    late = rng.integers(3)
    flaws = {
        "late_pose": late,
        "late_commands": 2 - late,
        "steering_time": 1,
        "centres": seed % 2,
    } | flaws
    kind, path = seed // math.gcd(len(robots), 3) % 3, None
    while path is None:
        site = site_on(maps[number], robot) if number < len(maps) else Site(clutter(rng), robot)
        start = site.pose(rng)
        base = Base(start, rng, radius_of(site.settings), **flaws)
        path = site.path(base.reading() if kind else start, site.pose(rng, start))
    driver, fresh_scans = driver_for(site.settings), rng.random() < 0.5
    with_trajectory = seed % 5 > 0
    site.hand_over(driver, path, with_trajectory)
    if kind == 2 and not run(driver, base, rng.uniform(1, 4), site.arena, fresh_scans):
        here = base.reading()
        other = site.path(here, site.pose(rng, here))
        run(driver, base, 0.1, site.arena, fresh_scans)
        if other is not None:
            site.hand_over(driver, path := other, with_trajectory)
    poses = path.poses
    driven = run(driver, base, 90, site.arena, fresh_scans)

    trail = np.array(base.trail)
    turned = abs(math.remainder(trail[-1, 2] - poses[-1, 2], math.tau))
    arrived = driven and math.dist(trail[-1, :2], poses[-1, :2]) < 0.05 and turned < 0.1
    worst = errors(trail, poses, site.settings).max(axis=0) if kind == 0 else (0, 0, 0)
    metres = np.hypot(*np.diff(trail[:, :2], axis=0).T).sum()
    return robot, Result(arrived, site.clearance(trail), *worst, metres, len(trail) * PERIOD)


def report(seeds, **details):
    results = defaultdict(list)
    for seed in seeds:
        robot, result = trip(seed, **details)
        results[robot].append(result)
        if not result.arrived or result.clearance <= 0.003:
            print(seed, robot, result, flush=True)
    for robot, rows in results.items():
        all_ = Result(*np.array(rows).T)
        speed = all_.metres @ all_.arrived / (all_.seconds @ all_.arrived)
        print(
            f"{robot}: {len(rows)} drives, {all_.arrived.sum():.0f} arrived, "
            f"{(all_.clearance <= 0).sum()} touched; least clearance {all_.clearance.min():.4f} m; "
            f"worst errors {all_.strayed.max():.4f} m, {all_.turned.max():.4f} rad, "
            f"{all_.swung.max():.4f} m at a corner; {speed:.3f} m/s"
        )


if __name__ == "__main__":
    count, first, *_ = (*map(int, sys.argv[1:]), 0)
    report(range(first, first + count), robots=tuple(ROBOTS | MORE_ROBOTS))
