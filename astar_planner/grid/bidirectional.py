"""Kernel: A* from both ends at once, with balanced heuristics (Ikeda and others 1994).

A cell's key is its cost so far, plus half of how much nearer it seems to be to its own side's end
than to the other's. The two sides' keys for a cell then add up to the cost of a route through it,
so the best meeting is optimal once the lowest keys add up to its cost. With a weight above 1 it
stops when they are within that factor, which is then its bound.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.containers import BucketQueue
from cython.cimports.astar_planner.grid.astar import Frontier
from cython.cimports.astar_planner.grid.steps import (
    NEVER,
    Aim,
    aim_at,
    cost_of,
    enqueue,
    estimate,
    improves,
    just_below,
    lowest_bit,
    step_cost,
    take,
    useful_moves,
)

from astar_planner.budget import Budget
from astar_planner.grid.graph import BUCKET_SHIFT, Graph, Landmarks

_TURN = cython.declare(cython.int, 16)
_TURNS_BETWEEN_POLLS = cython.declare(cython.int, 1 << 11)

# The cheapest route yet that joins the sides: by one step, between a cell of each.
Meeting = cython.struct(cost=cython.longlong, own=cython.int, other=cython.int)


# Not final: Cython 3.0 would then call an overriding method with the wrong pointer type.
@cython.cclass
class Side(Frontier):
    """One of the two searches."""

    behind: Aim
    other: cython.p_longlong
    """The other side's states. Its `base` is the same."""
    meeting: Meeting
    first_key: cython.longlong

    def __init__(self, graph: Graph) -> None:
        Frontier.__init__(self, graph)
        self.open = BucketQueue(BUCKET_SHIFT, 3 * graph.max_step_cost)

    @cython.cfunc
    def start(self, source: int, target: int, weight: float, landmarks: object) -> cython.void:
        self.begin(target, weight, landmarks)
        self.behind = aim_at(cython.address(self.steps), source, landmarks)
        self.meeting = Meeting(self.max_cost, -1, -1)
        self.seed(source)
        self.first_key = self.key_of(source)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def floor(self) -> cython.longlong:
        """Return a lower bound on the keys of this side's open cells."""
        return max(self.first_key, cython.cast(BucketQueue, self.open).floor())

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def key_of(self, cell: cython.int) -> cython.longlong:
        steps = cython.address(self.steps)
        to_target: cython.longlong = estimate(steps, cython.address(self.aim), cell)
        to_source: cython.longlong = estimate(steps, cython.address(self.behind), cell)
        lead: cython.longlong = to_target - to_source
        if self.weight < 1:
            lead = cython.cast(cython.longlong, lead * self.weight)
        return cost_of(self, cell) + (lead >> 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def expand(self, cell: cython.int, arrival: cython.int) -> cython.void:
        cost: cython.longlong = cost_of(self, cell)
        moves: cython.uint = self.steps.ahead[cell]
        useful: cython.uint = moves
        if cost > 0:
            useful = useful_moves(cython.address(self.steps), cell, arrival)
        while moves:
            bit: cython.int = lowest_bit(moves)
            moves &= moves - 1
            near: cython.int = cell + self.steps.offsets[bit]
            candidate: cython.longlong = cost + step_cost(cython.address(self.steps), cell, bit)
            rest: cython.longlong = self.base - (self.other[near] >> 1)
            if candidate + rest < self.meeting.cost:
                self.meeting = Meeting(candidate + rest, cell, near)
            if useful & (1 << bit) and improves(self, near, candidate):
                enqueue(self, near, bit, self.key_of(near))


@cython.final
@cython.cclass
class Bidirectional:
    """A search from both ends. It has the interface of a `Frontier`, and takes twice its memory."""

    log = cython.declare(object, visibility="public")

    _forward: Side
    _backward: Side
    _weight: cython.double

    def __init__(self, graph: Graph) -> None:
        self._forward = Side(graph)
        self._backward = Side(graph)
        self._backward.face(True)
        self._forward.other = self._backward.state
        self._backward.other = self._forward.state

    @property
    def expanded(self) -> int:
        """The number of cells that both sides expanded in the last search."""
        return self._forward.expanded + self._backward.expanded

    def reached(self) -> np.ndarray:
        """Return a mask, by cell number, of the cells that either side reached."""
        return self._forward.reached() | self._backward.reached()

    def search(
        self, start: int, goal: int, weight: float, landmarks: Landmarks | None, budget: Budget
    ) -> np.ndarray | None:
        """Return the cells of a route, or None if there is none."""
        self._forward.log = self._backward.log = self.log
        self._forward.start(start, goal, min(weight, 1.0), landmarks)
        self._backward.start(goal, start, min(weight, 1.0), landmarks)
        self._weight = weight
        if start == goal:
            return self._forward.trace(start)
        finished: cython.bint = False
        while not finished:
            with cython.nogil:
                finished = self._advance()
            self._forward.poll(budget)
            self._backward.poll(budget)
        return self._route()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _advance(self) -> cython.bint:
        """Search for one slice, and return True once the search is over.

        The side with the shorter queue goes next (Pohl 1971).
        """
        _turn: cython.int
        for _turn in range(_TURNS_BETWEEN_POLLS):
            if self._forward.open.size <= self._backward.open.size:
                if self._is_done_after_turn(self._forward, self._backward):
                    return True
            elif self._is_done_after_turn(self._backward, self._forward):
                return True
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_done_after_turn(self, side: Side, other: Side) -> cython.bint:
        best: cython.longlong = min(side.meeting.cost, other.meeting.cost)
        if self._weight > 1:
            enough: cython.longlong = cython.cast(cython.longlong, best / self._weight)
        else:
            enough = best
        side.limit = just_below(enough) - other.floor() if best < side.max_cost else NEVER
        _pop: cython.int
        for _pop in range(_TURN):
            item: cython.int = take(side)
            if item < 0:
                return True
            side.expand(item >> 3, item & 7)
        return False

    def _route(self) -> np.ndarray | None:
        ahead: Meeting = self._forward.meeting
        back: Meeting = self._backward.meeting
        if back.cost < ahead.cost:
            ahead = Meeting(back.cost, back.other, back.own)
        if ahead.own < 0:
            return None
        halves = self._forward.trace(ahead.own)[::-1], self._backward.trace(ahead.other)
        return np.concatenate(halves)
