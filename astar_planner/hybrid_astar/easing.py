"""Kernel: gives a drive of arcs and straights a continuous curvature.

A moving average turns each jump in curvature into a ramp, which makes a clothoid. That moves the
end of the stretch a little, so Newton's method then finds the least change of curvatures and
lengths that puts it back. Where no ramp has room, the jump stays, and the robot stops to steer.
"""

import math
from itertools import groupby, pairwise
from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.hybrid_astar.steering import Steering
from cython.cimports.astar_planner.paths.motion import Motion, Pose, advance
from cython.cimports.libc.math import INFINITY, exp, fabs

from astar_planner.budget import Budget
from astar_planner.paths.path import STOP_JUMP

# A ramp has at least this many steps. Each is at most this many cells long, and turns by at most
# this many radians.
_LEAST_STEPS = 6
_LONGEST_STEP = 0.8
_MOST_TURN = 0.08
# Where a whole ramp has no room, one of this share of its length is tried.
_SHORT_RAMP = 0.25
# A whole ramp is taken only if it adds less than this share of its length to the cost.
_MOST_EXTRA_COST = 0.15
# A stretch takes in this many ramps' lengths of the straights on either side.
_RUN_IN = 3
_NEGLIGIBLE_CELLS = 1e-4
_SAME_CURVATURE = 1e-9
# Newton's method gets this many rounds, and has converged at this pose error in cells.
_MOST_ROUNDS = cython.declare(cython.int, 16)
_CONVERGED = cython.declare(cython.double, 1e-9)

EndCurvature = cython.struct(is_given=cython.bint, curvature=cython.double)


class _Arc(NamedTuple):
    """One motion of a robot that does not slide. Its length is negative in reverse."""

    length: float
    turn: float

    @property
    def is_driven(self) -> bool:
        return abs(self.length) >= _NEGLIGIBLE_CELLS

    @property
    def curvature(self) -> float:
        return self.turn / abs(self.length)


class _Stretch(NamedTuple):
    """Arcs that are eased together, and the curvature that each end must have, if it must."""

    arcs: list[_Arc]
    first_curvature: float | None = None
    last_curvature: float | None = None


