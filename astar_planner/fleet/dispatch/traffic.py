"""Who goes first where routes meet: an action dependency graph (Hoenig and others 2019).

Two points of different routes that are nearer than the separation are taken in the order of their
times. A robot is cleared for a point only once each that goes first has left. Routes are planned so
that one has left, by those times, before the next arrives; so the point with the earliest time can
always be cleared, and there is no deadlock, however late a robot is.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from astar_planner.fleet.dispatch.robots import Robot
from astar_planner.fleet.dispatch.sipp import SafeIntervals, earliest_times
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import norms

_ROUNDING_M = 1e-6


class Traffic:
    """The order in which robots pass the places where their routes meet.

    Call `invalidate` whenever a route has changed, and `settle` before the next question.
    `separation` is the metres that two robots' centres keep between them.
    """

    def __init__(self, separation: float) -> None:
        self.separation = separation
        self.robots: list[Robot] = []
        """Those that have a route, as of the last `settle`."""
        self._is_settled = False
        self._beside: dict[tuple[Robot, Robot], tuple[Floats, float]] = {}
        """For two that stand too near already: where the second does, and how near the first is."""
        self._waits: dict[Robot, tuple[int, NDArray[np.intc]]] = {}
        """By robot, an index of its route and, from there on, what index each other must pass."""

    def invalidate(self) -> None:
        """Note that a route or a robot's phase has changed, or that the times are too old."""
        self._is_settled = False

    def cut(self, robot: Robot) -> None:
        """Drop all of a robot's route but its cleared stretch."""
        robot.cut()
        self.invalidate()

    def settle(self, robots: list[Robot], now: float) -> None:
        """Bring the order up to date. A route that counts on a robot which now stands is cut."""
        while not self._is_settled:
            self._is_settled = True
            for robot in self._update(robots, now):
                self.cut(robot)

    def _update(self, robots: Iterable[Robot], now: float) -> list[Robot]:
        """Work out the order, and the times from now on.

        Returns those whose routes count on a robot that will not leave in time. They must be cut.
        """
        self.robots = robots = [robot for robot in robots if len(robot.points)]
        if not robots:
            return []
        self._gather()
        self._note_neighbours()
        later, earlier = self._meetings()
        firsts, owner = self._firsts, self._owner
        waits = np.full((len(owner), len(robots)), -1, dtype=np.intc)
        np.maximum.at(
            waits.reshape(-1), later * len(robots) + owner[earlier], earlier.astype(np.intc)
        )
        is_late = ((waits >= 0) & (self._ends[waits] >= self._begins[:, None])).any(axis=1)
        if is_late.any():
            return [robots[each] for each in np.unique(owner[is_late]).tolist()]
        seconds = np.concatenate(
            [np.diff(it.along[it.at :], prepend=np.inf) / it.speed for it in robots]
        )
        order = np.argsort(self._begins, kind="stable")
        times = earliest_times(order, seconds, np.where(waits < 0, waits, waits + 1), now)
        offsets = np.array([robot.at for robot in robots], dtype=np.intc) - firsts[:-1]
        waits = np.where(waits < 0, waits, waits + offsets)
        self._waits = {}
        for robot, first, stop in zip(robots, firsts, firsts[1:], strict=False):
            robot.times[robot.at :] = times[first:stop]
            self._waits[robot] = robot.at, waits[first:stop]
        self._time()
        return []

    def clearable(self, robot: Robot, limit: int) -> int:
        """Return the index, at most `limit`, up to which a robot has to wait for nobody."""
        first, waits = self._waits[robot]
        ahead = waits[robot.cleared + 1 - first : limit + 1 - first] >= [
            it.at for it in self.robots
        ]
        return robot.cleared + int(np.append(ahead.any(axis=1), True).argmax())

    def free_times(self, robot: Robot, points: KDTree, spare: float = 0.0) -> SafeIntervals:
        """When the others leave some points free, with so many metres to spare."""
        order = np.flatnonzero(self._owner != self.robots.index(robot))
        order = order[np.argsort(self._begins[order], kind="stable")]
        pairs = KDTree(self._points[order]).sparse_distance_matrix(
            points, self.separation + spare, output_type="ndarray"
        )
        pairs = pairs[np.argsort(pairs["i"].astype(np.min_scalar_type(len(order))), kind="stable")]
        theirs, mine, distances = order[pairs["i"]], pairs["j"], pairs["v"]
        is_start = norms(points.data - robot.points[robot.cleared]) < _ROUNDING_M
        counts = (distances <= self.separation) | ~is_start[mine]
        counts &= (
            ~self._is_excused(robot, points.data[mine], theirs, distances) if self._beside else True
        )
        mine, theirs = mine[counts].astype(np.min_scalar_type(points.n)), theirs[counts]
        return SafeIntervals(points.n, mine, self._begins[theirs], self._ends[theirs])

    def parked(self, but: Robot | None = None) -> tuple[Floats, list[Robot]]:
        """The points that other robots hold for good, and whose each is."""
        ends = np.flatnonzero(self._ends == np.inf).tolist()
        held = [each for each in ends if self.robots[self._owner[each]] is not but]
        return self._points[held], [self.robots[each] for each in self._owner[held].tolist()]

    @property
    def horizon(self) -> float:
        """When the last route ends."""
        return max(robot.times[-1] for robot in self.robots)

    def _gather(self) -> None:
        counts = [len(robot.points) - robot.at for robot in self.robots]
        self._firsts = np.cumsum([0, *counts]).astype(np.intc)
        self._owner = np.repeat(np.arange(len(counts)), counts)
        self._points = np.concatenate([robot.points[robot.at :] for robot in self.robots])
        self._time()

    def _time(self) -> None:
        """A cleared point is taken already, and a last one for good."""
        self._begins = np.concatenate([robot.times[robot.at :] for robot in self.robots])
        self._ends = np.roll(self._begins, -1)
        for robot, first, stop in zip(self.robots, self._firsts, self._firsts[1:], strict=False):
            self._begins[first : first + robot.cleared - robot.at + 1] = -np.inf
            self._ends[first if robot.is_parked else stop - 1 : stop] = np.inf

    def _note_neighbours(self) -> None:
        """Record the robots that stand too near each other. A record lasts until one has left."""

        def nearest(robot: Robot, place: Floats) -> float:
            return norms(robot.points[robot.at : robot.cleared + 1] - place).min()

        self._beside = {
            (one, other): (place, least)
            for (one, other), (place, least) in self._beside.items()
            if {one, other} <= set(self.robots)
            if nearest(other, place) == 0 and nearest(one, place) <= self.separation
        }
        ends = np.array([robot.points[robot.cleared] for robot in self.robots])
        for pair in KDTree(ends).query_pairs(self.separation):
            distance = float(np.hypot(*np.subtract(*ends[list(pair)])))
            for one, other in (pair, pair[::-1]):
                self._beside.setdefault(
                    (self.robots[one], self.robots[other]), (ends[other], distance)
                )

    def _meetings(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Pairs of a point that is not cleared and one that goes first."""
        one, other = KDTree(self._points).query_pairs(self.separation, output_type="ndarray").T
        differ = self._owner[one] != self._owner[other]
        one, other = one[differ], other[differ]
        swap = self._begins[one] < self._begins[other]
        later, earlier = np.where(swap, other, one), np.where(swap, one, other)
        counts = self._begins[later] > -np.inf
        for robot in {pair[0] for pair in self._beside}:
            own = np.flatnonzero(self._owner[later] == self.robots.index(robot))
            points, theirs = self._points[later[own]], earlier[own]
            counts[own] &= ~self._is_excused(
                robot, points, theirs, norms(points - self._points[theirs])
            )
        return later[counts], earlier[counts]

    def _is_excused(
        self, robot: Robot, points: Floats, theirs: NDArray[np.intp], distances: Floats
    ) -> NDArray[np.bool_]:
        """A robot that stands too near another may leave, so long as neither gets nearer."""
        excused = np.zeros(len(points), dtype=np.bool_)
        for (one, other), (place, least) in self._beside.items():
            if robot in (one, other):
                neighbour = self.robots.index(one if robot is other else other)
                is_there = ((points if robot is other else self._points[theirs]) == place).all(
                    axis=1
                )
                excused |= (
                    is_there
                    & (self._owner[theirs] == neighbour)
                    & (distances >= least - _ROUNDING_M)
                )
        return excused
