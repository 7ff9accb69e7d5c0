"""Coverage for a machine with a turning radius: headlands, lanes, and the turns between them.

Every stroke is straight, or nearly. Hybrid A* plans each turn, and where it finds none, the strokes
on either side are cut short until it does.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from astar_planner import polygons
from astar_planner.coverage.body import drive_checker, turned_round
from astar_planner.coverage.floor import Floor
from astar_planner.coverage.links import Line, Part, SteeredLinks
from astar_planner.coverage.route import runs
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.coverage.visits import room_at
from astar_planner.grid.costmap import Costmap
from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import OCCUPIED, OccupancyMap
from astar_planner.motion.lines import spans
from astar_planner.paths.path import forward

# The lengths to cut off a stroke to make room for a turn, in turning radii. Each is tried in turn.
_CUTS = (0, 0.5, 1, 1.5, 2.5)
# A good turn is at most this many turning radii longer than twice its gap, and has few cusps.
_LONGEST_TURN = 8
_MOST_CUSPS = 2
# This many of the easiest strokes are tried as the next one.
_CANDIDATES = 3


def fenced(grid: Costmap, job: CoverageSettings) -> Costmap:
    """Return a costmap on which all that lies outside the job's `zone` is a wall."""
    if not job.zone:
        return grid
    frame = grid.frame
    plan = grid.layers.as_map(marked=True)
    inside = np.zeros(plan.cells.shape, dtype=np.bool_)
    for polygon in job.zone:
        inside |= polygons.covered(frame.points_to_grid(np.array(polygon)), inside.shape)
    cells = np.where(inside, plan.cells, np.int8(OCCUPIED))
    return Costmap(
        OccupancyMap.of_percentages(cells, frame.resolution, frame.origin), grid.settings
    )


def keep_clear(floor: Floor, fence: Costmap) -> None:
    """Leave workable only the cells from which the body can turn away from a wall at full lock."""
    robot = fence.settings.robot
    metres = fence.frame.resolution
    ahead, aside = np.transpose(robot.footprint or ((0, robot.radius),))
    # The tail swings out to this distance from the centre of the turn.
    outermost = np.hypot(ahead.clip(max=0), abs(aside) + robot.turning_radius).max()
    swing = outermost - robot.turning_radius
    room = ndimage.distance_transform_edt(~fence.solid())[1:-1, 1:-1]
    floor.workable &= room > swing / metres + fence.model.margin_cells + 0.85
    floor.unlaned |= floor.dirty


class _Way(NamedTuple):
    """One direction in which to drive the stroke that has the number `stroke`."""

    stroke: int
    poses: Floats


