"""By Shapely, a cleaning route keeps its margin from obstacles and from unknown space."""

import math
from itertools import pairwise

import numpy as np
import pytest
import shapely

from astar_planner import OccupancyMap, Planner, PlanningError, load_map
from support import cleaning, oracles
from support.data import DATA, needs_data
from support.maps import hall, walled
from support.safety import beyond

AUTOMATIC_MARGIN = 0.02
ROUNDING = 1e-6
SCRUBBER = [[0.5, 0.3], [-0.5, 0.3], [-0.5, -0.3], [0.5, -0.3]]
LONG_NOSE = [[0.6, 0.2], [-0.1, 0.2], [-0.1, -0.2], [0.6, -0.2]]
SMALL = [[0.3, 0.15], [-0.1, 0.15], [-0.1, -0.15], [0.3, -0.15]]
MOTIONS = {
    "differential": {},
    "omnidirectional": {"motion_model": "omnidirectional"},
    "car": {"min_turning_radius": 0.5},
}


def outlines(route, start, footprint):
    """The body at the start, at each pose of a route, and all through each turn on the way."""
    poses = np.vstack((start, route.poses))
    poses[:, 2] = np.unwrap(poses[:, 2])
    turns_on_the_spot = route.turning_radius is None and not route.holonomic
    placed = [start]
    for before, after in pairwise(poses):
        begin = (*after[:2], before[2]) if turns_on_the_spot else before
        count = 2 + int(abs(after[2] - before[2]) / 0.05)
        placed.extend(np.linspace(begin, after, count)[1:])
    x, y, yaw = np.transpose(placed)
    corners = (x + 1j * y)[:, None] + np.outer(np.exp(1j * yaw), np.dot(footprint, (1, 1j)))
    return shapely.polygons(np.stack((corners.real, corners.imag), axis=-1))


def least_gap(shapes, grid, cells):
    """Metres from the shapes to the nearest of some cells, or to what lies beyond the map."""
    things = shapely.STRtree([*shapely.get_parts(oracles.squares(grid, cells)), *beyond(grid)])
    return things.query_nearest(shapes, return_distance=True)[1].min()


@pytest.mark.parametrize(
    ("door", "margin", "passes"),
    [(0.35, "auto", False), (0.45, "auto", True), (0.35, 0.0, True), (0.45, 0.06, False)],
)
def test_a_door_is_taken_only_if_it_leaves_the_margin(door, margin, passes):
    grid = walled(4, 2, (2, 0, 2.1, 0.8), (2, 0.8 + door, 2.1, 2))
    route = Planner(grid, robot_radius=0.17, safety_margin=margin).cover((1, 1), dock=(1, 1))
    assert route.floor[20, 60] == passes
    assert route.unreached == (() if passes else ("room 2",))
    assert route.covered > 0.99 if passes else route.covered < 0.5


@needs_data
def test_the_small_house_is_cleaned_with_room_for_the_follower():
    stem, start = cleaning.MAPS["aws_small_house"]
    grid = load_map(DATA / "ros_maps" / "aws_small_house" / f"{stem}.yaml")
    route = Planner(grid).cover(start)
    assert cleaning.clearance(grid, route.poses) >= 0.22 + AUTOMATIC_MARGIN - ROUNDING
    assert route.covered_of_free > 0.9
    assert route.notes == ()


def cluttered_room(rng):
    """4 x 3 m, with posts and boxes everywhere but round (1, 1)."""
    resolution = rng.choice([0.05, 0.1])
    cells = np.zeros((round(3 / resolution), round(4 / resolution)), dtype=np.int8)
    for _ in range(6):
        x, y = rng.uniform((1.8, 0), (4, 3))
        width, height = rng.choice([0.1, 0.1, 0.6], 2)
        left, right, bottom, top = (round(it / resolution) for it in (x, x + width, y, y + height))
        cells[bottom:top, left:right] = 100
    return OccupancyMap(cells, resolution)


@pytest.mark.parametrize("margin", ["auto", 0.0, 0.02, 0.05, 0.13])
def test_a_disc_keeps_the_margin_that_was_asked_for(margin):
    rng = np.random.default_rng(1)
    wanted = AUTOMATIC_MARGIN if margin == "auto" else margin
    for _ in range(12):
        grid = cluttered_room(rng)
        radius = rng.uniform(0.1, 0.3)
        route = Planner(grid, robot_radius=radius, safety_margin=margin).cover(
            (1, 1), min_work_rate=0
        )
        line = shapely.LineString(route.poses[:, :2])
        gap = least_gap([line], grid, grid.cells > 0) - radius
        assert wanted - ROUNDING <= gap < wanted + grid.resolution
        assert route.covered == 1


