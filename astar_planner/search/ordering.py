"""Kernel: the cheapest order of some stops, for costs that need not be symmetric.

Place 0 is the start and the last place the end. Up to `MOST_EXACT` stops, it is the optimum (Held
and Karp 1962). More get a local search that swaps and reverses stretches, and is kicked out of each
local optimum (Martin, Otto and Felten 1991). That has no bound, but always gives the same order.

Every other kick takes a stretch out and puts its stops back one by one, wherever each costs least.
That merges two passes along one aisle, which no single swap or reversal would make cheaper.
"""

import cython
import numpy as np
from cython.cimports.astar_planner.arrays import scrambled
from cython.cimports.libc.math import INFINITY

from astar_planner.budget import Budget

MOST_EXACT = 13
_KICKS_A_STOP = 40
_MOST_KICKS = 8000
_NEIGHBOURS = 40
_LONGEST_STRETCH = cython.declare(cython.int, 30)
# Going on from an order that costs this many times the best finds optima that lie farther off.
_TOLERATED = 1.02
_LEAST_GAIN = cython.declare(cython.double, 1e-7)


def best_order(costs: np.ndarray, budget: Budget) -> list[int]:
    """Return the stops in a cheap order, as indices from 1 to `len(costs) - 2`.

    `costs[a, b]` is the finite cost from place a to place b. Place 0 is the start, and the last
    place is the end.
    """
    if len(costs) - 2 <= MOST_EXACT:
        return _exact(costs)
    return _LocalSearch(costs).run(budget)


def _exact(costs: cython.double[:, ::1]) -> list[int]:
    """Return the optimal order, by dynamic programming over the subsets of the stops."""
    count: cython.int = costs.shape[0] - 2
    least: cython.double[:, ::1] = np.full((1 << count, count + 1), INFINITY)
    before: cython.int[:, ::1] = np.zeros((1 << count, count + 1), dtype=np.intc)
    visited: cython.int
    last: cython.int
    stop: cython.int
    least[0, 0] = 0
    for visited in range(1 << count):
        for last in range(count + 1):
            if not least[visited, last] < INFINITY:
                continue
            for stop in range(1, count + 1):
                more: cython.int = visited | 1 << (stop - 1)
                cost: cython.double = least[visited, last] + costs[last, stop]
                if more != visited and cost < least[more, stop]:
                    least[more, stop] = cost
                    before[more, stop] = last
    visited = (1 << count) - 1
    order = []
    last = np.add(least[visited], costs[: count + 1, count + 1]).argmin()
    while last:
        order.append(last)
        previous: cython.int = before[visited, last]
        visited ^= 1 << (last - 1)
        last = previous
    return order[::-1]


