"""What the tool drives with: laps round the edges, lanes within them, and spots for the rest."""

import cmath
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.coverage.areas import Area
from astar_planner.coverage.body import WallPasses
from astar_planner.coverage.contours import straightened
from astar_planner.coverage.floor import RIM_CELLS, Floor, centres, steps_along
from astar_planner.coverage.raster import open_lines
from astar_planner.coverage.route import ALL_AROUND, runs
from astar_planner.coverage.visits import by_room, room_at
from astar_planner.maps.costs import INSCRIBED
from astar_planner.maps.frame import Floats

# How far from the outermost cells a lap may run. It lets a staircase become a slanted line.
_WALL_SLACK_CELLS = 1.0
# A lap may use much of that slack for only so many cells in a row. So along a wall that is nearly
# square to the grid, it keeps closer.
_SLACK_STRETCH = 3
_STRAIGHT_WALL_CELLS = 1.5
_SHORTEST_WALL_CELLS = 12
# A lap is cut this often, in lane spacings, so that the tour can leave it for the lanes nearby.
_STROKE_LANES = 8
# A stretch of lap that cleans nothing is still driven if it is this short, in lane spacings.
_IDLE_LANES = 3

# A lane can lie in this many places within one lane spacing.
_PLACES = 8
# What one more stroke costs, in lane spacings of driving.
_STROKE_COST = 1.5
# A lane goes on across so many spacings of floor that is clean already.
_BRIDGED = 1.5


def wall_sides(floor: Floor, outlines: list[Floats]) -> NDArray[np.complex128]:
    """Return each straight stretch of some outlines, as a complex vector in cells."""
    sides = [np.empty(0, dtype=np.complex128)]
    for line in outlines:
        if len(line) <= _SHORTEST_WALL_CELLS:
            continue
        slack = np.full(len(line), _STRAIGHT_WALL_CELLS)
        corners = straightened(floor.workable, line, slack, len(line), floor.budget)
        counts = np.diff(corners)
        firsts, counts = (each[counts >= _SHORTEST_WALL_CELLS] for each in (corners[:-1], counts))
        # A chord's ends lie round the corners, which would tilt it. Its two inner thirds do not.
        sums = (line @ (1, 1j)).cumsum()
        third = counts // 3
        middles = firsts + counts // 2
        sides.append(
            (sums[middles + third] - 2 * sums[middles] + sums[middles - third]) * 3 / third
        )
    return np.concatenate(sides)


def chords(floor: Floor, outlines: list[Floats], shortest: float) -> list[Floats]:
    """Return the outlines' straight stretches of `shortest` cells or more, each in one room."""
    lines = []
    near = ndimage.binary_dilation(floor.workable, ALL_AROUND, 2)
    for outline in outlines:
        slack = np.full(len(outline), _STRAIGHT_WALL_CELLS)
        for first, last in pairwise(straightened(near, outline, slack, len(outline), floor.budget)):
            if math.dist(outline[first], outline[last]) >= shortest:
                lines += _fitted(floor, outline[first : last + 1] @ (1, 1j))
    lines = [line for own in by_room(floor.rooms, lines).values() for line in own]
    return [line for line in lines if math.dist(line[0], line[-1]) >= shortest]


