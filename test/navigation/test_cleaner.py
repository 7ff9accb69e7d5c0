"""The cleaner's decisions, with a robot that steps along whatever piece it is given."""

import math

import numpy as np
import pytest

from astar_planner import InputError, OccupancyMap, Settings
from astar_planner.cleaning.cleaner import Cleaner
from astar_planner.cleaning.job import CleaningSettings
from astar_planner.cleaning.job_keeper import JobKeeper
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.world import GridWorld
from support import ROOT, cleaning
from support.maps import walled

ROOM = walled(3.5, 2.5)
START = (1.0, 1.0, 0.0)


class Robot:
    """Like Nav2's controllers, it may stop once it is within `tolerance` of a piece's end."""

    def __init__(self, grid=ROOM, tolerance=0.0, **ending):
        self.pose, self.time, self.tolerance = START, 0.0, tolerance
        self.pieces, self.ahead, self.trail, self.tool = [], [], [START], []
        self.cleaner = Cleaner(
            GridWorld(Settings(robot_radius=0.17)), NavigationSettings(), self._hear
        )
        self.cleaner.configure_job(CoverageSettings(), CleaningSettings(**ending))
        if grid:
            self.cleaner.navigator.world.set_map(OccupancyMap(grid.cells))

    def _hear(self, report):
        if report.send_path:
            self.ahead = report.path.poses[1:].tolist() if report.path else []
            if report.path and self.cleaner.phase == "cleaning":
                self.pieces.append(report.path)

    def step(self, count=1):
        for _ in range(count):
            self.time += 0.1
            self.cleaner.navigator.set_pose(self.pose, self.time)
            self.cleaner.navigator.watch(self.time)
            self.cleaner.navigator.work(self.time)
            self.tool.append(self.cleaner.tool_on)
            if self.ahead and math.dist(self.pose[:2], self.ahead[-1][:2]) > self.tolerance:
                self.pose = tuple(self.ahead.pop(0))
            self.trail.append(self.pose)
        return self.cleaner.navigator.report

    def until(self, phase):
        while self.cleaner.phase != phase:
            assert self.step().state != "blocked"
            assert self.time < 1000

    def share(self, grid=ROOM):
        swept = cleaning.swept(grid, self.trail, 0.34, np.array([*self.tool, False]))
        return cleaning.share(swept, cleaning.floor(grid, START, 0.17, 0.34))


def started(steps=0, **details):
    robot = Robot(**details)
    robot.cleaner.start()
    robot.step(steps)
    return robot


def test_a_job_cleans_the_floor_in_pieces_that_never_turn_back_and_ends_at_the_dock():
    robot = started()
    robot.until("done")
    assert robot.share() > 0.995
    assert robot.cleaner.job.track.share == pytest.approx(robot.share(), abs=0.005)
    assert math.dist(robot.pose[:2], START[:2]) <= 0.25
    assert not robot.cleaner.tool_on
    assert max(piece.length for piece in robot.pieces) > 2
    for piece in robot.pieces:
        points = piece.poses[3:, 0] + 1j * piece.poses[3:, 1]
        along = np.abs(np.diff(points, prepend=points[:1])).cumsum()
        assert (np.abs(points[:, None] - points) >= 0.6 * (along[:, None] - along)).all()


def test_the_tool_comes_on_before_it_is_needed():
    onsets = []
    for lead in (0, 0.2):
        robot = Robot(tool_lead=lead)
        zone = CoverageSettings(zone=[(2.5, 0), (4, 0), (4, 3), (2.5, 3)])
        robot.cleaner.configure_job(zone, robot.cleaner.cleaning)
        robot.cleaner.start()
        robot.step(80)
        onsets.append(robot.trail[robot.tool.index(True)][:2])
    assert onsets[0][0] >= 2.5
    assert math.dist(*onsets) == pytest.approx(0.2, abs=0.05)


def test_a_controller_that_stops_short_still_gets_the_next_piece():
    robot = started(tolerance=0.25, return_to_dock=False)
    robot.until("done")
    assert robot.share() > 0.98


