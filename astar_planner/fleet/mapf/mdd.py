"""Kernel: all of a robot's cheapest paths as one diagram, and what two diagrams rule out.

A diagram is an MDD (Sharon et al. 2013). Its level t holds every vertex at which a path can be at
time t, if it keeps to the robot's bans and is at the goal when the cost is reached. Two nodes of
one level are mutex if the robots cannot both get there without meeting (Zhang et al. 2020).
"""

from typing import Any

import cython
from cython.cimports.astar_planner.arrays import ints_of
from cython.cimports.astar_planner.containers import Vector
from cython.cimports.astar_planner.fleet.mapf.constraint_table import ConstraintTable
from cython.cimports.astar_planner.fleet.mapf.floor import Floor, clash, floor_of

from astar_planner.fleet.mapf.constraint_table import ANYWHERE

# Two diagrams with more pairs of nodes than this are not compared.
_MAX_PAIRS = cython.declare(cython.longlong, 1 << 19)
_UNREACHED = cython.declare(cython.int, -2)
_REACHED = cython.declare(cython.int, -1)
_CHOSEN = cython.declare(cython.int, 1)
_BARRED = cython.declare(cython.int, 2)


@cython.final
@cython.cclass
class Mdd:
    """A multi-valued decision diagram, which holds all of one robot's cheapest paths.

    Nodes are numbered from the goal back. A node's parents are places in the level before.
    """

    cost: cython.int
    levels: Vector
    vertices: Vector
    first: Vector
    parents: Vector

    def __init__(self, goal: int, cost: int) -> None:
        self.cost = cost
        self.levels = Vector()
        self.vertices = Vector()
        self.first = Vector()
        self.parents = Vector()
        self.levels.fill(cost + 2, 1)
        self.levels.data[0] = 0
        self.vertices.fill(1, goal)
        self.first.fill(1, 0)

    @property
    def nbytes(self) -> int:
        """The bytes of memory that the diagram takes."""
        return 500 + 4 * (self.levels.size + 2 * self.vertices.capacity + self.parents.capacity)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def begin(self, time: cython.int) -> cython.int:
        """Return a level's first node. Past the cost, the robot stays on the last level."""
        return self.levels.data[max(self.cost - time, 0)]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def width(self, time: cython.int) -> cython.int:
        return self.levels.data[max(self.cost - time, 0) + 1] - self.begin(time)

    @cython.cfunc
    def place_of(self, vertex: cython.int, time: cython.int) -> cython.int:
        """Return a vertex's index among the nodes of its level."""
        place: cython.int = self.width(time) - 1
        while place > 0 and self.vertices.data[self.begin(time) + place] != vertex:
            place -= 1
        return place

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def ways_to(self, node: cython.int, time: cython.int) -> cython.int:
        return self.first.data[node + 1] - self.first.data[node] if time <= self.cost else 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def parent(self, node: cython.int, time: cython.int, way: cython.int) -> cython.int:
        return self.parents.data[self.first.data[node] + way] if time <= self.cost else 0

    @cython.cfunc
    def choose_ancestors(self, marks: cython.p_int, last: cython.int) -> cython.void:
        """Mark all that leads to the marked nodes of a level."""
        time: cython.int
        node: cython.int
        way: cython.int
        for time in range(last, 0, -1):
            for node in range(self.begin(time), self.begin(time) + self.width(time)):
                if not marks[node]:
                    continue
                for way in range(self.ways_to(node, time)):
                    marks[self.begin(time - 1) + self.parent(node, time, way)] = _CHOSEN

    @cython.cfunc
    def bans_for(self, marks: cython.p_int, last: cython.int) -> list:  # type: ignore[type-arg]
        """Return bans on the barred nodes, except those that only barred nodes lead to."""
        bans = []
        time: cython.int
        node: cython.int
        way: cython.int
        for time in range(1, last + 1):
            for node in range(self.begin(time), self.begin(time) + self.width(time)):
                if marks[node] != _BARRED:
                    continue
                for way in range(self.ways_to(node, time)):
                    if marks[self.begin(time - 1) + self.parent(node, time, way)] != _BARRED:
                        bans.append((ANYWHERE, self.vertices.data[node], time, time))
                        break
        return bans


