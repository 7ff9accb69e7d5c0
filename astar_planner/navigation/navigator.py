"""Takes goals, poses and scans, and reports the path that the robot should be on.

The navigator is a state machine, whose modes and transitions are in `states.py`. Two methods drive
it. `watch` is quick, and stops a robot whose inputs have gone stale. `work` is slow, and plans.

The mode says what the robot is doing. The path that it is on is in `report`, and what the next
`work` has to do is in `owes_answer` and `_world_changed`. A navigator never gives up a goal by
itself. For a goal that came by a ROS action, `outcome.py` cancels it after `goal_patience`.
"""

import math
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import ref

from astar_planner.control.watchdog import StopReason, Watchdog
from astar_planner.docks import CONTACT_M
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.maps.frame import Pose, describe_point, parse_pose
from astar_planner.motion.progress import Arrival, Headway, offset
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.navigation.mission import GoTo, Mission
from astar_planner.navigation.rear_view import RearView
from astar_planner.navigation.replanning import REPLAN_BUDGET_S
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.situation import Order, Situation
from astar_planner.navigation.states import STATE_OF, TRANSITIONS, Event, Mode, Report, State
from astar_planner.navigation.waiting import WaitingError
from astar_planner.navigation.waypoints import GoThrough
from astar_planner.navigation.world import Snapshot, World
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.sensing.scans import Cloud, GroundScan
from astar_planner.settings import Settings

MOST_WAYPOINTS = 1000
_UNDER_WAY = Mode.DRIVING, Mode.STUCK
# After a failure, a robot whose heading matters is planned for again once it has turned this far.
_RETRY_TURN_RAD = 0.05
# With more than this of its path left, a steered robot may only be standing to turn its wheels.
_STEERING_ROOM_M = 0.05


class _Failure(NamedTuple):
    """The last plan that failed."""

    pose: Pose
    retry_at: float
    """When to try again even if nothing has changed."""


