"""Kernel: where every robot is at every step, and which of them a move would meet.

The C types of the fields and methods are in reservations.pxd.
"""

from collections.abc import Sequence
from typing import Any

import cython
from cython.cimports.astar_planner.arrays import ints_of
from cython.cimports.astar_planner.containers import Vector
from cython.cimports.astar_planner.fleet.mapf.floor import Floor, clash, floor_of

from astar_planner.fleet.mapf.constraint_table import FOREVER

# The fields of a move. WHEN is its TIME of arrival, or PARKED for the stay that ends a path.
_ROBOT = cython.declare(cython.int, 0)
_SOURCE = cython.declare(cython.int, 1)
_TARGET = cython.declare(cython.int, 2)
_TIME = cython.declare(cython.int, 3)
_WHEN = cython.declare(cython.int, 4)
_NEXT = cython.declare(cython.int, 5)
_FIELDS = cython.declare(cython.int, 6)
_PARKED = cython.declare(cython.int, -1)


@cython.final
@cython.cclass
class ReservationTable:
    """Holds at most one path for each robot. `moves` is about how many steps they have in all.

    Moves are hashed by their time and target; those of discs, which reach farther, by time alone.
    """

    def __init__(self, roadmap: Any, robots: int, moves: int) -> None:
        self._roadmap = roadmap
        self._floor = floor_of(roadmap)
        self._paths: list[Any] = [None] * robots
        self._buckets = Vector()
        self._moves = Vector()
        self._met = Vector()
        self._buckets.fill(1 << max(4 * moves, 1024).bit_length(), -1)
        self._met.fill(robots, 0)
        self._near = Vector()
        self._near.fill(robots, 0)
        self._spare = self._horizon = self._near_source = self._near_time = -1
        self._reach = roadmap.separation + roadmap.longest if roadmap.separation else 0

    def show(self, paths: Sequence[Any]) -> None:
        """Hold these paths, one for each robot. Only those that are new take any time."""
        for robot, path in enumerate(paths):
            if path is not self._paths[robot]:
                self.place(robot, path)

    def place(self, robot: cython.int, path: Any) -> None:
        """Replace one robot's path. None takes the robot away."""
        time: cython.int
        last: cython.int
        steps: cython.p_int
        if self._paths[robot] is not None:
            steps = ints_of(self._paths[robot])
            last = len(self._paths[robot]) - 1
            for time in range(1, last + 1):
                self._remove(robot, steps[time], time)
            self._remove(robot, steps[last], _PARKED)
        self._paths[robot] = None
        self._horizon = -1
        self._near_source = -1
        if path is not None:
            steps = ints_of(path)
            last = len(path) - 1
            self._moves.reserve(_FIELDS * (last + 1))
            for time in range(1, last + 1):
                self._add(robot, steps[time - 1], steps[time], time, time)
            self._add(robot, steps[last], steps[last], last + 1, _PARKED)
            self._paths[robot] = path

    def conflicts(self, robot: cython.int, path: Any) -> dict[int, list[int]]:
        """Return, for each other robot that a path meets, the times at which those steps end."""
        steps: cython.p_int = ints_of(path)
        last: cython.int = len(path) - 1
        found: dict[int, list[int]] = {}
        time: cython.int
        index: cython.int
        for time in range(1, max(last, self.horizon()) + 1):
            source: cython.int = steps[min(time - 1, last)]
            for index in range(self.count(robot, source, steps[min(time, last)], time)):
                found.setdefault(self._met.data[index], []).append(time)
        return found

    def horizon(self) -> cython.int:
        """Return the time from which no robot moves."""
        if self._horizon < 0:
            longest: cython.int = 1
            for path in self._paths:
                if path is not None:
                    longest = max(longest, len(path))
            self._horizon = longest - 1
        return self._horizon

    def count(
        self, robot: cython.int, source: cython.int, target: cython.int, time: cython.int
    ) -> cython.int:
        """Return how many robots the move that arrives at `time` meets, and list them in `_met`."""
        if self._reach == 0 or source != self._near_source or time != self._near_time:
            self._near.size = 0
            self._near_source = source
            self._near_time = time
            self._gather(target, time)
            if self._reach == 0 and source != target:
                self._gather(source, time)
            self._gather(target, _PARKED)
        self._met.size = 0
        index: cython.Py_ssize_t
        for index in range(self._near.size):
            move: cython.p_int = self._moves.data + self._near.data[index]
            if move[_ROBOT] != robot and clash(
                cython.address(self._floor), source, target, move[_SOURCE], move[_TARGET]
            ):
                self._met.push(move[_ROBOT])
        return self._met.size

    def _gather(self, at: cython.int, when: cython.int) -> cython.void:
        """Add to `_near` the moves that end `at` a cell, or that a disc could meet from there."""
        index: cython.int = self._bucket(at, when)[0]
        here: cython.p_double = self._floor.points + 2 * self._near_source
        while index >= 0:
            move: cython.p_int = self._moves.data + index
            if move[_WHEN] == when and move[_TIME] <= self._near_time:
                one: cython.p_double = self._floor.points + 2 * move[_SOURCE]
                other: cython.p_double = self._floor.points + 2 * move[_TARGET]
                x: cython.double = max(
                    min(one[0], other[0]) - here[0], here[0] - max(one[0], other[0]), 0
                )
                y: cython.double = max(
                    min(one[1], other[1]) - here[1], here[1] - max(one[1], other[1]), 0
                )
                is_near: cython.bint
                if self._reach:
                    is_near = x * x + y * y <= self._reach * self._reach
                else:
                    is_near = move[_TARGET] == at
                if is_near:
                    self._near.push(index)
            index = move[_NEXT]

    def _bucket(self, vertex: cython.int, when: cython.int) -> cython.p_int:
        place: cython.longlong = vertex if self._floor.separation == 0 else 0
        return self._buckets.data + ((place * 40503 + when) & (self._buckets.size - 1))

    def _add(
        self,
        robot: cython.int,
        source: cython.int,
        target: cython.int,
        time: cython.int,
        when: cython.int,
    ) -> cython.void:
        index: cython.int = self._spare
        if index >= 0:
            self._spare = self._moves.data[index + _NEXT]
        else:
            index = self._moves.size
            self._moves.size = self._moves.size + _FIELDS
        move: cython.p_int = self._moves.data + index
        head: cython.p_int = self._bucket(target, when)
        move[_ROBOT] = robot
        move[_SOURCE] = source
        move[_TARGET] = target
        move[_TIME] = time
        move[_WHEN] = when
        move[_NEXT] = head[0]
        head[0] = index

    def _remove(self, robot: cython.int, target: cython.int, when: cython.int) -> cython.void:
        link: cython.p_int = self._bucket(target, when)
        moves: cython.p_int = self._moves.data
        while moves[link[0] + _ROBOT] != robot or moves[link[0] + _WHEN] != when:
            link = moves + link[0] + _NEXT
        index: cython.int = link[0]
        link[0] = moves[index + _NEXT]
        moves[index + _NEXT] = self._spare
        self._spare = index


