"""Goals and poses in, "publish this" out."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from weakref import ref

from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.maps.frame import Pose, describe_point, parse_pose
from astar_planner.navigation.mission import REPLAN_BUDGET_S, GoTo, Mission, Situation
from astar_planner.navigation.scans import Cloud, GroundScan
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.watchdog import StopReason, Watchdog
from astar_planner.navigation.waypoints import GoThrough
from astar_planner.navigation.world import World
from astar_planner.paths.path import Path
from astar_planner.paths.progress import Arrival, Headway, offset
from astar_planner.planner import Planner
from astar_planner.settings import Settings


class State(StrEnum):
    """What the robot is doing about its goal."""

    IDLE = "idle"
    FOLLOWING = "following"
    BLOCKED = "blocked"
    ARRIVED = "arrived"


@dataclass(frozen=True)
class Report:
    """A change of state, of reason or of path."""

    state: State
    reason: str = ""
    message: str = "waiting for a goal"
    path: Path | None = None
    """What the robot should be on. With None, it should stand still."""
    send_path: bool = False
    """Whether controllers need to be told: the path, or that there is none."""
    answers: bool = False
    """Whether someone is waiting for it, so that the state must be told even if it is the same."""


class Mode(Enum):
    """The navigator's states. The robot has a path in the last three, and stands in the rest."""

    IDLE = auto()
    """It has no mission, or one that has asked it to stand."""
    WAITING = auto()
    """An input is missing or stale. It plans as soon as that is over."""
    FAILED = auto()
    """There is no path. It tries again when the map changes, the robot moves or it is time."""
    DRIVING = auto()
    STUCK = auto()
    """It makes no progress, and gets a new path every `progress_timeout`."""
    ARRIVED = auto()


_STATES = {Mode.IDLE: State.IDLE, Mode.DRIVING: State.FOLLOWING, Mode.ARRIVED: State.ARRIVED}
MOST_WAYPOINTS = 1000
_UNDER_WAY = Mode.DRIVING, Mode.STUCK