class Turns:
    """Joins strokes, which are (N, 3) grid poses, into one drive from a start."""

    def __init__(self, floor: Floor, fence: Costmap, links: SteeredLinks, start: Floats) -> None:
        self._floor = floor
        self._fence = fence
        self._links = links
        self._within = links if fence is floor.grid else SteeredLinks.on(fence, floor.budget)
        self._radius = max(fence.settings.robot.turning_radius / fence.frame.resolution, 4)
        self._checker = drive_checker(fence)
        self._start = start
        self._last = start[None]
        self._parts: list[Part] = []
        self.left_out = 0
        """The number of strokes that were left out because no turn led to them."""

    def drive(self, strokes: list[Floats]) -> None:
        """Add some strokes to the drive, always the easiest to get to next, in either direction."""
        ways = []
        for number, stroke in enumerate(strokes):
            for directed in (stroke, turned_round(stroke)):
                safe = self._safe_part(directed)
                if len(safe) > 1:
                    ways.append(_Way(number, safe))
        while ways:
            efforts = self._efforts(np.array([way.poses[0] for way in ways]))
            easiest = [ways[index] for index in np.argsort(efforts, kind="stable")[:_CANDIDATES]]
            done = self._join_any(easiest)
            if done is None:
                self.left_out += 1
                done = easiest[0]
            ways = [way for way in ways if way.stroke != done.stroke]

    def _join_any(self, ways: list[_Way]) -> _Way | None:
        """Join one of some ways to the drive and return it, or None. Short turns come first."""
        for longest, cut, way in product((_LONGEST_TURN, math.inf), _CUTS, ways):
            if self._join(way.poses, cut, longest):
                return way
        return None

    def finish(self, dock: Floats | None) -> list[Part]:
        """Return the whole drive. It ends at the dock, or else where the machine can drive on."""
        if not self._parts and dock is None:
            return [(_forward(self._last), False)]
        for cut in _CUTS:
            last = self._cut(self._last, 0, cut)
            way = self._links.find(last[-1], self._start[:2] if dock is None else dock)
            if way is not None:
                break
        if dock is not None:
            way = self._links.to_dock(last[-1], dock) if way is None else way
            return [*self._parts, (_forward(last), bool(self._parts)), (way, False)]
        return [*self._parts, (_forward(last), True)]

    def _safe_part(self, stroke: Floats) -> Floats:
        """Return the longest part of a stroke where the body fits, or no poses if that is unsafe.

        A body that is longer at one end fits less far in one direction than in the other.
        """
        fits = np.array([self._checker.fits(pose) for pose in stroke.tolist()])
        first, stop = max(runs(fits), key=lambda run: run[1] - run[0], default=(0, 0))
        part = stroke[first:stop]
        is_safe = (
            len(part) > 1
            and self._checker.first_fault(part, forward(len(part)), 0, self._floor.budget) < 0
        )
        return part if is_safe else part[:0]

    def _efforts(self, entries: Floats) -> Floats:
        """Estimate the cells of driving, with turns, from the drive's end to each entry."""
        *place, yaw = self._last[-1]
        gaps = (entries[:, :2] - place) @ (1, 1j)
        courses = np.where(np.abs(gaps) > 2, np.angle(gaps), yaw)
        turns = np.abs(np.angle(np.exp(1j * np.array((courses - yaw, entries[:, 2] - courses)))))
        return np.abs(gaps) + self._radius * turns.sum(axis=0)

    def _join(self, stroke: Floats, cut: float, longest: float) -> bool:
        """Add a turn and then a stroke to the drive, if a turn is found. Return whether it was.

        `cut` is taken off the strokes on both sides, and `longest` limits the turn's extra length.
        Both are in turning radii.
        """
        last = self._cut(self._last, 0, cut)
        stroke = self._cut(stroke, cut, 0)
        regions = {self._fence.regions.of((int(v), int(u))) for u, v, _ in (last[-1], stroke[0])}
        way = self._within.find(last[-1], stroke[0]) if len(regions) == 1 else None
        cleans = way is not None and bool(self._parts)
        if way is None and (len(regions) > 1 or not self._checker.fits(tuple(last[-1]))):
            way = self._links.find(last[-1], stroke[0])
        gap = math.dist(last[-1, :2], stroke[0, :2])
        if way is None or spans(way[:, :2]).sum() > 2 * gap + longest * self._radius:
            return False
        if longest < math.inf and np.count_nonzero(np.diff(way[:, 3])) > _MOST_CUSPS:
            return False
        cleans &= np.ptp(room_at(self._floor.rooms, way)) == 0
        self._parts += [(_forward(last), bool(self._parts)), (way, bool(cleans))]
        self._last = stroke
        return True

    def _cut(self, stroke: Floats, head: float, tail: float) -> Floats:
        """Cut `head` and `tail` turning radii off a stroke's ends, but keep two poses."""
        first = min(int(head * self._radius), max(len(stroke) - 2, 0))
        return stroke[first : max(len(stroke) - int(tail * self._radius), first + 2)]


def _forward(poses: Floats) -> Line:
    return np.column_stack((poses, np.ones(len(poses))))
