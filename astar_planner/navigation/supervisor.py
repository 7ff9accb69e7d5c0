"""Decides when the follower may move."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats
from astar_planner.navigation.driver import Driver, DriverSettings
from astar_planner.navigation.follower import Command, FollowerSettings
from astar_planner.navigation.scans import Scan
from astar_planner.navigation.settings import FollowerNodeSettings, NavigationSettings
from astar_planner.navigation.watchdog import Hold, Reading, Watchdog
from astar_planner.planner import Pose
from astar_planner.settings import Settings

NO_PATH = Hold("no_path", "there is no path")
DRIVEN = Hold("driven", "the path has been driven")
OBSTRUCTED = Hold("obstructed", "there is an obstacle just ahead")

# A path that took this long to come was latched, and the robot may have driven some of it.
_LATE_S = 0.3
_AS_NEAR_M = 0.03
_METRES_PER_RAD = 0.25

_Rules = tuple[Settings, FollowerSettings, DriverSettings]


class Supervisor:
    """Lets the driver drive only with a planner that watches the path, a fresh pose and scans.

    A stop ends when its cause does, or when its check is turned off. No other setting lifts it.
    `now` is on the robot's clock. `wall` and `sent` are on a steady one, as a planner's heartbeat
    goes on while a simulator is paused.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.watchdog = Watchdog()
        self._pose: Pose | None = None
        self._obstacles: dict[str, Floats] = {}
        self._seen_from: Pose = (0.0, 0.0, 0.0)
        self._obstructed = False
        """From when the driver meets an obstacle until it sets off again."""
        self._no_path: Hold | None = NO_PATH
        self._late_path: Floats | None = None
        self._path_name = ""
        self._word = Reading(-math.inf)
        self._rules = self._wanted = _rules_in(values)
        self._driver = Driver(*self._rules)
        self.configure(values)

    def configure(self, values: Mapping[str, Any]) -> None:
        """Take on the follower's parameters."""
        self.settings = NavigationSettings.picked_from(values)
        self._planner_timeout = FollowerNodeSettings.picked_from(values).planner_timeout
        self._wanted = _rules_in(values)
        if self.settings.use_scan:
            self.watchdog.expect_sensors(1)
        else:
            self.watchdog.forget_sensors()
            self._obstacles.clear()
            self._show_obstacles()

    def follow(self, poses: Floats, name: str, sent: float, wall: float) -> None:
        """Take a path, by the name that its planner's heartbeat has for it."""
        self._path_name, self._word = name, Reading(sent)
        self._drive(poses if len(poses) > 1 else None)
        self._late_path = poses if wall - sent > _LATE_S and not self._no_path else None

    def refuse_path(self, error: InputError) -> None:
        """Stand still until another comes."""
        self._drive(None)
        self._no_path = Hold("bad_path", f"the path was refused: {error}")

    def hear_planner(self, name: str, sent: float) -> None:
        """A planner is watching the path of that name. One that was restarted knows no old one."""
        if name == self._path_name and sent > self._word.time:
            self._word.renew(sent)

    def set_pose(self, pose: Pose, time: float) -> None:
        """Where the robot was at a time."""
        self._pose = pose
        self.watchdog.set_pose(time)

    def add_scan(self, scan: Scan) -> None:
        """It replaces what the same sensor saw before."""
        if self.settings.use_scan:
            self.watchdog.use_scan(scan.frame, scan.stamp)
            hits = scan.hits(math.inf, 0.0)
            self._obstacles[scan.frame] = hits[scan.is_off_body(self._rules[0], hits)]
            self._seen_from = scan.robot
            self._show_obstacles()

    def halt(self) -> Command:
        """For a caller that has a reason of its own."""
        return self._driver.halt()

    def command(self, now: float, wall: float) -> tuple[Command, Hold | None]:
        """What to do for one period, and the reason if that is to stand still."""
        blindness = self.watchdog.blindness(now, self.settings)
        if hold := self._no_path or self._silence(wall) or blindness:
            return self.halt(), hold
        pose, time = self._pose, self.watchdog.pose_time
        assert pose is not None
        assert time is not None
        if self._late_path is not None:
            self._drive(_from_nearest(self._late_path, pose, self._rules[0].steers))
        if self._wanted != self._rules and not self._obstructed:
            self._change_driver(self._driver.upcoming())
        if self._no_path:
            return self.halt(), self._no_path
        driver = self._driver
        command = driver.command(pose, 1 / self._wanted[2].control_rate, max(now - time, 0.0))
        is_driven = len(driver.upcoming()) == 0
        self._obstructed = driver.obstructed or (
            self._obstructed and command == Command() and not is_driven
        )
        if self._obstructed:
            return command, OBSTRUCTED
        # The settings that stopped the robot have found the way clear. The new ones drive on.
        if self._wanted != self._rules:
            return self.halt(), OBSTRUCTED
        return command, DRIVEN if is_driven else None

    def _silence(self, wall: float) -> Hold | None:
        if timeout := self._word.missed(wall, self._planner_timeout):
            return Hold("no_planner", f"the planner has been silent for {timeout:g} s")
        return None

    def _show_obstacles(self) -> None:
        points = np.concatenate([np.empty((0, 2)), *self._obstacles.values()])
        self._driver.see(points, self._seen_from)

    def _change_driver(self, poses: Floats) -> None:
        self._rules, self._driver = self._wanted, Driver(*self._wanted)
        self._show_obstacles()
        self._drive(poses if len(poses) else None)
        self._no_path = self._no_path if len(poses) else DRIVEN

    def _drive(self, poses: Floats | None) -> None:
        self._no_path, self._late_path = NO_PATH if poses is None else None, None
        try:
            self._driver.follow(poses)
        except InputError as error:
            if self._wanted != self._rules and poses is not None:
                self._change_driver(poses)
            else:
                self.refuse_path(error)


def _rules_in(values: Mapping[str, Any]) -> _Rules:
    body, limits = Settings.picked_from(values), FollowerSettings.picked_from(values)
    return body, limits, DriverSettings.picked_from(values)


def _from_nearest(poses: Floats, pose: Pose, steers: bool) -> Floats:
    """The rest of a path. Where it passes the robot twice, the earlier counts."""
    turns = np.abs(np.remainder(poses[:, 2] - pose[2] + math.pi, math.tau) - math.pi)
    gaps = np.hypot(*(poses[:, :2] - pose[:2]).T) + steers * _METRES_PER_RAD * turns
    return poses[min(int((gaps <= gaps.min() + _AS_NEAR_M).argmax()), len(poses) - 2) :]
