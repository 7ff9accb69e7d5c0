"""Kernel: A* for one robot over vertices and time steps (Silver 2005).

A path is an array with the robot's vertex at each step. Its last move is never a wait, so its
cost is its length less one. Once neither bans nor traffic change any more, states that differ
only in their time are one, so every search ends.
"""

from typing import Any

import cython
from cython.cimports.astar_planner.arrays import ints_of
from cython.cimports.astar_planner.containers import Heap, Table, Vector
from cython.cimports.astar_planner.fleet.mapf.constraint_table import ConstraintTable
from cython.cimports.astar_planner.fleet.mapf.floor import Floor, floor_of
from cython.cimports.astar_planner.fleet.mapf.reservations import ReservationTable
from cython.cimports.libc.math import sqrt

from astar_planner.fleet.mapf.constraint_table import FOREVER

MAX_STEPS = 1 << 20
"""No path is longer, since a queue's key has only so many bits for the cost."""

_SHORTEST = cython.declare(cython.int, 0)
_CLEAREST = cython.declare(cython.int, 1)
_SMOOTHEST = cython.declare(cython.int, 2)
# The fields of a state. The VERTEX of one in which the robot has arrived for good is ARRIVED.
_VERTEX = cython.declare(cython.int, 0)
_TIME = cython.declare(cython.int, 1)
_PENALTY = cython.declare(cython.int, 2)
_PARENT = cython.declare(cython.int, 3)
_FIELDS = cython.declare(cython.int, 4)
_ARRIVED = cython.declare(cython.int, -1)
_UNFINISHED = cython.declare(cython.int, -2)
_MOVES_BETWEEN_POLLS = cython.declare(cython.int, 4096)
_BYTES_PER_STATE = cython.declare(cython.int, 160)
_TOLL_OF_RIGHT_ANGLE = cython.declare(cython.double, 24.0)


