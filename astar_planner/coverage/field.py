"""Coverage for a machine with a turning radius: headlands, lanes, and the turns between them.

Every stroke is straight, or nearly. Hybrid A* plans each turn, and where it finds none, the strokes
on either side are cut short until it does.
"""

import math
from itertools import product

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

# In turning radii: how much is cut off a stroke, and how much longer than its gap a turn may be.
_CUTS, _LONGEST_TURN = (0, 0.5, 1, 1.5, 2.5), 8
_CANDIDATES, _MOST_CUSPS = 3, 2


def fenced(grid: Costmap, job: CoverageSettings) -> Costmap:
    """A costmap on which all that lies outside the job's `zone` is a wall."""
    if not job.zone:
        return grid
    frame, plan = grid.frame, grid.layers.as_map(marked=True)
    inside = np.zeros(plan.cells.shape, dtype=np.bool_)
    for polygon in job.zone:
        inside |= polygons.covered(frame.points_to_grid(np.array(polygon)), inside.shape)
    cells = np.where(inside, plan.cells, np.int8(OCCUPIED))
    return Costmap(
        OccupancyMap.of_percentages(cells, frame.resolution, frame.origin), grid.settings
    )


def keep_clear(floor: Floor, fence: Costmap) -> None:
    """Leave workable only the cells from which the body can turn away from a wall at full lock."""
    robot, metres = fence.settings.robot, fence.frame.resolution
    ahead, aside = np.transpose(robot.footprint or ((0, robot.radius),))
    swing = (
        np.hypot(ahead.clip(max=0), abs(aside) + robot.turning_radius).max() - robot.turning_radius
    )
    room = ndimage.distance_transform_edt(~fence.solid())[1:-1, 1:-1]
    floor.workable &= room > swing / metres + fence.model.margin_cells + 0.85
    floor.unlaned |= floor.dirty


class Turns:
    """Joins strokes, which are (N, 3) grid poses, into one drive from a start."""

    def __init__(self, floor: Floor, fence: Costmap, links: SteeredLinks, start: Floats) -> None:
        self._floor, self._fence, self._links = floor, fence, links
        self._within = links if fence is floor.grid else SteeredLinks.on(fence, floor.budget)
        self._radius = max(fence.settings.robot.turning_radius / fence.frame.resolution, 4)
        self._checker = drive_checker(fence)
        self._start, self._last = start, start[None]
        self._parts: list[Part] = []
        self.left_out = 0
        """How many strokes no turn led to."""

    def drive(self, strokes: list[Floats]) -> None:
        """Take each in turn, whichever is easiest to get to, in either direction."""
        ways = [
            (number, it)
            for number, stroke in enumerate(strokes)
            for it in (stroke, turned_round(stroke))
        ]
        ways = [(number, safe) for number, it in ways if len(safe := self._safe_part(it)) > 1]
        while ways:
            efforts = self._efforts(np.array([stroke[0] for _, stroke in ways]))
            best = [ways[index] for index in np.argsort(efforts, kind="stable")[:_CANDIDATES]]
            tries = product((_LONGEST_TURN, math.inf), _CUTS, best)
            taken = next((n for most, cut, (n, it) in tries if self._join(it, cut, most)), None)
            self.left_out += taken is None
            ways = [way for way in ways if way[0] != (best[0][0] if taken is None else taken)]

    def finish(self, dock: Floats | None) -> list[Part]:
        """The whole drive. It ends at the dock, or else where the machine can drive on."""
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
        """The longest, since a body that is longer at one end fits less far one way."""
        fits = np.array([self._checker.fits(pose) for pose in stroke.tolist()])
        first, stop = max(runs(fits), key=lambda run: run[1] - run[0], default=(0, 0))
        part = stroke[first:stop]
        is_safe = (
            len(part) > 1
            and self._checker.first_fault(part, forward(len(part)), 0, self._floor.budget) < 0
        )
        return part if is_safe else part[:0]

    def _efforts(self, entries: Floats) -> Floats:
        *place, yaw = self._last[-1]
        gaps = (entries[:, :2] - place) @ (1, 1j)
        courses = np.where(np.abs(gaps) > 2, np.angle(gaps), yaw)
        turns = np.abs(np.angle(np.exp(1j * np.array((courses - yaw, entries[:, 2] - courses)))))
        return np.abs(gaps) + self._radius * turns.sum(axis=0)

    def _join(self, stroke: Floats, cut: float, longest: float) -> bool:
        last, stroke = self._cut(self._last, 0, cut), self._cut(stroke, cut, 0)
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
        first = min(int(head * self._radius), max(len(stroke) - 2, 0))
        return stroke[first : max(len(stroke) - int(tail * self._radius), first + 2)]


def _forward(poses: Floats) -> Line:
    return np.column_stack((poses, np.ones(len(poses))))
