"""A* across open floor, against SciPy's Dijkstra on maps that have some."""

import numpy as np
import pytest

from astar_planner import OccupancyMap, Planner, PlanningError
from support import oracles
from support.data import DATA, map_server_reading, needs_data, random_trips


def scatter(rng, cells, count):
    """Discs and boxes: obstacles, costly floor and free floor."""
    rows, columns = np.indices(cells.shape)
    for _ in range(count):
        down, along = (
            np.abs(rows - rng.integers(len(cells))),
            columns - rng.integers(cells.shape[1]),
        )
        height, width = rng.integers(1, 25, 2)
        shapes = np.hypot(down, along) < height, (down < height) & (np.abs(along) < width)
        cells[shapes[rng.integers(2)]] = rng.choice([100, 100, 30, 2, 0])
    return cells


@pytest.mark.parametrize("seed", range(30))
def test_costs_are_dijkstras_through_updates_with_and_without_landmarks(seed):
    rng = np.random.default_rng([18, seed])
    cells = scatter(rng, np.zeros(rng.integers(63, 200, 2), dtype=np.int8), rng.integers(1, 12))
    grid, weight = OccupancyMap(cells, 0.1), rng.choice([0, 0.05, 2, 30])
    settings = {"cost_weight": weight, "inflation_radius": rng.choice([0, 0.55])}
    planner = Planner(grid, smooth=False, goal_tolerance=0, start_tolerance=0, **settings)
    trips = random_trips(planner, 8, seed)
    routes, solved = [planner.route_to(goal) for _, goal in trips], 0
    for turn in range(3):
        edges = oracles.graph(planner.costmap, 0.1, cost_weight=weight)
        for route, trip in zip(routes, trips, strict=True):
            ends = [oracles.cell_of(grid, end) for end in trip]
            if max(planner.costmap[end] for end in ends) >= 253:
                continue
            if np.isinf(best := oracles.cheapest(edges, cells.shape[1], *ends)):
                with pytest.raises(PlanningError, match="cannot be reached"):
                    route.plan(trip[0])
                continue
            costs = [planner.plan(*trip).cost, route.plan(trip[0]).cost]
            assert costs == pytest.approx([best] * 2, rel=1e-6)
            solved += 1
        if turn == 0:
            planner.prepare()
        planner.update(scatter(rng, cells, 2))
    assert solved >= 8


def test_what_the_strides_crossed_counts_as_explored():
    planner = Planner(OccupancyMap(np.zeros((200, 300), dtype=np.int8), 0.05))
    path = planner.plan((1.025, 5.025), (14.025, 5.025))
    assert path.expanded < 20
    assert planner.explored()[100, 20:281].all()


def test_on_a_long_way_a_weight_saves_work_and_keeps_its_bound():
    rng, cells = np.random.default_rng(1), np.zeros((600, 4000), dtype=np.int8)
    for row, column in rng.integers((0, 100), (560, 3860), (150, 2)):
        cells[row : row + 40, column : column + 40] = 100
    exact, quick = (
        Planner(OccupancyMap(cells, 0.05), smooth=False, heuristic_weight=weight).plan(
            (1, 15), (199, 15)
        )
        for weight in (1, 1.5)
    )
    assert quick.expanded < exact.expanded / 2
    assert exact.cost <= quick.cost <= 1.5 * exact.cost


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize(
    ("name", "before", "after"), [("warehouse", 230_000, 36_000), ("100by100_20", 45_000, 22_000)]
)
def test_the_hardest_of_many_trips_expand_few_cells(name, before, after):
    planner = Planner(map_server_reading(DATA / "ros_maps" / name / f"{name}.yaml"), smooth=False)
    trips = random_trips(planner, 300)
    for most in (before, after):
        assert np.percentile([planner.plan(*trip).expanded for trip in trips], 99) < most
        planner.prepare()
