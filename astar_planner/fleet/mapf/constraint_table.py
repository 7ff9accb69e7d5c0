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
"""The source of a ban whose target is forbidden however it is reached."""


@cython.final
@cython.cclass
class ConstraintTable:
    """One robot's forbidden moves, in a linked list for each vertex that they lead to.

    A row has five numbers: the source, the target, the first and the last time of arrival that are
    banned, and the next row with the same target.
    """

    def __init__(self, vertices: int) -> None:
        self._heads = Vector()
        self._rows = Vector()
        self._heads.fill(vertices, -1)

    def impose(self, bans: Any) -> cython.int:
        """Replace the bans by a flat array of (source, target, first arrival, last arrival).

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
            target: cython.int = ban[1]
            first: cython.int = ban[2]
            last: cython.int = ban[3]
            self._rows.push(self._heads.data[target])
            self._heads.data[target] = 5 * row
            self.horizon = max(self.horizon, first if last == forever else last)
        return 0

    def forbid(self, source: cython.int, target: cython.int, time: cython.int) -> cython.bint:
        """Return whether the move that arrives at `time` is banned."""
        row: cython.int = self._heads.data[target]
        while row >= 0:
            ban: cython.p_int = self._rows.data + row
            banned_source: cython.int = ban[0]
            first: cython.int = ban[2]
            last: cython.int = ban[3]
            if first <= time <= last and (banned_source < 0 or banned_source == source):
                return True
            row = ban[4]
        return False
