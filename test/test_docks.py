"""Paths into and out of docks, with Shapely as the judge of what they touch."""

import math

import numpy as np
import pytest
import shapely

from astar_planner import InputError, OccupancyMap, Planner, PlanningError, VoxelMap
from support import oracles
from support.costmaps import Costmap
from support.dockings import BODIES, CHARGER, OTHERS, charger_place, hall, outline, site
from support.zones import box

START = 3.0, 2.0, 1.0
ROBOTS = [(body, {}) for body in BODIES] + [
    ("disc", {"motion_model": "omnidirectional"}),
    ("disc", {"algorithm": "dstar_lite"}),
    ("rectangle", {"motion_model": "omnidirectional"}),
]
each_robot = pytest.mark.parametrize(("body", "settings"), ROBOTS, ids=str)
each_way = pytest.mark.parametrize("backs_in", [False, True])


def planner_for(body, backs_in, gap=0.0, **settings):
    return Planner(hall(), **BODIES[body], site=site(body, backs_in, gap), **settings)


def assert_is_line(poses, gears, place, leaving=False):
    """The poses end, or begin, with the whole of a place's line, in the right gear."""
    if leaving:
        poses, gears = poses[::-1], -np.append(gears[:1], gears[:0:-1])
    x, y, yaw = place["pose"]
    distance = place["approach_distance"]
    left = np.append(np.hypot(*np.diff(poses[:, :2], axis=0).T)[::-1].cumsum()[::-1], 0)
    on_line = left < abs(distance) - 1e-6
    assert poses[-1, :2] == pytest.approx((x, y))
    assert poses[on_line, 0] == pytest.approx(x - left[on_line])
    assert poses[on_line, 1] == pytest.approx(y)
    assert np.cos(poses[on_line, 2] - yaw) == pytest.approx(1)
    assert (gears[on_line] == np.sign(distance)).all()
    assert on_line.sum() >= abs(distance) / 0.05 - 1


def assert_touches_only_the_charger(body, poses):
    shapes = np.array([outline(body, pose) for pose in poses])
    assert shapely.distance(shapes, OTHERS).min() > 0.019
    assert shapely.area(shapely.intersection(shapes, CHARGER)).max() < 1e-9
    assert shapely.distance(shapes, CHARGER).min() < 1e-6


@each_robot
@each_way
def test_a_robot_goes_straight_in_up_to_contact_and_leaves_the_same_way(body, settings, backs_in):
    planner, place = planner_for(body, backs_in, **settings), charger_place(body, backs_in)
    there, back = planner.plan(START, "charger"), planner.plan("charger", "desk")
    assert_is_line(there.poses, there.directions, place)
    assert_is_line(back.poses, back.directions, place, leaving=True)
    for path in (there, back):
        assert_touches_only_the_charger(body, path.poses)
        assert (path.goal_moved, path.notes) == (0, ())
        assert np.hypot(*np.diff(path.poses[:, :2], axis=0).T).sum() == pytest.approx(path.length)


@each_robot
@each_way
def test_the_setting_makes_a_dock_of_any_goal_and_of_a_start_at_an_obstacle(
    body, settings, backs_in
):
    place = charger_place(body, backs_in)
    distance = place["approach_distance"]
    planner = Planner(hall(), **BODIES[body], **settings, approach_distance=distance)
    there, back = planner.plan(START, place["pose"]), planner.plan(place["pose"], (4, 6, 0))
    assert_is_line(there.poses, there.directions, place)
    assert_is_line(back.poses, back.directions, place, leaving=True)
    assert [dock.pose for dock in there.docks] == [tuple(place["pose"])]


@each_robot
@each_way
def test_a_path_is_taken_up_again_anywhere_and_keeps_both_lines(body, settings, backs_in):
    places = site(body, backs_in)
    place = places["places"]["charger"]
    other = places["places"]["bay"] = place | {"pose": [6.0, 6.0, place["pose"][2]]}
    planner = Planner(hall(), **BODIES[body], **settings, site=places)
    path = planner.plan("bay", "charger")
    whole = planner.resume(path, path.poses[0])
    assert_is_line(whole.poses, whole.directions, other, leaving=True)
    assert_is_line(whole.poses, whole.directions, place)
    for pose in path.poses[::3]:
        rest = planner.resume(path, pose)
        assert rest.poses[-1] == pytest.approx(place["pose"])
        assert rest.directions[-1] == np.sign(place["approach_distance"])
    planner.mark(np.ones((2, 2)), 119, 222)
    assert planner.resume(path, path.poses[0]) is None
    assert planner.resume(path, path.poses[-12]) is None


