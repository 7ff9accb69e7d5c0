"""Times a flight, with continuous acceleration and bounded jerk.

A point flies the path within the limits on speed and acceleration, round each corner on a parabola.
The trajectory is a cubic B-spline on a moving average of where that point is. An average keeps
those limits and bounds the jerk. It cuts the corners a little more, so the checker has the last
word: a corner that it refuses is taken more slowly, and at worst with a stop.

The drone also stops at each via point that has a yaw, and turns to that yaw before it flies on.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.maps.frame import Floats
from astar_planner.paths.path import STILL_M, Path, distances_along, norms, spans
from astar_planner.paths.trajectory import Motion, MotionLimits, Trajectory

_PERIOD_S = 0.05
_STRAIGHT = 1e-6
_SMALLEST_BLEND_M = 0.02
# A drone that moves flies on for a share of its braking distance, and then heads for the place on
# the path that is so many metres farther.
_JOINS = [(share, ahead) for ahead in (1.0, 0.3, 0.0) for share in (0.5, 0.15, 1.001)]

Check = Callable[[Floats], int]
"""The index of the first unsafe step between some world points, or -1."""


class _Line(NamedTuple):
    corners: Floats
    caps: Floats
    """The top speed at each."""


def legs_of(path: Path) -> list[slice]:
    """The rows of a path's poses from each stop to the next. A via pose is in both of its legs."""
    last = len(path.poses) - 1
    stops = []
    if via_poses := set(path.via_poses):
        rows = enumerate(path.poses[:last].tolist())
        stops = [index for index, pose in rows if tuple(pose) in via_poses]
    return [slice(begin, end + 1) for begin, end in pairwise([0, *stops, last])]


def timed_flight(
    path: Path, caps: Floats, limits: MotionLimits, check: Check, start: Motion, budget: Budget
) -> Trajectory | None:
    """The quickest flight along a path that `check` passes, with a stop at each via pose.

    `caps` has a top speed, in m/s, for each pose. Returns None if there is no safe way from the
    motion `start` onto the path.
    """
    poses, velocities = [], []
    for leg in legs_of(path):
        timing = _LegTiming(replace(path, poses=path.poses[leg]), caps[leg], limits, check)
        flight = timing.trajectory(start, budget)
        if flight is None:
            return None
        # The next leg begins with the knot at which this one ends.
        knots = slice(None) if leg.stop == len(path.poses) else slice(-1)
        poses.append(flight.poses[knots])
        velocities.append(flight.velocities[knots])
        start = Motion(flight.poses[-1], np.zeros(4), np.zeros(4))
    times = _PERIOD_S * np.arange(sum(map(len, poses)), dtype=np.float64)
    return Trajectory(times, np.concatenate(poses), np.concatenate(velocities))


