"""The curves that join one stroke to the next without a stop."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from astar_planner.coverage.floor import Floor
from astar_planner.maps.frame import Floats
from astar_planner.paths.curves import poses_along, shortest_curve

# The lengths that may be cut off a stroke to make room for a turn, in multiples of the machine's
# size. The turn itself cleans about as much as the first of them takes away.
_ROUND_CUTS = 0.8, 0.0, 1.5
_STEERED_CUTS = 0.3, 0.0, 0.7, 1.1, 1.6, 2.3
# A car's turns are this much wider than its tightest, which leaves room to ease into them.
_CAR_RADIUS_FACTOR = 1.08
# A curve is direct if it turns at most this much more than it must.
_MOST_SWERVE_RAD = 2.2
_LEAST_RADIUS_CELLS = 0.5


class Cut(NamedTuple):
    """Where one stroke is left and the next is joined, as indices of their poses."""

    leaves: int
    joins: int


class Turn(NamedTuple):
    """A way from one stroke to the next."""

    cut: Cut
    poses: Floats


class Turns:
    """Finds Dubins curves between strokes, which are (N, 3) grid poses about a cell apart."""

    def __init__(self, floor: Floor) -> None:
        self._floor = floor
        body = self._body = floor.body
        self.size = max(floor.spacing / 2, body.turning_radius)
        """The scale of the machine's turns, in cells."""
        if body.steers:
            self.size = max(self.size, body.grid.body_reach)
        self._lead = body.backend.ramp / 2 if body.turning_radius and body.backend.smooths else 0.0
        cuts: tuple[float, ...] = _STEERED_CUTS if body.steers else _ROUND_CUTS
        if not floor.pace.least_rate:
            # No time is worth a cell.
            cuts = tuple(sorted(cuts))
        ranks = sorted(product(range(len(cuts)), repeat=2), key=lambda pair: (max(pair), sum(pair)))
        self._cuts = [(cuts[back] * self.size, cuts[ahead] * self.size) for back, ahead in ranks]

    def cuts(self, last: Floats, stroke: Floats) -> Iterator[Cut]:
        """Yield the ways to shorten two strokes, with those that lose least first."""
        found = set()
        behind = _Ruler(last[::-1], self.size)
        onward = _Ruler(stroke, self.size)
        for back, ahead in self._cuts:
            cut = Cut(len(last) - 1 - behind.index_at(back), onward.index_at(ahead))
            if cut not in found:
                found.add(cut)
                yield cut

    def sure_part(self, stroke: Floats) -> Floats:
        """Return the poses of a stroke that no turn will cut off its end."""
        most = max(back for back, _ in self._cuts)
        return stroke[: len(stroke) - _Ruler(stroke[::-1], self.size).index_at(most)]

    def between(self, last: Floats, stroke: Floats, may_loop: bool = False) -> Turn | None:
        """Return a safe curve from the end of one stroke to the beginning of another, or None.

        Unless it `may_loop`, it turns little more than it must.
        """
        for cut in self.cuts(last, stroke):
            begin = last[cut.leaves].tolist()
            for motions in self._curves(begin, stroke[cut.joins].tolist(), may_loop):
                poses = self._driven(begin, motions)
                if poses is not None:
                    # Rounding leaves a curve's end a hair off its aim.
                    poses[-1, :2] = stroke[cut.joins, :2]
                    return Turn(cut, poses)
        return None

    def _curves(self, begin: list[float], end: list[float], may_loop: bool) -> list[Floats]:
        """Return the curves between two poses, as rows of (length, turn), the quickest first."""
        gap = math.dist(begin[:2], end[:2])
        least_turn = abs(math.remainder(end[2] - begin[2], math.tau))
        timed = []
        for radius in self._radii(gap):
            curve = self._dubins(begin, end, radius)
            motions = curve.tolist()
            if may_loop or sum(abs(turn) for _, turn in motions) <= least_turn + _MOST_SWERVE_RAD:
                timed.append((self._floor.pace.on_curve(motions), radius, curve))
        return [curve for *_, curve in sorted(timed, key=lambda each: each[:2])]

    def _dubins(self, begin: list[float], end: list[float], radius: float) -> Floats:
        """Return the shortest curve. A car's has a straight at each end, on which it steers."""
        if not self._lead:
            return shortest_curve(begin, end, radius, False).reshape(-1, 2)
        inner = _ahead_of(begin, self._lead), _ahead_of(end, -self._lead)
        straight = [(self._lead, 0.0)]
        return np.concatenate(
            (straight, shortest_curve(*inner, radius, False).reshape(-1, 2), straight)
        )

    def _radii(self, gap: float) -> set[float]:
        # A long body needs a wide curve to turn onto a lap.
        radii = {2 * self.size} if self._body.steers else set()
        if self._body.turning_radius:
            return radii | {_CAR_RADIUS_FACTOR * self._body.turning_radius}
        # Half a lane's width joins two lanes by one semicircle.
        semicircle = 0.49 * self._floor.spacing
        radii |= {min(self._floor.pace.fast_radius, 0.49 * gap), semicircle, semicircle / 2.5}
        return {max(radius, _LEAST_RADIUS_CELLS) for radius in radii}

    def _driven(self, begin: list[float], curve: Floats) -> Floats | None:
        """Return the poses along a curve, or None if it is unsafe."""
        body = self._body
        motions = np.zeros((len(curve), 3))
        motions[:, :2] = curve
        poses, _ = poses_along(tuple(begin), motions)
        if len(poses) > 1 and body.first_fault(poses) >= 0:
            return None
        if self._lead:
            eased = body.backend.eased_between_straights(tuple(begin), motions, body.budget)
            eased_poses, _ = poses_along(tuple(begin), eased)
            if len(eased_poses) > 1 and body.first_fault(eased_poses) < 0:
                return eased_poses
        return poses


def _ahead_of(pose: list[float], distance: float) -> list[float]:
    u, v, yaw = pose
    return [u + distance * math.cos(yaw), v + distance * math.sin(yaw), yaw]


class _Ruler:
    """Measures along the first few poses of a stroke, but never past a third of it."""

    def __init__(self, poses: Floats, size: float) -> None:
        head = poses[: min(int(12 * size) + 2, len(poses) // 3 + 1), :2]
        self._distances = np.hypot(*(head[1:] - head[:-1]).T).cumsum()

    def index_at(self, distance: float) -> int:
        """Return the index of the last pose within some cells of the first."""
        return int(self._distances.searchsorted(distance, "right"))
