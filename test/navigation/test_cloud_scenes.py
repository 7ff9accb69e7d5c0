"""Noisy depth cameras and 3-D lidars in a corridor, with people, ramps and low obstacles."""

import math
from typing import NamedTuple

import numpy as np
import pytest

from astar_planner import Settings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.world import GridWorld
from astar_planner.sensing.scans import Cloud, GroundCloud
from support import lidar
from support.maps import room

# The corridor runs along x, between y = 1 and y = 3.
WALLS = ((-50, 0, -5), (50, 1, 5)), ((-50, 3, -5), (50, 4, 5))
LEVEL = (-50, 0), (50, 0)


class Mount(NamedTuple):
    rays: np.ndarray
    height: float
    least_range: float
    greatest_range: float


def camera(height, pitch_degrees=0, greatest_range=6):
    rays = lidar.pitched(lidar.pixels(), math.radians(pitch_degrees))
    return Mount(rays, height, 0.3, greatest_range)


def spinning(rings, fan_degrees, height, pitch_degrees=0):
    rays = lidar.pitched(lidar.beams(rings, 900, fan_degrees), math.radians(pitch_degrees))
    return Mount(rays, height, 0.5, 50)


MOUNTS = {
    "camera 1.3 m": camera(1.3),
    "camera 0.3 m": camera(0.3, greatest_range=4),
    "camera 1.0 m, 20 down": camera(1.0, -20, greatest_range=10),
    "camera 1.6 m, 40 down": camera(1.6, -40),
    "16 rings 0.5 m": spinning(16, 15, 0.5),
    "16 rings 0.3 m": spinning(16, 15, 0.3),
    "16 rings 0.9 m": spinning(16, 15, 0.9),
    "16 rings 0.7 m, 8 down": spinning(16, 15, 0.7, -8),
    "32 rings 0.8 m": spinning(32, 22.5, 0.8),
}
each_mount = pytest.mark.parametrize("mount", MOUNTS.values(), ids=MOUNTS)


class Corridor:
    """A robot on the corridor's middle line. Its ranges have 2 cm of noise, and 3% are lost."""

    def __init__(self, mount, floor=LEVEL, walls=WALLS, knows_tilt=True):
        self.mount, self.floor, self.walls, self.knows_tilt = mount, floor, walls, knows_tilt
        self.rng = np.random.default_rng(1)
        self.settings = NavigationSettings()
        self.world = GridWorld(Settings())
        self.world.set_map(room((0, 0, 20, 1), (0, 3, 20, 4), size=(80, 400)))
        self.stamp = 0.0

    def floor_at(self, x):
        return np.interp(x, *np.transpose(self.floor))

    def cloud(self, x, boxes=(), strays=0):
        """Return what the robot at `x` sees. Some `strays` of its beams end in mid-air."""
        tilt = math.atan((self.floor_at(x + 0.2) - self.floor_at(x - 0.2)) / 0.4)
        robot = np.array([x, 2, self.floor_at(x)])
        up = lidar.pitched(np.array([0, 0, 1.0]), tilt)
        rays = lidar.pitched(self.mount.rays, tilt)
        origin = robot + self.mount.height * up
        ranges = lidar.ranges_over(self.floor, origin, rays, (*self.walls, *boxes))
        ranges += self.rng.normal(0, 0.02, len(rays))
        is_kept = (self.mount.least_range < ranges) & (ranges < self.mount.greatest_range)
        is_kept &= self.rng.random(len(rays)) > 0.03
        ranges[self.rng.choice(np.flatnonzero(is_kept), strays)] *= self.rng.uniform(0.2, 0.8)
        if not self.knows_tilt:
            robot, up, rays = np.array([x, 2, 0]), np.array([0, 0, 1]), self.mount.rays
            origin = robot + self.mount.height * up
        points = origin + rays[is_kept] * ranges[is_kept, None]
        self.stamp += 0.1
        cloud = Cloud(self.stamp, points, tuple(origin), tuple(robot), "top")
        return GroundCloud(cloud, 0.0, (0.1, 2.0), 5.0, up=tuple(up))

    def look(self, x, *boxes, times=1):
        """Return the (x, y) of the marks after some clouds, except those along the walls."""
        for _ in range(times):
            self.world.add_scan(self.cloud(x, boxes), self.settings)
        return off_the_walls(self.world.live_obstacles().get("top", np.empty((0, 2))))


def off_the_walls(points):
    return points[np.abs(points[:, 1] - 2) < 0.85]


