"""A running fleet, with robots that follow what they are sent and a clock that the test winds."""

import itertools
import math

import numpy as np
import pytest

from astar_planner import InputError, PlanningError, Reason, Settings
from astar_planner.fleet import Fleet
from astar_planner.fleet.dispatcher import Dispatcher
from astar_planner.fleet.settings import DispatchSettings, FleetNodeSettings, FleetSettings
from support.fleets import ROUNDS, least_distance
from support.maps import room

STARTS = {"ada": (0.5, 2.5, 0.0), "ben": (4.5, 2.5, 0.0), "cai": (2.5, 0.5, 0.0)}


class Floor:
    def __init__(self, tracked=True):
        self.now, self.tracked = 100.0, tracked
        self.places = {name: start[:2] for name, start in STARTS.items()}
        self.tracks, self.sent, self.statuses, self.silent = {}, [], {}, set()
        self.history = {name: [] for name in STARTS}
        self.fleet = Dispatcher(
            list(STARTS), lambda: self.now, self._take, self.statuses.__setitem__
        )
        self.fleet.configure(Settings(), FleetSettings(), DispatchSettings())
        self.fleet.set_map(room())
        for name, start in STARTS.items():
            self.fleet.set_pose(name, start, self.now if tracked else None)

    def _take(self, name, track):
        self.tracks[name] = track
        self.sent.append((name, len(track)))

    def run(self, seconds):
        for _ in range(round(seconds / 0.1)):
            while self.fleet.due.is_set():
                self.fleet.work()
            self.now += 0.1
            for name in STARTS:
                if len(track := self.tracks.get(name, ())):
                    self.places[name] = [np.interp(self.now, track[:, 3], it) for it in track.T[:2]]
                self.history[name].append((*self.places[name], 0, self.now))
                if self.tracked and name not in self.silent:
                    self.fleet.set_pose(name, (*self.places[name], 0.0), self.now)
            self.fleet.watch()

    def states(self):
        return {name: status.state for name, status in self.statuses.items()}

    def nearest(self):
        """Chords between samples cut the corners by up to a centimetre."""
        return least_distance([np.array(rows) for rows in self.history.values()]) + 0.01

    def is_at(self, name, goal):
        return math.dist(self.places[name], goal[:2]) < 1e-6 and self.states()[name] == "arrived"


def under_way(**details):
    floor = Floor(**details)
    floor.fleet.set_goal("ada", (4.5, 4.0, 0.0))
    floor.run(4)
    assert floor.states() == {"ada": "moving"}
    floor.sent.clear()
    return floor


def test_a_track_begins_now_waits_for_the_lead_and_ends_at_the_goal():
    floor = Floor()
    floor.fleet.set_goal("ada", (4.5, 4.0, 1.0))
    floor.run(0.1)
    track = floor.tracks["ada"]
    assert track[:2, [0, 1, 3]].tolist() == [[0.5, 2.5, 100], [0.5, 2.5, 101]]
    assert track[-1, :3].tolist() == [4.5, 4.0, 1.0]
    assert len(floor.tracks["ben"]) == len(floor.tracks["cai"]) == 0
    floor.run(30)
    assert "not at the goal's yaw" in floor.statuses["ada"].message
    floor.fleet.set_pose("ada", (4.5, 4.0, 1.0), floor.now)
    floor.fleet.watch()
    assert floor.is_at("ada", (4.5, 4.0))
    assert len(floor.sent) == 3


def test_every_goal_and_every_cancel_gets_an_answer():
    floor = under_way()
    for _ in range(2):
        floor.statuses.clear()
        floor.fleet.set_goal("ada", (4.5, 4.0, 0.0))
        floor.fleet.set_goal("ben", (9, 9, 0))
        floor.fleet.cancel("cai")
        floor.run(0.2)
        assert floor.states() == {"ada": "moving", "ben": "blocked", "cai": "idle"}


def test_a_longer_timeout_does_not_bring_a_lost_robot_back():
    floor = under_way()
    floor.silent = {"ben"}
    floor.run(3)
    for timeout, state in [(1000, "waiting"), (0, "moving")]:
        timing = DispatchSettings(fleet_pose_timeout=timeout)
        floor.fleet.configure(Settings(), FleetSettings(), timing)
        floor.run(2)
        assert floor.states()["ada"] == state


@pytest.mark.parametrize("tracked", [True, False])
def test_a_new_goal_stops_nobody(tracked):
    floor = under_way(tracked=tracked)
    before, asked = floor.tracks["ada"], floor.now
    floor.fleet.set_goal("ben", (0.5, 2.5, 0.0))
    floor.run(0.1)
    for time in np.linspace(asked, asked + 1, 7):
        old, new = (np.interp(time, it[:, 3], it[:, 0]) for it in (before, floor.tracks["ada"]))
        assert new == pytest.approx(old)
    floor.run(30)
    assert ("ada", 0) not in floor.sent
    assert floor.is_at("ada", (4.5, 4.0))
    assert floor.is_at("ben", (0.5, 2.5))
    assert floor.nearest() >= 0.74


