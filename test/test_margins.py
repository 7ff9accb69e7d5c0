"""A margin is a true clearance, and no pose error opens a keep-out zone. The oracle is Shapely."""

import math
import os
from collections import Counter

import numpy as np
import pytest
import shapely

from astar_planner import OccupancyMap, Planner, PlanningError, VoxelMap
from astar_planner.maps.costs import PUBLISHED_VALUE
from support import oracles
from support.cars import bodies
from support.maps import hall, room
from support.zones import box, shape

SEEDS = int(os.environ.get("ASTAR_PLANNER_SEEDS", 150))
RECTANGLE = [[0.4, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.4, -0.2]]
BODIES = {
    "disc": {},
    "rectangle": {"footprint": RECTANGLE},
    "car": {"footprint": RECTANGLE, "min_turning_radius": 0.5},
    "omnidirectional": {"footprint": RECTANGLE, "motion_model": "omnidirectional"},
}
BARRIER = [box("keepout", 3, 0, 6, 4)]
WIDTH, HEIGHT = 7.0, 3.0


def long_hall(*boxes):
    return room(*boxes, size=(80, 180))


def refusal(planner, start, goal):
    with pytest.raises(PlanningError) as caught:
        planner.plan(start, goal)
    return caught.value


def with_pillar(resolution):
    cells = np.zeros((round(4 / resolution), round(6 / resolution)), dtype=np.int8)
    cells[: round(2.5 / resolution), round(2.8 / resolution) : round(3.2 / resolution)] = 100
    return OccupancyMap(cells, resolution)


@pytest.mark.parametrize("inflate_unknown", [None, False])
@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize(
    ("resolution", "margin"), [(0.1, 0.05), (0.05, 0.02), (0.05, 0), (0.1, 0), (0.1, None)]
)
def test_a_path_that_hugs_a_wall_keeps_the_margin_and_little_more(
    resolution, margin, smooth, inflate_unknown
):
    grid = with_pillar(resolution)
    settings = {"safety_margin": margin, "smooth": smooth, "inflate_unknown": inflate_unknown}
    path = Planner(grid, robot_radius=0.24, inflation_radius=0, **settings).plan((1, 1), (5, 1))
    gap = oracles.clearance(path.poses, oracles.squares(grid, grid.cells > 0)) - 0.24
    wanted = 0.02 if margin is None else margin
    assert wanted - 1e-9 <= gap <= wanted + 1.5 * resolution


@pytest.mark.parametrize("resolution", [0.02, 0.05, 0.1])
def test_auto_is_two_centimetres(resolution):
    grid = with_pillar(resolution)
    assert np.array_equal(Planner(grid).costmap, Planner(grid, safety_margin=0.02).costmap)


def test_inflate_unknown_changes_nothing_on_a_map_with_walls_all_round():
    walls = (0, 0, 6, 0.1), (0, 3.9, 6, 4), (0, 0, 0.1, 4), (5.9, 0, 6, 4)
    wide = {"robot_radius": 0.6}
    costmaps = [Planner(hall(*walls), inflate_unknown=it, **wide).costmap for it in (None, False)]
    assert np.array_equal(*costmaps)


def test_a_drone_keeps_its_margin_whatever_inflate_unknown_says():
    cells = np.zeros((20, 20, 40), dtype=np.int8)
    cells[:, :, 20] = 100
    cells[8:13, 8:13, 20] = 0
    ends = (1, 1.05, 1.05), (3, 1.05, 1.05)
    drone = {"robot_radius": 0.24, "inflate_unknown": False}
    assert Planner(VoxelMap(cells, 0.1), safety_margin=0, **drone).plan(*ends).length < 2.1
    assert refusal(Planner(VoxelMap(cells, 0.1), **drone), *ends).reason == "unreachable"


def test_a_margin_holds_on_a_costmap_too():
    grid = with_pillar(0.05)
    costs = oracles.costmap(grid.cells, 0.05, 0.22, inflation_radius=0)
    costmap = OccupancyMap(PUBLISHED_VALUE[costs], 0.05)
    path = Planner(costmap, map_is_costmap=True, safety_margin=0.2).plan((1, 1), (5, 1))
    assert oracles.clearance(path.poses, oracles.squares(grid, grid.cells > 0)) >= 0.42 - 1e-9


