"""A sensor that fails stops the robot soon, and one that works never does."""

import math
from dataclasses import replace

import numpy as np
import pytest

from astar_planner import Settings
from astar_planner.cleaning.cleaner import Cleaner
from astar_planner.control.settings import FollowerSettings
from astar_planner.control.supervisor import Supervisor
from astar_planner.navigation.flight_settings import MappingSettings
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.voxel_world import VoxelWorld
from astar_planner.navigation.world import GridWorld
from astar_planner.sensing.scans import Cloud, GroundCloud
from astar_planner.sim.base import drive
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation
from astar_planner.sim.world import SimWorld
from support import voxels
from support.maps import hall, room

WALLED = hall((0, 0, 6, 0.1), (0, 3.9, 6, 4), (0, 0, 0.1, 4), (5.9, 0, 6, 4))
START, GOAL = (0.6, 2.0, 0.0), (5.4, 2.0, 0.0)
LINE = np.array([(x / 20, 2, 0) for x in range(12, 109)], dtype=float)
RANGE_MIN = 0.12
FAULTS = {
    "NaN": math.nan,
    "zero": 0.0,
    "infinity": math.inf,
    "below range_min": 0.05,
    "minus infinity": -math.inf,
    "above range_max": 99.0,
    "inside the body": 0.15,
}
NOTHING = [math.inf, 0.0, math.nan]
"""What drivers write for a beam that met nothing."""


def filled(scan, value):
    return replace(scan, ranges=np.full(len(scan.ranges), value), range_min=RANGE_MIN)


def scan_of(grid, pose=START, now=0.0):
    return SimWorld(grid, Settings()).scan(pose, now)


def navigator_on(grid, **settings):
    navigator = Navigator(GridWorld(Settings()), NavigationSettings(**settings), lambda _: None)
    if grid:
        navigator.world.set_map(grid)
    navigator.set_goal(GOAL)
    return navigator


def feed(navigator, make, begin=0.0, seconds=3.0, pose=START):
    """Scans at 10 Hz. Returns the reason for the robot's state."""
    for now in np.arange(begin, begin + seconds, 0.1).tolist():
        navigator.set_pose(pose, now)
        navigator.add_scan(make(now))
        navigator.watch(now)
        navigator.work(now)
    return navigator.report.reason


class Follower:
    """The follower in closed loop, in a world with a lidar that can be made to fail."""

    def __init__(self, grid=WALLED, scan_period=0.1, **values):
        self.supervisor, self.world = Supervisor(values), SimWorld(grid, Settings())
        self.supervisor.follow(LINE, "path", 0.0)
        self.pose, self.ticks, self.scan_ticks = START, 0, round(scan_period / 0.05)
        self.spoil, self.sends_poses, self.heartbeat = (lambda scan: scan), True, ()

    def run(self, seconds):
        """Returns the metres driven."""
        supervisor, before = self.supervisor, self.pose
        for _ in range(round(seconds / 0.05)):
            self.ticks += 1
            now = self.ticks * 0.05
            supervisor.hear_planner("path", now, *self.heartbeat)
            if self.sends_poses:
                supervisor.set_pose(self.pose, now)
            is_due = self.ticks % self.scan_ticks == 0
            if is_due and (scan := self.spoil(self.world.scan(self.pose, now))):
                supervisor.add_scan(scan)
            self.command, self.hold = supervisor.command(now, now)
            self.pose = drive(self.pose, self.command, 0.05)
        return math.dist(before[:2], self.pose[:2])


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("fails_at", [0, 2])
def test_a_simulated_robot_whose_lidar_is_blind_does_not_hit_an_unmapped_box(fault, fails_at):
    settings = Settings(), NavigationSettings(), FollowerSettings(), Scenario(time_limit=15)
    simulation = Simulation(WALLED, START, GOAL, *settings)
    world, lidar = simulation.robot.world, simulation.robot.lidar
    while simulation.outcome.seconds < fails_at:
        assert simulation.step()
    healthy, failed_after = lidar.scan, simulation.outcome.distance
    lidar.scan = lambda poses, now: filled(healthy(poses, now), FAULTS[fault])
    world.drop_box((simulation.robot.pose[0] + 1, 2), 0.5)
    while simulation.step():
        pass
    outcome = simulation.outcome
    assert (outcome.collisions, outcome.reason) == (0, "stale_scan")
    assert "sees nothing, though the map has walls" in outcome.message
    assert outcome.distance - failed_after <= (0.25 if fails_at else 0)


