"""Decides when the follower may move."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.navigation.blindness import Surroundings
from astar_planner.navigation.driver import Driver, DriverSettings
from astar_planner.navigation.follower import Command, FollowerSettings
from astar_planner.navigation.scans import GroundScan
from astar_planner.navigation.settings import FollowerNodeSettings, NavigationSettings
from astar_planner.navigation.watchdog import StopReason, Watchdog
from astar_planner.paths.freshness import Reading
from astar_planner.settings import Settings

NO_PATH = StopReason("no_path", "there is no path")
DRIVEN = StopReason("driven", "the path has been driven")
OBSTRUCTED = StopReason("obstructed", "there is an obstacle just ahead")

_Rules = tuple[Settings, FollowerSettings, DriverSettings]


class Supervisor:
    """Lets the driver drive only with a planner that watches the path, a fresh pose and scans.

    A stop ends when its cause does, or when its check is turned off. No other setting lifts it.
    `now` is on the robot's clock. `wall` and `sent` are on a steady one, as a planner's heartbeat
    goes on while a simulator is paused.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.watchdog, self.settings = Watchdog(), NavigationSettings()
        self._pose: Pose | None = None
        self._scans: dict[str, GroundScan] = {}
        self._balk: StopReason | None = None
        """The driver's own stop, until it sets off again. It keeps its settings meanwhile."""
        self._no_path: StopReason | None = NO_PATH
        self._path_name = ""
        self._timing: tuple[str, Floats, Floats] | None = None
        self._word = Reading(-math.inf)
        self._checked_by_planner: Collection[str] = ()
        """The sensors whose scans the planner holds against its map."""
        self._rules = self._wanted = _rules_in(values)
        self._driver = Driver(*self._rules)
        self.configure(values)

    def configure(self, values: Mapping[str, Any]) -> None:
        """Take on the follower's parameters."""
        before, self.settings = self.settings, NavigationSettings.picked_from(values)
        self._planner_timeout = FollowerNodeSettings.picked_from(values).planner_timeout
        self._wanted = _rules_in(values)
        if not self.settings.use_scan or self.settings.sensors != before.sensors:
            self.watchdog.forget_sensors()
            while self._scans:
                sensor, scan = self._scans.popitem()
                self._driver.see(scan.hits(0.0, 0.0), scan.robot, sensor)
        if self.settings.use_scan:
            self.watchdog.expect_sensors(1)

    def follow(self, poses: Floats, name: str, sent: float) -> None:
        """Take a path, by the name that its planner's heartbeat has for it."""
        self._path_name, self._word = name, Reading(sent)
        self._drive(poses if len(poses) > 1 else None)
        self._balk = self._balk if self._balk == OBSTRUCTED else None

    def keep_to(self, points: Floats, speeds: Floats, name: str) -> None:
        """Take the trajectory of the path of that name, which may be yet to come."""
        self._timing = name, points, speeds
        if name == self._path_name:
            self._driver.keep_to(points, speeds)

    def refuse_path(self, error: InputError) -> None:
        """Stand still until another comes."""
        self._drive(None)
        self._no_path = StopReason("bad_path", f"the path was refused: {error}")

    def hear_planner(self, name: str, sent: float, sensors: Collection[str] = ()) -> None:
        """A planner is watching the path of that name. One that was restarted knows no old one.

        It will withdraw the path if one of the `sensors` sees nothing where its map has walls.
        """
        if name == self._path_name and sent > self._word.time:
            self._word.renew(sent)
            self._checked_by_planner = sensors

    def set_pose(self, pose: Pose, time: float) -> None:
        """Where the robot was at a time."""
        self._pose = pose
        self.watchdog.set_pose(pose, time)

    def add_scan(self, scan: GroundScan) -> str:
        """Replace what the same sensor saw before, and return "".

        A scan from a sensor that seems blind changes nothing, and the result says why it seems so.
        """
        if not self.settings.use_scan:
            return ""
        is_checked = scan.frame in self._checked_by_planner
        surroundings = Surroundings.OPEN if is_checked else Surroundings.UNKNOWN
        body = self._rules[0].robot
        if problem := self.watchdog.why_blind(scan, body, self.settings, lambda *_: surroundings):
            return problem
        self.watchdog.use_scan(scan.frame, scan.stamp)
        self._scans[scan.frame] = scan
        self._show(scan)
        return ""

    def halt(self) -> Command:
        """For a caller that has a reason of its own."""
        return self._driver.halt()

    def command(self, now: float, wall: float) -> tuple[Command, StopReason | None]:
        """What to do for one period, and the reason if that is to stand still."""
        stale_input = self.watchdog.stale_input(now, self.settings)
        if hold := self._no_path or self._silence(wall) or stale_input:
            return self.halt(), hold
        pose, time = self._pose, self.watchdog.pose_time
        assert pose is not None
        assert time is not None
        if self._wanted != self._rules and not self._balk:
            self._change_driver(self._driver.upcoming())
        if self._no_path:
            return self.halt(), self._no_path
        driver, balk = self._driver, self._balk
        command = driver.command(pose, 1 / self._wanted[2].control_rate, max(now - time, 0.0))
        is_driven = len(driver.upcoming()) == 0
        if driver.obstructed or driver.problem:
            self._balk = OBSTRUCTED if driver.obstructed else StopReason("off_path", driver.problem)
        elif balk and (is_driven or command != Command()):
            self._balk = None
            if self._wanted != self._rules:
                return self.halt(), balk
        return command, self._balk or (DRIVEN if is_driven else None)

    def _silence(self, wall: float) -> StopReason | None:
        if timeout := self._word.missed(wall, self._planner_timeout):
            return StopReason("no_planner", f"the planner has been silent for {timeout:g} s")
        return None

    def _show(self, scan: GroundScan) -> None:
        self._driver.see(scan.hits(math.inf, 0.0), scan.robot, scan.frame)

    def _change_driver(self, poses: Floats) -> None:
        self._rules, self._driver = self._wanted, Driver(*self._wanted)
        for scan in self._scans.values():
            self._show(scan)
        self._drive(poses if len(poses) else None)
        self._no_path = self._no_path if len(poses) else DRIVEN

    def _drive(self, poses: Floats | None) -> None:
        self._no_path = NO_PATH if poses is None else None
        try:
            self._driver.follow(poses)
            if self._timing and self._timing[0] == self._path_name:
                self._driver.keep_to(*self._timing[1:])
        except InputError as error:
            if self._wanted != self._rules and poses is not None:
                self._change_driver(poses)
            else:
                self.refuse_path(error)


def _rules_in(values: Mapping[str, Any]) -> _Rules:
    body, limits = Settings.picked_from(values), FollowerSettings.picked_from(values)
    return body, limits, DriverSettings.picked_from(values)
