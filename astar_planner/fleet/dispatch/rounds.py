"""One round of a running fleet: follow each robot, plan for those that need it, and clear them."""

import math
from collections.abc import Callable, Mapping
from threading import Event

from astar_planner.fleet.budget import listed
from astar_planner.fleet.dispatch.assignment import RouteAssigner, Tell, on_its_way
from astar_planner.fleet.dispatch.clearing import clear_further
from astar_planner.fleet.dispatch.robots import NEAR_END_M, Phase, Request, Robot, State, Status
from astar_planner.fleet.dispatch.traffic import Traffic
from astar_planner.fleet.mapf.planner import Fleet
from astar_planner.fleet.settings import DispatchSettings
from astar_planner.motion.lines import norms
from astar_planner.motion.progress import YAW_TOLERANCE_RAD, offset
from astar_planner.paths.path import Path

# A robot is said to wait for another once it has been cleared no farther for this long.
_NOTABLE_WAIT_S = 1.0
_GIVES_WAY = "right_of_way"


class Rounds:
    """Runs the rounds of a fleet on one map, with one set of settings.

    Args:
        fleet: The planner for that map.
        settings: How the robots are kept apart.
        send: Gets a robot and the path that it may drive, or None if it is to stand.
        tell: Gets a robot, a goal of its, and its status with respect to that goal.
    """

    def __init__(
        self,
        fleet: Fleet,
        settings: DispatchSettings,
        send: Callable[[Robot, Path | None], None],
        tell: Tell,
    ) -> None:
        self.fleet = fleet
        self._settings = settings
        self._send = send
        self._tell = tell
        # Routes are checked at their points, between which a robot may be a little nearer.
        self._traffic = Traffic(fleet.separation - 2 * settings.spacing)
        self._assigner = RouteAssigner(fleet, self._traffic, settings, tell)
        self._robots: list[Robot] = []
        self._now = -math.inf

    def run(
        self, requests: Mapping[Robot, set[Request]], map_changed: bool, now: float, cancel: Event
    ) -> None:
        """Run one round. `requests` has an entry for every robot of the fleet."""
        self._now = now
        if list(requests) != self._robots:
            self._robots = list(requests)
            self._traffic.invalidate()
        if map_changed:
            self._check_routes()
        for robot in self._robots:
            self._act_on(robot, requests[robot])
            if robot.goal is not None or robot.phase is Phase.HALTING:
                robot.busy_at = now
            self._watch(robot)
        self._traffic.settle(self._robots, now)
        if self._knows_every_robot():
            self._assigner.plan_for_waiting(self._robots, now, cancel)
        ends_at_yaw = not self.fleet.settings.use_final_approach_orientation
        for robot in self._traffic.robots:
            if robot.phase is Phase.HALTING:
                continue
            reach = self._settings.cleared_distance
            if path := clear_further(robot, self._traffic, reach, now, ends_at_yaw):
                self._send(robot, path)
            if robot.has_route and robot.phase is Phase.DRIVING:
                self._say_who_goes_first(robot)

    def _say_who_goes_first(self, robot: Robot) -> None:
        """Report for whom a robot waits on its route, and report when it drives on."""
        leader = None
        if robot.is_at_end_of_stretch and self._now - robot.sent_at >= _NOTABLE_WAIT_S:
            leader = self._traffic.next_wait(robot, min(robot.cleared + 1, robot.last)).behind
        if leader:
            self._say_waiting(robot, f"it waits for {listed([leader.name])} to pass", _GIVES_WAY)
        elif robot.status.reason == _GIVES_WAY and robot.aim:
            self._tell(robot, robot.aim.goal, on_its_way(robot))

    def _check_routes(self) -> None:
        """Cut each route that the new map blocks, and stop a robot that is cleared to hit it."""
        self._assigner.map_changed()
        for robot in self._robots:
            robot.retry_at = -math.inf
            if robot.at < robot.last and not self.fleet.is_safe(robot.points[robot.at :]):
                self._traffic.cut(robot)
                if robot.last > 0 and not self.fleet.is_safe(robot.points):
                    self._halt(robot)

    def _act_on(self, robot: Robot, requests: set[Request]) -> None:
        if Request.HALT in requests:
            self._halt(robot)
        if Request.PLAN_FOR_NEW_GOAL in requests:
            robot.hindrance = None
            robot.retry_at = -math.inf
        if Request.SEND_PATH_AGAIN in requests:
            robot.is_owed_path = True

    def _knows_every_robot(self) -> bool:
        """Tell whether planning may begin. A robot that has just been named could be anywhere."""
        unheard = [
            robot.name
            for robot in self._robots
            if not robot.pose and self._now - robot.joined_at <= self._settings.patience
        ]
        if not unheard:
            return True
        for robot in self._robots:
            if not robot.has_route:
                self._say_waiting(robot, f"there is no pose of {listed(unheard)} yet", "no_pose")
        return False

    def _watch(self, robot: Robot) -> None:
        """Follow a robot along its route, and move it on to its next phase if that is due."""
        if robot.is_lost(self._now, self._settings):
            if robot.phase is not Phase.HALTING:
                self._halt(robot)
            self._say_waiting(robot, "there is no recent pose of it", "no_pose")
            return
        was_at = robot.at
        self._locate(robot)
        has_other_goal = robot.aim is not None and robot.aim.goal != robot.goal
        if robot.phase is Phase.HALTING:
            has_stopped = abs(self._now - robot.halted_at) >= self._settings.schedule_lead
            if has_stopped or robot.is_placed_by_hand:
                robot.phase = Phase.DRIVING
                self._place(robot)
        elif has_other_goal and robot.cleared < robot.last:
            self._traffic.cut(robot)
        elif robot.phase is Phase.PARKED and robot.at > was_at:
            robot.phase = Phase.DRIVING
            self._traffic.invalidate()
        elif self._is_at_end_of_route(robot):
            self._watch_arrival(robot)
        elif (
            robot.phase is Phase.DRIVING and self._now - robot.moved_at > self._settings.stall_time
        ):
            self._traffic.cut(robot)
            robot.phase = Phase.PARKED
            self._say_waiting(robot, "it has stalled, and the others go round it", "stalled")

    def _locate(self, robot: Robot) -> None:
        """Find a robot on its cleared stretch, and stop one that has left it."""
        if robot.is_placed_by_hand and robot.phase is not Phase.HALTING:
            self._move_as_told(robot)
        assert robot.pose
        if len(robot.points) == 0:
            self._place(robot)
            return
        distance = robot.follow(robot.pose, self._now)
        if distance > self._settings.schedule_tolerance:
            message = f"it is {distance:.2f} m off its path, and gets a new one"
            self._say_waiting(robot, message, "off_path")
            self._halt(robot)
            self._place(robot)

    def _move_as_told(self, robot: Robot) -> None:
        """Advance the pose of a robot that has no localisation, unless it has been placed anew."""
        if robot.at == robot.cleared or not robot.pose:
            return
        if math.dist(robot.pose[:2], robot.points[robot.at]) > 0:
            return
        reach = robot.along[robot.at] + robot.speed * (self._now - robot.moved_at)
        index = min(int(robot.along.searchsorted(reach, "right")) - 1, robot.cleared)
        yaw = robot.goal[2:] if robot.goal else ()
        robot.pose = (*robot.points[index].tolist(), *yaw)

    def _is_at_end_of_route(self, robot: Robot) -> bool:
        is_cleared_to_end = robot.has_route and robot.cleared == robot.last
        return is_cleared_to_end and robot.is_at_end_of_stretch

    def _watch_arrival(self, robot: Robot) -> None:
        assert robot.aim
        assert robot.aim.goal
        assert robot.pose
        goal = robot.aim.goal
        pose = robot.pose if len(robot.pose) == 3 else (*robot.pose, 0.0)
        yaw_counts = len(goal) == 3 and not (
            robot.is_placed_by_hand or self.fleet.settings.use_final_approach_orientation
        )
        end = (*robot.points[-1], goal[2] if yaw_counts else pose[2])
        distance, angle = offset(pose, end)
        robot.arrival.note(pose, robot.pose_time)
        if robot.arrival.is_there(distance, angle, NEAR_END_M, YAW_TOLERANCE_RAD):
            self._tell(robot, goal, Status(State.ARRIVED, "it has arrived"))
            robot.aim = None
            robot.phase = Phase.DRIVING
            if robot.at < robot.last:
                robot.phase = Phase.PARKED
                self._traffic.invalidate()
        elif robot.arrival.stands:
            self._say_waiting(robot, "it is at its goal, but not at the goal's yaw", "yaw")

    def _halt(self, robot: Robot) -> None:
        self._send(robot, None)
        robot.phase = Phase.HALTING
        robot.halted_at = self._now
        if len(robot.points):
            self._traffic.cut(robot)

    def _place(self, robot: Robot) -> None:
        """Begin a robot's route where it stands, and stop any robot cleared to drive into it."""
        assert robot.pose
        robot.place(robot.pose, self._now)
        self._traffic.invalidate()
        too_near = self._traffic.separation - self._settings.schedule_tolerance
        for other in self._robots:
            if other is robot or other.at == other.cleared or other.phase is Phase.HALTING:
                continue
            distances = norms(other.points[other.at : other.cleared + 1] - robot.points[0])
            gets_nearer = distances.min() < distances[0] - 1e-6
            if gets_nearer and distances.min() < too_near:
                self._halt(other)

    def _say_waiting(self, robot: Robot, message: str, reason: str) -> None:
        self._tell(robot, robot.goal, Status(State.WAITING, message, reason))
