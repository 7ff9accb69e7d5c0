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
from astar_planner.motion.lines import STILL_M, distances_along, norms, spans
from astar_planner.motion.speed_profile import hardest_braking, speed_profile
from astar_planner.motion.trajectory import Motion, MotionLimits, Trajectory
from astar_planner.paths.path import Path

_PERIOD_S = 0.05
_STRAIGHT = 1e-6
_SMALLEST_BLEND_M = 0.02
# A moving drone flies on for a share of its braking distance, and then heads for the place that is
# `ahead` metres farther along the path. These are the pairs to try, best first.
_JOINS = [(share, ahead) for ahead in (1.0, 0.3, 0.0) for share in (0.5, 0.15, 1.001)]

Check = Callable[[Floats], int]
"""A function that returns the first unsafe step between some world points, or -1."""


class _Line(NamedTuple):
    corners: Floats
    caps: Floats
    """The top speed at each corner, in m/s."""


def legs_of(path: Path) -> list[slice]:
    """Return the rows of a path's poses for each leg. A via pose is in both of its legs."""
    last = len(path.poses) - 1
    stops = []
    if via_poses := set(path.via_poses):
        rows = enumerate(path.poses[:last].tolist())
        stops = [index for index, pose in rows if tuple(pose) in via_poses]
    return [slice(begin, end + 1) for begin, end in pairwise([0, *stops, last])]


