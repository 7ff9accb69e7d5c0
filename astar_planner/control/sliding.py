"""Keeps an omnidirectional base on a path, at the path's own headings."""

import cmath
import math

import numpy as np

from astar_planner.control.follower import LOST_M, Command, FollowerSettings
from astar_planner.maps.frame import Floats, Pose
from astar_planner.paths.path import STILL_M, distances_along, norms, spans
from astar_planner.settings import Settings

_SPACING_M = 0.01
_LEAST_LEVER_M = 0.25
_SETTLING_S = 0.4
# The share of each limit that the path may use. The rest is for corrections.
_SHARE = 0.5
_SEARCH_STEPS = 20


class SlidingFollower:
    """It has `Follower`'s methods, but no gears and no corners to turn at.

    It works on a line in three dimensions, of which the third is the yaw times a lever. A turn on
    the spot is then a stretch like any other.
    """

    keeps_heading = True

    def __init__(
        self, poses: Floats, body: Settings, settings: FollowerSettings, precision: float
    ) -> None:
        self.poses, self.problem = poses, ""
        self._settings, self._precision = settings, precision
        self._scale = np.array([1, 1, max(body.robot.radius, _LEAST_LEVER_M)])
        self._caps = np.full(len(poses), np.inf)
        self._lay_out(poses, np.arange(len(poses)))

    @property
    def is_through(self) -> bool:
        return self._at >= len(self._line) - 1

    def limit(self, caps: Floats) -> None:
        self._caps = caps
        self._speeds = self._speed_limits()

    def upcoming(self) -> Floats:
        return self.poses[max(min(self._sources[self._at], len(self.poses) - 2), 0) :]

    def merge(self, pose: Pose, last: Command, period: float) -> bool:
        gaps = norms(self._errors(pose, slice(round(LOST_M / _SPACING_M))))
        self._at = int(gaps.argmin())
        change = np.subtract(self.command(pose, last, period), last)
        is_gentle = math.hypot(*change[::2]) <= 2 * period * self._settings.max_acceleration
        if gaps.min() <= self._precision and is_gentle:
            return True
        self._at = 0
        return False

    def join(self, pose: Pose, trail: Floats) -> None:
        """It goes straight to the nearest place ahead, which must be near."""
        ahead = slice(self._at, self._at + round(LOST_M / _SPACING_M))
        errors = self._errors(pose, ahead)
        first = self._at + int(norms(errors).argmin())
        off = math.hypot(*errors[first - self._at, :2])
        self.problem = f"the robot is {off:.2f} m off its path, and needs a new one" * (
            off > LOST_M
        )
        self._at = first
        if not self.problem and math.hypot(*errors[first - ahead.start]) > self._precision / 2:
            sources = self._sources[first:]
            self._lay_out(
                np.vstack((pose, self._line[first:] / self._scale)), np.append(sources[0], sources)
            )

    def command(self, pose: Pose, last: Command, period: float) -> Command:
        errors = self._errors(pose, slice(self._at, self._at + _SEARCH_STEPS))
        skipped = int(norms(errors).argmin())
        self._at, error = self._at + skipped, errors[skipped]
        if self.problem or math.hypot(*error) > 3 * self._precision:
            if last == Command():
                self.join(pose, errors)
            return Command()
        if self.is_through:
            return Command()
        speed = math.hypot(last.speed, last.sideways, last.turn_rate * self._scale[2])
        speed += _SHARE * self._settings.max_acceleration * period
        speed = min(
            speed, self._speeds[self._at : self._at + 1 + int(speed * period / _SPACING_M)].min()
        )
        course = self._courses[
            min(self._at + int(speed * period / _SPACING_M / 2), len(self._courses) - 1)
        ]
        east, north, turn = speed * course + (error - (error @ course) * course) / _SETTLING_S
        ahead = complex(east, north) * cmath.rect(1, -pose[2] - turn / self._scale[2] * period / 2)
        return Command(ahead.real, float(turn / self._scale[2]), ahead.imag)

    def finish(self, pose: Pose) -> bool:
        if math.hypot(*self._errors(pose, slice(-1, None))[0]) <= self._precision:
            return True
        self.join(pose, self.poses)
        return False

    def sweep(self, pose: Pose, reach: float) -> Floats:
        ahead = self._line[self._at : self._at + math.ceil(reach / _SPACING_M) + 1 : 3]
        return ahead[: len(ahead) * (not self.is_through)] / self._scale

    def _errors(self, pose: Pose, part: slice) -> Floats:
        errors = self._line[part] / self._scale - pose
        errors[:, 2] = (errors[:, 2] + math.pi) % math.tau - math.pi
        return errors * self._scale

    def _lay_out(self, poses: Floats, sources: np.ndarray) -> None:
        line = np.column_stack((poses[:, :2], np.unwrap(poses[:, 2]))) * self._scale
        along = distances_along(line)
        marks = np.linspace(0, along[-1], math.ceil(along[-1] / _SPACING_M - STILL_M) + 1)
        self._line = np.column_stack([np.interp(marks, along, axis) for axis in line.T])
        self._sources, self._at = sources[along.searchsorted(marks, "right") - 1], 0
        self._courses = np.diff(self._line, axis=0) / spans(self._line).clip(STILL_M)[:, None]
        self._speeds = self._speed_limits()

    def _speed_limits(self) -> Floats:
        """For each step. A kink is taken as a bend that is as long as `precision` allows."""
        settings, courses = self._settings, self._courses
        most = _SHARE * min(
            settings.max_acceleration, settings.max_turn_acceleration * self._scale[2]
        )
        moving, turning = norms(courses[:, :2]).clip(STILL_M), np.abs(courses[:, 2]).clip(STILL_M)
        top = np.minimum(self._caps[self._sources[:-1]], settings.max_speed) / moving
        top = np.minimum(top, 0.8 * settings.max_turn_rate * self._scale[2] / turning)
        index, reach = np.arange(len(courses)), 3
        turns = norms(
            courses[np.minimum(index + reach, len(index) - 1)] - courses[(index - reach).clip(0)]
        )
        sideways = min(most, settings.max_lateral_acceleration or math.inf)
        room = np.minimum(2 * reach * _SPACING_M, self._precision / 2 / turns.clip(STILL_M))
        squares = np.minimum(top**2, sideways * room / turns.clip(STILL_M))
        squares[-1:] = most * _SPACING_M / 2
        shed = 2 * most * _SPACING_M * index
        return np.sqrt(np.minimum.accumulate((squares + shed)[::-1])[::-1] - shed)
