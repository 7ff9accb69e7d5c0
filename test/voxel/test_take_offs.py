"""Take-offs among clutter, and whole flights, against exact distances to boxes.

ASTAR_PLANNER_TAKE_OFFS sets how many take-offs there are. It lengthens the flights too.
"""

import os
from collections import deque

import numpy as np
import pytest
import yaml
from scipy.spatial import cKDTree

from astar_planner import OccupancyMap, Planner, PlanningError, Settings, VoxelMap
from astar_planner.budget import Budget
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.setpoints import SetpointGenerator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.drone import SimWorld3D
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation
from astar_planner.voxel.costmap import VoxelCostmap
from astar_planner.voxel.settings import FlightSettings
from support import ROOT
from support.maps import save
from support.voxels import along, hall, peaks

COUNT = int(os.environ.get("ASTAR_PLANNER_TAKE_OFFS", 150))
PRESET = yaml.safe_load((ROOT / "config/flight/drone.yaml").read_text())["/**"]["ros__parameters"]
DRONE = {name: value for name, value in PRESET.items() if name not in ("goal_height", "max_speed")}
CLEARANCE = DRONE["robot_radius"] + DRONE["safety_margin"]
SIZE, GOAL = (40, 40, 25), (0.5, 0.5, 1.2)
GROUND = (-9, -9, -9, 9, 9, 0)


def distances(points, boxes):
    """(points, boxes), in metres."""
    boxes = np.array(boxes, dtype=float)
    outside = np.maximum(boxes[:, :3] - points[:, None], points[:, None] - boxes[:, 3:])
    return np.linalg.norm(outside.clip(0), axis=2)


def gets_no_nearer(points, boxes, clearance=CLEARANCE):
    gaps = distances(points, boxes).clip(max=clearance)
    return (gaps >= np.maximum.accumulate(gaps) - 1e-7).all() and gaps[-1].min() > clearance - 1e-7


def clutter(rng):
    """Boxes round the middle of the hall, standing or hanging, of which no two touch."""
    boxes = []
    for _ in range(rng.integers(2, 7)):
        low = np.array((*rng.integers(12, 27, 2), rng.integers(9) * rng.integers(2)))
        high = low + rng.integers(1, (6, 6, 9))
        if all(((low > other[3:]) | (high < other[:3])).any() for other in boxes):
            boxes.append(np.array((*low, *high)))
    return [box / 10 for box in boxes]


def has_a_straight_way(start, boxes):
    """By trying 600 directions, each of which must end with a voxel and a half to spare."""
    rng = np.random.default_rng(0)
    ways = rng.normal(size=(600, 3))
    ways[:, 2] = abs(ways[:, 2])
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    ends = start + DRONE["start_tolerance"] * rng.uniform(0.5, 1, (600, 1)) * ways
    ends = ends[distances(ends, boxes).min(axis=1) > CLEARANCE + 0.15]
    return any(gets_no_nearer(np.linspace(start, end, 60), boxes) for end in ends)


def test_cluttered_take_offs_get_no_nearer_to_anything(tmp_path):
    solved = near = 0
    for seed in range(COUNT):
        rng = np.random.default_rng(seed)
        boxes, settings, kind = clutter(rng), dict(DRONE), seed % 5
        cells = np.pad(hall(*boxes, size=SIZE).cells, ((1, 0), (0, 0), (0, 0)))
        if kind in (1, 2):
            cells[0] = 100
        if kind == 2:
            settings["floor"] = None
        if kind == 3:
            boxes.append((x := rng.integers(15, 27) / 10, 3.2, -1, x + 0.5, 3.5, 9))
            zone = hall((x, 3.2, 0, x + 0.5, 3.5, 9), size=SIZE).cells[0]
            settings["keepout_mask"] = save(tmp_path, OccupancyMap(zone, 0.1), "mask")
        if kind == 4:
            boxes.append((3.2, 1.5, -1, 9, 3, 9))
            cells[:, 15:30, 32:] = -1
            settings["allow_unknown"] = False
        start = np.array((*rng.uniform(1.5, (2.9, 3.1)), rng.choice([0, 0, rng.uniform(0, 0.3)])))
        while distances(start[None], boxes).min() == 0:
            start[:2] = rng.uniform(1.5, 2.9, 2)
        boxes.append(GROUND)
        try:
            path = Planner(VoxelMap(cells, 0.1, (0, 0, -0.1)), **settings).plan(start, GOAL)
        except PlanningError as error:
            assert error.reason == "start_blocked", seed  # noqa: PT017
            assert not has_a_straight_way(start, boxes), seed
            continue
        assert gets_no_nearer(along(path.poses), boxes), seed
        assert path.smoothed, seed
        solved += 1
        near += distances(start[None], boxes[:-1]).min() < CLEARANCE
    print(f"{solved} of {COUNT} took off, {near} of them from too near a box")
    assert solved >= 0.95 * COUNT
    assert near >= 0.4 * COUNT


def test_a_take_off_does_not_trade_the_floor_for_a_box():
    boxes = (2, 2, 0.4, 2.1, 2.3, 1), (2.3, 2.4, 0.5, 2.6, 2.5, 0.8)
    path = Planner(hall(*boxes, size=SIZE), **DRONE).plan((2.04, 2.05, 0), GOAL)
    assert gets_no_nearer(along(path.poses), (*boxes, GROUND))


