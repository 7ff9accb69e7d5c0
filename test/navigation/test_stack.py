"""`NavigationStack` in a simulator of the tests' own, as a user would put it in theirs."""

import cmath
import math

import numpy as np
import pytest
import shapely

from astar_planner import InputError, NavigationStack
from support.cars import bodies
from support.drives import OUTLINE, PERIOD, Base
from support.maps import hall

WALL = (2.9, 0.0, 3.1, 2.6)
START, GOAL = (1.0, 1.0, 0.0), (5.0, 1.0, 0.0)
BEAMS = 180
RANGE = 4.0


def ranges_from(pose, boxes):
    rays = np.exp(1j * (pose[2] - math.pi + math.tau * np.arange(BEAMS) / BEAMS + 1e-6))
    rays = np.column_stack((rays.real, rays.imag))
    ranges = np.full(BEAMS, np.inf)
    for box in boxes:
        sides = (np.reshape(box, (2, 1, 2)) - pose[:2]) / rays
        enters, leaves = sides.min(axis=0).max(axis=1), sides.max(axis=0).min(axis=1)
        ranges = np.where((enters > 0) & (enters < leaves), np.minimum(ranges, enters), ranges)
    return np.where(ranges < RANGE, ranges, np.inf)


class World:
    """A base with 100 ms of delay. Its odom frame lies askew on the map."""

    def __init__(self, stack, boxes=(WALL,), radius=0, mount=(0, 0, 0)):
        self.stack, self.boxes, self.mount = stack, list(boxes), mount
        self.base = Base(START, np.random.default_rng(0), radius, noise=0.005, late_commands=2)
        self.steps = 0
        self.steps_per_pose, self.has_odometry, self.has_lidar = 1, False, True

    def step(self):
        now = 100 + self.steps * PERIOD
        x, y, yaw = self.base.trail[-1]
        if self.has_odometry:
            point = complex(x - 7, y + 3) * cmath.rect(1, 2.0)
            self.stack.set_odometry(now, (point.real, point.imag, yaw + 2.0))
        if self.steps_per_pose and self.steps % self.steps_per_pose == 0:
            self.stack.set_pose(now, self.base.reading())
        if self.has_lidar and self.steps % 2 == 0:
            lidar = complex(x, y) + complex(*self.mount[:2]) * cmath.rect(1, yaw)
            ranges = ranges_from((lidar.real, lidar.imag, yaw + self.mount[2]), self.boxes)
            self.stack.add_scan(
                now, ranges, -math.pi, math.tau / BEAMS, 0.05, RANGE, mount=self.mount
            )
        self.base.move(self.stack.command(now))
        self.steps += 1

    def run(self, seconds, until=None):
        for _ in range(round(seconds / PERIOD)):
            self.step()
            if self.stack.state == until:
                return

    def assert_arrives(self, outline=None):
        self.run(90, until="arrived")
        assert self.stack.state == "arrived", self.stack.message
        self.run(2)
        assert math.dist(self.base.trail[-1][:2], GOAL[:2]) < 0.1
        trail = np.array(self.base.trail)
        obstacles = shapely.union_all([shapely.box(*box) for box in self.boxes])
        if outline:
            assert shapely.distance(bodies(trail, outline), obstacles).min() > 0
        else:
            assert shapely.distance(shapely.LineString(trail[:, :2]), obstacles) > 0.2

    @property
    def stands(self):
        return self.base.commands[-1] == (0, 0, 0)


def setting_off(**settings):
    stack = NavigationStack(hall(WALL), **(settings or {"robot_radius": 0.2}))
    assert stack.state == "idle"
    stack.set_goal(GOAL)
    return stack


def test_a_disc_drives_round_a_wall():
    World(setting_off()).assert_arrives()


def test_a_car_drives_round_a_wall():
    stack = setting_off(footprint=OUTLINE, min_turning_radius=0.5)
    World(stack, radius=0.5).assert_arrives(OUTLINE)


@pytest.mark.parametrize("mount", [(0, 0, 0), (0.15, -0.05, math.pi)])
def test_a_box_that_only_the_lidar_knows_of_is_driven_round(mount):
    stack = NavigationStack(hall(), robot_radius=0.2)
    stack.set_goal(GOAL)
    World(stack, boxes=[(2.8, 0.7, 3.2, 1.3)], mount=mount).assert_arrives()


def test_odometry_fills_in_for_a_localiser_that_speaks_once_a_second():
    world = World(setting_off())
    world.has_odometry, world.steps_per_pose = True, 20
    world.assert_arrives()


@pytest.mark.parametrize("has_odometry", [False, True])
def test_the_robot_stops_when_the_localiser_dies(has_odometry):
    world = World(setting_off())
    world.has_odometry = has_odometry
    world.run(3)
    assert not world.stands
    last_known, world.steps_per_pose = world.base.trail[-1], 0
    world.run(10)
    assert world.stands
    assert "pose" in world.stack.reason
    assert math.dist(world.base.trail[-1][:2], last_known[:2]) < 1.6
    world.steps_per_pose = 1
    world.assert_arrives()


def test_the_robot_stands_whenever_it_has_no_scans():
    world = World(setting_off())
    world.has_lidar = False
    world.run(3)
    assert world.base.trail[-1] == START
    world.has_lidar = True
    world.run(3)
    assert not world.stands
    world.has_lidar = False
    world.run(4)
    assert world.stands
    world.has_lidar = True
    world.assert_arrives()


def test_a_shut_door_blocks_the_robot_until_a_new_map_opens_it():
    world = World(setting_off())
    world.stack.set_map(hall((2.9, 0.0, 3.1, 4.0)))
    world.run(1)
    assert (world.stack.state, world.stack.reason) == ("blocked", "unreachable")
    assert world.stack.path is None
    assert world.base.trail[-1] == START
    world.stack.set_map(hall(WALL))
    world.assert_arrives()


def test_cancelling_stops_the_robot():
    world = World(setting_off())
    world.run(3)
    world.stack.cancel()
    world.run(2)
    assert world.stack.state == "idle"
    assert world.stands


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda stack: stack.set_goal((1, math.nan)), "goal"),
        (lambda stack: stack.set_pose(0, (1, 1)), "pose must be"),
        (lambda stack: stack.set_odometry("now", START), "time"),
        (lambda stack: stack.add_scan(0, [[1, 2]], 0, 0.1, 0, 5), "ranges"),
        (lambda stack: stack.add_scan(0, [1, 2], 0, math.nan, 0, 5), "angle_increment"),
        (lambda stack: stack.add_scan(0, [1, 2], 0, 0.1, 0, -5), "range_max"),
        (lambda stack: stack.command(math.inf), "time"),
        (lambda stack: stack.set_map("office.yaml"), "OccupancyMap"),
        (lambda stack: NavigationStack(hall(), max_sped=1), "max_speed"),
        (lambda stack: NavigationStack(None), "rolling_window"),
    ],
)
def test_bad_input_is_named_and_the_robot_drives_on(call, cause):
    world = World(setting_off())
    with pytest.raises(InputError, match=cause):
        call(world.stack)
    world.run(1)
    assert world.stack.state == "following"
    assert not world.stands


@pytest.mark.parametrize("limit", [0.5, 4.0])
def test_the_turn_rate_changes_by_up_to_max_turn_acceleration(limit):
    world = World(setting_off(robot_radius=0.2, max_turn_acceleration=limit))
    world.assert_arrives()
    turn_rates = np.array(world.base.commands)[:, 2]
    assert 0.5 * limit < np.abs(np.diff(turn_rates)).max() / PERIOD < 1.001 * limit
