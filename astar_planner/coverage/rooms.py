"""Splits a floor into rooms at its doorways.

The distance to the walls has a peak in each room and a saddle in each doorway. The basins of its
watershed are merged wherever the saddle between them is too wide for a door, or hardly narrower
than one of the two. Two walls whose ends face each other make a doorway too, even a wide one.
Furniture that stands free of the walls is left out first.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.budget import Budget
from astar_planner.coverage.raster import steepest_tops, territories
from astar_planner.coverage.route import ALL_AROUND, borders
from astar_planner.grid.regions import Mask, label
from astar_planner.maps.frame import Floats

Labels = NDArray[np.intc]

# A thing that stands free is furniture if it is shorter than this.
_FURNITURE_LENGTH_M = 3.0
# It is furniture too if it is narrower than this, and fills half of its bounding box.
_FURNITURE_WIDTH_M = 1.6
# A doorway is narrower than this share of the widest place on each side.
_NARROWING = 0.66
# The end of a wall is thinner than this, and sticks out by more.
_WALL_M = 0.3
# Two ends make a doorway if they are this near, and face each other to within this angle.
_WIDEST_OPENING_M = 7.0
_FACING_RAD = 0.2
# Floor this near to unknown space does not count toward the least area of a room.
_UNSEEN_M = 0.5
_LEAST_ROOM_M2 = 3.0
_LEAST_ROOM_WIDTH_M = 1.2
_CELLS_AT_ONCE = 1000


def rooms_of(
    free: Mask, occupied: Mask, resolution: float, door_width: float, budget: Budget
) -> Labels:
    """Return each cell's room on one connected floor, numbered from 1 row by row, or 0 off it."""
    rooms = free.astype(np.intc)
    if not (door_width and free.any()):
        return rooms
    (window,) = ndimage.find_objects(rooms)
    floor = _without_furniture(np.pad(free[window], 1), resolution)
    around = tuple(slice(part.start, part.stop + 2) for part in window)
    walls = np.pad(occupied, 1, constant_values=True)[around]
    openings = _openings(floor, np.pad(occupied[window], 1), resolution, budget)
    widths = 2 * resolution * ndimage.distance_transform_edt(floor & ~openings) - resolution
    widths[openings] = 0
    budget.check()
    basins, peaks = _watershed(widths, floor)
    budget.check()
    is_sure = ~_near_unseen(np.pad(free[window], 1), walls, resolution)
    areas = np.bincount(basins[is_sure], minlength=len(peaks)) * resolution**2
    room_of_basin = _merged(basins, peaks, areas.tolist(), widths, door_width)
    rooms[window] *= room_of_basin[basins[1:-1, 1:-1]].astype(np.intc) + 1
    return renumbered(rooms)


def renumbered(rooms: Labels) -> Labels:
    """Return the same rooms, numbered from 1 in the order in which the rows come to them."""
    own = rooms[rooms > 0]
    changes = own[np.diff(own, prepend=0) != 0]
    old, firsts = np.unique(changes, return_index=True)
    numbers = np.zeros(old.max(initial=0) + 1, dtype=np.intc)
    numbers[old] = firsts.argsort().argsort() + 1
    return numbers[rooms]


def within_reach(rooms: Labels, reachable: Mask, budget: Budget) -> Labels:
    """Return the rooms, with each part that is reached only from another room given to that."""
    kept = np.zeros(rooms.shape, dtype=np.bool_)
    for number, window in enumerate(ndimage.find_objects(rooms * reachable), 1):
        if window:
            parts, _ = label(reachable[window] & (rooms[window] == number))
            kept[window] |= parts == np.bincount(parts.ravel())[1:].argmax() + 1
    sites = np.flatnonzero(kept if kept.any() else reachable)
    owner = territories(reachable, sites, budget)[0]
    return np.where(reachable, np.maximum(rooms.flat[sites], 1)[owner], rooms)


def _without_furniture(free: Mask, resolution: float) -> Mask:
    """Return the mask of the floor, with free-standing furniture counted as floor."""
    things, _ = ndimage.label(~free, ALL_AROUND)
    cells = np.bincount(things.ravel())
    is_furniture = [True]
    for number, window in enumerate(ndimage.find_objects(things), 1):
        short, long = sorted(part.stop - part.start for part in window)
        is_small = long * resolution < _FURNITURE_LENGTH_M
        is_rack = short * resolution < _FURNITURE_WIDTH_M and 2 * cells[number] > short * long
        is_furniture.append(number != things[0, 0] and (is_small or is_rack))
    return np.array(is_furniture)[things]


def _near_unseen(floor: Mask, walls: Mask, resolution: float) -> Mask:
    """Return the cells near where the floor ends in unknown space, and not at a wall.

    A laser that looks through a door leaves streaks of such floor, which are no room.
    """
    pieces, count = ndimage.label(~floor & ~walls, ALL_AROUND)
    if count == 0:
        return np.zeros_like(floor)
    is_large = np.bincount(pieces.ravel()) * resolution**2 > _UNSEEN_M**2
    unseen = ndimage.binary_dilation(floor) & (pieces > 0) & is_large[pieces]
    return ndimage.maximum_filter(unseen, 2 * round(_UNSEEN_M / resolution) + 1)


