"""Layers and searches from other packages."""

import json
import subprocess
import sys

import numpy as np
import pytest

from astar_planner import (
    ALGORITHMS,
    LAYERS,
    Algorithm,
    InputError,
    Layer,
    OccupancyMap,
    Planner,
    PlanningError,
    VoxelMap,
)
from astar_planner.search import astar
from support import oracles
from support.costmaps import Costmap
from support.extension import ACROSS, install, nearest_to_the_wet_floor
from support.maps import room, save


@pytest.fixture(autouse=True)
def forgetful(monkeypatch):
    for registry in (ALGORITHMS, LAYERS):
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))
        vars(registry).pop("_installed", None)
    yield
    for registry in (ALGORITHMS, LAYERS):
        vars(registry).pop("_installed", None)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install(tmp_path, monkeypatch))


def layer(**methods):
    LAYERS.register("mine", type("Mine", (Layer,), methods))
    return {"layers": "Mine"}


def searching(search, **details):
    ALGORITHMS.register("mine", Algorithm(search, **details))
    return {"algorithm": "mine"}


def by_astar(start, goal, neighbours, heuristic):
    return astar(start, neighbours, goal.__eq__, heuristic).states


def test_the_example_is_found_by_name_in_the_library(installed):
    assert nearest_to_the_wet_floor(Planner(room()).plan(*ACROSS).poses) < 0.1
    for settings in ({}, {"algorithm": "hybrid_astar"}, {"algorithm": "dstar_lite"}):
        path = Planner(room(), layers=["wet_floor"], **settings).plan(*ACROSS)
        assert nearest_to_the_wet_floor(path.poses) > 0.85
    grid = room((2.4, 1, 2.6, 5))
    path = Planner(grid, algorithm="wavefront").plan(*ACROSS)
    assert oracles.clearance(path.poses, oracles.squares(grid, grid.cells > 0)) >= 0.24 - 1e-6
    assert (path.bound, path.smoothed, path.expanded > 1000) == (np.inf, True, True)


@pytest.mark.slow
def test_the_example_is_found_by_the_command(installed, tmp_path):
    words = ["plan", save(tmp_path, room()), "--start", 0.6, 2.5, "--goal", 4.4, 2.5, "--json"]

    def run(*flags):
        command = [sys.executable, "-m", "astar_planner", *map(str, words), *flags]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    assert nearest_to_the_wet_floor(run("--layers", "wet_floor")["poses"]) > 0.9
    assert run("--algorithm", "wavefront")["bound"] is None


def test_the_example_is_found_by_the_nav2_plugin(installed):
    stops = [(*stop, 0.0) for stop in ACROSS]
    poses = Costmap(room()).plugin(layers=["wet_floor"]).plan(stops, lambda: False)
    assert nearest_to_the_wet_floor(poses) > 0.9
    poses = Costmap(room()).plugin(algorithm="wavefront").plan(stops, lambda: False)
    assert poses[-1, :2].tolist() == [4.4, 2.5]


def test_a_layers_costs_are_those_of_the_oracle_before_and_after_an_update():
    extra = np.random.default_rng(0).integers(0, 253, (100, 100))
    planner = Planner(room(), smooth=False, **layer(costs=lambda _: extra))
    for grid in (room(), room((2.4, 1, 2.6, 5))):
        planner.update(grid.cells)
        costs = np.maximum(Planner(grid).costmap, extra)
        assert (planner.costmap == costs).all()
        stops = np.add(ACROSS, 0.025)
        cells = [oracles.cell_of(grid, stop) for stop in stops]
        least = oracles.cheapest(oracles.graph(costs, 0.05), 100, *cells)
        assert planner.plan(*stops).cost == pytest.approx(least)


@pytest.mark.parametrize("settings", [{}, {"map_is_costmap": True}, {"algorithm": "hybrid_astar"}])
def test_the_body_stays_out_of_a_layers_zone_and_a_failure_names_it(settings):
    zone = room((2, 1.5, 3, 3.5))
    planner = Planner(room(), **settings, **layer(keepout=lambda _: zone.cells > 0))
    planner.update(np.zeros((100, 100)))
    assert (
        oracles.clearance(planner.plan(*ACROSS).poses, oracles.squares(zone, zone.cells > 0)) > 0.22
    )
    with pytest.raises(PlanningError, match="keep-out zone of layer mine"):
        planner.plan(ACROSS[0], (2.5, 2.5))


