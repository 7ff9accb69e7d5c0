"""Kernel: Hybrid A* (Dolgov, Thrun, Montemerlo and Diebel 2010).

A state is an exact pose. Poses are sorted into bins by position, heading and gear, and each bin
keeps only its cheapest. A state is expanded by a few motion primitives: arcs at full lock and
straights, in each gear. Near the target, an analytic expansion tries the Dubins or Reeds-Shepp
curves that end exactly there. Every path ends with one of those curves.

The heuristic is the grid's cost to the target or, near it, the cheapest curve's cost if that is
greater. Any path that is found can be driven, but its cost has no bound, and a path that exists may
be missed.

Two things depart from the paper. A primitive that an obstacle cuts short is kept as far as it got,
in finer bins, but waits until the whole primitives have had their turn. And the heuristic may
be a guide (`guide.py`). The search then leaps along that by curves, and takes to the primitives
only where no curve has room.

Lengths are in cells.
"""

from typing import Any, NamedTuple

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Buffer, Event, Heap, Log, Table
from cython.cimports.astar_planner.hybrid_astar.corridor_search import CorridorSearch
from cython.cimports.astar_planner.hybrid_astar.guide import Guide
from cython.cimports.astar_planner.hybrid_astar.steering import Steering
from cython.cimports.astar_planner.paths.motion import REVERSE, Motion, Pose, advance, gear_of
from cython.cimports.libc.math import INFINITY, M_PI, floor, sqrt

from astar_planner.budget import Budget
from astar_planner.grid.graph import UNITS_PER_CELL

BYTES_PER_STATE = 250

_POPS_BETWEEN_POLLS = cython.declare(cython.int, 128)
_CLOSED = cython.declare(cython.int, -2)
_MOST_SUCCESSORS = cython.declare(cython.int, 16)
_KEYS_PER_CELL = cython.declare(cython.double, 1024)
# A node waits as if it were this many turning radii farther off, for each level that it is finer.
_WAIT_RADII = 6
# Along a guide it waits far less, since the way is known to lead through the tight place.
_GUIDED_WAIT_RADII = 0.3
# Farther from the target than this many turning radii, the curve to it says little.
_CURVE_RADII = cython.declare(cython.double, 8)
# Once it has a path, the search looks for a better one for this many expansions; or, if that path
# costs far more than the heuristic promised, for a hundred times as many.
_PATIENCE = cython.declare(cython.int, 60)
# The longest leap along a guide, in turning radii and at least in cells. It is halved, again and
# again, until its curve has room or it is no longer than the last figure, in cells.
_LEAP_RADII = 8
_LEAST_LEAP = 64
_SHORTEST_LEAP = cython.declare(cython.int, 4)
# A leap may cost this many turning radii more than the guide promises.
_LEAP_ALLOWANCE = cython.declare(cython.double, 0.4)
# Of the nodes that primitives lead to, one in so many tries to leap.
_LEAP_EVERY = cython.declare(cython.int, 4)

# A state, and the motion from its parent to it. `on_guide` is the index of the guide's point that
# it is level with, and `level` how often its bin is halved.
Node = cython.struct(
    pose=Pose,
    motion=Motion,
    cost=cython.double,
    heuristic=cython.double,
    parent=cython.int,
    on_guide=cython.int,
    gear=cython.schar,
    level=cython.schar,
    is_curve_costed=cython.schar,
    is_on_guide=cython.schar,
)


class Target(NamedTuple):
    """Where a search is headed."""

    pose: tuple[float, ...]
    """(u, v, yaw), or (u, v) for any heading."""
    heuristic: Any
    """The costs to there, as a `Field` or a `CorridorSearch`; or a `Guide` that leads there."""
    is_start: bool
    """Whether the robot starts there, so that the search runs back in time."""


class Tuning(NamedTuple):
    """How fine and how greedy a search is."""

    primitive_length: float
    bin_size: float
    """The side of a bin. A primitive must be long enough to leave the bin that it begins in."""
    heuristic_weight: float
    finest_level: int
    """How often the bins may be halved for a primitive that is cut short."""


