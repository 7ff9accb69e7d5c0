"""How planning for a fleet fails."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from astar_planner.errors import PlanningError, Reason

_MOST_NAMED = 6


class FleetError(PlanningError):
    """A PlanningError whose `robots` are the names of those at fault, if that is known."""

    robots: tuple[str, ...] = ()


def failure(reason: Reason, names: Iterable[str], problem: str) -> FleetError:
    """An error whose message begins with some robots."""
    robots = tuple(names)
    error = FleetError(reason, f"{listed(robots)}{problem}")
    error.robots = robots
    return error


@contextmanager
def reworded_timeouts() -> Iterator[None]:
    """A Deadline's own message is about one path."""
    try:
        yield
    except PlanningError as error:
        if type(error) is not PlanningError or error.reason != Reason.TIMEOUT:
            raise
        message = "planning ran out of time, though a schedule may exist; raise max_planning_time"
        raise FleetError(Reason.TIMEOUT, message) from error


def listed(names: Sequence[str]) -> str:
    """For messages: "robot a", "robots a and b", and so on."""
    if len(names) == 1:
        return f"robot {names[0]}"
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return f"robots {', '.join(names[:-1])} and {names[-1]}"