def timed_flight(
    path: Path, caps: Floats, limits: MotionLimits, check: Check, start: Motion, budget: Budget
) -> Trajectory | None:
    """Return the quickest flight along a path that `check` passes, stopping at each via pose.

    `caps` has a top speed, in m/s, for each pose. Returns None if there is no safe way from the
    motion `start` onto the path.
    """
    poses = []
    velocities = []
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
        self._path = path
        self._caps = caps
        self._limits = limits
        self._check = check
        self._along = distances_along(path.poses[:, :3])
        self._window = math.ceil(2 * limits.max_acceleration / limits.jerk / _PERIOD_S - 1e-9)
        sideways = limits.max_lateral_acceleration or math.inf
        self._cornering = min(limits.max_acceleration, sideways)

    def trajectory(self, start: Motion, budget: Budget) -> Trajectory | None:
        """Return the leg's trajectory, or None if there is no safe way from `start` onto it."""
        past = self._past(start)
        velocity = (past[-1] - past[-2]) / _PERIOD_S
        for line, joined_at in self._lines(past[-1], velocity):
            if flown := self._flown(line, past, math.hypot(*velocity), budget):
                return self._with_yaws(*flown, start.pose, joined_at)
        return None

    def _past(self, start: Motion) -> Floats:
        """Return where the point must have been, for the drone to have the motion `start` now.

        Its acceleration ended as long ago as can be, so that the drone's dies away soonest.
        """
        count = self._window
        acceleration = start.acceleration[:3]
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
        """Return the positions and the velocities at the knots of the spline on some samples."""
        count = self._window
        sums = np.concatenate((np.zeros((1, 3)), (samples - samples[0]).cumsum(axis=0)))
        control = (sums[count:] - sums[:-count]) / count
        places = samples[0] + (control[:-2] + 4 * control[1:-1] + control[2:]) / 6
        return places, (control[2:] - control[:-2]) / (2 * _PERIOD_S)

    def _lines(self, point: Floats, velocity: Floats) -> Iterator[tuple[_Line, float]]:
        """Yield lines onto the path and along it, best first, each with where it joins, in m."""
        points = self._path.poses[:, :3]
        speed = math.hypot(*velocity)
        if speed < STILL_M and math.dist(point, points[0]) < STILL_M:
            yield _simplified(points, self._caps), 0.0
            return
        braking = velocity * speed / (2 * self._limits.max_acceleration)
        # At rest there is no braking distance, so one share of it is as good as another.
        joins = _JOINS if speed >= STILL_M else _JOINS[::3]
        for share, ahead in joins:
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
        """Return the knots of the quickest flight along a line that passes the check, or None."""
        reaches = np.full(len(line.corners), np.inf)
        delay = (self._window + 3) * _PERIOD_S
        sines = np.pad(spans(_courses(line.corners)) / 2, 1)
        while True:
            squares = self._squared_speeds(line, sines, reaches, speed)
            if squares is None:
                return None
            budget.check()
            # At a corner with no parabola, the point waits for the moving average to catch up.
            waits = np.where(reaches == 0, delay, 0.0)
            samples, passes = self._samples(line, squares, sines, waits)
            places, velocities = self._spline(np.concatenate((past, samples)))
            places[-1] = line.corners[-1]
            velocities[-1] = 0
            can_slow = (sines > _STRAIGHT) & (reaches > 0)
            fault = self._check(places)
            is_safe = fault < 0
            faults = self._swerves(places) if is_safe else np.array([fault])
            times = (faults[:, None] + 1) * _PERIOD_S
            is_near = (passes[:, 0] <= times) & (times <= passes[:, 1] + delay + _PERIOD_S)
            blamed = is_near.any(axis=0) & can_slow
            if not blamed.any():
                return (places, velocities) if is_safe else None
            halves = (squares * sines / self._cornering / 2)[blamed]
            reaches[blamed] = np.where(halves < _SMALLEST_BLEND_M, 0, halves)

    def _swerves(self, places: Floats) -> NDArray[np.intp]:
        """Return the steps after which some knots break the limit on lateral acceleration.

        The average mixes the braking before a corner into the course after it.
        """
        velocities = np.diff(places, axis=0) / _PERIOD_S
        accelerations = np.diff(velocities, axis=0) / _PERIOD_S
        means = (velocities[1:] + velocities[:-1]) / 2
        sideways = norms(np.cross(accelerations, means)) / norms(means).clip(STILL_M)
        return np.flatnonzero(sideways > 1.001 * (self._limits.max_lateral_acceleration or np.inf))

    def _squared_speeds(
        self, line: _Line, sines: Floats, reaches: Floats, speed: float
    ) -> Floats | None:
        """Return the squared speed at each corner, or None if the drone begins too fast for them.

        `sines` holds the sine of half of each corner's angle, and `reaches` how many metres of the
        legs beside it a corner's parabola may take.
        """
        acceleration = self._limits.max_acceleration
        legs = spans(line.corners)
        gains = 2 * acceleration * legs
        # A parabola takes this many metres of each leg for each unit of the squared speed.
        takes = sines / self._cornering
        shares = 2 * acceleration * takes
        # It may have half of a leg that it shares with another corner, and all of an outer leg.
        rooms = np.concatenate(([np.inf], legs / 2, [np.inf]))
        rooms[[1, -2]] *= 2
        room = np.minimum(np.minimum(rooms[:-1], rooms[1:]), reaches)
        limits = np.minimum(line.caps, np.sqrt(room / np.maximum(takes, 1e-12)))
        if len(gains) > 1 and shares[1] > 1:
            # The drone must be able to brake before the first corner's parabola begins.
            limits[1] = min(limits[1], math.sqrt(max((gains[0] - speed**2) / (shares[1] - 1), 0)))
        # Where the line is straight, a drone that is too fast may take its time to slow down.
        is_straight = shares <= 2 * _STRAIGHT
        limits[is_straight] = np.maximum(limits, hardest_braking(speed, gains))[is_straight]
        limits[0] = speed
        limits[-1] = 0.0
        squares = speed_profile(limits, gains, shares) ** 2
        return squares if squares[0] >= speed**2 * (1 - 1e-8) - 1e-12 else None

    def _samples(
        self, line: _Line, squares: Floats, sines: Floats, waits: Floats
    ) -> tuple[Floats, Floats]:
        """Return the point's place after each period, and the times that it is in each corner."""
        most = self._limits.max_acceleration
        speeds = np.sqrt(squares)
        entering = speeds[:-1]
        leaving = speeds[1:]
        legs = spans(line.corners)
        courses = _courses(line.corners)

        # Between the parabolas, each leg is straight, and has a peak speed within its caps.
        reaches = squares * sines / self._cornering
        straights = np.maximum(legs - reaches[:-1] - reaches[1:], 0)
        peaks = np.sqrt((squares[:-1] + squares[1:]) / 2 + most * straights)
        peaks = np.minimum(peaks, np.minimum(line.caps[:-1], line.caps[1:]))
        enters_too_fast = entering > peaks
        peaks = np.maximum(peaks, np.where(enters_too_fast, leaving, np.maximum(entering, leaving)))

        # Each leg has four pieces: speeding up, level, braking, and the corner at its end.
        rising = np.abs(peaks - entering) / most
        falling = (peaks - leaving) / most
        level_metres = straights - (rising * (peaks + entering) + falling * (peaks + leaving)) / 2
        level = level_metres.clip(0) / peaks.clip(1e-12)
        turning = 2 * leaving * sines[1:] / self._cornering + waits[1:]
        durations = np.column_stack((rising, level, falling, turning))

        # The velocity changes evenly within a piece. After the last, the point rests for ever.
        begins = np.column_stack((entering, peaks, peaks, leaving))[..., None] * courses[:, None]
        onward = np.concatenate((courses[1:], courses[-1:])) * leaving[:, None]
        ends = np.concatenate((begins[:, 1:], onward[:, None]), axis=1).reshape(-1, 3)
        durations = np.append(durations, 1e9)
        begins = np.vstack((begins.reshape(-1, 3), np.zeros(3)))
        changes = np.vstack((ends, np.zeros(3))) - begins
        moves = (begins + changes / 2) * durations[:, None]
        places = line.corners[0] + moves.cumsum(axis=0) - moves
        times = np.append(0, durations[:-1].cumsum())

        # Each sample is the place where its piece begins, plus the way since then.
        moments = _PERIOD_S * np.arange(1, math.ceil(times[-1] / _PERIOD_S) + self._window + 2)
        piece = times.searchsorted(moments, "right") - 1
        elapsed = (moments - times[piece])[:, None]
        mean_velocities = begins[piece] + changes[piece] * elapsed / (2 * durations[piece, None])
        passes = np.vstack(((0, 0), np.column_stack((times[3::4], times[4::4]))))
        return places[piece] + elapsed * mean_velocities, passes

    def _with_yaws(
        self, places: Floats, velocities: Floats, start: Floats, joined_at: float
    ) -> Trajectory:
        """Add yaws that turn toward the path's at the top rate. The drone waits for the last."""
        left = np.append(spans(places)[::-1].cumsum()[::-1], 0)
        along = np.maximum(self._along[-1] - left, min(joined_at, self._along[-1]))
        rows = self._along.searchsorted(along + STILL_M, "right") - 1
        wanted = self._path.poses[rows, 3].tolist()
        most = self._limits.max_turn_rate * _PERIOD_S
        yaws = [start[3] if len(start) > 3 else wanted[0]]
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
    """Return the unit vector along each leg of a polyline."""
    return np.diff(corners, axis=0) / np.maximum(spans(corners), 1e-12)[:, None]


def _simplified(points: Floats, caps: Floats) -> _Line:
    """Return a line of only the ends, and the points where the course or the top speed changes."""
    moved = np.append(True, spans(points) > STILL_M)
    points = np.vstack((points[moved][:-1], points[-1]))
    caps = caps[moved]
    if len(points) == 1:
        return _Line(points.repeat(2, axis=0), caps.repeat(2))
    changes = np.diff(caps) != 0
    matters = (spans(_courses(points)) > 2 * _STRAIGHT) | changes[1:] | changes[:-1]
    kept = np.pad(matters, 1, constant_values=True)
    return _Line(points[kept], caps[kept])
