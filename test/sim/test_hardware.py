"""The simulated hardware has the flaws that the manual says, and its people keep to their rules."""

import math

import numpy as np
import pytest

from astar_planner import Settings
from astar_planner.control.command import Command
from astar_planner.control.odometry import Odometry
from astar_planner.control.settings import FollowerSettings
from astar_planner.sim.base import Base
from astar_planner.sim.hardware import HARSH, USUAL
from astar_planner.sim.lidar import Lidar
from astar_planner.sim.localiser import DriftingOdometry, Localiser
from astar_planner.sim.people import Crowd
from astar_planner.sim.world import SimWorld
from support.maps import walled


@pytest.mark.parametrize(("kit", "metres", "radians"), [(USUAL, 0.05, 0.02), (HARSH, 0.1, 0.04)])
def test_the_pose_is_as_far_off_as_stated_and_steps_every_quarter_metre(kit, metres, radians):
    rng = np.random.default_rng(0)
    odometry, localiser = DriftingOdometry((0, 0, 0), kit, rng), Localiser(kit, rng)
    truth = np.outer(0.05 * np.arange(20_000), (1, 0, 0))
    errors = np.array([localiser.follow(it, odometry.follow(it)) for it in truth]) - truth
    assert math.sqrt((errors[:, :2] ** 2).sum(axis=1).mean()) == pytest.approx(metres, rel=0.12)
    assert errors[:, 2].std() == pytest.approx(radians, rel=0.12)
    assert 0.25 / 1.03 <= truth[-1, 0] / np.count_nonzero(np.diff(errors[:, 2])) <= 0.31
    assert 0.01 <= abs(odometry.pose[0] / truth[-1, 0] - 1) <= 0.03


def test_the_base_is_late_lags_and_limits_its_acceleration():
    base = Base((0, 0, 0), Settings().robot, FollowerSettings(), USUAL)
    base.send(Command(0.5))
    speeds = []
    for step in range(1, 21):
        base.roll_until(round(0.05 * step, 6))
        speeds.append(base.velocity.forward)
    assert speeds[:4] == pytest.approx([0, 0, 0.05, 0.1])
    assert 0.5 - speeds[15] == pytest.approx((0.5 - speeds[13]) / math.e)


def test_a_sweep_is_bent_by_a_turn_and_has_noise_dropouts_and_strays():
    world = SimWorld(walled(6.1, 6.1), Settings())
    history = Odometry()
    history.add(0, (3.05, 3.05, 0))
    history.add(1, (3.05, 3.05, 1.5))
    lidar = Lidar(HARSH.lidar, world, np.random.default_rng(0))
    scans = [lidar.scan(history, 1.0) for _ in range(400)]
    bearings = scans[0].angles + 1.5 * np.linspace(scans[0].stamp, 1, 360)
    errors = np.array([scan.ranges for scan in scans]) - 3 / np.abs(
        np.exp(1j * bearings).view(float).reshape(-1, 2)
    ).max(axis=1)
    is_dropped = np.array([scan.ranges == 0 for scan in scans])
    is_stray = ~is_dropped & (errors < -0.06)
    assert scans[0].stamp == pytest.approx(0.8, abs=1e-3)
    assert errors[~is_dropped & ~is_stray].std() == pytest.approx(0.01, rel=0.05)
    assert is_dropped.mean() == pytest.approx(0.01, rel=0.15)
    assert is_stray.sum() / len(scans) == pytest.approx(0.2, abs=0.05)


def test_people_get_in_the_way_but_walk_through_neither_walls_nor_the_robot():
    settings = Settings()
    world = SimWorld(walled(12, 3), settings)
    crowd = Crowd(3, world, settings.robot, np.random.default_rng(1))
    path = np.column_stack((np.linspace(5, 11, 50), np.full(50, 1.5), np.zeros(50)))
    places = []
    for _ in range(3000):
        crowd.step(0.1, path[0], path)
        places += world.people.tolist()
    places = np.array(places)
    assert len(places) > 2.5 * 3000
    assert np.abs(places.imag - 1.5).max() < 1.45 - 0.15
    assert 0.22 + 0.2 < np.abs(places - (5 + 1.5j)).min() < 0.8
    assert (np.abs(places.imag - 1.5) < 0.4).mean() > 0.2