def test_it_resumes_where_it_left_after_a_pause_and_after_a_trip_to_the_dock():
    robot = started(150)
    route = robot.cleaner.job.progress.route
    robot.cleaner.pause()
    left_at = robot.pose
    assert robot.step(30).path is None
    assert (robot.pose, robot.cleaner.phase, robot.cleaner.tool_on) == (left_at, "paused", False)
    robot.cleaner.resume()
    robot.step(100)
    assert robot.cleaner.job.progress.route is route

    robot.cleaner.set_dock((2.9, 1.9, 1.0))
    robot.cleaner.go_to_dock()
    rest = robot.cleaner.job.progress.rest
    robot.until("docked")
    robot.step(20)
    assert robot.pose == (2.9, 1.9, 1.0)
    robot.cleaner.resume()
    robot.step()
    resumed = robot.cleaner.job.progress.route
    assert np.array_equal(resumed.poses[resumed.cleaning], rest.poses[rest.cleaning])
    robot.until("done")
    assert robot.share() > 0.995


def test_floor_that_opens_up_is_cleaned_in_a_later_pass():
    shares = []
    for passes in (0, 1):
        robot = started(100, grid=walled(3.5, 2.5, (2, 0, 2.1, 2.5)), mop_up_passes=passes)
        robot.cleaner.navigator.world.set_map(OccupancyMap(ROOM.cells))
        robot.until("done")
        assert robot.cleaner.job.track.share == pytest.approx(robot.share(), abs=0.005)
        shares.append(robot.share())
    assert shares[0] < 0.6
    assert shares[1] > 0.99


def test_floor_that_is_shut_off_is_reported_and_can_be_resumed():
    robot = started(2)
    robot.cleaner.navigator.world.set_map(walled(3.5, 2.5, (2, 0, 2.1, 2.5)))
    robot.until("done")
    assert 2.5 < robot.cleaner.job.track.lost_area < 4
    assert "went out of reach" in robot.cleaner.navigator.report.message
    robot.cleaner.navigator.world.set_map(OccupancyMap(ROOM.cells))
    robot.cleaner.resume()
    robot.until("done")
    assert robot.share() > 0.99
    assert robot.cleaner.job.track.lost_area == 0


def test_the_record_survives_a_map_that_grows():
    robot = started(200)
    before = robot.cleaner.job.track.as_cells()
    grown = np.pad(ROOM.cells, ((4, 0), (10, 3)), constant_values=-1)
    robot.cleaner.navigator.world.set_map(OccupancyMap(grown, 0.05, (-0.5, -0.2)))
    robot.step()
    after = robot.cleaner.job.track.as_cells()[4:, 10:-3]
    assert 0 <= (after - before).min() <= np.count_nonzero(after - before) < 20
    robot.until("done")
    assert robot.share() > 0.995


def test_another_zone_brings_another_route():
    robot = started(20)
    zone = CoverageSettings(zone=[(2, 0), (4, 0), (4, 3), (2, 3)])
    robot.cleaner.configure_job(zone, CleaningSettings())
    robot.step()
    route = robot.cleaner.job.progress.route
    assert route.poses[route.cleaning, 0].min() >= 2
    assert robot.cleaner.job.track.lost_area == 0


def test_a_job_keeps_out_of_gaps_from_which_it_could_not_get_to_the_dock():
    robot = started(2, grid=walled(3.5, 2.5, (2, 0, 2.1, 1), (2, 1.35, 2.1, 2.5)))
    assert robot.cleaner.job.progress.route.poses[:, 0].max() < 2


def test_the_summary_is_still_the_last_word_after_another_answer_at_the_dock():
    robot = started(60)
    robot.cleaner.go_to_dock()
    robot.until("docked")
    robot.cleaner.navigator.set_pose(robot.pose, None)
    assert "of the floor is clean" in robot.step().message


def test_it_is_docked_only_while_it_is_at_the_dock():
    robot = started(60)
    robot.cleaner.set_dock((2.9, 1.9, 1.0))
    robot.cleaner.go_to_dock()
    robot.until("docked")
    assert robot.pose == pytest.approx((2.9, 1.9, 1.0))
    robot.pose, robot.ahead = START, []
    robot.step()
    assert robot.cleaner.phase == "paused"


