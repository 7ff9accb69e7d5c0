import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from astar_planner import InputError, OccupancyMap, Settings
from astar_planner.maps.rays import crossed, first_hits
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sensing.marks import ScanMarker
from astar_planner.sensing.scans import Scan
from astar_planner.sensing.walls import Walls
from support.maps import room

HERE = (1.025, 2.525, 0.0)


def scan(ranges, angles=(0.0,), sensor=((1, 0, 1.025), (0, 1, 2.525)), limits=(0.3, 3.0), lidar=""):
    """One more beam looks back and sees nothing."""
    angles, ranges = np.array([*angles, 4.0]), np.array([*ranges, math.inf])
    return Scan(0, HERE, np.array(sensor, float), angles, ranges, *limits, lidar)


def marked_after(*scans, reach=5.0, grid=None, **settings):
    grid = grid or room()
    marks = ScanMarker(grid.frame)
    for each in scans:
        marks.add(each, Walls(grid, 65), Settings(**settings).robot, NavigationSettings(scan_range=reach))
    return np.argwhere(marks.cells).tolist()


@pytest.mark.parametrize(
    ("reading", "columns"),
    [
        (2.0, [60]),
        (0.5, [30, 40]),
        (math.inf, []),
        (3.0, []),
        (-math.inf, [26, 40]),
        (math.nan, [40]),
        (0.0, [40]),
        (3.5, [40]),
    ],
)
def test_ranges_are_read_as_rep_117_says(reading, columns):
    assert marked_after(scan([1.0]), *[scan([reading])] * 4) == [[50, column] for column in columns]


def test_a_return_on_a_cells_edge_marks_the_cell_behind_it():
    assert marked_after(scan([0.975, 0.525], (0, math.pi))) == [[50, 9], [50, 40]]


def test_nothing_is_marked_beyond_the_reach_or_off_the_map():
    assert marked_after(scan([2.0]), reach=1.5) == []
    assert marked_after(scan([2.0], (math.pi,))) == []
    assert marked_after(scan([1.0], sensor=((1, 0, -50), (0, 1, 1e12)))) == []


def test_a_hit_wins_over_a_beam_that_passes_through_its_cell():
    assert marked_after(scan([1.0, 2.0], (0.0, 0.001))) == [[50, 40], [50, 60]]


def test_an_upside_down_lidar_is_mirrored():
    assert marked_after(scan([1.0], (math.pi / 2,), ((1, 0, 1.025), (0, -1, 2.525)))) == [[30, 20]]


def test_hits_on_the_robot_itself_are_ignored():
    ahead_and_left = scan([0.4, 0.4], (0, math.pi / 2))
    assert marked_after(ahead_and_left, robot_radius=0.45) == []
    long = [[0.5, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.5, -0.2]]
    assert marked_after(ahead_and_left, footprint=long) == [[58, 20]]


def test_a_mark_between_two_beams_is_cleared_if_both_see_past_it():
    mark = scan([2.8])
    assert marked_after(mark, *[scan([math.inf, math.inf], (-0.02, 0.02))] * 4) == []
    assert marked_after(mark, *[scan([math.inf, math.nan], (-0.02, 0.02))] * 20) == [[50, 76]]
    assert [50, 76] in marked_after(mark, *[scan([math.inf, 1.0], (-0.02, 0.02))] * 20)


def test_noise_does_not_thicken_a_wall_of_the_map():
    wall = room((2, 0, 2.05, 5))
    assert marked_after(scan([0.955]), grid=wall) == []
    assert marked_after(scan([0.935]), grid=wall) == [[50, 39]]


def test_noise_does_not_clear_the_edge_of_an_obstacle_that_is_still_there():
    assert marked_after(scan([0.97]), scan([0.98])) == [[50, 39], [50, 40]]
    assert marked_after(scan([0.97]), scan([1.1])) == [[50, 42]]


def test_each_lidar_clears_only_its_own_marks():
    hit, miss = ([scan([reading], lidar=name) for name in "ab"] for reading in (1.0, math.inf))
    assert marked_after(hit[0], *miss[1:] * 4) == marked_after(*hit, *miss[1:] * 4) == [[50, 40]]
    assert marked_after(hit[0], *miss[:1] * 4) == marked_after(*hit, *miss * 4) == []


def test_a_mark_lasts_as_long_as_any_lidars_and_keeps_its_lidar_on_another_grid():
    grid, rules = room(), (Settings().robot, NavigationSettings())
    marks = ScanMarker(grid.frame)
    marks.add(scan([1.0], lidar="a"), Walls(grid, 65), *rules)
    marks.add(replace(scan([1.0], lidar="b"), stamp=9), Walls(grid, 65), *rules)
    assert marks.expire(5) is None
    grid = room(size=120)
    marks = marks.moved_to(grid.frame)
    for lidar, clears in ("a", False), ("b", True):
        windows = [marks.add(scan([math.inf], lidar=lidar), Walls(grid, 65), *rules) for _ in range(4)]
        assert any(windows) == clears
    assert not marks.cells.any()


@pytest.mark.parametrize("range_min", [0.0, 0.1])
def test_zero_is_no_return(range_min):
    ahead = np.array([[1, 0, 1.5], [0, 1, 2.5]], dtype=float)
    assert marked_after(Scan(0, HERE, ahead, np.arange(3.0), np.zeros(3), range_min, 5)) == []


@pytest.mark.parametrize("size", [1e-4, 1e-6])
def test_a_map_of_tiny_cells_is_marked_and_cleared(size):
    grid = OccupancyMap(np.zeros((9, 9), dtype=np.int8), size, (2.025 - size / 2, 2.525 - size / 2))
    around = scan([math.inf] * 360, np.radians(np.arange(360)))
    assert marked_after(scan([1.0]), grid=grid) == [[0, 0]]
    assert marked_after(scan([1.0]), *[around] * 20, grid=grid) == []


def test_a_ray_costs_only_what_is_on_the_grid():
    rays, solid = np.array([[2e12, 0], [0, 2e12], [-2e12, 1]]), np.eye(3, dtype=np.uint8)
    assert crossed((3, 3), -1e12, 1.5, rays).tolist() == [[0, 0, 0], [1, 1, 1], [0, 0, 0]]
    assert first_hits(solid, -1e12, 1.5, rays, 0).tolist() == [
        (1e12 + 1) / 2e12,
        math.inf,
        math.inf,
    ]


def test_a_malformed_scan_is_refused():
    with pytest.raises(InputError, match="at least one range"):
        Scan(0, HERE, np.eye(2, 3), np.zeros(0), np.zeros(0), 0.1, 5)
    with pytest.raises(InputError, match="range_min < range_max"):
        scan([1.0], limits=(0, 0))
    with pytest.raises(InputError, match="finite"):
        scan([1.0], (math.nan,))


def test_rays_cross_the_cells_that_shapely_says():
    rng = np.random.default_rng(12)
    rows, columns = np.indices((12, 15))
    squares = shapely.box(columns, rows, columns + 1, rows + 1)
    for begin, end in rng.uniform(-3, 18, (100, 2, 2)):
        touched = shapely.intersects(squares, shapely.LineString([begin, end]))
        expected = touched & ~shapely.intersects(squares, shapely.Point(end))
        assert np.array_equal(crossed((12, 15), *begin, np.array([end - begin])), expected)
