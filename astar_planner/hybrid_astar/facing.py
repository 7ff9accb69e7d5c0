"""Kernel: chooses which way a robot faces all along a route over cells, which makes it a guide.

At each point the robot faces along the route or, in reverse, against it; or as nearly so as its
body fits. Dynamic programming picks the gears that cost least, with the turns between them. Lengths
are in cells.
"""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.hybrid_astar.headings import (
    HEADINGS,
    heading_of,
    steps_into,
    turned,
)
from cython.cimports.astar_planner.hybrid_astar.steering import Steering
from cython.cimports.astar_planner.paths.motion import REVERSE, Motion
from cython.cimports.libc.math import INFINITY, M_PI, atan2, ceil, fabs, isnan, rint, sqrt

# The route is averaged over this many turning radii to each side, and over at least so many points.
_SMOOTHING_RADII = cython.declare(cython.double, 0.25)
_LEAST_SMOOTHING = cython.declare(cython.int, 3)
# The route doubles back at a point if it turns by over a right angle within this many points.
_CUSP_SPAN = cython.declare(cython.int, 3)
# Moving at a radian to the heading costs this many times as much again.
_SLIP_COST = cython.declare(cython.double, 4.0)
_RADIANS_PER_HEADING = cython.declare(cython.double, 2 * M_PI / HEADINGS)


class Corridor(NamedTuple):
    """A route from a start to a goal, and the headings that the body may have along it."""

    points: np.ndarray
    """(N, 2) grid points, about a cell apart. The first and the last are the exact ends."""
    headings: np.ndarray
    """The range of headings at each point, as the bits of a word."""
    weights: np.ndarray
    """What driving by a cell costs at each point."""


def poses_through(
    corridor: Corridor, start_yaw: float, goal_yaw: float, steering: Steering
) -> np.ndarray:
    """Return rows of (u, v, yaw, cost so far) along a corridor. `goal_yaw` is NaN for any."""
    half_width = max(round(_SMOOTHING_RADII * steering.radius), _LEAST_SMOOTHING)
    line = _smoothed(corridor.points, half_width)
    yaws = _yaws(line, corridor.headings, start_yaw, goal_yaw)
    gears = _cheapest_gears(line, yaws, corridor.headings, corridor.weights, steering)
    return _rows(line, yaws, gears, corridor.headings, corridor.weights, steering)


