"""Slows the robot down near people and anything else that moves, and stops it before them."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from astar_planner.motion.poses import Points, as_rows, seen_from
from astar_planner.robot import Robot
from astar_planner.sensing.scans import BODY_SLACK_M, GroundScan, Scan

# A return moves if, about this long ago, the same lidar saw past its place by so much.
_BEFORE_S = 0.4
_MOVED_M = 0.1
# It takes this many such returns in a row to be more than noise at an edge.
_FEWEST_RETURNS = 4
_SAME_THING_M = 0.3
# The robot stands if the gap will be less than `_STANDING_GAP_M` in `_FORESIGHT_S`. Beyond that, it
# takes `_SECONDS_PER_GAP` to drive as far as the rest of the gap.
_FORESIGHT_S = 0.6
_STANDING_GAP_M = 0.25
_SECONDS_PER_GAP = 1.0
_FASTEST_CLOSING = 2.0


class Mover(NamedTuple):
    """The nearest thing that moves in the robot's way, and the speed in m/s that it allows."""

    point: complex
    sensor: str
    speed_limit: float


class _Sighting(NamedTuple):
    """The returns of one scan that have moved."""

    points: Points
    offsets: Points
    """From the robot, in its own frame."""
    gaps: np.ndarray
    """The metres between each and the body."""
    closing_speed: float
    """How fast the least gap shrinks, in m/s."""


class PassersBy:
    """Finds what moves in each planar lidar's scans, for a robot with a top speed in m/s."""

    def __init__(self, robot: Robot, max_speed: float) -> None:
        widest_gap = (
            _STANDING_GAP_M + _SECONDS_PER_GAP * max_speed + _FORESIGHT_S * _FASTEST_CLOSING
        )
        self._reach = robot.radius + widest_gap
        """What is farther than this from the robot's centre cannot slow it down."""
        self._robot = robot
        self._recent: dict[str, deque[Scan]] = {}
        self._sightings: dict[str, _Sighting] = {}

    def see(self, scan: GroundScan) -> None:
        """Take a scan that is placed on the map."""
        if not isinstance(scan, Scan):
            return
        recent = self._recent.setdefault(scan.frame, deque())
        if recent and scan.stamp <= recent[-1].stamp:
            recent.clear()
        while len(recent) > 1 and scan.stamp - recent[1].stamp >= _BEFORE_S:
            recent.popleft()
        former = self._sightings.pop(scan.frame, None)
        if recent and len(points := self._moved(scan, recent[0])):
            gaps = -self._robot.depth(scan.robot, as_rows(points))
            closed = float(former.gaps.min() - gaps.min()) if former else 0.0
            closing_speed = min(
                max(closed / (scan.stamp - recent[-1].stamp), 0.0), _FASTEST_CLOSING
            )
            offsets = seen_from(scan.robot, points)
            self._sightings[scan.frame] = _Sighting(points, offsets, gaps, closing_speed)
        recent.append(scan)

    def nearest(self, course: complex) -> Mover | None:
        """Return what limits the speed most, for a course in the robot's own frame.

        What is behind the robot does not count. A course of 0 is a turn on the spot.
        """
        found = None
        for sensor, sighting in self._sightings.items():
            is_ahead = (sighting.offsets * course.conjugate()).real >= 0
            gaps = np.where(is_ahead, sighting.gaps, math.inf)
            gap = float(gaps.min()) - _FORESIGHT_S * sighting.closing_speed
            limit = max(gap - _STANDING_GAP_M, 0.0) / _SECONDS_PER_GAP
            if limit < (found.speed_limit if found else math.inf):
                found = Mover(complex(sighting.points[gaps.argmin()]), sensor, limit)
        return found

    def _moved(self, scan: Scan, earlier: Scan) -> Points:
        """Return the returns of a scan that lie where an earlier one saw nothing."""
        beams = scan.beams_that_hit(self._reach)
        points = scan.ends[beams]
        points = points[self._robot.depth(scan.robot, as_rows(points)) < -BODY_SLACK_M]
        points = points[earlier.sees_past(as_rows(points), _MOVED_M) > 0]
        if len(points) >= _FEWEST_RETURNS:
            # A beam that grazed a wall went far past points that are only just off it.
            former = earlier.ends[earlier.beams_that_hit(self._reach + self._robot.radius)]
            points = points[np.abs(points[:, None] - former).min(axis=1, initial=np.inf) > _MOVED_M]
        if len(points) < _FEWEST_RETURNS:
            return points[:0]
        last = _FEWEST_RETURNS - 1
        begins_run = np.abs(points[last:] - points[:-last]) < _SAME_THING_M
        return points[np.convolve(begins_run, np.ones(_FEWEST_RETURNS)) > 0]