@pytest.mark.parametrize("body", BODIES)
@each_way
@pytest.mark.parametrize("to_go", [0.6, 0.1, 0.0, -0.01])
def test_a_robot_that_is_nearly_lined_up_drives_on_in(body, backs_in, to_go):
    x, y, yaw = charger_place(body, backs_in)["pose"]
    start = x - to_go, y + 0.008, yaw + 0.01
    path = planner_for(body, backs_in).plan(start, "charger")
    assert path.length == pytest.approx(max(to_go, 0), abs=0.002)
    assert path.poses[-1].tolist() == [x, y, yaw]
    assert path.poses[0] == pytest.approx(start, abs=1e-9 if to_go > 0.5 else 0.011)


@pytest.mark.parametrize("body", BODIES)
@each_way
def test_a_place_may_overlap_the_dock_by_less_than_a_cell(body, backs_in):
    assert planner_for(body, backs_in, gap=-0.04).plan(START, "charger").goal_moved == 0
    with pytest.raises(PlanningError, match="may only just touch") as refusal:
        planner_for(body, backs_in, gap=-0.06).plan(START, "charger")
    assert refusal.value.reason == "goal_blocked"


@pytest.mark.parametrize("body", BODIES)
def test_a_robot_whose_way_out_is_blocked_does_not_turn_instead(body):
    planner = planner_for(body, backs_in=True)
    nose = outline(body, charger_place(body, True)["pose"]).bounds[0]
    planner.mark(np.ones((4, 2)), 118, round((nose - 0.6) / 0.05))
    with pytest.raises(PlanningError, match="straight way out") as refusal:
        planner.plan("charger", "desk")
    assert refusal.value.reason == "start_blocked"


@pytest.mark.parametrize("body", BODIES)
def test_a_keep_out_zone_is_not_something_to_dock_to(body):
    spill = box("keepout", 11.45, 5, 11.9, 7, name="spill")
    with pytest.raises(PlanningError, match="too near") as refusal:
        planner_for(body, backs_in=False, gap=0.03, zones=[spill]).plan(START, "charger")
    assert refusal.value.reason == "goal_blocked"
    beside = box("keepout", 10, 6.55, 11.9, 7)
    assert planner_for(body, backs_in=False, zones=[beside]).plan(START, "charger").goal_moved == 0


def test_backing_in_needs_a_robot_that_may_reverse():
    with pytest.raises(InputError, match="allow_reverse"):
        Planner(hall(), approach_distance=-1, allow_reverse=False)
    with pytest.raises(InputError, match="allow_reverse"):
        planner_for("disc", backs_in=True, allow_reverse=False).plan(START, "charger")
    forward_only = planner_for("disc", backs_in=False, allow_reverse=False)
    assert (forward_only.plan("charger", "desk").directions == 1).all()


@each_robot
@each_way
@pytest.mark.parametrize(("limits", "most"), [({}, 0.2), ({"approach_speed": 0.05}, 0.05)])
def test_a_fast_robot_is_slow_on_the_line(body, settings, backs_in, limits, most):
    planner, place = planner_for(body, backs_in, **settings), charger_place(body, backs_in)
    for ends in ((START, "charger"), ("charger", "desk")):
        trajectory = planner.trajectory(planner.plan(*ends), max_speed=2, **limits)
        speeds = np.hypot(*trajectory.velocities[:, :2].T)
        x, y, yaw = (trajectory.poses - place["pose"]).T
        is_on_line = (x > -abs(place["approach_distance"])) & (abs(y) + 1 - np.cos(yaw) < 1e-6)
        assert speeds[is_on_line].max() == pytest.approx(most)
        assert speeds.max() > 0.6


@pytest.mark.parametrize(("limits", "most"), [({}, 0.5), ({"max_reverse_speed": 0.8}, 0.8)])
def test_reversing_has_its_own_speed_limit(limits, most):
    planner = Planner(hall(), **BODIES["forklift"], reverse_penalty=1)
    trajectory = planner.trajectory(planner.plan((9, 6, 0), (2, 6, 0)), max_speed=2, **limits)
    assert trajectory.velocities[:, 0].min() == pytest.approx(-most)


def test_a_drone_refuses_those_limits():
    planner = Planner(VoxelMap(np.zeros((20, 20, 20)), 0.2))
    with pytest.raises(InputError, match="on the ground"):
        planner.trajectory(planner.plan((1, 1, 1), (3, 3, 3)), approach_speed=0.1)