@pytest.mark.parametrize(
    ("method", "values", "words"),
    [
        ("costs", np.zeros((3, 3)), "map's shape"),
        ("costs", "high", "must be numbers"),
        ("costs", np.full((100, 100), 253), "from 0 to 252"),
        ("costs", np.full((100, 100), np.nan), "from 0 to 252"),
        ("keepout", np.full((100, 100), 254), "from -1 to 100"),
        ("keepout", np.eye(100, dtype=int), "highest value is 1"),
    ],
)
def test_a_bad_layer_is_refused(method, values, words):
    with pytest.raises(InputError, match=words):
        Planner(room(), **layer(**{method: lambda _: values}))


def test_a_layer_that_cannot_be_honoured_is_refused():
    settings = layer(costs=lambda _: np.ones((100, 100)))
    with pytest.raises(InputError, match="jps cannot follow layer mine"):
        Planner(room(), algorithm="jps", **settings)
    with pytest.raises(InputError, match="is for 2-D maps"):
        Planner(VoxelMap.empty((9, 9, 9), 1), **settings)
    with pytest.raises(InputError, match=r"installed \(mine\), not 'mien'"):
        Planner(room(), layers="mien")


@pytest.mark.parametrize("prepared", [False, True])
def test_astar_in_plain_python_costs_what_the_kernel_does(prepared):
    settings, solved = searching(by_astar, optimal=True), 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        cells = rng.choice([0, 0, 0, 0, 0, 30, 60, 100], (30, 30))
        common = {"robot_radius": 0, "smooth": False, "connectivity": 4 + 4 * (seed % 2)}
        ours, theirs = (
            Planner(OccupancyMap(cells, 1), **common, **more) for more in ({}, settings)
        )
        if prepared:
            theirs.prepare()
        queries = rng.uniform(0, 30, (5, 2, 2))
        for a, b in zip(ours.plan_many(queries), theirs.plan_many(queries), strict=True):
            assert type(a) is type(b)
            if not isinstance(a, PlanningError):
                assert (b.cost, b.bound) == pytest.approx((a.cost, 1))
                solved += 1
    assert solved > 25


def test_a_plain_search_is_recorded_timed_and_repaired_like_any_other():
    settings = searching(by_astar)
    planner = Planner(room((2.4, 1, 2.6, 5)), **settings)
    recording = planner.record(*ACROSS)
    assert len(recording) == recording.outcome.expanded == planner.explored().sum()
    assert recording[0].expanded.g == 0 < recording[0].opened[0].g
    assert planner.route_to(ACROSS[1]).plan(ACROSS[0]).length > 4

    def endless(start, goal, neighbours, heuristic):
        while neighbours(start):
            pass

    ALGORITHMS.register("endless", Algorithm(endless))
    with pytest.raises(PlanningError, match="ran out of time"):
        Planner(room(), algorithm="endless", max_planning_time=0.05).plan(*ACROSS)


@pytest.mark.parametrize(
    ("route", "words"),
    [
        (lambda start, goal: [start, goal], "legal steps"),
        (lambda start, goal: [start], "the cells from"),
        (lambda start, goal: [], "the cells from"),
        (lambda start, goal: [start, (-1, 500), goal], "legal steps"),
        (lambda start, goal: [(0.5, 1)], "list of \\(row, column\\)"),
        (lambda start, goal: 7, "list of \\(row, column\\)"),
    ],
)
def test_a_search_that_returns_no_route_of_legal_steps_is_named(route, words):
    planner = Planner(room(), **searching(lambda start, goal, *_: route(start, goal)))
    with pytest.raises(InputError, match=f"algorithm mine must return .*{words}"):
        planner.plan(*ACROSS)


def test_names_cannot_be_taken_over_and_a_broken_package_is_named(installed, tmp_path):
    with pytest.raises(InputError, match="'astar' is taken"):
        ALGORITHMS.register("astar", Algorithm(by_astar))
    file = next(tmp_path.glob("site/*/entry_points.txt"))
    file.write_text(file.read_text().replace("WAVEFRONT", "GONE").replace("WetFloor", "wavefront"))
    with pytest.raises(InputError, match="cannot load wavefront"):
        Planner(room(), algorithm="wavefront")
    with pytest.raises(InputError, match="must be a subclass of Layer"):
        Planner(room(), layers="wet_floor")
    assert Planner(room()).plan(*ACROSS).bound == 1
