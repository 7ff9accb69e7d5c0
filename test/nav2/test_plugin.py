"""The plugin's Python half, on costmaps that are made as Nav2 makes them."""

import gc
import itertools
import math
import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest

from astar_planner import InputError, OccupancyMap, PlanningError
from astar_planner.nav2.changes import copy_changes
from astar_planner.nav2.costmap import CostmapPlanner
from astar_planner.nav2.plugin import explain
from support.costmaps import Costmap, rectangle
from support.maps import random_cells, room, save
from support.safety import CancelAfter

CASES = int(os.environ.get("ASTAR_PLANNER_NAV2_CASES", 40))
WEST, EAST = (1.0, 2.5, 0.0), (4.0, 2.5, 0.0)
SQUARE = rectangle(0.6, 0.6)
CAR = {"minimum_turning_radius": 0.6, "motion_model_for_search": "REEDS_SHEPP"}


def plan(plugin, *stops):
    return plugin.plan(stops or (WEST, EAST), lambda: False)


def failure(plugin, *stops):
    with pytest.raises(Exception) as caught:  # noqa: PT011
        plan(plugin, *stops)
    return explain(caught.value)


def length(poses):
    return np.hypot(*np.diff(poses[:, :2], axis=0).T).sum()


def wall_with(*doors, size=100):
    """At x = 2.5. Each door is (bottom, top)."""
    ends = [0, *itertools.chain(*doors), size * 0.05]
    return room(*((2.4, low, 2.6, high) for low, high in np.reshape(ends, (-1, 2))), size=size)


def until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


