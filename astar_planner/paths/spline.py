"""Kernel: a smoothing spline (Whittaker 1922) that keeps off the cells that its line keeps off."""

import cython
import numpy as np
from cython.cimports.astar_planner.paths.line_costs import LineCosts
from cython.cimports.astar_planner.paths.polyline import Point, between, distance
from cython.cimports.libc.math import INFINITY, ceil

from astar_planner.budget import Budget
from astar_planner.maps.frame import Floats
from astar_planner.paths.polyline import subdivide

ALLOWANCE = 0.2
"""Smoothing may cross cells whose weight is this much more than that of the line beside them."""
_ALLOWANCE = cython.declare(cython.double, ALLOWANCE)
_SPACING = 0.95
_COARSE = 3
_EVEN_SPACING = cython.declare(cython.double, 0.97)
# A line that goes this nearly straight across a one-way zone has no room to curve.
_ACROSS = cython.declare(cython.double, 0.05)
_PINNED = cython.declare(cython.double, 1e3)
_MOST_FITS = cython.declare(cython.int, 40)

# One point of a spline. `bands` is its row of the roughness matrix from the diagonal on, `lower`
# its column of that matrix's factor, and `pull` how hard it is held to the taut line.
Knot = cython.struct(
    bands=cython.double[3],
    lower=cython.double[2],
    force=Point,
    move=Point,
    pull=cython.double,
    allowed=cython.double,
)


def fit_spline(
    taut: Floats,
    lines: LineCosts,
    spread: cython.double,
    fine: cython.bint,
    even: bool,
    budget: Budget,
) -> np.ndarray | None:
    """Return points at most a cell apart on a spline near a taut line, with the same ends.

    A corner is spread over a few times `spread` cells. Wherever the spline strays onto costlier
    cells, its farthest knot is held harder to the taut line, and it is fitted again. So it swings
    wide of a corner that it may not cut. With no room for that, the corner stays, though `even`
    spacing of the points clips it.

    Returns None if the fits do not settle or, unless the knots are `fine`, beside a blocked cell.
    """
    line: cython.double[:, ::1] = subdivide(taut, _SPACING * (1 if fine else _COARSE))
    count: cython.Py_ssize_t = line.shape[0]
    if len(taut) < 3 or count < 3:
        return subdivide(taut, 1.0)
    points: cython.pointer(Point) = cython.cast(cython.pointer(Point), cython.address(line[0, 0]))
    memory: cython.uchar[::1] = np.zeros((count + 4) * cython.sizeof(Knot), dtype=np.uint8)
    knots: cython.pointer(Knot) = cython.cast(cython.pointer(Knot), cython.address(memory[0]))
    knots += 2
    lines.cost_factor = 1
    lines.way = 1
    lines.is_tight = False
    with cython.nogil:
        _set_up(lines, spread, points, knots, count)
    strays: cython.bint = True
    _fit: cython.int
    for _fit in range(_MOST_FITS):
        budget.check()
        with cython.nogil:
            _solve(knots, count)
            strays = _hold_strays(lines, spread, points, knots, count)
        if lines.is_tight and not fine:
            break
        if not strays:
            return np.asarray(_sampled(points, knots, count, even))
    return None


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _set_up(
    lines: LineCosts,
    spread: cython.double,
    points: cython.pointer(Point),
    knots: cython.pointer(Knot),
    count: cython.Py_ssize_t,
) -> cython.int:
    """Fill in each knot's roughness, force, pull and allowed weight.

    Whatever lies outside open space, as an exact end or a start's escape may, is pinned.
    """
    terms = cython.declare(cython.double[3])
    looseness: cython.double = 1 / (spread * spread) ** 2
    behind: cython.double = 0
    index: cython.Py_ssize_t
    row: cython.int
    column: cython.int
    knots[0].pull = knots[count - 1].pull = INFINITY
    for index in range(count - 1):
        ahead: cython.double = distance(points[index], points[index + 1])
        weight: cython.double = lines.weight_between(points[index], points[index + 1])
        knots[index].allowed = weight + _ALLOWANCE
        knots[index].pull += looseness * (behind + ahead) / 2
        if weight == INFINITY or lines.agreement(points[index], points[index + 1]) < _ACROSS:
            knots[index].pull = knots[index + 1].pull = INFINITY
        if index > 0:
            terms[0] = 1 / behind
            terms[1] = -1 / behind - 1 / ahead
            terms[2] = 1 / ahead
            kink: Point = Point(0, 0)
            for row in range(0, 3, 2):
                kink.u += terms[row] * (points[index - 1 + row].u - points[index].u)
                kink.v += terms[row] * (points[index - 1 + row].v - points[index].v)
            for row in range(3):
                knot: cython.pointer(Knot) = knots + index - 1 + row
                term: cython.double = 2 * terms[row] / (behind + ahead)
                knot.force.u -= term * kink.u
                knot.force.v -= term * kink.v
                for column in range(row, 3):
                    knot.bands[column - row] += term * terms[column]
        behind = ahead
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _hold_strays(
    lines: LineCosts,
    spread: cython.double,
    points: cython.pointer(Point),
    knots: cython.pointer(Knot),
    count: cython.Py_ssize_t,
) -> cython.bint:
    """Tighten one point of each stretch that has strayed. Returns whether any has."""
    strays: cython.bint = False
    blocked: cython.bint = False
    worst: cython.pointer(Knot) = cython.NULL
    index: cython.Py_ssize_t
    for index in range(count):
        excess: cython.double = 0
        if index < count - 1 and min(knots[index].pull, knots[index + 1].pull) < INFINITY:
            begin: Point = _moved(points[index], knots[index])
            end: Point = _moved(points[index + 1], knots[index + 1])
            excess = lines.weight_between(begin, end) - knots[index].allowed
        if excess > 0:
            blocked |= excess == INFINITY
            knots[index].allowed += _ALLOWANCE / 8
            worst = _farther(_farther(worst, knots + index), knots + index + 1)
        elif worst:
            worst.pull = max(worst.pull * (16 if blocked else 4), 8 / spread**3)
            if worst.pull > _PINNED:
                worst.pull = INFINITY
                lines.is_tight = True
            strays = True
            blocked = False
            worst = cython.NULL
    return strays


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _solve(knots: cython.pointer(Knot), count: cython.Py_ssize_t) -> cython.void:
    """Set each `move`, by an LDL factorisation. There are two blank knots beyond each end."""
    pivot: cython.double = 0
    pivot_before: cython.double = 0
    passed: Point = Point(0, 0)
    passed_before: Point = Point(0, 0)
    index: cython.Py_ssize_t
    for index in range(count):
        knot: cython.pointer(Knot) = knots + index
        near: cython.double = knot[-1].lower[0]
        far: cython.double = knot[-2].lower[1]
        own: cython.double = knot.bands[0] - near * near * pivot - far * far * pivot_before
        inverse: cython.double = 1 / (own + knot.pull)
        knot.lower[0] = (knot.bands[1] - near * pivot * knot[-1].lower[1]) * inverse
        knot.lower[1] = knot.bands[2] * inverse
        pivot_before = pivot
        pivot = own + knot.pull if inverse else 0
        remaining: Point = Point(
            knot.force.u - near * passed.u - far * passed_before.u,
            knot.force.v - near * passed.v - far * passed_before.v,
        )
        passed_before = passed
        passed = remaining
        knot.move = Point(passed.u * inverse, passed.v * inverse)
    for index in range(count - 1, -1, -1):
        knot = knots + index
        knot.move.u -= knot.lower[0] * knot[1].move.u + knot.lower[1] * knot[2].move.u
        knot.move.v -= knot.lower[0] * knot[1].move.v + knot.lower[1] * knot[2].move.v


