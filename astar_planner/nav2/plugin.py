"""What the C++ half calls: one planner of Nav2's planner server."""

import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Floats, GridFrame, Pose, Window, parse_pose
from astar_planner.maps.off_map import OffMapWarner
from astar_planner.nav2.changes import copy_changes
from astar_planner.nav2.costmap import CostmapPlanner, Layout, describe, settings_for
from astar_planner.nav2.parameters import Section
from astar_planner.nav2.routes import Routes
from astar_planner.nav2.stock import Values
from astar_planner.navigation.world import require_fit

_POLL_S = 0.1
# After building landmarks it rests this many times as long, since a growing map voids them.
_REST = 9

# Nav2's stock trees clear the costmap, spin, wait and back up only after NoValidPathCouldBeFound,
# PlannerTimedOut or an unknown error. Any of those may free a start or a goal, so neither is ever
# StartOccupied or GoalOccupied.
_EXCEPTIONS = {
    Reason.START_OUTSIDE_MAP: "StartOutsideMapBounds",
    Reason.GOAL_OUTSIDE_MAP: "GoalOutsideMapBounds",
    Reason.START_BLOCKED: "NoValidPathCouldBeFound",
    Reason.GOAL_BLOCKED: "NoValidPathCouldBeFound",
    Reason.UNREACHABLE: "NoValidPathCouldBeFound",
    Reason.TIMEOUT: "PlannerTimedOut",
    Reason.CANCELLED: "PlannerCancelled",
}

Reader = Callable[[Any, tuple[Any, ...], bool], None]
"""Takes the costs as a buffer, the fields of a `Layout`, and whether all layers are up to date."""


def explain(error: BaseException) -> tuple[str, str]:
    """The name of the exception in nav2_core that stands for an error, and its message."""
    if isinstance(error, PlanningError):
        return _EXCEPTIONS[error.reason], error.message
    if isinstance(error, InputError):
        return "PlannerException", str(error)
    details = "".join(traceback.format_exception(error))
    return "PlannerException", f"this is a fault in astar_planner, so please report it:\n{details}"


class _Polled(threading.Event):
    """An event that a function of Nav2's sets."""

    def __init__(self, is_set: Callable[[], bool]) -> None:
        self.is_set = is_set  # type: ignore[method-assign]


