"""`NavigationStack` among walls that lie askew to its map's cells, in a simulator of its own.

The product's simulator has walls exactly where the map has them. Here the map is only a rounded,
slightly bent picture of the world, as SLAM's is.
"""

import cmath
import math
import os
from collections import deque

import numpy as np
import pytest
import shapely
from shapely import affinity

from astar_planner import NavigationStack, OccupancyMap, Planner
from support.cars import bodies
from support.drives import OUTLINE, PERIOD, Base

BEAMS = 360
ANGLES = -math.pi + math.tau * np.arange(BEAMS) / BEAMS
ROBOTS = {"disc": {}, "car": {"footprint": OUTLINE, "min_turning_radius": 0.6}}
TRIPS = int(os.environ.get("ASTAR_PLANNER_OFF_GRID_TRIPS", 8))


class Flat:
    """Three rooms in a row, with doors of 0.75 m and some furniture, turned by a random angle."""

    def __init__(self, rng):
        self._turn = rng.uniform(0, math.tau)
        parts = [shapely.box(0, 0, 12, 5).difference(shapely.box(0.1, 0.1, 11.9, 4.9))]
        for x in (4, 8):
            door = rng.uniform(0.8, 3.4)
            parts += [shapely.box(x, 0, x + 0.1, door), shapely.box(x, door + 0.75, x + 0.1, 5)]
        for x in (0.1, 2, 5.5, 9.3):
            y = rng.choice([0.1, 4.4])
            parts.append(shapely.box(x, y, x + rng.uniform(0.4, 1.2), y + 0.5))
        self.walls = affinity.rotate(shapely.union_all(parts), self._turn, (0, 0), True)
        rings = [shapely.get_coordinates(it) for it in shapely.get_parts(self.walls.boundary)]
        self._begins = np.concatenate([ring[:-1] for ring in rings]) @ (1, 1j)
        self._sides = np.concatenate([np.diff(ring, axis=0) for ring in rings]) @ (1, 1j)

    def pose(self, x, y, yaw):
        point = complex(x, y) * cmath.rect(1, self._turn)
        return point.real, point.imag, math.remainder(yaw + self._turn, math.tau)

    def as_map(self, rng):
        """The cells that a wall's surface passes through, bent by up to 3 cm."""
        points = shapely.get_coordinates(shapely.segmentize(self.walls.boundary, 0.01))
        points += 0.03 * np.sin(points[:, ::-1] / 1.3 + rng.uniform(0, math.tau, 2))
        corner = points.min(axis=0) - rng.uniform(0.2, 0.3, 2)
        columns, rows = ((points - corner) / 0.05).astype(int).T
        cells = np.zeros((rows.max() + 5, columns.max() + 5), dtype=np.int8)
        cells[rows, columns] = 100
        return OccupancyMap(cells, 0.05, tuple(corner))

    def ranges(self, poses):
        """Each beam is cast from a pose of its own."""
        beams = np.exp(1j * (poses[:, 2] + ANGLES))[:, None]
        begins = (self._begins - (poses[:, :2] @ (1, 1j))[:, None]) / beams
        sides = self._sides / beams
        shares = -begins.imag / sides.imag
        ahead = begins.real + shares * sides.real
        return np.where((shares >= 0) & (shares <= 1) & (ahead > 0), ahead, np.inf).min(axis=1)


class Localiser:
    """It is 10 cm and 0.04 rad off along each axis, and is corrected every 0.25 m or 0.2 rad."""

    def __init__(self, pose, rng):
        self._rng, self._true, self.odometry = rng, np.array(pose), np.zeros(3)
        self._error, self._since = rng.normal(size=3) * (0.1, 0.1, 0.04), np.zeros(2)
        self.pose = self._true + self._error

    def follow(self, pose):
        step, self._true = pose - self._true, np.array(pose)
        travel = 1.03 * complex(*step[:2]) * cmath.rect(1, -pose[2])
        for each in (self.odometry, self.pose):
            each[2] += 0.94 * step[2]
            moved = travel * cmath.rect(1, each[2])
            each[:2] += moved.real, moved.imag
        self._since += abs(travel), abs(step[2])
        if (self._since > (0.25, 0.2)).any():
            self._error = 0.8 * self._error + 0.6 * self._rng.normal(size=3) * (0.1, 0.1, 0.04)
            self.pose, self._since = self._true + self._error, np.zeros(2)


def trip(seed):
    """Returns the time over the trajectory's, the least clearance, the last state and the flat."""
    rng = np.random.default_rng([7, seed])
    robot, has_odometry, is_stamped_at_end = list(ROBOTS)[seed % 2], seed & 2, seed & 4
    flat = Flat(rng)
    grid = flat.as_map(rng)
    start, goal = (flat.pose(x, rng.uniform(2, 3), rng.uniform(-3, 3)) for x in (1.5, 10.5))
    planner, stack = Planner(grid, **ROBOTS[robot]), NavigationStack(grid, **ROBOTS[robot])
    planned_seconds = planner.trajectory(planner.plan(start, goal)).duration
    base = Base(start, rng, planner.settings.robot.turning_radius, late_commands=2, lag=0.1)
    localiser, recent = Localiser(start, rng), deque([start] * 5, 5)
    stack.set_goal(goal)
    for step in range(round(3 * planned_seconds / PERIOD)):
        now = step * PERIOD
        recent.append(base.trail[-1])
        localiser.follow(np.array(base.trail[-1]))
        if has_odometry:
            stack.set_odometry(now, tuple(localiser.odometry))
        stack.set_pose(now, tuple(localiser.pose))
        if step % 4 == 0:
            moments = np.linspace(0, 4, BEAMS)
            poses = np.column_stack([np.interp(moments, range(5), it) for it in np.array(recent).T])
            ranges = flat.ranges(poses) + rng.normal(0, 0.01, BEAMS)
            ranges[rng.integers(BEAMS)] *= rng.random()
            ranges[(ranges > 6) | (rng.random(BEAMS) < 0.01)] = 0
            stamp = now if is_stamped_at_end else now - 0.2
            stack.add_scan(stamp, ranges, -math.pi, math.tau / BEAMS, 0.1, 6, 0.2 / BEAMS)
        base.move(stack.command(now))
        if stack.state == "arrived":
            break
    trail = np.array(base.trail)
    if robot == "disc":
        clearance = shapely.distance(shapely.LineString(trail[:, :2]), flat.walls) - 0.22
    else:
        clearance = shapely.distance(bodies(trail, OUTLINE, 1), flat.walls).min()
    return now / planned_seconds, clearance, stack, flat


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(TRIPS))
def test_a_harsh_robot_crosses_a_flat_of_which_its_map_is_a_rough_picture(seed):
    time_ratio, clearance, stack, flat = trip(seed)
    assert stack.state == "arrived", stack.message
    assert clearance > 0
    assert time_ratio < 1.5
    # Where the map is bent, a few returns may be marked. None of them may lie on open floor.
    marks = [shapely.Point(it) for points in stack.live_obstacles.values() for it in points]
    assert len(marks) < 10
    assert all(flat.walls.intersects(mark) for mark in marks)
