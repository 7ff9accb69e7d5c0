"""The dispatcher's decisions, with robots that step along whatever stretch they are given."""

import math

import numpy as np
import pytest

from astar_planner import InputError, Settings
from astar_planner.fleet.dispatch.dispatcher import Dispatcher
from astar_planner.fleet.settings import DispatchSettings, FleetNodeSettings, FleetSettings
from support import oracles, shifts
from support import zones as rules
from support.maps import walled
from support.zones import box

HALL = walled(10, 8)
APART = 0.44 + 0.3 - 0.003
DOOR_POSTS = (4, 0, 4.1, 1.5), (4, 2.5, 4.1, 4)
TWO_ROOMS = walled(8, 4, *DOOR_POSTS)
IN_THE_DOOR = {"ada": (1, 2), "ben": (4.05, 2)}
CHARGER = {"pose": [4.05, 2, 0], "approach_distance": 0.5}
SITE = {"version": 1, "places": {"desk": [7, 3, 0.1], "bin": [1, 1], "charger": CHARGER}}
CROSSING = {"ada": (1, 4), "ben": (5, 1)}


class Floor:
    """Each robot takes one step in each tick, unless it is `held`. One that is `silent` stands."""

    def __init__(self, places, grid=HALL, short=0.0, planning=None, **timing):
        self.time, self.places, self.short = 0.0, dict(places), short
        self.held, self.silent, self.ahead, self.sent, self.said, self.trails = (
            set(),
            set(),
            {},
            [],
            [],
            [],
        )
        self.dispatcher = Dispatcher(
            lambda: self.time, self._hear, lambda *it: self.said.append(it)
        )
        self.dispatcher.configure(
            planning or Settings(), FleetSettings(), DispatchSettings(**timing)
        )
        self.dispatcher.set_robots(places)
        if grid:
            self.dispatcher.set_map(grid)
        self.tick()

    def _hear(self, name, path):
        self.sent.append((name, path))
        self.ahead[name] = path.poses[1:, :2].tolist() if path else []

    def go(self, **goals):
        for name, goal in goals.items():
            self.dispatcher.set_goal(name, goal)
        return self.tick()

    def tick(self, seconds=0.1):
        for _ in range(round(10 * seconds)):
            self.time += 0.1
            for name in self.places.keys() & self.dispatcher.robots.keys() - self.silent:
                ahead = self.ahead.get(name)
                if (
                    ahead
                    and name not in self.held
                    and math.dist(self.places[name], ahead[-1]) >= self.short
                ):
                    self.places[name] = tuple(ahead.pop(0))
                self.dispatcher.set_pose(name, (*self.places[name], 0.0), self.time)
            self.dispatcher.work()
            self.trails.append(list(self.places.values()))
        return self

    def status(self, name):
        return self.dispatcher.robots[name].status

    def until_arrived(self, *names, within=120):
        give_up = self.time + within
        while any(self.status(name).state != "arrived" for name in names or self.places):
            assert self.tick().time < give_up, {name: self.status(name) for name in self.places}
        return self

    @property
    def least(self):
        return shifts.least_distance(np.array(self.trails))


def test_a_robot_gets_a_stretch_at_a_time_and_never_has_to_brake_before_its_goal():
    floor = Floor({"ada": (1, 4)}).go(ada=(9, 4, 0.2))
    while floor.places["ada"][0] < 7.5:
        assert 1.5 < math.dist(floor.places["ada"], floor.ahead["ada"][-1]) < 3.1
        floor.tick()
    floor.until_arrived()
    assert floor.sent[-1][1].poses[-1] == pytest.approx((9, 4, 0.2))
    assert [it.state for _, it in floor.said] == ["idle", "planning", "moving", "arrived"]


@pytest.mark.parametrize("late", CROSSING)
def test_whichever_robot_is_late_they_cross_in_their_order(late):
    floor = Floor(CROSSING, progress_timeout=1000).go(ada=(9, 4), ben=(5, 7)).tick(3)
    floor.held = {late}
    floor.tick(40).held = set()
    assert floor.until_arrived().least >= APART