class _LegTiming:
    """Times a path that has no stop before its end. `caps` has a top speed for each pose."""

    def __init__(self, path: Path, caps: Floats, limits: MotionLimits, check: Check) -> None:
        self._path, self._caps, self._limits, self._check = path, caps, limits, check
        self._along = distances_along(path.poses[:, :3])
        self._window = math.ceil(2 * limits.max_acceleration / limits.jerk / _PERIOD_S - 1e-9)
        sideways = limits.max_lateral_acceleration or math.inf
        self._cornering = min(limits.max_acceleration, sideways)

    def trajectory(self, start: Motion, budget: Budget) -> Trajectory | None:
        """None if there is no safe way from that motion onto the path."""
        past = self._past(start)
        velocity = (past[-1] - past[-2]) / _PERIOD_S
        for line, joined_at in self._lines(past[-1], velocity):
            if flown := self._flown(line, past, math.hypot(*velocity), budget):
                return self._with_yaws(*flown, start.pose, joined_at)
        return None

    def _past(self, start: Motion) -> Floats:
        """Where the point must have been, for the drone to have this motion now.

        Its acceleration ended as long ago as can be, so that the drone's dies away soonest.
        """
        count, acceleration = self._window, start.acceleration[:3]
        pushed = min(
            math.ceil(count * math.hypot(*acceleration) / self._limits.max_acceleration), count
        )
        changes = np.zeros((count + 2, 3))
        changes[2 : 2 + pushed] = acceleration * _PERIOD_S**2 * count / max(pushed, 1)
        past = changes.cumsum(axis=0).cumsum(axis=0)
        velocities = self._spline(past)[1]
        past += np.outer(np.arange(count + 2) * _PERIOD_S, start.velocity[:3] - velocities[0])
        return past + start.pose[:3] - self._spline(past)[0][0]

    def _spline(self, samples: Floats) -> tuple[Floats, Floats]:
        """The places and the velocities at the knots."""
        count = self._window
        sums = np.concatenate((np.zeros((1, 3)), (samples - samples[0]).cumsum(axis=0)))
        control = (sums[count:] - sums[:-count]) / count
        places = samples[0] + (control[:-2] + 4 * control[1:-1] + control[2:]) / 6
        return places, (control[2:] - control[:-2]) / (2 * _PERIOD_S)

    def _lines(self, point: Floats, velocity: Floats) -> Iterator[tuple[_Line, float]]:
        """Ways onto the path and along it, best first, and how far along it each joins it."""
        points, speed = self._path.poses[:, :3], math.hypot(*velocity)
        if speed < STILL_M and math.dist(point, points[0]) < STILL_M:
            yield _simplified(points, self._caps), 0.0
            return
        braking = velocity * speed / (2 * self._limits.max_acceleration)
        for share, ahead in _JOINS if speed >= STILL_M else _JOINS[::3]:
            corner = point + share * braking
            near = self._along <= 1.5 * math.dist(corner, points[0])
            nearest = int(norms(points[near] - corner).argmin())
            first = min(self._along.searchsorted(self._along[nearest] + ahead), len(points) - 1)
            caps = np.concatenate((np.full(2, self._caps[nearest]), self._caps[first:]))
            yield _simplified(np.vstack((point, corner, points[first:])), caps), self._along[first]
        caps = np.concatenate((self._caps[:1], self._caps[:1], self._caps))
        yield _simplified(np.vstack((point, point + 1.001 * braking, points)), caps), 0.0

    def _flown(
        self, line: _Line, past: Floats, speed: float, budget: Budget
    ) -> tuple[Floats, Floats] | None:
        """The knots of the quickest flight along a line that the checker passes."""
        reaches, delay = np.full(len(line.corners), np.inf), (self._window + 3) * _PERIOD_S
        sines = np.pad(spans(_courses(line.corners)) / 2, 1)
        while (squares := self._squares(line, sines, reaches, speed)) is not None:
            budget.check()
            samples, passes = self._samples(line, squares, sines, (reaches == 0) * delay)
            places, velocities = self._spline(np.concatenate((past, samples)))
            places[-1], velocities[-1] = line.corners[-1], 0
            can_slow = (sines > _STRAIGHT) & (reaches > 0)
            is_safe = (fault := self._check(places)) < 0
            faults = self._swerves(places) if is_safe else np.array([fault])
            times = (faults[:, None] + 1) * _PERIOD_S
            is_near = (passes[:, 0] <= times) & (times <= passes[:, 1] + delay + _PERIOD_S)
            blamed = is_near.any(axis=0) & can_slow
            if not blamed.any():
                return (places, velocities) if is_safe else None
            halves = (squares * sines / self._cornering / 2)[blamed]
            reaches[blamed] = np.where(halves < _SMALLEST_BLEND_M, 0, halves)
        return None

    def _swerves(self, places: Floats) -> NDArray[np.intp]:
        """The steps after which some knots break the lateral limit.

        The average mixes the braking before a corner into the course after it.
        """
        velocities = np.diff(places, axis=0) / _PERIOD_S
        accelerations = np.diff(velocities, axis=0) / _PERIOD_S
        means = (velocities[1:] + velocities[:-1]) / 2
        sideways = norms(np.cross(accelerations, means)) / norms(means).clip(STILL_M)
        return np.flatnonzero(sideways > 1.001 * (self._limits.max_lateral_acceleration or np.inf))

    def _squares(self, line: _Line, sines: Floats, reaches: Floats, speed: float) -> Floats | None:
        """The squares of the speeds at the corners. None if it begins too fast for them.

        A corner's parabola takes that square, times `shares`, over the acceleration, of each leg.
        """
        most, legs = self._limits.max_acceleration, spans(line.corners)
        shares = sines * most / self._cornering
        rooms = np.concatenate(([np.inf], legs / 2, [np.inf]))
        rooms[[1, -2]] *= 2
        room = np.minimum(np.minimum(rooms[:-1], rooms[1:]), reaches)
        squares = np.minimum(line.caps**2, most * room / np.maximum(shares, 1e-12)).tolist()
        gains, taken = (2 * most * legs).tolist(), (2 * shares).tolist()
        squares[0], squares[-1] = speed**2, 0.0
        if len(gains) > 1 and taken[1] > 1:
            squares[1] = max(min(squares[1], (gains[0] - speed**2) / (taken[1] - 1)), 0)
        for at, gain in enumerate(gains):
            least = (
                0 if at + 1 == len(gains) or taken[at + 1] > 2 * _STRAIGHT else squares[at] - gain
            )
            reachable = (gain + squares[at] * (1 - taken[at])) / (1 + taken[at + 1])
            squares[at + 1] = max(min(squares[at + 1], reachable), least, 0)
        for at in reversed(range(len(gains))):
            braking = (gains[at] + squares[at + 1] * (1 - taken[at + 1])) / (1 + taken[at])
            squares[at] = max(min(squares[at], braking), 0)
        return np.array(squares) if squares[0] >= speed**2 * (1 - 1e-9) - 1e-12 else None

    def _samples(
        self, line: _Line, squares: Floats, sines: Floats, waits: Floats
    ) -> tuple[Floats, Floats]:
        """Where the point is after each period, and when it begins and ends each corner."""
        most, speeds = self._limits.max_acceleration, np.sqrt(squares)
        legs, courses = spans(line.corners), _courses(line.corners)
        reaches = squares * sines / self._cornering
        straights = np.maximum(legs - reaches[:-1] - reaches[1:], 0)
        peaks = np.sqrt((squares[:-1] + squares[1:]) / 2 + most * straights)
        peaks = np.minimum(peaks, np.minimum(line.caps[:-1], line.caps[1:]))
        is_over = speeds[:-1] > peaks
        peaks = np.maximum(
            peaks, np.where(is_over, speeds[1:], np.maximum(speeds[:-1], speeds[1:]))
        )
        rising, falling = np.abs(peaks - speeds[:-1]) / most, (peaks - speeds[1:]) / most
        level = straights - (rising * (peaks + speeds[:-1]) + falling * (peaks + speeds[1:])) / 2
        turning = 2 * speeds[1:] * sines[1:] / self._cornering
        # Each leg has four pieces: speeding up, level, braking, and the corner at its end.
        periods = np.column_stack(
            (rising, level.clip(0) / peaks.clip(1e-12), falling, turning + waits[1:])
        )
        begins = (
            np.column_stack((speeds[:-1], peaks, peaks, speeds[1:]))[..., None] * courses[:, None]
        )
        onward = np.concatenate((courses[1:], courses[-1:])) * speeds[1:, None]
        ends = np.concatenate((begins[:, 1:], onward[:, None]), axis=1).reshape(-1, 3)
        periods, begins = np.append(periods, 1e9), np.vstack((begins.reshape(-1, 3), np.zeros(3)))
        changes = np.vstack((ends, np.zeros(3))) - begins
        moves = (begins + changes / 2) * periods[:, None]
        places, times = (
            line.corners[0] + moves.cumsum(axis=0) - moves,
            np.append(0, periods[:-1].cumsum()),
        )
        moments = _PERIOD_S * np.arange(1, math.ceil(times[-1] / _PERIOD_S) + self._window + 2)
        piece = times.searchsorted(moments, "right") - 1
        elapsed = (moments - times[piece])[:, None]
        velocities = begins[piece] + changes[piece] * elapsed / (2 * periods[piece, None])
        passes = np.vstack(((0, 0), np.column_stack((times[3::4], times[4::4]))))
        return places[piece] + elapsed * velocities, passes

    def _with_yaws(
        self, places: Floats, velocities: Floats, start: Floats, joined_at: float
    ) -> Trajectory:
        """The drone turns toward the path's yaw at its top rate, and waits for that at the end."""
        left = np.append(spans(places)[::-1].cumsum()[::-1], 0)
        along = np.maximum(self._along[-1] - left, min(joined_at, self._along[-1]))
        wanted = self._path.poses[
            self._along.searchsorted(along + STILL_M, "right") - 1, 3
        ].tolist()
        most, yaws = self._limits.max_turn_rate * _PERIOD_S, [(*start, wanted[0])[3]]
        while (
            len(yaws) < len(wanted) or abs(math.remainder(wanted[-1] - yaws[-1], math.tau)) > 1e-9
        ):
            turn = math.remainder(wanted[min(len(yaws), len(wanted) - 1)] - yaws[-1], math.tau)
            yaws.append(yaws[-1] + max(-most, min(turn, most)))
        index = np.minimum(np.arange(len(yaws)), len(places) - 1)
        poses = np.column_stack((places[index], (np.array(yaws) + math.pi) % math.tau - math.pi))
        rates = np.diff(yaws, append=yaws[-1]) / _PERIOD_S
        return Trajectory(
            np.arange(len(yaws), dtype=np.float64) * _PERIOD_S,
            poses,
            np.column_stack((velocities[index], rates)),
        )


def _courses(corners: Floats) -> Floats:
    return np.diff(corners, axis=0) / np.maximum(spans(corners), 1e-12)[:, None]


def _simplified(points: Floats, caps: Floats) -> _Line:
    """Only the ends, and the points where the course or the top speed changes."""
    moved = np.append(True, spans(points) > STILL_M)
    points, caps = np.vstack((points[moved][:-1], points[-1])), caps[moved]
    if len(points) == 1:
        return _Line(points.repeat(2, axis=0), caps.repeat(2))
    changes = np.diff(caps) != 0
    matters = (spans(_courses(points)) > 2 * _STRAIGHT) | changes[1:] | changes[:-1]
    kept = np.pad(matters, 1, constant_values=True)
    return _Line(points[kept], caps[kept])
