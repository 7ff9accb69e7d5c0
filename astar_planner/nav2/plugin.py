"""What the C++ half calls: one planner of Nav2's planner server."""

import math
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from astar_planner.backend import Role
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.maps.frame import Floats, GridFrame, Pose, Window, parse_pose
from astar_planner.maps.off_map import OffMapWarner
from astar_planner.nav2.canvas import Canvas, Layout
from astar_planner.nav2.costmap import CostmapPlanner, describe, settings_for
from astar_planner.nav2.handover import poses_for_controllers
from astar_planner.nav2.parameters import Section
from astar_planner.nav2.routes import Routes
from astar_planner.nav2.stock import Values
from astar_planner.navigation.world import require_fit
from astar_planner.pipeline import locate

_POLL_S = 0.1
# After building landmarks, the background thread rests this many times as long as that took, since
# a growing map soon makes them useless.
_REST_FACTOR = 9
# So does every move of a rolling window. They are built once it has stood still for this long.
_STANDSTILL_S = 2.0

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
"""A callback for the costs as a buffer, the fields of a `Layout`, and whether all is current."""


def explain(error: BaseException) -> tuple[str, str]:
    """Return the name of the exception in nav2_core that stands for an error, and its message."""
    if isinstance(error, PlanningError):
        return _EXCEPTIONS[error.reason], error.message
    if isinstance(error, InputError):
        return "PlannerException", str(error)
    details = "".join(traceback.format_exception(error))
    return "PlannerException", f"this is a fault in astar_planner, so please report it:\n{details}"


class _Polled(threading.Event):
    """An event whose `is_set` asks a function of Nav2's."""

    def __init__(self, is_set: Callable[[], bool]) -> None:
        self.is_set = is_set  # type: ignore[method-assign]


