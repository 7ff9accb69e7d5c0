"""The order of the rooms, and of the laps and lanes in each, so that a room takes one visit."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from astar_planner.coverage.floor import Floor, centres
from astar_planner.coverage.laps import Lap
from astar_planner.coverage.raster import open_lines, territories
from astar_planner.coverage.rooms import Labels
from astar_planner.coverage.route import borders
from astar_planner.coverage.tour import StrokeTour, TurnCosts
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, Point
from astar_planner.search.ordering import best_order

# A way of straight steps is on average this much longer than one at any angle.
_STAIRCASE = 1.2


def room_at(rooms: Labels, points: Floats) -> Labels:
    """Return the number of the room at each of some (N, 2) grid points."""
    return rooms[points[:, 1].astype(np.intp), points[:, 0].astype(np.intp)]


def room_order(floor: Floor, numbers: list[int], start: Point, finish: Point | None) -> list[int]:
    """Return the rooms' numbers in the order that the job gives, or else in a short order.

    In a short order, the room that the robot is in comes first if it is partly clean.
    """
    if floor.order or len(numbers) < 2:
        return [number for number in floor.order or numbers if number in numbers]
    own = int(room_at(floor.rooms, np.array([start]))[0])
    begun = [own] if own in numbers and floor.is_begun(own) else []
    numbers = [number for number in numbers if number not in begun]
    points = np.array([start, *(middle_of(floor, it) for it in numbers), finish or start])
    starts, ends, lengths = _roads(floor, floor.reachable, points)
    costs = csgraph.dijkstra(sparse.csr_matrix((lengths, ends, starts), shape=(len(points),) * 2))
    if finish is None:
        costs[:, -1] = 0
    return begun + [numbers[index - 1] for index in best_order(costs, floor.budget)]


def toured(
    floor: Floor, room: int | None, lanes: list[Floats], start: Point, onward: Point | None
) -> list[Floats]:
    """Return the lanes of the present room in the order and the direction to drive them.

    The robot comes from `start`. With no `onward` place, the visit may end anywhere.
    """
    if len(lanes) == 0:
        return []
    rows, columns = window = floor.window
    inside = floor.reachable[window] & (True if room is None else floor.rooms[window] == room)
    ends = [lane[end] for lane in lanes for end in (0, -1)]
    doors = [_door(floor, room, place or start, ends[0]) for place in (start, onward)]
    points = np.array([*doors, *ends]) - (columns.start, rows.start)
    # The direction in which the robot leaves each end. A door and a spot have none.
    outward = np.zeros_like(points)
    outward[2::2] = points[2::2] - points[3::2]
    outward[3::2] = -outward[2::2]
    outward /= np.hypot(*outward.T).clip(1e-9)[:, None]
    costs = TurnCosts(outward, floor.pace.fast_radius / 2, floor.body.turning_radius)
    tour = StrokeTour(inside, points, _roads(floor, inside, points), costs, onward is not None)
    # Points 2k + 2 and 2k + 3 are the first and the last of lane k.
    entries = tour.solve(floor.budget)[1:-1:2].tolist()
    return [lanes[entry // 2 - 1][:: -1 if entry % 2 else 1] for entry in entries]


def laps_on_the_way(laps: list[Lap], lanes: list[Floats], start: Point) -> list[list[Lap]]:
    """Return the laps to drive before each of some lanes in order, and last those after them all.

    Each lap goes where it adds least to the links.
    """
    exits = np.array([start, *(lane[-1] for lane in lanes)])
    entries = np.array([*(lane[0] for lane in lanes), exits[-1]])
    direct = np.hypot(*(entries - exits).T)
    found: list[list[Lap]] = [[] for _ in exits]
    for lap in laps:
        points = np.concatenate(lap.strokes)[:, :2]
        if lap.is_closed:
            firsts = lasts = points[KDTree(points).query(exits)[1]]
        else:
            firsts, lasts = points[:1], points[-1:]
        added = np.hypot(*(firsts - exits).T) + np.hypot(*(entries - lasts).T) - direct
        found[added.argmin()].append(lap)
    return found


class Entry(NamedTuple):
    """A place at which to begin a lap, and the cells that it takes to get there."""

    effort: float
    strokes: list[Floats]


def entered(lap: Lap, pose: Floats, turn_radius: float, is_reversible: bool) -> Entry:
    """Return a lap's strokes in order, from the place that is easiest to get to from a pose."""
    ways = [lap]
    if is_reversible:
        backward = [stroke[::-1] + np.array((0, 0, np.pi)) for stroke in lap.strokes[::-1]]
        ways.append(lap._replace(strokes=backward))
    entries = []
    for strokes, is_closed in ways:
        poses = np.concatenate(strokes) if is_closed else strokes[0][:1]
        efforts = _efforts(pose, poses, turn_radius)
        entries.append(Entry(float(efforts.min()), _rolled(strokes, int(efforts.argmin()))))
    return min(entries, key=lambda entry: entry.effort)


