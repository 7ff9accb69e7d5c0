"""Kernel: pulls a grid route taut, straightens its slaloms, and fits a spline to it.

A shortcut must cost no more than what it replaces, which keeps it off walls. Only less turning, and
continuous curvature, are worth a little cost.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import data_of
from cython.cimports.astar_planner.containers import Buffer
from cython.cimports.astar_planner.paths.line_costs import LineCosts
from cython.cimports.astar_planner.paths.polyline import Point, distance
from cython.cimports.libc.math import INFINITY, M_PI, atan2, fabs, remainder

from astar_planner.budget import Budget
from astar_planner.maps.frame import Floats
from astar_planner.paths.polyline import subdivide
from astar_planner.paths.spline import ALLOWANCE, fit_spline

_ROUNDING = cython.declare(cython.double, 1e-9)
_WORK_BETWEEN_POLLS = cython.declare(cython.longlong, 1 << 18)
_LONG_CELLS = cython.declare(cython.double, 48)
# Each pass has the spacing, in cells, of the points that it may join, and a factor on the cells'
# costs. A pass can only pull the line inward, so the first exaggerates the costs.
# Passes alternate in direction, so there must be an even number of them.
_PASSES = ((2.0, 8.0), (3.0, 1.0))
# A radian less of turning to and fro, beyond the least that makes a slalom, is worth this many
# weighted metres.
_TURN_COST_M = 1.5
_LEAST_SLALOM = cython.declare(cython.double, 1.0)
# The spline spreads a corner over a few times this length, where there is room.
_SPREAD_M = 0.6
_ALLOWANCE = cython.declare(cython.double, ALLOWANCE)

# What is known of one point of a taut line, and of the segment that leaves it.
Vertex = cython.struct(
    cost_so_far=cython.double,  # The weighted cells from the start of the line to this point.
    turning_so_far=cython.double,  # The radians turned, up to and including the turn here.
    heading=cython.double,  # The direction of the segment.
    peak=cython.double,  # The segment's greatest weight above 1.
    must_follow=cython.bint,  # Whether no shortcut may begin here.
)


@cython.final
@cython.cclass
class Smoother:
    """Smooths polylines of grid points on a live costmap."""

    _lines: LineCosts
    _turn_cost: cython.double
    _spread: cython.double
    _spent: Buffer
    _looked_far: cython.double
    _saving: cython.double

    def __init__(self, lines: LineCosts, resolution: float) -> None:
        self._lines = lines
        self._spent = Buffer()
        self._turn_cost = _TURN_COST_M / resolution
        self._spread = max(_SPREAD_M / resolution, 1.0)

    def taut(self, line: Floats, budget: Budget) -> np.ndarray:
        """Return a line pulled taut between the same ends.

        Any segment that it adds keeps the costmap's clearance.
        """
        self._lines.way = 1
        for spacing, cost_factor in _PASSES:
            self._lines.cost_factor = cost_factor
            line = self._pull_taut(subdivide(line, spacing), budget)
            self._lines.way = -self._lines.way
        return self._straightened(line, budget)

    @cython.cfunc
    def _pull_taut(self, line: Any, budget: Any) -> object:
        """Return the points that one pass of shortcuts keeps, in the opposite order."""
        count: cython.Py_ssize_t = len(line)
        points: cython.pointer(Point) = cython.cast(cython.pointer(Point), data_of(line, 8))
        self._spent.grow(count, cython.sizeof(cython.double))
        self._spent.check()
        spent: cython.p_double = cython.cast(cython.p_double, self._spent.memory)
        result = np.empty_like(line)
        kept: cython.pointer(Point) = cython.cast(cython.pointer(Point), data_of(result, 8))
        lines: LineCosts = self._lines
        index: cython.Py_ssize_t = 0
        free: cython.Py_ssize_t = count - 1
        kept[free] = points[0]
        self._looked_far = -INFINITY
        with cython.nogil:
            self._accumulate(points, spent, count)
        while index < count - 1:
            budget.check()
            lines.work = 0
            with cython.nogil:
                while index < count - 1 and lines.work < _WORK_BETWEEN_POLLS:
                    index = self._farthest(points, spent, index, count - 1)
                    free -= 1
                    kept[free] = points[index]
                    lines.work += 100
        return result[free:]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _accumulate(
        self, points: cython.pointer(Point), spent: cython.p_double, count: cython.Py_ssize_t
    ) -> cython.void:
        """Write the cost up to each point into `spent`.

        A blocked segment counts by its length, since an exact end may lie outside open space.
        """
        spent[0] = 0
        index: cython.Py_ssize_t
        for index in range(1, count):
            cost: cython.double = self._lines.cost(points[index - 1], points[index], INFINITY)
            if cost == INFINITY:
                cost = distance(points[index - 1], points[index])
            spent[index] = spent[index - 1] + cost

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _farthest(
        self,
        points: cython.pointer(Point),
        spent: cython.p_double,
        first: cython.Py_ssize_t,
        last: cython.Py_ssize_t,
    ) -> cython.Py_ssize_t:
        """Return the point to which a shortcut from `first` saves most; on a tie, the farthest.

        Taking any point that merely saves something would spend the saving on cutting close to
        walls. Strides double, and every so often all the way to the end, since a point may be in
        sight beyond a hidden one. Bisection then finds where the saving peaks.
        """
        good: cython.Py_ssize_t = first + 1
        bad: cython.Py_ssize_t = last + 1
        probe: cython.Py_ssize_t = good
        self._saving = 0
        while probe < last:
            probe = min(2 * probe - first, last)
            if self._saves_more(points[first], points[probe], spent[probe] - spent[first]):
                good = probe
                bad = last + 1
                continue
            bad = min(bad, probe)
            if spent[first] < self._looked_far + _LONG_CELLS:
                break
        if probe == last:
            self._looked_far = spent[first]
        while bad - good > 1:
            probe = (good + bad) // 2
            if self._saves_more(points[first], points[probe], spent[probe] - spent[first]):
                good = probe
            else:
                bad = probe
        return good

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _saves_more(self, begin: Point, end: Point, replaced: cython.double) -> cython.bint:
        """Tell whether a shortcut saves as much as the best so far.

        If so, its saving is recorded.
        """
        if replaced > _LONG_CELLS and self._lines.is_plainly_blocked(begin, end):
            return False
        budget: cython.double = replaced * (1 + _ROUNDING) - self._saving
        cost: cython.double = self._lines.cost(begin, end, budget)
        if cost > budget:
            return False
        self._saving = max(self._saving, replaced - cost)
        return True

    def _straightened(self, line: cython.double[:, ::1], budget: Budget) -> np.ndarray:
        """Return a taut line with its slaloms replaced by straight shortcuts. It overwrites `line`.

        A shortcut is taken if it costs less, once the turning that it saves counts as a cost too.
        None goes much nearer to an obstacle than the part of the line that it replaces.
        """
        points: cython.pointer(Point) = cython.cast(
            cython.pointer(Point), cython.address(line[0, 0])
        )
        last: cython.Py_ssize_t = line.shape[0] - 1
        if last < 3:
            return np.asarray(line)
        memory = np.zeros((last + 1) * cython.sizeof(Vertex), dtype=np.uint8)
        vertices: cython.pointer(Vertex) = cython.cast(cython.pointer(Vertex), data_of(memory, 1))
        self._measure(points, vertices, last)

        here: cython.Py_ssize_t = 0
        kept: cython.Py_ssize_t = 1
        incoming: cython.double = 0
        while here < last:
            budget.check()
            onward: cython.Py_ssize_t = self._best_shortcut(points, vertices, here, last, incoming)
            incoming = _heading(points[here], points[onward])
            points[kept] = points[onward]
            kept += 1
            here = onward
        return np.asarray(line)[:kept]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _measure(
        self,
        points: cython.pointer(Point),
        vertices: cython.pointer(Vertex),
        last: cython.Py_ssize_t,
    ) -> cython.void:
        """Fill in the zeroed `vertices` of a line. A blocked segment counts as costing nothing."""
        vertex: cython.pointer(Vertex)
        index: cython.Py_ssize_t
        for index in range(last):
            vertex = vertices + index
            cost: cython.double = self._lines.cost(points[index], points[index + 1], INFINITY)
            vertices[index + 1].cost_so_far = vertex.cost_so_far + (cost if cost < INFINITY else 0)
            vertex.peak = self._lines.peak
            vertex.heading = _heading(points[index], points[index + 1])
            if index > 0:
                turn: cython.double = _turn(vertices[index - 1].heading, vertex.heading)
                vertex.turning_so_far = vertices[index - 1].turning_so_far + turn
        vertices[last].turning_so_far = vertices[last - 1].turning_so_far

        # An end that lies beside a wall is no reason to let a shortcut follow that wall.
        for index in range(last):
            vertex = vertices + index
            cost_after: cython.double = vertices[last].cost_so_far - vertices[index + 1].cost_so_far
            if min(vertex.cost_so_far, cost_after) <= self._spread:
                vertex.must_follow = vertex.peak == INFINITY
                vertex.peak = 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _best_shortcut(
        self,
        points: cython.pointer(Point),
        vertices: cython.pointer(Vertex),
        first: cython.Py_ssize_t,
        last: cython.Py_ssize_t,
        incoming: cython.double,
    ) -> cython.Py_ssize_t:
        """Return the point to which a shortcut from `first` saves the most, or else the next point.

        `incoming` is the heading on which the straightened line arrives at `first`. The points
        that are tried lie farther apart the farther away they are.
        """
        best: cython.Py_ssize_t = first + 1
        if vertices[first].must_follow:
            return best
        best_saving: cython.double = 0
        replaced_peak: cython.double = vertices[first].peak
        end: cython.Py_ssize_t = first + 1
        index: cython.Py_ssize_t
        while end < last:
            previous_end: cython.Py_ssize_t = end
            end = min(end + 1 + (end - first) // 3, last)
            for index in range(previous_end, end):
                replaced_peak = max(replaced_peak, vertices[index].peak)

            heading: cython.double = _heading(points[first], points[end])
            turning_saved: cython.double = (
                vertices[end].turning_so_far - vertices[first].turning_so_far
            )
            if end < last:
                turning_saved -= _turn(heading, vertices[end].heading)
            if first > 0:
                turning_saved += _turn(incoming, vertices[first].heading) - _turn(incoming, heading)
            if turning_saved <= _LEAST_SLALOM:
                continue

            replaced: cython.double = vertices[end].cost_so_far - vertices[first].cost_so_far
            replaced += (turning_saved - _LEAST_SLALOM) * self._turn_cost
            cost: cython.double = self._lines.cost(
                points[first], points[end], replaced - best_saving
            )
            keeps_clear: cython.bint = self._lines.peak <= replaced_peak + _ALLOWANCE
            if keeps_clear and replaced - cost >= best_saving:
                best = end
                best_saving = replaced - cost
        return best

    def spline(
        self, taut: Floats, fine: cython.bint, even: bool, budget: Budget
    ) -> np.ndarray | None:
        """Return a line with continuous curvature near a taut one, or None. See `fit_spline`."""
        return fit_spline(taut, self._lines, self._spread, fine, even, budget)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _heading(begin: Point, end: Point) -> cython.double:
    return atan2(end.v - begin.v, end.u - begin.u)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _turn(heading: cython.double, other: cython.double) -> cython.double:
    return fabs(remainder(other - heading, 2 * M_PI))
