"""Replays a real lidar's log through `NavigationStack`, on a map that is made from the same log."""

import gzip
import math
from typing import NamedTuple

import numpy as np

from astar_planner import NavigationStack, OccupancyMap, Planner, PlanningError
from support import data

RESOLUTION = 0.05
RANGE_MAX = 80.0
GOAL_AHEAD_M = 10.0
"""The goal is where the robot was this much later on its way. It moves on every `GOAL_STEP_M`."""
GOAL_STEP_M = 5.0


class Log(NamedTuple):
    times: np.ndarray
    poses: np.ndarray
    ranges: np.ndarray

    @property
    def angles(self):
        count = self.ranges.shape[1]
        return -math.pi / 2 + np.arange(count) * math.pi / (count - count % 2)


def read_log(name):
    """The FLASER lines of a CARMEN file."""
    with gzip.open(data.DATA / "laser" / f"{name}.log.gz", "rt") as file:
        rows = [line.split() for line in file if line.startswith("FLASER")]
    count = int(rows[0][1])
    numbers = np.array([[*row[2 : count + 5], row[-1]] for row in rows], dtype=float)
    return Log(numbers[:, -1], numbers[:, count : count + 3], numbers[:, :count])


def map_of(log, every=4, reach=15.0):
    """A cell is occupied if over a quarter of the beams that reach it end there, as in GMapping."""
    corner = log.poses[:, :2].min(axis=0) - reach - 1
    columns, rows = ((log.poses[:, :2].max(axis=0) + reach + 1 - corner) / RESOLUTION).astype(int)
    hits, passes = np.zeros((2, rows * columns))

    def numbers(points):
        cells = (points - complex(*corner)) / RESOLUTION
        return cells.imag.astype(int) * columns + cells.real.astype(int)

    steps = np.arange(0, reach, RESOLUTION)
    for (x, y, yaw), ranges in zip(log.poses[::every], log.ranges[::every], strict=True):
        beams = np.exp(1j * (yaw + log.angles))[ranges < reach]
        ranges = ranges[ranges < reach]
        beam, step = np.nonzero(steps < ranges[:, None] - RESOLUTION)
        np.add.at(hits, numbers(complex(x, y) + ranges * beams), 1)
        np.add.at(passes, numbers(complex(x, y) + steps[step] * beams[beam]), 1)
    cells = np.where(hits + passes == 0, -1, 100 * (3 * hits > passes))
    return OccupancyMap(cells.reshape(rows, columns).astype(np.int8), RESOLUTION, tuple(corner))


class Replay(NamedTuple):
    stops: list
    """The number of each scan after which the planner withdrew its path."""
    marks: np.ndarray
    """The (x, y) of the live obstacles that are left."""


def replay(log, grid):
    """The robot goes where it went, whatever it is told, so the follower's stops do not count."""
    stack = NavigationStack(grid)
    along = np.append(0, np.hypot(*np.diff(log.poses[:, :2].T)).cumsum())
    stops, next_goal_at, was_blocked = [], 0, False
    for number, (time, pose, ranges, metres) in enumerate(zip(*log, along, strict=True)):
        if metres >= next_goal_at:
            next_goal_at += GOAL_STEP_M
            ahead = min(along.searchsorted(metres + GOAL_AHEAD_M), len(along) - 1)
            stack.set_goal(tuple(log.poses[ahead, :2]))
        stack.set_pose(time, tuple(pose))
        stack.add_scan(time, ranges, log.angles[0], np.diff(log.angles)[0], 0.0, RANGE_MAX)
        stack.command(time)
        is_blocked = stack.path is None
        if is_blocked and not was_blocked:
            stops.append(number)
        was_blocked = is_blocked
    return Replay(stops, np.concatenate([np.empty((0, 2)), *stack.live_obstacles.values()]))


def refusals(grid, marks, count=200):
    """For each random trip that the marks refuse, the metres from its ends to the nearest mark."""
    planner = Planner(grid)
    trips = data.random_trips(planner, count)
    marked = np.zeros(grid.cells.shape, dtype=bool)
    columns, rows = ((marks - grid.origin[:2]) / RESOLUTION).astype(int).T
    marked[rows, columns] = True
    planner.mark(marked)
    outcomes = planner.plan_many(trips, threads=1)
    return [
        min(np.hypot(*(marks - end).T).min() for end in trip)
        for trip, outcome in zip(trips, outcomes, strict=True)
        if isinstance(outcome, PlanningError)
    ]
