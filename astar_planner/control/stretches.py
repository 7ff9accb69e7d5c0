"""Reads from a path's poses how it is to be driven: as stretches, with a stop between each two."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded
from scipy.ndimage import maximum_filter1d

from astar_planner.maps.frame import Floats

Points = NDArray[np.complex128]

_SPACING_M = 0.01
_SPACING_RAD = 0.02
_STILL_M, _STILL_RAD = 1e-4, 1e-3
# A sharper corner is quicker to take by turning on the spot.
_CORNER_RAD = math.radians(55)
# Where a steered path's curvature jumps, the heading leaves the path's by this much to ease it.
_EASING_RAD = 0.012
_EASING_M = 0.12


@dataclass(frozen=True, eq=False)
class Stretch:
    """Evenly spaced poses that are driven in one gear, or 0 for a turn on the spot."""

    gear: int
    points: Points
    yaws: Floats
    """The body's, unwrapped."""
    length: float
    """Metres, or radians on the spot."""
    sources: NDArray[np.intp]
    """For each pose, the last of the path's own that is not after it."""

    @cached_property
    def spacing(self) -> float:
        """From one pose to the next, in the unit of `length`."""
        return self.length / (len(self.points) - 1)

    @cached_property
    def bends(self) -> Floats:
        """The curvature from each pose to the next."""
        return np.diff(self.yaws) / self.spacing

    def at(self, along: float) -> tuple[complex, float]:
        """The point and the yaw so far along, or at the nearer end."""
        place = min(max(along, 0.0), self.length) / self.spacing
        index = min(int(place), len(self.points) - 2)
        point, next_point = self.points[index : index + 2].tolist()
        yaw, next_yaw = self.yaws[index : index + 2].tolist()
        share = place - index
        return point + share * (next_point - point), yaw + share * (next_yaw - yaw)

    def bend_at(self, along: float) -> float:
        """The curvature so far along."""
        return float(self.bends[min(int(along / self.spacing), len(self.bends) - 1)])

    def after(self, along: float) -> list["Stretch"]:
        """What is left from the pose nearest to so far along, if anything is."""
        first = round(along / self.spacing)
        if first >= len(self.points) - 1:
            return []
        length, rest = self.length - first * self.spacing, slice(first, None)
        return [Stretch(self.gear, self.points[rest], self.yaws[rest], length, self.sources[rest])]


def is_steered(poses: Floats) -> bool:
    """Whether the body goes where it heads, forward or back, on an arc from each pose to the next.

    On a grid path, each pose heads straight for the next instead.
    """
    steps = _steps(poses)
    return bool((np.abs(steps.imag) <= 0.01 * np.abs(steps) + _STILL_M).all())


def has_arcs(poses: Floats) -> bool:
    """Whether any step bends. A grid path turns only at its poses."""
    steps, turns = _steps(poses), np.abs(np.diff(np.unwrap(poses[:, 2])))
    return bool(((turns > _STILL_RAD) & (np.abs(steps.imag) < np.abs(steps) * turns / 4)).any())


def along_arcs(poses: Floats) -> list[Stretch]:
    """The stretches of a steered path."""
    points, yaws, steps = _points(poses), np.unwrap(poses[:, 2]), _steps(poses)
    turns = np.diff(yaws)
    moves = np.abs(steps) > _STILL_M
    kept = np.flatnonzero(moves | (np.abs(turns) > _STILL_RAD))
    # Turns on the spot are told apart by their sense.
    kinds = np.where(moves, np.sign(steps.real), 2 * np.sign(turns))[kept]
    stretches = []
    for run in np.split(kept, np.flatnonzero(np.diff(kinds)) + 1) if len(kept) else []:
        first, last = int(run[0]), int(run[-1]) + 1
        if not moves[first]:
            stretches += pivot(points[first], yaws[first], yaws[last] - yaws[first], first)
            continue
        along = np.concatenate(([0], np.abs(steps[run]).cumsum()))
        places = np.interp(_evenly(along[-1], _SPACING_M), along, np.arange(len(along)))
        index = np.minimum(places.astype(np.intp), len(run) - 1)
        sources, share = run[index], places - index
        turn = turns[sources]
        chord = share * np.sinc(share * turn / math.tau) / np.sinc(turn / math.tau)
        line = points[sources] + np.diff(points)[sources] * chord * np.exp(
            0.5j * (share - 1) * turn
        )
        eased = _eased(yaws[sources] + share * turn, along[-1] / (len(line) - 1))
        stretches.append(Stretch(int(np.sign(steps[first].real)), line, eased, along[-1], sources))
    return stretches


