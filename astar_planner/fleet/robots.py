"""What is known of each robot of a running fleet, and what it is told."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.paths.freshness import PoseReading
from astar_planner.paths.path import distances_along, norms
from astar_planner.paths.progress import Arrival

# Of two points that are about as near, the robot is at the earlier.
_PRICE_OF_SKIPPING = 0.3
# Its speed is measured over this long, while it has this much clear ahead.
_PACING_S, _UNHINDERED_M = 1.0, 1.0

Place = tuple[float, ...]


class State(StrEnum):
    """A robot that is `waiting` may be on its way to where it waits."""

    IDLE = "idle"
    PLANNING = "planning"
    WAITING = "waiting"
    MOVING = "moving"
    ARRIVED = "arrived"
    BLOCKED = "blocked"


class Status(NamedTuple):
    """`reason` is a word for programs: why it waits, or is blocked."""

    state: State
    message: str
    reason: str = ""


_AT_FIRST = Status(State.IDLE, "it has no goal")


@dataclass(eq=False)
class Robot:
    """It is at point `at` of its route, and may drive on to point `cleared`.

    The others keep away from those points, and from its last one for good. Times are on the
    fleet's clock.
    """

    name: str
    joined_at: float
    speed: float
    pose: Place | None = None
    pose_time: float | None = None
    """None for a pose that was set once, from which the robot is taken to drive as it is told."""
    goal: Place | None = None
    goal_number: int = 0
    """Higher for a newer goal."""
    status: Status = _AT_FIRST
    must_halt: bool = False

    points: Floats = field(default_factory=lambda: np.empty((0, 2)))
    times: Floats = field(default_factory=lambda: np.empty(0))
    """When it is expected at each point. Only their order binds."""
    along: Floats = field(default_factory=lambda: np.empty(0))
    at: int = 0
    cleared: int = 0
    planned_for: Place | None = None
    reaches: bool = False
    """Whether its route ends at that goal, or only where it waits for it."""
    is_frozen: bool = False
    """Whether it may stay anywhere on its cleared stretch, for good."""
    halted_at: float | None = None
    moved_at: float = 0.0
    sent_at: float = -math.inf
    retry_at: float = -math.inf
    arrival: Arrival = field(default_factory=Arrival)
    _paced: tuple[float, float] | None = None
    _reading: PoseReading | None = None

    @property
    def last(self) -> int:
        """The index of its route's end."""
        return len(self.points) - 1

    @property
    def metres_clear(self) -> float:
        """Ahead of it."""
        return float(self.along[self.cleared] - self.along[self.at])

    @property
    def has_route(self) -> bool:
        """Whether it has one to its goal."""
        return self.goal is not None and self.planned_for == self.goal and self.reaches

    def set_pose(self, pose: Place, time: float | None) -> None:
        """Take where it was at a time. A pose with no time never goes stale."""
        if self._reading and time is not None:
            self._reading.move(time, pose)
        else:
            self._reading = None if time is None else PoseReading(time, pose)
        self.pose, self.pose_time = pose, time

    def is_lost(self, now: float, timeout: float | None) -> bool:
        """Whether there is no telling where it is. A longer timeout does not bring it back.

        A `timeout` of None follows the period of its poses, and 0 turns the check off.
        """
        reading = self._reading
        if self.pose is None or reading is None:
            return self.pose is None
        # After a long search, the newest pose is later than the time at which that began.
        return bool(reading.missed(max(now, reading.time), timeout))

    def place(self, now: float) -> None:
        """Its route is the one point where it is."""
        assert self.pose
        self.points, self.times, self.along = (
            np.array([self.pose[:2]]),
            np.array([now]),
            np.zeros(1),
        )
        self.at = self.cleared = 0
        self.planned_for, self.is_frozen, self.retry_at, self._paced = None, False, -math.inf, None

    def cut(self) -> None:
        """Drop what it is not cleared for."""
        kept = slice(self.at, self.cleared + 1)
        self.points, self.times, self.along = self.points[kept], self.times[kept], self.along[kept]
        self.at, self.cleared, self.planned_for, self.retry_at = 0, self.last, None, -math.inf

    def extend(self, points: Floats, times: Floats) -> None:
        """With a route that begins where the cleared stretch ends."""
        self.cut()
        self.points, self.times = (
            np.vstack((self.points, points[1:])),
            np.append(self.times, times[1:]),
        )
        self.along = self.along[0] + distances_along(self.points)
        self.is_frozen, self.arrival, self.sent_at = False, Arrival(), -math.inf

    def follow(self, now: float) -> float:
        """Move `at` on to where it has got. Returns how far it is from its stretch."""
        assert self.pose
        stretch = slice(self.at, self.cleared + 1)
        distances = norms(self.points[stretch] - self.pose[:2])
        steps = int((distances + _PRICE_OF_SKIPPING * self.along[stretch]).argmin())
        self.at += steps
        if steps or self.at == self.cleared:
            self.moved_at = now
        if self.metres_clear < _UNHINDERED_M or now - self.moved_at > _PACING_S / 2:
            self._paced = None
        elif self._paced is None or now - self._paced[0] >= _PACING_S:
            if self._paced:
                speed = (self.along[self.at] - self._paced[1]) / (now - self._paced[0])
                self.speed += (speed - self.speed) / 3
            self._paced = now, self.along[self.at]
        return float(distances.min())
