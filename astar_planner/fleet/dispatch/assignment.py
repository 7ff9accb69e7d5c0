"""Gives each robot that needs one a route: to its goal or a queue, aside, or out of a jam."""

import math
from collections.abc import Callable
from contextlib import suppress
from threading import Event

import numpy as np

from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.fleet.budget import listed
from astar_planner.fleet.dispatch.robots import (
    NEAR_END_M,
    Aim,
    Hindrance,
    Phase,
    Place,
    Robot,
    State,
    Status,
)
from astar_planner.fleet.dispatch.routing import Router, Timed
from astar_planner.fleet.dispatch.traffic import Traffic
from astar_planner.fleet.dispatch.untangling import untangled
from astar_planner.fleet.mapf.planner import Fleet
from astar_planner.fleet.settings import DispatchSettings
from astar_planner.motion.lines import norms

# A robot whose way is taken is planned for again after the first. One whose search ran out of time
# waits for the second.
_RETRY_S = 1.5
_RETRY_AFTER_TIMEOUT_S = 30.0

Tell = Callable[[Robot, Place | None, Status], None]


class RouteAssigner:
    """Plans for one robot at a time, oldest goal first, among the routes of the others."""

    def __init__(
        self, fleet: Fleet, traffic: Traffic, settings: DispatchSettings, tell: Tell
    ) -> None:
        self._router = Router(fleet, traffic, settings.spacing)
        self._make_way_after = settings.make_way_after
        self._traffic = traffic
        self._tell = tell
        self._robots: list[Robot] = []
        self._now = -math.inf
        self._cancel = Event()
        self._untangled_at = -math.inf
        self._last_jam: object = None
        """The goals and places of the last jam that was planned for, which is not tried twice."""

    def map_changed(self) -> None:
        """Forget what was worked out for the map as it was."""
        self._router.map_changed()
        self._last_jam = None

    def plan_for_waiting(self, robots: list[Robot], now: float, cancel: Event) -> None:
        """Plan for each robot that has a goal and no route to it, if that is due."""
        self._robots = robots
        self._now = now
        self._cancel = cancel
        waiting = [robot for robot in self._traffic.robots if _needs_route(robot)]
        waiting.sort(key=lambda robot: robot.goal_number)
        times_are_fresh = False
        for place_in_line, robot in enumerate(waiting):
            goal = robot.goal
            if goal is None or now < robot.retry_at:
                continue
            holder = self._holder_of(goal, robot, waiting[:place_in_line])
            if holder and robot.aim and robot.aim.goal == goal:
                self._note_queue(robot, holder)
                continue
            if not times_are_fresh:
                self._traffic.invalidate()
                self._settle()
                times_are_fresh = True
            self._plan(robot, goal, holder)
            self._settle()
        jammed = [robot for robot in waiting if _is_jammed(robot)]
        if jammed and abs(now - self._untangled_at) >= _RETRY_S:
            self._untangle(jammed)

    def _holder_of(self, goal: Place, robot: Robot, earlier: list[Robot]) -> Robot | None:
        """Return the robot that stands on a robot's goal, or the last that queued for it before."""
        separation = self._traffic.separation
        for other in reversed(earlier):
            # One whose way is taken for now keeps its place in the queue.
            queues = other.hindrance in (Hindrance.QUEUE, Hindrance.TRAFFIC)
            if queues and other.goal and math.dist(other.goal[:2], goal[:2]) < separation:
                return other
        points, owners = self._traffic.parked(robot)
        to_goal = norms(points - goal[:2])
        to_robot = norms(points - robot.points[robot.cleared])
        # A robot that stands too near another may still go to a goal that is no nearer to it.
        holds_goal = (to_goal < separation) & (to_goal < to_robot - 1e-6)
        return next((owners[index] for index in np.flatnonzero(holds_goal)), None)

    def _plan(self, robot: Robot, goal: Place, holder: Robot | None) -> None:
        budget = self._new_budget()
        try:
            if holder:
                self._plan_to_queue(robot, goal, holder, budget)
            elif route := self._route_to(robot, goal, budget):
                self._adopt(robot, route, Aim(goal, reaches=True))
            else:
                self._note_traffic(robot, goal, budget)
        except PlanningError as error:
            wait = _RETRY_AFTER_TIMEOUT_S if error.reason == Reason.TIMEOUT else math.inf
            robot.retry_at = self._now + wait
            robot.hindrance = Hindrance.MAP
            self._tell(robot, goal, Status(State.BLOCKED, error.message, error.reason))

    def _route_to(self, robot: Robot, goal: Place, budget: Budget) -> Timed | None:
        """Return a route to a goal. If there is no way round them, idle robots are sent aside."""
        route = self._router.to_goal(robot, goal, budget)
        if route is None and self._clear_way(robot, goal, budget):
            route = self._router.to_goal(robot, goal, budget)
        return route

    def _clear_way(self, robot: Robot, goal: Place, budget: Budget) -> bool:
        """Send aside the idle robots on a robot's own best path. Return whether any goes."""
        idle = self._free_to_make_way(self._now)
        if not idle:
            return False
        way = self._router.own_path(robot, goal, budget)
        blockers = [other for other in self._router.in_the_way(robot, way) if other in idle]
        any_goes = False
        for other in blockers:
            # One that cannot leave its place is no fault of the waiting robot's goal.
            with suppress(PlanningError):
                if route := self._router.aside(other, way, self._goals(), budget):
                    self._send_aside(other, route, robot)
                    self._settle()
                    any_goes = True
        return any_goes

    def _free_to_make_way(self, time: float) -> list[Robot]:
        """Return the idle robots that may be moved from a time on. One at a dock is left there."""
        if not self._make_way_after:
            return []
        since = time - self._make_way_after
        idle = [robot for robot in self._traffic.robots if _stands_idle(robot, since)]
        docks = [dock.pose[:2] for dock in self._router.fleet.site.docks]
        return [
            robot
            for robot in idle
            if all(math.dist(robot.points[robot.at], dock) > NEAR_END_M for dock in docks)
        ]

    def _send_aside(self, idle: Robot, route: Timed, asker: Robot) -> None:
        self._adopt(idle, route, Aim(None, reaches=False))
        message = f"it has no goal, and was sent aside for {listed([asker.name])}"
        self._tell(idle, None, Status(State.IDLE, message, "make_way"))

    def _plan_to_queue(self, robot: Robot, goal: Place, holder: Robot, budget: Budget) -> None:
        aim = Aim(goal, reaches=False)
        if route := self._router.to_queue(robot, goal, [goal, *self._goals()], budget):
            self._adopt(robot, route, aim)
        else:
            # It waits where it is.
            robot.aim = aim
        self._note_queue(robot, holder)

    def _note_queue(self, robot: Robot, holder: Robot) -> None:
        robot.hindrance = Hindrance.QUEUE
        message = f"it queues for its goal, behind {listed([holder.name])}"
        self._tell(robot, robot.goal, Status(State.WAITING, message, "queue"))

    def _note_traffic(self, robot: Robot, goal: Place, budget: Budget) -> None:
        robot.hindrance = Hindrance.TRAFFIC
        robot.retry_at = self._now + _RETRY_S
        names = [other.name for other in self._in_the_way(robot, goal, budget)]
        message = f"its way is taken by {listed(names) if names else 'other robots'}"
        self._tell(robot, goal, Status(State.WAITING, message, "traffic"))

    def _in_the_way(self, robot: Robot, goal: Place, budget: Budget) -> list[Robot]:
        """Return the robots that are parked on a robot's own best path, if it has one."""
        try:
            return self._router.in_the_way(robot, self._router.own_path(robot, goal, budget))
        except PlanningError:
            return []

    def _untangle(self, jammed: list[Robot]) -> None:
        """Plan together for robots in each other's way, and if need be for idle ones in theirs."""
        # A joint plan brings an idle robot back, so it first gets one try at staying aside.
        idle = self._free_to_make_way(self._now - _RETRY_S)
        if len(jammed) + len(idle) < 2:
            return
        self._untangled_at = self._now
        goals = {robot: robot.goal for robot in jammed if robot.goal}
        parked_points, _ = self._traffic.parked()
        jam = list(goals.values()), parked_points.tobytes(), idle
        if jam == self._last_jam:
            return
        stuck = {it: goal for it, goal in goals.items() if not self._only_queues(it, jammed)}
        if not stuck:
            return
        self._last_jam = jam
        self._traffic.invalidate()
        self._settle()
        routes = untangled(self._router, goals, [], self._cancel)
        askers: dict[Robot, Robot] = {}
        if idle and not routes:
            askers = self._askers(idle, stuck)
        if askers:
            routes = untangled(self._router, goals, list(askers), self._cancel)
        for robot, (route, reaches) in routes.items():
            if robot in askers:
                self._send_aside(robot, route, askers[robot])
            else:
                self._adopt(robot, route, Aim(goals[robot], reaches))
        self._settle()

    def _askers(self, idle: list[Robot], goals: dict[Robot, Place]) -> dict[Robot, Robot]:
        """Return, for each idle robot on the way to one of some goals, a robot that it holds up."""
        budget = self._new_budget()
        return {
            blocker: robot
            for robot, goal in goals.items()
            for blocker in self._in_the_way(robot, goal, budget)
            if blocker in idle
        }

    def _only_queues(self, robot: Robot, jammed: list[Robot]) -> bool:
        """Tell whether a robot only waits its turn, for a goal that no jammed robot stands on."""
        if robot.hindrance is not Hindrance.QUEUE:
            return False
        return robot.goal is None or self._holder_of(robot.goal, robot, []) not in jammed

    def _adopt(self, robot: Robot, route: Timed, aim: Aim) -> None:
        robot.extend(route.points, route.times, aim)
        robot.moved_at = self._now
        self._traffic.invalidate()
        if aim.reaches:
            robot.hindrance = None
            self._tell(robot, aim.goal, on_its_way(robot, route.notes))

    def _goals(self) -> list[Place]:
        return [robot.goal for robot in self._robots if robot.goal]

    def _new_budget(self) -> Budget:
        return Budget(self._router.fleet.settings.plan_time_limit, self._cancel)

    def _settle(self) -> None:
        self._traffic.settle(self._robots, self._now)