class Plugin:
    """Any thread may call it. While it is active, a thread of its own keeps the planner ready.

    `read` calls a `Reader` with the costmap locked, and the buffer is good only until that returns.
    """

    def __init__(
        self, values: Values, read: Callable[[Reader], None], log: Callable[[str], None]
    ) -> None:
        self._read, self._log = read, log
        self._lock = threading.Lock()
        """Set while a caller waits for the lock, so that work in the background gives way."""
        self._stop, self._outdated = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        self._layout: Layout | None = None
        self._costs: Costs = np.empty((0, 0), dtype=np.uint8)
        self._changed: list[Window] = []
        self._planner: CostmapPlanner | None = None
        self._description = ""
        self._off_map = OffMapWarner(log)
        self._adopt(Section(values), [])

    def declarations(self) -> list[tuple[str, Any, str]]:
        """The name, default and description of each parameter."""
        return self._section.declarations()

    def check(self, changes: Values) -> None:
        """Raise InputError unless some parameters may take new values."""
        section = Section(self._section.values | dict(changes))
        if layout := self._layout:
            frame = GridFrame(layout.rows, layout.columns, layout.resolution, (*layout.origin, 0))
            require_fit(frame, settings_for(section, layout))

    def change(self, changes: Values) -> None:
        """Take values that have passed `check`. The routes are forgotten."""
        section = Section(self._section.values | dict(changes))
        with self._lock:
            self._adopt(section, self._section.notes)

    def activate(self) -> None:
        """Begin to follow the costmap."""
        if self._thread is None:
            self._stop.clear()
            self._thread = threading.Thread(target=self._tend, name="astar_planner", daemon=True)
            self._thread.start()

    def deactivate(self) -> None:
        """Once this returns, nothing reads the costmap, and the planner's memory is free."""
        if self._thread is not None:
            for event in (self._stop, self._outdated):
                event.set()
            self._thread.join()
            self._thread = None
        with self._lock:
            self._adopt(self._section, self._section.notes)

    def plan(self, stops: Sequence[Pose], cancelled: Callable[[], bool]) -> Floats:
        """The (N, 3) poses of a path from the first stop to the last, on the costmap as it is."""
        stops = [_parsed(number, stop) for number, stop in enumerate(stops)]
        # Before Nav2 1.5 a via point comes as a goal, and only its unset yaw gives it away.
        if self._section.settings.free_via_headings and len(stops) == 2 and stops[1][2:] == (0,):
            stops[1] = stops[1][:2]
        with self._lock:
            try:
                self._read(self._take)
                self._catch_up()
                assert self._planner is not None
                path, kept = self._routes.plan(self._planner, stops, _Polled(cancelled))
            except (InputError, PlanningError):
                raise
            except BaseException:
                self._drop_planner()
                raise
        if not kept:
            for note in path.notes:
                self._log(note)
        return np.ascontiguousarray(path.poses)

    def _adopt(self, section: Section, known_notes: list[str]) -> None:
        self._section, self._routes = section, Routes(section.navigation)
        self._drop_planner()
        for note in section.notes:
            if note not in known_notes:
                self._log(note)

    def _drop_planner(self) -> None:
        self._planner = None
        self._routes.release()
        self._outdated.set()

    def _take(self, buffer: Any, fields: tuple[Any, ...], current: bool) -> None:
        """Nav2 cannot update its costmap meanwhile, so this only copies."""
        layout = Layout(*fields)
        costs = np.frombuffer(buffer, dtype=np.uint8).reshape(layout.rows, layout.columns)
        if layout == self._layout and self._planner:
            self._changed += copy_changes(costs, self._costs)
        else:
            self._drop_planner()
            self._layout, self._costs = layout, costs.copy()

    def _take_if_current(self, buffer: Any, fields: tuple[Any, ...], current: bool) -> None:
        """A costmap that has just been cleared is blank, and not worth following."""
        if current:
            self._take(buffer, fields, current)

    def _catch_up(self) -> None:
        changed, self._changed = self._changed, []
        if self._planner:
            for window in changed:
                self._planner.follow(self._costs, window)
        if self._planner or self._layout is None:
            return
        settings = settings_for(self._section, self._layout)
        self._planner = CostmapPlanner(self._costs, self._layout, settings)
        self._off_map.check(self._planner.frame, settings)
        if (description := describe(self._planner)) != self._description:
            self._description = description
            self._log(description)

    def _tend(self) -> None:
        due, last_fault = 0.0, ""
        while not self._stop.is_set():
            try:
                # A request reports such errors, if they last.
                with suppress(InputError, PlanningError):
                    self._keep_up()
                    if time.monotonic() >= due:
                        due = self._build_landmarks()
            except Exception as error:
                with self._lock:
                    self._drop_planner()
                if (fault := explain(error)[1]) != last_fault:
                    self._log(last_fault := fault)
            self._stop.wait(_POLL_S)

    def _keep_up(self) -> None:
        with self._lock:
            self._read(self._take_if_current)
            self._catch_up()

    def _build_landmarks(self) -> float:
        """Returns when the next build may begin."""
        with self._lock:
            planner = self._planner
            self._outdated.clear()
        began = time.monotonic()
        with suppress(PlanningError):
            if planner and not self._stop.is_set():
                planner.prepare(self._outdated)
        return time.monotonic() + _REST * (time.monotonic() - began)


def _parsed(number: int, stop: Pose) -> tuple[float, ...]:
    """No recovery helps with a pose that is not finite, so it is off the map."""
    try:
        return parse_pose("goal" if number else "start", stop)
    except InputError as error:
        reason = Reason.GOAL_OUTSIDE_MAP if number else Reason.START_OUTSIDE_MAP
        raise PlanningError(reason, str(error)) from None