@pytest.mark.parametrize("fault", ["held", "silent"])
def test_the_others_go_round_a_robot_that_stalls_or_falls_silent(fault):
    floor = Floor({"ada": (1, 4), "ben": (3.5, 0.6)}).go(ada=(9, 4)).tick(2)
    getattr(floor, fault).add("ada")
    stretch = np.array([floor.places["ada"], *floor.ahead["ada"]])
    floor.go(ben=(3.5, 7)).until_arrived("ben", within=45)
    assert floor.status("ada").reason == {"held": "stalled", "silent": "no_pose"}[fault]
    trail = np.array(floor.trails)[:, 1]
    assert np.linalg.norm(trail[:, None] - stretch, axis=2).min() >= APART
    getattr(floor, fault).clear()
    assert floor.until_arrived().least >= APART


def test_a_new_goal_replans_nobody_else():
    floor = Floor(CROSSING | {"cai": (9, 7)}).go(ada=(9, 4), ben=(5, 7)).tick(1)
    before = {name: floor.dispatcher.robots[name].points for name in CROSSING}
    floor.go(cai=(1, 1), ada=(9, 4)).tick(1)
    assert all(floor.dispatcher.robots[name].points is it for name, it in before.items())
    assert all(path for _, path in floor.sent)
    assert floor.until_arrived().least >= APART


def test_robots_queue_for_one_station_in_the_order_of_their_goals():
    starts, station = {"ada": (1, 7), "ben": (7, 5), "cai": (1, 1), "dan": (9, 1)}, (8, 7)
    floor = Floor(starts).go(**dict.fromkeys(starts, station))
    for name, start in starts.items():
        floor.until_arrived(name).tick(3)
        queue = [it for it in starts if floor.dispatcher.robots[it].goal == station]
        assert all(floor.status(it).reason == "queue" for it in queue)
        assert all(1.5 < math.dist(floor.places[it], station) < 5 for it in queue)
        floor.go(**{name: start})
    assert floor.until_arrived().least >= APART


@pytest.mark.parametrize("short", [0, 0.25])
def test_two_swap_places_through_a_door(short):
    ends = {"ada": (2, 2), "ben": (6, 2)}
    floor = Floor(ends, TWO_ROOMS, short).go(ada=ends["ben"], ben=ends["ada"])
    assert floor.until_arrived().least >= APART


def test_two_swap_places_in_a_corridor_with_one_bay():
    grid = walled(7, 2.2, (0, 1, 3, 2.2), (4, 1, 7, 2.2))
    floor = Floor({"ada": (0.5, 0.5), "ben": (6.5, 0.5)}, grid).go(ada=(6.5, 0.5), ben=(0.5, 0.5))
    assert floor.until_arrived().least >= APART


def test_a_robot_that_stands_in_the_only_way_is_named():
    floor = Floor({"ada": (1, 0.5), "ben": (3, 0.5)}, walled(7, 1), make_way_after=0)
    floor.go(ada=(5, 0.5)).tick(5)
    assert floor.status("ada") == ("waiting", "its way is taken by robot ben", "traffic")
    assert floor.go(ben=(6.5, 0.5)).until_arrived().least >= APART


def least_room(floor, grid):
    """The least distance from a robot's centre to a wall."""
    walls = oracles.squares(grid, grid.cells >= 65)
    return min(oracles.clearance(trail, walls) for trail in np.array(floor.trails).swapaxes(0, 1))


@pytest.mark.parametrize("short", [0, 0.25])
@pytest.mark.parametrize("has_arrived", [False, True])
def test_an_idle_robot_in_a_door_makes_way(short, has_arrived):
    floor = Floor(IN_THE_DOOR, TWO_ROOMS, short)
    if has_arrived:
        floor.go(ben=(4.4, 2)).until_arrived("ben")
    floor.go(ada=(7, 2)).until_arrived("ada", within=30).tick(10)
    assert math.dist(floor.places["ada"], (7, 2)) <= 0.3
    assert 0.9 < math.dist(floor.places["ben"], IN_THE_DOOR["ben"]) < 2
    assert floor.least >= APART
    assert least_room(floor, TWO_ROOMS) >= 0.22
    message = "it has no goal, and was sent aside for robot ada"
    assert floor.status("ben") == ("idle", message, "make_way")