@pytest.mark.parametrize("motion", ["differential", "omnidirectional"])
@pytest.mark.parametrize("margin", ["auto", 0.0, 0.07])
def test_a_footprint_keeps_the_margin_that_was_asked_for(margin, motion):
    rng = np.random.default_rng(2)
    wanted = AUTOMATIC_MARGIN if margin == "auto" else margin
    for _ in range(2):
        grid = cluttered_room(rng)
        start = (1, 1, rng.uniform(-math.pi, math.pi))
        planner = Planner(grid, footprint=SMALL, safety_margin=margin, motion_model=motion)
        route = planner.cover(start)
        gap = least_gap(outlines(route, start, SMALL), grid, grid.cells > 0)
        assert gap > max(wanted - ROUNDING, 0)
        assert route.cleaning_length > 5


@pytest.mark.parametrize("margin", ["auto", 0.0, 0.07])
def test_a_car_keeps_the_margin_that_was_asked_for(margin):
    grid, start = hall((2.8, 1.8, 3.2, 2.2)), (1, 1, 0)
    wanted = AUTOMATIC_MARGIN if margin == "auto" else margin
    planner = Planner(grid, footprint=SMALL, safety_margin=margin, min_turning_radius=0.5)
    route = planner.cover(start, tool_width=0.8)
    gap = least_gap(outlines(route, start, SMALL), grid, grid.cells > 0)
    assert gap > max(wanted - ROUNDING, 0)
    assert route.covered_of_free > 0.8


@pytest.mark.parametrize("motion", MOTIONS.values(), ids=MOTIONS)
@pytest.mark.parametrize("rows", [slice(None), slice(34, 46)], ids=["across", "short"])
@pytest.mark.parametrize("underneath", [0, -1], ids=["seen", "unseen"])
def test_only_the_unknown_cells_under_the_body_count_as_free(motion, rows, underneath):
    grid, start = hall(), (1.95, 2, 0)
    grid.cells[rows, 31:34] = -1
    beside = grid.cells < 0
    grid.cells[37:43, 38:50] = underneath
    route = Planner(grid, footprint=LONG_NOSE, **motion).cover(start, tool_width=0.8)
    shapes = outlines(route, start, LONG_NOSE)
    assert least_gap(shapes, grid, beside) >= AUTOMATIC_MARGIN - ROUNDING
    assert cleaning.swept(grid, route.poses, 0.8, route.cleaning)[20:60, 60:100].mean() > 0.9


def test_a_footprint_that_unknown_cells_shut_in_is_refused():
    grid = hall((1.5, 1.5, 2.9, 2.5), value=-1)
    with pytest.raises(PlanningError) as caught:
        Planner(grid, footprint=LONG_NOSE).cover((1.95, 2, 0))
    assert caught.value.reason == "start_blocked"


def test_a_car_with_no_yaw_sets_off_from_unknown_cells():
    grid = hall((1.9, 1.9, 2.3, 2.1), value=-1)
    planner = Planner(grid, footprint=LONG_NOSE, min_turning_radius=0.5)
    route = planner.cover((1.95, 2), tool_width=0.8)
    assert route.poses[0].tolist() == [1.95, 2, 0]
    assert route.covered_of_free > 0.7
    assert planner.detour(route, (1.95, 2), 10) is route


def test_an_omnidirectional_base_slides_away_from_a_wall_before_it_turns():
    grid, start = walled(4, 3), (2, 0.45, 0)
    route = Planner(grid, footprint=SCRUBBER, motion_model="omnidirectional").cover(start)
    shapes = outlines(route, start, SCRUBBER)
    assert least_gap(shapes, grid, grid.cells > 0) >= AUTOMATIC_MARGIN - ROUNDING
    assert route.covered_of_free > 0.75


@pytest.mark.parametrize("motion", MOTIONS.values(), ids=MOTIONS)
def test_with_allow_unknown_a_footprints_centre_stays_on_the_map(motion):
    route = Planner(hall(), footprint=SCRUBBER, allow_unknown=True, **motion).cover((3, 2, 0))
    assert shapely.intersects_xy(shapely.box(0, 0, 6, 4), *route.poses[:, :2].T).all()
    assert cleaning.swept(hall(), route.poses, 0.6, route.cleaning).mean() > 0.85


def test_a_cars_turns_do_not_take_the_specks_under_their_own_beginnings_for_free():
    grid = hall()
    grid.cells[4:-3:13, 4:-3:13] = -1
    planner = Planner(grid, footprint=SCRUBBER, min_turning_radius=0.5)
    route = planner.cover((3, 2, 0), tool_width=1.0)
    specks = shapely.get_parts(oracles.squares(grid, grid.cells < 0))
    elsewhere = specks[~shapely.intersects(specks, shapely.box(2.5, 1.7, 3.5, 2.3))]
    assert not shapely.intersects(elsewhere, shapely.LineString(route.poses[:, :2])).any()
    assert route.covered_of_free > 0.6
