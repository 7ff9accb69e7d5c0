import json
import math
import os

import numpy as np
import pytest
import yaml
from scipy.sparse import csgraph

from astar_planner import (
    ALGORITHMS,
    InputError,
    OccupancyMap,
    Planner,
    PlanningError,
    VoxelMap,
)
from astar_planner.fleet import Fleet
from support import oracles
from support import zones as rules
from support.maps import hall, random_map, room, save
from support.zones import box

SEEDS = int(os.environ.get("ASTAR_PLANNER_SEEDS", 60))
# Two aisles, round a rack. The lower one runs west.
RACK = (1.5, 1.6, 4.5, 2.4)
WESTWARD = box("one_way", 1.5, 0, 4.5, 1.6, direction=3.14, name="aisle A")
WEST, EAST = (0.8, 0.8), (5.2, 0.8)
SQUARE = [[1, 1], [2, 1], [2, 2], [1, 2]]
CAR = {"min_turning_radius": 0.4}
AMR = {"footprint": [[0.3, 0.2], [-0.3, 0.2], [-0.3, -0.2], [0.3, -0.2]]}


def exact(zone):
    return [zone | {"direction": math.pi}]


def outcome(plan, *poses):
    """None if there is no path. One that the checker refused is a fault."""
    try:
        return plan(*poses)
    except PlanningError as error:
        if "safety check" in error.message:
            raise
        return None


@pytest.mark.slow
def test_costs_are_dijkstras_on_the_directed_graph_before_and_after_updates():
    searches, solved, barred = (
        ("astar", "dijkstra", "bidirectional", "dstar_lite", "ara_star"),
        0,
        0,
    )
    for seed in range(SEEDS):
        rng = np.random.default_rng([16, seed])
        grid = random_map(rng)
        grid.cells[grid.cells < 0] = 0
        radius, zones = rng.choice([0, 1.2]) * grid.resolution, rules.random_zones(rng, grid)
        settings = {"robot_radius": radius, "goal_tolerance": 0, "smooth": False}
        planner = Planner(grid, zones=zones, algorithm=searches[seed % 5], **settings)
        if seed % 2:
            planner.prepare()
        goal = tuple(rng.integers(grid.cells.shape))
        route = planner.route_to(there := oracles.centre(grid, goal))
        for change in range(4):
            costs, edges = rules.directed_graph(grid, zones, radius)
            assert np.array_equal(planner.costmap, costs), seed
            for start in rng.permutation(np.argwhere(costs < 253))[:3]:
                here, source = oracles.centre(grid, start), start @ (costs.shape[1], 1)
                least, both_ways = (
                    csgraph.dijkstra(edges, way, source).reshape(costs.shape)[goal]
                    for way in (True, False)
                )
                found = [outcome(planner.plan, here, there), outcome(route.plan, here)]
                found = [it.cost if it else math.inf for it in found]
                assert [*found, *planner.costs_to(here, [there])] == pytest.approx([least] * 3), (
                    seed
                )
                solved, barred = solved + (least < math.inf), barred + (least > both_ways + 1e-6)
            if change == 1:
                planner.set_zones(zones := rules.random_zones(rng, grid))
            else:
                row, column = rng.integers(np.subtract(costs.shape, 4))
                grid.cells[row : row + 4, column : column + 4] = rng.choice([0, 100])
                planner.update(grid.cells[row : row + 4, column : column + 4], row, column)
    assert solved > 4 * SEEDS
    assert barred > SEEDS / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"algorithm": "theta_star"},
        {"algorithm": "dstar_lite"},
        {"heuristic_weight": 2},
        CAR,
        AMR,
        AMR | {"motion_model": "omnidirectional"},
    ],
    ids=str,
)
def test_no_path_or_trajectory_breaks_a_random_zone(settings):
    solved = smoothed = limited = 0
    count = SEEDS // 2 if settings else SEEDS
    for seed in range(count):
        rng = np.random.default_rng([17, seed])
        grid = room((2, 2, 2.4, 3), size=120, origin=(1, -2, rng.choice([0, 0.5])))
        zones = rules.random_zones(rng, grid)
        planner = Planner(grid, zones=zones, max_planning_time=0.5, **settings)
        stops = [
            (*oracles.to_world(grid, *rng.uniform(15, 105, 2)), rng.normal()) for _ in range(3)
        ]
        if not (path := outcome(planner.plan, stops[0], stops[1], stops[2 : 2 + seed % 2])):
            continue
        assert rules.worst_against(path.poses, zones) < 1e-7, seed
        if not path.start_moved:
            assert rules.clearance(path.poses, zones) >= 0.2, seed
        speeding = rules.worst_speeding(planner.trajectory(path, max_speed=1), zones)
        assert speeding < 1.005, seed
        solved, smoothed, limited = solved + 1, smoothed + path.smoothed, limited + (speeding > 0.9)
    assert solved > 0.7 * count
    assert smoothed > 0.9 * solved
    assert limited