@cython.cfunc
def _sampled(
    points: cython.pointer(Point),
    knots: cython.pointer(Knot),
    count: cython.Py_ssize_t,
    even: cython.bint,
) -> object:
    """Return points on cubics between the knots.

    Unless they are `even`, each knot is one of them.
    """
    total: cython.double = 0
    index: cython.Py_ssize_t
    for index in range(count):
        points[index] = _moved(points[index], knots[index])
        if index > 0:
            total += distance(points[index - 1], points[index])
    step: cython.double = total / ceil(total / _EVEN_SPACING)
    result = np.empty((count + cython.cast(cython.Py_ssize_t, total / min(step, 1)) + 2, 2))
    rows: cython.double[:, ::1] = result
    out: cython.pointer(Point) = cython.cast(cython.pointer(Point), cython.address(rows[0, 0]))
    size: cython.Py_ssize_t = 0
    curvature: Point = Point(0, 0)
    along: cython.double = 0
    for index in range(count - 1):
        first = points[index]
        second = points[index + 1]
        length: cython.double = distance(first, second)
        before = curvature
        curvature = Point(0, 0)
        if index + 2 < count and knots[index + 1].pull < INFINITY:
            onward: cython.double = distance(second, points[index + 2])
            curvature.u = (points[index + 2].u - second.u) / onward - (second.u - first.u) / length
            curvature.v = (points[index + 2].v - second.v) / onward - (second.v - first.v) / length
            curvature = between(Point(0, 0), curvature, 2 / (length + onward))
        if not even:
            along = 0
            step = length / ceil(length)
        while along < length - 1e-6:
            sag: Point = between(before, curvature, (1 + along / length) / 3)
            out[size] = between(first, second, along / length)
            out[size].u -= sag.u * along * (length - along) / 2
            out[size].v -= sag.v * along * (length - along) / 2
            size += 1
            along += step
        along -= length
    out[size] = points[count - 1]
    return result[: size + 1]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _moved(point: Point, knot: Knot) -> Point:
    return Point(point.u + knot.move.u, point.v + knot.move.v)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _farther(first: cython.pointer(Knot), second: cython.pointer(Knot)) -> cython.pointer(Knot):
    """Return the knot that has moved more. One that is pinned, or is NULL, has not moved."""
    if first == cython.NULL or first.pull == INFINITY:
        return second
    first_square: cython.double = first.move.u * first.move.u + first.move.v * first.move.v
    second_square: cython.double = second.move.u * second.move.u + second.move.v * second.move.v
    return second if second_square > first_square else first
