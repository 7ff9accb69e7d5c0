"""Lanes over what the laps leave, and spots for the cells that are still left then."""

import cmath
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.coverage.areas import Area, split, wall_angles
from astar_planner.coverage.contours import straightened
from astar_planner.coverage.floor import RIM_CELLS, Floor, centres, steps_along
from astar_planner.coverage.raster import open_lines
from astar_planner.coverage.route import pieces_of, runs
from astar_planner.maps.frame import Floats

_STRAIGHT_WALL_CELLS = 1.5
_SHORTEST_WALL_CELLS = 12
# A lane can lie in this many places within one lane spacing.
_PLACES = 8
# What one more stroke costs, in lane spacings of driving.
_STROKE_COST = 1.5
# A lane goes on across so many spacings of floor that is clean already.
_BRIDGED = 1.5


def lanes_of(floor: Floor, outlines: list[Floats], angle: float | None) -> list[Floats]:
    """Return the lanes over what is left of the present room, and mark them as planned.

    Each is a line of (N, 2) grid points for the tool's middle. They run at `angle` on the grid or,
    with None, along whichever of the room's `outlines` suits each area.
    """
    rows, columns = floor.window
    angles = wall_angles(_wall_sides(floor, outlines)) if angle is None else [angle]
    lanes = []
    for area in split(floor.unlaned[floor.window], angles, floor.spacing, floor.budget):
        floor.budget.check()
        placed = area._replace(cells=area.cells + np.array((rows.start, columns.start)))
        lanes += _lanes_over(floor, placed, angle is not None)
    return lanes


def patch_lanes(floor: Floor, angle: float | None) -> list[Floats]:
    """Return lanes over each patch of the present room that is worth a visit, and plan on them.

    They run at `angle` on the grid or, with None, along each patch.
    """
    rows, columns = floor.window
    lanes = []
    for cells in pieces_of(floor.unlaned[floor.window]):
        if not floor.pace.is_worth(len(cells), floor.pace.half_turn):
            break
        placed = cells + np.array((rows.start, columns.start))
        own_angle = _long_axis(_points_of(placed)) if angle is None else angle
        lanes += _lanes_over(floor, Area(placed, own_angle), fixed=True)
    return lanes


def _points_of(cells: NDArray[np.intp]) -> NDArray[np.complex128]:
    """Return the centres of (N, 2) rows and columns, as u + iv."""
    return centres(cells).view(np.complex128).ravel()


def _long_axis(points: NDArray[np.complex128]) -> float:
    return cmath.phase(((points - points.mean()) ** 2).sum()) / 2


def _wall_sides(floor: Floor, outlines: list[Floats]) -> NDArray[np.complex128]:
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


class _Layout(NamedTuple):
    """Lanes over some points, in a frame that is turned so that they run along the real axis."""

    cost: float
    turn: complex
    points: NDArray[np.complex128]
    heights: Floats


def _lanes_over(floor: Floor, area: Area, fixed: bool) -> list[Floats]:
    """Return lanes over what is left of an area, and mark them as planned.

    Unless its angle is `fixed`, they run along the area's own long axis if that is shorter.
    """
    cells = area.cells[floor.unlaned[area.cells[:, 0], area.cells[:, 1]]]
    if len(cells) == 0:
        return []
    points = _points_of(cells)
    layout = _lay_out(points, area.angle, floor.spacing)
    floor.budget.check()
    if not fixed and len(layout.heights) > 1:
        other = _lay_out(points, _long_axis(points), floor.spacing)
        if other.cost < 0.9 * layout.cost:
            layout = other
    floor.budget.check()
    strokes = []
    for ends in _lanes(layout, floor.spacing):
        line = steps_along(np.column_stack((ends.real, ends.imag)))
        for start, stop in runs(open_lines(floor.workable, line[:-1], line[1:])):
            lane = line[start : stop + 1]
            seconds = floor.pace.on_arc(len(lane) - 1, 0) + floor.pace.half_turn
            if floor.pace.is_worth(floor.plan_line(lane), seconds):
                strokes.append(lane)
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
    across = points.imag[order]
    apart = (np.diff(lane) > 0) | (np.diff(along) > max(_BRIDGED * spacing, 3))
    is_first = np.concatenate(([True], apart))
    firsts = np.flatnonzero(is_first)
    lowest = np.minimum.reduceat(across, firsts)
    highest = np.maximum.reduceat(across, firsts)
    # A narrow strip may be an aisle, in which the body fits only along the middle.
    is_narrow = highest - lowest < spacing / 2
    heights = np.where(is_narrow, (lowest + highest) / 2, heights[lane[firsts]])
    beside = across - heights[is_first.cumsum() - 1]
    reach = np.sqrt(np.maximum((spacing / 2 - RIM_CELLS) ** 2 - beside**2, 0))
    begins = np.minimum.reduceat(along + reach, firsts)
    ends = np.maximum.reduceat(along - reach, firsts)
    middles = (begins + ends) / 2
    spans = np.column_stack((np.minimum(begins, middles), np.maximum(ends, middles)))
    return iter((spans + 1j * heights[:, None]) * layout.turn)


def spots_of(floor: Floor) -> list[Floats]:
    """Return places from which a tool reaches the cells that no stroke does, if that is worth it.

    Each is a line of two equal points, for a robot that is round and has its tool in the middle.
    """
    rows, columns = floor.window
    corner = np.array((rows.start, columns.start))
    pace = floor.pace
    spots: list[Floats] = []
    for patch in pieces_of(floor.dirty[floor.window]):
        if not pace.is_worth(len(patch), pace.half_turn):
            break
        for cell in (patch + corner).tolist():
            spots += _spots_for(floor, (cell[0], cell[1]))
    return spots


def _spots_for(floor: Floor, cell: tuple[int, int]) -> Iterator[Floats]:
    """Yield the nearest places to a cell that clean something, until that cell is clean."""
    if not floor.dirty[cell]:
        return
    window = floor.grid.frame.around((cell[1] + 0.5, cell[0] + 0.5), floor.radius)
    places = np.argwhere(floor.workable[window]) + np.array((window[0].start, window[1].start))
    for index in np.argsort(np.hypot(*(places - cell).T), kind="stable"):
        spot = centres(places[[index, index]])
        if floor.pace.is_worth(floor.plan_line(spot), floor.pace.half_turn):
            yield spot
        if not floor.dirty[cell]:
            return
