"""Whole flights by each autopilot's rules: waiting, take-off, landing, and losing control."""

import math

import numpy as np
import pytest

pytest.importorskip("rotorpy")

from scipy.spatial import KDTree

from astar_planner import VoxelMap, load_map, samples
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.autopilot import Fix, SetpointStream
from astar_planner.navigation.flight import AutopilotState, Flight
from astar_planner.navigation.flight_settings import MappingSettings
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.voxel_world import VoxelWorld
from support.copters import ArduCopter, Px4, Target
from support.quadrotor import PRESET
from support.voxels import along

PERIOD = 0.05
MARGIN = 0.1
LATE_STEPS = 7
each_autopilot = pytest.mark.parametrize("kind", [Px4, ArduCopter])
pytestmark = pytest.mark.slow


class Rig:
    """What the flight node does, in the sample hangar. It hears the state once a second."""

    def __init__(self, copter, voxels=None, says_state=True, noise=0.0, **changes):
        self.copter, self._says_state, self._noise = copter, says_state, noise
        self._rng = np.random.default_rng(0)
        world = VoxelWorld(MappingSettings.picked_from(PRESET | changes))
        world.set_map(voxels or load_map(samples.HANGAR))
        self.navigator = Navigator(world, NavigationSettings(), self._hear)
        self.flight = Flight(self.navigator, world, FollowerSettings.picked_from(PRESET))
        self.stream = SetpointStream(self.flight)
        self.phases, self.planned, self.ticks, self.is_alive = [], [], 0, True

    def _hear(self, report):
        if report.send_path:
            self.flight.follow(report.path)

    def hand_over(self):
        assert self.copter.set_mode(self.copter.OUR_MODE)
        self.copter.arm()

    def run(self, seconds, until=None):
        for _ in range(round(seconds / PERIOD)):
            if self.is_alive:
                self._tick()
            self.copter.run(PERIOD)
            if until and until():
                return
        assert not until, (self.phases, self.navigator.report.message, self.copter.position)

    def _tick(self):
        copter, flight = self.copter, self.flight
        is_heartbeat = self.ticks % 20 == 0
        self.ticks += 1
        if self._says_state and is_heartbeat:
            flight.autopilot = AutopilotState(copter.mode, copter.is_armed, copter.has_landed)
        late = copter.trail[-LATE_STEPS:][0] if copter.trail else copter.position
        pose = (*late + self._rng.normal(0, self._noise, 3), copter.yaw)
        self.navigator.set_pose(pose, copter.time)
        if setpoint := self.stream.next(Fix(pose, "map", np.eye(4)), PERIOD):
            copter.take(Target(*(each[:3] for each in setpoint.motion), setpoint.motion.pose[3]))
        if flight.take_off_height and "take off" not in copter.commands[-1:]:
            assert copter.take_off(flight.take_off_height)
        if self.stream.needs_path:
            self.navigator.send_again()
        self.navigator.work(copter.time)
        if trajectory := flight.work(copter.time):
            self.planned.append(along(trajectory.poses[:, :3]))
        if [flight.phase] != self.phases[-1:]:
            self.phases.append(flight.phase)

    def strayed(self, *spots):
        """The farthest that it has been from its trajectories, and from over some spots."""
        columns = [np.linspace((*spot, 0), (*spot, 0.5), 100) for spot in spots]
        return KDTree(np.concatenate(self.planned + columns)).query(self.copter.trail)[0].max()

    def under_way(self):
        self.run(1)
        self.hand_over()
        self.navigator.set_goal((3, 6, 1.2))
        self.run(20, until=lambda: self.copter.position[1] > 1.5)
        return self


@each_autopilot
@pytest.mark.parametrize("height", [0, 0.01])
def test_it_waits_takes_off_from_the_origin_flies_and_lands(kind, height):
    rig = Rig(copter := kind(), noise=0.003)
    rig.navigator.set_goal((2.5, 1.5, height, 2))
    rig.run(3)
    assert (rig.phases, copter.commands) == (["waiting"], [])
    rig.hand_over()
    rig.run(40, until=lambda: not copter.is_armed)
    rig.run(2)
    assert rig.phases[-5:] == ["taking_off", "flying", "landing", "on_ground", "waiting"]
    assert copter.commands == [kind.OUR_MODE, "arm", *["take off"] * (kind is ArduCopter)]
    assert (*copter.position, copter.yaw) == pytest.approx((2.5, 1.5, 0, 2), abs=0.06)
    assert rig.strayed((0, 0), (2.5, 1.5)) < MARGIN
    assert rig.navigator.report.state == "arrived"


