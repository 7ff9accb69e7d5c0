"""A flight's speeds and times, its take-off and its landing."""

import numpy as np
import pytest

from astar_planner import Planner, PlanningError, samples
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.flight_settings import MappingSettings, read_flight_params
from astar_planner.navigation.setpoints import SetpointGenerator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation
from support import ROOT
from support.voxels import clearance, hall, peaks

PRESET = MappingSettings.picked_from(read_flight_params(ROOT / "config/flight/drone.yaml"))
LIMITS = {"max_speed": 2, "max_acceleration": 2, "max_jerk": 6}
WALLS = hall((1.5, 0, 0, 1.6, 3, 3), (3.4, 2, 0, 3.5, 5, 3), size=(50, 50, 25))


def assert_within_limits(trajectory, start=None):
    poses = trajectory.at(np.arange(0 if start else -0.1, trajectory.duration + 0.1, 0.01))
    assert (np.array(peaks(poses, 0.01)) <= np.multiply(list(LIMITS.values()), 1.02)).all()
    assert np.abs(np.diff(np.unwrap(poses[:, 3]))).max() <= 1.5 * 0.01 * 1.001
    assert clearance(poses, WALLS, reach=0.3) >= 0.24 - 1e-3


@pytest.mark.parametrize("settings", [{}, {"cost_weight": 0}, {"smooth": False}])
def test_it_keeps_its_limits_and_its_margin_and_joins_each_new_path(settings):
    rng, planner, joined = np.random.default_rng(3), Planner(WALLS, **settings), 0
    for _ in range(12):
        start, goal, other = rng.uniform((0.4, 0.4, 0.4), (1.1, 4.6, 2), (3, 3)) + np.outer(
            (0, 1, 0), (3.5, 0, 0)
        )
        first = planner.trajectory(planner.plan(start, goal), **LIMITS)
        assert_within_limits(first)
        assert first.poses[[0, -1], :3] == pytest.approx(np.array([start, goal]))
        motion = first.motion_at(rng.uniform(0.2, 0.8) * first.duration)
        try:
            path = planner.plan(motion.pose, (goal, other)[rng.integers(2)])
            second = planner.trajectory(path, start_motion=motion, **LIMITS)
        except PlanningError:
            continue
        joined += 1
        assert np.array(second.motion_at(0))[:, :3] == pytest.approx(
            np.array(motion)[:, :3], abs=1e-6
        )
        assert second.poses[-1, :3] == pytest.approx(path.poses[-1, :3])
        assert_within_limits(second, motion)
    assert joined >= 6


def test_a_straight_flight_takes_little_more_than_a_trapezoid():
    planner = Planner(hall(size=(120, 20, 20)))
    path = planner.plan((1, 1, 1), (11, 1, 1))
    assert planner.trajectory(path, **LIMITS).duration == pytest.approx(6 + 2 / 3, abs=0.15)
    assert planner.trajectory(path, start_speed=2, **LIMITS).duration < 6.1


def test_a_drone_that_is_too_fast_to_miss_a_wall_is_told_so():
    planner = Planner(WALLS)
    path = planner.plan((1, 1, 1), (0.5, 1, 1))
    with pytest.raises(PlanningError, match="brake, and plan again"):
        planner.trajectory(path, start_motion=[(1, 1, 1), (2, 0, 0), (0, 0, 0)])


def test_the_setpoint_keeps_its_limits_for_a_slow_position_loop():
    planner = Planner(hall((5, 0, 0, 5.2, 2, 3), size=(120, 40, 25)), PRESET)
    pilot, drone, sent = SetpointGenerator(FollowerSettings(max_speed=1)), np.array([1.0, 1, 1]), []
    pilot.follow(planner.plan(drone, (11, 1, 1)), PRESET.margin)
    pilot.join(planner)
    while not pilot.is_at_rest:
        sent.append(pilot.setpoint(drone, 0.05).pose[:3])
        drone += 0.95 * 0.05 * (sent[-1] - drone)
    assert (sent[-1], len(sent) < 800) == (pytest.approx((11, 1, 1)), True)
    assert max(peaks(sent, 0.05)[:2]) <= 1.02


def test_without_a_path_a_drone_that_keeps_up_brakes_within_its_limits():
    planner, pilot = Planner(WALLS), SetpointGenerator(FollowerSettings(**LIMITS))
    pilot.follow(planner.plan((0.5, 0.5, 1), (4.5, 4.5, 1)))
    sent = [pilot.join(planner).poses[0]]
    for tick in range(90):
        if tick == 30:
            pilot.follow(None)
        sent.append(pilot.setpoint(sent[-1], 0.05).pose)
    assert pilot.is_at_rest
    assert (np.array(peaks(sent, 0.05)) <= (2.02, 2.04, 6.5)).all()
    assert 0.3 < np.linalg.norm(sent[-1][:3] - sent[30][:3]) < 2


@pytest.mark.parametrize("slab", [(), [(0, 0, 0, 5, 5, 0.1)]])
def test_it_takes_off_from_below_zero_and_lands_holding_its_heading(slab):
    voxels, start, goal = hall(*slab, size=(50, 50, 25)), (1.02, 1.03, -0.15, 1.5), (4, 1, 0.1, 0)
    planner = Planner(voxels, PRESET)
    path = planner.plan(start, goal)
    assert (tuple(path.poses[0]), tuple(path.poses[-1]), path.goal_moved) == (start, goal, 0)
    low = path.poses[path.poses[:, 2] < 0.4]
    assert (low[low[:, 0] < 2, 3] == 1.5).all()
    assert low[low[:, 0] > 2, :2] == pytest.approx(np.tile(goal[:2], ((low[:, 0] > 2).sum(), 1)))
    poses = planner.trajectory(path).poses
    assert poses[[0, -1]] == pytest.approx(np.array([start, goal]))
    assert planner.plan((4.03, 1, 0.3), goal).length < 0.25
    assert planner.resume(path, path.poses[-3]).length < 0.25


def test_a_simulated_drone_lands():
    ends = (1, 1, 0), (4, 1, 0)
    flight = Simulation(WALLS, *ends, PRESET, NavigationSettings(), FollowerSettings(), Scenario())
    while flight.step():
        pass
    assert (flight.outcome.reached, flight.outcome.collisions) == (True, 0)
    assert flight.trail[-1][:3] == pytest.approx(ends[1])


def test_a_simulated_drone_that_is_told_to_keep_off_unknown_space_does_so():
    planning, scenario = MappingSettings(inflate_unknown=True), Scenario(known=0.01)
    navigation = NavigationSettings(scan_range=1)
    ends = (0.7, 1, 1), (4.3, 1, 1)
    flight = Simulation(WALLS, *ends, planning, navigation, FollowerSettings(), scenario)
    assert not flight.step()
    assert "unknown" in flight.outcome.message


def test_a_floor_that_is_a_least_height_is_not_landed_on():
    path = Planner(WALLS, floor=0.5).plan((0.5, 1, 1), (0.5, 3, 0.6))
    assert path.poses[:, 2].min() >= 0.74


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_real_quadrotor_stays_within_the_presets_margin(seed):
    pytest.importorskip("rotorpy", reason="needs rotorpy")
    from support.quadrotor import trip

    result, _ = trip(seed, [samples.HANGAR])
    assert (result.arrived, result.strayed < PRESET.margin, result.clearance > 0) == (True,) * 3