class Navigator:
    """Keeps a robot on a safe path for its mission, and stops it while that cannot be known.

    `work` does the planning, on one thread. The other methods are quick, and may be called from any
    thread. Times are seconds on the caller's clock.

    Args:
        world: The map, its live obstacles and the planner for them.
        settings: When to replan and when to stop.
        publish: Gets the reports one at a time and in order, on whichever thread caused them.
    """

    def __init__(
        self, world: World, settings: NavigationSettings, publish: Callable[[Report], None]
    ) -> None:
        self.world = world
        self.settings = settings
        self.mode = Mode.IDLE
        self.report = Report(State.IDLE)
        self.mission: Mission | None = None
        self.pose: tuple[float, ...] | None = None
        self.replan_budget_s = REPLAN_BUDGET_S
        self.max_speed = MotionLimits().max_speed
        """The robot's top speed in m/s, by which a way round is weighed against waiting."""
        self.lock = threading.RLock()
        """It guards all of the navigator. A mission's own commands hold it too."""
        self.owes_answer = False
        """Whether the next `work` must plan, and send a path or that there is none, come what may.

        A request sets it, and so do a new planner and a robot that is stuck.
        """
        self._publish = publish
        self._watchdog = Watchdog()
        self._planning = world.settings
        """The planner's settings as they were given, whatever the robot can see."""
        self._rear_view = RearView()

        self._held: Path | None = None
        """The mission's last path, if that is still worth keeping. It outlasts a stop."""
        self._stops_short = False
        """Whether the last path leads only to where the robot is to wait."""
        self._world_changed = False
        """Whether the world has changed since the mission last checked its path."""
        self._planned_on: Callable[[], Planner | None] = lambda: None
        """A weak reference to the planner that the last path came from."""
        self._failure: _Failure | None = None
        self._stale: StopReason | None = None
        """Why the pose or the scans could not be trusted when they were last looked at."""
        self._obsolete = threading.Event()
        """It is set when the outcome of the `work` in hand is no longer wanted."""

        self._arrival = Arrival()
        self._headway = Headway()
        self._finished: Path | None = None
        """The path that the controller has said it is done with."""
        self._arrived_at: Pose | None = None
        """The end of the path, once the robot has got there."""

    # Commands

    def configure(self, planning: Settings, settings: NavigationSettings) -> None:
        """Take new settings. Other planner settings bring a new path.

        Raises:
            InputError: If the planner's settings do not fit the map.
        """
        with self.lock:
            has_other_sensors = settings.sensors != self.settings.sensors
            forgets_sensors = has_other_sensors or not settings.use_scan
            rear_view = RearView() if forgets_sensors else self._rear_view
            self._plan_with(rear_view.fitted(planning))
            self._planning = planning
            self._rear_view = rear_view
            self.settings = settings
            if forgets_sensors:
                self._watchdog.forget_sensors()
            if has_other_sensors or not self._reads_scans:
                self.world.expire_marks()

    @property
    def goal(self) -> Pose | None:
        """The goal that is being watched over, if there is one."""
        mission = self.mission
        return mission.goal if mission else None

    def set_goal(
        self, goal: Pose, arrive: Callable[[], str] = str, via: Sequence[Pose] = ()
    ) -> None:
        """Head for a goal, through any waypoints. A goal always gets an answer.

        The same goal again keeps its route, if that is safe. `arrive` is called on arrival, and may
        return the message to report.

        Raises:
            InputError: For a malformed pose, or too many waypoints.
        """
        axes = self.world.axes
        goal = parse_pose("goal", goal, axes)
        if len(via) > MOST_WAYPOINTS:
            raise InputError(f"there are {len(via)} waypoints, and the limit is {MOST_WAYPOINTS}")
        via = [parse_pose(f"waypoint {number}", pose, axes) for number, pose in enumerate(via, 1)]
        with self.lock:
            if via:
                self.mission = GoThrough(goal, via, self.replan_budget_s, arrive)
                self.start_over()
            elif goal != self.goal or isinstance(self.mission, GoThrough):
                self.mission = GoTo(goal, self.replan_budget_s, arrive)
                self.start_over()
            self.owes_answer = True
            self._arrived_at = None

    def assign(self, mission: Mission | None, reason: str, message: str) -> None:
        """Stop the robot at once, and take up another mission or none."""
        with self.lock:
            self.start_over()
            self.mission = mission
            self._arrived_at = None
            self._transition(Event.STOOD_DOWN)
            self._report(reason, message)

    def cancel(self, reason: str = "cancelled", message: str = "the goal was cancelled") -> None:
        """Drop the goal, and stop the robot at once."""
        self.assign(None, reason, message)

    def stand_by(self, message: str, cancel: threading.Event) -> None:
        """Stop the robot for a mission that is about to plan for long, unless `cancel` is set."""
        with self.lock:
            if self.report.path and not cancel.is_set():
                self._transition(Event.STOOD_DOWN)
                self._report("planning", message)

    def start_over(self) -> None:
        """Give up the work in hand, and plan afresh. The robot drives on meanwhile."""
        with self.lock:
            self._obsolete.set()
            self._held = None
            self.owes_answer = True
            self._forget_motion()
            self._transition(Event.STARTED_OVER)

    def send_again(self) -> None:
        """Have a route that is being followed sent once more, from where the robot is now."""
        with self.lock:
            if self.mode in _UNDER_WAY:
                self.owes_answer = True

    def finish(self, path: Path) -> None:
        """Note that the controller has driven a path to its end, by whatever tolerance it has."""
        self._finished = path

    # Inputs

    def set_pose(self, pose: Pose, stamp: float | None, doubt: StopReason | None = None) -> None:
        """Take the robot's pose. One with no stamp was placed by hand, and never goes stale.

        `doubt` is why the pose is plainly wrong, if it is. That stops the robot.
        """
        pose = parse_pose("pose", pose, self.world.axes)
        with self.lock:
            self.pose = pose
            self._watchdog.set_pose(pose, stamp, doubt)
            if stamp is None:
                self.owes_answer = True

    def lose_pose(self, why: str) -> None:
        """Note that there is no telling where the robot is."""
        with self.lock:
            self.pose = None
            self._watchdog.lose_pose(why)

    def current_pose(self, now: float) -> Pose:
        """Return the robot's pose. Raises InputError, with the cause, if it is missing or stale."""
        with self.lock:
            if stop := self._watchdog.stale_pose(now, self.settings):
                raise InputError(stop.message)
            assert self.pose is not None
            return self.pose

    def expect_sensors(self, count: int) -> None:
        """Have the robot wait for this many sensors, whether or not they have spoken yet."""
        with self.lock:
            if self.settings.rolling_window:
                # Without a map, the robot knows only what a sensor tells it.
                count = max(count, 1)
            if self.settings.use_scan:
                self._watchdog.expect_sensors(count)

    def hear_scan(self, sensor: str, now: float) -> None:
        """Note that a scan has come, usable or not. Raises InputError for too many sensors."""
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
                if not isinstance(scan, Cloud) and self._rear_view.changes_with(scan):
                    self._plan_with(self._rear_view.fitted(self._planning))
                self._watchdog.use_scan(scan.frame, scan.stamp)
        return ""

    @property
    def watched_sensors(self) -> list[str]:
        """The names of the sensors whose failure would stop the robot."""
        with self.lock:
            return self._watchdog.working_sensors if self.settings.scan_timeout != 0 else []

    def clock_went_back(self) -> None:
        """Forget all that was timed by the clock as it was."""
        self.world.expire_marks()
        self._failure = None

    def note_gap(self, seconds: float) -> None:
        """Take the real time between two calls of `watch`, which reveals a frozen program."""
        with self.lock:
            self._watchdog.note_gap(seconds, self.settings)

    def unreadiness(self, now: float) -> StopReason | None:
        """Return what would hold a goal back, if one came now."""
        with self.lock:
            stale_input = self._watchdog.stale_input(now, self.settings)
        try:
            self.world.require_planner()
        except InputError as error:
            return StopReason("no_map", str(error))
        return stale_input

    # The two loops

    def watch(self, now: float) -> None:
        """Stop a robot that is driving blind, even during a long search. Call this often."""
        self._expire_marks(now)
        with self.lock:
            self._stale = self._stale_input(now)
            if self.report.path is None:
                # The robot stands already, so a search may run on. `_obey` holds its path back.
                return
            if self._stale:
                self._obsolete.set()
                self._stop(Event.INPUT_LOST, self._stale)
            elif stop := self._watchdog.lag(now, self.world.version, self.settings):
                self._stop(Event.INPUT_LOST, stop)
            elif self.mode in _UNDER_WAY:
                self._watch_progress(self.report.path, now)

    def work(self, now: float) -> None:
        """Catch up with all that has happened, and let the mission plan if that calls for it.

        The slow parts, catching up and planning, run without the lock. Another goal, a cancel or
        other planner settings make the work obsolete meanwhile, and its outcome is then dropped.
        """
        with self.lock:
            obsolete = self._obsolete = threading.Event()
            stale_input = self._stale = self._stale_input(now)
        snapshot = self._catch_up()
        with self.lock:
            situation = None if obsolete.is_set() else self._assess(snapshot, stale_input, now)
            mission = self.mission
        if situation is None or mission is None:
            return
        try:
            order = mission.steer(situation)
        except (InputError, PlanningError, WaitingError) as error:
            with self.lock:
                if not obsolete.is_set():
                    self._fail(error, mission, situation)
            return
        with self.lock:
            if obsolete.is_set():
                return
            if order:
                self._obey(order)
            self._world_changed = False
            self._watchdog.checked(snapshot.version)
            if mission.is_on_last_leg and not self._stops_short:
                self._watch_arrival(mission, situation.pose)

    def _plan_with(self, planning: Settings) -> None:
        if not planning.plans_as(self.world.settings):
            self.world.configure(planning)
            self.start_over()

    def _expire_marks(self, now: float) -> None:
        settings = self.settings
        if settings.mark_lifetime:
            self.world.expire_marks(before=now - settings.mark_lifetime)
        # A mark that no beam can reach any more would otherwise block the way for good.
        if settings.blocked_mark_lifetime and self.mode is Mode.FAILED:
            self.world.expire_marks(now - settings.blocked_mark_lifetime, but_near=self.pose)

    def _catch_up(self) -> Snapshot:
        """Bring the planner up to date, on a map that is large enough for the trip."""
        with self.lock:
            pose = self.pose
            mission = self.mission
            goals = (*mission.via, mission.goal) if mission and mission.goal else ()
        if pose:
            self.world.make_room(pose, goals, self.settings)
        snapshot = self.world.catch_up()
        if snapshot.changed:
            self._world_changed = True
        return snapshot

    def _assess(
        self, snapshot: Snapshot, stale_input: StopReason | None, now: float
    ) -> Situation | None:
        """Return what the mission needs to steer by, or None if it is not to steer now."""
        if not stale_input and self._has_left_after_arriving():
            self.cancel("", "the robot has left the goal that it reached")
        if self.mission is None:
            return None
        planner = snapshot.planner
        stop = stale_input if planner else StopReason("no_map", snapshot.problem)
        if stop:
            self._stop(Event.INPUT_LOST, stop)
        if stop or planner is None or self.pose is None:
            return None
        if not self.mission.is_job:
            self._note_planner(planner)
        path = self.report.path
        if self.mode is Mode.ARRIVED and path and path.goal_moved == 0 and not self.owes_answer:
            # It stands at its goal, whoever walks by.
            self._watchdog.checked(snapshot.version)
            return None
        should_retry = path is None and self._is_worth_retrying(planner, now)
        return Situation(
            world=self.world,
            planner=planner,
            settings=self.settings,
            pose=self.pose,
            now=now,
            cancel=self._obsolete,
            path=path,
            held=self._held,
            changed=self._world_changed,
            due=self._world_changed or self.owes_answer or should_retry,
            stuck=self.mode is Mode.STUCK and self.owes_answer,
            tolerance=self._tolerance_for(path),
            speed=self.max_speed,
        )

    def _note_planner(self, planner: Planner) -> None:
        """Ask for a new path, safe as the old may be, if a new map or settings made a planner."""
        if planner is not self._planned_on():
            self._planned_on = ref(planner)
            if self._arrived_at is None:
                self.owes_answer = True

    def _is_worth_retrying(self, planner: Planner, now: float) -> bool:
        """Tell whether a robot with no path should be planned for, though the world is the same."""
        failure = self._failure
        if self.mode is not Mode.FAILED or failure is None or now >= failure.retry_at:
            return True
        distance, angle = offset(self._with_yaw(self.pose), self._with_yaw(failure.pose))
        heading_matters = planner.settings.plans_headings or planner.settings.outline is not None
        has_turned = heading_matters and angle > _RETRY_TURN_RAD
        return has_turned or distance > planner.frame.resolution / 2

    def _obey(self, order: Order) -> None:
        """Send the mission's path, unless it is just the rest of one that the robot is on."""
        if order.kept and self.report.path is not None and not self.owes_answer:
            return
        self._held = None if order.stops_short else order.path
        self._stops_short = order.stops_short
        if not order.kept:
            self._arrived_at = None
        if self._stale:
            self._stop(Event.INPUT_LOST, self._stale)
            return
        self._transition(Event.PATH_FOUND)
        if self.mode is Mode.STUCK:
            self._report(self.report.reason, self.report.message, order.path)
        else:
            self._report("", order.message or _following(order.path), order.path)

    def _fail(self, error: Exception, mission: Mission, situation: Situation) -> None:
        reason = error.reason if isinstance(error, PlanningError | WaitingError) else "bad_input"
        self._stop(Event.PLANNING_FAILED, StopReason(reason, str(error)))
        self._held = None
        self._world_changed = False
        wait = math.inf
        if reason == Reason.TIMEOUT:
            # A search that timed out may do better later, once there are landmarks.
            planning = situation.planner.settings
            limit = planning.job_time_limit if mission.is_job else planning.plan_time_limit
            wait = 2 * limit + 1
        self._failure = _Failure(situation.pose, situation.now + wait)

    # Progress and arrival

    def _watch_progress(self, path: Path, now: float) -> None:
        """Notice a robot that does not get on. Its controller may have lost its path."""
        here = self._with_yaw(self.pose)
        timeout = self.settings.stuck_after
        idle_time = self._headway.idle_time(here, now)
        if self._watchdog.pose_time is None:
            # A pose that was placed by hand is not expected to move.
            idle_time = 0.0
        if self.mode is Mode.STUCK and (idle_time == 0 or timeout == 0):
            self._transition(Event.PROGRESS_RESUMED)
            self._report("", _following(path), path, send_path=False)
        elif 0 < timeout < idle_time and self._headway.is_time_to_remind(now, timeout):
            distance, angle = offset(here, path.poses[-1])
            message = (
                f"the robot has made no progress for {timeout:g} s, and is {distance:.2f} m and "
                f"{angle:.2f} rad from the end of its path; check its controller, and that "
                "arrival_tolerance and arrival_yaw_tolerance are no tighter than that one's"
            )
            self._transition(Event.PROGRESS_STOPPED)
            self._report("no_progress", message, path, send_path=False)
            self._held = None
            self.owes_answer = True

    def _watch_arrival(self, mission: Mission, planned_from: Pose) -> None:
        path = self.report.path
        if path is None or self.mode not in _UNDER_WAY or self.pose is None:
            return
        here = self._with_yaw(self.pose)
        tolerance = self._tolerance_for(path)
        if path.entered_dock and path is not self._finished:
            # A robot that stands short of its charger has not docked.
            tolerance = min(tolerance, CONTACT_M)
        distance, angle = offset(here, path.poses[-1])
        # The end may be near in a straight line, yet behind a wall.
        if distance > tolerance or path.length_from(planned_from) > 2 * tolerance:
            self._arrival = Arrival()
            return
        if self._arrived_at is None and path is not self._finished:
            may_pause = path.is_steered and path.length_from(here) > _STEERING_ROOM_M
            self._arrival.note(here, self._watchdog.pose_time, may_pause)
            goal_has_yaw = mission.goal is not None and len(mission.goal) == len(here)
            yaw_error = angle if goal_has_yaw else 0.0
            yaw_tolerance = self.settings.arrival_yaw_tolerance
            if not self._arrival.is_there(distance, yaw_error, tolerance, yaw_tolerance):
                return
        end = tuple(path.poses[-1, :-1])
        self._arrived_at = end
        message = mission.arrive() or "; ".join((f"arrived at {describe_point(end)}", *path.notes))
        self._transition(Event.GOAL_REACHED)
        self._report("", message, path, send_path=False)

    def _has_left_after_arriving(self) -> bool:
        if self._arrived_at is None or self.pose is None:
            return False
        limit = self.settings.arrival_tolerance + self.settings.stray_distance
        return math.dist(self.pose[: self.world.axes], self._arrived_at) > limit

    def _tolerance_for(self, path: Path | None) -> float:
        """Return how many metres from the end of a path the robot may be, and have arrived.

        A controller that says it is done is believed, unless the robot is far from the end.
        """
        if path is not None and path is self._finished:
            return self.settings.arrival_tolerance + self.settings.stray_distance
        return self.settings.arrival_tolerance

    def _forget_motion(self) -> None:
        self._arrival = Arrival()
        self._headway = Headway()

    def _with_yaw(self, pose: Pose | None) -> tuple[float, ...]:
        """Return a pose with a yaw of 0, if it has none."""
        assert pose is not None
        return tuple(pose) if len(pose) > self.world.axes else (*pose, 0.0)

    @property
    def _reads_scans(self) -> bool:
        """Whether scans mark the map. A map that is a costmap brings its own live obstacles."""
        return self.settings.use_scan and not self.world.settings.map_is_costmap

    def _stale_input(self, now: float) -> StopReason | None:
        return self._watchdog.stale_input(now, self.settings) or self._watchdog.held_up

    # The state machine

    def _transition(self, event: Event) -> None:
        """Change the mode as the table says. Nothing else changes it."""
        self.mode = TRANSITIONS[event].get(self.mode, self.mode)

    def _stop(self, event: Event, stop: StopReason) -> None:
        """Withdraw the path. A robot that stands already is reported only if the reason is new."""
        self._transition(event)
        send_path = self.owes_answer or self.report.path is not None
        if send_path or stop.reason != self.report.reason:
            self._report(stop.reason, stop.message, send_path=send_path)

    def _report(
        self, reason: str, message: str, path: Path | None = None, send_path: bool = True
    ) -> None:
        """Publish the present mode. Sending a path, or that there is none, settles any request."""
        if path is None:
            self._forget_motion()
        answers = self.owes_answer and send_path
        if send_path:
            self.owes_answer = False
        self.report = Report(STATE_OF[self.mode], reason, message, path, send_path, answers)
        self._publish(self.report)


def _following(path: Path) -> str:
    """Return the usual message for a robot that is on a path."""
    end = describe_point(tuple(path.poses[-1, :-1]))
    return "; ".join((f"following a path of {path.length:.2f} m to {end}", *path.notes))
