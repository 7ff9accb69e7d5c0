"""Kernel: replaces stretches of a drive by curves that cost less, keeping both of its ends.

It works as the grid's smoother does: from each pose it takes the shortcut that saves the most.
"""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.astar_planner.hybrid_astar.steering import Steering
from cython.cimports.astar_planner.paths.motion import (
    FORWARD,
    REVERSE,
    Motion,
    Pose,
    advance,
    gear_of,
)
from cython.cimports.libc.math import INFINITY

from astar_planner.budget import Budget

# A station is a joint between two motions. It has a pose, the cost of getting there from the start,
# and the gears in which the robot arrives and leaves.
Station = cython.struct(pose=Pose, spent=cython.double, gear_in=cython.int, gear_out=cython.int)


@cython.final
@cython.cclass
class Shortcuts:
    """One pass over some motions, whose joints are the poses that may be joined.

    With `keep_cusps`, each stretch in one gear is worked on alone. With `any_heading`, the last
    pose may be turned. `backwards` goes from the end toward the start.
    """

    _steering: Steering
    _motions: cython.double[:, ::1]
    _memory: cython.uchar[::1]
    _stations: cython.pointer(Station)
    _keep_cusps: cython.bint
    _any_heading: cython.bint
    _step: cython.int
    _saving: cython.double
    _curve: cython.double[:, ::1]

    def __init__(
        self,
        steering: Steering,
        start: tuple[float, ...],
        motions: np.ndarray,
        keep_cusps: bool,
        any_heading: bool,
        backwards: bool,
    ) -> None:
        self._steering = steering
        self._motions = motions
        self._keep_cusps = keep_cusps
        self._any_heading = any_heading
        self._step = -1 if backwards else 1
        self._curve = np.zeros((5, 3))
        self._memory = np.zeros((len(motions) + 1) * cython.sizeof(Station), dtype=np.uint8)
        self._stations = cython.cast(cython.pointer(Station), cython.address(self._memory[0]))
        self._stations[0].pose = Pose(start[0], start[1], start[2])
        with cython.nogil:
            self._fill_stations()

    def take(self, budget: Budget) -> np.ndarray:
        """Take the shortcuts, and return the new motions as rows of (length, turn, slip)."""
        last: cython.int = self._motions.shape[0]
        here: cython.int = 0 if self._step > 0 else last
        end: cython.int = last - here
        there: cython.int
        part: list[Sequence[float]]
        parts: list[list[Sequence[float]]] = []
        curve = np.asarray(self._curve)
        while here != end:
            budget.check()
            with cython.nogil:
                there = self._best_from(here)
            if there == here:
                there += self._step
                at: cython.int = min(here, there)
                part = [(self._motions[at, 0], self._motions[at, 1], self._motions[at, 2])]
            else:
                part = curve.tolist()
            parts.append(part)
            self._pass_on_gear(there, part)
            here = there
        return _merged([motion for part in parts[:: self._step] for motion in part])

    @cython.cfunc
    def _pass_on_gear(self, station: cython.int, motions: list[Sequence[float]]) -> cython.void:
        """Record the gear that new motions have at a station, for the next shortcut to meet."""
        for length, turn, slip in motions[:: self._step]:
            gear: cython.int = gear_of(Motion(length, turn, slip))
            if gear and self._step > 0:
                self._stations[station].gear_in = gear
            elif gear:
                self._stations[station].gear_out = gear

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _fill_stations(self) -> cython.void:
        """Work out the pose, the cost so far and the gears at every station."""
        stations: cython.pointer(Station) = self._stations
        at: cython.int
        for at in range(self._motions.shape[0]):
            motion: Motion = Motion(
                self._motions[at, 0], self._motions[at, 1], self._motions[at, 2]
            )
            weighted: cython.double = self._steering.body.sweep(
                stations[at].pose, motion, INFINITY, True
            )
            stations[at].gear_out = gear_of(motion)
            stations[at + 1].gear_in = gear_of(motion) or stations[at].gear_in
            stations[at + 1].pose = advance(stations[at].pose, motion)
            stations[at + 1].spent = stations[at].spent + self._steering.motion_cost(
                motion, weighted
            )
            stations[at + 1].spent += self._steering.gear_change_cost(
                stations[at].gear_in, gear_of(motion)
            )
        for at in range(self._motions.shape[0] - 1, -1, -1):
            stations[at].gear_out = stations[at].gear_out or stations[at + 1].gear_out

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _best_from(self, here: cython.int) -> cython.int:
        """Return the station that the best shortcut from `here` reaches, or `here` if none does.

        The shortcut is left in `_curve`. Its span is found by doubling, and then by bisection.
        """
        most: cython.int = self._stations_in_reach(here)
        good: cython.int = 0
        bad: cython.int = most + 1
        probe: cython.int = 1
        self._saving = -1e-6
        # Two doublings in a row that save nothing end the doubling.
        while probe < most and probe < 4 * max(good, 2):
            probe = min(2 * probe, most)
            if self._saves_more(here, here + self._step * probe):
                good = probe
                bad = most + 1
            else:
                bad = min(bad, probe)
        while bad - good > 1 and good > 0:
            probe = (good + bad) // 2
            if self._saves_more(here, here + self._step * probe):
                good = probe
            else:
                bad = probe
        return here + self._step * good

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _stations_in_reach(self, here: cython.int) -> cython.int:
        """Return how many motions a shortcut may span: to the end, or to a cusp that is kept."""
        there: cython.int = here + self._step
        while 0 < there < self._motions.shape[0]:
            station: cython.pointer(Station) = self._stations + there
            if self._keep_cusps and station.gear_in * station.gear_out < 0:
                break
            there += self._step
        return abs(there - here)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _saves_more(self, here: cython.int, there: cython.int) -> cython.bint:
        """Tell whether a shortcut saves about as much as the best so far. If so, keep it."""
        first: cython.pointer(Station) = self._stations + min(here, there)
        second: cython.pointer(Station) = self._stations + max(here, there)
        gears: cython.int = self._steering.gears
        if self._keep_cusps:
            gears = REVERSE if second.gear_in < 0 else FORWARD
        any_heading: cython.bint = self._any_heading and max(here, there) == self._motions.shape[0]
        replaced: cython.double = second.spent - first.spent
        replaced += self._steering.gear_change_cost(second.gear_in, second.gear_out)
        self._steering.analytic_expansions(
            first.pose, second.pose, any_heading, gears, first.gear_in, second.gear_out
        )
        cost: cython.double = self._steering.choose_curve(replaced - self._saving + 1e-6, 2)
        if cost == INFINITY:
            return False
        self._saving = max(self._saving, replaced - cost)
        self._steering.write_best(self._curve)
        return True


def _merged(motions: list[Sequence[float]]) -> np.ndarray:
    """Join consecutive motions that lie on the same arc, and drop those that do not move."""
    result: cython.double[:, ::1] = np.zeros((len(motions) + 1, 3))
    last: cython.Py_ssize_t = 0
    length: cython.double
    turn: cython.double
    slip: cython.double
    for length, turn, slip in motions:
        if not (length or turn):
            continue
        last_length: cython.double = result[last, 0]
        last_turn: cython.double = result[last, 1]
        last_slip: cython.double = result[last, 2]
        same_curvature: cython.bint = abs(length * last_turn - turn * last_length) < 1e-11
        same_direction: cython.bint = length * last_length >= 0 and turn * last_turn >= 0
        if not (same_direction and same_curvature and slip == last_slip):
            last += 1
        result[last, 0] += length
        result[last, 1] += turn
        result[last, 2] = slip
    return np.asarray(result)[: last + 1]
