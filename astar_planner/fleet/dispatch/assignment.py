"""Gives each robot that needs one a route: to its goal, to a place in a queue, or out of a jam."""

import math
from collections.abc import Callable
from contextlib import suppress
from threading import Event

import numpy as np

from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.fleet.budget import listed
from astar_planner.fleet.dispatch.clearing import NEAR_END_M
from astar_planner.fleet.dispatch.robots import Aim, Hindrance, Phase, Place, Robot, State, Status
from astar_planner.fleet.dispatch.routing import Router, Timed
from astar_planner.fleet.dispatch.traffic import Traffic
from astar_planner.fleet.dispatch.untangling import untangled
from astar_planner.fleet.mapf.planner import Fleet
from astar_planner.motion.lines import norms

# A robot whose way is taken is planned for again after the first. One whose search ran out of time
# waits for the second.
_RETRY_S = 1.5
_RETRY_AFTER_TIMEOUT_S = 30.0

Tell = Callable[[Robot, Place | None, Status], None]


class RouteAssigner:
    """Plans for one robot at a time, oldest goal first, among the routes of the others."""

    def __init__(self, fleet: Fleet, traffic: Traffic, spacing: float, tell: Tell) -> None:
        self._router = Router(fleet, traffic, spacing)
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
        if len(jammed) > 1 and abs(now - self._untangled_at) >= _RETRY_S:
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
        budget = Budget(self._router.fleet.settings.plan_time_limit, self._cancel)
        try:
            if holder:
                self._plan_to_queue(robot, goal, holder, budget)
            elif route := self._router.to_goal(robot, goal, budget):
                self._adopt(robot, route, Aim(goal, reaches=True))
            else:
                self._note_traffic(robot, goal, budget)
        except PlanningError as error:
            wait = _RETRY_AFTER_TIMEOUT_S if error.reason == Reason.TIMEOUT else math.inf
            robot.retry_at = self._now + wait
            robot.hindrance = Hindrance.MAP
            self._tell(robot, goal, Status(State.BLOCKED, error.message, error.reason))

    def _plan_to_queue(self, robot: Robot, goal: Place, holder: Robot, budget: Budget) -> None:
        aim = Aim(goal, reaches=False)
        goals = [other.goal for other in self._robots if other.goal]
        if route := self._router.to_queue(robot, goal, [goal, *goals], budget):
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
        names = []
        with suppress(PlanningError):
            names = [other.name for other in self._router.in_the_way(robot, goal, budget)]
        message = f"its way is taken by {listed(names) if names else 'other robots'}"
        self._tell(robot, goal, Status(State.WAITING, message, "traffic"))

    def _untangle(self, jammed: list[Robot]) -> None:
        """Plan together for robots that stand in each other's way."""
        self._untangled_at = self._now
        goals = {robot: robot.goal for robot in jammed if robot.goal}
        parked_points, _ = self._traffic.parked()
        jam = list(goals.values()), parked_points.tobytes()
        if jam == self._last_jam or all(self._only_queues(robot, jammed) for robot in jammed):
            return
        self._last_jam = jam
        self._traffic.invalidate()
        self._settle()
        for robot, (route, reaches) in untangled(self._router, list(goals), self._cancel).items():
            self._adopt(robot, route, Aim(goals[robot], reaches))
        self._settle()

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
            message = f"it is on its way, with {robot.along[-1] - robot.along[0]:.1f} m to go"
            self._tell(robot, aim.goal, Status(State.MOVING, "; ".join((message, *route.notes))))

    def _settle(self) -> None:
        self._traffic.settle(self._robots, self._now)


def _needs_route(robot: Robot) -> bool:
    """Tell whether a robot is to be planned for. One that has stalled must first move again."""
    has_stalled = robot.phase is Phase.PARKED and robot.metres_clear > NEAR_END_M
    can_set_off = robot.phase is not Phase.HALTING and not has_stalled
    return robot.goal is not None and not robot.has_route and can_set_off


def _is_jammed(robot: Robot) -> bool:
    """Tell whether a robot stands at the end of its route, and waits for others."""
    waits_for_others = robot.hindrance in (Hindrance.QUEUE, Hindrance.TRAFFIC)
    return waits_for_others and not robot.has_route and robot.at == robot.last
