"""Joins strokes into one drive, and leaves out those that cannot be driven or are not worth it."""

import math
from collections.abc import Iterator

import numpy as np

from astar_planner.coverage.dead_ends import DeadEnds, Passable
from astar_planner.coverage.floor import Floor
from astar_planner.coverage.links import Line, Links, Part, line_of
from astar_planner.coverage.route import runs, step_lengths
from astar_planner.coverage.turns import Cut, Turns
from astar_planner.maps.frame import Floats

# The tool stays on along a link that is at most this many times the size of the machine's turns.
_LONGEST_TURN_SIZES = 14
# A search for a link tries this many ways to cut the strokes short.
_SEARCHED_CUTS = 0, 8, 15
# A link is good enough if it is all forward, and at most this many sizes longer than twice its gap.
_DETOUR_SIZES = 8


class Drive:
    """A route as it grows. Its last stroke may still be cut short, to make room for a turn.

    Args:
        floor: The job's floor, on which it records what is swept.
        links: Plans links anywhere on the map.
        inner_links: Plans links on the costmap of `floor.body`, which may be fenced in.
        escape: The line on which the start gets clear.
    """

    def __init__(self, floor: Floor, links: Links, inner_links: Links, escape: Line) -> None:
        self._floor = floor
        self._body = floor.body
        self._links = links
        self._inner_links = inner_links
        self._turns = Turns(floor)
        self.turn_size = self._turns.size
        """The scale of the machine's turns, in cells."""
        self._parts: list[Part] = [(escape, False)]
        self._last = escape[-1:, :3]
        self._dead_ends = DeadEnds(floor.body) if floor.body.can_get_stuck else None
        self._run_out = self._last
        """A way on from the end of `_last`, to where a car that cannot reverse can turn."""
        self._is_working = False
        """Whether `_last` is a stroke, and not just the start."""

    @property
    def pose(self) -> Floats:
        """Where the drive ends so far."""
        return self._last[-1]

    def add(self, stroke: Floats, is_lap: bool = False, is_extra: bool = False) -> bool:
        """Drive on to some safe poses and along them, as far as that is worth the time.

        A stroke that `is_extra` is not on the way to others, so it must be worth its link too.
        Returns False if no way leads to it, or on from it.
        """
        floor = self._floor
        gains = floor.gains(stroke, floor.left)
        useful = np.flatnonzero(gains)
        if len(useful) == 0:
            return True
        # A body that steers needs a lap's ends, to close in on the wall and to get away from it.
        if not (is_lap and self._body.steers):
            stroke = stroke[useful[0] : useful[-1] + 2]
        passable = self._dead_ends.passable(stroke) if self._dead_ends else None
        if passable:
            stroke = passable.stroke
            gains = floor.gains(stroke, floor.left)
        elif self._dead_ends:
            return False
        seconds = floor.pace.along(stroke)
        if not floor.pace.is_worth(gains.sum(), seconds + floor.pace.half_turn):
            return True
        found = self._way_to(stroke)
        if found is None and passable:
            found = self._way_by_run_out(passable)
        if found is None:
            return False
        cut, way = found
        if is_extra and not floor.pace.is_worth(gains.sum(), seconds + floor.pace.along(way)):
            return True
        self._commit(self._last[: cut.leaves + 1])
        self._add_link(way)
        self._last = stroke[cut.joins :]
        self._run_out = passable.run_out if passable else stroke[-1:]
        self._is_working = True
        floor.sweep(self._turns.sure_part(self._last))
        return True

    def settle(self) -> None:
        """Count all of the last stroke as swept, and let a turn cut little off it."""
        if not self._is_working:
            return
        self._floor.sweep(self._last.repeat(2, axis=0))
        kept = math.ceil(2 * self._turns.size) if self._body.steers else 0
        first = max(len(self._last) - 1 - kept, 0)
        self._commit(self._last[: first + 1])
        self._last = self._last[first:]
        self._is_working = len(self._last) > 1

    def finish(self, dock: Floats | None) -> list[Part]:
        """Return the whole drive, on to a dock if there is one. Raises PlanningError."""
        if dock is None:
            self._commit(self._last)
            return self._parts
        if self._body.steers:
            for leaves in dict.fromkeys(
                cut.leaves for cut in self._turns.cuts(self._last, dock[None])
            ):
                if (way := self._links.find(self._last[leaves], dock)) is not None:
                    self._commit(self._last[: leaves + 1])
                    return [*self._parts, (way, False)]
        way = self._links.to_dock(self._run_out[-1], dock)
        self._commit(self._last)
        return [*self._parts, (line_of(self._run_out), False), (way, False)]

    def _commit(self, poses: Floats) -> None:
        if self._is_working:
            self._parts.append((line_of(poses), True))
            self._floor.sweep(poses if len(poses) > 1 else poses.repeat(2, axis=0))

    def _add_link(self, way: Line) -> None:
        """Add a link. If it is short, the tool stays on wherever it may."""
        floor = self._floor
        is_short = step_lengths(way).sum() <= _LONGEST_TURN_SIZES * self._turns.size
        may_work = floor.may_work(way)
        if not (is_short and self._is_working and may_work[0]):
            self._parts.append((way, False))
            return
        done = 0
        for first, stop in runs(may_work):
            if stop - first > 1:
                self._parts += [(way[done : first + 1], False), (way[first:stop], True)]
                floor.sweep(way[first:stop])
                done = stop - 1
        self._parts.append((way[done:], False))

    def _way_by_run_out(self, passable: Passable) -> tuple[Cut, Line] | None:
        """Return a car's way to a stroke, by the places where it is known to have room to turn."""
        way = self._links.find(self._run_out[-1], passable.run_in[0])
        if way is None:
            return None
        lines = line_of(self._run_out[:-1]), way[:-1], line_of(passable.run_in)
        return Cut(len(self._last) - 1, 0), np.concatenate(lines)

    def _way_to(self, stroke: Floats) -> tuple[Cut, Line] | None:
        """Return where to leave the last stroke and join another, and the way between them."""
        is_spot = not step_lengths(stroke[[0, -1]]).any() and len(stroke) == 2
        if not is_spot and (turn := self._turns.between(self._last, stroke)):
            return turn.cut, line_of(turn.poses)
        if not self._body.steers:
            way = self._links.find(self._last[-1], stroke[0])
            return None if way is None else self._rounded(way, stroke, is_spot)
        if self._body.can_get_stuck and (turn := self._turns.between(self._last, stroke, True)):
            return turn.cut, line_of(turn.poses)
        ways = []
        for cut, way in self._searched(stroke):
            gap = math.dist(way[0, :2], way[-1, :2])
            is_short = step_lengths(way).sum() <= 2 * gap + _DETOUR_SIZES * self._turns.size
            if is_short and way[:, 3].min() > 0:
                return cut, way
            ways.append((cut, way))
        return min(ways, key=lambda each: self._floor.pace.along(each[1]), default=None)

    def _searched(self, stroke: Floats) -> Iterator[tuple[Cut, Line]]:
        """Yield the ways that Hybrid A* finds to a stroke, with more and more cut off its ends."""
        cuts = list(self._turns.cuts(self._last, stroke))
        for cut in dict.fromkeys(cuts[min(index, len(cuts) - 1)] for index in _SEARCHED_CUTS):
            ends = self._last[cut.leaves], stroke[cut.joins]
            links = self._inner_links if self._is_fenced_in(ends) else self._links
            way = links.find(*ends)
            if way is not None:
                yield cut, way

    def _is_fenced_in(self, ends: tuple[Floats, Floats]) -> bool:
        """Tell whether the body is clear of the fence at two poses in one piece of field."""
        regions = self._body.grid.regions
        begin, end = (regions.of((int(v), int(u))) for u, v, _ in ends)
        return begin == end and self._body.first_fault(np.array([ends[0]] * 2)) < 0

    def _rounded(self, way: Line, stroke: Floats, is_spot: bool) -> tuple[Cut, Line]:
        """Return a circle's link with a curve in place of the turn on the spot at each end."""
        poses = way[:, :3]
        cut = Cut(len(self._last) - 1, 0)
        if len(poses) < 3:
            return cut, way
        if turn := self._turns.between(self._last, poses):
            cut = cut._replace(leaves=turn.cut.leaves)
            poses = np.concatenate((turn.poses, poses[turn.cut.joins + 1 :]))
        if not is_spot and (turn := self._turns.between(poses, stroke)):
            cut = cut._replace(joins=turn.cut.joins)
            poses = np.concatenate((poses[: turn.cut.leaves], turn.poses))
        return cut, line_of(poses)