@pytest.mark.parametrize(("radius", "kept"), [(2, 2), (0.3, 0.33 / math.tan(0.5))])
def test_of_two_turning_radii_the_larger_holds(radius, kept):
    car = {"wheelbase": 0.33, "max_steering_angle": 0.5, "min_turning_radius": radius}
    path = Planner(room(size=200), **car).plan((3, 3, 0), (3, 7.5, math.pi))
    assert path.turning_radius == pytest.approx(kept)
    steps = np.diff(path.poses, axis=0)
    turns = np.abs(np.angle(np.exp(1j * steps[:, 2])))
    assert (turns * kept <= 1.001 * np.hypot(steps[:, 0], steps[:, 1]) + 1e-6).all()


def test_a_footprint_frees_only_the_unknown_cells_under_it():
    nose_heavy = [[0.6, 0.2], [-0.1, 0.2], [-0.1, -0.2], [0.6, -0.2]]
    behind_the_tail = hall((1.6, 1.85, 1.8, 2.15), value=-1)
    ends = (1.95, 2, 0), (4, 2, 0)
    as_a_circle = Planner(behind_the_tail, footprint=nose_heavy, algorithm="astar")
    assert refusal(as_a_circle, *ends).reason == "start_blocked"
    path = Planner(behind_the_tail, footprint=nose_heavy).plan(*ends)
    unknown = oracles.squares(behind_the_tail, behind_the_tail.cells < 0)
    assert shapely.distance(bodies(path.poses, nose_heavy), unknown).min() > 0
    under_the_nose = hall((2.2, 1.9, 2.4, 2.1), value=-1)
    assert Planner(under_the_nose, footprint=nose_heavy).plan(*ends).start_moved == 0


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("x", [2.9, 2.99, 3.02, 3.5, 4.45])
def test_a_robot_in_a_barrier_leaves_by_the_nearest_side(x, body):
    planner = Planner(long_hall(), zones=BARRIER, **BODIES[body])
    error = refusal(planner, (x, 2, 0), (8, 2, 0))
    assert error.reason == "unreachable"
    assert "keep-out zone 1 closes the way" in error.message
    path = planner.plan((x, 2, 0), (1, 2, 0))
    assert path.poses[:, 0].max() < x + 0.15


def test_a_live_obstacle_behind_the_robot_does_not_send_it_across():
    planner = Planner(long_hall(), zones=BARRIER)
    planner.mark(long_hall((2.6, 0, 2.75, 4)).cells)
    assert refusal(planner, (3.02, 2), (8, 2)).reason == "start_blocked"


def test_a_side_with_no_room_does_not_send_it_across():
    planner = Planner(long_hall((0, 0, 2.65, 4)), zones=BARRIER)
    assert refusal(planner, (3.02, 2), (8, 2)).reason == "start_blocked"


def test_a_robot_deep_in_a_room_that_was_closed_leaves_by_its_door():
    walls = (4, 0, 4.1, 1.5), (4, 2.5, 4.1, 4)
    planner = Planner(long_hall(*walls), zones=[box("keepout", 0.35, 0.35, 4.1, 3.65)])
    assert planner.plan((1.5, 1.5), (8, 2)).start_moved > 2.5


def test_zones_that_overlap_are_one_barrier():
    zones = [box("keepout", 3, 0, 6, 4), box("keepout", 2.9, 0, 3.3, 4)]
    assert refusal(Planner(long_hall(), zones=zones), (4, 2), (8, 2)).reason == "unreachable"


@pytest.mark.parametrize("body", ["rectangle", "car"])
def test_a_footprint_with_no_yaw_leaves_a_zone_beside_unknown_cells(body):
    grid = hall((1.9, 1.9, 2.1, 2.05), value=-1)
    planner = Planner(grid, zones=[box("keepout", 1.5, 1, 2.6, 3)], **BODIES[body])
    assert planner.plan((2.35, 2), (5, 2)).start_moved > 0.25


def random_floor(rng):
    """A hall with a few boxes, on cells of any size, at any angle."""
    resolution = rng.choice([0.03, 0.05, 0.1, rng.uniform(0.03, 0.12)])
    cells = np.zeros((round(HEIGHT / resolution), round(WIDTH / resolution)), dtype=np.int8)
    for _ in range(rng.integers(5)):
        row, column = rng.integers(cells.shape)
        rows, columns = np.ceil(rng.uniform(0.02, 0.6, 2) / resolution).astype(int)
        cells[row : row + rows, column : column + columns] = 100
    return OccupancyMap(cells, resolution, (*rng.uniform(-9, 9, 2), rng.choice([0, 0.7])))