@pytest.mark.parametrize(
    ("grid", "places", "goals"),
    [
        (TWO_ROOMS, IN_THE_DOOR | {"cai": (7, 2)}, {"ada": (7, 2), "cai": (1, 2)}),
        (TWO_ROOMS, IN_THE_DOOR | {"cai": (5, 2), "dan": (3.1, 2)}, {"ada": (7, 2)}),
        (walled(7, 1), {"ada": (1, 0.5), "ben": (3, 0.5)}, {"ada": (5, 0.5)}),
        (walled(6, 3, (3, 1, 6, 3)), {"ada": (2.5, 0.5), "ben": (4, 0.5)}, {"ada": (5.5, 0.5)}),
    ],
    ids=["between two that swap", "three in a row", "along a corridor", "out of a dead end"],
)
def test_idle_robots_make_way_in_tight_places(grid, places, goals):
    floor = Floor(places, grid).go(**goals).until_arrived(*goals)
    assert all(math.dist(floor.places[name], goal) < 0.1 for name, goal in goals.items())
    assert floor.least >= APART
    assert least_room(floor, grid) >= 0.22


def test_an_idle_robot_that_can_be_passed_stays():
    floor = Floor({"ada": (1, 4), "ben": (5, 4)}).go(ada=(9, 4)).until_arrived("ada")
    assert floor.places["ben"] == (5, 4)


@pytest.mark.parametrize("why", ["off", "dock", "silent", "held"])
def test_an_idle_robot_that_may_not_or_does_not_move_is_waited_for_by_name(why):
    planning = Settings(site=SITE if why == "dock" else "")
    floor = Floor(
        IN_THE_DOOR, TWO_ROOMS, planning=planning, make_way_after=0 if why == "off" else 5
    )
    if why in ("silent", "held"):
        getattr(floor, why).add("ben")
    floor.tick(3).go(ada=(7, 2)).tick(12)
    assert floor.status("ada") == ("waiting", "its way is taken by robot ben", "traffic")
    assert floor.places["ben"] == IN_THE_DOOR["ben"]
    assert any(path for name, path in floor.sent if name == "ben") == (why == "held")
    assert floor.least >= APART


@pytest.mark.parametrize("ending", ["arrival", "cancel"])
def test_a_robot_stays_for_make_way_after_once_its_goal_has_ended(ending):
    floor = Floor(IN_THE_DOOR, TWO_ROOMS, make_way_after=10).go(ben=(4.4, 2))
    if ending == "cancel":
        floor.dispatcher.cancel("ben")
    else:
        floor.until_arrived("ben")
    before = floor.places["ben"]
    assert floor.go(ada=(7, 2)).tick(9).places["ben"] == before
    floor.until_arrived("ada")


def test_a_robot_that_makes_way_takes_a_goal_at_once():
    floor = Floor(IN_THE_DOOR, TWO_ROOMS).go(ada=(7, 2)).tick(0.5)
    assert floor.go(ben=(1, 3)).until_arrived().least >= APART
    assert math.dist(floor.places["ben"], (1, 3)) < 0.1


def test_a_robot_that_lets_another_pass_says_which():
    floor = Floor({"ada": (3, 4), "ben": (5, 1), "cai": (9, 7)}, progress_timeout=1000)
    floor.held = {"ada"}
    floor.go(ada=(9, 4)).go(ben=(5, 7)).tick(8)
    before = floor.places["ben"]
    assert floor.tick(2).places["ben"] == before
    assert floor.status("ben") == ("waiting", "it waits for robot ada to pass", "right_of_way")
    floor.held = set()
    floor.until_arrived("ada", "ben")
    states = [status.state for name, status in floor.said if name == "ben"]
    assert states == ["idle", "planning", "moving", "waiting", "moving", "arrived"]


def test_a_goal_may_be_a_place_of_the_site():
    floor = Floor({"ada": (1, 2)}, TWO_ROOMS, planning=Settings(site=SITE))
    floor.go(ada="Desk").until_arrived()
    assert floor.sent[-1][1].poses[-1] == pytest.approx((7, 3, 0.1))


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ("dsk", "the nearest names are 'desk'"),
        ("charger", "'charger', which has an approach_distance"),
        ((4.05, 2, 0), "'charger', which has an approach_distance"),
    ],
)
def test_an_unknown_place_or_a_dock_is_refused(goal, words):
    floor = Floor({"ada": (1, 2)}, TWO_ROOMS, planning=Settings(site=SITE))
    with pytest.raises(InputError, match=words):
        floor.go(ada=goal)
    assert floor.tick(2).places["ada"] == (1, 2)


