"""The navigator's modes, the table of transitions between them, and the reports that it gives.

A `Mode` is what the navigator itself is doing. A `State` is the coarser word that users are told.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from astar_planner.paths.path import Path


class Mode(Enum):
    """What the navigator is doing. The robot has a path in the last three; otherwise it stands."""

    IDLE = auto()
    """There is no mission, its first path is still being planned, or it has the robot stand."""
    WAITING = auto()
    """An input is missing or stale. The navigator plans as soon as that is over."""
    FAILED = auto()
    """There is no path. The navigator tries again when the map changes or the robot moves.

    Only after a search that timed out does it also try again by itself, after a while.
    """
    DRIVING = auto()
    STUCK = auto()
    """The robot makes no progress, and gets a new path every `progress_timeout`."""
    ARRIVED = auto()


class Event(Enum):
    """What can change the navigator's mode."""

    STOOD_DOWN = auto()
    """The mission was cancelled or replaced, or it is about to plan for long."""
    STARTED_OVER = auto()
    """There is a new goal or there are new settings, so earlier failures no longer count."""
    INPUT_LOST = auto()
    """The map, the pose or a scan is missing or stale, or the planner has fallen behind."""
    PLANNING_FAILED = auto()
    PATH_FOUND = auto()
    PROGRESS_STOPPED = auto()
    PROGRESS_RESUMED = auto()
    GOAL_REACHED = auto()


TRANSITIONS: dict[Event, dict[Mode, Mode]] = {
    Event.STOOD_DOWN: dict.fromkeys(Mode, Mode.IDLE),
    Event.STARTED_OVER: {Mode.FAILED: Mode.WAITING, Mode.STUCK: Mode.DRIVING},
    Event.INPUT_LOST: dict.fromkeys(Mode, Mode.WAITING),
    Event.PLANNING_FAILED: dict.fromkeys(Mode, Mode.FAILED),
    # A new path does not free a robot that is stuck. Only progress shows that.
    Event.PATH_FOUND: {mode: Mode.DRIVING for mode in Mode if mode is not Mode.STUCK},
    Event.PROGRESS_STOPPED: {Mode.DRIVING: Mode.STUCK},
    Event.PROGRESS_RESUMED: {Mode.STUCK: Mode.DRIVING},
    Event.GOAL_REACHED: {Mode.DRIVING: Mode.ARRIVED, Mode.STUCK: Mode.ARRIVED},
}
"""For each event, the mode that it leads to from each mode. Any other mode stays as it is."""


class State(StrEnum):
    """What the robot is doing about its goal, as users are told. Each is a lower-case string."""

    IDLE = "idle"
    FOLLOWING = "following"
    BLOCKED = "blocked"
    ARRIVED = "arrived"


STATE_OF = {
    Mode.IDLE: State.IDLE,
    Mode.WAITING: State.BLOCKED,
    Mode.FAILED: State.BLOCKED,
    Mode.DRIVING: State.FOLLOWING,
    Mode.STUCK: State.BLOCKED,
    Mode.ARRIVED: State.ARRIVED,
}


@dataclass(frozen=True)
class Report:
    """A change of state, of reason or of path."""

    state: State
    reason: str = ""
    """A word for programs, which says why the robot stands."""
    message: str = "waiting for a goal"
    path: Path | None = None
    """The path that the robot should be on. With None, it should stand still."""
    send_path: bool = False
    """Whether controllers need to be told of that path, or that there is none."""
    answers: bool = False
    """Whether it answers a request, so that the state must be told even if it is unchanged."""
