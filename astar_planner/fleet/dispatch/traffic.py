"""Who goes first where routes meet: an action dependency graph (Hoenig and others 2019).

Two points of different routes that are nearer than the separation are taken in the order of their
times. A robot is cleared for a point only once each that goes first has left. Routes are planned so
that one has left, by those times, before the next arrives; so the point with the earliest time can
always be cleared, and there is no deadlock, however late a robot is.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from astar_planner.fleet.dispatch.robots import Robot
from astar_planner.fleet.dispatch.sipp import SafeIntervals, earliest_times
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import norms

_ROUNDING_M = 1e-6


class _TooNear(NamedTuple):
    """What is recorded for an ordered pair of robots that stand within the separation."""

    place: Floats
    """Where the second robot stands."""
    distance: float
    """The metres from the first robot to that place."""


class Traffic:
    """The order in which robots pass the places where their routes meet.

    Call `invalidate` whenever a route has changed, and `settle` before the next question.
    `separation` is the metres that two robots' centres keep between them.
    """

    def __init__(self, separation: float) -> None:
        self.separation = separation
        self.robots: list[Robot] = []
        """The robots that have a route, as of the last `settle`."""
        self._is_settled = False
        self._too_near: dict[tuple[Robot, Robot], _TooNear] = {}
        """The pairs of robots that already stand too near each other, each in both orders."""
        self._waits: dict[Robot, tuple[int, NDArray[np.intc]]] = {}
        """By robot, an index of its route, and a row for each point from there on.

        A row has, for every robot, the index of its own route that it must pass first, or -1.
        """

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

        Return the robots whose routes count on one that will not leave in time. They must be cut.
        """
        self.robots = robots = [robot for robot in robots if len(robot.points)]
        if not robots:
            return []
        self._gather()
        self._note_neighbours()
        later, earlier = self._meetings()
        firsts = self._firsts
        owner = self._owner
        # waits[point, robot] is the last point that the robot must leave first, or -1 for none.
        waits = np.full((len(owner), len(robots)), -1, dtype=np.intc)
        flat_indices = later * len(robots) + owner[earlier]
        np.maximum.at(waits.reshape(-1), flat_indices, earlier.astype(np.intc))
        has_wait = waits >= 0
        is_late = (has_wait & (self._ends[waits] >= self._begins[:, None])).any(axis=1)
        if is_late.any():
            return [robots[each] for each in np.unique(owner[is_late]).tolist()]

        # The first entry of each route is minus infinity, which marks where it begins.
        seconds = np.concatenate(
            [np.diff(robot.along[robot.at :], prepend=np.inf) / robot.speed for robot in robots]
        )
        order = np.argsort(self._begins, kind="stable")
        # A robot has left a point once it has reached the next one.
        times = earliest_times(order, seconds, np.where(has_wait, waits + 1, waits), now)

        # Turn the indices of the gathered points into indices of each robot's own route.
        offsets = np.array([robot.at for robot in robots], dtype=np.intc) - firsts[:-1]
        waits = np.where(has_wait, waits + offsets, waits)
        self._waits = {}
        for robot, first, stop in zip(robots, firsts, firsts[1:], strict=False):
            robot.times[robot.at :] = times[first:stop]
            self._waits[robot] = robot.at, waits[first:stop]
        self._update_intervals()
        return []

    def clearable(self, robot: Robot, limit: int) -> int:
        """Return the index, at most `limit`, up to which a robot has to wait for nobody."""
        first, waits = self._waits[robot]
        ahead = waits[robot.cleared + 1 - first : limit + 1 - first]
        positions = [other.at for other in self.robots]
        must_wait = (ahead >= positions).any(axis=1)
        free_points = int(must_wait.argmax()) if must_wait.any() else len(ahead)
        return robot.cleared + free_points

    def free_times(self, robot: Robot, points: KDTree, spare: float = 0.0) -> SafeIntervals:
        """Return the intervals in which other robots keep clear of each of some points.

        Clear means farther away than the separation plus `spare` metres.
        """
        order = np.flatnonzero(self._owner != self.robots.index(robot))
        order = order[np.argsort(self._begins[order], kind="stable")]
        pairs = KDTree(self._points[order]).sparse_distance_matrix(
            points, self.separation + spare, output_type="ndarray"
        )
        pairs = pairs[np.argsort(pairs["i"].astype(np.min_scalar_type(len(order))), kind="stable")]
        theirs = order[pairs["i"]]
        mine = pairs["j"]
        distances = pairs["v"]
        is_start = norms(points.data - robot.points[robot.cleared]) < _ROUNDING_M
        # The robot is at its start already, so it needs nothing to spare there.
        counts = (distances <= self.separation) | ~is_start[mine]
        if self._too_near:
            counts &= ~self._is_excused(robot, points.data[mine], theirs, distances)
        mine = mine[counts].astype(np.min_scalar_type(points.n))
        theirs = theirs[counts]
        return SafeIntervals(points.n, mine, self._begins[theirs], self._ends[theirs])

    def parked(self, but: Robot | None = None) -> tuple[Floats, list[Robot]]:
        """Return the points that robots, except `but`, hold for good, and the owner of each."""
        ends = np.flatnonzero(self._ends == np.inf).tolist()
        held = [each for each in ends if self.robots[self._owner[each]] is not but]
        return self._points[held], [self.robots[each] for each in self._owner[held].tolist()]

    @property
    def horizon(self) -> float:
        """The time, in seconds, at which the last route ends."""
        return max(robot.times[-1] for robot in self.robots)

    def _gather(self) -> None:
        """Put the remaining points of all routes in one array, and note whose each is."""
        counts = [len(robot.points) - robot.at for robot in self.robots]
        self._firsts = np.cumsum([0, *counts]).astype(np.intc)
        self._owner = np.repeat(np.arange(len(counts)), counts)
        self._points = np.concatenate([robot.points[robot.at :] for robot in self.robots])
        self._update_intervals()

    def _update_intervals(self) -> None:
        """Work out when each point is held. A cleared one is already, and a last one for good."""
        self._begins = np.concatenate([robot.times[robot.at :] for robot in self.robots])
        self._ends = np.roll(self._begins, -1)
        for robot, first, stop in zip(self.robots, self._firsts, self._firsts[1:], strict=False):
            self._begins[first : first + robot.cleared - robot.at + 1] = -np.inf
            held_from = first if robot.is_parked else stop - 1
            self._ends[held_from:stop] = np.inf

    def _note_neighbours(self) -> None:
        """Record the robots that stand too near each other. A record lasts until one has left."""

        def nearest(robot: Robot, place: Floats) -> float:
            return norms(robot.points[robot.at : robot.cleared + 1] - place).min()

        self._too_near = {
            (one, other): record
            for (one, other), record in self._too_near.items()
            if {one, other} <= set(self.robots)
            if nearest(other, record.place) == 0 and nearest(one, record.place) <= self.separation
        }
        ends = np.array([robot.points[robot.cleared] for robot in self.robots])
        for first, second in KDTree(ends).query_pairs(self.separation):
            distance = float(np.hypot(*(ends[first] - ends[second])))
            for one, other in ((first, second), (second, first)):
                pair = self.robots[one], self.robots[other]
                self._too_near.setdefault(pair, _TooNear(ends[other], distance))

    def _meetings(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the conflicts as two arrays: uncleared points, and the points that go first."""
        one, other = KDTree(self._points).query_pairs(self.separation, output_type="ndarray").T
        differ = self._owner[one] != self._owner[other]
        one, other = one[differ], other[differ]
        swap = self._begins[one] < self._begins[other]
        later, earlier = np.where(swap, other, one), np.where(swap, one, other)
        counts = self._begins[later] > -np.inf
        for robot in {first for first, _ in self._too_near}:
            own = np.flatnonzero(self._owner[later] == self.robots.index(robot))
            points = self._points[later[own]]
            theirs = earlier[own]
            counts[own] &= ~self._is_excused(
                robot, points, theirs, norms(points - self._points[theirs])
            )
        return later[counts], earlier[counts]

    def _is_excused(
        self, robot: Robot, points: Floats, theirs: NDArray[np.intp], distances: Floats
    ) -> NDArray[np.bool_]:
        """Tell which conflicts, of a robot's `points` with the points `theirs`, do not count.

        A robot that already stands too near another may leave, so long as neither gets nearer.
        """
        excused = np.zeros(len(points), dtype=np.bool_)
        for (one, other), (place, least) in self._too_near.items():
            if robot is other:
                neighbour = one
                is_there = (points == place).all(axis=1)
            elif robot is one:
                neighbour = other
                is_there = (self._points[theirs] == place).all(axis=1)
            else:
                continue
            is_neighbours = self._owner[theirs] == self.robots.index(neighbour)
            excused |= is_there & is_neighbours & (distances >= least - _ROUNDING_M)
        return excused
