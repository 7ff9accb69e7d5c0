"""The two ways in which a call fails: bad input, or no path."""

import reprlib
from enum import StrEnum

_BRIEF = reprlib.Repr()
_BRIEF.maxlevel = 2
_BRIEF.maxstring = 200
_BRIEF.maxother = 80


def shown(value: object) -> str:
    """Return a user's value as text for a message.

    Unlike `repr`, it is short and quick whatever the value.
    """
    return _BRIEF.repr(value)


class InputError(ValueError):
    """Raised when a file, map, pose or setting is not usable. The message names the cause."""


class Reason(StrEnum):
    """The reason why a plan failed, as `PlanningError.reason` gives it.

    Each member is also a string, its own name in lower case: `Reason.TIMEOUT == "timeout"`.
    """

    START_OUTSIDE_MAP = "start_outside_map"
    """The start is off the map."""
    GOAL_OUTSIDE_MAP = "goal_outside_map"
    """The goal or a via point is off the map."""
    START_BLOCKED = "start_blocked"
    """The robot does not fit at the start, and cannot get clear within `start_tolerance`."""
    GOAL_BLOCKED = "goal_blocked"
    """The robot does not fit at the goal or a via point, nor within `goal_tolerance` of it."""
    UNREACHABLE = "unreachable"
    """The robot fits at both ends, but no way joins them."""
    TIMEOUT = "timeout"
    """The search reached a limit, such as that on time or memory. A path may still exist."""
    CANCELLED = "cancelled"
    """The caller set the `cancel` event."""


class PlanningError(Exception):
    """Raised when the input is sound, but no path was found.

    Args:
        reason: Why there is no path.
        message: The cause in words, with a remedy where there is one.
        position: The position of the start, via point or goal at fault, if there is one.
    """

    def __init__(
        self, reason: Reason, message: str, position: tuple[float, ...] | None = None
    ) -> None:
        super().__init__(reason, message, position)
        self.reason = reason
        """Why there is no path, as a `Reason` for programs to act on."""
        self.message = message
        """The cause in words, for people."""
        self.position = position
        """The (x, y) or (x, y, z) in metres of the start, via point or goal at fault, or None."""

    def __str__(self) -> str:
        return self.message


class ViaPointError(PlanningError):
    """Raised when a via point is at fault.

    `number` counts the via points from 1. `problem` completes the sentence "via point 2 ...".
    """

    def __init__(
        self, reason: Reason, number: int, problem: str, position: tuple[float, ...]
    ) -> None:
        super().__init__(reason, f"via point {number} {problem}", position)
        self.args = reason, number, problem, position
        self.number = number
        self.problem = problem
