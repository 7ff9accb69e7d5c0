"""Kernel: A* that crosses open floor in strides, and finds routes as cheap as plain A*'s.

A step is left out if the cell before has a cheaper way to where it leads, or one as cheap that goes
diagonally first (Carlson, Moghadam, Harabor, Stuckey and Ebrahimi 2023). On open floor a straight
step then has one successor, so a whole run of them is taken at once. A run ends every 64 cells.
Its cost is stored there, which stops later searches of the same ground.

A weight above 1 allows a cost of that many times the optimum. On the heuristic, it would mostly
slow this search down. So a greedy dash looks for any route, and the exact search ends as soon as it
has shown that this is cheap enough.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import prefetch
from cython.cimports.astar_planner.containers import BucketQueue, Buffer, Heap, Table
from cython.cimports.astar_planner.grid.astar import Frontier
from cython.cimports.astar_planner.grid.open_floor import (
    Words,
    is_open,
    open_run,
    word_at,
    words_of,
)
from cython.cimports.astar_planner.grid.steps import (
    LANDMARKS,
    NEVER,
    Aim,
    aim_at,
    cost_of,
    enqueue,
    estimate,
    estimate_at,
    improves,
    is_closed,
    is_reached,
    just_below,
    lowest_bit,
    onward_moves,
    row_of,
    step_cost,
    take,
)

from astar_planner.budget import Budget
from astar_planner.grid.graph import BUCKET_SHIFT, FLOOD_SHIFT, UNITS_PER_CELL, Graph, Landmarks
from astar_planner.grid.moves import STEPS

# A dash pays only on a long way without landmarks. It may expand so many cells for each of those.
_LEAST_DASH_CELLS = 2500
_DASH_EFFORT = 3
_LEAST_DASH_WEIGHT = 1.1
_MOST_DASH_WEIGHT = 3.0
# On a longer way without landmarks, the search is as large as a flood.
_VAST_CELLS = cython.declare(cython.int, 4000)
_LONGEST_RUN = cython.declare(cython.int, 64)
# About what going round a new obstacle adds, which the heuristic knows nothing of.
_DETOUR_CELLS = cython.declare(cython.int, 20)
_SHORT_SEARCH = cython.declare(cython.int, 2000)
_BATCH = cython.declare(cython.int, 8)
_LOOK_AHEAD = cython.declare(cython.int, 16)

Offer = cython.struct(
    cost=cython.longlong, cell=cython.int, row=cython.int, column=cython.int, arrival=cython.int
)


@cython.final
@cython.cclass
class StridingAStar(Frontier):
    """An A* that crosses open floor in strides. Only the cells at which one ends get a cost."""

    _queues: tuple[BucketQueue, BucketQueue]
    _buckets: BucketQueue
    _offers: Offer[64]
    _offer_count: cython.int
    _rows: Words
    _columns: Words
    _bit_back: cython.int
    _known: Table
    """Each cell's index in an earlier route, whose cost from there on is in `_rest`."""
    _memory: Buffer
    _rest: cython.p_longlong
    _joined: cython.int
    _rises: cython.int[8]
    _shifts: cython.int[8]

    def __init__(self, graph: Graph) -> None:
        Frontier.__init__(self, graph, 1 << 12)
        span = 3 * graph.max_step_cost + 2 * _LONGEST_RUN * UNITS_PER_CELL
        self._queues = BucketQueue(BUCKET_SHIFT, span), BucketQueue(FLOOD_SHIFT, span)
        self._rows = words_of(graph.open_floor.rows)
        self._columns = words_of(graph.open_floor.columns)
        self._known = Table()
        self._memory = Buffer()
        for bit, step in enumerate(STEPS):
            self._rises[bit], self._shifts[bit] = step

    def search(
        self, start: int, goal: int, weight: float, landmarks: Landmarks | None, budget: Budget
    ) -> np.ndarray | None:
        """Return the cells of a route, or None if there is none."""
        backwards = self.is_better_backwards(start, goal, landmarks)
        return self._between(start, goal, backwards, weight, landmarks, budget)

    def least_cost(
        self, start: int, goal: int, limit: int, landmarks: Landmarks | None, budget: Budget
    ) -> int:
        """Return the least cost between two cells, or `limit` if that is less.

        A low limit makes the search quick.
        """
        source, target = self.ends(start, goal, self.is_better_backwards(start, goal, landmarks))
        return self._bounded(source, target, 1.0, limit, landmarks, budget)

    def rejoin(
        self, start: int, earlier: np.ndarray, landmarks: Landmarks | None, budget: Budget
    ) -> np.ndarray | None:
        """Return a cheapest route to the end of an earlier one, which it joins if none is cheaper.

        What is left of the earlier route bounds the cost from above, as in Path-Adaptive A*
        (Hernandez and others), so the search need not go all the way.
        """
        cells: cython.int[::1] = np.ascontiguousarray(earlier)
        goal: cython.int = cells[cells.shape[0] - 1]
        self.face(False)
        self.begin(goal, 1.0, landmarks)
        if self._is_better_from_the_goal(cells, self._cost_the_rest(cells)):
            return self._between(start, goal, True, 1.0, landmarks, budget)
        self._joined = -1
        self._set_out(start)
        self.finish(budget)
        if self._joined < 0:
            return None
        return np.concatenate((self.trace(cells[self._joined])[::-1], earlier[self._joined + 1 :]))

    @cython.cfunc
    def _cost_the_rest(self, cells: cython.int[::1]) -> cython.int:
        """Note the cost from each cell of a route to its end, back to where it is blocked.

        Return the index of the first cell from which the route is still open.
        """
        steps = cython.address(self.steps)
        self._known.clear()
        self._known.reserve(cells.shape[0])
        self._memory.grow(cells.shape[0], cython.sizeof(cython.longlong))
        self._memory.check()
        self._rest = cython.cast(cython.p_longlong, self._memory.memory)
        index: cython.int = cells.shape[0] - 1
        bit: cython.int = 0
        self._rest[index] = 0
        self._known.at(cells[index])[0] = index
        while index > 0:
            cell: cython.int = cells[index - 1]
            prefetch(steps.ahead + cells[max(index - _LOOK_AHEAD, 0)])
            prefetch(steps.costs + cells[max(index - _LOOK_AHEAD, 0)])
            tries: cython.int = 0
            while tries < 8 and not (
                cell + steps.offsets[bit] == cells[index] and steps.ahead[cell] & 1 << bit
            ):
                bit = (bit + 1) & 7
                tries += 1
            if tries == 8:
                break
            index -= 1
            self._rest[index] = self._rest[index + 1] + step_cost(steps, cell, bit)
            self._known.at(cell)[0] = index
        return index

    @cython.cfunc
    def _is_better_from_the_goal(self, cells: cython.int[::1], first: cython.int) -> cython.bint:
        """Tell whether a search from the goal would be smaller than one that rejoins a route.

        A search widens as the heuristic falls short of the true cost, which the known route shows.
        """
        steps = cython.address(self.steps)
        back: Aim = aim_at(steps, cells[first], self.landmarks)
        gain: cython.longlong = 0
        index: cython.int
        for index in range(first, cells.shape[0], _LONGEST_RUN):
            gain += self._rest[index] - estimate(steps, cython.address(self.aim), cells[index])
            gain -= self._rest[first] - self._rest[index] + _DETOUR_CELLS * steps.straight
            gain += estimate(steps, cython.address(back), cells[index])
        return gain > 0

    def _between(
        self,
        start: int,
        goal: int,
        backwards: bool,
        weight: float,
        landmarks: Landmarks | None,
        budget: Budget,
    ) -> np.ndarray | None:
        source, target = self.ends(start, goal, backwards)
        route = None
        limit = NEVER
        dashed = 0
        if weight >= _LEAST_DASH_WEIGHT and landmarks is None:
            route = self._dash(source, target, weight, budget)
            dashed = self.expanded
            limit = NEVER if route is None else int(cost_of(self, target) / weight)
        if self._bounded(source, target, min(weight, 1.0), limit, landmarks, budget) < limit:
            route = self.trace(target)
        self.expanded += dashed
        return route if route is None or backwards else route[::-1]

    @cython.cfunc
    def _bounded(
        self,
        source: cython.int,
        target: cython.int,
        weight: cython.double,
        limit: cython.longlong,
        landmarks: object,
        budget: object,
    ) -> cython.longlong:
        self._known.clear()
        self.begin(target, weight, landmarks)
        self._set_out(source)
        self.limit = limit
        self.finish(budget)
        return min(cost_of(self, target), limit) if is_reached(self, target) else limit

    @cython.cfunc
    def _set_out(self, source: cython.int) -> cython.void:
        is_vast: cython.bint = not self.aim.table and self._cells_left(source) > _VAST_CELLS
        self.open = self._buckets = self._queues[1 if is_vast else 0]
        self._bit_back = 0
        self.seed(source)

    @cython.cfunc
    def _cells_left(self, cell: cython.int) -> cython.longlong:
        return (
            estimate(cython.address(self.steps), cython.address(self.aim), cell)
            // self.steps.straight
        )

    def reached(self) -> np.ndarray:
        """Return a mask, by cell number, of the cells that the search reached or strode over."""
        result = Frontier.reached(self)
        ends: cython.Py_ssize_t[::1] = np.flatnonzero(result)
        crossed: cython.uchar[::1] = result.view(np.uint8)
        run: cython.int[::1] = np.empty(_LONGEST_RUN, dtype=np.intc)
        index: cython.Py_ssize_t
        place: cython.int
        bit: cython.int
        for index in range(ends.shape[0]):
            for bit in range(4):
                for place in range(self._run_back(ends[index], bit, cython.address(run[0]))):
                    crossed[run[place]] = True
        return result

    def _dash(self, source: int, target: int, weight: float, budget: Budget) -> np.ndarray | None:
        """Return any route that a short, greedy search finds, or None. It expands no cell twice."""
        self.open = Heap()
        self._bit_back = 0
        self._known.clear()
        self.begin(target, min(weight, _MOST_DASH_WEIGHT), None)
        cells = self._cells_left(source)
        if cells < _LEAST_DASH_CELLS:
            return None
        self.seed(source)
        finished: cython.bint = False
        while not finished and self.expanded < _DASH_EFFORT * cells:
            with cython.nogil:
                finished = cython.cast(Frontier, self).advance()
            self.poll(budget)
        return self.trace(target) if is_reached(self, target) else None

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def advance(self) -> cython.bint:
        """Search for one slice.

        Return True once no open cell could lead to a cheaper route. A long search mostly waits for
        memory, so it prefetches that of several cells at once.
        """
        until: cython.longlong = self.expanded + self.slice
        index: cython.int
        while self.expanded < until:
            self._offer_count = 0
            is_long: cython.bint = self.expanded > _SHORT_SEARCH and self.weight <= 1
            for index in range(_BATCH if is_long else 1):
                if index and self._buckets.peek() < 0:
                    break
                item: cython.int = take(self)
                if item < 0 and index == 0:
                    return True
                if item < 0:
                    break
                if self._known.size:
                    self._try_joining(item >> 3)
                elif item >> 3 == self.target:
                    self.limit = min(self.limit, just_below(cost_of(self, self.target)))
                self._expand(item >> 3, item & 7)
            for index in range(self._offer_count):
                self._relax(self._offers[index])
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _try_joining(self, cell: cython.int) -> cython.void:
        index: cython.int = self._known.get(cell)
        if index >= 0 and cost_of(self, cell) + self._rest[index] < self.limit:
            self.limit = just_below(cost_of(self, cell) + self._rest[index])
            self._joined = index

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand(self, cell: cython.int, arrival: cython.int) -> cython.void:
        steps = cython.address(self.steps)
        row: cython.int = row_of(steps, cell)
        column: cython.int = cell - row * steps.columns
        cost: cython.longlong = cost_of(self, cell)
        moves: cython.uint = steps.ahead[cell]
        if cost > 0 and is_open(self._rows, row, column):
            moves = onward_moves(arrival)
        elif cost > 0 and not steps.lanes.labels:
            moves &= self._undominated(cell, arrival)
        while moves:
            bit: cython.int = lowest_bit(moves)
            moves &= moves - 1
            self._stride(cell, row, column, cost + step_cost(steps, cell, bit), bit)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _undominated(self, cell: cython.int, arrival: cython.int) -> cython.uint:
        """Return the bits of the steps from a cell for which the cell before has no better way.

        A comparison is shifted straight into its step's bit, which spares the hot loop a branch.
        """
        steps = cython.address(self.steps)
        straight = steps.half_steps
        diagonal = steps.half_steps + 256
        costs: cython.p_uchar = steps.costs + cell
        own: cython.uchar = costs[0]
        before: cython.uchar = costs[-steps.offsets[arrival]]
        moves: cython.uint = 1 << arrival
        side: cython.int
        beside: cython.uchar
        beyond: cython.uchar
        for side in range(2):
            if arrival >= 4:
                onward: cython.int = (arrival + side) & 3
                outward: cython.int = (arrival + 3 - side) & 3
                turn: cython.int = 4 + ((arrival + 3 + 2 * side) & 3)
                moves |= 1 << onward
                if steps.moves[cell] & 1 << turn:
                    beside = costs[steps.offsets[outward]]
                    beyond = costs[steps.offsets[turn]]
                    other: cython.longlong = (
                        straight[before] + 2 * straight[beside] + straight[beyond]
                    )
                    moves |= (
                        other >= diagonal[before] + 2 * diagonal[own] + diagonal[beyond]
                    ) << turn
                continue
            outward = (arrival + 1 + 2 * side) & 3
            turn = 4 + ((arrival + 3 * side) & 3)
            if not steps.moves[cell - steps.offsets[arrival]] & 1 << turn:
                moves |= 1 << outward | 1 << turn
                continue
            beside = costs[steps.offsets[outward]]
            other = diagonal[before] + diagonal[beside] - straight[before] - straight[own]
            moves |= (other >= straight[own] + straight[beside]) << outward
            if steps.moves[cell] & 1 << turn:
                beyond = costs[steps.offsets[turn]]
                other += straight[beside] + straight[beyond]
                moves |= (other > diagonal[own] + diagonal[beyond]) << turn
        return moves

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _stride(
        self,
        cell: cython.int,
        row: cython.int,
        column: cython.int,
        cost: cython.longlong,
        bit: cython.int,
    ) -> cython.void:
        """Offer the end of one step and of the run that follows it. `cost` includes the step."""
        steps = cython.address(self.steps)
        cell += steps.offsets[bit]
        row += self._rises[bit]
        column += self._shifts[bit]
        run: cython.int = 0
        if bit < 4 and bit & 1:
            run = open_run(word_at(self._columns, column, row), row, bit < 2)
        elif bit < 4:
            run = open_run(word_at(self._rows, row, column), column, bit < 2)
        if run:
            rows: cython.int = self.aim.row - row
            columns: cython.int = self.aim.column - column
            if (columns if bit & 1 else rows) == 0:
                ahead: cython.int = rows * self._rises[bit] + columns * self._shifts[bit]
                run = ahead if 0 <= ahead < run else run
            cell += run * steps.offsets[bit]
            cost += run * steps.straight
            row += run * self._rises[bit]
            column += run * self._shifts[bit]
        self._expect(cell)
        self._offers[self._offer_count] = Offer(cost, cell, row, column, bit)
        self._offer_count += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax(self, offer: Offer) -> cython.void:
        if self.weight > 1 and is_closed(self, offer.cell):
            return
        if not improves(self, offer.cell, offer.cost):
            return
        left: cython.longlong = estimate_at(
            cython.address(self.steps),
            cython.address(self.aim),
            offer.cell,
            offer.row,
            offer.column,
        )
        if self.weight != 1:
            left = cython.cast(cython.longlong, left * self.weight)
        enqueue(self, offer.cell, offer.arrival, offer.cost + left)
        prefetch(self.steps.costs + offer.cell + self.steps.offsets[offer.arrival])
        prefetch(self.steps.ahead + offer.cell)
        if offer.arrival >= 4:
            self._expect(offer.cell + 4 * self.steps.offsets[offer.arrival])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _expect(self, cell: cython.Py_ssize_t) -> cython.void:
        prefetch(self.state + cell)
        if self.aim.table:
            prefetch(self.aim.table + LANDMARKS * cell)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def step_back(self, cell: cython.int, route: cython.p_int) -> cython.int:
        """Write the cells of a step or a stride that accounts for a cell's cost, and count them.

        It goes straight on if it can.
        """
        steps = cython.address(self.steps)
        turn: cython.int
        for turn in range(8):
            bit: cython.int = (self._bit_back + turn) & 7
            count: cython.int = self._run_back(cell, bit, route) if bit < 4 else 0
            if bit >= 4 and steps.behind[cell] & 1 << bit:
                route[0] = cell + steps.offsets[bit]
                through: cython.longlong = cost_of(self, route[0]) + step_cost(steps, cell, bit)
                count = 1 if through <= cost_of(self, cell) else 0
            if count:
                self._bit_back = bit
                return count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _run_back(self, cell: cython.int, bit: cython.int, route: cython.p_int) -> cython.int:
        """Write the cells of a straight run that accounts for a cell's cost, and count them.

        Return 0 if no run in the direction `bit` does.
        """
        steps = cython.address(self.steps)
        left: cython.longlong = cost_of(self, cell)
        row: cython.int = row_of(steps, cell)
        column: cython.int = cell - row * steps.columns
        count: cython.int
        if not steps.behind[cell] & (1 << bit):
            return 0
        for count in range(_LONGEST_RUN):
            left -= step_cost(steps, cell, bit)
            cell += steps.offsets[bit]
            row += self._rises[bit]
            column += self._shifts[bit]
            route[count] = cell
            if cost_of(self, cell) <= left:
                return count + 1
            if not is_open(self._rows, row, column):
                break
        return 0