def _fitted(floor: Floor, edge: NDArray[np.complexfloating]) -> list[Floats]:
    """Fit a straight line along an edge, and return its open parts.

    The edge's ends lie round the corners and would tilt the line, so the fit leaves them out.
    """
    middle = edge[len(edge) // 8 : len(edge) - len(edge) // 8]
    centre = middle.mean()
    # This is the principal axis of the points, as a unit vector toward the edge's end.
    way = cmath.rect(1, cmath.phase(((middle - centre) ** 2).sum()) / 2)
    way *= np.sign(((edge[-1] - edge[0]) / way).real)
    along = ((edge - centre) / way).real
    innermost = ((middle - centre) / way).imag.max()
    # A line that is slanted to the grid needs up to 0.4 cells more to clear the staircase.
    inset = 0.4 * abs((way * way).imag) ** 0.25
    ends = centre + (np.array((along.min(), along.max())) + 1j * (innermost + inset)) * way
    line = steps_along(np.column_stack((ends.real, ends.imag)))
    return [
        line[start : stop + 1]
        for start, stop in runs(open_lines(floor.workable, line[:-1], line[1:]))
    ]


def wall_strokes(floor: Floor, lines: list[Floats], passes: WallPasses | None) -> list[Floats]:
    """Return (N, 3) poses along the wall of each line that cleans something, and sweep them.

    For a robot that can turn on the spot, a line that cannot get nearer is left to the laps.
    """
    strokes = []
    for line in lines:
        poses = passes.along(complex(*line[1]), complex(*line[-2])) if passes else None
        if poses is None and floor.grid.settings.plans_headings:
            poses = straight(line)
        if poses is not None and np.ptp(room_at(floor.rooms, poses)) == 0:
            points = poses[:, :2].copy()
            if floor.tool.sweep(floor.dirty, points[:-1], points[1:], floor.budget).any():
                floor.sweep(points, RIM_CELLS)
                strokes.append(poses)
    return strokes


def straight(line: Floats) -> Floats:
    """Return the (N, 3) poses along a straight line of points."""
    yaw = cmath.phase(complex(*(line[-1] - line[0])))
    return np.column_stack((line, np.full(len(line), yaw)))


def lap_strokes(floor: Floor, outlines: list[Floats]) -> list[Floats]:
    """Return the parts of some outlines that clean something, and mark them as swept."""
    # At the edge of the map or of what is known, the tool need only reach the outermost cells.
    beyond = floor.cells & ~floor.workable
    beyond |= floor.grid.costs == INSCRIBED
    walled = ndimage.binary_dilation(beyond, ALL_AROUND)
    loose = max(floor.spacing / 2 - 0.5, _WALL_SLACK_CELLS)
    strokes = []
    for outline in sorted(outlines, key=len, reverse=True):
        columns, rows = outline.astype(np.intp).T
        slack = np.where(walled[rows, columns], _WALL_SLACK_CELLS, loose)
        corners = straightened(floor.workable, outline, slack, _SLACK_STRETCH, floor.budget)
        points = steps_along(outline[corners])
        useful = floor.tool.sweep(floor.dirty, points[:-1], points[1:], floor.budget) > 0
        for start, stop in runs(useful, _IDLE_LANES * floor.spacing):
            floor.sweep(points[start : stop + 1], RIM_CELLS)
            count = math.ceil((stop - start) / (_STROKE_LANES * floor.spacing))
            cuts = np.linspace(start, stop, count + 1).astype(np.intp)
            strokes += [points[first : last + 1] for first, last in pairwise(cuts)]
    return strokes


class _Layout(NamedTuple):
    """Lanes over some points, in a frame that is turned so that they run along the real axis."""

    cost: float
    turn: complex
    points: NDArray[np.complex128]
    heights: Floats


def lane_strokes(floor: Floor, area: Area, fixed: bool) -> list[Floats]:
    """Return lanes over what is left of an area, and mark them as swept.

    Unless its angle is `fixed`, they run along the area's own long axis if that is shorter.
    """
    cells = area.cells[floor.unlaned[area.cells[:, 0], area.cells[:, 1]]]
    if len(cells) == 0:
        return []
    points = centres(cells) @ np.array((1, 1j))
    layout = _lay_out(points, area.angle, floor.spacing)
    floor.budget.check()
    if not fixed and len(layout.heights) > 1:
        axis = cmath.phase(((points - points.mean()) ** 2).sum()) / 2
        other = _lay_out(points, axis, floor.spacing)
        if other.cost < 0.9 * layout.cost:
            layout = other
    floor.budget.check()
    strokes = []
    for ends in _lanes(layout, floor.spacing):
        line = steps_along(np.column_stack((ends.real, ends.imag)))
        for start, stop in runs(open_lines(floor.workable, line[:-1], line[1:])):
            strokes.append(line[start : stop + 1])
            floor.sweep(strokes[-1])
    return strokes


def _lay_out(points: NDArray[np.complex128], angle: float, spacing: float) -> _Layout:
    """Return the cheapest lanes that are at most `spacing` apart, by dynamic programming."""
    turn = cmath.rect(1, angle)
    pitch = spacing / _PLACES
    stride = max(spacing / 2, 1.5)
    points = points / turn
    # Centres on the border between two places would fall to either side of it by rounding.
    bottom = points.imag.min() - pitch * (_PLACES - 1 + 0.4321)
    rows = ((points.imag - bottom) / pitch).astype(np.intp)
    columns = ((points.real - points.real.min()) / stride).astype(np.intp)
    taken = np.zeros((rows.max() + _PLACES + 1, columns.max() + 2), dtype=np.intc)
    taken[rows + 1, columns + 1] = 1
    below = taken.cumsum(axis=0, dtype=np.intc)
    # For a lane at each place, these are the strides along it in which it has a point to clean.
    needed = below[_PLACES:] > below[:-_PLACES]
    strokes = (needed[:, 1:] & ~needed[:, :-1]).sum(axis=1)
    costs = (needed.sum(axis=1) * stride + strokes * _STROKE_COST * spacing).tolist()

    totals = costs[:_PLACES]
    before = [-1] * _PLACES
    for place in range(_PLACES, len(costs)):
        options = totals[-_PLACES:]
        least = min(options)
        totals.append(least + costs[place])
        before.append(place - _PLACES + options.index(least))
    place = min(range(len(totals) - _PLACES, len(totals)), key=totals.__getitem__)
    cost = totals[place]
    chosen = []
    while place >= 0:
        chosen.append(place)
        place = before[place]
    return _Layout(cost, turn, points, bottom + pitch * np.array(chosen[::-1]) + spacing / 2)


def _lanes(layout: _Layout, spacing: float) -> Iterator[NDArray[np.complex128]]:
    """Return the two ends of each lane. A lane stops once the tool has reached its last point."""
    points = layout.points
    heights = layout.heights
    lane = np.searchsorted((heights[1:] + heights[:-1]) / 2, points.imag)
    order = np.argsort(lane * (np.ptp(points.real) + 1) + points.real)
    lane = lane[order]
    along = points.real[order]
    beside = points.imag[order] - heights[lane]
    reach = np.sqrt(np.maximum((spacing / 2 - RIM_CELLS) ** 2 - beside**2, 0))
    apart = (np.diff(lane) > 0) | (np.diff(along) > max(_BRIDGED * spacing, 3))
    firsts = np.flatnonzero(np.concatenate(([True], apart)))
    begins = np.minimum.reduceat(along + reach, firsts)
    ends = np.maximum.reduceat(along - reach, firsts)
    middles = (begins + ends) / 2
    spans = np.column_stack((np.minimum(begins, middles), np.maximum(ends, middles)))
    return iter((spans + 1j * heights[lane[firsts], None]) * layout.turn)


def spot_strokes(floor: Floor) -> list[Floats]:
    """Return a spot for each cell that is still dirty: the nearest place that reaches it."""
    strokes = []
    for row, column in np.argwhere(floor.dirty).tolist():
        if not floor.dirty[row, column]:
            continue
        window = floor.grid.frame.around((column + 0.5, row + 0.5), floor.radius)
        places = np.argwhere(floor.reachable[window])
        places += (window[0].start, window[1].start)
        distances = np.hypot(*(places - (row, column)).T)
        # Places outside the zone come last.
        outside = ~floor.workable[places[:, 0], places[:, 1]]
        for index in np.lexsort((distances, outside, distances > floor.radius)):
            spot = centres(places[[index, index]])
            if floor.tool.sweep(floor.dirty, spot[:1], spot[1:], floor.budget)[0]:
                strokes.append(spot)
            if not floor.dirty[row, column]:
                break
    return strokes
