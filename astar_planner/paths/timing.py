"""Kernel: times a 2-D path, with its stops and its turns on the spot.

Each step between two poses has a top speed, from how far the body turns over it. That speed holds
at both of its ends, and so all along it. A pose has a top speed too, from the kink that is there.

Over a step the acceleration is constant, unless that would waste time: then the step gets poses of
its own, where the robot stops speeding up and where it begins to brake.
"""

import math
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, M_PI, atan2, ceil, cos, fabs, hypot, rint, sin, sqrt

from astar_planner.errors import InputError
from astar_planner.maps.frame import describe_point
from astar_planner.motion.lines import STILL_M
from astar_planner.motion.speed_profile import hardest_braking, speed_profile
from astar_planner.motion.trajectory import Trajectory
from astar_planner.paths.path import STOP_JUMP, Path

# At a sharper kink the robot stops, and turns on the spot if it must face its way.
_KINK_RAD = cython.declare(cython.double, 0.35)
_PIVOT_STEP_RAD = cython.declare(cython.double, 0.5)
_WORTH_A_POSE_S = cython.declare(cython.double, 1e-3)
# Speeding up or braking over less than this share of a step gets no pose.
_LEAST_SHARE = cython.declare(cython.double, 1e-6)
_STILL_M = cython.declare(cython.double, STILL_M)
# A pose may need a half turn and a pause. Memory that is not written to costs nothing.
_MOST_NODES_A_POSE = 9

# A pose, and the step from it to the next. `bound` is the speed that the robot may never exceed at
# the pose. `cruise` also obeys `max_speed` and what is near, and a robot that starts faster brakes
# down to it. `peak` is the most that the step's turn allows. `kink` is the angle by which the
# course changes at the pose, if the robot does not stop there.
Node = cython.struct(
    x=cython.double,
    y=cython.double,
    yaw=cython.double,
    course=cython.double,
    gear=cython.double,
    bound=cython.double,
    cruise=cython.double,
    kink=cython.double,
    speed=cython.double,
    length=cython.double,
    peak=cython.double,
    wait=cython.double,
)