def test_the_same_goal_or_map_again_changes_nothing():
    floor = under_way()
    floor.fleet.set_goal("ada", (4.5, 4.0, 0.0))
    floor.fleet.set_map(room())
    floor.fleet.set_map(room((0, 0, 0.2, 0.2)))
    floor.run(1)
    assert floor.sent == []


def test_a_goal_on_a_standing_robot_waits_until_that_one_leaves():
    floor = Floor()
    floor.fleet.set_goal("ada", STARTS["ben"])
    floor.run(1)
    assert floor.statuses["ada"].reason == "goal_blocked"
    assert "robots ada and ben" in floor.statuses["ada"].message
    floor.fleet.set_goal("ben", STARTS["ada"])
    floor.run(30)
    assert floor.is_at("ada", STARTS["ben"])
    assert floor.is_at("ben", STARTS["ada"])


def test_of_two_goals_in_one_place_the_newer_is_refused_and_the_other_robot_drives_on():
    floor = under_way()
    floor.fleet.set_goal("ben", (4.5, 4.1, 0.0))
    floor.run(30)
    assert floor.sent == []
    assert floor.states() == {"ada": "arrived", "ben": "blocked"}


def test_a_robot_whose_new_goal_is_refused_comes_to_a_stop_on_its_old_track():
    floor = under_way()
    floor.fleet.set_goal("ada", (9.0, 9.0, 0.0))
    floor.run(0.1)
    assert floor.statuses["ada"].reason == "goal_outside_map"
    assert floor.tracks["ada"][-1, 3] == pytest.approx(floor.now + 0.9)


def hold_back(floor):
    floor.tracks["ada"] = floor.tracks["ada"][:0]


def block_the_way(floor):
    floor.fleet.set_map(room((3, 2.5, 3.2, 5)))


def move_a_standing_robot(floor):
    floor.places["cai"] = 2.0, 0.5


def change_the_radius(floor):
    floor.fleet.configure(Settings(robot_radius=0.3), FleetSettings(), DispatchSettings())


def reset_the_clock(floor):
    floor.now, floor.tracks = 5.0, {}


@pytest.mark.parametrize(
    "upset", [hold_back, block_the_way, move_a_standing_robot, change_the_radius, reset_the_clock]
)
def test_when_the_schedule_no_longer_holds_the_fleet_stops_and_gets_another(upset):
    floor = under_way()
    upset(floor)
    floor.run(40)
    assert floor.sent[0] == ("ada", 0)
    assert floor.is_at("ada", (4.5, 4.0))


def test_nobody_moves_while_any_robots_place_is_unknown():
    floor = under_way()
    floor.silent.add("cai")
    floor.run(10)
    assert floor.sent == [("ada", 0)]
    assert floor.statuses["ada"][:2] == ("waiting", "there is no recent pose of robot cai")
    floor.silent.clear()
    floor.run(30)
    assert floor.is_at("ada", (4.5, 4.0))


def test_a_robot_that_breaks_down_in_silence_is_not_run_into():
    floor = Floor()
    floor.places["ben"] = 1.25, 2.5
    floor.run(0.1)
    floor.fleet.set_goal("ada", (3.75, 2.5, 0.0))
    floor.fleet.set_goal("ben", (4.5, 2.5, 0.0))
    floor.run(4)
    floor.silent.add("ben")
    floor.tracks["ben"] = np.empty((0, 4))
    floor.run(4)
    assert 0.44 < math.dist(floor.places["ada"], floor.places["ben"]) < 0.74


def test_a_schedule_that_comes_too_late_is_not_sent(monkeypatch):
    floor = under_way(tracked=False)

    def dawdle():
        floor.now += 0.9
        floor.fleet.watch()

    during(monkeypatch, "plan", dawdle)
    floor.fleet.set_goal("ben", (0.5, 2.5, 0.0))
    floor.run(40)
    assert floor.sent[0] == ("ada", 0)
    assert floor.states() == {"ada": "arrived", "ben": "arrived"}


def test_cancel_stops_a_robot_at_once():
    floor = under_way()
    floor.fleet.cancel("ada")
    floor.run(5)
    assert floor.sent == [("ada", 0)]
    assert floor.states() == {"ada": "idle"}


def test_a_map_that_is_too_large_stops_the_fleet_until_the_settings_allow_it():
    floor = under_way()
    floor.fleet.configure(Settings(max_memory=1000), FleetSettings(), DispatchSettings())
    floor.run(2)
    assert floor.statuses["ada"].state == "waiting"
    assert "too large" in floor.statuses["ada"].message
    floor.fleet.configure(Settings(), FleetSettings(), DispatchSettings())
    floor.run(30)
    assert floor.is_at("ada", (4.5, 4.0))
    assert floor.fleet.map_error is None


def during(monkeypatch, method, event):
    """Something happens each time that the dispatcher is busy in one of Fleet's methods."""
    original = getattr(Fleet, method)

    def interrupted(*words, **details):
        event()
        return original(*words, **details)

    monkeypatch.setattr(Fleet, method, interrupted)


