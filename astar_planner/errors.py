"""The two ways in which a call fails: bad input, or no path."""

import reprlib
from enum import StrEnum

_BRIEF = reprlib.Repr()
_BRIEF.maxlevel, _BRIEF.maxstring, _BRIEF.maxother = 2, 200, 80


def shown(value: object) -> str:
    """A user's value, for a message. Unlike `repr`, it is short and quick whatever the value."""
    return _BRIEF.repr(value)


class InputError(ValueError):
    """A file, map, pose or setting is not usable. The message names the cause."""


class Reason(StrEnum):
    """Why there is no path. Each member is also its lower-case name as a string."""

    START_OUTSIDE_MAP = "start_outside_map"
    GOAL_OUTSIDE_MAP = "goal_outside_map"
    START_BLOCKED = "start_blocked"
    GOAL_BLOCKED = "goal_blocked"
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"


class PlanningError(Exception):
    """The input was sound, but no path came of it.

    `reason` is for programs and `message` for people. `position` is the (x, y) or (x, y, z) of
    the start, via point or goal at fault, where there is one.
    """

    def __init__(
        self, reason: Reason, message: str, position: tuple[float, ...] | None = None
    ) -> None:
        super().__init__(reason, message, position)
        self.reason = reason
        self.message = message
        self.position = position

    def __str__(self) -> str:
        return self.message


class ViaPointError(PlanningError):
    """A via point is at fault. `number` counts from 1, and `problem` follows the point's name."""

    def __init__(
        self, reason: Reason, number: int, problem: str, position: tuple[float, ...]
    ) -> None:
        super().__init__(reason, f"via point {number} {problem}", position)
        self.args = reason, number, problem, position
        self.number = number
        self.problem = problem
