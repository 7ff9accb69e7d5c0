"""The order of the rooms, and of the strokes in each, so that a room takes one visit."""

from collections import defaultdict

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from astar_planner.coverage.floor import Floor, centres
from astar_planner.coverage.raster import open_lines, territories
from astar_planner.coverage.rooms import Labels
from astar_planner.coverage.tour import StrokeTour
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, Point
from astar_planner.search.ordering import best_order

# A way of straight steps is on average this much longer than one at any angle.
_STAIRCASE = 1.2
_HALVINGS = 16


def room_at(rooms: Labels, points: Floats) -> Labels:
    """Return the number of the room at each of some (N, 2) grid points."""
    return rooms[points[:, 1].astype(np.intp), points[:, 0].astype(np.intp)]


def by_room(rooms: Labels, strokes: list[Floats]) -> dict[int, list[Floats]]:
    """Group strokes by room number. A stroke that leaves a room is cut at the border."""
    found = defaultdict(list)
    for stroke in strokes:
        own = room_at(rooms, stroke)
        first = 0
        entry = stroke[:0]
        for step in np.flatnonzero(np.diff(own)).tolist():
            crossing = stroke[step : step + 2]
            last_inside = _border(rooms, crossing)
            found[int(own[step])].append(np.vstack((entry, stroke[first : step + 1], last_inside)))
            first = step + 1
            entry = _border(rooms, crossing[::-1])
        found[int(own[-1])].append(np.vstack((entry, stroke[first:])))
    return found


def _border(rooms: Labels, step: Floats) -> Floats:
    """Return the last point of a step that is in the room where the step begins, by bisection."""
    ends = step.copy()
    for _ in range(_HALVINGS):
        middle = ends.mean(axis=0, keepdims=True)
        if room_at(rooms, middle)[0] == room_at(rooms, step)[0]:
            ends[0] = middle[0]
        else:
            ends[1] = middle[0]
    return ends[:1]


def room_order(floor: Floor, numbers: list[int], start: Point, finish: Point | None) -> list[int]:
    """Return the rooms' numbers in the order that the job gives, or else in a short order.

    In a short order, the room that the robot is in comes first if it is partly clean.
    """
    if floor.order or len(numbers) < 2:
        return [number for number in floor.order or numbers if number in numbers]
    own = int(room_at(floor.rooms, np.array([start]))[0])
    begun = [own] if own in numbers and floor.is_begun(own) else []
    numbers = [number for number in numbers if number not in begun]
    points = np.array([start, *_middles(floor, numbers), finish or start])
    starts, ends, lengths = _roads(floor, floor.reachable, points)
    costs = csgraph.dijkstra(sparse.csr_matrix((lengths, ends, starts), shape=(len(points),) * 2))
    if finish is None:
        costs[:, -1] = 0
    return begun + [numbers[index - 1] for index in best_order(costs, floor.budget)]


def ordered(
    floor: Floor, strokes: dict[int, list[Floats]], start: Point, finish: Point | None
) -> list[list[Floats]]:
    """Return the strokes in the order and the direction to drive them, in one list for each room.

    With no `finish`, the last room's visit may end anywhere.
    """
    numbers = room_order(floor, list(strokes), start, finish)
    visits = []
    windows = ndimage.find_objects(floor.rooms * floor.reachable)
    onward = [*(_middles(floor, numbers[1:])), finish]
    for number, after in zip(numbers, onward, strict=False):
        window = windows[number - 1]
        inside = floor.reachable[window] & (floor.rooms[window] == number)
        rows, columns = window
        corner = np.array((columns.start, rows.start))
        own = strokes[number]
        ends = [each[end] for each in own for end in (0, -1)]
        doors = [_door(floor, number, place or start, ends[0]) for place in (start, after)]
        points = np.array([*doors, *ends]) - corner
        tour = StrokeTour(inside, points, _roads(floor, inside, points), after is not None)
        visit = []
        for entry in tour.solve(floor.budget)[1:-1:2].tolist():
            # Points 2k + 2 and 2k + 3 are the first and the last of stroke k.
            stroke = own[entry // 2 - 1]
            is_reversed = entry % 2 == 1
            visit.append(stroke[::-1].copy() if is_reversed else stroke.copy())
        visits.append(visit)
        start = tuple(visit[-1][-1].tolist())
    return visits


def _middles(floor: Floor, numbers: list[int]) -> list[Point]:
    """Return for each room the reachable cell's centre that is nearest to the room's middle."""
    windows = ndimage.find_objects(floor.rooms * floor.reachable)
    found = []
    for number in numbers:
        rows, columns = window = windows[number - 1]
        cells = np.argwhere(floor.reachable[window] & (floor.rooms[window] == number))
        row, column = cells[np.hypot(*(cells - cells.mean(axis=0)).T).argmin()].tolist()
        found.append((columns.start + column + 0.5, rows.start + row + 0.5))
    return found


def _door(floor: Floor, number: int, place: Point, inner: Floats) -> Floats:
    """Return the grid point at which the way from `place` to `inner` enters room `number`."""
    if room_at(floor.rooms, np.array([place]))[0] == number:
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
    # A point that shares its cell with another has no territory.
    one = [np.arange(count)]
    other = [owner.flat[sites]]
    ways = [np.zeros(count)]
    for owners, distances in ((owner, steps), (owner.T, steps.T)):
        meet = (owners[:-1] != owners[1:]) & (owners[:-1] >= 0) & (owners[1:] >= 0)
        one.append(owners[:-1][meet])
        other.append(owners[1:][meet])
        ways.append(distances[:-1][meet] + distances[1:][meet] + 1.0)
    low, high = np.sort([np.concatenate(one), np.concatenate(other)], axis=0)
    way = np.concatenate(ways)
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