def box(x, depth, height, width=0.8, y=2.0, base=0.0):
    return (x, y - width / 2, base), (x + depth, y + width / 2, base + height)


def person(x, y, base=0.0):
    """Legs, a wider trunk and a head, so that some cells are hit only high up."""
    legs = box(x + 0.05, 0.15, 0.85, 0.25, y, base)
    trunk = box(x, 0.3, 0.65, 0.45, y, base + 0.85)
    head = box(x + 0.07, 0.18, 0.25, 0.18, y, base + 1.5)
    return legs, trunk, head


def ramp(rise, start=7.0, slope=1 / 12):
    return (-50, 0), (start, 0), (start + abs(rise) / slope, rise), (50, rise)


@each_mount
@pytest.mark.parametrize("ahead", [1.2, 1.8, 3.0])
def test_the_marks_of_someone_who_crossed_the_corridor_clear(mount, ahead):
    corridor = Corridor(mount)
    for y in np.linspace(1.3, 2.7, 8):
        marks = corridor.look(2, *person(2 + ahead, y))
        assert (np.abs(marks[:, 1] - y) < 0.2).any()
    assert len(corridor.look(2, times=8)) == 0


@pytest.mark.parametrize("name", ["camera 1.3 m", "camera 1.0 m, 20 down", "16 rings 0.9 m"])
def test_they_clear_though_the_robot_has_rolled_on_and_their_feet_are_out_of_view(name):
    corridor = Corridor(MOUNTS[name])
    for x, y in zip(np.linspace(2, 2.4, 8), np.linspace(1.3, 2.7, 8), strict=True):
        corridor.look(x, *person(3.8, y))
    assert len(corridor.look(2.5, times=8)) == 0


def test_they_clear_where_there_is_nothing_behind_them_to_see():
    corridor = Corridor(MOUNTS["camera 1.3 m"], walls=())
    assert len(corridor.look(2, *person(3.8, 2), times=3)) > 5
    assert len(corridor.look(2, times=8)) == 0


@pytest.mark.parametrize("name", ["camera 1.3 m", "camera 0.3 m", "16 rings 0.5 m"])
def test_what_stops_giving_returns_but_hides_the_floor_behind_it_stays_marked(name):
    corridor, crate = Corridor(MOUNTS[name]), box(5, 0.5, 1.5)
    before = corridor.look(2, crate)
    for _ in range(8):
        cloud = corridor.cloud(2, [crate]).cloud
        is_crate = (np.abs(cloud.points - (5, 2, 0.8)) < (0.15, 0.45, 1)).all(axis=1)
        dark = GroundCloud(cloud._replace(points=cloud.points[~is_crate]), 0.0, (0.1, 2.0), 5.0)
        corridor.world.add_scan(dark, corridor.settings)
    assert len(corridor.look(2, times=0)) >= 0.8 * len(before) > 10


def assert_front_is_marked(marks, x):
    front = marks[(np.abs(marks - (x, 2)) < (0.15, 0.45)).all(axis=1)]
    assert np.diff([1.6, *np.sort(front[:, 1]), 2.4]).max() < 0.16


LOW = {
    "pallet": box(7, 1.2, 0.15),
    "board": box(7, 0.03, 0.2),
    "kerb": box(7, 30, 0.13, width=2),
}


@pytest.mark.slow
@each_mount
@pytest.mark.parametrize("obstacle", LOW.values(), ids=LOW)
def test_a_low_obstacle_is_no_ramp_and_stays_marked_under_the_lowest_beam(mount, obstacle):
    corridor = Corridor(mount)
    for x in np.arange(3, 6.5, 0.06):
        marks = corridor.look(x, obstacle)
    assert_front_is_marked(marks, 7)


@pytest.mark.slow
def test_a_board_stays_marked_as_the_robot_creeps_up_to_it():
    corridor = Corridor(MOUNTS["camera 1.3 m"])
    for x in np.arange(4.85, 5.15, 0.004):
        marks = corridor.look(x, LOW["board"])
    assert_front_is_marked(marks, 7)


def test_someone_who_steps_over_a_hidden_pallet_does_not_unmark_it():
    corridor = Corridor(MOUNTS["camera 1.3 m"])
    for x in np.arange(4, 5.8, 0.1):
        corridor.look(x, LOW["pallet"])
    for y in np.linspace(1.3, 2.7, 8):
        corridor.look(5.8, LOW["pallet"], *person(6.95, y))
    assert_front_is_marked(corridor.look(5.8, LOW["pallet"], times=8), 7)


