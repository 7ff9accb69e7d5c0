"""Kernel: finds the narrowest place on the widest way between two cells.

A span is the shortest line between the squares of two obstacles. No disc that is wider than a span
can cross it. So every short span is drawn into a grid, and a flood then finds the way whose
shortest span is longest. Lengths are in cells, unless they are said to be in metres.
"""

import math
from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.libc.limits import LLONG_MAX
from cython.cimports.libc.math import lround
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.regions import Mask, label
from astar_planner.maps.frame import Point, describe_point
from astar_planner.maps.occupancy import UNKNOWN
from astar_planner.registry import Cell

# The kinds of cell. In a tight one the robot has no room. The body may overhang a fence, such as
# the map's edge with allow_unknown, but its centre may not enter one.
_OPEN = cython.declare(cython.uchar, 0)
_TIGHT = cython.declare(cython.uchar, 1)
_FENCE = cython.declare(cython.uchar, 2)
_SOLID = cython.declare(cython.uchar, 3)

_POPS_BETWEEN_POLLS = cython.declare(cython.int, 1 << 16)
# A key of the flood's queue holds a count in its low bits, so that ties go breadth first.
_COUNT_BITS = cython.declare(cython.int, 32)
# A gap that is this much wider than the body always has a chain of cells' centres through it.
_SPARE_CELLS = 3
# A map that is a costmap does not say how far it was inflated.
_LONGEST_SPAN_ON_COSTMAP = 32
_ROUNDING_CELLS = 1e-6


class Gap(NamedTuple):
    """The narrowest place on a way."""

    middle: tuple[float, ...]
    """The gap's middle, in metres in the map's frame."""
    width: float
    """The gap's width in metres. It is NaN unless something solid lies on both sides."""
    fits: bool
    """Whether it is known to be as wide as the body and its margins."""

    def __str__(self) -> str:
        size = "" if math.isnan(self.width) else f"{self.width:.3g} m wide, "
        return f"{size}at {describe_point(self.middle)}"


def needed_width(grid: Costmap) -> float:
    """Return the body's width in metres where it is slimmest, with its margin on both sides.

    A search that does not steer takes a footprint for the circle round it.
    """
    robot = grid.settings.robot
    width = 2 * robot.radius
    if grid.settings.plans_headings and robot.footprint:
        corners = np.dot(robot.footprint, (1, 1j))
        chords = np.subtract.outer(corners, corners).ravel()
        directions = np.exp(1j * np.angle(chords[chords != 0]))
        width = min(float(np.ptp((corners / direction).imag)) for direction in directions)
    return width + 2 * grid.model.margin_cells * grid.frame.resolution


def widest_gap(grid: Costmap, one: Cell, other: Cell, budget: Budget) -> Gap | None:
    """Return the narrowest place on the widest way between two passable cells; None with no way.

    If the body fits all along that way, and yet the cells are in different regions, this is
    instead a gap on it through which no chain of passable cells leads.
    """
    return _gap_among(_spans_of(grid, budget), grid, one, other, budget)


class Passage(NamedTuple):
    """The narrowest place on the widest way between two parts of one region."""

    gap: Gap
    parts: NDArray[np.integer]
    """A label for each cell. Cells with the same one are joined by a way wider than the gap."""
    ends: set[int]
    """The labels of the two parts."""

    def joins(self, one: Cell, other: Cell) -> bool:
        """Tell whether two cells lie in the two parts, and so share this narrowest place."""
        return {self.parts.item(one), self.parts.item(other)} == self.ends


def widest_passage(grid: Costmap, one: Cell, other: Cell, budget: Budget) -> Passage | None:
    """Return the narrowest place between two cells of one region; None if the way is all wide."""
    spans = _spans_of(grid, budget)
    gap = _gap_among(spans, grid, one, other, budget)
    if gap is None or math.isnan(gap.width):
        return None
    is_wider = spans.wider_than(gap.width / grid.frame.resolution + _ROUNDING_CELLS)
    parts, _ = label((is_wider & (_kinds_of(grid) < _FENCE))[1:-1, 1:-1])
    ends = {parts.item(one), parts.item(other)}
    # An end that lies in as narrow a place itself shares its answer with no other.
    return Passage(gap, parts, ends if len(ends - {0}) == 2 else set())


