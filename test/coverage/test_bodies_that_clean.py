import math

import numpy as np
import pytest
import shapely

from astar_planner import OccupancyMap, Planner, Settings
from astar_planner.sim.cleaning import CleaningScenario
from support import cleaning, oracles
from support.cleaning import carved
from support.maps import walled

SCRUBBER = [[0.5, 0.3], [-0.5, 0.3], [-0.5, -0.3], [0.5, -0.3]]
MOWERS = {
    "round": {"robot_radius": 0.65},
    "forward only": {"robot_radius": 0.65, "allow_reverse": False},
    "centred": {"footprint": [[0.8, 0.65], [-0.8, 0.65], [-0.8, -0.65], [0.8, -0.65]]},
    "rear axle": {"footprint": [[1.2, 0.65], [-0.3, 0.65], [-0.3, -0.65], [1.2, -0.65]]},
}


def bodies(poses, settings):
    """At each pose, and through each turn from one to the next."""
    yaws = np.unwrap(poses[:, 2])
    turning = [
        (*poses[at], yaw)
        for at in range(1, len(poses))
        for yaw in np.arange(*sorted(yaws[at - 1 : at + 1]), 0.05)
    ]
    x, y, yaw = np.vstack((poses, np.reshape(turning, (-1, 4))[:, [0, 1, 3]])).T
    if "footprint" not in settings:
        return shapely.buffer(shapely.points(x, y), settings["robot_radius"])
    corners = (x + 1j * y)[:, None] + np.exp(1j * yaw)[:, None] * np.dot(
        settings["footprint"], (1, 1j)
    )
    return shapely.polygons(np.stack((corners.real, corners.imag), axis=-1))


@pytest.mark.slow
@pytest.mark.parametrize("degrees", [0, 17, 45])
def test_a_scrubber_runs_along_each_straight_wall(degrees):
    room = shapely.affinity.rotate(shapely.box(2, 3, 10, 9), degrees)
    grid = carved(240, room)
    route = Planner(grid, footprint=SCRUBBER).cover((6, 6, 0))
    shapes = bodies(route.poses, {"footprint": SCRUBBER})
    solid = shapely.STRtree(shapely.get_parts(oracles.squares(grid, grid.cells > 0)))
    assert solid.query_nearest(shapes, return_distance=True)[1].min() >= 0.02
    swept = shapely.STRtree(shapes[: len(route.poses)][route.cleaning])
    corners = np.array(room.exterior.coords)
    for wall in shapely.linestrings(np.stack((corners[:-1], corners[1:]), axis=1)):
        points = wall.interpolate(np.arange(1.5, wall.length - 1.5, 0.1))
        gaps = swept.query_nearest(points, return_distance=True)[1]
        # A slanted wall is a staircase of cells, and a lap closes in on it gently where it begins.
        assert np.median(gaps) < 0.1
        assert gaps.max() < (0.15 if degrees else 0.1)
    assert route.covered_of_free > 0.9


def test_a_scrubber_is_steered_away_from_a_wall_before_it_turns():
    grid = walled(6, 4)
    route = Planner(grid, footprint=SCRUBBER).cover((3, 0.41, 0))
    assert route.poses[0] == pytest.approx((3, 0.41, 0))
    assert shapely.contains(
        shapely.box(0.05, 0.05, 5.95, 3.95), bodies(route.poses, {"footprint": SCRUBBER})
    ).all()
    aisle = Planner(walled(6, 0.9), footprint=SCRUBBER).cover((3, 0.45, 0))
    assert np.ptp(aisle.poses[aisle.cleaning, 0]) > 2


def require_drivable(route, radius, may_reverse=True):
    steps = np.diff(route.poses[:, 0] + 1j * route.poses[:, 1]) * route.directions[1:]
    turns = np.diff(np.unwrap(route.poses[:, 2]))
    along = steps * np.exp(-1j * (route.poses[:-1, 2] + turns / 2))
    assert np.abs(along.imag).max() < 1e-4
    assert (np.abs(turns) * radius <= along.real * 1.001 + 1e-4).all()
    assert may_reverse or route.directions.min() == 1


@pytest.mark.parametrize("mower", MOWERS)
@pytest.mark.parametrize("fence", ["the map's edge", "a zone"])
def test_a_mower_covers_its_field_and_stays_inside(mower, fence):
    field, border = shapely.box(0, 0, 7, 7), 40 * (fence == "a zone")
    grid = OccupancyMap(np.zeros((140 + 2 * border,) * 2), 0.05, (-border / 20,) * 2)
    zone = field.exterior.coords[:4] if border else None
    route = Planner(grid, min_turning_radius=1, **MOWERS[mower]).cover((3.5, 3.5, 0), 1.5, zone)
    require_drivable(route, 1, mower != "forward only")
    assert shapely.contains(field, bodies(route.poses, MOWERS[mower])).all()
    mown = cleaning.swept(grid, route.poses, 1.5, route.cleaning)[border:, border:][:140, :140]
    assert mown.mean() >= (0.84 if "footprint" in MOWERS[mower] else 0.9)
    assert route.covered_of_free == pytest.approx(mown.mean(), abs=0.003)
    assert np.count_nonzero(np.diff(route.directions)) < 30


def test_a_mower_gets_round_a_tree_in_a_slanted_field_and_back_to_its_shed():
    lawn = shapely.Polygon([(1, 1), (15, 2), (13, 12), (2, 14)]).difference(
        shapely.Point(8, 7).buffer(0.6)
    )
    grid, shed = carved(320, lawn), (4, 4, math.pi)
    route = Planner(grid, min_turning_radius=1, robot_radius=0.65).cover((4, 4, 0), 1.5, dock=shed)
    require_drivable(route, 1)
    assert cleaning.clearance(grid, route.poses) >= 0.65
    assert np.abs(route.poses[-1]) == pytest.approx(shed)
    assert route.covered_of_free > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "grid", "least"),
    [
        (Settings(footprint=SCRUBBER), walled(6, 4.5), 0.85),
        (Settings(robot_radius=0.5, min_turning_radius=0.8), walled(7, 6), 0.85),
    ],
    ids=["scrubber", "mower"],
)
@pytest.mark.parametrize("boxes", [0, 2])
def test_they_drive_their_jobs_with_noise_and_delay(settings, grid, least, boxes):
    scenario = CleaningScenario(
        boxes=boxes, box_size=0.3, pose_noise=0.005, delay=0.05, time_limit=1500
    )
    outcome, *_ = cleaning.simulated(grid, (3, 2.2, 0), settings, scenario)
    assert (outcome.reached, outcome.collisions) == (True, 0), outcome
    assert outcome.covered_of_free > least - 0.05 * boxes
