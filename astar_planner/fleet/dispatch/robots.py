"""What is known of each robot of a running fleet, and what it is told."""

import math
from enum import Enum, StrEnum, auto
from typing import NamedTuple

import numpy as np

from astar_planner.control.settings import RobotTimeouts
from astar_planner.control.watchdog import Watchdog
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along
from astar_planner.motion.progress import Arrival
from astar_planner.motion.tracker import PathTracker

NEAR_END_M = 0.3
"""A controller may take a path for driven this far from its end."""
# A robot's speed is measured over this long, while it has this much cleared ahead of it.
_SPEED_SAMPLE_S = 1.0
_UNHINDERED_M = 1.0
# Each measurement moves the estimate by this share of the difference.
_SPEED_GAIN = 1 / 3

Place = tuple[float, ...]


class State(StrEnum):
    """What users are told of a robot. One that is `waiting` may be on its way to where it waits."""

    IDLE = "idle"
    PLANNING = "planning"
    WAITING = "waiting"
    MOVING = "moving"
    ARRIVED = "arrived"
    BLOCKED = "blocked"


class Status(NamedTuple):
    """A robot's state in words. It is only for display, and no decision reads it."""

    state: State
    message: str
    reason: str = ""
    """A word for programs, which says why the robot waits, is blocked or has been moved."""


class Phase(Enum):
    """What the other robots may expect of a robot."""

    DRIVING = auto()
    """It will drive to the end of its route, and stand there."""
    PARKED = auto()
    """It has stalled or stopped early, and may stay anywhere on its cleared stretch for good."""
    HALTING = auto()
    """It has been told to stop. It counts as parked, and gets no route until it has had time to."""


class Hindrance(Enum):
    """Why a robot has no route to its goal."""

    QUEUE = auto()
    """Another robot has that goal."""
    TRAFFIC = auto()
    """Other robots are in the way."""
    MAP = auto()
    """It would have no path even if it were alone."""


class Request(Enum):
    """What another thread asks the worker to do about a robot."""

    HALT = auto()
    PLAN_FOR_NEW_GOAL = auto()
    SEND_PATH_AGAIN = auto()


class Aim(NamedTuple):
    """What a robot's route was planned for."""

    goal: Place | None
    """The robot's goal. It is None for an idle robot that makes way."""
    reaches: bool
    """Whether the route ends at that goal, or only where the robot waits."""


class _Checkpoint(NamedTuple):
    time: float
    along: float