class Plugin:
    """One planner of Nav2's planner server. Any thread may call its methods.

    While it is active, a background thread follows the costmap and builds landmarks.

    Args:
        values: The parameters in the plugin's section.
        read: Calls a `Reader` with the costmap locked. The buffer is valid only during that call.
        log: Writes a line to the server's log.
    """

    def __init__(
        self, values: Values, read: Callable[[Reader], None], log: Callable[[str], None]
    ) -> None:
        self._read = read
        self._log = log
        self._lock = threading.Lock()
        """Guards the planner and the copy of the costs. Landmarks are built without it."""
        self._stop = threading.Event()
        """Set to end the background thread."""
        self._outdated = threading.Event()
        """Set to cancel a build of landmarks, when the planner is dropped or the thread ends."""
        self._thread: threading.Thread | None = None
        self._layout: Layout | None = None
        self._rolled_at = -math.inf
        """When the costmap was last seen to have moved, on the monotonic clock."""
        self._canvas: Canvas | None = None
        self._changed: list[Window] = []
        self._planner: CostmapPlanner | None = None
        self._description = ""
        self._off_map = OffMapWarner(log)
        self._adopt(Section(values), [])

    def declarations(self) -> list[tuple[str, Any, str]]:
        """Return the name, the default and the description of each parameter."""
        return self._section.declarations()

    def check(self, changes: Values) -> None:
        """Raise InputError unless some parameters may take new values."""
        section = Section(self._section.values | dict(changes))
        if layout := self._layout:
            require_fit(layout.frame, settings_for(section, layout))

    def change(self, changes: Values) -> None:
        """Apply parameter values that have passed `check`, and forget the routes."""
        section = Section(self._section.values | dict(changes))
        with self._lock:
            self._adopt(section, self._section.notes)

    def activate(self) -> None:
        """Begin to follow the costmap."""
        if self._thread is None:
            self._stop.clear()
            self._thread = threading.Thread(
                target=self._run_in_background, name="astar_planner", daemon=True
            )
            self._thread.start()

    def deactivate(self) -> None:
        """Stop following the costmap. Once this returns, the planner's memory is free."""
        if self._thread is not None:
            self._stop.set()
            self._outdated.set()
            self._thread.join()
            self._thread = None
        with self._lock:
            self._adopt(self._section, self._section.notes)

    def plan(self, stops: Sequence[Pose], cancelled: Callable[[], bool]) -> Floats:
        """Return the (N, 3) poses of a path through some stops, on the costmap as it is now."""
        stops = [_parsed(number, stop) for number, stop in enumerate(stops)]
        if self._section.settings.free_via_headings and len(stops) == 2:
            goal = stops[1]
            # Before Nav2 1.5 a via point comes as a goal, and only its unset yaw gives it away.
            if goal[2:] == (0,):
                stops[1] = goal[:2]
        with self._lock:
            try:
                self._read(self._take)
                self._catch_up()
                assert self._planner is not None
                if self._planner.canvas.rolls:
                    _require_on(self._planner.canvas.layout.frame, stops)
                path, kept = self._routes.plan(self._planner, stops, _Polled(cancelled))
                poses = poses_for_controllers(path, self._planner.planar.costmap, len(stops) > 2)
            except (InputError, PlanningError):
                raise
            except BaseException:
                self._drop_planner()
                raise
        if not kept:
            for note in path.notes:
                self._log(note)
        return poses

    def _adopt(self, section: Section, known_notes: list[str]) -> None:
        self._section = section
        self._routes = Routes(section.navigation)
        self._drop_planner()
        for note in section.notes:
            if note not in known_notes:
                self._log(note)

    def _drop_planner(self) -> None:
        self._planner = self._canvas = None
        self._changed = []
        self._routes.release()
        self._outdated.set()

    def _take(self, buffer: Any, fields: tuple[Any, ...], current: bool) -> None:
        """Copy the costmap's changes, or all of it if it needs a new canvas.

        This runs under Nav2's lock on the costmap, so the planner is updated or built later, in
        `_catch_up`. A new canvas does drop the old planner here, which may free its memory while
        Nav2 waits.
        """
        layout = Layout(*fields)
        costs = np.frombuffer(buffer, dtype=np.uint8).reshape(layout.rows, layout.columns)
        if self._layout and layout.is_shift_of(self._layout):
            self._rolled_at = time.monotonic()
        self._layout = layout
        changed = self._canvas.take(costs, layout) if self._canvas else None
        if changed is not None:
            self._changed += changed
            return
        self._drop_planner()
        settings = settings_for(self._section, layout)
        self._canvas = Canvas(costs, layout, settings, rolls=self._rolled_at > -math.inf)

    def _take_if_current(self, buffer: Any, fields: tuple[Any, ...], current: bool) -> None:
        """Copy the costmap, unless it is not current: one that was just cleared is blank."""
        if current:
            self._take(buffer, fields, current)

    def _catch_up(self) -> None:
        """Pass the copied changes on to the planner, or build a planner if there is none."""
        changed = self._changed
        self._changed = []
        if self._planner:
            for window in changed:
                self._planner.follow(window)
        if self._planner or self._canvas is None:
            return
        settings = settings_for(self._section, self._canvas.layout)
        self._planner = CostmapPlanner(self._canvas, settings)
        self._off_map.check(self._planner.frame, settings)
        description = describe(self._planner)
        if description != self._description:
            self._description = description
            self._log(description)

    def _run_in_background(self) -> None:
        """Follow the costmap and build landmarks until the plugin is deactivated."""
        due = 0.0
        last_fault = ""
        while not self._stop.is_set():
            try:
                # A request reports such errors, if they last.
                with suppress(InputError, PlanningError):
                    self._keep_up()
                    if time.monotonic() >= max(due, self._rolled_at + _STANDSTILL_S):
                        due = self._build_landmarks()
            except Exception as error:
                with self._lock:
                    self._drop_planner()
                _, fault = explain(error)
                if fault != last_fault:
                    last_fault = fault
                    self._log(fault)
            self._stop.wait(_POLL_S)

    def _keep_up(self) -> None:
        with self._lock:
            self._read(self._take_if_current)
            self._catch_up()

    def _build_landmarks(self) -> float:
        """Build the planner's landmarks, and return the time at which the next build may begin."""
        with self._lock:
            planner = self._planner
            self._outdated.clear()
        began = time.monotonic()
        with suppress(PlanningError):
            if planner and not self._stop.is_set():
                planner.prepare(self._outdated)
        return time.monotonic() + _REST_FACTOR * (time.monotonic() - began)


def _require_on(frame: GridFrame, stops: Sequence[Pose]) -> None:
    """Raise PlanningError for a stop that is off the costmap, even if it is on the canvas."""
    start, *via, goal = stops
    locate(frame, Role.START, start)
    for number, stop in enumerate(via, 1):
        locate(frame, Role.VIA, stop, number)
    locate(frame, Role.GOAL, goal)


def _parsed(number: int, stop: Pose) -> tuple[float, ...]:
    """Parse a stop. One that is not finite counts as off the map, since no recovery helps it."""
    try:
        return parse_pose("goal" if number else "start", stop)
    except InputError as error:
        reason = Reason.GOAL_OUTSIDE_MAP if number else Reason.START_OUTSIDE_MAP
        raise PlanningError(reason, str(error)) from None
