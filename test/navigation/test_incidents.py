"""Which stops are saved, what their files hold, and what that does to the disk."""

import errno
import os
import threading

import numpy as np
import pytest

from astar_planner import PlanningError, Reason
from astar_planner.navigation.incident import read_incident
from astar_planner.navigation.mission import Mission
from astar_planner.navigation.states import Report, State
from support.incidents import IN_THE_WALL, WALL, Robot, blocked_at_the_door
from support.maps import hall, save


def reasons(robot):
    return [read_incident(file).stop.reason for file in robot.files]


def report(robot, reason):
    robot.navigator.report = Report(State.BLOCKED, reason, "a message")
    robot.keeper.watch(robot.now)
    robot.tick()


def test_the_file_has_what_the_planner_had(tmp_path):
    mask = save(tmp_path, hall((0, 0, 1, 1)), "mask")
    zone = {"kind": "keepout", "name": "spill", "polygon": [[5, 0], [6, 0], [6, 1], [5, 1]]}
    robot = blocked_at_the_door(tmp_path, robot_radius=0.2, keepout_mask=mask, zones=[zone])
    mask.unlink()
    (file,) = robot.files
    incident = read_incident(file)
    stop = incident.stop
    assert (stop.reason, stop.message) == ("unreachable", robot.navigator.report.message)
    assert (stop.pose, stop.goal, stop.via) == (robot.pose, (5, 3, 1), ((4, 2),))
    assert stop.path[-1] == pytest.approx((5, 3))
    world = robot.navigator.world
    assert np.array_equal(incident.grid.cells, hall(*WALL).cells)
    assert np.array_equal(incident.costs, world.planner.costmap)
    assert incident.kept_out[[10, 10, 40], [10, 110, 20]].tolist() == [True, True, False]
    assert incident.reachable[40, [20, 100]].tolist() == [True, False]
    assert incident.obstacles["lidar"][:, 1].max() < 1.85 < incident.obstacles["camera"][:, 1].min()
    assert incident.zones == world.planner.zones
    assert incident.settings["robot_radius"] == 0.2
    (line,) = robot.log.infos
    assert line.endswith(f"astar-planner explain {file}")


def test_a_goal_has_one_file_however_often_it_is_tried(tmp_path):
    robot = blocked_at_the_door(tmp_path)
    for _ in range(3):
        robot.go((5.0, 3.0, 1.0), via=[(4.0, 2.0)])
        robot.navigator.world.expire_marks()
        robot.tick()
        assert robot.navigator.report.state == "following"
        robot.see("lidar", 2.7, 1.3, 2.7)
    assert len(robot.log.infos) == 1

    robot.navigator.world.expire_marks()
    robot.pose = (1.8, 2.0, 0.0)
    robot.tick()
    robot.see("lidar", 2.7, 1.3, 2.7)
    (file,) = robot.files
    assert read_incident(file).stop.pose == robot.pose


def test_another_goal_has_another_file_without_the_old_path(tmp_path):
    robot = Robot(tmp_path, goal_tolerance=0)
    robot.go((5, 2))
    assert robot.files == []
    robot.go(IN_THE_WALL)
    robot.go((50, 2))
    assert reasons(robot) == ["goal_blocked", "goal_outside_map"]
    assert len(read_incident(robot.files[0]).stop.path) == 0


def test_a_goal_that_is_cancelled_at_once_is_still_saved(tmp_path):
    robot = Robot(tmp_path)
    robot.navigator.set_pose(robot.pose, robot.now)
    robot.navigator.set_goal((50, 2))
    robot.navigator.work(robot.now)
    robot.navigator.cancel()
    robot.tick()
    assert read_incident(*robot.files).stop.goal == (50, 2)


@pytest.mark.parametrize(("reason", "saved"), [("waiting", []), ("lost", ["lost"])])
def test_a_short_wait_is_not_saved_but_a_lost_robot_is(tmp_path, reason, saved):
    robot = Robot(tmp_path)
    robot.go((5, 2))
    report(robot, reason)
    assert robot.navigator.report.state == "following"
    robot.tick(after=60)
    assert reasons(robot) == saved


