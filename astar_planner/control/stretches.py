"""Cuts a trajectory into stretches, each of which is driven from one stop to the next."""

import cmath
import math
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along
from astar_planner.motion.poses import Points
from astar_planner.motion.trajectory import Trajectory

SPACING_M = 0.01
_SPACING_RAD = 0.02
NEGLIGIBLE_M = 1e-4
NEGLIGIBLE_RAD = 1e-3
# Between two poses, the heading changes over the length of a step, but at most over this.
_LONGEST_BLEND_M = 0.1
# No part of a trajectory is so slow that the robot would never get over it. In m/s.
_LEAST_SPEED = 0.02


class Gear(IntEnum):
    """Which way the body moves. An omnidirectional base is always in forward gear."""

    REVERSE = -1
    ON_THE_SPOT = 0
    FORWARD = 1


class PathKind(Enum):
    """How the body gets from one pose of a path to the next."""

    LINES = auto()
    """It heads straight for the next position, as on a grid search's path."""
    ARCS = auto()
    """It follows the arc that the two headings give, forward or in reverse."""
    SLIDES = auto()
    """It slides straight to the next position, and turns evenly on the way."""


class Place(NamedTuple):
    """A pose on a stretch. Angles are in radians."""

    point: complex
    yaw: float
    slip: float
    """The angle from the body's heading to the line that it travels along."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """Evenly spaced poses that are driven in one gear, without a stop.

    A distance along it is in metres or, for a turn on the spot, in radians.
    """

    gear: Gear
    length: float
    points: Points
    yaws: Floats
    """The body's heading at each point, unwrapped."""
    slips: Floats
    """As in `Place`. They are 0 unless the base is omnidirectional."""
    speed_limits: Floats
    """The top speed that the trajectory allows at each point, in m/s."""
    progress: Floats
    """How far along the whole path each point is, in metres."""

    @cached_property
    def spacing(self) -> float:
        """The distance from one point to the next."""
        return self.length / (len(self.points) - 1)

    @cached_property
    def curvatures(self) -> Floats:
        """The change of heading per unit of distance, from each point to the next."""
        return np.diff(self.yaws) / self.spacing

    def step_at(self, along: float) -> int:
        """Return the index of the step that holds a distance along the stretch."""
        return min(int(along / self.spacing), len(self.points) - 2)

    def at(self, along: float) -> Place:
        """Return the pose at a distance along the stretch, or that of the nearer end."""
        along = min(max(along, 0.0), self.length)
        step = self.step_at(along)
        share = along / self.spacing - step
        point, next_point = self.points[step : step + 2].tolist()
        yaw, next_yaw = self.yaws[step : step + 2].tolist()
        slip, next_slip = self.slips[step : step + 2].tolist()
        return Place(
            point + share * (next_point - point),
            yaw + share * (next_yaw - yaw),
            slip + share * (next_slip - slip),
        )

    def after(self, along: float) -> list["Stretch"]:
        """Return the part beyond a distance along the stretch: one stretch, or none at its end."""
        first = round(along / self.spacing)
        if first >= len(self.points) - 1:
            return []
        rest = Stretch(
            self.gear,
            self.length - first * self.spacing,
            self.points[first:],
            self.yaws[first:],
            self.slips[first:],
            self.speed_limits[first:],
            self.progress[first:],
        )
        return [rest]


def stretches_of(trajectory: Trajectory, kind: PathKind) -> list[Stretch]:
    """Return the stretches of a trajectory in order, its turns on the spot among them."""
    poses = trajectory.poses
    progress = distances_along(poses[:, :2])
    yaws = np.unwrap(poses[:, 2])
    stretches = []
    for gear, run in _runs(trajectory, kind):
        first, last = run[0], run[-1]
        if gear is Gear.ON_THE_SPOT:
            point = complex(*poses[first, :2])
            stretches += turn_on_the_spot(
                point, yaws[first], yaws[last] - yaws[first], progress[first]
            )
        else:
            part = np.column_stack((poses[run, :2], yaws[run]))
            stretches.append(_resampled(part, trajectory.speeds[run], gear, kind, progress[first]))
    return stretches


def turn_on_the_spot(point: complex, yaw: float, turn: float, progress: float) -> list[Stretch]:
    """Return a stretch that turns from `yaw` by `turn` radians, or none if that is negligible."""
    if abs(turn) <= NEGLIGIBLE_RAD:
        return []
    yaws = yaw + np.sign(turn) * evenly_spaced(abs(turn), _SPACING_RAD)
    points = np.full(len(yaws), point)
    return [_manoeuvre(Gear.ON_THE_SPOT, abs(turn), points, yaws, 0.0, progress)]


def straight_line(begin: complex, end: complex, yaw: float, progress: float) -> Stretch:
    """Return a stretch from one point to another, on which the body keeps the heading `yaw`."""
    length, course = cmath.polar(end - begin)
    points = begin + evenly_spaced(length, SPACING_M) * cmath.rect(1, course)
    yaws = np.full(len(points), yaw)
    return _manoeuvre(Gear.FORWARD, length, points, yaws, course - yaw, progress)


