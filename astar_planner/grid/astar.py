"""Kernel: A* over the cells of a graph (Hart, Nilsson and Raphael 1968).

The cost is the optimum to within 1e-6. The heuristic is the larger of the obstacle-free distance
and the landmark bound (Goldberg and Harrelson 2005), times a weight of at most 1. With a weight of
0 this is Dijkstra's algorithm (1959).

With a weight above 1, the cost is at most that weight times the optimum (Pohl 1970). That holds
without expanding any cell twice, and a search can go on from there with a lower weight, as in ARA*
(Likhachev, Gordon and Thrun 2003). With an infinite weight it is greedy best-first search (Doran
and Michie 1966), whose cost has no bound.

The C types of `Frontier`, the loop that each grid search completes, are in astar.pxd.
"""

from typing import Any, NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import ints_of
from cython.cimports.astar_planner.containers import BucketQueue, Event, Heap, Queue
from cython.cimports.astar_planner.grid.steps import (
    LANDMARKS,
    NEVER,
    aim_at,
    cost_of,
    data_of,
    enqueue,
    estimate,
    heuristic,
    improves,
    is_level,
    is_reached,
    just_below,
    lowest_bit,
    step_cost,
    steps_of,
    take,
)
from cython.cimports.libc.math import INFINITY

from astar_planner.budget import Budget
from astar_planner.grid.graph import BUCKET_SHIFT, FLOOD_SHIFT, UNITS_PER_CELL, Graph, Landmarks

_CELL = np.dtype(np.intc)
# Beyond its end, a route has room for a stride that is tried and given up.
_SPARE_CELLS = 66
_CELLS_PER_UNIT = cython.declare(cython.double, 1 / UNITS_PER_CELL)

_BUCKET_SHIFT = cython.declare(cython.int, BUCKET_SHIFT)

# Not final: Cython 3.0 would then call an overriding method with the wrong pointer type.


