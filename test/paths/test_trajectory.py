"""Speeds and times on the ground. ASTAR_PLANNER_TRAJECTORIES sets the number of random trips."""

import json
import math
import os
from dataclasses import replace

import numpy as np
import pytest
import shapely

from astar_planner import InputError, MotionLimits, Planner, PlanningError, load_map, samples
from astar_planner.cli.main import main
from support import oracles
from support.cars import rectangle
from support.maps import hall, room
from support.timing import LIMITS, least_time, shares_of_limits, wrapped

COUNT = int(os.environ.get("ASTAR_PLANNER_TRAJECTORIES", 120))
ROBOTS = {
    "disc": {},
    "polygon": {"footprint": rectangle(0.9, 0.4)},
    "car": {"footprint": rectangle(0.5, 0.3), "wheelbase": 0.33, "max_steering_angle": 0.5},
    "sliding": {"footprint": rectangle(0.9, 0.4), "motion_model": "omnidirectional"},
}


def straight(metres=4.0, **settings):
    planner = Planner(room(size=200), **settings)
    return planner, planner.plan((1, 5, 0), (1 + metres, 5, 0))


@pytest.mark.parametrize("robot", ROBOTS)
def test_random_trips_keep_every_limit_and_take_the_least_time(robot):
    rng, planner = np.random.default_rng(15), Planner(load_map(samples.OFFICE), **ROBOTS[robot])
    cells, timed = np.argwhere(planner.costmap == 0), 0
    while timed < COUNT // len(ROBOTS):
        ends = [(*planner.frame.centre(*cell), rng.uniform(-3, 3)) for cell in rng.choice(cells, 2)]
        limits = {name: value * rng.uniform(0.5, 2) for name, value in LIMITS.items()}
        try:
            path = planner.plan(*ends, time_limit=0.5)
        except PlanningError:
            continue
        trajectory, timed = planner.trajectory(path, **limits), timed + 1
        assert shares_of_limits(trajectory, limits).max() < 1.02, ends
        assert trajectory.poses[[0, -1], :2] == pytest.approx(path.poses[[0, -1], :2], abs=1e-5)
        assert wrapped(trajectory.poses[-1, 2] - path.poses[-1, 2]) == pytest.approx(0, abs=1e-5)
        if not path.holonomic:
            best = least_time(path, limits, planner.settings.robot.steering_rate)
            assert trajectory.duration == pytest.approx(best, rel=0.02), ends


SHORT_TRIP_ROBOTS = ROBOTS | {
    "round and sliding": {"motion_model": "omnidirectional"},
    "unsmoothed disc": {"smooth": False},
    "unsmoothed car": ROBOTS["car"] | {"smooth": False},
}


