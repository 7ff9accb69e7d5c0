"""Kernel: shifts a line toward the middle of each tight place that it passes.

Each point looks to both sides for lower costs. The shifts that the points want are then averaged
along the line, so that it stays smooth. Nothing here checks that the result is safe.
"""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.paths.polyline import Point, distance
from cython.cimports.libc.math import ceil

from astar_planner.maps.frame import Floats
from astar_planner.nav2.spacing import evenly_spaced

# A point with no more than this cost has room enough. Under Nav2's stock inflation, that is 0.38 m
# beside the robot.
_ROOMY_COST = cython.declare(cython.double, 80)
# A point looks at this many places on each side.
_LOOKS = cython.declare(cython.int, 4)
# In multiples of the greatest shift: how far along the line a shift is spread each way, and how far
# from the line's ends it may have its full size.
_SPREAD = cython.declare(cython.double, 2.0)
_RAMP = cython.declare(cython.double, 1.5)


class Shift(NamedTuple):
    """New points for a part of a line."""

    first: int
    last: int
    """The indices of the part's two ends, which stay where they are."""
    points: Floats
    """The (N, 2) grid points from one end to the other, evenly spaced and at most a cell apart."""


def shifts_to_middle(
    line: cython.double[:, ::1], costs: cython.uchar[:, ::1], reach: cython.double
) -> list[Shift]:
    """Return a shift for each tight part of a line, in their order along it.

    Args:
        line: (N, 2) grid points, about a cell apart.
        costs: The costmap, from 0 to 255.
        reach: The most cells by which a point may move. It is at least 1.
    """
    count: cython.Py_ssize_t = line.shape[0]
    if count < 3:
        return []
    points: cython.pointer(Point) = cython.cast(cython.pointer(Point), cython.address(line[0, 0]))
    offsets: cython.double[::1] = np.zeros(count)
    _find_offsets(points, costs, reach, offsets)

    shifts = []
    first: cython.Py_ssize_t = 0
    last: cython.Py_ssize_t
    for last in range(1, count):
        if offsets[last] != 0:
            continue
        if last > first + 1:
            moved = _moved(points, offsets, first, last, reach)
            if moved is not None:
                shifts.append(Shift(first, last, evenly_spaced(moved, 1.0)))
        first = last
    return shifts


@cython.cfunc
def _find_offsets(
    points: cython.pointer(Point),
    costs: cython.uchar[:, ::1],
    reach: cython.double,
    offsets: cython.double[::1],
) -> cython.void:
    """Write the cells by which each point moves to its left into the zeroed `offsets`."""
    count: cython.Py_ssize_t = offsets.shape[0]
    spread: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, ceil(_SPREAD * reach))
    index: cython.Py_ssize_t
    other: cython.Py_ssize_t
    for index in range(count):
        if _cost_at(costs, points[index]) <= _ROOMY_COST:
            continue
        left: Point = _left_of(points, count, index, reach)
        wanted: cython.double = _wanted_offset(costs, points[index], left, reach)
        # The weights form a triangle, and add up to 1.
        for other in range(max(index - spread + 1, 0), min(index + spread, count)):
            offsets[other] += wanted * (spread - abs(other - index)) / (spread * spread)
    for index in range(count):
        offsets[index] *= min(min(index, count - 1 - index) / (_RAMP * reach), 1.0)


@cython.cfunc
@cython.exceptval(check=False)
def _wanted_offset(
    costs: cython.uchar[:, ::1], point: Point, left: Point, reach: cython.double
) -> cython.double:
    """Return the cells to the left at which the cost stops falling, or is low enough."""
    own_cost: cython.double = _cost_at(costs, point)
    least_cost: cython.double = own_cost
    best: cython.double = 0
    side: cython.int
    look: cython.int
    for side in range(-1, 2, 2):
        last_cost: cython.double = own_cost
        for look in range(1, _LOOKS + 1):
            offset: cython.double = side * look * reach / _LOOKS
            cost: cython.double = max(_cost_at(costs, _beside(point, left, offset)), _ROOMY_COST)
            if cost > last_cost:
                break
            last_cost = cost
            if cost < least_cost:
                least_cost = cost
                best = offset
    return best


@cython.cfunc
def _moved(
    points: cython.pointer(Point),
    offsets: cython.double[::1],
    first: cython.Py_ssize_t,
    last: cython.Py_ssize_t,
    reach: cython.double,
) -> object:
    """Return some points moved by their offsets, or None if that folds the line in a corner."""
    result = np.empty((last - first + 1, 2))
    rows: cython.double[:, ::1] = result
    moved: cython.pointer(Point) = cython.cast(cython.pointer(Point), cython.address(rows[0, 0]))
    moved[0] = points[first]
    index: cython.Py_ssize_t
    for index in range(first + 1, last + 1):
        left: Point = _left_of(points, offsets.shape[0], index, reach)
        before: Point = moved[index - first - 1]
        point: Point = _beside(points[index], left, offsets[index])
        advance: cython.double = (point.u - before.u) * left.v - (point.v - before.v) * left.u
        if advance <= 0:
            return None
        moved[index - first] = point
    return result


@cython.cfunc
@cython.exceptval(check=False)
def _left_of(
    points: cython.pointer(Point),
    count: cython.Py_ssize_t,
    index: cython.Py_ssize_t,
    reach: cython.double,
) -> Point:
    """Return the unit vector to the left of the line's course, within `reach` of one point."""
    span: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, reach)
    behind: Point = points[max(index - span, 0)]
    ahead: Point = points[min(index + span, count - 1)]
    length: cython.double = distance(behind, ahead)
    if length == 0:
        return Point(0, 0)
    return Point((behind.v - ahead.v) / length, (ahead.u - behind.u) / length)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _beside(point: Point, left: Point, offset: cython.double) -> Point:
    return Point(point.u + offset * left.u, point.v + offset * left.v)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _cost_at(costs: cython.uchar[:, ::1], point: Point) -> cython.double:
    """Return the cost between the four centres round a point, or 255 at the map's edge."""
    u: cython.double = point.u - 0.5
    v: cython.double = point.v - 0.5
    if not (0 <= u < costs.shape[1] - 1 and 0 <= v < costs.shape[0] - 1):
        return 255
    column: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, u)
    row: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, v)
    right: cython.double = u - column
    up: cython.double = v - row
    lower: cython.double = costs[row, column] * (1 - right) + costs[row, column + 1] * right
    upper: cython.double = costs[row + 1, column] * (1 - right) + costs[row + 1, column + 1] * right
    return lower * (1 - up) + upper * up