def _spans_of(grid: Costmap, budget: Budget) -> "_Spans":
    """Return the spans of a map that are short enough to hinder its robot."""
    settings = grid.settings
    longest = 2 * (settings.robot.radius / grid.frame.resolution + grid.model.margin_cells)
    longest += _SPARE_CELLS
    if settings.map_is_costmap:
        longest = max(longest, _LONGEST_SPAN_ON_COSTMAP)
    spans = _Spans(_kinds_of(grid), math.ceil(longest), _needed_cells(grid) / 2)
    spans.draw(budget)
    return spans


def _needed_cells(grid: Costmap) -> float:
    return needed_width(grid) / grid.frame.resolution - _ROUNDING_CELLS


def _gap_among(
    spans: "_Spans", grid: Costmap, one: Cell, other: Cell, budget: Budget
) -> Gap | None:
    """Return what `widest_gap` does, given the map's spans. They serve only one call."""
    frame = grid.frame
    are_apart = grid.regions.of(one) != grid.regions.of(other)
    is_measured = are_apart and not grid.settings.map_is_costmap
    wide_enough = _needed_cells(grid) if is_measured else math.inf
    if are_apart:
        # The flood may have to fill all of the region that it begins in.
        one, other = sorted((one, other), key=lambda cell: grid.regions.holding(cell).sum())
    neck = spans.flood(np.add(one, 1), np.add(other, 1), wide_enough, budget)
    if neck is None:
        return None
    (row, column), width = spans.at(neck, wide_enough)
    middle = frame.to_world(column - 0.5, row - 0.5)
    return Gap(middle, width * frame.resolution, width >= wide_enough)


def _kinds_of(grid: Costmap) -> np.ndarray:
    """Return the kind of each cell, with a border of one cell for what lies beyond the map."""
    is_tight = ~grid.model.passable(grid.costs)
    kinds = np.pad(is_tight.view(np.uint8), 1, constant_values=_FENCE)
    if not grid.model.crosses_unknown:
        kinds[1:-1, 1:-1][grid.cells == UNKNOWN] = _FENCE
    kinds[grid.solid()] = _SOLID
    return kinds