class RouteHolder:
    """A robot's route, and how far it has got. Only the dispatcher's worker writes these.

    The robot is at the point `at` of its route, and may drive on to the point `cleared`. The others
    keep away from the points between those, and from the route's last point for good. Times are
    seconds on the fleet's clock.
    """

    def __init__(self, speed: float) -> None:
        self.phase = Phase.DRIVING
        self.points = np.empty((0, 2))
        self.times = np.empty(0)
        """When the robot is expected at each point. Only their order binds."""
        self.along = np.empty(0)
        """The metres along the route to each point."""
        self.at = 0
        self.cleared = 0
        self.speed = speed
        """The speed that is expected of it, in m/s."""
        self.aim: Aim | None = None
        self.hindrance: Hindrance | None = None
        self.arrival = Arrival()
        self.is_owed_path = False
        """Whether its controller has yet to be sent a stretch of this route."""
        self.halted_at = 0.0
        self.busy_at = -math.inf
        """The last time at which it had a goal, or was being stopped."""
        self.moved_at = 0.0
        self.sent_at = -math.inf
        self.retry_at = -math.inf
        self._checkpoint: _Checkpoint | None = None

    @property
    def last(self) -> int:
        """The index of the route's end."""
        return len(self.points) - 1

    @property
    def metres_clear(self) -> float:
        """The length of the cleared stretch that lies ahead."""
        return float(self.along[self.cleared] - self.along[self.at])

    @property
    def is_parked(self) -> bool:
        """Whether the robot may stay anywhere on its cleared stretch, for good."""
        return self.phase is not Phase.DRIVING

    @property
    def is_at_end_of_stretch(self) -> bool:
        """Whether its controller may take the cleared stretch for driven."""
        return self.metres_clear <= NEAR_END_M

    def place(self, point: Place, now: float) -> None:
        """Make the route the one point where the robot is."""
        self.points = np.array([point[:2]])
        self.times = np.array([now])
        self.along = np.zeros(1)
        self.at = self.cleared = 0
        self._checkpoint = None
        self._drop_aim()
        if self.phase is Phase.PARKED:
            self.phase = Phase.DRIVING

    def cut(self) -> None:
        """Drop all of the route but the cleared stretch."""
        kept = slice(self.at, self.cleared + 1)
        self.points = self.points[kept]
        self.times = self.times[kept]
        self.along = self.along[kept]
        self.at = 0
        self.cleared = self.last
        self._drop_aim()

    def extend(self, points: Floats, times: Floats, aim: Aim) -> None:
        """Replace what is not cleared with a route that begins where the cleared stretch ends."""
        self.cut()
        self.points = np.vstack((self.points, points[1:]))
        self.times = np.append(self.times, times[1:])
        self.along = self.along[0] + distances_along(self.points)
        self.phase = Phase.DRIVING
        self.aim = aim
        self.arrival = Arrival()
        self.is_owed_path = True

    def follow(self, pose: Place, now: float) -> float:
        """Move `at` on to where the robot is. Returns the metres from it to its cleared stretch."""
        tracker = PathTracker(self.points[self.at : self.cleared + 1])
        distance = tracker.nearest(pose).distance
        steps = tracker.advance(pose, last=self.cleared - self.at).at
        self.at += steps
        if steps or self.at == self.cleared:
            self.moved_at = now
        self._measure_speed(now)
        return distance

    def _drop_aim(self) -> None:
        self.aim = None
        self.retry_at = -math.inf

    def _measure_speed(self, now: float) -> None:
        is_hindered = self.metres_clear < _UNHINDERED_M or now - self.moved_at > _SPEED_SAMPLE_S / 2
        here = _Checkpoint(now, float(self.along[self.at]))
        before = self._checkpoint
        if is_hindered:
            self._checkpoint = None
        elif before is None:
            self._checkpoint = here
        elif now - before.time >= _SPEED_SAMPLE_S:
            measured = (here.along - before.along) / (here.time - before.time)
            self.speed += _SPEED_GAIN * (measured - self.speed)
            self._checkpoint = here


class Robot(RouteHolder):
    """Adds what comes from outside. Any thread may write these, through the dispatcher."""

    def __init__(self, name: str, joined_at: float, speed: float) -> None:
        super().__init__(speed)
        self.name = name
        self.joined_at = joined_at
        self.pose: Place | None = None
        self.goal: Place | None = None
        self.goal_number = 0
        """It is higher for a newer goal."""
        self.status = Status(State.IDLE, "it has no goal")
        self.requests: set[Request] = set()
        """What the worker has yet to act on."""
        self._watchdog = Watchdog()

    @property
    def is_placed_by_hand(self) -> bool:
        """Whether its pose was set once, so that it is taken to drive as it is told."""
        return self.pose_time is None

    @property
    def pose_time(self) -> float | None:
        """The time of its newest pose; None for one that was placed by hand."""
        return self._watchdog.pose_time

    @property
    def has_route(self) -> bool:
        """Whether its route leads to its goal."""
        return self.goal is not None and self.aim == Aim(self.goal, reaches=True)

    def set_pose(self, pose: Place, time: float | None) -> None:
        """Take where the robot was at a time. A pose with no time never goes stale."""
        self.pose = pose
        self._watchdog.set_pose(pose, time)

    def forget_timed_pose(self) -> None:
        """Drop a pose whose time is from before the clock was set back."""
        if not self.is_placed_by_hand:
            self.pose = None
            self._watchdog = Watchdog()

    def is_lost(self, now: float, timeouts: RobotTimeouts) -> bool:
        """Tell whether its pose is missing or stale."""
        # After a long search, the newest pose is later than the time at which that began.
        now = max(now, self.pose_time or now)
        return self.pose is None or self._watchdog.stale_pose(now, timeouts) is not None
