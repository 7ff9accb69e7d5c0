"""What a plan returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from astar_planner.maps.frame import Floats


@dataclass(frozen=True, eq=False)
class Path:
    """A route that the checker has passed, in metres and radians in the map's frame."""

    poses: Floats
    """(N, 3): x, y and yaw. There are at least two, at most one cell apart."""
    length: float
    """Metres along the poses."""
    cost: float
    """Metres, each weighted by its cell's cost. Unsmoothed, the search's own cost."""
    expanded: int
    """States that the search expanded."""
    planning_time: float
    """Seconds that the whole call took."""
    smoothed: bool
    """False if smoothing was off, or failed the checker somewhere."""
    start_moved: float
    """Metres that a start too near an obstacle travels to get clear; otherwise 0."""
    goal_moved: float
    """Metres from the goal that was asked for to the last pose; 0 if it was reached."""
    notes: tuple[str, ...]
    """Each way in which the path departs from the request, in words."""

    def nearest(self, point: Sequence[float]) -> tuple[int, float]:
        """The index of the pose nearest to an (x, y), and its distance."""
        distances = np.hypot(self.poses[:, 0] - point[0], self.poses[:, 1] - point[1])
        index = int(distances.argmin())
        return index, float(distances[index])

    def length_from(self, point: Sequence[float]) -> float:
        """Metres along the path from the pose nearest to an (x, y) to the end."""
        steps = np.diff(self.poses[self.nearest(point)[0] :, :2], axis=0)
        return float(np.hypot(*steps.T).sum())