@pytest.mark.parametrize("body", BODIES)
def test_a_tour_docks_at_a_stop_that_is_a_dock(body):
    planner, place = planner_for(body, backs_in=True), charger_place(body, True)
    tour = planner.tour(START, ["desk", "charger", (8, 2, 0)], end=(2, 6, 3))
    assert tour.order == (2, 1, 0)
    (row,) = tour.rows_of([place["pose"]])
    assert_is_line(tour.poses[: row + 1], tour.directions[: row + 1], place)
    assert_is_line(tour.poses[row:], tour.directions[row:], place, leaving=True)
    assert_touches_only_the_charger(body, tour.poses)


@pytest.mark.parametrize("body", ["disc", "rectangle"])
@each_way
def test_a_cleaning_route_leaves_its_dock_and_comes_back_to_it(body, backs_in):
    planner, place = planner_for(body, backs_in), charger_place(body, backs_in)
    route = planner.cover("charger", zone=[(7, 2), (10, 2), (10, 4), (7, 4)], dock="charger")
    assert route.covered > 0.9
    assert planner.detour(route, route.poses[0], len(route.poses)) is route
    planner.mark(np.ones((4, 4)), 58, 168)
    mended = planner.detour(route, route.poses[0], len(route.poses))
    assert mended is not route
    for each in (route, mended):
        assert_is_line(each.poses, each.directions, place)
        assert_is_line(each.poses, each.directions, place, leaving=True)
        assert_touches_only_the_charger(body, each.poses)


@each_way
def test_the_nav2_plugin_docks_at_a_sites_place(backs_in):
    place = charger_place("disc", backs_in)
    plugin = Costmap(hall(), radius=0.25).plugin(site=str(site("disc", backs_in)))
    poses = plugin.plan([START, place["pose"]], lambda: False)
    line = poses[-16:]
    assert line[0, 0] < place["pose"][0] - 0.7
    assert line[:, 1] == pytest.approx(6)
    assert np.cos(line[:, 2] - place["pose"][2]) == pytest.approx(1)
    assert math.dist(poses[-1], place["pose"]) < 1e-9


def random_dock(rng, body):
    """A turned map with a charger among posts, the shapes of both, and a place that touches it."""
    resolution = rng.choice([0.025, 0.05, 0.1])
    size = round(12 / resolution)
    grid = OccupancyMap(np.zeros((size, size)), resolution, (1, 2, rng.uniform(-3, 3)))
    grid.cells[(slice(size // 2, size // 2 + round(0.3 / resolution)),) * 2] = 100
    charger = oracles.squares(grid, grid.cells == 100)
    posts = np.zeros(grid.cells.shape, dtype=bool)
    posts[tuple(rng.integers(size, size=(2, 12)))] = True
    grid.cells[posts] = 100
    distance, yaw = rng.choice([-1, 1]) * rng.uniform(0.5, 1.5), rng.uniform(-3, 3)
    way_in = np.sign(distance) * np.exp(1j * yaw)
    point = complex(*charger.centroid.coords[0]) - 3 * way_in
    for _ in range(30):
        point += way_in * outline(body, (point.real, point.imag, yaw)).distance(charger)
    place = {"pose": [point.real, point.imag, yaw], "approach_distance": float(distance)}
    return grid, charger, oracles.squares(grid, posts), place


@pytest.mark.slow
@pytest.mark.parametrize("body", BODIES)
def test_docks_at_any_angle_are_kept_to_or_refused(body):
    entered, refusals = 0, []
    for seed in range(40):
        rng = np.random.default_rng([28, seed])
        grid, charger, posts, place = random_dock(rng, body)
        x, y, yaw = place["pose"]
        planner = Planner(grid, **BODIES[body], site={"version": 1, "places": {"dock": place}})
        while True:
            far = tuple(rng.uniform(-2.5, 2.5, 3) + np.array((x, y, 0)))
            if outline(body, far).distance(shapely.union(posts, charger)) > 0.3:
                break
        try:
            there = planner.plan(far, "dock")
        except PlanningError as error:
            back_m = place["approach_distance"]
            entry = x - back_m * math.cos(yaw), y - back_m * math.sin(yaw), yaw
            swept = shapely.union(outline(body, entry), outline(body, (x, y, yaw))).convex_hull
            refusals.append((error.reason, swept.distance(posts) < 0.12))
            continue
        back = planner.plan("dock", far)
        for path, from_dock in ((there, there.poses[::-1]), (back, back.poses)):
            assert planner.resume(path, path.poses[0]), seed
            on_line = from_dock[: int(0.45 / grid.resolution)]
            assert np.cos(on_line[:, 2] - yaw) == pytest.approx(1), seed
            shapes = np.array([outline(body, pose) for pose in path.poses])
            assert shapely.area(shapely.intersection(shapes, charger)).max() < 1e-6, seed
            assert shapely.distance(shapes, posts).min() > 0, seed
        entered += 1
    assert entered > 25
    assert set(refusals) <= {("goal_blocked", True)}
