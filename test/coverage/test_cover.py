"""`Planner.cover`, against SciPy and Shapely."""

import math
import os
import threading

import numpy as np
import pytest
import shapely
from shapely import affinity

from astar_planner import InputError, OccupancyMap, Path, Planner, PlanningError, load_map
from support import cleaning, oracles
from support.cleaning import carved
from support.data import DATA, needs_data
from support.maps import random_map, room, save, walled

TWO_ROOMS = walled(5, 5, (2.5, 0, 2.55, 2.1), (2.5, 2.9, 2.55, 5), (3.4, 3.0, 4.0, 3.6))

EVERY_CELL = {"min_work_rate": 0}


def check_form(grid, route, start, radius):
    poses = route.poses
    steps = np.diff(poses[:, 0] + 1j * poses[:, 1])
    assert isinstance(route, Path)
    assert tuple(poses[0, :2]) == tuple(start[:2])
    assert len(poses) == len(route.cleaning) == len(route.directions) >= 2
    assert np.abs(steps).max() <= grid.resolution * (1 + 1e-6)
    assert route.length == pytest.approx(np.abs(steps).sum(), abs=1e-6)
    if route.length:
        assert np.abs(np.angle(steps * np.exp(-1j * poses[:-1, 2]))).max() < 1e-4
    if not route.start_moved:
        assert cleaning.clearance(grid, poses) >= radius - 1e-6


def lane_share(route, angle, inside):
    """Of the cleaning steps in a shape, the share that runs along an angle."""
    yaws = route.poses[route.cleaning & shapely.contains_xy(inside, *route.poses[:, :2].T), 2]
    return np.mean(np.abs(np.sin(yaws - angle)) < 0.03)


def test_links_go_round_obstacles_and_are_marked_as_transit():
    route = Planner(TWO_ROOMS, robot_radius=0.2).cover((1, 1), 0.3, dock=(1, 1), **EVERY_CELL)
    check_form(TWO_ROOMS, route, (1, 1), 0.2)
    wanted = cleaning.floor(TWO_ROOMS, (1, 1), 0.2, 0.3)
    assert wanted[:, 60:].any()
    assert cleaning.share(cleaning.swept(TWO_ROOMS, route.poses, 0.3, route.cleaning), wanted) == 1
    assert 0.8 * route.length < route.cleaning_length < route.length


@pytest.mark.parametrize("tool_width", [0.36, 1.2])
def test_a_wide_tool_neither_moves_the_body_nor_cleans_through_a_wall(tool_width):
    grid = walled(5, 5, (2.5, 0, 2.55, 5))
    route = Planner(grid, robot_radius=0.15).cover((1, 1), tool_width, **EVERY_CELL)
    check_form(grid, route, (1, 1), 0.15)
    assert cleaning.clearance(grid, route.poses) < 0.15 + 0.05
    assert route.poses[:, 0].max() < 2.5
    assert not route.floor[:, 50:].any()
    assert (route.floor[:, :50] == cleaning.floor(grid, (1, 1), 0.15, tool_width)[:, :50]).all()
    assert route.covered == 1


@pytest.mark.parametrize(("radius", "overlap"), [(0.1, 0), (0.3, 0), (0.2, 0.1)])
def test_the_tool_alone_sets_the_lane_spacing(radius, overlap):
    route = Planner(walled(9, 5), robot_radius=radius).cover((1, 1), 0.4, lane_overlap=overlap)
    x, y = route.poses[route.cleaning, :2].T
    gaps = np.diff(sorted(set(y[(abs(x - 4.5) < 0.03) & (abs(y - 2.5) < 1.8)].round(6))))
    assert gaps.max() <= 0.4 - overlap + 1e-5
    assert np.median(gaps) == pytest.approx(0.4 - overlap, abs=1e-5)