def _openings(floor: Mask, occupied: Mask, resolution: float, budget: Budget) -> Mask:
    """Return the mask of the straight lines between the ends of walls that face each other."""
    size = math.ceil(min(_WALL_M / resolution, max(floor.shape))) | 1
    ends = list(_wall_ends(~floor, occupied, size, budget))
    lines = np.zeros_like(floor)
    tips, ways = np.reshape(ends, (-1, 2)).T
    for tip, way in ends:
        budget.check()
        gaps = tips - tip
        is_ahead = np.abs(np.angle(gaps / way)) < _FACING_RAD
        points_back = np.abs(np.angle(-gaps / ways)) < _FACING_RAD
        is_door_sized = (np.abs(gaps) > size) & (np.abs(gaps) * resolution < _WIDEST_OPENING_M)
        for gap in gaps[is_ahead & points_back & is_door_sized]:
            points = np.rint(tip + gap * np.linspace(0, 1, math.ceil(2 * abs(gap))))
            line = points.imag.astype(np.intp), points.real.astype(np.intp)
            lines[line] |= floor[line][size:-size].all()
    return ndimage.binary_dilation(lines) & floor


def _tips(solid: Mask, occupied: Mask, size: int) -> Mask:
    """Return the occupied cells round which little is solid, and that little lies to one side."""
    side = 2 * size + 1
    mass = np.rint(ndimage.uniform_filter(solid.astype(np.float32), side) * side**2)
    rows, columns = np.nonzero(solid & occupied & (mass < 0.8 * size * size))
    windows = sliding_window_view(np.pad(solid, size, mode="symmetric"), (side, side))
    reach = np.arange(-size, size + 1)
    is_tip = np.zeros_like(solid)
    for first in range(0, len(rows), _CELLS_AT_ONCE):
        cells = rows[first : first + _CELLS_AT_ONCE], columns[first : first + _CELLS_AT_ONCE]
        around = windows[cells]
        east, north = (around.sum(axis=axis) @ reach for axis in (1, 2))
        is_tip[cells] = np.hypot(east, north) > 0.35 * size * mass[cells]
    return is_tip


def _wall_ends(
    solid: Mask, occupied: Mask, size: int, budget: Budget
) -> Iterator[tuple[complex, complex]]:
    """Yield the tip of each thin, straight wall that ends in the open, and its direction."""
    is_tip = _tips(solid, occupied, size)
    tips, _ = ndimage.label(is_tip, ALL_AROUND)
    for number, window in enumerate(ndimage.find_objects(tips), 1):
        budget.check()
        corner = [part.start for part in window]
        row, column = np.argwhere(tips[window] == number).mean(axis=0) + corner
        bottom, left = np.maximum((int(row) - 4 * size, int(column) - 4 * size), 0)
        around = solid[bottom : int(row) + 4 * size, left : int(column) + 4 * size]
        near = np.argwhere(around) + np.array((bottom, left))
        tip = complex(column, row)
        offsets = near @ (1j, 1) - tip
        for length in (4, 2, 1):
            wall = offsets[np.abs(offsets) <= length * size]
            centred = wall - wall.mean()
            axis = np.exp(0.5j * np.angle((centred**2).sum()))
            if np.abs((centred / axis).imag).max() < size / 2:
                # The wall points from its bulk toward its tip.
                side_of_bulk = np.sign((wall.mean() / axis).real) or 1
                yield tip, complex(-axis * side_of_bulk)
                break


def _watershed(heights: Floats, floor: Mask) -> tuple[NDArray[np.intp], Floats]:
    """Return each cell's basin, which is 0 off the floor, and the height of each basin's peak.

    A basin is the cells from which the steepest ascent leads to one peak.
    """
    tops = steepest_tops(heights, floor.view(np.uint8))
    peaks = np.flatnonzero(tops.ravel() == np.arange(tops.size))
    numbers = np.zeros(tops.size + 1, dtype=np.intp)
    numbers[peaks] = np.arange(1, len(peaks) + 1)
    return numbers[tops], np.append(0, heights.flat[peaks])


def _merged(
    basins: NDArray[np.intp], peaks: Floats, areas: list[float], widths: Floats, door_width: float
) -> NDArray[np.intp]:
    """Merge the basins that no door parts, and return for each the basin that leads its room."""
    cells, beside = borders(basins)
    ones, others = basins.flat[cells], basins.flat[beside]
    saddles = np.minimum(widths.flat[cells], widths.flat[beside])
    # Each pair of basins keeps only its widest saddle, and the widest are merged first.
    order = np.argsort(-saddles, kind="stable")
    _, firsts = np.unique((ones * len(peaks) + others)[order], return_index=True)
    order = order[np.sort(firsts)]
    leader = list(range(len(peaks)))
    widest = peaks.tolist()

    def find(basin: int) -> int:
        while leader[basin] != basin:
            leader[basin] = leader[leader[basin]]
            basin = leader[basin]
        return basin

    # A room's area is only known once its own basins are merged.
    for least_area in (0, _LEAST_ROOM_M2):
        for *pair, saddle in zip(
            ones[order].tolist(), others[order].tolist(), saddles[order].tolist(), strict=True
        ):
            narrow, wide = sorted(map(find, pair), key=widest.__getitem__)
            is_door = saddle <= min(door_width, _NARROWING * widest[narrow])
            are_rooms = (
                widest[narrow] >= _LEAST_ROOM_WIDTH_M
                and min(areas[narrow], areas[wide]) >= least_area
            )
            if narrow != wide and not (is_door and are_rooms):
                leader[narrow] = wide
                areas[wide] += areas[narrow]
    return np.array([find(basin) for basin in range(len(peaks))])
