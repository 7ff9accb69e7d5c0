"""What an autopilot is sent, in its own frame, and which odometry a robot goes by."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from astar_planner import InputError
from astar_planner.control.settings import FollowerSettings
from astar_planner.motion.trajectory import Motion
from astar_planner.navigation import flight
from astar_planner.navigation.autopilot import Fix, SetpointStream, alignment, transformed
from astar_planner.navigation.flight_settings import MappingSettings
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.pose_sources import SourceChoice, odometry_topics
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.voxel_world import VoxelWorld
from support.voxels import clearance, hall, peaks

PERIOD = 0.05
PANEL = hall((4, 0, 0, 4.2, 3, 3), size=(40, 30, 12), resolution=0.2)
HERE, THERE = (1, 1, 1, 0.3), (7, 1, 1.4, -1)


def matrix(shift, yaw, pitch=0.0):
    result = np.eye(4)
    result[:3, :3] = Rotation.from_euler("ZY", (yaw, pitch)).as_matrix()
    result[:3, 3] = shift
    return result


def moved(pose, transform):
    result = transform @ matrix(pose[:3], pose[3])
    return (*result[:3, 3], Rotation.from_matrix(result[:3, :3]).as_euler("ZYX")[0])


class Flight:
    """A navigator, and a drone that is always at its last setpoint in its autopilot's frame."""

    def __init__(self, from_map):
        self.from_map, self.local = from_map, moved(HERE, from_map)
        world = VoxelWorld(MappingSettings(safety_margin=0.1))
        world.set_map(PANEL)
        self.navigator = Navigator(world, NavigationSettings(), self._hear)
        self.flight = flight.Flight(self.navigator, world, FollowerSettings(max_speed=1))
        self.generator = self.flight.generator
        self.stream = SetpointStream(self.flight)
        self.sent, self.trail, self.now = [], [], 0.0

    @property
    def pose(self):
        return moved(self.local, np.linalg.inv(self.from_map))

    def _hear(self, report):
        if report.send_path:
            self.flight.follow(report.path)

    def fly(self, seconds, has_fix=True):
        """Returns the motions that were sent in that time."""
        before = len(self.sent)
        for _ in range(round(seconds / PERIOD)):
            self.now += PERIOD
            self.navigator.set_pose(self.pose, self.now)
            fix = Fix(self.pose, "odom", self.from_map) if has_fix else None
            if setpoint := self.stream.next(fix, PERIOD):
                self.sent.append(setpoint.motion)
                self.local = tuple(setpoint.motion.pose)
            self.trail.append(self.pose)
            if self.stream.needs_path:
                self.navigator.send_again()
            self.navigator.work(self.now)
            self.flight.work(self.now)
        return self.sent[before:]


def under_way():
    flight = Flight(matrix((3, -2, 0.5), 2))
    flight.navigator.set_goal(THERE)
    assert np.linalg.norm(flight.fly(2)[-1].velocity[:3]) > 0.9
    return flight


@pytest.mark.parametrize("pitch", [0, 0.1, math.pi])
def test_a_motion_in_another_frame_is_the_derivative_of_its_pose_there(pitch):
    transform = matrix((3, -2, 0.5), 2, pitch)
    motion = Motion(*np.random.default_rng(0).uniform(-1, 1, (3, 4)))
    before, now, after = (
        np.array(
            moved(motion.pose + t * motion.velocity + t**2 / 2 * motion.acceleration, transform)
        )
        for t in (-1e-3, 0, 1e-3)
    )
    result = transformed(motion, transform)
    assert result.pose == pytest.approx(now)
    assert result.velocity == pytest.approx((after - before) / 2e-3, abs=0.01)
    assert result.acceleration == pytest.approx((after - 2 * now + before) / 1e-6, abs=0.01)


def test_two_estimates_are_aligned_if_they_are_near_and_refused_if_not():
    located, reported = (5, 2, 1, 3.1), (5.2, 1.9, 1.1, -3.1)
    assert moved(located, alignment(located, reported)) == pytest.approx(reported)
    with pytest.raises(InputError, match=r"1\.41 m and 0\.00 rad from the drone's pose"):
        alignment(located, (6, 3, 1, 3.1))
    with pytest.raises(InputError, match=r"0\.00 m and 1\.50 rad"):
        alignment(located, (5, 2, 1, 1.6))


def test_an_idle_drone_stays_where_it_is_also_when_it_is_localised_anew():
    flight = Flight(matrix((-1, -1, 0), 0.7))
    first = flight.local
    flight.fly(1)
    flight.from_map = matrix((2, 1, 0), -1)
    flight.fly(1)
    assert np.array([motion.pose for motion in flight.sent]) == pytest.approx(
        np.tile(first, (40, 1))
    )


def test_it_arrives_on_the_map_while_small_corrections_move_the_frame():
    flight, rng = under_way(), np.random.default_rng(1)
    for _ in range(30):
        flight.from_map = flight.from_map @ matrix(rng.normal(0.01, 0.02, 3), rng.normal(0, 0.005))
        flight.fly(0.5)
    assert flight.navigator.report.state == "arrived"
    assert flight.pose == pytest.approx(THERE)
    assert clearance(np.array(flight.trail), PANEL, reach=0.4) >= 0.31


def test_after_a_large_correction_it_stops_where_it_is_and_flies_on_from_there():
    flight = under_way()
    flight.from_map = flight.from_map @ matrix((-3.5, 0, 0), 0)
    assert flight.pose[0] > 5
    flight.fly(10)
    steps = np.diff([motion.pose[:3] for motion in flight.sent], axis=0)
    assert np.linalg.norm(steps, axis=1).max() <= 1.01 * PERIOD
    assert flight.pose == pytest.approx(THERE)


@pytest.mark.parametrize("cause", ["closed", "no fix"])
def test_the_stream_ends_by_braking_to_a_position(cause):
    flight = under_way()
    if cause == "closed":
        flight.stream.close()
    braking = flight.fly(4, has_fix=cause == "closed")
    assert not flight.stream.is_sending
    assert 1 < len(braking) * PERIOD < 2.5
    poses = [motion.pose for motion in flight.sent]
    assert (np.array(peaks(poses, PERIOD)) <= (1.02, 1.02, 4.4)).all()
    assert not np.any([motion[1:] for motion in braking[-3:]])
    stopped_at = flight.pose
    flight.fly(15)
    assert flight.pose == pytest.approx(THERE if cause == "no fix" else stopped_at)


def test_a_stream_that_is_cut_off_holds_its_last_position():
    flight = under_way()
    last = flight.stream.cut_off().motion
    assert last.pose == pytest.approx(flight.local)
    assert not np.any(last[1:])
    assert flight.stream.cut_off() is None


def test_nothing_is_sent_before_the_first_fix():
    flight = Flight(np.eye(4))
    flight.navigator.set_goal(THERE)
    assert flight.fly(1, has_fix=False) == []
    assert flight.fly(0.05)[0].pose == pytest.approx(HERE)


@pytest.mark.parametrize(("flies", "best"), [(True, "mavros/local_position/odom"), (False, "odom")])
def test_a_robot_changes_only_to_the_odometry_that_steers_it(flies, best):
    topics = odometry_topics("auto", flies)
    (other,) = set(topics) - {best}
    choice = SourceChoice(topics)
    assert choice.is_wanted(other)
    choice.chosen = other
    assert (choice.is_wanted(best), choice.is_in_charge(best)) == (True, False)
    choice.chosen = best
    assert (choice.is_wanted(best), choice.is_wanted(other)) == (True, False)
