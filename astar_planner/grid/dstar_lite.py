"""Kernel: D* Lite (Koenig and Likhachev 2002), which repairs a search after a change.

Its cost is the exact optimum on the graph's whole-number costs. It searches from the goal. A
cell's `cost` is the paper's g, and its `rhs` is the best that its neighbours' costs allow.

It departs from the paper in its keys. They have one part, not two: every tie with the start is
expanded, and a cell whose cost must rise goes ahead of any near-tie (Likhachev and Koenig 2005).
That head start also absorbs the landmarks' rounding. Outdated entries stay in the heap, and are
swept out when they have doubled its size.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Event, Heap, Log
from cython.cimports.astar_planner.grid.steps import (
    Aim,
    Steps,
    aim_at,
    estimate,
    step_cost,
    steps_of,
)

from astar_planner.budget import Budget
from astar_planner.grid.graph import Graph, Landmarks

BYTES_PER_CELL = 16

_NEVER = cython.declare(cython.longlong, 1 << 62)
_POPS_BETWEEN_POLLS = cython.declare(cython.int, 1 << 11)

# Both fields hold _NEVER minus the value, so that untouched, zeroed memory means "no route".
State = cython.struct(cost=cython.longlong, rhs=cython.longlong)


@cython.final
@cython.cclass
class DStarLite:
    """A search toward one goal cell of a live graph."""

    expanded = cython.declare(cython.longlong, visibility="readonly")
    log = cython.declare(Log, visibility="public")

    # These two own the memory that `_steps` and `_states` point into.
    _graph: object
    _state_array: Any
    _landmarks: object
    _steps: Steps
    _aim: Aim
    _states: cython.pointer(State)
    _open: Heap
    _sweep_at: cython.Py_ssize_t
    _goal: cython.int
    _start: cython.int
    _drift: cython.longlong
    _head_start: cython.longlong

    def __init__(self, graph: Graph, goal: int) -> None:
        self._graph = graph
        self._state_array = np.zeros((graph.costs.size, 2), dtype=np.longlong)
        memory: cython.longlong[:, ::1] = self._state_array
        self._steps = steps_of(graph)
        self._states = cython.cast(cython.pointer(State), cython.address(memory[0, 0]))
        self._open = Heap()
        self._head_start = 4
        self._goal = self._start = goal
        self._aim = aim_at(cython.address(self._steps), goal, None)
        self._states[self._goal].rhs = _NEVER
        self._enqueue(self._goal)

    def aim(self, start: int, landmarks: Landmarks | None) -> None:
        """Move the start. Other landmarks than before get a new queue, keyed by them alone."""
        moved: cython.longlong = self._estimate(start)
        self._drift += moved + (self._head_start if start != self._start else 0)
        self._start = start
        self._aim = aim_at(cython.address(self._steps), start, landmarks)
        if landmarks is not self._landmarks or self._drift > _NEVER // 4:
            self._landmarks = landmarks
            self._head_start = 4 << self._aim.shift
            self._requeue()

    def revise(self, cells: cython.int[::1]) -> None:
        """Update the search for a change in the steps from some cells."""
        index: cython.Py_ssize_t
        with cython.nogil:
            for index in range(cells.shape[0]):
                if self._steps.moves[cells[index]] == 0:
                    # Nothing can rest on a cell with no steps, so it need not queue to say so.
                    self._states[cells[index]].cost = 0
                    self._states[cells[index]].rhs = 0
                self._update_rhs(cells[index])

    def search(self, allowance: float, spare: cython.longlong, budget: Budget) -> bool:
        """Settle the start's cost, and all routes that cost up to `spare` more. It can be resumed.

        Returns False, unfinished, if that takes more than about `allowance` expansions.
        """
        finished: cython.bint = False
        self.expanded = 0
        while not finished and self.expanded <= allowance:
            budget.check()
            with cython.nogil:
                finished = self._advance(spare)
            self._open.check()
        if self._open.size >= self._sweep_at:
            self._requeue()
        return finished

    def reached(self) -> np.ndarray:
        """Return a mask, by cell number, of the cells that have a cost."""
        return self._state_array[:, 0] != 0

    def route(self) -> np.ndarray | None:
        """Return the cells from the start to the goal, or None. `search` must have finished."""
        cost: cython.longlong = _NEVER - self._states[self._start].cost
        if cost == _NEVER:
            return None
        result = np.empty(min(cost // self._steps.straight, len(self._state_array)) + 1, np.intc)
        cells: cython.int[::1] = result
        count: cython.Py_ssize_t = 1
        cells[0] = self._start
        with cython.nogil:
            while cells[count - 1] != self._goal and count < cells.shape[0]:
                cells[count] = self._next(cells[count - 1])
                count += 1
        return result[:count]

    @cython.cfunc
    def _requeue(self) -> cython.void:
        queued: cython.int[::1] = np.empty(self._open.size, dtype=np.intc)
        index: cython.Py_ssize_t
        for index in range(self._open.size):
            queued[index] = self._open.entries[index].item
        queued = np.sort(queued)
        self._open.reset(0)
        self._drift = 0
        for index in range(queued.shape[0]):
            if index == 0 or queued[index] != queued[index - 1]:
                self._enqueue(queued[index])
        self._sweep_at = 2 * self._open.size + 4096

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _advance(self, spare: cython.longlong) -> cython.bint:
        """Search for one slice. Return True once nothing queued could change the start's cost."""
        _pop: cython.int
        for _pop in range(_POPS_BETWEEN_POLLS):
            limit: cython.longlong = self._lower(self._start) + self._drift + spare
            if self._open.size == 0 or self._open.entries[0].key > limit:
                return True
            queued_as: cython.longlong = self._open.entries[0].key
            cell: cython.int = self._open.pop_below(queued_as + 1)
            state: State = self._states[cell]
            if state.cost == state.rhs:
                continue
            if queued_as < self._key(cell):
                self._enqueue(cell)
                continue
            self.expanded += 1
            self._note(cell, True)
            if state.rhs > state.cost:
                self._settle(cell)
            else:
                self._withdraw(cell)
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _settle(self, cell: cython.int) -> cython.void:
        """Accept a lower rhs, and pass it on."""
        self._states[cell].cost = self._states[cell].rhs
        bit: cython.int
        for bit in range(8):
            if self._steps.behind[cell] & (1 << bit):
                near: cython.int = cell + self._steps.offsets[bit]
                rhs: cython.longlong = self._states[cell].cost - self._step(cell, bit)
                if rhs > self._states[near].rhs:
                    self._set_rhs(near, rhs)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _withdraw(self, cell: cython.int) -> cython.void:
        """Give up a cost that no longer holds, and every rhs that rested on it."""
        former: cython.longlong = self._states[cell].cost
        self._states[cell].cost = 0
        self._enqueue(cell)
        bit: cython.int
        for bit in range(8):
            if self._steps.behind[cell] & (1 << bit):
                near: cython.int = cell + self._steps.offsets[bit]
                if self._states[near].rhs == former - self._step(cell, bit):
                    self._update_rhs(near)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _update_rhs(self, cell: cython.int) -> cython.void:
        rhs: cython.longlong = _NEVER if cell == self._goal else 0
        bit: cython.int
        for bit in range(8):
            if self._steps.ahead[cell] & (1 << bit):
                rhs = max(rhs, self._through(cell, bit))
        if rhs != self._states[cell].rhs:
            self._set_rhs(cell, rhs)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _set_rhs(self, cell: cython.int, rhs: cython.longlong) -> cython.void:
        """Set a cell's rhs.

        A cell that is in the queue gets another entry only if its key falls.
        """
        before: State = self._states[cell]
        self._states[cell].rhs = rhs
        still_rising: cython.bint = before.cost > before.rhs and before.cost > rhs
        if not (still_rising or before.cost < rhs < before.rhs):
            self._enqueue(cell)
            self._note(cell, False)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _note(self, cell: cython.int, closed: cython.bint) -> cython.void:
        if self.log is not None:
            units_per_cell: cython.double = self._steps.straight
            g: cython.double = self._lower(cell) / units_per_cell
            h: cython.double = self._estimate(cell) / units_per_cell
            self.log.note(Event(g, h, g + h, cell, closed))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _next(self, cell: cython.int) -> cython.int:
        bit: cython.int
        for bit in range(8):
            legal: cython.bint = self._steps.ahead[cell] & (1 << bit)
            if legal and self._through(cell, bit) == self._states[cell].cost:
                return cell + self._steps.offsets[bit]
        return cell

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _enqueue(self, cell: cython.int) -> cython.void:
        if self._states[cell].cost != self._states[cell].rhs:
            self._open.push(self._key(cell), cell)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _key(self, cell: cython.int) -> cython.longlong:
        key: cython.longlong = self._lower(cell) + self._estimate(cell) + self._drift
        must_rise: cython.bint = self._states[cell].cost > self._states[cell].rhs
        return key - self._head_start if must_rise else key

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _lower(self, cell: cython.int) -> cython.longlong:
        """Return the lower of a cell's cost and rhs, as a plain number."""
        return _NEVER - max(self._states[cell].cost, self._states[cell].rhs)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _through(self, cell: cython.int, bit: cython.int) -> cython.longlong:
        """Return the rhs by way of one neighbour."""
        return self._states[cell + self._steps.offsets[bit]].cost - self._step(cell, bit)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _step(self, cell: cython.int, bit: cython.int) -> cython.longlong:
        return step_cost(cython.address(self._steps), cell, bit)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _estimate(self, cell: cython.int) -> cython.longlong:
        return estimate(cython.address(self._steps), cython.address(self._aim), cell)