def test_a_controller_that_stops_in_mid_lane_is_reported():
    robot = started(60)
    robot.tolerance = math.inf
    assert robot.step(150).reason == "no_progress"
    robot.tolerance = 0
    assert robot.step(10).state == "following"


def test_it_stops_while_it_is_blind_or_stuck_and_then_goes_on():
    robot = started(grid=None)
    assert robot.step().reason == "no_map"
    robot.cleaner.navigator.world.set_map(OccupancyMap(ROOM.cells))
    assert robot.step(50).path is not None
    robot.cleaner.navigator.watch(robot.time + 5)
    assert (robot.cleaner.navigator.report.reason, robot.cleaner.tool_on) == ("stale_pose", False)
    assert robot.step().path is not None
    robot.cleaner.navigator.world.set_map(OccupancyMap(np.full_like(ROOM.cells, 100)))
    assert robot.step(3).reason == "start_blocked"
    robot.cleaner.navigator.world.set_map(OccupancyMap(ROOM.cells))
    robot.until("done")
    assert robot.share() > 0.995


def test_a_map_too_coarse_for_the_tool_is_reported():
    robot = started(grid=None)
    robot.cleaner.navigator.world.set_map(OccupancyMap(np.zeros((9, 9)), 1.0))
    assert "less than a cell" in robot.step().message


def test_commands_out_of_turn_are_refused():
    robot = Robot()
    for command in (robot.cleaner.pause, robot.cleaner.resume, robot.cleaner.go_to_dock):
        with pytest.raises(InputError, match="there is no"):
            command()
    robot.cleaner.start()
    robot.step(5)
    robot.cleaner.cancel()
    assert robot.step().path is None
    with pytest.raises(InputError, match="no job to resume"):
        robot.cleaner.resume()


@pytest.mark.parametrize("scale", [1, 100])
def test_it_gets_home_with_its_reserve_and_goes_on_once_it_is_charged(scale):
    grid = walled(12, 2)
    robot, charge, lowest, charges = started(grid=grid), 1.0, 1.0, 0
    while robot.cleaner.phase != "done":
        robot.cleaner.read_battery(scale * round(charge, 2))
        robot.step()
        charge -= math.dist(robot.trail[-1][:2], robot.trail[-2][:2]) / 60
        if robot.cleaner.phase == "docked":
            charges, charge = charges + (charge < 0.5 <= charge + 0.01), charge + 0.01
        lowest = min(lowest, charge)
        assert robot.time < 1000
    assert robot.share(grid) > 0.99
    assert charges >= 1
    assert 0.15 <= lowest < 0.35


def test_it_stays_at_the_dock_if_it_was_sent_there_or_a_charge_gets_it_nowhere():
    robot = started(50)
    robot.cleaner.go_to_dock()
    robot.until("docked")
    robot.cleaner.read_battery(1.0)
    assert robot.cleaner.phase == "docked"
    robot.cleaner.resume()
    for expected in ("cleaning", "docked"):
        for _ in range(2):
            robot.cleaner.read_battery(0.1)
        robot.until("docked")
        robot.cleaner.read_battery(0.5, is_full=True)
        assert robot.cleaner.phase == expected
    with pytest.raises(InputError, match="from 0 to 1, not nan"):
        robot.cleaner.read_battery(math.nan)


def test_a_dip_does_not_break_off_the_job_and_a_swapped_pack_resumes_it():
    robot = started(50)

    def read(charge, steps, is_full=False):
        for _ in range(steps):
            robot.cleaner.read_battery(charge, is_full, robot.time)
            robot.step()

    for charge, steps in ((117, 30), (5, 10), (98, 10)):
        read(charge, steps)
        assert robot.cleaner.phase == "cleaning"
    read(10, 60)
    robot.until("docked")
    read(10, 20)
    read(117, 5, is_full=True)
    assert robot.cleaner.phase == "cleaning"


def restarted(old, file, grid=ROOM):
    robot = Robot(grid)
    robot.pose, robot.trail, robot.tool = old.pose, old.trail, old.tool
    robot.keeper = JobKeeper(robot.cleaner, file)
    robot.keeper.poll()
    return robot