def test_a_goal_that_becomes_a_dock_is_dropped():
    floor = Floor({"ada": (1, 2)}, TWO_ROOMS).go(ada=(4.05, 2, 0))
    floor.dispatcher.configure(Settings(site=SITE), FleetSettings(), DispatchSettings())
    assert floor.tick(8).places["ada"] == (1, 2)
    assert floor.status("ada").state == "idle"
    assert "approach_distance" in floor.status("ada").message


def test_the_jobs_of_a_shift_lead_to_the_places_of_its_site_but_not_to_its_docks():
    shift = shifts.shift(0, TWO_ROOMS, robots=1, site=SITE, duration=35, min_speed=1, stalls=0)
    goals = set()
    while shift.step():
        goals.add(shift.dispatcher.robots["r1"].goal)
    assert goals - {None} == {(7, 3, 0.1), (1, 1)}
    assert shift.outcome.jobs >= 2
    assert len(shifts.shift(0, HALL, robots=1, site=SITE, stations=5).stations) == 5
    with pytest.raises(InputError, match="no job can lead to the place 'desk'"):
        shifts.shift(0, walled(5, 4), robots=1, site=SITE)


def test_robots_that_start_too_near_each_other_can_leave():
    floor = Floor({"ada": (4, 4), "ben": (4.5, 4), "cai": (4, 4.5)})
    floor.go(ada=(8, 4), ben=(1, 1), cai=(4, 1)).until_arrived()
    assert floor.least >= 0.5 - 0.003


def test_robots_join_and_leave_while_it_runs():
    floor = Floor({"ada": (1, 4)}).go(ada=(9, 4)).tick(1)
    floor.places["ben"], floor.trails = (3.5, 4), []
    floor.dispatcher.set_robots(["ada", "ben"])
    assert floor.until_arrived("ada").least >= APART
    assert floor.go(ada=(3.5, 4)).tick(5).status("ada").reason == "queue"
    floor.dispatcher.set_robots(["ada"])
    assert floor.sent[-1] == ("ben", None)
    floor.until_arrived("ada")


def test_a_robot_that_has_never_been_heard_is_waited_for_only_so_long():
    floor = Floor({"ada": (1, 4)})
    floor.dispatcher.set_robots(["ada", "ben"])
    assert "no pose of robot ben" in floor.go(ada=(9, 4)).tick(1).status("ada").message
    assert floor.tick(1.5).status("ada").state == "moving"
    assert "robot ben" in floor.dispatcher.unreadiness(floor.time).message


def test_a_robot_whose_poses_stop_is_stopped_after_a_few_of_their_periods():
    floor = Floor(CROSSING).go(ada=(9, 4)).tick(3)
    floor.silent = {"ada"}
    assert floor.tick(0.4).status("ada").state == "moving"
    assert floor.tick(0.2).status("ada").reason == "no_pose"
    assert not floor.ahead["ada"]


def test_a_longer_timeout_does_not_bring_a_lost_robot_back():
    floor = Floor(CROSSING).go(ada=(9, 4))
    floor.silent = {"ada"}
    floor.tick(3).dispatcher.configure(
        Settings(), FleetSettings(), DispatchSettings(pose_timeout=99)
    )
    assert floor.tick(3).status("ada").reason == "no_pose"
    assert not floor.ahead["ada"]


@pytest.mark.parametrize("upset", ["cancel", "stray", "block"])
def test_only_the_robot_that_is_upset_stops(upset):
    floor = Floor({"ada": (1, 6), "ben": (1, 2)}).go(ada=(9, 6), ben=(9, 2)).tick(2)
    if upset == "cancel":
        floor.dispatcher.cancel("ada")
        assert floor.sent[-1] == ("ada", None)
    elif upset == "stray":
        floor.places["ada"], floor.held = (2, 6.5), {"ada"}
    else:
        floor.dispatcher.update_map(np.full((20, 4), 100), 110, 70)
    floor.tick(0.3).held = set()
    assert [name for name, path in floor.sent if path is None][-1:] == ["ada"]
    floor.go(ada=(9, 6)).until_arrived()
    assert all(path for name, path in floor.sent if name == "ben")
    assert (
        upset != "block"
        or rules.clearance(np.array(floor.trails)[:, 0], [box("keepout", 3.5, 5.5, 3.7, 6.5)])
        > 0.22
    )


