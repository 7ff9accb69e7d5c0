"""Kernel: the shortest ways for a car in open space (Dubins 1957; Reeds and Shepp 1990).

Each formula solves one word of left arcs, right arcs and straights for a unit radius, and gives the
others by symmetry. The paper keeps a solution only if its signs match the word. Here all are kept,
since each is a true curve, and a longer one may be cheaper or may miss an obstacle. A curve in one
gear is one of the three-part words with each arc taken the long way round where it must be.
"""

import math
from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.astar_planner.paths.motion import (
    FORWARD,
    REVERSE,
    Curve,
    Motion,
    Pose,
    advance,
    gear_of,
)
from cython.cimports.libc.math import (
    M_PI,
    acos,
    asin,
    atan2,
    ceil,
    cos,
    fabs,
    floor,
    rint,
    sin,
    sqrt,
)

_ROUNDING = cython.declare(cython.double, 1e-7)

# Between poses this close in heading, a straight line is within 1/80 of a cell of the arc.
_MAX_TURN = cython.declare(cython.double, 0.1)
_NEGLIGIBLE = cython.declare(cython.double, 1e-4)


def shortest_curve(
    start: Sequence[float], goal: Sequence[float], radius: float, allow_reverse: bool
) -> np.ndarray:
    """Return the shortest curve from one (x, y, yaw) to another, as rows of (length, turn).

    A length is negative in reverse, and a turn is in radians.
    """
    curves: Curves = Curves(radius)
    begin: Pose = Pose(start[0], start[1], start[2])
    end: Pose = Pose(goal[0], goal[1], goal[2])
    curves.to_pose(begin, end, FORWARD)
    if allow_reverse:
        curves.add_cusps(begin, end)
    best: Curve = curves.found[0]
    least: cython.double = math.inf
    for index in range(curves.count):
        length: cython.double = 0
        for part in range(curves.found[index].count):
            length += fabs(curves.found[index].motions[part].length)
        if length < least:
            best = curves.found[index]
            least = length
    return np.array([(best.motions[at].length, best.motions[at].turn) for at in range(best.count)])