def _efforts(pose: Floats, entries: Floats, turn_radius: float) -> Floats:
    """Estimate the cells of driving, with turns, from a pose to each of some others."""
    gaps = (entries[:, :2] - pose[:2]) @ (1, 1j)
    courses = np.angle(gaps)
    turns = np.angle(np.exp(1j * np.array((courses - pose[2], entries[:, 2] - courses))))
    return abs(gaps) + turn_radius * (turns**2).sum(axis=0)


def _rolled(strokes: list[Floats], index: int) -> list[Floats]:
    """Return a loop of strokes, begun at one of all their poses."""
    for number, stroke in enumerate(strokes):
        if 0 < index < len(stroke) - 1:
            return [stroke[index:], *strokes[number + 1 :], *strokes[:number], stroke[: index + 1]]
        if index <= 0:
            return strokes[number:] + strokes[:number]
        index -= len(stroke)
    return strokes


def middle_of(floor: Floor, number: int) -> Point:
    """Return the centre of the reachable cell that is nearest to a room's middle."""
    rows, columns = window = floor.windows[number - 1]
    cells = np.argwhere(floor.reachable[window] & (floor.rooms[window] == number))
    row, column = cells[np.hypot(*(cells - cells.mean(axis=0)).T).argmin()].tolist()
    return columns.start + column + 0.5, rows.start + row + 0.5


def _door(floor: Floor, number: int | None, place: Point, inner: Floats) -> Floats:
    """Return the grid point at which the way from `place` to `inner` enters room `number`."""
    if not floor.reachable[int(place[1]), int(place[0])]:
        return inner
    if number is None or room_at(floor.rooms, np.array([place]))[0] == number:
        return np.array(place)
    columns = floor.rooms.shape[1]
    source, target = (int(v) * columns + int(u) for u, v in (place, inner))
    route = floor.workspace.cheapest(source, target, floor.budget).states
    first_inside = route[(floor.rooms.flat[route] == number).argmax()]
    return centres(np.array([divmod(first_inside, columns)]))[0]


def _roads(floor: Floor, mask: Mask, points: Floats) -> tuple[np.ndarray, ...]:
    """Return a sparse graph that connects some points without crossing a wall, as CSR arrays.

    Two points are joined if their territories meet. A territory is the cells nearest to a point.
    """
    count = len(points)
    sites = points.astype(np.intp) @ (1, mask.shape[1])
    owner, steps = territories(mask, sites, floor.budget)
    cells, beside = borders(owner + 1)
    # A point that shares its cell with another has no territory, and is joined to that other.
    one = np.concatenate((np.arange(count), owner.flat[cells]))
    other = np.concatenate((owner.flat[sites], owner.flat[beside]))
    way = np.concatenate((np.zeros(count), steps.flat[cells] + steps.flat[beside] + 1.0))
    low, high = np.sort([one, other], axis=0)
    order = np.lexsort((way, low * count + high))
    shortest = order[np.diff((low * count + high)[order], prepend=-1) > 0]
    low = low[shortest]
    high = high[shortest]
    way = way[shortest]

    floor.budget.check()
    way[open_lines(mask, points[low], points[high])] = 0
    # SciPy would take a length of 0 for no road.
    lengths = np.maximum(np.hypot(*(points[low] - points[high]).T), way / _STAIRCASE) + 1e-9
    roads = sparse.csr_matrix((lengths, (low, high)), shape=(count, count))
    roads = (roads + roads.T).tocsr()
    return roads.indptr.astype(np.intc), roads.indices.astype(np.intc), roads.data
