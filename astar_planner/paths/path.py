"""What a plan returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats

STILL_M = 1e-6
"""A shorter step goes nowhere."""
STOP_JUMP = 0.6
"""Where the curvature jumps by more than this share of full lock, a car stops to steer."""

_LEAST_LEVER_M = 0.25
_GEAR = np.dtype(np.int8)


@dataclass(frozen=True, eq=False)
class Path:
    """A route that the checker has passed, in metres and radians in the map's frame."""

    poses: Floats
    """(N, 3): x, y and yaw; in 3-D, (N, 4) with z. At least two, at most one cell apart."""
    directions: NDArray[np.int8]
    """+1 or -1 for each pose: whether the robot gets there forward or in reverse."""
    turning_radius: float | None
    """For a steered path, whose yaw is the body's heading; 0 if it may turn on the spot."""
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
    bound: float = field(default=math.inf, kw_only=True)
    """The search's route costs at most this many times the grid's optimum; inf if none is known."""
    holonomic: bool = field(default=False, kw_only=True)
    """Whether each yaw is the body's, whichever way it slides."""
    via_poses: tuple[tuple[float, ...], ...] = field(default=(), kw_only=True)
    """The rows of `poses` at which a drone stops and turns to a via point's yaw. Empty in 2-D."""
    algorithm: str = field(default="", kw_only=True)
    """The search that found the way to the goal, such as "astar". A cleaning route has none."""

    @cached_property
    def curvatures(self) -> Floats:
        """(N,), in 1/m. In 2-D it is positive where the wheels steer left, in either gear.

        A pose that is repeated for a stop has the curvature before it, and then that after it.
        """
        points = self.poses[:, :-1]
        lengths = spans(points)
        moving = np.flatnonzero(lengths > STILL_M)
        if len(moving) == 0:
            return np.zeros(len(points))
        if self.is_steered:
            bends = np.pad(step_curvatures(self.poses, self.directions), 1, constant_values=np.nan)
            before, after = bends[:-1], bends[1:]
            is_cusp = np.append(np.diff(self.directions) != 0, False)
            after = np.where(np.isnan(after) | is_cusp, before, after)
            return np.nan_to_num(np.where(np.isnan(before), after, (before + after) / 2))
        courses = np.diff(points, axis=0)[moving] / lengths[moving, None]
        turns = 2 * np.arcsin(np.minimum(spans(courses) / 2, 1))
        if points.shape[1] == 2:
            turns *= np.sign(courses[:-1, 0] * courses[1:, 1] - courses[:-1, 1] * courses[1:, 0])
        inner = 2 * turns / (lengths[moving][1:] + lengths[moving][:-1])
        inner *= np.diff(moving) == 1
        return (
            np.interp(np.arange(len(points)), moving[1:], inner) if len(inner) else 0 * points[:, 0]
        )

    @property
    def is_steered(self) -> bool:
        """Whether the body goes where it heads, on an arc from each pose to the next."""
        return self.turning_radius is not None and not self.holonomic

    def nearest(self, pose: Sequence[float]) -> tuple[int, float]:
        """The index of the nearest pose, and its distance.

        A steered path may pass one place several times, so there a yaw counts too.
        """
        axes = self.poses.shape[1] - 1
        distances = scores = norms(self.poses[:, :axes] - pose[:axes])
        if self.turning_radius is not None and len(pose) == 3:
            turns = np.abs(np.sin((self.poses[:, 2] - pose[2]) / 2))
            scores = distances + 2 * max(self.turning_radius, _LEAST_LEVER_M) * turns
        index = int(scores.argmin())
        return index, float(distances[index])

    def length_from(self, point: Sequence[float]) -> float:
        """Metres along the path from the pose nearest to a point to the end."""
        return float(spans(self.poses[self.nearest(point)[0] :, :-1]).sum())


def norms(vectors: Floats) -> Floats:
    """The length of each row."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def spans(line: Floats) -> Floats:
    """The length of each segment of a polyline."""
    return norms(line[1:] - line[:-1])


def forward(count: int) -> NDArray[np.int8]:
    """The `directions` of a path that never reverses."""
    gears = np.empty(count, _GEAR)
    gears.fill(1)
    return gears


def cusps(directions: NDArray[np.int8]) -> list[int]:
    """The poses at which the gear changes."""
    return np.flatnonzero(np.diff(directions)).tolist()


def runs(directions: NDArray[np.int8]) -> list[tuple[int, slice]]:
    """The gear and the poses of each stretch between cusps. A cusp is in both of its stretches."""
    ends = pairwise([0, *cusps(directions), len(directions) - 1])
    return [(int(directions[end]), slice(begin, end + 1)) for begin, end in ends]


def joined(head: Path, tail: Path) -> Path:
    """One path after another, which begins where the first ends."""
    return replace(
        tail,
        poses=np.concatenate((head.poses, tail.poses[1:])),
        directions=np.concatenate((head.directions, tail.directions[1:])),
        length=head.length + tail.length,
        cost=head.cost + tail.cost,
    )


def turning_evenly(line: Floats, first: float, last: float, reserved: float = 0.0) -> Floats:
    """Yaws that go the short way from one to another along a line, but for its `reserved` end."""
    along = distances_along(line)
    shares = np.minimum(along / max(along[-1] - reserved, 1e-9), 1)
    turn = math.remainder(last - first, math.tau)
    return (first + turn * shares + math.pi) % math.tau - math.pi if turn else first + 0 * shares


def step_curvatures(poses: Floats, directions: NDArray[np.int8]) -> Floats:
    """That of the arc from each pose of a steered path to the next; NaN if it goes nowhere."""
    lengths = spans(poses[:, :2])
    lengths[lengths <= STILL_M] = np.nan
    turns = (np.diff(poses[:, 2]) + math.pi) % math.tau - math.pi
    return 2 * np.sin(turns / 2) * directions[1:] / lengths


def distances_along(line: Floats) -> Floats:
    """From a polyline's beginning to each of its points."""
    return np.concatenate(([0], spans(line).cumsum()))