@cython.final
@cython.cclass
class Easing:
    """Eases drives with ramps that are `ramp` cells long.

    Lengths are in cells. A curvature is the turn for each cell that is driven, in either gear.
    """

    _steering: Steering
    _ramp: cython.double
    _full_lock: cython.double
    """The greatest curvature."""
    _stopped_at: cython.double
    """How far along the last stretch that failed the body was stopped; negative if it was not."""

    def __init__(self, steering: Steering, ramp: float) -> None:
        self._steering = steering
        self._ramp = ramp
        self._full_lock = (2 if steering.pivots else 1) / steering.radius

    def eased(
        self, start: tuple[float, ...], legs: list[np.ndarray], ends_straight: bool, budget: Budget
    ) -> np.ndarray:
        """Return the eased motions of some legs in a row. Each leg still ends where it did.

        With `ends_straight`, a straight line follows the last leg, forward.
        """
        pose: Pose = Pose(start[0], start[1], start[2])
        parts = [np.empty((0, 3))]
        for leg in _legs_with_joints(legs, ends_straight):
            for stretch in self._stretches(leg):
                parts += self._ease(pose, stretch, budget)
                pose = _after(pose, stretch.arcs)
        return np.concatenate(parts)

    def between_straights(
        self, start: tuple[float, ...], motions: np.ndarray, budget: Budget
    ) -> np.ndarray:
        """Return the eased motions of a curve that leaves a straight line, and joins another."""
        arcs = [_Arc(length, turn) for length, turn, _ in motions.tolist() if length]
        pose: Pose = Pose(start[0], start[1], start[2])
        return np.concatenate(self._ease(pose, _Stretch(arcs, 0.0, 0.0), budget))

    def _stretches(self, leg: _Stretch) -> list[_Stretch]:
        """Cut a leg at its turns on the spot and in its long straights, which need no easing."""
        run_in = _RUN_IN * self._ramp
        stretches = []
        arcs: list[_Arc] = []
        first = leg.first_curvature
        for arc in leg.arcs:
            if not arc.is_driven and abs(arc.turn) > _NEGLIGIBLE_CELLS:
                stretches += [_Stretch(arcs, first), _Stretch([arc])]
                arcs = []
                first = None
            elif arc.turn == 0 and abs(arc.length) > run_in:
                end = _Arc(math.copysign(min(run_in, abs(arc.length) / 2), arc.length), 0.0)
                middle = _Arc(arc.length - 2 * end.length, 0.0)
                stretches += [_Stretch([*arcs, end], first, 0.0), _Stretch([middle], 0.0, 0.0)]
                arcs = [end]
                first = 0.0
            else:
                arcs.append(arc)
        stretches.append(_Stretch(arcs, first, leg.last_curvature))
        return [stretch for stretch in stretches if stretch.arcs]

    @cython.cfunc
    def _ease(self, pose: Pose, stretch: "_Stretch", budget: object) -> list[np.ndarray]:
        """Return the eased motions of a stretch, in parts.

        If it cannot be eased whole, it is cut at a cusp. With no cusp, an end gives up the
        curvature that it was to have. Failing that too, it is cut where the robot then stops.
        """
        arcs = stretch.arcs
        cusps, jumps = _cusps_and_jumps(arcs)
        begins_wrong, ends_wrong = _wrong_ends(stretch)
        if not (jumps or begins_wrong or ends_wrong):
            return [_motions(arcs)]
        eased = self._eased_whole(pose, stretch, budget)
        if eased is not None:
            return [eased]
        if cusps:
            cut = cusps[len(cusps) // 2]
        elif begins_wrong:
            return self._ease(pose, stretch._replace(first_curvature=None), budget)
        elif ends_wrong:
            return self._ease(pose, stretch._replace(last_curvature=None), budget)
        else:
            cut = _place_to_stop(arcs, jumps, self._stopped_at)
        head = _Stretch(arcs[:cut], first_curvature=stretch.first_curvature)
        tail = _Stretch(arcs[cut:], last_curvature=stretch.last_curvature)
        return self._ease(pose, head, budget) + self._ease(_after(pose, head.arcs), tail, budget)

    @cython.cfunc
    def _eased_whole(self, pose: Pose, stretch: "_Stretch", budget: object) -> object:
        """Return a stretch's motions with whole ramps, else short ones; None if neither fit."""
        end: Pose = _after(pose, stretch.arcs)
        cost: cython.double = self._cost(pose, _motions(stretch.arcs), True)
        whole = self._ramp, cost + _MOST_EXTRA_COST * self._ramp
        short = _SHORT_RAMP * self._ramp, math.inf
        for ramp, most_cost in (whole, short):
            budget.check()
            steps = self._averaged(stretch, ramp)
            if self._fit(pose, end, steps):
                _to_motions(steps)
                if self._cost(pose, steps, False) < most_cost:
                    return steps
        return None

    def _averaged(self, stretch: _Stretch, ramp: float) -> np.ndarray:
        """Cut a stretch into short steps, and average their curvatures over the length of a ramp.

        Returns rows of (length, curvature, freedom). The freedom, from 0 to 1, says how far
        Newton's method may change that curvature. It fades toward an end whose curvature is given.
        """
        longest_step = min(_LONGEST_STEP, ramp / _LEAST_STEPS, _MOST_TURN / self._full_lock)
        driven = [arc for arc in stretch.arcs if arc.is_driven]
        runs = [list(run) for _, run in groupby(driven, _is_forward)]
        parts = []
        for number, run in enumerate(runs):
            total = sum([arc.length for arc in run])
            count = max(math.ceil(abs(total) / longest_step), 2)
            step = abs(total) / count
            first = _end_of(stretch.first_curvature if number == 0 else None)
            last = _end_of(stretch.last_curvature if number == len(runs) - 1 else None)
            half_width = min(round(ramp / 2 / step), count)
            steps = np.full((count, 3), total / count)
            curvatures = _curvatures_of_steps(run, step, count)
            _average(curvatures, half_width, first, last, self._full_lock, steps)
            parts.append(steps)
        return np.concatenate(parts)

    @cython.cfunc
    def _fit(self, start: Pose, goal: Pose, steps: cython.double[:, ::1]) -> cython.bint:
        """Change the steps until they end at the goal. Returns whether they do, with no jump.

        Each round of Newton's method takes the least change of lengths and curvatures that would
        close the pose error, by solving the 3 x 3 normal equations of the Jacobian.
        """
        count: cython.Py_ssize_t = steps.shape[0]
        slopes: cython.double[:, :, ::1] = np.empty((count, 2, 3))
        normal = cython.declare(cython.double[9])
        pose_error = cython.declare(cython.double[3])
        at: cython.Py_ssize_t
        kind: cython.int
        row: cython.int
        column: cython.int
        _round: cython.int
        stretched: cython.double = 0
        self._stopped_at = -1
        for _round in range(_MOST_ROUNDS):
            end: Pose = self._jacobian(start, goal, steps, slopes)
            pose_error[0], pose_error[1], pose_error[2] = (
                goal.u - end.u,
                goal.v - end.v,
                goal.yaw - end.yaw,
            )
            if (
                fabs(pose_error[0]) + fabs(pose_error[1]) + fabs(pose_error[2]) / self._full_lock
                < _CONVERGED
            ):
                return self._has_no_jump(steps)
            for row in range(9):
                # A little on the diagonal keeps the matrix positive definite.
                normal[row] = 1e-12 if row % 4 == 0 else 0
            for at in range(2 * count):
                slope: cython.p_double = cython.address(slopes[0, 0, 0]) + 3 * at
                for row in range(3):
                    for column in range(3):
                        normal[3 * row + column] += slope[row] * slope[column]
            _solve(normal, pose_error)
            most: cython.double = 0
            for at in range(count):
                for kind in range(2):
                    slope = cython.address(slopes[at, kind, 0])
                    slope[0] = (
                        slope[0] * pose_error[0]
                        + slope[1] * pose_error[1]
                        + slope[2] * pose_error[2]
                    )
                    most = max(most, fabs(slope[0]))
            share: cython.double = min(1, 0.5 / most)
            stretched += share * most
            if not stretched < 1.5:
                break
            for at in range(count):
                curvature: cython.double = steps[at, 1] + share * slopes[at, 1, 0] * self._freedom(
                    steps, at
                )
                steps[at, 0] *= exp(share * slopes[at, 0, 0])
                steps[at, 1] = max(-self._full_lock, min(self._full_lock, curvature))
        return False

    @cython.cfunc
    def _jacobian(
        self, pose: Pose, goal: Pose, steps: cython.double[:, ::1], slopes: cython.double[:, :, ::1]
    ) -> Pose:
        """Return where the steps end. Write how that moves as each is stretched, and is bent."""
        at: cython.Py_ssize_t
        for at in range(steps.shape[0]):
            turn: cython.double = steps[at, 1] * fabs(steps[at, 0])
            after: Pose = advance(pose, Motion(steps[at, 0], turn, 0))
            swing_u: cython.double = (pose.v + after.v) / 2 - goal.v
            swing_v: cython.double = goal.u - (pose.u + after.u) / 2
            slopes[at, 0, 0] = after.u - pose.u + turn * swing_u
            slopes[at, 0, 1], slopes[at, 0, 2] = after.v - pose.v + turn * swing_v, turn
            turn = fabs(steps[at, 0]) * self._freedom(steps, at)
            slopes[at, 1, 0], slopes[at, 1, 1], slopes[at, 1, 2] = (
                turn * swing_u,
                turn * swing_v,
                turn,
            )
            pose = after
        return pose

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _freedom(self, steps: cython.double[:, ::1], at: cython.Py_ssize_t) -> cython.double:
        return steps[at, 2] * (self._full_lock - steps[at, 1] * steps[at, 1] / self._full_lock)

    @cython.cfunc
    def _has_no_jump(self, steps: cython.double[:, ::1]) -> cython.bint:
        most: cython.double = 0.7 * STOP_JUMP / self._steering.radius
        at: cython.Py_ssize_t
        for at in range(1, steps.shape[0]):
            if steps[at, 0] * steps[at - 1, 0] > 0 and fabs(steps[at, 1] - steps[at - 1, 1]) > most:
                return False
        return True

    @cython.cfunc
    def _cost(
        self, pose: Pose, motions: cython.double[:, ::1], trusted: cython.bint
    ) -> cython.double:
        """Return the weighted length of some motions, or infinity if the body is stopped."""
        cost: cython.double = 0
        at: cython.Py_ssize_t
        self._stopped_at = 0
        for at in range(motions.shape[0]):
            motion: Motion = Motion(motions[at, 0], motions[at, 1], 0)
            cost += self._steering.body.sweep(pose, motion, INFINITY, trusted)
            if cost == INFINITY:
                break
            pose = advance(pose, motion)
            self._stopped_at += fabs(motion.length)
        return cost


@cython.cfunc
def _end_of(curvature: object) -> EndCurvature:
    if curvature is None:
        return EndCurvature(False, 0)
    return EndCurvature(True, curvature)


@cython.cfunc
def _curvatures_of_steps(
    arcs: list[_Arc], step: cython.double, count: cython.Py_ssize_t
) -> cython.double[::1]:
    """Cut some arcs into so many steps of one length, and return the mean curvature of each."""
    curvatures: cython.double[::1] = np.zeros(count)
    # Where each arc begins and ends, in steps.
    begin: cython.double = 0
    length: cython.double
    turn: cython.double
    at: cython.Py_ssize_t
    for length, turn in arcs:
        end: cython.double = begin + fabs(length) / step
        last: cython.Py_ssize_t = min(cython.cast(cython.Py_ssize_t, end), count - 1)
        for at in range(cython.cast(cython.Py_ssize_t, begin), last + 1):
            curvatures[at] += (min(end, at + 1) - max(begin, at)) * turn / fabs(length)
        begin = end
    return curvatures


@cython.cfunc
def _average(
    curvatures: cython.double[::1],
    half_width: cython.Py_ssize_t,
    first: EndCurvature,
    last: EndCurvature,
    full_lock: cython.double,
    steps: cython.double[:, ::1],
) -> cython.void:
    """Write the moving average of some curvatures, and the freedom of each, into `steps`."""
    count: cython.Py_ssize_t = curvatures.shape[0]
    total: cython.double = 0
    at: cython.Py_ssize_t
    for at in range(-half_width, half_width + 1):
        total += _mirrored(curvatures, at, first, last)
    for at in range(count):
        steps[at, 1] = max(-full_lock, min(full_lock, total / (2 * half_width + 1)))
        to_given_end: cython.double = INFINITY
        if first.is_given:
            to_given_end = at
        if last.is_given:
            to_given_end = min(to_given_end, count - 1 - at)
        steps[at, 2] = min((to_given_end + 0.5) / (half_width + 1), 1)
        total += _mirrored(curvatures, at + half_width + 1, first, last)
        total -= _mirrored(curvatures, at - half_width, first, last)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mirrored(
    curvatures: cython.double[::1], at: cython.Py_ssize_t, first: EndCurvature, last: EndCurvature
) -> cython.double:
    """Return a curvature. Beyond an end they are mirrored, about that end's own if it is given."""
    count: cython.Py_ssize_t = curvatures.shape[0]
    if 0 <= at < count:
        return curvatures[at]
    end: EndCurvature = first if at < 0 else last
    mirror: cython.Py_ssize_t = -1 - at if at < 0 else 2 * count - 1 - at
    curvature: cython.double = curvatures[max(min(mirror, count - 1), 0)]
    return 2 * end.curvature - curvature if end.is_given else curvature


@cython.cfunc
def _solve(matrix: cython.p_double, vector: cython.p_double) -> cython.void:
    """Solve a positive definite 3 x 3 system in place, by Gauss-Jordan elimination."""
    pivot: cython.int
    row: cython.int
    column: cython.int
    for pivot in range(3):
        for row in range(3):
            if row == pivot:
                continue
            factor: cython.double = matrix[3 * row + pivot] / matrix[4 * pivot]
            vector[row] -= factor * vector[pivot]
            for column in range(3):
                matrix[3 * row + column] -= factor * matrix[3 * pivot + column]
    for row in range(3):
        vector[row] /= matrix[4 * row]


@cython.cfunc
def _after(pose: Pose, arcs: list[_Arc]) -> Pose:
    """Return the pose at the end of some arcs."""
    for length, turn in arcs:
        pose = advance(pose, Motion(length, turn, 0))
    return pose


@cython.cfunc
def _to_motions(steps: cython.double[:, ::1]) -> cython.void:
    """Change rows of (length, curvature, freedom) into rows of (length, turn, slip)."""
    at: cython.Py_ssize_t
    for at in range(steps.shape[0]):
        steps[at, 1] *= fabs(steps[at, 0])
        steps[at, 2] = 0


def _motions(arcs: list[_Arc]) -> np.ndarray:
    return np.array([(length, turn, 0.0) for length, turn in arcs])


def _is_forward(arc: _Arc) -> bool:
    return arc.length > 0


def _legs_with_joints(legs: list[np.ndarray], ends_straight: bool) -> list[_Stretch]:
    """Make a stretch of each leg. Where the robot passes from one to the next, their ends agree."""
    stretches: list[_Stretch] = []
    for leg in legs:
        arcs = [_Arc(length, turn) for length, turn, _ in leg.tolist()]
        arcs = [arc for arc in arcs if abs(arc.length) + abs(arc.turn) > 1e-7]
        if not arcs:
            continue
        joint = None
        if stretches:
            before = stretches.pop()
            joint = _joint_curvature(_last_arc(before), arcs[0])
            stretches.append(before._replace(last_curvature=joint))
        stretches.append(_Stretch(arcs, first_curvature=joint))
    if ends_straight and stretches:
        last = stretches.pop()
        stretches.append(
            last._replace(last_curvature=0.0 if _is_forward(_last_arc(last)) else None)
        )
    return stretches


def _last_arc(stretch: _Stretch) -> _Arc:
    # Kernels are compiled without negative indices.
    return stretch.arcs[len(stretch.arcs) - 1]


def _joint_curvature(before: _Arc, after: _Arc) -> float | None:
    """Return the curvature with which to pass from one arc to the next; None if the robot stops."""
    if before.is_driven and after.is_driven and _is_forward(before) == _is_forward(after):
        return (before.curvature + after.curvature) / 2
    return None


def _cusps_and_jumps(arcs: list[_Arc]) -> tuple[list[int], dict[int, float]]:
    """Return the indices of the arcs that begin at a cusp, and by index, each jump in curvature."""
    cusps = []
    jumps = {}
    driven = [index for index, arc in enumerate(arcs) if arc.is_driven]
    for before, after in pairwise(driven):
        jump = abs(arcs[after].curvature - arcs[before].curvature)
        if _is_forward(arcs[before]) != _is_forward(arcs[after]):
            cusps.append(after)
        elif jump > _SAME_CURVATURE:
            jumps[after] = jump
    return cusps, jumps


def _wrong_ends(stretch: _Stretch) -> tuple[bool, bool]:
    """Tell whether a stretch's beginning, and its end, lack the curvature that they must have."""
    driven = [arc for arc in stretch.arcs if arc.is_driven]
    if not driven:
        return False, False
    first = driven[0]
    last = driven.pop()
    return _differs(first, stretch.first_curvature), _differs(last, stretch.last_curvature)


def _differs(arc: _Arc, curvature: float | None) -> bool:
    return curvature is not None and abs(curvature - arc.curvature) > _SAME_CURVATURE


def _place_to_stop(arcs: list[_Arc], jumps: dict[int, float], stopped_at: float) -> int:
    """Choose the jump to keep: that nearest to where the eased body was stopped, or the largest."""
    if stopped_at < 0:
        return max(jumps, key=jumps.__getitem__)
    begins_at = np.cumsum([0] + [abs(arc.length) for arc in arcs])
    distances = {index: abs(begins_at[index] - stopped_at) for index in jumps}
    return min(distances, key=distances.__getitem__)