def along_lines(poses: Floats, cut: float) -> list[Stretch]:
    """The stretches of a path of straight steps. Its corners are rounded by up to `cut` metres."""
    points = _points(poses)
    kept = np.flatnonzero(np.abs(np.diff(points, prepend=math.inf)) > _STILL_M)
    line = points[kept]
    along, gears = _distances(line), _gears(np.diff(line), poses[kept[1:] - 1, 2])
    before, after = (np.interp(along + side * _SPACING_M, along, line) for side in (-1, 1))
    corners = np.abs(np.angle((after - line) * (line - before).conj()))[1:-1] > _CORNER_RAD
    stops = np.flatnonzero(corners | (np.diff(gears) != 0)) + 1
    stretches: list[Stretch] = []
    for first, last in pairwise([0, *stops.tolist(), len(line) - 1]):
        if along[last] - along[first] > cut / 2:
            part = slice(first, last + 1)
            stretch = _rounded(line[part], kept[part], int(gears[first]), cut)
            stretches += [*_turn_after(stretches, stretch.yaws[0]), stretch]
    return stretches + _turn_after(stretches, poses[-1, 2])


def pivot(point: complex, yaw: float, turn: float, source: int) -> list[Stretch]:
    """A turn on the spot, unless it is too slight to make."""
    if abs(turn) <= _STILL_RAD:
        return []
    yaws = yaw + np.sign(turn) * _evenly(abs(turn), _SPACING_RAD)
    return [Stretch(0, np.full(len(yaws), point), yaws, abs(turn), np.full(len(yaws), source))]


def straight(begin: complex, end: complex, source: int) -> Stretch:
    """Forward from one point to another."""
    return _rounded(np.array([begin, end]), np.full(2, source), 1, math.inf)


def _turn_after(stretches: list[Stretch], yaw: float) -> list[Stretch]:
    if not stretches:
        return []
    last = stretches[-1]
    turn = math.remainder(yaw - last.yaws[-1], math.tau)
    return pivot(last.points[-1], last.yaws[-1], turn, last.sources[-1])


def _gears(steps: Points, yaws: Floats) -> Floats:
    """Forward, unless headings were given, and lie along the path."""
    ahead = np.cos(np.angle(steps) - yaws)
    given = len(yaws) > 0 and np.ptp(yaws) > 0 and (np.abs(ahead) > 0.8).all()
    return np.sign(ahead) if given else np.ones(len(steps))


def _rounded(line: Points, sources: NDArray[np.intp], gear: int, cut: float) -> Stretch:
    along = _distances(line)
    marks = _evenly(along[-1], _SPACING_M)
    points = _smoothed(np.interp(marks, along, line), cut)
    sources = sources[np.searchsorted(along, marks, "right") - 1]
    along = _distances(points)
    points = np.interp(np.linspace(0, along[-1], len(points)), along, points)
    yaws = np.unwrap(np.angle(gear * np.gradient(points)))
    return Stretch(gear, points, yaws, along[-1], sources)


def _smoothed(points: Points, cut: float) -> Points:
    """Whittaker's smoother, with more weight wherever the line has moved by more than `cut`."""
    if len(points) < 4:
        return points
    inner = np.ones(len(points) - 2)
    bands = np.zeros((3, len(points)))
    bands[0, 2:], bands[1, 1:] = inner, np.convolve(inner, (-2, -2))
    stiffness = np.convolve(inner, (1, 4, 1))
    bending = np.convolve(np.diff(points, 2), (1, -2, 1))
    forces = np.column_stack((bending.real, bending.imag))
    # This weight spreads a slight kink over some 15 poses to each side. The ends stay.
    weights = np.full(len(points), 15.0**-4)
    weights[[0, -1]] = 1e6
    while True:
        bands[2] = stiffness + weights
        moves = solveh_banded(bands, -forces, check_finite=False) @ (1, 1j)
        excess = maximum_filter1d(np.abs(moves), 5) / cut
        if excess.max() <= 1:
            return points + moves
        weights *= np.maximum(1.2 * excess, 1) ** 2


def _eased(yaws: Floats, spacing: float) -> Floats:
    """A moving average, which spreads each jump in curvature but never bends more than the path."""
    bends = np.diff(yaws) / spacing
    jump = np.abs(bends[2:] - bends[:-2]).max(initial=1e-9)
    half = min(round(min(8 * _EASING_RAD / jump, _EASING_M) / spacing / 2), len(yaws) - 1)
    if half == 0:
        return yaws
    window = np.convolve(np.ones(2 * half), (0.5, 0.5)) / (2 * half)
    return np.convolve(np.pad(yaws, half, "reflect", reflect_type="odd"), window, "valid")


def _points(poses: Floats) -> Points:
    return poses[:, 0] + 1j * poses[:, 1]


def _steps(poses: Floats) -> Points:
    """Each step, as the body sees it halfway."""
    yaws = np.unwrap(poses[:, 2])
    return np.diff(_points(poses)) * np.exp(-0.5j * (yaws[:-1] + yaws[1:]))


def _distances(points: Points) -> Floats:
    return np.concatenate(([0], np.abs(np.diff(points)).cumsum()))


def _evenly(length: float, spacing: float) -> Floats:
    return np.linspace(0, length, math.ceil(length / spacing) + 1)
