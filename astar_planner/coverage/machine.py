"""The robot of a cleaning job: where its body fits, where its tool is, and how long it takes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.grid.backend import PlanarBackend
from astar_planner.maps.frame import Floats
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.paths.drive_checker import DriveChecker
from astar_planner.paths.path import forward


class Body:
    """A robot's body on one costmap. Poses are rows of (u, v, yaw) on the grid.

    A body that `steers` is checked by its outline, at the yaws that it is given. Any other is a
    circle, which faces along its line and may turn on the spot anywhere.
    """

    def __init__(self, planar: PlanarBackend, budget: Budget) -> None:
        self.backend: Any = planar.outline or planar
        """The backend that plans for the body's real shape."""
        grid = self.grid = self.backend.costmap
        settings = grid.settings
        self.budget = budget
        self.steers = settings.plans_headings
        self.turning_radius = settings.robot.turning_radius / grid.frame.resolution
        """In cells. It is 0 for a robot that can turn on the spot."""
        self.can_get_stuck = self.turning_radius > 0 and not settings.allow_reverse
        self._checker = DriveChecker(
            grid.cells, settings, grid.model, grid.frame, grid.one_way_checker
        )

    def first_fault(
        self, poses: Floats, gears: NDArray[np.int8] | None = None, escape: float = 0.0
    ) -> int:
        """Return the index of the first unsafe step between some poses, or -1.

        `escape` is the cells of travel for which a start that is too near an obstacle is excused.
        """
        if not self.steers:
            return self.grid.checker.first_fault(poses[:, :2].copy(), escape, self.budget)
        gears = forward(len(poses)) if gears is None else gears
        return self._checker.first_fault(np.ascontiguousarray(poses), gears, escape, self.budget)

    def safe_parts(self, poses: Floats) -> list[Floats]:
        """Return the stretches of some poses that are safe to drive forward."""
        parts: list[Floats] = []
        first = 0
        while first < len(poses) - 1:
            fault = self.first_fault(poses[first : first + 2])
            if fault < 0:
                fault = self.first_fault(poses[first:])
            if fault < 0:
                return [*parts, poses[first:]]
            if fault > 0:
                parts.append(poses[first : first + fault + 1])
            first += fault + 1
        return parts

    def swing(self, end: int, radius: float) -> float:
        """Return the cells by which its nose (1) or its tail (-1) swings out, on an arc."""
        footprint = self.grid.settings.footprint
        if not (self.steers and footprint):
            return 0.0
        ahead, aside = np.transpose(footprint) / self.grid.frame.resolution
        outermost = np.hypot((end * ahead).clip(0), abs(aside) + radius).max()
        return float(outermost - abs(aside).max() - radius)


class Pace:
    """Estimates how long a robot takes, and what that time is worth. Lengths are in cells."""

    def __init__(self, limits: MotionLimits, resolution: float, width: float, share: float) -> None:
        self.speed = limits.max_speed / resolution
        self.turn_rate = limits.max_turn_rate
        self._acceleration = limits.max_acceleration / resolution
        self._sideways = (limits.max_lateral_acceleration or math.inf) / resolution
        self.least_rate = share * width * self.speed
        """The cells that a second must clean, to be worth spending."""

    @property
    def fast_radius(self) -> float:
        """The radius of the tightest curve that it can take at full speed."""
        return max(self.speed / self.turn_rate, self.speed**2 / self._sideways)

    def on_arc(self, length: float, turn: float) -> float:
        """Return the seconds for an arc, at the top speed that it allows."""
        by_grip = math.sqrt(abs(length * turn) / self._sideways)
        return max(abs(length) / self.speed, abs(turn) / self.turn_rate, by_grip)

    def on_curve(self, motions: list[list[float]]) -> float:
        """Return the seconds for some arcs of (length, turn), with braking for the slowest."""
        total = 0.0
        slowest = self.speed
        for length, turn in motions:
            if seconds := self.on_arc(length, turn):
                total += seconds
                slowest = min(slowest, abs(length) / seconds)
        return total + (self.speed - slowest) ** 2 / (self._acceleration * self.speed)

    def along(self, poses: Floats) -> float:
        """Return the seconds along some poses, or some rows of a pose and its gear.

        It counts no braking, but a change of gear as much as turning round.
        """
        steps = np.diff(poses[:, :3], axis=0)
        turns = abs(np.remainder(steps[:, 2] + math.pi, math.tau) - math.pi)
        lengths = np.hypot(steps[:, 0], steps[:, 1])
        stopping = np.count_nonzero(np.diff(poses[:, 3:], axis=0)) * self.half_turn
        return float(np.maximum(lengths / self.speed, turns / self.turn_rate).sum() + stopping)

    @property
    def half_turn(self) -> float:
        """The seconds for turning round, which is about what each further stroke adds."""
        return self.on_curve([[0.0, math.pi]])

    def is_worth(self, cells: float, seconds: float) -> bool:
        """Tell whether cleaning some cells is worth the time that it takes."""
        return cells > 0 and cells >= self.least_rate * seconds
