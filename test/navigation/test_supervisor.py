"""When the follower may move, with hand-wound clocks."""

import math
from dataclasses import fields

import numpy as np
import pytest

from astar_planner import InputError
from astar_planner.control.command import Command
from astar_planner.control.supervisor import Supervisor
from astar_planner.navigation.follower import FOLLOWER_GROUPS
from astar_planner.sensing.scans import Scan, sensor_matrix
from astar_planner.settings import spec_of
from astar_planner.sim.base import drive

PERIOD = 0.05
LINE = np.array([(x / 20, 0, 0) for x in range(400)], dtype=float)


class Robot:
    """Each tick, all that is not `silent` speaks."""

    def __init__(self, lidars=("low",), path=LINE, **values):
        self.values, self.supervisor = values, Supervisor(values)
        self.now, self.pose, self.silent = 100.0, (0.0, 0.0, 0.0), set()
        self.ranges, self.watched = dict.fromkeys(lidars, math.inf), "first"
        self.supervisor.follow(path, "first", self.now)

    def run(self, seconds=1.0):
        """Returns why it stands at the end, or "" if it moves."""
        supervisor, self.moved = self.supervisor, False
        for _ in range(round(seconds / PERIOD)):
            self.now += PERIOD
            if "pose" not in self.silent:
                supervisor.set_pose(self.pose, self.now)
            if "planner" not in self.silent:
                supervisor.hear_planner(self.watched, self.now)
            for name in sorted(self.ranges.keys() - self.silent):
                sensor, beams = sensor_matrix(self.pose), np.array([self.ranges[name]])
                supervisor.add_scan(
                    Scan(self.now, self.pose, sensor, np.zeros(1), beams, 0, 9, name)
                )
            self.command, self.hold = supervisor.command(self.now, self.now)
            self.pose = drive(self.pose, self.command, PERIOD)
            self.moved |= self.command != Command()
        assert (self.command == Command()) == bool(self.hold)
        return self.hold.reason if self.hold else ""

    def set(self, **changes):
        self.values = self.values | changes
        self.supervisor.configure(self.values)


def stopped(reason):
    robot = Robot()
    assert robot.run() == ""
    if reason == "obstructed":
        robot.ranges["low"] = 0.4
    else:
        robot.silent = {
            {"no_planner": "planner", "stale_pose": "pose", "stale_scan": "low"}[reason]
        }
    assert robot.run(3.2) == reason
    return robot


OFF_SWITCHES = {
    "no_planner": [("planner_timeout", 0)],
    "stale_pose": [("pose_timeout", 0)],
    "stale_scan": [("scan_timeout", 0), ("use_scan", False)],
    "obstructed": [("use_scan", False)],
}


def every_change():
    for group in FOLLOWER_GROUPS:
        for item in fields(group):
            spec = spec_of(item)
            for value in spec.choices or spec.limits or (True, False) * (spec.kind is bool):
                try:
                    group(**{item.name: value})
                except InputError:
                    continue
                yield item.name, value


@pytest.mark.slow
@pytest.mark.parametrize("reason", OFF_SWITCHES)
def test_no_parameter_lifts_a_stop_but_the_one_that_turns_its_check_off(reason):
    robot, changes = stopped(reason), list(every_change())
    assert len(changes) > 80
    for name, value in changes:
        if (name, value) not in OFF_SWITCHES[reason]:
            robot.values = {}
            robot.set(**{name: value})
            assert (bool(robot.run(0.6)), robot.moved) == (True, False), (name, value)
    robot.values = {}
    robot.set()
    assert robot.run() == reason
    robot.silent, robot.ranges["low"] = set(), math.inf
    assert robot.run() == ""
    for name, value in OFF_SWITCHES[reason]:
        robot = stopped(reason)
        robot.set(**{name: value})
        assert robot.run() == ""


def test_a_change_that_waited_for_an_obstacle_holds_once_that_has_gone():
    robot = stopped("obstructed")
    robot.set(max_speed=0.1, stop_distance=0)
    robot.supervisor.follow(LINE, "first", robot.now)
    assert robot.run() == "obstructed"
    robot.ranges["low"] = math.inf
    assert (robot.run(2), robot.command.forward) == ("", pytest.approx(0.1))