@pytest.mark.parametrize("command", ["resume", "pause", "go_to_dock", "cancel"])
def test_a_restart_takes_the_job_up_as_it_was(tmp_path, command):
    old, file = started(200), tmp_path / "deep" / "job.json"
    old.cleaner.set_dock((3, 2, 1))
    getattr(old.cleaner, command)()
    JobKeeper(old.cleaner, file).close()
    robot = restarted(old, file)
    assert robot.cleaner.phase == old.cleaner.phase
    if command != "cancel":
        assert robot.cleaner.job.track.share == old.cleaner.job.track.share > 0.2
    robot.cleaner.start() if command == "cancel" else robot.cleaner.resume()
    robot.until("done")
    assert robot.share() > 0.99
    assert robot.pose == pytest.approx((3, 2, 1), abs=0.1)
    assert list(file.parent.iterdir()) == [file]


def test_version_1_of_the_file_opens(tmp_path):
    file = tmp_path / "job.json"
    file.write_bytes(b"\xef\xbb\xbf" + (ROOT / "test/stored/job_10b5b22.json").read_bytes())
    robot = restarted(Robot(), file)
    assert (robot.keeper.problem, robot.cleaner.phase) == (None, "cleaning")
    assert 0.2 < robot.cleaner.job.track.share < 0.8


@pytest.mark.parametrize(
    ("damage", "grid", "words"),
    [
        (lambda text: text[:-40], ROOM, "damaged"),
        (lambda text: "", ROOM, "damaged"),
        (lambda text: "[1]", ROOM, "not a saved job"),
        (lambda text: text.replace('"passes": 0', '"passes": 1'), ROOM, "checksum is wrong"),
        (lambda text: text.replace('"version": 1', '"version": 2'), ROOM, "its version is 2"),
        (str, walled(5, 4), "saved on another map"),
        (str, walled(3.5, 2.5, (2, 0, 2.2, 1.6)), "saved on another map"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_kept(tmp_path, damage, grid, words):
    old, file = started(200), tmp_path / "job.json"
    JobKeeper(old.cleaner, file).close()
    file.write_text(text := damage(file.read_text()))
    robot = restarted(Robot(), file, grid)
    robot.cleaner.set_dock((1, 1))
    robot.keeper.poll()
    assert words in str(robot.keeper.problem)
    assert str(file) in str(robot.keeper.problem)
    assert (robot.cleaner.phase, file.read_text()) == ("idle", text)
    assert "job.json.refused" in robot.keeper.make_way()
    robot.cleaner.start()
    robot.keeper.poll()
    assert (tmp_path / "job.json.refused").read_text() == text != file.read_text()


def test_a_job_is_taken_up_on_a_map_that_has_grown(tmp_path):
    old, file = started(200), tmp_path / "job.json"
    JobKeeper(old.cleaner, file).close()
    robot = restarted(old, file, OccupancyMap(np.pad(ROOM.cells, (0, 30), constant_values=-1)))
    robot.until("done")
    assert robot.share() > 0.99


@pytest.mark.parametrize(("min_patch_area", "is_mopped_up"), [(0.02, True), (1.0, False)])
def test_a_missed_patch_is_mopped_up_unless_below_min_patch_area(min_patch_area, is_mopped_up):
    robot = started(5, min_patch_area=min_patch_area)
    world = robot.cleaner.navigator.world
    world.set_map(OccupancyMap(walled(3.5, 2.5, (1.5, 1.0, 2.0, 1.5)).cells))
    while len(robot.cleaner.job.progress.rest.poses) > 20:
        robot.step()
    world.set_map(OccupancyMap(ROOM.cells))
    robot.until("done")
    assert robot.share() > 0.9
    assert (robot.share() > 0.99) == is_mopped_up


@pytest.mark.parametrize("battery_resume", [0.5, 0.8])
def test_it_leaves_the_dock_at_battery_resume(battery_resume):
    robot = started(100, battery_resume=battery_resume)
    charge = 0.1
    while robot.cleaner.phase != "docked":
        robot.cleaner.read_battery(charge)
        robot.step()
        assert robot.time < 1000
    while robot.cleaner.phase == "docked" and charge < 1:
        charge += 0.002
        robot.cleaner.read_battery(charge)
        robot.step()
    assert battery_resume <= charge < battery_resume + 0.1