def test_no_patch_is_left_where_laps_and_lanes_meet_in_a_turned_room():
    shape = affinity.rotate(shapely.box(2.95, 3.35, 7.05, 6.65), 30)
    grid = carved(200, shape, holes=[shapely.box(5.3, 5.1, 5.6, 5.4)])
    route = Planner(grid, robot_radius=0.2).cover((4.5, 4.5), 0.4, lane_overlap=0, **EVERY_CELL)
    check_form(grid, route, (4.5, 4.5), 0.2)
    wanted, swept = (
        cleaning.floor(grid, (4.5, 4.5), 0.2, 0.4),
        cleaning.swept(grid, route.poses, 0.4),
    )
    assert (route.floor == wanted).all()
    assert (cleaning.share(swept, wanted), route.covered, route.patches) == (1, 1, ())
    assert cleaning.effort(grid, route.poses, 0.4, swept) < 1.5
    middle = shape.buffer(-0.9).difference(shapely.Point(5.45, 5.25).buffer(0.9))
    assert lane_share(route, math.radians(30), middle) > 0.8


def test_each_area_has_its_own_direction_unless_one_is_given():
    arms = {0: shapely.box(0.5, 0.5, 12, 2.7), 90: shapely.box(0.5, 0.5, 2.7, 12)}
    arms[45] = affinity.rotate(shapely.box(1.6, 0.5, 14, 2.7), 45, origin=(1.6, 1.6))
    planner = Planner(carved(250, *arms.values()), robot_radius=0.17)
    own, fixed = (planner.cover((1.6, 1.6), lane_angle=angle) for angle in (None, 0.3))
    for degrees, arm in arms.items():
        far = arm.buffer(-0.5).difference(shapely.Point(1.6, 1.6).buffer(4.5))
        assert lane_share(own, math.radians(degrees), far) > 0.8
        assert lane_share(fixed, 0.3, far) > 0.5
    assert min(own.covered, fixed.covered) > 0.997


def test_a_zone_is_cleaned_from_inside_and_reached_in_transit():
    zone = [(3, 0.5), (4.6, 0.5), (4.6, 2.4), (4, 2.4), (4, 1.2), (3, 1.4)]
    route = Planner(TWO_ROOMS, robot_radius=0.17).cover((1, 4), 0.34, zone, **EVERY_CELL)
    check_form(TWO_ROOMS, route, (1, 4), 0.17)
    y, x = (np.indices((100, 100)) + 0.5) * 0.05
    inside = shapely.contains_xy(shapely.Polygon(zone), x, y)
    assert (route.floor == inside & cleaning.floor(TWO_ROOMS, (1, 4), 0.17, 0.34)).all()
    assert cleaning.swept(TWO_ROOMS, route.poses, 0.34, route.cleaning)[route.floor].all()
    working = route.poses[route.cleaning, :2].T
    assert shapely.contains_xy(shapely.Polygon(zone).buffer(0.03), *working).all()


def test_a_zone_may_be_in_utm_coordinates():
    origin = np.array((630_000, 5_400_000))
    planner = Planner(OccupancyMap(TWO_ROOMS.cells, 0.05, origin))
    zone = origin + np.array([(1, 1), (2, 1), (2, 2), (1, 2)])
    route = planner.cover(origin + 1, zone=zone, **EVERY_CELL)
    assert (route.floor.sum(), route.covered) == (400, 1)


def test_the_body_stays_out_of_keep_out_zones(tmp_path):
    mask = room((2, 2, 3, 3))
    planner = Planner(walled(5, 5), robot_radius=0.17, keepout_mask=save(tmp_path, mask))
    route = planner.cover((1, 1), **EVERY_CELL)
    assert cleaning.clearance(mask, route.poses) >= 0.17
    assert not route.floor[40:60, 40:60].any()
    assert route.covered == 1


def test_it_ends_at_the_dock_or_says_why_not():
    planner = Planner(TWO_ROOMS, robot_radius=0.17)
    route = planner.cover((1, 1), dock=(4.51, 0.52, 2.0))
    assert route.poses[-1].tolist() == [4.51, 0.52, 2.0]
    assert not route.cleaning[-1]
    moved = planner.cover((1, 1), dock=(0.1, 1))
    assert 0 < moved.goal_moved <= 0.25
    assert "dock" in moved.notes[0]
    with pytest.raises(PlanningError, match=r"dock .* inside an obstacle"):
        planner.cover((1, 1), dock=(3.7, 3.3))


