"""The two compute-path actions, with Nav2's error codes, cancelling and preemption."""

import time
from collections.abc import Callable
from threading import Event
from typing import Any, TypeVar

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.task import Future

from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.navigation.navigator import Report, State
from astar_planner.planner import Pose
from astar_planner.ros.context import Context
from astar_planner.ros.frames import NoTransformError
from astar_planner.ros.nav2.planners import NamedPlanner, Planners, UnknownPlannerError

T = TypeVar("T")

# rclpy would keep each result, with its path, for a quarter of an hour.
_RESULT_KEPT_S = 10


class _NotCurrentError(InputError):
    """There is no map, or the scans have stopped."""


class _NoGoalsError(InputError):
    """A request to go through poses has none."""


# The names of the constants in a result, whose numbers differ between the two actions.
_CODES: dict[object, str] = {
    Reason.START_OUTSIDE_MAP: "START_OUTSIDE_MAP",
    Reason.GOAL_OUTSIDE_MAP: "GOAL_OUTSIDE_MAP",
    Reason.START_BLOCKED: "START_OCCUPIED",
    Reason.GOAL_BLOCKED: "GOAL_OCCUPIED",
    Reason.UNREACHABLE: "NO_VALID_PATH",
    Reason.TIMEOUT: "TIMEOUT",
    UnknownPlannerError: "INVALID_PLANNER",
    NoTransformError: "TF_ERROR",
    _NotCurrentError: "TIMEOUT",
    _NoGoalsError: "NO_VIAPOINTS_GIVEN",
}


def stops_of(request: Any) -> list[Any]:
    """The stamped poses that a request of either action goes through, the goal last."""
    if hasattr(request, "goal"):
        # Lyrical added via points.
        return [*getattr(request, "viapoints", ()), request.goal]
    # From Kilted on, the list is inside a nav_msgs/Goals.
    return list(getattr(request.goals, "goals", request.goals))


class PathAction:
    """One action. Its goals await the worker, and a newer goal ends the one before it."""

    def __init__(self, context: Context, planners: Planners, action: Any, name: str) -> None:
        self.patience = 0.0
        """Seconds that a goal waits for a map or a fresh scan."""
        self._context = context
        self._planners = planners
        self._action = action
        self._active = False
        self._stops: dict[bytes, Event] = {}
        self._next_poll = Future()
        ActionServer(
            context.node,
            action,
            name,
            self._execute,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=lambda _: GoalResponse.ACCEPT if self._active else GoalResponse.REJECT,
            handle_accepted_callback=self._begin,
            cancel_callback=self._cancel,
            result_timeout=_RESULT_KEPT_S,
        )

    @property
    def busy(self) -> bool:
        """Whether any goal has yet to end."""
        return bool(self._stops)

    def set_active(self, active: bool) -> None:
        """While it is not, goals are rejected, and those in hand are aborted."""
        self._active = active
        if not active:
            self._stop_all()

    def poll(self) -> None:
        """Call this often. Goals that are waiting for something look again."""
        due, self._next_poll = self._next_poll, Future()
        due.set_result(None)

    def _stop_all(self) -> None:
        for stop in self._stops.values():
            stop.set()

    def _begin(self, goal: Any) -> None:
        self._stop_all()
        self._stops[bytes(goal.goal_id.uuid)] = Event()
        goal.execute()

    def _cancel(self, goal: Any) -> CancelResponse:
        if stop := self._stops.get(bytes(goal.goal_id.uuid)):
            stop.set()
        return CancelResponse.ACCEPT

    async def _execute(self, goal: Any) -> Any:
        key, began = bytes(goal.goal_id.uuid), time.monotonic()
        result, stop = self._action.Result(), self._stops[key]
        try:
            path = await self._answer(goal.request, stop)
            _check(stop)
        except (InputError, PlanningError) as error:
            self._fail(goal, result, error, stop)
        else:
            result.path = path
            goal.succeed()
        finally:
            del self._stops[key]
        result.planning_time = Duration(seconds=time.monotonic() - began).to_msg()
        return result

    def _fail(self, goal: Any, result: Any, error: Exception, stop: Event) -> None:
        if goal.is_cancel_requested:
            goal.canceled()
            return
        if stop.is_set():
            code = "UNKNOWN"
            message = "a newer goal took over" if self._active else "the server was deactivated"
        else:
            cause = error.reason if isinstance(error, PlanningError) else type(error)
            code, message = _CODES.get(cause, "UNKNOWN"), str(error)
            self._context.outputs.report(Report(State.BLOCKED, code, message))
        result.error_code, result.error_msg = getattr(result, code), message
        goal.abort()

    async def _answer(self, request: Any, stop: Event) -> Any:
        context, planner = self._context, self._planners.named(request.planner_id)
        if not stops_of(request):
            raise _NoGoalsError("the request has no goals")
        # The map comes first, since it names the frame that the poses must be brought into.
        await self._patiently(self._require_current, self.patience, stop)
        start, *stops = await self._patiently(
            lambda: self._poses(request), context.settings.transform_timeout, stop
        )
        return await context.on_worker(lambda: self._plan(planner, start, stops, stop))

    async def _patiently(self, attempt: Callable[[], T], seconds: float, stop: Event) -> T:
        give_up = time.monotonic() + seconds
        while True:
            _check(stop)
            try:
                return attempt()
            except (NoTransformError, _NotCurrentError):
                if time.monotonic() >= give_up:
                    raise
            await self._next_poll

    def _require_current(self) -> None:
        navigator, now = self._context.navigator, self._context.now()
        if navigator.world.frame is None:
            raise _NotCurrentError("no map has been received yet")
        if hold := navigator.stale_scan(now):
            raise _NotCurrentError(hold.message)

    def _poses(self, request: Any) -> list[Pose]:
        context = self._context
        *via, goal = stops_of(request)
        stops = [context.pose_on_map(f"via point {n}", pose) for n, pose in enumerate(via, 1)]
        stops.append(context.pose_on_map("the goal", goal))
        if request.use_start:
            return [context.pose_on_map("the start", request.start), *stops]
        try:
            return [context.navigator.current_pose(context.now()), *stops]
        except InputError as error:
            raise NoTransformError(str(error)) from error

    def _plan(self, planner: NamedPlanner, start: Pose, stops: list[Pose], stop: Event) -> Any:
        """On the worker, which also builds the message, since that takes longer than most plans."""
        _check(stop)
        path, kept = planner.plan(start, stops, stop)
        _check(stop)
        outputs = self._context.outputs
        message = "; ".join((f"found a path of {path.length:.2f} m", *path.notes))
        report = Report(State.FOLLOWING, "", message, path, send_path=True)
        outputs.report(report, quietly=kept or not path.notes)
        return outputs.path_message(path)


def _check(stop: Event) -> None:
    if stop.is_set():
        raise PlanningError(Reason.CANCELLED, "planning was cancelled")
