"""Kernel: A* over the places of several robots at once.

It is exact and, unlike a search over conflicts, comes to an end if there is no schedule. A robot at
its goal may retire, from when on it pays nothing and never moves.
"""

from collections.abc import Sequence
from typing import Any

import cython
from cython.cimports.astar_planner.arrays import ints_of
from cython.cimports.astar_planner.containers import Heap, Table, Vector
from cython.cimports.astar_planner.fleet.mapf.floor import Floor, clash, floor_of

from astar_planner.fleet.mapf.constraint_table import FOREVER

MAX_ROBOTS = 16

# A state is its cost, its parent and each robot's vertex, which is RETIRED once it has.
_COST = cython.declare(cython.int, 0)
_PARENT = cython.declare(cython.int, 1)
_PLACES = cython.declare(cython.int, 2)
_RETIRED = cython.declare(cython.int, -1)
_FAR = cython.declare(cython.int, FOREVER)
_MOVES_PER_SLICE = cython.declare(cython.int, 1 << 15)


@cython.final
@cython.cclass
class JointSearch:
    """A* over the joint placements of at most MAX_ROBOTS robots.

    (vertices + 1) ** robots must be below 2 ** 63. `branching` must be no less than the number of
    ways in which they can all take one step.
    """

    over = cython.declare(cython.bint, visibility="readonly")
    _kept: object
    _floor: Floor
    _count: cython.int
    _branching: cython.Py_ssize_t
    _distances: cython.p_int[16]
    _goals: cython.int[16]
    _sources: cython.int[16]
    _targets: cython.int[16]
    _places: cython.int[16]
    _states: Vector
    _best: Table
    _open: Heap
    _current: cython.int
    _found: cython.int
    _tried: cython.int

    def __init__(self, roadmap: Any, robots: Sequence[Any], branching: int) -> None:
        self._kept = roadmap, robots
        self._floor = floor_of(roadmap)
        self._count = len(robots)
        self._branching = branching
        self._states = Vector()
        self._best = Table()
        self._open = Heap()
        estimate = 0
        for robot, constraints in enumerate(robots):
            self._distances[robot] = ints_of(constraints.distances)
            self._goals[robot] = constraints.goal
            self._places[robot] = constraints.start
            estimate += constraints.distances[constraints.start]
        self._current = self._found = -1
        self._states.reserve(_PLACES + self._count)
        self._best.reserve(1)
        self._relax(0, estimate)

    @property
    def nbytes(self) -> int:
        """The most bytes that the search will take during its next slice."""
        width = _PLACES + self._count
        return (self._states.size // width + _MOVES_PER_SLICE + self._branching) * (8 * width + 100)

    def advance(self) -> int:
        """Search for one slice, or until it is `over`, and return how many moves were tried."""
        self._states.reserve((_PLACES + self._count) * (_MOVES_PER_SLICE + self._branching))
        self._best.reserve(_MOVES_PER_SLICE + self._branching)
        self._tried = 0
        with cython.nogil:
            while not self.over and self._tried < _MOVES_PER_SLICE:
                self._current = self._open.pop_below(0x7FFFFFFFFFFFFFFF)
                self.over = self._current < 0 or self._expand()
        self._open.check()
        return self._tried

    def steps(self) -> list[list[int]] | None:
        """Return every robot's vertex at each step, or None if no schedule has been found."""
        steps = []
        index: cython.int = self._found
        while index >= 0:
            state: cython.p_int = self._state(index)
            steps.append([self._vertex(state, robot) for robot in range(self._count)])
            index = state[_PARENT]
        return steps[::-1] or None

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand(self) -> cython.bint:
        """Expand the current state. Return True instead if every robot is at its goal."""
        state: cython.p_int = self._state(self._current)
        if self._slot(state + _PLACES)[0] != self._current:
            return False
        arrived: cython.bint = True
        robot: cython.int
        for robot in range(self._count):
            self._sources[robot] = self._vertex(state, robot)
            arrived &= self._sources[robot] == self._goals[robot]
        if arrived:
            self._found = self._current
        else:
            self._step(0, state[_COST], 0)
        return arrived

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _step(self, robot: cython.int, cost: cython.int, estimate: cython.int) -> cython.void:
        """Try every move of this robot and those after it."""
        self._tried += 1
        if robot == self._count:
            self._relax(cost, estimate)
            return
        source: cython.int = self._sources[robot]
        if source == self._goals[robot] and self._is_free(robot, source):
            self._places[robot] = _RETIRED
            self._targets[robot] = source
            self._step(robot + 1, cost, estimate)
        if self._state(self._current)[_PLACES + robot] == _RETIRED:
            return
        move: cython.int
        for move in range(self._floor.first[source], self._floor.first[source + 1]):
            target: cython.int = self._floor.targets[move]
            if self._distances[robot][target] < _FAR and self._is_free(robot, target):
                self._places[robot] = self._targets[robot] = target
                self._step(robot + 1, cost + 1, estimate + self._distances[robot][target])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_free(self, robot: cython.int, target: cython.int) -> cython.bint:
        floor: cython.pointer(Floor) = cython.address(self._floor)  # type: ignore[valid-type]
        other: cython.int
        for other in range(robot):
            if clash(
                floor, self._sources[robot], target, self._sources[other], self._targets[other]
            ):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax(self, cost: cython.int, estimate: cython.longlong) -> cython.void:
        slot: cython.p_int = self._slot(self._places)
        if slot[0] >= 0 and self._state(slot[0])[_COST] <= cost:
            return
        slot[0] = self._states.size // (_PLACES + self._count)
        self._states.push(cost)
        self._states.push(self._current)
        robot: cython.int
        for robot in range(self._count):
            self._states.push(self._places[robot])
        self._open.push((cost + estimate) << 28 | estimate, slot[0])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _slot(self, places: cython.p_int) -> cython.p_int:
        key: cython.longlong = 0
        robot: cython.int
        for robot in range(self._count):
            key = key * (self._floor.size + 1) + places[robot] + 1
        return self._best.at(key)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _state(self, index: cython.Py_ssize_t) -> cython.p_int:
        return self._states.data + (_PLACES + self._count) * index

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _vertex(self, state: cython.p_int, robot: cython.int) -> cython.int:
        return self._goals[robot] if state[_PLACES + robot] == _RETIRED else state[_PLACES + robot]