def clashing(roadmap: Any, moves: Any, others: Any) -> Any:
    """Return the indices of the moves that meet all `others`. Both hold (source, target) rows."""
    floor: Floor = floor_of(roadmap)
    move: cython.p_int = ints_of(moves)
    other: cython.p_int = ints_of(others)
    count: cython.Py_ssize_t = len(others)
    found: Vector = Vector()
    found.reserve(len(moves))
    index: cython.Py_ssize_t
    for index in range(len(moves)):
        met: cython.Py_ssize_t = 0
        while met < count and clash(
            cython.address(floor), move[0], move[1], other[2 * met], other[2 * met + 1]
        ):
            met += 1
        if met == count:
            found.push(index)
        move += 2
    return found.exported()


def steps_from(roadmap: Any, source: cython.int) -> Any:
    """Return the fewest moves from the source to each vertex, or FOREVER if it is out of reach."""
    floor: Floor = floor_of(roadmap)
    steps: Vector = Vector()
    queue: Vector = Vector()
    steps.fill(floor.size, FOREVER)
    queue.reserve(floor.size)
    steps.data[source] = 0
    queue.push(source)
    done: cython.Py_ssize_t = 0
    move: cython.int
    with cython.nogil:
        while done < queue.size:
            vertex: cython.int = queue.data[done]
            done += 1
            for move in range(floor.first[vertex], floor.first[vertex + 1]):
                if steps.data[floor.targets[move]] > steps.data[vertex] + 1:
                    steps.data[floor.targets[move]] = steps.data[vertex] + 1
                    queue.push(floor.targets[move])
    return steps.exported()
