import math

import numpy as np
import pytest

from astar_planner import InputError, Settings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.world import GridWorld
from astar_planner.sensing.range_image import placed
from astar_planner.sensing.scans import Cloud, GroundCloud, Scan
from astar_planner.sensing.sensors import Sensor, listed
from astar_planner.sim.world import sensor_matrix
from support import lidar
from support.maps import room

PALLET = (6, 4.6, 0), (7.2, 5.4, 0.15)
TABLE_TOP = (6, 4.6, 1.3), (7.2, 5.4, 1.35)
BEAM = (6, 4.6, 2.1), (7.2, 5.4, 2.4)
WALL = (9.5, 0, 0), (10, 10, 5)
LIDARS = {"64 rings": lidar.beams(64, 1024), "16 rings": lidar.beams(16, 900, 15)}


class Site:
    def __init__(self, rays=LIDARS["64 rings"], **sensor):
        self.world, self.rays = GridWorld(Settings()), rays
        self.world.set_map(room((9.5, 0, 10, 10), size=200))
        self.sensor = Sensor("cloud", "cloud", **sensor)

    def look(self, x, *boxes):
        """Returns the marks' (x, y)."""
        origin, placement = (x, 5, 0.7), np.eye(4)
        placement[:3, 3] = origin
        points = placed(lidar.returns(origin, self.rays, (WALL, *boxes)), placement)
        cloud = Cloud(0.0, points, origin, (x, 5, 0), "top", self.sensor.range)
        self.cloud = GroundCloud(cloud, 0.0, self.sensor.band, 5.0)
        return self.add(self.cloud)

    def add(self, scan):
        self.world.add_scan(scan, NavigationSettings())
        return (np.argwhere(self.world.catch_up().planner.costmap[:, :190] == 254) + 0.5)[
            :, ::-1
        ] / 20


@pytest.mark.slow
@pytest.mark.parametrize("rays", LIDARS)
@pytest.mark.parametrize("box", [PALLET, TABLE_TOP], ids=["pallet", "table"])
def test_what_slips_out_of_the_beams_stays_marked_until_it_is_seen_to_be_gone(box, rays):
    site, approach = Site(LIDARS[rays]), np.arange(2, 5.7, 0.05)
    for x in approach:
        marks = site.look(x, box)
    assert len(site.cloud.hits(1, 0)) == 0
    assert (np.abs(marks - (6.6, 5)) < (0.65, 0.45)).all()
    front = marks[marks[:, 0] < 6.2]
    assert np.ptp(front[:, 1]) > 0.7
    assert np.diff(np.unique(front[:, 1])).max() < 0.11
    for x in approach[::-1]:
        marks = site.look(x)
    assert len(marks) == 0


def test_the_floor_the_maps_walls_and_what_is_overhead_or_far_off_are_not_marked():
    assert len(Site().look(2, BEAM)) == 0
    assert len(Site().look(6)) == 0
    assert len(Site(max_height=2.5).look(2, BEAM)) > 10
    assert len(Site(min_height=0.2).look(3, PALLET)) == 0
    assert len(Site(range=2.5).look(3, PALLET)) == 0
    assert len(Site(range=6).look(0.5, ((6, 4.6, 0), (7, 5.4, 1)))) > 10


def test_a_laser_that_looks_over_a_pallet_does_not_clear_the_clouds_marks():
    site, pose = Site(), (3, 5, 0)
    marks, angles = site.look(3, PALLET), np.linspace(-math.pi, math.pi, 720)
    scan = Scan(1.0, pose, sensor_matrix(pose), angles, np.full(720, np.inf), 0.0, 10.0, "laser")
    assert len(site.add(scan)) == len(marks) > 10


def test_a_follower_gets_the_nearest_hits_in_order():
    site = Site()
    site.look(3, PALLET)
    hits = site.cloud.hits(math.inf, 0)
    assert hits[:, 0] == pytest.approx(6, abs=1e-6)
    assert (np.diff(np.arctan2(hits[:, 1] - 5, hits[:, 0] - 3) % math.tau) > 0).all()
    assert np.ptp(hits[:, 1]) > 0.7


def test_sensors_are_a_list_or_a_file(tmp_path):
    text = (
        "- Topic: front/scan\r\n\r\n- {topic: /points, type: Cloud, range: 8, max_height: 1.2}\r\n"
    )
    (tmp_path / "sensors.yaml").write_bytes(f"\ufeff{text}".encode())
    for given in (text, str(tmp_path / "sensors.yaml")):
        laser, top = listed(NavigationSettings(sensors=given).sensors)
        assert (laser, top.range, top.band) == (Sensor("front/scan"), 8, (0.1, 1.2))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[scan]", "sensor 1: it must be like"),
        ("[{topic: a}, {topic: b, type: radar}]", "sensor 2: type must be scan or cloud"),
        ("[{topic: a, rang: 3}]", "did you mean range"),
        ("[{topic: 'a b'}]", "the name of a topic"),
        ("[{topic: a}, {topic: a}]", "twice"),
        ("[{topic: a, type: cloud, max_height: 0.05}]", "min_height 0.1 m must be below"),
        ("{topic: a}", "must be a list"),
    ],
)
def test_a_bad_list_of_sensors_is_named(text, words):
    with pytest.raises(InputError, match=words):
        NavigationSettings(sensors=text)
