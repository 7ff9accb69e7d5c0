"""Kernel: Theta* (Nash, Daniel, Koenig and Felner 2007), whose routes go at any angle.

A cell's parent may be any cell in sight, and the line to it costs its length within each cell
times that cell's weight. As in Lazy Theta*, lines are looked at only when a cell is expanded. A
line can only lower a cost, so the route costs no more than the grid's optimum, times the weight on
the heuristic if that is above 1. It need not be the cheapest at any angle.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.astar_planner.grid.astar import Frontier
from cython.cimports.astar_planner.grid.steps import (
    NEVER,
    Steps,
    cost_of,
    enqueue,
    heuristic,
    improves,
    is_closed,
    lowest_bit,
    step_cost,
)
from cython.cimports.astar_planner.maps.lanes import opposes
from cython.cimports.libc.math import sqrt

from astar_planner.grid.graph import Graph

# A line wins a tie, give or take rounding, so that a straight route is one line.
_TIE_UNITS = cython.declare(cython.int, 4)

# A line that goes `length` cells along one axis, and `rise` cells, no more, along the other.
# `along` and `across` are the bits of those two steps.
Line = cython.struct(length=cython.int, rise=cython.int, along=cython.int, across=cython.int)


@cython.final
@cython.cclass
class ThetaStar(Frontier):
    """A workspace for Theta*. A route lists only the cells at which it turns."""

    _parents: cython.int[::1]

    def __init__(self, graph: Graph) -> None:
        # An expansion may follow lines across the whole map.
        Frontier.__init__(self, graph, max(1, (1 << 20) // max(graph.costs.shape)))
        self.open = Heap()
        self._parents = np.zeros(graph.costs.size, dtype=np.intc)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def expand(self, cell: cython.int, arrival: cython.int) -> cython.void:
        self._parents[cell] = cell
        if cost_of(self, cell) > 0:
            self._parents[cell] = cell - self.steps.offsets[arrival]
            self._straighten(cell)
        if cell == self.target:
            self.limit = 0
        moves: cython.uint = self.steps.ahead[cell]
        while moves:
            bit: cython.int = lowest_bit(moves)
            moves &= moves - 1
            near: cython.int = cell + self.steps.offsets[bit]
            candidate: cython.longlong = cost_of(self, cell)
            candidate += step_cost(cython.address(self.steps), cell, bit)
            if not is_closed(self, near) and improves(self, near, candidate):
                enqueue(self, near, bit, candidate + heuristic(self, near))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _straighten(self, cell: cython.int) -> cython.void:
        """Try a line from each of the parents of a cell's closed neighbours."""
        tried = cython.declare(cython.int[8])
        count: cython.int = 0
        moves: cython.uint = self.steps.moves[cell]
        while moves:
            near: cython.int = cell + self.steps.offsets[lowest_bit(moves)]
            moves &= moves - 1
            if not is_closed(self, near):
                continue
            tried[count] = self._parents[near]
            index: cython.int = 0
            while tried[index] != tried[count]:
                index += 1
            if index == count:
                self._try_line(tried[count], cell)
                count += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _try_line(self, parent: cython.int, cell: cython.int) -> cython.void:
        budget: cython.longlong = cost_of(self, cell) - cost_of(self, parent)
        cost: cython.longlong = self._line_cost(cell, parent, budget + _TIE_UNITS)
        steps: cython.pointer(Steps) = cython.address(self.steps)
        if cost <= budget + _TIE_UNITS and not _is_opposed(steps, parent, cell):
            self._parents[cell] = parent
            self.state[cell] += 2 * max(budget - cost, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _line_cost(
        self, cell: cython.int, parent: cython.int, budget: cython.longlong
    ) -> cython.longlong:
        """Return the cost between two centres; NEVER if the line is blocked or is over budget.

        The costmap assures the body's clearance only between passable centres. So, as for the
        smoother, the line may cross a square of four centres only if all four are passable.
        """
        steps: cython.pointer(Steps) = cython.address(self.steps)
        line: Line = _line_between(steps.columns, cell, parent)
        along: cython.int = steps.offsets[line.along]
        across: cython.int = steps.offsets[line.across]
        stretch: cython.double = _distance(line) / line.length
        cost: cython.double = steps.straight * cython.cast(cython.double, line.length)
        allowed: cython.double = budget / stretch
        height: cython.int = 0
        _step: cython.int
        for _step in range(line.length):
            enters_next: cython.bint = height + line.rise > line.length
            if cost > allowed or not _is_open(steps, cell, line):
                return NEVER
            if enters_next and not _is_open(steps, cell + across, line):
                return NEVER
            cost += _extra(steps, cell, 2 * height, line)
            cost += _extra(steps, cell + along, 2 * height + line.rise, line)
            cell += along
            height += line.rise
            if height >= line.length:
                cell += across
                height -= line.length
            # Between two lines to the parent that are at most a cell apart, there is nothing new.
            if self._sees(cell, parent) and (height == 0 or self._sees(cell + across, parent)):
                break
        return cython.cast(cython.longlong, cost * stretch + 0.5)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _sees(self, cell: cython.int, parent: cython.int) -> cython.bint:
        """Tell whether a cell is known to have a line to this parent, over ground of no cost."""
        if self._parents[cell] != parent or not is_closed(self, cell):
            return False
        length: cython.double = _distance(_line_between(self.steps.columns, cell, parent))
        spent: cython.longlong = cost_of(self, cell) - cost_of(self, parent)
        return spent <= length * self.steps.straight + 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def step_back(self, cell: cython.int, route: cython.p_int) -> cython.int:
        route[0] = self._parents[cell]
        return 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _line_between(columns: cython.int, begin: cython.int, end: cython.int) -> Line:
    up: cython.int = end // columns - begin // columns
    right: cython.int = end % columns - begin % columns
    up_bit: cython.int = 1 if up >= 0 else 3
    right_bit: cython.int = 0 if right >= 0 else 2
    if abs(right) >= abs(up):
        return Line(abs(right), abs(up), right_bit, up_bit)
    return Line(abs(up), abs(right), up_bit, right_bit)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_opposed(steps: cython.pointer(Steps), begin: cython.int, end: cython.int) -> cython.bint:
    if steps.lanes.labels == cython.NULL:
        return False
    row: cython.int = begin // steps.columns
    column: cython.int = begin % steps.columns
    up: cython.int = end // steps.columns - row
    right: cython.int = end % steps.columns - column
    return opposes(cython.address(steps.lanes), column + 0.5, row + 0.5, right, up)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _distance(line: Line) -> cython.double:
    length: cython.double = line.length
    rise: cython.double = line.rise
    return sqrt(length * length + rise * rise)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_open(steps: cython.pointer(Steps), cell: cython.int, line: Line) -> cython.bint:
    """Tell whether the square ahead of a centre is open; for a level line, just its edge."""
    aside: cython.uchar = 1 << line.across if line.rise > 0 else 0
    needed: cython.uchar = 1 << line.along | aside
    if steps.moves[cell] & needed != needed:
        return False
    return steps.moves[cell + steps.offsets[line.along]] & aside == aside


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _extra(
    steps: cython.pointer(Steps), cell: cython.int, height: cython.int, line: Line
) -> cython.double:
    """Return how much more half a step costs than it would on free ground.

    It begins `height` above the centre of `cell`, in units of which a cell has twice `length`.
    """
    edge: cython.int = line.length
    if height >= edge:
        cell += steps.offsets[line.across]
        edge = 3 * edge
    extra: cython.longlong = steps.half_steps[steps.costs[cell]] - steps.half_steps[0]
    if height + line.rise <= edge:
        return extra
    beyond: cython.longlong = steps.half_steps[steps.costs[cell + steps.offsets[line.across]]]
    share: cython.double = (height + line.rise - edge) / cython.cast(cython.double, line.rise)
    return extra + share * (beyond - steps.half_steps[0] - extra)