@cython.cclass
class Frontier:
    """A workspace for one search at a time. No search clears or allocates anything map-sized.

    A cell's state is one number, 2 x (`base` - its cost so far) + 1 while it is open. Each
    search raises `base` by more than any cost, so that what earlier ones left behind reads as
    a worse route than any real one. A search ends when no key in `open` is below `limit`.
    """

    def __init__(self, graph: Graph, expansions_between_polls: int = 1 << 15) -> None:
        self.graph = graph
        self.states = np.zeros(graph.costs.size, dtype=np.longlong)
        states: cython.longlong[::1] = self.states
        self.state = cython.address(states[0])
        self.steps = steps_of(graph)
        # No route is costlier than one that takes the costliest step at every cell.
        self.max_cost = graph.max_step_cost * graph.costs.size
        self.base = 0
        self.slice = expansions_between_polls

    def search(
        self, start: int, goal: int, weight: float, landmarks: Landmarks | None, budget: Budget
    ) -> np.ndarray | None:
        """Return the cells of a route, or None if there is none. `weight` is on the heuristic."""
        self.begin(goal, weight, landmarks)
        self.seed(start)
        self.finish(budget)
        return self.trace(goal)[::-1] if is_reached(self, goal) else None

    def take_over(self, other: "Frontier") -> None:
        """Use the memory of another search of the same graph, which must not be used again."""
        self.states = other.states
        self.state = other.state
        self.base = other.base

    def is_better_backwards(
        self, start: cython.Py_ssize_t, goal: cython.Py_ssize_t, landmarks: Landmarks | None
    ) -> bool:
        """Tell whether to search from the goal, because the start is the easier end to aim at.

        Steps cost the same both ways, so either direction finds as cheap a route.
        """
        if self.steps.costs[start] == self.steps.costs[goal] and landmarks is not None:
            # A landmark behind the target draws the search in; one behind the source does not.
            table: cython.p_int = ints_of(landmarks.table)
            least: cython.int = 0
            most: cython.int = 0
            index: cython.Py_ssize_t
            for index in range(LANDMARKS):
                nearer: cython.int = (
                    table[LANDMARKS * start + index] - table[LANDMARKS * goal + index]
                )
                least = min(least, nearer)
                most = max(most, nearer)
            return most < -least
        # Cost that the heuristic misses near the target is made up for by searching wider.
        return self.steps.costs[goal] > self.steps.costs[start]

    def ends(self, start: int, goal: int, backwards: bool) -> tuple[int, int]:
        """Set the direction of the searches from now on, and return their source and target."""
        self.face(backwards)
        return (goal, start) if backwards else (start, goal)

    def reached(self) -> np.ndarray:
        """Return a mask, by cell number, of the cells that the last search reached."""
        return self.states > 2 * (self.base - self.max_cost) + 1

    def has_reached(self, cell: int) -> bool:
        """Tell whether the last search got to a cell."""
        return is_reached(self, cell)

    def begin(self, target: cython.int, weight: cython.double, landmarks: Any) -> cython.void:
        """Forget the last search."""
        if self.base >= NEVER - 1 - self.max_cost:
            self.states.fill(0)
            self.base = 0
        self.base += self.max_cost
        self.expanded = 0
        self.limit = NEVER
        self.slack = 0
        self.target = target
        self.weight = weight
        self.landmarks = landmarks
        self.aim = aim_at(cython.address(self.steps), target, landmarks)

    def face(self, backwards: cython.bint) -> cython.void:
        """Make later searches run from the goal to the start if `backwards`, or else forward."""
        exits: cython.p_uchar = cython.cast(cython.p_uchar, data_of(self.graph.exits, 1))
        entries: cython.p_uchar = cython.cast(cython.p_uchar, data_of(self.graph.entries, 1))
        self.steps.ahead = entries if backwards else exits
        self.steps.behind = exits if backwards else entries

    def seed(self, source: cython.int) -> cython.void:
        """Empty the queue, and put a source in it."""
        self.state[source] = 2 * self.base + 1
        self.open.reset(self.key_of(source))
        enqueue(self, source, 0, self.key_of(source))

    def finish(self, budget: Any) -> cython.void:
        """Go on to the end, in slices between which the deadline is polled."""
        finished: cython.bint = False
        while not finished:
            with cython.nogil:
                finished = self.advance()
            self.poll(budget)

    def poll(self, budget: Any) -> cython.void:
        """Raise the error that must end the search, if there is one."""
        self.open.check()
        budget.check()

    def advance(self) -> cython.bint:
        """Search for one slice. Return True once no open cell could lead to a cheaper route."""
        _pop: cython.int
        for _pop in range(self.slice):
            item: cython.int = take(self)
            if item < 0:
                return True
            self.expand(item >> 3, item & 7)
        return False

    def expand(self, cell: cython.int, arrival: cython.int) -> cython.void:
        """Offer routes to a cell's successors, and lower `limit` if it is the target."""

    def key_of(self, cell: cython.int) -> cython.longlong:
        """Return the key by which a cell is ordered in the queue."""
        return cost_of(self, cell) + heuristic(self, cell)

    def note(self, cell: cython.int, closed: cython.bint) -> cython.void:
        """Write a cell into the log."""
        event: Event = Event(
            cost_of(self, cell) * _CELLS_PER_UNIT,
            estimate(cython.address(self.steps), cython.address(self.aim), cell) * _CELLS_PER_UNIT,
            self.key_of(cell) * _CELLS_PER_UNIT,
            cell,
            closed,
        )
        self.log.note(event)

    def trace(self, cell: cython.int) -> Any:
        """Return the route from a cell back to the source."""
        most_steps: cython.Py_ssize_t = cost_of(self, cell) // self.steps.straight
        result = np.empty(min(most_steps, len(self.states)) + _SPARE_CELLS, _CELL)
        route: cython.int[::1] = result
        count: cython.Py_ssize_t = 1
        route[0] = cell
        while cost_of(self, route[count - 1]) > 0:
            count += self.step_back(route[count - 1], cython.address(route[count]))
        return result[:count]

    def step_back(self, cell: cython.int, route: cython.p_int) -> cython.int:
        """Write the cells that come before one, and count them.

        Here, it is the neighbour through which the cell is cheapest. Storing that would take
        more memory.
        """
        least: cython.longlong = NEVER
        bit: cython.int
        for bit in range(8):
            if self.steps.behind[cell] & (1 << bit):
                near: cython.int = cell + self.steps.offsets[bit]
                through: cython.longlong = cost_of(self, near)
                through += step_cost(cython.address(self.steps), cell, bit)
                if through < least:
                    route[0] = near
                    least = through
        return 1