def on_its_way(robot: Robot, notes: tuple[str, ...] = ()) -> Status:
    """Return the status of a robot that drives to its goal, with any notes on its route."""
    message = f"it is on its way, with {robot.along[-1] - robot.along[robot.at]:.1f} m to go"
    return Status(State.MOVING, "; ".join((message, *notes)))


def _stands_idle(robot: Robot, since: float) -> bool:
    """Tell whether a robot has had no goal since a time, and stands ready to set off."""
    has_finished = robot.cleared == robot.last and robot.is_at_end_of_stretch
    is_idle = robot.goal is None and robot.busy_at <= since
    return is_idle and has_finished and robot.phase is not Phase.HALTING


def _needs_route(robot: Robot) -> bool:
    """Tell whether a robot is to be planned for. One that has stalled must first move again."""
    has_stalled = robot.phase is Phase.PARKED and not robot.is_at_end_of_stretch
    can_set_off = robot.phase is not Phase.HALTING and not has_stalled
    return robot.goal is not None and not robot.has_route and can_set_off


def _is_jammed(robot: Robot) -> bool:
    """Tell whether a robot stands at the end of its route, and waits for others."""
    waits_for_others = robot.hindrance in (Hindrance.QUEUE, Hindrance.TRAFFIC)
    return waits_for_others and not robot.has_route and robot.at == robot.last
