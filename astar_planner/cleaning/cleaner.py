"""A cleaning job over time: commands and poses in, pieces of the route out."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from threading import Event
from typing import NamedTuple

from astar_planner.cleaning.battery import Battery
from astar_planner.cleaning.job import CleaningSettings, Job
from astar_planner.cleaning.job_file import Saved
from astar_planner.cleaning.track import Track
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.frame import Pose, parse_pose
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.navigation.mission import Mission
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.replanning import REPLAN_BUDGET_S
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.situation import Order, Situation
from astar_planner.navigation.states import Report, State
from astar_planner.navigation.world import World
from astar_planner.planner import Planner
from astar_planner.sites import load_site

# The way to the dock is planned again whenever the robot has moved this far.
_RECKONING_M = 1.0


class _WayHome(NamedTuple):
    """The length in metres of the way to the dock, and the pose from which it was measured."""

    origin: Pose
    length: float


_USUAL_LIMITS = MotionLimits()


class Phase(StrEnum):
    """Where a job stands."""

    IDLE = "idle"
    CLEANING = "cleaning"
    PAUSED = "paused"
    DOCKING = "docking"
    DOCKED = "docked"
    DONE = "done"


class Cleaner(Mission):
    """Runs cleaning jobs, as the mission of its `navigator`. The dock is an ordinary goal.

    A command that cannot be obeyed raises InputError, and changes nothing.
    """

    def __init__(
        self, world: World, settings: NavigationSettings, publish: Callable[[Report], None]
    ) -> None:
        self.navigator = Navigator(world, settings, self._hear)
        self._publish = publish
        self._lock = self.navigator.lock
        self.coverage = CoverageSettings()
        self.cleaning = CleaningSettings()
        self._limits = _USUAL_LIMITS
        self.phase = Phase.IDLE
        self.job: Job | None = None
        self.battery = Battery()
        self._dock: Pose | None = None
        self._recharging = False
        """Whether the job resumes by itself once the battery is charged."""
        self._way_home: _WayHome | None = None
        self._share_when_charged = -1.0
        """The share of the floor that was clean when the job last resumed after a charge."""
        self._was_on_its_way = False

    def snapshot(self) -> Saved:
        """Return the job's state, for saving. Call this only on the thread that plans."""
        with self._lock:
            job = self.job
            world = self.navigator.world
            if job is None:
                return Saved(Phase.IDLE, self._dock)
            grid = world.source
            track = job.track
            lethal = world.settings.lethal_threshold
            if track and track.frame != grid.frame:
                track = track.moved_to(grid.frame)
            record = track.as_record(grid, lethal) if track else None
            return Saved(
                phase=self.phase,
                dock=self._dock,
                began_at=job.began_at,
                passes=job.passes,
                finished=job.finished,
                recharging=self._recharging,
                record=record,
            )

    def restore(self, saved: Saved) -> None:
        """Take up a job where it was saved. Its record must fit the map."""
        with self._lock:
            self._dock = self._dock or saved.dock
            if saved.phase == Phase.IDLE:
                return
            job = self.job = Job()
            job.began_at = saved.began_at
            job.passes = saved.passes
            job.finished = saved.finished
            job.track = saved.record and Track.restored(saved.record)
            if saved.phase == Phase.DOCKING and (self._dock or job.began_at):
                self._head_for_dock()
            else:
                self._enter(Phase(saved.phase), f"taking up the saved job; {self._summary()}")
            self._recharging = saved.recharging

    def read_battery(self, charge: float, is_full: bool = False, time: float | None = None) -> None:
        """Take a reading of the charge, as a share or a percentage, at a time in seconds.

        Raises InputError for a charge that is neither.
        """
        with self._lock:
            self.battery.read(charge, time)
            assert self.battery.charge is not None
            is_charged = is_full or self.battery.charge >= self.cleaning.battery_resume
            if self._recharging and is_charged and self.phase == Phase.DOCKED:
                self.battery.start_afresh()
                self.resume()
                self._share_when_charged = self._share

    @property
    def tool_on(self) -> bool:
        """Whether the robot is meant to be driving, and on or just before a cleaning step."""
        progress = self.job and self.job.progress
        if not progress or self.phase != Phase.CLEANING or self.navigator.report.path is None:
            return False
        return progress.cleans_within(self.cleaning.tool_lead)

    def configure_job(
        self,
        coverage: CoverageSettings,
        cleaning: CleaningSettings,
        limits: MotionLimits = _USUAL_LIMITS,
    ) -> None:
        """Take new settings. A change of `coverage` brings a new route over what is left."""
        with self._lock:
            if coverage != self.coverage and self.phase == Phase.CLEANING:
                self.navigator.start_over()
            self.coverage = coverage
            self.cleaning = cleaning
            self._limits = limits

    def start(self) -> None:
        """Begin a new job, with nothing counted as clean."""
        world = self.navigator.world
        self.coverage.require_fit(world.settings, world.frame)
        if self.cleaning.dock_place:
            load_site(world.settings.site).place(self.cleaning.dock_place)
        with self._lock:
            self.job = Job()
            self._share_when_charged = -1.0
            self._enter(Phase.CLEANING, "starting to clean")

    def pause(self) -> None:
        """Stop the robot at once, and keep its place on the route."""
        with self._lock:
            if self.phase not in (Phase.CLEANING, Phase.DOCKING, Phase.PAUSED):
                raise InputError(f"there is nothing to pause: the robot is {self.phase}")
            self._enter(Phase.PAUSED, "paused")

    def resume(self) -> None:
        """Go back to where the job was left, from wherever the robot is now.

        A job that is done goes on with whatever can be reached by now and is not clean.
        """
        with self._lock:
            if self.job is None:
                raise InputError("there is no job to resume; call start")
            if self.phase == Phase.DONE:
                self.job.reopen()
            if self.job.finished and self.cleaning.return_to_dock:
                self._head_for_dock()
            elif self.phase != Phase.CLEANING:
                self._enter(Phase.CLEANING, "resuming")

    def set_dock(self, pose: Pose) -> None:
        """Set the dock's pose. Until this is called, it is `dock_place` or where the job began."""
        with self._lock:
            self._dock = parse_pose("dock", pose)
            if self.phase == Phase.DOCKING:
                self._head_for_dock()

    def go_to_dock(self) -> None:
        """Leave the job, which `resume` takes up again."""
        with self._lock:
            self._head_for_dock()

    def cancel(self, reason: str = "cancelled", message: str = "the job was cancelled") -> None:
        """Give up the job, and stop the robot at once."""
        with self._lock:
            self.job = None
            self._enter(Phase.IDLE, message, reason)

    def steer(self, situation: Situation) -> Order | None:
        """Record what was cleaned, and return the route's next piece if one is due."""
        job = self.job
        grid = self.navigator.world.source
        coverage = self.coverage
        planner = situation.planner
        cancel = situation.cancel
        has_piece = situation.path is not None
        # A newer map than the planner's has come, and with it another round.
        if job is None or cancel.is_set() or grid.frame != planner.frame:
            return None
        job.record(grid, planner.settings, situation.pose, situation.now, driving=has_piece)
        if not job.finished and self._is_running_down(planner, situation.pose, cancel):
            self._break_off(cancel)
            return None
        if not has_piece and not situation.due:
            return None
        return self._next_order(job, coverage, situation)

    def _next_order(
        self, job: Job, coverage: CoverageSettings, situation: Situation
    ) -> Order | None:
        """Return the piece to drive, planning routes as needed. None leaves the robot as it is."""
        planner = situation.planner
        settings = situation.settings
        pose = situation.pose
        now = situation.now
        cancel = situation.cancel
        changed = False
        while not job.finished:
            if job.needs_route(coverage):
                self.navigator.stand_by("planning what is left", cancel)
                job.plan(planner, pose, coverage, self.cleaning, self._limits, cancel)
                continue
            # A robot that is stuck is brought back to its lane, as after a stop.
            has_path = self.navigator.report.path is not None
            driving = has_path and not situation.stuck
            near = situation.tolerance if has_path and not changed else settings.arrival_tolerance
            limits = replace(settings, arrival_tolerance=near)
            recheck = situation.due or not driving
            changed |= job.steer(
                planner, pose, now, limits, cancel, driving=driving, recheck=recheck
            )
            if progress := job.progress:
                self.goal = tuple(progress.route.poses[progress.end].tolist())
                if not (changed or recheck):
                    return None
                message = f"cleaning; {progress.rest.length:.1f} m of the route are left"
                return Order(progress.piece, not changed, message)
        self._finish(cancel)
        return None

    def _finish(self, cancel: Event) -> None:
        """Send the robot to the dock after its last route, or end the job where it is."""
        with self._lock:
            if cancel.is_set():
                return
            if self.cleaning.return_to_dock:
                self._head_for_dock()
            else:
                self._enter(Phase.DONE, self._summary())

    @property
    def _home(self) -> Pose | None:
        """The dock that was set or named, or else the place at which the job began.

        Raises InputError if `dock_place` names none of the site's places.
        """
        if self._dock:
            return self._dock
        world = self.navigator.world
        site = world.planner.site if world.planner else load_site(world.settings.site)
        if self.cleaning.dock_place:
            return site.place(self.cleaning.dock_place).pose
        began_at = self.job.began_at if self.job else None
        dock = site.dock_holding(tuple(began_at)) if began_at else None
        return dock.pose if dock else began_at

    @property
    def _share(self) -> float:
        return self.job.track.share if self.job and self.job.track else 0.0

    def _is_running_down(self, planner: Planner, pose: Pose, cancel: Event) -> bool:
        """Return whether the robot must leave now to reach the dock with its reserve."""
        self.battery.follow(pose)
        dock = self._home
        if self.battery.charge is None or not dock:
            return False
        way = self._way_home
        if way is None or math.dist(pose[:2], way.origin[:2]) > _RECKONING_M:
            metres = way.length + _RECKONING_M if way else math.dist(pose[:2], dock[:2])
            # A way that is blocked for now is taken to be as long as it was.
            with suppress(PlanningError):
                metres = planner.plan(pose, dock, time_limit=REPLAN_BUDGET_S, cancel=cancel).length
            way = self._way_home = _WayHome(pose, metres)
        return self.battery.is_low(way.length, self.cleaning.battery_reserve)

    def _break_off(self, cancel: Event) -> None:
        """Go to charge. The job will resume, unless a whole charge has cleaned nothing."""
        with self._lock:
            if not cancel.is_set():
                self._head_for_dock(f"the battery is at {self.battery.charge:.0%}; ")
                self._recharging = self._share != self._share_when_charged

    def _head_for_dock(self, why: str = "") -> None:
        dock = self._home
        if not dock:
            raise InputError("there is no dock: give one, or begin a job there")
        recharging = self._recharging and self.phase == Phase.DOCKING
        self._enter(Phase.DOCKING, f"{why}heading for the dock")
        self._recharging = recharging
        self.navigator.set_goal(dock, self._reach_dock)

    def _reach_dock(self) -> str:
        self.phase = Phase.DONE if self.job and self.job.finished else Phase.DOCKED
        place = "at the dock, until it is charged" if self._recharging else "at the dock"
        return f"{place}; {self._summary()}"

    def _hear(self, report: Report) -> None:
        """Publish a report of the navigator's. A robot that was sent off its dock is not docked."""
        if report.state == State.IDLE and self.phase == Phase.DOCKED and self._was_on_its_way:
            self.phase = Phase.PAUSED if self.job else Phase.IDLE
        self._was_on_its_way = report.state != State.IDLE
        self._publish(report)

    def _summary(self) -> str:
        track = self.job and self.job.track
        if not track:
            return "nothing has been cleaned"
        summary = f"{track.share:.1%} of the floor is clean"
        if lost := track.lost_area:
            summary += f", apart from {lost:.2f} m^2 that went out of reach"
        return f"{summary}; that is {track.share_of_free:.1%} of all free floor, in reach or not"

    def _enter(self, phase: Phase, message: str, reason: str = "") -> None:
        self.phase = phase
        self.goal = None
        self._recharging = False
        self._way_home = None
        self.navigator.assign(self if phase == Phase.CLEANING else None, reason, message)
