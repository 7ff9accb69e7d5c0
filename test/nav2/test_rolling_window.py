"""A costmap that moves with the robot, over a larger world."""

import numpy as np
import pytest

from astar_planner import OccupancyMap, PlanningError
from astar_planner.nav2.costmap import CostmapPlanner
from astar_planner.nav2.plugin import explain
from support.costmaps import Costmap, rectangle

SIDE = 128
BODIES = [{}, {"footprint": rectangle(0.5, 0.3)}]


@pytest.fixture
def built(monkeypatch):
    """Every planner that is made."""
    made, make = [], CostmapPlanner.__init__

    def record(planner, *words):
        make(planner, *words)
        made.append(planner)

    monkeypatch.setattr(CostmapPlanner, "__init__", record)
    return made


def view(world, row, column):
    cells = world[row : row + SIDE, column : column + SIDE]
    return OccupancyMap(cells, 0.05, (0.05 * column, 0.05 * row))


def outcome(plugin, *stops):
    """The poses of a path, or the name of Nav2's exception."""
    try:
        return plugin.plan(stops, lambda: False)
    except PlanningError as error:
        return explain(error)[0]


@pytest.mark.parametrize("allow_unknown", [True, False])
@pytest.mark.parametrize("body", BODIES)
def test_a_shifted_window_has_the_costs_of_a_fresh_start(built, body, allow_unknown):
    rng = np.random.default_rng(25)
    world = np.where(rng.random((400, 400)) < 0.002, 100, 0).astype(np.int8)
    world[rng.random(world.shape) < 0.001] = -1
    corner = np.array([130, 130])
    costmap = Costmap(view(world, *corner), **body)
    plugin = costmap.plugin(allow_unknown=allow_unknown)
    outcome(plugin, (-1, 0, 0), (0, 0, 0))
    for _ in range(12):
        corner += rng.integers(-3, 4, 2)
        costmap.set_map(view(world, *corner))
        outcome(plugin, (-1, 0, 0), (0, 0, 0))
    assert len(built) == 2
    outcome(costmap.plugin(allow_unknown=allow_unknown), (-1, 0, 0), (0, 0, 0))

    _, rolled, fresh = (planner.planar.costmap for planner in built)
    column, row = np.rint(rolled.frame.to_grid(*costmap.grid.origin[:2])).astype(int)
    window = slice(row, row + SIDE), slice(column, column + SIDE)
    for moved, still in ((rolled, fresh), (rolled.outline, fresh.outline)):
        is_open = moved.model.passable(moved.costs)
        expected = still.model.passable(still.costs)
        assert np.array_equal(is_open[window], expected)
        assert is_open.sum() == expected.sum() > 5000
        assert np.array_equal(moved.costs[window][expected], still.costs[expected])


@pytest.mark.parametrize("body", BODIES)
def test_a_long_drive_seldom_rebuilds_and_keeps_inside_the_window(built, body):
    rng = np.random.default_rng(3)
    world = np.zeros((SIDE, 400), dtype=np.int8)
    for column in range(30, 400, 45):
        row = rng.integers(40, 70)
        world[row : row + 20, column : column + 4] = 100
    costmap = Costmap(view(world, 0, 0), **body)
    plugin = costmap.plugin()
    for column in range(0, 200, 2):
        costmap.set_map(view(world, 0, column))
        left = 0.05 * column
        poses = outcome(plugin, (left + 1, 1, 0), (left + 5.4, 5.4, 0))
        assert poses[-1] == pytest.approx((left + 5.4, 5.4, 0))
        assert costmap.accepts(poses)
    assert len(built) <= 14


def test_what_has_left_the_window_is_off_the_map_and_no_way_round(built):
    world = np.zeros((200, SIDE), dtype=np.int8)
    world[16:, 60:64] = 100
    costmap = Costmap(view(world, 1, 0))
    plugin = costmap.plugin()
    west, east = (1, 3, 0), (5, 3, 0)
    for row in (1, 0):
        costmap.set_map(view(world, row, 0))
        assert outcome(plugin, west, east)[:, 1].min() < 0.8
    costmap.set_map(view(world, 16, 0))
    assert outcome(plugin, west, east) == "NoValidPathCouldBeFound"
    assert outcome(plugin, west, (1, 0.7, 0)) == "GoalOutsideMapBounds"
    assert outcome(plugin, (1, 0.7, 0), west) == "StartOutsideMapBounds"
    assert len(built) == 2