@pytest.mark.parametrize("algorithm", [it for it in ALGORITHMS if it != "jps"])
def test_every_search_goes_round_a_one_way_aisle_and_down_it_the_right_way(algorithm):
    planner = Planner(hall(RACK), algorithm=algorithm, zones=[WESTWARD])
    assert planner.plan(EAST, WEST).length == pytest.approx(4.4, abs=0.05)
    against = planner.plan(WEST, EAST)
    assert against.poses[:, 1].max() > 2.6
    assert rules.worst_against(against.poses, exact(WESTWARD)) < 1e-9


def test_a_corridor_may_cross_a_one_way_aisle_both_ways():
    walls = (0, 0, 2.7, 1.2), (3.3, 0, 6, 1.2), (0, 2.8, 2.7, 4), (3.3, 2.8, 6, 4)
    planner = Planner(hall(*walls), zones=[box("one_way", 0, 1.2, 6, 2.8, direction=3.14)])
    for ends in (((3, 0.5), (3, 3.5)), ((3, 3.5), (3, 0.5))):
        assert planner.plan(*ends).length == pytest.approx(3, abs=0.02)


def test_a_goal_a_hair_behind_in_a_one_way_zone_is_no_reason_for_a_loop():
    planner = Planner(hall(RACK), zones=[WESTWARD])
    assert planner.plan((3.02, 0.8), (3.01, 0.81)).length < 0.02
    behind = planner.plan((3.01, 0.8), (3.02, 0.8))
    assert (behind.length, behind.goal_moved) == pytest.approx((0, 0.01))
    assert planner.plan((3, 0.8), (3.5, 0.8)).length > 2


def test_new_zones_end_an_old_path_and_reach_a_route():
    planner = Planner(hall(RACK))
    planner.prepare()
    planner.mark(np.ones((4, 4), dtype=bool), 70, 110)
    route = planner.route_to(EAST)
    before = route.plan(WEST)
    for zones in (
        [WESTWARD],
        [box("keepout", 2, 0, 3, 1.6)],
        [box("cost", 1.5, 0, 4.5, 1.6, cost=100)],
    ):
        assert planner.set_zones(zones)
        assert not planner.set_zones(planner.zones)
        assert (planner.resume(before, WEST) is None) == (zones[0]["kind"] != "cost")
        assert route.plan(WEST).poses[:, 1].max() > 2.6
    assert planner.set_zones([])
    assert route.plan(WEST).cost == pytest.approx(before.cost)
    assert planner.prepared
    assert planner.costmap[71, 111] == 254