@cython.final
@cython.cclass
class Curves:
    """Lists the candidate curves between two poses in `found`. Its C types are in curves.pxd."""

    def __init__(self, radius: float) -> None:
        self.radius = radius

    def to_pose(self, start: Pose, goal: Pose, gears: cython.int) -> cython.void:
        """List the curves to a pose that stay in one of `gears` (Dubins)."""
        self.count = 0
        self._add_in_one_gear(start, goal, gears)

    def add_tight(self, start: Pose, goal: Pose, gears: cython.int) -> cython.void:
        """Add the same curves with half the radius, for a robot that can turn more tightly."""
        self.radius /= 2
        self._add_in_one_gear(start, goal, gears)
        self.radius *= 2

    def _add_in_one_gear(self, start: Pose, goal: Pose, gears: cython.int) -> cython.void:
        target: Pose = _relative(start, goal, self.radius)
        self._one_gear = True
        symmetry: cython.int
        for symmetry in range(4):
            gear: cython.int = 1 if symmetry < 2 else -1
            if gears & (FORWARD if gear > 0 else REVERSE):
                self._view(target, gear, 1 if symmetry % 2 else -1, False)
                self._straight_between()
                self._three_arcs()

    def add_cusps(self, start: Pose, goal: Pose) -> cython.void:
        """Add the curves to a pose that may change gear (Reeds and Shepp)."""
        target: Pose = _relative(start, goal, self.radius)
        self._one_gear = False
        symmetry: cython.int
        for symmetry in range(4):
            self._view(target, 1 if symmetry < 2 else -1, 1 if symmetry % 2 else -1, False)
            self._straight_between()
            self._three_arcs()
            self._four_arcs()
            self._one_quarter()
            self._two_quarters()
            self._view(target, self._gear, self._side, True)
            self._three_arcs()
            self._one_quarter()

    def to_point(self, start: Pose, goal: Pose, gears: cython.int) -> cython.void:
        """List the curves of an arc and a straight that end at the goal, with any heading."""
        target: Pose = _relative(start, goal, self.radius)
        self.count = 0
        self._one_gear = True
        symmetry: cython.int
        for symmetry in range(4):
            gear: cython.int = 1 if symmetry < 2 else -1
            self._view(target, gear, 1 if symmetry % 2 else -1, False)
            squared: cython.double = self._x * self._x + (self._y - 1) * (self._y - 1) - 1
            if gears & (FORWARD if gear > 0 else REVERSE) and squared > -1e-12:
                straight: cython.double = sqrt(max(squared, 0))
                self._add(
                    b"LS", atan2(self._y - 1, self._x) + atan2(1, straight), straight, 0, 0, 0
                )

    def add_pivots(
        self, start: Pose, goal: Pose, any_heading: cython.bint, gears: cython.int
    ) -> cython.void:
        """Add the ways that turn on the spot, drive straight, and turn on the spot again."""
        target: Pose = _relative(start, goal, 1)
        distance: cython.double = sqrt(target.u * target.u + target.v * target.v)
        gear: cython.int
        for gear in range(-1, 2, 2):
            if gears & (FORWARD if gear > 0 else REVERSE):
                curve: cython.pointer(Curve) = cython.address(self.found[self.count])
                first: cython.double = atan2(gear * target.v, gear * target.u)
                if not distance > _ROUNDING:
                    first = 0
                curve.motions[0] = Motion(0, first, 0)
                curve.motions[1] = Motion(gear * distance, 0, 0)
                curve.motions[2] = Motion(0, _wrap(target.yaw - first), 0)
                curve.count = 2 if any_heading else 3
                self.count += 1

    def slides(self, start: Pose, goal: Pose, any_heading: cython.bint) -> cython.void:
        """List the two ways that slide straight to the goal, with a turn after or before."""
        target: Pose = _relative(start, goal, 1)
        turn: cython.double = 0 if any_heading else _wrap(target.yaw)
        distance: cython.double = sqrt(target.u * target.u + target.v * target.v)
        late: cython.int
        for late in range(2):
            curve: cython.pointer(Curve) = cython.address(self.found[late])
            curve.motions[late] = Motion(distance, 0, atan2(target.v, target.u) - late * turn)
            curve.motions[1 - late] = Motion(0, turn, 0)
            curve.count = 2
        self.count = 2

    def _view(
        self, goal: Pose, gear: cython.int, side: cython.int, backwards: cython.bint
    ) -> cython.void:
        """Restate the goal for a word with its gears or sides swapped, or read backwards."""
        x: cython.double = goal.u
        y: cython.double = goal.v
        if backwards:
            x, y = x * cos(goal.yaw) + y * sin(goal.yaw), x * sin(goal.yaw) - y * cos(goal.yaw)
        self._x = gear * x
        self._y = side * y
        self._phi = gear * side * goal.yaw
        self._sin, self._cos = sin(self._phi), cos(self._phi)
        self._gear = gear
        self._side = side
        self._backwards = backwards

    def _add(
        self,
        word: cython.p_char,
        a: cython.double,
        b: cython.double,
        c: cython.double,
        d: cython.double,
        e: cython.double,
    ) -> cython.void:
        """Undo the view, and list the word with these lengths."""
        lengths: cython.double[5] = [a, b, c, d, e]
        curve: cython.pointer(Curve) = cython.address(self.found[self.count])
        curve.count = 0
        while word[curve.count]:
            curve.count += 1
        index: cython.int
        for index in range(curve.count):
            steering: cython.int = 0
            if word[index] == b"L":
                steering = 1
            elif word[index] == b"R":
                steering = -1
            length: cython.double = _wrap(lengths[index]) if steering else lengths[index]
            if self._one_gear and length < -_ROUNDING:
                length += 2 * M_PI
            length *= self._gear
            place: cython.int = curve.count - 1 - index if self._backwards else index
            curve.motions[place] = Motion(length * self.radius, length * steering * self._side, 0)
        self.count += 1

    def _straight_between(self) -> cython.void:
        x: cython.double = self._x - self._sin
        y: cython.double = self._y - 1 + self._cos
        straight: cython.double = sqrt(x * x + y * y)
        first: cython.double = atan2(y, x) if straight > 1e-10 else 0
        self._add(b"LSL", first, straight, self._phi - first, 0, 0)
        x, y = self._x + self._sin, self._y - 1 - self._cos
        if x * x + y * y > 4 - 1e-12:
            straight = sqrt(max(x * x + y * y - 4, 0))
            first = atan2(y, x) + atan2(2, straight)
            self._add(b"LSR", first, straight, first - self._phi, 0, 0)

    def _three_arcs(self) -> cython.void:
        x: cython.double = self._x - self._sin
        y: cython.double = self._y - 1 + self._cos
        if x * x + y * y <= 16:
            middle: cython.double = -2 * asin(sqrt(x * x + y * y) / 4)
            first: cython.double = atan2(y, x) + middle / 2 + M_PI
            self._add(b"LRL", first, middle, self._phi - first + middle, 0, 0)

    def _four_arcs(self) -> cython.void:
        x: cython.double = self._x + self._sin
        y: cython.double = self._y - 1 - self._cos
        squared: cython.double = x * x + y * y
        if squared <= 4:
            middle: cython.double = acos((2 + sqrt(squared)) / 4)
            self._add_four(middle, -middle)
        elif squared <= 20:
            middle = -acos((20 - squared) / 16)
            self._add_four(middle, middle)

    def _add_four(self, second: cython.double, third: cython.double) -> cython.void:
        x: cython.double = self._x + self._sin
        y: cython.double = self._y - 1 - self._cos
        along: cython.double = sin(second) - sin(second - third)
        across: cython.double = cos(second) - cos(second - third) - 1
        first: cython.double = atan2(y * along - x * across, x * along + y * across)
        if 2 * (cos(second - third) - cos(third) - cos(second)) + 3 < 0:
            first += M_PI
        self._add(b"LRLR", first, second, third, first - second + third - self._phi, 0)

    def _one_quarter(self) -> cython.void:
        x: cython.double = self._x - self._sin
        y: cython.double = self._y - 1 + self._cos
        if x * x + y * y >= 4:
            tangent: cython.double = sqrt(x * x + y * y - 4)
            first: cython.double = atan2(y, x) + atan2(tangent, -2)
            self._add(b"LRSL", first, -M_PI / 2, 2 - tangent, self._phi - M_PI / 2 - first, 0)
        x, y = self._x + self._sin, self._y - 1 - self._cos
        if x * x + y * y >= 4:
            first = atan2(x, -y)
            straight: cython.double = 2 - sqrt(x * x + y * y)
            self._add(b"LRSR", first, -M_PI / 2, straight, first + M_PI / 2 - self._phi, 0)

    def _two_quarters(self) -> cython.void:
        x: cython.double = self._x + self._sin
        y: cython.double = self._y - 1 - self._cos
        if x * x + y * y >= 20:
            tangent: cython.double = sqrt(x * x + y * y - 4)
            first: cython.double = atan2(tangent * x - 2 * y, -2 * x - tangent * y)
            self._add(b"LRSLR", first, -M_PI / 2, 4 - tangent, -M_PI / 2, first - self._phi)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _relative(start: Pose, goal: Pose, unit: cython.double) -> Pose:
    du: cython.double = (goal.u - start.u) / unit
    dv: cython.double = (goal.v - start.v) / unit
    ahead: cython.double = du * cos(start.yaw) + dv * sin(start.yaw)
    return Pose(ahead, dv * cos(start.yaw) - du * sin(start.yaw), goal.yaw - start.yaw)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _wrap(angle: cython.double) -> cython.double:
    return angle - 2 * M_PI * rint(angle / (2 * M_PI))


