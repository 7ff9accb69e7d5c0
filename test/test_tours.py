import math
from itertools import pairwise, permutations

import numpy as np
import pytest
from scipy.sparse import csgraph

from astar_planner import InputError, OccupancyMap, Planner, PlanningError, load_map, samples
from astar_planner.budget import Budget
from astar_planner.search import ordering
from support import oracles
from support import zones as rules
from support.maps import hall
from support.tours import cost_of, costs_in_rows, least_cost
from support.zones import box

RACKS = (1.5, 1.1, 4.5, 1.4), (1.5, 2.6, 4.5, 2.9)
AISLES = [
    box("one_way", 1.5, 0, 4.5, 1.1, direction=0),
    box("one_way", 1.5, 1.4, 4.5, 2.6, direction=math.pi),
]


def least_by_brute_force(costs, has_end):
    """Every order is tried, but for those that cost more than the best before they are whole."""
    count, best = len(costs) - 1 - has_end, math.inf
    rows, cheapest_in = costs.tolist(), (costs + np.diag([math.inf] * len(costs))).min(axis=0)

    def extend(last, left, spent, at_least):
        nonlocal best
        if not left:
            best = min(best, spent + has_end * rows[last][-1])
        for stop in sorted(left, key=rows[last].__getitem__):
            rest = at_least - cheapest_in[stop]
            if spent + rows[last][stop] + rest < best:
                extend(stop, left - {stop}, spent + rows[last][stop], rest)

    extend(0, frozenset(range(1, count + 1)), 0.0, cheapest_in[1:].sum())
    return best


@pytest.mark.parametrize("count", range(1, 13))
def test_a_tour_of_up_to_twelve_stops_is_the_cheapest(count):
    rng, grid, has_end = np.random.default_rng(count), hall(*RACKS), count % 3 > 0
    zones = AISLES * (count % 2 == 0)
    costs, edges = rules.directed_graph(grid, zones, 0.22)
    cells = rng.permutation(np.argwhere(costs < 253))[: count + 1 + has_end]
    numbers = cells @ (costs.shape[1], 1)
    matrix = csgraph.dijkstra(edges, indices=numbers)[:, numbers]
    start, *places = (oracles.centre(grid, cell) for cell in cells)
    tour = Planner(grid, zones=zones, smooth=False).tour(start, places[:count], *places[count:])
    assert sorted(tour.order) == list(range(count))
    assert tour.cost == pytest.approx(least_by_brute_force(matrix, has_end))
    passed = [np.hypot(*(tour.poses[:, :2] - places[stop]).T).min() for stop in tour.order]
    assert max(passed) < 1e-9


def test_the_local_search_finds_what_the_exact_one_does(monkeypatch):
    excess = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        places = rng.random(17) + 1j * rng.random(17)
        costs = np.abs(places - places[:, None]) * (1 + seed % 2 * rng.random((17, 17)))
        monkeypatch.setattr(ordering, "MOST_EXACT", 15)
        best = ordering.best_order(costs, Budget())
        monkeypatch.setattr(ordering, "MOST_EXACT", 0)
        found = ordering.best_order(costs, Budget())
        assert sorted(found) == sorted(best)
        ours, least = (sum(costs[leg] for leg in pairwise([0, *it, 16])) for it in (found, best))
        excess.append(ours / least - 1)
    assert min(excess) > -1e-9
    assert max(excess) < 0.005


@pytest.mark.parametrize(
    ("directions", "stops_a_row"),
    [
        ((1, -1, 1, -1), 5),
        ((1, -1, 1, -1), 10),
        ((1, 1, -1, -1), 6),
        ((1, -1, 1), 9),
        ((1, 0, -1, 1, 0, -1), 4),
        ((0, 0, 0, 0), 5),
    ],
)
def test_stops_in_rows_are_ordered_within_two_percent_of_the_best(directions, stops_a_row):
    for seed in range(40, 44):
        rng = np.random.default_rng(seed)
        costs = costs_in_rows(rng, directions, stops_a_row, returns=seed != 40)
        order = ordering.best_order(costs, Budget())
        assert sorted(order) == list(range(1, len(costs) - 1))
        assert cost_of(order, costs) <= 1.02 * least_cost(costs)