@pytest.mark.parametrize("settings", [{}, CAR, AMR], ids=str)
def test_a_robot_in_a_new_keep_out_zone_leaves_by_the_shortest_way(settings):
    zones = [box("keepout", 2, 2, 7, 6, name="spill")]
    path = Planner(room(size=200), zones=zones, **settings).plan((3, 4, math.pi), (9, 4))
    assert "keep-out zone 'spill'" in path.notes[0]
    assert 1.2 < path.start_moved < (1.6 if settings else 1.3)
    out = int(np.argmax(path.poses[:, 0] < 1.79))
    assert np.abs(path.poses[:out, 1] - 4).max() < 0.15
    assert rules.clearance(path.poses[out:], zones) >= 0.2


@pytest.mark.parametrize("settings", [{}, CAR], ids=str)
@pytest.mark.parametrize(
    ("zone", "goal", "words"),
    [
        (box("keepout", 4, 1, 5.5, 3, name="bay"), (4.8, 2), "is in keep-out zone 'bay'"),
        (box("keepout", 4, 1, 5.5, 3), (3.9, 2), "0.1 m from keep-out zone 2"),
        (box("keepout", 3, -1, 3.2, 5, name="tape"), (5, 2), "keep-out zone 'tape' closes the way"),
        (box("one_way", 3, -1, 4, 5, direction=3), (5, 2), "against one-way zone 2"),
    ],
)
def test_a_failure_names_the_zone_at_fault(zone, goal, words, settings):
    zones = [box("keepout", 1.8, 1.8, 2.2, 2.2), zone]
    with pytest.raises(PlanningError, match=words):
        Planner(hall(), zones=zones, goal_tolerance=0, **settings).plan((1, 2), goal)