def split(
    motions: cython.double[:, ::1],
    spacing: cython.double,
    turn: cython.double,
    thinning: cython.double = 0,
) -> np.ndarray:
    """Return the motions cut into pieces of at most `spacing` cells and `turn` radians.

    With `thinning`, a piece may be as long as that share of the way to its motion's nearer end.
    """
    counts: cython.double[::1] = np.empty(motions.shape[0])
    most: cython.double = 0
    index: cython.Py_ssize_t
    for index in range(motions.shape[0]):
        count: cython.double = max(
            fabs(motions[index, 0]) / spacing, fabs(motions[index, 1]) / turn
        )
        counts[index] = max(ceil(count - 1e-9), 1)
        most += counts[index]
    result = np.empty((int(most), 3))
    pieces: cython.double[:, ::1] = result
    size: cython.Py_ssize_t = 0
    for index in range(motions.shape[0]):
        count = counts[index]
        done: cython.double = 0
        while done < count:
            step: cython.double = max(floor(min(done, count - done) * thinning), 1)
            pieces[size, 0] = motions[index, 0] * step / count
            pieces[size, 1] = motions[index, 1] * step / count
            pieces[size, 2] = motions[index, 2]
            size += 1
            done += step
    return result[:size]


def poses_along(start: tuple[float, ...], motions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 3) poses along some motions, and the gear in which each pose is reached.

    The poses are at most a cell apart, and include the end of every motion. The first pose, and any
    reached by turning on the spot, has the gear in which it is left.
    """
    steps: cython.double[:, ::1] = split(motions, 1.0, _MAX_TURN)
    pose_array = np.empty((steps.shape[0] + 1, 3))
    gear_array = np.zeros(steps.shape[0] + 1, dtype=np.int8)
    poses: cython.double[:, ::1] = pose_array
    gears: cython.schar[::1] = gear_array
    pose: Pose = Pose(start[0], start[1], start[2])
    poses[0, 0], poses[0, 1], poses[0, 2] = pose.u, pose.v, pose.yaw
    count: cython.Py_ssize_t = 1
    index: cython.Py_ssize_t
    for index in range(steps.shape[0]):
        motion: Motion = Motion(steps[index, 0], steps[index, 1], steps[index, 2])
        pose = advance(pose, motion)
        if gear_of(motion) != 0 or fabs(motion.turn) > _NEGLIGIBLE:
            poses[count, 0], poses[count, 1], poses[count, 2] = pose.u, pose.v, pose.yaw
            gears[count] = gear_of(motion)
            count += 1
    _fill_gears(gears[:count])
    return pose_array[:count], gear_array[:count]


@cython.cfunc
def _fill_gears(gears: cython.schar[::1]) -> cython.void:
    """Replace each 0 with the next gear that follows it or, at the end, with the last one used."""
    gear: cython.schar = 1
    index: cython.Py_ssize_t
    for index in range(gears.shape[0]):
        gear = gears[index] or gear
    for index in range(gears.shape[0] - 1, -1, -1):
        gear = gears[index] or gear
        gears[index] = gear
