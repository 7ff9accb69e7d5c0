"""The `Path` that a plan returns, and functions of its poses and gears."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from astar_planner.docks import Dock
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import STILL_M, distances_along, spans
from astar_planner.motion.tracker import Match, PathTracker

STOP_JUMP = 0.6
"""A car stops to steer where the curvature jumps by more than this share of its greatest."""

_LEAST_LEVER_M = 0.25
_GEAR = np.dtype(np.int8)


@dataclass(frozen=True, eq=False)
class Path:
    """A collision-free path, as `Planner.plan` returns it.

    It has passed the safety checker. Positions are in metres and yaws in radians, in the map's
    frame. `Planner.trajectory` adds times and speeds to it.
    """

    poses: Floats
    """An (N, 3) array of x, y and yaw. In 3-D it is (N, 4), of x, y, z and yaw.

    There are at least two poses, and each is at most one cell from the next.
    """
    directions: NDArray[np.int8]
    """The gear in which the robot reaches each pose: +1 for forward, and -1 for reverse."""
    turning_radius: float | None
    """The least turning radius in metres, if the search planned the body's headings.

    It is 0 for a robot that may turn on the spot, and None for a path from a grid search.
    """
    length: float
    """The length along the poses, in metres."""
    cost: float
    """The length in metres, with each part weighted by the cost of its cell.

    For a path that was not smoothed, this is the search's own cost.
    """
    expanded: int
    """The number of states that the search expanded."""
    planning_time: float
    """The seconds that the whole call took."""
    smoothed: bool
    """Whether the path is smoothed: False if smoothing was off, or failed the checker somewhere."""
    start_moved: float
    """The metres that the robot travels to get clear of an obstacle near its start; otherwise 0."""
    goal_moved: float
    """The metres from the requested goal to the last pose; 0 if the path reaches the goal."""
    notes: tuple[str, ...]
    """A sentence for each way in which the path departs from the request."""
    bound: float = field(default=math.inf, kw_only=True)
    """The most by which the search's route may exceed the grid's optimal cost, as a factor.

    It is infinite if no bound is known.
    """
    holonomic: bool = field(default=False, kw_only=True)
    """Whether the robot may move sideways, so that a yaw need not point along the path."""
    via_poses: tuple[tuple[float, ...], ...] = field(default=(), kw_only=True)
    """The rows of `poses` at which the robot stops: a tour's stops, and a drone's via points that
    have a yaw."""
    algorithm: str = field(default="", kw_only=True)
    """The search that found the way to the goal, such as "astar". A cleaning route has none."""
    docks: tuple[Dock, ...] = field(default=(), kw_only=True)
    """The docks that it leaves or enters, in order, each with its `pose` and `approach_distance`.

    The body may touch what it docks to.
    """

    @cached_property
    def curvatures(self) -> Floats:
        """The curvature at each pose in 1/m, as an (N,) array.

        In 2-D it is positive where the wheels steer left, in either gear. A pose that is repeated
        for a stop has the curvature before the stop, and then that after it.
        """
        if not (spans(self.poses[:, :-1]) > STILL_M).any():
            return np.zeros(len(self.poses))
        if self.is_steered:
            return _curvatures_of_arcs(self.poses, self.directions)
        return _curvatures_of_lines(self.poses[:, :-1])

    @property
    def is_steered(self) -> bool:
        """Whether the body moves along its heading, on an arc from each pose to the next."""
        return self.turning_radius is not None and not self.holonomic

    @property
    def entered_dock(self) -> Dock | None:
        """The dock whose line the path ends with, or None if it ends elsewhere."""
        dock = self.docks[-1] if self.docks else None
        return dock if dock and tuple(self.poses[-1]) == dock.pose else None

    def tracker(self) -> PathTracker:
        """Return a new tracker, which follows a robot's progress along this path.

        If the search planned headings, the tracker matches the yaw as well as the position.
        """
        points = self.poses[:, :-1]
        if self.turning_radius is None:
            return PathTracker(points)
        return PathTracker(points, self.poses[:, -1], max(self.turning_radius, _LEAST_LEVER_M))

    def rows_of(self, places: Sequence[Sequence[float]], within: float = math.inf) -> list[int]:
        """Find where the path passes some places, one after the other.

        Args:
            places: Positions or poses, in the path's order.
            within: A place is left out if the rest of the path is farther from it, in metres.

        Returns:
            The index of the pose that is nearest to each.
        """
        points = self.poses[:, :-1]
        rows: list[int] = []
        for place in places:
            first = rows[-1] if rows else 0
            distances = np.linalg.norm(points[first:] - place[: points.shape[1]], axis=1)
            if distances.min() <= within:
                rows.append(first + int(distances.round(9).argmin()))
        return rows

    def nearest(self, pose: Sequence[float]) -> Match:
        """Find the pose of the path that is nearest to a given one.

        A steered path may pass one place several times, so on such a path a yaw counts too.

        Args:
            pose: A position in metres, and optionally a yaw in radians.

        Returns:
            The index of the nearest row of `poses`, and its distance in metres.
        """
        return self.tracker().nearest(pose)

    def length_from(self, point: Sequence[float]) -> float:
        """Measure how much of the path is left.

        Args:
            point: The robot's position in metres, and optionally its yaw in radians.

        Returns:
            The metres along the path, from the pose that is nearest to `point` to the end.
        """
        return float(spans(self.poses[self.nearest(point).at :, :-1]).sum())


def path_through(
    poses: Floats,
    directions: NDArray[np.int8] | None = None,
    turning_radius: float | None = None,
    holonomic: bool = False,
) -> Path:
    """Make a `Path` of poses that came from no search. By default it is driven forward."""
    length = float(spans(poses[:, :-1]).sum())
    return Path(
        poses=poses,
        directions=forward(len(poses)) if directions is None else directions,
        turning_radius=turning_radius,
        length=length,
        cost=length,
        expanded=0,
        planning_time=0.0,
        smoothed=True,
        start_moved=0.0,
        goal_moved=0.0,
        notes=(),
        holonomic=holonomic,
    )


def forward(count: int) -> NDArray[np.int8]:
    """Return the `directions` of a path of `count` poses that never reverses."""
    gears = np.empty(count, _GEAR)
    gears.fill(1)
    return gears


def cusps(directions: NDArray[np.int8]) -> list[int]:
    """Return the indices of the poses at which the gear changes."""
    return np.flatnonzero(np.diff(directions)).tolist()


def runs(directions: NDArray[np.int8]) -> list[tuple[int, slice]]:
    """Return the gear and the slice of poses of each stretch between cusps.

    A cusp is in both of its stretches.
    """
    ends = pairwise([0, *cusps(directions), len(directions) - 1])
    return [(int(directions[end]), slice(begin, end + 1)) for begin, end in ends]


def joined(head: Path, tail: Path) -> Path:
    """Return one path that follows `head` and then `tail`, which begins where `head` ends."""
    return replace(
        tail,
        poses=np.concatenate((head.poses, tail.poses[1:])),
        directions=np.concatenate((head.directions, tail.directions[1:])),
        length=head.length + tail.length,
        cost=head.cost + tail.cost,
        docks=tuple(dock for dock, _ in groupby(head.docks + tail.docks)),
    )


def turning_evenly(line: Floats, first: float, last: float, reserved: float = 0.0) -> Floats:
    """Return yaws that turn evenly along a line, the short way from `first` to `last`.

    The turn is over before the last `reserved` of the line's length.
    """
    along = distances_along(line)
    shares = np.minimum(along / max(along[-1] - reserved, 1e-9), 1)
    turn = math.remainder(last - first, math.tau)
    if turn == 0:
        return np.full_like(shares, first)
    return (first + turn * shares + math.pi) % math.tau - math.pi


def step_curvatures(poses: Floats, directions: NDArray[np.int8]) -> Floats:
    """Return the curvature in 1/m of each step of a steered path; NaN for a step of no length."""
    lengths = spans(poses[:, :2])
    lengths[lengths <= STILL_M] = np.nan
    turns = (np.diff(poses[:, 2]) + math.pi) % math.tau - math.pi
    return 2 * np.sin(turns / 2) * directions[1:] / lengths


def _curvatures_of_arcs(poses: Floats, directions: NDArray[np.int8]) -> Floats:
    """Return the mean curvature of the steps beside each pose, or of the one that counts there."""
    steps = np.pad(step_curvatures(poses, directions), 1, constant_values=np.nan)
    before = steps[:-1]
    after = steps[1:]
    is_cusp = np.append(np.diff(directions) != 0, False)
    after = np.where(np.isnan(after) | is_cusp, before, after)
    return np.nan_to_num(np.where(np.isnan(before), after, (before + after) / 2))


def _curvatures_of_lines(points: Floats) -> Floats:
    """Return the angle at each point of a polyline, over the mean length of the steps beside it."""
    lengths = spans(points)
    moving = np.flatnonzero(lengths > STILL_M)
    if len(moving) == 1:
        return np.zeros(len(points))
    lengths = lengths[moving]
    courses = np.diff(points, axis=0)[moving] / lengths[:, None]
    turns = 2 * np.arcsin(np.minimum(spans(courses) / 2, 1))
    if points.shape[1] == 2:
        turns *= np.sign(courses[:-1, 0] * courses[1:, 1] - courses[:-1, 1] * courses[1:, 0])
    curvatures = 2 * turns / (lengths[1:] + lengths[:-1])
    # Where a point is repeated, the robot stops, and so follows no curve.
    curvatures[np.diff(moving) > 1] = 0
    return np.interp(np.arange(len(points)), moving[1:], curvatures)
