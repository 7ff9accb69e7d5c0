"""Kernel: A* over 26-connected voxels from both ends, with memory for the bricks that it enters.

Both fronts use the mean of the two heuristics (Ikeda et al. 1994). What it costs to get clear of
each end is then found near that end, where A* from one end would search all the equally good
routes between. With a heuristic weight up to 1 the cost is the optimum to within 1e-6. Above, each
front is a weighted A*, and the cost is at most that weight times the optimum (Pohl 1970).
"""

# mypy: disable-error-code="valid-type, attr-defined, index"

import cython
import numpy as np
from cython.cimports.astar_planner.containers import Heap
from cython.cimports.astar_planner.voxel.bricks import BLOCKED, LAYER, ROW, Bricks, lowest_bit
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.libc.string import memset

from astar_planner.voxel.model import Moves

_NEVER = cython.declare(cython.longlong, 1 << 61)
_WORK_BETWEEN_POLLS = cython.declare(cython.longlong, 1 << 14)
_TURN = cython.declare(cython.int, 16)
_STATE_BYTES = cython.declare(cython.int, 8 * 4096)
_BLOCKS_KEPT = cython.declare(cython.int, 256)
# A state is 64 x its cost so far, + _CLOSED, + 1 + the move that it was reached by. 0 is unseen.
_CLOSED = cython.declare(cython.int, 32)
_NO_MOVE = cython.declare(cython.int, 26)

# `numbers` and `costs` are the step's offsets in a brick's block of states and in that of costs.
Step = cython.struct(
    x=cython.int,
    y=cython.int,
    z=cython.int,
    numbers=cython.int,
    costs=cython.int,
    bars=cython.int,
    climb=cython.longlong,
    halves=cython.p_longlong,
)


@cython.final
@cython.cclass
class Front:
    """The search from one end."""

    open: Heap
    source: cython.int[3]
    target: cython.int[3]
    blocks: cython.size_t[::1]
    """For each brick, the address of its block of states, or 0 if it has none."""
    """By brick, the address of its states, or 0."""
    _pool: cython.size_t[::1]
    _entered: cython.int[::1]
    _used: cython.int
    held: cython.int

    def __init__(self, bricks: cython.int) -> None:
        self.open = Heap()
        self.blocks, self._pool = np.zeros((2, bricks), dtype=np.uintp)
        self._entered = np.zeros(bricks, dtype=np.intc)

    def __del__(self) -> None:
        self.clear(0)

    def clear(self, kept: cython.int) -> None:
        """Forget the search, and free all but `kept` blocks of states."""
        while self._used:
            self._used -= 1
            self.blocks[self._entered[self._used]] = 0
        if self.held > kept:
            self.open = Heap()
        while self.held > kept:
            self.held -= 1
            free(cython.cast(cython.p_void, self._pool[self.held]))
        self.open.reset(0)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def state(self, number: cython.int) -> cython.longlong:
        block: cython.p_longlong = cython.cast(cython.p_longlong, self.blocks[number >> 12])
        return block[number & 4095] if block else 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def write(self, number: cython.int, state: cython.longlong) -> cython.void:
        if self.blocks[number >> 12] or self._enter(number >> 12):
            cython.cast(cython.p_longlong, self.blocks[number >> 12])[number & 4095] = state

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _enter(self, brick: cython.int) -> cython.bint:
        """Give a brick a block of unseen states. Return False if there is no memory for one."""
        if self._used == self.held:
            self._pool[self.held] = cython.cast(cython.size_t, malloc(_STATE_BYTES))
            if not self._pool[self.held]:
                self.open.out_of_memory = True
                return False
            self.held += 1
        self.blocks[brick] = self._pool[self._used]
        self._entered[self._used] = brick
        self._used += 1
        memset(cython.cast(cython.p_void, self.blocks[brick]), 0, _STATE_BYTES)
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def least_key(self) -> cython.longlong:
        return self.open.entries[0].key if self.open.size else _NEVER