@cython.final
@cython.cclass
class Timing:
    """Times paths within some `MotionLimits`. `steering_rate` is a car's, in 1/m a second."""

    _acceleration: cython.double
    _turn_rate: cython.double
    _lateral: cython.double
    _reverse_speed: cython.double
    _steering_rate: cython.double
    _nodes: cython.pointer(Node)
    _count: cython.Py_ssize_t

    def __init__(self, limits: Any, steering_rate: float) -> None:
        self._acceleration = limits.max_acceleration
        self._turn_rate = limits.max_turn_rate
        self._lateral = limits.max_lateral_acceleration or math.inf
        self._reverse_speed = limits.reverse_speed
        self._steering_rate = steering_rate

    def trajectory(self, path: Path, caps: np.ndarray, speed: float) -> Trajectory:
        """Return the quickest trajectory from a start `speed`, with a top speed at each pose.

        Speeds are in m/s. Raises InputError if the robot cannot slow down in time.
        """
        poses: cython.double[:, ::1] = np.array(path.poses, order="C")
        most: cython.Py_ssize_t = _MOST_NODES_A_POSE * (poses.shape[0] + 1)
        memory: cython.uchar[::1] = np.empty(most * cython.sizeof(Node), dtype=np.uint8)
        self._nodes = cython.cast(cython.pointer(Node), cython.address(memory[0]))
        self._count = 0
        if path.holonomic and path.turning_radius is None:
            self._put_off_turning(poses, speed)
        self._read(path, poses, np.array(caps, dtype=float), speed == 0)
        self._limit_steps(path.is_steered)
        self._find_speeds(speed)
        if self._lateral < INFINITY:
            self._ease_off()
            self._find_speeds(speed)
        rows = self._written()
        return Trajectory(rows[:, 0].copy(), rows[:, 1:4].copy(), rows[:, 4:].copy())

    @cython.cfunc
    def _put_off_turning(self, poses: cython.double[:, ::1], speed: cython.double) -> cython.void:
        """Let the yaws fall behind for as long as the robot is too fast to keep up with them.

        This is for a sliding robot whose path has room for it at any yaw.
        """
        least_square: cython.double = speed * speed
        at: cython.Py_ssize_t
        for at in range(1, poses.shape[0]):
            if least_square <= 0:
                break
            length: cython.double = hypot(
                poses[at, 0] - poses[at - 1, 0], poses[at, 1] - poses[at - 1, 1]
            )
            most: cython.double = self._turn_rate * length / sqrt(least_square)
            turn: cython.double = _wrapped(poses[at, 2] - poses[at - 1, 2])
            poses[at, 2] = poses[at - 1, 2] + max(-most, min(turn, most))
            least_square -= 2 * self._acceleration * length

    @cython.cfunc
    def _read(
        self, path: Any, poses: cython.double[:, ::1], caps: cython.double[::1], rests: cython.bint
    ) -> cython.void:
        """Turn a path's poses into nodes, and add those for its stops and its turns on the spot.

        `rests` says whether the robot starts from a standstill.
        """
        gears: cython.schar[::1] = np.array(path.directions, dtype=np.int8)
        steered: cython.bint = path.is_steered
        faces_its_way: cython.bint = not (steered or path.holonomic)
        jump: cython.double = STOP_JUMP / path.turning_radius if path.turning_radius else INFINITY
        node: cython.pointer(Node) = self._add(poses[0, 0], poses[0, 1], poses[0, 2], caps[0])
        behind: cython.double = 0
        curvature: cython.double = 0
        at: cython.Py_ssize_t
        for at in range(1, poses.shape[0]):
            east: cython.double = poses[at, 0] - poses[at - 1, 0]
            north: cython.double = poses[at, 1] - poses[at - 1, 1]
            length: cython.double = sqrt(east * east + north * north)
            if length <= _STILL_M:
                if not faces_its_way:
                    node = self._pivot(node, poses[at, 2])
                    behind = 0
                continue
            course: cython.double = atan2(north, east)
            turn: cython.double = _wrapped(poses[at, 2] - poses[at - 1, 2]) if steered else 0
            kink: cython.double = _wrapped(course - turn / 2 - node.course)
            steering: cython.double = fabs(gears[at] * turn / length - curvature)
            if steered:
                kink = 0
                curvature = gears[at] * turn / length
            back: cython.double = M_PI if gears[at] < 0 else 0
            is_first: cython.bint = self._count == 1
            must_stop: cython.bint = (
                not behind or fabs(kink) > _KINK_RAD or gears[at] != node.gear or steering > jump
            )
            if is_first and not rests:
                pass  # A robot that starts in motion carries straight on.
            elif must_stop:
                must_face: cython.bint = faces_its_way and not is_first
                node = self._pivot(node, course + back if must_face else node.yaw)
                node = self._pause(node, steering / self._steering_rate)
            else:
                self._pass_through(node, kink, steering, behind, length, faces_its_way)
                if faces_its_way:
                    node.yaw = node.course + back
            if is_first or node.bound == 0:
                node.course = course - turn / 2
                node.gear = gears[at]
                if faces_its_way:
                    node.yaw = course + back
            node.length = behind = length
            yaw: cython.double = course + back if faces_its_way else poses[at, 2]
            cap: cython.double = min(caps[at], self._reverse_speed) if back else caps[at]
            node = self._add(poses[at, 0], poses[at, 1], yaw, cap)
            node.course = course + turn / 2
            node.gear = gears[at]
        self._pivot(node, path.poses[poses.shape[0] - 1, 2])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _pass_through(
        self,
        node: cython.pointer(Node),
        kink: cython.double,
        steering: cython.double,
        behind: cython.double,
        ahead: cython.double,
        faces_its_way: cython.bint,
    ) -> cython.void:
        """Limit the speed at a node where the robot does not stop, and set its course there.

        The course changes by `kink` radians and the curvature by `steering`. `behind` and `ahead`
        are the lengths of the steps on each side, in metres.
        """
        stretch: cython.double = (behind + ahead) / 2
        _slow(node, self._steering_rate * stretch / steering)
        node.kink = fabs(kink)
        _slow(node, sqrt(self._lateral * stretch / node.kink))
        if faces_its_way:
            _slow(node, self._turn_rate * stretch / node.kink)
        node.course += kink * behind / (behind + ahead)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _add(
        self, x: cython.double, y: cython.double, yaw: cython.double, cap: cython.double
    ) -> cython.pointer(Node):
        self._nodes[self._count] = Node(x, y, yaw, yaw, 1, INFINITY, cap, 0, 0, 0, 0, 0)
        self._count += 1
        return self._nodes + self._count - 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _pivot(self, node: cython.pointer(Node), yaw: cython.double) -> cython.pointer(Node):
        """Stop at a node, and turn on the spot to `yaw` if that differs. Return the last node."""
        turn: cython.double = _wrapped(yaw - node.yaw)
        steps: cython.int = cython.cast(cython.int, ceil(fabs(turn) / _PIVOT_STEP_RAD - 1e-6))
        node.bound = 0
        _step: cython.int
        for _step in range(steps):
            node = self._pause(node, fabs(turn) / steps / self._turn_rate)
            node.yaw += turn / steps
        return node

    @cython.cfunc
    @cython.exceptval(check=False)
    def _pause(self, node: cython.pointer(Node), seconds: cython.double) -> cython.pointer(Node):
        """Wait at a node for some seconds. Return the node from which the robot goes on."""
        if seconds < 1e-7:
            return node
        node.wait = seconds
        node = self._add(node.x, node.y, node.yaw, node.cruise)
        node.bound = 0
        return node

    @cython.cfunc
    def _find_speeds(self, first: cython.double) -> cython.void:
        """Give each node its speed, from `first` at the start, which is negative in reverse."""
        nodes: cython.pointer(Node) = self._nodes
        gains = np.empty(self._count - 1)
        gain: cython.double[::1] = gains
        at: cython.Py_ssize_t
        for at in range(self._count - 1):
            gain[at] = self._gain(nodes + at)
        limits = hardest_braking(fabs(first), gains)
        limit: cython.double[::1] = limits
        is_in_wrong_gear: cython.bint = first * nodes[0].gear < 0
        for at in range(self._count):
            least: cython.double = limit[at]
            if least > nodes[at].bound * 1.001 + 1e-6 or is_in_wrong_gear:
                raise InputError(
                    f"from start_speed {first:g} m/s the robot cannot slow down in time for "
                    f"{describe_point((nodes[at].x, nodes[at].y))}; brake first"
                )
            if at > 0:
                limit[at] = max(least, min(nodes[at].bound, nodes[at].cruise))
        speeds: cython.double[::1] = speed_profile(limits, gains)
        for at in range(self._count):
            nodes[at].speed = speeds[at]

    @cython.cfunc
    def _limit_steps(self, steered: cython.bint) -> cython.void:
        """Keep each step within the rate of turn, and each arc within the lateral limit too."""
        at: cython.Py_ssize_t
        for at in range(self._count - 1):
            node: cython.pointer(Node) = self._nodes + at
            if not node.length:
                continue
            turn: cython.double = fabs(_wrapped(node[1].yaw - node.yaw))
            node.peak = self._turn_rate * node.length / turn
            if steered:
                node.peak = min(node.peak, sqrt(self._lateral * node.length / turn))
            _slow(node, node.peak)
            _slow(node + 1, node.peak)

    @cython.cfunc
    def _ease_off(self) -> cython.void:
        """Slow down round each kink that breaks the lateral limit at its steps' mean speeds.

        Those may be above the speed at the kink itself. Slowing down never harms another kink.
        """
        at: cython.Py_ssize_t
        near: cython.int
        for at in range(1, self._count - 1):
            node: cython.pointer(Node) = self._nodes + at
            if not node.kink or not node.bound:
                continue
            before: cython.double = (node[-1].speed + node.speed) / 2
            after: cython.double = (node.speed + node[1].speed) / 2
            seconds: cython.double = (node[-1].length / before + node.length / after) / 2
            lateral: cython.double = min(before, after) * node.kink / seconds
            if lateral > self._lateral:
                for near in range(-1, 2):
                    _slow(node + near, node[near].speed * sqrt(self._lateral / lateral))

    @cython.cfunc
    @cython.exceptval(check=False)
    def _can_split(self, node: cython.pointer(Node), peak: cython.double) -> cython.bint:
        """Tell whether poses where a step reaches and leaves `peak` keep to the lateral limit.

        They lie on the step's chord. So the robot has only the first piece in which to swerve onto
        the chord, and only the last in which to swerve off it. A cubic that swerves by an angle a
        in a time t, at a speed v, accelerates sideways by up to a (4 v / t + max_acceleration).
        """
        if self._lateral == INFINITY:
            return True
        end: cython.int
        for end in range(2):
            speed: cython.double = node[end].speed
            seconds: cython.double = (peak - speed) / self._acceleration
            if peak * peak - speed * speed <= _LEAST_SHARE * self._gain(node):
                # This piece is the level one, which ends where the other end's piece begins.
                other: cython.double = node[1 - end].speed
                share: cython.double = 1 - (peak * peak - other * other) / self._gain(node)
                seconds = share * node.length / peak
            swerve: cython.double = fabs(_off_chord(node, end)) if speed else 0
            if swerve * (4 * speed / seconds + self._acceleration) > self._lateral:
                return False
        return True

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _gain(self, node: cython.pointer(Node)) -> cython.double:
        """Return the most by which the square of the speed can change over a node's step."""
        return 2 * self._acceleration * node.length

    def _written(self) -> np.ndarray:
        """Return the trajectory as rows of time, x, y, yaw, and the rates of those three."""
        result = np.empty((3 * self._count, 7))
        rows: cython.double[:, ::1] = result
        row: cython.p_double = cython.address(rows[0, 0])
        time: cython.double = 0
        at: cython.Py_ssize_t
        for at in range(self._count):
            node: cython.pointer(Node) = self._nodes + at
            _write(row, time, node, 0, node.speed)
            row += 7
            if at == self._count - 1 or node.wait:
                is_turning: cython.bint = at > 0 and node.wait > 0 and node[-1].wait > 0
                row[-1] = _wrapped(node[1].yaw - node.yaw) / node.wait if is_turning else 0
                time += node.wait
                continue
            first: cython.double = node.speed
            last: cython.double = node[1].speed
            peak: cython.double = sqrt((first * first + last * last + self._gain(node)) / 2)
            cruise: cython.double = min(node.cruise, node[1].cruise, node.peak)
            peak = max(min(peak, cruise), first, last)
            rising: cython.double = (peak * peak - first * first) / self._gain(node)
            falling: cython.double = (peak * peak - last * last) / self._gain(node)
            level: cython.double = max(1 - rising - falling, 0) * node.length / peak
            quickest: cython.double = (2 * peak - first - last) / self._acceleration + level
            steady: cython.double = 2 * node.length / (first + last)
            is_too_fast: cython.bint = peak > cruise * (1 + 1e-9)
            if (
                is_too_fast
                or quickest > steady - _WORTH_A_POSE_S
                or not self._can_split(node, peak)
            ):
                time += steady
                continue
            if _LEAST_SHARE < rising < 1 - _LEAST_SHARE:
                _write(row, time + (peak - first) / self._acceleration, node, rising, peak)
                row += 7
            if falling > _LEAST_SHARE and level > 1e-6:
                _write(
                    row, time + (peak - first) / self._acceleration + level, node, 1 - falling, peak
                )
                row += 7
            time += quickest
        return result[: (row - cython.address(rows[0, 0])) // 7]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _write(
    row: cython.p_double,
    time: cython.double,
    node: cython.pointer(Node),
    share: cython.double,
    speed: cython.double,
) -> cython.void:
    """Write the trajectory's row for the place that is a share of the way along a node's step."""
    row[0] = time
    row[1] = node.x
    row[2] = node.y
    row[3] = _wrapped(node.yaw)
    row[6] = 0
    course: cython.double = node.course
    if node.length:
        turn: cython.double = _wrapped(node[1].yaw - node.yaw)
        row[1] += share * (node[1].x - node.x)
        row[2] += share * (node[1].y - node.y)
        row[3] = _wrapped(node.yaw + share * turn)
        row[6] = speed * turn / node.length
        if share:
            course = atan2(node[1].y - node.y, node[1].x - node.x)
    row[4], row[5] = speed * cos(course), speed * sin(course)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _off_chord(node: cython.pointer(Node), end: cython.int) -> cython.double:
    """Return the radians from a step's chord to the course at its start (0) or its end (1)."""
    return _wrapped(node[end].course - atan2(node[1].y - node.y, node[1].x - node.x))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _slow(node: cython.pointer(Node), speed: cython.double) -> cython.void:
    node.bound = min(node.bound, speed)
    node.cruise = min(node.cruise, speed)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _wrapped(angle: cython.double) -> cython.double:
    return angle - 2 * M_PI * rint(angle / (2 * M_PI))
