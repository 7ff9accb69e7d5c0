"""What planning for a fleet may use, and how it fails."""

from collections.abc import Iterable, Sequence
from threading import Event

from astar_planner.budget import Budget, require_bytes, spare_bytes
from astar_planner.errors import PlanningError, Reason
from astar_planner.settings import Settings

_MOST_NAMED = 6
_WORK_PER_CALL = 400


class FleetError(PlanningError):
    """Raised when there is no schedule for a fleet. It also names the robots at fault."""

    robots: tuple[str, ...] = ()
    """The names of the robots at fault. It is empty if they are not known."""


def failure(reason: Reason, names: Iterable[str], problem: str) -> FleetError:
    """Return an error whose message is the robots' names followed by `problem`."""
    robots = tuple(names)
    error = FleetError(reason, f"{listed(robots)}{problem}")
    error.robots = robots
    return error


def listed(names: Sequence[str]) -> str:
    """Return names as a message gives them: "robot a", "robots a and b", and so on."""
    if len(names) == 1:
        return f"robot {names[0]}"
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return f"robots {', '.join(names[:-1])} and {names[-1]}"


class FleetBudget(Budget):
    """The time and memory that planning for a fleet may use, and a count of its work.

    Work is counted in moves tried. Unlike seconds, those give the same result every time.
    """

    def __init__(
        self, settings: Settings, cells: int, cancel: Event | None, time_limit: float | None = None
    ) -> None:
        super().__init__(settings.job_time_limit, cancel, time_limit, wanted="schedule")
        self._whole_room = spare_bytes(cells, settings.max_memory)
        self.start_afresh()

    def start_afresh(self) -> None:
        """Reset the work and the memory for another roadmap. The clock keeps running."""
        self.room = self._whole_room
        self.work = 0
        self._scratch = 0
        self.held = 0
        """Bytes that the searches keep from one call to the next."""

    @property
    def spare(self) -> float:
        """The bytes of memory that are left."""
        return self.room - self.held - self._scratch

    def require(self, size: int, what: str) -> None:
        """Set bytes aside before they are allocated, or raise InputError."""
        require_bytes(what, size, self.room)
        self.room -= size

    def spend(self, work: int = 0, scratch: int = 0) -> None:
        """Count some work, and raise PlanningError if time or memory has run out.

        `scratch` is the size in bytes of the caller's temporary workspace.
        """
        self.work += work + _WORK_PER_CALL
        self._scratch = max(self._scratch, scratch)
        if self.held + self._scratch > self.room:
            raise self.out_of_memory()
        self.check()

    def used_up(self, problem: str, remedy: str) -> FleetError:
        return FleetError(Reason.TIMEOUT, super().used_up(problem, remedy).message)
