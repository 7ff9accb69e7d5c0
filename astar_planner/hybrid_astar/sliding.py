"""Rounds the corners of an omnidirectional base's path, which is made of straight slides."""

from itertools import pairwise

import numpy as np

from astar_planner.backend import Segment
from astar_planner.budget import Budget
from astar_planner.maps.frame import Floats
from astar_planner.paths.blending import blended
from astar_planner.paths.drive_checker import DriveChecker
from astar_planner.paths.path import forward
from astar_planner.paths.polyline import subdivide


def rounded_slides(
    segments: list[Segment],
    has_escape: bool,
    has_approach: bool,
    reaches: list[float],
    checker: DriveChecker,
    budget: Budget,
) -> list[Segment]:
    """Round each corner between two slides at one heading, as widely as the body has room for.

    An escape at the start and an approach at the end stay as they are. `reaches` are the cells to
    each side of a corner that may change, and are tried in turn.
    """
    slides = [slide for segment in segments for slide in _slides_of(segment.points)]
    first_corner = 2 if has_escape else 1
    for index in range(first_corner, len(slides)):
        before, after = slides[index - 1 : index + 1]
        yaw = before[0, 2]
        if after[-1, 2] != yaw:
            continue
        keep_after = has_approach and index == len(slides) - 1
        for reach in reaches:
            lines = blended(before[:, :2], after[:, :2], reach, keep_after)
            if lines is None:
                break
            pair = [np.insert(subdivide(line.copy(), 1.0), 2, yaw, axis=1) for line in lines]
            if all(checker.first_fault(it, forward(len(it)), 0, budget) < 0 for it in pair):
                slides[index - 1 : index + 1] = pair
                break
    return [Segment(slide, 0.0, True, forward(len(slide))) for slide in slides]


def _slides_of(poses: Floats) -> list[Floats]:
    """Cut some poses wherever the course changes, and wherever the body begins or ends a turn."""
    courses = np.unwrap(np.angle(np.diff(poses[:, :2] @ (1, 1j))))
    changes_course = np.abs(np.diff(courses)) > 1e-6
    is_turning = np.diff(poses[:, 2]) != 0
    cuts = np.flatnonzero(changes_course | (is_turning[1:] != is_turning[:-1])) + 1
    return [
        poses[first : last + 1] for first, last in pairwise([0, *cuts.tolist(), len(poses) - 1])
    ]
