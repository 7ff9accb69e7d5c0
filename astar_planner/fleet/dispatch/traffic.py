"""Who goes first where routes meet: an action dependency graph (Hoenig and others 2019).

Two points of different routes that are nearer than the separation are taken in the order of their
times. A robot is cleared for a point only once each that goes first has left. Routes are planned so
that one has left, by those times, before the next arrives; so the point with the earliest time can
always be cleared, and there is no deadlock, however late a robot is.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from astar_planner.fleet.dispatch.robots import Robot
from astar_planner.fleet.dispatch.sipp import SafeIntervals
from astar_planner.fleet.dispatch.timetable import ROUNDING_M, Timetable
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import norms


class _TooNear(NamedTuple):
    """What is recorded for an ordered pair of robots that stand within the separation."""

    place: Floats
    """Where the second robot stands."""
    distance: float
    """The metres from the first robot to that place."""


class Wait(NamedTuple):
    """How far a robot may go."""

    last_free: int
    """The index of its route up to which it has to wait for nobody."""
    behind: Robot | None
    """The robot that is the next to pass the point after that, if one goes first there."""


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
        self._numbers: dict[Robot, int] = {}
        """Each robot's index in `robots`."""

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
        self._draw_up_timetable()
        if early := self._timetable.early_robots():
            return [robots[number] for number in early]

        counts = np.diff(self._firsts)
        along = np.concatenate([robot.along[robot.at :] for robot in robots])
        speeds = np.repeat([robot.speed for robot in robots], counts)
        seconds = np.diff(along, prepend=0.0) / speeds
        # A negative time marks where a route begins.
        seconds[self._firsts[:-1]] = -1.0
        times = self._timetable.earliest_times(seconds, now)
        for robot, (first, stop) in zip(robots, pairwise(self._firsts), strict=True):
            robot.times[robot.at :] = times[first:stop]
        self._draw_up_timetable()
        return []

    def next_wait(self, robot: Robot, limit: int) -> Wait:
        """Return where a robot must next wait, and for whom, up to the index `limit` at most."""
        offset = int(self._offsets[self._numbers[robot]])
        reached = self._offsets + np.array([other.at for other in self.robots], dtype=np.intc)
        point, number = self._timetable.first_wait(
            offset + robot.cleared + 1, offset + max(limit, robot.cleared) + 1, reached
        )
        return Wait(point - 1 - offset, self.robots[number] if number >= 0 else None)

    def free_times(self, robot: Robot, points: Floats, spare: float = 0.0) -> SafeIntervals:
        """Return the intervals in which other robots keep clear of each of some (N, 2) points.

        Clear means farther away than the separation plus `spare` metres.
        """
        is_start = norms(points - robot.points[robot.cleared]) < ROUNDING_M
        # The robot is at its start already, so it needs nothing to spare there.
        reaches = np.where(is_start, self.separation, self.separation + spare)
        places = np.ascontiguousarray(points)
        holds = self._timetable.holds(self._numbers[robot], places, reaches)
        return SafeIntervals(len(points), *holds)

    def parked(self, but: Robot | None = None) -> tuple[Floats, list[Robot]]:
        """Return the points that robots, except `but`, hold for good, and the owner of each."""
        held = self._held_for_good
        if but is not None:
            held = held[self._owners[held] != self._numbers[but]]
        return self._points[held], [self.robots[each] for each in self._owners[held].tolist()]

    @property
    def horizon(self) -> float:
        """The time, in seconds, at which the last route ends."""
        return max(robot.times[-1] for robot in self.robots)

    def _gather(self) -> None:
        """Put the remaining points of all routes in one array, and note whose each is."""
        robots = self.robots
        self._numbers = {robot: number for number, robot in enumerate(robots)}
        counts = [len(robot.points) - robot.at for robot in robots]
        self._firsts = np.cumsum([0, *counts]).tolist()
        self._offsets = np.subtract(self._firsts[:-1], [it.at for it in robots], dtype=np.intc)
        """For each robot, what turns an index of its route into an index of that array."""
        self._owners = np.repeat(np.arange(len(robots), dtype=np.intc), counts)
        self._points = np.concatenate([robot.points[robot.at :] for robot in robots], dtype=float)

    def _draw_up_timetable(self) -> None:
        """Work out when each point is held. A cleared one is already, and a last one for good."""
        begins = np.concatenate([robot.times[robot.at :] for robot in self.robots], dtype=float)
        ends = np.roll(begins, -1)
        for robot, (first, stop) in zip(self.robots, pairwise(self._firsts), strict=True):
            begins[first : first + robot.cleared - robot.at + 1] = -np.inf
            held_from = first if robot.is_parked else stop - 1
            ends[held_from:stop] = np.inf
        self._held_for_good = np.flatnonzero(ends == np.inf)
        rows = sorted(
            (self._numbers[one], self._numbers[other], *record.place, record.distance)
            for (one, other), record in self._too_near.items()
        )
        too_near = np.array(rows, dtype=float).reshape(-1, 5)
        self._timetable = Timetable(
            self._points, self._owners, begins, ends, self.separation, too_near
        )

    def _note_neighbours(self) -> None:
        """Record the robots that stand too near each other. A record lasts until one has left."""

        def nearest(robot: Robot, place: Floats) -> float:
            return norms(robot.points[robot.at : robot.cleared + 1] - place).min()

        self._too_near = {
            (one, other): record
            for (one, other), record in self._too_near.items()
            if one in self._numbers and other in self._numbers
            if nearest(other, record.place) == 0 and nearest(one, record.place) <= self.separation
        }
        ends = np.array([robot.points[robot.cleared] for robot in self.robots])
        for first, second in KDTree(ends).query_pairs(self.separation):
            distance = float(np.hypot(*(ends[first] - ends[second])))
            for one, other in ((first, second), (second, first)):
                pair = self.robots[one], self.robots[other]
                self._too_near.setdefault(pair, _TooNear(ends[other], distance))