@cython.final
@cython.cclass
class VoxelAStar:
    """A bidirectional A*. Call `begin`, `advance` until it is over, `route`, and then `clear`."""

    expanded = cython.declare(cython.longlong, visibility="readonly")

    _bricks: Bricks
    _forward: Front
    _backward: Front
    _steps: Step[27]
    _onward: cython.int[27]
    _forces: cython.int[:, ::1]
    _halves: cython.longlong[:, ::1]
    _slopes: cython.longlong[4]
    _greedy: cython.bint
    _best: cython.longlong
    _meeting: cython.int

    def __init__(self, bricks: Bricks, moves: Moves) -> None:
        self._bricks = bricks
        count: cython.int = bricks.counts[0] * bricks.counts[1] * bricks.counts[2]
        self._forward = Front(count)
        self._backward = Front(count)
        self._halves = moves.halves
        self._onward = moves.onward
        self._forces = moves.forces
        self._slopes = moves.slopes
        self._greedy = moves.greedy
        move: cython.int
        for move, (x, y, z) in enumerate(moves.steps):
            step: cython.pointer(Step) = cython.address(self._steps[move])
            step.x, step.y, step.z = x, y, z
            step.numbers = x + 16 * y + 256 * z
            step.costs = x + ROW * y + LAYER * z
            step.bars = moves.bars[move]
            step.climb = moves.vertical * abs(z)
            axes: cython.int = abs(x) + abs(y) + abs(z)
            step.halves = cython.address(self._halves[axes, 0])

    @property
    def held_bytes(self) -> int:
        """The memory that both fronts hold, in bytes."""
        queued = self._forward.open.capacity + self._backward.open.capacity
        return (self._forward.held + self._backward.held) * int(_STATE_BYTES) + 16 * queued

    @property
    def least_cost(self) -> int:
        """A lower bound on the optimum, times any weight above 1, in the units of `Moves`."""
        return min((self._forward.least_key() + self._backward.least_key()) >> 1, self._best)

    def begin(self, start: object, goal: object) -> None:
        """Begin a search between two passable voxels."""
        self._forward.source = start
        self._forward.target = goal
        self._backward.source = goal
        self._backward.target = start
        self._best = _NEVER
        self.expanded = 0
        self._seed(self._forward, self._backward)
        self._seed(self._backward, self._forward)

    def advance(self) -> bool:
        """Search for a short while, and return whether the search is over."""
        over: cython.bint = False
        self._bricks.work = 0
        with cython.nogil:
            while not over and self._bricks.work < _WORK_BETWEEN_POLLS:
                over = self._take_turn(self._forward, self._backward)
                over = over or self._take_turn(self._backward, self._forward)
        self._forward.open.check()
        self._backward.open.check()
        return over

    def route(self) -> np.ndarray | None:
        """Return the (N, 3) voxels of the best route, or None if there is none."""
        if self._best == _NEVER:
            return None
        voxels = self._trace(self._forward)[::-1] + self._trace(self._backward)[1:]
        return np.array(voxels, dtype=np.intp)

    def clear(self, kept_bytes: cython.double) -> None:
        """Forget the search, and keep at most `kept_bytes` of its memory for the next one."""
        blocks: cython.int = int(min(kept_bytes / 2 / _STATE_BYTES, _BLOCKS_KEPT))
        self._forward.clear(blocks)
        self._backward.clear(blocks)

    def _seed(self, front: Front, other: Front) -> None:
        at: cython.p_int = front.source
        self._relax(front, other, at, _NO_MOVE, self._bricks.number(at[0], at[1], at[2]), 0)

    def _trace(self, front: Front) -> list[tuple[int, int, int]]:
        """Return the voxels from where the fronts met back to one front's source."""
        at = cython.declare(cython.int[3])
        self._locate(self._meeting, at)
        voxels = []
        move: cython.int = 0
        while move != _NO_MOVE:
            voxels.append((at[0], at[1], at[2]))
            move = (front.state(self._bricks.number(at[0], at[1], at[2])) & 31) - 1
            step: Step = self._steps[move]
            at[0], at[1], at[2] = at[0] - step.x, at[1] - step.y, at[2] - step.z
        return voxels

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _take_turn(self, front: Front, other: Front) -> cython.bint:
        """Expand a few voxels of one front. Return True once the best route is good enough."""
        _pop: cython.int
        for _pop in range(_TURN):
            ours: cython.longlong = front.least_key()
            bound: cython.longlong = ours if self._greedy else (ours + other.least_key()) >> 1
            if ours == _NEVER or bound >= self._best:
                return True
            number: cython.int = front.open.pop_below(_NEVER)
            state: cython.longlong = front.state(number)
            self._bricks.work = self._bricks.work + 1
            if not state & _CLOSED:
                front.write(number, state | _CLOSED)
                self.expanded += 1
                self._expand(front, other, number, state)
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand(
        self, front: Front, other: Front, number: cython.int, state: cython.longlong
    ) -> cython.void:
        at = cython.declare(cython.int[3])
        self._locate(number, at)
        own: cython.p_uchar = self._bricks.at(at[0], at[1], at[2])
        tried: cython.int = self._moves_from(own, _NO_MOVE if self._greedy else (state & 31) - 1)
        inner: cython.bint = 0 < at[0] & 15 < 15 and 0 < at[1] & 15 < 15 and 0 < at[2] & 15 < 15
        while tried:
            move: cython.int = lowest_bit(tried)
            tried &= tried - 1
            step: Step = self._steps[move]
            near: cython.int = number + step.numbers
            if not inner:
                near = self._bricks.number(at[0] + step.x, at[1] + step.y, at[2] + step.z)
            known: cython.longlong = front.state(near)
            # A weighted search keeps its bound without reopening voxels (Likhachev et al. 2003).
            if known & _CLOSED:
                continue
            cost: cython.longlong = (state >> 6) + step.climb
            cost += step.halves[own[0]] + step.halves[own[step.costs]]
            if not known or cost < known >> 6:
                self._relax(front, other, at, move, near, cost)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _moves_from(self, own: cython.p_uchar, arrival: cython.int) -> cython.int:
        """Return the moves to try from a voxel that was reached by move `arrival`, as bits.

        Among level costs, a route that takes its most diagonal steps first is a cheapest one. Other
        steps are only tried next to a change in cost (Sturtevant and Rabin 2016).
        """
        tried: cython.int = self._onward[arrival]
        if _is_level(own):
            return tried
        barred: cython.int = 0
        near: cython.int
        for near in range(26):
            cost: cython.int = own[self._steps[near].costs]
            # Multiplying by a comparison keeps branches out of this hot loop.
            tried |= self._forces[arrival, near] * (cost != own[0])
            barred |= self._steps[near].bars * (cost == BLOCKED)
        return tried & ~barred

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax(
        self,
        front: Front,
        other: Front,
        parent: cython.p_int,
        move: cython.int,
        number: cython.int,
        cost: cython.longlong,
    ) -> cython.void:
        """Record a better way to a voxel, and any route that it completes."""
        at = cython.declare(cython.int[3])
        step: Step = self._steps[move]
        at[0], at[1], at[2] = parent[0] + step.x, parent[1] + step.y, parent[2] + step.z
        front.write(number, cost << 6 | move + 1)
        key: cython.longlong = cost + self._estimate(at, front.target)
        if not self._greedy:
            key += cost - self._estimate(at, front.source)
        front.open.push(key, number)
        state: cython.longlong = other.state(number)
        if state and cost + (state >> 6) < self._best:
            self._best = cost + (state >> 6)
            self._meeting = number

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _estimate(self, a: cython.p_int, b: cython.p_int) -> cython.longlong:
        """Return the cost between two voxels with nothing in the way, times the weight."""
        x: cython.int = max(a[0] - b[0], b[0] - a[0])
        y: cython.int = max(a[1] - b[1], b[1] - a[1])
        z: cython.int = max(a[2] - b[2], b[2] - a[2])
        most: cython.int = max(x, y, z)
        least: cython.int = min(x, y, z)
        slopes: cython.p_longlong = self._slopes
        middle: cython.int = x + y + z - most - least
        return slopes[0] * most + slopes[1] * middle + slopes[2] * least + slopes[3] * z

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _locate(self, number: cython.int, at: cython.p_int) -> cython.void:
        """Write the x, y and z of the voxel with a number into `at`."""
        self._bricks.place(number >> 12, at)
        at[0] += number & 15
        at[1] += number >> 4 & 15
        at[2] += number >> 8 & 15


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_level(own: cython.p_uchar) -> cython.bint:
    """Return whether a voxel's 26 neighbours all have the same cost as the voxel."""
    differences: cython.int = 0
    y: cython.int
    z: cython.int
    for z in range(-1, 2):
        for y in range(-1, 2):
            row: cython.p_uchar = own + z * LAYER + y * ROW
            differences |= (row[-1] ^ own[0]) | (row[0] ^ own[0]) | (row[1] ^ own[0])
    return differences == 0
