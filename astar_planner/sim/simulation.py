"""Closes the loop: the lidar feeds the navigator, whose path the robot drives or flies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from astar_planner.control.settings import DriverSettings, DrivingRules, FollowerSettings
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose, parse_pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.off_map import refuse_off_map
from astar_planner.maps.voxels import VoxelMap
from astar_planner.motion.lines import norms
from astar_planner.navigation.flight_settings import MappingSettings
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.states import Report, State
from astar_planner.navigation.waiting import WaitingError
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.settings import Settings
from astar_planner.sim.drone import Drone
from astar_planner.sim.ground_robot import GroundRobot
from astar_planner.sim.robot import Scenario, SimRobot

_SCAN_PERIOD_S = 0.1
_BOX_LEAD_M = 1.5
# A follower that has refused to go on for this long ends the drive.
_STALL_S = 5.0
# Where people move or sensors err, a robot is given this long to get on again.
_PATIENCE_S = 60.0
NODE_DEFAULTS = DriverSettings()


@dataclass
class Outcome:
    """How a drive went, or is going."""

    reached: bool = False
    reason: str = ""
    message: str = ""
    distance: float = 0.0
    seconds: float = 0.0
    replans: int = 0
    """The number of paths that were published after the first."""
    collisions: int = 0
    """How often the body came to overlap something solid, or went deeper into it at the start."""
    boxes: int = 0


class Simulation:
    """One trip. Call `step` until it returns False. The same arguments give the same trip."""

    def __init__(
        self,
        source: OccupancyMap | VoxelMap,
        start: Pose,
        goal: Pose,
        planning: Settings,
        navigation: NavigationSettings,
        limits: FollowerSettings,
        scenario: Scenario,
        driving: DriverSettings = NODE_DEFAULTS,
        via: Sequence[Pose] = (),
    ) -> None:
        frame = source.frame
        refuse_off_map(frame, planning)
        pose = parse_pose("start", start, frame.axes)
        if len(pose) == frame.axes:
            pose = (*pose, 0.0)
        _, cell = frame.locate(pose)
        if cell is None:
            raise InputError(f"the start is outside the map ({frame.describe_extent()})")
        self.goal = parse_pose("goal", goal, frame.axes)
        self.via = via
        self.outcome = Outcome()
        self.trail = [pose]
        self._scenario = scenario
        self._rng = np.random.default_rng(scenario.seed)
        self._blocked_since = math.inf
        self._box_distances: list[float] | None = None
        self.robot: SimRobot
        if isinstance(source, VoxelMap):
            if scenario.first_map or navigation.rolling_window:
                raise InputError("first_map and rolling_window are for a drive, not for a flight")
            flying = MappingSettings.from_mapping({}, planning)
            self.robot = Drone(source, pose, flying, (limits, navigation), scenario, self._rng)
        else:
            if scenario.camera_width:
                raise InputError("camera_width is for a flight, not for a drive")
            rules = DrivingRules(planning, limits, driving)
            self.robot = GroundRobot(source, pose, rules, navigation, scenario, self._rng)
        self.robot.belief.make_room(pose, (), navigation)
        self.robot.belief.catch_up()
        self.robot.belief.require_planner()
        self.navigator = self._set_off(navigation)
        self.robot.serve(self.navigator)
        self.navigator.max_speed = limits.max_speed

    @property
    def planner(self) -> Planner:
        """The robot's planner, which is a new one whenever its map has changed size."""
        return self.robot.belief.require_planner()

    @property
    def metres_left(self) -> float:
        """The metres left along the present path."""
        path = self.navigator.report.path
        mission = self.navigator.mission
        return mission.metres_left(path, self.robot.pose) if path and mission else 0.0

    def step(self) -> bool:
        """Advance by one scan's period, and return whether the trip goes on."""
        robot = self.robot
        navigator = self.navigator
        outcome = self.outcome
        self._drop_box_if_due()
        if self._scenario.people:
            path = navigator.report.path
            robot.move_people(_SCAN_PERIOD_S, self._poses_ahead(path) if path else np.empty((0, 3)))
        robot.sense(navigator, outcome.seconds)
        navigator.watch(outcome.seconds)
        navigator.work(outcome.seconds)
        outcome.seconds = round(outcome.seconds + _SCAN_PERIOD_S, 6)
        outcome.reached = robot.move_until(outcome.seconds) and self._is_done()
        outcome.distance = robot.distance
        outcome.collisions = robot.collisions
        outcome.reason = navigator.report.reason
        outcome.message = navigator.report.message
        self.trail.append(robot.pose)
        has_given_up = isinstance(robot, Drone) and navigator.mission is None
        if outcome.reached or has_given_up or self._is_blocked_for_good():
            return False
        if stall := robot.stall(_PATIENCE_S if self._scenario.is_changeable else _STALL_S):
            outcome.reason = "stalled"
            outcome.message = stall
        elif outcome.seconds >= self._scenario.time_limit:
            outcome.reason = "time_limit"
            outcome.message = f"still under way after time_limit {self._scenario.time_limit:g} s"
        return outcome.reason not in ("stalled", "time_limit")

    def _is_blocked_for_good(self) -> bool:
        """Tell whether to give up on a robot that is blocked. One that waits will go round."""
        report = self.navigator.report
        now = self.outcome.seconds
        if report.state != State.BLOCKED or report.reason == WaitingError.reason:
            self._blocked_since = math.inf
            return False
        self._blocked_since = min(self._blocked_since, now)
        return not self._scenario.is_changeable or now - self._blocked_since >= _PATIENCE_S

    def _set_off(self, settings: NavigationSettings) -> Navigator:
        navigator = Navigator(self.robot.belief, settings, self._hear)
        if self.robot.belief.axes == 3:
            navigator.replan_budget_s = math.inf
        navigator.set_goal(self.goal, via=self.via)
        return navigator

    def _is_done(self) -> bool:
        return self.navigator.report.state == State.ARRIVED

    def _poses_ahead(self, path: Path) -> Floats:
        return path.poses[path.nearest(self.robot.pose).at :]

    def _hear(self, report: Report) -> None:
        if report.send_path:
            self.robot.follow(report.path)
            if report.path:
                self._count_route(report.path)

    def _count_route(self, route: Path) -> None:
        """Count a replan. For the first route, choose instead how far along the boxes fall."""
        if self._box_distances is None:
            distances = self._rng.uniform(0, 0.8 * route.length, self._scenario.boxes)
            self._box_distances = sorted(distances.tolist(), reverse=True)
        else:
            self.outcome.replans += 1

    def _drop_box_if_due(self) -> None:
        """Drop a box if one is due: on the path ahead, but clear of the robot and the goal.

        One that would shut the only way falls later.
        """
        path = self.navigator.report.path
        size = self._scenario.box_size
        frame = self.planner.frame
        if not (path and self._box_distances and self._box_distances[-1] <= self.outcome.distance):
            return
        self._box_distances.pop()
        room = size + self.planner.settings.robot.radius + 2 * frame.resolution
        ahead = self._poses_ahead(path)[:, :-1]
        lead = max(_BOX_LEAD_M + size / 2, room + self.robot.stopping_distance)
        fits = norms(ahead - self.robot.pose[:-1]) >= lead
        for stop in (*self.via, self.goal):
            fits &= norms(ahead - stop[: frame.axes]) >= room
        if not fits.any():
            return
        world = self.robot.world
        place = ahead[fits.argmax()]
        if frame.axes == 2 and world.would_part(place, size, self.robot.pose[:2], self.goal[:2]):
            self._box_distances.append(self.outcome.distance + size)
            return
        world.drop_box(place, size)
        self.outcome.boxes += 1