def test_what_is_clean_already_is_left_out():
    planner = Planner(TWO_ROOMS, robot_radius=0.17)
    whole, cleaned = planner.cover((1, 1)), np.zeros((100, 100), dtype=bool)
    cleaned[:, :51] = True
    rest = planner.cover((1, 1), cleaned=cleaned, **EVERY_CELL)
    assert rest.length < 0.65 * whole.length
    assert (cleaned | cleaning.swept(TWO_ROOMS, rest.poses, 0.34, rest.cleaning))[whole.floor].all()
    nothing = planner.cover((1, 1, 0.5), cleaned=whole.floor)
    assert nothing.poses.tolist() == [[1, 1, 0.5]] * 2
    assert (nothing.covered, nothing.cleaning.any()) == (1, False)


def test_the_route_is_the_same_each_time_and_for_any_search():
    first = Planner(TWO_ROOMS).cover((1, 1))
    other = Planner(TWO_ROOMS, algorithm="dstar_lite", heuristic_weight=5)
    assert np.array_equal(first.poses, other.cover((1, 1)).poses)
    assert np.array_equal(first.poses, other.cover((1, 1)).poses)


def test_a_start_too_near_a_wall_gets_clear_first():
    route = Planner(TWO_ROOMS, robot_radius=0.2).cover((0.15, 1))
    check_form(TWO_ROOMS, route, (0.15, 1), 0.2)
    assert route.start_moved > 0
    assert cleaning.clearance(TWO_ROOMS, route.poses[5:]) >= 0.2
    nothing = Planner(TWO_ROOMS, robot_radius=0.2).cover((0.15, 1), cleaned=route.floor)
    assert nothing.length == pytest.approx(route.start_moved)


@pytest.mark.parametrize(
    ("start", "details", "reason"),
    [
        ((9, 1), {}, "start_outside_map"),
        ((3.7, 3.3), {}, "start_blocked"),
        ((1, 1), {"dock": (9, 1)}, "goal_outside_map"),
        ((1, 1), {"zone": [(7, 7), (8, 7), (8, 8)]}, "goal_outside_map"),
        ((1, 1), {"zone": [(3.5, 3.1), (3.9, 3.1), (3.9, 3.5)]}, "unreachable"),
    ],
)
def test_failures_have_reasons(start, details, reason):
    with pytest.raises(PlanningError) as failure:
        Planner(TWO_ROOMS).cover(start, **details)
    assert failure.value.reason == reason


def test_it_can_time_out_and_be_cancelled():
    with pytest.raises(PlanningError, match="out of time"):
        Planner(TWO_ROOMS, max_planning_time=1e-6).cover((1, 1))
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(PlanningError, match="cancelled"):
        Planner(TWO_ROOMS).cover((1, 1), cancel=cancel)


@pytest.mark.parametrize(
    ("settings", "details", "words"),
    [
        ({}, {"tool_width": 0}, "tool_width must be"),
        ({}, {"tool_width": math.nan}, "tool_width must be"),
        ({}, {"tool_width": 0.04}, "less than a cell"),
        ({}, {"tool_width": 600}, "it is in metres"),
        ({}, {"tool_width": 0.3, "lane_overlap": 0.3}, "more than lane_overlap"),
        ({"robot_radius": 0}, {}, "give tool_width"),
        ({}, {"zone": [(1, 1), (2, 2)]}, "three or more corners"),
        ({}, {"dock": (1, math.inf)}, "dock"),
        ({}, {"cleaned": np.zeros((3, 3))}, "the map's shape"),
        ({}, {"lane_overlop": 0.1}, "did you mean lane_overlap"),
        ({}, {"laps": "never"}, "laps must be"),
        ({}, {"max_speed": 0}, "max_speed must be"),
        ({"max_memory": 600_000}, {}, "too large"),
    ],
)
def test_bad_input_is_named(settings, details, words):
    planner = Planner(TWO_ROOMS, **settings)
    with pytest.raises(InputError, match=words):
        planner.cover((1, 1), **details)


