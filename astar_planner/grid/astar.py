"""Kernel: A* over the cells of a graph (Hart, Nilsson and Raphael 1968).

With a heuristic weight up to 1 the cost is the optimum to within 1e-6; above, it is at most that
weight times the optimum (Pohl 1970). The heuristic is the larger of the obstacle-free distance
and the landmark bound (Goldberg and Harrelson 2005).
"""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.grid.steps import (
    Aim,
    Steps,
    aim_at,
    estimate,
    step_cost,
    steps_of,
)
from cython.cimports.astar_planner.search.queues import BucketQueue, Heap, Queue

from astar_planner.deadline import Deadline
from astar_planner.grid.graph import UNITS_PER_CELL, Graph, Landmarks

_NEVER = cython.declare(cython.longlong, 1 << 62)
_EXPANSIONS_BETWEEN_POLLS = cython.declare(cython.int, 1 << 16)
# A route must be cheaper by 2 ** -22 of the best to be looked for. Without this allowance, the
# landmarks' rounding would hide the ties between equal routes, and all would be searched.
_TIE_SHIFT = cython.declare(cython.int, 22)
_BUCKET_SHIFT = cython.declare(cython.int, (UNITS_PER_CELL // 16).bit_length() - 1)
# Buckets four cells wide expand a few cells twice, but keep a large flood in the cache.
_FLOOD_SHIFT = (UNITS_PER_CELL * 4).bit_length() - 1


class Field(NamedTuple):
    """A cell's cost is `base` less half of its state, if that is below `span`."""

    states: np.ndarray
    base: int
    span: int


@cython.final
@cython.cclass
class AStar:
    """A workspace for one search at a time. No search clears or allocates anything map-sized.

    A cell's state is one number, 2 x (`_base` - its cost so far) + 1 while it is open. Each
    search raises `_base` by more than any cost, so that what earlier ones left behind reads as
    a worse route than any real one.
    """

    expanded = cython.declare(cython.longlong, visibility="readonly")

    _arrays: tuple[Graph, np.ndarray]
    _state: cython.p_longlong
    _base: cython.longlong
    _dearest: cython.longlong
    _steps: Steps
    _buckets: Queue
    _wide_buckets: Queue
    _heap: Queue
    _open: Queue

    _target: cython.int
    _aim: Aim
    _landmarks: object
    _limit: cython.longlong
    _slack: cython.longlong
    _weight: cython.double

    def __init__(self, graph: Graph) -> None:
        state = np.zeros(graph.costs.size, dtype=np.longlong)
        states: cython.longlong[::1] = state
        self._arrays = graph, state
        self._state = cython.address(states[0])
        self._steps = steps_of(graph)
        dearest_step = 2 * int(graph.half_steps.max())
        # No route is dearer than one that takes the dearest step at every cell.
        self._dearest = dearest_step * graph.costs.size
        self._buckets = BucketQueue(_BUCKET_SHIFT, 3 * dearest_step)
        self._wide_buckets = BucketQueue(_FLOOD_SHIFT, 3 * dearest_step)
        self._heap = Heap()

    def search(
        self,
        start: int,
        goal: int,
        weight: float,
        landmarks: Landmarks | None,
        deadline: Deadline,
    ) -> np.ndarray | None:
        """The cells of a cheapest route, or None if there is none."""
        backwards = self._is_better_backwards(start, goal, landmarks)
        source, target = (goal, start) if backwards else (start, goal)
        self._begin(target, weight)
        self._aim = aim_at(cython.address(self._steps), target, landmarks)
        self._finish(np.array([source], dtype=np.intc), deadline)
        if self._limit == _NEVER:
            return None
        route = self._trace()
        return route if backwards else route[::-1]

    def _is_better_backwards(self, start: int, goal: int, landmarks: Landmarks | None) -> bool:
        """Steps cost the same both ways, so search toward the end that is easier to aim at."""
        if self._steps.costs[start] == self._steps.costs[goal] and landmarks is not None:
            # A landmark behind the target draws the search in; one behind the source does not.
            nearer_goal = (landmarks.table[start] - landmarks.table[goal]).tolist()
            return max(nearer_goal) < -min(nearer_goal)
        # Cost that the heuristic misses near the target is made up for by searching wider.
        return self._steps.costs[goal] > self._steps.costs[start]

    def aim(self, source: int, target: int, landmarks: Landmarks | None) -> None:
        """Begin a search for `widen` to carry out."""
        self._begin(target, 1.0)
        self._landmarks = landmarks
        self._aim = aim_at(cython.address(self._steps), target, landmarks)
        self._seed(source)

    def reached(self) -> np.ndarray:
        """By cell number, whether the last search got there."""
        return self._arrays[1] > 2 * (self._base - self._dearest) + 1

    def has_reached(self, cell: int) -> bool:
        """Whether the last search got to a cell."""
        return self._is_reached(cell)

    def widen(self, slack: cython.longlong, deadline: Deadline) -> Field:
        """Go on until every route that is at most `slack` dearer than the best has been found."""
        self._slack = slack
        if self._limit != _NEVER:
            self._limit = self._limit_for(self._cost_of(self._target))
        self._finish(np.empty(0, dtype=np.intc), deadline)
        return Field(self._arrays[1].reshape(-1, self._steps.columns), self._base, self._dearest)

    def flood(self, sources: cython.int[::1], deadline: Deadline) -> None:
        """Find every cell's cost from the nearest source (Dijkstra), for `read_costs`."""
        self._begin(-1, 0.0)
        self._open = self._wide_buckets
        self._finish(sources, deadline)

    def read_costs(self, first: int, last: int) -> np.ndarray:
        """After `flood`, the costs of the cells from `first` up to `last`; 0 where it never got."""
        costs = self._base - (self._arrays[1][first:last] >> 1)
        costs *= costs < self._dearest
        return costs

    @cython.cfunc
    def _begin(self, target: cython.int, weight: cython.double) -> cython.void:
        if self._base >= _NEVER - 1 - self._dearest:
            self._arrays[1].fill(0)
            self._base = 0
        self._base += self._dearest
        self.expanded = 0
        self._limit, self._slack, self._landmarks = _NEVER, 0, None
        self._target = target
        self._weight = weight
        # An inflated heuristic makes keys fall as well as rise, which buckets cannot follow.
        self._open = self._heap if weight > 1 else self._buckets

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _seed(self, source: cython.int) -> cython.void:
        self._open.reset(self._estimate(source))
        self._state[source] = 2 * self._base + 1
        self._open.push(self._estimate(source), source << 3)

    def _finish(self, sources: cython.int[::1], deadline: Deadline) -> None:
        """Search from one source after another, so that only one frontier is in the cache.

        With no sources, it goes on with the search in hand.
        """
        begun: cython.Py_ssize_t = 0
        finished: cython.bint = sources.shape[0] > 0
        while not finished or begun < sources.shape[0]:
            deadline.check()
            with cython.nogil:
                if finished:
                    self._seed(sources[begun])
                    begun += 1
                finished = self._advance()
            if self._open.out_of_memory:
                raise MemoryError("the search's queue ran out of memory")

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _advance(self) -> cython.bint:
        """Search for a while. True once no open cell could lead to a cheaper route."""
        _pop: cython.int
        for _pop in range(_EXPANSIONS_BETWEEN_POLLS):
            item: cython.int = self._open.pop_below(self._limit)
            if item < 0:
                return True
            cell: cython.int = item >> 3
            if not self._state[cell] & 1:
                continue
            self._state[cell] -= 1
            self.expanded += 1
            if cell == self._target:
                self._limit = self._limit_for(self._cost_of(cell))
            if self._weight <= 1 and self._is_level(cell) and self._cost_of(cell) > 0:
                self._expand_ahead(cell, item & 7)
            else:
                self._expand(cell)
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _limit_for(self, cost: cython.longlong) -> cython.longlong:
        """With slack it ends on a bucket's edge, so that the queue drops nothing."""
        if self._slack == 0:
            return cost - (cost >> _TIE_SHIFT)
        return ((cost + self._slack >> _BUCKET_SHIFT) + 1) << _BUCKET_SHIFT

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_level(self, cell: cython.int) -> cython.bint:
        """Whether a cell's eight neighbours are all passable, and cost what it does."""
        if self._steps.moves[cell] != 255:
            return False
        middle: cython.p_uchar = self._steps.costs + cell - 1
        above: cython.p_uchar = middle + self._steps.columns
        below: cython.p_uchar = middle - self._steps.columns
        own: cython.uchar = middle[1]
        differences: cython.uchar = 0
        column: cython.int
        for column in range(3):
            differences |= (above[column] ^ own) | (middle[column] ^ own) | (below[column] ^ own)
        return differences == 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand_ahead(self, cell: cython.int, arrival: cython.int) -> cython.void:
        """On level ground, a route that takes its diagonal steps first is as cheap as any.

        So only the steps that continue such a route are tried (Sturtevant and Rabin 2016).
        """
        if arrival >= 4:
            self._relax(cell, arrival - 4)
            self._relax(cell, (arrival + 1) & 3)
        self._relax(cell, arrival)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand(self, cell: cython.int) -> cython.void:
        moves: cython.int = self._steps.moves[cell]
        bit: cython.int
        for bit in range(8):
            if moves & (1 << bit):
                self._relax(cell, bit)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax(self, cell: cython.int, bit: cython.int) -> cython.void:
        near: cython.int = cell + self._steps.offsets[bit]
        offer: cython.longlong = self._state[cell] - 2 * step_cost(
            cython.address(self._steps), cell, bit
        )
        if offer <= self._state[near]:
            return
        # A weighted search keeps its bound without reopening cells (Likhachev et al. 2003).
        if self._weight > 1 and self._is_reached(near) and not self._state[near] & 1:
            self._state[near] = offer
        else:
            self._state[near] = offer + 1
            self._open.push(self._base - (offer >> 1) + self._estimate(near), near << 3 | bit)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _estimate(self, cell: cython.int) -> cython.longlong:
        if self._weight == 0:
            return 0
        bound: cython.longlong = estimate(
            cython.address(self._steps), cython.address(self._aim), cell
        )
        return bound if self._weight == 1 else cython.cast(cython.longlong, bound * self._weight)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _cost_of(self, cell: cython.int) -> cython.longlong:
        return self._base - (self._state[cell] >> 1)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_reached(self, cell: cython.int) -> cython.bint:
        return self._cost_of(cell) < self._dearest

    def _trace(self) -> np.ndarray:
        """The cells from the target back to the source."""
        most_steps = min(self._cost_of(self._target) // self._steps.straight, self._arrays[1].size)
        result = np.empty(most_steps + 1, dtype=np.intc)
        route: cython.int[::1] = result
        count: cython.Py_ssize_t = 1
        route[0] = self._target
        with cython.nogil:
            while self._cost_of(route[count - 1]) > 0:
                route[count] = self._parent(route[count - 1])
                count += 1
        return result[:count]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _parent(self, cell: cython.int) -> cython.int:
        """The neighbour through which a cell is cheapest. Storing it would take more memory."""
        parent: cython.int = -1
        least: cython.longlong = _NEVER
        bit: cython.int
        for bit in range(8):
            if self._steps.moves[cell] & (1 << bit):
                near: cython.int = cell + self._steps.offsets[bit]
                through: cython.longlong = self._cost_of(near) + step_cost(
                    cython.address(self._steps), cell, bit
                )
                if through < least:
                    parent, least = near, through
        return parent