@cython.final
@cython.cclass
class _Spans:
    """A table of the shortest span that runs through each cell.

    It has the spans of up to `longest` between two solid cells, and those of less than `overhang`
    between a solid cell and a fence.
    """

    _kinds: cython.uchar[:, ::1]
    _longest: cython.int
    _overhang: cython.double
    # The square of the span's length, or 0 where there is none; and its middle, as row and column.
    _squares: cython.int[:, ::1]
    _middles: cython.float[:, :, ::1]

    def __init__(self, kinds: np.ndarray, longest: int, overhang: float) -> None:
        self._kinds = kinds
        self._longest = min(longest, sum(kinds.shape))
        self._overhang = overhang
        self._squares = np.zeros(kinds.shape, dtype=np.intc)
        self._middles = np.zeros((*kinds.shape, 2), dtype=np.float32)

    def draw(self, budget: Budget) -> None:
        """Find every span."""
        row: cython.int
        column: cython.int
        for row in range(self._kinds.shape[0]):
            budget.check()
            with cython.nogil:
                for column in range(self._kinds.shape[1]):
                    if self._kinds[row, column] >= _FENCE:
                        self._draw_from(row, column, 1)
                        self._draw_from(row, column, -1)

    def flood(
        self, source: np.ndarray, target: np.ndarray, wide_enough: float, budget: Budget
    ) -> Cell | None:
        """Return the narrowest cell on the widest way between two cells; None if there is no way.

        It always spreads to the widest cell, and uses the kinds up. Where the spans are
        `wide_enough`, only tight cells hold it back.
        """
        kinds: cython.p_uchar = cython.address(self._kinds[0, 0])
        squares: cython.p_int = cython.address(self._squares[0, 0])
        columns: cython.int = self._kinds.shape[1]
        enough: cython.double = wide_enough**2
        longest_square: cython.longlong = self._longest * self._longest
        goal: cython.int = target[0] * columns + target[1]
        neck: cython.int = source[0] * columns + source[1]
        worst: cython.longlong = 0
        count: cython.longlong = 0
        side: cython.int
        _pop: cython.int
        frontier: Heap = Heap()
        frontier.push(0, neck)
        while frontier.size:
            budget.check()
            for _pop in range(_POPS_BETWEEN_POLLS):
                if frontier.size == 0:
                    break
                narrowness: cython.longlong = frontier.entries[0].key >> _COUNT_BITS
                cell: cython.int = frontier.pop_below(LLONG_MAX)
                if narrowness >= worst:
                    worst = narrowness
                    neck = cell
                if cell == goal:
                    return divmod(neck, columns)
                for side in range(4):
                    offset: cython.int = columns if side & 1 else 1
                    near: cython.int = cell - offset if side & 2 else cell + offset
                    if kinds[near] >= _FENCE:
                        continue
                    narrowness = kinds[near]
                    if squares[near] and (squares[near] < enough or kinds[near] == _TIGHT):
                        narrowness = _TIGHT + 1 + longest_square - squares[near]
                    count += 1
                    frontier.push(narrowness << _COUNT_BITS | count, near)
                    kinds[near] = _SOLID
            frontier.check()
        return None

    def wider_than(self, length: float) -> Mask:
        """Return a mask of the cells through which no span of at most some length runs."""
        squares = np.asarray(self._squares)
        return (squares == 0) | (squares > length**2)

    def at(self, cell: Cell, wide_enough: float) -> tuple[Point, float]:
        """Return the (row, column) middle and the length of the span that holds a flood back.

        With no such span, they are the cell itself and NaN.
        """
        lengths_squared = np.asarray(self._squares)
        if not 0 < lengths_squared[cell] < wide_enough**2:
            # A chain of passable cells may break a little before the span, or after it.
            reach = 1 + math.isqrt(self._longest)
            corner = np.maximum(np.subtract(cell, reach), 0)
            window = lengths_squared[
                corner[0] : cell[0] + reach + 1, corner[1] : cell[1] + reach + 1
            ]
            nearby = np.argwhere(window >= wide_enough**2) + corner
            if len(nearby) == 0:
                return cell, math.nan
            cell = min(
                map(tuple, nearby), key=lambda it: (lengths_squared[it], math.dist(it, cell))
            )
        return tuple(np.asarray(self._middles)[cell].tolist()), math.sqrt(lengths_squared[cell])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _draw_from(self, row: cython.int, column: cython.int, side: cython.int) -> cython.void:
        """Draw the spans from a cell to those above it and to one `side`, which is 1 or -1.

        Only a pair with nothing else in the rectangle between them counts. Any other pair is
        joined by shorter spans.
        """
        to_edge: cython.int = self._kinds.shape[1] - column if side > 0 else column + 1
        free_width: cython.int = min(self._longest + 2, to_edge)
        up: cython.int
        across: cython.int
        for up in range(min(self._longest + 2, self._kinds.shape[0] - row)):
            for across in range(1 if up == 0 else 0, free_width):
                if self._kinds[row + up, column + side * across] >= _FENCE:
                    self._draw_span(row, column, up, side * across)
                    free_width = across
                    break
            if free_width == 0:
                break

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _draw_span(
        self, row: cython.int, column: cython.int, up: cython.int, right: cython.int
    ) -> cython.void:
        """Draw the span from one cell to the cell at an offset from it, if it is short enough."""
        height: cython.int = max(up - 1, 0)
        width: cython.int = max(abs(right) - 1, 0)
        square: cython.int = height * height + width * width
        if square == 0 or square > self._longest * self._longest:
            return
        first: cython.uchar = self._kinds[row, column]
        second: cython.uchar = self._kinds[row + up, column + right]
        if first == _FENCE and second == _FENCE:
            return
        if first != second and square >= self._overhang * self._overhang:
            return
        steps: cython.int = max(up, abs(right))
        step: cython.int
        for step in range(1, steps):
            share: cython.double = step / cython.cast(cython.double, steps)
            v: cython.Py_ssize_t = row + lround(share * up)
            u: cython.Py_ssize_t = column + lround(share * right)
            if self._squares[v, u] == 0 or square < self._squares[v, u]:
                self._squares[v, u] = square
                self._middles[v, u, 0] = row + up / 2.0
                self._middles[v, u, 1] = column + right / 2.0
