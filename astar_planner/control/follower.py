"""Keeps any robot on a path: it steers as the path does, and corrects for being off it."""

import cmath
import math
from collections import deque
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from astar_planner.control.stretches import (
    Points,
    Stretch,
    along_arcs,
    along_lines,
    has_arcs,
    is_steered,
    pivot,
    straight,
)
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose, describe_point
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.settings import Settings, setting

FULL_LOCK = 1.25
"""A car that has steering to spare may correct with this much of the path's tightest curvature."""
_ROUNDING = 1.02
# The share of the limits on turning that a bend may use. The rest is for corrections.
_BEND_SHARE = 0.8
# A robot is not steered back from farther than this.
LOST_M, _LOST_RAD = 0.5, 0.5
# One that must keep its heading cannot close a gap at the end, so this near is there.
_NEAR_M, _NEAR_RAD = 0.08, 0.15
# Within this share of `precision`, a robot is on a new path.
_ON_PATH = 0.6
_MERGING_RAD = {True: 0.03, False: 0.1}
# Of two places on a path that are about as near, the robot is at the one that skips less of it.
_PRICE_OF_SKIPPING = 0.3
_AS_NEAR_M, _OVERSHOOT_M = 0.04, 0.25
_TIE_BREAK_M = 0.01
_SWEEP_STEP = 3


@dataclass(frozen=True)
class FollowerSettings(MotionLimits):
    """How to drive."""

    max_turn_acceleration: float = setting(
        4.0, "How fast the rate of turn may change.", unit="rad/s^2", limits=(0.01, 1000.0)
    )
    lookahead: float = setting(
        0.5,
        "Over about this distance, a robot that is beside its path steers back onto it.",
        unit="m",
        limits=(0, 100),
    )

    def speed_for(self, distance: float, period: float) -> float:
        """The speed from which to stop within a distance, at half of the braking."""
        return min(self.max_speed, math.sqrt(self.max_acceleration * distance), distance / period)

    def turn_rate_for(self, angle: float, period: float) -> float:
        """The same for a turn through an angle, with its sign."""
        size = abs(angle)
        rate = min(self.max_turn_rate, math.sqrt(self.max_turn_acceleration * size), size / period)
        return math.copysign(rate, angle)


class Command(NamedTuple):
    """Metres and radians a second."""

    speed: float = 0.0
    turn_rate: float = 0.0
    sideways: float = 0.0
    """To the left, for a base that can slide."""


