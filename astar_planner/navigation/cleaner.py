"""A cleaning job over time: commands and poses in, pieces of the route out."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from threading import Event

from astar_planner.coverage.settings import CoverageSettings
from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.frame import Pose, parse_pose
from astar_planner.navigation.battery import Battery
from astar_planner.navigation.job import CleaningSettings, Job
from astar_planner.navigation.job_file import Saved
from astar_planner.navigation.mission import REPLAN_BUDGET_S, Mission, Order, Situation
from astar_planner.navigation.navigator import Navigator, Report, State
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.track import Track
from astar_planner.navigation.world import World
from astar_planner.planner import Planner

_RECKONING_M = 1.0


class Phase(StrEnum):
    """Where a job stands."""

    IDLE = "idle"
    CLEANING = "cleaning"
    PAUSED = "paused"
    DOCKING = "docking"
    DOCKED = "docked"
    DONE = "done"


class Cleaner(Mission):
    """The mission of its `navigator` while it cleans. The dock is an ordinary goal.

    A command that cannot be obeyed raises InputError, and changes nothing.
    """

    def __init__(
        self, world: World, settings: NavigationSettings, publish: Callable[[Report], None]
    ) -> None:
        self.navigator = Navigator(world, settings, self._hear)
        self._publish, self._lock = publish, self.navigator.lock
        self.coverage, self.cleaning = CoverageSettings(), CleaningSettings()
        self.phase = Phase.IDLE
        self.job: Job | None = None
        self.battery = Battery()
        self._dock: Pose | None = None
        self._recharging = False
        """Whether it will resume by itself, once it is charged."""
        self._way_home: tuple[Pose, float] | None = None
        """From where it was last worked out, and its length."""
        self._share_when_charged, self._was_on_its_way = -1.0, False

    def snapshot(self) -> Saved:
        """For the thread that plans."""
        with self._lock:
            job, world = self.job, self.navigator.world
            if job is None:
                return Saved(Phase.IDLE, self._dock)
            grid, track, lethal = world.source, job.track, world.settings.lethal_threshold
            if track and track.frame != grid.frame:
                track = track.moved_to(grid.frame)
            record = track.as_record(grid, lethal) if track else None
            details = job.began_at, job.passes, job.finished, self._recharging
            return Saved(self.phase, self._dock, *details, record)

    def restore(self, saved: Saved) -> None:
        """Take up a job where it was saved. Its record must fit the map."""
        with self._lock:
            self._dock = self._dock or saved.dock
            if saved.phase == Phase.IDLE:
                return
            job = self.job = Job()
            job.began_at, job.passes, job.finished = saved.began_at, saved.passes, saved.finished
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

    def configure_job(self, coverage: CoverageSettings, cleaning: CleaningSettings) -> None:
        """Other `coverage` brings a new route, over what is not clean yet."""
        with self._lock:
            if coverage != self.coverage and self.phase == Phase.CLEANING:
                self.navigator.start_over()
            self.coverage, self.cleaning = coverage, cleaning

    def start(self) -> None:
        """Begin a new job, with nothing counted as clean."""
        world = self.navigator.world
        self.coverage.require_fit(world.settings, world.frame)
        with self._lock:
            self.job, self._share_when_charged = Job(), -1.0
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
        """Until this is called, the dock is where the job began."""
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
        """Keeps the record, and hands over the next piece if it is due."""
        planner, settings, pose, now, cancel, path, *_ = situation
        job, grid, coverage = self.job, self.navigator.world.source, self.coverage
        # A newer map than the planner's has come, and with it another round.
        if job is None or cancel.is_set() or grid.frame != planner.frame:
            return None
        job.record(grid, planner.settings, pose, now, driving=path is not None)
        if not job.finished and self._is_running_down(planner, pose, cancel):
            self._break_off(cancel)
            return None
        if path is None and not situation.due:
            return None
        changed = False
        while not job.finished:
            if job.needs_route(coverage):
                self.navigator.stand_by("planning what is left", cancel)
                job.plan(planner, pose, coverage, self.cleaning, cancel)
                continue
            # One that is stuck is brought back to its lane, as after a stop.
            has_path = self.navigator.report.path is not None
            driving = has_path and not situation.stuck
            near = situation.tolerance if has_path and not changed else settings.arrival_tolerance
            limits, recheck = (
                replace(settings, arrival_tolerance=near),
                situation.due or not driving,
            )
            changed |= job.steer(
                planner, pose, now, limits, cancel, driving=driving, recheck=recheck
            )
            if progress := job.progress:
                self.goal = tuple(progress.route.poses[progress.end].tolist())
                if not (changed or recheck):
                    return None
                message = f"cleaning; {progress.rest.length:.1f} m of the route are left"
                return Order(progress.piece, not changed, message)
        with self._lock:
            if self.cleaning.return_to_dock and not cancel.is_set():
                self._head_for_dock()
            elif not cancel.is_set():
                self._enter(Phase.DONE, self._summary())
        return None

    @property
    def _share(self) -> float:
        return self.job.track.share if self.job and self.job.track else 0.0

    def _is_running_down(self, planner: Planner, pose: Pose, cancel: Event) -> bool:
        self.battery.follow(pose)
        if self.battery.charge is None or not (
            dock := self._dock or (self.job and self.job.began_at)
        ):
            return False
        if not self._way_home or math.dist(pose[:2], self._way_home[0][:2]) > _RECKONING_M:
            metres = (
                self._way_home[1] + _RECKONING_M
                if self._way_home
                else math.dist(pose[:2], dock[:2])
            )
            # A way that is blocked for now is taken to be as long as it was.
            with suppress(PlanningError):
                metres = planner.plan(pose, dock, time_limit=REPLAN_BUDGET_S, cancel=cancel).length
            self._way_home = pose, metres
        return self.battery.is_low(self._way_home[1], self.cleaning.battery_reserve)

    def _break_off(self, cancel: Event) -> None:
        """If a whole charge has cleaned nothing, another would not either."""
        with self._lock:
            if not cancel.is_set():
                self._head_for_dock(f"the battery is at {self.battery.charge:.0%}; ")
                self._recharging = self._share != self._share_when_charged

    def _head_for_dock(self, why: str = "") -> None:
        dock = self._dock or (self.job and self.job.began_at)
        if not dock:
            raise InputError("there is no dock: give one, or begin a job there")
        recharging = self._recharging and self.phase == Phase.DOCKING
        self._enter(Phase.DOCKING, f"{why}heading for the dock")
        self._recharging = recharging
        self.navigator.set_goal(dock, self._reach_dock)

    def _reach_dock(self) -> str:
        self.phase = Phase.DONE if self.job and self.job.finished else Phase.DOCKED
        return f"at the dock{', until it is charged' * self._recharging}; {self._summary()}"

    def _hear(self, report: Report) -> None:
        """Taken off the dock, a robot is not docked."""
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
        return f"{summary}; {track.share_of_free:.1%} with what the tool cannot reach"

    def _enter(self, phase: Phase, message: str, reason: str = "") -> None:
        self.phase, self.goal, self._recharging, self._way_home = phase, None, False, None
        self.navigator.assign(self if phase == Phase.CLEANING else None, reason, message)
