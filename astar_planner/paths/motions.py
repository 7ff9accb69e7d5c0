"""Kernel: turns motions, which are rows of (length, turn), into poses. Lengths are in cells."""

import cython
import numpy as np
from cython.cimports.astar_planner.paths.motion import Motion, Pose, advance, gear_of
from cython.cimports.libc.math import ceil, fabs

# Between poses this close in heading, a straight line is within 1/80 of a cell of the arc.
_MAX_TURN = cython.declare(cython.double, 0.1)
_NEGLIGIBLE = cython.declare(cython.double, 1e-4)


def split(
    motions: cython.double[:, ::1], spacing: cython.double, turn: cython.double
) -> np.ndarray:
    """The same drive, in pieces of at most `spacing` cells and `turn` radians."""
    counts: cython.Py_ssize_t[::1] = np.empty(motions.shape[0], dtype=np.intp)
    index: cython.Py_ssize_t
    for index in range(motions.shape[0]):
        pieces: cython.double = max(
            fabs(motions[index, 0]) / spacing, fabs(motions[index, 1]) / turn
        )
        counts[index] = max(cython.cast(cython.Py_ssize_t, ceil(pieces - 1e-9)), 1)
    return (np.asarray(motions) / np.asarray(counts)[:, None]).repeat(counts, axis=0)


def poses_along(start: tuple[float, ...], motions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) poses at most a cell apart, among them every joint, and the gear that reaches each.

    The first pose, and any reached by turning on the spot, has the gear in which it is left.
    """
    steps: cython.double[:, ::1] = split(motions, 1.0, _MAX_TURN)
    result = np.empty((steps.shape[0] + 1, 3)), np.zeros(steps.shape[0] + 1, dtype=np.int8)
    poses: cython.double[:, ::1] = result[0]
    gears: cython.schar[::1] = result[1]
    pose: Pose = Pose(start[0], start[1], start[2])
    poses[0, 0], poses[0, 1], poses[0, 2] = pose.u, pose.v, pose.yaw
    count: cython.Py_ssize_t = 1
    index: cython.Py_ssize_t
    for index in range(steps.shape[0]):
        motion: Motion = Motion(steps[index, 0], steps[index, 1])
        pose = advance(pose, motion)
        if gear_of(motion) != 0 or fabs(motion.turn) > _NEGLIGIBLE:
            poses[count, 0], poses[count, 1], poses[count, 2] = pose.u, pose.v, pose.yaw
            gears[count] = gear_of(motion)
            count += 1
    _fill_gears(gears[:count])
    return result[0][:count], result[1][:count]


@cython.cfunc
def _fill_gears(gears: cython.schar[::1]) -> cython.void:
    gear: cython.schar = 1
    index: cython.Py_ssize_t
    for index in range(gears.shape[0]):
        gear = gears[index] or gear
    for index in range(gears.shape[0] - 1, -1, -1):
        gear = gears[index] or gear
        gears[index] = gear
