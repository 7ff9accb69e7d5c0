"""Makes a trajectory for a path that came without one, such as another planner's.

A `nav_msgs/Path` holds only poses. So its kind and its gears are read from how its headings lie to
its steps, its corners are rounded a little, and it is timed as the planner times its own paths.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from astar_planner.control.stretches import (
    NEGLIGIBLE_M,
    NEGLIGIBLE_RAD,
    SPACING_M,
    PathKind,
    evenly_spaced,
    steps_in_body_frame,
)
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along, spans
from astar_planner.motion.rounding import rounded
from astar_planner.motion.trajectory import MotionLimits, Trajectory
from astar_planner.paths.path import path_through
from astar_planner.paths.timing import Timing
from astar_planner.robot import Robot

# A sharper corner is quicker to take by turning on the spot.
_SHARPEST_ROUNDED_RAD = math.radians(55)
# A slight kink is spread over this many points to each side.
_ROUNDING_SPREAD = 15
# A heading is taken to lie along a step if the cosine between them is at least this.
_ALIGNED_COSINE = 0.8

Gears = NDArray[np.int8]


def kind_of(poses: Floats, robot: Robot) -> PathKind:
    """Tell how a robot is to get from each (x, y, yaw) pose of a path to the next."""
    if robot.holonomic:
        return PathKind.SLIDES
    steps = steps_in_body_frame(poses)
    # The chord of an arc lies along the mean of the headings at its ends.
    slips_sideways = np.abs(steps.imag) > 0.01 * np.abs(steps) + NEGLIGIBLE_M
    return PathKind.LINES if slips_sideways.any() else PathKind.ARCS


def has_arcs(poses: Floats) -> bool:
    """Tell whether any step of a path is curved. A grid search's path turns only at its poses."""
    steps = steps_in_body_frame(poses)
    turns = np.abs(np.diff(np.unwrap(poses[:, 2])))
    follows_its_turn = np.abs(steps.imag) < np.abs(steps) * turns / 4
    return bool(((turns > NEGLIGIBLE_RAD) & follows_its_turn).any())


def trajectory_for(
    poses: Floats, kind: PathKind, robot: Robot, limits: MotionLimits, most_cut: float
) -> Trajectory:
    """Time a path from rest. A path of lines has its corners cut by up to `most_cut` metres."""
    if kind is PathKind.LINES:
        poses, gears = _with_rounded_corners(poses, most_cut)
        path = path_through(poses, gears)
    elif kind is PathKind.ARCS:
        ahead = steps_in_body_frame(poses).real
        gears = np.where(np.append(ahead[:1], ahead) < 0, -1, 1).astype(np.int8)
        path = path_through(poses, gears, turning_radius=robot.turning_radius)
    else:
        path = path_through(poses, turning_radius=0.0, holonomic=True)
    top_speeds = np.full(len(poses), limits.max_speed)
    return Timing(limits, robot.steering_rate).trajectory(path, top_speeds, 0.0)


def _with_rounded_corners(poses: Floats, most_cut: float) -> tuple[Floats, Gears]:
    """Return dense poses with the same last yaw, and the gear in which each is reached."""
    kept = np.flatnonzero(np.append(True, spans(poses[:, :2]) > NEGLIGIBLE_M))
    line = poses[kept, :2]
    gears = _gears_along(line, poses[kept[1:] - 1, 2])
    must_stop = (_corner_angles(line) > _SHARPEST_ROUNDED_RAD) | (np.diff(gears) != 0)
    stops = (np.flatnonzero(must_stop) + 1).tolist()
    points = [line[:1]]
    point_gears = [gears[:1]]
    for first, last in pairwise([0, *stops, len(line) - 1]):
        run = line[first : last + 1]
        along = distances_along(run)
        # Turning to face so short a step would take longer than it is worth.
        if along[-1] > most_cut / 2:
            dense = _points_at(evenly_spaced(along[-1], SPACING_M), run, along)
            points.append(rounded(dense, most_cut, _ROUNDING_SPREAD)[1:])
            point_gears.append(np.full(len(dense) - 1, gears[first]))
    positions = np.concatenate(points)
    yaws = np.full(len(positions), poses[-1, 2])
    return np.column_stack((positions, yaws)), np.concatenate(point_gears)


def _corner_angles(line: Floats) -> Floats:
    """Return the radians by which a line turns at each inner point, seen from just beside it."""
    along = distances_along(line)
    arriving = (line - _points_at(along - SPACING_M, line, along)) @ (1, 1j)
    leaving = (_points_at(along + SPACING_M, line, along) - line) @ (1, 1j)
    return np.abs(np.angle(leaving * arriving.conj()))[1:-1]


def _gears_along(line: Floats, yaws: Floats) -> Gears:
    """Return each step's gear: forward, unless headings were given and all lie along the line."""
    cosines = np.cos(np.angle(np.diff(line @ (1, 1j))) - yaws)
    are_given = np.ptp(yaws) > 0 and (np.abs(cosines) > _ALIGNED_COSINE).all()
    return np.sign(cosines).astype(np.int8) if are_given else np.ones(len(yaws), np.int8)


def _points_at(distances: Floats, line: Floats, along: Floats) -> Floats:
    return np.column_stack([np.interp(distances, along, axis) for axis in line.T])