def random_robot(rng):
    ahead, behind, side = rng.uniform(0.15, 0.4), rng.uniform(0.08, 0.3), rng.uniform(0.1, 0.22)
    polygon = {"footprint": [[ahead, side], [-behind, side], [-behind, -side], [ahead, -side]]}
    disc = {"robot_radius": rng.uniform(0.05, 0.3)}
    car = {"min_turning_radius": rng.uniform(0.3, 0.7), "allow_reverse": rng.random() < 0.8}
    sliding = {"motion_model": "omnidirectional"}
    kinds = [disc, disc, disc, polygon, polygon | car, disc | car, polygon | sliding]
    margin = [None, 0, rng.uniform(0, 0.03), rng.uniform(0, 0.15)][rng.integers(4)]
    return kinds[rng.integers(len(kinds))] | {
        "safety_margin": margin,
        "inflation_radius": rng.choice([0, 0.55]),
        "inflate_unknown": [None, False][rng.integers(2)],
    }


def in_world(grid, along, across):
    return oracles.to_world(grid, along / grid.resolution, across / grid.resolution)


def gaps_to(things, poses, robot):
    """From the body to a geometry, at the poses and between them."""
    if "footprint" in robot:
        return shapely.distance(bodies(poses, robot["footprint"]), things)
    steps = shapely.linestrings(np.stack((poses[:-1, :2], poses[1:, :2]), axis=1))
    return shapely.distance(steps, things) - robot["robot_radius"]


def assert_keeps_margin_once_clear(path, things, robot):
    margin = 0.02 if robot["safety_margin"] is None else robot["safety_margin"]
    travelled = np.append(0, np.hypot(*np.diff(path.poses[:, :2], axis=0).T).cumsum())
    # A start that is too near is excused for as far as the path says that it had to move.
    clear = path.poses[np.searchsorted(travelled, path.start_moved - 1e-9) :]
    if len(clear) > 1:
        gaps = gaps_to(things, clear, robot)
        assert gaps.min() >= margin - 1e-6
        assert "footprint" not in robot or gaps.min() > 0


def outcomes(seed):
    """Plans from in and beside a slanted barrier, to both of its sides."""
    rng = np.random.default_rng([22, seed])
    grid = random_floor(rng)
    robot = random_robot(rng)
    thickness = rng.choice([rng.uniform(0.01, 0.1), rng.uniform(0.1, 1.5)])
    slant = rng.choice([0, rng.uniform(-0.15, 0.15)])

    def from_middle(along, across):
        """A place by its metres from the barrier's middle line, and from the hall's side."""
        return in_world(grid, WIDTH / 2 + along + slant * (across - HEIGHT / 2), across)

    half = thickness / 2
    corners = [(-half, -1), (half, -1), (half, HEIGHT + 1), (-half, HEIGHT + 1)]
    zones = [{"kind": "keepout", "polygon": [list(from_middle(*it)) for it in corners]}]
    island = shapely.Point(from_middle(rng.uniform(-3, 3), rng.uniform(0, HEIGHT))).buffer(0.3, 2)
    if rng.random() < 0.5 and island.distance(shape(zones[0])) > 0.3:
        zones.append({"kind": "keepout", "polygon": np.array(island.exterior.coords)[1:].tolist()})
    boxes = oracles.squares(grid, grid.cells > 0)
    things = shapely.GeometryCollection([boxes, *map(shape, zones)])
    planner = Planner(grid, zones=zones, max_planning_time=60, **robot)
    for _ in range(3):
        side = rng.choice([-1, 1])
        depth = rng.choice([rng.uniform(-0.4, 0), rng.uniform(0, min(0.8 * half, 0.1))])
        start = (*from_middle(side * (half - depth), rng.uniform(0.7, 2.3)), rng.uniform(-3, 3))
        if shapely.Point(start[:2]).distance(boxes) < 0.6:
            continue
        with pytest.raises(PlanningError) as across:
            planner.plan(start, from_middle(-side * 2.5, rng.uniform(0.7, 2.3)))
        assert across.value.reason in ("unreachable", "start_blocked", "goal_blocked")
        try:
            path = planner.plan(start, from_middle(side * 2.5, rng.uniform(0.7, 2.3)))
        except PlanningError as error:
            assert_is_a_plain_refusal(error)
            yield "refused"
            continue
        assert_keeps_margin_once_clear(path, things, robot)
        yield "left the zone" if depth > 0 else "left its side"


def assert_is_a_plain_refusal(error):
    assert error.reason in ("unreachable", "start_blocked", "goal_blocked")
    assert "safety check" not in error.message


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(SEEDS // 25))
def test_random_robots_keep_their_margin_and_never_cross_a_barrier(batch):
    seeds = range(25 * batch, 25 * batch + 25)
    counts = Counter(outcome for seed in seeds for outcome in outcomes(seed))
    assert counts["refused"] <= 0.35 * counts.total()
    assert min(counts["left the zone"], counts["left its side"]) >= 10
