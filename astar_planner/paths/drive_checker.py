"""Kernel: the checker for a steered path: its centre, its body and its curvature."""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.libc.math import M_PI, cos, fabs, rint, sin
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.maps.costs import CostModel
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.maps.occupancy import Cells
from astar_planner.paths.checker import Checker
from astar_planner.paths.one_way_checker import OneWayChecker
from astar_planner.paths.outline_checker import OutlineChecker
from astar_planner.settings import Settings

# In cells. It covers rounding, and the negligible motions that get no pose of their own.
_SLIP = 1e-3


class DriveChecker:
    """Checks (N, 3) grid poses, with the gear that reaches each, against a live occupancy array."""

    def __init__(
        self,
        cells: Cells,
        settings: Settings,
        model: CostModel,
        frame: GridFrame,
        one_ways: OneWayChecker,
    ) -> None:
        self._one_ways = one_ways
        self._body_radius = model.body_cells
        self._outline = None
        if settings.footprint is not None:
            outline = np.array(settings.footprint) / frame.resolution
            self._outline = OutlineChecker(cells, settings, outline, model.margin_cells)
        # A polygon's own check covers the disc inside it, so only the rules for a centre are left.
        self._disc = Checker(cells, settings, model, clearance=0.0 if self._outline else None)
        self._radius = settings.robot.turning_radius / frame.resolution
        self._allow_reverse = settings.allow_reverse
        self._slides = settings.robot.holonomic

    def fits(self, pose: Sequence[float]) -> bool:
        """Tell whether the robot may stand at a pose."""
        u, v, yaw = pose
        on_the_spot = np.array(((u, v), (u, v)))
        if self._disc.first_fault(on_the_spot, 0, Budget()) >= 0:
            return False
        return self._outline is None or self._outline.fits(u, v, yaw)

    def touches(self, pose: Sequence[float]) -> bool:
        """Tell whether the bare body meets an obstacle at a pose."""
        if self._outline is not None:
            return self._outline.touches(*pose)
        nearest = self._disc.clearances(np.array([pose[:2]]), self._body_radius + 1)[0]
        return bool(nearest <= self._body_radius)

    def first_fault(
        self, poses: Floats, gears: NDArray[np.int8], escape: float, budget: Budget
    ) -> int:
        """Return the index of the first move that is unsafe or cannot be steered, or else -1."""
        faults = [] if self._slides else [self._first_skid(poses, gears)]
        faults.append(self._disc.first_fault(poses[:, :2].copy(), escape, budget))
        faults.append(self._one_ways.first_fault(poses)[0])
        if self._outline is not None:
            faults.append(self._outline.first_fault(poses, escape, budget))
        return min((fault for fault in faults if fault >= 0), default=-1)

    def _first_skid(self, poses: cython.double[:, :], gears: cython.schar[:]) -> int:
        """Return the index of the first move that the wheels cannot roll along, or else -1.

        On an arc, the chord lies along the mean of the two headings.
        """
        radius: cython.double = self._radius
        slip: cython.double = _SLIP
        reverses: cython.bint = self._allow_reverse
        at: cython.Py_ssize_t
        for at in range(poses.shape[0] - 1):
            turn: cython.double = poses[at + 1, 2] - poses[at, 2]
            turn -= 2 * M_PI * rint(turn / (2 * M_PI))
            du, dv = poses[at + 1, 0] - poses[at, 0], poses[at + 1, 1] - poses[at, 1]
            cosine, sine = cos(poses[at, 2] + turn / 2), sin(poses[at, 2] + turn / 2)
            ahead: cython.double = (du * cosine + dv * sine) * gears[at + 1]
            sideways: cython.double = fabs(dv * cosine - du * sine)
            is_gear_allowed: cython.bint = gears[at + 1] > 0 or reverses
            shortest_chord: cython.double = 2 * radius * sin(fabs(turn) / 2)
            if not (is_gear_allowed and sideways <= slip and shortest_chord <= ahead + slip):
                return at
        return -1
