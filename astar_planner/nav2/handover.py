"""Turns a `Path` into the poses that Nav2's controllers drive best.

MPPI looks ahead by counting poses. So they are about a cell apart, and a turn on the spot has only
as many as show which way it goes. Regulated Pure Pursuit cuts into a bend and swings wide after it.
So where room is short, a grid search's path keeps to the middle.
"""

import math

import numpy as np

from astar_planner.budget import Budget
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.docking import entering_row, leaving_row
from astar_planner.maps.frame import Floats
from astar_planner.nav2.centring import shifts_to_middle
from astar_planner.nav2.spacing import evenly_spaced, moving_parts
from astar_planner.paths.path import Path
from astar_planner.paths.polyline import poses_of

# A path moves aside by at most this, or by the robot's radius if that is less.
_GREATEST_SHIFT_M = 0.2
# A turn on the spot has a pose for each such angle. Less than the second is no turn.
_WIDEST_TURN_RAD = math.pi / 2
_LEAST_TURN_RAD = 1e-3


def poses_for_controllers(path: Path, costmap: Costmap, has_via_points: bool) -> Floats:
    """Return the (N, 3) poses to hand to Nav2 for a path, with the same first and last pose.

    Each lies on the path itself, or on a shifted part of it that has passed the checker.

    Args:
        path: The path.
        costmap: That of the planner that made it.
        has_via_points: Whether the path must pass some points, which a shift could miss.
    """
    poses = np.ascontiguousarray(path.poses)
    if path.turning_radius is not None:
        return _respaced(poses, moving_parts(poses, path.directions), costmap.frame.resolution)
    weighs_costs = costmap.settings.cost_factor > 0
    if path.smoothed and weighs_costs and not path.holonomic and not has_via_points:
        return _centred(poses, _movable(path, costmap), costmap)
    return poses


def _respaced(poses: Floats, parts: list[slice], spacing: float) -> Floats:
    """Return a drive's poses, at most `spacing` metres apart in the parts in which it moves."""
    pieces = []
    stands_from = 0
    for part in parts:
        pieces.append(_turn_on_the_spot(poses[stands_from : part.start + 1]))
        pieces.append(evenly_spaced(poses[part], spacing)[:-1])
        stands_from = part.stop - 1
    pieces += [_turn_on_the_spot(poses[stands_from:]), poses[-1:]]
    result = np.concatenate(pieces)
    return result if len(result) > 1 else poses[[0, -1]]


def _turn_on_the_spot(poses: Floats) -> Floats:
    """Return few of some poses at one place, from the first up to but without the last."""
    if len(poses) == 1:
        return poses[:0]
    steps = abs(np.remainder(np.diff(poses[:, 2]) + math.pi, math.tau) - math.pi)
    if steps.sum() < _LEAST_TURN_RAD:
        return poses[:0]
    sectors = (steps.cumsum() - steps) // _WIDEST_TURN_RAD
    _, firsts = np.unique(sectors, return_index=True)
    return poses[firsts]


def _movable(path: Path, costmap: Costmap) -> slice:
    """Return the poses that may be shifted. A dock's line stays, and so does a last heading."""
    if path.docks:
        return slice(leaving_row(path, path.docks[0]), entering_row(path, path.docks[-1]) + 1)
    keeps_last_step = costmap.settings.use_final_approach_orientation
    return slice(0, len(path.poses) - 1 if keeps_last_step else len(path.poses))


def _centred(poses: Floats, movable: slice, costmap: Costmap) -> Floats:
    """Return a grid path's poses, with those shifts to the middle of tight places that are safe."""
    frame = costmap.frame
    settings = costmap.settings
    reach = max(min(_GREATEST_SHIFT_M, settings.robot.radius) / frame.resolution, 1.0)
    line = frame.points_to_grid(poses[movable])
    parts = []
    done = 0
    for shift in shifts_to_middle(line, costmap.costs, reach):
        escape = settings.start_tolerance / frame.resolution if shift.first == 0 else 0
        if costmap.first_fault(shift.points, escape, Budget()) >= 0:
            continue
        shifted = poses_of(shift.points, frame)
        parts += [poses[done : movable.start + shift.first + 1], shifted[1:-1]]
        done = movable.start + shift.last
    return np.concatenate([*parts, poses[done:]]) if parts else poses