@pytest.mark.parametrize("seed", range(3))
def test_a_round_trip_through_one_way_aisles_is_within_two_percent_of_the_best(seed):
    cells = np.zeros((120, 80), dtype=np.int8)
    for column in (19, 39, 59):
        cells[15:105, column : column + 2] = 100
    grid = OccupancyMap(cells, 0.2)
    zones = [
        box("one_way", 4 * aisle, 3, 4 * aisle + 4, 21, direction=(-1) ** aisle * math.pi / 2)
        for aisle in range(4)
    ]
    rng = np.random.default_rng(seed)
    stops = [
        (row, 20 * aisle + rng.integers(5, 15))
        for aisle in range(4)
        for row in rng.choice(range(20, 100), 7, replace=False)
    ]
    visited = np.array([(7, 10), *rng.permutation(stops), (7, 10)])
    _, edges = rules.directed_graph(grid, zones, 0.22)
    numbers = visited @ (cells.shape[1], 1)
    matrix = csgraph.dijkstra(edges, indices=numbers)[:, numbers]
    start, *places, end = (oracles.centre(grid, cell) for cell in visited)
    tour = Planner(grid, zones=zones, smooth=False).tour(start, places, end)
    assert tour.cost == pytest.approx(least_cost(matrix), rel=0.02)


def test_stops_beyond_a_one_way_door_come_last():
    planner = Planner(hall(), zones=[box("one_way", 2.5, 0, 3, 4, direction=0)])
    assert planner.tour((2.2, 2), [(3.4, 2), (0.5, 2)]).order == (1, 0)
    with pytest.raises(PlanningError, match=r"from stop 1 to .*: .*one-way zone 1"):
        planner.tour((2.2, 2), [(3.4, 2), (0.5, 2)], end=(2.2, 2))


def test_a_stop_is_moved_like_a_goal_or_named():
    planner = Planner(hall((3, 1, 4, 3)), start_tolerance=0)
    tour = planner.tour((1, 2), [(5, 2), (2.9, 2), (2, 2)])
    assert tour.order == (2, 1, 0)
    assert tour.notes[0].startswith("stop 2 is 0.1 m from an obstacle")
    for stops in ([(2.9, 2), (5, 2), (2, 2)], [(2.9, 2), (2, 2)]):
        assert planner.tour((1, 2), stops).notes[0].startswith("stop 1 is 0.1 m from an obstacle")
    with pytest.raises(PlanningError, match=r"to stop 2: goal \(3.5, 2\) m is inside") as raised:
        planner.tour((1, 2), [(5, 2), (3.5, 2), (2, 2)])
    assert raised.value.reason == "goal_blocked"
    for stops, words in (([], "1 to 1000 stops"), ([(1, 1), "a"], "stop 2 must be")):
        with pytest.raises(InputError, match=words):
            planner.tour((1, 2), stops)


def test_a_tour_may_begin_in_a_keep_out_zone():
    planner = Planner(hall(), zones=[box("keepout", 0, 0, 2, 4)])
    assert planner.tour((1, 2), [(5, 2), (3, 2)]).order == (1, 0)


def test_cars_and_drones_get_tours_too():
    for order in permutations(range(3)):
        stops = [(2.0 + each, 2.0) for each in order]
        tour = Planner(hall(), min_turning_radius=0.5).tour((1, 2, 0), stops, (5, 2, 0))
        assert [order[each] for each in tour.order] == [0, 1, 2]
        assert tour.length == pytest.approx(4, abs=0.02)
    drone = Planner(load_map(samples.HANGAR))
    poses = drone.plan((1, 1, 1), (11, 6, 1)).poses
    stops = [poses[-1], poses[len(poses) // 3], poses[2 * len(poses) // 3]]
    assert drone.tour(poses[0], stops).order == (1, 2, 0)