def test_a_blind_lidar_clears_no_marks_and_the_robot_goes_on_once_it_sees_again():
    navigator, boxed = navigator_on(WALLED), SimWorld(WALLED, Settings())
    boxed.drop_box((2, 2), 0.5)
    assert feed(navigator, lambda now: boxed.scan(START, now)) == ""
    costs = navigator.world.planner.costmap.copy()
    assert feed(navigator, lambda now: filled(boxed.scan(START, now), math.inf), 3) == "stale_scan"
    assert np.array_equal(navigator.world.planner.costmap, costs)
    assert feed(navigator, lambda now: boxed.scan(START, now), 6, 0.1) == ""


def test_a_cleaning_robot_with_a_blind_lidar_stands_with_its_tool_off():
    cleaner = Cleaner(GridWorld(Settings()), NavigationSettings(), lambda _: None)
    cleaner.navigator.world.set_map(WALLED)
    cleaner.start()
    reason = feed(cleaner.navigator, lambda now: filled(scan_of(WALLED, now=now), math.nan))
    assert (reason, cleaner.tool_on) == ("stale_scan", False)


@pytest.mark.parametrize("nothing", NOTHING)
@pytest.mark.parametrize(
    ("grid", "range_max", "beams"),
    [
        (hall(), 10, slice(None)),
        (hall((2, 3, 2.05, 3.05)), 10, slice(None)),
        (hall((5.9, 0, 6, 4)), 3.5, slice(None)),
        (hall((0, 0, 0.1, 4)), 10, slice(240, 480)),
    ],
    ids=["no walls", "a speck", "a wall out of range", "a wall behind a forward lidar"],
)
def test_a_lidar_that_rightly_sees_nothing_lets_the_robot_drive(nothing, grid, range_max, beams):
    def scan(now):
        full = scan_of(grid, now=now)
        return filled(
            replace(
                full, angles=full.angles[beams], ranges=full.ranges[beams], range_max=range_max
            ),
            nothing,
        )

    navigator = navigator_on(grid)
    assert feed(navigator, scan) == ""
    assert navigator.report.state == "following"


@pytest.mark.parametrize(("value", "reason"), [(math.inf, ""), (math.nan, "stale_scan")])
@pytest.mark.parametrize("grid", [None, hall((1, 2.4, 2.2, 3.6))], ids=["no map", "a lone pallet"])
def test_where_the_map_cannot_tell_only_infinity_shows_that_the_space_is_open(grid, value, reason):
    navigator = navigator_on(grid, rolling_window=15)
    assert feed(navigator, lambda now: filled(scan_of(hall(), now=now), value)) == reason


def test_a_lidar_whose_infinities_turn_to_nan_has_failed_even_in_the_open():
    navigator = navigator_on(hall())
    assert feed(navigator, lambda now: scan_of(hall(), now=now)) == ""
    blind = feed(navigator, lambda now: filled(scan_of(hall(), now=now), math.nan), 3)
    assert blind == "stale_scan"


def test_a_scan_timeout_of_0_turns_the_check_off():
    navigator = navigator_on(WALLED, scan_timeout=0)
    assert feed(navigator, lambda now: filled(scan_of(WALLED, now=now), math.nan)) == ""


HOVER = (1.0, 2.5, 1.5)
BLANK_CLOUDS = {
    "empty": np.empty((0, 3)),
    "NaN": np.full((50, 3), math.nan),
    "inside the body": np.tile(HOVER, (50, 1)) + 0.05,
}


def drone_in(source):
    navigator = Navigator(VoxelWorld(MappingSettings()), NavigationSettings(), lambda _: None)
    navigator.world.set_map(source)
    navigator.set_goal((4, 2.5, 1.5))
    return navigator