@cython.final
@cython.cclass
class HybridSearch:
    """One search, from seeds that are rows of (u, v, yaw, cost)."""

    expanded = cython.declare(cython.longlong, visibility="readonly")
    size = cython.declare(cython.Py_ssize_t, visibility="readonly")

    _steering: Steering
    _primitives: cython.double[:, ::1]
    """Rows of (length, turn, slip)."""
    _bin_size: cython.double
    _heuristic_weight: cython.double
    _finest_level: cython.int
    _wait: cython.double
    _target: Pose
    _any_heading: cython.bint
    _time_sign: cython.int
    """1 for a search from the robot's start; -1 for one that runs back in time from its goal."""
    _field: cython.longlong[:, ::1]
    _field_base: cython.longlong
    _field_span: cython.longlong
    _field_unit: cython.double
    _corridors: CorridorSearch
    _guide: Guide
    _is_reached: cython.uchar[::1]
    """For each row of the guide, whether a leap has got there."""
    _longest_leap: cython.int
    _until_leap: cython.int
    _columns: cython.int

    _memory: Buffer
    _nodes: cython.pointer(Node)
    _bins: Table
    """By bin, its cheapest node."""
    _open: Heap
    _log: Log
    _until_analytic: cython.int
    """How many more nodes to let pass before the next analytic expansion."""
    _best_cost: cython.double
    _best_node: cython.int
    _best_curve: cython.double[:, ::1]
    _first_found: cython.longlong

    def __init__(
        self,
        steering: Steering,
        seeds: np.ndarray,
        target: Target,
        tuning: Tuning,
        columns: int,
        log: object,
    ) -> None:
        self._log = log
        self._steering = steering
        self._bin_size = tuning.bin_size
        self._heuristic_weight = tuning.heuristic_weight
        self._finest_level = tuning.finest_level
        self._any_heading = len(target.pose) == 2
        self._target = Pose(
            target.pose[0], target.pose[1], 0 if self._any_heading else target.pose[2]
        )
        wait_radii = _GUIDED_WAIT_RADII if isinstance(target.heuristic, Guide) else _WAIT_RADII
        self._wait = wait_radii * tuning.heuristic_weight * steering.radius
        self._time_sign = -1 if target.is_start else 1
        self._columns = columns
        if isinstance(target.heuristic, Guide):
            self._guide = target.heuristic
            self._is_reached = np.zeros(self._guide.size, dtype=np.uint8)
            self._longest_leap = max(round(_LEAP_RADII * steering.radius), _LEAST_LEAP)
        elif isinstance(target.heuristic, CorridorSearch):
            self._corridors = target.heuristic
        else:
            self._field, self._field_base, self._field_span = target.heuristic
        self._field_unit = 1 / UNITS_PER_CELL
        self._primitives = _primitives(steering, tuning.primitive_length, self._time_sign)

        self._memory = Buffer()
        self._bins = Table()
        self._open = Heap()
        self._best_cost = INFINITY
        self._best_node = -1
        self._best_curve = np.zeros((5, 3))
        self._reserve(len(seeds))
        for u, v, yaw, cost in seeds.tolist():
            heuristic = self._grid_cost(Pose(u, v, yaw), 0, INFINITY)
            standing: Motion = Motion(0, 0, 0)
            self._add(Node(Pose(u, v, yaw), standing, cost, heuristic, -1, 0, 0, 0, False, True))

    def run(self, most_expansions: float, most_states: float, budget: Budget) -> bool:
        """Search within some limits. Returns whether it has a path, or has nothing left to try."""
        ended: cython.bint = False
        while not ended and self.expanded < most_expansions and self.size < most_states:
            budget.check()
            self._reserve(_POPS_BETWEEN_POLLS * _MOST_SUCCESSORS)
            with cython.nogil:
                ended = self._advance()
            self._open.check()
        return ended or self._best_node >= 0

    def cells(self) -> np.ndarray:
        """The number of the cell that each state is in."""
        numbers: cython.int[::1] = np.empty(self.size, dtype=np.intc)
        index: cython.Py_ssize_t
        for index in range(self.size):
            numbers[index] = self._cell_of(self._nodes[index].pose)
        return np.asarray(numbers)

    def drive(self) -> tuple[int, np.ndarray] | None:
        """The seed that was used, and the motions from the robot's start to its goal."""
        if self._best_node < 0:
            return None
        steps = []
        index: cython.int = self._best_node
        while self._nodes[index].parent >= 0:
            motion: Motion = self._nodes[index].motion
            steps.append(
                (self._time_sign * motion.length, self._time_sign * motion.turn, motion.slip)
            )
            index = self._nodes[index].parent
        motions, curve = np.reshape(steps, (-1, 3)), np.asarray(self._best_curve)
        return index, np.concatenate(
            (motions[::-1], curve) if self._time_sign > 0 else (curve, motions)
        )

    @cython.cfunc
    def _reserve(self, more: cython.Py_ssize_t) -> cython.void:
        self._bins.reserve(more)
        self._memory.grow(self.size + more, cython.sizeof(Node))
        self._memory.check()
        self._nodes = cython.cast(cython.pointer(Node), self._memory.memory)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _advance(self) -> cython.bint:
        """Expand a few states. Returns whether the search has ended."""
        _pop: cython.int
        for _pop in range(_POPS_BETWEEN_POLLS):
            if self._open.size == 0:
                return True
            key: cython.longlong = self._open.entries[0].key
            if self._is_satisfied(key / _KEYS_PER_CELL):
                return True
            index: cython.int = self._open.pop_below(key + 1)
            best: cython.p_int = self._bins.at(self._bin_of(self._nodes + index))
            outdone: cython.bint = self._cost_in(best) < self._nodes[index].cost
            if outdone and not self._nodes[index].is_on_guide:
                continue
            if self._leaps(index) or self._try_curves(index):
                continue
            best[0] = _CLOSED
            self.expanded += 1
            self._note(self._nodes + index, True)
            self._expand(index)
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_satisfied(self, least_key: cython.double) -> cython.bint:
        """Tell whether there is a path, and it is not worth looking for a better one any longer."""
        if self._best_node < 0:
            return False
        if self._guide is not None:
            return True
        patience: cython.int = _PATIENCE if self._best_cost < 1.5 * least_key else 100 * _PATIENCE
        return (
            self._best_cost * self._heuristic_weight <= least_key
            or self.expanded > self._first_found + patience
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _try_curves(self, index: cython.int) -> cython.bint:
        """Cost the curves from a node to the target, and now and then try to drive them.

        That is slow, so it waits until the node's turn. Returns True if the curves showed the
        node's heuristic to be too low, and it has been put back in the queue.
        """
        node: cython.pointer(Node) = self._nodes + index
        radii: cython.double = self._distance(node.pose) / self._steering.radius
        if node.is_curve_costed or radii > _CURVE_RADII:
            return False
        node.is_curve_costed = True
        curve: cython.double = self._list_curves(node, self._target, self._any_heading)
        self._until_analytic -= 1
        if self._until_analytic < 0:
            self._until_analytic = cython.cast(cython.int, radii)
            self._expand_analytically(index, INFINITY)
        if curve <= node.heuristic:
            return False
        self._enqueue(index, curve)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _list_curves(
        self, node: cython.pointer(Node), pose: Pose, any_heading: cython.bint
    ) -> cython.double:
        """Have the steering list the curves that join a node to a pose. Return their least cost."""
        gears: cython.int = self._steering.gears
        if self._time_sign > 0:
            return self._steering.analytic_expansions(
                node.pose, pose, any_heading, gears, node.gear, 0
            )
        return self._steering.analytic_expansions(pose, node.pose, False, gears, 0, node.gear)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand_analytically(self, index: cython.int, most_cost: cython.double) -> cython.void:
        """Drive the cheapest of the curves just listed, and keep one that gives a better path."""
        spent: cython.double = self._nodes[index].cost
        cost: cython.double = self._steering.choose_curve(
            min(self._best_cost - spent, most_cost), 3
        )
        if spent + cost >= self._best_cost:
            return
        if self._best_node < 0:
            self._first_found = self.expanded
        self._best_cost, self._best_node = spent + cost, index
        self._steering.write_best(self._best_curve)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand(self, index: cython.int) -> cython.void:
        """Add a successor of a node for each motion primitive."""
        parent: cython.pointer(Node) = self._nodes + index
        step: cython.Py_ssize_t
        self._steering.body.time = self._time_sign
        for step in range(self._primitives.shape[0]):
            motion: Motion = Motion(
                self._primitives[step, 0], self._primitives[step, 1], self._primitives[step, 2]
            )
            level: cython.int = max(parent.level - 1, 0)
            weighted: cython.double = self._steering.body.sweep(
                parent.pose, motion, INFINITY, False
            )
            if weighted == INFINITY:
                # It was cut short. The shorter it is, the finer the bins that it goes into.
                share: cython.double = self._steering.body.share
                level = max(level, 1)
                while share * (1 << level) < 1 and level <= self._finest_level:
                    level += 1
                if level > self._finest_level:
                    continue
                motion = Motion(share * motion.length, share * motion.turn, motion.slip)
                weighted = self._steering.body.spent
            self._relax(index, motion, weighted, level)
        self._steering.body.time = 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _leaps(self, index: cython.int) -> cython.bint:
        """Try to join a node by a curve to a row of the guide that is still to be reached.

        The farthest is tried first. Returns whether one had room. The node then goes back in the
        queue, in case that row leads nowhere.
        """
        if self._guide is None:
            return False
        node: cython.pointer(Node) = self._nodes + index
        if not node.is_on_guide:
            self._until_leap -= 1
            if self._until_leap > 0:
                return False
            self._until_leap = _LEAP_EVERY
        last: cython.int = self._guide.size - 1
        tried: cython.int = -1
        span: cython.int = 2 * self._longest_leap
        while span > _SHORTEST_LEAP:
            span //= 2
            row: cython.int = min(node.on_guide + span, last)
            if row != tried and self._leap_to(index, row):
                self._enqueue(index, node.heuristic)
                return True
            tried = row
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _leap_to(self, index: cython.int, row: cython.int) -> cython.bint:
        """Join a node to a row of the guide, or for the last to the target, if a curve has room."""
        node: cython.pointer(Node) = self._nodes + index
        promised: cython.double = node.heuristic - self._guide.cost_at(row)
        most_cost: cython.double = promised + _LEAP_ALLOWANCE * self._steering.radius
        if row == self._guide.size - 1:
            self._list_curves(node, self._target, self._any_heading)
            self._expand_analytically(index, most_cost)
            return self._best_node >= 0
        if self._is_reached[row] or not self._guide.has_room_at(row):
            return False
        self._list_curves(node, self._guide.pose_at(row), False)
        cost: cython.double = self._steering.choose_curve(most_cost, 3)
        if cost == INFINITY:
            return False
        self._is_reached[row] = True
        self._add_curve(index, row, cost)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_curve(self, index: cython.int, row: cython.int, cost: cython.double) -> cython.void:
        """Add a node for each motion of the steering's best curve, and queue only the last."""
        node: Node = self._nodes[index]
        node.cost += cost
        node.heuristic = self._guide.cost_at(row)
        node.on_guide = row
        node.level = 0
        node.is_curve_costed = False
        node.is_on_guide = True
        count: cython.int = self._steering.best.count
        step: cython.int
        for step in range(count):
            at: cython.int = step if self._time_sign > 0 else count - 1 - step
            driven: Motion = self._steering.best.motions[at]
            node.motion = Motion(
                self._time_sign * driven.length, self._time_sign * driven.turn, driven.slip
            )
            node.pose = advance(node.pose, node.motion)
            node.gear = gear_of(driven) or node.gear
            node.parent = index
            index = self.size
            self._nodes[index] = node
            self.size += 1
        self._enqueue(index, node.heuristic)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax(
        self, index: cython.int, motion: Motion, weighted: cython.double, level: cython.int
    ) -> cython.void:
        parent: cython.pointer(Node) = self._nodes + index
        driven: Motion = Motion(self._time_sign * motion.length, motion.turn, motion.slip)
        gear: cython.int = gear_of(driven) or parent.gear
        cost: cython.double = self._steering.motion_cost(driven, weighted)
        cost += parent.cost + self._steering.gear_change_cost(parent.gear, gear)
        pose: Pose = advance(parent.pose, motion)
        on_guide: cython.int = 0
        if self._guide is not None:
            on_guide = self._guide.nearest(pose, parent.on_guide)
        heuristic: cython.double = self._grid_cost(pose, on_guide, parent.heuristic + weighted)
        self._add(Node(pose, motion, cost, heuristic, index, on_guide, gear, level, False, False))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _cost_in(self, best: cython.p_int) -> cython.double:
        """Return the cost that a node must beat to enter a bin. None can enter a closed one."""
        if best[0] >= 0:
            return self._nodes[best[0]].cost
        return -1 if best[0] == _CLOSED else INFINITY

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _add(self, node: Node) -> cython.void:
        best: cython.p_int = self._bins.at(self._bin_of(cython.address(node)))
        is_cheapest: cython.bint = node.cost < self._cost_in(best)
        if is_cheapest or node.parent < 0:
            # A seed is kept even if its bin has a cheaper one, since only it may lead anywhere.
            if is_cheapest:
                best[0] = self.size
            self._nodes[self.size] = node
            self._enqueue(self.size, node.heuristic)
            self._note(self._nodes + self.size, False)
            self.size += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _enqueue(self, index: cython.int, heuristic: cython.double) -> cython.void:
        node: cython.pointer(Node) = self._nodes + index
        key: cython.double = (
            node.cost + self._heuristic_weight * heuristic + node.level * self._wait
        )
        self._open.push(cython.cast(cython.longlong, min(key * _KEYS_PER_CELL, 1e18)), index)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _note(self, node: cython.pointer(Node), closed: cython.bint) -> cython.void:
        if self._log is not None:
            key: cython.double = node.cost + self._heuristic_weight * node.heuristic
            self._log.note(Event(node.cost, node.heuristic, key, self._cell_of(node.pose), closed))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _cell_of(self, pose: Pose) -> cython.int:
        row: cython.int = cython.cast(cython.int, pose.v)
        return row * self._columns + cython.cast(cython.int, pose.u)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _grid_cost(
        self, pose: Pose, on_guide: cython.int, otherwise: cython.double
    ) -> cython.double:
        """Return the grid's cost to the target, or `otherwise` where that was not worked out."""
        cost: cython.double = INFINITY
        if self._guide is not None:
            cost = self._guide.cost_from(pose, on_guide)
        elif self._corridors is not None:
            cost = self._corridors.cost_at(pose.u, pose.v, pose.yaw)
        else:
            row: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, pose.v)
            column: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, pose.u)
            units: cython.longlong = self._field_base - (self._field[row, column] >> 1)
            if units < self._field_span:
                cost = units * self._field_unit
        if cost < INFINITY:
            return cost
        return otherwise if otherwise < INFINITY else 2 * self._distance(pose)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _distance(self, pose: Pose) -> cython.double:
        return sqrt((pose.u - self._target.u) ** 2 + (pose.v - self._target.v) ** 2)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _bin_of(self, node: cython.pointer(Node)) -> cython.longlong:
        """Return the key of a node's bin. Bins that share a key only make the search coarser."""
        per_cell: cython.double = (1 << node.level) / self._bin_size
        turns: cython.double = node.pose.yaw / (2 * M_PI)
        headings: cython.double = 2 * M_PI * self._steering.radius * per_cell
        key: cython.ulonglong = cython.cast(cython.ulonglong, node.pose.u * per_cell)
        key = key << 22 ^ cython.cast(cython.ulonglong, node.pose.v * per_cell)
        key = key << 14 ^ cython.cast(cython.ulonglong, (turns - floor(turns)) * headings)
        return key << 5 | node.level << 2 | (node.gear < 0) << 1 | 1


def _primitives(steering: Steering, length: float, time_sign: int) -> np.ndarray:
    """Return the motion primitives, as rows of (length, turn, slip)."""
    turn = length / steering.radius
    if steering.slides:
        primitives = [(time_sign * length, 0.0, eighth * M_PI / 4) for eighth in range(8)]
    else:
        gears = [time_sign, -time_sign] if steering.gears & REVERSE else [time_sign]
        primitives = [(gear * length, side * turn, 0.0) for gear in gears for side in (-1, 1, 0)]
    if steering.pivots:
        primitives += [(0.0, -turn, 0.0), (0.0, turn, 0.0)]
    return np.array(primitives)
