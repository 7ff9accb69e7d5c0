"""Closes the loop: the lidar feeds the navigator, whose path the follower drives."""

import math
from dataclasses import dataclass, replace
from threading import Event

import numpy as np

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, parse_pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.driver import follower_for
from astar_planner.navigation.follower import Command, FollowerSettings
from astar_planner.navigation.navigator import Navigator, Report, State
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.planner import Pose
from astar_planner.settings import DISTANCE, SettingGroup, Settings, setting
from astar_planner.sim.arena import Arena, drive
from astar_planner.sim.mapper import Mapper

_SCAN_PERIOD_S = 0.1
_BOX_LEAD_M = 1.5
PRECISION_M = 0.005
"""How closely the simulated robot follows its path."""


@dataclass(frozen=True)
class Scenario(SettingGroup):
    """What the robot is up against."""

    known: float = setting(
        1.0,
        "The share of the map that the robot knows at first. Below 1, it may cross unknown space.",
        limits=(0.0, 1.0),
    )
    boxes: int = setting(0, "How many boxes fall on the path ahead of it.", limits=(0, 10_000))
    box_size: float = setting(0.5, "The side of a box.", **DISTANCE)
    seed: int = setting(0, "Picks what is known, and when the boxes fall.", limits=(0, 2**32))
    time_limit: float = setting(
        3600.0, "Simulated time after which the drive is given up.", unit="s", limits=(0.0, 1e9)
    )


@dataclass
class Outcome:
    """How a drive went, or is going."""

    reached: bool = False
    reason: str = ""
    message: str = ""
    distance: float = 0.0
    seconds: float = 0.0
    replans: int = 0
    """Paths that were published after the first."""
    collisions: int = 0
    """Times that the body came to overlap something solid, or went deeper at the start."""
    boxes: int = 0


class Simulation:
    """One drive. Call `step` until it returns False. The same arguments give the same drive."""

    _navigator_type: type[Navigator] = Navigator

    def __init__(
        self,
        grid: OccupancyMap,
        start: Pose,
        goal: Pose,
        planning: Settings,
        navigation: NavigationSettings,
        driving: FollowerSettings,
        scenario: Scenario,
    ) -> None:
        x, y, yaw, *_ = (*parse_pose("start", start), 0.0)
        if grid.frame.cell_at(x, y) is None:
            raise InputError(f"the start is outside the map ({grid.frame.describe_extent()})")
        self.pose = x, y, yaw
        self.goal = parse_pose("goal", goal)
        self.outcome = Outcome()
        self.trail = [self.pose]
        self.arena = Arena(grid, planning)
        self._scenario = scenario
        self._rng = np.random.default_rng(scenario.seed)
        self._mapper = Mapper(grid, scenario.known, self._rng) if scenario.known < 1 else None
        if self._mapper:
            planning = replace(planning, allow_unknown=True, inflate_unknown=False)
        self._radius = planning.body_radius
        self._turning_radius = planning.turning_radius if planning.steers else 0.0
        self._overlap = self.arena.overlap(self.pose)
        self._colliding = False
        self._follower = follower_for(planning, driving, PRECISION_M)
        # Collisions are looked for after each move, so none may be longer than half a cell.
        self._moves = math.ceil(_SCAN_PERIOD_S * driving.max_speed / (grid.resolution / 2))
        self._box_distances: list[float] | None = None
        self.navigator = self._navigator_type(planning, navigation, self._hear)
        cells = self._mapper.cells if self._mapper else grid.cells
        self.navigator.world.set_map(
            OccupancyMap.of_percentages(cells, grid.resolution, grid.origin)
        )
        self.navigator.world.catch_up()
        self.planner = self.navigator.world.require_planner()
        self._set_off()

    @property
    def metres_left(self) -> float:
        """Along the present path."""
        path = self.navigator.report.path
        return path.length_from(self.pose) if path else 0.0

    def step(self) -> bool:
        """One scan's worth of time. Returns whether the drive goes on."""
        self._drop_box_if_due()
        self._sense_and_plan()
        report, outcome = self.navigator.report, self.outcome
        moved = [self._move() for _ in range(self._moves)]
        self.trail.append(self.pose)
        outcome.seconds = round(outcome.seconds + _SCAN_PERIOD_S, 6)
        outcome.reason, outcome.message = report.reason, report.message
        outcome.reached = self._is_done() and not moved[-1]
        # Nothing here moves but the robot, so what blocks it will go on blocking it.
        if outcome.reached or report.state == State.BLOCKED:
            return False
        if outcome.seconds >= self._scenario.time_limit:
            outcome.reason = "time_limit"
            outcome.message = f"still driving after time_limit {self._scenario.time_limit:g} s"
            return False
        return True

    def _set_off(self) -> None:
        self.navigator.set_goal(self.goal)

    def _is_done(self) -> bool:
        return self.navigator.report.state == State.ARRIVED

    def _poses_ahead(self) -> Floats:
        path = self.navigator.report.path
        return path.poses[path.nearest(self.pose)[0] :] if path else np.empty((0, 3))

    def _sense_and_plan(self) -> None:
        now, navigator = self.outcome.seconds, self.navigator
        scan = self.arena.scan(self.pose, now)
        if self._mapper:
            self._mapper.reveal(scan, navigator.world)
        navigator.set_pose(self.pose, now)
        navigator.add_scan(scan)
        navigator.watch(now)
        navigator.work(now)
        # A map that is being explored changes too much for repairs to pay.
        if not self._mapper:
            navigator.warm_up(Event())

    def _hear(self, report: Report) -> None:
        if not report.send_path:
            return
        self._follower.follow(report.path.poses if report.path else None)
        if report.path and self._box_distances is None:
            self._schedule_boxes(report.path.length)
        elif report.path:
            self.outcome.replans += 1

    def _schedule_boxes(self, length: float) -> None:
        distances = self._rng.uniform(0, 0.8 * length, self._scenario.boxes)
        self._box_distances = sorted(distances.tolist(), reverse=True)

    def _move(self) -> bool:
        period = _SCAN_PERIOD_S / self._moves
        command = self._follower.command(self.pose, period)
        if self._turning_radius:
            most = abs(command.speed) / self._turning_radius
            command = command._replace(turn_rate=max(-most, min(most, command.turn_rate)))
        self.pose = drive(self.pose, command, period)
        self.outcome.distance += abs(command.speed) * period
        # A robot that starts too near is let off for as long as it only gets clearer.
        overlap = self.arena.overlap(self.pose)
        worse = overlap > self._overlap + 1e-9
        self.outcome.collisions += worse and not self._colliding
        self._colliding = worse or (self._colliding and overlap > 0)
        self._overlap = overlap
        return command != Command()

    def _drop_box_if_due(self) -> None:
        """On the path ahead, but neither on the robot nor on the goal."""
        path, size = self.navigator.report.path, self._scenario.box_size
        if not (path and self._box_distances and self._box_distances[-1] <= self.outcome.distance):
            return
        room = size + self._radius + 2 * self.arena.frame.resolution
        ahead = self._poses_ahead()[:, :2]
        fits = np.hypot(*(ahead - self.pose[:2]).T) >= max(_BOX_LEAD_M + size / 2, room)
        fits &= np.hypot(*(ahead - self.goal[:2]).T) >= room
        self._box_distances.pop()
        if fits.any():
            x, y = ahead[fits.argmax()]
            self.arena.drop_box((x, y), size)
            self.outcome.boxes += 1