@cython.cfunc
def _smoothed(points: cython.double[:, ::1], half_width: cython.int) -> cython.double[:, ::1]:
    """Return rows of (u, v, course): a moving average, which keeps the ends and any cusps."""
    count: cython.int = points.shape[0]
    widths: cython.int[::1] = np.empty(count, dtype=np.intc)
    at: cython.int
    near: cython.int
    for at in range(count):
        widths[at] = 0 if at == 0 or _doubles_back(points, at) else widths[at - 1] + 1
    widths[count - 1] = 0
    for at in range(count - 2, -1, -1):
        widths[at] = min(widths[at], widths[at + 1] + 1, half_width)
    line: cython.double[:, ::1] = np.zeros((count, 3))
    for at in range(count):
        width: cython.int = widths[at]
        for near in range(at - width, at + width + 1):
            line[at, 0] += points[near, 0]
            line[at, 1] += points[near, 1]
        line[at, 0] /= 2 * width + 1
        line[at, 1] /= 2 * width + 1
    for at in range(count):
        behind: cython.int = max(at - max(widths[at] // 2, 1), 0)
        ahead: cython.int = min(at + widths[at] // 2 + (widths[at] == 1 or at == 0), count - 1)
        line[at, 2] = atan2(line[ahead, 1] - line[behind, 1], line[ahead, 0] - line[behind, 0])
    return line


@cython.cfunc
@cython.exceptval(check=False)
def _doubles_back(points: cython.double[:, ::1], at: cython.int) -> cython.bint:
    behind: cython.int = max(at - _CUSP_SPAN, 0)
    ahead: cython.int = min(at + _CUSP_SPAN, points.shape[0] - 1)
    along: cython.double = (points[at, 0] - points[behind, 0]) * (points[ahead, 0] - points[at, 0])
    along += (points[at, 1] - points[behind, 1]) * (points[ahead, 1] - points[at, 1])
    return along < 0


@cython.cfunc
def _yaws(
    line: cython.double[:, ::1],
    headings: cython.ulonglong[::1],
    start_yaw: cython.double,
    goal_yaw: cython.double,
) -> cython.double[:, ::1]:
    """Return the yaw at each point, in forward gear and in reverse."""
    count: cython.int = line.shape[0]
    yaws: cython.double[:, ::1] = np.empty((count, 2))
    at: cython.int
    gear: cython.int
    for at in range(count):
        for gear in range(2):
            yaw: cython.double = line[at, 2] + gear * M_PI
            steps: cython.int = steps_into(headings[at], heading_of(yaw))
            yaws[at, gear] = (heading_of(yaw) + steps) * _RADIANS_PER_HEADING if steps else yaw
    yaws[0, 0] = yaws[0, 1] = start_yaw
    if not isnan(goal_yaw):
        yaws[count - 1, 0] = yaws[count - 1, 1] = goal_yaw
    return yaws


@cython.cfunc
def _cheapest_gears(
    line: cython.double[:, ::1],
    yaws: cython.double[:, ::1],
    headings: cython.ulonglong[::1],
    weights: cython.double[::1],
    steering: Steering,
) -> cython.uchar[::1]:
    """Return the gear in which each point is reached: 0 for forward, and 1 for reverse."""
    count: cython.int = line.shape[0]
    gear_count: cython.int = 2 if steering.gears & REVERSE else 1
    came_in: cython.uchar[:, ::1] = np.zeros((count, 2), dtype=np.uint8)
    costs = cython.declare(cython.double[2], [0, 0])
    before = cython.declare(cython.double[2])
    at: cython.int
    gear: cython.int
    last: cython.int
    for at in range(1, count):
        before[0], before[1] = costs[0], costs[1]
        costs[0] = costs[1] = INFINITY
        length: cython.double = _step_length(line, at) * weights[at]
        for gear in range(gear_count):
            slip: cython.double = fabs(_wrapped(yaws[at, gear] - line[at, 2] - gear * M_PI))
            slipping: cython.double = length * (1 + _SLIP_COST * slip)
            for last in range(gear_count):
                free: cython.ulonglong = headings[at - 1] | headings[at]
                turn: cython.double = _turn(yaws[at - 1, last], yaws[at, gear], free)
                cost: cython.double = before[last] + _cost(steering, gear, slipping, turn)
                cost += steering.gear_change_cost(1 - 2 * last, 1 - 2 * gear)
                if cost < costs[gear]:
                    costs[gear] = cost
                    came_in[at, gear] = last
    gears: cython.uchar[::1] = np.empty(count, dtype=np.uint8)
    gears[count - 1] = costs[1] < costs[0]
    for at in range(count - 1, 0, -1):
        gears[at - 1] = came_in[at, gears[at]]
    return gears


def _rows(
    line: cython.double[:, ::1],
    yaws: cython.double[:, ::1],
    gears: cython.uchar[::1],
    headings: cython.ulonglong[::1],
    weights: cython.double[::1],
    steering: Steering,
) -> np.ndarray:
    """Return rows of (u, v, yaw, cost so far), with more rows wherever the robot turns far."""
    count: cython.int = line.shape[0]
    turns: cython.double[::1] = np.zeros(count)
    total: cython.Py_ssize_t = 1
    at: cython.int
    for at in range(1, count):
        free: cython.ulonglong = headings[at - 1] | headings[at]
        turns[at] = _turn(yaws[at - 1, gears[at - 1]], yaws[at, gears[at]], free)
        total += _parts(turns[at], steering)
    result = np.empty((total, 4))
    rows: cython.double[:, ::1] = result
    rows[0, 0], rows[0, 1], rows[0, 2], rows[0, 3] = line[0, 0], line[0, 1], yaws[0, 0], 0
    row: cython.Py_ssize_t = 0
    _part: cython.int
    for at in range(1, count):
        parts: cython.int = _parts(turns[at], steering)
        length: cython.double = _step_length(line, at) * weights[at]
        cost: cython.double = _cost(steering, gears[at], length, turns[at])
        for _part in range(parts):
            row += 1
            rows[row, 0] = rows[row - 1, 0] + (line[at, 0] - line[at - 1, 0]) / parts
            rows[row, 1] = rows[row - 1, 1] + (line[at, 1] - line[at - 1, 1]) / parts
            rows[row, 2] = rows[row - 1, 2] + turns[at] / parts
            rows[row, 3] = rows[row - 1, 3] + cost / parts
    return result


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _parts(turn: cython.double, steering: Steering) -> cython.int:
    """Return into how many rows a step is cut, so that none turns by much over a cell's worth."""
    return max(cython.cast(cython.int, ceil(fabs(turn) * steering.radius / 2)), 1)


@cython.cfunc
@cython.exceptval(check=False)
def _cost(
    steering: Steering, gear: cython.int, length: cython.double, turn: cython.double
) -> cython.double:
    """Estimate what a step costs. What it turns beyond full lock, it turns on the spot.

    For a car, that stands for the arcs of a manoeuvre.
    """
    on_the_way: cython.double = min(fabs(turn), length / steering.radius)
    cost: cython.double = steering.motion_cost(Motion(1 - 2 * gear, on_the_way, 0), length)
    rest: cython.double = fabs(turn) - on_the_way
    if steering.pivots:
        return cost + steering.motion_cost(Motion(0, rest, 0), 0)
    return cost + steering.motion_cost(Motion(1, rest, 0), rest * steering.radius)


@cython.cfunc
@cython.exceptval(check=False)
def _turn(first: cython.double, last: cython.double, free: cython.ulonglong) -> cython.double:
    """Return the turn from one yaw to another: the short way, unless only the long way is free."""
    turn: cython.double = _wrapped(last - first)
    halfway: cython.ulonglong = turned(1, heading_of(first + turn / 2))
    opposite: cython.ulonglong = turned(halfway, HEADINGS // 2)
    if fabs(turn) < M_PI / 4 or halfway & free or not opposite & free:
        return turn
    return turn - 2 * M_PI if turn > 0 else turn + 2 * M_PI


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _step_length(line: cython.double[:, ::1], at: cython.int) -> cython.double:
    return sqrt((line[at, 0] - line[at - 1, 0]) ** 2 + (line[at, 1] - line[at - 1, 1]) ** 2)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _wrapped(angle: cython.double) -> cython.double:
    return angle - 2 * M_PI * rint(angle / (2 * M_PI))