def steps_in_body_frame(poses: Floats) -> Points:
    """Return each step between (x, y, yaw) poses as the body sees it halfway: ahead + i left."""
    yaws = np.unwrap(poses[:, 2])
    halfway = (yaws[:-1] + yaws[1:]) / 2
    return np.diff(poses[:, 0] + 1j * poses[:, 1]) * np.exp(-1j * halfway)


def evenly_spaced(length: float, spacing: float) -> Floats:
    """Return distances from 0 to `length` that are at most `spacing` apart."""
    return np.linspace(0, length, math.ceil(length / spacing) + 1)


def _manoeuvre(
    gear: Gear, length: float, points: Points, yaws: Floats, slip: float, progress: float
) -> Stretch:
    """Make a stretch that has no speed limit of its own, and gets no farther along the path."""
    count = len(points)
    return Stretch(
        gear,
        length,
        points,
        yaws,
        slips=np.full(count, slip),
        speed_limits=np.full(count, np.inf),
        progress=np.full(count, progress),
    )


def _runs(trajectory: Trajectory, kind: PathKind) -> list[tuple[Gear, NDArray[np.intp]]]:
    """Return the gear and the indices of the poses of each run of steps between two stops."""
    steps = steps_in_body_frame(trajectory.poses)
    turns = np.diff(np.unwrap(trajectory.poses[:, 2]))
    moves = np.abs(steps) > NEGLIGIBLE_M
    gears = np.ones(len(steps)) if kind is PathKind.SLIDES else np.where(steps.real < 0, -1, 1)
    gears[~moves] = Gear.ON_THE_SPOT
    # A run also ends where a turn on the spot changes its sense, and where a drive has a stop.
    senses = np.where(moves, 0, np.sign(turns))
    stops_so_far = np.where(moves, np.cumsum(trajectory.speeds[:-1] == 0), 0)
    kept = np.flatnonzero(moves | (np.abs(turns) > NEGLIGIBLE_RAD))
    if len(kept) == 0:
        return []
    labels = np.column_stack((gears, senses, stops_so_far))[kept]
    changes = np.flatnonzero(np.diff(labels, axis=0).any(axis=1)) + 1
    return [(Gear(gears[run[0]]), np.append(run, run[-1] + 1)) for run in np.split(kept, changes)]


def _resampled(
    poses: Floats, speeds: Floats, gear: Gear, kind: PathKind, progress: float
) -> Stretch:
    """Interpolate one run of a trajectory, whose yaws are unwrapped, at an even spacing."""
    along = distances_along(poses[:, :2])
    marks = evenly_spaced(along[-1], SPACING_M)
    step = np.minimum(along.searchsorted(marks, "right"), len(along) - 1) - 1
    share = (marks - along[step]) / np.diff(along)[step]
    corners = poses[:, 0] + 1j * poses[:, 1]
    chords = np.diff(corners)
    points = corners[step] + share * chords[step]
    if kind is PathKind.ARCS:
        # An arc bulges from its chord, on the outside of the turn.
        turns = np.diff(poses[:, 2])[step]
        points -= 0.5j * chords[step] * turns * share * (1 - share)

    # The course is that of a chord one step long, which slides along the line. That makes it
    # continuous, and an average over the same length does so for its curvature.
    blend = min(np.diff(along).max(), _LONGEST_BLEND_M)
    half_width = min(round(blend / marks[1] / 2), len(marks) - 1)
    ahead = np.interp(marks + blend / 2, along, corners)
    behind = np.interp(marks - blend / 2, along, corners)
    courses = _averaged(np.unwrap(np.angle(gear * (ahead - behind))), half_width)
    yaws = courses
    if kind is not PathKind.LINES:
        yaws = _averaged(np.interp(marks, along, poses[:, 2]), half_width)
    slips = courses - yaws if kind is PathKind.SLIDES else np.zeros(len(marks))

    squares = _without_ramp(speeds**2, along)
    squares = _without_ramp(squares[::-1], along[-1] - along[::-1])[::-1]
    speed_limits = np.sqrt(np.interp(marks, along, squares)).clip(min=_LEAST_SPEED)
    return Stretch(gear, along[-1], points, yaws, slips, speed_limits, progress + marks)


def _averaged(values: Floats, half_width: int) -> Floats:
    """Return a moving average that keeps the first and the last value."""
    if half_width == 0:
        return values
    window = np.convolve(np.ones(2 * half_width), (0.5, 0.5)) / (2 * half_width)
    padded = np.pad(values, half_width, "reflect", reflect_type="odd")
    return np.convolve(padded, window, "valid")


def _without_ramp(squared_speeds: Floats, along: Floats) -> Floats:
    """Level off the full acceleration with which some speeds begin.

    That ramp is no limit of the place. The follower speeds up from whatever speed the robot has.
    """
    slopes = np.diff(squared_speeds) / np.diff(along)
    if slopes[0] <= 0:
        return squared_speeds
    is_on_ramp = slopes > 0.99 * slopes[0]
    top = len(slopes) if is_on_ramp.all() else int(is_on_ramp.argmin())
    return np.concatenate((np.full(top, squared_speeds[top]), squared_speeds[top:]))
