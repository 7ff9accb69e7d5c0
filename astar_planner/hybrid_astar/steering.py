"""Kernel: what driving costs, and the cheapest collision-free curve between two poses.

The search, its analytic expansions and the shortcuts all use these costs. Lengths are in cells.
"""

import cython
from cython.cimports.astar_planner.hybrid_astar.swept_footprint import SweptFootprint
from cython.cimports.astar_planner.paths.curves import Curves
from cython.cimports.astar_planner.paths.motion import (
    FORWARD,
    REVERSE,
    Curve,
    Motion,
    Pose,
    advance,
    gear_of,
)
from cython.cimports.libc.math import INFINITY, fabs, sqrt

from astar_planner.grid.costmap import Costmap

_LEAST_PIVOT_RADIUS_CELLS = 4.0


@cython.final
@cython.cclass
class Steering:
    """The robot's steering limits and driving costs.

    A gear is +1 for forward, -1 for reverse, or 0 for either. A curve's open cost is what it would
    cost on empty floor. The C types are in steering.pxd.
    """

    def __init__(self, grid: Costmap, body: SweptFootprint, reverse_penalty: float) -> None:
        settings = grid.settings
        resolution = grid.frame.resolution
        self.body = body
        self.slides = settings.robot.holonomic
        self.pivots = settings.robot.turning_radius == 0
        self.radius = settings.robot.turning_radius / resolution
        if self.pivots:
            # It can turn as tightly as it likes, but sweeps less floor on an arc of its own size.
            self.radius = max(settings.robot.radius / resolution, _LEAST_PIVOT_RADIUS_CELLS)
        self.reverses = settings.allow_reverse and not self.slides
        self.gears = FORWARD | REVERSE if self.reverses else FORWARD
        self._curves = Curves(self.radius)
        self.reverse_penalty = reverse_penalty
        self._gear_penalty = settings.gear_change_penalty * self.radius
        self._turn_penalty = settings.steering_penalty * self.radius
        self._pivot_penalty = self.radius * (2 if self.slides else 0.5)

    def penalties(self, poses: cython.double[:, ::1], gears: cython.schar[::1]) -> float:
        """Return what steering and changing gear add to the cost of a sequence of poses."""
        total: cython.double = 0
        at: cython.Py_ssize_t
        for at in range(1, poses.shape[0]):
            moved: cython.double = fabs(poses[at, 0] - poses[at - 1, 0])
            moved += fabs(poses[at, 1] - poses[at - 1, 1])
            total += self.motion_cost(Motion(moved, poses[at, 2] - poses[at - 1, 2], 0), 0)
            total += self.gear_change_cost(gears[at - 1], gears[at])
        return total

    def motion_cost(self, motion: Motion, weighted_length: cython.double) -> cython.double:
        """Return the cost of a motion, given its length weighted by the costs of the cells."""
        gear: cython.int = gear_of(motion)
        turning: cython.double = self._turn_penalty + (self._pivot_penalty if gear == 0 else 0)
        driving: cython.double = self.reverse_penalty if gear < 0 else 1
        return driving * weighted_length + turning * fabs(motion.turn)

    def gear_change_cost(self, gear: cython.int, next_gear: cython.int) -> cython.double:
        """Return the penalty for changing between forward and reverse, or 0 if there is none."""
        return self._gear_penalty if gear * next_gear < 0 else 0

    def analytic_expansions(
        self,
        start: Pose,
        goal: Pose,
        any_heading: cython.bint,
        gears: cython.int,
        gear_in: cython.int,
        gear_out: cython.int,
    ) -> cython.double:
        """List the curves between two poses for `choose_curve`, and return the least open cost.

        `gears` has the bits of the gears that may be used. `gear_in` is the gear in which the robot
        arrives at `start`, and `gear_out` is the one in which it leaves `goal`.
        """
        if self.slides:
            self._curves.slides(start, goal, any_heading)
        elif any_heading:
            self._curves.to_point(start, goal, gears)
        else:
            self._curves.to_pose(start, goal, gears)
        if self.pivots and not self.slides:
            self._curves.add_pivots(start, goal, any_heading, gears)
        self._start = start
        least: cython.double = self._cost_curves_from(0, gear_in, gear_out)
        # Changing gear takes most of the work, and cannot pay if the way is nearly straight.
        straight: cython.double = sqrt((goal.u - start.u) ** 2 + (goal.v - start.v) ** 2)
        if gears == FORWARD | REVERSE and not any_heading and least > straight + self._gear_penalty:
            listed: cython.int = self._curves.count
            self._curves.add_cusps(start, goal)
            least = min(least, self._cost_curves_from(listed, gear_in, gear_out))
        return least

    def _cost_curves_from(
        self, first: cython.int, gear_in: cython.int, gear_out: cython.int
    ) -> cython.double:
        """Store the open costs of the listed curves from index `first` on. Return the least."""
        least: cython.double = INFINITY
        index: cython.int
        for index in range(first, self._curves.count):
            curve: cython.pointer(Curve) = cython.address(self._curves.found[index])
            self._open_costs[index] = self._open_cost(curve, gear_in, gear_out)
            if self.slides:
                # `choose_curve` takes equal costs for duplicates, but two slides may differ.
                self._open_costs[index] += 1e-6 * index
            least = min(least, self._open_costs[index])
        return least

    def choose_curve(self, budget: cython.double, tries: cython.int) -> cython.double:
        """Sweep up to `tries` of the listed curves, in order of open cost, to find the cheapest.

        Return its cost and store it as `best`. Return infinity if none is clear within `budget`.
        """
        least: cython.double = INFINITY
        tried: cython.double = -1
        _try: cython.int
        index: cython.int
        for _try in range(tries):
            pick: cython.int = -1
            for index in range(self._curves.count):
                # Several Reeds-Shepp words can describe one curve. They then have the same cost.
                is_untried: cython.bint = tried + 1e-7 < self._open_costs[index] <= budget
                if is_untried and (pick < 0 or self._open_costs[index] < self._open_costs[pick]):
                    pick = index
            if pick < 0:
                break
            tried = self._open_costs[pick]
            cost: cython.double = self._swept_cost(
                cython.address(self._curves.found[pick]), tried, budget
            )
            if cost <= budget and cost < INFINITY:
                self.best = self._curves.found[pick]
                least = cost
                budget = cost
        return least

    def write_best(self, rows: cython.double[:, ::1]) -> cython.void:
        """Write the curve `best` as five rows of (length, turn, slip), padded with zeros."""
        at: cython.int
        for at in range(5):
            motion: Motion = self.best.motions[at] if at < self.best.count else Motion(0, 0, 0)
            rows[at, 0] = motion.length
            rows[at, 1] = motion.turn
            rows[at, 2] = motion.slip

    def _open_cost(
        self, curve: cython.pointer(Curve), gear: cython.int, gear_out: cython.int
    ) -> cython.double:
        """Return a curve's cost on empty floor, with any gear changes at its two ends."""
        total: cython.double = 0
        index: cython.int
        for index in range(curve.count):
            motion: Motion = curve.motions[index]
            total += self.motion_cost(motion, fabs(motion.length)) + self.gear_change_cost(
                gear, gear_of(motion)
            )
            gear = gear_of(motion) or gear
        return total + self.gear_change_cost(gear, gear_out)

    def _swept_cost(
        self, curve: cython.pointer(Curve), cost: cython.double, budget: cython.double
    ) -> cython.double:
        """Return a curve's open `cost` plus what the cells under it add, or infinity if blocked.

        The sweep also gives up, with infinity, once the cost is sure to exceed `budget`.
        """
        pose: Pose = self._start
        index: cython.int
        for index in range(curve.count):
            motion: Motion = curve.motions[index]
            length: cython.double = fabs(motion.length)
            weighted: cython.double = self.body.sweep(pose, motion, budget - cost + length, False)
            if weighted == INFINITY:
                return INFINITY
            cost += self.motion_cost(motion, weighted) - self.motion_cost(motion, length)
            pose = advance(pose, motion)
        return cost