def test_a_goal_that_the_map_bars_is_blocked_until_that_changes():
    floor = Floor(CROSSING, walled(10, 8, (7, 0, 7.1, 8))).go(ada=(9, 4), ben=(50, 1))
    assert [floor.status(name).reason for name in CROSSING] == ["unreachable", "goal_outside_map"]
    floor.dispatcher.set_map(HALL)
    floor.until_arrived("ada")


def test_nobody_moves_without_a_map_that_fits():
    floor = Floor(CROSSING, None, planning=Settings(max_memory=1000)).go(ada=(9, 4))
    with pytest.raises(InputError, match="too large"):
        floor.dispatcher.set_map(HALL)
    assert "no map" in floor.tick(2).status("ada").message
    assert floor.places == CROSSING
    floor.dispatcher.configure(Settings(), FleetSettings(), DispatchSettings())
    floor.dispatcher.set_map(HALL)
    floor.until_arrived("ada")


def test_a_running_fleet_keeps_to_one_way_zones():
    zones = [box("one_way", 3, 0, 7, 4, direction=0), box("one_way", 3, 4, 7, 8, direction=math.pi)]
    floor = Floor({"ada": (1, 6), "ben": (9, 2), "cai": (5, 3)}, planning=Settings(zones=zones))
    floor.go(ada=(9, 6), ben=(1, 2)).until_arrived("ada", "ben")
    assert (
        max(rules.worst_against(it, zones) for it in np.array(floor.trails).swapaxes(0, 1)) < 1e-7
    )


def test_a_robot_that_was_placed_by_hand_is_taken_to_drive():
    floor = Floor({})
    floor.dispatcher.set_robots(["ada"])
    floor.dispatcher.set_pose("ada", (1, 1, 0), None)
    floor.go(ada=(5, 1, 2.0)).until_arrived("ada")
    assert 12 < floor.time < 20


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_twenty_real_followers_with_stalls_neither_touch_nor_deadlock(seed):
    overtime, trails = shifts.run(shift := shifts.shift(seed, duration=10))
    assert overtime < 200
    assert shifts.least_distance(trails) - 0.44 == pytest.approx(shift.outcome.least_gap, abs=0.01)
    assert shift.outcome.least_gap > 0.2
    assert shift.outcome.jobs >= 20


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


def test_the_room_to_stray_is_added_to_the_automatic_gap():
    assert Floor(CROSSING).dispatcher.fleet.separation == pytest.approx(0.44 + 0.04 + 0.45)


@pytest.mark.parametrize(("tolerance", "is_stopped"), [(0.15, True), (0.4, False)])
def test_a_robot_is_stopped_only_beyond_schedule_tolerance(tolerance, is_stopped):
    floor = Floor({"ada": (1, 4)}, schedule_tolerance=tolerance).go(ada=(9, 4)).tick(1)
    floor.places["ada"] = floor.places["ada"][0], 4.3
    floor.held = {"ada"}
    assert (("ada", None) in floor.tick(0.3).sent[1:]) == is_stopped


@pytest.mark.parametrize("lead", [0.5, 3])
def test_a_stopped_robot_gets_a_new_path_once_schedule_lead_has_let_it_come_to_rest(lead):
    floor = Floor({"ada": (1, 4)}, schedule_lead=lead).go(ada=(9, 4)).tick(1)
    floor.places["ada"], floor.held = (2, 5), {"ada"}
    assert floor.tick(lead - 0.1).sent[-1] == ("ada", None)
    assert floor.tick(0.5).ahead["ada"]


def test_a_shift_has_its_stations_and_goes_on_round_its_dead_robots():
    shift = shifts.shift(0, walled(12, 9), robots=3, stations=7, dead_robots=1, duration=45)
    assert len(shift.stations) == 7
    trails = []
    while shift.step():
        trails.append([wheels.pose[:2] for wheels in shift.robots.values()])
    dead, *others = np.linalg.norm(np.diff(trails, axis=0), axis=2).sum(axis=0)
    assert 1.5 < dead < 3
    assert min(others) > 5
    assert shift.outcome.collisions == 0