@pytest.mark.parametrize("points", BLANK_CLOUDS.values(), ids=BLANK_CLOUDS)
@pytest.mark.parametrize("has_walls", [True, False])
def test_a_blank_cloud_stops_a_robot_or_a_drone_only_among_walls(points, has_walls):
    def cloud(now):
        return Cloud(now, points, HOVER, HOVER)

    expected = "stale_scan" if has_walls else ""
    drone = drone_in(voxels.hall((0, 0, 0, 5, 0.2, 3)) if has_walls else voxels.hall())
    assert feed(drone, cloud, seconds=0.5, pose=(*HOVER, 0)) == expected
    robot = navigator_on(WALLED if has_walls else hall())
    reason = feed(robot, lambda now: GroundCloud(cloud(now), 0, (0.1, 2), 5), pose=(1, 2.5, 0))
    assert reason == expected


def test_a_camera_that_has_turned_away_from_the_only_wall_may_see_nothing():
    drone = drone_in(voxels.hall((0, 0, 0, 5, 0.2, 3)))
    wall = np.array([(x, 0.2, 1.5) for x in np.linspace(0.5, 1.5, 20)])
    facing, away = (*HOVER, -math.pi / 2), (*HOVER, math.pi / 2)

    def empty(now):
        return Cloud(now, np.empty((0, 3)), HOVER, HOVER)

    assert feed(drone, lambda now: Cloud(now, wall, HOVER, HOVER), 0, 0.3, facing) == ""
    assert feed(drone, empty, 0.3, 2.5, away) == ""
    assert feed(drone, empty, 2.8, 1, facing) == "stale_scan"


@pytest.mark.parametrize("fault", FAULTS)
def test_the_follower_stops_by_itself_when_its_lidar_goes_blind(fault):
    robot = Follower()
    assert robot.run(2) > 0.5
    robot.spoil = lambda scan: filled(scan, FAULTS[fault])
    assert robot.run(3) <= 0.25
    assert robot.hold.reason == "stale_scan"
    assert "vanished at once" in robot.hold.message
    robot.spoil = lambda scan: scan
    assert robot.run(2) > 0.5


@pytest.mark.parametrize("value", NOTHING)
def test_a_blind_lidar_does_not_lift_the_followers_stop_for_an_obstacle(value):
    robot = Follower()
    robot.world.drop_box((1.6, 2), 0.5)
    robot.run(3)
    assert robot.hold.reason == "obstructed"
    robot.spoil = lambda scan: filled(scan, value)
    assert robot.run(3) == 0


@pytest.mark.parametrize("nothing", [0.0, math.nan])
def test_the_follower_believes_a_lidar_without_a_valid_beam_only_on_the_planners_word(nothing):
    robot = Follower(hall())
    robot.spoil = lambda scan: filled(scan, nothing)
    assert robot.run(3) == 0
    robot.heartbeat = (["another lidar"],)
    assert robot.run(1) == 0
    robot.heartbeat = ([""],)
    assert robot.run(3) > 1


@pytest.mark.parametrize("nothing", NOTHING)
def test_the_follower_drives_on_as_the_last_wall_goes_out_of_range(nothing):
    def short_sighted(scan):
        return replace(
            scan, ranges=np.where(scan.ranges < 1.5, scan.ranges, nothing), range_max=1.5
        )

    robot = Follower(room((0, 0, 0.1, 5), size=(100, 120)))
    robot.spoil = short_sighted
    assert robot.run(7) > 3
    assert robot.hold is None


@pytest.mark.parametrize(("period", "most"), [(0.05, 0.15), (0.1, 0.2), (0.2, 0.4)])
def test_a_lidar_that_dies_at_full_speed_stops_the_robot_within_a_few_scans(period, most):
    robot = Follower(scan_period=period)
    robot.run(2)
    assert robot.command.forward == pytest.approx(0.5)
    robot.spoil = lambda _: None
    assert robot.run(3) <= most + 1e-6
    assert robot.hold.reason == "stale_scan"


def test_a_pose_that_dies_at_full_speed_stops_the_robot_within_half_a_second():
    robot = Follower()
    robot.run(2)
    robot.sends_poses = False
    robot.run(0.55)
    assert robot.hold.reason == "stale_pose"


@pytest.mark.parametrize("timeout", [0.15, 3.0])
def test_a_timeout_that_was_set_holds(timeout):
    robot = Follower(scan_timeout=timeout)
    robot.run(2)
    robot.spoil = lambda _: None
    assert robot.run(4) == pytest.approx(0.5 * timeout, abs=0.03)
