"""Moves a robot away from an obstacle that is too near for the search to begin."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from astar_planner.budget import Budget
from astar_planner.grid.costmap import Costmap
from astar_planner.hybrid_astar.distances import GridPose
from astar_planner.hybrid_astar.ends import Ends
from astar_planner.hybrid_astar.steering import Steering
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along
from astar_planner.paths.curves import poses_along
from astar_planner.paths.drive_checker import DriveChecker

# Beside a wall, a robot must turn away so gently that its tail stays clear. So the arcs have these
# shares of the greatest curvature.
_STEERING = [0.0, *(side / 2**halvings for halvings in range(12) for side in (1, -1))]
# That takes long. A body that touches nothing may go this many of its radii past start_tolerance.
_EASING_RADII = 6
_SLIDING_DIRECTIONS = 16
_PIVOTS_RAD = [side * eighth * math.pi / 4 for eighth in (1, 2, 3, 4) for side in (1, -1)]
# A robot is hemmed in if it cannot drive through this angle at full lock.
_FREE_TURN_RAD = math.radians(20)


class _Move(NamedTuple):
    """An arc or a slide of any length, after a turn on the spot."""

    pivot: float
    gear: int
    curvature: float
    slip: float
    """The angle between the heading and the way that the robot moves."""

    def motions(self, length: float) -> Floats:
        """Return the rows of (length, turn, slip) for so many cells of the move."""
        return np.array(
            [(0, self.pivot, 0), (self.gear * length, self.curvature * length, self.slip)]
        )


class Escapes:
    """Finds the shortest single move that frees a start. Lengths are in cells."""

    def __init__(
        self, grid: Costmap, steering: Steering, ends: Ends, checker: DriveChecker
    ) -> None:
        self._grid = grid
        self._steering = steering
        self._ends = ends
        self._checker = checker
        settings = grid.settings
        self._gears = (1, -1) if settings.allow_reverse else (1,)
        self._tolerance = settings.start_tolerance / grid.frame.resolution
        self._easing = _EASING_RADII * settings.robot.radius / grid.frame.resolution

    def to_room(self, pose: GridPose, budget: Budget) -> Floats | None:
        """Return the motions by which a start backs off from obstacles, until it keeps its margin.

        The result is empty if the pose has room already, and None if no such move is found.
        """
        if self._ends.has_room(pose):
            return np.empty((0, 3))
        reach = self._tolerance
        if reach and not self._checker.touches(pose):
            reach += self._easing
        for pivot in [0.0, *_PIVOTS_RAD] if self._steering.pivots else [0.0]:
            motions = self._shortest(pose, self._moves(pivot), reach, self._is_clear, budget)
            if motions is not None:
                return motions
        return None

    def to_freedom(self, pose: GridPose, budget: Budget) -> Floats | None:
        """Return the motions by which a start that has room, but cannot turn, gets to where it can.

        Returns None if it can turn already, or if no such move is found.
        """
        if self._steering.slides or self._can_turn(pose):
            return None
        return self._shortest(pose, self._moves(0.0), self._easing, self._can_turn, budget)

    def _is_clear(self, pose: GridPose) -> bool:
        return self._steering.body.can_drive(pose, 0, 0)

    def _can_turn(self, pose: GridPose) -> bool:
        length = self._steering.radius * _FREE_TURN_RAD
        return any(
            self._steering.body.can_drive(pose, gear * length, side * _FREE_TURN_RAD)
            for gear in self._gears
            for side in (1, -1)
        )

    def _moves(self, pivot: float) -> list[_Move]:
        if self._steering.slides:
            slips = np.arange(_SLIDING_DIRECTIONS) * math.tau / _SLIDING_DIRECTIONS
            return [_Move(pivot, 1, 0.0, slip) for slip in slips.tolist()]
        radius = self._steering.radius
        return [_Move(pivot, gear, it / radius, 0.0) for gear in self._gears for it in _STEERING]

    def _shortest(
        self,
        pose: GridPose,
        moves: Sequence[_Move],
        reach: float,
        will_do: Callable[[GridPose], bool],
        budget: Budget,
    ) -> Floats | None:
        """Return the motions of the cheapest move, of at most `reach`, to a pose that will do."""
        reach = min(reach, sum(self._grid.cells.shape))
        best = None
        least_cost = math.inf
        for move in moves:
            penalty = self._steering.reverse_penalty if move.gear < 0 else 1.0
            length = self._length(pose, move, min(reach, least_cost / penalty), will_do, budget)
            if length * penalty < least_cost:
                least_cost = length * penalty
                best = move.motions(length)
        return best

    def _length(
        self,
        pose: GridPose,
        move: _Move,
        longest: float,
        will_do: Callable[[GridPose], bool],
        budget: Budget,
    ) -> float:
        """Return how far a move must go to a pose that will do; infinity if that is unsafe."""
        if move.curvature:
            longest = min(longest, math.pi / abs(move.curvature))
        poses, gears = poses_along(pose, move.motions(longest))
        fault = self._checker.first_fault(poses, gears, longest, budget)
        safe = poses if fault < 0 else poses[: fault + 1]
        for length, end in zip(distances_along(safe[:, :2]).tolist(), safe.tolist(), strict=True):
            if length > 0 and will_do(end) and self._is_safe(pose, move, length, budget):
                return length
        return math.inf

    def _is_safe(self, pose: GridPose, move: _Move, length: float, budget: Budget) -> bool:
        """Check part of a move as it will be driven, since its poses lie unlike the whole's."""
        poses, gears = poses_along(pose, move.motions(length))
        is_safe = self._checker.first_fault(poses, gears, length, budget) < 0
        return is_safe and self._ends.has_room(tuple(poses[-1]))