@pytest.fixture
def built(monkeypatch):
    """Every planner that is made."""
    made, make = [], CostmapPlanner.__init__

    def record(planner, *words, **settings):
        make(planner, *words, **settings)
        made.append(planner)

    monkeypatch.setattr(CostmapPlanner, "__init__", record)
    return made


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "parameters"),
    [
        ({"radius": 0.12}, {}),
        ({"radius": 0.12}, {"allow_unknown": False}),
        (
            {"radius": 0.12},
            {"minimum_turning_radius": 0.2, "motion_model_for_search": "REEDS_SHEPP"},
        ),
        ({"footprint": rectangle(0.4, 0.2)}, {}),
        ({"footprint": rectangle(0.1, 0.1)}, {"allow_unknown": False}),
    ],
)
def test_paths_pass_nav2s_check_and_keep_the_body_clear_as_the_costmap_changes(body, parameters):
    rng, solved, roomy = np.random.default_rng(13), 0, 0
    for _ in range(CASES // 4):
        cells = np.kron(random_cells(rng, 30), np.ones((3, 3), dtype=np.int8))
        place = rng.choice([0.05, 0.1]), rng.uniform(-9, 9, 2)
        costmap = Costmap(OccupancyMap(cells, *place), inflation_radius=0.4, **body)
        plugin = costmap.plugin(max_planning_time=0.5, **parameters)
        start, goal = (
            (
                *(place[1] + rng.uniform(0.1, 0.9, 2) * cells.shape[::-1] * place[0]),
                rng.uniform(-3, 3),
            )
            for _ in range(2)
        )
        for _ in range(4):
            try:
                poses = plan(plugin, start, goal)
            except PlanningError as error:
                assert "fault in" not in error.message  # noqa: PT017
            else:
                assert math.dist(poses[-1, :2], goal[:2]) <= 0.5
                if costmap.clearance([start], (254, 255)) > 0.15 and costmap.accepts([start]):
                    solved += 1
                    assert costmap.clearance(poses) > 0
                    if has_a_roomy_way(costmap, parameters, poses):
                        roomy += 1
                        assert costmap.accepts(poses)
                        assert costmap.clearance(poses) > 0.015
                start = tuple(poses[len(poses) // 4])
            row, column = (rng.integers(size) for size in cells.shape)
            cells[row : row + 3, column : column + 3] = rng.choice([0, 100, 100, -1])
            costmap.set_map(OccupancyMap(cells, *place))
    assert solved >= CASES / 4
    assert roomy >= solved / 3


def has_a_roomy_way(costmap, parameters, poses):
    """Whether a path with a fixed, wide margin, all on the map, is hardly longer."""
    plugin = costmap.plugin(safety_margin=0.06, tolerance=0.0, start_tolerance=0.0, **parameters)
    try:
        roomy = plan(plugin, tuple(poses[0]), tuple(poses[-1]))
    except PlanningError:
        return False
    return costmap.accepts(roomy) and length(roomy) < length(poses) + 0.5


def test_following_changes_gives_the_costs_of_a_fresh_start(built):
    rng = np.random.default_rng(5)
    costmap = Costmap(room(), footprint=SQUARE)
    plugin = costmap.plugin(allow_unknown=False, tolerance=9.0, start_tolerance=9.0)
    plan(plugin)
    for _ in range(CASES):
        for row, column in rng.integers(0, 100, (3, 2)):
            costmap.costs[row : row + 2, column : column + 4] = rng.choice(
                [0, 7, 200, 253, 254, 255]
            )
        failure(plugin, (-1, 0, 0), EAST)
    assert len(built) == 1
    failure(costmap.plugin(allow_unknown=False), (-1, 0, 0), EAST)
    circles = [planner.planar.costmap for planner in built]
    for followed, fresh in (circles, [circle.outline for circle in circles]):
        assert np.array_equal(followed.costs, fresh.costs)
        assert (followed.costs >= costmap.costs.clip(max=253)).all()
        # The rim, where the body could overhang the edge, costs more.
        open_cells = (followed.costs < 253) & np.pad(np.ones((82, 82), dtype=bool), 9)
        assert np.array_equal(followed.costs[open_cells], costmap.costs[open_cells])


def test_changes_are_copied_and_tightly_bounded():
    rng = np.random.default_rng(1)
    for _ in range(200):
        copy = rng.integers(0, 256, rng.integers(1, 300, 2), dtype=np.uint8)
        new, changed = copy.copy(), rng.random(copy.shape) < rng.choice([0, 1e-4, 1e-2, 1])
        new[changed] += 1
        for window in copy_changes(new, copy):
            part = changed[window]
            assert all(edge.any() for edge in (part[0], part[-1], part[:, 0], part[:, -1]))
            changed[window] = False
        assert not changed.any()
        assert np.array_equal(new, copy)


class TestCosts:
    def test_a_keepout_zone_that_nothing_inflated_holds_the_whole_body(self):
        costmap = Costmap(room())
        costmap.costs[30:70, 45:55] = 254
        assert costmap.clearance(plan(costmap.plugin())) > 0.015

    @pytest.mark.parametrize("parameters", [{}, {"minimum_turning_radius": 0.3}])
    def test_cells_that_any_layer_calls_inscribed_bar_the_centre(self, parameters):
        costmap = Costmap(room())
        plugin = costmap.plugin(**parameters)
        straight = plan(plugin)
        costmap.costs[30:70, 50] = 253
        assert not costmap.accepts(straight)
        assert costmap.accepts(plan(plugin))
        costmap.costs[30:70, 60:] = 253
        assert "the costmap bars" in failure(plugin)[1]

    def test_a_dear_zone_is_avoided_unless_costs_count_for_nothing(self):
        costmap = Costmap(room())
        costmap.costs[35:65, 30:70] = 200
        assert abs(plan(costmap.plugin())[:, 1] - 2.5).max() > 0.7
        assert length(plan(costmap.plugin(cost_travel_multiplier=0.0))) == pytest.approx(3, 0.01)

    def test_our_own_masks_add_to_the_costmap(self, tmp_path):
        costmap = Costmap(room())
        for mask in ("keepout_mask", "terrain_mask"):
            plugin = costmap.plugin(**{mask: str(save(tmp_path, room((1.5, 1.8, 3.5, 3.2))))})
            plan(plugin, EAST, WEST)
            costmap.costs[20:80, 20:80] += 1
            assert abs(plan(plugin)[:, 1] - 2.5).max() > 0.65

    def test_unknown_space_is_crossed_unless_that_is_forbidden(self):
        costmap = Costmap(room((2, 0, 3, 5), value=-1))
        plugin = costmap.plugin()
        assert length(plan(plugin)) == pytest.approx(3, 0.01)
        plugin.change({"allow_unknown": False})
        name, message = failure(plugin)
        assert name == "NoValidPathCouldBeFound"
        assert "allow_unknown" in message


class TestGoals:
    def test_a_blocked_goal_moves_within_nav2s_tolerance(self):
        costmap = Costmap(room((3.9, 2.4, 4.1, 2.6)))
        poses = plan(costmap.plugin())
        assert 0.25 < math.dist(poses[-1, :2], EAST[:2]) <= 0.5
        assert "it was moved" in costmap.log[-1]
        name, message = failure(costmap.plugin(tolerance=0.1))
        assert name == "NoValidPathCouldBeFound"
        assert "goal (4, 2.5) m is inside an obstacle" in message

    @pytest.mark.parametrize(("approach", "yaw"), [(False, 2.0), (True, 0.0)])
    def test_the_last_heading(self, approach, yaw):
        plugin = Costmap(room()).plugin(use_final_approach_orientation=approach)
        assert plan(plugin, WEST, (4, 2.5, 2.0))[-1] == pytest.approx((4, 2.5, yaw), abs=0.05)

    def test_via_points_are_passed_in_order(self):
        poses = plan(Costmap(room()).plugin(), WEST, (4, 4, 0), (1, 1, 0), EAST)
        nearest = [np.hypot(*(poses[:, :2] - via).T) for via in ((4, 4), (1, 1))]
        assert max(each.min() for each in nearest) < 1e-6
        assert nearest[0].argmin() < nearest[1].argmin()


class TestFailures:
    @pytest.mark.parametrize(
        ("start", "goal", "name"),
        [
            ((-1, 0, 0), EAST, "StartOutsideMapBounds"),
            (WEST, (9, 0, 0), "GoalOutsideMapBounds"),
            (WEST, (math.nan, 0, 0), "GoalOutsideMapBounds"),
            ((1, 1, math.inf), EAST, "StartOutsideMapBounds"),
            ((2.5, 2.5, 0), EAST, "NoValidPathCouldBeFound"),
            (WEST, EAST, "NoValidPathCouldBeFound"),
        ],
    )
    def test_each_has_the_exception_that_suits_nav2s_recoveries(self, start, goal, name):
        assert failure(Costmap(wall_with()).plugin(), start, goal)[0] == name

    def test_time_and_cancelling(self):
        costmap = Costmap(room())
        assert failure(costmap.plugin(max_planning_time=1e-9))[0] == "PlannerTimedOut"
        with pytest.raises(PlanningError) as caught:
            costmap.plugin().plan((WEST, EAST), lambda: True)
        assert explain(caught.value)[0] == "PlannerCancelled"

    def test_a_costmap_that_is_too_large_or_empty_is_refused(self):
        costmap = Costmap(room())
        name, message = failure(costmap.plugin(max_memory=1000))
        assert name == "PlannerException"
        assert "too large" in message
        costmap.costs = costmap.costs[:0]
        assert "empty" in failure(costmap.plugin())[1]

    def test_it_starts_afresh_after_a_fault_of_its_own(self, monkeypatch):
        costmap = Costmap(room())
        plugin = costmap.plugin()
        plan(plugin)
        costmap.set_map(wall_with((0.5, 1.5)))
        with monkeypatch.context() as patch:
            patch.setattr(CostmapPlanner, "follow", lambda *_: 1 / 0)
            name, message = failure(plugin)
        assert name == "PlannerException"
        assert "ZeroDivisionError" in message
        assert costmap.accepts(plan(plugin))


class TestBodies:
    def test_a_square_passes_a_door_that_its_circle_does_not(self):
        costmap = Costmap(wall_with((3.0, 3.85)), footprint=SQUARE)
        poses = plan(costmap.plugin())
        assert poses[-1] == pytest.approx(EAST)
        assert costmap.accepts(poses)
        assert costmap.clearance(poses) > 0.04

    def test_it_takes_that_door_rather_than_go_round(self):
        costmap = Costmap(wall_with((2.1, 2.95), (7, 9), size=200), footprint=SQUARE)
        assert length(plan(costmap.plugin())) < 3.2

    def test_its_margin_allows_for_the_drawing_error_of_nav2s_own_check(self, built):
        for footprint in (SQUARE, None):
            plan(Costmap(room(), footprint=footprint).plugin())
        by_outline, by_centre = (each.planar.settings for each in built)
        assert by_outline.margin == by_outline.drawing_error > 0.02
        assert (by_centre.margin, by_centre.drawing_error) == (0.02, 0)

    def test_it_parks_where_only_its_outline_fits(self):
        costmap = Costmap(room((0, 2.9, 5, 3)), footprint=SQUARE)
        assert plan(costmap.plugin(), (1, 1, 0), EAST)[-1] == pytest.approx(EAST)

    def test_it_does_not_turn_into_a_wall_beside_it(self):
        costmap = Costmap(room((0, 2.8, 5, 3)), footprint=rectangle(1.0, 0.4))
        plugin = costmap.plugin()
        plan(plugin, (1, 2.2, 0), (4, 1, 0))
        assert costmap.clearance(plan(plugin, WEST, (4, 1, 0))) > 0.035

    def test_where_its_circle_has_room_hybrid_astar_never_runs(self, built):
        plugin = Costmap(wall_with((3, 4.5)), footprint=SQUARE).plugin(repair=False)
        plan(plugin)
        assert [(it.planar.expanded > 0, it.planar.outline.expanded) for it in built] == [(True, 0)]

    def test_a_corner_leaves_the_map_only_if_there_is_no_other_way(self):
        costmap = Costmap(room((2.4, 0.4, 2.6, 1.6)), footprint=SQUARE)
        ends = (1, 0.6, 0), (4, 0.6, 0)
        assert costmap.accepts(plan(costmap.plugin(), *ends))
        costmap.set_map(room((2.4, 0.4, 2.6, 5)))
        assert costmap.clearance(plan(costmap.plugin(), *ends)) > 0
        assert failure(costmap.plugin(allow_unknown=False), *ends)[0] == "NoValidPathCouldBeFound"

    def test_a_new_footprint_counts_at_once(self):
        costmap = Costmap(wall_with((2.1, 2.9)))
        plugin = costmap.plugin()
        plan(plugin)
        costmap.set_body(radius=0.5)
        assert "too narrow" in failure(plugin)[1]


class TestTheMarginIsAPreference:
    BODY = rectangle(0.8, 0.5)

    @pytest.mark.parametrize("parameters", [{}, {"allow_unknown": False}, CAR])
    def test_a_robot_that_hangs_over_the_edge_drives_inwards(self, parameters):
        costmap = Costmap(room(size=120), footprint=self.BODY)
        poses = plan(costmap.plugin(**parameters), (0.2, 3, 0), (4, 3, 0))
        assert length(poses) == pytest.approx(3.8, abs=0.01)

    @pytest.mark.parametrize("parameters", [{}, CAR, CAR | {"allow_reverse": False}])
    @pytest.mark.parametrize("yaw", [-0.03, 0, 0.03])
    def test_a_robot_beside_a_wall_eases_away(self, parameters, yaw):
        costmap = Costmap(room((0, 0, 8, 1), size=160), footprint=self.BODY)
        poses = plan(costmap.plugin(**parameters), (2, 1.29, yaw), (6, 4, 0))
        assert poses[-1] == pytest.approx((6, 4, 0))
        assert costmap.clearance(poses) > 0

    @pytest.mark.parametrize("parameters", [{}, CAR])
    def test_a_door_that_the_padded_body_just_fits_is_taken_down_its_middle(self, parameters):
        costmap = Costmap(wall_with((2.2, 2.8)), footprint=self.BODY)
        poses = plan(costmap.plugin(**parameters), (1, 2.3, 0), (4, 2.7, 0))
        assert poses[-1] == pytest.approx((4, 2.7, 0))
        assert costmap.clearance(poses) > 0.02

    def test_a_round_robot_takes_such_a_door_too_unless_its_margin_is_a_number(self):
        costmap = Costmap(wall_with((2.25, 2.75)), radius=0.225)
        poses = plan(costmap.plugin())
        assert poses[-1] == pytest.approx(EAST)
        assert costmap.clearance(poses) > 0.005
        assert "too narrow" in failure(costmap.plugin(safety_margin=0.02))[1]

    def test_a_known_localisation_error_is_never_given_up(self):
        costmap = Costmap(wall_with((2.2, 2.8)), footprint=self.BODY)
        assert failure(costmap.plugin(localisation_error=0.05))[0] == "NoValidPathCouldBeFound"

    def test_a_door_that_it_cannot_take_is_refused_each_time_and_never_times_out(self):
        costmap = Costmap(wall_with((2.2, 2.8)), footprint=rectangle(0.6, 1.2))
        plugin = costmap.plugin()
        for _ in range(3):
            with pytest.raises(PlanningError, match=r"0\.6 m wide") as caught:
                plugin.plan((WEST, EAST), CancelAfter(500).is_set)
            assert caught.value.reason == "unreachable"

    def test_a_tiny_robot_gets_through_a_tiny_maze(self):
        cells = np.zeros((60, 80), dtype=np.int8)
        cells[:49, 25:28] = cells[11:, 52:55] = 100
        grid = OccupancyMap(cells, 0.005)
        costmap = Costmap(grid, footprint=rectangle(0.02, 0.02), inflation_radius=0.05)
        poses = plan(costmap.plugin(tolerance=0.0), (0.06, 0.05, 0), (0.34, 0.25, 0))
        assert costmap.clearance(poses) > 0.002


class TestRoutes:
    @pytest.fixture
    def costmap(self):
        """The way north of the box is a little shorter."""
        return Costmap(room((2.3, 1.95, 2.7, 2.95)))

    def test_a_goal_keeps_its_route_though_another_becomes_a_little_better(self, costmap):
        plugin = costmap.plugin()
        assert plan(plugin)[:, 1].max() > 3
        costmap.set_map(room((2.3, 2.15, 2.7, 2.95)))
        plan(plugin, EAST, (4, 4, 0))
        assert plan(costmap.plugin())[:, 1].min() < 2
        assert plan(plugin, (1.05, 2.53, 0), EAST)[:, 1].max() > 3
        costmap.set_map(room((2.3, 2.05, 2.7, 5)))
        assert plan(plugin)[:, 1].min() < 2

    def test_it_does_so_as_a_window_rolls_and_a_map_grows(self, costmap):
        plugin = costmap.plugin()
        plan(plugin)
        costmap.set_map(room((2.8, 2.65, 3.2, 3.45), size=140, origin=(-0.5, -0.5, 0)))
        poses = plan(plugin)
        assert poses[:, 1].max() > 3
        assert costmap.accepts(poses)
        assert plan(plugin, WEST, (6, 6, 0))[-1] == pytest.approx((6, 6, 0))

    def test_memory_does_not_grow_with_the_goals(self, costmap):
        plugin, sizes = costmap.plugin(), []
        tracemalloc.start()
        try:
            for batch in range(3):
                for number in range(100):
                    costmap.costs[5, 5] = number
                    plan(plugin, WEST, (4, 2.5, 0.01 * number + batch))
                gc.collect()
                sizes.append(tracemalloc.get_traced_memory()[0])
        finally:
            tracemalloc.stop()
        assert sizes[2] - sizes[1] < 10_000


class TestBackground:
    def test_it_builds_landmarks_and_a_search_to_repair(self, built, monkeypatch):
        routes, route_to = [], CostmapPlanner.route_to
        monkeypatch.setattr(
            CostmapPlanner, "route_to", lambda *words: routes.append(route_to(*words)) or routes[-1]
        )
        costmap = Costmap(room())
        plugin = costmap.plugin()
        for _ in range(2):
            built.clear()
            routes.clear()
            plugin.activate()
            until(lambda: built and built[0].prepared)
            plan(plugin)
            plan(plugin)
            until(lambda: routes and routes[0].ready)
            costmap.set_map(wall_with((0.5, 1.5)))
            assert costmap.accepts(plan(plugin))
            assert len(built) == len(routes) == 1
            plugin.deactivate()
        reads = costmap.reads
        time.sleep(0.4)
        assert costmap.reads == reads

    def test_it_ignores_a_costmap_that_is_not_current(self, built):
        costmap = Costmap(room())
        costmap.current = False
        plugin = costmap.plugin()
        plugin.activate()
        until(lambda: costmap.reads > 1)
        plugin.deactivate()
        assert not built


def test_a_change_is_checked_against_the_costmap_and_changes_nothing():
    plugin = Costmap(room()).plugin()
    plan(plugin)
    for change in ({"max_memory": 1000}, {"tolerance": -1.0}, {"keepout_mask": "none.yaml"}):
        with pytest.raises(InputError, match=next(iter(change))):
            plugin.check(change)
    plugin.check({"tolerance": 1})
    assert length(plan(plugin)) == pytest.approx(3, 0.01)


def test_importing_the_plugin_loads_no_coverage_cleaning_or_flight():
    code = "import sys, astar_planner.nav2.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "astar_planner.nav2.plugin" in loaded
    unwanted = ("astar_planner.coverage", "astar_planner.cleaning", "astar_planner.voxel")
    assert [name for name in loaded if name.startswith(unwanted)] == []