@cython.final
@cython.cclass
class MddBuilder:
    """A workspace that builds diagrams and compares them."""

    _roadmap: Any
    _budget: Any
    _floor: Floor
    _backward: Floor
    _bans: ConstraintTable
    _places: Vector
    _marks: Vector
    _offsets: Vector
    _together: Vector

    def __init__(self, roadmap: Any, budget: Any) -> None:
        self._roadmap = roadmap
        self._budget = budget
        self._floor = floor_of(roadmap)
        self._backward = floor_of(roadmap.backward)
        self._bans = ConstraintTable(roadmap.size)
        self._places = Vector()
        self._marks = Vector()
        self._offsets = Vector()
        self._together = Vector()
        self._places.fill(roadmap.size, _UNREACHED)

    def build(self, constraints: Any, cost: cython.int) -> Mdd:
        """Return the diagram of a robot whose cheapest path has this cost."""
        self._bans.impose(constraints.rows)
        reached: Vector = self._spread(constraints.start, ints_of(constraints.distances), cost)
        mdd: Mdd = Mdd(constraints.goal, cost)
        ends: cython.p_int = self._offsets.data
        time: cython.int
        for time in range(cost, 0, -1):
            self._set_places(reached, ends[time - 1], ends[time], _REACHED)
            self._add_parents(mdd, time)
            self._set_places(reached, ends[time - 1], ends[time], _UNREACHED)
            if time % 256 == 0:
                self._budget.spend(0, 8 * reached.size + mdd.nbytes)
        self._budget.spend(reached.size, 8 * reached.size + mdd.nbytes)
        return mdd

    @cython.cfunc
    def _spread(self, start: cython.int, distances: cython.p_int, cost: cython.int) -> Vector:
        """Return the vertices that are reached with time enough left, by level in `_offsets`."""
        reached: Vector = Vector()
        reached.fill(1, start)
        self._offsets.fill(cost + 2, 1)
        ends: cython.p_int = self._offsets.data
        ends[0] = 0
        time: cython.int
        node: cython.int
        move: cython.int
        for time in range(1, cost + 1):
            for node in range(ends[time - 1], ends[time]):
                source: cython.int = reached.data[node]
                reached.reserve(self._floor.first[source + 1] - self._floor.first[source])
                for move in range(self._floor.first[source], self._floor.first[source + 1]):
                    target: cython.int = self._floor.targets[move]
                    if (
                        time + distances[target] <= cost
                        and self._places.data[target] == _UNREACHED
                        and not self._bans.forbid(source, target, time)
                    ):
                        self._places.data[target] = _REACHED
                        reached.push(target)
            ends[time + 1] = reached.size
            self._set_places(reached, ends[time], ends[time + 1], _UNREACHED)
            if time % 256 == 0:
                self._budget.spend(0, 8 * reached.size)
        return reached

    @cython.cfunc
    def _set_places(
        self, reached: Vector, begin: cython.int, end: cython.int, value: cython.int
    ) -> cython.void:
        node: cython.int
        for node in range(begin, end):
            self._places.data[reached.data[node]] = value

    @cython.cfunc
    def _add_parents(self, mdd: Mdd, time: cython.int) -> cython.int:
        level: cython.int = mdd.vertices.size
        node: cython.int
        move: cython.int
        for node in range(mdd.begin(time), level):
            target: cython.int = mdd.vertices.data[node]
            most: cython.int = self._backward.first[target + 1] - self._backward.first[target]
            mdd.vertices.reserve(most)
            mdd.parents.reserve(most)
            mdd.first.reserve(1)
            for move in range(self._backward.first[target], self._backward.first[target + 1]):
                source: cython.int = self._backward.targets[move]
                place: cython.p_int = self._places.data + source
                if place[0] != _UNREACHED and not self._bans.forbid(source, target, time):
                    if place[0] == _REACHED:
                        place[0] = mdd.vertices.size - level
                        mdd.vertices.push(source)
                    mdd.parents.push(place[0])
            mdd.first.push(mdd.parents.size)
        mdd.levels.data[mdd.cost - time + 2] = mdd.vertices.size
        return 0

    def survives(self, mdd: Mdd, bans: Any) -> bool:
        """Return whether any of a diagram's paths keeps to a flat array of further bans."""
        self._bans.impose(bans)
        self._marks.fill(mdd.vertices.size, False)
        alive = self._marks.data
        vertices = mdd.vertices.data
        alive[mdd.begin(0)] = True
        time: cython.int
        node: cython.int
        way: cython.int
        for time in range(1, mdd.cost + 1):
            for node in range(mdd.begin(time), mdd.begin(time) + mdd.width(time)):
                for way in range(mdd.ways_to(node, time)):
                    parent: cython.int = mdd.begin(time - 1) + mdd.parent(node, time, way)
                    if alive[parent] and not self._bans.forbid(
                        vertices[parent], vertices[node], time
                    ):
                        alive[node] = True
                        break
        return alive[0] != 0

    def must_meet(self, one: Mdd, other: Mdd) -> bool:
        """Return whether every path of one diagram is known to meet every path of the other."""
        last: cython.int = max(one.cost, other.cost)
        return self._compare(one, other, last) and not self._level(last)[0]

    def barriers(self, one: Mdd, other: Mdd, path: Any, other_path: Any) -> Any:
        """Return bans that each path breaks and no two paths both break without meeting, or None.

        On an open grid they are the two far sides of the rectangle in which the paths must cross.
        """
        last: cython.int = min(one.cost, other.cost)
        if not self._compare(one, other, last):
            return None
        place: cython.int = 0
        other_place: cython.int = 0
        while last > 0:
            place = one.place_of(path[last], last)
            other_place = other.place_of(other_path[last], last)
            if not self._level(last)[place * other.width(last) + other_place]:
                break
            last -= 1
        if last == 0:
            return None
        self._marks.fill(one.vertices.size + other.vertices.size, 0)
        marks = self._marks.data
        other_marks = self._marks.data + one.vertices.size
        marks[one.begin(last) + place] = _CHOSEN
        if self._mark(one, other, last, True, _CHOSEN) < other.width(last):
            # Not all of the other's paths can be barred, so as many of the first's are instead.
            self._marks.fill(self._marks.size, 0)
            other_marks[other.begin(last) + other_place] = _CHOSEN
        self._mark(one, other, last, False, _CHOSEN)
        self._mark(one, other, last, True, _CHOSEN)
        one.choose_ancestors(marks, last)
        other.choose_ancestors(other_marks, last)
        time: cython.int
        for time in range(1, last + 1):
            self._mark(one, other, time, False, _BARRED)
            self._mark(one, other, time, True, _BARRED)
        return one.bans_for(marks, last), other.bans_for(other_marks, last)

    @cython.cfunc
    def _mark(
        self, one: Mdd, other: Mdd, time: cython.int, second: cython.bint, mark: cython.int
    ) -> cython.int:
        """Mark and count a level's nodes that are mutex with all marked ones of the other robot."""
        ours: cython.p_int = self._marks.data + one.begin(time)
        theirs: cython.p_int = self._marks.data + one.vertices.size + other.begin(time)
        width, their_width = one.width(time), other.width(time)
        stride: cython.int = their_width
        their_stride: cython.int = 1
        if second:
            ours, theirs = theirs, ours
            width, their_width = their_width, width
            stride, their_stride = their_stride, stride
        together: cython.p_int = self._level(time)
        count: cython.int = 0
        place: cython.int
        their_place: cython.int
        for place in range(width):
            if mark == _BARRED and ours[place] != _CHOSEN:
                continue
            for their_place in range(their_width):
                if theirs[their_place] and together[place * stride + their_place * their_stride]:
                    break
            else:
                ours[place] = mark
                count += 1
        return count

    @cython.cfunc
    def _compare(self, one: Mdd, other: Mdd, last: cython.int) -> cython.bint:
        """Find which pairs of nodes are not mutex. Return False if there are too many pairs."""
        self._offsets.fill(last + 1, 0)
        pairs: cython.longlong = 0
        time: cython.int
        for time in range(last + 1):
            self._offsets.data[time] = pairs
            pairs += cython.cast(cython.longlong, one.width(time)) * other.width(time)
            if pairs > _MAX_PAIRS:
                return False
        self._budget.spend(pairs // 2, 4 * pairs)
        self._together.fill(pairs, True)
        place: cython.int
        other_place: cython.int
        with cython.nogil:
            for time in range(1, last + 1):
                for place in range(one.width(time)):
                    row: cython.p_int = self._level(time) + place * other.width(time)
                    for other_place in range(other.width(time)):
                        row[other_place] = self._are_together(one, other, time, place, other_place)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _are_together(
        self, one: Mdd, other: Mdd, time: cython.int, a: cython.int, b: cython.int
    ) -> cython.bint:
        a, b = a + one.begin(time), b + other.begin(time)
        way: cython.int
        other_way: cython.int
        for way in range(one.ways_to(a, time)):
            place: cython.int = one.parent(a, time, way)
            row: cython.p_int = self._level(time - 1) + place * other.width(time - 1)
            for other_way in range(other.ways_to(b, time)):
                other_place: cython.int = other.parent(b, time, other_way)
                if row[other_place] and not clash(
                    cython.address(self._floor),
                    one.vertices.data[one.begin(time - 1) + place],
                    one.vertices.data[a],
                    other.vertices.data[other.begin(time - 1) + other_place],
                    other.vertices.data[b],
                ):
                    return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _level(self, time: cython.int) -> cython.p_int:
        return self._together.data + self._offsets.data[time]
