"""Kernel: Jump Point Search (Harabor and Grastien 2011), for free and blocked cells alone.

It queues only the cells at which a cheapest route may have to turn round a corner. Straight jumps
read 56 cells at a time, and the turns that a diagonal finds are queued without the diagonal's own
cell (Harabor and Grastien 2014). The cost is the optimum to within 1e-6, times the weight on the
heuristic if that is above 1.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.astar_planner.grid.astar import Frontier
from cython.cimports.astar_planner.grid.steps import (
    cost_of,
    enqueue,
    heuristic,
    improves,
    just_below,
    lowest_bit,
)
from cython.cimports.libc.string import memcpy

from astar_planner.grid.graph import Graph
from astar_planner.grid.jump_rows import JumpRows

_BITS_PER_READ = cython.declare(cython.int, 56)
_ASTRAY_STEPS = cython.declare(cython.int, 16)

# One of the tables of `JumpRows`, and where the target is in it.
Table = cython.struct(
    bits=cython.p_uchar,
    row_bytes=cython.Py_ssize_t,
    last=cython.int,
    target_row=cython.int,
    target_place=cython.int,
)


@cython.final
@cython.cclass
class JumpSearch(Frontier):
    """A workspace for Jump Point Search. Its `JumpRows` must be in step with the graph."""

    _rows: JumpRows
    _leads: cython.uchar[::1]
    _tables: Table[4]
    _parents: cython.int[::1]
    _diagonal: cython.longlong

    def __init__(self, graph: Graph, rows: JumpRows) -> None:
        # An expansion may cross the whole map.
        Frontier.__init__(self, graph, max(1, (1 << 20) // max(graph.costs.shape)))
        self.open = Heap()
        self._rows = rows
        self._leads = rows.leads.reshape(-1)
        self._parents = np.zeros(graph.costs.size, dtype=np.intc)
        self._diagonal = 2 * graph.half_steps[1, 0]
        bits: cython.uchar[:, :, ::1]
        for way, bits in enumerate(rows.tables):
            last = graph.costs.shape[1 - way % 2] - 1
            self._tables[way] = Table(cython.address(bits[0, 0, 0]), bits.shape[2], last, 0, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def seed(self, source: cython.int) -> cython.void:
        way: cython.int
        for way in range(4):
            self._tables[way].target_row = self.aim.column if way & 1 else self.aim.row
            self._tables[way].target_place = self._place(way, self.aim.row, self.aim.column)
        Frontier.seed(self, source)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def expand(self, cell: cython.int, arrival: cython.int) -> cython.void:
        cost: cython.longlong = cost_of(self, cell)
        if cell == self.target:
            self.limit = just_below(cost)
            return
        row: cython.int = cell // self.steps.columns
        column: cython.int = cell - row * self.steps.columns
        moves: cython.uint = self.steps.moves[cell]
        if cost > 0:
            moves &= _onward(moves, arrival)
        while moves:
            bit: cython.int = lowest_bit(moves)
            moves &= moves - 1
            if bit < 4:
                self._relax(cell, cell, cost, bit, self._jump(bit, row, column))
            else:
                self._slant(cell, cost, bit, row, column)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _slant(
        self,
        parent: cython.int,
        cost: cython.longlong,
        bit: cython.int,
        row: cython.int,
        column: cython.int,
    ) -> cython.void:
        """Go diagonally, and jump both ways from each cell.

        If the diagonal leads away from the target, the rest of it is queued for later.
        """
        up: cython.int = 1 if bit < 6 else -1
        right: cython.int = 1 if bit == 4 or bit == 7 else -1
        level: cython.int = 1 - right
        upright: cython.int = 2 - up
        cell: cython.int = parent
        astray: cython.longlong = cost + heuristic(self, parent) + _ASTRAY_STEPS * self._diagonal
        count: cython.int = 0
        while self.steps.moves[cell] & (1 << bit):
            cell += self.steps.offsets[bit]
            row += up
            column += right
            cost += self._diagonal
            count += 1
            if cell == self.target or (count & 7 == 0 and cost + heuristic(self, cell) > astray):
                self._queue(parent, cell, cost, bit)
                return
            if self._leads[cell] & (1 << level) or row == self.aim.row:
                self._relax(parent, cell, cost, level, self._jump(level, row, column))
            if self._leads[cell] & (1 << upright) or column == self.aim.column:
                self._relax(parent, cell, cost, upright, self._jump(upright, row, column))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _place(self, way: cython.int, row: cython.int, column: cython.int) -> cython.int:
        """Return a cell's bit within its row of a table."""
        place: cython.int = row if way & 1 else column
        return self._tables[way].last - place if way & 2 else place

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _jump(self, way: cython.int, row: cython.int, column: cython.int) -> cython.int:
        """Count the straight steps to the target or to a turn; 0 if a wall comes first."""
        table: cython.pointer(Table) = cython.address(self._tables[way])
        line: cython.int = column if way & 1 else row
        here: cython.int = self._place(way, row, column)
        stops: cython.p_uchar = table.bits + 2 * line * table.row_bytes
        stop: cython.int = _next_set(stops, here + 1)
        if line == table.target_row and here < table.target_place <= stop:
            return table.target_place - here
        return stop - here if stops[table.row_bytes + (stop >> 3)] >> (stop & 7) & 1 else 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax(
        self,
        parent: cython.int,
        cell: cython.int,
        cost: cython.longlong,
        way: cython.int,
        count: cython.int,
    ) -> cython.void:
        """Queue the end of a straight jump from a cell, if there is one."""
        if count:
            end: cython.int = cell + count * self.steps.offsets[way]
            self._queue(parent, end, cost + count * self.steps.straight, way)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _queue(
        self, parent: cython.int, cell: cython.int, cost: cython.longlong, arrival: cython.int
    ) -> cython.void:
        if improves(self, cell, cost):
            self._parents[cell] = parent
            enqueue(self, cell, arrival, cost + heuristic(self, cell))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def step_back(self, cell: cython.int, route: cython.p_int) -> cython.int:
        """Write every cell back to the parent, and count them.

        The way from the parent goes diagonally first, and then straight.
        """
        columns: cython.int = self.steps.columns
        up: cython.int = self._parents[cell] // columns - cell // columns
        right: cython.int = self._parents[cell] % columns - cell % columns
        upright: cython.int = columns if up > 0 else -columns
        level: cython.int = 1 if right > 0 else -1
        straight: cython.int = upright if abs(up) > abs(right) else level
        count: cython.int = max(abs(up), abs(right))
        index: cython.int
        for index in range(count):
            cell += straight if index < abs(abs(up) - abs(right)) else upright + level
            route[index] = cell
        return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _onward(moves: cython.uint, arrival: cython.int) -> cython.uint:
    """Return the steps from a queued cell: straight on, and round each corner just passed."""
    left: cython.int = (arrival + 1) & 3
    if arrival >= 4:
        return 1 << arrival | 1 << (arrival - 4) | 1 << left
    right: cython.int = (arrival + 3) & 3
    back: cython.int = (arrival + 2) & 3
    onward: cython.uint = 1 << arrival
    # Diagonal 4 + n lies between the straight steps n and n + 1.
    if not moves & (16 << left):
        onward |= 1 << left | 16 << arrival
    if not moves & (16 << back):
        onward |= 1 << right | 16 << right
    return onward


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _next_set(bits: cython.p_uchar, place: cython.int) -> cython.int:
    """Return the first set bit from `place` on. There must be one."""
    word: cython.ulonglong = 0
    while True:
        memcpy(cython.address(word), bits + (place >> 3), 8)
        word >>= place & 7
        if word:
            return place + lowest_bit(word)
        place += _BITS_PER_READ
