"""Kernel: the moves that a robot may not make, for the searches to look up.

The C types of the fields and methods are in constraint_table.pxd.
"""

# mypy: disable-error-code="has-type"

from typing import Any

import cython
from cython.cimports.astar_planner.arrays import ints_of
from cython.cimports.astar_planner.containers import Vector

FOREVER = 1 << 29
"""Later than any step, and farther than any vertex that can be reached."""
ANYWHERE = -1
"""As the source of a ban: the target is banned however it is reached."""


@cython.final
@cython.cclass
class ConstraintTable:
    """One robot's forbidden moves, in a list for each vertex that they lead to."""

    def __init__(self, vertices: int) -> None:
        self._heads, self._rows = Vector(), Vector()
        self._heads.fill(vertices, -1)

    def impose(self, bans: Any) -> cython.int:
        """Replace them by a flat array of (source, target, first arrival, last arrival).

        After the time `horizon`, what is forbidden no longer changes.
        """
        row: cython.Py_ssize_t
        for row in range(0, self._rows.size, 5):
            self._heads.data[self._rows.data[row + 1]] = -1
        given: cython.p_int = ints_of(bans)
        count: cython.Py_ssize_t = len(bans) // 4
        forever: cython.int = FOREVER
        self._rows.size = self.horizon = 0
        self._rows.reserve(5 * count)
        field: cython.int
        for row in range(count):
            ban: cython.p_int = given + 4 * row
            for field in range(4):
                self._rows.push(ban[field])
            self._rows.push(self._heads.data[ban[1]])
            self._heads.data[ban[1]] = 5 * row
            self.horizon = max(self.horizon, ban[2] if ban[3] == forever else ban[3])
        return 0

    def forbid(self, source: cython.int, target: cython.int, time: cython.int) -> cython.bint:
        """Whether the move that arrives at this time is banned."""
        row: cython.int = self._heads.data[target]
        while row >= 0:
            ban: cython.p_int = self._rows.data + row
            if ban[2] <= time <= ban[3] and (ban[0] < 0 or ban[0] == source):
                return True
            row = ban[4]
        return False
