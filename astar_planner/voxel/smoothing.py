"""Straightens a polyline in 3-D, wherever that is safe and no costlier."""

import math

import numpy as np

from astar_planner.budget import Budget
from astar_planner.maps.frame import Floats
from astar_planner.paths.polyline import subdivided
from astar_planner.voxel.bricks import Bricks
from astar_planner.voxel.costmap import VoxelCostmap

_PASSES = 4
_SLACK = 1e-9


def straightened(bricks: Bricks, line: Floats, budget: Budget) -> Floats:
    """Return a polyline pulled straight, by passes of shortcuts in alternate directions.

    Each pass may leave the segments of the pass before anywhere along them.
    """
    line = _shortened(bricks, line, budget)
    for _ in range(_PASSES):
        if len(line) > 2:
            line = _shortened(bricks, subdivided(_slid(bricks, line, budget)[::-1]), budget)
        else:
            line = line[::-1].copy()
    return line


def _shortened(bricks: Bricks, line: Floats, budget: Budget) -> Floats:
    """Go from each corner straight to a far point, if that is safe and no costlier."""
    costs = bricks.costs_along(line).tolist()
    last = len(line) - 1

    def pays(first: int, later: int) -> bool:
        around = costs[later] - costs[first]
        return bricks.shortcut(line, first, later) <= around + _SLACK * (1 + around)

    corners = [0]
    while corners[-1] < last:
        first = corners[-1]
        budget.check()
        # A far point may be in sight though a nearer one is not, so the farthest are tried first.
        good, bad = last, last + 1
        while good > first + 1 and not pays(first, good):
            bad = good
            good = first + max(2 * (bad - first) // 3, 1)
        while bad - good > 1:
            middle = (good + bad) // 2
            if pays(first, middle):
                good = middle
            else:
                bad = middle
        corners.append(good)
    return line[corners]


def _slid(bricks: Bricks, line: Floats, budget: Budget) -> Floats:
    """Slide each corner along the edge that it wraps around, which no shortcut can do.

    An edge runs along one axis. The line is shortest if it is straight when unfolded about that.
    """
    for index in range(1, len(line) - 1):
        budget.check()
        corner = line[index - 1 : index + 2]
        cost = bricks.shortcut(corner, 0, 1) + bricks.shortcut(corner, 1, 2)
        if not cost < math.inf:
            continue
        for axis in range(3):
            points = corner.tolist()
            first, now, last = (point.pop(axis) for point in points)
            before, after = math.dist(*points[:2]), math.dist(*points[1:])
            ideal = first + (last - first) * before / (before + after + _SLACK)
            for share in (1, 0.5, 0):
                corner[1, axis] = now + share * (ideal - now)
                candidate = bricks.shortcut(corner, 0, 1) + bricks.shortcut(corner, 1, 2)
                if candidate < cost - _SLACK:
                    cost = candidate
                    break
    return line


def trimmed(space: VoxelCostmap, line: Floats, budget: Budget) -> Floats:
    """Leave out the corner next to each end if possible: the way to a centre may double back."""
    for end, escape in ((0, True), (-3, False)):
        if len(line) > 2:
            corner = line[end:][:3]
            if _can_skip(space, corner, escape, budget):
                line = np.concatenate((line[: end + 1], line[end + 2 :]))
    return line


def _can_skip(space: VoxelCostmap, corner: Floats, escape: bool, budget: Budget) -> bool:
    before, middle, after = corner.tolist()
    if middle in (before, after):
        return True
    direct = space.bricks.costs_along(corner[::2].copy())[-1]
    around = space.bricks.costs_along(corner)[-1]
    return direct <= around and space.links(corner[0], corner[2], escape, budget)
