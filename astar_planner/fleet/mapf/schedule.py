"""What planning for a fleet returns. A track is (N, 4): x, y, yaw and time, in straight lines."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from astar_planner.budget import Budget
from astar_planner.maps.frame import Floats
from astar_planner.pipeline import failed_check


@dataclass(frozen=True, eq=False)
class Schedule:
    """All robots take each step together, in straight lines and each at a steady speed."""

    names: tuple[str, ...]
    paths: tuple[NDArray[Any], ...]
    """For each robot, (x, y) at each step up to its last arrival: whole cells, or metres."""
    times: Floats
    """Seconds from the beginning, for each step. On cells, a step takes one."""
    lower_bound: int
    """No schedule on the same cells or lattice has a smaller sum of costs."""
    planning_time: float
    """Seconds that the whole call took."""
    notes: tuple[str, ...] = ()
    """Each way in which the schedule departs from the request, in words."""
    tracks: tuple[Floats, ...] = ()
    """For each disc, (N, 4): x, y, yaw and time, at most a cell apart. A wait repeats a place."""

    @property
    def sum_of_costs(self) -> int:
        """The steps that the robots take until each is at its goal for good."""
        return sum(len(path) - 1 for path in self.paths)

    @property
    def makespan(self) -> int:
        """The steps until the last robot arrives."""
        return len(self.times) - 1

    @property
    def bound(self) -> float:
        """The sum of costs is at most this many times the least."""
        return self.sum_of_costs / self.lower_bound if self.lower_bound else 1.0

    def places_at(self, time: float) -> Floats:
        """(robots, 2): where they are."""
        return np.array(
            [
                [np.interp(time, self.times[: len(path)], axis) for axis in path.T]
                for path in self.paths
            ]
        )


def check_apart(schedule: Schedule, separation: float, budget: Budget) -> None:
    """Raise PlanningError if two robots ever come too near, and nearer than they started.

    It shares no code with the searches, so a fault in those cannot fool it.
    """
    paths = schedule.paths
    places = np.concatenate(paths).astype(float) @ (1, 1j)
    lengths = np.array([len(path) for path in paths])
    first = lengths.cumsum() - lengths
    starts = before = places[first]
    for step in range(1, len(schedule.times)):
        budget.check()
        after = places[first + np.minimum(step, lengths - 1)]
        reach = separation + 2 * np.abs(after - before).max()
        tree = KDTree(np.column_stack((before.real, before.imag)))
        one, other = tree.query_pairs(reach, output_type="ndarray").T
        gap = before[one] - before[other]
        change = after[one] - after[other] - gap
        share = -(gap * change.conj()).real / np.maximum(np.abs(change) ** 2, 1e-300)
        allowed = np.minimum(separation, np.abs(starts[one] - starts[other]))
        for robot in one[np.abs(gap + share.clip(0, 1) * change) < allowed * (1 - 1e-6)]:
            raise failed_check((before[robot].real, before[robot].imag))
        before = after


def step_times(seconds: list[Floats], shortest: float) -> Floats:
    """Each step lasts as long as the slowest robot's move, or else the `shortest` time."""
    longest = np.full(max(map(len, seconds)), shortest)
    for moves in seconds:
        longest[: len(moves)] = np.maximum(longest[: len(moves)], moves)
    return np.concatenate(([0.0], longest.cumsum()))


def track_of(path: Floats, times: Floats, spacing: float, yaws: tuple[float, ...]) -> Floats:
    """Heads along the travel, and while it waits, along the next move.

    `yaws` are the start's, for a robot that never moves, and then the goal's if it has one.
    """
    moves = np.diff(path, axis=0)
    headings = [math.atan2(dy, dx) for dx, dy in moves.tolist() if dx or dy]
    yaw = headings[-1] if headings else yaws[0]
    rows = [np.array([[*path[-1], (*yaws[1:], yaw)[0], times[len(path) - 1]]])]
    for step in reversed(range(len(moves))):
        if length := math.hypot(*moves[step]):
            yaw = headings.pop()
        pieces = max(1, math.ceil(length / spacing - 1e-9))
        begin, end = ((*path[each], yaw, times[each]) for each in (step, step + 1))
        rows.append(np.linspace(begin, end, pieces, endpoint=False))
    return np.concatenate(rows[::-1])