def test_a_missing_input_is_saved_if_it_lasts_and_never_hides_a_failed_plan(tmp_path):
    robot = Robot(tmp_path, goal_tolerance=0)
    robot.pose = None
    robot.go(IN_THE_WALL)
    assert robot.files == []
    robot.tick(after=11)
    assert reasons(robot) == ["no_pose"]
    robot.pose = (1.0, 2.0)
    robot.tick()
    assert reasons(robot) == ["goal_blocked"]
    robot.pose = None
    robot.tick(after=2)
    robot.tick(after=11)
    assert robot.navigator.report.reason == "stale_pose"
    assert reasons(robot) == ["goal_blocked"]


def test_a_job_has_a_file_for_each_place(tmp_path):
    class Hopeless(Mission):
        def steer(self, situation):
            self.goal = (situation.now, 0)
            raise PlanningError(Reason.START_BLOCKED, "it is boxed in")

    robot = Robot(tmp_path)
    robot.navigator.assign(Hopeless(), "", "starting")
    for x in (1.0, 1.1, 2.0, 2.1):
        robot.pose = (x, 2.0)
        robot.navigator.start_over()
        robot.tick()
    assert [read_incident(file).stop.pose[0] for file in robot.files] == [1.0, 2.0]


def test_the_oldest_files_make_room_and_no_other_is_touched(tmp_path):
    others = ["incident_notes.json", "incident_20200101T000000_000000Z.json.kept", "map.png"]
    for name in others:
        (tmp_path / name).write_bytes(bytes(50_000))
    link = tmp_path / "incident_20200101T000000_000001Z.json"
    link.symlink_to("map.png")
    before = set(tmp_path.iterdir())
    (tmp_path / "incident_20200101T000000_000002Z.json.new").write_bytes(bytes(100))
    robot = Robot(tmp_path, limit=13_000)
    for x in range(50, 58):
        robot.go((x, 2))
    assert before < set(tmp_path.iterdir())
    ours = sorted(set(tmp_path.iterdir()) - before)
    assert [read_incident(file).stop.goal[0] for file in ours] == [55, 56, 57]


def test_an_incident_over_the_limit_deletes_nothing(tmp_path):
    Robot(tmp_path).go((50, 2))
    noisy = hall()
    noisy.cells[:] = np.random.default_rng(0).integers(0, 60, noisy.cells.shape)
    robot = Robot(tmp_path, limit=10_000, grid=noisy)
    robot.go((51, 2))
    assert read_incident(*robot.files).stop.goal == (50, 2)
    assert "raise incident_disk_limit" in robot.log.warnings[0]


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_failing_disk_gives_one_warning_and_leaves_nothing(tmp_path, monkeypatch, number):
    def fail(_):
        raise OSError(number, os.strerror(number))

    robot = Robot(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        robot.go((50, 2))
        robot.go((51, 2))
    (warning,) = robot.log.warnings
    assert os.strerror(number) in warning
    assert robot.files == []
    robot.go((52, 2))
    assert len(robot.files) == 1


def test_a_slow_disk_does_not_hold_up_planning(tmp_path, monkeypatch):
    disk_is_done = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: disk_is_done.wait(30))
    robot = Robot(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(robot.keeper, "wait", lambda: None)
        robot.go((50, 2))
        robot.go((5, 2))
        robot.see("lidar", 2.7, 1.3, 2.7)
    assert robot.navigator.report.reason == "unreachable"
    assert robot.log.infos == []
    disk_is_done.set()
    robot.keeper.wait()
    robot.tick()
    assert reasons(robot) == ["goal_outside_map", "unreachable"]


@pytest.mark.parametrize(("setting", "count"), [("auto", 1), ("", 0)])
def test_the_folder_is_in_ros_home_or_turned_off(tmp_path, monkeypatch, setting, count):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Robot(setting).go((50, 2))
    folders = [file.parent for file in tmp_path.rglob("*.json")]
    assert folders == [tmp_path / "astar_planner/robot1/incidents"] * count
