"""Kernel: Safe Interval Path Planning (Phillips and Likhachev 2011).

A robot takes up a vertex from its arrival there until its arrival at the next.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.libc.math import INFINITY

GAP_S = 0.1
"""The least time between two robots at one place. Any gap keeps their order free of cycles."""

_GAP_S = cython.declare(cython.double, GAP_S)
_KEYS_PER_SECOND = cython.declare(cython.double, 1e4)


@cython.final
@cython.cclass
class SafeIntervals:
    """The intervals of time, in seconds, in which each vertex of a graph is free.

    A state of the search is one such interval. Those of a vertex begin at `_first[vertex]`.
    """

    _first: cython.int[::1]
    _vertex: cython.int[::1]
    _opens: cython.double[::1]
    _closes: cython.double[::1]

    def __init__(self, count: cython.int, taken: Any, begins: Any, ends: Any) -> None:
        """Find the intervals of `count` vertices, of which `taken[i]` is held for a while.

        That is from `begins[i]` to `ends[i]`, with `begins` ascending. A vertex may be listed
        several times, and its times may overlap.
        """
        # NumPy sorts short integers by radix, in linear time.
        order = np.argsort(taken.astype(np.min_scalar_type(count)), kind="stable")
        vertices: cython.int[::1] = taken[order].astype(np.intc)
        begin_times: cython.double[::1] = begins[order]
        end_times: cython.double[::1] = ends[order]
        self._first = np.zeros(count + 1, dtype=np.intc)
        self._vertex = np.empty(count + len(order), dtype=np.intc)
        self._opens, self._closes = np.empty((2, count + len(order)))
        size: cython.int = 0
        at: cython.Py_ssize_t = 0
        vertex: cython.int
        for vertex in range(count):
            free: cython.double = -INFINITY
            while free < INFINITY:
                is_taken_again: cython.bint = at < vertices.shape[0] and vertices[at] == vertex
                closes: cython.double = begin_times[at] - _GAP_S if is_taken_again else INFINITY
                if free < closes:
                    self._vertex[size] = vertex
                    self._opens[size] = free
                    self._closes[size] = closes
                    size += 1
                if not is_taken_again:
                    break
                free = max(free, end_times[at] + _GAP_S)
                at += 1
            while at < vertices.shape[0] and vertices[at] == vertex:
                at += 1
            self._first[vertex + 1] = size

    def earliest(
        self, graph: Any, estimates: cython.double[::1], source: cython.int, time: cython.double
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Find the quickest way from `source`, at `time`, to a goal that then stays free.

        Return its vertices and the arrival times at them, or None if there is no way. `graph` is
        three arrays: the index at which each vertex's moves begin, the moves' targets, and their
        seconds. `estimates` is the heuristic in seconds, and is 0 exactly at the goals.
        """
        first: cython.int[::1] = graph[0]
        targets: cython.int[::1] = graph[1]
        seconds: cython.double[::1] = graph[2]
        state: cython.int = self._first[source]
        if state == self._first[source + 1] or self._opens[state] > time:
            return None
        arrivals: cython.double[::1] = np.full(self._first[self._first.shape[0] - 1], INFINITY)
        parents: cython.int[::1] = np.full(arrivals.shape[0], -1, dtype=np.intc)
        closed: cython.uchar[::1] = np.zeros(arrivals.shape[0], dtype=np.uint8)
        queue: Heap = Heap()
        move: cython.int
        other: cython.int
        arrivals[state] = time
        while state >= 0:
            vertex: cython.int = self._vertex[state]
            if estimates[vertex] == 0 and self._closes[state] == INFINITY:
                break
            if closed[state]:
                state = queue.pop_below(1 << 62)
                continue
            for move in range(first[vertex], first[vertex + 1]):
                for other in range(self._first[targets[move]], self._first[targets[move] + 1]):
                    if self._opens[other] > self._closes[state]:
                        break
                    arrival: cython.double = max(
                        arrivals[state] + seconds[move], self._opens[other]
                    )
                    fits: cython.bint = arrival <= min(self._closes[state], self._closes[other])
                    if fits and arrival < arrivals[other] and not closed[other]:
                        arrivals[other] = arrival
                        parents[other] = state
                        key: cython.double = min(arrival - time + estimates[targets[move]], 1e12)
                        queue.push(cython.cast(cython.longlong, key * _KEYS_PER_SECOND), other)
            closed[state] = True
            state = queue.pop_below(1 << 62)
        queue.check()
        states = []
        while state >= 0:
            states.append(state)
            state = parents[state]
        if not states:
            return None
        return np.take(self._vertex, states[::-1]), np.take(arrivals, states[::-1])
