"""Kernel: Priority Inheritance with Backtracking (Okumura and others 2022), for crowded floors.

It plans one step at a time, and a robot pushes those of lower priority out of its way. A disc may
have to push several at once. Priorities are fixed, so that goals fill from the far ends of the
floor toward an open place. A robot that this shuts in pushes its way out toward that place.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.astar_planner.fleet.mapf.floor import Floor, clash, floor_of
from cython.cimports.libc.math import INFINITY, sqrt

# How often a robot may be pushed while one step is planned.
_MOST_PUSHES = cython.declare(cython.int, 6)
# A robot pushes its way out after so many steps without progress, and until it has for so many
# steps not been shut in.
_PATIENCE = cython.declare(cython.int, 4)
_GRACE = cython.declare(cython.int, 3)


@cython.final
@cython.cclass
class Pibt:
    """Moves a fleet one step at a time.

    Robots are numbered by priority. Each has a row of `costs`, with the cost from each vertex to
    its goal. The last row leads to the open place.
    """

    _roadmap: object
    _floor: Floor
    _count: cython.int
    _longest: cython.double
    _toll: cython.double
    _costs: cython.float[:, ::1]
    _filled_by: cython.int[::1]
    """The first robot whose goal is in the way of each move."""
    _noise: cython.double[::1]
    _goals: cython.int[::1]
    _places: cython.int[::1]
    _targets: cython.int[::1]
    """The next vertex of each robot, which is negative until it has chosen."""
    _chosen: cython.int[::1]
    """The robots that have chosen their move, in order."""
    _chosen_count: cython.int
    _pushes: cython.int[::1]
    _idle: cython.int[::1]
    _leaving: cython.int[::1]
    """The number of further steps for which each robot pushes its way out."""
    _least: cython.double[::1]
    _near: cython.int[:, ::1]
    """The others that each robot could meet in this step, followed by -1."""
    _keys: cython.double[:, ::1]

    def __init__(
        self, roadmap: Any, starts: Any, goals: Any, costs: Any, filled_by: Any, toll: float
    ) -> None:
        self._roadmap = roadmap
        self._floor = floor_of(roadmap)
        self._longest = roadmap.longest
        self._places = starts.copy()
        self._goals = goals
        self._count = len(goals)
        self._costs = costs
        self._filled_by = filled_by
        self._toll = toll
        self._targets = np.zeros(len(goals), dtype=np.intc)
        self._chosen = np.zeros(len(goals), dtype=np.intc)
        self._pushes = np.zeros(len(goals), dtype=np.intc)
        self._idle = np.zeros(len(goals), dtype=np.intc)
        self._leaving = np.zeros(len(goals), dtype=np.intc)
        self._least = np.full(len(goals), np.inf)
        self._near = np.empty((len(goals), len(goals)), dtype=np.intc)
        self._keys = np.empty((len(goals), roadmap.degrees.max()))

    def step(self, noise: np.ndarray) -> np.ndarray:
        """Return each robot's next vertex. `noise`, from 0 to 1 for each vertex, breaks ties."""
        self._noise = noise
        self._chosen_count = 0
        robot: cython.int
        for robot in range(self._count):
            self._look_around(robot)
        for robot in range(self._count):
            if self._leaving[robot]:
                self._lead(robot, -1)
        for robot in range(self._count):
            self._lead(robot, -1)
        self._places[:] = self._targets
        return np.array(self._places)

    @cython.cfunc
    def _look_around(self, robot: cython.int) -> cython.void:
        """Reset a robot for this step, list those near it, and note whether it is shut in."""
        self._targets[robot] = -1
        self._pushes[robot] = 0
        here: cython.int = self._places[robot]
        self._leaving[robot] = max(self._leaving[robot] - 1, 0)
        found: cython.int = 0
        other: cython.int
        for other in range(self._count):
            gap: cython.double = self._distance(here, self._places[other])
            if other != robot and gap <= self._floor.separation + 2 * self._longest:
                self._near[robot, found] = other
                found += 1
        self._near[robot, found] = -1
        if self._leaving[robot] or here == self._goals[robot]:
            self._least[robot] = INFINITY
            self._idle[robot] = 0
        elif self._costs[robot, here] < self._least[robot]:
            self._least[robot] = self._costs[robot, here]
            self._idle[robot] = 0
        else:
            self._idle[robot] += 1
        if (self._leaving[robot] or self._idle[robot] >= _PATIENCE) and self._is_shut_in(robot):
            self._leaving[robot] = _GRACE

    @cython.cfunc
    def _is_shut_in(self, robot: cython.int) -> cython.bint:
        """Return whether a robot of higher priority is beside it, and nearer the open place."""
        here: cython.int = self._places[robot]
        other: cython.p_int = cython.address(self._near[robot, 0])
        while 0 <= other[0] < robot:
            there: cython.int = self._places[other[0]]
            is_beside: cython.bint = (
                self._distance(here, there) <= self._floor.separation + self._longest
            )
            if is_beside and self._costs[self._count, there] < self._costs[self._count, here]:
                return True
            other += 1
        return False

    @cython.cfunc
    def _lead(self, robot: cython.int, shunned: cython.int) -> cython.void:
        """Choose a robot's move. Those that kept it from its best one then back away from that."""
        if self._targets[robot] >= 0:
            return
        here: cython.int = self._places[robot]
        self._rank_moves(robot, shunned)
        wanted: cython.int = self._take_best(robot)
        self._choose(robot, shunned)
        if self._targets[robot] == wanted:
            return
        other: cython.p_int = cython.address(self._near[robot, 0])
        while other[0] >= 0:
            there: cython.int = self._places[other[0]]
            if clash(cython.address(self._floor), here, wanted, there, there):
                self._lead(other[0], wanted)
            other += 1

    @cython.cfunc
    def _choose(self, robot: cython.int, shunned: cython.int) -> cython.bint:
        """Take the best move for which all in its way find a move too. Return whether any does."""
        before: cython.int = self._chosen_count
        self._rank_moves(robot, shunned)
        target: cython.int = self._take_best(robot)
        while target >= 0:
            if self._is_open(robot, target):
                self._targets[robot] = target
                self._chosen[before] = robot
                self._chosen_count = before + 1
                if self._push_aside(robot, target):
                    return True
                while self._chosen_count > before:
                    self._chosen_count -= 1
                    self._targets[self._chosen[self._chosen_count]] = -1
            target = self._take_best(robot)
        return False

    @cython.cfunc
    def _is_open(self, robot: cython.int, target: cython.int) -> cython.bint:
        """Return whether a move meets none of the moves that have been chosen already."""
        floor = cython.address(self._floor)
        here = self._places[robot]
        other: cython.p_int = cython.address(self._near[robot, 0])
        while other[0] >= 0:
            chosen: cython.int = self._targets[other[0]]
            if chosen >= 0 and clash(floor, here, target, self._places[other[0]], chosen):
                return False
            other += 1
        return True

    @cython.cfunc
    def _push_aside(self, robot: cython.int, target: cython.int) -> cython.bint:
        """Make the robots in a move's way choose their own, and return whether all could."""
        floor = cython.address(self._floor)
        here = self._places[robot]
        other: cython.p_int = cython.address(self._near[robot, 0])
        while other[0] >= 0:
            there: cython.int = self._places[other[0]]
            if self._targets[other[0]] < 0 and clash(floor, here, target, there, there):
                self._pushes[other[0]] += 1
                if self._pushes[other[0]] > _MOST_PUSHES or not self._choose(other[0], -1):
                    return False
            other += 1
        return True

    @cython.cfunc
    def _rank_moves(self, robot: cython.int, shunned: cython.int) -> cython.void:
        here: cython.int = self._places[robot]
        first: cython.int = self._floor.first[here]
        move: cython.int
        for move in range(first, self._floor.first[here + 1]):
            target: cython.int = self._floor.targets[move]
            key: cython.double = self._costs[robot, target]
            if key == INFINITY:
                pass
            elif shunned >= 0:
                key = -self._distance(target, shunned)
            elif self._leaving[robot] and self._costs[self._count, target] < INFINITY:
                key = self._costs[self._count, target]
            elif target != here and self._filled_by[move] < robot:
                key += self._toll
            if target != self._goals[robot]:
                key += 0.25 * self._longest * self._noise[target]
            self._keys[robot, move - first] = key

    @cython.cfunc
    def _take_best(self, robot: cython.int) -> cython.int:
        """Return the target of the best untried move and mark that as tried, or return -1."""
        first: cython.int = self._floor.first[self._places[robot]]
        best: cython.int = 0
        index: cython.int
        for index in range(self._floor.first[self._places[robot] + 1] - first):
            best = index if self._keys[robot, index] < self._keys[robot, best] else best
        if self._keys[robot, best] == INFINITY:
            return -1
        self._keys[robot, best] = INFINITY
        return self._floor.targets[first + best]

    @cython.cfunc
    def _distance(self, one: cython.int, other: cython.int) -> cython.double:
        x: cython.double = self._floor.points[2 * one] - self._floor.points[2 * other]
        y: cython.double = self._floor.points[2 * one + 1] - self._floor.points[2 * other + 1]
        return sqrt(x * x + y * y)
