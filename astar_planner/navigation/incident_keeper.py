"""Watches a navigator, and saves one incident for each goal that is blocked."""

import math
import shlex
import threading
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from astar_planner.errors import InputError
from astar_planner.grid.backend import PlanarBackend
from astar_planner.maps.frame import Floats, Pose
from astar_planner.navigation.incident import Incident, Stop, encode_incident, reachable_from
from astar_planner.navigation.incident_folder import folder_for, name_for, store
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NodeSettings
from astar_planner.navigation.states import Report, State
from astar_planner.planner import Planner
from astar_planner.settings import as_parameter

# A stop for one of these reasons mostly ends by itself, and is saved only if it lasts.
_PASSING_REASONS = "waiting", "replanning", "no_map", "no_pose", "stale_pose", "stale_scan"
_LASTING_S = 10.0
# A robot that is blocked again this far from its last stop is blocked at another place.
_ELSEWHERE_M = 0.5


@dataclass
class _Trip:
    """The way to one goal, or a cleaning job, and what has been saved of it."""

    goal: Pose | None = None
    """The goal, or None for a job."""
    via: tuple[Pose, ...] = ()
    path: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """The (N, 2) points of the last path."""
    save_at: float = math.inf
    """The time at which to save the present stop, if the robot is still blocked then."""
    file_name: str = ""
    saved_pose: Pose | None = None
    saved_reasons: set[str] = field(default_factory=set)
    """The reasons that have been saved since the robot got to `saved_pose`."""

    def is_for(self, goal: Pose | None, via: tuple[Pose, ...]) -> bool:
        """Tell whether a request is this trip's, perhaps without the waypoints that are passed."""
        passed = len(self.via) - len(via)
        return goal == self.goal and via == self.via[passed:]

    def has_moved_to(self, pose: Pose | None) -> bool:
        """Tell whether a pose is at another place than the last stop that was saved."""
        if pose is None or self.saved_pose is None:
            return False
        return math.dist(pose[:2], self.saved_pose[:2]) > _ELSEWHERE_M


class _Unsaved(NamedTuple):
    """A stop that waits for the planning thread, and the name of its file."""

    stop: Stop
    file_name: str


class IncidentKeeper:
    """Saves what a navigator on a 2-D map saw when its goal was blocked.

    A goal has one file, which is written again only if the goal is blocked at another place or for
    a new reason. A cleaning job has one file for each place.

    `watch` notes a stop, and `save` copies the planner's map. The disk is left to a thread of its
    own, since a robot that drives on needs the planning thread to check its path.

    Args:
        navigator: The navigator to watch.
        namespace: The node's namespace, which is part of the usual folder's name.
        logger: An object with `info` and `warning`, which is told of each file or failure.
    """

    def __init__(self, navigator: Navigator, namespace: str, logger: Any) -> None:
        self._navigator = navigator
        self._namespace = namespace
        self._logger = logger
        self._report = navigator.report
        self._trip = _Trip()
        self._unsaved: _Unsaved | None = None
        self._writer: threading.Thread | None = None
        self._has_warned = False

    def watch(self, now: float) -> None:
        """Note the navigator's newest report, at a time in seconds on its clock.

        This is quick. Call it often, from any thread.
        """
        with self._navigator.lock:
            report = self._navigator.report
            if report is not self._report:
                self._report = report
                self._follow(report, now)
            if now >= self._trip.save_at and self._navigator.world.planner:
                self._trip.save_at = math.inf
                self._note_stop(report, now)

    def save(self, settings: NodeSettings) -> None:
        """Begin to write the stop that was noted, if any. Call this after `Navigator.work`."""
        world = self._navigator.world
        planner = world.planner
        if self._writer and self._writer.is_alive():
            return
        with self._navigator.lock:
            unsaved = self._unsaved
            self._unsaved = None
        if unsaved and planner and settings.incident_folder:
            incident = _incident_of(unsaved.stop, planner, world.live_obstacles())
            arguments = incident, unsaved.file_name, settings
            self._writer = threading.Thread(target=self._write, args=arguments, name="incident")
            self._writer.start()

    def wait(self) -> None:
        """Wait until the file that is being written, if any, is on the disk."""
        if self._writer:
            self._writer.join()

    def _follow(self, report: Report, now: float) -> None:
        """Bring the trip up to date with a new report, or begin another trip."""
        mission = self._navigator.mission
        if mission is None or report.state in (State.IDLE, State.ARRIVED):
            self._trip = _Trip()
            return
        goal = None if mission.is_job else mission.goal
        if not self._trip.is_for(goal, mission.via):
            self._trip = _Trip(goal, mission.via)
        trip = self._trip
        if report.path:
            trip.path = report.path.poses[:, :2]
        if report.state != State.BLOCKED:
            trip.save_at = math.inf
        elif report.reason in _PASSING_REASONS:
            trip.save_at = min(trip.save_at, now + _LASTING_S)
        else:
            trip.save_at = now

    def _note_stop(self, report: Report, now: float) -> None:
        """Have a stop saved, unless the trip's file already explains why the robot stands here."""
        trip = self._trip
        mission = self._navigator.mission
        pose = self._navigator.pose
        if mission is None:
            return
        has_moved = trip.has_moved_to(pose)
        if has_moved:
            trip.saved_reasons.clear()
        adds_nothing = report.reason in trip.saved_reasons or report.reason in _PASSING_REASONS
        if trip.saved_reasons and adds_nothing:
            return
        stop = Stop(
            time=datetime.now(UTC),
            ros_time=now,
            reason=str(report.reason),
            message=report.message,
            pose=pose,
            goal=mission.goal,
            via=mission.via,
            path=trip.path,
        )
        if not trip.file_name or (mission.is_job and has_moved):
            trip.file_name = name_for(stop.time)
        trip.saved_pose = pose
        trip.saved_reasons.add(report.reason)
        self._unsaved = _Unsaved(stop, trip.file_name)

    def _write(self, incident: Incident, file_name: str, settings: NodeSettings) -> None:
        """Write an incident and log its file. Of failures in a row, only the first is logged."""
        try:
            file = folder_for(settings.incident_folder, self._namespace) / file_name
            store(file, encode_incident(incident), settings.incident_disk_limit)
        except InputError as error:
            if not self._has_warned:
                self._logger.warning(f"what the planner saw at this stop is not saved: {error}")
            self._has_warned = True
        else:
            self._has_warned = False
            command = f"astar-planner explain {shlex.quote(str(file))}"
            self._logger.info(f"saved what the planner saw; to draw it, run: {command}")


def _incident_of(stop: Stop, planner: Planner, obstacles: dict[str, Floats]) -> Incident:
    """Return a stop with a copy of what a planner knows. Call this on the thread that plans."""
    assert isinstance(planner.backend, PlanarBackend)
    settings = planner.settings
    layers = planner.backend.costmap.layers
    grid = layers.as_map()
    lethal = settings.lethal_threshold
    parameters = {
        item.name: as_parameter(item, getattr(settings, item.name)) for item in fields(settings)
    }
    return Incident(
        stop=stop,
        grid=grid,
        costs=planner.costmap,
        kept_out=(layers.unmarked >= lethal) & (grid.cells < lethal),
        reachable=reachable_from(planner, stop.pose),
        obstacles=obstacles,
        zones=planner.zones,
        settings=parameters,
    )
