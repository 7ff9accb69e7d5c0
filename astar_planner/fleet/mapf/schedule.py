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
    """The paths of a fleet's robots, and the times at which they take their steps.

    All robots take each step together, in straight lines and each at a steady speed.
    """

    names: tuple[str, ...]
    """The robots' names, in the order of `paths` and `tracks`."""
    paths: tuple[NDArray[Any], ...]
    """Each robot's (x, y) at each step up to its last arrival, in whole cells or in metres."""
    times: Floats
    """The seconds from the beginning at which each step is reached. On cells, a step takes 1."""
    lower_bound: int
    """No schedule on the same cells or lattice has a smaller sum of costs."""
    planning_time: float
    """Seconds that the whole call took."""
    notes: tuple[str, ...] = ()
    """A sentence for each way in which the schedule departs from the request."""
    tracks: tuple[Floats, ...] = ()
    """Each robot's (N, 4) rows of x, y, yaw and time, in metres, radians and seconds.

    The rows are at most a cell apart, and a wait repeats a place. On cells there are no tracks.
    """

    @property
    def sum_of_costs(self) -> int:
        """The total of the steps that each robot takes until it is at its goal for good."""
        return sum(len(path) - 1 for path in self.paths)

    @property
    def makespan(self) -> int:
        """The number of steps until the last robot arrives."""
        return len(self.times) - 1

    @property
    def bound(self) -> float:
        """The most that the sum of costs can be, as a multiple of the optimum."""
        return self.sum_of_costs / self.lower_bound if self.lower_bound else 1.0

    def places_at(self, time: float) -> Floats:
        """Return where every robot is at a time.

        Args:
            time: The seconds from the beginning. A robot that has arrived stays at its goal.

        Returns:
            A (robots, 2) array of x and y, in the unit of `paths`.
        """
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
    # A point is the complex number x + iy.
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
        closest = np.abs(gap + share.clip(0, 1) * change)
        too_near = one[closest < allowed * (1 - 1e-6)]
        if len(too_near):
            place = before[too_near[0]]
            raise failed_check((place.real, place.imag))
        before = after


def step_times(seconds: list[Floats], shortest: float) -> Floats:
    """Return the time of each step, which lasts as long as its slowest move or `shortest`."""
    longest = np.full(max(map(len, seconds)), shortest)
    for moves in seconds:
        longest[: len(moves)] = np.maximum(longest[: len(moves)], moves)
    return np.concatenate(([0.0], longest.cumsum()))


def track_of(
    path: Floats, times: Floats, spacing: float, start_yaw: float, goal_yaw: float | None
) -> Floats:
    """Return a robot's rows of x, y, yaw and time, at most `spacing` metres apart.

    The robot heads along its travel and, while it waits, along its next move. One that never moves
    keeps `start_yaw`. The last row has `goal_yaw`, if there is one.
    """
    moves = np.diff(path, axis=0)
    headings = [math.atan2(dy, dx) for dx, dy in moves.tolist() if dx or dy]
    yaw = headings[-1] if headings else start_yaw
    last_yaw = yaw if goal_yaw is None else goal_yaw
    rows = [np.array([[*path[-1], last_yaw, times[len(path) - 1]]])]
    for step in reversed(range(len(moves))):
        length = math.hypot(*moves[step])
        if length:
            yaw = headings.pop()
        pieces = max(1, math.ceil(length / spacing - 1e-9))
        begin, end = ((*path[each], yaw, times[each]) for each in (step, step + 1))
        rows.append(np.linspace(begin, end, pieces, endpoint=False))
    return np.concatenate(rows[::-1])
