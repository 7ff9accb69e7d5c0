"""Decides when the follower may move."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from astar_planner.control.command import STOP, Command
from astar_planner.control.driver import Driver
from astar_planner.control.freshness import Reading
from astar_planner.control.settings import DrivingRules, FollowerNodeSettings, WatchdogSettings
from astar_planner.control.watchdog import StopReason, Watchdog
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.trajectory import Trajectory
from astar_planner.sensing.blindness import Surroundings
from astar_planner.sensing.scans import GroundScan

NO_PATH = StopReason("no_path", "there is no path")
DRIVEN = StopReason("driven", "the path has been driven")
_OFF_PATH = "off_path"


class Decision(NamedTuple):
    """What the base is to do for one period."""

    command: Command
    stop_reason: StopReason | None
    """Why it stands or brakes. None while it drives."""


class Supervisor:
    """Lets the robot move only while a planner watches its path and its pose and scans are fresh.

    A stop ends when its cause does, or when its check is turned off. No other setting lifts it.

    Two clocks are used, both in seconds. Poses and scans are on the robot's clock, which may be a
    simulator's. The planner's heartbeat goes on while a simulator is paused, so it is on a steady
    wall clock.

    Args:
        values: The parameters of `follower_node`, by name. Those left out have their defaults.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.watchdog = Watchdog()
        self.settings = WatchdogSettings()
        self._pose: Pose | None = None
        self._pose_error = 0.0
        self._scans: dict[str, GroundScan] = {}

        self._poses: Floats | None = None
        self._path_name = ""
        self._path_problem: StopReason | None = NO_PATH
        """Why there is no path to drive, if there is none."""
        self._trajectory: Trajectory | None = None
        self._trajectory_name = ""
        self._heartbeat = Reading(-math.inf)
        self._checked_by_planner: Collection[str] = ()
        """The sensors whose scans the planner holds against its map."""

        self._rules = DrivingRules.picked_from(values)
        """What the driver was made with."""
        self._driver = Driver(self._rules)
        self._driver_stop: StopReason | None = None
        """The driver's own stop, until it sets off again. It keeps its rules meanwhile."""
        self.configure(values)

    @property
    def has_path(self) -> bool:
        """Whether there is a path that has not yet been driven to its end."""
        return self._driver.has_path

    def configure(self, values: Mapping[str, Any]) -> None:
        """Take new values of all the parameters."""
        former_sensors = self.settings.sensors
        self.settings = WatchdogSettings.picked_from(values)
        self._planner_timeout = FollowerNodeSettings.picked_from(values).planner_timeout
        self._wanted_rules = DrivingRules.picked_from(values)
        if not self.settings.use_scan or self.settings.sensors != former_sensors:
            self._forget_scans()
        if self.settings.use_scan:
            self.watchdog.expect_sensors(1)

    def follow(self, poses: Floats, name: str, sent: float) -> None:
        """Take a path of (x, y, yaw) poses. One of fewer than two poses stops the robot.

        `name` is what its planner's heartbeat and its trajectory call it, and `sent` is when it was
        sent, on the wall clock.
        """
        self._poses = poses if len(poses) > 1 else None
        self._path_name = name
        self._heartbeat = Reading(sent)
        self._hand_path_to_driver(progress=0.0)
        if self._driver_stop and self._driver_stop.reason == _OFF_PATH:
            self._driver_stop = None

    def set_trajectory(self, trajectory: Trajectory | None, name: str) -> None:
        """Take the trajectory of the path of that name, which may come before or after it."""
        self._trajectory = trajectory
        self._trajectory_name = name
        if trajectory and name == self._path_name and self._driver.has_path:
            self._hand_path_to_driver(self._driver.progress)

    def refuse_path(self, error: InputError) -> None:
        """Stand still until another path comes."""
        self._poses = None
        self._driver.follow(None)
        self._path_problem = StopReason("bad_path", f"the path was refused: {error}")

    def hear_planner(self, name: str, sent: float, sensors: Collection[str] = ()) -> None:
        """Take a planner's heartbeat, which names the path that it is watching.

        A planner that was restarted knows no old path. It will withdraw the path if one of the
        `sensors` sees nothing where its map has walls.
        """
        if name == self._path_name and sent > self._heartbeat.time:
            self._heartbeat.renew(sent)
            self._checked_by_planner = sensors

    def set_pose(
        self, pose: Pose, time: float, error: float = 0.0, doubt: StopReason | None = None
    ) -> None:
        """Take the robot's (x, y, yaw) on the map at a time on the robot's clock.

        `error` is the standard deviation of its position, in metres. `doubt` is why the pose is
        plainly wrong, if it is.
        """
        self._pose = pose
        self._pose_error = error
        self.watchdog.set_pose(pose, time, doubt)

    def add_scan(self, scan: GroundScan) -> str:
        """Replace what the same sensor saw before, and return "".

        A scan from a sensor that seems blind changes nothing, and the result says why it seems so.
        """
        if not self.settings.use_scan:
            return ""
        is_checked = scan.frame in self._checked_by_planner
        surroundings = Surroundings.OPEN if is_checked else Surroundings.UNKNOWN
        body = self._rules.planning.robot
        if problem := self.watchdog.why_blind(scan, body, self.settings, lambda *_: surroundings):
            return problem
        self.watchdog.use_scan(scan.frame, scan.stamp)
        self._scans[scan.frame] = scan
        self._driver.see(scan)
        return ""

    def halt(self) -> Command:
        """Return a stop, for a caller that has a reason of its own."""
        return self._driver.halt()

    def command(self, now: float, wall: float, period: float | None = None) -> Decision:
        """Decide what the base does next.

        Args:
            now: The time on the robot's clock.
            wall: The time on the wall clock.
            period: The seconds until the next call, if `control_rate` does not give them.
        """
        # The inputs are checked even while there is no path, so that no outage goes unnoticed.
        stale_input = self.watchdog.stale_input(now, self.settings)
        if reason := self._path_problem or self._planner_silence(wall) or stale_input:
            return Decision(self.halt(), reason)
        if self._has_new_rules and not self._driver_stop:
            self._take_new_rules()
            if self._path_problem:
                return Decision(self.halt(), self._path_problem)
        assert self._pose is not None
        assert self.watchdog.pose_time is not None
        age = max(now - self.watchdog.pose_time, 0.0)
        period = period or 1 / self._wanted_rules.driver.control_rate
        return self._decision_on(self._driver.command(self._pose, period, age, self._pose_error))

    def _decision_on(self, command: Command) -> Decision:
        """Keep track of the driver's own stops."""
        driver = self._driver
        if driver.hindrance:
            # The first sighting is reported for as long as the stop lasts.
            if not self._driver_stop or self._driver_stop.reason != driver.hindrance.reason:
                self._driver_stop = driver.hindrance
        elif driver.problem:
            self._driver_stop = StopReason(_OFF_PATH, driver.problem)
        elif self._driver_stop and (command != STOP or not driver.has_path):
            ended = self._driver_stop
            self._driver_stop = None
            if self._has_new_rules:
                # The robot sets off under the new rules, which are taken in the next period.
                return Decision(self.halt(), ended)
        if self._driver_stop or driver.has_path:
            return Decision(command, self._driver_stop)
        return Decision(command, DRIVEN)

    def _planner_silence(self, wall: float) -> StopReason | None:
        if timeout := self._heartbeat.missed(wall, self._planner_timeout):
            message = f"the planner has not confirmed for {timeout:g} s that this path is safe"
            return StopReason("no_planner", message)
        return None

    @property
    def _has_new_rules(self) -> bool:
        return self._wanted_rules != self._rules

    def _take_new_rules(self) -> None:
        """Go on from the same place on the path, with a driver that has the new rules."""
        had_path = self._driver.has_path
        progress = self._driver.progress
        self._replace_driver()
        if had_path:
            self._hand_path_to_driver(progress)
        else:
            self._path_problem = DRIVEN

    def _replace_driver(self) -> None:
        self._rules = self._wanted_rules
        self._driver = Driver(self._rules)
        for scan in self._scans.values():
            self._driver.see(scan)

    def _hand_path_to_driver(self, progress: float) -> None:
        self._path_problem = NO_PATH if self._poses is None else None
        trajectory = self._trajectory if self._trajectory_name == self._path_name else None
        try:
            self._driver.follow(self._poses, trajectory, progress)
        except InputError as error:
            if self._has_new_rules:
                # The path may have been planned for the new body.
                self._replace_driver()
                self._hand_path_to_driver(progress)
            else:
                self.refuse_path(error)

    def _forget_scans(self) -> None:
        self.watchdog.forget_sensors()
        self._driver.forget_scans()
        self._scans.clear()