class Field(NamedTuple):
    """A view of a search's costs.

    A cell's cost is `base` less half of its state, if that is below `span`.
    """

    states: np.ndarray
    base: int
    span: int


@cython.final
@cython.cclass
class AStar(Frontier):
    """Searches for one route, for a band of routes around the best, or for many cells' costs."""

    _buckets: Queue
    _wide_buckets: Queue

    def __init__(self, graph: Graph) -> None:
        Frontier.__init__(self, graph)
        self._buckets = BucketQueue(BUCKET_SHIFT, 3 * graph.max_step_cost)
        self._wide_buckets = BucketQueue(FLOOD_SHIFT, 3 * graph.max_step_cost)

    def search(
        self, start: int, goal: int, weight: float, landmarks: Landmarks | None, budget: Budget
    ) -> np.ndarray | None:
        """Return the cells of a cheapest route, or None if there is none."""
        self.open = self._buckets
        backwards = weight != 0 and self.is_better_backwards(start, goal, landmarks)
        route = Frontier.search(self, *self.ends(start, goal, backwards), weight, landmarks, budget)
        return route[::-1] if backwards and route is not None else route

    def aim_from(
        self, source: int, target: int, landmarks: Landmarks | None, backwards: bool
    ) -> None:
        """Begin a search for `widen` to carry out."""
        self.face(backwards)
        self.open = self._buckets
        self.begin(target, 1.0, landmarks)
        self.seed(source)

    def widen(self, slack: cython.longlong, budget: Budget) -> Field:
        """Search on until every route that costs at most `slack` more than the best is found."""
        self.slack = slack
        if self.limit != NEVER:
            self.limit = self._limit_for(cost_of(self, self.target))
        self.finish(budget)
        return Field(self.states.reshape(-1, self.steps.columns), self.base, self.max_cost)

    def flood(self, sources: cython.int[::1], budget: Budget) -> None:
        """Find every cell's cost from the nearest source, for `read_costs`.

        It takes one source after another, so that only one frontier is in the cache.
        """
        self._begin_flood()
        index: cython.Py_ssize_t
        for index in range(sources.shape[0]):
            self.seed(sources[index])
            self.finish(budget)

    def read_costs(self, first: int, last: int) -> np.ndarray:
        """Return the costs that `flood` found for the cells from `first` up to `last`.

        A cell that it never reached gets 0.
        """
        costs = self.base - (self.states[first:last] >> 1)
        costs[costs >= self.max_cost] = 0
        return costs

    def costs_to(self, source: int, targets: np.ndarray, budget: Budget) -> np.ndarray:
        """Return the costs from a source to some cells, or infinity where there is no way.

        It floods only as far as those cells need.
        """
        self._begin_flood()
        self.seed(source)
        finished: cython.bint = False
        while True:
            costs = self.base - (self.states[targets] >> 1)
            if finished:
                return np.where(costs < self.max_cost, costs, np.inf)
            self.limit = costs.max(initial=0)
            with cython.nogil:
                finished = cython.cast(Frontier, self).advance()
            self.poll(budget)

    @cython.cfunc
    def _begin_flood(self) -> cython.void:
        self.open = self._wide_buckets
        self.face(False)
        self.begin(-1, 0.0, None)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def advance(self) -> cython.bint:
        """Run `Frontier.advance` with the expansion inlined, since a call would add a tenth."""
        _pop: cython.int
        for _pop in range(self.slice):
            item: cython.int = take(self)
            if item < 0:
                return True
            if item >> 3 == self.target:
                self.limit = self._limit_for(cost_of(self, self.target))
            self._expand(item >> 3, item & 7)
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand(self, cell: cython.int, arrival: cython.int) -> cython.void:
        cost: cython.longlong = cost_of(self, cell)
        if cost > 0 and is_level(cython.address(self.steps), cell):
            # As in `onward_moves`.
            if arrival >= 4:
                self._relax(cell, cost, arrival - 4)
                self._relax(cell, cost, (arrival + 1) & 3)
            self._relax(cell, cost, arrival)
            return
        moves: cython.int = self.steps.ahead[cell]
        bit: cython.int
        for bit in range(8):
            if moves & (1 << bit):
                self._relax(cell, cost, bit)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax(self, cell: cython.int, cost: cython.longlong, bit: cython.int) -> cython.void:
        near: cython.int = cell + self.steps.offsets[bit]
        cost += step_cost(cython.address(self.steps), cell, bit)
        if improves(self, near, cost):
            enqueue(self, near, bit, cost + heuristic(self, near))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _limit_for(self, cost: cython.longlong) -> cython.longlong:
        """Return the key at which to stop, once the target has a cost.

        With slack it is a bucket's edge, so that the queue drops nothing.
        """
        if self.slack == 0:
            return just_below(cost)
        return ((cost + self.slack >> _BUCKET_SHIFT) + 1) << _BUCKET_SHIFT