@pytest.mark.parametrize("robot", SHORT_TRIP_ROBOTS)
def test_short_trips_keep_every_limit_from_rest_and_at_speed(robot):
    rng = np.random.default_rng(22)
    planner = Planner(hall((3.9, 1.9, 4.1, 2.1)), **SHORT_TRIP_ROBOTS[robot])
    timed_at_speed = 0
    for _ in range(COUNT // 3):
        start = rng.uniform((2, 1.5), (3, 2.5))
        goal = start + rng.uniform(-1, 1, 2) * 10 ** rng.uniform(-2, -0.3)
        path = planner.plan((*start, rng.uniform(-3, 3)), (*goal, rng.uniform(-3, 3)))
        for start_speed in (0, 0, rng.uniform(0, 0.3) * path.directions[1]):
            limits = {name: value * 3 ** rng.uniform(-1, 1) for name, value in LIMITS.items()}
            try:
                trajectory = planner.trajectory(path, start_speed=start_speed, **limits)
            except InputError:
                assert start_speed
                continue
            if start_speed:
                timed_at_speed += 1
            assert shares_of_limits(trajectory, limits, start_speed).max() < 1.002
            assert np.abs(trajectory.velocities[:, 2]).max() < 1.002 * limits["max_turn_rate"]
            assert wrapped(trajectory.poses[-1, 2] - path.poses[-1, 2]) == pytest.approx(
                0, abs=1e-5
            )
    assert timed_at_speed >= COUNT // 12


@pytest.mark.parametrize("start_speed", [0, 0.1, 0.3, 0.44])
def test_a_sliding_robot_makes_a_quarter_turn_in_ten_centimetres_at_its_limit(start_speed):
    planner = Planner(hall(), motion_model="omnidirectional")
    path = planner.plan((3, 2, 0), (3.1, 2, 1.57))
    trajectory = planner.trajectory(path, start_speed=start_speed)
    rates = np.diff(trajectory.poses[:, 2]) / np.diff(trajectory.times)
    assert rates.max() == pytest.approx(1.5, rel=0.002)
    assert np.abs(trajectory.velocities[:, 2]).max() < 1.502
    assert trajectory.speeds[0] == start_speed
    assert trajectory.poses[-1] == pytest.approx((3.1, 2, 1.57))
    assert trajectory.duration < 1.57 / 1.5 + 0.35


def test_a_body_that_needs_its_yaws_to_fit_does_not_put_off_turning():
    planner = Planner(hall(), **ROBOTS["sliding"])
    # A path that was planned for the body's outline has a turning radius.
    path = replace(planner.plan((3, 2, -0.15), (3.3, 2, 0.15)), turning_radius=0.0)
    planner.trajectory(path, start_speed=0.5)
    with pytest.raises(InputError, match="cannot slow down in time"):
        planner.trajectory(path, start_speed=0.5, max_turn_rate=0.1)


@pytest.mark.parametrize(("metres", "seconds"), [(4, 6), (2, 4), (0.5, 2), (0.02, 0.4)])
def test_a_straight_line_is_a_trapezoid(metres, seconds):
    planner, path = straight(metres)
    trajectory = planner.trajectory(path, **LIMITS)
    assert trajectory.duration == pytest.approx(seconds, rel=0.002)
    assert trajectory.at(seconds / 2) == pytest.approx((1 + metres / 2, 5, 0), abs=0.002)
    assert trajectory.at([-1, 0.1, 99])[:, 0] == pytest.approx((1, 1.0025, 1 + metres))
    assert trajectory.velocities[[0, -1]].tolist() == [[0, 0, 0]] * 2
    assert trajectory.accelerations[0] == pytest.approx((0.5, 0, 0))


def test_a_path_that_goes_nowhere_takes_only_its_turn():
    planner = Planner(room())
    assert planner.trajectory(planner.plan((1, 1), (1, 1))).at(5).tolist() == [1, 1, 0]
    turn = planner.trajectory(planner.plan((1, 1, 0), (1, 1, 3)), max_turn_rate=1)
    assert (turn.duration, turn.at(1.5)[2]) == pytest.approx((3, 1.5))


def test_it_begins_at_the_robots_speed_or_says_that_it_cannot():
    planner, path = straight()
    assert planner.trajectory(path, start_speed=1, **LIMITS).duration == pytest.approx(5, rel=0.002)
    too_fast = planner.trajectory(path, start_speed=1.5, **LIMITS)
    assert (too_fast.speeds[0], too_fast.duration) == pytest.approx((1.5, 4.75), rel=0.002)
    for speed in (2.1, -0.5):
        with pytest.raises(InputError, match="cannot slow down in time"):
            planner.trajectory(path, start_speed=speed, **LIMITS)


def test_it_slows_near_obstacles_if_asked():
    grid = room((2.4, 0, 2.6, 2.1), (2.4, 2.9, 2.6, 5))
    planner = Planner(grid)
    path = planner.plan((1, 2.5), (4, 2.5))
    slow = planner.trajectory(path, MotionLimits(slow_distance=0.6, slow_speed=0.05))
    walls = oracles.squares(grid, grid.cells > 0)
    room_left = shapely.distance(shapely.points(slow.poses[:, :2]), walls) - 0.22
    assert (slow.speeds <= 0.05 + 0.45 * room_left / 0.6 + 0.005).all()
    assert slow.speeds[room_left.argmin()] == pytest.approx(0.185, abs=0.005)
    assert planner.trajectory(path).speeds[room_left.argmin()] == 0.5


def test_a_car_waits_for_its_steering_at_a_cusp():
    planner = Planner(room(), min_turning_radius=1, steering_time=2)
    path = planner.plan((2.5, 2.0, 0), (2.5, 2.5, 0))
    trajectory = planner.trajectory(path)
    waits = np.diff(trajectory.times)[(np.diff(trajectory.poses, axis=0) == 0).all(axis=1)]
    assert waits.max() == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"max_speed": 0}, "max_speed must be"),
        ({"max_sped": 1}, "did you mean max_speed"),
        ({"max_jerk": 1}, "for 3-D"),
        ({"start_speed": math.nan}, "start_speed must be"),
        ({"start_motion": [(0, 0, 0)]}, "a pose, a velocity and an acceleration"),
    ],
)
def test_bad_input_is_named(words, message):
    planner, path = straight()
    with pytest.raises(InputError, match=message):
        planner.trajectory(path, **words)
    with pytest.raises(InputError, match="must be a Path"):
        planner.trajectory(path.poses)
    with pytest.raises(InputError, match="number of seconds"):
        planner.trajectory(path).at("soon")


def test_the_command_gives_it_as_json_as_csv_and_as_a_plot(tmp_path, capsys):
    table, plot = tmp_path / "trip.csv", tmp_path / "speeds.png"
    line = f"plan {samples.OFFICE} --start -6 0 --goal 0 0 --max-speed 0.8 --start-speed 0.2 --json"
    assert (
        main([*line.split(), "--csv", str(table), "--trajectory", "--plot-speed", str(plot)]) == 0
    )
    result, rows = (
        json.loads(capsys.readouterr().out),
        np.genfromtxt(table, delimiter=",", names=True),
    )
    assert rows.dtype.names == ("t", "x", "y", "yaw", "vx", "vy", "yaw_rate")
    assert rows["t"].tolist() == result["trajectory"]["times"]
    speeds = np.hypot(rows["vx"], rows["vy"])
    assert (speeds[0], speeds.max(), speeds[-1]) == pytest.approx((0.2, 0.8, 0))
    assert (len(result["curvatures"]), plot.read_bytes()[1:4]) == (len(result["poses"]), b"PNG")