class Follower:
    """Drives one path, from `join` on. Pure pursuit would cut its corners, where it is not safe.

    Raises InputError if the body cannot drive the path.
    """

    def __init__(
        self, poses: Floats, body: Settings, settings: FollowerSettings, precision: float
    ) -> None:
        self.poses = poses
        self._body, self._settings, self._precision = body, settings, precision
        self._radius = body.robot.turning_radius
        steered = is_steered(poses)
        self._path = along_arcs(poses) if steered else along_lines(poses, precision / 4)
        self._require_drivable(steered)
        # Arcs that a car could drive may have been planned for one, whatever is set here.
        arcs = steered and (has_arcs(poses) or any(each.gear < 0 for each in self._path))
        is_told = body.robot.steers or body.outline
        for_a_car = arcs and not is_told and all(each.gear for each in self._path)
        self._rolls = self._radius > 0 or for_a_car
        """Whether small errors are left to the steering, and not mended on the spot."""
        self.keeps_heading = self._rolls or (steered and body.footprint is not None)
        """Whether the body is safe only at the path's headings, so that it must not turn round."""
        self._lever = max(body.robot.radius, self._radius) if self.keeps_heading else _TIE_BREAK_M
        """The metres that a radian counts for."""
        self._settling = max(0.8 * settings.lookahead, 0.1, 0.8 * self._lever)
        if not self.keeps_heading:
            self._settling /= 2
        self._ahead = deque(self._path)
        self._along = 0.0
        self._speeds: dict[Stretch, Floats] = {}
        self._caps = np.full(len(poses), np.inf)
        self.problem = ""
        """Why the robot stands although the path has not been driven."""

    @property
    def is_through(self) -> bool:
        """Whether it has no more commands to give."""
        return not self._ahead

    def limit(self, caps: Floats) -> None:
        """Keep to a top speed for the step from each pose."""
        self._caps, self._speeds = caps, {}

    def upcoming(self) -> Floats:
        """The poses that are still to be driven: two at least, if the path has two."""
        return self.poses[max(min(self._reached(), len(self.poses) - 2), 0) :]

    def merge(self, pose: Pose, last: Command, period: float) -> bool:
        """Take over a robot that is moving, if it can keep to the path without a stop."""
        if self._find(pose, _OVERSHOOT_M) and self._can_merge(pose, last, period):
            return True
        self._ahead, self._along = deque(self._path), 0.0
        return False

    def join(self, pose: Pose, trail: Floats) -> None:
        """Set off from a standstill. `trail` holds the robot's latest poses, newest first."""
        # A path begins where the robot was when it was planned. It may have gone on since.
        misfits = self._misfits(trail[:, 0] + 1j * trail[:, 1], trail[:, 2], self.poses[0])
        # It may have been there on an earlier lap too.
        left = (misfits > 2 * _NEAR_M) & np.logical_or.accumulate(misfits < _NEAR_M)
        fork = int(misfits[: left.argmax() or None].argmin())
        has_overshot = self._reached() == 0 and misfits[fork] < _NEAR_M
        if self._find(pose, _OVERSHOOT_M if has_overshot else _AS_NEAR_M) and has_overshot:
            way_back = self._way_back(trail[: fork + 1], misfits[fork])
            if way_back := [replace(each, sources=0 * each.sources) for each in way_back]:
                self._ahead, self._along = deque([*way_back, *self._path]), 0.0
        self._approach(pose)

    def command(self, pose: Pose, last: Command, period: float) -> Command:
        """What to do for the next `period` seconds, after the command `last`."""
        while self._ahead:
            stretch = self._ahead[0]
            beside, turned = self._errors(pose)
            left = stretch.length - self._along
            if self._is_astray(beside, turned):
                if last == Command():
                    self._approach(pose)
                break
            if left > self._precision / 40:
                if stretch.gear:
                    return self._drive(beside, turned, max(stretch.gear * last.speed, 0), period)
                return Command(0.0, self._settings.turn_rate_for(left * stretch.bends[0], period))
            self._ahead.popleft()
            self._along = 0.0
        return Command()

    def finish(self, pose: Pose) -> bool:
        """Whether a robot that is through has come to rest at the end. If not, it tries again."""
        x, y, yaw = self.poses[-1]
        missed = math.dist(pose[:2], (x, y))
        turned = abs(math.remainder(yaw - pose[2], math.tau))
        there = missed <= max(self._precision, _NEAR_M * self.keeps_heading)
        if there and turned <= max(self._precision, _NEAR_RAD * self._rolls):
            return True
        self._approach(pose)
        return False

    def sweep(self, pose: Pose, reach: float) -> Floats:
        """The poses that the robot is about to take, until some of it has gone `reach` metres."""
        if not self._ahead:
            return np.empty((0, 3))
        along, points, yaws, travels = self._along, [], [], [np.zeros(1)]
        for stretch in self._ahead:
            pace = stretch.spacing * (1 if stretch.gear else self._body.robot.radius)
            first = math.ceil(along / stretch.spacing - 1e-9)
            last = min(first + math.ceil(reach / max(pace, 1e-9)), len(stretch.points) - 1)
            index = np.append(np.arange(first, last, _SWEEP_STEP), last)
            points.append(stretch.points[index])
            yaws.append(stretch.yaws[index])
            travels.append(travels[-1][-1] + abs(stretch.gear) * pace * (index - first))
            along, reach = 0.0, reach - pace * (last - first)
            if reach <= 0:
                break
        # What it is off the path now fades as it drives.
        point, yaw = self._ahead[0].at(self._along)
        gear, travel = self._ahead[0].gear, np.concatenate(travels[1:])
        offset, turned = complex(pose[0], pose[1]) - point, math.remainder(pose[2] - yaw, math.tau)
        drift = 2 * offset / self._settling + 1j * cmath.rect(gear * turned, yaw)
        fading = np.exp(-2 * travel / self._settling)
        line = np.concatenate(points) + (offset + drift * travel) * fading
        return np.column_stack((line.real, line.imag, np.concatenate(yaws) + turned * fading))

    def _require_drivable(self, steered: bool) -> None:
        advice = "give the planner and the follower the same body, algorithm and steering"
        for stretch in self._path:
            bends = np.abs(stretch.bends)
            where, fault = stretch.points[0], ""
            if stretch.gear < 0 and not self._body.allow_reverse:
                fault = "reverses at {}, and allow_reverse is false"
            elif self._radius and stretch.gear == 0 and stretch.length > _NEAR_RAD / 2:
                fault = "turns on the spot at {}, which a car cannot"
            elif stretch.gear and self._radius * bends.max() > _ROUNDING:
                where = stretch.points[bends.argmax()]
                fault = f"bends at {{}} more tightly than the car's radius of {self._radius:.3g} m"
            if fault:
                kind = "path" if steered else "path is a grid path that"
                place = describe_point((where.real, where.imag))
                raise InputError(f"the {kind} {fault.format(place)}; {advice}")
        if self._radius:
            self._path = [stretch for stretch in self._path if stretch.gear]

    def _misfits(self, points: Points, yaws: Floats, pose: Pose | Floats) -> Floats:
        """About how far some part of the body at a pose is from where it is at each of some."""
        turns = 2 * np.abs(np.sin((yaws - pose[2]) / 2))
        return np.abs(points - complex(pose[0], pose[1])) + self._lever * turns

    def _reached(self) -> int:
        """The last of the path's poses that the robot has got to."""
        if not self._ahead:
            return len(self.poses) - 1
        return int(self._ahead[0].sources[int(self._along / self._ahead[0].spacing)])

    def _find(self, pose: Pose, most_price: float) -> bool:
        """Go to the place on the path where the robot is. False if the path goes nowhere."""
        steps = np.diff(self.poses[:, :2], axis=0, prepend=self.poses[:1, :2])
        marks = np.hypot(*steps.T).cumsum()
        prices = np.minimum(_PRICE_OF_SKIPPING * np.abs(marks - marks[self._reached()]), most_price)
        best = (math.inf, 0, 0.0)
        for number, stretch in enumerate(self._path):
            scores = self._misfits(stretch.points, stretch.yaws, pose) + prices[stretch.sources]
            best = min(best, (scores.min(), number, int(scores.argmin()) * stretch.spacing))
        self._ahead, self._along = deque(self._path[best[1] :]), best[2]
        return bool(self._ahead)

    def _can_merge(self, pose: Pose, last: Command, period: float) -> bool:
        beside, turned = self._errors(pose)
        if (
            abs(beside) > _ON_PATH * self._precision
            or abs(turned) > _MERGING_RAD[self.keeps_heading]
        ):
            return False
        if self._ahead[0].gear != np.sign(last.speed):
            return False
        change = np.abs(np.subtract(self.command(pose, last, period), last)[:2]) / (2 * period)
        limits = self._settings.max_acceleration, self._settings.max_turn_acceleration
        return bool((change <= limits).all())

    def _way_back(self, trail: Floats, misfit: float) -> list[Stretch]:
        """Along a trail that ends `misfit` from the path's start, unless it can join from here."""
        point, yaw = self._ahead[0].at(self._along)
        gain = self._misfits(np.array([point]), np.array([yaw]), trail[0])[0] - misfit
        if self.keeps_heading:
            worth_it = self._body.allow_reverse and gain > self._precision / 4
            return along_arcs(trail) if worth_it else []
        # Between two near places that have room for a disc, there is room too.
        if gain <= self._body.robot.radius / 2 + self._precision:
            return []
        way = np.column_stack((trail[:, :2], np.zeros(len(trail))))
        way[-1, 2] = self._path[0].yaws[0]
        return along_lines(way, self._precision / 4)

    def _is_lost(self, off: float, turned: float) -> bool:
        """Sets `problem`. The way to a path that is far off is one that nobody has checked."""
        at_end = self.keeps_heading and not self._ahead
        most_m, most_rad = (_NEAR_M, _NEAR_RAD) if at_end else (LOST_M, _LOST_RAD)
        self.problem = ""
        if off > max(most_m, self._precision) or (self._radius and turned > most_rad):
            place = "its path" if self._ahead else "the end of its path"
            self.problem = (
                f"the robot is {off:.2f} m and {turned:.2f} rad off {place}, and needs a new one"
            )
        return bool(self.problem)

    def _approach(self, pose: Pose) -> None:
        """Put first whatever gets a robot that stands onto the path, or else to its end."""
        here, heading, steps = complex(pose[0], pose[1]), pose[2], []
        point, yaw = complex(*self.poses[-1, :2]), self.poses[-1, 2]
        if self._ahead:
            stretch = self._ahead[0]
            self._errors(pose)
            point, yaw = stretch.at(self._along)
        source = self._reached()
        off, turned = abs(point - here), abs(math.remainder(yaw - heading, math.tau))
        if self._is_lost(off, turned) or self._radius or (self._rolls and turned <= _NEAR_RAD):
            return
        if not self.keeps_heading and off > _ON_PATH * self._precision:
            if self._ahead and stretch.gear:
                self._along = min(self._along + min(2 * off, 2 * self._precision), stretch.length)
                point, yaw = stretch.at(self._along)
            line = straight(here, point, source)
            turn = math.remainder(line.yaws[0] - heading, math.tau)
            steps, here, heading = [*pivot(here, heading, turn, source), line], point, line.yaws[0]
        if self._ahead:
            self._ahead.popleft()
            if stretch.gear == 0 and not self.keeps_heading:
                yaw = stretch.yaws[-1]
            else:
                self._ahead.extendleft(stretch.after(self._along))
        steps += pivot(here, heading, math.remainder(yaw - heading, math.tau), source)
        self._ahead.extendleft(reversed(steps))
        self._along = 0.0

    def _is_astray(self, beside: float, turned: float) -> bool:
        most = LOST_M if self.keeps_heading else 3 * self._precision
        return bool(self.problem) or abs(beside) > most or abs(turned) > _LOST_RAD

    def _errors(self, pose: Pose) -> tuple[float, float]:
        """Move level with the robot. Returns how far it is to the left, and turned to the left."""
        stretch, here = self._ahead[0], complex(pose[0], pose[1])
        for again in (True, True, False):
            point, yaw = stretch.at(self._along)
            error = (here - point) * cmath.rect(1, -yaw)
            turned = math.remainder(pose[2] - yaw, math.tau)
            if again:
                # By least squares, in which a turn counts for what it moves the body's far end.
                bend = stretch.bend_at(self._along)
                weight = bend * self._lever**2 if stretch.gear else bend
                onward = stretch.gear * error.real + weight * turned
                onward /= abs(stretch.gear) + weight * bend
                self._along = min(max(self._along + onward, 0.0), stretch.length)
        return error.imag, turned

    def _drive(self, beside: float, turned: float, speed: float, period: float) -> Command:
        stretch, along, settings = self._ahead[0], self._along, self._settings
        if stretch not in self._speeds:
            self._speeds = {
                stretch: _speed_limits(
                    stretch, settings, self._caps[stretch.sources], self._body.robot.steering_rate
                )
            }
        first = int(along / stretch.spacing)
        farthest = min(speed + settings.max_acceleration * period, settings.max_speed) * period
        coming = slice(first, first + 2 + int(farthest / stretch.spacing))
        bends = stretch.bends[min(first, len(stretch.bends) - 1) : coming.stop]
        # To speed up in a bend is to turn faster too.
        sharpest = np.abs(bends).max(initial=1e-9)
        gain = min(settings.max_acceleration, settings.max_turn_acceleration / 2 / sharpest)
        speed = min(
            speed + gain * period,
            self._speeds[stretch][coming].min(),
            settings.speed_for(stretch.length - along, period),
            # One command is one arc, which must stay near the path for the whole period.
            math.sqrt(self._precision / max(np.ptp(bends), 1e-9)) / period,
        )
        travel = speed * period
        bend = (stretch.at(along + travel)[1] - stretch.at(along)[1]) / travel
        # Critically damped, and no quicker than the base can turn, or be commanded.
        nimblest = math.cbrt(8 * speed**2 * self._precision / settings.max_turn_acceleration)
        settling = max(self._settling, 8 * travel, nimblest)
        bend -= 4 * (turned + stretch.gear * math.atan(beside / settling)) / settling
        if self._radius:
            bend = max(-FULL_LOCK / self._radius, min(FULL_LOCK / self._radius, bend))
        speed = min(speed, settings.max_turn_rate / max(abs(bend), 1e-9))
        return Command(float(stretch.gear * speed), float(speed * bend))


def _speed_limits(
    stretch: Stretch, settings: FollowerSettings, caps: Floats, steering_rate: float
) -> Floats:
    """For each pose, the speed from which the base can make every bend that is to come."""
    bends = np.pad(stretch.bends, 1, "edge")
    sharpness = np.maximum(np.maximum(np.abs(bends[:-1]), np.abs(bends[1:])), 1e-9)
    tightening = np.maximum(np.abs(np.diff(bends)) / stretch.spacing, 1e-9)
    squares = np.minimum(
        (_BEND_SHARE * settings.max_turn_rate / sharpness) ** 2,
        _BEND_SHARE * settings.max_turn_acceleration / tightening,
    ).clip(max=settings.max_speed**2)
    squares = np.minimum(squares, (settings.max_lateral_acceleration or math.inf) / sharpness)
    squares = np.minimum(squares, np.minimum(caps, _BEND_SHARE * steering_rate / tightening) ** 2)
    braking = np.minimum(settings.max_acceleration, settings.max_turn_acceleration / sharpness)
    shed = braking.cumsum() * stretch.spacing
    return np.sqrt(np.minimum.accumulate((squares + shed)[::-1])[::-1] - shed)