def test_maps_that_come_faster_than_schedules_hold_nobody_up(monkeypatch):
    floor, shades = Floor(), itertools.cycle(range(1, 50))
    for method in ("__init__", "plan"):
        during(monkeypatch, method, lambda: floor.fleet.update_map([[next(shades)]], 0, 0))
    floor.fleet.set_goal("ada", (4.5, 4.0, 0.0))
    floor.fleet.set_goal("ben", (9.0, 9.0, 0.0))
    for _ in range(2):
        floor.fleet.work()
    assert floor.states() == {"ada": "moving", "ben": "blocked"}
    block_the_way(floor)
    floor.fleet.work()
    assert floor.sent[-1] == ("ada", 0)


def test_a_schedule_is_not_sent_if_the_map_has_blocked_it_meanwhile(monkeypatch):
    floor, walled = Floor(), room((3, 2.5, 3.2, 5))
    during(monkeypatch, "plan", lambda: floor.fleet.set_map(walled))
    floor.fleet.set_goal("ada", (4.5, 4.0, 0.0))
    floor.run(0.1)
    assert [name for name, _ in floor.sent] == list(STARTS)
    assert Fleet(walled).is_safe(floor.tracks["ada"][:, :2])


def test_a_long_search_does_not_keep_a_new_map_from_moving_robots(monkeypatch):
    floor = under_way(tracked=False)

    def search_until_cancelled(fleet, trips, cancel):
        block_the_way(floor)
        floor.now += 0.6
        floor.fleet.watch()
        assert floor.states() == {"ada": "moving", "ben": "planning"}
        assert cancel.is_set()
        raise PlanningError(Reason.CANCELLED, "")

    monkeypatch.setattr(Fleet, "plan", search_until_cancelled)
    floor.fleet.set_goal("ben", (0.5, 2.5, 0.0))
    for _ in range(2):
        floor.fleet.work()
    assert floor.sent == [("ada", 0)]


def test_a_goal_that_a_patch_sets_free_is_tried_again():
    floor = Floor()
    floor.fleet.update_map(np.full((30, 30), 100), 70, 70)
    floor.fleet.set_goal("ada", (4.3, 4.3, 0.0))
    floor.run(1)
    assert floor.statuses["ada"].reason == "goal_blocked"
    with pytest.raises(InputError, match="past the edge"):
        floor.fleet.update_map(np.zeros((30, 30)), 71, 70)
    floor.fleet.update_map(np.zeros((30, 30)), 70, 70)
    floor.run(0.1)
    assert floor.states() == {"ada": "moving"}


def test_a_new_map_does_not_stop_a_robot_for_the_unknown_cells_under_it():
    floor = Floor()
    floor.fleet.set_map(room((0.4, 2.4, 0.6, 2.6), value=-1))
    floor.fleet.set_goal("ada", (4.5, 4.0, 0.0))
    floor.run(0.1)
    floor.fleet.update_map([[100]], 0, 0)
    floor.run(0.1)
    assert floor.states() == {"ada": "moving"}


@pytest.mark.parametrize(("age", "state"), [(1.5, "moving"), (2.5, "waiting")])
def test_a_pose_is_as_recent_as_its_transform_but_is_compared_at_its_own_time(age, state):
    floor = under_way()
    floor.fleet.set_pose("ada", (*floor.places["ada"], 0.0), floor.now, floor.now - age)
    floor.fleet.watch()
    assert floor.states() == {"ada": state}


def test_under_a_stream_of_goals_the_robots_keep_apart():
    rng, floor = np.random.default_rng(11), Floor()
    for _ in range(40 * ROUNDS):
        name = list(STARTS)[rng.integers(3)]
        if rng.random() < 0.15:
            floor.fleet.cancel(name)
        else:
            floor.fleet.set_goal(name, (*rng.uniform(0.5, 4.5, 2).tolist(), 0.0))
        floor.run(rng.choice([0.1, 0.5, 3, 8]))
    floor.run(40)
    assert floor.nearest() >= 0.74
    assert set(floor.states().values()) <= {"arrived", "idle", "blocked"}
    assert min(len({tuple(row[:2]) for row in rows}) for rows in floor.history.values()) > 100


@pytest.mark.parametrize("robots", ["ada,site/ben", " /ada, site/ben,", ["ada", "site/ben"]])
def test_robots_are_named_in_a_list_or_with_commas(robots):
    assert FleetNodeSettings(robots=robots).names == ["ada", "site/ben"]


@pytest.mark.parametrize(
    ("robots", "words"),
    [
        ("", "must name"),
        ("a,a", "twice"),
        ("1st", "begin with a letter"),
        ("a" * 300, "at most"),
        ([True, False], "quote"),
    ],
)
def test_names_that_cannot_be_namespaces_are_refused(robots, words):
    with pytest.raises(InputError, match=words):
        FleetNodeSettings(robots=robots).names  # noqa: B018
