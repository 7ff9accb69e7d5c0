"""One round of a running fleet: follow each robot, plan for those that need it, and clear them."""

import math
from collections.abc import Callable
from contextlib import suppress
from threading import Event

import numpy as np

from astar_planner.budget import Budget
from astar_planner.errors import PlanningError
from astar_planner.fleet.budget import listed
from astar_planner.fleet.dispatch.robots import Place, Robot, State, Status
from astar_planner.fleet.dispatch.routing import Router, Timed
from astar_planner.fleet.dispatch.traffic import Traffic
from astar_planner.fleet.dispatch.untangling import untangled
from astar_planner.fleet.mapf.planner import Fleet
from astar_planner.fleet.settings import DispatchSettings
from astar_planner.motion.progress import YAW_TOLERANCE_RAD, offset
from astar_planner.paths.path import Path, forward, norms

# A controller may take a path for driven this far from its end.
_SHORT_M = 0.3
# A stretch is extended once this share of it is left, by at least so much or after so long.
_REFILL, _LEAST_GAIN_M, _LEAST_PERIOD_S = 0.6, 0.5, 0.5
# A stretch never holds the way back, which a controller could take for the way there.
_WIDEST_TURN_RAD = math.radians(100)
_RETRY_S, _TIMEOUT_RETRY_S = 1.5, 30.0