class Navigator:
    """Keeps a robot on a safe path for its mission, and stops it while that cannot be known.

    `work` does the planning, on one thread. The other methods are quick, and may be
    called from any. `publish` gets the reports one at a time and in order, on whichever thread
    brought them about. Times are seconds on the caller's clock.
    """

    def __init__(
        self, world: World, settings: NavigationSettings, publish: Callable[[Report], None]
    ) -> None:
        self.world, self.settings = world, settings
        self.mode, self.report = Mode.IDLE, Report(State.IDLE)
        self.pose: tuple[float, ...] | None = None
        self.replan_budget_s = REPLAN_BUDGET_S
        self.lock = threading.RLock()
        """A mission's own commands hold it too."""
        self._publish = publish
        self.mission: Mission | None = None
        self._watchdog = Watchdog()
        self._arrival, self._headway = Arrival(), Headway()
        self._held: Path | None = None
        self._finished: Path | None = None
        """The path that the controller has said it is done with."""
        self._failed_at: Pose = ()
        self._arrived_at: Pose | None = None
        self._retry_at = self._urged_at = -math.inf
        self._answer_due = self._unchecked = False
        self._planned_on: Callable[[], Planner | None] = lambda: None
        self._obsolete = threading.Event()
        """Set when the outcome of the work in hand is no longer wanted."""

    def configure(self, planning: Settings, settings: NavigationSettings) -> None:
        """Other planner settings bring a new path. Raises InputError if they do not fit the map."""
        with self.lock:
            if planning != self.world.settings:
                self.world.configure(planning)
                self.start_over()
            has_others, self.settings = settings.sensors != self.settings.sensors, settings
            if has_others or not settings.use_scan:
                self._watchdog.forget_sensors()
            if has_others or not self._reads_scans:
                self.world.expire_marks()

    @property
    def goal(self) -> Pose | None:
        """The goal that is being watched over, if there is one."""
        mission = self.mission
        return mission.goal if mission else None

    @property
    def owes_answer(self) -> bool:
        """Whether `report` is from before the newest goal."""
        return self._answer_due

    def set_goal(
        self, goal: Pose, arrive: Callable[[], str] = str, via: Sequence[Pose] = ()
    ) -> None:
        """A goal always gets an answer. The same goal again keeps its route, if that is safe."""
        goal = parse_pose("goal", goal, self.world.axes)
        if len(via) > MOST_WAYPOINTS:
            raise InputError(f"there are {len(via)} waypoints, and the limit is {MOST_WAYPOINTS}")
        via = [parse_pose(f"waypoint {n}", it, self.world.axes) for n, it in enumerate(via, 1)]
        with self.lock:
            if via or goal != self.goal or isinstance(self.mission, GoThrough):
                details = self.replan_budget_s, arrive
                self.mission = GoThrough(goal, via, *details) if via else GoTo(goal, *details)
                self.start_over()
            self._answer_due, self._arrived_at = True, None

    def assign(self, mission: Mission | None, reason: str, message: str) -> None:
        """Stop the robot at once, and take up another mission or none."""
        with self.lock:
            self.start_over()
            self.mission, self._arrived_at = mission, None
            self._enter(Mode.IDLE, reason, message)

    def cancel(self, reason: str = "cancelled", message: str = "the goal was cancelled") -> None:
        """Drop the goal, and stop the robot at once."""
        self.assign(None, reason, message)

    def stand_by(self, message: str, cancel: threading.Event) -> None:
        """For a mission that is about to plan for long."""
        with self.lock:
            if self.report.path and not cancel.is_set():
                self._enter(Mode.IDLE, "planning", message)

    def start_over(self) -> None:
        """Give up the work in hand, and plan afresh. The robot drives on meanwhile."""
        with self.lock:
            self._obsolete.set()
            self._held, self._answer_due = None, True
            self._arrival, self._headway = Arrival(), Headway()
            self.mode = {Mode.FAILED: Mode.WAITING, Mode.STUCK: Mode.DRIVING}.get(
                self.mode, self.mode
            )

    def send_again(self) -> None:
        """Have a route that is being followed sent once more, from where the robot is now."""
        with self.lock:
            self._answer_due |= self.mode in _UNDER_WAY

    def finish(self, path: Path) -> None:
        """The controller has driven a path to its end, by whatever tolerance it has."""
        self._finished = path

    def set_pose(self, pose: Pose, stamp: float | None) -> None:
        """A pose with no stamp was placed by hand: it gets an answer, and never goes stale."""
        pose = parse_pose("pose", pose, self.world.axes)
        with self.lock:
            self.pose = pose
            self._watchdog.set_pose(pose, stamp)
            self._answer_due |= stamp is None

    def lose_pose(self, why: str) -> None:
        """There is no telling where the robot is."""
        with self.lock:
            self.pose = None
            self._watchdog.lose_pose(why)

    def current_pose(self, now: float) -> Pose:
        """Raises InputError, with the cause, if there is no pose or it is stale."""
        with self.lock:
            if stop := self._watchdog.stale_pose(now, self.settings):
                raise InputError(stop.message)
            assert self.pose is not None
            return self.pose

    def expect_sensors(self, count: int) -> None:
        """So many are there, whether or not they have spoken. The robot waits for them."""
        with self.lock:
            if self.settings.use_scan:
                self._watchdog.expect_sensors(max(count, bool(self.settings.rolling_window)))

    def hear_scan(self, sensor: str, now: float) -> None:
        """A scan has come, whether or not it can be used. Raises InputError for too many frames."""
        with self.lock:
            self._watchdog.hear_scan(sensor, now)

    def add_scan(self, scan: GroundScan | Cloud) -> str:
        """Mark and clear live obstacles, and return "".

        A scan from a sensor that seems blind changes nothing, and the result says why it seems so.
        """
        world = self.world
        with self.lock:
            settings = self.settings
            if not settings.use_scan:
                return ""
            body = world.settings.robot
            if problem := self._watchdog.why_blind(scan, body, settings, world.surroundings):
                return problem
        if self._reads_scans:
            world.add_scan(scan, settings)
        with self.lock:
            if self.settings.use_scan:
                self._watchdog.use_scan(scan.frame, scan.stamp)
        return ""

    @property
    def watched_sensors(self) -> list[str]:
        """The names of the sensors whose failure would stop the robot."""
        with self.lock:
            return self._watchdog.working_sensors if self.settings.scan_timeout != 0 else []

    def clock_went_back(self) -> None:
        """Forget what was timed by the clock as it was."""
        self.world.expire_marks()
        self._retry_at = -math.inf

    def note_gap(self, seconds: float) -> None:
        """Call this with the real time between two calls of `watch`."""
        with self.lock:
            self._watchdog.note_gap(seconds, self.settings)

    def unreadiness(self, now: float) -> StopReason | None:
        """What would hold a goal back, if one came now."""
        with self.lock:
            stale_input = self._watchdog.stale_input(now, self.settings)
        try:
            self.world.require_planner()
        except InputError as error:
            return StopReason("no_map", str(error))
        return stale_input

    def watch(self, now: float) -> None:
        """Call this often. It stops a robot that is driving blind, even during a long search."""
        if self.settings.mark_lifetime:
            self.world.expire_marks(before=now - self.settings.mark_lifetime)
        # A mark that no beam can reach any more would otherwise block the way for good.
        if self.settings.blocked_mark_lifetime and self.mode is Mode.FAILED:
            self.world.expire_marks(now - self.settings.blocked_mark_lifetime, but_near=self.pose)
        with self.lock:
            if self.report.path is None:
                return
            if stop := self._stale_input(now):
                self._obsolete.set()
                self._stop(Mode.WAITING, stop)
            elif stop := self._watchdog.lag(now, self.world.version, self.settings):
                self._stop(Mode.WAITING, stop)
            elif self.mode in _UNDER_WAY:
                self._watch_progress(self.report.path, now)

    def work(self, now: float) -> None:
        """Catch up with all that has happened, and let the mission plan if that calls for it."""
        with self.lock:
            obsolete = self._obsolete = threading.Event()
            stop, mission, pose = self._stale_input(now), self.mission, self.pose
        if pose:
            goals = (*mission.via, mission.goal) if mission and mission.goal else ()
            self.world.make_room(pose, goals, self.settings)
        world = self.world.catch_up()
        self._unchecked |= world.changed
        with self.lock:
            if not (stop or obsolete.is_set()) and self._has_left_after_arriving():
                self.cancel("", "the robot has left the goal that it reached")
            mission, planner, pose = self.mission, world.planner, self.pose
            if obsolete.is_set() or mission is None:
                return
            if stop := stop if planner else StopReason("no_map", world.problem):
                self._stop(Mode.WAITING, stop)
            if stop or planner is None or pose is None:
                return
            if planner is not self._planned_on() and not mission.is_job:
                self._answer_due |= self._arrived_at is None
                self._planned_on = ref(planner)
            situation = self._situation(planner, pose, now)
        try:
            order = mission.steer(situation)
        except (InputError, PlanningError) as error:
            self._fail(error, mission, situation)
            return
        with self.lock:
            if obsolete.is_set():
                return
            if order and (not order.kept or self._answer_due or self.report.path is None):
                self._held = order.path
                self._arrived_at = self._arrived_at if order.kept else None
                self._drive(order.path, order.message)
            self._unchecked = False
            self._watchdog.checked(world.version)
            if mission.is_on_last_leg:
                self._watch_arrival(mission, pose)

    @property
    def _reads_scans(self) -> bool:
        """A map that is a costmap brings its own live obstacles."""
        return self.settings.use_scan and not self.world.settings.map_is_costmap

    def _stale_input(self, now: float) -> StopReason | None:
        return self._watchdog.stale_input(now, self.settings) or self._watchdog.held_up

    def _situation(self, planner: Planner, pose: Pose, now: float) -> Situation:
        path, retries = self.report.path, self.report.path is None
        if self.mode is Mode.FAILED and now < self._retry_at:
            distance, angle = offset(self._with_yaw(pose), self._with_yaw(self._failed_at))
            settings = planner.settings
            has_turned = bool(settings.robot.steers or settings.outline) and angle > 0.05
            retries = has_turned or distance > planner.frame.resolution / 2
        return Situation(
            *(planner, self.settings, pose, now, self._obsolete, path, self._held),
            changed=self._unchecked,
            due=self._unchecked or self._answer_due or retries,
            stuck=self.mode is Mode.STUCK and self._answer_due,
            tolerance=self._tolerance_for(path),
            is_open=self.world.is_open,
        )

    def _fail(self, error: Exception, mission: Mission, situation: Situation) -> None:
        reason, settings = getattr(error, "reason", "bad_input"), situation.planner.settings
        limit = settings.job_time_limit if mission.is_job else settings.plan_time_limit
        with self.lock:
            if not situation.cancel.is_set():
                self._stop(Mode.FAILED, StopReason(reason, str(error)))
                self._held, self._failed_at, self._unchecked = None, situation.pose, False
                # A search that timed out may do better, once there are landmarks.
                wait = 2 * limit + 1 if reason == Reason.TIMEOUT else math.inf
                self._retry_at = situation.now + wait

    def _with_yaw(self, pose: Pose | None) -> tuple[float, ...]:
        assert pose is not None
        return (*pose, 0.0)[: self.world.axes + 1]

    def _tolerance_for(self, path: Path | None) -> float:
        """A controller that says it is done is believed, unless the robot is far from the end."""
        is_finished = path is not None and path is self._finished
        return self.settings.arrival_tolerance + is_finished * self.settings.stray_distance

    def _has_left_after_arriving(self) -> bool:
        if self._arrived_at is None or self.pose is None:
            return False
        limit = self.settings.arrival_tolerance + self.settings.stray_distance
        return math.dist(self.pose[: self.world.axes], self._arrived_at) > limit

    def _watch_arrival(self, mission: Mission, pose: Pose) -> None:
        path = self.report.path
        if path is None or self.mode not in _UNDER_WAY or self.pose is None:
            return
        here, near = self._with_yaw(self.pose), self._tolerance_for(path)
        distance, angle = offset(here, path.poses[-1])
        # The end may be near in a straight line, yet behind a wall.
        if distance > near or path.length_from(pose) > 2 * near:
            self._arrival = Arrival()
            return
        if not (self._arrived_at or path is self._finished):
            self._arrival.note(here, self._watchdog.pose_time)
            angle *= len(mission.goal or ()) == len(here)
            if not self._arrival.is_there(
                distance, angle, near, self.settings.arrival_yaw_tolerance
            ):
                return
        self._arrived_at = end = tuple(path.poses[-1, :-1])
        message = mission.arrive() or "; ".join((f"arrived at {describe_point(end)}", *path.notes))
        self._enter(Mode.ARRIVED, "", message, path, send_path=False)

    def _watch_progress(self, path: Path, now: float) -> None:
        """A controller that has lost its path gets a new one. A pose placed by hand is let be."""
        here, timeout = self._with_yaw(self.pose), self.settings.progress_timeout
        idle = self._headway.idle_time(here, now) * (self._watchdog.pose_time is not None)
        if self.mode is Mode.STUCK and (idle == 0 or timeout == 0):
            self.mode = Mode.DRIVING
            self._drive(path, send_path=False)
        elif 0 < timeout < min(idle, abs(now - self._urged_at)):
            distance, angle = offset(here, path.poses[-1])
            message = (
                f"the robot has made no progress for {timeout:g} s, and is {distance:.2f} m and "
                f"{angle:.2f} rad from the end of its path; check its controller, and that "
                "arrival_tolerance and arrival_yaw_tolerance are no tighter than that one's"
            )
            self._enter(Mode.STUCK, "no_progress", message, path, send_path=False)
            self._held, self._answer_due, self._urged_at = None, True, now

    def _drive(self, path: Path, message: str = "", send_path: bool = True) -> None:
        if self.mode is Mode.STUCK:
            self._enter(Mode.STUCK, self.report.reason, self.report.message, path, send_path)
            return
        end = describe_point(tuple(path.poses[-1, :-1]))
        usual = f"following a path of {path.length:.2f} m to {end}"
        self._enter(Mode.DRIVING, "", message or "; ".join((usual, *path.notes)), path, send_path)

    def _stop(self, mode: Mode, stop: StopReason) -> None:
        self.mode, send_path = mode, self._answer_due or self.report.path is not None
        if send_path or stop.reason != self.report.reason:
            self._enter(mode, *stop, send_path=send_path)

    def _enter(
        self,
        mode: Mode,
        reason: str,
        message: str,
        path: Path | None = None,
        send_path: bool = True,
    ) -> None:
        if path is None:
            self._arrival, self._headway = Arrival(), Headway()
        state, answers = _STATES.get(mode, State.BLOCKED), self._answer_due and send_path
        self.mode, self.report = mode, Report(state, reason, message, path, send_path, answers)
        self._answer_due &= not send_path
        self._publish(self.report)
