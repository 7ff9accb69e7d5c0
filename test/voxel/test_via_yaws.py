"""A drone has each via point's yaw at that point: in its path, its trajectory and its setpoints."""

import json
import math

import numpy as np
import pytest

from astar_planner import Planner, samples
from astar_planner.cli.main import main
from astar_planner.navigation.flight_settings import MappingSettings
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation
from support.voxels import clearance, hall, peaks

WALL = hall((2.4, 0, 0, 2.6, 3, 3), size=(25, 25, 12), resolution=0.2)
START, GOAL = (1, 1, 1, 0), (4, 1, 1, 0.5)
LIMITS = {"max_speed": 2, "max_acceleration": 2, "max_jerk": 6}
TRIPS = {
    "on the way": [(1, 2.5, 1, -2), (2.5, 4, 1.5), (4, 3, 1, 4)],
    "a look round": [(1.5, 4, 1, 2), (1.5, 4, 1, -2), (1.5, 4, 1, 0)],
    "at both ends": [(1, 1, 1, 2), (4, 1, 1, -2)],
    "out and back": [(1, 3, 1, 0), (1, 2, 1, 3)],
    "just past the goal": [(4, 2, 1), (4, 0.55, 1, 3)],
}


def assert_passes(poses, via, metres=1e-6, radians=1e-6):
    """Some pose is at each via point and has its yaw, in their order."""
    poses = np.array(poses)
    for *place, yaw in (point for point in via if len(point) == 4):
        is_there = np.linalg.norm(poses[:, :3] - place, axis=1) <= metres
        has_yaw = np.abs(np.angle(np.exp(1j * (poses[:, 3] - yaw)))) <= radians
        assert (is_there & has_yaw).any(), f"it is never at {place} with the yaw {yaw}"
        poses = poses[(is_there & has_yaw).argmax() :]


@pytest.mark.parametrize("via", TRIPS.values(), ids=TRIPS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"smooth": False},
        {"motion_model": "omnidirectional"},
        {"use_final_approach_orientation": True},
    ],
)
def test_the_path_and_its_trajectory_have_each_yaw_within_the_limits(via, settings):
    planner = Planner(WALL, **settings)
    path = planner.plan(START, GOAL, via)
    assert_passes(path.poses, via)
    trajectory = planner.trajectory(path, **LIMITS)
    assert_passes(trajectory.poses, via)
    poses = trajectory.at(np.arange(-0.1, trajectory.duration + 0.1, 0.01))
    assert (np.array(peaks(poses, 0.01)) <= np.multiply(list(LIMITS.values()), 1.02)).all()
    assert np.abs(np.diff(np.unwrap(poses[:, 3]))).max() <= 1.5 * 0.01 * 1.001
    assert clearance(poses, WALL, reach=0.3) >= 0.24 - 1e-3


def test_a_via_point_that_is_moved_keeps_its_yaw():
    path = Planner(WALL, goal_tolerance=0.5).plan(START, GOAL, [(2.3, 2, 1, -1)])
    assert "via point 1" in path.notes[0]
    assert_passes(path.poses, [(2.3, 2, 1, -1)], metres=0.5)


def test_free_via_headings_leaves_the_yaws_out():
    via = TRIPS["on the way"]
    free = Planner(WALL, free_via_headings=True).plan(START, GOAL, via)
    plain = Planner(WALL).plan(START, GOAL, [point[:3] for point in via])
    assert free.poses.tolist() == plain.poses.tolist()


def test_the_rest_of_a_path_keeps_the_yaws_that_lie_ahead():
    planner, via = Planner(WALL), TRIPS["on the way"]
    path = planner.plan(START, GOAL, via)
    for pose, ahead in (((1.15, 2.3, 1, 1), via), ((1.3, 3, 1.1, 1), via[1:])):
        rest = planner.resume(path, pose)
        assert rest.via_poses == tuple(point for point in ahead if len(point) == 4)
        assert rest.length == pytest.approx(
            np.linalg.norm(np.diff(rest.poses[:, :3], axis=0), axis=1).sum()
        )
        moving = pose, (0, 0.5, 0, 0), (0, 0, 0, 0)
        assert_passes(planner.trajectory(rest, start_motion=moving).poses, ahead)
    blocked = WALL.copy()
    blocked.fill((3.6, 1.8, 0), (4.4, 2.2, 2.4))
    planner.set_map(blocked)
    assert planner.resume(path, START) is None


def test_a_tour_has_each_stops_yaw():
    stops = [(4, 3, 1, 1), (1, 3, 1, -2)]
    tour = Planner(WALL).tour(START, stops, GOAL)
    assert_passes(tour.poses, stops[::-1])


def test_the_command_line_gives_the_yaw(capsys):
    line = f"plan {samples.HANGAR} --start 1 1 1 --via 3 7 2 -2 --goal 11 6 1 --json"
    assert main(line.split()) == 0
    result = json.loads(capsys.readouterr().out)
    assert_passes(result["poses"], [(3, 7, 2, -2)])
    assert_passes(result["trajectory"]["poses"], [(3, 7, 2, -2)])


def flight_through(via):
    navigation, limits = NavigationSettings(use_scan=False), FollowerSettings(max_speed=1)
    flight = Simulation(
        WALL, START, GOAL, MappingSettings(), navigation, limits, Scenario(), via=via
    )
    flight.robot.world.scan = lambda pose, reach: np.empty((0, 3))
    return flight


@pytest.mark.parametrize("via", TRIPS.values(), ids=TRIPS)
def test_the_setpoints_have_each_yaw(via):
    flight = flight_through(via)
    flown = []

    def track(setpoint):
        flown.append(tuple(setpoint.pose.tolist()))
        return flown[-1]

    flight.robot.track = track
    while flight.step():
        pass
    assert (flight.outcome.reached, flight.outcome.collisions) == (True, 0)
    assert_passes(flown, via, metres=0.01, radians=0.01)


def test_the_setpoint_waits_for_a_drone_that_is_slow_to_turn():
    via = TRIPS["out and back"]
    flight = flight_through(via)
    flown = [np.array(START, float)]

    def track(setpoint):
        error = setpoint.pose - flown[-1]
        error[3] = math.remainder(error[3], math.tau)
        flown.append(flown[-1] + 2.5 * 0.05 * error)
        return tuple(flown[-1].tolist())

    flight.robot.track = track
    while flight.step():
        pass
    assert flight.outcome.reached
    assert_passes(flown, via, metres=0.02, radians=0.05)


def test_a_new_path_keeps_the_yaw_that_the_drone_is_turning_to():
    via = [(1, 3, 1, -2)]
    flight = flight_through(via)
    while math.dist(flight.robot.pose[:3], via[0][:3]) > 0.1:
        assert flight.step()
    flight.navigator.start_over()
    while flight.step():
        pass
    assert flight.outcome.reached
    assert_passes(flight.trail, via, metres=0.01, radians=0.08)