def test_a_longer_timeout_serves_the_next_reading():
    robot = stopped("stale_scan")
    robot.set(scan_timeout=10)
    robot.silent = set()
    robot.run()
    robot.silent = {"low"}
    assert robot.run(9) == ""


def test_a_path_is_driven_only_while_its_own_planner_watches_it():
    robot = Robot()
    assert robot.run(5) == ""
    robot.watched = "that of a planner that was restarted"
    assert robot.run(3.2) == "no_planner"
    robot.watched = "first"
    robot.supervisor.hear_planner("first", robot.now - 3.1)
    assert robot.supervisor.command(robot.now, robot.now)[1].reason == "no_planner"
    assert robot.run() == ""
    robot.supervisor.follow(np.empty((0, 3)), "first", robot.now)
    assert robot.run() == "no_path"


def test_a_latched_path_waits_for_its_planner_and_is_joined_where_the_robot_is():
    back = [(4 - x / 20, 1, math.pi) for x in range(81)]
    hairpin = np.array([*LINE[:80], *[(4, y / 20, math.pi / 2) for y in range(20)], *back])
    robot = Robot()
    robot.pose, robot.silent = (2.0, 1.0, math.pi), {"planner"}
    robot.supervisor.follow(hairpin, "first", robot.now - 20)
    assert robot.run() == "no_planner"
    robot.silent = set()
    assert robot.run(2) == ""
    assert robot.command == pytest.approx((0.5, 0, 0), abs=0.01)


def test_a_robot_that_is_far_from_its_path_stands_until_it_gets_another():
    robot = Robot()
    robot.pose = (0.0, 1.0, 0.0)
    assert robot.run() == "off_path"
    robot.set(precision=5)
    assert (robot.run(), robot.moved) == ("off_path", False)
    robot.set(precision=0.03)
    robot.supervisor.follow(LINE + np.array([0, 1, 0]), "first", robot.now)
    assert robot.run() == ""


def test_it_needs_a_scan_from_the_start_unless_use_scan_is_off():
    robot = Robot(lidars=())
    assert robot.run(0.1) == robot.run(5) == "stale_scan"
    assert Robot(lidars=(), use_scan=False).run() == ""
    robot.ranges["low"] = 0.0
    assert robot.run(5) == "stale_scan"
    robot.ranges["low"] = math.inf
    assert robot.run(5) == ""


def test_each_of_two_lidars_keeps_its_own_obstacles_and_must_keep_speaking():
    robot = Robot(lidars=("low", "top"))
    robot.ranges["low"] = 0.4
    assert robot.run() == "obstructed"
    robot.ranges["low"] = math.inf
    assert robot.run() == ""
    robot.silent = {"low"}
    assert robot.run(2.2) == "stale_scan"
    assert "'low'" in robot.hold.message
    robot.set(use_scan=False)
    robot.set(use_scan=True)
    assert robot.run() == ""


def test_it_waits_for_a_second_lidar_that_has_never_spoken():
    robot = Robot()
    robot.supervisor.watchdog.expect_sensors(2)
    assert robot.run() == "stale_scan"
    robot.ranges["top"] = math.inf
    assert robot.run() == ""
    assert Robot(scan_sensors=2).run() == "stale_scan"


def test_a_lidar_that_stays_unusable_stops_it_and_a_stray_scan_does_not():
    robot = Robot()
    robot.supervisor.watchdog.hear_scan("stray", robot.now)
    assert {robot.run(0.5) for _ in range(10)} == {""}
    for _ in range(4):
        robot.supervisor.watchdog.hear_scan("unplaced", robot.now)
        robot.run()
    assert robot.hold.reason == "stale_scan"


def test_a_path_that_the_body_cannot_drive_is_refused_with_the_reason():
    corner = np.array([*LINE[:20], *[(1, y / 20, math.pi / 2) for y in range(20)]])
    robot = Robot(path=corner, algorithm="hybrid_astar", min_turning_radius=1.0)
    assert (robot.run(), "car" in robot.hold.message) == ("bad_path", True)
    robot.set(algorithm="astar", min_turning_radius="auto")
    assert robot.run() == "bad_path"
    robot.supervisor.follow(corner, "first", robot.now)
    assert robot.run() == ""