@cython.final
@cython.cclass
class _LocalSearch:
    """An iterated local search over the order of the places.

    An index is a position in the order. A cut at an index breaks the link that leaves it.
    """

    _costs: cython.double[:, ::1]
    _nearest: cython.int[:, ::1]
    """For each place, the cheapest places to go to, cheapest first. The start is left out."""
    _order: cython.int[::1]
    _index: cython.int[::1]
    _scratch: cython.int[::1]
    _sums: cython.double[:, ::1]
    """The cost of the order up to each index: row 0 forward, and row 1 with each link reversed."""
    _tried: cython.int[:, ::1]
    """For each place, its predecessor and its successor when last no move from it gained."""
    _last: cython.int
    _draws: cython.ulonglong

    def __init__(self, costs: np.ndarray) -> None:
        count = len(costs)
        self._costs = costs
        self._last = count - 1
        onward = costs + np.diag(np.full(count, INFINITY))
        nearest = onward[:, 1:].argsort(axis=1, kind="stable")[:, :_NEIGHBOURS] + 1
        self._nearest = nearest.astype(np.intc)
        self._order = np.arange(count, dtype=np.intc)
        self._index = np.arange(count, dtype=np.intc)
        self._scratch = np.empty(count, dtype=np.intc)
        self._sums = np.zeros((2, count))
        self._tried = np.full((count, 2), -1, dtype=np.intc)
        self._draws = 0

    def run(self, budget: Budget) -> list[int]:
        """Return the stops in the cheapest order that is found within a fixed number of kicks."""
        self._descend()
        best = np.array(self._order)
        least: cython.double = self._sums[0, self._last]
        kept: cython.int[::1] = best.copy()
        kept_tried: cython.int[:, ::1] = np.array(self._tried)
        kick: cython.int
        for kick in range(min(_KICKS_A_STOP * self._last, _MOST_KICKS)):
            budget.check()
            with cython.nogil:
                if kick % 2:
                    self._reinsert()
                else:
                    self._swap_at_random()
                    self._swap_at_random()
                self._descend()
            cost: cython.double = self._sums[0, self._last]
            if cost < least:
                best = np.array(self._order)
                least = cost
            if cost < _TOLERATED * least:
                kept[:] = self._order
                kept_tried[:] = self._tried
            else:
                self._order[:] = kept
                self._tried[:] = kept_tried
        return best[1:-1].tolist()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _random(self, count: cython.int) -> cython.int:
        """Return the next pseudo-random number from 0 to `count` - 1."""
        self._draws += 1
        return scrambled(self._draws) % count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _swap_at_random(self) -> cython.void:
        first: cython.int = self._random(self._last - 2)
        second: cython.int = first + 1 + self._random(self._last - 2 - first)
        self._swap(first, second, second + 1 + self._random(self._last - 1 - second))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _reinsert(self) -> cython.void:
        """Take out a random stretch, and put its stops back in a random order."""
        stops: cython.int = self._last - 1
        waiting: cython.int = 1 + self._random(min(stops, _LONGEST_STRETCH))
        first: cython.int = 1 + self._random(stops - waiting + 1)
        at: cython.int
        for at in range(waiting):
            self._scratch[at] = self._order[first + at]
        for at in range(first, self._last + 1 - waiting):
            self._order[at] = self._order[at + waiting]
        while waiting:
            chosen: cython.int = self._random(waiting)
            self._insert(self._scratch[chosen], self._last - waiting)
            waiting -= 1
            self._scratch[chosen] = self._scratch[waiting]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _insert(self, stop: cython.int, end: cython.int) -> cython.void:
        """Put a stop where it adds least to an order that so far ends at the index `end`."""
        least: cython.double = INFINITY
        cut: cython.int = 0
        at: cython.int
        for at in range(end):
            detour: cython.double = self._costs[self._order[at], stop] - self._link_cost(at, at + 1)
            detour += self._costs[stop, self._order[at + 1]]
            if detour < least:
                least = detour
                cut = at
        for at in range(end, cut, -1):
            self._order[at + 1] = self._order[at]
        self._order[cut + 1] = stop

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _descend(self) -> cython.void:
        """Make moves that gain. A place is tried again only once it has other neighbours."""
        self._reindex()
        at: cython.int = 0
        idle: cython.int = 0
        while idle < self._last:
            place: cython.int = self._order[at]
            before: cython.int = self._order[max(at - 1, 0)]
            after: cython.int = self._order[at + 1]
            is_new: cython.bint = self._tried[place, 0] != before or self._tried[place, 1] != after
            if is_new and self._try_moves(at):
                self._reindex()
                idle = 0
                continue
            self._tried[place, 0] = before
            self._tried[place, 1] = after
            at = (at + 1) % self._last
            idle += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _try_moves(self, cut: cython.int) -> cython.bint:
        """Make a move that gains and begins with a cheaper link from `cut`. Return False if none.

        Any swap that gains can be begun at one of its cuts so that it gains after each new link
        (Lin and Kernighan 1973). So the search stops at the first place that is too far.
        """
        rank: cython.int
        for rank in range(self._nearest.shape[1]):
            joined: cython.int = self._index[self._nearest[self._order[cut], rank]]
            gain: cython.double = self._link_cost(cut, cut + 1) - self._link_cost(cut, joined)
            if gain <= _LEAST_GAIN:
                break
            if joined == cut:
                continue
            if self._try_reversal(cut, joined) or self._try_reversal(cut - 1, joined - 1):
                return True
            if self._try_swap(cut, joined - 1, gain):
                return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _try_reversal(self, one: cython.int, other: cython.int) -> cython.bint:
        """Reverse the stretch between two cuts if that gains, and return whether it did."""
        first: cython.int = min(one, other)
        second: cython.int = max(one, other)
        if first < 0 or second == self._last:
            return False
        old: cython.double = self._sums[0, second + 1] - self._sums[0, first]
        new: cython.double = self._sums[1, second] - self._sums[1, first + 1]
        new += self._link_cost(first, second) + self._link_cost(first + 1, second + 1)
        # Both come from running sums, whose rounding grows with the cost of the whole order.
        if old - new > _LEAST_GAIN + 1e-12 * (self._sums[0, self._last] + self._sums[1, second]):
            self._reverse(first + 1, second)
            return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _try_swap(self, first: cython.int, second: cython.int, gain: cython.double) -> cython.bint:
        """Make a swap that gains, if a third cut completes one, and return whether it did.

        `gain` is from linking the first cut to what follows the second.
        """
        gain += self._link_cost(second, second + 1)
        rank: cython.int
        for rank in range(self._nearest.shape[1]):
            third: cython.int = self._index[self._nearest[self._order[second], rank]] - 1
            left: cython.double = gain - self._link_cost(second, third + 1)
            if left <= _LEAST_GAIN:
                break
            if not (first < second < third or second < third < first or third < first < second):
                continue
            left = left + self._link_cost(third, third + 1) - self._link_cost(third, first + 1)
            if left > _LEAST_GAIN:
                lowest: cython.int = min(first, second, third)
                highest: cython.int = max(first, second, third)
                self._swap(lowest, first + second + third - lowest - highest, highest)
                return True
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _link_cost(self, index: cython.int, other: cython.int) -> cython.double:
        """Return the cost from the place at one index to the place at another."""
        return self._costs[self._order[index], self._order[other]]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _reindex(self) -> cython.void:
        """Update each place's index and the running costs, after the order has changed."""
        at: cython.int
        for at in range(1, self._last + 1):
            self._index[self._order[at]] = at
            self._sums[0, at] = self._sums[0, at - 1] + self._link_cost(at - 1, at)
            self._sums[1, at] = self._sums[1, at - 1] + self._link_cost(at, at - 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _swap(self, first: cython.int, second: cython.int, third: cython.int) -> cython.void:
        """Exchange two adjacent stretches, which lie between three cuts in ascending order."""
        count: cython.int = third - first
        at: cython.int
        for at in range(count):
            self._scratch[at] = self._order[first + 1 + (second - first + at) % count]
        for at in range(count):
            self._order[first + 1 + at] = self._scratch[at]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _reverse(self, first: cython.int, last: cython.int) -> cython.void:
        while first < last:
            self._order[first], self._order[last] = self._order[last], self._order[first]
            first, last = first + 1, last - 1