@cython.cclass
class WeightedAStar(Frontier):
    """Searches in rounds. A cell that gets cheaper after its expansion waits for the next."""

    _expanded_in: cython.uchar[::1]
    _round: cython.uchar
    _waiting: Queue

    def __init__(self, graph: Graph) -> None:
        Frontier.__init__(self, graph)
        # An inflated heuristic makes keys fall as well as rise, which buckets cannot follow.
        self.open = Heap()
        self._waiting = Heap()
        self._expanded_in = np.zeros(graph.costs.size, dtype=np.uint8)

    def search(
        self, start: int, goal: int, weight: float, landmarks: Landmarks | None, budget: Budget
    ) -> np.ndarray | None:
        """Run the first round. Return the cells of a route, or None if there is none."""
        self._begin_round()
        return Frontier.search(self, start, goal, weight, landmarks, budget)

    def tighten(self, weight: float, budget: Budget) -> np.ndarray:
        """Run another round with a lower weight, and return its route.

        The round before must have found a route. This one expands only the cells that it must.
        """
        cells: cython.int[::1] = self._unsettled()
        self._begin_round()
        self.expanded = 0
        self.weight = weight
        self.limit = cost_of(self, self.target)
        self.open.reset(0)
        index: cython.Py_ssize_t
        with cython.nogil:
            for index in range(cells.shape[0]):
                if index == 0 or cells[index] != cells[index - 1]:
                    self.state[cells[index]] |= 1
                    self.open.push(self.key_of(cells[index]), cells[index] << 3)
        self.finish(budget)
        return self.trace(self.target)[::-1]

    def _unsettled(self) -> np.ndarray:
        """Return the sorted cells that have yet to pass on their costs. Some are there twice."""
        result = np.empty(self.open.size + self._waiting.size, dtype=np.intc)
        cells: cython.int[::1] = result
        count: cython.Py_ssize_t = 0
        index: cython.Py_ssize_t
        queue: Queue
        for queue in (self.open, self._waiting):
            queue.check()
            for index in range(queue.size):
                cells[count] = queue.entries[index].item >> 3
                is_open: cython.bint = self.state[cells[count]] & 1
                if is_open or queue is self._waiting:
                    count += 1
        return np.sort(result[:count])

    @cython.cfunc
    def _begin_round(self) -> cython.void:
        if self._round == 255:
            self._expanded_in[:] = 0
            self._round = 0
        self._round += 1
        self._waiting.reset(0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def expand(self, cell: cython.int, arrival: cython.int) -> cython.void:
        self._expanded_in[cell] = self._round
        if cell == self.target:
            self.limit = 0
        moves: cython.uint = self.steps.ahead[cell]
        while moves:
            bit: cython.int = lowest_bit(moves)
            moves &= moves - 1
            near: cython.int = cell + self.steps.offsets[bit]
            step: cython.longlong = step_cost(cython.address(self.steps), cell, bit)
            if not improves(self, near, cost_of(self, cell) + step):
                continue
            if self._expanded_in[near] == self._round:
                self.state[near] -= 1
                self._waiting.push(self._waiting.size, near << 3)
            else:
                enqueue(self, near, bit, self.key_of(near))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def key_of(self, cell: cython.int) -> cython.longlong:
        if self.weight == INFINITY:
            return estimate(cython.address(self.steps), cython.address(self.aim), cell)
        return cost_of(self, cell) + heuristic(self, cell)