@each_autopilot
def test_an_armed_drone_with_no_goal_stays_on_the_ground_whatever_the_noise(kind):
    rig = Rig(copter := kind(), noise=0.03)
    rig.run(1)
    rig.hand_over()
    rig.run(8)
    assert (copter.is_armed, copter.has_landed, rig.flight.phase) == (True, True, "on_ground")


def test_it_waits_for_lift_off_with_no_word_from_the_autopilot():
    rig = Rig(Px4(), says_state=False).under_way()
    assert rig.strayed((0, 0)) < MARGIN


def test_it_leaves_a_take_off_that_ardupilots_user_commands_alone():
    rig = Rig(copter := ArduCopter())
    rig.hand_over()
    rig.run(1.1)
    assert copter.take_off(2.0)
    rig.run(9)
    assert copter.position[2] == pytest.approx(2, abs=0.05)
    rig.navigator.set_goal((1, 1, 2))
    rig.run(10, until=lambda: math.dist(copter.position, (1, 1, 2)) < 0.05)


@each_autopilot
def test_a_pilot_who_takes_over_and_hands_back_finds_it_hovering(kind):
    rig = Rig(copter := kind()).under_way()
    copter.set_mode(kind.PILOTS_MODE)
    rig.run(5)
    assert (rig.flight.phase, rig.navigator.report.reason) == ("waiting", "taken_over")
    assert kind.PILOTS_MODE in rig.navigator.report.message
    place = copter.position
    assert copter.set_mode(kind.OUR_MODE)
    rig.run(4)
    assert math.dist(copter.position, place) < 0.05
    rig.navigator.set_goal((1, 1, 1))
    rig.run(15, until=lambda: math.dist(copter.position, (1, 1, 1)) < 0.05)


@each_autopilot
def test_a_node_that_ends_brakes_first_and_the_drone_hovers(kind):
    rig = Rig(copter := kind()).under_way()
    place = copter.position
    rig.stream.close()
    rig.run(4, until=lambda: not rig.stream.is_sending)
    rig.is_alive = False
    rig.run(6)
    assert math.dist(copter.position, place) < 1.3
    assert rig.strayed((0, 0)) < MARGIN


@each_autopilot
def test_a_goal_that_is_cancelled_before_lift_off_leaves_it_on_the_ground(kind):
    rig = Rig(copter := kind())
    rig.run(1)
    rig.hand_over()
    rig.navigator.set_goal((3, 3, 1))
    rig.run(3, until=lambda: rig.flight.phase == "taking_off")
    rig.run(1.2)
    rig.navigator.cancel()
    rig.run(20, until=lambda: not copter.is_armed)
    assert np.max(copter.trail) < 0.35


def test_it_refuses_a_path_that_would_drag_it_along_the_ground():
    rig = Rig(copter := Px4(), VoxelMap.empty((60, 60, 30), 0.1, (-2, -2, -1.05)), floor="auto")
    rig.run(1)
    rig.hand_over()
    rig.navigator.set_goal((3, 3, 0))
    rig.run(3)
    assert copter.has_landed
    assert "set floor" in rig.navigator.report.message


def test_it_holds_each_waypoints_yaw():
    rig = Rig(copter := Px4()).under_way()
    rig.flight.generator.via_wait_s = 2.0
    stops = [(1, 3, 1.5, 3), (3, 4, 1, -1.5)]
    rig.navigator.set_goal((3, 6, 1.2), via=stops)
    poses = []
    rig.run(40, until=lambda: poses.append((*copter.position, copter.yaw)) or poses[-1][1] > 5.5)
    for stop in stops:
        assert PERIOD * np.count_nonzero(np.abs(np.subtract(poses, stop)).max(axis=1) < 0.08) >= 2
