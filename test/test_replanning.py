"""Updates, and the routes that are repaired through them."""

import os

import numpy as np
import pytest

from astar_planner import InputError, OccupancyMap, Planner, PlanningError, load_map, samples
from astar_planner.maps.costs import PUBLISHED_VALUE
from astar_planner.maps.inflation import inflate
from support import oracles
from support.maps import room, save, zigzag
from support.replanning import Trial

UPDATES = int(os.environ.get("ASTAR_PLANNER_UPDATES", 4000))
BOX = np.full((10, 10), 100, dtype=np.int8)


@pytest.fixture(scope="module")
def hall():
    """40 m square, with pillars."""
    corners = np.random.default_rng(9).uniform(3, 35, (25, 2))
    return room(*((x, y, x + 1.5, y + 1.5) for x, y in corners), size=800)


def drop_box(planner, point, box=BOX):
    row, column = planner.frame.cell_at(*point[:2])
    planner.update(box, row - 5, column - 5)
    return np.s_[row - 5 : row + 5, column - 5 : column + 5]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("large_search", "least_share", "most_share"),
    [(0, 0.8, 1), (100, 0.05, 0.8), (10**9, 0, 0)],
    ids=["D* Lite", "either", "A*"],
)
def test_repairs_equal_a_fresh_oracle_through_random_updates(
    large_search, least_share, most_share, monkeypatch
):
    """The shares are of the paths that D* Lite must find."""
    monkeypatch.setattr("astar_planner.grid.repair._LARGE_SEARCH", large_search)
    trials = (Trial(seed) for seed in range(UPDATES // 100))
    paths = [trial.step() for trial in trials for _ in range(100)]
    algorithms = [path.algorithm for path in paths if path]
    assert 0.4 < len(algorithms) / len(paths) < 0.95
    assert least_share <= algorithms.count("dstar_lite") / len(algorithms) <= most_share


@pytest.mark.parametrize("seed", range(25))
def test_a_robot_whose_path_is_blocked_after_each_step_never_loops(seed):
    rng = np.random.default_rng([10, seed])
    grid = OccupancyMap(np.zeros((20, 20), dtype=np.int8), 1.0)
    planner = Planner(grid, robot_radius=0, inflation_radius=0, smooth=False, goal_tolerance=0)
    route, pose = planner.route_to((19.5, 19.5)), (3.5, 3.5)
    for _ in range(12):
        edges = oracles.graph(planner.costmap, 1.0)
        best = oracles.cheapest(edges, 20, oracles.cell_of(grid, pose), (19, 19))
        if np.isinf(best):
            break
        path = route.plan(pose)
        assert path.cost == pytest.approx(best, rel=1e-6)
        centres = path.poses[path.poses[:, 0] % 1 == 0.5, :2]
        pose = centres[1]
        planner.update([[100]], *oracles.cell_of(grid, rng.choice(centres[2:-1])))
    planner.update([[100, 100], [100, 0]], 18, 18)
    with pytest.raises(PlanningError) as caught:
        route.plan(pose)
    assert caught.value.reason == "unreachable"


@pytest.mark.slow
@pytest.mark.parametrize("prepared", [False, True])
def test_mended_paths_are_safe_smooth_and_about_as_cheap_as_fresh_ones(hall, prepared):
    planner, cells = Planner(hall), hall.cells.copy()
    if prepared:
        planner.prepare()
    route = planner.route_to((39, 36, 1))
    path = route.plan((1, 1))
    while path.length > 6:
        pose = path.poses[50]
        cells[drop_box(planner, path.poses[90])] = 100
        path = route.plan(pose)
        steps = np.hypot(*np.diff(path.poses[:, :2], axis=0).T)
        assert (tuple(path.poses[0, :2]), tuple(path.poses[-1])) == (tuple(pose[:2]), (39, 36, 1))
        assert 0.045 < steps.min() <= steps.max() <= 0.05 + 1e-9
        assert oracles.turns(path.poses).max() < 0.7
        assert oracles.clearance(path.poses, oracles.squares(hall, cells > 0)) >= 0.22
        assert path.cost <= 1.03 * planner.plan(pose, route.goal).cost


def test_a_repair_by_dstar_lite_is_small_and_keeps_the_far_end_of_the_path():
    planner = Planner(load_map(samples.OFFICE), algorithm="dstar_lite")
    route = planner.route_to(samples.OFFICE_GOAL)
    first = route.plan(samples.OFFICE_START)
    assert route.plan(samples.OFFICE_START).expanded == 0
    drop_box(planner, (-5.5, -1.6))
    second = route.plan(samples.OFFICE_START)
    assert second.cost > first.cost
    assert second.algorithm == "dstar_lite"
    assert 0 < second.expanded < first.expanded / 4
    assert max(first.nearest(pose)[1] for pose in second.poses[-150:]) < 0.03


def test_a_routes_first_plan_is_a_plain_one_and_its_repair_no_larger(hall):
    planner = Planner(hall, heuristic="landmarks")
    route = planner.route_to((39, 36))
    first = route.plan((1, 1))
    assert first.expanded == planner.plan((1, 1), (39, 36)).expanded
    assert route.plan((1, 1)).expanded == 0
    drop_box(planner, first.poses[40])
    assert 0 < route.plan((1, 1)).expanded < planner.plan((1, 1), (39, 36)).expanded


def test_dstar_lite_takes_over_bit_by_bit_where_astar_has_much_to_do():
    route = Planner(zigzag()).route_to((39, 36))
    paths = [route.plan((1 + step / 20, 1)) for step in range(30)]
    assert (paths[0].algorithm, paths[-1].algorithm) == ("astar", "dstar_lite")
    counts = [path.expanded for path in paths]
    assert max(counts) < 2 * counts[0]
    assert counts[-1] < counts[0] / 50


def test_a_pocket_that_is_cut_off_is_unreachable_without_labelling_the_map(hall, monkeypatch):
    planner, ring = Planner(hall, goal_tolerance=0), np.full((30, 30), 100)
    ring[1:-1, 1:-1] = 0
    monkeypatch.setattr("astar_planner.grid.regions.label", None)
    planner.update(ring, 20, 20)
    with pytest.raises(PlanningError, match="close every way"):
        planner.plan((39, 36), (1.75, 1.75))
    planner.update(0 * ring, 20, 20)
    assert planner.plan((39, 36), (1.75, 1.75)).goal_moved == 0


def test_a_large_change_gets_a_fresh_search(hall):
    planner = Planner(hall, smooth=False, algorithm="dstar_lite")
    route = planner.route_to((39, 36))
    assert not route.ready
    route.plan((1, 1))
    planner.update(hall.cells[::-1])
    fresh = Planner(OccupancyMap(hall.cells[::-1], 0.05), smooth=False).plan((1, 1), (39, 36))
    repaired = route.plan((1, 1))
    assert repaired.cost == pytest.approx(fresh.cost, rel=1e-6)
    assert repaired.expanded < 2 * fresh.expanded
    assert route.ready


def test_a_small_change_that_upsets_everything_is_given_up(hall):
    planner = Planner(hall, smooth=False, algorithm="dstar_lite")
    route = planner.route_to((38, 38))
    first = route.plan((1, 1))
    cells = hall.cells.copy()
    cells[740:780, 740:780] = 50
    planner.update(cells)
    repaired, fresh = (
        route.plan((1, 1)),
        Planner(OccupancyMap(cells, 0.05), smooth=False).plan((1, 1), (38, 38)),
    )
    assert repaired.cost == pytest.approx(fresh.cost, rel=1e-6)
    assert repaired.expanded < fresh.expanded + 0.6 * first.expanded


def test_dstar_lite_as_the_algorithm_reuses_its_search(hall):
    planner, plain = (
        Planner(hall, algorithm=name, smooth=False) for name in ("dstar_lite", "astar")
    )
    for ends in [((1, 1), (39, 36)), ((1, 1), (2, 39), [(39, 1)])]:
        assert planner.plan(*ends).cost == pytest.approx(plain.plan(*ends).cost, rel=1e-6)
    assert planner.plan((39, 1), (2, 39)).expanded == 0


def test_a_search_that_timed_out_is_taken_up_again(hall):
    hurried = {"algorithm": "dstar_lite", "max_planning_time": 0.004}
    route = Planner(hall, smooth=False, **hurried).route_to((39, 36))
    for _ in range(10_000):
        try:
            cost = route.plan((1, 1)).cost
            break
        except PlanningError:
            continue
    assert cost == pytest.approx(Planner(hall, smooth=False).plan((1, 1), (39, 36)).cost, rel=1e-6)


def test_a_moved_goal_goes_back_when_its_place_clears():
    planner = Planner(room(), goal_tolerance=1)
    route = planner.route_to((4, 4))
    drop_box(planner, (4, 4))
    assert route.plan((1, 1)).goal_moved > 0.4
    drop_box(planner, (4, 4), 0 * BOX)
    assert tuple(route.plan((1, 1)).poses[-1, :2]) == (4, 4)


def test_a_route_frees_unknown_cells_under_the_robot_wherever_it_is():
    planner = Planner(room((2.45, 0, 2.55, 5), value=-1))
    planner.prepare()
    route = planner.route_to((4, 2))
    assert [route.plan((2.5, y)).length > 1 for y in (2, 4)] == [True, True]
    with pytest.raises(PlanningError, match="unknown space"):
        route.plan((1, 2))
    assert planner.prepared


def test_landmarks_outlive_obstacles_that_come_and_go_but_not_a_freed_cell():
    planner = Planner(room((2, 2, 2.5, 2.5)))
    planner.mark(BOX, 10, 10)
    planner.prepare()
    planner.mark(0 * BOX, 10, 10)
    planner.update(BOX, 70, 70)
    planner.update(0 * BOX, 70, 70)
    assert planner.prepared
    planner.update(0 * BOX, 40, 40)
    assert not planner.prepared
    planner.prepare()
    assert planner.prepared


def test_landmarks_learn_of_obstacles_that_come_and_go_in_the_map_itself():
    first, second = room((1, 1, 1.2, 1.2), size=200), room((7, 7, 7.2, 7.2), size=200)
    planner = Planner(first)
    planner.prepare()
    planner.update(second.cells)
    assert not planner.prepared
    planner.prepare()
    for grid in (first, room(size=200), second):
        planner.update(grid.cells)
        assert planner.prepared
        ends = (0.5, 0.5), (9.5, 9.5)
        assert planner.plan(*ends).cost == pytest.approx(Planner(grid).plan(*ends).cost, rel=0.01)


def test_only_the_windows_that_changed_are_inflated(hall, monkeypatch):
    planner, cells, sizes = Planner(hall), hall.cells.copy(), []
    monkeypatch.setattr(
        "astar_planner.maps.costs.inflate",
        lambda *given: sizes.append((costs := inflate(*given)).size) or costs,
    )
    assert not planner.update(cells)
    cells[20, 20] = cells[780, 780] = 100
    assert planner.update(cells)
    assert len(sizes) == 2
    assert max(sizes) <= 23 * 23


@pytest.mark.parametrize(("row", "column"), [(91, 0), (0, 91), (-1, 0), (0, -1), (0.5, 0)])
def test_a_window_past_the_edge_is_refused_and_changes_nothing(row, column):
    planner = Planner(room())
    with pytest.raises(InputError, match=r"past the edge|integers"):
        planner.update(BOX, row, column)
    assert np.array_equal(planner.costmap, Planner(room()).costmap)


def test_updates_and_marks_never_lift_the_keepout_mask_or_the_maps_walls(tmp_path):
    grid = room((1, 1, 1.5, 1.5))
    planner = Planner(grid, keepout_mask=save(tmp_path, room((3, 3, 4, 4))))
    before = planner.costmap
    planner.mark(np.ones((100, 100), dtype=bool))
    planner.update(grid.cells)
    assert (planner.costmap == 254).all()
    planner.mark(np.zeros((100, 100), dtype=bool))
    assert np.array_equal(planner.costmap, before)


def test_resume_joins_a_safe_path_and_refuses_a_blocked_one():
    planner = Planner(room())
    path = planner.plan((0.5, 2.5), (4.5, 2.5, 1))
    rest = planner.resume(path, (2, 2.6))
    assert (tuple(rest.poses[0, :2]), tuple(rest.poses[-1])) == ((2, 2.6), (4.5, 2.5, 1))
    assert rest.cost == pytest.approx(2.5, abs=0.03)
    drop_box(planner, (1, 2.5))
    assert planner.resume(path, (2, 2.6)) is not None
    drop_box(planner, (3.5, 2.9))
    assert planner.resume(path, (2, 2.6)) is None


class TestCostmapInput:
    @pytest.fixture
    def source(self):
        return Planner(room((2, 0, 2.05, 4)))

    @pytest.fixture
    def costmap(self, source):
        return OccupancyMap(PUBLISHED_VALUE[source.costmap], 0.05)

    def test_it_is_read_by_its_own_scale_and_not_inflated_again(self, source, costmap):
        planner = Planner(costmap, map_is_costmap=True, robot_radius=0.5)
        assert np.array_equal(PUBLISHED_VALUE[planner.costmap], costmap.cells)
        assert np.abs(planner.costmap.astype(int) - source.costmap).max() <= 2
        expected = source.plan((1, 1), (4, 1)).cost
        assert planner.plan((1, 1), (4, 1)).cost == pytest.approx(expected, rel=0.01)

    def test_a_start_in_its_inscribed_zone_moves_clear(self, costmap):
        path = Planner(costmap, map_is_costmap=True).plan((1.9, 2.5), (0.5, 2.5))
        assert path.start_moved > 0.1
        assert (np.diff(path.poses[:, 0]) < 0).all()

    def test_a_keepout_mask_still_holds_the_whole_body(self, costmap, tmp_path):
        mask = room((0, 2, 1, 2.5))
        planner = Planner(costmap, map_is_costmap=True, keepout_mask=save(tmp_path, mask))
        path = planner.plan((0.5, 1), (0.5, 4))
        assert oracles.clearance(path.poses, oracles.squares(mask, mask.cells > 0)) >= 0.22

    def test_what_would_need_inflating_is_refused(self, costmap):
        with pytest.raises(InputError, match="inflate_unknown"):
            Planner(costmap, map_is_costmap=True, inflate_unknown=True)
        with pytest.raises(InputError, match="live obstacles"):
            Planner(costmap, map_is_costmap=True).mark([[True]])