@each_mount
@pytest.mark.parametrize("name", ["pallet", "kerb"])
def test_a_low_obstacle_whose_front_was_never_in_view_is_no_ramp(mount, name):
    ahead = mount.rays[(np.abs(mount.rays[:, 1]) < 0.02) & (mount.rays[:, 0] > 0)]
    blind = (mount.height - 0.13) / np.max(-ahead[:, 2] / ahead[:, 0])
    assert len(Corridor(mount).look(7.2 - blind, LOW[name])) > 5


@each_mount
@pytest.mark.parametrize("rise", [0.5, -0.5], ids=["up", "down"])
@pytest.mark.parametrize("knows_tilt", [True, False], ids=["3-D pose", "2-D pose"])
def test_a_wheelchair_ramp_is_floor_from_end_to_end(mount, rise, knows_tilt):
    corridor = Corridor(mount, ramp(rise), knows_tilt=knows_tilt)
    for x in np.arange(2, 14, 0.37):
        assert len(corridor.look(x)) == 0, x


@pytest.mark.slow
@each_mount
@pytest.mark.parametrize("slope", [0.02, 0.03, 0.05])
def test_a_gentle_slope_is_floor(mount, slope):
    corridor = Corridor(mount, ramp(0.5, slope=slope))
    for x in np.arange(3, 9, 0.53):
        assert len(corridor.look(x)) == 0, x


@each_mount
def test_a_steep_slope_is_an_obstacle(mount):
    assert len(Corridor(mount, ramp(1, slope=1 / 4)).look(4.5)) > 10


@pytest.mark.slow
@each_mount
@pytest.mark.parametrize("rise", [0.5, -0.5], ids=["up", "down"])
def test_a_box_on_a_ramp_is_marked(mount, rise):
    corridor = Corridor(mount, ramp(rise))
    crate = box(10, 0.4, 0.3, base=corridor.floor_at(10) - 0.1)
    for x in np.arange(5, 9.4, 0.1):
        marks = corridor.look(x, crate)
    assert_front_is_marked(marks, 10)
    assert (np.abs(marks - (10.2, 2)) < (0.35, 0.5)).all()


@each_mount
def test_a_stray_point_is_no_obstacle(mount):
    corridor = Corridor(mount)
    for _ in range(20):
        assert len(off_the_walls(corridor.cloud(2, strays=1).hits(5, 0))) == 0


@each_mount
@pytest.mark.parametrize("ahead", [0.8, 2.0, 3.5])
def test_a_thin_post_is_seen_in_the_first_cloud(mount, ahead):
    post = box(2 + ahead, 0.04, 1.0, width=0.012 * ahead + 0.002, y=2.1)
    marks = Corridor(mount).look(2, post)
    assert len(marks) > 0
    assert (np.abs(marks - (2 + ahead, 2.1)) < 0.12).all()


@pytest.mark.parametrize("ahead", [0.6, 1.5, 4.0])
def test_a_post_is_seen_in_a_cloud_that_was_thinned_to_one_point_in_a_voxel(ahead):
    cloud = Corridor(MOUNTS["camera 1.3 m"]).cloud(2, [box(2 + ahead, 0.05, 1.5, 0.05)]).cloud
    _, kept = np.unique(np.floor(cloud.points / 0.1), axis=0, return_index=True)
    thinned = GroundCloud(cloud._replace(points=cloud.points[kept]), 0.0, (0.1, 2.0), 5.0)
    assert len(off_the_walls(thinned.hits(5, 0))) > 0


def test_a_cloud_tells_which_way_it_looks():
    bearings = np.radians(np.arange(-180, 180))
    places = 2 + 3 * np.column_stack((np.cos(bearings), np.sin(bearings)))
    looks = Corridor(MOUNTS["camera 1.3 m"], walls=()).cloud(2).image.looks_toward(places)
    assert looks[np.abs(bearings) < math.radians(43)].all()
    assert not looks[np.abs(bearings) > math.radians(46)].any()
    assert Corridor(MOUNTS["16 rings 0.5 m"]).cloud(2).image.looks_toward(places).all()


def test_absurd_points_are_ignored():
    absurd = [(math.nan, 0, 0), (3, 2, math.nan), (math.inf, 0, 0), (3, 2, -1e300), (2, 2, 0.5)]
    points = np.array(absurd * 2)
    image = GroundCloud(Cloud(0.0, points, (2, 2, 1), (2, 2, 0)), 0.0, (0.1, 2.0), 5.0).image
    assert len(image.nearest_hits()) == 0
    assert not image.sees_past(points).any()
    assert not image.looks_toward(points[:, :2]).any()