@pytest.mark.parametrize("tool_width", [0.2, 0.3, 0.4])
def test_a_tool_of_whole_cells_does_not_count_on_its_very_rim(tool_width):
    grid = walled(3, 2.5)
    route = Planner(grid, robot_radius=0.1).cover((1, 1), tool_width, **EVERY_CELL)
    swept = cleaning.swept(grid, route.poses, tool_width - 0.002, route.cleaning)
    assert cleaning.share(swept, route.floor) > 0.998


def test_what_a_spot_reaches_counts_though_its_next_step_is_behind_a_wall():
    grid = OccupancyMap(np.random.default_rng(47).random((20, 20)) < 0.15, 1.0)
    route = Planner(grid, robot_radius=0).cover((10.5, 10.5), tool_width=14, **EVERY_CELL)
    assert (route.covered, route.patches) == (1, ())


def test_a_floor_of_one_cell():
    route = Planner(OccupancyMap([[0]], 1.0), robot_radius=0.2).cover((0.5, 0.5), 1, **EVERY_CELL)
    assert (route.length, route.covered, route.cleaning.all()) == (0, 1, True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASTAR_PLANNER_FLOORS", 60))))
def test_random_floors_are_covered_safely(seed):
    rng = np.random.default_rng(seed)
    grid = random_map(rng)
    radius = rng.choice([0, 1, rng.uniform(0, 3)]) * grid.resolution
    width = rng.choice([1, 2, rng.uniform(1, 14)]) * grid.resolution
    options = {"smooth": seed % 5 > 0, "connectivity": 4 if seed % 7 == 0 else 8}
    planner = Planner(grid, robot_radius=radius, **options)
    cells = np.argwhere(planner.regions())
    if len(cells) == 0:
        with pytest.raises(PlanningError):
            planner.cover(oracles.centre(grid, (0, 0)), width)
        return
    cell = rng.choice(cells)
    start = oracles.centre(grid, cell)
    gaps = np.maximum(np.abs(np.indices(grid.cells.shape).T - cell) - 0.5, 0)
    under_robot = np.linalg.norm(gaps, axis=2).T * grid.resolution <= radius + 1e-9
    grid.cells[under_robot & (grid.cells < 0)] = 0
    route = planner.cover(start, width, dock=start if seed % 2 else None, **EVERY_CELL)
    check_form(grid, route, start, radius)
    wanted = cleaning.floor(grid, start, radius, width)
    # The oracle's tool reaches through walls, which matters only if it is wider than the body.
    assert (cleaning.floor(grid, start, radius, width, exact=True) >= route.floor).all()
    assert width / 2 > radius + grid.resolution or (wanted <= route.floor).all()
    assert cleaning.swept(grid, route.poses, width, route.cleaning)[route.floor].all()
    assert route.patches == ()
    assert route.covered == 1 or route.unreached


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("name", cleaning.MAPS)
def test_public_floors(name):
    stem, start = cleaning.MAPS[name]
    grid = load_map(DATA / "ros_maps" / name / f"{stem}.yaml")
    route = Planner(grid, robot_radius=0.17).cover(start, tool_width=0.34, lane_overlap=0)
    check_form(grid, route, start, 0.19)
    wanted, swept = cleaning.floor(grid, start, 0.17, 0.34), cleaning.swept(grid, route.poses, 0.34)
    assert wanted.sum() > 50_000
    assert cleaning.share(swept, wanted) >= 0.995
    assert cleaning.share(swept, cleaning.floor(grid, start, 0.19, 0.34, exact=True)) >= 0.995
    tight = Planner(grid, robot_radius=0.17, safety_margin=0).cover(start, 0.34, **EVERY_CELL)
    within_reach = cleaning.floor(grid, start, 0.17, 0.34, exact=True)
    assert cleaning.share(cleaning.swept(grid, tight.poses, 0.34), within_reach) >= 0.99
    limit = {"depot": 1.25, "willow": 1.6}.get(name, 1.5)
    assert cleaning.effort(grid, route.poses, 0.34, swept) <= limit