@pytest.mark.parametrize(
    ("zones", "words"),
    [
        ([{"kind": "slow", "polygon": SQUARE}], "zone 1: kind must be one of keepout, one_way"),
        ([{"kind": "speed", "polygon": SQUARE}], "a speed zone has kind, polygon, max_speed"),
        ([{"kind": "keepout", "polygon": SQUARE, "cost": 3}], "but this has kind, polygon, cost"),
        ([{"kind": "keepout", "polygon": SQUARE[:2], "name": "a"}], "zone 'a': its polygon must"),
        ([{"kind": "keepout", "polygon": [[0, 0], [1, 1], [2, 2]]}], "has no area"),
        ([{"kind": "keepout", "polygon": [[0, 0], [1, 1], [1, 0], [0, 2]]}], "crosses itself"),
        ([{"kind": "keepout", "polygon": [[0, 0], [1, math.nan], [1, 0]]}], "not a finite"),
        ([{"kind": "one_way", "polygon": SQUARE, "direction": 90}], "must be radians"),
        ([{"kind": "speed", "polygon": SQUARE, "max_speed": 0}], "max_speed must be a number"),
        ([{"kind": "cost", "polygon": SQUARE, "cost": 101}], "from 0 to 100"),
        (
            [WESTWARD, box("one_way", 4, 1, 5, 2, direction=0)],
            "'aisle A' and one-way zone 2 contra",
        ),
        ([WESTWARD] * 1001, "the limit is 1000"),
        (WESTWARD, "zones must be a list"),
        ([3], "must have a kind and a polygon"),
        ("[{kind: keepout", "not valid YAML"),
        ("missing.yaml", "cannot read missing.yaml"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_zones_are_named_and_change_nothing(zones, words):
    planner = Planner(hall(RACK), zones=[WESTWARD])
    with pytest.raises(InputError, match=words):
        planner.set_zones(zones)
    assert planner.plan(WEST, EAST).poses[:, 1].max() > 2.6


def test_opposite_lanes_may_share_an_edge():
    lanes = [box("one_way", 1, 0, 5, 2, direction=0), box("one_way", 1, 2, 5, 4, direction=math.pi)]
    path = Planner(hall(), zones=lanes).plan((4, 1), (2, 1))
    assert rules.worst_against(path.poses, lanes) < 1e-9
    assert path.poses[:, 1].max() > 2


def test_a_file_or_text_gives_the_same_zones_as_a_list(tmp_path):
    wanted, text = Planner(hall(), zones=[WESTWARD]).zones, yaml.safe_dump([WESTWARD])
    file = tmp_path / "zones.yaml"
    typed = "\ufeff# Aisles\r\n\r\n" + text.replace("\n", "\r\n").replace("kind: one", "Kind: One")
    for content in (text, typed, yaml.safe_dump({"zones": [WESTWARD]})):
        file.write_bytes(content.encode())
        planner = Planner(hall(), zones=file)
        assert (planner.zones, planner.files) == (wanted, (file,))
    for inline in (text, json.dumps([WESTWARD])):
        assert Planner(hall(), zones=inline).zones == wanted


def test_what_cannot_keep_to_a_zone_refuses_it_by_name():
    with pytest.raises(InputError, match="jps cannot follow one-way zone 'aisle A'"):
        Planner(hall(), algorithm="jps", zones=[WESTWARD])
    with pytest.raises(InputError, match="cannot keep to one-way zone 'aisle A'"):
        Planner(hall(), zones=[WESTWARD]).cover(WEST)
    with pytest.raises(InputError, match=r"zones .* is for 2-D maps"):
        Planner(VoxelMap.empty((9, 9, 9), 1.0)).set_zones([WESTWARD])


def test_cleaning_keeps_out_and_slows_down():
    zones = [box("keepout", 2, 1, 3, 2), box("speed", 4, 0, 6, 4, max_speed=0.2)]
    planner = Planner(hall(), zones=zones)
    route = planner.cover(WEST)
    assert rules.clearance(route.poses, zones) >= 0.22
    assert 0.9 < rules.worst_speeding(planner.trajectory(route), zones) < 1.005


def test_a_fleet_keeps_to_every_kind():
    zones = [
        *exact(WESTWARD),
        box("keepout", 3, 3.6, 4, 4),
        box("speed", 2, 2, 4, 4, max_speed=0.1),
    ]
    schedule = Fleet(hall(RACK), zones=zones).plan([(WEST, EAST), ((5.2, 1.4), (0.8, 1.4))])
    for track in schedule.tracks:
        assert rules.worst_against(track, zones) < 1e-9
        assert rules.clearance(track, zones) >= 0.22
    track = schedule.tracks[0]
    speeds = np.hypot(*np.diff(track[:, :2], axis=0).T) / np.diff(track[:, 3])
    assert speeds[rules.steps_in(track, zones[2])].max() == pytest.approx(0.1)
    with pytest.raises(PlanningError, match=r"robot 0.*one-way zone 'aisle A'"):
        Fleet(hall((1.5, 1.6, 4.5, 4)), zones=[WESTWARD]).plan([(WEST, EAST)])


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({}, 0.8 * 0.4),
        ({"speed_mask_percent": False, "speed_mask_base": 0, "speed_mask_multiplier": 0.004}, 0.24),
    ],
)
def test_a_speed_mask_means_what_it_does_in_nav2(tmp_path, settings, limit):
    mask = OccupancyMap(np.repeat([[0, 60, -1]], 2, axis=0), 2.0)
    planner = Planner(hall(), speed_mask=save(tmp_path, mask), **settings)
    trajectory = planner.trajectory(planner.plan(WEST, EAST), max_speed=0.8)
    inside = np.abs(trajectory.poses[:, 0] - 3) <= 1
    assert trajectory.speeds[inside] == pytest.approx(limit)
    for side in (trajectory.poses[:, 0] < 2, trajectory.poses[:, 0] > 4):
        assert trajectory.speeds[side].max() == pytest.approx(0.8)


def test_a_file_that_was_left_empty_does_not_lift_the_zones(tmp_path):
    (file := tmp_path / "zones.yaml").write_text("")
    with pytest.raises(InputError, match="it is empty"):
        Planner(room(), zones=str(file))
    file.write_text("[]")
    assert not Planner(room(), zones=str(file)).zones
