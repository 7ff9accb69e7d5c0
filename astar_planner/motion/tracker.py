"""Finds where a robot is on its path."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along, norms

# Each metre of the path that a match would skip counts as this many metres of pose error.
_SKIPPING_PENALTY = 0.3
# A path that turns by more than this begins to lead back to where it came from.
_TURNING_BACK_RAD = math.radians(100)
_WHOLE_PATH = slice(None)


class Match(NamedTuple):
    """The place on a path that a robot is at."""

    at: int
    """The index of the path's point."""
    distance: float
    """Metres from the robot to that point."""


class PathTracker:
    """Matches a robot's poses to the points of a path, and remembers how far it has got.

    A path may pass one place twice, or turn on the spot. Two things tell such passes apart: the
    robot's heading, and a preference for the match that is nearest to the last one.

    Args:
        points: The (N, 2) or (N, 3) positions along the path, in metres.
        yaws: The body's heading at each point, in radians. Without them, headings do not count.
        lever_arm: How many metres of pose error a radian of heading error counts for.
    """

    def __init__(self, points: Floats, yaws: Floats | None = None, lever_arm: float = 0.0) -> None:
        self.points = points
        self.at = 0
        """The index of the point that the robot has got to."""
        self._yaws = yaws
        self._lever_arm = lever_arm

    @cached_property
    def along(self) -> Floats:
        """Metres along the path from its beginning to each point."""
        return distances_along(self.points)

    def pose_errors(self, pose: Sequence[float], part: slice = _WHOLE_PATH) -> Floats:
        """Return the position error plus the weighted heading error at each point, in metres."""
        axes = self.points.shape[1]
        errors = norms(self.points[part] - pose[:axes])
        if self._yaws is not None and len(pose) > axes:
            # This is the chord of the angle, which needs no wrapping.
            turns = 2 * np.abs(np.sin((self._yaws[part] - pose[axes]) / 2))
            errors += self._lever_arm * turns
        return errors

    def nearest(
        self, pose: Sequence[float], part: slice = _WHOLE_PATH, most_penalty: float = 0.0
    ) -> Match:
        """Return the point with the least pose error, within a part of the path.

        Points that are far along the path from `at` are penalised by up to `most_penalty` metres.
        """
        scores = self.pose_errors(pose, part)
        if most_penalty:
            skipped = np.abs(self.along[part] - self.along[self.at])
            scores += np.minimum(_SKIPPING_PENALTY * skipped, most_penalty)
        index = int(scores.argmin()) + (part.start or 0)
        point = self.points[index].tolist()
        return Match(index, math.dist(point, pose[: len(point)]))

    def advance(self, pose: Sequence[float], last: int) -> Match:
        """Move `at` forward to where the robot is, but not past the index `last`."""
        match = self.nearest(pose, slice(self.at, last + 1), most_penalty=math.inf)
        self.at = match.at
        return match


def steps_before_turning_back(headings: Floats) -> int:
    """Count the first steps of a path that can be handed to a controller as one piece.

    A controller that looks for its nearest pose could take the way back for the way there. So a
    piece ends before its `headings`, in radians, have turned back.
    """
    unwrapped = np.unwrap(headings)
    turned = np.maximum.accumulate(unwrapped) - np.minimum.accumulate(unwrapped)
    return int(turned.searchsorted(_TURNING_BACK_RAD))
