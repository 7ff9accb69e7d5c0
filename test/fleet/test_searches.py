"""Each search alone against a brute-force oracle, since together one could hide another's fault."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

from astar_planner.fleet.budget import FleetBudget
from astar_planner.fleet.mapf import cbs, crowds
from astar_planner.fleet.mapf.joint import JointSearch
from astar_planner.fleet.mapf.lns import LargeNeighbourhoodSearch
from astar_planner.fleet.mapf.passing import stuck_robots
from astar_planner.fleet.mapf.roadmap import roadmap_of
from astar_planner.fleet.mapf.solver import constraints_for
from astar_planner.fleet.mapf.splits import Kind
from astar_planner.fleet.mapf.vertex_cover import least_cover
from astar_planner.fleet.mapf.workspace import MapfWorkspace
from astar_planner.settings import Settings
from support.fleets import (
    LAYOUTS,
    ROUNDS,
    cell_graph,
    cell_map,
    checked_cost,
    least_sum_of_costs,
    nearest_approach,
    random_instance,
    share_or_swap,
    steps_to,
)


class Problem:
    def __init__(self, graph, trips, separation=0.0):
        self.graph, self.trips, self.places = graph, trips, list(graph)
        number = {place: index for index, place in enumerate(graph)}
        edges = [(number[a], number[b]) for a in graph for b in graph[a] if a != b]
        roadmap = roadmap_of(np.array(self.places), np.reshape(edges, (-1, 2)), separation)
        self.workspace = MapfWorkspace(roadmap, FleetBudget(Settings(), 0, None))
        self.ends = [(number[start], number[goal]) for start, goal in trips]
        self.robots = constraints_for(roadmap, trips, self.ends, self.workspace.budget)
        self.region = np.array([number[place] for place in steps_to(graph, trips[0][0])])
        self.collide = share_or_swap
        if separation:
            self.collide = lambda *moves: nearest_approach(*moves) < separation

    def optimum(self):
        return least_sum_of_costs(self.graph, self.trips, self.collide)

    def cost(self, paths):
        paths = [[self.places[vertex] for vertex in path] for path in paths]
        return checked_cost(self.graph, self.trips, paths, self.collide)

    def jointly(self):
        search = JointSearch(self.workspace.roadmap, self.robots, 10 ** len(self.robots))
        while not search.over:
            search.advance()
        return search.steps() and self.cost(zip(*search.steps(), strict=True))

    def by_conflicts(self, turns):
        """The bound that it reaches, and the cost if it ends."""
        search = cbs.ConflictSearch(self.workspace, self.robots)
        for _ in itertools.islice(search.turns(), turns):
            pass
        return search.bound, search.paths and self.cost(search.paths)


@pytest.fixture
def kinds(monkeypatch):
    """Counts the splits that are offered."""
    counts, best_split = Counter(), cbs.best_split

    def counted(*words):
        split = best_split(*words)
        counts[split.rank[1]] += 1
        return split

    monkeypatch.setattr(cbs, "best_split", counted)
    return counts


def is_solved(problem, optimum):
    bound, cost = problem.by_conflicts(60)
    assert bound <= (math.inf if optimum is None else optimum), problem.trips
    assert cost in (None, optimum), problem.trips
    return cost is not None


@pytest.mark.parametrize("layout", LAYOUTS)
def test_on_cells_they_agree_with_brute_force(layout, kinds):
    rng, solved = np.random.default_rng(1), 0
    for _ in range(60 * ROUNDS):
        problem = Problem(*random_instance(rng, layout, 4, rng.integers(2, 4))[1:])
        optimum = problem.optimum()
        assert problem.jointly() == optimum
        solved += is_solved(problem, optimum)
    assert solved > 25 * ROUNDS
    assert set(kinds) >= {Kind.CORRIDOR, Kind.TARGET, Kind.RECTANGLE}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_with_more_robots_the_search_over_conflicts_agrees_with_the_joint_one(layout, kinds):
    rng, solved = np.random.default_rng(2), 0
    for _ in range(30 * ROUNDS):
        problem = Problem(*random_instance(rng, layout, 6, 4)[1:])
        solved += is_solved(problem, problem.jointly())
    assert solved > 5 * ROUNDS
    assert set(kinds) == set(Kind)


def disc_problem(rng):
    """A shaken lattice with diagonals, on which starts and goals are far enough apart."""
    while True:
        separation, robots = rng.uniform(0.6, 1.5), rng.integers(2, 4)
        _, cells, trips = random_instance(rng, rng.choice(["open", "rooms"]), 4, robots)
        moved = {cell: tuple((cell + rng.uniform(-0.2, 0.2, 2)).tolist()) for cell in cells}
        graph = {moved[a]: [moved[b] for b in cells if math.dist(a, b) < 1.5] for a in cells}
        trips = [(moved[start], moved[goal]) for start, goal in trips]
        pairs = [itertools.combinations(ends, 2) for ends in zip(*trips, strict=True)]
        if all(math.dist(*pair) > separation for pair in itertools.chain(*pairs)):
            return Problem(graph, trips, separation)


def test_among_discs_they_agree_with_brute_force(kinds):
    rng, solved = np.random.default_rng(3), 0
    for _ in range(50 * ROUNDS):
        problem = disc_problem(rng)
        optimum = problem.optimum()
        assert problem.jointly() == optimum
        solved += is_solved(problem, optimum)
    assert solved > 25 * ROUNDS
    assert set(kinds) == {Kind.PLAIN, Kind.TARGET, Kind.RECTANGLE}


@pytest.mark.parametrize(
    ("rows", "trips", "optimum"),
    [
        pytest.param(["." * 12] * 12, [((0, 1), (11, 10)), ((1, 0), (10, 11))], 41, id="rectangle"),
        pytest.param(
            [".##########.", "............", ".##########."],
            [((0, 0), (11, 0)), ((11, 2), (0, 2))],
            38,
            id="corridor",
        ),
        pytest.param(
            ["..............", "###########.##"],
            [((0, 0), (13, 0)), ((11, 1), (12, 0))],
            26,
            id="target",
        ),
    ],
)
def test_a_symmetric_conflict_takes_few_splits(rows, trips, optimum):
    problem = Problem(cell_graph(cell_map(*rows)), trips)
    assert problem.optimum() == optimum
    assert problem.by_conflicts(14)[1] == optimum


def test_the_neighbourhood_search_gives_valid_schedules_that_never_get_dearer():
    rng = np.random.default_rng(4)
    grid = cell_map(*["........"] * 3, "###.##.#", *["........"] * 3)
    cells = list(cell_graph(grid))
    ends = [[cells[at] for at in rng.permutation(len(cells))[:18]] for _ in range(2)]
    problem = Problem(cell_graph(grid), list(zip(*ends, strict=True)))
    search = LargeNeighbourhoodSearch(problem.workspace, problem.robots)
    turns = itertools.islice(search.turns(), 0, 400, 10)
    costs = [problem.cost(search.best) for _ in turns if search.best]
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] < costs[0]


@pytest.mark.parametrize("separation", [0.0, 1.3])
def test_pushing_fills_a_dead_end_in_the_opposite_order(separation):
    grid = cell_map(*["......########"] * 3, "..............", *["......########"] * 3)
    aisle = sorted(place for place in cell_graph(grid) if place[0] > 6)[::2]
    trips = [*zip(aisle, aisle[::-1], strict=True), ((0, 0), (5, 6)), ((5, 6), (0, 0))]
    problem = Problem(cell_graph(grid), trips, separation)
    turns = crowds.attempts(problem.workspace.roadmap, problem.robots, problem.workspace.budget)
    costs = [problem.cost(paths) for paths in itertools.islice(turns, 1000) if paths]
    assert len(costs) >= 3


def test_a_proof_that_robots_are_stuck_is_never_wrong_and_on_trees_never_missed():
    rng, proofs = np.random.default_rng(5), Counter()
    for layout, side in [("tree", 4), ("open", 3), ("rooms", 3)] * 100 * ROUNDS:
        problem = Problem(*random_instance(rng, layout, side, rng.integers(2, 7))[1:])
        roadmap, region = problem.workspace.roadmap, problem.region
        stuck = stuck_robots(roadmap, region, problem.ends, problem.workspace.budget)
        is_tree = (roadmap.degrees[region] - 1).sum() == 2 * (len(region) - 1)
        if stuck or is_tree:
            assert bool(stuck) == (problem.jointly() is None), problem.trips
        proofs[is_tree] += bool(stuck)
    assert min(proofs[True], proofs[False]) > 5 * ROUNDS


def test_the_cover_is_the_least():
    rng = np.random.default_rng(6)
    payments = np.array(list(itertools.product(range(4), repeat=6)))
    for _ in range(100):
        pairs = [pair for pair in itertools.combinations(range(6), 2) if rng.random() < 0.35]
        edges = [(*pair, int(rng.integers(1, 4))) for pair in pairs]
        enough = np.ones(len(payments), dtype=bool)
        for one, other, weight in edges:
            enough &= payments[:, one] + payments[:, other] >= weight
        assert least_cover(edges) == payments[enough].sum(axis=1).min()