@pytest.mark.parametrize(
    ("boxes", "start"),
    [
        ([(1, 1, 0, 1.8, 3, 0.1), (2.2, 1, 0, 3, 3, 0.1)], (2.013, 2, 0)),
        ([(1.9, 1, 0.4, 3, 3, 0.5)], (1.93, 2, 0)),
    ],
    ids=["straight up from between two kerbs", "out from under a shelf, and then up"],
)
def test_an_escape_need_not_head_for_a_voxels_centre(boxes, start):
    planner = Planner(hall(*boxes, size=SIZE), **DRONE)
    assert gets_no_nearer(along(planner.plan(start, GOAL).poses), (*boxes, GROUND))


@pytest.mark.parametrize("thing", ["box", "unknown", "keep-out", "ceiling", "edge"])
def test_the_checker_refuses_an_escape_that_nears_one_thing_as_it_leaves_another(thing, tmp_path):
    voxels, settings = hall((0, 0, 0, 5, 5, 0.1)), {"start_tolerance": 2}
    good = np.array([(10, 10, 1), (10, 10, 4), (10, 10, 5)], dtype=float)
    bad = np.array([(10, 10, 1), (11, 10, 3), (10, 10, 5)], dtype=float)
    if thing in ("box", "unknown"):
        voxels.fill((1.3, 0, 0.1), (2, 5, 1), 100 if thing == "box" else -1)
    elif thing == "keep-out":
        zone = OccupancyMap(hall((1.3, 0, 0, 2, 5, 1)).cells[0], 0.1)
        settings["keepout_mask"] = save(tmp_path, zone, "mask")
    elif thing == "edge":
        good[:, 0], bad[:, 0] = good[:, 0] + 37, bad[:, 0] + 37
    else:
        good[:, 2], bad[:, 2] = (1, 2, 3.5), (1, 3.9, 3.5)
    flight = FlightSettings(ceiling=0.6 if thing == "ceiling" else None, **settings)
    checker = VoxelCostmap(voxels, flight).checker
    assert [checker.first_fault(line, True, Budget()) for line in (good, bad)] == [-1, 0]


def test_a_drone_between_two_regions_leaves_toward_its_goal():
    voxels = hall((0, 2, 0.3, 4, 2.1, 2.5), size=SIZE)
    for y in (1, 3):
        assert Planner(voxels, **DRONE).plan((2, 2.05, 0), (2, y, 1)).length < 2


def test_the_simulator_counts_a_box_that_is_hit_while_leaving_the_ground():
    sky = SimWorld3D(
        hall((0, 0, 0, 5, 5, 0.1), (1.3, 0, 0, 2, 5, 1)), 0.3, np.random.default_rng(0)
    )
    assert sky.meets((0.95, 1, 0.1), (0.98, 1.3, 0.2)) == (False, True)
    assert sky.meets((0.95, 1, 0.1), (1.05, 1, 0.2)) == (True, True)
    assert sky.meets((0.5, 1, 0.5), (2.8, 1, 0.5)) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("preset", [False, True])
def test_a_drone_that_lags_its_setpoint_touches_nothing(preset):
    """It is drawn to a setpoint 0.1 s old with a gain of 1 a second, and is seen to within 1 cm."""
    settings, radius = (DRONE, DRONE["robot_radius"]) if preset else ({"cost_weight": 0}, 0.22)
    for seed in range(max(COUNT // 40, 3)):
        rng = np.random.default_rng(seed)
        boxes = [(x, 0, 0, x + 0.1, y, 3) for x, y in rng.integers((10, 15), (13, 28), (1, 2)) / 10]
        boxes += [(2.4, rng.integers(12, 20) / 10, 0, 2.6, 4, 3)]
        start, goal = (0.5, 0.5, 0), (3.4, 3.4, rng.uniform(0.5, 2))
        planner = Planner(hall(*boxes, size=SIZE), **settings)
        path = planner.plan(start, goal)
        pilot = SetpointGenerator(FollowerSettings(max_speed=1 if preset else 0.5))
        pilot.follow(path, margin := settings.get("safety_margin", 0.02))
        flown, setpoints = pilot.join(planner).poses, []
        trail, sent = [np.array(start, dtype=float)], deque([start] * 2)
        while np.linalg.norm(trail[-1] - goal) > 0.02:
            setpoints.append(pilot.setpoint(trail[-1] + rng.normal(0, 0.01, 3), 0.05).pose[:3])
            sent.append(setpoints[-1])
            trail.append(trail[-1] + 0.05 * (sent.popleft() - trail[-1]))
            assert len(trail) < 1000, seed
        assert distances(np.array(trail), boxes).min() > radius, seed
        assert cKDTree(along(flown)).query(trail)[0].max() < margin, seed
        assert (np.array(peaks(setpoints, 0.05)) <= (1.02, 1.02, 4.4)).all(), seed


def test_a_drone_that_hovers_off_its_setpoint_still_gets_round_a_corner():
    pilot, setpoint, planner = SetpointGenerator(FollowerSettings()), (1, 1, 1), Planner(hall())
    pilot.follow(planner.plan(setpoint, (2, 2, 1), [(2, 1, 1)]))
    pilot.join(planner)
    for _ in range(800):
        setpoint = pilot.setpoint(np.subtract(setpoint[:3], (0.03, 0, 0)), 0.05).pose
    assert setpoint[:3] == pytest.approx((2, 2, 1))


@pytest.mark.parametrize(("metres", "radius"), [(1e-6, 0), (1e-4, 2)])
def test_a_flight_through_tiny_voxels_ends(metres, radius):
    planning = Settings(robot_radius=radius * metres, inflation_radius=0, safety_margin=0)
    ends = np.array([(3, 3, 3), (6, 6, 6)]) * metres
    voxels, scenario = VoxelMap.empty((9, 9, 9), metres), Scenario(time_limit=5)
    flight = Simulation(voxels, *ends, planning, NavigationSettings(), FollowerSettings(), scenario)
    while flight.step():
        pass
    assert flight.outcome.reached