@cython.final
@cython.cclass
class SpaceTime:
    """A workspace for one space-time search at a time. A search with no path returns None."""

    _roadmap: object
    _budget: Any
    _floor: Floor
    _widest: cython.int
    _bans: ConstraintTable
    _states: Vector
    _best: Table
    _open: Heap
    _visitors: Vector

    _reservations: ReservationTable
    _order: cython.int
    _robot: cython.int
    _goal: cython.int
    _distances: cython.p_int
    _tolls: cython.p_int
    _earliest: cython.int
    _latest: cython.int
    _goal_free_from: cython.int
    _horizon: cython.int
    _most_conflicts: cython.int
    _tried: cython.int

    def __init__(self, roadmap: Any, budget: Any) -> None:
        self._roadmap = roadmap
        self._floor = floor_of(roadmap)
        self._budget = budget
        self._widest = int(roadmap.degrees.max()) + 1
        self._bans = ConstraintTable(roadmap.size)
        self._states = Vector()
        self._visitors = Vector()
        self._best = Table()
        self._open = Heap()

    def shortest(self, constraints: Any, reservations: ReservationTable, robot: int) -> Any:
        """Return a cheapest path, and of those one that meets the other robots least."""
        self._begin(constraints, reservations, robot, _SHORTEST, FOREVER)
        return self._search(constraints.start)

    def clearest(
        self, constraints: Any, reservations: ReservationTable, robot: int, slack: int
    ) -> Any:
        """Return a path that meets the other robots least, and of those a cheapest one.

        It ends at most `slack` steps after the robot could be there and the last other has left.
        """
        self._begin(constraints, reservations, robot, _CLEAREST, FOREVER)
        soonest = max(self._goal_free_from, self._distances[constraints.start])
        self._latest = min(self._latest, soonest + slack)
        return self._search(constraints.start)

    def clear(
        self, constraints: Any, reservations: ReservationTable, robot: int, latest: int, tolls: Any
    ) -> Any:
        """Return a path that meets no other robot and costs at most `latest`.

        It is a cheapest one or, given an array with a toll for each move, one with little toll
        and few turns.
        """
        self._begin(constraints, reservations, robot, _SHORTEST if tolls is None else _SMOOTHEST, 0)
        if tolls is not None:
            self._tolls = ints_of(tolls)
        self._earliest = self._goal_free_from
        self._latest = min(self._latest, latest)
        return self._search(constraints.start)

    @cython.cfunc
    def _begin(
        self,
        constraints: Any,
        reservations: ReservationTable,
        robot: cython.int,
        order: cython.int,
        most: cython.int,
    ) -> cython.int:
        """Set up a search that ranks paths by `order`, with at most `most` conflicts a step."""
        self._reservations = reservations
        self._robot = robot
        self._order = order
        self._most_conflicts = most
        self._goal = constraints.goal
        self._distances = ints_of(constraints.distances)
        self._earliest = constraints.earliest
        self._latest = min(constraints.latest, MAX_STEPS)
        self._bans.impose(constraints.rows)
        still: cython.int = reservations.horizon()
        self._horizon = max(self._bans.horizon, self._earliest, still) + 1
        # By time of arrival, how often the robot would then be met at its goal.
        self._visitors.fill(still + 1, 0)
        self._goal_free_from = self._earliest
        time: cython.int
        for time in range(still, 0, -1):
            met: cython.int = reservations.count(robot, self._goal, self._goal, time)
            self._visitors.data[time - 1] = self._visitors.data[time] + met
            if met and (order != _SHORTEST or most == 0):
                self._goal_free_from = max(self._goal_free_from, time)
        return 0

    @cython.cfunc
    def _search(self, start: cython.int) -> object:
        self._states.size = 0
        self._best.clear()
        self._open.reset(0)
        self._reserve()
        self._relax(start, 0, 0, -1)
        if start == self._goal:
            self._offer_arrival(0, 0, -1)
        found: cython.int = _UNFINISHED
        while found == _UNFINISHED:
            self._reserve()
            with cython.nogil:
                found = self._advance()
            self._open.check()
            self._budget.spend(self._tried, self._states.size // _FIELDS * _BYTES_PER_STATE)
        return None if found < 0 else self._trace(found)

    @cython.cfunc
    def _reserve(self) -> cython.int:
        most: cython.int = 2 * (_MOVES_BETWEEN_POLLS + self._widest)
        self._states.reserve(_FIELDS * most)
        return self._best.reserve(most)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _advance(self) -> cython.int:
        """Search for one slice. Return the path's last state, -1 if none, or _UNFINISHED."""
        self._tried = 0
        while self._tried < _MOVES_BETWEEN_POLLS:
            index: cython.int = self._open.pop_below(0x7FFFFFFFFFFFFFFF)
            if index < 0:
                return -1
            state: cython.p_int = self._state(index)
            if state[_VERTEX] == _ARRIVED:
                return index
            if self._slot(state[_VERTEX], state[_TIME])[0] == index:
                self._expand(index)
        return _UNFINISHED

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand(self, index: cython.int) -> cython.void:
        state: cython.p_int = self._state(index)
        source: cython.int = state[_VERTEX]
        time: cython.int = state[_TIME] + 1
        move: cython.int
        for move in range(self._floor.first[source], self._floor.first[source + 1]):
            self._tried += 1
            target: cython.int = self._floor.targets[move]
            if time + self._distances[target] > self._latest:
                continue
            if self._bans.forbid(source, target, time):
                continue
            added: cython.int = self._reservations.count(self._robot, source, target, time)
            if added > self._most_conflicts:
                continue
            if self._order == _SMOOTHEST:
                added = self._tolls[move] + self._turning(index, target)
            self._relax(target, time, state[_PENALTY] + added, index)
            if target == self._goal and target != source:
                self._offer_arrival(time, state[_PENALTY] + added, index)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax(
        self, vertex: cython.int, time: cython.int, penalty: cython.int, parent: cython.int
    ) -> cython.void:
        cost: cython.int = max(time + self._distances[vertex], self._earliest)
        if cost > self._latest:
            return
        slot: cython.p_int = self._slot(vertex, time)
        if slot[0] >= 0:
            rival: cython.p_int = self._state(slot[0])
            if self._rank(time, penalty) >= self._rank(rival[_TIME], rival[_PENALTY]):
                return
        cost = max(cost, self._goal_free_from)
        # Among equals, the state nearest to the goal goes first, and then the latest.
        near: cython.longlong = min(self._distances[vertex], 0x1FFF)
        idle: cython.longlong = min(cost - time - self._distances[vertex], 0xFF)
        slot[0] = self._add(vertex, time, penalty, parent)
        self._open.push(self._rank(cost, penalty) << 21 | near << 8 | idle, slot[0])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _offer_arrival(
        self, time: cython.int, penalty: cython.int, parent: cython.int
    ) -> cython.void:
        met: cython.int = self._visitors.data[min(time, self._visitors.size - 1)]
        if self._earliest <= time <= self._latest and met <= self._most_conflicts:
            index: cython.int = self._add(_ARRIVED, time, penalty + met, parent)
            self._open.push(self._rank(time, penalty + met) << 21, index)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _rank(self, cost: cython.longlong, penalty: cython.longlong) -> cython.longlong:
        penalty = min(penalty, 0xFFFFF)
        return cost << 21 | penalty if self._order == _SHORTEST else penalty << 21 | cost

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _turning(self, index: cython.int, target: cython.int) -> cython.int:
        """Return the toll for turning toward `target` from the way that a state was reached."""
        vertex: cython.int = self._state(index)[_VERTEX]
        while index >= 0 and self._state(index)[_VERTEX] == vertex:
            index = self._state(index)[_PARENT]
        if index < 0 or target == vertex:
            return 0
        behind: cython.p_double = self._floor.points + 2 * self._state(index)[_VERTEX]
        here: cython.p_double = self._floor.points + 2 * vertex
        ahead: cython.p_double = self._floor.points + 2 * target
        ax, ay = here[0] - behind[0], here[1] - behind[1]
        bx, by = ahead[0] - here[0], ahead[1] - here[1]
        lengths: cython.double = sqrt((ax * ax + ay * ay) * (bx * bx + by * by)) + 1e-12
        return cython.cast(cython.int, _TOLL_OF_RIGHT_ANGLE * (1 - (ax * bx + ay * by) / lengths))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _slot(self, vertex: cython.int, time: cython.int) -> cython.p_int:
        # The least toll may take longer than the robot has, so there the times stay apart.
        moment: cython.longlong = time if self._order == _SMOOTHEST else min(time, self._horizon)
        return self._best.at(moment * self._floor.size + vertex)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _state(self, index: cython.Py_ssize_t) -> cython.p_int:
        return self._states.data + _FIELDS * index

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _add(
        self, vertex: cython.int, time: cython.int, penalty: cython.int, parent: cython.int
    ) -> cython.int:
        state: cython.p_int = self._states.data + self._states.size
        state[_VERTEX] = vertex
        state[_TIME] = time
        state[_PENALTY] = penalty
        state[_PARENT] = parent
        self._states.size = self._states.size + _FIELDS
        return self._states.size // _FIELDS - 1

    @cython.cfunc
    def _trace(self, index: cython.int) -> object:
        path: Vector = Vector()
        path.fill(self._state(index)[_TIME] + 1, self._goal)
        index = self._state(index)[_PARENT]
        while index >= 0:
            path.data[self._state(index)[_TIME]] = self._state(index)[_VERTEX]
            index = self._state(index)[_PARENT]
        return path.exported()