class Control:
    """`tell` gets a status with the goal that it is about."""

    def __init__(
        self,
        send: Callable[[Robot, Path | None], None],
        tell: Callable[[Robot, Place | None, Status], None],
    ) -> None:
        self._send, self._tell = send, tell
        self._router: Router | None = None
        self._robots: list[Robot] = []
        self._now = self._untangled_at = -math.inf
        self._tangle: object = None
        self._changed = True

    def run(
        self,
        fleet: Fleet,
        settings: DispatchSettings,
        robots: list[Robot],
        now: float,
        cancel: Event,
    ) -> None:
        """A robot that has just been named is waited for, since it could be anywhere."""
        self._now, self._settings, self._cancel = now, settings, cancel
        self._changed |= robots != self._robots
        self._robots = robots
        if self._router is None or self._router.fleet is not fleet:
            self._take(fleet)
        for robot in robots:
            self._watch(robot)
        unheard = [
            it.name for it in robots if not it.pose and now - it.joined_at <= settings.patience
        ]
        for robot in robots if unheard else ():
            if not robot.has_route:
                self._say(robot, f"there is no pose of {listed(unheard)} yet", "no_pose")
        self._settle()
        if not unheard:
            self._plan_all()
        for robot in self._traffic.robots:
            if robot.halted_at is None:
                self._clear(robot)

    def _take(self, fleet: Fleet) -> None:
        separation = fleet.separation - 2 * self._settings.spacing
        self._traffic = self._router.traffic if self._router else Traffic(separation)
        self._traffic.separation, self._changed = separation, True
        self._router, self._tangle = Router(fleet, self._traffic, self._settings.spacing), None
        for robot in self._robots:
            robot.retry_at = -math.inf
            if robot.at < robot.last and not fleet.is_safe(robot.points[robot.at :]):
                robot.cut()
                if robot.last and not fleet.is_safe(robot.points):
                    self._halt(robot)

    def _watch(self, robot: Robot) -> None:
        now, settings = self._now, self._settings
        if robot.must_halt:
            robot.must_halt = False
            self._halt(robot)
        if robot.is_lost(now, settings.fleet_pose_timeout):
            if robot.halted_at is None:
                self._halt(robot)
            self._say(robot, "there is no recent pose of it", "no_pose")
            return
        self._imagine(robot)
        was_at = robot.at
        if not len(robot.points):
            self._place(robot)
        elif (off := robot.follow(now)) > settings.schedule_tolerance:
            self._say(robot, f"it is {off:.2f} m off its path, and gets a new one", "off_path")
            self._halt(robot)
            self._place(robot)
        if robot.halted_at is not None:
            if abs(now - robot.halted_at) >= settings.schedule_lead or robot.pose_time is None:
                robot.halted_at = None
                self._place(robot)
        elif robot.planned_for not in (None, robot.goal) and robot.cleared < robot.last:
            self._cut(robot)
        elif robot.is_frozen and robot.at > was_at:
            robot.is_frozen, self._changed = False, True
        elif (
            not self._has_arrived(robot)
            and not robot.is_frozen
            and now - robot.moved_at > settings.stall_timeout
        ):
            self._cut(robot)
            robot.is_frozen = True
            self._say(robot, "it has stalled, and the others go round it", "stalled")

    def _imagine(self, robot: Robot) -> None:
        """A robot that was placed by hand drives its stretch."""
        if robot.pose_time is not None or robot.halted_at is not None or robot.at == robot.cleared:
            return
        if robot.pose and math.dist(robot.pose[:2], robot.points[robot.at]) == 0:
            reach = robot.along[robot.at] + robot.speed * (self._now - robot.moved_at)
            index = min(int(robot.along.searchsorted(reach, "right")) - 1, robot.cleared)
            robot.pose = (*robot.points[index].tolist(), *(robot.goal or ())[2:])

    def _has_arrived(self, robot: Robot) -> bool:
        """Whether it is at the end of its route, at least."""
        goal = robot.planned_for
        if not (
            goal
            and robot.has_route
            and robot.cleared == robot.last
            and robot.metres_clear <= _SHORT_M
        ):
            return False
        pose = (*(robot.pose or ()), 0.0)[:3]
        distance, angle = offset(pose, (*robot.points[-1], *goal[2:], pose[2])[:3])
        robot.arrival.note(pose, robot.pose_time)
        angle *= not (
            robot.pose_time is None or self._fleet.settings.use_final_approach_orientation
        )
        if robot.arrival.is_there(distance, angle, _SHORT_M, YAW_TOLERANCE_RAD):
            self._tell(robot, goal, Status(State.ARRIVED, "it has arrived"))
            robot.is_frozen, robot.planned_for = robot.at < robot.last, None
            self._changed |= robot.is_frozen
        elif robot.arrival.stands:
            self._say(robot, "it is at its goal, but not at the goal's yaw", "yaw")
        return True

    def _halt(self, robot: Robot) -> None:
        self._send(robot, None)
        robot.halted_at = self._now
        if len(robot.points):
            self._cut(robot)
            robot.is_frozen = True

    def _cut(self, robot: Robot) -> None:
        robot.cut()
        self._changed = True

    def _place(self, robot: Robot) -> None:
        """Those that are cleared to drive into it are stopped."""
        robot.place(self._now)
        self._changed, least = True, self._traffic.separation - self._settings.schedule_tolerance
        for other in self._robots:
            if other is not robot and other.at < other.cleared and other.halted_at is None:
                distances = norms(other.points[other.at : other.cleared + 1] - robot.points[0])
                if distances.min() < min(least, distances[0] - 1e-6):
                    self._halt(other)

    def _settle(self, afresh: bool = False) -> None:
        """Routes that count on a robot which now stands are cut, and planned again."""
        while (self._changed or afresh) and (late := self._traffic.update(self._robots, self._now)):
            for robot in late:
                self._cut(robot)
        self._changed = False

    @property
    def _fleet(self) -> Fleet:
        assert self._router
        return self._router.fleet

    def _plan_all(self) -> None:
        waiting = [
            robot
            for robot in sorted(self._traffic.robots, key=lambda robot: robot.goal_number)
            if robot.goal and not robot.has_route and robot.halted_at is None
            if not (robot.is_frozen and robot.metres_clear > _SHORT_M)
        ]
        is_fresh = False
        for number, robot in enumerate(waiting):
            if not (goal := robot.goal) or self._now < robot.retry_at:
                continue
            holder = self._holder(robot, goal, waiting[:number])
            if holder and robot.planned_for == goal:
                self._say(robot, f"it queues for its goal, behind {listed([holder.name])}", "queue")
                continue
            self._settle(afresh=not is_fresh)
            self._plan(robot, goal, holder)
            is_fresh = True
            self._settle()
        stuck = [
            it
            for it in waiting
            if it.status.state == State.WAITING and not it.has_route and it.at == it.last
        ]
        if len(stuck) > 1 and abs(self._now - self._untangled_at) >= _RETRY_S:
            self._untangle(stuck)

    def _holder(self, robot: Robot, goal: Place, earlier: list[Robot]) -> Robot | None:
        """The robot that has the goal, or that has queued longer for it."""
        separation = self._traffic.separation
        for other in earlier[::-1]:
            if (
                other.goal
                and other.status.reason == "queue"
                and math.dist(other.goal[:2], goal[:2]) < separation
            ):
                return other
        points, owners = self._traffic.parked(robot)
        distances, own = norms(points - goal[:2]), norms(points - robot.points[robot.cleared])
        return next(
            (owners[at] for at in np.flatnonzero(distances < np.minimum(separation, own - 1e-6))),
            None,
        )

    def _plan(self, robot: Robot, goal: Place, holder: Robot | None) -> None:
        router, budget = self._router, Budget(self._fleet.settings.plan_time_limit, self._cancel)
        assert router
        try:
            if holder:
                goals = [other.goal for other in self._robots if other.goal]
                if route := router.to_queue(robot, goal, [goal, *goals], budget):
                    self._adopt(robot, route, goal, False)
                robot.planned_for, robot.reaches = goal, False
                self._say(robot, f"it queues for its goal, behind {listed([holder.name])}", "queue")
            elif route := router.to_goal(robot, goal, budget):
                self._adopt(robot, route, goal, True)
            else:
                robot.retry_at, names = self._now + _RETRY_S, []
                with suppress(PlanningError):
                    names = [other.name for other in router.in_the_way(robot, goal, budget)]
                self._say(
                    robot,
                    f"its way is taken by {listed(names) if names else 'other robots'}",
                    "traffic",
                )
        except PlanningError as error:
            robot.retry_at = self._now + _TIMEOUT_RETRY_S if error.reason == "timeout" else math.inf
            self._tell(robot, goal, Status(State.BLOCKED, error.message, error.reason))

    def _untangle(self, stuck: list[Robot]) -> None:
        assert self._router
        self._untangled_at = self._now
        tangle = [robot.goal for robot in stuck], self._traffic.parked()[0].tobytes()
        if tangle != self._tangle and any(
            robot.status.reason != "queue" or self._is_held_by(robot, stuck) for robot in stuck
        ):
            self._tangle, goals = tangle, {robot: robot.goal for robot in stuck}
            self._settle(afresh=True)
            for robot, (route, reaches) in untangled(self._router, stuck, self._cancel).items():
                self._adopt(robot, route, goals[robot], reaches)
            self._settle()

    def _is_held_by(self, robot: Robot, others: list[Robot]) -> bool:
        return bool(robot.goal) and self._holder(robot, robot.goal or (), []) in others

    def _adopt(self, robot: Robot, route: Timed, goal: Place | None, reaches: bool) -> None:
        robot.extend(route.points, route.times)
        robot.planned_for, robot.reaches, robot.moved_at, self._changed = (
            goal,
            reaches,
            self._now,
            True,
        )
        if reaches:
            message = f"it is on its way, with {robot.along[-1] - robot.along[0]:.1f} m to go"
            self._tell(robot, goal, Status(State.MOVING, "; ".join((message, *route.notes))))

    def _clear(self, robot: Robot) -> None:
        now, along, reach = self._now, robot.along, self._settings.cleared_distance
        limit, is_owed = robot.cleared, robot.sent_at == -math.inf and robot.planned_for is not None
        if robot.cleared < robot.last and robot.metres_clear < _REFILL * reach:
            limit = self._traffic.clearable(
                robot, min(int(along.searchsorted(along[robot.at] + reach)), robot.last)
            )
        if limit > robot.cleared:
            first = min(int(along.searchsorted(along[robot.at] + _SHORT_M)), limit)
            yaws = np.unwrap(np.angle(np.diff(robot.points[first : limit + 1] @ (1, 1j))))
            turned = np.maximum.accumulate(yaws) - np.minimum.accumulate(yaws)
            limit = max(first + int(turned.searchsorted(_WIDEST_TURN_RAD)), robot.cleared)
        is_worth_it = along[limit] - along[robot.cleared] >= _LEAST_GAIN_M or limit == robot.last
        is_due = limit > robot.cleared and (is_worth_it or now - robot.sent_at >= _LEAST_PERIOD_S)
        if is_due or (is_owed and (robot.at < limit or limit == robot.last)):
            robot.cleared, robot.sent_at = limit, now
            self._send(robot, self._stretch(robot))

    def _stretch(self, robot: Robot) -> Path:
        points = robot.points[robot.at : robot.cleared + 1]
        points = points.repeat(2, axis=0) if len(points) == 1 else points
        yaws = (
            np.angle(np.diff(points @ (1, 1j)))
            if robot.at < robot.cleared
            else [(*(robot.pose or ()), 0.0)[2]]
        )
        poses, goal = np.column_stack((points, [*yaws, yaws[-1]])), robot.planned_for or ()
        if (
            robot.cleared == robot.last
            and robot.reaches
            and not self._fleet.settings.use_final_approach_orientation
        ):
            poses[-1, 2] = (*goal[2:], yaws[-1])[0]
        length = robot.metres_clear
        return Path(poses, forward(len(poses)), None, length, length, 0, 0.0, True, 0.0, 0.0, ())

    def _say(self, robot: Robot, message: str, reason: str) -> None:
        self._tell(robot, robot.goal, Status(State.WAITING, message, reason))
